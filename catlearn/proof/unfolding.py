"""Deciding a claim with noise, batch statistics or loops, by unfolding it into a plain claim.

Noise becomes extra inputs, which the two sides share. Loops whose cells are proved equal are merged
into one loop. If that gives no proof, loops are replaced by closed forms, and failing that, those
of fixed length are unrolled. The reductions themselves are the kernel's. This module chooses them,
and records the choice in the certificate under "unfolded".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, permutations, product
from typing import Any, final

from catlearn.build.train_mode import boxes_in
from catlearn.primitives.indexing import Pad
from catlearn.primitives.noise import Noise
from catlearn.primitives.scan import Scan
from catlearn.primitives.statistic import Statistic
from catlearn.proof.kernel import claim_reductions
from catlearn.proof.kernel.certificate import check, is_unconditional
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.conditions import DECLARED, GIVEN, SHAPES, TYPE
from catlearn.proof.recurrences import Solved, solve_loops
from catlearn.proof.report.verdict import ProofStep, Verdict
from catlearn.proof.search.orders import wire_orders

Decide = Callable[[Statement], Verdict | None]
_MOST_PAIRINGS = 24  # that are tried, of noise or of two cells' parameters
_ON_NOISE = ProofStep(
    "ξ is the noise, an input after the others. Each side's draws pair with the other's. A "
    "uniform ξ outside [0, 1] counts as the nearer of 0 and 1."
)
_ON_TURNING = ProofStep("A loop from the last row is a loop from the first, between two flips.")
_ON_DECAY = (
    "Found a closed form that holds only where a loop's decay is positive. To assume that, pass "
    "given=, as in given=lambda w, x: w > 0."
)
_ON_MODE = ProofStep("One ξ is the mode: a module is in training where that is above 0.")
_ON_STATISTICS = ProofStep(
    "Batch norm uses its stored statistics, except in what nn.in_training gave."
)


def needs_unfolding(claim: Statement) -> bool:
    """Return whether the claim has a random box, noise, a loop or a batch statistic."""
    return "random" in claim.census or bool(
        claim_reductions.boxes_of(claim, Noise, Scan, Statistic)
    )


@final
class Unfolder:
    """Unfolds a claim, and has the prover decide the result.

    Args:
        decide_plain: Decides a claim without unfolding it.
        prove_on_wires: Seeks only a proof, on whole wires.
        decide_afresh: Decides a claim that may need unfolding itself, such as one about two cells.
        tried: The prover's list of what was tried, which this adds to.
    """

    def __init__(
        self, decide_plain: Decide, prove_on_wires: Decide, decide_afresh: Decide, tried: list[str]
    ) -> None:
        self._decide_plain = decide_plain
        self._prove_on_wires = prove_on_wires
        self._decide_afresh = decide_afresh
        self._tried = tried

    def verdict(self, claim: Statement) -> Verdict | None:
        """Decide the claim. One pairing of the noise proves it, and to refute it all must fail."""
        pairings = list(islice(_noise_pairings(claim), _MOST_PAIRINGS + 1))
        refutations = []
        for pairing in pairings[:_MOST_PAIRINGS]:
            verdict = self._decide_loops(
                claim_reductions.expose_claim_noise(claim, pairing), pairing
            )
            if verdict:
                return replace(_add_notes(verdict, claim), _statement=claim)
            if verdict is not None:
                refutations.append(verdict)
        if len(refutations) == len(pairings):
            return _add_notes(refutations[0], claim)
        if len(pairings) > 1:
            count = min(len(pairings), _MOST_PAIRINGS)
            self._tried.append(f"Paired the two sides' noise in {count} ways.")
        return None

    def _decide_loops(self, claim: Statement, noise: list[int]) -> Verdict | None:
        """Decide a claim whose noise, paired by `noise`, is already among its inputs."""
        loops = claim_reductions.loops_of(claim)
        if loops and (verdict := self._prove_by_induction(claim, noise)):
            return verdict
        verdict = self._decide_plain(claim_reductions.unroll_claim(claim))
        if not verdict:
            return verdict
        lengths = dict.fromkeys(loop.steps for loop in loops if type(loop.steps) is int)
        steps = [ProofStep(f"A loop of {n} steps is its unrolling.") for n in lengths]
        return _record_unfolding(verdict, steps, noise=noise, cells=[], unrolls=bool(loops))

    def _prove_by_induction(self, claim: Statement, noise: list[int]) -> Verdict | None:
        """Seek a proof that does not depend on the lengths of the loops."""
        loops, steps = claim_reductions.loops_of(claim), []
        turns = not claim.lhs._is_two_way and any(loop.backwards for loop in loops)
        if turns:
            claim = claim_reductions.turn_loops_forwards(claim)
            loops, steps = claim_reductions.loops_of(claim), [_ON_TURNING]
        claim, cells = self._merge_loops(claim, loops)
        for k, *_ in cells:
            text = f"The loops of {loops[k].steps} steps have equal cells"
            steps.append(ProofStep(text, "by induction"))
        for solved in _iter_solutions(claim):
            verdict = self._prove_on_wires(solved.claim)
            if not verdict:
                continue
            if solved.may_add_conditions and _has_conditions_of_its_own(verdict):
                self._tried.append(_ON_DECAY)
                continue
            how = {"turns": turns, "cells": cells, "solved": solved.records, "unrolls": False}
            return _record_unfolding(verdict, steps + solved.steps, noise=noise, **how)
        return None

    def _merge_loops(self, claim: Statement, loops: list[Scan]) -> tuple[Statement, list[Any]]:
        """Replace each outermost loop by the first one whose cell is proved equal to its own.

        Return the new claim, and for each merge the kernel's record of it: the positions of the
        loop that is kept and of the one replaced, the order of their parameters, and the
        certificate.
        """
        inner = {box for loop in loops for box in boxes_in(loop.cell)}
        kept: list[int] = []
        cells = []
        for k, loop in enumerate(loops):
            if loop in inner:
                continue
            for j, order in self._merge_candidates(claim, loops, kept, k):
                about = claim_reductions.about_cells(claim, loops[j], loops[k], order)
                merged = claim_reductions.with_loop(claim, loops[j], loops[k], order)
                verdict = self._decide_afresh(about)
                if verdict and is_unconditional(check(about, verdict.certificate), merged):
                    claim = merged
                    cells.append([j, k, list(order), verdict.certificate])
                    break
            else:
                kept.append(k)
        return claim, cells

    @staticmethod
    def _merge_candidates(
        claim: Statement, loops: list[Scan], kept: list[int], k: int
    ) -> Iterator[Any]:
        """Yield each kept loop that loop `k` might equal, with an order of their parameters."""
        for j in kept:
            if claim_reductions.are_alike(loops[j], loops[k]):
                about = claim_reductions.about_cells(claim, loops[j], loops[k], None)
                others = islice(permutations(range(loops[j].n_params)), _MOST_PAIRINGS)
                orders = dict.fromkeys([*wire_orders(about), *others])
                yield from ((j, order) for order in orders if about.allows(order, False))


def _iter_solutions(claim: Statement) -> Iterator[Solved]:
    """Yield the claim as it is, and then with closed forms for its loops, spelt in each way.

    At a fixed length cumsum is traced as padded shifts, which a triangular mask is slow to match.
    With dims it comes second, for a total before each step that is written as cumsum(x) − x.
    """
    yield Solved(claim, [], [])
    is_fixed = any(type(loop.steps) is int for loop in claim_reductions.loops_of(claim))
    may_have_cumsum = is_fixed and claim_reductions.boxes_of(claim, Pad)
    spellings = []
    for by_cumsum in (True, False) if may_have_cumsum else (False, True):
        solved = solve_loops(claim, by_cumsum=by_cumsum)
        sides = solved.claim.lhs._wiring, solved.claim.rhs._wiring
        if not solved.records or sides in spellings:
            break
        spellings.append(sides)
        yield solved


def _has_conditions_of_its_own(verdict: Verdict) -> bool:
    """Whether a proof assumes more than the user gave, which may leave out points with values."""
    stated = GIVEN, SHAPES, DECLARED, TYPE
    return not all(condition.reason.startswith(stated) for condition in verdict.conditions)


def _record_unfolding(proved: Verdict, steps: list[ProofStep], **unfolded: Any) -> Verdict:
    """Return `proved` with `steps` before its own, and the unfolding in its certificate."""
    certificate = proved.certificate | {"unfolded": unfolded}
    return replace(proved, steps=(*steps, *proved.steps), certificate=certificate)


def _add_notes(verdict: Verdict, claim: Statement) -> Verdict:
    """Return `verdict` with definitions that say how noise and statistics were read."""
    laws = {box.law for side in (claim.lhs, claim.rhs) for box in claim_reductions.noise_of(side)}
    notes = []
    if laws:
        notes.append(_ON_NOISE)
    if "mode" in laws:
        notes.append(_ON_MODE)
    if claim_reductions.boxes_of(claim, Statistic):
        notes.append(_ON_STATISTICS)
    return replace(verdict, definitions=(*verdict.definitions, *notes))


def _noise_pairings(claim: Statement) -> Iterator[list[int]]:
    """Yield each way to pair the two sides' noise that shares as many draws as possible.

    The noise inputs are the left side's draws, followed by any more that the right side needs. A
    pairing gives the position among those of each draw of the right side.
    """
    left, right = map(claim_reductions.noise_of, (claim.lhs, claim.rhs))
    inputs, laws = list(left), list(dict.fromkeys(right))
    for law in laws:
        inputs += [law] * (right.count(law) - left.count(law))
    choices = (
        islice(
            permutations([k for k, box in enumerate(inputs) if box == law], right.count(law)),
            _MOST_PAIRINGS + 1,
        )
        for law in laws
    )
    for choice in product(*choices):
        places = dict(zip(laws, map(iter, choice), strict=True))
        yield [next(places[law]) for law in right]
