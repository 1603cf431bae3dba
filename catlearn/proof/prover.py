"""The order in which the methods are tried, and the verdict that comes of them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import final

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.build.dims import dims_of
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import format_wires
from catlearn.diagram.terms import title_of
from catlearn.errors import CatlearnError, LimitError, pluralise, shorten
from catlearn.primitives.stated import StatedReverse
from catlearn.proof import attempt as attempts
from catlearn.proof.attempt import VACUOUS, Attempt
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.extended import UnreadableError
from catlearn.proof.kernel.interpretation import CoordinateReading
from catlearn.proof.kernel.reductions import boxes_of, unroll_claim
from catlearn.proof.kernel.wires import WireReading
from catlearn.proof.reduction import Unfolder, needs_unfolding
from catlearn.proof.refute.large import CLEAR
from catlearn.proof.refute.permutations import Relabellings
from catlearn.proof.refute.point_search import ScalarReading
from catlearn.proof.report import advice
from catlearn.proof.report.examples import at_sizes
from catlearn.proof.report.names import SIDES, Naming
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.arrays.sizes import trial_sizes
from catlearn.proof.search.cases import FIRST, QUICK, THOROUGH, Effort
from catlearn.proof.search.orders import (
    coordinate_labels,
    count_coordinates,
    count_operations,
    match_by_label,
    wire_orders,
)

_LARGE = 3_000  # operations, past which a counterexample is first sought on whole arrays
_HUGE = 50_000_000  # operations, past which that waits for the search for a proof
_TIME_TO_REPORT = 1  # second at least, to write out the residual
_TIME_FOR_A_HINT = 5  # seconds at most, to see whether a keyword would prove a refuted claim
FAULT = "The search failed, which is a fault in catlearn. Please report it:"
_FIRST_SIZES = 2  # choices of sizes that are tried before the slower methods of proof
_MOST_UNDECIDED = 3  # orders of the parameters


@final
class Prover:
    """One claim, which may be kept `in_coordinates`.

    One that `is_instance` of a claim with dims is there to be refuted, and gets little effort.
    One that `is_hint` is there to be proved, and no large point is tried on it.
    """

    def __init__(
        self,
        claim: Statement,
        sides: tuple[str, str] = SIDES,
        *,
        in_coordinates: bool = False,
        is_instance: bool = False,
        is_hint: bool = False,
    ) -> None:
        self._claim, self._naming, self._in_coordinates = (
            claim,
            Naming(claim, sides),
            in_coordinates,
        )
        self._is_instance, self._is_hint = is_instance, is_hint
        # Kept up to date, so that there is something to report when time runs out.
        self._tried: list[str] = []
        self._furthest: Attempt | None = None
        self._refutation: Verdict | None = None  # found already, while a clearer one is sought
        self._is_out_of_time = False

    def advised_verdict(self, timeout: float) -> Verdict:
        """The verdict, which says of a refuted claim what keyword would prove it."""
        end = time.monotonic() + timeout
        verdict = self.verdict(timeout)
        if verdict.status != "refuted":
            return verdict
        hints = []
        for variant, hint in advice.variants(self._claim, verdict):
            other = Prover(variant, self._naming.sides, is_hint=True)
            left = min(end - time.monotonic(), _TIME_FOR_A_HINT)
            if left > 0 and (proved := other._searched(left)):
                hints.append(hint(proved))
        return replace(verdict, advice=tuple(hints))

    def _searched(self, timeout: float) -> Verdict | None:
        try:
            return run_within(timeout, self._decide)
        except OutOfTimeError:
            self._tried.append(f"Stopped at the time limit of {timeout:g} s.")
            self._is_out_of_time = True
        except RecursionError:
            self._tried.append("Stopped at a formula that is nested too deeply to work with.")
        except LimitError as failure:
            self._tried.append(f"Stopped at a limit: {failure}")
        except CatlearnError:
            raise
        except Exception as failure:  # the search is not trusted, so its faults decide nothing
            self._tried.append(f"{FAULT} {type(failure).__name__}: {shorten(str(failure), 100)}")
        return self._refutation

    def verdict(self, timeout: float) -> Verdict:
        end = time.monotonic() + timeout
        verdict = self._searched(timeout)
        if verdict is None:
            verdict = self._unknown(timeout, max(end - time.monotonic(), _TIME_TO_REPORT))
        sides = self._claim.lhs, self._claim.rhs
        if len(self._claim.lhs.cod) > 1:
            note = ProofStep("Wires are numbered from the top of the picture.")
            verdict = replace(verdict, definitions=(*verdict.definitions, note))
        return replace(
            verdict,
            claim=headline(self._claim, self._naming.sides, "≅" if verdict.relabelled else "="),
            sides=sides,
        )

    def _decide(self) -> Verdict | None:
        if not needs_unfolding(self._claim):
            return self._as_it_is()
        unfolder = Unfolder(
            partial(self._by_way_of, Prover._as_it_is),
            partial(self._by_way_of, Prover._on_whole_wires),
            lambda claim: Prover(claim)._decide(),
            self._tried,
        )
        return unfolder.verdict(self._claim)

    def _by_way_of(
        self, method: Callable[[Prover], Verdict | None], claim: Statement
    ) -> Verdict | None:
        other = Prover(
            claim, self._naming.sides, in_coordinates=self._in_coordinates, is_hint=self._is_hint
        )
        other._tried = self._tried
        try:
            return method(other)
        finally:
            self._furthest = other._furthest or self._furthest

    def _on_whole_wires(self) -> Verdict | None:
        claim = self._claim
        found = self._attempts(
            [order for order in wire_orders(claim) if claim.allows(order, False)]
        )
        return _by_algebra(found) or (_by_identities(found[0]) if found else None)

    def _as_it_is(self) -> Verdict | None:
        """Under a tolerance, fewer constants are merged each time: merging can spoil a claim."""
        claim = self._claim
        if not claim.tolerance:
            return self._in_any_order()
        variants = replace(claim, exact_constants=True), claim, replace(claim, tolerance=0)
        distinct = {tuple(each.equal_constants): each for each in reversed(variants)}
        distinct[tuple(claim.equal_constants)] = claim
        for variant in sorted(distinct.values(), key=lambda each: -len(each.equal_constants)):
            verdict = self._by_way_of(Prover._in_any_order, variant)
            if verdict or (verdict is not None and variant.tolerance):
                return verdict
        return None

    def _in_any_order(self) -> Verdict | None:
        claim = self._claim
        if claim.dims:
            return self._for_all_sizes()
        left, right = claim.params
        if not claim.updates_match_params and claim.lhs.params != claim.rhs.params:
            self._tried.append("One-way parameter wires are compared in the order written only.")
            return None
        if claim.via is None and count_coordinates(left) != count_coordinates(right):
            return self._different_spaces(
                "No permutation of coordinates takes one space to the other."
            )
        if claim.pairing is not None and not claim.allows(claim.pairing, False):
            return self._different_spaces("They are compared wire by wire, with no relabelling.")
        on_wires = None if self._in_coordinates else self._attempts(wire_orders(claim))
        if on_wires and not self._is_instance and (verdict := _by_algebra(on_wires)) is not None:
            return verdict
        first, count = on_wires[0] if on_wires else None, count_operations(claim)
        if first is not None and count > _LARGE and self._is_hint:
            return _by_identities(first)
        if first is not None and count > _LARGE:
            verdict = self._on_whole_arrays(first)
            if verdict is not None or self._is_instance:
                return verdict
        if count > attempts.MAX_OPERATIONS:
            if first is not None and (verdict := _by_identities(first, THOROUGH)) is not None:
                return verdict
            self._tried.append(
                f"Coordinates were not tried: they take {count:,} operations, and the limit is "
                f"{attempts.MAX_OPERATIONS:,}."
            )
            return None
        orders = wire_orders(claim)
        order = (
            claim.by_coordinate(orders[0]) if orders else match_by_label(*coordinate_labels(claim))
        )
        return self._over_orders(order, first)

    def _for_all_sizes(self) -> Verdict | None:
        """Only reasoning on whole wires proves a claim with dims. Any one choice may refute it."""
        claim = self._claim
        on_wires = self._attempts([o for o in wire_orders(claim) if claim.allows(o, False)])
        if (verdict := _by_algebra(on_wires)) is not None:
            return verdict
        choices = [] if claim.unknown_functions else list(trial_sizes(claim))
        stages: list[Callable[[], Verdict | None]] = [
            partial(self._at_sizes, sizes) for sizes in choices
        ]
        if on_wires:
            stages.insert(_FIRST_SIZES, partial(_by_identities, on_wires[0]))
            stages.append(partial(_by_identities, on_wires[0], THOROUGH))
        if (verdict := first_verdict(stages)) is None and choices:
            self._tried.append(
                f"No counterexample at {pluralise(len(choices), 'choice')} of sizes."
            )
        return verdict

    def _at_sizes(self, sizes: Mapping[Dim, int]) -> Verdict | None:
        instance = Prover(unroll_claim(self._claim.at(sizes)), self._naming.sides, is_instance=True)
        verdict = instance._in_any_order()
        if verdict is None or verdict.counterexample is None:
            return None
        return replace(verdict, counterexample=at_sizes(verdict.counterexample, sizes))

    def _attempts(self, orders: list[Order]) -> list[Attempt]:
        try:
            found = [
                Attempt(WireReading(self._claim, o), self._naming, self._tried) for o in orders
            ]
        except UnreadableError:
            return []
        self._furthest = found[0] if found else None
        return found

    def _on_whole_arrays(self, attempt: Attempt) -> Verdict | None:
        """A proof costs the same at any size and a point does not, so large points come last."""

        def refuted(verdict: Verdict | None) -> Verdict | None:
            if verdict is None or attempt.refutes_every_order:
                return verdict
            self._tried.append(f"In the first order of the parameters: {verdict.counterexample}")
            return None

        def of_equal_entries() -> Verdict | None:
            verdict, faint = refuted(attempt.by_example(QUICK)), attempt.difference
            if verdict is None or faint is None or faint.gap >= CLEAR:
                return verdict
            self._refutation = verdict
            other = refuted(attempt.by_array_example())
            is_clearer = other is not None and (attempt.difference or faint).gap > faint.gap
            return other if is_clearer else verdict

        if self._claim.unknown_functions:
            return _by_identities(attempt)
        self._tried.append("Looked for a counterexample among arrays of equal entries.")
        stages = [of_equal_entries, lambda: refuted(attempt.by_array_example())]
        if not self._is_instance:
            is_cheap = count_operations(self._claim) < _HUGE
            stages.insert(2 if is_cheap else 1, lambda: _by_identities(attempt))
        return first_verdict(stages)

    def _in_one_order(
        self, order: Order, on_wires: Attempt | None = None
    ) -> tuple[Attempt, Verdict | None]:
        reading = CoordinateReading(self._claim, order)
        attempt = Attempt(reading, self._naming, self._tried, on_wires and on_wires.reading)
        if self._furthest is None or self._furthest.difference is not None:
            self._furthest = attempt

        def by_special_arrays() -> Verdict | None:
            """Whole arrays of special forms meet hypotheses such as QQᵀ = I, which samples miss."""
            if on_wires is None or self._claim.given is None or not on_wires.has_wide_wires:
                return None
            verdict = on_wires.by_array_example()
            if verdict is None or not on_wires.refutes_every_order:
                return None
            attempt.difference = on_wires.difference
            return verdict

        stages: list[Callable[[], Verdict | None]] = [
            lambda: attempt.by_example(QUICK),
            lambda: None if on_wires is None else _by_identities(on_wires),
            by_special_arrays,
            lambda: attempt.by_proof(QUICK, identities=True),
            lambda: attempt.by_example(THOROUGH),
            lambda: attempt.by_proof(THOROUGH, identities=True),
        ]
        if self._in_coordinates:  # the claim is expected to hold
            stages.insert(0, lambda: attempt.by_proof(QUICK, identities=False))
        return attempt, first_verdict(stages[:1] if self._is_instance else stages)

    def _over_orders(self, first: Order, on_wires: Attempt | None) -> Verdict | None:
        attempt, verdict = self._in_one_order(first, on_wires)
        if verdict is None or verdict or attempt.refutes_every_order:
            return verdict
        self._tried.append(f"In the first order of the parameters: {verdict.counterexample}")
        if not self._claim.updates_match_params:
            return None
        self._tried.append("Looked through the other orders of the parameters.")
        undecided = 0
        for order in self._other_orders(attempt):
            other = verdict if order == first else self._in_one_order(order)[1]
            if other:
                return other
            undecided += other is None
            if undecided == _MOST_UNDECIDED:
                break
        if undecided:
            return None
        ruled_out = ProofStep("Every other order of the parameters has a counterexample too.")
        return replace(verdict, steps=(*verdict.steps, ruled_out))

    def _other_orders(self, attempt: Attempt) -> Iterator[Order]:
        """Every order that a search by values does not rule out."""
        left, right = coordinate_labels(self._claim)
        found = attempt.difference
        if found is None or any(goal.wire.kind == "bit" for goal in attempt.reading.goals):
            every = permutations(range(len(left)))
            return (order for order in every if [right[k] for k in order] == left)
        return Relabellings(ScalarReading(self._claim, None), found.suspect).survivors(left + right)

    def _unknown(self, limit: float, timeout: float) -> Verdict:
        verdict, end = Verdict("unknown"), time.monotonic() + timeout
        hints = advice.in_general(limit if self._is_out_of_time else None)
        particular = partial(advice.on_unknown, self._claim, is_vacuous=VACUOUS in self._tried)
        with suppress(Exception):  # a report is worth having even with no residual
            hints = run_within(timeout / 2, particular) + hints
        if self._furthest is not None:
            with suppress(Exception):
                verdict = run_within(max(end - time.monotonic(), 0.01), self._furthest.unknown)
        steps = tuple(map(ProofStep, dict.fromkeys(self._tried)))
        return replace(verdict, steps=steps, advice=hints)

    def _different_spaces(self, reason: str) -> Verdict:
        left, right = (
            format_wires(wires)
            if any(wire.kind == "abstract" for wire in wires)
            else f"{format_wires(wires)}, of dimension {sum(wire.size for wire in wires):,}"
            for wires in self._claim.params
        )
        place = self._naming.place
        found = Counterexample(
            f"The parameter space {place(0)} is {left}; {place(1)} it is {right}.",
            "params",
            lhs=self._claim.lhs.params,
            rhs=self._claim.rhs.params,
        )
        steps = (ProofStep(reason),)
        return Verdict("refuted", method="counting parameters", steps=steps, counterexample=found)


def headline(claim: Statement, sides: tuple[str, str], sign: str) -> str:
    """An equation between the sides' names or titles, unless those leave something out."""
    left, right = sides
    if sides == SIDES:
        left, right = title_of(claim.lhs._wiring), title_of(claim.rhs._wiring)
        if left == right or any(x in left + right for x in ("diagram of", "permutation", "…")):
            left, right = "left side", "right side"
    via = "" if claim.via is None else f", via {title_of(claim.via)}"
    dims = sorted({str(dim) for side in (claim.lhs, claim.rhs) for dim in dims_of(side._wiring)})
    sizes = f", for all {', '.join(dims)}" if dims else ""
    alone = ", in values alone" if _ignores_a_reverse_map(claim) else ""
    return f"{left} {sign} {right}{via}{sizes}{alone}"


def _ignores_a_reverse_map(claim: Statement) -> bool:
    """Equal functions may then train differently. Learners and lenses are compared on both."""
    return not claim.lhs._is_two_way and bool(boxes_of(claim, StatedReverse))


def first_verdict(stages: Iterable[Callable[[], Verdict | None]]) -> Verdict | None:
    return next((found for stage in stages if (found := stage()) is not None), None)


def _by_algebra(on_wires: list[Attempt]) -> Verdict | None:
    return first_verdict(partial(each.by_proof, FIRST, identities=False) for each in on_wires)


def _by_identities(on_wires: Attempt, effort: Effort = QUICK) -> Verdict | None:
    """On scalars, coordinates are the same as wires."""
    return on_wires.by_proof(effort, identities=True) if on_wires.has_wide_wires else None
