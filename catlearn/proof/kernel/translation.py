"""Translating sympy's expressions into terms. Every piecewise function becomes a switch.

A function that the kernel does not know becomes a "foreign" term, of which nothing is used but that
equal arguments give equal values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, partial, reduce
from typing import Any

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.primitives.scalar.functions import NamedFunction
from catlearn.primitives.scalar.symbols import Applied, Slot, slot
from catlearn.proof.kernel import extended
from catlearn.proof.kernel.conditions import DECLARED
from catlearn.proof.kernel.extended import Value, as_term, provided, switch, undefined
from catlearn.proof.kernel.functions import FUNCTIONS, HALF
from catlearn.proof.kernel.ranges import NONZERO, REALS, ZERO, Range, with_signs
from catlearn.proof.kernel.terms import Need, Term, TermGraph, Variable, function, gap

# By class, so that a user's own function of the same name is not taken for one of these.
ELEMENTARY = {getattr(sp, name): name for name in FUNCTIONS}
# The signs of left − right for which each relation holds.
RELATIONS = {
    sp.Lt: (-1,),
    sp.Le: (-1, 0),
    sp.Eq: (0,),
    sp.Ne: (-1, 1),
    sp.Ge: (0, 1),
    sp.Gt: (1,),
}
# The signs that each of sympy's assumptions allows.
_ASSUMPTIONS = {
    "negative": (-1,),
    "nonpositive": (-1, 0),
    "nonzero": (-1, 1),
    "nonnegative": (0, 1),
    "positive": (1,),
}


def _atan2(y: Term, x: Term) -> Value:
    """Return the angle of the point (x, y), by cases on the signs of x and y."""
    graph, angle = x.graph, function("atan", y / x)
    left = graph.switch(y, 0, angle - graph.pi, graph.pi, angle + graph.pi)
    axis = graph.switch(
        y, 0, -graph.pi / 2, undefined(graph, "atan2 is not taken at (0, 0)."), graph.pi / 2
    )
    return graph.switch(x, 0, left, axis, angle)


# Functions that are written out in those of `FUNCTIONS`.
_DEFINITIONS: dict[type, Callable[..., Value]] = {
    sp.tan: lambda x: function("sin", x) / function("cos", x),
    sp.cot: lambda x: function("cos", x) / function("sin", x),
    sp.sec: lambda x: function("cos", x) ** -1,
    sp.csc: lambda x: function("sin", x) ** -1,
    sp.coth: lambda x: function("cosh", x) / function("sinh", x),
    sp.sech: lambda x: function("cosh", x) ** -1,
    sp.csch: lambda x: function("sinh", x) ** -1,
    sp.acos: lambda x: x.graph.pi / 2 - function("asin", x),
    sp.atan2: _atan2,
    sp.erfc: lambda x: 1 - function("erf", x),
    sp.ceiling: lambda x: -function("floor", -x),
    sp.Mod: lambda x, y: x - y * function("floor", x / y),
}
_BY_FORMULA = {sp.Add, sp.Mul, sp.Pow, *ELEMENTARY, *_DEFINITIONS}
_BY_COMPARISON = {sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min}


class Translation:
    """A function from sympy's expressions to values, which puts ``values[k]`` for slot k.

    If `kinks` is given, a − b is added to it for each comparison of a with b by order.
    """

    def __init__(
        self, graph: TermGraph, values: Sequence[Value], kinks: set[Term] | None = None
    ) -> None:
        self._graph, self._values, self._kinks = graph, values, kinks
        self._done: dict[sp.Basic, Value] = {}

    def __call__(self, expr: sp.Expr) -> Value:
        if isinstance(expr, Slot):
            return self._values[expr.position]
        if expr not in self._done:
            self._done[expr] = self._translate(expr)
        return self._done[expr]

    def choice(self, condition: sp.Basic, yes: Value, no: Value) -> Value:
        """Return the value that is `yes` where a sympy condition holds, and `no` elsewhere."""
        if condition in (sp.true, sp.false):
            return yes if condition else no
        if (signs := RELATIONS.get(type(condition))) is not None:
            choose = switch if isinstance(condition, sp.Eq | sp.Ne) else self._ordered_switch
            branches = (yes if sign in signs else no for sign in (-1, 0, 1))
            return choose(*map(self, condition.args), *branches)
        if isinstance(condition, sp.And):
            for part in reversed(condition.args):
                yes = self.choice(part, yes, no)
            return yes
        if isinstance(condition, sp.Or):
            for part in reversed(condition.args):
                no = self.choice(part, yes, no)
            return no
        if isinstance(condition, sp.Not):
            return self.choice(condition.args[0], no, yes)
        if isinstance(condition, sp.ITE | sp.Xor | sp.Implies | sp.Equivalent):
            return self.choice(condition.to_nnf(simplify=False), yes, no)
        holds = self._foreign(sp.Piecewise((1, condition), (0, True)))
        return switch(holds, self._graph.zero, yes, no, yes)

    def _translate(self, expr: sp.Expr) -> Value:
        graph = self._graph
        kind: Any = type(expr)
        if (atom := _atom(graph, expr)) is not None:
            return atom
        if kind is Applied:
            return graph.term("call", expr.head, map(as_term, map(self, expr.arguments)))
        if kind is sp.Piecewise:
            result: Value = undefined(graph, "Some piece of each piecewise formula applies.")
            for value, condition in reversed(expr.args):
                result = self.choice(condition, self(value), result)
            return result
        if isinstance(expr, NamedFunction):
            return Translation(graph, list(map(self, expr.args)), self._kinks)(_spelled_out(kind))
        if kind in _BY_COMPARISON:
            return self._by_comparison(expr, list(map(self, expr.args)))
        if kind in _BY_FORMULA:
            return self._by_formula(expr, list(map(self, expr.args)))
        return self._foreign(expr)

    def _by_formula(self, expr: sp.Expr, args: list[Value]) -> Value:
        """Translate arithmetic or an elementary function, given its arguments' values."""
        x, *others = args
        match expr:
            case sp.Add():
                return extended.add(args)
            case sp.Mul():
                return extended.multiply(args)
            case sp.Pow() if expr.exp.is_Integer and expr.exp < 0:
                return extended.with_limits(x, lambda base: base ** int(expr.exp), 0, 0)
            case sp.Pow():
                return _power(as_term(x), as_term(others[0]))
            case sp.tanh():
                return extended.with_limits(x, partial(function, "tanh"), -1, 1)
            case sp.exp():
                return extended.exp(x)
        if type(expr) in ELEMENTARY:
            return self._foreign(expr) if others else function(ELEMENTARY[type(expr)], as_term(x))
        return _DEFINITIONS[type(expr)](*map(as_term, args))

    def _by_comparison(self, expr: sp.Expr, args: list[Value]) -> Value:
        """Translate abs, sign, a step, max or min, given its arguments' values."""
        x, *others = args
        zero, one = self._graph.zero, self._graph.one
        match expr:
            case sp.Abs():
                return self._ordered_switch(x, zero, extended.multiply([x, -one]), zero, x)
            case sp.sign():
                return self._ordered_switch(x, zero, -one, zero, one)
            case sp.Heaviside():
                at_zero = others[0] if others else self._graph.number(HALF)
                return self._ordered_switch(x, zero, zero, at_zero, one)
            case sp.Max():
                return reduce(lambda b, a: self._ordered_switch(a, b, b, b, a), args)
        assert isinstance(expr, sp.Min)
        return reduce(lambda b, a: self._ordered_switch(a, b, a, b, b), args)

    def _ordered_switch(self, a: Value, b: Value, *branches: Value) -> Value:
        """Return a switch on the order of a and b, and record a − b as a kink."""
        if self._kinks is not None and isinstance(a, Term) and isinstance(b, Term):
            self._kinks.add(a - b)
        return switch(a, b, *branches)

    def _foreign(self, expr: sp.Expr) -> Term:
        """Return an unknown function of the expression's arguments, or else of its symbols."""
        is_plain = isinstance(expr, sp.Function) and all(map(_is_scalar, expr.args))
        parts = list(expr.args) if is_plain else sorted(expr.free_symbols, key=sp.default_sort_key)
        slots = list(map(slot, range(len(parts))))
        renamed = dict(zip(parts, slots, strict=True))
        shape = expr.func(*slots, evaluate=False) if is_plain else expr.xreplace(renamed)
        return self._graph.term("foreign", shape, map(as_term, map(self, parts)))


def _atom(graph: TermGraph, expr: sp.Expr) -> Value | None:
    """Translate a rational number, a symbol or a named constant. Return None for anything else."""
    if expr.is_Rational:
        return graph.number(Fraction(int(expr.p), int(expr.q)))
    if expr.is_Symbol:
        return _symbol_term(graph, expr)
    if expr in (sp.oo, -sp.oo):
        return extended.Extended(graph.one if expr > 0 else graph.minus_one, graph.zero)
    if expr in (sp.nan, sp.zoo):
        return undefined(graph, "No constant that is nan is used.")
    if expr in (sp.pi, sp.E):
        return graph.pi if expr == sp.pi else function("exp", graph.one)
    return None


def with_assumptions(value: Term, about: Term, facts: Iterable[str]) -> Term:
    """Return `value`, with the condition that `about` meets these of sympy's assumptions."""
    allowed = REALS
    for fact in facts:
        if fact in _ASSUMPTIONS:
            allowed &= with_signs(_ASSUMPTIONS[fact])
        elif fact == "integer" and (not about.whole or about is value):
            value = provided(value, about - function("floor", about), Need(ZERO, DECLARED))
    return value if allowed is REALS else provided(value, about, Need(allowed, DECLARED))


def hypotheses(indicator: Term) -> Iterator[tuple[Term, Range]]:
    """Yield terms with ranges, which all hold exactly where `indicator` is not zero."""
    zero = indicator.graph.zero
    while indicator.op == "switch" and len(set(indicator.args[2:]) - {zero}) == 1:
        signs = tuple(sign for sign in (-1, 0, 1) if indicator.args[3 + sign] is not zero)
        yield gap(indicator), with_signs(signs)
        indicator = indicator.args[3 + signs[0]]
    if indicator.op != "number" or indicator is zero:
        yield indicator, NONZERO


def _symbol_term(graph: TermGraph, symbol: sp.Symbol) -> Term:
    """Return the term for a symbol that is not a wire, such as a step size."""
    kind = "integer" if symbol.is_integer else "real"
    term = graph.term("variable", Variable(symbol.name, kind, symbol=symbol))
    if isinstance(symbol, Dim):  # its bounds say what it is
        return term
    return with_assumptions(
        term, term, sorted(f for f, holds in symbol.assumptions0.items() if holds)
    )


def _power(x: Term, y: Term) -> Value:
    """Return x ** y. For an exponent that is not a number it is exp(y log x), by the sign of x."""
    graph = x.graph
    if y.op == "number":
        return x if y.label == 1 else x**y.label
    # A negative number has whole powers only, and the sign of one is cos(πy).
    negative = function("cos", y * graph.pi) * function("exp", y * function("log", -x))
    if not y.whole:
        need = Need(ZERO, "the exponent of a negative number")
        negative = provided(negative, y - function("floor", y), need)
    need = Need(with_signs((0, 1)), "the exponent of 0")
    at_zero = provided(as_term(switch(y, graph.zero, graph.zero, graph.one, graph.zero)), y, need)
    return switch(x, graph.zero, negative, at_zero, function("exp", y * function("log", x)))


@lru_cache(maxsize=64)
def _spelled_out(kind: Any) -> sp.Expr:
    return kind.spelled_out(slot(0))


def _is_scalar(part: sp.Basic) -> bool:
    return isinstance(part, sp.Expr) and not isinstance(part, sp.Lambda)
