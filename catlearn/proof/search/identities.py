"""The ordinary identities, as a way of writing each elementary function.

Exponentials become products of powers of exp(m), one for each monomial m of the argument. The
hyperbolic and circular functions become exponentials. Logarithms and roots are spread over the
factors of their argument, with absolute values. What is left is the algebra of a field.

Each rule holds wherever the function that it rewrites has a value.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import final

import sympy as sp

from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.search.graph import Node
from catlearn.proof.search.polynomials import Number, Polynomial
from catlearn.proof.search.ranges import POSITIVE, exactly
from catlearn.proof.search.terms import Terms

_HALF = Fraction(1, 2)
_MOST_TO_FACTOR = 60  # terms times variables
_ODD = ("erf", "asin", "atan")


@final
class Identities:
    def __init__(self, terms: Terms, absolute: Callable[[Node], Node]) -> None:
        self._terms, self._absolute = terms, absolute

    def function(self, name: str, *args: Node) -> Node:
        terms = self._terms
        if not args:
            return terms.function(name)
        (u,), one, half = args, terms.one, terms.number(_HALF)
        match name:
            case "exp":
                return self._exp(u)
            case "log" | "log|":
                return self._log(u)
            case "sin" | "cos":
                return self._wave(name, u)
            case "sigmoid":
                return terms.power(terms.add(one, self._exp(u, -1)), -1)
            case "softplus":
                return self._log(terms.add(one, self._exp(u)))
            case "sinh":
                return terms.multiply(half, terms.subtract(self._exp(u), self._exp(u, -1)))
            case "cosh":
                return terms.multiply(half, terms.add(self._exp(u), self._exp(u, -1)))
            case "tanh":
                below_one = terms.power(terms.add(one, self._exp(u, 2)), -1)
                return terms.add(one, terms.multiply(terms.number(-2), below_one))
            case "asinh" | "acosh":
                square = terms.add(terms.power(u, 2), terms.number(1 if name == "asinh" else -1))
                if name == "asinh" and terms.affine(u).scale < 0:
                    return terms.negate(self.function(name, terms.negate(u)))
                inside = terms.add(u, self.power(square, _HALF))
                terms.assume(inside, POSITIVE)
                return self._log(inside)
            case "atanh":
                ratio = terms.subtract(
                    self._log(terms.add(one, u)), self._log(terms.subtract(one, u))
                )
                return terms.multiply(half, ratio)
            case "floor":
                return self._floor(u)
        if name in _ODD and u is terms.zero:
            return u
        if name in _ODD and terms.affine(u).scale < 0:
            return terms.negate(terms.function(name, terms.negate(u)))
        return terms.function(name, u)

    def power(self, base: Node, exponent: Number) -> Node:
        """A power that has a value, so that the base of a fractional one is its own modulus."""
        return (
            self._terms.power(base, exponent)
            if exponent.denominator == 1
            else self._modulus(base, exponent)
        )

    def _modulus(self, base: Node, exponent: Number) -> Node:
        """|base| ** exponent."""
        terms = self._terms
        if base is terms.zero:
            return terms.power(base, exponent)
        powers = ((factor, k * exponent) for factor, k in self._factors(base))
        return terms.multiply(
            *(terms.power(self._absolute(factor) if k % 2 else factor, k) for factor, k in powers)
        )

    def _exp(self, u: Node, times: int = 1) -> Node:
        terms, factors = self._terms, []
        for monomial, c in terms.algebra.expansion(u).items():
            inner = terms.monomial(monomial)
            if inner.op == "function" and inner.label == "log|":
                factors.append(self._modulus(inner.args[0], c * times))
            else:
                # Not settled: a fractional power needs this very node, which is positive.
                factors.append(terms.power(terms.graph.function("exp", inner), c * times))
        return terms.multiply(*factors)

    def _log(self, u: Node) -> Node:
        """log |u|, where u is not zero."""
        terms = self._terms
        logarithms = [
            terms.multiply(
                terms.number(k),
                factor.args[0]
                if factor.op == "function" and factor.label == "exp"
                else terms.function("log|", factor),
            )
            for factor, k in self._factors(u)
        ]
        return terms.add(*logarithms)

    def _factors(self, u: Node, depth: int = 3) -> list[tuple[Node, Number]]:
        """Nodes and exponents such that |u| is the product of the |node| ** exponent."""
        terms = self._terms
        if u.op == "multiply" and depth:
            return [pair for arg in u.args for pair in self._factors(arg, depth - 1)]
        if u.op == "power" and depth:
            return [(factor, k * u.label) for factor, k in self._factors(u.args[0], depth - 1)]
        expansion = terms.algebra.expansion(u)
        if not expansion or not depth:
            return [(u, 1)]
        common, rest = terms.algebra.cleared(expansion)
        scale = Fraction(rest[max(rest)])
        factors: list[tuple[Node, Number]] = [
            (terms.number(int(prime)), sign * int(k))
            for whole, sign in ((abs(scale.numerator), 1), (scale.denominator, -1))
            for prime, k in (sp.factorint(whole) if whole < 2**48 else {whole: 1}).items()
        ]
        if len(rest) > 1:
            primitive = terms.polynomial({m: c / scale for m, c in rest.items()})
            # Multiplying out hides a sign that the original form showed.
            known = terms.ranges.of(u).times(exactly(scale))
            if known.inside(POSITIVE) and terms.ranges.of(terms.monomial(common)).inside(POSITIVE):
                terms.assume(primitive, POSITIVE)
            factors += self._irreducible(primitive)
        for index, k in common:
            node = terms.graph.nodes[index]
            inner = [(node, 1)] if node is u else self._factors(node, depth - 1)
            factors += [(factor, k * power) for factor, power in inner]
        return factors

    def _irreducible(self, u: Node) -> list[tuple[Node, Number]]:
        """The factors of a small polynomial whose leading coefficient is 1. sympy finds them."""
        terms = self._terms
        polynomial = terms.algebra.expansion(u)
        indices = sorted({index for monomial in polynomial for index, _ in monomial}, reverse=True)
        rows = [[dict(monomial).get(index, 0) for index in indices] for monomial in polynomial]
        powers = {power for row in rows for power in row}
        if len(rows) * len(indices) > _MOST_TO_FACTOR or not indices or not powers <= {*range(9)}:
            return [(u, 1)]
        coefficients = {
            tuple(map(int, row)): sp.Rational(c)
            for row, c in zip(rows, polynomial.values(), strict=True)
        }
        whole = sp.Poly.from_dict(coefficients, *map(slot, range(len(indices))))
        if whole.LC() != 1:
            return [(u, 1)]
        factors: list[tuple[Node, Number]] = []
        for factor, power in whole.factor_list()[1]:
            found: Polynomial = {
                tuple(pair for pair in zip(indices, row, strict=True) if pair[1]): Fraction(
                    c.p, c.q
                )
                for row, c in factor.monic().terms()
            }
            factors.append((terms.polynomial(found), power))
        return factors

    def _wave(self, name: str, angle: Node) -> Node:
        """A sine or cosine. Its complex form stays inside one node, away from signs and bounds."""
        terms, graph = self._terms, self._terms.graph
        if angle.op == "function" and angle.label in ("asin", "atan"):
            x = angle.args[0]
            square = terms.power(x, 2)
            if angle.label == "asin":
                return x if name == "sin" else self.power(terms.subtract(terms.one, square), _HALF)
            cosine = self.power(terms.add(terms.one, square), -_HALF)
            return terms.multiply(x, cosine) if name == "sin" else cosine
        i, turns = graph.function("i"), []
        for monomial, c in terms.algebra.expansion(angle).items():
            inner = terms.monomial(monomial)
            if inner is graph.function("pi") and (12 * c).denominator == 1:
                turns += self._turn(int(12 * c))
            else:
                turns.append(graph.power(graph.function("cis", inner), c))
        forth = graph.multiply(*turns)
        back = graph.power(forth, -1)
        twice = (
            graph.add(forth, back)
            if name == "cos"
            else graph.multiply(i, graph.subtract(back, forth))
        )
        if not turns:
            return terms.one if name == "cos" else terms.zero
        return terms.settle(
            graph.node("wave", name, (graph.multiply(graph.number(_HALF), twice), angle))
        )

    def _turn(self, twelfths: int) -> list[Node]:
        """The factors of exp(iπk/12), from an eighth of a turn and a twelfth: 1/12 = 1/4 − 1/6."""
        graph = self._terms.graph
        i, half = graph.function("i"), graph.number(_HALF)
        if twelfths % 6 == 0:
            return [graph.power(i, twelfths // 6 % 4)]
        root_two, root_three = (graph.power(graph.number(n), _HALF) for n in (2, 3))
        eighth = graph.multiply(half, root_two, graph.add(graph.one, i))
        twelfth = graph.multiply(half, graph.add(root_three, i))
        return [graph.power(eighth, twelfths % 8), graph.power(twelfth, -twelfths % 12)]

    def _floor(self, u: Node) -> Node:
        terms = self._terms
        whole = terms.number(math.floor(terms.algebra.expansion(u).get((), 0)))
        rest = terms.subtract(u, whole)
        is_whole = rest.label == "floor" or (rest.op == "variable" and rest.label.kind == "integer")
        if u.op == "number":
            return whole
        return u if is_whole else terms.add(whole, terms.function("floor", rest))
