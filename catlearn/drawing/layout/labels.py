"""Reading a label, and measuring it. Lengths here are in ems.

``$...$`` is mathematics, ``w_1`` has a subscript, and any other text stays as it was typed.

>>> split_label("W_q and $x^2$")
[('text', 'W'), ('subscript', 'q'), ('text', ' and '), ('mathematics', 'x^2')]
>>> split_label("layer_norm costs $5 or $6")
[('text', 'layer_norm costs $5 or $6')]
"""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from catlearn.drawing.layout import fonts
from catlearn.drawing.layout.fonts import Outline, TextRun
from catlearn.drawing.layout.mathematics import typeset_formula

Piece = tuple[Literal["text", "subscript", "mathematics"], str]

_AXIS = 0.34  # the middle of a line of text, above its baseline
_HALF_LINE = 0.61
_MATHEMATICS = re.compile(r"(?<!\\)\$([^\s$](?:[^$]*[^\s$\\])?)\$(?!\d)")
_SUBSCRIPT = re.compile(
    r"""(?<![\w.]) (?:
        ([^\W_]+) _ \{ ([^{}]+) \}                                    # get_{dense}
      | ([^\W\d_a-z]) _ ([^\W_]{1,3} (?:_\d+)*) (?![\w.])             # W_ih_2
      | ([a-z]) _ ([^\W_] (?:_\d+)*) (?![\w.])                        # x_t
      | ([^\W\d_][^\W_]*) _ (\d+ (?:_\d+)*) (?![\w.])                 # mask_1
    )""",
    re.VERBOSE,
)


class TextLine(NamedTuple):
    """One line of a label. Its positions are measured from the centre of the whole label."""

    runs: tuple[TextRun, ...]
    outlines: tuple[Outline, ...]
    baseline: float
    flows: bool  # whether each run simply follows the last, so that any font can set it


class Typeset(NamedTuple):
    """A label that has been laid out: its lines, and its width + i height."""

    lines: tuple[TextLine, ...]
    extent: complex


def lines_of(label: str) -> list[str]:
    """Return the lines of a label, with unprintable characters written as escapes."""
    return [
        line if line.isprintable() else "".join(map(_escape_unprintable, line))
        for line in unicodedata.normalize("NFC", label).split("\n")
    ]


def split_label(line: str) -> list[Piece]:
    """Split a line into plain text, subscripts and mathematics. An invalid formula stays text."""
    found: list[Piece] = []
    done = 0
    for match in _MATHEMATICS.finditer(line):
        if typeset_formula(match[1]) is not None:
            found += [*_split_subscripts(line[done : match.start()]), ("mathematics", match[1])]
            done = match.end()
    return found + _split_subscripts(line[done:])


@lru_cache(maxsize=8192)
def typeset(label: str) -> Typeset:
    """Lay out a label with each line centred, and measure it."""
    rows = [_typeset_line(line) for line in lines_of(label)]
    height = sum(2 * half for _, _, half in rows)
    lines, top = [], -height / 2
    for line, width, half in rows:
        shift = complex(-width / 2, top + half + _AXIS)
        runs = tuple(run._replace(origin=run.origin + shift) for run in line.runs)
        outlines = tuple(fonts.translate_outline(outline, shift) for outline in line.outlines)
        lines.append(TextLine(runs, outlines, shift.imag, line.flows))
        top += 2 * half
    return Typeset(tuple(lines), complex(max(width for _, width, _ in rows), height))


def _typeset_line(line: str) -> tuple[TextLine, float, float]:
    """Return a line laid out from the origin, its width, and half its height."""
    runs: list[TextRun] = []
    outlines: list[Outline] = []
    width, half, flows = 0.0, _HALF_LINE, True
    for kind, text in split_label(line):
        if kind == "mathematics" and (formula := typeset_formula(text)):
            runs += [run._replace(origin=run.origin + width) for run in formula.runs]
            outlines += [fonts.translate_outline(outline, width) for outline in formula.outlines]
            half = max(half, formula.ascent - _AXIS, formula.descent + _AXIS)
            width, flows = width + formula.width, False
        else:
            scale, drop = (0.74, 0.2) if kind == "subscript" else (1.0, 0.0)
            runs.append(TextRun(text, complex(width, drop), scale))
            width += fonts.width(text) * scale
    return TextLine(tuple(runs), tuple(outlines), 0, flows), width, half


def _split_subscripts(text: str) -> list[Piece]:
    """Split text that has no mathematics into plain text and subscripts."""
    found: list[Piece] = []
    done = 0
    for match in _SUBSCRIPT.finditer(text):
        base, index = filter(None, match.groups())
        index = index if match[2] else index.replace("_", ",")
        found += [("text", text[done : match.start()] + base), ("subscript", index)]
        done = match.end()
    return [*found, ("text", text[done:])] if text[done:] else found


def _escape_unprintable(character: str) -> str:
    unfit = unicodedata.category(character) in ("Cc", "Cs", "Cn", "Zl", "Zp")
    return ascii(character)[1:-1] if unfit else character
