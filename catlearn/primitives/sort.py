"""Sorting along an axis. The order is a primitive, and the sorted entries are a lookup by it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import source
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.formula import substitute
from catlearn.primitives.indexing import index_grids
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, numpy_function


@final
class ArgSort(OneOutput, kind="argsort", since=2):
    """The positions that sort the last axis. Equal entries keep their order, and nan comes last."""

    wire = source(0)
    memory = "new"

    def __init__(self, wire: Wire) -> None:
        if not require_concrete(wire, "Sorting").shape:
            raise InputError(f"Sorting needs an axis, and {wire} has none.")
        super().__init__("argsort", (wire,), (Wire("integer", wire.shape),))

    def exact(self, *args: Array) -> list[Array]:
        result = np.empty(self.wire.shape, dtype=object)
        for lane in np.ndindex(self.wire.shape[:-1]):
            result[lane] = _exact_order(list(args[0][lane]))
        return [result]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.argsort({args[0]}, -1, stable=True).astype({emit.dtype(self.targets[0])})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [None]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [ArgSort(args[0].type)(*args)]


def _exact_order(entries: list[sp.Expr]) -> list[sp.Expr]:
    places = range(len(entries))
    if all(entry.is_comparable for entry in entries):
        return list(map(sp.Integer, sorted(places, key=entries.__getitem__)))

    def holds(condition: sp.Basic, *values: sp.Expr) -> sp.Expr:
        return substitute(sp.Piecewise((1, condition), (0, True)), values)

    def rank(k: int) -> sp.Expr:
        x, y = slot(0), slot(1)
        others = (j for j in places if j != k)
        return sp.Add(*(holds(x <= y if j < k else x < y, entries[j], entries[k]) for j in others))

    ranks = list(map(rank, places))
    # 1 where the rank is j, and 0 at any other whole number.
    return [
        sp.Add(*(k * substitute(sp.Max(0, 1 - abs(slot(0) - j)), [ranks[k]]) for k in places))
        for j in places
    ]


@numpy_function
def argsort(x: Tracer, axis: int | None = -1, kind: str | None = None) -> Tracer:
    """The positions that sort `x` along an axis. Equal entries keep their order, in any `kind`."""
    x, axis = (x.flatten(), 0) if axis is None else (x, x.axis(axis))
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    moved = x.transpose(order)
    return ArgSort(moved.type)(moved).transpose(order)


@numpy_function
def sort(x: Tracer, axis: int | None = -1) -> Tracer:
    """`x` in increasing order along an axis."""
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    return take_along_axis(x, argsort(x, axis), axis)


@numpy_function
def take_along_axis(x: Tracer, indices: Tracer, axis: int = -1) -> Tracer:
    key: list[object] = [*index_grids(x, x.shape)]
    key[x.axis(axis)] = indices
    return x[tuple(key)]
