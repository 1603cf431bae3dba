"""Random diagrams of Free with all its structure, and their values by dense Kronecker products."""

import math
from functools import reduce

import numpy as np

from catlearn import Free, Ty
from tests.support.free_diagrams import shuffled, then

X, Y = Ty("X"), Ty("Y")
SIZES = {"X": 2, "Y": 3}
SIGNATURE = {
    "f": (X, X), "m": (X @ X, X), "u": (Ty(), X), "k": (X, Y), "j": (Y, X), "s": (Ty(), Ty()),
}  # fmt: skip
BOXES = [Free.box(name, *ends) for name, ends in SIGNATURE.items()]
DAGGERS = [box.dagger() for box in BOXES]
LEGS = [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1), (1, 2), (0, 2), (2, 0), (2, 2), (1, 3)]
SPIDERS = [Free.spider(X, m, n) for m, n in LEGS] + [Free.spider(Y, 1, 2), Free.spider(Y, 2, 0)]
BENDS = [bend(x) for bend in (Free.cup, Free.cap) for x in (X, X.dual)]
DUAL_SPIDERS = [Free.spider(X.dual, 1, 2), Free.spider(X.dual, 2, 1), Free.spider(X.dual, 1, 0)]
COPIES = [Free.copy(X), Free.copy(X, 3), Free.discard(X), Free.sum(X), Free.sum(X, 3), Free.zero(X)]
EVERYTHING = BOXES + DAGGERS + SPIDERS + BENDS + DUAL_SPIDERS + COPIES


def diagram(random, pieces, count, inputs=1, widest=4):
    """Up to `count` of the `pieces`, wired at random, with at most `widest` wires side by side."""
    f = Free.id(X**inputs)
    for _ in range(count):
        longer = then(f, random.choice(pieces), random)
        f = longer if len(longer.cod) <= widest else f
    return shuffled(f, random)


def size(wires, join=math.prod):
    return join([SIZES[wire.name] for wire in wires])


def arrays(draw, join=math.prod):
    """A matrix for each of `BOXES` by name, from ``draw(shape)``."""
    boxes = (box._wiring.only_box for box in BOXES)
    return {b.name: draw((size(b.sources, join), size(b.targets, join))) for b in boxes}


def matrix_of_box(box, matrices):
    if box.name in matrices:
        return matrices[box.name]
    if box.name.endswith("†"):
        return matrices[box.name[:-1]].conj().T
    n, legs = SIZES[box.wire.name], len(box.sources + box.targets)
    delta = sum(reduce(np.kron, [row] * legs, np.ones(1, int)) for row in np.eye(n, dtype=int))
    return delta.reshape(size(box.sources), -1)


def by_kronecker(f, matrices):
    """The value of `f` in Tensor, one box at a time, with no search for an order."""
    wiring = f._wiring.flat
    wires = list(range(wiring.n_sources))
    value = np.eye(size(wiring.source_types), dtype=int)

    def reorder(order):
        axes = [SIZES[wiring.types[wire].name] for wire in wires]
        moved = value.reshape(len(value), *axes).transpose(0, *(1 + wires.index(w) for w in order))
        return moved.reshape(len(value), -1)

    for box, sources, targets in wiring.steps:
        others = [wire for wire in wires if wire not in sources]
        identity = np.eye(size(wiring.types[wire] for wire in others), dtype=int)
        value = reorder([*sources, *others]) @ np.kron(matrix_of_box(box, matrices), identity)
        wires = [*targets, *others]
    return reorder(wiring.outputs)
