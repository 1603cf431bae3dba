"""The work of the demo, written with the public interface alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn import (
    Free,
    L,
    Learn,
    Para,
    R,
    Run,
    Ty,
    Verdict,
    datasets,
    dims,
    losses,
    nn,
    ops,
    prove,
    theories,
    train,
)

STEP = sp.Rational(1, 10)
EPOCHS = 100


class Findings(NamedTuple):
    gpt2: Para
    equivariance: Verdict
    snake: Verdict
    net: Para
    functor: L
    theorem: Verdict
    mistake: Verdict
    run: Run
    trained_on: int
    held_out: int
    correct: int

    @property
    def accuracy(self) -> float:
        return self.correct / self.held_out

    @property
    def as_expected(self) -> bool:
        is_proved = all((self.equivariance, self.snake, self.theorem))
        return is_proved and self.mistake.status == "refuted" and self.accuracy >= 0.95


def gpt2() -> Para:
    x = R(1024, 768)
    net = nn.embedding(50257, 768, 1024) >> nn.positional_embedding(x)
    for _ in range(12):
        net >>= nn.transformer_block(x, heads=12, causal=True)
    return net >> nn.layer_norm(x)


def equivariance() -> Verdict:
    x = R(*dims("n d"))
    block, shuffle = nn.transformer_block(x), Para.from_callable(ops.shuffle, x)
    return prove(shuffle >> block, block >> shuffle)


def snake() -> Verdict:
    x = Ty("X")
    frobenius = theories.frobenius(x)
    multiply, unit, comultiply, counit = frobenius.boxes.values()
    bent = (unit >> comultiply) @ x >> x @ (multiply >> counit)
    return prove(bent, Free.id(x), using=frobenius, names=("snake", "wire"))


def find_out(seed: int = 0) -> Findings:
    hidden = nn.dense(4, 8, "tanh").named("hidden")
    output = nn.dense(8, 3, "sigmoid").named("output")
    net = hidden >> output
    F = L(STEP, losses.quadratic)

    # A tempting mistake: the request moves the hidden value by a small step, as an update would.
    damped = Learn.from_callable(
        "damp", implement=lambda a: a, request=lambda a, b: a + STEP * (b - a), dom=R(8)
    )
    theorem = prove(F(net), F(hidden) >> F(output))
    mistake = prove(F(net), F(hidden) >> damped >> F(output))

    measurements, species = datasets.iris()
    held = np.arange(len(species)) % 3 == 0
    xs = (measurements - measurements[~held].mean(0)) / measurements[~held].std(0)
    run = train(F(net), xs[~held], np.eye(3)[species[~held]], epochs=EPOCHS, seed=seed)
    guesses = net.predict(run.params, xs[held]).argmax(1)
    correct = int((guesses == species[held]).sum())
    counts = int((~held).sum()), int(held.sum()), correct
    return Findings(gpt2(), equivariance(), snake(), net, F, theorem, mistake, run, *counts)
