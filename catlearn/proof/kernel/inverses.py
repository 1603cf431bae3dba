"""The two inverse rules of an error function e.

The hypothesis on e is that y ↦ ∂e/∂x(x, y) has an inverse f(x, ·). The rules say so in each
direction: ∂e/∂x(x, f(x, g)) = g is named "gradient", and f(x, ∂e/∂x(x, y)) = y is named "inverse".
"""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.formula import used_slots
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.conditions import always_used, condition_of
from catlearn.proof.kernel.extended import as_term, provided
from catlearn.proof.kernel.rules import Equal, Fact, Lies
from catlearn.proof.kernel.terms import Need, Term, TermGraph, Variable, fill_memo, subterms
from catlearn.proof.kernel.translation import Translation, hypotheses


def error_formula(error: ErrorFunction, direction: Direction) -> sp.Expr:
    """Return the formula of ∂e/∂x or of its inverse, in the slots 0 and 1."""
    return error._gradient if direction == "gradient" else error._inverse


def error_map(error: ErrorFunction, direction: Direction, x: Term, y: Term) -> Term:
    """Apply ∂e/∂x or its inverse, with the condition that x is in the error's declared domain."""
    graph, formula = x.graph, error_formula(error, direction)
    translate = Translation(graph, [x, y])
    term = as_term(translate(formula))
    if 0 not in used_slots(formula):  # it does not depend on x
        return term
    for condition in _domain_conditions(error):
        indicator = as_term(translate.choice(condition, graph.one, graph.zero))
        for about, allowed in hypotheses(indicator):
            term = provided(term, about, Need(allowed, f"for the error {error.name}"))
    return term


def inverse_rule(error: ErrorFunction, last: Direction, x: Term, y: Term) -> list[Fact]:
    """Return the premises of a rule for the variables x and y, and last its conclusion.

    The premises say that its left side has a value.
    """
    inner = error_map(error, "inverse" if last == "gradient" else "gradient", x, y)
    outer = error_map(error, last, x, inner)
    needs = filter(None, map(condition_of, always_used([outer])))
    return [*(Lies(need.term, need.range) for need in needs), Equal(outer, y)]


def instantiate(rule: list[Fact], values: dict[Term, Term]) -> list[Fact]:
    """Return a rule with terms in place of its variables. `values` is also used as the memo."""

    def substitute(term: Term) -> Term:
        return fill_memo(
            values, term, lambda each: each.with_args(map(values.__getitem__, each.args))
        )

    return [
        Lies(substitute(fact.term), fact.range)
        if isinstance(fact, Lies)
        else Equal(substitute(fact.left), substitute(fact.left.graph.lifted(fact.right)))
        for fact in rule
    ]


@lru_cache(maxsize=256)
def has_formula(error: ErrorFunction) -> bool:
    """Return whether the kernel knows every function in both maps. If not, it assumes the rules."""
    graph = TermGraph()
    translate = Translation(graph, [graph.term("variable", Variable(name)) for name in "xy"])
    terms = subterms(as_term(translate(formula)) for formula in (error._gradient, error._inverse))
    return all(term.op not in ("call", "foreign") for term in terms)


@lru_cache(maxsize=256)
def _domain_conditions(error: ErrorFunction) -> list[sp.Basic]:
    """Return the conditions on x, as slot 0, that an error's maps do not show by themselves.

    A formula shows where it has no value, so only the declared domain is needed. For an error
    without one, its exceptions are needed too.
    """
    if not has_formula(error):
        return error._conditions(slot(0))
    return [] if error.domain == sp.S.Reals else [error.domain.contains(slot(0))]
