"""A training loop of NumPy calls that work in place.

Vectors and matrices go through buffers made before the loop, as do views of them and constants.
Any other box runs its own code, as it does in straight-line evaluation.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.compile.array_code import ArrayCode, Value, new_buffer
from catlearn.compile.program import Source, indent_block, list_code
from catlearn.compile.straight_line import StraightLine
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

# The operations that are ufuncs from reals to reals, and so can write to a buffer.
_UFUNCS = {
    name
    for name in OPERATIONS
    if isinstance(ufunc := getattr(np, name, None), np.ufunc)
    and "d" * ufunc.nin + "->d" in ufunc.types
}
_CALL_NANOSECONDS = 60, 450, 800  # on scalars, on vectors, and on arrays of more axes
_LARGE_RESULT = 4096  # from here matmul is quicker, since dot first clears its result


def estimate_array_seconds(line: StraightLine) -> float:
    """Guess the time of a step on arrays. For small ones it is mostly the overhead of calls."""
    nanoseconds = 0.0
    for box, _, _ in line.steps:
        size = max((wire.size for wire in box.sources + box.targets), default=0)
        rank = max((len(wire.shape) for wire in box.sources + box.targets), default=0)
        nanoseconds += as_primitive(box).multiplications / 20
        nanoseconds += _estimate_calls(box) * (_CALL_NANOSECONDS[min(rank, 2)] + size / 2)
    return (nanoseconds + 200) / 1e9


def _estimate_calls(box: Box) -> int:
    if isinstance(box, Scan):
        return box.steps * len(box.cell.steps)
    if isinstance(box, Formula):
        return sum(len(tree.names) for tree in box.trees)
    if isinstance(box, Sum | Constant):
        return max(len(box.sources) - 1, 0)
    if isinstance(box, Reshape) or as_primitive(box).memory == "view":
        return 0
    return 1 if isinstance(box, Contract | ReduceSum) else 8


def write_array_loop(line: StraightLine, n_state: int, rows: int, source: Source) -> list[str]:
    """Return the code of ``steps(state, data, order)``, which overwrites the arrays of `state`.

    The first `n_state` sources of `line` are the state, and `rows` is the size of a batch.
    """
    types = line.source_types
    state = [_state_variable(f"s{k}", wire) for k, wire in enumerate(types[:n_state])]
    batch = [
        Value(f"x{k}", wire, contiguous=True) if rows == 1 else new_buffer(f"x{k}", wire)
        for k, wire in enumerate(types[n_state:])
    ]
    lowering = _Lowering(source)
    values = dict(enumerate(state + batch))
    for box, sources, targets in line.steps:
        results = lowering.lower_box(box, [values[wire] for wire in sources])
        values.update(zip(targets, results, strict=True))
    outputs = [values[wire] for wire in line.outputs]
    before, inside = lowering.arrays.write_loop(state, outputs[:n_state], outputs[n_state:])

    if rows == 1:
        loop = "for row in order[:, 0].tolist():"
        fetch = [f"{x.name} = {x.name}_rows[row]" for x in batch]
    else:
        before = [f"{x.name} = {lowering.arrays.allocation(x.wire)}" for x in batch] + before
        loop = "for rows in order:"
        fetch = [f"{x.name}_rows.take(rows, 0, {x.name}, 'clip')" for x in batch]
    reports = [f"r{k}" for k in range(len(outputs) - n_state)]
    state_names = list_code([value.name for value in state])
    return indent_block(
        "def steps(state, data, order):",
        [
            f"{state_names} = state",
            f"{list_code([f'{x.name}_rows' for x in batch])} = data",
            *(f"{name} = np.{name}" for name in sorted(lowering.functions)),
            *(f"{name} = []" for name in reports),
            *before,
            *indent_block(loop, fetch + inside),
            f"return {state_names}, {list_code(reports)}",
        ],
    )


def _state_variable(name: str, wire: Wire) -> Value:
    return new_buffer(name, wire) if wire.shape else Value(name, wire)


@final
class _Lowering:
    """Turns boxes into operations of an `ArrayCode`.

    Attributes:
        arrays: The operations so far.
        functions: The NumPy functions that they call, which the loop binds to local names.
    """

    def __init__(self, source: Source) -> None:
        self.arrays = ArrayCode(source)
        self.functions: set[str] = set()
        self._source = source
        self._real = source.dtype(SCALAR)
        # The name and the operands of the entrywise operation that made each value.
        self._operations: dict[Value, tuple[str, Sequence[Value]]] = {}

    def lower_box(self, box: Box, args: list[Value]) -> Sequence[Value]:
        """Return the values of the outputs of `box`, given those of its sources."""
        wires = box.sources + box.targets
        if isinstance(box, Reshape):
            return [self._reshape(args[0], box.targets[0].shape)]
        if as_primitive(box).memory == "view" and all(wire.shape for wire in wires):
            codes = as_primitive(box).code(self._source, args[0].name)
            views = zip(codes, box.targets, strict=True)
            return [self.arrays.view(code, wire, args[0]) for code, wire in views]
        # Arrays of more axes are often transposed views, whose layout NumPy's own results keep.
        suits_buffers = all(w.kind == "real" and len(w.shape) < 3 and w.size for w in wires)
        if args and suits_buffers:
            results = self._lower_in_place(box, args)
            if results is not None:
                return results
        return self._lower_by_own_code(box, args)

    def _lower_in_place(self, box: Box, args: list[Value]) -> Sequence[Value] | None:
        """Lower a box on real vectors and matrices to calls on buffers, or return None."""
        if isinstance(box, Formula) and all(map(_can_run_in_place, box.trees)):
            results = [tree.fold(args, self._number, self._entrywise) for tree in box.trees]
            return results if tuple(x.wire.shape for x in results) == _target_shapes(box) else None
        if isinstance(box, Sum):
            total = args[0]
            for term in args[1:]:
                total = self._entrywise("add", [total, term])
            return [total]
        if isinstance(box, Contract):
            product = self._contract(box, *args)
            return None if product is None else [product]
        if isinstance(box, ReduceSum | Softmax) and box.axes:
            return [self._reduce(box, args[0])]
        return None

    def _lower_by_own_code(self, box: Box, args: list[Value]) -> list[Value]:
        """Lower a box to the code that its primitive writes, which allocates its own results."""
        codes = as_primitive(box).code(self._source, *(arg.name for arg in args))
        operands = list(args)
        for name, code in self._source.take_assignments():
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
        """Return the result of one scalar operation, applied entry by entry with broadcasting."""
        if name == "sigmoid":
            one, negated = self._number(1.0), self._entrywise("negative", operands)
            denominator = self._entrywise("add", [one, self._entrywise("exp", [negated])])
            return self._entrywise("divide", [one, denominator])
        # A comparison and the cast of its result to a real are one call. So "greater" only holds
        # its operands, until the "real" around it arrives.
        if name == "greater":
            return Value("", SCALAR, operands=operands)
        if name == "real":
            name, operands = "greater", list(operands[0].operands)
        wire = SCALAR.with_shape(np.broadcast_shapes(*{x.wire.shape for x in operands}))
        if wire.shape:
            result = self._call_ufunc(name, wire, operands)
        else:
            code = self._scalar_code(name, [operand.name for operand in operands])
            result = self.arrays.expression(code, wire, operands, new=True)
        self._operations[result] = name, operands
        return result

    def _call_ufunc(self, name: str, wire: Wire, operands: list[Value]) -> Value:
        # A call converts a scalar to an array of no axes each time, unless it is given one.
        given = [self._as_array(x) if x.constant and not x.wire.shape else x for x in operands]
        call = f"{self._use_function(name)}({''.join(x.name + ', ' for x in given)}"
        if name in ("maximum", "minimum"):  # which take no output by position
            call += "out="
        return self.arrays.into(call, wire, given, "entrywise")

    def _scalar_code(self, name: str, operands: list[str]) -> str:
        if name in OPERATORS:
            template, _, _ = OPERATORS[name]
            return template.format(*operands)
        if name == "greater":
            return f"{self._real}({operands[0]} > {operands[1]})"
        return f"{self._use_function(name)}({', '.join(operands)})"

    def _contract(self, box: Contract, first: Value, second: Value) -> Value | None:
        """Return a contraction as one matrix product, or None if it is not one."""
        left, right, result = box.letters
        inner = [letter for letter in left if letter not in result]
        is_batched = bool(set(left) & set(right) & set(result))
        if is_batched or len(inner) > 1 or not left or not right:
            return None
        if result and result[0] in right:
            left, right, first, second = right, left, second, first
        if not inner:  # an outer product
            column = self._reshape(first, (first.wire.size, 1))
            return self._dot(column, self._reshape(second, (1, second.wire.size)))
        first = first if left[-1] in inner else self._transpose(first)
        return self._dot(first, second if right[0] in inner else self._transpose(second))

    def _dot(self, first: Value, second: Value) -> Value:
        """Return the product of two vectors or matrices, over the axes at which they meet."""
        wire = SCALAR.with_shape(first.wire.shape[:-1] + second.wire.shape[1:])
        operands = [first, second]
        if not wire.shape:
            code = f"{first.name}.dot({second.name})"
            return self.arrays.expression(code, wire, operands, new=True)
        call = f"{first.name}.dot({second.name}, "
        if first.wire.shape[-1] > 1 and wire.size >= _LARGE_RESULT:
            call = f"{self._use_function('matmul')}({first.name}, {second.name}, "
        return self.arrays.into(call, wire, operands, "into")

    def _reduce(self, box: ReduceSum | Softmax, array: Value) -> Value:
        """Return a sum or a softmax along axes of a vector or a matrix."""
        if isinstance(box, ReduceSum):
            return self._sum(array, box.axes)

        def align(reduced: Value) -> Value:
            # One number for each row must become a column to broadcast. The others already do.
            return self._reshape(reduced, box.kept_shape) if box.axes == (1,) else reduced

        (peak,) = self._lower_by_own_code(ReduceMax(array.wire, box.axes), [array])
        shifted = self._entrywise("subtract", [array, align(peak)])
        powers = self._entrywise("exp", [shifted])
        return self._entrywise("divide", [powers, align(self._sum(powers, box.axes))])

    def _sum(self, array: Value, axes: tuple[int, ...]) -> Value:
        """Return a sum along `axes` as a product with ones, which is several times quicker."""
        shape = array.wire.shape
        if len(axes) < len(shape):
            ones = self._ones(shape[axes[0]])
            return self._dot(array, ones) if axes[0] else self._dot(ones, array)
        name, operands = self._operations.get(array, ("", ()))
        if name in ("multiply", "divide"):  # a scalar factor moves outside the sum
            terms, factor = operands
            if name == "multiply" and factor.wire.shape:
                terms, factor = factor, terms
            if not factor.wire.shape:
                return self._entrywise(name, [self._sum(terms, axes), factor])
        if name == "square":
            flat = self._reshape(operands[0], (array.wire.size,))
            return self._dot(flat, flat)
        flat = self._reshape(array, (array.wire.size,))
        return self._dot(flat, self._ones(array.wire.size))

    def _reshape(self, value: Value, shape: Shape) -> Value:
        if shape == value.wire.shape:
            return value
        code, wire = f"{value.name}.reshape({shape})", value.wire.with_shape(shape)
        if value.contiguous:
            return self.arrays.view(code, wire, value, contiguous=True)
        return self.arrays.expression(code, wire, [value])

    def _transpose(self, matrix: Value) -> Value:
        wire = matrix.wire.with_shape(reversed(matrix.wire.shape))
        return self.arrays.view(f"{matrix.name}.T", wire, matrix)

    def _ones(self, length: int) -> Value:
        code = f"np.ones({length}, {self._real})"
        return self.arrays.expression(code, SCALAR.with_shape([length]), [])

    def _as_array(self, scalar: Value) -> Value:
        return self.arrays.expression(f"np.asarray({scalar.name})", SCALAR, [scalar])

    def _use_function(self, name: str) -> str:
        """Return the name by which the loop calls NumPy's function `name`."""
        self.functions.add(name)
        return name


def _can_run_in_place(tree: Expression) -> bool:
    """Whether every operation of a formula is one that can write to a buffer."""
    if tree.name == "real" and tree.operands[0].name == "greater":
        return all(map(_can_run_in_place, tree.operands[0].operands))
    is_known = tree.name in _UFUNCS or tree.name in ("source", "number", "sigmoid")
    return is_known and all(map(_can_run_in_place, tree.operands))


def _target_shapes(box: Box) -> tuple[Shape, ...]:
    return tuple(wire.shape for wire in box.targets)
