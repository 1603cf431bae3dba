"""What a sweep found, as a row for each pair of blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from catlearn.proof.blocks.divergence import Divergence
from catlearn.proof.blocks.netlist import Netlist, Trail, blocks_of, only_moves, path_of
from catlearn.proof.blocks.sweep import Outcome, Sweep

_WORST_LAST = "proved", "close", "different"


class BlockPair(NamedTuple):
    """A block of the reference, the candidate's block that does its work, and how they compare.

    Attributes:
        reference, candidate: The two paths. That of the whole network is "".
        status: "proved", "close" if the two were only tested, or "different".
    """

    reference: str
    candidate: str
    status: Outcome


def list_rows(nets: Sequence[Netlist], sweep: Sweep, place: Divergence | None) -> list[BlockPair]:
    """Return the rows in the candidate's order. A row's status is the worst of its boxes'.

    Boxes that never met the other side's were tested only with the whole, or follow a difference.
    """
    left, right = ([path_of(blocks_of(trail)) for trail in net.trails] for net in nets)
    computes = list(map(_computing_steps, nets))
    found: list[tuple[int, BlockPair]] = []
    covered: set[int] = set()
    for step, cut, outcome in sweep.joins:
        if outcome == "different":
            continue
        cone = [] if cut.wire == cut.partner else sweep.overlay.cone(cut[:2], cut.frontier)[1]
        wires = [each.targets[0] for each in cone] or [cut.wire]
        mine = [k for w in wires if (k := sweep.left_steps.get(w)) in computes[0]]
        own = [sweep.right_steps[w] for w in wires if w in sweep.right_steps] + [step]
        theirs = [k for k in own if k in computes[1] and k not in covered]
        covered.update(own)
        for a, b in _align([left[k] for k in mine], [right[k] for k in theirs]):
            found.append((step, BlockPair(a, b, outcome)))
    if place is not None:
        found.append((place.steps[1] or 0, BlockPair(*place.paths, "different")))
    elif not sweep.overlay.is_closed:
        for k in sorted(computes[1] - covered):
            found.append((k, BlockPair(right[k] if right[k] in left else "", right[k], "close")))
    worst: dict[tuple[str, str], Outcome] = {}
    for _, (a, b, status) in sorted(found, key=lambda each: each[0]):
        worst[a, b] = max(worst.get((a, b), status), status, key=_WORST_LAST.index)
    return [BlockPair(*paths, status) for paths, status in worst.items()]


def ends_of_place(nets: Sequence[Netlist], place: Divergence) -> dict[int, int]:
    """Return the candidate's last step in the blocks that differ, with the reference's.

    If their results have different types, those of the blocks around them are taken.
    """
    mine, theirs = place.blocks
    while mine and theirs and None not in place.steps:
        a, b = map(_last_step_in, nets, (mine, theirs), place.steps)
        if nets[0].steps[a].box.targets == nets[1].steps[b].box.targets[:1]:
            return {b: a}
        mine, theirs = mine[:-1], theirs[:-1]
    return {}


def _last_step_in(net: Netlist, blocks: Trail, step: int | None) -> int:
    """Return the last step of the run of steps in a block that `step` is in."""
    last = step or 0
    for k in range(last + 1, len(net.steps)):
        if net.trails[k][: len(blocks)] == blocks:
            last = k
        elif net.trails[k]:
            break
    return last


def _computing_steps(net: Netlist) -> set[int]:
    """Return the steps that compute something from the inputs."""
    supports = net.supports()
    return {
        k
        for k, (box, _, targets) in enumerate(net.steps)
        if net.trails[k] and not only_moves(box) and supports[targets[0]] >> net.n_params
    }


def _align(mine: list[str], theirs: list[str]) -> list[tuple[str, str]]:
    """Pair two lists of paths in order. The last of the shorter goes with all that are left."""
    mine, theirs = list(dict.fromkeys(mine)), list(dict.fromkeys(theirs))
    count = max(len(mine), len(theirs)) if mine and theirs else 0
    return [(mine[min(k, len(mine) - 1)], theirs[min(k, len(theirs) - 1)]) for k in range(count)]
