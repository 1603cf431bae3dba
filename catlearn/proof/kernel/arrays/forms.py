"""Forms: linear combinations of sums, over bound indices, of products of factors.

A *factor* is |x|^power, times the sign of x if it is `odd`, and 0 where x is 0. So x itself is (1,
odd), its sign is (0, odd), and (0, even) says whether x ≠ 0. Powers therefore always add.

Each x is a *head*, such as an input array or the exp of a form, at some indices. A *guard* is a
factor that is 0 or 1, such as [i = j]. A variable with a negative number is *bound* by the sum of
its summand, and any other is *free*.

A form has a value at all integers, and is simplified for those in the ranges of its variables.
Where it is used outside them, a guard that is 0 multiplies it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple, final

from catlearn.proof.kernel.algebra import TooLargeError, narrow_to_int
from catlearn.proof.kernel.arrays.indices import (
    ZERO,
    Index,
    Sizes,
    Symbol,
    index,
    length_of,
    variable,
    variables_in,
)
from catlearn.proof.kernel.ranges import Number

Args = tuple[Index, ...]
FIRST_FRESH = 200  # lower numbers are for axes, a head's parameters, and the indices of a maximum


class Factor(NamedTuple):
    """A power of the head of this number, at the indices `args`."""

    head: int
    args: Args
    power: Number = 1
    odd: bool = True


class Summand(NamedTuple):
    """The product of the factors, summed over the variables −1, −2, … of these lengths."""

    lengths: Args = ()
    factors: tuple[Factor, ...] = ()

    @property
    def bound(self) -> list[Symbol]:
        """The variables that it is summed over."""
        return [variable(-k, length) for k, length in enumerate(self.lengths, 1)]


Form = dict[Summand, Number]  # each summand with its coefficient, so that {} is zero
UNIT = Summand()  # the number 1


@dataclass
class Head:
    """A function of as many indices as it has `lengths`, whose values have only these `signs`.

    One with `bodies` is a function of those, in the variables 0, 1, …, and is applied only to
    distinct variables of its lengths. At other indices `rebuild` gives its value. An array that is
    given has no value outside its lengths, and is taken to repeat there one of its entries.

    Its `kind` is one of these:

        "reals", "integers", "test"       an unknown array
        "table", "mask"                   a constant array; a mask has only the entries 0 and 1
        "≥", "="                          the guards [e ≥ 0] and [e = 0]
        "size", "value", "number"         a dim, an index as a real number, and a positive integer
        "exp", "log", "function"          a function of its bodies
        "max", "larger"                   a maximum over indices, and the largest of its bodies
        "named"                           its one body, kept as a unit so that it can have powers
    """

    number: int
    kind: str
    label: Any
    lengths: Args
    bodies: tuple[Form, ...] = ()
    rebuild: Callable[[Args], Form] | None = None
    signs: frozenset[int] = frozenset((-1, 0, 1))
    # Orders of its arguments that leave it as it is, or that negate it.
    symmetries: list[tuple[tuple[int, ...], int]] = field(default_factory=list)

    @property
    def params(self) -> list[Symbol]:
        """The variables in which its bodies are written."""
        return [variable(k, length) for k, length in enumerate(self.lengths)]

    def fits(self, args: Args) -> bool:
        """Return whether the arguments are distinct variables that run over all of its indices."""
        lengths = tuple(length_of(arg.symbol) for arg in args if arg.symbol and arg.is_variable)
        return lengths == self.lengths and len(set(args)) == len(args) == len(lengths)


@final
class Forms:
    """The heads of one step of a proof, and the operations on forms that need no advice.

    `raised` is `scalars.form_power`, which is passed in because it is written with this class.
    `budget` is the work that is allowed before `TooLargeError` is raised.
    """

    def __init__(
        self,
        sizes: Sizes,
        advice: Callable[..., Any],
        raised: Callable[[Forms, Form, Number, bool], Form],
        budget: int,
    ) -> None:
        self.sizes, self._advice, self._power_of, self.budget = sizes, advice, raised, budget
        self.heads: list[Head] = []
        self.settled: dict[Summand, Form] = {}  # the memo of `moves.normalise`
        self.equations: list[Head] = []  # the named forms that are known to be zero
        self.invertible: list[tuple[Form, Form, Index]] = []  # a matrix, its inverse, and its rows
        self._known: dict[Hashable, Head] = {}
        self._rebuilt: dict[tuple[int, Args], Form] = {}
        self._numbers = count(FIRST_FRESH)
        self._nonnegative = self.head("≥", rebuild=lambda e: self.at_least_zero(*e), signs=(0, 1))
        self._zero = self.head("=", rebuild=lambda e: self.is_zero(*e), signs=(0, 1))
        self._value = self.head("value", rebuild=lambda e: self.number(*e))

    def ask(self, question: str, *subject: Any) -> Any:
        """Return the advice's answer to a question. The caller must check it."""
        return self._advice(question, self, *subject)

    def fresh(self, lengths: Iterable[Index]) -> list[Symbol]:
        """Return an unused variable for each length."""
        return [variable(next(self._numbers), length) for length in lengths]

    def head(
        self,
        kind: str,
        label: Hashable = None,
        lengths: Args = (),
        bodies: tuple[Form, ...] = (),
        rebuild: Callable[[Args], Form] | None = None,
        signs: Iterable[int] = (-1, 0, 1),
    ) -> Head:
        """Return the head with this description, making it if it is new, and narrow its signs."""
        key = kind, label, lengths, *(frozenset(body.items()) for body in bodies)
        if key not in self._known:
            self._known[key] = Head(len(self.heads), kind, label, lengths, bodies, rebuild)
            self.heads.append(self._known[key])
        self._known[key].signs &= frozenset(signs)
        return self._known[key]

    def of_factors(self, factors: Iterable[Factor], c: Number = 1, lengths: Args = ()) -> Form:
        """Return c times a summand, with like factors merged and their known signs used."""
        merged: dict[tuple[int, Args], tuple[Number, bool]] = {}
        for number, args, power, odd in factors:
            if symmetries := self.heads[number].symmetries:  # take the least equivalent arguments
                ways = [(tuple(args[k] for k in order), s) for order, s in symmetries]
                if (args, -1) in ways:  # it is its own negative
                    return {}
                args, sign = min(ways)
                c *= sign if odd else 1
            if (earlier := merged.get((number, args))) is not None:
                power, odd = power + earlier[0], odd != earlier[1]
            merged[number, args] = power, odd
        kept = []
        for (number, args), (power, odd) in sorted(merged.items()):
            head = self.heads[number]
            if head.signs == {0}:
                return {}
            if odd and not head.signs >= {-1, 1}:  # its sign is known wherever it is not zero
                c, odd = (-c if -1 in head.signs else c), False
            if head.kind in ("≥", "=", "mask"):  # its values are 0 and 1
                power = 0
            elif head.kind == "number":  # its whole powers go into the coefficient
                c, power = c * Fraction(head.label) ** math.floor(power), power % 1
            if power or odd or 0 in head.signs:  # otherwise the factor is 1
                kept.append(Factor(number, args, narrow_to_int(power), odd))
        return {Summand(lengths, tuple(kept)): narrow_to_int(c)} if c else {}

    def atom(self, head: Head, *args: Index) -> Form:
        """Return the form that is just this head at these indices."""
        return self.of_factors([Factor(head.number, args)])

    def product(self, *forms: Form) -> Form:
        """Multiply forms out, by (Σᵢ aᵢ)(Σⱼ bⱼ) = Σᵢ Σⱼ aᵢ bⱼ."""
        result: Form = {UNIT: 1}
        for form in forms:
            self.spend(len(result) * len(form))
            result = add_forms(
                self.of_factors(x.factors + self._shift_bound(x, y), a * b, x.lengths + y.lengths)
                for x, a in result.items()
                for y, b in form.items()
            )
        return result

    def sum_over(self, form: Form, variables: Sequence[Symbol]) -> Form:
        """Return the sum of a form over these free variables."""
        parts = []
        for summand, c in form.items():
            lengths = summand.lengths + tuple(map(length_of, variables))
            names = zip(variables, Summand(lengths).bound[len(summand.lengths) :], strict=True)
            parts.append(
                self.of_factors(self.rename_factors(summand.factors, dict(names)), c, lengths)
            )
        return add_forms(parts)

    def rename_factors(
        self, factors: Iterable[Factor], names: Mapping[Symbol, Symbol]
    ) -> list[Factor]:
        """Rename variables. The new ones must be distinct, unused, and of the same lengths."""
        return self.substitute_factors(factors, {old: index(new) for old, new in names.items()})

    def substitute_factors(
        self, factors: Iterable[Factor], values: Mapping[Symbol, Index]
    ) -> list[Factor]:
        """Put values for variables in the factors' arguments, without rebuilding any head."""
        substitute = self.sizes.substitute
        return [
            Factor(head, tuple([substitute(arg, values) for arg in args]), power, odd)
            for head, args, power, odd in factors
        ]

    def rename(self, form: Form, names: Mapping[Symbol, Symbol]) -> Form:
        """Rename a form's free variables, on the same terms as `rename_factors`."""
        terms = form.items()
        return add_forms(
            self.of_factors(self.rename_factors(s.factors, names), c, s.lengths) for s, c in terms
        )

    def open_sum(self, summand: Summand) -> tuple[list[Symbol], list[Factor]]:
        """Return fresh variables, and the factors whose sum over them is the summand."""
        fresh = self.fresh(summand.lengths)
        return fresh, self.rename_factors(
            summand.factors, dict(zip(summand.bound, fresh, strict=True))
        )

    def substitute(self, form: Form, values: Mapping[Symbol, Index]) -> Form:
        """Return a form equal to this one at these values, wherever the values are in range."""
        parts = []
        for summand, c in form.items():
            fresh, factors = self.open_sum(summand)
            kept, rebuilt = [], []
            for old, new in zip(factors, self.substitute_factors(factors, values), strict=True):
                head = self.heads[new.head]
                if head.rebuild is None or old == new or head.fits(new.args):
                    kept.append(new)
                else:
                    value = self._rebuild_at(head, new.args)
                    rebuilt.append(self._power_of(self, value, new.power, new.odd))
            parts.append(self.sum_over(self.product(self.of_factors(kept, c), *rebuilt), fresh))
        return add_forms(parts)

    def at_least_zero(self, e: Index) -> Form:
        """Return the guard that is 1 where e ≥ 0, and 0 elsewhere."""
        if self.sizes.nonnegative(e):
            return {UNIT: 1}
        return {} if self.sizes.nonnegative(-e - 1) else self.atom(self._nonnegative, e)

    def is_zero(self, e: Index) -> Form:
        """Return Kronecker's delta: the guard that is 1 where e = 0, and 0 elsewhere."""
        if self.sizes.nonnegative(e - 1) or self.sizes.nonnegative(-e - 1):
            return {}
        return {UNIT: 1} if e is ZERO else self.atom(self._zero, min(e, -e))

    def number(self, e: Index) -> Form:
        """Return an index as a real number."""

        def factor(symbol: Symbol) -> Factor:
            if symbol.kind == "size":
                return Factor(self.head("size", symbol.label, signs=[1]).number, ())
            if symbol.kind == "entry":
                return Factor(symbol.label, symbol.parts)
            return Factor(self._value.number, (index(symbol),))

        return add_forms(self.of_factors(map(factor, product), c) for product, c in e.terms)

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise TooLargeError

    def _rebuild_at(self, head: Head, args: Args) -> Form:
        """Return a head's value, worked out once for arguments that differ only by renaming."""
        assert head.rebuild is not None
        names = {v: variable(k, length_of(v)) for k, v in enumerate(sorted(variables_in(args)))}
        key = head.number, self.rename_factors([Factor(head.number, args)], names)[0].args
        if key not in self._rebuilt:
            self._rebuilt[key] = head.rebuild(key[1])
        return self.rename(self._rebuilt[key], {new: old for old, new in names.items()})

    def _shift_bound(self, first: Summand, second: Summand) -> tuple[Factor, ...]:
        """Return the second's factors, with its bound variables numbered on from the first's."""
        if not first.lengths or not second.lengths:
            return second.factors
        names = Summand(first.lengths + second.lengths).bound[len(first.lengths) :]
        return tuple(
            self.rename_factors(second.factors, dict(zip(second.bound, names, strict=True)))
        )


def add_forms(forms: Iterable[Form]) -> Form:
    result: Form = {}
    for form in forms:
        for summand, c in form.items():
            result[summand] = result.get(summand, 0) + c
    return {summand: c for summand, c in result.items() if c}


def scale(form: Form, by: Number) -> Form:
    return {summand: narrow_to_int(c * by) for summand, c in form.items() if by}


def subtract(first: Form, second: Form) -> Form:
    return add_forms([first, scale(second, -1)])


def free_in(*forms: Form) -> list[Symbol]:
    """Return the free variables of these forms, sorted."""
    args = (arg for form in forms for s in form for factor in s.factors for arg in factor.args)
    return sorted(v for v in variables_in(args) if v.label >= 0)


def is_free(factor: Factor) -> bool:
    """Return whether a factor has no bound variable, so that it can stand outside the sum."""
    return all(v.label >= 0 for v in variables_in(factor.args))
