"""Polynomial circuits over Z₂."""

import itertools

import numpy as np
import pytest
import sympy as sp

from catlearn import Z2, CatlearnError, Lens, Para, R, lenses, losses, ops, optim, prove, train
from catlearn.lenses import System

TABLE = Para.from_callable(lambda p0, p1, a: p0 * (1 + a) + p1 * a, Z2(), Z2() ** 2)


def bits(count):
    return list(itertools.product((0, 1), repeat=count))


def circuit(function, dom=Z2()):  # noqa: B008
    return Para.from_callable(function, dom)


@pytest.mark.parametrize("read", [int, np.int64, float])
def test_gates(read):
    gates = circuit(lambda x, y: (x & y, x | y, x ^ y, ~x, x + y, x - y, x * y), Z2() ** 2)
    for x, y in bits(2):
        expected = x & y, x | y, x ^ y, 1 - x, x ^ y, x ^ y, x & y
        assert gates.implement((), (read(x), read(y))) == expected


def test_arrays_against_numpy():
    f = Para.from_callable(lambda W, x: (W @ x + [1, 0, 1]) * x.sum() + x[0], Z2(5), Z2(3, 5))
    rng = np.random.default_rng(0)
    for _ in range(10):
        W, x, v = (rng.integers(2, size=shape) for shape in ((3, 5), 5, 3))
        assert list(f.implement((W,), x)) == list(((W @ x + [1, 0, 1]) * x.sum() + x[0]) % 2)
        assert (f.reverse().put((W, x), v)[0] == np.outer(v, x) * x.sum() % 2).all()


def test_a_deep_circuit_does_not_overflow():
    def deep(x, y):
        for _ in range(200):
            x, y = x * y + x + 1, x + y * y * 3**50
        return x, y

    x, y = 1, 1
    for _ in range(200):
        x, y = (x * y + x + 1) % 2, (x + y) % 2
    assert circuit(deep, Z2() ** 2).implement((), (np.int64(1), np.int64(1))) == (x, y)


def test_polynomials_are_differentiated_and_not_functions():
    square = circuit(lambda x: x * x)
    assert [square.implement((), x) for x in (0, 1)] == [0, 1]
    assert (square.reverse().put(1, 1), Para.id(Z2()).reverse().put(1, 1)) == (0, 1)
    assert square.implement((), sp.Symbol("x") + 1) == sp.Symbol("x") ** 2 + 1


def test_proofs_are_modulo_two():
    assert prove(Para.copy(Z2()) >> Para.sum(Z2()), Para.discard(Z2()) >> Para.zero(Z2()))
    assert prove(circuit(lambda x: (x + 1) ** 2), circuit(lambda x: x**2 + 1))
    assert prove(circuit(lambda x: ~x), Para.id(Z2())).status == "refuted"
    assert prove(circuit(lambda x: x * x).reverse(), Lens.id(Z2())).status == "refuted"
    assert prove(circuit(lambda x: x * x), Para.id(Z2())).status == "refuted"
    assert lenses.reverse.preserves_composition(TABLE, TABLE)


def test_the_table_fits_a_sample_in_one_step():
    system = System(TABLE, losses.xor, optim.flip())
    for p0, p1, a, b in bits(4):
        state, loss = system.step((p0, p1), a, b)
        assert state == ((p0, b) if a else (b, p1))
        assert loss == ((p0, p1)[a] != b)


@pytest.mark.parametrize("batch_size", [1, 2])
def test_train(batch_size):
    choices = {"loss": losses.xor, "optimizer": optim.flip(), "batch_size": batch_size}
    run = train(TABLE, [0, 1], [1, 1], epochs=2, **choices)
    assert (run.params, list(run.losses)) == ((1, 1), [1, 0])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: circuit(lambda x: x / 2), "polynomial"),
        (lambda: circuit(lambda x: x * 0.5), "polynomial"),
        (lambda: circuit(ops.exp), "polynomial"),
        (lambda: circuit(lambda x: x.max(), Z2(2)), "polynomial"),
        (lambda: circuit(lambda x: x + [1, 2], Z2(2)), "0s and 1s"),  # noqa: RUF005
        (lambda: circuit(lambda x, y: x * y, Z2() @ R()), "mixes bits"),
        (lambda: TABLE.implement((0, 1), 2), "0s and 1s"),
        (lambda: TABLE.implement((0, 1), 0.5), "0s and 1s"),
        (lambda: System(TABLE, losses.xor, optim.sgd(0.1)), "polynomial|flip"),
        (lambda: System(TABLE, losses.quadratic, optim.flip()), "losses.xor"),
        (lambda: train(TABLE, [0, 1], [1, 2], loss=losses.xor, optimizer=optim.flip()), "ow 1"),
        (lambda: train(TABLE, [0, 3], [1, 0], loss=losses.xor, optimizer=optim.flip()), "ow 1"),
    ],
)
def test_refusals(misuse, message):
    with pytest.raises(CatlearnError, match=message):
        misuse()


def test_a_frozen_bit_stays():
    system = System(TABLE, losses.xor, [optim.frozen(), optim.flip()], batch_size=2)
    assert system.step((0, 0), [0, 1], [1, 1]) == ((0, 1), 2)
