"""The leaves of a tree as arrays on wires, and the precision to work in."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from catlearn.diagram.objects import Wire, Wires
from catlearn.errors import InputError, KindError
from catlearn.model.methods import Signature
from catlearn.model.trees import Leaf, Tree
from catlearn.morphism.base import Morphism
from catlearn.primitives.base import Array
from catlearn.primitives.entries import entries
from catlearn.run.values import as_numbers, is_numeric, read_wire

T = TypeVar("T")
M = TypeVar("M", bound=Morphism)


class Values(NamedTuple):
    tree: Tree
    arrays: list[Array]

    def signature(self, skip: int = 0) -> Signature:
        """Its wires, without the first so many axes. Only what is stated to be so is an integer."""
        pairs = zip(self.tree.leaves, self.arrays, strict=True)
        return Signature(self.tree.structure, tuple(wire_of(*pair, skip) for pair in pairs))

    def traced(self, trace: Callable[[Signature], T], skip: int = 0) -> tuple[T, Signature]:
        """Trace with these values as reals, or if that fails with the whole ones as integers.

        Integers that nothing is stated of may be measurements, which must not overflow, or indices.
        """
        signature = self.signature(skip)
        try:
            return trace(signature), signature
        except KindError:
            ranks = list(map(_likeness_to_indices, self.tree.leaves, self.arrays))
            wires = tuple(
                Wire("integer", wire.shape) if rank == max(1, *ranks) else wire
                for rank, wire in zip(ranks, signature.wires, strict=True)
            )
            if wires == signature.wires:
                raise
        return trace(signature._replace(wires=wires)), signature._replace(wires=wires)


def read_leaves(tree: Tree) -> Values:
    arrays = [entries(leaf.value, leaf.place) for leaf in tree.leaves]
    pairs = zip(tree.leaves, arrays, strict=True)
    return Values(tree, [read_wire(a, wire_of(leaf, a), leaf.place) for leaf, a in pairs])


def wire_of(leaf: Leaf, array: Array, skip: int = 0) -> Wire:
    return Wire("integer" if leaf.hint.is_whole else "real", array.shape[skip:])


def check_finite(values: Values) -> None:
    for leaf, array in zip(values.tree.leaves, values.arrays, strict=True):
        floats = [x for x in array.flat if isinstance(x, float)] if array.dtype == object else array
        if not np.isfinite(floats).all():
            raise InputError(f"{leaf.place} holds nan or an infinity.")


def _stated_precision(number_types: Collection[Any]) -> np.dtype[Any] | None:
    """The widest of float32 and float64 that is stated. `float` is float64 where neither is."""
    stated = [kind for kind in (np.float64, np.float32, float) if kind in number_types]
    return np.dtype(stated[0]) if stated else None


def precision(number_types: Collection[Any], given: Iterable[Values]) -> np.dtype[Any]:
    """The stated one; or else float32 if every array of floats is, and otherwise float64."""
    found = {
        array.dtype
        for values in given
        for leaf, array in zip(values.tree.leaves, values.arrays, strict=True)
        if array.dtype.kind == "f" and hasattr(leaf.value, "__array__")
    }
    usual = np.dtype(np.float32 if found == {np.dtype(np.float32)} else np.float64)
    return _stated_precision(number_types) or usual


def as_stated(arrays: list[Array], wires: Wires, number_types: Collection[Any]) -> list[Array]:
    """The arrays in the stated precision. Fractions and symbols stay exact, as in every map."""
    dtype = _stated_precision(number_types)
    loose = (entry for array in arrays if array.dtype == object for entry in array.flat)
    if dtype is None or not (is_numeric(arrays) or all(type(entry) is int for entry in loose)):
        return arrays
    return [as_numbers(array, wire, dtype) for array, wire in zip(arrays, wires, strict=True)]


@lru_cache(maxsize=64)
def remembered(f: M) -> M:
    """An equal morphism from an earlier call, whose code is compiled already, or else `f`.

    Methods are traced anew every time, because they may read a global that has changed.
    """
    return f


def _likeness_to_indices(leaf: Leaf, array: Array) -> int:
    """2 for integers, 1 for floats that are all whole, as labels from a text file are, or 0."""
    if leaf.hint.number_type is not None:
        return 0
    if array.dtype.kind == "f":
        return int(bool(((np.abs(array) < 2**24) & (array == np.round(array))).all()))
    return 2 * (array.dtype != object or all(hasattr(entry, "__index__") for entry in array.flat))
