"""Building, flattening and comparing diagrams, and importing the package, beside DisCoPy."""

import gc
import operator
import subprocess
import sys
import time
import tracemalloc
from functools import reduce

from catlearn import Para, Ty

PEER_BUDGET = 5  # seconds
FOLDS = {">>": operator.rshift, "@": operator.matmul}


def best(work, repeats):
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def our_fold(join, count):
    box = Para.box("f", Ty("x"), Ty("x"))
    return lambda: reduce(join, [box] * count)._wiring


def peak_memory(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def largest_peer_fold(symmetric, join):
    """Fold until the budget is spent: how many boxes that was, and how long they took."""
    box = symmetric.Box("f", symmetric.Ty("x"), symmetric.Ty("x"))
    diagram, count, start, finished = box, 1, time.perf_counter(), 0
    while True:
        diagram = join(diagram, box)
        if (elapsed := time.perf_counter() - start) > PEER_BUDGET:
            return count, finished
        count, finished = count + 1, elapsed


def grids(box, ty, width, depth):
    """One grid of boxes, written row by row and column by column."""
    x = ty("x")
    cells = [[box(f"f{row},{column}", x, x) for column in range(width)] for row in range(depth)]
    rows = reduce(operator.rshift, [reduce(operator.matmul, row) for row in cells])
    columns = [reduce(operator.rshift, column) for column in zip(*cells, strict=True)]
    return rows, reduce(operator.matmul, columns)


def equality_time(box, ty, equal, repeats):
    times = []
    for _ in range(repeats):
        rows, columns = grids(box, ty, width=5, depth=10)
        start = time.perf_counter()
        answer = equal(rows, columns)
        times.append(time.perf_counter() - start)
        assert answer
    return min(times)


def import_time(statement):
    script = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))


def main():
    print("| Left fold, flattened | 10,000 boxes | 100,000 boxes | Time | Memory |")
    print("|---|---|---|---|---|")
    for name, join in FOLDS.items():
        small, large = our_fold(join, 10_000), our_fold(join, 100_000)
        quick, slow = best(small, 15), best(large, 7)
        growth = f"{slow / quick:.1f}× | {peak_memory(large) / peak_memory(small):.1f}×"
        print(f"| `{name}` | {quick * 1e3:.0f} ms | {slow * 1e3:.0f} ms | {growth} |")

    # Only now, or each full garbage collection above would scan DisCoPy's modules too.
    from discopy import symmetric

    def row(work, ours, theirs):
        times = f"{ours * 1e3:,.1f} ms | {theirs * 1e3:,.0f} ms"
        print(f"| {work} | {times} | {theirs / ours:,.0f} |", flush=True)

    print("\n| Work | catlearn | DisCoPy | Times as fast |\n|---|---|---|---|")
    for name, join in FOLDS.items():
        count, theirs = largest_peer_fold(symmetric, join)
        row(f"Left fold of {count:,} `{name}`", best(our_fold(join, count), 7), theirs)
    ours = equality_time(Para.box, Ty, operator.eq, 7)
    theirs = equality_time(
        symmetric.Box, symmetric.Ty, lambda f, g: f.to_hypergraph() == g.to_hypergraph(), 1
    )
    row("Equality up to interchange, 50 boxes", ours, theirs)

    print("\n| Statement | Time |\n|---|---|")
    for statement in "import catlearn", "from catlearn import L, Para, nn", "import discopy":
        print(f"| `{statement}` | {import_time(statement) * 1e3:,.0f} ms |")
