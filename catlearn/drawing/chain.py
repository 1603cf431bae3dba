"""The base of rules, matches and derivations, which are drawn as chains of equations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from catlearn.drawing.drawable import Drawable

if TYPE_CHECKING:
    from catlearn.drawing.picture import Picture

MARK = "\0match"  # the name of a block that is drawn as a tint behind its boxes


class Chained(Drawable):
    """Something that is shown as diagrams with a named equals sign between each and the next."""

    __slots__ = ()

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        """Return its morphisms, which may hold a block called `MARK`, and a name for each sign."""
        raise NotImplementedError

    def _signs(self) -> Sequence[str]:
        """Return the sign under each name, "=" or "≤"."""
        return ["="] * len(self._links()[1])

    def _picture(self) -> Picture:
        from catlearn.drawing.chain_picture import ChainPicture  # see `drawing.drawable`

        return ChainPicture(type(self).__name__, *self._links(), MARK, self._signs())
