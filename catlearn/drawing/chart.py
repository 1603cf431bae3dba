"""Curves of the loss against the epoch, as a scene, so that every format can write them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NoReturn, final

import numpy as np

from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Shape, Strand, Text
from catlearn.drawing.limits import Budget
from catlearn.drawing.picture import Pictured
from catlearn.drawing.style import Style
from catlearn.errors import InputError
from catlearn.primitives.base import Array

if TYPE_CHECKING:
    import graphviz

_WIDTH, _HEIGHT = 330, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 30, 308, 24, 166
_MOST_POINTS = 1400  # four for each pixel across
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Ticks = list[tuple[float, str]]


@final
class Chart(Pictured):
    """One or two named curves, with a value for each epoch, or nan where there is none."""

    def __init__(self, curves: Mapping[str, Array], *, log: bool) -> None:
        # Ticks must stay finite.
        self._curves = {k: np.log10(x) if log else x.clip(-1e307, 1e307) for k, x in curves.items()}
        heights = np.concatenate(list(self._curves.values()))
        ends = float(np.nanmin(heights)), float(np.nanmax(heights))
        self._ticks = _decades(*ends) if log else _round_numbers(*ends)

    def _scene(self, style: Style, budget: Budget) -> Scene:
        theme, count = style.palette, max(map(len, self._curves.values()))
        low, high = self._ticks[0][0], self._ticks[-1][0]
        labels = [Text(label, 0j, SMALL_SIZE, theme.ink, "note") for _, label in self._ticks]
        left = max(_LEFT, *(label.extent.real + 12 for label in labels))
        shapes, strands, texts = [], [], []

        def at(epoch: float, height: float) -> complex:
            up = (_BOTTOM - _TOP) * ((height - low) / (high - low))
            return complex(left + (_RIGHT - left) * epoch / count, _BOTTOM - up)

        def line(points: Sequence[complex], colour: str, weight: float) -> None:
            strands.append(Strand(list(pairwise(points)), colour, weight=weight))

        def write(text: str, start: complex, colour: str, share: float = 0) -> None:
            written = Text(text, start, SMALL_SIZE, colour, "note")
            texts.append(written.moved(written.extent.real * share))

        for height, label in self._ticks:
            line([at(0, height), at(count, height)], theme.faint, 0.15)
            write(label, at(0, height) - 5, theme.ink, -0.5)
        for epoch in range(0, count + 1, max(round(_round_step(count)), 1)):
            line([at(epoch, low), at(epoch, low) + 3j], theme.ink, 0.7)
            write(f"{epoch:,}", at(epoch, low) + 10j, theme.ink)
        line([at(0, high), at(0, low), at(count, low)], theme.ink, 0.7)
        write("epoch", at(count / 2, low) + 24j, theme.ink)
        write("mean loss", 6 + 10j, theme.ink, 0.5)
        end = complex(_RIGHT, 10)
        colours = theme.parameter, theme.backward
        for (name, heights), colour in zip(self._curves.items(), colours, strict=False):
            known = np.flatnonzero(np.isfinite(heights))
            points = [at(known[k] + 1, float(heights[known[k]])) for k in _visible(heights[known])]
            if len(points) > 1:
                line(points, colour, 1.3)
            if len(points) <= 30:
                shapes += [Shape("circle", point, 2.6 + 2.6j, colour, colour) for point in points]
            if len(self._curves) > 1:
                write(name, end, colour, -0.5)
                end -= texts[-1].extent.real + 12
        extent = complex(_WIDTH, _HEIGHT)
        return Scene(extent, shapes, strands, texts, theme, style.transparent, _HEIGHT / 2)

    def _summary(self, style: Style) -> Scene:
        return self._scene(style, Budget())

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> NoReturn:
        raise InputError("A curve is no graph, so it has no .dot. Write .svg, .png, .pdf or .tex.")


def _visible(heights: Array) -> Sequence[int]:
    """The epochs to plot. A long history keeps its local extremes, so that no spike is lost."""
    if len(heights) <= _MOST_POINTS:
        return range(len(heights))
    kept = {0, len(heights) - 1}
    for piece in np.array_split(np.arange(len(heights)), _MOST_POINTS // 2):
        kept |= {int(piece[heights[piece].argmin()]), int(piece[heights[piece].argmax()])}
    return sorted(kept)


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, which cuts `span` into at most six parts."""
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= span)


def _multiples(low: float, high: float, step: float) -> list[float]:
    first = math.floor(low / step)
    return [k * step for k in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _round_numbers(low: float, high: float) -> Ticks:
    size = max(abs(low), abs(high), 1e-300)
    if high - low < size / 1000:  # closer ticks would need labels too long to read
        low, high = low - size / 1000, high + size / 1000
    step = _round_step(high - low)
    return [(at, f"{at:.5g}".replace("-", "−")) for at in _multiples(low, high, step)]


def _decades(low: float, high: float) -> Ticks:
    powers = _multiples(low, high, _round_step(max(high - low, 6)))
    return [(power, "10" + str(round(power)).translate(_RAISED)) for power in powers]
