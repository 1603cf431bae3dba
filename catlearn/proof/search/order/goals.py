"""Showing that a term is not negative, by reducing that to simpler goals.

A *strategy* takes a goal, multiplied out, and yields terms whose sign the kernel's bounds can see,
once it has shown any smaller goals. Algebra or index notation then shows such a term equal to the
goal. A step that turns out to lead nowhere is true all the same, and stays in the certificate.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import final

from catlearn.proof.kernel.algebra import Polynomial, TooLargeError
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.ranges import NONNEGATIVE
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term, entrywise_subterms, subterms
from catlearn.proof.search.arrays.comparison import compare_terms
from catlearn.proof.search.cases import Effort
from catlearn.proof.search.order.axes import Axes, Speller
from catlearn.proof.search.order.combinations import Combiner
from catlearn.proof.search.order.facts import (
    Fact,
    hypothesis_facts,
    reduction_facts,
)
from catlearn.proof.search.rewriter import Rewriter
from catlearn.proof.search.transcript import Transcript

Strategy = Callable[["OrderSearch", Polynomial], Iterator[Term]]
_DEEPEST = 6  # strategies, one within another
_MOST_GOALS = 400  # however great the effort


@final
class OrderSearch:
    """A search for a proof that `goal` is not negative. `laws` names what the proof uses.

    With an effort that allows no cases, only bounds are tried.
    """

    def __init__(
        self,
        reading: Reading,
        transcript: Transcript,
        goal: Term,
        effort: Effort,
        strategies: Sequence[Strategy],
    ) -> None:
        self.reading, self.transcript, self.effort = reading, transcript, effort
        self.graph, self.context = reading.graph, transcript.context
        self.given = [each.term for each in reading.given]
        self.rewriter = Rewriter(reading.graph, transcript)
        self.speller = Speller(reading.claim.source_types, self.rewriter.normal(goal))
        self.combiner = Combiner(self.rewriter)
        self._strategies = strategies
        self._goals_left = min(effort.cases, _MOST_GOALS)
        self._open: list[Polynomial] = []  # the goals that are being worked on, outermost first
        self.laws: list[str] = []

    def show(self, goal: Term) -> bool:
        """Return whether the goal could be shown to be at least 0, in every entry."""
        if self.is_evident(goal):
            return True
        self._goals_left -= 1
        if self._goals_left < 0 or len(self._open) == _DEEPEST:
            return False
        polynomial = self.expand(self.rewriter.normal(goal))
        if polynomial in self._open:
            return False
        self._open.append(polynomial)
        try:
            return any(self._try(goal, strategy, polynomial) for strategy in self._strategies)
        finally:
            self._open.pop()

    def equate(self, first: Term, second: Term) -> bool:
        """Show two terms equal, by algebra or else in index notation."""
        if self.transcript.show_by_algebra(first, second):
            return True
        shown = compare_terms(self.context, [(first, second)], self.given, self.effort.moves)
        if shown is not None:
            self.transcript.add_checked_step(first, second, *shown.step)
        return shown is not None

    def tighten(self, root: Term) -> None:
        """Narrow the range of a term and of all its parts, by interval arithmetic."""
        for term in subterms([root]):
            self.transcript.tighten_range(term)

    def _try(self, goal: Term, strategy: Strategy, polynomial: Polynomial) -> bool:
        """Apply one strategy. If it fails, forget the laws that it used."""
        count = len(self.laws)
        try:
            for evident in strategy(self, polynomial):
                if self.is_evident(evident) and self.equate(goal, evident):
                    self.record_range(evident)
                    if self.context.range(goal).inside(NONNEGATIVE):
                        return True
                del self.laws[count:]
        except TooLargeError:
            pass
        del self.laws[count:]
        return False

    def record_range(self, term: Term) -> None:
        """Pass the bounds of a term on to the terms that are known to equal it."""
        self.transcript.add_step("bound", term)

    def is_evident(self, term: Term) -> bool:
        """Return whether interval arithmetic shows a term to be at least 0."""
        self.tighten(term)
        return self.context.range(term).inside(NONNEGATIVE)

    def expand(self, term: Term) -> Polynomial:
        """Return a term spelt out and multiplied out."""
        spelt = self.speller.spell(term)
        self.tighten(spelt)
        normal = self.rewriter.normal(spelt)
        self.tighten(normal)
        return self.rewriter.expansion(normal)

    def term(self, polynomial: Polynomial) -> Term:
        """Return a polynomial as a term."""
        return self.rewriter.polynomial_term(polynomial)

    def atoms(self, polynomial: Polynomial) -> list[Term]:
        """Return the terms that a polynomial takes as its unknowns."""
        indices = {k for monomial in polynomial for k, _ in monomial}
        return [self.graph.terms[k] for k in sorted(indices)]

    def axes(self, polynomial: Polynomial) -> Axes:
        """Return the axes along which a polynomial may vary."""
        return self.speller.axes(self.term(polynomial))

    def facts(self, goal: Polynomial) -> list[Fact]:
        """Return the hypotheses, and the facts about maxima and sums, at the goal's axes."""
        parts = entrywise_subterms(self.atoms(goal))
        return [
            *hypothesis_facts(self.context, self.speller, self.given, self.axes(goal)),
            *reduction_facts(self.context, self.speller, parts, self.axes(goal)),
        ]

    def establish(self, fact: Fact) -> None:
        """Write down the steps that show a fact."""
        if fact.rule is not None:
            for premise in self.context.statement(*fact.rule)[:-1]:
                if isinstance(premise, Lies):
                    self.tighten(premise.term)
            self.transcript.add_step("rule", *fact.rule)
        self.tighten(fact.term)

    def conclude(self, rule: str, *args: Term) -> None:
        """Apply a rule of the kernel whose premises are known, and name it among the laws."""
        self.transcript.add_step("rule", rule, list(args))
        self.laws.append(rule)


def substitute(root: Term, old: Term, new: Term) -> Term:
    """Return a term with `new` in the place of `old`, outside its array operations."""
    done = {old: new}
    for term in entrywise_subterms([root]):
        if term not in done:
            done[term] = (
                term.with_args(map(done.__getitem__, term.args)) if term.is_entrywise else term
            )
    return done[root]
