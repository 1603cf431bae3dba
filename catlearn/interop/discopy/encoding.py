"""How catlearn's wires and boxes are written in DisCoPy's objects.

A DisCoPy object is named as its wire prints, and a box keeps its meaning in its `data`, so a
morphism comes back as it left, even after DisCoPy has composed or rewritten it.

What DisCoPy's equality should not see is kept in a *note*, an attribute of ours on one of its
objects: the category that a box came from, how it is drawn, or that a wire is dual.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple, final

from catlearn._system import import_extra
from catlearn.categories.morphism import Morphism
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Parameter

# The name of a concrete wire, such as R(2, 3). A leading quote marks an abstract wire of that name.
_CONCRETE = re.compile(r"('*)(R|Z|Z2)\(((?:\d{1,15}(?:, \d{1,15})*)?)\)")
NOTE = "_catlearn_note"
_KINDS: dict[str, Any] = {"R": "real", "Z": "integer", "Z2": "bit"}


@final
@dataclass(frozen=True, repr=False)
class Meaning:
    """The `data` of an exported box: the catlearn box that it stands for.

    The box's first sources are its `parameters`, which have no wires in DisCoPy.
    """

    category: type[Morphism]
    box: Box | Wire  # a wire, for a parameter that stands alone
    parameters: tuple[Parameter, ...] = field(compare=False)

    def __repr__(self) -> str:
        return f"<{self.category.__name__}>"


class Origin(NamedTuple):
    """The note on an exported box or diagram: its category, and the box if it is a plain one."""

    category: type[Morphism]
    box: Box | None = None


def import_discopy(module: str) -> ModuleType:
    return import_extra(f"discopy.{module}", "discopy", "Working with DisCoPy's diagrams")


def object_name(wire: Wire) -> str:
    if wire.kind != "abstract":
        return repr(wire)
    return "'" + wire.name if _CONCRETE.fullmatch(wire.name) else wire.name


def wire_named(name: str) -> Wire:
    """Return the wire that a DisCoPy object stands for. This inverts `object_name`."""
    match = _CONCRETE.fullmatch(name)
    if match is None:
        return Wire("abstract", (), name or "''")
    quotes, letter, lengths = match.groups()
    if quotes:
        return Wire("abstract", (), name[1:])
    return Wire(_KINDS[letter], tuple(map(int, re.findall(r"\d+", lengths))))
