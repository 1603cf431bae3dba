"""Points at which to evaluate a claim, for a witness or a counterexample.

The first points are small and distinct. Later ones are random, or use *landmarks*: the numbers in
the formulas, their negatives, and values between and beyond those.
"""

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
    """A value for each variable of a reading."""

    point: Values
    seed: int  # which also picks the arbitrary functions
    is_generic: bool  # whether it is so random that a tie there is no coincidence


@final
class Sampler:
    """A source of points for one reading. Conditions on a single variable steer its values."""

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
        self._first_pool = _INSIDE_UNIT if saturates else _WHOLE
        numbers = dict.fromkeys(abs(term.label) for term in terms if term.op == "number")
        marks = [mark for mark in numbers if mark.numerator.bit_length() < 400][-_MOST_LANDMARKS:]
        marks = sorted({Fraction(0), *marks, *(-mark for mark in marks)})
        between = [(a + b) / 2 for a, b in pairwise(marks)]
        self._landmarks = [*marks, *between, marks[0] - 1, marks[-1] + 1]

    def samples(self) -> Iterator[Sample]:
        """Yield points without end, the same ones every time."""
        for seed in count():
            draw = random.Random(seed)
            pool = self._pool(seed, draw)
            can_be_distinct = len(self._variables) <= len(pool) and seed % 8 not in (4, 6)
            in_turn = cycle(pool if seed == 0 else draw.sample(pool, len(pool)))
            point = {}
            for variable in self._variables:
                value = next(in_turn) if can_be_distinct or seed == 0 else draw.choice(pool)
                point[variable] = self._fit_to_variable(variable, value, draw)
            yield Sample(point, seed, is_generic=seed % 8 in (5, 7))

    def _pool(self, seed: int, draw: random.Random) -> list[Fraction]:
        """Return the values to draw from. Eight kinds take turns, and kinds 5 and 7 are random."""
        match seed % 8:
            case 0:
                return (
                    self._first_pool
                    if seed < 16
                    else [-value for value in _WHOLE[:3] + _INSIDE_UNIT]
                )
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

    def _fit_to_variable(self, variable: Term, value: Fraction, draw: random.Random) -> Fraction:
        """Return `value`, or another that suits the variable's kind and range."""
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
    """Yield `value` and then others that may lie in `allowed`. The caller tests them."""
    yield from (value, -value)
    low, high = allowed.low, allowed.high
    if not isinstance(low, float) and not isinstance(high, float):
        yield low + (high - low) * (abs(value) + 1) / (abs(value) + 2)
    for end, inward in ((low, 1), (high, -1)):
        if not isinstance(end, float):
            yield from (end + inward * (abs(value) + 1), Fraction(end))
    yield from map(Fraction, (1, 2, -2, 3))


def repair_point(point: Values, conditions: Sequence[Condition], seed: int) -> Values | None:
    """Return a point near this one that meets the conditions, or None if none is found."""
    draw, point = random.Random(seed), dict(point)
    equations = [each for each in conditions if _is_equation(each)]
    for attempt in range(_REPAIRS):
        at = Evaluation(point, seed)
        missed = [each for each in conditions if not at.lies(each.term, each.range)]
        if not missed:
            return point
        if attempt % 2 and len(equations) > 1 and set(missed) <= set(equations):
            _take_newton_step(point, equations, seed, draw)
            continue
        for each in sorted(missed, key=_is_equation):
            variables = _movable_variables(each.term)
            if not variables:
                return None
            if _is_equation(each) and attempt % 4 == 0:
                # Scaling keeps signs, as a sum of probabilities needs.
                direction = {v: point[v] for v in variables}
            else:
                direction = {draw.choice(variables): Fraction(1)}
            _take_secant_step(point, each, direction, seed)
    return None


def _is_equation(condition: Condition) -> bool:
    return condition.range.point is not None


def _take_secant_step(point: Values, condition: Condition, direction: Values, seed: int) -> None:
    """Move `point` along `direction` to where the condition would hold if it were linear."""
    allowed = condition.range
    here = _value_at(condition.term, point, seed)
    slope = _slope(condition.term, point, direction, seed)
    if here is not None and slope and not allowed.holds(here):
        target = next(filter(allowed.holds, _alternatives(here, allowed)), here)
        _move(point, direction, (target - here) / slope)


def _take_newton_step(
    point: Values, equations: Sequence[Condition], seed: int, draw: random.Random
) -> None:
    """Move `point` by one step of Newton's method, which is exact for linear equations."""
    movable = [_movable_variables(each.term) for each in equations]
    drawn: list[Term] = []
    for variables in movable:
        drawn += draw.sample(variables, min(len(variables), _MOST_PIVOTS))
    pivots = list(dict.fromkeys(drawn))
    rows = []
    for each, variables in zip(equations, movable, strict=True):
        slopes = (
            _slope(each.term, point, {v: Fraction(1)}, seed) if v in variables else 0
            for v in pivots
        )
        gap = Fraction(each.range.low) - (_value_at(each.term, point, seed) or 0)
        rows.append([*(sp.Rational(slope or 0) for slope in slopes), sp.Rational(gap)])
    reduced, columns = sp.Matrix(rows).rref()
    for row, column in enumerate(columns):
        if column < len(pivots):
            distance = Fraction(*reduced[row, -1].as_numer_denom())
            _move(point, {pivots[column]: Fraction(1)}, distance)


def _movable_variables(term: Term) -> list[Term]:
    """Return the variables in a term, apart from dims."""
    variables = (each for each in subterms([term]) if each.op == "variable")
    return [each for each in variables if not isinstance(each.label.symbol, Dim)]


def _move(point: Values, direction: Values, distance: Fraction) -> None:
    for variable, rate in direction.items():
        value = point[variable] + rate * distance
        point[variable] = Fraction(round(value)) if variable.whole else value


def _slope(term: Term, point: Values, direction: Values, seed: int) -> Fraction | None:
    """Return how much a term changes over one step along `direction`, if it has both values."""
    moved = point | {v: point[v] + rate for v, rate in direction.items()}
    before, after = _value_at(term, point, seed), _value_at(term, moved, seed)
    return None if before is None or after is None else after - before


def _value_at(term: Term, point: Values, seed: int) -> Fraction | None:
    """Return a term's value, exact or else a short fraction close by. None if missing or huge."""
    found = Evaluation(point, seed)(term)
    if found is None or math.inf in (-found.low, found.high) or not -(2**200) < found.low < 2**200:
        return None
    value = Fraction(found.low)
    return value if found.point is not None else value.limit_denominator(2**20)
