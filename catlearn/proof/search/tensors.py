"""Reverse derivatives of an arbitrary box, of any order and in any dimension.

Each is a sum of derivatives of the box with every leg but one contracted with a vector. Such a
term is linear in each vector, and symmetric in the legs of one port.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.proof.search.graph import Graph, Node

Port = tuple[str, int]  # "in" or "out", and a position
_Term = tuple[tuple[tuple[Port, int], ...], Port]  # legs, each with the source it takes; free leg


class Tensor(NamedTuple):
    """The label of a node whose arguments are a point, and then a vector for each of `legs`."""

    key: Hashable
    name: str
    n_outputs: int
    legs: tuple[Port, ...]
    free: Port


def outputs_of(
    graph: Graph,
    box: Arbitrary | ArbitraryReverse,
    sources: Sequence[Node],
    ports: Callable[[Sequence[Wire]], list[bool]],
) -> list[Node]:
    """A node for each output port. `ports` lists, for some wires, whether each port is wide."""
    reversals: list[Box] = []
    root: Box = box
    while isinstance(root, ArbitraryReverse):
        root = root.original
        reversals.append(root)
    assert type(root) is Arbitrary
    n_point, n_outputs = len(ports(root.sources)), len(ports(root.targets))
    outputs: list[list[_Term]] = [[((), ("out", k))] for k in range(n_outputs)]
    for original in reversed(reversals):
        outputs = _reversed(outputs, len(ports(original.sources)), n_point)

    def node(term: _Term, wide: bool) -> Node:
        legs, free = term
        label = Tensor(root.key, root.name, n_outputs, tuple(port for port, _ in legs), free)
        vectors = (sources[position] for _, position in legs)
        return graph.node("tensor", label, [*sources[:n_point], *vectors], wide)

    return [
        graph.add(*(node(term, wide) for term in terms))
        for terms, wide in zip(outputs, ports(box.targets), strict=True)
    ]


def _reversed(outputs: list[list[_Term]], n_sources: int, n_point: int) -> list[list[_Term]]:
    """The gradient, by each source, of the outputs paired with their changes."""
    gradient: list[list[_Term]] = [[] for _ in range(n_sources)]
    for change, terms in enumerate(outputs, n_sources):
        for legs, free in terms:
            closed = (*legs, (free, change))
            for position in range(n_point):
                gradient[position].append((closed, ("in", position)))
            for k, (port, position) in enumerate(legs):
                gradient[position].append((closed[:k] + closed[k + 1 :], port))
    return gradient
