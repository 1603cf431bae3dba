"""NumPy's rules for ``x[key]``, in terms of `Slice` and `Take`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn.diagram.objects import concrete
from catlearn.errors import KindError, PositionError, brief
from catlearn.primitives.indexing import Slice, check_indices, taken
from catlearn.primitives.tracer import Tracer


def subscript(x: Tracer, key: Any) -> Tracer:
    concrete(x.type, "Indexing")
    given = key if isinstance(key, tuple) else (key,)
    parts = [p for part in given for p in _parts(part)]
    _check_masks(x, given)
    has_arrays = any(isinstance(part, np.ndarray | Tracer) for part in parts)
    # Beside an array, an int counts as an array too. That decides where the new axes go.
    is_index = [has_arrays and isinstance(part, int | np.ndarray | Tracer) for part in parts]
    places = [k for k, flag in enumerate(is_index) if flag]
    adjacent = not places or places[-1] - places[0] + 1 == len(places)

    window: list[int | range] = []
    shape: list[int] = []
    indices: dict[int, Tracer] = {}
    for part in _one_per_axis(x, parts):
        if part is None:
            shape.append(1)
            continue
        length = x.shape[len(window)]
        if isinstance(part, slice):
            window.append(_positions(part, length))
            shape.append(len(_positions(part, length)))
            continue
        if not isinstance(part, Tracer):
            check_indices((length,), [np.asarray(part)])
        if has_arrays:
            indices[len(shape)] = x.constant(part, whole=True)
            window.append(range(length))
            shape.append(length)
        else:
            window.append(part % length)

    if window != [range(length) for length in x.shape]:
        x = Slice(x.type, tuple(window))(x)
    x = x.reshape(*shape)
    if not indices:
        return x
    others = [axis for axis in range(x.ndim) if axis not in indices]
    result = taken(x.transpose(*indices, *others), list(indices.values()))
    new, before = result.ndim - len(others), min(indices) if adjacent else 0
    return result.transpose(
        *range(new, new + before), *range(new), *range(new + before, result.ndim)
    )


def _parts(part: Any) -> list[Any]:
    if part is None or part is Ellipsis or isinstance(part, slice):
        return [part]
    if isinstance(part, Tracer):
        if part.is_boolean:
            raise KindError(
                "A mask that depends on the data would give an array of unknown length. Use "
                "ops.where(mask, x, 0), and for a mean divide its sum by mask.sum()."
            )
        if part.type.kind == "integer":
            return [part]
        raise KindError(
            f"An index must be on an integer wire such as Z(), not {part.type}. To choose entries "
            "by a condition, use ops.where(condition, a, b)."
        )
    array = np.asarray(part)
    if array.dtype == bool and array.ndim:
        return list(np.nonzero(array))
    if array.dtype.kind in "iu" or not array.size:
        return [array.astype(np.int64) if array.ndim else int(array)]
    raise KindError(f"Index with whole numbers, slices or lists of them, not {brief(part)}.")


def _check_masks(x: Tracer, given: Sequence[Any]) -> None:
    """A constant mask must have the lengths of the axes that it stands for."""
    spans = [0 if part is None or part is Ellipsis else len(_parts(part)) for part in given]
    axis = 0
    for part, span in zip(given, spans, strict=True):
        mask = np.asarray(part) if isinstance(part, list | tuple | np.ndarray) else None
        if mask is not None and mask.dtype == bool and mask.shape != x.shape[axis : axis + span]:
            raise PositionError(
                f"A mask of shape {mask.shape} does not fit {x.type} at axis {axis}."
            )
        axis += x.ndim - sum(spans) if part is Ellipsis else span


def _one_per_axis(x: Tracer, parts: list[Any]) -> list[Any]:
    dots = [k for k, part in enumerate(parts) if part is Ellipsis]
    missing = x.ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if missing < 0 or len(dots) > 1:
        raise PositionError(f"Too many indices for {x.type}, which has {x.ndim} axes.")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _positions(part: slice, length: int) -> range:
    ends = (part.start, part.stop, part.step)
    if part.step == 0 or not all(end is None or hasattr(end, "__index__") for end in ends):
        raise KindError(f"A slice needs whole numbers, and a step other than 0, unlike {part}.")
    return range(length)[slice(*(None if end is None else operator.index(end) for end in ends))]
