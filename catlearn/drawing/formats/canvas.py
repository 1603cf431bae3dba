"""A scene as PNG or PDF, painted by matplotlib with the fonts that it ships."""

from __future__ import annotations

import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from catlearn.drawing.layout.curves import Segment
from catlearn.drawing.layout.fonts import TextRun
from catlearn.drawing.layout.labels import typeset
from catlearn.drawing.layout.scene import DASHES, Scene, Shape, Text
from catlearn.drawing.matplotlib_lock import lock_matplotlib
from catlearn.errors import LimitError

MAX_PIXELS = 120_000_000
MAX_SIDE = 65_000

_USUAL, _SERIF = "DejaVu Sans", "STIXGeneral"
# Type 42 keeps text as text. None stands for matplotlib's default.
_PDF_SETTINGS = {"pdf.fonttype": 42} | dict.fromkeys(
    ["pdf.use14corefonts", "pdf.inheritcolor", "pdf.compression"]
)


class _Mark(NamedTuple):
    """A path, and how to paint it."""

    path: Path
    fill: str
    edge: str = "none"
    weight: float = 0
    dashes: Any = "solid"


def to_bytes(scene: Scene, format: str, dpi: float) -> bytes:
    """Return the content of a file in the `format` "png" or "pdf".

    Raises `LimitError` if a PNG would have more than `MAX_PIXELS`, or `MAX_SIDE` on a side.
    """
    scene = scene.with_marks()
    width, height = scene.extent.real / 72, scene.extent.imag / 72
    too_large = width * height * dpi**2 > MAX_PIXELS or max(width, height) * dpi > MAX_SIDE
    if format == "png" and too_large:
        raise LimitError(
            f"This PNG would be {width * dpi:,.0f} by {height * dpi:,.0f} pixels, which is too "
            "large. Lower dpi=, break it into rows with wrap=, or write an SVG or a PDF."
        )
    file = io.BytesIO()
    with lock_matplotlib(_PDF_SETTINGS if format == "pdf" else {}):
        # Outlines look the same, and unlike matplotlib's text they read no global setting.
        figure = _figure(scene, dpi, outlined=format == "png")
        if format == "pdf":
            FigureCanvasPdf(figure).print_pdf(file, metadata={"CreationDate": None})  # type: ignore[no-untyped-call]
        else:
            FigureCanvasAgg(figure).print_png(file, metadata={"Software": None})  # type: ignore[no-untyped-call]
    return file.getvalue()


def _figure(scene: Scene, dpi: float, *, outlined: bool) -> Figure:
    """Return a matplotlib figure of the scene. With `outlined`, letters are drawn as paths.

    Every property is given, so that the user's own matplotlib settings change nothing.
    """
    width, height = scene.extent.real / 72, scene.extent.imag / 72
    paper = "none" if scene.transparent else scene.theme.paper
    figure = Figure((width, height), dpi, facecolor=paper, edgecolor=paper, frameon=True)
    figure.set_layout_engine("none")
    page = Affine2D().scale(1 / 72, -1 / 72).translate(0, height) + figure.dpi_scale_trans
    marks = [_shape(shape) for shape in scene.shapes if shape.kind == "frame"]
    for strand in scene.strands:
        marks.append(_Mark(_path([strand.path]), "none", strand.colour, strand.weight))
        if strand.arrow:
            corners = [(point.real, point.imag) for point in strand.arrowhead]
            marks.append(_Mark(Path(corners), strand.colour))
    marks += [_shape(shape) for shape in scene.shapes if shape.kind != "frame"]
    for text in scene.all_texts:
        marks += _text_marks(figure, page, text, outlined, scene.font != "sans")
    if marks:
        paths, fills, edges, widths, dashes = zip(*marks, strict=True)
        painted = PathCollection(paths, facecolors=fills, edgecolors=edges, linewidths=widths)
        painted.set(transform=page, antialiased=True, linestyle=list(dashes))
        figure.add_artist(painted)
    for artist in figure.findobj():
        artist.set(snap=False, sketch_params=None, path_effects=[])
    return figure


def _shape(shape: Shape) -> _Mark:
    if shape.vertices:
        path = Path([(z.real, z.imag) for z in (*shape.vertices, shape.vertices[0])], closed=True)
    elif shape.is_round and not shape.is_oblong:
        path = Path.circle((shape.centre.real, shape.centre.imag), shape.extent.real / 2)
    else:
        x, y = shape.corner.real, shape.corner.imag
        path = BoxStyle.Round(0, shape.radius)(x, y, shape.extent.real, shape.extent.imag, 1)
    dashes = (0, tuple(length / shape.weight for length in DASHES)) if shape.opaque else "solid"
    return _Mark(path, shape.fill, shape.edge, shape.weight, dashes)


def _path(contours: Iterable[Iterable[Segment]]) -> Path:
    """Convert contours to one matplotlib path."""
    points: list[complex] = []
    codes = []
    for contour in contours:
        for k, (start, *rest) in enumerate(contour):
            if k == 0:
                points.append(start)
                codes.append(Path.MOVETO)
            points += rest
            codes += [Path.LINETO] if len(rest) == 1 else [Path.CURVE4] * 3
    return Path([(point.real, point.imag) for point in points], codes)


def _text_marks(figure: Figure, page: Any, text: Text, outlined: bool, serif: bool) -> list[_Mark]:
    """Return the marks of `text`. Unless `outlined`, its letters go on `figure` as text instead."""
    paths = []
    for line in typeset(text.text).lines:
        for run in line.runs:
            # matplotlib would warn of a letter that no font has.
            letters = "".join(each if _family_with(each) else "\ufffd" for each in run.text)
            font = _font_properties(
                run._replace(text=letters, serif=run.serif or serif), text.size * run.scale
            )
            origin = text.centre + run.origin * text.size
            if line.flows and len(line.runs) == 1:
                length, _, _ = text_to_path.get_text_width_height_descent(letters, font, False)
                origin = complex(text.centre.real - length / 2, origin.imag)
            if not outlined:
                look: Any = {"color": text.colour, "usetex": False, "parse_math": False}
                figure.text(origin.real, origin.imag, letters, font=font, transform=page, **look)
            elif letters.strip():
                scale = font.get_size() / text_to_path.FONT_SCALE
                upright = Affine2D().scale(scale, -scale).translate(origin.real, origin.imag)
                points, codes = text_to_path.get_text_path(font, letters)
                paths.append(Path(points, codes).transformed(upright))
        place = Affine2D().scale(text.size).translate(text.centre.real, text.centre.imag)
        paths += [_path(outline).transformed(place) for outline in line.outlines]
    return [_Mark(path, text.colour) for path in paths]


def _font_properties(run: TextRun, size: float) -> font_manager.FontProperties:
    """Return matplotlib's description of the font of `run`, with nothing left to its settings."""
    families = [_SERIF if run.serif else _USUAL, *filter(None, map(_family_with, run.text))]
    return font_manager.FontProperties(
        family=list(dict.fromkeys(families)),
        style="italic" if run.italic else "normal",
        variant="normal",
        weight="bold" if run.bold else "normal",
        stretch="normal",
        size=size,
        math_fontfamily="dejavusans",
    )


@lru_cache(maxsize=4096)
def _family_with(letter: str) -> str | None:
    """Return the name of a font that has `letter`, or None if no installed font has it.

    That is DejaVu Sans if possible. A Chinese letter, for example, needs another font.
    """
    usual = font_manager.findfont(_font_properties(TextRun("", 0, 1), 10))
    if font_manager.get_font(usual).get_char_index(ord(letter)):
        return _USUAL
    for entry in sorted(font_manager.fontManager.ttflist, key=lambda entry: entry.fname):
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name:
            try:
                if font_manager.get_font(entry.fname).get_char_index(ord(letter)):
                    return entry.name
            except (OSError, RuntimeError):
                continue
    return None
