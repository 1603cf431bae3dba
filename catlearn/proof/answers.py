"""Checking that the answer to an exercise has a value wherever the expected morphism has one.

exp(log x) equals relu(x) wherever both have a value. It is still no answer, because relu has a
value at x = −1. So each condition of the proof must follow from those of the expected side.

The answer is the left side of the claim, and the expected morphism the right. A *kink* is a term at
whose zeros a derivative does not exist, such as the argument of relu.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from typing import NamedTuple, final

import sympy as sp

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.diagram.dims import is_less
from catlearn.proof.kernel.arrays.entries import Shapes
from catlearn.proof.kernel.certificate import Proof, check, in_coordinates
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.conditions import (
    GIVEN,
    SHAPES,
    Condition,
    always_used,
    condition_of,
    conditions_of,
    is_seldom_zero,
)
from catlearn.proof.kernel.context import Context, Setting
from catlearn.proof.kernel.domains import Domain
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.points import Evaluation
from catlearn.proof.kernel.ranges import NONZERO, REALS, ZERO, Range
from catlearn.proof.kernel.rewrites import ByRules, grounds_of
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term
from catlearn.proof.refute.confirmation import Certain, Difference, differ, format_distinct
from catlearn.proof.refute.point_search import kinks_at, suspect_at
from catlearn.proof.report import explanation
from catlearn.proof.report.examples import add_sizes, build_counterexample
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.arrays.comparison import compare_terms
from catlearn.proof.search.arrays.sizes import trial_sizes
from catlearn.proof.search.cases import QUICK, CaseAnalysis
from catlearn.proof.search.fingerprints import Fingerprints
from catlearn.proof.search.normal_forms import Normaliser, facts_of
from catlearn.proof.search.orders import count_operations
from catlearn.proof.search.samples import Sampler, Values, repair_point
from catlearn.proof.search.transcript import ImpossibleError, Transcript

_MOST_POINTS = 48  # samples, in the search for a counterexample
_MOST_OPERATIONS = 3_000  # of a claim whose conditions are compared in coordinates
_UNDEFINED = Certain(sp.nan, "undefined")


class Expected(NamedTuple):
    """The facts that come with the expected side, and that an answer may therefore rely on."""

    roots: list[Term]  # its outputs, which all have values
    stated: list[Condition]  # from given=, from shapes and from declared types
    kinks: set[Term]


def with_no_further_conditions(verdict: Verdict, sides: tuple[str, str], timeout: float) -> Verdict:
    """Return `verdict`, unless it is a proof whose left side needs more than its right side does.

    Then return a refuted verdict, if a point is found where the right side has a value and the left
    has none or another, and otherwise an unknown one. `sides` are the names of the two sides.
    """
    subject = verdict._statement
    if not verdict or not verdict.conditions or subject is None:
        return verdict
    claim = subject.claim if isinstance(subject, ByRules) else subject
    proof, naming, expected = _read_proof(subject, verdict.certificate, sides)
    further = _further_sizes_and_boxes(claim)
    needs = [each for each in proof.conditions if each.reason != SHAPES]
    with suppress(OutOfTimeError):
        needs = run_within(timeout / 2, lambda: _Implications(proof.reading, expected).unmet(needs))
        if needs and isinstance(subject, Statement):
            follow = run_within(
                timeout / 4, lambda: _conditions_follow_in_coordinates(proof.reading)
            )
            needs = [] if follow else needs
    listed, definitions = explanation.list_conditions(naming, proof._replace(conditions=needs))
    if not further and not listed:
        return verdict
    example = None
    if needs and not isinstance(subject, ByRules):
        with suppress(OutOfTimeError):
            example = run_within(timeout / 2, lambda: _find_counterexample(proof.reading, sides))
    needed = " and ".join(dict.fromkeys([*further, *listed]))
    step = ProofStep(
        f"The two were shown equal only where {needed}, which {sides[1]} may not need."
    )
    hint = ProofStep(f"Write {sides[0]} so that it holds wherever {sides[1]} has a value.")
    return Verdict(
        "refuted" if example else "unknown",
        verdict.claim,
        "comparing where the two have values",
        (step,),
        counterexample=example,
        sides=verdict.sides,
        definitions=definitions,
        advice=(hint,),
    )


def _read_proof(
    subject: Statement | ByRules, certificate: object, sides: tuple[str, str]
) -> tuple[Proof, Naming, Expected]:
    """Check a certificate. Return the proof that has its conditions, names, and expected facts."""
    if isinstance(subject, Statement):
        proof = check(subject, certificate)
        return proof, Naming(proof.reading.claim, sides), _expected_of(proof.reading)
    # The conditions of a chain are those of its domain, in which the right side comes first.
    claim, domain = subject.claim, grounds_of(subject, certificate).conditions
    assert domain is not None
    alone = Statement(claim.rhs, claim.rhs)
    order = tuple(range(len(alone.params[0])))
    count = len(Domain(alone, order, in_coordinates=False).statement().lhs.cod)
    reading = domain.reading
    roots = [goal.right for goal in reading.goals if goal.position[0] < count]
    stated = [each for each in reading.given if each.reason == GIVEN and claim.given is not None]
    naming = Naming(claim, sides).for_domain(reading.claim, ())
    return domain, naming, Expected(roots, stated, set())


def _expected_of(reading: Reading) -> Expected:
    """Return the facts that come with the right side of a reading."""
    kinks, types = reading.of_right_side()
    stated = [each for each in reading.given if each.reason in (GIVEN, SHAPES)]
    return Expected([goal.right for goal in reading.goals], stated + types, kinks)


def _conditions_follow_in_coordinates(reading: Reading) -> bool:
    """Return whether, in coordinates, the left side's conditions follow from the right's.

    The result is False, untried, if the reading is in coordinates already or cannot be put in them.
    """
    claim = reading.claim
    if (
        reading.in_coordinates
        or not claim.has_coordinates
        or count_operations(claim) > _MOST_OPERATIONS
    ):
        return False
    reading = in_coordinates(reading, [])
    expected = _expected_of(reading)
    return not _Implications(reading, expected).unmet(_needs_of_left(reading, expected))


def _needs_of_left(reading: Reading, expected: Expected) -> list[Condition]:
    """Return the conditions for the left side to have a value, and to be off its own kinks."""
    needs = conditions_of([goal.left for goal in reading.goals], reading.given)
    return needs + [Condition(kink, NONZERO, "") for kink in reading.kinks - expected.kinks]


def _further_sizes_and_boxes(claim: Statement) -> list[ProofStep]:
    """Return the conditions on dims and on opaque boxes that only the left side has."""
    alone = replace(claim, lhs=claim.rhs, via=None, given=None)
    known = [*alone.margins, *(dim - 1 for dim in alone.dims)]
    found = []
    for margin in claim.margins:
        if not any(is_less(other - 1, margin) for other in known):
            number, rest = margin.as_coeff_Add()
            need = f"{rest} ≥ {-number}"
            found.append(ProofStep(need, "the sizes that the answer was traced for"))
    for box in claim.unknown_functions:
        if box not in alone.unknown_functions:
            reason = f"the answer uses {box.name}, which catlearn cannot compute"
            found.append(ProofStep(f"{box.name} has a value", reason))
    return found


@final
class _Implications:
    """Decides what follows wherever the expected side has a value and is off its kinks."""

    def __init__(self, reading: Reading, expected: Expected) -> None:
        self._reading, self._expected = reading, expected
        self._own = set(conditions_of(expected.roots, expected.stated))
        self._context = Context(Setting(shapes=Shapes.of(reading.claim)))
        self._facts = [each.term for each in expected.stated] + facts_of(expected.roots)
        for each in expected.stated:
            self._context.assume(Lies(each.term, each.range))
        for kink in sorted(expected.kinks, key=lambda term: term.index):
            if is_seldom_zero(kink, ()) and self._context.range(kink) != ZERO:
                self._context.assume(Lies(kink, NONZERO))
                self._facts.append(kink)
        self._context.assume_values(expected.roots)

    def unmet(self, conditions: Sequence[Condition]) -> list[Condition]:
        """Return those of `conditions` that could not be shown to follow."""
        others = [each for each in conditions if each not in self._own]
        if not others:
            return []
        transcript = Transcript(self._context, Fingerprints(self._reading.graph))
        with suppress(ImpossibleError):
            normaliser = Normaliser(self._reading, transcript, lambda *_: None)
            normaliser.add_facts(self._facts)
            others = [each for each in others if not self._follows(each, normaliser)]
        return others

    def _follows(self, condition: Condition, normaliser: Normaliser) -> bool:
        """Return whether one condition was shown to follow, by cases or in index notation."""
        graph, normal = self._reading.graph, normaliser.normal
        needs = list(filter(None, map(condition_of, always_used(self._expected.roots))))
        if condition.range == REALS:  # that a function of which nothing is known has a value
            return any(normal(need.term) is normal(condition.term) for need in needs)
        if CaseAnalysis((_indicator(condition), graph.one), QUICK).show(normaliser):
            return True
        if self._reading.in_coordinates:
            return False
        # The expected side may need the same quantity written another way, as a variance may be.
        for need in needs:
            if self._context.range(need.term).inside(condition.range):
                pair = normal(condition.term), normal(need.term)
                if compare_terms(self._context, [pair], [], QUICK.moves):
                    return True
        return False


def _indicator(condition: Condition) -> Term:
    """Return a term that is 1 where the condition holds, and 0 elsewhere."""
    term, allowed, graph = condition.term, condition.range, condition.term.graph
    holds = graph.switch(term, 0, 1, 0, 1) if allowed.nonzero else graph.one
    if not isinstance(allowed.low, float):  # only an infinite end is a float
        holds = graph.switch(term, allowed.low, 0, 0 if allowed.low_open else holds, holds)
    if not isinstance(allowed.high, float):
        holds = graph.switch(term, allowed.high, holds, 0 if allowed.high_open else holds, 0)
    for left, right, signs in condition.guards:
        holds = graph.switch(left, right, *(holds if s in signs else 1 for s in (-1, 0, 1)))
    return holds


def _find_counterexample(reading: Reading, sides: tuple[str, str]) -> Counterexample | None:
    """Seek a point where the right side has values, and the left has none or has others."""
    sizes = next(trial_sizes(reading.claim), None)
    if sizes is None or reading.claim.unknown_functions:
        return None
    if sizes:
        reading = in_coordinates(reading, list(sizes.values()))
    expected = _expected_of(reading)
    needs = _needs_of_left(reading, expected)
    for point, seed in _candidate_points(reading, needs, expected):
        at = Evaluation(point, seed)
        if not _meets(at, expected) or not any(_surely_fails(at, each) for each in needs):
            continue
        for goal in reading.goals:
            if (values := _differing_values(reading, goal, at, expected)) is None:
                continue
            suspect = suspect_at(reading, point, seed, goal)
            found = Difference(
                suspect,
                values,
                right_params=suspect.sources[: len(reading.claim.params[1])],
                functions={},
                gap=1,
                for_every_order=True,
                amount=Fraction(1),
            )
            example = build_counterexample(Naming(reading.claim, sides), found)
            return add_sizes(example, sizes) if sizes else example
    return None


def _meets(at: Evaluation, expected: Expected) -> bool:
    """Return whether the expected side has values at a point, and its stated conditions hold."""
    if any(at(root) is None for root in expected.roots):
        return False
    return all(at.lies(each.term, each.range) for each in expected.stated)


def _differing_values(
    reading: Reading, goal: Goal, at: Evaluation, expected: Expected
) -> tuple[Certain, Certain] | None:
    """Return the values of a goal's two sides, if the left is undefined or surely differs.

    A derivative may differ at a kink that the expected side has too.
    """
    left, right = at(goal.left), at(goal.right)
    assert right is not None
    if left is None:
        return _UNDEFINED, format_distinct(right + 1, right)[1]
    is_excused = reading.is_derivative(goal) and kinks_at(reading, at) & expected.kinks
    if is_excused or not differ(left, right):
        return None
    return format_distinct(left, right)


def _candidate_points(
    reading: Reading, needs: Sequence[Condition], expected: Expected
) -> Iterator[tuple[Values, int]]:
    """Yield sample points with their seeds, and samples moved to where a condition may fail.

    A sample is moved so that a needed term is at a finite end of its range, or else is 0.
    """
    for point, seed, _ in islice(Sampler(reading, expected.stated).samples(), _MOST_POINTS):
        yield point, seed
        if not needs:
            continue
        for need in needs[seed % len(needs) :][:2]:
            ends = need.range.low, need.range.high
            edge = next((end for end in ends if not isinstance(end, float)), 0)
            target = Condition(need.term, Range(edge, edge, False, False), "")
            if (moved := repair_point(point, [target], seed)) is not None:
                yield moved, seed


def _surely_fails(at: Evaluation, need: Condition) -> bool:
    """Return whether it is certain that the condition fails at the point."""
    for guard in need.guards:
        difference = at(guard.left - guard.right)
        if difference is None or not set(difference.signs) <= guard.signs:
            return False
    value = at(need.term)
    return value is not None and not (value & need.range).signs
