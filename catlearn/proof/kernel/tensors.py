"""Reverse derivatives of an arbitrary box, of any order and in any dimension.

Each is a sum of derivatives of the box with every leg but one contracted with a vector. Such a
term is linear in each vector, and symmetric in the legs of one port.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Shape, Wire
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.proof.kernel.terms import Multilinear, Port, Term, TermGraph

_Derivative = tuple[
    tuple[tuple[Port, int], ...], Port
]  # legs, each with the source it takes; free leg


def outputs_of(
    graph: TermGraph,
    box: Arbitrary | ArbitraryReverse,
    sources: Sequence[Term],
    ports: Callable[[Sequence[Wire]], list[tuple[bool, Shape]]],
) -> list[Term]:
    """A term for each output port. `ports` says of some wires which are wide, and their shapes."""
    reversals: list[Box] = []
    root: Box = box
    while isinstance(root, ArbitraryReverse):
        root = root.original
        reversals.append(root)
    assert type(root) is Arbitrary
    n_point, n_outputs = len(ports(root.sources)), len(ports(root.targets))
    outputs: list[list[_Derivative]] = [[((), ("out", k))] for k in range(n_outputs)]
    for original in reversed(reversals):
        outputs = _reversed(outputs, len(ports(original.sources)), n_point)

    def term(derivative: _Derivative, extent: tuple[bool, Shape]) -> Term:
        legs, free = sorted(derivative[0]), derivative[1]
        label = Multilinear(
            root.key, root.name, n_outputs, tuple(port for port, _ in legs), free, *extent
        )
        vectors = (sources[position] for _, position in legs)
        return graph.term("tensor", label, [*sources[:n_point], *vectors])

    return [
        graph.add(*(term(derivative, extent) for derivative in derivatives))
        for derivatives, extent in zip(outputs, ports(box.targets), strict=True)
    ]


def _reversed(
    outputs: list[list[_Derivative]], n_sources: int, n_point: int
) -> list[list[_Derivative]]:
    """The gradient, by each source, of the outputs paired with their changes."""
    gradient: list[list[_Derivative]] = [[] for _ in range(n_sources)]
    for change, terms in enumerate(outputs, n_sources):
        for legs, free in terms:
            closed = (*legs, (free, change))
            for position in range(n_point):
                gradient[position].append((closed, ("in", position)))
            for k, (port, position) in enumerate(legs):
                gradient[position].append((closed[:k] + closed[k + 1 :], port))
    return gradient
