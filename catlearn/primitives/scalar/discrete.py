"""Functions of whole numbers, tests for infinity, and a remainder that sympy leaves alone.

>>> bitwise_xor(5, 3), right_shift(-5, 1), isinf(sp.oo), isnan(sp.S(2))
(6, -3, 1, 0)
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar, final

import sympy as sp

from catlearn._pickles import picklable


class Discrete(sp.Function):
    """A function with whole values, and so with slope 0. `of_numbers` computes it on numbers."""

    is_integer = True
    of_numbers: ClassVar[Callable[..., int]]

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        if not all(arg.is_Number for arg in args):
            return None
        numbers = (int(arg) if arg.is_Integer else float(arg) for arg in args)
        return sp.Integer(int(cls.of_numbers(*numbers)))

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


def _discrete(name: str, of_numbers: Callable[..., int]) -> Any:
    """Make the sympy function called `name`."""
    members = {"of_numbers": staticmethod(of_numbers), "__module__": __name__}
    return picklable(sp.FunctionClass(name, (Discrete,), members))


bitwise_and = _discrete("bitwise_and", operator.and_)
bitwise_or = _discrete("bitwise_or", operator.or_)
bitwise_xor = _discrete("bitwise_xor", operator.xor)
bitwise_count = _discrete("bitwise_count", int.bit_count)
# As in NumPy, a shift by less than 0 or more than 63 moves every bit out.
left_shift = _discrete("left_shift", lambda x, by: x << by if 0 <= by < 64 else 0)
right_shift = _discrete("right_shift", lambda x, by: x >> by if 0 <= by < 64 else -(x < 0))
gcd, lcm = _discrete("gcd", math.gcd), _discrete("lcm", math.lcm)
isnan, isinf = _discrete("isnan", math.isnan), _discrete("isinf", math.isinf)
isfinite = _discrete("isfinite", math.isfinite)


@picklable
@final
class Mod(sp.Mod):
    """A remainder that stays unsimplified if its dividend holds another remainder.

    sympy 1.14 simplifies Mod(2 * Mod(k, 3), 5) wrongly.
    """

    @classmethod
    def eval(cls, p: sp.Expr, q: sp.Expr) -> sp.Expr | None:
        return None if p.has(sp.Mod) else sp.Mod(p, q)


def with_safe_remainders(expr: sp.Expr, values: dict[Any, sp.Expr]) -> sp.Expr:
    """Return ``expr.xreplace(values)``, with each remainder rebuilt as our own `Mod`."""
    if not expr.has(sp.Mod):
        return expr.xreplace(values)
    if expr in values:
        return values[expr]
    kind = Mod if isinstance(expr, sp.Mod) else expr.func
    return kind(*(with_safe_remainders(arg, values) for arg in expr.args))
