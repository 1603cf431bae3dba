"""The views that a figure may take, each with more parts open, and the ways to set one out."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence

from catlearn.drawing.figures.parts import Part, Tree, is_called
from catlearn.drawing.figures.view import View
from catlearn.errors import InputError

Sides = tuple[list[Part], list[Part]]

_MOST_BOXES = 48
_MOST_WITH_DETAIL = 24  # boxes, up to which even attention and the feed-forward are opened
_MOST_VIEWS = 40


def views(tree: Tree, wanted: Sequence[str] = ()) -> Iterator[tuple[View, bool]]:
    """Each with whether it only adds detail. The `wanted` patterns alone are opened, if any.

    Blocks that hold others are opened first, all of a class at once. Of the rest, one of each is.
    """
    opened = {part for part in tree.root.children if part.repeats > 1}
    framed = set(opened)

    def open_up(part: Part, *, with_frame: bool) -> None:
        opened.add(part)
        framed.update([part] if with_frame or part.repeats > 1 or part.is_group else [])
        for child in part.children:
            if child.repeats > 1:
                open_up(child, with_frame=True)

    for part in list(opened):
        open_up(part, with_frame=True)
    for part in tree.root.walk() if wanted else ():
        if (
            part is not tree.root
            and part.children
            and any(is_called(x, wanted) for x in part.walk())
        ):
            open_up(part, with_frame=is_called(part, wanted))
    parents = {child: part for part in tree.root.walk() for child in part.children}
    seen: set[Hashable] = set()
    is_detail = False
    for _ in range(_MOST_VIEWS):
        yield (view := View(tree, frozenset(opened), frozenset(framed))), is_detail
        boxes = list(view.boxes())
        closed = [x for x in boxes if _can_open(x) and _kind(x) not in seen]
        if wanted or not closed or len(boxes) > _MOST_BOXES:
            return
        part = min(closed, key=lambda x: (x.is_layer, not _holds_blocks(x), -len(x.visible)))
        alike = [x for x in closed if _kind(x) == _kind(part)]
        if not _holds_blocks(part):
            seen.add(_kind(part))
            is_detail = is_detail or (part.is_layer and len(boxes) > 3)
            if part.is_layer and len(boxes) + len(part.children) > _MOST_WITH_DETAIL:
                continue
            if u_arms(view):
                return
        for each in (
            alike if _holds_blocks(part) else [max(alike, key=lambda x: parents[x].repeats)]
        ):
            is_alone = parents[each].repeats > 1 and len(parents[each].children) == 1
            is_one_of_many = len(alike) > 1 and not _holds_blocks(each)
            is_users = not each.class_name and not tree.wiring.output_names and len(boxes) > 1
            open_up(each, with_frame=not is_alone and (each.is_layer or is_one_of_many or is_users))


def named_towers(view: View, patterns: Sequence[str]) -> tuple[View, Sides]:
    """The first block with all that leads to it, and then the rest."""
    first, second = (
        next((x for x in view.tree.root.walk() if is_called(x, [each])), None) for each in patterns
    )
    if first is None or second is None:
        raise InputError(
            f"beside= names {patterns[first is not None]!r}, which is hidden or folded away."
        )
    around = {
        x
        for x in view.tree.root.walk()
        if x not in (first, second) and {first, second} & set(x.walk())
    }
    view = View(view.tree, view.opened | around - {view.tree.root}, view.framed - around)
    items, feeding = view.items(view.tree.root), _feeding(view)
    own, other = ([x for x in items if x in set(block.walk())] for block in (first, second))
    for early, late in (own, other), (other, own):
        left = set(early).union(*map(feeding.__getitem__, early))
        if left.isdisjoint(late) and early and late:
            return view, _split(items, left)
    raise InputError(
        f"beside= takes two blocks apart, and {patterns[0]!r} and {patterns[1]!r} overlap."
    )


def towers(view: View) -> Sides | None:
    """What one input alone reaches, if that is much, and joins the rest part of the way up."""
    items, feeding, wiring = view.items(view.tree.root), _feeding(view), view.tree.wiring
    inputs = set(range(wiring.n_params, wiring.n_sources))
    direct = {
        x: inputs.intersection(w for box in view.boxes([x]) for w in view.reads[box]) for x in items
    }
    reached = {x: direct[x].union(*(direct[y] for y in feeding[x])) for x in items}
    total = len(list(view.boxes()))
    for wire in sorted(inputs):
        sides = _split(items, {x for x in items if reached[x] == {wire}})
        counts = [len(list(view.boxes(side))) for side in sides]
        joined = [x for x in sides[1] if wire in reached[x]]
        is_inside = bool(joined) and (joined[0] in view.opened or len(joined) > 3)
        if is_inside and min(counts) >= max(total / 4, 3) and len(inputs) > 1:
            return sides
    return None


def u_arms(view: View) -> Sides | None:
    """The halves of a chain that three or more nested wires join, as in a U-Net."""
    items = view.items(view.tree.root)
    position = {box: k for k, item in enumerate(items) for box in view.boxes([item])}
    spans = {
        (position[view.makers[wire]], k)
        for box, k in position.items()
        for wire in view.reads[box]
        if wire in view.makers and wire not in view.rails
    }

    def nested(cut: int) -> int:
        ends = [end for _, end in sorted({s: e for s, e in sorted(spans) if s < cut <= e}.items())]
        return len(ends) if ends == sorted(set(ends), reverse=True) else 0

    cut = max(range(len(items)), key=lambda k: (nested(k), -abs(2 * k - len(items))), default=0)
    return (items[:cut], items[cut:]) if nested(cut) >= 3 else None


def _split(items: list[Part], left: set[Part]) -> Sides:
    return [x for x in items if x in left], [x for x in items if x not in left]


def _feeding(view: View) -> dict[Part, set[Part]]:
    """For each outermost item, all those that it depends on."""
    owners: dict[Part, Part] = {}
    feeding: dict[Part, set[Part]] = {}
    for item in view.items(view.tree.root):
        boxes = list(view.boxes([item]))
        makers = (view.makers[w] for box in boxes for w in view.reads[box] if w in view.makers)
        direct = {owners[maker] for maker in makers if maker in owners}
        feeding[item] = direct.union(*map(feeding.__getitem__, direct))
        owners.update(dict.fromkeys(boxes, item))
    return feeding


def _can_open(part: Part) -> bool:
    if part.is_layer:
        has_layers = (
            sum(x.family in ("linear", "recurrent") for x in part.walk() if x is not part) > 1
        )
        return has_layers and part.family in ("attention", "feed-forward", "recurrent")
    return bool(part.children) and not part.is_group


def _holds_blocks(part: Part) -> bool:
    return not part.is_layer and any(not child.is_layer for child in part.children)


def _kind(part: Part) -> Hashable:
    if part.is_layer:
        return part.family
    attention = {x.label.partition("\n")[0] for x in part.children if x.family == "attention"}
    return (
        part.class_name or re.sub(r"\d+", "", part.name),
        _holds_blocks(part),
        frozenset(attention),
    )
