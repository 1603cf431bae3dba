"""Counts the prover's verdicts on generated claims, and fails on any that is false.

``python -m tests.benchmarks.soundness 100000`` runs so many. Nine in ten are aimed at edges and
judged by an oracle that shares nothing with catlearn. The truth of the others is known from how
they were made.
"""

import argparse
import math
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

from catlearn import CatlearnError, prove
from tests.support import claims, edge_claims
from tests.support.judge import Unconfirmed, fault, smaller

COLUMNS = ("proved", "refuted", "unknown", "refused", "unconfirmed", "crash", "false verdict")
FAILURES = ("crash", "false verdict")


def known_outcome(seed, timeout=30):
    """The kind of a claim, the column in which its verdict counts, and a remark."""
    kind, is_true, lhs, rhs = claims.claim(seed)
    with warnings.catch_warnings(action="ignore"):  # that parameters were moved
        verdict = prove(lhs, rhs, timeout=timeout)
    if verdict.status == "unknown":
        return kind, "unknown", ""
    is_right = is_true if verdict else not is_true and claims.is_genuine(verdict)
    return kind, verdict.status if is_right else "false verdict", ""


def edge_outcome(claim, timeout=30):
    try:
        with warnings.catch_warnings(action="ignore"):
            verdict = edge_claims.verdict_on(claim, timeout)
    except CatlearnError as refusal:
        return claim.kind, "refused", str(refusal)
    except Exception as crash:
        return claim.kind, "crash", repr(crash)
    try:
        if verdict.status != "unknown" and (wrong := fault(claim, verdict)):
            return claim.kind, "false verdict", f"{verdict.status}, but {wrong}"
    except Unconfirmed as doubt:
        return claim.kind, "unconfirmed", f"{verdict.status}, and {doubt}"
    return claim.kind, verdict.status, ""


def minimised(claim, column, timeout):
    """A claim that fails in the same way, and has no smaller one that does."""
    for candidate in smaller(claim):
        with suppress(Exception):  # dropping a part may leave no claim at all
            if edge_outcome(candidate, timeout)[1] == column:
                return minimised(candidate, column, timeout)
    return claim


def outcome(seed, timeout):
    if seed % 10 == 0:
        return known_outcome(seed // 10, timeout)
    claim = edge_claims.edge_claim(seed)
    # A large claim must get far enough to meet the thresholds that it is aimed at.
    timeout = max(timeout, 2) if claim.kind == "large arrays" else timeout
    kind, column, remark = edge_outcome(claim, timeout)
    if column == "false verdict":
        claim = minimised(claim, column, timeout)
        remark = edge_outcome(claim, timeout)[2]
    return kind, column, f"{claim}: {remark}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    parser.add_argument("processes", type=int, nargs="?", default=2)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--timeout", type=float, default=0.5, help="seconds for each claim")
    parser.add_argument("--minutes", type=float, default=math.inf, help="after which to stop")
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.count), Counter()
    end = time.monotonic() + 60 * options.minutes
    with ProcessPoolExecutor(options.processes) as pool:
        outcomes = pool.map(partial(outcome, timeout=options.timeout), seeds, chunksize=50)
        for seed, (kind, column, remark) in zip(seeds, outcomes, strict=True):
            counts.update([(kind, column), ("all", column)])
            if column not in COLUMNS[:3]:
                print(f"Seed {seed}, {column}. {remark}", flush=True)
            if time.monotonic() > end:
                print(f"Stopped after the seed {seed}.")
                pool.shutdown(cancel_futures=True)
                break
    print(f"| claims | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for kind in dict.fromkeys([*edge_claims.KINDS, "large arrays", *claims.KINDS, "all"]):
        print(f"| {kind} | {' | '.join(f'{counts[kind, column]:,}' for column in COLUMNS)} |")
    sys.exit(any(counts["all", column] for column in FAILURES))


if __name__ == "__main__":
    main()
