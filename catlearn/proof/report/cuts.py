"""Where the two sides of a proof meet on the way, so that it can be read block by block.

Many terms of the right side equal terms of the left, by the kernel or by plain algebra.
Writing the left one
in each such place leaves one list of intermediate values, and one short step for each real change.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from catlearn.notation.algebra import simplify_parts
from catlearn.notation.tree import Node
from catlearn.proof.kernel.interpretation import Goal
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.report.terms import TermReader
from catlearn.proof.search.certifier import Search


def find_cuts(reader: TermReader, goals: Sequence[Goal], search: Search) -> dict[Term, Term]:
    """Return terms of the sides, the oldest first, each with an older equal one of its shape."""
    roots = [reader.bare(side) for goal in goals for side in (goal.left, goal.right)]
    terms = subterms(roots, reader.parts_of)
    values = {term: reader.value(term) for term in terms}
    simplified = simplify_parts([values[root].node for root in roots], reader.alphabet)
    firsts: dict[Hashable, Term] = {}
    cuts: dict[Term, Term] = {}
    for term, (node, shape) in values.items():
        keys = [(search.class_of(term), shape), (simplified.get(node, node), shape)]
        first = next((firsts[key] for key in keys if key in firsts), term)
        firsts |= {key: first for key in keys if key not in firsts}
        if first is not term and reader.parts_of(term):
            cuts[term] = first
    return cuts


def is_reordering(left: Node, right: Node) -> bool:
    """Return whether two formulas differ at most in the order of their terms or factors."""
    if left.op != right.op or left.op not in ("add", "multiply") or left.label != right.label:
        return left is right
    return len(set(left.label or ())) < 2 and Counter(left.args) == Counter(right.args)
