"""One reading of a claim, with the parameters in one order, and each method applied to it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, final

from catlearn.errors import pluralise
from catlearn.proof.kernel.certificate import check
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.refute.bits import refute_in_bits
from catlearn.proof.refute.confirmation import Difference, has_one_order
from catlearn.proof.refute.large import ArrayRefuter
from catlearn.proof.refute.point_search import Refuter, ScalarReading
from catlearn.proof.report import explanation
from catlearn.proof.report.examples import counterexample
from catlearn.proof.report.names import Naming
from catlearn.proof.report.permutations import with_order
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.cases import QUICK, Effort
from catlearn.proof.search.certifier import Search
from catlearn.proof.search.witness import find_witness

_MOST_RESIDUALS = 3  # outputs that are tried for one that reads as what it is
MAX_OPERATIONS = 1_000_000  # of both sides together, for work in coordinates

VACUOUS = "The sides agree wherever both have a value, but no region of such points was found."


@final
class Attempt:
    """Each method returns a verdict, or None after adding a line to `tried`.

    `on_wires` is the same claim in the same order on whole wires, whose formulas are the shorter.
    """

    def __init__(
        self, reading: Reading, naming: Naming, tried: list[str], on_wires: Reading | None = None
    ) -> None:
        self.reading, self._naming, self._tried, self._on_wires = reading, naming, tried, on_wires
        self.has_wide_wires = any(term.wide for term in reading.graph.terms)
        self.difference: Difference | None = None
        self._open = [goal for goal in reading.goals if goal.left is not goal.right]
        self._is_vacuous = False
        self._failed: set[tuple[Effort, bool]] = set()

    @property
    def refutes_every_order(self) -> bool:
        is_general = self.difference is not None and self.difference.for_every_order
        return is_general or has_one_order(self.reading.claim)

    @property
    def _level(self) -> str:
        is_by_wire = self.has_wide_wires and not self.reading.in_coordinates
        return "on whole wires" if is_by_wire else "in coordinates"

    def by_proof(self, effort: Effort, *, identities: bool) -> Verdict | None:
        is_example = self.reading.in_coordinates and not self.reading.claim.has_coordinates
        if self._is_vacuous or is_example or (effort, identities) in self._failed:
            return None
        self._failed.add((effort, identities))
        self._tried.append(
            f"{'Identities and case analysis' if identities else 'Algebra'} {self._level}."
        )
        try:
            search = Search(self.reading, effort, identities=identities)
            if search.run():
                return self._certified(search)
            self._open = search.open
        except RejectedError as failure:
            self._tried.append(f"The kernel rejected a step: {failure}.")
        return None

    def _certified(self, search: Search) -> Verdict | None:
        point: dict[str, Any] | None = None
        if conditions := search.conditions():
            point = find_witness(self.reading, conditions, MAX_OPERATIONS)
            if point is None:
                self._is_vacuous = True
                self._tried.append(VACUOUS)
                return None
        certificate = search.certificate(point)
        proof = check(self.reading.claim, certificate)
        means = ["index notation" if search.in_indices else "algebra"]
        means += ["identities"] if search.used_identities else []
        means += [pluralise(search.cases, "case")] if search.cases else []
        steps, listed, definitions = explanation.proof(self._naming, proof, search)
        verdict = Verdict(
            "proved",
            method=f"{', '.join(means)} {self._level}, with shared subexpressions",
            steps=steps,
            conditions=listed,
            definitions=definitions,
            lemmas=explanation.lemmas(proof),
            certificate=certificate,
            _statement=self.reading.claim,
        )
        return with_order(verdict, self._naming, proof.reading)

    @cached_property
    def _refuter(self) -> Refuter:
        reading = self.reading
        is_abstract = reading.in_coordinates and self.has_wide_wires
        return Refuter(ScalarReading(reading.claim, reading.order) if is_abstract else reading)

    def by_example(self, effort: Effort) -> Verdict | None:
        if self.reading.claim.unknown_functions:
            return None
        bits = [goal for goal in self._open if goal.wire.kind == "bit"]
        for goal in bits if self.reading.in_coordinates else ():
            if (verdict := self._in_bits(goal)) is not None:
                return verdict
        if len(bits) == len(self._open) and self.reading.in_coordinates:
            return None
        found = self._refuter.search(
            effort.products, effort.points, near_switches=effort is not QUICK
        )
        if found is None:
            if effort is not QUICK:
                self._tried.append(f"No difference at {pluralise(self._refuter.tried, 'point')}.")
            return None
        return self._by_values(found)

    def by_array_example(self) -> Verdict | None:
        if self.reading.claim.unknown_functions:
            return None
        refuter = ArrayRefuter(self.reading)
        if (found := refuter.search()) is not None:
            return self._by_values(found)
        if refuter.tried:
            self._tried.append(
                f"No difference at {pluralise(refuter.tried, 'point')} of whole arrays."
            )
        return None

    def _by_values(self, found: Difference) -> Verdict:
        if all(value.number.is_Rational for value in found.values):
            return self._refuted(found, "exact evaluation", "Both values are exact.")
        return self._refuted(
            found, "interval arithmetic", "Intervals that enclose the two values do not overlap."
        )

    def unknown(self) -> Verdict:
        goals = self._open or self.reading.goals
        if not goals:
            return Verdict("unknown")
        for goal in goals[:_MOST_RESIDUALS]:
            if found := explanation.residual(self._naming, self.reading, goal):
                return Verdict("unknown", residual=found[0], definitions=found[1])
        return Verdict("unknown")

    def _in_bits(self, goal: Goal) -> Verdict | None:
        found = refute_in_bits(self.reading, goal, self._naming.names.sources)
        method, step = "polynomials modulo 2", "Both sides are reduced modulo 2."
        if found is None or isinstance(found, Difference):
            return found and self._refuted(found, method, step)
        name = self._naming.output(goal.map, goal.position)
        example = Counterexample(
            f"{name} is the polynomial {self._naming.both(*found)}.",
            self.reading.claim.maps[0][goal.map].method,
            position=goal.position,
            lhs=found[0],
            rhs=found[1],
        )
        verdict = Verdict(
            "refuted", method=method, steps=(ProofStep(step),), counterexample=example
        )
        return with_order(verdict, self._naming, self.reading)

    def _refuted(self, found: Difference, method: str, check: str) -> Verdict:
        self.difference, claim = found, self.reading.claim
        readings = filter(None, (self._on_wires, self.reading))
        formulas = (
            explanation.difference(self._naming, each, found.suspect.map, found.suspect.position)
            for each in readings
        )
        try:
            formula = next(filter(None, formulas), None)
        except RecursionError:  # in sympy, and the counterexample stands without the formula
            formula = None
        steps = [ProofStep(check)] if formula is None else [formula, ProofStep(check)]
        if self.has_wide_wires and self.reading.in_coordinates:
            steps.append(ProofStep("Each abstract wire is given dimension 1."))
        if found.for_every_order and not has_one_order(claim):
            which = "parameters that are not named alike" if claim.pinned else "parameters"
            steps.append(ProofStep(f"The {which} are all equal, so no other order of them helps."))
        verdict = Verdict("refuted", method=method, steps=tuple(steps))
        verdict = replace(verdict, counterexample=counterexample(self._naming, found))
        return with_order(verdict, self._naming, self.reading)
