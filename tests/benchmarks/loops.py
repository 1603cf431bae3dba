"""An LSTM as a loop, beside PyTorch's, and the time to its first step."""

import os
from functools import partial

import numpy as np
import torch

from catlearn import R, losses, nn, optim, train
from catlearn.interop import from_torch
from tests.benchmarks.training import best_times, seconds, table
from tests.interop.torch.comparing import Function

WIDTH, LENGTH, ROWS, BATCHES = 32, 200, 16, 40
OPTIONS = {"loss": losses.quadratic, "optimizer": optim.sgd(1e-3), "batch_size": ROWS}


def with_torch(module, xs, ys):
    optimiser = torch.optim.SGD(module.parameters(), 1e-3)
    for x, y in zip(xs.split(ROWS), ys.split(ROWS), strict=True):
        optimiser.zero_grad()
        ((module(x) - y) ** 2 / 2).sum().backward()
        optimiser.step()


def race(dtype):
    lstm = torch.nn.LSTM(WIDTH, WIDTH, batch_first=True)
    module = Function(lambda self, x: self.lstm(x)[0][..., -1, :], lstm=lstm).to(dtype)
    xs = torch.randn(ROWS * BATCHES, LENGTH, WIDTH, dtype=dtype)
    ys = xs[:, -1].tanh()
    net, p = from_torch(module, xs[0])
    ours = partial(train, net, xs.numpy(), ys.numpy(), params=p, shuffle=False, **OPTIONS)
    calls = [partial(ours, backend="jax"), ours, partial(with_torch, module, xs, ys)]
    jax, *_ = (call() for call in calls)
    pairs = zip(jax.params, module.parameters(), strict=True)
    gap = max(np.abs(x - y.detach().numpy()).max() for x, y in pairs)
    times = 1e3 * best_times(calls) / BATCHES
    return [
        str(dtype)[6:],
        *(f"{t:.1f}" for t in times),
        f"{times[0] / times[2]:.2f}",
        f"{gap:.0e}",
    ]


def first_step(length, backend):
    """Compilation alone: a run of no epochs does not compile under JAX, so it takes one row."""
    net = nn.recurrent(nn.lstm_cell(8, 8), length) >> nn.dense(R(8), 1)
    xs = np.zeros((1, length, 8))
    run = partial(train, net, xs, [[1.0]], backend=backend, **OPTIONS)
    return f"{seconds(run) - seconds(run):.2f}"


def main():
    os.sched_setaffinity(0, [0])  # XLA has no setting for one thread
    torch.set_num_threads(1)
    torch.manual_seed(0)
    header = ["LSTM", "JAX back end, ms", "NumPy back end, ms", "PyTorch, ms", "JAX / PyTorch"]
    table([*header, "Weights differ by"], [race(torch.float32), race(torch.float64)])
    lengths = 3, 300, 30_000
    rows = [[name, *(first_step(n, name.lower()) for n in lengths)] for name in ("NumPy", "JAX")]
    table(["Seconds to the first step", *(f"Length {n:,}" for n in lengths)], rows)
