"""The two sides at a point, computed as written. It shares no reasoning with the proofs.

An abstract wire is given dimension 1, and each arbitrary function a polynomial.
"""

from __future__ import annotations

import math
import random
from collections.abc import Hashable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple, final

import sympy as sp

from catlearn.primitives.formula import substitute
from catlearn.proof.refute.intervals import (
    INFINITIES,
    Arithmetic,
    NoValueError,
    Value,
    is_infinite,
    midpoint,
)
from catlearn.proof.search.graph import Node, below
from catlearn.proof.search.notes import Kink, Need
from catlearn.proof.search.ranges import Range

Point = Mapping[Node, Fraction]
Values = dict[Node, Value | None]


class StandIn(NamedTuple):
    """The polynomial ``linear·x + weight * (inner·x + shift) ** degree``."""

    name: str
    linear: tuple[int, ...]
    weight: Fraction
    inner: tuple[int, ...]
    shift: int
    degree: int

    def as_sympy(self) -> sp.Lambda:
        xs = sp.symbols(f"x1:{len(self.linear) + 1}", real=True)
        linear, inner = (sum(map(sp.Mul, row, xs)) for row in (self.linear, self.inner))
        return sp.Lambda(
            xs, linear + sp.Rational(self.weight) * sp.S(inner + self.shift) ** self.degree
        )


# An arbitrary error and its inverse are not free to choose apart: they become the quadratic pair.
_ERROR = {
    "e": StandIn("e", (0, 0), Fraction(1, 2), (1, -1), 0, 2),
    "f": StandIn("f", (1, -1), Fraction(0), (0, 0), 0, 2),
}


class Trial(NamedTuple):
    """How to evaluate. On a kink a derivative has no value, unless `on_kinks`."""

    seed: int
    bits: int
    on_kinks: bool = False
    rough: bool = False  # take sympy's word for the value of a foreign function


@final
class Evaluator:
    def __init__(self, roots: Sequence[Node], trial: Trial) -> None:
        self.nodes = below(roots)
        self.arithmetic = Arithmetic(trial.bits)
        self.stand_ins: dict[Hashable, StandIn] = {}
        self.trial = trial

    def at(self, point: Point) -> Values:
        """The value of every node, and None where there is none."""
        return self._filled({}, self.nodes, point)

    def moved(self, values: Values, variable: Node, to: Fraction) -> Values:
        """`values`, after one variable has changed."""
        stale = {variable: None}
        for node in self.nodes:
            if not stale.keys().isdisjoint(node.args):
                stale[node] = None
        return self._filled(dict(values), list(stale), {variable: to})

    def _filled(self, values: Values, nodes: Sequence[Node], point: Point) -> Values:
        for node in nodes:
            try:
                values[node] = point[node] if node.op == "variable" else self._value(node, values)
            except NoValueError:
                values[node] = None
        return values

    def _value(self, node: Node, values: Values) -> Value | None:
        arithmetic, op = self.arithmetic, node.op
        if op == "number":
            return node.label
        needed = node.args[:2] if op == "switch" else node.args
        args = [value for arg in needed if (value := values[arg]) is not None]
        if len(args) < len(needed):
            return None
        if op not in ("switch", "note") and any(map(is_infinite, args)):
            return self._beside_infinity(node, args)
        match op:
            case "add":
                return reduce(arithmetic.add, args)
            case "multiply":
                return reduce(arithmetic.multiply, args)
            case "power":
                return arithmetic.power(args[0], node.label)
            case "function":
                return arithmetic.function(node.label, *args)
            case "switch":
                sign = arithmetic.compare(*args)
                return None if sign is None else values[node.args[3 + sign]]
            case "note":
                return args[0] if self._allows(node.label, args[1:]) else None
            case "call":
                head = node.label
                stand_in = _ERROR.get(head.label) if head.key == "error" else None
                key = head.key, head.label, len(args)
                return self._derivative(key, head.label, args, head.partials, stand_in)
            case "tensor":
                return self._tensor(node, args)
        return self._foreign(node.label, args)

    def _beside_infinity(self, node: Node, args: list[Value]) -> Value | None:
        """The few things that a mask does with −∞: add to it, scale it, and exponentiate it."""
        if node.op == "function" and node.label == "exp" and args == [INFINITIES[-1]]:
            return Fraction(0)
        infinite = set(filter(is_infinite, args))
        if node.op == "add" and len(infinite) == 1:
            return infinite.pop()
        signs = (self.arithmetic.compare(arg, Fraction(0)) or 0 for arg in args)
        return INFINITIES.get(math.prod(signs)) if node.op == "multiply" else None

    def _allows(self, label: object, about: list[Value]) -> bool:
        if type(label) is Kink:
            return self.trial.on_kinks or bool(self.arithmetic.compare(*about))
        if type(label) is Need:
            return all(self._lies_in(value, label.range, label.whole) for value in about)
        return True

    def _lies_in(self, value: Value, allowed: Range, whole: bool) -> bool:
        if not isinstance(value, tuple):
            return allowed.holds(value) and (value.denominator == 1 or not whole)
        compare = self.arithmetic.compare
        ends = (allowed.low, 1), (allowed.high, -1)
        inside = all(
            isinstance(end, float) or compare(value, Fraction(end)) == s for end, s in ends
        )
        inside = inside and not is_infinite(value)
        return inside and not whole and (not allowed.nonzero or bool(compare(value, Fraction(0))))

    def _tensor(self, node: Node, args: list[Value]) -> Value:
        key, name, n_outputs, legs, free = node.label
        point, vectors = args[: len(args) - len(legs)], args[len(args) - len(legs) :]
        (output,) = (k for side, k in (*legs, free) if side == "out")
        partials = [k for side, k in (*legs, free) if side == "in"]
        name = name if n_outputs == 1 else f"{name}_{output + 1}"
        value = self._derivative((key, output), name, point, partials, None)
        return reduce(self.arithmetic.multiply, vectors, value)

    def _derivative(
        self,
        key: Hashable,
        name: str,
        args: list[Value],
        partials: Sequence[int],
        stand_in: StandIn | None,
    ) -> Value:
        if key not in self.stand_ins:
            self.stand_ins[key] = stand_in or _drawn(key, name, len(args), self.trial.seed)
        _, linear, weight, inner, shift, degree = self.stand_ins[key]
        arithmetic, order = self.arithmetic, len(partials)

        def dot(row: tuple[int, ...], start: int) -> Value:
            terms = map(arithmetic.multiply, map(Fraction, row), args)
            return reduce(arithmetic.add, [Fraction(start), *terms])

        factor = weight * math.perm(degree, order) * math.prod(inner[k] for k in partials)
        curved = arithmetic.power(dot(inner, shift), Fraction(max(degree - order, 0)))
        straight = dot(linear, 0) if not order else Fraction(linear[partials[0]] * (order == 1))
        return arithmetic.add(straight, arithmetic.multiply(factor, curved))

    def _foreign(self, expr: sp.Expr, args: list[Value]) -> Value | None:
        """A value that sympy knows exactly, such as gamma(3), and otherwise only a rough one."""
        if expr in (sp.oo, -sp.oo):
            return INFINITIES[1 if expr > 0 else -1]
        small = [a for a in args if not isinstance(a, tuple) and abs(a) < 50 and a.denominator < 50]
        if not expr.args or not (self.trial.rough or len(small) == len(args)):
            return None
        try:
            if self.trial.rough:
                rough = [sp.Float(float(midpoint(self.arithmetic.interval(a)))) for a in args]
                return Fraction(float(substitute(expr, rough)))
            exact = substitute(expr, list(map(sp.Rational, small)))
            return Fraction(exact.p, exact.q) if exact.is_Rational else None
        except (TypeError, ValueError, ArithmeticError):
            return None


def _drawn(key: Hashable, name: str, arity: int, seed: int) -> StandIn:
    """Simple for the first seeds, and of a higher degree later."""
    draw = random.Random(f"{key!r} {seed}")
    linear = tuple(draw.randint(-1, 2) for _ in range(arity))
    inner = tuple(draw.choice((1, 1, 2, -1)) for _ in range(arity))
    weight = Fraction(seed > 0 or not arity)
    return StandIn(name, linear, weight, inner, draw.randint(0, 2), 2 + seed // 4 % 4)
