"""Inverses and determinants of matrices of intervals.

Floating-point elimination only supplies a guess. What is believed is the interval product of that
guess with the matrix, which must be close to the identity. If it is not, there is no value.
"""

from __future__ import annotations

import numpy as np

from catlearn.data.arrays import Array
from catlearn.primitives.square_matrices import (
    Determinant,
    Inverse,
    LogDeterminant,
    MatrixFunction,
    Solve,
)
from catlearn.proof.refute.intervals import (
    Intervals,
    around,
    enclose_contraction,
    enclose_function,
    enclose_sum,
)

_NO_VALUE = Intervals(np.nan)
_SLACK = 1 + 2.0**-40  # more than the roundings in working out a radius
_BLOCK = 32  # columns that are eliminated before the rest of the matrix is updated


def enclose_matrix_function(box: MatrixFunction, *args: Intervals) -> Intervals:
    """Enclose the output of a box, one matrix of its stack at a time."""
    low, high = np.empty(box.targets[0].shape), np.empty(box.targets[0].shape)
    for place in np.ndindex(box.wire.shape[:-2]):
        found = _enclose_one(box, *(Intervals(x.low[place], x.high[place]) for x in args))
        low[place], high[place] = found.low, found.high
    return Intervals(low, high)


def _enclose_one(box: MatrixFunction, a: Intervals, *right: Intervals) -> Intervals:
    if not np.isfinite(a.high - a.low).all():
        return _NO_VALUE
    try:
        if isinstance(box, Inverse):
            return _inverse(a)
        if isinstance(box, Solve):
            letters = ("ij", "j", "i") if right[0].low.ndim == 1 else ("ij", "jk", "ik")
            return enclose_contraction(letters, _inverse(a), right[0])
        sign, size = _sign_and_log(a)
    except np.linalg.LinAlgError:
        return _NO_VALUE
    if isinstance(box, Determinant):
        return enclose_function("exp", size) * sign
    return size if isinstance(box, LogDeterminant) else Intervals(sign)


def _inverse(a: Intervals) -> Intervals:
    """Enclose A⁻¹ = R + (I − E)⁻¹·E·R, where R is a guess and E = I − R·A."""
    guess = np.linalg.inv(a.midpoint_and_radius()[0])
    e = _distance_from_identity(_product(Intervals(guess), a))
    return around(guess, 2 * e * abs(guess).max(0) * _SLACK)


def _sign_and_log(a: Intervals) -> tuple[int, Intervals]:
    """Return the sign of det A, and enclose log |det A|.

    Triangular guesses L and U, whose determinants are plain to see, bring the permuted rows of A to
    I + E. Each eigenvalue of that is within e ≤ ½ of 1, so its log determinant is within 2ne of 0.
    """
    n = len(a.low)
    factors, rows, swaps = _eliminate(a.midpoint_and_radius()[0])
    lower = np.tril(np.linalg.inv(np.tril(factors, -1) + np.eye(n)), -1) + np.eye(n)
    upper = np.triu(np.linalg.inv(np.triu(factors)))
    permuted = a.map_ends(lambda end: end[rows])
    e = _distance_from_identity(_product(_product(Intervals(lower), permuted), Intervals(upper)))
    diagonal = np.diag(upper)
    logs = enclose_sum(enclose_function("log", Intervals(abs(diagonal))), np.sum, n)
    return (-1) ** (swaps + int((diagonal < 0).sum())), around(0, 2 * n * e * _SLACK) - logs


def _eliminate(matrix: Array) -> tuple[Array, Array, int]:
    """Return L and U in one array, the order of the rows, and how many swaps made that order."""
    factors, rows, swaps = np.array(matrix), np.arange(len(matrix)), 0
    for start in range(0, len(rows), _BLOCK):
        end = min(start + _BLOCK, len(rows))
        for k in range(start, end):
            pivot = k + int(abs(factors[k:, k]).argmax())
            if not factors[pivot, k]:
                raise np.linalg.LinAlgError
            factors[[k, pivot]], rows[[k, pivot]] = factors[[pivot, k]], rows[[pivot, k]]
            swaps += pivot != k
            factors[k + 1 :, k] /= factors[k, k]
            factors[k + 1 :, k + 1 : end] -= np.outer(factors[k + 1 :, k], factors[k, k + 1 : end])
        corner = np.tril(factors[start:end, start:end], -1) + np.eye(end - start)
        factors[start:end, end:] = np.linalg.solve(corner, factors[start:end, end:])
        factors[end:, end:] -= factors[end:, start:end] @ factors[start:end, end:]
    return factors, rows, swaps


def _product(first: Intervals, second: Intervals) -> Intervals:
    return enclose_contraction(("ij", "jk", "ik"), first, second)


def _distance_from_identity(a: Intervals) -> float:
    """Return a bound e ≤ ½ on the sums of the rows of |A − I|, or raise `LinAlgError`."""
    n = len(a.low)
    e = float(enclose_sum(abs(a - Intervals(np.eye(n))), lambda x: x.sum(1), n).high.max())
    if not e <= 0.5:
        raise np.linalg.LinAlgError
    return e
