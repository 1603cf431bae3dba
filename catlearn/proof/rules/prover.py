"""`prove(using=...)` where boxes have a meaning: rewriting from both sides, helped by algebra.

A proof is two *chains* of rewrites, one from the left side and one to the right side. Their inner
*ends* are the same diagram, or are shown equal by algebra.

As in `proof.prover`, a method returns None if it decided nothing, and only a proof is true.
"""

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
from catlearn.diagram.fusion.labelling import form_up_to_copies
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
from catlearn.proof.prover import Prover, Stage, first_verdict
from catlearn.proof.report import advice, conditions, explanation
from catlearn.proof.report.claims import describe_step, format_claim
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import ProofStep, Verdict
from catlearn.proof.rules.bidirectional_search import MAX_DIAGRAMS, BidirectionalSearch, Reached
from catlearn.proof.rules.derivation import Derivation
from catlearn.proof.rules.spaces import AsWritten
from catlearn.proof.rules.steps import RewriteStep, encode_steps, step_at, whole_step

T = TypeVar("T")
_SHORT_SEARCH = 400  # diagrams, before other methods get a turn
_MOST_ENDS = 3  # diagrams reached from each side, that algebra is tried on


@final
class RuleProver:
    """Decides one claim by rules.

    Args:
        subject: The claim and its rules.
        lemmas: The verdicts on the rules that were given already proved, by their positions.
        sides: What the verdict calls the two sides.
        timeout: Seconds for all the work, counted from construction.

    Raises:
        InputError: A rule about definite maps is false.
    """

    def __init__(
        self,
        subject: ByRules,
        lemmas: Mapping[int, Verdict],
        sides: tuple[str, str],
        timeout: float,
    ) -> None:
        self._subject, self._claim, self._sides = subject, subject.claim, sides
        self._timeout, self._end = timeout, time.monotonic() + timeout
        self._search = BidirectionalSearch(
            AsWritten(subject.rules), self._claim.lhs, self._claim.rhs
        )
        self._is_complete = True  # False once a search is stopped, since it may lose a match
        self._rule_verdicts = dict(lemmas)
        self._assuming = ""  # the end of the headline, which names the assumed rules
        self._tried: list[str] = []
        self._compared: set[tuple[int, int]] = set()  # the pairs of ends that algebra has had
        for k in range(len(subject.rules)):
            self._check_rule(k)

    def verdict(self) -> Verdict:
        """Search for a proof or a refutation, and return the verdict."""
        stages: list[Stage] = [
            partial(self._decide_by_rewriting, _SHORT_SEARCH, 0.3),
            self._decide_by_algebra,
            self._prove_by_relabelling,
            partial(self._decide_by_rewriting, MAX_DIAGRAMS, 0.8),
            self._decide_by_algebra,  # the longer search may have reached smaller diagrams
        ]
        verdict = first_verdict(stages)
        if verdict and verdict.conditions:
            verdict = self._prefer_direct_proof(verdict)
        if verdict is None:
            seen = pluralise(sum(map(len, self._search.seen)), "diagram")
            self._tried.insert(0, f"Rewrote both sides into {seen}, and they did not meet.")
        return self._finish(verdict)

    def _prefer_direct_proof(self, verdict: Verdict) -> Verdict:
        """Return a proof by algebra alone if one has fewer conditions, and otherwise `verdict`.

        A rule that the claim does not need must not leave its conditions behind.
        """
        if not verdict.certificate["left"] and not verdict.certificate["right"]:
            return verdict
        direct = Prover(self._claim, self._sides, is_hint=True).verdict(
            min(self._time_share(0.25), 2)
        )
        if direct and len(direct.conditions) < len(verdict.conditions):
            return self._certify([], [], algebra=direct) or verdict
        return verdict

    def verdict_by(self, steps: Sequence[RewriteStep]) -> Verdict:
        """Return the verdict by these steps from the left side to the right, with no search."""
        order = tuple(range(self._claim.lhs._wiring.n_params))
        return self._finish(self._certify(steps, [], order))

    def _finish(self, verdict: Verdict | None) -> Verdict:
        """Return the verdict with its claim and sides filled in. None becomes unknown."""
        if verdict is None:
            steps = tuple(map(ProofStep, dict.fromkeys(self._tried)))
            hints = advice.hints_for_rules(self._timeout, is_out_of_time=not self._is_complete)
            verdict = Verdict("unknown", steps=steps, advice=hints)
        verdict = replace(verdict, relation=self._claim.relation)
        claim = format_claim(self._claim, self._sides, "≅" if verdict.relabelled else "=")
        return replace(
            verdict, claim=claim + self._assuming, sides=(self._claim.lhs, self._claim.rhs)
        )

    def _check_rule(self, k: int) -> None:
        """Raise if rule `k` is false of definite maps. One about arbitrary boxes may be assumed."""
        rule, verdict = self._subject.rules[k], self._verdict_on_rule(k)
        if _is_refuted_outright(verdict, statement_of(rule)):
            raise InputError(
                f"The rule {rule.name!r} is false, so nothing may be proved by it. "
                f"{verdict.counterexample} If it is meant for some values only, prove it with "
                "given=, and put that verdict in using=."
            )

    def _time_share(self, fraction: float) -> float:
        """Return that fraction of the time that is left, in seconds."""
        return max((self._end - time.monotonic()) * fraction, 1e-3)

    def _run_bounded(self, fraction: float, work: Callable[[], T]) -> T | None:
        """Run `work` for a fraction of the time left. If stopped, note that and return None."""
        with suppress(OutOfTimeError, LimitError, RecursionError):
            return run_within(self._time_share(fraction), work)
        self._is_complete = False
        return None

    def _decide_by_rewriting(self, most: int, fraction: float) -> Verdict | None:
        """Go on rewriting, until `most` diagrams are seen or a fraction of the time is spent."""
        search, claim = self._search, self._claim
        self._run_bounded(fraction, lambda: search.run(most))
        order = tuple(range(claim.lhs._wiring.n_params))
        if search.ends and may_meet_in(claim, order):
            return self._certify(*_chains_to(*search.ends), order)
        return None

    def _prove_by_relabelling(self) -> Verdict | None:
        """Search again, letting the two chains meet with their parameters in any order."""
        claim = self._claim
        if claim.via is not None or claim.lhs._wiring.n_params < 2:
            return None
        search = BidirectionalSearch(
            AsWritten(self._subject.rules, ordered=False), claim.lhs, claim.rhs
        )
        self._run_bounded(0.3, lambda: search.run(5 * _SHORT_SEARCH))
        if search.ends is None:
            return None
        left, right = (
            form_up_to_copies(p.diagram._wiring, ordered_params=False) for p in search.ends
        )
        pairs = left.matching(right)  # in which parameter k is node 1 + k
        order = tuple(pairs[1 + k] - 1 for k in range(claim.lhs._wiring.n_params))
        return (
            self._certify(*_chains_to(*search.ends), order) if may_meet_in(claim, order) else None
        )

    def _decide_by_algebra(self) -> Verdict | None:
        """Try algebra between the sides, and then between the smallest diagrams they rewrite to."""
        starts = [next(iter(seen.values())) for seen in self._search.seen]
        ends = product(*(self._search.smallest(side, _MOST_ENDS) for side in (0, 1)))
        for left, right in [starts, *(pair for pair in ends if pair[0].depth + pair[1].depth)]:
            if (id(left), id(right)) in self._compared:
                continue
            self._compared.add((id(left), id(right)))
            chains = _chains_to(left, right)
            sides = zip(
                (self._claim.lhs, self._claim.rhs), self._encode_chains(*chains), strict=True
            )
            reached = [replay_rewrites(self._subject, f._wiring, steps) for f, steps in sides]
            verdict = Prover(self._subject.between(*reached), self._sides).verdict(
                self._time_share(0.25)
            )
            if verdict and (proved := self._certify(*chains, algebra=verdict)):
                return proved
            if not any(chains) and verdict.status == "refuted" and self._obeys_rules(verdict):
                return verdict
        return None

    def _obeys_rules(self, refuted: Verdict) -> bool:
        """Return whether a counterexample to the claim is known to satisfy the rules.

        One that chose the arbitrary boxes need not obey what is assumed of them. It counts only if
        every rule is proved without assumptions.
        """
        if _is_refuted_outright(refuted, self._claim):
            return True
        rules = [self._verdict_on_rule(k) for k in range(len(self._subject.rules))]
        return all(rule and not _assumes_rules(rule) for rule in rules)

    def _verdict_on_rule(self, k: int) -> Verdict:
        """Return the verdict on rule `k` itself, which is decided on first use."""
        if k not in self._rule_verdicts:
            verdict = self._prove_by_cells(k)
            if not verdict:
                prover = Prover(statement_of(self._subject.rules[k]))
                verdict = prover.verdict(min(self._time_share(0.2), 5))
            self._rule_verdicts[k] = verdict
        return self._rule_verdicts[k]

    def _prove_by_cells(self, k: int) -> Verdict | None:
        """Prove rule `k` by its cells, if it is between loops and came from rewriting inside one.

        On success, the proof is also recorded in the subject as the lemma for that rule.
        """
        rule, subject = self._subject.rules[k], self._subject
        inner, cells = rule._applied_inside, cells_of(rule)
        if inner is None or cells is None:
            return None
        start, end = map(rule.lhs._from_wiring, cells)
        stated = inner._original or inner
        lemmas, own = {}, ByRules(statement_of(Rule(rule.name, start, end)), (stated,))
        if stated in subject.rules:
            j = subject.rules.index(stated)
            lemmas, own = (
                {0: self._verdict_on_rule(j)},
                replace(own, lemmas=(subject.subject_of(j),)),
            )
        steps = Derivation(start).by(inner, to=end).steps
        verdict = RuleProver(own, lemmas, self._sides, self._time_share(0.5)).verdict_by(steps)
        lemma = verdict._statement
        if lemma is None or has_conditions(grounds_of(lemma, verdict.certificate)):
            return None
        known = [*subject.lemmas, *[None] * (len(subject.rules) - len(subject.lemmas))]
        known[k] = lemma
        self._subject = replace(self._subject, lemmas=tuple(known))
        return verdict

    def _encode_chains(
        self, left: Sequence[RewriteStep], right: Sequence[RewriteStep]
    ) -> tuple[list[Any], list[Any]]:
        """Return the two chains as the kernel takes them, the second starting at the right side.

        A step inside a loop is by a rule between loops, which this adds to the subject's rules.
        """
        rules = (step.rule._original or step.rule for step in (*left, *right))
        known = self._subject.rules
        more = dict.fromkeys(rule for rule in rules if rule._applied_inside and rule not in known)
        self._subject = replace(self._subject, rules=(*known, *more))
        forwards = encode_steps(self._subject, left)
        return forwards, encode_steps(self._subject, right[::-1], backwards=True)

    def _certify(
        self,
        left: Sequence[RewriteStep],
        right: Sequence[RewriteStep],
        order: Sequence[int] = (),
        algebra: Verdict | None = None,
    ) -> Verdict | None:
        """Return the proved verdict for two chains, or None if their conditions stand in the way.

        Args:
            left: The steps that lead from the left side.
            right: The steps that lead to the right side.
            order: How the parameters of the two ends are paired, if the ends are one diagram.
            algebra: Otherwise, the proof that the ends are equal.
        """
        claim = self._claim
        from_left, from_right = self._encode_chains(left, right)
        used = sorted({rule for rule, *_ in (*from_left, *from_right)})
        if any(
            self._subject.rules[k]._applied_inside and not self._verdict_on_rule(k) for k in used
        ):
            self._tried.append(
                "A chain of rewrites joins the sides, but a step inside a loop holds only under "
                "conditions, which cannot be followed from one turn of the loop to the next."
            )
            return None
        certificate: dict[str, Any] = {
            "left": from_left,
            "right": from_right,
            "order": list(order),
            "algebra": None if algebra is None else algebra.certificate,
            "rules": {str(k): self._verdict_on_rule(k).certificate for k in used},
        }
        subject = self._subject
        names = claim.lhs.param_names, claim.rhs.param_names
        moves = ", ".join(f"{names[0][j]} ↦ {names[1][k]}" for j, k in enumerate(order) if j != k)
        verdict = algebra or Verdict("proved", _moves=moves)
        if used or not algebra:
            if (found := self._add_conditions(verdict, certificate)) is None:
                return None
            verdict, certificate = found
        proved = (subject.rules[k] for k in used if self._verdict_on_rule(k))
        lemmas = [ProofStep(f"the rule {rule.name!r} holds", "proved") for rule in proved]
        lines = [*map(_describe_step, left), *verdict.steps, *map(_describe_step, right)]
        joining = None
        if moves or algebra:
            joining = "relabelling" if moves else "algebra"
        methods = [f"rewriting in {pluralise(len(left) + len(right), 'step')}", verdict.method]
        return replace(
            verdict,
            method=", then ".join(filter(None, methods)),
            steps=tuple(lines) or (ProofStep("The sides are the same string diagram."),),
            lemmas=(*lemmas, *verdict.lemmas),
            certificate=certificate,
            derivation=_join_chains(claim, left, right, joining),
            _statement=subject,
        )

    def _add_conditions(
        self, verdict: Verdict, certificate: dict[str, Any]
    ) -> tuple[Verdict, dict[str, Any]] | None:
        """Return the verdict with the chains' conditions, and the certificate with their proof.

        Return None if no point is found that meets the conditions.
        """
        subject = self._subject
        try:
            domain = Prover(domain_of(subject, certificate)).verdict(max(self._time_share(0.5), 1))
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
        naming = Naming(self._claim, self._sides).for_domain(
            grounds.conditions.reading.claim, taken
        )
        listed, definitions = explanation.list_conditions(naming, grounds.conditions)
        listed += [step for proof in grounds.proofs for step in conditions.write_assumptions(proof)]
        if grounds.assumed:
            self._assuming = f", assuming {', '.join(repr(rule.name) for rule in grounds.assumed)}"
        verdicts = {rule: self._rule_verdicts.get(k) for k, rule in enumerate(subject.rules)}
        assumed = [_describe_assumption(rule, verdicts.get(rule)) for rule in grounds.assumed]
        inverse_rules = (
            lemma for proof in grounds.proofs for lemma in explanation.list_lemmas(proof)
        )
        verdict = replace(
            verdict,
            conditions=tuple(dict.fromkeys([*assumed, *listed])),
            definitions=(*verdict.definitions, *definitions),
            lemmas=tuple(dict.fromkeys(inverse_rules)),
        )
        return verdict, certificate


def _chains_to(left: Reached, right: Reached) -> tuple[list[RewriteStep], list[RewriteStep]]:
    """Return the steps from the left side to `left`, and those from `right` to the right side."""
    later = [step_at(match, backwards=True) for match in reversed(right.moves())]
    return [step_at(match) for match in left.moves()], later


def _is_refuted_outright(verdict: Verdict, claim: Statement) -> bool:
    """Return whether there is a counterexample that chose no arbitrary box or permutation."""
    found = verdict.counterexample
    return found is not None and not found.functions and "any permutation" not in claim.census


def _assumes_rules(lemma: Verdict) -> bool:
    """Return whether a proof assumes some rule that was not proved."""
    subject = lemma._statement
    return isinstance(subject, ByRules) and bool(grounds_of(subject, lemma.certificate).assumed)


def _describe_step(step: RewriteStep) -> ProofStep:
    return describe_step(step.rule)


def _join_chains(
    claim: Statement, left: Sequence[RewriteStep], right: Sequence[RewriteStep], joining: str | None
) -> Derivation:
    """Return the two chains as one derivation.

    A step named `joining` goes between them, if that is given and the ends have equal parameters.
    """
    source = left[-1].target if left else claim.lhs
    target = right[0].source if right else claim.rhs
    steps = list(left)
    if joining is not None and source.params == target.params:
        steps.append(whole_step(joining, source, target))
    return Derivation(claim.lhs)._extend([*steps, *right])


def _describe_assumption(rule: Rule, verdict: Verdict | None) -> ProofStep:
    """Return the condition that `rule` holds. `verdict` is None for a rule that a lemma assumed."""
    if verdict is None:
        reason = "assumed by a lemma"
    elif verdict.status == "refuted":
        reason = f"assumed; it does not hold in general: {verdict.counterexample}"
    else:
        reason = "assumed; it could not be proved"
    return ProofStep(f"the rule {rule.name!r} holds", reason)
