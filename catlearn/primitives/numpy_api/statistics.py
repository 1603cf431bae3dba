"""Spread, length and truth along axes, under NumPy's names."""

from __future__ import annotations

import math
from typing import Any

import sympy as sp

from catlearn.diagram.dims import normalise_length
from catlearn.errors import InputError, short_repr
from catlearn.primitives.formula import elementwise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import NUMPY_FUNCTIONS, Axes, Tracer, numpy_function


def root(squares: Tracer) -> Tracer:
    """The square root that makes a norm. Its slope at 0 is 0."""
    return elementwise("sqrt", sp.sqrt(slot(0)), [squares], tag="norm")


@numpy_function
def var(x: Tracer, axis: Axes = None, *, ddof: Any = 0, keepdims: bool = False) -> Tracer:
    count = math.prod(x.shape[each] for each in x.axes(axis))
    squares = (x - x.mean(axis, keepdims=True)) ** 2
    divisor = normalise_length(count - ddof)
    return squares.sum(axis, keepdims=keepdims) / (0 if sp.S(divisor).is_negative else divisor)


@numpy_function
def std(x: Tracer, axis: Axes = None, *, ddof: Any = 0, keepdims: bool = False) -> Tracer:
    return root(var(x, axis, ddof=ddof, keepdims=keepdims))


@numpy_function
def norm(x: Tracer, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Tracer:
    x = x.as_real()
    of_vectors = len(x.axes(axis)) == 1
    if ord is None or ord == (2 if of_vectors else "fro"):
        return root((x**2).sum(axis, keepdims=keepdims))
    if not of_vectors or ord not in (1, math.inf):
        raise InputError(
            f"A traced norm is of order 1, 2 or inf for vectors, and Frobenius's for matrices, not "
            f"{short_repr(ord)}."
        )
    return (abs(x).sum if ord == 1 else abs(x).max)(axis, keepdims=keepdims)


def _any(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return (x != 0).sum(axis, keepdims=keepdims) > 0


def _all(x: Tracer, axis: Axes = None, *, keepdims: bool = False) -> Tracer:
    return (x == 0).sum(axis, keepdims=keepdims) == 0


NUMPY_FUNCTIONS |= {"any": _any, "all": _all}
