"""`prove` in `Free`: rewriting from both sides modulo structure, or a model that tells them apart.

Where the only structure is a theory's, a short search as written comes first, since its proofs show
every law that they use. As in `proof.prover`, a stage returns None if it decided nothing.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar, final

from catlearn._deadline import OutOfTimeError, run_within
from catlearn._system import pause_gc
from catlearn.categories.rule_sets import distinct_rules, structure_of
from catlearn.categories.rules import SIGNS, Rule
from catlearn.diagram.boxes import Copy
from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.fusion.dots import has_structure
from catlearn.diagram.fusion.graph import Pins, graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.generators import Dagger, Merge
from catlearn.diagram.unification import are_told_apart, args_of, unify
from catlearn.errors import LimitError, pluralise
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.rewrites import ByRules, grounds_of
from catlearn.proof.prover import Stage, first_verdict
from catlearn.proof.report import advice
from catlearn.proof.report.claims import format_claim
from catlearn.proof.report.names import SIDES
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules import models
from catlearn.proof.rules.bidirectional_search import MAX_DIAGRAMS, BidirectionalSearch
from catlearn.proof.rules.certificates import write_certificate
from catlearn.proof.rules.conjectures import iter_conjectures
from catlearn.proof.rules.derivation import Derivation
from catlearn.proof.rules.prover import _describe_step
from catlearn.proof.rules.spaces import AsWritten, ModuloStructure
from catlearn.proof.rules.steps import RewriteStep, step_at, structural_step

T = TypeVar("T")
_SHORT_SEARCH = 400  # diagrams, before other methods get a turn
_QUICK_MODELS = 0.4  # seconds, for a first try at them before a longer search
_SMALL = 8  # boxes, past which a theory's dots are seldom regrouped by a short search
_MOST_DESCENT = 200  # steps from left to right, besides two for each box


@final
class FreeProver:
    """Decides one claim between diagrams of `Free`.

    Args:
        subject: The claim and its rules.
        lemmas: The verdicts on the rules that were given already proved, by their positions.
        sides: What the verdict calls the two sides.
        timeout: Seconds for all the work, counted from construction.
        functors: The user's own models.
        is_closed: Whether the rules are all that there are, so that a refutation is possible.
    """

    def __init__(
        self,
        subject: ByRules,
        lemmas: Mapping[int, Verdict],
        sides: tuple[str, str],
        timeout: float,
        functors: Sequence[Any] = (),
        *,
        is_closed: bool = True,
    ) -> None:
        self._subject, self._claim, self._lemmas = subject, subject.claim, lemmas
        self._sides, self._functors, self._is_closed = sides, functors, is_closed
        self._timeout, self._end = timeout, time.monotonic() + timeout
        self._is_complete = True  # False once a search is stopped, since it may lose a match
        self._has_tried_models = False
        self._tried: list[str] = []  # why the user's models refute nothing
        self._rules = [rule for rule in subject.rules if rule.relation in ("==", subject.relation)]
        self._diagrams = [self._claim.lhs, self._claim.rhs]
        self._structure, self._laws = structure_of(self._rules, self._diagrams, ordered=True)
        every = [*self._diagrams, *(side for rule in self._rules for side in (rule.lhs, rule.rhs))]
        self._has_structure = has_structure([each._wiring for each in every])
        self._pins = _pin_parameters(self._claim)
        self._order = _only_order(self._claim, self._pins)
        self._searches: dict[bool, BidirectionalSearch] = {}  # by whether it is of fused graphs

    def verdict(self) -> Verdict:
        """Search for a proof or a refutation, and return the verdict."""
        with pause_gc():
            verdict = first_verdict(self._list_stages())
        if verdict is None:
            seen = sum(len(side) for search in self._searches.values() for side in search.seen)
            tried = f"Rewrote both sides into {pluralise(seen, 'diagram')}, and they did not meet."
            hints = advice.hints_for_rules(self._timeout, is_out_of_time=not self._is_complete)
            hints = (*map(ProofStep, dict.fromkeys(self._iter_unused())), *hints)
            verdict = Verdict(
                "unknown",
                steps=tuple(map(ProofStep, dict.fromkeys([tried, *self._tried]))),
                advice=hints,
            )
        return _with_claim(verdict, self._claim, self._sides)

    def _iter_unused(self) -> Iterator[str]:
        """Yield a sentence for each use of the rules that a reader may expect, and is not made."""
        if len(self._rules) < len(self._subject.rules):
            yield 'Inequalities are used only with relation="<=".'
        has_daggers = any(type(box) is Dagger for box in self._subject.boxes())
        for rule in self._rules:
            sides = [[step.box for step in f._wiring.flat.steps] for f in (rule.lhs, rule.rhs)]
            if all(unify(zip(side, side, strict=True), rule._variables) is None for side in sides):
                yield (
                    f"The rule {rule.name!r} matches nothing, since a symbol is found only from an "
                    "argument that is linear in it. State it for the values that you need."
                )
            if has_daggers and any(isinstance(box, Copy | Merge) for box in chain(*sides)):
                yield (
                    "A rule with copies or sums is not used in the mirror. If it holds there, add "
                    "Rule(name, rule.lhs.dagger(), rule.rhs.dagger())."
                )

    def _list_stages(self) -> list[Stage]:
        is_in_order = self._order == tuple(range(self._claim.lhs._wiring.n_params))
        as_written = is_in_order and not self._has_structure
        fused = not as_written or bool(self._laws)
        stages: list[Stage] = [self._compare_parameters]
        if self._functors:  # whose values say more than that the diagrams differ
            stages.append(partial(self._search, 0, 0.3, fused=fused))
            stages.append(partial(self._refute_by_model, 0.3))
        if not self._rules:
            stages.append(partial(self._compare_fused_graphs, fused=fused))
        if as_written:
            size = max(f._wiring.size for f in self._diagrams)
            most = _SHORT_SEARCH * _SMALL // max(size, _SMALL) if fused else _SHORT_SEARCH
            stages.append(partial(self._search, most, 0.3, fused=False))
        stages += [
            partial(self._descend, fused=fused),
            partial(self._search, _SHORT_SEARCH, 0.3, fused=fused),
            partial(self._refute_by_model, 0.1, _QUICK_MODELS),
            partial(self._compare_fused_graphs, fused=fused),
        ]
        if fused:
            stages += [
                self._prove_with_lemmas,
                partial(self._search, 5 * _SHORT_SEARCH, 0.3, fused=True),
            ]
        stages.append(partial(self._refute_by_model, 0.1))
        stages.append(
            partial(self._search, MAX_DIAGRAMS, 0.5 if fused and as_written else 0.8, fused=fused)
        )
        if as_written and fused:
            stages.append(partial(self._search, MAX_DIAGRAMS, 0.8, fused=False))
        return stages

    def _time_share(self, fraction: float) -> float:
        """Return that fraction of the time that is left, in seconds."""
        return max((self._end - time.monotonic()) * fraction, 1e-3)

    def _run_bounded(self, fraction: float, work: Callable[[], T]) -> T | None:
        """Run `work` for a fraction of the time left. If stopped, note that and return None."""
        with suppress(OutOfTimeError, LimitError, RecursionError):
            return run_within(self._time_share(fraction), work)
        self._is_complete = False
        return None

    # Rewriting

    def _start(self, *, fused: bool) -> BidirectionalSearch | None:
        """Return the search as written or of fused graphs, or None if time runs out first."""

        def start() -> BidirectionalSearch:
            if not fused:
                return BidirectionalSearch(AsWritten(self._rules), *self._diagrams)
            space = ModuloStructure(self._proper_rules, self._structure, self._laws)
            pairs = zip(self._diagrams, self._pins, strict=True)
            return BidirectionalSearch(
                space, *(graph_of(f._wiring, self._structure, pins) for f, pins in pairs)
            )

        if fused not in self._searches and (search := self._run_bounded(1, start)):
            self._searches[fused] = search
        return self._searches.get(fused)

    @cached_property
    def _proper_rules(self) -> list[Rule]:
        """The rules that say more than the structure does."""
        return distinct_rules(self._rules, self._structure)

    def _descend(self, *, fused: bool) -> Verdict | None:
        if search := self._start(fused=fused):
            self._run_bounded(0.2, lambda: search.descend(_MOST_DESCENT))
        return self._conclude(search)

    def _search(self, most: int, fraction: float, *, fused: bool) -> Verdict | None:
        """Go on rewriting, until `most` diagrams are seen or a fraction of the time is spent."""
        if search := self._start(fused=fused):
            self._run_bounded(fraction, lambda: search.run(most))
        verdict = self._conclude(search)
        if verdict is not None or fused or not self._rules:
            return verdict
        return self._refute_by_exhaustion(search)

    def _prove_with_lemmas(self) -> Verdict | None:
        """Try some conjectures by short searches, and then the claim with those that hold."""
        subject, lemmas = self._subject, dict(self._lemmas)
        stop = time.monotonic() + self._time_share(0.2)
        for rule in iter_conjectures(self._diagrams, self._proper_rules, self._structure):
            if (left := stop - time.monotonic()) <= 0:
                break
            if rule in distinct_rules([*self._proper_rules, rule], self._structure):
                own = replace(self._subject, claim=Statement(rule.lhs, rule.rhs))
                lemma = FreeProver(own, self._lemmas, SIDES, left)._prove_quickly()
                if lemma is not None:
                    lemmas[len(subject.rules)] = lemma
                    subject = _with_lemma(subject, rule, lemma)
        if subject is self._subject:
            return None
        return FreeProver(subject, lemmas, self._sides, self._time_share(0.2))._prove_quickly()

    def _prove_quickly(self) -> Verdict | None:
        """Return a proof by a short search of fused graphs, or None."""
        return self._search(_SHORT_SEARCH, 1, fused=True)

    def _conclude(self, search: BidirectionalSearch | None) -> Verdict | None:
        """Return the proof, if the sides have met."""
        if search is None or search.ends is None:
            return None
        chains, space = [end.moves() for end in search.ends], search.space
        if not isinstance(space, ModuloStructure):
            order, laws = self._order, tuple[Rule, ...]()
        else:
            chains = list(map(space.as_matches, self._diagrams, chains))
            order, laws = self._order, self._laws
            if order is None:
                mine, theirs = (FusedForm(end.diagram) for end in search.ends)
                pairs = mine.matching(theirs)  # in which parameter k is node 1 + k
                order = tuple(pairs[1 + k] - 1 for k in range(len(self._pins[0])))
        left = [step_at(match) for match in chains[0]]
        right = [step_at(match, backwards=True) for match in reversed(chains[1])]
        return certify(self._subject, self._lemmas, self._sides, left, right, order, laws)

    # Refuting

    @cached_property
    def _may_refute(self) -> bool:
        """Whether no rule is missing, and boxes that look different are different."""
        boxes = self._subject.boxes()
        if not self._is_closed or not any(map(args_of, boxes)):
            return self._is_closed
        with suppress(OutOfTimeError):  # since sympy may take any time
            return run_within(min(self._time_share(0.1), 2), lambda: are_told_apart(boxes))
        return False

    def _compare_parameters(self) -> Verdict | None:
        """Refute the claim if its parameters cannot be paired, since no rule changes them."""
        lhs, rhs = self._diagrams
        mine, theirs = (
            Counter(zip(f._wiring.param_types, pins, strict=True))
            for f, pins in zip(self._diagrams, self._pins, strict=True)
        )
        if mine == theirs:
            return None
        reason = f"The parameters are {lhs.params} on the left and {rhs.params} on the right."
        return _refuted("comparing the parameters", Counterexample(reason, map="params"))

    def _compare_fused_graphs(self, *, fused: bool) -> Verdict | None:
        """Decide the claim if there is nothing but structure, by comparing the two sides."""
        structure = self._structure
        if self._proper_rules or len(self._rules) < len(self._subject.rules):
            return None
        # In a loop of dots that do not commute, the fused graph depends on where the loop is cut.
        if structure.is_compact and any(dot.is_ordered for dot in structure.families):
            return None
        search = self._start(fused=fused)
        if search is None or search.ends or not self._may_refute:
            return self._conclude(search)
        laws = "the laws of a symmetric monoidal category"
        if self._has_structure:
            laws = "the laws of their copies, sums, spiders and bends"
        reason = (
            f"The diagrams differ, even modulo {laws}{' and the rules' if self._rules else ''}."
        )
        return _refuted("comparing the diagrams", Counterexample(reason))

    def _refute_by_exhaustion(self, search: BidirectionalSearch | None) -> Verdict | None:
        """Refute the claim if all that one side rewrites to, as it is written, has been seen."""
        side = search and search.exhausted_side
        if search is None or side is None or len(self._rules) < len(self._subject.rules):
            return None
        # A rule with variables has instances that no match shows.
        if (
            not self._is_complete
            or any(rule._variables for rule in self._rules)
            or not self._may_refute
        ):
            return None
        reason = (
            f"The rules take the {SIDES[side]} side to "
            f"{pluralise(len(search.seen[side]), 'diagram')} in all, and the other side is not "
            "among them."
        )
        return _refuted("an exhausted search", Counterexample(reason))

    def _refute_by_model(self, fraction: float, seconds: float = math.inf) -> Verdict | None:
        """Seek a model in which every rule holds and the claim fails, for at most `seconds`."""
        if self._has_tried_models or not self._may_refute:
            return None
        model, seconds = None, min(self._time_share(fraction), seconds)
        find = partial(models.find_model, self._subject, self._functors, self._tried.append)
        with suppress(OutOfTimeError, LimitError, RecursionError):
            model = run_within(seconds, find)
            self._has_tried_models = True
        if model is None:
            return None
        example = Counterexample(
            model.description,
            inputs=model.inputs,
            functions=model.boxes,
            lhs=model.lhs,
            rhs=model.rhs,
        )
        return _refuted("a model of the rules", example)


def certify(
    subject: ByRules,
    lemmas: Mapping[int, Verdict],
    sides: tuple[str, str],
    left: Sequence[RewriteStep],
    right: Sequence[RewriteStep] = (),
    order: Order | None = None,
    laws: tuple[Rule, ...] = (),
) -> Verdict:
    """Return the proved verdict for two chains that meet, once the kernel has checked them.

    Args:
        subject: The claim and its rules.
        lemmas: The verdicts on the rules that were given already proved, by their positions.
        sides: What the verdict calls the two sides.
        left: The steps that lead from the left side.
        right: The steps that lead to the right side.
        order: How the parameters of the two ends are paired. By default they are in order.
        laws: The laws by which the sides are equal, if there are no steps.
    """
    claim = subject.claim
    order = tuple(range(claim.lhs._wiring.n_params)) if order is None else order
    end = _reorder(claim.rhs, order)
    if not left and not right and claim.lhs != end:
        left = [structural_step(claim.lhs, end, laws)]
    subject, certificate = write_certificate(subject, left, right, order)
    steps = [*left, *(_reorder_step(step, order) for step in right)]
    used = {subject.number_of(rule)[0] for step in steps for rule in step.stated_rules}
    proved = sorted(used & lemmas.keys())
    certificate["rules"] = {str(k): lemmas[k].certificate for k in proved}
    grounds_of(subject, certificate)
    if steps:
        steps[0] = steps[0]._replace(source=claim.lhs)
        steps[-1] = steps[-1]._replace(target=end)

    names = claim.lhs.param_names, claim.rhs.param_names
    by_rules = [step for step in steps if not step.rule._is_structural]
    method = f"rewriting in {pluralise(len(by_rules), 'step')}"
    lines = list(map(_describe_step, by_rules))
    if "bijection" in certificate and steps:
        method = f"{method}, modulo structure" if by_rules else "the structure"
        lines.append(_describe_structure(steps))
    verdict = Verdict(
        "proved",
        method=method,
        steps=tuple(lines) or (ProofStep("The sides are the same string diagram."),),
        lemmas=tuple(
            ProofStep(f"the rule {subject.rules[k].name!r} holds", "proved") for k in proved
        ),
        certificate=certificate,
        derivation=Derivation(claim.lhs)._extend(steps),
        _statement=subject,
        _moves=", ".join(f"{names[0][j]} ↦ {names[1][k]}" for j, k in enumerate(order) if j != k),
    )
    return _with_claim(verdict, claim, sides)


def _describe_structure(steps: Sequence[RewriteStep]) -> ProofStep:
    names = dict.fromkeys(law.name for step in steps for law in step.modulo)
    text = "Diagrams count as the same if they are so with dots fused and wires pulled straight."
    return ProofStep(text, ", ".join(names))


def _with_claim(verdict: Verdict, claim: Statement, sides: tuple[str, str]) -> Verdict:
    sign = "≅" if verdict.relabelled and claim.relation == "==" else SIGNS[claim.relation]
    verdict = replace(verdict, sides=(claim.lhs, claim.rhs), relation=claim.relation)
    return replace(verdict, claim=format_claim(claim, sides, sign))


def _refuted(method: str, example: Counterexample) -> Verdict:
    return Verdict("refuted", method=method, counterexample=example)


def _pin_parameters(claim: Statement) -> tuple[Pins, Pins]:
    """Return, for each parameter of each side, a number that its partner must share, or None."""
    pairs = dict(claim.pinned if claim.pairing is None else enumerate(claim.pairing))
    partners = {theirs: mine for mine, theirs in pairs.items()}
    left = [k if k in pairs else None for k in range(claim.lhs._wiring.n_params)]
    return left, [partners.get(k) for k in range(claim.rhs._wiring.n_params)]


def _only_order(claim: Statement, pins: tuple[Pins, Pins]) -> Order | None:
    """Return the place on the right of each left parameter, if they pair in just one way."""
    left = list(zip(claim.lhs._wiring.param_types, pins[0], strict=True))
    right = zip(claim.rhs._wiring.param_types, pins[1], strict=True)
    places = {key: k for k, key in enumerate(right)}
    if len(places) != len(left) or len(left) != len(pins[1]) or places.keys() != set(left):
        return None
    return tuple(places[key] for key in left)


def _reorder(f: Any, order: Order) -> Any:
    return (
        f if order == tuple(sorted(order)) else f._from_wiring(reorder_parameters(f._wiring, order))
    )


def _reorder_step(step: RewriteStep, order: Order) -> RewriteStep:
    """Return a step of the right chain, with the parameters in the order of the left side."""
    source, target, marked = (_reorder(f, order) for f in (step.source, step.target, step.marked))
    context = reorder_parameters(step.context, order)
    return step._replace(source=source, target=target, marked=marked, context=context)


def _with_lemma(subject: ByRules, rule: Rule, lemma: Verdict) -> ByRules:
    """Return `subject` with one more rule, which `lemma` proves."""
    rule._fixed = rule._symbols
    padding = [None] * (len(subject.rules) - len(subject.lemmas))
    lemmas = (*subject.lemmas, *padding, lemma._statement)
    return replace(subject, rules=(*subject.rules, rule), lemmas=lemmas)
