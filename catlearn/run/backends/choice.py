"""Choosing the code that runs a training step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn._system import collector_paused
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError, brief
from catlearn.run.backends.jax_loop import JaxLoop, chosen_devices
from catlearn.run.backends.loop import Loop
from catlearn.run.backends.numpy_loop import NumPyLoop


def compiled_loop(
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
    with collector_paused():
        if backend == "jax":
            return JaxLoop(step, n_state, dtype, devices)
        return NumPyLoop(step, n_state, dtype)


def checked_backend(backend: object) -> None:
    if not isinstance(backend, str) or backend not in ("numpy", "jax"):
        raise InputError(f'There is no back end {brief(backend)}. Choose "numpy" or "jax".')
