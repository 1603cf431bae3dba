"""Copies in every category, and the trees that they form.

Copying is associative and commutative, so a tree of copies of one family says only that its root
goes to each of its leaves. A family is named by its copy with two branches: learners with different
errors copy differently.
"""

from __future__ import annotations

from functools import lru_cache

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.equality import CanonicalForm, canonical_form
from catlearn.diagram.two_way import LiftedBox
from catlearn.diagram.wiring import Step, Wiring, memoised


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


def fuse_copies(flat: Wiring) -> tuple[Wiring, list[int]]:
    """Return `flat` with each tree of copies as one copy, and the new position of each step."""
    steps, homes = _fuse_steps(flat)
    return _with_steps(flat, steps), homes


@memoised
def form_up_to_copies(wiring: Wiring, *, ordered_params: bool = True) -> CanonicalForm:
    """Return a form that is equal only for wirings that differ at most in how copies branch."""
    flat = wiring.flat
    if not any(family_of(step.box) for step in flat.steps):
        return canonical_form(wiring, ordered_params=ordered_params)
    steps, _ = _fuse_steps(flat)
    # Branches are put in order by a hash of where they lead, and of what else arrives there.
    # `past` hashes what leads to each wire, and `future` what it leads to.
    past = {k: hash(wire) if k < flat.n_params else k for k, wire in enumerate(flat.source_types)}
    if ordered_params:
        past = {k: k for k in past}
    for box, sources, targets in steps:
        seen = hash((box, *map(past.__getitem__, sources)))
        past.update((wire, seen + (0 if family_of(box) else k)) for k, wire in enumerate(targets))
    future = {wire: k for k, wire in enumerate(flat.outputs)}
    for k, (box, sources, targets) in reversed(list(enumerate(steps))):
        if family_of(box):
            targets = tuple(sorted(targets, key=future.__getitem__))
            steps[k] = Step(box, sources, targets)
        seen = hash((box, *map(past.__getitem__, sources), *map(future.__getitem__, targets)))
        future.update((wire, hash((seen, port))) for port, wire in enumerate(sources))
    return CanonicalForm(_with_steps(flat, steps), ordered_params=ordered_params)


def _fuse_steps(flat: Wiring) -> tuple[list[Step], list[int]]:
    """Do the work of `fuse_copies`, but return steps that keep the wire numbers of `flat`."""
    kept: list[Step] = []
    homes: list[int] = []
    copied: dict[int, tuple[Box, int]] = {}  # by wire, the family and home of the copy that made it
    branches: dict[int, tuple[int, ...]] = {}  # of each wire that is inside a tree
    for step in flat.steps:
        family = family_of(step.box)
        above, home = copied.get(step.sources[0], (None, 0)) if family else (None, 0)
        if family and family == above:
            branches[step.sources[0]] = step.targets
        else:
            home = len(kept)
            kept.append(step)
        homes.append(home)
        if family:
            copied.update(dict.fromkeys(step.targets, (family, home)))
    for k, (box, sources, targets) in enumerate(kept):
        if not branches.keys().isdisjoint(targets):
            leaves = _leaves(targets, branches)
            kept[k] = Step(resize_copy(box, len(leaves)), sources, leaves)
    return kept, homes


def _leaves(wires: tuple[int, ...], branches: dict[int, tuple[int, ...]]) -> tuple[int, ...]:
    """Return `wires`, with each that is copied further replaced by its leaves, in order."""
    leaves, pending = [], list(reversed(wires))
    while pending:
        if (wire := pending.pop()) in branches:
            pending += reversed(branches[wire])
        else:
            leaves.append(wire)
    return tuple(leaves)


def _with_steps(flat: Wiring, steps: list[Step]) -> Wiring:
    return assemble_wiring(dict(enumerate(flat.source_types)), flat.parameters, steps, flat.outputs)
