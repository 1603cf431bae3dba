"""Diagonals, triangles and one-hot vectors, at fixed sizes or with dims."""

from __future__ import annotations

from typing import Any

import numpy as np

from catlearn.diagram.dims import Length, as_length, is_fixed, is_less
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, KindError, read_whole_number
from catlearn.primitives.arange import arange
from catlearn.primitives.indexing import index_grids, scatter, taken_type
from catlearn.primitives.numpy_api.operations import where
from catlearn.primitives.tracer import Tracer, numpy_function


@numpy_function
def diag(x: Tracer) -> Tracer:
    """The diagonal of a matrix, or the matrix with a vector as its diagonal."""
    if x.ndim not in (1, 2):
        raise InputError(f"diag takes a vector or a matrix, not {x.type}.")
    rows, columns = x.shape[0], x.shape[-1]
    if rows != columns and not is_less(rows, columns + 1) and not is_less(columns, rows + 1):
        raise InputError(f"The diagonal of {x.type} has no one length. Use a square matrix.")
    positions = [arange(x, columns if is_less(columns, rows + 1) else rows)] * 2
    if x.ndim == 2:
        return taken_type(x, positions)
    return scatter(x.type.with_shape((rows, rows)), x, positions)


@numpy_function
def trace(x: Tracer) -> Tracer:
    """The sum of the diagonal of a matrix."""
    if x.ndim != 2:
        raise InputError(f"trace takes a matrix, not {x.type}.")
    return diag(x).sum()


def one_hot(k: Tracer, n: Length) -> Tracer:
    """For each class number in `k`, a vector of `n` reals with a 1 at that position."""
    if k.type.kind != "integer":
        raise KindError(f"one_hot takes class numbers, on a wire such as Z(), not {k.type}.")
    whole = Wire("real", (*k.shape, as_length(n, "The number of classes", 1)))
    return scatter(whole, k.constant(1).broadcast_to(k.shape), [*index_grids(k, k.shape), k])


@numpy_function
def tril(x: Tracer, k: int = 0) -> Tracer:
    return where(below_diagonal(x, k), x, 0)


@numpy_function
def triu(x: Tracer, k: int = 0) -> Tracer:
    return where(below_diagonal(x, k - 1), 0, x)


def below_diagonal(x: Tracer, k: int = 0) -> Any:
    """Whether each entry of the last two axes is at most `k` places right of the diagonal."""
    if x.ndim < 2:
        raise InputError(f"A triangle is part of a matrix, unlike {x.type}.")
    k = read_whole_number(k, "The diagonal", -(2**62))
    if all(map(is_fixed, x.shape[-2:])):
        return np.tri(x.shape[-2], x.shape[-1], k)
    rows, columns = arange(x, x.shape[-2])[:, None], arange(x, x.shape[-1])
    return (rows + k if k else rows) >= columns
