"""Naming the laws that a step of a proof rests on, in the words of a textbook.

These names are for the reader only. They are guessed from the shape of the terms, or read off the
certificate, and the kernel does not see them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from catlearn.primitives.indexing import Pad, Scatter, Slice, Take
from catlearn.primitives.kronecker import Kronecker
from catlearn.primitives.layout import Concatenate, Reshape, Split, Transpose
from catlearn.primitives.linear import Contract
from catlearn.primitives.reductions import LogSoftmax, LogSumExp, ReduceMax, ReduceSum, Softmax
from catlearn.primitives.roll import Roll
from catlearn.primitives.shuffle import Shuffle
from catlearn.primitives.square_matrices import MatrixFunction
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst, Windows
from catlearn.proof.kernel.terms import Term, subterms

_MOST_LAWS = 3  # in the reason for one step
# Laws are reported in the order of these two tables, the most telling first.
_LAWS_OF_BOXES: dict[str, tuple[type, ...]] = {
    "the laws of inverses and determinants": (MatrixFunction,),
    "the laws of maxima": (ReduceMax, ReduceMaxFirst),
    "a sum may be taken in any order": (Shuffle, Roll),
    "the definition of softmax": (Softmax, LogSoftmax, LogSumExp),
    "convolution as a sum": (Windows, OverlapAdd),
    "block by block": (Concatenate, Split, Slice, Pad, Kronecker),
    "a sum over one entry is that entry": (Take, Scatter),
}
_LAWS_OF_TERMS = (
    "the exponential of a sum",
    "the logarithm of a product",
    "cases",
    "cancelling",
    "distributivity",
    "associativity",
    "transposition",
    "linearity of sums",
    "reshaping",
)


def guess_laws(side: Term, others: Sequence[Term] = ()) -> list[str]:
    """Return up to three laws that apply to the parts of `side` that `others` do not share."""
    shared = set(subterms(others))
    own = subterms([side], lambda term: () if term in shared else term.args)
    found = {law for term in own if term not in shared for law in _laws_of(term)}
    return [law for law in (*_LAWS_OF_BOXES, *_LAWS_OF_TERMS) if law in found][:_MOST_LAWS]


def kernel_rules_in(steps: Iterable[Any]) -> list[str]:
    """Return the names of the first three kernel rules that a certificate's steps use.

    All the rules about signs count as one, "signs", which comes last.
    """
    names: dict[str, None] = {}
    for name, *args in steps:
        if name == "cases":
            names |= dict.fromkeys(rule for case in args[-1] for rule in kernel_rules_in(case))
        elif name == "rule" and not args[0][-1].isdigit():  # a numbered rule is a lemma
            is_about_signs = any(word in args[0] for word in ("sign", "size ", "zero"))
            names["signs" if is_about_signs else args[0]] = None
    return sorted(names, key=lambda name: name == "signs")[:_MOST_LAWS]


def _laws_of(term: Term) -> Iterator[str]:
    """Yield the laws that apply at the root of `term`."""
    box = _box_of(term)
    yield from (law for law, kinds in _LAWS_OF_BOXES.items() if isinstance(box, kinds))
    inner = [_strip_layout(arg) for arg in term.args]
    has_sum = any(arg.op == "add" for arg in inner)
    is_product = term.op == "multiply" or type(box) is Contract
    if has_sum and (is_product or (term.op == "power" and term.label > 1)):
        yield "distributivity"
    if type(box) is Contract and any(type(_box_of(arg)) is Contract for arg in inner):
        yield "associativity"
    if type(box) is Transpose and term.args[0].op != "variable":
        yield "transposition"
    if type(box) is ReduceSum and inner[0].op in ("add", "multiply"):
        yield "linearity of sums"
    if type(box) is Reshape and box.wire.size not in box.shape:
        yield "reshaping"
    if term.op == "power" and term.label < 0:
        yield "cancelling"
    if term.op == "switch":
        yield "cases"
    if term.op == "function" and term.label == "exp" and has_sum:
        yield "the exponential of a sum"
    if term.op == "function" and term.label == "log" and inner[0].op in ("multiply", "power"):
        yield "the logarithm of a product"


def _box_of(term: Term) -> object:
    return term.label.box if term.op == "box" else None


def _strip_layout(term: Term) -> Term:
    """Return `term` without the conditions, transposes and reshapes around it."""
    while term.op == "provided" or isinstance(_box_of(term), Transpose | Reshape):
        term = term.args[0]
    return term
