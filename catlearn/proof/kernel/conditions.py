"""Where a side has a value. This, and what the user gave, is all that a proof may assume.

A condition may be assumed only if the side has no value without it. That leaves out a branch that
may not be taken, and the argument of a box that may drop entries.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from catlearn.diagram.dims import Dim
from catlearn.primitives.base import Primitive
from catlearn.primitives.counting import Arange, Eye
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
from catlearn.proof.kernel.terms import Term, below

_USE_EVERY_ENTRY = (
    *(Concatenate, Contract, OverlapAdd, Pad, Reduction),
    *(Reshape, Roll, Scatter, Shuffle, Transpose),
)


class Condition(NamedTuple):
    """`term` has a value, which lies in `range`. Unless `always`, only where that value is used."""

    term: Term
    range: Range
    reason: str
    always: bool = True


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

    return below(roots, parts)


def conditions_of(roots: Sequence[Term], given: Sequence[Condition]) -> list[Condition]:
    """`given`, and every condition of the roots that bounds do not derive from earlier ones."""
    terms, found = below(roots), list(given)
    needs = {term: need for term in terms if (need := condition_of(term)) is not None}
    if not needs:
        return found
    always, guards = set(always_used(roots)), _guards(terms, roots)
    stated = {each.term: each.range for each in given}
    known: dict[Term, Range] = {}
    for term in below(needs):
        known[term] = from_args(term, [known[arg] for arg in term.args]) & stated.get(term, REALS)
        if term in needs:
            about, allowed = needs[term][:2]
            there = known[about]
            for operand, limit, signs in guards[term]:
                there &= with_signs(signs) + limit.label if operand is about else REALS
            if about is term or not there.inside(allowed):
                found.append(needs[term]._replace(always=term in always))
                if term in always and (known[about] & allowed).signs:
                    known[about] &= allowed
    return list(dict.fromkeys(found))


Guard = tuple[Term, Term, tuple[int, ...]]  # a term, a number, and the signs of their difference


def _guards(terms: list[Term], roots: Sequence[Term]) -> dict[Term, frozenset[Guard]]:
    """For each term, the comparisons with a number that lie on every path to it."""
    none: frozenset[Guard] = frozenset()
    guards = dict.fromkeys(roots, none)
    for term in reversed(terms):
        for k, arg in enumerate(term.args):
            found = guards[term] if term.is_entrywise else none
            if term.op == "switch" and k > 1 and term.args[1].op == "number":
                signs = tuple(sign for sign in (-1, 0, 1) if term.args[3 + sign] is arg)
                found |= {(term.args[0], term.args[1], signs)}
            guards[arg] = guards.get(arg, found) & found
    return guards


def is_seldom_zero(term: Term, pinned: Collection[Term]) -> bool:
    """Whether the term, if it is nonzero somewhere, is zero on a set of measure zero only.

    So it is if it is analytic everywhere, or if it moves with a variable that occurs in it once.
    That variable must not be `pinned` by a hypothesis.
    """
    terms = below([term])
    if all(map(_is_analytic, terms)):
        return True
    uses = Counter(arg for each in terms for arg in each.args)
    moving = below([term], lambda each: [a for a in _moved_by(each) if uses[a] == 1])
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
