"""The table of rules: theorems about real numbers, of which a proof may use any instance.

A rule is a function from terms to a list: its premises, and last its conclusion. It holds for all
values of its arguments, with the conventions of `terms`. So log(ab) is log a + log b for negative a
and b too. An argument named q or k must be a number. The *size* of x is |x|.

Certificates refer to the rules by name. The comment above each group says why it is true.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from catlearn.primitives.reductions import ReduceMax, ReduceSum, Reduction
from catlearn.proof.kernel.functions import FUNCTIONS, HALF
from catlearn.proof.kernel.order import apply_along
from catlearn.proof.kernel.ranges import NONNEGATIVE, NONZERO, POSITIVE, ZERO, Number, Range
from catlearn.proof.kernel.terms import Term, function, sign


class Equal(NamedTuple):
    """The fact that two terms are equal, in every entry."""

    left: Term
    right: Term | Number


class Lies(NamedTuple):
    """The fact that a term lies in a range, in every entry."""

    term: Term
    range: Range


Fact = Equal | Lies
# A premise about a number alone is settled at once, and is a bool.
Rule = Callable[..., list[Fact | bool]]


def apply(name: str, x: Term) -> Term:
    """Apply a function by name, as the definitions in `FUNCTIONS` do. "sqrt" is a power."""
    return x**HALF if name == "sqrt" else function(name, x)


def _function_named(name: str) -> Callable[[Term], Term]:
    return lambda x: function(name, x)


exp, log, sin, cos, asin, atan, erf, floor = map(
    _function_named, ("exp", "log", "sin", "cos", "asin", "atan", "erf", "floor")
)


def absolute(x: Term) -> Term:
    """Return |x|, written as x · sign(x)."""
    return x * sign(x)


def positive(x: Term) -> Lies:
    return Lies(x, POSITIVE)


def nonnegative(x: Term) -> Lies:
    return Lies(x, NONNEGATIVE)


def nonzero(x: Term) -> Lies:
    return Lies(x, NONZERO)


def _is_fraction(q: Term) -> bool:
    return q.label.denominator != 1


def _value_of(q: Term) -> Number:
    """Return the number that q is. Any other term makes the certificate malformed."""
    if q.op != "number":
        raise TypeError("An exponent is a number.")
    return q.label


def _power(x: Term, q: Term) -> Term:
    return x ** _value_of(q)


def _reduces_first_axes(r: Term, kind: type[Reduction]) -> bool:
    """Return whether r is this reduction, with no mask, of the first axes of an array with entries.

    Broadcasting then sets each entry of r beside the entries that it was made from.
    """
    if r.op != "box" or type(box := r.label.box) is not kind or len(r.args) != 1:
        return False
    return box.axes == tuple(range(len(box.axes))) and box.wire.size != 0


def least_term(total: Term) -> Term:
    """Return the minimum of the terms that a sum adds up."""
    box = total.label.box
    return -apply_along(ReduceMax, -total.args[0], box.wire.shape, box.axes)


def _interpolate_by_sign(a: Term, b: Term, less: Term, equal: Term, greater: Term) -> Term:
    """Return the quadratic in s = sign(a − b) that takes these three values at −1, 0 and 1."""
    s = sign(a - b)
    line = (less + greater) / 2 + s * (greater - less) / 2
    return line + (1 - s**2) * (equal - (less + greater) / 2)


# fmt: off
RULES: dict[str, Rule] = {
    # Signs. Each is checked by trying −1, 0 and 1 for every sign in it.
    "switch by sign": lambda a, b, less, equal, greater: [
        Equal(a.graph.switch(a, b, less, equal, greater),
              _interpolate_by_sign(a, b, less, equal, greater))],
    "sign of a product": lambda a, b: [Equal(sign(a * b), sign(a) * sign(b))],
    "sign of an odd power": lambda a, k: [
        _value_of(k) % 2 == 1, Equal(sign(_power(a, k)), sign(a))],
    # An even or a fractional power is positive, except at 0, where it is 0.
    "sign of another power": lambda a, q: [
        _value_of(q) % 2 != 1 and q.label != 0, Equal(sign(_power(a, q)), sign(a) ** 2)],
    "sign of a sign": lambda a: [Equal(sign(sign(a)), sign(a))],
    "zero where its sign is": lambda a: [Equal((1 - sign(a) ** 2) * a, 0)],
    "a size is not negative": lambda a: [nonnegative(absolute(a))],
    "size from above": lambda a: [nonnegative(a), Equal(absolute(a), a)],
    "size from below": lambda a: [nonnegative(-a), Equal(absolute(a), -a)],
    "a size is positive": lambda a: [nonzero(a), positive(absolute(a))],
    "a factor is not zero": lambda a, b: [nonzero(a * b), nonzero(a)],
    "a base is not zero": lambda a, q: [_value_of(q) != 0, nonzero(_power(a, q)), nonzero(a)],

    # A strictly increasing function keeps the order of a and b. Such are t·|t|, a positive power
    # on t ≥ 0, and a positive odd power.
    "order of squares": lambda a, b: [Equal(sign(a - b), sign(a * absolute(a) - b * absolute(b)))],
    "order of powers": lambda a, b, q: [
        _value_of(q) > 0, nonnegative(a), nonnegative(b),
        Equal(sign(a - b), sign(_power(a, q) - _power(b, q)))],
    "order of odd powers": lambda a, b, k: [
        _value_of(k) > 0 and k.label % 2 == 1,
        Equal(sign(_power(a, k) - _power(b, k)), sign(a - b))],

    # If b > a ≥ 0 then b² > a². If a < 0 then exp a < 1.
    "roots keep order": lambda a, b: [nonnegative(a), nonnegative(a**2 - b**2), nonnegative(a - b)],
    "log keeps order": lambda a: [nonnegative(exp(a) - 1), nonnegative(a)],
    # The first is what a maximum is. In the second, the difference is the sum of the other terms.
    # Its premise is about their minimum, since a case may tell the sign of just one of them.
    "a maximum bounds its entries": lambda r: [
        _reduces_first_axes(r, ReduceMax), nonnegative(r - r.args[0])],
    "a sum bounds its terms": lambda r: [
        _reduces_first_axes(r, ReduceSum), nonnegative(least_term(r)), nonnegative(r - r.args[0])],

    # A fractional power of x is exp(q log |x|), and 0 at 0.
    "root of a product": lambda a, b, q: [Equal(_power(a * b, q), _power(a, q) * _power(b, q))],
    "root of a power": lambda a, k, q: [
        _value_of(k) != 0 and _is_fraction(q),
        Equal(_power(_power(a, k), q), absolute(a) ** (k.label * q.label))],
    "root of a size": lambda a, q: [_is_fraction(q), Equal(_power(a, q), _power(absolute(a), q))],

    # exp takes sums to products, and log |x| undoes it.
    "exp of a sum": lambda a, b: [Equal(exp(a + b), exp(a) * exp(b))],
    "exp of a multiple": lambda a, q: [Equal(exp(a * q), _power(exp(a), q))],
    "exp of log": lambda a: [nonzero(a), Equal(exp(log(a)), absolute(a))],
    "log of exp": lambda a: [Equal(log(exp(a)), a)],
    "log of a product": lambda a, b: [nonzero(a), nonzero(b), Equal(log(a * b), log(a) + log(b))],
    "log of a power": lambda a, q: [Equal(log(_power(a, q)), log(a) * q)],
    "log of a sign": lambda a: [Equal(log(sign(a)), 0)],
    # exp is convex, and its tangent at 0 is 1 + a.
    "exp lies above its tangent": lambda a: [nonnegative(exp(a) - 1 - a)],
    # √(a² + 1) > |a|, so the logarithm that defines asinh has a positive argument.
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
    # sin(aπ) = 0 for an integer a.
    "sin of whole turns": lambda a: [Lies(a - floor(a), ZERO), Equal(sin(a * a.graph.pi), 0)],

    # atan a is the angle of (1, a), between −π/2 and π/2. asin a is that of (√(1 − a²), a).
    "sin of atan": lambda a: [Equal(sin(atan(a)), a * (1 + a**2) ** -HALF)],
    "cos of atan": lambda a: [Equal(cos(atan(a)), (1 + a**2) ** -HALF)],
    "sin of asin": lambda a: [Lies(a, FUNCTIONS["asin"].domain), Equal(sin(asin(a)), a)],
    "cos of asin": lambda a: [
        Lies(a, FUNCTIONS["asin"].domain), Equal(cos(asin(a)), (1 - a**2) ** HALF)],
    "asin by atan": lambda a: [
        positive(1 - a**2), Equal(asin(a), atan(a * (1 - a**2) ** -HALF))],
    # The angles of (1, a) and (1, 1/a) add to ±π/2. At a = 0 both sides are 0, since 1/0 is 0.
    "atan of a reciprocal": lambda a: [
        Equal(atan(a**-1), sign(a) * a.graph.pi / 2 - atan(a))],
    "atan of tan": lambda a: [
        positive(a.graph.pi / 2 - a), positive(a.graph.pi / 2 + a),
        Equal(atan(sin(a) / cos(a)), a)],
    "asin of sin": lambda a: [
        nonnegative(a.graph.pi / 2 - a), nonnegative(a.graph.pi / 2 + a), Equal(asin(sin(a)), a)],

    # Odd functions.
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
    """Return the rules that a row of `FUNCTIONS` gives: its definition, and that it increases."""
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
