"""Error functions e(x, y) of an output x and a target y.

>>> x, y = sp.symbols("x y", real=True)
>>> poisson = ErrorFunction(x - y * sp.log(x), x, y)
>>> poisson.gradient(), poisson.inverse(), poisson.hypothesis.exceptions
((x - y)/x, -g*x + x, (0,))
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, final

import numpy as np
import sympy as sp

from catlearn._pickles import picklable
from catlearn.build.from_sympy import Declarations, Symbols, read_expression
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import exact_number
from catlearn.data.values import read_values, unwrap_single
from catlearn.diagram.objects import SCALAR
from catlearn.diagram.wiring import Wiring
from catlearn.errors import (
    CatlearnError,
    HypothesisError,
    InputError,
    KindError,
    read_text,
    short_repr,
    shorten,
)
from catlearn.hypothesis.decision import Hypothesis, decide, gradient_of
from catlearn.notation.printers import to_latex
from catlearn.primitives.formula import Formula, apply_to_reals
from catlearn.primitives.scalar.symbols import call, slot
from catlearn.primitives.tracer import Tracer

_X, _Y, _G = sp.symbols("x y g", real=True)


@picklable
class Definition(NamedTuple):
    """An error as plain data. Formulas have x in slot 0, and y or g in slot 1."""

    value: sp.Expr
    inverse: sp.Expr | None
    domain: sp.Set
    name: str
    arbitrary: bool = False


@picklable
@final
class ErrorFunction:
    """An error e(x, y). The functor L needs y ↦ ∂e/∂x to be a bijection, with inverse f(x, g).

    Any formula can be made into one: `hypothesis` says whether L will take it. `inverse` is called
    once, on symbols, and checked. `domain` is the set of outputs x, by default the reals.
    `constants` are symbols that stay symbolic, such as a weight.
    """

    _definition: Definition
    # The targets for which it is meant, if not all: training refuses labels outside them.
    _label_range: tuple[float, float] | None = None
    _settled: tuple[Hypothesis, sp.Expr | None] | None = None

    def __init__(
        self,
        expr: sp.Expr,
        x: sp.Symbol,
        y: sp.Symbol,
        *,
        inverse: Callable[[sp.Expr, sp.Expr], sp.Expr] | None = None,
        domain: sp.Set | None = None,
        name: str | None = None,
        constants: Symbols = (),
    ) -> None:
        scope = Declarations(constants, x=[x], y=[y])
        (value,) = scope.in_slots([expr], "The error", ["x", "y"])
        self._definition = Definition(
            value,
            None if inverse is None else _stated(inverse, scope.constants),
            sp.S.Reals if domain is None else _checked_domain(domain),
            str(expr) if name is None else read_text(name, "The name of an error"),
        )

    @classmethod
    def arbitrary(cls) -> ErrorFunction:
        """An error of which only the hypothesis is known. What is proved of it holds for all."""
        e, f = (call(label, slot(0), slot(1), key="error") for label in "ef")
        return cls._of(Definition(e, f, sp.S.Reals, "arbitrary", arbitrary=True))

    @classmethod
    def _of(cls, definition: Definition) -> ErrorFunction:
        error = object.__new__(cls)
        error._definition = definition._replace(domain=_checked_domain(definition.domain))
        # A file cannot claim to be the arbitrary error in order to have its inverse believed.
        opaque = tuple(call(label, slot(0), slot(1), key="error") for label in "ef")
        if definition.arbitrary and definition[:2] != opaque:
            raise InputError("The arbitrary error has no formula of its own.")
        return error

    @property
    def name(self) -> str:
        """What messages and pictures call it: by default, its formula."""
        return self._definition.name

    @property
    def domain(self) -> sp.Set:
        """The outputs x for which the hypothesis is asked."""
        return self._definition.domain

    @property
    def hypothesis(self) -> Hypothesis:
        """Whether y ↦ ∂e/∂x is a bijection, for which x, and why. It is worked out on first use."""
        return self._decision[0]

    def __call__(self, x: Any = _X, y: Any = _Y) -> Any:
        """e(x, y), entry by entry. With no arguments, the formula."""
        return _evaluate("e", self._value, x, y)

    def gradient(self, x: Any = _X, y: Any = _Y) -> Any:
        """∂e/∂x at (x, y), entry by entry. With no arguments, the formula."""
        return _evaluate("∂e/∂x", self._gradient, x, y)

    def inverse(self, x: Any = _X, g: Any = _G) -> Any:
        """f(x, g): the y at which ∂e/∂x is g. With no arguments, the formula."""
        return _evaluate("f", self._inverse, x, g)

    @property
    def _value(self) -> sp.Expr:
        return self._definition.value

    @property
    def _is_arbitrary(self) -> bool:
        return self._definition.arbitrary

    @cached_property
    def _gradient(self) -> sp.Expr:
        return gradient_of(self._value)

    @property
    def _inverse(self) -> sp.Expr:
        """It raises HypothesisError if there is none."""
        finding, inverse = self._decision
        if inverse is None:
            raise HypothesisError(
                f"L cannot use the error {shorten(self.name)}. {finding.reason} Theorem III.2 "
                "needs y ↦ ∂e/∂x to be a bijection; train(net, ..., loss=) does not."
            )
        return inverse

    @property
    def _decision(self) -> tuple[Hypothesis, sp.Expr | None]:
        decision = self._settled or self._decide()
        if not decision[0]._timed_out:  # which says more about the machine than about the error
            self._settled = decision
        return decision

    def _decide(self) -> tuple[Hypothesis, sp.Expr | None]:
        stated = self._definition.inverse
        if self._is_arbitrary:
            reason = (
                "It is assumed that y ↦ ∂e/∂x is a bijection for every x, with inverse f(x, g)."
            )
            return Hypothesis("proved", reason, one_to_one=True, onto=True), stated
        try:
            return decide(self._gradient, self.domain, stated)
        except InputError as refusal:  # there is no formula for the derivative
            return Hypothesis("unknown", f"Could not decide: {refusal}"), None

    def _conditions(self, x: sp.Expr) -> list[sp.Basic]:
        """What the two inverse rules ask of an output `x`."""
        conditions = [sp.Ne(x, point) for point in self.hypothesis.exceptions]
        return conditions if self.domain == sp.S.Reals else [self.domain.contains(x), *conditions]

    def _key(self) -> Definition:
        return self._definition._replace(name="")

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, ErrorFunction) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._value)  # sympy is slow to hash a set, so the domain is left out

    def __getstate__(self) -> dict[str, object]:
        return {"_definition": self._definition, "_label_range": self._label_range}

    def __repr__(self) -> str:
        return f"<ErrorFunction {shorten(self.name)}>"

    def _repr_latex_(self) -> str:
        return f"$e(x, y) = {to_latex(self._value.xreplace({slot(0): _X, slot(1): _Y}))}$"


def error_gradient(error: ErrorFunction, x: Tracer, y: Tracer) -> Tracer:
    """∂e/∂x(x, y), as a box."""
    return apply_to_reals("∂e/∂x", error._gradient, x, y, tag="error gradient")


def error_inverse(error: ErrorFunction, x: Tracer, g: Tracer) -> Tracer:
    """f(x, g), as a box."""
    return apply_to_reals("invert ∂e/∂x", error._inverse, x, g, tag="error inverse")


def require_admissible(error: object) -> ErrorFunction:
    """`error`, if L can use it."""
    if reason := getattr(error, "_why_not_in_l", None):
        raise HypothesisError(reason)
    if not isinstance(error, ErrorFunction):
        raise KindError(
            f"Expected an ErrorFunction such as losses.quadratic, not {short_repr(error)}."
        )
    error._inverse  # noqa: B018
    return error


def _stated(inverse: Any, constants: list[sp.Symbol]) -> sp.Expr:
    usage = "inverse must be a function of two sympy symbols, such as lambda x, g: x - g"
    if not callable(inverse) or isinstance(inverse, sp.Symbol):
        raise KindError(f"{usage}, not {short_repr(inverse)}.")
    try:
        formula = read_expression(inverse(slot(0), slot(1)), "The inverse")
    except CatlearnError:
        raise
    except TypeError as failure:
        raise KindError(f"{usage}. Calling it on symbols failed: {failure}") from failure
    if strays := formula.free_symbols - {slot(0), slot(1), *constants}:
        raise InputError(
            f"The inverse uses the symbol {min(strays, key=str)}. It may use only its own two "
            "arguments, as in lambda x, g: x - g, and the symbols in constants."
        )
    return formula


def _checked_domain(domain: object) -> sp.Set:
    usage = "domain must be a sympy interval or a union of them, such as Interval.open(0, 1)"
    if not isinstance(domain, sp.Set):
        raise KindError(f"{usage}, not {short_repr(domain)}.")
    exact = domain.xreplace({number: exact_number(number) for number in domain.atoms(sp.Float)})
    parts = exact.args if isinstance(exact, sp.Union) else [exact]
    if exact.free_symbols or not all(isinstance(part, sp.Interval) for part in parts):
        raise InputError(f"{usage}, not {short_repr(domain)}.")
    return exact


def _evaluate(name: str, expr: sp.Expr, *given: Any) -> Any:
    try:
        shapes = tuple(np.shape(value) for value in given)
    except ValueError:
        raise InputError(f"Each argument of {name} must be a number or an array of them.") from None
    wiring = _as_wiring(name, expr, shapes)
    return unwrap_single(evaluate(wiring, read_values(wiring.input_types, given, "argument")))


@lru_cache(maxsize=256)
def _as_wiring(name: str, expr: sp.Expr, shapes: tuple[tuple[int, ...], ...]) -> Wiring:
    return Wiring.of_box(Formula(name, [expr], tuple(map(SCALAR.with_shape, shapes))))


QUADRATIC = ErrorFunction((_X - _Y) ** 2 / 2, _X, _Y, name="quadratic")
