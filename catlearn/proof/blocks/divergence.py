"""Where two nets part, at a point at which their outputs differ.

A wire has *parted* if the other side has no wire of its value, and it feeds an output through such
wires only. That leaves out what is merely written differently, since that meets again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Broadcast
from catlearn.primitives.windows import Windows
from catlearn.proof.blocks.netlist import Netlist, Trail, blocks_of, only_moves, path_of, union
from catlearn.proof.blocks.partners import ValueIndex, gap_between

_ROUNDING = 4e-7  # of constants and weights that were stored in float32


class Divergence(NamedTuple):
    """On each side, the smallest block in which they part, and the first step that has parted."""

    blocks: tuple[Trail, Trail]
    steps: tuple[int | None, int | None]

    @property
    def paths(self) -> tuple[str, str]:
        return path_of(self.blocks[0]), path_of(self.blocks[1])


def find_divergence(nets: Sequence[Netlist], sources: Sequence[Sequence[Array]]) -> Divergence:
    """Return where two netlists part, given the sources of each."""
    left, right = (_Run(net, given) for net, given in zip(nets, sources, strict=True))
    ends = zip(left.net.outputs, right.net.outputs, strict=True)
    gaps = [gap_between(left.values[a], right.values[b]) for a, b in ends]
    tolerance = min(max(max(gaps) / 1000, _ROUNDING), max(gaps) / 10, 1e-5)
    differing = [k for k, gap in enumerate(gaps) if gap > 10 * tolerance or gap == max(gaps)]
    first = left.first_parted(right, differing, tolerance)
    second = right.first_parted(left, differing, tolerance)
    if first is not None and second is not None:
        first, second = (
            left.blame_idle_box(first, right, second),
            right.blame_idle_box(second, left, first),
        )
    blocks = left.blocks_at(first), right.blocks_at(second)
    if first is not None and second is not None:
        blocks = _blame_layout(left, right, first, second, tolerance) or _widen(left, right, blocks)
    return Divergence(blocks, (first, second))


@final
class _Run:
    """A netlist with the value on each wire."""

    def __init__(self, net: Netlist, sources: Sequence[Array]) -> None:
        self.net, self.values = net, net.values(sources)
        self.makers = {wire: k for k, step in enumerate(net.steps) for wire in step.targets}
        self.supports = net.supports()
        self.varying = {w for w, support in self.supports.items() if support >> net.n_params}

    def first_parted(self, other: _Run, outputs: list[int], tolerance: float) -> int | None:
        """Return the first step that computes a parted wire. Failing that, one that moves one."""
        index, steps = ValueIndex(tolerance), self.net.steps
        for wire in sorted(other.varying):
            if not other.repeats_entries(wire):
                index.add(wire, other.values[wire])
        pending = [self.net.outputs[k] for k in outputs if self.net.outputs[k] in self.makers]
        parted, seen = {self.makers[wire] for wire in pending}, set(pending)
        while pending:
            for wire in set(steps[self.makers[pending.pop()]].sources) - seen:
                seen.add(wire)
                if wire not in self.varying or wire not in self.makers:
                    continue
                if self.repeats_entries(wire) or not any(index.find(self.values[wire])):
                    parted.add(self.makers[wire])
                    pending.append(wire)
        return min(parted, key=lambda k: (only_moves(steps[k].box), k), default=None)

    def blame_idle_box(self, step: int, other: _Run, theirs: int) -> int:
        """Return the activation before `step` if it did nothing here, where the other side's acted.

        A relu of positive numbers has a partner, and so the first box that parts is the next one.
        """
        if type(other.net.steps[theirs].box) is not Formula:
            return step
        for wire in self.varying.intersection(self.net.steps[step].sources):
            while wire in self.makers and only_moves(self.net.steps[self.makers[wire]].box):
                wire = self.net.steps[self.makers[wire]].sources[0]
            if (
                wire in self.makers
                and type((maker := self.net.steps[self.makers[wire]]).box) is Formula
            ):
                is_alone = len(maker.sources) == 1 and maker.box != other.net.steps[theirs].box
                is_elsewhere = type(self.net.steps[step].box) is not Formula
                if (
                    is_alone
                    and is_elsewhere
                    and np.array_equal(self.values[wire], self.values[maker.sources[0]])
                ):
                    return self.makers[wire]
        return step

    def repeats_entries(self, wire: int) -> bool:
        maker = self.makers.get(wire)
        return maker is not None and type(self.net.steps[maker].box) in (Broadcast, Windows)

    def blocks_at(self, step: int | None) -> Trail:
        return () if step is None else blocks_of(self.net.trails[step])

    def weights_in(self, blocks: Trail) -> list[Array]:
        """Return the parameters that the steps of a block read, perhaps after some preparation."""
        address = blocks[-1].address
        inside = (
            step
            for step, trail in zip(self.net.steps, self.net.trails, strict=True)
            if trail and trail[-1].address[: len(address)] == address
        )
        bits = union(self.supports[w] for s in inside for w in s.sources if w not in self.varying)
        return [self.values[k] for k in range(self.net.n_params) if bits >> k & 1]


def _blame_layout(
    left: _Run, right: _Run, first: int, second: int, tolerance: float
) -> tuple[Trail, Trail] | None:
    """If the same box got the same entries in another order, return the blocks that moved them."""
    mine, theirs = left.net.steps[first], right.net.steps[second]
    if mine.box != theirs.box:
        return None
    for a, b in zip(mine.sources, theirs.sources, strict=True):
        if a not in left.varying or a not in left.makers or b not in right.makers:
            continue
        is_moved = gap_between(left.values[a], right.values[b]) > tolerance
        if is_moved and only_moves(left.net.steps[left.makers[a]].box):
            return _around_moves(left, first, a), _around_moves(right, second, b)
    return None


def _around_moves(run: _Run, step: int, wire: int) -> Trail:
    """Return the blocks that hold a step, and the moves just before it on one of its wires."""
    blocks = run.blocks_at(step)
    while wire in run.makers and only_moves(run.net.steps[run.makers[wire]].box):
        other = run.blocks_at(run.makers[wire])
        if other[: len(blocks)] != blocks:
            return tuple(place for place, same in zip(blocks, other, strict=False) if place == same)
        wire = run.net.steps[run.makers[wire]].sources[0]
    return blocks


def _widen(left: _Run, right: _Run, blocks: tuple[Trail, Trail]) -> tuple[Trail, Trail]:
    """Return the smallest blocks around these that play the same part, as their weights show.

    If one side lacks an activation, its first parted box is in the next layer, which is innocent.
    """
    mine, theirs = blocks
    while mine and theirs:
        a, b = left.weights_in(mine), right.weights_in(theirs)
        a_covers, b_covers = _covers(a, b), _covers(b, a)
        is_same_kind = bool(a) and bool(b) and {x.ndim > 1 for x in a} == {x.ndim > 1 for x in b}
        if (a_covers and b_covers) or ((mine, theirs) == blocks and _are_alike(a, b, is_same_kind)):
            return mine, theirs
        mine, theirs = mine if a_covers else mine[:-1], theirs if b_covers else theirs[:-1]
    return blocks


def _are_alike(these: list[Array], those: list[Array], is_same_kind: bool) -> bool:
    """Return whether two blocks have weights of one kind, and as many as a fused form would."""
    few, many = sorted(max((x.size for x in side), default=0) for side in (these, those))
    return is_same_kind and many % few == 0


def _covers(these: list[Array], those: list[Array]) -> bool:
    """Return whether the weights `these` are at least as many as `those`."""
    return sum(x.size for x in these) >= sum(x.size for x in those)
