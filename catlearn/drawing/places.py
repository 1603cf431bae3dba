"""The blocks that a picture can open, and the boxes that the patterns in its options match.

A *place* is a box together with its position among the blocks around it. An *address* gives such a
position as numbers: that of a step at each level.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from catlearn._system import warn
from catlearn.diagram.boxes import Box
from catlearn.diagram.paths import Place, children, compile_pattern, no_match_error
from catlearn.diagram.two_way import LiftedBox
from catlearn.diagram.wiring import Block, Depth, Wiring, check_size, memoised
from catlearn.drawing.options import Style
from catlearn.primitives.scan import Scan

T = TypeVar("T")
Address = tuple[int, ...]  # of a step or a wire, through the frames around it
PLUMBING = "plumbing"  # a keyword of `hide`, and not a pattern


def inside_of(box: Box) -> tuple[str, Wiring] | None:
    """Return the title and wiring of the frame that `box` opens into, or None if it cannot open."""
    if type(box) is Block:
        return box.name, box.inside
    if type(box) is Scan:
        return "", box.cell
    if not isinstance(box, LiftedBox):
        return None
    if (only := box.original.only_box) is None:
        return box.frame_title, box.original
    return (box.name, only.inside) if type(only) is Block else None


def plain_box(box: Box) -> Box:
    """Return the box that a learner or a lens of just one box was made from, or else `box`."""
    return (box.original.only_box or box) if isinstance(box, LiftedBox) else box


def places_in(wiring: Wiring, parent: Place | None) -> list[Place]:
    """Return the place of each step of `wiring`, in order."""
    return children(wiring, parent)[::-1]


def all_places(wiring: Wiring) -> Iterator[Place]:
    """Yield the place of each box at every level, each block before its contents."""
    check_size(wiring.size)
    pending = children(wiring, None)
    while pending:
        yield (place := pending.pop())
        if opened := inside_of(place.box):
            pending += children(opened[1], place)


def is_named(place: Place, patterns: Iterable[str]) -> bool:
    """Whether one of `patterns` matches `place`, or is exactly the name of its box."""
    return any(each == place.box.name or compile_pattern(each)(place) for each in patterns if each)


def look_up_option(table: Mapping[str, T], place: Place) -> T | None:
    """Return the entry of `table` for the box's own name, or else its last matching pattern."""
    if place.box.name in table:
        return table[place.box.name]
    return next((table[key] for key in reversed(list(table)) if is_named(place, [key])), None)


@memoised
def addresses_leading_to(wiring: Wiring, patterns: frozenset[str]) -> set[Address]:
    """Return the addresses of the matches of `patterns`, and of all the blocks around them."""
    if not patterns:
        return set()
    found = [place.address for place in all_places(wiring) if is_named(place, patterns)]
    return {address[:k] for address in found for k in range(1, len(address) + 1)}


def depth_as_names(wiring: Wiring, depth: Depth) -> Depth:
    """Return `depth` with its patterns replaced by the names of the blocks that they open."""
    if not isinstance(depth, frozenset):
        return depth
    opened = addresses_leading_to(wiring, depth)
    return frozenset(place.box.name for place in all_places(wiring) if place.address in opened)


def check_patterns(wirings: Sequence[Wiring], style: Style) -> None:
    """Refuse a pattern that matches nothing. One in `depth` only warns."""
    if not wirings:
        return
    grouped = [pattern for patterns in style.group.values() for pattern in patterns]
    strict = [*style.hide, *grouped, *style.highlight, *style.beside, *style.notes]
    strict = [each for each in strict if each != PLUMBING and each not in style.group]
    lenient = sorted(style.depth - set(style.group)) if isinstance(style.depth, frozenset) else []
    for pattern in (*strict, *lenient):
        if not any(is_named(p, [pattern]) for each in wirings for p in all_places(each)):
            error = no_match_error(wirings[0], pattern)
            if pattern in strict:
                raise error
            warn(f"depth= opens nothing there. {error}")
