"""Writing a polynomial as a sum of parts that are evidently not negative.

A part is a square or a known fact, times a monomial that is not negative. The parts that could
cancel an awkward monomial are collected, and a linear program chooses their weights. An *atom* is
a term that the polynomial takes as an unknown.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple, final

from catlearn.proof.kernel.algebra import (
    Algebra,
    Monomial,
    Polynomial,
    add_polynomials,
    multiply_monomials,
    narrow_to_int,
)
from catlearn.proof.kernel.ranges import NONNEGATIVE, POSITIVE, Number
from catlearn.proof.kernel.terms import Term
from catlearn.proof.search.order.facts import Fact
from catlearn.proof.search.order.simplex import find_weights
from catlearn.proof.search.rewriter import Rewriter

_ROUNDS = 3  # in each, parts are added for the awkward monomials of the last round's parts
_MOST_PARTS = 150  # that a round adds
_MOST_MONOMIALS = 60
_PRODUCTS = 100_000


class Part(NamedTuple):
    """The monomial `factor` times a fact, or times the square of `root`, or alone."""

    polynomial: Polynomial  # the whole part, multiplied out
    factor: Monomial
    fact: Fact | None = None
    root: Polynomial | None = None


def raise_monomial(monomial: Monomial, power: Number) -> Monomial:
    return tuple((k, narrow_to_int(Fraction(e) * power)) for k, e in monomial)


def divide_monomials(top: Monomial, bottom: Monomial) -> Monomial:
    return multiply_monomials(top, raise_monomial(bottom, -1))


@final
class Combiner:
    """Finds sums of parts, from what the rewriter's context knows of the signs of atoms."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, self._terms = rewriter, rewriter.graph.terms

    def combine(
        self, goal: Polynomial, facts: Sequence[tuple[Fact, Polynomial]]
    ) -> list[tuple[Part, Fraction]] | None:
        """Return parts and positive weights that add up to `goal`, or None.

        Each of `facts` comes with its polynomial.
        """
        if len(goal) > _MOST_MONOMIALS:
            return None
        parts = [*self._completed_squares(goal), *self._squares_of_pairs(goal)]
        seen: set[tuple[Monomial, bool]] = set()
        wanted = {(m, c > 0) for m, c in goal.items()}
        polynomials = [polynomial for _, polynomial in facts]
        equations = [pair for pair in facts if self._product({(): -1}, pair[1]) in polynomials]
        for _ in range(_ROUNDS):
            # The simplest monomials come first. Only an equation can make use of a harmless one.
            fresh = sorted(wanted - seen, key=lambda each: (_complexity(each[0]), each))
            most = len(parts) + _MOST_PARTS
            parts += [part for each in fresh for part in self._multiples(equations, *each)]
            awkward = [each for each in fresh if not self._is_harmless(*each)]
            parts += [part for each in awkward for part in self._multiples(facts, *each)]
            parts, seen = _distinct(parts)[:most], seen | wanted
            if (found := self._weigh(goal, parts)) is not None:
                return found
            wanted = {(m, c < 0) for part in parts for m, c in part.polynomial.items()}
        return None

    def term_of(self, part: Part) -> Term:
        """Return a part as a term, written so that bounds show its sign."""
        rewriter = self._rewriter
        factors = [rewriter.monomial_term(part.factor)]
        if part.fact is not None:
            factors.append(part.fact.term)
        if part.root is not None:
            factors.append(rewriter.polynomial_term(part.root) ** 2)
        return rewriter.graph.multiply(*factors)

    def is_nonnegative(self, monomial: Monomial) -> bool:
        """Return whether a monomial evidently has a value, and one that is at least 0."""
        return self._has_value(monomial) and all(
            e % 2 == 0 or self._is_nonnegative_atom(k) for k, e in monomial
        )

    def _is_harmless(self, monomial: Monomial, is_added: bool) -> bool:
        return is_added and self.is_nonnegative(monomial)

    def _is_nonnegative_atom(self, k: int) -> bool:
        return self._rewriter.context.range(self._terms[k]).inside(NONNEGATIVE)

    def _has_value(self, monomial: Monomial) -> bool:
        known = self._rewriter.context.range
        return all(
            (e > 0 or not known(self._terms[k]).holds(0))
            and (e.denominator == 1 or self._is_nonnegative_atom(k))
            for k, e in monomial
        )

    def _weigh(self, goal: Polynomial, parts: list[Part]) -> list[tuple[Part, Fraction]] | None:
        """Solve for the weights. Any monomial that is not negative may be left over."""
        monomials = sorted(set(goal).union(*(part.polynomial for part in parts)))
        parts = [*(Part({m: 1}, m) for m in monomials if self.is_nonnegative(m)), *parts]
        weights = find_weights(goal, [part.polynomial for part in parts])
        return None if weights is None else [(parts[k], c) for k, c in sorted(weights.items())]

    def _multiples(
        self, facts: Sequence[tuple[Fact, Polynomial]], monomial: Monomial, is_added: bool
    ) -> Iterator[Part]:
        """Yield the multiples of facts in which this monomial occurs, with this sign."""
        for fact, polynomial in facts:
            for own, c in polynomial.items():
                factor = divide_monomials(monomial, own)
                if (c > 0) == is_added and self.is_nonnegative(factor):
                    yield Part(self._product({factor: 1}, polynomial), factor, fact)

    def _completed_squares(self, goal: Polynomial) -> Iterator[Part]:
        """Complete the square on one monomial after another, as Cholesky's method does."""
        rest = goal
        for pivot in sorted(filter(self.is_nonnegative, goal), reverse=True):
            if rest.get(pivot, 0) <= 0:
                continue
            crosses: Polynomial = {
                m: Fraction(c, 2) / rest[pivot]
                for m, c in rest.items()
                if m != pivot and goal.get(divide_monomials(raise_monomial(m, 2), pivot), 0) > 0
            }
            if crosses and (part := self._square(pivot, crosses)) is not None:
                yield part
                rest = add_polynomials([rest, self._product({(): -rest[pivot]}, part.polynomial)])

    def _squares_of_pairs(self, goal: Polynomial) -> Iterator[Part]:
        """Yield a ± 2√(ab) + b, for monomials a and b of the goal whose mean is in it too."""
        added = [m for m, c in goal.items() if self._is_harmless(m, c > 0)]
        for a, b in combinations(added, 2):
            mean = raise_monomial(multiply_monomials(a, b), Fraction(1, 2))
            if mean in goal and (part := self._square(a, {mean: 1 if goal[mean] > 0 else -1})):
                yield part

    def _square(self, pivot: Monomial, crosses: Polynomial) -> Part | None:
        """Return pivot·(1 + crosses / pivot)², written without dividing by what may be 0."""
        known = self._rewriter.context.range
        ratios = [divide_monomials(m, pivot) for m in crosses]
        needed: dict[int, Number] = {}
        for k, e in (pair for ratio in ratios for pair in ratio):
            if e < 0 and not known(self._terms[k]).inside(POSITIVE):
                needed[k] = max(needed.get(k, 0), -e)
        lead = tuple(sorted(needed.items(), reverse=True))
        root = self._product({lead: 1}, {(): 1} | dict(zip(ratios, crosses.values(), strict=True)))
        factor = divide_monomials(pivot, raise_monomial(lead, 2))
        if not self.is_nonnegative(factor) or not all(map(self._has_value, root)):
            return None
        return Part(self._product({factor: 1}, self._product(root, root)), factor, root=root)

    def _product(self, first: Polynomial, second: Polynomial) -> Polynomial:
        algebra = Algebra(self._rewriter.context.in_domain, _PRODUCTS)
        return self._rewriter.multiply_out(algebra.product(first, second), algebra)


def _complexity(monomial: Monomial) -> Number:
    return sum((abs(Fraction(e)) for _, e in monomial), Fraction(0))


def _distinct(parts: list[Part]) -> list[Part]:
    found: dict[object, Part] = {}
    for part in parts:
        found.setdefault(frozenset(part.polynomial.items()), part)
    return list(found.values())
