"""Writing chains of rewrites in `Free` as certificates, in the form that the kernel takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.copies import family_of
from catlearn.diagram.fusion.dots import Structure, has_structure
from catlearn.diagram.fusion.graph import graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from catlearn.diagram.wiring import Wiring
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.rewrites import ByRules
from catlearn.proof.kernel.structure import structure_from
from catlearn.proof.rules.steps import RewriteStep, encode_steps


def write_certificate(
    subject: ByRules,
    left: Sequence[RewriteStep],
    right: Sequence[RewriteStep] = (),
    order: Sequence[int] | None = None,
) -> tuple[ByRules, dict[str, Any]]:
    """Return `subject` with the instances and boxes that the steps name, and their certificate.

    Args:
        subject: The claim, and its rules.
        left: The steps that lead from the left side.
        right: The steps that lead to the right side.
        order: How the parameters of the two ends are paired. By default they are in order.
    """
    laws = list(dict.fromkeys(law for step in (*left, *right) for law in step.modulo))
    left, right = (
        [step for step in steps if not step.rule._is_structural] for steps in (left, right)
    )
    subject = _with_names_for(subject, [*left, *right])
    start, end = subject.claim.lhs._wiring, subject.claim.rhs._wiring
    order = range(start.n_params) if order is None else order
    certificate: dict[str, Any] = {
        "left": encode_steps(subject, left),
        "right": encode_steps(subject, right[::-1], backwards=True),
        "order": list(order),
        "algebra": None,
        "rules": {},
    }
    sides = [side._wiring for step in (*left, *right) for side in (step.rule.lhs, step.rule.rhs)]
    if not laws and not has_structure([start, end, *sides, *(s.context for s in (*left, *right))]):
        return subject, certificate

    structure = structure_from(laws)
    for step, encoded in zip(left, certificate["left"], strict=True):
        encoded.append(find_bijection(step.fill(step.rule.lhs), start, structure))
        start = step.fill(step.rule.rhs)
    for step, encoded in zip(reversed(right), certificate["right"], strict=True):
        encoded.append(find_bijection(step.fill(step.rule.rhs), end, structure))
        end = step.fill(step.rule.lhs)
    certificate["laws"] = [subject.number_of(law)[0] for law in laws]
    certificate["bijection"] = find_bijection(start, reorder_parameters(end, order), structure)
    return subject, certificate


def find_bijection(left: Wiring, right: Wiring, structure: Structure) -> list[int]:
    """Return, for each node of the fused graph of `left`, its partner in that of `right`."""
    mine, theirs = (FusedForm(graph_of(side, structure)) for side in (left, right))
    require(mine == theirs, "a rewrite went astray")
    return [partner for _, partner in sorted(mine.matching(theirs).items())]


def _with_names_for(subject: ByRules, steps: Sequence[RewriteStep]) -> ByRules:
    """Return `subject` with the instances of its rules and the other boxes that the steps use."""
    instances = dict.fromkeys(subject.instances)
    for step in steps:
        if general := (step.rule._original or step.rule)._general:
            instances[subject.number_of(general[0])[0], general[1]] = None
    used = (
        family_of(each.box) or each.box
        for step in steps
        for k, each in enumerate(step.context.steps)
        if k != step.hole
    )
    known = set(subject.boxes())
    more = tuple(box for box in dict.fromkeys(used) if box not in known)
    return replace(subject, instances=tuple(instances), more_boxes=subject.more_boxes + more)
