"""What `pickles/second release.pickle` holds: the kinds of thing that came with that release."""

import numpy as np

from catlearn import (
    Derivation,
    Free,
    L,
    Para,
    R,
    Rule,
    Ty,
    dims,
    losses,
    nn,
    ops,
    optim,
    prove,
    train,
)

X, (n, T) = Ty("X"), dims("n T")
M, U = Free.box("m", X @ X, X), Free.box("u", Ty(), X)
UNIT = Rule("unit", U @ X >> M, Free.id(X))
NET = nn.dense(2, 3) >> nn.batch_norm(3) >> nn.dropout(3, 0.25) >> nn.dense(3, 1)
XS = np.arange(12.0).reshape(6, 2) % 5


def run_of(**options):
    options |= {"loss": losses.quadratic, "optimizer": optim.adam(0.01), "batch_size": 3}
    return train(NET, XS, XS[:, :1], validation=(XS, XS[:, 1:]), **options)


def verdicts():
    def on(dom, *functions):
        return [Para.from_callable(function, dom) for function in functions]

    drop, relu, F = nn.dropout(2, 0.5), nn.activation("relu", 2), L(0.1)
    (undo,), (minus,) = on(R(), lambda x: ops.exp(ops.log(x))), on(R(), lambda x: -x)
    cells = on(R(2) @ R(2), lambda h, x: 2 * (h + x), lambda h, x: 2 * h + 2 * x)
    f = nn.dense(2, 2, "relu")
    return {
        "free": prove(UNIT.lhs >> UNIT.lhs, Free.id(X), using=[UNIT]),
        "rule": prove(
            minus >> minus >> minus, minus, using=[Rule("r", minus >> minus, Para.id(R()))]
        ),
        "conditional rule": prove(undo >> undo, undo, using=[Rule("r", undo, Para.id(R()))]),
        "noise": prove(drop >> relu, relu >> drop),
        "loops": prove(*(cell.scan(T) for cell in cells)),
        "sizes": prove(*on(R(n), lambda x: x[1:].sum() + x[0], lambda x: x.sum())),
        "kinks": prove(F(f >> f), F(f) >> F(f)),
        "condition": prove(undo, Para.id(R())),
        "tolerance": prove(
            *on(R(), lambda x: 1.0000001 * x, lambda x: 1.0000002 * x), constant_tolerance=1e-6
        ),
    }


def values():
    derivation = Derivation(UNIT.lhs >> UNIT.lhs).by(UNIT)
    sliced = Para.from_callable(lambda x: x[1:], R(n))
    return {
        "run": run_of(epochs=2),
        "derivation": derivation,
        "rule": UNIT.reverse(),
        "net": NET,
        "slice": sliced,
    }
