"""The time to print the learner of a transformer, by its depth."""

import time
from functools import reduce
from operator import rshift

from catlearn import L, R, nn


def seconds(depth):
    net = reduce(rshift, [nn.transformer_block(R(16, 32), 4, causal=True)] * depth)
    start = time.process_time()
    formulas = L(0.1)(net).formulas()
    repr(formulas)
    printed = time.process_time()
    lines = formulas.to_text().count("\n") + 1
    return printed - start, time.process_time() - start, lines


def main():
    seconds(1)  # the first use fills caches
    print("| Blocks | Seconds to print | Seconds for every line | Lines |\n|---|---|---|---|")
    for depth in 6, 12, 24, 48:
        print("| {} | {:.2f} | {:.2f} | {} |".format(depth, *seconds(depth)))
