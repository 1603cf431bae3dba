"""One pass over a graph, from the variables up, that gives equal nodes one representative.

A node outside every branch has a value wherever the two sides do, so its domain may be assumed.
Inside a branch it may not, and a partial operation there is kept as a function of which nothing is
known. That is why x/x cancels in one place and not in the other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from functools import reduce
from typing import final

import sympy as sp

from catlearn.diagram.wiring import Nested, unwind
from catlearn.proof.search import linearity
from catlearn.proof.search.graph import Graph, Node, always_evaluated
from catlearn.proof.search.identities import Identities
from catlearn.proof.search.notes import Direction, ErrorMap, Kink, Need
from catlearn.proof.search.ranges import REALS, WITH_SIGN, Range, domain_of
from catlearn.proof.search.terms import ImpossibleError, Terms

Split = tuple[Node, Fraction]  # a node, and the number that it is compared with


@final
class Domain:
    """What is known wherever all of `roots` have a value."""

    def __init__(self, roots: Iterable[Node]) -> None:
        self.nodes = always_evaluated(roots)
        self.defined = set(self.nodes)
        self.bounds: defaultdict[Node, Range] = defaultdict(lambda: REALS)
        for node in self.nodes:
            if (needed := domain_of(node)) is not None:
                self.bounds[node.args[0]] = self.bounds[node.args[0]].meet(needed)
            elif type(node.label) is Need and node.label.reason:
                self.bounds[node.args[1]] = self.bounds[node.args[1]].meet(node.label.range)


@final
class Sweep:
    """With `identities`, it knows the elementary functions and signs. Without, only arithmetic.

    `rules` are the inverse rules that may be used, each named by the map that is applied last.
    """

    def __init__(
        self, graph: Graph, domain: Domain, rules: Collection[Direction], *, identities: bool
    ) -> None:
        self.terms = Terms(graph)
        self._domain, self._rules = domain, rules
        self._identities = Identities(self.terms, self._absolute) if identities else None
        self._seen: dict[tuple[Node, bool], Node] = {}
        self._error_maps: defaultdict[Node, list[tuple[ErrorMap, list[Node]]]] = defaultdict(list)
        # For each use of an inverse rule, the inner of the two maps, if it is a node of its own.
        self.undone: dict[Node, Direction] = {}
        self.splits: dict[Split, Node | None] = {}  # comparisons left open, each with its kink

    def __call__(self, root: Node) -> Node:
        """The representative of a node that has a value wherever the two sides do."""
        return unwind(self._visit(root, True))

    def assume(self, split: Split, sign: int) -> None:
        """Go on in the case where the node is below, at, or above the number."""
        terms = self.terms
        terms.assume(terms.subtract(self(split[0]), terms.number(split[1])), WITH_SIGN[sign])
        self._seen.clear()
        self.splits.clear()

    def _visit(self, node: Node, defined: bool) -> Nested[Node]:
        defined = defined or node in self._domain.defined
        found = self._seen.get((node, defined))
        if found is not None:
            return found
        if node.op == "switch":
            found = yield from self._switch(node, defined)
        else:
            args = []
            for arg in node.args[node.op == "wave" :]:
                inner = defined and node.op != "guarded"
                args.append(self._seen.get((arg, inner)) or (yield self._visit(arg, inner)))
            found = self.terms.reduced(self._rebuilt(node, args, defined))
        if self._identities and node in self._domain.bounds and defined:
            self.terms.assume(found, self._domain.bounds[node])
        self._seen[node, defined] = found
        return found

    def _rebuilt(self, node: Node, args: list[Node], defined: bool) -> Node:
        terms, op, label = self.terms, node.op, node.label
        if op == "add":
            return terms.add(*args)
        if op == "multiply":
            return terms.multiply(*args)
        if op == "note":
            return self._noted(node, args, defined)
        if op == "box" or op == "tensor":
            return linearity.applied(terms, node, args, distribute=bool(self._identities))
        if op == "foreign" and label is sp.nan and defined:
            raise ImpossibleError
        needed = domain_of(node)
        if needed is not None and not defined and not terms.ranges.of(args[0]).inside(needed):
            return terms.atom(terms.graph.node("guarded", (op, label), args))
        if op == "power":
            return (self._identities or terms).power(args[0], label)
        if op == "function" or op == "wave":
            return (self._identities or terms).function(label, *args)
        return terms.atom(terms.graph.node(op, label, args, node.wide))

    def _noted(self, node: Node, args: list[Node], defined: bool) -> Node:
        value, *about = args
        if type(node.label) is Kink and defined and self._identities:
            _, core, offset = self.terms.affine(self.terms.subtract(*about))
            if (core, offset) in self.splits:
                self.splits[core, offset] = node
        if type(node.label) is not ErrorMap or not defined or not about:
            return value
        outer = node.label
        for inner, given in self._error_maps.get(about[-1], ()):
            undoes = inner.error == outer.error and inner.direction != outer.direction
            # A map that does not mention x is the same at every x.
            same_x = len(given) == 1 or len(about) == 1 or given[0] is about[0]
            if undoes and same_x and outer.direction in self._rules:
                self.undone[node] = outer.direction
                value = given[-1]
                break
        self._error_maps[value].append((outer, about))
        return value

    def _switch(self, node: Node, defined: bool) -> Nested[Node]:
        a = yield self._visit(node.args[0], defined)
        b = yield self._visit(node.args[1], defined)
        difference = self.terms.subtract(a, b)
        signs = self._signs(difference)
        branches = [node.args[3 + sign] for sign in signs]
        taken = defined and len(set(branches)) == 1
        values = []
        for branch in branches:
            values.append((yield self._visit(branch, taken)))
        return self._chosen(difference, dict(zip(signs, values, strict=True)))

    def _absolute(self, node: Node) -> Node:
        signs = self._signs(node)
        if -1 not in signs or 1 not in signs:
            return self.terms.negate(node) if -1 in signs else node
        values = {-1: self.terms.negate(node), 0: self.terms.zero, 1: node}
        return self._chosen(node, {sign: values[sign] for sign in signs})

    def _signs(self, node: Node) -> tuple[int, ...]:
        if node.op == "number":
            return self.terms.ranges.of(node).signs
        return self.terms.signs(node) if self._identities else (-1, 0, 1)

    def _chosen(self, node: Node, by_sign: dict[int, Node]) -> Node:
        """One of the values, according to the sign of `node`."""
        terms = self.terms
        values = set(by_sign.values())
        if len(values) == 1:
            return values.pop()
        branches = [by_sign.get(sign, terms.zero) for sign in (-1, 0, 1)]
        if not self._identities:
            return terms.atom(terms.graph.switch(node, terms.zero, *branches))
        scale, core, offset = terms.affine(node)
        self.splits.setdefault((core, offset), None)
        # In terms of sign and is-zero, relu(x) and (x + |x|)/2 are one polynomial, with no cases.
        less, equal, greater = branches if scale > 0 else branches[::-1]
        zero, one, half = terms.zero, terms.one, terms.number(Fraction(1, 2))
        sign, is_zero = (
            terms.atom(terms.graph.switch(core, terms.number(offset), *outcomes))
            for outcomes in ((terms.number(-1), zero, one), (zero, one, zero))
        )
        mean = terms.multiply(half, terms.add(less, greater))
        jump = terms.subtract(equal, mean)
        jump = zero if 0 not in by_sign or terms.affine(jump)[1:] == (core, offset) else jump
        slant = terms.multiply(half, sign, terms.subtract(greater, less))
        result = terms.add(mean, slant, terms.multiply(is_zero, jump))
        terms.ranges.narrow(result, reduce(Range.join, self._branch_ranges(node, by_sign)))
        return result

    def _branch_ranges(self, node: Node, by_sign: dict[int, Node]) -> Iterator[Range]:
        terms = self.terms
        scale, *place = terms.affine(node)
        for sign, value in by_sign.items():
            other_scale, *other_place = terms.affine(value)
            is_multiple = place == other_place
            yield (
                WITH_SIGN[sign if scale * other_scale > 0 else -sign]
                if is_multiple
                else terms.ranges.of(value)
            )
