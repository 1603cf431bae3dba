"""The strategies that work on one entry at a time: squares, factors, monotone functions, cases."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from catlearn.primitives.reductions import ReduceSum
from catlearn.proof.kernel.algebra import Polynomial
from catlearn.proof.kernel.ranges import POSITIVE, Number
from catlearn.proof.kernel.terms import Term, entrywise_subterms, function
from catlearn.proof.search.cases import CaseAnalysis
from catlearn.proof.search.normal_forms import Normaliser
from catlearn.proof.search.order.axes import lane_of
from catlearn.proof.search.order.combinations import divide_monomials
from catlearn.proof.search.order.facts import (
    Fact,
    range_facts,
    tangent_facts,
)
from catlearn.proof.search.order.goals import OrderSearch, substitute

_BALANCED: tuple[str, list[Term]] = "balanced", []  # in place of a rule: the fact adds up to 0


def by_combination(
    search: OrderSearch, goal: Polynomial, balanced: Sequence[Term] = ()
) -> Iterator[Term]:
    """Write the goal as a sum of squares and of multiples of facts.

    Multiples of the `balanced` terms may be added too, and are left out of the result.
    """
    atoms = search.atoms(goal)
    facts = [*search.facts(goal), *tangent_facts(search.graph, goal)]
    facts += [fact for atom in atoms for fact in range_facts(search.context, atom)]
    facts += [Fact(term * sign, _BALANCED) for term in balanced for sign in (1, -1)]
    found = search.combiner.combine(goal, [(fact, search.expand(fact.term)) for fact in facts])
    if found is None:
        return
    terms = []
    for part, weight in found:
        if part.fact is not None and part.fact.rule is _BALANCED:
            continue
        if part.fact is not None and part.fact.rule is not None:
            search.establish(part.fact)
            search.laws.append(part.fact.rule[0])
        if part.root is not None:
            search.laws.append("a square is not negative")
        terms.append(search.combiner.term_of(part) * weight)
    yield search.graph.add(*terms)


def by_branches(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Show the goal for each branch of a switch that counts against it, as |x| does in −|x|."""
    against = {m: c for m, c in goal.items() if c < 0}
    switch = next((atom for atom in search.atoms(against) if atom.op == "switch"), None)
    if switch is None:
        return
    whole = search.term(goal)
    branches = [substitute(whole, switch, branch) for branch in switch.args[2:]]
    if all(map(search.show, dict.fromkeys(branches))):
        search.laws.append("cases")
        yield switch.with_args([*switch.args[:2], *branches])


def by_clearing(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Multiply the goal by those of its positive divisors that can be taken apart."""
    divisors: dict[int, Number] = {}
    for k, e in (pair for monomial in goal for pair in monomial):
        atom = search.graph.terms[k]
        is_compound = atom.op == "add" or bool(lane_of(atom, ReduceSum))
        if e < 0 and is_compound and search.context.range(atom).inside(POSITIVE):
            divisors[k] = max(divisors.get(k, 0), -e)
    if divisors:
        inverse = tuple(sorted(((k, -e) for k, e in divisors.items()), reverse=True))
        cleared = search.term({divide_monomials(m, inverse): c for m, c in goal.items()})
        if search.show(cleared):
            yield cleared * search.rewriter.monomial_term(inverse)


def by_common_factor(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Take out the factors that every monomial has, if their product is not negative."""
    shared = set.intersection(*map(set, goal)) if goal else set()
    factor = tuple(
        pair for pair in sorted(shared, reverse=True) if search.combiner.is_nonnegative((pair,))
    )
    rest = search.term({divide_monomials(m, factor): c for m, c in goal.items()})
    if factor and search.show(rest):
        yield rest * search.rewriter.monomial_term(factor)


def by_exponents(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Show exp a ≥ exp b from a ≥ b, by the tangent to exp at b."""
    if len(goal) != 2 or any(atom.label != "exp" for atom in search.atoms(goal)):
        return
    low, high = sorted(goal, key=goal.__getitem__)
    if goal[low] != -goal[high]:
        return
    powers = divide_monomials(high, low)
    rise = search.graph.add(*(search.graph.terms[k].args[0] * e for k, e in powers))
    if search.show(rise):
        search.conclude("exp lies above its tangent", rise)
        above_tangent = function("exp", rise) - 1 - rise
        yield (above_tangent + rise) * search.rewriter.monomial_term(low, goal[high])


def by_squaring(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Show a ≥ b from a² ≥ b², where a is the part of the goal that is evidently positive."""
    if all(e.denominator != 2 for monomial in goal for _, e in monomial):
        return
    added = {m: c for m, c in goal.items() if c > 0 and search.combiner.is_nonnegative(m)}
    a, b = search.term(added), search.term({m: -c for m, c in goal.items() if m not in added})
    if added and search.is_evident(a) and search.show(a**2 - b**2):
        search.conclude("roots keep order", a, b)
        yield a - b


def by_exponentials(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Show a ≥ 0 from exp a ≥ 1, where a is a sum with logarithms among its terms."""
    alone = search.atoms({m: c for m, c in goal.items() if len(m) == 1 and m[0][1] == 1})
    logs = [atom for atom in alone if atom.op == "function" and atom.label == "log"]
    if logs:
        weights = (Fraction(goal.get(((atom.index, 1),), 1)) for atom in logs)
        scale = math.lcm(*(weight.denominator for weight in weights))
        a = search.term({m: c * scale for m, c in goal.items()})
        if search.show(function("exp", a) - 1):
            search.conclude("log keeps order", a)
            yield a / scale


def by_cases(search: OrderSearch, goal: Polynomial) -> Iterator[Term]:
    """Hand a goal with comparisons in it to case analysis, as the equation g = max(g, 0)."""
    term = search.term(goal)
    parts = entrywise_subterms([term])
    if not any(part.op == "switch" or part.label == "floor" for part in parts):
        return
    known = []
    for fact in search.facts(goal):
        search.establish(fact)
        if search.equate(spelt := search.term(search.expand(fact.term)), fact.term):
            search.record_range(fact.term)
            known.append(spelt)
    normaliser = Normaliser(search.reading, search.transcript, lambda *_: None)
    normaliser.add_facts(known)
    clipped = search.graph.switch(term, 0, 0, term, term)
    if CaseAnalysis((term, clipped), search.effort).show(normaliser):
        search.laws.append("cases")
        yield clipped
