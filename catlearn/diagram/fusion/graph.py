"""The *fused graph* of a diagram, which is the same for diagrams that are equal by structure.

Cups and caps are pulled straight, so wires may run in circles. Dots of one family that share a wire
are one node, and a dot with one leg in and one out is a plain wire. Every other box is a node with
its ports in order.

A wire w has two *ends*: ``2 * w + IN`` at the node that reads it, and ``2 * w + OUT`` at the node
that makes it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.fusion.dots import IN, OUT, Dot, Structure
from catlearn.diagram.generators import Cap, Cup
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.wiring import Wiring

Legs = tuple[tuple[int, ...], tuple[int, ...]]  # the wires on each side of a node
Pins = Sequence[int | None]  # by parameter, a number that its partner must share, if any


class Node(NamedTuple):
    """A box or a dot with its wires. `origin` is the step, or the parameter, that it came from."""

    box: Box
    legs: Legs
    origin: int = -1


@final
class Boundary(Box):
    """The outside of a diagram, which reads its outputs and makes its inputs. It is node 0."""

    def __init__(self, sources: Wires, targets: Wires) -> None:
        super().__init__("", sources, targets)


@final
class ParameterPort(Box):
    """Where a parameter wire starts. Those with equal types and `pin`s may change places."""

    def __init__(self, wire: Wire, pin: int | None) -> None:
        self.wire, self.pin = wire, pin
        super().__init__(f"parameter {pin}", (), (wire,))


@final
class Strand(Box):
    """A piece of plain wire. As a node without legs, it is a closed loop."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        super().__init__("loop", (wire,), (wire,))


strand_of = lru_cache(maxsize=1024)(Strand)


@final
class FusedGraph:
    """Nodes joined by wires, whose numbers are below `n_wires`. It is never changed."""

    def __init__(self, nodes: list[Node], n_wires: int) -> None:
        self.nodes, self.n_wires = nodes, n_wires

    @cached_property
    def places(self) -> dict[int, tuple[int, int]]:
        """For each end of a wire, its node and its position on that side of the node."""
        return {
            2 * wire + side: (k, position)
            for k, node in enumerate(self.nodes)
            for side in (IN, OUT)
            for position, wire in enumerate(node.legs[side])
        }

    @cached_property
    def types(self) -> dict[int, Wire]:
        """The type of each wire, which is never dual."""
        found: dict[int, Wire] = {}
        for node in self.nodes:
            found.update(zip(node.legs[OUT], types_made_by(node), strict=True))
        return found

    @cached_property
    def by_skeleton(self) -> dict[Box, list[int]]:
        """The nodes of each box, whatever its arguments."""
        found = defaultdict(list)
        for k, node in enumerate(self.nodes):
            found[node.box.skeleton].append(k)
        return dict(found)

    def with_node_on(self, wire: int, box: Box) -> FusedGraph:
        """Return the graph with one more node, the last, in the middle of `wire`."""
        reader, position = self.places[2 * wire + IN]
        nodes, fresh = list(self.nodes), self.n_wires
        ins, outs = nodes[reader].legs
        ins = (*ins[:position], fresh, *ins[position + 1 :])
        nodes[reader] = nodes[reader]._replace(legs=(ins, outs))
        return FusedGraph([*nodes, Node(box, ((wire,), (fresh,)))], fresh + 1)


def is_unordered(box: Box) -> bool:
    """Whether the legs on each side of a node with this label may change places."""
    return type(box) is Dot and not box.is_ordered


def types_made_by(node: Node) -> Wires:
    """Return the types of the wires that leave a node."""
    box = node.box
    if isinstance(box, Dot | Strand):
        return (box.wire.base,) * len(node.legs[OUT])
    forward = (wire for wire in box.targets if not wire.is_dual)
    return (*forward, *(wire.dual for wire in box.sources if wire.is_dual))


def graph_of(wiring: Wiring, structure: Structure, pins: Pins | None = None) -> FusedGraph:
    """Return the fused graph of a wiring. Parameter k is node ``1 + k``, by default pinned to k."""
    flat = wiring.flat
    is_dual = [wire.is_dual for wire in flat.types]
    has_duals = any(is_dual)

    def orient(sources: tuple[int, ...], targets: tuple[int, ...]) -> Legs:
        if not has_duals:
            return sources, targets
        ins = [w for w in sources if not is_dual[w]] + [w for w in targets if is_dual[w]]
        outs = [w for w in targets if not is_dual[w]] + [w for w in sources if is_dual[w]]
        return tuple(ins), tuple(outs)

    inputs = tuple(range(flat.n_params, flat.n_sources))
    nodes = [Node(Boundary(flat.target_types, flat.input_types), orient(flat.outputs, inputs))]
    for k, pin in enumerate(range(flat.n_params) if pins is None else pins):
        nodes.append(Node(ParameterPort(flat.types[k], pin), orient((), (k,)), k))
    for k, (box, sources, targets) in enumerate(flat.steps):
        label = strand_of(box.wire.base) if isinstance(box, Cup | Cap) else structure.dot_of(box)
        nodes.append(Node(label or box, orient(sources, targets), k))
    return fuse(nodes, len(flat.types))


def fuse(nodes: list[Node], n_wires: int) -> FusedGraph:
    """Return the graph of `nodes`, with its dots fused and its strands made plain wires."""
    return FusedGraph(_Fuser(nodes).run(), n_wires)


def list_wires(graph: FusedGraph, numbers: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """Return the sorted wires of a graph whose node k is renumbered to ``numbers[k]``.

    A wire is the node and position that it leaves, and those that it enters. The position is -1
    where order does not count. Graphs with equal labels and equal lists are the same graph.
    """
    starts: dict[int, tuple[int, int]] = {}
    ends: dict[int, tuple[int, int]] = {}
    for number, (box, legs, _) in zip(numbers, graph.nodes, strict=True):
        is_loose = is_unordered(box)
        for places, wires in zip((ends, starts), legs, strict=True):
            for position, wire in enumerate(wires):
                places[wire] = number, -1 if is_loose else position
    return sorted([start + ends[wire] for wire, start in starts.items()])


@final
class _Fuser:
    """Applies the laws until none applies. Legs are held as ends, which keep their numbers."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self._mates: dict[int, int] = {}  # the far end of each end whose wire has been rejoined
        self._legs: dict[int, list[dict[int, None]]] = {}  # of each dot or strand that is left
        self._owners: dict[int, int] = {}  # the node of each end in `_legs`
        self._loops: list[Node] = []
        for k, (box, (ins, outs), _) in enumerate(nodes):
            if type(box) is Dot or (type(box) is Strand and ins):
                legs = [{2 * w + IN: None for w in ins}, {2 * w + OUT: None for w in outs}]
                self._legs[k] = legs
                self._owners.update(dict.fromkeys((*legs[IN], *legs[OUT]), k))
        self._loose = set(self._legs)
        self._pending = [end for legs in self._legs.values() for end in legs[OUT]]

    def run(self) -> list[Node]:
        """Return the nodes that are left."""
        for k in list(self._legs):
            self._remove_if_trivial(k)
        while self._pending:
            self._fuse_along(self._pending.pop())
        mates, kept = self._mates, []
        for k, node in enumerate(self._nodes):
            if k in self._legs:
                ins, outs = self._legs[k]
                read = tuple([mates.get(end, end) >> 1 for end in ins])
                kept.append(Node(node.box, (read, tuple([end >> 1 for end in outs])), node.origin))
            elif k not in self._loose:
                read = tuple([mates.get(2 * w + IN, 2 * w) >> 1 for w in node.legs[IN]])
                kept.append(Node(node.box, (read, node.legs[OUT]), node.origin))
        return kept + self._loops

    def _fuse_along(self, start: int) -> None:
        """Fuse the nodes of the wire that leaves at `start`, if they are dots of one family."""
        end = self._mates.get(start, start ^ 1)
        first, second = self._owners.get(start), self._owners.get(end)
        if first is None or second is None:
            return
        dot = self._nodes[first].box
        assert type(dot) is Dot
        if dot != self._nodes[second].box or (first == second and not dot.is_special):
            return
        del self._owners[start], self._owners[end]
        if dot.is_ordered:
            self._splice(first, start, second, end)
        else:
            del self._legs[first][OUT][start], self._legs[second][IN][end]
            if first != second:
                first = self._unite(first, second)
        self._remove_if_trivial(first)

    def _unite(self, first: int, second: int) -> int:
        """Give the legs of the smaller dot to the larger, and return the larger."""
        if sum(map(len, self._legs[first])) < sum(map(len, self._legs[second])):
            first, second = second, first
        for kept, moved in zip(self._legs[first], self._legs.pop(second), strict=True):
            kept.update(moved)
            self._owners.update(dict.fromkeys(moved, first))
        return first

    def _splice(self, first: int, start: int, second: int, end: int) -> None:
        """Give the legs of the second dot to the first, in the place of the wire between them."""

        def replace(legs: Iterable[int], old: int, new: Iterable[int]) -> dict[int, None]:
            return {each: None for leg in legs for each in (new if leg == old else (leg,))}

        before, after = self._legs[first], self._legs.pop(second)
        legs = [replace(after[IN], end, before[IN]), replace(before[OUT], start, after[OUT])]
        self._legs[first] = legs
        self._owners.update(dict.fromkeys((*legs[IN], *legs[OUT]), first))

    def _remove_if_trivial(self, k: int) -> None:
        """Remove node k if it is a plain wire, or a closed loop."""
        box, (ins, outs) = self._nodes[k].box, self._legs[k]
        if len(ins) == len(outs) == 1:
            (entry,), (leaving,) = ins, outs
            del self._owners[entry], self._owners[leaving]
            start, end = self._mates.get(entry, entry ^ 1), self._mates.get(leaving, leaving ^ 1)
            is_closed = start == leaving
            self._mates[start], self._mates[end] = end, start
            self._pending.append(start)
        elif not ins and not outs and type(box) is Dot and box.is_special:
            is_closed = True
        else:
            return
        del self._legs[k]
        if is_closed:
            self._loops.append(
                Node(strand_of(box.sources[0].base), ((), ()), self._nodes[k].origin)
            )
