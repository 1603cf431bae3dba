"""Taking entries out of an array, and its transpose: adding them into zeros.

`Slice` and `Pad` work at positions that the box itself holds, called its *window*. `Take` and
`Scatter` work at positions that arrive on integer wires. In all four, `whole` is the type of the
array that is indexed.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Annotated, Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_full, map_entries
from catlearn.diagram.boxes import source, target
from catlearn.diagram.dims import (
    DimRange,
    Length,
    is_fixed,
    is_less,
    length_of,
    make_range,
    normalise_length,
)
from catlearn.diagram.objects import Shape, Wire, Wires, require_concrete
from catlearn.errors import InputError, PositionError
from catlearn.primitives.arange import arange
from catlearn.primitives.base import Changes, Emitter, OneOutput, align_rows, all_mapped, batch_size
from catlearn.primitives.formula import broadcast_wire
from catlearn.primitives.tracer import Tracer

# The one position taken along an axis, or the positions kept.
Positions = Annotated[Any, "a length, a range or a DimRange"]
Window = tuple[Positions, ...]


class _Windowed(OneOutput):
    """A box that relates the array `whole` to the part of it in `window`.

    With dims, the window is the one that the user wrote only at sizes where `assumes` are all ≥ 0.
    """

    assumes: Shape = ()

    def _set_window(self, whole: Wire, window: Window, assumes: Shape) -> Wire:
        """Check and store the fields, and return the type of the part in the window."""
        self.whole, self.window = require_concrete(whole, "Indexing"), window
        self.assumes = tuple(margin for margin in assumes if not is_less(-1, margin))
        if len(window) != len(whole.shape) or any(is_less(n, 0) for n in self.margins):
            raise PositionError(f"The window {window} does not lie inside {whole}.")
        return whole.with_shape(length_of(part) for part in window if _is_range(part))

    @property
    def definition(self) -> Hashable:
        # Stored certificates hold a digest of this.
        return self.arguments if self.assumes else (self.whole, self.window)

    @property
    def margins(self) -> list[Length]:
        """The lengths that must be ≥ 0: `assumes`, and how far each end lies inside the array."""
        margins = list(self.assumes)
        for part, length in zip(self.window, self.whole.shape, strict=True):
            first = last = part
            if _is_range(part):
                if length_of(part) == 0:
                    continue
                first, last = part.start, part.start + (length_of(part) - 1) * part.step
                if part.step < 0:
                    first, last = last, first
            margins += [first, length - 1 - last]
        return margins

    @property
    def key(self) -> tuple[Any, ...]:
        """The window as a NumPy index."""
        return tuple(_as_slice(part) if _is_range(part) else part for part in self.window)

    @property
    def subscript(self) -> str:
        """The window as Python source, such as ``[1:, 0]``."""

        def text(part: Any, length: Length) -> str:
            if not isinstance(part, slice):
                return str(part)
            if part.step == 1:
                return f"{part.start or ''}:{'' if part.stop == length else part.stop}"
            return f"{part.start}:{'' if part.stop is None else part.stop}:{part.step}"

        return f"[{', '.join(map(text, self.key, self.whole.shape)) or '...'}]"


@final
class Slice(_Windowed, kind="slice"):
    """The entries of an array that lie in the window."""

    linearity, movement, memory = "linear", "selects", "view"

    def __init__(self, whole: Wire, window: Window, *, assumes: Shape = ()) -> None:
        part = self._set_window(whole, window, assumes)
        super().__init__(self.subscript, (whole,), (part,))

    def exact(self, *args: Array) -> list[Array]:
        return [args[0][self.key]]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [args[0] + self.subscript]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [Pad(self.whole, self.window, assumes=self.assumes)(change)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        window = make_range(0, args[0].shape[0]), *self.window
        return [Slice(args[0].type, window, assumes=self.assumes)(*args)]


@final
class Pad(_Windowed, kind="pad"):
    """An array of zeros, with the argument in the window. It is the transpose of `Slice`."""

    linearity, movement = "linear", "pads"

    def __init__(self, whole: Wire, window: Window, *, assumes: Shape = ()) -> None:
        super().__init__("pad", (self._set_window(whole, window, assumes),), (whole,))

    def exact(self, *args: Array) -> list[Array]:
        whole = exact_full(self.whole.shape, sp.S.Zero)
        whole[(*self.key, ...)] = args[0]
        return [whole]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(pad, 'pad')}({self.whole.shape}, np.s_{self.subscript}, {args[0]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [Slice(self.whole, self.window, assumes=self.assumes)(change)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        rows = args[0].shape[0]
        whole = self.whole.with_shape((rows, *self.whole.shape))
        return [Pad(whole, (make_range(0, rows), *self.window), assumes=self.assumes)(*args)]


class _Indexed(OneOutput):
    """A box whose first source holds values, and whose other sources hold indices."""

    linearity = "linear"

    @property
    def operands(self) -> range:
        return range(1)

    @property
    def indices(self) -> Wires:
        return self.sources[1:]


@final
class Take(_Indexed, kind="take"):
    """``array[i, j, ...]``, where integer arrays, broadcast together, index the first axes."""

    whole = source(0)

    def __init__(self, whole: Wire, indices: Wires) -> None:
        super().__init__("take", (whole, *indices), (_type_of_lookup(whole, indices),))

    def exact(self, *args: Array) -> list[Array]:
        whole, *indices = args
        result = exact_full(self.targets[0].shape, sp.S.Zero)
        for entry, position, weight in _weighted_positions(whole.shape, indices):
            result[entry] += whole[position] * weight
        return [result]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(take, 'take')}({', '.join(args)})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [scatter(args[0].type, change, args[1:]), *[None] * (len(args) - 1)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        indices = _row_indices(self.indices, args, mapped)
        return [taken_type(args[0], indices if mapped[0] else indices[1:])]


@final
class Scatter(_Indexed, kind="scatter"):
    """An array of zeros, with values added where `Take` would find them. It is its transpose."""

    whole = target(0)

    def __init__(self, whole: Wire, indices: Wires) -> None:
        super().__init__("scatter", (_type_of_lookup(whole, indices), *indices), (whole,))

    def exact(self, *args: Array) -> list[Array]:
        values, *indices = args
        result = exact_full(self.targets[0].shape, sp.S.Zero)
        for entry, position, weight in _weighted_positions(result.shape, indices):
            result[position] += values[entry] * weight
        return [result]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{emit.bind(add_at, 'add_at')}({self.targets[0].shape}, {', '.join(args)})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [taken_type(change, args[1:]), *[None] * (len(args) - 1)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        whole = self.targets[0].with_shape((batch_size(args, mapped), *self.targets[0].shape))
        indices = _row_indices(self.indices, args, mapped)
        return [scatter(whole, all_mapped(args, mapped)[0], indices)]


def taken_type(whole: Tracer, indices: Sequence[Tracer]) -> Tracer:
    """Return ``whole[*indices]``, by applying a `Take`."""
    return Take(whole.type, tuple(index.type for index in indices))(whole, *indices)


def scatter(whole: Wire, values: Tracer, indices: Sequence[Tracer]) -> Tracer:
    """Return zeros of the type `whole`, with `values` added at `indices`."""
    return Scatter(whole, tuple(index.type for index in indices))(values, *indices)


def index_grids(anchor: Tracer, shape: Shape, extra_axes: int = 0) -> list[Tracer]:
    """Return each axis's positions, shaped to broadcast together, as ``np.indices(sparse=True)``.

    Each has `extra_axes` further axes of length 1 at its end.
    """
    grids = []
    for axis, length in enumerate(shape):
        wanted = [length if k == axis else 1 for k in range(len(shape) + extra_axes)]
        if is_fixed(length):
            grids.append(anchor.constant(np.arange(length).reshape(wanted), whole=True))
        else:
            grids.append(arange(anchor, length).reshape(wanted))
    return grids


def pad(shape: Shape, key: Any, values: Array) -> Array:
    """Compute a `Pad` on NumPy arrays. Generated code calls this."""
    whole = np.zeros(shape, values.dtype)
    whole[key] = values
    return whole


def take(whole: Array, *indices: Array) -> Array:
    """Compute a `Take` on NumPy arrays. Generated code calls this."""
    check_indices(whole.shape, indices)
    return whole[indices]


def add_at(shape: Shape, values: Array, *indices: Array) -> Array:
    """Compute a `Scatter` on NumPy arrays. Generated code calls this."""
    check_indices(shape, indices)
    whole = np.zeros(shape, values.dtype)
    np.add.at(whole, indices, values)
    return whole


def check_indices(shape: Shape, indices: Sequence[Array]) -> None:
    """Refuse an index that is outside its axis. Axes of symbolic length are not checked."""
    for length, index in zip(shape, indices, strict=False):
        if not is_fixed(length):
            continue
        outside = (index < -length) | (index >= length)
        if outside.any():
            raise PositionError(
                f"The index {np.asarray(index)[outside].flat[0]} is outside an axis of length "
                f"{length}. Positions count from 0 to {length - 1}."
            )


def _type_of_lookup(whole: Wire, indices: Wires) -> Wire:
    """Return the type of ``whole[*indices]``, after checking the types of the indices."""
    rank = len(require_concrete(whole, "Indexing").shape)
    if not 0 < len(indices) <= rank or any(index.kind != "integer" for index in indices):
        raise InputError(
            f"{whole} takes 1 to {rank} indices, on integer wires such as Z(), not {indices}."
        )
    return whole.with_shape(broadcast_wire("Indexing", indices).shape + whole.shape[len(indices) :])


def _weighted_positions(
    shape: Shape, indices: Sequence[Array]
) -> list[tuple[Shape, Shape, sp.Expr]]:
    """Return triples of an entry of the indices, a position that it may name, and a weight.

    Indices that are numbers name one position, with weight 1. Symbolic ones may name any position,
    so the weight is a formula that is 1 where they do and 0 elsewhere.
    """
    spread = np.broadcast_arrays(*indices)
    if all(index.is_Integer for array in indices for index in array.flat):
        check_indices(shape, [map_entries(int, array) for array in indices])
        entries = np.ndindex(spread[0].shape)
        return [
            (entry, tuple(int(array[entry]) for array in spread), sp.S.One) for entry in entries
        ]

    def weight(entry: Shape, position: Shape) -> sp.Expr:
        axes = zip(spread, position, shape, strict=False)
        hit = sp.And(*(sp.Eq(array[entry], k) | sp.Eq(array[entry], k - n) for array, k, n in axes))
        return sp.Piecewise((1, hit), (0, True))

    return [
        (entry, position, weight(entry, position))
        for entry in np.ndindex(spread[0].shape)
        for position in np.ndindex(shape[: len(indices)])
    ]


def _row_indices(wires: Wires, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
    """Return an index that counts the rows, and then the box's own indices, aligned with it."""
    rank = max(len(wire.shape) for wire in wires)
    (rows,) = index_grids(args[0], (batch_size(args, mapped),), rank)
    return [rows, *align_rows(args[1:], mapped[1:], rank)]


def _is_range(part: Positions) -> bool:
    return isinstance(part, range | DimRange)


def _as_slice(positions: range | DimRange) -> slice:
    """Return the slice that selects these positions. A negative stop would count from the end."""
    if length_of(positions) == 0:
        return slice(0, 0, 1)
    last = positions.start + (length_of(positions) - 1) * positions.step
    stop = normalise_length(last + (1 if positions.step > 0 else -1))
    return slice(positions.start, None if is_less(stop, 0) else stop, positions.step)
