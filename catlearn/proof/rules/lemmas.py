"""Reading `using=`, which holds rules and theories, and proved verdicts and derivations.

A *lemma* is a rule that comes from a verdict or a derivation, and so comes with its proof.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from catlearn.categories.rule_sets import check_theories_are_apart, complete_rules
from catlearn.categories.rules import Rule, RuleFamily, flatten
from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import generator_of
from catlearn.errors import InputError, KindError, short_repr
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import ByRules, fixed_symbols, grounds_of
from catlearn.proof.report.names import SIDES
from catlearn.proof.report.verdict import Verdict
from catlearn.proof.rules.derivation import Derivation
from catlearn.proof.rules.free_prover import certify
from catlearn.proof.rules.prover import RuleProver


class Task(NamedTuple):
    """A claim with its rules.

    Attributes:
        subject: The claim, and the rules with their families expanded.
        lemmas: The verdict on each lemma, by its position.
        is_closed: Whether the families have no further rules about the boxes that these mention.
    """

    subject: ByRules
    lemmas: dict[int, Verdict]
    is_closed: bool = True


def read_using(claim: Statement, using: Any, timeout: float) -> Task:
    """Return `claim` with the rules in `using`. Each derivation gets `timeout` seconds to check."""
    rules: list[Rule] = []
    families: list[RuleFamily] = []
    lemmas: dict[int, Verdict] = {}
    for item in {id(item): item for item in _iter_items(using)}.values():
        if isinstance(item, RuleFamily):
            families.append(item)
        elif isinstance(item, Rule):
            rules.append(item)
        else:
            lemma = item if isinstance(item, Verdict) else verdict_on(item, timeout)
            lemmas[len(rules)] = lemma
            rules.append(_lemma_to_rule(lemma))
    sides = [claim.lhs, claim.rhs]
    every, is_closed = complete_rules(rules, families, sides)
    check_theories_are_apart(every)
    if not claim.lhs._has_meaning:
        _check_colors([*sides, *(side for rule in every for side in (rule.lhs, rule.rhs))])
    subjects = tuple(lemmas[k]._statement if k in lemmas else None for k in range(len(rules)))
    return Task(ByRules(claim, tuple(every), subjects if lemmas else ()), lemmas, is_closed)


def verdict_on(derivation: Derivation, timeout: float) -> Verdict:
    """Return the verdict that a derivation joins its two ends, by the rules that it uses."""
    rules = tuple(dict.fromkeys(rule for step in derivation.steps for rule in step.stated_rules))
    start, order = derivation.start, tuple(range(derivation.start._wiring.n_params))
    subject = ByRules(Statement(start, derivation.end, order, relation=derivation.relation), rules)
    if not start._has_meaning:
        return certify(subject, {}, SIDES, derivation.steps)
    return RuleProver(subject, {}, SIDES, timeout).verdict_by(derivation.steps)


def _check_colors(diagrams: Sequence[Any]) -> None:
    """Refuse one box in two colours, which a reader would take for two boxes."""
    colors: dict[Box, str] = {}
    for step in (step for f in diagrams for step in f._wiring.flat.steps):
        box = generator_of(step.box)
        if box and box.color and colors.setdefault(box.skeleton, box.color) != box.color:
            raise InputError(
                f"The box {box.name!r} is {colors[box.skeleton]} in one place and {box.color} in "
                "another, and a colour does not make it another box. Give the two different names."
            )


def _iter_items(using: Any) -> Iterator[Rule | RuleFamily | Verdict | Derivation]:
    """Yield each item, however it is nested in lists, dicts, theories and verdicts with parts."""
    for each in flatten(using, Verdict):
        if isinstance(each, Verdict) and each.status == "proved" and each.parts:
            yield from _iter_items(each.parts)
        elif isinstance(each, Rule | RuleFamily | Verdict | Derivation):
            yield each
        else:
            raise KindError(
                "using= takes rules, theories, proved verdicts and derivations, and "
                f"{short_repr(each)} is none of those. For an equation, write Rule(name, lhs, rhs)."
            )


def _lemma_to_rule(lemma: Verdict) -> Rule:
    """Return the rule that a proved verdict states, or raise if it cannot serve as one."""
    name = lemma.claim or "lemma"
    if lemma.relation == "<=" and lemma.sides and lemma.sides[0]._has_meaning:
        raise InputError(
            f"{name!r} is an inequality, and a lemma about values must be an equation: a later "
            "box, such as one that negates, need not keep the order. Prove the whole inequality."
        )
    if not lemma:
        raise InputError(
            f"Only a proved verdict is a lemma, and {name!r} is {lemma.status}. To assume an "
            "equation that could not be decided, write Rule(name, lhs, rhs)."
        )
    subject = lemma._statement
    if subject is None:
        raise InputError(f"The verdict {name!r} is not an equation between two morphisms.")
    grounds = grounds_of(subject, lemma.certificate)
    sides = grounds.sides
    if sides is None:
        raise InputError(
            f"The verdict {name!r} matches its parameters by via= or entry by entry, and a lemma "
            "needs the same parameter wires on both sides. Put that map into one side with "
            "reparam, and prove it again."
        )
    like = subject.claim.lhs if isinstance(subject, ByRules) else subject.lhs
    lhs, rhs = map(like._from_wiring, sides)
    # A rule pairs parameters by name, and these are in order already.
    rhs = rhs.with_param_names(*lhs.param_names) if lhs.param_names else rhs
    rule = Rule(name, lhs, rhs, relation="==" if subject.relation == "==" else "<=")
    rule._fixed = fixed_symbols(grounds)
    return rule
