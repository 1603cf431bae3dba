"""Copy, sum and their kin, in the categories where they need no error function."""

from __future__ import annotations

from typing import Self

from catlearn.build import structure
from catlearn.categories.morphism import Morphism
from catlearn.diagram.objects import Ty
from catlearn.diagram.wiring import Wiring


class Additive(Morphism):
    __slots__ = ()

    @classmethod
    def _of_structure(cls, plain: Wiring) -> Self:
        """A plain diagram of such boxes, read in this category."""
        return cls._from_wiring(plain)

    @classmethod
    def copy(cls, x: Ty, n: int = 2) -> Self:
        """``x -> x ** n``, repeating the value. A lens adds what comes back."""
        return cls._of_structure(structure.copy(x, n, one_way=cls._has_one_way_wires))

    @classmethod
    def discard(cls, x: Ty) -> Self:
        """``x -> Ty()``. A lens sends zero back."""
        return cls.copy(x, 0)

    @classmethod
    def sum(cls, x: Ty, n: int = 2) -> Self:
        """``x ** n -> x``, adding the values. A lens copies what comes back."""
        return cls._of_structure(structure.total(x, n, one_way=cls._has_one_way_wires))

    @classmethod
    def zero(cls, x: Ty) -> Self:
        """``Ty() -> x``. A lens discards what comes back."""
        return cls.sum(x, 0)

    @classmethod
    def split(cls, *parts: int | Ty) -> Self:
        """``R(m + n) -> R(m) @ R(n)``, written ``split(m, n)`` or ``split(R(m) @ R(n))``.

        A part may be ``R()``, so ``split(R() ** 3)`` takes a vector to three scalar wires.
        """
        return cls._of_structure(structure.split(parts))

    @classmethod
    def concatenate(cls, *parts: int | Ty) -> Self:
        """``R(m) @ R(n) -> R(m + n)``, the inverse of `split`."""
        return cls._of_structure(structure.concatenate(parts))
