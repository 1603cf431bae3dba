"""Building a wiring step by step, using wires as freely as variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import final

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.objects import Wire
from catlearn.diagram.order import live_nodes
from catlearn.diagram.wiring import Parameter, Step, Wiring, add_step


@final
class Builder:
    """A wiring under construction. A wire is a number, and may be read any number of times.

    With `share` it does hash-consing and drops dead boxes, so that only the function computed
    matters. That is sound for plain maps only.
    """

    def __init__(self, *, share: bool = False) -> None:
        self.types: list[Wire] = []
        self._share = share
        self._parameters: dict[int, Parameter] = {}
        self._inputs: list[int] = []
        self._steps: list[Step] = []
        self._applied: dict[tuple[Box, tuple[int, ...]], tuple[int, ...]] = {}

    def parameter(self, wire: Wire, parameter: Parameter) -> int:
        """Add a parameter wire of the type `wire`, and return its number."""
        self._parameters[len(self.types)] = parameter
        self.types.append(wire)
        return len(self.types) - 1

    def parameters_of(self, wiring: Wiring) -> list[int]:
        """Add parameter wires like those of `wiring`, and return their numbers."""
        return list(map(self.parameter, wiring.param_types, wiring.parameters))

    def inputs(self, wires: Iterable[Wire]) -> list[int]:
        """Add an input wire of each of these types, and return their numbers."""
        first = len(self.types)
        self.types += wires
        added = list(range(first, len(self.types)))
        self._inputs += added
        return added

    def apply(self, box: Box, sources: Iterable[int]) -> tuple[int, ...]:
        """Add `box`, fed by `sources`, and return its output wires."""
        sources = tuple(sources)
        if not self._share or not box.is_mergeable:
            return add_step(self._steps, self.types, box, sources)
        if type(box) is Copy:
            return sources * len(box.targets)
        targets = self._applied.get((box, sources))
        if targets is None:
            targets = self._applied[box, sources] = add_step(self._steps, self.types, box, sources)
        return targets

    def inline(self, wiring: Wiring, sources: Iterable[int]) -> list[int]:
        """Add `wiring`, fed by `sources` (parameters first), and return its outputs."""
        wiring = wiring.flat if self._share else wiring
        wires = list(sources)
        for box, used, _ in wiring.steps:
            wires += self.apply(box, [wires[wire] for wire in used])
        return [wires[wire] for wire in wiring.outputs]

    def finish(self, outputs: Sequence[int]) -> Wiring:
        """Return the wiring, with a copy on each wire used twice and a discard on each unused."""
        kept = self.live_steps(outputs) if self._share else self._steps
        uses: defaultdict[int, int] = defaultdict(int)
        for wires in (*(step.sources for step in kept), outputs):
            for wire in wires:
                uses[wire] += 1

        boundary = [*self._parameters, *self._inputs]
        types = [self.types[wire] for wire in boundary]
        steps: list[Step] = []
        unused: dict[int, list[int]] = {}  # for each old wire, its copies that nothing reads yet

        def fan_out(old: int, new: int) -> None:
            if uses[old] == 1:
                unused[old] = [new]
            else:
                copy = Copy(types[new], uses[old])
                unused[old] = list(reversed(add_step(steps, types, copy, (new,))))

        for new, old in enumerate(boundary):
            fan_out(old, new)
        for box, sources, targets in kept:
            used = tuple(unused[wire].pop() for wire in sources)
            for old, new in zip(targets, add_step(steps, types, box, used), strict=True):
                fan_out(old, new)
        ends = tuple(unused[wire].pop() for wire in outputs)
        parameters = tuple(self._parameters.values())
        return Wiring(tuple(types), parameters, len(self._inputs), tuple(steps), ends)

    @property
    def steps(self) -> Sequence[Step]:
        """The steps so far, without the copies and discards that `finish` will add."""
        return self._steps

    def live_steps(self, outputs: Sequence[int]) -> list[Step]:
        """Return the steps so far that `outputs` depend on."""
        return live_nodes(self._steps, outputs)


def restrict(wiring: Wiring, outputs: slice) -> Wiring:
    """Return the plain map that computes some of the outputs of `wiring`, and nothing else."""
    builder = Builder(share=True)
    sources = builder.parameters_of(wiring) + builder.inputs(wiring.input_types)
    return builder.finish(builder.inline(wiring, sources)[outputs])


def assemble_wiring(
    sources: Mapping[int, Wire],
    parameters: Iterable[Parameter],
    steps: Iterable[Step],
    outputs: Iterable[int],
) -> Wiring:
    """Return the wiring of `steps`, which are in order and use each wire once.

    Their wires may have any numbers. `sources` gives the number and type of each parameter wire,
    and then of each input.
    """
    types, parameters = list(sources.values()), tuple(parameters)
    numbers = {wire: number for number, wire in enumerate(sources)}
    renumbered: list[Step] = []
    for box, used, made in steps:
        targets = add_step(renumbered, types, box, tuple(map(numbers.pop, used)))
        numbers.update(zip(made, targets, strict=True))
    ends = tuple(map(numbers.pop, outputs))
    return Wiring(tuple(types), parameters, len(sources) - len(parameters), tuple(renumbered), ends)


def reorder_parameters(wiring: Wiring, order: Sequence[int]) -> Wiring:
    """Return `wiring` with its parameter ``order[k]`` moved to position k."""
    sources = {k: wiring.types[k] for k in (*order, *range(wiring.n_params, wiring.n_sources))}
    return assemble_wiring(
        sources, (wiring.parameters[k] for k in order), wiring.steps, wiring.outputs
    )
