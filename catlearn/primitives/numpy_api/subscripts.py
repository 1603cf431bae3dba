"""NumPy's rules for ``x[key]``, in terms of `Slice` and `Take`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
import sympy as sp

from catlearn.diagram.dims import (
    DimRange,
    Length,
    as_length,
    is_fixed,
    is_less,
    length_of,
    make_range,
    normalise_length,
)
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import KindError, PositionError, read_whole_number, short_repr
from catlearn.primitives.indexing import Positions, Slice, Window, check_indices, taken_type
from catlearn.primitives.tracer import Tracer


def subscript(x: Tracer, key: Any) -> Tracer:
    require_concrete(x.type, "Indexing")
    given = key if isinstance(key, tuple) else (key,)
    parts = [p for part in given for p in _parts(part)]
    _check_masks(x, given)
    has_arrays = any(isinstance(part, np.ndarray | Tracer) for part in parts)
    # Beside an array, an int counts as an array too. That decides where the new axes go.
    is_index = [
        has_arrays and isinstance(part, int | sp.Expr | np.ndarray | Tracer) for part in parts
    ]
    places = [k for k, flag in enumerate(is_index) if flag]
    adjacent = not places or places[-1] - places[0] + 1 == len(places)

    window: list[Positions] = []
    shape: list[int] = []
    indices: dict[int, Tracer] = {}
    assumes: list[Length] = []
    for part in _one_per_axis(x, parts):
        if part is None:
            shape.append(1)
            continue
        length = x.shape[len(window)]
        if isinstance(part, slice):
            window.append(positions_of(part, length))
            shape.append(length_of(window[-1]))
            assumes += [_sign_margin(end) for end in (part.start, part.stop) if end is not None]
            continue
        if not isinstance(part, Tracer | sp.Expr):
            check_indices((length,), [np.asarray(part)])
        if has_arrays:
            indices[len(shape)] = x.constant(part, whole=True)
            window.append(make_range(0, length))
            shape.append(length)
        else:
            window.append(_from_start(part, length))
            assumes.append(_sign_margin(part))

    if window != [make_range(0, length) for length in x.shape]:
        x = _slice_box(x.type, tuple(window), assumes)(x)
    x = x.reshape(*shape)
    if not indices:
        return x
    others = [axis for axis in range(x.ndim) if axis not in indices]
    result = taken_type(x.transpose(*indices, *others), list(indices.values()))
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
    if isinstance(part, sp.Expr):
        return [as_length(part, "An index", -(2**63))]
    array = np.asarray(part)
    if array.dtype == bool and array.ndim:
        return list(np.nonzero(array))
    if array.dtype.kind in "iu" or not array.size:
        return [array.astype(np.int64) if array.ndim else int(array)]
    raise KindError(f"Index with whole numbers, slices or lists of them, not {short_repr(part)}.")


def _check_masks(x: Tracer, given: Sequence[Any]) -> None:
    """A constant mask must have the lengths of the axes that it stands for."""
    ranks = [0 if part is None or part is Ellipsis else len(_parts(part)) for part in given]
    axis = 0
    for part, rank in zip(given, ranks, strict=True):
        mask = np.asarray(part) if isinstance(part, list | tuple | np.ndarray) else None
        if mask is not None and mask.dtype == bool and mask.shape != x.shape[axis : axis + rank]:
            raise PositionError(
                f"A mask of shape {mask.shape} does not fit {x.type} at axis {axis}."
            )
        axis += x.ndim - sum(ranks) if part is Ellipsis else rank


def _one_per_axis(x: Tracer, parts: list[Any]) -> list[Any]:
    dots = [k for k, part in enumerate(parts) if part is Ellipsis]
    missing = x.ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if missing < 0 or len(dots) > 1:
        raise PositionError(f"Too many indices for {x.type}, which has {x.ndim} axes.")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _slice_box(whole: Wire, window: Window, assumes: Sequence[Length]) -> Slice:
    """The box, with those of `assumes` that its window and its shape do not need anyway."""
    plain = Slice(whole, window)
    needed = [0, *plain.margins, *plain.targets[0].shape]
    further = [a for a in dict.fromkeys(assumes) if not any(is_less(b - 1, a) for b in needed)]
    return Slice(whole, window, assumes=tuple(further)) if further else plain


def _counts_from_end(position: Length) -> bool:
    """With dims the sign may be open: 1 - n is taken to be negative, and n - 2 not to be."""
    return position != 0 and is_less(position, 1)


def _sign_margin(end: Any) -> Length:
    """A length that is at least 0 where the end of a slice has the sign that it was taken for."""
    end = as_length(end, "The end of a slice", -(2**64))
    return normalise_length(-1 - end) if _counts_from_end(end) else end


def _from_start(position: Length, length: Length) -> Length:
    return normalise_length(position + length) if _counts_from_end(position) else position


def positions_of(part: slice, length: Length) -> range | DimRange:
    ends = part.start, part.stop, part.step
    are_whole = (end is None or isinstance(end, SupportsIndex | sp.Expr) for end in ends)
    if part.step == 0 or not all(are_whole):
        raise KindError(f"A slice needs whole numbers, and a step other than 0, unlike {part}.")
    step = 1 if part.step is None else read_whole_number(part.step, "A slice's step", -(2**63))
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def placed(end: Any, default: Length) -> Length:
        """An end that lies outside at every size is moved in. Any other is taken to be inside."""
        if end is None:
            return default
        end = _from_start(as_length(end, "The end of a slice", -(2**64)), length)
        if is_less(end, low) or is_less(high, end):
            return low if is_less(end, low) else high
        return high if not is_fixed(end) and is_less(high - 1, end) else end

    start, stop = map(placed, ends[:2], (low, high) if step > 0 else (high, low))
    is_empty = is_less(stop, start) if step > 0 else is_less(start, stop)
    return range(0) if is_empty else make_range(start, stop, step)
