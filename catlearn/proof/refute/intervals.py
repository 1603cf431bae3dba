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
    def __init__(self, low: Any, high: Any = None) -> None:
        self.low: Array = np.asarray(low, np.float64)
        self.high: Array = self.low if high is None else np.asarray(high, np.float64)

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    def increasing(self, function: Callable[[Array], Any]) -> Intervals:
        """For a function that never decreases, and is computed without error."""
        return Intervals(function(self.low), None if self.is_exact else function(self.high))

    def centred(self) -> tuple[Array, Any]:
        """Midpoints and radii."""
        if self.is_exact:
            return self.low, 0.0
        middle = self.low / 2 + self.high / 2
        return middle, np.maximum(self.high - middle, middle - self.low) * (1 + ROUNDING)

    def only(self, where: Any) -> Intervals:
        return self if np.all(where) else self.increasing(lambda x: np.where(where, x, np.nan))

    def __neg__(self) -> Intervals:
        return Intervals(-self.high, None if self.is_exact else -self.low)

    def __abs__(self) -> Intervals:
        if self.is_exact:
            return Intervals(abs(self.low))
        low = np.maximum(np.maximum(self.low, -self.high), 0)
        return Intervals(low, np.maximum(self.high, -self.low))

    def __add__(self, other: Intervals | int) -> Intervals:
        other = of(other)
        low = self.low + other.low
        if self.is_exact and other.is_exact:
            if ((low - self.low == other.low) & (low - other.low == self.low)).all():
                return Intervals(low).only(np.isfinite(low))
            return _outward(low, low, self, other)
        return _outward(low, self.high + other.high, self, other)

    def __mul__(self, other: Intervals | int) -> Intervals:
        other = of(other)
        corners = [a * b for a in self._ends() for b in other._ends()]
        if len(corners) == 1 and all(
            (x.low.astype(np.float32) == x.low).all() for x in (self, other)
        ):
            return Intervals(corners[0])  # 24 bits times 24 bits
        low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
        return _outward(low, high, self, other).only(np.isfinite(low) | (low == high))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Intervals | int) -> Intervals:
        return self + -of(other)

    def __rsub__(self, other: int) -> Intervals:
        return -self + other

    def __truediv__(self, other: Intervals | int) -> Intervals:
        return self * of(other) ** -1

    def __pow__(self, exponent: int) -> Intervals:
        if exponent < 0:
            x = self.only((self.low > 0) | (self.high < 0))
            return _outward(1 / x.high, 1 / x.low) ** -exponent
        if exponent < 2:
            return self if exponent else self.increasing(lambda x: 0 * x + 1)
        half = abs(self) ** (exponent // 2)
        square = (half * half).increasing(lambda x: np.maximum(x, 0))
        return square * self if exponent % 2 else square

    def _ends(self) -> list[Array]:
        return [self.low] if self.is_exact else [self.low, self.high]


def of(value: Intervals | Fraction | int) -> Intervals:
    if isinstance(value, Intervals):
        return value
    nearest = np.float64(float(value))
    return Intervals(nearest) if Fraction(nearest) == value else _outward(nearest, nearest)


def around(middle: Any, radius: Any) -> Intervals:
    return _outward(middle - radius, middle + radius)


def hull(first: Intervals, second: Intervals) -> Intervals:
    low, high = np.minimum(first.low, second.low), np.maximum(first.high, second.high)
    return Intervals(low, high).only(np.isfinite(high - low) | (low == high))


def is_coarse(x: Intervals) -> bool:
    """Whether its entries are exact multiples of 2⁻¹⁰, so that modest sums of products are too."""
    return x.is_exact and bool((np.rint(scaled := x.low * 1024) == scaled).all())


def summed(x: Intervals, add: Callable[[Array], Array], count: int) -> Intervals:
    """`add` makes sums of at most `count` entries, in any order."""
    if is_coarse(x) and count * abs(x.low).max(initial=0) < 2**40:
        return Intervals(add(x.low))
    middle, radius = x.centred()
    slack = (count + 2) * ROUNDING
    return around(add(middle), add(radius + slack * abs(middle)) * (1 + slack))


def contracted(letters: tuple[str, str, str], first: Intervals, second: Intervals) -> Intervals:
    """The rounding error of a dot product, and the radii, are bounded by Cauchy and Schwarz."""
    left, right, result = letters
    kept = ["".join(letter for letter in own if letter in result) for own in (left, right)]
    count = math.prod(
        n for letter, n in zip(left, first.low.shape, strict=True) if letter not in result
    )
    slack = (count + 8) * ROUNDING
    (a, a_radius), (b, b_radius) = first.centred(), second.centred()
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


def function(name: str, x: Intervals) -> Intervals:
    """One of the kernel's elementary functions, or "sqrt". For some it has no enclosure."""
    if name in _DIRECT:
        return _DIRECT[name](x)
    if name == "tanh":  # beyond 40 it is within a rounding of ±1
        x = x.increasing(lambda end: np.clip(end, -40, 40))
    definition, domain = FUNCTIONS[name].definition, FUNCTIONS[name].domain
    if definition is None:
        return Intervals(np.full(x.low.shape, np.nan))
    return definition(x.only((x.low > domain.low) & (x.high < domain.high)), function)


def _outward(low: Any, high: Any, *operands: Intervals) -> Intervals:
    """Room for one rounding. An infinity stands only where an operand has one."""
    under, over = low - (abs(low) * ROUNDING + _TINY), high + (abs(high) * ROUNDING + _TINY)
    if np.isfinite(over - under).all():
        return Intervals(under, over)
    is_given = sum(np.isinf(x.low) for x in operands) > 0
    other = np.where(is_given & np.isinf(low) & (low == high), low, np.nan)
    is_finite = np.isfinite(over - under)
    return Intervals(np.where(is_finite, under, other), np.where(is_finite, over, other))


def _exp(x: Intervals) -> Intervals:
    """2ᵏ exp r, with |r| < 0.35. r is out by under 2|x| roundings, and the series by under 40."""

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
    return Intervals(low, high).only(x.high < 700)


def _log(x: Intervals) -> Intervals:
    """NumPy's guess, widened, and then checked against exp."""
    low, high = np.log(x.low), np.log(x.high)
    low, high = low - (abs(low) + 20) * 8 * ROUNDING, high + (abs(high) + 20) * 8 * ROUNDING
    holds = (_exp(Intervals(low)).high <= x.low) & (x.high <= _exp(Intervals(high)).low)
    return Intervals(low, high).only(holds & (x.low > 0))


def _sqrt(x: Intervals) -> Intervals:
    return _outward(np.sqrt(x.low), np.sqrt(x.high)).increasing(lambda end: np.maximum(end, 0))


def _erf(x: Intervals) -> Intervals:
    """2/√π exp(−x²) Σ 2ᵏx²ᵏ⁺¹/(2k+1)!!, whose terms have one sign. Its slope is below 2."""
    middle, radius = x.centred()
    middle = np.clip(middle, -6.5, 6.5)  # beyond which it is within 10⁻¹⁹ of ±1
    term, total, twice = middle + 0, middle + 0, 2 * middle * middle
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
    """Taylor's series within π of 0, where its terms add up to under 12. Its slope is within 1."""
    turns = Intervals(np.rint(x.low / (2 * math.pi)))
    r, radius = (x - turns * PI * 2).centred()
    total = 0 * r
    for n in reversed(range(18)):
        total = total * (r * r) + (-1) ** n / math.factorial(2 * n + 1)
    return around(total * r, radius + 1000 * ROUNDING).only(abs(r) < 3.15)


PI = around(np.float64(math.pi), 0)
_DIRECT: dict[str, Callable[[Intervals], Intervals]] = {
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "erf": _erf,
    "sin": _sin,
    "cos": lambda x: _sin(x + PI / 2),
    "floor": lambda x: x.increasing(np.floor).only(np.isfinite(x.low)),
}
