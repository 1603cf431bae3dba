"""Activations, division and casts. Slopes at kinks are PyTorch's, since ONNX defines none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number
from catlearn.primitives.integers import as_integer, quotient
from catlearn.primitives.numpy_api.operations import anchor_of
from catlearn.primitives.scalar.functions import expm1, sigmoid, softplus
from catlearn.primitives.tracer import Tracer

# The names in the catalogue, by the lower-case names that both libraries use.
SCALAR_FUNCTIONS = {
    **{name: name for name in ("exp", "expm1", "log", "log1p", "sqrt", "reciprocal", "sigmoid")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "erf")},
    **{name: name for name in ("floor", "ceil", "sign")},
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}


def combine(name: str, *operands: Any) -> Tracer:
    """Apply an operation of the scalar catalogue to operands of which at least one is traced."""
    return anchor_of(*operands).combine(name, *operands)


def activate(x: Tracer, label: str, formula: Callable[..., sp.Expr], *settings: float) -> Tracer:
    """Apply ``formula(x, *settings)`` as one box. The settings stay out of its label."""
    return x.formula(label, lambda value: formula(value, *map(exact_number, settings)), x)


def hardtanh(x: sp.Expr, low: Any = -1, high: Any = 1) -> sp.Expr:
    return sp.Piecewise((low, x <= low), (high, x >= high), (x, True))


def hardsigmoid(x: sp.Expr, slope: Any = sp.S.One / 6, offset: Any = sp.S.Half) -> sp.Expr:
    return hardtanh(slope * x + offset, 0, 1)


def hardswish(x: sp.Expr) -> sp.Expr:
    return sp.Piecewise((0, x <= -3), (x, x >= 3), (x * (x + 3) / 6, True))


def elu(x: sp.Expr, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> sp.Expr:
    return sp.Piecewise((scale * x, x > 0), (scale * alpha * expm1(input_scale * x), True))


def celu(x: sp.Expr, alpha: Any = sp.S.One) -> sp.Expr:
    return elu(x, alpha, 1, 1 / alpha)


def leaky_relu(x: sp.Expr, slope: Any = sp.S.One / 100) -> sp.Expr:
    return sp.Piecewise((x, x > 0), (slope * x, True))


def mish(x: sp.Expr) -> sp.Expr:
    return x * sp.tanh(softplus(x))


def gelu(x: Tracer, approximate: str = "none") -> Tracer:
    def by_tanh(value: sp.Expr) -> sp.Expr:
        return value * sigmoid(sp.sqrt(8 / sp.pi) * (value + exact_number(0.044715) * value**3))

    return x.combine("gelu", x) if approximate == "none" else activate(x, "gelu", by_tanh)


def scale_by(x: Any, factor: float) -> Any:
    """Return ``x * factor``, without a box if the factor is 1."""
    return x if factor == 1 else x * factor


def divide(x: Any, y: Any) -> Tracer:
    if not isinstance(y, Tracer) and y == 0:
        y = x.constant(y)  # inside a formula, the quotient would lose its sign
    return combine("divide", x, y)


def truncated_quotient(x: Tracer, y: Tracer) -> Tracer:
    """Divide integers, rounding towards zero as in C."""
    return quotient(x - combine("fmod", x, y), y)


def wrap_overflow(x: Tracer, dtype: np.dtype[Any]) -> Tracer:
    """Wrap `x` into the range of `dtype` if that is an integer type of under 64 bits."""
    if dtype.kind not in "iu" or dtype.itemsize == 8:
        return x
    least, count = int(np.iinfo(dtype).min), 2 ** (8 * dtype.itemsize)
    return x.formula(dtype.name, lambda n: sp.Mod(n - least, count) + least, as_integer(x))
