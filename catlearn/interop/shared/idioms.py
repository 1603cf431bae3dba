"""Layers that a model wrote out by hand, found by their wiring: attention, RMS norm and rotation.

An importer puts each such *idiom* in a block, so that a pattern can name it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, final

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.graph import Graph, Vertex
from catlearn.diagram.wiring import Family
from catlearn.primitives.base import as_primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Concatenate
from catlearn.primitives.linear import Contract, Sum
from catlearn.primitives.reductions import ReduceSum, Softmax
from catlearn.primitives.scalar.symbols import slot

_LONGEST = 16  # boxes between two landmarks of an idiom
_X, _Y = slot(0), slot(1)


class Idiom(NamedTuple):
    name: str
    family: Family
    members: set[Vertex]


def find_idioms(graph: Graph, inputs: set[int]) -> Iterator[Idiom]:
    """Yield idioms that share no vertex. `graph` has no copies, and its data enters at `inputs`."""
    finder, taken = _IdiomFinder(graph, inputs), set[Vertex]()
    for vertex in graph.vertices:
        if type(vertex.box) is Softmax:
            found = Idiom("attention", "attention", finder.match_attention(vertex))
        elif _is_product(vertex.box):
            found = Idiom("RMS norm", "norm", finder.match_rms_norm(vertex))
        elif type(vertex.box) in (Sum, Concatenate):
            found = Idiom("rotary", "position", finder.match_rotation(vertex))
        else:
            continue
        if found.members and taken.isdisjoint(found.members):
            taken |= found.members
            yield found


@final
class _IdiomFinder:
    """Each `match_` method returns the vertices of the idiom around a landmark, or an empty set."""

    def __init__(self, graph: Graph, inputs: set[int]) -> None:
        self._producers = graph.producers
        self._last_reader: dict[int, Vertex] = {}
        self._uses = Counter(graph.outputs)
        self._varying = set(inputs)  # the wires that depend on the data
        for vertex in graph.vertices:
            self._last_reader.update(dict.fromkeys(vertex.sources, vertex))
            self._uses.update(set(vertex.sources))
            if not self._varying.isdisjoint(vertex.sources):
                self._varying.update(vertex.targets)

    def match_attention(self, softmax: Vertex) -> set[Vertex]:
        """Match a product, scaled and masked, under a softmax that then weighs something else."""
        before = self._path_back(softmax.sources[0], partial(self._gives_scores, softmax))
        after, wire = [softmax], softmax.targets[0]
        while before and len(after) < _LONGEST and wire in self._last_reader:
            after.append(reader := self._last_reader[wire])
            if self._is_product_of_data(reader):
                return {*before, *after}
            if not _moves_entries(reader.box) and type(reader.box) is not Formula:
                break
            wire = reader.targets[0]
        return set()

    def match_rms_norm(self, product: Vertex) -> set[Vertex]:
        """Match x times a function of the mean of its square, where x is not centred."""
        for given, scale in (product.sources, product.sources[::-1]):
            x = self._before_casts(given)
            path = self._path_back(scale, partial(self._is_square_of, x))
            producer = self._producers[x]
            is_centred = producer is not None and _computes(producer.box, _X - _Y)
            if _takes_a_mean([vertex.box for vertex in path]) and not is_centred:
                return {*path, product}
        return set()

    def match_rotation(self, last: Vertex) -> set[Vertex]:
        """Match sums of products of fixed tables with parts of one x, which are joined again."""
        members, roots, pending = set[Vertex](), set[int](), [last]
        while pending and len(members) < 2 * _LONGEST:
            members.add(vertex := pending.pop())
            for wire in self._varying.intersection(vertex.sources):
                producer = self._producers[wire]
                if not producer or not self._can_rotate(producer) or self._is_root(wire, producer):
                    roots.add(wire)
                elif producer not in members:
                    pending.append(producer)
        kinds = {type(vertex.box) for vertex in members}
        products = sum(_is_product(vertex.box) for vertex in members)
        is_complete = not pending and len(roots) == 1 and products in (2, 4)
        return members if is_complete and {Concatenate, Sum} <= kinds else set()

    def _can_rotate(self, vertex: Vertex) -> bool:
        """Whether a rotation may have this vertex as one of its steps."""
        box, n_varying = vertex.box, len(self._varying.intersection(vertex.sources))
        if _is_product(box):
            return n_varying == 1
        is_addition = type(box) is Sum and n_varying == 2
        return _moves_entries(box) or _computes(box, -_X, _X - _Y) or is_addition

    def _is_root(self, wire: int, producer: Vertex) -> bool:
        """Whether `wire` holds the whole of x, rearranged and then shared."""
        box = producer.box
        is_whole = box.sources[0].size == box.targets[0].size
        return self._uses[wire] > 1 and _moves_entries(box) and is_whole

    def _before_casts(self, wire: int) -> int:
        while (producer := self._producers[wire]) and _computes(producer.box, _X):
            wire = producer.sources[0]
        return wire

    def _is_square_of(self, x: int, vertex: Vertex) -> bool:
        read = set(map(self._before_casts, vertex.sources))
        return _computes(vertex.box, _X**2, _X * _Y) and read == {x}

    def _gives_scores(self, softmax: Vertex, vertex: Vertex) -> bool:
        """Whether `vertex` multiplies keys by queries, which may be learned and not data."""
        box, scores = vertex.box, softmax.box.sources[0]
        if type(box) is not Contract or self._is_product_of_data(vertex):
            return type(box) is Contract
        queries, keys, result = box.letters
        if vertex.sources[0] in self._varying:
            queries, keys = keys, queries
        is_along_last = getattr(softmax.box, "axes", ()) == (len(scores.shape) - 1,)
        if not is_along_last or box.targets[0] != scores or len(result) < 2:
            return False
        is_by_query = result[-2] in queries and result[-2] not in keys
        return (
            is_by_query
            and result[-1] not in queries
            and not self._varying.isdisjoint(vertex.sources)
        )

    def _is_product_of_data(self, vertex: Vertex) -> bool:
        return type(vertex.box) is Contract and self._varying.issuperset(vertex.sources)

    def _path_back(self, wire: int, is_end: Callable[[Vertex], bool]) -> list[Vertex]:
        """Return a shortest path back from `wire` to an end, through no product of arrays."""
        first = self._producers[wire]
        paths = [[first]] if first else []
        for path in paths:
            last = path[-1]
            if is_end(last):
                return path
            if len(paths) < 2 * _LONGEST and type(last.box) is not Contract:
                earlier = (self._producers[w] for w in last.sources if w in self._varying)
                paths += [[*path, vertex] for vertex in earlier if vertex]
        return []


def _takes_a_mean(boxes: list[Box]) -> bool:
    """Whether one of `boxes` adds up n entries, and another divides by n."""
    counts = [x.sources[0].size / x.targets[0].size for x in boxes if type(x) is ReduceSum]
    means = [_X / round(count) for count in counts]
    return any(_computes(box, *means) for box in boxes)


def _computes(box: Box, *formulas: sp.Expr) -> bool:
    """Whether `box` is one of these formulas."""
    return type(box) is Formula and len(box.exprs) == 1 and box.exprs[0] in formulas


def _moves_entries(box: Box) -> bool:
    return as_primitive(box).movement != "none"


def _is_product(box: Box) -> bool:
    return len(box.sources) == 2 and _computes(box, _X * _Y, _X / _Y)
