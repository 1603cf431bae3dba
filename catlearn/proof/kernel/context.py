"""The steps of a proof, and the context of known facts that they add to.

Two things can be known: that terms are equal, and that a term lies in a range. Each step checks its
own premises, and raises `RejectedError` if they are not known. `STEPS` lists the steps under the
names that certificates use.

A *kink* is a term at whose zeros some box has no derivative, as x is for relu(x).
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, final

from catlearn.proof.kernel.algebra import KEEP, OPEN, OPEN_ALL, Algebra
from catlearn.proof.kernel.arrays.entries import Entries, Shapes, replay_advice
from catlearn.proof.kernel.bounds import bounds, from_args
from catlearn.proof.kernel.conditions import always_used, condition_of, is_seldom_zero
from catlearn.proof.kernel.inverses import instantiate
from catlearn.proof.kernel.ranges import NONZERO, REALS, Range, exactly, with_signs
from catlearn.proof.kernel.rejection import require
from catlearn.proof.kernel.rules import RULES, Equal, Fact, Lies
from catlearn.proof.kernel.terms import Port, Term, entrywise_subterms, gap, sign

Step = Sequence[Any]  # a name in STEPS, and that method's arguments
MOST_PRODUCTS = 4_000_000  # in one step of algebra


@dataclass
class Setting:
    """What the claim allows a proof to use, and what it has used. All its cases share one."""

    kinks: set[Term] = field(default_factory=set)  # those that a step may assume to be nonzero
    pinned: set[Term] = field(default_factory=set)  # the terms that the hypotheses mention
    shapes: Shapes = field(default_factory=Shapes)
    # For each inverse rule that may be used, its variables, and its premises and conclusion.
    lemmas: dict[str, tuple[list[Term], list[Fact]]] = field(default_factory=dict)
    off_kinks: dict[Term, None] = field(default_factory=dict)  # the kinks avoided, in order


@final
class Context:
    """The facts that hold at every point that meets the assumptions made so far."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.is_absurd = False  # what is assumed holds nowhere, so anything follows
        self.at_one_entry = False  # in a case on an array: other entries may be in other cases
        self._parent: dict[Term, Term] = {}  # classes of equal terms, as a union-find forest
        self._ranges: dict[Term, Range] = {}  # by the root of each class
        self._used: set[Term] = set()  # terms without whose value the sides have none

    def run(self, steps: Iterable[Step]) -> None:
        """Check each step in turn, and add its conclusion."""
        for name, *args in steps:
            method, *kinds = STEPS[name]
            require(list(map(type, args)) == kinds, f"{name} has the wrong arguments")
            if not self.is_absurd:
                method(self, *args)

    def same(self, first: Term, second: Term) -> bool:
        """Return whether two terms are known to be equal."""
        return first is second or self.is_absurd or self._root(first) is self._root(second)

    def range(self, term: Term) -> Range:
        """Return the narrowest range in which a term is known to lie."""
        return self._ranges.get(self._root(term), REALS) & bounds(term)

    def holds(self, fact: Fact | bool) -> bool:
        """Return whether a fact is known."""
        if isinstance(fact, Equal):
            return self.same(fact.left, fact.left.graph.lifted(fact.right))
        return fact if isinstance(fact, bool) else self.range(fact.term).inside(fact.range)

    def in_domain(self, term: Term) -> bool:
        """Return whether a term's own condition, such as x ≠ 0 for 1/x, is known to hold."""
        need = condition_of(term)
        return need is None or self.range(need.term).inside(need.range)

    def is_used(self, term: Term) -> bool:
        """Return whether the sides are known to have no value unless this term has one."""
        return term in self._used

    # What may be assumed without proof.

    def assume_values(self, roots: Iterable[Term], *, through_arrays: bool = True) -> None:
        """Assume that the roots have values, and so the conditions of all that they always use.

        This is sound because a claim is only about the points where both sides have values.
        """
        for term in always_used(roots, through_arrays=through_arrays):
            if term not in self._used:
                self._used.add(term)
                if (need := condition_of(term)) is not None:
                    self.assume(Lies(need.term, need.range))

    def assume(self, fact: Fact) -> None:
        """Add a fact without checking it. The caller answers for its truth."""
        if isinstance(fact, Equal):
            self._merge(fact.left, fact.left.graph.lifted(fact.right))
            return
        known = self.range(fact.term) & fact.range
        if fact.term.whole:
            known = known.integers()
        self._ranges[self._root(fact.term)] = known
        self.is_absurd |= not known.signs
        if known.point is not None:
            self._merge(fact.term, fact.term.graph.number(known.point))

    def case(self, term: Term, its_sign: int) -> Context:
        """Return a copy of this context that also assumes `term` to have the sign −1, 0 or 1."""
        inner = copy(self)
        inner._parent, inner._ranges = dict(self._parent), dict(self._ranges)
        inner._used = set(self._used)
        inner.at_one_entry |= term.wide
        inner.assume(Lies(term, with_signs((its_sign,))))
        return inner

    # The steps.

    def algebra(self, first: Term, second: Term, hints: str, relations: list[Any]) -> None:
        """Conclude that two terms are equal by the laws of a field.

        `hints` has a letter for each choice that `Algebra` meets. Each of `relations` is a whole
        power tᵏ and a term that is known to equal it, which may then replace it.
        """
        known = {}
        for power, value in relations:
            is_whole_power = (
                power.op == "power" and power.label.denominator == 1 and power.label > 1
            )
            require(is_whole_power and self.same(power, value), "a relation is not known")
            known[power.args[0]] = int(power.label), value
        algebra = Algebra(self.in_domain, MOST_PRODUCTS, known)
        require(equal_by(algebra, first, second, hints), "algebra")
        self._merge(first, second)

    def congruence(self, first: Term, second: Term) -> None:
        """Conclude that f(a, …) = f(b, …) from a = b, …, since every operation is a function.

        An array operation reads other entries too, so its arguments must be equal in all of them.
        """
        require(first.op == second.op and first.label == second.label, "the operations differ")
        for a, b in zip(first.args, second.args, strict=True):
            require(self.same(a, b), "the arguments are not known to be equal")
            require(a is b or (self.reaches(first, a) and self.reaches(first, b)), "one entry only")
        self._merge(first, second)

    def reaches(self, term: Term, arg: Term) -> bool:
        """Return whether what is known of `arg` holds of every entry of it that `term` reads.

        It does not in a case on an array: "x > 0 in this entry" says nothing about the sum of x.
        """
        return term.is_entrywise or not (self.at_one_entry and arg.wide)

    def rule(self, name: str, args: list[Any]) -> None:
        """Conclude an instance of a rule in `RULES`, or of a lemma, whose premises are known."""
        require(all(isinstance(arg, Term) for arg in args), "a rule applies to terms")
        *premises, conclusion = self.statement(name, args)
        require(all(map(self.holds, premises)), f"a premise of {name} is not known")
        assert not isinstance(conclusion, bool)
        self.assume(conclusion)

    def statement(self, name: str, args: Sequence[Term]) -> Sequence[Fact | bool]:
        """Return the premises of a rule or a lemma at these arguments, and last its conclusion."""
        if name in RULES:
            return RULES[name](*args)
        variables, lemma = self.setting.lemmas[name]
        return instantiate(lemma, dict(zip(variables, args, strict=True)))

    def bound(self, term: Term) -> None:
        """Conclude a range for a term from those of its arguments, by interval arithmetic."""
        self.assume(Lies(term, self.from_args(term)))

    def from_args(self, term: Term) -> Range:
        """Return the range that the step `bound` would conclude."""
        args = [self.range(arg) if self.reaches(term, arg) else bounds(arg) for arg in term.args]
        return from_args(term, args)

    def signs(self, term: Term) -> None:
        """Conclude that x has one of the signs that sign(x) may have, since the two agree."""
        self.assume(Lies(term, with_signs(self.range(sign(term)).signs)))

    def branch(self, term: Term) -> None:
        """Conclude that a switch equals its branch, if all that it may take are known equal.

        If there is just one such branch, and the sides need the switch to have a value, then they
        need the branch to have one. A "provided" term equals its first argument by definition.
        """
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
        """Conclude that a term equals its `distribute` over the argument at `position`."""
        self._merge(term, distribute(term, int(position)))

    def symmetry(self, term: Term, other: Term) -> None:
        """Conclude that two tensors are equal which differ by swapping vectors on one port.

        This is Schwarz's theorem that mixed partial derivatives commute.
        """
        require(term.op == other.op == "tensor" and term.label == other.label, "not one tensor")
        n_point = len(term.args) - len(term.label.legs)

        def contractions(tensor: Term) -> list[tuple[Port, int]]:
            vectors = (arg.index for arg in tensor.args[n_point:])
            return sorted(zip(tensor.label.legs, vectors, strict=True))

        is_same_point = term.args[:n_point] == other.args[:n_point]
        require(is_same_point and contractions(term) == contractions(other), "other legs")
        self._merge(term, other)

    def indices(self, pairs: list[Any], facts: list[Any], advice: str) -> None:
        """Conclude that the terms of each pair are equal, by writing them in index notation.

        The known ranges of the terms in `facts` may be used. `advice` is a JSON list of the answers
        to the questions that `arrays` asks, such as which move to make. Every answer is sound or is
        rejected.
        """
        require(not self.at_one_entry, "a case about one entry says nothing of the others")
        ranges = {term: self.range(term) for term in facts}
        entries = Entries(self.setting.shapes, ranges, replay_advice(json.loads(advice)))
        for first, second in pairs:
            require(not entries.difference(first, second), "the forms differ")
            self._merge(first, second)

    def cases(self, term: Term, first: Term, second: Term, proofs: list[Any]) -> None:
        """Conclude first = second from proofs for term < 0, term = 0 and term > 0.

        The three cases cover every point. Nothing else that is shown within a case is kept.
        """
        for its_sign, steps in zip((-1, 0, 1), proofs, strict=True):
            inner = self.case(term, its_sign)
            inner.run(steps)
            require(inner.same(first, second), "a case is left open")
        self._merge(first, second)

    def off_kink(self, kink: Term) -> None:
        """Assume that a kink is not zero, and record that as a condition of the proof.

        The condition must leave out only a set of measure zero, so that it cannot hide a region
        where the sides differ.
        """
        require(self.may_avoid(kink), "this is no kink, or it may cover a region")
        self.setting.off_kinks[self._resolve_switches(kink)] = None
        self.assume(Lies(kink, NONZERO))

    def may_avoid(self, kink: Term) -> bool:
        """Return whether the step `off_kink` accepts this term."""
        return kink in self.setting.kinks and is_seldom_zero(
            self._resolve_switches(kink), self.setting.pinned
        )

    def _resolve_switches(self, root: Term) -> Term:
        """Return a term with each switch whose branch is known here replaced by that branch."""
        resolved: dict[Term, Term] = {}
        for term in entrywise_subterms([root]):
            signs = self.range(gap(term)).signs if term.op == "switch" else ()
            branches = {term.args[3 + each] for each in signs}
            if len(branches) == 1:
                resolved[term] = resolved[branches.pop()]
            elif term.op == "provided":
                resolved[term] = resolved[term.args[0]]
            elif term.is_entrywise:
                resolved[term] = term.with_args(resolved[arg] for arg in term.args)
            else:
                resolved[term] = term
        return resolved[root]

    def _root(self, term: Term) -> Term:
        """Return the representative of a term's class, and shorten the path to it."""
        parent = self._parent
        while term in parent:
            above = parent[term]
            parent[term] = parent.get(above, above)
            term = above
        return term

    def _merge(self, first: Term, second: Term) -> None:
        """Record that two terms are equal, and intersect their ranges.

        A number becomes the root of the joined class, and otherwise the older root does.
        """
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


# For each name in a certificate, the method that checks the step, and the types of its arguments.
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


def equal_by(
    algebra: Algebra, first: Term, second: Term, hints: str, *, modulo_two: bool = False
) -> bool:
    """Return whether these hints show two terms equal, with none left over.

    Once the hints run out, every further term is kept.
    """
    require(set(hints) <= {KEEP, OPEN, OPEN_ALL}, "an unknown hint")
    remaining = iter(hints)
    is_equal = algebra.equal(first, second, lambda *_: next(remaining, KEEP), modulo_two=modulo_two)
    return is_equal and next(remaining, None) is None


def linear_positions(term: Term) -> range:
    """Return the arguments in each of which, alone, a "box" or "tensor" term is linear."""
    if term.op == "tensor":
        return range(len(term.args) - len(term.label.legs), len(term.args))
    box = term.label.box
    is_linear = box.linearity == "multilinear" or (
        box.linearity == "linear" and len(box.operands) == 1
    )
    return box.operands if is_linear else range(0)


def distribute(term: Term, position: int) -> Term:
    """Return a term equal to this one, by its linearity in the argument at `position`.

    That is f(a + b) = f(a) + f(b), or f(c·a) = c·f(a) for factors c that are not arrays. For a box
    that is linear in all its operands together, it is also f(0, …, 0) = 0.
    """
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
