"""The matrices that are tried for each box, when a model is sought unasked.

Random ones come first, since they tell the most diagrams apart. Then come the ones that obey the
usual laws: deltas, groups, lattices, permutations and so on. Those for dots obey their own laws.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import permutations, product
from random import Random
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.expansions import Dot
from catlearn.diagram.generators import Generator, Merge, Spider, generator_of
from catlearn.diagram.unification import args_of
from catlearn.semantics import Matrix, Tensor
from catlearn.semantics.base import BaseMatrix
from catlearn.semantics.entries import narrow

# Returns the matrix of a box, or None for structure that keeps its usual meaning.
Candidate = Callable[[Any], Array | None]

# Orthonormal bases, as rows, so that a spider's mirror image is its conjugate transpose.
_ROTATED = sp.ImmutableMatrix([[3, 4], [-4, 3]]) / 5
_HADAMARD = sp.ImmutableMatrix([[1, 1], [1, -1]]) / sp.sqrt(2)


class World(NamedTuple):
    """A class of matrices in which every wire has one dimension."""

    category: type[BaseMatrix]
    dimension: int
    is_relation: bool
    words: str


_KRONECKER = "Take matrices under the Kronecker product, and wires of dimension {}"
_DIRECT = "Take matrices under the direct sum, and wires of dimension {}"
WORLDS = (
    World(Matrix, 1, False, _DIRECT.format(1)),
    World(Tensor, 2, False, _KRONECKER.format(2)),
    World(Tensor, 2, True, "Take relations, as matrices of 0 and 1, and wires of 2 elements"),
    World(Tensor, 3, False, _KRONECKER.format(3)),
)
# The smallest group that does not commute, since no smaller world has such a Hopf algebra.
GROUP = World(Tensor, 6, False, "Take wires whose index is one of the 6 permutations of 3 things")


def list_candidates(box: Box, world: World, seed: int, *, has_daggers: bool) -> list[Candidate]:
    """Return the meanings to try for a box, and for the others of its family or its name.

    If the problem `has_daggers`, only those are listed for which the mirror image of any diagram is
    its conjugate transpose.
    """
    if isinstance(box, Dot):
        return _list_for_dot(box, world, seed, has_daggers)
    generator = generator_of(box)
    assert generator is not None
    arrays = _list_arrays(len(generator.sources), len(generator.targets), world, seed)
    constant: list[Candidate] = [partial(_constant, array) for array in arrays]
    if not generator.args or world.is_relation or world is GROUP:
        return constant
    varying = _list_varying(len(generator.sources), len(generator.targets), world, arrays[0])
    return [*map(cache, varying), *constant]


def _constant(array: Array | None, _: Box) -> Array | None:
    return array


def _list_for_dot(dot: Dot, world: World, seed: int, has_daggers: bool) -> list[Candidate]:
    found: list[Candidate] = [partial(_constant, None)]
    if world.category is not Tensor:
        return found
    if type(dot) is Spider and world.dimension == 2 and not world.is_relation:
        # Colours start at different bases, so that they differ at the first try.
        found += [partial(_spider_in, _HADAMARD), partial(_spider_in, _ROTATED)]
        return found if dot.color == "black" else found[seed % 2 :] + found[: seed % 2]
    if type(dot) is Spider and world.is_relation:  # where any abelian group gives spiders
        found.append(partial(_fold, world, sum))
    if isinstance(dot, Copy | Merge) and not has_daggers:
        found += [partial(_fold, world, operation) for operation in (sum, _largest)]
    return found


def _spider_in(basis: sp.ImmutableMatrix, spider: Spider) -> Array:
    return _spider_array(basis, spider.n_inputs, spider.n_outputs)


@lru_cache(maxsize=64)
def _spider_array(basis: sp.ImmutableMatrix, m: int, n: int) -> Array:
    return Tensor.spider(2, m, n, basis=basis).array


def _largest(values: tuple[int, ...]) -> int:
    return max(values, default=0)


def _fold(world: World, operation: Callable[[tuple[int, ...]], int], dot: Dot) -> Array:
    """Return the matrix of a dot whose two sides agree once each is combined by `operation`."""
    d = world.dimension
    array = _table(
        len(dot.sources), len(dot.targets), d, lambda x, y: operation(x) % d == operation(y) % d
    )
    return array if world.is_relation else array.astype(np.int64)


def _table(m: int, n: int, d: int, holds: Callable[..., Any]) -> Array:
    """Return the relation between tuples of m and of n numbers below d of which `holds` is true."""
    rows, columns = (list(product(range(d), repeat=k)) for k in (m, n))
    return np.array([[bool(holds(x, y)) for y in columns] for x in rows])


@lru_cache(maxsize=256)
def _list_arrays(m: int, n: int, world: World, seed: int) -> list[Array]:
    """Return distinct matrices for a box with m inputs and n outputs. The first is random."""
    random = Random(seed)
    shape = [world.category._join([world.dimension] * k) for k in (m, n)]

    def draw(*values: int) -> Array:
        return np.array(random.choices(values, k=shape[0] * shape[1]), np.int64).reshape(shape)

    ones = np.ones(shape, np.int64)
    if world is GROUP:
        arrays = [_multiply_permutations(m, n, invert=invert) for invert in (False, True)]
    elif world.category is Matrix:
        arrays = [draw(2, 3, 4, 5), ones, -ones, 0 * ones, np.eye(*shape, dtype=np.int64)]
    elif world.is_relation:
        relations = (*_list_relations(m, n, world.dimension), ones)
        arrays = [each.astype(bool) for each in (draw(0, 1), draw(0, 1, 1), *relations)]
    else:
        weights = draw(1, 2, 3)
        stochastic = narrow(weights * sp.S.One / weights.sum(axis=1, keepdims=True))
        relations = tuple(each.astype(np.int64) for each in _list_relations(m, n, world.dimension))
        arrays = [draw(0, 1, 2, 3), stochastic, *relations, ones, draw(-2, -1, 1, 2)]
        arrays += _list_operators(m, n, world.dimension)
    return list({str(array.tolist()): array for array in arrays}.values())


def _multiply_permutations(m: int, n: int, *, invert: bool) -> Array:
    """Return the function that gives n copies of the product of m permutations, or its inverse."""
    group = list(permutations(range(3)))

    def holds(x: tuple[int, ...], y: tuple[int, ...]) -> bool:
        whole = group[0]
        for factor in x:
            whole = tuple(group[factor][k] for k in whole)
        result = tuple(map(whole.index, range(3))) if invert else whole
        return all(group[k] == result for k in y)

    return _table(m, n, len(group), holds).astype(np.int64)


def _list_relations(m: int, n: int, d: int) -> Iterator[Array]:
    """Yield relations that obey many laws. Most are functions, or the converses of functions."""
    tests: list[Callable[..., Any]] = [
        lambda x, y: len({*x, *y}) <= 1,
        lambda x, y: sum(x) % d == sum(y) % d,
        lambda x, y: _largest(x) == _largest(y),
        lambda x, y: (sum(x) + 1) % d == sum(y) % d,
        lambda x, y: (sum(x) + sum(y)) % d == 0,
        lambda x, y: x[::-1] == y,
        lambda x, y: not any(y),
        lambda x, y: not any(x),
        lambda x, y: not any(x + y),
        lambda x, y: sum(x) <= sum(y),
        lambda x, y: sum(x) + 1 == sum(y),
        lambda x, y: False,
    ]
    return (_table(m, n, d, test) for test in tests)


def _list_operators(m: int, n: int, d: int) -> list[Array]:
    """Return invertible matrices that are no relations: signs, and swaps that are braids."""
    if m != n or not m:
        return []
    signs = np.diag([1] * (d**m - 1) + [-1])
    reversal = _table(m, n, d, lambda x, y: x[::-1] == y).astype(np.int64)
    return [signs, reversal @ np.diag([1, -1] + [1] * (d**m - 2)), 2 * reversal]


def _list_varying(m: int, n: int, world: World, random: Array) -> list[Candidate]:
    """Return meanings that depend on a box's arguments: as a scalar, as a phase, and at random."""

    def total(box: Generator) -> sp.Expr:
        return sp.Add(*(k * arg for k, arg in enumerate(args_of(box), 1)))

    if world.category is Matrix:
        ones = np.ones(random.shape, np.int64)
        return [
            lambda box: narrow(ones * total(box)),
            lambda box: narrow(ones * sp.exp(sp.I * total(box))),
        ]
    d = world.dimension
    delta = _table(m, n, d, lambda x, y: len({*x, *y}) <= 1).astype(np.int64)
    last = _table(m, n, d, lambda x, y: {*x, *y} <= {d - 1}).astype(np.int64)
    return [
        lambda box: narrow(delta - last + last * sp.exp(sp.I * total(box))),
        lambda box: narrow(delta * total(box)),
        lambda box: narrow(delta + random * total(box)),
    ]
