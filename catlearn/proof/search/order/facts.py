"""Terms that are known to be at least 0, and that may help with a goal.

A fact is offered cheaply, and its steps are written down only if a proof uses it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, permutations
from typing import Any, NamedTuple

from catlearn.primitives.reductions import ReduceMax, ReduceSum
from catlearn.proof.kernel.algebra import Polynomial
from catlearn.proof.kernel.context import Context
from catlearn.proof.kernel.ranges import NONNEGATIVE
from catlearn.proof.kernel.terms import Term, TermGraph, function
from catlearn.proof.search.order.axes import Axes, Speller, is_pick, lane_of

_MOST_PLACES = 6  # at which one fact about arrays is offered
_MOST_EXPONENTS = 6  # between which tangents are drawn


class Fact(NamedTuple):
    """A term that the kernel's bounds show not to be negative, once it has applied `rule`."""

    term: Term
    rule: tuple[str, list[Any]] | None = None


def range_facts(context: Context, term: Term) -> list[Fact]:
    """Return the distances of a term from the ends of its range, and their product."""
    known = context.range(term)
    ends = (known.low, 1), (known.high, -1)
    distances = [(term - end) * sign for end, sign in ends if not isinstance(end, float)]
    if len(distances) == 2 and known.point is None:
        distances.append(distances[0] * distances[1])
    return list(map(Fact, distances))


def hypothesis_facts(
    context: Context, speller: Speller, given: Iterable[Term], axes: Axes
) -> Iterator[Fact]:
    """Yield the hypotheses, with their axes moved in each way onto the goal's `axes`."""
    for term in given:
        for fact in range_facts(context, term):
            yield from _at_axes(speller, fact, speller.axes(term), axes)


def reduction_facts(
    context: Context, speller: Speller, atoms: Sequence[Term], axes: Axes
) -> Iterator[Fact]:
    """Yield that each maximum, and each sum of terms that are not negative, bounds its entries."""
    picks = list(filter(is_pick, atoms))
    for atom in atoms:
        if lane := lane_of(atom, ReduceMax):
            name = "a maximum bounds its entries"
        elif (lane := lane_of(atom, ReduceSum)) and context.range(*atom.args).inside(NONNEGATIVE):
            name = "a sum bounds its terms"
        else:
            continue
        fact = Fact(atom - atom.args[0], (name, [atom]))
        free = {k: n for k, n in axes.items() if k not in speller.axes(atom)}
        yield from _at_axes(speller, fact, lane, free)
        for pick in picks:  # an entry such as x[0] or x[label]
            if pick.label.box.sources[0].shape == atom.label.box.wire.shape:
                yield fact._replace(term=pick.with_args([fact.term, *pick.args[1:]]))


def tangent_facts(graph: TermGraph, goal: Polynomial) -> Iterator[Fact]:
    """Yield exp(a − b) ≥ 1 + a − b, for a and b among 0, the exponents and the logarithms."""
    found: dict[Term, None] = {}
    for monomial in goal:
        powers = [(graph.terms[k], e) for k, e in monomial if graph.terms[k].op == "function"]
        found[graph.add(*(t.args[0] * e for t, e in powers if t.label == "exp"))] = None
        found |= dict.fromkeys(t for t, _ in powers if t.label == "log")
    for a, b in permutations(islice({graph.zero: None} | found, _MOST_EXPONENTS), 2):
        gap = -b if a is graph.zero else a - b
        yield Fact(function("exp", gap) - 1 - gap, ("exp lies above its tangent", [gap]))


def _at_axes(speller: Speller, fact: Fact, own: Axes, axes: Axes) -> Iterator[Fact]:
    """Yield a fact with its `own` axes moved onto different ones of `axes`, of the same lengths."""
    choices = permutations(axes, len(own))
    fitting = (places for places in choices if [axes[k] for k in places] == list(own.values()))
    for places in islice(fitting, _MOST_PLACES):
        yield fact._replace(term=speller.transpose(fact.term, dict(zip(own, places, strict=True))))
