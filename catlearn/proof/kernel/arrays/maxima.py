"""The laws of maxima. A maximum over indices has the moves that a sum has, and a few of its own.

The head "max" is the maximum of its body over some indices, and "larger" is the largest of its
bodies. Each move takes the part of a form that varies with the indices, and those indices, and
returns the maximum. Certificates name the moves by the keys of `MOVES`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from catlearn.proof.kernel.arrays.equations import record_equation
from catlearn.proof.kernel.arrays.forms import (
    Factor,
    Form,
    Forms,
    Summand,
    add_forms,
    free_in,
    scale,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import (
    ZERO,
    Symbol,
    index,
    length_of,
    variable,
    variables_in,
)
from catlearn.proof.kernel.arrays.moves import normalise, parse_sizes, permute_index
from catlearn.proof.kernel.arrays.scalars import (
    apply_uninterpreted,
    body_at,
    exp,
    factorise,
    form_power,
    log,
    make_head,
)
from catlearn.proof.kernel.rejection import require

_FIRST_INNER = 100  # the number of a maximum's first index
# The labels of the uninterpreted functions that increase strictly on the whole real line.
_INCREASING = [("function", name) for name in ("asinh", "atan", "erf")]


def maximum(forms: Forms, form: Form, over: Sequence[Symbol]) -> Form:
    """Return the maximum of a form over these variables, whose ranges must not be empty.

    A maximum does not depend on the order of its terms, so the advice may reindex it. Summands that
    do not depend on the variables come out: max (c + aᵢ) = c + max aᵢ.
    """
    inner = [variable(k, length_of(v)) for k, v in enumerate(over, _FIRST_INNER)]
    form = normalise(forms, forms.rename(form, dict(zip(over, inner, strict=True))))
    for v in inner:
        if how := forms.ask("reindex", form, v):
            form = normalise(forms, forms.substitute(form, {v: permute_index(forms, v, *how)}))
    varying = {s: c for s, c in form.items() if not set(inner).isdisjoint(free_in({s: c}))}
    if not varying:
        return form
    found = None
    while found is None and (move := forms.ask("maximum", varying, inner)):
        forms.spend(1)
        found = MOVES[move[0]](forms, varying, inner, *move[1:])
    if found is None:
        atom, _ = make_head(
            forms, "max", tuple(inner), [varying], lambda x: maximum(forms, x, inner)
        )
        found = forms.of_factors([atom])
    return add_forms([subtract(form, varying), found])


def larger(forms: Forms, *operands: Form) -> Form:
    """Return the largest of some forms. It is associative, commutative and idempotent.

    Summands that they all share come out.
    """
    flat = [each for operand in operands for each in _open_larger(forms, normalise(forms, operand))]
    distinct = list({frozenset(form.items()): form for form in flat}.values())
    shared = {s: c for s, c in distinct[0].items() if all(f.get(s) == c for f in distinct)}
    if len(distinct) == 1:
        return shared
    bodies = [subtract(form, shared) for form in distinct]
    atom, _ = make_head(forms, "larger", None, bodies, lambda *xs: larger(forms, *xs))
    return add_forms([shared, forms.of_factors([atom])])


def lone_factor(forms: Forms, summand: Summand) -> Factor | None:
    """Return the factor of a summand that is just the value of one head, and otherwise None."""
    if summand.lengths or len(summand.factors) != 1:
        return None
    (factor,) = summand.factors
    is_value = factor.power == 1 and (factor.odd or -1 not in forms.heads[factor.head].signs)
    return factor if is_value else None


def _open_larger(forms: Forms, form: Form) -> list[Form]:
    """Return forms whose largest this is, by r + c·max(a, b) = max(r + ca, r + cb) for c > 0."""
    for summand, c in form.items():
        factor = lone_factor(forms, summand)
        if factor and c > 0 and (head := forms.heads[factor.head]).kind == "larger":
            values, rest = dict(zip(head.params, factor.args, strict=True)), _without(form, summand)
            bodies = (scale(forms.substitute(body, values), c) for body in head.bodies)
            return [normalise(forms, add_forms([rest, body])) for body in bodies]
    return [form]


def _without(form: Form, summand: Summand) -> Form:
    return {s: c for s, c in form.items() if s != summand}


def _least_coefficient(form: Form) -> Fraction:
    return min(abs(Fraction(c)) for c in form.values())


def _reorder(forms: Forms, form: Form, inner: list[Symbol], order: list[int]) -> Form:
    """Maxima can be taken in any order, and one over an index that is not used does nothing."""
    kept = [inner[k] for k in order]
    is_complete = set(inner).intersection(free_in(form)) <= set(kept)
    require(is_complete and len(set(kept)) == len(kept), "not an order of the maxima")
    return maximum(forms, form, kept)


def _split(forms: Forms, form: Form, inner: list[Symbol], k: int, where: Any) -> Form:
    """A maximum of n terms is the larger of those of the first c and the rest, for 0 < c < n."""
    v, c = inner[k], parse_sizes(where)
    require(forms.sizes.within(c - 1, length_of(v) - 1), "the cut is outside the range")
    i, j = forms.fresh([c, length_of(v) - c])
    others = [each for each in inner if each != v]
    parts = (
        maximum(forms, forms.substitute(form, {v: value}), [*others, new])
        for new, value in ((i, index(i)), (j, c + index(j)))
    )
    return larger(forms, *parts)


def _refine(forms: Forms, form: Form, inner: list[Symbol], k: int, *lengths: Any) -> Form:
    """A maximum over m·d terms is a double one: each index is i·d + j in exactly one way."""
    v, (m, d) = inner[k], map(parse_sizes, lengths)
    i, j = forms.fresh([m, d])
    require(forms.sizes.inhabited([i, j]) and m * d is length_of(v), "not factors of the length")
    there = forms.substitute(form, {v: index(i) * d + index(j)})
    return maximum(forms, there, [*(each for each in inner if each != v), i, j])


def _merge(forms: Forms, form: Form, inner: list[Symbol], k: int) -> Form:
    """maxᵢ (aᵢ + c·maxⱼ bᵢⱼ) = maxᵢⱼ (aᵢ + c·bᵢⱼ) for c > 0. The inner maximum is summand k."""
    summand, c = list(form.items())[k]
    factor = lone_factor(forms, summand)
    require(factor is not None and c > 0, "not a positive multiple of a maximum")
    assert factor is not None
    head = forms.heads[factor.head]
    if head.kind == "larger":
        return larger(forms, *(maximum(forms, part, inner) for part in _open_larger(forms, form)))
    require(head.kind == "max", "not a maximum")
    fresh = forms.fresh(map(length_of, head.label))
    values = zip([*head.params, *head.label], [*factor.args, *map(index, fresh)], strict=True)
    body = scale(forms.substitute(head.bodies[0], dict(values)), c)
    return maximum(forms, add_forms([_without(form, summand), body]), [*inner, *fresh])


def _separate(forms: Forms, form: Form, inner: list[Symbol]) -> Form | None:
    """maxᵢⱼ (aᵢ + bⱼ) = max aᵢ + max bⱼ. Return None if the indices do not fall into two sets."""
    uses = {summand: set(free_in({summand: c})).intersection(inner) for summand, c in form.items()}
    joined = next(iter(uses.values()))
    for _ in inner:
        joined = joined.union(*(used for used in uses.values() if used & joined))
    first = {summand: c for summand, c in form.items() if uses[summand] <= joined}
    if len(first) == len(form):
        return None
    return add_forms(maximum(forms, part, inner) for part in (first, subtract(form, first)))


def _take_out_scale(forms: Forms, form: Form, inner: list[Symbol]) -> Form | None:
    """max c·aᵢ = c·max aᵢ, for c ≥ 0. Return None if the form has no such factor."""
    c, factors = factorise(forms, form)
    outside = [
        f for f in factors if f.power and not f.odd and variables_in(f.args).isdisjoint(inner)
    ]
    size = _least_coefficient(form)
    if not outside and size == 1:
        return None
    rest = forms.of_factors([f for f in factors if f not in outside], Fraction(c) / size)
    return forms.product(forms.of_factors(outside, size), maximum(forms, rest, inner))


def _move_inside(forms: Forms, form: Form, inner: list[Symbol]) -> Form | None:
    """max f(aᵢ) = f(max aᵢ) if f increases, and f(min aᵢ) if it decreases.

    The form must be c·f(a). Return None if f is not known to be monotone on the values of a.
    """
    ((summand, c),) = form.items()
    if summand.lengths or (found := _as_monotone(forms, summand.factors)) is None:
        return None
    function, argument, direction = found
    turn = direction if c > 0 else -direction
    return scale(function(scale(maximum(forms, scale(argument, turn), inner), turn)), c)


def _as_monotone(
    forms: Forms, factors: Sequence[Factor]
) -> tuple[Callable[[Form], Form], Form, int] | None:
    """Write a product as f(a), for a strictly monotone f. Return f, a, and ±1 as it rises."""
    if all(forms.heads[factor.head].kind == "exp" for factor in factors):
        exponent = add_forms(scale(body_at(forms, factor), factor.power) for factor in factors)
        return lambda x: exp(forms, x), exponent, 1
    if len(factors) != 1:
        return None
    ((number, args, power, odd),) = factors
    head = forms.heads[number]
    if power != 1:
        if power == 0 or (power < 0 and (odd or 0 in head.signs)):
            return None
        base = forms.of_factors([Factor(number, args, 1, odd)])  # x, or else |x|
        return lambda x: form_power(forms, x, power, True), base, 1 if power > 0 else -1
    if lone_factor(forms, Summand((), tuple(factors))) is None:
        return None
    if head.kind == "function" and head.label in _INCREASING:
        return lambda x: apply_uninterpreted(forms, head.label, x), body_at(forms, factors[0]), 1
    if head.kind == "log":
        argument = body_at(forms, factors[0])
        if form_power(forms, argument, 0, True) == {Summand(): 1}:  # it is positive
            return lambda x: log(forms, x), argument, 1
    return None


def maximum_among_largest(forms: Forms, x: Form, weight: Form, v: Symbol) -> Form:
    """Return the maximum over v of [x = max x]·weight, for a weight that is nowhere negative.

    It is the weight at some position where x is largest. So that position is a new array of
    integers, of which this much is recorded. That is how x[argmax x] comes to be max x.
    """
    x = _same_order(forms, x, v)
    others = [each for each in free_in(x, weight) if each != v]
    require(forms.sizes.inhabited([v, *others]), "an array may be empty")
    label = "largest", frozenset(x.items()), frozenset(weight.items()), v
    head = forms.head("integers", label, tuple(map(length_of, others)), signs=(0, 1))
    forms.sizes.limits[head.number] = [ZERO, length_of(v) - 1]
    there = {v: index(Symbol("entry", head.number, tuple(map(index, others))))}
    record_equation(forms, subtract(maximum(forms, x, [v]), forms.substitute(x, there)))
    return forms.substitute(weight, there)


def _same_order(forms: Forms, x: Form, v: Symbol) -> Form:
    """Return a plainer form whose entries along v are in the same order, with the same ties.

    It lacks any shift, positive scale or increasing function, so that softmax z gives z.
    """
    while x := {s: c for s, c in normalise(forms, x).items() if v in free_in({s: c})}:
        forms.spend(1)
        x = scale(x, 1 / _least_coefficient(x))
        (summand, sign), *others = x.items()
        if others or summand.lengths:
            break
        varying = [
            f
            for f in summand.factors
            if v in variables_in(f.args) or forms.heads[f.head].signs != {1}
        ]
        if (found := _as_monotone(forms, varying)) is None:
            return forms.of_factors(varying, sign)
        x = scale(found[1], sign * found[2])
    return x


MOVES: dict[str, Callable[..., Form | None]] = {
    "reorder": _reorder,
    "split": _split,
    "refine": _refine,
    "merge": _merge,
    "separate": _separate,
    "scale": _take_out_scale,
    "monotone": _move_inside,
}
