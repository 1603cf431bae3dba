"""Dots with many legs, written with the *elementary* ones, which have one leg or three.

A meaning for the elementary dots of a family gives one to all its dots, if it obeys their laws.
"""

from __future__ import annotations

from collections.abc import Hashable

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.generators import Cap, Cup, Merge, Spider
from catlearn.diagram.wiring import Wiring

Dot = Copy | Merge | Spider


def dot_family(dot: Dot) -> Hashable:
    """Return a key that is shared by the dots which laws relate to `dot`."""
    if type(dot) is Spider:
        return dot.kind, dot.wire.base, dot.color
    return dot.kind, dot.wire


def is_elementary(dot: Dot) -> bool:
    """Return whether `dot` is a unit, a product, or a mirror image of one.

    No spider on a dual wire is, since it is the transpose of another.
    """
    if type(dot) is Spider and dot.wire.is_dual:
        return False
    return (len(dot.sources), len(dot.targets)) in ((0, 1), (1, 0), (2, 1), (1, 2))


def with_legs(dot: Dot, m: int, n: int) -> Dot:
    """Return the dot of the same family and wire that has `m` legs in and `n` out."""
    if isinstance(dot, Spider):
        return Spider(dot.wire, m, n, dot.color)
    return Copy(dot.wire, n) if type(dot) is Copy else Merge(dot.wire, m)


def expand_dot(box: Box) -> Box | Wiring:
    """Return a diagram of elementary dots, cups and caps that equals a dot. Other boxes stay."""
    if not isinstance(box, Dot) or is_elementary(box):
        return box
    builder = Builder()
    sources = builder.inputs(box.sources)
    if type(box) is not Spider or not box.wire.is_dual:
        return builder.finish(_add_trees(builder, box, sources, len(box.targets)))
    base = box.wire.base
    cups = [builder.apply(Cup(base), ()) for _ in box.targets]
    upright = Spider(base, len(cups), len(sources), box.color)
    made = _add_trees(builder, upright, [wire for _, wire in cups], len(sources))
    for pair in zip(made, sources, strict=True):
        builder.apply(Cap(base), pair)
    return builder.finish([dual for dual, _ in cups])


def _add_trees(builder: Builder, dot: Dot, sources: list[int], count: int) -> list[int]:
    """Join `sources` two at a time, split the result into `count` wires, and return those."""
    (wire,) = sources[:1] or builder.apply(with_legs(dot, 0, 1), ())
    for other in sources[1:]:
        (wire,) = builder.apply(with_legs(dot, 2, 1), (wire, other))
    if not count:
        return list(builder.apply(with_legs(dot, 1, 0), [wire]))
    targets = []
    for _ in range(count - 1):
        branch, wire = builder.apply(with_legs(dot, 1, 2), [wire])
        targets.append(branch)
    return [*targets, wire]
