"""A compiled step on rows of data, with noise drawn for each step where the step takes any."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from catlearn._system import pause_gc
from catlearn.compile.backends import compile_loop
from catlearn.compile.exact_loop import ExactLoop
from catlearn.compile.loop import Loop
from catlearn.compile.program import evaluate_numerically
from catlearn.data.arrays import Array
from catlearn.data.values import convert_values
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import CatlearnError
from catlearn.primitives.noise import Noise, draw_noise
from catlearn.training.batches import Batches
from catlearn.training.settings import Settings

Step = Callable[[int], Wiring]  # for a number of rows
Data = Sequence[Array | Noise]  # for each input of a step, its rows or what draws them

_CHUNK_SECONDS = 0.1  # the work that Ctrl-C may lose, and the pace of the progress bar
_CHUNK_ROWS = 2**16
_CHUNK_DRAWS = 2**21


@final
class Feeding:
    def __init__(
        self,
        step: Step,
        data: Data,
        settings: Settings,
        dtype: np.dtype[Any],
        shuffling: np.random.Generator | None,
        epochs: int,
    ) -> None:
        self._settings, self._dtype = settings, dtype
        n_rows = next(len(each) for each in data if not isinstance(each, Noise))
        self.batches = Batches(n_rows, settings.batch_size, epochs, shuffling)
        with pause_gc():
            self.steps = {rows: step(rows) for rows in self.batches.batch_sizes}
        self.step = self.steps[self.batches.batch_size]
        self._n_state = self.step.n_sources - len(data)
        self._loops = {rows: self._compiled(each) for rows, each in self.steps.items()}
        self.loop = self._loops[self.batches.batch_size]
        self._noise = [each for each in data if isinstance(each, Noise)]
        self._data = [
            each if isinstance(each, Noise) else self.converted([each], (wire,))[0]
            for each, wire in zip(data, self.step.source_types[self._n_state :], strict=True)
        ]
        tables = [each for each in self._data if not isinstance(each, Noise)]
        self._loaded = None if self._noise else self.loop.load(tables)

    @property
    def most_steps(self) -> int:
        """In one chunk."""
        drawn = sum(box.wire.size for box in self._noise)
        rows = min(_CHUNK_ROWS, _CHUNK_DRAWS / max(drawn, 1))
        return max(int(min(_CHUNK_SECONDS / self.loop.seconds, rows / self.batches.batch_size)), 1)

    def run(
        self, state: Sequence[Any], order: Array, seed: int = 0, done: int = 0
    ) -> tuple[list[Any], list[Array]]:
        """See `Loop.run`. The noise is that of the steps which follow `done` others."""
        loop = self._loops[order.shape[1]]
        if self._loaded is not None:
            return loop.run(state, self._loaded, order)
        in_order = np.arange(order.size).reshape(order.shape)
        return loop.run(state, loop.load(self.rows(order, seed, done)), in_order)

    def rows(self, order: Array, seed: int, done: int) -> list[Array]:
        """For each input, the rows of these steps one after another."""
        noise, dtype = self._noise, self._dtype
        steps = [draw_noise(noise, len(rows), seed, k, dtype) for k, rows in enumerate(order, done)]
        wires = tuple(box.wire for box in self._noise)
        drawn = iter(self.converted(list(map(np.concatenate, zip(*steps, strict=True))), wires))
        return [next(drawn) if isinstance(x, Noise) else x[order.ravel()] for x in self._data]

    def refusal(
        self, state: Sequence[Any], rows: Array, seed: int = 0, done: int = 0
    ) -> CatlearnError | None:
        """What NumPy has against one step. JAX cannot raise, and answers a bad index with nan."""
        sources = [*map(np.asarray, state), *self.rows(rows[None], seed, done)]
        try:
            evaluate_numerically(self.steps[len(rows)], sources, self._dtype)
        except CatlearnError as error:
            return error
        return None

    @np.errstate(over="ignore")
    def converted(self, arrays: Sequence[Any], wires: Wires) -> list[Array]:
        return convert_values(arrays, wires, None if self._settings.exact else self._dtype)

    def _compiled(self, step: Wiring) -> Loop:
        settings = self._settings
        if settings.exact:
            return ExactLoop(step, self._n_state)
        return compile_loop(step, self._n_state, self._dtype, settings.backend, settings.devices)


def validator(
    step: Step, data: Data, settings: Settings, dtype: np.dtype[Any]
) -> Callable[[Sequence[Any]], Any]:
    """From a state to the mean loss of these rows, which teach it nothing."""
    feeding = Feeding(lambda rows: _idle(step(rows)), data, settings, dtype, None, 1)

    def losses_of(state: Sequence[Any], order: Array) -> Array:
        losses = feeding.run(state, order)[1][0]
        if settings.backend == "jax":
            for rows in order[np.isnan(losses)]:
                if refusal := feeding.refusal(state, rows):
                    raise refusal
        return losses

    def mean_loss(state: Sequence[Any]) -> Any:
        chunks = feeding.batches.chunks(feeding.most_steps, join_epochs=False)
        losses = np.concatenate([losses_of(state, chunk.order) for chunk in chunks])
        total = losses.sum(dtype=np.promote_types(losses.dtype, np.float64), keepdims=True)
        return (total / feeding.batches.n_rows).item()

    return mean_loss


@memoised
def _idle(step: Wiring) -> Wiring:
    """A step that gives its loss, and leaves the state as it is."""
    builder = Builder(share=True)
    state = builder.parameters_of(step)
    loss = builder.inline(step, state + builder.inputs(step.input_types))[len(state)]
    return builder.finish([*state, loss])
