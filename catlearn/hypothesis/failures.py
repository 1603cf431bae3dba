"""Where the hypothesis fails: the x that must be left out, and witnesses at a single x."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from catlearn.hypothesis.curves import Curve, Stretch
from catlearn.hypothesis.inversion import undone
from catlearn.hypothesis.pieces import (
    Undecided,
    X,
    Y,
    between,
    elementary,
    pieces,
    sign_of,
    value_at,
    zeros,
)

_GRID = [sp.Rational(k, 2) for k in range(-12, 13)]


class Failure(NamedTuple):
    reason: str
    witness: dict[str, sp.Expr]
    one_to_one: bool | None = None
    onto: bool | None = None


def parts_in_x(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The largest parts of `expr` that depend on x and not on y."""
    if isinstance(expr, sp.Expr) and not expr.has(Y):
        yield from [expr] if expr.has(X) else []
    else:
        for arg in expr.args:
            yield from parts_in_x(arg)


def without_value(exprs: Iterable[sp.Expr], domain: sp.Set) -> sp.Set:
    """The x of the domain at which some part in x alone has no real value."""
    parts = {part for expr in exprs for part in parts_in_x(elementary(expr))}
    return sp.Union(*(_where(part, domain, or_zero=False) for part in parts))


def where_zero(rates: Iterable[sp.Expr], domain: sp.Set) -> sp.Set:
    """The x of the domain at which one of `rates` is zero or has no value."""
    return sp.Union(*(_where(elementary(rate), domain, or_zero=True) for rate in rates))


def _where(expr: sp.Expr, domain: sp.Set, or_zero: bool) -> sp.Set:
    def is_bad(value: sp.Expr) -> bool:
        return value is sp.nan or (or_zero and not value.is_nonzero and sign_of(value) == 0)

    if not expr.has(X):
        return domain if is_bad(expr) else sp.S.EmptySet
    found = []
    for low, high, smooth in pieces(expr, X, domain.inf, domain.sup):
        cuts = zeros(smooth, X, low, high) if or_zero and smooth is not sp.nan else []
        # A factor that is free of x, such as a constant of unknown sign, has no zeros to find.
        typical = between(low, cuts[0] if cuts else high)
        if smooth.has(sp.nan) or is_bad(value_at(smooth, X, typical)):
            found.append(sp.Interval.open(low, high))
        ends = [end for end in (low, high) if end.is_finite and is_bad(value_at(expr, X, end))]
        found.append(sp.FiniteSet(*cuts, *ends))
    return sp.Union(*found) & domain if sp.Union(*found) is not sp.S.EmptySet else sp.S.EmptySet


def failure_at(h: sp.Expr, x: sp.Expr) -> Failure | None:
    """Why y ↦ h(x, y) is not a bijection at this x, if that can be shown."""
    with suppress(Undecided):
        expr = value_at(elementary(h), X, x)
        try:
            return _failure_of(Curve(expr), x)
        except Undecided:
            return _turn(expr, x)
    return None


def _turn(expr: sp.Expr, x: sp.Expr) -> Failure | None:
    """For a curve whose turning points have no formula: three points that show one."""
    for low, high, smooth in pieces(expr, Y):
        points = [y for y in _GRID if low < y < high and not smooth.has(sp.nan)]
        values = [value_at(smooth, Y, y) for y in points]
        trends = [sign_of(after - before) for before, after in pairwise(values)]
        for k, (before, after) in enumerate(pairwise(trends)):
            if before * after < 0:
                ordered = sorted(values[k : k + 3])
                twice = between(*(ordered[1:] if before > 0 else ordered[:2]))
                reason = (
                    f"At x = {x}, y ↦ ∂e/∂x is not one-to-one: it is {twice} once between "
                    f"y = {points[k]} and {points[k + 1]}, and again before {points[k + 2]}."
                )
                return Failure(reason, {"x": x, "twice": twice}, one_to_one=False)
    return None


def _failure_of(curve: Curve, x: sp.Expr) -> Failure | None:
    if curve.gap is not None:
        reason = f"At x = {x} and y = {curve.gap}, ∂e/∂x has no real value."
        return Failure(reason, {"x": x, "y": curve.gap})
    reasons, witness = [], {"x": x}
    if curve.repeated is not None:
        twice, points = _repetition(curve)
        reasons.append(twice)
        witness.update(points)
    if curve.missed is not None:
        reasons.append(
            f"not onto: its values are {described(curve.image)}, so no y gives g = {curve.missed}"
        )
        witness["g"] = curve.missed
    if not reasons:
        return None
    reason = f"At x = {x}, y ↦ ∂e/∂x is {'. It is also '.join(reasons)}."
    return Failure(reason, witness, curve.repeated is None, curve.missed is None)


def _repetition(curve: Curve) -> tuple[str, dict[str, sp.Expr]]:
    assert curve.repeated is not None
    value, one, other = curve.repeated
    first = _solution(one, value)
    second = between(first, one.piece.high) if one == other else _solution(other, value)
    if first is not None and second is not None:
        text = f"not one-to-one: y = {first} and y = {second} both give {value}"
        return text, {"y1": first, "y2": second}
    places = [_place(stretch) for stretch in (one, other)]
    return f"not one-to-one: it is {value} once {places[0]} and again {places[1]}", {"twice": value}


def _solution(stretch: Stretch, value: sp.Expr) -> sp.Expr | None:
    low, high, expr = stretch.piece
    if not stretch.direction:
        return low if low == high else stretch.piece.inside
    with suppress(Undecided):
        if (root := undone(expr, value, stretch.piece.inside)) is not None:
            return root
        return next(iter(zeros(expr - value, Y, low, high)), None)
    return None


def _place(stretch: Stretch) -> str:
    low, high, _ = stretch.piece
    return f"at y = {low}" if low == high else f"for y in {described(sp.Interval.open(low, high))}"


def described(numbers: sp.Set) -> str:
    """
    >>> described(sp.Interval.Lopen(0, 1) | sp.Interval(2, sp.oo) | sp.FiniteSet(-1))
    '{-1} ∪ (0, 1] ∪ [2, ∞)'
    """
    if isinstance(numbers, sp.Union):
        return " ∪ ".join(map(described, sorted(numbers.args, key=lambda part: part.inf)))
    if isinstance(numbers, sp.Interval):
        ends = ", ".join(str(end).replace("oo", "∞") for end in (numbers.inf, numbers.sup))
        return f"{'(' if numbers.left_open else '['}{ends}{')' if numbers.right_open else ']'}"
    return str(numbers)
