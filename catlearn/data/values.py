"""Users' values on the way in and out of a map, checked against the wires.

A map is evaluated *numerically*, in one precision, if it is given a float or a NumPy value and no
symbol. Otherwise it is evaluated *exactly*, with sympy.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number, map_entries
from catlearn.data.entries import check_bits, is_symbolic, read_entries
from catlearn.diagram.objects import Wire, Wires, check_fixed, format_wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, pluralise, short_repr, shorten


def read_params(wiring: Wiring, p: Any) -> list[Array]:
    """Return an array for each parameter wire, from a tuple or from a dict by name."""
    check_fixed(wiring.source_types)
    names = wiring.param_names
    expected = f"{pluralise(len(names), 'parameter')} ({shorten(', '.join(names), 80)})"
    if isinstance(p, Mapping):
        if set(p) != set(names):
            raise InputError(f"Expected {expected}, and got the names {short_repr(list(p))}.")
        p = [p[name] for name in names]
    if isinstance(getattr(p, "params", None), tuple):
        raise KindError("p is the parameters, and this is a whole run. Pass run.params.")
    if not _is_sequence(p):
        raise KindError(
            f"p is a tuple, one entry for each parameter wire: here {expected}, not "
            f"{short_repr(p)}. Write (w,) for one and () for none; f.init() makes a starting p."
        )
    if len(p) != len(names):
        raise InputError(f"Expected {expected}, and p has {len(p)}. f.init() makes a starting p.")
    given = zip(p, wiring.param_types, names, strict=True)
    return [read_wire(value, wire, f"The parameter {name}") for value, wire, name in given]


def read_values(wires: Wires, value: Any, what: str) -> list[Array]:
    """Return an array for each wire. `value` is bare for one wire, and otherwise a tuple."""
    if len(wires) == 1:
        return [read_wire(value, wires[0], f"The {what}")]
    if not _is_sequence(value) or len(value) != len(wires):
        raise InputError(
            f"The {what} is a tuple with one entry for each wire of {format_wires(wires)}, so "
            f"{len(wires)} in all, not {short_repr(value)}."
        )
    return [
        read_wire(entry, wire, f"Wire {k + 1} of {len(wires)} of the {what}")
        for k, (entry, wire) in enumerate(zip(value, wires, strict=True))
    ]


def read_wire(value: Any, wire: Wire, what: str) -> Array:
    """Return `value` as an array, refusing a shape or an entry that does not fit `wire`."""
    check_fixed([wire])
    array = read_entries(value, what)
    if isinstance(value, sp.MatrixBase) and len(wire.shape) == 1 and 1 in array.shape:
        array = array.ravel()
    if wire.kind == "abstract" and (array.ndim or _is_float(array[()])):
        raise InputError(
            f"{what} is on the abstract wire {wire}, which takes one symbol for its whole vector. "
            "For numbers, use a wire such as R(3)."
        )
    if array.shape != wire.shape:
        raise _shape_error(array, wire, what)
    if wire.kind == "bit":
        check_bits(array, what)
    if wire.kind == "integer" and array.dtype.kind in "fO":
        for entry in array.flat:
            if exact_number(entry).is_number and not exact_number(entry).is_Integer:
                raise InputError(f"{what} is on the integer wire {wire}, and holds {entry}.")
    return array


def _shape_error(array: Array, wire: Wire, what: str) -> InputError:
    given = f"an array of shape {array.shape}" if array.ndim else "a single number"
    wanted = f"have shape {wire.shape}" if wire.shape else "be a single number"
    has_rows = what == "The input" and array.ndim and array.shape[1:] == wire.shape
    hint = " For many rows, use f.predict(p, xs)." if has_rows else ""
    return InputError(f"{what} is on the wire {wire} and must {wanted}, but is {given}.{hint}")


def python_entries(arrays: Iterable[Array]) -> list[Any]:
    """Return the entries that did not come in a numeric array."""
    return [entry for array in arrays if array.dtype == object for entry in array.flat]


def is_numeric(arrays: Sequence[Array]) -> bool:
    """Return whether a map is evaluated numerically on these arrays, and not exactly."""
    loose = python_entries(arrays)
    if any(map(is_symbolic, loose)):
        return False
    return any(array.dtype != object for array in arrays) or any(map(_is_float, loose))


def choose_dtype(arrays: Sequence[Array], wires: Wires) -> np.dtype[Any]:
    """Return float32 if every NumPy value on a real wire is float32, and otherwise float64.

    Python's own numbers have no say, and with only those it is float64.
    """
    stated = {a.dtype for a, wire in zip(arrays, wires, strict=True) if wire.kind == "real"}
    only_single = stated - {np.dtype(object)} == {np.dtype(np.float32)}
    return np.dtype(np.float32 if only_single else np.float64)


def convert_values(
    values: Iterable[Any], wires: Iterable[Wire], dtype: np.dtype[Any] | None
) -> list[Array]:
    """Return each value in the type of number that its wire takes, or without `dtype` exactly."""
    if dtype is None:
        return [map_entries(exact_number, value) for value in values]
    return [as_numbers(np.asarray(x), wire, dtype) for x, wire in zip(values, wires, strict=True)]


def as_numbers(array: Array, wire: Wire, dtype: np.dtype[Any]) -> Array:
    """Return `array` as int64 on a wire of whole numbers, and otherwise as `dtype`."""
    wanted = np.dtype(np.int64) if wire.is_whole else dtype
    with suppress(OverflowError, TypeError):
        # NumPy would wrap around, where Python's own numbers raise.
        if not wire.is_whole or array.dtype.kind in "biO" or not outside_int64(array).any():
            return array.astype(wanted, copy=False)
    kind = "a 64-bit integer, from −2⁶³ to 2⁶³ − 1" if wire.is_whole else f"a {dtype}"
    raise InputError(f"The value {short_repr(array.tolist())} does not fit {kind}.")


def outside_int64(array: Array) -> Array:
    """Return for each entry whether it is too large or too small for int64."""
    wide = array.astype(np.float64) if array.dtype == np.float16 else array
    return np.asarray((wide < -(2**63)) | (wide >= 2**63), bool)


def to_user_value(array: Array) -> Any:
    """Return a copy of an array, or with no axes a Python number. A float32 stays NumPy's."""
    if array.ndim:
        return np.array(array)
    return array[()] if array.dtype == np.float32 else array.item()


def unwrap_single(values: tuple[Any, ...]) -> Any:
    """Return the only value if there is exactly one, and otherwise the tuple."""
    return values[0] if len(values) == 1 else values


def _is_float(entry: object) -> bool:
    return isinstance(entry, float | np.number)


def _is_sequence(value: object) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
