"""Numbers that are exact fractions while they can be, and enclosing intervals after that."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, final

import mpmath
from mpmath import libmp

Interval = tuple[Any, Any]  # mpmath's raw floats
Value = Fraction | Interval
# By sign. They are for masks, and `Arithmetic` only compares them.
INFINITIES: dict[int, Interval] = {1: (libmp.finf, libmp.finf), -1: (libmp.fninf, libmp.fninf)}

_MOST_BITS = 4_000  # of a fraction
_MOST_MAGNITUDE = 40  # bits, of the argument of an exponential or a sine
_AT_ZERO = {
    **dict.fromkeys(("sin", "sinh", "tanh", "erf", "asin", "atan", "asinh", "atanh"), Fraction(0)),
    **dict.fromkeys(("exp", "cos", "cosh"), Fraction(1)),
    "sigmoid": Fraction(1, 2),
}
_INCREASING = ("exp", "log", "sinh", "tanh", "erf", "asin", "atan", "asinh", "acosh", "atanh")


class NoValueError(ArithmeticError):
    """There is no real value here, or the precision is too low to be sure of one."""


@final
class Arithmetic:
    """Every interval returned contains the true value. Its ends have about `bits` bits."""

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def interval(self, x: Value) -> Interval:
        if isinstance(x, tuple):
            return x
        low = libmp.from_rational(x.numerator, x.denominator, self._bits, "f")
        return low, libmp.from_rational(x.numerator, x.denominator, self._bits, "c")

    def add(self, x: Value, y: Value) -> Value:
        if isinstance(x, tuple) or isinstance(y, tuple):
            return libmp.mpi_add(self.interval(x), self.interval(y), self._bits)
        return self._short(x + y)

    def multiply(self, x: Value, y: Value) -> Value:
        if not x or not y:
            return Fraction(0)
        if isinstance(x, tuple) or isinstance(y, tuple):
            return libmp.mpi_mul(self.interval(x), self.interval(y), self._bits)
        return self._short(x * y)

    def compare(self, x: Value, y: Value) -> int | None:
        """The sign of x − y, or None if the intervals leave it open."""
        if not isinstance(x, tuple) and not isinstance(y, tuple):
            return (x > y) - (x < y)
        if x is y:  # one computation, reached twice
            return 0
        (x_low, x_high), (y_low, y_high) = self.interval(x), self.interval(y)
        return -1 if libmp.mpf_lt(x_high, y_low) else 1 if libmp.mpf_lt(y_high, x_low) else None

    def gap(self, x: Value, y: Value) -> float:
        """Roughly |x − y| / (1 + |x| + |y|)."""
        a, b = self.interval(x)[0], self.interval(y)[0]
        size = libmp.mpf_sum([libmp.fone, a, b], 53, absolute=True)
        return abs(libmp.to_float(libmp.mpf_div(libmp.mpf_sub(a, b, 53), size, 53)))

    def power(self, x: Value, exponent: Fraction) -> Value:
        sign = self.compare(x, Fraction(0))
        if exponent.denominator != 1:
            if sign == 0 and exponent > 0:
                return x
            logarithm = self.function("log", x)
            root = None if isinstance(x, tuple) else _exact_root(x, exponent.denominator)
            if root is None:
                return self.function("exp", self.multiply(logarithm, exponent))
            x = root
        whole = exponent.numerator
        if (whole < 0 and not sign) or abs(whole) >> _MOST_MAGNITUDE:
            raise NoValueError
        if not isinstance(x, tuple) and (_length(x) - 1) * abs(whole) < _MOST_BITS:
            return x**whole
        return libmp.mpi_pow_int(self.interval(x), whole, self._bits)

    def function(self, name: str, *args: Value) -> Value:
        if name == "pi":
            return libmp.mpf_pi(self._bits, "f"), libmp.mpf_pi(self._bits, "c")
        (x,), one = args, Fraction(1)
        if not x and name in _AT_ZERO:
            return _AT_ZERO[name]
        if x == 1 and name in ("log", "acosh"):
            return Fraction(0)
        if name == "floor" and not isinstance(x, tuple):
            return Fraction(math.floor(x))
        ends = self.interval(x)
        if name != "log" and max(end[2] + end[3] for end in ends) > _MOST_MAGNITUDE:
            raise NoValueError
        if name in _INCREASING:
            return self._end(name, ends[0], -1), self._end(name, ends[1], 1)
        if name == "floor":
            low, high = (int(libmp.to_int(end, "f")) for end in ends)
            if low != high:
                raise NoValueError
            return Fraction(low)
        if name in ("sin", "cos"):
            # Both have slope at most 1, so they stay as close to their value at one end.
            width = libmp.mpf_sub(ends[1], ends[0], self._bits, "c")
            at_end = self._end(name, ends[0], -1), self._end(name, ends[0], 1)
            return self.add(at_end, (libmp.mpf_neg(width), width))
        rising = self.function("exp", x)
        falling = self.power(rising, -one)
        if name == "cosh":
            return self.multiply(self.add(rising, falling), one / 2)
        if name == "sigmoid":
            return self.power(self.add(one, falling), -one)
        assert name == "softplus"
        return self.function("log", self.add(one, rising))

    def _end(self, name: str, x: Any, outward: int) -> Any:
        """A bound on a function at one point: mpmath's value with spare bits, moved outward."""
        try:
            value = getattr(libmp, f"mpf_{name}")(x, self._bits + 64)
        except (libmp.ComplexResult, ValueError):
            raise NoValueError from None
        if value in (libmp.finf, libmp.fninf, libmp.fnan):
            raise NoValueError
        margin = libmp.mpf_shift(libmp.mpf_abs(value), -self._bits)
        margin = margin if outward > 0 else libmp.mpf_neg(margin)
        return libmp.mpf_add(value, margin, self._bits, "c" if outward > 0 else "f")

    def _short(self, x: Fraction) -> Value:
        return x if _length(x) < _MOST_BITS else self.interval(x)


def is_infinite(x: Value) -> bool:
    return isinstance(x, tuple) and x in INFINITIES.values()


def midpoint(x: Interval) -> Any:
    return mpmath.mp.make_mpf(libmp.mpf_shift(libmp.mpf_add(*x, max(x[0][3], x[1][3]) + 8), -1))


def _length(x: Fraction) -> int:
    return max(abs(x.numerator), x.denominator).bit_length()


def _exact_root(x: Fraction, degree: int) -> Fraction | None:
    if _length(x) > 50 or degree > 50:
        return None
    root = Fraction(*(round(part ** (1 / degree)) for part in (x.numerator, x.denominator)))
    return root if root**degree == x else None
