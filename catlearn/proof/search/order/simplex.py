"""Writing a vector as a combination of others with no negative weight, by the simplex method.

The arithmetic is exact. Bland's rule, which always takes the first choice, rules out cycling.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

from catlearn.proof.kernel.ranges import Number

K = TypeVar("K", bound=Hashable)
_Row = dict[int, Fraction]  # the nonzero entries of one equation, by column
_TARGET = -1  # the column of the right-hand side


def find_weights(
    target: Mapping[K, Number], vectors: Sequence[Mapping[K, Number]]
) -> dict[int, Fraction] | None:
    """Return positive weights, by position, with which `vectors` add up to `target`, or None."""
    rows = _equations(target, vectors)
    # At first each equation is met by an artificial unknown. `cost` is the sum of those.
    basis = [len(vectors) + k for k in range(len(rows))]
    cost: _Row = {}
    for row in rows:
        _add_multiple(cost, row, Fraction(1))
    while _TARGET in cost:
        column = min((k for k, c in cost.items() if c > 0 and k != _TARGET), default=None)
        if column is None:
            return None
        limiting = (k for k, row in enumerate(rows) if row.get(column, 0) > 0)
        *_, chosen = min((rows[k].get(_TARGET, 0) / rows[k][column], basis[k], k) for k in limiting)
        pivot = {k: c / rows[chosen][column] for k, c in rows[chosen].items()}
        for row in (*rows, cost):
            if column in row:
                _add_multiple(row, pivot, -row[column])
        rows[chosen], basis[chosen] = pivot, column
    return {k: row[_TARGET] for k, row in zip(basis, rows, strict=True) if _TARGET in row}


def _equations(target: Mapping[K, Number], vectors: Sequence[Mapping[K, Number]]) -> list[_Row]:
    """Return an equation for each coordinate, with a right-hand side that is not negative."""
    rows: dict[K, _Row] = {}
    for column, vector in [(_TARGET, target), *enumerate(vectors)]:
        for key, c in vector.items():
            rows.setdefault(key, {})[column] = Fraction(-c if target.get(key, 0) < 0 else c)
    return list(rows.values())


def _add_multiple(row: _Row, other: _Row, factor: Fraction) -> None:
    for column, c in other.items():
        row[column] = row.get(column, 0) + factor * c
        if not row[column]:
            del row[column]
