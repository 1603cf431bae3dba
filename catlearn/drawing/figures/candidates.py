"""The views that a figure may choose among, and the ways to split a view into two sides.

An *item* is a box or a frame at the outermost level of a view. The two *sides* are lists of items
that are drawn next to each other: as towers, like an encoder and a decoder, or as the arms of a U.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import final

from catlearn.drawing.figures.parts import Part, Tree, is_called
from catlearn.drawing.figures.view import View
from catlearn.errors import InputError

Sides = tuple[list[Part], list[Part]]

_MOST_BOXES = 48
_MOST_WITH_DETAIL = 24  # boxes, up to which even attention and the feed-forward are opened
_MOST_VIEWS = 40


def iter_views(tree: Tree, wanted: Sequence[str] = ()) -> Iterator[tuple[View, bool]]:
    """Yield views with more and more parts open, each with whether it only adds detail.

    Blocks that hold blocks are opened first, all of a kind at once. Then one block of each other
    kind is opened, and last one layer of each kind, which counts as detail. A view may come twice.
    If there are `wanted` patterns, the only view is the one that opens their matches.
    """
    opener = _Opener(tree)
    if wanted:
        opener.open_matches(wanted)
        yield opener.view(), False
        return
    sampled: set[Hashable] = set()  # the kinds of which no more examples are to be opened
    is_detail = False
    for _ in range(_MOST_VIEWS):
        view = opener.view()
        yield view, is_detail
        boxes = list(view.boxes())
        closed = [x for x in boxes if _can_open(x) and _kind_of(x) not in sampled]
        if not closed or len(boxes) > _MOST_BOXES:
            return
        part = min(closed, key=lambda x: (x.is_layer, not _holds_blocks(x), -len(x.visible)))
        alike = [x for x in closed if _kind_of(x) == _kind_of(part)]
        if _holds_blocks(part):
            opener.open_all(alike, len(boxes))
            continue
        sampled.add(_kind_of(part))
        if part.is_layer and len(boxes) > 3:
            is_detail = True
        if part.is_layer and len(boxes) + len(part.children) > _MOST_WITH_DETAIL:
            continue
        if find_u_arms(view):
            return
        opener.open_example(alike, len(boxes))


@final
class _Opener:
    """The parts that are open so far, and which of them have frames. Repeats start open."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._parents = {child: part for part in tree.root.walk() for child in part.children}
        self._opened: set[Part] = set()
        self._framed: set[Part] = set()
        self._open_repeats_in(tree.root)

    def view(self) -> View:
        return View(self._tree, frozenset(self._opened), frozenset(self._framed))

    def open_matches(self, patterns: Sequence[str]) -> None:
        """Open the matches of `patterns` with frames, and the blocks around them without."""
        for part in self._parents:
            if part.children and any(is_called(inner, patterns) for inner in part.walk()):
                self._open(part, with_frame=is_called(part, patterns))

    def open_all(self, alike: list[Part], n_boxes: int) -> None:
        """Open all of `alike`, in a view that has `n_boxes` boxes."""
        for part in alike:
            self._open(part, with_frame=self._needs_frame(part, n_boxes, is_example=False))

    def open_example(self, alike: list[Part], n_boxes: int) -> None:
        """Open the one of `alike` whose parent is repeated most often."""
        part = max(alike, key=lambda x: self._parents[x].repeats)
        self._open(part, with_frame=self._needs_frame(part, n_boxes, is_example=len(alike) > 1))

    def _needs_frame(self, part: Part, n_boxes: int, *, is_example: bool) -> bool:
        parent = self._parents[part]
        if parent.repeats > 1 and len(parent.children) == 1:  # the repeat's frame will do
            return False
        is_named_by_user = not part.class_name and not self._tree.wiring.output_names
        return part.is_layer or is_example or (is_named_by_user and n_boxes > 1)

    def _open(self, part: Part, *, with_frame: bool) -> None:
        self._opened.add(part)
        if with_frame or part.repeats > 1 or part.is_group:
            self._framed.add(part)
        self._open_repeats_in(part)

    def _open_repeats_in(self, part: Part) -> None:
        for child in part.children:
            if child.repeats > 1:
                self._open(child, with_frame=True)


def split_by_patterns(view: View, patterns: Sequence[str]) -> tuple[View, Sides]:
    """Put the blocks that two `patterns` name on different sides, as ``beside=`` asks.

    The first side has one of the blocks with all that leads to it, and the second has the rest.
    In the view that is returned, the blocks around those two are open and have no frames.
    """
    root = view.tree.root
    first, second = (_find_part(root, pattern) for pattern in patterns)
    named = {first, second}
    around = {x for x in root.walk() if x not in named and not named.isdisjoint(x.walk())}
    view = View(view.tree, view.opened | (around - {root}), view.framed - around)
    items, ancestors = view.items(root), _ancestors_of_items(view)
    in_first, in_second = (set(items).intersection(block.walk()) for block in (first, second))
    for early, late in (in_first, in_second), (in_second, in_first):
        left = early.union(*(ancestors[item] for item in early))
        if early and late and left.isdisjoint(late):
            return view, _split(items, left)
    raise InputError(
        f"beside= takes two blocks apart, and {patterns[0]!r} and {patterns[1]!r} overlap."
    )


def _find_part(root: Part, pattern: str) -> Part:
    for part in root.walk():
        if is_called(part, [pattern]):
            return part
    raise InputError(f"beside= names {pattern!r}, which is hidden or folded away.")


def find_towers(view: View) -> Sides | None:
    """Return the items that only one input reaches and the other items, if they make two towers.

    Each tower needs three boxes or more and a quarter of all boxes. The first must join the second
    part of the way up, and not just at its end.
    """
    items, ancestors, wiring = (
        view.items(view.tree.root),
        _ancestors_of_items(view),
        view.tree.wiring,
    )
    inputs = set(range(wiring.n_params, wiring.n_sources))
    direct = {
        x: inputs.intersection(w for box in view.boxes([x]) for w in view.reads[box]) for x in items
    }
    reached = {x: direct[x].union(*(direct[y] for y in ancestors[x])) for x in items}
    total = len(list(view.boxes()))
    for wire in sorted(inputs):
        sides = _split(items, {x for x in items if reached[x] == {wire}})
        counts = [len(list(view.boxes(side))) for side in sides]
        joined = [x for x in sides[1] if wire in reached[x]]
        joins_midway = bool(joined) and (joined[0] in view.opened or len(joined) > 3)
        if joins_midway and min(counts) >= max(total / 4, 3) and len(inputs) > 1:
            return sides
    return None


def find_u_arms(view: View) -> Sides | None:
    """Return the halves of a chain that three or more nested wires join, as in a U-Net."""
    items = view.items(view.tree.root)
    position = {box: k for k, item in enumerate(items) for box in view.boxes([item])}
    spans = {
        (position[view.makers[wire]], k)
        for box, k in position.items()
        for wire in view.reads[box]
        if wire in view.makers and wire not in view.rails
    }

    def count_nested(cut: int) -> int:
        """Count the items whose wires cross `cut`, or return 0 if those wires do not nest."""
        farthest = {start: end for start, end in sorted(spans) if start < cut <= end}
        ends = list(farthest.values())
        return len(ends) if ends == sorted(set(ends), reverse=True) else 0

    cut = max(
        range(len(items)), key=lambda k: (count_nested(k), -abs(2 * k - len(items))), default=0
    )
    return (items[:cut], items[cut:]) if count_nested(cut) >= 3 else None


def _split(items: list[Part], left: set[Part]) -> Sides:
    return [x for x in items if x in left], [x for x in items if x not in left]


def _ancestors_of_items(view: View) -> dict[Part, set[Part]]:
    """Return, for each item, all the items that it depends on."""
    owners: dict[Part, Part] = {}
    ancestors: dict[Part, set[Part]] = {}
    for item in view.items(view.tree.root):
        boxes = list(view.boxes([item]))
        makers = (view.makers[w] for box in boxes for w in view.reads[box] if w in view.makers)
        direct = {owners[maker] for maker in makers if maker in owners}
        ancestors[item] = direct.union(*map(ancestors.__getitem__, direct))
        owners.update(dict.fromkeys(boxes, item))
    return ancestors


def _can_open(part: Part) -> bool:
    """Whether a figure may open `part` without being asked to."""
    if part.is_layer:
        has_layers = (
            sum(x.family in ("linear", "recurrent") for x in part.walk() if x is not part) > 1
        )
        return has_layers and part.family in ("attention", "feed-forward", "recurrent")
    return bool(part.children) and not part.is_group


def _holds_blocks(part: Part) -> bool:
    return not part.is_layer and any(not child.is_layer for child in part.children)


def _kind_of(part: Part) -> Hashable:
    """Return a key that is equal for parts of which it is enough to open one."""
    if part.is_layer:
        return part.family
    attention = {x.label.partition("\n")[0] for x in part.children if x.family == "attention"}
    return (
        part.class_name or re.sub(r"\d+", "", part.name),
        _holds_blocks(part),
        frozenset(attention),
    )
