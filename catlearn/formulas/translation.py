"""Reading primitives into the expression tree. This is the only place that knows both.

A primitive that has no method here is printed as a call of its kind with all its fields, which is
exact for any primitive.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array, exact_number
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import DimRange, length_of
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.notation import tree
from catlearn.notation.names import Alphabet
from catlearn.notation.scalars import from_sympy
from catlearn.notation.tree import Call, Node, Shape, squeezed_shape
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.functions import stabilise
from catlearn.primitives.scalar.symbols import slot

_MOST_ENTRIES = 24  # of a constant that is written out
_KEPT_WHOLE = {OPERATIONS[name].formula(slot(0)): name for name in ("gelu", "silu", "elu")}
_LAWS = {"normal": "standard normal noise", "uniform": "uniform noise on [0, 1)"}
_stable = lru_cache(maxsize=4096)(stabilise)


def broadcast(x: Node, own: Shape, shape: Shape) -> Node:
    """Return `x`, whose shape with its axes of length 1 is `own`, broadcast as NumPy would."""
    if own == shape:
        return x
    kept = [axis for axis, length in enumerate(shape) if length != 1]
    offset = len(shape) - len(own)
    axes = tuple(kept.index(offset + axis) for axis, length in enumerate(own) if length != 1)
    return tree.view(x, axes, squeezed_shape(shape))


def _squeezed_axes(axes: Sequence[int], shape: Shape) -> tuple[int, ...]:
    """Return the numbers that these axes have once those of length 1 are left out."""
    kept = [axis for axis, length in enumerate(shape) if length != 1]
    return tuple(kept.index(axis) for axis in axes if axis in kept)


def _whole_arrays(box: Box, args: Sequence[Node]) -> list[Node]:
    return [tree.reshape(x, wire.shape) for x, wire in zip(args, box.sources, strict=True)]


@final
class Translator:
    """Reads boxes as nodes, whose shapes are those of the wires without their axes of length 1.

    Args:
        alphabet: Gives names to symbolic constants and to arbitrary boxes.

    Attributes:
        has_reverse: Whether the derivative of an arbitrary box has been read.
    """

    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._draws = count()
        self._cells: dict[Wiring, Node] = {}
        self._applied: dict[Hashable, list[Node]] = {}
        self.has_reverse = False

    def run(self, wiring: Wiring, sources: Sequence[Node]) -> list[Node]:
        """Return the outputs of a plain diagram, given its sources."""
        outputs = wiring.flat.run(sources, self.apply)
        return list(map(_reduce_bits, outputs, wiring.target_types))

    def apply(self, box: Box, args: Sequence[Node]) -> list[Node]:
        """Return the outputs of one box."""
        if box.is_random:
            return self._translate(box, args)
        key = box, *args
        if key not in self._applied:
            self._applied[key] = self._translate(box, args)
        return self._applied[key]

    def _translate(self, box: Box, args: Sequence[Node]) -> list[Node]:
        if any(wire.kind != "bit" for wire in box.targets):
            args = list(map(_reduce_bits, args, box.sources))
        if isinstance(forward := getattr(box, "forward", None), Wiring):  # see primitives.stated
            return self.run(forward, args)
        found = _BY_KIND.get(box.kind or "", Translator._call)(self, box, args)
        nodes = found if isinstance(found, list) else [found]
        return [
            tree.fill(x, squeezed_shape(wire.shape))
            for x, wire in zip(nodes, box.targets, strict=True)
        ]

    def scalar(self, expr: Any, args: Sequence[Node] = ()) -> Node:
        """Return a sympy expression with `args`, numbers or arrays of one shape, in its slots."""
        if expr in _KEPT_WHOLE:
            return tree.function(_KEPT_WHOLE[expr], args[0])
        values = {slot(k): arg for k, arg in enumerate(args)}
        return from_sympy(_stable(sp.S(expr)), values, self._alphabet)

    # Entry by entry

    def _formula(self, box: Any, args: Sequence[Node]) -> list[Node]:
        shape = box.targets[0].shape if box.targets else ()
        spread = [
            broadcast(x, wire.shape, shape) if x.shape else x
            for x, wire in zip(args, box.sources, strict=True)
        ]
        return [self.scalar(expr, spread) for expr in box.exprs]

    def _sum(self, box: Box, args: Sequence[Node]) -> Node:
        return tree.add(*args)

    def _truncate(self, box: Box, args: Sequence[Node]) -> Node:
        return tree.function("trunc", *args)

    def _quotient(self, box: Box, args: Sequence[Node]) -> Node:
        shape = box.targets[0].shape
        top, bottom = (broadcast(x, w.shape, shape) for x, w in zip(args, box.sources, strict=True))
        return tree.function("floor", tree.product([(top, 1), (bottom, -1)]))

    def _identity(self, box: Box, args: Sequence[Node]) -> Node:
        return args[0]

    def _statistic(self, box: Any, args: Sequence[Node]) -> Node:
        return args[int(box.chosen)]

    # Constants

    def _arange(self, box: Box, args: Sequence[Node]) -> Node:
        return tree.position(box.targets[0].shape[0])

    def _eye(self, box: Box, args: Sequence[Node]) -> Node:
        shape = box.targets[0].shape
        rows, columns = (
            broadcast(tree.position(shape[k]), own, shape)
            for k, own in enumerate([(shape[0], 1), (1, shape[1])])
        )
        return tree.relation("=", rows, columns)

    def _constant(self, box: Any, args: Sequence[Node]) -> Node:
        value = box.value.reshape(squeezed_shape(box.value.shape))
        if not value.size:
            return tree.ZERO
        if (value == value.flat[0]).all() or not value.shape:
            return self.scalar(exact_number(value.flat[0]))
        if (pattern := _pattern_of(value)) is not None:
            return pattern
        if value.size <= _MOST_ENTRIES:
            entries = tuple(self.scalar(exact_number(entry)) for entry in value.flat)
            return tree.make("literal", None, entries, value.shape)
        data = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        digest = hashlib.sha256(data).hexdigest()
        text = f"a fixed array of shape {value.shape}, with checksum {digest[:8]}"
        return tree.make("given", ("c", text, digest), (), value.shape)

    def _noise(self, box: Any, args: Sequence[Node]) -> Node:
        if box.law == "mode":
            return tree.make("given", ("τ", "1 in training, and 0 otherwise", None), (), ())
        text = _LAWS.get(box.law) or _describe_mask(box.rate)
        shape = squeezed_shape(box.targets[0].shape)
        return tree.make("given", ("ξ", text, next(self._draws)), (), shape)

    # Moving entries about

    def _reshape(self, box: Box, args: Sequence[Node]) -> Node:
        (x,), shape = args, squeezed_shape(box.targets[0].shape)
        if not tree.used_axes(x):
            return tree.restrict(x, (), x.shape)
        return tree.reshape(x, shape)

    def _transpose(self, box: Any, args: Sequence[Node]) -> Node:
        order = _squeezed_axes(box.axes, box.sources[0].shape)
        axes = tuple(map(order.index, range(len(order))))
        return tree.view(args[0], axes, squeezed_shape(box.targets[0].shape))

    def _broadcast(self, box: Box, args: Sequence[Node]) -> Node:
        return broadcast(args[0], box.sources[0].shape, box.targets[0].shape)

    def _slice(self, box: Any, args: Sequence[Node]) -> Node:
        if not box.window:
            return args[0]
        places = tuple(
            str(part.start)
            if isinstance(part, range | DimRange) and length_of(part) == 1
            else place
            for part, place in zip(box.window, _places(box), strict=True)
        )
        shape = squeezed_shape(box.targets[0].shape)
        return tree.make("subscript", places, tuple(_whole_arrays(box, args)), shape)

    def _pad(self, box: Any, args: Sequence[Node]) -> Node:
        if not box.window:
            return args[0]
        fields = ("shape", box.whole.shape), ("at", f"[{','.join(_places(box))}]")
        return tree.call(Call("pad", fields), _whole_arrays(box, args), box.whole.shape)

    def _split(self, box: Any, args: Sequence[Node]) -> list[Node]:
        pieces = []
        for wire, start, stop in zip(box.targets, box.ends, box.ends[1:], strict=False):
            span = str(start) if stop - start == 1 else f"{start}:{stop}"
            places = [*("0" if n == 1 else ":" for n in box.whole.shape)]
            places[box.axis] = span
            whole, shape = tuple(_whole_arrays(box, args)), squeezed_shape(wire.shape)
            pieces.append(tree.make("subscript", tuple(places), whole, shape))
        return pieces

    def _concatenate(self, box: Any, args: Sequence[Node]) -> Node:
        whole, axis = box.targets[0].shape, box.axis
        if len(whole) == 1 and not any(x.shape for x in args) and len(args) == whole[0]:
            return (
                tree.squeeze(tree.make("literal", None, tuple(args), whole))
                if args[1:]
                else args[0]
            )
        if all(len(wire.shape) < len(whole) for wire in box.sources):
            return tree.call(Call("stack", (("axis", axis),)), _whole_arrays(box, args), whole)
        lengths = [stop - start for start, stop in zip(box.ends, box.ends[1:], strict=False)]
        shapes = [(*whole[:axis], length, *whole[axis + 1 :]) for length in lengths]
        label = Call("concatenate", (("axis", axis),) if len(whole) > 1 else ())
        return tree.call(label, map(tree.reshape, args, shapes), whole)

    def _take(self, box: Box, args: Sequence[Node]) -> Node:
        whole, *indices = args
        shape = box.sources[0].shape
        if _is_diagonal(shape, box.sources[1:], indices):
            return tree.view(whole, (0, 0), shape[:1])
        if _is_one_per_row(shape, box.sources[1:], indices):
            return tree.make("pick", None, (whole, indices[-1]), indices[-1].shape)
        arrays = tuple(_whole_arrays(box, args))
        return tree.squeeze(
            tree.make("subscript", ("",) * len(indices), arrays, box.targets[0].shape)
        )

    def _scatter(self, box: Box, args: Sequence[Node]) -> Node:
        values, *indices = args
        shape = box.targets[0].shape
        if _is_diagonal(shape, box.sources[1:], indices):
            return tree.multiply(tree.view(values, (0,), shape), tree.compare_positions("=", shape))
        if _is_one_per_row(shape, box.sources[1:], indices):
            hot = tree.make("onehot", None, (indices[-1],), squeezed_shape(shape))
            return tree.multiply(tree.view(values, tree.every_axis(values.shape), hot.shape), hot)
        return tree.call(Call("scatter", (("shape", shape),)), _whole_arrays(box, args), shape)

    def _windows(self, box: Any, args: Sequence[Node]) -> Node:
        steps = tuple(zip(box.dilation, box.stride, strict=True))
        whole = tuple(_whole_arrays(box, args))
        return tree.squeeze(tree.make("windows", steps, whole, box.targets[0].shape))

    def _shuffle(self, box: Any, args: Sequence[Node]) -> Node:
        shape = box.wire.shape
        name = self._alphabet(box.label, ("shuffle", box.label)) + ("⁻¹" if box.inverse else "")
        label = Call(name, (("axis", box.axis),) if len(shape) > 1 else ())
        return tree.call(label, _whole_arrays(box, args), shape)

    # Along axes

    def _contract(self, box: Any, args: Sequence[Node]) -> Node:
        left, right, result = (
            [letter for letter in part if box.lengths[letter] != 1] for part in box.letters
        )
        order = result + [letter for letter in left if letter not in result]
        shape = tuple(box.lengths[letter] for letter in order)
        first, second = (
            tree.view(x, tuple(map(order.index, own)), shape) if own else x
            for x, own in zip(args, (left, right), strict=True)
        )
        return tree.total(tree.multiply(first, second), range(len(result), len(order)))

    def _total(self, box: Any, args: Sequence[Node]) -> Node:
        return tree.total(args[0], _squeezed_axes(box.axes, box.wire.shape))

    def _reduction(self, box: Any, args: Sequence[Node]) -> Node:
        (x,), axes = args, _squeezed_axes(box.axes, box.wire.shape)
        name = {"first max": "max", "log softmax": "log_softmax"}.get(box.kind, box.kind)
        if not axes:
            return {"softmax": tree.ONE, "log_softmax": tree.ZERO}.get(name, x)
        is_plain = len(x.shape) == 1 or (box.drops_axes and len(axes) == len(x.shape))
        fields = () if is_plain else (("axis", axes[0] if len(axes) == 1 else axes),)
        return tree.call(Call(name, fields), args, squeezed_shape(box.targets[0].shape))

    # Functions of whole arrays

    def _arbitrary(self, box: Any, args: Sequence[Node]) -> list[Node]:
        name, whole = self._name_of_arbitrary(box), _whole_arrays(box, args)
        if box.is_random:
            whole.append(tree.make("given", ("ξ", "a random seed", next(self._draws)), (), ()))
        return _calls(name, (), whole, box)

    def _matrix_function(self, box: Box, args: Sequence[Node]) -> Node | list[Node]:
        """Return an inverse, a solution or a determinant. One of a matrix has the usual signs."""
        shape = box.sources[0].shape
        if len(shape) != 2 or 1 in shape:
            return self._call(box, args)
        if box.kind in ("inverse", "solve"):
            inverse = tree.call(Call("inv"), args[:1], shape)
            return inverse if box.kind == "inverse" else _matrix_product(inverse, args[1])
        determinant = tree.call(Call("det"), args)
        if box.kind == "log determinant":
            return tree.function("log", tree.function("abs", determinant))
        return determinant if box.kind == "determinant" else tree.function("sign", determinant)

    def _kronecker(self, box: Box, args: Sequence[Node]) -> Node:
        return tree.call(Call("kron"), _whole_arrays(box, args), box.targets[0].shape)

    def _name_of_arbitrary(self, box: Any) -> str:
        if box.kind == "arbitrary":
            return self._alphabet(box.name, box.key)
        self.has_reverse = True
        return f"R[{self._name_of_arbitrary(box.original)}]"

    def _call(self, box: Box, args: Sequence[Node]) -> list[Node]:
        """Return a call of the box's kind, with each field that its arguments do not show."""
        fields: list[tuple[str, Any]] = []
        maps: list[Node] = []
        for field, value in zip(box.fields, box.arguments, strict=True):
            if isinstance(value, Wiring):
                maps.append(self._map(value))
                fields += [("n_params", value.n_params)] if value.n_params else []
            elif isinstance(value, Wire):
                fields += [] if value in box.sources else [(field, value.shape)]
            elif value != box.sources and value is not False:
                fields.append((field, value if isinstance(value, Hashable) else str(value)))
        name = (box.kind or box.name).replace(" ", "_")
        return _calls(name, tuple(fields), [*maps, *_whole_arrays(box, args)], box)

    def _map(self, wiring: Wiring) -> Node:
        """Return a diagram inside a box as a function, with variables of its own."""
        if wiring not in self._cells:
            variables = [
                tree.make("symbol", self._alphabet.fresh("uvwst"), (), wire.shape)
                for wire in wiring.source_types
            ]
            outputs = self.run(wiring, list(map(tree.squeeze, variables)))
            shapes = (wire.shape for wire in wiring.target_types)
            args = *variables, *map(tree.reshape, outputs, shapes)
            self._cells[wiring] = tree.make("map", len(variables), args, ())
        return self._cells[wiring]


def _describe_mask(rate: Any) -> str:
    if rate == 1:
        return "the mask of a dropout, which is 0 in training"
    return f"the mask of a dropout: 0 with probability {rate}, and otherwise {1 / (1 - rate)}"


def _calls(name: str, fields: Any, args: Sequence[Node], box: Box) -> list[Node]:
    is_single = len(box.targets) == 1
    return [
        tree.call(Call(name, fields, 0 if is_single else k + 1), args, wire.shape)
        for k, wire in enumerate(box.targets)
    ]


def _matrix_product(matrix: Node, x: Node) -> Node:
    """Return a square matrix times a vector or a matrix."""
    shape, last = (*x.shape, x.shape[0]), len(x.shape)
    right = tree.view(x, (last, *range(1, last)), shape)
    return tree.total(tree.multiply(tree.view(matrix, (0, last), shape), right), (last,))


def _reduce_bits(x: Node, wire: Wire) -> Node:
    """Return bits as 0 or 1. Between boxes on bits they are any even or odd numbers."""
    is_reduced = tree.unview(x)[0].op in ("symbol", "relation") or x.label == "mod"
    return x if wire.kind != "bit" or is_reduced else tree.function("mod", x, tree.number(2))


def _places(box: Any) -> tuple[str, ...]:
    return tuple(place.replace(" ", "") for place in box.subscript[1:-1].split(", "))


def _is_diagonal(shape: Shape, wires: Sequence[Wire], indices: Sequence[Node]) -> bool:
    """Return whether these indices name the diagonal of a square matrix."""
    is_square = len(shape) == 2 and shape[0] == shape[1] != 1
    are_vectors = [wire.shape for wire in wires] == [shape[:1]] * 2
    return is_square and are_vectors and all(index.op == "position" for index in indices)


def _is_one_per_row(shape: Shape, wires: Sequence[Wire], indices: Sequence[Node]) -> bool:
    """Return whether these indices name one entry of a vector, or one in each row of a matrix."""
    if 1 in shape or [wire.shape for wire in wires] != [shape[:-1]] * len(shape):
        return False
    return len(shape) == 1 or (len(shape) == 2 and indices[0].op == "position")


def _pattern_of(value: Array) -> Node | None:
    """Return a formula for a constant that counts, or that is a diagonal or a triangle of ones."""
    if value.ndim == 1 and (value == np.arange(len(value))).all():
        return tree.position(len(value))
    if value.ndim != 2:
        return None
    rows, columns = np.arange(value.shape[0])[:, None], np.arange(value.shape[1])
    tests = {"=": np.equal, "≥": np.greater_equal, "≤": np.less_equal}
    for sign, holds in (tests | {">": np.greater, "<": np.less}).items():
        if (value == holds(rows, columns)).all():
            return tree.compare_positions(sign, value.shape)
    return None


_BY_KIND: dict[str, Callable[[Translator, Any, Sequence[Node]], Node | list[Node]]] = {
    "formula": Translator._formula,
    "sum": Translator._sum,
    "truncate": Translator._truncate,
    "quotient": Translator._quotient,
    "in range": Translator._identity,
    "statistic": Translator._statistic,
    "arange": Translator._arange,
    "eye": Translator._eye,
    "constant": Translator._constant,
    "noise": Translator._noise,
    "reshape": Translator._reshape,
    "transpose": Translator._transpose,
    "broadcast": Translator._broadcast,
    "slice": Translator._slice,
    "pad": Translator._pad,
    "split": Translator._split,
    "concatenate": Translator._concatenate,
    "take": Translator._take,
    "scatter": Translator._scatter,
    "windows": Translator._windows,
    "shuffle": Translator._shuffle,
    "einsum": Translator._contract,
    "total": Translator._total,
    **dict.fromkeys(
        ("max", "first max", "softmax", "log softmax", "logsumexp"), Translator._reduction
    ),
    **dict.fromkeys(
        ("inverse", "solve", "determinant", "log determinant", "determinant sign"),
        Translator._matrix_function,
    ),
    "kronecker": Translator._kronecker,
    "arbitrary": Translator._arbitrary,
    "arbitrary reverse": Translator._arbitrary,
}
