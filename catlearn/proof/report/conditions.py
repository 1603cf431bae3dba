"""Writing a proof's conditions as a reader would: as inequalities, implications and assumptions.

A `Condition` of the kernel says that a term lies in a range. One that only a branch needs has
*guards*, the comparisons under which that branch is taken.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import sympy as sp

from catlearn.notation import tex
from catlearn.notation.printers import to_latex, to_text
from catlearn.proof.kernel.certificate import Proof
from catlearn.proof.kernel.conditions import TYPE, Condition, Guard
from catlearn.proof.kernel.ranges import REALS, Range
from catlearn.proof.kernel.terms import Term
from catlearn.proof.report.terms import TermWriter, abbreviate_numbers
from catlearn.proof.report.verdict import ProofStep

_SIGNS = {"==": ("=", "="), "!=": ("≠", r"\neq"), ">=": ("≥", r"\geq"), "<=": ("≤", r"\leq")}
# By the signs that left minus right may have.
_RELATIONS = {
    frozenset({-1}): sp.Lt,
    frozenset({-1, 0}): sp.Le,
    frozenset({0}): sp.Eq,
    frozenset({-1, 1}): sp.Ne,
    frozenset({0, 1}): sp.Ge,
    frozenset({1}): sp.Gt,
}
_FLIPPED = {sp.Gt: sp.Lt, sp.Ge: sp.Le, sp.Lt: sp.Gt, sp.Le: sp.Ge}


def mentioned_terms(conditions: Sequence[Condition]) -> list[Term]:
    """Return the terms that `write_condition` will mention for these conditions."""
    guards = [guard for each in conditions for guard in each.guards]
    compared = [term for guard in guards for term in (guard.left, guard.right)]
    return [*map(_subject_of, conditions), *compared]


def write_condition(writer: TermWriter, condition: Condition) -> list[ProofStep]:
    """Return a line for each part of a condition. The need of one branch is one implication."""
    if condition.reason.endswith("."):  # a whole sentence, which needs no formula
        return [ProofStep(condition.reason)]
    expr, reason = writer.briefly(_subject_of(condition)), condition.reason
    if condition.term.wide:
        reason += "; in every entry"
    if expr.is_Rational and _subject_of(condition) is condition.term:
        return _write_constant_condition(writer, condition, Fraction(int(expr.p), int(expr.q)))
    parts = _write_range(expr, condition, reason)
    if condition.always:
        return parts
    need = _join_steps(parts, "and")
    if not condition.guards:
        return [_join_steps([need, _write_words("wherever it is used")], "", reason)]
    premise = _join_steps([_write_guard(writer, guard) for guard in condition.guards], "and")
    return [_join_steps([_write_words("if"), premise, _write_words("then"), need], "", reason)]


def write_assumptions(proof: Proof) -> Iterator[ProofStep]:
    """Yield what a proof takes on trust, besides its conditions on terms.

    These are constants that were counted as equal, errors whose inverse was assumed to exist, and
    boxes with no formula.
    """
    claim = proof.reading.claim
    reason = f"counted as equal, to a relative tolerance of {claim.tolerance:g}"
    for pair in claim.equal_constants:
        left, right = map(_shorten_constant, pair)
        yield ProofStep(
            format_approximation(pair), reason, rf"{to_latex(left)} \approx {to_latex(right)}"
        )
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
    if not relation.is_Relational:
        return ProofStep(to_text(relation), reason, to_latex(relation))
    plain, typeset = _SIGNS.get(relation.rel_op, (relation.rel_op,) * 2)
    left, right = relation.args
    return ProofStep(
        f"{to_text(left)} {plain} {to_text(right)}",
        reason,
        f"{to_latex(left)} {typeset} {to_latex(right)}",
    )


def _shorten_constant(constant: sp.Expr) -> sp.Expr:
    """Return a constant for display, with a long fraction as the decimal that it was typed as."""
    if constant.is_Rational and max(constant.q, constant.p / 1e9) > 999:
        return sp.Symbol(repr(float(sp.Float(constant, 17))))
    return abbreviate_numbers(constant)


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


def _write_range(expr: sp.Expr, condition: Condition, reason: str) -> list[ProofStep]:
    """Return lines that put `expr` in the condition's range, by ∈ or by inequalities."""
    allowed = condition.range
    if _subject_of(condition) is not condition.term or allowed == REALS:
        name, letter = ("ℝ", "R") if allowed == REALS else ("ℤ", "Z")
        typeset = rf"{to_latex(expr)} \in \mathbb{{{letter}}}"
        return [ProofStep(f"{to_text(expr)} ∈ {name}", reason, typeset)]
    if condition.reason.startswith(TYPE):
        ends = [*dict.fromkeys(map(str, (allowed.low, allowed.high)))]
        members = ", ".join(ends if allowed.high - allowed.low < 2 else [ends[0], "…", ends[1]])
        typeset = rf"{to_latex(expr)} \in \{{{members}\}}".replace("…", r"\dots")
        return [ProofStep(f"{to_text(expr)} ∈ {{{members}}}", reason, typeset)]
    return [relation_step(each, reason) for each in _inequalities(expr, allowed)]


def _write_constant_condition(
    writer: TermWriter, condition: Condition, value: Fraction
) -> list[ProofStep]:
    """Return the lines for a condition whose term is the number `value`.

    If the number is in the range there is nothing to say. If it is not, as with log(a − a), the
    condition is that its branch is not taken.
    """
    if condition.range.holds(value):
        return []
    if not condition.guards:
        return [ProofStep("No branch that has no value is taken.", condition.reason)]
    opposites = (g._replace(signs=frozenset((-1, 0, 1)) - g.signs) for g in condition.guards)
    return [_join_steps([_write_guard(writer, each) for each in opposites], "or", condition.reason)]


def _write_guard(writer: TermWriter, guard: Guard) -> ProofStep:
    left, right = writer.briefly(guard.left), writer.briefly(guard.right)
    return relation_step(_RELATIONS[guard.signs](left, right, evaluate=False))


def _write_words(words: str) -> ProofStep:
    return ProofStep(words, "", rf"\text{{ {tex.text(words)} }}")


def _join_steps(parts: Sequence[ProofStep], word: str, reason: str = "") -> ProofStep:
    """Return the parts as one line, with `word` between them, or a space if that is ""."""
    between, typeset = (f" {word} ", _write_words(word).latex or "") if word else (" ", " ")
    return ProofStep(
        between.join(parts), reason, typeset.join(p.latex or "" for p in parts).strip()
    )


def _inequalities(expr: sp.Expr, allowed: Range) -> Iterator[sp.Basic]:
    """Yield the relations that put `expr` in `allowed`, with the numbers moved to the right."""
    shift, rest = expr.as_coeff_Add() if expr.is_Add else (sp.S.Zero, expr)
    is_negated = rest.could_extract_minus_sign() and not rest.is_number
    if allowed.point is not None:
        ends = [(allowed.low, sp.Eq)]
    else:
        ends = [
            (allowed.low, sp.Gt if allowed.low_open else sp.Ge),
            (allowed.high, sp.Lt if allowed.high_open else sp.Le),
        ]
    if allowed.nonzero:
        ends.append((0, sp.Ne))
    for end, relation in ends:
        if isinstance(end, float):  # only an infinite end is a float
            continue
        bound = sp.Rational(end) - shift
        if is_negated:
            yield _FLIPPED.get(relation, relation)(-rest, -bound, evaluate=False)
        else:
            yield relation(rest, bound, evaluate=False)
