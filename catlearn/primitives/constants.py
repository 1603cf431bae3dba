"""Putting what users pass among tracers on wires of its own."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import exact_number, map_entries
from catlearn.data.entries import read_entries
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wire
from catlearn.errors import InputError, short_repr
from catlearn.primitives.layout import join
from catlearn.primitives.linear import Constant
from catlearn.primitives.tracer import Tracer, first_tracer


def constant_box(value: Any, whole: bool) -> Constant:
    """A box that gives `value`. With `whole`, integers go on an integer wire."""
    array = read_entries(value, f"The constant {short_repr(value, 30)}")
    if array.dtype == object:
        if all(isinstance(n, int | np.integer) and -(2**63) <= n < 2**63 for n in array.flat):
            array = array.astype(np.int64)
        elif all(isinstance(entry, int | float) and not abs(entry) > 2**53 for entry in array.flat):
            array = array.astype(np.float64)
        else:
            array = map_entries(exact_number, array)
    if array.dtype.kind == "u" and (array >= 2**63).any():
        if whole:
            raise InputError(f"An integer wire holds int64, and {array.max()} is too large for it.")
        array = map_entries(lambda entry: sp.Integer(int(entry)), array)
    if array.dtype.kind in "bu":
        array = array.astype(np.int64)
    is_whole = array.dtype.kind == "i" or (
        array.dtype == object and all(_is_length(x) for x in array.flat)
    )
    wire = Wire("integer" if whole and is_whole else "real", array.shape)
    return Constant(array, wire)


def _is_length(entry: sp.Expr) -> bool:
    return bool(entry.is_integer and entry.has(Dim))


def lift(builder: Builder, value: Any, *, whole: bool = False) -> Tracer:
    """A traced value, a list of them or a constant, on one wire. `whole` keeps integers on Z."""
    if isinstance(value, Tracer):
        return value
    if first_tracer(value) is not None:
        return join([lift(builder, item, whole=whole) for item in value], 0, new_axis=True)
    return Tracer(builder, *builder.apply(constant_box(value, whole), ()))
