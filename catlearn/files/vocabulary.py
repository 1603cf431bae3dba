"""The operations that a saved formula may hold. The names are the format's, and never change."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from catlearn.primitives.scalar import catalogue

# What an expression stands for. A piece is a value with its condition, in a piecewise formula.
Sort = Literal["number", "condition", "piece", "set"]


class SavedOperation(NamedTuple):
    """The sympy class of an operation, and the sorts of its operands and of its result."""

    kind: Any
    # The sort of each operand. With `repeats`, the last may come any number of times.
    takes: tuple[Sort, ...]
    gives: Sort = "number"
    repeats: bool = False


def _functions(arity: int, names: str) -> dict[str, SavedOperation]:
    """Return sympy's functions of these space-separated `names`, by their names in a file."""
    return {name.lower(): _function(getattr(sp, name), arity) for name in names.split()}


def _function(kind: Any, arity: int) -> SavedOperation:
    takes: tuple[Sort, ...] = ("number",)
    return SavedOperation(kind, takes * arity)


_TWO_NUMBERS: tuple[Sort, ...] = ("number", "number")
_TWO_CONDITIONS: tuple[Sort, ...] = ("condition", "condition")

OPERATIONS = {
    # The scalar operations whose formula is one sympy class.
    **{
        kind.__name__.lower(): _function(kind, row.arity)
        for kind, name in catalogue.NAMES.items()
        if (row := catalogue.OPERATIONS[name]).formula is kind
    },
    **{
        name.lower(): SavedOperation(getattr(sp, name), _TWO_NUMBERS, repeats=True)
        for name in ("Add", "Mul", "Max", "Min")
    },
    **_functions(2, "Pow polygamma beta"),
    **_functions(1, "frac re im sinc cot sec csc acot asec acsc coth sech csch acoth asech acsch"),
    **_functions(1, "erfc erfi erfinv erfcinv gamma loggamma factorial LambertW"),
    **{
        name.lower(): SavedOperation(getattr(sp, name), _TWO_NUMBERS, "condition")
        for name in ("Eq", "Ne", "Lt", "Le", "Gt", "Ge")
    },
    **{
        name.lower(): SavedOperation(getattr(sp, name), _TWO_CONDITIONS, "condition", repeats=True)
        for name in ("And", "Or")
    },
    "not": SavedOperation(sp.Not, ("condition",), "condition"),
    "if": SavedOperation(sp.ITE, ("condition",) * 3, "condition"),
    "piece": SavedOperation(ExprCondPair, ("number", "condition"), "piece"),
    "piecewise": SavedOperation(sp.Piecewise, ("piece",), repeats=True),
    "interval": SavedOperation(sp.Interval, _TWO_NUMBERS + _TWO_CONDITIONS, "set"),
    "union": SavedOperation(sp.Union, ("set", "set"), "set", repeats=True),
}

CONSTANTS: dict[str, tuple[sp.Basic, Sort]] = {
    "pi": (sp.pi, "number"),
    "e": (sp.E, "number"),
    "i": (sp.I, "number"),
    "euler gamma": (sp.EulerGamma, "number"),
    "golden ratio": (sp.GoldenRatio, "number"),
    "catalan": (sp.Catalan, "number"),
    "infinity": (sp.oo, "number"),
    "-infinity": (-sp.oo, "number"),
    "nan": (sp.nan, "number"),
    "true": (sp.true, "condition"),
    "false": (sp.false, "condition"),
    "reals": (sp.S.Reals, "set"),
}

# What may be assumed of a symbol. The strongest facts come first.
ASSUMPTIONS = (
    *("prime", "composite", "zero", "even", "odd", "integer", "rational", "irrational"),
    *("algebraic", "transcendental", "positive", "negative", "nonnegative", "nonpositive"),
    *("nonzero", "real", "imaginary", "complex", "noninteger", "finite", "infinite"),
    *("extended_positive", "extended_negative", "extended_nonnegative", "extended_nonpositive"),
    *("extended_nonzero", "extended_real", "hermitian", "antihermitian", "polar", "commutative"),
)
