"""NumPy's ufuncs and Python's operators on tracers: scalar operations, entry by entry."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.diagram.dims import Dim
from catlearn.errors import InputError, KindError, short_repr
from catlearn.primitives import bits
from catlearn.primitives.formula import Formula, Tag
from catlearn.primitives.integers import as_integer, quotient
from catlearn.primitives.linear import Sum, matmul
from catlearn.primitives.scalar.catalogue import OPERATIONS, filled
from catlearn.primitives.scalar.expression import AsWritten, Expression, from_sympy
from catlearn.primitives.scalar.functions import stabilise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, method, traceable

_SYNONYMS = {"degrees": "rad2deg", "radians": "deg2rad"}
_GATES = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
# On booleans, NumPy's arithmetic stays among booleans, so that a sum is an "or".
_KEEP_BOOLEANS = ("multiply", "maximum", "minimum", "absolute", "where", "matmul")
_COMMUTATIVE = ("add", "multiply", "maximum", "minimum")


@method
def combine(self: Tracer, name: str, *operands: Any) -> Tracer:
    """Apply an operation of the catalogue, or matmul, with NumPy's rules for the types."""
    values = operands[1:] if name == "where" else operands
    are_boolean, are_whole = all(map(_is_boolean, values)), all(map(_is_whole, values))
    if name in _GATES and (are_boolean or not are_whole):
        name = _GATES[name]  # reals and Z₂ have no other bits than their truth
    elif are_boolean and name == "add":
        name = "logical_or"
    result = _combined(self, name, operands, are_whole)
    if are_boolean and name == "matmul":
        return result > 0
    is_boolean = name in _KEEP_BOOLEANS if are_boolean else False
    is_boolean |= name in OPERATIONS and OPERATIONS[name].is_boolean and result.type.kind != "bit"
    return Tracer(result.builder, result.wire, is_boolean=is_boolean)


def _combined(anchor: Tracer, name: str, operands: tuple[Any, ...], are_whole: bool) -> Tracer:
    if name == "matmul":
        return matmul(*(anchor.constant(operand, whole=are_whole) for operand in operands))
    if name == "add" and all(isinstance(x, Tracer) and x.type == anchor.type for x in operands):
        return Sum(anchor.type, 2)(*operands)
    if anchor.type.kind == "bit" and name in bits.GATES:
        return anchor.formula(bits.GATES[name].label, bits.GATES[name].formula, *operands)
    if are_whole and name == "floor_divide":
        return quotient(*(anchor.constant(operand, whole=True) for operand in operands))
    if are_whole and name in ("floor", "ceil", "trunc"):
        return anchor
    if are_whole and name == "where" and any(map(_is_integer_wire, operands[1:])):
        # Chosen by a real condition, integers would pass through floats.
        condition = operands[0]
        if not _is_whole(condition):
            condition = anchor.constant(condition)
            condition = as_integer(condition if condition.is_boolean else condition != 0)
        operands = condition, *operands[1:]
        anchor = next(filter(_is_integer_wire, operands))
    row, ufunc = OPERATIONS[name], getattr(np, name, None)
    types = ufunc.types if isinstance(ufunc, np.ufunc) and not row.is_boolean else None
    if types and not are_whole and not any("d" in each for each in types):
        raise KindError(
            f"{name} takes integers, on wires such as Z(3), not {short_repr(operands)}."
        )
    gives_reals = bool(types) and not any(each.startswith("l") for each in types or ())
    label = row.label or name
    tag: Tag = "norm" if name == "hypot" else ""
    return _formula(
        anchor, label, row.formula, operands, name, tag, gives_reals or name == "divide"
    )


@method
def formula(self: Tracer, label: str, build: Callable[..., sp.Expr], *operands: Any) -> Tracer:
    """Apply ``build(*operands)`` entry by entry. ``{}`` in `label` stands for an operand."""
    return _formula(self, label, build, operands)


def _formula(
    anchor: Tracer,
    label: str,
    build: Callable[..., sp.Expr],
    operands: tuple[Any, ...],
    operation: str = "",
    tag: Tag = "",
    real: bool = False,
) -> Tracer:
    """Numbers become part of the formula, unless it would then have no value, as x / 0."""
    is_fixed = [isinstance(x, sp.Expr) or _is_finite_number(x) for x in operands]
    expr = _built(build, operands, is_fixed)
    if expr is None:
        is_fixed = [False] * len(operands)
        expr = build(*map(slot, range(len(operands))))
    whole = anchor.type.kind == "integer"
    args = [
        anchor.constant(x, whole=whole)
        for x, fixed in zip(operands, is_fixed, strict=True)
        if not fixed
    ]
    fixed = tuple(x if flag else None for x, flag in zip(operands, is_fixed, strict=True))
    shown = list(map(_shown, fixed))
    real = real or any(isinstance(operand, float | np.floating) for operand in operands)
    sources = tuple(arg.type for arg in args)
    written = _as_written(operation, fixed, expr) if anchor.type.kind != "bit" else None
    box = Formula(filled(label, shown), [expr], sources, real=real, tag=tag, written=written)
    if box.targets[0].kind == "integer" and any(
        isinstance(x, int) and x.bit_length() > 64 for x in fixed
    ):
        raise InputError(f"An integer wire holds int64, and {box.name} is too large for it.")
    return box(*args)


def _shown(operand: Any) -> str:
    if _is_longer(operand, digits=60):
        return f"{Decimal(int(operand)):.5e}" if sp.S(operand).is_Integer else str(sp.N(operand, 6))
    return "" if operand is None else f"{operand:g}" if isinstance(operand, float) else str(operand)


def _is_longer(operand: Any, digits: int) -> bool:
    if not isinstance(operand, numbers.Rational):
        return False
    return max(abs(int(operand.numerator)), int(operand.denominator)) > 10**digits


def _plain(operand: Any) -> Any:
    """A number as Python's own."""
    if operand is None or isinstance(operand, sp.Expr):
        return operand
    return int(operand) if isinstance(operand, numbers.Integral) else float(operand)


def _built(
    build: Callable[..., sp.Expr], operands: tuple[Any, ...], is_fixed: list[bool]
) -> sp.Expr | None:
    slots = map(slot, range(len(operands)))
    terms = [
        exact_number(x) if fixed else next(slots)
        for x, fixed in zip(operands, is_fixed, strict=True)
    ]
    try:
        expr = build(*terms)
    except ZeroDivisionError:
        return None
    return None if expr.has(sp.zoo, sp.nan, sp.I) else expr


def _as_written(name: str, fixed: tuple[Any, ...], expr: sp.Expr) -> AsWritten | None:
    """The operation itself, if NumPy has it and sympy's formula would be computed otherwise."""
    row = OPERATIONS.get(name)
    if row is None:
        return None
    if any(_is_longer(x, digits=300) for x in fixed):
        return None  # which no float holds
    if symbolic := [x for x in fixed if isinstance(x, sp.Expr)]:
        # Kept so that the box can be made again once its dims are fixed.
        return (
            AsWritten(name, tuple(map(_plain, fixed)))
            if any(x.has(Dim) for x in symbolic)
            else None
        )
    if name not in ("signbit", "is largest") and (row.is_boolean or name == "reciprocal"):
        return None
    if not row.numpy and not isinstance(getattr(np, name, None), np.ufunc):
        return None
    written = AsWritten(name, tuple(map(_plain, fixed)))
    return written if _differs(written, expr) else None


@lru_cache(maxsize=4096)
def _differs(written: AsWritten, expr: sp.Expr) -> bool:
    if written.name == "power" and written.operands[1] in (2, 0.5):  # as NumPy does these
        return False
    sources = [Expression("source", value=k) for k in range(written.operands.count(None))]
    ours, sympys = written.tree(sources, False), from_sympy(stabilise(expr), sources, False)
    swapped = ours._replace(operands=ours.operands[::-1]) if ours.name in _COMMUTATIVE else ours
    return sympys not in (ours, swapped)


@method
def __array_ufunc__(self: Tracer, ufunc: np.ufunc, use: str, *inputs: Any, **options: Any) -> Any:
    name = _SYNONYMS.get(ufunc.__name__, ufunc.__name__)
    if use != "__call__" or options:
        raise KindError(
            f"This use of numpy.{name} cannot be traced. Write `a = a + x` rather than "
            "`a += x` on a NumPy array, and reduce with .sum() or .max()."
        )
    if name in ("nextafter", "spacing", "isnat"):
        raise KindError(f"numpy.{name} is about how numbers are stored, so it cannot be traced.")
    if name in OPERATIONS or name == "matmul":
        return self.combine(name, *inputs)
    return traceable(name)(*inputs)


def _is_integer_wire(value: object) -> bool:
    return isinstance(value, Tracer) and value.type.kind == "integer"


def _is_whole(value: object) -> bool:
    if isinstance(value, Tracer):
        return value.type.kind == "integer"
    is_length = isinstance(value, sp.Expr) and value.has(Dim) and bool(value.is_integer)
    return is_length or isinstance(value, numbers.Integral) or _kind(value) in ("b", "i", "u")


def _is_boolean(value: object) -> bool:
    return value.is_boolean if isinstance(value, Tracer) else _kind(value) == "b"


def _kind(constant: object) -> str:
    """NumPy's letter for the type of a constant's entries."""
    if isinstance(constant, list | tuple):
        kinds = set(map(_kind, constant))
        return kinds.pop() if len(kinds) == 1 else ""
    is_plain = isinstance(constant, int | np.ndarray | np.generic)
    return np.asarray(constant).dtype.kind if is_plain else ""


def _is_finite_number(value: object) -> bool:
    return isinstance(value, numbers.Rational) or (
        isinstance(value, numbers.Real) and math.isfinite(value)
    )


def _operator(name: str, *, reflected: bool = False) -> Callable[..., Tracer]:
    def apply(self: Tracer, *other: Any) -> Tracer:
        return self.combine(name, *((*other, self) if reflected else (self, *other)))

    return apply


_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power",
    "mod": "remainder", "floordiv": "floor_divide", "matmul": "matmul", "and": "bitwise_and",
    "or": "bitwise_or", "xor": "bitwise_xor", "lshift": "left_shift", "rshift": "right_shift",
}  # fmt: skip
_OTHERS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal",
    "ne": "not_equal", "neg": "negative", "invert": "invert", "abs": "absolute",
}  # fmt: skip
_MEMBERS = {
    **{f"__{sign}__": _operator(name) for sign, name in (_BINARY | _OTHERS).items()},
    **{f"__r{sign}__": _operator(name, reflected=True) for sign, name in _BINARY.items()},
    **{name: _operator(name) for name in ("exp", "log", "sqrt", "tanh")},
    "abs": _operator("absolute"),
    "__divmod__": lambda self, other: np.divmod(self, other),
    "__round__": lambda self, digits=0: np.round(self, digits),
}
for _name, _member in _MEMBERS.items():
    setattr(Tracer, _name, _member)
