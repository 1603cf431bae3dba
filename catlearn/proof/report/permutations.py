"""Saying how a verdict paired the parameters, and which of them it moved.

A *run* is a range of the right side's parameter coordinates. A list of runs gives, in the left
side's order, the place of each of its coordinates on the right.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate

from catlearn.errors import shorten
from catlearn.proof.kernel.interpretation import Reading
from catlearn.proof.report.names import Naming
from catlearn.proof.report.verdict import ProofStep, Verdict

_MOST_NAMED = 12  # parameter coordinates, in a relabelling that is spelled out
_MOST_MOVES = 6  # in a headline


def add_parameter_order(verdict: Verdict, naming: Naming, reading: Reading) -> Verdict:
    """Return `verdict` with the order of the parameters in `reading`, and a step if any moved."""
    if naming.claim.via is not None:
        step = ProofStep(
            f"The parameters {naming.place(1)} are h of those {naming.place(0)}.", "via h"
        )
        return replace(verdict, steps=(step, *verdict.steps))
    order = reading.order or ()
    if naming.claim.dims:
        return _add_wire_order(verdict, naming, order)
    if reading.in_coordinates:
        runs = [range(k, k + 1) for k in order]
    else:
        ends = list(accumulate((wire.size for wire in naming.claim.params[1]), initial=0))
        runs = [range(ends[wire], ends[wire + 1]) for wire in order]
    verdict = replace(verdict, _places=tuple(runs))
    moved = _moved_runs(runs)
    if not moved:
        return verdict
    steps = (ProofStep(_describe_order(naming, runs), "relabelling"), *verdict.steps)
    return replace(verdict, steps=steps, _moves=_summarise_runs(naming, moved) if verdict else "")


def _describe_order(naming: Naming, runs: Sequence[range]) -> str:
    """Return a sentence that pairs the coordinates: by name if they are few, or else by number."""
    if sum(map(len, runs)) <= _MOST_NAMED:
        pairs = enumerate(k for run in runs for k in run)
        named = (
            f"{naming.parameter(0, j).entry} ↦ {naming.parameter(1, k).entry}" for j, k in pairs
        )
        return f"From {naming.sides[0]} to {naming.sides[1]}, {', '.join(named)}."
    places = ", ".join(str(r.start) if len(r) == 1 else f"{r[0]}…{r[-1]}" for r in runs[:40] if r)
    here, there = naming.place(0), naming.place(1)
    return f"The parameter coordinates {here} are {shorten(places, 80)} {there}."


def _add_wire_order(verdict: Verdict, naming: Naming, order: Sequence[int]) -> Verdict:
    """Return `verdict` with the wires that moved. A claim with dims has no coordinates to count."""
    left, right = (maps[0].wiring.param_names for maps in naming.claim.maps)
    pairs = [((j, left[j]), (k, right[k])) for j, k in enumerate(order) if j != k]
    if not pairs:
        return verdict
    named = ", ".join(f"{mine} ↦ {theirs}" for (_, mine), (_, theirs) in pairs)
    step = ProofStep(f"From {naming.sides[0]} to {naming.sides[1]}, {named}.", "relabelling")
    return replace(verdict, steps=(step, *verdict.steps), _moves=_summarise_moves(pairs))


def _moved_runs(runs: Sequence[range]) -> list[tuple[int, int]]:
    """Return where each run that has moved starts, on the left and on the right."""
    starts = accumulate(map(len, runs), initial=0)
    return [
        (start, run.start)
        for start, run in zip(starts, runs, strict=False)
        if run and start != run.start
    ]


def _summarise_runs(naming: Naming, moved: list[tuple[int, int]]) -> str:
    """Return the wires of the moved runs, in a few words for the headline."""
    pairs = dict.fromkeys(
        (naming.parameter(0, j).wire, naming.parameter(1, k).wire) for j, k in moved
    )
    return _summarise_moves(pairs)


def _summarise_moves(pairs: Iterable[tuple[tuple[int, str], tuple[int, str]]]) -> str:
    """Return moves in a few words. Each is a wire's position and name on the left and the right."""
    moves = []
    for (place, name), (other_place, other) in pairs:
        if name != other:
            moves.append(f"{name} ↦ {other}")
        else:
            moves.append(f"entries of {name}" if place == other_place else f"place of {name}")
    return ", ".join([*moves[:_MOST_MOVES], "…"] if len(moves) > _MOST_MOVES else moves)
