"""A real function of one variable, cut where it has a kink, a jump, a pole or a zero.

Everything here is exact. What cannot be settled exactly raises `Undecided`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import count, pairwise
from typing import NamedTuple

import sympy as sp
from sympy.core.evalf import PrecisionExhausted
from sympy.core.relational import Relational
from sympy.polys.polyerrors import NotAlgebraic

from catlearn.primitives.formula import substitute
from catlearn.primitives.scalar.functions import to_plain_sympy
from catlearn.primitives.scalar.symbols import Applied, Slot, slot

X, Y = slot(0), slot(1)  # the output x and the target y of an error function e(x, y)

_SMOOTH = (
    *(sp.Add, sp.Mul, sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.asinh, sp.atan),
    *(sp.erf, sp.erfc, Applied),
)
_QUOTIENTS = {
    sp.tan: lambda u: sp.sin(u) / sp.cos(u),
    sp.sech: lambda u: 1 / sp.cosh(u),
}


class Undecided(Exception):
    """A question that could not be settled. The message says which."""


class InfinitelyManyZeros(Undecided):
    """The zeros of `expr` repeat periodically. `example` is one of them."""

    def __init__(self, expr: sp.Expr, example: sp.Expr) -> None:
        super().__init__(f"{to_text(expr)} has infinitely many zeros")
        self.expr, self.example = expr, example


class Piece(NamedTuple):
    """An open interval on which a function is the smooth `expr`, or has no value if that is nan."""

    low: sp.Expr
    high: sp.Expr
    expr: sp.Expr

    @property
    def inside(self) -> sp.Expr:
        """A simple point of the interval."""
        return simple_between(self.low, self.high)


def with_symbols(expr: sp.Basic, second: str = "y") -> sp.Basic:
    """Return `expr` for display, with the symbols x and `second` in its two slots."""
    return expr.xreplace({X: sp.Symbol("x", real=True), Y: sp.Symbol(second, real=True)})


def to_text(expr: sp.Basic, second: str = "y") -> str:
    return str(with_symbols(expr, second))


def to_elementary(expr: sp.Expr) -> sp.Expr:
    """Return `expr` written in the functions that this module knows."""
    return to_plain_sympy(expr).replace(
        lambda e: type(e) in _QUOTIENTS, lambda e: _QUOTIENTS[e.func](*e.args)
    )


def is_polynomial(expr: sp.Expr) -> bool:
    """Return whether `expr` is a polynomial in y. Unlike sympy's test, it refuses a Piecewise."""
    return all(
        part == Y or part.is_Add or part.is_Mul or (part.is_Pow and _is_positive_integer(part.exp))
        for part in sp.preorder_traversal(expr)
        if part.has(Y)
    )


def _is_positive_integer(number: sp.Expr) -> bool:
    return bool(number.is_Integer and number > 0)


def sign_of(value: sp.Expr) -> int:
    """Return −1, 0 or 1, or raise `Undecided`."""
    if value.is_number and not value.is_Number:  # a constant expression, such as π − 3
        with suppress(PrecisionExhausted):
            digits = value.evalf(30, strict=True, maxn=300)
            if digits.is_Float and not digits.is_zero and _is_stable(value, digits):
                return 1 if digits > 0 else -1
        if _is_zero(value):
            return 0
    elif value.is_zero:
        return 0
    elif value.is_extended_positive:
        return 1
    elif value.is_extended_negative:
        return -1
    raise Undecided(f"the sign of {to_text(value)} is not known")


def _is_zero(value: sp.Expr) -> bool:
    with suppress(NotAlgebraic):
        return bool(sp.minimal_polynomial(value).is_Symbol)
    return bool(sp.simplify(value) == 0)


def _is_stable(value: sp.Expr, digits: sp.Float) -> bool:
    # evalf does not track the error of every function, and rounding noise moves with precision.
    return bool(abs(value.evalf(90, maxn=300) - digits) < abs(digits) / 10**20)


def value_at(expr: sp.Expr, variable: Slot, point: sp.Expr) -> sp.Expr:
    """Return `expr` with `point` in place of `variable`, or nan if it has no real value there."""
    values = [point if each == variable else each for each in (X, Y)]

    def vanishes(part: sp.Basic) -> bool:
        if (
            isinstance(point, sp.CRootOf)
            and part.is_Add
            and _is_rational_polynomial(part, variable)
        ):
            return bool(sp.rem(part, point.poly.as_expr(variable), variable) == 0)
        value = substitute(part, values) if part.is_Add and part.has(variable) else sp.nan
        return bool(value is not sp.nan and value.is_number and sign_of(value) == 0)

    # At an irrational point sympy may not see that a denominator is zero.
    snapped = expr if point.is_Rational else expr.replace(vanishes, lambda _: sp.S.Zero)
    value = substitute(snapped, values)
    return sp.nan if value.has(sp.nan, sp.zoo) and value.is_number else value


def simple_between(low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Return a simple number strictly between two others: 0, or a short binary fraction."""
    if low < 0 < high:
        return sp.S.Zero
    if high <= 0:
        return -simple_between(-high, -low)
    for halvings in count():
        point = (sp.floor(low * 2**halvings) + 1) / 2**halvings
        if point < high:
            break
    return point


def smooth_pieces(
    expr: sp.Expr,
    variable: Slot,
    low: sp.Expr = -sp.oo,
    high: sp.Expr = sp.oo,
    settled: frozenset[sp.Basic] = frozenset(),
) -> list[Piece]:
    """Return the intervals from `low` to `high`, in order, on which `expr` is one smooth formula.

    `settled` is for the recursion: it holds the parts at whose zeros the line has been cut already.

    >>> [tuple(piece) for piece in smooth_pieces(abs(X) / (X - 1), X)]
    [(-oo, 0, -x0/(x0 - 1)), (0, 1, x0/(x0 - 1)), (1, oo, x0/(x0 - 1))]
    """
    # Innermost first, so that the argument whose zeros are sought is itself smooth.
    unsettled = (found for found in _critical_parts(expr, variable) if found[0] not in settled)
    part, argument = next(unsettled, (None, None))
    if part is None:
        return [Piece(low, high, expr)]
    found = []
    for start, end in pairwise([low, *find_zeros(argument, variable, low, high), high]):
        sign = sign_of(value_at(argument, variable, simple_between(start, end)))
        resolved = expr.xreplace({part: _resolve(part, sign)})
        found += smooth_pieces(resolved, variable, start, end, settled | {part})
    return found


def _critical_parts(expr: sp.Basic, variable: Slot) -> Iterator[tuple[sp.Basic, sp.Expr]]:
    """Yield each part that may fail to be smooth, with its critical argument."""
    for part in sp.postorder_traversal(expr):
        if part.has(variable) and (argument := _critical_argument(part)) is not None:
            yield part, argument


def _critical_argument(part: sp.Basic) -> sp.Expr | None:
    """Return the expression at whose zeros the outermost operation may fail to be smooth.

    The result is None for an operation that is smooth everywhere.
    """
    is_operation = isinstance(part, sp.Expr | Relational) and part.args
    if not is_operation or isinstance(part, (*_SMOOTH, sp.Piecewise)):
        return None
    first = part.args[0]
    if part.is_Pow:
        return None if _is_positive_integer(part.exp) else first
    if isinstance(part, sp.Abs | sp.sign | sp.Heaviside | sp.log):
        return first
    if isinstance(part, sp.Max | sp.Min | Relational):
        return first - part.args[1]
    if isinstance(part, sp.asin | sp.acos | sp.atanh):
        return 1 - first**2
    if isinstance(part, sp.acosh):
        return first - 1
    raise Undecided(f"the shape of the function {type(part).__name__} is not known")


def domain_guard(expr: sp.Basic, variable: Slot) -> sp.Expr:
    """Return a *guard*: a formula that lacks a value wherever `expr` does.

    Substituting into `expr` can cancel a pole, as in (2y − 2)/(y − 1) with y = t + 1. The guard has
    a positive term for each partial operation, so nothing in it cancels. It is 0 if `expr` plainly
    always has a value. For y it covers the parts that mention y, and for x those in x alone.

    >>> domain_guard(sp.sqrt(1 + Y**2) + sp.log(X) / Y, Y)
    erf(1/x1)**2
    """
    if not expr.has(variable):
        return sp.S.Zero
    if isinstance(expr, sp.Piecewise):
        values, conditions = zip(*expr.args, strict=True)
        guards = [domain_guard(value, variable) for value in values]
        if variable == Y or not sp.Tuple(*conditions).has(Y):
            guards = [sp.Piecewise(*zip(guards, conditions, strict=True))]
        return sp.Add(*guards, *(domain_guard(each, variable) for each in conditions))
    inner = sp.Add(*(domain_guard(arg, variable) for arg in expr.args))
    if (variable == X and expr.has(Y)) or (argument := _critical_argument(expr)) is None:
        return inner
    is_total_at_zero = argument.is_nonzero or _has_value(expr, 0)
    is_total_below = argument.is_nonnegative or _has_value(expr, -1)
    return inner if is_total_at_zero and is_total_below else inner + sp.erf(expr) ** 2


def _resolve(part: sp.Basic, sign: int) -> sp.Basic:
    """Return what `part` is wherever its critical argument has this sign."""
    if isinstance(part, sp.Abs):
        return sign * part.args[0]
    if isinstance(part, Relational):
        return part.func(sign, 0)
    if isinstance(part, sp.sign | sp.Heaviside):
        return part.func(sp.Integer(sign), *part.args[1:])
    if isinstance(part, sp.Max | sp.Min):
        first_wins = (sign > 0) == isinstance(part, sp.Max)
        return part.func(part.args[0 if first_wins else 1], *part.args[2:])
    return part if _has_value(part, sign) else sp.nan


def _has_value(part: sp.Basic, sign: int) -> bool:
    """Return whether `part` is real wherever its critical argument has this sign."""
    if sign > 0:
        return True
    if part.is_Pow:
        return bool(part.exp.is_positive if sign == 0 else part.exp.is_integer)
    if isinstance(part, sp.log | sp.atanh):
        return False
    return sign == 0 or not isinstance(part, sp.asin | sp.acos | sp.acosh)


def find_zeros(expr: sp.Expr, variable: Slot, low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    """Return the isolated zeros, in order, of a function that is smooth on an open interval."""
    if not expr.has(variable) or _has_one_sign(expr, variable, low, high):
        return []
    numerator = sp.factor_terms(sp.together(expr).as_numer_denom()[0])
    found: list[sp.Expr] = []
    for factor in sp.Mul.make_args(numerator):
        base = factor.base if factor.is_Pow else factor
        for root in _find_roots(base, variable, low, high):
            is_inside = sign_of(root - low) > 0 and sign_of(high - root) > 0
            if is_inside and all(sign_of(root - other) for other in found):
                found.append(root)
    return sorted(found)


def _find_roots(expr: sp.Expr, variable: Slot, low: sp.Expr, high: sp.Expr) -> list[sp.Expr]:
    """Return numbers among which are all the isolated zeros of one factor in the interval."""
    if not expr.has(variable):
        return []
    if _is_rational_polynomial(expr, variable):
        return expr.as_poly(variable).real_roots()
    in_exponentials = sp.together(expr.rewrite(sp.exp)).as_numer_denom()[0]
    forms = [expr] if in_exponentials.has(sp.I) else [expr, sp.expand(in_exponentials)]
    if any(form == 0 or _has_one_sign(form, variable, low, high) for form in forms):
        return []
    if expr.free_symbols == {variable}:
        for form in forms:
            solutions = sp.solveset(form, variable, sp.Interval.open(low, high))
            if isinstance(solutions, sp.FiniteSet) or solutions is sp.S.EmptySet:
                return list(solutions)
            periodic = solutions.args[0] if isinstance(solutions, sp.Union) else solutions
            if isinstance(periodic, sp.ImageSet) and periodic.base_sets == (sp.S.Integers,):
                raise InfinitelyManyZeros(expr, periodic.lamda(0))
    raise Undecided(f"the zeros of {to_text(expr)} are not known")


def _is_rational_polynomial(expr: sp.Expr, variable: Slot) -> bool:
    polynomial = expr.as_poly(variable)
    return polynomial is not None and bool(polynomial.domain.is_ZZ or polynomial.domain.is_QQ)


def _has_one_sign(expr: sp.Expr, variable: Slot, low: sp.Expr, high: sp.Expr) -> bool:
    """Return whether sympy's assumptions show `expr` to keep one strict sign on the interval."""
    distance = sp.Dummy(positive=True)
    forms = [expr]
    if low.is_Rational:
        forms.append(expr.xreplace({variable: low + distance}))
    if high.is_Rational:
        forms.append(expr.xreplace({variable: high - distance}))
    return any(form.is_positive or form.is_negative for form in forms)
