"""One step of supervised learning: a model, a loss and a learning rate, under an optimiser."""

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
from catlearn.diagram.wiring import Parameter, Wiring, memoised
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.lenses.batches import vectorise
from catlearn.lenses.loss import AnyLoss, Loss, as_loss, loss_map
from catlearn.lenses.optimiser import AnyOptimizer, Rate, fitted, needs_true_gradient, rate_lens
from catlearn.primitives.linear import add_all
from catlearn.primitives.tracer import Tracer, finish, inline, tracers

_KEPT_STEPS = 8


class Parts(NamedTuple):
    """The four lenses of a supervised learning system, and their composite."""

    model: ParaLens
    loss: ParaLens
    rate: Lens
    optimiser: Lens
    # The model under its optimiser, then the loss, then the rate. Its parameters: state, labels.
    closed: ParaLens

    def to_learner(self) -> Learn:
        """The learner whose update is the system's, and whose request is a − ∇ₐ of the loss."""
        if self.loss.params != self.model.cod:
            raise CompositionError(
                f"A learner's targets have the types of its outputs, {self.model.cod}, and these "
                f"labels are on {self.loss.params}. Use labels like the outputs: one-hot rows."
            )
        ahead = forward_map(self.model._fed(self.optimiser, self._state_parameters)._wiring)
        builder, state, inputs, labels = self._sources()
        params = inline(builder, forward_map(self.optimiser._wiring), state)
        over_bits = any(wire.kind == "bit" for wire in self.rate._wiring.input_types)
        sign = -1 if over_bits or not needs_true_gradient(self.model._wiring) else 1
        rate = self.rate if over_bits else rate_lens(sp.Integer(sign), self.rate.dom)
        changes = self._changes(builder, rate, params + labels + inputs)[len(params + labels) :]
        pairs = zip(inputs, changes, strict=True)
        requests = [value + change if sign < 0 else value - change for value, change in pairs]
        back = finish(builder, self._updated(builder, state + labels + inputs) + requests)
        box = ExplicitBox(title_of(self.model._wiring), ahead, back)
        return Learn._from_wiring(Wiring.of_box(box, ahead.parameters))

    @property
    def _state_parameters(self) -> Sequence[Parameter]:
        return self.closed._wiring.parameters[: len(self.optimiser.dom)]

    def _sources(self) -> tuple[Builder, list[Tracer], list[Tracer], list[Tracer]]:
        """A new plain diagram on the state, the inputs and the labels."""
        builder = Builder(share=True)
        types = self.optimiser._wiring.input_types
        state = tracers(builder, map(builder.parameter, types, self._state_parameters))
        inputs = tracers(builder, builder.inputs(self.model._wiring.input_types))
        labels = tracers(builder, builder.inputs(self.loss._wiring.param_types))
        return builder, state, inputs, labels

    def _updated(self, builder: Builder, sources: list[Tracer]) -> list[Tracer]:
        put = backward_map(self.closed._wiring)
        return inline(builder, put, sources)[: len(self.optimiser.dom)]

    def _changes(self, builder: Builder, rate: Lens, sources: list[Tracer]) -> list[Tracer]:
        """What comes back on the parameters, labels and inputs, before any optimiser."""
        unoptimised = self.model >> self.loss >> ParaLens.from_lens(rate)
        return inline(builder, backward_map(unoptimised._wiring), sources)


def compose(
    model: Para | ParaLens,
    loss: Para | ParaLens,
    rate: Rate | int,
    optimiser: Lens,
    state: Sequence[Parameter] | None = None,
) -> Parts:
    """Close the system. `rate` is what the learning rate sends back; `state` names its wires."""
    lens, scored = _as_lens(model), _as_lens(loss)
    ending = rate_lens(sp.Integer(rate) if isinstance(rate, int) else rate, loss.cod)
    optimised = lens.reparam(optimiser) if state is None else lens._fed(optimiser, state)
    return Parts(lens, scored, ending, optimiser, optimised >> scored >> ParaLens.from_lens(ending))


def assemble(
    net: Para | ParaLens,
    loss: AnyLoss,
    optimizer: AnyOptimizer,
    rows: int | None,
    labels: Wires | None,
    *,
    mean: bool = False,
) -> Parts:
    """The system that users' choices describe, on one example or on a batch of `rows`.

    The rows' gradients add, or with `mean` are averaged.
    """
    wiring = trainable(net)
    scorer = loss_map(loss, wiring.target_types, labels)
    lens, sent, state = fitted(optimizer, wiring, two_way=isinstance(net, ParaLens))
    if mean and rows:
        sent = _shared_out(sent, rows)
    if rows is not None:
        caption = title_of(wiring)
        net = vectorise(net, rows).named(caption) if isinstance(net, Para) else vectorise(net, rows)
        scorer = _on_a_batch(scorer, rows)
    named = zip(wiring.parameters, wiring.param_names, strict=True)
    params = [parameter._replace(name=name) for parameter, name in named]
    return compose(net, scorer, sent, lens, params + state)


def _shared_out(sent: Rate, rows: int) -> Rate:
    if not isinstance(sent, sp.Expr):
        raise InputError('reduction="mean" needs a constant rate, and this one is a function.')
    return sent / rows


def _as_lens(f: Para | ParaLens) -> ParaLens:
    return differentiate(f._wiring) if isinstance(f, Para) else f


def _on_a_batch(loss: Para | ParaLens, rows: int) -> ParaLens:
    """The sum of the rows' losses. Unlike weights, labels differ from row to row.

    Over Z₂ two mistakes would cancel, so each row keeps its own.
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
    """The plain map from state, inputs and labels to the new state and the summed loss.

    With `changes`, it also gives what reached the optimiser on each parameter wire of the model.
    """
    builder, state, inputs, labels = parts._sources()
    params = inline(builder, forward_map(parts.optimiser._wiring), state)
    outputs = inline(builder, forward_map(parts.model._wiring), params + inputs)
    losses = [
        x.as_real() for x in inline(builder, forward_map(parts.loss._wiring), labels + outputs)
    ]
    results = parts._updated(builder, state + labels + inputs)
    for loss in losses:
        require_concrete(loss.type, "Adding up a loss")
    results.append(add_all([loss.sum() if loss.ndim else loss for loss in losses]))
    if changes:
        results += parts._changes(builder, parts.rate, params + labels + inputs)[: len(params)]
    has_state = any(step.box.moves_state for step in forward_map(parts.model._wiring).steps)
    return add_state_updates(finish(builder, results + outputs * has_state), len(results))


def training_step(
    net: Para | ParaLens,
    loss: AnyLoss,
    optimizer: AnyOptimizer,
    labels: Wires,
    rows: int,
    mean: bool = False,
) -> Wiring:
    """The step on a batch of `rows` examples, whose gradients add."""
    parts = assemble(net, loss, optimizer, rows, labels, mean=mean)
    # Compiled code is kept with the wiring. The key is what was traced, not the users' functions.
    key = rows, parts.loss, parts.rate, parts.optimiser, parts.closed._wiring.parameters
    recent = _recent_steps(net._wiring)
    known = recent.pop(key, None)  # in one step each, since threads may share the net
    wiring = recent[key] = known or step_wiring(parts)
    for stale in list(recent)[:-_KEPT_STEPS]:
        recent.pop(stale, None)
    return wiring


@memoised
def _recent_steps(net: Wiring) -> dict[object, Wiring]:
    """Those made for `net`, the latest last."""
    return {}


def starting_state(step: Wiring, n_weights: int) -> dict[str, Array]:
    """The optimiser's own state before the first step, by name."""
    described = list(zip(step.param_names, step.param_types, step.parameters, strict=True))
    return {
        name: np.full(wire.shape, p.start.centre if p.start else 0, int if wire.is_whole else float)
        for name, wire, p in described[n_weights:]
    }


def label_types(outputs: Wires, loss: AnyLoss, shapes: Callable[[], list[Shape] | None]) -> Wires:
    """The wires of the labels. `shapes` is asked for that of one row of labels on each output."""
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


def trainable(net: object) -> Wiring:
    if not isinstance(net, Para | ParaLens):
        raise KindError(
            f"A loss and an optimiser train a Para morphism or a ParaLens, not {short_repr(net)}. "
            "A learner has its own update."
        )
    read_wires(net.params @ net.dom @ net.cod, "A net that is trained")
    return net._wiring
