"""Feeding parameter wires from others: tying and reparametrisation."""

from __future__ import annotations

from collections.abc import Sequence

from catlearn.build.source_names import declared_names
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import format_wires
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    PositionError,
    pluralise,
    read_whole_number,
    shorten,
)


def tie_parameters(wiring: Wiring, chosen: Sequence[int | str]) -> Wiring:
    """Return `wiring` with one parameter wire copied to all of `chosen`, by name or position.

    The first of them gives the wire its name and place. Every other parameter keeps its name.
    """
    if any(isinstance(each, list | tuple) for each in chosen):
        raise KindError("tie takes one group, unpacked, to a call: f.tie(0, 2).tie(1, 2).")
    names, types = wiring.param_names, wiring.param_types
    positions = [_position(names, each) for each in chosen]
    if len(positions) < 2 or len(set(positions)) != len(positions):
        raise InputError(
            f"tie takes two or more different parameters, as in f.tie(0, 2), not {tuple(chosen)}."
        )
    first, *others = positions
    for other in others:
        if types[other] != types[first]:
            raise CompositionError(
                f"Cannot tie {names[first]}, on {types[first]}, to {names[other]}, on "
                f"{types[other]}. To share a transposed or reshaped weight, use reparam."
            )
    builder, dropped = Builder(), set(others)
    wires = {
        k: builder.parameter(types[k], parameter._replace(name=names[k]))
        for k, parameter in enumerate(wiring.parameters)
        if k not in dropped
    }
    params = [wires.get(k, wires[first]) for k in range(len(names))]
    return builder.finish(builder.inline(wiring, params + builder.inputs(wiring.input_types)))


def reparametrise(wiring: Wiring, feed: Wiring) -> Wiring:
    """Return `wiring` with its parameters computed by `feed`, whose inputs are the new ones."""
    if feed.n_params:
        raise InputError(
            f"reparam takes a morphism without parameters, and this one has "
            f"{', '.join(feed.param_names)}. Make them inputs: its inputs are the new parameters."
        )
    if feed.target_types != wiring.param_types:
        raise CompositionError(
            f"reparam needs a morphism into the parameters, {format_wires(wiring.param_types)}, "
            f"and this one gives {format_wires(feed.target_types)}."
        )
    # A wire that is only passed on, or copied, is the parameter that it was.
    origins = feed.flat.run(range(feed.n_inputs), lambda box, _: [-1] * len(box.targets))
    kept: dict[int, Parameter] = {}
    for origin, parameter in zip(origins, wiring.parameters, strict=True):
        kept.setdefault(origin, parameter)
    builder = Builder()
    params = [
        builder.parameter(wire, kept.get(k, Parameter(name or "q")))
        for k, (wire, name) in enumerate(zip(feed.input_types, declared_names(feed), strict=True))
    ]
    sources = builder.inline(feed, params) + builder.inputs(wiring.input_types)
    return builder.finish(builder.inline(wiring, sources))


def _position(names: tuple[str, ...], chosen: int | str) -> int:
    """Return the position of a parameter given by name or by index, which may be negative."""
    listed = f"{pluralise(len(names), 'parameter')} ({shorten(', '.join(names), 120)})"
    if isinstance(chosen, str):
        if chosen not in names:
            raise InputError(f"There is no parameter {chosen!r} among the {listed}.")
        return names.index(chosen)
    position = read_whole_number(chosen, "A parameter's position", -(2**63))
    if not -len(names) <= position < len(names):
        raise PositionError(f"There is no position {chosen} among the {listed}.")
    return chosen % len(names)
