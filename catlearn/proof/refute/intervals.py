"""Arrays of intervals with floating-point ends, for points too large to hold as fractions.

Only + − × ÷ and √ are believed, which IEEE 754 rounds correctly. An entry is a finite interval, or
exactly ±∞, or nan where there may be no value. `low is high` in an array that is exact.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.proof.kernel.functions import FUNCTIONS

ROUNDING = 2.0**-52  # twice the most that one operation is out by, as a share of its result
_TINY = 1e-300  # more than is lost to underflow


@final
class Intervals:
    """An array of intervals from `low` to `high`. Without `high`, the numbers `low` exactly."""

    def __init__(self, low: Any, high: Any = None) -> None:
        self.low: Array = np.asarray(low, np.float64)
        self.high: Array = self.low if high is None else np.asarray(high, np.float64)

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    def map_ends(self, function: Callable[[Array], Any]) -> Intervals:
        """Apply a function to both ends. It must never decrease, and must not round."""
        return Intervals(function(self.low), None if self.is_exact else function(self.high))

    def midpoint_and_radius(self) -> tuple[Array, Any]:
        """Return midpoints, and radii about them that cover the intervals."""
        if self.is_exact:
            return self.low, 0.0
        middle = self.low / 2 + self.high / 2
        return middle, np.maximum(self.high - middle, middle - self.low) * (1 + ROUNDING)

    def only_where(self, where: Any) -> Intervals:
        """Return these intervals where `where` is true, and no value elsewhere."""
        return self if np.all(where) else self.map_ends(lambda x: np.where(where, x, np.nan))

    def __neg__(self) -> Intervals:
        return Intervals(-self.high, None if self.is_exact else -self.low)

    def __abs__(self) -> Intervals:
        if self.is_exact:
            return Intervals(abs(self.low))
        low = np.maximum(np.maximum(self.low, -self.high), 0)
        return Intervals(low, np.maximum(self.high, -self.low))

    def __add__(self, other: Intervals | int) -> Intervals:
        other = as_intervals(other)
        low = self.low + other.low
        if self.is_exact and other.is_exact:
            # If subtracting either operand gives the other back, nothing was rounded.
            if ((low - self.low == other.low) & (low - other.low == self.low)).all():
                return Intervals(low).only_where(np.isfinite(low))
            return _round_outward(low, low, self, other)
        return _round_outward(low, self.high + other.high, self, other)

    def __mul__(self, other: Intervals | int) -> Intervals:
        other = as_intervals(other)
        corners = [a * b for a in self._ends() for b in other._ends()]
        if len(corners) == 1 and _fits_float32(self.low) and _fits_float32(other.low):
            return Intervals(corners[0])  # 24 bits times 24 bits need no rounding
        low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
        return _round_outward(low, high, self, other).only_where(np.isfinite(low) | (low == high))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Intervals | int) -> Intervals:
        return self + -as_intervals(other)

    def __rsub__(self, other: int) -> Intervals:
        return -self + other

    def __truediv__(self, other: Intervals | int) -> Intervals:
        return self * as_intervals(other) ** -1

    def __pow__(self, exponent: int) -> Intervals:
        if exponent < 0:
            x = self.only_where((self.low > 0) | (self.high < 0))
            return _round_outward(1 / x.high, 1 / x.low) ** -exponent
        if exponent < 2:
            return self if exponent else self.map_ends(lambda x: 0 * x + 1)
        half = abs(self) ** (exponent // 2)
        square = (half * half).map_ends(lambda x: np.maximum(x, 0))
        return square * self if exponent % 2 else square

    def _ends(self) -> list[Array]:
        return [self.low] if self.is_exact else [self.low, self.high]


def as_intervals(value: Intervals | Fraction | int) -> Intervals:
    """Return an interval that encloses a number. Intervals are returned as they are."""
    if isinstance(value, Intervals):
        return value
    nearest = np.float64(float(value))
    return Intervals(nearest) if Fraction(nearest) == value else _round_outward(nearest, nearest)


def around(middle: Any, radius: Any) -> Intervals:
    """Return intervals that enclose middle ± radius."""
    return _round_outward(middle - radius, middle + radius)


def hull(first: Intervals, second: Intervals) -> Intervals:
    """Return the least intervals that hold both."""
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    return Intervals(low, high).only_where(np.isfinite(high - low) | (low == high))


def is_coarse(x: Intervals) -> bool:
    """Return whether all entries are exact multiples of 2⁻¹⁰, so that modest sums are exact too."""
    return x.is_exact and bool((np.rint(scaled := x.low * 1024) == scaled).all())


def enclose_sum(x: Intervals, add: Callable[[Array], Array], count: int) -> Intervals:
    """Enclose ``add(x)``, where `add` makes sums of at most `count` entries, in any order."""
    if is_coarse(x) and count * abs(x.low).max(initial=0) < 2**40:
        return Intervals(add(x.low))
    middle, radius = x.midpoint_and_radius()
    slack = (count + 2) * ROUNDING
    return around(add(middle), add(radius + slack * abs(middle)) * (1 + slack))


def enclose_contraction(
    letters: tuple[str, str, str], first: Intervals, second: Intervals
) -> Intervals:
    """Enclose an einsum of two arrays. `letters` name the axes of each, and of the result.

    The rounding error of each dot product, and the effect of the radii, are bounded by the
    Cauchy–Schwarz inequality.
    """
    left, right, result = letters
    kept = ["".join(letter for letter in own if letter in result) for own in (left, right)]
    count = math.prod(
        n for letter, n in zip(left, first.low.shape, strict=True) if letter not in result
    )
    slack = (count + 8) * ROUNDING
    (a, a_radius), (b, b_radius) = first.midpoint_and_radius(), second.midpoint_and_radius()
    middle = np.einsum(f"{left},{right}->{result}", a, b, optimize=True)

    def norm(x: Any, side: int) -> Any:
        own = letters[side]
        return np.sqrt(np.einsum(f"{own},{own}->{kept[side]}", x, x) + _TINY) * (1 + slack)

    a_norm, b_norm = norm(a, 0), norm(b, 1)
    if a_norm.max() * b_norm.max() < 2**32 and is_coarse(first) and is_coarse(second):
        return Intervals(middle)
    a_spread = 0 if first.is_exact else norm(a_radius, 0)
    outer = f"{kept[0]},{kept[1]}->{result}"
    radius = np.einsum(outer, slack * a_norm + a_spread, b_norm)
    if not second.is_exact:
        radius = radius + np.einsum(outer, a_norm + a_spread, norm(b_radius, 1))
    return around(middle, radius * (1 + slack))


def enclose_function(name: str, x: Intervals) -> Intervals:
    """Enclose one of the kernel's elementary functions, or "sqrt". For some the result is nan."""
    if name in _DIRECT:
        return _DIRECT[name](x)
    if name == "tanh":  # beyond 40 it is within a rounding of ±1
        x = x.map_ends(lambda end: np.clip(end, -40, 40))
    definition, domain = FUNCTIONS[name].definition, FUNCTIONS[name].domain
    if definition is None:
        return Intervals(np.full(x.low.shape, np.nan))
    return definition(x.only_where((x.low > domain.low) & (x.high < domain.high)), enclose_function)


def _fits_float32(x: Array) -> bool:
    return bool((x.astype(np.float32) == x).all())


def _round_outward(low: Any, high: Any, *operands: Intervals) -> Intervals:
    """Return the intervals widened by one rounding.

    An infinity is kept only where one of the `operands` has one. An overflow becomes nan.
    """
    under, over = low - (abs(low) * ROUNDING + _TINY), high + (abs(high) * ROUNDING + _TINY)
    if np.isfinite(over - under).all():
        return Intervals(under, over)
    is_given = sum(np.isinf(x.low) for x in operands) > 0
    other = np.where(is_given & np.isinf(low) & (low == high), low, np.nan)
    is_finite = np.isfinite(over - under)
    return Intervals(np.where(is_finite, under, other), np.where(is_finite, over, other))


def _exp(x: Intervals) -> Intervals:
    """Enclose exp x as 2ᵏ exp r, with |r| < 0.35, by Taylor's series.

    r is out by under 2|x| roundings, and the series by under 40.
    """

    def end(x: Array, direction: int) -> Array:
        x = np.maximum(x, -690)  # below which it is less than _TINY times 3
        k = np.rint(np.nan_to_num(np.minimum(x, 800)) / math.log(2))
        r, total = x - k * 0.6931471805599453, 0 * x
        for n in reversed(range(15)):
            total *= r
            total += 1 / math.factorial(n)
        value = np.ldexp(total, k.astype(np.int32)) * (1 + direction * (2 * abs(x) + 40) * ROUNDING)
        return np.where(x > -690, value, value * (direction > 0))

    low, high = end(x.low, -1), np.where(x.high == -np.inf, 0, end(x.high, 1))
    return Intervals(low, high).only_where(x.high < 700)


def _log(x: Intervals) -> Intervals:
    """Enclose log x: NumPy's value is widened, and then checked against `_exp`."""
    low, high = np.log(x.low), np.log(x.high)
    low, high = low - (abs(low) + 20) * 8 * ROUNDING, high + (abs(high) + 20) * 8 * ROUNDING
    holds = (_exp(Intervals(low)).high <= x.low) & (x.high <= _exp(Intervals(high)).low)
    return Intervals(low, high).only_where(holds & (x.low > 0))


def _sqrt(x: Intervals) -> Intervals:
    return _round_outward(np.sqrt(x.low), np.sqrt(x.high)).map_ends(lambda end: np.maximum(end, 0))


def _erf(x: Intervals) -> Intervals:
    """Enclose erf x as 2/√π exp(−x²) Σ 2ᵏx²ᵏ⁺¹/(2k+1)!!.

    The terms of the series have one sign, so nothing cancels. The slope of erf is below 2.
    """
    middle, radius = x.midpoint_and_radius()
    middle = np.clip(middle, -6.5, 6.5)  # beyond which it is within 10⁻¹⁹ of ±1
    term, total, twice = middle.copy(), middle.copy(), 2 * middle * middle
    # From k = 2x² on, each term is at most half of the one before.
    count = int(np.nan_to_num(twice).max(initial=0)) + 60
    for k in range(1, count):
        term *= twice
        term /= 2 * k + 1
        total += term
    series = around(total, abs(total) * 3 * count * ROUNDING)
    value = series * _exp(-(Intervals(middle) ** 2)) * 2 / _sqrt(PI)
    return value + around(0, 2 * radius + 1e-19)


def _sin(x: Intervals) -> Intervals:
    """Enclose sin x by Taylor's series, after moving x to within π of 0.

    There the terms add up to under 12 in size. The slope of sin is at most 1.
    """
    turns = Intervals(np.rint(x.low / (2 * math.pi)))
    r, radius = (x - turns * PI * 2).midpoint_and_radius()
    total = 0 * r
    for n in reversed(range(18)):
        total = total * (r * r) + (-1) ** n / math.factorial(2 * n + 1)
    return around(total * r, radius + 1000 * ROUNDING).only_where(abs(r) < 3.15)


PI = around(np.float64(math.pi), 0)
_DIRECT: dict[str, Callable[[Intervals], Intervals]] = {
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "erf": _erf,
    "sin": _sin,
    "cos": lambda x: _sin(x + PI / 2),
    "floor": lambda x: x.map_ends(np.floor).only_where(np.isfinite(x.low)),
}
