"""Values that may be infinite, as under a mask. No term is ever infinite: such a value is two."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from catlearn.errors import LimitError
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.ranges import NONZERO, REALS
from catlearn.proof.kernel.terms import Need, Term, TermGraph, function


class Extended:
    """−∞ where `order` is −1, +∞ where it is 1, and `finite` where it is 0."""

    def __init__(self, order: Term, finite: Term) -> None:
        self.order, self.finite = order, finite


Value = Term | Extended


class UnreadableError(LimitError):
    """The kernel has no meaning for what is done with an infinite value."""


def parts(value: Value) -> tuple[Term, Term]:
    """Its order and its finite part."""
    return (value.graph.zero, value) if isinstance(value, Term) else (value.order, value.finite)


def joined(order: Term, finite: Term) -> Value:
    return finite if order is order.graph.zero else Extended(order, finite)


def real(value: Value) -> Term:
    if not isinstance(value, Term):
        raise UnreadableError("an infinite constant meets a function other than +, ×, exp or max.")
    return value


def provided(value: Term, about: Term, need: Need) -> Term:
    return value.graph.term("provided", need, (value, about))


def undefined(graph: TermGraph, unless: str = "Neither ∞ − ∞ nor 0·∞ arises.") -> Term:
    """A term with no value. The condition that it is not reached is the sentence `unless`."""
    return provided(graph.zero, graph.zero, Need(NONZERO, unless))


def switch(a: Value, b: Value, *branches: Value) -> Value:
    """The first, second or third branch, as a is less than, equal to or greater than b."""
    if not isinstance(a, Term) or not isinstance(b, Term):
        (i, x), (j, y), (less, equal, greater) = parts(a), parts(b), branches
        same_order = switch(i, i.graph.zero, equal, switch(x, y, *branches), equal)
        return strict(switch(i, j, less, same_order, greater), a, b)
    if a.op == b.op == "number":
        return branches[1 + (a.label > b.label) - (a.label < b.label)]
    if a.op == "switch" and all(term.op == "number" for term in (b, *a.args[2:])):
        # A test of an indicator, as in where(x > 0, ...), is the indicator's own test.
        return switch(*a.args[:2], *(switch(outcome, b, *branches) for outcome in a.args[2:]))
    orders, finites = zip(*map(parts, branches), strict=True)
    order = orders[0] if len(set(orders)) == 1 else a.graph.switch(a, b, *orders)
    return joined(order, a.graph.switch(a, b, *finites))


def add(terms: Sequence[Value]) -> Value:
    orders, finites = zip(*map(parts, terms), strict=True)
    graph = finites[0].graph
    zero, one, nothing = graph.zero, graph.one, undefined(graph)

    def plus(i: Term, j: Term) -> Term:  # ∞ − ∞ has no value
        lower, upper = switch(j, zero, -one, -one, nothing), switch(j, zero, nothing, one, one)
        return real(switch(i, zero, lower, j, upper))

    infinite = [order for order in orders if order is not zero]
    return joined(reduce(plus, infinite) if infinite else zero, graph.add(*finites))


def multiply(factors: Sequence[Value]) -> Value:
    orders, finites = zip(*map(parts, factors), strict=True)
    graph = finites[0].graph
    zero, one = graph.zero, graph.one
    if set(orders) == {zero}:
        return graph.multiply(*finites)
    # If any factor is infinite, the order is the product of the signs, and 0·∞ has no value.
    signs: tuple[Value, Value] = one, -one
    for factor in factors:
        plus, minus = (
            switch(factor, zero, b, undefined(graph), a) for a, b in (signs, signs[::-1])
        )
        signs = plus, minus
    order: Value = zero
    for each in orders:
        order = switch(each, zero, signs[0], order, signs[0])
    return joined(real(order), graph.multiply(*finites))


def exp(x: Value) -> Value:
    if isinstance(x, Term):
        return function("exp", x)
    order, finite = parts(x)
    zero = order.graph.zero
    at_top = Extended(order.graph.one, zero) if bounds(order).high > 0 else zero
    return strict(switch(order, zero, zero, function("exp", finite), at_top), x)


def with_limits(x: Value, inside: Callable[[Term], Term], low: int, high: int) -> Value:
    """A function that is `low` at −∞ and `high` at +∞."""
    if isinstance(x, Term):
        return inside(x)
    order, finite = parts(x)
    graph = order.graph
    ends = graph.number(low), inside(finite), graph.number(high)
    return strict(switch(order, graph.zero, *ends), x)


def strict(result: Value, *operands: Value) -> Value:
    """`result`, which has a value only if the operands have: log x − ∞ needs one for log x."""
    order, finite = parts(result)
    for _, part in map(parts, operands):
        if part.args:
            finite = provided(finite, part, Need(REALS, "an operand"))
    return joined(order, finite)
