"""Writing a proof's conditions as a reader would: as inequalities, implications and assumptions.

A `Condition` of the kernel says that a term lies in a range. One that only a branch needs has
*guards*, the comparisons under which that branch is taken.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import starmap
from typing import Any, final

import sympy as sp

from catlearn.notation import tree
from catlearn.notation.algebra import simplify, terms_of
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Page, Spelled, join, words
from catlearn.notation.printers import to_latex, to_text
from catlearn.notation.scalars import from_sympy
from catlearn.notation.tree import Node, unscale
from catlearn.proof.kernel.certificate import Proof
from catlearn.proof.kernel.conditions import TYPE, Condition, Guard
from catlearn.proof.kernel.ranges import REALS, Range
from catlearn.proof.kernel.terms import Term
from catlearn.proof.report.lines import to_step
from catlearn.proof.report.terms import TermReader, spread_together
from catlearn.proof.report.verdict import ProofStep

_LARGEST_SIMPLIFIED = 16  # nodes. A larger formula shares its names with the steps instead.
_LARGEST_SPELLED_OUT = 4  # nodes, of a formula that is written out although it has a name
# By the signs that left minus right may have.
_RELATIONS = {
    frozenset({-1}): "<",
    frozenset({-1, 0}): "≤",
    frozenset({0}): "=",
    frozenset({-1, 1}): "≠",
    frozenset({0, 1}): "≥",
    frozenset({1}): ">",
}
_FLIPPED = {">": "<", "≥": "≤", "<": ">", "≤": "≥"}

Comparison = tuple[Node, str, Node]


@final
class ConditionWriter:
    """Writes conditions. Its `roots` must be on the page that it is given to `write` on."""

    def __init__(self, reader: TermReader, conditions: Sequence[Condition]) -> None:
        self._reader = reader
        self._conditions = {each: self._read(each) for each in conditions}
        sides = (
            side
            for need, guards in self._conditions.values()
            for left, _, right in need + guards
            for side in (left, right)
        )
        self.roots = list(dict.fromkeys(sides))

    def _read(self, condition: Condition) -> tuple[list[Comparison], list[Comparison]]:
        """Return what a condition needs, and the guards of its branch, as arrays of one shape."""
        if condition.reason.endswith("."):  # a whole sentence, which needs no formula
            return [], []
        guards: Sequence[Guard] = () if condition.always else condition.guards
        terms = [_subject_of(condition), *(side for guard in guards for side in guard[:2])]
        nodes, _ = spread_together([self._reader.value(term) for term in terms])
        subject, *compared = (self._tidy(x) for x in nodes)
        if subject.op == "number" and terms[0] is condition.term:
            return [], self._read_avoided(condition, subject.label, compared)
        signs = [_RELATIONS[guard.signs] for guard in guards]
        premises = list(zip(compared[::2], signs, compared[1::2], strict=True))
        if terms[0] is not condition.term or condition.range == REALS:
            return [(subject, "∈ ℝ" if condition.range == REALS else "∈ ℤ", tree.ZERO)], premises
        if condition.reason.startswith(TYPE):
            return [(subject, "∈", tree.ZERO)], premises
        return list(starmap(_balance, _inequalities(subject, condition.range))), premises

    def _tidy(self, x: Node) -> Node:
        is_small = len(tree.walk([x])) <= _LARGEST_SIMPLIFIED
        return simplify([x], self._reader.alphabet)[0] if is_small else x

    def _read_avoided(
        self, condition: Condition, value: Fraction, compared: Sequence[Node]
    ) -> list[Comparison]:
        """Return the ways to avoid a branch that needs a fixed number to be what it is not."""
        if condition.range.holds(value):
            return [(tree.ZERO, "", tree.ZERO)]
        signs = [_RELATIONS[frozenset((-1, 0, 1)) - guard.signs] for guard in condition.guards]
        return list(map(_balance, compared[::2], signs, compared[1::2]))

    def write(self, page: Page) -> list[ProofStep]:
        """Return a line for each part of each condition. The need of a branch is one line."""
        return [
            step
            for condition, (need, guards) in self._conditions.items()
            for step in _write_condition(page, condition, need, guards)
        ]


def _balance(left: Node, sign: str, right: Node) -> Comparison:
    """Write a − b = 0 as a = b."""
    terms = sorted(terms_of(left), key=lambda term: unscale(term)[0] < 0)
    if sign == "=" and tree.is_zero(right) and [unscale(x)[0] < 0 for x in terms] == [False, True]:
        return terms[0], sign, tree.scale(-1, terms[1])
    return left, sign, right


def _write_condition(
    page: Page, condition: Condition, need: list[Comparison], guards: list[Comparison]
) -> list[ProofStep]:
    if condition.reason.endswith("."):
        return [ProofStep(condition.reason)]
    if not need and not guards:
        return [ProofStep("No branch that has no value is taken.", condition.reason)]
    if not need and not guards[0][1]:
        return []
    nodes = [x for left, _, right in need + guards for x in (left, right)]
    are_short = [len(tree.walk([x])) <= _LARGEST_SPELLED_OUT for x in nodes]
    sides = iter(page.expressions(nodes, in_full=are_short))
    parts = [
        _write_comparison(page, condition, next(sides), sign, next(sides))
        for _, sign, _ in need + guards
    ]
    reason = condition.reason + "; in every entry" * condition.term.wide
    if not need:
        return [to_step(_join_all(parts, "or"), reason)]
    if condition.always:
        return [to_step(part, reason) for part in parts]
    needed = _join_all(parts[: len(need)], "and")
    if not guards:
        return [to_step(join(needed, words(" wherever it is used")), reason)]
    premise = _join_all(parts[len(need) :], "and")
    return [to_step(join(words("if "), premise, "then", needed), reason)]


def _write_comparison(
    page: Page, condition: Condition, left: Node, sign: str, right: Node
) -> Spelled:
    subject = page.spell_part(left, bracketed=left.op == "cases")
    if not sign.startswith("∈"):
        return join(subject, sign, page.spell_part(right, bracketed=right.op == "cases"))
    if sign != "∈":
        letter = "R" if "ℝ" in sign else "Z"
        return join(subject, "∈", Spelled(sign[-1], rf"\mathbb{{{letter}}}", sign[-1]))
    allowed = condition.range
    ends = [*dict.fromkeys(map(str, (allowed.low, allowed.high)))]
    members = ", ".join(ends if allowed.high - allowed.low < 2 else [ends[0], "…", ends[1]])
    latex = rf"\{{{members}\}}".replace("…", r"\dots")
    return join(subject, "∈", Spelled(f"{{{members}}}", latex, f"{{{members}}}"))


def _join_all(parts: Sequence[Spelled], word: str) -> Spelled:
    return join(parts[0], *(join(word, part) for part in parts[1:]))


def write_assumptions(proof: Proof) -> Iterator[ProofStep]:
    """Yield what a proof takes on trust, besides its conditions on terms.

    These are constants that were counted as equal, errors whose inverse was assumed to exist, and
    boxes with no formula.
    """
    claim = proof.reading.claim
    reason = f"counted as equal, to a relative tolerance of {claim.tolerance:g}"
    for pair in claim.equal_constants:
        left, right = (to_latex(_shorten_constant(constant)) for constant in pair)
        yield ProofStep(format_approximation(pair), reason, rf"{left} \approx {right}")
    for k, _, is_assumed in proof.lemmas:
        if is_assumed and not claim.errors[k]._is_arbitrary:
            reason = f"assumed of the error {claim.errors[k].name}, whose inverse has no formula"
            yield ProofStep("y ↦ ∂e/∂x is a bijection", reason)
    for box in claim.unknown_functions:
        if box.role == "weight":
            reason = "a tensor that was imported without its values"
            yield ProofStep(f"{box.name} is one finite array wherever it occurs", reason)
        elif box.role == "opaque":
            yield ProofStep(f"{box.name} has a value", "an imported operation that catlearn lacks")


def format_approximation(pair: tuple[Any, Any]) -> str:
    """Return "a ≈ b" for two constants."""
    return " ≈ ".join(to_text(_shorten_constant(constant)) for constant in pair)


def relation_step(relation: sp.Basic, reason: str = "") -> ProofStep:
    """Return a sympy relation as a line of a verdict, with signs such as ≥ and ≠."""
    node = from_sympy(relation)
    page = Page([node], Alphabet(), names_repeats=False)
    return to_step(page.spell_condition(page.expressions([node], in_full=True)[0]), reason)


def _shorten_constant(constant: sp.Expr) -> sp.Expr:
    """Return a constant for display, with a long fraction as the decimal that it was typed as."""
    if constant.is_Rational and max(constant.q, constant.p / 1e9) > 999:
        return sp.Rational(repr(float(sp.Float(constant, 17))))
    return constant


def _subject_of(condition: Condition) -> Term:
    """Return the term that a condition is about.

    That is its own term, except in x − floor(x) = 0, which says of x that it is whole.
    """
    term = condition.term
    if condition.range.point == 0 and term.op == "add" and term.args[1].op == "multiply":
        floor = term.args[1].args[0]
        if floor.op == "function" and floor.label == "floor" and term is floor.args[0] - floor:
            return floor.args[0]
    return term


def _inequalities(x: Node, allowed: Range) -> Iterator[Comparison]:
    """Yield the relations that put `x` in `allowed`, with the numbers moved to the right."""
    factor, rest = unscale(x)
    terms = [tree.scale(factor, term) for term in terms_of(rest)] if rest is not tree.ONE else [x]
    shift = sum(term.label for term in terms if term.op == "number" and len(terms) > 1)
    kept = [term for term in terms if term.op != "number"] if shift else [x]
    is_negated = all(unscale(term)[0] < 0 and term.op != "number" for term in kept)
    subject = tree.add(*(tree.scale(-1 if is_negated else 1, term) for term in kept))
    if allowed.point is not None:
        ends = [(allowed.low, "=")]
    else:
        ends = [
            (allowed.low, ">" if allowed.low_open else "≥"),
            (allowed.high, "<" if allowed.high_open else "≤"),
        ]
    if allowed.nonzero:
        ends.append((0, "≠"))
    for end, sign in ends:
        if isinstance(end, float):  # only an infinite end is a float
            continue
        if is_negated:
            yield subject, _FLIPPED.get(sign, sign), tree.number(shift - end)
        else:
            yield subject, sign, tree.number(end - shift)
