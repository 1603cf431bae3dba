"""The result of an import, and the warnings that say how it falls short of its source."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, final

import numpy as np

from catlearn.categories.para import Para
from catlearn.data.arrays import Array
from catlearn.data.values import to_user_value
from catlearn.diagram.wiring import Block, Wiring
from catlearn.errors import pluralise, shorten


@final
@dataclass
class Precisions:
    """The widths in bits of the floats in the source network, where 0 stands for integers.

    A diagram works in a single precision, that of the values it is run on, so it may differ.

    Attributes:
        given: The widths of the inputs and parameters.
        computed: The widths of the results of operations.
        rounded_to: The widths of the results that are narrower than an argument.
    """

    given: set[int] = field(default_factory=set)
    computed: set[int] = field(default_factory=set)
    rounded_to: set[int] = field(default_factory=set)

    def note(self, argument: int, result: int) -> None:
        """Record an operation, by the widths of its widest argument and of its result."""
        self.computed.add(result)
        if 0 < result < argument:
            self.rounded_to.add(result)


@final
class Imported:
    """An imported diagram, its weights if they have values, and the warnings still to be given."""

    def __init__(
        self, wiring: Wiring, weights: Sequence[Array] | None, precisions: Precisions
    ) -> None:
        self._wiring, self._weights = wiring, weights
        self.warnings: list[str] = []
        self._reconcile_precision(precisions)
        if names := _opaque_names(wiring):
            self.warnings.append(
                f"catlearn lacks {pluralise(len(names), 'operation')} of this network: "
                f"{shorten(', '.join(names), 200)}. Each use is an opaque box, so the net draws, "
                "but cannot be evaluated on numbers or trained."
            )

    def warn_and_unpack(self) -> tuple[Para, Any]:
        """Give the warnings, and return the net and its parameters.

        The warnings point to the caller's caller, which is the user's call of the importer.
        """
        for message in self.warnings:
            warnings.warn(message, stacklevel=3)
        p = None if self._weights is None else tuple(map(to_user_value, self._weights))
        return Para._from_wiring(self._wiring), p

    def _reconcile_precision(self, precisions: Precisions) -> None:
        """Widen the weights if the source works in float64, and warn of what cannot be matched."""
        widest = max(precisions.given, default=0)
        if 64 in precisions.computed and 0 < widest < 64:
            if self._weights:
                self._weights = [weight.astype(np.float64) for weight in self._weights]
            else:
                self.warnings.append(
                    "Part of this network works in float64, and a net works in the precision of "
                    "its values. Evaluate it on float64 inputs."
                )
        if (narrowest := min(precisions.rounded_to, default=widest)) < widest:
            self.warnings.append(
                f"This network rounds to floats of {narrowest} bits on the way. The net does not: "
                "it keeps the precision of its values throughout."
            )


def _opaque_names(wiring: Wiring) -> list[str]:
    """Return the sorted names of the opaque boxes, including those inside blocks."""
    pending, names = [wiring], set()
    while pending:
        for step in pending.pop().steps:
            if isinstance(step.box, Block):
                pending.append(step.box.inside)
            elif step.box.role == "opaque":
                names.add(step.box.name)
    return sorted(names)
