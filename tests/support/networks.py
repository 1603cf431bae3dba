"""Diagrams of `Free` as networks of arrays, by a contraction that shares no code with catlearn."""

import zlib
from itertools import product

import numpy as np

from catlearn import Free, Ty
from catlearn.diagram.builder import Builder

PRIME = 10_007
X = Ty("X")
# For each colour, a basis whose rows its spiders copy, and the inverse modulo PRIME.
BASES = {
    "black": (np.eye(2, dtype=int), np.eye(2, dtype=int)),
    "red": (np.array([[2, 3], [3, 5]]), np.array([[5, -3], [-3, 2]])),
}


def _spider(box, basis, inverse):
    legs = [inverse.T] * len(box.sources) + [basis] * len(box.targets)
    if box.wire.is_dual:
        legs = [basis] * len(box.sources) + [inverse.T] * len(box.targets)
    array = np.zeros((2,) * len(legs), int)
    for k, index in product(range(2), np.ndindex(array.shape)):
        array[index] += np.prod([leg[k, i] for leg, i in zip(legs, index, strict=True)], dtype=int)
    return array


def _array_of(box, meanings):
    """An array with an axis for each source and then each target."""
    rank = len(box.sources) + len(box.targets)
    if box.name in meanings:
        return meanings[box.name]
    if box.kind == "spider":
        return _spider(box, *BASES[box.color])
    if box.kind in ("cup", "cap"):
        return np.eye(2, dtype=int)
    array = np.zeros((2,) * rank, int)
    if box.kind == "merge":  # of polynomials in t with t² = 7
        for index in np.ndindex(array.shape[:-1]):
            array[(*index, sum(index) % 2)] = 7 ** (sum(index) // 2)
    elif box.kind == "copy":  # dual to the same with t² = 11
        for index in np.ndindex(array.shape[1:]):
            array[(sum(index) % 2, *index)] = 11 ** (sum(index) // 2)
    else:
        array = np.random.default_rng(zlib.crc32(box.name.encode())).integers(
            PRIME, size=array.shape
        )
    return array


def value_of(f, meanings=()):
    """The array of a diagram, modulo PRIME, with an axis for each input and then each output."""
    wiring = f._wiring.flat
    n = wiring.n_sources
    value, wires = np.eye(2**n, dtype=int).reshape((2,) * 2 * n), list(range(n))
    for box, sources, targets in wiring.steps:
        axes = [n + wires.index(wire) for wire in sources], list(range(len(sources)))
        value = np.tensordot(value, _array_of(box, meanings), axes) % PRIME
        wires = [wire for wire in wires if wire not in sources] + list(targets)
    return value.transpose([*range(n), *(n + wires.index(wire) for wire in wiring.outputs)])


def network_of_graph(graph):
    """The closed diagram with a spider for each node of a digraph, and a box on each edge."""
    builder, legs = Builder(), {}
    for node in graph:
        spider = Free.spider(X, 0, graph.degree(node))._wiring
        legs[node] = builder.inline(spider, ())
    edge = Free.box("edge", X @ X, Ty())._wiring
    for start, end in graph.edges:
        builder.inline(edge, [legs[start].pop(), legs[end].pop()])
    return Free._from_wiring(builder.finish(()))
