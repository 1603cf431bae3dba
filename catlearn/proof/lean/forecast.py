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
    """Return a value for each term in a finite field.

    Opaque functions are random, except that they obey the exported inverse rules. So two terms with
    different values cannot be shown equal from those rules. The terms in `reciprocals` are true
    reciprocals, and any other reciprocal is as opaque as the rest.
    """
    generator = random.Random(0)
    table: dict[Hashable, int] = defaultdict(lambda: generator.randrange(_PRIME))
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
            inverse = inverse_of(value) if isinstance(value, Opaque) else None
            if inverse and inverse.role in inverse.rules:
                table[inverse, *args[:-1], result] = args[-1]
        values.append(result % _PRIME)
    return values


def inverse_of(function: Opaque) -> Opaque | None:
    """Return an error's f for its ∂e/∂x, and its ∂e/∂x for its f. Any other function has None."""
    if function.role == "gradient":
        return function._replace(label="f", role="inverse")
    return function._replace(label="de", role="gradient") if function.role == "inverse" else None


def monomial_bound(
    terms: Sequence[RingTerm], lhs: Sequence[int], rhs: Sequence[int], cap: int
) -> int:
    """Return a bound on the number of monomials that Lean will meet, or `cap` if that is less.

    Lean multiplies out only the equations whose sides still differ after the inverse rules.
    """
    rewritten, numbers = _apply_inverse_rules(terms)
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
    """Return pairs of calls, or of their arguments, that are equal but written differently.

    Lean does no algebra under an opaque function unless it is asked to, so each becomes a lemma.
    """
    values, (_, numbers) = finite_field_values(terms, reciprocals), _apply_inverse_rules(terms)
    first: dict[int, int] = {}
    pairs: dict[int, tuple[int, int]] = {}
    calls = [k for k in used if terms[k].kind == "call"]
    results = [k for k in calls if terms[k].value != RECIPROCAL]
    for k in sorted({*results, *(operand for call in calls for operand in terms[call].operands)}):
        other = first.setdefault(values[k], k)
        if numbers[other] != numbers[k]:
            pairs.setdefault(numbers[k], (other, k))
    return list(pairs.values())


def _apply_inverse_rules(terms: Sequence[RingTerm]) -> tuple[RingTerms, list[int]]:
    """Return the terms after the inverse rules, and the new number of each old term."""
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
