"""Finding a named form's leading term in a summand, to cancel it or to use an equation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Forms, Head, Summand
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Symbol, length_of, variables_in

Values = dict[Symbol, Index]


def folding(forms: Forms, summand: Summand, zeros: Sequence[Head]) -> Iterator[list[Any]]:
    """Moves for each form that the summand is divided by, and for each that is known to be zero."""
    for factor in summand.factors:
        head = forms.heads[factor.head]
        if head.kind == "named" and (factor.power < 0 or not any(factor[2:])):
            yield from _found(
                forms, summand, head, dict(zip(head.params, factor.args, strict=True))
            )
    for head in zeros:
        yield from _found(forms, summand, head, {})


def _found(forms: Forms, summand: Summand, head: Head, values: Values) -> Iterator[list[Any]]:
    body = list(head.bodies[0])
    k = max(range(len(body)), key=lambda k: _degree(body[k]))
    lead, bound = body[k], summand.bound
    places = {arg: [j, n] for j, f in enumerate(summand.factors) for n, arg in enumerate(f.args)}
    for found, taken in _matches(forms, lead.factors, summand.factors, values):
        inner = [found[v].symbol if v in found else None for v in lead.bound]
        args = [found.get(v) for v in head.params]
        rest = [f for f in summand.factors if taken.get(f) != f[2:]]
        outside = variables_in(arg for f in rest for arg in f.args)
        outside |= variables_in(arg for arg in args if arg is not None)
        are_summed = all(
            v in bound and v not in outside and length_of(v) is n
            for v, n in zip(inner, lead.lengths, strict=True)
        )
        are_inside = all(
            arg in places and forms.sizes.within(arg, n)
            for arg, n in zip(args, head.lengths, strict=True)
        )
        if lead.factors and are_summed and are_inside and len(set(inner)) == len(inner):
            yield [
                "fold",
                head.number,
                k,
                [places[a] for a in args if a],
                [bound.index(v) for v in inner if v],
            ]


def _degree(summand: Summand) -> Any:
    """Folding puts terms of lower degree for the leading one, so it comes to an end."""
    powers = [(factor.head, factor.power) for factor in reversed(summand.factors)]
    return len(summand.lengths), sum(power for _, power in powers), powers, summand


def _matches(
    forms: Forms, pattern: Sequence[Factor], factors: Sequence[Factor], values: Values
) -> Iterator[tuple[Values, dict[Factor, Any]]]:
    """Values for the pattern's variables at which it divides the factors, and what it takes."""
    if not pattern:
        yield values, {}
        return
    # Plain arguments give the variables their values, so they are matched first.
    first = min(pattern, key=lambda f: not all(arg.is_variable for arg in f.args))
    others = [factor for factor in pattern if factor is not first]
    orders = [order for order, _ in forms.heads[first.head].symmetries] or [
        (*range(len(first.args)),)
    ]
    for factor in factors:
        if factor.head != first.head or not (
            0 <= first.power <= factor.power or first[2:] == factor[2:]
        ):
            continue
        for order in orders:
            found = _unified(forms, first.args, [factor.args[k] for k in order], values)
            if found is not None:
                rest = [other for other in factors if other is not factor]
                for final, taken in _matches(forms, others, rest, found):
                    yield final, {**taken, factor: first[2:]}


def _unified(
    forms: Forms, pattern: Sequence[Index], args: Sequence[Index], values: Values
) -> Values | None:
    values = dict(values)
    for e, arg in zip(pattern, args, strict=True):
        missing = e.variables - values.keys()
        if len(missing) == 1:  # it may stand there with the coefficient 1
            (v,) = missing
            values[v] = (
                arg if e.is_variable else arg - forms.sizes.substitute(e, values | {v: ZERO})
            )
        if len(missing) > 1 or forms.sizes.substitute(e, values) is not arg:
            return None
    return values
