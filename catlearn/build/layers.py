"""A diagram cut into layers: each box as a morphism of Para, with the parameters that reach it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import final

from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wires
from catlearn.diagram.wiring import (
    Block,
    Nested,
    Parameter,
    Wiring,
    prepares_parameters,
    trampoline,
)


@final
class Layer(Box):
    """A box that holds one morphism, `inside`. If it `prepares`, it only makes parameters."""

    def __init__(self, inside: Wiring, prepares: bool = False) -> None:
        self.inside, self.prepares = inside, prepares
        super().__init__("layer", inside.source_types, inside.target_types, inside.n_params)


def split_into_layers(wiring: Wiring, depth: int | None) -> Wiring:
    """Return `wiring` with a `Layer` for each box, entering `depth` levels of blocks or all."""
    ports = [True] * wiring.n_params + [False] * wiring.n_inputs
    return trampoline(_split(wiring, ports, wiring.parameters, -1 if depth is None else depth))


def with_parameter_ports(box: Box, ports: Sequence[bool]) -> Wiring:
    """Return the wiring of one box, whose marked ports are parameters and come first."""
    builder = Builder()
    return builder.finish(builder.apply(box, _add_sources(builder, box.sources, ports, ())))


def _split(
    wiring: Wiring, is_parameter: Sequence[bool], parameters: Sequence[Parameter], levels: int
) -> Nested[Wiring]:
    """Split one wiring, whose marked sources carry `parameters`. Negative `levels` has no limit."""
    builder, side, layer_of = Builder(), list(is_parameter), cache(_make_layer)
    wires = _add_sources(builder, wiring.source_types, is_parameter, parameters)
    for box, sources, targets in wiring.steps:
        ports = tuple(side[wire] for wire in sources)
        prepares = prepares_parameters(box, ports)
        if type(box) is Block and levels and not prepares:
            own = [each for each, port in zip(box.inside.parameters, ports, strict=False) if port]
            layer: Box = box.around((yield _split(box.inside, ports, own, levels - 1)))
        else:
            layer = layer_of(box, ports, prepares)
        parameters_first = sorted(sources, key=lambda wire: not side[wire])
        wires += builder.apply(layer, [wires[wire] for wire in parameters_first])
        side += [prepares] * len(targets)
    for wire in wiring.outputs:
        if side[wire]:  # a parameter becomes an output through a layer of its own
            bare = Wiring((wiring.types[wire],), (Parameter("p"),), 0, (), (0,))
            (wires[wire],) = builder.apply(Layer(bare), [wires[wire]])
    return builder.finish([wires[wire] for wire in wiring.outputs])


def _make_layer(box: Box, ports: tuple[bool, ...], prepares: bool) -> Layer:
    return Layer(with_parameter_ports(box, [False] * len(ports) if prepares else ports), prepares)


def _add_sources(
    builder: Builder, types: Wires, is_parameter: Sequence[bool], parameters: Sequence[Parameter]
) -> list[int]:
    """Add a parameter or an input to `builder` for each of `types`, and return their wires."""
    named = iter(parameters)
    return [
        builder.parameter(wire, next(named, Parameter("p"))) if flag else builder.inputs([wire])[0]
        for wire, flag in zip(types, is_parameter, strict=True)
    ]
