"""Operators that work along axes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from catlearn.errors import InputError
from catlearn.interop import ranking
from catlearn.interop.onnx_import.node import Node, UnsupportedError, operator, spread
from catlearn.interop.onnx_import.operators.entrywise import combine, wrapped
from catlearn.interop.onnx_import.operators.layout import as_matrix
from catlearn.interop.onnx_import.tensors import Tensor
from catlearn.primitives.array_api import along_axes, operations
from catlearn.primitives.tracer import Tracer

Axes = tuple[int, ...]


_ADDING: dict[str, Callable[[Tracer, Axes], Tracer]] = {
    "ReduceL1": lambda x, axes: abs(x).sum(axes),
    "ReduceL2": lambda x, axes: combine("sqrt", combine("square", x).sum(axes)),
    "ReduceLogSum": lambda x, axes: combine("log", x.sum(axes)),
    "ReduceSum": Tracer.sum,
    "ReduceSumSquare": lambda x, axes: combine("square", x).sum(axes),
}
# These have a value on an empty axis only by convention.
_OTHERS: dict[str, Callable[[Tracer, Axes], Tracer]] = {
    "ReduceLogSumExp": operations.logsumexp,
    "ReduceMax": Tracer.max,
    "ReduceMean": Tracer.mean,
    "ReduceMin": Tracer.min,
    "ReduceProd": along_axes.prod,
}
_OF_NOTHING = {"ReduceLogSumExp": -np.inf, "ReduceMax": -np.inf, "ReduceMin": np.inf}


@operator(*_ADDING, *_OTHERS)
def reduce(node: Node) -> Tracer:
    x, listed = node[0], node.ints(1, "axes")
    skips = node.attribute("noop_with_empty_axes")
    axes = x.axes(listed or (() if skips else None))
    kept = [1 if axis in axes else n for axis, n in enumerate(x.shape)]
    dropped = [n for axis, n in enumerate(x.shape) if axis not in axes]
    shape = kept if node.attribute("keepdims") else dropped
    if node.op in _OTHERS and any(x.shape[axis] == 0 for axis in axes):
        if node.op == "ReduceMean" or node.gives.kind != "f":
            raise UnsupportedError("empty axis")
        return node.constant(node.gives.type(_OF_NOTHING.get(node.op, 1))).broadcast_to(shape)
    result = (_ADDING | _OTHERS)[node.op](x, axes)
    return (result if node.op in _OF_NOTHING else wrapped(result, node.gives)).reshape(shape)


@operator("ArgMax", "ArgMin")
def arg_extreme(node: Node) -> Tracer:
    x = node[0]
    axis, node.gives = x.axis(node.attribute("axis")), np.dtype(np.int64)
    best = x.max(axis, keepdims=True) if node.op == "ArgMax" else x.min(axis, keepdims=True)
    found = _position(node, x == best, axis, last=node.attribute("select_last_index"))
    return found.reshape(best.shape) if node.attribute("keepdims") else found


def _position(node: Node, marked: Tracer, axis: int, *, last: bool = False) -> Tracer:
    """Where along an axis the first, or last, mark is."""
    node.spend(marked.shape[axis])
    return along_axes.marked_position(marked, axis, last=last)


@operator("TopK")
def top_k(node: Node) -> list[Tracer | Tensor]:
    x, k = node[0], node.number(1) if node.has(1) else node.attribute("k")
    axis = x.axis(node.attribute("axis"))
    length = x.shape[axis]
    if not 0 <= k <= length:
        raise InputError(f"It takes {k} entries from an axis of length {length}.")
    if not k or length > ranking.MAX_LENGTH:
        raise UnsupportedError("long axis" if k else "no entries")
    node.spend(length**2)
    node.attribute("sorted")  # if it is unset, any order will do
    values, positions = ranking.top(x, k, axis, largest=bool(node.attribute("largest", 1)))
    return [values, Tensor(np.dtype(np.int64), positions.shape, traced=positions)]


@operator("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: Node) -> Tracer:
    x = node[0]
    axis = x.axis(node.attribute("axis"))
    if not x.size:
        return x
    if node.version < 13 and axis != x.ndim - 1:
        x, axis = as_matrix(x, axis), 1
    if node.op == "Hardmax":
        best = x.max(axis, keepdims=True)
        first = _position(node, x == best, axis).reshape(best.shape)
        result = first == spread(np.arange(x.shape[axis]), axis, x.ndim)
    elif node.op == "LogSoftmax":
        result = operations.log_softmax(x, axis)
    else:
        result = operations.softmax(x, axis)
    return result.reshape(node.shape(0))


@operator("CumSum")
def cumulative_sum(node: Node) -> Tracer:
    x = node[0]
    axis, backwards = x.axis(node.number(1)), node.attribute("reverse")
    x = along_axes.flip(x, axis) if backwards else x
    if node.attribute("exclusive") and x.shape[axis]:
        x = along_axes.shifted(x, axis, 1)
    totals = along_axes.cumsum(x, axis)
    return wrapped(along_axes.flip(totals, axis) if backwards else totals, node.gives)
