"""The steps of a verdict: a short chain of equations for each map, each with its reason."""

from __future__ import annotations

from collections import Counter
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
from catlearn.proof.report.conditions import assumptions, terms_in, written
from catlearn.proof.report.indexed import FormWriter, NotWrittenError, subscripted, used_axes
from catlearn.proof.report.names import Naming
from catlearn.proof.report.reasons import laws, rules_in
from catlearn.proof.report.terms import TermWriter, error_map, readable
from catlearn.proof.report.verdict import ProofStep
from catlearn.proof.search.certifier import Search

_MOST_OUTPUTS = 2  # of each map
_MOST_USES = 2  # of the inverse rules
_LONGEST_SIDES = 120  # symbols and operations, of sides whose difference is worked out
_LONGEST_DIFFERENCE = 100  # characters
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
    steps: tuple[ProofStep, ...]
    conditions: tuple[ProofStep, ...]
    definitions: tuple[ProofStep, ...]


def equation(left: sp.Expr | str, right: sp.Expr, reason: str = "") -> ProofStep:
    """``left = right``. With nothing on the left, it carries on the line above."""
    names = (
        (left, left and latex_name(left))
        if isinstance(left, str)
        else (to_text(left), to_latex(left))
    )
    return ProofStep(
        f"{names[0]} = {to_text(right)}".lstrip(),
        reason,
        f"{names[1]} = {to_latex(right)}".lstrip(),
    )


def lemmas(proof: Proof) -> tuple[ProofStep, ...]:
    """The inverse rules that a proof used, and the grounds for each."""
    found = []
    for _, rule, is_assumed in sorted(proof.lemmas, key=lambda lemma: lemma.direction):
        grounds = "assumed of the error" if is_assumed else "proved from the error's formulas"
        found.append(equation(*RULES[rule], f"{RULE_NAMES[rule]}, {grounds}"))
    return tuple(dict.fromkeys(found))


def proof(naming: Naming, proof: Proof, search: Search) -> ProofText:
    """The terms are the kernel's. The search only says where it used an inverse rule."""
    reading, claim = proof.reading, naming.claim
    undone = {
        reading.graph.terms[t.index]: rule
        for t, rule in search.undone.items()
        if t.index < reading.size
    }
    shown: list[Goal] = []
    counts: Counter[int] = Counter()
    for goal in {goal[:2]: goal for goal in reading.goals}.values():
        counts[goal.map] += 1
        shown += [goal] if counts[goal.map] <= _MOST_OUTPUTS else []
    inner = {
        term: reading.error_maps.get(reading.error_maps[term].args[-1])
        for term in sorted(undone, key=by_age)
    }
    direct = [
        (term, each.args[-1])
        for term, each in inner.items()
        if each and each.direction != undone[term]
    ]
    uses = dict(direct[:_MOST_USES])
    roots = [term for goal in shown for term in goal[-2:]] + list(uses)
    writer = TermWriter(naming, reading, roots, [*uses.values(), *terms_in(proof.conditions)])

    steps = [
        equation(writer.in_full(term), writer.briefly(result), RULE_NAMES[undone[term]])
        for term, result in uses.items()
    ]
    if len(undone) > len(steps):
        more = pluralise(len(undone) - len(steps), "more place" if steps else "place")
        steps.append(ProofStep(f"An inverse rule applies in {more}."))
    left, right = map(_origin, (claim.lhs, claim.rhs))
    for k, goal in enumerate(shown):
        name = naming.output(*goal[:2])
        first, second = map(writer.in_full, (goal.left, goal.right))
        other = naming.side(1) if naming.side(1) in naming.sides else "the right side"
        if first == second:
            is_same = goal.left is goal.right
            how = ", as computed" if is_same else f": {_how(goal[-2:], goal, undone, search)}"
            steps.append(equation(name, first, f"both sides{how}"))
        else:
            steps.append(equation(name, first, f"{naming.side(0)}, by {left}"))
            sides: Sequence[Term] = goal[-2:]
            if (middle := _meeting_point(naming, goal, search, first, second)) is not None:
                steps.append(equation("", middle, _how(sides[:1], goal, undone, search)))
                sides = sides[1:]
            how = _how(sides, goal, undone, search)
            steps.append(equation("", second, f"{how}: {other}, by {right}"))
        rest = counts[goal.map] - _MOST_OUTPUTS
        if rest > 0 and (k + 1 == len(shown) or shown[k + 1].map != goal.map):
            method = claim.maps[0][goal.map].method
            steps.append(ProofStep(f"Likewise for {pluralise(rest, 'more output')} of {method}."))
    steps = steps or [ProofStep("Neither side has any output.")]
    listed = [step for each in proof.conditions for step in written(writer, each)]
    listed += assumptions(proof)
    return ProofText(tuple(steps), tuple(dict.fromkeys(listed)), _definitions(naming, writer))


def conditions(naming: Naming, proof: Proof) -> tuple[list[ProofStep], tuple[ProofStep, ...]]:
    """The conditions of a proof alone, and the names in them."""
    writer = TermWriter(naming, proof.reading, [], terms_in(proof.conditions))
    listed = [step for each in proof.conditions for step in written(writer, each)]
    return listed, _definitions(naming, writer)


def residual(
    naming: Naming, reading: Reading, goal: Goal
) -> tuple[ProofStep, tuple[ProofStep, ...]] | None:
    """The difference that was not shown to vanish, and the names in it. None if it reads as 0."""
    writer, name = TermWriter(naming, reading, goal[-2:]), naming.output(*goal[:2])
    left, right = map(writer.in_full, goal[-2:])
    if to_text(left) == to_text(right):
        return None
    step = ProofStep(
        f"({to_text(left)}) - ({to_text(right)})",
        f"{name} {naming.place(0)} minus {name} {naming.place(1)}",
        rf"\left({to_latex(left)}\right) - \left({to_latex(right)}\right)",
    )
    return step, _definitions(naming, writer)


def difference(
    naming: Naming, reading: Reading, k: int, position: Sequence[int]
) -> ProofStep | None:
    """Left minus right at an output, as one formula, if that is short."""
    goals = [g for g in reading.goals if g.map == k and g.position == position[: len(g.position)]]
    if len(goals) != 1:
        return None
    writer = TermWriter(naming, reading, goals[0][-2:], inline=True)
    if writer.length > _LONGEST_SIDES:
        return None
    forms = [writer.in_full(goals[0].left) - writer.in_full(goals[0].right)]
    powers = [abs(p.exp) if p.exp.is_Rational else 99 for p in forms[0].atoms(sp.Pow)]
    if sum(power for power in powers if power > 1) <= 12 and not forms[0].has(sp.Piecewise):
        forms.append(sp.expand(forms[0], power_exp=False, log=False))
        forms.append(sp.factor_terms(forms[-1]))
    formula = min(map(readable, forms), key=lambda form: len(to_text(form)))
    if formula == 0 or len(to_text(formula)) > _LONGEST_DIFFERENCE or "…" in to_text(formula):
        return None
    left, right = naming.sides
    return ProofStep(
        f"{left} - {right} = {to_text(formula)}",
        f"the difference in {naming.output(*goals[0][:2])}",
        f"{latex_name(left)} - {latex_name(right)} = {to_latex(formula)}",
    )


def _origin(side: Morphism) -> str:
    box = side._wiring.only_box
    if type(box) is Descent or type(box) is Reverse:
        chained = " and the chain rule" if len(box.original.flat.steps) > 1 else ""
        return f"the definition of {'L' if type(box) is Descent else 'R'}{chained}"
    return (
        "definition"
        if len(side._wiring.flat.steps) < 2 or isinstance(side, Para)
        else "the composition law"
    )


def _how(sides: Sequence[Term], goal: Goal, undone: dict[Term, Direction], search: Search) -> str:
    """The laws that take these sides of a goal to where the two meet."""
    used = {undone.get(term) for term in subterms(sides)} if undone else set()
    found = [name for rule, name in RULE_NAMES.items() if rule in used]
    found += rules_in(search.steps) + (["cases"] if search.cases else [])
    for side in () if found else sides:
        found += laws(side, [other for other in goal[-2:] if other is not side])
    return ", ".join(dict.fromkeys(found)) or "collecting like terms"


def _meeting_point(
    naming: Naming, goal: Goal, search: Search, first: sp.Expr, second: sp.Expr
) -> sp.Expr | None:
    """The form that the kernel brought the left side to, if it is short and says something new."""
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
        middle = (
            subscripted(enclosed_notation("(#0)", r"\left(#0\right)", entry), places)
            if places
            else entry
        )
    is_new = to_text(middle) not in (to_text(first), to_text(second))
    return middle if is_new and len(to_text(middle)) <= _LONGEST_DIFFERENCE else None


def _definitions(naming: Naming, writer: TermWriter) -> tuple[ProofStep, ...]:
    steps = [equation(name, value) for name, value in writer.definitions()]
    for k, direction in writer.errors:
        if not (error := naming.claim.errors[k])._is_arbitrary:
            values = {slot(0): _x, slot(1): _y if direction == "gradient" else _g}
            formula = stabilise(error_formula(error, direction)).xreplace(values)
            used = [symbol for symbol in values.values() if formula.has(symbol)]
            steps.append(
                equation(writer.error_map(k, direction, *used), formula, f"{error.name} error")
            )
    if writer.has_reverse:
        steps.append(ProofStep("R[I]_k(x, v) is v times the Jacobian of I at x by its k-th input."))
    if writer.folded:
        steps.append(ProofStep(f"and {pluralise(writer.folded, 'more name')}."))
    return tuple(steps)
