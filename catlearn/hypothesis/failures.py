"""Where the hypothesis fails: the x that must be left out, and witnesses at a single x."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from catlearn.hypothesis.curves import Curve, MonotonePiece, find_undefined_point
from catlearn.hypothesis.inversion import solve_for_y
from catlearn.hypothesis.pieces import (
    Undecided,
    X,
    Y,
    domain_guard,
    find_zeros,
    sign_of,
    simple_between,
    smooth_pieces,
    to_elementary,
    value_at,
)

_GRID = [sp.Rational(k, 2) for k in range(-12, 13)]


class Failure(NamedTuple):
    """A reason why the hypothesis fails. The fields are as in `Hypothesis`."""

    reason: str
    witness: dict[str, sp.Expr]
    one_to_one: bool | None = None
    onto: bool | None = None


def undefined_set(expr: sp.Expr, domain: sp.Set) -> sp.Set:
    """Return the x of the domain at which some part of `expr` in x alone may have no real value."""
    guard = domain_guard(to_elementary(expr), X)
    found = []
    for low, high, smooth in smooth_pieces(guard, X, domain.inf, domain.sup):
        if smooth.has(sp.nan) or is_undefined_at(guard, simple_between(low, high)):
            found.append(sp.Interval.open(low, high))
        ends = [end for end in (low, high) if end.is_finite and is_undefined_at(guard, end)]
        found.append(sp.FiniteSet(*ends))
    return _union_within(found, domain)


def is_undefined_at(expr: sp.Expr, x: sp.Expr) -> bool:
    """Return whether `expr` has no value at this x, for some y at least."""
    return value_at(to_elementary(expr), X, x).has(sp.nan)


def zero_set(rates: Iterable[sp.Expr], domain: sp.Set) -> sp.Set:
    """Return the x of the domain at which one of `rates` is zero or has no value."""
    found = []
    for rate in map(to_elementary, rates):
        found.append(undefined_set(rate, domain))
        for low, high, smooth in smooth_pieces(rate, X, domain.inf, domain.sup):
            cuts = [] if smooth is sp.nan else find_zeros(smooth, X, low, high)
            # A factor that is free of x, such as a constant of unknown sign, has no zeros to find.
            if _is_zero_at(smooth, simple_between(low, cuts[0] if cuts else high)):
                found.append(sp.Interval.open(low, high))
            ends = [end for end in (low, high) if end.is_finite and _is_zero_at(rate, end)]
            found.append(sp.FiniteSet(*cuts, *ends))
    return _union_within(found, domain)


def _is_zero_at(expr: sp.Expr, x: sp.Expr) -> bool:
    value = value_at(expr, X, x)
    return value is not sp.nan and not value.is_nonzero and sign_of(value) == 0


def _union_within(sets: list[sp.Set], domain: sp.Set) -> sp.Set:
    union = sp.Union(*sets)
    return union if union is sp.S.EmptySet else union & domain


def find_failure_at(h: sp.Expr, x: sp.Expr) -> Failure | None:
    """Return why y ↦ h(x, y) is not a bijection at this x, or None if that cannot be shown."""
    with suppress(Undecided):
        expr = value_at(to_elementary(h), X, x)
        try:
            return _find_failure_of(Curve(expr), x)
        except Undecided:
            return _find_turning_point(expr, x)
    return None


def _find_turning_point(expr: sp.Expr, x: sp.Expr) -> Failure | None:
    """Look on a grid for three points between which the curve turns, so that a value repeats.

    This serves for a curve whose turning points have no formula.
    """
    for low, high, smooth in smooth_pieces(expr, Y):
        points = [y for y in _GRID if low < y < high and not smooth.has(sp.nan)]
        values = [value_at(expr, Y, y) for y in points]
        trends = [sign_of(after - before) for before, after in pairwise(values)]
        for k, (before, after) in enumerate(pairwise(trends)):
            if before * after < 0:
                ordered = sorted(values[k : k + 3])
                twice = simple_between(*(ordered[1:] if before > 0 else ordered[:2]))
                reason = (
                    f"At x = {x}, y ↦ ∂e/∂x is not one-to-one: it is {twice} once between "
                    f"y = {points[k]} and {points[k + 1]}, and again before {points[k + 2]}."
                )
                return Failure(reason, {"x": x, "twice": twice}, one_to_one=False)
    return None


def _find_failure_of(curve: Curve, x: sp.Expr) -> Failure | None:
    """Return a point where the curve has no value, or else the values it repeats or misses."""
    y = sp.S.Zero if curve.expr is sp.nan else find_undefined_point(domain_guard(curve.expr, Y))
    if y is not None:
        if value_at(curve.expr, Y, y) is not sp.nan:
            raise Undecided("it may have no value at some y")
        return Failure(f"At x = {x} and y = {y}, ∂e/∂x has no real value.", {"x": x, "y": y})
    reasons, witness = [], {"x": x}
    if curve.repeated_value is not None:
        twice, points = _describe_repetition(curve)
        reasons.append(twice)
        witness.update(points)
    if curve.missed_value is not None:
        image = set_to_text(curve.image)
        reasons.append(f"not onto: its values are {image}, so no y gives g = {curve.missed_value}")
        witness["g"] = curve.missed_value
    if not reasons:
        return None
    reason = f"At x = {x}, y ↦ ∂e/∂x is {'. It is also '.join(reasons)}."
    return Failure(reason, witness, curve.repeated_value is None, curve.missed_value is None)


def _describe_repetition(curve: Curve) -> tuple[str, dict[str, sp.Expr]]:
    """Return words for where the curve takes its repeated value, and entries for the witness."""
    assert curve.repeated_value is not None
    value, one, other = curve.repeated_value
    first = _solve_on_piece(one, value)
    second = (
        simple_between(first, one.piece.high) if one == other else _solve_on_piece(other, value)
    )
    if first is not None and second is not None:
        text = f"not one-to-one: y = {first} and y = {second} both give {value}"
        return text, {"y1": first, "y2": second}
    places = [_describe_piece(part) for part in (one, other)]
    return f"not one-to-one: it is {value} once {places[0]} and again {places[1]}", {"twice": value}


def _solve_on_piece(part: MonotonePiece, value: sp.Expr) -> sp.Expr | None:
    """Return a y in the piece at which it takes `value`, if a formula for one is found."""
    low, high, expr = part.piece
    if not part.direction:
        return low if low == high else part.piece.inside
    with suppress(Undecided):
        if (root := solve_for_y(expr, value, part.piece.inside)) is not None:
            return root
        return next(iter(find_zeros(expr - value, Y, low, high)), None)
    return None


def _describe_piece(part: MonotonePiece) -> str:
    low, high, _ = part.piece
    return (
        f"at y = {low}" if low == high else f"for y in {set_to_text(sp.Interval.open(low, high))}"
    )


def set_to_text(numbers: sp.Set) -> str:
    """Return a set of real numbers in the notation of a textbook.

    >>> set_to_text(sp.Interval.Lopen(0, 1) | sp.Interval(2, sp.oo) | sp.FiniteSet(-1))
    '{-1} ∪ (0, 1] ∪ [2, ∞)'
    """
    if isinstance(numbers, sp.Union):
        return " ∪ ".join(map(set_to_text, sorted(numbers.args, key=lambda part: part.inf)))
    if isinstance(numbers, sp.Interval):
        ends = ", ".join(str(end).replace("oo", "∞") for end in (numbers.inf, numbers.sup))
        return f"{'(' if numbers.left_open else '['}{ends}{')' if numbers.right_open else ']'}"
    return str(numbers)
