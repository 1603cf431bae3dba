"""Turning the numbers, arrays and lists that traced code mixes with tracers into wires."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number, map_entries
from catlearn.data.entries import read_entries
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, short_repr
from catlearn.primitives.layout import join
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer, first_tracer


def constant_box(value: Any, whole: bool) -> Constant:
    """Return a box that outputs `value`. With `whole`, integers go on an integer wire."""
    array = read_entries(value, f"The constant {short_repr(value, 30)}")
    if array.dtype == object:
        array = _narrow_objects(array)
    if array.dtype.kind == "u" and (array >= 2**63).any():
        if whole:
            raise InputError(f"An integer wire holds int64, and {array.max()} is too large for it.")
        array = map_entries(lambda entry: sp.Integer(int(entry)), array)
    if array.dtype.kind in "bu":
        array = array.astype(np.int64)
    is_whole = (
        all(map(_is_length, array.flat)) if array.dtype == object else array.dtype.kind == "i"
    )
    wire = Wire("integer" if whole and is_whole else "real", array.shape)
    return Constant(array, wire)


def _narrow_objects(array: Array) -> Array:
    """Convert an object array to int64 or float64 if that loses nothing, or else to sympy."""
    if all(isinstance(n, int | np.integer) and -(2**63) <= n < 2**63 for n in array.flat):
        return array.astype(np.int64)
    if all(isinstance(entry, int | float) and not abs(entry) > 2**53 for entry in array.flat):
        return array.astype(np.float64)
    return map_entries(exact_number, array)


def _is_length(entry: sp.Expr) -> bool:
    return bool(entry.is_integer and entry.has(Dim))


def lift(builder: Builder, value: Any, *, whole: bool = False) -> Tracer:
    """Return a tracer, a constant or a nested list of both as one tracer of `builder`.

    A list is stacked. With `whole`, integer constants go on an integer wire.
    """
    if isinstance(value, Tracer):
        return value
    if first_tracer(value) is not None:
        return join([lift(builder, item, whole=whole) for item in value], 0, new_axis=True)
    return Tracer(builder, *builder.apply(constant_box(value, whole), ()))
