"""Primitives that work along axes: sum, max, softmax and its logarithm, and log-sum-exp."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, final

import sympy as sp

from catlearn._pickles import keep_former_names
from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import Counts, source
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput, reduce_lanes
from catlearn.primitives.formula import elementwise, scale_change, substitute
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer


class Reduction(OneOutput):
    """An operation along `axes`, which are in increasing order.

    A subclass gives its `label`, and says by `drops_axes` whether the output loses those axes.
    `kept_shape` is the source's shape with each of them at length 1.
    """

    label: ClassVar[str]
    drops_axes: ClassVar[bool] = True
    memory, is_continuous = "new", True
    wire = source(0)

    def __init__(self, wire: Wire, axes: Counts) -> None:
        shape = require_concrete(wire, self.label).shape
        if list(axes) != [axis for axis in range(len(shape)) if axis in axes]:
            raise InputError(f"{self.label} cannot work along the axes {axes} of {wire}.")
        if self.linearity == "none" and any(shape[axis] == 0 for axis in axes):
            raise InputError(f"{self.label} needs at least one entry, and {wire} has none.")
        self.axes = axes
        self.kept_shape = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
        reduced = wire.with_shape(n for axis, n in enumerate(shape) if axis not in axes)
        super().__init__(self.label, (wire,), (reduced if self.drops_axes else wire,))

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [type(self)(args[0].type, tuple(axis + 1 for axis in self.axes))(*args)]


@final
class ReduceSum(Reduction, kind="total"):
    """The sum along the axes."""

    label = "Σ"
    linearity = "linear"

    def exact(self, *args: Array) -> list[Array]:
        return [reduce_lanes(sp.Add, args[0], self.axes)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{args[0]}.sum({self.axes})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        # Broadcasting puts back leading axes by itself.
        if self.axes != tuple(range(len(self.axes))):
            change = change.reshape(self.kept_shape)
        return [change.broadcast_to(args[0].shape)]


@final
class ReduceMax(Reduction, kind="max"):
    """The largest entry along the axes. Ties share its change equally, as in ``torch.amax``."""

    label = "max"

    def exact(self, *args: Array) -> list[Array]:
        def largest(*entries: sp.Expr) -> sp.Expr:
            return substitute(sp.Max(*map(slot, range(len(entries))), evaluate=False), entries)

        return [reduce_lanes(largest, args[0], self.axes)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{args[0]}.max({self.axes})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        winners = args[0] >= result.reshape(self.kept_shape)
        return [
            scale_change("max", winners, (change / winners.sum(self.axes)).reshape(self.kept_shape))
        ]


@final
class Softmax(Reduction, kind="softmax"):
    """``exp(x) / sum(exp(x))`` along the axes. Its code subtracts the maximum, against overflow."""

    label = "softmax"
    drops_axes = False

    def exact(self, *args: Array) -> list[Array]:
        powers = map_entries(sp.exp, args[0])
        return [powers / reduce_lanes(sp.Add, powers, self.axes).reshape(self.kept_shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        powers = emit.let(f"np.exp({args[0]} - {args[0]}.max({self.axes}, keepdims=True))")
        return [f"{powers} / {powers}.sum({self.axes}, keepdims=True)"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        mean = scale_change("softmax", result, change).sum(self.axes, keepdims=True)
        rule = slot(0) * (slot(1) - slot(2))
        return [elementwise("R[softmax]", rule, [result, change, mean], tag="derivative")]


@final
class LogSoftmax(Reduction, kind="log softmax"):
    """The logarithm of `Softmax`.

    It is a box of its own because for large x, x − logsumexp(x) would have few correct digits.
    """

    label = "log_softmax"
    drops_axes = False

    def exact(self, *args: Array) -> list[Array]:
        (total,) = LogSumExp(self.sources[0], self.axes).exact(*args)
        return [args[0] - total.reshape(self.kept_shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        shifted = emit.let(f"{args[0]} - {args[0]}.max({self.axes}, keepdims=True)")
        return [f"{shifted} - np.log(np.exp({shifted}).sum({self.axes}, keepdims=True))"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        softmax = Softmax(args[0].type, self.axes)(*args)
        return [change - scale_change(self.label, softmax, change.sum(self.axes, keepdims=True))]


@final
class LogSumExp(Reduction, kind="logsumexp"):
    """``log(sum(exp(x)))`` along the axes. Its code subtracts the maximum, against overflow."""

    label = "logsumexp"

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(sp.log, reduce_lanes(sp.Add, map_entries(sp.exp, args[0]), self.axes))]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        peak = emit.let(f"{args[0]}.max({self.axes}, keepdims=True)")
        shift = emit.let(f"np.where(np.isfinite({peak}), {peak}, 0)")
        total = f"np.exp({args[0]} - {shift}).sum({self.axes})"
        return [f"np.log({total}) + {shift}.reshape({self.targets[0].shape})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        softmax = Softmax(args[0].type, self.axes)(*args)
        return [scale_change(self.label, softmax, change.reshape(self.kept_shape))]


keep_former_names(__name__)
