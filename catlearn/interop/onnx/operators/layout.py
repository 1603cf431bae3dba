"""Operators that rearrange entries."""

from __future__ import annotations

import math

import numpy as np

from catlearn.errors import InputError, short_repr
from catlearn.interop.onnx.node import OnnxNode, operator
from catlearn.interop.onnx.tensors import check_shape
from catlearn.interop.shared import indexing
from catlearn.interop.shared.rule_table import UnsupportedError, require
from catlearn.primitives.numpy_api import numpy_functions
from catlearn.primitives.tracer import Tracer


@operator("Reshape")
def reshape(node: OnnxNode) -> Tracer:
    x, shape = node[0], node.per_axis(1)
    if not node.attribute("allowzero"):
        shape = [n or x.shape[axis] for axis, n in enumerate(shape)]
    return x.reshape(shape)


@operator("Flatten")
def flatten(node: OnnxNode) -> Tracer:
    return as_matrix(node[0], node.attribute("axis"))


def as_matrix(x: Tracer, axis: int) -> Tracer:
    """Reshape `x` so that the axes before `axis` are its rows, and the rest its columns."""
    axis = axis if axis == x.ndim else x.axis(axis)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze")
def squeeze(node: OnnxNode) -> Tracer:
    x, listed = node[0], node.ints(1, "axes")
    # Runtimes differ on whether an empty list means all axes or none.
    require(listed != [] or not node.has(1), "empty axes")
    return numpy_functions.squeeze(x, listed or None)


@operator("Unsqueeze")
def unsqueeze(node: OnnxNode) -> Tracer:
    x, listed = node[0], node.per_axis(1, "axes")
    shape = list(x.shape)
    for axis in sorted(x.axis(axis, len(listed)) for axis in listed):
        shape.insert(axis, 1)
    return x.reshape(shape)


@operator("Transpose")
def transpose(node: OnnxNode) -> Tracer:
    return node[0].transpose(node.attribute("perm", ()))


@operator("Concat")
def concatenate(node: OnnxNode) -> Tracer:
    return indexing.concatenate(node.all_inputs(), node.attribute("axis"))


@operator("Split")
def split(node: OnnxNode) -> list[Tracer]:
    x = node[0]
    axis, count = x.axis(node.attribute("axis")), node.attribute("num_outputs", node.n_outputs)
    length, lengths = x.shape[axis], node.ints(1, "split")
    if lengths is None and count == node.n_outputs:
        most = -(-length // count)  # rounded up
        lengths = [min(most, max(length - k * most, 0)) for k in range(count)]
    if not lengths or len(lengths) != node.n_outputs or sum(lengths) != length or min(lengths) < 0:
        raise InputError(
            f"{x.type} has no {node.n_outputs} pieces of lengths {short_repr(lengths)}."
        )
    return indexing.split(x, lengths, axis)


@operator("Slice")
def slices(node: OnnxNode) -> Tracer:
    x, starts, ends = node[0], node.per_axis(1, "starts"), node.per_axis(2, "ends")
    axes = node.ints(3, "axes") or range(len(starts))
    steps = node.ints(4) or [1] * len(starts)
    key = [slice(None)] * x.ndim
    for axis, start, end, step in zip(map(x.axis, axes), starts, ends, steps, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):
            raise UnsupportedError("ambiguous end")  # onnxruntime departs from the specification.
        # Going backwards from before the start, ONNX takes the first entry and Python none.
        key[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(key)]


@operator("Expand")
def expand(node: OnnxNode) -> Tracer:
    wanted = check_shape(node.per_axis(1), "Its result")
    return node[0].broadcast_to(np.broadcast_shapes(node.shape(0), wanted))


@operator("Tile")
def tile(node: OnnxNode) -> Tracer:
    return indexing.tile(node[0], check_shape(node.per_axis(1), "Its repeats"))


@operator("Pad")
def pad(node: OnnxNode) -> Tracer:
    x, listed = node[0], node.per_axis(1, "pads")
    mode = node.choice("mode", "constant", "edge", "reflect", "wrap")
    axes = list(map(x.axis, node.ints(3) or range(x.ndim)))
    widths = [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, listed[: len(axes)], listed[len(axes) :], strict=True):
        require(max(-before, 0) + max(-after, 0) <= x.shape[axis], "cuts more than all")
        widths[axis] = before, after
        if mode != "constant" and max(before, after) > 0:
            node.spend(x.shape[axis] + before + after)
    value = node.attribute("value", 0)
    if mode == "constant" and node.has(2) and node.shape(2) != (0,):
        value = node.scalar(2)
    return indexing.pad(x, widths, mode, value)


@operator("DepthToSpace")
def depth_to_space(node: OnnxNode) -> Tracer:
    x, side = node[0], node.attribute("blocksize")
    batch, channels, height, width = x.shape
    depth = channels // side**2
    if node.choice("mode", "DCR", "CRD") == "DCR":
        x = x.reshape(batch, side, side, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, depth, side, side, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * side, width * side)


@operator("SpaceToDepth")
def space_to_depth(node: OnnxNode) -> Tracer:
    x, side = node[0], node.attribute("blocksize")
    batch, channels, height, width = x.shape
    tiles = x.reshape(batch, channels, height // side, side, width // side, side)
    order = (3, 5, 1) if node.choice("mode", "DCR", "CRD") == "DCR" else (1, 3, 5)
    tiles = tiles.transpose(0, *order, 2, 4)
    return tiles.reshape(batch, channels * side**2, height // side, width // side)
