"""What training gives back, also when it ends early."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from html import escape
from typing import Any, Literal, NamedTuple, final

import numpy as np

from catlearn._pickles import picklable
from catlearn.errors import CatlearnError, counted
from catlearn.primitives.base import Array
from catlearn.run.alignment import Columns, remember_columns
from catlearn.training.history import Losses

Status = Literal["running", "finished", "stopped", "interrupted", "diverged"]


@picklable
class Position(NamedTuple):
    """How far a run has come. Resuming goes on from here."""

    steps: int
    epochs: int
    losses: list[Any]  # shared with later moments of the run, so only the first `epochs` count
    shuffling: Any  # the state of the random generator
    kept_names: tuple[str, ...]  # of the optimiser's state, which a run that resumes must share
    columns: Columns | None = None  # of the tables that it learnt from

    @staticmethod
    def first(seed: int, kept_names: tuple[str, ...] = ()) -> Position:
        return Position(0, 0, [], np.random.default_rng(seed).bit_generator.state, kept_names)


@picklable
@final
class Run:
    """The result of `train`.

    Attributes:
        params: The parameters, ready for ``implement``.
        state: Everything that a step changes: the parameters and the optimiser's state.
        status: "finished"; "stopped" by the callback; "interrupted" by Ctrl-C; "diverged"; or,
            inside a callback, "running".
        source: The Python code that ran the steps.
    """

    params: Any
    state: tuple[Any, ...]
    status: Status
    source: str

    def __init__(
        self,
        params: Any,
        state: tuple[Any, ...],
        status: Status,
        source: str,
        position: Position,
        records: Sequence[Array] = (),
    ) -> None:
        self.params = params
        self.state = state
        self.status = status
        self.source = source
        self._position = position
        self._records = list(records)
        self._remember_columns()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._remember_columns()

    def _remember_columns(self) -> None:
        if self.steps:
            remember_columns(self.params, self._position.columns)

    @property
    def steps(self) -> int:
        """The number of updates made."""
        return self._position.steps

    @property
    def epochs(self) -> int:
        """The number of epochs completed."""
        return self._position.epochs

    @cached_property
    def losses(self) -> Losses:
        """The mean loss of a row in each completed epoch, taken just before the row's update."""
        return Losses(self._position.losses[: self.epochs])

    def __repr__(self) -> str:
        done = f"{counted(self.epochs, 'epoch')}, {counted(self.steps, 'step')}"
        loss = f", {self.losses._trend()}" if self.losses else ""
        return f"<Run {self.status}: {done}{loss}>"

    def _repr_html_(self) -> str:
        curve = self.losses._repr_html_() or ""
        return f"<div><p>{escape(repr(self)[1:-1])}</p>{curve}</div>"


@picklable
@final
class DivergenceError(CatlearnError, ArithmeticError):
    """Training left the finite numbers. `run` holds everything up to the step before."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run

    @property
    def params(self) -> Any:
        """The last finite parameters."""
        return self.run.params

    @property
    def step(self) -> int:
        """The step that failed, counted from 1."""
        return self.run.steps + 1

    def __reduce__(self) -> tuple[Any, ...]:
        return DivergenceError, (str(self), self.run)


@final
class InterruptedWarning(UserWarning):
    """Ctrl-C ended training early. `train` returns the run so far, which is also `run`."""

    run: Run
