"""Values to try for a claim's dims: small, and equal or distinct, within what its shapes need."""

from __future__ import annotations

from collections.abc import Iterator

from catlearn.diagram.dims import Dim
from catlearn.proof.kernel.claim import Statement

Values = dict[Dim, int]
_MOST_REPAIRS = 40


def trial_sizes(claim: Statement, least: int = 1) -> Iterator[Values]:
    """A claim without dims has one choice of them, which is empty."""
    count = len(claim.dims)
    rising = [2 + k % 4 for k in range(count)]
    starts = [[2] * count, rising, [1] * count, [3] * count, rising[::-1], [5] * count]
    starts += [
        [other if j == k else 2 for j in range(count)] for other in (1, 7) for k in range(count)
    ]
    starts += [
        [other if j == k else 2 for j in range(count)] for other in (40, 300) for k in range(count)
    ]
    seen = []
    for start in starts:
        sizes = _repaired(claim, dict(zip(claim.dims, start, strict=True)))
        if sizes is not None and sizes not in seen and min(sizes.values(), default=least) >= least:
            seen.append(sizes)
            yield sizes


def _repaired(claim: Statement, sizes: Values) -> Values | None:
    """While a margin is negative, the dim that helps it most grows."""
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
