"""Looking for a point where both sides have values, and those values certainly differ."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from itertools import chain, islice
from typing import NamedTuple, final

from catlearn.proof.refute.evaluation import Evaluator, Trial, Values
from catlearn.proof.refute.intervals import Arithmetic, Value, is_infinite
from catlearn.proof.refute.sampling import Sampler, respects_assumptions
from catlearn.proof.search.graph import Node, below
from catlearn.proof.search.notes import Need
from catlearn.proof.search.sides import Matched, Output
from catlearn.proof.search.sweep import Domain

Point = dict[Node, Fraction]

_PATIENCE = 5  # further points, in the hope of a better counterexample
_VISIBLE = 0.001  # a gap that a reader sees, as a share of the values
_HALVINGS = 64
_MOST_CROSSINGS = 12


class Difference(NamedTuple):
    point: Point
    trial: Trial
    output: Output
    values: tuple[Value, Value]
    gap: float  # as a share of the values, and at most `_VISIBLE`
    for_every_order: bool


@final
class Refuter:
    """Samples one matching of the two sides, in coordinates. Each search goes on from the last."""

    def __init__(self, matched: Matched) -> None:
        self._params = matched.params[0]
        self._outputs = [output for output in matched.outputs if output.kind != "bit"]
        variables = [node for array in matched.sources for node in array.flat]
        self._roots = [node for output in self._outputs for node in output[-2:]] + variables
        self._nodes = below(self._roots)
        self._sampler = Sampler(self._nodes, Domain(self._roots))
        self._points = self._sampler.points()
        self.tried = 0

    def search(self, work: int, most: int, *, near_switches: bool) -> Difference | None:
        """Try up to `most` points, or as many as take about `work` operations."""
        points: Iterator[tuple[Point, Trial]] = islice(self._points, self._affordable(work, most))
        if near_switches:
            points = chain(islice(self._near_switches(), self._affordable(work, 4 * most)), points)
        found: list[Difference] = []
        patience = _PATIENCE
        for point, trial in points:
            self.tried += 1
            for candidate in [self._levelled(point), point][len(self._params) < 2 :]:
                difference = self._difference(candidate, trial)
                if difference is not None and difference[-2:] == (_VISIBLE, True):
                    return difference
                found += [difference] if difference else []
            patience -= bool(found)
            if patience < 0:
                break
        return max(found, key=lambda each: (each.for_every_order, each.gap), default=None)

    def has_values_somewhere(self, work: int, *, off_kinks: bool) -> bool:
        """Points are moved a little, so that conditions such as x² ≤ 0 do not count as met."""
        must_be_whole = any(type(node.label) is Need and node.label.whole for node in self._nodes)
        for point, trial in islice(self._sampler.points(), self._affordable(work, 400)):
            for k, node in enumerate(() if must_be_whole else point):
                point[node] += Fraction(k * k % 997 + 1, 2**60) * (node.label.kind == "real")
            if respects_assumptions(point):
                evaluator = Evaluator(self._nodes, Trial(*trial[:2], not off_kinks, rough=True))
                values = evaluator.at(point)
                if all(values[root] is not None for root in self._roots):
                    return True
        return False

    def _affordable(self, work: int, most: int) -> int:
        return max(4, min(most, work // max(len(self._nodes), 1)))

    def _near_switches(self) -> Iterator[tuple[Point, Trial]]:
        """Points that close in on where a comparison changes. Narrow differences hide there."""
        switches = {node.args[:2]: None for node in self._nodes if node.op == "switch"}
        starts = [point for point, _ in islice(self._sampler.points(), 16)]
        for operands in list(switches)[:_MOST_CROSSINGS]:
            evaluator = Evaluator(operands, Trial(0, 256))
            ends = {_side(evaluator, operands, point): point for point in reversed(starts)}
            for halving in range(_HALVINGS if -1 in ends and 1 in ends else 0):
                middle = {node: (value + ends[1][node]) / 2 for node, value in ends[-1].items()}
                if not (side := _side(evaluator, operands, middle)):
                    yield middle, evaluator.trial
                    break
                ends[side] = middle
                if halving % 8 == 7:
                    yield from ((ends[end], evaluator.trial) for end in (-1, 1))

    def _levelled(self, point: Point) -> Point:
        """`point` with all parameters of a kind equal, so that permuting them changes nothing."""
        first: dict[str, Fraction] = {}
        return point | {p: first.setdefault(p.label.kind, point[p]) for p in self._params}

    def _difference(self, point: Point, trial: Trial) -> Difference | None:
        if not respects_assumptions(point):
            return None
        evaluator = Evaluator(self._nodes, trial)
        arithmetic, defined = evaluator.arithmetic, self._defined(evaluator.at(point))
        differing = [output for output in defined if arithmetic.compare(*defined[output])]
        if not differing:
            return None
        is_level = self._levelled(point) == point
        general = [output for output in differing if is_level and output.method != "update"]
        if len(self._params) < 2 or (is_level and _totals_differ(defined, arithmetic)):
            general = differing
        gaps = {o: min(arithmetic.gap(*defined[o]), _VISIBLE) for o in general or differing}
        best = max(gaps, key=gaps.__getitem__)
        return Difference(point, trial, best, defined[best], gaps[best], bool(general))

    def _defined(self, values: Values) -> dict[Output, tuple[Value, Value]]:
        """The outputs of those maps that have a value on both sides, so a user can check them."""
        found, lost = {}, set()
        for output in self._outputs:
            left, right = values[output.left], values[output.right]
            if left is None or right is None or is_infinite(left) or is_infinite(right):
                lost.add(output.method)
            else:
                found[output] = left, right
        if not lost.isdisjoint(("implement", "get")):
            return {}  # outside the domain, although 1/x, the derivative of log x, has a value
        return {output: pair for output, pair in found.items() if output.method not in lost}


def _totals_differ(defined: dict[Output, tuple[Value, Value]], arithmetic: Arithmetic) -> bool:
    """The sum of the updated parameters does not depend on their order."""
    updates = [
        [arithmetic.multiply(Fraction(output.wire.size), value) for value in pair]
        for output, pair in defined.items()
        if output.method == "update"
    ]
    totals = [reduce(arithmetic.add, side) for side in zip(*updates, strict=True)]
    return bool(totals and arithmetic.compare(*totals))


def _side(evaluator: Evaluator, operands: tuple[Node, ...], point: Point) -> int | None:
    values = evaluator.at(point)
    a, b = (values[operand] for operand in operands)
    return None if a is None or b is None else evaluator.arithmetic.compare(a, b)
