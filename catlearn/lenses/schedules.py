"""Hyperparameters, and learning rates that change as training goes on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsFloat, final

import numpy as np
import sympy as sp

from catlearn.build.dim_guard import forbid_branches_on_dims
from catlearn.build.from_sympy import read_expression
from catlearn.diagram.dims import dims
from catlearn.errors import InputError, KindError, read_whole_number, short_repr
from catlearn.primitives.scalar.symbols import slot

_NOT_A_FORMULA = (
    "The factor of a schedule is called on a sympy symbol t, so it cannot use if, max, NumPy "
    "or math. Write sympy.Piecewise((1, t < 10), (0.1, True)), sympy.Max or sympy.exp, or use "
    "optim.warmup, optim.step_decay or optim.cosine."
)


@final
class Schedule:
    """A learning rate that changes during training: it is ``lr * factor(t)`` after t updates.

    Give it to an optimiser as its `lr`. `optim.cosine`, `optim.step_decay` and `optim.warmup` make
    the usual ones.

    Args:
        lr: The rate that the factor multiplies: a positive number or a symbol.
        factor: A function from the number of updates to a number. It is called on a sympy symbol,
            so write it with operators and sympy's functions, such as `sympy.Piecewise`.
        name: What the schedule is called when it is printed.

    Raises:
        KindError: `factor` is not a function, or uses ``if``, `max`, NumPy or `math` on t.

    >>> Schedule(0.1, lambda t: 1 / (1 + t)).at(4)
    0.02
    """

    def __init__(self, lr: Any, factor: Callable[[sp.Expr], Any], name: str = "schedule") -> None:
        if not callable(factor):
            raise KindError(
                f"factor is a function of the number of updates, not {short_repr(factor)}."
            )
        self._lr, self._name = read_hyperparameter(lr, "The learning rate", zero=False), name
        try:
            formula = factor(slot(0))
            # `if t == 0` silently takes one branch when t is a symbol. When t is made from a dim,
            # such a test raises, so a second call finds it.
            with forbid_branches_on_dims():
                factor(dims("t") - 1)
        except (TypeError, AttributeError, ValueError, LookupError) as error:
            raise KindError(_NOT_A_FORMULA) from error
        self._factor = read_expression(formula, "The factor of a schedule")

    def at(self, updates: int) -> float:
        """Return the learning rate after a number of updates, as a float.

        Args:
            updates: The number of updates made so far. The first step has the rate ``at(0)``.
        """
        count = sp.Integer(read_whole_number(updates, "The number of updates"))
        # With exact decimals, a power such as 0.99999 ** t would have millions of digits.
        factor = self._factor.replace(
            lambda part: part.is_Pow and part.base.is_Rational and not part.exp.is_number,
            lambda power: sp.Float(power.base, 40) ** power.exp,
        )
        return float(self._lr * factor.xreplace({slot(0): count}))

    def __repr__(self) -> str:
        return f"<Schedule {self._name} from {float(self._lr) if self._lr.is_number else self._lr}>"


def base_rate(lr: Any) -> sp.Expr:
    """Return a checked constant rate, or the rate that a schedule's factor multiplies."""
    if isinstance(lr, Schedule):
        return lr._lr
    return read_hyperparameter(lr, "The learning rate", zero=False)


def unit_rate(lr: Any) -> Any:
    """Return 1, or if `lr` is a schedule, the same schedule with the base rate 1.

    It is the `rate` of a rule such as Adam, whose put multiplies by the base rate itself.
    """
    return Schedule(1, lambda _: lr._factor, lr._name) if isinstance(lr, Schedule) else 1


def read_hyperparameter(
    value: Any, what: str, *, below_one: bool = False, zero: bool = True
) -> sp.Expr:
    """Return `value` as an exact number that is finite and not negative, or as a symbol.

    With `below_one` it must be less than 1, and without `zero` more than 0. A refusal calls it
    `what`.
    """
    if np.iterable(value) or isinstance(value, bool) or not isinstance(value, SupportsFloat):
        raise KindError(f"{what} must be a number or a symbol, not {short_repr(value)}.")
    number = read_expression(value, what)
    too_low = number.is_extended_negative or (number.is_zero and not zero)
    if too_low or number.is_infinite or (below_one and (number - 1).is_nonnegative):
        lowest = "at least 0" if zero else "above 0"
        raise InputError(
            f"{what} must be {lowest} and {'below 1' if below_one else 'finite'}, not {value}."
        )
    return number
