"""Reading the kernel's terms into the expression tree, as the boxes that made them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, final

import sympy as sp

from catlearn.data.arrays import Array, exact_array
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import broadcast_shapes
from catlearn.diagram.wiring import Wiring
from catlearn.formulas.translation import Translator, broadcast
from catlearn.notation import tree
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Page
from catlearn.notation.tree import Node, Shape
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.reductions import ReduceMax, Reduction
from catlearn.primitives.scalar.symbols import Applied, slot
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.report.names import Naming

_MOST_OPERANDS = 12  # past which only the first few are written
DOTS = tree.symbol("…")
ERROR_MAPS: dict[Direction, str] = {"gradient": "e{}_x", "inverse": "e{}_x⁻¹"}


class Value(NamedTuple):
    """A term as a node. `shape` has the axes of length 1 too, which decide how it broadcasts."""

    node: Node
    shape: Shape

    def spread_to(self, shape: Shape) -> Node:
        """Return the node, broadcast to `shape`."""
        return broadcast(self.node, self.shape, shape)


def spread_together(values: Sequence[Value]) -> tuple[list[Node], Shape]:
    """Return the nodes as arguments of an entrywise operation, and the shape of its result."""
    shape = broadcast_shapes(value.shape for value in values) or ()
    return [value.spread_to(shape) if value.node.shape else value.node for value in values], shape


@final
class TermReader:
    """Reads the terms of one reading.

    Args:
        naming: The names of the sources.
        reading: The reading that the terms belong to.
        opens_errors: Write an error's maps by their formulas, and not by their names.

    Attributes:
        alphabet: Every name that is in use.
        errors: The maps of errors that have been read, each with its name.
        equals: For some terms, an equal term that is written in their place inside others.
    """

    def __init__(self, naming: Naming, reading: Reading, *, opens_errors: bool = False) -> None:
        self._naming, self._reading = naming, reading
        self._error_maps = {} if opens_errors else reading.error_maps
        self.alphabet = Alphabet(naming.names.sources)
        self.translator = Translator(self.alphabet)
        self.errors: dict[tuple[int, Direction], str] = {}
        self.equals: Mapping[Term, Term] = {}
        self._values: dict[Term, Value] = {}

    def page(self, roots: Sequence[Node], *, as_written: bool = True) -> Page:
        """Return a page for these formulas, on which no name is that of a map or a source."""
        self.alphabet.taken |= self._naming.names.taken
        return Page(roots, self.alphabet, self._naming.names.roles, as_written=as_written)

    def value(self, term: Term) -> Value:
        """Return `term`, in which each part is replaced by any that it `equals`."""

        def unread_parts(each: Term) -> list[Term]:
            return [] if each in self._values else self._written_parts(each)

        term = self.bare(term)
        for each in subterms([term], unread_parts):
            if each not in self._values:
                parts = [self._values[part] for part in self._written_parts(each)]
                self._values[each] = self._read(each, parts)
        return self._values[term]

    def sides(self, goal: Goal) -> list[Node]:
        """Return the two sides of a goal, in the shape of its wire."""
        if self._naming.has_infinity and not self._reading.in_coordinates:
            return self._sides_from_diagrams(goal)
        return [self.value(side).spread_to(goal.wire.shape) for side in (goal.left, goal.right)]

    def _sides_from_diagrams(self, goal: Goal) -> list[Node]:
        """Return the sides with ∞ in them, where terms have its sign and the rest apart."""

        def run(wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
            nodes = [source.item() for source in sources[: wiring.n_sources]]
            return list(map(exact_array, self.translator.run(wiring, nodes)))

        reading, claim = self._reading, self._reading.claim
        sources = [exact_array(self.value(array.item()).node) for array in reading.sources]
        own, shapes = sources[: len(claim.params[0])], [()] * len(claim.params[1])
        assert reading.order is not None
        theirs = claim.right_params(run, own, reading.order, shapes)
        compared = claim.compared(run, goal.map, sources, theirs, reading.order)
        return next([left, right] for place, left, right in compared if place == goal.position)

    def bare(self, term: Term) -> Term:
        """Return `term` without the conditions around it that do not affect how it is written."""
        while term.op == "provided" and term not in self._error_maps and not self._origin_of(term):
            term = term.args[0]
        return term

    def parts_of(self, term: Term) -> list[Term]:
        """Return the terms that appear in the formula of `term`. Of many, only the first few do."""
        if term in self._error_maps:
            return list(map(self.bare, self._error_maps[term].args))
        if origin := self._origin_of(term):
            return list(map(self.bare, origin[2]))
        may_fold = term.op in ("add", "multiply", "call") and len(term.args) > _MOST_OPERANDS
        return list(map(self.bare, term.args[:4] if may_fold else term.args))

    def _written_parts(self, term: Term) -> list[Term]:
        return [self.equals.get(part, part) for part in self.parts_of(term)]

    def _read(self, term: Term, parts: list[Value]) -> Value:
        origin = None if term in self._error_maps else self._origin_of(term)
        if origin and type(origin[0]) is not Formula:
            return self._read_box(origin[0], origin[1], parts)
        if origin is None and term.op == "box":
            return self._read_box(term.label.box, term.label.output, parts)
        if term.op == "variable":
            return self._read_variable(term)
        if origin is None and term.op == "tensor":
            return self._read_tensor(term, parts)
        args, shape = spread_together(parts)
        if term in self._error_maps:
            node = tree.function(self._name_error_map(*self._error_maps[term][:2]), *args)
        elif origin and type(origin[0]) is Formula:
            expr = origin[0].exprs[origin[1]]
            given = dict(zip(used_slots(expr), args, strict=True))
            slots = [given.get(k, tree.ZERO) for k in range(len(origin[0].sources))]
            node = self.translator.scalar(expr, slots)
        else:
            node = self._read_entrywise(term, args + [DOTS] * (len(args) < len(term.args)))
        return Value(tree.fill(node, tree.squeezed_shape(shape)), shape)

    def _name_error_map(self, error: int, direction: Direction) -> str:
        """Return e_x for ∂e/∂x, or e_x⁻¹ for its inverse. A second error gets a prime."""
        errors = list(dict.fromkeys([*(each for each, _ in self.errors), error]))
        name = ERROR_MAPS[direction].format("'" * errors.index(error))
        return self.errors.setdefault((error, direction), self.alphabet(name, (error, direction)))

    def _read_variable(self, term: Term) -> Value:
        variable, name = term.label, self._naming.variable(term.label)
        if not isinstance(variable.place, tuple):
            return Value(tree.symbol(self.alphabet(name, variable.symbol or name)), ())
        wire, index = variable.place
        shape = self._reading.claim.source_types[wire].shape[len(index) :]
        return Value(tree.symbol(name, shape), shape)

    def _read_box(self, box: Box, k: int, parts: Sequence[Value]) -> Value:
        if self._reading.in_coordinates and any(w.shape for w in box.sources + box.targets):
            return Value(tree.function(self.alphabet(box.name, box), *(p.node for p in parts)), ())
        if isinstance(box, Reduction) and len(parts) == 2:
            parts = [self._mask(box, *parts)]
        args = [part.spread_to(w.shape) for part, w in zip(parts, box.sources, strict=True)]
        return Value(self.translator.apply(box, args)[k], box.targets[k].shape)

    def _mask(self, box: Reduction, finite: Value, order: Value) -> Value:
        """Return what a masked reduction works on: in each lane, the entries of highest order."""
        shape = box.wire.shape
        orders = order.spread_to(shape)
        (top,) = self.translator.apply(ReduceMax(box.wire, box.axes), [orders])
        is_highest = tree.relation("=", orders, broadcast(top, box.kept_shape, shape))
        lowest = tree.scale(-1, tree.INFINITY)
        return Value(tree.cases(is_highest, finite.spread_to(shape), lowest), shape)

    def _read_tensor(self, term: Term, parts: Sequence[Value]) -> Value:
        """Return a higher derivative of an arbitrary box, with the ports that it is taken by."""
        label = term.label
        ports = " ".join(f"{side}{k + 1}" for side, k in (*label.legs, label.free))
        name = self.alphabet(label.name, label.key)
        call = tree.Call(f"D[{name}]" if label.legs else name, (("ports", ports),))
        args = (tree.reshape(part.node, part.shape) for part in parts)
        return Value(tree.call(call, args, label.shape), label.shape)

    def _read_entrywise(self, term: Term, args: list[Node]) -> Node:
        match term.op:
            case "number":
                return tree.number(term.label)
            case "add":
                return tree.add(*args)
            case "multiply":
                return tree.multiply(*args)
            case "power":
                return tree.product([(args[0], term.label)])
            case "switch":
                return _read_switch(*args)
        slots = map(slot, range(len(args)))
        if term.op == "function":
            expr = getattr(sp, term.label)(*slots) if args else sp.pi
        else:
            expr = Applied(term.label, *slots) if term.op == "call" else term.label
        return self.translator.scalar(expr, args)

    def _origin_of(self, term: Term) -> tuple[Box, int, list[Term]] | None:
        """Return the box that made `term`, which output it is, and the terms that the box read.

        Return None if that is not known, or if the box read something infinite or newer than
        `term`.
        """
        if term not in self._reading.origins:
            return None
        box, k, values = self._reading.origins[term]
        if type(box) is Formula and box.exprs[k].has(sp.oo, -sp.oo):
            return None
        used = [values[j] for j in used_slots(box.exprs[k])] if type(box) is Formula else values
        sources = [value for value in used if isinstance(value, Term) and value.index < term.index]
        is_constant = term.op == "provided" and term.args[0].op == "variable"
        return (box, k, sources) if len(sources) == len(used) and not is_constant else None


def _read_switch(a: Node, b: Node, less: Node, equal: Node, greater: Node) -> Node:
    """Return the formula that is `less`, `equal` or `greater` as `a` compares with `b`."""
    if (b, less, equal, greater) == tuple(map(tree.number, (0, -1, 0, 1))):
        return tree.function("sign", a)
    if less is greater:
        return tree.cases(tree.relation("=", a, b), equal, less)
    if equal is less or equal is greater:
        return tree.cases(tree.relation(">" if equal is less else "≥", a, b), greater, less)
    otherwise = tree.cases(tree.relation("=", a, b), equal, less)
    return tree.cases(tree.relation(">", a, b), greater, otherwise)
