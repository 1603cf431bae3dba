"""How `prove` decides a large claim in `Para`: numbers first, then a lemma for each pair of blocks.

Whatever this does not decide goes on to the `Prover`, with the time that is left.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from catlearn._deadline import OutOfTimeError, run_within
from catlearn._system import pause_gc
from catlearn.build.dims import dims_of
from catlearn.categories.para import Para
from catlearn.compile.exact import constants_of
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Block
from catlearn.errors import CatlearnError
from catlearn.proof.blocks.divergence import Divergence, find_divergence
from catlearn.proof.blocks.netlist import Netlist, union
from catlearn.proof.blocks.partners import gap_between
from catlearn.proof.blocks.points import draw_point
from catlearn.proof.blocks.sweep import Lemmas, Sweep
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.prover import Prover
from catlearn.proof.refute.confirmation import has_one_order
from catlearn.proof.refute.enclosures import NoEnclosureError
from catlearn.proof.refute.large import confirm_at
from catlearn.proof.report.claims import format_claim
from catlearn.proof.report.examples import build_counterexample
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import ProofStep, Verdict
from catlearn.proof.search.orders import wire_orders

_MANY_BOXES = 250  # of both sides together, from which a claim is large
MAX_ENTRIES = 400_000_000  # of a side that is run in floats
_FEW_ENTRIES = 20_000_000  # up to which that is quicker than a proof
_CLEAR = 1e-9  # a relative gap that rounding in float64 does not explain
_DAMPINGS = 1, 2.0**-5, 2.0**-12  # factors on the matrices outside the blocks that differ
_USE_COMPARE = ProofStep(
    "This claim is about all values of the weights. To compare two models at their own weights, "
    "use catlearn.compare((f, p), (g, q)). If one's weights are made from the other's, pass via=."
)


def decide_claim(claim: Statement, sides: tuple[str, str], timeout: float) -> Verdict:
    """Return the verdict on a claim about values. A refutation says where the sides part."""
    end, spent, verdict = time.monotonic() + timeout, 0.0, None
    if _is_large(claim):
        with suppress(OutOfTimeError, RejectedError, NoEnclosureError, CatlearnError), pause_gc():
            verdict = run_within(timeout * 0.6, lambda: _decide_by_blocks(claim, sides, end))
        spent = timeout - (end - time.monotonic())
    if verdict is None:
        verdict = Prover(claim, sides).advised_verdict(timeout, spent)
    if verdict.method == "counting parameters" and claim.lhs._wiring.output_names:  # an import
        return replace(verdict, advice=(*verdict.advice, _USE_COMPARE))
    if verdict.status == "refuted" and verdict.where is None and claim.relation == "==":
        with suppress(OutOfTimeError, CatlearnError, TypeError, ValueError):  # no numbers to run on
            return run_within(max(end - time.monotonic(), 1), lambda: _locate(claim, verdict))
    return verdict


def _is_large(claim: Statement) -> bool:
    wirings = claim.lhs._wiring, claim.rhs._wiring
    if type(claim.lhs) is not Para or claim.given is not None or claim.relation != "==":
        return False
    has_arrays = any(wire.shape for wire in wirings[0].param_types)
    return has_arrays and sum(wiring.size for wiring in wirings) >= _MANY_BOXES


def _can_run(claim: Statement, nets: Sequence[Netlist], most: int) -> bool:
    wirings = [*filter(None, [claim.via]), claim.lhs._wiring, claim.rhs._wiring]
    if any(dims_of(wiring) or constants_of(wiring.flat) for wiring in wirings):
        return False
    is_numeric = all(wire.kind in ("real", "integer") for net in nets for wire in net.types)
    return is_numeric and all(net.is_runnable and net.entries <= most for net in nets)


def _decide_by_blocks(claim: Statement, sides: tuple[str, str], end: float) -> Verdict | None:
    exact = replace(claim, tolerance=0)
    order = next(iter(wire_orders(exact)), None)
    if order is None or not exact.allows(order, False):
        return None
    nets = [Netlist.of(side._wiring) for side in (claim.lhs, claim.rhs)]
    point = draw_point(nets[0], 0) if _can_run(claim, nets, _FEW_ENTRIES) else None
    tolerance = max(100 * claim.tolerance, _CLEAR)
    if point is not None and _gap_at(claim, order, nets, point) > tolerance:
        return _refute(claim, order, nets, point, sides) if has_one_order(exact) else None
    sweep = Sweep(claim, order, Lemmas(end), point, tolerance).run()
    # Exercises ask which side a condition comes from, and a proof by blocks cannot say.
    if not sweep.is_proof or (sweep.adds_conditions and sweep.overlay.extra_outputs()):
        return None
    verdict = sweep.verdict(sides, end - time.monotonic())
    return verdict and _add_order(verdict, claim, order)


def _add_order(verdict: Verdict, claim: Statement, order: Order) -> Verdict:
    """Return the verdict with the order of the parameters, as `permutation` reads it."""
    if claim.via is not None:
        return verdict
    moved = "" if list(order) == sorted(order) else "parameter wires"
    if moved:
        step = ProofStep("The right side lists its parameters in another order.", "relabelling")
        title = verdict.claim.replace(" = ", " ≅ ", 1)
        verdict = replace(verdict, claim=title, steps=(step, *verdict.steps), _moves=moved)
    if dims_of(claim.rhs._wiring):
        return verdict
    ends = np.cumsum([0, *(wire.size for wire in claim.rhs._wiring.param_types)]).tolist()
    return replace(verdict, _places=tuple(range(ends[k], ends[k + 1]) for k in order))


def _both_sources(claim: Statement, order: Order, point: list[Array]) -> list[list[Array]]:
    """Return the sources of each side, given those of the left."""
    count = claim.lhs._wiring.n_params
    if claim.via is not None:
        theirs = Netlist.of(claim.via).run(point[:count])
    else:
        theirs = [point[k] for k in sorted(range(count), key=order.__getitem__)]
    return [point, theirs + point[count:]]


def _gap_at(claim: Statement, order: Order, nets: list[Netlist], point: list[Array]) -> float:
    left, right = map(Netlist.run, nets, _both_sources(claim, order, point))
    return max(map(gap_between, left, right), default=0)


def _refute(
    claim: Statement, order: Order, nets: list[Netlist], point: list[Array], sides: tuple[str, str]
) -> Verdict | None:
    """Confirm on intervals, at this point or near it, a difference that floats have shown."""
    place = find_divergence(nets, _both_sources(claim, order, point))
    for damped in _damped_points(nets[0], place, point):
        if (found := confirm_at(claim, order, damped)) is not None:
            evidence = ProofStep("Intervals that enclose the two values do not overlap.")
            verdict = Verdict(
                "refuted",
                format_claim(claim, sides, "="),
                "interval arithmetic",
                (evidence,),
                counterexample=build_counterexample(Naming(claim, sides), found),
                sides=(claim.lhs, claim.rhs),
            )
            return _add_place(verdict, place)
    return None


def _damped_points(net: Netlist, place: Divergence, point: list[Array]) -> Iterator[list[Array]]:
    """Yield the point with ever smaller matrices in the layers that do not hold the difference.

    Intervals widen in each layer, and in a deep net they come to overlap. A residual layer with
    small weights passes them on nearly as they are.
    """
    supports, spared = net.supports(), 0
    blocks = place.blocks[0]
    for depth in range(len(blocks), 0, -1):  # the smallest block around the place that has matrices
        address = blocks[depth - 1].address
        inside = [
            s
            for s, t in zip(net.steps, net.trails, strict=True)
            if t[-1].address[:depth] == address
        ]
        read = (supports[wire] for step in inside for wire in step.sources)
        spared = union(bits for bits in read if not bits >> net.n_params)
        if sum(x.ndim > 1 for k, x in enumerate(point) if spared >> k & 1) > 1:
            break
    matrices = [k for k in range(net.n_params) if point[k].ndim > 1]
    inner = set(matrices[1:-1])  # without those that make the input and read the output
    for factor in _DAMPINGS[len(matrices) > 24 :]:
        yield [x * factor if k in inner and not spared >> k & 1 else x for k, x in enumerate(point)]


def _locate(claim: Statement, verdict: Verdict) -> Verdict:
    """Return a refuted verdict with the place where its sides part, if they have blocks."""
    example, wirings = verdict.counterexample, (claim.lhs._wiring, claim.rhs._wiring)
    has_blocks = any(type(step.box) is Block for wiring in wirings for step in wiring.steps)
    if type(claim.lhs) is not Para or not has_blocks or not example or example.map != "implement":
        return verdict
    nets = list(map(Netlist.of, wirings))
    if not _can_run(claim, nets, MAX_ENTRIES):
        return verdict
    inputs = [example.inputs] if wirings[0].n_inputs == 1 else example.inputs
    sources = [[*params, *inputs] for params in (example.params, example.rhs_params)]
    return _add_place(verdict, find_divergence(nets, sources))


def _add_place(verdict: Verdict, place: Divergence) -> Verdict:
    if not any(place.paths):
        return replace(verdict, where=place.paths)
    left, right = (repr(path) if path else "the top level" for path in place.paths)
    step = ProofStep(f"The two first part in {left} and {right}.")
    return replace(verdict, steps=(*verdict.steps, step), where=place.paths)
