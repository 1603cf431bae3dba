"""Whether a function of the one variable y is a bijection of the real line.

The line is cut into stretches on which the function is constant or strictly monotone. The limits at
their ends give the image of each, and the function is a bijection when the images tile the line.
"""

from __future__ import annotations

from functools import cached_property
from itertools import combinations, pairwise
from typing import NamedTuple, final

import sympy as sp

from catlearn.hypothesis.pieces import (
    Piece,
    Undecided,
    Y,
    between,
    is_polynomial,
    pieces,
    shown,
    sign_of,
    value_at,
    zeros,
)
from catlearn.primitives.scalar.functions import slope


class Stretch(NamedTuple):
    """A piece that rises (1), falls (−1) or is level (0), from `first` to `last`."""

    piece: Piece
    direction: int
    first: sp.Expr
    last: sp.Expr

    @property
    def image(self) -> sp.Set:
        if not self.direction:
            return sp.FiniteSet(self.first)
        return sp.Interval.open(*(self.first, self.last)[:: self.direction])


@final
class Curve:
    """The function y ↦ `expr`.

    >>> Curve(sp.tanh(Y)).image, Curve(Y**3).is_bijection
    (Interval.open(-1, 1), True)
    """

    def __init__(self, expr: sp.Expr) -> None:
        self.expr = expr
        self._pieces = pieces(expr, Y)

    @cached_property
    def gap(self) -> sp.Expr | None:
        """A y at which the function has no value."""
        empty = [piece.inside for piece in self._pieces if piece.expr.has(sp.nan, sp.zoo)]
        cuts = (piece.high for piece in self._pieces[:-1])
        empty += [cut for cut in cuts if value_at(self.expr, Y, cut) is sp.nan]
        return empty[0] if empty else None

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The whole line in order. The point between two pieces is a level stretch."""
        found: list[Stretch] = []
        for low, high, expr in self._pieces:
            rate = slope(expr, Y)
            for start, end in pairwise([low, *zeros(rate, Y, low, high), high]):
                if found:
                    value = value_at(self.expr, Y, start)
                    found.append(Stretch(Piece(start, start, value), 0, value, value))
                direction = sign_of(value_at(rate, Y, between(start, end)))
                ends = _limit(expr, start, "+"), _limit(expr, end, "-")
                if sign_of(ends[1] - ends[0]) != direction:
                    raise Undecided(f"the limits of {shown(expr)} do not fit its slope")
                found.append(Stretch(Piece(start, end, expr), direction, *ends))
        return found

    @cached_property
    def image(self) -> sp.Set:
        return sp.Union(*(stretch.image for stretch in self.stretches))

    @cached_property
    def missed(self) -> sp.Expr | None:
        """A value that the function never takes."""
        left_out = sp.S.Reals - self.image
        return None if left_out is sp.S.EmptySet else member(left_out)

    @cached_property
    def repeated(self) -> tuple[sp.Expr, Stretch, Stretch] | None:
        """A value that the function takes twice, with the stretches where it does."""
        for stretch in self.stretches[::2]:
            if not stretch.direction:
                return stretch.first, stretch, stretch
        for one, other in combinations(self.stretches, 2):
            if (shared := one.image & other.image) is not sp.S.EmptySet:
                return member(shared), one, other
        return None

    @cached_property
    def is_bijection(self) -> bool:
        """Whether it is continuous, strictly monotone and unbounded both ways."""
        if self.gap is not None:
            return False
        stretches = self.stretches
        return (
            {stretch.direction for stretch in stretches[::2]} in ({1}, {-1})
            and bool(stretches[0].first.is_infinite and stretches[-1].last.is_infinite)
            and all(sign_of(one.last - other.first) == 0 for one, other in pairwise(stretches))
        )


def member(numbers: sp.Set) -> sp.Expr:
    """A simple element of a set made of intervals and points, from an interval if there is one."""
    parts = numbers.args if isinstance(numbers, sp.Union) else [numbers]
    if not all(isinstance(part, sp.Interval | sp.FiniteSet) for part in parts):
        raise Undecided(f"the set {numbers} could not be worked out")
    inner = [between(part.inf, part.sup) for part in parts if isinstance(part, sp.Interval)]
    return min(inner or parts[0].args, key=lambda point: (abs(point), -point))


def _limit(expr: sp.Expr, end: sp.Expr, side: str) -> sp.Expr:
    value = value_at(expr, Y, end) if end.is_finite else sp.nan
    if value is sp.nan:
        value = _composed_limit(expr, end, side)
    if value.has(sp.Limit, sp.AccumBounds) or not value.is_extended_real:
        raise Undecided(f"the limit of {shown(expr)} at {end} is not known")
    return value


def _composed_limit(expr: sp.Expr, end: sp.Expr, side: str) -> sp.Expr:
    """Continuous functions pass to the limit. `sympy.limit` is slow, so it gets only the rest."""
    if expr == Y or not expr.has(Y):
        return expr.xreplace({Y: end})
    if is_polynomial(expr) or (expr.is_Pow and expr.exp.has(Y)):
        return sp.limit(expr, Y, end, side)
    limits = [_composed_limit(arg, end, side) for arg in expr.args]
    if not any(limit.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo) for limit in limits):
        value = expr.func(*(limit if sign_of(limit) else sp.S.Zero for limit in limits))
        if value.is_extended_real and not value.has(sp.AccumBounds):
            return value
    return sp.limit(expr, Y, end, side)
