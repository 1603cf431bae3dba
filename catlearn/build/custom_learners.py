"""A lens or learner of one box, from maps that a user wrote, with their types checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from catlearn.build import structure
from catlearn.build.from_callable import trace
from catlearn.build.from_sympy import Declarations
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import (
    Ty,
    Wires,
    backward_types,
    format_wires,
    forward_types,
    read_wires,
)
from catlearn.diagram.two_way import ExplicitBox, regroup_parameters
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, InputError, KindError, read_text
from catlearn.primitives.arbitrary import Arbitrary


def sympy_learner(
    name: str, scope: Declarations, implement: Any, update: Any, request: Any
) -> Wiring:
    """Return the learner whose maps I, U and r are these expressions in the symbols of `scope`."""
    name = read_text(name, "The name of a box")
    every = ["params", "inputs", "targets"]
    forward = scope.formula("I", implement, "implement", ["params", "inputs"])
    scope.check_count(forward, "implement", "targets")
    backward = [
        scope.check_count(scope.formula("U", update, "update", every), "update", "params"),
        scope.check_count(scope.formula("r", request, "request", every), "request", "inputs"),
    ]
    return _explicit_box(name, forward, backward, scope.parameters)


def trace_learner(
    name: str,
    implement: Callable[..., Any],
    update: Callable[..., Any] | None,
    request: Callable[..., Any],
    params: Ty,
    dom: Ty,
) -> Wiring:
    """Return the learner whose maps I, U and r are traced from these Python functions."""
    name = read_text(name, "The name of a box")
    own, inputs = read_wires(params, "params"), read_wires(dom, "dom")
    if own and update is None:
        raise KindError(f"A learner with the parameters {params} needs update=.")
    ahead = trace_map(implement, "implement", own, inputs)
    inputs_and_targets = inputs + ahead.target_types
    halves = [
        trace_map(update or (lambda *_: ()), "update", own, inputs_and_targets, own),
        trace_map(request, "request", own, inputs_and_targets, inputs),
    ]
    builder = Builder(share=True)
    given = builder.parameters_of(ahead) + builder.inputs(inputs_and_targets)
    back = builder.finish([wire for half in halves for wire in builder.inline(half, given)])
    return Wiring.of_box(ExplicitBox(name, ahead, back), ahead.parameters)


def arbitrary_learner(name: str, params: Ty, dom: Ty, cod: Ty) -> Wiring:
    """Return a learner whose maps I, U and r are arbitrary functions."""
    sources, targets, parameters = structure.signature(name, dom, cod, params)
    count = len(parameters)
    unknown = partial(Arbitrary, n_params=count, tag=f"learner of {len(sources)}")
    backward = [
        unknown(f"U_{name}", sources + targets, sources[:count]),
        unknown(f"r_{name}", sources + targets, sources[count:]),
    ]
    return _explicit_box(name, unknown(f"I_{name}", sources, targets), backward, parameters)


def sympy_lens(name: str, scope: Declarations, get: Any, put: Any) -> Wiring:
    """Return the lens whose get and put are these expressions in the symbols of `scope`."""
    name = read_text(name, "The name of a box")
    forward = scope.formula("get", get, "get", ["inputs"])
    backward = scope.formula("put", put, "put", ["inputs", "changes"])
    scope.check_count(forward, "get", "changes")
    scope.check_count(backward, "put", "inputs")
    return _explicit_box(name, forward, [backward], [])


def arbitrary_lens(name: str, dom: Ty, cod: Ty) -> Wiring:
    """Return a lens whose get and put are arbitrary functions."""
    name = read_text(name, "The name of a box")
    sources, targets = (
        read_wires(dom, "dom", one_way=True),
        read_wires(cod, "cod", one_way=True),
    )
    inputs = forward_types(sources)
    get = Arbitrary(f"get_{name}", inputs, forward_types(targets), tag="lens")
    put = Arbitrary(
        f"put_{name}",
        inputs + backward_types(targets),
        backward_types(sources),
        tag=f"lens of {len(inputs)}",
    )
    maps = Wiring.of_box(get), Wiring.of_box(put)
    return Wiring.of_box(ExplicitBox(name, *maps, sources, targets))


def trace_lens(
    name: str,
    get: Callable[..., Any],
    put: Callable[..., Any],
    params: Ty,
    dom: Ty,
    cod: Ty | None,
) -> Wiring:
    """Return the lens traced from `get` and `put`. The arguments of `get` name its parameters."""
    name = read_text(name, "The name of a box")
    own = read_wires(params, "params", one_way=True)
    inputs = read_wires(dom, "dom", one_way=True)
    targets = None if cod is None else read_wires(cod, "cod", one_way=True)
    outputs = None if targets is None else forward_types(targets)
    ahead = trace_map(get, "get", forward_types(own), forward_types(inputs), outputs)
    targets, sources = targets or ahead.target_types, own + inputs
    back = trace_map(
        put, "put", (), forward_types(sources) + backward_types(targets), backward_types(sources)
    )
    lens = Wiring.of_box(ExplicitBox(name, ahead.with_parameters(()), back, sources, targets))
    named = iter(ahead.parameters)
    return regroup_parameters(
        lens, [Parameter("p") if w.flow == "backward" else next(named) for w in own]
    )


def _explicit_box(
    name: str, forward: Box, backward: Sequence[Box], parameters: list[Parameter]
) -> Wiring:
    """Return the wiring of one `ExplicitBox`. Each of `backward` reads all sources and targets."""
    builder = Builder(share=True)
    ahead = Wiring.of_box(forward, parameters)
    given = builder.parameters_of(ahead) + builder.inputs(ahead.input_types + forward.targets)
    back = builder.finish([wire for box in backward for wire in builder.apply(box, given)])
    return Wiring.of_box(ExplicitBox(name, ahead, back), parameters)


def trace_map(
    function: Callable[..., Any],
    what: str,
    params: Wires,
    inputs: Wires,
    outputs: Wires | None = None,
) -> Wiring:
    """Return the plain diagram of `function`, which messages call `what`.

    The function must return `outputs`, if those are given, and may add no parameters of its own.
    """
    try:
        wiring = trace(function, params, inputs)
    except KindError as error:
        error.args = (f"In {what}: {error}",)
        raise
    if wiring.n_params != len(params):
        extra = ", ".join(wiring.param_names[len(params) :])
        raise InputError(
            f"{what} calls a morphism that has parameters of its own ({extra}). Pass weights in "
            "as wires, or compose with that morphism afterwards."
        )
    if outputs is not None and wiring.target_types != outputs:
        raise CompositionError(
            f"{what} must return {format_wires(outputs)}, and returns "
            f"{format_wires(wiring.target_types)}. Return a tuple with one value for each wire; "
            "numpy.zeros_like(x) is the zero on x's."
        )
    return wiring
