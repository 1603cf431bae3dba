"""Finding that the facts of a case contradict each other, by Fourier–Motzkin elimination.

Each monomial counts as an unknown of its own. The result is a positive combination of the facts
that is a number of the wrong sign, which the kernel checks by bounds and algebra.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from catlearn.proof.kernel.algebra import Polynomial, add_polynomials
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term
from catlearn.proof.search.rewriter import Rewriter

_MOST_ROWS = 300
_MOST_MONOMIALS = 24
_FACTS_OF = {"floor": "floor", "exp": "exp lies above its tangent"}


class Inequality(NamedTuple):
    """A sum of terms that are not negative, with positive weights, and that sum multiplied out."""

    weights: dict[Term, Number]
    polynomial: Polynomial
    is_strict: bool


def contradict(rewriter: Rewriter, facts: Iterable[Term]) -> None:
    """It raises ImpossibleError if it succeeds."""
    rows = list(_rows(rewriter, facts))
    while 0 < len(rows) <= _MOST_ROWS:
        for row in rows:
            constant = row.polynomial.get((), 0)
            if set(row.polynomial) <= {()} and (constant < 0 or (not constant and row.is_strict)):
                _conclude(rewriter, row)
                return
        unknowns = sorted({monomial for row in rows for monomial in row.polynomial} - {()})
        if not unknowns:
            return
        sides = [
            [[row for row in rows if row.polynomial.get(m, 0) * sign > 0] for sign in (1, -1)]
            for m in unknowns
        ]
        monomial, (above, under) = min(
            zip(unknowns, sides, strict=True), key=lambda pair: len(pair[1][0]) * len(pair[1][1])
        )
        rows = [row for row in rows if monomial not in row.polynomial]
        rows += [
            _combined(a, -b.polynomial[monomial], b, a.polynomial[monomial])
            for a in above
            for b in under
        ]


def _rows(rewriter: Rewriter, facts: Iterable[Term]) -> Iterator[Inequality]:
    terms = dict.fromkeys(map(rewriter.normal, facts))
    for _ in range(2):  # the facts of a function bring in the monomials of its argument
        monomials = sorted({m for term in terms for m in rewriter.expansion(term)} - {()})
        if len(monomials) > _MOST_MONOMIALS:
            return
        for atom in (rewriter.normal(rewriter.monomial(monomial)) for monomial in monomials):
            if atom.op == "function" and atom.label in _FACTS_OF:
                fact = rewriter.apply(_FACTS_OF[atom.label], atom.args[0])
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


def _combined(first: Inequality, a: Number, second: Inequality, b: Number) -> Inequality:
    weights = {
        term: a * first.weights.get(term, 0) + b * second.weights.get(term, 0)
        for term in first.weights | second.weights
    }
    scaled = ({m: c * k for m, c in row.polynomial.items()} for row, k in ((first, a), (second, b)))
    return Inequality(weights, add_polynomials(scaled), first.is_strict or second.is_strict)


def _conclude(rewriter: Rewriter, row: Inequality) -> None:
    graph = rewriter.graph
    total = graph.add(*(term * Fraction(weight) for term, weight in row.weights.items()))
    rewriter.transfer(graph.number(row.polynomial.get((), 0)), total)
