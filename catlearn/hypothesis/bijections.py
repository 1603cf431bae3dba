"""Proofs that y ↦ h(x, y) is a bijection, for many x at once.

h is decomposed into affine maps, whose coefficients may depend on x, and curves that do not
mention x. It is a bijection wherever every curve is one and no affine map has slope 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import sympy as sp

from catlearn.hypothesis.curves import Curve, undefined_point
from catlearn.hypothesis.inversion import centre, closed_inverse
from catlearn.hypothesis.pieces import (
    Undecided,
    X,
    Y,
    domain_guard,
    elementary,
    is_polynomial,
    to_text,
    with_symbols,
)
from catlearn.hypothesis.sentences import Sentence
from catlearn.primitives.scalar.functions import differentiate_real

_SWITCHES = (sp.sign, sp.Heaviside, sp.Piecewise)


class AffineMap(NamedTuple):
    """y ↦ rate·y + offset."""

    rate: sp.Expr
    offset: sp.Expr

    @property
    def root(self) -> sp.Expr:
        return _lowest_terms(-self.offset / self.rate)

    def inverse(self, value: sp.Expr) -> sp.Expr:
        return self.root + value * _lowest_terms(1 / self.rate)


class Bijection(NamedTuple):
    """What was shown. It holds at each x where h has a value and none of `rates` is zero."""

    rates: list[sp.Expr]
    inverse: sp.Expr | None
    steps: list[Sentence]


def as_affine(expr: sp.Expr) -> AffineMap | None:
    if not is_polynomial(expr) or (rate := differentiate_real(expr, Y)).has(Y):
        return None
    return AffineMap(rate, expr.xreplace({Y: sp.S.Zero}))


def _lowest_terms(expr: sp.Expr) -> sp.Expr:
    """A quotient in lowest terms, unless that makes it longer."""
    if not any(power.exp.is_negative for power in expr.atoms(sp.Pow)):
        return expr
    return min(sp.factor(expr), expr, key=sp.count_ops)


def by_decomposition(h: sp.Expr) -> Bijection:
    rates, steps = [], []
    inverse: sp.Expr | None = Y
    while (line := as_affine(h)) is None:
        line, curve, h = _outer_maps(elementary(h))
        if not curve.is_bijection:
            raise Undecided(f"t ↦ {to_text(curve.expr, 't')} is not a continuous bijection")
        curve_inverse = closed_inverse(curve)
        if inverse is not None:
            inverse = (
                None
                if curve_inverse is None
                else curve_inverse.xreplace({Y: line.inverse(inverse)})
            )
        rates.append(line.rate)
        trend = "increasing" if curve.monotone_pieces[0].direction > 0 else "decreasing"
        outer = (
            ", this is a line of slope ",
            with_symbols(line.rate),
            " in ",
            with_symbols(curve.expr, "t"),
        )
        shape = f", which is continuous, strictly {trend} in t and unbounded both ways."
        steps.append(Sentence("With t = ", with_symbols(h), *outer, shape))
    if line.rate == 0:
        raise Undecided("it does not depend on y")
    subject = "t" if steps else "This"
    steps.append(
        Sentence(subject, " is a line in y, of slope ", with_symbols(_lowest_terms(line.rate)), ".")
    )
    return Bijection([*rates, line.rate], None if inverse is None else line.inverse(inverse), steps)


def _outer_maps(h: sp.Expr) -> tuple[AffineMap, Curve, sp.Expr]:
    """h as line(curve(inner))."""
    for inner, outer, guard in _substitutions(h):
        for form in _forms(outer):
            offset, rest = form.as_independent(Y, as_Add=True)
            rate, core = _common_factor(rest)
            with suppress(Undecided):
                if core.has(Y) and not core.has(X) and undefined_point(guard) is None:
                    return AffineMap(rate, offset), Curve(core), inner
    raise Undecided("x and y do not separate in it")


def _common_factor(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    rate, core = expr.as_independent(Y, as_Add=False)
    if core.has(X):
        collected = sp.collect(expr, Y, sp.factor_terms)
        return sp.factor_terms(collected).as_independent(Y, as_Add=False)
    return rate, core


def _forms(expr: sp.Expr) -> Iterator[sp.Expr]:
    yield expr
    yield sp.expand_mul(expr, deep=False)
    yield sp.expand(expr)


def _substitutions(h: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr, sp.Expr]]:
    """Each inner and outer such that h is outer with inner in the place of y, and outer's guard."""
    parts = [p for p in sp.postorder_traversal(h) if isinstance(p, sp.Expr) and p.has(Y) and p != h]
    parts, guard = list(dict.fromkeys(parts)), domain_guard(h, Y)
    for part in reversed(parts):
        if (line := as_affine(part)) is not None and line.rate != 0:
            yield part, _change_variable(h, line), _change_variable(guard, line)
    if is_polynomial(h) and sp.degree(h, Y) > 1:
        yield Y - centre(h), _change_variable(h, AffineMap(sp.S.One, -centre(h))), guard
    for part in parts:
        marker = sp.Dummy(real=True)
        if as_affine(part) is None and not (outer := h.xreplace({part: marker})).has(Y):
            outer = outer.xreplace({marker: Y})
            yield part, outer, domain_guard(outer, Y)


def _change_variable(h: sp.Expr, line: AffineMap) -> sp.Expr:
    """h in terms of the value of `line`, which takes the name y."""
    moved = h.xreplace({Y: (Y - line.offset) / line.rate})
    return moved.replace(
        lambda e: isinstance(e, sp.Add | sp.Mul) and e.has(Y) and as_affine(e) is not None,
        sp.expand_mul,
    )


def by_slope_bound(h: sp.Expr, domain: sp.Set) -> Bijection:
    """For x and y that do not separate: the slope in y stays away from zero."""
    h = elementary(h)
    if domain_guard(h, Y) == 0 and not any(part.has(Y) for part in h.atoms(*_SWITCHES)):
        x = sp.Dummy(positive=True) if domain.is_subset(sp.Interval.open(0, sp.oo)) else X
        rate = differentiate_real(h, Y).xreplace({X: x})
        # sympy does not know that 1 − tanh² is positive.
        squares = {part**2: 1 - sp.cosh(*part.args) ** -2 for part in rate.atoms(sp.tanh)}
        for signed in (rate.xreplace(squares), -rate.xreplace(squares)):
            least, rest = signed.as_independent(Y, as_Add=True)
            if least.is_positive and rest.is_nonnegative:
                step = Sentence(
                    "Its slope in y is at least ", with_symbols(least.xreplace({x: X})), " in size."
                )
                return Bijection([], None, [step])
            is_monotone_polynomial = is_polynomial(signed) and signed.is_nonnegative
            if is_monotone_polynomial and sp.LC(signed, Y).is_positive:
                step = Sentence("It is a monotone polynomial in y, and not constant.")
                return Bijection([], None, [step])
    raise Undecided("its slope in y is not known to keep one sign")
