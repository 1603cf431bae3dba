"""The two sides with the same sources: the roots of their weights, and the example's arrays."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, final

import numpy as np

from catlearn.categories.para import Para
from catlearn.comparison.examples import Example
from catlearn.comparison.sides import Side
from catlearn.comparison.weights import Pairing, Weight
from catlearn.data.arrays import Array
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Parameter, Step
from catlearn.errors import InputError
from catlearn.primitives.linear import Sum
from catlearn.primitives.tracer import finish, tracers
from catlearn.proof.blocks.netlist import Netlist, Trail
from catlearn.proof.blocks.points import draw_weight
from catlearn.proof.blocks.route import MAX_ENTRIES
from catlearn.proof.kernel.claim import Statement


class Point(NamedTuple):
    """Where the sides are run: inputs, and a value for each root unless they keep their own."""

    description: str
    inputs: list[Array]
    roots: list[Array] | None = None
    is_extreme: bool = False  # whether floats may overflow or lose their digits here


@final
class Pair:
    """Two sides whose weights have been paired.

    With `gradients`, each netlist also takes a change for each real output. It then also gives the
    gradient of each real input, and of each root that both sides have.

    Attributes:
        nets: The two netlists, or none if a side has no diagram.
        labels: What to call each output of those.
    """

    def __init__(self, sides: Sequence[Side], example: Example, *, gradients: bool) -> None:
        self.sides, self.example, self._gradients = sides, example, gradients
        self.nets: list[Netlist] = []
        self.pairing: Pairing | None = None
        self.labels: list[str] = []
        self._changes: list[Array] = []
        self._diagrams = [side.net._wiring for side in sides if side.net is not None]
        if len(self._diagrams) < 2:
            if gradients:
                raise InputError(f"gradients=True needs both diagrams. {' '.join(self.notes)}")
            return
        plain = list(map(Netlist.of, self._diagrams))
        self.pairing = Pairing(plain, [side.weights for side in sides])
        self.roots = self.pairing.roots
        outputs = self._diagrams[0].target_types
        names = self._diagrams[0].output_names or [""] * len(outputs)
        self.labels = [_label("output", name, k, len(names)) for k, name in enumerate(names)]
        if gradients and outputs == self._diagrams[1].target_types:
            draw = np.random.default_rng(1)
            self._changes = [
                np.asarray(draw.integers(-64, 64, w.shape) / 32 + 1 / 64) for w in outputs
            ]
        self._gradients = bool(self._changes)
        self.nets = [self._build(0), self._build(1)]
        if self._gradients:
            self._label_gradients()

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for side in self.sides for note in side.notes))

    @cached_property
    def has_values(self) -> bool:
        """Whether the sides can be run: with weights of their own, or else with drawn ones."""
        if all(side.weights is not None for side in self.sides):
            return True
        return self.can_vary_weights and self.is_runnable

    @cached_property
    def is_runnable(self) -> bool:
        """Whether the netlists can be run."""
        return bool(self.nets) and all(n.is_runnable and n.entries < MAX_ENTRIES for n in self.nets)

    @property
    def can_vary_weights(self) -> bool:
        """Whether any values for the roots make a fair comparison."""
        if self.pairing is None or not self.pairing.is_complete or not self.roots:
            return False
        return all(side.takes_weights for side in self.sides)

    @cached_property
    def own_roots(self) -> list[Array]:
        """The value of each root. One on the meta device is drawn."""
        draw = np.random.default_rng(0)
        return [draw_weight(draw, r.wire) if r.value is None else r.value for r in self.roots]

    @cached_property
    def _wide_roots(self) -> list[Array]:
        return [x.astype(float, copy=False) if x.dtype.kind == "f" else x for x in self.own_roots]

    def sources_at(self, point: Point) -> list[Array]:
        """Return the sources of the netlists."""
        roots = self._wide_roots if point.roots is None else point.roots
        return [*roots, *point.inputs, *self._changes]

    def weights_at(self, side: int, point: Point) -> list[Array] | None:
        """Return a side's weights, or None if they are its own."""
        if self.pairing is None or (point.roots is None and self.sides[side].weights is not None):
            return None
        values = dict(zip(self.roots, point.roots or self.own_roots, strict=True))

        def value_of(weight: Weight) -> Array:
            if weight.use:
                return weight.use.take(values[weight.use.root], weight.wire.shape)
            return np.zeros(weight.wire.shape) if weight.value is None else weight.value

        return list(map(value_of, self.pairing.weights[side]))

    def run_source(self, k: int, point: Point) -> list[Array]:
        """Run a side itself, and return what the outputs of its netlist stand for."""
        side, weights = self.sides[k], self.weights_at(k, point)
        outputs = side.run(point.inputs, weights)
        if not self._gradients or self.pairing is None:
            return outputs
        sent = side.pull_back(point.inputs, weights, self._changes)
        totals = {root: np.zeros(root.wire.shape) for root in self.roots}
        for weight, change in zip(self.pairing.weights[k], sent, strict=False):
            if weight.use:
                weight.use.add_to(totals[weight.use.root], change)
        by_input = dict(zip(side.positions, sent[len(self.pairing.weights[k]) :], strict=True))
        inputs = [by_input.get(j, np.zeros(x.shape)) for j, x in enumerate(point.inputs)]
        changes = [*totals.values(), *inputs]
        return outputs + [changes[wire] for wire in self._differentiated]

    @property
    def changes(self) -> list[Array]:
        """The change of each output that is sent back, with `gradients`."""
        return self._changes

    def claim(self, tolerance: float) -> Statement:
        """Return the claim that the netlists are equal for all roots and inputs."""
        lhs, rhs = (Para._from_wiring(net.to_wiring()) for net in self.nets)
        return Statement(lhs, rhs, tuple(range(len(self.roots))), tolerance=tolerance)

    @cached_property
    def _input_types(self) -> list[Wire]:
        found = [
            Wire("real" if x.dtype.kind == "f" else "integer", x.shape) for x in self.example.arrays
        ]
        for side, diagram in zip(self.sides, self._diagrams, strict=True):
            for k, wire in zip(side.positions, diagram.input_types, strict=True):
                if wire != found[k]:
                    raise InputError(
                        f"Input {k + 1} of the example is {found[k]}, and the {side.role} takes "
                        f"{wire} there. Give it floats for R and integers for Z."
                    )
        return found

    @cached_property
    def _differentiated(self) -> list[int]:
        """The sources whose gradients are compared."""
        shared = [r.wire.kind == "real" and len(r.sides) == 2 for r in self.roots]
        wanted = shared + [wire.kind == "real" for wire in self._input_types]
        return [k for k, is_wanted in enumerate(wanted) if is_wanted]

    def _label_gradients(self) -> None:
        names = [
            _label("input", n, k, len(self.example.names)) for k, n in enumerate(self.example.names)
        ]
        sources = [f"the weight {root.name!r}" for root in self.roots] + names
        self.labels += [f"the gradient of {sources[k]}" for k in self._differentiated]

    def _build(self, k: int) -> Netlist:
        assert self.pairing is not None
        diagram, count = self._diagrams[k], len(self.roots)
        changes = [w._replace(kind="real") for w in diagram.target_types] if self._gradients else []
        sources = (*(root.wire for root in self.roots), *self._input_types, *changes)
        net = Netlist([Parameter(root.name) for root in self.roots], sources)
        stated: list[tuple[Step, Trail]] | None = [] if self._gradients else None
        numbers = {root: j for j, root in enumerate(self.roots)}
        wires = [_add_weight(net, weight, numbers, stated) for weight in self.pairing.weights[k]]
        wires += [count + position for position in self.sides[k].positions]
        outputs = net.inline(diagram, wires, stated=stated)
        if stated is not None:
            sent: dict[int, list[int]] = {}
            for change, wire in enumerate(outputs, len(sources) - len(changes)):
                if net.types[wire].kind == "real":
                    sent.setdefault(wire, []).append(change)
            net.pull_back(stated, sent)
            outputs += [net.total(sent.get(wire, ()), wire) for wire in self._differentiated]
        net.finish(outputs, [*self.example.names, *[""] * len(changes)])
        return net


def _add_weight(net: Netlist, weight: Weight, numbers: dict[Any, int], stated: Any) -> int:
    """Return the wire of a weight, made from its root. One that nothing reads is zero."""
    if weight.use is None:
        return net.add(weight.constant or Sum(weight.wire, 0), ())[0]
    root, window, layout = weight.use
    builder = Builder()
    (x,) = tracers(builder, builder.inputs([root.wire]))
    if window:
        x = x[window]
    if layout.axes:
        x = x.reshape(layout.shape).transpose(layout.axes)
    cell = finish(builder, [x.reshape(weight.wire.shape)])
    return net.inline(cell, [numbers[root]], (), stated)[0]


def _label(kind: str, name: str, position: int, count: int) -> str:
    if name:
        return f"the {kind} {name!r}"
    return f"the {kind}" if count == 1 else f"{kind} {position + 1}"
