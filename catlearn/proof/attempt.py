"""The single methods of proof and refutation, applied to one reading of a claim.

A *reading* is the kernel's translation of a claim into terms, on whole wires or in coordinates,
with the parameters paired in one order. Its *goals* are the pairs of terms that must be equal.
`Prover` chooses the readings and the order of the methods.
"""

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
from catlearn.proof.report import differences, explanation
from catlearn.proof.report.examples import build_counterexample
from catlearn.proof.report.names import Naming
from catlearn.proof.report.permutations import add_parameter_order
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.cases import QUICK, Effort
from catlearn.proof.search.certifier import Search
from catlearn.proof.search.witness import find_witness

_MOST_RESIDUALS = 3  # outputs that are tried, for a residual that does not print as zero
MAX_OPERATIONS = 1_000_000  # of both sides together, for work in coordinates

VACUOUS = "The sides agree wherever both have a value, but no region of such points was found."


@final
class Attempt:
    """Applies methods to one reading. Each returns a verdict, or None if it decided nothing.

    Args:
        reading: The claim as terms.
        naming: What the verdict calls the sides, sources and outputs.
        tried: The prover's list of what was tried, which the methods add to.
        on_wires: The same claim in the same order on whole wires, whose formulas are shorter.

    Attributes:
        has_wide_wires: Whether any term stands for an array or an abstract wire, not one number.
        difference: The latest point at which the sides were found to differ, if any.
    """

    def __init__(
        self, reading: Reading, naming: Naming, tried: list[str], on_wires: Reading | None = None
    ) -> None:
        self.reading, self._naming, self._tried, self._on_wires = reading, naming, tried, on_wires
        self.has_wide_wires = any(term.wide for term in reading.graph.terms)
        self.difference: Difference | None = None
        self._open_goals = [goal for goal in reading.goals if goal.left is not goal.right]
        self._is_vacuous = False
        self._searches_done: set[tuple[Effort, bool]] = set()

    @property
    def refutes_every_order(self) -> bool:
        """Whether a counterexample here also rules out every other order of the parameters."""
        is_general = self.difference is not None and self.difference.for_every_order
        return is_general or has_one_order(self.reading.claim)

    @property
    def _level(self) -> str:
        is_by_wire = self.has_wide_wires and not self.reading.in_coordinates
        return "on whole wires" if is_by_wire else "in coordinates"

    def prove(self, effort: Effort, *, identities: bool) -> Verdict | None:
        """Search for a proof by algebra, and with `identities` also by identities and cases."""
        # Such a reading covers one size or one permutation, so it can refute but not prove.
        is_example = self.reading.in_coordinates and not self.reading.claim.has_coordinates
        if self._is_vacuous or is_example or (effort, identities) in self._searches_done:
            return None
        self._searches_done.add((effort, identities))
        self._tried.append(
            f"{'Identities and case analysis' if identities else 'Algebra'} {self._level}."
        )
        try:
            search = Search(self.reading, effort, identities=identities)
            if search.run():
                return self._certify(search)
            self._open_goals = search.open
        except RejectedError as failure:
            self._tried.append(f"The kernel rejected a step: {failure}.")
        return None

    def _certify(self, search: Search) -> Verdict | None:
        """Have the kernel check a finished search, and return the proved verdict.

        Return None if no point is found that meets the proof's conditions, since it may be vacuous.
        """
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
        if search.laws_of_order:
            means.append("order")
        if search.used_identities:
            means.append("identities")
        if search.cases:
            means.append(pluralise(search.cases, "case"))
        steps, listed, definitions = explanation.explain_proof(self._naming, proof, search)
        verdict = Verdict(
            "proved",
            method=f"{', '.join(means)} {self._level}, with shared subexpressions",
            steps=steps,
            conditions=listed,
            definitions=definitions,
            lemmas=explanation.list_lemmas(proof),
            certificate=certificate,
            _statement=self.reading.claim,
        )
        return add_parameter_order(verdict, self._naming, proof.reading)

    @cached_property
    def _refuter(self) -> Refuter:
        reading = self.reading
        is_abstract = reading.in_coordinates and self.has_wide_wires
        return Refuter(ScalarReading(reading.claim, reading.order) if is_abstract else reading)

    def refute_by_example(self, effort: Effort) -> Verdict | None:
        """Search for a point at which the sides differ. Outputs that are bits are tried first."""
        if self.reading.claim.unknown_functions:
            return None
        if self.reading.in_coordinates:
            bits = [goal for goal in self._open_goals if goal.wire.kind == "bit"]
            for goal in bits:
                if (verdict := self._refute_bit_goal(goal)) is not None:
                    return verdict
            if len(bits) == len(self._open_goals):
                return None
        found = self._refuter.search(
            effort.products, effort.points, near_switches=effort is not QUICK
        )
        if found is None:
            if effort is not QUICK:
                self._tried.append(f"No difference at {pluralise(self._refuter.tried, 'point')}.")
            return None
        return self._refute_by_values(found)

    def refute_on_arrays(self) -> Verdict | None:
        """Search for a counterexample by evaluating whole arrays, which suits large claims."""
        if self.reading.claim.unknown_functions:
            return None
        refuter = ArrayRefuter(self.reading)
        if (found := refuter.search()) is not None:
            return self._refute_by_values(found)
        if refuter.tried:
            self._tried.append(
                f"No difference at {pluralise(refuter.tried, 'point')} of whole arrays."
            )
        return None

    def _refute_by_values(self, found: Difference) -> Verdict:
        if all(value.number.is_Rational for value in found.values):
            return self._report_difference(found, "exact evaluation", "Both values are exact.")
        return self._report_difference(
            found, "interval arithmetic", "Intervals that enclose the two values do not overlap."
        )

    def report_unknown(self) -> Verdict:
        """Return an unknown verdict, with the first residual that does not print as zero."""
        goals = self._open_goals or self.reading.goals
        for goal in goals[:_MOST_RESIDUALS]:
            if found := differences.explain_residual(self._naming, self.reading, goal):
                return Verdict("unknown", residual=found.steps[0], definitions=found.definitions)
        return Verdict("unknown")

    def _refute_bit_goal(self, goal: Goal) -> Verdict | None:
        """Compare a goal's sides as polynomials modulo 2, and refute the claim if they differ."""
        found = refute_in_bits(self.reading, goal, self._naming.names.sources)
        method, step = "polynomials modulo 2", "Both sides are reduced modulo 2."
        if found is None:
            return None
        if isinstance(found, Difference):
            return self._report_difference(found, method, step)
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
        return add_parameter_order(verdict, self._naming, self.reading)

    def _report_difference(self, found: Difference, method: str, evidence: str) -> Verdict:
        """Return the refuted verdict for a point. `evidence` says why the values surely differ."""
        self.difference, claim = found, self.reading.claim
        formulas, definitions = self._explain_difference(found)
        steps = [*formulas, ProofStep(evidence)]
        if self.has_wide_wires and self.reading.in_coordinates:
            steps.append(ProofStep("Each abstract wire is given dimension 1."))
        if found.for_every_order and not has_one_order(claim):
            which = "parameters that are not named alike" if claim.pinned else "parameters"
            steps.append(ProofStep(f"The {which} are all equal, so no other order of them helps."))
        verdict = Verdict("refuted", method=method, steps=tuple(steps), definitions=definitions)
        verdict = replace(verdict, counterexample=build_counterexample(self._naming, found))
        return add_parameter_order(verdict, self._naming, self.reading)

    def _explain_difference(self, found: Difference) -> differences.Lines:
        """Return left minus right if that is short, and otherwise where the two first differ."""
        if self.reading.claim.relation == "<=":  # whose goals hold the lesser side, not the right
            return differences.Lines((ProofStep("The first of those values is the greater."),))
        k, position = found.suspect.map, found.suspect.position
        whole = self._on_wires or self.reading
        tries = [
            (differences.explain_difference, whole),
            (differences.explain_parting, whole),
        ]
        if whole is not self.reading:
            tries.insert(1, (differences.explain_difference, self.reading))
        for explain, reading in tries:
            if lines := explain(self._naming, reading, k, position):
                return lines
        return differences.Lines(())
