"""Claims with noise, statistics or loops, decided by way of claims with fewer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, permutations, product
from typing import Any, final

from catlearn.build.train_mode import boxes_in
from catlearn.primitives.noise import Noise
from catlearn.primitives.scan import Scan
from catlearn.primitives.statistic import Statistic
from catlearn.proof.kernel import reductions
from catlearn.proof.kernel.certificate import check, is_unconditional
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.report.verdict import ProofStep, Verdict
from catlearn.proof.search.orders import wire_orders

Decide = Callable[[Statement], Verdict | None]
_MOST_PAIRINGS = 24
_ON_NOISE = ProofStep(
    "ξ is the noise, an input after the others. Each side's draws pair with the other's. A "
    "uniform ξ outside [0, 1] counts as the nearer of 0 and 1."
)
_ON_MODE = ProofStep("One ξ is the mode: a module is in training where that is above 0.")
_ON_STATISTICS = ProofStep(
    "Batch norm uses its stored statistics, except in what nn.in_training gave."
)


def needs_unfolding(claim: Statement) -> bool:
    return "random" in claim.census or bool(reductions.boxes_of(claim, Noise, Scan, Statistic))


@final
class Unfolder:
    """`decide` takes a claim as it is, `on_wires` only seeks a proof, and `afresh` unfolds too."""

    def __init__(self, decide: Decide, on_wires: Decide, afresh: Decide, tried: list[str]) -> None:
        self._decide, self._on_wires, self._afresh, self._tried = decide, on_wires, afresh, tried

    def verdict(self, claim: Statement) -> Verdict | None:
        """One way of pairing the draws proves it. To refute it, every way must fail."""
        pairings, found = list(islice(_pairings(claim), _MOST_PAIRINGS + 1)), []
        for places in pairings[:_MOST_PAIRINGS]:
            found.append(self._with_loops(reductions.expose_claim_noise(claim, places), places))
            if found[-1]:
                break
        verdict = found[-1] or found[0]
        if verdict is None or (
            not verdict and (any(v is None for v in found) or len(found) < len(pairings))
        ):
            if len(pairings) > 1:
                self._tried.append(f"Paired the two sides' noise in {len(found)} ways.")
            return None
        laws = {box.law for side in (claim.lhs, claim.rhs) for box in reductions.noise_of(side)}
        notes = [_ON_NOISE] if laws else []
        notes += [_ON_MODE] if "mode" in laws else []
        notes += [_ON_STATISTICS] if reductions.boxes_of(claim, Statistic) else []
        verdict = replace(verdict, definitions=(*verdict.definitions, *notes))
        return replace(verdict, _statement=claim) if verdict else verdict

    def _with_loops(self, claim: Statement, noise: list[int]) -> Verdict | None:
        how: dict[str, Any] = {"noise": noise, "cells": [], "unrolls": False}
        loops, verdict, steps = reductions.loops_of(claim), None, []
        if loops:
            merged, how["cells"] = self._merged(claim, loops)
            verdict = self._on_wires(merged)
            steps = [
                ProofStep(f"The loops of {loops[k].steps} steps have equal cells", "by induction")
                for k, *_ in how["cells"]
            ]
        if verdict is None:
            how |= {"cells": [], "unrolls": bool(loops)}
            verdict = self._decide(reductions.unroll_claim(claim))
            fixed = dict.fromkeys(loop.steps for loop in loops if type(loop.steps) is int)
            steps = [ProofStep(f"A loop of {n} steps is its unrolling.") for n in fixed]
        if not verdict:
            return verdict
        certificate = verdict.certificate | {"unfolded": how}
        return replace(verdict, steps=(*steps, *verdict.steps), certificate=certificate)

    def _merged(self, claim: Statement, loops: list[Scan]) -> tuple[Statement, list[Any]]:
        """The claim in which each loop is the first one that has an equal cell."""
        inner = {box for loop in loops for box in boxes_in(loop.cell)}
        kept: list[int] = []
        cells = []
        for k in (k for k, loop in enumerate(loops) if loop not in inner):
            for j, order in self._candidates(claim, loops, kept, k):
                about = reductions.about_cells(claim, loops[j], loops[k], order)
                merged = reductions.with_loop(claim, loops[j], loops[k], order)
                verdict = self._afresh(about)
                if verdict and is_unconditional(check(about, verdict.certificate), merged):
                    claim = merged
                    cells.append([j, k, list(order), verdict.certificate])
                    break
            else:
                kept.append(k)
        return claim, cells

    @staticmethod
    def _candidates(claim: Statement, loops: list[Scan], kept: list[int], k: int) -> Iterator[Any]:
        for j in kept:
            if reductions.are_alike(loops[j], loops[k]):
                about = reductions.about_cells(claim, loops[j], loops[k], None)
                others = islice(permutations(range(loops[j].n_params)), _MOST_PAIRINGS)
                orders = dict.fromkeys([*wire_orders(about), *others])
                yield from ((j, order) for order in orders if about.allows(order, False))


def _pairings(claim: Statement) -> Iterator[list[int]]:
    """For the right side's draws, each choice of inputs that shares all that can be shared."""
    left, right = map(reductions.noise_of, (claim.lhs, claim.rhs))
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
