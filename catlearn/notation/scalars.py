"""Reading sympy's scalar expressions into the tree."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp

from catlearn.notation import tree
from catlearn.notation.tree import Node

# Gives the name of a symbol or an arbitrary function, from its own name and what identifies it.
Namer = Callable[[str, Hashable], str]

_CONSTANTS = {
    sp.oo: tree.INFINITY,
    -sp.oo: tree.scale(-1, tree.INFINITY),
    sp.nan: tree.symbol("nan"),
    sp.zoo: tree.symbol("nan"),
    sp.pi: tree.symbol("π"),
    sp.E: tree.function("exp", tree.ONE),
    sp.true: tree.relation("=", tree.ZERO, tree.ZERO),
    sp.false: tree.relation("≠", tree.ZERO, tree.ZERO),
}
_SIGNS = {"==": "=", "!=": "≠", "<=": "≤", ">=": "≥", "<": "<", ">": ">"}
_ERROR_MAPS = {("e", (0,)): "e_x", ("f", ()): "e_x⁻¹"}
_FUNCTIONS = {
    "Abs": "abs",
    "Max": "maximum",
    "Min": "minimum",
    "Mod": "mod",
    "Heaviside": "heaviside",
    "ceiling": "ceil",
    "atan2": "arctan2",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}


def own_name(name: str, _: Hashable) -> str:
    """Leave a name as it is."""
    return name


def from_sympy(expr: Any, values: Mapping[Any, Node] = {}, namer: Namer = own_name) -> Node:
    """Return an expression or a condition as a node, with `values` in place of those symbols."""
    known: dict[Any, Node] = dict(values)

    def read(part: Any) -> Node:
        if part not in known:
            known[part] = _read(part, read, namer)
        return known[part]

    return read(sp.S(expr) if isinstance(expr, int) else expr)


def _read(expr: Any, read: Callable[[Any], Node], namer: Namer) -> Node:
    if expr.is_Rational:
        return tree.number(Fraction(int(expr.p), int(expr.q)))
    if expr.is_Add:
        return tree.add(*map(read, _ordered_terms(expr)))
    if expr.is_Mul or expr.is_Pow:
        return _read_product(expr, read)
    if expr in _CONSTANTS:
        return _CONSTANTS[expr]
    if expr.is_Float:
        return tree.number(Fraction(str(expr)))
    if not expr.args:
        return tree.symbol(namer(str(getattr(expr, "name", expr)), expr))
    if isinstance(expr, sp.Piecewise):
        result = _CONSTANTS[sp.nan]
        for value, when in reversed(expr.args):
            result = read(value) if when == sp.true else tree.cases(read(when), read(value), result)
        return result
    if isinstance(expr, sp.logic.boolalg.Boolean):
        return _read_condition(expr, read)
    return _read_function(expr, read, namer)


@lru_cache(maxsize=4096)
def _ordered_terms(expr: Any) -> list[Any]:
    """Return the terms of a sum in the order of their symbols' names, with any number last."""

    def place(term: Any) -> tuple[bool, int, list[tuple[int, str]]]:
        names = sorted((len(str(each)), str(each)) for each in term.free_symbols)
        return not names, -len(names), names

    return sorted(expr.args, key=place)


def _read_product(expr: Any, read: Callable[[Any], Node]) -> Node:
    """Return a product. What sympy keeps as √2·x/2 is x/√2."""
    coefficient = expr.as_coeff_Mul()[0]
    powers: list[tuple[Node, tree.Exponent]] = []
    for factor in sp.Mul.make_args(expr):
        is_root = factor.is_Pow and factor.base.is_Integer and factor.exp == sp.S.Half
        if is_root and coefficient.is_Rational and coefficient.q % factor.base == 0:
            powers += [(read(factor.base), Fraction(1)), (read(factor.base), Fraction(-1, 2))]
        else:
            powers.append(_read_power(factor, read))
    return tree.product(powers)


def _read_power(factor: Any, read: Callable[[Any], Node]) -> tuple[Node, tree.Exponent]:
    if not factor.is_Pow:
        return read(factor), 1
    if factor.exp.is_Rational:
        exponent = Fraction(int(factor.exp.p), int(factor.exp.q))
        return read(factor.base), exponent.numerator if exponent.denominator == 1 else exponent
    return tree.function("power", read(factor.base), read(factor.exp)), 1


def _read_condition(expr: Any, read: Callable[[Any], Node]) -> Node:
    args = list(map(read, expr.args))
    if expr.is_Relational:
        return tree.relation(_SIGNS[expr.rel_op], *args)
    if isinstance(expr, sp.Not):
        return tree.negate(args[0])
    if isinstance(expr, sp.And | sp.Or):
        return tree.relation("and" if isinstance(expr, sp.And) else "or", *args)
    return read(expr.to_nnf(simplify=False))


def _read_function(expr: Any, read: Callable[[Any], Node], namer: Namer) -> Node:
    if (head := getattr(expr, "head", None)) is not None:  # an arbitrary function
        if head.key == "error" and (head.label, head.partials) in _ERROR_MAPS:
            name = _ERROR_MAPS[head.label, head.partials]
            return tree.function(namer(name, head), *map(read, expr.arguments))
        partials = "".join(f"∂{k + 1}" for k in head.partials)
        name = partials + namer(head.label, (head.label, head.key))
        return tree.function(name, *map(read, expr.arguments))
    name, args = type(expr).__name__, list(map(read, expr.args))
    if name == "step":
        return tree.relation(">", args[0], tree.ZERO)
    return tree.function(_FUNCTIONS.get(name, name), *args)
