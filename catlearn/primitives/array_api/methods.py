"""The methods and operators of tracers, as NumPy's arrays have them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, KindError, whole_number
from catlearn.primitives import bits
from catlearn.primitives.array_api.subscripts import subscript
from catlearn.primitives.base import primitive
from catlearn.primitives.constants import lift
from catlearn.primitives.formula import Formula
from catlearn.primitives.integers import quotient
from catlearn.primitives.layout import Broadcast, Reshape, Transpose
from catlearn.primitives.linear import Sum, matmul
from catlearn.primitives.reductions import ReduceMax, ReduceSum, Reduction
from catlearn.primitives.scalar import catalogue
from catlearn.primitives.scalar.functions import exact_number
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import (
    NUMPY_FUNCTIONS,
    Axes,
    Tracer,
    first_tracer,
    method,
    spread,
    traceable,
    tracers,
    wires_in,
)


@method
def apply(self: Tracer, box: Box, args: Iterable[Tracer]) -> list[Tracer]:
    """Add a box to the diagram that this value is part of."""
    if any(wire.kind == "bit" for wire in box.sources):
        bits.check_polynomial(primitive(box))
    return tracers(self.builder, self.builder.apply(box, wires_in(self.builder, args)))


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
        return self
    return Formula("real", [slot(0)], (self.type,), real=True)(self)


@method
def combine(self: Tracer, name: str, *operands: Any) -> Tracer:
    """Apply an operation of the catalogue. Numbers become part of its formula."""
    if name == "matmul":
        return matmul(*map(self.constant, operands))
    if name == "floor_divide" and all(map(_is_whole, operands)):
        return quotient(*(self.constant(operand, whole=True) for operand in operands))
    if name == "add" and all(isinstance(x, Tracer) and x.type == self.type for x in operands):
        return Sum(self.type, 2)(*operands)
    is_gate = self.type.kind == "bit" and name in bits.GATES
    operation = (bits.GATES if is_gate else catalogue.OPERATIONS)[name]
    return self.formula(operation.label or name, operation.formula, *operands)


@method
def formula(self: Tracer, label: str, build: Callable[..., sp.Expr], *operands: Any) -> Tracer:
    """Apply ``build(*operands)`` entry by entry. ``{}`` in `label` stands for an operand."""
    args: list[Tracer] = []
    terms, shown = [], []
    for operand in operands:
        if isinstance(operand, sp.Expr) or _is_finite_number(operand):
            terms.append(exact_number(operand))
            shown.append(f"{operand:g}" if isinstance(operand, float) else str(operand))
        else:
            terms.append(slot(len(args)))
            shown.append("")
            args.append(self.constant(operand, whole=self.type.kind == "integer"))
    real = any(isinstance(operand, float | np.floating) for operand in operands)
    sources = tuple(arg.type for arg in args)
    name = catalogue.filled(label, shown)
    return Formula(name, [build(*terms)], sources, real=real)(*args)


@method
def reshape(self: Tracer, *shape: Any) -> Tracer:
    wanted = [whole_number(n, "Each length in a shape", -1) for n in spread(shape)]
    if wanted.count(-1) == 1 and (known := -math.prod(wanted)) and not self.size % known:
        wanted[wanted.index(-1)] = self.size // known
    return self if tuple(wanted) == self.shape else Reshape(self.type, tuple(wanted))(self)


@method
def flatten(self: Tracer) -> Tracer:
    return self.reshape(self.size)


@method
def transpose(self: Tracer, *axes: Any) -> Tracer:
    order = tuple(map(self.axis, spread(axes))) or tuple(reversed(range(self.ndim)))
    return self if order == tuple(range(self.ndim)) else Transpose(self.type, order)(self)


@method
def broadcast_to(self: Tracer, shape: Sequence[int]) -> Tracer:
    """The array repeated along new first axes and along axes of length 1."""
    return self if tuple(shape) == self.shape else Broadcast(self.type, tuple(shape))(self)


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
    return -(-self).max(axis, *more, keepdims=keepdims)


@method
def mean(self: Tracer, axis: Axes = None, *more: int, keepdims: bool = False) -> Tracer:
    """The mean along the given axes, by default all."""
    count = math.prod(self.shape[each_axis] for each_axis in self.axes(_all_axes(axis, more)))
    if not count:
        raise InputError(f"A mean needs at least one entry, and {self.type} has none.")
    return self.sum(axis, *more, keepdims=keepdims).as_real() / count


@method
def reduce(self: Tracer, kind: Callable[..., Reduction], axis: Axes, keepdims: bool) -> Tracer:
    box = kind(self.type, self.axes(axis))
    return box(self).reshape(box.kept_shape) if keepdims else box(self)


@method
def __array_ufunc__(self: Tracer, ufunc: np.ufunc, use: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__.replace("bitwise", "logical")
    if use != "__call__" or options:
        raise KindError(
            f"This use of numpy.{name} cannot be traced. Write `a = a + x` rather than "
            "`a += x` on a NumPy array, and reduce with .sum() or .max()."
        )
    if name not in NUMPY_FUNCTIONS and (name in catalogue.OPERATIONS or name == "matmul"):
        return self.combine(name, *inputs)
    return traceable(name)(*inputs)


def _is_whole(value: object) -> bool:
    return value.type.kind == "integer" if isinstance(value, Tracer) else isinstance(value, int)


def _is_finite_number(value: object) -> bool:
    return isinstance(value, numbers.Rational) or (
        isinstance(value, numbers.Real) and math.isfinite(value)
    )


def _all_axes(axis: Axes, more: tuple[int, ...]) -> Axes:
    """The axes of ``x.sum(0, 1)``."""
    if any(isinstance(each_axis, bool) for each_axis in more):
        raise KindError("Further arguments are further axes. To keep axes, write keepdims=True.")
    return [*spread((axis,)), *more] if more else axis


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Tracer]:
    def apply(self: Tracer, *other: Any) -> Tracer:
        return self.combine(name, *((*other, self) if reflected else (self, *other)))

    return apply


_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
    "mod": "remainder", "floordiv": "floor_divide", "matmul": "matmul",
    "and": "logical_and", "or": "logical_or", "xor": "logical_xor",
}  # fmt: skip
_OTHERS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "invert": "logical_not", "abs": "absolute",
}  # fmt: skip
_MEMBERS = {
    **{f"__{sign}__": _operator(name) for sign, name in (_BINARY | _OTHERS).items()},
    **{f"__r{sign}__": _operator(name, reflected=True) for sign, name in _BINARY.items()},
    **{name: _operator(name) for name in ("exp", "log", "sqrt", "tanh")},
    "abs": _operator("absolute"),
    "__getitem__": subscript,
    "T": property(transpose),
    "permute": transpose,
    "ravel": flatten,
    "avg": mean,
}
for _name, _member in _MEMBERS.items():
    setattr(Tracer, _name, _member)
