"""Refuting a claim about diagrams of `Free`, by a model of the rules in which it fails.

A *model* gives each box a meaning under which every rule holds, and every law of the structure.
Rewriting cannot change a diagram's value in a model, so two diagrams with different values are not
equal by the rules. The user's own models are tried first, and then a few small ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from catlearn.categories.instances import morphism_of
from catlearn.diagram.generators import generator_of
from catlearn.errors import InputError, KindError, short_repr
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import ByRules
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.rules.candidates import GROUP
from catlearn.proof.rules.given_models import NoModelError, check_model
from catlearn.proof.rules.matrix_models import find_matrix_model
from catlearn.proof.rules.model_problem import Model, problem_of
from catlearn.proof.rules.set_models import find_counting_model, find_finite_model
from catlearn.semantics.base import BaseMatrix
from catlearn.semantics.comparison import compare


def read_models(given: Any, claim: Statement) -> list[Any]:
    """Return the functors in the `models` of `prove`.

    Raises:
        KindError: One is not a functor.
        InputError: The claim is not in `Free`.
        CompositionError: One has no image for a box of the claim, or one that does not fit.
    """
    functors = list(given) if isinstance(given, list | tuple) else [given]
    if functors and claim.lhs._has_meaning:
        raise InputError(
            f"models= gives meanings to diagrams of Free, and a {type(claim.lhs).__name__} has its "
            "meaning already. Leave it out."
        )
    for functor in functors:
        if isinstance(functor, type) or not hasattr(functor, "respects"):
            raise KindError(
                "models is a list of functors, as in models=[Functor(objects, boxes, "
                f"into=semantics.Tensor)], and {short_repr(functor)} is none."
            )
        # A slip in an image is refused now, even if the claim is decided without the model.
        steps = (*claim.lhs._wiring.flat.steps, *claim.rhs._wiring.flat.steps)
        for box in dict.fromkeys(step.box for step in steps if generator_of(step.box)):
            functor(morphism_of(box))
    return functors


def find_model(
    subject: ByRules, functors: Sequence[Any] = (), report: Callable[[str], None] = lambda _: None
) -> Model | None:
    """Seek a model of the rules, and of the structure, in which the claim fails.

    `report` is given a sentence for each of the user's `functors` that is no such model.
    """
    problem = problem_of(subject)
    if problem is None:
        return None
    for number, functor in enumerate(functors):
        title = f"models[{number}]"
        try:
            return check_model(functor, problem, title)
        except NoModelError as reason:
            report(f"The functor {title} {reason}.")
    return (
        find_counting_model(problem)
        or find_finite_model(problem, 2)
        or find_matrix_model(problem)
        or find_finite_model(problem, 3)
        or find_matrix_model(problem, [GROUP])
    )


def compare_images(lhs: BaseMatrix, rhs: BaseMatrix, relation: str) -> Verdict:
    """Return the verdict on whether two matrices are equal, or one is at most the other."""
    found = compare(lhs._value, rhs._value, relation)
    method = "computing both matrices" + (" exactly" if found.is_exact else "")
    if found.holds is None:
        step = ProofStep("The entries were not shown to agree, nor to differ beyond doubt.")
        return Verdict("unknown", steps=(step,))
    if found.holds:
        rounding = ProofStep("a difference within rounding is none", "the entries are floats")
        return Verdict("proved", method=method, conditions=() if found.is_exact else (rounding,))
    left, right = (side.array.item(found.position) for side in (lhs, rhs))
    row, column = found.position
    example = Counterexample(
        f"In row {row}, column {column} the left side has {left} and the right {right}.",
        inputs=found.position,
        lhs=left,
        rhs=right,
    )
    return Verdict("refuted", method=method, counterexample=example)
