"""Reverse derivatives of an arbitrary box, of any order and in any dimension.

A derivative of a box is a tensor with one *leg* for an output port, and one for each input port
that it was differentiated by. A reverse derivative is a sum of such tensors, each with every leg
but one, the *free* leg, contracted with a vector. Such a term is linear in each vector, and
symmetric in the legs of one port, since mixed partial derivatives commute.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Shape, Wire
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.proof.kernel.terms import Multilinear, Port, Term, TermGraph

_Leg = tuple[Port, int]  # a port, and the position of the source that is contracted with it
_Derivative = tuple[tuple[_Leg, ...], Port]  # the contracted legs, and the free one


def output_terms(
    graph: TermGraph,
    box: Arbitrary | ArbitraryReverse,
    sources: Sequence[Term],
    ports: Callable[[Sequence[Wire]], list[tuple[bool, Shape]]],
) -> list[Term]:
    """Return a term for each output of an arbitrary box, or of a reverse derivative of one.

    `sources` has a term for each input. ``ports(wires)`` has an item for each term that these wires
    carry: whether it is wide, and its shape.
    """
    reversals: list[Box] = []
    root: Box = box
    while isinstance(root, ArbitraryReverse):
        root = root.original
        reversals.append(root)
    assert type(root) is Arbitrary
    n_point, n_outputs = len(ports(root.sources)), len(ports(root.targets))
    outputs: list[list[_Derivative]] = [[((), ("out", k))] for k in range(n_outputs)]
    for original in reversed(reversals):
        outputs = _reverse_derivative(outputs, len(ports(original.sources)), n_point)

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


def _reverse_derivative(
    outputs: list[list[_Derivative]], n_sources: int, n_point: int
) -> list[list[_Derivative]]:
    """Return the gradient of Σₖ ⟨output k, change k⟩ by each source, as a sum of derivatives.

    The first `n_point` sources are the point, and the changes are numbered on from `n_sources`. By
    the product rule, a term depends on the point through the tensor, which gains a free leg, and
    linearly on each vector, whose leg becomes the free one.
    """
    gradient: list[list[_Derivative]] = [[] for _ in range(n_sources)]
    for change, terms in enumerate(outputs, n_sources):
        for legs, free in terms:
            closed = (*legs, (free, change))
            for position in range(n_point):
                gradient[position].append((closed, ("in", position)))
            for k, (port, position) in enumerate(legs):
                gradient[position].append((closed[:k] + closed[k + 1 :], port))
    return gradient
