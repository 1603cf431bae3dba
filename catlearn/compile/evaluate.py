"""Evaluating a plain diagram on values: exactly with sympy, or numerically with NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catlearn.compile.exact import evaluate_exactly
from catlearn.compile.program import evaluate_numerically
from catlearn.data.arrays import Array
from catlearn.data.values import choose_dtype, convert_values, is_numeric, to_user_value
from catlearn.diagram.wiring import Wiring


def evaluate(wiring: Wiring, arrays: Sequence[Array]) -> tuple[Any, ...]:
    """The outputs of a plain diagram: numeric if a float or NumPy value came in, else exact."""
    types = wiring.source_types
    if not is_numeric(arrays):
        return tuple(
            map(to_user_value, evaluate_exactly(wiring, convert_values(arrays, types, None)))
        )
    dtype = choose_dtype(arrays, types)
    return tuple(
        map(
            to_user_value, evaluate_numerically(wiring, convert_values(arrays, types, dtype), dtype)
        )
    )
