"""Whether a function of the one variable y is a bijection of the real line.

The line is cut into intervals on which the function is constant or strictly monotone. The limits at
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
    domain_guard,
    find_zeros,
    is_polynomial,
    sign_of,
    simple_between,
    smooth_pieces,
    to_text,
    value_at,
)
from catlearn.primitives.scalar.functions import differentiate_real


class MonotonePiece(NamedTuple):
    """A piece that rises (1), falls (−1) or is constant (0), from `first` to `last`."""

    piece: Piece
    direction: int
    first: sp.Expr
    last: sp.Expr

    @property
    def image(self) -> sp.Set:
        if not self.direction:
            return sp.FiniteSet(self.first)
        if self.direction > 0:
            return sp.Interval.open(self.first, self.last)
        return sp.Interval.open(self.last, self.first)


@final
class Curve:
    """The function y ↦ `expr`. Any of its properties may raise `Undecided`.

    >>> Curve(sp.tanh(Y)).image, Curve(Y**3).is_bijection
    (Interval.open(-1, 1), True)
    """

    def __init__(self, expr: sp.Expr) -> None:
        self.expr = expr

    @cached_property
    def monotone_pieces(self) -> list[MonotonePiece]:
        """The pieces of the whole line in order: open intervals, and the points between them.

        A point is a constant piece whose ends are equal.
        """
        found: list[MonotonePiece] = []
        for low, high, expr in smooth_pieces(self.expr, Y):
            rate = differentiate_real(expr, Y)
            for start, end in pairwise([low, *find_zeros(rate, Y, low, high), high]):
                if found:
                    value = value_at(self.expr, Y, start)
                    found.append(MonotonePiece(Piece(start, start, value), 0, value, value))
                direction = sign_of(value_at(rate, Y, simple_between(start, end)))
                ends = _limit(expr, start, "+"), _limit(expr, end, "-")
                if sign_of(ends[1] - ends[0]) != direction:
                    raise Undecided(f"the limits of {to_text(expr)} do not fit its slope")
                found.append(MonotonePiece(Piece(start, end, expr), direction, *ends))
        return found

    @property
    def open_pieces(self) -> list[MonotonePiece]:
        """The monotone pieces without the points between them."""
        return self.monotone_pieces[::2]

    @cached_property
    def image(self) -> sp.Set:
        return sp.Union(*(part.image for part in self.monotone_pieces))

    @cached_property
    def missed_value(self) -> sp.Expr | None:
        """A value that the function never takes."""
        left_out = sp.S.Reals - self.image
        return None if left_out is sp.S.EmptySet else simple_element(left_out)

    @cached_property
    def repeated_value(self) -> tuple[sp.Expr, MonotonePiece, MonotonePiece] | None:
        """A value that the function takes twice, with the pieces where it does."""
        for part in self.open_pieces:
            if not part.direction:
                return part.first, part, part
        for one, other in combinations(self.monotone_pieces, 2):
            if (shared := one.image & other.image) is not sp.S.EmptySet:
                return simple_element(shared), one, other
        return None

    @cached_property
    def is_bijection(self) -> bool:
        """Whether the function is continuous, strictly monotone and unbounded both ways."""
        if find_undefined_point(domain_guard(self.expr, Y)) is not None:
            return False
        parts = self.monotone_pieces
        return (
            {part.direction for part in self.open_pieces} in ({1}, {-1})
            and bool(parts[0].first.is_infinite and parts[-1].last.is_infinite)
            and all(sign_of(one.last - other.first) == 0 for one, other in pairwise(parts))
        )


def find_undefined_point(guard: sp.Expr) -> sp.Expr | None:
    """Return a y at which a `domain_guard` may have no value, or None if it always has one."""
    found = smooth_pieces(guard, Y)
    for piece in found:
        if piece.expr.has(sp.nan) or value_at(guard, Y, piece.inside).has(sp.nan):
            return piece.inside
    return next((cut for _, cut, _ in found[:-1] if value_at(guard, Y, cut).has(sp.nan)), None)


def simple_element(numbers: sp.Set) -> sp.Expr:
    """Return a simple element of a union of intervals and points, from an interval if any."""
    parts = numbers.args if isinstance(numbers, sp.Union) else [numbers]
    if not all(isinstance(part, sp.Interval | sp.FiniteSet) for part in parts):
        raise Undecided(f"the set {numbers} could not be worked out")
    inner = [simple_between(part.inf, part.sup) for part in parts if isinstance(part, sp.Interval)]
    return min(inner or parts[0].args, key=lambda point: (abs(point), -point))


def _limit(expr: sp.Expr, end: sp.Expr, side: str) -> sp.Expr:
    """Return the limit of `expr` as y tends to `end` from the `side` "+" or "-"."""
    value = value_at(expr, Y, end) if end.is_finite else sp.nan
    if value is sp.nan:
        value = _composed_limit(expr, end, side)
    if value.has(sp.Limit, sp.AccumBounds) or not value.is_extended_real:
        raise Undecided(f"the limit of {to_text(expr)} at {end} is not known")
    return value


def _composed_limit(expr: sp.Expr, end: sp.Expr, side: str) -> sp.Expr:
    """Return a limit by passing it through continuous functions where that works.

    `sympy.limit` is slow, so it gets only the rest.
    """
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
