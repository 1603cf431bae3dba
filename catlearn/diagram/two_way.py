"""Boxes with a map forward and a map back, and the two maps of a whole diagram of them.

Learners and lenses are both such boxes. Nothing here knows of derivatives.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Annotated, Literal, final

from catlearn.diagram.boxes import Box, Count, Role
from catlearn.diagram.builder import Builder, restrict
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.objects import Wires, backward_types, forward_types
from catlearn.diagram.passes import backward_pass, forward_pass, values_on
from catlearn.diagram.terms import title_of
from catlearn.diagram.wiring import Block, Parameter, Step, Wiring, memoised
from catlearn.errors import KindError

# Types of fields, which tell a file what kind of boxes the wiring may hold.
PlainWiring = Annotated[Wiring, "plain"]
TwoWayWiring = Annotated[Wiring, "two-way"]


class TwoWayBox(Box, ABC):
    """A generator of lenses or learners: two plain diagrams.

    For a learner `forward` is I and `backward` is U beside r. For a lens they are get and put.
    """

    @property
    @abstractmethod
    def forward(self) -> Wiring:
        """The plain map from the box's sources to its targets."""

    @property
    @abstractmethod
    def backward(self) -> Wiring:
        """The plain map from the sources, and what comes back on the targets, to what goes back."""


@memoised
def forward_map(wiring: Wiring) -> Wiring:
    """Return the plain map forward of a whole diagram: I of a learner, or get of a lens."""
    flat, builder = wiring.flat, Builder(share=True)
    return builder.finish(values_on(_run_forward(builder, flat), flat.outputs))


@memoised
def backward_map(wiring: Wiring) -> Wiring:
    """Return the plain map back of a whole diagram: U beside r of a learner, or put of a lens."""
    flat, builder = wiring.flat, Builder(share=True)
    values = _run_forward(builder, flat)

    def through(step: Step, arriving: list[int]) -> list[int]:
        return builder.inline(
            as_two_way(step.box).backward, values_on(values, step.sources) + arriving
        )

    sent = backward_pass(flat, builder.inputs(backward_types(flat.target_types)), through)
    return builder.finish(values_on(sent, range(flat.n_sources)))


def _run_forward(builder: Builder, flat: Wiring) -> dict[int, int]:
    """Add the sources and forward pass of `flat` to `builder`. Return its wire for each wire."""
    described = zip(flat.param_types, flat.parameters, strict=True)
    given = [builder.parameter(w.plain, each) for w, each in described if w.flow != "backward"]
    given += builder.inputs(forward_types(flat.input_types))
    return forward_pass(
        flat, given, lambda step, a: builder.inline(as_two_way(step.box).forward, a)
    )


@memoised
def backward_part(wiring: Wiring, part: Literal["update", "request"]) -> Wiring:
    """Return the part of the map back for the parameters ("update") or the inputs ("request")."""
    count = len(backward_types(wiring.param_types))
    return restrict(backward_map(wiring), slice(count) if part == "update" else slice(count, None))


def as_two_way(box: Box) -> TwoWayBox:
    """Return `box`, or refuse it if it is not a learner or a lens."""
    if not isinstance(box, TwoWayBox):
        raise KindError(f"{box} is not a learner or a lens.")
    return box


@final
class ExplicitBox(TwoWayBox, kind="stated"):
    """A learner or lens whose maps were written down.

    Its wires are those of `forward`, unless some are one-way: then give `sources` and `targets`.
    """

    def __init__(
        self,
        name: str,
        forward: PlainWiring,
        backward: PlainWiring,
        sources: Wires | None = None,
        targets: Wires | None = None,
        role: Role = "box",
    ) -> None:
        self.maps, self.role = (forward, backward), role
        sources = forward.source_types if sources is None else sources
        targets = forward.target_types if targets is None else targets
        super().__init__(name, sources, targets, forward.n_params)

    @property
    def forward(self) -> Wiring:
        return self.maps[0]

    @property
    def backward(self) -> Wiring:
        return self.maps[1]

    @property
    def definition(self) -> Hashable:
        return tuple(map(canonical_form, self.maps))


class LiftedBox(TwoWayBox):
    """A learner or lens made from a whole diagram, `original`. Its name is only a caption."""

    frame_title = ""  # of the frame that it opens into in a picture

    def __init__(self, caption: str, original: Wiring, n_params: int) -> None:
        self.original = original
        box = original.only_box
        if box is not None and type(box) is not Block:
            self.role = box.role
        sources = original.source_types
        super().__init__(
            caption.format(title_of(original)), sources, original.target_types, n_params
        )

    @property
    def definition(self) -> Hashable:
        return canonical_form(self.original)

    def _identity(self) -> Hashable:
        return type(self), self.n_params, self.definition

    def __getstate__(self) -> dict[str, object]:
        state = super().__getstate__()
        return {key: value for key, value in state.items() if key not in ("forward", "backward")}


@final
class Regrouped(LiftedBox, kind="regrouped"):
    """A diagram of learners or lenses, with another number of its sources as parameters."""

    def __init__(self, original: TwoWayWiring, n_params: Count) -> None:
        super().__init__("{}", original, n_params)

    @cached_property
    def forward(self) -> Wiring:
        return forward_map(self.original)

    @cached_property
    def backward(self) -> Wiring:
        return backward_map(self.original)


def regroup_parameters(wiring: Wiring, parameters: Sequence[Parameter]) -> Wiring:
    """Return `wiring` with its first sources as these parameters.

    Regrouping and then regrouping back gives the original wiring.
    """
    box = wiring.only_box
    if type(box) is Regrouped and box.original.n_params == len(parameters):
        return box.original
    if wiring.n_params == len(parameters):
        return wiring
    return Wiring.of_box(Regrouped(wiring, len(parameters)), parameters)
