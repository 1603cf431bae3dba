"""Rules for moving entries about, for reductions and for products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from catlearn.interop.array_ops import indexing, reductions
from catlearn.interop.array_ops.entrywise import scaled
from catlearn.interop.importing import require
from catlearn.interop.torch_import.rules import Call, axes_of, rule
from catlearn.primitives.array_api import along_axes, operations
from catlearn.primitives.array_api.along_axes import along
from catlearn.primitives.indexing import taken
from catlearn.primitives.integers import as_integer
from catlearn.primitives.tracer import Axes, Tracer
from catlearn.primitives.windows import ReduceMaxFirst


@rule(
    "view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims alias clone detach "
    "lift_fresh_copy",
    moves=True,
)
def _reshape(call: Call, x: Tracer, *args: Any, **options: Any) -> Tracer:
    return x.reshape(call.shape)


@rule("expand", moves=True)
def _expand(call: Call, x: Tracer, size: Sequence[int], implicit: bool = False) -> Tracer:
    return x.broadcast_to(call.shape)


@rule("permute", moves=True)
def _permute(call: Call, x: Tracer, dims: Sequence[int]) -> Tracer:
    return x.transpose(dims)


@rule("slice.Tensor", moves=True)
def _slice(
    call: Call, x: Tracer, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tracer:
    return along(x, dim, slice(start, end, step))


@rule("select.int", moves=True)
def _select(call: Call, x: Tracer, dim: int, index: int) -> Tracer:
    return along(x, dim, index)


@rule("flip", moves=True)
def _flip(call: Call, x: Tracer, dims: Sequence[int]) -> Tracer:
    return along_axes.flip(x, dims)


@rule("split_with_sizes")
def _split(call: Call, x: Tracer, sizes: Sequence[int], dim: int = 0) -> list[Tracer]:
    return indexing.split(x, sizes, dim)


@rule("cat")
def _concatenate(call: Call, pieces: Sequence[Tracer], dim: int = 0) -> Tracer:
    # ATen lets an empty vector join arrays of any shape.
    return indexing.concatenate([piece for piece in pieces if piece.size] or pieces[:1], dim)


@rule("stack")
def _stack(call: Call, pieces: Sequence[Tracer], dim: int = 0) -> Tracer:
    return operations.stack(pieces, dim)


@rule("constant_pad_nd")
def _pad(call: Call, x: Tracer, widths: Sequence[int], value: float = 0) -> Tracer:
    pairs = list(zip(widths[-2::-2], widths[::-2], strict=True))  # ATen lists the last axis first
    return indexing.pad(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, "constant", value)


@rule("repeat")
def _repeat(call: Call, x: Tracer, repeats: Sequence[int]) -> Tracer:
    return indexing.tile(x.reshape(*[1] * (len(repeats) - x.ndim), *x.shape), repeats)


@rule("index.Tensor")
def _index(call: Call, x: Tracer, indices: Sequence[Tracer | None]) -> Tracer:
    return x[tuple(slice(None) if index is None else index for index in indices)]


@rule("index_select")
def _index_select(call: Call, x: Tracer, dim: int, index: Tracer) -> Tracer:
    return along(x, dim, index).reshape(call.shape)


@rule("gather")
def _gather(call: Call, x: Tracer, dim: int, index: Tracer, sparse_grad: bool = False) -> Tracer:
    return taken(x, indexing.positions_along(x.axis(dim), index))


@rule("scatter_add")
def _scatter_add(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer) -> Tracer:
    require(not call.is_boolean, "of booleans")
    return indexing.add_at(x, *_scattered(x, dim, index, src))


@rule("scatter.src scatter.value")
def _scatter(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer | float) -> Tracer:
    if isinstance(src, Tracer):
        require(not call.is_whole, "of integers")
    elif call.is_boolean:
        src = bool(src)
    return indexing.set_at(x, *_scattered(x, dim, index, src))


def _scattered(x: Tracer, dim: int, index: Tracer, src: Any) -> tuple[list[Tracer], Any]:
    """The positions that `index` names, and the part of `src` that goes there."""
    require(x.ndim and index.ndim == x.ndim, "of a scalar")
    used = src[tuple(map(slice, index.shape))] if isinstance(src, Tracer) else src
    return indexing.positions_along(x.axis(dim), index), used


def _positions(x: Tracer, first: int = 0) -> Any:
    return np.arange(first, first + x.size, dtype=float).reshape(x.shape)


@rule(
    "diagonal unfold reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
    "replication_pad2d replication_pad3d upsample_nearest2d.vec"
)
def _rearrange(call: Call, x: Tracer, *args: Any) -> Tracer:
    """PyTorch shows where each entry goes, when it is run on their positions."""
    return x.flatten()[call.run(_positions(x), *args).astype(np.int64)]


@rule("slice_scatter select_scatter")
def _assign(call: Call, x: Tracer, values: Tracer, *args: Any) -> Tracer:
    return _chosen(x, values, call.run(_positions(x), _positions(values, x.size), *args))


@rule("index_put")
def _index_put(
    call: Call,
    x: Tracer,
    indices: Sequence[Tracer | None],
    values: Tracer,
    accumulate: bool = False,
) -> Tracer:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and call.holds_booleans(mask) and values.size == 1:
        mask = mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim))
        return operations.where(mask, values.reshape() + x if accumulate else values.reshape(), x)
    known = [None if index is None else call.known(index) for index in indices]
    require(not accumulate, "accumulating")
    require([k is None for k in known] == [i is None for i in indices], "variable indices")
    return _chosen(x, values, call.run(_positions(x), known, _positions(values, x.size)))


def _chosen(x: Tracer, values: Tracer, positions: Any) -> Tracer:
    return operations.concatenate([x.flatten(), values.flatten()])[positions.astype(np.int64)]


def _summand(call: Call, x: Tracer) -> Tracer:
    """ATen converts entries to the type of the total before it adds them."""
    require(not call.is_boolean, "of booleans")
    return as_integer(x) if call.is_whole else x


def _reduction(reducer: reductions.Reducer) -> Callable[..., Tracer]:
    def apply(
        call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False, dtype: Any = None
    ) -> Tracer:
        x = _summand(call, x) if reducer is Tracer.sum else x
        return reductions.reduce(reducer, x, axes_of(x, dim), keepdim)

    return apply


rule("sum sum.dim_IntList")(_reduction(Tracer.sum))
rule("mean mean.dim")(_reduction(Tracer.mean))
rule("amax max")(_reduction(Tracer.max))
rule("amin min")(_reduction(Tracer.min))
rule("logsumexp")(_reduction(operations.logsumexp))


def _arg_extreme(
    largest: bool, call: Call, x: Tracer, dim: int | None = None, keepdim: bool = False
) -> Tracer:
    x, dim = (x, x.axis(dim)) if x.ndim and dim is not None else (x.flatten(), 0)
    return reductions.arg_extreme(x, dim, largest=largest).reshape(call.shape)


rule("argmax")(partial(_arg_extreme, True))
rule("argmin")(partial(_arg_extreme, False))


@rule("max.dim")
def _max_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    return [x.reduce(ReduceMaxFirst, axes_of(x, dim), keepdim), _arg_extreme(True, call, x, dim)]


@rule("min.dim")
def _min_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    value, position = _max_along(call, -x, dim, keepdim)
    return [-value, position]


@rule("topk")
def _topk(
    call: Call, x: Tracer, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tracer]:
    require(x.ndim, "of a scalar")
    return reductions.top(x, k, x.axis(dim), largest=largest)


@rule("any any.dim any.dims")
def _any(call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False) -> Tracer:
    return x != 0 if dim == [] else (x != 0).max(axes_of(x, dim), keepdims=keepdim)


@rule("var.correction")
def _variance(
    call: Call, x: Tracer, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Tracer:
    axes = axes_of(x, dim)
    count = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    require(count > 0, "too few entries")
    return x.combine("square", x - x.mean(axes, keepdims=True)).sum(axes, keepdims=keepdim) / count


@rule("var_mean.correction")
def _variance_and_mean(
    call: Call, x: Tracer, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> list[Tracer]:
    return [_variance(call, x, dim, correction, keepdim), x.mean(axes_of(x, dim), keepdims=keepdim)]


@rule("linalg_vector_norm")
def _norm(
    call: Call,
    x: Tracer,
    ord: float = 2,
    dim: Axes = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tracer:
    require(ord >= 1, "order below 1")
    return reductions.vector_norm(x, ord, axes_of(x, dim), keepdim)


@rule("_softmax")
def _softmax(call: Call, x: Tracer, dim: int, half_to_float: bool) -> Tracer:
    return operations.softmax(x, axes_of(x, dim))


@rule("_log_softmax")
def _log_softmax(call: Call, x: Tracer, dim: int, half_to_float: bool) -> Tracer:
    return operations.log_softmax(x, axes_of(x, dim))


@rule("cumsum")
def _running_total(call: Call, x: Tracer, dim: int, dtype: Any = None) -> Tracer:
    return along_axes.cumsum(_summand(call, x), dim)


@rule("matmul mm bmm mv dot")
def _matmul(call: Call, x: Tracer, y: Tracer) -> Tracer:
    return x @ y


@rule("addmm baddbmm")
def _addmm(
    call: Call, base: Tracer, x: Tracer, y: Tracer, beta: float = 1, alpha: float = 1
) -> Tracer:
    product = scaled(x @ y, alpha)
    return product + scaled(base, beta) if beta else product
