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
    """Return the outputs of a plain diagram, in the form that users get them.

    They are numeric if `arrays` hold a float or a NumPy value, and otherwise exact.
    """
    types = wiring.source_types
    if is_numeric(arrays):
        dtype = choose_dtype(arrays, types)
        outputs = evaluate_numerically(wiring, convert_values(arrays, types, dtype), dtype)
    else:
        outputs = evaluate_exactly(wiring, convert_values(arrays, types, None))
    return tuple(map(to_user_value, outputs))
