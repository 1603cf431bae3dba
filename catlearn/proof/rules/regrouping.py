"""Spelling out the steps of a derivation that regroup a theory's dots, one law at a time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from catlearn.categories.rules import Rule
from catlearn.diagram.fusion.dots import has_structure
from catlearn.errors import InputError
from catlearn.proof.rules.bidirectional_search import BidirectionalSearch
from catlearn.proof.rules.spaces import AsWritten
from catlearn.proof.rules.steps import RewriteStep, step_at

_MOST_DIAGRAMS = 3_000  # for each step


def spell_out(start: Any, steps: Sequence[RewriteStep], end: Any) -> list[RewriteStep]:
    """Return steps from `start` to `end`, each of which uses one equation and no structure.

    Raises:
        InputError: A step is an inequality, or its regrouping was not found. The message names it.
    """
    if start._has_meaning:
        return list(steps)
    laws = list(dict.fromkeys(law for step in steps for law in step.modulo))
    spelt, current, where = [], start, "The proof"
    for number, step in enumerate(steps, 1):
        where = f"Step {number}, by {step.rule._title},"
        if step.rule.relation != "==":
            raise InputError(f"{where} is an inequality, and the export to Lean is of equations.")
        if not step.rule._is_structural:
            spelt += _regroup(current, start._from_wiring(step.fill(step.rule.lhs)), laws, where)
            spelt.append(step)
            current = start._from_wiring(step.fill(step.rule.rhs))
    return spelt + _regroup(current, end, laws, where)


def _regroup(source: Any, target: Any, laws: Sequence[Rule], where: str) -> list[RewriteStep]:
    """Return steps by `laws` from one diagram to another. `where` opens a refusal."""
    if source == target:
        return []
    if has_structure([source._wiring, target._wiring]):
        raise InputError(
            f"{where} uses the laws of Free's copies, sums, spiders or bends, which a symmetric "
            "monoidal category need not have. For Lean, state the claim with the generators of a "
            "theory, such as theories.frobenius(X)."
        )
    search = BidirectionalSearch(AsWritten(laws), source, target)
    search.descend(100)
    search.run(_MOST_DIAGRAMS)
    if search.ends is None:
        raise InputError(
            f"{where} regroups too many dots at once for the export to Lean to spell it out. Make "
            "that step in smaller ones, with Derivation.by."
        )
    forwards, backwards = (end.moves() for end in search.ends)
    return [*map(step_at, forwards), *(step_at(m, backwards=True) for m in reversed(backwards))]
