"""The strategies that take a sum or a maximum apart, and compare its entries one by one."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from catlearn.diagram.dims import Length
from catlearn.primitives.reductions import ReduceMax, ReduceSum
from catlearn.proof.kernel.algebra import Monomial, Polynomial
from catlearn.proof.kernel.ranges import POSITIVE
from catlearn.proof.kernel.terms import Term, entrywise_subterms
from catlearn.proof.search.order.axes import lane_of, length_term, positions_after
from catlearn.proof.search.order.combinations import divide_monomials
from catlearn.proof.search.order.goals import OrderSearch, substitute
from catlearn.proof.search.order.strategies import by_combination


def by_each_entry(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Show that a maximum is at most c, by showing that each of its entries is."""
    for monomial, c in goal.items():
        for k, power in monomial:
            largest = search.graph.terms[k]
            factor = search.rewriter.monomial_term(divide_monomials(monomial, ((k, 1),)), -c)
            lane = lane_of(largest, ReduceMax)
            search.tighten(factor)
            if not lane or power != 1 or not search.context.range(factor).inside(POSITIVE):
                continue
            limit = search.term({m: a for m, a in goal.items() if m != monomial}) / factor
            places = positions_after(search.axes(goal), len(lane))
            moves = dict(zip(sorted(lane), places, strict=True))
            margin = limit - search.speller.spell(largest.args[0], moves)
            if search.show(margin):
                search.laws.append("a maximum is one of its entries")
                there = {moves[place]: n for place, n in lane.items()}
                yield -search.speller.reduce(ReduceMax, -margin, there) * factor


def by_terms_of_sums(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Write the goal as one sum or as a double sum, and show that no term of it is negative."""
    lanes = [lane_of(atom, ReduceSum) for atom in search.atoms(goal)]
    for length in dict.fromkeys(n for lane in lanes if len(lane) == 1 for n in lane.values()):
        most = max(len(_sums_in(search, monomial, length)) for monomial in goal)
        for rank in range(min(most, 2), 0, -1):
            places = positions_after(search.axes(goal), rank)
            opened = (_open_sums(search, m, length, places) * c for m, c in goal.items())
            for term in _evident_terms(search, search.graph.add(*opened), length, places):
                search.laws.append("a sum is compared term by term")
                for place in reversed(places):
                    term = search.speller.reduce(ReduceSum, term, {place: length})
                yield term


def _evident_terms(
    search: OrderSearch, term: Term, length: Length, places: range
) -> Iterator[Term]:
    """Yield terms that are not negative, and have the same sum along `places` as `term`."""
    if search.show(term):
        yield term
    elif len(places) == 1:
        # Σᵢ aᵢ / n − aᵢ adds up to 0, so any multiple of it may be added.
        polynomial = search.expand(term)
        roots = [*search.atoms(polynomial), *map(search.speller.spell, search.given)]
        parts = entrywise_subterms(roots)
        n = length_term(search.graph, length)
        balanced = [
            part / n - _entry(search, part, places[0])
            for part in parts
            if list(lane_of(part, ReduceSum).values()) == [length]
            and places[0] not in search.speller.axes(part)
        ]
        yield from by_combination(search, polynomial, balanced)


def _sums_in(search: OrderSearch, monomial: Monomial, length: Length) -> list[Term]:
    """Return the sums of this length in a monomial. One that is squared comes twice."""
    powers = ((search.graph.terms[k], int(e)) for k, e in monomial if e >= 1)
    sums = (pair for pair in powers if list(lane_of(pair[0], ReduceSum).values()) == [length])
    return [total for total, count in sums for _ in range(min(count, 2))]


def _open_sums(search: OrderSearch, monomial: Monomial, length: Length, places: range) -> Term:
    """Return a term whose sum along `places` is the monomial, and is symmetric in those."""
    sums = _sums_in(search, monomial, length)
    spare = max(len(places) - len(sums), 0)
    options = []
    for chosen in permutations([*sums, *[None] * spare], len(places)):
        rest, factors = monomial, []
        for total, place in zip(chosen, places, strict=True):
            if total is None:
                factors.append(length_term(search.graph, length) ** -1)
            else:
                rest = divide_monomials(rest, ((total.index, 1),))
                factors.append(_entry(search, total, place))
        options.append(search.graph.multiply(search.rewriter.monomial_term(rest), *factors))
    return search.graph.add(*options) / len(options)


def _entry(search: OrderSearch, total: Term, place: int) -> Term:
    """Return the general term of a sum, with its index at this position."""
    return search.speller.spell(total.args[0], dict.fromkeys(lane_of(total, ReduceSum), place))


def by_linearity(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Split a sum such as Σ (x + y)² into one for each monomial, if some then cancel."""
    whole = search.term(goal)
    for total in search.atoms(goal):
        lane = lane_of(total, ReduceSum)
        powers = {e for monomial in goal for k, e in monomial if k == total.index}
        if lane and all(e > 0 and e.denominator == 1 for e in powers):
            body = search.expand(total.args[0]).items()
            sums = (search.speller.total(search.term({m: c}), lane) for m, c in body)
            whole = substitute(whole, total, search.graph.add(*sums))
    if len(search.expand(whole)) < len(goal) and search.show(whole):
        yield whole
