"""Arrays of numbers or of sympy expressions, and the exact reading of a number."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from catlearn.diagram.objects import Shape
from catlearn.errors import KindError, short_repr

Array = NDArray[Any]


def exact_array(value: Any) -> Array:
    """An object array, also of a bare expression, to which NumPy reduces arrays of no axes."""
    if isinstance(value, np.ndarray):
        return value
    array = np.empty((), dtype=object)
    array[()] = value
    return array


def exact_full(shape: Shape, value: sp.Expr) -> Array:
    array = np.empty(shape, dtype=object)
    array.fill(value)
    return array


def map_entries(function: Callable[..., Any], *arrays: Any) -> Array:
    """Apply `function` entry by entry, with broadcasting."""
    spread = np.broadcast_arrays(*map(exact_array, arrays))
    result = np.empty(spread[0].shape, dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = function(*(array[index] for array in spread))
    return result


def exact_number(value: object) -> sp.Expr:
    """A number or sympy expression, with each float read as its decimal.

    >>> exact_number(0.1), exact_number(sp.Float(0.1) + sp.Float(0.2))
    (1/10, 3/10)
    """
    if isinstance(value, sp.Expr):
        return value.xreplace({number: _decimal(number) for number in value.atoms(sp.Float)})
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if not isinstance(value, numbers.Real):
        raise KindError(f"Expected a real number or a sympy expression, not {short_repr(value)}.")
    if not math.isfinite(value):
        return sp.nan if math.isnan(value) else sp.oo if float(value) > 0 else -sp.oo
    return sp.Rational(str(value))


def _decimal(number: sp.Float) -> sp.Rational:
    double = float(number)
    if number._prec != 53 or not math.isfinite(double) or abs(double) < 1e-300:
        return sp.Rational(str(number))
    # sympy has already added 0.1*x + 0.2*x in binary, so the last bit or two are its rounding.
    short = f"{double:.12g}"
    return sp.Rational(
        short if abs(float(short) - double) <= 2 * math.ulp(double) else repr(double)
    )
