"""A training loop on Python floats, with a variable for each entry of each array.

A NumPy call costs as much as some twenty operations on floats, so this is quickest for tiny nets.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from catlearn.compile.graph import Graph
from catlearn.compile.program import evaluate_numerically
from catlearn.compile.scalar_code import TEMPLATES, Scalar, Scalars
from catlearn.compile.source import block, listed
from catlearn.data.arrays import Array, exact_array, map_entries
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.base import as_primitive, reduce_lanes
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import (
    LogSoftmax,
    LogSumExp,
    ReduceMax,
    ReduceSum,
    Reduction,
    Softmax,
)
from catlearn.primitives.scalar.expression import Expression


def scalar_operations(graph: Graph) -> float:
    """How many operations a step takes on floats: infinitely many if a box has no such form."""
    total = sum(wire.size for wire in graph.source_types)
    for box, _, _ in graph.steps:
        if isinstance(box, Formula):
            names = [name for tree in box.trees for name in tree.names]
            if not TEMPLATES.keys() >= set(names):
                return math.inf
            total += len(names) * sum(wire.size for wire in box.targets[:1])
        elif isinstance(box, Contract):
            total += 2 * box.multiplications - box.targets[0].size
        elif isinstance(box, Sum | ReduceSum):
            total += max(sum(wire.size for wire in box.sources) - box.targets[0].size, 0)
        elif isinstance(box, ReduceMax | Softmax | LogSoftmax | LogSumExp):
            total += 6 * box.sources[0].size
        elif isinstance(box, Take | Scatter):
            indices = max(wire.size for wire in box.sources[1:])
            total += 3 * indices * max(box.sources[0].size, box.targets[0].size)
        elif isinstance(box, Constant) or as_primitive(box).movement != "none":
            total += sum(wire.size for wire in box.targets) // 4
        else:
            return math.inf
    return total


def scalar_loop(graph: Graph, n_state: int) -> list[str]:
    """The code of ``steps(state, columns)``, with the entries of all arrays in flat lists.

    It takes a column of values for each entry of a batch, and gives one for each reported entry.
    """
    scalars = Scalars()
    state, state_names = _variables("s", graph.source_types[:n_state])
    data, data_names = _variables("x", graph.source_types[n_state:])
    values = dict(enumerate(state + data))
    for box, sources, targets in graph.steps:
        results = _applied(scalars, box, [values[wire] for wire in sources])
        values.update(zip(targets, map(exact_array, results), strict=True))

    entries = [entry for wire in graph.outputs for entry in values[wire].flat]
    reported = {f"r{k}": entry for k, entry in enumerate(entries[len(state_names) :])}
    before, inside = scalars.written(
        dict(zip(state_names, entries, strict=False)),
        {f"{name}.append": entry for name, entry in reported.items()},
    )
    return block(
        "def steps(state, columns):",
        [
            f"{listed(state_names)} = state",
            *(f"{name} = []" for name in reported),
            *before,
            *block(f"for {listed(data_names)} in zip(*columns):", inside),
            f"return {listed(state_names)}, {listed(list(reported))}",
        ],
    )


def _variables(letter: str, wires: Wires) -> tuple[list[Array], list[str]]:
    arrays, names = [], []
    for k, wire in enumerate(wires):
        own = ["_".join(map(str, (f"{letter}{k}", *index))) for index in np.ndindex(wire.shape)]
        arrays.append(np.array(list(map(Scalar, own)), dtype=object).reshape(wire.shape))
        names += own
    return arrays, names


def _applied(scalars: Scalars, box: Box, args: list[Array]) -> Sequence[Any]:
    if isinstance(box, Formula):
        return _formula(scalars, box, args)
    zero = 0 if box.targets[0].is_whole else 0.0
    if isinstance(box, Constant):
        (value,) = evaluate_numerically(Wiring.of_box(box), [], np.float64)
        return [map_entries(lambda entry: scalars.number(entry.item()), value)]
    if isinstance(box, Sum):
        if not args:
            return [np.full(box.targets[0].shape, scalars.number(zero), dtype=object)]
        return [_entrywise(_folding(scalars, "add", zero), args)]
    if isinstance(box, Contract):
        add, multiply = _folding(scalars, "add", zero), _folding(scalars, "multiply", zero)
        return [box.of_objects(add, multiply, *args)]
    if isinstance(box, Reduction):
        return [_reduced(scalars, box, args[0], zero)]
    if isinstance(box, Take | Scatter):
        return [_indexed(scalars, box, args, scalars.number(zero))]
    moved = as_primitive(box).exact(*args)
    if as_primitive(box).movement == "pads":
        return [
            map_entries(lambda x: x if isinstance(x, Scalar) else scalars.number(zero), moved[0])
        ]
    return moved


def _formula(scalars: Scalars, box: Formula, args: list[Array]) -> list[Any]:
    def apply(name: str, operands: list[Scalar]) -> Scalar:
        keeps_whole = name == "power" and box.targets[0].is_whole
        return scalars.apply("whole power" if keeps_whole else name, operands)

    def output(tree: Expression) -> Any:
        return _entrywise(lambda *entries: tree.fold(list(entries), scalars.number, apply), args)

    return list(map(output, box.trees))


def _entrywise(function: Callable[..., Scalar], args: list[Array]) -> Any:
    if any(arg.ndim for arg in args):
        return map_entries(function, *args)
    return function(*(arg[()] for arg in args))


def _folding(scalars: Scalars, name: str, none: float) -> Callable[..., Scalar]:
    return lambda *operands: scalars.combine(name, operands, none)


def _indexed(scalars: Scalars, box: Take | Scatter, args: list[Array], zero: Scalar) -> Array:
    """Entries chosen by indices that vary: each place that they might name is tested in turn."""
    array, *indices = args
    indices = list(np.broadcast_arrays(*indices))
    lengths = (array if isinstance(box, Take) else box.targets[0]).shape[: len(indices)]
    result = np.full(box.targets[0].shape, zero, dtype=object)

    def tested(index: Scalar, length: int, place: int) -> Scalar:
        position = scalars.apply("position", (index, scalars.number(length)))
        return scalars.apply("equal", (position, scalars.number(place)))

    def chosen(is_named: Scalar, entry: Scalar, so_far: Scalar) -> Scalar:
        if isinstance(box, Scatter) and so_far is not zero:
            entry = scalars.apply("add", (so_far, entry))
        return scalars.apply("where", (is_named, entry, so_far))

    for at, places in product(np.ndindex(indices[0].shape), np.ndindex(lengths)):
        chosen_at: list[Any] = [index[at] for index in indices]
        tests = list(map(tested, chosen_at, lengths, places))
        read, written = (places, at) if isinstance(box, Take) else (at, places)
        is_named = scalars.combine("logical_and", tests)
        result[(*written, ...)] = map_entries(chosen, is_named, array[read], result[written])
    return result


def _reduced(scalars: Scalars, box: Reduction, array: Array, zero: float) -> Array:
    def along(name: str, entries: Array) -> Array:
        return reduce_lanes(_folding(scalars, name, zero), entries, box.axes)

    def entrywise(name: str, *arrays: Array) -> Array:
        return map_entries(lambda *operands: scalars.apply(name, operands), *arrays)

    if isinstance(box, ReduceSum):
        return along("add", array)
    peak = along("maximum", array)
    if isinstance(box, ReduceMax):
        return peak
    shifted = entrywise("subtract", array, peak.reshape(box.kept_shape))
    powers = entrywise("exp", shifted)
    total = along("add", powers)
    if isinstance(box, LogSoftmax):
        return entrywise("subtract", shifted, entrywise("log", total).reshape(box.kept_shape))
    if isinstance(box, Softmax):
        return entrywise("divide", powers, total.reshape(box.kept_shape))
    return entrywise("logsumexp", total, peak)
