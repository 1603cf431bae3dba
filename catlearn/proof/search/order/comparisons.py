"""Deciding the comparisons in a claim: that of an inequality, and those with a maximum."""

from __future__ import annotations

from catlearn.primitives.reductions import ReduceMax
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.order import upper_side
from catlearn.proof.kernel.terms import Term, gap
from catlearn.proof.search.cases import Effort
from catlearn.proof.search.order import reductions, strategies
from catlearn.proof.search.order.goals import OrderSearch, Strategy
from catlearn.proof.search.transcript import Transcript

_STRATEGIES: tuple[Strategy, ...] = (
    strategies.by_combination,
    strategies.by_common_factor,
    strategies.by_exponents,
    reductions.by_each_entry,
    strategies.by_branches,
    reductions.by_linearity,
    strategies.by_squaring,
    strategies.by_clearing,
    strategies.by_exponentials,
    reductions.by_terms_of_sums,
    strategies.by_cases,
)


def show_at_most(
    reading: Reading, transcript: Transcript, goal: Goal, effort: Effort
) -> list[str] | None:
    """Show a goal f = min(f, g), and return the names of the laws used, or else None."""
    least = goal.right
    if (upper := upper_side(goal.left, least)) is least:
        return None
    margin, sign = upper - goal.left, -1 if goal.left is least.args[0] else 1
    search = OrderSearch(reading, transcript, margin, effort, _STRATEGIES)
    if not search.show(margin) or not search.equate(gap(least), margin * sign):
        return None
    transcript.add_step("bound", margin)
    transcript.add_step("bound", margin * sign)
    transcript.add_step("branch", least)
    return list(dict.fromkeys(search.laws)) or ["the range of each operation"]


def settle_comparisons(reading: Reading, transcript: Transcript, effort: Effort) -> None:
    """Find which is chosen, where a max or a min has a maximum in it: max(x[0], max x), say."""
    for term in reading.graph.terms[: reading.size]:
        chooses = term.op == "switch" and set(term.args[2:]) == set(term.args[:2])
        if chooses and any(map(_is_maximum, term.args[:2])):
            for sign in (1, -1):
                margin = gap(term) * sign
                search = OrderSearch(
                    reading, transcript, margin, effort._replace(cases=1), _STRATEGIES
                )
                if search.show(margin) and search.equate(gap(term), margin * sign):
                    transcript.add_step("bound", margin)
                    transcript.add_step("bound", margin * sign)
                    break


def _is_maximum(term: Term) -> bool:
    return term.op == "box" and type(term.label.box) is ReduceMax
