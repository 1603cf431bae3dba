"""A page of formulas that share their names, and its lines in text, LaTeX and HTML.

>>> A, x = tree.symbol("A", (2, 3)), tree.symbol("x", (3,))
>>> image = tree.total(tree.multiply(A, tree.view(x, (1,), (2, 3))), (1,))
>>> page = Page([image], Alphabet())
>>> page.spell(page.equation("y", image)).text
'y = Ax'
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple, final

from catlearn.notation import tree
from catlearn.notation.index_form import IndexForm, Ranges, subscripted, with_zeros
from catlearn.notation.layers import Role
from catlearn.notation.matrix_form import MatrixForm, NeedsIndicesError
from catlearn.notation.names import (
    Alphabet,
    choose_parts,
    is_single_letters,
    name_parts,
    stand_in,
    symbols_in,
)
from catlearn.notation.render import CASES, ENTRYWISE, Renderer
from catlearn.notation.styles import HTML, LATEX, TEXT, Text
from catlearn.notation.tree import Node, Shape

Notation = Literal["matrix", "index"]
_LONGEST = 24  # symbols and operations in a line
_TAKES_ARRAYS = ("call", "subscript", "reshape", "map", "literal")


class Spelled(NamedTuple):
    """Part of a page in each of the three styles."""

    text: str
    latex: str
    html: str


class Equation(NamedTuple):
    """A line that is ready to print. `ranges` has the indices whose range no array shows."""

    left: Node
    right: Node
    ranges: Ranges = ()


def join(*parts: Spelled | str) -> Spelled:
    """Return the parts side by side. A string is a sign or a word that stands between them."""
    spelled = [
        Spelled(*(style.sign(part) for style in (TEXT, LATEX, HTML)))
        if isinstance(part, str)
        else part
        for part in parts
    ]
    return Spelled(*map("".join, zip(*spelled, strict=True)))


def words(text: str) -> Spelled:
    """Return running text as part of a line."""
    return Spelled(*(style.words(text) for style in (TEXT, LATEX, HTML)))


@final
class Page:
    """Names the long and the repeated parts of some formulas, and writes the lines.

    Args:
        roots: The formulas.
        alphabet: The names that are in use. The new ones are added to it.
        roles: What each source is to a network, by its name. It decides between z and δ.
        results: A name and a shape for those formulas that others may refer to by them.
        notation: "matrix", which has indices only where it needs them, or "index".
        as_written: Keep the grouping of products and sums.
        names_repeats: Whether a short part that repeats gets a name.
    """

    def __init__(
        self,
        roots: Sequence[Node],
        alphabet: Alphabet,
        roles: Mapping[str, Role] = {},
        results: Mapping[Node, tuple[str, Shape]] = {},
        *,
        notation: Notation = "matrix",
        as_written: bool = False,
        names_repeats: bool = True,
    ) -> None:
        self._notation = notation
        self._order = tree.walk(roots)
        limits = (_LONGEST,) if names_repeats else (_LONGEST, _LONGEST)
        chosen = choose_parts(self._order, roots, *limits)
        self._names = {node: stand_in("z", node) for node in self._order if node in chosen}
        self._matrices = MatrixForm(self._names, as_written=as_written)
        self._name_arguments()

        symbols = symbols_in(self._order)
        taken = alphabet.taken
        taken |= symbols | {name for name, _ in results.values()}
        own = {
            node: tree.symbol(*results[node])
            for node in self._names
            if node in results and node.op not in ("named", "given")
        }
        self._defined = name_parts(self._order, self._names.keys() - own.keys(), roles, alphabet)
        self._names |= {node: stand_in(name, node) for node, name in self._defined.items()} | own
        self._results = {node: results[node][0] for node in own}
        self._indices = IndexForm(self._names, taken, self._matrices.write_call)
        self._is_tight = is_single_letters(symbols)
        self._shown_as = {} if "σ" in taken else {"sigmoid": "σ"}

    def _name_arguments(self) -> None:
        """Name each whole array that a function takes, if it can only be written with indices."""
        for node in self._order:
            if node.op not in _TAKES_ARRAYS:
                continue
            for arg in node.args:
                if arg not in self._names and not self._is_writable(arg):
                    self._names[arg] = stand_in("z", arg)

    def _is_writable(self, x: Node) -> bool:
        if self._notation == "index" and x.shape and x.op not in ("symbol", *_TAKES_ARRAYS):
            return False
        try:
            self._matrices.write_argument(x)
        except NeedsIndicesError:
            return False
        return True

    def equation(self, name: str, x: Node, shape: Shape | None = None) -> Equation:
        """Return the line ``name = x``, for a result of this shape."""
        return self.equations(name, [x], shape)[0]

    def equations(
        self, name: str, sides: Sequence[Node], shape: Shape | None = None, *, in_full: bool = False
    ) -> list[Equation]:
        """Return a line for each of several formulas of one result, all in the same notation.

        With `in_full`, a formula is written out even if it has a name.
        """
        shape = sides[0].shape if shape is None else shape
        flags = [in_full or self._results.get(x) == name for x in sides]
        return self._lines(name, list(zip(sides, flags, strict=True)), shape, is_sized=True)

    def _lines(
        self, name: str, sides: Sequence[tuple[Node, bool]], shape: Shape, *, is_sized: bool
    ) -> list[Equation]:
        left = tree.make("symbol", name, (), shape)
        if self._notation == "matrix":
            with suppress(NeedsIndicesError):
                whole = self._matrices.write(tree.squeeze(left)) if len(shape) > 2 else left
                return [
                    Equation(whole, self._matrices.line(x, shape, in_full=full, is_sized=is_sized))
                    for x, full in sides
                ]
        return self._index_lines(name, sides, shape)

    def _index_lines(
        self, name: str, sides: Sequence[tuple[Node, bool]], shape: Shape
    ) -> list[Equation]:
        left = tree.make("symbol", name, (), shape)
        lines = []
        for x, full in sides:
            places, entry, ranges = self._indices.line(x, in_full=full)
            open_ended = tuple(each for each in ranges if each[1] is not None)
            lines.append(Equation(subscripted(left, with_zeros(places, shape)), entry, open_ended))
        return lines

    def expressions(
        self, parts: Sequence[Node], *, in_full: bool | Sequence[bool] = False
    ) -> list[Node]:
        """Return numbers and arrays of one shape, ready to print in the same notation.

        `in_full` says, for all or for each, whether it is written out even if it has a name.
        """
        flags = [in_full] * len(parts) if isinstance(in_full, bool) else in_full
        pairs = list(zip(parts, flags, strict=True))
        if self._notation == "matrix":
            with suppress(NeedsIndicesError):
                return [
                    self._matrices.line(x, x.shape, in_full=full, is_sized=tree.is_zero(x))
                    for x, full in pairs
                ]
        return [self._indices.line(x, in_full=full)[1] for x, full in pairs]

    def renamed(self, left: Node, name: str) -> Node:
        """Return the left side of an equation, with another name for its result."""
        if left.op == "symbol":
            return stand_in(name, left)
        return left.with_args([self.renamed(left.args[0], name), *left.args[1:]])

    def count_definitions(self) -> int:
        """Return how many names this page has made up."""
        return len(self._defined)

    def definitions(self, shown: slice = slice(None)) -> list[Equation]:
        """Return the line that defines each name, or some of them, each after those it uses."""
        nodes = [node for node in self._order if node in self._defined]
        return [self._define(node) for node in nodes[shown]]

    def _define(self, x: Node) -> Equation:
        name = self._defined[x]
        if x.op == "given":
            return Equation(self._names[x], x)
        if x.op == "map":
            args = tuple(map(self._matrices.write_argument, x.args))
            results = args[x.label :]
            right = (
                results[0]
                if len(results) == 1
                else tree.make("literal", None, results, (len(results),))
            )
            return Equation(tree.make("call", tree.Call(name), args[: x.label], ()), right)
        if x.op in _TAKES_ARRAYS:
            return Equation(self._names[x], self._matrices.write_call(x))
        if x.op == "squeeze" and x.args[0].op != "windows":
            return Equation(self._names[x], self._matrices.write_squeezed(x))
        if x.op == "named" and x.label.letter == "μ" and x.shape:  # to match its σ
            return self._index_lines(name, [(x, True)], x.shape)[0]
        return self._lines(name, [(x, True)], x.shape, is_sized=False)[0]

    def _renderers(self) -> Iterable[Renderer]:
        return (self.renderer(style) for style in (TEXT, LATEX, HTML))

    def renderer(self, style: Text, values: Mapping[str, str] | None = None) -> Renderer:
        """Return what spells this page's lines, perhaps with `values` in place of those names."""
        is_tight = self._is_tight and values is None
        return Renderer(style, is_tight=is_tight, shown_as={**self._shown_as, **(values or {})})

    def spell_part(self, x: Node, *, bracketed: bool = False) -> Spelled:
        """Return a formula in each style. If `bracketed`, it can stand as a term of a sum."""
        level = ENTRYWISE if bracketed else CASES
        return Spelled(*(renderer.render(x, level) for renderer in self._renderers()))

    def spell_condition(self, x: Node) -> Spelled:
        """Return a relation that is ready to print, as a statement in each style."""
        return Spelled(*(renderer.condition(x) for renderer in self._renderers()))

    def sides(self, equation: Equation, style: Text) -> tuple[str, str]:
        """Return the left side of a line, and the rest from its sign on."""
        renderer = self.renderer(style)
        left = renderer.render(equation.left)
        if equation.right.op == "given":
            return left, style.sign("is") + style.words(equation.right.label[1])
        rest = style.sign("=") + renderer.render(equation.right)
        if equation.ranges:
            rest += style.sign("for") + ", ".join(renderer.bounds(equation.ranges))
        return left, rest

    def spell(self, equation: Equation, *, continues: bool = False) -> Spelled:
        """Return a line in each style. One that `continues` another starts at its sign."""
        pairs = (self.sides(equation, style) for style in (TEXT, LATEX, HTML))
        return Spelled(*(rest.lstrip() if continues else left + rest for left, rest in pairs))
