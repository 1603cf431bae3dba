"""Reading `using=`, which holds rules and theories, and proved verdicts and derivations.

A *lemma* is a rule that comes from a verdict or a derivation, and so comes with its proof.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from catlearn.categories.rules import Rule, flatten, read_rule
from catlearn.errors import InputError, KindError, short_repr
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import ByRules, grounds_of
from catlearn.proof.report.names import SIDES
from catlearn.proof.report.verdict import Verdict
from catlearn.proof.rules.derivation import Derivation
from catlearn.proof.rules.prover import RuleProver


class Task(NamedTuple):
    """A claim with its rules. `lemmas` has the verdict on each lemma, by its position."""

    subject: ByRules
    lemmas: dict[int, Verdict]


def read_using(claim: Statement, using: Any, timeout: float) -> Task:
    """Return `claim` with the rules in `using`. Each derivation gets `timeout` seconds to check."""
    rules: list[Rule] = []
    lemmas: dict[int, Verdict] = {}
    distinct = {id(item): item for item in _iter_items(using)}
    for item in distinct.values():
        if not isinstance(item, Rule):
            lemma = item if isinstance(item, Verdict) else verdict_on(item, timeout)
            lemmas[len(rules)] = lemma
            item = _lemma_to_rule(lemma)
        rules.append(read_rule(claim.lhs, item))
    subjects = tuple(lemmas[k]._statement if k in lemmas else None for k in range(len(rules)))
    return Task(ByRules(claim, tuple(rules), subjects if lemmas else ()), lemmas)


def verdict_on(derivation: Derivation, timeout: float) -> Verdict:
    """Return the verdict that a derivation's two ends are equal, by the rules that it uses."""
    rules = tuple(dict.fromkeys(step.rule._original or step.rule for step in derivation.steps))
    start = derivation.start
    claim = Statement(start, derivation.end, tuple(range(start._wiring.n_params)))
    return RuleProver(ByRules(claim, rules), {}, SIDES, timeout).verdict_by(derivation.steps)


def _iter_items(using: Any) -> Iterator[Rule | Verdict | Derivation]:
    """Yield each item, however it is nested in lists, dicts, theories and verdicts with parts."""
    for each in flatten(using, Verdict):
        if isinstance(each, Verdict) and each.status == "proved" and each.parts:
            yield from _iter_items(each.parts)
        elif isinstance(each, Rule | Verdict | Derivation):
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
    sides = grounds_of(subject, lemma.certificate).sides
    if sides is None:
        raise InputError(
            f"The verdict {name!r} matches its parameters by via= or entry by entry, and a lemma "
            "needs the same parameter wires on both sides. Put that map into one side with "
            "reparam, and prove it again."
        )
    like = subject.claim.lhs if isinstance(subject, ByRules) else subject.lhs
    lhs, rhs = map(like._from_wiring, sides)
    # A rule pairs parameters by name, and these are in order already.
    return Rule(name, lhs, rhs.with_param_names(*lhs.param_names) if lhs.param_names else rhs)
