"""Which rows each step sees, cut into chunks that a compiled loop runs without a pause."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, final

import numpy as np

from catlearn.data.arrays import Array


class Chunk(NamedTuple):
    """Consecutive steps on batches of one size: part of an epoch, or several whole epochs."""

    order: Array  # the row numbers, one line for each step
    epochs: int  # how many epochs it completes

    def halves(self) -> list[Chunk]:
        early = self.epochs // 2
        cut = len(self.order) // self.epochs * early if early else len(self.order) // 2
        return [Chunk(self.order[:cut], early), Chunk(self.order[cut:], self.epochs - early)]


@final
class Batches:
    """Each epoch sees each row once, in a fresh order if `random` is given, the short batch last.

    Epoch k has the order of the k-th ``random.permutation(n_rows)``, however the steps are cut.
    """

    def __init__(
        self, n_rows: int, batch_size: int | None, epochs: int, random: np.random.Generator | None
    ) -> None:
        self.n_rows, self.epochs = n_rows, int(epochs)
        self.batch_size = n_rows if batch_size is None else min(int(batch_size), n_rows)
        self._full_batches, self._left_over = divmod(n_rows, self.batch_size)
        self._random = random if self.batch_size < n_rows else None

    @property
    def batch_sizes(self) -> list[int]:
        return [rows for rows in (self.batch_size, self._left_over) if rows]

    @property
    def steps(self) -> int:
        return self.epochs * (self._full_batches + (1 if self._left_over else 0))

    def chunks(self, most_steps: int, *, join_epochs: bool, done: int = 0) -> Iterator[Chunk]:
        """The first epoch goes on after `done` steps."""
        together = most_steps // self._full_batches if join_epochs and not self._left_over else 0
        singly = min(self.epochs, 1 if done else 0) if together else self.epochs
        length = _even_length(self._full_batches, most_steps) * self.batch_size
        end = self.n_rows - self._left_over
        for epoch in range(singly):
            (order,) = self._orders(1)
            for start in range(0 if epoch else done * self.batch_size, end, length):
                stop = min(start + length, end)
                completes = int(stop == self.n_rows)
                yield Chunk(order[start:stop].reshape(-1, self.batch_size), completes)
            if self._left_over:
                yield Chunk(order[None, end:], 1)
        if together:
            length = _even_length(self.epochs - singly, together)
            for epoch in range(singly, self.epochs, length):
                count = min(length, self.epochs - epoch)
                yield Chunk(self._orders(count).reshape(-1, self.batch_size), count)

    def skip(self, epochs: int) -> None:
        """Move the generator past so many epochs."""
        self._orders(epochs)

    def _orders(self, count: int) -> Array:
        orders = np.broadcast_to(np.arange(self.n_rows), (count, self.n_rows))
        if self._random is None:
            return orders
        orders = orders.copy()
        return self._random.permuted(orders, axis=1, out=orders)


def _even_length(total: int, most: int) -> int:
    """A length for the pieces of `total`: if possible one for all, since JAX compiles for each."""
    fewest = max(-(-total // most), 1)
    pieces = next((n for n in range(fewest, fewest + min(fewest, 1000)) if not total % n), fewest)
    return max(-(-total // pieces), 1)
