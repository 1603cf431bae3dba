"""Where each variable is used, however deep in functions, and how arrays' axes are cut up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, final

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Symbol, index, length_of
from catlearn.proof.kernel.terms import Term

Axis = tuple[Any, int]  # an array, in terms that last from one attempt to the next, and its axis


class Use(NamedTuple):
    """The variable v is in stride·v + offset, perhaps beside others, as the argument of `kind`.

    That is an "axis" of an array, a guard "≥" or "=", a "floor" or "mod" by `of`, or a "shuffle".
    """

    axis: Axis
    kind: str
    of: Any
    stride: Index
    offset: Index
    is_alone: bool


@final
class Uses:
    def __init__(self, forms: Forms) -> None:
        self._forms = forms
        self._of_heads: dict[int, dict[Symbol, set[Use]]] = {}

    def of(self, factors: Iterable[Factor]) -> dict[Symbol, set[Use]]:
        found: defaultdict[Symbol, set[Use]] = defaultdict(set)
        for factor in factors:
            head = self._forms.heads[factor.head]
            if head.bodies:
                inside = self._inside(factor.head)
                for param, arg in zip(head.params, factor.args, strict=True):
                    for v in arg.variables:
                        found[v] |= inside[param]
                continue
            kind = head.kind if head.kind in ("≥", "=") else "axis"
            for position, arg in enumerate(factor.args):
                for v, use in _uses(arg, (self._name(factor.head), position), kind, None):
                    found[v].add(use)
        return found

    def everywhere(self, form: Form) -> Iterator[tuple[Index, Use]]:
        """Each use in a form or below it with its variable's length, and each fixed position."""
        pending, seen = [form], set()
        while pending:
            for factor in (factor for summand in pending.pop() for factor in summand.factors):
                head = self._forms.heads[factor.head]
                if not head.bodies:
                    for v, uses in self.of([factor]).items():
                        yield from ((length_of(v), use) for use in uses)
                    for k, arg in enumerate(factor.args):
                        if head.lengths and not arg.variables and set(arg.by_symbol()) <= {()}:
                            axis = self._name(factor.head), k
                            yield index(1), Use(axis, "axis", None, index(1), arg, True)
                elif factor.head not in seen:
                    seen.add(factor.head)
                    pending += head.bodies

    def _inside(self, number: int) -> dict[Symbol, set[Use]]:
        if number not in self._of_heads:
            bodies = self._forms.heads[number].bodies
            self._of_heads[number] = self.of(f for b in bodies for s in b for f in s.factors)
        return self._of_heads[number]

    def _name(self, number: int) -> tuple[int, int]:
        """The test array comes first, then the claim's own arrays, and then any others."""
        head = self._forms.heads[number]
        if head.kind == "test":
            return 0, hash(tuple(length.terms for length in head.lengths))
        return (1, head.label.index) if isinstance(head.label, Term) else (2 + (number < 3), number)


def _uses(e: Index, axis: Axis, kind: str, of: Any) -> Iterator[tuple[Symbol, Use]]:
    groups = e.by_symbol()
    offset = groups.pop((), ZERO)
    for (symbol, *others), stride in groups.items():
        if others:
            continue
        if symbol.kind == "variable":
            yield symbol, Use(axis, kind, of, stride, offset, len(groups) == 1)
        elif symbol.kind == "entry":
            for k, part in enumerate(symbol.parts):
                yield from _uses(part, ((2, symbol.label), k), "axis", None)
        else:
            inner = symbol.label if symbol.kind == "shuffle" else symbol.parts[1]
            yield from _uses(symbol.parts[0], axis, symbol.kind, inner)
