"""A formula as a tree of single operations, under NumPy's names.

The tree is read from the formula's own NumPy code, so every back end computes the same expression.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from catlearn.primitives.formula import Formula
from catlearn.run.compiler.source import Source

T = TypeVar("T")

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_NAMED_NUMBERS = {"inf": math.inf, "nan": math.nan}


class Tree(NamedTuple):
    """An operation on its operands; or "source" or "number", with its position or `value`."""

    name: str
    operands: tuple[Tree, ...] = ()
    value: float = 0
    names: tuple[str, ...] = ()  # of all its operations

    def fold(
        self, sources: list[T], number: Callable[[float], T], apply: Callable[[str, list[T]], T]
    ) -> T:
        if self.name == "source":
            return sources[int(self.value)]
        if self.name == "number":
            return number(self.value)
        return apply(self.name, [each.fold(sources, number, apply) for each in self.operands])


def _operation(name: str, *operands: Tree) -> Tree:
    return Tree(name, operands, names=(name, *(n for each in operands for n in each.names)))


@lru_cache(maxsize=4096)
def trees_of(formula: Formula) -> list[Tree]:
    """A tree for each output, which may still have to be broadcast to the output's shape."""
    codes = formula.code(Source("float64"), *(f"a{k}" for k in range(len(formula.sources))))
    whole = formula.targets[0].is_whole if codes else False
    return [_parsed(code, whole) for code in codes]


@lru_cache(maxsize=4096)
def _parsed(code: str, whole: bool) -> Tree:
    def read(node: ast.expr) -> Tree:
        match node:
            case ast.Name(name) if name[1:].isdigit():
                return Tree("source", value=int(name[1:]))
            case ast.Constant(int(value) | float(value)):
                return Tree(
                    "number", value=int(value) if whole and value % 1 == 0 else float(value)
                )
            case ast.Attribute(ast.Name("np"), name) if name in _NAMED_NUMBERS:
                return Tree("number", value=_NAMED_NUMBERS[name])
            case ast.UnaryOp(ast.USub(), ast.Constant() as size):
                return Tree("number", value=-read(size).value)
            case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
                return _operation("square", read(base))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _operation(_OPERATORS.get(type(op), "unknown"), read(left), read(right))
            case ast.UnaryOp(op, operand):
                return _operation(_OPERATORS.get(type(op), "unknown"), read(operand))
            case ast.Call(ast.Attribute(ast.Name("np"), "full"), [_, inner, _]):
                return read(inner)
            case ast.Call(ast.Attribute(_, "float64" | "int64" | "broadcast_to"), [inner, *_]):
                return read(inner)
            case ast.Call(ast.Attribute(inner, "astype")):
                return read(inner) if whole else _operation("real", read(inner))
            case ast.Call(ast.Attribute(ast.Name("np"), name), operands, []):
                return _operation(name, *map(read, operands))
            case ast.Call(ast.Name(helper), operands, []):
                return _operation(helper.rpartition("_")[0], *map(read, operands))
        return _operation("unknown")

    tree = ast.parse(code, mode="eval").body
    # Reading and folding recurse, so a very long formula is left whole.
    return read(tree) if code.count(" ") < 400 else _operation("unknown")
