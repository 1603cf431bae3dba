"""Factorisation of normal forms, so that signs, roots and logarithms can be taken by factor."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from operator import mul
from typing import final

import sympy as sp

from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.kernel.algebra import (
    Algebra,
    Monomial,
    Polynomial,
    TooLargeError,
    multiply_monomials,
    narrow_to_int,
)
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.terms import Term
from catlearn.proof.search.rewriter import Rewriter

Factors = dict[Term, Number]  # each with its exponent

_MOST_TO_FACTOR = 80  # terms times variables
_HIGHEST_DEGREE = 16
_DEPTH = 4  # of nested products and powers that are taken apart


@final
class Factoring:
    """A function from normal forms to their factors, with a `cache`."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self.cache: dict[Term, Factors] = {}

    def __call__(self, term: Term) -> Factors:
        """Return normal forms, with exponents, whose `product` has been shown equal to `term`."""
        if term not in self.cache:
            self.cache[term] = {term: 1}
            factors = {f: k for f, k in self._guess_factors(term, _DEPTH).items() if k}
            if factors != {term: 1} and self._rewriter.equate(term, self.product(factors)):
                self.cache |= {factor: {factor: 1} for factor in factors}
                self.cache[term] = factors
        factors = self.cache[term]
        if factors != {term: 1}:
            self._share_what_is_known(term, factors)
        return factors

    def product(self, factors: Factors) -> Term:
        """Return the product of the factors, nested in pairs as the kernel's rules take it."""
        powers = [factor if k == 1 else factor**k for factor, k in factors.items()]
        return reduce(mul, powers) if powers else self._rewriter.graph.one

    def split_over_factors(
        self,
        whole: Term,
        factors: Factors,
        rule: str,
        at_factor: Callable[[Term, Term, Number], Term],
        *extra: Number,
    ) -> Term | None:
        """Return the normal form of `whole`, which is f of the product of `factors`, or None.

        `rule` names a law f(ab) = f(a) ∘ f(b), whose further arguments are `extra`. It is applied
        until each part is f(factor ** k), and ``at_factor(part, factor, k)`` gives the normal form
        of that.
        """
        rewriter, items = self._rewriter, list(factors.items())
        parts: list[Term] = []
        sides: list[Term] = []
        for count in range(len(items), 1, -1):
            halves = self.product(dict(items[:count])).args
            if (side := rewriter.rewrite_by_rule(whole, rule, *halves, *extra)) is None:
                return None
            whole = side.args[0]
            sides.append(side)
            parts.append(side.args[1])
        first = whole.with_args((self.product(dict(items[:1])), *whole.args[1:]))
        if not items or not rewriter.transcript.show_equal(whole, first):
            return None
        found = at_factor(first, *items[0])
        for side, part, item in zip(sides[::-1], parts[::-1], items[1:], strict=True):
            joined = side.with_args((found, at_factor(part, *item)))
            rewriter.transcript.show_by_congruence(side, joined)
            found = rewriter.normal(joined)
        return found

    def _share_what_is_known(self, term: Term, factors: Factors) -> None:
        """Pass what is known of a product's range on to its factors.

        A nonzero product has nonzero factors, and a last unknown sign follows from the rest.
        """
        rewriter, context = self._rewriter, self._rewriter.context
        if not context.range(term).holds(0) and any(context.range(f).holds(0) for f in factors):
            rewriter.transcript.tighten_range(term, self.product(factors))
            for factor, k in factors.items():
                power, rest = self.product({factor: k}), self._product_without(factors, factor)
                if context.range(factor).holds(0) and rewriter.equate(term, power * rest):
                    rewriter.apply_rule("a factor is not zero", power, rest)
                    if k != 1:
                        rewriter.apply_rule("a base is not zero", factor, k)
        unknown = [factor for factor in factors if len(rewriter.range_of(factor).signs) > 1]
        if len(unknown) == 1 and factors[unknown[0]] == 1 and len(context.range(term).signs) < 3:
            others = {factor: -k for factor, k in factors.items() if factor is not unknown[0]}
            rewriter.transfer_range(unknown[0], term * self.product(others))

    def _product_without(self, factors: Factors, left_out: Term) -> Term:
        return self.product({f: k for f, k in factors.items() if f is not left_out})

    def _guess_factors(self, term: Term, depth: int) -> Factors:
        """Return a factorisation that has not yet been shown equal to the term."""
        rewriter = self._rewriter
        if term.op == "number":
            return self._factor_number(term.label)
        if term.op == "multiply" and depth:
            return _multiply_factors(*(self._guess_factors(arg, depth - 1) for arg in term.args))
        if term.op == "power" and depth and rewriter.context.in_domain(term):
            if term.label <= 0 or term.label.denominator != 1:  # its base is a factor already
                return {term.args[0]: narrow_to_int(term.label)}
            return _raise_factors(self._guess_factors(term.args[0], depth - 1), int(term.label))
        expansion = rewriter.expansion(term)
        if term.op != "add" or not expansion:
            return {term: 1}
        common, rest = self._extract_common_factor(expansion)
        scale = Fraction(rest[max(rest)])
        monic: Polynomial = {monomial: c / scale for monomial, c in rest.items()}
        terms = rewriter.graph.terms
        return _multiply_factors(
            self._factor_number(scale),
            {terms[index]: k for index, k in common},
            *(
                {rewriter.normal(rewriter.polynomial_term(f)): k}
                for f, k in _irreducible_factors(monic)
            ),
        )

    def _factor_number(self, value: Fraction) -> Factors:
        if not value:
            return {self._rewriter.graph.zero: 1}
        factors: dict[int, int] = {-1: 1} if value < 0 else {}
        for whole, sign in ((abs(value.numerator), 1), (value.denominator, -1)):
            primes = sp.factorint(whole) if whole < 2**48 else {whole: 1}
            factors |= {int(prime): sign * int(k) for prime, k in primes.items()}
        return {self._rewriter.graph.number(prime): k for prime, k in factors.items()}

    def _extract_common_factor(self, polynomial: Polynomial) -> tuple[Monomial, Polynomial]:
        """Write a polynomial as a monomial times a polynomial that has no common factor."""
        common = _common_factor(polynomial)
        rest = _divide_by_monomial(polynomial, common)
        try:
            algebra = Algebra(self._rewriter.context.in_domain, 4_000)
            rest = self._rewriter.multiply_out(rest, algebra) or rest
        except TooLargeError:
            return common, rest
        more = _common_factor(rest)
        return multiply_monomials(common, more), _divide_by_monomial(rest, more)


def _irreducible_factors(monic: Polynomial) -> list[tuple[Polynomial, int]]:
    """Return the factors of a polynomial with leading coefficient 1, each with its power.

    sympy finds them. A polynomial that is too large is returned whole.
    """
    if len(monic) == 1:
        return []
    indices = sorted({index for monomial in monic for index, _ in monomial}, reverse=True)
    rows = [[dict(monomial).get(index, 0) for index in indices] for monomial in monic]
    # sympy needs whole exponents, so each unknown is written as a power of a root of itself.
    units = [
        math.lcm(*(power.denominator for power in column)) for column in zip(*rows, strict=True)
    ]
    whole = [
        tuple(int(power * unit) for power, unit in zip(row, units, strict=True)) for row in rows
    ]
    degree = max(map(sum, whole))
    if len(rows) * len(indices) > _MOST_TO_FACTOR or not 1 < degree <= _HIGHEST_DEGREE:
        return [(monic, 1)]
    coefficients = dict(zip(whole, map(sp.Rational, monic.values()), strict=True))
    poly = sp.Poly.from_dict(coefficients, *map(slot, range(len(indices))))
    if poly.LC() != 1:
        return [(monic, 1)]

    def monomial(row: tuple[int, ...]) -> Monomial:
        powers = zip(indices, row, units, strict=True)
        return tuple((index, narrow_to_int(Fraction(k, unit))) for index, k, unit in powers if k)

    return [
        ({monomial(row): Fraction(int(c.p), int(c.q)) for row, c in factor.monic().terms()}, power)
        for factor, power in poly.factor_list()[1]
    ]


def _multiply_factors(*several: Mapping[Term, Number]) -> Factors:
    merged: Factors = {}
    for factors in several:
        for factor, k in factors.items():
            merged[factor] = merged.get(factor, 0) + k
    return merged


def _raise_factors(factors: Factors, exponent: int) -> Factors:
    return {factor: k * exponent for factor, k in factors.items()}


def _common_factor(polynomial: Polynomial) -> Monomial:
    """Return the monomial that has each unknown to its lowest exponent in the polynomial."""
    rows = list(map(dict, polynomial))
    lowest = ((index, min(row.get(index, 0) for row in rows)) for index in set().union(*rows))
    return tuple(sorted((pair for pair in lowest if pair[1]), reverse=True))


def _divide_by_monomial(polynomial: Polynomial, divisor: Monomial) -> Polynomial:
    inverse = tuple((index, -exponent) for index, exponent in divisor)
    return {multiply_monomials(monomial, inverse): c for monomial, c in polynomial.items()}
