"""sympy expressions as nodes. Every piecewise function becomes a switch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import final

import sympy as sp

from catlearn.primitives.scalar import functions
from catlearn.primitives.scalar.symbols import Applied, Slot, slot
from catlearn.proof.search.graph import Graph, Node
from catlearn.proof.search.notes import Kink, Variable
from catlearn.proof.search.ranges import assumed

# By class, so that a user's own function of the same name is not taken for one of these.
ELEMENTARY = {
    function.__name__: function
    for function in (
        *(sp.exp, sp.log, sp.sin, sp.cos, sp.sinh, sp.cosh, sp.tanh, sp.erf, sp.floor),
        *(sp.asin, sp.atan, sp.asinh, sp.acosh, sp.atanh, functions.sigmoid, functions.softplus),
    )
}
_QUOTIENTS = {
    sp.tan: ("sin", "cos"),
    sp.cot: ("cos", "sin"),
    sp.sec: (None, "cos"),
    sp.csc: (None, "sin"),
    sp.coth: ("cosh", "sinh"),
    sp.sech: (None, "cosh"),
    sp.csch: (None, "sinh"),
}
# Whether each relation holds when its left side is less than, equal to, and greater than its right.
RELATIONS = {
    sp.Lt: (True, False, False),
    sp.Le: (True, True, False),
    sp.Eq: (False, True, False),
    sp.Ne: (True, False, True),
    sp.Ge: (False, True, True),
    sp.Gt: (False, False, True),
}


@final
class Translation:
    """Expressions with ``values[k]`` for slot k. In a `derivative`, each switch is a kink."""

    def __init__(self, graph: Graph, values: Sequence[Node], *, derivative: bool = False) -> None:
        self._graph, self._values, self._derivative = graph, values, derivative
        self._done: dict[sp.Basic, Node] = {}

    def __call__(self, expr: sp.Expr) -> Node:
        if isinstance(expr, Slot):
            return self._values[expr.position]
        if expr not in self._done:
            self._done[expr] = self._translated(expr)
        return self._done[expr]

    def choice(self, condition: sp.Basic, yes: Node, no: Node) -> Node:
        """`yes` where a sympy condition holds, and `no` elsewhere."""
        if condition in (sp.true, sp.false):
            return yes if condition else no
        if type(condition) in RELATIONS:
            a, b = map(self, condition.args)
            branches = [yes if holds else no for holds in RELATIONS[type(condition)]]
            if isinstance(condition, sp.Eq | sp.Ne):
                return self._equality(a, b, branches)
            return self._switch(a, b, *branches)
        if isinstance(condition, sp.And):
            return reduce(lambda then, c: self.choice(c, then, no), reversed(condition.args), yes)
        if isinstance(condition, sp.Or):
            return reduce(lambda other, c: self.choice(c, yes, other), reversed(condition.args), no)
        if isinstance(condition, sp.Not):
            return self.choice(condition.args[0], no, yes)
        if isinstance(condition, sp.ITE | sp.Xor | sp.Implies | sp.Equivalent):
            return self.choice(condition.to_nnf(simplify=False), yes, no)
        holds = self._foreign(sp.Piecewise((1, condition), (0, True)))
        return self._graph.switch(holds, self._graph.zero, yes, no, yes)

    def _translated(self, expr: sp.Expr) -> Node:
        graph, kind = self._graph, type(expr)
        if expr.is_Rational:
            return graph.number(Fraction(int(expr.p), int(expr.q)))
        if expr.is_Symbol:
            return graph.node("variable", constant(expr))
        if expr.is_Add or expr.is_Mul:
            return (graph.add if expr.is_Add else graph.multiply)(*map(self, expr.args))
        if expr.is_Pow:
            if expr.exp.is_Rational:
                return graph.power(self(expr.base), self(expr.exp).label)
            logarithm = graph.function("log", self(expr.base))
            return graph.function("exp", graph.multiply(self(expr.exp), logarithm))
        if kind is Applied:
            return graph.node("call", expr.head, map(self, expr.arguments))
        if ELEMENTARY.get(kind.__name__) is kind and len(expr.args) == 1:
            return graph.function(kind.__name__, self(expr.args[0]))
        if kind is sp.Piecewise:
            result = self._foreign(sp.nan)
            for value, condition in reversed(expr.args):
                result = self.choice(condition, self(value), result)
            return result
        if kind in _QUOTIENTS:
            (top, bottom), x = _QUOTIENTS[kind], self(expr.args[0])
            reciprocal = graph.power(graph.function(bottom, x), -1)
            return graph.multiply(graph.function(top, x), reciprocal) if top else reciprocal
        definition = self._definition(kind)
        return self._foreign(expr) if definition is None else definition(*map(self, expr.args))

    def _definition(self, kind: type) -> Callable[..., Node] | None:
        graph, switch = self._graph, self._switch
        zero, one, function = graph.zero, graph.one, graph.function
        half = graph.number(Fraction(1, 2))
        definitions: dict[type, Callable[..., Node]] = {
            type(sp.pi): lambda: function("pi"),
            type(sp.E): lambda: function("exp", one),
            functions.relu: lambda x: switch(x, zero, zero, zero, x),
            functions.step: lambda x: switch(x, zero, zero, zero, one),
            functions.log1p: lambda x: function("log", graph.add(one, x)),
            functions.expm1: lambda x: graph.subtract(function("exp", x), one),
            sp.Abs: lambda x: switch(x, zero, graph.negate(x), zero, x),
            sp.sign: lambda x: switch(x, zero, graph.minus_one, zero, one),
            sp.Heaviside: lambda x, at_zero=half: switch(x, zero, zero, at_zero, one),
            sp.Max: lambda *xs: reduce(lambda b, a: switch(a, b, b, b, a), xs),
            sp.Min: lambda *xs: reduce(lambda b, a: switch(a, b, a, b, b), xs),
            sp.ceiling: lambda x: graph.negate(function("floor", graph.negate(x))),
            sp.erfc: lambda x: graph.subtract(one, function("erf", x)),
            sp.acos: lambda x: graph.subtract(
                graph.multiply(half, function("pi")), function("asin", x)
            ),
            sp.Mod: lambda x, y: graph.subtract(
                x, graph.multiply(y, function("floor", graph.multiply(x, graph.power(y, -1))))
            ),
        }
        return definitions.get(kind)

    def _equality(self, a: Node, b: Node, branches: list[Node]) -> Node:
        """A test of an indicator, as in ``where(x > 0, ...)``, is the indicator's own test."""
        outcomes = a.args[2:]
        if a.op == "switch" and all(node.op == "number" for node in (b, *outcomes)):
            return self._graph.switch(*a.args[:2], *(branches[node is b] for node in outcomes))
        return self._graph.switch(a, b, *branches)

    def _switch(self, a: Node, b: Node, *branches: Node) -> Node:
        node = self._graph.switch(a, b, *branches)
        return self._graph.note(node, Kink(), a, b) if self._derivative else node

    def _foreign(self, expr: sp.Expr) -> Node:
        """A function of its arguments, or failing that of the symbols in it."""
        plain = isinstance(expr, sp.Function) and all(map(_is_scalar, expr.args))
        parts = list(expr.args) if plain else sorted(expr.free_symbols, key=sp.default_sort_key)
        slots = list(map(slot, range(len(parts))))
        renamed = dict(zip(parts, slots, strict=True))
        shape = expr.func(*slots, evaluate=False) if plain else expr.xreplace(renamed)
        return self._graph.node("foreign", shape, map(self, parts))


def constant(symbol: sp.Symbol) -> Variable:
    """A symbol that is not a wire, such as a step."""
    facts = [fact for fact, holds in symbol.assumptions0.items() if holds]
    kind = "integer" if symbol.is_integer else "real"
    return Variable(symbol.name, kind, symbol, assumed(facts))


def _is_scalar(part: sp.Basic) -> bool:
    return isinstance(part, sp.Expr) and not isinstance(part, sp.Lambda)
