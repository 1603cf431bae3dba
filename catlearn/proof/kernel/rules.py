"""The table of rules. Each is a theorem about real numbers: its premises, and last its conclusion.

A rule holds for all values of its arguments, with the conventions of `terms`. So log(ab) is
log a + log b for negative a and b too. An argument named q or k must be a number.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from catlearn.proof.kernel.functions import FUNCTIONS, HALF
from catlearn.proof.kernel.ranges import NONNEGATIVE, NONZERO, POSITIVE, ZERO, Number, Range
from catlearn.proof.kernel.terms import Term, function, sign


class Equal(NamedTuple):
    left: Term
    right: Term | Number


class Lies(NamedTuple):
    term: Term
    range: Range


Fact = Equal | Lies
# A premise about a number alone is settled at once, and is a bool.
Rule = Callable[..., list[Fact | bool]]


def apply(name: str, x: Term) -> Term:
    return x**HALF if name == "sqrt" else function(name, x)


def _named(name: str) -> Callable[[Term], Term]:
    return lambda x: function(name, x)


exp, log, sin, cos, asin, atan, erf, floor = map(
    _named, ("exp", "log", "sin", "cos", "asin", "atan", "erf", "floor")
)


def size(x: Term) -> Term:
    """|x|"""
    return x * sign(x)


def positive(x: Term) -> Lies:
    return Lies(x, POSITIVE)


def nonnegative(x: Term) -> Lies:
    return Lies(x, NONNEGATIVE)


def nonzero(x: Term) -> Lies:
    return Lies(x, NONZERO)


def _is_fraction(q: Term) -> bool:
    return q.label.denominator != 1


def _number(q: Term) -> Number:
    if q.op != "number":
        raise TypeError("An exponent is a number.")
    return q.label


def _raised(x: Term, q: Term) -> Term:
    return x ** _number(q)


def _by_sign(a: Term, b: Term, less: Term, equal: Term, greater: Term) -> Term:
    """The quadratic in s = sign(a − b) that takes these three values at −1, 0 and 1."""
    s = sign(a - b)
    return (
        (less + greater) / 2 + s * (greater - less) / 2 + (1 - s**2) * _jump(less, equal, greater)
    )


def _jump(less: Term, equal: Term, greater: Term) -> Term:
    return equal - (less + greater) / 2


# fmt: off
RULES: dict[str, Rule] = {
    # Signs. Each is checked by trying −1, 0 and 1 for every sign in it.
    "switch by sign": lambda a, b, less, equal, greater: [
        Equal(a.graph.switch(a, b, less, equal, greater), _by_sign(a, b, less, equal, greater))],
    "sign of a product": lambda a, b: [Equal(sign(a * b), sign(a) * sign(b))],
    "sign of an odd power": lambda a, k: [
        _number(k) % 2 == 1, Equal(sign(_raised(a, k)), sign(a))],
    "sign of another power": lambda a, q: [
        _number(q) % 2 != 1 and q.label != 0, Equal(sign(_raised(a, q)), sign(a) ** 2)],
    "sign of a sign": lambda a: [Equal(sign(sign(a)), sign(a))],
    "zero where its sign is": lambda a: [Equal((1 - sign(a) ** 2) * a, 0)],
    "a size is not negative": lambda a: [nonnegative(size(a))],
    "size from above": lambda a: [nonnegative(a), Equal(size(a), a)],
    "size from below": lambda a: [nonnegative(-a), Equal(size(a), -a)],
    "a size is positive": lambda a: [nonzero(a), positive(size(a))],
    "a factor is not zero": lambda a, b: [nonzero(a * b), nonzero(a)],
    "a base is not zero": lambda a, q: [_number(q) != 0, nonzero(_raised(a, q)), nonzero(a)],
    # t·|t| and odd powers increase strictly, so they keep the order of a and b.
    "order of squares": lambda a, b: [Equal(sign(a - b), sign(a * size(a) - b * size(b)))],
    "order of powers": lambda a, b, q: [
        _number(q) > 0, nonnegative(a), nonnegative(b),
        Equal(sign(a - b), sign(_raised(a, q) - _raised(b, q)))],
    "order of odd powers": lambda a, b, k: [
        _number(k) > 0 and k.label % 2 == 1,
        Equal(sign(_raised(a, k) - _raised(b, k)), sign(a - b))],

    # A fractional power of x is exp(q log |x|), and 0 at 0.
    "root of a product": lambda a, b, q: [Equal(_raised(a * b, q), _raised(a, q) * _raised(b, q))],
    "root of a power": lambda a, k, q: [
        _number(k) != 0 and _is_fraction(q),
        Equal(_raised(_raised(a, k), q), size(a) ** (k.label * q.label))],
    "root of a size": lambda a, q: [_is_fraction(q), Equal(_raised(a, q), _raised(size(a), q))],

    # exp takes sums to products, and log |x| undoes it.
    "exp of a sum": lambda a, b: [Equal(exp(a + b), exp(a) * exp(b))],
    "exp of a multiple": lambda a, q: [Equal(exp(a * q), _raised(exp(a), q))],
    "exp of log": lambda a: [nonzero(a), Equal(exp(log(a)), size(a))],
    "log of exp": lambda a: [Equal(log(exp(a)), a)],
    "log of a product": lambda a, b: [nonzero(a), nonzero(b), Equal(log(a * b), log(a) + log(b))],
    "log of a power": lambda a, q: [Equal(log(_raised(a, q)), log(a) * q)],
    "log of a sign": lambda a: [Equal(log(sign(a)), 0)],
    "exp lies above its tangent": lambda a: [nonnegative(exp(a) - 1 - a)],
    "asinh has a logarithm": lambda a: [positive(a + (a**2 + 1) ** HALF)],

    # (cos a, sin a) is the unit vector at the angle a, and rotations compose.
    "sin of a sum": lambda a, b: [Equal(sin(a + b), sin(a) * cos(b) + cos(a) * sin(b))],
    "cos of a sum": lambda a, b: [Equal(cos(a + b), cos(a) * cos(b) - sin(a) * sin(b))],
    "sin is odd": lambda a: [Equal(sin(-a), -sin(a))],
    "cos is even": lambda a: [Equal(cos(-a), cos(a))],
    "Pythagoras": lambda a: [Equal(sin(a) ** 2 + cos(a) ** 2, 1)],
    "sin of π/4": lambda a: [
        Equal(a, a.graph.pi / 4), Equal(sin(a), a.graph.number(2) ** HALF / 2)],
    "cos of π/4": lambda a: [
        Equal(a, a.graph.pi / 4), Equal(cos(a), a.graph.number(2) ** HALF / 2)],
    "sin of π/6": lambda a: [
        Equal(a, a.graph.pi / 6), Equal(sin(a), HALF)],
    "cos of π/6": lambda a: [
        Equal(a, a.graph.pi / 6), Equal(cos(a), a.graph.number(3) ** HALF / 2)],
    "sin of whole turns": lambda a: [Lies(a - floor(a), ZERO), Equal(sin(a * a.graph.pi), 0)],

    # atan a is the angle of (1, a), between −π/2 and π/2.
    "sin of atan": lambda a: [Equal(sin(atan(a)), a * (1 + a**2) ** -HALF)],
    "cos of atan": lambda a: [Equal(cos(atan(a)), (1 + a**2) ** -HALF)],
    "sin of asin": lambda a: [Lies(a, FUNCTIONS["asin"].domain), Equal(sin(asin(a)), a)],
    "cos of asin": lambda a: [
        Lies(a, FUNCTIONS["asin"].domain), Equal(cos(asin(a)), (1 - a**2) ** HALF)],
    "asin by atan": lambda a: [
        positive(1 - a**2), Equal(asin(a), atan(a * (1 - a**2) ** -HALF))],
    "atan of a reciprocal": lambda a: [
        Equal(atan(a**-1), sign(a) * a.graph.pi / 2 - atan(a))],
    "atan of tan": lambda a: [
        positive(a.graph.pi / 2 - a), positive(a.graph.pi / 2 + a),
        Equal(atan(sin(a) / cos(a)), a)],
    "asin of sin": lambda a: [
        nonnegative(a.graph.pi / 2 - a), nonnegative(a.graph.pi / 2 + a), Equal(asin(sin(a)), a)],
    "atan is odd": lambda a: [Equal(atan(-a), -atan(a))],
    "asin is odd": lambda a: [Lies(a, FUNCTIONS["asin"].domain), Equal(asin(-a), -asin(a))],
    "asinh is odd": lambda a: [Equal(function("asinh", -a), -function("asinh", a))],
    "erf is odd": lambda a: [Equal(erf(-a), -erf(a))],

    # floor a is the integer n with n ≤ a < n + 1.
    "floor": lambda a: [Lies(a - floor(a), Range(0, 1, False, True))],
    "floor of a shift": lambda a, n: [n.whole, Equal(floor(a + n), floor(a) + n)],
}
# fmt: on


def _rules_of(name: str) -> dict[str, Rule]:
    """What the table of functions says of one of them."""
    domain, _, is_increasing, definition = FUNCTIONS[name]
    found: dict[str, Rule] = {}
    if definition is not None:
        found[f"{name} by definition"] = lambda a: [
            Lies(a, domain),
            Equal(function(name, a), definition(a, apply)),
        ]
    if is_increasing:
        found[f"{name} increases"] = lambda a, b: [
            Lies(a, domain),
            Lies(b, domain),
            Equal(sign(function(name, a) - function(name, b)), sign(a - b)),
        ]
    return found


for _name in FUNCTIONS:
    RULES |= _rules_of(_name)
