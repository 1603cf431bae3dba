"""Fitting a picture into a space: choosing the best candidate whose text stays readable."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from catlearn.diagram.wiring import Wiring
from catlearn.drawing.layout.arrangement import add_legend
from catlearn.drawing.layout.callouts import add_notes
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Shape
from catlearn.drawing.layout.transforms import scale_scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.places import all_places, is_named
from catlearn.errors import InputError, LimitError

SMALLEST_TEXT = 7.0
_LARGEST_SCALE = 9 / SMALL_SIZE  # at which text is as large as a paper's captions
_PAGE_HEIGHT = 648  # the height that is tried first where none is given
_WRAPPED_WORTH = 0.55  # what is left of a picture's worth once it is broken into rows
_MOST_WRAPPED_WORTH = 18.0
_BOX_LENGTH = 21  # the least that one box and its wire take
# In boxes: the largest picture that is tried in a limited space, and the most that are laid out
# before only small pictures are. These keep a refusal quick.
LARGEST_FIGURE, _MOST_EFFORT, _SMALL = 300, 700, 16


Subject = Any  # a `Picture` or an `Outlined`


class Candidate(NamedTuple):
    """A picture that a figure may choose. Of those that fit, the one of most `worth` wins."""

    subject: Subject
    worth: float
    upright: Any  # "up" or "down": the direction that it takes if it does not run to the right
    wraps: bool  # whether it may be broken into rows or columns
    size: int = 0  # its number of boxes, if that is known
    longest_path: int = 0  # how many of them must lie one after another, at least
    prefers_upright: bool = False  # even in a space that is wider than it is high


class _Attempt(NamedTuple):
    """A candidate in one style."""

    worth: float
    candidate: Candidate
    style: Style


def finish_scene(subject: Subject, style: Style, budget: Budget) -> Scene:
    """Lay `subject` out, and apply the notes, legend, scale and font of `style`."""
    scene = subject._scene(style, budget)
    if style.notes:
        scene = add_notes(scene, list(_place_notes(scene, subject._wirings(), style)), style)
    if style.legend:
        scene = add_legend(scene, style, max(scene.extent.real, 290))
    return replace(scale_scene(scene, style.scale), font=style.font)


def _place_notes(scene: Scene, wirings: list[Wiring], style: Style) -> Iterator[tuple[Shape, str]]:
    """Yield each note with the shape that shows the first match of its pattern.

    That is the match's own shape, or else the box that holds it, or else the first box inside it.
    Of two diagrams side by side, the second has the notes where it can.
    """
    shapes = [(shape, path) for shape in scene.shapes for path in shape.paths]
    if len(wirings) > 1:
        shapes.reverse()
    for pattern, note in style.notes.items():
        places = (place for wiring in reversed(wirings) for place in all_places(wiring))
        paths = [place.path for place in places if is_named(place, [pattern])]
        own = (shape for shape, path in shapes if path in paths)
        around = (
            shape
            for shape, path in shapes
            if shape.kind != "frame" and any(each.startswith(f"{path}.") for each in paths)
        )
        within = (shape for shape, path in shapes if path.startswith(tuple(f"{x}." for x in paths)))
        named = (x for x in scene.shapes if pattern in style.group and x.label)
        groups = (x for x in named if x.label and x.label.text.partition("\n")[0] == pattern)
        shape = next(chain(groups, own, around, within), None)
        if shape is None:
            raise InputError(
                f"notes= names {pattern!r}, which this picture does not show. Name a box that it "
                "does, or bring that one back with hide=()."
            )
        yield shape, note


def fit_figure(
    candidates: list[Candidate], style: Style, asked: Collection[str], width: float, height: float
) -> tuple[Subject, Style, Scene]:
    """Return the best candidate that fits the space, with its style and its scaled scene.

    `asked` names the options that the user gave, which are left as they are. The space is in
    points, and `height` may be infinite.

    Raises:
        LimitError: Nothing fits. The message gives a size that would do, if there is one.
    """
    failure, effort = None, 0
    sizes_needed: list[complex] = []
    least_scale = style.scale if "scale" in asked else SMALLEST_TEXT / SMALL_SIZE
    heights = [_PAGE_HEIGHT, height] if height == math.inf else [height]
    # Of two arrangements of one view, a single column is much quicker to lay out.
    smallest = min(candidates, key=lambda each: (each.size, each.prefers_upright))
    for room in heights:
        attempts = [x for each in candidates for x in _attempts(each, style, asked, width, room)]
        for _, candidate, tried in sorted(attempts, key=lambda attempt: -attempt.worth):
            length = room if tried.is_upright else width
            is_spared = candidate is smallest and not sizes_needed and room == height
            is_costly = effort > _MOST_EFFORT and candidate.size > _SMALL
            if length < math.inf and candidate.size > LARGEST_FIGURE:
                continue
            if not is_spared and (
                is_costly or _is_too_long(candidate, tried, length / least_scale)
            ):
                continue
            effort += candidate.size * (3 if tried.wrap else 1)
            try:
                scene = finish_scene(candidate.subject, tried.replace(scale=1), Budget())
            except LimitError as error:
                failure = error
                continue
            needed = style.scale if "scale" in asked else _least_scale(scene)
            possible = min(width / scene.extent.real, room / scene.extent.imag) * (1 - 1e-4)
            if needed <= possible:
                scale = needed if "scale" in asked else max(min(possible, _LARGEST_SCALE), needed)
                return candidate.subject, tried.replace(scale=scale), scale_scene(scene, scale)
            if room == height:
                sizes_needed.append(scene.extent * needed)
        effort = 0
    if sizes_needed:
        raise _too_small_error(sizes_needed, width, height)
    raise failure or LimitError(
        f"This diagram has {smallest.size:,} boxes even when it is folded, too many for that "
        "space. Leave out the height, or make it smaller with group=, hide= or a lower depth=."
    )


def _is_too_long(candidate: Candidate, style: Style, length: float) -> bool:
    """Whether it is plain, without a layout, that `candidate` is longer than `length`."""
    return not style.wrap and candidate.longest_path * _BOX_LENGTH > length


def _too_small_error(sizes_needed: list[complex], width: float, height: float) -> LimitError:
    """Return a refusal that names the smallest enlargement of the space that would do."""
    least_height = 0 if height == math.inf else height
    spaces = [(max(size.real, width), max(size.imag, least_height)) for size in sizes_needed]
    wide, high = map(_format_inches, min(spaces, key=math.prod))
    return LimitError(
        f"This diagram does not fit that space with text of {SMALLEST_TEXT:g} points or more. It "
        f"fits figure({wide}, {high}). To make it smaller, use group=, hide= or a lower depth=."
    )


def _format_inches(points: float) -> str:
    """Return a length as a user would write it, rounded up to a tenth of an inch."""
    return f'"{math.ceil(points / 7.2 + 0.01) / 10:g}in"'


def _attempts(
    candidate: Candidate, style: Style, asked: Collection[str], width: float, height: float
) -> Iterator[_Attempt]:
    """Yield the styles in which to try `candidate`: in each direction, narrowed, and wrapped."""
    if "direction" in asked:
        directions = [style.direction]
    elif height > width or candidate.prefers_upright:
        directions = [candidate.upright, "right"]
    else:
        directions = ["right", candidate.upright]
    for rank, direction in enumerate(directions):
        worth = candidate.worth - rank / 10
        turned = style.replace(direction=direction)
        yield _Attempt(worth, candidate, turned)
        if turned.is_upright and style.labels_by_kind:
            yield _Attempt(worth - 0.05, candidate, turned.replace(narrow=True))
        length = height if turned.is_upright else width
        suits_space = length == max(width, height) or "direction" in asked or height == math.inf
        if candidate.wraps and suits_space and "wrap" not in asked and length < math.inf:
            scale = style.scale if "scale" in asked else SMALLEST_TEXT / SMALL_SIZE
            # Past a few columns, more boxes make a picture worse.
            left = min(worth * _WRAPPED_WORTH, _MOST_WRAPPED_WORTH - worth / 100)
            for share in (0.85, 0.99, 0.72):  # of the length, for one row or column
                wrapped = turned.replace(wrap=max(length / scale * share, 100))
                yield _Attempt(left, candidate, wrapped)


def _least_scale(scene: Scene) -> float:
    """Return the scale at which the smallest text of `scene` is just large enough."""
    sizes = []
    for text in scene.all_texts:
        for line in typeset(text.text).lines:
            sizes += [text.size * run.scale for run in line.runs if run.text]
    return (SMALLEST_TEXT + 0.005) / min(sizes, default=SMALL_SIZE)
