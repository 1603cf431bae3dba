"""Case analysis: two terms are compared where a third is negative, zero and positive.

A *kink* is a term at whose zeros some box has no derivative. A proof may leave those points out.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

from catlearn.proof.kernel.terms import Term, by_age, entrywise_subterms, subterms
from catlearn.proof.search.inequalities import seek_contradiction
from catlearn.proof.search.normal_forms import Normaliser
from catlearn.proof.search.signs import is_sign
from catlearn.proof.search.transcript import ImpossibleError


class Effort(NamedTuple):
    """The limits of one attempt at a claim."""

    products: int  # products of monomials, in one step of algebra
    cases: int  # cases, for one pair of terms
    points: int  # points at which to look for a difference
    moves: int  # moves in index notation


FIRST = Effort(products=20_000, cases=0, points=0, moves=400)
QUICK = Effort(products=20_000, cases=60, points=12, moves=4_000)
THOROUGH = Effort(products=2_000_000, cases=3_000, points=200, moves=200_000)


@final
class CaseAnalysis:
    """An attempt to show one pair of terms equal. `count` is the number of cases looked at."""

    def __init__(self, pair: tuple[Term, Term], effort: Effort) -> None:
        self._pair, self._effort = pair, effort
        self.count = 0

    def show(self, here: Normaliser, done: Sequence[Term] = (), *, may_split: bool = True) -> bool:
        """Return whether the pair could be shown equal: by normal forms, or failing that by cases.

        `here` is the normaliser of the current case, and `done` are the terms whose signs make up
        that case. `ImpossibleError` is raised if its assumptions contradict each other.
        """
        first, second = here.normal_pair(*self._pair)
        if here.transcript.show_by_algebra(first, second, self._effort.products):
            return True
        seek_contradiction(here, here.facts)
        if not may_split:
            return False
        term = self._next_split(here, [first, second], done)
        if term is None:
            return self._show_by_order(here, here.normal(first - second))
        return self._show_by_cases(here, term, done)

    def _show_by_cases(self, here: Normaliser, term: Term, done: Sequence[Term]) -> bool:
        """Show the pair equal for each sign of `term`."""
        proofs = {}
        for sign in (1, -1):
            if (steps := self._prove_case(here, term, sign, done)) is None:
                return False
            proofs[sign] = steps
        # A kink is left out only if the sides need it to be. That adds to every case's context.
        kinks = self._kinks_at(here, term)
        steps = self._prove_case(here, term, 0, done, may_split=not kinks)
        if steps is None and kinks:
            for kink in kinks:
                here.transcript.add_step("off a kink", kink)
            here.add_facts(kinks)
            steps = self._prove_case(here, term, 0, done)
        if steps is None:
            return False
        cases = [proofs[-1], steps, proofs[1]]
        here.transcript.add_checked_step(*self._pair, "cases", term, *self._pair, cases)
        return True

    def _prove_case(
        self, here: Normaliser, term: Term, sign: int, done: Sequence[Term], may_split: bool = True
    ) -> list[object] | None:
        """Return the steps that show the pair equal where `term` has this sign, or else None."""
        transcript = here.transcript.case(term, sign)
        if transcript.context.is_absurd:
            return []
        self.count += 1
        if self.count > self._effort.cases:
            return None
        try:
            inner = Normaliser(here.reading, transcript, here.lemmas, here)
            inner.add_facts([term])
            if not self.show(inner, [*done, term], may_split=may_split):
                return None
        except ImpossibleError:
            pass
        return list(transcript.steps)

    def _show_by_order(self, here: Normaliser, difference: Term) -> bool:
        """Split on the sign of the difference itself: the facts may rule out both < and >."""
        if not here.facts and all(term.label != "floor" for term in subterms([difference])):
            return False
        proofs = []
        for sign in (-1, 0, 1):
            if (steps := self._prove_case(here, difference, sign, (), may_split=False)) is None:
                return False
            proofs.append(steps)
        here.transcript.add_checked_step(*self._pair, "cases", difference, *self._pair, proofs)
        return True

    def _next_split(self, here: Normaliser, pair: list[Term], done: Sequence[Term]) -> Term | None:
        """Return the innermost term whose sign is used and not known, in the pair or in a fact.

        A case about one entry cannot reach inside an array box, so a sign in there is skipped.
        """
        for roots in (pair, list(map(here.normal, here.facts))):
            reached = set(entrywise_subterms(roots))
            for term in filter(is_sign, subterms(roots)):
                inner = term.args[0]
                is_inside = term not in reached and (term.wide or here.context.at_one_entry)
                if not is_inside and inner not in done and len(here.context.range(inner).signs) > 1:
                    return inner
        return None

    def _kinks_at(self, here: Normaliser, term: Term) -> list[Term]:
        """Return the kinks that may be left out and whose signs involve the sign of `term`."""
        context, found = here.context, []
        for kink in sorted(context.setting.kinks, key=by_age):
            if kink in here.normal_forms and context.range(kink).holds(0):
                signs = filter(is_sign, subterms([here.signs.sign_of(here.normal(kink))]))
                if any(sign.args[0] is term for sign in signs) and context.may_avoid(kink):
                    found.append(kink)
        return found
