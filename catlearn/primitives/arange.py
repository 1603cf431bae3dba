"""The constants that have a meaning at every size: an axis's positions, and the identity."""

from __future__ import annotations

from typing import final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import target
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError
from catlearn.primitives.base import Emitter, Nullary
from catlearn.primitives.tracer import Tracer


@final
class Arange(Nullary, kind="arange"):
    """The vector of integers 0, 1, ..., n − 1, where n may be a dim."""

    wire = target(0)

    def __init__(self, wire: Wire) -> None:
        if wire.kind != "integer" or len(wire.shape) != 1:
            raise InputError(f"Positions go on an integer vector, not on {wire}.")
        super().__init__("arange", (), (wire,))

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(sp.Integer, np.arange(self.wire.size))]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.arange({self.wire.size}, dtype={emit.dtype(self.wire)})"]


@final
class Eye(Nullary, kind="eye"):
    """The matrix with 1 where its two indices are equal, and 0 elsewhere."""

    wire = target(0)

    def __init__(self, wire: Wire) -> None:
        if wire.kind != "real" or len(wire.shape) != 2:
            raise InputError(f"The identity is a real matrix, unlike {wire}.")
        super().__init__("eye", (), (wire,))

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(sp.Integer, np.eye(*self.wire.shape, dtype=int))]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.eye(*{self.wire.shape}, dtype={emit.dtype(self.wire)})"]


def arange(anchor: Tracer, length: Length) -> Tracer:
    """Return the integers from 0 to ``length - 1``, in the diagram of `anchor`."""
    return anchor.apply(Arange(Wire("integer", (length,))), ())[0]
