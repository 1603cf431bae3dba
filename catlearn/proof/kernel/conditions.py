"""Conditions: where a side has a value. These and the user's hypotheses are all that is assumed.

A condition may be assumed only if the side has no value without it. That leaves out a branch that
may not be taken, and the argument of a box that may drop entries. The conditions of those are still
reported, each under its *guards*: the comparisons that hold wherever its term is used.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from catlearn.diagram.dims import Dim
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Pad, Scatter, Slice, Take
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.layout import Concatenate, Reshape, Split, Transpose
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, Reduction, Softmax
from catlearn.primitives.roll import Roll
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.square_matrices import MatrixFunction
from catlearn.primitives.windows import OverlapAdd
from catlearn.proof.kernel.bounds import bounds, from_args
from catlearn.proof.kernel.functions import FUNCTIONS
from catlearn.proof.kernel.ranges import NONNEGATIVE, NONZERO, POSITIVE, REALS, Range, with_signs
from catlearn.proof.kernel.terms import Term, subterms

_ANY_SIGN = frozenset((-1, 0, 1))
# The boxes whose output has a value only if every entry of every argument has one.
_USE_EVERY_ENTRY = (
    *(Concatenate, Contract, Kronecker, MatrixFunction, OverlapAdd, Pad, Reduction),
    *(Reshape, Roll, Scatter, Shuffle, Transpose),
)
# The boxes of whose output each entry needs some entry of the first argument.
_USE_SOME_ENTRY = (
    *(Contract, Kronecker, MatrixFunction, Reduction),
    *(Reshape, Roll, Shuffle, Slice, Split, Take, Transpose),
)


# The reasons for conditions that were stated, and not derived from the boxes.
GIVEN, SHAPES, DECLARED, TYPE = "given", "for the shapes", "declared", "its type"
KINK = "off a kink, where there is no derivative"


class Guard(NamedTuple):
    """The comparison that `left` minus `right` has one of these signs."""

    left: Term
    right: Term
    signs: frozenset[int]


class Condition(NamedTuple):
    """The condition that `term` has a value, which lies in `range`.

    Unless `always`, that is needed only where the value is used, and there all its `guards` hold.
    `reason` is shown to the user.
    """

    term: Term
    range: Range
    reason: str
    always: bool = True
    guards: tuple[Guard, ...] = ()

    @property
    def is_derived(self) -> bool:
        """Whether it comes from the boxes, and not from a hypothesis, a shape or a type."""
        return not self.reason.startswith((GIVEN, SHAPES, DECLARED, TYPE))


def condition_of(term: Term) -> Condition | None:
    """Return what a term needs in order to have a value, beyond values for its arguments.

    Of a function that the kernel does not know, the condition is just that the term itself has a
    value.
    """
    op, label = term.op, term.label
    if op == "provided":
        return Condition(term.args[1], *label)
    if op == "power" and label.denominator != 1:
        return Condition(term.args[0], POSITIVE if label < 0 else NONNEGATIVE, "under a root")
    if op == "power" and label < 0:
        return Condition(term.args[0], NONZERO, "a divisor")
    if op == "function" and term.args and FUNCTIONS[label].domain is not REALS:
        return Condition(term.args[0], FUNCTIONS[label].domain, f"the argument of {label}")
    if op == "foreign" or (op == "box" and not (label.is_total or _is_total(label.box))):
        return Condition(term, REALS, "a function of which the prover knows nothing")
    return None


def always_used(roots: Iterable[Term], *, through_arrays: bool = True) -> list[Term]:
    """Return the terms that must have a value in every entry for the roots to have values.

    A switch always uses the two terms that it compares, but none of its branches. Without
    `through_arrays`, the arguments of array operations are left out.
    """

    def parts(term: Term) -> Sequence[Term]:
        if term.is_entrywise:
            return term.args[:2] if term.op == "switch" else term.args
        uses_all = term.op == "tensor" or isinstance(term.label.box, _USE_EVERY_ENTRY)
        return term.args if through_arrays and uses_all else ()

    found = subterms(roots, parts)
    while through_arrays and (matrices := set(_whole_matrices(found)).difference(found)):
        found = subterms([*found, *matrices], parts)
    return found


def _whole_matrices(used: Sequence[Term]) -> list[Term]:
    """Return the matrices of whose inverse or determinant these terms need at least one entry.

    One entry of an inverse, such as a trace takes, needs the whole matrix to be invertible.
    """

    def parts(term: Term) -> Sequence[Term]:
        if term.is_entrywise:
            return term.args[:2] if term.op == "switch" else term.args
        if term.op != "box" or not isinstance(term.label.box, _USE_SOME_ENTRY):
            return ()
        return term.args if isinstance(term.label.box, Contract | Kronecker) else term.args[:1]

    boxes = (term for term in subterms(used, parts) if term.op == "box")
    return [
        term.args[0]
        for term in boxes
        if isinstance(term.label.box, MatrixFunction) and len(term.label.box.wire.shape) == 2
    ]


def conditions_of(roots: Sequence[Term], given: Sequence[Condition]) -> list[Condition]:
    """Return `given`, and then the conditions under which the roots have values.

    A condition is left out if interval arithmetic derives it from earlier ones.
    """
    terms, found = subterms(roots), list(given)
    needs = {term: need for term in terms if (need := condition_of(term)) is not None}
    if not needs:
        return found
    always, guards = set(always_used(roots)), _guards_by_term(terms, roots)
    stated = {each.term: each.range for each in given}
    known: dict[Term, Range] = {}
    compared_pairs = [pair for term in needs for pair in guards[term]]
    for term in subterms(chain(needs, *compared_pairs)):
        known[term] = from_args(term, [known[arg] for arg in term.args]) & stated.get(term, REALS)
        if term in needs and term in always:
            about, allowed = needs[term].term, needs[term].range
            if about is term or not known[about].inside(allowed):
                found.append(needs[term])
                if (known[about] & allowed).signs:
                    known[about] &= allowed
    for term, need in needs.items():
        if term not in always:
            tests = [Guard(*pair, signs) for pair, signs in guards[term].items()]
            found += _branch_conditions(need, tests, known, is_of_itself=need.term is term)
    return list(dict.fromkeys(found))


def _branch_conditions(
    need: Condition, guards: list[Guard], known: dict[Term, Range], *, is_of_itself: bool
) -> list[Condition]:
    """Return a condition that applies only under its guards, in a list of one or none.

    There is none if the guards cannot hold, or if they imply the condition. Guards that always hold
    are dropped. `is_of_itself` says that the condition is only that the term has a value, which no
    range can show.
    """
    open_guards = []
    for guard in guards:
        possible = set((known[guard.left] - known[guard.right]).signs)
        if not possible & guard.signs:
            return []
        if not possible <= guard.signs:
            open_guards.append(guard)
    if not is_of_itself and _range_under(need.term, guards, known).inside(need.range):
        return []
    return [need._replace(always=False, guards=tuple(open_guards))]


def _range_under(root: Term, guards: list[Guard], known: dict[Term, Range]) -> Range:
    """Return a range for a term at the entries where the guards hold."""
    compared = [term for guard in guards for term in (guard.left, guard.right)]
    # A term that is older than all the compared ones cannot contain any of them.
    oldest = min((term.index for term in compared if not _is_number(term)), default=root.index)
    here: dict[Term, Range] = {}
    for term in subterms([root], lambda t: t.args if t.is_entrywise and t.index > oldest else ()):
        found = known[term]
        if term.is_entrywise and term.args and term.index > oldest:
            found &= from_args(term, [here[arg] for arg in term.args])
        for guard in guards:
            found = _narrow_by_guard(term, found, guard, known)
        here[term] = found
    return here[root]


def _narrow_by_guard(term: Term, found: Range, guard: Guard, known: dict[Term, Range]) -> Range:
    """Narrow `found`, a term's range, if the term is a side of the guard or their difference."""
    left, right, signs = guard
    gap = with_signs(tuple(signs))
    if term is left:
        found, other = found & (known[right] + gap), right
    elif term is right:
        found, other = found & (known[left] - gap), left
    elif _is_difference(term, left, right):
        return found & gap
    elif _is_difference(term, right, left):
        return found & -gap
    else:
        return found
    # A sum of ranges forgets that zero was taken out.
    return found & NONZERO if other is term.graph.zero and 0 not in signs else found


def _is_number(term: Term) -> bool:
    return term.op == "number"


def _is_difference(term: Term, first: Term, second: Term) -> bool:
    """Return whether a term is written as `first` minus `second`."""
    if term.op != "add" or len(term.args) != 2 or first not in term.args:
        return False
    other = term.args[1] if term.args[0] is first else term.args[0]
    if _is_number(other) and _is_number(second):
        return other.label == -second.label
    return (
        other.op == "multiply"
        and set(other.args) == {second, term.graph.minus_one}
        and len(other.args) == 2
    )


_Guards = dict[tuple[Term, Term], frozenset[int]]  # for two terms, the signs of their difference


def _guards_by_term(terms: list[Term], roots: Sequence[Term]) -> dict[Term, _Guards]:
    """Return for each term the comparisons that hold on every path from a root to it.

    A comparison is about one entry, so it does not pass into the arguments of an array operation.
    """
    guards: dict[Term, _Guards] = {root: {} for root in roots}
    for term in reversed(terms):
        for k, arg in enumerate(term.args):
            found = guards[term] if term.is_entrywise else {}
            if term.op == "switch" and k > 1:
                pair = term.args[0], term.args[1]
                branch_sign = k - 3
                found = found | {pair: found.get(pair, _ANY_SIGN) & {branch_sign}}
            guards[arg] = _common_guards(guards[arg], found) if arg in guards else found
    return guards


def _common_guards(first: _Guards, second: _Guards) -> _Guards:
    """Return the comparisons that hold whichever of two paths is taken."""
    joined = ((pair, signs | second[pair]) for pair, signs in first.items() if pair in second)
    return {pair: signs for pair, signs in joined if signs != _ANY_SIGN}


def is_seldom_zero(term: Term, pinned: Collection[Term]) -> bool:
    """Return True only if the term is zero on a set of measure zero, or else everywhere.

    There are three sufficient reasons. An analytic function has that property. So has a term that
    varies with a real variable which occurs in it once, since it then has countably many zeros
    along that variable, unless the variable is `pinned` by a hypothesis. And so has a product of
    such terms.

    The witness of a proof rules out that the term is zero everywhere.
    """
    terms = subterms([term])
    if all(map(_is_analytic, terms)):
        return True
    uses = Counter(arg for each in terms for arg in each.args)
    moving = subterms([term], lambda each: [a for a in _moved_by(each) if uses[a] == 1])
    if any(each.op == "variable" and not each.whole and each not in pinned for each in moving):
        return True
    return term.op == "multiply" and all(is_seldom_zero(arg, pinned) for arg in term.args)


def _moved_by(term: Term) -> Sequence[Term]:
    """Return the arguments in which a term takes each value only countably often."""
    match term.op:
        case "add":
            return term.args
        case "multiply":  # it varies with a factor only if no other factor can be zero
            vanishing = [arg for arg in term.args if bounds(arg).holds(0)]
            if not vanishing:
                return term.args
            return vanishing if len(vanishing) == 1 else ()
        case "power" if term.label != 0:
            return term.args
        case "function" if term.label != "floor":
            return term.args
    return ()


def _is_analytic(term: Term) -> bool:
    """Return True only if a term's operation is analytic at all values of its arguments."""
    if term.op == "box":
        box = term.label.box
        is_smooth = isinstance(box, Constant | Arange | Eye | Softmax | LogSoftmax | LogSumExp)
        return (is_smooth or box.linearity != "none") and len(term.args) == len(box.sources)
    if term.op == "variable":
        return not term.whole or isinstance(term.label.symbol, Dim)
    if term.op in ("power", "function") and (need := condition_of(term)) is not None:
        interior = Range(need.range.low, need.range.high)  # open at both ends
        return bounds(need.term).inside(interior & NONZERO if term.op == "power" else interior)
    is_floor = term.op == "function" and term.label == "floor"
    return term.op in ("number", "add", "multiply", "power", "function") and not is_floor


def _is_total(box: Primitive) -> bool:
    """Return whether a box's traits show that it has a value at all arguments.

    That a matrix must be invertible is a condition on the argument, which the reading adds.
    """
    if isinstance(box, MatrixFunction):
        return True
    return box.linearity != "none" or box.is_continuous or isinstance(box, Constant | Arange | Eye)
