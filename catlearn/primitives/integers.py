"""The two ways of rounding onto an integer wire. No change flows back through either."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import source
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput, align_rows
from catlearn.primitives.formula import broadcast_wire
from catlearn.primitives.tracer import Tracer


@final
class Truncate(OneOutput, kind="truncate"):
    """The conversion of reals to integers that drops what follows the point."""

    wire = source(0)

    def __init__(self, wire: Wire) -> None:
        super().__init__(
            "integer", (require_concrete(wire, "Rounding"),), (Wire("integer", wire.shape),)
        )

    @property
    def takes_bits(self) -> bool:
        return True

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(lambda x: sp.sign(x) * sp.floor(abs(x)), args[0])]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{args[0]}.astype({emit.dtype(self.targets[0])})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [Truncate(args[0].type)(*args)]


@final
class Quotient(OneOutput, kind="quotient"):
    """Integer division, rounding down. It is exact where a float would lose digits."""

    first = source(0)
    second = source(1)

    def __init__(self, first: Wire, second: Wire) -> None:
        if first.kind != "integer" or second.kind != "integer":
            raise InputError(f"Integer division takes integer wires, not {first} and {second}.")
        super().__init__("//", (first, second), (broadcast_wire("//", (first, second)),))

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(lambda x, y: sp.floor(x / y) if y != 0 else sp.nan, *args)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.floor_divide({args[0]}, {args[1]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None, None]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        first, second = align_rows(args, mapped, len(self.targets[0].shape))
        return [Quotient(first.type, second.type)(first, second)]


def as_integer(x: Tracer) -> Tracer:
    """Return `x` on an integer wire, rounded towards 0. Booleans become the integers 0 and 1."""
    return Tracer(x.builder, x.wire) if x.type.kind == "integer" else Truncate(x.type)(x)


def quotient(x: Tracer, y: Tracer) -> Tracer:
    """Return ``x // y`` for two integer wires."""
    return Quotient(x.type, y.type)(x, y)
