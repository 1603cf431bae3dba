"""Equations between arrays, such as the hypothesis QQᵀ = I, and their consequences.

An equation is kept as a named form whose only sign is 0. The move `fold` then replaces one of its
summands by the others, inside any product or sum. An equation that only says how an array is
symmetric, as A = Aᵀ does, is kept as a symmetry of that array's head.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Summand, free_in, subtract
from catlearn.proof.kernel.arrays.indices import Symbol, index
from catlearn.proof.kernel.arrays.moves import MOVES, normalise
from catlearn.proof.kernel.arrays.scalars import name_form, record_signs
from catlearn.proof.kernel.rejection import require


def record_equation(forms: Forms, form: Form) -> None:
    """Record that a form is zero wherever its variables are in range. The caller answers for it."""
    form = normalise(forms, forms.product(form))
    if not form or not forms.sizes.inhabited(free_in(form)):
        return
    if not _record_symmetry(forms, form):
        record_signs(forms, form, [0])  # which may divide it by what is not zero
        _list_equations(forms)
        if rest := normalise(forms, forms.product(form)):
            forms.heads[name_form(forms, rest)[0].head].signs &= {0}
    _list_equations(forms)


def _list_equations(forms: Forms) -> None:
    """Bring the list of equations up to date, and forget what was simplified without them."""
    forms.equations = [head for head in forms.heads if head.kind == "named" and head.signs == {0}]
    forms.settled.clear()


def _record_symmetry(forms: Forms, form: Form) -> bool:
    """Record an equation x(i, j) = ±x(j, i) as a symmetry, and return whether it is one."""
    if len(form) != 2 or any(summand.lengths or len(summand.factors) != 1 for summand in form):
        return False
    (first, a), (second, b) = ((summand.factors[0], c) for summand, c in form.items())
    head = forms.heads[first.head]
    is_plain = head.kind == "reals" and not head.symmetries and first.power == 1 and first.odd
    is_reordered = sorted(first.args) == sorted(second.args) and head.fits(first.args)
    if not (is_plain and is_reordered and first == second._replace(args=first.args)):
        return False
    order, same = tuple(map(first.args.index, second.args)), tuple(range(len(first.args)))
    if abs(a) != abs(b) or tuple(order[k] for k in order) != same or not head.fits(second.args):
        return False
    head.symmetries = [(same, 1), (order, -1 if a == b else 1)]
    return True


def equate_moves(forms: Forms, factors: Any, bound: Any, first: Any, second: Any) -> None:
    """Record that two moves on one summand give equal forms, since each equals the summand.

    This is how equations that overlap give a new one: A⁻¹·A·B·(AB)⁻¹ is both B·(AB)⁻¹ and A⁻¹.
    """
    summand = parse_summand(forms, factors, bound)
    results = [MOVES[name](forms, summand, *how) for name, *how in (first, second)]
    record_equation(forms, subtract(*results))


def parse_summand(forms: Forms, rows: Any, bound: Any) -> Summand:
    """Read a summand from plain data, with fresh variables.

    Each row has the number of a head, a number for the variable on each of its axes, a power as
    text, and whether the factor is odd. `bound` lists the variables that are summed over.
    """
    variables: dict[int, Symbol] = {}
    factors = []
    for number, names, power, odd in rows:
        head = forms.heads[number]
        for name, length in zip(names, head.lengths, strict=True):
            variables.setdefault(name, *forms.fresh([length]))
        args = tuple(index(variables[name]) for name in names)
        require(head.fits(args) and head.kind not in ("≥", "=", "value"), "not a whole array")
        factors.append(Factor(head.number, args, Fraction(power), bool(odd)))
    require(forms.sizes.inhabited(variables.values()), "an array may be empty")
    (summand,) = forms.sum_over(forms.of_factors(factors), [variables[name] for name in bound])
    return summand
