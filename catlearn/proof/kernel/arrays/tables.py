"""Constant arrays: a formula in the indices where one is found, and otherwise a table.

Every guess at a formula is checked in every entry.
"""

from __future__ import annotations

from fractions import Fraction
from itertools import combinations, permutations

import numpy as np
from sympy import divisors

from catlearn.data.arrays import Array, exact_number
from catlearn.primitives.linear import Constant
from catlearn.proof.kernel.arrays.forms import Args, Form, Forms, add_forms, scale
from catlearn.proof.kernel.arrays.indices import Index, index, shuffle_index


def constant_entry(forms: Forms, box: Constant, here: list[Index]) -> Form:
    """Return a constant array as a simple formula in its indices, or else as a table."""
    value = box.value
    for axis in reversed(range(value.ndim)):  # drop the axes along which it does not vary
        if (value == value.take([0], axis)).all():
            value, here = value.take(0, axis), here[:axis] + here[axis + 1 :]
    value = np.asarray(value)
    is_whole = value.dtype != object and abs(value).max() < 2**31 and (value % 1 == 0).all()
    if is_whole and (found := _closed_form(forms, value.astype(np.int64), here)) is not None:
        return found
    if forms.ask("pattern"):
        if is_whole and (found := _as_region(forms, value.astype(np.int64), here)) is not None:
            return found
        value, here = _drop_repeats(forms, value, here)
    is_mask = is_whole and set(np.unique(value)) <= {0, 1}
    label = tuple(value.flat) if value.dtype == object else (value.dtype.str, value.tobytes())

    def rebuild(args: Args) -> Form:
        place = tuple(arg.number for arg in args)
        if all(k is not None and 0 <= k < n for k, n in zip(place, value.shape, strict=True)):
            number = exact_number(value[place])
            if number.is_Rational:
                return forms.of_factors((), Fraction(int(number.p), int(number.q)))
        return forms.atom(head, *args)

    lengths, signs = tuple(map(index, value.shape)), (0, 1) if is_mask else (-1, 0, 1)
    head = forms.head("mask" if is_mask else "table", label, lengths, (), rebuild, signs)
    return forms.atom(head, *here)


def _closed_form(forms: Forms, value: Array, here: list[Index]) -> Form | None:
    """Return a formula for an array of integers, or None.

    The guesses are an affine function of the indices, a permutation, and two values that a diagonal
    parts.
    """
    grids: list[Array] = list(np.indices(value.shape, sparse=True))
    first = int(value.flat[0])
    slopes = [int(value.take(1, axis).flat[0]) - first for axis in range(value.ndim)]
    if np.all(value == first + sum(map(np.multiply, slopes, grids))):
        return forms.number(sum((i * c for i, c in zip(here, slopes, strict=True)), index(first)))
    if value.ndim == 1 and (np.sort(value) == grids[0]).all():
        inverse = np.argsort(value)
        name, direction = min((f"fixed {p.tolist()}", k) for p, k in ((value, 1), (inverse, -1)))
        return forms.number(shuffle_index(name, direction, here[0], index(len(value))))
    if value.ndim > 2:
        return None
    gap, e = (grids[0] - grids[1], here[0] - here[1]) if here[1:] else (grids[0], here[0])
    for inside, outside in permutations({int(value.min()), int(value.max())}):
        low = int(gap[value == inside].min())
        for guard, where in ((forms.is_zero, gap == low), (forms.at_least_zero, gap >= low)):
            if (value == np.where(where, inside, outside)).all():
                step = scale(guard(e - low), inside - outside)
                return add_forms([forms.of_factors((), outside), step])
    return None


def _as_region(forms: Forms, value: Array, here: list[Index]) -> Form | None:
    """Return a formula for an array with one value in a region and another outside it, or None.

    The region is given by bounds on each index and on differences of indices. Such are the inside
    of a border, a band, and the kernel of a convolution that does nothing.
    """
    grids: list[Array] = list(np.indices(value.shape, sparse=True))
    measures = list(zip(grids, here, strict=True))
    measures += [(a - b, i - j) for (a, i), (b, j) in combinations(measures, 2)]
    for inside, outside in permutations(sorted({int(value.min()), int(value.max())}), 2):
        wanted, region, guards = value == inside, np.ones(value.shape, bool), []
        if not (wanted | (value == outside)).all():
            return None
        for grid, e in measures:
            taken = np.broadcast_to(grid, value.shape)[wanted]
            low, high = int(taken.min()), int(taken.max())
            bounds = [(grid >= low, forms.at_least_zero(e - low))]
            bounds.append((grid <= high, forms.at_least_zero(-e + high)))
            for holds, guard in [(grid == low, forms.is_zero(e - low))] if low == high else bounds:
                if (region & ~holds).any():
                    region &= holds
                    guards.append(guard)
        if (region == wanted).all():
            step = scale(forms.product(*guards), inside - outside)
            return add_forms([forms.of_factors((), outside), step])
    return None


def _drop_repeats(forms: Forms, value: Array, here: list[Index]) -> tuple[Array, list[Index]]:
    """Return a smaller table and a position in it, if `tile` or `repeat` gives this one from it."""
    here = list(here)
    for axis, length in enumerate(value.shape):
        for period in map(int, divisors(length)[1:-1]):
            first = value.take(range(period), axis)
            if (value == first.take(np.arange(length) % period, axis)).all():
                value, here[axis] = first, forms.sizes.mod(here[axis], index(period))
                break
        length = value.shape[axis]
        for run in map(int, reversed(divisors(length)[1:-1])):
            starts = value.take(range(0, length, run), axis)
            if (value == starts.repeat(run, axis)).all():
                value, here[axis] = starts, forms.sizes.floor(here[axis], index(run))
                break
    return value, here
