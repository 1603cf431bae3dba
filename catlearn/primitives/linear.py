"""Constants, sums of wires, and products of matrices."""

from __future__ import annotations

import hashlib
import math
import string
from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_full, exact_number, map_entries
from catlearn.diagram.boxes import WireCount, target
from catlearn.diagram.dims import broadcast_shapes
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError, shorten
from catlearn.primitives.base import Changes, Emitter, Nullary, OneOutput, align_rows, reduce_lanes
from catlearn.primitives.scalar.expression import from_sympy, numpy_code
from catlearn.primitives.tracer import Tracer

Letters = Annotated[str, "a letter for each axis"]
_MANY_MULTIPLICATIONS = 2**19  # past which a look at the memory layout pays


@final
class Constant(Nullary, kind="constant"):
    """A fixed array: of floats, of integers, or of exact sympy expressions."""

    wire = target(0)

    def __init__(self, value: Array, wire: Wire, name: str | None = None) -> None:
        self.value = np.array(value)
        self.value.flags.writeable = False
        if name is None:
            name = shorten(str(self.value.tolist()), 24) if 0 < self.value.size <= 4 else "constant"
        super().__init__(name, (), (wire,))

    @property
    def definition(self) -> Hashable:
        if self.value.dtype == object:
            return tuple(self.value.flat)
        return self.value.dtype.str, hashlib.sha256(self.value.tobytes()).digest()

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(exact_number, self.value)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        wire = self.targets[0]
        dtype = emit.dtype(wire)
        if self.value.dtype != object:
            return [f"np.asarray({emit.bind(self.value, 'constant')}, {dtype})"]
        trees = (from_sympy(entry, (), wire.is_whole) for entry in self.value.flat)
        entries = ", ".join(numpy_code(tree, (), dtype, emit.bind) for tree in trees)
        return [f"np.array([{entries}], {dtype}).reshape({wire.shape})"]


@final
class Sum(OneOutput, kind="sum"):
    """The sum of `count` wires of one type. The sum of none is zero."""

    linearity = "linear"
    wire = target(0)

    def __init__(self, wire: Wire, count: WireCount) -> None:
        self.role = "sum" if count else "zero"
        super().__init__(self.role, (wire,) * count, (wire,))

    @property
    def count(self) -> int:
        return len(self.sources)

    def exact(self, *args: Array) -> list[Array]:
        return [map_entries(sp.Add, exact_full(self.targets[0].shape, sp.S.Zero), *args)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        wire = self.targets[0]
        # Python's compiler recurses over a long chain of additions.
        while len(args) > 100:
            args = (emit.let(" + ".join(args[:100])), *args[100:])
        return [" + ".join(args) or f"np.zeros({wire.shape}, {emit.dtype(wire)})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return [change] * len(args)

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        first, *rest = align_rows(args, mapped, len(self.targets[0].shape))
        return [sum(rest, first)]


def add_all(terms: Sequence[Tracer]) -> Tracer:
    """Return the sum of one or more values of one type."""
    return terms[0] if len(terms) == 1 else Sum(terms[0].type, len(terms))(*terms)


@final
class Contract(OneOutput, kind="einsum"):
    """A product of two arrays in Einstein's notation: ``"ij", "j", "i"`` is matrix times vector.

    Each letter is in at least two of the three, so the reverse rule is two more of these.
    """

    linearity, memory = "multilinear", "new"

    def __init__(
        self, left: Letters, right: Letters, result: Letters, first: Wire, second: Wire
    ) -> None:
        self.letters = left, right, result
        pairs = [*zip(left, first.shape, strict=True), *zip(right, second.shape, strict=True)]
        self.lengths = dict(pairs)
        every = left + right + result
        lengths_agree = all(self.lengths[letter] == length for letter, length in pairs)
        are_distinct = all(len(set(part)) == len(part) for part in self.letters)
        are_shared = all(every.count(x) >= 2 and x in string.ascii_letters for x in every)
        if not (lengths_agree and are_distinct and are_shared):
            raise InputError(
                f"The product {left},{right}->{result} does not fit {first}, {second}."
            )
        wire = first if first.kind == second.kind else first._replace(kind="real")
        target = wire.with_shape(self.lengths[letter] for letter in result)
        name = "matmul" if set(left) - set(result) else "outer"
        super().__init__(
            name, (require_concrete(first, name), require_concrete(second, name)), (target,)
        )

    @property
    def arguments(self) -> tuple[Any, ...]:
        return *self.letters, *self.sources

    @property
    def multiplications(self) -> int:
        return math.prod(self.lengths.values())

    def exact(self, *args: Array) -> list[Array]:
        return [self.of_objects(sp.Add, sp.Mul, *args)]

    def of_objects(
        self, add: Callable[..., Any], multiply: Callable[..., Any], *args: Array
    ) -> Array:
        """Compute the product on arrays of any objects that `add` and `multiply` can take."""
        left, right, result = self.letters
        order = result + "".join(letter for letter in left if letter not in result)

        def spread(array: Array, letters: str) -> Array:
            axes = [letters.index(letter) for letter in order if letter in letters]
            lengths = [self.lengths[letter] if letter in letters else 1 for letter in order]
            return array.transpose(axes).reshape(lengths)

        terms = map_entries(multiply, *map(spread, args, (left, right)))
        return reduce_lanes(add, terms, range(len(result), len(order)))

    def code(self, emit: Emitter, *args: str) -> list[str]:
        left, right, result = self.letters
        target = self.targets[0]
        first, second = (
            arg if wire.kind == target.kind else f"{arg}.astype({emit.dtype(target)})"
            for arg, wire in zip(args, self.sources, strict=True)
        )
        if max(map(len, self.letters)) > 2 and self.multiplications > _MANY_MULTIPLICATIONS:
            helper = emit.bind(product_as_stored, "product")
            return [f"{helper}({left!r}, {right!r}, {result!r}, {first}, {second})"]
        return [self._matmul_code(first, second)]

    def _matmul_code(self, first: str, second: str) -> str:
        """Write the product as one ``@`` or one outer product, with transposes and reshapes.

        A letter is of the `batch` if both operands and the result have it, and `inner` if only the
        operands have. The `rows` and the `columns` are the other letters of each operand.
        """
        left, right, result = self.letters
        batch = "".join(letter for letter in result if letter in left and letter in right)
        free = [letter for letter in result if letter not in batch]
        if free and free[0] in right:
            left, right, first, second = right, left, second, first
        rows = "".join(letter for letter in free if letter in left)
        columns = "".join(letter for letter in free if letter in right)
        inner = "".join(letter for letter in left if letter not in result)
        if not inner and not batch:
            return _transpose_code(f"np.multiply.outer({first}, {second})", left + right, result)

        # Without a batch, @ takes vectors as they are.
        row_axis = [rows] if rows or batch else []
        column_axis = [columns] if columns or batch else []
        first = self._grouping_code(first, left, [*batch, *row_axis, inner])
        second = self._grouping_code(second, right, [*batch, inner, *column_axis])
        product, order = f"{first} @ {second}", batch + rows + columns
        if any(len(part) != 1 for part in row_axis + column_axis):
            product = f"({product}).reshape({tuple(self.lengths[letter] for letter in order)})"
        return product if order == result else _transpose_code(f"({product})", order, result)

    def _grouping_code(self, code: str, letters: str, groups: list[str]) -> str:
        """Write code that gives an array with these `letters` one axis for each group of them."""
        code = _transpose_code(code, letters, "".join(groups))
        if all(len(group) == 1 for group in groups):
            return code
        shape = tuple(math.prod(self.lengths[letter] for letter in group) for group in groups)
        return f"{code}.reshape({shape})"

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        left, right, out = self.letters
        return [
            contract(out, right, left, change, args[1]),
            contract(left, out, right, args[0], change),
        ]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        left, right, result = self.letters
        row = next(letter for letter in string.ascii_letters if letter not in self.lengths)
        left, right = (
            row + own if has_rows else own
            for own, has_rows in zip((left, right), mapped, strict=True)
        )
        return [contract(left, right, row + result, *args)]


def contract(left: str, right: str, result: str, first: Tracer, second: Tracer) -> Tracer:
    """Return ``einsum(f"{left},{right}->{result}", first, second)``, as one `Contract`."""
    return Contract(left, right, result, first.type, second.type)(first, second)


def matmul(first: Tracer, second: Tracer) -> Tracer:
    """Return ``first @ second``, by NumPy's rules."""
    shapes = [
        require_concrete(operand.type, "A matrix product").shape for operand in (first, second)
    ]
    if not all(shapes):
        raise InputError(f"@ needs vectors or matrices, not {first.type} and {second.type}. Use *.")
    inner = second.shape[-2] if second.ndim > 1 else second.shape[0]
    if shapes[0][-1] != inner:
        raise InputError(
            f"Cannot multiply {first.type} @ {second.type}: the inner lengths, {shapes[0][-1]} and "
            f"{inner}, differ. Transpose one side (.T), or check the order."
        )
    batch = broadcast_shapes([shapes[0][:-2], shapes[1][:-2]])
    if batch is None:
        raise InputError(
            f"Cannot multiply {first.type} @ {second.type}: their leading axes do not broadcast."
        )
    names = string.ascii_uppercase[: len(batch)]

    def assign_letters(operand: Tracer, matrix: str) -> tuple[str, Tracer]:
        """Drop the leading axes that would be broadcast. Return the letters and the operand."""
        own = operand.shape[:-2]
        axes = zip(range(len(batch) - len(own), len(batch)), own, strict=True)
        kept = [axis for axis, length in axes if length == batch[axis]]
        letters = "".join(names[axis] for axis in kept) + (matrix if operand.ndim > 1 else "j")
        return letters, operand.reshape(*(batch[axis] for axis in kept), *operand.shape[-2:])

    (left, first), (right, second) = assign_letters(first, "ij"), assign_letters(second, "jk")
    free = "".join(letter for letter in "ik" if letter in left + right)
    return contract(left, right, names + free, first, second)


def product_as_stored(left: str, right: str, result: str, first: Array, second: Array) -> Array:
    """Compute a `Contract` on NumPy arrays as one matmul. Generated code calls this.

    Axes are grouped in the order in which they lie in memory, which spares a copy.
    """
    lengths = dict(zip(left + right, first.shape + second.shape, strict=True))

    def in_memory_order(letters: str, array: Array) -> list[str]:
        return sorted(letters, key=lambda letter: -abs(array.strides[letters.index(letter)]))

    def size(letters: Sequence[str]) -> int:
        return math.prod(lengths[letter] for letter in letters)

    def grouped(array: Array, letters: str, *groups: list[str]) -> Array:
        axes = [letters.index(letter) for group in groups for letter in group]
        return array.transpose(axes).reshape(list(map(size, groups)))

    if first.size > second.size:
        left, right, first, second = right, left, second, first
    batch = [each for each in in_memory_order(right, second) if each in left and each in result]
    inner = [each for each in in_memory_order(right, second) if each not in result]
    rows = [each for each in in_memory_order(left, first) if each not in right]
    columns = [each for each in in_memory_order(right, second) if each not in left]
    product = grouped(first, left, batch, rows, inner) @ grouped(
        second, right, batch, inner, columns
    )
    order = batch + rows + columns
    return product.reshape([lengths[each] for each in order]).transpose(
        list(map(order.index, result))
    )


def _transpose_code(code: str, letters: str, wanted: str) -> str:
    """Write code that takes an array from the axes `letters` to the axes `wanted`."""
    if letters == wanted:
        return code
    axes = tuple(map(letters.index, wanted))
    return f"{code}.T" if len(axes) == 2 else f"{code}.transpose({axes})"
