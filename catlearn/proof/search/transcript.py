"""The steps of a proof so far. Each is run on the kernel's `Context` as it is written down."""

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
    """The assumptions contradict each other, which settles the current case."""


@final
class Transcript:
    """A list of proof steps, and the `context` that holds what they have shown.

    Each `show_…` method returns whether two terms could be shown equal, and adds the steps that
    show it. Any method that adds a step raises `ImpossibleError` if the context becomes
    contradictory.
    """

    def __init__(self, context: Context, fingerprints: Fingerprints) -> None:
        self.context, self.fingerprints = context, fingerprints
        self.steps: list[Step] = []
        # For some terms t, a k and a term that is known to equal t ** k.
        self.relations: dict[Term, tuple[int, Term]] = {}

    def case(self, term: Term, sign: int) -> Transcript:
        """Return an empty transcript for the case in which `term` has this sign."""
        inner = Transcript(self.context.case(term, sign), self.fingerprints)
        inner.relations = dict(self.relations)
        return inner

    def add_step(self, *step: Any) -> None:
        """Run a step on the context, which checks it, and write it down."""
        self.context.run([step])
        self._record(step)

    def add_checked_step(self, first: Term, second: Term, *step: Any) -> None:
        """Write down a step that is known to show `first` equal to `second`, without running it."""
        self.context.assume(Equal(first, second))
        self._record(step)

    def _record(self, step: Step) -> None:
        self.steps.append(step)
        if self.context.is_absurd:
            raise ImpossibleError

    def show_by_algebra(self, first: Term, second: Term, budget: int = LOCAL_BUDGET) -> bool:
        """Show two terms equal by the laws of a field, within `budget` products of monomials."""
        if self.context.same(first, second):
            return True
        fingerprints, hints, used = self.fingerprints, [], {}
        # Fill the memo for all the subterms in one pass.
        fingerprints(first)
        fingerprints(second)

        def hint(term: Term, cofactors: Iterable[Polynomial]) -> str:
            """Open a term unless it is nonzero and its cofactors look like zero by themselves."""
            if term in self.relations:
                used[term] = self.relations[term]
            is_needed = any(map(fingerprints.of_polynomial, cofactors))
            if not fingerprints(term):
                choice = OPEN_ALL
            elif is_needed:
                choice = OPEN
            else:
                choice = KEEP
            hints.append(choice)
            return choice

        algebra = Algebra(self.context.in_domain, budget, self.relations)
        try:
            if not algebra.equal(first, second, hint):
                return False
        except TooLargeError:
            return False
        relations = [[term**degree, value] for term, (degree, value) in used.items()]
        self.add_checked_step(first, second, "algebra", first, second, "".join(hints), relations)
        return True

    def show_equal(self, first: Term, second: Term) -> bool:
        """Show two terms equal that have one shape, down to parts that are equal by algebra."""
        return self.show_by_congruence(first, second, deep=True) or self.show_by_algebra(
            first, second
        )

    def show_by_congruence(self, first: Term, second: Term, *, deep: bool = False) -> bool:
        """Show two terms equal as one operation on equal arguments.

        The arguments must be known to be equal, unless `deep`: then that is shown too.
        """
        context = self.context
        if context.same(first, second):
            return True
        if (first.op, first.label, len(first.args)) != (second.op, second.label, len(second.args)):
            return False
        for a, b in zip(first.args, second.args, strict=True):
            if context.same(a, b):
                continue
            if not deep:
                return False
            if first.op in ("add", "multiply"):
                is_shown = self.show_by_congruence(a, b, deep=True)
            else:
                is_shown = self.show_equal(a, b)
            if not is_shown:
                return False
        self.add_step("congruence", first, second)
        return True

    def substitute(
        self, whole: Term, part: Term, value: Term, times: Term, plus: Term
    ) -> Term | None:
        """Return value·times + plus, shown equal to `whole`, or None if that fails.

        `whole` must be part·times + plus by algebra, and `part` must be known to equal `value`.
        """
        before = part * times + plus
        after = value * times + plus
        if self.show_by_algebra(whole, before) and self.show_by_congruence(
            before, after, deep=True
        ):
            return after
        return None

    def tighten_range(self, term: Term, equal: Term | None = None) -> None:
        """Narrow the range of `term` to what its arguments imply, if that is new.

        Given a term that is known to be `equal`, the step is added if it is new for that term.
        """
        if not self.context.range(equal or term).inside(self.context.from_args(term)):
            self.add_step("bound", term)
