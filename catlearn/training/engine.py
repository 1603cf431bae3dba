"""The loop around a compiled step: shuffling, losses, progress, divergence and Ctrl-C.

Nothing is checked inside the compiled loop. It runs a chunk of steps from a state that it leaves
untouched, so a chunk that ends badly is run again in halves to find the step that failed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast, final

import numpy as np

from catlearn._system import warn
from catlearn.data.arrays import Array
from catlearn.data.tables import all_finite
from catlearn.data.values import to_user_value
from catlearn.errors import CatlearnError, InputError, pluralise, short_repr
from catlearn.training.batch_runner import Data, Feeding, Step
from catlearn.training.batches import Chunk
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

_KEPT = "`error.run`, which at a prompt or in a notebook is `sys.last_value.run`"


class _Checkpoint(NamedTuple):
    """Everything that changes during a run. One assignment replaces it, so Ctrl-C is safe."""

    state: Sequence[Any]
    position: Position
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
        step: Step,
        state: Sequence[Array],
        data: Data,
        settings: Settings,
        dtype: np.dtype[Any],
        params: Callable[[tuple[Any, ...]], Any],
        start: Position,
        validate: Callable[[Sequence[Any]], Any] | None = None,
    ) -> None:
        self._settings, self._dtype, self._params = settings, dtype, params
        self._random, self._validate = np.random.default_rng(0), validate
        self._random.bit_generator.state = start.shuffling
        shuffling = self._random if settings.shuffle else None
        self._feeding = Feeding(step, data, settings, dtype, shuffling, settings.epochs)
        wiring, converted = self._feeding.step, self._feeding.converted
        arrays = converted(state, wiring.source_types[: len(state)])
        if not self._finite(arrays):
            name = next(
                n for n, x in zip(wiring.param_names, arrays, strict=True) if not self._finite([x])
            )
            raise InputError(f"The starting parameters hold nan or an infinity, in {name}.")
        batches, unfinished = self._feeding.batches, start.unfinished
        self._batching = batches.n_rows, batches.batch_size
        own = start._replace(
            losses=start.losses[: start.epochs],
            validation=list(start.validation[: start.epochs]),
            unfinished=unfinished if unfinished and unfinished[:2] == self._batching else None,
        )
        self._now = _Checkpoint(arrays, own)
        recorded = wiring.target_types[len(state) + 1 :]
        empty = [np.zeros((0, *wire.shape)) for wire in recorded]
        self._records = [[array] for array in converted(empty, recorded)]

    def run(self) -> Run:
        try:
            return self._so_far(self._epochs())
        except KeyboardInterrupt as interrupt:
            run = self._so_far("interrupted")
            if self._settings.interrupt == "raise":
                vars(interrupt).update(run=run)
                interrupt.add_note(
                    f"The {pluralise(run.steps, 'step')} so far are kept in {_KEPT}."
                )
                raise
        warning = InterruptedWarning(
            f"Training was interrupted after step {run.steps:,}, in epoch {run.epochs + 1:,}. "
            "The result holds the parameters from that step."
        )
        warning.run = run
        warn(warning)
        return run

    def _epochs(self) -> Status:
        batches, callback = self._feeding.batches, self._settings.callback
        join_epochs = callback is None and self._validate is None
        done, _ = _into_epoch(self._now.position)
        chunks = batches.chunks(self._feeding.most_steps, join_epochs=join_epochs, done=done)
        with Progress(max(batches.steps - done, 0), self._settings.progress) as progress:
            for chunk in chunks:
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
        now, before = self._now, self._now.position
        try:
            outcome = self._feeding.run(now.state, chunk.order, before.seed, before.steps)
        except CatlearnError as error:
            return error
        state, (losses, *records) = outcome
        if not self._finite(state):
            return "a parameter"
        wide = np.promote_types(losses.dtype, np.float64)
        totals = losses.reshape(max(chunk.epochs, 1), -1).sum(1, wide)
        done, loss_so_far = _into_epoch(before)
        totals[0] += loss_so_far
        if not self._finite([totals]):
            return "the loss"
        refusal = self._record_validation(state) if chunk.epochs else None
        before.losses.extend((totals[: chunk.epochs] / self._feeding.batches.n_rows).tolist())
        for kept, record in zip(self._records, records, strict=True):
            kept.append(record)
        unfinished = Unfinished(*self._batching, done + len(chunk.order), totals[0])
        position = before._replace(
            steps=before.steps + len(chunk.order),
            epochs=before.epochs + chunk.epochs,
            shuffling=self._random.bit_generator.state if chunk.epochs else before.shuffling,
            unfinished=None if chunk.epochs else unfinished,
        )
        self._now = _Checkpoint(state, position, now.recorded + 1)
        if refusal is not None:
            where = f"in validation, after epoch {position.epochs:,}"
            raise _keeping(self._so_far("stopped"), where, refusal) from None
        return None

    def _record_validation(self, state: Sequence[Any]) -> CatlearnError | None:
        """Take the validation loss of the epoch that is ending, or else say what went wrong."""
        if self._validate is None:
            return None
        position = self._now.position
        validated = cast(list[Any], position.validation)
        try:
            validated += [math.nan] * (position.epochs - len(validated)) + [self._validate(state)]
        except CatlearnError as error:
            return error
        return None

    def _failure(self, chunk: Chunk, problem: str | CatlearnError) -> CatlearnError:
        """Take the steps of a failed chunk that do succeed, and describe the first to fail."""
        before = self._now.position
        while len(chunk.order) > 1:
            early, late = chunk.halves()
            failed = self._attempt(early)
            if failed is None and len(late.order) == 1:
                problem = self._attempt(late) or problem
            chunk, problem = (late, problem) if failed is None else (early, failed)
        # The generator has drawn the orders of the whole chunk, so it is wound back.
        self._random.bit_generator.state = before.shuffling
        self._feeding.batches.skip(self._now.position.epochs - before.epochs)
        position = self._now.position._replace(shuffling=self._random.bit_generator.state)
        self._now = self._now._replace(position=position)
        (rows,) = chunk.order
        if not isinstance(problem, CatlearnError):
            state = self._now.state
            problem = self._feeding.refusal(state, rows, position.seed, position.steps) or problem
        run = self._so_far("stopped" if isinstance(problem, CatlearnError) else "diverged")
        where = f"step {run.steps + 1:,} (epoch {run.epochs + 1:,}, {_named(rows)})"
        if isinstance(problem, CatlearnError):
            return _keeping(run, f"at {where}", problem)
        return DivergenceError(
            f"Training diverged at {where}: {problem} became infinite or nan. Try a "
            "smaller step or rescaled data, and check that the loss is defined at the outputs "
            "(cross entropy needs a last sigmoid). "
            f"The last finite parameters are kept in {_KEPT}.",
            run,
        )

    def _so_far(self, status: Status) -> Run:
        now = self._now
        state = tuple(to_user_value(np.asarray(array)) for array in now.state)
        records = [] if status == "running" else self._records
        stacked = [np.concatenate(pieces[: now.recorded + 1]) for pieces in records]
        source = self._feeding.loop.source
        return Run(self._params(state), state, status, source, now.position, stacked)

    def _finite(self, arrays: Sequence[Any]) -> bool:
        return self._settings.exact or all(all_finite(np.asarray(array)) for array in arrays)


def _into_epoch(position: Position) -> tuple[int, Any]:
    """The steps that the epoch under way has taken, and the sum of their losses."""
    return position.unfinished[2:] if position.unfinished else (0, 0)


def _keeping(run: Run, where: str, problem: CatlearnError) -> CatlearnError:
    error = type(problem)(
        f"Training stopped {where}. {problem} The {pluralise(run.steps, 'step')} before it are "
        f"kept in {_KEPT}."
    )
    vars(error).update(run=run)
    return error


def _named(rows: Array) -> str:
    return f"row {rows[0]}" if len(rows) == 1 else f"rows {short_repr(rows.tolist(), 30)}"
