"""What must hold for two sides to have values, collected from the formulas as they were written."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from catlearn.proof.search.graph import Graph, Node, always_evaluated, below
from catlearn.proof.search.notes import Kink, Need
from catlearn.proof.search.ranges import (
    NONZERO,
    REALS,
    WITH_SIGN,
    Range,
    Ranges,
    domain_of,
    exactly,
)


class Condition(NamedTuple):
    """`node` has a value, which lies in `range`."""

    node: Node
    range: Range
    reason: str
    whole: bool = False


def conditions_of(roots: Sequence[Node]) -> list[Condition]:
    """Those that bounds do not show to hold everywhere."""
    ranges, always = Ranges(), set(always_evaluated(roots))
    found: dict[object, Condition] = {}
    nodes = below(roots)
    guarded = _guaranteed_by_branches(nodes, roots)
    for node in nodes:
        condition = _condition(node)
        if condition is None:
            continue
        about, allowed, reason, whole = condition
        known = ranges.of(about)
        if node in guarded and guarded[node][0] is about:
            known = known.meet(guarded[node][1])
        if whole or about is node or not known.inside(allowed):
            if node not in always:
                condition = condition._replace(reason=f"{reason}, where its branch is taken")
            found.setdefault((about, allowed, whole, node in always), condition)
    return list(found.values())


def kinks_of(graph: Graph, roots: Sequence[Node], used: set[Node]) -> list[Condition]:
    """Where a derivative is only a convention. A proof needs those it `used`, and no others.

    Unused ones are listed too, except where a tie is ordinary, as after another ReLU.
    """
    ranges, found = Ranges(), {}
    for node in below(roots):
        if type(node.label) is Kink:
            gap = graph.subtract(*node.args[1:])
            if node in used or (len(ranges.of(gap).signs) == 3 and gap.op != "number"):
                found[gap] = Condition(gap, NONZERO, "off a kink, where there is no derivative")
    return list(found.values())


def _condition(node: Node) -> Condition | None:
    if type(node.label) is Need and node.label.reason:
        return Condition(node.args[1], node.label.range, node.label.reason, node.label.whole)
    if node.op == "foreign" and not node.label.is_infinite:
        return Condition(node, REALS, "a function of which the prover knows nothing")
    needed = domain_of(node)
    if needed is None:
        return None
    if node.op == "function":
        return Condition(node.args[0], needed, f"the argument of {node.label}")
    return Condition(node.args[0], needed, "a divisor" if needed == NONZERO else "under a root")


def _guaranteed_by_branches(
    nodes: list[Node], roots: Sequence[Node]
) -> dict[Node, tuple[Node, Range]]:
    """For nodes used only where ``a`` compares with a number in some way: ``a``, and its range."""
    guards: dict[Node, tuple[Node, Range] | None] = dict.fromkeys(roots)

    def reach(node: Node, guard: tuple[Node, Range] | None) -> None:
        before = guards.setdefault(node, guard)
        if before is None or guard is None or before[0] is not guard[0]:
            guards[node] = None
        else:
            nonzero = not (before[1].holds(0) or guard[1].holds(0))
            guards[node] = guard[0], before[1].join(guard[1])._replace(nonzero=nonzero)

    for node in reversed(nodes):
        for k, arg in enumerate(node.args):
            if node.op == "switch" and k > 1 and node.args[1].op == "number":
                reach(arg, (node.args[0], WITH_SIGN[k - 3].plus(exactly(node.args[1].label))))
            else:
                reach(arg, guards[node])
    return {node: guard for node, guard in guards.items() if guard is not None}


def relations(expr: sp.Expr, allowed: Range) -> Iterator[sp.Basic]:
    """`allowed` as inequalities, with the numbers moved to the right."""
    shift, rest = expr.as_coeff_Add() if expr.is_Add else (sp.S.Zero, expr)
    sign = -1 if rest.could_extract_minus_sign() and not rest.is_number else 1
    ends = [
        (allowed.low, (sp.Gt, sp.Lt) if allowed.low_open else (sp.Ge, sp.Le)),
        (allowed.high, (sp.Lt, sp.Gt) if allowed.high_open else (sp.Le, sp.Ge)),
        (0 if allowed.nonzero else math.inf, (sp.Ne, sp.Ne)),
    ]
    for end, kinds in ends:
        if not isinstance(end, float):
            bound = sp.Rational(Fraction(end)) - shift
            yield kinds[sign < 0](sign * rest, sign * bound, evaluate=False)
