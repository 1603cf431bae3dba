"""A scene as PNG or PDF, painted by matplotlib with the fonts that it ships."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from catlearn.drawing.layout import fonts
from catlearn.drawing.layout.curves import Segment
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.layout.scene import CORNER, Scene, Shape, Text
from catlearn.errors import LimitError

MAX_PIXELS = 120_000_000
MAX_SIDE = 65_000

_Mark = tuple[Path, str, str, float]  # with its fill, the colour of its edge, and that edge's width


def to_bytes(scene: Scene, format: str, dpi: float) -> bytes:
    width, height = scene.extent.real / 72, scene.extent.imag / 72
    too_large = width * height * dpi**2 > MAX_PIXELS or max(width, height) * dpi > MAX_SIDE
    if format == "png" and too_large:
        raise LimitError(
            f"This PNG would be {width * dpi:,.0f} by {height * dpi:,.0f} pixels, which is too "
            "large. Lower dpi=, break it into rows with wrap=, or write an SVG or a PDF."
        )
    # The user's own matplotlib settings must not change the picture. Type 42 keeps text as text.
    with matplotlib.style.context(["default", {"pdf.fonttype": 42, "text.hinting": "none"}]):
        figure = Figure((width, height), facecolor=scene.theme.paper)
        page = Affine2D().scale(1 / 72, -1 / 72).translate(0, height) + figure.dpi_scale_trans
        texts = [*(shape.label for shape in scene.shapes if shape.label), *scene.texts]
        marks = [_shape(shape) for shape in scene.shapes if shape.kind == "frame"]
        for strand in scene.strands:
            marks.append((_path([strand.path]), "none", strand.colour, strand.weight))
            if strand.arrow:
                corners = [(point.real, point.imag) for point in strand.arrowhead]
                marks.append((Path(corners), strand.colour, "none", 0))
        marks += [_shape(shape) for shape in scene.shapes if shape.kind != "frame"]
        for text in texts:
            marks += _write(figure, page, text)
        if marks:
            paths, fills, edges, widths = zip(*marks, strict=True)
            painted = PathCollection(
                paths, facecolors=fills, edgecolors=edges, linewidths=widths, transform=page
            )
            painted.set_snap(False)
            figure.add_artist(painted)
        file = io.BytesIO()
        metadata = {"CreationDate": None} if format == "pdf" else {"Software": None}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(
                file, format=format, dpi=dpi, transparent=scene.transparent, metadata=metadata
            )
    return file.getvalue()


def _shape(shape: Shape) -> _Mark:
    if shape.is_round:
        path = Path.circle((shape.centre.real, shape.centre.imag), shape.extent.real / 2)
    else:
        x, y = shape.corner.real, shape.corner.imag
        path = BoxStyle.Round(0, CORNER)(x, y, shape.extent.real, shape.extent.imag, 1)
    return path, shape.fill, shape.edge, shape.weight


def _path(contours: Iterable[Iterable[Segment]]) -> Path:
    points: list[complex] = []
    codes = []
    for contour in contours:
        for k, (start, *rest) in enumerate(contour):
            points += rest if k else [start, *rest]
            codes += [] if k else [Path.MOVETO]
            codes += [Path.LINETO] if len(rest) == 1 else [Path.CURVE4] * 3
    return Path([(point.real, point.imag) for point in points], codes)


def _write(figure: Figure, page: Any, text: Text) -> list[_Mark]:
    """Add the letters of `text` to the figure, and return its other marks."""
    marks: list[_Mark] = []
    for line in typeset(text.text).lines:
        for run in line.runs:
            alone = line.flows and len(line.runs) == 1
            origin = text.centre + (line.baseline * 1j if alone else run.origin) * text.size
            figure.text(
                origin.real,
                origin.imag,
                run.text,
                family=_families(run.text),
                size=text.size * run.scale,
                style="oblique" if run.italic else "normal",
                weight="bold" if run.bold else "normal",
                color=text.colour,
                ha="center" if alone else "left",
                transform=page,
                parse_math=False,
            )
        place = Affine2D().scale(text.size).translate(text.centre.real, text.centre.imag)
        marks += [
            (_path(each).transformed(place), text.colour, "none", 0) for each in line.outlines
        ]
    return marks


def _families(text: str) -> list[str]:
    others = (_family_with(letter) for letter in text if not fonts.has_glyph(letter))
    return ["DejaVu Sans", *dict.fromkeys(filter(None, others))]


@lru_cache(maxsize=4096)
def _family_with(letter: str) -> str | None:
    """An installed font with a letter that DejaVu Sans lacks, such as a Chinese one."""
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.fname):
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name:
            try:
                if font_manager.get_font(entry.fname).get_char_index(ord(letter)):
                    return entry.name
            except (OSError, RuntimeError):
                continue
    return None
