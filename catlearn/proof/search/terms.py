"""Building nodes so that those equal by the laws of a field become one."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple, final

from catlearn.proof.search.graph import Graph, Node
from catlearn.proof.search.polynomials import (
    Algebra,
    Monomial,
    Number,
    Polynomial,
    TooLargeError,
    whole_power,
)
from catlearn.proof.search.ranges import Range, Ranges, exactly

_LOCAL_BUDGET = 5_000  # products of terms, to show that a new node is an old one
_MOST_RIVALS = 4


class ImpossibleError(Exception):
    """What has been assumed holds nowhere."""


class Affine(NamedTuple):
    """``scale * (core - offset)``. Nodes that differ in scale and offset only share a core."""

    scale: Fraction
    core: Node
    offset: Fraction


@final
class Terms:
    """Every node returned is the first one met that is known to have its value."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.algebra = Algebra(graph)
        self.ranges = Ranges()
        self.has_roots = False
        self._settled: dict[Node, Node] = {}
        self._solved: dict[Node, Node] = {}
        self._by_fingerprint: dict[int, list[Node]] = {}
        self._by_label: dict[object, list[Node]] = {}
        self.zero, self.one = self.number(0), self.number(1)

    def settle(self, node: Node) -> Node:
        found = self._settled.get(node)
        if found is None:
            rivals = self._by_fingerprint.setdefault(self.algebra.fingerprint(node), [])
            if node.op != "number":
                found = next((r for r in rivals[:_MOST_RIVALS] if self._same(r, node)), None)
            if found is None:
                rivals.insert(0, found := node)
            self._settled[node] = found
        return self._solved.get(found, found)

    def atom(self, node: Node) -> Node:
        """Settle a node that is not arithmetic. Fingerprints are blind to roots, so look harder."""
        if self.has_roots and node not in self._settled:
            rivals = self._by_label.setdefault((node.op, node.label, len(node.args)), [])
            for rival in rivals[-_MOST_RIVALS:]:
                if all(map(self._same, rival.args, node.args)):
                    return self.settle(rival)
            rivals.append(node)
        return self.settle(node)

    def _same(self, first: Node, second: Node) -> bool:
        return first is second or self.algebra.equal(first, second, _LOCAL_BUDGET)

    def number(self, value: Number) -> Node:
        return self.settle(self.graph.number(value))

    def add(self, *terms: Node) -> Node:
        total = sum(term.label for term in terms if term.op == "number")
        rest = [term for term in terms if term.op != "number"]
        return self.settle(self.graph.add(*rest, *([self.number(total)] if total else [])))

    def multiply(self, *factors: Node) -> Node:
        product: Number = 1
        rest = []
        for factor in factors:
            if factor.op == "number":
                product *= factor.label
            else:
                rest.append(factor)
        rest = self._with_roots_joined(rest) if self.has_roots else rest
        if product != 1:
            rest = [*rest, self.number(product)] if product else [self.zero]
        return self.settle(self.graph.multiply(*rest))

    def _with_roots_joined(self, factors: list[Node]) -> list[Node]:
        exponents: dict[Node, Number] = {}
        for factor in factors:
            base, exponent = (factor.args[0], factor.label) if factor.op == "power" else (factor, 1)
            exponents[base] = exponents.get(base, 0) + exponent
        if len(exponents) == len(factors):
            return factors
        return [self.power(base, exponent) for base, exponent in exponents.items()]

    def negate(self, node: Node) -> Node:
        return self.multiply(self.graph.minus_one, node)

    def subtract(self, first: Node, second: Node) -> Node:
        return self.add(first, self.negate(second))

    def power(self, base: Node, exponent: Number) -> Node:
        """The caller knows that the power has a value."""
        if exponent == 0 or base is self.one:
            return self.one
        if base is self.zero:
            if exponent < 0:
                raise ImpossibleError
            return base
        if base.op == "power" and exponent.denominator == 1:
            return self.power(base.args[0], base.label * exponent)
        if base.op == "number" and exponent.denominator == 1:
            try:
                return self.number(whole_power(base.label, int(exponent)))
            except TooLargeError:
                pass
        self.has_roots |= exponent.denominator != 1 and base.label != "exp"
        return self.settle(self.graph.power(base, exponent))

    def function(self, name: str, *args: Node) -> Node:
        return self.atom(self.graph.function(name, *args))

    def monomial(self, monomial: Monomial) -> Node:
        return self.multiply(*(self.power(self.graph.nodes[k], power) for k, power in monomial))

    def polynomial(self, polynomial: Polynomial) -> Node:
        terms = sorted(polynomial.items())
        return self.add(*(self.multiply(self.number(c), self.monomial(m)) for m, c in terms))

    def affine(self, node: Node) -> Affine:
        terms = dict(self.algebra.expansion(node))
        constant = terms.pop((), 0)
        if not terms:
            return Affine(Fraction(1), self.zero, Fraction(-constant))
        scale = Fraction(terms[max(terms)])
        core = self.polynomial({monomial: c / scale for monomial, c in terms.items()})
        return Affine(scale, core, -constant / scale)

    def reduced(self, node: Node) -> Node:
        """`node`, or the number that it is in the case at hand."""
        if not self._solved or node.op not in ("add", "multiply"):
            return node
        scale, core, offset = self.affine(node)
        return self.number(scale * (core.label - offset)) if core.op == "number" else node

    def signs(self, node: Node) -> tuple[int, ...]:
        """The signs that `node` may have."""
        scale, core, offset = self.affine(node)
        through_core = self.ranges.of(core).plus(exactly(-offset)).times(exactly(scale))
        if not offset and not self.ranges.of(core).holds(0):
            through_core = through_core._replace(nonzero=True)
        signs = self.ranges.of(node).meet(through_core).signs
        if not signs:
            raise ImpossibleError
        return signs

    def assume(self, node: Node, known: Range) -> None:
        """From now on, `node` lies in `known`."""
        self.ranges.narrow(node, known)
        scale, core, offset = self.affine(node)
        shifted = known.times(exactly(1 / scale)).plus(exactly(offset))
        narrowed = self.ranges.narrow(core, shifted._replace(nonzero=known.nonzero and not offset))
        if not narrowed.signs:
            raise ImpossibleError
        if narrowed.low == narrowed.high and core.op != "number":
            self._solve(core, Fraction(narrowed.low))

    def _solve(self, core: Node, value: Fraction) -> None:
        """Use ``core = value`` to eliminate the core and its leading term."""
        terms = dict(self.algebra.expansion(core))
        leading = max(terms, default=())
        if leading and terms.pop(leading) == 1:
            unknown = self.monomial(leading)
            rest = self.subtract(self.number(value), self.polynomial(terms))
            if unknown.op != "number":
                self._solved[unknown] = rest
        self._solved[core] = self.number(value)
