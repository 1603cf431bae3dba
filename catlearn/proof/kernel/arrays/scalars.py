"""Powers, exp and log of forms. They follow the conventions of `terms`: 1/0 and log 0 are 0.

Each is simplified by its laws as far as they go. What remains becomes a head with the argument as
its body, and equal bodies give the same head.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from functools import partial

from sympy import factorint

from catlearn.proof.kernel.algebra import TooLargeError
from catlearn.proof.kernel.arrays.forms import (
    UNIT,
    Args,
    Factor,
    Form,
    Forms,
    Summand,
    add_forms,
    free_in,
    is_free,
    scale,
    subtract,
)
from catlearn.proof.kernel.arrays.indices import index, length_of, variable, variables_in
from catlearn.proof.kernel.arrays.moves import normalise
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rejection import require

_LARGEST_POWER = 1_000


def form_power(forms: Forms, form: Form, power: Number, odd: bool) -> Form:
    """Return |x|^power for a form x, times the sign of x if `odd`, and 0 where x is 0.

    That function respects products, so it is applied to each factor of x.
    """
    if len(form) != 1 or next(iter(form)).lengths:
        form = normalise(forms, form)
        if (
            cases := _split_on_guard(forms, form, lambda x: form_power(forms, x, power, odd))
        ) is not None:
            return cases
    if not form:
        return {}
    c, factors = factorise(forms, form)
    if abs(c) != 1 and not -_LARGEST_POWER <= power <= _LARGEST_POWER:
        raise TooLargeError
    factors = [f._replace(power=f.power * power, odd=f.odd and odd) for f in factors]
    sign = -1 if odd and c < 0 else 1
    if power.denominator == 1 and abs(c) != 1:
        return forms.of_factors(factors, sign * abs(Fraction(c)) ** power.numerator)
    return forms.of_factors([*factors, *_prime_powers(forms, c, power)], sign)


def exp(forms: Forms, form: Form) -> Form:
    """Return the exp of a form, by exp Σ c·m = Π (exp m)^c.

    exp(c log |x|) is |x|^c where x is not zero, and 1 where it is.
    """
    form = normalise(forms, form)
    if (cases := _split_on_guard(forms, form, partial(exp, forms))) is not None:
        return cases
    parts = []
    for summand, c in form.items():
        if _is_logarithm(forms, summand):
            x = body_at(forms, summand.factors[0])
            power = form_power(forms, x, c, False)
            parts.append(add_forms([power, subtract({UNIT: 1}, nonzero(forms, x))]))
        else:
            atom, _ = make_head(forms, "exp", None, [{summand: 1}], partial(exp, forms), signs=[1])
            parts.append(forms.of_factors([atom._replace(power=c)]))
    return forms.product(*parts)


def _is_logarithm(forms: Forms, summand: Summand) -> bool:
    """Return whether a summand is just log x, with no sum, power or other factor."""
    if summand.lengths or len(summand.factors) != 1:
        return False
    (factor,) = summand.factors
    return factor.power == 1 and factor.odd and forms.heads[factor.head].kind == "log"


def body_at(forms: Forms, factor: Factor) -> Form:
    """Return x, for a factor whose head is f(x), at the factor's indices."""
    head = forms.heads[factor.head]
    return forms.substitute(head.bodies[0], dict(zip(head.params, factor.args, strict=True)))


def log(forms: Forms, form: Form) -> Form:
    """Return the log of a form, by log |Π xᵖ| = Σ p log |x| where the product is not zero.

    Each term is multiplied by guards that the other factors are not zero, since log 0 is 0.
    """
    if not (form := normalise(forms, form)):
        return {}
    if (cases := _split_on_guard(forms, form, partial(log, forms))) is not None:
        return cases
    c, factors = factorise(forms, form)
    factors = factors + _prime_powers(forms, c, 1)
    parts = []
    for k, factor in enumerate(factors):
        if forms.heads[factor.head].kind == "exp":
            x = body_at(forms, factor)
        else:
            size: Form = {Summand((), (factor._replace(power=1, odd=False),)): 1}
            x = forms.of_factors([make_head(forms, "log", None, [size], partial(log, forms))[0]])
        others = [f._replace(power=0, odd=False) for f in factors[:k] + factors[k + 1 :]]
        parts.append(forms.product(forms.of_factors(others, factor.power), x))
    return add_forms(parts)


def apply_uninterpreted(forms: Forms, label: Hashable, *args: Form) -> Form:
    """Apply a function of which nothing is used but that equal arguments give equal values."""
    again = partial(apply_uninterpreted, forms, label)
    bodies = [normalise(forms, arg) for arg in args]
    return forms.of_factors([make_head(forms, "function", label, bodies, again)[0]])


def nonzero(forms: Forms, form: Form) -> Form:
    """Return the form that is 1 where this one is not zero, and 0 where it is."""
    return form_power(forms, form, 0, False)


def record_signs(forms: Forms, form: Form, signs: Iterable[int]) -> None:
    """Record that a form has only these signs, wherever its variables are in range.

    If all its factors but one are positive, that one has the signs of the form. Otherwise all that
    follows is that the factors of a nonzero form are nonzero.
    """
    signs, form = set(signs), normalise(forms, form)
    if not form or not forms.sizes.inhabited(free_in(form)):
        return
    c, factors = factorise(forms, form)
    doubtful = [f for f in factors if forms.heads[f.head].signs != {1}]
    for factor in doubtful:
        head = forms.heads[factor.head]
        if len(doubtful) == 1 and (factor.odd or not head.signs & {-1}):
            known = {sign if c > 0 else -sign for sign in signs}
        else:
            known = {-1, 0, 1} if 0 in signs else {-1, 1}
        if head.fits(factor.args):
            head.signs &= known


def _split_on_guard(forms: Forms, form: Form, function: Callable[[Form], Form]) -> Form | None:
    """Apply a function by cases on a guard g that the advice picks. Return None if it picks none.

    Since g is 0 or 1, f(x) = g f(x where g is 1) + (1 − g) f(x where g is 0).
    """
    guards = sorted(
        {f for s in form for f in s.factors if not f.power and not f.odd and is_free(f)}
    )
    if not guards or (k := forms.ask("case", form, guards)) is None:
        return None
    guard = forms.of_factors([guards[k]])
    where_one = add_forms(
        {Summand(s.lengths, tuple(f for f in s.factors if f != guards[k])): c}
        for s, c in form.items()
    )
    where_zero = {s: c for s, c in form.items() if guards[k] not in s.factors}
    at_zero = function(where_zero)
    at_one = function(where_one)
    return add_forms([at_zero, forms.product(guard, subtract(at_one, at_zero))])


def factorise(forms: Forms, form: Form) -> tuple[Number, list[Factor]]:
    """Write a form that is not empty as a number times a product of factors.

    Those are the factors that its summands share, and a named form for the sum that is left.
    """
    first, *others = form
    if not others and not first.lengths:
        return form[first], list(first.factors)
    common = _common_factors(forms, form)
    rest = normalise(forms, _divide_out(forms, form, common))
    require(rest, "a form was left unsimplified")
    if len(rest) == 1 and not next(iter(rest)).lengths:
        ((summand, c),) = rest.items()
        return c, [*common, *summand.factors]
    name, c = name_form(forms, rest)
    forms.heads[name.head].signs &= _signs_of_sum(forms, scale(rest, 1 / Fraction(c)))
    return c, [*common, name]


def name_form(forms: Forms, form: Form) -> tuple[Factor, Number]:
    """Return a named form and a number, whose product is this form."""
    return make_head(forms, "named", None, [form], lambda x: form_power(forms, x, 1, True))


def _common_factors(forms: Forms, form: Form) -> list[Factor]:
    """Return the lowest power of each free factor that every summand has."""
    tables = [{(f.head, f.args): f for f in summand.factors if is_free(f)} for summand in form]
    common = []
    for head, args in sorted(set().union(*tables)):
        # An exponential is positive, so it is a factor of every summand, if only to the power 0.
        absent = Factor(head, args, 0, False) if forms.heads[head].kind == "exp" else None
        present = [factor for table in tables if (factor := table.get((head, args), absent))]
        if len(present) == len(tables):
            common.append(min(present))
    return common


def _divide_out(forms: Forms, form: Form, common: list[Factor]) -> Form:
    """Return the form whose product with the `common` factors is this one."""
    inverse = tuple(f._replace(power=-f.power) for f in common)
    atoms = {(f.head, f.args) for f in common}
    parts = []
    for summand, a in form.items():
        quotient = forms.of_factors(summand.factors + inverse, a, summand.lengths)
        for (lengths, factors), c in quotient.items():
            # x / x leaves the guard [x ≠ 0], which the common factor x makes redundant.
            kept = tuple(f for f in factors if f.power or f.odd or (f.head, f.args) not in atoms)
            parts.append({Summand(lengths, kept): c})
    return add_forms(parts)


def _signs_of_sum(forms: Forms, form: Form) -> set[int]:
    """Return the signs that a form may have.

    A sum of terms of one sign has that sign, and strictly so if one of them is never zero.
    """
    if any(f.odd for s in form for f in s.factors) or len({c > 0 for c in form.values()}) > 1:
        return {-1, 0, 1}
    sign = 1 if next(iter(form.values())) > 0 else -1
    for summand in form:
        has_terms = forms.sizes.inhabited(summand.bound)
        if has_terms and all(0 not in forms.heads[f.head].signs for f in summand.factors):
            return {sign}
    return {0, sign}


def _prime_powers(forms: Forms, c: Number, power: Number) -> list[Factor]:
    """Return |c| ** power as a product of powers of whole numbers, which are primes if small."""
    if max(abs(c.numerator), c.denominator).bit_length() > 4_000:
        raise TooLargeError
    return [
        Factor(forms.head("number", int(p), signs=[1]).number, (), int(k) * sign * power, False)
        for whole, sign in ((abs(c.numerator), 1), (c.denominator, -1))
        for p, k in sorted(factorint(whole, 1_000, use_rho=False, use_pm1=False).items())
    ]


def make_head(
    forms: Forms,
    kind: str,
    label: Hashable,
    bodies: list[Form],
    again: Callable[..., Form],
    signs: Iterable[int] = (-1, 0, 1),
) -> tuple[Factor, Number]:
    """Return a factor that is a function of these bodies, at their free variables, and a scale.

    ``again(*bodies)`` applies that function, and rebuilds the head at other indices. A named form
    is divided by its first coefficient, which is the scale. For other kinds the scale is 1.

    The advice offers orders in which the free variables may become the head's parameters. The least
    result is taken, so that bodies which differ by renaming share a head. Orders that give the same
    bodies are symmetries of the head.
    """
    inner = label if kind == "max" and isinstance(label, tuple) else ()
    free = [v for v in free_in(*bodies) if v not in inner]
    orders = forms.ask("orders", bodies, free) if len(free) > 1 else [range(len(free))]
    options = []
    for order in orders:
        require(sorted(order) == list(range(len(free))), "not an order of the variables")
        names = {free[k]: variable(place, length_of(free[k])) for place, k in enumerate(order)}
        renamed = [dict(sorted(normalise(forms, forms.rename(b, names)).items())) for b in bodies]
        c = next(iter(renamed[0].values()), 1) if kind == "named" else 1
        key = [list(scale(body, 1 / Fraction(c)).items()) for body in renamed]
        if kind == "larger":  # whose bodies have no order
            key.sort()
        options.append(((tuple(map(length_of, names)), key), list(order), c))
    (lengths, key), order, c = min(options)

    def rebuild(args: Args) -> Form:
        # Its arguments never hold the indices of a maximum, which have numbers of their own.
        values = dict(zip(head.params, args, strict=True))
        there = [forms.substitute(body, values) for body in head.bodies]
        is_inside = all(map(forms.sizes.within, args, lengths))
        if kind == "named" and is_inside and forms.sizes.inhabited(variables_in(args)):
            record_signs(forms, there[0], head.signs)
        return again(*there)

    head = forms.head(kind, label, lengths, tuple(map(dict, key)), rebuild, signs)
    alike = [
        (other, a) for same, other, a in options if same == (lengths, key) and abs(a) == abs(c)
    ]
    if len(alike) > 1 and not head.symmetries:
        head.symmetries = [
            (tuple(map(order.index, other)), 1 if a == c else -1) for other, a in alike
        ]
    return Factor(head.number, tuple(index(free[k]) for k in order)), c
