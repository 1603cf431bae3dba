"""The "fold" moves, which replace the leading summand of a named form by the rest of it.

If B = m + rest, then m is B − rest. That cancels against a division by B, or uses B = 0.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Forms, Head, Summand
from catlearn.proof.kernel.arrays.indices import ZERO, Index, Symbol, length_of, variables_in

Values = dict[Symbol, Index]


def iter_fold_moves(forms: Forms, summand: Summand, zeros: Sequence[Head]) -> Iterator[list[Any]]:
    """Yield folds of each form B in a factor 1/B or [B ≠ 0], and then of each of the `zeros`."""
    for factor in summand.factors:
        head = forms.heads[factor.head]
        is_nonzero_test = factor.power == 0 and not factor.odd
        if head.kind == "named" and (factor.power < 0 or is_nonzero_test):
            values = dict(zip(head.params, factor.args, strict=True))
            yield from _iter_folds_of(forms, summand, head, values)
    for head in zeros:
        yield from _iter_folds_of(forms, summand, head, {})


def _iter_folds_of(
    forms: Forms, summand: Summand, head: Head, values: Values
) -> Iterator[list[Any]]:
    """Yield a move for each place where the head's leading summand occurs in `summand`.

    `values` fixes some of the head's parameters.
    """
    body = list(head.bodies[0])
    k = max(range(len(body)), key=lambda k: _degree(body[k]))
    lead, bound = body[k], summand.bound
    places = {arg: [j, n] for j, f in enumerate(summand.factors) for n, arg in enumerate(f.args)}
    for found, taken in _iter_matches(forms, lead.factors, summand.factors, values):
        inner = [found[v].symbol if v in found else None for v in lead.bound]
        args = [found.get(v) for v in head.params]
        rest = [f for f in summand.factors if taken.get(f) != (f.power, f.odd)]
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
            arg_places = [places[arg] for arg in args if arg]
            summed = [bound.index(v) for v in inner if v]
            yield ["fold", head.number, k, arg_places, summed]


def _degree(summand: Summand) -> Any:
    """Return the key by which a summand leads. A fold lowers it, so folding comes to an end."""
    powers = [(factor.head, factor.power) for factor in reversed(summand.factors)]
    return len(summand.lengths), sum(power for _, power in powers), powers, summand


def _iter_matches(
    forms: Forms, pattern: Sequence[Factor], factors: Sequence[Factor], values: Values
) -> Iterator[tuple[Values, dict[Factor, Any]]]:
    """Yield each extension of `values` at which the product `pattern` divides `factors`.

    With it comes, for each factor that was matched, the ``(power, odd)`` that the pattern takes.
    """
    if not pattern:
        yield values, {}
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
                for final, taken in _iter_matches(forms, others, rest, found):
                    yield final, {**taken, factor: (first.power, first.odd)}


def _may_divide(part: Factor, whole: Factor) -> bool:
    """Return whether one factor divides another, if their arguments agree."""
    if part.head != whole.head:
        return False
    return 0 <= part.power <= whole.power or (part.power, part.odd) == (whole.power, whole.odd)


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
