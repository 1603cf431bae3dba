"""Reading a plain diagram in index notation, for Lean: each array is a function of its indices.

Concatenation makes a *joined* axis, which in Lean is the sum type of its two parts. An InputError
raised here is a clause, such as "it uses sort", that `sums` puts into a whole message.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any, NamedTuple, final

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Dim, Length
from catlearn.diagram.objects import Shape, Wire
from catlearn.errors import InputError, LimitError
from catlearn.primitives import linear
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.layout import Broadcast, Concatenate, Reshape, Transpose
from catlearn.primitives.reductions import ReduceSum
from catlearn.primitives.scalar.symbols import Slot, slot
from catlearn.proof.lean.source import identifier

MAX_NODES = 5_000

# A length, a pair of axes that were joined, or None where any axis of the right length will do.
Axis = Any


class Node(NamedTuple):
    """An expression for an index or a scalar.

    A "total" is a sum, whose arguments are a variable and the summand. "cases" splits on an index
    of a joined axis: its arguments are a variable and a value for each part, and then the index.
    "inl" and "inr" put an index of one part into the joined axis.
    """

    op: str  # "variable", "inl", "inr", "apply", "number", "+", "*", "total" or "cases"
    label: Any = None  # a name, a number, or a variable's name and axis
    args: tuple[Node, ...] = ()


Place = Sequence[Node | None]  # an axis of length 1 has no index


class Indexed(NamedTuple):
    """An array: its shape, the structure of each axis, and its entry as a function of a place."""

    shape: Shape
    axes: Sequence[Axis]
    entry: Callable[[Place], Any]

    def at(self, place: Place) -> Node:
        """Return the entry at `place`, with NumPy's broadcasting."""
        own = zip(self.shape, place[len(place) - len(self.shape) :], strict=True)
        return self.entry([None if n == 1 else index for n, index in own])


@final
class IndexReader:
    """Reads boxes as operations on `Indexed` arrays.

    With `by_blocks`, a sum over a joined axis becomes a sum over each part.
    """

    def __init__(self, *, by_blocks: bool) -> None:
        self._by_blocks, self._numbers, self._nodes = by_blocks, count(1), count()
        self.functions: dict[tuple[object, int], str] = {}  # opaque names, by formula and arity

    def variable(self, axis: Axis) -> Node:
        """Return a fresh index variable on `axis`."""
        return Node("variable", (f"k{next(self._numbers)}", axis))

    def source(self, name: str, wire: Wire) -> Indexed:
        """Return the array that the Lean variable `name` stands for."""
        if wire.kind != "real":
            raise InputError(f"it has a wire of type {wire}")
        return Indexed(
            wire.shape, wire.shape, lambda at: Node("apply", name, tuple(filter(None, at)))
        )

    def blocks(self, axis: Axis) -> Iterator[tuple[Node, Node]]:
        """Yield, for each part of an axis, a fresh variable and the index that it stands for."""
        if type(axis) is not tuple:
            variable = self.variable(axis)
            yield variable, variable
            return
        for side, part in zip(("inl", "inr"), axis, strict=True):
            yield from ((v, Node(side, args=(index,))) for v, index in self.blocks(part))

    def apply(self, box: Box, args: list[Indexed]) -> list[Indexed]:
        """Return the outputs of `box`, or raise InputError if the export does not cover it."""
        shape = box.targets[0].shape
        if type(box) is Formula:
            return [self._entrywise(shape, expr, args) for expr in box.exprs]
        result = self._read_arithmetic(box, shape, args) or self._read_indexing(box, shape, args)
        if result is None:
            raise InputError(f"it uses {box.name}")
        return [result._replace(shape=shape)]

    def _read_arithmetic(self, box: Box, shape: Shape, args: list[Indexed]) -> Indexed | None:
        """Return the output of a sum, a product or a constant. For other boxes return None."""
        match box:
            case linear.Sum() | Broadcast():
                return self._entrywise(shape, sp.Add(*map(slot, range(len(args)))), args)
            case linear.Constant() if len(set(box.value.flat)) == 1:
                return self._entrywise(shape, box.exact()[0].flat[0], [])
            case linear.Contract():
                return self._contract(shape, *box.letters, args)
            case ReduceSum():
                letters = "".join(chr(ord("a") + k) for k in range(len(args[0].shape)))
                kept = "".join(c for k, c in enumerate(letters) if k not in box.axes)
                return self._contract(shape, letters, "", kept, args)
            case Eye() if shape[0] == shape[1] != 1:
                return Indexed(shape, shape, lambda at: _delta(*at))
        return None

    def _read_indexing(self, box: Box, shape: Shape, args: list[Indexed]) -> Indexed | None:
        """Return the output of a box that moves or picks entries. For others return None."""
        match box:
            case Transpose():
                back = list(map(box.axes.index, range(len(shape))))
                axes = [args[0].axes[k] for k in box.axes]
                return Indexed(shape, axes, lambda at: args[0].at([at[k] for k in back]))
            case Reshape():
                return _reshape(args[0], shape)
            case Concatenate() if all(len(x.shape) == box.rank for x in args):
                return reduce(lambda x, y: self._concatenate(box.axis, x, y), args)
            case Arange() if shape != (1,):
                return Indexed(shape, shape, lambda at: at[0])
            case Take() if _are_positions(args[0].axes, args[1:]):
                x, *indices = args
                return Indexed(shape, shape, lambda at: x.at([index.at(at) for index in indices]))
            case Scatter() if _are_positions(shape, args[1:]):
                return Indexed(shape, shape, lambda at: self._scatter_entry(at, args[0], args[1:]))
        return None

    def _entrywise(self, shape: Shape, expr: sp.Expr, args: list[Indexed]) -> Indexed:
        """Return the array that applies the formula `expr` to the entries of `args`."""
        padded = []
        for x in args:  # an axis that is broadcast says nothing of the result's
            own = [None if n == 1 else axis for n, axis in zip(x.shape, x.axes, strict=True)]
            padded.append([None] * (len(shape) - len(x.shape)) + own)
        axes = [_common_axis([own[k] for own in padded]) for k in range(len(shape))]
        return Indexed(shape, axes, lambda at: self._scalar(expr, lambda k: args[k].at(at)))

    def _scalar(self, expr: sp.Expr, value: Callable[[int], Node]) -> Node:
        """Return the node for a formula, with ``value(k)`` in slot k.

        Whatever is not a ring operation becomes a call of an opaque function.
        """
        if next(self._nodes) > MAX_NODES:
            raise LimitError(f"Written out for Lean, this claim has over {MAX_NODES:,} operations.")
        if isinstance(expr, Slot):
            if (found := value(expr.position)).op in ("variable", "inl", "inr"):
                raise InputError("it computes with positions")
            return found
        if expr.is_Integer:
            return Node("number", int(expr))
        if isinstance(expr, Dim):
            return self._total([expr], lambda _: Node("number", 1))
        if expr.is_Add or expr.is_Mul:
            return fold_nodes(
                "+" if expr.is_Add else "*", [self._scalar(x, value) for x in expr.args]
            )
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp < 9:
            return fold_nodes("*", [self._scalar(expr.base, value) for _ in range(expr.exp)])
        if expr.is_Rational and expr.p != 1:
            return fold_nodes("*", [self._scalar(x, value) for x in (sp.S(expr.p), expr / expr.p)])
        return self._call_opaque(expr, value)

    def _call_opaque(self, expr: sp.Expr, value: Callable[[int], Node]) -> Node:
        """Return the whole formula as one opaque function of the slots that it uses."""
        slots = used_slots(expr)
        key = expr.xreplace({slot(k): slot(j) for j, k in enumerate(slots)}), len(slots)
        if slots:
            stem = type(expr).__name__
        elif expr.is_Rational:
            stem = f"over {expr.q}"
        else:
            stem = str(expr)
        name = self.functions.setdefault(key, f"{identifier(stem)}_f{len(self.functions) + 1}")
        return Node("apply", name, tuple(self._scalar(slot(k), value) for k in slots))

    def _total(self, axes: Sequence[Axis], body: Callable[[Place], Node]) -> Node:
        """Return the sum of `body` over all the places on these axes."""
        if not axes:
            return body([])

        def inner(index: Node | None) -> Node:
            return self._total(axes[1:], lambda rest: body([index, *rest]))

        def over(axis: Axis, embed: Callable[[Node], Node]) -> Node:
            if self._by_blocks and type(axis) is tuple:
                left = over(axis[0], lambda k: embed(Node("inl", args=(k,))))
                right = over(axis[1], lambda k: embed(Node("inr", args=(k,))))
                return Node("+", args=(left, right))
            variable = self.variable(axis)
            return Node("total", args=(variable, inner(embed(variable))))

        return inner(None) if axes[0] == 1 else over(axes[0], lambda k: k)

    def _contract(
        self, shape: Shape, left: str, right: str, result: str, args: list[Indexed]
    ) -> Indexed:
        """Return the einsum "left,right->result" of one or two arrays, which has this shape."""
        lettered = list(zip((left, right), args, strict=False))
        lengths = {c: n for own, x in lettered for c, n in zip(own, x.shape, strict=True)}
        axes = {
            c: _common_axis([x.axes[own.index(c)] for own, x in lettered if c in own])
            for c in lengths
        }
        inner = [c for c in lengths if c not in result]

        def entry(at: Place) -> Node:
            def product(bound: Place) -> Node:
                index = dict(zip([*result, *inner], [*at, *bound], strict=True))
                return fold_nodes("*", [x.at([index[c] for c in own]) for own, x in lettered])

            return self._total([axes[c] or lengths[c] for c in inner], product)

        return Indexed(shape, [axes[c] for c in result], entry)

    def _concatenate(self, axis: int, x: Indexed, y: Indexed) -> Indexed:
        parts = x.axes[axis] or x.shape[axis], y.axes[axis] or y.shape[axis]
        pairs = enumerate(zip(x.axes, y.axes, strict=True))
        axes = [parts if k == axis else _common_axis(pair) for k, pair in pairs]

        def entry(at: Place) -> Node:
            def piece(z: Indexed, index: Node) -> Node:
                return z.at([*at[:axis], index, *at[axis + 1 :]])

            index = at[axis]
            assert index is not None
            if index.op != "variable":
                return piece(x if index.op == "inl" else y, index.args[0])
            j, k = map(self.variable, parts)
            return Node("cases", args=(j, piece(x, j), k, piece(y, k), index))

        length = x.shape[axis] + y.shape[axis]
        return Indexed((*x.shape[:axis], length, *x.shape[axis + 1 :]), axes, entry)

    def _scatter_entry(self, at: Place, values: Indexed, indices: list[Indexed]) -> Node:
        """Return one entry of a scatter: the sum of the values whose indices equal `at`."""

        def term(bound: Place) -> Node:
            deltas = [_delta(index.at(bound), i) for index, i in zip(indices, at, strict=True)]
            return fold_nodes("*", [*deltas, values.at(bound)])

        return self._total(
            list(map(_common_axis, zip(values.axes, values.shape, strict=True))), term
        )


def fold_nodes(op: str, nodes: Sequence[Node]) -> Node:
    """Return the sum or the product of `nodes`, nested to the left. That of no nodes is 1."""
    return reduce(lambda a, b: Node(op, args=(a, b)), nodes) if nodes else Node("number", 1)


def common_axes(x: Indexed, y: Indexed) -> list[Axis]:
    """Return the axes that two arrays of one shape agree on."""
    return [_common_axis(pair) or n for *pair, n in zip(x.axes, y.axes, x.shape, strict=True)]


def _common_axis(axes: Sequence[Axis]) -> Axis:
    """Return the one axis that these all are, not counting None, or None if they all are None."""
    known = {axis for axis in axes if axis is not None}
    if len(known) > 1:
        raise InputError("it pairs arrays that are joined in different places")
    return known.pop() if known else None


def _delta(i: Node | None, j: Node | None) -> Node:
    assert i is not None and j is not None
    return Node("apply", "δ", (i, j))


def _reshape(x: Indexed, shape: Shape) -> Indexed | None:
    """Return `x` in a shape that differs only by axes of length 1. For any other return None."""
    if _drop_unit_axes(shape, shape) != _drop_unit_axes(x.shape, x.shape):
        return None
    axes = _pad_unit_axes(shape, _drop_unit_axes(x.shape, x.axes))
    return Indexed(
        shape, axes, lambda at: x.at(_pad_unit_axes(x.shape, _drop_unit_axes(shape, at)))
    )


def _are_positions(axes: Sequence[Axis], indices: Sequence[Indexed]) -> bool:
    """Return whether each index runs along a whole axis, as those of a diagonal do."""
    probe = Node("variable")
    return [x.shape for x in indices] == [(n,) for n in axes] and all(
        x.at([probe]) is probe for x in indices
    )


def _drop_unit_axes(shape: Shape, items: Sequence[Any]) -> list[Any]:
    """Return the items, one for each axis, whose axes are not of length 1."""
    return [item for n, item in zip(shape, items, strict=True) if n != 1]


def _pad_unit_axes(shape: Sequence[Length], items: Sequence[Any]) -> list[Any]:
    """Undo `_drop_unit_axes`, with None for each axis of length 1."""
    remaining = iter(items)
    return [None if n == 1 else next(remaining) for n in shape]
