"""Operators that pick entries, or put them, by position."""

from __future__ import annotations

import numpy as np

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.onnx.operators.constants import diagonal_offsets
from catlearn.interop.onnx.tensors import OnnxValue
from catlearn.interop.shared import indexing
from catlearn.interop.shared.entrywise import wrap_overflow
from catlearn.primitives.indexing import taken_type
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api.along_axes import index_along
from catlearn.primitives.numpy_api.operations import where
from catlearn.primitives.tracer import Tracer


@operator("Gather")
def gather(node: OnnxNode) -> Tracer | OnnxValue:
    data, indices = node.tensor(0), node.tensor(1)
    if data.is_constant and indices.is_constant and max(data.wire.size, indices.wire.size) <= 16:
        # Reading a length from a shape is a third of some graphs, so it skips the tracing.
        return OnnxValue.of(np.take(node.array(0), node.array(1), node.attribute("axis")))
    x = node[0]
    axis = x.axis(node.attribute("axis"))
    is_one = indices.stored is not None and indices.shape == ()
    return index_along(x, axis, node.number(1) if is_one else node[1])


@operator("GatherElements")
def gather_elements(node: OnnxNode) -> Tracer:
    return taken_type(node[0], _element_positions(node))


@operator("GatherND")
def gather_nd(node: OnnxNode) -> Tracer:
    shared, indices = node.attribute("batch_dims", 0), node[1]
    if not 0 <= shared < indices.ndim or node.shape(0)[:shared] != indices.shape[:shared]:
        raise InputError(f"Its inputs do not share {shared} batch axes.")
    rows = [_arange_along(node, indices.shape[k], k, indices.ndim - 1) for k in range(shared)]
    return taken_type(node[0], rows + _coordinates(node))


@operator("ScatterElements", "ScatterND")
def scatter_into(node: OnnxNode) -> Tracer:
    x, updates = node[0], node[2]
    adds = node.choice("reduction", "none", "add") == "add"
    positions = _coordinates(node) if node.op == "ScatterND" else _element_positions(node)
    shape = np.broadcast_shapes(*(each.shape for each in positions)) + x.shape[len(positions) :]
    if updates.shape != shape:
        raise InputError(f"Its indices call for updates of shape {shape}, not {updates.shape}.")
    if adds:
        return wrap_overflow(indexing.add_at(x, positions, updates), node.out_type)
    return indexing.set_at(x, positions, updates)


@operator("OneHot")
def one_hot(node: OnnxNode) -> Tracer:
    indices, depth, values = as_integer(node[0]), int(node.number(1)), node.untrained(2)
    node.out_type = node.dtype(2)
    axis = indices.axis(node.attribute("axis"), 1)
    indices = indices.reshape(*indices.shape[:axis], 1, *indices.shape[axis:])
    classes = _arange_along(node, depth, axis, indices.ndim)
    hit = indices == classes
    if node.version >= 11:
        hit |= indices == classes - depth
    return where(hit, values[1], values[0])


@operator("Trilu")
def triangle(node: OnnxNode) -> Tracer:
    offset = node.operand(1) if node.has(1) else 0
    above = diagonal_offsets(node, *node.shape(0)[-2:])
    return where(above >= offset if node.attribute("upper") else above <= offset, node[0], 0)


def _arange_along(node: OnnxNode, length: int, axis: int, rank: int) -> Tracer:
    """Return 0, 1, … as a constant that broadcasts along `axis` of an array of `rank` axes."""
    node.spend(length)
    return node.constant(indexing.align_to_axis(np.arange(length), axis, rank))


def _element_positions(node: OnnxNode) -> list[Tracer]:
    """Return an index array for each axis of the data, for GatherElements or ScatterElements."""
    x, indices = node[0], node[1]
    if indices.ndim != x.ndim:
        raise InputError(f"{x.type} needs indices with as many axes, not {indices.type}.")
    node.spend(sum(indices.shape))
    return indexing.positions_along(x.axis(node.attribute("axis")), indices)


def _coordinates(node: OnnxNode) -> list[Tracer]:
    """Return an index array for each entry along the last axis of the indices, ``node[1]``."""
    count = node.shape(1)[-1]
    if count > len(node.shape(0)):
        raise InputError(f"{node[0].type} has no {count} axes to index.")
    return [node[1][..., k] for k in range(count)]
