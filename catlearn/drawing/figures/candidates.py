"""The views that a figure may choose among, and the ways to split a view into two sides.

An *item* is a box or a frame at the outermost level of a view. The two *sides* are lists of items
that are drawn next to each other: as towers, like an encoder and a decoder, or as the arms of a U.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import final

from catlearn.drawing.figures import layers
from catlearn.drawing.figures.parts import Part, Tree, is_called
from catlearn.drawing.figures.regroup import can_open_layer
from catlearn.drawing.figures.view import View
from catlearn.errors import InputError

Sides = tuple[list[Part], list[Part]]

_MOST_BOXES = 48
_MOST_WITH_DETAIL = 24  # boxes, up to which even attention and the feed-forward are opened
_MOST_VIEWS = 40
_MOST_IN_INSET = 20
_MOST_DETOURS = 8


def iter_views(
    tree: Tree, wanted: Sequence[str] = (), focus: Part | None = None
) -> Iterator[tuple[View, bool]]:
    """Yield views with more and more parts open, each with whether it only adds detail.

    Blocks that hold blocks are opened first, all of a kind at once. Then one block of each other
    kind is opened, and last one layer of each kind, which counts as detail. A view may come twice.
    If there are `wanted` patterns, the only view is the one that opens their matches. With a
    `focus`, the views are of that part alone.
    """
    opener = _Opener(tree, focus)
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
        if len(boxes) > _MOST_BOXES:
            return
        closed = [x for x in boxes if can_open(x) and _kind_of(x) not in sampled]
        if not closed:
            return
        part = min(closed, key=_opening_order)
        alike = [x for x in closed if _kind_of(x) == _kind_of(part)]
        if holds_blocks(part):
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


def _opening_order(part: Part) -> tuple[object, ...]:
    """Put containers first, then stages, so that some view is a column of closed stages."""
    return part.is_layer, not holds_blocks(part), _is_stage(part), -len(part.leaves)


def find_inset(view: View) -> tuple[Part, list[View]] | None:
    """Return a closed stage of `view` and views of one of its blocks, if they would say more.

    That is so where three or more boxes are of one design, or one box holds unequal blocks.
    """
    by_design = defaultdict(list)
    for box in view.boxes():
        if box.is_layer or box.is_group or view.repeats_around[box]:
            continue
        if (block := _typical_block(box)).place:
            by_design[block.own_class or _kind_of(block)].append((box, block))
    pairs = max(by_design.values(), key=lambda x: sum(len(box.leaves) for box, _ in x), default=[])
    is_uneven = any(box.is_stage and len(box.children) > 2 for box, _ in pairs)
    if len(pairs) < 3 and not is_uneven:
        return None
    if any(_is_stage(x) for _, block in pairs for x in block.children):
        return None  # these hold stages, which a later view shows
    box, block = max(pairs, key=lambda pair: (len(pair[1].twins), len(pair[0].leaves)))
    views = [each for each, _ in iter_views(view.tree, focus=block)]
    small = [each for each in views if each.n_boxes <= _MOST_IN_INSET]
    return (box, list(dict.fromkeys([small[-1], small[0]]))) if small else None


def _typical_block(part: Part) -> Part:
    """Return the block that `part` repeats most often, or `part` if it is no stage."""
    while _is_stage(part) or part.repeats > 1:
        blocks = [child for child in part.children if not child.is_layer]
        if not blocks:
            break
        part = max(reversed(blocks), key=lambda child: (child.repeats, len(child.leaves)))
    return part


def _is_stage(part: Part) -> bool:
    """Whether `part` is mostly blocks of one class, and is not a whole trunk of several widths."""
    if part.is_stage:
        return True
    if part.is_layer or not part.children:
        return False
    inner = [x for child in part.children for x in (child.children if child.is_stage else [child])]
    blocks = [x for each in inner for x in (each.children if each.repeats > 1 else [each])]
    blocks = [x for x in blocks if not x.is_layer]
    counts = Counter(x.own_class for x in blocks)
    if not blocks or len(counts) > 2 or any(_is_stage(x) for x in blocks):
        return False
    kind, _ = counts.most_common(1)[0]
    alike = [x for x in blocks if x.own_class == kind]
    results = {x.box and x.box.targets[:1] for x in alike}
    has_ends = any(x.family in ("embedding", "linear") for x in part.children)
    is_many = len(alike) > 1 or any(x.repeats > 1 for x in inner) or not part.own_class
    return bool(kind) and len(results) == 1 and is_many and not has_ends


@final
class _Opener:
    """The parts that are open so far, and which of them have frames. Repeats start open."""

    def __init__(self, tree: Tree, focus: Part | None) -> None:
        self._tree, self._focus = tree, focus
        top = focus or tree.root
        self._parents = {child: part for part in top.walk() for child in part.children}
        self._opened: set[Part] = set()
        self._framed: set[Part] = set()
        if focus:
            self._open(focus, with_frame=True)
        self._open_repeats_in(top)

    def view(self) -> View:
        return View(self._tree, frozenset(self._opened), frozenset(self._framed), self._focus)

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
        if part.is_stage:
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
    items, ancestors = view.items(), _ancestors_of_items(view)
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
    wiring = view.tree.wiring
    if wiring.n_inputs < 2 or view.n_boxes > 2 * _MOST_BOXES:
        return None
    items, ancestors = view.items(), _ancestors_of_items(view)
    inputs = set(range(wiring.n_params, wiring.n_sources))
    direct = {
        x: inputs.intersection(w for box in view.boxes([x]) for w in view.reads[box]) for x in items
    }
    reached = {x: direct[x].union(*(direct[y] for y in ancestors[x])) for x in items}
    for wire in sorted(inputs):
        sides = _split(items, {x for x in items if reached[x] == {wire}})
        counts = [len(list(view.boxes(side))) for side in sides]
        joined = [x for x in sides[1] if wire in reached[x]]
        joins_midway = bool(joined) and (joined[0] in view.opened or len(joined) > 3)
        if joins_midway and min(counts) >= max(view.n_boxes / 4, 3):
            return sides
    return None


def find_u_arms(view: View) -> Sides | None:
    """Return the halves of a chain that three or more nested wires join, as in a U-Net."""
    if view.n_boxes > 2 * _MOST_BOXES:
        return None
    items = view.items()
    position = {box: k for k, item in enumerate(items) for box in view.boxes([item])}
    spans = {
        (position[view.makers[wire]], k)
        for box, k in position.items()
        for wire in view.reads[box]
        if wire in view.makers and wire not in view.rails
    }

    ancestors = _ancestors_of_items(view)

    def count_nested(cut: int) -> int:
        """Count the items whose wires cross `cut`, or return 0 unless they nest along one path."""
        farthest = {start: end for start, end in sorted(spans) if start < cut <= end}
        ends = list(farthest.values())
        is_chain = all(items[a] in ancestors[items[b]] for a, b in pairwise(farthest))
        return len(ends) if is_chain and ends == sorted(set(ends), reverse=True) else 0

    cut = max(
        range(len(items)), key=lambda k: (count_nested(k), -abs(2 * k - len(items))), default=0
    )
    return (items[:cut], items[cut:]) if 3 <= count_nested(cut) <= _MOST_DETOURS else None


def _split(items: list[Part], left: set[Part]) -> Sides:
    return [x for x in items if x in left], [x for x in items if x not in left]


def _ancestors_of_items(view: View) -> dict[Part, set[Part]]:
    """Return, for each item, all the items that it depends on."""
    owners: dict[Part, Part] = {}
    ancestors: dict[Part, set[Part]] = {}
    for item in view.items():
        boxes = list(view.boxes([item]))
        makers = (view.makers[w] for box in boxes for w in view.reads[box] if w in view.makers)
        direct = {owners[maker] for maker in makers if maker in owners}
        ancestors[item] = direct.union(*map(ancestors.__getitem__, direct))
        owners.update(dict.fromkeys(boxes, item))
    return ancestors


def can_open(part: Part) -> bool:
    """Whether a figure may open `part` without being asked to."""
    return can_open_layer(part) if part.is_layer else bool(part.children) and not part.is_group


def holds_blocks(part: Part) -> bool:
    return not part.is_layer and any(not child.is_layer for child in part.children)


def _kind_of(part: Part) -> Hashable:
    """Return a key that is equal for parts of which it is enough to open one."""
    if part.is_layer:
        return part.family
    inner = [x.layer for x in part.children]
    kinds = {(x.source, x.mask) for x in inner if isinstance(x, layers.Attention)}
    has_experts = any(isinstance(x, layers.Experts) for x in inner)
    name = "" if part.is_stage else part.class_name or re.sub(r"\d+", "", part.name)
    return name, holds_blocks(part), _is_stage(part), frozenset(kinds), has_experts
