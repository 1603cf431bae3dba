"""Removing axes of length 1, such as that of a batch of one. They cost time and change nothing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.bits import bits_to_integers
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Broadcast, Concatenate, Reshape, Split, Transpose
from catlearn.primitives.linear import Contract, Sum, contract
from catlearn.primitives.reductions import ReduceSum, Reduction
from catlearn.primitives.scan import Scan
from catlearn.primitives.tracer import Tracer, finish, tracers


def remove_unit_axes(wiring: Wiring) -> Wiring:
    """Return the same function, on sources and outputs without axes of length 1."""
    flat, builder = bits_to_integers(wiring).flat, Builder(share=True)
    sources = tracers(builder, builder.inputs(map(_squeezed_type, flat.source_types)))

    # A value here has the right entries in the right order, and each box shapes it as it needs.
    def apply(box: Box, args: list[Tracer]) -> Sequence[Tracer]:
        if type(box) is Reshape or (type(box) is Sum and len(args) == 1):
            return args
        if any(1 in wire.shape for wire in box.sources + box.targets):
            results = _apply_squeezed(box, args)
            if results is not None:
                return results
        shaped = [_reshape(arg, wire.shape) for arg, wire in zip(args, box.sources, strict=True)]
        return tracers(builder, builder.apply(box, [arg.wire for arg in shaped]))

    return finish(builder, map(_squeeze, flat.run(sources, apply), flat.target_types))


def squeezed_data_shape(data: Array) -> Shape:
    """Return the shape of `data` without unit axes, except that its first, the rows, stays."""
    return len(data), *(length for length in data.shape[1:] if length != 1)


def _apply_squeezed(box: Box, args: list[Tracer]) -> Sequence[Tracer] | None:
    """Apply a version of `box` without unit axes, or return None if it has to keep them."""
    if isinstance(box, Formula):
        whole = box.targets[0]
        args = [_align(arg, own, whole) for arg, own in zip(args, box.sources, strict=True)]
        return args[0].apply(box.on(tuple(arg.type for arg in args)), args)
    if isinstance(box, Broadcast):
        whole = box.targets[0]
        return [_align(args[0], box.sources[0], whole).broadcast_to(_squeezed_type(whole).shape)]
    if isinstance(box, Contract):
        return [_contract_squeezed(box, *map(_squeeze, args, box.sources))]
    if isinstance(box, Transpose):
        axes = _renumber_axes(box.axes, box.sources[0].shape)
        return [_squeeze(args[0], box.sources[0]).transpose(axes)]
    if isinstance(box, Reduction):
        return _reduce_squeezed(box, args[0])
    smaller = _squeeze_box(box) if args else None
    if smaller is None:
        return None
    return args[0].apply(smaller, map(_squeeze, args, box.sources))


def _squeeze_box(box: Box) -> Box | None:
    """Return a sum, loop, split or concatenation on squeezed wires, or None if there is none."""
    if isinstance(box, Sum):
        return Sum(_squeezed_type(box.targets[0]), len(box.sources))
    if isinstance(box, Scan) and box.steps > 1:
        return box.around(remove_unit_axes(box.cell).with_parameters(box.cell.parameters))
    if isinstance(box, Split | Concatenate) and min(np.diff(box.ends)) > 1:
        (axis,) = _renumber_axes([box.axis], box.whole.shape)
        rank = len(_squeezed_type(box.whole).shape)
        return type(box)(tuple(map(_squeezed_type, box.pieces)), axis, rank)
    return None


def _reduce_squeezed(box: Reduction, value: Tracer) -> list[Tracer] | None:
    axes = _renumber_axes(box.axes, box.sources[0].shape)
    if not axes:  # a sum over unit axes alone changes nothing
        return [value] if isinstance(box, ReduceSum) else None
    array = _squeeze(value, box.sources[0])
    return [type(box)(array.type, axes)(array)]


def _contract_squeezed(box: Contract, first: Tracer, second: Tracer) -> Tracer:
    left, right, result = (
        "".join(letter for letter in part if box.lengths[letter] != 1) for part in box.letters
    )
    if {left, right} <= {"", result}:  # each operand is a scalar or has the axes of the result
        return first * second
    return contract(left, right, result, first, second)


def _align(value: Tracer, own: Wire, whole: Wire) -> Tracer:
    """Reshape `value`, of type `own`, to broadcast to `whole` once that has lost its unit axes."""
    padded = (1,) * (len(whole.shape) - len(own.shape)) + own.shape
    lengths = (n for n, full in zip(padded, whole.shape, strict=True) if full != 1)
    return _reshape(value, tuple(dropwhile(lambda n: n == 1, lengths)))


def _renumber_axes(axes: Sequence[int], shape: Shape) -> tuple[int, ...]:
    """Return the positions of `axes` once `shape` has lost its unit axes. Those are dropped."""
    return tuple(axis - shape[:axis].count(1) for axis in axes if shape[axis] != 1)


def _reshape(value: Tracer, shape: Shape) -> Tracer:
    return value if value.shape == shape else Reshape(value.type, shape)(value)


def _squeeze(value: Tracer, wire: Wire) -> Tracer:
    return _reshape(value, _squeezed_type(wire).shape)


def _squeezed_type(wire: Wire) -> Wire:
    return wire.with_shape(n for n in wire.shape if n != 1) if 1 in wire.shape else wire
