"""Fitting a picture into a space: choosing the best candidate whose text stays readable."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from catlearn.drawing.layout.arrangement import add_legend
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.layout.scene import SMALL_SIZE, Scene
from catlearn.drawing.layout.transforms import scale_scene
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.errors import LimitError

SMALLEST_TEXT = 7.0
_LARGEST_SCALE = 9 / SMALL_SIZE  # at which text is as large as a paper's captions
_PAGE_HEIGHT = 648  # the height that is tried first where none is given
_WRAPPED_WORTH = 0.55  # what is left of a picture's worth once it is broken into rows


Subject = Any  # a `Picture` or an `Outlined`


class Candidate(NamedTuple):
    """A picture that a figure may choose. Of those that fit, the one of most `worth` wins."""

    subject: Subject
    worth: float
    upright: Any  # "up" or "down": the direction that it takes if it does not run to the right
    wraps: bool  # whether it may be broken into rows or columns
    prefers_upright: bool = False  # even in a space that is wider than it is high


class _Attempt(NamedTuple):
    """A candidate in one style."""

    worth: float
    subject: Subject
    style: Style


def finish_scene(subject: Subject, style: Style, budget: Budget) -> Scene:
    """Lay `subject` out, and apply the legend, scale and font of `style`."""
    scene = subject._scene(style, budget)
    if style.legend:
        scene = add_legend(scene, style, max(scene.extent.real, 290))
    return replace(scale_scene(scene, style.scale), font=style.font)


def fit_figure(
    candidates: list[Candidate], style: Style, asked: Collection[str], width: float, height: float
) -> tuple[Subject, Style, Scene]:
    """Return the best candidate that fits the space, with its style and its scaled scene.

    `asked` names the options that the user gave, which are left as they are. The space is in
    points, and `height` may be infinite.

    Raises:
        LimitError: Nothing fits. The message gives a size that would do, if there is one.
    """
    failure = None
    sizes_needed = []
    heights = [_PAGE_HEIGHT, height] if height == math.inf else [height]
    for room in heights:
        attempts = [x for each in candidates for x in _attempts(each, style, asked, width, room)]
        for _, subject, tried in sorted(attempts, key=lambda attempt: -attempt.worth):
            try:
                scene = finish_scene(subject, tried.replace(scale=1), Budget())
            except LimitError as error:
                failure = error
                continue
            needed = style.scale if "scale" in asked else _least_scale(scene)
            possible = min(width / scene.extent.real, room / scene.extent.imag) * (1 - 1e-4)
            if needed <= possible:
                scale = needed if "scale" in asked else max(min(possible, _LARGEST_SCALE), needed)
                return subject, tried.replace(scale=scale), scale_scene(scene, scale)
            sizes_needed.append(scene.extent * needed)
    if not sizes_needed:
        raise failure or LimitError("There is nothing to draw.")
    raise _too_small_error(sizes_needed, width, height)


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
    subject = candidate.subject
    if "direction" in asked:
        directions = [style.direction]
    elif height > width or candidate.prefers_upright:
        directions = [candidate.upright, "right"]
    else:
        directions = ["right", candidate.upright]
    for rank, direction in enumerate(directions):
        worth = candidate.worth - rank / 10
        turned = style.replace(direction=direction)
        yield _Attempt(worth, subject, turned)
        if turned.is_upright and style.labels_by_kind:
            yield _Attempt(worth - 0.05, subject, turned.replace(narrow=True))
        length = height if turned.is_upright else width
        suits_space = length == max(width, height) or "direction" in asked or height == math.inf
        if candidate.wraps and suits_space and "wrap" not in asked and length < math.inf:
            scale = style.scale if "scale" in asked else SMALLEST_TEXT / SMALL_SIZE
            for share in (0.85, 0.99, 0.72):  # of the length, for one row or column
                wrapped = turned.replace(wrap=max(length / scale * share, 100))
                yield _Attempt(worth * _WRAPPED_WORTH, subject, wrapped)


def _least_scale(scene: Scene) -> float:
    """Return the scale at which the smallest text of `scene` is just large enough."""
    sizes = []
    for text in scene.all_texts:
        for line in typeset(text.text).lines:
            sizes += [text.size * run.scale for run in line.runs if run.text]
    return (SMALLEST_TEXT + 0.005) / min(sizes, default=SMALL_SIZE)
