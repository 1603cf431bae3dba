"""The one table of scalar operations, each under NumPy's name if it has one.

Tracers, `ops`, every back end and the file format read it. A row needs only its `formula`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from catlearn.primitives.scalar.functions import expm1, log1p, relu, sigmoid, softplus, step


class Operation(NamedTuple):
    """A scalar operation. In `label`, `numpy` and `python`, braces stand for the operands.

    If `formula` is a class of sympy's, the code below computes that function wherever it occurs.
    """

    formula: Callable[..., sp.Expr]  # its meaning
    arity: int = 1
    label: str = ""  # of its box, if not its name
    numpy: str | Callable[..., Any] = ""  # if not the ufunc of its name
    # On floats, with `math` in scope. It agrees with NumPy, nan included, or raises an exception.
    python: str = ""
    jumps: bool = False  # whether a rounding error in an operand can change its value by much


def filled(label: str, operands: Sequence[str]) -> str:
    """
    >>> filled("{} × {}", ["", "2"]), filled("{} × {}", ["", ""]), filled("max", ["", "0"])
    ('× 2', '×', 'max 0')
    """
    if label.count("{}") == len(operands):
        return label.format(*operands).strip()
    return " ".join([label, *filter(None, operands)])


def _indicator(condition: Callable[..., sp.Basic]) -> Callable[..., sp.Expr]:
    return lambda *xs: sp.Piecewise((1, condition(*xs)), (0, True))


def _where(condition: sp.Expr, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    return sp.Piecewise((yes, sp.Ne(condition, 0)), (no, True))


def _comparison(sign: str, relation: Callable[..., sp.Basic], python: str) -> Operation:
    code = f"({{0}} {python} {{1}})"
    return Operation(_indicator(relation), 2, f"{{}} {sign} {{}}", code, code, jumps=True)


def _gate(
    label: str, holds: Callable[..., sp.Basic], python: str = "", arity: int = 2
) -> Operation:
    return Operation(_indicator(holds), arity, label, python=python, jumps=True)


def numeric_sigmoid(x: Any) -> Any:
    # Far to the left exp overflows to infinity, and the quotient is then the right answer, 0.
    return 1 / (1 + np.exp(-x))


def numeric_erf(x: Any) -> Any:
    values = np.asarray(x)
    entries = map(math.erf, values.ravel().tolist())
    return np.fromiter(entries, values.dtype, values.size).reshape(values.shape)


_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

OPERATIONS = {
    "add": Operation(operator.add, 2, "{} + {}"),
    "subtract": Operation(operator.sub, 2, "{} − {}"),
    "multiply": Operation(operator.mul, 2, "{} × {}"),
    "divide": Operation(operator.truediv, 2, "{} ÷ {}"),
    "negative": Operation(operator.neg, label="negate"),
    "reciprocal": Operation(lambda x: 1 / x),
    "absolute": Operation(sp.Abs, label="abs", python="abs({0})"),
    # Powers and logarithms
    "power": Operation(operator.pow, 2, "{} ^ {}", python="pow({0}, {1})"),
    "square": Operation(lambda x: x**2),
    "sqrt": Operation(sp.sqrt, python="sqrt({0})"),
    "hypot": Operation(lambda x, y: sp.sqrt(x**2 + y**2), 2),
    "exp": Operation(sp.exp, python="exp({0})"),
    "exp2": Operation(lambda x: 2**x),
    "expm1": Operation(expm1, python="expm1({0})"),
    "log": Operation(sp.log, python="log({0})"),
    "log2": Operation(lambda x: sp.log(x) / sp.log(2)),
    "log10": Operation(lambda x: sp.log(x) / sp.log(10)),
    "log1p": Operation(log1p, python="log1p({0})"),
    # Trigonometry
    **{name: Operation(getattr(sp, name), python=f"{name}({{0}})") for name in _CIRCULAR},
    **{f"arc{n}": Operation(getattr(sp, f"a{n}"), python=f"a{n}({{0}})") for n in _CIRCULAR},
    "arctan2": Operation(sp.atan2, 2, python="atan2({0}, {1})", jumps=True),
    # Rounding
    "floor": Operation(sp.floor, python="float(floor({0}))", jumps=True),
    "ceil": Operation(sp.ceiling, python="float(ceil({0}))", jumps=True),
    "remainder": Operation(sp.Mod, 2, "{} mod {}", jumps=True),
    "floor_divide": Operation(lambda x, y: sp.floor(x / y), 2, "{} // {}", jumps=True),
    # Order
    "sign": Operation(sp.sign, python="(1 if {0} > 0 else -1 if {0} < 0 else {0})", jumps=True),
    "heaviside": Operation(
        sp.Heaviside,
        2,
        python="(1.0 if {0} > 0 else 0.0 if {0} < 0 else {1} if {0} == 0 else {0})",
        jumps=True,
    ),
    "maximum": Operation(sp.Max, 2, "max", python="({1} if {0} <= {1} or {1} != {1} else {0})"),
    "minimum": Operation(sp.Min, 2, "min", python="({1} if {0} >= {1} or {1} != {1} else {0})"),
    "clip": Operation(lambda x, low, high: sp.Min(sp.Max(x, low), high), 3),
    "less": _comparison("<", sp.Lt, "<"),
    "less_equal": _comparison("≤", sp.Le, "<="),
    "greater": _comparison(">", sp.Gt, ">"),
    "greater_equal": _comparison("≥", sp.Ge, ">="),
    "equal": _comparison("=", sp.Eq, "=="),
    "not_equal": _comparison("≠", sp.Ne, "!="),
    # Logic
    "logical_and": _gate("and", lambda x, y: sp.Ne(x, 0) & sp.Ne(y, 0), "({0} and {1})"),
    "logical_or": _gate("or", lambda x, y: sp.Ne(x, 0) | sp.Ne(y, 0), "({0} or {1})"),
    "logical_xor": _gate("xor", lambda x, y: sp.ITE(sp.Eq(x, 0), sp.Ne(y, 0), sp.Eq(y, 0))),
    "logical_not": _gate("not", lambda x: sp.Eq(x, 0), "(not {0})", arity=1),
    "where": Operation(_where, 3, python="({1} if {0} else {2})", jumps=True),
    # Networks
    "erf": Operation(sp.erf, numpy=numeric_erf, python="erf({0})"),
    "sigmoid": Operation(
        sigmoid, numpy=numeric_sigmoid, python="(0.0 if {0} < -709.0 else 1.0 / (1.0 + exp(-{0})))"
    ),
    "logaddexp": Operation(
        lambda x, y: sp.log(sp.exp(x) + sp.exp(y)),
        2,
        python="(({0} if {0} > {1} else {1}) + log1p(exp(-abs({0} - {1}))))",
    ),
    "softplus": Operation(softplus),
    "relu": Operation(relu),
    "step": Operation(step, jumps=True),
    "leaky_relu": Operation(lambda x, slope: sp.Piecewise((x, x > 0), (slope * x, True)), 2),
    "elu": Operation(lambda x: sp.Piecewise((x, x > 0), (expm1(x), True))),
    "silu": Operation(lambda x: x * sigmoid(x)),
    "gelu": Operation(lambda x: x * (1 + sp.erf(x / sp.sqrt(2))) / 2),
}

# The name of each operation that is one function to sympy.
NAMES = {row.formula: name for name, row in OPERATIONS.items() if isinstance(row.formula, type)}
