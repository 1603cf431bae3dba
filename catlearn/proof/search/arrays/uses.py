"""Where each index variable is used, however deep in functions. The tactics cut sums there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, final

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Symbol, index, length_of
from catlearn.proof.kernel.terms import Term

# A key for an array that stays the same from one attempt to the next, and the number of an axis.
Axis = tuple[Any, int]


class Use(NamedTuple):
    """One occurrence of a variable v, in the index stride·v + offset.

    `kind` says what takes that index: an "axis" of an array, a guard "≥" or "=", a "floor" or "mod"
    by `of`, or the "shuffle" whose label is `of`. Unless `is_alone`, other variables are added to
    it.
    """

    axis: Axis
    kind: str
    of: Any
    stride: Index
    offset: Index
    is_alone: bool


@final
class Uses:
    """The uses of variables in the forms of one attempt, with a memo for the bodies of heads."""

    def __init__(self, forms: Forms) -> None:
        self._forms = forms
        self._of_heads: dict[int, dict[Symbol, set[Use]]] = {}

    def of(self, factors: Iterable[Factor]) -> dict[Symbol, set[Use]]:
        """Return the uses of each variable in these factors. An unused one has the empty set."""
        found: defaultdict[Symbol, set[Use]] = defaultdict(set)
        for factor in factors:
            head = self._forms.heads[factor.head]
            if head.bodies:
                inside = self._uses_inside(factor.head)
                for param, arg in zip(head.params, factor.args, strict=True):
                    for v in arg.variables:
                        found[v] |= inside[param]
                continue
            kind = head.kind if head.kind in ("≥", "=") else "axis"
            for position, arg in enumerate(factor.args):
                for v, use in _iter_uses(arg, (self._array_key(factor.head), position), kind, None):
                    found[v].add(use)
        return found

    def iter_all(self, form: Form) -> Iterator[tuple[Index, Use]]:
        """Yield each use in a form and in the bodies below it, with its variable's length."""
        pending, seen = [form], set()
        while pending:
            for factor in chain.from_iterable(summand.factors for summand in pending.pop()):
                head = self._forms.heads[factor.head]
                if not head.bodies:
                    yield from self._iter_direct(factor)
                elif factor.head not in seen:
                    seen.add(factor.head)
                    pending += head.bodies

    def _iter_direct(self, factor: Factor) -> Iterator[tuple[Index, Use]]:
        """Yield the uses in a factor without bodies. A fixed position is a use of length 1."""
        for v, uses in self.of([factor]).items():
            yield from ((length_of(v), use) for use in uses)
        if not self._forms.heads[factor.head].lengths:
            return
        for k, arg in enumerate(factor.args):
            if not arg.variables and set(arg.by_symbol()) <= {()}:
                axis = self._array_key(factor.head), k
                yield index(1), Use(axis, "axis", None, index(1), arg, is_alone=True)

    def _uses_inside(self, number: int) -> dict[Symbol, set[Use]]:
        """Return the uses of each parameter of a head in its bodies."""
        if number not in self._of_heads:
            summands = chain.from_iterable(self._forms.heads[number].bodies)
            self._of_heads[number] = self.of(f for summand in summands for f in summand.factors)
        return self._of_heads[number]

    def _array_key(self, number: int) -> tuple[int, Any]:
        """Return a key that sorts the test array first, then the claim's arrays, then others."""
        head = self._forms.heads[number]
        if head.kind == "test":
            return 0, head.lengths
        if isinstance(head.label, Term):
            return 1, head.label.index
        is_built_in = number < 3  # the two guards, and an index as a value
        return 3 if is_built_in else 2, number


def _iter_uses(e: Index, axis: Axis, kind: str, of: Any) -> Iterator[tuple[Symbol, Use]]:
    """Yield each variable that occurs linearly in `e`, or in an index within it, with its use."""
    groups = e.by_symbol()
    offset = groups.pop((), ZERO)
    for (symbol, *others), stride in groups.items():
        if others:
            continue
        if symbol.kind == "variable":
            yield symbol, Use(axis, kind, of, stride, offset, len(groups) == 1)
        elif symbol.kind == "entry":
            for k, part in enumerate(symbol.parts):
                yield from _iter_uses(part, ((2, symbol.label), k), "axis", None)
        else:
            inner = symbol.label if symbol.kind == "shuffle" else symbol.parts[1]
            yield from _iter_uses(symbol.parts[0], axis, symbol.kind, inner)
