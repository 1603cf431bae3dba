"""The Kronecker product, which replaces each entry of one array by that entry times another."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, final

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import source
from catlearn.diagram.dims import normalise_length
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.tracer import Tracer, first_tracer


@final
class Kronecker(OneOutput, kind="kronecker"):
    """A ⊗ B, for arrays with equally many axes. Along each, position i·p + j holds Aᵢ·Bⱼ."""

    linearity, memory = "multilinear", "new"
    first = source(0)
    second = source(1)

    def __init__(self, first: Wire, second: Wire) -> None:
        left, right = (require_concrete(wire, "kron").shape for wire in (first, second))
        if first.kind != second.kind or len(left) != len(right) or not left:
            raise InputError(
                f"kron takes arrays of one kind with equally many axes, not {first} and {second}."
            )
        shape = (normalise_length(m * p) for m, p in zip(left, right, strict=True))
        super().__init__("kron", (first, second), (first.with_shape(shape),))

    def exact(self, *args: Array) -> list[Array]:
        left, right = self.spread_shapes()
        return [(args[0].reshape(left) * args[1].reshape(right)).reshape(self.targets[0].shape)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        return [f"np.kron({args[0]}, {args[1]})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        blocks = change.reshape(_interleave(self.first.shape, self.second.shape))
        left, right = map(Tracer.reshape, args, self.spread_shapes())
        return [
            (blocks * right).sum(range(1, blocks.ndim, 2)),
            (blocks * left).sum(range(0, blocks.ndim, 2)),
        ]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        if not all(mapped):  # the other gains an axis of length 1
            return [kron(*args)]
        rows = args[0].shape[0]
        left, right = (x.reshape(rows, *s) for x, s in zip(args, self.spread_shapes(), strict=True))
        return [(left * right).reshape(rows, *self.targets[0].shape)]

    def spread_shapes(self) -> tuple[Shape, Shape]:
        """Return shapes for the two sources in which their axes take turns, and so broadcast."""
        ones = (1,) * len(self.first.shape)
        return _interleave(self.first.shape, ones), _interleave(ones, self.second.shape)


def _interleave(first: Shape, second: Shape) -> Shape:
    return tuple(chain.from_iterable(zip(first, second, strict=True)))


def kron(a: Any, b: Any) -> Tracer:
    """Return the Kronecker product: the array of blocks ``a[i, j] * b``.

    Args:
        a: An array.
        b: Another. The one with fewer axes gains leading axes of length 1.

    Returns:
        An array in which each length is the product of those of `a` and `b`.

    >>> from catlearn import ops
    >>> ops.kron([[1, 2]], [[1], [10]]).tolist()
    [[1, 2], [10, 20]]
    """
    anchor = first_tracer([a, b])
    assert anchor is not None
    a, b = (anchor.constant(x, whole=anchor.type.kind == "integer") for x in (a, b))
    if not a.ndim or not b.ndim:
        return a * b
    if a.type.kind != b.type.kind:
        a, b = a.as_real(), b.as_real()
    rank = max(a.ndim, b.ndim)
    a, b = (x.reshape(*[1] * (rank - x.ndim), *x.shape) for x in (a, b))
    return Kronecker(a.type, b.type)(a, b)
