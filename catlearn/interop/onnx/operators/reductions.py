"""Operators that work along axes."""

from __future__ import annotations

import math

import numpy as np

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.onnx.operators.layout import as_matrix
from catlearn.interop.onnx.tensors import OnnxValue
from catlearn.interop.shared import reductions
from catlearn.interop.shared.entrywise import combine, truncated_quotient, wrap_overflow
from catlearn.interop.shared.indexing import align_to_axis
from catlearn.interop.shared.reductions import top_k, vector_norm
from catlearn.interop.shared.rule_table import require
from catlearn.primitives.numpy_api import along_axes, operations
from catlearn.primitives.tracer import Tracer

_REDUCTIONS: dict[str, reductions.Reducer] = {
    "ReduceL1": lambda x, axes: vector_norm(x, 1, axes),
    "ReduceL2": lambda x, axes: vector_norm(x, 2, axes),
    "ReduceLogSum": lambda x, axes: x.sum(axes).log(),
    "ReduceLogSumExp": operations.logsumexp,
    "ReduceMax": Tracer.max,
    "ReduceMean": Tracer.mean,
    "ReduceMin": Tracer.min,
    "ReduceProd": along_axes.prod,
    "ReduceSum": Tracer.sum,
    "ReduceSumSquare": lambda x, axes: combine("square", x).sum(axes),
}


def _integer_mean(x: Tracer, axes: tuple[int, ...]) -> Tracer:
    count = math.prod(x.shape[axis] for axis in axes)
    require(count, "empty axis")
    return truncated_quotient(x.sum(axes), x.constant(count, whole=True))


@operator(*_REDUCTIONS)
def reduce(node: OnnxNode) -> Tracer:
    listed = node.ints(1, "axes")
    default = () if node.attribute("noop_with_empty_axes") else None  # no axes, or all of them
    axes = node[0].axes(listed or default)
    is_integer_mean = node.op == "ReduceMean" and node.out_type.kind != "f"
    reducer = _integer_mean if is_integer_mean else _REDUCTIONS[node.op]
    result = reductions.reduce(reducer, node[0], axes, node.attribute("keepdims"))
    return result if node.op in ("ReduceMax", "ReduceMin") else wrap_overflow(result, node.out_type)


@operator("ArgMax", "ArgMin")
def arg_extreme(node: OnnxNode) -> Tracer:
    x, node.out_type = node[0], np.dtype(np.int64)
    axis, last = x.axis(node.attribute("axis")), node.attribute("select_last_index")
    node.spend(x.shape[axis])
    found = reductions.arg_extreme(x, axis, largest=node.op == "ArgMax", last=last)
    return found if node.attribute("keepdims") else along_axes.index_along(found, axis, 0)


@operator("TopK")
def top_values(node: OnnxNode) -> list[Tracer | OnnxValue]:
    x, k = node[0], node.number(1) if node.has(1) else node.attribute("k")
    axis = x.axis(node.attribute("axis"))
    length = x.shape[axis]
    if not 0 <= k <= length:
        raise InputError(f"It takes {k} entries from an axis of length {length}.")
    node.spend(sum(x.shape))
    node.attribute("sorted")  # if it is unset, any order will do
    values, positions = top_k(x, k, axis, largest=bool(node.attribute("largest", 1)))
    return [values, OnnxValue(np.dtype(np.int64), positions.shape, traced=positions)]


@operator("Softmax", "LogSoftmax", "Hardmax")
def softmax(node: OnnxNode) -> Tracer:
    x = node[0]
    axis = x.axis(node.attribute("axis"))
    if not x.size:
        return x
    if node.version < 13 and axis != x.ndim - 1:
        x, axis = as_matrix(x, axis), 1
    if node.op == "Hardmax":
        node.spend(x.shape[axis])
        result = reductions.arg_extreme(x, axis) == align_to_axis(
            np.arange(x.shape[axis]), axis, x.ndim
        )
    elif node.op == "LogSoftmax":
        result = operations.log_softmax(x, axis)
    else:
        result = operations.softmax(x, axis)
    return result.reshape(node.shape(0))


@operator("CumSum")
def cumulative_sum(node: OnnxNode) -> Tracer:
    x = node[0]
    axis, backwards = x.axis(node.number(1)), node.attribute("reverse")
    x = along_axes.flip(x, axis) if backwards else x
    if node.attribute("exclusive") and x.shape[axis]:
        x = along_axes.shifted(x, axis, 1)
    totals = along_axes.cumsum(x, axis)
    return wrap_overflow(along_axes.flip(totals, axis) if backwards else totals, node.out_type)
