"""Values to try for a claim's dims: small, and equal or distinct, within what its shapes need."""

from __future__ import annotations

from collections.abc import Iterator

from catlearn.diagram.dims import Dim
from catlearn.proof.kernel.claim import Statement

Values = dict[Dim, int]
_MOST_REPAIRS = 40


def trial_sizes(claim: Statement, least: int = 1) -> Iterator[Values]:
    """Yield distinct choices of the dims, each at least `least`, at which the shapes fit.

    A claim without dims has one choice, which is empty.
    """
    count = len(claim.dims)
    rising = [2 + k % 4 for k in range(count)]
    starts = [[2] * count, rising, [1] * count, [3] * count, rising[::-1], [5] * count]
    for other in (1, 7, 40, 300):
        starts += [[other if j == k else 2 for j in range(count)] for k in range(count)]
    seen = []
    for start in starts:
        sizes = _grow_to_fit(claim, dict(zip(claim.dims, start, strict=True)))
        if sizes is not None and sizes not in seen and min(sizes.values(), default=least) >= least:
            seen.append(sizes)
            yield sizes


def _grow_to_fit(claim: Statement, sizes: Values) -> Values | None:
    """Return `sizes` grown until none of the claim's margins is negative, or else None.

    Each round grows the dim that helps the first negative margin most.
    """
    for _ in range(_MOST_REPAIRS):
        margin = next((each for each in claim.margins if each.subs(sizes) < 0), None)
        if margin is None:
            return sizes
        here = int(margin.subs(sizes))
        gains = {dim: int(margin.subs(sizes | {dim: n + 1})) - here for dim, n in sizes.items()}
        dim = max(gains, key=gains.__getitem__)
        if gains[dim] <= 0:
            break
        sizes[dim] -= here // gains[dim]
    return None
