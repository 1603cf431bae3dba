"""The sine and cosine of a form, by the addition formulas and sin² + cos² = 1."""

from __future__ import annotations

from fractions import Fraction
from functools import partial

from catlearn.proof.kernel.arrays.equations import record_equation
from catlearn.proof.kernel.arrays.forms import UNIT, Form, Forms, add_forms, scale, subtract
from catlearn.proof.kernel.arrays.moves import normalise
from catlearn.proof.kernel.arrays.scalars import make_head

_LARGEST_MULTIPLE = 4  # k, for which kx is taken as the sum x + … + x


def circular(forms: Forms, name: str, angle: Form) -> Form:
    """Return the "sin" or the "cos" of a form, as a polynomial in those of its summands."""
    cos: Form = {UNIT: 1}
    sin: Form = {}
    for summand, c in normalise(forms, angle).items():
        size = abs(Fraction(c))
        is_multiple = summand.factors and size.denominator == 1 and size <= _LARGEST_MULTIPLE
        times = int(size) if is_multiple else 1
        next_cos, next_sin = _of_one_summand(forms, {summand: 1 if is_multiple else size})
        next_sin = scale(next_sin, 1 if c > 0 else -1)
        for _ in range(times):
            cos, sin = (
                subtract(forms.product(cos, next_cos), forms.product(sin, next_sin)),
                add_forms([forms.product(sin, next_cos), forms.product(cos, next_sin)]),
            )
    return cos if name == "cos" else sin


def _of_one_summand(forms: Forms, angle: Form) -> tuple[Form, Form]:
    """Return the cosine and the sine as heads, and record that their squares add up to 1."""
    known = len(forms.heads)
    atoms = (
        make_head(forms, "function", ("function", name), [angle], partial(circular, forms, name))
        for name in ("cos", "sin")
    )
    cos, sin = (forms.of_factors([atom]) for atom, _ in atoms)
    if len(forms.heads) > known:
        squares = forms.product(cos, cos), forms.product(sin, sin)
        record_equation(forms, add_forms([*squares, {UNIT: -1}]))
    return cos, sin
