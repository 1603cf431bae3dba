"""A scalar formula as a NumPy expression. Only what is listed here reaches the code as text."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from catlearn.errors import InputError
from catlearn.primitives.base import Array, Emitter
from catlearn.primitives.scalar import functions
from catlearn.primitives.scalar.symbols import Applied, Slot

_UFUNCS = {
    **{getattr(sp, n): n for n in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{getattr(sp, "a" + n): "arc" + n for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    functions.log1p: "log1p",
    functions.expm1: "expm1",
    sp.atan2: "arctan2",
    sp.Abs: "abs",
    sp.sign: "sign",
    sp.floor: "floor",
    sp.ceiling: "ceil",
    sp.Mod: "mod",
    sp.Heaviside: "heaviside",
    sp.Not: "logical_not",
}
_FOLDS = {sp.Max: "maximum", sp.Min: "minimum", sp.And: "logical_and", sp.Or: "logical_or"}
_TEMPLATES = {
    functions.relu: "np.maximum({0}, 0)",
    functions.softplus: "np.logaddexp(0, {0})",
    sp.ITE: "np.where({0}, {1}, {2})",
}


def sigmoid(x: Array) -> Array:
    # Far to the left exp overflows to infinity, and the quotient is then the right answer, 0.
    return 1 / (1 + np.exp(-x))


def erf(x: Array) -> Array:
    values = np.asarray(x)
    entries = map(math.erf, values.ravel().tolist())
    return np.fromiter(entries, values.dtype, values.size).reshape(values.shape)


_HELPERS = {functions.sigmoid: sigmoid, sp.erf: erf}


def numpy_code(expr: sp.Expr, args: Sequence[str], dtype: str, emit: Emitter, whole: bool) -> str:
    """Code for `expr`, with slot k called ``args[k]``. With `whole`, integers stay integers."""

    def operand(e: sp.Expr) -> str:
        text = code(e)
        is_operation = e.is_Add or e.is_Mul or e.is_Pow or text.startswith("-")
        return f"({text})" if is_operation and not text.replace(".", "").isdigit() else text

    def product(e: sp.Expr) -> str:
        if e.could_extract_minus_sign() and e.as_coeff_Mul()[0] == -1:
            return f"-{operand(-e)}"
        above, below = [], []
        for factor in sp.Mul.make_args(e):
            if factor.is_Pow and factor.exp.is_Number and factor.exp < 0 and not factor.is_number:
                below.append(operand(1 / factor))
            elif factor.is_Rational and abs(factor.p) == 1 and 1 < factor.q < 2**53:
                # 49 * (1 / 49) falls short of 1, which a floor or a comparison would show.
                below.append(_literal(1 / factor))
            else:
                above.append(operand(factor))
        return " / ".join([" * ".join(above) or "1.0", *below])

    def total(e: sp.Expr) -> str:
        terms = sorted(e.args, key=lambda term: term.as_coeff_Mul()[0].is_negative)
        text = code(terms[0])
        for term in terms[1:]:
            negative = term.as_coeff_Mul()[0].is_negative
            size = -term if negative else term
            text += (" - " if negative else " + ") + (operand(size) if size.is_Add else code(size))
        return text

    def code(e: sp.Expr) -> str:
        if isinstance(e, Slot):
            return args[e.position]
        if isinstance(e, sp.Symbol | Applied):
            raise _not_a_number(e)
        if e in (sp.true, sp.false):
            return str(bool(e))
        if isinstance(e, sp.Expr) and e.is_number:
            return str(e) if whole and e.is_Integer else _literal(e)
        if e.is_Add:
            return total(e)
        if e.is_Mul or (e.is_Pow and e.exp.is_Number and e.exp < 0):
            return product(e)
        if e.is_Pow:
            if e.exp == sp.S.Half:
                return f"np.sqrt({code(e.base)})"
            return f"{operand(e.base)} ** {e.exp if e.exp.is_Integer else operand(e.exp)}"
        if isinstance(e, Relational):
            return f"({code(e.lhs)} {e.rel_op} {code(e.rhs)})"
        if isinstance(e, sp.Piecewise):
            text = "np.nan"
            for value, when in reversed(e.args):
                chosen = f"{dtype}({code(value)})" if value.is_number else code(value)
                text = chosen if when == sp.true else f"np.where({code(when)}, {chosen}, {text})"
            return text
        if functions.is_log_cosh(e):
            size = f"np.abs({code(e.args[0].args[0])})"
            return f"np.where({size} > 20, {size} - {math.log(2)}, np.log(np.cosh({size})))"
        return function(e, [code(arg) for arg in e.args])

    def function(e: sp.Expr, given: list[str]) -> str:
        kind = type(e)
        if kind is functions.step:
            return f"({given[0]} > 0).astype({dtype})"
        if kind in _TEMPLATES:
            return _TEMPLATES[kind].format(*given)
        if kind in _FOLDS:
            return reduce(lambda left, right: f"np.{_FOLDS[kind]}({left}, {right})", given)
        if kind in _UFUNCS:
            return f"np.{_UFUNCS[kind]}({', '.join(given)})"
        if kind in _HELPERS:
            return f"{emit.bind(_HELPERS[kind], _HELPERS[kind].__name__)}({given[0]})"
        return f"{emit.bind(_through_sympy(kind), 'special')}({', '.join(given)}).astype({dtype})"

    return code(expr)


def _literal(number: sp.Expr) -> str:
    value = _real(number)
    return repr(value).replace("inf", "np.inf").replace("nan", "np.nan")


def _real(number: sp.Expr) -> float:
    try:
        return number.p / number.q if number.is_Rational else float(number.evalf(20))
    except OverflowError:
        return math.inf if number > 0 else -math.inf
    except TypeError:
        return math.nan


def _through_sympy(function: Any) -> Callable[..., Array]:
    """A special function that NumPy lacks, an entry at a time."""
    return np.vectorize(lambda *xs: _real(function(*map(sp.Float, xs))), otypes=[float])


def _not_a_number(unknown: sp.Expr) -> InputError:
    if isinstance(unknown, Applied):
        return InputError(
            f"{unknown.head.label} is an arbitrary function, so it has no numeric value. Give it "
            "a formula, or evaluate on ints, Fractions or symbols."
        )
    return InputError(
        f"The constant {unknown} is a symbol, so there is no numeric value. Put a number in its "
        "place, or evaluate exactly, on ints, Fractions or symbols."
    )
