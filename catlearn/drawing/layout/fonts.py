"""The widths of letters, and the layout of mathematics. Lengths are in ems.

Text is measured in DejaVu Sans, which comes with matplotlib. It is the widest of the usual
sans-serif fonts, so a label also fits its box in whichever of them a browser or LaTeX chooses.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from catlearn.drawing.layout import curves
from catlearn.drawing.matplotlib_lock import using_matplotlib

Outline = tuple[curves.Path, ...]  # the closed contours of one filled mark

MAX_FORMULA = 400

# In hundredths, from the space to the tilde. With these, plain labels need no font file.
_ASCII = (
    "32 40 46 84 64 95 78 27 39 39 50 84 32 36 32 34 64 64 64 64 64 64 64 64 64 64 34 34 84 84 "
    "84 53 100 68 69 70 77 63 58 77 75 29 29 66 56 86 75 79 60 79 69 63 61 73 68 99 69 61 69 39 "
    "34 39 84 50 50 61 63 55 63 62 35 63 63 28 28 58 28 97 63 61 63 63 41 52 39 63 59 82 59 59 "
    "52 64 34 64 84 "
)
_WIDTHS = {chr(code): int(each) / 100 for code, each in enumerate(_ASCII.split(), 32)}
_EM = 100
_MATHTEXT_SETTINGS = dict.fromkeys(
    ["mathtext.default", "mathtext.fallback", "font.style", "font.weight", "font.stretch"]
)
# mathtext prints whatever is inside \text{...}, and LaTeX would run it.
_COMMANDS_IN_TEXT = re.compile(r"\\text(?![A-Za-z])(?!\s*\{(?:[^\\{}^_~]|\\[%&#_ ])*\})")
_NUMBER_SETS = "ℂℕℚℝℤ"  # mathtext would slant them


class TextRun(NamedTuple):
    """Letters of one size and face, from `origin` on their baseline."""

    text: str
    origin: complex
    scale: float
    italic: bool = False
    bold: bool = False


class Mathematics(NamedTuple):
    runs: tuple[TextRun, ...]
    outlines: tuple[Outline, ...]  # fraction bars, and signs that no ordinary font has
    letters: tuple[tuple[str, str], ...]  # each with its place: text, subscript or superscript
    width: float
    ascent: float
    descent: float


def width(text: str) -> float:
    return sum(_WIDTHS.get(letter) or _measured(letter) for letter in text)


def has_glyph(letter: str) -> bool:
    return letter in _WIDTHS or bool(_font().get_char_index(ord(letter)))


def shifted(outline: Outline, by: complex) -> Outline:
    return tuple(curves.moved(contour, by) for contour in outline)


@lru_cache(maxsize=4096)
def mathematics(source: str) -> Mathematics | None:
    """The layout of TeX mathematics, or None if matplotlib's mathtext cannot read it."""
    if len(source) > MAX_FORMULA or _COMMANDS_IN_TEXT.search(source):
        return None
    with using_matplotlib(_MATHTEXT_SETTINGS):
        try:
            parsed = _parser().parse(f"${source}$", 72, face(["DejaVu Sans"], _EM))
        except (ValueError, RecursionError):
            return None
        return _laid_out(parsed)


def face(families: list[str], size: float, *, italic: bool = False, bold: bool = False) -> Any:
    """matplotlib's description of a font, with nothing left to the user's settings."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(
        family=families,
        style="oblique" if italic else "normal",
        variant="normal",
        weight="bold" if bold else "normal",
        stretch="normal",
        size=size,
        math_fontfamily="dejavusans",
    )


@cache
def _parser() -> Any:
    from matplotlib.mathtext import MathTextParser

    class OwnParser(MathTextParser):  # type: ignore[type-arg]
        _parser = None  # matplotlib's has state, and the user's plots in other threads share it

    return OwnParser("path")


def _laid_out(parsed: Any) -> Mathematics:
    runs, outlines = [], [_bar(*rectangle) for rectangle in parsed.rects]
    letters = []
    for font, size, code, *_, x, y in parsed.glyphs:
        if not font.postscript_name.startswith(("Cm", "STIXNonUni")):
            place = "text" if size >= _EM else "superscript" if y > 0 else "subscript"
            letters.append((place, chr(code)))
        name, origin = font.postscript_name, complex(x, -y) / _EM
        if chr(code) in _NUMBER_SETS:
            runs.append(TextRun(chr(code), origin, size / _EM * 0.92))
        elif name.startswith("DejaVuSans") and "Display" not in name and chr(code).isalnum():
            runs.append(TextRun(chr(code), origin, size / _EM, "Oblique" in name, "Bold" in name))
        elif name == "DejaVuSans" and not unicodedata.combining(chr(code)):
            runs.append(TextRun(chr(code), origin, size / _EM))
        else:
            outlines.append(shifted(_glyph(font, size, code), origin))
    length, height, depth = (float(each) / _EM for each in parsed[:3])
    return Mathematics(tuple(runs), tuple(outlines), tuple(letters), length, height - depth, depth)


def _bar(x: float, y: float, length: float, thickness: float) -> Outline:
    steps = 0, length, complex(length, -thickness), complex(0, -thickness)
    corners = [(complex(x, -y) + step) / _EM for step in steps]
    return ([(corners[k - 1], corners[k]) for k in range(4)],)


def _glyph(font: Any, size: float, code: int) -> Outline:
    from matplotlib.path import Path as Curve

    font.set_size(size, 72)
    font.load_char(code)
    contours: list[curves.Path] = []
    pieces: Any = Curve(*font.get_path()).iter_bezier()
    for piece, command in pieces:
        points = [complex(x, -y) / _EM for x, y in piece.control_points]
        if command == Curve.MOVETO:
            contours.append([])
        elif len(points) == 3:
            start, handle, end = points
            contours[-1].append((start, (start + 2 * handle) / 3, (end + 2 * handle) / 3, end))
        else:
            contours[-1].append(tuple(points))
    return tuple(filter(None, contours))


@cache
@using_matplotlib()
def _font() -> Any:
    from matplotlib import get_data_path
    from matplotlib.ft2font import FT2Font

    font = FT2Font(str(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))
    font.set_size(_EM, 72)
    return font


@lru_cache(maxsize=4096)
def _measured(letter: str) -> float:
    wide = unicodedata.east_asian_width(letter) in ("W", "F")
    if wide or not has_glyph(letter):
        # Another font will stand in. Emoji are the widest of all.
        return 1.3 if unicodedata.category(letter) == "So" else 1.05
    return _font().load_char(ord(letter)).linearHoriAdvance / 65536 / _EM
