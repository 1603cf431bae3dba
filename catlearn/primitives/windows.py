"""The primitives under convolution and pooling: sliding windows, their transpose, and a maximum."""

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
    """An array ``(*lead, *lengths)`` and its windows ``(*lead, *extent, *places)``."""

    linearity = "linear"

    def _frame(self, whole: Wire, extent: Shape, stride: Shape, dilation: Shape) -> Wire:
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
        super().__init__("windows", (whole,), (self._frame(whole, extent, stride, dilation),))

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
    """Zeros, with each entry added where `Windows` would find it."""

    def __init__(self, whole: Wire, extent: Shape, stride: Counts, dilation: Counts) -> None:
        super().__init__("overlap-add", (self._frame(whole, extent, stride, dilation),), (whole,))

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
    """The first entry to reach the maximum takes all its change, as in PyTorch's max pooling."""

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
    """How many windows fit along each axis."""
    axes = zip(lengths, extent, stride, dilation, strict=True)
    return tuple(divide_length(n - gap * (k - 1) - 1, step) + 1 for n, k, step, gap in axes)


def windows(whole: Array, extent: Shape, stride: Shape, dilation: Shape) -> Array:
    """Unless they are very many they are copied, so that whatever reads them has long runs.

    In memory the channels come first, then the offsets, and then the places with the batch.
    """
    lead = whole.ndim - len(extent)
    places = window_places(whole.shape[lead:], extent, stride, dilation)
    batch, rest = list(range(lead - 1)), list(range(max(lead - 1, 0), whole.ndim + len(extent)))
    if math.prod(whole.shape[: len(batch)]) * 2 >= places[-1]:
        whole, order = _laid_out(whole, rest[: -len(extent)] + batch), rest + batch
    else:
        order = rest[: -len(extent)] + batch + rest[-len(extent) :]
    jumps = [n * jump for n, jump in zip(dilation + stride, whole.strides[lead:] * 2, strict=True)]
    shape, strides = whole.shape[:lead] + extent + places, (*whole.strides[:lead], *jumps)
    view = as_strided(whole, shape, strides, writeable=False)
    return _laid_out(view, order) if view.size <= _MOST_COPIED else view


def _laid_out(array: Array, order: list[int]) -> Array:
    """The same array, with its axes in this order in memory."""
    return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))


def overlap_add(shape: Shape, pieces: Array, stride: Shape, dilation: Shape) -> Array:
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
    """The key that takes one entry, the same of each window, from the whole array."""
    axes = zip(offset, places, stride, dilation, strict=True)
    return ..., *(slice(k * gap, k * gap + (n - 1) * step + 1, step) for k, n, step, gap in axes)


keep_former_names(__name__)
