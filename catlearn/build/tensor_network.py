"""A product of arrays as a tensor network: a box for each array, and a wire for each axis.

First an output is written in index notation, as a number times a product of arrays, summed over
every index that the output lacks. Then each index becomes a wire, or a spider if it is not on
exactly one input and one output of boxes.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, final

import numpy as np
import sympy as sp

from catlearn.build.source_names import input_names
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Length
from catlearn.diagram.generators import Cap, Cup, Generator, Spider
from catlearn.diagram.objects import Wire
from catlearn.diagram.partition import Partition
from catlearn.diagram.wiring import Nested, Step, Wiring, trampoline, unique_names
from catlearn.errors import InputError, LimitError
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.layout import Broadcast, Reshape, Transpose
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import ReduceSum
from catlearn.primitives.scalar.symbols import Slot

MAX_FACTORS = 20_000

Indices = tuple[int, ...]
Use = tuple[int, Indices]  # a wire of the Para diagram, with an index for each of its axes


class _Factor(NamedTuple):
    """An array in a product. A matrix or more has its first axis as an input of its box."""

    name: str
    inputs: Indices
    outputs: Indices


def tensor_network(wiring: Wiring) -> Wiring:
    """Return the wiring of `Free` that has the network of each output of `wiring`, side by side."""
    if any(wire.kind in ("abstract", "bit") for wire in wiring.flat.types):
        raise InputError(
            "A tensor network is of arrays of numbers, and this morphism has abstract wires or "
            "bits. Use wires such as R(3, 4)."
        )
    names = unique_names([*wiring.param_names, *(name or "a" for name in input_names(wiring))])
    builder, outputs = Builder(), []
    for output in wiring.flat.outputs:
        outputs += _Network(builder, _Product(wiring.flat, names, output)).add()
    return builder.finish(outputs)


@final
class _Product:
    """One output in index notation, found by going back from it to the sources."""

    def __init__(self, flat: Wiring, names: Sequence[str], output: int) -> None:
        self._types = flat.types
        self._makers = {wire: step for step in flat.steps for wire in step.targets}
        self.coefficient: sp.Expr = sp.S.One
        self.factors: list[_Factor] = []
        self.lengths: list[Length] = []  # by index
        self.classes = Partition()  # of indices that are equal
        self.open = tuple(map(self._new_index, flat.types[output].shape))
        pending = [(output, self.open)]
        for _ in range(len(flat.types) + 10 * MAX_FACTORS):
            if not pending or len(self.factors) > MAX_FACTORS:
                break
            wire, indices = pending.pop()
            if wire < flat.n_sources:
                self._add_factor(names[wire], indices)
            else:
                pending += reversed(self._read_step(self._makers[wire], wire, indices))
        if pending:
            raise LimitError(
                f"A tensor network has at most {MAX_FACTORS:,} arrays, counting each use of one. "
                "Take a part of this morphism."
            )

    def _new_index(self, length: Length) -> int:
        self.lengths.append(length)
        return len(self.lengths) - 1

    def _add_factor(self, name: str, indices: Indices) -> None:
        count = 1 if len(indices) > 1 else 0
        self.factors.append(_Factor(name, indices[:count], indices[count:]))

    def _read_step(self, step: Step, wire: int, indices: Indices) -> list[Use]:
        """Return the factors that the entry of `wire` at `indices` is made of by `step`."""
        box, sources, targets = step
        match box:
            case Copy() | Broadcast():
                return [self._stretch(sources[0], indices)]
            case Transpose():
                return [
                    (sources[0], tuple(indices[box.axes.index(k)] for k in range(len(indices))))
                ]
            case Reshape():
                return [self._reshape(box, sources[0], indices)]
            case ReduceSum():
                axes = list(indices)
                for axis in box.axes:
                    axes.insert(axis, self._new_index(box.wire.shape[axis]))
                return [(sources[0], tuple(axes))]
            case Contract():
                return self._read_contraction(box, sources, indices)
            case Formula():
                return self._read_formula(box, box.exprs[targets.index(wire)], sources, indices)
            case Take():
                count = len(indices) - len(box.whole.shape) + len(box.indices)
                first = self._positions(box, sources[1:], indices[:count])
                return [(sources[0], (*first, *indices[count:]))]
            case Scatter():
                return self._read_scatter(box, sources, indices)
        self._read_constant(box, indices)
        return []

    def _stretch(self, wire: int, indices: Indices) -> Use:
        """Return the use of `wire` when it is broadcast along `indices`."""
        shape = self._types[wire].shape
        pairs = zip(shape, indices[len(indices) - len(shape) :], strict=True)
        return wire, tuple(k if self.lengths[k] == n else self._new_index(1) for n, k in pairs)

    def _reshape(self, box: Reshape, wire: int, indices: Indices) -> Use:
        long = [k for k in indices if self.lengths[k] != 1]
        if [self.lengths[k] for k in long] != [n for n in box.wire.shape if n != 1]:
            raise _no_network_error(box, "merges or splits axes")
        return wire, tuple(self._new_index(1) if n == 1 else long.pop(0) for n in box.wire.shape)

    def _read_contraction(self, box: Contract, sources: Indices, indices: Indices) -> list[Use]:
        *operands, result = box.letters
        index = dict(zip(result, indices, strict=True))
        index |= {x: self._new_index(n) for x, n in box.lengths.items() if x not in result}
        return [(w, tuple(index[x] for x in own)) for w, own in zip(sources, operands, strict=True)]

    def _read_formula(
        self, box: Formula, expr: sp.Expr, sources: Indices, indices: Indices
    ) -> list[Use]:
        uses = []
        for factor in sp.Mul.make_args(expr):
            base, power = factor.as_base_exp()
            if not factor.has(Slot):
                self.coefficient *= factor
            elif isinstance(base, Slot) and power.is_Integer and 0 < power <= MAX_FACTORS:
                uses += [self._stretch(sources[base.position], indices) for _ in range(power)]
            else:
                raise _no_network_error(box, "is no product of its arguments")
        return sorted(uses, key=lambda use: sources.index(use[0]))

    def _read_scatter(self, box: Scatter, sources: Indices, indices: Indices) -> list[Use]:
        count, shape = len(box.indices), box.sources[0].shape
        summed = tuple(map(self._new_index, shape[: len(shape) - len(indices) + count]))
        for pair in zip(indices, self._positions(box, sources[1:], summed), strict=False):
            self.classes.join(*pair)
        return [(sources[0], summed + indices[count:])]

    def _positions(self, box: Take | Scatter, wires: Indices, indices: Indices) -> list[int]:
        """Return the index that each of `wires` holds at `indices`, as they do for a diagonal."""
        pairs = zip(wires, box.whole.shape, strict=False)
        return [self._position(box, wire, length, indices) for wire, length in pairs]

    def _position(self, box: Box, wire: int, length: Length, indices: Indices) -> int:
        wire, indices = self._stretch(wire, indices)
        while wire in self._makers:
            maker = self._makers[wire].box
            if isinstance(maker, Copy | Broadcast | Reshape | Transpose):
                ((wire, indices),) = self._read_step(self._makers[wire], wire, indices)
                continue
            along = [k for k in indices if self.lengths[k] == length]
            is_range = type(maker) is Arange or (
                type(maker) is Constant
                and maker.value.ravel().tolist() == list(range(maker.value.size))
            )
            if is_range and along and self._types[wire].size == length:
                return along[0]
            break
        raise _no_network_error(box, "picks entries other than a diagonal")

    def _read_constant(self, box: Box, indices: Indices) -> None:
        """Read a box without sources, and refuse any other."""
        if type(box) is Sum and not box.count:
            self.coefficient = sp.S.Zero
        elif type(box) is Sum:
            raise _no_network_error(box, "adds arrays")
        elif _is_identity(box):
            self.classes.join(*indices)
        elif type(box) is not Constant:
            raise _no_network_error(box, "is no product of arrays")
        elif len(entries := set(box.exact()[0].flat)) == 1:
            self.coefficient *= entries.pop()
        else:
            # Boxes of one name are one array, so the name must tell constants apart.
            text = repr(box.exact()[0].tolist()).encode()
            self._add_factor(f"constant#{hashlib.sha256(text).hexdigest()[:12]}", indices)


def _is_identity(box: Box) -> bool:
    shape = box.targets[0].shape
    if len(shape) != 2 or shape[0] != shape[1]:
        return False
    if type(box) is Constant:
        return np.array_equal(box.value, np.eye(shape[0], dtype=int))
    return type(box) is Eye


def _no_network_error(box: Box, reason: str) -> InputError:
    return InputError(
        f"This morphism is no tensor network, since its box {box.name!r} {reason}. A network is "
        "one product of arrays, summed over some indices, as ops.einsum writes it."
    )


@final
class _Network:
    """Adds the boxes of one product to a diagram, each after those that feed it where it can."""

    def __init__(self, builder: Builder, product: _Product) -> None:
        find = product.classes.find
        self._builder, self._coefficient = builder, product.coefficient
        self._factors = [
            _Factor(name, tuple(map(find, inputs)), tuple(map(find, outputs)))
            for name, inputs, outputs in product.factors
        ]
        self._open = tuple(map(find, product.open))
        self._types = {find(k): Wire("real", (n,)) for k, n in enumerate(product.lengths)}
        # By index: the factors that give it, how often it is taken, and the wires that hold it.
        self._givers: dict[int, list[int]] = defaultdict(list)
        self._takers: dict[int, int] = defaultdict(int)
        self._given: dict[int, list[int]] = defaultdict(list)
        self._joined: dict[int, list[int]] = {}
        self._loops: dict[int, list[int]] = defaultdict(list)  # dual wires that wait for a cap
        for k, factor in enumerate(self._factors):
            for index in factor.outputs:
                self._givers[index].append(k)
        for index in (*(k for each in self._factors for k in each.inputs), *self._open):
            self._takers[index] += 1

    def add(self) -> list[int]:
        """Add the whole network, and return its output wires."""
        if self._coefficient != 1:
            scalar = Generator("scalar", (), (), args=(self._coefficient,), shape="triangle")
            self._builder.apply(scalar, ())
        for factor in self._order():
            self._add_box(factor)
        outputs = list(map(self._take, self._open))
        for index, wire in self._types.items():
            if index not in self._joined and (self._givers[index] or wire.size != 1):
                self._join(index)
        return outputs

    def _order(self) -> list[_Factor]:
        """Return the factors, each after those that feed it, unless they lie on a cycle."""
        order: list[_Factor] = []
        seen: set[int] = set()

        def visit(k: int) -> Nested[None]:
            seen.add(k)
            for index in self._factors[k].inputs:
                for giver in self._givers[index]:
                    if giver not in seen:
                        yield visit(giver)
            order.append(self._factors[k])

        for k, factor in enumerate(self._factors):
            if not factor.inputs and k not in seen:
                trampoline(visit(k))
        # Going back from the last factor, a cycle is cut just before its first.
        for k in reversed(range(len(self._factors))):
            if k not in seen:
                trampoline(visit(k))
        return order

    def _add_box(self, factor: _Factor) -> None:
        sources, targets = (tuple(self._types[k] for k in end) for end in factor[1:])
        shape: Any = "triangle" if len(targets) == 1 and not sources else ""
        box = Generator(factor.name, sources, targets, shape=shape)
        made = self._builder.apply(box, list(map(self._take, factor.inputs)))
        for index, wire in zip(factor.outputs, made, strict=True):
            if self._loops[index]:
                self._builder.apply(Cap(self._types[index]), (wire, self._loops[index].pop()))
            else:
                self._given[index].append(wire)

    def _take(self, index: int) -> int:
        """Return a wire that holds `index`, for an input of a box or for an output."""
        if index not in self._joined:
            self._join(index)
        return self._joined[index].pop()

    def _join(self, index: int) -> None:
        """Join all the ends of an index. Those that no box has given yet come round by a loop."""
        wire, given = self._types[index], self._given[index]
        for _ in range(len(self._givers[index]) - len(given)):
            ahead, back = self._builder.apply(Cup(wire.dual), ())
            given.append(ahead)
            self._loops[index].append(back)
        legs = len(given), self._takers[index]
        made = given if legs == (1, 1) else self._builder.apply(Spider(wire, *legs, "black"), given)
        self._joined[index] = list(reversed(made))
