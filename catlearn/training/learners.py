"""One training step of a learner, as a plain diagram.

The step is the forward and backward pass of any composite, and each parameter is moved by
`Descent.U`, the U of the paper. One short cut makes it quick. A gradient learner requests f(x, g),
and the one before it, if it has the same error, at once recovers ∂e/∂x(x, f(x, g)) = g. That is the
heart of Theorem III.2, so the step hands over the gradient g itself. This does not round a small
gradient away, and lets the gradients of a batch add up. Wherever the errors differ, or a learner is
hand-written, the request is computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, final

from catlearn.build.state import add_state_updates
from catlearn.categories.functor import Descent
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, Wires
from catlearn.diagram.passes import backward_pass, forward_pass, values_on
from catlearn.diagram.two_way import as_two_way
from catlearn.diagram.wiring import Step, Wiring, memoised
from catlearn.errors import InputError
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    error_gradient,
)
from catlearn.primitives.autodiff import Tape, vectorise_wiring
from catlearn.primitives.formula import apply_to_reals, elementwise
from catlearn.primitives.linear import Sum
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, finish, inline, tracers


class Pending(NamedTuple):
    """What a gradient learner sends back on a wire, before its U or its r has been applied."""

    gradient: Tracer
    learner: Descent
    is_update: bool  # whether the wire carries a parameter, so that U applies, and not r


Request = Tracer | Pending
_batched = memoised(vectorise_wiring)


def check_batches(learner: Wiring) -> None:
    """Refuse a learner whose updates for several rows cannot be combined."""
    for box, _, _ in learner.flat.steps:
        if type(box) is not Descent:
            raise _cannot_batch(f"the learner {box.name!r} is hand-written")


def learner_step(wiring: Wiring, rows: int, mean: bool = False) -> Wiring:
    """Return the map from parameters and a batch of inputs and targets to new parameters and loss.

    The loss is the sum over the batch's `rows`. Their gradients add, or with `mean` are averaged.
    """
    learner, builder = wiring.flat, Builder(share=True)
    params = tracers(builder, builder.parameters_of(learner))
    data = _add_batch(builder, learner.input_types + learner.target_types, rows)
    inputs, targets = data[: learner.n_inputs], data[learner.n_inputs :]

    passes = _Passes(builder, learner, rows)
    values, requests = passes.run(params + inputs, targets)
    updated = []
    for wire, value in enumerate(params):
        request = requests[wire]
        if mean and rows > 1 and isinstance(request, Pending):
            average = apply_to_reals("mean", slot(0) / rows, request.gradient)
            request = request._replace(gradient=average)
        updated.append(_resolve(value, request))

    outputs = [values[wire] for wire in learner.outputs]
    loss = _total_error(builder, output_error(learner), outputs, targets)
    return add_state_updates(finish(builder, [*updated, loss]), len(updated) + 1)


@final
class _Passes:
    """The two passes over a flat diagram of learners, traced into `builder` for a batch."""

    def __init__(self, builder: Builder, learner: Wiring, rows: int) -> None:
        self._builder, self._learner, self._rows = builder, learner, rows
        self._has_rows = [rows > 1 and not side for side in learner.parameter_side()]
        self._tapes: list[Tape] = []  # a stack, which the backward pass empties
        self._values: dict[int, Tracer] = {}

    def run(
        self, sources: list[Tracer], targets: list[Tracer]
    ) -> tuple[dict[int, Tracer], dict[int, Request]]:
        """Return, by wire, what goes forward and what comes back."""
        self._values = forward_pass(self._learner, sources, self._forward)
        requests: dict[int, Request] = backward_pass(self._learner, targets, self._backward)
        # On a wire that the rows share, only a sum of gradients means anything.
        shared = (requests[wire] for wire, has_rows in enumerate(self._has_rows) if not has_rows)
        if self._rows > 1 and not all(map(_is_gradient_step, shared)):
            raise _cannot_batch("a parameter of this learner does not move along a gradient")
        return self._values, requests

    def _forward(self, step: Step, args: list[Tracer]) -> list[Tracer]:
        if type(step.box) is not Descent:
            return inline(self._builder, as_two_way(step.box).forward, args)
        implement = step.box.original
        if any(self._has_rows[wire] for wire in step.sources + step.targets):
            mapped = tuple(self._has_rows[wire] for wire in step.sources)
            implement = _batched(implement, self._rows, mapped)
        self._tapes.append(Tape(self._builder, implement, args))
        return self._tapes[-1].outputs

    def _backward(self, step: Step, requests: list[Request]) -> Sequence[Request]:
        if type(step.box) is Descent:
            return _pull_back(step.box, self._tapes.pop(), requests)
        targets = map(_resolve, values_on(self._values, step.targets), requests)
        given = [*values_on(self._values, step.sources), *targets]
        return inline(self._builder, as_two_way(step.box).backward, given)


def _add_batch(builder: Builder, wires: Wires, rows: int) -> list[Tracer]:
    """Add an input of so many rows for each wire. A single row loses its first axis."""
    batch = tracers(builder, builder.inputs(w.with_shape((rows, *w.shape)) for w in wires))
    return batch if rows > 1 else [array.reshape(array.shape[1:]) for array in batch]


def _pull_back(box: Descent, tape: Tape, requests: list[Request]) -> list[Pending]:
    """Return what a gradient learner sends back on its sources, given that on its outputs."""
    if updates := _updates_passing_through(box, requests):
        gradients = tape.pull_back([update.gradient for update in updates])
        return [updates[0]._replace(gradient=gradient) for gradient in gradients]
    changes = [_gradient_at(*pair, box.error) for pair in zip(tape.outputs, requests, strict=True)]
    return [Pending(g, box, k < box.n_params) for k, g in enumerate(tape.pull_back(changes))]


def _updates_passing_through(box: Descent, requests: list[Request]) -> list[Pending]:
    """Return `requests` if `box` only prepares parameters that all move by one U, as a tie does.

    With quadratic error, such a box requests U of its input and of the gradient pulled back.
    """
    updates = [each for each in requests if isinstance(each, Pending) and each.is_update]
    is_preparation = not box.n_params and box.error == QUADRATIC and len(updates) == len(requests)
    has_one_step = len({update.learner.step for update in updates}) == 1
    return updates if is_preparation and has_one_step else []


def _resolve(value: Tracer, request: Request) -> Tracer:
    """Return the value that is requested in the place of `value`."""
    if not isinstance(request, Pending):
        return request
    move = request.learner.U if request.is_update else request.learner.r
    return move(value, request.gradient)


def _gradient_at(value: Tracer, request: Request, error: ErrorFunction) -> Tracer:
    """Return ∂e/∂x at `value` and what is requested for it."""
    if isinstance(request, Pending) and not request.is_update and request.learner.error == error:
        return request.gradient
    return error_gradient(error, value, _resolve(value, request)).sum_to(value.type)


def _is_gradient_step(request: Request) -> bool:
    """Whether `request` is the value minus a multiple of a gradient."""
    return isinstance(request, Pending) and (
        request.is_update or request.learner.error == QUADRATIC
    )


def _total_error(
    builder: Builder, error: ErrorFunction, outputs: list[Tracer], targets: list[Tracer]
) -> Tracer:
    terms = []
    for output, target in zip(outputs, targets, strict=True):
        errors = elementwise("e", error._value, [output.as_real(), target.as_real()])
        terms.append(errors.sum() if errors.ndim else errors)
    return Tracer(builder, *builder.apply(Sum(SCALAR, len(terms)), [each.wire for each in terms]))


def output_error(learner: Wiring) -> ErrorFunction:
    """The error of the boxes that give the outputs if they share one, and otherwise quadratic."""
    outputs = set(learner.outputs)
    last = [box for box, _, targets in learner.steps if not outputs.isdisjoint(targets)]
    errors = {box.error if type(box) is Descent else QUADRATIC for box in last}
    return errors.pop() if len(errors) == 1 else QUADRATIC


def _cannot_batch(reason: str) -> InputError:
    return InputError(
        f"A batch adds up the gradients of its rows, and {reason}: its update for one row is not "
        "known to be a gradient step, so the updates for several cannot be combined. Use "
        "batch_size=1."
    )
