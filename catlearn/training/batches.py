"""Which rows each step sees, cut into *chunks*: steps that a compiled loop takes in one call."""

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
        """Cut it in two near the middle: between epochs, if it has several."""
        early = self.epochs // 2
        cut = len(self.order) // self.epochs * early if early else len(self.order) // 2
        return [Chunk(self.order[:cut], early), Chunk(self.order[cut:], self.epochs - early)]


def batch_sizes(n_rows: int, batch_size: int | None) -> list[int]:
    """Return the number of rows in a full batch, and then in the short last one if there is one."""
    full = n_rows if batch_size is None else min(int(batch_size), n_rows)
    return [full, n_rows % full] if n_rows % full else [full]


@final
class Batches:
    """The batches of a run. Each epoch sees each row once, and any short batch comes last.

    If `random` is given, epoch k has the order of the k-th ``random.permutation(n_rows)``, however
    the steps are cut into chunks. One batch of all the rows is never shuffled.
    """

    def __init__(
        self, n_rows: int, batch_size: int | None, epochs: int, random: np.random.Generator | None
    ) -> None:
        self.n_rows, self.epochs = n_rows, int(epochs)
        self.batch_size = batch_sizes(n_rows, batch_size)[0]
        self._full_batches, self._left_over = divmod(n_rows, self.batch_size)
        self._random = random if self.batch_size < n_rows else None

    @property
    def steps(self) -> int:
        """The number of steps in all the epochs."""
        return self.epochs * (self._full_batches + (1 if self._left_over else 0))

    def chunks(self, max_steps: int, *, join_epochs: bool, done: int = 0) -> Iterator[Chunk]:
        """Yield the steps of all the epochs, in chunks of at most `max_steps`.

        With `join_epochs`, a chunk may hold several whole epochs. The first `done` steps of the
        first epoch are left out.
        """
        if not self.epochs:
            return
        if not join_epochs or self._left_over or max_steps < self._full_batches:
            for epoch in range(self.epochs):
                yield from self._cut_epoch(max_steps, done if epoch == 0 else 0)
        elif done:
            yield from self._cut_epoch(max_steps, done)
            yield from self._join_epochs(max_steps, self.epochs - 1)
        else:
            yield from self._join_epochs(max_steps, self.epochs)

    def skip(self, epochs: int) -> None:
        """Move the random generator past so many epochs."""
        self._draw_orders(epochs)

    def _cut_epoch(self, max_steps: int, done: int) -> Iterator[Chunk]:
        """Yield the chunks of the next epoch, leaving out its first `done` steps."""
        (order,) = self._draw_orders(1)
        length = _piece_length(self._full_batches, max_steps) * self.batch_size
        end = self.n_rows - self._left_over
        for start in range(done * self.batch_size, end, length):
            stop = min(start + length, end)
            completed = 1 if stop == self.n_rows else 0
            yield Chunk(order[start:stop].reshape(-1, self.batch_size), completed)
        if self._left_over:
            yield Chunk(order[None, end:], 1)

    def _join_epochs(self, max_steps: int, epochs: int) -> Iterator[Chunk]:
        """Yield the next so many `epochs`, as chunks of whole epochs."""
        length = _piece_length(epochs, max_steps // self._full_batches)
        for start in range(0, epochs, length):
            count = min(length, epochs - start)
            yield Chunk(self._draw_orders(count).reshape(-1, self.batch_size), count)

    def _draw_orders(self, count: int) -> Array:
        """Return the order of the rows in each of the next `count` epochs."""
        orders = np.broadcast_to(np.arange(self.n_rows), (count, self.n_rows))
        if self._random is None:
            return orders
        orders = orders.copy()
        return self._random.permuted(orders, axis=1, out=orders)


def _piece_length(total: int, limit: int) -> int:
    """Return a length of at most `limit` for the pieces that `total` is cut into.

    If possible it divides `total`, since JAX compiles the loop again for each length.
    """
    fewest = max(-(-total // limit), 1)
    for pieces in range(fewest, fewest + min(fewest, 1000)):
        if total % pieces == 0:
            return max(total // pieces, 1)
    return -(-total // fewest)
