"""Finding that the facts of a case contradict each other, by Fourier–Motzkin elimination.

Each monomial counts as an unknown of its own. The result is a positive combination of the facts
that is a number of the wrong sign, which the kernel checks by bounds and algebra.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from catlearn.proof.kernel.algebra import Monomial, Polynomial, add_polynomials
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term
from catlearn.proof.search.rewriter import Rewriter

_MOST_ROWS = 300
_MOST_MONOMIALS = 24
# For some functions, the kernel's rule that bounds them by their argument.
_FACTS_OF = {"floor": "floor", "exp": "exp lies above its tangent"}


class Inequality(NamedTuple):
    """A sum of terms that are not negative, with positive weights, and that sum multiplied out."""

    weights: dict[Term, Number]
    polynomial: Polynomial
    is_strict: bool


def seek_contradiction(rewriter: Rewriter, facts: Iterable[Term]) -> None:
    """Raise `ImpossibleError` if the ranges of `facts` can be shown to contradict each other."""
    rows = list(_iter_inequalities(rewriter, facts))
    while 0 < len(rows) <= _MOST_ROWS:
        for row in rows:
            if _is_false(row):
                _record_contradiction(rewriter, row)
                return
        unknowns = sorted({monomial for row in rows for monomial in row.polynomial} - {()})
        if not unknowns:
            return
        rows = _eliminate_cheapest(rows, unknowns)


def _is_false(row: Inequality) -> bool:
    """Return whether a row says that a negative number is at least 0, or that 0 is above 0."""
    if not set(row.polynomial) <= {()}:
        return False
    constant = row.polynomial.get((), 0)
    return constant <= 0 if row.is_strict else constant < 0


def _eliminate_cheapest(rows: list[Inequality], unknowns: list[Monomial]) -> list[Inequality]:
    """Return the rows without the unknown whose elimination makes the fewest new ones."""
    positive = {m: [row for row in rows if row.polynomial.get(m, 0) > 0] for m in unknowns}
    negative = {m: [row for row in rows if row.polynomial.get(m, 0) < 0] for m in unknowns}
    unknown = min(unknowns, key=lambda m: len(positive[m]) * len(negative[m]))
    result = [row for row in rows if unknown not in row.polynomial]
    for a, b in product(positive[unknown], negative[unknown]):
        result.append(_combine(a, -b.polynomial[unknown], b, a.polynomial[unknown]))
    return result


def _iter_inequalities(rewriter: Rewriter, facts: Iterable[Term]) -> Iterator[Inequality]:
    """Yield a row for each finite end of the range of a fact, or of a monomial in one."""
    terms = dict.fromkeys(map(rewriter.normal, facts))
    for _ in range(2):  # the facts of a function bring in the monomials of its argument
        monomials = sorted({m for term in terms for m in rewriter.expansion(term)} - {()})
        if len(monomials) > _MOST_MONOMIALS:
            return
        for atom in (rewriter.normal(rewriter.monomial_term(monomial)) for monomial in monomials):
            if atom.op == "function" and atom.label in _FACTS_OF:
                fact = rewriter.apply_rule(_FACTS_OF[atom.label], atom.args[0])
                assert isinstance(fact, Lies)
                terms[rewriter.normal(fact.term)] = None
            terms[atom] = None
    for term in terms:
        known = rewriter.context.range(term)
        for end, is_open, sign in (
            (known.low, known.low_open, 1),
            (known.high, known.high_open, -1),
        ):
            if not isinstance(end, float) and term.op != "number":
                distance = (term - end) * sign
                yield Inequality({distance: 1}, rewriter.expansion(distance), is_open)


def _combine(first: Inequality, a: Number, second: Inequality, b: Number) -> Inequality:
    """Return a·first + b·second, for positive a and b."""
    weights = {
        term: a * first.weights.get(term, 0) + b * second.weights.get(term, 0)
        for term in first.weights | second.weights
    }
    scaled = ({m: c * k for m, c in row.polynomial.items()} for row, k in ((first, a), (second, b)))
    return Inequality(weights, add_polynomials(scaled), first.is_strict or second.is_strict)


def _record_contradiction(rewriter: Rewriter, row: Inequality) -> None:
    """Add the steps that give a number a range that does not hold it."""
    graph = rewriter.graph
    total = graph.add(*(term * Fraction(weight) for term, weight in row.weights.items()))
    rewriter.transfer_range(graph.number(row.polynomial.get((), 0)), total)
