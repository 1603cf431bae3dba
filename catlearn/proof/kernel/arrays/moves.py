"""Moves: the laws of finite sums. Each takes a summand to an equal form, or rejects the step.

The advice names a move and gives its arguments as plain data. An integer k there is the summand's
k-th bound variable or factor. Certificates name the moves by the keys of `MOVES`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from catlearn.proof.kernel.arrays.forms import (
    Factor,
    Form,
    Forms,
    Summand,
    add_forms,
    scale,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import (
    ZERO,
    Index,
    Symbol,
    index,
    length_of,
    polynomial,
    quotient,
    shuffle_index,
    variables_in,
)
from catlearn.proof.kernel.rejection import require


def normalise(forms: Forms, form: Form) -> Form:
    """Return an equal form, in which the advice has no further move to make."""
    parts = []
    for summand, c in form.items():
        if summand not in forms.settled:
            forms.spend(1)
            forms.settled[summand] = {summand: 1}  # in case the moves lead back to it
            if move := forms.ask("move", summand):
                forms.settled[summand] = normalise(forms, MOVES[move[0]](forms, summand, *move[1:]))
        parts.append(scale(forms.settled[summand], c))
    return add_forms(parts)


def parse_sizes(terms: Any) -> Index:
    """Read a polynomial in sizes from rows, each a coefficient and then the names of dims."""
    return polynomial(([Symbol("size", str(n)) for n in names], int(c)) for c, *names in terms)


def reorder(forms: Forms, summand: Summand, order: list[int]) -> Form:
    """Σᵢ Σⱼ a = Σⱼ Σᵢ a: finite sums can be done in any order."""
    require(sorted(order) == list(range(len(summand.lengths))), "not an order of the sums")
    old, lengths = summand.bound, tuple(summand.lengths[k] for k in order)
    names = {old[k]: new for k, new in zip(order, Summand(lengths).bound, strict=True)}
    return forms.of_factors(forms.rename_factors(summand.factors, names), 1, lengths)


def cancel(forms: Forms, summand: Summand, order: list[int]) -> Form:
    """A sum that is its own negative when done in another order is 0, as xᵀAx is if Aᵀ = −A."""
    require(reorder(forms, summand, order) == {summand: -1}, "it is not its own negative")
    return {}


def count(forms: Forms, summand: Summand, k: int) -> Form:
    """Σᵢ c = n c, where i runs over n values and c does not depend on it."""
    variables, factors = forms.open_sum(summand)
    v = variables.pop(k)
    require(all(v not in variables_in(f.args) for f in factors), "the index is in use")
    rest = forms.sum_over(forms.of_factors(factors), variables)
    return forms.product(forms.number(length_of(v)), rest)


def split(forms: Forms, summand: Summand, k: int, where: Any) -> Form:
    """Cut a sum over n terms into the first c and the other n − c, for 0 ≤ c ≤ n."""
    n, c = summand.lengths[k], parse_sizes(where)
    require(forms.sizes.within(c, n + 1), "the cut is outside the range")
    i, j = forms.fresh([c, n - c])
    parts = ([i], index(i)), ([j], c + index(j))
    return add_forms(_change_variable(forms, summand, k, *part) for part in parts)


def refine(forms: Forms, summand: Summand, k: int, *lengths: Any) -> Form:
    """Turn a sum over m·d terms into a double sum: each index is i·d + j in exactly one way."""
    m, d = map(parse_sizes, lengths)
    are_lengths = forms.sizes.nonnegative(m) and forms.sizes.nonnegative(d)
    require(are_lengths and m * d is summand.lengths[k], "not factors of the length")
    i, j = forms.fresh([m, d])
    return _change_variable(forms, summand, k, [i, j], index(i) * d + index(j))


def reindex(forms: Forms, summand: Summand, k: int, *how: Any) -> Form:
    """Σᵢ a(i) = Σᵢ a(σ(i)), for a bijection σ that `permute_index` describes."""
    (i,) = forms.fresh([summand.lengths[k]])
    return _change_variable(forms, summand, k, [i], permute_index(forms, i, *how))


def permute_index(forms: Forms, v: Symbol, kind: str, *how: Any) -> Index:
    """Apply a bijection of its range to a variable.

    The kind "shuffle" takes a permutation's name and a direction, and "rotate" takes a shift. Any
    other kind reverses the range.
    """
    n, i = length_of(v), index(v)
    if kind == "shuffle":
        require(how[1] in (-1, 1), "a permutation is applied or undone")
        return shuffle_index(str(how[0]), how[1], i, n)
    if kind == "rotate":
        return forms.sizes.mod(i + parse_sizes(*how), n)
    return n - 1 - i


def solve(forms: Forms, summand: Summand, k: int, delta: int) -> Form:
    """Remove the sum over variable k, by the Kronecker delta that is factor `delta`.

    Under [a·i + r = 0] with a ≥ 1, the only term that may count has i = ⌊−r / a⌋. The result is
    that term, with its delta, and with guards that this i is in range.
    """
    variables, factors = forms.open_sum(summand)
    v, guard = variables.pop(k), factors[delta]
    require(forms.heads[guard.head].kind == "=", "not a delta")
    (e,) = guard.args
    a = e.by_symbol().get((v,), ZERO)
    if not forms.sizes.nonnegative(a):
        e, a = -e, -a
    require(v not in (e - a * index(v)).variables, "the index is not alone")
    i = forms.sizes.floor(a * index(v) - e, a)
    in_range = forms.at_least_zero(i), forms.at_least_zero(length_of(v) - 1 - i)
    there = forms.substitute(forms.of_factors(factors), {v: i})
    return forms.sum_over(forms.product(*in_range, there), variables)


def absorb(forms: Forms, summand: Summand, k: int, other: int) -> Form:
    """Under the guard [e ≥ 0] that is factor k, settle the guard [f ≥ 0] that is factor `other`.

    It is 1 there if f ≥ e always, 0 if e + f < 0 always, and [e = 0] if f is −e.
    """
    factors = list(summand.factors)
    first, second = factors[k], factors.pop(other)
    kinds = {forms.heads[guard.head].kind for guard in (first, second)}
    require(kinds == {"≥"} and first != second, "not two guards")
    (e,), (f,) = first.args, second.args
    if forms.sizes.nonnegative(-e - f - 1):
        return {}
    if f is -e:
        variables, opened = forms.open_sum(summand)
        delta = forms.is_zero(opened[k].args[0])
        rest = [factor for factor in opened if factor not in (opened[k], opened[other])]
        return forms.sum_over(forms.product(delta, forms.of_factors(rest)), variables)
    require(forms.sizes.nonnegative(f - e), "one guard does not settle the other")
    return forms.of_factors(factors, 1, summand.lengths)


def orient(forms: Forms, summand: Summand, k: int) -> Form:
    """Turn round the guard that is factor k, by [e = 0] = [−e = 0] or [e ≥ 0] = 1 − [e < 0]."""
    factors = list(summand.factors)
    guard = factors.pop(k)
    kind, (e,) = forms.heads[guard.head].kind, guard.args
    require(kind in ("=", "≥"), "not a guard")
    turned = guard._replace(args=(-e if kind == "=" else -e - 1,))
    result = forms.of_factors([*factors, turned], 1, summand.lengths)
    if kind == "=":
        return result
    return subtract(forms.of_factors(factors, 1, summand.lengths), result)


def separate(forms: Forms, summand: Summand, k: int, base: Any) -> Form:
    """[q·d + r = 0] = [q = 0][r = 0], if |r| < d. The delta is factor k, and d is `base`."""
    variables, factors = forms.open_sum(summand)
    delta = factors.pop(k)
    require(forms.heads[delta.head].kind == "=", "not a delta")
    digits = split_digits(forms, delta.args[0], parse_sizes(base))
    require(digits, "the remainder may be too large")
    product = forms.product(forms.of_factors(factors), *map(forms.is_zero, digits))
    return forms.sum_over(product, variables)


def split_digits(forms: Forms, e: Index, d: Index) -> list[Index]:
    """Return q and r with e = q·d + r and |r| < d, or nothing if none are found."""
    multiples = (
        quotient(c, d) * polynomial([(product, 1)])
        for product, c in e.by_symbol().items()
        if quotient(c, d) * d is c
    )
    q = sum(multiples, ZERO)
    return [q, e - q * d] if forms.sizes.within(e - q * d + d - 1, 2 * d - 1) else []


def unfold(forms: Forms, summand: Summand, k: int) -> Form:
    """Write factor k, a power of a named form B, as the body of B times the power below.

    If the factor is B itself, the power below is [B ≠ 0], which is dropped since B·[B ≠ 0] = B.
    """
    variables, factors = forms.open_sum(summand)
    number, args, power, odd = factors.pop(k)
    head = forms.heads[number]
    require(head.kind == "named" and head.fits(args), "not a named form")
    lower = forms.of_factors([Factor(number, args, power - 1, not odd)])
    if power == 1 and (odd or not head.signs >= {-1, 1}):
        lower = {Summand(): sum(lower.values())}
    body = forms.substitute(head.bodies[0], dict(zip(head.params, args, strict=True)))
    return forms.sum_over(forms.product(forms.of_factors(factors), lower, body), variables)


def fold(
    forms: Forms, summand: Summand, number: int, lead: int, places: Any, inner: Sequence[int]
) -> Form:
    """Replace a part m of the summand by (B − rest) / c, where B = c·m + rest is a named form.

    B is the head of this `number`, and m is the summand `lead` of its body. The advice says where
    m is: `places` are B's arguments, each as a factor and a position in that factor's arguments,
    and `inner` are the bound variables that m is summed over.
    """
    head = forms.heads[number]
    require(head.kind == "named" and min(inner, default=0) >= 0, "not a named form")
    variables, factors = forms.open_sum(summand)
    args = tuple(factors[k].args[position] for k, position in places)
    values = dict(zip(head.params, args, strict=True))
    require(all(map(forms.sizes.within, args, head.lengths)), "an index is out of range")
    m, c = list(head.bodies[0].items())[lead]
    summed = [variables[k] for k in inner]
    require(tuple(map(length_of, summed)) == m.lengths, "other lengths")

    # Divide the summand by m, and check by multiplying back.
    bound_values = dict(zip(m.bound, map(index, summed), strict=True))
    of_m = forms.substitute_factors(m.factors, values | bound_values)
    inverse = [f._replace(power=-f.power) for f in of_m]
    ((quotient, sign),) = forms.of_factors([*factors, *inverse]).items()
    atoms_of_m = {(f.head, f.args) for part in forms.of_factors(of_m) for f in part.factors}
    others = [f for f in quotient.factors if f.power or f.odd or (f.head, f.args) not in atoms_of_m]
    is_divided = forms.of_factors([*others, *of_m], sign) == forms.of_factors(factors)
    # The variables that m sums over must be distinct, and occur nowhere else.
    outside = variables_in([*args, *(arg for f in others for arg in f.args)])
    require(is_divided and len(set(summed) - outside) == len(summed), "it is not there")

    whole = {} if head.signs == {0} else forms.atom(head, *map(index, head.params))
    rest = subtract(head.bodies[0], {m: c})
    value = forms.substitute(subtract(whole, rest), values)
    result = forms.product(forms.of_factors(others, Fraction(sign) / c), value)
    return forms.sum_over(result, [v for v in variables if v not in summed])


def _change_variable(
    forms: Forms, summand: Summand, k: int, new: list[Symbol], value: Index
) -> Form:
    """Put `value` for the summand's bound variable k, and sum over the `new` variables instead."""
    variables, factors = forms.open_sum(summand)
    there = forms.substitute(forms.of_factors(factors), {variables.pop(k): value})
    return forms.sum_over(there, variables + new)


MOVES: dict[str, Callable[..., Form]] = {
    "reorder": reorder,
    "cancel": cancel,
    "count": count,
    "split": split,
    "refine": refine,
    "reindex": reindex,
    "solve": solve,
    "absorb": absorb,
    "orient": orient,
    "separate": separate,
    "unfold": unfold,
    "fold": fold,
}
