"""An arbitrary permutation of an axis. What is proved of it holds for every permutation."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Count, source
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError, read_text
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.tracer import Tracer


@final
class Shuffle(OneOutput, kind="shuffle"):
    """Entry i along `axis` is the source's entry σ(i), or with `inverse` σ⁻¹(i).

    σ depends on its `label` and the axis's length alone.
    """

    wire = source(0)
    linearity, meaning = "linear", "any permutation"

    def __init__(self, wire: Wire, axis: Count, label: str, inverse: bool = False) -> None:
        if axis >= len(require_concrete(wire, "shuffle").shape):
            raise InputError(f"There is no axis {axis} in {wire}.")
        self.axis, self.label, self.inverse = axis, label, inverse
        super().__init__(f"{label}⁻¹" if inverse else label, (wire,), (wire,))

    @property
    def example(self) -> Array:
        """The σ that evaluation uses: one cycle through all positions, chosen by the label."""

        def rank(position: int) -> bytes:
            return hashlib.sha256(f"{position} {self.label}".encode()).digest()

        cycle = np.array(sorted(range(self.wire.shape[self.axis]), key=rank), int)
        order = np.empty_like(cycle)
        order[cycle] = np.roll(cycle, -1 if self.inverse else 1)
        return order

    def exact(self, *args: Array) -> list[Array]:
        return [args[0].take(self.example, self.axis)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.take({args[0]}, {emit.bind(self.example, 'order')}, {self.axis})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [Shuffle(self.wire, self.axis, self.label, not self.inverse)(change)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [Shuffle(args[0].type, self.axis + 1, self.label, self.inverse)(*args)]


def shuffle(x: Tracer, axis: int = 0, name: str = "σ") -> Tracer:
    """Apply an arbitrary permutation to an axis. What is proved of it holds for every permutation.

    It is not random: evaluation uses one fixed example, which the name chooses.

    Args:
        x: An array.
        axis: The axis to permute.
        name: The name of the permutation. Axes of one length under one name are permuted alike.

    Returns:
        An array of the shape of `x`.
    """
    return Shuffle(x.type, x.axis(axis), read_text(name, "The name of a permutation"))(x)
