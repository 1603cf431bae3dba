"""One step of supervised learning: a model, a loss and a learning rate, under an optimiser.

Each of the four is a lens. The *state* is the model's parameters and whatever the optimiser keeps.
A *change* is what comes back along a wire: the gradient, scaled by what the rate sends back. The
*step* is the plain diagram from the state and a batch to the new state and the loss.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from catlearn.build.state import add_state_updates
from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens, differentiate
from catlearn.data.arrays import Array
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import R, Shape, Wires, read_wires, require_concrete
from catlearn.diagram.terms import title_of
from catlearn.diagram.two_way import ExplicitBox, backward_map, forward_map, regroup_parameters
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.lenses.batches import vectorise
from catlearn.lenses.loss import AnyLoss, Loss, as_loss, loss_map
from catlearn.lenses.optimiser import (
    AnyOptimizer,
    Rate,
    combine_optimisers,
    needs_true_gradient,
    rate_lens,
)
from catlearn.lenses.step_cache import cached_step
from catlearn.primitives.linear import add_all
from catlearn.primitives.tracer import Tracer, finish, inline, tracers


class Parts(NamedTuple):
    """The four lenses of a supervised learning system, and their composite."""

    model: ParaLens
    loss: ParaLens
    rate: Lens
    optimiser: Lens
    # The model under its optimiser, then the loss, then the rate. Its parameters: state, labels.
    closed: ParaLens

    def to_learner(self) -> Learn:
        """Return the learner whose update is the system's, and whose request is a − ∇ₐ(loss)."""
        if self.loss.params != self.model.cod:
            raise CompositionError(
                f"A learner's targets have the types of its outputs, {self.model.cod}, and these "
                f"labels are on {self.loss.params}. Use labels like the outputs: one-hot rows."
            )
        forward = forward_map(
            self.model._feed_parameters(self.optimiser, self._state_parameters)._wiring
        )
        builder, state, inputs, labels = self._start_diagram()
        params = inline(builder, forward_map(self.optimiser._wiring), state)
        requests = self._requests(builder, params, labels, inputs)
        backward = finish(builder, self._new_state(builder, state + labels + inputs) + requests)
        box = ExplicitBox(title_of(self.model._wiring), forward, backward)
        return Learn._from_wiring(Wiring.of_box(box, forward.parameters))

    def _requests(
        self, builder: Builder, params: list[Tracer], labels: list[Tracer], inputs: list[Tracer]
    ) -> list[Tracer]:
        """Return each input less the gradient of the loss with respect to it."""
        over_bits = any(wire.kind == "bit" for wire in self.rate._wiring.input_types)
        # A stated reverse map need not be linear, so it must not be sent a negated gradient.
        subtract = not over_bits and needs_true_gradient(self.model._wiring)
        if over_bits:
            rate = self.rate
        else:
            rate = rate_lens(sp.Integer(1 if subtract else -1), self.rate.dom)
        changes = self._changes(builder, rate, params + labels + inputs)[len(params + labels) :]
        pairs = zip(inputs, changes, strict=True)
        return [value - change if subtract else value + change for value, change in pairs]

    @property
    def _state_parameters(self) -> Sequence[Parameter]:
        return self.closed._wiring.parameters[: len(self.optimiser.dom)]

    def _start_diagram(self) -> tuple[Builder, list[Tracer], list[Tracer], list[Tracer]]:
        """Return the builder of a new plain diagram, and its state, inputs and labels."""
        builder = Builder(share=True)
        types = self.optimiser._wiring.input_types
        state = tracers(builder, map(builder.parameter, types, self._state_parameters))
        inputs = tracers(builder, builder.inputs(self.model._wiring.input_types))
        labels = tracers(builder, builder.inputs(self.loss._wiring.param_types))
        return builder, state, inputs, labels

    def _new_state(self, builder: Builder, sources: list[Tracer]) -> list[Tracer]:
        """Return the state after one step, from the state, labels and inputs in `sources`."""
        put = backward_map(self.closed._wiring)
        return inline(builder, put, sources)[: len(self.optimiser.dom)]

    def _changes(self, builder: Builder, rate: Lens, sources: list[Tracer]) -> list[Tracer]:
        """Return the changes of the parameters, labels and inputs, before any optimiser."""
        unoptimised = self.model >> self.loss >> ParaLens.from_lens(rate)
        return inline(builder, backward_map(unoptimised._wiring), sources)


def compose(
    model: Para | ParaLens,
    loss: Para | ParaLens,
    rate: Rate | int,
    optimiser: Lens,
    state: Sequence[Parameter] | None = None,
) -> Parts:
    """Compose the four lenses into a closed system.

    `rate` is what the learning rate sends back, and `state` names the wires of the state.
    """
    model, loss = _as_lens(model), _as_lens(loss)
    ending = rate_lens(sp.Integer(rate) if isinstance(rate, int) else rate, loss.cod)
    optimised = (
        model.reparam(optimiser) if state is None else model._feed_parameters(optimiser, state)
    )
    return Parts(model, loss, ending, optimiser, optimised >> loss >> ParaLens.from_lens(ending))


def assemble(
    net: Para | ParaLens,
    loss: AnyLoss,
    optimizer: AnyOptimizer,
    rows: int | None,
    labels: Wires | None,
    *,
    mean: bool = False,
) -> Parts:
    """Return the system that a user's choices describe, on one example or on a batch of `rows`.

    `labels` are the wires of one example's labels, if they are not those of the outputs. The rows'
    gradients are added, or with `mean` averaged.
    """
    wiring = trainable_wiring(net)
    loss_net = loss_map(loss, wiring.target_types, labels)
    lens, rate, state = combine_optimisers(optimizer, wiring, two_way=isinstance(net, ParaLens))
    if mean and rows:
        rate = _divide_rate(rate, rows)
    if rows is not None:
        if isinstance(net, Para):
            net = vectorise(net, rows).named(title_of(wiring))
        else:
            net = vectorise(net, rows)  # which is one named box already
        loss_net = _batch_loss(loss_net, rows)
    named = zip(wiring.parameters, wiring.param_names, strict=True)
    params = [parameter._replace(name=name) for parameter, name in named]
    return compose(net, loss_net, rate, lens, params + state)


def _divide_rate(rate: Rate, rows: int) -> Rate:
    if not isinstance(rate, sp.Expr):
        raise InputError('reduction="mean" needs a constant rate, and this one is a function.')
    return rate / rows


def _as_lens(f: Para | ParaLens) -> ParaLens:
    return differentiate(f._wiring) if isinstance(f, Para) else f


def _batch_loss(loss: Para | ParaLens, rows: int) -> ParaLens:
    """Return the lens of the sum of the rows' losses. Unlike weights, labels differ between rows.

    Over Z₂ two mistakes would cancel, so each row keeps its own loss.
    """
    wiring = loss._wiring
    if isinstance(loss, Para):
        each_row = _as_lens(vectorise(Para._from_wiring(wiring.with_parameters(())), rows))
    else:
        each_row = vectorise(ParaLens.from_lens(loss.to_lens()), rows)
    total = ParaLens._from_wiring(regroup_parameters(each_row._wiring, wiring.parameters))
    if loss.cod == R():
        total >>= _as_lens(Para.from_callable(lambda each: each.sum(), total.cod))
    return total.named(title_of(wiring))


def step_wiring(parts: Parts, *, changes: bool = False) -> Wiring:
    """Return the plain map from state, inputs and labels to the new state and the summed loss.

    With `changes`, it also gives what reached the optimiser on each parameter wire of the model.
    """
    builder, state, inputs, labels = parts._start_diagram()
    params = inline(builder, forward_map(parts.optimiser._wiring), state)
    outputs = inline(builder, forward_map(parts.model._wiring), params + inputs)
    losses = [
        x.as_real() for x in inline(builder, forward_map(parts.loss._wiring), labels + outputs)
    ]
    results = parts._new_state(builder, state + labels + inputs)
    for loss in losses:
        require_concrete(loss.type, "Adding up a loss")
    results.append(add_all([loss.sum() if loss.ndim else loss for loss in losses]))
    if changes:
        results += parts._changes(builder, parts.rate, params + labels + inputs)[: len(params)]
    n_results = len(results)
    if any(step.box.moves_state for step in forward_map(parts.model._wiring).steps):
        results += outputs  # so that every box with running statistics stays in the diagram
    return add_state_updates(finish(builder, results), n_results)


def training_step(net: Wiring, rows: int | None, parts: Parts) -> Wiring:
    """Return `step_wiring` of the `parts` assembled from `net` and `rows`, through the cache."""
    key = rows, parts.loss, parts.rate, parts.optimiser, parts.closed._wiring.parameters
    return cached_step(net, key, lambda: step_wiring(parts))


def starting_state(step: Wiring, n_weights: int) -> dict[str, Array]:
    """Return the optimiser's own state before the first step, by name."""
    described = list(zip(step.param_names, step.param_types, step.parameters, strict=True))
    state = {}
    for name, wire, parameter in described[n_weights:]:
        value = parameter.start.centre if parameter.start else 0
        state[name] = np.full(wire.shape, value, int if wire.is_whole else float)
    return state


def label_types(outputs: Wires, loss: AnyLoss, shapes: Callable[[], list[Shape] | None]) -> Wires:
    """Return the wires of the labels.

    A loss that takes class numbers calls `shapes` for the shape of one row of each output's labels.
    """
    loss = as_loss(loss)
    if not isinstance(loss, Loss):
        return loss._wiring.param_types
    rows = shapes() if loss._classes else None
    return outputs if rows is None else tuple(map(loss._label_type, outputs, rows))


def check_labels(outputs: Wires, loss: AnyLoss, labels: Wires, ys: Sequence[Array]) -> None:
    """Refuse a label out of range, by its row. `ys` has an array of rows for each label wire."""
    if isinstance(loss := as_loss(loss), Loss):
        for output, label, rows in zip(outputs, labels, ys, strict=True):
            loss._check_labels(output, label, rows)


def trainable_wiring(net: object) -> Wiring:
    """Return the wiring of `net`, refusing anything that a loss and an optimiser cannot train."""
    if not isinstance(net, Para | ParaLens):
        raise KindError(
            f"A loss and an optimiser train a Para morphism or a ParaLens, not {short_repr(net)}. "
            "A learner has its own update."
        )
    read_wires(net.params @ net.dom @ net.cod, "A net that is trained")
    return net._wiring
