"""Convolution and pooling, on one wire ``R(channels, height, width)`` or ``R(channels, length)``.

>>> net = conv2d(R(1, 8, 8), 4, 3, "relu", padding="same")
>>> (net >> max_pool(net.cod, 2)).cod
R(4, 4, 4)
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from catlearn.categories.para import Para
from catlearn.diagram.dims import as_length, divide_length
from catlearn.diagram.objects import R, Shape, Ty
from catlearn.nn.initialisers import Initialiser, weight_start
from catlearn.nn.layers import (
    Activation,
    activated,
    array_shape,
    choose_initialiser,
    with_weight_and_bias,
)
from catlearn.primitives.numpy_api import convolution
from catlearn.primitives.numpy_api.convolution import Padding, PerAxis, per_axis
from catlearn.primitives.tracer import Tracer

_SIGNAL = "R(channels, length)"
_IMAGE = "R(channels, height, width)"


def conv1d(
    x: Ty,
    channels: int,
    size: PerAxis,
    activation: Activation = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    bias: bool = True,
    init: Initialiser = None,
) -> Para:
    shape = array_shape(x, "conv1d", 2, _SIGNAL)
    return _convolution_layer(
        1, shape, channels, size, activation, stride, padding, dilation, groups, bias, init
    )


def conv2d(
    x: Ty,
    channels: int,
    size: PerAxis,
    activation: Activation = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    bias: bool = True,
    init: Initialiser = None,
) -> Para:
    shape = array_shape(x, "conv2d", 3, _IMAGE)
    return _convolution_layer(
        2, shape, channels, size, activation, stride, padding, dilation, groups, bias, init
    )


def max_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """The largest entry of each window, channel by channel. `stride` defaults to `size`."""
    return _pooling_layer(convolution.max_pool, x, size, stride, padding)


def avg_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """The mean of each window, channel by channel. Padding counts as zeros."""
    return _pooling_layer(convolution.avg_pool, x, size, stride, padding)


def global_avg_pool(x: Ty) -> Para:
    """``R(channels, ...) -> R(channels)``: the mean of each channel."""
    shape = array_shape(x, "global_avg_pool", 2, _IMAGE)
    return Para.from_callable(lambda a: a.mean(range(1, a.ndim)), R(*shape), name="global avg pool")


def _convolution_layer(
    rank: int,
    shape: Shape,
    channels: int,
    size: PerAxis,
    activation: Activation,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: int,
    bias: bool,
    init: Initialiser,
) -> Para:
    channels = as_length(channels, "The number of channels", 1)
    size = per_axis(size, rank, "size")
    in_channels = shape[-rank - 1]
    convolution.check_groups(in_channels, groups)
    convolve = partial(
        convolution.conv, stride=stride, padding=padding, dilation=dilation, groups=groups
    )
    params = R(channels, divide_length(in_channels, groups), *size)
    if bias:
        params @= R(channels)
    # The wires are W, then b if there is one, then the input.
    traced = Para.from_callable(lambda *wires: convolve(wires[-1], *wires[:-1]), R(*shape), params)
    fan_in = divide_length(in_channels, groups) * math.prod(size)
    fan_out = divide_length(channels, groups) * math.prod(size)
    start = weight_start(choose_initialiser(init, activation), fan_in, fan_out)
    return activated(with_weight_and_bias(traced, start).named(_title("conv", size)), activation)


def _pooling_layer(
    pool: Callable[..., Tracer], x: Ty, size: PerAxis, stride: PerAxis | None, padding: Padding
) -> Para:
    shape = array_shape(x, pool.__name__, 2, _IMAGE)
    size = per_axis(size, len(shape) - 1, "size")
    layer = Para.from_callable(lambda a: pool(a, size, stride=stride, padding=padding), R(*shape))
    return layer.named(_title(pool.__name__.replace("_", " "), size))


def _title(name: str, size: Shape) -> str:
    return f"{name} {'×'.join(map(str, size))}"
