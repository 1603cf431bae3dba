"""The widths of letters, in ems.

Text is measured in DejaVu Sans, which comes with ziafont. It is the widest of the usual sans-serif
fonts, so a label also fits its box in whichever of them a browser or LaTeX chooses.
"""

from __future__ import annotations

import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from catlearn.drawing.layout import curves

Outline = tuple[curves.Path, ...]  # the closed contours of one filled mark

# In hundredths, from the space to the tilde. With these, plain labels need no font file.
_ASCII = (
    "32 40 46 84 64 95 78 27 39 39 50 84 32 36 32 34 64 64 64 64 64 64 64 64 64 64 34 34 84 84 "
    "84 53 100 68 69 70 77 63 58 77 75 29 29 66 56 86 75 79 60 79 69 63 61 73 68 99 69 61 69 39 "
    "34 39 84 50 50 61 63 55 63 62 35 63 63 28 28 58 28 97 63 61 63 63 41 52 39 63 59 82 59 59 "
    "52 64 34 64 84 "
)
_WIDTHS = {chr(code): int(each) / 100 for code, each in enumerate(_ASCII.split(), 32)}


class TextRun(NamedTuple):
    """Letters of one size and face, which start at `origin` on their baseline."""

    text: str
    origin: complex
    scale: float
    italic: bool = False
    bold: bool = False
    serif: bool = False


def width(text: str) -> float:
    """Return the width of `text` in ems, without kerning."""
    return sum(_WIDTHS.get(letter) or _measure_letter(letter) for letter in text)


def translate_outline(outline: Outline, by: complex) -> Outline:
    return tuple(curves.translate(contour, by) for contour in outline)


@cache
def _load_font() -> Any:
    """Load DejaVu Sans, without its kerning table."""
    from ziafont.font import Font

    class Unkerned(Font):
        def _readtables(self) -> None:
            super()._readtables()
            del self.tables["GPOS"]  # it takes a second to read

    return Unkerned(str(files("ziafont.fonts") / "DejaVuSans.ttf"))


@lru_cache(maxsize=4096)
def _measure_letter(letter: str) -> float:
    """Return the width of a letter from the font file, or an estimate if the font lacks it."""
    index = _load_font().glyphindex(letter)
    if unicodedata.east_asian_width(letter) in ("W", "F") or not index:
        # Another font will stand in. Emoji are the widest of all.
        return 1.3 if unicodedata.category(letter) == "So" else 1.05
    return _load_font().advance(index, None) / _load_font().info.layout.unitsperem
