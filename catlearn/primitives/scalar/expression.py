"""A scalar formula as a tree of single operations, which every back end computes, and as code.

Only numbers and what the catalogue lists reach the code as text.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sympy as sp

from catlearn._pickles import picklable
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import unfixed_dims_error
from catlearn.errors import InputError, short_repr
from catlearn.primitives.scalar import functions
from catlearn.primitives.scalar.catalogue import NAMES, OPERATIONS
from catlearn.primitives.scalar.discrete import Discrete
from catlearn.primitives.scalar.symbols import Applied, Slot

T = TypeVar("T")

# How tightly a piece of Python holds together.
SUM, PRODUCT, SIGNED, ATOM = range(4)
# Each operator's code, its own binding, and the least that each operand needs.
OPERATORS = {
    "add": ("{0} + {1}", SUM, (SUM, PRODUCT)),
    "subtract": ("{0} - {1}", SUM, (SUM, PRODUCT)),
    "multiply": ("{0} * {1}", PRODUCT, (PRODUCT, SIGNED)),
    "divide": ("{0} / {1}", PRODUCT, (PRODUCT, SIGNED)),
    "negative": ("-{0}", SIGNED, (ATOM,)),
    "square": ("{0} ** 2", SIGNED, (ATOM,)),
    "power": ("{0} ** {1}", SIGNED, (ATOM, ATOM)),
}

_LONGEST_CHAIN = 60  # of one operator: reading a tree recurses along it, as Python's compiler does
_CONNECTIVES = {
    sp.Lt: "less", sp.Le: "less_equal", sp.Gt: "greater", sp.Ge: "greater_equal", sp.Eq: "equal",
    sp.Ne: "not_equal", sp.And: "logical_and", sp.Or: "logical_or", sp.Not: "logical_not",
    sp.ITE: "where",
}  # fmt: skip


class Expression(NamedTuple):
    """A node of the tree: an operation of the catalogue on its `operands`, or one of four others.

    "source"    an input of the formula, whose position is `value`
    "number"    the constant `value`
    "real"      its one operand, cast to a float
    "special"   the sympy function `value`, which NumPy lacks, on its operands
    """

    name: str
    operands: tuple[Expression, ...] = ()
    value: Any = 0

    @property
    def names(self) -> list[str]:
        """The names of all the operations in the tree."""
        inner = [name for operand in self.operands for name in operand.names]
        return [self.name, *inner] if self.operands else []

    def fold(
        self, sources: list[T], number: Callable[[float], T], apply: Callable[[str, list[T]], T]
    ) -> T:
        """Evaluate the tree, given its sources and the meanings of numbers and operations."""
        if self.name == "source":
            return sources[self.value]
        if self.name == "number":
            return number(self.value)
        return apply(self.name, [each.fold(sources, number, apply) for each in self.operands])


@picklable
class AsWritten(NamedTuple):
    """An operation of the catalogue as the user wrote it: x / 0.1, which to sympy is 10 x.

    Each of `operands` is a number, a formula in dims, or None for the next source.
    """

    name: str
    operands: tuple[Any, ...]

    def tree(self, sources: Sequence[Expression], whole: bool) -> Expression:
        """Return the operation as a tree on `sources`. With `whole`, its numbers are ints."""
        unread, typed = iter(sources), int if whole else float
        given = [
            next(unread) if x is None else Expression("number", (), typed(x)) for x in self.operands
        ]
        return _as_number(self.name, given)


def _as_number(name: str, operands: list[Expression]) -> Expression:
    """Apply the operation `name`, and cast the result if NumPy would give booleans."""
    result = operation(name, *operands)
    return operation("real", result) if OPERATIONS[name].is_boolean else result


def operation(name: str, *operands: Expression) -> Expression:
    return Expression(name, operands)


def from_sympy(expr: sp.Basic, sources: Sequence[Expression], whole: bool) -> Expression:
    """Translate `expr`, with ``sources[k]`` for slot k. With `whole`, integers stay integers."""
    return _Translator(expr, sources, whole).translate(expr)


class _Translator:
    """Turns the parts of one sympy formula into trees, with a method for each kind of part."""

    def __init__(self, formula: sp.Basic, sources: Sequence[Expression], whole: bool) -> None:
        self.sources = sources
        self.whole = whole
        # The products inside a floor, a comparison or the like, where a rounding error would show.
        self.before_a_jump: set[sp.Expr] = set()
        for node in sp.preorder_traversal(formula):
            if node.is_Relational or (type(node) in NAMES and OPERATIONS[NAMES[type(node)]].jumps):
                self.before_a_jump |= node.atoms(sp.Mul)

    def translate(self, e: sp.Basic) -> Expression:
        if isinstance(e, Slot):
            return self.sources[e.position]
        if isinstance(e, sp.Symbol | Applied):
            raise _no_value_error(e)
        if not isinstance(e, sp.Expr):
            return self.condition(e)
        if e.is_number:
            return self.number(e)
        if e.is_Add:
            return self.sum(e)
        if e.is_Mul or _is_negative_power(e):
            return self.product(e)
        if e.is_Pow and e.exp in (2, sp.S.Half):
            return operation("square" if e.exp == 2 else "sqrt", self.translate(e.base))
        if isinstance(e, sp.Piecewise):
            return self.cases(e)
        if functions.is_log_cosh(e):
            return self.log_cosh(e.args[0].args[0])
        return self.function(type(e), list(map(self.translate, e.args)))

    def number(self, value: Any) -> Expression:
        value = sp.S(value)
        is_int = self.whole and value.is_Integer
        return Expression("number", value=int(value) if is_int else _to_float(value))

    def condition(self, e: sp.Basic) -> Expression:
        if e in (sp.true, sp.false):
            return self.number(int(bool(e)))
        if type(e) not in _CONNECTIVES:
            return self.translate(_in_connectives(e))
        return self.function(type(e), list(map(self.translate, e.args)))

    def sum(self, e: sp.Expr) -> Expression:
        """Add the terms with a positive coefficient, and then subtract the others."""
        added = [self.translate(term) for term in e.args if not term.as_coeff_Mul()[0].is_negative]
        negative = [term for term in e.args if term.as_coeff_Mul()[0].is_negative]
        first = _chain("add", added) if added else self.translate(negative.pop(0))
        return _chain("subtract", [first, *(self.translate(-term) for term in negative)])

    def product(self, e: sp.Expr) -> Expression:
        """Multiply the factors of the numerator, and then divide by those of the denominator."""
        ratio, rest = e.as_coeff_Mul()
        if ratio == -1:
            return operation("negative", self.translate(-e))
        # Unlike 7 * 90 / 10, 0.7 * 90 falls short of 63, which a floor or a comparison would show.
        is_short = ratio.is_Rational and 1 < abs(ratio.p) < 2**53 and 1 < ratio.q < 2**53
        if is_short and not self.before_a_jump.isdisjoint([e, -e]):
            return operation("divide", self.translate(ratio.p * rest), self.number(ratio.q))
        above, below = [], []
        for factor in sp.Mul.make_args(e):
            # In the same way, 49 * (1 / 49) falls short of 1.
            is_unit_fraction = factor.is_Rational and abs(factor.p) == 1 and 1 < factor.q < 2**53
            if is_unit_fraction or (_is_negative_power(factor) and not factor.is_number):
                below.append(self.translate(1 / factor))
            else:
                above.append(self.translate(factor))
        return _chain("divide", [_chain("multiply", above or [self.number(1)]), *below])

    def cases(self, e: sp.Piecewise) -> Expression:
        """Nest a "where" for each case. If no case holds, the value is nan."""
        first = e.args[0].cond
        if e.args == ((1, first), (0, sp.true)) and first.is_Relational and first.has(Slot):
            return operation("real", self.translate(first))  # a cast is far quicker than a choice
        result = self.number(sp.nan)
        for value, when in reversed(e.args):
            chosen = self.translate(value)
            if when == sp.true:
                result = chosen
            else:
                result = operation("where", self.translate(when), chosen, result)
        return result

    def log_cosh(self, x: sp.Expr) -> Expression:
        """Compute log(cosh(x)) as |x| - log(2) far from 0, where cosh would overflow."""
        size = operation("absolute", self.translate(x))
        far = operation("subtract", size, self.number(sp.log(2)))
        near = operation("log", operation("cosh", size))
        return operation("where", operation("greater", size, self.number(20)), far, near)

    def function(self, kind: type, operands: list[Expression]) -> Expression:
        """Apply the operation that the sympy class `kind` stands for."""
        name = "power" if kind is sp.Pow else _CONNECTIVES.get(kind) or NAMES.get(kind)
        if name == "relu":
            return operation("maximum", *operands, self.number(0))
        if name == "softplus":
            return operation("logaddexp", self.number(0), *operands)
        if name == "step":
            return operation("real", operation("greater", *operands, self.number(0)))
        if name is None:
            return Expression("special", tuple(operands), kind)
        if issubclass(kind, Discrete):
            return _as_number(name, operands)
        return _chain(name, operands) if OPERATIONS[name].arity == 2 else operation(name, *operands)


def numpy_code(
    tree: Expression,
    args: Sequence[str],
    dtype: str,
    bind: Callable[[object, str], str],
    by_call: Container[str] = (),
) -> str:
    """Return NumPy code for `tree`, whose source k is the variable ``args[k]``.

    `bind` names the helpers that the code calls, as `Emitter.bind` does. The operators in `by_call`
    are spelled as NumPy's functions.
    """

    def code(node: Expression, needed: int = SUM) -> str:
        """Return the code for `node`, in brackets if it binds less tightly than `needed`."""
        name, operands, value = node
        if name in OPERATORS and name not in by_call:
            template, binding, needs = OPERATORS[name]
            text = template.format(*map(code, operands, needs))
        elif name == "number":
            text = repr(value).replace("inf", "np.inf").replace("nan", "np.nan")
            binding = SIGNED if text.startswith("-") else ATOM
        else:
            return args[value] if name == "source" else call(node)
        return text if binding >= needed else f"({text})"

    def call(node: Expression) -> str:
        name, operands, value = node
        if name == "real":
            return f"{code(operands[0], ATOM)}.astype({dtype})"
        given = list(map(code, operands))
        if name == "special":
            return f"{bind(_through_sympy(value), name)}({', '.join(given)}).astype({dtype})"
        if name == "where":  # between two Python numbers, NumPy would choose in float64
            typed = zip(given[1:], operands[1:], strict=True)
            given[1:] = [f"{dtype}({text})" if x.name == "number" else text for text, x in typed]
        how = OPERATIONS[name].numpy
        if callable(how):
            return f"{bind(how, name)}({', '.join(given)})"
        return how.format(*given) if how else f"np.{name}({', '.join(given)})"

    return code(tree)


def _chain(name: str, operands: list[Expression]) -> Expression:
    """Combine the operands from left to right. Very many are first combined in groups."""
    if len(operands) > _LONGEST_CHAIN:
        first, *rest = operands
        within = {"subtract": "add", "divide": "multiply"}.get(name, name)
        starts = range(0, len(rest), _LONGEST_CHAIN)
        return _chain(
            name, [first, *(_chain(within, rest[k : k + _LONGEST_CHAIN]) for k in starts)]
        )
    return reduce(lambda left, right: operation(name, left, right), operands)


def _is_negative_power(e: sp.Basic) -> bool:
    return bool(e.is_Pow and e.exp.is_Number and e.exp < 0)


def _in_connectives(condition: sp.Basic) -> sp.Basic:
    """Rewrite a condition with "and", "or" and "not", or refuse it."""
    if isinstance(condition, sp.Xor | sp.Implies | sp.Equivalent):
        return condition.to_nnf(simplify=False)
    raise InputError(
        f"The condition {short_repr(condition)} has no numeric value. Use comparisons, & and |."
    )


def _to_float(number: sp.Expr) -> float:
    """Return a sympy number as a float: infinite if it is too large, and nan if it is not real."""
    try:
        return number.p / number.q if number.is_Rational else float(number.evalf(20))
    except OverflowError:
        return math.inf if number > 0 else -math.inf
    except TypeError:
        return math.nan


def _through_sympy(function: Any) -> Callable[..., Any]:
    """Return a function on arrays that has sympy compute `function`, an entry at a time."""
    return np.vectorize(lambda *xs: _to_float(function(*map(sp.Float, xs))), otypes=[float])


def _no_value_error(unknown: sp.Expr) -> InputError:
    """Return the error for a dim, a symbol or an arbitrary function in numeric code."""
    if isinstance(unknown, Dim):
        return unfixed_dims_error([unknown], "Computing")
    if isinstance(unknown, Applied):
        return InputError(
            f"{unknown.head.label} is an arbitrary function, so it has no numeric value. Give it "
            "a formula, or evaluate on ints, Fractions or symbols."
        )
    return InputError(
        f"The constant {unknown} is a symbol, so there is no numeric value. Put a number in its "
        "place, or evaluate exactly, on ints, Fractions or symbols."
    )
