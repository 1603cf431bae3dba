"""A source of noise, and the box that tells whether a net is being trained.

Evaluated as a map, a noise box gives its mean. For training, `build.train_mode` replaces it by an
input wire, which is filled with new draws at each step.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, final

import numpy as np
import sympy as sp
from numpy.typing import DTypeLike

from catlearn.data.arrays import Array, exact_full, exact_number
from catlearn.diagram.boxes import target
from catlearn.diagram.objects import SCALAR, Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Emitter, Nullary
from catlearn.primitives.formula import elementwise
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer

Law = Literal["normal", "uniform", "keep", "mode"]
_MEANS = {"normal": sp.S.Zero, "uniform": sp.S.Half, "keep": sp.S.One, "mode": sp.S.Zero}
_NAMES = {"normal": "𝒩(0, 1)", "uniform": "𝒰(0, 1)", "keep": "mask", "mode": "training"}


@final
class Noise(Nullary, kind="noise"):
    """Independent entries: standard normal, uniform on [0, 1), or the mask of a dropout.

    An entry of a mask is 0 with the probability `rate`, and otherwise 1 / (1 − rate). The law
    "mode" is no draw at all: every such box is 1 in training, and 0 outside it.
    """

    wire = target(0)
    meaning = "random"

    def __init__(self, wire: Wire, law: Law, rate: sp.Expr = sp.S.Zero) -> None:
        if require_concrete(wire, "Noise").kind != "real":
            raise InputError(f"Noise is on a real wire such as R(3), not on {wire}.")
        if not (rate.is_Rational and 0 <= rate <= 1):
            raise InputError(f"A dropout's rate is from 0 to 1, not {rate}.")
        self.law, self.rate = law, rate
        super().__init__(_NAMES[law], (), (wire,))

    @property
    def seed(self) -> Noise:
        """The noise that is actually drawn for this box: uniform for a mask, and else itself."""
        return Noise(self.wire, "uniform") if self.law == "keep" else self

    @property
    def of_seed(self) -> sp.Expr:
        """The formula for this box's value, with its `seed` in slot 0.

        Whatever real number is put in the slot, the result is a value that the box can give.
        """
        u = slot(0)
        if self.law == "mode":
            return sp.Piecewise((1, u > 0), (0, True))
        if self.law == "keep":
            if not self.rate:
                return sp.S.One
            kept = 1 / (1 - self.rate) if self.rate < 1 else 0
            return sp.Piecewise((kept, u >= self.rate), (0, True))
        return sp.Min(sp.Max(u, 0), 1) if self.law == "uniform" else u

    def on_rows(self, rows: int) -> Noise:
        """Return the same noise for a batch, with an independent draw for each row."""
        return Noise(self.wire.with_shape((rows, *self.wire.shape)), self.law, self.rate)

    def exact(self, *args: Array) -> list[Array]:
        return [exact_full(self.wire.shape, _MEANS[self.law])]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.full({self.wire.shape}, {float(_MEANS[self.law])}, {emit.dtype(self.wire)})"]


def draw_noise(
    noise: Sequence[Noise], rows: int, seed: int, step: int, dtype: DTypeLike = float
) -> list[Array]:
    """Draw `rows` rows for each box's `Noise.seed`. They depend on these arguments alone."""
    random = np.random.default_rng([seed, step, 1])  # the 1 sets it apart from that of init(seed)

    def draw(box: Noise) -> Array:
        if box.law == "normal":
            return random.standard_normal((rows, *box.wire.shape)).astype(dtype, copy=False)
        values = random.random((rows, *box.wire.shape)).astype(dtype, copy=False)
        # Rounding to float32 could reach 1.
        return np.minimum(values, 1 - np.finfo(values.dtype).epsneg, out=values)

    return list(map(draw, noise))


def noise_like(x: Tracer, law: Law, rate: float = 0) -> Tracer:
    """Return real noise of the shape of `x`."""
    return x.apply(Noise(Wire("real", x.shape), law, exact_number(rate)), [])[0]


def dropout(x: Tracer, rate: float) -> Tracer:
    """Set each entry to 0 with the probability `rate`, and scale the others to keep the mean."""
    return x * noise_like(x, "keep", rate)


def if_training(then: Tracer, otherwise: Tracer) -> Tracer:
    """Return a value that is `then` in training, and `otherwise` outside it."""
    (mode,) = then.apply(Noise(SCALAR, "mode"), [])
    if then.type.kind == "integer":
        return then.combine("where", mode, then, otherwise)
    choice = sp.Piecewise((slot(1), slot(0) > 0), (slot(2), True))
    return elementwise("if training", choice, [mode, then, otherwise], tag="mode")
