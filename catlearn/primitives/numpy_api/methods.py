"""The methods and operators of tracers, as NumPy's arrays have them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import as_length, divide_length, is_multiple, normalise_length
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, KindError
from catlearn.primitives import bits
from catlearn.primitives.base import Primitive, as_primitive
from catlearn.primitives.constants import lift
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.layout import Broadcast, Reshape, Transpose
from catlearn.primitives.linear import Sum
from catlearn.primitives.numpy_api.subscripts import subscript
from catlearn.primitives.reductions import ReduceMax, ReduceSum, Reduction
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import (
    Axes,
    Tracer,
    first_tracer,
    method,
    tracers,
    unpack_numbers,
    wires_in,
)


@method
def apply(self: Tracer, box: Box, args: Iterable[Tracer]) -> list[Tracer]:
    """Add a box to the diagram that this value is part of."""
    args = list(args)
    if any(wire.kind == "bit" for wire in box.sources):
        bits.check_polynomial(as_primitive(box))
    results = tracers(self.builder, self.builder.apply(box, wires_in(self.builder, args)))
    if args and args[0].is_boolean and _keeps_entries(as_primitive(box)):
        for result in results:
            result.is_boolean = all(args[port].is_boolean for port in as_primitive(box).operands)
    return results


def _keeps_entries(box: Primitive) -> bool:
    return box.movement != "none" or isinstance(box, Take | ReduceMax)


@method
def constant(self: Tracer, value: Any, *, whole: bool = False) -> Tracer:
    """`value` on a wire of the same diagram."""
    if self.type.kind == "bit" and not whole and first_tracer(value) is None:
        return self.apply(bits.constant_bits(value), ())[0]
    return lift(self.builder, value, whole=whole)


@method
def zeros_like(self: Tracer) -> Tracer:
    return self.apply(Sum(self.type, 0), ())[0]


@method
def as_real(self: Tracer) -> Tracer:
    if self.type.kind == "bit":
        return bits.as_number(self.type)(self)
    if self.type.kind != "integer":
        return Tracer(self.builder, self.wire)  # which is not boolean
    return Formula("real", [slot(0)], (self.type,), real=True)(self)


@method
def reshape(self: Tracer, *shape: Any) -> Tracer:
    wanted = [as_length(n, "Each length in a shape", -1) for n in unpack_numbers(shape)]
    if wanted.count(-1) == 1 and (known := -math.prod(wanted)) and is_multiple(self.size, known):
        wanted[wanted.index(-1)] = divide_length(self.size, known)
    return self if tuple(wanted) == self.shape else Reshape(self.type, tuple(wanted))(self)


@method
def flatten(self: Tracer) -> Tracer:
    return self.reshape(self.size)


@method
def transpose(self: Tracer, *axes: Any) -> Tracer:
    order = tuple(map(self.axis, unpack_numbers(axes))) or tuple(reversed(range(self.ndim)))
    return self if order == tuple(range(self.ndim)) else Transpose(self.type, order)(self)


@method
def broadcast_to(self: Tracer, shape: Sequence[int]) -> Tracer:
    """The array repeated along new first axes and along axes of length 1."""
    wanted = tuple(
        as_length(n, "Each length in a shape")
        for n in (shape if isinstance(shape, Iterable) else [shape])
    )
    return self if wanted == self.shape else Broadcast(self.type, wanted)(self)


@method
def sum_to(self: Tracer, wire: Wire) -> Tracer:
    """Undo the broadcasting of a value of type `wire`, by adding up."""
    extra = self.ndim - len(wire.shape)
    padded = (0,) * extra + wire.shape
    axes = [axis for axis, n in enumerate(self.shape) if axis < extra or n != padded[axis]]
    return self.sum(axes).reshape(wire.shape) if axes else self


@method
def sum(self: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """The sum along the given axes, by default all."""
    return self.reduce(ReduceSum, _all_axes(axis, more), keepdims)


@method
def max(self: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """The largest entry along the given axes, by default all."""
    return self.reduce(ReduceMax, _all_axes(axis, more), keepdims)


@method
def min(self: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """The smallest entry along the given axes, by default all."""
    return reversed_order(reversed_order(self).max(axis, *more, keepdims=keepdims))


@method
def mean(self: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """The mean along the given axes, by default all."""
    count = math.prod(self.shape[each_axis] for each_axis in self.axes(_all_axes(axis, more)))
    if not count:
        raise InputError(f"A mean needs at least one entry, and {self.type} has none.")
    return self.sum(axis, *more, keepdims=keepdims).as_real() / normalise_length(count)


@method
def reduce(self: Tracer, kind: Callable[..., Reduction], axis: Axes, keepdims: bool) -> Tracer:
    box = kind(self.type, self.axes(axis))
    return box(self).reshape(box.kept_shape) if keepdims else box(self)


def reversed_order(x: Tracer) -> Tracer:
    """Its own inverse, and decreasing. The smallest integer has no negative, but an inversion."""
    return ~x if x.is_boolean or x.type.kind == "integer" else -x


def _all_axes(axis: Axes, more: tuple[int, ...]) -> Axes:
    """The axes of ``x.sum(0, 1)``."""
    if any(isinstance(each_axis, bool) for each_axis in more):
        raise KindError("Further arguments are further axes. To keep axes, write keepdims=True.")
    return [*unpack_numbers((axis,)), *more] if more else axis


_MEMBERS = {
    "__getitem__": subscript,
    "T": property(transpose),
    "permute": transpose,
    "ravel": flatten,
    "avg": mean,
}
for _name, _member in _MEMBERS.items():
    setattr(Tracer, _name, _member)
