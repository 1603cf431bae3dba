"""One training step of a learner, as a plain diagram.

It takes the two passes of any composite, with lazy requests. A gradient learner requests f(x, g),
and the one before it, if it has the same error, at once recovers ∂e/∂x(x, f(x, g)) = g. That is the
heart of Theorem III.2. Handing g over directly is quicker, does not round a small gradient away,
and lets the gradients of a batch add up. Wherever the errors differ, or a learner is hand-written,
the request itself is computed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from catlearn.build.state import add_state_updates
from catlearn.categories.functor import Descent
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR
from catlearn.diagram.passes import backward_pass, forward_pass, values_on
from catlearn.diagram.two_way import as_two_way
from catlearn.diagram.wiring import Step, Wiring, memoised
from catlearn.errors import InputError
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    error_gradient,
    error_inverse,
)
from catlearn.primitives.autodiff import Tape, vectorise_wiring
from catlearn.primitives.formula import apply_to_reals, elementwise
from catlearn.primitives.linear import Sum
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.tracer import Tracer, finish, inline, tracers


class Gradient(NamedTuple):
    """The request f(x, slope) of an error, not yet computed."""

    slope: Tracer
    error: ErrorFunction


Request = Tracer | Gradient
_batched = memoised(vectorise_wiring)


def check_batches(learner: Wiring) -> None:
    """Refuse a learner whose updates for several rows cannot be combined."""
    for box, _, _ in learner.flat.steps:
        if type(box) is not Descent:
            raise _cannot_batch(f"the learner {box.name!r} is hand-written")


def learner_step(wiring: Wiring, rows: int, mean: bool = False) -> Wiring:
    """From the parameters, inputs and targets of a batch to new parameters and the summed loss."""
    learner = wiring.flat
    builder = Builder(share=True)
    params = tracers(builder, builder.parameters_of(learner))
    examples = learner.input_types + learner.target_types
    data = tracers(builder, builder.inputs(w.with_shape((rows, *w.shape)) for w in examples))
    if rows == 1:
        data = [batch.reshape(batch.shape[1:]) for batch in data]
    inputs, targets = data[: learner.n_inputs], data[learner.n_inputs :]
    per_row = [rows > 1 and not side for side in learner.parameter_side()]
    tapes: list[Tape] = []  # a stack, which the backward pass empties

    def forward(step: Step, args: list[Tracer]) -> list[Tracer]:
        box = step.box
        if type(box) is not Descent:
            return inline(builder, as_two_way(box).forward, args)
        mapped = tuple(per_row[wire] for wire in step.sources)
        has_rows = any(per_row[wire] for wire in step.sources + step.targets)
        implement = _batched(box.original, rows, mapped) if has_rows else box.original
        tapes.append(Tape(builder, implement, args))
        return tapes[-1].outputs

    def backward(step: Step, requests: list[Request]) -> Sequence[Request]:
        if type(step.box) is Descent:
            return _descend(step.box, tapes.pop(), requests)
        wanted = map(_target, values_on(values, step.targets), requests)
        given = [*values_on(values, step.sources), *wanted]
        return inline(builder, as_two_way(step.box).backward, given)

    values = forward_pass(learner, params + inputs, forward)
    requests: dict[int, Request] = backward_pass(learner, targets, backward)
    # p − Σ εg is the only request that means anything for a whole batch.
    shared = (requests[wire] for wire, has_rows in enumerate(per_row) if not has_rows)
    if rows > 1 and not all(isinstance(r, Gradient) and r.error == QUADRATIC for r in shared):
        raise _cannot_batch("a parameter of this learner does not move along a gradient")

    for wire in range(learner.n_params) if mean and rows > 1 else ():
        if isinstance(request := requests[wire], Gradient):
            requests[wire] = request._replace(
                slope=apply_to_reals("mean", slot(0) / rows, request.slope)
            )
    updated = [_target(values[wire], requests[wire]) for wire in range(learner.n_params)]
    error = output_error(learner)
    losses = [
        _total(elementwise("e", error._value, [values[wire].as_real(), target.as_real()]))
        for wire, target in zip(learner.outputs, targets, strict=True)
    ]
    loss = builder.apply(Sum(SCALAR, len(losses)), [each.wire for each in losses])
    return add_state_updates(finish(builder, updated + tracers(builder, loss)), len(updated) + 1)


def _descend(box: Descent, tape: Tape, requests: list[Request]) -> list[Gradient]:
    """U and r of a gradient learner, as requests that are not yet computed."""
    slopes = [_slope(*pair, box.error) for pair in zip(tape.outputs, requests, strict=True)]
    pulled = tape.pull_back(slopes)
    # p − εg is what quadratic error requests for the slope εg.
    scaled = [apply_to_reals("ε ×", box.step * slot(0), slope) for slope in pulled[: box.n_params]]
    updates = [Gradient(slope, QUADRATIC) for slope in scaled]
    return updates + [Gradient(slope, box.error) for slope in pulled[box.n_params :]]


def _target(value: Tracer, request: Request) -> Tracer:
    if not isinstance(request, Gradient):
        return request
    return error_inverse(request.error, value, request.slope)


def _slope(value: Tracer, request: Request, error: ErrorFunction) -> Tracer:
    if isinstance(request, Gradient) and request.error == error:
        return request.slope
    slope = error_gradient(error, value, _target(value, request))
    return slope.sum_to(value.type)


def _total(value: Tracer) -> Tracer:
    return value.sum() if value.ndim else value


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
