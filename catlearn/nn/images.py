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
from catlearn.nn.layers import Activation, activated, array_shape, suited, weighted
from catlearn.primitives.numpy_api import convolution
from catlearn.primitives.numpy_api.convolution import Padding, PerAxis, per_axis
from catlearn.primitives.tracer import Tracer

_IMAGE = "R(channels, height, width)"


def _convolution(rank: int, example: str) -> Callable[..., Para]:
    name = f"conv{rank}d"

    def layer(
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
        shape = array_shape(x, name, rank + 1, example)
        channels = as_length(channels, "The number of channels", 1)
        size, given = per_axis(size, rank, "size"), shape[-rank - 1]
        convolution.check_groups(given, groups)
        slide = partial(
            convolution.conv, stride=stride, padding=padding, dilation=dilation, groups=groups
        )
        params = R(channels, divide_length(given, groups), *size) @ R(channels) ** (
            1 if bias else 0
        )
        traced = Para.from_callable(lambda *wires: slide(wires[-1], *wires[:-1]), R(*shape), params)
        fans = (divide_length(n, groups) * math.prod(size) for n in (given, channels))
        block = weighted(traced, weight_start(suited(init, activation), *fans))
        return activated(block.named(_titled("conv", size)), activation)

    layer.__name__ = layer.__qualname__ = name
    layer.__doc__ = (
        f"So many `channels` of filters slid over ``{example}``, and then the activation.\n\n"
        "The parameters are ``W: R(channels, given // groups, *size)`` and ``b: R(channels)``."
    )
    return layer


def max_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """The largest entry of each window, channel by channel. `stride` defaults to `size`."""
    return _pooling(convolution.max_pool, x, size, stride, padding)


def avg_pool(x: Ty, size: PerAxis, *, stride: PerAxis | None = None, padding: Padding = 0) -> Para:
    """The mean of each window, channel by channel. Padding counts as zeros."""
    return _pooling(convolution.avg_pool, x, size, stride, padding)


def global_avg_pool(x: Ty) -> Para:
    """``R(channels, ...) -> R(channels)``: the mean of each channel."""
    shape = array_shape(x, "global_avg_pool", 2, _IMAGE)
    return Para.from_callable(lambda a: a.mean(range(1, a.ndim)), R(*shape), name="global avg pool")


def _pooling(
    pool: Callable[..., Tracer], x: Ty, size: PerAxis, stride: PerAxis | None, padding: Padding
) -> Para:
    shape = array_shape(x, pool.__name__, 2, _IMAGE)
    size = per_axis(size, len(shape) - 1, "size")
    layer = Para.from_callable(lambda a: pool(a, size, stride=stride, padding=padding), R(*shape))
    return layer.named(_titled(pool.__name__.replace("_", " "), size))


def _titled(name: str, size: Shape) -> str:
    return f"{name} {'×'.join(map(str, size))}"


conv1d = _convolution(1, "R(channels, length)")
conv2d = _convolution(2, _IMAGE)
