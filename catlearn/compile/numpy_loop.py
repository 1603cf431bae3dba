"""A training loop of NumPy calls that work in place.

Vectors and matrices go through buffers made before the loop, as do views of them and constants.
Any other box runs its own code, as it does in straight-line evaluation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.compile.graph import Graph
from catlearn.compile.numpy_buffers import Arrays, Value, buffer
from catlearn.compile.source import Source, block, listed
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import SCALAR, Shape, Wire
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Reshape
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import ReduceMax, ReduceSum, Softmax
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.expression import OPERATORS, Expression
from catlearn.primitives.scan import Scan

# Those that take and give reals, and so can write to a buffer.
_UFUNCS = {
    name
    for name in OPERATIONS
    if isinstance(ufunc := getattr(np, name, None), np.ufunc)
    and "d" * ufunc.nin + "->d" in ufunc.types
}
_CALL_NANOSECONDS = 60, 450, 800  # on scalars, on vectors, and on arrays of more axes
_LARGE_RESULT = 4096  # from here matmul is quicker, since dot first clears its result


def array_seconds(graph: Graph) -> float:
    """A guess at the time of a step: mostly the cost of a call for small arrays."""
    nanoseconds = 0.0
    for box, _, _ in graph.steps:
        size = max((wire.size for wire in box.sources + box.targets), default=0)
        rank = max((len(wire.shape) for wire in box.sources + box.targets), default=0)
        calls = 1 if isinstance(box, Contract | ReduceSum) else 8
        if isinstance(box, Scan):
            calls = box.steps * len(box.cell.steps)
        elif isinstance(box, Formula):
            calls = sum(len(tree.names) for tree in box.trees)
        elif isinstance(box, Sum | Constant):
            calls = len(box.sources[1:])
        elif isinstance(box, Reshape) or as_primitive(box).memory == "view":
            calls = 0
        nanoseconds += as_primitive(box).multiplications / 20
        nanoseconds += calls * (_CALL_NANOSECONDS[min(rank, 2)] + size / 2)
    return (nanoseconds + 200) / 1e9


def array_loop(graph: Graph, n_state: int, rows: int, source: Source) -> list[str]:
    """The code of ``steps(state, data, order)``. It overwrites the arrays of `state`."""
    types = graph.source_types
    state = [_variable(f"s{k}", wire) for k, wire in enumerate(types[:n_state])]
    batch = [
        Value(f"x{k}", wire, contiguous=True) if rows == 1 else buffer(f"x{k}", wire)
        for k, wire in enumerate(types[n_state:])
    ]
    lowering = _Lowering(source)
    values = dict(enumerate(state + batch))
    for box, sources, targets in graph.steps:
        results = lowering.applied(box, [values[wire] for wire in sources])
        values.update(zip(targets, results, strict=True))
    outputs = [values[wire] for wire in graph.outputs]
    before, inside = lowering.arrays.written(state, outputs[:n_state], outputs[n_state:])

    if rows == 1:
        fetch = [f"{x.name} = {x.name}_rows[row]" for x in batch]
    else:
        empty = (f"np.empty({x.wire.shape}, {source.dtype(x.wire)})" for x in batch)
        before[:0] = [f"{x.name} = {code}" for x, code in zip(batch, empty, strict=True)]
        fetch = [f"{x.name}_rows.take(rows, 0, {x.name}, 'clip')" for x in batch]
    reports = [f"r{k}" for k in range(len(outputs) - n_state)]
    state_names = listed([value.name for value in state])
    loop = "for row in order[:, 0].tolist():" if rows == 1 else "for rows in order:"
    return block(
        "def steps(state, data, order):",
        [
            f"{state_names} = state",
            f"{listed([f'{x.name}_rows' for x in batch])} = data",
            *(f"{name} = np.{name}" for name in sorted(lowering.functions)),
            *(f"{name} = []" for name in reports),
            *before,
            *block(loop, fetch + inside),
            f"return {state_names}, {listed(reports)}",
        ],
    )


def _variable(name: str, wire: Wire) -> Value:
    return buffer(name, wire) if wire.shape else Value(name, wire)


@final
class _Lowering:
    def __init__(self, source: Source) -> None:
        self.arrays = Arrays(source)
        self.functions: set[str] = set()
        self._source = source
        self._real = source.dtype(SCALAR)
        self._operations: dict[Value, tuple[str, Sequence[Value]]] = {}

    def applied(self, box: Box, args: list[Value]) -> Sequence[Value]:
        wires = box.sources + box.targets
        if isinstance(box, Reshape):
            return [self._reshaped(args[0], box.targets[0].shape)]
        if as_primitive(box).memory == "view" and all(wire.shape for wire in wires):
            views = zip(
                as_primitive(box).code(self._source, args[0].name), box.targets, strict=True
            )
            return [self.arrays.view(code, wire, args[0]) for code, wire in views]
        # Arrays of more axes are often transposed views, whose layout NumPy's own results keep.
        if args and all(
            wire.kind == "real" and len(wire.shape) < 3 and wire.size for wire in wires
        ):
            results = self._in_place(box, args)
            if results is not None:
                return results
        return self._by_own_code(box, args)

    def _in_place(self, box: Box, args: list[Value]) -> Sequence[Value] | None:
        if isinstance(box, Formula) and all(map(_has_calls, box.trees)):
            results = [tree.fold(args, self._number, self._entrywise) for tree in box.trees]
            return results if tuple(x.wire.shape for x in results) == _shapes(box) else None
        if isinstance(box, Sum):
            total = args[0]
            for term in args[1:]:
                total = self._entrywise("add", [total, term])
            return [total]
        if isinstance(box, Contract):
            product = self._contracted(box, *args)
            return None if product is None else [product]
        if isinstance(box, ReduceSum | Softmax) and box.axes:
            return [self._reduced(box, args[0])]
        return None

    def _by_own_code(self, box: Box, args: list[Value]) -> list[Value]:
        codes = as_primitive(box).code(self._source, *(arg.name for arg in args))
        operands = list(args)
        for name, code in self._source.assignments():
            operands.append(self.arrays.expression(code, SCALAR, list(operands), name=name))
        new = as_primitive(box).memory == "new" or (
            isinstance(box, Formula) and all(tree.names for tree in box.trees)
        )
        results = zip(codes, box.targets, strict=True)
        return [self.arrays.expression(code, wire, operands, new=new) for code, wire in results]

    def _number(self, value: float) -> Value:
        text = repr(value) if math.isfinite(value) else f"'{value}'"
        return self.arrays.expression(f"{self._real}({text})", SCALAR, [])

    def _entrywise(self, name: str, operands: list[Value]) -> Value:
        if name == "sigmoid":
            one, falling = self._number(1.0), self._entrywise("negative", operands)
            below = self._entrywise("add", [one, self._entrywise("exp", [falling])])
            return self._entrywise("divide", [one, below])
        if name == "greater":  # a truth value, until "real" says where to write it
            return Value("", SCALAR, operands=operands)
        if name == "real":
            name, operands = "greater", list(operands[0].operands)
        wire = SCALAR.with_shape(np.broadcast_shapes(*{x.wire.shape for x in operands}))
        if wire.shape:
            # A call converts a scalar to an array of no axes each time, unless it is given one.
            given = [self._as_array(x) if x.constant and not x.wire.shape else x for x in operands]
            call = f"{self._function(name)}({''.join(x.name + ', ' for x in given)}"
            if name in ("maximum", "minimum"):  # which take no output by position
                call += "out="
            result = self.arrays.into(call, wire, given, "entrywise")
        else:
            names = [operand.name for operand in operands]
            if name in OPERATORS:
                code = OPERATORS[name][0].format(*names)
            elif name == "greater":
                code = f"{self._real}({names[0]} > {names[1]})"
            else:
                code = f"{self._function(name)}({', '.join(names)})"
            result = self.arrays.expression(code, wire, operands, new=True)
        self._operations[result] = name, operands
        return result

    def _contracted(self, box: Contract, first: Value, second: Value) -> Value | None:
        left, right, result = box.letters
        inner = [letter for letter in left if letter not in result]
        if set(left) & set(right) & set(result) or len(inner) > 1 or not left or not right:
            return None
        if result and result[0] in right:
            left, right, first, second = right, left, second, first
        if not inner:
            column, row = self._reshaped(first, (first.wire.size, 1)), second
            return self._product(column, self._reshaped(row, (1, row.wire.size)))
        first = first if left[-1] in inner else self._transposed(first)
        return self._product(first, second if right[0] in inner else self._transposed(second))

    def _product(self, first: Value, second: Value) -> Value:
        wire = SCALAR.with_shape(first.wire.shape[:-1] + second.wire.shape[1:])
        operands = [first, second]
        if not wire.shape:
            code = f"{first.name}.dot({second.name})"
            return self.arrays.expression(code, wire, operands, new=True)
        call = f"{first.name}.dot({second.name}, "
        if first.wire.shape[-1] > 1 and wire.size >= _LARGE_RESULT:
            call = f"{self._function('matmul')}({first.name}, {second.name}, "
        return self.arrays.into(call, wire, operands, "into")

    def _reduced(self, box: ReduceSum | Softmax, array: Value) -> Value:
        if isinstance(box, ReduceSum):
            return self._total(array, box.axes)
        kept = box.kept_shape if box.axes == (1,) else ()
        (peak,) = self._by_own_code(ReduceMax(array.wire, box.axes), [array])
        shifted = self._entrywise("subtract", [array, self._reshaped(peak, kept) if kept else peak])
        powers = self._entrywise("exp", [shifted])
        total = self._total(powers, box.axes)
        return self._entrywise("divide", [powers, self._reshaped(total, kept) if kept else total])

    def _total(self, array: Value, axes: tuple[int, ...]) -> Value:
        """A sum, as a product with ones, which is several times quicker."""
        shape = array.wire.shape
        if len(axes) < len(shape):
            ones = self._ones(shape[axes[0]])
            return self._product(array, ones) if axes[0] else self._product(ones, array)
        name, operands = self._operations.get(array, ("", ()))
        if name in ("multiply", "divide"):
            factor = 1 if name == "divide" or not operands[1].wire.shape else 0
            if not operands[factor].wire.shape:
                total = self._total(operands[1 - factor], axes)
                return self._entrywise(name, [total, operands[factor]])
        flat = self._reshaped(operands[0] if name == "square" else array, (array.wire.size,))
        return self._product(flat, flat if name == "square" else self._ones(array.wire.size))

    def _reshaped(self, value: Value, shape: Shape) -> Value:
        if shape == value.wire.shape:
            return value
        code, wire = f"{value.name}.reshape({shape})", value.wire.with_shape(shape)
        if value.contiguous:
            return self.arrays.view(code, wire, value, contiguous=True)
        return self.arrays.expression(code, wire, [value])

    def _transposed(self, matrix: Value) -> Value:
        wire = matrix.wire.with_shape(reversed(matrix.wire.shape))
        return self.arrays.view(f"{matrix.name}.T", wire, matrix)

    def _ones(self, length: int) -> Value:
        code = f"np.ones({length}, {self._real})"
        return self.arrays.expression(code, SCALAR.with_shape([length]), [])

    def _as_array(self, scalar: Value) -> Value:
        return self.arrays.expression(f"np.asarray({scalar.name})", SCALAR, [scalar])

    def _function(self, name: str) -> str:
        self.functions.add(name)
        return name


def _has_calls(tree: Expression) -> bool:
    """Whether every operation of a formula is one that can write to a buffer."""
    if tree.name == "real" and tree.operands[0].name == "greater":
        return all(map(_has_calls, tree.operands[0].operands))
    is_known = tree.name in _UFUNCS or tree.name in ("source", "number", "sigmoid")
    return is_known and all(map(_has_calls, tree.operands))


def _shapes(box: Box) -> tuple[Shape, ...]:
    return tuple(wire.shape for wire in box.targets)
