"""Saying what was claimed, and what a rewriting step changed: by name, by formula or as a term."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from catlearn.build.dims import dims_of
from catlearn.build.source_names import input_names
from catlearn.categories.lens import Reverse
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.foliation import Foliation
from catlearn.diagram.objects import Ty, Wire, wires_of
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Block, Nested, Wiring, trampoline
from catlearn.errors import shorten
from catlearn.formulas import Map, Names, source_names
from catlearn.formulas.translation import Translator
from catlearn.notation import tex, tree
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Page, Spelled, join, words
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.base import Primitive
from catlearn.primitives.stated import StatedReverse
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.claim_reductions import boxes_of
from catlearn.proof.report.descriptions import describe_sides, is_row
from catlearn.proof.report.lines import to_step
from catlearn.proof.report.names import SIDES, Naming
from catlearn.proof.report.verdict import ProofStep

_MOST_BOXES = 80  # of a side that is written as a formula or a term
_MOST_DEFINITIONS = 2
_LONGEST_CLAIM = 200  # characters
_LONGEST_TERM = 400  # characters, of a side of a step


def format_claim(claim: Statement, sides: tuple[str, str], sign: str) -> str:
    """Return the claim as one line, such as "f = g, for all n", with `sign` between the sides.

    The sides go by the names in `sides` if the user chose those, and otherwise by their titles,
    formulas or terms. If all of those are long, each is described in a few words.
    """
    sign = "≤" if claim.relation == "<=" else sign
    left, right = sides if sides != SIDES else _describe_sides(claim, is_relabelled=sign == "≅")
    via = "" if claim.via is None else f", via {title_of(claim.via)}"
    dims = sorted({str(dim) for side in (claim.lhs, claim.rhs) for dim in dims_of(side._wiring)})
    sizes = f", for all {', '.join(dims)}" if dims else ""
    alone = ", in values alone" if _ignores_a_reverse_map(claim) else ""
    rest = via + sizes + alone
    if not isinstance(left, ProofStep) or not isinstance(right, ProofStep):
        return f"{left} {sign} {right}{rest}"
    typeset = f"${left.latex} {tex.sign(sign) or sign} {right.latex}${tex.text(rest)}"
    return ProofStep(f"{left} {sign} {right}{rest}", latex=typeset)


def _describe_sides(claim: Statement, *, is_relabelled: bool) -> Sequence[str]:
    wirings = claim.lhs._wiring, claim.rhs._wiring
    titles = list(map(title_of, wirings))
    has_titles = all(map(is_row, titles)) and "…" not in "".join(titles)
    candidates = [titles] if has_titles else []
    are_named = [_is_named(step.box) for wiring in wirings for step in wiring.steps]
    is_direct = not is_relabelled and claim.via is None
    if claim.lhs._has_meaning and is_direct and _have_formulas(wirings):
        formulas = _write_formulas(wirings, Naming(claim).names)
        formulas = _name_gradient(wirings[0], formulas)
        candidates.insert(len(candidates) if all(are_named) else 0, formulas)
    # A term in matmul, reshape and copy says less than the formulas in the steps below it.
    is_bare = isinstance(claim.lhs, Para) and not any(are_named) and not is_relabelled
    if not is_bare and all(len(wiring.steps) <= _MOST_BOXES for wiring in wirings):
        candidates.append([_format_diagram(claim.lhs), _format_diagram(claim.rhs)])
    fitting = [each for each in candidates if each and len("".join(each)) <= _LONGEST_CLAIM]
    if distinct := [each for each in fitting if each[0] != each[1]]:
        return distinct[0]
    if fitting and wirings[0].size <= _MOST_BOXES and claim.lhs == claim.rhs:
        return fitting[0]
    if len(set(titles)) == 2 and not is_bare and all(map(is_row, titles)):
        return titles
    forwards = [maps[0].wiring for maps in claim.maps] if claim.lhs._has_meaning else wirings
    return describe_sides(wirings, forwards)


def _name_gradient(left: Wiring, formulas: list[str]) -> list[str]:
    """Return ∇x as the left side, if that is a gradient and its formula is the right side's too."""
    if len(left.output_names) != 1 or len(set(formulas)) != 1:
        return formulas
    (name,) = left.output_names
    return [ProofStep(name, latex=tex.latex_name(name)), formulas[1]]


def _is_named(box: Box) -> bool:
    return type(box) is Block or type(box) is Arbitrary


def _have_formulas(wirings: Sequence[Wiring]) -> bool:
    """Return whether these are small plain diagrams whose parameters go by the same names."""
    if any(wiring.size > _MOST_BOXES for wiring in wirings):
        return False
    boxes = [step.box for wiring in wirings for step in wiring.flat.steps]
    is_plain = all(isinstance(box, Primitive) or box.kind == "copy" for box in boxes)
    is_plain = is_plain and not any(box.is_random for box in boxes)
    return is_plain and len({(each.param_names, each.param_types) for each in wirings}) == 1


def _write_formulas(wirings: Sequence[Wiring], names: Names) -> list[str]:
    """Return each diagram as one formula. The second ends with the definitions of any names.

    Return nothing if there are many of those. They are h, which the steps of a proof do not use.
    """
    alphabet = Alphabet(names.sources, stems="hg")
    translator = Translator(alphabet)
    pairs = zip(names.sources, wirings[0].source_types, strict=False)
    sources = [tree.symbol(name, wire.shape) for name, wire in pairs]
    left, right = (translator.run(wiring, sources) for wiring in wirings)
    page = Page(left + right, alphabet, as_written=True, names_repeats=False)
    if page.count_definitions() > _MOST_DEFINITIONS or not left:
        return []
    shapes = [wire.shape for wire in wirings[0].target_types]
    sides: list[list[Spelled]] = [[], []]
    for pair, shape in zip(zip(left, right, strict=True), shapes, strict=True):
        for side, line in zip(sides, page.equations("I", pair, shape), strict=True):
            side.append(page.spell_part(line.right, bracketed=line.right.op == "cases"))
    first, second = map(_as_tuple, sides)
    if first == second and page.count_definitions():
        return []
    for k, line in enumerate(page.definitions()):
        second = join(second, words(" and " if k else ", where "), page.spell(line))
    return [to_step(first), to_step(second)]


def _as_tuple(parts: Sequence[Spelled]) -> Spelled:
    if len(parts) == 1:
        return parts[0]
    return Spelled(*(f"({', '.join(each)})" for each in zip(*parts, strict=True)))


def _ignores_a_reverse_map(claim: Statement) -> bool:
    """Return whether the claim has a stated reverse map that is not compared.

    Equal functions may then train differently. Learners and lenses are compared in both directions.
    """
    return not claim.lhs._is_two_way and bool(boxes_of(claim, StatedReverse))


class _Term(NamedTuple):
    """A morphism as text: rows in sequence, each of things side by side."""

    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def id(cls, x: Ty = Ty()) -> _Term:  # noqa: B008
        return cls((tuple(map(_name_of_wire, wires_of(x))),) if len(x) else ())

    @classmethod
    def swap(cls, left: Ty, right: Ty) -> _Term:
        return cls((("swap",),))

    def __rshift__(self, other: _Term) -> _Term:
        return _Term(self.rows + other.rows)

    def __matmul__(self, other: _Term) -> _Term:
        return _Term((self._as_row() + other._as_row(),))

    def _as_row(self) -> tuple[str, ...]:
        return (f"({self})",) if len(self.rows) > 1 else self.rows[0] if self.rows else ()

    def __str__(self) -> str:
        is_alone = len(self.rows) == 1
        written = (
            " ⊗ ".join(row) if is_alone or len(row) == 1 else f"({' ⊗ '.join(row)})"
            for row in self.rows
        )
        return "; ".join(written)


def _name_of_wire(wire: Wire) -> str:
    if wire.is_dual:
        return f"{_name_of_wire(wire.dual)}*"
    return wire.name if wire.kind == "abstract" and wire.flow == "both" else repr(wire)


def format_term(wiring: Wiring) -> str:
    """Return a diagram as a term in ; and ⊗, in which the name of an object is its identity.

    >>> from catlearn import Free, Ty
    >>> X = Ty("X")
    >>> m = Free.box("m", X @ X, X)
    >>> format_term((m @ X >> m)._wiring)
    '(m ⊗ X); m'
    """
    title = title_of(wiring)
    has_derivatives = any(type(step.box) is Reverse for step in wiring.steps)
    if is_row(title) and "…" not in title and not has_derivatives:
        return title
    return str(_term_of(wiring))


def _format_diagram(diagram: Diagram) -> str:
    """Return a diagram as it was written, if that has fewer swaps than its wiring's own term."""
    term = format_term(diagram._wiring)
    if "swap" not in term or diagram._n_params or diagram._size > _MOST_BOXES:
        return term
    written = str(trampoline(_as_written(diagram)))
    return written if written and written.count("swap") < term.count("swap") else term


def _as_written(diagram: Diagram) -> Nested[_Term]:
    if not hasattr(diagram, "_first"):
        return _term_of(diagram._wiring)
    first = yield _as_written(diagram._first)
    second = yield _as_written(diagram._second)
    return first >> second if diagram._serial else first @ second


def _term_of(wiring: Wiring) -> _Term:
    def of_box(box: Box) -> _Term:
        name = shorten(box.caption, 36)
        if type(box) is Reverse and box.role == "box":  # or R[f; g] and R[f]; R[g] would read alike
            name = f"R[{name}]"
        is_compound = re.search("; | ⊗ ", re.sub(r"\(.*\)|\[.*\]", "", name))
        return _Term(((f"({name})" if is_compound else name,),))

    term: _Term = Foliation(_Term, lambda x: x).image(wiring, of_box, lambda box: False)
    return term


def _describe_change(before: Wiring, after: Wiring) -> Sequence[str]:
    """Return two diagrams as texts that tell them apart, if anything short does."""
    wirings = before, after
    if _have_formulas(wirings) and not all(_is_named(s.box) for w in wirings for s in w.steps):
        names = source_names([Map("implement", "I", before)], input_names(before))
        formulas = _write_formulas(wirings, names)
        if len(set(formulas)) == 2:
            return formulas
    for pair in wirings, (before.flat, after.flat):
        if all(len(wiring.steps) <= _MOST_BOXES for wiring in pair):
            terms = [shorten(format_term(wiring), _LONGEST_TERM) for wiring in pair]
            if terms[0] != terms[1]:
                return terms
    return "the rule's left side", "its right side"


def describe_step(rule: Any) -> ProofStep:
    """Return the line for a use of `rule`, from left to right: what it takes out and puts in."""
    ends = _describe_change(rule.lhs._wiring, rule.rhs._wiring)
    return ProofStep(" becomes ".join(ends), rule._title.replace("'", ""))


def chain_to_latex(diagrams: Sequence[Any], reasons: Sequence[str], sign: str = "=") -> str:
    """Return a chain of equal diagrams as an ``align*`` block of terms, each with its reason."""

    def term(diagram: Any) -> str:
        return rf"\text{{{tex.text(_format_diagram(diagram))}}}"

    rows = [rf"&{term(diagrams[0])}"]
    for diagram, reason in zip(diagrams[1:], reasons, strict=True):
        note = rf"\qquad\text{{\footnotesize({tex.text(reason)})}}"
        rows.append(rf"{{}}{tex.sign(sign) or sign}{{}} &{term(diagram)} {note}")
    return "\\begin{align*}\n" + " \\\\\n".join(rows) + "\n\\end{align*}"
