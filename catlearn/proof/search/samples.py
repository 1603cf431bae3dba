"""Points to try: small and distinct first, then wherever the formulas' own numbers suggest."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count, cycle, pairwise
from typing import NamedTuple, final

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.proof.kernel.certificate import variables_of
from catlearn.proof.kernel.conditions import Condition
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.points import Evaluation, admits
from catlearn.proof.kernel.ranges import POSITIVE, REALS, Range
from catlearn.proof.kernel.terms import Term, subterms

Values = dict[Term, Fraction]

_WHOLE = [Fraction(n) for n in (2, 3, 5, 1, 4, 7, 6, 8, 9)]
_SIGNED = [Fraction(n) for n in (-2, -1, 0, 1, 2, 3)]
_HALVES = [Fraction(n, 2) for n in (-3, -2, -1, 1, 2, 3)]
_INSIDE_UNIT = [
    Fraction(*pair) for pair in ((1, 2), (1, 4), (3, 4), (1, 5), (2, 5), (3, 5), (4, 5))
]
_MOST_LANDMARKS = 24
_REPAIRS = 8  # rounds, of moving a point towards the conditions that it misses
_MOST_PIVOTS = 4  # variables of each equation that may be solved for


class Sample(NamedTuple):
    point: Values
    seed: int  # which also picks the arbitrary functions
    is_generic: bool  # so that a tie there is no coincidence


@final
class Sampler:
    """Those of `conditions` that are about one variable steer its values."""

    def __init__(self, reading: Reading, conditions: Sequence[Condition]) -> None:
        self._reading, self._variables = reading, variables_of(reading)
        self._ranges: dict[Term, Range] = {}
        for each in conditions:
            if each.always and each.term.op == "variable":
                self._ranges[each.term] = self._ranges.get(each.term, REALS) & each.range
        terms = subterms(reading.roots())
        self._used = set(terms)
        # Whole numbers are the easiest to check by hand, but they saturate a network.
        saturates = any(term.op == "function" for term in terms) and len(self._variables) > 2
        self._first = _INSIDE_UNIT if saturates else _WHOLE
        numbers = dict.fromkeys(abs(term.label) for term in terms if term.op == "number")
        marks = [mark for mark in numbers if mark.numerator.bit_length() < 400][-_MOST_LANDMARKS:]
        marks = sorted({Fraction(0), *marks, *(-mark for mark in marks)})
        between = [(a + b) / 2 for a, b in pairwise(marks)]
        self._landmarks = [*marks, *between, marks[0] - 1, marks[-1] + 1]

    def samples(self) -> Iterator[Sample]:
        for seed in count():
            draw = random.Random(seed)
            pool = self._pool(seed, draw)
            is_small = len(self._variables) <= len(pool) and seed % 8 not in (4, 6)
            values = cycle(pool if not seed else draw.sample(pool, len(pool)))
            point = {
                variable: self._near(
                    variable, next(values) if is_small or not seed else draw.choice(pool), draw
                )
                for variable in self._variables
            }
            yield Sample(point, seed, seed % 8 in (5, 7))

    def _pool(self, seed: int, draw: random.Random) -> list[Fraction]:
        match seed % 8:
            case 0:
                return self._first if seed < 16 else [-value for value in _WHOLE[:3] + _INSIDE_UNIT]
            case 1:
                return _SIGNED if seed < 16 else _SIGNED[1:4] * 3
            case 2:
                return _HALVES
            case 3:
                return _INSIDE_UNIT
            case 4:
                return self._landmarks
            case 6:
                return [self._landmarks[seed // 8 % len(self._landmarks)]] * 4 + [Fraction(1)]
        scale = Fraction(10) ** (draw.randint(-2, 2) if seed > 8 else 0)
        low = 1 if seed % 16 == 13 else -1000
        size = min(4 * len(self._variables) + 1, 512)
        return [scale * Fraction(draw.randrange(low, 1000) | 1, 512) for _ in range(size)]

    def _near(self, variable: Term, value: Fraction, draw: random.Random) -> Fraction:
        """`value`, or one near it that respects what is known of the variable."""
        label, allowed = variable.label, self._ranges.get(variable, REALS)
        if label.kind == "bit":
            return Fraction(draw.randint(0, 1))
        if label.kind == "integer" and label.symbol is None and variable not in self._used:
            return Fraction(0)  # nothing says what type it has, and 0 lies in every type
        if label.kind == "integer":
            value = Fraction(round(value) if draw.random() < 0.6 else draw.randint(0, 1))
        if label.symbol is not None and allowed == REALS and draw.random() < 0.8:
            allowed = POSITIVE  # a constant is most often a step
        if allowed is REALS and label.symbol is None:
            return value
        fitting = (
            x for x in _alternatives(value, allowed) if allowed.holds(x) and admits(label, x)
        )
        return next(fitting, value)


def _alternatives(value: Fraction, allowed: Range) -> Iterator[Fraction]:
    yield from (value, -value)
    low, high = allowed.low, allowed.high
    if not isinstance(low, float) and not isinstance(high, float):
        yield low + (high - low) * (abs(value) + 1) / (abs(value) + 2)
    for end, inward in ((low, 1), (high, -1)):
        if not isinstance(end, float):
            yield from (end + inward * (abs(value) + 1), Fraction(end))
    yield from map(Fraction, (1, 2, -2, 3))


def repair_point(point: Values, conditions: Sequence[Condition], seed: int) -> Values | None:
    """A point near this one that meets the conditions, found by secant steps."""
    draw, point = random.Random(seed), dict(point)
    equations = [each for each in conditions if each.range.point is not None]
    for attempt in range(_REPAIRS):
        at = Evaluation(point, seed)
        missed = [each for each in conditions if not at.lies(each.term, each.range)]
        if not missed:
            return point
        if attempt % 2 and len(equations) > 1 and set(missed) <= set(equations):
            _solve(point, equations, seed, draw)
            continue
        for each in sorted(missed, key=lambda each: each.range.point is not None):
            variables = _variables_in(each.term)
            if not variables:
                return None
            # Scaling keeps signs, as a sum of probabilities needs.
            scales = each.range.point is not None and attempt % 4 == 0
            direction = (
                {v: point[v] for v in variables}
                if scales
                else {draw.choice(variables): Fraction(1)}
            )
            here, slope = _value(each.term, point, seed), _slope(each.term, point, direction, seed)
            if here is not None and slope and not each.range.holds(here):
                target = next(
                    (x for x in _alternatives(here, each.range) if each.range.holds(x)), here
                )
                _move(point, direction, (target - here) / slope)
    return None


def _solve(point: Values, equations: Sequence[Condition], seed: int, draw: random.Random) -> None:
    """One step of Newton's method, which is exact for linear equations."""
    choices = [_variables_in(each.term) for each in equations]
    pivots = list(
        dict.fromkeys(v for vs in choices for v in draw.sample(vs, min(len(vs), _MOST_PIVOTS)))
    )
    rows = []
    for each, variables in zip(equations, choices, strict=True):
        slopes = (
            v in variables and _slope(each.term, point, {v: Fraction(1)}, seed) for v in pivots
        )
        gap = Fraction(each.range.low) - (_value(each.term, point, seed) or 0)
        rows.append([*(sp.Rational(slope or 0) for slope in slopes), sp.Rational(gap)])
    reduced, columns = sp.Matrix(rows).rref()
    for row, column in enumerate(columns):
        if column < len(pivots):
            _move(
                point, {pivots[column]: Fraction(1)}, Fraction(*reduced[row, -1].as_numer_denom())
            )


def _variables_in(term: Term) -> list[Term]:
    """Those that may be moved, which dims may not."""
    variables = (each for each in subterms([term]) if each.op == "variable")
    return [each for each in variables if not isinstance(each.label.symbol, Dim)]


def _move(point: Values, direction: Values, distance: Fraction) -> None:
    for variable, rate in direction.items():
        value = point[variable] + rate * distance
        point[variable] = Fraction(round(value)) if variable.whole else value


def _slope(term: Term, point: Values, direction: Values, seed: int) -> Fraction | None:
    moved = point | {v: point[v] + rate for v, rate in direction.items()}
    before, after = _value(term, point, seed), _value(term, moved, seed)
    return None if before is None or after is None else after - before


def _value(term: Term, point: Values, seed: int) -> Fraction | None:
    """Exact if it can be, and otherwise a short number close by."""
    found = Evaluation(point, seed)(term)
    if found is None or math.inf in (-found.low, found.high) or not -(2**200) < found.low < 2**200:
        return None
    return (
        Fraction(found.low)
        if found.point is not None
        else Fraction(found.low).limit_denominator(2**20)
    )
