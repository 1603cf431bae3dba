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

_MAX_OPERATIONS = 40  # in a formula that is factored

Apply = Callable[[Box, Sequence[int]], Sequence[int]]
_Use = tuple[Formula, Sequence[int]]  # a box of one output, and the wires that it reads


@final
class SaturationRewriter:
    """Passes boxes on to `apply`, rewriting those that read the output of a sigmoid."""

    def __init__(self, apply: Apply) -> None:
        self._apply = apply
        # By the wire that each makes: the sigmoids so far, and the formulas that read one.
        self._sigmoids: dict[int, _Use] = {}
        self._readers: dict[int, _Use] = {}

    def __call__(self, box: Box, sources: Sequence[int]) -> Sequence[int]:
        if type(box) is not Formula or len(box.exprs) != 1:
            return self._apply(box, sources)
        sigmoid_wires = [wire for wire in sources if wire in self._sigmoids]
        use: _Use = box, sources
        for wire in sigmoid_wires:
            use = self._use_logit(self._cancel_division(use, wire), wire)
        results = self._apply(*use)
        if sigmoid_wires:
            self._readers[results[0]] = use
        if _logit_of(box) is not None:
            self._sigmoids[results[0]] = box, sources
        return results

    def _cancel_division(self, use: _Use, sigmoid_wire: int) -> _Use:
        """Fuse `use` with a formula that feeds it, if that cancels a division by the sigmoid."""
        box, sources = use
        for port, wire in enumerate(sources):
            if wire not in self._readers:
                continue
            earlier, read = self._readers[wire]
            if sigmoid_wire in read:
                ports = port, sources.index(sigmoid_wire), read.index(sigmoid_wire)
                if (joined := _fuse_division(box, earlier, *ports)) is not None:
                    return joined, [*sources[:port], *sources[port + 1 :], *read]
        return use

    def _use_logit(self, use: _Use, sigmoid_wire: int) -> _Use:
        """Make `use` compute any logarithm of the sigmoid from its logit, as an extra source."""
        box, sources = use
        rewritten = _rewrite_logarithms(box, sources.index(sigmoid_wire))
        if rewritten is None:
            return use
        sigmoid_box, read = self._sigmoids[sigmoid_wire]
        logit = _logit_of(sigmoid_box)
        if isinstance(logit, Slot) and len(read) == 1:
            return rewritten, [*sources, *read]
        inner = Formula("logit", [logit], sigmoid_box.sources, real=True)
        return rewritten, [*sources, *self._apply(inner, read)]


@lru_cache(maxsize=4096)
def _logit_of(box: Formula) -> sp.Expr | None:
    """Return z if the box is σ(z) on real wires, and otherwise None."""
    expr = stabilise(box.exprs[0])
    is_real = all(wire.kind == "real" for wire in box.sources)
    return expr.args[0] if isinstance(expr, sigmoid) and is_real else None


@lru_cache(maxsize=4096)
def _rewrite_logarithms(box: Formula, port: int) -> Formula | None:
    """Rewrite log s and log(1 − s), for the sigmoid s at `port`, in terms of its logit.

    The new box takes the logit as a last source. It is None if `box` has neither logarithm.
    """
    s, z = slot(port), slot(len(box.sources))
    expr = box.exprs[0].xreplace({sp.log(s): -softplus(-z), sp.log(1 - s): -softplus(z)})
    return Formula(box.name, [expr], (*box.sources, box.sources[port])) if expr.has(z) else None


@lru_cache(maxsize=4096)
def _fuse_division(
    box: Formula, earlier: Formula, port: int, own_port: int, earlier_port: int
) -> Formula | None:
    """Substitute `earlier` for the source `port` of `box`, if that cancels every division.

    Both read one sigmoid, at `own_port` and at `earlier_port`, and `earlier` must divide by it. The
    new box takes the other sources of `box`, then those of `earlier`. Otherwise it is None.
    """
    if not _divides_by(earlier.exprs[0], slot(earlier_port)):
        return None
    kept = [k for k in range(len(box.sources)) if k != port]
    s = slot(kept.index(own_port))
    moved = {slot(k): slot(len(kept) + k) for k in range(len(earlier.sources))}
    values = {slot(old): slot(new) for new, old in enumerate(kept)}
    values[slot(port)] = earlier.exprs[0].xreplace(moved | {slot(earlier_port): s})
    expr = box.exprs[0].xreplace(values)
    if sp.count_ops(expr) > _MAX_OPERATIONS or not expr.is_rational_function():
        return None
    expr = sp.factor(expr)
    if any(power.exp.is_negative for power in expr.atoms(sp.Pow)):
        return None
    return Formula(box.name, [expr], (*(box.sources[k] for k in kept), *earlier.sources))


def _divides_by(expr: sp.Expr, s: Slot) -> bool:
    return any(power.exp.is_negative and power.base.has(s) for power in expr.atoms(sp.Pow))
