"""Exact bounds on the value of a node, and the domains of the partial operations."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, final

from catlearn.primitives.reductions import ReduceSum, Softmax
from catlearn.proof.search.graph import Node, memoised

End = Fraction | int | float  # a float is only ever infinite

_MOST_BITS = 400  # of an end, past which only its sign is kept


class Range(NamedTuple):
    """An interval of the reals, perhaps with zero taken out."""

    low: End = -math.inf
    high: End = math.inf
    low_open: bool = True
    high_open: bool = True
    nonzero: bool = False

    def holds(self, value: End) -> bool:
        above = self.low < value or (self.low == value and not self.low_open)
        under = value < self.high or (self.high == value and not self.high_open)
        return above and under and not (self.nonzero and value == 0)

    @property
    def signs(self) -> tuple[int, ...]:
        """The signs of its members. There are none if it is empty."""
        if self.low > self.high or (self.low == self.high and not self.holds(self.low)):
            return ()
        return (-1,) * (self.low < 0) + (0,) * self.holds(0) + (1,) * (self.high > 0)

    def meet(self, other: Range) -> Range:
        low, low_open = max((self.low, self.low_open), (other.low, other.low_open))
        high, closed = min((self.high, not self.high_open), (other.high, not other.high_open))
        nonzero = self.nonzero or other.nonzero
        low_open |= nonzero and low == 0
        return Range(low, high, low_open, not closed or (nonzero and high == 0), nonzero)

    def join(self, other: Range) -> Range:
        low, low_open = min((self.low, self.low_open), (other.low, other.low_open))
        high, closed = max((self.high, not self.high_open), (other.high, not other.high_open))
        return Range(low, high, low_open, not closed)

    def inside(self, other: Range) -> bool:
        return self.join(other)[:4] == other[:4] and not (other.nonzero and self.holds(0))

    def plus(self, other: Range) -> Range:
        low = -math.inf if -math.inf in (self.low, other.low) else self.low + other.low
        high = math.inf if math.inf in (self.high, other.high) else self.high + other.high
        return Range(low, high, self.low_open or other.low_open, self.high_open or other.high_open)

    def times(self, other: Range) -> Range:
        corners = [
            (_product(x, y), (x_open or y_open) and (x != 0 or x_open) and (y != 0 or y_open))
            for x, x_open in ((self.low, self.low_open), (self.high, self.high_open))
            for y, y_open in ((other.low, other.low_open), (other.high, other.high_open))
        ]
        low, low_open = min(corners)
        high, closed = max((value, not is_open) for value, is_open in corners)
        return Range(low, high, low_open, not closed, not (self.holds(0) or other.holds(0)))


def exactly(value: End) -> Range:
    return Range(value, value, False, False)


REALS, NONZERO = Range(), Range(nonzero=True)
POSITIVE, NONNEGATIVE = Range(low=0), Range(low=0, low_open=False)
NEGATIVE, NONPOSITIVE = Range(high=0), Range(high=0, high_open=False)
WITH_SIGN = {-1: NEGATIVE, 0: exactly(0), 1: POSITIVE}
_ASSUMED = {
    "positive": POSITIVE,
    "negative": NEGATIVE,
    "nonnegative": NONNEGATIVE,
    "nonpositive": NONPOSITIVE,
    "nonzero": NONZERO,
}

_UNIT = Range(-1, 1, False, False)
_DOMAINS = {
    "log": POSITIVE,
    "log|": NONZERO,
    "asin": _UNIT,
    "acosh": Range(low=1, low_open=False),
    "atanh": Range(-1, 1),
}
_VALUES = {
    **dict.fromkeys(("exp", "softplus"), POSITIVE),
    **dict.fromkeys(("tanh", "erf"), Range(-1, 1)),
    **dict.fromkeys(("asin", "atan"), Range(-2, 2)),
    **dict.fromkeys(("sin", "cos"), _UNIT),
    "sigmoid": Range(0, 1),
    "cosh": _DOMAINS["acosh"],
    "acosh": NONNEGATIVE,
    "pi": Range(Fraction(314, 100), Fraction(315, 100)),
}
_KEEP_SIGN = ("tanh", "erf", "asin", "atan", "sinh", "asinh", "atanh")


def assumed(facts: Iterable[str]) -> Range:
    """The range of a symbol with these of sympy's assumptions."""
    found = reduce(Range.meet, (_ASSUMED.get(fact, REALS) for fact in facts), REALS)
    return found._replace(nonzero=found.nonzero and found.low < 0 < found.high)


def domain_of(node: Node) -> Range | None:
    """Where the argument of a partial operation must lie. None for any other node."""
    if node.op == "function":
        return _DOMAINS.get(node.label)
    if node.op != "power" or (node.label.denominator == 1 and node.label >= 0):
        return None
    return NONZERO if node.label.denominator == 1 else POSITIVE if node.label < 0 else NONNEGATIVE


@final
class Ranges:
    """Bounds that hold wherever a node has a value, and what was passed to `narrow` holds."""

    def __init__(self) -> None:
        self._found: dict[Node, Range] = {}

    def of(self, node: Node) -> Range:
        return memoised(self._found, node, lambda each: _coarse(self._derived(each)))

    def narrow(self, node: Node, known: Range) -> Range:
        self._found[node] = narrowed = self.of(node).meet(known)
        return narrowed

    def _derived(self, node: Node) -> Range:
        args = [self._found[arg] for arg in node.args]
        match node.op:
            case "number":
                return exactly(node.label)
            case "variable":
                return node.label.range
            case "note":
                return args[0]
            case "add":
                return REALS if REALS in args else reduce(Range.plus, args)
            case "multiply" if len(args) == 2 and node.args[0] is node.args[1]:
                return _power(args[0], Fraction(2))
            case "multiply":
                return reduce(Range.times, args)
            case "power":
                return _power(args[0], node.label)
            case "switch":
                return self._switch(node, args)
            case "function" | "wave":
                values = _VALUES.get(node.label, REALS)
                return values.meet(_of_signs(args[0].signs)) if node.label in _KEEP_SIGN else values
            case "box" if node.label[0].movement == "selects" and len(args) == 1:
                return args[0]
            case "box" if type(node.label[0]) is ReduceSum and node.label[0].sources[0].size:
                return _of_signs(args[0].signs) if len({-1, 1} - {*args[0].signs}) else REALS
            case "box" if type(node.label[0]) is Softmax:
                return Range(0, 1, True, False)
        return REALS

    def _switch(self, node: Node, args: list[Range]) -> Range:
        a, b = node.args[:2]
        branches = args[2:]
        for k, sign in enumerate((-1, 0, 1) if b.op == "number" else ()):
            there = WITH_SIGN[sign].plus(args[1])
            branch = node.args[2 + k]
            if branch is a:
                branches[k] = there
            elif branch.op == "multiply" and len(branch.args) == 2 and branch.args[1] is a:
                branches[k] = there.times(self._found[branch.args[0]])
        return reduce(Range.join, branches)


def _product(x: End, y: End) -> End:
    if x == 0 or y == 0:
        return 0
    if isinstance(x, float) or isinstance(y, float):
        return math.inf if (x > 0) == (y > 0) else -math.inf
    return x * y


def _power(base: Range, exponent: Fraction) -> Range:
    if exponent == 0:
        return exactly(1)
    odd = exponent.denominator == 1 and exponent.numerator % 2
    signs = {sign if odd else abs(sign) for sign in base.signs}
    if exponent > 0 and base.inside(Range(-1, 1)):
        return _of_signs(tuple(signs)).meet(Range(-1, 1))
    return _of_signs(tuple(signs - {0} if exponent < 0 else signs))


def _of_signs(signs: tuple[int, ...]) -> Range:
    if not signs:
        return REALS
    return reduce(Range.join, map(WITH_SIGN.__getitem__, signs))._replace(nonzero=0 not in signs)


def _coarse(found: Range) -> Range:
    ends = (Fraction(end) for end in found[:2] if not isinstance(end, float))
    is_long = any(max(abs(end.numerator), end.denominator) >> _MOST_BITS for end in ends)
    return _of_signs(found.signs) if is_long and found.low != found.high else found
