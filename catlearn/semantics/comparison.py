"""Comparing two matrices, with three answers: the relation holds, it fails, or nobody can tell.

Exact entries are equal if their difference simplifies to zero. Floats are judged by their *noise*:
how far each entry moves when the matrices that it was computed from are shaken in their last four
digits. A difference within the noise counts as none, and only a far larger one counts as real.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy.core.assumptions import check_assumptions

from catlearn.data.arrays import Array
from catlearn.semantics.entries import is_inexact, unify

SHAKE = 1e-12  # relative to the largest entry of each matrix
MARGIN = 1000  # times the noise

_SAMPLES = (*map(sp.Integer, (2, 3, 5, 7, -2, -3)), sp.Rational(1, 3), sp.sqrt(2), sp.I)


class Computed(NamedTuple):
    """A matrix, with a way to compute it again: it is ``combine(operands)``."""

    array: Array
    combine: Callable[[Sequence[Array]], Array]
    operands: Sequence[Array]


class Comparison(NamedTuple):
    """Whether a relation holds, or None. If it fails, `position` is an entry at which it does."""

    holds: bool | None
    position: tuple[int, ...] = ()
    is_exact: bool = True


def compare(left: Computed, right: Computed, relation: str = "==") -> Comparison:
    """Compare two matrices of one shape entry by entry, by "==" or "<="."""
    first, second = unify([left.array, right.array])
    if is_inexact(first) and is_inexact(second):
        return _compare_floats(first, second, _noise(left) + _noise(right), relation)
    if object not in (first.dtype, second.dtype):
        failures = np.argwhere(first != second if relation == "==" else first > second)
        return Comparison(False, tuple(failures[0].tolist())) if len(failures) else Comparison(True)
    holds: bool | None = True
    for position in map(tuple, np.argwhere(first != second).tolist()):
        entries = (sp.sympify(each[position], strict=True) for each in (first, second))
        found = _are_equal(*entries) if relation == "==" else _is_at_most(*entries)
        if found is False:
            return Comparison(False, position)
        holds = holds and found
    return Comparison(holds)


def _compare_floats(left: Array, right: Array, noise: Array, relation: str) -> Comparison:
    if not np.isfinite(noise).all():
        return Comparison(None, is_exact=False)
    difference = left - right
    gap = abs(difference)
    if relation == "<=":
        gap = np.maximum(difference.real, abs(difference.imag))
    failures = np.argwhere(gap > MARGIN * noise)
    if len(failures):
        return Comparison(False, tuple(failures[0].tolist()), is_exact=False)
    return Comparison(True if (gap <= noise).all() else None, is_exact=False)


def _noise(value: Computed) -> Array:
    """Return for each entry the most that it moves in a few shakes, which are always the same."""
    if not is_inexact(value.array):
        return np.zeros(value.array.shape)
    if any(array.dtype == object for array in value.operands):  # symbols that have cancelled
        return np.full(value.array.shape, SHAKE * abs(value.array).max(initial=0))
    random = np.random.default_rng(0)

    def shake(array: Array) -> Array:
        # An entry such as cos(π / 2) is all rounding, so its own size is no guide.
        amount = SHAKE * abs(array).max(initial=0) * (array != 0)
        return array + amount * random.normal(size=array.shape)

    noise = SHAKE * abs(value.array)
    try:
        with np.errstate(over="raise", under="raise"):
            shaken = [value.combine(list(map(shake, value.operands))) for _ in range(3)]
    except FloatingPointError:  # digits were lost on the way, which shaking would not show
        return np.full(noise.shape, np.inf)
    return np.maximum(noise, abs(np.array(shaken) - value.array).max(axis=0))


def _are_equal(left: sp.Expr, right: sp.Expr) -> bool | None:
    """Return whether two expressions are equal for all values of their symbols, or None."""
    difference = sp.expand(left - right)
    if difference.is_Rational:
        return bool(difference == 0)
    if any(_is_nonzero(difference, point, left) for point in _sample_points(difference)):
        return False
    if sp.expand(difference.rewrite(sp.exp)) == 0 or sp.simplify(difference) == 0:
        return True
    return True if sp.simplify(sp.expand_complex(difference)) == 0 else None


def _is_at_most(left: sp.Expr, right: sp.Expr) -> bool | None:
    difference = sp.expand(right - left)
    if difference.is_nonnegative:
        return True
    return False if difference.is_negative and _are_equal(left, right) is False else None


def _sample_points(expr: sp.Expr) -> Iterator[dict[Any, Any]]:
    """Yield a few choices of values for the symbols of `expr`, which meet their assumptions."""
    symbols = sorted(expr.free_symbols, key=sp.default_sort_key)
    allowed = [[x for x in _SAMPLES if check_assumptions(x, against=s)] for s in symbols]
    if all(allowed):
        for shift in range(3 if symbols else 1):
            values = (each[(k + shift) % len(each)] for k, each in enumerate(allowed))
            yield dict(zip(symbols, values, strict=True))


def _is_nonzero(difference: sp.Expr, point: dict[Any, Any], side: sp.Expr) -> bool:
    """Return whether `difference` is surely not zero at `point`. `side` is one of its two terms."""
    value = difference.subs(point)
    rough, fine = value.evalf(30), value.evalf(60, maxn=300)
    if not (fine.is_number and fine.is_finite and rough.is_finite):
        return False
    if difference.has(sp.Float):
        size = abs(side.subs(point).evalf())
        return bool(size.is_comparable and abs(fine) > MARGIN * SHAKE * (1 + size))
    # A zero in disguise shrinks as the precision grows, and any other number stays.
    return bool(abs(fine - rough) < abs(fine) / 10**10)
