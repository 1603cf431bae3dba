"""Operators that rearrange entries."""

from __future__ import annotations

import math
from itertools import accumulate

import numpy as np

from catlearn.errors import InputError, brief
from catlearn.interop.onnx_import.node import Node, UnsupportedError, operator
from catlearn.interop.onnx_import.tensors import checked_shape
from catlearn.primitives.array_api import operations
from catlearn.primitives.array_api.along_axes import along
from catlearn.primitives.tracer import Tracer


@operator("Reshape")
def reshape(node: Node) -> Tracer:
    x, shape = node[0], node.per_axis(1)
    if not node.attribute("allowzero"):
        shape = [n or x.shape[axis] for axis, n in enumerate(shape)]
    return x.reshape(shape)


@operator("Flatten")
def flatten(node: Node) -> Tracer:
    return as_matrix(node[0], node.attribute("axis"))


def as_matrix(x: Tracer, axis: int) -> Tracer:
    """`x` with the axes before `axis` as its rows, and the rest as its columns."""
    axis = axis if axis == x.ndim else x.axis(axis)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze")
def squeeze(node: Node) -> Tracer:
    x, listed = node[0], node.ints(1, "axes")
    axes = x.axes(listed) if listed else [axis for axis, n in enumerate(x.shape) if n == 1]
    if listed == [] and node.has(1):
        raise UnsupportedError("empty axes")  # Runtimes differ on whether that means all or none.
    if any(x.shape[axis] != 1 for axis in axes):
        raise InputError(f"Only axes of length 1 can be dropped, unlike {listed} of {x.type}.")
    return x.reshape([n for axis, n in enumerate(x.shape) if axis not in axes])


@operator("Unsqueeze")
def unsqueeze(node: Node) -> Tracer:
    x, listed = node[0], node.per_axis(1, "axes")
    shape = list(x.shape)
    for axis in sorted(x.axis(axis, len(listed)) for axis in listed):
        shape.insert(axis, 1)
    return x.reshape(shape)


@operator("Transpose")
def transpose(node: Node) -> Tracer:
    return node[0].transpose(node.attribute("perm", ()))


@operator("Concat")
def concatenate(node: Node) -> Tracer:
    pieces, axis = node.every(), node.attribute("axis")
    return operations.concatenate(pieces, axis) if pieces[1:] else pieces[0]


@operator("Split")
def split(node: Node) -> list[Tracer]:
    x = node[0]
    axis, count = x.axis(node.attribute("axis")), node.attribute("num_outputs", node.n_outputs)
    length, lengths = x.shape[axis], node.ints(1, "split")
    if lengths is None and count == node.n_outputs:
        most = -(-length // count)
        lengths = [min(most, max(length - k * most, 0)) for k in range(count)]
    if not lengths or len(lengths) != node.n_outputs or sum(lengths) != length or min(lengths) < 0:
        raise InputError(f"{x.type} has no {node.n_outputs} pieces of lengths {brief(lengths)}.")
    return operations.split(x, list(accumulate(lengths))[:-1], axis)


@operator("Slice")
def slices(node: Node) -> Tracer:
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
def expand(node: Node) -> Tracer:
    wanted = checked_shape(node.per_axis(1), "Its result")
    return node[0].broadcast_to(np.broadcast_shapes(node.shape(0), wanted))


@operator("Tile")
def tile(node: Node) -> Tracer:
    x, repeats = node[0], node.per_axis(1)
    pairs = list(zip(checked_shape(repeats, "Its repeats"), x.shape, strict=True))
    if all(1 in pair for pair in pairs) and 0 not in repeats:
        return x.broadcast_to([times * n for times, n in pairs])
    spaced = x.reshape([length for n in x.shape for length in (1, n)])
    repeated = spaced.broadcast_to([length for pair in pairs for length in pair])
    return repeated.reshape([times * n for times, n in pairs])


@operator("Pad")
def pad(node: Node) -> Tracer:
    x, listed = node[0], node.per_axis(1, "pads")
    mode = node.choice("mode", "constant", "edge", "reflect", "wrap")
    axes = list(map(x.axis, node.ints(3) or range(x.ndim)))
    widths = [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, listed[: len(axes)], listed[len(axes) :], strict=True):
        if max(-before, 0) + max(-after, 0) > x.shape[axis]:
            raise UnsupportedError("cuts more than all")
        x = along(x, axis, slice(max(-before, 0), x.shape[axis] - max(-after, 0)))
        widths[axis] = max(before, 0), max(after, 0)
    value = node.attribute("value", 0)
    if mode != "constant":
        for axis, pair in enumerate(widths):
            if any(pair):
                node.spend(x.shape[axis] + sum(pair))
                x = along(x, axis, np.pad(np.arange(x.shape[axis]), pair, mode))
        return x
    if node.has(2) and node.shape(2) != (0,):
        value = node[2].reshape(()) if node.tensor(2).stored is None else node.number(2)
    padded = operations.pad(x, widths) if x.ndim else x
    if padded is x or (not isinstance(value, Tracer) and value == 0):
        return padded
    inside = operations.pad(node.constant(1).broadcast_to(x.shape), widths)
    return operations.where(inside, padded, value)


@operator("DepthToSpace")
def depth_to_space(node: Node) -> Tracer:
    x, side = node[0], node.attribute("blocksize")
    batch, channels, height, width = x.shape
    depth = channels // side**2
    if node.choice("mode", "DCR", "CRD") == "DCR":
        x = x.reshape(batch, side, side, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, depth, side, side, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * side, width * side)


@operator("SpaceToDepth")
def space_to_depth(node: Node) -> Tracer:
    x, side = node[0], node.attribute("blocksize")
    batch, channels, height, width = x.shape
    tiles = x.reshape(batch, channels, height // side, side, width // side, side)
    order = (3, 5, 1) if node.choice("mode", "DCR", "CRD") == "DCR" else (1, 3, 5)
    tiles = tiles.transpose(0, *order, 2, 4)
    return tiles.reshape(batch, channels * side**2, height // side, width // side)
