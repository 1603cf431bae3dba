"""Fingerprints: the value of a term at a random-looking point, modulo a prime.

Terms that are equal by algebra have the same fingerprint, so comparing fingerprints is a cheap way
to choose what to try. Nothing is ever proved by them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import final

from catlearn.proof.kernel.algebra import Polynomial
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.terms import Term, TermGraph, fill_memo

# The field has a subgroup of prime order, in which every root exists.
_ORDER = 2**59 + 161
_PRIME = 4 * _ORDER + 1


@final
class Fingerprints:
    """A function from the terms of one graph to their fingerprints, with a memo."""

    def __init__(self, graph: TermGraph) -> None:
        self._terms = graph.terms
        self._found: dict[Term, int] = {}
        self._operations: dict[Hashable, int] = {}  # numbered as they are met

    def __call__(self, term: Term) -> int:
        return fill_memo(self._found, term, self._fingerprint)

    def set_from_expansion(self, term: Term, expansion: Callable[[Term], Polynomial]) -> None:
        """Replace the fingerprint of `term` by that of its expansion.

        The root of a sum has an arbitrary value here, so √w·√w is w only once it is multiplied out.
        """
        self._found[term] = self.of_polynomial(expansion(term))

    def of_polynomial(self, polynomial: Polynomial) -> int:
        """Return the fingerprint of a polynomial in terms."""
        total = 0
        for monomial, coefficient in polynomial.items():
            value = _residue(coefficient)
            for index, exponent in monomial:
                value = value * _power(self(self._terms[index]), exponent) % _PRIME
            total += value
        return total % _PRIME

    def _fingerprint(self, term: Term) -> int:
        args = [self._found[arg] for arg in term.args]
        match term.op:
            case "number":
                return _residue(term.label)
            case "add":
                return sum(args) % _PRIME
            case "multiply":
                return math.prod(args) % _PRIME
            case "power":
                return _power(args[0], term.label)
            case "function" if term.label in ("sin", "cos"):  # a point of the unit circle
                t = _hash_to_subgroup(-1, *args)
                top = 2 * t if term.label == "sin" else 1 - t * t
                return top * _power(1 + t * t, -1) % _PRIME
        operation = self._operations.setdefault((term.op, term.label), len(self._operations))
        return _hash_to_subgroup(operation, -2, *args)


def _power(base: int, exponent: Number) -> int:
    """Return a rational power modulo the prime. A hash stands in for a root that may not exist."""
    base %= _PRIME
    if exponent == 1 or not base:
        return base
    if exponent.denominator == 1:
        return pow(base, exponent.numerator, _PRIME)
    if pow(base, _ORDER, _PRIME) == 1:
        return pow(base, _residue(exponent, _ORDER), _PRIME)
    whole, rest = divmod(exponent, 1)
    return (
        pow(base, int(whole), _PRIME)
        * pow(_hash_to_subgroup(base), _residue(rest, _ORDER), _PRIME)
        % _PRIME
    )


def _residue(number: Number, modulus: int = _PRIME) -> int:
    """Return a fraction modulo a prime. A denominator that has no inverse is ignored."""
    if number.denominator == 1 or not number.denominator % modulus:
        return number.numerator % modulus
    return number.numerator * pow(number.denominator, -1, modulus) % modulus


def _hash_to_subgroup(*parts: int) -> int:
    """Return a member of the subgroup that depends on `parts` and looks random.

    They are integers, since the hash of text or of an object differs from one process to the next,
    and the proofs that are found would differ with it.
    """
    return pow(hash(parts), 4, _PRIME) or 1
