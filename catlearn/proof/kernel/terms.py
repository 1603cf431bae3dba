"""The kernel's language: terms, each stored once in a graph. Building one simplifies nothing.

A term is a real number at every point, even outside its domain: 1/0 is 0, log 0 is 0, and
logarithms and roots ignore the sign of their argument. Where the morphism itself has a value is a
separate question, which `conditions` answers. So x − x is 0 outright, and x/x is 1 only if x ≠ 0.

A *wide* term is an array. Choose one position on each axis, the same for axes that broadcast
together: every term is then one number, and a fact about terms is a fact for every such choice.
Only a "box" or a "tensor" looks at other entries of its arguments. All other terms are *entrywise*.

A *whole* term is an integer at every point.

A certificate names its claim by a digest of the terms, in the order in which they were built. So
stored certificates depend on that order, and on the `repr` of labels such as `Variable`.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar, final

import sympy as sp

from catlearn.diagram.objects import Shape
from catlearn.primitives.base import Primitive
from catlearn.proof.kernel.ranges import Number, Range

T = TypeVar("T")

Op = Literal[
    "number",  # label: a Fraction
    "variable",  # label: a Variable
    "add",
    "multiply",
    "power",  # label: the exponent, a Fraction
    "function",  # label: a name in FUNCTIONS, or "pi"
    "switch",  # arguments a, b, and the values for a < b, a = b and a > b
    "provided",  # its first argument; label: what the second must meet, a Need
    "call",  # label: the Head of an arbitrary function
    "foreign",  # label: a sympy expression in slots, of which nothing is known
    "box",  # label: an ArrayOperation on whole arrays
    "tensor",  # label: a Multilinear, a derivative of an arbitrary box
]
Port = tuple[str, int]  # "in" or "out", and a position


class Variable(NamedTuple):
    """The label of an unknown: a source wire, one coordinate of it, or a symbolic constant.

    `place` tells variables apart. For a source it is the wire's position and an index into the
    wire. A constant, such as a step size or a dim, has its name there, and its sympy `symbol`.
    """

    place: Hashable
    kind: str = "real"
    wide: bool = False
    symbol: sp.Symbol | None = None


class Need(NamedTuple):
    """The range in which a term must lie, with the reason that is shown to the user."""

    range: Range
    reason: str


class ArrayOperation(NamedTuple):
    """The label of a "box" term: one output of a primitive applied to whole arrays."""

    box: Primitive
    output: int
    wide: bool
    whole: bool  # whether it gives integers when it is given them
    is_total: bool = False  # known to have a value everywhere, although its traits do not say so


class Multilinear(NamedTuple):
    """The label of a "tensor" term: a derivative of an arbitrary box, contracted with vectors.

    The term's arguments are the point at which the derivative is taken, and then a vector for each
    of `legs`. It is linear in each vector. `free` is the one leg that is not contracted, and `wide`
    and `shape` describe its wire. `key`, `name` and `n_outputs` are those of the box.
    """

    key: Hashable
    name: str
    n_outputs: int
    legs: tuple[Port, ...]
    free: Port
    wide: bool
    shape: Shape


@final
class Term:
    """An operation `op`, with its `label`, applied to `args`. Build one through a `TermGraph`.

    Terms of one graph that are written alike are the same object, so compare them with ``is``.
    `index` is the term's position in the graph, and is greater than that of every argument.
    """

    __slots__ = ("args", "graph", "index", "label", "op", "whole", "wide")

    def __init__(self, graph: TermGraph, op: Op, label: Any, args: tuple[Term, ...]) -> None:
        self.graph, self.op, self.label, self.args = graph, op, label, args
        self.index = len(graph.terms)
        is_declared = op in ("variable", "box", "tensor")
        self.wide: bool = label.wide if is_declared else any(arg.wide for arg in args)
        self.whole: bool = _is_integer_valued(op, label, args)

    @property
    def is_entrywise(self) -> bool:
        """Whether each of its entries depends only on the same entry of each argument."""
        return self.op not in ("box", "tensor")

    def with_args(self, args: Iterable[Term]) -> Term:
        """Return the same operation applied to other arguments."""
        return self.graph.term(self.op, self.label, args)

    def __add__(self, other: Term | Number) -> Term:
        return self.graph.add(self, self.graph.lifted(other))

    def __mul__(self, other: Term | Number) -> Term:
        return self.graph.multiply(self, self.graph.lifted(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Term:
        return self.graph.number(-self.label) if self.op == "number" else self * -1

    def __sub__(self, other: Term | Number) -> Term:
        return self if other is self.graph.zero else self + -other

    def __rsub__(self, other: Number) -> Term:
        return -self + other

    def __pow__(self, exponent: Number) -> Term:
        return self.graph.term("power", Fraction(exponent), (self,))

    def __truediv__(self, other: Term | int) -> Term:
        return self * (other**-1 if isinstance(other, Term) else Fraction(1, other))


@final
class TermGraph:
    """The terms of one claim, in the order in which they were built, each stored once."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self._known: dict[tuple[Any, ...], Term] = {}
        self.bounds: dict[Term, Range] = {}  # the memo of `bounds.bounds`
        self.zero, self.one, self.minus_one = map(self.number, (0, 1, -1))

    def term(self, op: Op, label: Any = None, args: Iterable[Term] = ()) -> Term:
        """Return the term with this operation, label and arguments, building it if it is new."""
        args = tuple(args)
        term = self._known.get(key := (op, label, args))
        if term is None:
            term = self._known[key] = Term(self, op, label, args)
            self.terms.append(term)
        return term

    def number(self, value: Number) -> Term:
        return self.term("number", Fraction(value))

    def lifted(self, value: Term | Number) -> Term:
        """Return a term as it is, and a Python number as a term."""
        return value if isinstance(value, Term) else self.number(value)

    def add(self, *terms: Term) -> Term:
        if len(terms) < 2:
            return terms[0] if terms else self.zero
        return self.term("add", None, terms)

    def multiply(self, *factors: Term) -> Term:
        if len(factors) < 2:
            return factors[0] if factors else self.one
        return self.term("multiply", None, factors)

    def switch(self, *args: Term | Number) -> Term:
        """Build a switch from a, b, and its values for a < b, a = b and a > b."""
        return self.term("switch", None, map(self.lifted, args))

    @property
    def pi(self) -> Term:
        return self.term("function", "pi")


def function(name: str, x: Term) -> Term:
    """Apply the function of this name in `FUNCTIONS` to x."""
    return x.graph.term("function", name, (x,))


def sign(x: Term) -> Term:
    """Return the term that is −1, 0 or 1 as x is negative, zero or positive."""
    return x.graph.switch(x, 0, -1, 0, 1)


def gap(switch: Term) -> Term:
    """Return a − b for a switch that compares a with b.

    Where the gap has the sign s, the switch takes the branch ``switch.args[3 + s]``.
    """
    return switch.args[0] - switch.args[1]


def _is_integer_valued(op: Op, label: Any, args: Sequence[Term]) -> bool:
    """Return True only if a term with these parts is an integer at every point."""
    match op:
        case "number":
            return label.denominator == 1
        case "variable":
            return label.kind in ("integer", "bit")
        case "add" | "multiply":
            return all(arg.whole for arg in args)
        case "power":
            return args[0].whole and label.denominator == 1 and label >= 0
        case "switch":
            return all(arg.whole for arg in args[2:])
        case "provided":
            return args[0].whole
        case "box":
            return label.whole and all(arg.whole for arg in args)
    return op == "function" and label == "floor"


by_age = attrgetter("index")  # a sort key that puts each term after its arguments


def subterms(
    roots: Iterable[Term], parts: Callable[[Term], Sequence[Term]] = attrgetter("args")
) -> list[Term]:
    """Return the roots and every term below them, each after its arguments.

    ``parts(term)`` gives the arguments to descend into, which by default are all of them.
    """
    seen = set(roots)
    pending = list(seen)
    while pending:
        for part in parts(pending.pop()):
            if part not in seen:
                seen.add(part)
                pending.append(part)
    return sorted(seen, key=by_age)


def entrywise_subterms(roots: Iterable[Term]) -> list[Term]:
    """Return `subterms`, without looking inside any term that is not entrywise."""
    return subterms(roots, lambda term: term.args if term.is_entrywise else ())


def fill_memo(memo: dict[Term, T], term: Term, compute: Callable[[Term], T]) -> T:
    """Return ``memo[term]``, computing it and any missing subterms without recursion.

    ``compute(t)`` is called only once every argument of t is in `memo`.
    """
    if term not in memo:
        for each in subterms([term], lambda above: [arg for arg in above.args if arg not in memo]):
            memo[each] = compute(each)
    return memo[term]
