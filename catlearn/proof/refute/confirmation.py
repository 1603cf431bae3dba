"""Confirmation of a suspected counterexample, by replaying both sides at the point.

Also here: whether a difference holds for every order of the parameters, whether a tolerance could
account for it, and how to print its two values so that every digit is right.
"""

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

# For each position in the outputs of one map, the left value and the right.
_Rows = Mapping[tuple[int, ...], tuple[Any, Any]]


class Suspect(NamedTuple):
    """A point, and where in which map the sides may differ there."""

    sources: list[Array]  # of fractions: one for each coordinate, or else for each wire
    constants: Mapping[sp.Symbol, Fraction]
    seed: int
    map: int  # 0 is the forward map
    position: tuple[int, ...]


class Certain(NamedTuple):
    """A value as a number, and as text in which every digit is right."""

    number: sp.Expr
    text: str


class Difference(NamedTuple):
    """A confirmed counterexample."""

    suspect: Suspect
    values: tuple[Certain, Certain]  # of the left side and of the right
    right_params: list[Array]  # the parameters as the right side takes them
    functions: Mapping[tuple[str, str, int], StandIn]  # what each arbitrary function was taken as
    gap: float  # as a share of the values
    for_every_order: bool  # whether the sides differ however their parameters are matched
    amount: Fraction  # about the left value minus the right


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Set the number of bits to which functions are enclosed, within a `with` block."""
    token = BITS.set(bits)
    try:
        yield
    finally:
        BITS.reset(token)


def differ(a: Any, b: Any) -> bool:
    """Return whether both values are ranges and their numbers are certain to differ."""
    return isinstance(a, Range) and isinstance(b, Range) and not (a - b).holds(0)


def relative_gap(a: Range, b: Range) -> float:
    """Return the distance between two ranges as a share of 1 + |a| + |b|."""
    size = 1 + min(abs(a).low, 10**300) + min(abs(b).low, 10**300)
    return float(min(abs(a - b).low, size) / size)


def confirm(
    claim: Statement, order: Order, suspect: Suspect, *, by_wire: bool
) -> Difference | None:
    """Return the difference at a suspect point, or None if the replay does not show one.

    The precision rises until the digits of both values are certain, or can rise no further. With
    `by_wire`, the suspect has one value for all the entries of each array.
    """
    found = None
    for bits in _PRECISIONS:
        with precision(bits):
            better = _replay(claim, order, suspect, by_wire)
            if better is not None and claim.tolerance:
                better = _replay_beyond_tolerance(claim, order, suspect, by_wire)
        found = better or found
        if better is not None and all(map(_is_plain_number, better.values)):
            break
    return found


def _replay_beyond_tolerance(
    claim: Statement, order: Order, suspect: Suspect, by_wire: bool
) -> Difference | None:
    """Return the difference of the sides as written, unless the tolerance could account for it."""

    def replay(other: Statement) -> Difference | None:
        return _replay(other, order, suspect, by_wire, must_differ=False)

    found = _replay(replace(claim, tolerance=0), order, suspect, by_wire)
    return None if found is None or is_within_tolerance(claim, found, replay, _GROUPS) else found


def is_within_tolerance(
    claim: Statement,
    found: Difference,
    replay: Callable[[Statement], Difference | None],
    groups: int,
) -> bool:
    """Return whether moving the constants by the tolerance moves the difference by half or more.

    The constants are dealt into `groups`, each is moved both ways, and the effects are added.
    `replay` evaluates a changed claim at the place of `found`.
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
    """Return about left minus right: the point of that range which is nearest to 0."""
    gap = left - right
    if gap.holds(0):
        return Fraction(0)
    return Fraction(gap.low if gap.low >= 0 else gap.high)


def _replay(
    claim: Statement, order: Order, suspect: Suspect, by_wire: bool, *, must_differ: bool = True
) -> Difference | None:
    """Return the two values at the suspect's position, if they differ or need not.

    The result is None if the point breaks a hypothesis or a type, or if some output has no value.
    """
    if not all(admits(Variable(None, symbol=c), value) for c, value in suspect.constants.items()):
        return None
    replay = Replay(suspect.constants, suspect.seed, by_wire=by_wire)
    sources = [map_entries(exactly, array) for array in suspect.sources]
    params = sources[: len(claim.params[0])]
    shapes = (() if by_wire else wire.shape for wire in claim.params[1])
    theirs = claim.right_params(replay.run, params, order, shapes)
    if None in flatten_arrays(theirs):
        return None
    if claim.given is not None:
        indicators = flatten_arrays(replay.run(claim.given, sources))
        if not all(differ(indicator, ZERO) for indicator in indicators):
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
    return Difference(
        suspect,
        values=format_distinct(left, right),
        right_params=[map_entries(_as_number, array) for array in theirs],
        functions=replay.stand_ins,
        gap=relative_gap(left, right),
        for_every_order=_holds_for_every_order(claim, suspect, rows),
        amount=amount_between(left, right),
    )


def _holds_for_every_order(claim: Statement, suspect: Suspect, rows: _Rows) -> bool:
    """Return whether no other matching of the parameters could remove the difference."""
    if has_one_order(claim):
        return True
    if not has_equal_params(claim, suspect.sources):
        return False
    is_update = claim.maps[0][suspect.map].method == "update"
    return not is_update or totals_differ(claim, suspect.map, rows)


def _as_number(value: Any) -> sp.Expr:
    return _format_value(value, 30).number if isinstance(value, Range) else sp.nan


def has_one_order(claim: Statement) -> bool:
    """Return whether there are too few movable parameter coordinates to reorder."""
    return sum(claim.params[0][k].size for k in claim.movable_params) < 2


def has_equal_params(claim: Statement, sources: Sequence[Array]) -> bool:
    """Return whether the movable parameters of each kind are equal, so that no order matters."""
    typed = [(sources[k], claim.params[0][k]) for k in claim.movable_params]
    values = {(wire.kind, x) for array, wire in typed for x in array.flat if wire.size}
    return len(values) == len({kind for kind, _ in values})


def totals_differ(claim: Statement, k: int, rows: _Rows) -> bool:
    """Return whether the outputs of map `k` certainly have different sums on the two sides.

    The sum of the updated parameters does not depend on their order.
    """
    types, totals = claim.output_types(k), [ZERO, ZERO]
    for (wire, *index), pair in rows.items():
        if types[wire].kind == "bit" or not all(isinstance(value, Range) for value in pair):
            return False
        count = 1 if index else types[wire].size  # one row may stand for a whole wire
        for side, value in enumerate(pair):
            closed = Range(value.low, value.high, False, False) if value.point is None else value
            totals[side] += closed * count
    return differ(*totals)


def format_distinct(
    left: Range, right: Range, fewer: Sequence[int] = ()
) -> tuple[Certain, Certain]:
    """Return two values exactly, or else as decimals with enough digits to differ.

    `fewer` lists numbers of digits to try first, for ranges that may be too wide for the usual 15.
    """
    for digits in fewer:
        a, b = _format_value(left, digits), _format_value(right, digits)
        if a.text != b.text and _is_plain_number(a) and _is_plain_number(b):
            return a, b
    size = max(abs(left).low, abs(right).low)
    digits = next((n for n in _DIGITS if abs(left - right).low * 10 ** (n - 3) > size), _DIGITS[-1])
    return _format_value(left, digits), _format_value(right, digits)


def _is_plain_number(value: Certain) -> bool:
    """Return whether the text is a number, and not words such as "between 1 and 2"."""
    return value.text[0] in "-0123456789"


def _format_value(value: Range, digits: int) -> Certain:
    """Return the value rounded to that many digits, or its ends if those do not agree on them."""
    if value.point is not None:
        number = sp.Rational(value.point)
        if max(abs(number.p), number.q) < 10**80:
            return Certain(number, str(number))
        rounded = _round(value.point, max(digits, 20), "ROUND_HALF_EVEN")
        return Certain(number, f"about {rounded:g}")
    for count in (digits, digits + 3):  # an end may lie just across a rounding boundary
        low, high = (_round(end, count, "ROUND_HALF_EVEN") for end in (value.low, value.high))
        if low == high:
            number = sp.Float(str(low), count)
            return Certain(number, str(number))
    return _format_ends(value)


def _format_ends(value: Range) -> Certain:
    """Return a wide range in words. Its number is the point of it that is nearest to 0."""
    low, high = _round(value.low, 3, "ROUND_FLOOR"), _round(value.high, 3, "ROUND_CEILING")
    nearest = min(max(value.low, 0), value.high)
    if low.is_infinite():
        text = f"less than {high:g}"
    elif high.is_infinite():
        text = f"more than {low:g}"
    elif not low and set(value.signs) == {1}:
        text = f"above 0 and below {high:g}"
    elif not high and set(value.signs) == {-1}:
        text = f"below 0 and above {low:g}"
    else:
        text = f"between {low:g} and {high:g}"
    return Certain(sp.Float(str(_round(nearest, 15, "ROUND_HALF_EVEN")), 15), text)


def _round(end: End, digits: int, rounding: str) -> Decimal:
    if isinstance(end, float):
        return Decimal(end)
    return Context(digits, rounding).divide(end.numerator, end.denominator)
