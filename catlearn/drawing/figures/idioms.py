"""Layers that a model wrote out by hand, found by their shape: attention, RMS norm and rotation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.wiring import Family, Step
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Concatenate
from catlearn.primitives.linear import Contract, Sum
from catlearn.primitives.reductions import ReduceSum, Softmax
from catlearn.primitives.scalar.symbols import slot

_LONGEST = 16  # boxes between two landmarks of an idiom


class Idiom(NamedTuple):
    name: str
    family: Family
    label: str
    members: set[int]  # positions among the steps


def find_idioms(steps: Sequence[Step], inputs: set[int], outputs: Sequence[int]) -> Iterator[Idiom]:
    """They share no step. A wire may be read any number of times."""
    graph, taken = _Graph(steps, inputs, outputs), set[int]()
    for k, step in enumerate(steps):
        found = None
        if type(step.box) is Softmax:
            found = Idiom("attention", "attention", "Attention", graph.attention(k))
        elif _is_product(step.box):
            found = Idiom("RMS norm", "norm", "RMSNorm", graph.rms_norm(k))
        elif type(step.box) in (Sum, Concatenate):
            found = Idiom("rotary", "position", "RoPE", graph.rotation(k))
        if found and found.members and taken.isdisjoint(found.members):
            taken |= found.members
            yield found


@final
class _Graph:
    """Each method gives the steps of an idiom that has step k as its landmark, or none."""

    def __init__(self, steps: Sequence[Step], inputs: set[int], outputs: Sequence[int]) -> None:
        self._steps, self._varying = steps, set(inputs)
        self._maker = {wire: k for k, step in enumerate(steps) for wire in step.targets}
        self._reader = {wire: k for k, step in enumerate(steps) for wire in step.sources}
        self._uses = Counter([*outputs, *(wire for step in steps for wire in set(step.sources))])
        for step in steps:
            if not self._varying.isdisjoint(step.sources):
                self._varying.update(step.targets)

    def attention(self, k: int) -> set[int]:
        """A product, scaled and masked, under a softmax that then weighs something else."""
        before = self._back_to(self._steps[k].sources[0], self._is_mixing)
        after, wire = [k], self._steps[k].targets[0]
        while before and len(after) < _LONGEST and wire in self._reader:
            after.append(reader := self._reader[wire])
            if self._is_mixing(reader):
                return {*before, *after}
            if not _moves(self._box(reader)) and type(self._box(reader)) is not Formula:
                break
            wire = self._steps[reader].targets[0]
        return set()

    def rms_norm(self, k: int) -> set[int]:
        """x times a function of the mean of its square."""
        sources = self._steps[k].sources
        for given, scale in (sources, sources[::-1]):
            x = self._uncast(given)

            def is_square(j: int, x: int = x) -> bool:
                box, read = self._box(j), set(map(self._uncast, self._steps[j].sources))
                squares = (slot(0) ** 2,), (slot(0) * slot(1),)
                return type(box) is Formula and box.exprs in squares and read == {x}

            path = self._back_to(scale, is_square)
            is_centred = x in self._maker and self._is_centring(self._maker[x])
            boxes = list(map(self._box, path))
            counts = [x.sources[0].size / x.targets[0].size for x in boxes if type(x) is ReduceSum]
            means = [(slot(0) / round(count),) for count in counts]
            if any(getattr(box, "exprs", ()) in means for box in boxes) and not is_centred:
                return {*path, k}
        return set()

    def rotation(self, k: int) -> set[int]:
        """Sums of products of fixed tables with x and its parts, where parts are joined again."""
        members, roots, pending = set[int](), set[int](), [k]
        while pending and len(members) < 2 * _LONGEST:
            members.add(j := pending.pop())
            for wire in self._varying.intersection(self._steps[j].sources):
                maker = self._maker.get(wire, -1)
                if maker >= 0 and self._rotates(maker) and not self._is_root(wire):
                    pending += [] if maker in members else [maker]
                else:
                    roots.add(wire)
        kinds = Counter(type(self._box(j)) for j in members)
        products = sum(_is_product(self._box(j)) for j in members)
        if pending or len(roots) != 1 or products not in (2, 4) or not kinds[Concatenate]:
            return set()
        return members if kinds[Sum] else set()

    def _rotates(self, k: int) -> bool:
        box, read = self._box(k), self._varying.intersection(self._steps[k].sources)
        if _is_product(box):
            return len(read) == 1
        is_signed = type(box) is Formula and box.exprs in ((-slot(0),), (slot(0) - slot(1),))
        return _moves(box) or is_signed or (type(box) is Sum and len(read) == 2)

    def _is_root(self, wire: int) -> bool:
        """Whether it is the whole of x, rearranged and then shared."""
        maker = self._steps[self._maker[wire]]
        is_whole = maker.box.sources[0].size == maker.box.targets[0].size
        return self._uses[wire] > 1 and _moves(maker.box) and is_whole

    def _uncast(self, wire: int) -> int:
        while wire in self._maker and getattr(self._box(k := self._maker[wire]), "exprs", ()) == (
            slot(0),
        ):
            wire = self._steps[k].sources[0]
        return wire

    def _is_centring(self, k: int) -> bool:
        box = self._box(k)
        return type(box) is Formula and box.exprs == (slot(0) - slot(1),)

    def _is_mixing(self, k: int) -> bool:
        return type(self._box(k)) is Contract and self._varying.issuperset(self._steps[k].sources)

    def _back_to(self, wire: int, is_end: Callable[[int], bool]) -> list[int]:
        """The steps on a shortest way back from `wire` to an end, through no product of arrays."""
        paths = [[self._maker[wire]]] if wire in self._maker else []
        for path in paths:
            if is_end(path[-1]):
                return path
            if len(paths) < 2 * _LONGEST and type(self._box(path[-1])) is not Contract:
                read = (w for w in self._steps[path[-1]].sources if w in self._varying)
                paths += [[*path, self._maker[w]] for w in read if w in self._maker]
        return []

    def _box(self, k: int) -> Box:
        return self._steps[k].box


def _moves(box: Box) -> bool:
    return as_primitive(box).movement != "none"


def _is_product(box: Box) -> bool:
    forms = (slot(0) * slot(1),), (slot(0) / slot(1),)
    return type(box) is Formula and len(box.sources) == 2 and box.exprs in forms
