"""Rules for moving entries about, and for products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn.interop.shared import indexing
from catlearn.interop.shared.entrywise import scale_by
from catlearn.interop.shared.rule_table import require
from catlearn.interop.torch.operations.rules import Call, rule
from catlearn.primitives.indexing import taken_type
from catlearn.primitives.numpy_api import along_axes, operations
from catlearn.primitives.numpy_api.along_axes import index_along
from catlearn.primitives.tracer import Tracer


@rule(
    "view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims alias clone lift_fresh_copy",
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
    is_open = isinstance(end, int) and end >= 2**62  # how ATen writes x[start:]
    return index_along(x, dim, slice(start, None if is_open else end, step))


@rule("select.int", moves=True)
def _select(call: Call, x: Tracer, dim: int, index: int) -> Tracer:
    return index_along(x, dim, index)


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
    return indexing.pad(
        x, [(0, 0)] * (x.ndim - len(pairs)) + pairs, "constant", call.convert_number(value)
    )


@rule("repeat")
def _repeat(call: Call, x: Tracer, repeats: Sequence[int]) -> Tracer:
    return indexing.tile(x.reshape(*[1] * (len(repeats) - x.ndim), *x.shape), repeats)


@rule("index.Tensor")
def _index(call: Call, x: Tracer, indices: Sequence[Tracer | None]) -> Tracer:
    return x[_index_key(call, indices)]


def _index_key(call: Call, indices: Sequence[Tracer | None]) -> tuple[Any, ...]:
    """Return ATen's list of indices as a NumPy key. A boolean mask must be a constant."""

    def part(index: Tracer | None) -> Any:
        if index is None:
            return slice(None)
        if not call.holds_booleans(index):
            return index
        require(call.known(index) is not None, "a variable mask")
        return call.known(index)

    return tuple(map(part, indices))


@rule("masked_select")
def _masked_select(call: Call, x: Tracer, mask: Tracer) -> Tracer:
    shape = np.broadcast_shapes(x.shape, mask.shape)
    selected = np.broadcast_to(np.array(call.known(mask)), shape).ravel()
    return x.broadcast_to(shape).flatten()[selected]


@rule("index_select")
def _index_select(call: Call, x: Tracer, dim: int, index: Tracer) -> Tracer:
    x = x if x.ndim else x[None]
    return index_along(x, dim, call.declare_positions(index, x.shape[dim])).reshape(call.shape)


@rule("gather")
def _gather(call: Call, x: Tracer, dim: int, index: Tracer, sparse_grad: bool = False) -> Tracer:
    index = call.declare_positions(index, x.shape[dim] if x.ndim else 1)
    x, index = (each if each.ndim else each[None] for each in (x, index))
    return taken_type(x, indexing.positions_along(x.axis(dim), index)).reshape(call.shape)


@rule("scatter_add")
def _scatter_add(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer) -> Tracer:
    require(not call.is_boolean, "of booleans")
    return indexing.add_at(x, *_scatter_targets(call, x, dim, index, src))


@rule("scatter.src scatter.value")
def _scatter(call: Call, x: Tracer, dim: int, index: Tracer, src: Tracer | float) -> Tracer:
    if isinstance(src, Tracer):
        require(not call.is_boolean, "of booleans")
    return indexing.set_at(x, *_scatter_targets(call, x, dim, index, call.convert_number(src)))


def _scatter_targets(
    call: Call, x: Tracer, dim: int, index: Tracer, src: Any
) -> tuple[list[Tracer], Any]:
    """Return the positions that `index` names, and the part of `src` that goes there."""
    require(x.ndim and index.ndim == x.ndim, "of a scalar")
    used = src[tuple(map(slice, index.shape))] if isinstance(src, Tracer) else src
    return indexing.positions_along(x.axis(dim), call.declare_positions(index, x.shape[dim])), used


def _number_entries(x: Tracer, first: int = 0) -> Any:
    """Return an array in the shape of `x` that counts its entries from `first`."""
    return np.arange(first, first + x.size, dtype=float).reshape(x.shape)


@rule(
    "diagonal unfold reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
    "replication_pad2d replication_pad3d"
)
def _rearrange(call: Call, x: Tracer, *args: Any) -> Tracer:
    """Move entries as PyTorch does, which is found by running it on their numbers."""
    return x.flatten()[call.run(_number_entries(x), *args).astype(np.int64)]


@rule("slice_scatter select_scatter")
def _assign(call: Call, x: Tracer, values: Tracer, *args: Any) -> Tracer:
    return _pick_from_both(
        x, values, call.run(_number_entries(x), _number_entries(values, x.size), *args)
    )


@rule("index_put")
def _index_put(
    call: Call,
    x: Tracer,
    indices: Sequence[Tracer | None],
    values: Tracer,
    accumulate: bool = False,
) -> Tracer:
    """Build ``x[indices] = values``, or ``+=`` with `accumulate`.

    One value under one mask is a `where`, constant indices are a gather, and the rest a scatter.
    """
    mask = indices[0]
    if len(indices) == 1 and mask is not None and call.holds_booleans(mask) and values.size == 1:
        mask = mask.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim))
        return operations.where(mask, values.reshape() + x if accumulate else values.reshape(), x)
    are_constant = all(index is None or call.known(index) is not None for index in indices)
    if are_constant and not accumulate:
        known = [None if index is None else call.known(index) for index in indices]
        return _pick_from_both(
            x, values, call.run(_number_entries(x), known, _number_entries(values, x.size))
        )
    require(not call.is_boolean, "of booleans")
    places = x.constant(_number_entries(x).astype(np.int64), whole=True)[_index_key(call, indices)]
    updates = values.reshape(values.shape[max(values.ndim - places.ndim, 0) :])
    put = indexing.add_at if accumulate else indexing.set_at
    return put(x.flatten(), [places], updates.broadcast_to(places.shape)).reshape(x.shape)


def _pick_from_both(x: Tracer, values: Tracer, positions: Any) -> Tracer:
    """Return the entries at `positions`, which count through `x` and then through `values`."""
    return operations.concatenate([x.flatten(), values.flatten()])[positions.astype(np.int64)]


@rule("matmul mm bmm mv dot")
def _matmul(call: Call, x: Tracer, y: Tracer) -> Tracer:
    return x @ y


@rule("addmm baddbmm")
def _addmm(
    call: Call, base: Tracer, x: Tracer, y: Tracer, beta: float = 1, alpha: float = 1
) -> Tracer:
    product = scale_by(x @ y, alpha)
    return product + scale_by(base, beta) if beta else product
