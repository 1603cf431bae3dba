"""The forward pass and the backward pass over a wiring: the one loop behind every composition.

`categories.learn` composes two learners. Done for a whole diagram, that runs every box forward, and
then hands each one, last to first, what came back on its outputs. A one-way wire has no entry in
the pass that it takes no part in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from catlearn.diagram.wiring import Step, Wiring

T = TypeVar("T")

# Given a step and what reaches it on one side, what leaves it on the other.
Through = Callable[[Step, list[T]], Iterable[T]]


def forward_pass(wiring: Wiring, sources: Iterable[T], through: Through[T]) -> dict[int, T]:
    """By wire, what goes forward from these values on the sources."""
    values = _dealt(wiring, range(wiring.n_sources), sources, "backward")
    for step in wiring.steps:
        results = through(step, carried(values, step.sources))
        values |= _dealt(wiring, step.targets, results, "backward")
    return values


def backward_pass(wiring: Wiring, arriving: Iterable[T], through: Through[T]) -> dict[int, T]:
    """By wire, what goes back when these values come back on the outputs."""
    values = _dealt(wiring, wiring.outputs, arriving, "forward")
    for step in reversed(wiring.steps):
        results = through(step, carried(values, step.targets))
        values |= _dealt(wiring, step.sources, results, "forward")
    return values


def carried(values: Mapping[int, T], wires: Iterable[int]) -> list[T]:
    """What a pass put on those of `wires` that take part in it."""
    return [values[wire] for wire in wires if wire in values]


def _dealt(wiring: Wiring, wires: Sequence[int], values: Iterable[T], idle: str) -> dict[int, T]:
    types = wiring.types
    return dict(zip([wire for wire in wires if types[wire].flow != idle], values, strict=True))
