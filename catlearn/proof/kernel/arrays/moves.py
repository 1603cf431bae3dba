"""The laws of finite sums. Each takes a summand to an equal form, or refuses.

Which to use is asked of the advice, which names a move and gives its arguments as plain data. An
integer k there is the summand's k-th bound variable or factor.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Summand, added, minus, scaled
from catlearn.proof.kernel.arrays.indices import (
    ZERO,
    Index,
    Symbol,
    index,
    length_of,
    polynomial,
    shuffled,
    variables_in,
)
from catlearn.proof.kernel.rejection import require


def normal(forms: Forms, form: Form) -> Form:
    """An equal form, in which the advice has no further move to make."""
    parts = []
    for summand, c in form.items():
        if summand not in forms.settled:
            forms.spend(1)
            forms.settled[summand] = {summand: 1}  # in case the moves lead back to it
            if move := forms.ask("move", summand):
                forms.settled[summand] = normal(forms, MOVES[move[0]](forms, summand, *move[1:]))
        parts.append(scaled(forms.settled[summand], c))
    return added(parts)


def in_sizes(terms: Any) -> Index:
    """A polynomial from rows of a coefficient and the names of dims."""
    return polynomial(([Symbol("size", str(n)) for n in names], int(c)) for c, *names in terms)


def reorder(forms: Forms, summand: Summand, order: list[int]) -> Form:
    """Finite sums can be done in any order."""
    require(sorted(order) == list(range(len(summand.lengths))), "not an order of the sums")
    old, lengths = summand.bound, tuple(summand.lengths[k] for k in order)
    names = {old[k]: new for k, new in zip(order, Summand(lengths).bound, strict=True)}
    return forms.of_factors(forms.renamed(summand.factors, names), 1, lengths)


def count(forms: Forms, summand: Summand, k: int) -> Form:
    """Σᵢ c = n c"""
    variables, factors = forms.unbound(summand)
    v = variables.pop(k)
    require(all(v not in variables_in(f.args) for f in factors), "the index is in use")
    rest = forms.total(forms.of_factors(factors), variables)
    return forms.product(forms.number(length_of(v)), rest)


def split(forms: Forms, summand: Summand, k: int, where: Any) -> Form:
    """A sum over n is a sum over the first c, and one over the other n − c."""
    n, c = summand.lengths[k], in_sizes(where)
    require(forms.sizes.within(c, n + 1), "the cut is outside the range")
    i, j = forms.fresh([c, n - c])
    parts = ([i], index(i)), ([j], c + index(j))
    return added(_changed(forms, summand, k, *part) for part in parts)


def refine(forms: Forms, summand: Summand, k: int, *lengths: Any) -> Form:
    """Each index below m·d is i·d + j in one way."""
    m, d = map(in_sizes, lengths)
    are_lengths = forms.sizes.nonnegative(m) and forms.sizes.nonnegative(d)
    require(are_lengths and m * d is summand.lengths[k], "not factors of the length")
    i, j = forms.fresh([m, d])
    return _changed(forms, summand, k, [i, j], index(i) * d + index(j))


def reindex(forms: Forms, summand: Summand, k: int, *how: Any) -> Form:
    """A sum does not depend on the order of its terms."""
    (i,) = forms.fresh([summand.lengths[k]])
    return _changed(forms, summand, k, [i], permuted(forms, i, *how))


def permuted(forms: Forms, v: Symbol, kind: str, *how: Any) -> Index:
    """A bijection of a variable's range."""
    n, i = length_of(v), index(v)
    if kind == "shuffle":
        require(how[1] in (-1, 1), "a permutation is applied or undone")
        return shuffled(str(how[0]), how[1], i, n)
    return forms.sizes.mod(i + in_sizes(*how), n) if kind == "rotate" else n - 1 - i


def solve(forms: Forms, summand: Summand, k: int, delta: int) -> Form:
    """Under [a·i + r = 0] with a ≥ 1, the only term that may count has i = ⌊−r / a⌋."""
    variables, factors = forms.unbound(summand)
    v, guard = variables.pop(k), factors[delta]
    require(forms.heads[guard.head].kind == "=", "not a delta")
    (e,) = guard.args
    a = e.by_symbol().get((v,), ZERO)
    e, a = (e, a) if forms.sizes.nonnegative(a) else (-e, -a)
    require(v not in (e - a * index(v)).variables, "the index is not alone")
    i = forms.sizes.floor(a * index(v) - e, a)
    in_range = forms.at_least_zero(i), forms.at_least_zero(length_of(v) - 1 - i)
    there = forms.substitute(forms.of_factors(factors), {v: i})
    return forms.total(forms.product(*in_range, there), variables)


def unfold(forms: Forms, summand: Summand, k: int) -> Form:
    """A power of a named form B is B times the power below. And B·[B ≠ 0] is B."""
    variables, factors = forms.unbound(summand)
    number, args, power, odd = factors.pop(k)
    head = forms.heads[number]
    require(head.kind == "named" and head.fits(args), "not a named form")
    lower = forms.of_factors([Factor(number, args, power - 1, not odd)])
    if power == 1 and (odd or not head.signs >= {-1, 1}):
        lower = {Summand(): sum(lower.values())}
    body = forms.substitute(head.bodies[0], dict(zip(head.params, args, strict=True)))
    return forms.total(forms.product(forms.of_factors(factors), lower, body), variables)


def fold(
    forms: Forms, summand: Summand, number: int, lead: int, places: Any, inner: Sequence[int]
) -> Form:
    """If B = c·m + rest, then m is (B − rest) / c. The advice says where in the summand m is.

    `places` are B's arguments, each as a factor and a position in it. m is summed over `inner`.
    """
    head = forms.heads[number]
    require(head.kind == "named" and min(inner, default=0) >= 0, "not a named form")
    variables, factors = forms.unbound(summand)
    args = tuple(factors[k].args[position] for k, position in places)
    values = dict(zip(head.params, args, strict=True))
    require(all(map(forms.sizes.within, args, head.lengths)), "an index is out of range")
    (m, c), summed = list(head.bodies[0].items())[lead], [variables[k] for k in inner]
    require(tuple(map(length_of, summed)) == m.lengths, "other lengths")
    found = forms.filled(m.factors, values | dict(zip(m.bound, map(index, summed), strict=True)))
    inverse = [f._replace(power=-f.power) for f in found]
    ((left, sign),) = forms.of_factors([*factors, *inverse]).items()
    rest = [f for f in left.factors if f.power or f.odd or f[:2] not in [g[:2] for g in inverse]]
    is_divided = forms.of_factors([*rest, *found], sign) == forms.of_factors(factors)
    outside = variables_in([*args, *(arg for f in rest for arg in f.args)])
    require(is_divided and len(set(summed) - outside) == len(summed), "it is not there")
    whole = {} if head.signs == {0} else forms.atom(head, *map(index, head.params))
    value = forms.substitute(minus(whole, minus(head.bodies[0], {m: c})), values)
    result = forms.product(forms.of_factors(rest, Fraction(sign) / c), value)
    return forms.total(result, [v for v in variables if v not in summed])


def _changed(forms: Forms, summand: Summand, k: int, new: list[Symbol], value: Index) -> Form:
    variables, factors = forms.unbound(summand)
    there = forms.substitute(forms.of_factors(factors), {variables.pop(k): value})
    return forms.total(there, variables + new)


MOVES: dict[str, Callable[..., Form]] = {
    move.__name__: move for move in (reorder, count, split, refine, reindex, solve, unfold, fold)
}
