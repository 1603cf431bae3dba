"""Joining neighbouring parts, either as a user's group or as a repeat that is drawn once.

A *unit* is one or more consecutive parts. A *run* is a sequence of units that are equal but for
their weights, where each feeds only the next.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise

from catlearn.diagram.boxes import Box
from catlearn.diagram.order import sort_into_runs
from catlearn.drawing.figures.parts import (
    Leaf,
    Part,
    Tree,
    boundary_of,
    join_parts,
    wires_entering,
    wires_made_by,
)
from catlearn.errors import InputError
from catlearn.primitives.linear import Constant

_LONGEST_PERIOD = 12  # parts in one unit


def gather_children(parent: Part, members: Sequence[Part], name: str) -> Part | None:
    """Replace `members`, which are children of `parent`, by one new part, and return that part.

    If a wire leaves the members and comes back, change nothing and return None.
    """
    children = parent.children
    wires = [boundary_of(part) for part in children]
    chosen = set(members)
    owners = [None if part in chosen else k for k, part in enumerate(children)]
    runs = sort_into_runs(wires, owners)
    if len(runs) != len(set(owners)):
        return None
    group = join_parts(name, members)
    parent.children = [group if owners[run[0]] is None else children[run[0]] for run in runs]
    return group


def group_matches(tree: Tree, name: str, matches: set[Part]) -> None:
    """Make a group called `name` in each block that has some of `matches` as its children."""
    pending = [tree.root]
    for parent in pending:
        pending += [child for child in parent.children if child not in matches]
        members = [child for child in parent.children if child in matches]
        if not members:
            continue
        group = gather_children(parent, members, name)
        if group is None:
            raise InputError(
                f"Cannot draw the group {name!r}: a wire leaves its parts and comes back. Put "
                "what lies between them in the group too."
            )
        group.is_group = True


def fold_repeats(tree: Tree) -> None:
    """Replace each run by its first unit, which takes over the readers of the last unit."""
    uses = Counter(wire for leaf in tree.root.visible for wire in leaf.reads)
    uses.update(wire for wires in tree.results for wire in wires)
    replacements: dict[int, int] = {}
    for parent in tree.root.walk():
        replacements.update(_fold_children(tree, uses, parent))

    def resolve(wire: int) -> int:
        while wire in replacements:
            wire = replacements[wire]
        return wire

    for leaf in tree.leaves:
        leaf.reads = list(map(resolve, leaf.reads))
    tree.results = [list(map(resolve, wires)) for wires in tree.results]


def _fold_children(tree: Tree, uses: Counter[int], parent: Part) -> dict[int, int]:
    """Fold the runs in `parent`. Return a map from each last unit's wires to the first unit's."""
    parts = parent.children
    if len(parts) < 2:
        return {}
    hashes = [hash(_structure_of(part.leaves)) for part in parts]
    replacements: dict[int, int] = {}
    folded, start = [], 0
    while start < len(parts):
        periods = range(1, _LONGEST_PERIOD + 1)
        runs = (_find_run(tree, uses, parts, hashes, start, period) for period in periods)
        run = max(runs, key=lambda run: sum(map(len, run)) if len(run) > 1 else 0)
        if len(run) < 2:
            folded.append(parts[start])
            start += 1
            continue
        first, last = join_parts("", run[0]), join_parts("", run[-1])
        replacements.update(
            zip(wires_made_by(last.leaves), wires_made_by(first.leaves), strict=True)
        )
        first.repeats = len(run)
        folded.append(first)
        start += sum(map(len, run))
    parent.children = folded
    return replacements


def _find_run(
    tree: Tree, uses: Counter[int], parts: list[Part], hashes: list[int], start: int, period: int
) -> list[list[Part]]:
    """Return the longest run of units of `period` parts that begins at `parts[start]`.

    `uses` counts the readers of each wire, and `hashes` has the hash of each part's structure.
    Fewer than two units mean that there is no run.
    """
    stop, pattern = start + period, hashes[start : start + period]
    while stop < len(parts) and hashes[stop : stop + period] == pattern:
        stop += period
    run = [parts[k : k + period] for k in range(start, stop, period)]
    if len(run) < 2 or all(part.leaves[0].box.role in ("sum", "discard") for part in run[0]):
        return []
    units = [join_parts("", each) for each in run]
    form, link = _structure_of(units[0].leaves), _connection_between(tree, uses, *units[:2])
    for count, (earlier, later) in enumerate(pairwise(units), 1):
        if (
            link is None
            or _structure_of(later.leaves) != form
            or _connection_between(tree, uses, earlier, later) != link
        ):
            return run[:count]
    return run


def _connection_between(
    tree: Tree, uses: Counter[int], earlier: Part, later: Part
) -> list[int | None] | None:
    """Return how `earlier` feeds `later`, or None if the two cannot be neighbours in a run.

    The list has an entry for each input of `later`: its position among the wires that `earlier`
    makes, or None if both units read it from outside.
    """
    own = {wire: k for k, wire in enumerate(wires_made_by(earlier.leaves))}
    inputs = [
        [wire for wire in wires_entering(part.visible) if wire in own or wire not in tree.fixed]
        for part in (earlier, later)
    ]
    read = Counter(wire for leaf in earlier.visible + later.visible for wire in leaf.reads)
    if len(inputs[0]) != len(inputs[1]) or any(uses[wire] != read[wire] for wire in own):
        return None
    is_chain = all(new in own or new == old for old, new in zip(*inputs, strict=True))
    return list(map(own.get, inputs[1])) if is_chain and own.keys() & inputs[1] else None


def _structure_of(leaves: Sequence[Leaf]) -> Hashable:
    """Return a key that is equal for parts that differ only in their weights."""
    numbers: dict[int, int] = {}
    return tuple(
        (
            key_without_values(leaf.box),
            *(numbers.setdefault(wire, len(numbers)) for wire in leaf.sources + leaf.targets),
        )
        for leaf in leaves
    )


def key_without_values(box: Box) -> Hashable:
    """Return a key that is equal for boxes that differ only in the weights that they store."""
    # A constant with a name of its own is a buffer or a frozen weight.
    is_named = type(box) is Constant and box.name.isidentifier() and box.name != "constant"
    if is_named or (box.role == "weight" and not box.sources):
        return box.name, box.targets
    return box
