"""Which boxes are *dots*: parts of a monoid, a comonoid or a Frobenius algebra on one wire.

Dots of one family that share a wire fuse into one dot with all their other legs. The families are
`Free`'s copies, sums and spiders, the copies of the other categories, and those of a theory.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.copies import family_of, resize_copy
from catlearn.diagram.generators import Cap, Cup, Merge, Spider
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring, memoised

# The two sides of a node. A dual wire counts as its base wire, running the other way.
IN, OUT = 0, 1


class Operations(NamedTuple):
    """The boxes of a family. It lacks those that are None."""

    multiply: Box | None = None
    unit: Box | None = None
    comultiply: Box | None = None
    counit: Box | None = None


@final
class Dot(Box):
    """A family of dots on `wire`. It labels a node with any number of legs.

    Attributes:
        operations: The boxes that its dots are made of.
        is_ordered: Whether the order of the legs counts, as it does without commutativity.
        is_special: Whether a leg that comes back to its own dot vanishes.
        root: The side on which a dot has exactly one leg, or None for a Frobenius algebra.
    """

    def __init__(
        self, wire: Wire, operations: Operations, is_ordered: bool = False, is_special: bool = False
    ) -> None:
        self.wire, self.operations = wire, operations
        self.is_ordered, self.is_special = is_ordered, is_special
        self.has_unit = bool(operations.unit or operations.counit)
        self.root: int | None = None
        if not (operations.multiply and operations.comultiply):
            self.root = OUT if bool(operations.multiply) != wire.is_dual else IN
        super().__init__(" ".join(box.name for box in operations if box), (wire,), (wire,))

    @property
    def is_spider(self) -> bool:
        """Whether it is a colour of `Free.spider`, which lies on a wire and on its dual alike."""
        return type(self.operations.multiply) is Spider

    def write(self, builder: Builder, wire: Wire, sources: Sequence[int], n: int) -> Sequence[int]:
        """Add a dot on `wire` with these `sources` to `builder`, and return its `n` outputs."""
        multiply, unit, comultiply, counit = self.operations
        sample = multiply or comultiply
        assert sample is not None
        if type(sample) is Spider:
            return builder.apply(Spider(wire, len(sources), n, sample.color), sources)
        if (whole := resize(sample, len(sources), n)) is not None:
            return builder.apply(whole, sources)
        wires = list(builder.apply(unit, ()) if unit and not sources else sources[:1])
        for source in sources[1:]:
            assert multiply is not None
            wires[:] = builder.apply(multiply, [wires[0], source])
        for _ in range(n - 1):
            assert comultiply is not None
            wires[-1:] = builder.apply(comultiply, wires[-1:])
        return builder.apply(counit, wires) if counit and not n else wires


def resize(box: Box, m: int, n: int) -> Box | None:
    """Return the copy, sum or spider like `box` with m inputs and n outputs, if there is one."""
    if type(box) is Spider:
        return Spider(box.wire, m, n, box.color)
    if type(box) is Merge and n == 1 and m != 1:
        return Merge(box.wire, m)
    if type(box) is Copy and m == 1 and n != 1:
        return Copy(box.wire, n)
    return resize_copy(box, n) if family_of(box) and m == 1 and n > 1 else None


@final
class Structure:
    """The laws that diagrams are taken modulo.

    Args:
        is_free: Whether the diagrams are of `Free`. In other categories only copies fuse, and not
            with discards, since in `Learn` that law depends on the error.
        is_compact: Whether any wire may bend. Otherwise only that of a Frobenius algebra may.
        families: The families of a theory.
    """

    def __init__(self, *, is_free: bool, is_compact: bool = False, families: Iterable[Dot] = ()):
        self.is_free, self.is_compact, self.families = is_free, is_compact, tuple(families)
        self._dots = {box: dot for dot in self.families for box in dot.operations if box}
        self._bends: Mapping[Wire, Dot] = {d.wire: d for d in self.families if d.root is None}

    def dot_of(self, box: Box) -> Dot | None:
        """Return the family of `box`, or None if it is no dot."""
        if self._dots and box in self._dots:
            return self._dots[box]
        if not self.is_free:
            copy = family_of(box)
            return _copies(copy) if copy else None
        if type(box) is Spider:
            return _spiders(box.wire.base, box.color)
        if type(box) is Copy:
            return _comonoid(box.wire)
        return _monoid(box.wire) if type(box) is Merge else None

    def can_bend(self, wire: Wire) -> bool:
        """Whether a wire of this type may run backwards."""
        return self.is_compact or wire in self._bends

    def write_cup(self, builder: Builder, wire: Wire) -> Sequence[int]:
        """Add a bend without inputs whose first output is a `wire`, and return its outputs."""
        if self.is_compact or wire not in self._bends:
            return builder.apply(Cup(wire.dual), ())
        return self._bends[wire].write(builder, wire, (), 2)

    def write_cap(self, builder: Builder, sources: Sequence[int]) -> None:
        """Add a bend that joins these two wires."""
        wire = builder.types[sources[0]]
        if self.is_compact or wire not in self._bends:
            builder.apply(Cap(wire), sources)
        else:
            self._bends[wire].write(builder, wire, sources, 0)


COPIES = Structure(is_free=False)
FREE = Structure(is_free=True, is_compact=True)


def has_structure(wirings: Iterable[Wiring]) -> bool:
    """Whether any of these diagrams of `Free` has a copy, a sum or a bend."""
    return any(map(_structure_in, wirings))


def has_bends(wirings: Iterable[Wiring]) -> bool:
    """Whether any of these diagrams has a cup, a cap, a spider or a dual wire."""
    return any(Spider in _structure_in(wiring) for wiring in wirings)


@memoised
def _structure_in(wiring: Wiring) -> set[type[Box]]:
    """Return which of `Copy`, `Merge` and `Spider` occur. A dual wire counts as a spider."""
    kinds = {type(step.box) for step in wiring.flat.steps} & {Copy, Merge, Spider}
    return kinds | {Spider} if any(wire.is_dual for wire in set(wiring.flat.types)) else kinds


@lru_cache(maxsize=1024)
def _copies(copy: Box) -> Dot:
    return Dot(copy.sources[0], Operations(comultiply=copy))


@lru_cache(maxsize=1024)
def _comonoid(wire: Wire) -> Dot:
    return Dot(wire, Operations(comultiply=Copy(wire, 2), counit=Copy(wire, 0)))


@lru_cache(maxsize=1024)
def _monoid(wire: Wire) -> Dot:
    return Dot(wire, Operations(Merge(wire, 2), Merge(wire, 0)))


@lru_cache(maxsize=1024)
def _spiders(wire: Wire, color: str) -> Dot:
    boxes = (Spider(wire, m, n, color) for m, n in ((2, 1), (0, 1), (1, 2), (1, 0)))
    return Dot(wire, Operations(*boxes), is_special=True)
