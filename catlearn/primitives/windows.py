"""The primitives under convolution and pooling: sliding windows, their transpose, and a maximum.

A window's *extent* is its number of entries along each axis. A *place* is one position of the
window in the array, and an *offset* is one position inside the window.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, final

import numpy as np
import sympy as sp
from numpy.lib.stride_tricks import as_strided

from catlearn._pickles import keep_former_names
from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import Counts
from catlearn.diagram.dims import divide_length, is_less
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.formula import scale_change
from catlearn.primitives.reductions import ReduceMax, Reduction
from catlearn.primitives.tracer import Tracer

_MOST_COPIED = 2**25  # entries


class _Sliding(OneOutput):
    """A box that relates an array ``(*lead, *lengths)`` to its windows ``(*lead, *extent,
    *places)``.

    `stride` is the step from one place to the next, and `dilation` the step between offsets.
    """

    linearity = "linear"

    def _set_window(self, whole: Wire, extent: Shape, stride: Shape, dilation: Shape) -> Wire:
        """Check and store the fields, and return the type of the array of windows."""
        self.whole, self.extent, self.stride, self.dilation = whole, extent, stride, dilation
        shape, rank = require_concrete(whole, "A sliding window").shape, len(extent)
        fits = 0 < rank == len(stride) == len(dilation) <= len(shape)
        if not fits or any(is_less(n, 1) for n in extent + stride + dilation):
            raise InputError(f"Windows of size {extent} cannot slide over {whole} by {stride}.")
        places = window_places(shape[-rank:], extent, stride, dilation)
        if any(is_less(n, 1) for n in places):
            raise InputError(
                f"A window of size {extent} with dilation {dilation} does not fit in {whole}. "
                "Use a smaller one, or add padding."
            )
        return whole.with_shape(shape[:-rank] + extent + places)


@final
class Windows(_Sliding, kind="windows"):
    """Entry ``[..., k, i]`` is ``whole[..., k * dilation + i * stride]``, along each last axis."""

    movement = "selects"

    def __init__(self, whole: Wire, extent: Shape, stride: Counts, dilation: Counts) -> None:
        super().__init__("windows", (whole,), (self._set_window(whole, extent, stride, dilation),))

    def exact(self, *args: Array) -> list[Array]:
        positions = np.arange(self.whole.size).reshape(self.whole.shape)
        return [args[0].ravel()[windows(positions, self.extent, self.stride, self.dilation)]]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        helper = emit.bind(windows, "windows")
        return [f"{helper}({args[0]}, {self.extent}, {self.stride}, {self.dilation})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [OverlapAdd(self.whole, self.extent, self.stride, self.dilation)(change)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [Windows(args[0].type, self.extent, self.stride, self.dilation)(*args)]


@final
class OverlapAdd(_Sliding, kind="overlap add"):
    """An array of zeros, with each entry added where `Windows` would find it: its transpose."""

    def __init__(self, whole: Wire, extent: Shape, stride: Counts, dilation: Counts) -> None:
        super().__init__(
            "overlap-add", (self._set_window(whole, extent, stride, dilation),), (whole,)
        )

    def exact(self, *args: Array) -> list[Array]:
        return [
            map_entries(sp.Add, overlap_add(self.whole.shape, args[0], self.stride, self.dilation))
        ]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        helper = emit.bind(overlap_add, "overlap_add")
        return [f"{helper}({self.whole.shape}, {args[0]}, {self.stride}, {self.dilation})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [Windows(self.whole, self.extent, self.stride, self.dilation)(change)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        whole = self.whole.with_shape((args[0].shape[0], *self.whole.shape))
        return [OverlapAdd(whole, self.extent, self.stride, self.dilation)(*args)]


@final
class ReduceMaxFirst(Reduction, kind="first max"):
    """The largest entry along the axes. Of ties, the first takes the change, as in max pooling."""

    label = "max"

    def exact(self, *args: Array) -> list[Array]:
        return ReduceMax(self.sources[0], self.axes).exact(*args)

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return ReduceMax(self.sources[0], self.axes).code(emit, *args)

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        shape = [n if axis in self.axes else 1 for axis, n in enumerate(args[0].shape)]
        countdown = np.arange(math.prod(shape), 0, -1).reshape(shape)
        scores = (args[0] >= result.reshape(self.kept_shape)) * countdown
        first = scores >= scores.max(self.axes, keepdims=True)
        return [scale_change("max", first, change.reshape(self.kept_shape))]


def window_places(lengths: Shape, extent: Shape, stride: Shape, dilation: Shape) -> Shape:
    """Return how many windows fit along each axis."""
    axes = zip(lengths, extent, stride, dilation, strict=True)
    return tuple(divide_length(n - gap * (k - 1) - 1, step) + 1 for n, k, step, gap in axes)


def windows(whole: Array, extent: Shape, stride: Shape, dilation: Shape) -> Array:
    """Compute `Windows` on a NumPy array. Generated code calls this.

    Unless they are very many, the windows are copied, so that whatever reads them has long runs of
    memory. There the channels come first, then the offsets, and then the places and the batch.
    """
    rank = len(extent)
    lead = whole.ndim - rank
    places = window_places(whole.shape[lead:], extent, stride, dilation)
    # The axes of the result. The last leading axis, if there is one, holds the channels.
    batch_axes = list(range(lead - 1))
    channel_and_offset_axes = list(range(len(batch_axes), whole.ndim))
    place_axes = list(range(whole.ndim, whole.ndim + rank))
    if math.prod(whole.shape[: len(batch_axes)]) * 2 >= places[-1]:  # the batch makes long runs
        whole = _with_memory_order(whole, channel_and_offset_axes + batch_axes)
        order = channel_and_offset_axes + place_axes + batch_axes
    else:
        order = channel_and_offset_axes + batch_axes + place_axes
    jumps = [n * jump for n, jump in zip(dilation + stride, whole.strides[lead:] * 2, strict=True)]
    shape, strides = whole.shape[:lead] + extent + places, (*whole.strides[:lead], *jumps)
    view = as_strided(whole, shape, strides, writeable=False)
    return _with_memory_order(view, order) if view.size <= _MOST_COPIED else view


def _with_memory_order(array: Array, order: list[int]) -> Array:
    """Return an equal array whose axes lie in memory in this order, the slowest first."""
    return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))


def overlap_add(shape: Shape, pieces: Array, stride: Shape, dilation: Shape) -> Array:
    """Compute an `OverlapAdd` on a NumPy array of windows. Generated code calls this."""
    rank = len(stride)
    extent, places = pieces.shape[-2 * rank : -rank], pieces.shape[-rank:]
    lead: tuple[Any, ...] = (...,)
    every = [slice(None)] * rank
    # Laid out in memory as the pieces are, so that each addition reads and writes in order.
    whole = np.zeros_like(pieces[(*lead, *[0] * rank, *every)], shape=shape)
    for offset in np.ndindex(extent):
        whole[at_offset(offset, places, stride, dilation)] += pieces[(*lead, *offset, *every)]
    return whole


def at_offset(offset: Shape, places: Shape, stride: Shape, dilation: Shape) -> tuple[Any, ...]:
    """Return the index that takes, from the whole array, the entry at `offset` of every window."""
    axes = zip(offset, places, stride, dilation, strict=True)
    return ..., *(slice(k * gap, k * gap + (n - 1) * step + 1, step) for k, n, step, gap in axes)


keep_former_names(__name__)
