"""Training beside PyTorch, hand-written code and a hand-written `lax.scan`.

Everything is float64 plain descent on one core, from the same weights through the same shuffles.
"""

import os
import time
import tracemalloc
from functools import partial
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn import L, Para, nn, train
from tests.benchmarks import _hand_written as by_hand

REPEATS = 5


class Workload(NamedTuple):
    widths: tuple[int, int, int]
    xs: np.ndarray
    ys: np.ndarray
    batch_size: int
    step: float
    epochs: int

    @property
    def name(self):
        return f"{'-'.join(map(str, self.widths))}, batches of {self.batch_size}"

    def learner(self):
        inputs, hidden, outputs = self.widths
        return L(self.step)(nn.dense(inputs, hidden, "tanh") >> nn.dense(hidden, outputs))

    def ours(self, learner, params, epochs, backend="numpy"):
        options = {"epochs": epochs, "batch_size": self.batch_size, "backend": backend}
        return train(learner, self.xs, self.ys, params=params, progress=False, **options).params

    def theirs(self, code, params, epochs):
        random = np.random.default_rng(0)
        order = np.concatenate([random.permutation(len(self.xs)) for _ in range(epochs)])
        return code(params, self.xs, self.ys, order.reshape(-1, self.batch_size), self.step)

    def steps(self, epochs):
        return epochs * len(self.xs) // self.batch_size


def workloads():
    from sklearn.datasets import load_digits

    random, digits = np.random.default_rng(0), load_digits()
    points, pictures = random.uniform(-1, 1, (2000, 2)), random.uniform(0, 1, (3200, 784))
    one_hot = np.eye(10)
    return [
        Workload((2, 4, 1), points, points[:, :1] * points[:, 1:], 1, 0.05, 100),
        Workload((64, 32, 10), digits.data / 16, one_hot[digits.target], 1, 0.01, 20),
        Workload(
            (64, 32, 10), digits.data[:1792] / 16, one_hot[digits.target[:1792]], 32, 0.001, 100
        ),
        Workload((784, 256, 10), pictures, one_hot[random.integers(0, 10, 3200)], 64, 1e-4, 4),
    ]


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def best_times(calls):
    """The contestants take turns, so that a busy moment does not fall on one of them alone."""
    rounds = [[seconds(call) for call in calls] for _ in range(REPEATS)]
    return np.min(rounds, axis=0)


def table(header, rows):
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def race(work):
    """The microseconds of a step for each contestant, and how far apart their weights end."""
    learner = work.learner()
    params, few = learner.init(), 2
    hand = by_hand.with_floats if work.widths == (2, 4, 1) else by_hand.with_numpy
    contestants = {
        "torch": partial(work.theirs, by_hand.with_torch, params),
        "ours": partial(work.ours, learner, params),
        "hand": partial(work.theirs, hand, params),
        "jax": partial(work.ours, learner, params, backend="jax"),
        "scan": partial(work.theirs, by_hand.with_scan, params),
    }
    compiling = seconds(partial(contestants["ours"], 0))
    ends = [np.concatenate([np.ravel(p) for p in run(few)]) for run in contestants.values()]
    gap = np.ptp(ends, axis=0).max()
    if not gap < 1e-9:
        raise AssertionError(f"The contestants' weights differ by {gap} on {work.name}.")
    epochs = dict.fromkeys(contestants, work.epochs) | {"torch": few}
    calls = [partial(run, epochs[name]) for name, run in contestants.items()]
    times = zip(contestants, best_times(calls), strict=True)
    return {name: 1e6 * t / work.steps(epochs[name]) for name, t in times}, compiling, gap


def speed(works):
    default, jax = [], []
    for work in works:
        t, compiling, gap = race(work)
        default.append(
            [
                work.name,
                *(f"{t[name]:,.2f}" for name in ("ours", "torch")),
                f"{t['torch'] / t['ours']:.2f}",
                f"{t['torch'] / t['hand']:.2f}",
                f"{1e3 * compiling:.0f}",
                f"{gap:.0e}",
            ]
        )
        ratio = f"{t['jax'] / t['scan']:.2f}"
        jax.append([work.name, f"{t['jax']:,.2f}", f"{t['scan']:,.2f}", ratio])
    header = ["Workload", "µs a step", "PyTorch", "Times as fast", "Hand-written code"]
    table([*header, "Compile, ms", "Weights differ by"], default)
    table(["Workload", "JAX back end, µs a step", "Hand-written scan", "Time ratio"], jax)


def first_call(work):
    """Imports are left out on both sides, and so is starting JAX's runtime."""
    import jax

    jax.numpy.zeros(1).block_until_ready()
    params, epochs = work.learner().init(), 10_000 // len(work.xs)
    ours = seconds(lambda: work.ours(work.learner(), params, epochs))
    theirs = seconds(lambda: work.theirs(by_hand.with_scan, params, epochs))
    row = [f"{1e3 * ours:.0f}", f"{1e3 * theirs:.0f}", f"{theirs / ours:.1f}"]
    header = ["First call", "ms", "Hand-written scan", "Times as fast"]
    table(header, [["2-4-1, 10,000 steps, compilation included", *row]])


def compile_time():
    p, a = sp.symbols("p a", real=True)
    cell = Para.from_sympy("cell", sp.tanh(p * a), params=[p], inputs=[a])

    def compile_chain(layer, boxes, functor):
        net = layer
        for _ in range(boxes // layer._wiring.size - 1):
            net >>= layer
        learner, row = functor(net), [np.ones(layer.dom.shape)]
        return seconds(lambda: train(learner, row, row, epochs=0))

    rows = []
    for name, layer, functor in [
        ("scalar boxes, L of the whole", cell, L(0.1)),
        ("scalar boxes, layerwise", cell, L(0.1).layerwise),
        ("dense layers of width 8", nn.dense(8, 8, "tanh"), L(0.1)),
    ]:
        times = [min(compile_chain(layer, n, functor) for _ in range(2)) for n in (1000, 10_000)]
        rows.append([name, *(f"{t:.2f}" for t in times), f"{times[1] / times[0]:.1f}"])
    table(["Compiling", "1,000 boxes, s", "10,000 boxes, s", "Ratio"], rows)


def growth(tiny, digits):
    learner, random = tiny.learner(), np.random.default_rng(0)

    def run(rows):
        xs = random.uniform(-1, 1, (rows, 2))
        return partial(train, learner, xs, xs.prod(1), progress=False)

    def peak(call):
        tracemalloc.start()
        call()
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most / 2**20

    times = best_times([run(100_000), run(1_000_000)])
    reader = digits.learner()
    passes = partial(digits.ours, reader, reader.init())
    passes(0)
    memory = [peak(partial(passes, epochs)) for epochs in (10, 100)]
    rows = [
        ["2-4-1: seconds, from 100,000 rows", *times, times[1] / times[0]],
        ["64-32-10: peak MiB, from 17,970 steps", *memory, memory[1] / memory[0]],
    ]
    texts = [[cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row] for row in rows]
    table(["Growth", "Base", "Ten times as many", "Ratio"], texts)


def main() -> None:
    if hasattr(os, "sched_setaffinity"):  # XLA starts a thread for each core that it may use
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    works = workloads()
    first_call(works[0])
    speed(works)
    compile_time()
    growth(*works[:2])
