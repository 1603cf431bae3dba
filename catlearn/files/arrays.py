"""The table of arrays in a file. Floats keep every bit, and exact entries stay exact.

An array's numbers are stored in one of three ways: as JSON `values`, as a `member` of the archive,
or as `base64` text.
"""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Mapping

import numpy as np

from catlearn.data.arrays import Array
from catlearn.errors import InputError
from catlearn.files import checks
from catlearn.files.checks import Json
from catlearn.files.expressions import ExpressionReader, ExpressionWriter

TYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
)
_MAX_DECIMAL_ENTRIES = 1000
# The types that an entry may have in JSON, by the `kind` of its dtype. For integers it is int.
_JSON_TYPES: Mapping[str, tuple[type, ...]] = {"b": (bool,), "f": (int, float)}


def write_array(
    array: Array, expressions: ExpressionWriter, members: dict[str, bytes] | None
) -> Json:
    """Return the entry for `array`.

    If its numbers are stored as bytes, they are added to `members`, the members of the archive. A
    text file has None for those, and takes base64.
    """
    if array.dtype == object:
        values = [
            float(entry).hex() if _is_float(entry) else expressions.add(entry)
            for entry in array.flat
        ]
        return {"type": "exact", "shape": array.shape, "values": values}
    if array.dtype.name not in TYPES:
        raise InputError(f"a file cannot hold {array.dtype} numbers. Convert them to float64.")
    header = {"type": array.dtype.name, "shape": array.shape}
    if array.size <= _MAX_DECIMAL_ENTRIES and _survives_json(array):
        return {**header, "values": array.ravel().tolist()}
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    if members is None:
        return {**header, "base64": base64.b64encode(data).decode(), "crc32": zlib.crc32(data)}
    name = f"arrays/{len(members)}"
    members[name] = data
    return {**header, "member": name}


def read_array(entry: Json, expressions: ExpressionReader, members: dict[str, bytes]) -> Array:
    """Return the array of an entry. Its member is removed from `members`, so none is used twice."""
    keys = _storage_keys(entry)
    kind, lengths, stored, *checksum = checks.record(entry, "type", "shape", *keys)
    shape = checks.shape(lengths)
    if kind == "exact":
        return _read_exact(checks.row(stored, math.prod(shape)), expressions).reshape(shape)
    dtype = np.dtype(checks.one_of(kind, TYPES, "type of number"))
    if "values" in keys:
        return _read_decimals(checks.row(stored, math.prod(shape)), dtype).reshape(shape)
    if "member" in keys:
        data = _pop_member(members, checks.text(stored))
    else:
        data = base64.b64decode(checks.text(stored), validate=True)
        if [zlib.crc32(data)] != checksum:
            raise InputError("the data does not match its checksum.")
    if len(data) != math.prod(shape) * dtype.itemsize:
        raise InputError(f"{len(data):,} bytes are not an array of {dtype} with shape {shape}.")
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype, copy=False).reshape(shape)


def compact(array: Array) -> Array:
    """Convert an object array whose entries are floats or NumPy numbers of one type to that type.

    A parameter that is given as a list of floats arrives as such an array. Any other is returned.
    """
    if array.dtype != object:
        return array
    kinds = set(map(type, array.flat))
    if len(kinds) == 1 and issubclass(kind := kinds.pop(), float | np.number):
        return array.astype(kind)
    return array


def _storage_keys(entry: Json) -> tuple[str, ...]:
    """Return the keys under which an entry should hold its numbers."""
    if "values" not in entry:
        if "member" in entry:
            return ("member",)
        if "base64" in entry:
            return ("base64", "crc32")
    return ("values",)


def _is_float(entry: object) -> bool:
    return isinstance(entry, float | np.floating)


def _survives_json(array: Array) -> bool:
    """Whether any JSON tool keeps these numbers. Many drop the sign of zero, or round integers."""
    if array.dtype.kind == "f":
        return bool(np.isfinite(array).all() and not np.signbit(array[array == 0]).any())
    return bool((np.abs(array.astype(np.float64)) < 2**53).all())


def _read_decimals(values: list[Json], dtype: np.dtype[np.generic]) -> Array:
    """Return JSON numbers as a flat array, refusing any that `dtype` cannot hold."""
    for value in values:
        if type(value) not in _JSON_TYPES.get(dtype.kind, (int,)) or not math.isfinite(value):
            raise checks.unexpected(f"a {dtype}", value)
    with np.errstate(over="raise"):
        return np.array(values, dtype)


def _read_exact(values: list[Json], expressions: ExpressionReader) -> Array:
    """Return a flat object array, from floats in hexadecimal and positions of expressions."""
    array = np.empty(len(values), dtype=object)
    for k, value in enumerate(values):
        array[k] = float.fromhex(value) if type(value) is str else expressions.take(value)
    return array


def _pop_member(members: dict[str, bytes], name: str) -> bytes:
    if name not in members:
        raise checks.unexpected("the name of an unused member of the archive", name)
    return members.pop(name)
