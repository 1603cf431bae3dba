"""What is known of each value of a graph while it is imported."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape, Wire
from catlearn.errors import InputError, LimitError, short_repr
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer

MAX_AXES = 24
MAX_ENTRIES = 2**36

DType = np.dtype[Any]

# Element types by their numbers in ONNX. 16 is bfloat16, which NumPy lacks and float32 contains.
ELEMENT_TYPES: dict[int, DType] = {
    number: np.dtype(name)
    for number, name in {
        **{1: "float32", 10: "float16", 11: "float64", 16: "float32", 9: "bool"},
        **{3: "int8", 5: "int16", 6: "int32", 7: "int64", 2: "uint8", 4: "uint16", 12: "uint32"},
    }.items()
}


@final
@dataclass(eq=False)
class OnnxValue:
    """An input, a constant, a weight or the result of a node.

    If its shape or its element type is unknown, its wire is abstract.
    """

    dtype: DType | None
    shape: Shape | None
    stored: Array | None = None  # the entries of a constant or of a weight
    weight: str = ""  # the name of a weight, which becomes a parameter when it is first used
    traced: Tracer | None = None  # its wire, once it has one
    fingerprint: str = ""  # of a constant whose entries cannot be read

    @staticmethod
    def of(array: Any) -> OnnxValue:
        """Return the constant with these entries."""
        array = np.asarray(array)
        return OnnxValue(array.dtype, array.shape, array)

    @property
    def is_constant(self) -> bool:
        return self.stored is not None and not self.weight

    @property
    def float_bits(self) -> int:
        """The width of its floats in bits, or 0 if it holds none."""
        return 8 * self.dtype.itemsize if self.dtype is not None and self.dtype.kind == "f" else 0

    @property
    def wire(self) -> Wire:
        if self.dtype is None or self.shape is None:
            return Wire("abstract", (), "?")
        return Wire("real" if self.dtype.kind == "f" else "integer", self.shape)

    @cached_property
    def box(self) -> Constant:
        assert self.stored is not None
        # The usual label lists the entries, and an empty array can have billions of empty rows.
        return Constant(widen(self.stored), self.wire, None if self.stored.size else "empty")


def widen(array: Array) -> Array:
    """Return the same numbers, in a type that wires carry."""
    if array.dtype.kind != "f":
        return array.astype(np.int64, copy=False)
    return array.astype(np.float32) if array.dtype == np.float16 else array


def check_shape(lengths: Iterable[int], what: str) -> Shape:
    """Return `lengths` as a shape, or refuse a negative or huge one. `what` begins the message."""
    shape = tuple(lengths)
    if len(shape) > MAX_AXES:
        raise LimitError(f"{what} has {len(shape):,} axes, and the limit is {MAX_AXES}.")
    if min(shape, default=0) < 0:
        raise InputError(f"{what} has a negative length in its shape {short_repr(shape)}.")
    if math.prod(filter(None, shape)) > MAX_ENTRIES:
        raise LimitError(f"{what} has the shape {short_repr(shape)}, past {MAX_ENTRIES:,} entries.")
    return shape
