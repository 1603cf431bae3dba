"""The methods of tracers that reshape, reduce and add boxes. `tracer_methods.py` attaches them.

The first argument of each function is the tracer that it is called on.
"""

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
from catlearn.primitives.reductions import ReduceMax, ReduceSum, Reduction
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import (
    Axes,
    Tracer,
    as_sequence,
    first_tracer,
    tracers,
    wires_in,
)


def apply(x: Tracer, box: Box, args: Iterable[Tracer]) -> list[Tracer]:
    """Add `box` to the diagram that `x` belongs to, with `args` as inputs. Return its outputs."""
    args = list(args)
    if any(wire.kind == "bit" for wire in box.sources):
        bits.check_polynomial(as_primitive(box))
    results = tracers(x.builder, x.builder.apply(box, wires_in(x.builder, args)))
    if args and args[0].is_boolean and _keeps_entries(as_primitive(box)):
        for result in results:
            result.is_boolean = all(args[port].is_boolean for port in as_primitive(box).operands)
    return results


def _keeps_entries(box: Primitive) -> bool:
    """Return whether `box` outputs only its operands' entries or zeros, so booleans stay so."""
    return box.movement != "none" or isinstance(box, Take | ReduceMax)


def constant(x: Tracer, value: Any, *, whole: bool = False) -> Tracer:
    """Put `value` on a wire of the diagram of `x`. With `whole`, integers stay integers.

    A tracer is returned as it is. Beside bits, a constant is read as bits, unless `whole` is set.
    """
    if x.type.kind == "bit" and not whole and first_tracer(value) is None:
        return x.apply(bits.constant_bits(value), ())[0]
    return lift(x.builder, value, whole=whole)


def zeros_like(x: Tracer) -> Tracer:
    """Return zeros of the type of `x`."""
    return x.apply(Sum(x.type, 0), ())[0]


def as_real(x: Tracer) -> Tracer:
    """Return the values of `x` as real numbers. Bits and booleans become 0 and 1."""
    if x.type.kind == "bit":
        return bits.as_number(x.type)(x)
    if x.type.kind != "integer":
        return Tracer(x.builder, x.wire)  # the same wire, without `is_boolean`
    return Formula("real", [slot(0)], (x.type,), real=True)(x)


def reshape(x: Tracer, *shape: Any) -> Tracer:
    """Return the entries of `x` in another shape. One length may be -1, and is then worked out."""
    wanted = [as_length(n, "Each length in a shape", -1) for n in _unpack(shape)]
    if wanted.count(-1) == 1:
        others = -math.prod(wanted)
        if others and is_multiple(x.size, others):
            wanted[wanted.index(-1)] = divide_length(x.size, others)
    return x if tuple(wanted) == x.shape else Reshape(x.type, tuple(wanted))(x)


def flatten(x: Tracer) -> Tracer:
    """Return the entries of `x` as a vector."""
    return x.reshape(x.size)


def transpose(x: Tracer, *axes: Any) -> Tracer:
    """Return `x` with its axes in the given order, or by default reversed."""
    order = tuple(map(x.axis, _unpack(axes))) or tuple(reversed(range(x.ndim)))
    return x if order == tuple(range(x.ndim)) else Transpose(x.type, order)(x)


def broadcast_to(x: Tracer, shape: Sequence[int]) -> Tracer:
    """Repeat `x` along new first axes, and along its axes of length 1, until it has `shape`.

    Args:
        x: A number or an array.
        shape: The lengths of the result.

    Returns:
        An array of that shape.

    Raises:
        InputError: If an axis whose length is not 1 would have to change.
    """
    lengths = shape if isinstance(shape, Iterable) else [shape]
    wanted = tuple(as_length(n, "Each length in a shape") for n in lengths)
    return x if wanted == x.shape else Broadcast(x.type, wanted)(x)


def sum_to(x: Tracer, wire: Wire) -> Tracer:
    """Sum `x` down to the shape of `wire`: the transpose of broadcasting from that shape."""
    extra = x.ndim - len(wire.shape)
    padded = (0,) * extra + wire.shape
    axes = [axis for axis, n in enumerate(x.shape) if axis < extra or n != padded[axis]]
    return x.sum(axes).reshape(wire.shape) if axes else x


def sum(x: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """Return the sum of the entries along the given axes, by default all.

    Args:
        x: An array.
        axis: An axis or several.
        *more: Further axes, so that ``sum(x, 0, 1)`` is ``sum(x, (0, 1))``.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        The sums, with one for each position along the other axes.

    >>> from catlearn import ops
    >>> ops.sum([[1, 2], [3, 4]]), ops.sum([[1, 2], [3, 4]], axis=0).tolist()
    (10, [4, 6])
    """
    return x.reduce(ReduceSum, _all_axes(axis, more), keepdims)


def max(x: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """Return the largest entry along the given axes, by default all.

    Entries that tie for the largest share its gradient equally.

    Args:
        x: An array.
        axis: An axis or several.
        *more: Further axes, so that ``max(x, 0, 1)`` is ``max(x, (0, 1))``.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        The largest entry for each position along the other axes.

    Raises:
        InputError: If one of the given axes is empty.
    """
    return x.reduce(ReduceMax, _all_axes(axis, more), keepdims)


def min(x: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """Return the smallest entry along the given axes, by default all.

    Entries that tie for the smallest share its gradient equally.

    Args:
        x: An array.
        axis: An axis or several.
        *more: Further axes, so that ``min(x, 0, 1)`` is ``min(x, (0, 1))``.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        The smallest entry for each position along the other axes.

    Raises:
        InputError: If one of the given axes is empty.
    """
    return reverse_order(reverse_order(x).max(axis, *more, keepdims=keepdims))


def mean(x: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """Return the mean of the entries along the given axes, by default all.

    Args:
        x: An array.
        axis: An axis or several.
        *more: Further axes, so that ``mean(x, 0, 1)`` is ``mean(x, (0, 1))``.
        keepdims: Whether those axes stay in the result, with length 1.

    Returns:
        A real mean for each position along the other axes.

    Raises:
        InputError: If one of the given axes is empty.
    """
    count = math.prod(x.shape[each_axis] for each_axis in x.axes(_all_axes(axis, more)))
    if not count:
        raise InputError(f"A mean needs at least one entry, and {x.type} has none.")
    return x.sum(axis, *more, keepdims=keepdims).as_real() / normalise_length(count)


def reduce(x: Tracer, kind: Callable[..., Reduction], axis: Axes, keepdims: bool) -> Tracer:
    """Apply a box of the class `kind`, such as `ReduceSum`, along the given axes."""
    box = kind(x.type, x.axes(axis))
    return box(x).reshape(box.kept_shape) if keepdims else box(x)


def reverse_order(x: Tracer) -> Tracer:
    """Apply a decreasing map that is its own inverse, which turns a minimum into a maximum.

    On reals it is ``-x``. On integers it is ``~x``, because the smallest int64 has no negative.
    """
    return ~x if x.is_boolean or x.type.kind == "integer" else -x


def _all_axes(axis: Axes, more: tuple[int, ...]) -> Axes:
    """Gather the axes of a call such as ``x.sum(0, 1)``."""
    if any(isinstance(each_axis, bool) for each_axis in more):
        raise KindError("Further arguments are further axes. To keep axes, write keepdims=True.")
    return [*as_sequence(axis), *more] if more else axis


def _unpack(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """Return the numbers of a call written either as ``f(2, 3)`` or as ``f((2, 3))``."""
    return as_sequence(arguments[0]) if len(arguments) == 1 else arguments
