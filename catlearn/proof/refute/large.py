"""Counterexamples on whole arrays: random points of short fractions, replayed on intervals."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import final

import numpy as np
import sympy as sp

from catlearn.compile.exact import constants_of
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape, Wire
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.base import as_primitive
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.points import admits
from catlearn.proof.kernel.ranges import Range, between
from catlearn.proof.kernel.terms import Variable, subterms
from catlearn.proof.refute.confirmation import (
    Difference,
    Suspect,
    amount_between,
    format_distinct,
    has_one_order,
    is_within_tolerance,
    relative_gap,
)
from catlearn.proof.refute.enclosures import Enclosure, NoEnclosureError
from catlearn.proof.refute.intervals import Intervals, around, of, summed

MAX_ENTRIES = 150_000_000  # of the sources and of every array computed, on both sides
MAX_PRODUCTS = 300_000_000_000
_WORK = 30_000_000  # entries, over all the points after the first two
CLEAR = 1e-5  # a gap, as a share of the values, that nobody takes for rounding
_GROUPS = 2  # of constants, whose effects under a tolerance are measured apart
_CONSTANTS = [Fraction(1, 4), Fraction(-1, 4), *map(Fraction, (3, 2, -3, -2, 0))]


def _first_of_each(shape: Shape, axis: int | None) -> Array:
    """Zeros, with a single 1 in all or in each lane."""
    array = np.zeros(shape)
    if axis is None or not shape:
        array.flat[0] = 1
    else:
        np.moveaxis(array, axis, 0)[0] = 1
    return array


# Changes to a random array, of which one may meet a hypothesis.
_STYLES: list[Callable[[Array], Array]] = [
    abs,
    lambda x: -abs(x),
    lambda x: _first_of_each(x.shape, -1),
    lambda x: _first_of_each(x.shape, 0),
    lambda x: _first_of_each(x.shape, None),
    lambda x: x + x.T if x.shape == x.T.shape else x,
    lambda x: np.roll(np.eye(*x.shape), 1, 0) if x.ndim == 2 else x,
    lambda x: abs(x) + 16,
    np.ones_like,
    np.zeros_like,
]


@final
class ArrayRefuter:
    """For a claim whose parameter wires are matched as in a reading."""

    def __init__(self, reading: Reading) -> None:
        self._claim = claim = reading.claim
        self._order, self._has_kinks = reading.order or (), bool(reading.kinks)
        wirings = claim.wirings
        boxes = [
            as_primitive(s.box) for w in wirings for s in w.flat.steps if s.box.role not in _FREE
        ]
        made = [wire for box in boxes if box.memory != "view" for wire in box.targets]
        self._entries = sum(wire.size for wire in (*claim.source_types, *made))
        products = sum(box.multiplications for box in boxes)
        self.is_affordable = self._entries <= MAX_ENTRIES and products <= MAX_PRODUCTS
        self._symbols = sorted(set().union(*map(constants_of, wirings)), key=sp.default_sort_key)
        used = set(subterms(reading.roots()))
        self._unused = [k for k, x in enumerate(reading.sources) if x.item() not in used]
        self.tried = 0

    def search(self) -> Difference | None:
        """A difference for every order of the parameters, or failing that for this one."""
        claim, found = self._claim, None
        if not self.is_affordable or not all(
            w.size and w.kind in _KINDS for w in claim.source_types
        ):
            return None
        count = min(2 + _WORK // (self._entries + 1), 6)
        plans = [(seed, False) for seed in range(count)]
        if not has_one_order(claim):
            plans = [(seed, True) for seed in range(count)] + plans[:2]
        try:
            for seed, is_level in plans:
                if found is not None and found.for_every_order and found.gap >= CLEAR:
                    break
                if (found is None or is_level or has_one_order(claim)) and (
                    point := self._point(seed, is_level)
                ):
                    self.tried += 1
                    candidates = filter(None, (found, self._confirmed(*point)))
                    found = max(candidates, key=_merit, default=None)
        except NoEnclosureError:
            return None
        return found

    def _point(
        self, seed: int, is_level: bool
    ) -> tuple[list[Array], dict[sp.Symbol, Fraction]] | None:
        """Odd seeds are positive, for logarithms and roots. Later ones are larger and smaller."""
        claim, draw = self._claim, np.random.default_rng(seed)
        sources = [_drawn(draw, wire, seed) for wire in claim.source_types]
        if is_level and (params := claim.params[0]):
            widest = max(wire.shape[-1] if len(wire.shape) > 1 else 1 for wire in params)
            level = 3 / 2 ** min(widest.bit_length() + seed % 3, 10)
            for k in claim.movable_params:
                sources[k] = np.broadcast_to(0.0 if params[k].is_whole else level, params[k].shape)
        for k in self._unused:  # nothing says what type it has, and 0 lies in every type
            sources[k] = sources[k] * (not claim.source_types[k].is_whole)
        constants = {}
        for k, symbol in enumerate(self._symbols):
            options = (c * (1 + 2 * k) for c in _CONSTANTS)
            admitted = [c for c in options if admits(Variable(None, symbol=symbol), c)]
            if not admitted:
                return None
            constants[symbol] = admitted[0]
        if claim.given is not None:
            sources = _meeting(claim.given, sources, constants)
        return sources, constants

    def _confirmed(
        self, sources: list[Array], constants: dict[sp.Symbol, Fraction]
    ) -> Difference | None:
        point = self._order, sources, constants, self._has_kinks
        found = _replayed(self._claim, *point)
        if found is None or not self._claim.tolerance:
            return found
        if self._claim.equal_constants:
            found = _replayed(replace(self._claim, tolerance=0), *point)
        if found is None:
            return None
        place = found.suspect.map, found.suspect.position
        replay = partial(
            _replayed,
            order=self._order,
            arrays=sources,
            constants=constants,
            has_kinks=False,
            only=place,
        )
        return None if is_within_tolerance(self._claim, found, replay, _GROUPS) else found


def _merit(found: Difference) -> tuple[bool, float]:
    return found.for_every_order, found.gap


_FREE, _KINDS = ("copy", "discard"), ("real", "integer")


def _drawn(draw: np.random.Generator, wire: Wire, seed: int) -> Array:
    """Odd multiples of a power of ½. A matrix is scaled so that its products stay modest."""
    if wire.is_whole:
        return draw.integers(0, (2, 1, 3)[seed % 3], wire.shape).astype(np.float64)
    values = draw.integers(0 if seed % 2 else -4, 4, wire.shape, np.int8) * np.int8(2) + np.int8(1)
    halvings = max(wire.shape).bit_length() // 2 if len(wire.shape) > 1 else 0
    if seed % 2:
        halvings *= 2
    return values / 2.0 ** min(max(halvings + (2, 3, 0, 1, 5, -1)[seed], 0), 10)


def _meeting(
    given: Wiring, sources: list[Array], constants: dict[sp.Symbol, Fraction]
) -> list[Array]:
    """The point, with the wires of the hypotheses restyled until those hold, if they can."""
    singles = [frozenset([k]) for k in range(len(sources))]
    mentioned = given.flat.run(
        singles, lambda box, args: [frozenset().union(*args)] * len(box.targets)
    )
    for k, wires in enumerate(mentioned):
        changed = [[each] for each in sorted(wires)] + ([sorted(wires)] if len(wires) > 1 else [])
        options: Iterator[list[Array]] = (
            [np.asarray(style(x)) if j in which else x for j, x in enumerate(sources)]
            for which in [[], *changed]
            for style in (_STYLES if which else [np.asarray])
        )
        for option in options:
            outputs = Enclosure(constants).run(given, list(map(Intervals, option)))
            if all(map(_holds, outputs[: k + 1])):
                sources = option
                break
    return sources


def _holds(indicator: Intervals) -> bool:
    return bool((indicator.low > 0).all())


def _replayed(
    claim: Statement,
    order: Order,
    arrays: list[Array],
    constants: dict[sp.Symbol, Fraction],
    has_kinks: bool,
    only: tuple[int, tuple[int, ...]] | None = None,
) -> Difference | None:
    """A difference, if the hypotheses hold and both sides have values in every entry.

    Given a map and a position as `only`, it gives the two values there, however near they are.
    """
    enclosure = Enclosure(constants)
    run, sources = enclosure.run, list(map(Intervals, arrays))
    count = len(claim.params[0])
    typed = zip(arrays, claim.source_types, strict=True)
    if any(wire.is_whole and (x % 1).any() for x, wire in typed):
        return None
    if claim.given is not None and not all(map(_holds, run(claim.given, sources))):
        return None
    movable = [(arrays[k], claim.params[0][k]) for k in claim.movable_params]
    levels = {(wire.kind, end(x)) for x, wire in movable for end in (np.min, np.max)}
    is_level, found = len(levels) == len({kind for kind, _ in levels}), None
    for k, (left, right) in enumerate(zip(*claim.maps, strict=True)):
        if only is not None and k != only[0]:
            continue
        if k == 1 and has_kinks:  # on a kink a slope is a convention, so they must differ nearby
            sources = list(map(_neighbourhood, arrays, claim.source_types))
        if claim.via is None:
            theirs = [sources[j] for j in sorted(range(count), key=order.__getitem__)]
        else:
            theirs = run(claim.via, sources[:count])
        mine, others = run(left.wiring, sources), run(right.wiring, theirs + sources[count:])
        if left.method == "update" and claim.via is not None:
            mine = run(claim.via, mine)
        elif left.method == "update" and claim.updates_match_params:
            others = [others[place] for place in order]
        if not enclosure.is_within_types:
            return None
        if any(np.isnan(x.low).any() or np.isnan(x.high).any() for x in (*theirs, *mine, *others)):
            if k == 0:
                return None
            continue
        if (place := _widest_gap(mine, others) if only is None else only[1]) is not None:
            is_general = is_level and (
                left.method != "update" or _differ_in_any_order(mine, others)
            )
            a, b = (_entry(side[place[0]], place[1:]) for side in (mine, others))
            wholes = zip(arrays, claim.source_types, strict=True)
            point = [x.astype(np.int64) if wire.is_whole else x for x, wire in wholes]
            found = Difference(
                Suspect(point, constants, 0, k, place),
                format_distinct(a, b, (12, 9, 6, 4)),
                [x.centred()[0] for x in theirs],
                {},
                relative_gap(a, b),
                is_general or has_one_order(claim),
                amount_between(a, b),
            )
            if found.for_every_order:
                break
    return found


def _neighbourhood(x: Array, wire: Wire) -> Intervals:
    return Intervals(x) if wire.is_whole else around(x, 2.0**-50)


def _gaps(a: Intervals, b: Intervals) -> Array:
    """Positive only where the intervals are finite and apart."""
    with np.errstate(invalid="ignore"):
        gaps = np.maximum(a.low - b.high, b.low - a.high)
    return np.where(np.isfinite(gaps), gaps, 0)


def _widest_gap(mine: Sequence[Intervals], others: Sequence[Intervals]) -> tuple[int, ...] | None:
    for wire, (a, b) in enumerate(zip(mine, others, strict=True)):
        if a is not b and (gaps := _gaps(a, b)).max() > 0:
            return wire, *map(int, np.unravel_index(gaps.argmax(), gaps.shape))
    return None


def _differ_in_any_order(mine: Sequence[Intervals], others: Sequence[Intervals]) -> bool:
    """The sum of all entries, and the sum of their squares, do not depend on their order."""
    with np.errstate(all="ignore"):
        for power in (1, 2):
            a, b = (
                sum((summed(x**power, np.sum, x.low.size) for x in side), of(0))
                for side in (mine, others)
            )
            if _gaps(a, b) > 0:
                return True
    return False


def _entry(x: Intervals, place: tuple[int, ...]) -> Range:
    return between(Fraction(float(x.low[place])), Fraction(float(x.high[place])))
