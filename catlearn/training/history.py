"""The loss of each epoch, and its curve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, final

import numpy as np

from catlearn._pickles import picklable
from catlearn._system import StrPath, as_path, write_atomically
from catlearn.drawing.formats.svg import as_image
from catlearn.errors import InputError, KindError, brief
from catlearn.primitives.base import Array

_WIDTH, _HEIGHT = 440, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 68, 410, 14, 216
_MOST_POINTS = 1400  # four for each pixel across
_INK, _GRID, _CURVE = "#222222", "#e4e4e4", "#0b62a4"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Ticks = list[tuple[float, str]]


@picklable
@final
class Losses(list[Any]):
    """A list with the mean loss of each epoch. A notebook shows it as a curve."""

    def to_svg(self, *, log: bool | None = None) -> str:
        """The curve as a standalone SVG document.

        The loss axis is logarithmic with `log`: by default, if the loss spans a factor of 100.
        """
        if log is not None and not isinstance(log, bool):
            raise KindError(f"log must be True or False, not {brief(log)}.")
        values = self._floats()
        if values is None:
            raise InputError("There is no curve to draw: it needs a numeric loss for some epoch.")
        if log is None:
            log = bool(0 < 100 * float(values.min()) <= values.max())
        elif log and values.min() <= 0:
            raise InputError(f"A logarithmic axis cannot show the loss {values.min():g}.")
        return _plot(values, log)

    def draw(self, path: StrPath, *, log: bool | None = None) -> None:
        """Write the curve to an .svg file."""
        if as_path(path).suffix.lower() != ".svg":
            raise InputError(f"A loss curve is written as SVG, so {path} must end in .svg.")
        write_atomically(path, self.to_svg(log=log))

    def _repr_svg_(self) -> str | None:
        return None if self._floats() is None else self.to_svg()

    def _repr_html_(self) -> str | None:
        return self._html(())

    def _html(self, validation: Sequence[Any]) -> str | None:
        svg = self._repr_svg_()
        return svg and as_image(svg, "Mean loss by epoch")

    def _floats(self) -> Array | None:
        try:
            values = np.array(self, dtype=float)
        except (TypeError, OverflowError):  # an exact run may have symbols in its losses
            return None
        return values if len(values) and np.isfinite(values).all() else None

    def _trend(self) -> str:
        ends = Losses(self[:1] + self[1:][-1:])._floats()
        return "symbolic loss" if ends is None else "loss " + " → ".join(f"{x:.4g}" for x in ends)


def _plot(values: Array, log: bool) -> str:
    heights = np.log10(values) if log else values.clip(-1e307, 1e307)  # ticks must stay finite
    ticks = (_decades if log else _round_numbers)(float(heights.min()), float(heights.max()))
    low, high, count = ticks[0][0], ticks[-1][0], len(values)

    def x(epoch: float) -> float:
        return _LEFT + (_RIGHT - _LEFT) * epoch / count

    def y(height: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * ((height - low) / (high - low))

    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>']
    for height, label in ticks:
        parts.append(f'<path d="M{_LEFT} {y(height):.1f}H{_RIGHT}" stroke="{_GRID}"/>')
        parts.append(_text(label, _LEFT - 6, y(height) + 4, 'text-anchor="end"'))
    for epoch in range(0, count + 1, max(round(_round_step(count)), 1)):
        parts.append(f'<path d="M{x(epoch):.1f} {_BOTTOM}v4" stroke="{_INK}"/>')
        parts.append(_text(f"{epoch:,}", x(epoch), _BOTTOM + 17))
    parts.append(f'<path d="M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}" fill="none" stroke="{_INK}"/>')
    parts.append(_text("epoch", (_LEFT + _RIGHT) / 2, _HEIGHT - 8))
    parts.append(_text("mean loss", -(_TOP + _BOTTOM) / 2, 15, 'transform="rotate(-90)"'))

    points = [(f"{x(k + 1):.1f}", f"{y(heights[k]):.1f}") for k in _visible(heights)]
    parts.append(
        f'<polyline class="loss" points="{" ".join(map(",".join, points))}" fill="none" '
        f'stroke="{_CURVE}" stroke-width="1.6" stroke-linejoin="round"/>'
    )
    if count <= 30:
        parts += [f'<circle cx="{a}" cy="{b}" r="2.4" fill="{_CURVE}"/>' for a, b in points]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" font-size="12" text-anchor="middle" '
        f'font-family="Helvetica, Arial, sans-serif" fill="{_INK}">\n'
        "<title>Mean loss by epoch</title>\n" + "\n".join(parts) + "\n</svg>\n"
    )


def _text(label: str, x: float, y: float, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{label}</text>'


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
