"""Functions of forms. They follow the conventions of `terms`: 1/0 and log 0 are 0."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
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
    added,
    free_in,
    is_free,
    minus,
    scaled,
)
from catlearn.proof.kernel.arrays.indices import Symbol, index, length_of, variable, variables_in
from catlearn.proof.kernel.arrays.moves import normal, permuted
from catlearn.proof.kernel.ranges import Number
from catlearn.proof.kernel.rejection import require

_FIRST_INNER = 100  # the number of a maximum's first index
_LARGEST_POWER = 1_000


def raised(forms: Forms, form: Form, power: Number, odd: bool) -> Form:
    """|x|^power, times the sign of x if `odd`, and 0 where x is 0. It respects products."""
    if len(form) != 1 or next(iter(form)).lengths:
        form = normal(forms, form)
        if (cases := _by_cases(forms, form, lambda x: raised(forms, x, power, odd))) is not None:
            return cases
    if not form:
        return {}
    c, factors = _factored(forms, form)
    if abs(c) != 1 and not -_LARGEST_POWER <= power <= _LARGEST_POWER:
        raise TooLargeError
    factors = [f._replace(power=f.power * power, odd=f.odd and odd) for f in factors]
    sign = -1 if odd and c < 0 else 1
    if power.denominator == 1 and abs(c) != 1:
        return forms.of_factors(factors, sign * abs(Fraction(c)) ** power.numerator)
    return forms.of_factors([*factors, *_primes(forms, c, power)], sign)


def exp(forms: Forms, form: Form) -> Form:
    """exp Σ c·m = Π (exp m)^c, and exp log |x| is |x| where that is not zero."""
    form = normal(forms, form)
    if (cases := _by_cases(forms, form, partial(exp, forms))) is not None:
        return cases
    parts = []
    for summand, c in form.items():
        first = summand.factors[0] if len(summand.factors) == 1 and not summand.lengths else None
        if first and first[2:] == (1, True) and (head := forms.heads[first.head]).kind == "log":
            x = forms.substitute(head.bodies[0], dict(zip(head.params, first.args, strict=True)))
            parts.append(added([raised(forms, x, c, False), minus({UNIT: 1}, nonzero(forms, x))]))
        else:
            atom, _ = _closed(forms, "exp", None, [{summand: 1}], partial(exp, forms), signs=[1])
            parts.append(forms.of_factors([atom._replace(power=c)]))
    return forms.product(*parts)


def log(forms: Forms, form: Form) -> Form:
    """log |Π xᵖ| = Σ p log |x|, where the product is not zero."""
    if not (form := normal(forms, form)):
        return {}
    if (cases := _by_cases(forms, form, partial(log, forms))) is not None:
        return cases
    c, factors = _factored(forms, form)
    parts = []
    for k, factor in enumerate(factors := factors + _primes(forms, c, 1)):
        head = forms.heads[factor.head]
        if head.kind == "exp":
            x = forms.substitute(head.bodies[0], dict(zip(head.params, factor.args, strict=True)))
        else:
            size: Form = {Summand((), (factor._replace(power=1, odd=False),)): 1}
            x = forms.of_factors([_closed(forms, "log", None, [size], partial(log, forms))[0]])
        others = [f._replace(power=0, odd=False) for f in factors[:k] + factors[k + 1 :]]
        parts.append(forms.product(forms.of_factors(others, factor.power), x))
    return added(parts)


def applied(forms: Forms, label: Hashable, *args: Form) -> Form:
    """A function of which nothing is used but that it is one."""
    again = partial(applied, forms, label)
    bodies = [normal(forms, arg) for arg in args]
    return forms.of_factors([_closed(forms, "function", label, bodies, again)[0]])


def maximum(forms: Forms, form: Form, over: Sequence[Symbol]) -> Form:
    """Over ranges that are not empty. Their order is nothing to it, and constants come out."""
    inner = [variable(k, length_of(v)) for k, v in enumerate(over, _FIRST_INNER)]
    form = normal(forms, forms.with_names(form, dict(zip(over, inner, strict=True))))
    for v in inner:
        if how := forms.ask("reindex", form, v):
            form = normal(forms, forms.substitute(form, {v: permuted(forms, v, *how)}))
    varying = {s: c for s, c in form.items() if not set(inner).isdisjoint(free_in({s: c}))}
    if not varying:
        return form
    atom, _ = _closed(forms, "max", tuple(inner), [varying], lambda x: maximum(forms, x, inner))
    return added([minus(form, varying), forms.of_factors([atom])])


def nonzero(forms: Forms, form: Form) -> Form:
    return raised(forms, form, 0, False)


def learn(forms: Forms, form: Form, signs: Iterable[int]) -> None:
    """Note that a form has only these signs, wherever its variables are in range."""
    signs, form = set(signs), normal(forms, form)
    if not form or not forms.sizes.inhabited(free_in(form)):
        return
    c, factors = _factored(forms, form)
    doubtful = [f for f in factors if forms.heads[f.head].signs != {1}]
    for factor in doubtful:
        head = forms.heads[factor.head]
        if len(doubtful) == 1 and (factor.odd or not head.signs & {-1}):
            known = {sign if c > 0 else -sign for sign in signs}
        else:
            known = {-1, 0, 1} if 0 in signs else {-1, 1}
        if head.fits(factor.args):
            head.signs &= known


def _by_cases(forms: Forms, form: Form, function: Callable[[Form], Form]) -> Form | None:
    """f(x) = g f(x where g is 1) + (1 − g) f(x where g is 0), for a g that is 0 or 1."""
    guards = sorted(
        {f for s in form for f in s.factors if not f.power and not f.odd and is_free(f)}
    )
    if not guards or (k := forms.ask("case", form, guards)) is None:
        return None
    guard = forms.of_factors([guards[k]])
    without = [(s.lengths, tuple(f for f in s.factors if f != guards[k])) for s in form]
    one = added({Summand(*s): c} for s, c in zip(without, form.values(), strict=True))
    zero = function({s: c for s, c in form.items() if guards[k] not in s.factors})
    return added([zero, forms.product(guard, minus(function(one), zero))])


def _factored(forms: Forms, form: Form) -> tuple[Number, list[Factor]]:
    """A form that is not empty as a number times a product: its common factors, and the rest."""
    first, *others = form
    if not others and not first.lengths:
        return form[first], list(first.factors)
    tables = [{f[:2]: f for f in summand.factors if is_free(f)} for summand in form]
    common = []
    for atom in sorted(set().union(*tables)):
        # An exponential is positive, so it is a factor of every term.
        absent = Factor(*atom, 0, False) if forms.heads[atom[0]].kind == "exp" else None
        present = [factor for table in tables if (factor := table.get(atom, absent))]
        if len(present) == len(tables):
            common.append(min(present))
    inverse, atoms = tuple(f._replace(power=-f.power) for f in common), {f[:2] for f in common}
    rest = added(
        {Summand(s.lengths, tuple(f for f in s.factors if f[:2] not in atoms or any(f[2:]))): c}
        for summand, a in form.items()
        for s, c in forms.of_factors(summand.factors + inverse, a, summand.lengths).items()
    )
    require(rest := normal(forms, rest), "a form was left unsimplified")
    if len(rest) == 1 and not next(iter(rest)).lengths:
        return sum(rest.values()), common + [f for s in rest for f in s.factors]
    name, c = _closed(forms, "named", None, [rest], lambda x: raised(forms, x, 1, True))
    forms.heads[name.head].signs &= _signs(forms, scaled(rest, 1 / Fraction(c)))
    return c, [*common, name]


def _signs(forms: Forms, form: Form) -> set[int]:
    """A sum of terms of one sign has that sign, strictly if one of them has."""
    if any(f.odd for s in form for f in s.factors) or len({c > 0 for c in form.values()}) > 1:
        return {-1, 0, 1}
    sign = 1 if next(iter(form.values())) > 0 else -1
    for summand in form:
        has_terms = forms.sizes.inhabited(summand.bound)
        if has_terms and all(0 not in forms.heads[f.head].signs for f in summand.factors):
            return {sign}
    return {0, sign}


def _primes(forms: Forms, c: Number, power: Number) -> list[Factor]:
    """|c| ** power as a product of powers of whole numbers."""
    if max(abs(c.numerator), c.denominator).bit_length() > 4_000:
        raise TooLargeError
    return [
        Factor(forms.head("number", int(p), signs=[1]).number, (), int(k) * sign * power, False)
        for whole, sign in ((abs(c.numerator), 1), (c.denominator, -1))
        for p, k in sorted(factorint(whole, 1_000, use_rho=False, use_pm1=False).items())
    ]


def _closed(
    forms: Forms,
    kind: str,
    label: Hashable,
    bodies: list[Form],
    again: Callable[..., Form],
    signs: Iterable[int] = (-1, 0, 1),
) -> tuple[Factor, Number]:
    """A head for a function of these forms, at their variables. `again` is that function.

    A named form is scaled, and the number returned with it is the scale.
    """
    inner = label if kind == "max" and isinstance(label, tuple) else ()
    free = [v for v in free_in(*bodies) if v not in inner]
    options = []
    for order in forms.ask("orders", bodies, free) if len(free) > 1 else [range(len(free))]:
        require(sorted(order) == list(range(len(free))), "not an order of the variables")
        names = {free[k]: variable(place, length_of(free[k])) for place, k in enumerate(order)}
        renamed = [dict(sorted(normal(forms, forms.with_names(b, names)).items())) for b in bodies]
        c = next(iter(renamed[0].values()), 1) if kind == "named" else 1
        key = [list(scaled(body, 1 / Fraction(c)).items()) for body in renamed]
        options.append(((tuple(map(length_of, names)), key), list(order), c))
    (lengths, key), order, c = min(options)

    def rebuild(args: Args) -> Form:
        # Its arguments never hold the indices of a maximum, which have numbers of their own.
        values = dict(zip(head.params, args, strict=True))
        there = [forms.substitute(body, values) for body in head.bodies]
        is_inside = all(map(forms.sizes.within, args, lengths))
        if kind == "named" and is_inside and forms.sizes.inhabited(variables_in(args)):
            learn(forms, there[0], head.signs)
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
