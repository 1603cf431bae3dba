"""Counts the prover's verdicts on generated claims, and fails on any that is false.

``python -m tests.benchmarks.soundness 10000`` runs so many. Half are made as users make them, and
judged by running the user's own function. Most of the rest are aimed at the kernel's edges, and
judged by an oracle that shares nothing with catlearn. The truth of the others is known from how
they were made. One claim in five is instead an inequality or about a loop's closed form, and is
judged by NumPy.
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
from tests.support import claims, edge_claims, order_claims, user_claims
from tests.support.judge import Unconfirmed, fault, smaller

COLUMNS = ("proved", "refuted", "unknown", "refused", "unconfirmed", "crash", "false verdict")
FAILURES = ("crash", "false verdict")


def known_outcome(seed, timeout=30):
    """The kind of a claim, the column in which its verdict counts, and a remark."""
    kind, is_true, lhs, rhs = claims.claim(seed)
    verdict = prove(lhs, rhs, relabel=True, timeout=timeout)
    if verdict.status == "unknown":
        return kind, "unknown", ""
    is_right = is_true if verdict else not is_true and claims.is_genuine(verdict)
    return kind, verdict.status if is_right else "false verdict", ""


def edge_outcome(claim, timeout=30):
    return judged(claim, partial(edge_claims.verdict_on, claim, timeout), fault)


def user_outcome(claim, timeout=30):
    return judged(claim, partial(claim.decide, timeout), user_claims.fault)


def order_outcome(claim, timeout=30):
    return judged(claim, partial(claim.decide, timeout), order_claims.fault)


def judged(claim, decide, judge):
    try:
        with warnings.catch_warnings(action="ignore"):
            verdict = decide()
    except CatlearnError as refusal:
        return claim.kind, "refused", str(refusal)
    except Exception as crash:
        return claim.kind, "crash", repr(crash)
    if verdict.status == "unknown":
        faults = [step for step in verdict.steps if "a fault in catlearn" in step]
        return (claim.kind, "crash", faults[0]) if faults else (claim.kind, "unknown", "")
    try:
        if wrong := judge(claim, verdict):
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


def outcome(seed, timeout, only_users, only_order):
    if only_order or (not only_users and seed % 5 == 4):
        claim = order_claims.order_claim(seed if only_order else seed // 5)
        kind, column, remark = order_outcome(claim, timeout)
        return kind, column, f"{claim}: {remark}"
    if not only_users:
        seed -= seed // 5  # so that the other kinds have every seed
    seed, is_of_a_user = (seed, True) if only_users else divmod(seed, 2)
    if is_of_a_user:
        claim = user_claims.user_claim(seed)
        kind, column, remark = user_outcome(claim, timeout)
        return kind, column, f"{claim}: {remark}"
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
    parser.add_argument("--users", action="store_true", help="only claims made as users make them")
    parser.add_argument("--order", action="store_true", help="only inequalities and induction")
    options = parser.parse_args()
    seeds, counts = range(options.first, options.first + options.count), Counter()
    end = time.monotonic() + 60 * options.minutes
    with ProcessPoolExecutor(options.processes) as pool:
        decide = partial(
            outcome, timeout=options.timeout, only_users=options.users, only_order=options.order
        )
        outcomes = pool.map(decide, seeds, chunksize=50)
        for seed, (kind, column, remark) in zip(seeds, outcomes, strict=True):
            counts.update([(kind, column), ("all", column)])
            if column not in COLUMNS[:4]:
                print(f"Seed {seed}, {column}. {remark}", flush=True)
            if time.monotonic() > end:
                print(f"Stopped after the seed {seed}.")
                pool.shutdown(cancel_futures=True)
                break
    print(f"| claims | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    kinds = [*user_claims.KINDS, *edge_claims.KINDS, "large arrays", *claims.KINDS]
    kinds += [*order_claims.KINDS, "all"]
    for kind in (kind for kind in dict.fromkeys(kinds) if any(counts[kind, c] for c in COLUMNS)):
        print(f"| {kind} | {' | '.join(f'{counts[kind, column]:,}' for column in COLUMNS)} |")
    sys.exit(any(counts["all", column] for column in FAILURES))


if __name__ == "__main__":
    main()
