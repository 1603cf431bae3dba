"""A training loop on Python floats, with a variable for each entry of each array.

A NumPy call costs as much as some twenty operations on floats, so this is quickest for tiny nets.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from catlearn.compile.program import evaluate_numerically, indent_block, list_code
from catlearn.compile.scalar_code import TEMPLATES, Scalar, ScalarCode
from catlearn.compile.straight_line import StraightLine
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


def count_scalar_operations(line: StraightLine) -> float:
    """Estimate the operations of a step on floats: infinitely many if a box has no such form."""
    unpacking = sum(wire.size for wire in line.source_types)
    return unpacking + sum(_count_operations(step.box) for step in line.steps)


def _count_operations(box: Box) -> float:
    if isinstance(box, Formula):
        names = [name for tree in box.trees for name in tree.names]
        if not TEMPLATES.keys() >= set(names):
            return math.inf
        return len(names) * box.targets[0].size
    if isinstance(box, Contract):
        return 2 * box.multiplications - box.targets[0].size
    if isinstance(box, Sum | ReduceSum):
        return max(sum(wire.size for wire in box.sources) - box.targets[0].size, 0)
    if isinstance(box, ReduceMax | Softmax | LogSoftmax | LogSumExp):
        return 6 * box.sources[0].size
    if isinstance(box, Take | Scatter):
        indices = max(wire.size for wire in box.sources[1:])
        return 3 * indices * max(box.sources[0].size, box.targets[0].size)
    if isinstance(box, Constant) or as_primitive(box).movement != "none":
        return sum(wire.size for wire in box.targets) // 4
    return math.inf


def write_scalar_loop(line: StraightLine, n_state: int) -> list[str]:
    """Return the code of ``steps(state, columns)``, where `state` is one flat list of entries.

    The function takes a column of values for each entry of a batch, with a value for each step. It
    returns the new state, and such a column for each reported entry.
    """
    scalars = ScalarCode()
    state, state_names = _make_variables("s", line.source_types[:n_state])
    data, data_names = _make_variables("x", line.source_types[n_state:])
    values = dict(enumerate(state + data))
    for box, sources, targets in line.steps:
        results = _lower_box(scalars, box, [values[wire] for wire in sources])
        values.update(zip(targets, map(exact_array, results), strict=True))

    entries = [entry for wire in line.outputs for entry in values[wire].flat]
    reported = {f"r{k}": entry for k, entry in enumerate(entries[len(state_names) :])}
    before, inside = scalars.write_loop(
        dict(zip(state_names, entries, strict=False)),
        {f"{name}.append": entry for name, entry in reported.items()},
    )
    return indent_block(
        "def steps(state, columns):",
        [
            f"{list_code(state_names)} = state",
            *(f"{name} = []" for name in reported),
            *before,
            *indent_block(f"for {list_code(data_names)} in zip(*columns):", inside),
            f"return {list_code(state_names)}, {list_code(list(reported))}",
        ],
    )


def _make_variables(letter: str, wires: Wires) -> tuple[list[Array], list[str]]:
    """Return an object array of variables for each wire, and the names of all of them in order."""
    arrays, names = [], []
    for k, wire in enumerate(wires):
        own = ["_".join(map(str, (f"{letter}{k}", *index))) for index in np.ndindex(wire.shape)]
        arrays.append(np.array(list(map(Scalar, own)), dtype=object).reshape(wire.shape))
        names += own
    return arrays, names


def _lower_box(scalars: ScalarCode, box: Box, args: list[Array]) -> Sequence[Any]:
    """Return the outputs of `box`, given its sources. All are object arrays of `Scalar`."""
    if isinstance(box, Formula):
        return _lower_formula(scalars, box, args)
    zero = 0 if box.targets[0].is_whole else 0.0
    if isinstance(box, Constant):
        (value,) = evaluate_numerically(Wiring.of_box(box), [], np.float64)
        return [map_entries(lambda entry: scalars.number(entry.item()), value)]
    if isinstance(box, Sum):
        if not args:
            return [np.full(box.targets[0].shape, scalars.number(zero), dtype=object)]
        return [_map_entrywise(_combiner(scalars, "add", zero), args)]
    if isinstance(box, Contract):
        add, multiply = _combiner(scalars, "add", zero), _combiner(scalars, "multiply", zero)
        return [box.of_objects(add, multiply, *args)]
    if isinstance(box, Reduction):
        return [_lower_reduction(scalars, box, args[0], zero)]
    if isinstance(box, Take | Scatter):
        return [_lower_indexing(scalars, box, args, scalars.number(zero))]
    moved = as_primitive(box).exact(*args)
    if as_primitive(box).movement == "pads":  # `exact` pads with a number that is no Scalar
        return [
            map_entries(lambda x: x if isinstance(x, Scalar) else scalars.number(zero), moved[0])
        ]
    return moved


def _lower_formula(scalars: ScalarCode, box: Formula, args: list[Array]) -> list[Any]:
    def apply(name: str, operands: list[Scalar]) -> Scalar:
        keeps_whole = name == "power" and box.targets[0].is_whole
        return scalars.apply("whole power" if keeps_whole else name, operands)

    def output(tree: Expression) -> Any:
        return _map_entrywise(
            lambda *entries: tree.fold(list(entries), scalars.number, apply), args
        )

    return list(map(output, box.trees))


def _map_entrywise(function: Callable[..., Scalar], args: list[Array]) -> Any:
    """Do as `map_entries` does, but give a bare `Scalar` if no argument has an axis."""
    if any(arg.ndim for arg in args):
        return map_entries(function, *args)
    return function(*(arg[()] for arg in args))


def _combiner(scalars: ScalarCode, name: str, empty: float) -> Callable[..., Scalar]:
    """Return a function that folds its arguments with `name`, and gives `empty` if it has none."""
    return lambda *operands: scalars.combine(name, operands, empty)


def _lower_indexing(
    scalars: ScalarCode, box: Take | Scatter, args: list[Array], zero: Scalar
) -> Array:
    """Index by values that vary from step to step, by testing each place that they might name."""
    array, *indices = args
    indices = list(np.broadcast_arrays(*indices))
    lengths = (array if isinstance(box, Take) else box.targets[0]).shape[: len(indices)]
    result = np.full(box.targets[0].shape, zero, dtype=object)

    def test_index(index: Scalar, length: int, place: int) -> Scalar:
        position = scalars.apply("position", (index, scalars.number(length)))
        return scalars.apply("equal", (position, scalars.number(place)))

    def choose(is_named: Scalar, entry: Scalar, so_far: Scalar) -> Scalar:
        if isinstance(box, Scatter) and so_far is not zero:
            entry = scalars.apply("add", (so_far, entry))
        return scalars.apply("where", (is_named, entry, so_far))

    for at, places in product(np.ndindex(indices[0].shape), np.ndindex(lengths)):
        chosen_at: list[Any] = [index[at] for index in indices]
        tests = list(map(test_index, chosen_at, lengths, places))
        read, written = (places, at) if isinstance(box, Take) else (at, places)
        is_named = scalars.combine("logical_and", tests)
        result[(*written, ...)] = map_entries(choose, is_named, array[read], result[written])
    return result


def _lower_reduction(scalars: ScalarCode, box: Reduction, array: Array, zero: float) -> Array:
    """Reduce `array` along axes. Exponentials are taken after subtracting the maximum."""

    def along(name: str, entries: Array) -> Array:
        return reduce_lanes(_combiner(scalars, name, zero), entries, box.axes)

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
