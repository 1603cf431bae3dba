"""What training gives back, also when it ends early."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from html import escape
from typing import Any, Literal, NamedTuple, final

import numpy as np

from catlearn._pickles import picklable
from catlearn._system import StrPath
from catlearn.data.arrays import Array
from catlearn.data.columns import Columns, remember_columns
from catlearn.errors import CatlearnError, pluralise
from catlearn.files.runs import load_run, save_run
from catlearn.training.history import Losses

Status = Literal["running", "finished", "stopped", "interrupted", "diverged"]
_OWN_FIELDS = "params", "state", "status", "source"


@picklable
class Unfinished(NamedTuple):
    """An epoch that was cut short, after so many `steps` on batches of `batch_size` from `rows`."""

    rows: int
    batch_size: int
    steps: int
    loss: Any  # the sum so far


@picklable
class Position(NamedTuple):
    """How far a run has come. Resuming goes on from here."""

    steps: int
    epochs: int
    losses: list[Any]  # shared with later moments of the run, so only the first `epochs` count
    shuffling: Any  # the state of the random generator, ahead of the next epoch to complete
    kept_names: tuple[str, ...]  # of the optimiser's state, which a run that resumes must share
    columns: Columns | None = None  # of the tables that it learnt from
    seed: int = 0  # of the noise
    validation: Sequence[Any] = ()  # like `losses`, with nan for none, up to the last that had one
    param_names: tuple[str, ...] | None = None  # which the runs of a Model do not have
    unfinished: Unfinished | None = None

    @staticmethod
    def first(seed: int, kept_names: tuple[str, ...] = ()) -> Position:
        shuffling = np.random.default_rng(seed).bit_generator.state
        return Position(0, 0, [], shuffling, kept_names, seed=int(seed))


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
        if isinstance(validated := self._position.validation, dict):  # as in pickles of 0.1
            self._position = self._position._replace(validation=_by_epoch(validated.items()))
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
        return _first(self._position.losses, self.epochs)

    @cached_property
    def validation_losses(self) -> Losses:
        """The mean loss of a validation row after each epoch, with nan for one that had none."""
        known = self._position.validation
        return _first(known, self.epochs) if known else Losses()

    def draw(self, path: StrPath | None = None, **style: Any) -> Any:
        """The curve of the loss, with that of the validation loss, as `Losses.draw` has it."""
        return self.losses.draw(path, validation=self.validation_losses, **style)

    def save(self, path: StrPath) -> None:
        """Write all that `resume=` needs, as data only. A name that ends in .json gives text."""
        fields = self._position._asdict() | {name: getattr(self, name) for name in _OWN_FIELDS}
        fields["losses"] = list(self.losses)
        validated = enumerate(self._position.validation[: self.epochs])
        fields["validation"] = list(validated)
        fields["unfinished"] = fields["unfinished"] and tuple(fields["unfinished"])
        is_shared = _are_first(self.params, self.state)
        fields["params"] = len(self.params) if is_shared else [self.params]
        save_run(path, fields)

    @staticmethod
    def load(path: StrPath) -> Run:
        """The run in a file that `save` wrote. Nothing in the file is run."""
        saved = load_run(path)
        params, state, status, source = map(saved.pop, _OWN_FIELDS)
        saved["validation"] = _by_epoch(saved["validation"])
        saved["unfinished"] = saved["unfinished"] and Unfinished(*saved["unfinished"])
        params = state[:params] if isinstance(params, int) else params[0]
        return Run(params, state, status, source, Position(**saved))

    def __repr__(self) -> str:
        done = f"{pluralise(self.epochs, 'epoch')}, {pluralise(self.steps, 'step')}"
        loss = f", {self.losses._trend()}" if self.losses else ""
        if self.validation_losses:
            loss += f", validation {self.validation_losses._trend()}"
        return f"<Run {self.status}: {done}{loss}>"

    def _repr_html_(self) -> str:
        curve = self.losses._html(self.validation_losses) or ""
        return f"<div><p>{escape(repr(self)[1:-1])}</p>{curve}</div>"


def _first(values: Sequence[Any], count: int) -> Losses:
    """Padded with nan. A callback asks in every epoch, so the usual case is one plain copy."""
    first = Losses(values)
    del first[count:]
    first += [math.nan] * (count - len(first))
    return first


def _by_epoch(pairs: Iterable[tuple[int, Any]]) -> list[Any]:
    known = dict(pairs)
    return [known.get(epoch, math.nan) for epoch in range(max(known, default=-1) + 1)]


def _are_first(params: Any, state: tuple[Any, ...]) -> bool:
    """Whether the parameters are the state's first wires, as they are except in a `Model`'s run."""
    is_flat = type(params) is tuple and len(params) <= len(state)
    return is_flat and all(map(operator.is_, params, state))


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
