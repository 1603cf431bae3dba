"""The boxes of `Free`: users' generators, and the *structure*, whose laws need no rules.

The structure is `Copy` and `Merge`, `Spider`, `Cup` and `Cap`. Each of those acts on one wire.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Literal, final

import sympy as sp

from catlearn.diagram.boxes import Box, Copy, Count, Role, WireCount, target
from catlearn.diagram.objects import Wire, Wires

# How a generator is drawn, if not as a rectangle. The last two are the crossings of a braid.
Outline = Literal["", "triangle", "circle", "over", "under"]

_MIRRORED: dict[Role, Role] = {"copy": "sum", "sum": "copy", "discard": "zero", "zero": "discard"}


@final
class Generator(Box, kind="generator"):
    """A box that is its name, its types and its `args`.

    Its `role`, `shape` and `color` are only how it is drawn.
    """

    # For pickles that hold none.
    args: tuple[sp.Expr, ...] = ()
    shape: Outline = ""
    color = ""

    def __init__(
        self,
        name: str,
        sources: Wires,
        targets: Wires,
        role: Role = "box",
        *,
        n_params: Count = 0,
        args: tuple[sp.Expr, ...] = (),
        shape: Outline = "",
        color: str = "",
    ) -> None:
        self.role, self.args, self.shape, self.color = role, args, shape, color
        super().__init__(name, sources, targets, n_params)

    @property
    def definition(self) -> Hashable:
        return self.args

    @property
    def caption(self) -> str:
        return f"{self.name}({', '.join(map(str, self.args))})" if self.args else self.name

    def with_args(self, args: tuple[sp.Expr, ...]) -> Generator:
        """Return the box of the same name, types and look that has these arguments."""
        return Generator(**dict(zip(self.fields, self.arguments, strict=True)) | {"args": args})


@final
class Dagger(Box, kind="dagger"):
    """The mirror image of the generator `original`, which has no parameters."""

    def __init__(self, original: Box) -> None:
        self.original = original
        self.role = _MIRRORED.get(original.role, original.role)
        super().__init__(f"{original.name}†", original.targets, original.sources)

    @property
    def caption(self) -> str:
        return f"{self.original.caption}†"


@final
class Merge(Box, kind="merge"):
    """The mirror image of `Copy`: the sum of `count` wires. With a count of 0 it is the zero."""

    wire = target(0)

    def __init__(self, wire: Wire, count: WireCount) -> None:
        self.role = "sum" if count else "zero"
        super().__init__(self.role, (wire,) * count, (wire,))

    @property
    def count(self) -> int:
        return len(self.sources)


@final
class Spider(Box, kind="spider"):
    """A dot of a special commutative Frobenius algebra, of which each `color` is one.

    On a dual wire it is the transpose of the spider on the wire itself.
    """

    def __init__(self, wire: Wire, n_inputs: WireCount, n_outputs: WireCount, color: str) -> None:
        self.wire, self.n_inputs, self.n_outputs, self.color = wire, n_inputs, n_outputs, color
        super().__init__(f"{color} spider", (wire,) * n_inputs, (wire,) * n_outputs)


@final
class Cup(Box, kind="cup"):
    """The bend ``Ty() -> wire.dual @ wire``."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        super().__init__("cup", (), (wire.dual, wire))


@final
class Cap(Box, kind="cap"):
    """The bend ``wire @ wire.dual -> Ty()``."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        super().__init__("cap", (wire, wire.dual), ())


STRUCTURE = (Copy, Merge, Spider, Cup, Cap)


def generator_of(box: Box) -> Generator | None:
    """Return the generator that `box` is, or is the dagger of. For any other box, return None."""
    plain = box.original if type(box) is Dagger else box
    return plain if type(plain) is Generator else None


def mirror(box: Box) -> Box:
    """Return the dagger of a box of `Free` that is no block."""
    if type(box) is Dagger:
        return box.original
    if type(box) is Copy:
        return Merge(box.wire, box.count)
    if type(box) is Merge:
        return Copy(box.wire, box.count)
    if type(box) is Spider:
        return Spider(box.wire, box.n_outputs, box.n_inputs, box.color)
    if type(box) is Cup:
        return Cap(box.wire.dual)
    if type(box) is Cap:
        return Cup(box.wire.dual)
    return Dagger(box)
