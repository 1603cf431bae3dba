"""Array operations and derivatives are linear in some of their arguments."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

from catlearn.proof.search.graph import Node
from catlearn.proof.search.terms import Terms

_MOST_TERMS = 32


def applied(terms: Terms, node: Node, args: Sequence[Node], *, distribute: bool) -> Node:
    """The box or tensor `node` at `args`. With `distribute`, sums and scalars come out of it."""
    linear = _linear_positions(node)
    joins = node.op == "box" and node.label[0].linearity == "linear"
    if any(args[k] is terms.zero for k in linear) or (joins and set(args) == {terms.zero}):
        return terms.zero
    sums = [terms.algebra.expansion(args[k]).items() for k in linear if distribute]
    if not sums or math.prod(map(len, sums)) > _MOST_TERMS:
        return _atom(terms, node, args)
    nodes, results = terms.graph.nodes, []
    for choice in product(*sums):
        inside, outside = list(args), []
        for position, (monomial, coefficient) in zip(linear, choice, strict=True):
            inside[position] = terms.monomial(tuple(p for p in monomial if nodes[p[0]].wide))
            scalars = terms.monomial(tuple(p for p in monomial if not nodes[p[0]].wide))
            outside += [terms.number(coefficient), scalars]
        results.append(terms.multiply(_atom(terms, node, inside), *outside))
    return terms.add(*results)


def _linear_positions(node: Node) -> range:
    if node.op == "tensor":
        return range(len(node.args) - len(node.label.legs), len(node.args))
    box = node.label[0]
    is_linear = box.linearity == "linear" and len(box.operands) == 1
    return box.operands if is_linear or box.linearity == "multilinear" else range(0)


def _atom(terms: Terms, node: Node, args: Sequence[Node]) -> Node:
    label = node.label
    if node.op == "tensor":
        first = len(args) - len(label.legs)
        legs = sorted(zip(label.legs, args[first:], strict=True), key=lambda p: (p[0], p[1].index))
        label = label._replace(legs=tuple(port for port, _ in legs))
        args = [*args[:first], *(vector for _, vector in legs)]
    return terms.atom(terms.graph.node(node.op, label, args, node.wide))
