"""`prove(using=)`: rewriting from both ends, then algebra if boxes have a meaning, or a model."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, TypeVar, final

from catlearn._deadline import OutOfTimeError, within
from catlearn.diagram.copies import form_up_to_copies
from catlearn.diagram.terms import title
from catlearn.errors import LimitError, counted
from catlearn.morphism.rules import Rule
from catlearn.proof.kernel.rewrites import ByRules, check_chain, replayed, statement_of
from catlearn.proof.prover import Prover, first_verdict, headline
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules import models
from catlearn.proof.rules.derivation import Derivation, RewriteStep, step_at
from catlearn.proof.rules.meeting import Meeting, Reached

T = TypeVar("T")
_AT_FIRST = 400  # diagrams, before other methods get a turn
_MOST_ENDS = 3  # of each side, that algebra is tried on


@final
class RuleProver:
    def __init__(self, subject: ByRules, sides: tuple[str, str], timeout: float) -> None:
        self._subject, self._claim, self._sides = subject, subject.claim, sides
        self._end = time.monotonic() + timeout
        self._meeting = Meeting(self._claim.lhs, self._claim.rhs, subject.rules)
        self._is_complete = True  # whether no match has been passed over
        self._rules: dict[int, Verdict] = {}
        self._assuming = ""

    def verdict(self) -> Verdict:
        other = self._by_algebra if self._claim.lhs._has_meaning else self._by_model
        at_first = partial(self._by_meeting, _AT_FIRST)
        verdict = first_verdict([at_first, other, self._relabelled, self._by_meeting])
        if verdict is None:
            seen = counted(sum(map(len, self._meeting.seen)), "diagram")
            tried = f"Rewrote both sides into {seen}, and they did not meet."
            verdict = Verdict("unknown", steps=(ProofStep(tried),))
        claim = headline(self._claim, self._sides, "≅" if verdict.relabelled else "=")
        return replace(
            verdict, claim=claim + self._assuming, sides=(self._claim.lhs, self._claim.rhs)
        )

    def _share(self, part: float) -> float:
        return max((self._end - time.monotonic()) * part, 1e-3)

    def _bounded(self, part: float, work: Callable[[], T]) -> T | None:
        with suppress(OutOfTimeError, LimitError, RecursionError):
            return within(self._share(part), work)
        self._is_complete = False
        return None

    def _by_meeting(self, *most: int) -> Verdict | None:
        meeting, claim = self._meeting, self._claim
        self._bounded(0.3 if most else 0.8, lambda: meeting.run(*most))
        order = tuple(range(claim.lhs._wiring.n_params))
        if meeting.ends and claim.via is None and claim.pairing in (None, order):
            return self._proved(*meeting.ends, order=order)
        if meeting.exhausted is None or claim.lhs._has_meaning or not self._is_complete:
            return None
        found = counted(len(meeting.seen[meeting.exhausted]), "diagram")
        reason = (
            f"The rules take the {('left', 'right')[meeting.exhausted]} side to {found} in all, "
            "and the other side is not among them."
        )
        if not self._subject.rules:
            reason = "The diagrams differ, even modulo the laws of a symmetric monoidal category."
        method = "an exhausted search" if self._subject.rules else "comparing the diagrams"
        return Verdict("refuted", method=method, counterexample=Counterexample(reason))

    def _relabelled(self) -> Verdict | None:
        claim = self._claim
        if claim.via is not None or claim.lhs._wiring.n_params < 2:
            return None
        meeting = Meeting(claim.lhs, claim.rhs, self._subject.rules, ordered=False)
        self._bounded(0.3, lambda: meeting.run(5 * _AT_FIRST))
        if meeting.ends is None:
            return None
        left, right = (
            form_up_to_copies(p.diagram._wiring, ordered_params=False) for p in meeting.ends
        )
        pairs = left.matching(right)
        order = tuple(pairs[1 + k] - 1 for k in range(claim.lhs._wiring.n_params))
        return self._proved(*meeting.ends, order=order) if claim.pairing in (None, order) else None

    def _by_model(self) -> Verdict | None:
        claim = self._claim.lhs._wiring, self._claim.rhs._wiring
        rules = [(rule.lhs._wiring, rule.rhs._wiring) for rule in self._subject.rules]

        def search() -> models.Model | None:
            found = models.by_counting(claim, rules, self._subject.boxes())
            return (
                found
                or models.in_finite_sets(claim, rules, 2)
                or models.in_finite_sets(claim, rules, 3)
            )

        is_complete, model = self._is_complete, self._bounded(0.1, search)
        self._is_complete = is_complete
        if model is None:
            return None
        example = Counterexample(
            model.description,
            inputs=model.inputs,
            functions=model.boxes,
            lhs=model.lhs,
            rhs=model.rhs,
        )
        return Verdict("refuted", method="a model of the rules", counterexample=example)

    def _by_algebra(self) -> Verdict | None:
        """Between the sides themselves, and then between the smallest that they rewrite to."""
        starts = [next(iter(seen.values())) for seen in self._meeting.seen]
        ends = product(*(self._meeting.smallest(side, _MOST_ENDS) for side in (0, 1)))
        for left, right in [starts, *(pair for pair in ends if pair[0].depth + pair[1].depth)]:
            sides = (self._claim.lhs, left), (self._claim.rhs, right)
            reached = [replayed(self._subject, f._wiring, self._encoded(p)) for f, p in sides]
            prover = Prover(self._subject.between(*reached), self._sides)
            verdict = prover.verdict(self._share(0.25))
            if verdict:
                return self._proved(left, right, algebra=verdict)
            is_of_the_sides = left.depth + right.depth == 0
            # A counterexample need not obey an assumed rule.
            if is_of_the_sides and verdict.status == "refuted" and self._are_all_rules_true():
                return verdict
        return None

    def _are_all_rules_true(self) -> bool:
        return all(self._rule(k) for k in range(len(self._subject.rules)))

    def _rule(self, k: int) -> Verdict:
        if k not in self._rules:
            rule = self._subject.rules[k]
            self._rules[k] = Prover(statement_of(rule)).verdict(min(self._share(0.2), 5))
        return self._rules[k]

    def _encoded(self, place: Reached) -> list[Any]:
        return [step_at(match)._encoded(self._subject) for match in place.matches()]

    def _proved(
        self,
        left: Reached,
        right: Reached,
        order: Sequence[int] = (),
        algebra: Verdict | None = None,
    ) -> Verdict:
        subject, has_meaning = self._subject, self._claim.lhs._has_meaning
        chains = {"left": self._encoded(left), "right": self._encoded(right)}
        used = sorted({step[0] for chain in chains.values() for step in chain})
        proofs = {str(k): self._rule(k).certificate for k in used if has_meaning}
        rest = {"order": list(order), "algebra": algebra and algebra.certificate, "rules": proofs}
        assumed = check_chain(subject, certificate := chains | rest).assumed
        steps = [step_at(match) for match in left.matches()]
        later = [step_at(match, backwards=True) for match in reversed(right.matches())]
        lines = [*map(_line, steps), *(algebra.steps if algebra else ()), *map(_line, later)]
        names = self._claim.lhs.param_names, self._claim.rhs.param_names
        moves = ", ".join(f"{names[0][j]} ↦ {names[1][k]}" for j, k in enumerate(order) if j != k)
        verdict = replace(algebra or Verdict("proved", _moves=moves), certificate=certificate)
        if (algebra or moves) and left.diagram.params == right.diagram.params:
            steps.append(
                _joining("relabelling" if moves else "algebra", left.diagram, right.diagram)
            )
        conditions = [_assumption(subject.rules[k], self._rule(k)) for k in assumed if has_meaning]
        if conditions:
            self._assuming = f", assuming {', '.join(repr(subject.rules[k].name) for k in assumed)}"
        methods = [f"rewriting in {counted(left.depth + right.depth, 'step')}", verdict.method]
        return replace(
            verdict,
            method=", then ".join(filter(None, methods)),
            steps=tuple(lines) or (ProofStep("The sides are the same string diagram."),),
            conditions=(*conditions, *verdict.conditions),
            derivation=Derivation(self._claim.lhs)._with(steps + later),
            _statement=subject,
        )


def _line(step: RewriteStep) -> ProofStep:
    ends = (title(side._wiring.flat) for side in (step.rule.lhs, step.rule.rhs))
    return ProofStep(" becomes ".join(ends), step.rule._title.replace("'", ""))


def _joining(name: str, source: Any, target: Any) -> RewriteStep:
    """A step whose rule is the whole of its two ends."""
    target = target.with_param_names(*source.param_names)
    return RewriteStep(
        Rule(name, source, target), source, target, source, source.named(name)._wiring, 0
    )


def _assumption(rule: Rule, verdict: Verdict) -> ProofStep:
    reason = {
        "proved": f"assumed; it is proved only provided that {'; '.join(verdict.conditions)}",
        "refuted": f"assumed; it does not hold in general: {verdict.counterexample}",
        "unknown": "assumed; it could not be proved",
    }
    return ProofStep(f"the rule {rule.name!r} holds", reason[verdict.status])
