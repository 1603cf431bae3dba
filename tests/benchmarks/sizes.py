"""Claims for every size: published identities beside sympy, random programs, and a Llama layer.

``python -m tests.benchmarks.sizes 10000`` runs only the random programs, so many of them.
"""

import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import sympy as sp
from sympy import BlockMatrix as Blocks
from sympy import HadamardProduct as Had
from sympy import Trace

from catlearn import dims, prove
from tests.support.array_claims import PUBLISHED
from tests.support.array_programs import outcome
from tests.support.cookbook import IDENTITIES, cookbook_in_sympy, in_catlearn
from tests.support.matrix_claims import CLAIMS, REAL_SIZES

OUTCOMES = {"proved": "proved", "refuted": "a false twin refuted"}


def in_sympy():
    """The same 25, each as a function that gives the two sides."""
    n, m, k, l = sp.symbols("n m k l", integer=True, positive=True)
    M, t = sp.MatrixSymbol, sp.Dummy("t")
    A, B, C, D = (M(name, n, n) for name in "ABCD")
    X, (x, a, b, c, d) = M("X", n, n), (M(name, n, 1) for name in "xabcd")
    P, Q, S = M("P", n, m), M("Q", m, k), M("S", k, l)

    def each(f):
        return lambda Y: Y.applyfunc(sp.Lambda(t, f(t)))

    relu, exp, size, inverse = map(each, (lambda v: sp.Max(v, 0), sp.exp, abs, lambda v: 1 / v))
    row, column = (lambda *p: Blocks([list(p)])), (lambda *p: Blocks([[q] for q in p]))
    E = A * X * B + C
    return [
        lambda: (P * (Q * S), (P * Q) * S),
        lambda: (A * (B + C), A * B + A * C),
        lambda: ((P * Q).T, Q.T * P.T),
        lambda: (Had(A + B, C), Had(A, C) + Had(B, C)),
        lambda: (Had(A, B).T, Had(A.T, B.T)),
        lambda: (relu(A.T), relu(A).T),
        lambda: (Blocks([[A]]) * row(B, C), row(A * B, A * C)),
        lambda: (row(A, C) * column(B, D), A * B + C * D),
        lambda: (column(A, B).T, row(A.T, B.T)),
        lambda: (relu(column(A, B)), column(relu(A), relu(B))),
        lambda: (column(row(A, B), row(C, D)), row(column(A, C), column(B, D))),
        lambda: (Had(column(A, C), column(B, D)), column(Had(A, B), Had(C, D))),
        lambda: (Had(exp(A), exp(B)), exp(A + B)),
        lambda: (Had(size(A), size(A)), Had(A, A)),
        lambda: (Had(A, inverse(Had(B, inverse(C)))), Had(A, C, inverse(B))),
        lambda: ((a.T * X * b).diff(X), a * b.T),
        lambda: ((b.T * X.T * X * c).diff(X), X * (b * c.T + c * b.T)),
        lambda: (
            ((B * x + b).T * C * (D * x + d)).diff(x),
            B.T * C * (D * x + d) + D.T * C.T * (B * x + b),
        ),
        lambda: ((x.T * B * x).diff(x), (B + B.T) * x),
        lambda: (((X * b + c).T * D * (X * b + c)).diff(X), (D + D.T) * (X * b + c) * b.T),
        lambda: (Trace(A * X * B).diff(X), A.T * B.T),
        lambda: (Trace(A * X * B * X).diff(X), A.T * X.T * B.T + B.T * X.T * A.T),
        lambda: (Trace(X.T * B * X * C).diff(X), B * X * C + B.T * X * C.T),
        lambda: (Trace(A * X * B * X.T * C).diff(X), A.T * C.T * X * B.T + C * A * X * B),
        lambda: (Trace(E * E.T).diff(X), 2 * A.T * E * B.T),
    ]


def sympy_shows(sides):
    try:
        left, right = (sp.block_collapse(side).doit() for side in sides())
        return left == right or bool(sp.simplify((left - right).expand()).is_ZeroMatrix)
    except (TypeError, ValueError, AttributeError, NotImplementedError):
        return False


def ours_shows(make):
    sides = make(*dims("n m k l")).true
    return bool(prove(sides.lhs, sides.rhs, **sides.options))


def published():
    title = f"{len(PUBLISHED)} published identities of matrix algebra and calculus"
    print(f"| {title} | Proved | Seconds for all |\n|---|---:|---:|")
    ours_shows(next(iter(PUBLISHED.values())))  # imports
    for name, shows, claims in (
        ("catlearn", ours_shows, PUBLISHED.values()),
        ("sympy's matrix expressions", sympy_shows, in_sympy()),
    ):
        start = time.process_time()
        print(f"| {name} | {sum(map(shows, claims))} | {time.process_time() - start:.2f} |")


def cookbook():
    title = f"{len(IDENTITIES)} derivatives of the Matrix Cookbook that sympy's tests name"
    print(f"\n| {title} | Proved | Seconds for all |\n|---|---:|---:|")
    for name, shows in (
        ("catlearn", lambda number: bool(prove(*in_catlearn(number).true[:2]))),
        (
            "sympy's matrix expressions",
            lambda number: sympy_shows(partial(cookbook_in_sympy, number)),
        ),
    ):
        start = time.process_time()
        print(f"| {name} | {sum(map(shows, IDENTITIES))} | {time.process_time() - start:.2f} |")


def matrices():
    title = f"{len(CLAIMS)} claims about matrices, maxima, padding and tables"
    print(f"\n| {title} | Decided | Median seconds | Most |\n|---|---:|---:|---:|")
    for sizes, places in (
        (dims("n m k l"), ("with dims", "with dims")),
        (REAL_SIZES, ("at lengths up to 448", "at those lengths")),
    ):
        claims = [make(*sizes) for make in CLAIMS.values()]
        for k, (status, label) in enumerate(OUTCOMES.items()):
            count, seconds = 0, []
            for lhs, rhs, options in (claim[k] for claim in claims):
                start = time.process_time()
                count += prove(lhs, rhs, **options).status == status
                seconds.append(time.process_time() - start)
            times = f"{statistics.median(seconds):.2f} | {max(seconds):.2f}"
            print(f"| {label}, {places[k]} | {count} | {times} |")


def llama():
    from tests.support.llama import attention_pair

    eager, fused, swapped = attention_pair(1024, 16)
    print("\n| An imported Llama layer of width 1,024 | Verdict | Seconds |\n|---|---|---:|")
    for name, other in (
        ("eager attention against SDPA", fused),
        ("the same with query and key swapped", swapped),
    ):
        start = time.process_time()
        verdict = prove(eager, other, relabel="names", constant_tolerance=1e-6)
        print(f"| {name} | {verdict.status} | {time.process_time() - start:.1f} |")


def programs(count, processes=1):
    with ProcessPoolExecutor(processes) as pool:
        counts = Counter(pool.map(outcome, range(count), chunksize=20))
    columns = "proved", "refuted", "unknown", "false verdict"
    print(f"\n| programs | {' | '.join(columns)} |\n|---|---:|---:|---:|---:|")
    for kind in ("rewritten", "mutated"):
        print(f"| {kind} | {' | '.join(f'{counts[kind, each]:,}' for each in columns)} |")
    return sum(n for (_, column), n in counts.items() if column == "false verdict")


def main():
    published()
    cookbook()
    matrices()
    llama()
    programs(200)


if __name__ == "__main__":
    sys.exit(programs(*map(int, sys.argv[1:])) > 0 if sys.argv[1:] else main())
