"""Inverses and determinants entry by entry, by Laplace's expansion and Cramer's rule.

The entries may be terms, or ranges, or anything else with +, × and whole powers. Minors are shared,
so a matrix of n rows takes about n²·2ⁿ operations.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_array
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.square_matrices import MatrixFunction

Places = tuple[int, ...]
_TOO_MANY = 2_000_000  # operations, for work in coordinates


def count_cofactor_operations(box: MatrixFunction) -> int:
    """Return about how many operations a box takes entry by entry, or just a large number."""
    return box.multiplications + min(box.wire.size * 2 ** box.wire.shape[-1], _TOO_MANY)


def of_determinant(box: MatrixFunction) -> sp.Expr:
    """Return the output of a box that is a function of the determinant, with that in slot 0."""
    one_by_one = type(box)(box.wire.with_shape((1, 1)))
    return exact_array(one_by_one.exact(np.full((1, 1), slot(0)))[0]).item()


def determinants(stack: Array) -> Array:
    """Return the determinant of each matrix on the last two axes."""
    every = tuple(range(stack.shape[-1]))
    result = np.empty(stack.shape[:-2], dtype=object)
    for place in np.ndindex(result.shape):
        result[place] = _minors_of(stack[place])(every, every)
    return result


def inverses(stack: Array) -> Array:
    """Return each matrix's transposed cofactors, times its determinant to the power −1."""
    every = tuple(range(stack.shape[-1]))
    result = np.empty(stack.shape, dtype=object)
    for place in np.ndindex(stack.shape[:-2]):
        minor = _minors_of(stack[place])
        reciprocal = minor(every, every) ** -1
        for i, j in np.ndindex(stack.shape[-2:]):
            entry = reciprocal * minor(_without(every, j), _without(every, i))
            result[(*place, i, j)] = -entry if (i + j) % 2 else entry
    return result


def _minors_of(matrix: Array) -> Callable[[Places, Places], Any]:
    """Return the function that gives the determinant of some rows and columns of a matrix."""

    @cache
    def minor(rows: Places, columns: Places) -> Any:
        if len(rows) < 2:
            return matrix[rows[0], columns[0]] if rows else 1
        products = (
            matrix[rows[0], column] * minor(rows[1:], _without(columns, k))
            for k, column in enumerate(columns)
        )
        return reduce(add, (-product if k % 2 else product for k, product in enumerate(products)))

    return minor


def _without(places: Places, k: int) -> Places:
    return places[:k] + places[k + 1 :]
