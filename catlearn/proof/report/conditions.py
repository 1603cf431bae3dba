"""A proof's conditions as a reader would state them: inequalities, implications and assumptions."""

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
from catlearn.proof.report.terms import TermWriter, readable
from catlearn.proof.report.verdict import ProofStep

_SIGNS = {"==": ("=", "="), "!=": ("≠", r"\neq"), ">=": ("≥", r"\geq"), "<=": ("≤", r"\leq")}
_RELATIONS = {
    frozenset(signs): relation
    for signs, relation in (
        *(((-1,), sp.Lt), ((-1, 0), sp.Le), ((0,), sp.Eq)),
        *(((-1, 1), sp.Ne), ((0, 1), sp.Ge), ((1,), sp.Gt)),
    )
}


def terms_in(conditions: Sequence[Condition]) -> list[Term]:
    """The terms that `written` mentions."""
    compared = (term for each in conditions for guard in each.guards for term in guard[:2])
    return [*map(_subject, conditions), *compared]


def written(writer: TermWriter, condition: Condition) -> list[ProofStep]:
    """One line for each part of a condition. A need of one branch is a single implication."""
    if condition.reason.endswith("."):
        return [ProofStep(condition.reason)]
    expr, reason = writer.briefly(_subject(condition)), condition.reason
    reason += "; in every entry" if condition.term.wide else ""
    if expr.is_Rational and _subject(condition) is condition.term:
        return _of_a_number(writer, condition, Fraction(int(expr.p), int(expr.q)))
    parts = _parts(expr, condition, reason)
    if condition.always:
        return parts
    need = _joined(parts, "and")
    if not condition.guards:
        return [_joined([need, _words("wherever it is used")], "", reason)]
    premise = _joined([_comparison(writer, guard) for guard in condition.guards], "and")
    return [_joined([_words("if"), premise, _words("then"), need], "", reason)]


def assumptions(proof: Proof) -> Iterator[ProofStep]:
    """Constants that were counted as equal, and what is taken on trust of boxes with no formula."""
    claim = proof.reading.claim
    reason = f"counted as equal, to a relative tolerance of {claim.tolerance:g}"
    for pair in claim.equal_constants:
        left, right = map(_shortened, pair)
        yield ProofStep(approximation(pair), reason, rf"{to_latex(left)} \approx {to_latex(right)}")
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


def approximation(pair: tuple[Any, Any]) -> str:
    return " ≈ ".join(to_text(_shortened(constant)) for constant in pair)


def relation_step(relation: sp.Basic, reason: str = "") -> ProofStep:
    if not relation.is_Relational:
        return ProofStep(to_text(relation), reason, to_latex(relation))
    plain, typeset = _SIGNS.get(relation.rel_op, (relation.rel_op,) * 2)
    left, right = relation.args
    return ProofStep(
        f"{to_text(left)} {plain} {to_text(right)}",
        reason,
        f"{to_latex(left)} {typeset} {to_latex(right)}",
    )


def _shortened(constant: sp.Expr) -> sp.Expr:
    """A long fraction as the decimal that it was typed as."""
    if constant.is_Rational and max(constant.q, constant.p / 1e9) > 999:
        return sp.Symbol(repr(float(sp.Float(constant, 17))))
    return readable(constant)


def _subject(condition: Condition) -> Term:
    """That x is whole is the condition x − floor(x) = 0."""
    term = condition.term
    if condition.range.point == 0 and term.op == "add" and term.args[1].op == "multiply":
        floor = term.args[1].args[0]
        if floor.op == "function" and floor.label == "floor" and term is floor.args[0] - floor:
            return floor.args[0]
    return term


def _parts(expr: sp.Expr, condition: Condition, reason: str) -> list[ProofStep]:
    allowed = condition.range
    if _subject(condition) is not condition.term or allowed == REALS:
        name, letter = ("ℝ", "R") if allowed == REALS else ("ℤ", "Z")
        typeset = rf"{to_latex(expr)} \in \mathbb{{{letter}}}"
        return [ProofStep(f"{to_text(expr)} ∈ {name}", reason, typeset)]
    if condition.reason.startswith(TYPE):
        ends = [*dict.fromkeys(map(str, (allowed.low, allowed.high)))]
        members = ", ".join(ends if allowed.high - allowed.low < 2 else [ends[0], "…", ends[1]])
        typeset = rf"{to_latex(expr)} \in \{{{members}\}}".replace("…", r"\dots")
        return [ProofStep(f"{to_text(expr)} ∈ {{{members}}}", reason, typeset)]
    return [relation_step(each, reason) for each in _relations(expr, allowed)]


def _of_a_number(writer: TermWriter, condition: Condition, value: Fraction) -> list[ProofStep]:
    """If the number misses its range, as that of log(a − a) does, its branch must not be taken."""
    if condition.range.holds(value):
        return []
    if not condition.guards:
        return [ProofStep("No branch that has no value is taken.", condition.reason)]
    opposites = (g._replace(signs=frozenset((-1, 0, 1)) - g.signs) for g in condition.guards)
    return [_joined([_comparison(writer, each) for each in opposites], "or", condition.reason)]


def _comparison(writer: TermWriter, guard: Guard) -> ProofStep:
    left, right = writer.briefly(guard.left), writer.briefly(guard.right)
    return relation_step(_RELATIONS[guard.signs](left, right, evaluate=False))


def _words(words: str) -> ProofStep:
    return ProofStep(words, "", rf"\text{{ {tex.text(words)} }}")


def _joined(parts: Sequence[ProofStep], word: str, reason: str = "") -> ProofStep:
    between, typeset = (f" {word} ", _words(word).latex or "") if word else (" ", " ")
    return ProofStep(
        between.join(parts), reason, typeset.join(p.latex or "" for p in parts).strip()
    )


def _relations(expr: sp.Expr, allowed: Range) -> Iterator[sp.Basic]:
    """`allowed` as inequalities, with the numbers moved to the right."""
    shift, rest = expr.as_coeff_Add() if expr.is_Add else (sp.S.Zero, expr)
    is_negated = rest.could_extract_minus_sign() and not rest.is_number
    if allowed.point is not None:
        ends = [(allowed.low, sp.Eq, sp.Eq)]
    else:
        ends = [
            (allowed.low, *((sp.Gt, sp.Lt) if allowed.low_open else (sp.Ge, sp.Le))),
            (allowed.high, *((sp.Lt, sp.Gt) if allowed.high_open else (sp.Le, sp.Ge))),
        ]
    for end, relation, flipped in [*ends, (0, sp.Ne, sp.Ne)] if allowed.nonzero else ends:
        if not isinstance(end, float):
            bound = sp.Rational(end) - shift
            yield (
                flipped(-rest, -bound, evaluate=False)
                if is_negated
                else relation(rest, bound, evaluate=False)
            )
