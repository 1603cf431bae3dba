"""Einstein's notation for any number of arrays, as products of two at a time.

A *term* is the letters of one array, with a letter for each axis. A *factor* is a term and its
array.
"""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from catlearn.diagram.dims import is_fixed
from catlearn.errors import InputError, pluralise, read_text, short_repr
from catlearn.primitives.indexing import index_grids
from catlearn.primitives.linear import contract
from catlearn.primitives.numpy_api.operations import lift_all
from catlearn.primitives.tracer import Tracer

MAX_TERMS = 32
_TYPICAL_LENGTH = 64  # of a dim, in choosing the order of products
_TERM = re.compile(r"[A-Za-z]*\*?[A-Za-z]*")


def einsum(arrays: Sequence[Any], equation: str) -> Tracer:
    """Return the sum of products that `equation` describes. `ops.einsum` has the rules."""
    given = lift_all(*arrays)
    terms, result = _parse_equation(read_text(equation, "The equation"), [x.ndim for x in given])
    lengths = _letter_lengths(terms, given)
    factors = [
        _take_diagonal(term, x.broadcast_to([lengths[letter] for letter in term]))
        for term, x in zip(terms, given, strict=True)
    ]
    for pair in _choose_order([term for term, _ in factors], result, lengths):
        (left, first), (right, second) = (factors[k] for k in pair)
        factors = [factor for k, factor in enumerate(factors) if k not in pair]
        later = result + "".join(term for term, _ in factors)
        left, first = _sum_unneeded(left, first, right + later)
        right, second = _sum_unneeded(right, second, left + later)
        kept = "".join(letter for letter in dict.fromkeys(left + right) if letter in later)
        kept = kept if factors else result
        factors.append((kept, contract(left, right, kept, first, second)))
    letters, product = _sum_unneeded(*factors[0], result)
    return product.transpose([letters.index(letter) for letter in result])


def _choose_order(terms: list[str], result: str, lengths: dict[str, int]) -> list[list[int]]:
    """Return which two of the remaining factors to multiply at each step.

    Each product goes to the end of the list of factors.
    """
    if len(terms) < 3:
        return [[0, 1]] * (len(terms) - 1)
    guesses = {letter: n if is_fixed(n) else _TYPICAL_LENGTH for letter, n in lengths.items()}
    shapes = [np.broadcast_to(0.0, [guesses[letter] for letter in term]) for term in terms]
    search = "optimal" if len(terms) <= 5 else "greedy"
    path, _ = np.einsum_path(f"{','.join(terms)}->{result}", *shapes, optimize=(search, 2**62))
    # NumPy leaves a product in which nothing is added up as one step.
    if any(len(step) != 2 for step in path[1:]):
        return [[0, 1]] * (len(terms) - 1)
    return [sorted(step) for step in path[1:]]


def _letter_lengths(terms: list[str], arrays: list[Tracer]) -> dict[str, int]:
    """Return the length of each letter. An axis of length 1 stretches to fit the others."""
    lengths: dict[str, int] = {}
    for term, x in zip(terms, arrays, strict=True):
        for letter, n in zip(term, x.shape, strict=True):
            known = lengths.get(letter, 1)
            if known != n and 1 not in (known, n):
                raise InputError(
                    f"In einsum, the axis {letter} has length {known}, and in {x.type} length {n}."
                )
            lengths[letter] = known if n == 1 else n
    return lengths


def _take_diagonal(term: str, x: Tracer) -> tuple[str, Tracer]:
    """Take the diagonal wherever `term` repeats a letter, and return the new factor."""
    letters = "".join(dict.fromkeys(term))
    if letters == term:
        return term, x
    grids = index_grids(x, tuple(x.shape[term.index(letter)] for letter in letters))
    return letters, x[tuple(grids[letters.index(letter)] for letter in term)]


def _sum_unneeded(letters: str, x: Tracer, needed: str) -> tuple[str, Tracer]:
    """Sum `x` along each letter that is not `needed`, and return the new factor."""
    axes = [axis for axis, letter in enumerate(letters) if letter not in needed]
    return "".join(letter for letter in letters if letter in needed), x.sum(axes) if axes else x


def _parse_equation(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """Check an equation, and return the term of each input and of the result, without ``...``.

    `ranks` are the numbers of axes of the inputs.

    >>> _parse_equation("...ij, ...jk", [3, 2])
    (['aij', 'jk'], 'aik')
    """
    given, arrow, result = equation.replace(" ", "").replace("...", "*").partition("->")
    terms = given.split(",")
    is_short = len(terms) <= MAX_TERMS and len(equation) <= 1000
    if "*" in equation or not is_short or not all(map(_TERM.fullmatch, [*terms, result])):
        raise InputError(
            f'An equation has letters for up to {MAX_TERMS} arrays, as in "ij,jk->ik", unlike '
            f"{short_repr(equation)}."
        )
    if len(terms) != len(ranks):
        raise InputError(
            f"{short_repr(equation)} is for {pluralise(len(terms), 'array')}, not {len(ranks)}."
        )
    # "*" stands for "...", and `extras` counts the axes that it covers in each term.
    extras = [
        rank - len(term) + 1 if "*" in term else 0 for term, rank in zip(terms, ranks, strict=True)
    ]
    dots = "".join(letter for letter in string.ascii_letters if letter not in equation)
    dots = dots[: max(0, *extras)]
    if not arrow:
        result = "*" + "".join(sorted(x for x in given if x.isalpha() and given.count(x) == 1))
    spelled = [t.replace("*", dots[len(dots) - n :]) for t, n in zip(terms, extras, strict=True)]
    result = result.replace("*", dots)
    for k, (term, rank) in enumerate(zip(spelled, ranks, strict=True), 1):
        if len(term) != rank:
            raise InputError(
                f"{short_repr(equation)} needs {pluralise(rank, 'letter')} for array {k}."
            )
    if len(set(result)) != len(result) or not set(result) <= set("".join(spelled)):
        raise InputError(
            f"The result of {short_repr(equation)} must use the inputs' letters, once each."
        )
    return spelled, result
