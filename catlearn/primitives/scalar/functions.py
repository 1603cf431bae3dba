"""The scalar functions of networks, and how a formula is read and differentiated.

>>> x = sp.Symbol("x", real=True)
>>> stabilise(1 / (1 + sp.exp(-x))), to_plain_sympy(sigmoid(x))
(sigmoid(x), 1/(1 + exp(-x)))
>>> differentiate_real(sp.Max(0, x), x).subs(x, 0)
0
"""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, final

import sympy as sp
from sympy.core.function import ArgumentIndexError

from catlearn._pickles import picklable
from catlearn.errors import InputError


class NamedFunction(sp.Function):
    """A function that sympy could spell out, kept whole so that it stays readable and stable.

    A subclass gives its definition as `spelled_out`, and its derivative as sympy's `fdiff`.
    """

    nargs = 1

    @staticmethod
    @abstractmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        """Return the function of `x`, written with sympy's own functions."""

    def _eval_is_real(self) -> bool | None:
        return self.args[0].is_real

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return self.spelled_out(self.args[0])._eval_evalf(prec) if self.is_number else None

    def _eval_rewrite(self, rule: Any, args: tuple[sp.Expr, ...], **_: Any) -> sp.Expr:
        return self.spelled_out(*args).rewrite(rule)

    def doit(self, **hints: Any) -> sp.Expr:
        return self.spelled_out(self.args[0].doit(**hints))

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.spelled_out(self.args[0]))})"

    # With these, `sympy.lambdify` works on formulas.
    _numpycode = _mpmathcode = _lambdacode = _pythoncode


@picklable
@final
class sigmoid(NamedFunction):
    """The logistic function, 1 / (1 + exp(-x))."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return 1 / (1 + sp.exp(-x))

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return sp.S.Half if x == 0 else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return self * (1 - self)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = "" if exp is None else f"^{{{exp}}}"
        return rf"\sigma\left({printer._print(self.args[0])}\right){power}"


@picklable
@final
class softplus(NamedFunction):
    """The smooth ReLU, log(1 + exp(x))."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(x))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sigmoid(self.args[0])


@picklable
@final
class log1p(NamedFunction):
    """log(1 + x), kept whole because floats compute it more accurately for small x."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.log(1 + x)

    def _eval_is_real(self) -> bool | None:
        return (1 + self.args[0]).is_positive

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])


@picklable
@final
class expm1(NamedFunction):
    """exp(x) - 1, kept whole because floats compute it more accurately for small x."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.exp(x) - 1

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])


@picklable
@final
class relu(NamedFunction):
    """max(0, x), with slope 0 at 0."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.Max(0, x)

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return cls.spelled_out(x) if x.is_Rational else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return step(self.args[0])


@picklable
@final
class step(NamedFunction):
    """1 above zero, and 0 at zero and below."""

    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.Heaviside(x, 0)

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return cls.spelled_out(x) if x.is_Rational else None

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


def to_plain_sympy(expr: sp.Expr) -> sp.Expr:
    """Return `expr` with each `NamedFunction` spelled out."""
    return expr.replace(lambda e: isinstance(e, NamedFunction), lambda e: e.spelled_out(*e.args))


def stabilise(expr: sp.Expr) -> sp.Expr:
    """Replace a spelled-out sigmoid, softplus or ReLU by its named function.

    As written, the first two would overflow.
    """
    return expr.replace(lambda e: isinstance(e, sp.Pow | sp.Mul | sp.log | sp.Max), _recognise)


def _recognise(expr: sp.Expr) -> sp.Expr:
    """Rewrite max(0, x), log(1 + exp(x)) and (1 + exp(x)) ** -k, or a product with a sigmoid."""
    if isinstance(expr, sp.Max):
        return relu(expr.args[1]) if len(expr.args) == 2 and expr.args[0] == 0 else expr
    if isinstance(expr, sp.Mul):
        return _absorb_exponential(expr)
    one, term = expr.args[0].as_coeff_Add()
    if one != 1 or not isinstance(term, sp.exp):
        return expr
    if isinstance(expr, sp.log):
        return softplus(term.args[0])
    return sigmoid(-term.args[0]) ** -expr.exp if expr.exp.is_negative else expr


def _absorb_exponential(product: sp.Mul) -> sp.Expr:
    """Replace the factors exp(-x) × sigmoid(x) by sigmoid(-x), which cannot overflow."""
    for factor in product.args:
        base, power = factor.as_base_exp()
        if isinstance(base, sigmoid) and (exponential := sp.exp(-base.args[0])) in product.args:
            rest = (other for other in product.args if other not in (factor, exponential))
            return sp.Mul(*rest, sigmoid(-base.args[0]), base ** (power - 1))
    return product


def differentiate_real(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Differentiate `expr` by `x` on the reals. Jumps have slope 0, and so has a ReLU at its kink.

    sympy gives each function's own derivative. The chain rule is applied here, because `diff`
    brings in complex parts and Dirac deltas.
    """
    if not expr.has(x):
        return sp.S.Zero
    if expr == x:
        return sp.S.One
    if is_log_cosh(expr):  # sinh / cosh would overflow
        return sp.tanh(expr.args[0].args[0]) * differentiate_real(expr.args[0].args[0], x)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((differentiate_real(value, x), when) for value, when in expr.args))
    varying = (k for k, arg in enumerate(expr.args) if arg.has(x))
    return sp.Add(*(_partial(expr, k) * differentiate_real(expr.args[k], x) for k in varying))


def is_log_cosh(expr: sp.Expr) -> bool:
    return isinstance(expr, sp.log) and isinstance(expr.args[0], sp.cosh)


def _partial(expr: sp.Expr, position: int) -> sp.Expr:
    """Return the derivative of the outermost function of `expr` by its argument at `position`."""
    arg = expr.args[position]
    if expr.is_Add or isinstance(expr, sp.frac):
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*expr.args[:position], *expr.args[position + 1 :])
    if expr.is_Pow:
        return _partial_of_power(expr, position)
    if isinstance(expr, sp.sinc):
        return sp.Piecewise((0, sp.Eq(arg, 0)), ((sp.cos(arg) - expr) / arg, True))
    if isinstance(expr, sp.Heaviside) and position == 1:  # its value at 0
        return sp.Piecewise((1, sp.Eq(expr.args[0], 0)), (0, True))
    if isinstance(expr, sp.sign | sp.Heaviside | sp.floor | sp.ceiling):
        return sp.S.Zero
    if isinstance(expr, sp.Mod):
        return sp.S.One if position == 0 else -sp.floor(expr.args[0] / arg)
    if isinstance(expr, sp.Max | sp.Min):
        return _partial_of_extremum(expr, position)
    return _partial_by_sympy(expr, position)


def _partial_of_power(power: sp.Pow, position: int) -> sp.Expr:
    base, exponent = power.args
    if position == 1:  # 0 ** y has slope 0 in y, although log 0 has no value
        return sp.Piecewise((0, sp.Eq(base, 0)), (power * sp.log(base), True))
    slope = exponent * base ** (exponent - 1)
    if exponent.is_nonzero:
        return slope
    # x ** 0 has slope 0 in x, although 0 ** -1 has no value.
    return sp.Piecewise((0, sp.Eq(exponent, 0)), (slope, True))


def _partial_of_extremum(expr: sp.Max | sp.Min, position: int) -> sp.Expr:
    """Arguments that tie share the slope equally, but a tie with one number has slope 0."""
    if len(expr.args) > 2:
        wins = [sp.Heaviside(-abs(each - expr), 1) for each in expr.args]
        return wins[position] / sp.Add(*wins)
    arg, other = expr.args[position], expr.args[1 - position]
    if other.is_number:
        return step(arg - other if isinstance(expr, sp.Max) else other - arg)
    return _partial_by_sympy(expr, position)


def _partial_by_sympy(expr: sp.Expr, position: int) -> sp.Expr:
    """Return sympy's own partial derivative, or refuse if it has no formula for one."""
    try:
        partial = expr.fdiff(position + 1)
    except (AttributeError, ArgumentIndexError):
        partial = None
    if partial is None or partial.has(sp.Derivative, sp.Subs):
        raise InputError(
            f"sympy has no formula for the derivative of {type(expr).__name__}. Write it with "
            "other functions."
        )
    return partial
