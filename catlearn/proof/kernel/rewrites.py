"""Checking a chain of rewrites. No matching is trusted: each step brings its own context.

A step is [rule, is reversed, boxes, outputs]. The boxes and outputs are its *context*, a diagram
with one hole. With one side of the rule in the hole it must be the diagram so far, and with the
other it is the next. This is sound because equal morphisms stay equal under composition and
product.

A certificate is a dict of plain data:

    left, right   the steps from each side of the claim
    order         how the parameters of the two ends are matched, if the ends are one diagram
    algebra       otherwise, a certificate that the ends are equal maps
    rules         by rule, a certificate that it holds; a rule with none is assumed
    domain        a certificate for the chain's domain, which gives its conditions; without one, a
                  rule that has conditions is assumed too

In `Free`, diagrams may be the same only modulo structure. Each step then ends with a bijection from
its filled context to the diagram so far, and the certificate has two more items:

    laws          the rules whose monoids and comonoids are structure too
    bijection     from the end of the left chain to that of the right
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, final

from catlearn._pickles import picklable
from catlearn.categories.rules import Rule
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import reorder_parameters
from catlearn.diagram.copies import family_of, resize_copy
from catlearn.diagram.fusion.dots import Structure
from catlearn.diagram.fusion.labelling import form_up_to_copies
from catlearn.diagram.unification import Values, Variables, may_stand_for
from catlearn.diagram.wiring import Block, Step, Wiring, add_step
from catlearn.errors import CatlearnError
from catlearn.primitives.scan import Scan
from catlearn.proof.kernel.certificate import MALFORMED, Proof, check
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.claim_reductions import are_alike
from catlearn.proof.kernel.conditions import KINK
from catlearn.proof.kernel.domains import Domain, wire_order
from catlearn.proof.kernel.rejection import RejectedError, require
from catlearn.proof.kernel.structure import check_bijection, structure_from

HOLE = -1  # in a context, in place of the number of a box
_PENDING = object()  # in place of the certificate for a domain; no plain data is equal to it


@picklable
@final
@dataclass(frozen=True, eq=False)
class ByRules:
    """The assertion that `claim` follows from `rules`.

    Where rule k came from an earlier proof, ``lemmas[k]`` is what that proof was about.
    `instances` and `more_boxes` assert nothing. They are only more things that a step may name: a
    rule with values for its variables, numbered after the rules, and any box.
    """

    claim: Statement
    rules: tuple[Rule, ...]
    lemmas: tuple[Statement | ByRules | None, ...] = ()
    instances: tuple[tuple[int, Values], ...] = ()
    more_boxes: tuple[Box, ...] = ()

    @property
    def relation(self) -> str:
        """ "==", or "<=" if the claim is that the left side is at most the right."""
        return self.claim.relation

    def number_of(self, rule: Rule) -> tuple[int, bool]:
        """Return the number of a rule or an instance, and whether it is that one reversed."""
        if general := (rule._original or rule)._general:
            k, is_reversed = self.number_of(general[0])
            number = len(self.rules) + self.instances.index((k, general[1]))
            return number, is_reversed != (rule._original is not None)
        if rule.relation != "==":  # whose reverse is no rule, even if it looks like one
            return self.rules.index(rule._original or rule), rule._original is not None
        is_reversed = rule not in self.rules
        return self.rules.index(rule._turn() if is_reversed else rule), is_reversed

    def rule_at(self, number: int) -> tuple[int, Rule]:
        """Return the position of the rule that a step names, and that rule or its instance."""
        require(number >= 0, "there is no such rule")
        if number < len(self.rules):
            return number, self.rules[number]
        k, values = self.instances[number - len(self.rules)]
        rule = self.rules[k]
        fits = all(x in rule._variables and may_stand_for(x, value) for x, value in values)
        instance = rule._at(values) if fits else None
        if instance is None:
            raise RejectedError("a rule has no such instance")
        return k, instance

    def subject_of(self, k: int) -> Statement | ByRules:
        """Return what a certificate for rule k is about."""
        lemma = self.lemmas[k] if k < len(self.lemmas) else None
        return lemma or statement_of(self.rules[k])

    def boxes(self) -> list[Box]:
        """Return the boxes that a step may name, by position.

        One copy box stands for its whole *family*, which is that copy with any number of branches.
        """
        sides = [self.claim.lhs, self.claim.rhs]
        for rule in self.rules:
            sides += [rule.lhs, rule.rhs]
        found = (step.box for side in sides for step in side._wiring.flat.steps)
        return [*dict.fromkeys(family_of(box) or box for box in found), *self.more_boxes]

    def between(self, left: Wiring, right: Wiring) -> Statement:
        """Return the claim with these diagrams as its sides."""
        make = self.claim.lhs._from_wiring
        return replace(self.claim, lhs=make(left), rhs=make(right))


class Grounds(NamedTuple):
    """What a checked proof shows: two `sides` are equal on a `domain`, given `assumed` rules."""

    sides: tuple[Wiring, Wiring] | None  # with their parameters in one order, if wires can be
    domain: Statement | None  # None in Free, whose boxes have no values
    assumed: list[Rule]
    proofs: list[Proof]  # all the algebra that it rests on
    conditions: Proof | None  # a proof whose conditions are those of the domain


def grounds_of(subject: Statement | ByRules, certificate: Any) -> Grounds:
    """Check a proof by algebra or by rewrites and return its grounds, or raise `RejectedError`."""
    try:
        if isinstance(subject, ByRules):
            return _check_chain(subject, **certificate)
        proof = check(subject, certificate)
        domain, sides = _domain_and_sides(subject, proof.reading.order or (), proof)
        return Grounds(sides, domain.statement(), [], [proof], proof)
    except (*MALFORMED, CatlearnError) as failure:
        raise RejectedError(f"the certificate is malformed: {failure}") from failure


def domain_of(subject: ByRules, certificate: Any) -> Statement:
    """Return the claim for which a chain's certificate still needs a proof under "domain"."""
    domain = grounds_of(subject, certificate | {"domain": _PENDING}).domain
    assert domain is not None
    return domain


def _check_chain(
    subject: ByRules,
    left: Any,
    right: Any,
    order: Any,
    algebra: Any,
    rules: Any,
    domain: Any = None,
    laws: Any = (),
    bijection: Any = None,
) -> Grounds:
    """Check a chain of rewrites. The arguments after `subject` are the certificate's items."""
    claim, order = subject.claim, tuple(order)
    structure = None
    if bijection is not None:
        require(not claim.lhs._has_meaning, "only Free has structure")
        structure = structure_from([subject.rule_at(k)[1] for k in laws])
    _check_directions(subject, left, right)
    ends = (
        replay_rewrites(subject, claim.lhs._wiring, left, structure),
        replay_rewrites(subject, claim.rhs._wiring, right, structure),
    )
    if algebra is None:
        proof = None
        require(may_meet_in(claim, order), "the parameters may not be matched so")
        _check_same(ends[0], _reorder(ends[1], order), structure, bijection)
    else:
        proof = check(subject.between(*ends), algebra)
        order = proof.reading.order or ()

    used = sorted({subject.rule_at(k)[0] for k in (*laws, *(step[0] for step in (*left, *right)))})
    shown = {k: _check_rule(subject, k, rules[str(k)]) for k in used if rules.get(str(k))}
    if domain is None:
        shown = {k: each for k, each in shown.items() if not has_conditions(each)}
    assumed = [subject.rules[k] for k in used if k not in shown]
    proofs = [] if proof is None else [proof]
    for each in shown.values():
        assumed += each.assumed
        proofs += each.proofs
    if not claim.lhs._has_meaning:
        aligned = claim.lhs._wiring, _reorder(claim.rhs._wiring, order)
        return Grounds(aligned, None, assumed, [], None)

    where, sides = _domain_and_sides(claim, order, proof)
    for side, (f, steps) in enumerate(((claim.lhs, left), (claim.rhs, right))):
        if proof is not None:
            where.add_side(f._from_wiring(ends[side]), side)
        for k, context in _iter_contexts(subject, f._wiring, steps):
            if k in shown and (needs := shown[k].domain) is not None:
                where.add_use(needs, context, side, is_two_way=f._is_two_way)
    statement = where.statement()
    conditions = None if domain in (None, _PENDING) else check(statement, domain)
    return Grounds(sides, statement, list(dict.fromkeys(assumed)), proofs, conditions)


def _reorder(wiring: Wiring, order: Order) -> Wiring:
    """Reorder the parameters. A wiring that does not change keeps what is memoised with it."""
    return wiring if order == tuple(sorted(order)) else reorder_parameters(wiring, order)


def _check_directions(subject: ByRules, left: Any, right: Any) -> None:
    """Check that an inequality is used only to go up from the left side, or down from the right."""
    for steps, is_right in ((left, False), (right, True)):
        for number, is_reversed, *_ in steps:
            if subject.rule_at(number)[1].relation != "==":
                is_allowed = subject.relation == "<=" and bool(is_reversed) == is_right
                require(is_allowed, "an inequality is used the wrong way")


def _check_same(left: Wiring, right: Wiring, structure: Structure | None, bijection: Any) -> None:
    """Check that two diagrams are the same, or with a `structure`, that they are modulo that."""
    if structure is None:
        require(is_same(left, right), "two diagrams that must be the same differ")
    else:
        check_bijection(left, right, structure, bijection)


def _check_rule(subject: ByRules, k: int, certificate: Any) -> Grounds:
    """Check the certificate for rule k, and that what it proves is that rule."""
    found, rule = grounds_of(subject.subject_of(k), certificate), subject.rules[k]
    stated = rule.lhs._wiring, rule.rhs._wiring
    cells = cells_of(rule)
    if cells and found.sides and all(map(is_same, found.sides, cells)):
        # By induction, loops are equal whose cells are equal everywhere.
        require(not has_conditions(found), "the cells are equal only under conditions")
        return found._replace(sides=stated, domain=None)
    require(found.sides and all(map(is_same, found.sides, stated)), "a lemma is not its rule")
    require(subject.subject_of(k).relation in ("==", rule.relation), "a lemma is an inequality")
    require(rule._variables.isdisjoint(fixed_symbols(found)), "a lemma is for one value only")
    return found


def fixed_symbols(grounds: Grounds) -> Variables:
    """Return the symbols of which a proof assumes something, so that it holds for them alone."""
    return frozenset().union(*(rule._fixed for rule in grounds.assumed))


def cells_of(rule: Rule) -> tuple[Wiring, Wiring] | None:
    """Return the two cells, if each side of a rule is one loop and they differ in nothing else."""
    left, right = rule.lhs._wiring.only_box, rule.rhs._wiring.only_box
    if type(left) is Scan and type(right) is Scan and are_alike(left, right):
        return left.cell, right.cell
    return None


def has_conditions(rule: Grounds) -> bool:
    """Return whether a proved rule may hold only on part of its sides' inputs."""
    return rule.domain is not None and (rule.conditions is None or bool(rule.conditions.conditions))


def _domain_and_sides(
    claim: Statement, order: Order, proof: Proof | None
) -> tuple[Domain, tuple[Wiring, Wiring] | None]:
    """Return the domain of a claim's own two sides, and the sides with parameters in one order.

    The sides are None if no order of whole wires matches their parameters.
    """
    in_coordinates = proof is not None and proof.reading.in_coordinates
    domain = Domain(claim, order, in_coordinates=in_coordinates)
    domain.off_kinks |= proof is not None and any(c.reason == KINK for c in proof.conditions)
    by_wire = wire_order(claim, order) if in_coordinates and claim.via is None else order
    if by_wire is None or claim.via is not None:
        return domain, None
    return domain, (claim.lhs._wiring, _reorder(claim.rhs._wiring, by_wire))


def may_meet_in(claim: Statement, order: Order) -> bool:
    """Return whether the claim allows its parameter wires to be matched in this order."""
    is_order = sorted(order) == list(range(claim.rhs._wiring.n_params))
    is_allowed = claim.pairing in (None, order) and claim.via is None
    return is_order and is_allowed and all(order[mine] == theirs for mine, theirs in claim.pinned)


def statement_of(rule: Rule) -> Statement:
    """Return a rule as a claim, with its parameters matched in order."""
    return Statement(rule.lhs, rule.rhs, tuple(range(rule.lhs._wiring.n_params)))


def replay_rewrites(
    subject: ByRules, wiring: Wiring, steps: Sequence[Any], structure: Structure | None = None
) -> Wiring:
    """Check each step in turn, starting from `wiring`, and return the diagram at the end."""
    known = subject.boxes() if steps else []
    for number, is_reversed, boxes, outputs, *bijection in steps:
        _, rule = subject.rule_at(number)
        require(type(rule.lhs) is type(subject.claim.lhs), "a rule is of another category")
        old, new = (rule.rhs, rule.lhs) if is_reversed else (rule.lhs, rule.rhs)
        before = _fill_hole(wiring, known, boxes, outputs, old._wiring).flat
        after = _fill_hole(wiring, known, boxes, outputs, new._wiring).flat
        _check_same(before, wiring, structure, bijection[0] if bijection else None)
        wiring = after
    return wiring


def _iter_contexts(
    subject: ByRules, like: Wiring, steps: Sequence[Any]
) -> Iterator[tuple[int, Wiring]]:
    """Yield the rule of each replayed step, and its context with the old side as a block."""
    known = subject.boxes()
    for number, is_reversed, boxes, outputs in steps:
        rule = subject.rules[number]
        old = rule.rhs if is_reversed else rule.lhs
        yield number, _fill_hole(like, known, boxes, outputs, old._wiring)


def is_same(left: Wiring, right: Wiring) -> bool:
    """Return whether two diagrams are equal by the symmetric monoidal laws and those of copying.

    The laws of copying that count are associativity and commutativity.
    """
    return form_up_to_copies(left) == form_up_to_copies(right)


def _fill_hole(like: Wiring, known: list[Box], boxes: Any, outputs: Any, part: Wiring) -> Wiring:
    """Build a step's context with `part` as a block in its hole, and check that it is a diagram.

    It has the sources of `like`. Each of `boxes` is [position in `known`, number of branches if it
    is a copy, source wires...].
    """
    require([name for name, *_ in boxes].count(HOLE) == 1, "a context has one hole")
    types, steps = list(like.source_types), list[Step]()
    for name, branches, *sources in boxes:
        box = Block("part", part) if name == HOLE else known[name]
        if family_of(box) and 1 < branches < 10**6:
            box = resize_copy(box, branches)
        require(tuple(types[wire] for wire in sources) == box.sources, "a box has the wrong wires")
        add_step(steps, types, box, tuple(sources))
    used = [*(wire for step in steps for wire in step.sources), *outputs]
    require(sorted(used) == list(range(len(types))), "a wire is not used exactly once")
    return Wiring(tuple(types), like.parameters, like.n_inputs, tuple(steps), tuple(outputs))
