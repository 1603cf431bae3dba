"""A plain diagram in index notation, for Lean: each array as a function of its indices."""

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
    """An index or a scalar. A "total" and each branch of "cases" binds the variable before it."""

    op: str  # "variable", "inl", "inr", "apply", "number", "+", "*", "total" or "cases"
    label: Any = None  # a name, a number, or a variable's name and axis
    args: tuple[Node, ...] = ()


Place = Sequence[Node | None]  # an axis of length 1 has no index


class Indexed(NamedTuple):
    shape: Shape
    axes: Sequence[Axis]
    entry: Callable[[Place], Any]

    def at(self, place: Place) -> Node:
        """With broadcasting."""
        own = zip(self.shape, place[len(place) - len(self.shape) :], strict=True)
        return self.entry([None if n == 1 else index for n, index in own])


@final
class IndexReader:
    """With `by_blocks`, a sum over a joined axis is a sum over each part."""

    def __init__(self, *, by_blocks: bool) -> None:
        self._by_blocks, self._numbers, self._nodes = by_blocks, count(1), count()
        self.functions: dict[tuple[object, int], str] = {}  # opaque ones, each with its arity

    def variable(self, axis: Axis) -> Node:
        return Node("variable", (f"k{next(self._numbers)}", axis))

    def source(self, name: str, wire: Wire) -> Indexed:
        if wire.kind != "real":
            raise InputError(f"it has a wire of type {wire}")
        return Indexed(
            wire.shape, wire.shape, lambda at: Node("apply", name, tuple(filter(None, at)))
        )

    def blocks(self, axis: Axis) -> Iterator[tuple[Node, Node]]:
        """For each part of an axis, a variable and the index that it stands for."""
        if type(axis) is not tuple:
            yield (variable := self.variable(axis)), variable
            return
        for side, part in zip(("inl", "inr"), axis, strict=True):
            yield from ((v, Node(side, args=(index,))) for v, index in self.blocks(part))

    def apply(self, box: Box, args: list[Indexed]) -> list[Indexed]:
        shape = box.targets[0].shape
        if type(box) is Formula:
            return [self._entrywise(shape, expr, args) for expr in box.exprs]
        axes, entry = self._single(box, shape, args)
        return [Indexed(shape, axes, entry)]

    def _single(
        self, box: Box, shape: Shape, args: list[Indexed]
    ) -> tuple[Sequence[Axis], Callable[[Place], Any]]:
        match box:
            case linear.Sum() | Broadcast():
                return self._entrywise(shape, sp.Add(*map(slot, range(len(args)))), args)[1:]
            case linear.Constant() if len(set(box.value.flat)) == 1:
                return self._entrywise(shape, box.exact()[0].flat[0], [])[1:]
            case linear.Contract():
                return self._contracted(*box.letters, args)
            case ReduceSum():
                letters = "".join(chr(97 + k) for k in range(len(args[0].shape)))
                kept = "".join(c for k, c in enumerate(letters) if k not in box.axes)
                return self._contracted(letters, "", kept, args)
            case Transpose():
                back = list(map(box.axes.index, range(len(shape))))
                axes = [args[0].axes[k] for k in box.axes]
                return axes, lambda at: args[0].at([at[k] for k in back])
            case Reshape() if _long(shape, shape) == _long(args[0].shape, args[0].shape):
                (x,) = args
                axes = _placed(shape, _long(x.shape, x.axes))
                return axes, lambda at: x.at(_placed(x.shape, _long(shape, at)))
            case Concatenate() if all(len(x.shape) == box.rank for x in args):
                return reduce(lambda x, y: self._joined(box.axis, x, y), args)[1:]
            case Eye() if shape[0] == shape[1] != 1:
                return shape, lambda at: _delta(*at)
            case Arange() if shape != (1,):
                return shape, lambda at: at[0]
            case Take() if _are_positions(args[0], args[1:]):
                return shape, lambda at: args[0].at([index.at(at) for index in args[1:]])
            case Scatter() if _are_positions(Indexed(shape, shape, list), args[1:]):
                return shape, lambda at: self._scattered(at, args[0], args[1:])
        raise InputError(f"it uses {box.name}")

    def _entrywise(self, shape: Shape, expr: sp.Expr, args: list[Indexed]) -> Indexed:
        padded = [
            [None] * (len(shape) - len(x.shape)) + _placed(x.shape, _long(*x[:2])) for x in args
        ]
        axes = [_common([own[k] for own in padded]) for k in range(len(shape))]
        return Indexed(shape, axes, lambda at: self._scalar(expr, lambda k: args[k].at(at)))

    def _scalar(self, expr: sp.Expr, value: Callable[[int], Node]) -> Node:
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
            return folded("+" if expr.is_Add else "*", [self._scalar(x, value) for x in expr.args])
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp < 9:
            return folded("*", [self._scalar(expr.base, value) for _ in range(expr.exp)])
        if expr.is_Rational and expr.p != 1:
            return folded("*", [self._scalar(x, value) for x in (sp.S(expr.p), expr / expr.p)])
        slots = used_slots(expr)
        key = expr.xreplace({slot(k): slot(j) for j, k in enumerate(slots)}), len(slots)
        stem = type(expr).__name__ if slots else f"over {expr.q}" if expr.is_Rational else str(expr)
        name = self.functions.setdefault(key, f"{identifier(stem)}_f{len(self.functions) + 1}")
        return Node("apply", name, tuple(self._scalar(slot(k), value) for k in slots))

    def _total(self, axes: Sequence[Axis], body: Callable[[Place], Node]) -> Node:
        if not axes:
            return body([])

        def inner(index: Node | None) -> Node:
            return self._total(axes[1:], lambda rest: body([index, *rest]))

        def over(axis: Axis, embed: Callable[[Node], Node]) -> Node:
            if self._by_blocks and type(axis) is tuple:
                left = over(axis[0], lambda k: embed(Node("inl", args=(k,))))
                return Node(
                    "+", args=(left, over(axis[1], lambda k: embed(Node("inr", args=(k,)))))
                )
            return Node("total", args=((k := self.variable(axis)), inner(embed(k))))

        return inner(None) if axes[0] == 1 else over(axes[0], lambda k: k)

    def _contracted(
        self, left: str, right: str, result: str, args: list[Indexed]
    ) -> tuple[Sequence[Axis], Callable[[Place], Node]]:
        lettered = list(zip((left, right), args, strict=False))
        lengths = {c: n for own, x in lettered for c, n in zip(own, x.shape, strict=True)}
        axes = {
            c: _common([x.axes[own.index(c)] for own, x in lettered if c in own]) for c in lengths
        }
        inner = [c for c in lengths if c not in result]

        def entry(at: Place) -> Node:
            def product(bound: Place) -> Node:
                index = dict(zip([*result, *inner], [*at, *bound], strict=True))
                return folded("*", [x.at([index[c] for c in own]) for own, x in lettered])

            return self._total([axes[c] or lengths[c] for c in inner], product)

        return [axes[c] for c in result], entry

    def _joined(self, axis: int, x: Indexed, y: Indexed) -> Indexed:
        parts = x.axes[axis] or x.shape[axis], y.axes[axis] or y.shape[axis]
        pairs = enumerate(zip(x.axes, y.axes, strict=True))
        axes = [parts if k == axis else _common(pair) for k, pair in pairs]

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

    def _scattered(self, at: Place, values: Indexed, indices: list[Indexed]) -> Node:
        def term(bound: Place) -> Node:
            deltas = [_delta(index.at(bound), i) for index, i in zip(indices, at, strict=True)]
            return folded("*", [*deltas, values.at(bound)])

        return self._total(list(map(_common, zip(values.axes, values.shape, strict=True))), term)


def folded(op: str, nodes: Sequence[Node]) -> Node:
    return reduce(lambda a, b: Node(op, args=(a, b)), nodes) if nodes else Node("number", 1)


def common_axes(x: Indexed, y: Indexed) -> list[Axis]:
    return [_common(pair) or n for *pair, n in zip(x.axes, y.axes, x.shape, strict=True)]


def _common(axes: Sequence[Axis]) -> Axis:
    known = {axis for axis in axes if axis is not None}
    if len(known) > 1:
        raise InputError("it pairs arrays that are joined in different places")
    return known.pop() if known else None


def _delta(i: Node | None, j: Node | None) -> Node:
    assert i is not None and j is not None
    return Node("apply", "δ", (i, j))


def _are_positions(whole: Indexed, indices: Sequence[Indexed]) -> bool:
    """Whether each index runs along a whole axis, as those of a diagonal do."""
    probe = Node("variable")
    return [x.shape for x in indices] == [(n,) for n in whole.axes] and all(
        x.at([probe]) is probe for x in indices
    )


def _long(shape: Shape, items: Sequence[Any]) -> list[Any]:
    return [item for n, item in zip(shape, items, strict=True) if n != 1]


def _placed(shape: Sequence[Length], items: Sequence[Any]) -> list[Any]:
    remaining = iter(items)
    return [None if n == 1 else next(remaining) for n in shape]
