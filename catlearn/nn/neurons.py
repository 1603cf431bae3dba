"""Networks neuron by neuron, on scalar wires, as in *Backprop as Functor*.

`scale`, `bias` and `nn.activation` generate them, together with copy and sum. `NNet` is the paper's
category of such networks, and `NNet.to_para` is its functor to Para.

>>> net = NNet([2, 2, 1], edges=[[(0, 0), (1, 0), (0, 1)], None])
>>> len(net.to_para("tanh").params)
8
>>> (NNet([2, 3]) >> NNet([3, 1])).to_para("tanh") == (
...     NNet([2, 3]).to_para("tanh") >> NNet([3, 1]).to_para("tanh"))
True
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, final

from catlearn._pickles import picklable
from catlearn.categories.para import Para
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, R, Ty
from catlearn.diagram.wiring import Parameter, Start, Wiring
from catlearn.drawing.drawable import Drawable
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    LimitError,
    pluralise,
    read_text,
    read_whole_number,
    short_repr,
)
from catlearn.nn import layers
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Sum
from catlearn.primitives.scalar.symbols import slot

if TYPE_CHECKING:
    from catlearn.drawing.picture import Picture

MAX_EDGES = 200_000

Edges = tuple[tuple[int, int], ...]

_SCALE = Formula("×", [slot(0) * slot(1)], (SCALAR, SCALAR), 1, role="weight")
_BIAS = Formula("bias", [slot(0)], (SCALAR,), 1, role="weight")


def scale(name: str = "w") -> Para:
    """Return the morphism ``R() -> R()`` that multiplies its input by a learnt weight.

    Args:
        name: The name of the weight.

    Returns:
        A `Para` morphism with one scalar parameter.

    >>> scale().implement((3,), 5)
    15
    """
    return Para._from_wiring(Wiring.of_box(_SCALE, [Parameter(read_text(name, "A weight's name"))]))


def bias(name: str = "b") -> Para:
    """Return the morphism ``Ty() -> R()`` that has no input, and outputs a learnt weight.

    Args:
        name: The name of the weight.

    Returns:
        A `Para` morphism with one scalar parameter.
    """
    return Para._from_wiring(Wiring.of_box(_BIAS, [Parameter(read_text(name, "A weight's name"))]))


@picklable
@final
class NNet(Drawable):
    """Layers of neurons: their `widths`, and the `edges` from each layer to the next.

    ``>>`` stacks two nets. The picture of a net has a circle for each neuron. To compute with it,
    or to draw its string diagram, use `to_para`.

    Args:
        widths: The number of neurons in each layer, starting with the inputs.
        edges: For each step between layers, a list of (source, target) pairs, with neurons counted
            from 0. None, for one step or for all, means fully connected.

    Raises:
        InputError: An edge is out of range or listed twice, or `edges` lacks a list for some step.
        LimitError: The neurons and the edges of fully connected steps number over 200,000.

    >>> NNet([2, 3]) >> NNet([3, 1], edges=[[(0, 0), (2, 0)]])
    <NNet 2-3-1, 8 edges>
    """

    __slots__ = ("_edges", "_widths")

    def __init__(self, widths: Iterable[int], edges: Sequence[Any] | None = None) -> None:
        if not isinstance(widths, Iterable):
            raise KindError(f"widths is a list such as [2, 3, 1], not {short_repr(widths)}.")
        self._widths = tuple(read_whole_number(width, "Each width") for width in widths)
        if not self._widths:
            raise InputError("widths needs at least the width of the input layer.")
        steps = list(pairwise(self._widths))
        edges = [None] * len(steps) if edges is None else edges
        if not isinstance(edges, Sequence) or len(edges) != len(steps):
            raise InputError(
                f"edges needs {pluralise(len(steps), 'list')} of (source, target) pairs, one for "
                f"each step between layers, not {short_repr(edges)}."
            )
        full_edges = sum(m * n for (m, n), given in zip(steps, edges, strict=True) if given is None)
        if full_edges + sum(self._widths) > MAX_EDGES:
            raise LimitError(
                f"An NNet has at most {MAX_EDGES:,} edges and neurons. Use nn.dense, which puts a "
                "whole layer on one wire."
            )
        self._edges = tuple(
            _read_edges(given, *step) for given, step in zip(edges, steps, strict=True)
        )

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of neurons in each layer."""
        return self._widths

    @property
    def edges(self) -> tuple[Edges, ...]:
        """The (source, target) pairs of each step between layers, in sorted order."""
        return self._edges

    @property
    def dom(self) -> Ty:
        """The input object: a scalar wire for each neuron of the first layer."""
        return R() ** self._widths[0]

    @property
    def cod(self) -> Ty:
        """The output object: a scalar wire for each neuron of the last layer."""
        return R() ** self._widths[-1]

    def __rshift__(self, other: NNet) -> NNet:
        if not isinstance(other, NNet):
            raise CompositionError(
                f"An NNet composes with an NNet, not {short_repr(other)}. Use "
                "net.to_para(activation)."
            )
        if self._widths[-1] != other._widths[0]:
            raise CompositionError(
                f"Cannot stack: the first net ends with {pluralise(self._widths[-1], 'neuron')}, "
                f"and the second starts with {other._widths[0]}."
            )
        return NNet(self._widths + other._widths[1:], self._edges + other._edges)

    def to_para(self, activation: layers.Activation = None) -> Para:
        """Return the network on scalar wires, where each neuron gives ``activation(Σ w a + b)``.

        Args:
            activation: The activation of every neuron. A name such as "tanh", a function or a
                morphism, as `nn.activation` takes them. None is the identity.

        Returns:
            A `Para` morphism ``dom -> cod``. Its parameters go neuron by neuron: the weights in
            order of source, and then the bias.
        """
        activation_wiring = layers.activation(activation)._wiring
        net = Para.id(self.dom)
        for (m, n), edges in zip(pairwise(self._widths), self._edges, strict=True):
            net >>= Para._from_wiring(_layer_wiring(m, n, edges, activation_wiring))
        return net

    def _picture(self) -> Picture:
        from catlearn.drawing.neuron_picture import NeuronPicture  # see `drawing.drawable`

        return NeuronPicture(self._widths, self._edges)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NNet) and (self.widths, self.edges) == (other.widths, other.edges)

    def __hash__(self) -> int:
        return hash((self._widths, self._edges))

    def __repr__(self) -> str:
        edges = pluralise(sum(map(len, self._edges)), "edge")
        return f"<NNet {'-'.join(map(str, self._widths))}, {edges}>"


def _layer_wiring(m: int, n: int, edges: Edges, activation_wiring: Wiring) -> Wiring:
    """Return the wiring of one layer of `n` neurons, which read `m` inputs along `edges`."""
    builder = Builder()
    inputs = builder.inputs((SCALAR,) * m)
    sources = defaultdict(list)
    for source, target in edges:
        sources[target].append(inputs[source])
    weight = Parameter("w", Start("uniform", math.sqrt(6 / max(m + n, 1))))
    outputs = []
    for neuron in range(n):
        terms = [
            builder.apply(_SCALE, [builder.parameter(SCALAR, weight), wire])[0]
            for wire in sources[neuron]
        ]
        terms += builder.apply(
            _BIAS, [builder.parameter(SCALAR, Parameter("b", Start("uniform", 0.1)))]
        )
        total = builder.apply(Sum(SCALAR, len(terms)), terms) if len(terms) > 1 else terms
        outputs += builder.inline(
            activation_wiring, [*builder.parameters_of(activation_wiring), *total]
        )
    return builder.finish(outputs)


def _read_edges(given: Any, m: int, n: int) -> Edges:
    """Check the edges from a layer of `m` neurons to one of `n`, and return them sorted."""
    if given is None:
        return tuple(product(range(m), range(n)))
    if not isinstance(given, Iterable):
        given = [given]  # so that it is refused below, as an edge that is no pair
    edges = set()
    for edge in given:
        if not isinstance(edge, Sequence) or len(edge) != 2:
            raise KindError(f"An edge is a pair (source, target), not {short_repr(edge)}.")
        source, target = (read_whole_number(end, "Each end of an edge") for end in edge)
        if source >= m or target >= n:
            raise InputError(
                f"The edge {(source, target)} does not join a layer of {m} to a layer of {n}. An "
                "edge is (source, target), with neurons counted from 0."
            )
        if (source, target) in edges:
            raise InputError(f"The edge {(source, target)} is listed twice.")
        edges.add((source, target))
    return tuple(sorted(edges))
