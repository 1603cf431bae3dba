"""Boxes: the generators of diagrams, as far as syntax knows them."""

from __future__ import annotations

import inspect
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, Literal, final

from catlearn._pickles import keep_former_names, picklable
from catlearn.diagram.objects import Wire, Wires, format_wires

# What a picture shows in place of a labelled rectangle. A "weight" is labelled by its parameter,
# and an "opaque" box stands for an imported operation that has no meaning here.
Role = Literal["box", "copy", "discard", "sum", "zero", "weight", "opaque", "loop"]

# Types of fields that a file checks further than their plain type.
Count = Annotated[int, "count"]
Counts = tuple[Count, ...]
WireCount = Annotated[int, "wire count"]

KINDS: dict[str, type[Box]] = {}  # the classes that can be saved, by their name in files


class Box:
    """A generator. Its first `n_params` sources are parameter ports, and the rest its inputs.

    The arguments of a subclass's constructor are its `fields`, and it keeps each as an attribute of
    that name. Equality and files read them. A class that names its `kind` can be saved.

    Boxes are never changed once built. Attributes that start with an underscore are caches.
    """

    fields: ClassVar[tuple[str, ...]] = ()
    kind: ClassVar[str | None] = None

    role: Role = "box"
    moves_state = False  # whether training gives its first source, a parameter, a new value
    size = 1  # the number of boxes that it stands for once every block is open
    _hash: int | None = None
    _sort_key: tuple[str, int] | None = None

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls.fields = tuple(inspect.signature(cls.__init__).parameters)[1:]
        cls.kind = kind
        if kind is not None:
            KINDS[kind] = picklable(cls)

    def __init__(self, name: str, sources: Wires, targets: Wires, n_params: int = 0) -> None:
        self.name = name
        self.sources = sources
        self.targets = targets
        self.n_params = n_params

    @property
    def caption(self) -> str:
        """The name, with whatever else a reader needs to tell the box from others of that name."""
        return self.name

    @property
    def skeleton(self) -> Box:
        """What a box of a rule must share with this one to match it: all but its `args`."""
        return self

    @property
    def sort_key(self) -> tuple[str, int]:
        """A key that is equal for equal boxes, and whose text is the same in every process."""
        if self._sort_key is None:
            self._sort_key = self._describe(), hash(self)
        return self._sort_key

    def _describe(self) -> str:
        return repr(self)

    @property
    def is_random(self) -> bool:
        """Whether each use of the box makes a new random draw."""
        return False

    @property
    def is_mergeable(self) -> bool:
        """Whether two uses of the box on the same wires may become one."""
        return not self.is_random

    @property
    def arguments(self) -> tuple[Any, ...]:
        """The arguments with which the constructor would build this box again."""
        return tuple([getattr(self, field) for field in self.fields])

    @property
    def definition(self) -> Hashable:
        """What must agree, besides class, name and types, for two boxes to be equal."""
        return self.arguments

    def _identity(self) -> object:
        return type(self), self.name, self.sources, self.targets, self.n_params, self.definition

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Box):
            return NotImplemented
        return self is other or (
            hash(self) == hash(other) and self._identity() == other._identity()
        )

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(self._identity())
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __repr__(self) -> str:
        return f"<{self.name}: {format_wires(self.sources)} -> {format_wires(self.targets)}>"


def source(port: int) -> Any:
    """Return a property for a field that is the type of the box's source at `port`."""
    return property(lambda box: box.sources[port])


def target(port: int) -> Any:
    """Return a property for a field that is the type of the box's target at `port`."""
    return property(lambda box: box.targets[port])


@final
class Copy(Box, kind="copy"):
    """The box that copies one wire `count` times. With a count of 0 it is the discard."""

    wire = source(0)

    def __init__(self, wire: Wire, count: WireCount) -> None:
        self.role = "copy" if count else "discard"
        super().__init__(self.role, (wire,), (wire,) * count)

    @property
    def count(self) -> int:
        return len(self.targets)


keep_former_names(__name__)
