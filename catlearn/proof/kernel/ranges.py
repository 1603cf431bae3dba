"""Interval arithmetic with rational ends.

The result of an operation contains its result on all members of the operands, so every rounding is
outward. The operator ``&`` is intersection, and ``|`` gives a range that contains the union.
"""

from __future__ import annotations

import math
from contextvars import ContextVar
from dataclasses import dataclass
from fractions import Fraction
from typing import final

Number = int | Fraction
End = int | Fraction | float  # a float is only ever infinite

BITS = ContextVar("bits that a rounded end keeps", default=160)
_EXACT_BITS = 4_000  # that the numerator and denominator of an exact value may both have
_LARGEST, _LARGEST_EXACT = 40_000, 400_000  # bits of magnitude, past which an end is 0 or ∞


@final
@dataclass(slots=True, unsafe_hash=True)
class Range:
    """An interval of the reals, perhaps with zero taken out. It is never changed once built."""

    low: End = -math.inf
    high: End = math.inf
    low_open: bool = True
    high_open: bool = True
    nonzero: bool = False

    def holds(self, value: End) -> bool:
        """Return whether a number is a member."""
        above = self.low < value or (self.low == value and not self.low_open)
        under = value < self.high or (self.high == value and not self.high_open)
        return above and under and not (self.nonzero and value == 0)

    @property
    def point(self) -> Number | None:
        """Its member if it has exactly one, and otherwise None."""
        if self.low_open or self.high_open or isinstance(self.low, float):
            return None
        return self.low if self.low is self.high or self.low == self.high else None

    @property
    def signs(self) -> tuple[int, ...]:
        """The signs of its members. There are none if it is empty."""
        if self.low > self.high or (self.low == self.high and not self.holds(self.low)):
            return ()
        possible = (-1, self.low < 0), (0, self.holds(0)), (1, self.high > 0)
        return tuple(sign for sign, occurs in possible if occurs)

    def inside(self, other: Range) -> bool:
        """Return True only if every member is a member of `other`."""
        return (
            (self.low, self.low_open) >= (other.low, other.low_open)
            and (self.high, not self.high_open) <= (other.high, not other.high_open)
            and not (other.nonzero and self.holds(0))
        )

    def integers(self) -> Range:
        """Return the smallest range that contains its whole members."""
        low, high = self.low, self.high
        if not isinstance(low, float):
            low = math.floor(low) + 1 if self.low_open else math.ceil(low)
        if not isinstance(high, float):
            high = math.ceil(high) - 1 if self.high_open else math.floor(high)
        return Range(low, high, isinstance(low, float), isinstance(high, float), self.nonzero)

    def __and__(self, other: Range) -> Range:
        if other is REALS or self is REALS:
            return self if other is REALS else other
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        nonzero = self.nonzero or other.nonzero
        # A zero that is taken out at an end just makes that end open.
        low_open = low_open or (nonzero and not low)
        high_open = not closed or (nonzero and not high)
        return Range(low, high, low_open, high_open, nonzero and low < 0 < high)

    def __or__(self, other: Range) -> Range:
        low, low_open = min((self.low, self.low_open), (other.low, other.low_open))
        high, closed = max((self.high, not self.high_open), (other.high, not other.high_open))
        nonzero = low < 0 < high and not self.holds(0) and not other.holds(0)
        return Range(low, high, low_open, not closed, nonzero)

    def __neg__(self) -> Range:
        return Range(-self.high, -self.low, self.high_open, self.low_open, self.nonzero)

    def __abs__(self) -> Range:
        if len(self.signs) > 1:
            return (self | -self) & NONNEGATIVE
        return max(self, -self, key=_low)

    def __add__(self, other: Range | Number) -> Range:
        other = other if isinstance(other, Range) else exactly(other)
        if self is REALS or other is REALS:
            return REALS
        if (x := self.point) is not None and (y := other.point) is not None:
            return _exact_if_short(x + y)
        low, high = _sum(self.low, other.low), _sum(self.high, other.high)
        return rounded(
            low, high, self.low_open or other.low_open, self.high_open or other.high_open
        )

    def __mul__(self, other: Range | Number) -> Range:
        other = other if isinstance(other, Range) else exactly(other)
        x, y = self.point, other.point
        if x is not None and y is not None:
            return _exact_if_short(x * y)
        if x == 0 or y == 0:
            return exactly(0)
        if self is REALS or other is REALS:
            return REALS
        # A corner is closed if both of its factors are closed ends, or if one is a closed 0.
        corners = [
            (_product(a, b), (a_open or b_open) and (a != 0 or a_open) and (b != 0 or b_open))
            for a, a_open in self._ends()
            for b, b_open in other._ends()
        ]
        low, low_open = min(corners)
        high, closed = max((value, not is_open) for value, is_open in corners)
        result = rounded(low, high, low_open, not closed)
        return result if result.low > 0 or self.holds(0) or other.holds(0) else result & NONZERO

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Range | Number) -> Range:
        return self + -other

    def __rsub__(self, other: Number) -> Range:
        return -self + other

    def __truediv__(self, other: Range | int) -> Range:
        return self * (other**-1 if isinstance(other, Range) else Fraction(1, other))

    def __pow__(self, exponent: int) -> Range:
        """Return a whole power, by repeated squaring. As for terms, 1/0 is 0."""
        if exponent < 0:
            return (self**-exponent)._reciprocal()
        if exponent % 2 == 0:
            self = abs(self)
        result = exactly(1)
        for digit in f"{exponent:b}":
            result = abs(result) * abs(result)
            result = result * self if digit == "1" else result
        return result

    def _reciprocal(self) -> Range:
        if self.signs == (-1,):
            return -(-self)._reciprocal()
        if self.signs != (1,):
            return with_signs(self.signs)
        if self.point is not None:
            return exactly(1 / Fraction(self.point))
        low = 0 if isinstance(self.high, float) else 1 / Fraction(self.high)
        high = 1 / Fraction(self.low) if self.low else math.inf
        return rounded(low, high, self.high_open, self.low_open)

    def _ends(self) -> list[tuple[End, bool]]:
        """Return each distinct end, with whether it is open."""
        low = self.low, self.low_open
        return [low] if self.point is not None else [low, (self.high, self.high_open)]


def exactly(value: Number) -> Range:
    """Return the range whose only member is `value`."""
    return Range(value, value, False, False)


def between(low: End, high: End) -> Range:
    """Return the interval that includes each of its ends that is finite."""
    return Range(low, high, isinstance(low, float), isinstance(high, float))


def with_signs(signs: tuple[int, ...]) -> Range:
    """Return the range of the numbers that have one of these signs."""
    if not signs:
        return Range(0, 0)
    low = -math.inf if -1 in signs else 0
    high = math.inf if 1 in signs else 0
    return between(low, high) if 0 in signs else between(low, high) & NONZERO


REALS, NONZERO, ZERO = Range(), Range(nonzero=True), exactly(0)
POSITIVE, NONNEGATIVE = Range(low=0), Range(low=0, low_open=False)


def rounded(low: End, high: End, low_open: bool = False, high_open: bool = False) -> Range:
    """Return an interval that contains this one, and whose ends have a bounded number of bits."""
    under, over = _round_down(low), -_round_down(-high)
    return Range(under, over, low_open or under != low, high_open or over != high)


def _round_down(end: End) -> End:
    """Round a long number down to about `BITS` significant bits."""
    if isinstance(end, float):
        return end
    top, bottom = end.numerator.bit_length(), end.denominator.bit_length()
    if top - bottom > _LARGEST:
        return 2**_LARGEST if end > 0 else -math.inf
    if bottom - top > _LARGEST:
        return 0 if end > 0 else Fraction(-1, 2**_LARGEST)
    shift = BITS.get() - (top - bottom)
    if max(top, bottom) <= 2 * BITS.get():
        return end
    if shift < 0:
        return end.numerator // (end.denominator << -shift) << -shift
    return Fraction((end.numerator << shift) // end.denominator, 1 << shift)


def _exact_if_short(value: Number) -> Range:
    """Return the range of just this number, or a rounded one if the number is very long."""
    short, long = sorted((value.numerator.bit_length(), value.denominator.bit_length()))
    is_short = short <= _EXACT_BITS and long <= _LARGEST_EXACT
    return exactly(value) if is_short else rounded(value, value)


def _low(each: Range) -> End:
    return each.low


def _sum(x: End, y: End) -> End:
    """Add two lower ends or two upper ends, without converting a fraction to a float."""
    if isinstance(x, float):
        return x
    return y if isinstance(y, float) else x + y


def _product(x: End, y: End) -> End:
    """Multiply two ends. Here 0·∞ is 0, since the members that ∞ bounds are finite."""
    if not isinstance(x, float) and not isinstance(y, float):
        return x * y
    if x == 0 or y == 0:
        return 0
    return math.inf if (x > 0) == (y > 0) else -math.inf
