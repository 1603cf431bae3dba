"""Rolling an array round an axis. It is the pattern for a new primitive."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Count
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError, read_whole_number, short_repr
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.tracer import Axes, Tracer, numpy_function, unpack_numbers


@final
class Roll(OneOutput, kind="roll", since=2):
    linearity, movement, memory = "linear", "selects", "new"

    def __init__(self, wire: Wire, shift: int, axis: Count) -> None:
        if axis >= len(require_concrete(wire, "roll").shape):
            raise InputError(f"There is no axis {axis} in {wire}.")
        self.wire, self.shift, self.axis = wire, shift, axis
        super().__init__("roll", (wire,), (wire,))

    def exact(self, *args: Array) -> list[Array]:
        return [np.roll(args[0], self.shift, self.axis)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.roll({args[0]}, {self.shift}, {self.axis})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [roll(change, -self.shift, self.axis)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [roll(args[0], self.shift, self.axis + 1)]


@numpy_function
def roll(x: Tracer, shift: int | Sequence[int], axis: Axes = None) -> Tracer:
    """`x` moved towards the end of an axis, with what drops off coming back in at the start."""
    if axis is None:
        return roll(x.flatten(), shift, 0).reshape(x.shape)
    shifts = [read_whole_number(each, "A shift", -(2**48)) for each in unpack_numbers((shift,))]
    axes = list(map(x.axis, unpack_numbers((axis,))))
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InputError(
            f"Give one shift for each of the axes {short_repr(axis)}, not {short_repr(shift)}."
        )
    for by, along in np.broadcast(shifts, axes):
        x = Roll(x.type, int(by), int(along))(x)
    return x
