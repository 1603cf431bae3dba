"""One reading of a claim, with the parameters in one order, and each method applied to it."""

from __future__ import annotations

from collections.abc import Collection
from fractions import Fraction
from functools import cached_property
from typing import final

from catlearn.errors import counted
from catlearn.proof.refute.examples import counterexample, described
from catlearn.proof.refute.floating import hold_in_floats
from catlearn.proof.refute.refuting import Difference, Refuter
from catlearn.proof.report import explaining
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.bits import Bits
from catlearn.proof.search.conditions import Condition, conditions_of, kinks_of
from catlearn.proof.search.deciding import QUICK, Decider, Effort
from catlearn.proof.search.notes import Direction
from catlearn.proof.search.reading import ArrayReading, CoordinateReading, Reading
from catlearn.proof.search.sides import Matched, Order, Sides

_MOST_EXACT_WITNESS = 20_000  # operations, past which conditions are tried in floating point


@final
class Attempt:
    """Each method returns a verdict, or None after adding a line to `tried`."""

    def __init__(
        self,
        sides: Sides,
        reading: Reading,
        order: Order,
        rules: Collection[Direction],
        tried: list[str],
    ) -> None:
        self._sides, self._order, self._tried = sides, order, tried
        self.matched = sides.read(reading, order)
        self._on_arrays = type(reading) is ArrayReading
        self._bits = Bits(reading.graph)
        # Over Z₂ more is equal than over the reals, so in coordinates bits are compared apart.
        self._unequal_bits = [
            output
            for output in self.matched.outputs
            if output.kind == "bit" and not self._on_arrays
            if self._bits.polynomial(output.left) != self._bits.polynomial(output.right)
        ]
        pairs = [o[-2:] for o in self.matched.outputs if self._on_arrays or o.kind != "bit"]
        self._decider = Decider(reading.graph, pairs, rules)
        self.difference: Difference | None = None
        self.has_wide_wires = any(node.wide for node in reading.graph.nodes)

    @property
    def refutes_every_order(self) -> bool:
        general = self.difference is not None and self.difference.for_every_order
        return general or len(self._order) < 2

    @cached_property
    def _refuter(self) -> Refuter:
        return Refuter(self.matched)

    @property
    def _level(self) -> str:
        return "on whole wires" if self.has_wide_wires and self._on_arrays else "in coordinates"

    def by_arithmetic(self, effort: Effort) -> Verdict | None:
        self._tried.append(f"Algebra {self._level}.")
        return self._proved() if self._decider.by_arithmetic(effort) else None

    def by_identities(self, effort: Effort) -> Verdict | None:
        self._tried.append(f"Identities and case analysis {self._level}.")
        shown = self._decider.by_identities(effort) or self._decider.by_cases(effort)
        return self._proved() if shown else None

    def by_example(self, effort: Effort) -> Verdict | None:
        if self._unequal_bits:
            return self._refuted_in_bits()
        if not self._decider.argument.open:
            return None
        self.difference = self._refuter.search(
            effort.products, effort.points, near_switches=effort is not QUICK
        )
        if self.difference is None:
            if effort is not QUICK:
                self._tried.append(f"No difference at {counted(self._refuter.tried, 'point')}.")
            return None
        found = described(self._sides, self.matched, self.difference)
        is_exact = found.lhs.is_Rational and found.rhs.is_Rational
        if is_exact:
            return self._refuted(found, "exact evaluation", "Both values are exact.")
        check = "Intervals that enclose the two values do not overlap."
        return self._refuted(found, "interval arithmetic", check)

    def unknown(self) -> Verdict:
        left_open = set(self._decider.argument.open)
        outputs = self._unequal_bits + [o for o in self.matched.outputs if o[-2:] in left_open]
        outputs = outputs or self.matched.outputs
        if not outputs:
            return Verdict("unknown")
        residual, definitions = explaining.residual(self._sides, self.matched, outputs[0])
        return Verdict("unknown", residual=residual, definitions=definitions)

    def _refuted(self, found: Counterexample, method: str, check: str) -> Verdict:
        steps = [ProofStep(check)]
        if self.difference is not None and self.difference.gap < 1e-12:
            hint = "Python's 1/3 is read as a decimal; for a third write sympy.Rational(1, 3)."
            steps.append(
                ProofStep(f"So small a gap may come from rounding in a definition. {hint}")
            )
        if self.has_wide_wires:
            steps.append(ProofStep("Each abstract wire is given dimension 1."))
        if self.refutes_every_order and len(self._order) > 1:
            steps.append(
                ProofStep("The parameters are all equal, so no other order of them helps.")
            )
        return Verdict("refuted", method=method, steps=tuple(steps), counterexample=found)

    def _refuted_in_bits(self) -> Verdict | None:
        bits, output = self._bits, self._unequal_bits[0]
        left, right = map(bits.polynomial, (output.left, output.right))
        if not bits.is_explicit(left | right):
            return None
        ones = bits.ones_where_nonzero(left ^ right)
        values = bits.as_sympy(left, ones), bits.as_sympy(right, ones)
        if ones is None:
            text = "{} is the polynomial {} on the left and {} on the right.".format(
                output.name, *values
            )
            found = Counterexample(
                text, output.method, position=output.position, lhs=values[0], rhs=values[1]
            )
        else:
            variables = (node for array in self.matched.sources for node in array.flat)
            point = {node: Fraction(node.index in ones) for node in variables}
            found = counterexample(self._sides, self.matched, point, output, values, {})
        return self._refuted(found, "polynomials modulo 2", "Both sides are reduced modulo 2.")

    def _proved(self) -> Verdict | None:
        if self._unequal_bits:
            return None
        matched, argument = self.matched, self._decider.argument
        conditions = conditions_of(matched.roots)
        if (conditions or argument.kinks) and not self._can_be_met(conditions):
            self._tried.append(
                "The sides agree wherever both have a value, but no such point was found."
            )
            return None
        conditions += kinks_of(matched.reading.graph, matched.roots, argument.kinks)
        steps, listed, definitions = explaining.proof(self._sides, matched, argument, conditions)
        means = ["algebra", *["identities"] * argument.identities]
        means += [counted(argument.cases, "case")] * bool(argument.cases)
        method = f"{', '.join(means)} {self._level}, with shared subexpressions"
        lemmas = explaining.lemmas(argument)
        return Verdict("proved", "", method, steps, listed, definitions=definitions, lemmas=lemmas)

    def _can_be_met(self, conditions: list[Condition]) -> bool:
        """Whether there is a point at which the proof says anything."""
        sides, off_kinks = self._sides, bool(self._decider.argument.kinks)
        if self._on_arrays and not off_kinks and sides.operations > _MOST_EXACT_WITNESS:
            return hold_in_floats(sides, self.matched, conditions)
        matched: Matched = self.matched
        if self._on_arrays:
            order = sides.coordinate_order(self._order)
            matched = sides.read(CoordinateReading(sides.errors), order)
        return Refuter(matched).has_values_somewhere(400_000, off_kinks=off_kinks)
