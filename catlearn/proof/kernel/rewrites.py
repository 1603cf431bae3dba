"""Checking a chain of rewrites. No matching is trusted: each step brings its own context.

A step is [rule, is reversed, boxes, outputs]. The boxes and outputs are a diagram with one hole.
With one side of the rule in the hole it must be the diagram so far, and with the other it is the
next. A certificate is a dict of plain data:

    left, right   the steps from each side of the claim
    order         how the parameters of the two ends are matched, if the ends are one diagram
    algebra       otherwise, a certificate that the ends are equal maps
    rules         by rule, a certificate that it holds; a rule with none is assumed
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, final

from catlearn._pickles import picklable
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import reordered
from catlearn.diagram.copies import family_of, form_up_to_copies, resized
from catlearn.diagram.wiring import Block, Step, Wiring, add_step
from catlearn.errors import CatlearnError
from catlearn.morphism.rules import Rule
from catlearn.proof.kernel.certificate import MALFORMED, Proof, check
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rejection import RejectedError, require

HOLE = -1


@picklable
@final
@dataclass(frozen=True, eq=False)
class ByRules:
    """The `claim` follows from the `rules`."""

    claim: Statement
    rules: tuple[Rule, ...]

    def boxes(self) -> list[Box]:
        """Those that a step may name, by position. A copy stands for all of its family."""
        sides = [self.claim.lhs, self.claim.rhs, *(f for r in self.rules for f in (r.lhs, r.rhs))]
        found = (step.box for side in sides for step in side._wiring.flat.steps)
        return list(dict.fromkeys(family_of(box) or box for box in found))

    def between(self, left: Wiring, right: Wiring) -> Statement:
        """The same claim of other sides."""
        make = self.claim.lhs._from_wiring
        return replace(self.claim, lhs=make(left), rhs=make(right))


class Chain(NamedTuple):
    assumed: list[int]  # the rules that were used, and not shown to hold everywhere
    algebra: Proof | None


def check_chain(subject: ByRules, certificate: Any) -> Chain:
    try:
        return _checked(subject, **certificate)
    except (*MALFORMED, CatlearnError) as failure:
        raise RejectedError(f"the certificate is malformed: {failure}") from failure


def _checked(
    subject: ByRules, left: Any, right: Any, order: Any, algebra: Any, rules: Any
) -> Chain:
    claim = subject.claim
    ends = replayed(subject, claim.lhs._wiring, left), replayed(subject, claim.rhs._wiring, right)
    if algebra is None:
        require(claim.via is None and claim.pairing in (None, tuple(order)), "not this pairing")
        require(sorted(order) == list(range(ends[1].n_params)), "not an order of the parameters")
        require(is_same(ends[0], reordered(ends[1], tuple(order))), "the chains do not meet")
    assumed = []
    for k in sorted({step[0] for step in (*left, *right)}):
        proof = rules.get(str(k)) and check(statement_of(subject.rules[k]), rules[str(k)])
        if not proof or proof.conditions or any(lemma.is_assumed for lemma in proof.lemmas):
            assumed.append(k)
    return Chain(assumed, None if algebra is None else check(subject.between(*ends), algebra))


def statement_of(rule: Rule) -> Statement:
    return Statement(rule.lhs, rule.rhs, tuple(range(rule.lhs._wiring.n_params)))


def replayed(subject: ByRules, wiring: Wiring, steps: Sequence[Any]) -> Wiring:
    known = subject.boxes()
    for number, is_reversed, boxes, outputs in steps:
        require(number >= 0, "there is no such rule")
        rule = subject.rules[number]
        require(type(rule.lhs) is type(subject.claim.lhs), "a rule is of another category")
        old, new = (rule.rhs, rule.lhs) if is_reversed else (rule.lhs, rule.rhs)
        before, after = (_filled(wiring, known, boxes, outputs, f._wiring) for f in (old, new))
        require(is_same(before, wiring), "a rule does not apply in its context")
        wiring = after
    return wiring


def is_same(left: Wiring, right: Wiring) -> bool:
    """Modulo the symmetric monoidal laws, and the associativity and commutativity of copying."""
    return form_up_to_copies(left) == form_up_to_copies(right)


def _filled(like: Wiring, known: list[Box], boxes: Any, outputs: Any, part: Wiring) -> Wiring:
    types, steps = list(like.source_types), list[Step]()
    for name, branches, *sources in boxes:
        box = Block("part", part) if name == HOLE else known[name]
        box = resized(box, branches) if family_of(box) and 1 < branches < 10**6 else box
        require(tuple(types[wire] for wire in sources) == box.sources, "a box has the wrong wires")
        add_step(steps, types, box, tuple(sources))
    used = [*(wire for step in steps for wire in step.sources), *outputs]
    require(sorted(used) == list(range(len(types))), "a wire is not used exactly once")
    return Wiring(tuple(types), like.parameters, like.n_inputs, tuple(steps), tuple(outputs)).flat
