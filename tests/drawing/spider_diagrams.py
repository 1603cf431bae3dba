"""Seeded random diagrams of `Free`, with all of its structure and every look of a generator."""

import sympy as sp

from catlearn import Free, Ty

X = Ty("X")


def random_piece(rng, wires):
    """Return a box that starts with some of `wires`, perhaps none."""
    x, y = wires[:1], wires[:2]
    value = rng.choice([2, -1, sp.pi / 2, sp.Symbol("alpha") + sp.Symbol("beta")])
    pieces = [Free.cup(X), Free.cup(X.dual), Free.box("s", Ty(), X, shape="triangle")]
    if x:
        scalar = Free.box("k", x, x, args=[value], shape="triangle")
        pieces += [scalar, scalar.dagger(), Free.box("f", x, x), Free.box("f", x, x).dagger()]
        pieces += [Free.spider(x, 1, rng.randrange(4), rng.choice(["black", "red", "Z"]))]
        pieces += [Free.box("Z", x, x @ x, args=[value], shape="circle", color="green")]
    if len(y) == 2:
        pieces += [Free.box("m", y, x)]
        if y[0] == y[1].dual:
            pieces += [Free.cap(x)] * 6
        if y[0] == y[1]:
            pieces += [Free.spider(x, 2, rng.randrange(3), "green"), Free.sum(x)]
    return rng.choice(pieces)


def random_planar(rng, boxes=8):
    """Return a diagram that is written without a swap, and so needs no crossing."""
    f = Free.id(X ** rng.randrange(4))
    for _ in range(boxes):
        at = rng.randrange(len(f.cod) + 1)
        piece = random_piece(rng, f.cod[at:])
        f >>= f.cod[:at] @ piece @ f.cod[at + len(piece.dom) :]
    return f


def random_tangled(rng):
    """Return a diagram with a swap and a braid in it."""
    f = random_planar(rng, 5) @ X @ X
    order = rng.sample(range(len(f.cod)), len(f.cod))
    f >>= Free.permutation(f.cod, order)
    pair = f.cod[:2]
    f >>= Free.box("b", pair, pair[::-1], shape=rng.choice(["over", "under"])) @ f.cod[2:]
    piece = random_piece(rng, f.cod)
    return f >> piece @ f.cod[len(piece.dom) :]
