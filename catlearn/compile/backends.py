"""Choosing the code that runs a training step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, final

import numpy as np

from catlearn._system import pause_gc
from catlearn.compile.jax_loop import JaxLoop, chosen_devices
from catlearn.compile.loop import Loop
from catlearn.compile.numpy_backend import NumPyLoop
from catlearn.compile.program import has_nan
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError, short_repr
from catlearn.primitives.guards import add_guards


def compile_loop(
    step: Wiring,
    n_state: int,
    dtype: np.dtype[Any],
    backend: str,
    devices: int | Sequence[Any] | None,
) -> Loop:
    """The loop of a step, which is compiled once and kept with it."""
    return _loop(step, n_state, dtype, backend, chosen_devices(devices))


@memoised
def _loop(
    step: Wiring, n_state: int, dtype: np.dtype[Any], backend: str, devices: tuple[Any, ...]
) -> Loop:
    def compiled(wiring: Wiring) -> Loop:
        with pause_gc():
            if backend == "jax":
                return JaxLoop(wiring, n_state, dtype, devices)
            return NumPyLoop(wiring, n_state, dtype)

    return _Guarding(step, compiled)


@final
class _Guarding:
    """A `Loop` that goes on with the `add_guards` step once that has saved it from a nan."""

    def __init__(self, step: Wiring, compiled: Callable[[Wiring], Loop]) -> None:
        self._step, self._compiled = step, cache(compiled)
        self._loop = self._compiled(step)
        self.source, self.seconds = self._loop.source, self._loop.seconds

    def load(self, data: Sequence[Array]) -> Sequence[Any]:
        return self._loop.load(data)

    def run(
        self, state: Sequence[Any], data: Sequence[Any], order: Array
    ) -> tuple[list[Any], list[Array]]:
        results = self._loop.run(state, data, order)
        if (
            has_nan(results[0])
            and (careful := self._compiled(add_guards(self._step))) is not self._loop
        ):
            results = careful.run(state, data, order)
            if not has_nan(results[0]):
                self._loop, self.source = careful, careful.source
        return results


def check_backend(backend: object) -> None:
    if not isinstance(backend, str) or backend not in ("numpy", "jax"):
        raise InputError(f'There is no back end {short_repr(backend)}. Choose "numpy" or "jax".')
