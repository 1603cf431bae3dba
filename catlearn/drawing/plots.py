"""Line charts and images of matrices. They are scenes, so they need no plotting library."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import cycle, groupby, pairwise
from typing import TYPE_CHECKING, NoReturn, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.drawing.drawable import Drawable
from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Shape, Strand, Text
from catlearn.drawing.limits import Budget
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Picture
from catlearn.drawing.theme import mix_colours
from catlearn.errors import InputError

if TYPE_CHECKING:
    import graphviz

_WIDTH, _HEIGHT = 330, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 30, 308, 24, 166
_MOST_POINTS = 1400  # four for each pixel across
_MORE_COLOURS = "#00875f", "#b0569a", "#9a7500"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Ticks = list[tuple[float, str]]  # the position and label of each tick, in increasing order


class _Plotted(Picture, Drawable):
    """A picture that is not a graph. It is never summarised, and has no DOT form."""

    def _summary(self, style: Style) -> Scene:
        return self._scene(style, Budget())

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> NoReturn:
        raise InputError("A plot is no graph, so it has no .dot. Write .svg, .png, .pdf or .tex.")


@final
class Chart(_Plotted):
    """A line chart of named curves. Points that are not finite are left out.

    Args:
        curves: The x values and y values of each curve, by name.
        titles: The titles of the x axis and the y axis.
        log: Whether the y axis is logarithmic, which leaves out values that are not positive.
        dots: The names of the curves to draw as dots, without a line.

    Raises:
        InputError: If no point is left to plot.
    """

    def __init__(
        self,
        curves: Mapping[str, tuple[Array, Array]],
        titles: tuple[str, str],
        *,
        log: bool,
        dots: Collection[str] = (),
    ) -> None:
        self._titles, self._dots, self._curves = titles, dots, {}
        for name, (xs, ys) in curves.items():
            kept = np.isfinite(xs) & np.isfinite(ys) & ((ys > 0) | (not log))
            # Ticks must stay finite.
            heights = np.log10(ys[kept]) if log else ys[kept].clip(-1e307, 1e307)
            self._curves[name] = xs[kept], heights
        xs, ys = (np.concatenate(side) for side in zip(*self._curves.values(), strict=True))
        if not len(xs):
            raise InputError("There is no point to plot. A logarithmic axis needs values above 0.")
        self._x_ticks = _linear_ticks(float(xs.min()), float(xs.max()))
        if (xs == np.round(xs)).all() and xs.min() >= 0:  # counts, such as epochs
            step = max(round(_round_step(max(xs.max(), 1))), 1)
            self._x_ticks = [(k, f"{k:,.0f}") for k in _multiples(0, xs.max(), step)]
        ticks_between = _log_ticks if log else _linear_ticks
        self._y_ticks = ticks_between(float(ys.min()), float(ys.max()))

    def _scene(self, style: Style, budget: Budget) -> Scene:
        theme = style.palette
        first, last = self._x_ticks[0][0], self._x_ticks[-1][0]
        low, high = self._y_ticks[0][0], self._y_ticks[-1][0]
        labels = [Text(label, 0j, SMALL_SIZE, theme.ink, "note") for _, label in self._y_ticks]
        left = max(_LEFT, *(label.extent.real + 12 for label in labels))
        shapes, strands, texts = [], [], []

        def at(x: float, y: float) -> complex:
            along, up = (x - first) / (last - first), (y - low) / (high - low)
            return complex(left + (_RIGHT - left) * along, _BOTTOM - (_BOTTOM - _TOP) * up)

        def line(points: Sequence[complex], colour: str, weight: float) -> None:
            strands.append(Strand(list(pairwise(points)), colour, weight=weight))

        def write(text: str, start: complex, colour: str, share: float = 0) -> None:
            written = Text(text, start, SMALL_SIZE, colour, "note")
            texts.append(written.moved(written.extent.real * share))

        for y, label in self._y_ticks:
            line([at(first, y), at(last, y)], theme.faint, 0.15)
            write(label, at(first, y) - 5, theme.ink, -0.5)
        for x, label in self._x_ticks:
            line([at(x, low), at(x, low) + 3j], theme.ink, 0.7)
            write(label, at(x, low) + 10j, theme.ink)
        line([at(first, high), at(first, low), at(last, low)], theme.ink, 0.7)
        write(self._titles[0], at((first + last) / 2, low) + 24j, theme.ink)
        write(self._titles[1], 6 + 10j, theme.ink, 0.5)
        colours = cycle([theme.parameter, theme.backward, *_MORE_COLOURS, theme.faint])
        for k, (name, (xs, ys)) in enumerate(self._curves.items()):
            points, colour = (
                [at(float(xs[j]), float(ys[j])) for j in _indices_to_plot(ys)],
                next(colours),
            )
            if len(points) > 1 and name not in self._dots:
                line(points, colour, 1.3)
            if len(points) <= 30 or name in self._dots:
                shapes += [Shape("circle", point, 2.6 + 2.6j, colour, colour) for point in points]
            if len(self._curves) > 1:
                write(name, complex(_RIGHT + 12, _TOP + 4 + 14 * k), colour, 0.5)
        width = max(_WIDTH, *(text.centre.real + text.extent.real / 2 + 6 for text in texts))
        extent = complex(width, max(_HEIGHT, _TOP + 14 * len(self._curves)))
        return Scene(extent, shapes, strands, texts, theme, style.transparent, _HEIGHT / 2)


@final
class Images(_Plotted):
    """Matrices side by side, with each entry a square whose colour deepens with its value.

    Args:
        matrices: Arrays with two axes. They share one scale of colours.
        titles: The text over each matrix.
    """

    def __init__(self, matrices: Sequence[Array], titles: Sequence[str]) -> None:
        self._matrices, self._titles = matrices, titles

    def _scene(self, style: Style, budget: Budget) -> Scene:
        theme, shapes, texts, left, bottom = style.palette, [], [], 6.0, 0.0
        low = min(matrix.min() for matrix in self._matrices)
        span = (max(matrix.max() for matrix in self._matrices) - low) or 1
        for matrix, title in zip(self._matrices, self._titles, strict=True):
            side = 6 if max(matrix.shape) < 20 else 120 / max(matrix.shape)
            text = Text(title, 0j, SMALL_SIZE, theme.ink, "note")
            size = side * complex(*matrix.shape[::-1])
            room = max(size.real, text.extent.real)
            corner = complex(left + (room - size.real) / 2, 20)
            shapes.append(
                Shape(
                    "frame", corner + size / 2, size + 2 + 2j, theme.paper, theme.faint, scale=0.3
                )
            )
            for row, entries in enumerate(np.round((matrix - low) / span * 16) / 16):
                start = 0
                for share, run in groupby(entries):
                    count, fill = len(list(run)), mix_colours(theme.paper, theme.parameter, share)
                    centre = corner + side * complex(start + count / 2, row + 0.5)
                    if share:
                        extent = side * (count + 1j)
                        shapes.append(Shape("box", centre, extent, fill, fill, scale=0.1))
                    start += count
            texts.append(text.moved(complex(left + room / 2, 10)))
            left, bottom = left + room + 10, max(bottom, 26 + size.imag)
        return Scene(
            complex(left - 4, bottom), shapes, [], texts, theme, style.transparent, bottom / 2
        )


def _indices_to_plot(heights: Array) -> Sequence[int]:
    """Return the indices to plot. A long curve keeps its local extremes, so no spike is lost."""
    if len(heights) <= _MOST_POINTS:
        return range(len(heights))
    kept = {0, len(heights) - 1}
    for piece in np.array_split(np.arange(len(heights)), _MOST_POINTS // 2):
        kept |= {int(piece[heights[piece].argmin()]), int(piece[heights[piece].argmax()])}
    return sorted(kept)


def _round_step(span: float) -> float:
    """Return 1, 2 or 5 times a power of ten that cuts `span` into at most six parts."""
    power = 10.0 ** math.floor(math.log10(span / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= span)


def _multiples(low: float, high: float, step: float) -> list[float]:
    """Return the multiples of `step` that just cover `low` to `high`. There are at least two."""
    first = math.floor(low / step)
    return [k * step for k in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _linear_ticks(low: float, high: float) -> Ticks:
    """Return ticks at round numbers that cover `low` to `high`."""
    size = max(abs(low), abs(high), 1e-300)
    if high - low < size / 1000:  # closer ticks would need labels too long to read
        low, high = low - size / 1000, high + size / 1000
    step = _round_step(high - low)
    return [(at, f"{at:.5g}".replace("-", "−")) for at in _multiples(low, high, step)]


def _log_ticks(low: float, high: float) -> Ticks:
    """Return ticks at powers of ten that cover the logarithms `low` to `high`."""
    powers = _multiples(low, high, _round_step(max(high - low, 6)))
    return [(power, "10" + str(round(power)).translate(_SUPERSCRIPTS)) for power in powers]
