"""What a picture shows of a wiring: a graph of nodes and links, and a sheet in each frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.drawing.places import (
    Address,
)
from catlearn.primitives.stated import StatedReverse

Notes = Callable[[Address], tuple[str, str]]
# A "spot" is a box in another shape, whose wires meet at its centre as those of a dot do.
Kind = Literal[
    "box", "frame", "copy", "discard", "sum", "zero", "spot", "input", "output", "start", "tag"
]  # fmt: skip

DOTS = ("copy", "discard", "sum", "zero", "spot")


@final
class Shown(Box):
    """A box of an outline, which says how it looks. With an `inside` it is a frame."""

    inside: Wiring | None = None
    address: Address | None = None  # in the diagram that the outline is of
    steps: Length = None  # of a loop
    notes: Sequence[str] = ()
    stubs: Sequence[str] = ()  # the names of wires that come to it from nowhere
    is_learned = is_stated = False

    def __init__(
        self,
        name: str,
        *ends: Wires,
        label: str,
        family: str = "",
        shape: str = "box",
        place: Place | None = None,
    ) -> None:
        super().__init__(name, ends[0], ends[1])
        self.label, self.family, self.shape, self.place = label, family, shape, place

    @property
    def arguments(self) -> tuple[Any, ...]:
        return ()


class Stub(NamedTuple):
    """A parameter wire that goes straight to its box, and so is drawn only just above it."""

    wire: Address
    type: Wire
    name: str
    below: str = ""  # its type
    notes: tuple[str, str] = ("", "")
    bundled: bool = False

    @property
    def flow(self) -> str:
        return self.type.flow


@final
@dataclass(eq=False, slots=True)
class Link:
    """The part of a wire that lies in one sheet."""

    wire: Address
    type: Wire
    parameter: str | None  # on the parameter side: the name that it carries, if it has one
    source: Node


@final
@dataclass(eq=False, slots=True)
class Node:
    """A "start" begins a parameter wire in mid-sheet. A "tag" is text beside a wire."""

    kind: Kind
    label: str = ""
    step: Address | None = None
    name: str = ""
    learned: bool = False
    opaque: bool = False
    stated: bool = False  # whether it has a reverse map of its own
    inputs: list[Link] = field(default_factory=list)
    above: list[Link | Stub] = field(default_factory=list)
    outputs: list[Link] = field(default_factory=list)
    inside: Sheet | None = None
    notes: tuple[str, str] = ("", "")
    address: Address | None = None  # of its step in the user's diagram
    shape: str = "box"
    family: str = ""
    fill: str | None = None  # the user's choice
    highlighted: bool = False
    loop: str = ""  # the text on its feedback wire

    @property
    def incoming(self) -> list[Link]:
        return [each for each in self.above if isinstance(each, Link)] + self.inputs

    def emit(self, wire: Address, type: Wire, parameter: str | None) -> Link:
        self.outputs.append(Link(wire, type, parameter, self))
        return self.outputs[-1]


class Sheet(NamedTuple):
    inputs: list[Node]
    nodes: list[Node]  # each after those that feed it
    outputs: list[Node]


def is_opaque(box: Box) -> bool:
    """Whether it is an imported operation that has no definition here, or hides one."""
    return _is_or_holds(box, _has_no_definition)


def has_stated_reverse(box: Box) -> bool:
    """Whether what goes back through it was stated, and so may not be the derivative."""
    return _is_or_holds(box, _is_stated)


def _has_no_definition(box: Box) -> bool:
    return box.role == "opaque"


def _is_stated(box: Box) -> bool:
    return type(box) is StatedReverse or (type(box) is Shown and box.is_stated)


def _is_or_holds(box: Box, test: Callable[[Box], bool]) -> bool:
    return test(box) or any(_holds(wiring, test) for wiring in _wirings_in(box))


@memoised
def _holds(wiring: Wiring, test: Callable[[Box], bool]) -> bool:
    pending, seen = [wiring], set()
    while pending:
        for box, _, _ in pending.pop().steps:
            if test(box):
                return True
            if id(box) not in seen:
                seen.add(id(box))
                pending += _wirings_in(box)
    return False


def _wirings_in(box: Box) -> list[Wiring]:
    return [argument for argument in box.arguments if isinstance(argument, Wiring)]
