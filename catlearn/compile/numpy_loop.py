"""The default back end: a step as scalar Python or as in-place NumPy, whichever is quicker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, final

import numpy as np

from catlearn.compile.array_loop import estimate_array_seconds, write_array_loop
from catlearn.compile.passes.unit_axes import squeezed_data_shape
from catlearn.compile.pipeline import lower_step
from catlearn.compile.program import Source, execute
from catlearn.compile.scalar_code import FUNCTIONS
from catlearn.compile.scalar_loop import count_scalar_operations, write_scalar_loop
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring

_SCALAR_SECONDS = 15e-9  # for one operation on Python floats

Steps = Callable[..., tuple[list[Any], list[Any]]]


@final
class NumPyLoop:
    """A `Loop` on NumPy arrays or on Python floats. `scalar` overrides the choice between them."""

    def __init__(
        self, step: Wiring, n_state: int, dtype: np.dtype[Any], *, scalar: bool | None = None
    ) -> None:
        self._step, self._n_state, self._dtype = step, n_state, dtype
        self._line = lower_step(step)
        self._rows = step.source_types[n_state].shape[0]
        array_seconds = estimate_array_seconds(self._line)
        scalar_seconds = count_scalar_operations(self._line) * _SCALAR_SECONDS
        if scalar is None:
            scalar = scalar_seconds < array_seconds and _suits_scalars(step, n_state, dtype)
        self._scalar_steps: Steps | None = None
        if scalar:
            lines = write_scalar_loop(self._line, n_state)
            self._scalar_steps = execute(lines, dict(FUNCTIONS))["steps"]
        else:
            lines, _ = self._array_code
        self.source = "\n".join(lines) + "\n"
        self.seconds = max(scalar_seconds, _SCALAR_SECONDS) if scalar else array_seconds

    @cached_property
    def _array_code(self) -> tuple[list[str], Steps]:
        """The loop on arrays, as lines and as a function. A scalar loop falls back on it."""
        source = Source(self._dtype.name)
        lines = write_array_loop(self._line, self._n_state, self._rows, source)
        return lines, execute(lines, source.namespace)["steps"]

    def load(self, data: Sequence[Array]) -> list[Array]:
        return [np.ascontiguousarray(array).reshape(squeezed_data_shape(array)) for array in data]

    def run(
        self, state: Sequence[Array], data: Sequence[Array], order: Array
    ) -> tuple[list[Array], list[Array]]:
        if self._scalar_steps is not None:
            # Python raises where NumPy goes on with inf or nan, perhaps to a finite result.
            with suppress(ArithmeticError, ValueError, IndexError):
                return self._run_on_scalars(self._scalar_steps, state, data, order)
        _, steps = self._array_code
        # The loop overwrites its state, so it gets a copy.
        pairs = zip(state, self._line.source_types, strict=False)
        copies = [np.array(array, order="C").reshape(wire.shape)[()] for array, wire in pairs]
        new_state, reports = steps(copies, data, order)
        return self._restore_types(new_state, reports, len(order))

    def _run_on_scalars(
        self, steps: Steps, state: Sequence[Array], data: Sequence[Array], order: Array
    ) -> tuple[list[Array], list[Array]]:
        """Flatten the arrays into Python numbers, run the scalar loop, and make arrays again."""
        entries = [entry for array in state for entry in array.ravel().tolist()]
        batches = (array.take(order, 0).reshape(len(order), -1) for array in data)
        # Iterating over a memoryview makes each float only as it is needed.
        columns = [column.data for batch in batches for column in batch.T]
        entries, reported = steps(entries, columns)
        entries += reported
        ends = list(accumulate((wire.size for wire in self._step.target_types), initial=0))
        pieces = [entries[start:stop] for start, stop in pairwise(ends)]
        reports = [
            np.array(piece, self._dtype_of(wire)).T
            for piece, wire in zip(
                pieces[self._n_state :], self._step.target_types[self._n_state :], strict=True
            )
        ]
        return self._restore_types(pieces[: self._n_state], reports, len(order))

    def _restore_types(
        self, state: list[Any], reports: list[Any], n_steps: int
    ) -> tuple[list[Array], list[Array]]:
        """Give a loop's results the dtypes and shapes of the step's outputs, unit axes included."""
        wires = self._step.target_types
        new_state = [
            np.asarray(value, self._dtype_of(wire)).reshape(wire.shape)
            for value, wire in zip(state, wires, strict=False)
        ]
        stacked_reports = [
            np.asarray(report, self._dtype_of(wire)).reshape(n_steps, *wire.shape)
            for report, wire in zip(reports, wires[self._n_state :], strict=True)
        ]
        return new_state, stacked_reports

    def _dtype_of(self, wire: Wire) -> np.dtype[Any]:
        return np.dtype(np.int64) if wire.is_whole else self._dtype


def _suits_scalars(step: Wiring, n_state: int, dtype: np.dtype[Any]) -> bool:
    """Whether a loop on Python numbers would compute what one on arrays does.

    Python's floats are doubles, its integers never overflow, and the scalar loop needs at least one
    column of data to iterate over.
    """
    state, data = step.source_types[:n_state], step.source_types[n_state:]
    no_integers = all(wire.kind != "integer" for wire in state)
    return dtype == np.float64 and no_integers and any(wire.size for wire in data)
