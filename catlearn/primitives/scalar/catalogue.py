"""The built-in scalar operations. Each is one sympy formula, under NumPy's name if it has one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import sympy as sp

from catlearn.primitives.scalar.functions import expm1, log1p, relu, sigmoid, softplus, step


class Operation(NamedTuple):
    label: str  # a box's name, in which {} stands for an operand that is a number
    formula: Callable[..., sp.Expr]
    arity: int = 1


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


_OF_ONE_ARGUMENT: dict[str, Callable[..., sp.Expr]] = {
    **{n: getattr(sp, n) for n in ("exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh")},
    **{n: getattr(sp, n) for n in ("tanh", "sign", "floor", "erf")},
    **{"arc" + n: getattr(sp, "a" + n) for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "ceil": sp.ceiling,
    "square": lambda x: x**2,
    "reciprocal": lambda x: 1 / x,
    "exp2": lambda x: 2**x,
    "log2": lambda x: sp.log(x) / sp.log(2),
    "log10": lambda x: sp.log(x) / sp.log(10),
    "log1p": log1p,
    "expm1": expm1,
    "sigmoid": sigmoid,
    "softplus": softplus,
    "relu": relu,
    "step": step,
    "elu": lambda x: sp.Piecewise((x, x > 0), (expm1(x), True)),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * (1 + sp.erf(x / sp.sqrt(2))) / 2,
}

OPERATIONS = {
    **{name: Operation(name, formula) for name, formula in _OF_ONE_ARGUMENT.items()},
    "add": Operation("{} + {}", operator.add, 2),
    "subtract": Operation("{} − {}", operator.sub, 2),
    "multiply": Operation("{} × {}", operator.mul, 2),
    "divide": Operation("{} ÷ {}", operator.truediv, 2),
    "power": Operation("{} ^ {}", operator.pow, 2),
    "remainder": Operation("{} mod {}", sp.Mod, 2),
    "floor_divide": Operation("{} // {}", lambda x, y: sp.floor(x / y), 2),
    "negative": Operation("negate", operator.neg),
    "absolute": Operation("abs", sp.Abs),
    "maximum": Operation("max", sp.Max, 2),
    "minimum": Operation("min", sp.Min, 2),
    "less": Operation("{} < {}", _indicator(sp.Lt), 2),
    "less_equal": Operation("{} ≤ {}", _indicator(sp.Le), 2),
    "greater": Operation("{} > {}", _indicator(sp.Gt), 2),
    "greater_equal": Operation("{} ≥ {}", _indicator(sp.Ge), 2),
    "equal": Operation("{} = {}", _indicator(sp.Eq), 2),
    "not_equal": Operation("{} ≠ {}", _indicator(sp.Ne), 2),
    "logical_and": Operation("and", _indicator(lambda x, y: sp.Ne(x, 0) & sp.Ne(y, 0)), 2),
    "logical_or": Operation("or", _indicator(lambda x, y: sp.Ne(x, 0) | sp.Ne(y, 0)), 2),
    "logical_xor": Operation(
        "xor", _indicator(lambda x, y: sp.ITE(sp.Eq(x, 0), sp.Ne(y, 0), sp.Eq(y, 0))), 2
    ),
    "logical_not": Operation("not", _indicator(lambda x: sp.Eq(x, 0))),
    "arctan2": Operation("arctan2", sp.atan2, 2),
    "hypot": Operation("hypot", lambda x, y: sp.sqrt(x**2 + y**2), 2),
    "leaky_relu": Operation(
        "leaky_relu", lambda x, slope: sp.Piecewise((x, x > 0), (slope * x, True)), 2
    ),
    "clip": Operation("clip", lambda x, low, high: sp.Min(sp.Max(x, low), high), 3),
    "where": Operation("where", _where, 3),
}
