"""Comparing a diagram with a baseline: pairing their parts, and marking those that differ.

An *end* is a part that the comparison does not look into. Two ends differ if they are not one
function of their weights, are fed by other parts, or share their weights with other parts.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from difflib import SequenceMatcher
from functools import partial
from typing import final

from catlearn.drawing.figures.candidates import can_open, holds_blocks
from catlearn.drawing.figures.forms import Forms
from catlearn.drawing.figures.parts import Part, Tree, Weight, wires_made_by
from catlearn.drawing.figures.view import View

_MOST_LEVELS = 6


def mark_differences(old: Tree, new: Tree) -> list[tuple[Part, Part]]:
    """Set `is_changed` and `holds_change` in both trees, and return the pairs of their parts."""
    pairs = [(old.root, new.root)]
    ends = []
    for first, second in pairs:
        if first is old.root or (can_open(first) and can_open(second)):
            pairs += _pair_children(first, second)
        else:
            ends.append((first, second))
    numbers: dict[Hashable, int] = {}
    sides = [_Side(tree, numbers, [pair[k] for pair in ends]) for k, tree in enumerate((old, new))]
    paired, compared = {part for pair in pairs for part in pair}, set(ends)
    for first, second in reversed(pairs):
        differs = sides[0].form_of(first) != sides[1].form_of(second)
        if (first, second) in compared:
            first.is_changed = second.is_changed = differs or not _is_wired_alike(
                sides[0].neighbours_of(first), sides[1].neighbours_of(second)
            )
            continue
        children = first.children + second.children
        for child in set(children) - paired:
            child.is_changed = True
        holds_change = any(child.is_changed or child.holds_change for child in children)
        first.holds_change = second.holds_change = holds_change
        # What differs may be hidden, as a reshape is. Then the block around it is marked.
        is_changed = first.layer != second.layer or (differs and not holds_change)
        first.is_changed = second.is_changed = is_changed
    return pairs[1:]


def _pair_children(first: Part, second: Part) -> Iterator[tuple[Part, Part]]:
    """Pair the children of two parts in order: by name, and those that are left by position."""
    old_names, new_names = (list(map(_name_of, part.children)) for part in (first, second))
    by_name = SequenceMatcher(None, old_names, new_names, autojunk=False)
    for _, i, i_end, j, j_end in by_name.get_opcodes():
        olds, news = first.children[i:i_end], second.children[j:j_end]
        if len(olds) == len(news):
            yield from zip(olds, news, strict=True)
            continue
        old_kinds, new_kinds = ([part.family for part in side] for side in (olds, news))
        by_kind = SequenceMatcher(None, old_kinds, new_kinds, autojunk=False)
        for a, b, size in by_kind.get_matching_blocks():
            yield from zip(olds[a : a + size], news[b : b + size], strict=True)


def _name_of(part: Part) -> str:
    """Return the name of `part` without its number in a Sequential, which an insertion shifts."""
    return re.sub(r"^\d+: ", "", part.name)


_Neighbours = tuple[list[int | None], frozenset[int | None]]


def _is_wired_alike(first: _Neighbours, second: _Neighbours) -> bool:
    """Compare feeders and ties. A feeder that only one side has is marked already."""
    feeders = zip(first[0], second[0], strict=False)
    is_fed_alike = all(one == other or None in (one, other) for one, other in feeders)
    return is_fed_alike and first[1] - {None} == second[1] - {None}


@final
class _Side:
    """One of the two trees. Each of its `ends` has the number of its partner on the other side."""

    def __init__(self, tree: Tree, numbers: dict[Hashable, int], ends: list[Part]) -> None:
        self._tree, self._forms = tree, Forms(tree, numbers)
        self._makers = {w: k for k, end in enumerate(ends) for w in wires_made_by(end.visible)}
        inputs = range(tree.wiring.n_params, tree.wiring.n_sources)
        self._makers |= {wire: -1 - k for k, wire in enumerate(inputs)}
        self._users: defaultdict[Weight, set[int]] = defaultdict(set)
        for k, end in enumerate(ends):
            for weight in self._forms.of(end.leaves).weights:
                self._users[weight].add(k)

    def form_of(self, part: Part) -> Hashable:
        form = self._forms.of(part.leaves)
        return form.number, *map(self._forms.recipe, form.inputs)

    def neighbours_of(self, end: Part) -> _Neighbours:
        """Return the numbers of the ends that feed `end`, and of those that use its weights."""
        form = self._forms.of(end.leaves)
        feeders = [self._makers.get(w) for wire in form.inputs for w in self._forms.origins(wire)]
        return feeders, frozenset(k for weight in form.weights for k in self._users[weight])


def iter_paired_views(old: Tree, new: Tree) -> Iterator[tuple[View, View]]:
    """Yield views of both trees that one rule opens, from those that show most to those that least.

    The way to each difference is opened for as long as there is room.
    """

    def leads_to_change(part: Part) -> bool:
        if part.place:
            return part.holds_change and not (part.is_layer and part.is_changed)
        return any(x.is_changed or x.holds_change for x in part.children) and not part.is_layer

    changed = {x.own_class for tree in (old, new) for x in tree.root.walk() if x.holds_change}

    def is_unseen(part: Part) -> bool:
        """Whether `part` is a block of a class that no difference opens."""
        return not part.is_layer and not (part.own_class and part.own_class in changed)

    def is_shallow_change(most: int, part: Part, level: int) -> bool:
        return level < most and leads_to_change(part)

    rules: list[Callable[[Part, int], bool]] = [
        lambda part, _: leads_to_change(part) or is_unseen(part),
        lambda part, _: leads_to_change(part) or holds_blocks(part),
        lambda part, _: not part.is_layer and (leads_to_change(part) or holds_blocks(part)),
    ]
    rules += [partial(is_shallow_change, most) for most in reversed(range(_MOST_LEVELS + 1))]
    for rule in rules:
        yield _open_where(old, rule), _open_where(new, rule)


def _open_where(tree: Tree, rule: Callable[[Part, int], bool]) -> View:
    opened, framed = set(), set()
    pending = [(part, 0) for part in tree.root.children]
    for part, level in pending:
        if part.repeats > 1 or (can_open(part) and rule(part, level)):
            opened.add(part)
            if part.repeats > 1 or part.is_layer or part.is_changed:
                framed.add(part)
            pending += [(child, level + bool(part.place)) for child in part.children]
    return View(tree, frozenset(opened), frozenset(framed))
