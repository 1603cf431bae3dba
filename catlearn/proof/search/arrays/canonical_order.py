"""Canonical orders for the variables of a summand or of a head, by colour refinement."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby, islice, permutations, product
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Summand
from catlearn.proof.kernel.arrays.indices import Index, Symbol, length_of

_MOST_ORDERS = 24


def bound_order(forms: Forms, summand: Summand) -> list[int]:
    """Summands that differ only in the names of bound variables are alike in these orders."""
    bound = summand.bound
    places = {v: k for k, v in enumerate(bound)}
    edges = [edge for f in summand.factors if (edge := _edge(forms, f, places))[1]]
    kinds = _ranks([kind for kind, _ in edges])
    members = [each for _, each in edges]
    colours = _ranks(summand.lengths)
    while len(set(colours)) < len(bound):
        seen: list[list[Any]] = [[] for _ in bound]
        for kind, each in zip(kinds, members, strict=True):
            view = sorted([(role, colours[k]) for role, k in each])
            for role, k in each:
                seen[k].append((kind, role, view))
        finer = _ranks([(c, sorted(views)) for c, views in zip(colours, seen, strict=True)])
        if finer == colours:  # those still tied are almost always interchangeable
            first = colours.index(min(c for c, count in Counter(colours).items() if count > 1))
            finer = _ranks([(c, k != first) for k, c in enumerate(colours)])
        colours = finer
    return sorted(range(len(bound)), key=colours.__getitem__)


def parameter_orders(forms: Forms, bodies: Sequence[Form], free: Sequence[Symbol]) -> list[Any]:
    """Orders among which is the canonical one, whatever the variables are called."""
    places = {v: k for k, v in enumerate(free)}
    seen: list[list[Any]] = [[] for _ in free]
    for n, body in enumerate(bodies):
        for summand in body:
            company = [factor.head for factor in summand.factors]
            for factor in summand.factors:
                for role, k in _edge(forms, factor, places)[1]:
                    seen[k].append((n, factor.head, role, company))
    colours = _ranks([(length_of(v), sorted(views)) for v, views in zip(free, seen, strict=True)])
    ordered = sorted(range(len(free)), key=colours.__getitem__)
    ties = [list(tied) for _, tied in groupby(ordered, colours.__getitem__)]
    options = product(*(list(islice(permutations(tied), _MOST_ORDERS)) for tied in ties))
    return [list(chain(*option)) for option in islice(options, _MOST_ORDERS)]


def _edge(forms: Forms, factor: Factor, places: dict[Symbol, int]) -> tuple[Any, list[Any]]:
    """A factor with those variables left blank, and the role of each that is in it."""
    head = forms.heads[factor.head]
    outline, members = [], []
    for position, arg in enumerate(factor.args):
        position = min((order[position] for order, _ in head.symmetries), default=position)
        roles: list[tuple[Any, int]] = []
        outline.append((position, _outline(arg, places, roles, head.kind == "=")))
        members += [((position, role), k) for role, k in roles]
    return (factor.head, factor.power, factor.odd, sorted(outline)), members


def _outline(e: Index, places: dict[Symbol, int], roles: list[Any], unsigned: bool) -> list[Any]:
    found = []
    for symbols, c in e.terms:
        c = abs(c) if unsigned else c
        inner: list[Any] = []
        parts = [
            ("", 0, [])
            if s in places
            else (s.kind, s.label, [_outline(part, places, inner, False) for part in s.parts])
            for s in symbols
        ]
        found.append((sorted(parts), c))
        roles += [((found[-1], ()), places[s]) for s in symbols if s in places]
        roles += [((found[-1], role), k) for role, k in inner]
    return sorted(found)


def _ranks(keys: Sequence[Any]) -> list[int]:
    ranks = [0] * len(keys)
    ordered = sorted(range(len(keys)), key=keys.__getitem__)
    for rank, (_, tied) in enumerate(groupby(ordered, keys.__getitem__)):
        for k in tied:
            ranks[k] = rank
    return ranks
