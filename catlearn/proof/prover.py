"""The prover's strategy: which methods are tried on a claim, and in what order.

A claim can be read *on whole wires*, where an array is one term and a proof costs the same at any
size, or *in coordinates*, where each entry is a term. An *order* pairs the left side's parameters
with the right's. An `Attempt` applies single methods to one reading in one order. A *stage* is a
function without arguments that tries one method.

Methods return a verdict that is proved or refuted, or None if they decided nothing. A refuted
verdict is false, so ``if verdict`` asks for a proof, and ``is not None`` for any decision.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import final

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wires, format_wires
from catlearn.errors import CatlearnError, LimitError, pluralise, shorten
from catlearn.proof import attempt as attempts
from catlearn.proof.attempt import VACUOUS, Attempt
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.claim_reductions import unroll_claim
from catlearn.proof.kernel.extended import UnreadableError
from catlearn.proof.kernel.interpretation import CoordinateReading
from catlearn.proof.kernel.wires import WireReading
from catlearn.proof.refute.large import CLEAR
from catlearn.proof.refute.permutations import Relabellings
from catlearn.proof.refute.point_search import ScalarReading
from catlearn.proof.report import advice
from catlearn.proof.report.claims import format_claim
from catlearn.proof.report.examples import add_sizes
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
from catlearn.proof.unfolding import Unfolder, needs_unfolding

_LARGE = 3_000  # operations, past which a counterexample is first sought on whole arrays
_HUGE = 50_000_000  # operations, past which that waits for the search for a proof
_TIME_TO_REPORT = 1  # seconds at least, to write out the residual
_TIME_FOR_A_HINT = 5  # seconds at most, to see whether a keyword would prove a refuted claim
FAULT = "The search failed, which is a fault in catlearn. Please report it:"
_FIRST_SIZES = 2  # choices of sizes that are tried before the slower methods of proof
_MOST_UNDECIDED = 3  # undecided orders of the parameters, after which the search gives up

Stage = Callable[[], Verdict | None]


@final
class Prover:
    """Decides one claim by reasoning about its values.

    Args:
        claim: The claim.
        sides: What the verdict calls the two sides.
        in_coordinates: Never reason on whole wires. The claim is then expected to hold, so a
            proof is sought first.
        is_instance: The claim is one with dims, at fixed sizes. Only a counterexample is of use,
            and it gets little effort.
        is_hint: Only a proof is of use, so no counterexample is sought on large arrays.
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
        self._claim = claim
        self._naming = Naming(claim, sides)
        self._in_coordinates = in_coordinates
        self._is_instance, self._is_hint = is_instance, is_hint
        # Kept up to date, so that there is something to report when time runs out.
        self._tried: list[str] = []
        self._furthest: Attempt | None = None  # whose residual an unknown verdict shows
        self._refutation: Verdict | None = None  # found already, while a clearer one is sought
        self._first_effort = QUICK  # of the first search for a counterexample in coordinates
        self._is_out_of_time, self._spent = False, 0.0

    def advised_verdict(self, timeout: float, spent: float = 0) -> Verdict:
        """Return the verdict. A refuted one also names any keyword that would prove the claim.

        Of `timeout`, the caller has `spent` so many seconds already.
        """
        self._spent, timeout = spent, max(timeout - spent, 0.01)
        end = time.monotonic() + timeout
        verdict = self.verdict(timeout)
        if verdict.status != "refuted":
            return verdict
        hints = []
        for variant, hint in advice.weaker_claims(self._claim, verdict):
            other = Prover(variant, self._naming.sides, is_hint=True)
            time_left = min(end - time.monotonic(), _TIME_FOR_A_HINT)
            if time_left > 0 and (proved := other._search(time_left)):
                hints.append(hint(proved))
        return replace(verdict, advice=tuple(hints))

    def _search(self, timeout: float) -> Verdict | None:
        """Decide the claim within `timeout` seconds.

        If the search is stopped, note why, and return any refutation that it had already found.
        """
        try:
            return run_within(timeout, self._decide)
        except OutOfTimeError:
            self._tried.append(f"Stopped at the time limit of {timeout + self._spent:g} s.")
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
        """Return the verdict after at most `timeout` seconds of search. It may be unknown."""
        end = time.monotonic() + timeout
        verdict = self._search(timeout)
        if verdict is None:
            verdict = self._report_unknown(timeout, max(end - time.monotonic(), _TIME_TO_REPORT))
        sides = self._claim.lhs, self._claim.rhs
        if len(self._claim.lhs.cod) > 1:
            note = ProofStep("Wires are numbered from the top of the picture.")
            verdict = replace(verdict, definitions=(*verdict.definitions, note))
        return replace(
            verdict,
            claim=format_claim(self._claim, self._naming.sides, "≅" if verdict.relabelled else "="),
            sides=sides,
            relation=self._claim.relation,
        )

    def _decide(self) -> Verdict | None:
        """Decide the claim, first reducing away any noise, statistics and loops."""
        if not needs_unfolding(self._claim):
            return self._decide_plain()
        unfolder = Unfolder(
            decide_plain=partial(self._delegate, Prover._decide_plain),
            prove_on_wires=partial(self._delegate, Prover._prove_on_wires),
            decide_afresh=lambda claim: Prover(claim)._decide(),
            tried=self._tried,
        )
        return unfolder.verdict(self._claim)

    def _delegate(
        self, method: Callable[[Prover], Verdict | None], claim: Statement
    ) -> Verdict | None:
        """Apply `method` to a related claim, and keep what it tried for this claim's report."""
        other = Prover(
            claim, self._naming.sides, in_coordinates=self._in_coordinates, is_hint=self._is_hint
        )
        other._tried = self._tried
        try:
            return method(other)
        finally:
            self._furthest = other._furthest or self._furthest

    def _prove_on_wires(self) -> Verdict | None:
        """Seek a proof on whole wires only, and no counterexample."""
        on_wires = self._attempts_on_wires(self._allowed_wire_orders())
        if not on_wires:
            return None
        return _prove_by_algebra(on_wires) or _prove_by_identities(on_wires[0])

    def _allowed_wire_orders(self) -> list[Order]:
        claim = self._claim
        return [order for order in wire_orders(claim) if claim.allows(order, False)]

    def _decide_plain(self) -> Verdict | None:
        """Decide the claim without unfolding its noise or loops.

        Under a tolerance, merging constants can spoil a true claim. So variants of the claim are
        tried, from the one that merges the most constants to the one that merges the fewest. A
        counterexample to the variant with no tolerance does not count.
        """
        claim = self._claim
        if not claim.tolerance:
            return self._decide_in_any_order()
        variants = replace(claim, exact_constants=True), claim, replace(claim, tolerance=0)
        distinct = {tuple(each.equal_constants): each for each in reversed(variants)}
        distinct[tuple(claim.equal_constants)] = claim
        for variant in sorted(distinct.values(), key=lambda each: -len(each.equal_constants)):
            verdict = self._delegate(Prover._decide_in_any_order, variant)
            if verdict or (verdict is not None and variant.tolerance):
                return verdict
        return None

    def _decide_in_any_order(self) -> Verdict | None:
        """Decide the claim, with the parameters paired in any way that it allows."""
        claim = self._claim
        if claim.dims:
            return self._decide_for_all_sizes()
        left, right = claim.params
        if not claim.updates_match_params and claim.lhs.params != claim.rhs.params:
            self._tried.append("One-way parameter wires are compared in the order written only.")
            return None
        if claim.via is None and count_coordinates(left) != count_coordinates(right):
            return self._refute_by_parameters(
                "No permutation of coordinates takes one space to the other."
            )
        if claim.pairing is not None and not claim.allows(claim.pairing, False):
            return self._refute_by_parameters(
                "They are compared wire by wire, with no relabelling."
            )
        on_wires = [] if self._in_coordinates else self._attempts_on_wires(wire_orders(claim))
        if not self._is_instance and (verdict := _prove_by_algebra(on_wires)) is not None:
            return verdict
        return self._decide_by_cost(on_wires[0] if on_wires else None)

    def _decide_by_cost(self, on_wires: Attempt | None) -> Verdict | None:
        """Go on after plain algebra: on whole arrays if the claim is large, then in coordinates."""
        claim = self._claim
        count = count_operations(claim)
        if on_wires is not None and (
            count > _LARGE or (claim.relation == "<=" and on_wires.has_wide_wires)
        ):
            if self._is_hint:
                return _prove_by_identities(on_wires)
            verdict = self._decide_on_whole_arrays(on_wires)
            if verdict is not None or self._is_instance:
                return verdict
        if count > attempts.MAX_OPERATIONS:
            verdict = None if on_wires is None else _prove_by_identities(on_wires, THOROUGH)
            if verdict is None:
                self._tried.append(
                    f"Coordinates were not tried: they take {count:,} operations, and the limit is "
                    f"{attempts.MAX_OPERATIONS:,}."
                )
            return verdict
        if orders := wire_orders(claim):
            order = claim.by_coordinate(orders[0])
        else:
            order = match_by_label(*coordinate_labels(claim))
        return self._decide_in_coordinates(order, on_wires)

    def _decide_for_all_sizes(self) -> Verdict | None:
        """Decide a claim with dims.

        Only reasoning on whole wires can prove it, and any one choice of sizes may refute it.
        """
        claim = self._claim
        on_wires = self._attempts_on_wires(self._allowed_wire_orders())
        if (verdict := _prove_by_algebra(on_wires)) is not None:
            return verdict
        choices = [] if claim.unknown_functions else list(trial_sizes(claim))
        stages: list[Stage] = [partial(self._refute_at_sizes, sizes) for sizes in choices]
        if on_wires:
            stages.insert(_FIRST_SIZES, partial(_prove_by_identities, on_wires[0]))
            stages.append(partial(_prove_by_identities, on_wires[0], THOROUGH))
        # A difference that shows only at a tie or at 0 takes more points to find.
        stages += [partial(self._refute_at_sizes, sizes, THOROUGH) for sizes in choices[:1]]
        if (verdict := first_verdict(stages)) is None and choices:
            self._tried.append(
                f"No counterexample at {pluralise(len(choices), 'choice')} of sizes."
            )
        return verdict

    def _refute_at_sizes(self, sizes: Mapping[Dim, int], effort: Effort = QUICK) -> Verdict | None:
        """Seek a counterexample with the dims fixed at `sizes`."""
        instance = Prover(unroll_claim(self._claim.at(sizes)), self._naming.sides, is_instance=True)
        instance._first_effort = effort
        verdict = instance._decide_in_any_order()
        if verdict is None or verdict.counterexample is None:
            return None
        return replace(verdict, counterexample=add_sizes(verdict.counterexample, sizes))

    def _attempts_on_wires(self, orders: list[Order]) -> list[Attempt]:
        """Return an attempt for each order, or none if the claim cannot be read on whole wires."""
        try:
            found = [
                Attempt(WireReading(self._claim, o), self._naming, self._tried) for o in orders
            ]
        except UnreadableError:
            return []
        self._furthest = found[0] if found else None
        return found

    def _decide_on_whole_arrays(self, attempt: Attempt) -> Verdict | None:
        """Decide a large claim without going to coordinates.

        A proof costs the same at any size and evaluation does not. So on a huge claim, the search
        for a proof comes before evaluation on full arrays.
        """
        if self._claim.unknown_functions:
            return _prove_by_identities(attempt)
        self._tried.append("Looked for a counterexample among arrays of equal entries.")
        on_equal_entries = partial(self._refute_on_equal_entries, attempt)
        on_full_arrays = partial(self._refute_on_full_arrays, attempt)
        by_identities = partial(_prove_by_identities, attempt)
        if self._is_instance:
            return first_verdict([on_equal_entries, on_full_arrays])
        if count_operations(self._claim) < _HUGE:
            return first_verdict([on_equal_entries, on_full_arrays, by_identities])
        return first_verdict([on_equal_entries, by_identities, on_full_arrays])

    def _refute_on_equal_entries(self, attempt: Attempt) -> Verdict | None:
        """Seek a counterexample in which all the entries of each array are equal.

        If the two values there are close, prefer one on full arrays that has a wider gap.
        """
        verdict = self._keep_if_for_every_order(attempt, attempt.refute_by_example(QUICK))
        first = attempt.difference
        if verdict is None or first is None or first.gap >= CLEAR:
            return verdict
        self._refutation = verdict
        other = self._refute_on_full_arrays(attempt)
        is_clearer = other is not None and (attempt.difference or first).gap > first.gap
        return other if is_clearer else verdict

    def _refute_on_full_arrays(self, attempt: Attempt) -> Verdict | None:
        return self._keep_if_for_every_order(attempt, attempt.refute_on_arrays())

    def _keep_if_for_every_order(self, attempt: Attempt, refuted: Verdict | None) -> Verdict | None:
        """Return `refuted` if no other order could help. Otherwise only note its counterexample."""
        if refuted is None or attempt.refutes_every_order:
            return refuted
        self._tried.append(f"In the first order of the parameters: {refuted.counterexample}")
        return None

    def _decide_in_order(
        self, order: Order, on_wires: Attempt | None = None
    ) -> tuple[Attempt, Verdict | None]:
        """Try each method in coordinates, cheapest first, with the parameters in one order.

        `on_wires` is the attempt on whole wires in the same order, if there is one. Return the
        attempt in coordinates, and its verdict.
        """
        reading = CoordinateReading(self._claim, order)
        wire_reading = None if on_wires is None else on_wires.reading
        attempt = Attempt(reading, self._naming, self._tried, wire_reading)
        if self._furthest is None or self._furthest.difference is not None:
            self._furthest = attempt

        def by_special_arrays() -> Verdict | None:
            """Try special arrays, which meet hypotheses such as QQᵀ = I that samples miss."""
            if on_wires is None or self._claim.given is None or not on_wires.has_wide_wires:
                return None
            verdict = on_wires.refute_on_arrays()
            if verdict is None or not on_wires.refutes_every_order:
                return None
            attempt.difference = on_wires.difference
            return verdict

        stages: list[Stage] = [
            lambda: attempt.refute_by_example(self._first_effort),
            lambda: None if on_wires is None else _prove_by_identities(on_wires),
            by_special_arrays,
            lambda: attempt.prove(QUICK, identities=True),
            lambda: attempt.refute_by_example(THOROUGH),
            lambda: attempt.prove(THOROUGH, identities=True),
        ]
        if self._in_coordinates:  # the claim is expected to hold
            stages.insert(0, lambda: attempt.prove(QUICK, identities=False))
        return attempt, first_verdict(
            [stages[0], by_special_arrays] if self._is_instance else stages
        )

    def _decide_in_coordinates(self, first: Order, on_wires: Attempt | None) -> Verdict | None:
        """Decide the claim in coordinates, starting with the parameters in the order `first`.

        A proof in any order proves the claim. To refute it, every order needs a counterexample.
        """
        attempt, verdict = self._decide_in_order(first, on_wires)
        if verdict is None or verdict.status == "proved" or attempt.refutes_every_order:
            return verdict
        self._tried.append(f"In the first order of the parameters: {verdict.counterexample}")
        if not self._claim.updates_match_params:
            return None
        self._tried.append("Looked through the other orders of the parameters.")
        undecided = 0
        for order in self._other_orders(attempt):
            other = verdict if order == first else self._decide_in_order(order)[1]
            if other:
                return other
            if other is None:
                undecided += 1
            if undecided == _MOST_UNDECIDED:
                break
        if undecided:
            return None
        ruled_out = ProofStep("Every other order of the parameters has a counterexample too.")
        return replace(verdict, steps=(*verdict.steps, ruled_out))

    def _other_orders(self, attempt: Attempt) -> Iterator[Order]:
        """Iterate over the orders of coordinates that a search by values does not rule out."""
        left, right = coordinate_labels(self._claim)
        found = attempt.difference
        if found is None or any(goal.wire.kind == "bit" for goal in attempt.reading.goals):
            every = permutations(range(len(left)))
            return (order for order in every if [right[k] for k in order] == left)
        return Relabellings(ScalarReading(self._claim, None), found.suspect).survivors(left + right)

    def _report_unknown(self, limit: float, timeout: float) -> Verdict:
        """Return the unknown verdict, with what was tried, the residual and advice.

        `limit` is the time limit that the search had, and `timeout` the time left for this report.
        """
        verdict, end = Verdict("unknown"), time.monotonic() + timeout
        hints = advice.general_hints(limit + self._spent if self._is_out_of_time else None)
        particular = partial(advice.hints_for_claim, self._claim, is_vacuous=VACUOUS in self._tried)
        with suppress(Exception):  # a report is worth having even with no residual
            hints = run_within(timeout / 2, particular) + hints
        if self._furthest is not None:
            with suppress(Exception):
                verdict = run_within(
                    max(end - time.monotonic(), 0.01), self._furthest.report_unknown
                )
        steps = tuple(map(ProofStep, dict.fromkeys(self._tried)))
        return replace(verdict, steps=steps, advice=hints)

    def _refute_by_parameters(self, reason: str) -> Verdict:
        """Return the refutation of a claim whose sides have different parameter spaces."""
        left, right = map(_describe_space, self._claim.params)
        place = self._naming.place
        found = Counterexample(
            f"The parameter space {place(0)} is {left}; {place(1)} it is {right}.",
            "params",
            lhs=self._claim.lhs.params,
            rhs=self._claim.rhs.params,
        )
        steps = (ProofStep(reason),)
        return Verdict("refuted", method="counting parameters", steps=steps, counterexample=found)


def _describe_space(wires: Wires) -> str:
    if any(wire.kind == "abstract" for wire in wires):
        return format_wires(wires)
    return f"{format_wires(wires)}, of dimension {sum(wire.size for wire in wires):,}"


def first_verdict(stages: Iterable[Stage]) -> Verdict | None:
    """Run the stages in turn, and return the first verdict, be it proved or refuted."""
    for stage in stages:
        if (verdict := stage()) is not None:
            return verdict
    return None


def _prove_by_algebra(on_wires: list[Attempt]) -> Verdict | None:
    """Try a quick proof by algebra alone in each of the attempts."""
    return first_verdict(partial(each.prove, FIRST, identities=False) for each in on_wires)


def _prove_by_identities(on_wires: Attempt, effort: Effort = QUICK) -> Verdict | None:
    """Try identities and case analysis on whole wires.

    If every wire is a scalar this is skipped, since the work in coordinates will be the same.
    """
    return on_wires.prove(effort, identities=True) if on_wires.has_wide_wires else None
