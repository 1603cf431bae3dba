"""Where a side has a value. This, and what the user gave, is all that a proof may assume.

A condition may be assumed only if the side has no value without it. That leaves out a branch that
may not be taken, and the argument of a box that may drop entries.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from catlearn.diagram.dims import Dim
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.indexing import Pad, Scatter
from catlearn.primitives.layout import Concatenate, Reshape, Transpose
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, Reduction, Softmax
from catlearn.primitives.roll import Roll
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.windows import OverlapAdd
from catlearn.proof.kernel.bounds import bounds, from_args
from catlearn.proof.kernel.functions import FUNCTIONS
from catlearn.proof.kernel.ranges import NONNEGATIVE, NONZERO, POSITIVE, REALS, Range, with_signs
from catlearn.proof.kernel.terms import Term, subterms

_ANY_SIGN = frozenset((-1, 0, 1))
_USE_EVERY_ENTRY = (
    *(Concatenate, Contract, OverlapAdd, Pad, Reduction),
    *(Reshape, Roll, Scatter, Shuffle, Transpose),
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
    """`term` has a value, which lies in `range`.

    Unless `always`, that is needed only where the value is used, and there all its `guards` hold.
    """

    term: Term
    range: Range
    reason: str
    always: bool = True
    guards: tuple[Guard, ...] = ()

    @property
    def is_derived(self) -> bool:
        return not self.reason.startswith((GIVEN, SHAPES, DECLARED, TYPE))


def condition_of(term: Term) -> Condition | None:
    """What a term needs in order to have a value, beyond values for its arguments."""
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
    """The terms without a value for which, in any entry, the roots have none."""

    def parts(term: Term) -> Sequence[Term]:
        if term.is_entrywise:
            return term.args[:2] if term.op == "switch" else term.args
        uses_all = term.op == "tensor" or isinstance(term.label.box, _USE_EVERY_ENTRY)
        return term.args if through_arrays and uses_all else ()

    return subterms(roots, parts)


def conditions_of(roots: Sequence[Term], given: Sequence[Condition]) -> list[Condition]:
    """`given`, and every condition of the roots that bounds do not derive from earlier ones."""
    terms, found = subterms(roots), list(given)
    needs = {term: need for term in terms if (need := condition_of(term)) is not None}
    if not needs:
        return found
    always, guards = set(always_used(roots)), _guards(terms, roots)
    stated = {each.term: each.range for each in given}
    known: dict[Term, Range] = {}
    compared = (term for need in needs for pair in guards[need] for term in pair)
    for term in subterms([*needs, *compared]):
        known[term] = from_args(term, [known[arg] for arg in term.args]) & stated.get(term, REALS)
        if term in needs and term in always:
            about, allowed = needs[term][:2]
            if about is term or not known[about].inside(allowed):
                found.append(needs[term])
                if (known[about] & allowed).signs:
                    known[about] &= allowed
    for term, need in needs.items():
        if term not in always:
            tests = [Guard(*pair, signs) for pair, signs in guards[term].items()]
            found += _in_a_branch(need, tests, known, is_of_itself=need.term is term)
    return list(dict.fromkeys(found))


def _in_a_branch(
    need: Condition, guards: list[Guard], known: dict[Term, Range], *, is_of_itself: bool
) -> list[Condition]:
    """A need as an implication. There is none if the branch is never taken, or meets the need."""
    open_guards = []
    for guard in guards:
        possible = set((known[guard.left] - known[guard.right]).signs)
        if not possible & guard.signs:
            return []
        open_guards += [] if possible <= guard.signs else [guard]
    if not is_of_itself and _range_under(need.term, guards, known).inside(need.range):
        return []
    return [need._replace(always=False, guards=tuple(open_guards))]


def _range_under(root: Term, guards: list[Guard], known: dict[Term, Range]) -> Range:
    """A range for a term at the entries where the guards hold."""
    oldest = min(
        (term.index for guard in guards for term in guard[:2] if not _is_number(term)),
        default=root.index,
    )
    here: dict[Term, Range] = {}
    for term in subterms([root], lambda t: t.args if t.is_entrywise and t.index > oldest else ()):
        found = known[term]
        if term.is_entrywise and term.args and term.index > oldest:
            found &= from_args(term, [here[arg] for arg in term.args])
        for left, right, signs in guards:
            gap = with_signs(tuple(signs))
            if term is left or term is right:
                found &= known[right] + gap if term is left else known[left] - gap
                is_off_zero = (
                    right if term is left else left
                ) is term.graph.zero and 0 not in signs
                found &= NONZERO if is_off_zero else REALS
            elif _is_difference(term, left, right) or _is_difference(term, right, left):
                found &= gap if _is_difference(term, left, right) else -gap
        here[term] = found
    return here[root]


def _is_number(term: Term) -> bool:
    return term.op == "number"


def _is_difference(term: Term, first: Term, second: Term) -> bool:
    """Whether it is written as `first` minus `second`."""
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


_Tests = dict[tuple[Term, Term], frozenset[int]]  # for two terms, the signs of their difference


def _guards(terms: list[Term], roots: Sequence[Term]) -> dict[Term, _Tests]:
    """For each term, the comparisons that hold on every path to it."""
    guards: dict[Term, _Tests] = {root: {} for root in roots}
    for term in reversed(terms):
        for k, arg in enumerate(term.args):
            found = guards[term] if term.is_entrywise else {}
            if term.op == "switch" and k > 1:
                pair = term.args[0], term.args[1]
                found = found | {pair: found.get(pair, _ANY_SIGN) & {k - 3}}
            guards[arg] = _either(guards[arg], found) if arg in guards else found
    return guards


def _either(first: _Tests, second: _Tests) -> _Tests:
    joined = ((pair, signs | second[pair]) for pair, signs in first.items() if pair in second)
    return {pair: signs for pair, signs in joined if signs != _ANY_SIGN}


def is_seldom_zero(term: Term, pinned: Collection[Term]) -> bool:
    """Whether the term, if it is nonzero somewhere, is zero on a set of measure zero only.

    So it is if it is analytic everywhere, or if it moves with a variable that occurs in it once.
    That variable must not be `pinned` by a hypothesis.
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
    """The arguments in which a term takes each value only countably often."""
    if term.op == "multiply":
        vanishing = [arg for arg in term.args if bounds(arg).holds(0)]
        return vanishing if len(vanishing) == 1 else () if vanishing else term.args
    is_level = term.label == "floor" if term.op == "function" else term.label == 0
    return term.args if term.op in ("add", "power", "function") and not is_level else ()


def _is_analytic(term: Term) -> bool:
    if term.op == "box":
        box = term.label.box
        is_smooth = isinstance(box, Constant | Arange | Eye | Softmax | LogSoftmax | LogSumExp)
        return (is_smooth or box.linearity != "none") and len(term.args) == len(box.sources)
    if term.op == "variable":
        return not term.whole or isinstance(term.label.symbol, Dim)
    if term.op in ("power", "function") and (need := condition_of(term)) is not None:
        return bounds(need.term).inside(Range(need.range.low, need.range.high) & _off_zero(term))
    is_floor = term.op == "function" and term.label == "floor"
    return term.op in ("number", "add", "multiply", "power", "function") and not is_floor


def _off_zero(term: Term) -> Range:
    return NONZERO if term.op == "power" else REALS


def _is_total(box: Primitive) -> bool:
    return box.linearity != "none" or box.is_continuous or isinstance(box, Constant | Arange | Eye)
