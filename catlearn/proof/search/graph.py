"""Expressions as a graph in which each distinct subexpression is stored once.

Building a node simplifies nothing, so x/x still shows that it divides. A node stands for a number,
or for a whole array, on which arithmetic acts entry by entry with broadcasting.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from operator import attrgetter
from typing import Any, Literal, final

Op = Literal[
    "number",  # label: a Fraction
    "variable",  # label: a Variable
    "add",
    "multiply",
    "power",  # label: the exponent, a Fraction
    "function",  # label: the name of an elementary function
    "switch",  # arguments a, b, and the values for a < b, a = b and a > b
    "call",  # label: the Head of an arbitrary function
    "tensor",  # label: a Tensor, a derivative of an arbitrary box
    "box",  # label: an array primitive, and which of its outputs
    "foreign",  # label: a sympy expression in slots, of which nothing is known
    "note",  # has its first argument's value; the label says something about the others
    "guarded",  # a partial operation in a branch, given any value outside its domain
    "wave",  # sin or cos; arguments: its form in complex exponentials, and the angle
]

by_age = attrgetter("index")


@final
class Node:
    """Equal nodes of one graph are identical. `index` is greater than that of every argument."""

    __slots__ = ("args", "index", "label", "op", "wide")

    def __init__(self, op: Op, label: Any, args: tuple[Node, ...], index: int, wide: bool) -> None:
        self.op = op
        self.label = label
        self.args = args
        self.index = index
        self.wide = wide  # whether it is an array or an abstract vector, and not one number


@final
class Graph:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._known: dict[tuple[Any, ...], Node] = {}
        self.zero, self.one, self.minus_one = map(self.number, (0, 1, -1))

    def node(
        self, op: Op, label: Any = None, args: Iterable[Node] = (), wide: bool | None = None
    ) -> Node:
        args = tuple(args)
        node = self._known.get(key := (op, label, args))
        if node is None:
            wide = any(arg.wide for arg in args) if wide is None else wide
            node = self._known[key] = Node(op, label, args, len(self.nodes), wide)
            self.nodes.append(node)
        return node

    def number(self, value: int | Fraction) -> Node:
        return self.node("number", Fraction(value))

    def add(self, *terms: Node) -> Node:
        if len(terms) < 2:
            return terms[0] if terms else self.zero
        return self.node("add", None, sorted(terms, key=by_age))

    def multiply(self, *factors: Node) -> Node:
        if len(factors) < 2:
            return factors[0] if factors else self.one
        return self.node("multiply", None, sorted(factors, key=by_age))

    def negate(self, node: Node) -> Node:
        if node.op == "number":
            return self.number(-node.label)
        return self.multiply(self.minus_one, node)

    def subtract(self, first: Node, second: Node) -> Node:
        return first if second is self.zero else self.add(first, self.negate(second))

    def power(self, base: Node, exponent: int | Fraction) -> Node:
        return base if exponent == 1 else self.node("power", Fraction(exponent), (base,))

    def function(self, name: str, *args: Node) -> Node:
        return self.node("function", name, args)

    def switch(self, a: Node, b: Node, less: Node, equal: Node, greater: Node) -> Node:
        return self.node("switch", None, (a, b, less, equal, greater))

    def note(self, value: Node, label: Any, *about: Node) -> Node:
        return self.node("note", label, (value, *about), value.wide)


def below(
    roots: Iterable[Node], parts: Callable[[Node], Sequence[Node]] = attrgetter("args")
) -> list[Node]:
    """The roots and all that they are made of, each after its arguments."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        for part in parts(pending.pop()):
            if part not in seen:
                seen.add(part)
                pending.append(part)
    return sorted(seen, key=by_age)


def always_evaluated(roots: Iterable[Node]) -> list[Node]:
    """The nodes that have a value wherever the roots do: those outside every branch."""
    return below(roots, lambda node: node.args[:2] if node.op == "switch" else node.args)


def memoised(memo: dict[Node, Any], node: Node, compute: Callable[[Node], Any]) -> Any:
    """``memo[node]``, filled in without recursion. `compute` finds its arguments in `memo`."""
    if node not in memo:
        for each in below([node], lambda above: [arg for arg in above.args if arg not in memo]):
            memo[each] = compute(each)
    return memo[node]
