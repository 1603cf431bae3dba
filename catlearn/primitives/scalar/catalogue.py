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

from catlearn.primitives.scalar import discrete
from catlearn.primitives.scalar.functions import expm1, log1p, relu, sigmoid, softplus, step


class Operation(NamedTuple):
    """A scalar operation. In `label`, `numpy` and `python`, braces stand for the operands.

    If `formula` is a class of sympy's, the code below computes that function wherever it occurs.
    """

    formula: Callable[..., sp.Expr]  # its meaning, as a function of sympy expressions
    arity: int = 1
    label: str = ""  # the label of its box, if that is not its name
    numpy: str | Callable[..., Any] = ""  # its code on arrays, if that is not the ufunc of its name
    # Its code on Python floats, with `math` in scope. That must agree with NumPy, nan included,
    # or raise an exception.
    python: str = ""
    jumps: bool = False  # whether a rounding error in an operand can change its value by much
    is_boolean: bool = False  # whether NumPy gives booleans


def fill_label(label: str, operands: Sequence[str]) -> str:
    """Return a box's label with its constant operands written in. An operand on a wire is "".

    >>> fill_label("{} × {}", ["", "2"]), fill_label("{} × {}", ["", ""])
    ('× 2', '×')
    >>> fill_label("max", ["", "0"])
    'max 0'
    """
    if label.count("{}") == len(operands):
        return label.format(*operands).strip()
    return " ".join([label, *filter(None, operands)])


def _indicator(condition: Callable[..., sp.Basic]) -> Callable[..., sp.Expr]:
    """Return the formula that is 1 where `condition` holds of its operands, and 0 elsewhere."""
    return lambda *xs: sp.Piecewise((1, condition(*xs)), (0, True))


def _where(condition: sp.Expr, yes: sp.Expr, no: sp.Expr) -> sp.Expr:
    return sp.Piecewise((yes, sp.Ne(condition, 0)), (no, True))


def _comparison(sign: str, relation: Callable[..., sp.Basic], python: str) -> Operation:
    code = f"({{0}} {python} {{1}})"
    return Operation(
        _indicator(relation), 2, f"{{}} {sign} {{}}", code, code, jumps=True, is_boolean=True
    )


def _gate(
    label: str, holds: Callable[..., sp.Basic], python: str = "", arity: int = 2
) -> Operation:
    return Operation(_indicator(holds), arity, label, python=python, jumps=True, is_boolean=True)


def _discrete(function: Any, arity: int, label: str = "", *, is_boolean: bool = False) -> Operation:
    return Operation(function, arity, label, jumps=True, is_boolean=is_boolean)


def _trunc(x: sp.Expr) -> sp.Expr:
    return sp.sign(x) * sp.floor(abs(x))


def _rint(x: sp.Expr) -> sp.Expr:
    """Round to the nearest whole number. A half goes to the even neighbour."""
    nearest = sp.floor(x + sp.S.Half)
    return sp.Piecewise((2 * sp.floor((x + 1) / 2), sp.Eq(x + sp.S.Half, nearest)), (nearest, True))


def _fmod(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    return sp.Piecewise((sp.Mod(x, abs(y)), x >= 0), (-sp.Mod(-x, abs(y)), True))


def _binary_exponent(x: sp.Expr) -> sp.Expr:
    return sp.Piecewise((0, sp.Eq(x, 0)), (sp.floor(sp.log(abs(x)) / sp.log(2)) + 1, True))


def numeric_sigmoid(x: Any) -> Any:
    # Far to the left exp overflows to infinity, and the quotient is then the right answer, 0.
    return 1 / (1 + np.exp(-x))


def numeric_erf(x: Any) -> Any:
    values = np.asarray(x)
    entries = map(math.erf, values.ravel().tolist())
    return np.fromiter(entries, values.dtype, values.size).reshape(values.shape)


_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

OPERATIONS = {
    "add": Operation(operator.add, 2, "{} + {}"),
    "subtract": Operation(operator.sub, 2, "{} − {}"),
    "multiply": Operation(operator.mul, 2, "{} × {}"),
    "divide": Operation(operator.truediv, 2, "{} ÷ {}"),
    "negative": Operation(operator.neg, label="negate"),
    "reciprocal": Operation(lambda x: 1 / x),
    "absolute": Operation(sp.Abs, label="abs", python="abs({0})"),
    "fabs": Operation(lambda x: abs(x), label="abs", python="abs({0})"),
    "copysign": Operation(
        lambda x, y: sp.Piecewise((-abs(x), y < 0), (abs(x), True)), 2, jumps=True
    ),
    # Powers and logarithms
    "power": Operation(operator.pow, 2, "{} ^ {}", python="pow({0}, {1})"),
    "square": Operation(lambda x: x**2),
    "sqrt": Operation(sp.sqrt, python="sqrt({0})"),
    "cbrt": Operation(lambda x: sp.sign(x) * sp.cbrt(abs(x)), python="cbrt({0})"),
    "hypot": Operation(lambda x, y: sp.sqrt(x**2 + y**2), 2, python="hypot({0}, {1})"),
    "exp": Operation(sp.exp, python="exp({0})"),
    "exp2": Operation(lambda x: 2**x, python="exp2({0})"),
    "expm1": Operation(expm1, python="expm1({0})"),
    "log": Operation(sp.log, python="log({0})"),
    "log2": Operation(lambda x: sp.log(x) / sp.log(2), python="log2({0})"),
    "log10": Operation(lambda x: sp.log(x) / sp.log(10), python="log10({0})"),
    "log1p": Operation(log1p, python="log1p({0})"),
    # Trigonometry
    **{name: Operation(getattr(sp, name), python=f"{name}({{0}})") for name in _TRIGONOMETRIC},
    **{f"arc{n}": Operation(getattr(sp, f"a{n}"), python=f"a{n}({{0}})") for n in _TRIGONOMETRIC},
    "arctan2": Operation(sp.atan2, 2, python="atan2({0}, {1})", jumps=True),
    "deg2rad": Operation(lambda x: x * sp.pi / 180),
    "rad2deg": Operation(lambda x: x * 180 / sp.pi),
    # Rounding
    "trunc": Operation(_trunc, jumps=True),
    "rint": Operation(_rint, jumps=True),
    "fmod": Operation(_fmod, 2, jumps=True),
    "fractional part": Operation(lambda x: x - _trunc(x), numpy="np.modf({0})[0]", jumps=True),
    "mantissa": Operation(
        lambda x: x / 2 ** _binary_exponent(x), numpy="np.frexp({0})[0]", jumps=True
    ),
    "exponent": Operation(_binary_exponent, numpy="np.frexp({0})[1].astype({0}.dtype)", jumps=True),
    "floor": Operation(sp.floor, python="float(floor({0}))", jumps=True),
    "ceil": Operation(sp.ceiling, python="float(ceil({0}))", jumps=True),
    "remainder": Operation(sp.Mod, 2, "{} mod {}", jumps=True),
    "floor_divide": Operation(
        lambda x, y: sp.floor(x / y), 2, "{} // {}", python="({0} // {1})", jumps=True
    ),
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
    "fmax": Operation(lambda x, y: sp.Max(x, y), 2),
    "fmin": Operation(lambda x, y: sp.Min(x, y), 2),
    "clip": Operation(lambda x, low, high: sp.Min(sp.Max(x, low), high), 3),
    "less": _comparison("<", sp.Lt, "<"),
    "less_equal": _comparison("≤", sp.Le, "<="),
    "greater": _comparison(">", sp.Gt, ">"),
    "greater_equal": _comparison("≥", sp.Ge, ">="),
    "equal": _comparison("=", sp.Eq, "=="),
    "not_equal": _comparison("≠", sp.Ne, "!="),
    # Whether x reaches the largest entry y. If there is a nan, it is the largest.
    "is largest": _comparison("≥", sp.Ge, ">=")._replace(
        numpy="(({0} >= {1}) | np.isnan({0}))", python="({0} >= {1} or {0} != {0})"
    ),
    "signbit": _gate("", lambda x: x < 0, arity=1),
    "isnan": _discrete(discrete.isnan, 1, is_boolean=True),
    "isinf": _discrete(discrete.isinf, 1, is_boolean=True),
    "isfinite": _discrete(discrete.isfinite, 1, is_boolean=True),
    # Whole numbers
    "invert": Operation(lambda x: -x - 1, label="~"),
    "bitwise_and": _discrete(discrete.bitwise_and, 2, "{} & {}"),
    "bitwise_or": _discrete(discrete.bitwise_or, 2, "{} | {}"),
    "bitwise_xor": _discrete(discrete.bitwise_xor, 2, "{} xor {}"),
    "bitwise_count": _discrete(discrete.bitwise_count, 1)._replace(
        numpy="np.bitwise_count({0}).astype({0}.dtype)"
    ),
    "left_shift": _discrete(discrete.left_shift, 2, "{} << {}"),
    "right_shift": _discrete(discrete.right_shift, 2, "{} >> {}"),
    "gcd": _discrete(discrete.gcd, 2),
    "lcm": _discrete(discrete.lcm, 2),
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
        lambda x, y: x + softplus(y - x),
        2,
        python="(({0} if {0} > {1} else {1}) + log1p(exp(-abs({0} - {1})) if {0} != {1} else 1))",
    ),
    "logaddexp2": Operation(
        lambda x, y: x + softplus((y - x) * sp.log(2)) / sp.log(2),
        2,
        python="(({0} if {0} > {1} else {1}) "
        "+ (log2(e) * log1p(exp2(-abs({0} - {1}))) if {0} != {1} else 1))",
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
NAMES[discrete.Mod] = "remainder"
