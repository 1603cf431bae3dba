"""`Run`, the result of training, and the error and the warning of a run that ends early."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from functools import cached_property
from html import escape
from typing import Any, Literal, NamedTuple, Unpack, final

import numpy as np

from catlearn._pickles import picklable
from catlearn._system import StrPath
from catlearn.data.arrays import Array
from catlearn.data.learnt import Columns, attach_columns, base_type, detach_columns
from catlearn.drawing.options import DrawOptions
from catlearn.errors import CatlearnError, pluralise
from catlearn.files.runs import load_run, save_run
from catlearn.training.history import Losses

Status = Literal["running", "finished", "stopped", "interrupted", "diverged"]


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
    param_names: tuple[str, ...] | None = None  # which the runs of a Model lack
    unfinished: Unfinished | None = None

    @staticmethod
    def first(seed: int, kept_names: tuple[str, ...] = ()) -> Position:
        """Return the position before the first step."""
        shuffling = np.random.default_rng(seed).bit_generator.state
        return Position(0, 0, [], shuffling, kept_names, seed=int(seed))


@picklable
@final
class Run:
    """The result of `train`.

    Attributes:
        params: The parameters, ready for ``implement``.
        state: Everything that a step changes: the parameters and the optimiser's state.
        status: "finished"; "stopped" by the callback or an error; "interrupted" by Ctrl-C or
            by the time limit in a browser; "diverged"; or, inside a callback, "running".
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
        if position.steps:
            self._attach_columns(position.columns)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(validated := self._position.validation, dict):  # as in pickles of 0.1
            self._position = self._position._replace(validation=_list_by_epoch(validated.items()))
        if self.steps:  # older pickles hold the columns only in the position
            self._attach_columns(self._position.columns)

    def _attach_columns(self, columns: Columns | None) -> None:
        """Have the parameters carry these column names, so that other tables can be checked."""
        if not columns:
            return
        is_shared = _begins_state(self.params, self.state)
        self.params = attach_columns(self.params, columns)
        if is_shared:
            self.state = (*self.params, *self.state[len(self.params) :])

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
        return _first_losses(self._position.losses, self.epochs)

    @cached_property
    def validation_losses(self) -> Losses:
        """The mean loss of a validation row after each epoch, with nan for one that had none."""
        known = self._position.validation
        return _first_losses(known, self.epochs) if known else Losses()

    def draw(self, path: StrPath | None = None, **options: Unpack[DrawOptions]) -> Any:
        """Draw the curve of the loss, beside that of any validation loss.

        Args:
            path: A file to write it to, as for `Losses.draw`.
            **options: `log`, and the other options of `Losses.draw`.

        Returns:
            The drawing.

        Raises:
            InputError: No epoch has a numeric loss.
        """
        return self.losses.draw(path, validation=self.validation_losses, **options)

    def save(self, path: StrPath) -> None:
        """Write all that `resume=` needs to a file, as data only.

        Args:
            path: The file. A name that ends in .json gives text.

        Raises:
            InputError: The parameters are in containers other than tuples, lists and dicts.
        """
        position = self._position
        # Parameters that begin the state are written once, and otherwise in a list of their own.
        is_shared = _begins_state(self.params, self.state)
        fields = position._asdict() | {
            "params": len(self.params) if is_shared else [detach_columns(self.params)],
            "state": detach_columns(self.state),
            "status": self.status,
            "source": self.source,
            "losses": list(self.losses),
            "validation": list(enumerate(position.validation[: self.epochs])),
            "unfinished": None if position.unfinished is None else tuple(position.unfinished),
        }
        save_run(path, fields)

    @staticmethod
    def load(path: StrPath) -> Run:
        """Read a run from a file that `save` wrote. Nothing in the file is executed.

        Args:
            path: The file.

        Returns:
            The run, which can be passed to `train` as `resume`.

        Raises:
            InputError: The file does not hold a run, or is damaged.
        """
        saved = load_run(path)
        params, state, status, source = map(saved.pop, ("params", "state", "status", "source"))
        saved["validation"] = _list_by_epoch(saved["validation"])
        if saved["unfinished"] is not None:
            saved["unfinished"] = Unfinished(*saved["unfinished"])
        params = state[:params] if isinstance(params, int) else params[0]
        return Run(params, state, status, source, Position(**saved))

    def __repr__(self) -> str:
        done = f"{pluralise(self.epochs, 'epoch')}, {pluralise(self.steps, 'step')}"
        loss = f", {self.losses._describe_trend()}" if self.losses else ""
        if self.validation_losses:
            loss += f", validation {self.validation_losses._describe_trend()}"
        return f"<Run {self.status}: {done}{loss}>"

    def _repr_html_(self) -> str:
        curve = self.losses._html(self.validation_losses) or ""
        return f"<div><p>{escape(repr(self)[1:-1])}</p>{curve}</div>"


def _first_losses(values: Sequence[Any], count: int) -> Losses:
    """Return the first `count` values, padded with nan.

    A callback may ask in every epoch, so the usual case is one plain copy.
    """
    first = Losses(values)
    del first[count:]
    first += [math.nan] * (count - len(first))
    return first


def _list_by_epoch(pairs: Iterable[tuple[int, Any]]) -> list[Any]:
    """Return the losses of pairs ``(epoch, loss)`` as a list, with nan for an epoch left out."""
    known = dict(pairs)
    return [known.get(epoch, math.nan) for epoch in range(max(known, default=-1) + 1)]


def _begins_state(params: Any, state: tuple[Any, ...]) -> bool:
    """Return whether the parameters are the state's first items, as in any run but a `Model`'s."""
    is_flat = base_type(params) is tuple and len(params) <= len(state)
    return is_flat and all(map(operator.is_, params, state))


@picklable
@final
class DivergenceError(CatlearnError, ArithmeticError):
    """A parameter or the loss became infinite or nan in training.

    Attributes:
        run: The run up to the step before.
    """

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
    """Ctrl-C, or the time limit in a browser, ended training early.

    Attributes:
        run: The run so far, which `train` also returns.
    """

    run: Run
