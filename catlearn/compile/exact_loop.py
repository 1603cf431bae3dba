"""Training steps on fractions and symbols."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import final

import numpy as np
import sympy as sp

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.compile.exact import check_operations, evaluate_exactly
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring
from catlearn.errors import LimitError

MAX_DIGITS = 4000  # Python refuses to print an integer of more than 4,300
MAX_TERMS = 10_000
# Of operations in one irrational number. sympy evaluates it to learn its sign, in time that is
# exponential in its depth.
MAX_IRRATIONAL = 300
MAX_SECONDS = 30

_MAX_BITS = int(MAX_DIGITS * 3.3219)  # the factor is log2(10)


@final
class ExactLoop:
    """A `Loop` that evaluates its step with sympy, until the values grow too large to work with."""

    source = "# An exact run evaluates the diagram with sympy, so no code is generated.\n"
    seconds = 1.0  # one step at a time, since each may take far longer than the one before

    def __init__(self, step: Wiring, n_state: int) -> None:
        check_operations(step)
        self._step, self._n_state = step, n_state

    def load(self, data: Sequence[Array]) -> Sequence[Array]:
        return data

    def run(
        self, state: Sequence[Array], data: Sequence[Array], order: Array
    ) -> tuple[list[Array], list[Array]]:
        reports = []
        for rows in order:
            batch = [array[rows] for array in data]
            try:
                outputs = run_within(MAX_SECONDS, partial(self._take_step, state, batch))
            except OutOfTimeError:
                raise _growth_error(f"what sympy can do in {MAX_SECONDS} seconds a step") from None
            state = outputs[: self._n_state]
            reports.append(outputs[self._n_state :])
        return list(state), [np.stack(report) for report in zip(*reports, strict=True)]

    def _take_step(self, state: Sequence[Array], batch: list[Array]) -> list[Array]:
        if any(size > MAX_IRRATIONAL and part.is_number for part, size in _iter_sizes(state)):
            raise _growth_error(f"{MAX_IRRATIONAL} operations on irrational numbers")
        outputs = evaluate_exactly(self._step, [*state, *batch])
        for part, size in _iter_sizes(outputs[: self._n_state]):
            if size > MAX_TERMS:
                raise _growth_error(f"{MAX_TERMS:,} symbols and operations")
            if part.is_Rational and max(abs(part.p), part.q).bit_length() > _MAX_BITS:
                raise _growth_error(f"{MAX_DIGITS:,} digits")
        return outputs


def _iter_sizes(arrays: Sequence[Array]) -> Iterator[tuple[sp.Basic, int]]:
    """Yield each subexpression of the entries, with how many nodes it has as a tree."""
    sizes: dict[int, int] = {}
    pending = [entry for array in arrays for entry in array.flat]
    while pending:
        if unknown := [arg for arg in pending[-1].args if id(arg) not in sizes]:
            pending += unknown
        else:
            part = pending.pop()
            sizes[id(part)] = 1 + sum(sizes[id(arg)] for arg in part.args)
            yield part, sizes[id(part)]


def _growth_error(limit: str) -> LimitError:
    return LimitError(
        f"The exact values have grown past {limit}. Take fewer steps, or leave out exact=True."
    )
