"""The search for a *witness*: a point that meets the conditions of a proof.

Without one the conditions might hold nowhere, and the proof would say nothing.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, product
from typing import Any

import sympy as sp

from catlearn.primitives.linear import Contract
from catlearn.primitives.square_matrices import Determinant
from catlearn.proof.kernel.certificate import (
    hexadecimal,
    in_coordinates,
    satisfies_conditions,
    variables_of,
)
from catlearn.proof.kernel.conditions import KINK, SHAPES, Condition, conditions_of
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.terms import subterms
from catlearn.proof.search.arrays.sizes import trial_sizes
from catlearn.proof.search.orders import count_operations
from catlearn.proof.search.samples import Sample, Sampler, Values, repair_point

_WORK = 200_000  # terms evaluated, in one reading
_MOST_POINTS = 100
_MOST_SIZES = 3
_MOST_DIAGONAL_SAMPLES = 8
_SMALL = Fraction(1, 2**30)


def find_witness(
    reading: Reading, conditions: list[Condition], most_operations: int
) -> dict[str, Any] | None:
    """Return a witness as a certificate holds it, or None if none is found.

    The proof's own reading is tried first. On whole wires each array has equal entries there, so
    next come diagonal matrices, and then the claim is read in coordinates, if that takes at most
    `most_operations`.
    """
    claim = reading.claim
    for sizes in islice(trial_sizes(claim, least=2), _MOST_SIZES):
        fixed = dict(zip(reading.dims, map(Fraction, sizes.values()), strict=True))
        if reading.in_coordinates or not any(term.wide for term in reading.graph.terms):
            return _search_reading(reading, conditions, fixed)
        searches = [_search_reading, _search_diagonal_points]
        for search in reversed(searches) if _is_about_matrices(conditions) else searches:
            if found := search(reading, conditions, fixed):
                return found
        if any(each.reason == KINK for each in conditions):
            continue
        if count_operations(claim.at(sizes) if sizes else claim) <= most_operations:
            finer = in_coordinates(reading, list(sizes.values()))
            if found := _search_reading(finer, conditions_of(finer.roots(), finer.given), {}):
                return found | {"sizes": list(sizes.values())}
    return None


def _is_about_matrices(conditions: list[Condition]) -> bool:
    """Return whether some condition is on a determinant, or is an equation with a product."""
    for condition in conditions:
        kinds = Determinant if condition.range.point is None else (Determinant, Contract)
        terms = subterms([condition.term])
        if any(term.op == "box" and isinstance(term.label.box, kinds) for term in terms):
            return True
    return False


def _search_reading(
    reading: Reading, conditions: list[Condition], sizes: Values
) -> dict[str, Any] | None:
    """Return a witness among the samples of one reading, with its dims fixed at `sizes`."""
    count = max(6, min(_MOST_POINTS, _WORK // reading.size))
    always = [each for each in conditions if each.always]
    for sample in islice(Sampler(reading, conditions).samples(), count):
        for point in _variants(reading, sample._replace(point=sample.point | sizes), always):
            if satisfies_conditions(point, sample.seed, reading, conditions):
                return {
                    "reading": "coordinates" if reading.in_coordinates else "wires",
                    "point": [hexadecimal(point[variable]) for variable in variables_of(reading)],
                    "seed": sample.seed,
                }
    return None


def _search_diagonal_points(
    reading: Reading, conditions: list[Condition], sizes: Values
) -> dict[str, Any] | None:
    """Return a witness in which each matrix is a multiple of the identity, or None.

    The matrices are the identity itself, or are large beside the other arrays, so that the
    diagonal of a sum such as A + uvᵀ outweighs the rest.
    """
    variables, types = variables_of(reading), reading.claim.source_types
    matrices = [x.item() for x, w in zip(reading.sources, types, strict=True) if len(w.shape) > 1]
    if not matrices:
        return None
    for sample in islice(Sampler(reading, conditions).samples(), _MOST_DIAGONAL_SAMPLES):
        point = sample.point | sizes
        small = {v: x * _SMALL for v, x in point.items() if v.wide and not v.whole}
        for vectors, diagonals in product(({}, small), ([Fraction(1)] * len(matrices), None)):
            values = diagonals or [point[matrix] for matrix in matrices]
            tried = point | vectors | dict(zip(matrices, values, strict=True))
            if satisfies_conditions(tried, sample.seed, reading, conditions, is_diagonal=True):
                listed = [hexadecimal(tried[variable]) for variable in variables]
                return {"reading": "diagonals", "point": listed, "seed": sample.seed}
    return None


def _variants(reading: Reading, sample: Sample, always: list[Condition]) -> Iterator[Values]:
    """Yield the sample moved off its round numbers, and then towards the conditions it misses."""
    moved = dict(sample.point)
    for k, variable in enumerate(moved):
        if not variable.whole and variable.label.symbol is None:
            moved[variable] += Fraction(k * k % 997 + 1, 2**24)
    yield moved
    if not reading.in_coordinates and any(variable.wide for variable in moved):
        yield _shrink_weights(reading, moved)
    stated = [each for each in always if not each.is_derived and each.reason != SHAPES]
    if stated and (point := repair_point(sample.point, stated, sample.seed)) is not None:
        yield point
    may_repair_all = sample.seed % 4 == 1 and len(always) <= 12
    if may_repair_all and (point := repair_point(moved, always, sample.seed)):
        yield point


def _shrink_weights(reading: Reading, point: Values) -> Values:
    """Scale the parameters so that no layer's outputs exceed its inputs, and nothing saturates."""
    scaled, sizes = dict(point), {dim.label.symbol: point[dim] for dim in reading.dims}
    for array, wire in zip(reading.sources, reading.claim.params[0], strict=False):
        if not wire.is_whole:
            scaled[array.item()] /= max(int(sp.S(math.prod(wire.shape[1:])).subs(sizes)), 1) ** 2
    return scaled
