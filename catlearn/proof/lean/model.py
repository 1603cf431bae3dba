"""A model in the rationals of a theorem's hypotheses, to show that they can be met."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from catlearn.errors import LimitError
from catlearn.proof.lean.terms import RECIPROCAL, Opaque, RingTerm, subterms

_ATTEMPTS = 30
_MAX_BITS = 20_000


class RationalModel(NamedTuple):
    """A whole number n for each variable and each opaque function.

    A variable is n, and a function is (n + x₁ + 2x₂ + …) ^ `degree`. The reciprocal is the true
    one, and the error is the quadratic one. Any symbol without a number is constantly 1.
    """

    numbers: dict[str | Opaque, int]
    degree: int

    def text(self, symbol: str | Opaque) -> str:
        """Return the value of a variable or a function as Lean text.

        >>> f = Opaque("f", "user", 2)
        >>> RationalModel({f: 5}, 3).text(f)
        '(fun x1 x2 => (5 + 1 * x1 + 2 * x2) ^ 3)'
        """
        if isinstance(symbol, str) or not symbol.arity:
            return str(self.numbers.get(symbol, 1))
        xs = [f"x{k + 1}" for k in range(symbol.arity)]
        if symbol == RECIPROCAL:
            body = "x1⁻¹"
        elif symbol.role in ("gradient", "inverse"):
            body = " - ".join(xs)
        elif symbol in self.numbers:
            weighted = (f"{k} * {x}" for k, x in enumerate(xs, 1))
            body = f"({' + '.join([str(self.numbers[symbol]), *weighted])}) ^ {self.degree}"
        else:
            return f"(fun {' '.join('_' for _ in xs)} => 1)"
        return f"(fun {' '.join(xs)} => {body})"


def find_model(terms: Sequence[RingTerm], reciprocals: Sequence[int]) -> RationalModel:
    """Return a model in which none of `reciprocals` divides by zero, or raise LimitError."""
    generator, order = random.Random(0), subterms(terms, reciprocals)
    labels = dict.fromkeys(terms[k].value for k in order)
    symbols = [label for label in labels if isinstance(label, str | Opaque)]
    for attempt in range(_ATTEMPTS):
        numbers = {symbol: generator.randint(1, 3 + attempt) for symbol in symbols}
        model = RationalModel(numbers, degree=attempt % 4)
        values: dict[int, Fraction] = {}
        try:
            for k in order:
                values[k] = _evaluate(terms[k], [values[j] for j in terms[k].operands], model)
        except OverflowError:
            continue
        if all(values[k] for k in reciprocals):
            return model
    raise LimitError(
        "An export to Lean shows that its hypotheses can be met. No rational numbers of at most "
        f"{_MAX_BITS:,} bits were found that keep these divisors from 0. Export a smaller claim."
    )


def _evaluate(term: RingTerm, args: list[Fraction], model: RationalModel) -> Fraction:
    """Return a term's value, given its operands'. Raise OverflowError if it would be huge."""
    kind, value, _ = term
    power = value if kind == "power" and isinstance(value, int) else 1
    if power * sum(abs(x.numerator * x.denominator).bit_length() for x in args) > _MAX_BITS:
        raise OverflowError
    if value is None:
        return Fraction(sum(args) if kind == "sum" else math.prod(args))
    if isinstance(value, int):
        return args[0] ** value if args else Fraction(value)
    if isinstance(value, str) or not args:
        return Fraction(model.numbers[value])
    if value == RECIPROCAL:
        return 1 / args[0] if args[0] else Fraction(0)  # as in Lean
    if value.role in ("gradient", "inverse"):
        return args[0] - sum(args[1:])
    weighted = sum(k * x for k, x in enumerate(args, 1))
    return Fraction(model.numbers[value] + weighted) ** model.degree
