"""Reading the symbols and expressions that users give to `from_sympy`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, final

import sympy as sp
from sympy.core.function import AppliedUndef

from catlearn.data.arrays import exact_number
from catlearn.diagram.boxes import Role
from catlearn.diagram.objects import SCALAR
from catlearn.diagram.wiring import Parameter, Start
from catlearn.errors import InputError, KindError, pluralise, short_repr
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.discrete import with_safe_remainders
from catlearn.primitives.scalar.symbols import call, slot

Symbols: TypeAlias = sp.Symbol | Iterable[sp.Symbol]

_RESTRICTIONS = ("positive", "negative", "nonnegative", "nonpositive", "nonzero", "integer")


@final
class Declarations:
    """The symbols that a definition may use. Each group but `constants` is a row of wires."""

    def __init__(self, constants: Symbols, **groups: Symbols) -> None:
        self.groups = {key: _read_symbols(value, key) for key, value in groups.items()}
        self.constants = _read_symbols(constants, "constants")
        self._group_of: dict[sp.Symbol, str] = {}
        for key, symbols in [*self.groups.items(), ("constants", self.constants)]:
            for symbol in symbols:
                if symbol in self._group_of:
                    raise InputError(
                        f"The symbol {symbol} is declared twice, in {self._group_of[symbol]} and "
                        f"in {key}. Each wire needs a symbol of its own."
                    )
                self._group_of[symbol] = key

    @property
    def parameters(self) -> list[Parameter]:
        """A parameter for each symbol of the group "params"."""
        return [
            Parameter(symbol.name, _start_of(symbol)) for symbol in self.groups.get("params", ())
        ]

    def formula(
        self, name: str, given: Any, what: str, groups: Sequence[str], role: Role = "box"
    ) -> Formula:
        """Return a box for the expressions `given`, with a source for each symbol of `groups`."""
        symbols = [symbol for key in groups for symbol in self.groups[key]]
        return Formula(
            name,
            self.in_slots(given, what, groups),
            (SCALAR,) * len(symbols),
            len(self.groups.get("params", ())),
            tuple(map(assumptions_of, symbols)),
            role,
            port_names=tuple(symbol.name for symbol in symbols),
        )

    def in_slots(self, given: Any, what: str, groups: Sequence[str]) -> list[sp.Expr]:
        """Return the expressions `given`, with the k-th symbol of `groups` replaced by slot k.

        Any other symbol but a constant is refused, in a message that calls the expressions `what`.
        """
        symbols = [symbol for key in groups for symbol in self.groups[key]]
        slots = {symbol: slot(k) for k, symbol in enumerate(symbols)}
        exprs = [read_expression(each, what) for each in _as_list(given)]
        for expr in exprs:
            if undeclared := expr.free_symbols - {*slots, *self.constants}:
                raise self._undeclared_error(min(undeclared, key=str), what, groups)
        return [with_safe_remainders(expr, slots) for expr in exprs]

    def check_count(self, formula: Formula, what: str, group: str) -> Formula:
        """Return `formula`, or refuse it unless it has an expression for each symbol of `group`."""
        if len(formula.exprs) != len(self.groups[group]):
            raise InputError(
                f"{what} needs one expression for each symbol in {group}, so "
                f"{pluralise(len(self.groups[group]), 'expression')}, and has {len(formula.exprs)}."
            )
        return formula

    def _undeclared_error(self, symbol: sp.Symbol, what: str, groups: Sequence[str]) -> InputError:
        if symbol in self._group_of:
            return InputError(
                f"{what} uses {symbol}, which is one of the {self._group_of[symbol]}. It may "
                f"depend on {' and '.join(groups)} only."
            )
        for declared in self._group_of:
            if declared.name == getattr(symbol, "name", None):
                return InputError(
                    f"{what} uses {sp.srepr(symbol)}, and the declared symbol is "
                    f"{sp.srepr(declared)}. With other assumptions, {symbol} is another symbol to "
                    "sympy. Use the same one in both places."
                )
        return InputError(
            f"{what} uses the symbol {symbol}, which was not declared. List it in "
            f"{', '.join(groups)} or constants."
        )


def read_expression(value: object, what: str) -> sp.Expr:
    """Return `value` as a real scalar expression, with each float as its exact decimal."""
    if isinstance(value, str):
        raise KindError(
            f"{what} must be a sympy expression, and text such as {short_repr(value)} is not "
            "parsed. "
            'Make symbols with sympy.symbols("p a", real=True) and write p * a.'
        )
    if isinstance(value, sp.Basic) and (not isinstance(value, sp.Expr) or value.is_Matrix):
        raise KindError(
            f"{what} must be a scalar expression, not {short_repr(value)}. For a condition use "
            "sympy.Piecewise, and for matrices use Para.from_callable."
        )
    expr = exact_number(value)
    if expr.has(sp.Derivative, sp.Sum, sp.Product, sp.Integral, sp.Subs, sp.UnevaluatedExpr):
        expr = expr.doit()
    if expr.has(sp.Derivative, sp.Sum, sp.Product, sp.Integral, sp.Subs, sp.Limit, sp.Indexed):
        raise InputError(f"{what} must be a closed formula in symbols, unlike {short_repr(expr)}.")
    if expr.has(sp.I, sp.nan, sp.zoo):
        raise InputError(f"{what} must be real, and {short_repr(expr)} is not.")
    return expr.replace(
        lambda e: isinstance(e, AppliedUndef), lambda e: call(e.func.__name__, *e.args)
    )


def assumptions_of(symbol: sp.Symbol) -> tuple[str, ...]:
    """Return what a symbol's assumptions say beyond its being real."""
    return tuple(fact for fact in _RESTRICTIONS if symbol.assumptions0.get(fact))


def _start_of(symbol: sp.Symbol) -> Start | None:
    """Return a start that respects the sign which a symbol is assumed to have, if any."""
    if symbol.is_nonnegative or symbol.is_nonpositive:
        return Start("uniform", 0.45, 0.55 if symbol.is_nonnegative else -0.55)
    return None


def _as_list(value: Any) -> list[Any]:
    is_row = isinstance(value, Iterable | sp.MatrixBase) and not isinstance(value, str)
    return list(value) if is_row else [value]


def _read_symbols(value: Symbols, what: str) -> list[sp.Symbol]:
    if isinstance(value, set | frozenset) and what != "constants" and len(value) > 1:
        raise KindError(f"{what} must be a list: a set has no order, and wires do.")
    symbols = _as_list(value)
    for symbol in symbols:
        if not isinstance(symbol, sp.Symbol) or symbol.is_real is False:
            raise KindError(
                f"{what} must list real sympy symbols, not {short_repr(symbol)}. Make them with "
                'sympy.symbols("p a", real=True).'
            )
    return symbols
