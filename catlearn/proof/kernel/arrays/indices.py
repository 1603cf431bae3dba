"""Positions and lengths: polynomials with whole coefficients, in symbols that stand for integers.

    size       a dim, at least 1                variable   any of 0, …, length − 1
    floor      ⌊e / d⌋, where d ≥ 1             mod        e − d ⌊e / d⌋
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
    kind: str
    label: Any
    parts: tuple[Index, ...] = ()


Product = tuple[Symbol, ...]  # in order
_remembered = lru_cache(maxsize=20_000)  # a proof does the same few sums over and over


@final
class Index:
    """Equal polynomials are one object. Build one with `polynomial`."""

    __slots__ = ("__weakref__", "is_variable", "symbol", "terms", "variables")

    def __init__(self, terms: tuple[tuple[Product, int], ...]) -> None:
        self.terms = terms
        is_symbol = len(terms) == 1 == len(terms[0][0]) == terms[0][1]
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
        return None if self.symbols else sum(c for _, c in self.terms)

    def by_symbol(self) -> dict[Product, Index]:
        """It as a sum of products of symbols other than sizes, each times a polynomial in sizes."""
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
        """An arbitrary order, for sorting."""
        return self.terms < other.terms


_KNOWN: WeakValueDictionary[tuple[tuple[Product, int], ...], Index] = WeakValueDictionary()


def polynomial(terms: Iterable[tuple[Iterable[Symbol], int]]) -> Index:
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
    return Symbol("variable", number, (length,))


def length_of(variable: Symbol) -> Index:
    return variable.parts[0]


def variables_in(indices: Iterable[Index]) -> frozenset[Symbol]:
    return frozenset().union(*(each.variables for each in indices))


def shuffled(name: Any, direction: int, e: Index, length: Index) -> Index:
    """σ(e) in the direction 1, and σ⁻¹(e) in the direction −1."""
    inner = e.symbol
    if inner and inner[:2] == ("shuffle", (name, -direction)) and inner.parts[1] is length:
        return inner.parts[0]
    return e if length is ONE else index(Symbol("shuffle", (name, direction), (e, length)))


@_remembered
def quotient(p: Index, d: Index) -> Index:
    """Long division by the leading term of d. Nothing rests on its being a good quotient."""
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
    """Arithmetic where each of `facts`, a polynomial in sizes, is at least 0."""

    def __init__(self, facts: Iterable[Index]) -> None:
        self._facts = sorted(set(facts))
        self.limits: dict[int, list[Index | None]] = {}  # of every entry of an array of integers
        self.nonnegative = cache(self._nonnegative)

    def within(self, e: Index, length: Index) -> bool:
        """True only if 0 ≤ e < length."""
        return self.nonnegative(e) and self.nonnegative(length - 1 - e)

    def inhabited(self, variables: Iterable[Symbol]) -> bool:
        return all(self.nonnegative(length_of(v) - 1) for v in variables)

    def floor(self, e: Index, d: Index) -> Index:
        q, r = self._divided(e, d)
        return q if self.within(r, d) else q + index(Symbol("floor", 0, (r, d)))

    def mod(self, e: Index, d: Index) -> Index:
        for product, c in e.by_symbol().items():
            if len(product) == 1 and product[0].kind == "mod" and product[0].parts[1] is d:
                e += c * (product[0].parts[0] - index(product[0]))
        _, r = self._divided(e, d)
        return r if self.within(r, d) else index(Symbol("mod", 0, (r, d)))

    def substitute(self, e: Index, values: Mapping[Symbol, Index]) -> Index:
        if e.is_variable:
            return values.get(e.terms[0][0][0], e)
        if e.variables.isdisjoint(values):
            return e

        def filled(symbol: Symbol) -> Index:
            parts = [self.substitute(part, values) for part in symbol.parts]
            if symbol.kind in ("floor", "mod"):
                return (self.floor if symbol.kind == "floor" else self.mod)(*parts)
            if symbol.kind == "shuffle":
                return shuffled(*symbol.label, *parts)
            return values.get(symbol) or index(symbol._replace(parts=tuple(parts)))

        return sum((math.prod(map(filled, p), start=index(c)) for p, c in e.terms), ZERO)

    def _divided(self, e: Index, d: Index) -> tuple[Index, Index]:
        """Some q and r with e = q d + r, and if it can be seen, 0 ≤ r < d."""
        if not self.nonnegative(d - 1):
            raise UnreadableError("a position is divided by a length that may be zero.")
        q = ZERO
        for product, c in e.by_symbol().items():
            if not product or quotient(c, d) * d is c:
                q += quotient(c, d) * polynomial([(product, 1)])
        q = next((q + k for k in (0, -1, 1) if self.within(e - (q + k) * d, d)), q)
        return q, e - q * d

    def _nonnegative(self, e: Index) -> bool:
        """True only if e ≥ 0: its least value is a sum of facts, and of products of n − 1 ≥ 0."""
        least = self._least(e)
        if least is None or least.number is not None:
            return least is not None and all(c >= 0 for _, c in least.terms)
        scales = [ONE, *map(index, set(least.symbols))]
        facts = [ZERO, *(fact * scale for fact in self._facts for scale in scales)]
        pairs = combinations_with_replacement(facts, 2)
        return any(_is_evident(least - first - second) for first, second in pairs)

    def _least(self, e: Index) -> Index | None:
        """A polynomial in sizes that is at most e."""
        groups = e.by_symbol()
        total = groups.pop((), ZERO)
        for product, c in groups.items():
            low, high = self._ends(product[0]) if len(product) == 1 else (None, None)
            end = low if self.nonnegative(c) else high if self.nonnegative(-c) else None
            if end is None:
                return None
            total += c * end
        return total

    def _ends(self, symbol: Symbol) -> Iterable[Index | None]:
        if symbol.kind == "entry":
            return self.limits.get(symbol.label, (None, None))
        e, d = symbol.parts[0], symbol.parts[-1]
        if symbol.kind != "floor":
            is_inside = symbol.kind != "shuffle" or self.within(e, d)
            return (ZERO, d - 1) if is_inside else (None, None)
        # A guess at each end, which is then checked.
        low, high = (quotient(self._least(each) or ZERO, d) for each in (e, -e + d - 1))
        lows = (q for q in (low, low - 1) if self.nonnegative(e - q * d))
        highs = (q for q in (-high - 1, -high) if self.nonnegative((q + 1) * d - 1 - e))
        return next(lows, None), next(highs, None)


def _is_evident(e: Index) -> bool:
    """Whether a polynomial in sizes has no negative coefficient once each n is written 1 + n."""
    shifted = (math.prod((index(s) + 1 for s in p), start=index(c)) for p, c in e.terms)
    return all(c >= 0 for _, c in sum(shifted, ZERO).terms)
