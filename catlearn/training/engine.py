"""The loop around a compiled step: shuffling, losses, progress, divergence and Ctrl-C.

Nothing is checked inside the compiled loop. It runs a chunk of steps from a state that it leaves
untouched, so a chunk that ends badly is run again in halves to find the step that failed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, final

import numpy as np

from catlearn._system import collector_paused, warn
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError, InputError, brief, counted
from catlearn.primitives.base import Array
from catlearn.run.backends.choice import compiled_loop
from catlearn.run.backends.loop import Loop
from catlearn.run.compiler.program import evaluate_numerically
from catlearn.run.tables import all_finite
from catlearn.run.values import converted, present
from catlearn.training.exact_loop import ExactLoop
from catlearn.training.progress import Progress
from catlearn.training.run import DivergenceError, InterruptedWarning, Position, Run, Status
from catlearn.training.schedule import Chunk, Schedule
from catlearn.training.settings import Settings

_CHUNK_SECONDS = 0.1  # the work that Ctrl-C may lose, and the pace of the progress bar
_CHUNK_ROWS = 2**16


class _Checkpoint(NamedTuple):
    """Everything that changes during a run. One assignment replaces it, so Ctrl-C is safe."""

    state: Sequence[Any]
    position: Position
    epoch_loss: Any = 0  # the sum so far, in the epoch under way
    recorded: int = 0  # chunks


@final
class Training:
    """A run of ``step(rows)`` over the rows of `data`.

    The step maps the state and a batch of each array in `data` to the new state, the summed loss,
    and any further outputs, which the run records for every step. `params` picks the parameters
    out of the state. `start` is where the counts, the losses and the shuffling go on from.
    """

    def __init__(
        self,
        step: Callable[[int], Wiring],
        state: Sequence[Array],
        data: Sequence[Array],
        settings: Settings,
        dtype: np.dtype[Any],
        params: Callable[[tuple[Any, ...]], Any],
        start: Position,
    ) -> None:
        self._settings, self._dtype, self._params = settings, dtype, params
        self._random = np.random.default_rng(0)
        self._random.bit_generator.state = start.shuffling
        shuffling = self._random if settings.shuffle else None
        self._schedule = Schedule(len(data[0]), settings.batch_size, settings.epochs, shuffling)
        with collector_paused():
            self._steps = {rows: step(rows) for rows in self._schedule.batch_sizes}
        self._loops = {rows: self._compiled(each, len(state)) for rows, each in self._steps.items()}

        wiring = self._steps[self._schedule.batch_size]
        self._loop = self._loops[self._schedule.batch_size]
        arrays = self._converted([*state, *data], wiring.source_types)
        if not self._finite(arrays[: len(state)]):
            raise InputError("The starting parameters hold nan or an infinity.")
        self._data = arrays[len(state) :]
        self._loaded = self._loop.load(self._data)
        self._now = _Checkpoint(arrays[: len(state)], start._replace(losses=list(start.losses)))
        recorded = wiring.target_types[len(state) + 1 :]
        empty = [np.zeros((0, *wire.shape)) for wire in recorded]
        self._records = [[array] for array in self._converted(empty, recorded)]

    def run(self) -> Run:
        try:
            return self._so_far(self._epochs())
        except KeyboardInterrupt:
            run = self._so_far("interrupted")
        warning = InterruptedWarning(
            f"Training was interrupted after step {run.steps:,}, in epoch {run.epochs + 1:,}. "
            "The result holds the parameters from that step."
        )
        warning.run = run
        warn(warning)
        return run

    def _epochs(self) -> Status:
        schedule, callback = self._schedule, self._settings.callback
        most = min(_CHUNK_SECONDS / self._loop.seconds, _CHUNK_ROWS / schedule.batch_size)
        with Progress(schedule.steps, self._settings.progress) as progress:
            for chunk in schedule.chunks(max(int(most), 1), join_epochs=callback is None):
                if (problem := self._attempt(chunk)) is not None:
                    raise self._failure(chunk, problem)
                progress.advance(len(chunk.order), self._now.position)
                if chunk.epochs and callback is not None:
                    answer = callback(self._so_far("running"))
                    if isinstance(answer, bool | np.bool_) and answer:
                        return "stopped"
        return "finished"

    @np.errstate(all="ignore")
    def _attempt(self, chunk: Chunk) -> str | CatlearnError | None:
        """Take the steps of a chunk, or else take none and say what went wrong."""
        now, loop = self._now, self._loops[chunk.order.shape[1]]
        try:
            state, (losses, *records) = loop.run(now.state, self._loaded, chunk.order)
        except CatlearnError as error:
            return error
        if not self._finite(state):
            return "a parameter"
        wide = np.promote_types(losses.dtype, np.float64)
        totals = losses.reshape(max(chunk.epochs, 1), -1).sum(1, wide)
        totals[0] += now.epoch_loss
        if not self._finite([totals]):
            return "the loss"
        before = now.position
        before.losses.extend((totals[: chunk.epochs] / self._schedule.n_rows).tolist())
        for kept, record in zip(self._records, records, strict=True):
            kept.append(record)
        position = before._replace(
            steps=before.steps + len(chunk.order),
            epochs=before.epochs + chunk.epochs,
            shuffling=self._random.bit_generator.state,
        )
        self._now = _Checkpoint(state, position, 0 if chunk.epochs else totals[0], now.recorded + 1)
        return None

    def _failure(self, chunk: Chunk, problem: str | CatlearnError) -> CatlearnError:
        """Take the steps of a failed chunk that do succeed, and describe the first to fail."""
        while len(chunk.order) > 1:
            early, late = chunk.halves()
            failed = self._attempt(early)
            if failed is None and len(late.order) == 1:
                problem = self._attempt(late) or problem
            chunk, problem = (late, problem) if failed is None else (early, failed)
        (rows,) = chunk.order
        if not isinstance(problem, CatlearnError):
            problem = self._refusal(rows) or problem
        run = self._so_far("stopped" if isinstance(problem, CatlearnError) else "diverged")
        where = f"step {run.steps + 1:,} (epoch {run.epochs + 1:,}, {_named(rows)})"
        kept = "`error.run`, which at a prompt or in a notebook is `sys.last_value.run`"
        if isinstance(problem, CatlearnError):
            error = type(problem)(
                f"Training stopped at {where}. {problem} The {counted(run.steps, 'step')} before "
                f"it are kept in {kept}."
            )
            vars(error).update(run=run)
            return error
        return DivergenceError(
            f"Training diverged at {where}: {problem} became infinite or nan. Try a "
            "smaller step or rescaled data, and check that the loss is defined at the outputs "
            "(cross entropy needs a last sigmoid). "
            f"The last finite parameters are kept in {kept}.",
            run,
        )

    def _refusal(self, rows: Array) -> CatlearnError | None:
        """What NumPy has against a step. JAX cannot raise, and answers a bad index with nan."""
        sources = [*map(np.asarray, self._now.state), *(array[rows] for array in self._data)]
        try:
            evaluate_numerically(self._steps[len(rows)], sources, self._dtype)
        except CatlearnError as error:
            return error
        return None

    def _so_far(self, status: Status) -> Run:
        now = self._now
        state = tuple(present(np.asarray(array)) for array in now.state)
        records = [] if status == "running" else self._records
        stacked = [np.concatenate(pieces[: now.recorded + 1]) for pieces in records]
        return Run(self._params(state), state, status, self._loop.source, now.position, stacked)

    def _compiled(self, step: Wiring, n_state: int) -> Loop:
        settings = self._settings
        if settings.exact:
            return ExactLoop(step, n_state)
        return compiled_loop(step, n_state, self._dtype, settings.backend, settings.devices)

    @np.errstate(over="ignore")
    def _converted(self, arrays: Sequence[Any], wires: Wires) -> list[Array]:
        return converted(arrays, wires, None if self._settings.exact else self._dtype)

    def _finite(self, arrays: Sequence[Any]) -> bool:
        return self._settings.exact or all(all_finite(np.asarray(array)) for array in arrays)


def _named(rows: Array) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"rows {brief(rows.tolist(), 30)}"
