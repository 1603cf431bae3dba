"""Counterexamples on whole arrays: random points of short fractions, replayed on intervals.

A point is *uniform* if its movable parameters of each kind are all equal. A difference there may
hold for every order of the parameters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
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
from catlearn.proof.refute.intervals import Intervals, around, as_intervals, enclose_sum

MAX_ENTRIES = 150_000_000  # of the sources and of every array computed, on both sides
MAX_PRODUCTS = 300_000_000_000
_WORK = 30_000_000  # entries, over all the points after the first two
CLEAR = 1e-5  # a gap, as a share of the values, that nobody takes for rounding
_GROUPS = 2  # of constants, whose effects under a tolerance are measured apart
_CONSTANTS = [Fraction(1, 4), Fraction(-1, 4), *map(Fraction, (3, 2, -3, -2, 0))]
_FREE = "copy", "discard"  # the roles of boxes that cost nothing
_KINDS = "real", "integer"  # of the wires that can be given random values
# By seed, the value of most entries of an array, and that of the one that stands out.
_SPIKES = {10: (0, 16), 11: (0, -16), 12: (1, 32), 13: (-1, 1), 14: (0, 1), 15: (-16, -1)}

_Constants = dict[sp.Symbol, Fraction]
_Place = tuple[int, ...]  # an output wire, and then an index within it


def _one_hot(shape: Shape, axis: int | None) -> Array:
    """Return zeros with a 1 at the start of `axis`, or with a single 1 if `axis` is None."""
    array = np.zeros(shape)
    if axis is None or not shape:
        array.flat[0] = 1
    else:
        np.moveaxis(array, axis, 0)[0] = 1
    return array


# Changes to a random array, of which one may meet a hypothesis.
_ADJUSTMENTS: list[Callable[[Array], Array]] = [
    abs,
    lambda x: -abs(x),
    lambda x: x + x.T if x.shape == x.T.shape else x,
    lambda x: x - x.T if x.ndim == 2 and x.shape == x.T.shape else x,
    lambda x: _one_hot(x.shape, -1),
    lambda x: _one_hot(x.shape, 0),
    lambda x: _one_hot(x.shape, None),
    lambda x: np.roll(np.eye(*x.shape), 1, 0) if x.ndim == 2 else x,
    lambda x: np.diag(np.arange(len(x)) % 2.0) if x.shape == x.shape[:1] * 2 != () else x,
    lambda x: abs(x) + 16,
    np.ones_like,
    np.zeros_like,
]


@final
class ArrayRefuter:
    """A search for a counterexample on whole arrays. `tried` counts the points so far.

    The parameter wires are matched as in `reading`.
    """

    def __init__(self, reading: Reading) -> None:
        self._claim = claim = reading.claim
        self._order, self._has_kinks = reading.order or (), bool(reading.kinks)
        wirings = claim.wirings
        steps = chain.from_iterable(wiring.flat.steps for wiring in wirings)
        boxes = [as_primitive(step.box) for step in steps if step.box.role not in _FREE]
        made = [wire for box in boxes if box.memory != "view" for wire in box.targets]
        self._entries = sum(wire.size for wire in (*claim.source_types, *made))
        products = sum(box.multiplications for box in boxes)
        self.is_affordable = self._entries <= MAX_ENTRIES and products <= MAX_PRODUCTS
        self._symbols = sorted(set().union(*map(constants_of, wirings)), key=sp.default_sort_key)
        used = set(subterms(reading.roots()))
        self._unused = [k for k, x in enumerate(reading.sources) if x.item() not in used]
        self.tried = 0

    def search(self) -> Difference | None:
        """Return a difference for every order of the parameters, or failing that for this one."""
        claim, best = self._claim, None
        can_draw = all(wire.size and wire.kind in _KINDS for wire in claim.source_types)
        if not self.is_affordable or not can_draw:
            return None
        count = min(2 + _WORK // (self._entries + 1), 6)
        plans = [(seed, False) for seed in range(count)]
        if not has_one_order(claim):
            plans = [(seed, True) for seed in range(count)] + plans[:2]
        if claim.relation == "<=":
            plans += [(seed, False) for seed in list(_SPIKES)[:count]]
        try:
            for seed, is_uniform in plans:
                if best is not None and best.for_every_order and best.gap >= CLEAR:
                    break
                may_improve = best is None or is_uniform or has_one_order(claim)
                if may_improve and (point := self._draw_point(seed, is_uniform)):
                    self.tried += 1
                    found = confirm_at(claim, self._order, *point, self._has_kinks)
                    candidates = filter(None, (best, found))
                    best = max(candidates, key=_merit, default=None)
        except NoEnclosureError:
            return None
        return best

    def _draw_point(self, seed: int, is_uniform: bool) -> tuple[list[Array], _Constants] | None:
        """Return random sources and values for the constants, or None if a constant admits none.

        Odd seeds give positive arrays, for logarithms and roots. Later seeds vary the scale.
        """
        claim, draw = self._claim, np.random.default_rng(seed)
        draw_one = _draw_spike if seed in _SPIKES else _draw_array
        sources = [draw_one(draw, wire, seed) for wire in claim.source_types]
        if is_uniform and (params := claim.params[0]):
            widest = max(wire.shape[-1] if len(wire.shape) > 1 else 1 for wire in params)
            level = 3 / 2 ** min(widest.bit_length() + seed % 3, 10)
            for k in claim.movable_params:
                sources[k] = np.broadcast_to(0.0 if params[k].is_whole else level, params[k].shape)
        for k in self._unused:  # nothing says what type it has, and 0 lies in every type
            if claim.source_types[k].is_whole:
                sources[k] = np.zeros_like(sources[k])
        constants = {}
        for k, symbol in enumerate(self._symbols):
            options = (c * (1 + 2 * k) for c in _CONSTANTS)
            admitted = [c for c in options if admits(Variable(None, symbol=symbol), c)]
            if not admitted:
                return None
            constants[symbol] = admitted[0]
        if claim.given is not None:
            sources = _adjust_to_hypotheses(claim.given, sources, constants)
        return sources, constants


def confirm_at(
    claim: Statement,
    order: Order,
    sources: list[Array],
    constants: _Constants | None = None,
    has_kinks: bool = False,
) -> Difference | None:
    """Return the difference at a point, unless the claim's tolerance could account for it."""
    arrays, symbols = [np.asarray(x, float) for x in sources], constants or {}
    exact = replace(claim, tolerance=0) if claim.tolerance else claim
    found = _replay(exact, order, arrays, symbols, has_kinks)
    if found is None or not claim.tolerance:
        return found
    if claim.equal_constants and _replay(claim, order, arrays, symbols, has_kinks) is None:
        return None
    only = found.suspect.map, found.suspect.position

    def replay(moved: Statement) -> Difference | None:
        return _replay(moved, order, arrays, symbols, has_kinks=False, only=only)

    return None if is_within_tolerance(claim, found, replay, _GROUPS) else found


def _merit(found: Difference) -> tuple[bool, float]:
    return found.for_every_order, found.gap


def _draw_array(draw: np.random.Generator, wire: Wire, seed: int) -> Array:
    """Return small integers, or for a real wire odd multiples of a power of ½.

    A matrix is scaled so that its products stay modest.
    """
    if wire.is_whole:
        return draw.integers(0, (2, 1, 3)[seed % 3], wire.shape).astype(np.float64)
    values = draw.integers(0 if seed % 2 else -4, 4, wire.shape, np.int8) * np.int8(2) + np.int8(1)
    if seed == 2 and wire.shape:  # among so few values, all long lanes have the same maximum
        values.flat[draw.integers(wire.size, size=2)] = draw.integers(5, 16, 2) * [2, -2] + 1
    halvings = max(wire.shape).bit_length() // 2 if len(wire.shape) > 1 else 0
    if seed % 2:
        halvings *= 2
    return values / 2.0 ** min(max(halvings + (2, 3, 0, 1, 5, -1)[seed], 0), 10)


def _draw_spike(draw: np.random.Generator, wire: Wire, seed: int) -> Array:
    """Return an array of equal entries but for one. A false bound often fails only at such."""
    level, spike = _SPIKES[seed]
    values = np.full(wire.shape, float(level))
    values.flat[draw.integers(wire.size)] = spike
    return values


def _adjust_to_hypotheses(
    given: Wiring, sources: list[Array], constants: _Constants
) -> list[Array]:
    """Return the sources, changed for one hypothesis after another until it holds, if it can."""
    singles = [frozenset([k]) for k in range(len(sources))]
    mentioned = given.flat.run(
        singles, lambda box, args: [frozenset().union(*args)] * len(box.targets)
    )
    for k, wires in enumerate(mentioned):
        for option in _iter_adjusted(sources, sorted(wires)):
            outputs = Enclosure(constants).run(given, list(map(Intervals, option)))
            if all(map(_holds, outputs[: k + 1])):
                sources = option
                break
    return sources


def _iter_adjusted(sources: list[Array], wires: list[int]) -> Iterator[list[Array]]:
    """Yield the sources as they are, then with one of `wires` changed, and then with them all."""
    yield sources
    choices = [[wire] for wire in wires]
    if len(wires) > 1:
        choices.append(wires)
    for chosen in choices:
        for adjust in _ADJUSTMENTS:
            yield [np.asarray(adjust(x)) if k in chosen else x for k, x in enumerate(sources)]


def _holds(indicator: Intervals) -> bool:
    return bool((indicator.low > 0).all())


def _replay(
    claim: Statement,
    order: Order,
    arrays: list[Array],
    constants: _Constants,
    has_kinks: bool,
    only: tuple[int, _Place] | None = None,
) -> Difference | None:
    """Return a difference, if the hypotheses hold and both sides have values in every entry.

    Given a map and a place as `only`, it returns the two values there, however near they are.
    """
    enclosure, sources = Enclosure(constants), list(map(Intervals, arrays))
    if not _is_allowed(claim, enclosure, sources):
        return None
    is_uniform, found = _is_uniform(claim, arrays), None
    maps = range(len(claim.maps[0])) if only is None else [only[0]]
    for k in maps:
        if k == 1 and has_kinks:  # on a kink a slope is a convention, so they must differ nearby
            sources = list(map(_neighbourhood, arrays, claim.source_types))
        right_params, left, right = _run_map(claim, k, order, enclosure, sources)
        if not enclosure.is_within_types:
            return None
        if not all(map(_has_values, (*right_params, *left, *right))):
            if k == 0:
                return None
            continue
        place = _find_gap(left, right) if only is None else only[1]
        if place is None:
            continue
        is_update = claim.maps[0][k].method == "update"
        is_general = is_uniform and (not is_update or _differ_in_any_order(left, right))
        a, b = _entry(left, place), _entry(right, place)
        found = Difference(
            Suspect(list(map(_with_dtype, arrays, claim.source_types)), constants, 0, k, place),
            values=format_distinct(a, b, (12, 9, 6, 4)),
            right_params=[x.midpoint_and_radius()[0] for x in right_params],
            functions={},
            gap=relative_gap(a, b),
            for_every_order=is_general or has_one_order(claim),
            amount=amount_between(a, b),
        )
        if found.for_every_order:
            break
    return found


def _is_allowed(claim: Statement, enclosure: Enclosure, sources: list[Intervals]) -> bool:
    """Return whether an exact point has integers on its integer wires and meets the hypotheses."""
    typed = zip(sources, claim.source_types, strict=True)
    if any(wire.is_whole and (x.low % 1).any() for x, wire in typed):
        return False
    return claim.given is None or all(map(_holds, enclosure.run(claim.given, sources)))


def _is_uniform(claim: Statement, arrays: list[Array]) -> bool:
    movable = [(arrays[k], claim.params[0][k]) for k in claim.movable_params]
    values = {(wire.kind, end(x)) for x, wire in movable for end in (np.min, np.max)}
    return len(values) == len({kind for kind, _ in values})


def _run_map(
    claim: Statement, k: int, order: Order, enclosure: Enclosure, sources: list[Intervals]
) -> tuple[list[Intervals], list[Intervals], list[Intervals]]:
    """Return the right side's parameters, and both sides' outputs of map `k` in matching order."""
    left_map, right_map = (maps[k] for maps in claim.maps)
    count = len(claim.params[0])
    if claim.via is None:
        right_params = [sources[j] for j in sorted(range(count), key=order.__getitem__)]
    else:
        right_params = enclosure.run(claim.via, sources[:count])
    left = enclosure.run(left_map.wiring, sources)
    right = enclosure.run(right_map.wiring, right_params + sources[count:])
    if left_map.method == "update" and claim.via is not None:
        left = enclosure.run(claim.via, left)
    elif left_map.method == "update" and claim.updates_match_params:
        right = [right[place] for place in order]
    return right_params, left, right


def _has_values(x: Intervals) -> bool:
    return not (np.isnan(x.low).any() or np.isnan(x.high).any())


def _with_dtype(x: Array, wire: Wire) -> Array:
    return x.astype(np.int64) if wire.is_whole else x


def _neighbourhood(x: Array, wire: Wire) -> Intervals:
    return Intervals(x) if wire.is_whole else around(x, 2.0**-50)


def _gaps(a: Intervals, b: Intervals) -> Array:
    """Return numbers that are positive only where the intervals are finite and apart."""
    with np.errstate(invalid="ignore"):
        gaps = np.maximum(a.low - b.high, b.low - a.high)
    return np.where(np.isfinite(gaps), gaps, 0)


def _find_gap(left: Sequence[Intervals], right: Sequence[Intervals]) -> _Place | None:
    """Return the place of the widest gap on the first wire that has one."""
    for wire, (a, b) in enumerate(zip(left, right, strict=True)):
        if a is not b and (gaps := _gaps(a, b)).max() > 0:
            return wire, *map(int, np.unravel_index(gaps.argmax(), gaps.shape))
    return None


def _differ_in_any_order(left: Sequence[Intervals], right: Sequence[Intervals]) -> bool:
    """Return whether the sums of the entries, or of their squares, differ. No order mends that."""
    with np.errstate(all="ignore"):
        for power in (1, 2):
            a, b = (
                sum((enclose_sum(x**power, np.sum, x.low.size) for x in side), as_intervals(0))
                for side in (left, right)
            )
            if _gaps(a, b) > 0:
                return True
    return False


def _entry(outputs: Sequence[Intervals], place: _Place) -> Range:
    x, index = outputs[place[0]], place[1:]
    return between(Fraction(float(x.low[index])), Fraction(float(x.high[index])))
