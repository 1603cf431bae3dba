"""Rules for operations that work entry by entry. Slopes at kinks are PyTorch's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import sympy as sp

from catlearn.interop.shared import entrywise
from catlearn.interop.shared.entrywise import combine, scale_by
from catlearn.interop.torch.operations.rules import RULES, Call, rule
from catlearn.primitives.integers import as_integer
from catlearn.primitives.numpy_api.operations import anchor_of
from catlearn.primitives.scalar.functions import log1p, softplus
from catlearn.primitives.tracer import Tracer

_SAME_NAME = (
    "exp2 hypot isinf isnan log10 log2 logical_and logical_not logical_or logical_xor maximum "
    "minimum relu silu square trunc"
)
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
# From ATen's names, separated by spaces, to the name in catlearn's scalar catalogue.
_IN_CATALOGUE = {
    **{name: name for name in _SAME_NAME.split()},
    **entrywise.SCALAR_FUNCTIONS,
    **{f"{short}.Tensor {short}.Scalar": name for short, name in _COMPARISONS.items()},
    "abs": "absolute",
    "neg": "negative",
    "mul.Tensor mul.Scalar": "multiply",
    "remainder.Tensor remainder.Scalar": "remainder",
    "pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar": "power",
    "fmod.Tensor fmod.Scalar": "fmod",
    "round": "rint",
    "__lshift__.Tensor __lshift__.Scalar": "left_shift",
    "__rshift__.Tensor __rshift__.Scalar": "right_shift",
    **{f"bitwise_{n}.Tensor bitwise_{n}.Scalar": f"bitwise_{n}" for n in ("and", "or", "xor")},
    "bitwise_not": "invert",
    "where.self": "where",
}
_ON_BOOLEANS = {
    "invert": "logical_not",
    **{f"bitwise_{name}": f"logical_{name}" for name in ("and", "or", "xor")},
}
# Their own backward rules have slope 0 at the hinge, unlike the clamp they decompose into.
_HINGE_LOSSES = ("multi_margin_loss", "multilabel_margin_loss")
_ROUNDINGS = ("ceil", "floor", "rint", "trunc")


def _catalogue_rule(name: str) -> Callable[..., Tracer]:
    def apply(call: Call, *operands: Any) -> Tracer:
        if call.is_whole and name in _ROUNDINGS:
            return operands[0]
        if call.is_whole and name == "relu":
            return combine("maximum", *operands, 0)
        return combine(_ON_BOOLEANS.get(name, name) if call.is_boolean else name, *operands)

    return apply


for _names, _name in _IN_CATALOGUE.items():
    rule(_names)(_catalogue_rule(_name))


def _softplus(x: sp.Expr, beta: Any = 1, threshold: Any = 20) -> sp.Expr:
    return sp.Piecewise((x, beta * x > threshold), (softplus(beta * x) / beta, True))


def _formula_rule(label: str, formula: Callable[..., sp.Expr]) -> Callable[..., Tracer]:
    return lambda call, x, *settings: entrywise.activate(x, label, formula, *settings)


# Each is a formula of the input, and then of the operation's other arguments.
_FORMULAS: dict[str, Callable[..., sp.Expr]] = {
    "celu": entrywise.celu,
    "elu": entrywise.elu,
    "hardsigmoid": entrywise.hardsigmoid,
    "hardswish": entrywise.hardswish,
    "hardtanh": entrywise.hardtanh,
    "leaky_relu": entrywise.leaky_relu,
    "log_sigmoid": lambda x: -softplus(-x),
    "mish": entrywise.mish,
    "softplus": _softplus,
}
RULES.update({name: _formula_rule(name, formula) for name, formula in _FORMULAS.items()})
RULES["rsqrt"] = _formula_rule("1/√", lambda x: 1 / sp.sqrt(x))


@rule("gelu")
def _gelu(call: Call, x: Tracer, approximate: str = "none") -> Tracer:
    return entrywise.gelu(x, approximate)


@rule("add.Tensor add.Scalar")
def _add(call: Call, x: Any, y: Any, alpha: float = 1) -> Tracer:
    return combine("logical_or" if call.is_boolean else "add", x, scale_by(y, alpha))


@rule("sub.Tensor sub.Scalar")
def _subtract(call: Call, x: Any, y: Any, alpha: float = 1) -> Tracer:
    return combine("subtract", x, scale_by(y, alpha))


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def _divide(call: Call, x: Tracer, y: Any, rounding_mode: str | None = None) -> Tracer:
    if rounding_mode is None:
        return entrywise.divide(x, y)
    if call.is_whole:
        x, y = (as_integer(anchor_of(x, y).constant(each, whole=True)) for each in (x, y))
        return x // y if rounding_mode == "floor" else entrywise.truncated_quotient(x, y)
    if rounding_mode == "trunc":
        return combine("trunc", entrywise.divide(x, y))
    return x // y if isinstance(y, Tracer) or y else entrywise.divide(x, y)


@rule("xlogy.Tensor xlogy.Scalar_Other xlogy.Scalar_Self")
def _xlogy(call: Call, x: Any, y: Any, log: Callable[[sp.Expr], sp.Expr] = sp.log) -> Tracer:
    """Return x log y. It is 0 wherever x is, and its slope in x is still log y if that exists."""
    lowest = 0 if log is sp.log else -1

    def formula(u: sp.Expr, v: sp.Expr) -> sp.Expr:
        return sp.Piecewise((0, sp.Eq(u, 0) & (v <= lowest)), (u * log(v), True))

    return anchor_of(x, y).formula("x log y", formula, x, y)


rule("special_xlog1py special_xlog1py.other_scalar")(partial(_xlogy, log=log1p))


@rule("atan2")
def _atan2(call: Call, y: Tracer, x: Tracer) -> Tracer:
    """Return atan2, with slopes of 0 at the origin. There it is taken at (±0, ±1) instead."""
    is_origin = (x == 0) & (y == 0)
    y = combine("where", is_origin, combine("copysign", 0, y), y)
    x = combine("where", is_origin, combine("copysign", 1, x), x)
    return combine("arctan2", y, x)


@rule("round.decimals")
def _round(call: Call, x: Tracer, decimals: int) -> Tracer:
    if decimals < 0:
        return combine("rint", x / 10**-decimals) * 10**-decimals
    return combine("rint", x * 10**decimals) / 10**decimals


@rule("clamp clamp.Tensor")
def _clamp(call: Call, x: Tracer, min: Any = None, max: Any = None) -> Tracer:
    if call.origin in _HINGE_LOSSES and min == 0:
        return combine("relu", x)
    if min is not None and (isinstance(min, Tracer) or min > -math.inf):
        x = x.formula("max", lambda v, low: sp.Piecewise((low, v < low), (v, True)), x, min)
    if max is not None and (isinstance(max, Tracer) or max < math.inf):
        x = x.formula("min", lambda v, high: sp.Piecewise((high, v > high), (v, True)), x, max)
    return x


@rule("masked_fill.Scalar masked_fill.Tensor")
def _masked_fill(call: Call, x: Tracer, mask: Tracer, value: Any) -> Tracer:
    return x.combine("where", mask, call.convert_number(value), x)


@rule("_to_copy")
def _cast(call: Call, x: Tracer, **options: Any) -> Tracer:
    return x != 0 if call.is_boolean else x


@rule("copy")
def _overwrite(call: Call, old: Tracer, new: Tracer, non_blocking: bool = False) -> Tracer:
    return _cast(call, new).broadcast_to(call.shape)
