"""A plain diagram as one list of boxes without copies, in which each box knows its blocks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, final

import numpy as np

from catlearn.compile.program import evaluate_numerically
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.order import live_nodes
from catlearn.diagram.paths import Place, children
from catlearn.diagram.wiring import Block, Nested, Parameter, Step, Wiring, add_step, trampoline
from catlearn.primitives.base import as_primitive
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import NextState, OneRow, StatedReverse, strip_stated_reverses
from catlearn.primitives.tracer import finish, tracers

# The blocks around a box, outermost first, and then the box itself.
Trail = tuple[Place, ...]

_CALL_NUMBER = re.compile(r"#\d+(?=\.|$)")


@final
class Netlist:
    """Boxes in order. Wires are numbered as in a `Wiring`, and may be read any number of times.

    Attributes:
        trails: For each step, where its box came from. It is empty for a box that was added.
    """

    def __init__(self, parameters: Sequence[Parameter], sources: Wires) -> None:
        self.parameters, self.n_sources = tuple(parameters), len(sources)
        self.types: list[Wire] = list(sources)
        self.steps: list[Step] = []
        self.trails: list[Trail] = []
        self.outputs: list[int] = []
        self.input_names: tuple[str, ...] = ()

    @staticmethod
    def of(wiring: Wiring) -> Netlist:
        """Return the values of a diagram: its blocks are open, and no reverse map is stated."""
        net = Netlist(wiring.parameters, wiring.source_types)
        net.finish(net.inline(wiring, range(wiring.n_sources)), wiring.input_names)
        return net

    @property
    def n_params(self) -> int:
        return len(self.parameters)

    def add(self, box: Box, sources: Iterable[int], trail: Trail = ()) -> tuple[int, ...]:
        """Add a box, and return its wires."""
        self.trails.append(trail)
        return add_step(self.steps, self.types, box, tuple(sources))

    def inline(
        self,
        wiring: Wiring,
        sources: Iterable[int],
        trail: Trail | None = None,
        stated: list[tuple[Step, Trail]] | None = None,
    ) -> list[int]:
        """Add the boxes of a diagram, and return its outputs.

        They all get `trail`, or by default their own places in `wiring`. Given a list `stated`, it
        is filled with the steps to differentiate, in which stated reverse maps are kept.
        """

        def visit(inner: Wiring, wires: list[int], outer: Trail) -> Nested[list[int]]:
            places = children(inner, outer[-1] if outer else None) if trail is None else []
            for box, used, made in inner.steps:
                here = (*outer, places.pop()) if trail is None else trail
                args = [wires[wire] for wire in used]
                if type(box) is Copy:
                    wires += args * len(made)
                elif type(box) is Block:
                    wires += yield visit(box.inside, args, here)
                else:
                    wires += self._add_values(box, args, here, stated)
            return [wires[wire] for wire in inner.outputs]

        return trampoline(visit(wiring, list(sources), ()))

    def _add_values(
        self, box: Box, args: list[int], trail: Trail, stated: list[tuple[Step, Trail]] | None
    ) -> Sequence[int]:
        made: Sequence[int]
        if isinstance(box, StatedReverse | NextState | OneRow):
            made = self.inline(box.forward, args, trail)
            if stated is not None:  # wires of their own, on which changes can gather
                made = [self.add(Sum(self.types[w], 1), [w], trail)[0] for w in made]
        elif type(box) is Scan:
            made = self.add(box.around(strip_stated_reverses(box.cell)), args, trail)
        else:
            made = self.add(box, args, trail)
        if stated is not None:
            stated.append((Step(box, tuple(args), tuple(made)), trail))
        return made

    def pull_back(self, stated: list[tuple[Step, Trail]], changes: dict[int, list[int]]) -> None:
        """Add the reverse pass of these steps. Each of its boxes has its forward box's trail.

        `changes` has the parts of the change on each wire. Those of earlier wires are added to it.
        """
        for (box, sources, targets), trail in reversed(stated):
            arriving = {
                k: self.total(changes[w], w, trail) for k, w in enumerate(targets) if w in changes
            }
            if not arriving or not sources:
                continue
            wires, builder = [*sources, *targets, *arriving.values()], Builder(share=True)
            given = tracers(builder, builder.inputs(self.types[wire] for wire in wires))
            args, results = given[: len(sources)], given[len(sources) :][: len(targets)]
            traced = dict(zip(arriving, given[len(sources) + len(targets) :], strict=True))
            sent = as_primitive(box).reverse(args, results, [*map(traced.get, range(len(targets)))])
            pairs = zip(sources, sent, strict=True)
            real = [(w, x) for w, x in pairs if x is not None and self.types[w].kind == "real"]
            made = self.inline(finish(builder, [x for _, x in real]), wires, trail)
            for (wire, _), change in zip(real, made, strict=True):
                changes.setdefault(wire, []).append(change)

    def total(self, parts: Sequence[int], like: int, trail: Trail = ()) -> int:
        """Return the wire of the sum of `parts`, which have the type of the wire `like`."""
        if len(parts) == 1:
            return parts[0]
        return self.add(Sum(self.types[like], len(parts)), parts, trail)[0]

    def finish(self, outputs: Sequence[int], input_names: Sequence[str] = ()) -> None:
        """Set the outputs, and drop the steps that they do not need."""
        self.outputs, self.input_names = list(outputs), tuple(input_names)
        live = set(map(id, live_nodes(self.steps, outputs)))
        self.trails = [
            t for step, t in zip(self.steps, self.trails, strict=True) if id(step) in live
        ]
        self.steps = [step for step in self.steps if id(step) in live]

    def to_wiring(self) -> Wiring:
        """Return the flat diagram, whose boxes other than copies are these steps, in order."""
        builder, count = Builder(), self.n_params
        sources = list(map(builder.parameter, self.types[:count], self.parameters))
        new = dict(enumerate(sources + builder.inputs(self.types[count : self.n_sources])))
        for box, used, made in self.steps:
            new.update(zip(made, builder.apply(box, [new[wire] for wire in used]), strict=True))
        wiring = builder.finish([new[wire] for wire in self.outputs])
        return replace(wiring, input_names=self.input_names)

    @property
    def is_runnable(self) -> bool:
        """Whether every box has a value in floats."""
        return all(getattr(step.box, "meaning", "") == "definite" for step in self.steps)

    @property
    def entries(self) -> int:
        """How many numbers a run holds."""
        made = (w for box, _, _ in self.steps if not only_moves(box) for w in box.targets)
        return sum(wire.size for wire in (*self.types[: self.n_sources], *made))

    def values(self, sources: Sequence[Array], dtype: str = "float64") -> dict[int, Array]:
        """Return the value on every wire."""
        found = {k: as_numbers(x, self.types[k], dtype) for k, x in enumerate(sources)}
        for box, used, made in self.steps:
            found.update(zip(made, run_box(box, [found[w] for w in used], dtype), strict=True))
        return found

    def run(self, sources: Sequence[Array], dtype: str = "float64") -> list[Array]:
        """Return the values of the outputs."""
        values = self.values(sources, dtype)
        return [values[wire] for wire in self.outputs]

    def supports(self) -> dict[int, int]:
        """Return for each wire the sources that it depends on, as the bits of a number."""
        found = {k: 1 << k for k in range(self.n_sources)}
        for _, used, made in self.steps:
            found.update(dict.fromkeys(made, union(found[wire] for wire in used)))
        return found


def union(supports: Iterable[int]) -> int:
    found = 0
    for each in supports:
        found |= each
    return found


def only_moves(box: Box) -> bool:
    """Return whether a box does nothing but move or repeat entries."""
    return getattr(box, "movement", "none") != "none"


def as_numbers(x: Any, wire: Wire, dtype: str = "float64") -> Array:
    return np.asarray(x, np.int64 if wire.is_whole else dtype)


def run_box(box: Box, args: Sequence[Array], dtype: str = "float64") -> list[Array]:
    """Return the outputs of one box, in floats."""
    if type(box) is Constant and box.value.dtype != object:
        with np.errstate(over="ignore"):
            return [as_numbers(box.value, box.targets[0], dtype)]
    return list(map(np.asarray, evaluate_numerically(_wiring_of(box), args, dtype)))


@lru_cache(maxsize=2048)
def _wiring_of(box: Box) -> Wiring:
    """Return one wiring for all equal boxes, which then share their generated code."""
    return Wiring.of_box(box, [Parameter("p")] * box.n_params)


def blocks_of(trail: Trail) -> Trail:
    """Return the blocks that a user would name a box by.

    In an imported module those are its submodules, and not the operations that one calls.
    """
    modules = [k for k, place in enumerate(trail) if _is_module(place)]
    return trail[: modules[-1] + 1] if modules else trail[:-1] or trail


def path_of(blocks: Trail) -> str:
    """Return the path of the innermost block. A submodule has its name in PyTorch."""
    if not blocks:
        return ""
    return _CALL_NUMBER.sub("", blocks[-1].path) if _is_module(blocks[-1]) else blocks[-1].path


def _is_module(place: Place) -> bool:
    return type(place.box) is Block and place.box.class_name.lstrip("_")[:1].isupper()
