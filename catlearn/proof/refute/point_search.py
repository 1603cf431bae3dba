"""The search for a point where the terms of the two sides differ.

What it finds is a `Suspect`, which counts only once `confirm` has replayed it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, islice
from typing import Any, NamedTuple, final

from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.objects import Wire
from catlearn.primitives.base import Primitive
from catlearn.proof.kernel.conditions import conditions_of
from catlearn.proof.kernel.interpretation import CoordinateReading, Goal, Reading
from catlearn.proof.kernel.points import Evaluation
from catlearn.proof.kernel.ranges import NONZERO, REALS, Range
from catlearn.proof.kernel.terms import Term, gap, subterms
from catlearn.proof.refute.confirmation import (
    Difference,
    Suspect,
    confirm,
    differ,
    has_equal_params,
    has_one_order,
    precision,
    relative_gap,
    totals_differ,
)
from catlearn.proof.refute.replay import in_dimension_one
from catlearn.proof.search.samples import Sample, Sampler, Values, repair_point

_PATIENCE = 5  # further points, in the hope of a better counterexample
_VISIBLE = 0.001  # a gap that a reader sees, as a share of the values
_HALVINGS = 64  # in the bisection towards a switch
_MOST_CROSSINGS = 12  # switches that are approached


class _Merit(NamedTuple):
    """How good a counterexample a suspect would be. Greater is better."""

    for_every_order: bool
    gap: float


_GOOD_ENOUGH = _Merit(for_every_order=True, gap=_VISIBLE)


@final
class ScalarReading(CoordinateReading):
    """A reading in which each abstract wire has dimension 1. Nothing is ever proved from it."""

    def _is_wide(self, wire: Wire) -> bool:
        return False

    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        return super()._array_operation(in_dimension_one(box), args)


def suspect_at(reading: Reading, point: Values, seed: int, goal: Goal) -> Suspect:
    """Return a suspect that says that the sides may differ in `goal` at this point."""
    constants = {v.label.symbol: x for v, x in point.items() if v.label.symbol is not None}
    sources = [map_entries(point.__getitem__, array) for array in reading.sources]
    return Suspect(sources, constants, seed, goal.map, goal.position)


def kinks_at(reading: Reading, at: Evaluation) -> set[Term]:
    """Return the kinks that a point may be on. There a derivative is only a convention."""
    return {
        kink
        for kink in reading.kinks
        if (value := at(kink)) is not None and not value.inside(NONZERO)
    }


@final
class Refuter:
    """A search through sample points of one reading. `tried` counts the points so far.

    On whole wires, the entries of each array are all equal.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading, self._claim = reading, reading.claim
        self._params = [t for k in self._claim.movable_params for t in reading.sources[k].flat]
        self._goals = [goal for goal in reading.goals if goal.wire.kind != "bit"]
        self._terms = subterms(reading.roots())
        self._sampler = Sampler(reading, conditions_of(reading.roots(), reading.given))
        self._samples = self._sampler.samples()
        self.tried = 0

    def search(self, work: int, most: int, *, near_switches: bool) -> Difference | None:
        """Return a confirmed difference from the next points, or None.

        It tries `most` points, or as many as take about `work` operations if that is fewer, but at
        least four. With `near_switches`, points near to where a comparison changes are tried first.
        """
        samples: Iterator[Sample] = islice(self._samples, self._count_affordable(work, most))
        if near_switches:
            samples = chain(
                islice(self._samples_near_switches(), self._count_affordable(work, 2 * most)),
                samples,
            )
        found: list[tuple[_Merit, Suspect]] = []
        patience = _PATIENCE
        for sample in samples:
            self.tried += 1
            with precision(256 if sample.seed % 32 < 31 else 2048):
                for merit, suspect in self._suspects(sample):
                    if merit < _GOOD_ENOUGH:
                        found.append((merit, suspect))
                    elif (difference := self._confirm(suspect)) is not None:
                        return difference
            if found:
                patience -= 1
            if patience < 0:
                break
        found.sort(key=lambda pair: pair[0], reverse=True)
        return next(filter(None, (self._confirm(suspect) for _, suspect in found)), None)

    def _confirm(self, suspect: Suspect) -> Difference | None:
        reading = self._reading
        return confirm(
            self._claim, reading.order or (), suspect, by_wire=not reading.in_coordinates
        )

    def _count_affordable(self, work: int, most: int) -> int:
        return max(4, min(most, work // max(len(self._terms), 1)))

    def _suspects(self, sample: Sample) -> Iterator[tuple[_Merit, Suspect]]:
        """Yield the best suspect at a sample, and before that at it with equal parameters.

        When the parameters are equal, their order does not matter.
        """
        reading, points = self._reading, [sample.point]
        if not has_one_order(self._claim):
            first: dict[str, Fraction] = {}
            equal = {p: first.setdefault(p.label.kind, sample.point[p]) for p in self._params}
            points.insert(0, sample.point | equal)
        # A kink that even a generic point is on covers a region, so it cannot be left out.
        unavoidable: set[Term] = set()
        if sample.is_generic:
            unavoidable = kinks_at(reading, Evaluation(sample.point, sample.seed))
        for start in points:
            point = repair_point(start, reading.given, sample.seed) if reading.given else start
            if point is not None and (found := self._best_suspect(point, sample.seed, unavoidable)):
                yield found

    def _best_suspect(
        self, point: Values, seed: int, unavoidable: set[Term]
    ) -> tuple[_Merit, Suspect] | None:
        """Return the output that differs most clearly at a point, if any does.

        On a kink that is not `unavoidable`, only the forward map counts.
        """
        at = Evaluation(point, seed)
        values: dict[Goal, tuple[Range, Range]] = {}
        undefined_maps = set()
        for goal in self._goals:
            left, right = at(goal.left), at(goal.right)
            if left is None or right is None:
                undefined_maps.add(goal.map)
            else:
                values[goal] = left, right
        differing = [
            goal
            for goal, pair in values.items()
            if goal.map not in undefined_maps and differ(*pair)
        ]
        forward = [goal for goal in differing if goal.map == 0]
        if len(forward) < len(differing) and not kinks_at(self._reading, at) <= unavoidable:
            differing = forward
        if 0 in undefined_maps or not differing:
            return None
        suspect = suspect_at(self._reading, point, seed, differing[0])
        general = self._keep_for_every_order(differing, values, suspect.sources)
        gaps = {goal: min(relative_gap(*values[goal]), _VISIBLE) for goal in general or differing}
        best = max(gaps, key=gaps.__getitem__)
        merit = _Merit(bool(general), gaps[best])
        return merit, suspect._replace(map=best.map, position=best.position)

    def _keep_for_every_order(
        self, differing: list[Goal], values: dict[Goal, tuple[Range, Range]], sources: list[Array]
    ) -> list[Goal]:
        """Return those differing goals that no other matching of the parameters could mend."""
        claim = self._claim
        if has_one_order(claim):
            return differing
        if not has_equal_params(claim, sources):
            return []
        methods = [each.method for each in claim.maps[0]]
        if "update" not in methods:
            return differing
        update = methods.index("update")
        rows = {goal.position: pair for goal, pair in values.items() if goal.map == update}
        if totals_differ(claim, update, rows):
            return differing
        return [goal for goal in differing if goal.map != update]

    def _samples_near_switches(self) -> Iterator[Sample]:
        """Yield points that close in on where a comparison changes, to find narrow differences."""
        gaps = dict.fromkeys(gap(term) for term in self._terms if term.op == "switch")
        starts = [sample.point for sample in islice(self._sampler.samples(), 16)]
        for term in list(gaps)[:_MOST_CROSSINGS]:
            ends = {_sign_at(term, point): point for point in reversed(starts)}
            if -1 not in ends or 1 not in ends:
                continue
            for halving in range(_HALVINGS):
                middle = {v: _halfway(v, value, ends[1][v]) for v, value in ends[-1].items()}
                if not (side := _sign_at(term, middle)) or middle == ends[side]:
                    yield Sample(middle, 0, False)
                    break
                ends[side] = middle
                if halving % 8 == 7:
                    yield from (Sample(ends[end], 0, False) for end in (-1, 1))


def _halfway(variable: Term, first: Fraction, second: Fraction) -> Fraction:
    return Fraction((first + second) // 2) if variable.whole else (first + second) / 2


def _sign_at(term: Term, point: Values) -> int | None:
    """Return the sign of a term at a point, if that is certain."""
    signs = (Evaluation(point, 0)(term) or REALS).signs
    return signs[0] if len(signs) == 1 else None
