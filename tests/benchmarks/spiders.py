"""Proving two ladders equal, beside the hypergraphs of DisCoPy if that is installed."""

import operator
import time
from functools import partial, reduce
from importlib.util import find_spec

from catlearn import Free, Ty, prove


def ladders(rungs, x, spider, box):
    """Two ladders whose rungs are a spider, a box and a spider, written in opposite orders."""
    steps = [spider(1, 2) @ x >> x @ box(f"f{k % 3}") @ x >> x @ spider(2, 1) for k in range(rungs)]
    return reduce(operator.rshift, steps), reduce(operator.rshift, steps[::-1])


def ours(rungs):
    x = Ty("X")
    left, right = ladders(rungs, x, partial(Free.spider, x), lambda name: Free.box(name, x, x))
    start = time.process_time()
    assert prove(left, right, timeout=600)
    return time.process_time() - start


def in_discopy(rungs):
    from discopy.frobenius import Box, Spider, Ty

    x = Ty("x")
    left, right = ladders(rungs, x, lambda m, n: Spider(m, n, x), lambda name: Box(name, x, x))
    start = time.process_time()
    assert left.to_hypergraph() == right.to_hypergraph()
    return time.process_time() - start


def main():
    ours(3)
    peer = in_discopy(60) if find_spec("discopy") else None
    print("| Rungs | catlearn | DisCoPy | Times as fast |\n|---:|---:|---:|---:|")
    for rungs in (60, 1_000, 10_000):
        seconds = ours(rungs)
        beside = f"{peer:.1f} s | {peer / seconds:.0f}" if peer and rungs == 60 else "|"
        print(f"| {rungs:,} | {seconds:.2g} s | {beside} |")
