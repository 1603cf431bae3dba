"""Looking for a point where the sides differ. What it finds counts only once it is `confirmed`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, islice
from typing import Any, final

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
    confirmed,
    differ,
    has_one_order,
    is_level,
    precision,
    relative_gap,
    totals_differ,
)
from catlearn.proof.refute.replay import in_dimension_one
from catlearn.proof.search.samples import Sample, Sampler, Values, repair_point

_PATIENCE = 5  # further points, in the hope of a better counterexample
_VISIBLE = 0.001  # a gap that a reader sees, as a share of the values
_HALVINGS = 64
_MOST_CROSSINGS = 12


@final
class ScalarReading(CoordinateReading):
    """Each abstract wire has dimension 1. Nothing is ever proved from this reading."""

    def _is_wide(self, wire: Wire) -> bool:
        return False

    def _array_operation(self, box: Primitive, args: list[Array]) -> Sequence[Any]:
        return super()._array_operation(in_dimension_one(box), args)


def suspect_at(reading: Reading, point: Values, seed: int, goal: Goal) -> Suspect:
    constants = {v.label.symbol: x for v, x in point.items() if v.label.symbol is not None}
    sources = [map_entries(point.__getitem__, array) for array in reading.sources]
    return Suspect(sources, constants, seed, goal.map, goal.position)


def kinks_at(reading: Reading, at: Evaluation) -> set[Term]:
    """The kinks that a point may be on. There a derivative is only a convention."""
    return {
        kink
        for kink in reading.kinks
        if (value := at(kink)) is not None and not value.inside(NONZERO)
    }


@final
class Refuter:
    """Samples one reading. On whole wires, the entries of each array are all equal."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._claim = reading, reading.claim
        self._params = [t for k in self._claim.movable_params for t in reading.sources[k].flat]
        self._goals = [goal for goal in reading.goals if goal.wire.kind != "bit"]
        self._terms = subterms(reading.roots())
        self._sampler = Sampler(reading, conditions_of(reading.roots(), reading.given))
        self._samples = self._sampler.samples()
        self.tried = 0

    def search(self, work: int, most: int, *, near_switches: bool) -> Difference | None:
        """Try up to `most` more points, or as many as take about `work` operations."""
        samples: Iterator[Sample] = islice(self._samples, self._affordable(work, most))
        if near_switches:
            samples = chain(
                islice(self._near_switches(), self._affordable(work, 2 * most)), samples
            )
        found: list[tuple[tuple[bool, float], Suspect]] = []
        patience = _PATIENCE
        for sample in samples:
            self.tried += 1
            with precision(256 if sample.seed % 32 < 31 else 2048):
                for merit, suspect in self._suspects(sample):
                    if merit < (True, _VISIBLE):
                        found.append((merit, suspect))
                    elif (difference := self._confirmed(suspect)) is not None:
                        return difference
            patience -= bool(found)
            if patience < 0:
                break
        found.sort(key=lambda pair: pair[0], reverse=True)
        return next(filter(None, (self._confirmed(suspect) for _, suspect in found)), None)

    def _confirmed(self, suspect: Suspect) -> Difference | None:
        reading = self._reading
        return confirmed(
            self._claim, reading.order or (), suspect, by_wire=not reading.in_coordinates
        )

    def _affordable(self, work: int, most: int) -> int:
        return max(4, min(most, work // max(len(self._terms), 1)))

    def _suspects(self, sample: Sample) -> Iterator[tuple[tuple[bool, float], Suspect]]:
        """With equal parameters first, since then their order does not matter."""
        reading, points = self._reading, [sample.point]
        if not has_one_order(self._claim):
            first: dict[str, Fraction] = {}
            level = {p: first.setdefault(p.label.kind, sample.point[p]) for p in self._params}
            points.insert(0, sample.point | level)
        lasting = (
            kinks_at(reading, Evaluation(sample.point, sample.seed)) if sample.is_generic else set()
        )
        for start in points:
            point = repair_point(start, reading.given, sample.seed) if reading.given else start
            if point is not None and (found := self._best(point, sample.seed, lasting)) is not None:
                yield found

    def _best(
        self, point: Values, seed: int, lasting: set[Term]
    ) -> tuple[tuple[bool, float], Suspect] | None:
        at = Evaluation(point, seed)
        values: dict[Goal, tuple[Range, Range]] = {}
        lost = set()
        for goal in self._goals:
            left, right = at(goal.left), at(goal.right)
            if left is None or right is None:
                lost.add(goal.map)
            else:
                values[goal] = left, right
        differing = [
            goal for goal, pair in values.items() if goal.map not in lost and differ(*pair)
        ]
        if any(goal.map for goal in differing) and not kinks_at(self._reading, at) <= lasting:
            differing = [goal for goal in differing if not goal.map]
        if 0 in lost or not differing:
            return None
        suspect = suspect_at(self._reading, point, seed, differing[0])
        general = differing if has_one_order(self._claim) else []
        if not general and is_level(self._claim, suspect.sources):
            methods = [each.method for each in self._claim.maps[0]]
            updates = {
                goal.position: pair
                for goal, pair in values.items()
                if methods[goal.map] == "update"
            }
            moves = "update" in methods and totals_differ(
                self._claim, methods.index("update"), updates
            )
            general = [goal for goal in differing if moves or methods[goal.map] != "update"]
        gaps = {goal: min(relative_gap(*values[goal]), _VISIBLE) for goal in general or differing}
        best = max(gaps, key=gaps.__getitem__)
        return (bool(general), gaps[best]), suspect._replace(map=best.map, position=best.position)

    def _near_switches(self) -> Iterator[Sample]:
        """Points that close in on where a comparison changes. Narrow differences hide there."""
        gaps = dict.fromkeys(gap(term) for term in self._terms if term.op == "switch")
        starts = [sample.point for sample in islice(self._sampler.samples(), 16)]
        for term in list(gaps)[:_MOST_CROSSINGS]:
            ends = {_side(term, point): point for point in reversed(starts)}
            for halving in range(_HALVINGS if -1 in ends and 1 in ends else 0):
                middle = {v: _halfway(v, value, ends[1][v]) for v, value in ends[-1].items()}
                if not (side := _side(term, middle)) or middle == ends[side]:
                    yield Sample(middle, 0, False)
                    break
                ends[side] = middle
                if halving % 8 == 7:
                    yield from (Sample(ends[end], 0, False) for end in (-1, 1))


def _halfway(variable: Term, first: Fraction, second: Fraction) -> Fraction:
    return Fraction((first + second) // 2) if variable.whole else (first + second) / 2


def _side(term: Term, point: Values) -> int | None:
    signs = (Evaluation(point, 0)(term) or REALS).signs
    return signs[0] if len(signs) == 1 else None
