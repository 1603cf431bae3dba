"""The entry points: `prove`, and `respects`, which asks whether a functor respects some rules.

`prove` hands a claim to `Prover`, which reasons about values. If there are rules to rewrite by,
it hands the claim to `RuleProver`, and if the boxes have no values, as in `Free`, to `FreeProver`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from catlearn.categories.instances import iter_named_rules, iter_samples
from catlearn.categories.para import Para
from catlearn.categories.rules import Rule, read_rules
from catlearn.diagram.functors import Images
from catlearn.diagram.terms import Diagram
from catlearn.errors import CatlearnError, InputError, short_repr
from catlearn.proof.arguments import read_claim, read_side_names, read_timeout
from catlearn.proof.blocks.route import decide_claim
from catlearn.proof.report.names import SIDES
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules.free_prover import FreeProver
from catlearn.proof.rules.lemmas import read_using
from catlearn.proof.rules.models import compare_images, read_models
from catlearn.proof.rules.prover import RuleProver
from catlearn.semantics.base import BaseMatrix


def prove(
    lhs: Any,
    rhs: Any,
    *,
    relabel: bool | Literal["names"] | None = None,
    given: Callable[..., Any] | None = None,
    via: Para | None = None,
    constant_tolerance: float = 0,
    using: Any = (),
    models: Any = (),
    relation: Literal["==", "<="] = "==",
    names: tuple[str, str] = SIDES,
    timeout: float = 30,
) -> Verdict:
    """Decide whether two morphisms are equal.

    The claim is proved only if the kernel accepts a certificate, and refuted only with a
    counterexample. If neither is found, it is unknown.

    >>> from catlearn import L, losses, nn
    >>> F = L(0.1, losses.quadratic)
    >>> f, g = nn.dense(4, 8, "tanh"), nn.dense(8, 3, "tanh")
    >>> prove(F(f >> g), F(f) >> F(g)).status
    'proved'

    Args:
        lhs, rhs: Two morphisms of one category, with the same `dom` and `cod`.
        relabel: How the parameters are paired. By default, those that both sides name alike are
            the same parameter, and the others may be matched in any order. True allows any order
            of them all, which is the paper's equality. False pairs them by position, and "names"
            insists on pairing all by name.
        given: A traced function of the left side's parameters, inputs and any targets, which
            returns comparisons to assume, such as ``lambda x: x > 0``.
        via: A `Para` without parameters that maps the left side's parameters to the right's.
        constant_tolerance: Constants that agree to this relative tolerance count as equal.
        using: Rules, theories, proved verdicts and derivations to rewrite by.
        models: Functors out of `Free`. One that respects the rules and tells the sides apart
            refutes the claim.
        relation: "==", or "<=" to claim that the left side is at most the right.
        names: What the verdict calls the two sides.
        timeout: Seconds to search for, after which the claim is unknown.

    Returns:
        A `Verdict`, which is true only if the claim is proved.

    Raises:
        KindError: A side is not a morphism, or an option has the wrong type.
        CompositionError: The sides differ in `dom` or `cod`, or `via` does not fit them.
        InputError: An option has a value that cannot be used, or a rule in `using` is false.
    """
    limit, sides = read_timeout(timeout), read_side_names(names)
    claim = read_claim(lhs, rhs, relabel, given, via, constant_tolerance, relation)
    subject, lemmas, is_closed = read_using(claim, using, limit)
    functors = read_models(models, claim)
    if not lhs._has_meaning:
        return FreeProver(subject, lemmas, sides, limit, functors, is_closed=is_closed).verdict()
    if subject.rules:
        return RuleProver(subject, lemmas, sides, limit).verdict()
    return decide_claim(claim, sides, limit)


def respects(
    functor: Callable[[Any], Any], images: Images | None, rules: Any, /, **options: Any
) -> Verdict:
    """Return a verdict on whether `functor` sends both sides of each rule to equal morphisms.

    The verdict has a part for each rule. `images` are the functor's tables, if it has any.
    `options` go to `prove`, with `relabel=False` by default.
    """
    parts: dict[str, Verdict] = {}
    options.setdefault("relabel", False)
    judge = partial(_compare_sides, functor, options)
    for name, rule in iter_named_rules(read_rules(rules, "respects"), images):
        verdict = _judge_for_all_values(judge, rule, images) if rule._variables else judge(rule)
        while name in parts:
            name += "'"
        parts[name] = replace(verdict, claim=name)
    return Verdict.of_parts(f"{functor!r} respects the rules", parts)


def _compare_sides(functor: Callable[[Any], Any], options: dict[str, Any], rule: Rule) -> Verdict:
    lhs, rhs = functor(rule.lhs), functor(rule.rhs)
    if isinstance(lhs, Diagram):
        return prove(lhs, rhs, relation=rule.relation, **options)
    if isinstance(lhs, BaseMatrix):
        return compare_images(lhs, rhs, rule.relation)
    if rule.relation != "==":
        raise InputError(
            f"The rule {rule.name!r} is an inequality. Compare its two images yourself."
        )
    return _compare_with_eq(lhs, rhs)


def _judge_for_all_values(
    judge: Callable[[Rule], Verdict], rule: Rule, images: Images | None
) -> Verdict:
    """Judge a rule at its symbols, and at a few values, which a functor is free to treat apart."""
    try:
        verdict = judge(rule)
    except TypeError as error:  # how sympy and NumPy refuse to take a symbol for a number
        if isinstance(error, CatlearnError):
            raise
        reason = "The functor gives no image for a symbol. Write its entries with sympy."
        verdict = Verdict("unknown", steps=(ProofStep(reason, str(error)),))
    if verdict.status == "refuted":
        return verdict
    for values, instance in iter_samples(rule, images):
        with suppress(CatlearnError, ArithmeticError):  # a box need not have an image at each value
            found = judge(instance)
            if found.status == "refuted":
                return replace(found, method=f"{found.method}, at {values}")
    if not verdict:
        return verdict
    uniform = ProofStep("the functor treats every value as it treats a symbol", "tried at a few")
    return replace(verdict, conditions=(*verdict.conditions, uniform))


def _compare_with_eq(lhs: Any, rhs: Any) -> Verdict:
    """Compare two morphisms of a user's own class, where equality is whatever its == says."""
    kind: Any = type(lhs)
    method = f"the == of {kind.__name__}"
    if lhs == rhs:
        trusted = ProofStep(f"{kind.__name__}'s == holds only of equal morphisms", "not checked")
        return Verdict("proved", method=method, conditions=(trusted,))
    # Neither refutes: the default == compares identity, and DisCoPy's compares diagrams as written.
    if kind.__eq__ is object.__eq__ or kind.__module__.startswith("discopy."):
        step = ProofStep(f"The images differ by {method}, which may tell equal morphisms apart.")
        return Verdict("unknown", steps=(step,))
    found = Counterexample(
        f"The images are {short_repr(lhs, 200)} and {short_repr(rhs, 200)}.", lhs=lhs, rhs=rhs
    )
    return Verdict("refuted", method=method, counterexample=found)
