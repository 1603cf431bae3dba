"""Proofs that y ↦ h(x, y) is a bijection, for many x at once.

h is decomposed into affine maps, whose coefficients may depend on x, and curves that do not
mention x. It is a bijection wherever every curve is one and no affine map has slope 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from catlearn.hypothesis.curves import Curve, find_undefined_point
from catlearn.hypothesis.inversion import closed_inverse, mean_of_roots
from catlearn.hypothesis.pieces import (
    Undecided,
    X,
    Y,
    domain_guard,
    is_polynomial,
    to_elementary,
    to_text,
    with_symbols,
)
from catlearn.hypothesis.sentences import Sentence
from catlearn.primitives.scalar.functions import differentiate_real

_SWITCHES = (sp.sign, sp.Heaviside, sp.Piecewise)


class AffineMap(NamedTuple):
    """The map y ↦ rate·y + offset."""

    rate: sp.Expr
    offset: sp.Expr

    @property
    def root(self) -> sp.Expr:
        return _lowest_terms(-self.offset / self.rate)

    def inverse(self, value: sp.Expr) -> sp.Expr:
        return self.root + value * _lowest_terms(1 / self.rate)


class Bijection(NamedTuple):
    """A proof that y ↦ h(x, y) is a bijection, with the `inverse` if a formula was found.

    It holds at each x where h has a value and none of `rates` is zero.
    """

    rates: list[sp.Expr]
    inverse: sp.Expr | None
    steps: list[Sentence]


def as_affine(expr: sp.Expr) -> AffineMap | None:
    """Return `expr` as an affine map of y, or None if it is not one."""
    if not is_polynomial(expr) or (rate := differentiate_real(expr, Y)).has(Y):
        return None
    return AffineMap(rate, expr.xreplace({Y: sp.S.Zero}))


def _lowest_terms(expr: sp.Expr) -> sp.Expr:
    """Return a quotient in lowest terms, unless that makes it longer."""
    if not any(power.exp.is_negative for power in expr.atoms(sp.Pow)):
        return expr
    return min(sp.factor(expr), expr, key=sp.count_ops)


def prove_by_decomposition(h: sp.Expr) -> Bijection:
    """Take affine maps and curves off h from the outside in, or raise `Undecided`."""
    rates, steps = [], []
    inverse: sp.Expr | None = Y  # of the maps taken off so far
    while (line := as_affine(h)) is None:
        line, curve, h = _split_outer_maps(to_elementary(h))
        if not curve.is_bijection:
            raise Undecided(f"t ↦ {to_text(curve.expr, 't')} is not a continuous bijection")
        curve_inverse = closed_inverse(curve)
        if inverse is None or curve_inverse is None:
            inverse = None
        else:
            inverse = curve_inverse.xreplace({Y: line.inverse(inverse)})
        rates.append(line.rate)
        steps.append(_describe_outer_maps(line, curve, h))
    if line.rate == 0:
        raise Undecided("it does not depend on y")
    subject, slope = "t" if steps else "This", with_symbols(_lowest_terms(line.rate))
    steps.append(Sentence(subject, " is a line in y, of slope ", slope, "."))
    return Bijection([*rates, line.rate], None if inverse is None else line.inverse(inverse), steps)


def _describe_outer_maps(line: AffineMap, curve: Curve, inner: sp.Expr) -> Sentence:
    trend = "increasing" if curve.monotone_pieces[0].direction > 0 else "decreasing"
    return Sentence(
        "With t = ",
        with_symbols(inner),
        ", this is a line of slope ",
        with_symbols(line.rate),
        " in ",
        with_symbols(curve.expr, "t"),
        f", which is continuous, strictly {trend} in t and unbounded both ways.",
    )


def _split_outer_maps(h: sp.Expr) -> tuple[AffineMap, Curve, sp.Expr]:
    """Write h as line(curve(inner)) and return those three, or raise `Undecided`."""
    for inner, outer, guard in _iter_substitutions(h):
        for form in _iter_forms(outer):
            offset, rest = form.as_independent(Y, as_Add=True)
            rate, core = _split_factor(rest)
            with suppress(Undecided):
                if core.has(Y) and not core.has(X) and find_undefined_point(guard) is None:
                    return AffineMap(rate, offset), Curve(core), inner
    raise Undecided("x and y do not separate in it")


def _split_factor(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Write `expr` as a factor without y times the rest, with x moved into the factor if it can."""
    rate, core = expr.as_independent(Y, as_Add=False)
    if core.has(X):
        collected = sp.collect(expr, Y, sp.factor_terms)
        return sp.factor_terms(collected).as_independent(Y, as_Add=False)
    return rate, core


def _iter_forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    yield expr
    yield sp.expand_mul(expr, deep=False)
    yield sp.expand(expr)


def _iter_substitutions(h: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Yield ways to write h as outer(inner): inner, outer as a formula in y, and outer's guard."""
    parts = [p for p in sp.postorder_traversal(h) if isinstance(p, sp.Expr) and p.has(Y) and p != h]
    parts, guard = list(dict.fromkeys(parts)), domain_guard(h, Y)
    for part in reversed(parts):
        if (line := as_affine(part)) is not None and line.rate != 0:
            yield part, _change_variable(h, line), _change_variable(guard, line)
    if is_polynomial(h) and sp.degree(h, Y) > 1:
        yield (
            Y - mean_of_roots(h),
            _change_variable(h, AffineMap(sp.S.One, -mean_of_roots(h))),
            guard,
        )
    for part in parts:
        marker = sp.Dummy(real=True)
        if as_affine(part) is None and not (outer := h.xreplace({part: marker})).has(Y):
            outer = outer.xreplace({marker: Y})
            yield part, outer, domain_guard(outer, Y)


def _change_variable(h: sp.Expr, line: AffineMap) -> sp.Expr:
    """Return h in terms of the value of `line`, which takes the name y."""
    moved = h.xreplace({Y: (Y - line.offset) / line.rate})
    return moved.replace(
        lambda e: isinstance(e, sp.Add | sp.Mul) and e.has(Y) and as_affine(e) is not None,
        sp.expand_mul,
    )


def prove_by_slope_bound(h: sp.Expr, domain: sp.Set) -> Bijection:
    """Show that the slope in y is bounded away from 0, or that h is a monotone polynomial.

    This is for an h in which x and y do not separate. It gives no inverse, and raises `Undecided`
    if it fails.
    """
    h = to_elementary(h)
    if domain_guard(h, Y) == 0 and not any(part.has(Y) for part in h.atoms(*_SWITCHES)):
        x = sp.Dummy(positive=True) if domain.is_subset(sp.Interval.open(0, sp.oo)) else X
        rate = differentiate_real(h, Y).xreplace({X: x})
        # sympy does not know that 1 − tanh² is positive.
        squares = {part**2: 1 - sp.cosh(*part.args) ** -2 for part in rate.atoms(sp.tanh)}
        rate = rate.xreplace(squares)
        for signed in (rate, -rate):
            least, rest = signed.as_independent(Y, as_Add=True)
            if least.is_positive and rest.is_nonnegative:
                bound = with_symbols(least.xreplace({x: X}))
                step = Sentence("Its slope in y is at least ", bound, " in size.")
                return Bijection([], None, [step])
            is_monotone_polynomial = is_polynomial(signed) and signed.is_nonnegative
            if is_monotone_polynomial and sp.LC(signed, Y).is_positive:
                step = Sentence("It is a monotone polynomial in y, and not constant.")
                return Bijection([], None, [step])
    raise Undecided("its slope in y is not known to keep one sign")
