"""Keeping cross entropy finite where a sigmoid s = σ(z) has rounded to 0 or 1.

The true s is neither, so two rewritings change no value. log s and log(1 − s) are computed from z.
And where one box divides by s(1 − s) and the next multiplies by it, the two become one without it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import final

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.functions import sigmoid, softplus, stabilise
from catlearn.primitives.scalar.symbols import Slot, slot

_MOST_OPERATIONS = 40  # in a formula that is factored

Apply = Callable[[Box, Sequence[int]], Sequence[int]]
_Use = tuple[Formula, Sequence[int]]  # a box of one output, and the wires that it reads


@final
class Unsaturating:
    """Passes boxes on to `apply`, rewriting those that read the output of a sigmoid."""

    def __init__(self, apply: Apply) -> None:
        self._apply = apply
        self._sigmoids: dict[int, _Use] = {}
        self._readers: dict[int, _Use] = {}

    def __call__(self, box: Box, sources: Sequence[int]) -> Sequence[int]:
        if type(box) is not Formula or len(box.exprs) != 1:
            return self._apply(box, sources)
        squashed = [wire for wire in sources if wire in self._sigmoids]
        use: _Use = box, sources
        for wire in squashed:
            use = self._with_logits(self._cancelled(use, wire), wire)
        results = self._apply(*use)
        if squashed:
            self._readers[results[0]] = use
        if _logit(box) is not None:
            self._sigmoids[results[0]] = box, sources
        return results

    def _cancelled(self, use: _Use, squashed: int) -> _Use:
        box, sources = use
        for port, wire in enumerate(sources):
            earlier, read = self._readers.get(wire, (box, ()))
            if squashed in read:
                ports = port, sources.index(squashed), read.index(squashed)
                if (joined := _without_division(box, earlier, *ports)) is not None:
                    return joined, [*sources[:port], *sources[port + 1 :], *read]
        return use

    def _with_logits(self, use: _Use, squashed: int) -> _Use:
        box, sources = use
        rewritten = _without_logarithms(box, sources.index(squashed))
        if rewritten is None:
            return use
        squashing, read = self._sigmoids[squashed]
        logit = _logit(squashing)
        if isinstance(logit, Slot) and len(read) == 1:
            return rewritten, [*sources, *read]
        inner = Formula("logit", [logit], squashing.sources, real=True)
        return rewritten, [*sources, *self._apply(inner, read)]


@lru_cache(maxsize=4096)
def _logit(box: Formula) -> sp.Expr | None:
    """z, if the box is σ(z) on real wires."""
    expr = stabilise(box.exprs[0])
    is_real = all(wire.kind == "real" for wire in box.sources)
    return expr.args[0] if isinstance(expr, sigmoid) and is_real else None


@lru_cache(maxsize=4096)
def _without_logarithms(box: Formula, port: int) -> Formula | None:
    """`box` with a last source for the logit of the sigmoid at `port`, if it has use for one."""
    s, z = slot(port), slot(len(box.sources))
    expr = box.exprs[0].xreplace({sp.log(s): -softplus(-z), sp.log(1 - s): -softplus(z)})
    return Formula(box.name, [expr], (*box.sources, box.sources[port])) if expr.has(z) else None


@lru_cache(maxsize=4096)
def _without_division(
    box: Formula, earlier: Formula, port: int, own: int, theirs: int
) -> Formula | None:
    """`box` with `earlier` in place of `port`, if that cancels a division by their sigmoid.

    The sigmoid is at port `own` of the one and `theirs` of the other.
    """
    if not _divides_by(earlier.exprs[0], slot(theirs)):
        return None
    kept = [k for k in range(len(box.sources)) if k != port]
    s = slot(kept.index(own))
    moved = {slot(k): slot(len(kept) + k) for k in range(len(earlier.sources))}
    values = {slot(old): slot(new) for new, old in enumerate(kept)}
    values[slot(port)] = earlier.exprs[0].xreplace(moved | {slot(theirs): s})
    expr = box.exprs[0].xreplace(values)
    if sp.count_ops(expr) > _MOST_OPERATIONS or not expr.is_rational_function():
        return None
    expr = sp.factor(expr)
    if any(power.exp.is_negative for power in expr.atoms(sp.Pow)):
        return None
    return Formula(box.name, [expr], (*(box.sources[k] for k in kept), *earlier.sources))


def _divides_by(expr: sp.Expr, s: Slot) -> bool:
    return any(power.exp.is_negative and power.base.has(s) for power in expr.atoms(sp.Pow))
