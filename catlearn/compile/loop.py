"""What a back end makes of one training step: a loop that runs it on many batches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from catlearn.compile.graph import Graph
from catlearn.compile.passes.scale_factors import with_early_scaling
from catlearn.compile.passes.unit_axes import squeezed
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.diagram.wiring import Wiring, memoised


class Loop(Protocol):
    """A step, compiled for one batch size.

    The step is a plain diagram. Its sources are the state and then the data of a batch, rows
    first. Its outputs are the new state and then its reports, such as the loss.
    """

    @property
    def source(self) -> str:
        """The generated code."""

    @property
    def seconds(self) -> float:
        """A rough guess at the time of one step."""

    def load(self, data: Sequence[Array]) -> Sequence[Any]:
        """The data in the form that `run` takes, which is the same for every batch size."""

    def run(
        self, state: Sequence[Any], data: Sequence[Any], order: Array
    ) -> tuple[list[Any], list[Array]]:
        """Take a step for each line of row numbers in `order`, leaving the arguments as they are.

        It returns the last state, and each report with a first axis for the steps.
        """


@memoised
def optimised(step: Wiring) -> Graph:
    """The step as the loops compute it. Its sources and outputs have no axes of length 1."""
    return with_early_scaling(squeezed(step))


def row_shape(data: Array) -> Shape:
    """The shape in which an `optimised` step takes its batches from an array of data."""
    return len(data), *(length for length in data.shape[1:] if length != 1)
