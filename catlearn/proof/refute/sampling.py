"""Points to try: small and tidy first, then wherever the formulas' own numbers suggest."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import count, pairwise
from typing import final

import sympy as sp

from catlearn.proof.refute.evaluation import Trial
from catlearn.proof.search.graph import Node
from catlearn.proof.search.ranges import POSITIVE, REALS, Range
from catlearn.proof.search.sweep import Domain

_SMALL = [Fraction(n) for n in (1, 2, 3)]
_SIGNED = [Fraction(n) for n in (-2, -1, 0, 1, 2, 3)]
_HALVES = [Fraction(n, 2) for n in (-3, -2, -1, 1, 2, 3)]
_INSIDE_UNIT = [Fraction(n, 4) for n in (1, 2, 3)]
_MOST_LANDMARKS = 24


@final
class Sampler:
    def __init__(self, nodes: Sequence[Node], domain: Domain) -> None:
        self._variables = [node for node in nodes if node.op == "variable"]
        self._bounds = domain.bounds
        # Whole numbers are the easiest to check by hand, but they saturate a network.
        self._first = _INSIDE_UNIT if any(node.op == "function" for node in nodes) else _SMALL
        numbers = dict.fromkeys(abs(node.label) for node in nodes if node.op == "number")
        marks = list(numbers)[-_MOST_LANDMARKS:]
        marks = sorted({Fraction(0), *marks, *(-mark for mark in marks)})
        between = [(a + b) / 2 for a, b in pairwise(marks)]
        self._landmarks = [*marks, *between, marks[0] - 1, marks[-1] + 1]

    def points(self) -> Iterator[tuple[dict[Node, Fraction], Trial]]:
        for seed in count():
            draw = random.Random(seed)
            # Only where every value is generic is a tie at a kink more than a coincidence.
            generic = seed % 8 in (5, 7)
            pool = self._pool(seed, draw)
            point = {variable: self.value(variable, pool, draw) for variable in self._variables}
            yield point, Trial(seed, 256 if seed % 16 < 15 else 2048, on_kinks=generic)

    def _pool(self, seed: int, draw: random.Random) -> Sequence[Fraction]:
        match seed % 8:
            case 0:
                return self._first if seed < 16 else [-value for value in _SMALL + _INSIDE_UNIT]
            case 1:
                return _SIGNED
            case 2:
                return _HALVES
            case 3:
                return _INSIDE_UNIT
            case 4:
                return self._landmarks
            case 6:
                return [self._landmarks[seed // 8 % len(self._landmarks)]] * 4 + _SMALL[:1]
        scale = Fraction(10) ** (draw.randint(-2, 2) if seed > 8 else 0)
        low = 1 if seed % 16 == 13 else -1000
        return [scale * Fraction(draw.randrange(low, 1000) | 1, 512) for _ in range(512)]

    def value(self, variable: Node, pool: Sequence[Fraction], draw: random.Random) -> Fraction:
        """A value from `pool`, or near one, that respects what is known of the variable."""
        label = variable.label
        value = draw.choice(pool)
        if label.symbol is None and label.kind == "real" and variable not in self._bounds:
            return value
        allowed = label.range.meet(self._bounds.get(variable, REALS))
        if label.symbol is not None and allowed == REALS and draw.random() < 0.8:
            allowed = POSITIVE  # a constant is most often a step
        if label.kind == "bit":
            return Fraction(draw.randint(0, 1))
        if label.kind == "integer":
            value = Fraction(round(value) if draw.random() < 0.5 else draw.randint(0, 1))
        return next(filter(allowed.holds, _near(value, allowed)), value)


def respects_assumptions(point: dict[Node, Fraction]) -> bool:
    """Whether each integer is whole, and each constant is all that sympy assumes it to be."""
    for variable, value in point.items():
        label = variable.label
        if label.kind in ("integer", "bit") and value.denominator != 1:
            return False
        facts = {} if label.symbol is None else label.symbol.assumptions0
        if any(getattr(sp.Rational(value), f"is_{fact}") != holds for fact, holds in facts.items()):
            return False
    return True


def _near(value: Fraction, allowed: Range) -> Iterator[Fraction]:
    yield from (value, -value)
    low, high = allowed[:2]
    if not isinstance(low, float) and not isinstance(high, float):
        yield low + (high - low) * (abs(value) + 1) / (abs(value) + 2)
    for end, inward in ((low, 1), (high, -1)):
        if not isinstance(end, float):
            yield end + inward * (abs(value) + 1)
    yield Fraction(1)
