"""How the parts of a formula are spelled in text, in HTML and in LaTeX.

Names are the only users' text in a formula, and `name` is where each style escapes them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from typing import final

from catlearn.notation import tex

_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_WORD = r"[^\W\d][\w\u0302'.]*"
# Such as W_1, ∇x, ∂2f, U[W], R[f]_1 and W[0,1]. Any other name is put in quotes.
_PLAIN_NAME = re.compile(rf"[∞𝟏…]|(∇|∂\d+)*{_WORD}(\[[\w'.,\[\]]+\][\w']*)*(⁻¹)?'*")
_OPERATORS = {"exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos"}
_OPERATORS |= {"arctan", "max", "min", "det", "gcd"}


class Text:
    """Plain text. Its methods take parts that are already spelled in the same style."""

    has_fractions = False  # whether a quotient is set on two levels, which need no brackets

    def name(self, name: str) -> str:
        return name if _PLAIN_NAME.fullmatch(name) and "ᵀ" not in name else f"“{name}”"

    def function(self, name: str) -> str:
        return self.name(name)

    def sign(self, sign: str) -> str:
        """Return a sign or a word that stands between two parts, with the space around it."""
        return f" {sign} "

    def minus(self) -> str:
        return "−"

    def number(self, digits: str) -> str:
        return digits

    def setting(self, text: str) -> str:
        return text

    def times(self, *, is_tight: bool) -> str:
        return "" if is_tight else "·"

    def enclose(self, left: str, inside: str, right: str) -> str:
        return left + inside + right

    def fraction(self, top: str, bottom: str) -> str:
        return f"{top}/{bottom}"

    def power(self, base: str, exponent: str, *, is_marked: bool = False) -> str:
        """Return a power. If it `is_marked`, a ⊙ tells it from the power of a matrix."""
        if exponent.isdigit() and not is_marked:
            return base + exponent.translate(_RAISED)
        return f"{base}^{'⊙' * is_marked}{exponent}"

    def root(self, inside: str) -> str:
        return f"√{inside}"

    def transpose(self, base: str) -> str:
        return f"{base}ᵀ"

    def inverse(self, base: str, *, is_transposed: bool = False) -> str:
        return f"{base}⁻ᵀ" if is_transposed else f"{base}⁻¹"

    def lower(self, base: str, index: str) -> str:
        return f"{base}_{index}"

    def entry(self, base: str, places: Sequence[str], *, are_indices: bool) -> str:
        return f"{base}[{','.join(places)}]"

    def total(self, indices: Sequence[str]) -> str:
        if not indices:
            return "Σ"
        is_plain = len(indices) == 1 and len(indices[0]) == 1
        return f"Σ_{indices[0]} " if is_plain else f"Σ_{{{','.join(indices)}}} "

    def cases(self, yes: str, condition: str, no: str) -> str:
        return f"{yes} if {condition} else {no}"

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        return f"[{', '.join('(' + ', '.join(row) + ')' for row in rows)}]"

    def words(self, words: str) -> str:
        return words


@final
class Html(Text):
    """HTML, which is the text with its indices lowered and its powers raised."""

    def name(self, name: str) -> str:
        return re.sub(r"(?<=[^\s_])_([^\W_]+)", r"<sub>\1</sub>", escape(super().name(name), False))

    def sign(self, sign: str) -> str:
        return f" {escape(sign)} "

    def setting(self, text: str) -> str:
        return escape(text)

    def power(self, base: str, exponent: str, *, is_marked: bool = False) -> str:
        return f"{base}<sup>{'⊙' * is_marked}{exponent}</sup>"

    def lower(self, base: str, index: str) -> str:
        return f"{base}<sub>{index}</sub>"

    def total(self, indices: Sequence[str]) -> str:
        return f"Σ<sub>{','.join(indices)}</sub> " if indices else "Σ"

    def words(self, words: str) -> str:
        return escape(words)


@final
class Latex(Text):
    """LaTeX mathematics, which needs amsmath."""

    has_fractions = True
    _BRACKETS = {"‖": r"\|", "⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ", "⌉": r"\rceil "}  # noqa: RUF012

    def name(self, name: str) -> str:
        return tex.latex_name(name)

    def function(self, name: str) -> str:
        if name in _OPERATORS:
            return f"\\{name}"
        if name.isascii() and len(name) > 1 and name.replace("_", "").isalpha() and name[1] != "_":
            return r"\operatorname{" + name.replace("_", r"\_") + "}"
        return self.name(name)

    def sign(self, sign: str) -> str:
        return rf" \text{{ {sign} }} " if sign.isalpha() else f" {tex.sign(sign) or sign} "

    def minus(self) -> str:
        return "-"

    def number(self, digits: str) -> str:
        digits, _, exponent = digits.replace("≈", r"{\approx}").partition("e")
        if not exponent:
            return digits
        return f"10^{{{exponent}}}" if digits == "1" else rf"{digits} \times 10^{{{exponent}}}"

    def setting(self, text: str) -> str:
        return rf"\text{{{tex.text(text)}}}"

    def times(self, *, is_tight: bool) -> str:
        return r"\," if is_tight else r" \cdot "

    def enclose(self, left: str, inside: str, right: str) -> str:
        left, right = (self._BRACKETS.get(each, each) for each in (left, right))
        if re.search(r"\\(frac|sum|begin|sqrt)", inside):
            return rf"\mathopen{{}}\left{left}{inside}\right{right}"
        return left + inside + right

    def fraction(self, top: str, bottom: str) -> str:
        return rf"\frac{{{top}}}{{{bottom}}}"

    def power(self, base: str, exponent: str, *, is_marked: bool = False) -> str:
        mark = r"\odot " if is_marked else ""
        return f"{{{base}}}^{{{mark}{exponent}}}" if "'" in base else f"{base}^{{{mark}{exponent}}}"

    def root(self, inside: str) -> str:
        return rf"\sqrt{{{inside}}}"

    def transpose(self, base: str) -> str:
        return self.power(base, r"\top")

    def inverse(self, base: str, *, is_transposed: bool = False) -> str:
        return self.power(base, r"-\top" if is_transposed else "-1")

    def lower(self, base: str, index: str) -> str:
        return f"{base}_{{{index}}}"

    def entry(self, base: str, places: Sequence[str], *, are_indices: bool) -> str:
        if not are_indices:
            return f"{base}[{', '.join(places)}]"
        is_bare = base.endswith(")") or not re.search(r"[_^]|\\nabla", base)
        gap = "" if all(len(place) == 1 and place.isalpha() for place in places) else ","
        return self.lower(base if is_bare else f"({base})", gap.join(places))

    def total(self, indices: Sequence[str]) -> str:
        return rf"\sum_{{{','.join(indices)}}} " if indices else r"\sum "

    def cases(self, yes: str, condition: str, no: str) -> str:
        rows = rf"{yes} & \text{{if }} {condition} \\ {{}}{no} & \text{{otherwise}}"
        return rf"\begin{{cases}} {{}}{rows} \end{{cases}}"

    def matrix(self, rows: Sequence[Sequence[str]]) -> str:
        body = r" \\ ".join("{}" + " & ".join(row) for row in rows)
        return rf"\begin{{bmatrix}} {body} \end{{bmatrix}}"

    def words(self, words: str) -> str:
        before, after = " " * words.startswith(" "), " " * words.endswith(" ")
        return rf"\text{{{before}{tex.text(words)}{after}}}"


TEXT, HTML, LATEX = Text(), Html(), Latex()
