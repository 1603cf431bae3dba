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
    """A function that sympy could spell out, kept whole so that it stays readable and stable."""

    nargs = 1

    @staticmethod
    @abstractmethod
    def spelled_out(x: sp.Expr) -> sp.Expr: ...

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
    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.log(1 + sp.exp(x))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sigmoid(self.args[0])


@picklable
@final
class log1p(NamedFunction):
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
    @staticmethod
    def spelled_out(x: sp.Expr) -> sp.Expr:
        return sp.exp(x) - 1

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.exp(self.args[0])


@picklable
@final
class relu(NamedFunction):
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
    """`expr` in sympy's own functions."""
    return expr.replace(lambda e: isinstance(e, NamedFunction), lambda e: e.spelled_out(*e.args))


def stabilise(expr: sp.Expr) -> sp.Expr:
    """`expr` with spelled-out sigmoids and their kin recognised, which overflow as written."""
    return expr.replace(lambda e: isinstance(e, sp.Pow | sp.Mul | sp.log | sp.Max), _recognised)


def _recognised(expr: sp.Expr) -> sp.Expr:
    if isinstance(expr, sp.Max):
        return relu(expr.args[1]) if len(expr.args) == 2 and expr.args[0] == 0 else expr
    if isinstance(expr, sp.Mul):
        for factor in expr.args:
            base, power = factor.as_base_exp()
            if isinstance(base, sigmoid) and (rising := sp.exp(-base.args[0])) in expr.args:
                rest = (other for other in expr.args if other not in (factor, rising))
                return sp.Mul(*rest, sigmoid(-base.args[0]), base ** (power - 1))
        return expr
    one, term = expr.args[0].as_coeff_Add()
    if one != 1 or not isinstance(term, sp.exp):
        return expr
    if isinstance(expr, sp.log):
        return softplus(term.args[0])
    return sigmoid(-term.args[0]) ** -expr.exp if expr.exp.is_negative else expr


def differentiate_real(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The derivative on the reals. Jumps have slope 0, and so has a ReLU at its kink.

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
    arg = expr.args[position]
    others = expr.args[:position] + expr.args[position + 1 :]
    if expr.is_Add:
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*others)
    if expr.is_Pow and position:  # 0 ** y is level in y, although log 0 has no value
        return sp.Piecewise((0, sp.Eq(expr.base, 0)), (expr * sp.log(expr.base), True))
    if expr.is_Pow:
        rule = expr.exp * arg ** (expr.exp - 1)
        # x ** 0 is level in x, although 0 ** -1 has no value.
        return rule if expr.exp.is_nonzero else sp.Piecewise((0, sp.Eq(expr.exp, 0)), (rule, True))
    if isinstance(expr, sp.sinc):
        return sp.Piecewise((0, sp.Eq(arg, 0)), ((sp.cos(arg) - expr) / arg, True))
    if isinstance(expr, sp.frac):
        return sp.S.One
    if isinstance(expr, sp.Heaviside) and position:
        return sp.Piecewise((1, sp.Eq(expr.args[0], 0)), (0, True))
    if isinstance(expr, sp.sign | sp.Heaviside | sp.floor | sp.ceiling):
        return sp.S.Zero
    if isinstance(expr, sp.Mod):
        return -sp.floor(expr.args[0] / arg) if position else sp.S.One
    if isinstance(expr, sp.Max | sp.Min) and len(others) == 1 and others[0].is_number:
        return step(arg - others[0] if isinstance(expr, sp.Max) else others[0] - arg)
    if isinstance(expr, sp.Max | sp.Min) and len(others) > 1:  # those that tie share equally
        wins = [sp.Heaviside(-abs(each - expr), 1) for each in expr.args]
        return wins[position] / sp.Add(*wins)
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
