"""Operators that make values from nothing but attributes and shapes."""

from __future__ import annotations

import math

import numpy as np

from catlearn.errors import InputError
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.onnx.tensors import ELEMENT_TYPES, DType, OnnxValue, check_shape
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.tracer import Tracer


def element_type(number: int) -> DType:
    require(number in ELEMENT_TYPES, f"element type {number}")
    return ELEMENT_TYPES[number]


@operator("Constant")
def constant(node: OnnxNode) -> OnnxValue:
    if (tensor := node.attribute("value")) is not None:
        return tensor
    for name, dtype in (("float", np.float32), ("int", np.int64)):
        if (value := node.attribute(f"value_{name}", node.attribute(f"value_{name}s"))) is not None:
            return OnnxValue.of(np.array(value, dtype))
    raise UnsupportedError("text or sparse")


@operator("ConstantOfShape")
def constant_of_shape(node: OnnxNode) -> Tracer:
    value = node.attribute("value", OnnxValue.of(np.float32(0))).stored
    if value is None:
        raise UnsupportedError("element type")
    node.out_type = value.dtype
    shape = check_shape(node.per_axis(0), "Its result")
    return node.constant(value.reshape(())).broadcast_to(shape)


@operator("Shape")
def shape(node: OnnxNode) -> OnnxValue:
    lengths = node.shape(0)[node.attribute("start") : node.attribute("end")]
    return OnnxValue.of(np.array(lengths, np.int64))


@operator("Size")
def size(node: OnnxNode) -> OnnxValue:
    return OnnxValue.of(np.int64(math.prod(node.shape(0))))


@operator("Range")
def arange(node: OnnxNode) -> OnnxValue:
    start, limit, delta = (node.array(k).item() for k in range(3))
    if not delta:
        raise InputError("Its step is 0.")
    if node.out_type.kind == "f":
        count = max(math.ceil(node.out_type.type(limit - start) / node.out_type.type(delta)), 0)
    else:
        count = len(range(start, limit, delta))
    node.spend(count)
    return OnnxValue.of((start + np.arange(count) * delta).astype(node.out_type))


@operator("EyeLike")
def eye_like(node: OnnxNode) -> Tracer:
    if (number := node.attribute("dtype")) is not None:
        node.out_type = element_type(number)
    rows, columns = node.shape(0)
    return diagonal_offsets(node, rows, columns) == node.attribute("k")


def diagonal_offsets(node: OnnxNode, rows: int, columns: int) -> Tracer:
    """Return, for each entry of a matrix, how far above the main diagonal it is."""
    node.spend(rows + columns)
    return node.constant(np.arange(columns)) - node.constant(np.arange(rows)[:, None])
