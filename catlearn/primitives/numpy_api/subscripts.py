"""NumPy's rules for ``x[key]``, in terms of `Slice` and `Take`.

A *part* is one item of a key: an int, a slice, an array of indices, None or ``...``.

Where a position involves dims, its sign may depend on their sizes. Tracing then picks a sign, and
records the assumption as a *margin*: a length that must be at least 0.
"""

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
    """Return ``x[key]``: first slice, then add the new axes, then look up any arrays of indices."""
    require_concrete(x.type, "Indexing")
    given = key if isinstance(key, tuple) else (key,)
    parts = [part for item in given for part in _read_parts(item)]
    _check_masks(x, given)
    has_arrays = any(isinstance(part, np.ndarray | Tracer) for part in parts)

    window: list[Positions] = []  # what the slice keeps of each axis of x
    shape: list[int] = []  # after the slice, with the new axes
    indices: dict[int, Tracer] = {}  # by their axis in that shape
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
        if has_arrays:  # beside an array, an int counts as an array too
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
    # NumPy puts the axes of the indices where they stood if they are adjacent, and else first.
    return _look_up(x, indices, at=min(indices) if _are_indices_adjacent(parts) else 0)


def _are_indices_adjacent(parts: list[Any]) -> bool:
    """Return whether no slice, None or ``...`` stands between two ints or arrays of a key."""
    places = [
        k for k, part in enumerate(parts) if isinstance(part, int | sp.Expr | np.ndarray | Tracer)
    ]
    return places[-1] - places[0] + 1 == len(places)


def _look_up(x: Tracer, indices: dict[int, Tracer], at: int) -> Tracer:
    """Index some axes of `x` by arrays. The arrays' own axes start at axis `at` of the result."""
    others = [axis for axis in range(x.ndim) if axis not in indices]
    result = taken_type(x.transpose(*indices, *others), list(indices.values()))
    new = result.ndim - len(others)
    return result.transpose(*range(new, new + at), *range(new), *range(new + at, result.ndim))


def _read_parts(part: Any) -> list[Any]:
    """Check one item of a key, and return its parts. A constant mask gives an index per axis."""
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
    """Refuse a constant mask whose lengths are not those of the axes that it stands for."""
    ranks = [0 if part is None or part is Ellipsis else len(_read_parts(part)) for part in given]
    axis = 0
    for part, rank in zip(given, ranks, strict=True):
        mask = np.asarray(part) if isinstance(part, list | tuple | np.ndarray) else None
        if mask is not None and mask.dtype == bool and mask.shape != x.shape[axis : axis + rank]:
            raise PositionError(
                f"A mask of shape {mask.shape} does not fit {x.type} at axis {axis}."
            )
        axis += x.ndim - sum(ranks) if part is Ellipsis else rank


def _one_per_axis(x: Tracer, parts: list[Any]) -> list[Any]:
    """Fill in full slices for ``...``, or at the end, so that every axis of `x` has a part."""
    dots = [k for k, part in enumerate(parts) if part is Ellipsis]
    missing = x.ndim - sum(part is not None and part is not Ellipsis for part in parts)
    if missing < 0 or len(dots) > 1:
        raise PositionError(f"Too many indices for {x.type}, which has {x.ndim} axes.")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _slice_box(whole: Wire, window: Window, assumes: Sequence[Length]) -> Slice:
    """Return the `Slice`, with those of `assumes` that its window and shape do not imply."""
    plain = Slice(whole, window)
    needed = [0, *plain.margins, *plain.targets[0].shape]
    further = [a for a in dict.fromkeys(assumes) if not any(is_less(b - 1, a) for b in needed)]
    return Slice(whole, window, assumes=tuple(further)) if further else plain


def _counts_from_end(position: Length) -> bool:
    """Return whether a position is negative. With dims, 1 - n is taken to be, and n - 2 not."""
    return position != 0 and is_less(position, 1)


def _sign_margin(end: Any) -> Length:
    """Return a length that is at least 0 if `end` has the sign that `_counts_from_end` chose."""
    end = as_length(end, "The end of a slice", -(2**64))
    return normalise_length(-1 - end) if _counts_from_end(end) else end


def _from_start(position: Length, length: Length) -> Length:
    """Return `position` counted from the start of an axis of this length."""
    return normalise_length(position + length) if _counts_from_end(position) else position


def positions_of(part: slice, length: Length) -> range | DimRange:
    """Return the positions that a slice selects along an axis of this length."""
    ends = part.start, part.stop, part.step
    are_whole = (end is None or isinstance(end, SupportsIndex | sp.Expr) for end in ends)
    if part.step == 0 or not all(are_whole):
        raise KindError(f"A slice needs whole numbers, and a step other than 0, unlike {part}.")
    step = 1 if part.step is None else read_whole_number(part.step, "A slice's step", -(2**63))
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def clamp(end: Any, default: Length) -> Length:
        """Clamp an end that lies outside at every size. Any other is taken to be inside."""
        if end is None:
            return default
        end = _from_start(as_length(end, "The end of a slice", -(2**64)), length)
        if is_less(end, low):
            return low
        if is_less(high, end) or (not is_fixed(end) and is_less(high - 1, end)):
            return high
        return end

    if step > 0:
        start, stop = clamp(part.start, low), clamp(part.stop, high)
        is_empty = is_less(stop, start)
    else:
        start, stop = clamp(part.start, high), clamp(part.stop, low)
        is_empty = is_less(start, stop)
    return range(0) if is_empty else make_range(start, stop, step)
