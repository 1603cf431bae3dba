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
from catlearn.primitives.tracer import Tracer


@final
class ArgSort(OneOutput, kind="argsort"):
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
    """Return the positions that sort `entries`, as formulas if the entries cannot be compared."""
    positions = range(len(entries))
    if all(entry.is_comparable for entry in entries):
        return list(map(sp.Integer, sorted(positions, key=entries.__getitem__)))

    def precedes(j: int, k: int) -> sp.Expr:
        """Return 1 if entry j is sorted before entry k, and 0 if not."""
        condition = slot(0) <= slot(1) if j < k else slot(0) < slot(1)
        return substitute(sp.Piecewise((1, condition), (0, True)), (entries[j], entries[k]))

    ranks = [sp.Add(*(precedes(j, k) for j in positions if j != k)) for k in positions]

    def has_rank(k: int, rank: int) -> sp.Expr:
        """Return 1 if entry k is sorted to the position `rank`, and 0 if not."""
        return substitute(sp.Max(0, 1 - abs(slot(0) - rank)), [ranks[k]])

    return [sp.Add(*(k * has_rank(k, rank) for k in positions)) for rank in positions]


def argsort(x: Tracer, axis: int | None = -1, kind: str | None = None) -> Tracer:
    """Return the positions that would sort `x` along an axis, in increasing order.

    Args:
        x: An array.
        axis: The axis to sort along, or None to flatten `x` first.
        kind: Ignored, and accepted because NumPy has it. Equal entries always keep their order.

    Returns:
        Integers in the shape of `x`, or a vector if `axis` is None. No gradient goes back through
            them.

    >>> from catlearn import ops
    >>> ops.argsort([30, 10, 20]).tolist()
    [1, 2, 0]
    """
    x, axis = (x.flatten(), 0) if axis is None else (x, x.axis(axis))
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    moved = x.transpose(order)
    return ArgSort(moved.type)(moved).transpose(order)


def sort(x: Tracer, axis: int | None = -1) -> Tracer:
    """Sort `x` along an axis, in increasing order, with nan last.

    Args:
        x: An array.
        axis: The axis to sort along, or None to flatten `x` first.

    Returns:
        An array of the shape of `x`, or a vector if `axis` is None. The gradient of each entry goes
            back to the place that it came from.
    """
    x, axis = (x.flatten(), 0) if axis is None else (x, axis)
    return take_along_axis(x, argsort(x, axis), axis)


def take_along_axis(x: Tracer, indices: Tracer, axis: int = -1) -> Tracer:
    """Look up entries along one axis, with separate indices for each position on the others."""
    key: list[object] = [*index_grids(x, x.shape)]
    key[x.axis(axis)] = indices
    return x[tuple(key)]
