"""The boxes of `Free`: users' generators, and the *structure*, whose laws need no rules.

The structure is `Copy` and `Merge`, `Spider`, `Cup` and `Cap`. Each of those acts on one wire.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Literal, final

import sympy as sp

from catlearn.diagram.boxes import Box, Copy, Count, Role, WireCount, target
from catlearn.diagram.objects import Wire, Wires

# How a generator is drawn, if not as a rectangle. The last two are the crossings of a braid.
Outline = Literal["", "triangle", "circle", "over", "under"]

_MOST_TERMS = 1_000  # of an argument that is multiplied out
_MIRRORED: dict[Role, Role] = {"copy": "sum", "sum": "copy", "discard": "zero", "zero": "discard"}


@final
class Generator(Box, kind="generator"):
    """A box that is its name, its types and its `args`.

    Its `role`, `shape` and `color` are only how it is drawn, except that the crossing "under" is
    never the same box as the one "over".
    """

    # For pickles that hold none.
    args: tuple[sp.Expr, ...] = ()
    shape: Outline = ""
    color = ""
    _skeleton: Box | None = None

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
        self.args = tuple(sp.sympify(arg, strict=True) for arg in args)
        self.role, self.shape, self.color = role, shape, color
        super().__init__(name, sources, targets, n_params)

    @property
    def values(self) -> tuple[sp.Expr, ...]:
        """Its `args`, in the form in which they are compared."""
        return tuple(map(normalise_argument, self.args))

    @property
    def definition(self) -> Hashable:
        return self.values, self.shape == "under"

    @property
    def skeleton(self) -> Box:
        if self.args and self._skeleton is None:
            self._skeleton = self.with_args((sp.S.Zero,) * len(self.args))
        return self._skeleton or self

    def _describe(self) -> str:
        return f"{self!r} {self.definition}"

    @property
    def caption(self) -> str:
        return f"{self.name}({', '.join(map(str, self.args))})" if self.args else self.name

    def with_args(self, args: tuple[sp.Expr, ...]) -> Generator:
        """Return the box of the same name, types and look that has these arguments."""
        fields = dict(zip(self.fields, self.arguments, strict=True))
        fields["args"] = args
        return Generator(**fields)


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

    @property
    def skeleton(self) -> Box:
        plain = self.original.skeleton
        return self if plain is self.original else Dagger(plain)

    def _describe(self) -> str:
        return f"{self.original._describe()}†"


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


@lru_cache(maxsize=4096, typed=True)
def normalise_argument(value: sp.Expr) -> sp.Expr:
    """Return the form in which arguments are compared: multiplied out, with floats as decimals.

    >>> a = sp.Symbol("a")
    >>> normalise_argument(0.5 * (a + 1) ** 2)
    a**2/2 + a + 1/2
    """
    exact = value.xreplace({x: sp.Rational(str(x)) for x in value.atoms(sp.Float)})
    return sp.expand(exact) if _count_terms(exact) <= _MOST_TERMS else exact


def _count_terms(value: sp.Basic) -> int:
    """Bound the number of terms that multiplying out gives, up to just past `_MOST_TERMS`."""
    counts = [_count_terms(part) for part in value.args]
    total = sum(counts) if value.is_Add else math.prod(counts)
    if isinstance(value, sp.Pow) and counts[0] > 1:
        power = value.exp.as_coeff_Add()[0]
        if power.is_Rational:
            total *= math.comb(min(abs(int(power)), _MOST_TERMS) + counts[0] - 1, counts[0] - 1)
    return min(total, _MOST_TERMS + 1)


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
