"""The two inverse rules of an error: ∂e/∂x(x, f(x, g)) = g and f(x, ∂e/∂x(x, y)) = y."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.formula import used_slots
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.conditions import always_used, condition_of
from catlearn.proof.kernel.extended import provided, real
from catlearn.proof.kernel.rules import Equal, Fact, Lies
from catlearn.proof.kernel.terms import Need, Term, TermGraph, Variable, fill_memo, subterms
from catlearn.proof.kernel.translation import Translation, hypotheses


def error_formula(error: ErrorFunction, direction: Direction) -> sp.Expr:
    return error._gradient if direction == "gradient" else error._inverse


def error_map(error: ErrorFunction, direction: Direction, x: Term, y: Term) -> Term:
    """One of the two maps, provided that x is in the domain that the error was declared with."""
    graph, formula = x.graph, error_formula(error, direction)
    translate = Translation(graph, [x, y])
    term = real(translate(formula))
    for condition in _declared(error) if 0 in used_slots(formula) else ():
        for about, allowed in hypotheses(real(translate.choice(condition, graph.one, graph.zero))):
            term = provided(term, about, Need(allowed, f"for the error {error.name}"))
    return term


def inverse_rule(error: ErrorFunction, last: Direction, x: Term, y: Term) -> list[Fact]:
    """The rule for variables x and y. Its premises say that its left side has a value."""
    inner = error_map(error, "inverse" if last == "gradient" else "gradient", x, y)
    outer = error_map(error, last, x, inner)
    needs = filter(None, map(condition_of, always_used([outer])))
    return [*(Lies(need.term, need.range) for need in needs), Equal(outer, y)]


def instance(rule: list[Fact], values: dict[Term, Term]) -> list[Fact]:
    """A rule about real numbers, with terms in place of its variables."""

    def filled(term: Term) -> Term:
        return fill_memo(
            values, term, lambda each: each.with_args(map(values.__getitem__, each.args))
        )

    return [
        Lies(filled(fact.term), fact.range)
        if isinstance(fact, Lies)
        else Equal(filled(fact.left), filled(fact.left.graph.lifted(fact.right)))
        for fact in rule
    ]


@lru_cache(maxsize=256)
def has_formula(error: ErrorFunction) -> bool:
    """Whether both maps are in functions that the kernel knows. If not, the rules are assumed."""
    graph = TermGraph()
    translate = Translation(graph, [graph.term("variable", Variable(name)) for name in "xy"])
    terms = subterms(real(translate(formula)) for formula in (error._gradient, error._inverse))
    return all(term.op not in ("call", "foreign") for term in terms)


@lru_cache(maxsize=256)
def _declared(error: ErrorFunction) -> list[sp.Basic]:
    """A formula shows by itself where it has no value. Without one, the exceptions say so."""
    if not has_formula(error):
        return error._conditions(slot(0))
    return [] if error.domain == sp.S.Reals else [error.domain.contains(slot(0))]
