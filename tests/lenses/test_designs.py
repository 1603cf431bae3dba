"""Dreaming, the GAN, learners that are not gradient descent, and the examples' results."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as Q

from catlearn import CompositionError, L, Para, lenses, losses, nn, optim, prove, train
from catlearn.lenses import System

p, a = sp.symbols("p a", real=True)
LIN = Para.from_sympy("lin", p * a, params=[p], inputs=[a])


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / f"{name}.py"))


def test_dreaming_moves_the_input():
    weights = [[1, 2], [3, 4]], [0, 0]
    system = System(lenses.dreaming(nn.dense(2, 2)), losses.dot, optim.sgd(0.1).ascent())
    (dreamt,), score = system.step(([1, 1],), weights, [0, 1])
    assert (list(dreamt), score) == ([Q(13, 10), Q(14, 10)], 7)
    assert lenses.dreaming(lenses.dreaming(LIN)) == LIN


def test_the_halves_of_a_gan_move_with_opposite_signs():
    g, d, z, x, eps = sp.symbols("g d z x epsilon", positive=True)
    system = System(lenses.gan(LIN, LIN), losses.dot, [optim.sgd(eps), optim.sgd(eps).ascent()])
    state, loss = system.step((g, d), (z, x), (1, -1))
    assert loss == d * g * z - d * x
    assert sp.expand(state[0] - (g - eps * loss.diff(g))) == 0
    assert sp.expand(state[1] - (d + eps * loss.diff(d))) == 0
    with pytest.raises(CompositionError, match="generator makes"):
        lenses.gan(nn.dense(1, 2), nn.dense(1, 1))


def test_the_perceptron_follows_rosenblatts_rule():
    xs = np.random.default_rng(0).normal(size=(40, 3))
    scores = xs @ [1, -2, 0.5] - 0.3
    xs, ys = xs[abs(scores) > 0.5], 1.0 * (scores[abs(scores) > 0.5] > 0)
    w, b = np.zeros(3), 0.0
    for x, y in [*zip(xs, ys, strict=True)] * 30:
        mistake = y - (w @ x + b > 0)
        w, b = w + mistake * x, b + mistake
    start = np.zeros((1, 3)), np.zeros(1)
    run = train(lenses.perceptron(3, 1), xs, ys[:, None], params=start, epochs=30, shuffle=False)
    np.testing.assert_allclose(np.append(*run.params), [*w, b])
    assert run.losses[-1] == 0


def test_gradient_layers_learn_from_a_perceptrons_requests():
    learner = L(0.1)(nn.dense(2, 6, "tanh")) >> lenses.perceptron(6, 1, step=0.1)
    xs, ys = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]
    run = train(learner, xs, ys, params=learner.init(), epochs=300)
    assert [list(learner.implement(run.params, x)) for x in xs] == ys
    assert not np.allclose(run.params[0], learner.init()[0])


def test_layers_with_different_errors_and_steps():
    mixed = L(Q(1, 10), losses.quadratic)(LIN) >> L(Q(1, 2), losses.product)(LIN)
    # The second layer requests its gradient, 3 × 5, and the first takes that for a target.
    assert mixed.update((2, 3), 1, 5) == (2 - Q(1, 10) * (2 - 15), 3 - Q(1, 2) * 5 * 2)
    assert prove(mixed, L(Q(1, 10), losses.quadratic)(LIN >> LIN)).status == "refuted"


@pytest.mark.slow
def test_digits():
    assert example("digits")["held_out_accuracy"]() >= 0.97


@pytest.mark.parametrize("seed", range(3))
def test_the_circuit_learns_exactly(seed):
    assert example("circuit")["mistakes"](seed) == 0


@pytest.mark.parametrize("seed", range(2))
def test_the_gan_finds_the_mean(seed):
    before, after = example("gan")["samples"](seed)
    assert abs(before.mean() - 4) > 3
    assert abs(after.mean() - 4) < 0.15
