"""A source of noise. As a map it gives its mean: `build.train_mode` makes it a wire to draw for."""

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
class Noise(Nullary, kind="noise", since=2):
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
        """The normal or uniform noise that it is a function of."""
        return Noise(self.wire, "uniform") if self.law == "keep" else self

    @property
    def of_seed(self) -> sp.Expr:
        """That function. Whatever real number it is given, its value is one that can be drawn."""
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
        return Noise(self.wire.with_shape((rows, *self.wire.shape)), self.law, self.rate)

    def exact(self, *args: Array) -> list[Array]:
        return [exact_full(self.wire.shape, _MEANS[self.law])]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.full({self.wire.shape}, {float(_MEANS[self.law])}, {emit.dtype(self.wire)})"]


def draw_noise(
    noise: Sequence[Noise], rows: int, seed: int, step: int, dtype: DTypeLike = float
) -> list[Array]:
    """Rows for the `seed` of each box. They depend on nothing but these arguments."""
    random = np.random.default_rng([seed, step, 1])  # the 1 sets it apart from that of init(seed)

    def draw(box: Noise) -> Array:
        if box.law == "normal":
            return random.standard_normal((rows, *box.wire.shape)).astype(dtype, copy=False)
        values = random.random((rows, *box.wire.shape)).astype(dtype, copy=False)
        # Rounding to float32 could reach 1.
        return np.minimum(values, 1 - np.finfo(values.dtype).epsneg, out=values)

    return list(map(draw, noise))


def noise_like(x: Tracer, law: Law, rate: float = 0) -> Tracer:
    return x.apply(Noise(Wire("real", x.shape), law, exact_number(rate)), [])[0]


def dropout(x: Tracer, rate: float) -> Tracer:
    return x * noise_like(x, "keep", rate)


def if_training(then: Tracer, otherwise: Tracer) -> Tracer:
    (mode,) = then.apply(Noise(SCALAR, "mode"), [])
    if then.type.kind == "integer":
        return then.combine("where", mode, then, otherwise)
    choice = sp.Piecewise((slot(1), slot(0) > 0), (slot(2), True))
    return elementwise("if training", choice, [mode, then, otherwise], tag="mode")
