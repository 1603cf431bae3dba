"""Copies in every category, and the trees that they form.

Copying is associative and commutative, so a tree of copies of one family says only that its root
goes to each of its leaves. A family is named by its copy with two branches: learners with different
errors copy differently.
"""

from __future__ import annotations

from functools import lru_cache

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.two_way import LiftedBox
from catlearn.diagram.wiring import Step, Wiring


def family_of(box: Box) -> Box | None:
    """Return the family of a copy with two or more branches, or None for any other box."""
    if box.role != "copy" or box.n_params or len(box.targets) < 2:
        return None
    # A file can give any box the look of a copy.
    plain = box.original.only_box if isinstance(box, LiftedBox) else box
    return resize_copy(box, 2) if type(plain) is Copy else None


@lru_cache(maxsize=1024)
def resize_copy(copy: Box, count: int) -> Box:
    """Return the copy of the same family with `count` branches."""
    plain = Copy(copy.sources[0], count)
    if type(copy) is Copy:
        return plain
    fields = dict(zip(copy.fields, copy.arguments, strict=True))
    fields["original"] = Wiring.of_box(plain)
    return type(copy)(**fields)


def fuse_copies(flat: Wiring) -> Wiring:
    """Return `flat` with each tree of copies as one copy."""
    kept: list[Step] = []
    copied: dict[int, Box] = {}  # by wire, the family of the copy that made it
    branches: dict[int, tuple[int, ...]] = {}  # of each wire that is inside a tree
    for step in flat.steps:
        family = family_of(step.box)
        if family and family == copied.get(step.sources[0]):
            branches[step.sources[0]] = step.targets
        else:
            kept.append(step)
        if family:
            copied.update(dict.fromkeys(step.targets, family))
    for k, (box, sources, targets) in enumerate(kept):
        if not branches.keys().isdisjoint(targets):
            leaves = _leaves(targets, branches)
            kept[k] = Step(resize_copy(box, len(leaves)), sources, leaves)
    sources_by_wire = dict(enumerate(flat.source_types))
    return assemble_wiring(sources_by_wire, flat.parameters, kept, flat.outputs)


def _leaves(wires: tuple[int, ...], branches: dict[int, tuple[int, ...]]) -> tuple[int, ...]:
    """Return `wires`, with each that is copied further replaced by its leaves, in order."""
    leaves, pending = [], list(reversed(wires))
    while pending:
        if (wire := pending.pop()) in branches:
            pending += reversed(branches[wire])
        else:
            leaves.append(wire)
    return tuple(leaves)
