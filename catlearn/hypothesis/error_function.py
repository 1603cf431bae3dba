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
from catlearn.hypothesis.decision import Decision, Hypothesis, decide, gradient_of
from catlearn.notation.printers import to_latex
from catlearn.primitives.formula import Formula, apply_to_reals
from catlearn.primitives.scalar.symbols import call, slot
from catlearn.primitives.tracer import Tracer

_X, _Y, _G = sp.symbols("x y g", real=True)


@picklable
class Definition(NamedTuple):
    """An error as plain data. Formulas have x in slot 0, and y or g in slot 1.

    `inverse` is the one that the user gave, if any, and has not been checked.
    """

    value: sp.Expr
    inverse: sp.Expr | None
    domain: sp.Set
    name: str
    arbitrary: bool = False


@picklable
@final
class ErrorFunction:
    """An error e(x, y) of an output x and a target y, given by a sympy formula.

    The functor L needs y ↦ ∂e/∂x to be a bijection of the real line, whose inverse is written f(x,
    g). Any formula is accepted here: `hypothesis` says whether L will take it.

    Args:
        expr: The formula, in `x`, `y` and the `constants`.
        x: The symbol for the output.
        y: The symbol for the target.
        inverse: The function f(x, g). It is called once, on symbols, and is checked as part of
            `hypothesis`. By default the inverse is derived.
        domain: The outputs x for which the hypothesis is asked, as a sympy interval or a union
            of intervals. By default it is all the reals.
        name: What messages and pictures call the error. By default it is the formula.
        constants: Symbols that stay symbolic, such as a weight.

    Raises:
        InputError: A formula uses a symbol that is not declared, or `domain` is a set that is
            not made of intervals.
        KindError: `inverse` is not a function of two symbols, or `domain` is not a sympy set.

    >>> x, y = sp.symbols("x y", real=True)
    >>> error = ErrorFunction((x - y) ** 2, x, y)
    >>> error(3, 1), error.gradient(3, 1), error.inverse(3, 4)
    (4, 4, 1)
    >>> error.hypothesis.status
    'proved'
    """

    _definition: Definition
    # The targets for which it is meant, if not all: training refuses labels outside them.
    _label_range: tuple[float, float] | None = None
    _settled: Decision | None = None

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
            None if inverse is None else _read_inverse(inverse, scope.constants),
            sp.S.Reals if domain is None else _read_domain(domain),
            str(expr) if name is None else read_text(name, "The name of an error"),
        )

    @classmethod
    def arbitrary(cls) -> ErrorFunction:
        """Return the error of which only the hypothesis is known.

        What is proved of it holds for every error that meets the hypothesis.
        """
        e, f = (call(label, slot(0), slot(1), key="error") for label in "ef")
        return cls._of(Definition(e, f, sp.S.Reals, "arbitrary", arbitrary=True))

    @classmethod
    def _of(cls, definition: Definition) -> ErrorFunction:
        """Return the error with this definition, which may come from a file and so is checked."""
        error = object.__new__(cls)
        error._definition = definition._replace(domain=_read_domain(definition.domain))
        # A file cannot claim to be the arbitrary error in order to have its inverse believed.
        opaque = tuple(call(label, slot(0), slot(1), key="error") for label in "ef")
        if definition.arbitrary and (definition.value, definition.inverse) != opaque:
            raise InputError("The arbitrary error has no formula of its own.")
        return error

    @property
    def name(self) -> str:
        """The name that messages and pictures use: by default, the formula."""
        return self._definition.name

    @property
    def domain(self) -> sp.Set:
        """The outputs x for which the hypothesis is asked."""
        return self._definition.domain

    @property
    def hypothesis(self) -> Hypothesis:
        """The finding on whether y ↦ ∂e/∂x is a bijection, for which x, and why.

        It is a `Hypothesis`, worked out on first use. If that runs out of time the status is
        "unknown", and the next use tries again.
        """
        return self._decision[0]

    def __call__(self, x: Any = _X, y: Any = _Y) -> Any:
        """Return e(x, y), entry by entry. With no arguments, return the formula.

        Args:
            x: The output: a number, a sympy expression or an array.
            y: The target, which must broadcast with `x`.

        Returns:
            One value, or an array of the shape to which the arguments broadcast.
        """
        return _evaluate("e", self._value, x, y)

    def gradient(self, x: Any = _X, y: Any = _Y) -> Any:
        """Return ∂e/∂x at (x, y), entry by entry. With no arguments, return the formula.

        Args:
            x: The output: a number, a sympy expression or an array.
            y: The target, which must broadcast with `x`.

        Returns:
            One value, or an array of the shape to which the arguments broadcast.
        """
        return _evaluate("∂e/∂x", self._gradient, x, y)

    def inverse(self, x: Any = _X, g: Any = _G) -> Any:
        """Return f(x, g), the y at which ∂e/∂x is g. With no arguments, return the formula.

        Args:
            x: The output: a number, a sympy expression or an array.
            g: The value of ∂e/∂x, which must broadcast with `x`.

        Returns:
            One value, or an array of the shape to which the arguments broadcast.

        Raises:
            HypothesisError: The hypothesis is not proved for this error.
        """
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
        """The formula of f. Reading it raises `HypothesisError` unless the hypothesis is proved."""
        finding, inverse = self._decision
        if inverse is None:
            raise HypothesisError(
                f"L cannot use the error {shorten(self.name)}. {finding.reason} Theorem III.2 "
                "needs y ↦ ∂e/∂x to be a bijection; train(net, ..., loss=) does not."
            )
        return inverse

    @property
    def _decision(self) -> Decision:
        """The finding and the inverse. A timeout is not kept, since a later try may finish."""
        finding, inverse = self._settled or self._decide()
        if not finding._timed_out:
            self._settled = finding, inverse
        return finding, inverse

    def _decide(self) -> Decision:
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
        """Return the conditions on an output `x` under which ∂e/∂x and f undo each other."""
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
    """Trace ∂e/∂x(x, y) as one box."""
    return apply_to_reals("∂e/∂x", error._gradient, x, y, tag="error gradient")


def error_inverse(error: ErrorFunction, x: Tracer, g: Tracer) -> Tracer:
    """Trace f(x, g) as one box."""
    return apply_to_reals("invert ∂e/∂x", error._inverse, x, g, tag="error inverse")


def require_admissible(error: object) -> ErrorFunction:
    """Return `error` if L can use it. Otherwise raise `HypothesisError` or `KindError`."""
    if reason := getattr(error, "_why_not_in_l", None):
        raise HypothesisError(reason)
    if not isinstance(error, ErrorFunction):
        raise KindError(
            f"Expected an ErrorFunction such as losses.quadratic, not {short_repr(error)}."
        )
    _ = error._inverse  # which raises if there is none
    return error


def _read_inverse(inverse: Any, constants: list[sp.Symbol]) -> sp.Expr:
    """Return the formula in slots of the inverse that a user gave as a function."""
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


def _read_domain(domain: object) -> sp.Set:
    """Return a union of intervals with its floats made exact, and refuse anything else."""
    usage = "domain must be a sympy interval or a union of them, such as Interval.open(0, 1)"
    if not isinstance(domain, sp.Set):
        raise KindError(f"{usage}, not {short_repr(domain)}.")
    exact = domain.xreplace({number: exact_number(number) for number in domain.atoms(sp.Float)})
    parts = exact.args if isinstance(exact, sp.Union) else [exact]
    if exact.free_symbols or not all(isinstance(part, sp.Interval) for part in parts):
        raise InputError(f"{usage}, not {short_repr(domain)}.")
    return exact


def _evaluate(name: str, expr: sp.Expr, *given: Any) -> Any:
    """Return a formula in slots at the `given` values. `name` is what messages call it."""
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
