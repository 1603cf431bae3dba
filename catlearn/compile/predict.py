"""A plain diagram on many rows of inputs, in chunks that stay in the processor's cache."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from catlearn.compile.backends import check_backend
from catlearn.compile.jax_code import evaluate_with_jax
from catlearn.compile.program import evaluate_numerically
from catlearn.data.arrays import Array
from catlearn.data.columns import check_alignment
from catlearn.data.rows import read_rows
from catlearn.data.values import choose_dtype, convert_values, read_params, unwrap_single
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.errors import InputError
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.bits import bits_to_integers

_CHUNK_ENTRIES = 2**17  # on the widest wire
_CHUNK_ROWS = 4096

Evaluator = Callable[[Wiring, list[Array]], list[Array]]


def predict(forward: Wiring, p: Any, xs: Any, backend: str) -> Any:
    """Return the outputs of `forward` for each row of `xs`. `p` and `xs` are a user's own."""
    check_backend(backend)
    if not forward.n_inputs:
        raise InputError("This morphism has no input wires, so there are no rows to map over.")
    given = read_params(forward, p) + read_rows(xs, forward.input_types, "xs")
    check_alignment(p, xs=xs)
    dtype = choose_dtype(given, forward.source_types)
    arrays = convert_values(given, forward.source_types, dtype)
    evaluate = evaluate_with_jax if backend == "jax" else evaluate_numerically
    return unwrap_single(_evaluate_in_chunks(forward, arrays, partial(evaluate, dtype=dtype)))


def _evaluate_in_chunks(
    forward: Wiring, arrays: list[Array], evaluate: Evaluator
) -> tuple[Array, ...]:
    params, inputs = arrays[: forward.n_params], arrays[forward.n_params :]
    count, most = len(inputs[0]), _rows_per_chunk(forward)
    results: list[Array] = []
    for start in range(0, count, most):
        chunk = [array[start : start + most] for array in inputs]
        # Code is generated for powers of two, and the last row fills a chunk up to one.
        taken = len(chunk[0])
        rows = min(1 << (taken - 1).bit_length(), most)
        if taken < rows:
            chunk = [array[np.minimum(np.arange(rows), taken - 1)] for array in chunk]
        outputs = evaluate(_vectorised(forward, rows), params + chunk)
        if not results:
            results = [np.empty((count, *output.shape[1:]), output.dtype) for output in outputs]
        for result, output in zip(results, outputs, strict=True):
            result[start : start + taken] = output[:taken]
    return tuple(results)


def _rows_per_chunk(forward: Wiring) -> int:
    flat = forward.flat
    sides = zip(flat.types, flat.parameter_side(), strict=True)
    widest = max(wire.size for wire, is_shared in sides if not is_shared)
    return min(max(_CHUNK_ENTRIES // max(widest, 1), 1), _CHUNK_ROWS)


@memoised
def _vectorised(forward: Wiring, rows: int) -> Wiring:
    mapped = [False] * forward.n_params + [True] * forward.n_inputs
    return vectorise_wiring(bits_to_integers(forward), rows, mapped)
