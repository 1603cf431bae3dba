"""Exact numbers as people write them: 1/3, 0.1 and 1e-5, and with ≈ if digits are left out."""

from __future__ import annotations

from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, Inexact
from fractions import Fraction

_MOST_DIGITS = 17  # which is enough for any float
_ROUNDED_DIGITS = 10
_LONGEST_FRACTION = 10**12


def split_number(value: int | Fraction) -> tuple[str, str]:
    """Return the digits above and below the line, for a number that is not negative.

    >>> [split_number(Fraction(text)) for text in ("1/2", "1/10", "1/100000", "22/7")]
    [('1', '2'), ('0.1', '1'), ('1e-5', '1'), ('22', '7')]
    """
    top, bottom = value.numerator, value.denominator
    is_short = max(top, bottom) < _LONGEST_FRACTION
    if (
        is_short
        and bottom > 1
        and (bottom % 5 or (top, bottom) == (1, 5))
        and (top < 1000 or bottom % 2)
    ):
        return str(top), str(bottom)
    context = Context(_MOST_DIGITS, Emin=MIN_EMIN, Emax=MAX_EMAX)
    decimal = context.divide(Decimal(top), Decimal(bottom))
    if not context.flags[Inexact]:
        return _format_decimal(decimal.normalize(context)), "1"
    if is_short or (bottom == 1 and top < 10**30):
        return str(top), str(bottom)
    context.prec = _ROUNDED_DIGITS
    return "≈" + _format_decimal(decimal.normalize(context)), "1"


def _format_decimal(decimal: Decimal) -> str:
    exponent = int(decimal.as_tuple().exponent)
    if decimal.adjusted() >= -3 and exponent < 6:
        return f"{decimal:f}"
    return f"{decimal:e}".replace("e+", "e")
