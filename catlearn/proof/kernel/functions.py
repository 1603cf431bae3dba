"""The elementary functions: the domain and values of each, and enclosures of them.

An *enclosure* is a range that is certain to contain the true value. exp and log come from
`decimal`, which specifies them as correctly rounded. sin, atan and erf are alternating series
summed in integers, with every term bounded on both sides. The rest are formulas in those.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from sympy import integer_nthroot

from catlearn.proof.kernel.ranges import (
    BITS,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    REALS,
    ZERO,
    Number,
    Range,
    between,
    exactly,
    rounded,
)

HALF = Fraction(1, 2)
_LARGEST_EXPONENT = 10_000


class Function(NamedTuple):
    """What the kernel knows of a function. Even outside its `domain` it lies in `values`.

    ``definition(x, f)`` equals it on its domain, where ``f(name, y)`` applies another function. x
    may be a term or a range.
    """

    domain: Range = REALS
    values: Range = REALS
    is_increasing: bool = True  # strictly, on its domain
    definition: Callable[[Any, Callable[[str, Any], Any]], Any] | None = None


_UNIT, _FROM_ONE = between(-1, 1), between(1, math.inf)
_ANGLES = Range(Fraction(-11, 7), Fraction(11, 7))  # a little wider than ±π/2
FUNCTIONS = {
    "exp": Function(values=POSITIVE),
    "log": Function(POSITIVE),
    "sin": Function(values=_UNIT, is_increasing=False),
    "cos": Function(values=_UNIT, is_increasing=False),
    "atan": Function(values=_ANGLES),
    "erf": Function(values=Range(-1, 1)),
    "floor": Function(is_increasing=False),
    "sinh": Function(definition=lambda x, f: (f("exp", x) - f("exp", -x)) / 2),
    "cosh": Function(REALS, _FROM_ONE, False, lambda x, f: (f("exp", x) + f("exp", -x)) / 2),
    "tanh": Function(REALS, Range(-1, 1), True, lambda x, f: 1 - (1 + f("exp", 2 * x)) ** -1 * 2),
    "asinh": Function(definition=lambda x, f: f("log", x + f("sqrt", x**2 + 1))),
    "acosh": Function(_FROM_ONE, NONNEGATIVE, True, lambda x, f: f("log", x + f("sqrt", x**2 - 1))),
    "atanh": Function(Range(-1, 1), definition=lambda x, f: f("log", (1 + x) / (1 - x)) / 2),
    "asin": Function(
        _UNIT,
        _ANGLES,
        definition=lambda x, f: 2 * f("atan", x / (1 + f("sqrt", 1 - x**2))),
    ),
}


def enclose(name: str, x: Range) -> Range:
    """Return a range that contains the function's value at every member of `x`."""
    if name == "sqrt":
        return power(x, HALF)
    known = FUNCTIONS[name]
    if not x.inside(known.domain):
        return known.values
    if name == "floor":
        return between(*(e if isinstance(e, float) else math.floor(e) for e in (x.low, x.high)))
    if name in ("sin", "cos"):
        return _enclose_sin_or_cos(name, x) & known.values
    x = abs(x) if name == "cosh" else x
    # The function increases on x, so its ends give the result. Towards an open end of its domain
    # it tends to an end of its values.
    low, high = (
        _enclose_at(name, end, BITS.get()) if known.domain.holds(end) else known.values
        for end in (x.low, x.high)
    )
    ends = low.low, high.high, x.low_open or low.low_open, x.high_open or high.high_open
    return (low if x.point is not None else Range(*ends)) & known.values


def power(x: Range, exponent: Fraction) -> Range:
    """Enclose a whole power of x, or a fractional power of |x|."""
    if exponent.denominator == 1:
        return x**exponent.numerator
    if exponent < 0:
        return power(x, -exponent) ** -1
    x = abs(x)
    if x.point is not None and exponent.denominator < 100:
        top, is_top_exact = integer_nthroot(x.point.numerator, exponent.denominator)
        bottom, is_bottom_exact = integer_nthroot(x.point.denominator, exponent.denominator)
        if is_top_exact and is_bottom_exact:
            return exactly(Fraction(int(top), int(bottom))) ** exponent.numerator
    if x == ZERO:
        return x
    result = enclose("exp", enclose("log", x & NONZERO) * exponent)
    return result | ZERO if x.holds(0) else result


def pi() -> Range:
    """Enclose π, at the precision in `BITS`."""
    return _pi(BITS.get())


@lru_cache(maxsize=16)
def _pi(bits: int) -> Range:
    """Enclose π by Machin's formula."""
    return 16 * _enclose_at("atan", Fraction(1, 5), bits) - 4 * _enclose_at(
        "atan", Fraction(1, 239), bits
    )


@lru_cache(maxsize=4096)
def _enclose_at(name: str, x: Number, bits: int) -> Range:
    """Enclose a function other than sin, cos or floor at one number of its domain."""
    if x < 0 and name in ("asinh", "atan", "erf"):  # these are odd
        return -_enclose_at(name, -x, bits)
    if (definition := FUNCTIONS[name].definition) is not None:
        return definition(exactly(x), enclose)
    if name == "exp":
        return _enclose_exp(x, bits)
    if name == "log":
        return exactly(0) if x == 1 else _enclose_by_decimal(Decimal.ln, x, bits)
    return _enclose_erf(x, bits) if name == "erf" else _enclose_atan(x, bits)


def _enclose_exp(x: Number, bits: int) -> Range:
    if x == 0:
        return exactly(1)
    if not -_LARGEST_EXPONENT <= x <= _LARGEST_EXPONENT:
        huge = Range(_enclose_at("exp", _LARGEST_EXPONENT, bits).low)
        return huge if x > 0 else huge**-1
    return _enclose_by_decimal(Decimal.exp, x, bits)


def _enclose_erf(x: Number, bits: int) -> Range:
    """Enclose erf x = (2/√π) Σ (−1)ᵏ x²ᵏ⁺¹ / (k! (2k + 1)), for x ≥ 0."""
    if x * x > bits:  # 1 − erf x < exp(−x²)
        return Range(1 - Fraction(1, 2**bits), 1)
    working_bits = bits + 2 * int(x * x)  # the terms grow to about exp(x²) before they cancel
    series = _sum_alternating_series(x, lambda k: (2 * k + 1, (k + 1) * (2 * k + 3)), working_bits)
    return 2 * series / power(pi(), HALF)


def _enclose_atan(x: Number, bits: int) -> Range:
    """Enclose atan x for x ≥ 0, by reducing to x ≤ 1/2, where its series converges quickly."""
    if x > 2:
        return pi() / 2 - _enclose_at("atan", 1 / Fraction(x), bits)
    if x > HALF:
        return pi() / 4 + _enclose_at("atan", Fraction(x - 1) / (x + 1), bits)
    return _sum_alternating_series(x, lambda k: (2 * k + 1, 2 * k + 3), bits)


def _enclose_by_decimal(
    increasing: Callable[[Decimal, Context], Decimal], x: Number, bits: int
) -> Range:
    """Enclose an increasing function of `decimal` at x, from x rounded down and rounded up."""
    down, up = (Context(bits // 3, rounding) for rounding in (ROUND_FLOOR, ROUND_CEILING))
    low, high = (increasing(each.divide(x.numerator, x.denominator), each) for each in (down, up))
    # Each is within half a unit of its last place, and a zero is exact.
    return rounded(Fraction(low and low.next_minus(down)), Fraction(high and high.next_plus(up)))


def _enclose_sin_or_cos(name: str, x: Range) -> Range:
    """Enclose sin, or cos as sin(x + π/2), after taking whole turns off x."""
    if isinstance(x.low, float) or isinstance(x.high, float):
        return REALS
    if x == ZERO:
        return exactly(1) if name == "cos" else x
    x = x + pi() / 2 if name == "cos" else x
    x -= pi() * (2 * round(Fraction(x.low) / Fraction(pi().low) / 2))
    if x.high - x.low > 2:
        return REALS
    middle, radius = Fraction(x.high + x.low) / 2, Fraction(x.high - x.low) / 2
    at_middle = _sum_alternating_series(
        middle, lambda k: (1, (2 * k + 2) * (2 * k + 3)), BITS.get()
    )
    return at_middle + between(-radius, radius)  # its slope is at most 1


def _sum_alternating_series(x: Number, ratio: Callable[[int], tuple[int, int]], bits: int) -> Range:
    """Enclose x (t₀ − t₁ + t₂ − …), where t₀ = 1 and tₖ₊₁ = tₖ x² ratio(k).

    ``ratio(k)`` is a numerator and a denominator. Once the terms fall they must go on falling, so
    that the first one left out bounds the rest. The sums are integers, in multiples of 1 / `unit`.
    """
    unit = 1 << (bits + 16)
    square = x * x * unit
    least, most = math.floor(square), math.ceil(square)
    small = large = unit  # the term lies between these
    low = high = 0
    for k in count():
        if large < 16:
            break
        low, high = (low - large, high - small) if k % 2 else (low + small, high + large)
        top, bottom = ratio(k)
        small = small * least * top // (bottom * unit)  # rounded down
        large = -(-large * most * top // (bottom * unit))  # rounded up
    return between(Fraction(low - large, unit), Fraction(high + large, unit)) * x
