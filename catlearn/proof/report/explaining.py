"""The steps of a verdict: a short chain of equations for each map, each with its reason."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from catlearn.categories.functor import Descent
from catlearn.categories.lens import Reverse
from catlearn.categories.para import Para
from catlearn.errors import counted
from catlearn.morphism.base import Morphism
from catlearn.notation.printing import latex, text
from catlearn.notation.tex import latex_name
from catlearn.primitives.scalar.functions import stabilised
from catlearn.primitives.scalar.symbols import slot
from catlearn.proof.report.verdict import ProofStep
from catlearn.proof.report.writing import Writer, bare, error_map
from catlearn.proof.search.conditions import Condition, relations
from catlearn.proof.search.deciding import Argument
from catlearn.proof.search.graph import Node, below, by_age
from catlearn.proof.search.notes import Direction, ErrorMap
from catlearn.proof.search.sides import Matched, Output, Sides

_MOST_OUTPUTS = 2  # of each map
_MOST_USES = 2  # of the inverse rules
_SIGNS = {"!=": ("≠", r"\neq"), ">=": ("≥", r"\geq"), "<=": ("≤", r"\leq")}

_x, _y, _g = sp.symbols("x y g", real=True)
RULES: dict[Direction, tuple[sp.Expr, sp.Expr]] = {
    "gradient": (error_map("gradient", _x, error_map("inverse", _x, _g)), _g),
    "inverse": (error_map("inverse", _x, error_map("gradient", _x, _y)), _y),
}
RULE_NAMES: dict[Direction, str] = {
    "gradient": "right inverse rule",
    "inverse": "left inverse rule",
}


class Explanation(NamedTuple):
    steps: tuple[ProofStep, ...]
    conditions: tuple[ProofStep, ...]
    definitions: tuple[ProofStep, ...]


def equation(left: sp.Expr | str, right: sp.Expr, reason: str = "") -> ProofStep:
    """``left = right``. With nothing on the left, it carries on the line above."""
    names = (
        (left, left and latex_name(left)) if isinstance(left, str) else (text(left), latex(left))
    )
    return ProofStep(
        f"{names[0]} = {text(right)}".lstrip(), reason, f"{names[1]} = {latex(right)}".lstrip()
    )


def relation_step(relation: sp.Basic, reason: str = "") -> ProofStep:
    if not relation.is_Relational:
        return ProofStep(text(relation), reason, latex(relation))
    plain, typeset = _SIGNS.get(relation.rel_op, (relation.rel_op,) * 2)
    left, right = relation.args
    return ProofStep(
        f"{text(left)} {plain} {text(right)}", reason, f"{latex(left)} {typeset} {latex(right)}"
    )


def lemmas(argument: Argument) -> tuple[ProofStep, ...]:
    """The inverse rules that a proof used, and the grounds for each."""
    found = []
    for node, rule in sorted(argument.undone.items(), key=lambda use: use[1]):
        error = node.label.error
        grounds = "assumed of the error" if error._is_arbitrary else "by the error's hypothesis"
        found.append(equation(*RULES[rule], f"{RULE_NAMES[rule]}, {grounds}"))
    return tuple(dict.fromkeys(found))


def proof(
    sides: Sides, matched: Matched, argument: Argument, conditions: Sequence[Condition]
) -> Explanation:
    shown: list[Output] = []
    counts: Counter[str] = Counter()
    for output in matched.outputs:
        counts[output.method] += 1
        shown += [output] * (counts[output.method] <= _MOST_OUTPUTS)
    uses = [node for node in sorted(argument.undone, key=by_age) if _undoes_directly(node)]
    roots = [node for output in shown for node in output[-2:]] + uses[:_MOST_USES]
    results = [bare(node.args[-1]).args[-1] for node in uses[:_MOST_USES]]
    writer = _writer(sides, matched, roots, [*results, *(c.node for c in conditions)])

    steps = []
    for node, result in zip(uses, results, strict=False):
        rule = RULE_NAMES[argument.undone[node]]
        steps.append(equation(writer.in_full(node), writer.briefly(result), rule))
    if len(argument.undone) > len(steps):
        more = counted(len(argument.undone) - len(steps), "more place" if steps else "place")
        steps.append(ProofStep(f"An inverse rule applies in {more}."))
    left, right = map(_origin, sides.morphisms)
    for k, output in enumerate(shown):
        first, second = map(writer.in_full, (output.left, output.right))
        if first == second:
            how = "as computed" if output.left is output.right else f"by {_how(output, argument)}"
            steps.append(equation(output.name, first, f"both sides, {how}"))
        else:
            reason = f"{_how(output, argument)}: the right side, by {right}"
            steps.append(equation(output.name, first, f"left side, by {left}"))
            steps.append(equation("", second, reason))
        rest = counts[output.method] - _MOST_OUTPUTS
        if rest > 0 and (k + 1 == len(shown) or shown[k + 1].method != output.method):
            steps.append(
                ProofStep(f"Likewise for {counted(rest, 'more output')} of {output.method}.")
            )
    steps = steps or [ProofStep("Neither side has any output.")]
    listed = tuple(dict.fromkeys(step for c in conditions for step in _condition(writer, c)))
    return Explanation(tuple(steps), listed, _definitions(writer))


def residual(
    sides: Sides, matched: Matched, output: Output
) -> tuple[ProofStep, tuple[ProofStep, ...]]:
    """The difference that was not shown to vanish, and the names in it."""
    writer = _writer(sides, matched, [output.left, output.right], [])
    left, right = map(writer.in_full, (output.left, output.right))
    step = ProofStep(
        f"({text(left)}) - ({text(right)})",
        f"{output.name} on the left minus {output.name} on the right",
        rf"\left({latex(left)}\right) - \left({latex(right)}\right)",
    )
    return step, _definitions(writer)


def _writer(sides: Sides, matched: Matched, shown: list[Node], mentioned: list[Node]) -> Writer:
    targets = matched.sources[len(sides.names.params) + len(sides.names.inputs) :]
    changes = [node for array in targets for node in array.flat]
    return Writer(matched.reading, shown, mentioned, changes, sides.names.taken)


def _undoes_directly(node: Node) -> bool:
    inner = bare(node.args[-1]).label
    return type(inner) is ErrorMap and inner.direction != node.label.direction


def _origin(side: Morphism) -> str:
    box = side._wiring.only_box
    if type(box) is Descent or type(box) is Reverse:
        chained = " and the chain rule" * (len(box.original.flat.steps) > 1)
        return f"the definition of {'L' if type(box) is Descent else 'R'}{chained}"
    return (
        "definition"
        if len(side._wiring.flat.steps) < 2 or isinstance(side, Para)
        else "the composition law"
    )


def _how(output: Output, argument: Argument) -> str:
    used = {argument.undone.get(node) for node in below(output[-2:])}
    reasons = [name for rule, name in RULE_NAMES.items() if rule in used]
    reasons += ["identities"] * argument.identities + ["cases"] * bool(argument.cases)
    return ", ".join([*reasons, "algebra"])


def _condition(writer: Writer, condition: Condition) -> list[ProofStep]:
    expr = writer.briefly(condition.node)
    reason = condition.reason + "; in every entry" * condition.node.wide
    if expr is sp.nan:
        return [ProofStep("Some piece of each piecewise formula applies.")]
    if expr.is_Rational and not condition.whole and condition.range.holds(Fraction(expr.p, expr.q)):
        return []
    if condition.whole:
        return [ProofStep(f"{text(expr)} ∈ ℤ", reason, rf"{latex(expr)} \in \mathbb{{Z}}")]
    steps = [relation_step(each, reason) for each in relations(expr, condition.range)]
    return steps or [ProofStep(f"{text(expr)} ∈ ℝ", reason, rf"{latex(expr)} \in \mathbb{{R}}")]


def _definitions(writer: Writer) -> tuple[ProofStep, ...]:
    steps = [equation(name, value) for name, value in writer.definitions()]
    for role in writer.errors:
        if not role.error._is_arbitrary:
            formula = stabilised(getattr(role.error, "_" + role.direction))
            values = {slot(0): _x, slot(1): _y if role.direction == "gradient" else _g}
            formula = formula.xreplace(values)
            used = [symbol for symbol in values.values() if formula.has(symbol)]
            steps.append(
                equation(writer.error_map(role, *used), formula, f"{role.error.name} error")
            )
    if writer.has_reverse:
        steps.append(ProofStep("R[I]_k(x, v) is v times the Jacobian of I at x by its k-th input."))
    folded = [ProofStep(f"and {counted(writer.folded, 'more name')}.")] * bool(writer.folded)
    return tuple(steps + folded)
