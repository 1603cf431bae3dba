"""Integers of a narrower type than the wire Z: booleans, int32 and its kin, and class numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import source
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, PositionError
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.tracer import Tracer

_TYPES = {"bool": (0, 1)} | {
    name: (int(np.iinfo(name).min), int(np.iinfo(name).max))
    for name in ("int8", "int16", "int32", "uint8", "uint16", "uint32")
}


@final
class InRange(OneOutput, kind="in range"):
    """The identity on the integers from `low` to `high`, which are those of the type `name`.

    It refuses any other number, so to the prover the range is a hypothesis.
    """

    wire = source(0)

    def __init__(self, name: str, wire: Wire, low: int, high: int) -> None:
        if wire.kind != "integer" or not low <= 0 <= high:
            raise InputError(f"A range is on an integer wire and holds 0, unlike {low} to {high}.")
        self.low, self.high = low, high
        super().__init__(name, (wire,), (wire,))

    def exact(self, *args: Array) -> list[Array]:
        numbers = [int(entry) for entry in args[0].flat if entry.is_Integer]
        checked_range(np.array(numbers, object), self.low, self.high)
        return [args[0]]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(checked_range, 'checked_range')}({args[0]}, {self.low}, {self.high})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [InRange(self.name, args[0].type, self.low, self.high)(*args)]


def checked_range(values: Array, low: int, high: int) -> Array:
    """Return `values`, after checking that all are in the range. Generated code calls this."""
    outside = (values < low) | (values > high)
    if outside.any():
        raise PositionError(
            f"The value {np.asarray(values)[outside].flat[0]} is outside the range from {low} to "
            f"{high}, which is all that the network takes there."
        )
    return values


def declare_type(x: Tracer, name: str) -> Tracer:
    """Declare that `x` has the NumPy type `name`, if that is narrower than its wire."""
    return InRange(name, x.type, *_TYPES[name])(x) if name in _TYPES and x.size else x


def declare_classes(x: Tracer, count: int) -> Tracer:
    """Declare that `x` lies from 0 to ``count - 1``. Unlike an index, it is never negative."""
    return InRange("class number", x.type, 0, count - 1)(x) if count and x.size else x
