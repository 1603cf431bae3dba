"""Arrays of numbers or of sympy expressions, and the exact reading of a number.

An *exact* array has the dtype object, and holds sympy expressions.
"""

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
    """Return an array as it is, and anything else as an exact array with no axes.

    NumPy's operations reduce an exact array with no axes to its bare expression. This undoes it.
    """
    if isinstance(value, np.ndarray):
        return value
    array = np.empty((), dtype=object)
    array[()] = value
    return array


def exact_full(shape: Shape, value: sp.Expr) -> Array:
    """Return an exact array with `value` in every entry."""
    array = np.empty(shape, dtype=object)
    array.fill(value)
    return array


def map_entries(function: Callable[..., Any], *arrays: Any) -> Array:
    """Return the exact array of `function` applied entry by entry, with broadcasting."""
    broadcast = np.broadcast_arrays(*map(exact_array, arrays))
    result = np.empty(broadcast[0].shape, dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = function(*(array[index] for array in broadcast))
    return result


def exact_number(value: object) -> sp.Expr:
    """Return a number or an expression as sympy's, with each float read as its decimal.

    >>> exact_number(0.1), exact_number(sp.Float(0.1) + sp.Float(0.2))
    (1/10, 3/10)
    """
    if isinstance(value, sp.Expr):
        return value.xreplace({number: _to_decimal(number) for number in value.atoms(sp.Float)})
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if not isinstance(value, numbers.Real):
        raise KindError(f"Expected a real number or a sympy expression, not {short_repr(value)}.")
    if math.isnan(value):
        return sp.nan
    if math.isinf(value):
        return sp.oo if float(value) > 0 else -sp.oo
    return sp.Rational(str(value))


def _to_decimal(number: sp.Float) -> sp.Rational:
    """Return the decimal that a float inside an expression was most likely written as."""
    double = float(number)
    if number._prec != 53 or not math.isfinite(double) or abs(double) < 1e-300:
        return sp.Rational(str(number))
    # sympy has already added 0.1*x + 0.2*x in binary, so the last bit or two are its rounding.
    short = f"{double:.12g}"
    return sp.Rational(
        short if abs(float(short) - double) <= 2 * math.ulp(double) else repr(double)
    )
