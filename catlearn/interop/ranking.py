"""The top k entries along an axis, as a router of a mixture of experts takes them."""

from __future__ import annotations

import numpy as np

from catlearn.primitives.integers import as_integer
from catlearn.primitives.tracer import Tracer

# Every pair of entries is compared, so a longer axis is left to an opaque box.
MAX_LENGTH = 1024


def top(x: Tracer, k: int, axis: int, *, largest: bool) -> list[Tracer]:
    """The values and their positions, best first. Of equal entries, the earlier comes first."""
    order = [*(each for each in range(x.ndim) if each != axis), axis]
    rows, places = x.transpose(order), np.arange(x.shape[axis])
    mine, other = rows[..., :, None], rows[..., None, :]
    is_better = other > mine if largest else other < mine
    wins_tie = as_integer(other == mine) * np.tri(len(places), k=-1, dtype=np.int64)
    ranks = (as_integer(is_better) + wins_tie).sum(-1)
    positions = (as_integer(ranks[..., None, :] == places[:k, None]) * places).max(-1)
    values = rows[(*np.indices(positions.shape, sparse=True)[:-1], positions)]
    return [each.transpose(np.argsort(order).tolist()) for each in (values, positions)]
