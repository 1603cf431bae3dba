"""Checks of an inverse f(x, g) that a user supplied. g is in slot 1."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

import sympy as sp

from catlearn.hypothesis.curves import find_undefined_point
from catlearn.hypothesis.failures import Failure, undefined_set
from catlearn.hypothesis.pieces import X, Y, domain_guard, sign_of, to_elementary
from catlearn.primitives.formula import substitute

_VALUES = [sp.Rational(value) for value in ("1", "-1", "0", "3", "-3", "1/3", "-1/3", "40", "-40")]


def find_wrong_value(h: sp.Expr, f: sp.Expr, points: Iterable[sp.Expr]) -> Failure | None:
    """Return an x among `points`, and a g, at which f does not invert h, if one is found."""
    h, f = to_elementary(h), to_elementary(f)
    for x, g in product(points, _VALUES):
        y, witness = substitute(f, [x, g]), {"x": x, "g": g}
        if y.has(sp.nan, sp.zoo) or y.is_real is False:
            return Failure(f"The inverse given has no real value at x = {x}, g = {g}.", witness)
        back = substitute(h, [x, y])
        if not back.has(sp.nan) and _is_plainly_nonzero(back - g):
            reason = f"The inverse given is wrong: f({x}, {g}) = {y}, where ∂e/∂x is {back}"
            return Failure(f"{reason} and not {g}.", witness)
    return None


def _is_plainly_nonzero(value: sp.Expr) -> bool:
    if value.is_Rational or not value.is_number:
        return bool(value.is_nonzero)
    return bool(abs(value.evalf(30, maxn=60)) > 1e-45 and sign_of(value))


def is_right_inverse(h: sp.Expr, f: sp.Expr, derived: sp.Expr | None, domain: sp.Set) -> bool:
    """Return whether f can be shown to be real, with h(x, f(x, g)) = g for x in the domain.

    Positive, negative and zero g are taken in turn. It is enough that f equals the `derived`
    inverse.
    """
    h, f = to_elementary(h), to_elementary(f)
    size = sp.exp(Y)
    for g in (size, -size, sp.S.Zero):
        y = f.xreplace({Y: g})
        agrees = derived is not None and _vanishes(y - to_elementary(derived).xreplace({Y: g}))
        is_real = _has_value(substitute(domain_guard(f, Y), [X, g]), domain)
        if not is_real or not (agrees or _vanishes(h.xreplace({Y: y}) - g)):
            return False
    return True


def _has_value(guard: sp.Expr, domain: sp.Set) -> bool:
    return (
        not guard.has(sp.nan)
        and find_undefined_point(domain_guard(guard, Y)) is None
        and undefined_set(guard, domain) is sp.S.EmptySet
    )


def is_left_inverse(h: sp.Expr, f: sp.Expr) -> bool:
    """Return whether h can be shown to be real, with f(x, h(x, y)) = y."""
    h = to_elementary(h)
    return domain_guard(h, Y) == 0 and _vanishes(to_elementary(f).xreplace({Y: h}) - Y)


def _vanishes(expr: sp.Expr) -> bool:
    """Return whether sympy can simplify `expr` to 0. The cheaper methods come first."""
    return bool(
        expr == 0
        or sp.expand(expr) == 0
        or sp.simplify(expr) == 0
        or sp.simplify(expr.rewrite(sp.log).rewrite(sp.exp)) == 0
    )
