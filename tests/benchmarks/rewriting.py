"""Removing the units from a chain of products, beside chyp 0.5.2 if that is installed."""

import operator
import time
from functools import reduce
from importlib.util import find_spec

from catlearn import Free, Rule, Ty


def ours(boxes):
    X = Ty("X")
    m, u = Free.box("m", X @ X, X), Free.box("u", Ty(), X)
    chain = reduce(operator.rshift, [u @ X >> m] * (boxes // 2))
    rule, start = Rule("unit", u @ X >> m, Free.id(X)), time.process_time()
    result = chain.simplify(rule)
    seconds = time.process_time() - start
    assert result == Free.id(X)
    return seconds


def in_chyp(boxes):
    from chyp.graph import gen, identity
    from chyp.matcher import match_rule
    from chyp.rewrite import rewrite
    from chyp.rule import Rule

    def unit():
        return (gen("u", 0, 1) * identity()) >> gen("m", 2, 1)

    chain = unit()
    for _ in range(boxes // 2 - 1):
        chain.compose(unit())
    rule, start = Rule(unit(), identity()), time.process_time()
    while match := next(iter(match_rule(rule, chain)), None):
        chain = rewrite(rule, match)
    assert not list(chain.edges())
    return time.process_time() - start


def main():
    ours(10)
    peer = in_chyp(1_000) if find_spec("chyp") else None
    print("| Boxes | catlearn | chyp | Times as fast |\n|---:|---:|---:|---:|")
    for boxes in (1_000, 10_000, 100_000):
        seconds = ours(boxes)
        beside = f"{peer:.1f} s | {peer / seconds:.0f}" if peer and boxes == 1_000 else "|"
        print(f"| {boxes:,} | {seconds:.2g} s | {beside} |")
