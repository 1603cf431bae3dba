"""`prove(using=)`: rewriting from both ends, then algebra if boxes have a meaning, or a model."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, TypeVar, final

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.categories.rules import Rule
from catlearn.diagram.copies import form_up_to_copies
from catlearn.diagram.terms import title_of
from catlearn.errors import InputError, LimitError, pluralise
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.rewrites import (
    ByRules,
    cells_of,
    domain_of,
    grounds_of,
    has_conditions,
    may_meet_in,
    replay_rewrites,
    statement_of,
)
from catlearn.proof.prover import Prover, first_verdict, format_claim
from catlearn.proof.report import advice, conditions, explanation
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules import models
from catlearn.proof.rules.bidirectional_search import Meeting, Reached
from catlearn.proof.rules.derivation import Derivation, RewriteStep, step_at

T = TypeVar("T")
_AT_FIRST = 400  # diagrams, before other methods get a turn
_MOST_ENDS = 3  # of each side, that algebra is tried on


@final
class RuleProver:
    """`lemmas` has the verdicts on those rules, by position, that came proved."""

    def __init__(
        self,
        subject: ByRules,
        lemmas: Mapping[int, Verdict],
        sides: tuple[str, str],
        timeout: float,
    ) -> None:
        self._subject, self._claim, self._sides = subject, subject.claim, sides
        self._timeout, self._end = timeout, time.monotonic() + timeout
        self._meeting = Meeting(self._claim.lhs, self._claim.rhs, subject.rules)
        self._is_complete = True  # whether no match has been passed over
        self._rules = dict(lemmas)
        self._assuming = ""
        self._tried: list[str] = []
        self._compared: set[tuple[int, int]] = set()  # the pairs of ends that algebra has had
        if self._claim.lhs._has_meaning:
            for k in range(len(subject.rules)):
                self._check_rule(k)

    def verdict(self) -> Verdict:
        other = self._by_algebra if self._claim.lhs._has_meaning else self._by_model
        at_first = partial(self._by_meeting, _AT_FIRST)
        stages: list[Callable[[], Verdict | None]] = [
            at_first,
            other,
            self._relabelled,
            self._by_meeting,
        ]
        stages += [self._by_algebra] if self._claim.lhs._has_meaning else []
        verdict = first_verdict(stages)
        if verdict and verdict.conditions and self._claim.lhs._has_meaning:
            verdict = self._with_fewer_conditions(verdict)
        if verdict is None:
            seen = pluralise(sum(map(len, self._meeting.seen)), "diagram")
            self._tried.insert(0, f"Rewrote both sides into {seen}, and they did not meet.")
        return self._headed(verdict)

    def _with_fewer_conditions(self, verdict: Verdict) -> Verdict:
        """A rule that the claim does not need must not leave its conditions behind."""
        if not verdict.certificate["left"] and not verdict.certificate["right"]:
            return verdict
        direct = Prover(self._claim, self._sides, is_hint=True).verdict(min(self._share(0.25), 2))
        is_better = direct and len(direct.conditions) < len(verdict.conditions)
        return (is_better and self._proved([], [], algebra=direct)) or verdict

    def verdict_by(self, steps: Sequence[RewriteStep]) -> Verdict:
        """By these steps from the left side to the right, with no search."""
        order = tuple(range(self._claim.lhs._wiring.n_params))
        return self._headed(self._proved(steps, [], order))

    def _headed(self, verdict: Verdict | None) -> Verdict:
        if verdict is None:
            steps = tuple(map(ProofStep, dict.fromkeys(self._tried)))
            hints = advice.by_rules(self._timeout, is_out_of_time=not self._is_complete)
            verdict = Verdict("unknown", steps=steps, advice=hints)
        claim = format_claim(self._claim, self._sides, "≅" if verdict.relabelled else "=")
        return replace(
            verdict, claim=claim + self._assuming, sides=(self._claim.lhs, self._claim.rhs)
        )

    def _check_rule(self, k: int) -> None:
        """A rule may be an assumption about arbitrary boxes. One about definite maps must hold."""
        rule, verdict = self._subject.rules[k], self._rule(k)
        if _is_refuted_outright(verdict, statement_of(rule)):
            raise InputError(
                f"The rule {rule.name!r} is false, so nothing may be proved by it. "
                f"{verdict.counterexample} If it is meant for some values only, prove it with "
                "given=, and put that verdict in using=."
            )

    def _share(self, part: float) -> float:
        return max((self._end - time.monotonic()) * part, 1e-3)

    def _bounded(self, part: float, work: Callable[[], T]) -> T | None:
        with suppress(OutOfTimeError, LimitError, RecursionError):
            return run_within(self._share(part), work)
        self._is_complete = False
        return None

    def _by_meeting(self, *most: int) -> Verdict | None:
        meeting, claim = self._meeting, self._claim
        self._bounded(0.3 if most else 0.8, lambda: meeting.run(*most))
        order = tuple(range(claim.lhs._wiring.n_params))
        if meeting.ends and may_meet_in(claim, order):
            return self._proved(*_chains(*meeting.ends), order)
        if meeting.exhausted is None or claim.lhs._has_meaning or not self._is_complete:
            return None
        found = pluralise(len(meeting.seen[meeting.exhausted]), "diagram")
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
        return self._proved(*_chains(*meeting.ends), order) if may_meet_in(claim, order) else None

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
            if (id(left), id(right)) in self._compared:
                continue
            self._compared.add((id(left), id(right)))
            chains = _chains(left, right)
            sides = zip((self._claim.lhs, self._claim.rhs), self._encoded(*chains), strict=True)
            reached = [replay_rewrites(self._subject, f._wiring, steps) for f, steps in sides]
            verdict = Prover(self._subject.between(*reached), self._sides).verdict(
                self._share(0.25)
            )
            if verdict and (proved := self._proved(*chains, algebra=verdict)):
                return proved
            if not any(chains) and verdict.status == "refuted" and self._obeys_rules(verdict):
                return verdict
        return None

    def _obeys_rules(self, refuted: Verdict) -> bool:
        """A counterexample that chose the arbitrary boxes need not obey what is assumed of them."""
        if _is_refuted_outright(refuted, self._claim):
            return True
        rules = [self._rule(k) for k in range(len(self._subject.rules))]
        return all(rule and not _assumes_rules(rule) for rule in rules)

    def _rule(self, k: int) -> Verdict:
        if k not in self._rules:
            rule = self._subject.rules[k]
            self._rules[k] = self._by_its_cells(k) or Prover(statement_of(rule)).verdict(
                min(self._share(0.2), 5)
            )
        return self._rules[k]

    def _by_its_cells(self, k: int) -> Verdict | None:
        """A rule between loops that one rewrite of the cell gave, as a lemma that says so."""
        rule, subject = self._subject.rules[k], self._subject
        inner, cells = rule._applied_inside, cells_of(rule)
        if inner is None or cells is None:
            return None
        start, end = map(rule.lhs._from_wiring, cells)
        stated = inner._original or inner
        lemmas, own = {}, ByRules(statement_of(Rule(rule.name, start, end)), (stated,))
        if stated in subject.rules:
            j = subject.rules.index(stated)
            lemmas, own = {0: self._rule(j)}, replace(own, lemmas=(subject.subject_of(j),))
        steps = Derivation(start).by(inner, to=end).steps
        verdict = RuleProver(own, lemmas, self._sides, self._share(0.5)).verdict_by(steps)
        lemma = verdict._statement
        if lemma is None or has_conditions(grounds_of(lemma, verdict.certificate)):
            return None
        known = [*subject.lemmas, *[None] * (len(subject.rules) - len(subject.lemmas))]
        known[k] = lemma
        self._subject = replace(self._subject, lemmas=tuple(known))
        return verdict

    def _encoded(
        self, left: Sequence[RewriteStep], right: Sequence[RewriteStep]
    ) -> tuple[list[Any], list[Any]]:
        """For the kernel, whose second chain starts at the right side."""
        # A step inside a loop is by a rule between loops, which the subject must come to have.
        rules = (step.rule._original or step.rule for step in (*left, *right))
        known = self._subject.rules
        more = dict.fromkeys(rule for rule in rules if rule._applied_inside and rule not in known)
        self._subject = replace(self._subject, rules=(*known, *more))
        forwards = [step._encoded(self._subject) for step in left]
        return forwards, [step._encoded(self._subject, backwards=True) for step in reversed(right)]

    def _proved(
        self,
        left: Sequence[RewriteStep],
        right: Sequence[RewriteStep],
        order: Sequence[int] = (),
        algebra: Verdict | None = None,
    ) -> Verdict | None:
        """`left` leads from the left side and `right` to the right side. `algebra` joins them."""
        claim = self._claim
        chains = dict(zip(("left", "right"), self._encoded(left, right), strict=True))
        used = sorted({step[0] for chain in chains.values() for step in chain})
        if any(self._subject.rules[k]._applied_inside and not self._rule(k) for k in used):
            self._tried.append(
                "A chain of rewrites joins the sides, but a step inside a loop holds only under "
                "conditions, which cannot be followed from one turn of the loop to the next."
            )
            return None
        known = [k for k in used if claim.lhs._has_meaning or k in self._rules]
        certificate = chains | {
            "order": list(order),
            "algebra": algebra and algebra.certificate,
            "rules": {str(k): self._rule(k).certificate for k in known},
        }
        subject = self._subject
        names = claim.lhs.param_names, claim.rhs.param_names
        moves = ", ".join(f"{names[0][j]} ↦ {names[1][k]}" for j, k in enumerate(order) if j != k)
        verdict = algebra or Verdict("proved", _moves=moves)
        if claim.lhs._has_meaning and (used or not algebra):
            if (found := self._with_conditions(verdict, certificate)) is None:
                return None
            verdict, certificate = found
        proved = (subject.rules[k] for k in known if self._rule(k))
        lemmas = [ProofStep(f"the rule {rule.name!r} holds", "proved") for rule in proved]
        lines = [*map(_line, left), *verdict.steps, *map(_line, right)]
        inner = left[-1].target if left else claim.lhs, right[0].source if right else claim.rhs
        is_joined = (algebra or moves) and inner[0].params == inner[1].params
        joining = [_joining("relabelling" if moves else "algebra", *inner)] if is_joined else []
        methods = [f"rewriting in {pluralise(len(left) + len(right), 'step')}", verdict.method]
        return replace(
            verdict,
            method=", then ".join(filter(None, methods)),
            steps=tuple(lines) or (ProofStep("The sides are the same string diagram."),),
            lemmas=(*lemmas, *verdict.lemmas),
            certificate=certificate,
            derivation=Derivation(claim.lhs)._with([*left, *joining, *right]),
            _statement=subject,
        )

    def _with_conditions(
        self, verdict: Verdict, certificate: dict[str, Any]
    ) -> tuple[Verdict, dict[str, Any]] | None:
        """The verdict with the chain's conditions, and the certificate with a proof of those."""
        subject = self._subject
        try:
            domain = Prover(domain_of(subject, certificate)).verdict(max(self._share(0.5), 1))
        except (RejectedError, InputError):
            domain = Verdict("unknown")
        if not domain:
            self._tried.append(
                "A chain of rewrites joins the sides, but no point was found at which both have "
                "values and each rule's conditions hold."
            )
            return None
        certificate = certificate | {"domain": domain.certificate}
        grounds = grounds_of(subject, certificate)
        assert grounds.conditions is not None
        taken = {step.partition(" = ")[0] for step in verdict.definitions}
        naming = Naming(self._claim, self._sides).of_domain(grounds.conditions.reading.claim, taken)
        listed, definitions = explanation.conditions(naming, grounds.conditions)
        listed += [step for proof in grounds.proofs for step in conditions.assumptions(proof)]
        if grounds.assumed:
            self._assuming = f", assuming {', '.join(repr(rule.name) for rule in grounds.assumed)}"
        verdicts = {rule: self._rules.get(k) for k, rule in enumerate(subject.rules)}
        assumed = [_assumption(rule, verdicts.get(rule)) for rule in grounds.assumed]
        inverse_rules = (lemma for proof in grounds.proofs for lemma in explanation.lemmas(proof))
        verdict = replace(
            verdict,
            conditions=tuple(dict.fromkeys([*assumed, *listed])),
            definitions=(*verdict.definitions, *definitions),
            lemmas=tuple(dict.fromkeys(inverse_rules)),
        )
        return verdict, certificate


def _chains(left: Reached, right: Reached) -> tuple[list[RewriteStep], list[RewriteStep]]:
    """The steps from the left side to `left`, and from `right` to the right side."""
    later = [step_at(match, backwards=True) for match in reversed(right.matches())]
    return [step_at(match) for match in left.matches()], later


def _is_refuted_outright(verdict: Verdict, claim: Statement) -> bool:
    """Whether its counterexample made no choice of an arbitrary box or permutation."""
    found = verdict.counterexample
    return found is not None and not found.functions and "any permutation" not in claim.census


def _assumes_rules(lemma: Verdict) -> bool:
    subject = lemma._statement
    return isinstance(subject, ByRules) and bool(grounds_of(subject, lemma.certificate).assumed)


def _line(step: RewriteStep) -> ProofStep:
    ends = (title_of(side._wiring.flat) for side in (step.rule.lhs, step.rule.rhs))
    return ProofStep(" becomes ".join(ends), step.rule._title.replace("'", ""))


def _joining(name: str, source: Any, target: Any) -> RewriteStep:
    """A step whose rule is the whole of its two ends."""
    target = target.with_param_names(*source.param_names)
    return RewriteStep(
        Rule(name, source, target), source, target, source, source.named(name)._wiring, 0
    )


def _assumption(rule: Rule, verdict: Verdict | None) -> ProofStep:
    reason = "assumed by a lemma" if verdict is None else "assumed; it could not be proved"
    if verdict is not None and verdict.status == "refuted":
        reason = f"assumed; it does not hold in general: {verdict.counterexample}"
    return ProofStep(f"the rule {rule.name!r} holds", reason)
