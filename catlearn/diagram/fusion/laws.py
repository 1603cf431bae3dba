"""Recognising the laws of monoids, comonoids and Frobenius algebras among some equations.

A law counts only if an equation is that very diagram, either way round. The kernel trusts this.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.constructions import dagger
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.fusion.dots import Dot, Operations
from catlearn.diagram.generators import generator_of, mirror
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring

Equation = tuple[Wiring, Wiring]
_MOST_BOXES = 2  # in a side of a law


class Family(NamedTuple):
    """A family of dots, with the positions of the equations that make it one."""

    dot: Dot
    laws: tuple[int, ...]


def find_families(equations: Sequence[Equation], *, ordered: bool) -> list[Family]:
    """Return the families that `equations` give. Unless `ordered`, only the commutative ones."""
    return _Finder(equations).find(ordered)


@final
class _Finder:
    def __init__(self, equations: Sequence[Equation]) -> None:
        self._positions: dict[Hashable, int] = {}
        boxes: dict[Box, None] = {}
        for k, sides in enumerate(equations):
            if all(side.size <= _MOST_BOXES for side in sides):
                self._positions.setdefault(_key(sides), k)
                boxes.update((step.box, None) for side in sides for step in side.flat.steps)
        self._boxes = [box for box in boxes if _is_plain(box)]

    def find(self, ordered: bool) -> list[Family]:
        found = [
            family
            for box in self._boxes[:]
            if (family := self._monoid(box, ordered, is_mirrored=len(box.targets) == 2))
        ]
        for monoid in [each for each in found if each.dot.operations.unit]:
            for comonoid in [each for each in found if each.dot.operations.counit]:
                if comonoid.dot.root is not None and (both := self._frobenius(monoid, comonoid)):
                    found = [both, *(each for each in found if each not in (monoid, comonoid))]
                    break
        return found

    def _monoid(self, box: Box, ordered: bool, *, is_mirrored: bool) -> Family | None:
        """Return the monoid that `box` multiplies in, or if `is_mirrored`, the comonoid."""

        def position(lhs: Wiring, rhs: Wiring) -> int | None:
            sides = (dagger(lhs), dagger(rhs)) if is_mirrored else (lhs, rhs)
            return self._positions.get(_key(sides))

        m = mirror(box) if is_mirrored else box
        if len(m.targets) != 1 or m.sources != m.targets * 2:
            return None
        x = m.targets[0]
        associativity = position(
            _draw(x, 3, (m, 0, 1), (m, 3, 2)), _draw(x, 3, (m, 1, 2), (m, 0, 3))
        )
        commutativity = position(_draw(x, 2, (m, 1, 0)), _draw(x, 2, (m, 0, 1)))
        if associativity is None or (commutativity is None and not ordered):
            return None
        laws, unit = [associativity, commutativity], None
        for candidate in self._boxes:
            u = mirror(candidate) if is_mirrored else candidate
            if (u.sources, u.targets) != ((), (x,)):
                continue
            sides = [position(_draw(x, 1, (u,), (m, k, 1 - k)), _draw(x, 1)) for k in (0, 1)]
            if sides.count(None) <= (commutativity is not None):
                laws, unit = laws + sides, candidate
                self._boxes.remove(unit)  # which can be in one family only
                break
        operations = Operations(None, None, box, unit) if is_mirrored else Operations(box, unit)
        dot = Dot(x, operations, is_ordered=commutativity is None)
        return Family(dot, tuple(k for k in laws if k is not None))

    def _frobenius(self, monoid: Family, comonoid: Family) -> Family | None:
        """Return the two as one family, if both are commutative and obey the Frobenius law."""
        x, (m, u, _, _), (_, _, d, e) = (
            monoid.dot.wire,
            monoid.dot.operations,
            comonoid.dot.operations,
        )
        if monoid.dot.is_ordered or comonoid.dot.is_ordered or comonoid.dot.wire != x or x.is_dual:
            return None
        assert m is not None and d is not None
        zig = _draw(x, 2, (d, 0), (m, 3, 1))
        zag = _draw(x, 2, (d, 1), (m, 0, 2), outputs=(4, 3))
        fused = _draw(x, 2, (m, 0, 1), (d, 2))
        forms = (zig, zag), (zig, fused), (zag, fused)
        laws = [k for form in forms if (k := self._positions.get(_key(form))) is not None]
        if not laws:
            return None
        special = self._positions.get(_key((_draw(x, 1, (d, 0), (m, 1, 2)), _draw(x, 1))))
        dot = Dot(x, Operations(m, u, d, e), is_special=special is not None)
        return Family(
            dot, (*monoid.laws, *comonoid.laws, *laws, *([] if special is None else [special]))
        )


def _is_plain(box: Box) -> bool:
    generator = generator_of(box)
    return generator is not None and not generator.args and not generator.n_params


def _key(sides: Equation) -> Hashable:
    return frozenset(map(canonical_form, sides))


def _draw(
    wire: Wire,
    n_inputs: int,
    *steps: tuple[Box, *tuple[int, ...]],
    outputs: Sequence[int] = (),
) -> Wiring:
    """Return the diagram of these boxes and sources. By default its outputs are in order."""
    builder = Builder()
    builder.inputs([wire] * n_inputs)
    for step in steps:
        builder.apply(step[0], step[1:])
    used = {source for step in builder.steps for source in step.sources}
    return builder.finish(outputs or [k for k in range(len(builder.types)) if k not in used])
