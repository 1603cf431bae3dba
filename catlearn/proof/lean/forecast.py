"""Whether Lean can be expected to accept an equation, found out without running it.

This only spares users a file that Lean would reject. It proves nothing: Lean does.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from catlearn.proof.lean.terms import RECIPROCAL, Opaque, RingTerm, RingTerms, subterms

_PRIME = 2**61 - 1


def finite_field_values(terms: Sequence[RingTerm], reciprocals: Collection[int]) -> list[int]:
    """Each term in a finite field, where opaque functions are random but for the exported rules.

    Two terms with different values here cannot be shown equal from those rules. The terms in
    `reciprocals` are true ones, and any other reciprocal is as opaque as the rest.
    """
    source = random.Random(0)
    table: dict[Hashable, int] = defaultdict(lambda: source.randrange(_PRIME))
    values: list[int] = []
    for number, (kind, value, operands) in enumerate(terms):
        args = [values[k] for k in operands]
        if kind in ("sum", "product"):
            result = sum(args) if kind == "sum" else math.prod(args)
        elif isinstance(value, int):
            result = pow(args[0], value, _PRIME) if kind == "power" else value
        elif number in reciprocals:
            result = table[value, *args] = pow(args[0], _PRIME - 2, _PRIME)
        else:
            result = table[value, *args]
            if (
                isinstance(value, Opaque)
                and (inverse := inverse_of(value))
                and inverse.role in value.rules
            ):
                table[inverse, *args[:-1], result] = args[-1]
        values.append(result % _PRIME)
    return values


def inverse_of(function: Opaque) -> Opaque | None:
    """f for ∂e/∂x, and ∂e/∂x for f."""
    if function.role == "gradient":
        return function._replace(label="f", role="inverse")
    return function._replace(label="de", role="gradient") if function.role == "inverse" else None


def monomial_bound(
    terms: Sequence[RingTerm], lhs: Sequence[int], rhs: Sequence[int], cap: int
) -> int:
    """At most how many monomials Lean meets, up to `cap`.

    It multiplies out only the equations whose sides still differ after the inverse rules.
    """
    rewritten, numbers = _rewritten(terms)
    sizes: list[int] = []
    for kind, value, operands in rewritten.all:
        parts = [sizes[k] for k in operands]
        if kind == "power" and isinstance(value, int):
            size = math.comb(parts[0] + value - 1, value) if value < cap else cap
        else:
            size = {"sum": sum(parts), "product": math.prod(parts)}.get(kind, 1)
        sizes.append(min(size, cap))
    pairs = [(numbers[one], numbers[other]) for one, other in zip(lhs, rhs, strict=True)]
    roots = [root for pair in pairs if pair[0] != pair[1] for root in pair]
    inner_sizes = (sizes[k] for k in subterms(rewritten.all, roots))
    return min(max([sum(sizes[k] for k in roots), *inner_sizes]), cap)


def congruence_lemmas(
    terms: Sequence[RingTerm], used: Sequence[int], reciprocals: Collection[int]
) -> list[tuple[int, int]]:
    """Pairs of arguments of opaque functions that are equal, and are written differently.

    Lean does no algebra under an opaque function unless it is asked to, so each becomes a lemma.
    """
    values, (_, numbers) = finite_field_values(terms, reciprocals), _rewritten(terms)
    first: dict[int, int] = {}
    pairs: dict[int, tuple[int, int]] = {}
    calls = [k for k in used if terms[k].kind == "call"]
    results = [k for k in calls if terms[k].value != RECIPROCAL]
    for k in sorted({*results, *(operand for call in calls for operand in terms[call].operands)}):
        other = first.setdefault(values[k], k)
        if numbers[other] != numbers[k]:
            pairs.setdefault(numbers[k], (other, k))
    return list(pairs.values())


def _rewritten(terms: Sequence[RingTerm]) -> tuple[RingTerms, list[int]]:
    """The terms after the inverse rules, and the new number of each."""
    rewritten = RingTerms({})
    numbers: list[int] = []
    for term in terms:
        term = term._replace(operands=tuple(numbers[k] for k in term.operands))
        outer = term.value
        inverse = None
        if isinstance(outer, Opaque) and outer.role in outer.rules:
            inverse = inverse_of(outer)
        inner = rewritten.all[term.operands[-1]] if inverse else None
        if inner and inner.value == inverse and inner.operands[:-1] == term.operands[:-1]:
            numbers.append(inner.operands[-1])
        else:
            numbers.append(rewritten.add(term))
    return rewritten, numbers
