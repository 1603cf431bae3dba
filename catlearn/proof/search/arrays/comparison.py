"""Attempts to show terms equal in index notation. Each learns from what the last one left."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays.entries import Entries, is_determinant
from catlearn.proof.kernel.conditions import condition_of
from catlearn.proof.kernel.context import Context, Step
from catlearn.proof.kernel.extended import UnreadableError
from catlearn.proof.kernel.ranges import REALS
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.kernel.terms import Term, gap, subterms
from catlearn.proof.search.arrays.tactics import FIRST_CHOICES, Advisor, Plan

Pair = tuple[Term, Term]
_LONGEST = 8  # at first, a form with more summands than this is given a name
_MOST_ATTEMPTS = 10
_OVERLAPS = 12, 50, 200  # of equations, that successive attempts may work out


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
    asked: set[str] = set()
    for question in (None, *FIRST_CHOICES):
        if question is not None and not _is_worth_changing(question, asked):
            continue
        choices = {each: first != (each == question) for each, first in FIRST_CHOICES.items()}
        shown = _attempt(context, pairs, facts, Plan(_LONGEST, choices=choices), moves, asked)
        if shown is not None:
            return shown
    return None


def _is_worth_changing(question: str, asked: set[str]) -> bool:
    """Return whether another answer to a question may help, given those that have been asked."""
    return question in asked and (question != "larger" or "maximum" in asked)


def _attempt(
    context: Context,
    pairs: Sequence[Pair],
    facts: list[Term],
    plan: Plan,
    moves: int,
    asked: set[str],
) -> Shown | None:
    """Try a plan and those that follow from it. The questions that arise are added to `asked`."""
    ranges = {term: context.range(term) for term in facts}
    for _ in range(_MOST_ATTEMPTS):
        advisor = Advisor(plan, moves)
        try:
            entries = Entries(context.setting.shapes, ranges, advisor)
            residual = next(filter(None, (entries.difference(*pair) for pair in pairs)), None)
        except (TooLargeError, UnreadableError, RejectedError, RecursionError):
            return None
        finally:
            asked |= advisor.asked
        if residual is None:
            answers = json.dumps(advisor.answers, separators=(",", ":"))
            return Shown(("indices", list(map(list, pairs)), facts, answers), entries)
        moves -= len(advisor.answers)
        if not plan.learn(entries.forms, residual):
            if (following := _next_plan(plan, advisor)) is None:
                break
            plan = following
    return None


def _next_plan(plan: Plan, advisor: Advisor) -> Plan | None:
    """Return a plan that may do better than the one that has just failed, or None."""
    if advisor.overlaps and not advisor.overlaps.is_complete and plan.overlaps < _OVERLAPS[-1]:
        return replace(plan, overlaps=next(n for n in _OVERLAPS if n > plan.overlaps))
    afresh = Plan(plan.longest, plan.unrolls, plan.overlaps, plan.choices)  # with no cuts
    if advisor.could_unroll and not plan.unrolls:
        return replace(afresh, unrolls=True)
    if advisor.has_named:
        return replace(afresh, longest=math.inf, unrolls=False)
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
    # A matrix may have been cancelled, and its determinant is no part of its inverse's term.
    found += filter(is_determinant, roots[0].graph.terms)
    known = {term: context.range(term) for term in found if term.op != "number"}
    return [
        term
        for term, within in known.items()
        if len(within.signs) < 3 or (term.whole and within != REALS)
    ]
