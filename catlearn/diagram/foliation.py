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


@runtime_checkable
class HasEnds(Protocol):
    """A morphism whose types can be checked."""

    dom: Any
    cod: Any


@final
class Foliation:
    def __init__(self, category: Any, of_object: Callable[[Ty], Any]) -> None:
        self._category, self._of_object = category, of_object
        self._identities: dict[Wires, Any] = {}
        self._swaps: dict[tuple[Wires, Wires], Any] = {}

    def image(
        self, wiring: Wiring, of_box: Callable[[Box], Any], enters: Callable[[Box], bool]
    ) -> Any:
        """Its parameters become its first inputs. A box or block is mapped once."""
        images: dict[int, Any] = {}

        def mapped(part: Wiring) -> Nested[Any]:
            for box, _, _ in part.steps:
                if id(box) in images:
                    continue
                if type(box) is Block and enters(box):
                    images[id(box)] = yield mapped(box.inside)
                else:
                    images[id(box)] = of_box(box)
            return self._rows(part, images)

        return trampoline(mapped(wiring))

    def identity(self, wires: Wires) -> Any:
        if wires not in self._identities:
            if len(wires) > 1:
                half = len(wires) // 2
                found = self.identity(wires[:half]) @ self.identity(wires[half:])
            else:
                found = self._category.id(self._of_object(ty_of(wires))) if wires else self._empty()
            self._identities[wires] = found
        return self._identities[wires]

    def is_object(self, wires: Wires, x: object) -> bool:
        """Whether `x` is the image of `wires`, as far as is known: the unit's need not be."""
        try:
            return bool(self.identity(wires).dom == x)
        except InputError:
            if wires:
                raise
            return True

    def written(self, wires: Wires) -> str:
        with suppress(InputError):
            return str(self.identity(wires).dom)
        return "the unit"

    def _empty(self) -> Any:
        with suppress(TypeError):  # DisCoPy's id() takes no argument for the unit
            return self._category.id()
        return self._category.id(self._of_object(UNIT))

    def _rows(self, wiring: Wiring, images: dict[int, Any]) -> Any:
        types, rows = wiring.types, []
        makers = {wire: step for step in wiring.steps if not step.sources for wire in step.targets}
        wires = list(range(wiring.n_sources))

        def add_row(order: list[int], steps: dict[int, Step], scalars: Sequence[Step] = ()) -> None:
            """Each step stands at the wire in `order` that it is keyed by."""
            there = set(wires)
            wanted = [wire for wire in order if wire in there]
            if wanted != wires:
                places = {wire: k for k, wire in enumerate(wanted)}
                rows.append(self._sorting([(places[wire], types[wire]) for wire in wires]))
            taken = {wire for step in steps.values() for wire in step.sources}
            row, passing, wires[:] = [], list[Wire](), []
            for wire in order:
                if wire in steps:
                    row += [*self._identity_if_any(tuple(passing)), images[id(steps[wire].box)]]
                    wires.extend(steps[wire].targets)
                    passing = []
                elif wire in there and wire not in taken:
                    wires.append(wire)
                    passing.append(types[wire])
            if steps or scalars:
                row += self._identity_if_any(tuple(passing))
                rows.append(_evenly(matmul, row + [images[id(step.box)] for step in scalars]))

        def add_states(order: list[int]) -> None:
            """A box without inputs is made only now, beside the wires that it is wanted with."""
            states = {}
            for wire in order:
                if wire in makers:
                    states[wire] = makers[wire]
                    for made in states[wire].targets:
                        del makers[made]
            if states:
                add_row(order, states)

        for layer in _layers(wiring):
            add_states(_gathered(wires, layer))
            add_row(_gathered(wires, layer), {step.sources[0]: step for step in layer})
        add_states(list(wiring.outputs))
        scalars = [step for step in wiring.steps if not step.sources and not step.targets]
        add_row(list(wiring.outputs), {}, scalars)
        return _evenly(rshift, rows) if rows else self.identity(wiring.source_types)

    def _identity_if_any(self, wires: Wires) -> list[Any]:
        return [self.identity(wires)] if wires else []

    def _beside(self, before: Wires, middle: Any, after: Wires) -> Any:
        return _evenly(
            matmul, [*self._identity_if_any(before), middle, *self._identity_if_any(after)]
        )

    def _swap(self, left: Wires, right: Wires) -> Any:
        if (left, right) not in self._swaps:
            if len(left) > 1:
                a, b = left[: len(left) // 2], left[len(left) // 2 :]
                found = self._beside(a, self._swap(b, right), ())
                found = found >> self._beside((), self._swap(a, right), b)
            elif len(right) > 1:
                a, b = right[: len(right) // 2], right[len(right) // 2 :]
                found = self._beside((), self._swap(left, a), b)
                found = found >> self._beside(a, self._swap(left, b), ())
            else:
                found = self._category.swap(*(self._of_object(ty_of(x)) for x in (left, right)))
            self._swaps[left, right] = found
        return self._swaps[left, right]

    def _sorting(self, wires: list[tuple[int, Wire]]) -> Any:
        """The crossings that sort wires by their numbers, which are not in order."""
        ordered = sorted(wires)
        moved = [k for k, wire in enumerate(wires) if wire != ordered[k]]
        start, stop = moved[0], moved[-1] + 1
        before, after, wires = _types(wires[:start]), _types(wires[stop:]), wires[start:stop]
        # Quicksort: the low half goes to the left, and then each half is sorted.
        middle = ordered[(start + stop) // 2][0]
        halves = [w for w in wires if w[0] < middle], [w for w in wires if w[0] >= middle]
        rows = self._parting(wires, middle)
        if any(half != sorted(half) for half in halves):
            left, right = (
                self.identity(_types(half)) if half == sorted(half) else self._sorting(half)
                for half in halves
            )
            rows.append(left @ right)
        return self._beside(before, _evenly(rshift, rows), after)

    def _parting(self, wires: list[tuple[int, Wire]], middle: int) -> list[Any]:
        """The crossings, if any, that bring the wires below `middle` to the left."""
        sides = [number >= middle for number, _ in wires]
        if sides == sorted(sides):
            return []
        halves = wires[: len(wires) // 2], wires[len(wires) // 2 :]
        (low, high), (later_low, later_high) = (
            [_types([w for w in half if (w[0] >= middle) == side]) for side in (False, True)]
            for half in halves
        )
        inner = [self._parting(half, middle) for half in halves]
        rows = []
        if any(inner):
            left, right = (
                _evenly(rshift, each) if each else self.identity(_types(half))
                for each, half in zip(inner, halves, strict=True)
            )
            rows.append(left @ right)
        if high and later_low:
            rows.append(self._beside(low, self._swap(high, later_low), later_high))
        return rows


def _layers(wiring: Wiring) -> list[list[Step]]:
    """The steps that have sources, each as early as it can be."""
    depths = [0] * wiring.n_sources
    layers = defaultdict(list)
    for step in wiring.steps:
        depth = max((depths[wire] + 1 for wire in step.sources), default=0)
        depths += [depth] * len(step.targets)
        layers[depth].append(step)
    return [layers[depth] for depth in sorted(layers) if depth]


def _gathered(wires: list[int], layer: list[Step]) -> list[int]:
    """`wires`, with the sources of each step together, where the first of them is."""
    users = {wire: step for step in layer for wire in step.sources}
    order: dict[int, None] = {}
    for wire in (*wires, *users):
        if wire not in order:
            order.update(dict.fromkeys(users[wire].sources if wire in users else [wire]))
    return list(order)


def _types(wires: list[tuple[int, Wire]]) -> Wires:
    return tuple(wire for _, wire in wires)


def _evenly(join: Callable[[Any, Any], Any], parts: list[Any]) -> Any:
    while len(parts) > 1:
        odd = parts[-1:] if len(parts) % 2 else []
        parts = [*map(join, parts[::2], parts[1::2]), *odd]
    return parts[0]
