"""Rewriting from left to right until no rule applies."""

from __future__ import annotations

from collections.abc import Sequence

from catlearn._system import pause_gc
from catlearn.categories.rule_sets import (
    check_theories_are_apart,
    distinct_rules,
    expand_families,
    structure_of,
)
from catlearn.categories.rules import Rule, read_rules
from catlearn.diagram import rewriting
from catlearn.diagram.fusion.dots import Structure, has_structure
from catlearn.diagram.fusion.graph import FusedGraph, graph_of
from catlearn.diagram.fusion.matching import FusedMatcher, Side
from catlearn.diagram.fusion.normal_form import write_graph
from catlearn.diagram.rewriting import Tally
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring
from catlearn.errors import LimitError, read_whole_number

# The default limit on the steps, which grows with the diagram.
MAX_STEPS = 10_000
STEPS_PER_BOX = 10
# A step modulo structure builds the whole graph anew, so these have a limit on their sizes too.
MAX_NODES_BUILT = 1_000_000


def simplify(f: Diagram, given: object, limit: object) -> Wiring:
    """Return the wiring of `f`, rewritten by the rules `given` for at most `limit` steps."""
    items, wiring = read_rules(given, "simplify"), f._wiring
    most = MAX_STEPS + STEPS_PER_BOX * wiring.size
    tally = Tally(most if limit is None else read_whole_number(limit, "limit"))
    while True:
        rules, is_closed = expand_families(items, [f._from_wiring(wiring)])
        before = tally.total
        wiring = _simplify_by(f._from_wiring(wiring), rules, tally, is_bounded=limit is None)
        if is_closed or tally.total == before:  # otherwise there may be new boxes to ask about
            return wiring


def _simplify_by(f: Diagram, rules: list[Rule], tally: Tally, *, is_bounded: bool) -> Wiring:
    """Rewrite the diagram as it is written, which is fast, and then its fused graph."""
    check_theories_are_apart(rules)
    wiring, structure, laws = f._wiring, None, tuple[Rule, ...]()
    if not f._has_meaning:
        structure, laws = structure_of(rules, [f], ordered=False)
    if structure and laws:
        rules = distinct_rules(rules, structure)
    wiring = rewriting.simplify(wiring, [rule._rewrite for rule in rules], tally, f._loop_around)
    if not structure or not (laws or has_structure([wiring, *(r.lhs._wiring for r in rules)])):
        return wiring
    with pause_gc():
        graph, before, built = graph_of(wiring, structure), tally.total, 0
        patterns = [(r, Side(r.lhs._wiring, structure)) for r in distinct_rules(rules, structure)]
        while step := _rewrite_once(graph, patterns, structure):
            name, graph = step
            tally.count(name)
            built += len(graph.nodes)
            if is_bounded and built > MAX_NODES_BUILT:
                raise LimitError(
                    f"simplify stopped after building {MAX_NODES_BUILT:,} boxes modulo structure, "
                    f"last by the rule {name!r}. If the rules do finish, pass limit=."
                )
        if tally.total == before and not laws:
            return wiring
        return write_graph(graph, structure, wiring.parameters)


def _rewrite_once(
    graph: FusedGraph, patterns: Sequence[tuple[Rule, Side]], structure: Structure
) -> tuple[str, FusedGraph] | None:
    """Return the name of a rule that applies and its result, or None.

    A match with padding counts only if it makes the graph smaller, since it could go on for ever.
    """
    for padding in range(max((pattern.most_padding for _, pattern in patterns), default=0) + 1):
        for rule, pattern in patterns:
            if padding > pattern.most_padding or (
                padding and rule.rhs._wiring.size > rule.lhs._wiring.size
            ):
                continue
            for cut in FusedMatcher(graph, pattern, rule._variables, structure, padding).cuts():
                if instance := rule._at(cut.values):
                    result = cut.fill(Side(instance.rhs._wiring, structure))
                    if not padding or len(result.nodes) < len(graph.nodes):
                        return rule.name, result
    return None
