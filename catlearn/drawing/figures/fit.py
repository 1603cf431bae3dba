"""Fitting a picture into a space: the worthiest candidate in which no text is too small to read."""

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
_PAGE = 648  # the height that is tried first where none is given
_WRAPPED = 0.55  # what is left of a picture's worth once it is broken into rows


Subject = Any  # something `Picture`, or an outline of it


class Candidate(NamedTuple):
    """A picture that a figure may choose."""

    subject: Subject
    worth: float
    upright: Any  # the direction that it takes if it is not to run to the right
    wraps: bool
    stands: bool = False  # whether it would rather be upright, whatever the space


def finish_scene(subject: Subject, style: Style, budget: Budget) -> Scene:
    scene = subject._scene(style, budget)
    if style.legend:
        scene = add_legend(scene, style, max(scene.extent.real, 290))
    return replace(scale_scene(scene, style.scale), font=style.font)


def fit_figure(
    candidates: list[Candidate], style: Style, asked: Collection[str], width: float, height: float
) -> tuple[Subject, Style, Scene]:
    """`asked` names the options that the user gave, which are not up for choice."""
    least, failure = None, None
    for room in (_PAGE, height) if height == math.inf else (height,):
        attempts = (x for each in candidates for x in _attempts(each, style, asked, width, room))
        for _, subject, tried in sorted(attempts, key=lambda attempt: -attempt[0]):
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
            size = scene.extent * needed
            size = complex(
                max(size.real, width), max(size.imag, 0 if height == math.inf else height)
            )
            least = (
                size if least is None or size.real * size.imag < least.real * least.imag else least
            )
    if least is None:
        raise failure or LimitError("There is nothing to draw.")
    wide, high = (f'"{math.ceil(side / 7.2 + 0.01) / 10:g}in"' for side in (least.real, least.imag))
    raise LimitError(
        f"This diagram does not fit that space with text of {SMALLEST_TEXT:g} points or more. It "
        f"fits figure({wide}, {high}). To make it smaller, use group=, hide= or a lower depth=."
    )


def _attempts(
    candidate: Candidate, style: Style, asked: Collection[str], width: float, height: float
) -> Iterator[tuple[float, Subject, Style]]:
    subject, worth, upright, wraps, stands = candidate
    directions: list[Any] = [upright, "right"] if height > width or stands else ["right", upright]
    for k, direction in enumerate([style.direction] if "direction" in asked else directions):
        turned = style.replace(direction=direction)
        yield worth - k / 10, subject, turned
        if turned.is_upright and style.labels_by_kind:
            yield worth - k / 10 - 0.05, subject, turned.replace(narrow=True)
        length = height if turned.is_upright else width
        is_along = length == max(width, height) or "direction" in asked or height == math.inf
        if wraps and is_along and "wrap" not in asked and length < math.inf:
            scale = style.scale if "scale" in asked else SMALLEST_TEXT / SMALL_SIZE
            for share in (0.85, 0.99, 0.72):
                wrapped = turned.replace(wrap=max(length / scale * share, 100))
                yield (worth - k / 10) * _WRAPPED, subject, wrapped


def _least_scale(scene: Scene) -> float:
    sizes = (
        text.size * run.scale
        for text in scene.all_texts
        for line in typeset(text.text).lines
        for run in line.runs
        if run.text
    )
    return (SMALLEST_TEXT + 0.005) / min(sizes, default=SMALL_SIZE)
