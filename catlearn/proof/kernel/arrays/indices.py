"""Indices: positions and lengths, as polynomials with whole coefficients.

Their symbols stand for integers, and are of these kinds:

    size       a dim, at least 1
    variable   any of 0, …, length − 1
    floor      ⌊e / d⌋, where d ≥ 1
    mod        e − d ⌊e / d⌋
    shuffle    σ(e), or σ⁻¹(e), for a permutation σ of 0, …, length − 1 that fixes other integers
    entry      an entry of an array of integers

What is said of an index holds for all sizes that meet the claim's conditions.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, final
from weakref import WeakValueDictionary

import sympy as sp

from catlearn.diagram.dims import Dim
from catlearn.proof.kernel.extended import UnreadableError


class Symbol(NamedTuple):
    """An integer unknown of one of the kinds above. `parts` are the indices that it depends on.

    Those are the length of a variable, e and d for a floor or a mod, e and the length for a
    shuffle, and the position of an entry.
    """

    kind: str
    label: Any
    parts: tuple[Index, ...] = ()


Product = tuple[Symbol, ...]  # sorted
_remembered = lru_cache(maxsize=20_000)  # a proof does the same few sums over and over


@final
class Index:
    """A polynomial in symbols. Build one with `polynomial`, so that equal ones are one object.

    `terms` pairs each product of symbols with its coefficient. `symbol` is the symbol that it is,
    if it is just one, and `variables` are all those that it depends on.
    """

    __slots__ = ("__weakref__", "is_variable", "symbol", "terms", "variables")

    def __init__(self, terms: tuple[tuple[Product, int], ...]) -> None:
        self.terms = terms
        is_symbol = len(terms) == 1 and len(terms[0][0]) == 1 and terms[0][1] == 1
        self.symbol = terms[0][0][0] if is_symbol else None
        self.is_variable = self.symbol is not None and self.symbol.kind == "variable"
        self.variables: frozenset[Symbol] = frozenset().union(
            *({s} if s.kind == "variable" else variables_in(s.parts) for s in self.symbols)
        )

    @property
    def symbols(self) -> list[Symbol]:
        return [symbol for product, _ in self.terms for symbol in product]

    @property
    def number(self) -> int | None:
        """Its value if it is a constant, and otherwise None."""
        return None if self.symbols else sum(c for _, c in self.terms)

    def by_symbol(self) -> dict[Product, Index]:
        """Map each product of symbols other than sizes to its coefficient, in sizes."""
        return dict(_by_symbol(self))

    def __add__(self, other: Index | int) -> Index:
        return _sum(self, other)

    def __mul__(self, other: Index | int) -> Index:
        return _product(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __lt__(self, other: Index) -> bool:
        """Compare in an arbitrary order, for sorting. This says nothing about values."""
        return self.terms < other.terms


_KNOWN: WeakValueDictionary[tuple[tuple[Product, int], ...], Index] = WeakValueDictionary()


def polynomial(terms: Iterable[tuple[Iterable[Symbol], int]]) -> Index:
    """Return the index that is the sum of these products, each with its coefficient."""
    total: dict[Product, int] = {}
    for symbols, c in terms:
        product = tuple(sorted(symbols))
        total[product] = total.get(product, 0) + c
    key = tuple(sorted(term for term in total.items() if term[1]))
    return _KNOWN.get(key) or _KNOWN.setdefault(key, Index(key))


@_remembered
def _sum(x: Index, y: Index | int) -> Index:
    return polynomial(x.terms + index(y).terms)


@_remembered
def _product(x: Index, y: Index | int) -> Index:
    return polynomial((p + q, a * b) for p, a in x.terms for q, b in index(y).terms)


@_remembered
def _by_symbol(e: Index) -> Mapping[Product, Index]:
    found: dict[Product, Index] = {}
    for product, c in e.terms:
        rest = tuple(s for s in product if s.kind != "size")
        sizes = polynomial([([s for s in product if s.kind == "size"], c)])
        found[rest] = found.get(rest, ZERO) + sizes
    return found


@_remembered
def index(value: Index | Symbol | int | sp.Expr) -> Index:
    """Convert a symbol, an integer, or a sympy polynomial in dims to an index."""
    if isinstance(value, Index):
        return value
    if isinstance(value, Symbol):  # a variable with one value is that value
        is_fixed = value.kind == "variable" and value.parts[0] is ONE
        return ZERO if is_fixed else polynomial([([value], 1)])
    if isinstance(value, int | sp.Integer):
        return polynomial([((), int(value))])
    if isinstance(value, Dim):
        return index(Symbol("size", value.name))
    if value.is_Add:
        return sum(map(index, value.args), ZERO)
    if value.is_Mul:
        return math.prod(map(index, value.args), start=ONE)
    if value.is_Pow and value.exp.is_Integer and 0 < value.exp < 20:
        return math.prod([index(value.base)] * int(value.exp), start=ONE)
    raise UnreadableError(f"{value} is not a polynomial in dims.")


ZERO, ONE = index(0), index(1)


def variable(number: int, length: Index) -> Symbol:
    """Return the variable of this number that runs over 0, …, length − 1."""
    return Symbol("variable", number, (length,))


def length_of(variable: Symbol) -> Index:
    return variable.parts[0]


def variables_in(indices: Iterable[Index]) -> frozenset[Symbol]:
    return frozenset().union(*(each.variables for each in indices))


def shuffle_index(name: Any, direction: int, e: Index, length: Index) -> Index:
    """Return σ(e) in the direction 1, or σ⁻¹(e) in the direction −1. σ and σ⁻¹ cancel."""
    inner = e.symbol
    if inner and inner.kind == "shuffle" and inner.label == (name, -direction):
        argument, inner_length = inner.parts
        if inner_length is length:
            return argument
    return e if length is ONE else index(Symbol("shuffle", (name, direction), (e, length)))


@_remembered
def quotient(p: Index, d: Index) -> Index:
    """Guess p / d by long division. Soundness does not rest on the guess being good."""
    lead, c = max(d.terms, key=lambda term: (len(term[0]), term))
    q = ZERO
    for _ in range(8):
        for product, a in reversed((p - q * d).terms):
            if all(product.count(s) >= lead.count(s) for s in lead) and a // c:
                rest = list(product)
                for symbol in lead:
                    rest.remove(symbol)
                q += polynomial([(rest, a // c)])
                break
        else:
            break
    return q


@final
class Sizes:
    """The arithmetic of indices, given that each of `facts`, a polynomial in sizes, is ≥ 0.

    ``nonnegative(e)`` is true only if e ≥ 0 for all such sizes, and all values of e's variables.
    """

    def __init__(self, facts: Iterable[Index]) -> None:
        self._facts = sorted(set(facts))
        # For an array of integers, by its head, a lower and an upper bound on every entry.
        self.limits: dict[int, list[Index | None]] = {}
        self.nonnegative = cache(self._nonnegative)

    def within(self, e: Index, length: Index) -> bool:
        """Return True only if 0 ≤ e < length."""
        return self.nonnegative(e) and self.nonnegative(length - 1 - e)

    def inhabited(self, variables: Iterable[Symbol]) -> bool:
        """Return True only if none of these variables has an empty range."""
        return all(self.nonnegative(length_of(v) - 1) for v in variables)

    def floor(self, e: Index, d: Index) -> Index:
        """Return ⌊e / d⌋, using ⌊(q d + r) / d⌋ = q + ⌊r / d⌋."""
        q, r = self._divide(e, d)
        return q if self.within(r, d) else q + index(Symbol("floor", 0, (r, d)))

    def mod(self, e: Index, d: Index) -> Index:
        """Return e mod d. Within e, any (x mod d) may be replaced by x."""
        for product, c in e.by_symbol().items():
            if len(product) == 1 and product[0].kind == "mod" and product[0].parts[1] is d:
                e += c * (product[0].parts[0] - index(product[0]))
        _, r = self._divide(e, d)
        return r if self.within(r, d) else index(Symbol("mod", 0, (r, d)))

    def substitute(self, e: Index, values: Mapping[Symbol, Index]) -> Index:
        """Return e with these values for its variables, simplifying floors and mods again."""
        if e.is_variable:
            return values.get(e.terms[0][0][0], e)
        if e.variables.isdisjoint(values):
            return e

        def value_of(symbol: Symbol) -> Index:
            parts = [self.substitute(part, values) for part in symbol.parts]
            if symbol.kind in ("floor", "mod"):
                return (self.floor if symbol.kind == "floor" else self.mod)(*parts)
            if symbol.kind == "shuffle":
                return shuffle_index(*symbol.label, *parts)
            return values.get(symbol) or index(symbol._replace(parts=tuple(parts)))

        return sum((math.prod(map(value_of, p), start=index(c)) for p, c in e.terms), ZERO)

    def _divide(self, e: Index, d: Index) -> tuple[Index, Index]:
        """Return some q and r with e = q d + r, and if possible with 0 ≤ r < d."""
        if not self.nonnegative(d - 1):
            raise UnreadableError("a position is divided by a length that may be zero.")
        q = ZERO
        for product, c in e.by_symbol().items():
            if not product or quotient(c, d) * d is c:
                q += quotient(c, d) * polynomial([(product, 1)])
        q = next((q + k for k in (0, -1, 1) if self.within(e - (q + k) * d, d)), q)
        return q, e - q * d

    def _nonnegative(self, e: Index) -> bool:
        """Return True only if e ≥ 0.

        It is if a lower bound of e, less at most two facts (each perhaps times a size), is
        evidently not negative.
        """
        least = self._lower_bound(e)
        if least is None:
            return False
        if (number := least.number) is not None:
            return number >= 0
        scales = [ONE, *map(index, set(least.symbols))]
        facts = [ZERO, *(fact * scale for fact in self._facts for scale in scales)]
        pairs = combinations_with_replacement(facts, 2)
        return any(_is_evidently_nonnegative(least - first - second) for first, second in pairs)

    def _lower_bound(self, e: Index) -> Index | None:
        """Return a polynomial in sizes that is at most e, or None if none is found."""
        groups = e.by_symbol()
        total = groups.pop((), ZERO)
        for product, c in groups.items():
            low, high = self._symbol_bounds(product[0]) if len(product) == 1 else (None, None)
            if self.nonnegative(c):
                end = low
            elif self.nonnegative(-c):
                end = high
            else:
                return None
            if end is None:
                return None
            total += c * end
        return total

    def _symbol_bounds(self, symbol: Symbol) -> Iterable[Index | None]:
        """Return a lower and an upper bound in sizes for a symbol, with None for one not found."""
        if symbol.kind == "entry":
            return self.limits.get(symbol.label, (None, None))
        e, d = symbol.parts[0], symbol.parts[-1]
        if symbol.kind != "floor":
            is_inside = symbol.kind != "shuffle" or self.within(e, d)
            return (ZERO, d - 1) if is_inside else (None, None)
        # A guess at each end, which is then checked.
        low, high = (quotient(self._lower_bound(each) or ZERO, d) for each in (e, -e + d - 1))
        lows = (q for q in (low, low - 1) if self.nonnegative(e - q * d))
        highs = (q for q in (-high - 1, -high) if self.nonnegative((q + 1) * d - 1 - e))
        return next(lows, None), next(highs, None)


def _is_evidently_nonnegative(e: Index) -> bool:
    """Return whether a polynomial in sizes has no negative coefficient in the n − 1 ≥ 0."""
    shifted = (math.prod((index(s) + 1 for s in p), start=index(c)) for p, c in e.terms)
    return all(c >= 0 for _, c in sum(shifted, ZERO).terms)
