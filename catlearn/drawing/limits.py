"""Limits on the size of a picture.

Graphviz cannot be interrupted, so boxes and wires are counted before it runs.
"""

from __future__ import annotations

from collections import Counter
from typing import Literal, final

from catlearn.errors import LimitError

Cost = Literal["boxes", "wires", "lanes"]

# A lane is one wire passing one column of boxes.
LIMITS: dict[Cost, int] = {"boxes": 5_000, "wires": 20_000, "lanes": 60_000}
AUTOMATIC_LIMITS: dict[Cost, int] = {"boxes": 300, "wires": 1_000, "lanes": 2_000}

NOTEBOOK_WIDTH = 760  # points
_COST_NAMES = {
    "boxes": "boxes and dots",
    "wires": "wires",
    "lanes": "places where a wire passes a column of boxes",
}


@final
class Budget:
    """The boxes, wires and lanes that one picture has used so far.

    An `automatic` picture is one that nobody asked for, as in a notebook. Its limits are lower.
    """

    def __init__(self, *, automatic: bool = False) -> None:
        self.most = AUTOMATIC_LIMITS if automatic else LIMITS
        self._spent: Counter[Cost] = Counter()

    def spend(self, cost: Cost, amount: int) -> None:
        """Count `amount` more of `cost`, and raise `LimitError` if that passes the limit."""
        self._spent[cost] += amount
        if self._spent[cost] > self.most[cost]:
            raise LimitError(
                f"This picture would have more than {self.most[cost]:,} {_COST_NAMES[cost]}, which "
                "is "
                'too many to draw. Collapse parts of it with part.named("Block"), open fewer '
                "levels with depth=, or draw one part at a time."
            )

    def check_written_size(self, terms: int, boundary: int, params: int) -> None:
        """Refuse, before it is flattened, a diagram that was written with far too many terms."""
        # Identities, swaps and fused copies are terms that show no box, so this leaves slack.
        if terms > 40 * self.most["boxes"]:
            self.spend("boxes", terms)
        if boundary > self.most["wires"] or params > 40 * self.most["wires"]:
            self.spend("wires", boundary + params)
