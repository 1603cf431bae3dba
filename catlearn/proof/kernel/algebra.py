"""The laws of a field: showing that a difference is zero, by expanding as few terms as possible.

The difference is a polynomial whose unknowns are terms, and the newest term is eliminated first. It
is either *opened*, which replaces it by its definition, or *kept* as an unknown, and then its
*cofactors* (the coefficients of its powers) must all vanish. Either is sound, so the choice is a
*hint* that the certificate supplies. Whatever the two sides share cancels before it is opened.

A term has a negative exponent only if it is known to be nonzero, and a fractional one only if it is
known not to be negative. So exponents add.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import final

from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.terms import Term

Monomial = tuple[tuple[int, Number], ...]  # the index and exponent of each term, newest first
Polynomial = dict[Monomial, Number]
# The hints. OPEN first divides out the lowest power of the term. That loses the proof if the goal
# vanishes because the term does, so OPEN_ALL opens that common factor too.
KEEP, OPEN, OPEN_ALL = "k", "o", "a"

_MOST_BITS = 400_000  # of a power of a coefficient


class TooLargeError(Exception):
    """An expansion would take more work than it was allowed."""


@final
class Algebra:
    """A checker of polynomial identities between terms.

    Args:
        in_domain: Says whether a power is known to have its base in its domain.
        budget: How many pairs of monomials it may multiply before it raises `TooLargeError`.
        relations: For some terms t, a whole k and a term that is known to equal t ** k.
    """

    def __init__(
        self,
        in_domain: Callable[[Term], bool],
        budget: int,
        relations: Mapping[Term, tuple[int, Term]] | None = None,
    ) -> None:
        self._in_domain, self._budget, self._relations = in_domain, budget, relations or {}

    def equal(
        self,
        first: Term,
        second: Term,
        hint: Callable[[Term, Iterable[Polynomial]], str],
        *,
        modulo_two: bool = False,
    ) -> bool:
        """Return True only if the terms are equal, or with `modulo_two` congruent modulo 2.

        ``hint(term, cofactors)`` is called for each term that can be opened, and returns `KEEP`,
        `OPEN` or `OPEN_ALL`. False means only that these hints do not show the equality.
        """
        goals = [add_polynomials([variable(first), self.product(variable(second), {(): -1})])]
        while goals:
            goal = goals.pop()
            if modulo_two:
                goal = {monomial: c for monomial, c in goal.items() if c % 2}
            if set(goal) == {()}:  # a nonzero constant
                return False
            if goal:
                self._spend(len(goal))
                newest = max(monomial[0][0] for monomial in goal if monomial)
                goals += self._eliminate(goal, first.graph.terms[newest], hint)
        return True

    def _eliminate(
        self, goal: Polynomial, term: Term, hint: Callable[[Term, Iterable[Polynomial]], str]
    ) -> list[Polynomial]:
        """Return polynomials without `term` whose vanishing implies that of `goal`.

        Write the goal as Σ cₖ tᵏ. It vanishes if every cₖ does, which is to keep t. To open t,
        given tᵈ = b, split the sum by k modulo d. Each part is tᵐ Σ cₖ b^((k − m) / d) for a lowest
        exponent m, and vanishes if the second factor does. An ordinary definition has d = 1.
        """
        cofactors: defaultdict[Number, Polynomial] = defaultdict(dict)
        for monomial, c in goal.items():
            if monomial and monomial[0][0] == term.index:
                cofactors[monomial[0][1]][monomial[1:]] = c
            else:
                cofactors[0][monomial] = c
        if term in self._relations:
            degree, inside = self._relations[term][0], variable(self._relations[term][1])
        elif (definition := self.definition(term)) is not None:
            degree, inside = 1, definition
        else:
            return list(cofactors.values())
        choice = hint(term, cofactors.values())
        if choice == KEEP:
            return list(cofactors.values())
        families: defaultdict[Number, list[Number]] = defaultdict(list)
        for exponent in cofactors:
            families[exponent % degree].append(exponent)
        goals = []
        for remainder, exponents in families.items():
            lowest = min(exponents) if choice == OPEN else min(*exponents, remainder)
            opened = (
                self.product(cofactors[k], self.power(inside, (k - lowest) // degree))
                for k in exponents
            )
            goals.append(add_polynomials(opened))
        return goals

    def definition(self, term: Term) -> Polynomial | None:
        """Return a term as a polynomial in its arguments, or None if it is not one."""
        if term.op == "number":
            return variable(term)
        if term.op == "add":
            return add_polynomials(map(variable, term.args))
        if term.op == "multiply":
            result: Polynomial = {(): 1}
            for arg in term.args:
                result = self.product(result, variable(arg))
            return result
        if term.op == "power" and self._in_domain(term):
            return {((term.args[0].index, narrow_to_int(term.label)),) if term.label else (): 1}
        return None

    def product(self, first: Polynomial, second: Polynomial) -> Polynomial:
        self._spend(len(first) * len(second))
        result: Polynomial = {}
        for left, a in first.items():
            for right, b in second.items():
                monomial = multiply_monomials(left, right)
                result[monomial] = result.get(monomial, 0) + a * b
        return {monomial: c for monomial, c in result.items() if c}

    def power(self, base: Polynomial, exponent: int) -> Polynomial:
        """Raise a polynomial to an exponent that is not negative."""
        if exponent and len(base) == 1:
            ((monomial, c),) = base.items()
            if (max(abs(c.numerator), c.denominator).bit_length() - 1) * exponent > _MOST_BITS:
                raise TooLargeError
            return {tuple((k, e * exponent) for k, e in monomial): c**exponent}
        result: Polynomial = {(): 1}
        for _ in range(exponent):
            self._spend(1)
            result = self.product(result, base)
        return result

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise TooLargeError


def variable(term: Term) -> Polynomial:
    """Return a term as a polynomial: a constant if it is a number, and otherwise an unknown."""
    if term.op == "number":
        return {(): narrow_to_int(term.label)} if term.label else {}
    return {((term.index, 1),): 1}


def add_polynomials(polynomials: Iterable[Polynomial]) -> Polynomial:
    result: Polynomial = {}
    for polynomial in polynomials:
        for monomial, c in polynomial.items():
            result[monomial] = result.get(monomial, 0) + c
    return {monomial: c for monomial, c in result.items() if c}


def multiply_monomials(left: Monomial, right: Monomial) -> Monomial:
    """Multiply two monomials, by adding the exponents of each term."""
    if not left or not right:
        return left or right
    exponents = dict(left)
    for index, exponent in right:
        exponents[index] = exponents.get(index, 0) + exponent
    return tuple(sorted((pair for pair in exponents.items() if pair[1]), reverse=True))


def narrow_to_int(number: Number) -> Number:
    """Return a whole Fraction as an int, on which arithmetic is many times faster."""
    return number.numerator if number.denominator == 1 else number
