"""Outputs on Z₂ wires, which are equal when they are the same polynomial modulo 2."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import final

import sympy as sp

from catlearn.proof.search.graph import Graph, Node, memoised

# The monomials with coefficient 1. Each lists the indices of its factors, with repeats.
BitPolynomial = frozenset[tuple[int, ...]]


@final
class Bits:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._found: dict[Node, BitPolynomial] = {}

    def polynomial(self, node: Node) -> BitPolynomial:
        return memoised(self._found, node, self._polynomial)

    def is_explicit(self, polynomial: BitPolynomial) -> bool:
        """Whether it is in wires alone, and not in arbitrary functions or constants."""
        factors = (self._graph.nodes[k] for monomial in polynomial for k in monomial)
        return all(node.op == "variable" and node.label.kind == "bit" for node in factors)

    def ones_where_nonzero(self, polynomial: BitPolynomial) -> set[int] | None:
        """Variables to set, with the rest clear, to make it 1. None for the likes of x² + x."""
        as_function = _odd(tuple(sorted(set(monomial))) for monomial in polynomial)
        return set(min(as_function, key=lambda m: (len(m), m))) if as_function else None

    def as_sympy(self, polynomial: BitPolynomial, ones: set[int] | None) -> sp.Expr:
        """The polynomial, or its value where just the variables `ones` are set."""
        if ones is not None:
            return sp.Integer(sum(map(ones.issuperset, polynomial)) % 2)
        nodes = self._graph.nodes
        return sp.Add(*(sp.Mul(*(sp.Symbol(nodes[k].label.name) for k in m)) for m in polynomial))

    def _polynomial(self, node: Node) -> BitPolynomial:
        args = [self._found[arg] for arg in node.args]
        if node.op == "number" and node.label.denominator == 1:
            return frozenset([()] * (node.label.numerator % 2))
        if node.op == "add":
            return _odd(monomial for arg in args for monomial in arg)
        if node.op == "multiply":
            return _product(args)
        if node.op == "power" and node.label.denominator == 1 and 0 <= node.label < 10_000:
            return _product(args * node.label.numerator)
        return args[0] if node.op == "note" else frozenset([(node.index,)])


def _product(factors: Sequence[BitPolynomial]) -> BitPolynomial:
    def times(first: BitPolynomial, second: BitPolynomial) -> BitPolynomial:
        return _odd(tuple(sorted(left + right)) for left in first for right in second)

    return reduce(times, factors, frozenset([()]))


def _odd(monomials: Iterable[tuple[int, ...]]) -> BitPolynomial:
    return frozenset(monomial for monomial, count in Counter(monomials).items() if count % 2)
