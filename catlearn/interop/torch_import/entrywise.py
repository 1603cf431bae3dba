"""Rules for operations that work entry by entry. Slopes at kinks are PyTorch's."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import sympy as sp

from catlearn.interop.torch_import.rules import Call, Rule, require, rule
from catlearn.primitives.array_api.operations import anchor_of
from catlearn.primitives.integers import as_integer, quotient
from catlearn.primitives.scalar.functions import exact_number, expm1, sigmoid, softplus
from catlearn.primitives.tracer import Tracer

_SAME_NAME = (
    "ceil cos cosh erf exp exp2 expm1 floor hypot log log10 log1p log2 logical_and logical_not "
    "logical_or maximum minimum reciprocal relu sigmoid sign silu sin sinh sqrt square tan tanh"
)
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_IN_CATALOGUE = {
    **{name: name for name in _SAME_NAME.split()},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
    **{f"{short}.Tensor {short}.Scalar": name for short, name in _COMPARISONS.items()},
    "abs": "absolute",
    "neg": "negative",
    "mul.Tensor mul.Scalar": "multiply",
    "remainder.Tensor remainder.Scalar": "remainder",
    "pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar": "power",
    "where.self": "where",
}


def _combined(name: str, *operands: Any) -> Tracer:
    return anchor_of(*operands).combine(name, *operands)


def _from_catalogue(name: str, *, booleans_only: bool = False) -> Rule:
    def apply(call: Call, *operands: Any) -> Tracer:
        require(call.is_boolean or not booleans_only)
        return _combined(name, *operands)

    return apply


for _names, _name in _IN_CATALOGUE.items():
    rule(_names)(_from_catalogue(_name))
rule("bitwise_not")(_from_catalogue("logical_not", booleans_only=True))
rule("bitwise_and.Tensor")(_from_catalogue("logical_and", booleans_only=True))
rule("bitwise_or.Tensor")(_from_catalogue("logical_or", booleans_only=True))


def _formula(name: str, label: str, build: Callable[..., sp.Expr]) -> None:
    """A rule of one formula in x. The other arguments are numbers, which stay out of the label."""

    def apply(call: Call, x: Tracer, *numbers: float) -> Tracer:
        return x.formula(label, lambda value: build(value, *map(exact_number, numbers)), x)

    rule(name)(apply)


def _hardtanh(x: sp.Expr, low: Any = -1, high: Any = 1) -> sp.Expr:
    return sp.Piecewise((low, x <= low), (high, x >= high), (x, True))


def _elu(x: sp.Expr, alpha: Any = 1, scale: Any = 1, inner: Any = 1) -> sp.Expr:
    return sp.Piecewise((scale * x, x > 0), (scale * alpha * expm1(inner * x), True))


def _leaky_relu(x: sp.Expr, slope: Any = sp.S.One / 100) -> sp.Expr:
    return sp.Piecewise((x, x > 0), (slope * x, True))


def _softplus(x: sp.Expr, beta: Any = 1, threshold: Any = 20) -> sp.Expr:
    return sp.Piecewise((x, beta * x > threshold), (softplus(beta * x) / beta, True))


def _hardswish(x: sp.Expr) -> sp.Expr:
    return sp.Piecewise((0, x <= -3), (x, x >= 3), (x * (x + 3) / 6, True))


def _round_to_even(x: sp.Expr) -> sp.Expr:
    low = sp.floor(x)
    return low + sp.Piecewise((0, x < low + sp.S.Half), (1, x > low + sp.S.Half), (low % 2, True))


_formula("round", "round", _round_to_even)
_formula("rsqrt", "1/√", lambda x: 1 / sp.sqrt(x))
_formula("hardtanh", "hardtanh", _hardtanh)
_formula("hardsigmoid", "hardsigmoid", lambda x: _hardtanh(x, -3, 3) / 6 + sp.S.Half)
_formula("hardswish", "hardswish", _hardswish)
_formula("elu", "elu", _elu)
_formula("leaky_relu", "leaky_relu", _leaky_relu)
_formula("softplus", "softplus", _softplus)
_formula("mish", "mish", lambda x: x * sp.tanh(softplus(x)))
_formula("log_sigmoid", "log_sigmoid", lambda x: -softplus(-x))


@rule("gelu")
def _gelu(call: Call, x: Tracer, approximate: str = "none") -> Tracer:
    def by_tanh(value: sp.Expr) -> sp.Expr:
        return value * sigmoid(sp.sqrt(8 / sp.pi) * (value + exact_number(0.044715) * value**3))

    return x.combine("gelu", x) if approximate == "none" else x.formula("gelu", by_tanh, x)


@rule("add.Tensor add.Scalar")
def _add(call: Call, x: Any, y: Any, alpha: float = 1) -> Tracer:
    return _combined("logical_or" if call.is_boolean else "add", x, y if alpha == 1 else y * alpha)


@rule("sub.Tensor sub.Scalar")
def _subtract(call: Call, x: Any, y: Any, alpha: float = 1) -> Tracer:
    return _combined("subtract", x, y if alpha == 1 else y * alpha)


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def _divide(call: Call, x: Tracer, y: Any, rounding_mode: str | None = None) -> Tracer:
    if not isinstance(y, Tracer) and y == 0:
        y = x.constant(y)  # inside a formula, the quotient would lose its sign
    if rounding_mode is None:
        return _combined("divide", x, y)
    if not call.is_whole:
        return _combined("floor_divide", x, y) if rounding_mode == "floor" else _trunc(call, x / y)
    x, y = (as_integer(anchor_of(x, y).constant(each, whole=True)) for each in (x, y))
    if rounding_mode == "floor":
        return quotient(x, y)
    return quotient(abs(x), abs(y)) * _combined("sign", x * y)


@rule("trunc")
def _trunc(call: Call, x: Tracer) -> Tracer:
    return x.formula("trunc", lambda value: sp.sign(value) * sp.floor(sp.Abs(value)), x)


@rule("clamp clamp.Tensor")
def _clamp(call: Call, x: Tracer, min: Any = None, max: Any = None) -> Tracer:
    if min is not None and (isinstance(min, Tracer) or min > -math.inf):
        x = x.formula("max", lambda v, low: sp.Piecewise((low, v < low), (v, True)), x, min)
    if max is not None and (isinstance(max, Tracer) or max < math.inf):
        x = x.formula("min", lambda v, high: sp.Piecewise((high, v > high), (v, True)), x, max)
    return x


@rule("masked_fill.Scalar masked_fill.Tensor")
def _masked_fill(call: Call, x: Tracer, mask: Tracer, value: Any) -> Tracer:
    return x.combine("where", mask, value, x)


@rule("_to_copy")
def _cast(call: Call, x: Tracer, **options: Any) -> Tracer:
    return x != 0 if call.is_boolean else x


@rule("copy")
def _overwrite(call: Call, old: Tracer, new: Tracer, non_blocking: bool = False) -> Tracer:
    return _cast(call, new).broadcast_to(call.shape)
