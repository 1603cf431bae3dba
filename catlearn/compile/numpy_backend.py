"""The default back end: a step as scalar Python or as in-place NumPy, whichever is quicker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, final

import numpy as np

from catlearn.compile.loop import optimised, row_shape
from catlearn.compile.numpy_loop import array_loop, array_seconds
from catlearn.compile.program import new_source
from catlearn.compile.scalar_code import FUNCTIONS
from catlearn.compile.scalar_loop import scalar_loop, scalar_operations
from catlearn.compile.source import execute
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring

_SCALAR_SECONDS = 15e-9

Steps = Callable[..., tuple[list[Any], list[Any]]]


@final
class NumPyLoop:
    """See `Loop`. `scalar` overrides the choice between the two kinds of code."""

    def __init__(
        self, step: Wiring, n_state: int, dtype: np.dtype[Any], *, scalar: bool | None = None
    ) -> None:
        self._step, self._n_state, self._dtype = step, n_state, dtype
        self._graph = optimised(step)
        self._rows = step.source_types[n_state].shape[0]
        on_arrays = array_seconds(self._graph)
        on_scalars = scalar_operations(self._graph) * _SCALAR_SECONDS
        if scalar is None:
            scalar = on_scalars < on_arrays and _suits_scalars(step, n_state, dtype)
        self._scalar_steps: Steps | None = None
        if scalar:
            lines = scalar_loop(self._graph, n_state)
            self._scalar_steps = execute(lines, dict(FUNCTIONS))["steps"]
        else:
            lines, _ = self._on_arrays
        self.source = "\n".join(lines) + "\n"
        self.seconds = max(on_scalars, _SCALAR_SECONDS) if scalar else on_arrays

    @cached_property
    def _on_arrays(self) -> tuple[list[str], Steps]:
        source = new_source(self._dtype.name)
        lines = array_loop(self._graph, self._n_state, self._rows, source)
        return lines, execute(lines, source.namespace)["steps"]

    def load(self, data: Sequence[Array]) -> list[Array]:
        return [np.ascontiguousarray(array).reshape(row_shape(array)) for array in data]

    def run(
        self, state: Sequence[Array], data: Sequence[Array], order: Array
    ) -> tuple[list[Array], list[Array]]:
        if self._scalar_steps is not None:
            # Python raises where NumPy goes on with inf or nan, perhaps to a finite result.
            with suppress(ArithmeticError, ValueError, IndexError):
                return self._run_on_scalars(self._scalar_steps, state, data, order)
        pairs = zip(state, self._graph.source_types, strict=False)
        own = [np.array(array, order="C").reshape(wire.shape)[()] for array, wire in pairs]
        return self._shaped(*self._on_arrays[1](own, data, order), len(order))

    def _run_on_scalars(
        self, steps: Steps, state: Sequence[Array], data: Sequence[Array], order: Array
    ) -> tuple[list[Array], list[Array]]:
        entries = [entry for array in state for entry in array.ravel().tolist()]
        batches = (array.take(order, 0).reshape(len(order), -1) for array in data)
        # Iterating over a memoryview makes each float only as it is needed.
        columns = [column.data for batch in batches for column in batch.T]
        entries, reported = steps(entries, columns)
        entries += reported
        ends = list(accumulate((wire.size for wire in self._step.target_types), initial=0))
        pieces = [entries[start:stop] for start, stop in pairwise(ends)]
        reports = [
            np.array(piece, self._type_of(wire)).T
            for piece, wire in zip(
                pieces[self._n_state :], self._step.target_types[self._n_state :], strict=True
            )
        ]
        return self._shaped(pieces[: self._n_state], reports, len(order))

    def _shaped(
        self, state: list[Any], reports: list[Any], steps: int
    ) -> tuple[list[Array], list[Array]]:
        wires = self._step.target_types
        return [
            np.asarray(value, self._type_of(wire)).reshape(wire.shape)
            for value, wire in zip(state, wires, strict=False)
        ], [
            np.asarray(report, self._type_of(wire)).reshape(steps, *wire.shape)
            for report, wire in zip(reports, wires[self._n_state :], strict=True)
        ]

    def _type_of(self, wire: Wire) -> np.dtype[Any]:
        return np.dtype(np.int64) if wire.is_whole else self._dtype


def _suits_scalars(step: Wiring, n_state: int, dtype: np.dtype[Any]) -> bool:
    """Python's floats are doubles, its integers grow without end, and a loop needs a column."""
    state, data = step.source_types[:n_state], step.source_types[n_state:]
    no_integers = all(wire.kind != "integer" for wire in state)
    return dtype == np.float64 and no_integers and any(wire.size for wire in data)
