"""Deciding that two nodes are equal by the laws of a field, expanding as little as possible.

The difference is a polynomial in nodes. Its newest node is replaced by its definition, again and
again, so whatever the two sides share cancels before it is ever opened. Fingerprints, values modulo
a prime, only choose what to try: no conclusion rests on them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from fractions import Fraction
from typing import final

from catlearn.proof.search.graph import Graph, Node, memoised

Number = int | Fraction
Monomial = tuple[tuple[int, Number], ...]  # the index and exponent of each node, newest first
Polynomial = dict[Monomial, Number]

# The field has a square root of −1, and a subgroup of prime order in which all roots exist.
_ORDER = 2**59 + 161
_PRIME = 4 * _ORDER + 1
_MOST_TERMS = 200  # of an expansion that is kept
_MOST_BITS = 100_000  # of a power of a coefficient


class TooLargeError(Exception):
    """An expansion would take more work than it was allowed."""


@final
class Algebra:
    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._fingerprints: dict[Node, int] = {}
        self._expansions: dict[Node, Polynomial] = {}
        self._budget = 0

    def fingerprint(self, node: Node) -> int:
        return memoised(self._fingerprints, node, self._fingerprint)

    def equal(self, first: Node, second: Node, budget: int) -> bool:
        """True only if the nodes are equal wherever both have a value."""
        self._budget = budget
        self.fingerprint(first), self.fingerprint(second)
        goals = [added([variable(first), scaled(variable(second), -1)])]
        try:
            while goals:
                if goal := goals.pop():
                    if set(goal) == {()}:
                        return False
                    goals += self._sufficient(goal)
        except TooLargeError:
            return False
        return True

    def expansion(self, node: Node) -> Polynomial:
        """`node` multiplied out, as far as that stays small."""
        return memoised(self._expansions, node, self._expansion)

    def cleared(self, polynomial: Polynomial) -> tuple[Monomial, Polynomial]:
        """A monomial and a polynomial with this product. The latter has no common factor."""
        common = _common_factor(polynomial)
        rest = _shifted(polynomial, common)
        self._budget = 20 * _MOST_TERMS
        try:
            terms = [self._multiplied_out(monomial, c) for monomial, c in rest.items()]
        except TooLargeError:
            return common, rest
        rest = added(terms) or rest
        more = _common_factor(rest)
        return _times(common, more), _shifted(rest, more)

    def _multiplied_out(self, monomial: Monomial, coefficient: Number) -> Polynomial:
        result: Polynomial = {(): coefficient}
        for index, exponent in monomial:
            is_whole = exponent.denominator == 1 and exponent > 0
            base = self._expansions.get(self._nodes[index]) if is_whole else None
            closed: Polynomial = {((index, exponent),): 1}
            factor = closed if base is None else self._power(base, int(exponent))
            result = self._product(result, factor)
        return result

    def _sufficient(self, goal: Polynomial) -> list[Polynomial]:
        """Polynomials in older nodes whose vanishing implies that of `goal`."""
        self._spend(len(goal))
        newest = max(monomial[0][0] for monomial in goal if monomial)
        node = self._nodes[newest]
        by_power: defaultdict[Number, Polynomial] = defaultdict(dict)
        for monomial, coefficient in goal.items():
            if monomial and monomial[0][0] == newest:
                by_power[monomial[0][1]][monomial[1:]] = coefficient
            else:
                by_power[0][monomial] = coefficient
        if node.op == "function" and node.label == "i":
            return [
                added(
                    [
                        scaled(p, (-1) ** int(k // 2 % 2))
                        for k, p in by_power.items()
                        if k % 2 == odd
                    ]
                )
                for odd in (0, 1)
            ]
        is_open = node.op in ("number", "add", "multiply", "power", "wave")
        looks_zero = not self._fingerprints[node]
        if not is_open or not (looks_zero or any(map(self._value, by_power.values()))):
            return list(by_power.values())

        # Powers that differ by whole numbers go together. The lowest is a common factor, which is
        # dropped unless it looks like the reason for the goal to vanish.
        families: defaultdict[Number, list[Number]] = defaultdict(list)
        for power in by_power:
            families[power % 1].append(power)
        inside = self._definition(node)
        return [
            added(
                [self._product(by_power[k], self._power(inside, int(k - lowest))) for k in powers]
            )
            for powers in families.values()
            for lowest in [min(*powers, powers[0] % 1) if looks_zero else min(powers)]
        ]

    def _definition(self, node: Node) -> Polynomial:
        if node.op == "add":
            return added(list(map(variable, node.args)))
        if node.op == "power":
            return {((node.args[0].index, _plain(node.label)),) if node.label else (): 1}
        if node.op == "multiply":
            result: Polynomial = {(): 1}
            for arg in node.args:
                result = self._product(result, variable(arg))
            return result
        return variable(node if node.op == "number" else node.args[0])

    def _expansion(self, node: Node) -> Polynomial:
        if node.op not in ("add", "multiply", "power"):
            return variable(node)
        self._budget = 2 * _MOST_TERMS
        args = [self._expansions[arg] for arg in node.args]
        try:
            if node.op == "add":
                result = added(args)
            elif node.op == "multiply":
                result = args[0]
                for arg in args[1:]:
                    result = self._product(result, arg)
            elif node.label.denominator == 1 and (node.label >= 0 or len(args[0]) == 1):
                result = self._power(args[0], int(node.label))
            else:
                return self._definition(node)
        except TooLargeError:
            return variable(node)
        return result if len(result) <= _MOST_TERMS else variable(node)

    def _product(self, first: Polynomial, second: Polynomial) -> Polynomial:
        self._spend(len(first) * len(second))
        result: Polynomial = {}
        for left, a in first.items():
            for right, b in second.items():
                monomial = _times(left, right)
                result[monomial] = result.get(monomial, 0) + a * b
        return {monomial: c for monomial, c in result.items() if c}

    def _power(self, base: Polynomial, exponent: int) -> Polynomial:
        if exponent in (0, 1):
            return base if exponent else {(): 1}
        if len(base) == 1:
            ((monomial, c),) = base.items()
            return {tuple((k, e * exponent) for k, e in monomial): whole_power(c, exponent)}
        result = base
        for _ in range(exponent - 1):
            self._spend(1)
            result = self._product(result, base)
        return result

    def _spend(self, work: int) -> None:
        self._budget -= work
        if self._budget < 0:
            raise TooLargeError

    def _value(self, polynomial: Polynomial) -> int:
        total = 0
        for monomial, coefficient in polynomial.items():
            term = _residue(coefficient)
            for index, exponent in monomial:
                term = term * self._raised(self._nodes[index], exponent) % _PRIME
            total += term
        return total % _PRIME

    def _raised(self, node: Node, exponent: Number) -> int:
        base = self._fingerprints[node]
        if exponent == 1 or not base:
            return base
        if exponent.denominator == 1:
            return pow(base, exponent.numerator, _PRIME)
        if node.op == "function" and node.label in ("exp", "cis"):
            return pow(base, _residue(exponent, _ORDER), _PRIME)
        return pow(_mixed(base, exponent.denominator), exponent.numerator, _PRIME)

    def _fingerprint(self, node: Node) -> int:
        args = [self._fingerprints[arg] for arg in node.args]
        match node.op:
            case "number":
                return _residue(node.label)
            case "add":
                return sum(args) % _PRIME
            case "multiply":
                return math.prod(args) % _PRIME
            case "power":
                return self._raised(node.args[0], node.label)
            case "wave":
                return args[0]
            case "function" if node.label == "i":
                return pow(2, _ORDER, _PRIME)
        return _mixed(node.op, node.label, *args)


def variable(node: Node) -> Polynomial:
    if node.op == "number":
        return {(): _plain(node.label)} if node.label else {}
    return {((node.index, 1),): 1}


def added(polynomials: list[Polynomial]) -> Polynomial:
    result: Polynomial = {}
    for polynomial in polynomials:
        for monomial, coefficient in polynomial.items():
            result[monomial] = result.get(monomial, 0) + coefficient
    return {monomial: c for monomial, c in result.items() if c}


def scaled(polynomial: Polynomial, factor: Number) -> Polynomial:
    return {monomial: c * factor for monomial, c in polynomial.items()}


def whole_power(base: Number, exponent: int) -> Number:
    if (max(abs(base.numerator), base.denominator).bit_length() - 1) * abs(exponent) > _MOST_BITS:
        raise TooLargeError
    return _plain(Fraction(base) ** exponent)


def _times(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    exponents = dict(left)
    for index, exponent in right:
        exponents[index] = exponents.get(index, 0) + exponent
    return tuple(sorted((pair for pair in exponents.items() if pair[1]), reverse=True))


def _common_factor(polynomial: Polynomial) -> Monomial:
    rows = list(map(dict, polynomial))
    lowest = ((index, min(row.get(index, 0) for row in rows)) for index in set().union(*rows))
    return tuple(sorted((pair for pair in lowest if pair[1]), reverse=True))


def _shifted(polynomial: Polynomial, divisor: Monomial) -> Polynomial:
    inverse = tuple((index, -exponent) for index, exponent in divisor)
    return {_times(monomial, inverse): c for monomial, c in polynomial.items()}


def _plain(number: Fraction) -> Number:
    """An int where possible, which is many times faster."""
    return number.numerator if number.denominator == 1 else number


def _residue(number: Number, modulus: int = _PRIME) -> int:
    if number.denominator == 1 or not number.denominator % modulus:
        return number.numerator % modulus
    return number.numerator * pow(number.denominator, -1, modulus) % modulus


def _mixed(*parts: object) -> int:
    """A member of the subgroup that looks random."""
    return pow(hash(parts), 4, _PRIME) or 1
