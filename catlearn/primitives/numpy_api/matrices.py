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
from catlearn.primitives.tracer import Tracer


def diag(x: Tracer) -> Tracer:
    """Return the diagonal of a matrix, or the square matrix with a vector as its diagonal.

    Args:
        x: A matrix or a vector.

    Returns:
        A vector for a matrix. For a vector, a matrix with zeros off the diagonal.

    Raises:
        InputError: If `x` is neither, or it depends on symbolic lengths which side is the shorter.
    """
    if x.ndim not in (1, 2):
        raise InputError(f"diag takes a vector or a matrix, not {x.type}.")
    rows, columns = x.shape[0], x.shape[-1]
    if rows != columns and not is_less(rows, columns + 1) and not is_less(columns, rows + 1):
        raise InputError(f"The diagonal of {x.type} has no one length. Use a square matrix.")
    positions = [arange(x, columns if is_less(columns, rows + 1) else rows)] * 2
    if x.ndim == 2:
        return taken_type(x, positions)
    return scatter(x.type.with_shape((rows, rows)), x, positions)


def trace(x: Tracer) -> Tracer:
    """Return the sum of the diagonal of a matrix.

    Args:
        x: A matrix.

    Returns:
        A scalar.

    Raises:
        InputError: If `x` is not a matrix.
    """
    if x.ndim != 2:
        raise InputError(f"trace takes a matrix, not {x.type}.")
    return diag(x).sum()


def one_hot(k: Tracer, n: Length) -> Tracer:
    """Turn each class number into a vector with 1 at that position and 0 elsewhere.

    Args:
        k: An integer or an array of them, counted from 0. If traced, it is on a wire such as
            ``Z()``.
        n: The number of classes.

    Returns:
        A real array with the axes of `k`, and then one of length `n`.

    Raises:
        KindError: If `k` is traced on a wire that is not of integers.
        PositionError: If a class number is `n` or more.

    >>> from catlearn import ops
    >>> ops.one_hot([2, 0], 3).tolist()
    [[0, 0, 1], [1, 0, 0]]
    """
    if k.type.kind != "integer":
        raise KindError(f"one_hot takes class numbers, on a wire such as Z(), not {k.type}.")
    whole = Wire("real", (*k.shape, as_length(n, "The number of classes", 1)))
    return scatter(whole, k.constant(1).broadcast_to(k.shape), [*index_grids(k, k.shape), k])


def tril(x: Tracer, k: int = 0) -> Tracer:
    """Return `x` with zeros above the diagonal that lies `k` places right of the main one."""
    return where(lower_triangle_mask(x, k), x, 0)


def triu(x: Tracer, k: int = 0) -> Tracer:
    """Return `x` with zeros below the diagonal that lies `k` places right of the main one."""
    return where(lower_triangle_mask(x, k - 1), 0, x)


def lower_triangle_mask(x: Tracer, k: int = 0) -> Any:
    """Return a matrix with 1 wherever column ≤ row + `k`, to mask the last two axes of `x`."""
    if x.ndim < 2:
        raise InputError(f"A triangle is part of a matrix, unlike {x.type}.")
    k = read_whole_number(k, "The diagonal", -(2**62))
    if all(map(is_fixed, x.shape[-2:])):
        return np.tri(x.shape[-2], x.shape[-1], k)
    rows, columns = arange(x, x.shape[-2])[:, None], arange(x, x.shape[-1])
    return (rows + k if k else rows) >= columns
