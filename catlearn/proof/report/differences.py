"""Showing how two sides differ: as one short formula, or at the first place where they part."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from catlearn.notation import tree
from catlearn.notation.algebra import simplify
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Page, join, words
from catlearn.notation.tree import Node
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.order import upper_side
from catlearn.proof.report.explanation import list_definitions
from catlearn.proof.report.lines import to_step
from catlearn.proof.report.names import Naming
from catlearn.proof.report.terms import DOTS, TermReader
from catlearn.proof.report.verdict import ProofStep

_LARGEST_SIDES = 300  # nodes, of sides whose difference is worked out
_LONGEST_DIFFERENCE = 70  # characters
_LARGEST_SHARED = 12  # nodes, of a part that both sides have and that is written out
_MOST_DEFINITIONS = 6  # of the names at a place where the sides part


class Lines(NamedTuple):
    """Some lines of a verdict, and the definitions of the names in them."""

    steps: tuple[ProofStep, ...]
    definitions: tuple[ProofStep, ...] = ()


def explain_residual(naming: Naming, reading: Reading, goal: Goal) -> Lines | None:
    """Return a goal's left side minus its right as one line, or None if the sides print alike.

    For a claim with ≤, the line is the inequality itself.
    """
    is_inequality = naming.claim.relation == "<="
    if is_inequality:
        goal = goal._replace(right=upper_side(goal.left, goal.right))
    reader = TermReader(naming, reading)
    sides = reader.sides(goal)
    page = reader.page(sides)
    left, right = page.expressions(sides, in_full=True)
    if page.spell_part(left) == page.spell_part(right):
        return None
    name = naming.output(goal.map, goal.position)
    first, second = (page.spell_part(side, bracketed=True) for side in (left, right))
    sign, word = ("≤", "is at most") if is_inequality else ("−", "minus")
    reason = f"{name} {naming.place(0)} {word} {name} {naming.place(1)}"
    step = to_step(join(first, sign, second), reason)
    return Lines((step,), list_definitions(naming, reader, page))


def _goal_at(reading: Reading, k: int, position: Sequence[int]) -> Goal | None:
    goals = (g for g in reading.goals if g.map == k and g.position == position[: len(g.position)])
    return next(goals, None)


def explain_difference(
    naming: Naming, reading: Reading, k: int, position: Sequence[int]
) -> Lines | None:
    """Return left minus right at `position` of map `k` as one formula, or None if it is long."""
    goal = _goal_at(reading, k, position)
    if goal is None or naming.has_infinity or goal.wire.kind == "bit":
        return None
    reader = TermReader(naming, reading, opens_errors=True)
    difference = tree.subtract(*reader.sides(goal))
    nodes = tree.walk([difference])
    if len(nodes) > _LARGEST_SIDES or DOTS in nodes:
        return None
    (difference,) = simplify([difference], reader.alphabet, passes=4)
    taken = reader.alphabet.taken | naming.names.taken
    page = Page([difference], Alphabet(taken), names_repeats=False)
    if tree.is_zero(difference) or page.count_definitions():
        return None
    line = page.equation("Δ", difference, goal.wire.shape)
    formula = page.spell(line, continues=True)
    if len(formula.text) > _LONGEST_DIFFERENCE:
        return None
    left, right = (page.spell_part(page.renamed(line.left, side)) for side in naming.sides)
    reason = f"the difference in {naming.output(goal.map, goal.position)}"
    return Lines((to_step(join(left, "−", right, words(" "), formula), reason),))


def explain_parting(
    naming: Naming, reading: Reading, k: int, position: Sequence[int]
) -> Lines | None:
    """Return what each side has at the first place where their formulas are not alike."""
    if (goal := _goal_at(reading, k, position)) is None:
        return None
    reader = TermReader(naming, reading, opens_errors=True)
    sides = simplify(reader.sides(goal), reader.alphabet)
    if sides[0] is sides[1]:
        return None
    unlike = _first_unlike(*sides)
    parts = _hide_shared(*unlike)
    page = reader.page(parts, as_written=False)
    if unlike == sides:
        name = naming.output(goal.map, goal.position)
        lines = [page.spell(e) for e in page.equations(name, parts, goal.wire.shape, in_full=True)]
        reasons = [naming.place(0), naming.place(1)]
    else:
        lines = [page.spell_part(page.expressions([x], in_full=True)[0]) for x in parts]
        reasons = [f"{naming.place(0)}, where the two first differ", f"there {naming.place(1)}"]
    if lines[0] == lines[1]:
        return None
    definitions = list_definitions(naming, reader, page, slice(-_MOST_DEFINITIONS, None))
    return Lines(tuple(map(to_step, lines, reasons)), definitions)


def _first_unlike(left: Node, right: Node) -> list[Node]:
    """Return the earliest parts, at the same place in both trees, that are different operations."""
    found = [left, right]
    while (left.op, left.label, len(left.args)) == (right.op, right.label, len(right.args)):
        pairs = [(a, b) for a, b in zip(left.args, right.args, strict=True) if a is not b]
        if not pairs or pairs[0][0].shape != pairs[0][1].shape:
            break
        left, right = pairs[0]
        # A bare name or a broadcast would say too little, and so would half of a matrix product.
        if all(tree.core_of(x).args and x.op != "view" for x in pairs[0]):
            is_half = found[0].op == "total" and found[0].args[0] is left
            found = found if is_half else [left, right]
    return found


def _hide_shared(left: Node, right: Node) -> list[Node]:
    """Return the two trees with a name alone for each large part that they have in common."""
    sizes: dict[Node, int] = {}
    for node in tree.walk([left]):
        sizes[node] = min(1 + sum(sizes[arg] for arg in node.args), _LARGEST_SHARED + 1)
    hidden = {
        node: tree.make("given", ("h", "a value that both sides share", node), (), node.shape)
        for node in tree.walk([right])
        if sizes.get(node, 0) > _LARGEST_SHARED and tree.core_of(node) is node and node.op != "map"
    }
    return tree.substitute([left, right], hidden)
