"""Values that may be infinite, as under a mask.

No term is ever infinite, so such a value is a pair of terms: its *order*, which is −1, 0 or 1 for
−∞, a real number and +∞, and its *finite part*. A `Value` is such a pair, or a plain term.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from catlearn.errors import LimitError
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.ranges import NONZERO, REALS
from catlearn.proof.kernel.terms import Need, Term, TermGraph, function


class Extended:
    """The value −∞ where `order` is −1, +∞ where it is 1, and `finite` where it is 0."""

    def __init__(self, order: Term, finite: Term) -> None:
        self.order, self.finite = order, finite


Value = Term | Extended


class UnreadableError(LimitError):
    """The kernel has no terms for part of a claim, such as most uses of an infinite value."""


def parts(value: Value) -> tuple[Term, Term]:
    """Return a value's order and its finite part."""
    return (value.graph.zero, value) if isinstance(value, Term) else (value.order, value.finite)


def from_parts(order: Term, finite: Term) -> Value:
    """Return the value with these parts, which is a plain term if the order is 0."""
    return finite if order is order.graph.zero else Extended(order, finite)


def as_term(value: Value) -> Term:
    """Return a value that must be finite as a term, or raise `UnreadableError`."""
    if not isinstance(value, Term):
        raise UnreadableError("an infinite constant meets a function other than +, ×, exp or max.")
    return value


def provided(value: Term, about: Term, need: Need) -> Term:
    """Return a term that equals `value`, but has a value only where `about` meets `need`."""
    return value.graph.term("provided", need, (value, about))


def undefined(graph: TermGraph, unless: str = "Neither ∞ − ∞ nor 0·∞ arises.") -> Term:
    """Return a term with no value. The sentence `unless` is the condition that it is not used."""
    return provided(graph.zero, graph.zero, Need(NONZERO, unless))


def switch(a: Value, b: Value, *branches: Value) -> Value:
    """Return the first, second or third branch, as a is less than, equal to or greater than b."""
    if not isinstance(a, Term) or not isinstance(b, Term):
        # Compare the orders i and j, and the finite parts x and y only if both orders are 0.
        (i, x), (j, y), (less, equal, greater) = parts(a), parts(b), branches
        same_order = switch(i, i.graph.zero, equal, switch(x, y, *branches), equal)
        return depending_on(switch(i, j, less, same_order, greater), a, b)
    if a.op == b.op == "number":
        if a.label == b.label:
            return branches[1]
        return branches[0] if a.label < b.label else branches[2]
    if a.op == "switch" and all(term.op == "number" for term in (b, *a.args[2:])):
        # A test of an indicator, as in where(x > 0, ...), is the indicator's own test.
        return switch(*a.args[:2], *(switch(outcome, b, *branches) for outcome in a.args[2:]))
    orders, finites = zip(*map(parts, branches), strict=True)
    order = orders[0] if len(set(orders)) == 1 else a.graph.switch(a, b, *orders)
    return from_parts(order, a.graph.switch(a, b, *finites))


def add(terms: Sequence[Value]) -> Value:
    """Return the sum of one or more values. It has no value where ∞ meets −∞."""
    orders, finites = zip(*map(parts, terms), strict=True)
    graph = finites[0].graph
    zero, one, nothing = graph.zero, graph.one, undefined(graph)

    def plus(i: Term, j: Term) -> Term:
        """Return the order of a sum of two values with the orders i and j."""
        lower, upper = switch(j, zero, -one, -one, nothing), switch(j, zero, nothing, one, one)
        return as_term(switch(i, zero, lower, j, upper))

    infinite = [order for order in orders if order is not zero]
    return from_parts(reduce(plus, infinite) if infinite else zero, graph.add(*finites))


def multiply(factors: Sequence[Value]) -> Value:
    """Return the product of one or more values. It has no value where 0 meets ±∞."""
    orders, finites = zip(*map(parts, factors), strict=True)
    graph = finites[0].graph
    zero, one = graph.zero, graph.one
    if set(orders) == {zero}:
        return graph.multiply(*finites)
    # If any factor is infinite, the order is the product of the signs.
    sign: Value = one
    opposite: Value = -one
    for factor in factors:
        sign, opposite = (
            switch(factor, zero, opposite, undefined(graph), sign),
            switch(factor, zero, sign, undefined(graph), opposite),
        )
    order: Value = zero
    for each in orders:
        order = switch(each, zero, sign, order, sign)
    return from_parts(as_term(order), graph.multiply(*finites))


def exp(x: Value) -> Value:
    """Return exp x, which is 0 at −∞ and +∞ at +∞."""
    if isinstance(x, Term):
        return function("exp", x)
    order, finite = parts(x)
    zero = order.graph.zero
    at_top = Extended(order.graph.one, zero) if bounds(order).high > 0 else zero
    return depending_on(switch(order, zero, zero, function("exp", finite), at_top), x)


def with_limits(x: Value, inside: Callable[[Term], Term], low: int, high: int) -> Value:
    """Apply the function that is `inside` on the reals, `low` at −∞ and `high` at +∞."""
    if isinstance(x, Term):
        return inside(x)
    order, finite = parts(x)
    graph = order.graph
    ends = graph.number(low), inside(finite), graph.number(high)
    return depending_on(switch(order, graph.zero, *ends), x)


def depending_on(result: Value, *operands: Value) -> Value:
    """Return `result`, made to have a value only where the operands' finite parts have one.

    So exp(log x − ∞) is 0, but only for x > 0.
    """
    order, finite = parts(result)
    for _, part in map(parts, operands):
        if part.args:
            finite = provided(finite, part, Need(REALS, "an operand"))
    return from_parts(order, finite)
