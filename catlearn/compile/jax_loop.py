"""The JAX back end: the straight-line code of a step under `jit`, and the steps in `lax.scan`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, final

import numpy as np

from catlearn.compile.array_loop import estimate_array_seconds
from catlearn.compile.jax_code import (
    define_with_jax,
    enable_x64,
    import_jax,
    invalidate,
    with_range_flag,
)
from catlearn.compile.passes.unit_axes import squeezed_data_shape
from catlearn.compile.pipeline import lower_step
from catlearn.compile.program import Program, Source, indent_block
from catlearn.compile.straight_line import StraightLine
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, pluralise, read_whole_number, short_repr

_TINY = 200  # entries on all the wires of a step


@final
class JaxLoop:
    """A `Loop` on JAX. Several `devices` each take a share of the rows of every batch."""

    def __init__(
        self, step: Wiring, n_state: int, dtype: np.dtype[Any], devices: tuple[Any, ...]
    ) -> None:
        jax, line = import_jax(), lower_step(step)
        self._state_types = step.target_types[:n_state]
        self._report_types = step.target_types[n_state:]
        self._shapes = [wire.shape for wire in line.source_types[:n_state]]
        self._rows = step.source_types[n_state].shape[0]
        self._placement = by_rows = None
        if devices:
            mesh, parts = jax.sharding.Mesh(np.array(devices), "rows"), jax.sharding.PartitionSpec
            self._placement = jax.sharding.NamedSharding(mesh, parts())  # a copy on each device
            by_rows = jax.sharding.NamedSharding(mesh, parts("rows"))

        loop = _write_scan(line, n_state, is_sharded=len(devices) > 1 and self._rows > 1)
        program = Program(line, Source(dtype.name, for_jax=True))
        namespace = define_with_jax(program, *loop)
        namespace.update(by_rows=by_rows, checked=with_range_flag, spoilt=invalidate)
        self.steps = jax.jit(namespace["steps"])
        self.source = "\n".join(["# np is jax.numpy", program.text, *loop, ""])
        self.seconds = estimate_array_seconds(line) / 20

    def load(self, data: Sequence[Array]) -> list[Any]:
        with enable_x64():
            arrays = [array.reshape(squeezed_data_shape(array)) for array in data]
            return import_jax().device_put(arrays, self._placement)

    def run(
        self, state: Sequence[Array], data: Sequence[Any], order: Array
    ) -> tuple[list[Array], list[Array]]:
        given = [array.reshape(shape) for array, shape in zip(state, self._shapes, strict=True)]
        # JAX spends time on wrapping negative indices, unless their type rules them out.
        rows = (order[:, 0] if self._rows == 1 else order).astype(np.uint64)
        with enable_x64():
            ended, reports = self.steps(given, data, rows)
        new_state = [
            np.asarray(array).reshape(wire.shape)
            for array, wire in zip(ended, self._state_types, strict=True)
        ]
        stacked_reports = [
            np.asarray(report).reshape(len(order), *wire.shape)
            for report, wire in zip(reports, self._report_types, strict=True)
        ]
        return new_state, stacked_reports


def _write_scan(line: StraightLine, n_state: int, *, is_sharded: bool) -> list[str]:
    """Return the code of ``steps(state, data, order)``, which calls ``run`` on each batch."""
    batch = "array[rows]"
    if is_sharded:
        batch = f"lax.with_sharding_constraint({batch}, by_rows)"
    one_step = [
        f"batch = [{batch} for array in data]",
        "outputs, is_bad = checked(run)(*state, *batch)",
        f"return outputs[:{n_state}], spoilt(outputs[{n_state}:], is_bad)",
    ]
    # The loop itself is much of the cost of a tiny step, and two steps in each turn halve that.
    is_tiny = sum(wire.size for wire in line.types) < _TINY
    body = indent_block("def step(state, rows):", one_step)
    body.append(f"return lax.scan(step, state, order, unroll={2 if is_tiny else 1})")
    return indent_block("def steps(state, data, order):", body)


def read_devices(devices: int | Sequence[Any] | None) -> tuple[Any, ...]:
    """Return the devices that a user listed or counted, or none if JAX is to use its default."""
    if devices is None:
        return ()
    jax = import_jax()
    if isinstance(devices, list | tuple):
        if not devices or not all(isinstance(device, jax.Device) for device in devices):
            raise KindError(
                f"devices is a number, or some of jax.devices(), not {short_repr(devices)}."
            )
        return tuple(dict.fromkeys(devices))
    count, present = read_whole_number(devices, "devices", 1), jax.devices()
    if count > len(present):
        raise InputError(
            f"JAX sees {pluralise(len(present), 'device')}, not {count}. To treat the CPU as "
            f"several, set JAX_NUM_CPU_DEVICES={count} before Python starts."
        )
    return tuple(present[:count])
