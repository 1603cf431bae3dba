"""Equality of string diagrams.

Every wire has two ends and every port a position, so a walk from a fixed port meets the boxes of
its component in an order that depends on the diagram alone. The record of that walk is a
canonical form. A component that touches no boundary has no fixed port, and is recorded from each
box of its rarest kind.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from catlearn.diagram.wiring import Wiring, memoised

Port = tuple[int, int]  # a node, and a position among its sources followed by its targets


class _PortGraph(NamedTuple):
    labels: list[Hashable]
    far_ends: list[list[Port]]  # for each port of each node, the other end of its wire


class _Traversal(NamedTuple):
    record: Hashable
    nodes: list[int]


class CanonicalForm:
    """A key that is equal for two wirings exactly when they are the same string diagram.

    Without `ordered_params`, the order of the parameter wires does not count.
    """

    def __init__(self, wiring: Wiring, *, ordered_params: bool) -> None:
        wiring = wiring.flat
        graph = _port_graph(wiring, ordered_params)
        anchored = _walk(graph, 0)
        seen = set(anchored.nodes)
        # The components that touch no boundary, grouped by the set of their records.
        closed: defaultdict[Hashable, list[dict[Hashable, list[int]]]] = defaultdict(list)
        for node in range(len(graph.labels)):
            if node not in seen:
                component = _walk(graph, node).nodes
                seen.update(component)
                walks = _distinct_walks(graph, component)
                closed[frozenset(walks)].append(walks)
        self._record = anchored.record, frozenset((k, len(v)) for k, v in closed.items())
        self._hash = hash(self._record)
        self._anchored = anchored.nodes
        self._closed = closed

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CanonicalForm):
            return NotImplemented
        return self._hash == other._hash and self._record == other._record

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return f"<form of {len(self._anchored)} nodes>"  # the same in every process

    def matching(self, other: CanonicalForm) -> dict[int, int]:
        """Return the node of an equal form that corresponds to each node of this one."""
        pairs = dict(zip(self._anchored, other._anchored, strict=True))
        for kind, components in self._closed.items():
            for mine, theirs in zip(components, other._closed[kind], strict=True):
                record = next(iter(mine))
                pairs.update(zip(mine[record], theirs[record], strict=True))
        return pairs


@memoised
def canonical_form(wiring: Wiring, *, ordered_params: bool = True) -> CanonicalForm:
    """Return the canonical form of `wiring`, which is computed once."""
    return CanonicalForm(wiring, ordered_params=ordered_params)


def parameter_permutation(left: Wiring, right: Wiring) -> tuple[int, ...] | None:
    """Return the position in `right` of each parameter of `left`.

    The result is None if no permutation of parameters makes the two diagrams equal.
    """
    mine, theirs = (canonical_form(side, ordered_params=False) for side in (left, right))
    if mine != theirs:
        return None
    pairs = mine.matching(theirs)
    return tuple(pairs[1 + param] - 1 for param in range(left.n_params))


def _port_graph(wiring: Wiring, ordered_params: bool) -> _PortGraph:
    """Return the graph of a flat wiring.

    Node 0 is the boundary. Unordered parameters come next, a node each, and then the boxes.
    """
    loose = 0 if ordered_params else wiring.n_params
    fixed = range(loose, wiring.n_sources)
    labels: list[Hashable] = [(wiring.n_params, wiring.source_types[loose:], wiring.target_types)]
    labels += wiring.types[:loose]
    labels += [step.box for step in wiring.steps]
    ports = [(*fixed, *wiring.outputs), *((param,) for param in range(loose))]
    ports += [step.sources + step.targets for step in wiring.steps]

    far_ends = [[(0, 0)] * len(wires) for wires in ports]
    first_end: list[Port | None] = [None] * len(wiring.types)
    for node, wires in enumerate(ports):
        for position, wire in enumerate(wires):
            other = first_end[wire]
            if other is None:
                first_end[wire] = node, position
            else:
                far_ends[node][position] = other
                far_ends[other[0]][other[1]] = node, position
    return _PortGraph(labels, far_ends)


def _walk(graph: _PortGraph, root: int) -> _Traversal:
    """Walk the component of `root` breadth first, and return its record and the nodes in order."""
    nodes = [root]
    numbers = {root: 0}
    links = []
    for node in nodes:
        for neighbour, position in graph.far_ends[node]:
            if neighbour not in numbers:
                numbers[neighbour] = len(nodes)
                nodes.append(neighbour)
            links += [numbers[neighbour], position]
    return _Traversal((tuple(graph.labels[node] for node in nodes), tuple(links)), nodes)


def _distinct_walks(graph: _PortGraph, component: list[int]) -> dict[Hashable, list[int]]:
    """Return the distinct walks from the component's rarest nodes, as their nodes by record."""
    # Colour refinement tells nodes apart by their surroundings, so that few are of the rarest kind.
    colours = {node: hash(graph.labels[node]) for node in component}
    for _ in range(3):
        colours = {
            node: hash((colour, *((colours[far], at) for far, at in graph.far_ends[node])))
            for node, colour in colours.items()
        }
    _, rarest = min((count, colour) for colour, count in Counter(colours.values()).items())

    walks: dict[Hashable, list[int]] = {}
    # Two walks with one record show a symmetry, and the images of a root need no walk of their own.
    symmetries: list[dict[int, int]] = []
    covered: set[int] = set()
    for root in component:
        if colours[root] != rarest or root in covered:
            continue
        record, nodes = _walk(graph, root)
        if walks.setdefault(record, nodes) is not nodes:
            symmetries.append(dict(zip(walks[record], nodes, strict=True)))
        covered.add(root)
        frontier = list(covered) if symmetries else []
        for node in frontier:
            images = {symmetry[node] for symmetry in symmetries} - covered
            covered |= images
            frontier += images
    return walks
