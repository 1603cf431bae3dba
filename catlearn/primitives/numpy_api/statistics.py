"""Variance, standard deviation, norms, ``any`` and ``all`` along axes, as NumPy has them."""

from __future__ import annotations

import math
from typing import Any

import sympy as sp

from catlearn.diagram.dims import normalise_length
from catlearn.errors import InputError, short_repr
from catlearn.primitives.formula import elementwise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Axes, Tracer


def norm_sqrt(squares: Tracer) -> Tracer:
    """Take the square root that makes a norm of a sum of squares. Its slope at 0 is 0."""
    return elementwise("sqrt", sp.sqrt(slot(0)), [squares], tag="norm")


def var(x: Tracer, axis: Axes = None, *, ddof: Any = 0, keepdims: bool = False) -> Tracer:
    """Return the sum of squared distances from the mean, divided by their number less `ddof`."""
    count = math.prod(x.shape[each] for each in x.axes(axis))
    squares = (x - x.mean(axis, keepdims=True)) ** 2
    divisor = normalise_length(count - ddof)
    return squares.sum(axis, keepdims=keepdims) / (0 if sp.S(divisor).is_negative else divisor)


def std(x: Tracer, axis: Axes = None, *, ddof: Any = 0, keepdims: bool = False) -> Tracer:
    """Return the square root of `var`."""
    return norm_sqrt(var(x, axis, ddof=ddof, keepdims=keepdims))


def norm(x: Tracer, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tracer:
    """Return the 1-, 2- or ∞-norm of vectors, or the Frobenius norm of matrices."""
    x = x.as_real()
    of_vectors = len(x.axes(axis)) == 1
    if ord is None or ord == (2 if of_vectors else "fro"):
        return norm_sqrt((x**2).sum(axis, keepdims=keepdims))
    if not of_vectors or ord not in (1, math.inf):
        raise InputError(
            f"A traced norm is of order 1, 2 or inf for vectors, and Frobenius's for matrices, not "
            f"{short_repr(ord)}."
        )
    if ord == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    return abs(x).max(axis, keepdims=keepdims)


def any_nonzero(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return (x != 0).sum(axis, keepdims=keepdims) > 0


def all_nonzero(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return (x == 0).sum(axis, keepdims=keepdims) == 0
