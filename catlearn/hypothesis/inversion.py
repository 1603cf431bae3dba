"""The inverse of a monotone function of y, on its real branch: a formula, or else bisection.

In an inverse, slot 1 holds the value g that the function is to take.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import mpmath
import sympy as sp

from catlearn.hypothesis.curves import Curve
from catlearn.hypothesis.pieces import X, Y, is_polynomial, sign_of, value_at
from catlearn.primitives.formula import substitute
from catlearn.primitives.scalar.functions import differentiate_real, to_plain_sympy

_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
    sp.tanh: sp.atanh,
    sp.atan: sp.tan,
}


def closed_inverse(curve: Curve) -> sp.Expr | None:
    """Return a formula for the inverse of a bijection, or None if none is found.

    >>> closed_inverse(Curve(Y**3))
    Abs(x1)**(1/3)*sign(x1)
    """
    if (whole := solve_for_y(curve.expr, Y)) is not None:
        return whole
    branches = []
    for piece, direction, _, last in curve.open_pieces:
        if (branch := solve_for_y(piece.expr, Y, piece.inside)) is None:
            return None
        branches.append((branch, last.is_infinite or direction * (last - Y) >= 0))
    return sp.Piecewise(*branches)


def solve_for_y(expr: sp.Expr, value: sp.Expr, inside: sp.Expr | None = None) -> sp.Expr | None:
    """Return the y at which `expr` is `value`, by undoing its operations from the outside in.

    Where there are two branches, it takes the one on which the point `inside` lies. The result is
    None if some operation cannot be undone.
    """
    while expr != Y:
        varying = [arg for arg in expr.args if arg.has(Y)]
        if len(varying) != 1:
            return _solve_sum(expr, value, inside)
        (inner,) = varying
        if expr.is_Add or expr.is_Mul:
            rest = expr.func(*(arg for arg in expr.args if arg != inner))
            value = value - rest if expr.is_Add else value / rest
        elif type(expr) in _INVERSES:
            value = _INVERSES[type(expr)](value)
        elif expr.is_Pow and inner == expr.exp:
            value = sp.log(value) / sp.log(expr.base)
        elif expr.is_Pow and expr.exp.is_odd:
            value = sp.sign(value) * abs(value) ** (1 / expr.exp)
        elif inside is not None and (expr.is_Pow or isinstance(expr, sp.cosh)):
            size = abs(value) ** (1 / expr.exp) if expr.is_Pow else sp.acosh(value)
            value = sign_of(value_at(inner, Y, inside)) * size
        else:
            return None
        expr = inner
    return value


def _solve_sum(expr: sp.Expr, value: sp.Expr, inside: sp.Expr | None) -> sp.Expr | None:
    """Solve an equation in which y occurs more than once, in the cases that have a formula.

    Those are a sum of exponentials that is a sinh, a shifted power, and a monotone cubic.
    """
    if not is_polynomial(expr):
        hyperbolic = _as_sinh(expr)
        return None if hyperbolic is None else solve_for_y(hyperbolic, value)
    shift = mean_of_roots(expr)
    centred = sp.Poly(expr.xreplace({Y: Y + shift}), Y)
    powers = {power for (power,) in centred.monoms()} - {0}
    if len(powers) == 1:
        root = solve_for_y(centred.as_expr(), value, None if inside is None else inside - shift)
        return None if root is None else root + shift
    if powers != {1, 3} or not (centred.nth(1) / centred.LC()).is_positive:
        return None
    # With y = 2s·sinh(u) and p = 3s², the cubic y³ + py is 2s³·sinh(3u).
    s = sp.sqrt(centred.nth(1) / centred.LC() / 3)
    return shift + 2 * s * sp.sinh(sp.asinh((value - centred.nth(0)) / centred.LC() / 2 / s**3) / 3)


def mean_of_roots(polynomial: sp.Expr) -> sp.Expr:
    """Return the mean of the roots of a polynomial in y."""
    first, second, *others = sp.Poly(polynomial, Y).all_coeffs()
    return sp.cancel(-second / first / (len(others) + 1))


def _as_sinh(expr: sp.Expr) -> sp.Expr | None:
    """Return a·exp(ky) − b·exp(−ky) + c as a sinh, if a and b have one sign, and otherwise None."""
    constant, varying = sp.expand(expr).as_independent(Y, as_Add=True)
    terms = [term.as_independent(Y, as_Add=False) for term in sp.Add.make_args(varying)]
    if len(terms) != 2 or not all(isinstance(factor, sp.exp) for _, factor in terms):
        return None
    (a, rising), (minus_b, falling) = terms
    if rising * falling != 1 or not (ratio := -a / minus_b).is_positive:
        return None
    return constant + 2 * a / sp.sqrt(ratio) * sp.sinh(rising.exp + sp.log(ratio) / 2)


@cache
def implicit_inverse(gradient: sp.Expr) -> type[sp.Function]:
    """Return a sympy function f(x, g) that inverts a strictly monotone y ↦ `gradient`.

    It is for when no formula does. It is exact where it can guess the answer, and is otherwise
    evaluated by bisection.

    >>> f = implicit_inverse(Y + sp.tanh(Y))
    >>> f(0, 2 + sp.tanh(2)), f(0, 1).evalf(8)
    (2, 0.52129846)
    """
    # The formula has slots for its only symbols, so no user's name reaches `lambdify`.
    is_numeric = gradient.free_symbols <= {X, Y}
    numeric = sp.lambdify([X, Y], to_plain_sympy(gradient), "mpmath") if is_numeric else None

    class inverse(sp.Function):
        nargs = 2
        is_real = True

        @classmethod
        def eval(cls, x: sp.Expr, g: sp.Expr) -> sp.Expr | None:
            if x.has(sp.Float) or g.has(sp.Float):
                return None
            guesses = [x, sp.S.Zero, *g.free_symbols]
            if (root := _bisect(numeric, x, g, 80)) is not None:
                guesses.append(sp.Rational(Fraction(str(root)).limit_denominator(10**6)))
            return next(
                (y for y in guesses if substitute(to_plain_sympy(gradient), [x, y]) == g), None
            )

        def _eval_evalf(self, prec: int) -> sp.Float | None:
            return _bisect(numeric, self.args[0], self.args[1], prec)

        def fdiff(self, argindex: int = 1) -> sp.Expr:
            above = -differentiate_real(gradient, X) if argindex == 1 else sp.S.One
            return (above / differentiate_real(gradient, Y)).xreplace({X: self.args[0], Y: self})

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            return _implicit_value, (gradient, *self.args)

    return inverse


def _implicit_value(gradient: sp.Expr, x: sp.Expr, g: sp.Expr) -> sp.Expr:
    """Rebuild a call of an implicit inverse. Pickles refer to this function by name."""
    return implicit_inverse(gradient)(x, g)


def _bisect(h: Callable[..., Any] | None, x: sp.Expr, g: sp.Expr, bits: int) -> sp.Float | None:
    """Return the y with h(x, y) = g to `bits` bits, or None if it cannot be computed."""
    if h is None or not all(value.is_number and value.is_real for value in (x, g)):
        return None
    working = 2 * bits + 30
    with mpmath.workprec(working):
        point, wanted = x._to_mpmath(working), g._to_mpmath(working)
        try:
            direction = mpmath.sign(h(point, point + 1) - h(point, point))
        except ZeroDivisionError:
            return None
        if not direction:
            return None

        def excess(y: Any) -> Any:
            return direction * (h(point, y) - wanted)

        reach = mpmath.mpf(1)
        while excess(point - reach) > 0 or excess(point + reach) < 0:
            reach *= max(reach, 2)
        low, high = point - reach, point + reach
        while high - low > mpmath.ldexp(max(abs(low), mpmath.ldexp(1, -bits)), -bits - 8):
            middle = (low + high) / 2
            low, high = (middle, high) if excess(middle) < 0 else (low, middle)
        return sp.Float(0 if low <= 0 <= high else high, precision=bits)
