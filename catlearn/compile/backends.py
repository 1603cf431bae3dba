"""`Loop`, which runs a training step on many batches, and the choice of a back end to make one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, final

import numpy as np

from catlearn._system import pause_gc
from catlearn.compile.jax_loop import JaxLoop, read_devices
from catlearn.compile.numpy_loop import NumPyLoop
from catlearn.compile.program import has_nan
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError, short_repr
from catlearn.primitives.guards import add_guards


class Loop(Protocol):
    """A training step, compiled for one batch size.

    The step is a plain diagram. Its sources are the state and then the data of a batch, rows
    first. Its outputs are the new state and then its *reports*, such as the loss.
    """

    @property
    def source(self) -> str:
        """The generated code."""

    @property
    def seconds(self) -> float:
        """A rough guess at the time of one step."""

    def load(self, data: Sequence[Array]) -> Sequence[Any]:
        """Return the data in the form that `run` takes, which is the same for every batch size."""

    def run(
        self, state: Sequence[Any], data: Sequence[Any], order: Array
    ) -> tuple[list[Any], list[Array]]:
        """Take a step for each line of row numbers in `order`, leaving the arguments as they are.

        It returns the last state, and each report with a first axis for the steps.
        """


def check_backend(backend: object) -> None:
    """Raise `InputError` unless `backend` is the name of a back end."""
    if not isinstance(backend, str) or backend not in ("numpy", "jax"):
        raise InputError(f'There is no back end {short_repr(backend)}. Choose "numpy" or "jax".')


def compile_loop(
    step: Wiring,
    n_state: int,
    dtype: np.dtype[Any],
    backend: str,
    devices: int | Sequence[Any] | None,
) -> Loop:
    """Return the loop of a `step` whose first `n_state` sources are its state.

    It is compiled once for each choice of the other arguments, and kept with the step.
    """
    return _memoised_loop(step, n_state, dtype, backend, read_devices(devices))


@memoised
def _memoised_loop(
    step: Wiring, n_state: int, dtype: np.dtype[Any], backend: str, devices: tuple[Any, ...]
) -> Loop:
    def make_loop(wiring: Wiring) -> Loop:
        with pause_gc():
            if backend == "jax":
                return JaxLoop(wiring, n_state, dtype, devices)
            return NumPyLoop(wiring, n_state, dtype)

    return _GuardedLoop(step, make_loop)


@final
class _GuardedLoop:
    """A `Loop` that repeats a run which ends in nan, this time with guards on the derivatives.

    Guards (see `add_guards`) cost time, so they stay on only once they have removed a nan.
    """

    def __init__(self, step: Wiring, make_loop: Callable[[Wiring], Loop]) -> None:
        self._step, self._make_loop = step, cache(make_loop)
        self._loop = self._make_loop(step)
        self.source, self.seconds = self._loop.source, self._loop.seconds

    def load(self, data: Sequence[Array]) -> Sequence[Any]:
        return self._loop.load(data)

    def run(
        self, state: Sequence[Any], data: Sequence[Any], order: Array
    ) -> tuple[list[Any], list[Array]]:
        new_state, reports = self._loop.run(state, data, order)
        if not has_nan(new_state):
            return new_state, reports
        guarded = self._make_loop(add_guards(self._step))
        if guarded is not self._loop:
            new_state, reports = guarded.run(state, data, order)
            if not has_nan(new_state):
                self._loop, self.source = guarded, guarded.source
        return new_state, reports
