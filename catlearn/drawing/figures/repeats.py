"""Joining neighbours: those that a user groups, and repeats, of which only the first is kept."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from catlearn.diagram.boxes import Box
from catlearn.diagram.order import sort_into_runs
from catlearn.drawing.figures.parts import Leaf, Part, Tree, entering, joined, made
from catlearn.errors import InputError
from catlearn.primitives.linear import Constant

_LONGEST_PERIOD = 12


class _Wires(NamedTuple):
    """What a part reads from others, and what it makes."""

    sources: list[int]
    targets: list[int]


def gathered(parent: Part, members: Sequence[Part], name: str) -> Part | None:
    """Make these children of `parent` one part, unless a wire leaves them and comes back."""
    children = parent.children
    wires = [_Wires(entering(part.visible), made(part.leaves)) for part in children]
    chosen = set(members)
    owners = [None if part in chosen else k for k, part in enumerate(children)]
    runs = sort_into_runs(wires, owners)
    if len(runs) != len(set(owners)):
        return None
    group = joined(name, members)
    parent.children = [group if owners[run[0]] is None else children[run[0]] for run in runs]
    return group


def group(tree: Tree, name: str, matches: set[Part]) -> None:
    """One group in each block that has any of the `matches` as its children."""
    pending = [tree.root]
    for parent in pending:
        pending += [child for child in parent.children if child not in matches]
        if members := [child for child in parent.children if child in matches]:
            if (made_group := gathered(parent, members, name)) is None:
                raise InputError(
                    f"Cannot draw the group {name!r}: a wire leaves its parts and comes back. Put "
                    "what lies between them in the group too."
                )
            made_group.is_group = True


def fold(tree: Tree) -> None:
    uses = Counter(wire for leaf in tree.root.visible for wire in leaf.reads)
    uses.update(wire for wires in tree.results for wire in wires)
    first_of: dict[int, int] = {}
    for parent in tree.root.walk():
        parts, folded, start = parent.children, [], 0
        forms = [hash(_form(part.leaves)) for part in parts] if len(parts) > 1 else [0]
        while start < len(parts):
            found = (
                _run(tree, uses, parts, forms, start, p) for p in range(1, _LONGEST_PERIOD + 1)
            )
            run = max(found, key=lambda run: sum(map(len, run)) if len(run) > 1 else 0)
            if len(run) < 2:
                folded.append(parts[start])
                start += 1
                continue
            units = [joined("", each) for each in run]
            first_of.update(zip(made(units[-1].leaves), made(units[0].leaves), strict=True))
            units[0].repeats = len(units)
            folded.append(units[0])
            start += sum(map(len, run))
        parent.children = folded

    def kept(wire: int) -> int:
        while wire in first_of:
            wire = first_of[wire]
        return wire

    for leaf in tree.leaves:
        leaf.reads = list(map(kept, leaf.reads))
    tree.results = [list(map(kept, wires)) for wires in tree.results]


def _run(
    tree: Tree, uses: Counter[int], parts: list[Part], forms: list[int], start: int, period: int
) -> list[list[Part]]:
    """From `start`, the stretches of that length that are equal and each feed only the next."""
    stop, pattern = start + period, forms[start : start + period]
    while stop < len(parts) and forms[stop : stop + period] == pattern:
        stop += period
    run = [parts[k : k + period] for k in range(start, stop, period)]
    if len(run) < 2 or all(part.leaves[0].box.role in ("sum", "discard") for part in run[0]):
        return []
    units = [joined("", each) for each in run]
    form, link = _form(units[0].leaves), _link(tree, uses, *units[:2])
    for count, (earlier, later) in enumerate(pairwise(units), 1):
        if link is None or _form(later.leaves) != form or _link(tree, uses, earlier, later) != link:
            return run[:count]
    return run


def _link(tree: Tree, uses: Counter[int], earlier: Part, later: Part) -> list[int | None] | None:
    """For each input of `later`, the wire of `earlier` that it is, or None if both read it."""
    own = {wire: k for k, wire in enumerate(made(earlier.leaves))}
    inputs = [
        [wire for wire in entering(part.visible) if wire in own or wire not in tree.fixed]
        for part in (earlier, later)
    ]
    read = Counter(wire for leaf in earlier.visible + later.visible for wire in leaf.reads)
    if len(inputs[0]) != len(inputs[1]) or any(uses[wire] != read[wire] for wire in own):
        return None
    is_chain = all(new in own or new == old for old, new in zip(*inputs, strict=True))
    return list(map(own.get, inputs[1])) if is_chain and own.keys() & inputs[1] else None


def _form(leaves: Sequence[Leaf]) -> Hashable:
    """Equal for parts that are the same but for their weights."""
    numbers: dict[int, int] = {}
    return tuple(
        (
            without_values(leaf.box),
            *(numbers.setdefault(wire, len(numbers)) for wire in leaf.sources + leaf.targets),
        )
        for leaf in leaves
    )


def without_values(box: Box) -> Hashable:
    """A constant with a name of its own is a buffer or a frozen weight."""
    is_named = type(box) is Constant and box.name.isidentifier() and box.name != "constant"
    return (
        (box.name, box.targets) if is_named or (box.role == "weight" and not box.sources) else box
    )
