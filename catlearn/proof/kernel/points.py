"""Terms at a point. An array has one number in all its entries, so its size costs nothing."""

from __future__ import annotations

import math
import random
from collections.abc import Hashable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, final

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.primitives.formula import substitute
from catlearn.primitives.scalar.symbols import Head
from catlearn.proof.kernel.bounds import array_bounds, from_args
from catlearn.proof.kernel.conditions import condition_of
from catlearn.proof.kernel.ranges import REALS, Range, exactly
from catlearn.proof.kernel.terms import Term, Variable, fill_memo

Point = Mapping[Term, Fraction]


class StandIn(NamedTuple):
    """The polynomial ``linear·x + weight * (inner·x + shift) ** degree``."""

    linear: tuple[int, ...]
    weight: Fraction
    inner: tuple[int, ...]
    shift: int
    degree: int

    def derivative(self, xs: Sequence[Range], by: Sequence[int]) -> Range:
        def dot(row: tuple[int, ...], start: int) -> Range:
            return sum((x * c for x, c in zip(xs, row, strict=True)), exactly(start))

        factor = (
            self.weight * math.perm(self.degree, len(by)) * math.prod(self.inner[k] for k in by)
        )
        curved = dot(self.inner, self.shift) ** max(self.degree - len(by), 0) * factor
        return curved + (
            dot(self.linear, 0) if not by else self.linear[by[0]] if len(by) == 1 else 0
        )


# An arbitrary error and its inverse are not free to choose apart: they become the quadratic pair.
_ERROR = {
    "e": StandIn((0, 0), Fraction(1, 2), (1, -1), 0, 2),
    "f": StandIn((1, -1), Fraction(0), (0, 0), 0, 2),
}


def stand_in(key: Hashable, label: str, arity: int, seed: int) -> StandIn:
    """An arbitrary function made definite: simple for the first seeds, of higher degree later."""
    if key == "error" and label in _ERROR:
        return _ERROR[label]
    draw = random.Random(f"{key!r} {label} {seed}")
    linear = tuple(draw.randint(-1, 2) for _ in range(arity))
    inner = tuple(draw.choice((1, 1, 2, -1)) for _ in range(arity))
    weight = Fraction(seed > 0 or not arity)
    return StandIn(linear, weight, inner, draw.randint(0, 2), 2 + seed // 4 % 4)


@final
class Evaluation:
    """An enclosure of each term, or None if it is not certain to have a value."""

    def __init__(self, point: Point, seed: int) -> None:
        self._point, self._seed = point, seed
        self.values: dict[Term, Range | None] = {}

    def __call__(self, term: Term) -> Range | None:
        return fill_memo(self.values, term, self._value)

    def moved(self, variable: Term, to: Fraction) -> Evaluation:
        """At the point with one variable changed. What does not depend on it is kept."""
        other, stale = Evaluation({**self._point, variable: to}, self._seed), {variable}
        for term, value in self.values.items():
            if term in stale or not stale.isdisjoint(term.args):
                stale.add(term)
            else:
                other.values[term] = value
        return other

    def lies(self, term: Term, allowed: Range) -> bool:
        return (value := self(term)) is not None and value.inside(allowed)

    @cached_property
    def _sizes(self) -> dict[Dim, int]:
        symbols = ((term.label.symbol, value) for term, value in self._point.items())
        return {symbol: int(value) for symbol, value in symbols if isinstance(symbol, Dim)}

    def _value(self, term: Term) -> Range | None:
        if term.op == "variable":
            value = self._point.get(term)
            return exactly(value) if value is not None and admits(term.label, value) else None
        values = [self.values[arg] for arg in term.args]
        if term.op == "switch" and (a := values[0]) is not None and (b := values[1]) is not None:
            # Each computed value is a new object, so one object reached twice is one number.
            branches = [values[3 + sign] for sign in ((0,) if a is b else (a - b).signs)]
            if len(branches) == 1 or None in branches:
                return None if None in branches else branches[0]
            values = [value or REALS for value in values]
        args = [value for value in values if value is not None]
        if len(args) < len(values):
            return None
        if term.op == "foreign":
            return foreign_value(term.label, args)
        need = condition_of(term)
        if need is not None and (need.term is term or not self.lies(need.term, need.range)):
            return None
        return args[0] if term.op == "provided" else copy(self._computed(term, args))

    def _computed(self, term: Term, args: list[Range]) -> Range:
        if term.op == "call":
            head: Head = term.label
            return stand_in(head.key, head.label, len(args), self._seed).derivative(
                args, head.partials
            )
        if term.op == "tensor" and not term.label.legs:  # a function of each argument's first entry
            function = stand_in(term.label.key, str(term.label.free), len(args), self._seed)
            return function.derivative(args, ())
        if term.op == "box" and len(args) == len(term.label.box.sources) and self._sizes:
            return array_bounds(term.label.box, args, self._sizes)
        return from_args(term, args)


def admits(variable: Variable, value: Fraction) -> bool:
    """Whether an integer is whole, and a constant is all that sympy assumes it to be."""
    if variable.kind in ("integer", "bit") and value.denominator != 1:
        return False
    facts = {} if variable.symbol is None else variable.symbol.assumptions0
    return all(getattr(sp.Rational(value), f"is_{fact}") == holds for fact, holds in facts.items())


def as_sympy(x: Range) -> sp.Expr:
    """A small number as itself, and any other as a symbol of which the sign may be known."""
    if x.point is not None and -50 < x.point < 50 and x.point.denominator < 50:
        return sp.Rational(x.point)
    return sp.Dummy(real=True, positive=x.signs == (1,) or None, negative=x.signs == (-1,) or None)


def foreign_value(expr: sp.Expr, args: Sequence[Range]) -> Range | None:
    """What sympy knows exactly of a function outside the table: gamma(3) is 2, gamma(1/3) real."""

    try:
        value = substitute(expr, list(map(as_sympy, args)))
    except (TypeError, ValueError, ArithmeticError):
        return None
    if value.is_Rational:
        return exactly(Fraction(int(value.p), int(value.q)))
    return Range() if value.is_real else None
