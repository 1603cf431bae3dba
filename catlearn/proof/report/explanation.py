"""Writing the steps of a verdict: a short chain of equations for each output, with reasons.

The *inverse rules* say that an error's derivative e_x and its inverse e_x⁻¹ undo each other. Each
is named by a `Direction`, which is the map that is applied last.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple, final

from catlearn.categories.functor import Descent
from catlearn.categories.lens import Reverse
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.errors import pluralise
from catlearn.notation import tree
from catlearn.notation.names import Alphabet
from catlearn.notation.page import Page, join
from catlearn.notation.tree import Node
from catlearn.primitives.formula import used_slots
from catlearn.proof.kernel.arrays.boxes import axes
from catlearn.proof.kernel.arrays.indices import index
from catlearn.proof.kernel.certificate import Proof
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.inverses import error_formula
from catlearn.proof.kernel.order import upper_side
from catlearn.proof.kernel.terms import subterms
from catlearn.proof.report.conditions import ConditionWriter, write_assumptions
from catlearn.proof.report.cuts import find_cuts, is_reordering
from catlearn.proof.report.indexed import FormReader, NotWrittenError
from catlearn.proof.report.lines import to_step
from catlearn.proof.report.names import Naming
from catlearn.proof.report.reasons import guess_laws, kernel_rules_in
from catlearn.proof.report.terms import ERROR_MAPS, TermReader, spread_together
from catlearn.proof.report.verdict import ProofStep
from catlearn.proof.search.certifier import Search

_MOST_OUTPUTS = 2  # that are shown of each map
_FEWEST_CUTS = 4  # places where the sides meet, up to which each side is written out by itself
_MOST_CUTS = 12  # steps that are shown before the outputs
_MOST_DEFINITIONS = 60
_LONGEST_MIDDLE = 24  # symbols and operations
RULE_NAMES: dict[Direction, str] = {
    "gradient": "right inverse rule",
    "inverse": "left inverse rule",
}


class ProofText(NamedTuple):
    """The lines of a proved verdict, under the names of the fields that they fill."""

    steps: tuple[ProofStep, ...]
    conditions: tuple[ProofStep, ...]
    definitions: tuple[ProofStep, ...]


def _variables(taken: Collection[str]) -> list[Node]:
    """Return two symbols for a statement about all numbers, which name nothing else."""
    alphabet = Alphabet(taken)
    return [tree.symbol(alphabet.fresh(letters)) for letters in ("xus", "vwt")]


def _state(left: Node, right: Node, reason: str) -> ProofStep:
    """Return an equation between short scalar formulas."""
    page = Page([left, right], Alphabet(), names_repeats=False)
    first, second = map(page.spell_part, page.expressions([left, right], in_full=True))
    return to_step(join(first, "=", second), reason)


def list_lemmas(proof: Proof) -> tuple[ProofStep, ...]:
    """Return the inverse rules that a proof used, with the grounds for each."""
    found = []
    for _, rule, is_assumed in sorted(proof.lemmas, key=lambda lemma: lemma.direction):
        x, v = _variables(Naming(proof.reading.claim).names.taken)
        inner = ERROR_MAPS["inverse" if rule == "gradient" else "gradient"].format("")
        left = tree.function(ERROR_MAPS[rule].format(""), x, tree.function(inner, x, v))
        grounds = "assumed of the error" if is_assumed else "proved from the error's formulas"
        found.append(_state(left, v, f"{RULE_NAMES[rule]}, {grounds}"))
    return tuple(dict.fromkeys(found))


def explain_proof(naming: Naming, proof: Proof, search: Search) -> ProofText:
    """Return the steps, conditions and definitions of a proof.

    The terms that are shown are the kernel's, and so are the equations between them. The search
    only supplies the reasons, and any middle line.
    """
    return _Explanation(naming, proof, search).write()


@final
class _Explanation:
    """The text of one proof. All its formulas are gathered first, so that they share one page."""

    def __init__(self, naming: Naming, proof: Proof, search: Search) -> None:
        self._naming, self._proof, self._search = naming, proof, search
        reading = proof.reading
        self._undone = {
            reading.graph.terms[term.index]: rule
            for term, rule in search.inverse_rule_uses.items()
            if term.index < reading.size
        }
        self._goals = _goals_by_map(reading)
        self._shown = [goal for goals in self._goals.values() for goal in goals[:_MOST_OUTPUTS]]
        self._reader = TermReader(naming, reading)
        self._cuts = self._choose_cuts()

    def _choose_cuts(self) -> list[tuple[list[Node], str]]:
        """Return the steps before the outputs, each as its two sides and its reason.

        If there are several, the rest of the proof is written with those steps taken.
        """
        reading, search = self._proof.reading, self._search
        if self._naming.has_infinity or reading.claim.relation == "<=":
            return []
        cuts = find_cuts(self._reader, self._shown, search)
        merged = TermReader(self._naming, reading)
        merged.equals = cuts
        ends = {merged.bare(side) for goal in self._shown for side in (goal.left, goal.right)}
        changes = [
            term
            for term, first in cuts.items()
            if term not in ends
            and not is_reordering(merged.value(term).node, merged.value(first).node)
        ]
        if len(changes) > 1 and len(cuts) > _FEWEST_CUTS:
            self._reader = merged
        else:
            changes = [term for term in changes if term in self._undone]
        return [
            (
                spread_together([self._reader.value(each) for each in (term, cuts[term])])[0],
                RULE_NAMES[self._undone[term]] if term in self._undone else "algebra",
            )
            for term in changes
        ]

    def write(self) -> ProofText:
        cuts = self._cuts[:_MOST_CUTS]
        chains = {goal: self._chain_of(goal) for goal in self._shown}
        conditions = ConditionWriter(self._reader, self._proof.conditions)
        roots = [*chain(*(sides for sides, _ in cuts)), *chain(*chains.values())]
        page = self._reader.page([*dict.fromkeys(roots), *conditions.roots])

        steps = []
        for sides, reason in cuts:
            left, right = page.expressions(sides, in_full=[True, False])
            steps.append(to_step(join(page.spell_part(left), "=", page.spell_part(right)), reason))
        if len(self._cuts) > len(cuts):
            more = pluralise(len(self._cuts) - len(cuts), "more place")
            steps.append(ProofStep(f"Likewise in {more}."))
        for k, goals in self._goals.items():
            for goal in goals[:_MOST_OUTPUTS]:
                steps += self._explain_goal(page, goal, chains[goal])
            if len(goals) > _MOST_OUTPUTS:
                more = pluralise(len(goals) - _MOST_OUTPUTS, "more output")
                method = self._naming.claim.maps[0][k].method
                steps.append(ProofStep(f"Likewise for {more} of {method}."))
        listed = [*conditions.write(page), *write_assumptions(self._proof)]
        definitions = list_definitions(self._naming, self._reader, page)
        if any(goal.wire.kind == "bit" for goal in self._shown):
            definitions += (ProofStep("Bits are added and multiplied modulo 2."),)
        return ProofText(
            tuple(steps or [ProofStep("Neither side has any output.")]),
            tuple(dict.fromkeys(listed)),
            definitions,
        )

    def _chain_of(self, goal: Goal) -> list[Node]:
        """Return the left side of a goal, any form that both sides take, and the right side."""
        if self._naming.claim.relation == "<=":
            return list(self._reader.sides(goal._replace(right=upper_side(goal.left, goal.right))))
        left, right = self._reader.sides(goal)
        found = {each[:2]: form for each, form in self._search.in_indices.items()}
        has_form = goal[:2] in found and not self._naming.has_infinity
        if left is right or self._reader.equals or not has_form:
            return [left, right]
        forms, form = found[goal[:2]]
        reader = FormReader(
            forms, lambda term: self._reader.value(term).node, self._reader.alphabet
        )
        try:
            middle = reader.read(form, [a for a in axes(goal.wire.shape) if index(a).variables])
        except NotWrittenError:
            return [left, right]
        is_short = (
            sum(x.op not in ("view", "total") for x in tree.walk([middle])) <= _LONGEST_MIDDLE
        )
        is_clear = _functions_in([middle]) <= _functions_in([left, right])
        fits = is_short and is_clear and middle.shape == left.shape
        return [left, middle, right] if fits else [left, right]

    def _explain_goal(self, page: Page, goal: Goal, formulas: list[Node]) -> list[ProofStep]:
        """Return the chain of equations for one output, from its left side to its right."""
        naming = self._naming
        if naming.claim.relation == "<=":
            sides = page.expressions(formulas, in_full=True)
            low, high = (page.spell_part(x, bracketed=x.op == "cases") for x in sides)
            used = self._search.laws_of_order.get(goal.position) or [self._laws(goal, 0, 1)]
            return [to_step(join(low, "≤", high), ", ".join(used))]
        name = naming.output(goal.map, goal.position)
        first, *rest = page.equations(name, formulas, goal.wire.shape, in_full=True)
        if len(formulas) > 2 and first.left.op == "subscript":
            # The middle line is not worth indices that the sides do not need.
            ends = page.equations(name, formulas[::2], goal.wire.shape, in_full=True)
            first, *rest = [first, *rest] if ends[0].left is first.left else ends
        start = page.spell(first, continues=True).text
        *middle, last = (page.spell(each, continues=True) for each in rest)
        if start == last.text or (self._reader.equals and is_reordering(formulas[0], formulas[-1])):
            if goal.left is goal.right:
                return [to_step(page.spell(first), "both sides, as computed")]
            laws = "by the steps above" if self._reader.equals else self._laws(goal, 0, 1)
            return [to_step(page.spell(first), f"both sides: {laws}")]
        left, right = map(_source_of_formulas, (naming.claim.lhs, naming.claim.rhs))
        steps = [to_step(page.spell(first), f"{naming.side(0)}, by {left}")]
        laws = self._laws(goal, 0, 1)
        if middle and middle[0].text not in (start, last.text):
            steps.append(to_step(middle[0], self._laws(goal, 0)))
            laws = self._laws(goal, 1)
        other = naming.side(1) if naming.side(1) in naming.sides else "the right side"
        return [*steps, to_step(last, f"{laws}: {other}, by {right}")]

    def _laws(self, goal: Goal, *which: int) -> str:
        """Return the names of the laws that take these sides of a goal to where the two meet."""
        both = goal.left, goal.right
        sides = [both[k] for k in which]
        used = {self._undone.get(term) for term in subterms(sides)} if self._undone else set()
        names = [name for rule, name in RULE_NAMES.items() if rule in used]
        names += kernel_rules_in(self._search.steps)
        if self._search.cases:
            names.append("cases")
        if not names and self._naming.claim.given is not None:
            return "algebra, with what is given"  # a law guessed from the terms would hide that
        if not names:
            for side in sides:
                names += guess_laws(side, [other for other in both if other is not side])
        return ", ".join(dict.fromkeys(names)) or "collecting like terms"


def _functions_in(roots: Sequence[Node]) -> set[str]:
    return {x.label for x in tree.walk(roots) if x.op in ("function", "relation")}


def _goals_by_map(reading: Reading) -> dict[int, list[Goal]]:
    """Return the goals of each map, one for each position."""
    by_map: dict[int, list[Goal]] = {}
    for goal in {(goal.map, goal.position): goal for goal in reading.goals}.values():
        by_map.setdefault(goal.map, []).append(goal)
    return by_map


def list_conditions(naming: Naming, proof: Proof) -> tuple[list[ProofStep], tuple[ProofStep, ...]]:
    """Return the lines for a proof's conditions, and the definitions of the names in them."""
    reader = TermReader(naming, proof.reading)
    conditions = ConditionWriter(reader, proof.conditions)
    page = reader.page(conditions.roots)
    return conditions.write(page), list_definitions(naming, reader, page)


def _source_of_formulas(side: Morphism) -> str:
    """Return the words for where a side's formulas come from, such as "the composition law"."""
    box = side._wiring.only_box
    if type(box) is Descent or type(box) is Reverse:
        chained = " and the chain rule" if len(box.original.flat.steps) > 1 else ""
        return f"the definition of {'L' if type(box) is Descent else 'R'}{chained}"
    if len(side._wiring.flat.steps) < 2 or isinstance(side, Para):
        return "definition"
    return "the composition law"


def list_definitions(
    naming: Naming, reader: TermReader, page: Page, shown: slice = slice(_MOST_DEFINITIONS)
) -> tuple[ProofStep, ...]:
    """Return the lines that define the names of a page, and the error maps that `reader` met."""
    steps = [to_step(page.spell(each)) for each in page.definitions(shown)]
    hidden = page.count_definitions() - len(steps)
    variables = _variables(reader.alphabet.taken)
    for (k, direction), name in reader.errors.items():
        if not (error := naming.claim.errors[k])._is_arbitrary:
            formula = error_formula(error, direction)
            left = tree.function(name, *(variables[j] for j in used_slots(formula)))
            right = reader.translator.scalar(formula, variables)
            steps.append(_state(left, right, f"{error.name} error"))
    if any(naming.claim.errors[k]._is_arbitrary for k, _ in reader.errors):
        steps.append(
            ProofStep(
                "e_x is the error's derivative in its first argument, and e_x⁻¹ undoes it in the "
                "second."
            )
        )
    if reader.translator.has_reverse:
        steps.append(
            ProofStep(
                "R[…]_k is the change in the k-th input of a box: the transposed Jacobian at "
                "the first arguments, applied to the last."
            )
        )
    if hidden:
        steps.append(ProofStep(f"and {pluralise(hidden, 'more name')}."))
    return tuple(steps)
