"""Writing the steps of a verdict: a short chain of equations for each output, with reasons.

The *inverse rules* say that an error's derivative ∂e/∂x and its inverse f undo each other. Each is
named by a `Direction`, which is the map that is applied last.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from catlearn.categories.functor import Descent
from catlearn.categories.lens import Reverse
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.errors import pluralise
from catlearn.notation.printers import to_latex, to_text
from catlearn.notation.tex import latex_name
from catlearn.primitives.scalar.functions import stabilise
from catlearn.primitives.scalar.symbols import enclosed_notation, slot
from catlearn.proof.kernel.arrays.boxes import axes
from catlearn.proof.kernel.certificate import Proof
from catlearn.proof.kernel.claim import Direction
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.kernel.inverses import error_formula
from catlearn.proof.kernel.terms import Term, by_age, subterms
from catlearn.proof.report.conditions import mentioned_terms, write_assumptions, write_condition
from catlearn.proof.report.indexed import FormWriter, NotWrittenError, add_subscripts, used_axes
from catlearn.proof.report.names import Naming
from catlearn.proof.report.reasons import guess_laws, kernel_rules_in
from catlearn.proof.report.terms import TermWriter, abbreviate_numbers, error_map
from catlearn.proof.report.verdict import ProofStep
from catlearn.proof.search.certifier import Search

_MOST_OUTPUTS = 2  # that are shown of each map
_MOST_USES = 2  # of the inverse rules, that are shown
_LONGEST_SIDES = 120  # symbols and operations, of sides whose difference is worked out
_LONGEST_DIFFERENCE = 100  # characters
Undone = dict[Term, Direction]  # the terms that an inverse rule simplified, each with its rule
_x, _y, _g = sp.symbols("x y g", real=True)
RULES: dict[Direction, tuple[sp.Expr, sp.Expr]] = {
    "gradient": (error_map("gradient", _x, error_map("inverse", _x, _g)), _g),
    "inverse": (error_map("inverse", _x, error_map("gradient", _x, _y)), _y),
}
RULE_NAMES: dict[Direction, str] = {
    "gradient": "right inverse rule",
    "inverse": "left inverse rule",
}


class ProofText(NamedTuple):
    """The lines of a proved verdict, under the names of the fields that they fill."""

    steps: tuple[ProofStep, ...]
    conditions: tuple[ProofStep, ...]
    definitions: tuple[ProofStep, ...]


def equation_step(left: sp.Expr | str, right: sp.Expr, reason: str = "") -> ProofStep:
    """Return the line ``left = right``. With "" on the left, it continues the line above."""
    if isinstance(left, str):
        text, latex = left, latex_name(left) if left else ""
    else:
        text, latex = to_text(left), to_latex(left)
    return ProofStep(
        f"{text} = {to_text(right)}".lstrip(), reason, f"{latex} = {to_latex(right)}".lstrip()
    )


def list_lemmas(proof: Proof) -> tuple[ProofStep, ...]:
    """Return the inverse rules that a proof used, with the grounds for each."""
    found = []
    for _, rule, is_assumed in sorted(proof.lemmas, key=lambda lemma: lemma.direction):
        grounds = "assumed of the error" if is_assumed else "proved from the error's formulas"
        found.append(equation_step(*RULES[rule], f"{RULE_NAMES[rule]}, {grounds}"))
    return tuple(dict.fromkeys(found))


def explain_proof(naming: Naming, proof: Proof, search: Search) -> ProofText:
    """Return the steps, conditions and definitions of a proof.

    The terms that are shown are the kernel's. The search only supplies the reasons, the places
    where it used an inverse rule, and any middle line in index notation.
    """
    reading = proof.reading
    undone = {
        reading.graph.terms[term.index]: rule
        for term, rule in search.inverse_rule_uses.items()
        if term.index < reading.size
    }
    uses = _direct_uses(reading, undone)
    goals_by_map = _goals_by_map(reading)
    shown = [goal for goals in goals_by_map.values() for goal in goals[:_MOST_OUTPUTS]]
    roots = [side for goal in shown for side in (goal.left, goal.right)] + list(uses)
    writer = TermWriter(
        naming, reading, roots, [*uses.values(), *mentioned_terms(proof.conditions)]
    )

    steps = [
        equation_step(writer.in_full(term), writer.briefly(result), RULE_NAMES[undone[term]])
        for term, result in uses.items()
    ]
    if len(undone) > len(steps):
        more = pluralise(len(undone) - len(steps), "more place" if steps else "place")
        steps.append(ProofStep(f"An inverse rule applies in {more}."))
    for k, goals in goals_by_map.items():
        for goal in goals[:_MOST_OUTPUTS]:
            steps += _explain_goal(naming, writer, goal, undone, search)
        if len(goals) > _MOST_OUTPUTS:
            more = pluralise(len(goals) - _MOST_OUTPUTS, "more output")
            steps.append(ProofStep(f"Likewise for {more} of {naming.claim.maps[0][k].method}."))
    steps = steps or [ProofStep("Neither side has any output.")]
    listed = [step for each in proof.conditions for step in write_condition(writer, each)]
    listed += write_assumptions(proof)
    return ProofText(tuple(steps), tuple(dict.fromkeys(listed)), _definitions(naming, writer))


def _goals_by_map(reading: Reading) -> dict[int, list[Goal]]:
    """Return the goals of each map, one for each position."""
    by_map: dict[int, list[Goal]] = {}
    for goal in {(goal.map, goal.position): goal for goal in reading.goals}.values():
        by_map.setdefault(goal.map, []).append(goal)
    return by_map


def _direct_uses(reading: Reading, undone: Undone) -> dict[Term, Term]:
    """Return the first few terms that are literally an inverse rule's left side, with results."""
    uses: dict[Term, Term] = {}
    for term in sorted(undone, key=by_age):
        inner = reading.error_maps.get(reading.error_maps[term].args[-1])
        if inner and inner.direction != undone[term] and len(uses) < _MOST_USES:
            uses[term] = inner.args[-1]
    return uses


def _explain_goal(
    naming: Naming, writer: TermWriter, goal: Goal, undone: Undone, search: Search
) -> list[ProofStep]:
    """Return the chain of equations for one output, from its left side to its right."""

    def laws_for(*sides: Term) -> str:
        return _laws_used(sides, goal, undone, search)

    name = naming.output(goal.map, goal.position)
    first, second = writer.in_full(goal.left), writer.in_full(goal.right)
    if first == second:
        if goal.left is goal.right:
            return [equation_step(name, first, "both sides, as computed")]
        return [equation_step(name, first, f"both sides: {laws_for(goal.left, goal.right)}")]
    left, right = map(_source_of_formulas, (naming.claim.lhs, naming.claim.rhs))
    steps = [equation_step(name, first, f"{naming.side(0)}, by {left}")]
    if (middle := _common_form(naming, goal, search, first, second)) is None:
        laws = laws_for(goal.left, goal.right)
    else:
        steps.append(equation_step("", middle, laws_for(goal.left)))
        laws = laws_for(goal.right)
    other = naming.side(1) if naming.side(1) in naming.sides else "the right side"
    return [*steps, equation_step("", second, f"{laws}: {other}, by {right}")]


def list_conditions(naming: Naming, proof: Proof) -> tuple[list[ProofStep], tuple[ProofStep, ...]]:
    """Return the lines for a proof's conditions, and the definitions of the names in them."""
    writer = TermWriter(naming, proof.reading, [], mentioned_terms(proof.conditions))
    listed = [step for each in proof.conditions for step in write_condition(writer, each)]
    return listed, _definitions(naming, writer)


def explain_residual(
    naming: Naming, reading: Reading, goal: Goal
) -> tuple[ProofStep, tuple[ProofStep, ...]] | None:
    """Return a goal's left side minus its right, and the definitions of the names in that.

    Return None if the two sides print alike.
    """
    writer = TermWriter(naming, reading, (goal.left, goal.right))
    name = naming.output(goal.map, goal.position)
    left, right = writer.in_full(goal.left), writer.in_full(goal.right)
    if to_text(left) == to_text(right):
        return None
    step = ProofStep(
        f"({to_text(left)}) - ({to_text(right)})",
        f"{name} {naming.place(0)} minus {name} {naming.place(1)}",
        rf"\left({to_latex(left)}\right) - \left({to_latex(right)}\right)",
    )
    return step, _definitions(naming, writer)


def explain_difference(
    naming: Naming, reading: Reading, k: int, position: Sequence[int]
) -> ProofStep | None:
    """Return left minus right at `position` of map `k` as one formula, or None if it is long."""
    goals = [g for g in reading.goals if g.map == k and g.position == position[: len(g.position)]]
    if len(goals) != 1:
        return None
    (goal,) = goals
    writer = TermWriter(naming, reading, (goal.left, goal.right), inline=True)
    if writer.length > _LONGEST_SIDES:
        return None
    formula = _shortest_form(writer.in_full(goal.left) - writer.in_full(goal.right))
    if formula == 0 or len(to_text(formula)) > _LONGEST_DIFFERENCE or "…" in to_text(formula):
        return None
    left, right = naming.sides
    return ProofStep(
        f"{left} - {right} = {to_text(formula)}",
        f"the difference in {naming.output(goal.map, goal.position)}",
        f"{latex_name(left)} - {latex_name(right)} = {to_latex(formula)}",
    )


def _shortest_form(expr: sp.Expr) -> sp.Expr:
    """Return the shortest of `expr`, its expansion, and that with common factors taken out."""
    forms = [expr]
    powers = [abs(p.exp) if p.exp.is_Rational else 99 for p in expr.atoms(sp.Pow)]
    is_cheap_to_expand = sum(power for power in powers if power > 1) <= 12
    if is_cheap_to_expand and not expr.has(sp.Piecewise):
        expanded = sp.expand(expr, power_exp=False, log=False)
        forms += [expanded, sp.factor_terms(expanded)]
    return min(map(abbreviate_numbers, forms), key=lambda form: len(to_text(form)))


def _source_of_formulas(side: Morphism) -> str:
    """Return the words for where a side's formulas come from, such as "the composition law"."""
    box = side._wiring.only_box
    if type(box) is Descent or type(box) is Reverse:
        chained = " and the chain rule" if len(box.original.flat.steps) > 1 else ""
        return f"the definition of {'L' if type(box) is Descent else 'R'}{chained}"
    if len(side._wiring.flat.steps) < 2 or isinstance(side, Para):
        return "definition"
    return "the composition law"


def _laws_used(sides: Sequence[Term], goal: Goal, undone: Undone, search: Search) -> str:
    """Return the names of the laws that take these sides of a goal to where the two meet."""
    used = {undone.get(term) for term in subterms(sides)} if undone else set()
    names = [name for rule, name in RULE_NAMES.items() if rule in used]
    names += kernel_rules_in(search.steps)
    if search.cases:
        names.append("cases")
    if not names:
        for side in sides:
            others = [other for other in (goal.left, goal.right) if other is not side]
            names += guess_laws(side, others)
    return ", ".join(dict.fromkeys(names)) or "collecting like terms"


def _common_form(
    naming: Naming, goal: Goal, search: Search, first: sp.Expr, second: sp.Expr
) -> sp.Expr | None:
    """Return the form in index notation that the search brought a goal's left side to.

    Return None if there is none, if it is long, or if it prints like `first` or `second`, the
    sides.
    """
    if goal not in search.in_indices:
        return None
    forms, form = search.in_indices[goal]
    taken = naming.names.taken | {dim.name for dim in naming.claim.dims}
    writer = FormWriter(forms, lambda term: naming.variable(term.label), taken)
    here = used_axes(axes(goal.wire.shape))
    try:
        middle = writer.as_matrices(form, here)
    except NotWrittenError:
        try:
            entry, places = writer.with_indices(form, here)
        except NotWrittenError:
            return None
        middle = entry
        if places:
            middle = add_subscripts(enclosed_notation("(#0)", r"\left(#0\right)", entry), places)
    is_new = to_text(middle) not in (to_text(first), to_text(second))
    return middle if is_new and len(to_text(middle)) <= _LONGEST_DIFFERENCE else None


def _definitions(naming: Naming, writer: TermWriter) -> tuple[ProofStep, ...]:
    """Return the lines that define the names and the error maps that `writer` has used."""
    steps = [equation_step(name, value) for name, value in writer.definitions()]
    for k, direction in writer.errors:
        if not (error := naming.claim.errors[k])._is_arbitrary:
            values = {slot(0): _x, slot(1): _y if direction == "gradient" else _g}
            formula = stabilise(error_formula(error, direction)).xreplace(values)
            used = [symbol for symbol in values.values() if formula.has(symbol)]
            steps.append(
                equation_step(writer.error_map(k, direction, *used), formula, f"{error.name} error")
            )
    if writer.has_reverse:
        steps.append(ProofStep("R[I]_k(x, v) is v times the Jacobian of I at x by its k-th input."))
    if writer.folded:
        steps.append(ProofStep(f"and {pluralise(writer.folded, 'more name')}."))
    return tuple(steps)
