"""What is known so far, and the steps that add to it. Each step checks its own premises.

Two things can be known: that terms are equal, and that a term lies in a range.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, final

from catlearn.proof.kernel.algebra import KEEP, OPEN, OPEN_ALL, Algebra
from catlearn.proof.kernel.arrays.entries import Entries, Shapes
from catlearn.proof.kernel.bounds import bounds, from_args
from catlearn.proof.kernel.conditions import always_used, condition_of, is_seldom_zero
from catlearn.proof.kernel.inverses import instance
from catlearn.proof.kernel.ranges import NONZERO, REALS, Range, exactly, with_signs
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.rules import RULES, Equal, Fact, Lies
from catlearn.proof.kernel.terms import Term, gap, sign, subterms

Step = Sequence[Any]  # a name in STEPS, and that method's arguments
MOST_PRODUCTS = 4_000_000  # in one step of algebra


@dataclass
class Setting:
    """What the claim allows, and what of that has been used. Every case of a proof shares it."""

    kinks: set[Term] = field(default_factory=set)
    pinned: set[Term] = field(default_factory=set)  # the terms that the hypotheses mention
    shapes: Shapes = field(default_factory=Shapes)
    lemmas: dict[str, tuple[list[Term], list[Fact]]] = field(default_factory=dict)
    off_kinks: dict[Term, None] = field(default_factory=dict)


@final
class Context:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.is_absurd = False  # what is assumed holds nowhere, so anything follows
        self.at_one_entry = False  # in a case on an array: other entries may be in other cases
        self._parent: dict[Term, Term] = {}  # classes of equal terms, as a union-find forest
        self._ranges: dict[Term, Range] = {}  # by the root of each class
        self._used: set[Term] = set()  # terms without whose value the sides have none

    def run(self, steps: Iterable[Step]) -> None:
        for name, *args in steps:
            method, *kinds = STEPS[name]
            require(list(map(type, args)) == kinds, f"{name} has the wrong arguments")
            if not self.is_absurd:
                method(self, *args)

    def same(self, first: Term, second: Term) -> bool:
        return first is second or self.is_absurd or self._root(first) is self._root(second)

    def range(self, term: Term) -> Range:
        return self._ranges.get(self._root(term), REALS) & bounds(term)

    def holds(self, fact: Fact | bool) -> bool:
        if isinstance(fact, Equal):
            return self.same(fact.left, fact.left.graph.lifted(fact.right))
        return fact if isinstance(fact, bool) else self.range(fact.term).inside(fact.range)

    def in_domain(self, term: Term) -> bool:
        need = condition_of(term)
        return need is None or self.range(need.term).inside(need.range)

    def is_used(self, term: Term) -> bool:
        return term in self._used

    # What may be assumed without proof.

    def assume_values(self, roots: Iterable[Term], *, through_arrays: bool = True) -> None:
        for term in always_used(roots, through_arrays=through_arrays):
            if term not in self._used:
                self._used.add(term)
                if (need := condition_of(term)) is not None:
                    self.assume(Lies(need.term, need.range))

    def assume(self, fact: Fact) -> None:
        if isinstance(fact, Equal):
            self._merge(fact.left, fact.left.graph.lifted(fact.right))
            return
        known = self.range(fact.term) & fact.range
        self._ranges[self._root(fact.term)] = known = known.integers() if fact.term.whole else known
        self.is_absurd |= not known.signs
        if known.point is not None:
            self._merge(fact.term, fact.term.graph.number(known.point))

    def case(self, term: Term, its_sign: int) -> Context:
        inner = copy(self)
        inner._parent, inner._ranges = dict(self._parent), dict(self._ranges)
        inner._used = set(self._used)
        inner.at_one_entry |= term.wide
        inner.assume(Lies(term, with_signs((its_sign,))))
        return inner

    # The steps.

    def algebra(self, first: Term, second: Term, hints: str, relations: list[Any]) -> None:
        """Equal by the laws of a field, and by `relations`: pairs of a power and what it equals."""
        known = {}
        for power, value in relations:
            is_whole_power = (
                power.op == "power" and power.label.denominator == 1 and power.label > 1
            )
            require(is_whole_power and self.same(power, value), "a relation is not known")
            known[power.args[0]] = int(power.label), value
        require(
            equal_by(Algebra(self.in_domain, MOST_PRODUCTS, known), first, second, hints), "algebra"
        )
        self._merge(first, second)

    def congruence(self, first: Term, second: Term) -> None:
        """One operation, on equal arguments."""
        require(first.op == second.op and first.label == second.label, "the operations differ")
        for a, b in zip(first.args, second.args, strict=True):
            require(self.same(a, b), "the arguments are not known to be equal")
            require(a is b or (self.reaches(first, a) and self.reaches(first, b)), "one entry only")
        self._merge(first, second)

    def reaches(self, term: Term, arg: Term) -> bool:
        """Whether what is known of `arg` is known of every entry of it that `term` reads."""
        return term.is_entrywise or not (self.at_one_entry and arg.wide)

    def rule(self, name: str, args: list[Any]) -> None:
        """An instance of a rule from the table, or of a lemma."""
        require(all(isinstance(arg, Term) for arg in args), "a rule applies to terms")
        *premises, conclusion = self.statement(name, args)
        require(all(map(self.holds, premises)), f"a premise of {name} is not known")
        assert not isinstance(conclusion, bool)
        self.assume(conclusion)

    def statement(self, name: str, args: Sequence[Term]) -> Sequence[Fact | bool]:
        if name in RULES:
            return RULES[name](*args)
        variables, lemma = self.setting.lemmas[name]
        return instance(lemma, dict(zip(variables, args, strict=True)))

    def bound(self, term: Term) -> None:
        """A term's range, from those of its arguments."""
        self.assume(Lies(term, self.from_args(term)))

    def from_args(self, term: Term) -> Range:
        args = [self.range(arg) if self.reaches(term, arg) else bounds(arg) for arg in term.args]
        return from_args(term, args)

    def signs(self, term: Term) -> None:
        """A term has the signs that its sign has."""
        self.assume(Lies(term, with_signs(self.range(sign(term)).signs)))

    def branch(self, term: Term) -> None:
        """A switch is the branch that it takes, which then has a value if the switch has."""
        if term.op == "provided":
            self._merge(term, term.args[0])
            return
        require(term.op == "switch", "only a switch has branches")
        if not (signs := self.range(gap(term)).signs):  # what is known of it contradicts its bounds
            self.is_absurd = True
            return
        first, *others = (term.args[3 + each] for each in signs)
        require(all(self.same(first, other) for other in others), "the branch is not known")
        self._merge(term, first)
        if term in self._used and set(others) <= {first}:
            self.assume_values([first], through_arrays=False)

    def linear(self, term: Term, position: str) -> None:
        """Sums and scalar factors come out of an argument in which an operation is linear."""
        self._merge(term, distribute(term, int(position)))

    def symmetry(self, term: Term, other: Term) -> None:
        """Mixed partial derivatives commute: vectors on legs of one port may change places."""
        require(term.op == other.op == "tensor" and term.label == other.label, "not one tensor")
        first = len(term.args) - len(term.label.legs)
        legs = (
            sorted(zip(t.label.legs, (a.index for a in t.args[first:]), strict=True))
            for t in (term, other)
        )
        require(term.args[:first] == other.args[:first] and next(legs) == next(legs), "other legs")
        self._merge(term, other)

    def indices(self, pairs: list[Any], facts: list[Any], advice: str) -> None:
        """Equal in index notation, given the ranges of `facts`. `advice` lists the moves."""
        require(not self.at_one_entry, "a case about one entry says nothing of the others")
        answers, ranges = iter(json.loads(advice)), {term: self.range(term) for term in facts}
        entries = Entries(self.setting.shapes, ranges, lambda *_: next(answers, None))
        for first, second in pairs:
            require(not entries.difference(first, second), "the forms differ")
            self._merge(first, second)

    def cases(self, term: Term, first: Term, second: Term, proofs: list[Any]) -> None:
        """Equal where a term is negative, where it is zero, and where it is positive."""
        for its_sign, steps in zip((-1, 0, 1), proofs, strict=True):
            inner = self.case(term, its_sign)
            inner.run(steps)
            require(inner.same(first, second), "a case is left open")
        self._merge(first, second)

    def off_kink(self, kink: Term) -> None:
        """Leave out where a box has no derivative, if that is a set of measure zero."""
        require(self.may_avoid(kink), "this is no kink, or it may cover a region")
        self.setting.off_kinks[self._piece(kink)] = None
        self.assume(Lies(kink, NONZERO))

    def may_avoid(self, kink: Term) -> bool:
        return kink in self.setting.kinks and is_seldom_zero(self._piece(kink), self.setting.pinned)

    def _piece(self, root: Term) -> Term:
        """A term as it is in the case at hand, with each switch that is decided as its branch."""
        found: dict[Term, Term] = {}
        for term in subterms([root], lambda each: each.args if each.is_entrywise else ()):
            signs = self.range(gap(term)).signs if term.op == "switch" else ()
            taken = {term.args[3 + each] for each in signs}
            if len(taken) == 1 or term.op == "provided":
                found[term] = found[taken.pop() if taken else term.args[0]]
            else:
                found[term] = (
                    term.with_args(map(found.__getitem__, term.args)) if term.is_entrywise else term
                )
        return found[root]

    def _root(self, term: Term) -> Term:
        parent = self._parent
        while term in parent:
            above = parent[term]
            parent[term] = parent.get(above, above)
            term = above
        return term

    def _merge(self, first: Term, second: Term) -> None:
        """A number is the root of its class, and otherwise the older term is."""
        root, other = self._root(first), self._root(second)
        if root is other:
            return
        if (other.op != "number", other.index) < (root.op != "number", root.index):
            root, other = other, root
        self._parent[other] = root
        known = self._ranges.get(root, REALS) & self._ranges.pop(other, REALS)
        if root.op == "number":
            known &= exactly(root.label) & bounds(other)
        if known is not REALS:
            self._ranges[root] = known
            self.is_absurd |= not known.signs


STEPS: dict[str, tuple[Any, ...]] = {
    "algebra": (Context.algebra, Term, Term, str, list),
    "congruence": (Context.congruence, Term, Term),
    "rule": (Context.rule, str, list),
    "bound": (Context.bound, Term),
    "signs": (Context.signs, Term),
    "branch": (Context.branch, Term),
    "linear": (Context.linear, Term, str),
    "symmetry": (Context.symmetry, Term, Term),
    "indices": (Context.indices, list, list, str),
    "cases": (Context.cases, Term, Term, Term, list),
    "off a kink": (Context.off_kink, Term),
}


def equal_by(algebra: Algebra, first: Term, second: Term, hints: str, two: bool = False) -> bool:
    require(set(hints) <= {KEEP, OPEN, OPEN_ALL}, "an unknown hint")
    remaining = iter(hints)
    is_equal = algebra.equal(first, second, lambda *_: next(remaining, KEEP), modulo_two=two)
    return is_equal and next(remaining, None) is None


def linear_positions(term: Term) -> range:
    """The arguments in each of which, alone, an array operation or a derivative is linear."""
    if term.op == "tensor":
        return range(len(term.args) - len(term.label.legs), len(term.args))
    box = term.label.box
    is_linear = box.linearity == "multilinear" or (
        box.linearity == "linear" and len(box.operands) == 1
    )
    return box.operands if is_linear else range(0)


def distribute(term: Term, position: int) -> Term:
    graph, arg = term.graph, term.args[position]
    is_linear = term.op == "box" and term.label.box.linearity == "linear"
    if is_linear and all(term.args[k] is graph.zero for k in term.label.box.operands):
        return graph.zero
    require(not term.is_entrywise and position in linear_positions(term), "it is not linear there")

    def at(value: Term) -> Term:
        return term.with_args((*term.args[:position], value, *term.args[position + 1 :]))

    if arg.op == "add":
        return graph.add(*map(at, arg.args))
    factors = arg.args if arg.op == "multiply" else (arg,)
    inside = at(graph.multiply(*(factor for factor in factors if factor.wide)))
    return graph.multiply(inside, *(factor for factor in factors if not factor.wide))
