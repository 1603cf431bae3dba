"""Showing two terms equal by identities, and failing that by cases on a sign in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

from catlearn.proof.kernel.terms import Term, by_age, subterms
from catlearn.proof.search.inequalities import contradict
from catlearn.proof.search.normal_forms import Normaliser
from catlearn.proof.search.signs import is_sign
from catlearn.proof.search.transcript import ImpossibleError


class Effort(NamedTuple):
    products: int  # of terms, in one expansion
    cases: int  # for one pair
    points: int  # at which to look for a difference
    moves: int  # in index notation


FIRST, QUICK = Effort(20_000, 0, 0, 400), Effort(20_000, 60, 12, 4_000)
THOROUGH = Effort(2_000_000, 3_000, 200, 200_000)


@final
class CaseAnalysis:
    """Of one pair. `count` is the number of cases that it has looked at."""

    def __init__(self, pair: tuple[Term, Term], effort: Effort) -> None:
        self._pair, self._effort = pair, effort
        self.count = 0

    def show(self, here: Normaliser, done: Sequence[Term] = (), *, may_split: bool = True) -> bool:
        """`done` are the terms whose signs make up the case at hand."""
        first, second = here.normal_pair(*self._pair)
        if here.transcript.by_algebra(first, second, self._effort.products):
            return True
        contradict(here, here.facts)
        if not may_split:
            return False
        term = self._next_split(here, [first, second], done)
        if term is None:
            return self._by_order(here, here.normal(first - second))
        return self._split(here, term, done)

    def _split(self, here: Normaliser, term: Term, done: Sequence[Term]) -> bool:
        proofs = {}
        for sign in (1, -1):
            if (steps := self._case(here, term, sign, done)) is None:
                return False
            proofs[sign] = steps
        # A kink is left out only if the sides need it to be. That adds to every case's context.
        kinks = self._kinks_at(here, term)
        steps = self._case(here, term, 0, done, may_split=not kinks)
        if steps is None and kinks:
            for kink in kinks:
                here.transcript.step("off a kink", kink)
            here.take_in(kinks)
            steps = self._case(here, term, 0, done)
        if steps is None:
            return False
        cases = [proofs[-1], steps, proofs[1]]
        here.transcript.conclude(*self._pair, "cases", term, *self._pair, cases)
        return True

    def _case(
        self, here: Normaliser, term: Term, sign: int, done: Sequence[Term], may_split: bool = True
    ) -> list[object] | None:
        transcript = here.transcript.case(term, sign)
        if transcript.context.is_absurd:
            return []
        self.count += 1
        if self.count > self._effort.cases:
            return None
        try:
            inner = Normaliser(here.reading, transcript, here.lemmas, here)
            inner.take_in([term])
            if not self.show(inner, [*done, term], may_split=may_split):
                return None
        except ImpossibleError:
            pass
        return list(transcript.steps)

    def _by_order(self, here: Normaliser, difference: Term) -> bool:
        """With no sign left to split on, the facts may forbid either side to be the greater."""
        if not here.facts and all(term.label != "floor" for term in subterms([difference])):
            return False
        proofs = []
        for sign in (-1, 0, 1):
            if (steps := self._case(here, difference, sign, (), may_split=False)) is None:
                return False
            proofs.append(steps)
        here.transcript.conclude(*self._pair, "cases", difference, *self._pair, proofs)
        return True

    def _next_split(self, here: Normaliser, pair: list[Term], done: Sequence[Term]) -> Term | None:
        """The innermost open sign. A case about one entry cannot reach inside an array box."""
        for roots in (pair, list(map(here.normal, here.facts))):
            reached = set(subterms(roots, lambda term: term.args if term.is_entrywise else ()))
            for term in filter(is_sign, subterms(roots)):
                inner = term.args[0]
                is_inside = term not in reached and (term.wide or here.context.at_one_entry)
                if not is_inside and inner not in done and len(here.context.range(inner).signs) > 1:
                    return inner
        return None

    def _kinks_at(self, here: Normaliser, term: Term) -> list[Term]:
        """The kinks that may be left out, among those whose sign has that of `term` in it."""
        context, found = here.context, []
        for kink in sorted(context.setting.kinks, key=by_age):
            if kink in here.known and context.range(kink).holds(0):
                signs = filter(is_sign, subterms([here.signs.of(here.normal(kink))]))
                if any(sign.args[0] is term for sign in signs) and context.may_avoid(kink):
                    found.append(kink)
        return found
