"""Evaluating terms at a point, to check that a witness meets the conditions of a proof.

A point gives an array the same number in all its entries, so its size costs nothing. Each arbitrary
function is replaced by a polynomial, its *stand-in*, which a seed chooses.
"""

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
        """Enclose at `xs` the partial derivative by these arguments, or with none the value."""

        def dot(row: tuple[int, ...], start: int) -> Range:
            return sum((x * c for x, c in zip(xs, row, strict=True)), exactly(start))

        order = len(by)
        factor = self.weight * math.perm(self.degree, order) * math.prod(self.inner[k] for k in by)
        curved = dot(self.inner, self.shift) ** max(self.degree - order, 0) * factor
        if order == 0:
            return curved + dot(self.linear, 0)
        return curved + (self.linear[by[0]] if order == 1 else 0)


# An arbitrary error and its inverse cannot be chosen independently. They become the quadratic
# error (x − y)²/2, and the inverse x − g of its gradient.
_ERROR = {
    "e": StandIn((0, 0), Fraction(1, 2), (1, -1), 0, 2),
    "f": StandIn((1, -1), Fraction(0), (0, 0), 0, 2),
}


def stand_in(key: Hashable, label: str, arity: int, seed: int) -> StandIn:
    """Return the polynomial that stands in for an arbitrary function.

    It is linear for seed 0, and of higher degree for later seeds.
    """
    if key == "error" and label in _ERROR:
        return _ERROR[label]
    draw = random.Random(f"{key!r} {label} {seed}")
    linear = tuple(draw.randint(-1, 2) for _ in range(arity))
    inner = tuple(draw.choice((1, 1, 2, -1)) for _ in range(arity))
    weight = Fraction(seed > 0 or not arity)
    return StandIn(linear, weight, inner, draw.randint(0, 2), 2 + seed // 4 % 4)


@final
class Evaluation:
    """The terms at one point. Call it on a term to get an enclosure of the term's value.

    The result is None if the term is not certain to have a value there.
    """

    def __init__(self, point: Point, seed: int) -> None:
        self._point, self._seed = point, seed
        self.values: dict[Term, Range | None] = {}

    def __call__(self, term: Term) -> Range | None:
        return fill_memo(self.values, term, self._value)

    def moved(self, variable: Term, to: Fraction) -> Evaluation:
        """Return the evaluation with one variable changed. Values that do not use it are kept."""
        other, stale = Evaluation({**self._point, variable: to}, self._seed), {variable}
        for term, value in self.values.items():
            if term in stale or not stale.isdisjoint(term.args):
                stale.add(term)
            else:
                other.values[term] = value
        return other

    def lies(self, term: Term, allowed: Range) -> bool:
        """Return whether a term certainly has a value, and one that lies in `allowed`."""
        return (value := self(term)) is not None and value.inside(allowed)

    @cached_property
    def sizes(self) -> dict[Dim, int]:
        """The value of each dim at the point."""
        symbols = ((term.label.symbol, value) for term, value in self._point.items())
        return {symbol: int(value) for symbol, value in symbols if isinstance(symbol, Dim)}

    def _value(self, term: Term) -> Range | None:
        """Enclose a term whose arguments have been evaluated."""
        if term.op == "variable":
            value = self._point.get(term)
            return exactly(value) if value is not None and admits(term.label, value) else None
        values = [self.values[arg] for arg in term.args]
        if term.op == "switch" and (a := values[0]) is not None and (b := values[1]) is not None:
            # Each computed value is a new object, so one object reached twice is one number.
            branches = [values[3 + sign] for sign in ((0,) if a is b else (a - b).signs)]
            if None in branches:
                return None
            if len(branches) == 1:
                return branches[0]
            values = [value or REALS for value in values]  # a branch not taken needs no value
        args = [value for value in values if value is not None]
        if len(args) < len(values):
            return None
        if term.op == "foreign":
            return foreign_value(term.label, args)
        need = condition_of(term)
        if need is not None and (need.term is term or not self.lies(need.term, need.range)):
            return None
        return args[0] if term.op == "provided" else copy(self._apply_operation(term, args))

    def _apply_operation(self, term: Term, args: list[Range]) -> Range:
        if term.op == "call":
            head: Head = term.label
            return stand_in(head.key, head.label, len(args), self._seed).derivative(
                args, head.partials
            )
        if term.op == "tensor" and not term.label.legs:  # a function of each argument's first entry
            function = stand_in(term.label.key, str(term.label.free), len(args), self._seed)
            return function.derivative(args, ())
        if term.op == "box" and len(args) == len(term.label.box.sources) and self.sizes:
            return array_bounds(term.label.box, args, self.sizes)
        return from_args(term, args)


def admits(variable: Variable, value: Fraction) -> bool:
    """Return whether a variable may take a value.

    That of an integer must be whole, and that of a constant must be all that sympy assumes it to
    be.
    """
    if variable.kind in ("integer", "bit") and value.denominator != 1:
        return False
    facts = {} if variable.symbol is None else variable.symbol.assumptions0
    return all(getattr(sp.Rational(value), f"is_{fact}") == holds for fact, holds in facts.items())


def as_sympy(x: Range) -> sp.Expr:
    """Return a short fraction as itself, and any other range as a symbol that may have a sign."""
    if x.point is not None and -50 < x.point < 50 and x.point.denominator < 50:
        return sp.Rational(x.point)
    return sp.Dummy(real=True, positive=x.signs == (1,) or None, negative=x.signs == (-1,) or None)


def foreign_value(expr: sp.Expr, args: Sequence[Range]) -> Range | None:
    """Return what sympy knows exactly of a function outside the table, or None if nothing.

    For example, gamma(3) is 2, and gamma(1/3) is some real number.
    """
    try:
        value = substitute(expr, list(map(as_sympy, args)))
    except (TypeError, ValueError, ArithmeticError):
        return None
    if value.is_Rational:
        return exactly(Fraction(int(value.p), int(value.q)))
    return Range() if value.is_real else None
