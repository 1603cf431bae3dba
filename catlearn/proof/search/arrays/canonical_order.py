"""Canonical orders for the variables of a summand or of a head, by colour refinement.

Factors are the edges of a hypergraph on the variables. A variable's *colour* is a number that
depends only on how it is used, and never on its name. Sorting by colour gives the order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby, islice, permutations, product
from typing import Any

from catlearn.proof.kernel.arrays.forms import Factor, Form, Forms, Summand
from catlearn.proof.kernel.arrays.indices import Index, Symbol, length_of

_MOST_ORDERS = 24


def bound_order(forms: Forms, summand: Summand) -> list[int]:
    """Return an order of the bound variables that makes renamed copies of a summand the same."""
    bound = summand.bound
    places = {v: k for k, v in enumerate(bound)}
    edges = [_edge(forms, factor, places) for factor in summand.factors]
    kinds = _ranks([kind for kind, each in edges if each])
    members = [each for _, each in edges if each]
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
    """Return orders of the `free` variables of a head, among which the kernel picks one.

    They do not depend on the variables' names, unless there are too many ties to list them all.
    """
    places = {v: k for k, v in enumerate(free)}
    seen: list[list[Any]] = [[] for _ in free]
    for n, body in enumerate(bodies):
        for summand in body:
            all_heads = [factor.head for factor in summand.factors]
            for factor in summand.factors:
                _, members = _edge(forms, factor, places)
                for role, k in members:
                    seen[k].append((n, factor.head, role, all_heads))
    colours = _ranks([(length_of(v), sorted(views)) for v, views in zip(free, seen, strict=True)])
    ordered = sorted(range(len(free)), key=colours.__getitem__)
    ties = [list(tied) for _, tied in groupby(ordered, colours.__getitem__)]
    options = product(*(list(islice(permutations(tied), _MOST_ORDERS)) for tied in ties))
    return [list(chain(*option)) for option in islice(options, _MOST_ORDERS)]


def _edge(forms: Forms, factor: Factor, places: dict[Symbol, int]) -> tuple[Any, list[Any]]:
    """Return a factor with the variables of `places` left blank, and where those occur in it.

    Each occurrence is a pair: its role in the factor, and the variable's number in `places`.
    """
    head = forms.heads[factor.head]
    outline, members = [], []
    for position, arg in enumerate(factor.args):
        position = min((order[position] for order, _ in head.symmetries), default=position)
        roles: list[tuple[Any, int]] = []
        outline.append((position, _outline(arg, places, roles, head.kind == "=")))
        members += [((position, role), k) for role, k in roles]
    return (factor.head, factor.power, factor.odd, sorted(outline)), members


def _outline(e: Index, places: dict[Symbol, int], roles: list[Any], unsigned: bool) -> list[Any]:
    """Return an index with the variables of `places` left blank, and add their roles to `roles`.

    With `unsigned` the coefficients lose their signs, since a delta does not tell e from −e.
    """
    outlines = []
    for symbols, c in e.terms:
        inner_roles: list[Any] = []
        parts: list[Any] = []
        for symbol in symbols:
            if symbol in places:
                parts.append(("", 0, []))
            else:
                inner = [_outline(part, places, inner_roles, False) for part in symbol.parts]
                parts.append((symbol.kind, symbol.label, inner))
        outline = sorted(parts), abs(c) if unsigned else c
        outlines.append(outline)
        roles += [((outline, ()), places[symbol]) for symbol in symbols if symbol in places]
        roles += [((outline, role), k) for role, k in inner_roles]
    return sorted(outlines)


def _ranks(keys: Sequence[Any]) -> list[int]:
    """Return the rank of each key among the distinct keys, counting from 0."""
    ranks = [0] * len(keys)
    ordered = sorted(range(len(keys)), key=keys.__getitem__)
    for rank, (_, tied) in enumerate(groupby(ordered, keys.__getitem__)):
        for k in tied:
            ranks[k] = rank
    return ranks
