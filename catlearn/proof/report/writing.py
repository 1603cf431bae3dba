"""Nodes as a reader would write them, with shared parts named and long ones folded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import count, filterfalse
from typing import final

import sympy as sp

from catlearn.primitives.arbitrary import ArbitraryReverse
from catlearn.primitives.base import primitive
from catlearn.primitives.formula import Formula, used_slots
from catlearn.primitives.scalar.functions import stabilised
from catlearn.primitives.scalar.symbols import Applied, call, slot
from catlearn.proof.search.graph import Node, below
from catlearn.proof.search.notes import Direction, ErrorMap
from catlearn.proof.search.reading import Reading
from catlearn.proof.search.translation import ELEMENTARY

_LONG, _LONG_IF_SHARED = 14, 3  # symbols and operations, past which an expression gets a name
_MOST_OPERANDS = 6
_MOST_DEFINITIONS = 60
_DOTS = sp.Symbol("…")


@final
class Writer:
    """Writes `shown` in full, or by name if it is `mentioned`. Changes are named δ, values z."""

    def __init__(
        self,
        reading: Reading,
        shown: Sequence[Node],
        mentioned: Sequence[Node],
        targets: Collection[Node],
        taken: Collection[str],
    ) -> None:
        self._origins = reading.origins
        roots = [*map(bare, shown), *map(bare, mentioned)]
        nodes = below(roots, self._parts)
        uses = Counter(part for node in nodes for part in self._parts(node))
        sizes: dict[Node, int] = {}
        long, changes = set(), set(targets)
        for node in nodes:
            parts = self._parts(node)
            sizes[node] = 1 + sum(1 if part in long else sizes[part] for part in parts)
            if sizes[node] > (_LONG_IF_SHARED if uses[node] > 1 else _LONG):
                long.add(node)
            if not changes.isdisjoint(parts):
                changes.add(node)

        def named_in(parts: Sequence[Node]) -> list[Node]:
            inline = below(parts, lambda node: () if node in long else self._parts(node))
            return [node for node in reversed(inline) if node in long]

        starts = [part for node in shown for part in self._parts(bare(node))]
        needed = dict.fromkeys(named_in([*starts, *map(bare, mentioned)]))
        self._defined: list[Node] = []
        queue = list(needed)
        for node in queue:
            if len(self._defined) < _MOST_DEFINITIONS:
                self._defined.append(node)
                queue += [part for part in named_in(self._parts(node)) if part not in needed]
                needed.update(dict.fromkeys(queue[len(needed) :]))
        self.folded = len(needed) - len(self._defined)
        fresh = {
            stem: filterfalse(taken.__contains__, map(f"{stem}_{{}}".format, count(1)))
            for stem in "zδ"
        }
        self._names = {
            node: sp.Symbol(next(fresh["δ" if node in changes else "z"]), real=True)
            for node in nodes
            if node in needed
        }
        self.has_reverse = False  # whether an arbitrary box's derivative has been written
        self.errors: dict[ErrorMap, None] = {}  # those of which something has been written

    def definitions(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        ordered = sorted(self._defined, key=lambda node: node.index)
        return [(self._names[node], self.in_full(node)) for node in ordered]

    def error_map(self, role: ErrorMap, *args: sp.Expr) -> sp.Expr:
        """A map of an error that has been written. The second such error has a prime, and so on."""
        errors = list(dict.fromkeys(each.error for each in self.errors))
        return error_map(role.direction, *args, primes=errors.index(role.error))

    def briefly(self, node: Node) -> sp.Expr:
        node = bare(node)
        return self._names[node] if node in self._names else self.in_full(node)

    def in_full(self, node: Node) -> sp.Expr:
        node = bare(node)
        args = list(map(self.briefly, self._parts(node)))
        if type(node.label) is ErrorMap:
            self.errors[node.label] = None
            return self.error_map(node.label, *args)
        if node in self._origins:
            return self._as_written(node, args)
        folded = [_DOTS] * (len(args) < len(node.args))
        match node.op:
            case "number":
                return sp.Rational(node.label)
            case "variable":
                return sp.Symbol(node.label.name, real=True)
            case "add":
                return sp.Add(*args, *folded)
            case "multiply":
                return sp.Mul(*args, *folded)
            case "power":
                return sp.Pow(_inert(args[0]), sp.Rational(node.label))
            case "function":
                return ELEMENTARY[node.label](*args, evaluate=False) if args else sp.pi
            case "switch":
                return _switch(*args)
            case "call":
                return Applied(node.label, *args, *folded)
            case "box" if not folded:
                return primitive(node.label[0]).notation(*args)[node.label[1]]
            case "box":
                return call(node.label[0].name, *args, *folded)
            case "tensor":
                return call(f"R[{node.label.name}]" if node.label.legs else node.label.name, *args)
        return node.label.xreplace({slot(k): _inert(arg) for k, arg in enumerate(args)})

    def _as_written(self, node: Node, args: list[sp.Expr]) -> sp.Expr:
        box, k, sources = self._origins[node]
        self.has_reverse |= type(box) is ArbitraryReverse
        if type(box) is not Formula:
            return primitive(box).notation(*args)[k]
        expr = box.exprs[k]
        if any(not power.exp.is_Rational or abs(power.exp) > 99 for power in expr.atoms(sp.Pow)):
            args = list(map(_inert, args))
        values = dict(zip(map(slot, used_slots(expr)), args, strict=True))
        if node.wide:
            return box.notation(*(values.get(slot(j), _DOTS) for j in range(len(sources))))[k]
        return stabilised(expr).xreplace(values)

    def _parts(self, node: Node) -> list[Node]:
        if type(node.label) is ErrorMap:
            return list(map(bare, node.args[1:]))
        if node in self._origins:
            box, k, sources = self._origins[node]
            if type(box) is Formula:
                sources = [sources[j] for j in used_slots(box.exprs[k])]
            return list(map(bare, sources))
        may_fold = node.op in ("add", "multiply", "call", "box") and len(node.args) > _MOST_OPERANDS
        return list(map(bare, node.args[: _MOST_OPERANDS - 2] if may_fold else node.args))


def bare(node: Node) -> Node:
    """`node` without the notes that say nothing of how it is written."""
    while node.op == "note" and type(node.label) is not ErrorMap:
        node = node.args[0]
    return node


def error_map(direction: Direction, *args: sp.Expr, primes: int = 0) -> sp.Expr:
    """∂e/∂x(x, y) or f(x, g), as the paper writes them."""
    marks = "'" * primes
    return call(f"f{marks}" if direction == "inverse" else f"e{marks}_x", *args, key="error")


def _switch(a: sp.Expr, b: sp.Expr, less: sp.Expr, equal: sp.Expr, greater: sp.Expr) -> sp.Expr:
    if equal == less:
        pieces = [(greater, sp.Gt(a, b, evaluate=False))]
    elif equal == greater:
        pieces = [(greater, sp.Ge(a, b, evaluate=False))]
    else:
        pieces = [(greater, sp.Gt(a, b, evaluate=False)), (equal, sp.Eq(a, b, evaluate=False))]
    return sp.Piecewise(*pieces, (less, True), evaluate=False)


def _inert(expr: sp.Expr) -> sp.Expr:
    """A number as a name, so that sympy does not work out a power of it."""
    return sp.Symbol(str(expr), real=True) if expr.is_Rational else expr
