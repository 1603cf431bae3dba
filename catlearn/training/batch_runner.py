"""A task's steps, compiled and run on batches of its rows.

An *order* is an array of row numbers, with one line for each step to take.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, final

import numpy as np

from catlearn.compile.backends import Loop, compile_loop
from catlearn.compile.exact_loop import ExactLoop
from catlearn.compile.program import evaluate_numerically
from catlearn.data.arrays import Array
from catlearn.data.values import convert_values
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError
from catlearn.primitives.noise import Noise, draw_noise
from catlearn.training.batches import Batches
from catlearn.training.settings import Settings
from catlearn.training.task import Task

_CHUNK_SECONDS = 0.1  # the work that Ctrl-C may lose, and the pace of the progress bar
_CHUNK_ROWS = 2**16
_CHUNK_DRAWS = 2**21


@final
class BatchRunner:
    """Runs the compiled steps of a task on chosen rows, and draws the noise of each step."""

    def __init__(self, task: Task, settings: Settings, dtype: np.dtype[Any]) -> None:
        self._task, self._settings, self._dtype = task, settings, dtype
        self._n_state = task.step.n_sources - len(task.data)
        self._loops = {rows: self._compile(step) for rows, step in task.steps.items()}
        self._batch_size = max(task.steps)
        self.loop = self._loops[self._batch_size]
        self._noise = [each for each in task.data if isinstance(each, Noise)]
        self._data = [
            each if isinstance(each, Noise) else self.convert([each], (wire,))[0]
            for each, wire in zip(task.data, task.step.source_types[self._n_state :], strict=True)
        ]
        tables = [each for each in self._data if not isinstance(each, Noise)]
        # Noise is drawn afresh for each chunk, so with noise the data cannot be loaded only once.
        self._loaded = None if self._noise else self.loop.load(tables)

    @property
    def max_steps(self) -> int:
        """The most steps that one chunk may have, to keep its time and its memory small."""
        draws_per_row = sum(box.wire.size for box in self._noise)
        max_rows = min(_CHUNK_ROWS, _CHUNK_DRAWS / max(draws_per_row, 1))
        return max(int(min(_CHUNK_SECONDS / self.loop.seconds, max_rows / self._batch_size)), 1)

    def run(
        self, state: Sequence[Any], order: Array, seed: int = 0, done: int = 0
    ) -> tuple[list[Any], list[Array]]:
        """Take the steps of `order`, and return the last state and each step's other outputs.

        The noise is that of the steps which follow `done` others, in a run with this `seed`.
        """
        loop = self._loops[order.shape[1]]
        if self._loaded is not None:
            return loop.run(state, self._loaded, order)
        in_order = np.arange(order.size).reshape(order.shape)
        return loop.run(state, loop.load(self._gather(order, seed, done)), in_order)

    def find_error(
        self, state: Sequence[Any], rows: Array, seed: int = 0, done: int = 0
    ) -> CatlearnError | None:
        """Take one step with NumPy, and return the error that it raises, if any.

        JAX cannot raise, and answers a bad index with nan.
        """
        sources = [*map(np.asarray, state), *self._gather(rows[None], seed, done)]
        try:
            evaluate_numerically(self._task.steps[len(rows)], sources, self._dtype)
        except CatlearnError as error:
            return error
        return None

    def mean_loss(self, state: Sequence[Any]) -> Any:
        """Return the mean loss of a row of a `validation_task`, at this state."""
        batches = Batches(self._task.n_rows, self._batch_size, epochs=1, random=None)
        chunks = batches.chunks(self.max_steps, join_epochs=False)
        losses = np.concatenate([self._losses(state, chunk.order) for chunk in chunks])
        total = losses.sum(dtype=np.promote_types(losses.dtype, np.float64), keepdims=True)
        return (total / batches.n_rows).item()

    @np.errstate(over="ignore")
    def convert(self, arrays: Sequence[Any], wires: Wires) -> list[Array]:
        """Return the arrays in the types of number that this run computes with."""
        return convert_values(arrays, wires, None if self._settings.exact else self._dtype)

    def _losses(self, state: Sequence[Any], order: Array) -> Array:
        _, (losses, *_) = self.run(state, order)
        if self._settings.backend == "jax":
            for rows in order[np.isnan(losses)]:
                if error := self.find_error(state, rows):
                    raise error
        return losses

    def _gather(self, order: Array, seed: int, done: int) -> list[Array]:
        """Return for each input the rows, or the noise, of these steps one after another."""
        by_step = [
            draw_noise(self._noise, len(rows), seed, step, self._dtype)
            for step, rows in enumerate(order, done)
        ]
        by_box = [np.concatenate(draws) for draws in zip(*by_step, strict=True)]
        drawn = iter(self.convert(by_box, tuple(box.wire for box in self._noise)))
        return [next(drawn) if isinstance(x, Noise) else x[order.ravel()] for x in self._data]

    def _compile(self, step: Wiring) -> Loop:
        settings = self._settings
        if settings.exact:
            return ExactLoop(step, self._n_state)
        return compile_loop(step, self._n_state, self._dtype, settings.backend, settings.devices)
