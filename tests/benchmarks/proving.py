"""Proving L(f;g) = L(f);L(g) on tanh networks, beside `sympy.diff` and `expand` on 4-8-3."""

import operator
import time
from functools import partial, reduce
from itertools import pairwise

import sympy as sp
from sympy.core.cache import clear_cache

from catlearn import L, losses, nn, prove

STEP = sp.Rational(1, 10)
NETWORKS = {"4-8-3": [4, 8, 3], "64-32-10": [64, 32, 10], "100 layers of width 8": [8] * 101}
PEER_WIDTHS = NETWORKS["4-8-3"]


def seconds(work):
    clear_cache()
    start = time.process_time()
    work()
    return time.process_time() - start


def ours(widths):
    """Builds the layers and both learners afresh, and proves them equal."""
    F = L(STEP, losses.quadratic)
    layers = [nn.dense(m, n, "tanh") for m, n in pairwise(widths)]
    verdict = prove(F(reduce(operator.rshift, layers)), reduce(operator.rshift, map(F, layers)))
    if not verdict:
        raise AssertionError(verdict)


def baseline(m, h, n):
    def symbols(name, count):
        return sp.symbols(f"{name}:{count}", real=True)

    def layer(weights, xs):
        rows = (weights[k : k + len(xs) + 1] for k in range(0, len(weights), len(xs) + 1))
        return [sp.tanh(sum(map(operator.mul, row, [*xs, 1]))) for row in rows]

    def learner(outputs, params, inputs, targets):
        error = sum((x - y) ** 2 / 2 for x, y in zip(outputs, targets, strict=True))
        return [w - STEP * error.diff(w) for w in params], [x - error.diff(x) for x in inputs]

    p, q = symbols("p", (m + 1) * h), symbols("q", (h + 1) * n)
    a, b, c, t = symbols("a", m), symbols("b", h), symbols("c", n), symbols("t", h)
    hidden = layer(p, a)
    whole = operator.add(*learner(layer(q, hidden), p + q, a, c))
    at_hidden = dict(zip(b, hidden, strict=True))
    second, asked = (
        [e.xreplace(at_hidden) for e in part] for part in learner(layer(q, b), q, b, c)
    )
    handed = dict(zip(t, asked, strict=True))
    first, request = ([e.xreplace(handed) for e in part] for part in learner(hidden, p, a, t))
    for left, right in zip(whole, first + second + request, strict=True):
        if sp.expand(left - right) != 0:
            raise AssertionError("sympy did not close the difference")


def main():
    ours([1, 1, 1])  # imports
    peer = seconds(partial(baseline, *PEER_WIDTHS))
    print("| Network | `prove` | sympy | Times as fast |\n|---|---:|---:|---:|")
    for name, widths in NETWORKS.items():
        best = min(seconds(partial(ours, widths)) for _ in range(3))
        beside = f"{peer:.1f} s | {peer / best:.0f}" if widths == PEER_WIDTHS else "|"
        print(f"| {name} | {best:.3f} s | {beside} |")
