"""The steps found so far. Each is tried on a context of the kernel's as it is written down."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, final

from catlearn.proof.kernel.algebra import KEEP, OPEN, OPEN_ALL, Algebra, Polynomial, TooLargeError
from catlearn.proof.kernel.context import Context, Step
from catlearn.proof.kernel.rules import Equal
from catlearn.proof.kernel.terms import Term
from catlearn.proof.search.fingerprints import Fingerprints

LOCAL_BUDGET = 5_000  # products of terms, for an equation that is a small part of a proof


class ImpossibleError(Exception):
    """What has been assumed holds nowhere, which settles the case at hand."""


@final
class Transcript:
    def __init__(self, context: Context, fingerprints: Fingerprints) -> None:
        self.context, self.fingerprints = context, fingerprints
        self.steps: list[Step] = []
        # For some terms t, a k and a term that is known to equal t ** k.
        self.relations: dict[Term, tuple[int, Term]] = {}

    def case(self, term: Term, sign: int) -> Transcript:
        inner = Transcript(self.context.case(term, sign), self.fingerprints)
        inner.relations = dict(self.relations)
        return inner

    def step(self, *step: Any) -> None:
        self.context.run([step])
        self._record(step)

    def conclude(self, first: Term, second: Term, *step: Any) -> None:
        """Write down a step that has been worked through already."""
        self.context.assume(Equal(first, second))
        self._record(step)

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        if self.context.is_absurd:
            raise ImpossibleError

    def by_algebra(self, first: Term, second: Term, budget: int = LOCAL_BUDGET) -> bool:
        if self.context.same(first, second):
            return True
        fingerprints, hints, used = self.fingerprints, [], {}
        fingerprints(first), fingerprints(second)

        def hint(term: Term, cofactors: Iterable[Polynomial]) -> str:
            if term in self.relations:
                used[term] = self.relations[term]
            is_needed = any(map(fingerprints.of_polynomial, cofactors))
            hints.append(OPEN_ALL if not fingerprints(term) else OPEN if is_needed else KEEP)
            return hints[-1]

        try:
            if not Algebra(self.context.in_domain, budget, self.relations).equal(
                first, second, hint
            ):
                return False
        except TooLargeError:
            return False
        relations = [[term**degree, value] for term, (degree, value) in used.items()]
        self.conclude(first, second, "algebra", first, second, "".join(hints), relations)
        return True

    def link(self, first: Term, second: Term) -> bool:
        """Show terms equal that have one shape, down to parts that are equal by algebra."""
        return self.by_congruence(first, second, deep=True) or self.by_algebra(first, second)

    def by_congruence(self, first: Term, second: Term, *, deep: bool = False) -> bool:
        context = self.context
        if context.same(first, second):
            return True
        if (first.op, first.label, len(first.args)) != (second.op, second.label, len(second.args)):
            return False
        is_arithmetic = first.op in ("add", "multiply")
        for a, b in zip(first.args, second.args, strict=True):
            if not context.same(a, b):
                if not deep:
                    return False
                if not (self.by_congruence(a, b, deep=True) if is_arithmetic else self.link(a, b)):
                    return False
        self.step("congruence", first, second)
        return True

    def replace(self, whole: Term, part: Term, value: Term, times: Term, plus: Term) -> Term | None:
        """`whole` is part·times + plus by algebra, and `part` is `value`: value·times + plus."""
        before, after = (term * times + plus for term in (part, value))
        is_shown = self.by_algebra(whole, before) and self.by_congruence(before, after, deep=True)
        return after if is_shown else None

    def tighten(self, term: Term, equal: Term | None = None) -> None:
        """Give a term, and an `equal` one, whatever range its arguments imply."""
        if not self.context.range(equal or term).inside(self.context.from_args(term)):
            self.step("bound", term)
