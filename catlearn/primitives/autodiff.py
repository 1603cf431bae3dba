"""Two transformations of plain diagrams: differentiation, and mapping over a batch.

Both apply each primitive's own rule (see `base.py`), and both return a plain diagram.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.passes import backward_pass
from catlearn.diagram.wiring import Step, Wiring
from catlearn.primitives.base import Changes, as_primitive, fill_with_zeros
from catlearn.primitives.linear import Sum, add_all
from catlearn.primitives.noise import Noise
from catlearn.primitives.tracer import Tracer, finish, tracers, wires_in


class Tape:
    """A diagram traced forward once, with every value kept for the way back.

    Making a tape adds the boxes of `wiring`, applied to `sources`, to `builder`. Their results are
    its `outputs`.
    """

    def __init__(self, builder: Builder, wiring: Wiring, sources: Sequence[Tracer]) -> None:
        self._wiring = wiring.flat
        wires = self._wiring.values(wires_in(builder, sources), builder.apply)
        self._values = tracers(builder, wires)
        self.outputs = [self._values[wire] for wire in self._wiring.outputs]

    def pull_back(self, changes: Changes) -> list[Tracer]:
        """Trace the transposed Jacobian times `changes`, and return a change for each source."""
        wiring, values = self._wiring, self._values

        def drop_on_integers(wires: Sequence[int], sent: Changes) -> Changes:
            typed = zip(wires, sent, strict=True)
            return [None if wiring.types[k].kind == "integer" else change for k, change in typed]

        def pull_through(step: Step, arriving: Changes) -> Changes:
            box, sources, targets = step
            present = [change for change in arriving if change is not None]
            if not present:
                return [None] * len(sources)
            if type(box) is Copy:
                return [add_all(present)]
            args, results = [values[k] for k in sources], [values[k] for k in targets]
            return drop_on_integers(sources, as_primitive(box).reverse(args, results, arriving))

        sent = backward_pass(wiring, drop_on_integers(wiring.outputs, changes), pull_through)
        source_changes = [sent[k] for k in range(wiring.n_sources)]
        return fill_with_zeros(source_changes, values[: wiring.n_sources])


def reached_sources(wiring: Wiring) -> set[int]:
    """Return the positions of the sources to which the reverse derivative may send a change."""
    flat = wiring.flat
    wires = set(flat.outputs)
    for box, sources, targets in reversed(flat.steps):
        if any(wire in wires and flat.types[wire].kind != "integer" for wire in targets):
            ports = [0] if type(box) is Copy else as_primitive(box).reached
            wires.update(sources[port] for port in ports)
    return wires.intersection(range(flat.n_sources))


def reverse_derivative(wiring: Wiring) -> Wiring:
    """Return R[f], from the sources of f and a change per output, to a change per source."""
    builder = Builder(share=True)
    sources = tracers(builder, builder.parameters_of(wiring) + builder.inputs(wiring.input_types))
    changes = tracers(builder, builder.inputs(wiring.target_types))
    return finish(builder, Tape(builder, wiring, sources).pull_back(changes))


def gradient(wiring: Wiring, names: Sequence[str], wanted: Sequence[int]) -> Wiring:
    """Return ∇f in the sources `wanted`, where f has one scalar output.

    The parameters of f become its first inputs. `names` has a name for each source.
    """
    builder = Builder(share=True)
    tape = Tape(builder, wiring, tracers(builder, builder.inputs(wiring.source_types)))
    changes = tape.pull_back([tape.outputs[0].constant(1)])
    result = finish(builder, [changes[k] for k in wanted])
    outputs = tuple(f"∇{names[k]}" for k in wanted)
    return replace(result, input_names=tuple(names), output_names=outputs)


def forward_derivative(wiring: Wiring) -> Wiring:
    """Return D[f], from the sources of f and a tangent for each, to a tangent for each output.

    R[f](a, v) is linear in v, so its own reverse derivative in v is the Jacobian itself.
    """
    builder = Builder(share=True)
    point, tangents = (tracers(builder, builder.inputs(wiring.source_types)) for _ in range(2))
    zeros = [Tracer(builder, *builder.apply(Sum(wire, 0), ())) for wire in wiring.target_types]
    pulled = Tape(builder, reverse_derivative(wiring), point + zeros).pull_back(tangents)
    return finish(builder, pulled[len(point) :])


def vectorise_wiring(wiring: Wiring, rows: int, mapped: Sequence[bool]) -> Wiring:
    """Return a diagram that applies `wiring` to `rows` examples at once, with array operations.

    Each `mapped` source, and every output, gains a first axis. The others are shared by all rows.
    """
    builder = Builder(share=True)
    types = [
        wire.with_shape((rows, *wire.shape)) if is_mapped else wire
        for wire, is_mapped in zip(wiring.source_types, mapped, strict=True)
    ]
    sources = list(zip(tracers(builder, builder.inputs(types)), mapped, strict=True))

    def apply(box: Box, given: list[tuple[Tracer, bool]]) -> list[tuple[Tracer, bool]]:
        """Apply one box. Each value goes with whether it is mapped."""
        args, flags = [arg for arg, _ in given], [flag for _, flag in given]
        if type(box) is Noise and box.law != "mode":  # each row has its own draw
            return [(Tracer(builder, *builder.apply(box.on_rows(rows), ())), True)]
        if any(flags):
            return [(result, True) for result in as_primitive(box).batched(args, flags)]
        return [(r, False) for r in tracers(builder, builder.apply(box, wires_in(builder, args)))]

    results = wiring.flat.run(sources, apply)
    outputs = [x if is_mapped else x.broadcast_to((rows, *x.shape)) for x, is_mapped in results]
    return finish(builder, outputs).with_parameters(wiring.parameters)
