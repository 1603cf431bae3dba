"""Free: the symmetric monoidal category in which boxes are equal only if rules say so.

Its boxes stand for nothing, and its wires cannot be copied or dropped. A `Functor` gives it a
meaning.

>>> X = Ty("X")
>>> f, g = Free.box("f", X, X), Free.box("g", X, X)
>>> f @ X >> X @ g == X @ g >> f @ X, f >> g == g >> f
(True, False)
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import ClassVar, Literal, NoReturn, final

from catlearn.categories.morphism import Morphism
from catlearn.diagram.boxes import Box, Role
from catlearn.diagram.objects import Ty, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, MissingAttributeError, read_text, short_repr


@final
class Generator(Box, kind="generator"):
    """A box that is its name and its types. Its `role` is only how it is drawn."""

    def __init__(self, name: str, sources: Wires, targets: Wires, role: Role = "box") -> None:
        self.role = role
        super().__init__(name, sources, targets)

    @property
    def definition(self) -> Hashable:
        return ()


@final
class Free(Morphism, category="free"):
    """A string diagram with no meaning of its own.

    Make one from `Free.box`, `Free.id` and `Free.swap`, with ``>>`` and ``@``. It can be drawn and
    rewritten by a `Rule`, but it has no values until a `Functor` takes it to another category.
    """

    __slots__ = ()
    _has_parameters = _has_copies = _has_meaning = False
    _bridges: ClassVar[dict[str, str]] = dict.fromkeys(
        ["para", "learn", "lens", "para lens", "span"],
        "Give the Free diagram a meaning first, with Functor(objects, boxes, into=...).",
    )

    def __init__(self, *_: object, **__: object) -> None:
        raise KindError(
            "Build a Free diagram with Free.box(name, dom, cod), Free.id, Free.swap, ..."
        )

    @classmethod
    def box(
        cls, name: str, dom: Ty, cod: Ty, *, dot: Literal["black", "white"] | None = None
    ) -> Free:
        """Return a generator. Boxes of one name and type are the same.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            dot: "black" or "white", to draw it as a dot of that colour.

        Raises:
            InputError: `dot` is another value, or is given for a box with one wire on each side or
                with no wires.

        >>> X = Ty("X")
        >>> Free.box("m", X @ X, X, dot="white") == Free.box("m", X @ X, X)
        True
        """
        sources, targets = cls._wires(dom, "dom"), cls._wires(cod, "cod")
        if dot not in ("black", "white", None):
            raise InputError(f'dot is "black", "white" or None, not {short_repr(dot)}.')
        if dot and len(sources) == len(targets) <= 1:
            raise InputError("A dot must change the number of wires. Draw this one as a box.")
        roles: dict[str | None, Role] = {
            None: "box",
            "black": "copy" if targets else "discard",
            "white": "sum" if sources else "zero",
        }
        name = read_text(name, "The name of a box")
        return cls._from_wiring(Wiring.of_box(Generator(name, sources, targets, roles[dot])))

    def _maps(self) -> NoReturn:
        raise MissingAttributeError(
            "A Free diagram has no values or formulas. Give it a meaning first, with "
            "Functor(objects, boxes, into=Para)."
        )
