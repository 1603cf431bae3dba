"""Only this module says that two sides differ, and only after replaying both at the point."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.proof.kernel.claim import Order, Statement, flatten_arrays
from catlearn.proof.kernel.points import StandIn, admits
from catlearn.proof.kernel.ranges import BITS, ZERO, End, Range, exactly
from catlearn.proof.kernel.terms import Variable
from catlearn.proof.refute.replay import Replay

_PRECISIONS = 256, 1_200, 4_800  # bits
_GROUPS = 6  # of constants, whose effects under a tolerance are measured apart
_DIGITS = 15, 30, 45, 75, 150, 300, 600


class Suspect(NamedTuple):
    """A point, and where in which map the sides may differ there."""

    sources: list[Array]  # of fractions: one for each coordinate, or else for each wire
    constants: Mapping[sp.Symbol, Fraction]
    seed: int
    map: int
    position: tuple[int, ...]


class Certain(NamedTuple):
    """A value as a number, and as text in which every digit is right."""

    number: sp.Expr
    text: str


class Difference(NamedTuple):
    suspect: Suspect
    values: tuple[Certain, Certain]
    right_params: list[Array]
    functions: Mapping[tuple[str, str, int], StandIn]
    gap: float  # as a share of the values
    for_every_order: bool
    amount: Fraction  # about the left value minus the right


@contextmanager
def precision(bits: int) -> Iterator[None]:
    token = BITS.set(bits)
    try:
        yield
    finally:
        BITS.reset(token)


def differ(a: Any, b: Any) -> bool:
    return isinstance(a, Range) and isinstance(b, Range) and not (a - b).holds(0)


def relative_gap(a: Range, b: Range) -> float:
    size = 1 + min(abs(a).low, 10**300) + min(abs(b).low, 10**300)
    return float(min(abs(a - b).low / size, 1))


def confirmed(
    claim: Statement, order: Order, suspect: Suspect, *, by_wire: bool
) -> Difference | None:
    """The difference, at a precision at which its digits are certain if there is one."""
    found = None
    for bits in _PRECISIONS:
        with precision(bits):
            better = _replayed(claim, order, suspect, by_wire)
            if better is not None and claim.tolerance:
                better = _beyond_tolerance(claim, order, suspect, by_wire)
        found = better or found
        if better is not None and all(value.text[0] in "-0123456789" for value in better.values):
            break
    return found


def _beyond_tolerance(
    claim: Statement, order: Order, suspect: Suspect, by_wire: bool
) -> Difference | None:
    """The difference of the sides as they are, unless the tolerance could account for it."""

    def replay(other: Statement) -> Difference | None:
        return _replayed(other, order, suspect, by_wire, must_differ=False)

    found = _replayed(replace(claim, tolerance=0), order, suspect, by_wire)
    return None if found is None or is_within_tolerance(claim, found, replay, _GROUPS) else found


def is_within_tolerance(
    claim: Statement,
    found: Difference,
    replay: Callable[[Statement], Difference | None],
    groups: int,
) -> bool:
    """Whether moving the constants by the tolerance moves the difference by half of itself.

    The constants are dealt into `groups`, each is moved both ways, and the effects are added.
    """
    tolerance, explained = Fraction(claim.tolerance), Fraction(0)
    for group in range(groups):
        effects = [Fraction(0)]
        for factor in (1 + tolerance, 1 - tolerance):
            factors = tuple(factor if k == group else Fraction(1) for k in range(groups))
            if (moved := replay(replace(claim, factors=factors))) is not None:
                effects.append(abs(moved.amount - found.amount))
        explained += max(effects)
        if 2 * explained >= abs(found.amount):
            return True
    return False


def amount_between(left: Range, right: Range) -> Fraction:
    """About left minus right: the end of that range which is nearer to 0."""
    gap = left - right
    return Fraction(0) if gap.holds(0) else Fraction(gap.low if gap.low >= 0 else gap.high)


def _replayed(
    claim: Statement, order: Order, suspect: Suspect, by_wire: bool, *, must_differ: bool = True
) -> Difference | None:
    if not all(admits(Variable(None, symbol=c), value) for c, value in suspect.constants.items()):
        return None
    replay = Replay(suspect.constants, suspect.seed, by_wire=by_wire)
    sources = [map_entries(exactly, array) for array in suspect.sources]
    params = sources[: len(claim.params[0])]
    shapes = (() if by_wire else wire.shape for wire in claim.params[1])
    theirs = claim.right_params(replay.run, params, order, shapes)
    if None in flatten_arrays(theirs):
        return None
    if claim.given is not None and not all(
        differ(x, ZERO) for x in flatten_arrays(replay.run(claim.given, sources))
    ):
        return None
    # The forward map must have values too: 1/x, the derivative of log x, has one at −1.
    for k in sorted({0, suspect.map}):
        rows = {
            place: (a, b) for place, a, b in claim.compared(replay.run, k, sources, theirs, order)
        }
        if any(value is None for pair in rows.values() for value in pair):
            return None
    left, right = rows[suspect.position]
    if not (replay.is_within_types and isinstance(left, Range) and isinstance(right, Range)):
        return None
    if must_differ and not differ(left, right):
        return None
    is_general = is_level(claim, suspect.sources) and (
        claim.maps[0][suspect.map].method != "update" or totals_differ(claim, suspect.map, rows)
    )
    exact = [
        map_entries(lambda x: _certain(x, 30).number if isinstance(x, Range) else sp.nan, a)
        for a in theirs
    ]
    values, gap = format_distinct(left, right), relative_gap(left, right)
    is_general |= has_one_order(claim)
    return Difference(
        suspect, values, exact, replay.stand_ins, gap, is_general, amount_between(left, right)
    )


def has_one_order(claim: Statement) -> bool:
    return sum(claim.params[0][k].size for k in claim.movable_params) < 2


def is_level(claim: Statement, sources: Sequence[Array]) -> bool:
    """Whether the movable parameters of each kind are equal, so that no order matters."""
    typed = [(sources[k], claim.params[0][k]) for k in claim.movable_params]
    values = {(wire.kind, x) for array, wire in typed for x in array.flat if wire.size}
    return len(values) == len({kind for kind, _ in values})


def totals_differ(
    claim: Statement, k: int, rows: Mapping[tuple[int, ...], tuple[Any, Any]]
) -> bool:
    """The sum of the updated parameters does not depend on their order."""
    types, totals = claim.output_types(k), [ZERO, ZERO]
    for (wire, *index), pair in rows.items():
        if types[wire].kind == "bit" or not all(isinstance(value, Range) for value in pair):
            return False
        count = 1 if index else types[wire].size
        totals = [
            total + Range(x.low, x.high, False, False) * count
            if x.point is None
            else total + x * count
            for total, x in zip(totals, pair, strict=True)
        ]
    return differ(*totals)


def format_distinct(
    left: Range, right: Range, fewer: Sequence[int] = ()
) -> tuple[Certain, Certain]:
    """Exact values, or else decimals with enough digits to differ. Coarse ones may have `fewer`."""
    for digits in fewer:
        a, b = _certain(left, digits), _certain(right, digits)
        if a.text != b.text and all(each.text[0] in "-0123456789" for each in (a, b)):
            return a, b
    size = max(abs(left).low, abs(right).low)
    digits = next((n for n in _DIGITS if abs(left - right).low * 10 ** (n - 3) > size), _DIGITS[-1])
    return _certain(left, digits), _certain(right, digits)


def _certain(value: Range, digits: int) -> Certain:
    """The value rounded to that many digits, if both ends agree on them. Otherwise its ends."""
    if value.point is not None:
        number = sp.Rational(value.point)
        if max(abs(number.p), number.q) < 10**80:
            return Certain(number, str(number))
        return Certain(
            number, f"about {_rounded(value.point, max(digits, 20), 'ROUND_HALF_EVEN'):g}"
        )
    for count in (digits, digits + 3):  # an end may lie just across a rounding boundary
        low, high = (_rounded(end, count, "ROUND_HALF_EVEN") for end in (value.low, value.high))
        if low == high:
            number = sp.Float(str(low), count)
            return Certain(number, str(number))
    low, high = _rounded(value.low, 3, "ROUND_FLOOR"), _rounded(value.high, 3, "ROUND_CEILING")
    nearest = min(low, high, key=abs) if not value.holds(0) else Decimal(0)
    text = f"between {low:g} and {high:g}"
    if not low and set(value.signs) == {1}:
        text = f"above 0 and below {high:g}"
    elif not high and set(value.signs) == {-1}:
        text = f"below 0 and above {low:g}"
    if low.is_infinite() or high.is_infinite():
        text = f"less than {high:g}" if low.is_infinite() else f"more than {low:g}"
    return Certain(sp.Float(str(nearest), 3), text)


def _rounded(end: End, digits: int, rounding: str) -> Decimal:
    if isinstance(end, float):
        return Decimal(end)
    return Context(digits, rounding).divide(end.numerator, end.denominator)
