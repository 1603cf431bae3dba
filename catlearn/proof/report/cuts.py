"""Where the two sides of a proof meet on the way, so that it can be read block by block.

The kernel has shown many terms of the right side equal to terms of the left. Writing the left one
in each such place leaves one list of intermediate values, and one short step for each real change.
"""

from __future__ import annotations

from collections.abc import Sequence

from catlearn.proof.kernel.interpretation import Goal
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.report.terms import TermReader
from catlearn.proof.search.certifier import Search


def find_cuts(reader: TermReader, goals: Sequence[Goal], search: Search) -> dict[Term, Term]:
    """Return terms of the sides, the oldest first, each with an older equal one of its shape."""
    roots = [reader.bare(side) for goal in goals for side in (goal.left, goal.right)]
    first_of_class: dict[Term, Term] = {}
    cuts: dict[Term, Term] = {}
    for term in subterms(roots, reader.parts_of):
        first = first_of_class.setdefault(search.class_of(term), term)
        is_new = first is not term and reader.parts_of(term)
        if is_new and reader.value(first).shape == reader.value(term).shape:
            cuts[term] = first
    return cuts
