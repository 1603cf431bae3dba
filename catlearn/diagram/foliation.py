"""A wiring written with `id`, `swap`, ``>>`` and ``@``, for a category that has nothing else.

Boxes of one depth form a row. Objects are never joined, so they may be anything, and long products
are bracketed evenly, so no morphism is nested deeply.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import matmul, rshift
from typing import Any, Protocol, final, runtime_checkable

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import UNIT, Ty, Wire, Wires, ty_of
from catlearn.diagram.wiring import Block, Nested, Step, Wiring, trampoline
from catlearn.errors import InputError

_Numbered = list[tuple[int, Wire]]  # wires, each after the position that it is to reach


@runtime_checkable
class HasEnds(Protocol):
    """A morphism whose types can be checked."""

    dom: Any
    cod: Any


@final
class Foliation:
    """A translator of wirings into `category`, where `of_object` gives the image of one wire."""

    def __init__(self, category: Any, of_object: Callable[[Ty], Any]) -> None:
        self._category, self._of_object = category, of_object
        self._identities: dict[Wires, Any] = {}
        self._swaps: dict[tuple[Wires, Wires], Any] = {}

    def image(
        self, wiring: Wiring, of_box: Callable[[Box], Any], enters: Callable[[Box], bool]
    ) -> Any:
        """Return the morphism for `wiring`, with its parameters as its first inputs.

        `of_box` gives the image of a box, and `enters` says whether a block is mapped by its inside
        instead. A box or block that recurs is mapped once.
        """
        images: dict[int, Any] = {}

        def map_level(part: Wiring) -> Nested[Any]:
            for box, _, _ in part.steps:
                if id(box) in images:
                    continue
                if type(box) is Block and enters(box):
                    images[id(box)] = yield map_level(box.inside)
                else:
                    images[id(box)] = of_box(box)
            return _Rows(self, part, images).compose()

        return trampoline(map_level(wiring))

    def identity(self, wires: Wires) -> Any:
        """Return the identity on the image of `wires`."""
        if wires not in self._identities:
            if len(wires) > 1:
                half = len(wires) // 2
                found = self.identity(wires[:half]) @ self.identity(wires[half:])
            elif wires:
                found = self._category.id(self._of_object(ty_of(wires)))
            else:
                found = self._unit_identity()
            self._identities[wires] = found
        return self._identities[wires]

    def is_object(self, wires: Wires, x: object) -> bool:
        """Whether `x` is the image of `wires`. If the unit has no known image, any `x` passes."""
        try:
            return bool(self.identity(wires).dom == x)
        except InputError:
            if wires:
                raise
            return True

    def written(self, wires: Wires) -> str:
        """Return the image of `wires` as text, for a message."""
        with suppress(InputError):
            return str(self.identity(wires).dom)
        return "the unit"

    def _unit_identity(self) -> Any:
        with suppress(TypeError):  # DisCoPy's id() takes no argument for the unit
            return self._category.id()
        return self._category.id(self._of_object(UNIT))

    def identity_if_any(self, wires: Wires) -> list[Any]:
        """Return a list of the identity on `wires`, or an empty list if there are none."""
        return [self.identity(wires)] if wires else []

    def _whisker(self, before: Wires, middle: Any, after: Wires) -> Any:
        """Return ``id(before) @ middle @ id(after)``."""
        return _join_balanced(
            matmul, [*self.identity_if_any(before), middle, *self.identity_if_any(after)]
        )

    def _swap(self, left: Wires, right: Wires) -> Any:
        """Return the crossing of two groups of wires, made of swaps of single wires."""
        if (left, right) not in self._swaps:
            if len(left) > 1:
                a, b = left[: len(left) // 2], left[len(left) // 2 :]
                found = self._whisker(a, self._swap(b, right), ())
                found = found >> self._whisker((), self._swap(a, right), b)
            elif len(right) > 1:
                a, b = right[: len(right) // 2], right[len(right) // 2 :]
                found = self._whisker((), self._swap(left, a), b)
                found = found >> self._whisker(a, self._swap(left, b), ())
            else:
                found = self._category.swap(*(self._of_object(ty_of(x)) for x in (left, right)))
            self._swaps[left, right] = found
        return self._swaps[left, right]

    def sort(self, wires: _Numbered) -> Any:
        """Return the crossings that sort wires by their numbers, which must be out of order."""
        ordered = sorted(wires)
        moved = [k for k, wire in enumerate(wires) if wire != ordered[k]]
        start, stop = moved[0], moved[-1] + 1
        before, after, wires = _types(wires[:start]), _types(wires[stop:]), wires[start:stop]
        # Quicksort: the low half goes to the left, and then each half is sorted.
        middle = ordered[(start + stop) // 2][0]
        halves = _split_at(wires, middle)
        rows = self._partition(wires, middle)
        if any(half != sorted(half) for half in halves):
            left, right = (
                self.identity(_types(half)) if half == sorted(half) else self.sort(half)
                for half in halves
            )
            rows.append(left @ right)
        return self._whisker(before, _join_balanced(rshift, rows), after)

    def _partition(self, wires: _Numbered, middle: int) -> list[Any]:
        """Return the rows of crossings that bring the wires below `middle` to the left."""
        sides = [number >= middle for number, _ in wires]
        if sides == sorted(sides):
            return []
        halves = wires[: len(wires) // 2], wires[len(wires) // 2 :]
        low, high = map(_types, _split_at(halves[0], middle))
        later_low, later_high = map(_types, _split_at(halves[1], middle))
        inner = [self._partition(half, middle) for half in halves]
        rows = []
        if any(inner):
            left, right = (
                _join_balanced(rshift, each) if each else self.identity(_types(half))
                for each, half in zip(inner, halves, strict=True)
            )
            rows.append(left @ right)
        if high and later_low:
            rows.append(self._whisker(low, self._swap(high, later_low), later_high))
        return rows


@final
class _Rows:
    """One wiring being written as rows of morphisms, given the image of each box by its id."""

    def __init__(self, foliation: Foliation, wiring: Wiring, images: dict[int, Any]) -> None:
        self._foliation, self._wiring, self._images = foliation, wiring, images
        self._rows: list[Any] = []
        self._wires = list(range(wiring.n_sources))  # those that leave the last row, in order
        # By wire, the states (boxes without inputs) that are in no row yet.
        self._states = {
            wire: step for step in wiring.steps if not step.sources for wire in step.targets
        }

    def compose(self) -> Any:
        """Return the composite of all rows."""
        wiring = self._wiring
        for layer in _layers(wiring):
            self._add_states(_gather_sources(self._wires, layer))
            by_first_source = {step.sources[0]: step for step in layer}
            self._add_row(_gather_sources(self._wires, layer), by_first_source)
        self._add_states(list(wiring.outputs))
        scalars = [step for step in wiring.steps if not step.sources and not step.targets]
        self._add_row(list(wiring.outputs), {}, scalars)
        if not self._rows:
            return self._foliation.identity(wiring.source_types)
        return _join_balanced(rshift, self._rows)

    def _add_states(self, order: list[int]) -> None:
        """Add a row of the states that make wires of `order`, each beside its neighbours there."""
        states = {}
        for wire in order:
            if wire in self._states:
                states[wire] = self._states[wire]
                for made in states[wire].targets:
                    del self._states[made]
        if states:
            self._add_row(order, states)

    def _add_row(
        self, order: list[int], steps: dict[int, Step], scalars: Sequence[Step] = ()
    ) -> None:
        """Permute the wires into `order`, and add a row with each step at the wire that keys it.

        The `scalars`, which have no wires at all, go at the end of the row.
        """
        foliation, types, images = self._foliation, self._wiring.types, self._images
        present = set(self._wires)
        wanted = [wire for wire in order if wire in present]
        if wanted != self._wires:
            places = {wire: k for k, wire in enumerate(wanted)}
            self._rows.append(foliation.sort([(places[wire], types[wire]) for wire in self._wires]))
        consumed = {wire for step in steps.values() for wire in step.sources}
        row = []
        leaving: list[int] = []
        passing: list[Wire] = []  # the wires since the last box, which get one identity
        for wire in order:
            if wire in steps:
                row += [*foliation.identity_if_any(tuple(passing)), images[id(steps[wire].box)]]
                leaving += steps[wire].targets
                passing = []
            elif wire in present and wire not in consumed:
                leaving.append(wire)
                passing.append(types[wire])
        self._wires = leaving
        if steps or scalars:
            row += foliation.identity_if_any(tuple(passing))
            row += [images[id(step.box)] for step in scalars]
            self._rows.append(_join_balanced(matmul, row))


def _layers(wiring: Wiring) -> list[list[Step]]:
    """Return the steps that have sources, in layers, with each as early as it can be."""
    depths = [0] * wiring.n_sources
    layers = defaultdict(list)
    for step in wiring.steps:
        depth = max((depths[wire] + 1 for wire in step.sources), default=0)
        depths += [depth] * len(step.targets)
        layers[depth].append(step)
    return [layers[depth] for depth in sorted(layers) if depth]


def _gather_sources(wires: list[int], layer: list[Step]) -> list[int]:
    """Return `wires` with the sources of each step together, where the first of them is."""
    consumers = {wire: step for step in layer for wire in step.sources}
    order: dict[int, None] = {}
    for wire in (*wires, *consumers):
        if wire not in order:
            order.update(dict.fromkeys(consumers[wire].sources if wire in consumers else [wire]))
    return list(order)


def _split_at(wires: _Numbered, middle: int) -> tuple[_Numbered, _Numbered]:
    """Return the wires numbered below `middle`, and the rest."""
    return [w for w in wires if w[0] < middle], [w for w in wires if w[0] >= middle]


def _types(wires: _Numbered) -> Wires:
    return tuple(wire for _, wire in wires)


def _join_balanced(join: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    """Return `parts` joined in order, bracketed as a balanced tree."""
    while len(parts) > 1:
        odd = parts[-1:] if len(parts) % 2 else []
        parts = [*map(join, parts[::2], parts[1::2]), *odd]
    return parts[0]
