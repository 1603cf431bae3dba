"""Primitives that move entries about without changing them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Count, Counts, source
from catlearn.diagram.dims import is_less
from catlearn.diagram.objects import Shape, Wire, Wires, format_wires, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import (
    Changes,
    Emitter,
    OneOutput,
    Primitive,
    align_rows,
    all_mapped,
    fill_with_zeros,
)
from catlearn.primitives.tracer import Tracer


class _ToShape(OneOutput):
    """A box that is given by the type of its source and the shape of its output."""

    linearity, movement = "linear", "selects"
    wire = source(0)

    @property
    def shape(self) -> Shape:
        return self.targets[0].shape


@final
class Reshape(_ToShape, kind="reshape"):
    """The same entries in another shape, in row-major order."""

    def __init__(self, wire: Wire, shape: Shape) -> None:
        size = require_concrete(wire, "reshape").size
        if wire.with_shape(shape).size != size or any(is_less(n, 0) for n in shape):
            raise InputError(f"Cannot reshape {wire}, with {wire.size} entries, to {shape}.")
        super().__init__("reshape", (wire,), (wire.with_shape(shape),))

    def exact(self, *args: Array) -> list[Array]:
        return [args[0].reshape(self.shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{args[0]}.reshape({self.shape})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [change.reshape(args[0].shape)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [args[0].reshape(args[0].shape[0], *self.shape)]


@final
class Transpose(OneOutput, kind="transpose"):
    """A permutation of the axes: axis k of the output is axis ``axes[k]`` of the source."""

    linearity, movement, memory = "linear", "selects", "view"
    wire = source(0)

    def __init__(self, wire: Wire, axes: Counts) -> None:
        if sorted(axes) != list(range(len(require_concrete(wire, "transpose").shape))):
            raise InputError(f"To transpose {wire}, name each of its axes once, unlike {axes}.")
        self.axes = axes
        super().__init__("transpose", (wire,), (wire.with_shape(wire.shape[a] for a in axes),))

    def exact(self, *args: Array) -> list[Array]:
        return [args[0].transpose(self.axes)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"{args[0]}.transpose({self.axes})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [change.transpose(*map(self.axes.index, range(len(self.axes))))]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [args[0].transpose(0, *(axis + 1 for axis in self.axes))]


@final
class Broadcast(_ToShape, kind="broadcast"):
    """The source repeated along new first axes and along its axes of length 1."""

    memory = "view"

    def __init__(self, wire: Wire, shape: Shape) -> None:
        own = require_concrete(wire, "broadcast").shape
        lengths = zip(reversed(own), reversed(shape), strict=False)
        if len(own) > len(shape) or any(have not in (1, want) for have, want in lengths):
            raise InputError(f"Cannot broadcast {wire} to {shape}: only axes of length 1 stretch.")
        super().__init__("broadcast", (wire,), (wire.with_shape(shape),))

    def exact(self, *args: Array) -> list[Array]:
        return [np.broadcast_to(args[0], self.shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.broadcast_to({args[0]}, {self.shape})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [change.sum_to(args[0].type)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        shape = self.targets[0].shape
        (rows,) = align_rows(args, mapped, len(shape))
        return [rows.broadcast_to((rows.shape[0], *shape))]


class _Pieces(Primitive):
    """A box that relates the array `whole`, of `rank` axes, to its `pieces` along `axis`.

    A piece may lack that axis, as when arrays are stacked. It is then called *thin*, and takes up
    one position. Piece k lies from ``ends[k]`` to ``ends[k + 1]``.
    """

    linearity, movement = "linear", "selects"

    def _set_pieces(self, pieces: Wires, axis: int, rank: int) -> Wire:
        """Check and store the fields, and return the type of the whole array."""
        self.pieces, self.axis = pieces, axis
        thick = [require_concrete(p, "Joining").shape for p in pieces]
        thick = [s if len(s) == rank else (*s[:axis], 1, *s[axis:]) for s in thick]
        across = {(len(s), s[:axis], s[axis + 1 :]) for s in thick}
        fits = len(across) == 1 and len(thick[0]) == rank and 0 <= axis < rank
        if not fits or len({piece.kind for piece in pieces}) != 1:
            raise InputError(
                f"Cannot join {format_wires(pieces)} along axis {axis}: there must be at least one "
                "piece, and every other axis must agree."
            )
        self.ends = tuple(accumulate((shape[axis] for shape in thick), initial=0))
        self.whole = pieces[0].with_shape((*thick[0][:axis], self.ends[-1], *thick[0][axis + 1 :]))
        return self.whole

    @property
    def rank(self) -> int:
        return len(self.whole.shape)

    def _is_thin(self, piece: int) -> bool:
        return len(self.pieces[piece].shape) < len(self.whole.shape)


@final
class Concatenate(_Pieces, OneOutput, kind="concatenate"):
    """The pieces, joined into one array."""

    def __init__(self, pieces: Wires, axis: Count, rank: Count) -> None:
        whole = self._set_pieces(pieces, axis, rank)
        stacked = all(map(self._is_thin, range(len(pieces))))
        super().__init__("stack" if stacked else "concatenate", pieces, (whole,))

    def exact(self, *args: Array) -> list[Array]:
        thick = [
            np.expand_dims(a, self.axis) if self._is_thin(k) else a for k, a in enumerate(args)
        ]
        return [np.concatenate(thick, self.axis)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        if all(map(self._is_thin, range(len(args)))):
            return [f"np.stack([{', '.join(args)}], {self.axis})"]
        thick = (
            f"np.expand_dims({arg}, {self.axis})" if self._is_thin(k) else arg
            for k, arg in enumerate(args)
        )
        return [f"np.concatenate([{', '.join(thick)}], {self.axis})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return change.apply(Split(self.pieces, self.axis, change.ndim), [change])

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        return [concatenate(all_mapped(args, mapped), self.axis + 1, self.rank + 1)]


@final
class Split(_Pieces, kind="split"):
    """An array, cut into the pieces. It is the transpose of `Concatenate`."""

    memory = "view"

    def __init__(self, pieces: Wires, axis: Count, rank: Count) -> None:
        super().__init__("split", (self._set_pieces(pieces, axis, rank),), pieces)

    def exact(self, *args: Array) -> list[Any]:
        thick = np.split(args[0], self.ends[1:-1], self.axis)
        return [piece.reshape(wire.shape) for piece, wire in zip(thick, self.pieces, strict=True)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        spans = (
            str(start) if self._is_thin(k) else f"{start}:{self.ends[k + 1]}"
            for k, start in enumerate(self.ends[:-1])
        )
        return [f"{args[0]}[{':, ' * self.axis}{span}]" for span in spans]

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        pieces = fill_with_zeros(changes, results)
        return [concatenate(pieces, self.axis, args[0].ndim)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        (rows,) = args
        pieces = tuple(piece.with_shape((rows.shape[0], *piece.shape)) for piece in self.pieces)
        return rows.apply(Split(pieces, self.axis + 1, rows.ndim), args)


def concatenate(pieces: Sequence[Tracer], axis: int, rank: int) -> Tracer:
    """Join `pieces` along `axis` into an array of `rank` axes. A piece may lack that axis."""
    return Concatenate(tuple(piece.type for piece in pieces), axis, rank)(*pieces)


def join(pieces: Sequence[Tracer], axis: int, *, new_axis: bool) -> Tracer:
    """Join as ``numpy.stack`` does with `new_axis`, and otherwise as ``numpy.concatenate``."""
    if len({piece.ndim for piece in pieces}) > 1:
        raise InputError(
            f"Cannot join {', '.join(repr(piece.type) for piece in pieces[:6])}: they have "
            "different numbers of axes. Give a scalar an axis with x[None]."
        )
    if len({piece.type.kind for piece in pieces}) > 1:
        pieces = [piece.as_real() for piece in pieces]
    extra = 1 if new_axis else 0
    return concatenate(pieces, pieces[0].axis(axis, extra), pieces[0].ndim + extra)
