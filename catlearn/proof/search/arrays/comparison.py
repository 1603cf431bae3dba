"""Attempts to show terms equal in index notation. Each learns from what the last one left."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays.entries import Entries
from catlearn.proof.kernel.conditions import condition_of
from catlearn.proof.kernel.context import Context, Step
from catlearn.proof.kernel.extended import UnreadableError
from catlearn.proof.kernel.ranges import REALS
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.terms import Term, gap, subterms
from catlearn.proof.search.arrays.tactics import Advisor, Plan

Pair = tuple[Term, Term]
_LONGEST = 8  # at first, a form with more summands than this is given a name
_MOST_ATTEMPTS = 7


class Shown(NamedTuple):
    """The step that shows some pairs equal, and the `entries` that give each term's form."""

    step: Step
    entries: Entries


def compare_terms(
    context: Context, pairs: Sequence[Pair], given: Sequence[Term], moves: int
) -> Shown | None:
    """Return one step that shows all the pairs equal, or None if `moves` moves do not find it.

    `given` are terms whose ranges the proof may use.
    """
    facts = _relevant_facts(context, pairs, given)
    ranges = {term: context.range(term) for term in facts}
    plan = Plan(_LONGEST, any(within.point == 0 for within in ranges.values()))
    for _ in range(_MOST_ATTEMPTS):
        advisor = Advisor(plan, moves)
        try:
            entries = Entries(context.setting.shapes, ranges, advisor)
            residual = next(filter(None, (entries.difference(*pair) for pair in pairs)), None)
        except (TooLargeError, UnreadableError, RejectedError, RecursionError):
            return None
        if residual is None:
            answers = json.dumps(advisor.answers, separators=(",", ":"))
            step = "indices", list(map(list, pairs)), facts, answers
            return Shown(step, entries)
        moves -= len(advisor.answers)
        if plan.learn(entries.forms, residual):
            continue
        if advisor.could_unroll and not plan.unrolls:
            plan = Plan(plan.longest, plan.has_equations, unrolls=True)
        elif advisor.has_named:
            plan = Plan(math.inf, plan.has_equations)
        else:
            break
    return None


def _relevant_facts(context: Context, pairs: Sequence[Pair], given: Sequence[Term]) -> list[Term]:
    """Return the terms whose signs may matter and are known: hypotheses, divisors and the like."""
    roots = [term for pair in pairs for term in pair]
    found = list(given)
    for term in subterms(roots):
        if term.op == "variable":
            found.append(term)
        elif (need := condition_of(term)) is not None:
            found.append(need.term)
        elif term.op == "switch":
            found.append(gap(term))
    known = {term: context.range(term) for term in found if term.op != "number"}
    return [
        term
        for term, within in known.items()
        if len(within.signs) < 3 or (term.whole and within != REALS)
    ]
