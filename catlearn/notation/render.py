"""Spelling out a tree that `matrix_form` or `index_form` has made, with the fewest brackets."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple, final

from catlearn.notation import tree
from catlearn.notation.numerals import split_number
from catlearn.notation.styles import TEXT, Text
from catlearn.notation.tree import ONE, Exponent, Node, unscale

# How tightly a formula holds together, from the loosest.
CASES, RELATION, SUM, ENTRYWISE, SIGMA, PRODUCT, POWER, ATOM = range(8)
Factors = list[tuple[Node, Exponent]]

_ENCLOSING = {"abs": ("|", "|"), "floor": ("⌊", "⌋"), "ceil": ("⌈", "⌉")}
_LETTER = re.compile(r"[^\W\d_]'*")


class Piece(NamedTuple):
    """Part of a formula. Its ends say what may stand next to it with no sign between."""

    text: str
    level: int
    start: str = ""  # "letter", "number" or "bracket", if it starts with a plain one
    end: str = ""


@final
class Renderer:
    """Spells out trees in one style.

    Args:
        style: Text, HTML or LaTeX.
        is_tight: Every name is one letter, so that a product needs no dot.
        shown_as: What is printed in place of a name, such as σ for sigmoid, or a value.
    """

    def __init__(
        self, style: Text, *, is_tight: bool = False, shown_as: Mapping[str, str] = {}
    ) -> None:
        self._style, self._is_tight, self._shown_as = style, is_tight, shown_as

    def render(self, x: Node, level: int = CASES) -> str:
        """Return `x` as a string, in brackets if it holds together less tightly than `level`."""
        return self._at(x, level).text

    def condition(self, x: Node) -> str:
        """Return a relation as a statement, without the brackets that make it a number."""
        if x.op != "relation":
            return self._at(x, SUM).text + self._style.sign("≠") + "0"
        if x.label not in ("and", "or"):
            return self._style.sign(x.label).join(self._at(arg, SUM).text for arg in x.args)
        is_mixed = [arg.op == "relation" and arg.label in ("and", "or") for arg in x.args]
        return self._style.sign(x.label).join(
            self._style.enclose("(", self.condition(arg), ")") if flag else self.condition(arg)
            for arg, flag in zip(x.args, is_mixed, strict=True)
        )

    def bounds(self, ranges: Sequence[tuple[str, Any]]) -> list[str]:
        """Return each index, with its bound if no array shows that."""
        less = self._style.sign("<").strip()
        return [
            self._style.name(name) + ("" if length is None else less + self._setting(length))
            for name, length in ranges
        ]

    def _bracket(self, piece: Piece, level: int) -> Piece:
        if piece.level >= level:
            return piece
        return Piece(self._style.enclose("(", piece.text, ")"), ATOM, "bracket", "bracket")

    def _at(self, x: Node, level: int) -> Piece:
        return self._bracket(self._piece(x), level)

    def _piece(self, x: Node) -> Piece:
        style = self._style
        match x.op:
            case "symbol":
                return self._name(x.label)
            case "number" | "scale" | "multiply":
                return self._product(x)
            case "add":
                return self._sum(x)
            case "chain":
                return self._juxtapose([self._factor(arg) for arg in x.args])
            case "transpose" if x.args[0].label == tree.Call("inv"):
                base = self._at(x.args[0].args[0], ATOM)
                text = style.inverse(base.text, is_transposed=True)
                return Piece(text, POWER, base.start, "bracket")
            case "transpose":
                base = self._at(x.args[0], ATOM)
                return Piece(style.transpose(base.text), POWER, base.start, "bracket")
            case "function":
                return self._function(x)
            case "relation":
                return Piece(style.enclose("[", self.condition(x), "]"), ATOM)
            case "cases":
                yes, no = self._at(x.args[1], RELATION), self._piece(x.args[2])
                return Piece(style.cases(yes.text, self.condition(x.args[0]), no.text), CASES)
            case "norm":
                text = style.enclose("‖", self.render(x.args[0]), "‖")
                return Piece(style.lower(text, "F") if x.args[0].shape[1:] else text, ATOM)
            case "sum":
                body = self._piece(x.args[0])
                is_plain = body.level == SIGMA and x.label
                body = body if is_plain else self._bracket(body, PRODUCT if x.label else ATOM)
                gap = " " if not x.label and x.args[0].op in ("function", "call") else ""
                return Piece(style.total(self.bounds(x.label)) + gap + body.text, SIGMA)
            case "subscript":
                return self._subscript(x)
            case "literal":
                return self._literal(x)
            case "reshape":
                return self._call(tree.Call("reshape", (("", x.shape),)), x.args)
        return self._call(x.label, x.args)

    def _name(self, name: str) -> Piece:
        if name in self._shown_as:
            return Piece(self._shown_as[name], ATOM)
        start = "letter" if _LETTER.fullmatch(name.partition("_")[0]) else ""
        return Piece(self._style.name(name), ATOM, start, "" if "_" in name else start)

    def _setting(self, value: Any) -> str:
        text = str(value).replace("**", "^").replace("*", "·").replace("-", "−")
        return text if text.isalnum() and len(text) == 1 else self._style.setting(text)

    def _apply(self, function: str, parts: Sequence[str]) -> Piece:
        return Piece(function + self._style.enclose("(", ", ".join(parts), ")"), ATOM)

    def _function(self, x: Node) -> Piece:
        style, args = self._style, x.args
        if x.label in _ENCLOSING:
            left, right = _ENCLOSING[x.label]
            return Piece(style.enclose(left, self.render(args[0]), right), ATOM)
        if x.label == "power":
            base, exponent = self._at(args[0], ATOM), self._piece(args[1])
            raised = exponent if style.has_fractions else self._bracket(exponent, ATOM)
            text = style.power(base.text, raised.text, is_marked=_is_square(x))
            return Piece(text, POWER, "number" if base.start == "number" else "")
        name = self._shown_as.get(x.label, x.label) if x.label == "sigmoid" else x.label
        return self._apply(style.function(name), list(map(self.render, args)))

    def _call(self, label: tree.Call, args: Sequence[Node]) -> Piece:
        style = self._style
        if label == tree.Call("inv"):
            base = self._at(args[0], ATOM)
            return Piece(style.inverse(base.text), POWER, base.start, "bracket")
        if label == tree.Call("kron"):
            return Piece(style.sign("⊗").join(self._at(arg, POWER).text for arg in args), RELATION)
        parts = list(map(self.render, args))
        for key, value in label.fields:
            parts.append((style.setting(f"{key}=") if key else "") + self._setting(value))
        name = style.function(label.name)
        if label.output:
            name = style.lower(f"{{{name}}}" if style.has_fractions else name, str(label.output))
        return self._apply(name, parts)

    def _subscript(self, x: Node) -> Piece:
        array, *rest = x.args
        given = iter(rest)
        places = [self._setting(text) if text else self.render(next(given)) for text in x.label]
        are_indices = not any(x.label) and not x.shape
        base = self._at(array, ATOM)
        return Piece(self._style.entry(base.text, places, are_indices=are_indices), ATOM)

    def _literal(self, x: Node) -> Piece:
        entries = list(map(self.render, x.args))
        if self._style.has_fractions and len(x.shape) == 2:
            width = x.shape[1]
            rows = [entries[start : start + width] for start in range(0, len(entries), width)]
            return Piece(self._style.matrix(rows), ATOM)
        for length in reversed(x.shape):
            starts = range(0, len(entries), length)
            entries = [f"({', '.join(entries[start : start + length])})" for start in starts]
        return Piece(entries[0], ATOM)

    # Sums and products

    def _sum(self, x: Node) -> Piece:
        terms = list(x.args)
        first = next((term for term in terms if unscale(term)[0] >= 0), terms[0])
        terms.remove(first)
        text = self._at(first, SUM).text
        for term in terms:
            is_negative = unscale(term)[0] < 0
            size = self._at(tree.scale(-1, term) if is_negative else term, ENTRYWISE)
            text += self._style.sign("−" if is_negative else "+") + size.text
        return Piece(text, SUM)

    def _factor(self, x: Node) -> Piece:
        """Return `x` as a factor of a product."""
        return self._at(x, POWER)

    def _juxtapose(self, pieces: Sequence[Piece]) -> Piece:
        """Return the pieces multiplied, with a dot wherever they could be misread without one."""
        if len(pieces) == 1:
            return pieces[0]
        text = pieces[0].text
        for left, right in pairwise(pieces):
            if self._style.has_fractions:
                is_tight = right.start != "number" and (left.end, right.start) != _LIKE_A_CALL
            else:
                is_tight = self._is_tight and (left.end, right.start) in _NEED_NO_DOT
                # 2e − 5 would be read as one number.
                is_like_exponent = left.end == "number" and right.text[0] in "eE"
                is_tight = is_tight and left.text != right.text and not is_like_exponent
            text += self._style.times(is_tight=is_tight) + right.text
        return Piece(text, min(PRODUCT, pieces[-1].level), pieces[0].start, pieces[-1].end)

    def _product(self, x: Node) -> Piece:
        factor, rest = unscale(x)
        factors: Factors = [] if rest is ONE else [(rest, 1)]
        if rest.op == "multiply":
            factors = list(zip(rest.args, rest.label, strict=True))
        factor, factors = _absorb_minus(factor, factors)
        if factor == 1 and len(factors) == 1 and factors[0][1] == 1:
            return self._piece(factors[0][0])
        piece = self._quotient(max(factor, -factor), factors)
        if factor < 0:
            return Piece(self._style.minus() + self._bracket(piece, ENTRYWISE).text, SUM)
        return piece

    def _quotient(self, factor: Exponent, factors: Factors) -> Piece:
        top, bottom = split_number(factor)
        above = [(base, power) for base, power in factors if power > 0]
        below = [(base, -power) for base, power in factors if power < 0]
        if not below and bottom == "1":
            return self._multiply(top, above)
        style = self._style
        if not style.has_fractions:
            is_by_array = any(base.shape for base, _ in below)
            is_product = any(base.op == "chain" for base, _ in above)
            level = POWER if is_by_array and is_product else ENTRYWISE
            upper = self._bracket(self._multiply(top, above), level)
            lower = self._bracket(self._multiply(bottom, below), POWER)
            return Piece(style.fraction(upper.text, lower.text), min(upper.level, PRODUCT))
        # A long product has its scalars as a fraction in front of it.
        is_by_scalar = not any(base.shape for base, _ in below)
        long = [(b, e) for b, e in above if len(above) > 1 or _is_tall(b)]
        after = [(b, e) for b, e in long if is_by_scalar and (b.shape or b.op in ("sum", "add"))]
        upper = self._multiply(top, [each for each in above if each not in after])
        fraction = style.fraction(upper.text, self._multiply(bottom, below).text)
        if not after:
            return Piece(fraction, PRODUCT, "number")
        rest = self._bracket(self._multiply("1", after), ENTRYWISE)
        times = style.times(is_tight=rest.start != "number")
        return Piece(fraction + times + rest.text, min(rest.level, PRODUCT))

    def _multiply(self, digits: str, factors: Factors) -> Piece:
        """Return a number, then the scalars, then the arrays, and last any sum."""
        if digits == "1" and len(factors) == 1:
            return self._power(*factors[0])
        others = list(factors)
        sums = [k for k, (base, power) in enumerate(factors) if base.op == "sum" and power == 1]
        last = others.pop(sums[-1])[0] if sums else None
        scalars = sorted((each for each in others if not each[0].shape), key=_scalar_order)
        arrays = [each for each in others if each[0].shape]
        pieces = [self._bracket(self._power(*each), POWER) for each in scalars]
        if digits != "1" or not factors:
            end = "number" if digits.replace(".", "").isdigit() else ""
            pieces.insert(
                0, Piece(self._style.number(digits), ATOM if end else POWER, "number", end)
            )
        level = PRODUCT
        if len(arrays) == 1:
            array = self._power(*arrays[0])
            pieces.append(self._bracket(array, PRODUCT if arrays[0][0].op == "chain" else POWER))
        elif arrays:
            parts = [self._bracket(self._power(*each), POWER) for each in arrays]
            text = self._style.sign("⊙").join(part.text for part in parts)
            pieces.append(Piece(text, ENTRYWISE, parts[0].start))
            level = ENTRYWISE
        if last is not None:
            # Set large, a Σ without an index would seem to reach the next term too.
            is_loose = self._style.has_fractions and bool(arrays)
            pieces.append(self._at(last, ATOM if is_loose else SIGMA))
        joined = self._juxtapose(pieces)
        return joined._replace(level=min(joined.level, level)) if len(pieces) > 1 else joined

    def _power(self, base: Node, exponent: Exponent) -> Piece:
        style = self._style
        if exponent == 1:
            return self._piece(base)
        if exponent == Fraction(1, 2) and not _is_square(base):
            inside = self._piece(base) if style.has_fractions else self._at(base, ATOM)
            return Piece(style.root(inside.text), POWER)
        piece = self._at(base, ATOM)
        top, bottom = split_number(exponent)
        raised = style.number(top) if bottom == "1" else f"{top}/{bottom}"
        if not raised.replace(".", "").isdigit() and style is TEXT:
            raised = f"({raised})"
        text = style.power(piece.text, raised, is_marked=_is_square(base))
        is_closed = raised.isdigit() and not _is_square(base)
        return Piece(text, POWER, piece.start, "bracket" if is_closed else "")


_LIKE_A_CALL = "letter", "bracket"
_NEED_NO_DOT = {
    ("number", "letter"),
    ("number", "bracket"),
    ("letter", "letter"),
    ("bracket", "letter"),
    ("bracket", "bracket"),
}


def _is_square(x: Node) -> bool:
    return len(x.shape) == 2 and x.shape[0] == x.shape[1]


def _is_tall(x: Node) -> bool:
    """Return whether `x` is better set after a fraction than above its line."""
    parts = tree.walk([x]) if x.op == "add" else []
    has_fraction = any(part.op == "multiply" and min(part.label) < 0 for part in parts)
    return x.op in ("chain", "sum") or has_fraction or any(part.op == "sum" for part in parts)


def _scalar_order(factor: tuple[Node, Exponent]) -> tuple[bool, bool, bool]:
    """Put roots of numbers first, then Greek letters such as ε, then other letters."""
    base = factor[0]
    return base.op != "number", base.op != "symbol", base.op == "symbol" and base.label.isascii()


def _absorb_minus(factor: Exponent, factors: Factors) -> tuple[Exponent, Factors]:
    """Write −(a − b) as b − a."""
    for k, (base, power) in enumerate(factors):
        terms = base.args if factor < 0 and power == 1 and base.op == "add" else ()
        if any(unscale(term)[0] < 0 for term in terms):
            turned = base.with_args(tree.scale(-1, term) for term in terms)
            return -factor, [*factors[:k], (turned, 1), *factors[k + 1 :]]
    return factor, factors
