"""Rules for moving entries about, for reductions and for products."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import sympy as sp

from catlearn.interop import ranking
from catlearn.interop.torch_import.rules import Call, axes_of, require, rule
from catlearn.primitives.array_api import along_axes, operations
from catlearn.primitives.array_api.along_axes import along
from catlearn.primitives.indexing import scatter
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
    return operations.split(x, list(accumulate(sizes))[:-1], dim)


@rule("cat")
def _concatenate(call: Call, pieces: Sequence[Tracer], dim: int = 0) -> Tracer:
    # ATen lets an empty vector join arrays of any shape.
    kept = [piece for piece in pieces if piece.size] or pieces[:1]
    return kept[0] if len(kept) == 1 else operations.concatenate(kept, dim)


@rule("stack")
def _stack(call: Call, pieces: Sequence[Tracer], dim: int = 0) -> Tracer:
    return operations.stack(pieces, dim)


@rule("constant_pad_nd")
def _pad(call: Call, x: Tracer, pad: Sequence[int], value: float = 0) -> Tracer:
    pairs = [(0, 0)] * (x.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))
    cuts = zip(x.shape, pairs, strict=True)
    kept = x[tuple(slice(max(-before, 0), n + min(after, 0)) for n, (before, after) in cuts)]
    widths = np.maximum(pairs, 0)
    padded = operations.pad(kept, widths)
    return operations.where(np.pad(np.ones(kept.shape), widths), padded, value) if value else padded


@rule("index.Tensor")
def _index(call: Call, x: Tracer, indices: Sequence[Tracer | None]) -> Tracer:
    return x[tuple(slice(None) if index is None else index for index in indices)]


@rule("index_select")
def _index_select(call: Call, x: Tracer, dim: int, index: Tracer) -> Tracer:
    return along(x, dim, index).reshape(call.shape)


@rule("gather")
def _gather(call: Call, x: Tracer, dim: int, index: Tracer, sparse_grad: bool = False) -> Tracer:
    key: list[Any] = list(np.indices(index.shape, sparse=True))
    key[x.axis(dim)] = index
    return x[tuple(key)]


@rule("scatter_add")
def _scatter_add(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer) -> Tracer:
    require(not call.is_boolean)
    return x + _placed(x, dim, index, src)


@rule("scatter.src scatter.value")
def _scatter(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer | float) -> Tracer:
    hits = _placed(x, dim, index, as_integer(index == index))
    if not isinstance(src, Tracer):
        return operations.where(hits, bool(src) if call.is_boolean else src, x)
    # PyTorch leaves open which of several values for one position stays. Here it is their mean.
    require(not call.is_whole)
    return operations.where(hits, _placed(x, dim, index, src) / x.combine("maximum", hits, 1), x)


def _placed(x: Tracer, dim: int, index: Tracer, src: Tracer) -> Tracer:
    """Zeros like `x`, into which `src` is added at the positions that `index` gives along `dim`."""
    require(x.ndim and index.ndim == x.ndim)
    key = [x.constant(each, whole=True) for each in np.indices(index.shape, sparse=True)]
    key[x.axis(dim)] = index
    return scatter(src.type.with_shape(x.shape), src[tuple(map(slice, index.shape))], key)


def _positions(x: Tracer, first: int = 0) -> Any:
    return np.arange(first, first + x.size, dtype=float).reshape(x.shape)


@rule(
    "repeat diagonal unfold reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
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
    require(not accumulate and [k is None for k in known] == [i is None for i in indices])
    return _chosen(x, values, call.run(_positions(x), known, _positions(values, x.size)))


def _chosen(x: Tracer, values: Tracer, positions: Any) -> Tracer:
    return operations.concatenate([x.flatten(), values.flatten()])[positions.astype(np.int64)]


def _summand(call: Call, x: Tracer) -> Tracer:
    """ATen converts entries to the type of the total before it adds them."""
    require(not call.is_boolean)
    return as_integer(x) if call.is_whole else x


@rule("sum sum.dim_IntList")
def _sum(
    call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Tracer:
    return _summand(call, x).sum(axes_of(x, dim), keepdims=keepdim)


@rule("mean mean.dim")
def _mean(
    call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False, dtype: Any = None
) -> Tracer:
    return x.mean(axes_of(x, dim), keepdims=keepdim)


@rule("amax max")
def _amax(call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False) -> Tracer:
    return x.max(axes_of(x, dim), keepdims=keepdim)


@rule("amin min")
def _amin(call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False) -> Tracer:
    return x.min(axes_of(x, dim), keepdims=keepdim)


@rule("argmax")
def _argmax(call: Call, x: Tracer, dim: int | None = None, keepdim: bool = False) -> Tracer:
    return along_axes.argmax(x, dim if x.ndim else None).reshape(call.shape)


@rule("argmin")
def _argmin(call: Call, x: Tracer, dim: int | None = None, keepdim: bool = False) -> Tracer:
    return _argmax(call, -x, dim)


@rule("max.dim")
def _max_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    return [x.reduce(ReduceMaxFirst, axes_of(x, dim), keepdim), _argmax(call, x, dim)]


@rule("min.dim")
def _min_along(call: Call, x: Tracer, dim: int, keepdim: bool = False) -> list[Tracer]:
    value, position = _max_along(call, -x, dim, keepdim)
    return [-value, position]


@rule("topk")
def _topk(
    call: Call, x: Tracer, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Tracer]:
    require(k and x.ndim and x.shape[dim] <= ranking.MAX_LENGTH)
    return ranking.top(x, k, x.axis(dim), largest=largest)


@rule("any any.dim any.dims")
def _any(call: Call, x: Tracer, dim: Axes = None, keepdim: bool = False) -> Tracer:
    return x != 0 if dim == [] else (x != 0).max(axes_of(x, dim), keepdims=keepdim)


@rule("var.correction")
def _variance(
    call: Call, x: Tracer, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Tracer:
    axes = axes_of(x, dim)
    count = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    require(count > 0)
    return x.combine("square", x - x.mean(axes, keepdims=True)).sum(axes, keepdims=keepdim) / count


@rule("var_mean.correction")
def _variance_and_mean(
    call: Call, x: Tracer, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> list[Tracer]:
    return [_variance(call, x, dim, correction, keepdim), _mean(call, x, dim, keepdim)]


@rule("linalg_vector_norm")
def _norm(
    call: Call,
    x: Tracer,
    ord: float = 2,
    dim: Axes = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tracer:
    require(ord >= 1)
    axes = axes_of(x, dim)
    if ord == math.inf:
        return abs(x).max(axes, keepdims=keepdim)

    def root(total: sp.Expr, power: sp.Expr) -> sp.Expr:
        # PyTorch takes the slope of a norm at zero to be zero.
        return sp.Piecewise((0, sp.Eq(total, 0)), (total ** (1 / power), True))

    powers = x.combine("square", x) if ord == 2 else abs(x) ** ord
    return x.formula("root", root, powers.sum(axes, keepdims=keepdim), ord)


@rule("logsumexp")
def _logsumexp(call: Call, x: Tracer, dim: Axes, keepdim: bool = False) -> Tracer:
    return operations.logsumexp(x, axes_of(x, dim), keepdim)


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
    product = x @ y if alpha == 1 else (x @ y) * alpha
    return product + (base if beta == 1 else base * beta) if beta else product
