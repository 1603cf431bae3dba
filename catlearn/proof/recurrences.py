"""Finding the recurrences that the loops of a claim follow, so that the kernel can solve them.

Each wire of a loop's state is tried against a few recurrences. One that fits at a sample point is
then proved of every step.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from catlearn.errors import CatlearnError
from catlearn.primitives.scan import Scan
from catlearn.proof.attempt import Attempt
from catlearn.proof.kernel.certificate import variables_of
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.conditions import SHAPES, conditions_of
from catlearn.proof.kernel.loops import Induction, Kind, Recurrence
from catlearn.proof.kernel.points import Evaluation
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.wires import WireReading
from catlearn.proof.refute.confirmation import differ
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import ProofStep
from catlearn.proof.search.cases import QUICK

_MOST_LOOPS = 16  # that are solved in one claim
_KINDS: dict[Kind, str] = {
    "sum": "a running sum",
    "max": "a running maximum",
    "min": "a running minimum",
    "decay": "a running sum that decays",
}


class Solved(NamedTuple):
    """A claim with closed forms for loops, the certificate's record of them, and a line for each.

    `may_add_conditions` says that a closed form takes the logarithm of a decay that may not be
    positive, and so may leave out points at which the loop has a value.
    """

    claim: Statement
    records: list[Any]
    steps: list[ProofStep]
    may_add_conditions: bool = False


def solve_loops(claim: Statement, *, by_cumsum: bool) -> Solved:
    """Replace each loop that can be solved by its closed form. An inner loop follows its outer."""
    solved, hopeless = Solved(claim, [], []), set[Scan]()
    while len(solved.records) < _MOST_LOOPS:
        use = next((use for use in _iter_uses(solved.claim) if use[0] not in hopeless), None)
        if use is None:
            break
        loop, side, place = use
        further = None
        with suppress(RejectedError, CatlearnError):
            further = _solve(solved, side, place, by_cumsum)
        # A box that has no batched form becomes a loop again.
        if further is None or _count(further.claim, loop) >= _count(solved.claim, loop):
            hopeless.add(loop)
        else:
            solved = further
    return solved


def _iter_uses(claim: Statement) -> Iterator[tuple[Scan, int, int]]:
    """Yield each outermost loop, with its side and its place among the flat steps of that side."""
    for side, f in enumerate((claim.lhs, claim.rhs)):
        for place, step in enumerate(f._wiring.flat.steps):
            if type(step.box) is Scan:
                yield step.box, side, place


def _count(claim: Statement, loop: Scan) -> int:
    return sum(other == loop for other, *_ in _iter_uses(claim))


def _solve(solved: Solved, side: int, place: int, by_cumsum: bool) -> Solved | None:
    """Solve one more loop, one wire of its state after another, or return None."""
    induction, proofs = Induction(solved.claim, side, place), []
    may_add_conditions = solved.may_add_conditions
    while len(induction.solved) < induction.loop.n_state:
        found = next(filter(None, (_prove(induction, each) for each in _guesses(induction))), None)
        if found is None:
            return None
        recurrence, readings, certificates = found
        induction.accept(recurrence, readings)
        proofs.append(
            [*recurrence[:2], recurrence.weight and list(recurrence.weight), certificates]
        )
        may_add_conditions |= recurrence.kind == "decay" and _has_conditions(readings[0])
    return Solved(
        induction.closed_form(by_cumsum=by_cumsum),
        [*solved.records, [side, place, proofs, by_cumsum]],
        [*solved.steps, _describe(induction)],
        may_add_conditions,
    )


def _guesses(induction: Induction) -> Iterator[Recurrence]:
    """Yield the recurrences that an unsolved wire might follow, the simplest first."""
    wires = induction.loop.cell.input_types
    unsolved = [k for k in range(induction.loop.n_state) if k not in induction.solved]
    for k in unsolved:
        yield from (Recurrence(k, kind) for kind in ("sum", "max", "min"))
        for m in induction.solved:
            spare = len(wires[k].shape) - len(wires[m].shape)
            if spare < 0:
                continue
            for axes in dict.fromkeys([spare, 0]):
                yield from (Recurrence(k, "sum", (m, sign, axes)) for sign in (1, -1))
    yield from (Recurrence(k, "decay") for k in unsolved)


def _prove(
    induction: Induction, recurrence: Recurrence
) -> tuple[Recurrence, list[WireReading], list[Any]] | None:
    """Return a recurrence with a reading and a certificate for each of its claims, or None."""
    readings, certificates = [], []
    try:
        for step in induction.claims_for(recurrence):
            claim, inner, *_ = solve_loops(step, by_cumsum=False)
            reading = WireReading(claim, claim.pairing)
            if _fails_at_a_sample(reading) or not induction.is_free_of_state(reading):
                return None
            verdict = Attempt(reading, Naming(claim), []).prove(QUICK, identities=True)
            if not verdict or (inner and _has_conditions(reading)):
                return None
            unfolded = {"noise": [], "cells": [], "solved": inner, "unrolls": False}
            readings.append(reading)
            certificates.append(verdict.certificate | ({"unfolded": unfolded} if inner else {}))
    except (RejectedError, CatlearnError):
        return None
    return recurrence, readings, certificates


def _fails_at_a_sample(reading: WireReading) -> bool:
    """Return whether the sides certainly differ at one of two points."""
    variables = variables_of(reading)
    for order in (variables, variables[::-1]):
        point = {v: Fraction(k + 2, 1 if v.whole else 7) for k, v in enumerate(order)}
        at = Evaluation(point, 0)
        if any(differ(at(goal.left), at(goal.right)) for goal in reading.goals):
            return True
    return False


def _has_conditions(reading: WireReading) -> bool:
    return any(each.reason != SHAPES for each in conditions_of(reading.roots(), reading.given))


def _describe(induction: Induction) -> ProofStep:
    """Return the line of a proof that says what a loop computes."""
    subject = f"A loop of {induction.loop.steps} steps"
    if not induction.solved:
        return ProofStep(f"{subject} has no state, so it works on each row alone", "by induction")
    kept = [
        _KINDS[each.kind] if each.weight is None else "a running sum, rescaled at each step"
        for _, each in sorted(induction.solved.items())
    ]
    return ProofStep(f"{subject} keeps {' and '.join(kept)}", "by induction")
