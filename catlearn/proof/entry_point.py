"""`prove`, and whether a functor respects some rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from catlearn.categories.para import Para
from catlearn.categories.rules import read_rules
from catlearn.diagram.terms import Diagram
from catlearn.errors import short_repr
from catlearn.proof.arguments import seconds, side_names, statement
from catlearn.proof.prover import Prover
from catlearn.proof.report.names import SIDES
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules.lemmas import with_rules
from catlearn.proof.rules.prover import RuleProver


def prove(
    lhs: Any,
    rhs: Any,
    *,
    relabel: bool | Literal["names"] | None = None,
    given: Callable[..., Any] | None = None,
    via: Para | None = None,
    constant_tolerance: float = 0,
    using: Any = (),
    names: tuple[str, str] = SIDES,
    timeout: float = 30,
) -> Verdict:
    """Decide whether two morphisms are equal.

    By default, parameters that both sides name alike are the same parameter, and the others may be
    matched in any order. `relabel=True` allows any order of them all, which is the paper's
    equality. `relabel=False` pairs them by position, and `"names"` insists on pairing all by name.
    `via` is a map from the left side's parameters to the right's. `given` is a traced function of
    the left side's parameters, inputs and any targets, which returns comparisons to assume.
    Constants that agree to the relative `constant_tolerance` count as equal. `using` holds rules,
    theories, proved verdicts and derivations to rewrite by. `names` are what the verdict calls the
    sides.

    The claim is proved only if the kernel accepts a certificate, and refuted only with a
    counterexample. If neither is found within `timeout` seconds, it is unknown.

    >>> from catlearn import L, losses, nn
    >>> F = L(0.1, losses.quadratic)
    >>> f, g = nn.dense(4, 8, "tanh"), nn.dense(8, 3, "tanh")
    >>> prove(F(f >> g), F(f) >> F(g)).status
    'proved'
    """
    limit, sides = seconds(timeout), side_names(names)
    claim = statement(lhs, rhs, relabel, given, via, constant_tolerance)
    by_rules = with_rules(claim, using, limit)
    if by_rules.subject.rules or not lhs._has_meaning:
        return RuleProver(*by_rules, sides, limit).verdict()
    return Prover(claim, sides).advised_verdict(limit)


def respects(functor: Callable[[Any], Any], rules: Any, **options: Any) -> Verdict:
    parts: dict[str, Verdict] = {}
    options.setdefault("relabel", False)
    for rule in read_rules(rules, "respects"):
        lhs, rhs = functor(rule.lhs), functor(rule.rhs)
        is_ours = isinstance(lhs, Diagram)
        name = rule.name
        while name in parts:
            name += "'"
        verdict = prove(lhs, rhs, **options) if is_ours else _compared(lhs, rhs)
        parts[name] = replace(verdict, claim=name)
    return Verdict.of_parts(f"{functor!r} respects the rules", parts)


def _compared(lhs: Any, rhs: Any) -> Verdict:
    """In a category of the user's, equality is whatever its class says."""
    kind: Any = type(lhs)
    method = f"the == of {kind.__name__}"
    if lhs == rhs:
        trusted = ProofStep(f"{kind.__name__}'s == holds only of equal morphisms", "not checked")
        return Verdict("proved", method=method, conditions=(trusted,))
    # DisCoPy's compares diagrams as they were written.
    if kind.__eq__ is object.__eq__ or kind.__module__.startswith("discopy."):
        step = ProofStep(f"The images differ by {method}, which may tell equal morphisms apart.")
        return Verdict("unknown", steps=(step,))
    found = Counterexample(
        f"The images are {short_repr(lhs, 200)} and {short_repr(rhs, 200)}.", lhs=lhs, rhs=rhs
    )
    return Verdict("refuted", method=method, counterexample=found)
