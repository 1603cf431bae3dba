"""The "fold" moves, which replace the leading summand of a named form by the rest of it.

If B = m + rest, then m is B − rest. That cancels against a division by B, or uses B = 0.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from catlearn.proof.kernel.arrays.forms import Factor, Forms, Head, Summand
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Symbol, length_of, variables_in

Values = dict[Symbol, Index]
# The memo of `leading_summand`, by the number of a head and whether it is an equation.
_LEADS: WeakKeyDictionary[Forms, dict[tuple[int, bool], int]] = WeakKeyDictionary()


def iter_fold_moves(forms: Forms, summand: Summand, zeros: Sequence[Head]) -> Iterator[list[Any]]:
    """Yield folds of each form B in a factor 1/B or [B ≠ 0], and then of each of the `zeros`."""
    for factor in summand.factors:
        head = forms.heads[factor.head]
        is_nonzero_test = factor.power == 0 and not factor.odd
        if head.kind == "named" and (factor.power < 0 or is_nonzero_test):
            values = dict(zip(head.params, factor.args, strict=True))
            yield from iter_folds_of(forms, summand, head, values)
    for head in zeros:
        yield from iter_folds_of(forms, summand, head, {})


def iter_folds_of(
    forms: Forms, summand: Summand, head: Head, values: Values
) -> Iterator[list[Any]]:
    """Yield a move for each place where the head's leading summand occurs in `summand`.

    `values` fixes some of the head's parameters.
    """
    body = list(head.bodies[0])
    k = leading_summand(forms, head)
    lead, bound = body[k], summand.bound
    # An equation may be divided by a number that is not zero, so that need not be matched.
    pattern = [f for f in lead.factors if head.signs != {0} or not _is_unit(forms, f)]
    pattern = pattern or list(lead.factors)
    if not pattern or not {f.head for f in pattern} <= {f.head for f in summand.factors}:
        return
    places = {arg: [j, n] for j, f in enumerate(summand.factors) for n, arg in enumerate(f.args)}
    for found, rest in _iter_matches(forms, pattern, summand.factors, values):
        inner = [found[v].symbol if v in found else None for v in lead.bound]
        args = [found.get(v) for v in head.params]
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
        if are_summed and are_inside and len(set(inner)) == len(inner):
            arg_places = [places[arg] for arg in args if arg]
            summed = [bound.index(v) for v in inner if v]
            yield ["fold", head.number, k, arg_places, summed]


def leading_summand(forms: Forms, head: Head) -> int:
    """Return the position of the summand of a named form that folds replace by the others."""
    known, key = _LEADS.setdefault(forms, {}), (head.number, head.signs == {0})
    if key not in known:
        body = list(head.bodies[0])
        degree = partial(_degree_in_equation, forms) if head.signs == {0} else _degree
        known[key] = body.index(max(body, key=degree))
    return known[key]


def _is_unit(forms: Forms, factor: Factor) -> bool:
    """Return whether a factor is a single number that is not zero, and is not a named sum."""
    head = forms.heads[factor.head]
    return not factor.args and 0 not in head.signs and head.kind != "named"


def _degree_in_equation(forms: Forms, summand: Summand) -> Any:
    """Return the key by which a summand of an equation leads: maxima, then long products."""
    has_maximum = any(forms.heads[factor.head].kind == "max" for factor in summand.factors)
    arrays = Summand(summand.lengths, tuple(factor for factor in summand.factors if factor.args))
    return has_maximum, _degree(arrays)[:3], _degree(summand)


def _degree(summand: Summand) -> Any:
    """Return the key by which a summand leads. A fold lowers it, so folding comes to an end."""
    powers = [(factor.head, factor.power) for factor in reversed(summand.factors)]
    return len(summand.lengths), sum(power for _, power in powers), powers, summand


def _iter_matches(
    forms: Forms, pattern: Sequence[Factor], factors: Sequence[Factor], values: Values
) -> Iterator[tuple[Values, Sequence[Factor]]]:
    """Yield each extension of `values` at which the product `pattern` divides `factors`.

    With it come the factors that are left.
    """
    if not pattern:
        yield values, factors
        return
    # Plain arguments give the variables their values, so they are matched first.
    first = min(pattern, key=lambda f: not all(arg.is_variable for arg in f.args))
    others = [factor for factor in pattern if factor is not first]
    symmetries = forms.heads[first.head].symmetries
    orders = [order for order, _ in symmetries] or [tuple(range(len(first.args)))]
    for factor in factors:
        if not _may_divide(first, factor):
            continue
        for order in orders:
            found = _unify(forms, first.args, [factor.args[k] for k in order], values)
            if found is not None:
                rest = [other for other in factors if other is not factor]
                left = factor._replace(
                    power=factor.power - first.power, odd=factor.odd != first.odd
                )
                if left.power or left.odd:
                    rest.append(left)
                yield from _iter_matches(forms, others, rest, found)


def _may_divide(part: Factor, whole: Factor) -> bool:
    """Return whether one factor divides another, if their arguments agree."""
    if part.head != whole.head:
        return False
    if whole.power < part.power < 0 or 0 <= part.power <= whole.power:
        return True
    return (part.power, part.odd) == (whole.power, whole.odd)


def _unify(
    forms: Forms, pattern: Sequence[Index], args: Sequence[Index], values: Values
) -> Values | None:
    """Return `values` extended so that the indices of `pattern` become `args`, or else None."""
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
