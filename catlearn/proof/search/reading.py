"""Plain diagrams as nodes: one for each wire, or one for each coordinate."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.base import Array, each, exact_array, primitive
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.layout import Broadcast
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.scalar.functions import exact_number
from catlearn.primitives.scalar.symbols import coordinate, slot
from catlearn.proof.search import tensors
from catlearn.proof.search.graph import Graph, Node
from catlearn.proof.search.notes import Direction, ErrorMap, Need, Variable
from catlearn.proof.search.ranges import NONZERO, REALS, WITH_SIGN, Range, assumed
from catlearn.proof.search.translation import RELATIONS, Translation

_ERROR_BOXES: dict[str, Direction] = {"error gradient": "gradient", "error inverse": "inverse"}


class Reading(ABC):
    """Gives each wire an object array of nodes. `errors` are those whose boxes may turn up."""

    def __init__(self, errors: Iterable[ErrorFunction]) -> None:
        self.graph = Graph()
        # How each node first arose, for showing it as it was written.
        self.origins: dict[Node, tuple[Box, int, Sequence[Node]]] = {}
        self._errors = list(errors)

    @abstractmethod
    def shape(self, wire: Wire) -> tuple[int, ...]:
        """The shape of the array of nodes on a wire."""

    @abstractmethod
    def _array_operation(self, box: Box, args: list[Array]) -> Sequence[Any]: ...

    def variables(self, place: int, name: str, wire: Wire) -> Array:
        nodes = np.empty(self.shape(wire), dtype=object)
        (wide,) = set(self._ports([wire])) or {False}
        for index in np.ndindex(nodes.shape):
            label = Variable(coordinate(name, index), wire.kind, place=place)
            nodes[index] = self.graph.node("variable", label, (), wide)
        return nodes

    def outputs(self, wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
        return wiring.flat.run(sources[: wiring.n_sources], self._apply)

    def _ports(self, wires: Sequence[Wire]) -> list[bool]:
        """For each node on these wires, whether it is wide."""
        return [
            wire.kind == "abstract" or self.shape(wire) != wire.shape
            for wire in wires
            for _ in range(math.prod(self.shape(wire)))
        ]

    def _apply(self, box: Box, args: list[Array]) -> list[Array]:
        if any(wire.kind != "bit" for wire in box.targets):
            # Bits are held as whole numbers, which must be reduced before they leave Z₂.
            given = zip(args, box.sources, strict=True)
            args = [each(self._parity, a) if wire.kind == "bit" else a for a, wire in given]
        if type(box) is Formula:
            return [self._entrywise(box, k, args) for k in range(len(box.exprs))]
        if type(box) is Sum:
            zeros = np.full(self.shape(box.targets[0]), self.graph.zero)
            return [each(self.graph.add, *args) if args else zeros]
        results = list(map(exact_array, self._array_operation(box, args)))
        if type(box) is Arbitrary:
            return list(map(self._kept_whole, results, box.targets))
        return results

    def _number(self, value: sp.Expr) -> Node:
        return Translation(self.graph, ())(value)

    def _parity(self, node: Node) -> Node:
        return Translation(self.graph, [node])(sp.Mod(slot(0), 2))

    def _kept_whole(self, nodes: Array, wire: Wire) -> Array:
        if not wire.is_whole:
            return nodes
        return each(lambda node: self.graph.note(node, Need(REALS, whole=True), node), nodes)

    def _arbitrary(self, box: Arbitrary | ArbitraryReverse, args: list[Array]) -> list[Array]:
        sources = [node for arg in args for node in arg.flat]
        nodes = tensors.outputs_of(self.graph, box, sources, self._ports)
        for k, node in enumerate(nodes if len(nodes) == len(box.targets) else ()):
            self.origins.setdefault(node, (box, k, sources))
        return shaped(nodes, map(self.shape, box.targets))

    def _entrywise(self, box: Formula, k: int, args: list[Array]) -> Array:
        graph, expr = self.graph, box.exprs[k]
        # An inverse rule reads its arguments off the ports, so no port may be spare.
        fits = len(box.sources) == len(used_slots(expr))
        direction = _ERROR_BOXES.get(box.tag) if fits else None
        roles = [
            ErrorMap(error, direction)
            for error in self._errors
            if direction and expr == _as_box(getattr(error, "_" + direction))
        ]

        def entry(*values: Node) -> Node:
            node = Translation(graph, values, derivative=box.tag == "derivative")(expr)
            if node.op not in ("number", "variable") and node not in values:
                self.origins.setdefault(node, (box, k, values))
            for value, facts, wire in zip(values, box.domains, box.sources, strict=False):
                allowed = assumed(facts)
                if allowed != REALS:
                    node = graph.note(node, Need(allowed, "declared"), value)
                if "integer" in facts and not wire.is_whole:
                    node = graph.note(node, Need(REALS, "declared", whole=True), value)
            for role in roles:
                node = graph.note(node, role, *values)
                if 0 in used_slots(getattr(role.error, "_" + role.direction)):
                    node = self._admissible(node, role.error, values[0])
            return node

        if any(arg.ndim for arg in args):
            return each(entry, *args)
        return exact_array(entry(*(arg.item() for arg in args)))

    def _admissible(self, node: Node, error: ErrorFunction, x: Node) -> Node:
        """`node`, noting what the error asks of x."""
        graph, translate = self.graph, Translation(self.graph, [x])
        for condition in _conditions(error):
            holds = RELATIONS.get(type(condition))
            if holds is None:
                about, allowed = translate.choice(condition, graph.one, graph.zero), NONZERO
            else:
                about = graph.subtract(*map(translate, condition.args))
                signs = [WITH_SIGN[k - 1] for k in range(3) if holds[k]]
                allowed = NONZERO if type(condition) is sp.Ne else signs[0].join(signs[-1])
            node = graph.note(node, Need(allowed, f"for the error {error.name}"), about)
        return node


@final
class ArrayReading(Reading):
    """One node for each wire, whatever its size."""

    def shape(self, wire: Wire) -> tuple[int, ...]:
        return ()

    def _array_operation(self, box: Box, args: list[Array]) -> Sequence[Any]:
        if type(box) is Arbitrary or type(box) is ArbitraryReverse:
            return self._arbitrary(box, args)
        if type(box) is Broadcast:
            return args
        if type(box) is Constant and (entry := constant_entry(box)) is not None:
            return [self._number(entry)]
        nodes = [arg.item() for arg in args]
        return [
            self.graph.node("box", (box, k), nodes, wide)
            for k, wide in enumerate(self._ports(box.targets))
        ]


@final
class CoordinateReading(Reading):
    """One node for each coordinate. An abstract wire still has one for its whole vector."""

    def shape(self, wire: Wire) -> tuple[int, ...]:
        return wire.shape

    def _array_operation(self, box: Box, args: list[Array]) -> Sequence[Any]:
        graph = self.graph
        if type(box) is Contract:
            return [box.of_objects(graph.add, graph.multiply, *args)]
        if (type(box) is Arbitrary or type(box) is ArbitraryReverse) and any(
            wire.kind == "abstract" for wire in box.sources + box.targets
        ):
            return self._arbitrary(box, args)
        values = [node for arg in args for node in arg.flat]
        translate = Translation(graph, values)
        if type(box) is Take or type(box) is Scatter:
            return [self._indexed(box, args, translate)]
        return [each(translate, result) for result in _in_slots(box)]

    def _indexed(self, box: Take | Scatter, args: list[Array], translate: Translation) -> Array:
        graph = self.graph
        slots = shaped(map(slot, range(sum(arg.size for arg in args))), (a.shape for a in args))
        indices = [node for arg in args[1:] for node in arg.flat]
        if all(node.op == "number" for node in indices):
            slots[1:] = [each(lambda node: sp.Rational(node.label), arg) for arg in args[1:]]
        result = each(translate, box.exact(*slots)[0])
        whole = box.sources[0] if type(box) is Take else box.targets[0]
        for length, arg in zip(whole.shape, args[1:], strict=False):
            need = Need(Range(-length, length, False, True))
            result = each(
                lambda node, need=need, arg=arg: graph.note(node, need, *arg.flat), result
            )
        return result


def constant_entry(box: Constant) -> sp.Expr | None:
    """The value of every entry, if they have just one."""
    is_uniform = box.value.size and (box.value == box.value.flat[0]).all()
    return exact_number(box.value.flat[0]) if is_uniform else None


def shaped(entries: Iterable[Any], shapes: Iterable[tuple[int, ...]]) -> list[Array]:
    """The entries dealt out, in order, into object arrays of these shapes."""
    remaining = iter(entries)
    arrays = [np.empty(shape, dtype=object) for shape in shapes]
    for array in arrays:
        for index in np.ndindex(array.shape):
            array[index] = next(remaining)
    return arrays


def operations(wiring: Wiring) -> int:
    """About how many nodes a diagram takes in coordinates."""
    count = sum(wire.size for wire in wiring.source_types)
    for box, _, _ in wiring.flat.steps:
        if type(box) is Contract:
            count += box.multiplications
        elif type(box) is Take or type(box) is Scatter:
            count += 4 * box.sources[0].size * box.targets[0].size
        elif box.role != "copy":
            count += sum(wire.size for wire in box.sources + box.targets)
    return count


@lru_cache(maxsize=64)
def _in_slots(box: Box) -> Sequence[Any]:
    """A primitive's own exact meaning, with a slot for each coordinate that goes in."""
    slots = map(slot, range(sum(wire.size for wire in box.sources)))
    return primitive(box).exact(*shaped(slots, (wire.shape for wire in box.sources)))


@lru_cache(maxsize=256)
def _as_box(expr: sp.Expr) -> sp.Expr:
    """An error's formula as its box holds it: without the slots that it does not use."""
    return expr.xreplace({slot(old): slot(new) for new, old in enumerate(used_slots(expr))})


@lru_cache(maxsize=256)
def _conditions(error: ErrorFunction) -> list[sp.Basic]:
    return [part for whole in error._conditions(slot(0)) for part in sp.And.make_args(whole)]
