"""Sheets: what a picture shows of a wiring, before anything has a position.

A *sheet* is a graph of nodes joined by links. A *frame* is the node of an opened block, and holds a
sheet of its own. Data enters a node from the side, and parameters from above.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, final

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Wire, Wires
from catlearn.diagram.paths import Place
from catlearn.diagram.wiring import Wiring, memoised
from catlearn.drawing.places import Address
from catlearn.primitives.stated import StatedReverse

Notes = Callable[[Address], tuple[str, str]]  # a wire's texts, going forward and going back
# A "spot" is a box in another shape, whose wires meet at its centre as those of a dot do.
# A "bend" is a cup or a cap, and a "crossing" a swap or a braid. Those two are drawn as wires only.
Kind = Literal[
    "box", "frame", "copy", "discard", "sum", "zero", "spot", "bend", "crossing", "input", "output",
    "start", "tag",
]  # fmt: skip

DOTS = ("copy", "discard", "sum", "zero", "spot")


@final
class Shown(Box):
    """A box of an outline, which exists only to be drawn. One with an `inside` is a frame."""

    inside: Wiring | None = None
    address: Address | None = None  # in the diagram that the outline is of
    steps: Length = None  # of a loop
    notes: Sequence[str] = ()
    stubs: Sequence[str] = ()  # the letters of the rails that it reads; see `figures.view`
    paths: tuple[str, ...] = ()  # of the boxes of that diagram that it stands for
    is_learned = is_stated = is_marked = False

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
    """A parameter wire that goes straight to its box, drawn as a short line above that box."""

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
    """A box, a dot, a frame, or the end of a wire, in one sheet.

    A "start" begins a parameter wire in the middle of a sheet. A "tag" is text beside a wire.
    """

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
    shape: str = "box"  # a value of the option `shapes`, or one that `looks` gives
    caption: str = ""  # text beside a dot or a crossing
    mirrored: bool = False  # whether it is a dagger
    order: tuple[int, ...] = ()  # of a crossing: which input each output continues
    family: str = ""
    fill: str | None = None  # the user's choice
    highlighted: bool = False
    loop: str = ""  # the text on its feedback wire
    paths: tuple[str, ...] = ()  # of the boxes of the user's diagram that it stands for

    @property
    def incoming(self) -> list[Link]:
        return [each for each in self.above if isinstance(each, Link)] + self.inputs

    @property
    def is_spider(self) -> bool:
        """Whether it is a spider, with or without a phase."""
        return self.shape in ("spider", "phase")

    @property
    def shapes_wires(self) -> bool:
        """Whether it is a bend, a crossing or a spider. With these, the wires are the picture."""
        return self.kind in ("bend", "crossing") or self.is_spider

    def emit(self, wire: Address, type: Wire, parameter: str | None) -> Link:
        """Add a link that leaves this node, and return it."""
        self.outputs.append(Link(wire, type, parameter, self))
        return self.outputs[-1]


class Sheet(NamedTuple):
    """The nodes of a whole picture, or of the inside of one frame."""

    inputs: list[Node]
    nodes: list[Node]  # each after those that feed it
    outputs: list[Node]


def is_opaque(box: Box) -> bool:
    """Whether `box` is or contains an imported operation that has no definition here."""
    return _is_or_holds(box, _has_no_definition)


def has_stated_reverse(box: Box) -> bool:
    """Whether `box` is or contains a stated reverse map, which need not be the derivative."""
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
