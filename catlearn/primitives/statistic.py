"""A statistic of the batch, with its running average: the one box that lets rows see each other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, final

import sympy as sp

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.boxes import source
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput, batch_size
from catlearn.primitives.noise import if_training
from catlearn.primitives.tracer import Tracer


@final
class Statistic(OneOutput, kind="statistic"):
    """A choice between its two sources: a running average, and one example's own mean.

    Outside `training` it outputs the running average. In training it outputs the mean, averaged
    over the rows of a batch, and the running average moves towards that by `momentum`. `lengths`
    are those of the axes that the mean was taken over. With `is_variance`, the mean is of squared
    deviations.
    """

    linearity = "linear"
    moves_state = True
    wire = source(0)

    def __init__(
        self,
        wire: Wire,
        lengths: Shape,
        momentum: sp.Expr,
        is_variance: bool,
        training: bool = False,
    ) -> None:
        if require_concrete(wire, "A statistic").kind != "real":
            raise InputError(f"A statistic is on a real wire, not on {wire}.")
        if not (momentum.is_Rational and 0 <= momentum <= 1):
            raise InputError(f"The momentum of a batch norm is from 0 to 1, not {momentum}.")
        self.lengths, self.momentum = lengths, momentum
        self.is_variance, self.training = is_variance, training
        super().__init__("variance" if is_variance else "mean", (wire, wire), (wire,), 1)

    @property
    def chosen(self) -> int:
        """The port whose value the box outputs."""
        return 1 if self.training else 0

    @property
    def reached(self) -> Sequence[int]:
        """The mean's port, in training. No gradient step is ever taken on a running average."""
        return [1] if self.training else []

    def in_training(self) -> Statistic:
        return Statistic(self.wire, self.lengths, self.momentum, self.is_variance, True)

    def moved(self, running: Tracer, value: Tracer) -> Tracer:
        """Return the running average after one step. A variance is first made unbiased."""
        count = math.prod(self.lengths)
        if count < 2:
            raise InputError(
                "Batch norm needs two values or more of each channel, and a batch has one. Choose "
                "a batch_size above 1 that does not leave a single row over."
            )
        factor = sp.Rational(count, count - 1) if self.is_variance else 1
        return (1 - self.momentum) * running + self.momentum * factor * value

    def exact(self, *args: Array) -> list[Array]:
        return [args[self.chosen]]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [args[self.chosen]]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None, change if self.training else None]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        rows, (running, value) = batch_size(args, mapped), args
        if mapped[0] and self.training:
            raise InputError("Running statistics are shared by a batch, so they have no rows.")
        if mapped[0]:
            return [running]
        lengths = rows, *self.lengths
        box = Statistic(self.wire, lengths, self.momentum, self.is_variance, self.training)
        return [box(running, value.mean(0)).broadcast_to(value.shape)]


def batch_normalise(
    x: Tracer,
    channels: int,
    mean: Tracer | None,
    variance: Tracer | None,
    momentum: float,
    eps: Any,
) -> Tracer:
    """Shift and scale `x` to mean 0 and variance 1, for each position along the axis `channels`.

    `mean` and `variance` are the running averages, which are used outside training. If they are
    None, the statistics of `x` itself are used there.
    """
    axes = tuple(axis for axis in range(x.ndim) if axis != channels)
    lengths = tuple(x.shape[axis] for axis in axes)
    spread = (x.shape[channels], *[1] * (x.ndim - 1 - channels))

    def statistic(running: Tracer | None, of: Tracer, *, is_variance: bool) -> Tracer:
        own = of.mean(axes) if axes else of
        box = Statistic(own.type, lengths, exact_number(momentum), is_variance)
        if running is None:
            return if_training(box(own.zeros_like(), own), own).reshape(spread)
        return box(running, own).reshape(spread)

    centred = x - statistic(mean, x, is_variance=False)
    squares = statistic(variance, x.combine("square", centred), is_variance=True)
    return centred * squares.formula("1/√({}· + {})", lambda v, e: 1 / sp.sqrt(v + e), squares, eps)
