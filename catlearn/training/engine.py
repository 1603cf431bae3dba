"""The loop around a compiled step: shuffling, losses, progress, divergence and Ctrl-C.

Nothing is checked inside the compiled loop. It runs a chunk of steps from a state that it leaves
untouched, so a chunk that ends badly is run again in halves to find the step that failed.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast, final

import numpy as np

from catlearn._system import warn
from catlearn.data.arrays import Array
from catlearn.data.tables import all_finite
from catlearn.data.values import to_user_value
from catlearn.errors import CatlearnError, InputError, pluralise, short_repr
from catlearn.training.batch_runner import BatchRunner
from catlearn.training.batches import Batches, Chunk
from catlearn.training.progress import Progress
from catlearn.training.run import (
    DivergenceError,
    InterruptedWarning,
    Position,
    Run,
    Status,
    Unfinished,
)
from catlearn.training.settings import Settings
from catlearn.training.task import Task

BROWSER_SECONDS = 30  # that one run may take in a browser, where no signal can stop it

_WHERE_KEPT = "`error.run`, which at a prompt or in a notebook is `sys.last_value.run`"

# Why a chunk failed: the error that a step raised, or the name of what is no longer finite.
_Problem: TypeAlias = CatlearnError | str


class _TimeUp(KeyboardInterrupt):
    """The interrupt that a run gives itself in a browser. Its text says how to go on."""


class _Checkpoint(NamedTuple):
    """Everything that changes during a run. One assignment replaces it, so Ctrl-C is safe."""

    state: Sequence[Any]
    position: Position
    n_chunks: int = 0  # that have been taken and recorded


@final
class Training:
    """One run of a task.

    Args:
        task: The steps and their data.
        state: The state before the first step.
        start: Where the counts, the losses and the shuffling go on from.
        settings: The user's options.
        dtype: The type of the reals, unless the run is exact.
        params_of: Gives the user's parameters, from a state.
        validation: A task whose mean loss is taken after each epoch.
    """

    def __init__(
        self,
        task: Task,
        state: Sequence[Array],
        start: Position,
        settings: Settings,
        dtype: np.dtype[Any],
        params_of: Callable[[tuple[Any, ...]], Any],
        validation: Task | None = None,
    ) -> None:
        self._settings, self._params_of = settings, params_of
        self._validator = None if validation is None else BatchRunner(validation, settings, dtype)
        self._runner = BatchRunner(task, settings, dtype)
        self._random = np.random.default_rng(0)
        self._random.bit_generator.state = start.shuffling
        shuffler = self._random if settings.shuffle else None
        self._batches = Batches(task.n_rows, settings.batch_size, settings.epochs, shuffler)

        arrays = self._runner.convert(state, task.step.source_types[: len(state)])
        for name, array in zip(task.step.param_names, arrays, strict=True):
            if not self._are_finite([array]):
                raise InputError(f"The starting parameters hold nan or an infinity, in {name}.")
        self._now = _Checkpoint(arrays, self._own_copy(start))

        # For each output after the loss, an empty array and then the values from each chunk.
        recorded = task.step.target_types[len(state) + 1 :]
        empty = [np.zeros((0, *wire.shape)) for wire in recorded]
        self._records = [[array] for array in self._runner.convert(empty, recorded)]

    def run(self) -> Run:
        """Take every step, or those up to Ctrl-C, and return the run."""
        try:
            return self._run_so_far(self._run_epochs())
        except KeyboardInterrupt as interrupt:
            run = self._run_so_far("interrupted")
            advice = f" {interrupt}" if isinstance(interrupt, _TimeUp) else ""
            if self._settings.interrupt == "raise":
                vars(interrupt).update(run=run)
                interrupt.add_note(
                    f"The {pluralise(run.steps, 'step')} so far are kept in {_WHERE_KEPT}."
                )
                raise
        warning = InterruptedWarning(
            f"Training was interrupted after step {run.steps:,}, in epoch {run.epochs + 1:,}. "
            f"The result holds the parameters from that step.{advice}"
        )
        warning.run = run
        warn(warning)
        return run

    def _own_copy(self, start: Position) -> Position:
        """Return `start` with lists that this run may extend.

        An unfinished epoch is dropped, unless its batches were those of this run.
        """
        unfinished = start.unfinished
        batching = self._batches.n_rows, self._batches.batch_size
        if unfinished is not None and (unfinished.rows, unfinished.batch_size) != batching:
            unfinished = None
        return start._replace(
            losses=start.losses[: start.epochs],
            validation=list(start.validation[: start.epochs]),
            unfinished=unfinished,
        )

    def _run_epochs(self) -> Status:
        callback = self._settings.callback
        join_epochs = callback is None and self._validator is None
        done, _ = _progress_in_epoch(self._now.position)
        last_epoch = self._now.position.epochs + self._batches.epochs
        deadline = time.monotonic() + BROWSER_SECONDS if sys.platform == "emscripten" else math.inf
        chunks = self._batches.chunks(self._runner.max_steps, join_epochs=join_epochs, done=done)
        with Progress(max(self._batches.steps - done, 0), self._settings.progress) as progress:
            for chunk in chunks:
                if self._now.n_chunks and time.monotonic() >= deadline:
                    raise _TimeUp(_explain_time_limit(self._now.position, last_epoch))
                if (problem := self._attempt(chunk)) is not None:
                    raise self._explain_failure(chunk, problem)
                progress.advance(len(chunk.order), self._now.position)
                if chunk.epochs and callback is not None:
                    answer = callback(self._run_so_far("running"))
                    if isinstance(answer, bool | np.bool_) and answer:
                        return "stopped"
        return "finished"

    @np.errstate(all="ignore")
    def _attempt(self, chunk: Chunk) -> _Problem | None:
        """Take the steps of a chunk, or else take none and return what went wrong."""
        now, before = self._now, self._now.position
        try:
            outcome = self._runner.run(now.state, chunk.order, before.seed, before.steps)
        except CatlearnError as error:
            return error
        state, (losses, *records) = outcome
        if not self._are_finite(state):
            return "a parameter"
        wide = np.promote_types(losses.dtype, np.float64)
        totals = losses.reshape(max(chunk.epochs, 1), -1).sum(1, wide)  # for each epoch
        _, loss_so_far = _progress_in_epoch(before)
        totals[0] += loss_so_far
        if not self._are_finite([totals]):
            return "the loss"

        validation_error = self._record_validation(state) if chunk.epochs else None
        before.losses.extend((totals[: chunk.epochs] / self._batches.n_rows).tolist())
        for kept, record in zip(self._records, records, strict=True):
            kept.append(record)
        self._now = _Checkpoint(state, self._position_after(chunk, totals[0]), now.n_chunks + 1)
        if validation_error is not None:
            where = f"in validation, after epoch {self._now.position.epochs:,}"
            raise _stopped_error(self._run_so_far("stopped"), where, validation_error) from None
        return None

    def _position_after(self, chunk: Chunk, epoch_loss: Any) -> Position:
        """Return the position after `chunk`. `epoch_loss` is the sum so far in its first epoch."""
        before = self._now.position
        after = before._replace(steps=before.steps + len(chunk.order))
        if chunk.epochs:
            return after._replace(
                epochs=before.epochs + chunk.epochs,
                shuffling=self._random.bit_generator.state,
                unfinished=None,
            )
        done, _ = _progress_in_epoch(before)
        rows, batch_size = self._batches.n_rows, self._batches.batch_size
        unfinished = Unfinished(rows, batch_size, done + len(chunk.order), epoch_loss)
        return after._replace(unfinished=unfinished)

    def _record_validation(self, state: Sequence[Any]) -> CatlearnError | None:
        """Record the validation loss of the epoch that is ending, or else return the error."""
        if self._validator is None:
            return None
        try:
            loss = self._validator.mean_loss(state)
        except CatlearnError as error:
            return error
        position = self._now.position
        losses = cast(list[Any], position.validation)
        losses += [math.nan] * (position.epochs - len(losses)) + [loss]
        return None

    def _explain_failure(self, chunk: Chunk, problem: _Problem) -> CatlearnError:
        """Take the steps of a failed chunk that do succeed, and return the error for the next."""
        before = self._now.position
        rows, problem = self._bisect(chunk, problem)
        self._rewind_shuffling(before)
        if not isinstance(problem, CatlearnError):
            state, position, _ = self._now
            problem = self._runner.find_error(state, rows, position.seed, position.steps) or problem
        run = self._run_so_far("stopped" if isinstance(problem, CatlearnError) else "diverged")
        where = f"step {run.steps + 1:,} (epoch {run.epochs + 1:,}, {_describe_rows(rows)})"
        if isinstance(problem, CatlearnError):
            return _stopped_error(run, f"at {where}", problem)
        return DivergenceError(
            f"Training diverged at {where}: {problem} became infinite or nan. Try a "
            "smaller step or rescaled data, and check that the loss is defined at the outputs "
            "(cross entropy needs a last sigmoid). "
            f"The last finite parameters are kept in {_WHERE_KEPT}.",
            run,
        )

    def _bisect(self, chunk: Chunk, problem: _Problem) -> tuple[Array, _Problem]:
        """Advance to the first step of `chunk` that fails, and return its rows and its problem."""
        while len(chunk.order) > 1:
            early, late = chunk.halves()
            if (early_problem := self._attempt(early)) is not None:
                chunk, problem = early, early_problem
            else:
                chunk = late
                if len(late.order) == 1:
                    problem = self._attempt(late) or problem
        return chunk.order[0], problem

    def _rewind_shuffling(self, before: Position) -> None:
        """Undo the draws of the epochs that a failed chunk, begun at `before`, did not complete."""
        self._random.bit_generator.state = before.shuffling
        self._batches.skip(self._now.position.epochs - before.epochs)
        position = self._now.position._replace(shuffling=self._random.bit_generator.state)
        self._now = self._now._replace(position=position)

    def _run_so_far(self, status: Status) -> Run:
        now = self._now
        state = tuple(to_user_value(np.asarray(array)) for array in now.state)
        records = [] if status == "running" else self._records
        stacked = [np.concatenate(pieces[: now.n_chunks + 1]) for pieces in records]
        source = self._runner.loop.source
        return Run(self._params_of(state), state, status, source, now.position, stacked)

    def _are_finite(self, arrays: Sequence[Any]) -> bool:
        return self._settings.exact or all(all_finite(np.asarray(array)) for array in arrays)


def _progress_in_epoch(position: Position) -> tuple[int, Any]:
    """Return the steps that the epoch under way has taken, and the sum of their losses."""
    if position.unfinished is None:
        return 0, 0
    return position.unfinished.steps, position.unfinished.loss


def _explain_time_limit(position: Position, last_epoch: int) -> str:
    """Return why a run in a browser ends at `position`, and how to reach `last_epoch` from it."""
    left = last_epoch - position.epochs
    if position.param_names is None:  # a Model, which has no `resume`
        way_on = f"train for {pluralise(left, 'more epoch')} from the parameters so far"
    else:
        way_on = f"call train again with resume=run and epochs={left}, where run is the run so far"
    return (
        f"In a browser Stop does nothing, so a run ends after {BROWSER_SECONDS} seconds. "
        f"To finish it, {way_on}."
    )


def _stopped_error(run: Run, where: str, problem: CatlearnError) -> CatlearnError:
    """Return an error like `problem` that says where training stopped, and holds the run."""
    error = type(problem)(
        f"Training stopped {where}. {problem} The {pluralise(run.steps, 'step')} before it are "
        f"kept in {_WHERE_KEPT}."
    )
    vars(error).update(run=run)
    return error


def _describe_rows(rows: Array) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"rows {short_repr(rows.tolist(), 30)}"
