r"""TeX mathematics, laid out by ziamath in the font STIX Two. Lengths are in ems.

>>> typeset_formula(r"\alpha^2").letters
(('text', 'α'), ('superscript', '2'))
>>> typeset_formula(r"\input{secret}") is None
True
"""

from __future__ import annotations

import re
import threading
import unicodedata
import warnings
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from catlearn.drawing.layout import curves
from catlearn.drawing.layout.fonts import Outline, TextRun, translate_outline

MAX_FORMULA = 400  # characters
MAX_NESTING = 12

_SIZE = 24  # ziamath's own, against which it bounds the size of a script
_EM = _SIZE / 1.15  # so that its letters are as tall as the sans-serif ones beside them
_ONE_AT_A_TIME = threading.Lock()  # ziamath's fonts have state
_TOKEN = re.compile(r"\\[A-Za-z]+|\\?.", re.DOTALL)
# TikZ hands a formula to LaTeX, so it may hold only these commands, signs and functions' names.
_COMMANDS = r"""
    frac dfrac tfrac binom sqrt left right middle big Big bigg Bigg bigl bigr Bigl Bigr not
    overset underset stackrel overline underline overrightarrow overleftarrow widehat widetilde
    hat breve bar grave acute tilde dot ddot dddot vec check mathring text operatorname
    mathrm mathbf mathit mathsf mathtt mathcal mathscr mathbb mathfrak mathbfit mathnormal
    boldsymbol rm bf it sf tt quad qquad enspace thinspace bmod
    displaystyle textstyle scriptstyle sup inf max min lim liminf limsup det gcd Pr , : ; ! > |
"""
_COMMANDS_IN_TEXT = re.compile(r"\\text(?![A-Za-z])(?!\s*\{(?:[^\\{}^_~]|\\[%&#_ ])*\})")
_BRACKET = r"[()\[\]|./<>]|\\([{}|]|[lr]?[vV]ert|[lr](angle|floor|ceil))"
# ziamath lets these pass, and LaTeX does not.
_MISPLACED = re.compile(rf"\\(left|right|middle|[bB]igg?[lr]?)(?![A-Za-z])(?!\s*({_BRACKET}))")
_IN_EVERY_FONT = re.compile(r"[A-Za-z0-9Α-Ωα-ω.,:;!?%&#/()\[\]]")


class Mathematics(NamedTuple):
    """A formula that has been laid out, from an origin at the left end of its baseline."""

    runs: tuple[TextRun, ...]
    outlines: tuple[Outline, ...]  # fraction bars, and signs that an ordinary font may lack
    letters: tuple[tuple[str, str], ...]  # each with its place: text, subscript or superscript
    width: float
    ascent: float
    descent: float


@lru_cache(maxsize=4096)
def typeset_formula(source: str) -> Mathematics | None:
    """Return the layout of a TeX formula, or None if it is invalid, unsafe or too large."""
    if len(source) > MAX_FORMULA:
        return None
    with _ONE_AT_A_TIME:
        if not _is_safe(source):
            return None
        tex2mml, typesetter = _ziamath()
        try:
            mathml = tex2mml(re.sub(r"(?<!\\)([%#&])", r"\\\1", source), inline=True)
            # Inside \text, latex2mathml leaves the backslash of an escaped sign.
            return _from_ziamath(typesetter(re.sub(r"\\([%&#_])", r"\1", mathml), _SIZE).node)
        except Exception:  # their errors have no base class, and some are failed assertions
            return None


@cache
def _ziamath() -> tuple[Any, Any]:
    """Import ziamath, and return its converter from TeX to MathML and its typesetter."""
    with warnings.catch_warnings(
        action="ignore"
    ):  # it finds its font in a way that 3.11 deprecates
        from ziamath.tex import tex2mml
        from ziamath.zmath import Math
    return tex2mml, Math


def _is_safe(source: str) -> bool:
    """Return whether the braces pair up, and every command only typesets mathematics."""
    from latex2mathml.commands import FUNCTIONS
    from latex2mathml.symbols_parser import SYMBOLS

    tokens = _TOKEN.findall(source)
    steps = {"{": 1, "}": -1, r"\left": 1, r"\right": -1}
    depths = [0, *accumulate(steps.get(token, 0) for token in tokens)]
    if min(depths) < 0 or max(depths) > MAX_NESTING or depths[-1]:
        return False
    commands = {token for token in tokens if token.startswith("\\")} - {"\\ "}
    operators = re.findall(r"\\(?:sum|prod|int|max|min|lim|sup|inf)\s*\\(?:no)?limits", source)
    if len(operators) == source.count("limits"):
        commands -= {r"\limits", r"\nolimits"}
    if _COMMANDS_IN_TEXT.search(source) or _MISPLACED.search(source):
        return False
    return all(
        each in SYMBOLS or each in FUNCTIONS or each[1:] in _COMMANDS.split() for each in commands
    )


def _from_ziamath(formula: Any) -> Mathematics:
    """Convert ziamath's tree of nodes to runs of text and outlines."""
    runs, outlines, letters = [], [], []
    for mark, origin in _iter_marks(formula):
        if not hasattr(mark, "glyph"):
            outlines.append(translate_outline(_bar(mark.length / _EM, mark.lw / _EM), origin))
        elif not mark.glyph.index:
            runs.append(TextRun(mark.char, origin, mark.size / _EM * 0.55))  # STIX lacks it
            letters.append(("text", mark.char))
        elif not mark.char.isspace():
            place = "superscript" if origin.imag < 0 else "subscript"
            letters.append(("text" if mark.size >= _SIZE else place, mark.char))
            if run := _as_text(mark, origin):
                runs.append(run)
            else:
                outlines.append(translate_outline(_outline(mark.glyph, mark.size / _EM), origin))
    box = formula.bbox
    if not letters:
        return Mathematics((), tuple(outlines), (), max(box.xmax, 0) / _EM, 0, 0)
    measures = (length / _EM for length in (box.xmax, box.ymax, -box.ymin))
    return Mathematics(tuple(runs), tuple(filter(None, outlines)), tuple(letters), *measures)


def _iter_marks(formula: Any) -> Iterator[tuple[Any, complex]]:
    """Yield each glyph and rule with its origin, in reading order."""
    pending = [(formula, 0j)]
    while pending:
        node, origin = pending.pop()
        if hasattr(node, "nodexy"):
            places = [origin + complex(*place) / _EM for place in node.nodexy]
            pending += reversed(list(zip(node.nodes, places, strict=False)))
        else:
            yield node, origin


def _as_text(mark: Any, origin: complex) -> TextRun | None:
    """Return a glyph as text, which can be searched and edited, or None if it must be drawn.

    Only a letter that any serif font has, and that is not stretched, becomes text.
    """
    variant, font = mark.style.mathvariant, mark.glyph.font
    if variant.style != "serif" or not _IN_EVERY_FONT.fullmatch(mark.char):
        return None
    if not mark.char.isalnum() and mark.glyph.index != font.glyphindex(mark.char):
        return None  # a stretched bracket
    italic = variant.italic and unicodedata.category(mark.char).startswith("L")
    return TextRun(mark.char, origin, mark.size / _EM, italic, variant.bold, serif=True)


def _bar(length: float, thickness: float) -> Outline:
    """Return the outline of a horizontal rule, such as the bar of a fraction."""
    corners = [0j, complex(length), complex(length, thickness), complex(0, thickness)]
    return ([(corners[k - 1], corners[k]) for k in range(4)],)


def _outline(glyph: Any, size: float) -> Outline:
    """Return the contours of a glyph at `size`, as lines and cubic curves."""
    from ziafont.svgpath import Moveto

    scale = size / glyph.font.info.layout.unitsperem
    parts = [(glyph, 0j)]
    if hasattr(glyph, "offsets"):  # a tall bracket or a long arrow, made of pieces
        step = -1j if glyph.vert else 1
        parts = [(part, step * at) for part, at in zip(glyph.glyphs, glyph.offsets, strict=True)]
    contours: list[curves.Path] = []
    start = 0j
    for part, offset in parts:
        for stroke in part.operators:
            *handles, end = [(complex(p.x, -p.y) + offset) * scale for p in vars(stroke).values()]
            if len(handles) == 1:  # quadratic
                handles = [(start + 2 * handles[0]) / 3, (end + 2 * handles[0]) / 3]
            if isinstance(stroke, Moveto):
                contours.append([])
            else:
                contours[-1].append((start, *handles, end))
            start = end
    return tuple(filter(None, contours))
