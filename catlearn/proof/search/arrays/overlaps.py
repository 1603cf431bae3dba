"""Consequences of equations, found where their leading summands overlap, as in Knuth–Bendix.

Each equation is a rule that replaces its leading summand. If two leading summands share factors,
the product that holds them both can be folded in two ways, and the results must be equal. For
A⁻¹·A = I and A·B·Z = I, the product A⁻¹·A·B·Z gives B·Z = A⁻¹. This need not come to an end, so the
shortest overlaps are taken first, and only so many.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple, final

from catlearn.proof.kernel.arrays.equations import parse_summand
from catlearn.proof.kernel.arrays.forms import Forms, Head
from catlearn.proof.kernel.arrays.indices import index
from catlearn.proof.search.arrays.leading_terms import iter_folds_of, leading_summand

_LONGEST_LEAD = 6  # factors


class _Row(NamedTuple):
    """A factor as `parse_summand` reads it, with a number for each variable."""

    head: int
    names: tuple[int, ...]
    power: str
    odd: bool


class _Rule(NamedTuple):
    """A named form with its leading summand, in which negative numbers are the bound variables."""

    head: Head
    rows: list[_Row]


@final
class Overlaps:
    """A source of steps for the kernel's question "consequence". It gives at most `most`."""

    def __init__(self, forms: Forms, most: int) -> None:
        self._forms, self._left = forms, most
        self._rules: dict[int, _Rule | None] = {}
        self._pending: list[tuple[int, int, list[_Row], Head, Head]] = []
        self._ages = count()
        self._commuted: set[int] = set()

    @property
    def is_complete(self) -> bool:
        """Whether no overlap is left, so that allowing more would not help."""
        return not self._pending

    def next_step(self) -> list[Any] | None:
        """Return the next step to take, or None."""
        if (step := self._next_commutation()) is not None:
            return step
        self._add_new_rules()
        while self._pending and self._left:
            *_, rows, first, second = heapq.heappop(self._pending)
            bound = sorted({name for row in rows for name in row.names if name < 0})
            summand = parse_summand(self._forms, rows, bound)
            for move in iter_folds_of(self._forms, summand, first, {}):
                others = iter_folds_of(self._forms, summand, second, {})
                if other := next((each for each in others if each != move), None):
                    self._left -= 1
                    return ["overlap", rows, bound, move, other]
        return None

    def _next_commutation(self) -> list[Any] | None:
        """Return the step that turns a hypothesis P·R = I round, if there is a new one."""
        if self._rules:  # so every later equation is a consequence
            return None
        forms = self._forms
        for head in forms.equations:
            body = list(head.bodies[0])
            kinds = [forms.heads[f.head].kind for summand in body for f in summand.factors]
            is_square = len(head.lengths) == 2 and len(set(head.lengths)) == 1
            if is_square and len(body) == 2 and "=" in kinds and head.number not in self._commuted:
                self._commuted.add(head.number)
                lead = leading_summand(forms, head)
                if not any(is_inverse(forms.heads[f.head]) for f in body[lead].factors):
                    return ["commute", head.number, lead]
        return None

    def _add_new_rules(self) -> None:
        forms = self._forms
        divisors = (
            h for h in forms.heads if h.kind == "named" and not h.lengths and 0 not in h.signs
        )
        for head in (*forms.equations, *divisors):
            if head.number in self._rules:
                continue
            new = self._rules[head.number] = _as_rule(forms, head)
            if not new:
                continue
            for old in filter(None, self._rules.values()):
                for rows in _iter_overlaps(forms, old.rows, new.rows):
                    heapq.heappush(
                        self._pending, (len(rows), next(self._ages), rows, old.head, head)
                    )


def is_inverse(head: Head) -> bool:
    """Return whether a head is the inverse of a matrix."""
    return head.kind == "reals" and isinstance(head.label, tuple) and head.label[0] == "inverse"


def _as_rule(forms: Forms, head: Head) -> _Rule | None:
    """Return a named form as a rule, if it leads with a short product of whole arrays."""
    lead = list(head.bodies[0])[leading_summand(forms, head)]
    rows = []
    for factor in lead.factors:
        if not forms.heads[factor.head].fits(factor.args):
            return None
        names = tuple(arg.symbol.label for arg in factor.args if arg.symbol)
        rows.append(_Row(factor.head, names, str(factor.power), factor.odd))
    used = {arg for factor in lead.factors for arg in factor.args}
    if len(rows) > _LONGEST_LEAD or not set(map(index, [*head.params, *lead.bound])) <= used:
        return None
    if head.signs != {0}:  # a divisor B is folded only beside 1/B
        rows.append(_Row(head.number, (), "-1", True))
    return _Rule(head, rows)


def _iter_overlaps(forms: Forms, first: list[_Row], second: list[_Row]) -> Iterator[list[_Row]]:
    """Yield each product that holds both, with at least one array shared."""
    for names, shared in _iter_pairings(forms, first, second, {}, []):
        is_same = first is second and all(old == new for old, new in names.items())
        if not shared or is_same:
            continue
        only_first = [row for row in first if row not in [mine for mine, _ in shared]]
        only_second = [row for row in second if row not in [theirs for _, theirs in shared]]
        # A variable that one product sums over must not occur outside that product.
        in_first = {name for row in only_first for name in row.names}
        in_second = {name for row in only_second for name in row.names}
        if any((a < 0 and b in in_second) or (b < 0 and a in in_first) for b, a in names.items()):
            continue
        summed = {a: -200 - a for b, a in names.items() if b < 0 <= a}
        renamed = {b: summed.get(a, a) for b, a in names.items()}
        rows = [row._replace(names=tuple(summed.get(a, a) for a in row.names)) for row in first]
        for row in only_second:
            new = tuple(renamed.get(b, b - 100 if b < 0 else b + 100) for b in row.names)
            if row.names or row not in first:
                rows.append(row._replace(names=new))
        yield rows


def _iter_pairings(
    forms: Forms,
    first: Sequence[_Row],
    second: Sequence[_Row],
    names: dict[int, int],
    shared: list[tuple[_Row, _Row]],
) -> Iterator[tuple[dict[int, int], list[tuple[_Row, _Row]]]]:
    """Yield each way to pair some arrays of `second` with some of `first`.

    `names` takes variables of `second` to those of `first`, and `shared` lists the pairs.
    """
    if not second:
        yield names, shared
        return
    theirs, *rest = second
    yield from _iter_pairings(forms, first, rest, names, shared)
    for mine in first:
        if not mine.names or mine._replace(names=theirs.names) != theirs:
            continue
        symmetries = forms.heads[mine.head].symmetries
        for order in [order for order, _ in symmetries] or [tuple(range(len(mine.names)))]:
            more = dict(zip(theirs.names, (mine.names[k] for k in order), strict=True))
            joined = more | names
            if more.items() <= joined.items() and len(set(joined.values())) == len(joined):
                others = [row for row in first if row is not mine]
                yield from _iter_pairings(forms, others, rest, joined, [*shared, (mine, theirs)])
