"""Scalar operations on tracers, entry by entry, with NumPy's rules for the types.

NumPy's ufuncs and Python's operators all lead to `combine`. An operand is *whole* if it holds
integers. Unlike `Wire.is_whole`, that leaves out wires over Z₂. An operand is *inlined* if it is a
number or a sympy expression that is written into the box's formula, so that it needs no wire.
"""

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
from catlearn.primitives.scalar.catalogue import OPERATIONS, fill_label
from catlearn.primitives.scalar.expression import AsWritten, Expression, from_sympy
from catlearn.primitives.scalar.functions import stabilise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer

# What each bitwise operation means on booleans, reals and Z₂, whose only bit is their truth.
_GATES = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
# On booleans, NumPy's arithmetic stays among booleans, so that a sum is an "or".
_KEEP_BOOLEANS = ("multiply", "maximum", "minimum", "absolute", "where", "matmul")
_COMMUTATIVE = ("add", "multiply", "maximum", "minimum")


def combine(anchor: Tracer, name: str, *operands: Any) -> Tracer:
    """Apply the catalogue's operation `name`, or "matmul", in the diagram of `anchor`.

    `anchor` should be one of the operands: its type decides whether constants are integers or bits,
    and it is itself the result of rounding integers.
    """
    values = operands[1:] if name == "where" else operands
    are_boolean, are_whole = all(map(_is_boolean, values)), all(map(_holds_integers, values))
    if name in _GATES and (are_boolean or not are_whole):
        name = _GATES[name]
    elif are_boolean and name == "add":
        name = "logical_or"
    result = _apply_operation(anchor, name, operands, are_whole)
    if are_boolean and name == "matmul":
        return result > 0
    stays_boolean = are_boolean and name in _KEEP_BOOLEANS
    is_test = name in OPERATIONS and OPERATIONS[name].is_boolean and result.type.kind != "bit"
    return Tracer(result.builder, result.wire, is_boolean=stays_boolean or is_test)


def _apply_operation(
    anchor: Tracer, name: str, operands: tuple[Any, ...], are_whole: bool
) -> Tracer:
    """Choose the box for an operation. It is a `Formula`, but for a few with a box of their own."""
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
        operands = _integer_condition(anchor, operands[0]), *operands[1:]
        anchor = next(filter(_is_integer_wire, operands))
    takes_only_integers, gives_reals = _numpy_typing(name)
    if takes_only_integers and not are_whole:
        raise KindError(
            f"{name} takes integers, on wires such as Z(3), not {short_repr(operands)}."
        )
    row = OPERATIONS[name]
    tag: Tag = "norm" if name == "hypot" else ""
    return _apply_formula(anchor, row.label or name, row.formula, operands, name, tag, gives_reals)


def _integer_condition(anchor: Tracer, condition: Any) -> Any:
    """Return integers that are 0 exactly where `condition` is."""
    if _holds_integers(condition):
        return condition
    condition = anchor.constant(condition)
    return as_integer(condition if condition.is_boolean else condition != 0)


def _numpy_typing(name: str) -> tuple[bool, bool]:
    """Return whether NumPy's `name` takes only integers, and whether it makes reals of integers."""
    ufunc = getattr(np, name, None)
    if not isinstance(ufunc, np.ufunc) or OPERATIONS[name].is_boolean:
        return False, False
    # Each of its types is a text such as "dd->d", where d is float64 and l is a long integer.
    takes_reals = any("d" in each for each in ufunc.types)
    keeps_integers = any(each.startswith("l") for each in ufunc.types)
    return not takes_reals, name == "divide" or not keeps_integers


def formula(anchor: Tracer, label: str, build: Callable[..., sp.Expr], *operands: Any) -> Tracer:
    """Apply ``build(*operands)`` entry by entry. ``{}`` in `label` stands for an operand."""
    return _apply_formula(anchor, label, build, operands)


def _apply_formula(
    anchor: Tracer,
    label: str,
    build: Callable[..., sp.Expr],
    operands: tuple[Any, ...],
    operation: str = "",
    tag: Tag = "",
    real: bool = False,
) -> Tracer:
    """Apply ``build(*operands)`` as one `Formula` box.

    Numbers are inlined, unless the formula would then have no value, as x / 0 has none. `operation`
    is the formula's name in the catalogue, if it has one. With `real`, integers give reals.
    """
    is_inlined = [isinstance(x, sp.Expr) or _is_finite_number(x) for x in operands]
    expr = _build_formula(build, operands, is_inlined)
    if expr is None:
        is_inlined = [False] * len(operands)
        expr = build(*map(slot, range(len(operands))))
    whole = anchor.type.kind == "integer"
    args = [
        anchor.constant(x, whole=whole)
        for x, inline in zip(operands, is_inlined, strict=True)
        if not inline
    ]
    inlined = tuple(x if flag else None for x, flag in zip(operands, is_inlined, strict=True))
    shown = list(map(_operand_label, inlined))
    real = real or any(isinstance(operand, float | np.floating) for operand in operands)
    sources = tuple(arg.type for arg in args)
    written = _as_written(operation, inlined, expr) if anchor.type.kind != "bit" else None
    box = Formula(fill_label(label, shown), [expr], sources, real=real, tag=tag, written=written)
    has_huge_number = any(isinstance(x, int) and x.bit_length() > 64 for x in inlined)
    if has_huge_number and box.targets[0].kind == "integer":
        raise InputError(f"An integer wire holds int64, and {box.name} is too large for it.")
    return box(*args)


def _operand_label(operand: Any) -> str:
    """Return an inlined operand as a box's label shows it. An operand on a wire is None."""
    if operand is None:
        return ""
    if _has_more_digits(operand, digits=60):
        return f"{Decimal(int(operand)):.5e}" if sp.S(operand).is_Integer else str(sp.N(operand, 6))
    return f"{operand:g}" if isinstance(operand, float) else str(operand)


def _has_more_digits(operand: Any, digits: int) -> bool:
    """Return whether `operand` is a fraction with a numerator or denominator above 10**digits."""
    if not isinstance(operand, numbers.Rational):
        return False
    return max(abs(int(operand.numerator)), int(operand.denominator)) > 10**digits


def _to_python_number(operand: Any) -> Any:
    """Return a number as a Python int or float. None and sympy expressions stay as they are."""
    if operand is None or isinstance(operand, sp.Expr):
        return operand
    return int(operand) if isinstance(operand, numbers.Integral) else float(operand)


def _build_formula(
    build: Callable[..., sp.Expr], operands: tuple[Any, ...], is_inlined: list[bool]
) -> sp.Expr | None:
    """Return the formula, with a slot for each operand on a wire. None if it has no real value."""
    slots = map(slot, range(len(operands)))
    terms = [
        exact_number(x) if inline else next(slots)
        for x, inline in zip(operands, is_inlined, strict=True)
    ]
    try:
        expr = build(*terms)
    except ZeroDivisionError:
        return None
    return None if expr.has(sp.zoo, sp.nan, sp.I) else expr


def _as_written(name: str, inlined: tuple[Any, ...], expr: sp.Expr) -> AsWritten | None:
    """Record the operation as it was written, if computing sympy's `expr` would differ from it.

    `inlined` has None for each operand on a wire.
    """
    row = OPERATIONS.get(name)
    if row is None or any(_has_more_digits(x, digits=300) for x in inlined):  # too long for a float
        return None
    written = AsWritten(name, tuple(map(_to_python_number, inlined)))
    if symbolic := [x for x in inlined if isinstance(x, sp.Expr)]:
        # Kept so that the box can be made again once its dims are fixed.
        return written if any(x.has(Dim) for x in symbolic) else None
    # These two tests see what sympy's comparisons do not: the sign of -0.0, and a nan.
    if name not in ("signbit", "is largest") and (row.is_boolean or name == "reciprocal"):
        return None
    if not row.numpy and not isinstance(getattr(np, name, None), np.ufunc):
        return None
    return written if _differs(written, expr) else None


@lru_cache(maxsize=4096)
def _differs(written: AsWritten, expr: sp.Expr) -> bool:
    """Return whether `written` and `expr` would be computed by different operations."""
    if written.name == "power" and written.operands[1] in (2, 0.5):  # as NumPy does these
        return False
    sources = [Expression("source", value=k) for k in range(written.operands.count(None))]
    ours, sympys = written.tree(sources, False), from_sympy(stabilise(expr), sources, False)
    swapped = ours._replace(operands=ours.operands[::-1]) if ours.name in _COMMUTATIVE else ours
    return sympys not in (ours, swapped)


def _is_integer_wire(value: object) -> bool:
    return isinstance(value, Tracer) and value.type.kind == "integer"


def _holds_integers(value: object) -> bool:
    """Return whether a tracer or a constant holds integers. A symbolic length is one."""
    if isinstance(value, Tracer):
        return value.type.kind == "integer"
    is_length = isinstance(value, sp.Expr) and value.has(Dim) and bool(value.is_integer)
    return is_length or isinstance(value, numbers.Integral) or _dtype_kind(value) in ("b", "i", "u")


def _is_boolean(value: object) -> bool:
    return value.is_boolean if isinstance(value, Tracer) else _dtype_kind(value) == "b"


def _dtype_kind(constant: object) -> str:
    """Return NumPy's letter for a constant's entries, or "" for a Python float or a mixed list."""
    if isinstance(constant, list | tuple):
        kinds = set(map(_dtype_kind, constant))
        return kinds.pop() if len(kinds) == 1 else ""
    is_plain = isinstance(constant, int | np.ndarray | np.generic)
    return np.asarray(constant).dtype.kind if is_plain else ""


def _is_finite_number(value: object) -> bool:
    return isinstance(value, numbers.Rational) or (
        isinstance(value, numbers.Real) and math.isfinite(value)
    )
