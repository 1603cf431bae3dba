"""Whether a proof that an answer equals the expected one needs more than the expected one does.

exp(log x) equals relu(x) wherever both have a value. It is still no answer, because relu has a
value at x = −1. So each condition of the proof must follow from those of the expected side.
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
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.kernel.points import Evaluation
from catlearn.proof.kernel.ranges import NONZERO, REALS, ZERO, Range
from catlearn.proof.kernel.rewrites import ByRules, grounds_of
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term
from catlearn.proof.refute.confirmation import Certain, Difference, differ, format_distinct
from catlearn.proof.refute.point_search import kinks_at, suspect_at
from catlearn.proof.report import explanation
from catlearn.proof.report.examples import at_sizes, counterexample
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

_MOST_POINTS = 48
_MOST_OPERATIONS = 3_000
_UNDEFINED = Certain(sp.nan, "undefined")


class Expected(NamedTuple):
    """What the expected side may take for granted."""

    roots: list[Term]  # which all have values
    stated: list[Condition]
    kinks: set[Term]


def with_no_further_conditions(verdict: Verdict, sides: tuple[str, str], timeout: float) -> Verdict:
    """A proved verdict as it is, unless its left side needs a condition that its right does not."""
    subject = verdict._statement
    if not verdict or not verdict.conditions or subject is None:
        return verdict
    claim = subject.claim if isinstance(subject, ByRules) else subject
    proof, naming, expected = _read(subject, verdict.certificate, sides)
    further = _further_sizes_and_boxes(claim)
    needs = [each for each in proof.conditions if each.reason != SHAPES]
    with suppress(OutOfTimeError):
        needs = run_within(timeout / 2, lambda: _Implications(proof.reading, expected).unmet(needs))
        if needs and isinstance(subject, Statement):
            needs = [] if run_within(timeout / 4, lambda: _hold_entrywise(proof.reading)) else needs
    listed, definitions = explanation.conditions(naming, proof._replace(conditions=needs))
    if not further and not listed:
        return verdict
    example = None
    if needs and not isinstance(subject, ByRules):
        with suppress(OutOfTimeError):
            example = run_within(timeout / 2, lambda: _example(proof.reading, sides))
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


def _read(
    subject: Statement | ByRules, certificate: object, sides: tuple[str, str]
) -> tuple[Proof, Naming, Expected]:
    if isinstance(subject, Statement):
        proof = check(subject, certificate)
        return proof, Naming(proof.reading.claim, sides), _expected_in(proof.reading)
    # The conditions of a chain are those of its domain, in which the right side comes first.
    claim, domain = subject.claim, grounds_of(subject, certificate).conditions
    assert domain is not None
    alone = Statement(claim.rhs, claim.rhs)
    order = tuple(range(len(alone.params[0])))
    count = len(Domain(alone, order, in_coordinates=False).statement().lhs.cod)
    reading = domain.reading
    roots = [goal.right for goal in reading.goals if goal.position[0] < count]
    stated = [each for each in reading.given if each.reason == GIVEN and claim.given is not None]
    naming = Naming(claim, sides).of_domain(reading.claim, ())
    return domain, naming, Expected(roots, stated, set())


def _expected_in(reading: Reading) -> Expected:
    kinks, types = reading.of_right_side()
    stated = [each for each in reading.given if each.reason in (GIVEN, SHAPES)]
    return Expected([goal.right for goal in reading.goals], stated + types, kinks)


def _hold_entrywise(reading: Reading) -> bool:
    """Whether, in coordinates, the conditions of the left side follow from those of the right."""
    claim = reading.claim
    if (
        reading.in_coordinates
        or not claim.has_coordinates
        or count_operations(claim) > _MOST_OPERATIONS
    ):
        return False
    reading = in_coordinates(reading, [])
    expected = _expected_in(reading)
    return not _Implications(reading, expected).unmet(_needs_of_left(reading, expected))


def _needs_of_left(reading: Reading, expected: Expected) -> list[Condition]:
    needs = conditions_of([goal.left for goal in reading.goals], reading.given)
    return needs + [Condition(kink, NONZERO, "") for kink in reading.kinks - expected.kinks]


def _further_sizes_and_boxes(claim: Statement) -> list[ProofStep]:
    """The conditions that are not about terms, and that the right side does not have."""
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
    """What follows wherever the expected side has a value, and is off its kinks."""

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
        others = [each for each in conditions if each not in self._own]
        if not others:
            return []
        transcript = Transcript(self._context, Fingerprints(self._reading.graph))
        with suppress(ImpossibleError):
            normaliser = Normaliser(self._reading, transcript, lambda *_: None)
            normaliser.take_in(self._facts)
            others = [each for each in others if not self._follows(each, normaliser)]
        return others

    def _follows(self, condition: Condition, normaliser: Normaliser) -> bool:
        graph, normal = self._reading.graph, normaliser.normal
        needs = list(filter(None, map(condition_of, always_used(self._expected.roots))))
        if condition.range == REALS:  # that a function of which nothing is known has a value
            return any(normal(need.term) is normal(condition.term) for need in needs)
        if CaseAnalysis((_indicator(condition), graph.one), QUICK).show(normaliser):
            return True
        # The same quantity written another way, as a variance may be.
        rivals = (n.term for n in needs if self._context.range(n.term).inside(condition.range))
        pairs = ((normal(condition.term), normal(rival)) for rival in rivals)
        is_of_arrays = not self._reading.in_coordinates
        return is_of_arrays and any(
            compare_terms(self._context, [p], [], QUICK.moves) for p in pairs
        )


def _indicator(condition: Condition) -> Term:
    """A term that is 1 where the condition holds, and 0 elsewhere."""
    term, allowed, graph = condition.term, condition.range, condition.term.graph
    holds = graph.switch(term, 0, 1, 0, 1) if allowed.nonzero else graph.one
    if not isinstance(allowed.low, float):
        holds = graph.switch(term, allowed.low, 0, 0 if allowed.low_open else holds, holds)
    if not isinstance(allowed.high, float):
        holds = graph.switch(term, allowed.high, holds, 0 if allowed.high_open else holds, 0)
    for left, right, signs in condition.guards:
        holds = graph.switch(left, right, *(holds if s in signs else 1 for s in (-1, 0, 1)))
    return holds


def _example(reading: Reading, sides: tuple[str, str]) -> Counterexample | None:
    """A point where the right side has values, and the left has none or has others."""
    sizes = next(trial_sizes(reading.claim), None)
    if sizes is None or reading.claim.unknown_functions:
        return None
    if sizes:
        reading = in_coordinates(reading, list(sizes.values()))
    expected = _expected_in(reading)
    needs = _needs_of_left(reading, expected)
    for point, seed in _points_that_miss(reading, needs, expected):
        at = Evaluation(point, seed)
        if (
            any(at(root) is None for root in expected.roots)
            or not all(at.lies(each.term, each.range) for each in expected.stated)
            or not any(_is_missed(at, each) for each in needs)
        ):
            continue
        for goal in reading.goals:
            left, right = at(goal.left), at(goal.right)
            assert right is not None
            is_excused = reading.is_derivative(goal) and kinks_at(reading, at) & expected.kinks
            if left is None or (differ(left, right) and not is_excused):
                values = format_distinct(left or right + 1, right)
                values = (_UNDEFINED if left is None else values[0]), values[1]
                suspect = suspect_at(reading, point, seed, goal)
                theirs = suspect.sources[: len(reading.claim.params[1])]
                found = Difference(suspect, values, theirs, {}, 1, True, Fraction(1))
                example = counterexample(Naming(reading.claim, sides), found)
                return at_sizes(example, sizes) if sizes else example
    return None


def _points_that_miss(
    reading: Reading, needs: Sequence[Condition], expected: Expected
) -> Iterator[tuple[Values, int]]:
    """Samples, and samples moved to where a needed term is 0 or at the end of its range."""
    for point, seed, _ in islice(Sampler(reading, expected.stated).samples(), _MOST_POINTS):
        yield point, seed
        if not needs:
            continue
        for need in needs[seed % len(needs) :][:2]:
            edge = next(
                (e for e in (need.range.low, need.range.high) if not isinstance(e, float)), 0
            )
            target = Condition(need.term, Range(edge, edge, False, False), "")
            if (moved := repair_point(point, [target], seed)) is not None:
                yield moved, seed


def _is_missed(at: Evaluation, need: Condition) -> bool:
    """Whether it is certain that the condition fails at the point."""
    for guard in need.guards:
        difference = at(guard.left - guard.right)
        if difference is None or not set(difference.signs) <= guard.signs:
            return False
    value = at(need.term)
    return value is not None and not (value & need.range).signs
