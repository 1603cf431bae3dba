"""Showing that a term is not negative, by reducing that to simpler goals.

Each strategy rewrites the goal as a term whose sign the kernel's bounds can see, once some smaller
goals are shown. Algebra or index notation then shows the two equal. A step that turns out to lead
nowhere is true all the same, and stays in the certificate.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import permutations
from typing import final

from catlearn.diagram.dims import Length
from catlearn.primitives.reductions import ReduceMax, ReduceSum
from catlearn.proof.kernel.algebra import Monomial, Polynomial, TooLargeError
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.ranges import NONNEGATIVE, POSITIVE, Number
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term, function, gap, subterms
from catlearn.proof.search.arrays.comparison import compare_terms
from catlearn.proof.search.cases import CaseAnalysis, Effort
from catlearn.proof.search.normal_forms import Normaliser
from catlearn.proof.search.order.axes import Axes, Speller, lane_of, length_term, positions_after
from catlearn.proof.search.order.combinations import Combiner, divide_monomials
from catlearn.proof.search.order.facts import (
    Fact,
    hypothesis_facts,
    range_facts,
    reduction_facts,
    tangent_facts,
)
from catlearn.proof.search.rewriter import Rewriter
from catlearn.proof.search.transcript import Transcript

_DEEPEST = 6  # strategies, one within another
_MOST_GOALS = 400  # however great the effort
_BALANCED = "balanced", []  # in place of a fact's rule: it is not ≥ 0, but its sum is 0


def show_at_most(
    reading: Reading, transcript: Transcript, goal: Goal, effort: Effort
) -> list[str] | None:
    """Show a goal f = min(f, g), and return the names of the laws used, or else None."""
    least = goal.right
    if least.op != "switch" or goal.left not in least.args[:2]:
        return None
    a, b = least.args[:2]
    margin, sign = (b - a, -1) if goal.left is a else (a - b, 1)
    search = OrderSearch(reading, transcript, margin, effort)
    if not search.show(margin) or not search.equate(gap(least), margin * sign):
        return None
    transcript.add_step("bound", margin * sign)
    signs = transcript.context.range(gap(least)).signs
    if any(least.args[3 + each] is not goal.left for each in signs):
        return None
    transcript.add_step("branch", least)
    return list(dict.fromkeys(search.laws)) or ["the range of each operation"]


@final
class OrderSearch:
    """A search for a proof that `goal` is not negative. `laws` names what the proof uses.

    With an effort that allows no cases, only bounds are tried.
    """

    def __init__(
        self, reading: Reading, transcript: Transcript, goal: Term, effort: Effort
    ) -> None:
        self._reading, self._transcript, self._effort = reading, transcript, effort
        self._graph, self._context = reading.graph, transcript.context
        self._given = [each.term for each in reading.given]
        self._rewriter = Rewriter(reading.graph, transcript)
        self._speller = Speller(reading.claim.source_types, self._rewriter.normal(goal))
        self._combiner = Combiner(self._rewriter)
        self._goals_left = min(effort.cases, _MOST_GOALS)
        self._open: list[Polynomial] = []  # the goals that are being worked on, outermost first
        self.laws: list[str] = []

    def show(self, goal: Term) -> bool:
        """Return whether the goal could be shown to be at least 0, in every entry."""
        if self._is_evident(goal):
            return True
        self._goals_left -= 1
        if self._goals_left < 0 or len(self._open) == _DEEPEST:
            return False
        polynomial = self._expand(self._rewriter.normal(goal))
        if polynomial in self._open:
            return False
        self._open.append(polynomial)
        try:
            return any(self._try(goal, strategy, polynomial) for strategy in _STRATEGIES)
        finally:
            self._open.pop()

    def equate(self, first: Term, second: Term) -> bool:
        """Show two terms equal, by algebra or else in index notation."""
        if self._transcript.show_by_algebra(first, second):
            return True
        shown = compare_terms(self._context, [(first, second)], self._given, self._effort.moves)
        if shown is not None:
            self._transcript.add_checked_step(first, second, *shown.step)
        return shown is not None

    def tighten(self, root: Term) -> None:
        """Narrow the range of a term and of all its parts, by interval arithmetic."""
        for term in subterms([root]):
            self._transcript.tighten_range(term)

    def _try(self, goal: Term, strategy: _Strategy, polynomial: Polynomial) -> bool:
        """Apply one strategy. If it fails, forget the laws that it used."""
        count = len(self.laws)
        try:
            for evident in strategy(self, polynomial):
                if self._is_evident(evident) and self.equate(goal, evident):
                    self._record_range(evident)
                    if self._context.range(goal).inside(NONNEGATIVE):
                        return True
                del self.laws[count:]
        except TooLargeError:
            pass
        del self.laws[count:]
        return False

    def _record_range(self, term: Term) -> None:
        """Pass the bounds of a term on to the terms that are known to equal it."""
        self._transcript.add_step("bound", term)

    def _is_evident(self, term: Term) -> bool:
        self.tighten(term)
        return self._context.range(term).inside(NONNEGATIVE)

    def _expand(self, term: Term) -> Polynomial:
        """Return a term spelt out and multiplied out."""
        spelt = self._speller.spell(term)
        self.tighten(spelt)
        normal = self._rewriter.normal(spelt)
        self.tighten(normal)
        return self._rewriter.expansion(normal)

    def _term(self, polynomial: Polynomial) -> Term:
        return self._rewriter.polynomial_term(polynomial)

    def _atoms(self, polynomial: Polynomial) -> list[Term]:
        indices = {k for monomial in polynomial for k, _ in monomial}
        return [self._graph.terms[k] for k in sorted(indices)]

    def _axes(self, polynomial: Polynomial) -> Axes:
        return self._speller.axes(self._term(polynomial))

    def _facts(self, goal: Polynomial) -> list[Fact]:
        """Return the hypotheses, and the facts about maxima and sums, at the goal's axes."""
        parts = subterms(self._atoms(goal), lambda term: term.args if term.is_entrywise else ())
        return [
            *hypothesis_facts(self._context, self._speller, self._given, self._axes(goal)),
            *reduction_facts(self._context, self._speller, parts, self._axes(goal)),
        ]

    def _establish(self, fact: Fact) -> None:
        if fact.rule is not None:
            for premise in self._context.statement(*fact.rule)[:-1]:
                if isinstance(premise, Lies):
                    self.tighten(premise.term)
            self._transcript.add_step("rule", *fact.rule)
        self.tighten(fact.term)

    # The strategies. Each yields terms that should equal the goal, and be evidently at least 0.

    def _by_combination(self, goal: Polynomial, balanced: Sequence[Term] = ()) -> Iterator[Term]:
        """Write the goal as a sum of squares and of multiples of facts.

        Multiples of the `balanced` terms may be added too, and are left out of the result.
        """
        atoms = self._atoms(goal)
        facts = [*self._facts(goal), *tangent_facts(atoms)]
        facts += [fact for atom in atoms for fact in range_facts(self._context, atom)]
        facts += [Fact(term * sign, _BALANCED) for term in balanced for sign in (1, -1)]
        found = self._combiner.combine(goal, [(fact, self._expand(fact.term)) for fact in facts])
        if found is None:
            return
        terms = []
        for part, weight in found:
            if part.fact is not None and part.fact.rule is _BALANCED:
                continue
            if part.fact is not None and part.fact.rule is not None:
                self._establish(part.fact)
                self.laws.append(part.fact.rule[0])
            if part.root is not None:
                self.laws.append("a square is not negative")
            terms.append(self._combiner.term_of(part) * weight)
        yield self._graph.add(*terms)

    def _by_branches(self, goal: Polynomial) -> Iterator[Term]:
        """Show the goal for every branch of a switch that counts against it, as |x| does in −|x|."""
        against = {m: c for m, c in goal.items() if c < 0}
        switch = next((atom for atom in self._atoms(against) if atom.op == "switch"), None)
        if switch is None:
            return
        whole = self._term(goal)
        branches = [_substitute(whole, switch, branch) for branch in switch.args[2:]]
        if all(map(self.show, dict.fromkeys(branches))):
            self.laws.append("cases")
            yield switch.with_args([*switch.args[:2], *branches])

    def _by_each_entry(self, goal: Polynomial) -> Iterator[Term]:
        """Show that a maximum is at most c, by showing that each of its entries is."""
        for monomial, c in goal.items():
            for k, power in monomial:
                largest = self._graph.terms[k]
                factor = self._rewriter.monomial_term(divide_monomials(monomial, ((k, 1),)), -c)
                lane = lane_of(largest, ReduceMax)
                self.tighten(factor)
                if not lane or power != 1 or not self._context.range(factor).inside(POSITIVE):
                    continue
                limit = self._term({m: a for m, a in goal.items() if m != monomial}) / factor
                moves = dict(zip(sorted(lane), positions_after(self._axes(goal), len(lane))))
                margin = limit - self._speller.spell(largest.args[0], moves)
                if self.show(margin):
                    self.laws.append("a maximum is one of its entries")
                    there = {moves[place]: n for place, n in lane.items()}
                    yield -self._speller.reduce(ReduceMax, -margin, there) * factor

    def _by_terms_of_sums(self, goal: Polynomial) -> Iterator[Term]:
        """Write the goal as one sum or as a double sum, and show that no term of it is negative."""
        lanes = [lane_of(atom, ReduceSum) for atom in self._atoms(goal)]
        for length in dict.fromkeys(n for lane in lanes if len(lane) == 1 for n in lane.values()):
            most = max(len(self._sums_in(monomial, length)) for monomial in goal)
            for rank in range(min(most, 2), 0, -1):
                places = positions_after(self._axes(goal), rank)
                opened = (self._open_sums(m, length, places) * c for m, c in goal.items())
                for term in self._evident_terms(self._graph.add(*opened), length, places):
                    self.laws.append("a sum is compared term by term")
                    for place in reversed(places):
                        term = self._speller.reduce(ReduceSum, term, {place: length})  # noqa: PLW2901
                    yield term

    def _evident_terms(self, term: Term, length: Length, places: range) -> Iterator[Term]:
        """Yield terms that are not negative, and have the same sum along `places` as `term`."""
        if self.show(term):
            yield term
        elif len(places) == 1:
            # Σᵢ aᵢ / n − aᵢ adds up to 0, so any multiple of it may be added.
            polynomial = self._expand(term)
            roots = [*self._atoms(polynomial), *map(self._speller.spell, self._given)]
            parts = subterms(roots, lambda each: each.args if each.is_entrywise else ())
            n = length_term(self._graph, length)
            balanced = [
                part / n - self._entry(part, places[0])
                for part in parts
                if list(lane_of(part, ReduceSum).values()) == [length]
                and places[0] not in self._speller.axes(part)
            ]
            yield from self._by_combination(polynomial, balanced)

    def _sums_in(self, monomial: Monomial, length: Length) -> list[Term]:
        """Return the factors of a monomial that are sums of this length, repeated by their powers."""
        powers = ((self._graph.terms[k], int(e)) for k, e in monomial if e >= 1)
        sums = (pair for pair in powers if list(lane_of(pair[0], ReduceSum).values()) == [length])
        return [total for total, count in sums for _ in range(min(count, 2))]

    def _open_sums(self, monomial: Monomial, length: Length, places: range) -> Term:
        """Return a term whose sum along `places` is the monomial, and is symmetric in those."""
        sums = self._sums_in(monomial, length)
        spare = max(len(places) - len(sums), 0)
        options = []
        for chosen in permutations([*sums, *[None] * spare], len(places)):
            rest, factors = monomial, []
            for total, place in zip(chosen, places, strict=True):
                if total is None:
                    factors.append(length_term(self._graph, length) ** -1)
                else:
                    rest = divide_monomials(rest, ((total.index, 1),))
                    factors.append(self._entry(total, place))
            options.append(self._graph.multiply(self._rewriter.monomial_term(rest), *factors))
        return self._graph.add(*options) / len(options)

    def _entry(self, total: Term, place: int) -> Term:
        """Return the general term of a sum, with its index at this position."""
        return self._speller.spell(total.args[0], dict.fromkeys(lane_of(total, ReduceSum), place))

    def _by_linearity(self, goal: Polynomial) -> Iterator[Term]:
        """Split a sum such as Σ (x + y)² into a sum for each monomial, where that lets some cancel."""
        whole = self._term(goal)
        for total in self._atoms(goal):
            lane = lane_of(total, ReduceSum)
            powers = {e for monomial in goal for k, e in monomial if k == total.index}
            if lane and all(e > 0 and e.denominator == 1 for e in powers):
                body = self._expand(total.args[0]).items()
                sums = (self._speller.total(self._term({m: c}), lane) for m, c in body)
                whole = _substitute(whole, total, self._graph.add(*sums))
        if len(self._expand(whole)) < len(goal) and self.show(whole):
            yield whole

    def _by_clearing(self, goal: Polynomial) -> Iterator[Term]:
        """Multiply the goal by those of its positive divisors that can be taken apart."""
        divisors: dict[int, Number] = {}
        for k, e in (pair for monomial in goal for pair in monomial):
            atom = self._graph.terms[k]
            is_compound = atom.op == "add" or bool(lane_of(atom, ReduceSum))
            if e < 0 and is_compound and self._context.range(atom).inside(POSITIVE):
                divisors[k] = max(divisors.get(k, 0), -e)
        if divisors:
            inverse = tuple(sorted(((k, -e) for k, e in divisors.items()), reverse=True))
            cleared = self._term({divide_monomials(m, inverse): c for m, c in goal.items()})
            if self.show(cleared):
                yield cleared * self._rewriter.monomial_term(inverse)

    def _by_squaring(self, goal: Polynomial) -> Iterator[Term]:
        """Show a ≥ b from a² ≥ b², where a is the part of the goal that is evidently positive."""
        if all(e.denominator != 2 for monomial in goal for _, e in monomial):
            return
        added = {m: c for m, c in goal.items() if c > 0 and self._combiner.is_nonnegative(m)}
        a, b = self._term(added), self._term({m: -c for m, c in goal.items() if m not in added})
        if added and self._is_evident(a) and self.show(a**2 - b**2):
            self._conclude("roots keep order", a, b)
            yield a - b

    def _by_exponentials(self, goal: Polynomial) -> Iterator[Term]:
        """Show a ≥ 0 from exp a ≥ 1, where a is a sum with logarithms among its terms."""
        alone = self._atoms({m: c for m, c in goal.items() if len(m) == 1 and m[0][1] == 1})
        logs = [atom for atom in alone if atom.op == "function" and atom.label == "log"]
        if logs:
            weights = (Fraction(goal.get(((atom.index, 1),), 1)) for atom in logs)
            scale = math.lcm(*(weight.denominator for weight in weights))
            a = self._term({m: c * scale for m, c in goal.items()})
            if self.show(function("exp", a) - 1):
                self._conclude("log keeps order", a)
                yield a / scale

    def _by_cases(self, goal: Polynomial) -> Iterator[Term]:
        """Hand a goal with comparisons in it to case analysis, as the equation g = max(g, 0)."""
        term = self._term(goal)
        parts = subterms([term], lambda each: each.args if each.is_entrywise else ())
        if not any(part.op == "switch" or part.label == "floor" for part in parts):
            return
        known = []
        for fact in self._facts(goal):
            self._establish(fact)
            if self.equate(spelt := self._term(self._expand(fact.term)), fact.term):
                self._record_range(fact.term)
                known.append(spelt)
        normaliser = Normaliser(self._reading, self._transcript, lambda *_: None)
        normaliser.add_facts(known)
        clipped = self._graph.switch(term, 0, 0, term, term)
        if CaseAnalysis((term, clipped), self._effort).show(normaliser):
            self.laws.append("cases")
            yield clipped

    def _conclude(self, rule: str, *args: Term) -> None:
        self._transcript.add_step("rule", rule, list(args))
        self.laws.append(rule)


def _substitute(root: Term, old: Term, new: Term) -> Term:
    """Return a term with `new` in the place of `old`, outside its array operations."""
    done = {old: new}
    for term in subterms([root], lambda each: each.args if each.is_entrywise else ()):
        if term not in done:
            done[term] = (
                term.with_args(map(done.__getitem__, term.args)) if term.is_entrywise else term
            )
    return done[root]


_Strategy = Callable[[OrderSearch, Polynomial], Iterator[Term]]
_STRATEGIES: tuple[_Strategy, ...] = (
    OrderSearch._by_combination,
    OrderSearch._by_each_entry,
    OrderSearch._by_branches,
    OrderSearch._by_linearity,
    OrderSearch._by_squaring,
    OrderSearch._by_clearing,
    OrderSearch._by_exponentials,
    OrderSearch._by_terms_of_sums,
    OrderSearch._by_cases,
)
