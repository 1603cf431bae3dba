"""Writing a fused graph as a wiring, in a way that depends on the graph alone.

Each node becomes a box, or for a theory's dot a few. A wire that must run backwards, or that joins
a port to a dual port, gets the cup and the cap that it needs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.fusion.dots import IN, OUT, Dot, Structure
from catlearn.diagram.fusion.graph import FusedGraph, ParameterPort, Strand, graph_of, is_unordered
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Parameter, Wiring

SOURCES, TARGETS = 0, 1


def normalise(wiring: Wiring, structure: Structure) -> Wiring:
    """Return the wiring with its dots fused and its snakes pulled straight."""
    return write_graph(graph_of(wiring, structure), structure, wiring.parameters)


def write_graph(graph: FusedGraph, structure: Structure, parameters: Sequence[Parameter]) -> Wiring:
    """Return the normal form of the diagrams that have this graph, and these parameters."""
    return _Writer(graph, structure).write(parameters)


@final
class _Writer:
    """Chooses which way each dot faces, and the order of the nodes and of each dot's legs."""

    def __init__(self, graph: FusedGraph, structure: Structure) -> None:
        self._graph, self._structure = graph, structure
        self._rank = {node: rank for rank, node in enumerate(FusedForm(graph).order)}
        # By node, the ends at its sources and those at its targets, as it will be written.
        self._ports = [self._ports_of(k) for k in range(len(graph.nodes))]
        self._is_target = {end for _, targets in self._ports for end in targets}
        self._builder = Builder()
        self._open: dict[int, int] = {}  # by end, a wire that waits for the far end

    def write(self, parameters: Sequence[Parameter]) -> Wiring:
        nodes, builder = self._graph.nodes, self._builder
        self._sort_legs(lambda side, end: 0)
        order = self._order_nodes()
        heights = [self._heights(order, SOURCES), self._heights(order[::-1], TARGETS)]
        self._sort_legs(lambda side, end: heights[side][end])
        for k, parameter in enumerate(parameters, 1):
            self._give(k, [builder.parameter(nodes[k].box.targets[0], parameter)])
        self._give(0, builder.inputs(nodes[0].box.targets))
        for k in order:
            if k and type(nodes[k].box) is not ParameterPort:
                self._give(k, self._write_box(k, nodes[k].box))
        return builder.finish(self._take(0))

    def _ports_of(self, k: int) -> list[list[int]]:
        box, legs, _ = self._graph.nodes[k]
        ins, outs = ([2 * wire + side for wire in legs[side]] for side in (IN, OUT))
        if type(box) is Dot:
            is_dual = self._faces_backwards(ins + outs) if box.is_spider else box.wire.is_dual
            return [outs, ins] if is_dual else [ins, outs]
        if type(box) is Strand:
            return [[], []]
        # On each side of a node, the ports that are not dual come first.
        first = sum(not w.is_dual for w in box.sources), sum(not w.is_dual for w in box.targets)
        read, made = iter(ins), iter(outs)
        dual_targets, dual_sources = iter(ins[first[0] :]), iter(outs[first[1] :])
        return [
            [next(dual_sources if wire.is_dual else read) for wire in box.sources],
            [next(dual_targets if wire.is_dual else made) for wire in box.targets],
        ]

    def _faces_backwards(self, ends: list[int]) -> bool:
        """Whether a spider needs fewer bends on the dual wire, as most of its legs meet duals."""
        votes, counts = 0, dict[tuple[int, int], int]()
        for end in ends:
            k, position = self._graph.places[end ^ 1]
            box, side = self._graph.nodes[k].box, ~end & 1
            if type(box) is not Dot:
                if (k, side) not in counts:
                    ports = box.sources if side == IN else box.targets
                    counts[k, side] = sum(not wire.is_dual for wire in ports)
                votes += 1 if position >= counts[k, side] else -1
        return votes > 0

    def _sort_legs(self, height: Callable[[int, int], float]) -> None:
        """Sort the legs of each commutative dot: by `height`, and then by where they lead."""
        nodes, places = self._graph.nodes, self._graph.places

        def key(side: int, end: int) -> tuple[float, ...]:
            far, position = places[end ^ 1]
            position = 0 if is_unordered(nodes[far].box) else position
            return height(side, end), self._rank[far], position, end

        for node, (sources, targets) in zip(nodes, self._ports, strict=True):
            if is_unordered(node.box):
                sources.sort(key=lambda end: key(SOURCES, end))
                targets.sort(key=lambda end: key(TARGETS, end))

    def _order_nodes(self) -> list[int]:
        """Return the nodes, each after those that feed it by wires that need not or cannot bend."""
        places, types = self._graph.places, self._graph.types

        def feeders(k: int, *, rigid: bool = False) -> Iterator[int]:
            for end in self._ports[k][SOURCES]:
                if rigid and self._structure.can_bend(types[end >> 1]):
                    continue
                if end ^ 1 in self._is_target and (far := places[end ^ 1][0]):
                    yield far

        order = _postorder([0, *self._rank], feeders)
        return _postorder(order, lambda k: feeders(k, rigid=True))

    def _heights(self, order: list[int], side: int) -> dict[int, float]:
        """Return, for each end on this side of a node, the first input or output that it leads to.

        Legs in that order seldom cross.
        """
        boundary = {end ^ 1: k for k, end in enumerate(self._ports[0][1 - side])}
        of_node: dict[int, float] = {}
        heights: dict[int, float] = {}
        for k in order:
            for end in self._ports[k][side]:
                far = self._graph.places[end ^ 1][0]
                heights[end] = boundary.get(end, of_node.get(far, math.inf))
            if k:
                of_node[k] = min(map(heights.__getitem__, self._ports[k][side]), default=math.inf)
        return heights

    def _write_box(self, k: int, box: Box) -> Sequence[int]:
        builder, (sources, targets) = self._builder, self._ports[k]
        if type(box) is Strand:
            self._structure.write_cap(builder, self._structure.write_cup(builder, box.wire))
            return ()
        if type(box) is not Dot:
            return builder.apply(box, self._take(k))
        is_dual = any(end & 1 == OUT for end in sources) or any(end & 1 == IN for end in targets)
        wire = box.wire.base.dual if is_dual else box.wire.base
        return box.write(builder, wire, self._take(k), len(targets))

    def _take(self, k: int) -> list[int]:
        """Return the wires for the sources of node k, with a cup for each that is not yet made."""
        wires = []
        for end in self._ports[k][SOURCES]:
            if end ^ 1 not in self._open:
                wire, builder = self._type_at_source(end), self._builder
                if self._turns_to_boundary(k, end):
                    spare, own = self._structure.write_cup(builder, wire.dual)
                else:
                    own, spare = self._structure.write_cup(builder, wire)
                self._open[end ^ 1], self._open[end] = own, spare
            wires.append(self._open.pop(end ^ 1))
        return wires

    def _give(self, k: int, wires: Sequence[int]) -> None:
        """Note the wires at the targets of node k, and cap each whose far end is waiting."""
        for end, wire in zip(self._ports[k][TARGETS], wires, strict=True):
            if end ^ 1 not in self._open:
                self._open[end] = wire
                continue
            pair = [wire, self._open.pop(end ^ 1)]
            if end ^ 1 in self._is_target and not self._turns_to_boundary(k, end):
                pair.reverse()
            self._structure.write_cap(self._builder, pair)

    def _turns_to_boundary(self, k: int, end: int) -> bool:
        """Whether a bend leads from a box to the outside. It then turns as in a transpose."""
        return k != 0 and self._graph.places[end ^ 1][0] == 0

    def _type_at_source(self, end: int) -> Wire:
        wire = self._graph.types[end >> 1]
        return wire if end & 1 == IN else wire.dual


def _postorder(starts: Iterable[int], feeders: Callable[[int], Iterator[int]]) -> list[int]:
    """Return the nodes in the order of `starts`, but each after its feeders, except in a cycle."""
    seen, order = set(), []
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, feeders(start))]
        while stack:
            feeder = next((each for each in stack[-1][1] if each not in seen), None)
            if feeder is None:
                order.append(stack.pop()[0])
            else:
                seen.add(feeder)
                stack.append((feeder, feeders(feeder)))
    return order
