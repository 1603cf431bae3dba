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
    """Return a convolution over ``R(channels, length)``, followed by an activation.

    As in PyTorch, the filters are not flipped.

    Args:
        x: The input wire, ``R(channels, length)``.
        channels: The number of filters, which is the number of output channels.
        size: The size of a filter.
        activation: A name such as "tanh", a function or a morphism, as `nn.activation` takes them.
            None is the identity.
        stride: The step from one window to the next.
        padding: How much to add on each side of each axis: one number, a number or a
            ``(before, after)`` pair for each axis, "valid" for none, or "same" for an output of
            length ``ceil(length / stride)``. Zeros are added.
        dilation: The step from one entry of a window to the next.
        groups: The number of equal groups of channels. Each output channel reads the input channels
            of its own group only.
        bias: Whether to add a learnt number to each output channel.
        init: How the weights are first drawn: a rule such as "glorot" or "he", a distribution such
            as ``nn.normal(0.1)``, or a function from ``(fan_in, fan_out)`` to a distribution. By
            default it is "he" before relu and its relatives, and "glorot" otherwise.

    Returns:
        A `Para` morphism from `x`. Its parameters are ``W: R(channels, input channels // groups,
        *size)`` and, with `bias`, ``b: R(channels)``.

    Raises:
        InputError: `x` has too few axes, a filter does not fit in it, or `groups` does not divide
            both numbers of channels.

    >>> conv1d(R(2, 10), 4, 3).cod
    R(4, 8)
    """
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
    """Return a convolution over ``R(channels, height, width)``, followed by an activation.

    As in PyTorch, the filters are not flipped.

    Args:
        x: The input wire, ``R(channels, height, width)``.
        channels: The number of filters, which is the number of output channels.
        size: The size of a filter: one number, or one for each axis.
        activation: A name such as "tanh", a function or a morphism, as `nn.activation` takes them.
            None is the identity.
        stride: The step from one window to the next: one number, or one for each axis.
        padding: How much to add on each side of each axis: one number, a number or a
            ``(before, after)`` pair for each axis, "valid" for none, or "same" for an output of
            length ``ceil(length / stride)``. Zeros are added.
        dilation: The step from one entry of a window to the next: one number, or one for each axis.
        groups: The number of equal groups of channels. Each output channel reads the input channels
            of its own group only.
        bias: Whether to add a learnt number to each output channel.
        init: How the weights are first drawn: a rule such as "glorot" or "he", a distribution such
            as ``nn.normal(0.1)``, or a function from ``(fan_in, fan_out)`` to a distribution. By
            default it is "he" before relu and its relatives, and "glorot" otherwise.

    Returns:
        A `Para` morphism from `x`. Its parameters are ``W: R(channels, input channels // groups,
        *size)`` and, with `bias`, ``b: R(channels)``.

    Raises:
        InputError: `x` has too few axes, a filter does not fit in it, or `groups` does not divide
            both numbers of channels.

    >>> layer = conv2d(R(3, 8, 8), 16, 3, "relu", padding="same")
    >>> layer.cod, layer.params
    (R(16, 8, 8), R(16, 3, 3, 3) @ R(16))
    """
    shape = array_shape(x, "conv2d", 3, _IMAGE)
    return _convolution_layer(
        2, shape, channels, size, activation, stride, padding, dilation, groups, bias, init
    )


def max_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """Return the layer that takes the largest entry of each window, channel by channel.

    Args:
        x: The input wire. Its first axis is the channels, and the windows slide over all the
            others.
        size: The size of a window: one number, or one for each axis.
        stride: The step from one window to the next. By default it is `size`.
        padding: How much to add on each side of each axis: one number, a number or a
            ``(before, after)`` pair for each axis, "valid" for none, or "same" for an output of
            length ``ceil(length / stride)``. Padding is never the largest entry.

    Returns:
        A `Para` morphism from `x`, without parameters.

    Raises:
        InputError: `x` has fewer than two axes, or a window does not fit in it.

    >>> max_pool(R(3, 8, 8), 2).cod
    R(3, 4, 4)
    """
    return _pooling_layer(convolution.max_pool, x, size, stride, padding)


def avg_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """Return the layer that takes the mean of each window, channel by channel.

    Args:
        x: The input wire. Its first axis is the channels, and the windows slide over all the
            others.
        size: The size of a window: one number, or one for each axis.
        stride: The step from one window to the next. By default it is `size`.
        padding: How much to add on each side of each axis: one number, a number or a
            ``(before, after)`` pair for each axis, "valid" for none, or "same" for an output of
            length ``ceil(length / stride)``. It counts as zeros in the mean.

    Returns:
        A `Para` morphism from `x`, without parameters.

    Raises:
        InputError: `x` has fewer than two axes, or a window does not fit in it.

    >>> avg_pool(R(3, 8, 8), 2).cod
    R(3, 4, 4)
    """
    return _pooling_layer(convolution.avg_pool, x, size, stride, padding)


def global_avg_pool(x: Ty) -> Para:
    """Return the layer ``R(channels, ...) -> R(channels)`` that takes the mean of each channel.

    Args:
        x: The input wire, with the channels first and at least one more axis.

    Returns:
        A `Para` morphism without parameters.

    Raises:
        InputError: `x` is not one real wire with two or more axes.
    """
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
    """Build `conv1d` or `conv2d`: filters that slide over the last `rank` axes of `shape`."""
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
    """Build the block that applies `pool` over every axis of `x` but the first."""
    shape = array_shape(x, pool.__name__, 2, _IMAGE)
    size = per_axis(size, len(shape) - 1, "size")
    layer = Para.from_callable(lambda a: pool(a, size, stride=stride, padding=padding), R(*shape))
    return layer.named(_title(pool.__name__.replace("_", " "), size))


def _title(name: str, size: Shape) -> str:
    """Return a block's name with the size of its window, such as "conv 3×3"."""
    return f"{name} {'×'.join(map(str, size))}"
