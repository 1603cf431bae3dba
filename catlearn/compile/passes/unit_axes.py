"""Removing axes of length 1, such as that of a batch of one. They cost time and change nothing."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile

import numpy as np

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


def squeezed(wiring: Wiring) -> Wiring:
    """The same function, on sources and outputs without axes of length 1."""
    flat, builder = bits_to_integers(wiring).flat, Builder(share=True)
    sources = tracers(builder, builder.inputs(map(_squeezed_type, flat.source_types)))

    # A value here has the right entries in the right order, and each box shapes it as it needs.
    def apply(box: Box, args: list[Tracer]) -> Sequence[Tracer]:
        if type(box) is Reshape or (type(box) is Sum and len(args) == 1):
            return args
        if any(1 in wire.shape for wire in box.sources + box.targets):
            results = _without_unit_axes(box, args)
            if results is not None:
                return results
        shaped = [_shaped(arg, wire.shape) for arg, wire in zip(args, box.sources, strict=True)]
        return tracers(builder, builder.apply(box, [arg.wire for arg in shaped]))

    return finish(builder, map(_squeezed, flat.run(sources, apply), flat.target_types))


def _without_unit_axes(box: Box, args: list[Tracer]) -> Sequence[Tracer] | None:
    if isinstance(box, Formula):
        whole = box.targets[0]
        args = [_aligned(arg, own, whole) for arg, own in zip(args, box.sources, strict=True)]
        return args[0].apply(box.on(tuple(arg.type for arg in args)), args)
    if isinstance(box, Broadcast):
        whole = box.targets[0]
        return [_aligned(args[0], box.sources[0], whole).broadcast_to(_squeezed_type(whole).shape)]
    if isinstance(box, Sum) and args:
        return [Sum(_squeezed_type(box.targets[0]), len(args))(*map(_squeezed, args, box.sources))]
    if isinstance(box, Scan) and box.steps > 1:
        loop = box.around(squeezed(box.cell).with_parameters(box.cell.parameters))
        return args[0].apply(loop, map(_squeezed, args, box.sources)) if args else None
    if isinstance(box, Split | Concatenate) and min(np.diff(box.ends)) > 1:
        (axis,), whole = _renumbered([box.axis], box.whole.shape), _squeezed_type(box.whole)
        smaller = type(box)(tuple(map(_squeezed_type, box.pieces)), axis, len(whole.shape))
        return args[0].apply(smaller, map(_squeezed, args, box.sources))
    if isinstance(box, Contract):
        return [_product(box, *map(_squeezed, args, box.sources))]
    if isinstance(box, Transpose):
        return [
            _squeezed(args[0], box.sources[0]).transpose(
                _renumbered(box.axes, box.sources[0].shape)
            )
        ]
    if isinstance(box, Reduction):
        if axes := _renumbered(box.axes, box.sources[0].shape):
            array = _squeezed(args[0], box.sources[0])
            return [type(box)(array.type, axes)(array)]
        return args if isinstance(box, ReduceSum) else None
    return None


def _product(box: Contract, first: Tracer, second: Tracer) -> Tracer:
    left, right, result = (
        "".join(letter for letter in part if box.lengths[letter] != 1) for part in box.letters
    )
    if {left, right} <= {"", result}:
        return first * second
    return contract(left, right, result, first, second)


def _aligned(value: Tracer, own: Wire, whole: Wire) -> Tracer:
    """`value` of type `own`, which broadcasts to `whole`, without the unit axes of `whole`."""
    padded = (1,) * (len(whole.shape) - len(own.shape)) + own.shape
    lengths = (n for n, full in zip(padded, whole.shape, strict=True) if full != 1)
    return _shaped(value, tuple(dropwhile(lambda n: n == 1, lengths)))


def _renumbered(axes: Sequence[int], shape: Shape) -> tuple[int, ...]:
    return tuple(axis - shape[:axis].count(1) for axis in axes if shape[axis] != 1)


def _shaped(value: Tracer, shape: Shape) -> Tracer:
    return value if value.shape == shape else Reshape(value.type, shape)(value)


def _squeezed(value: Tracer, wire: Wire) -> Tracer:
    return _shaped(value, _squeezed_type(wire).shape)


def _squeezed_type(wire: Wire) -> Wire:
    return wire.with_shape(n for n in wire.shape if n != 1) if 1 in wire.shape else wire
