"""Rolling an array round an axis, as ``numpy.roll`` does. Copy this file to add a primitive.

A primitive has two parts: a box, which holds the rules for one checked case, and a function, which
reads a user's arguments and applies the box. `base.py` has the contract, and
docs/architecture.md the remaining steps.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Count
from catlearn.diagram.objects import Wire, require_concrete
from catlearn.errors import InputError, read_whole_number, short_repr
from catlearn.primitives.base import Changes, Emitter, OneOutput
from catlearn.primitives.tracer import Axes, Tracer, as_sequence


@final
class Roll(OneOutput, kind="roll"):
    """Move each entry `shift` places along `axis`, wrapping round at the end.

    `kind` names the box in saved files.
    """

    # The traits are optional, and `Primitive` explains each.
    linearity = "linear"  # the roll of a sum is the sum of the rolls
    movement = "selects"  # every output entry is an input entry
    memory = "new"  # np.roll never returns a view

    def __init__(self, wire: Wire, shift: int, axis: Count) -> None:
        # Loading a file calls this too. It checks each argument against its annotation first, so
        # a `Count` is known not to be negative. Anything more must be checked here.
        require_concrete(wire, "roll")
        if axis >= len(wire.shape):
            raise InputError(f"There is no axis {axis} in {wire}.")
        # Equality and saving read each argument from the attribute of the same name.
        self.wire = wire
        self.shift = shift
        self.axis = axis
        super().__init__("roll", sources=(wire,), targets=(wire,))

    def exact(self, *args: Array) -> list[Array]:
        """Roll an array of sympy expressions."""
        (x,) = args
        return [np.roll(x, self.shift, self.axis)]

    def code(self, emit: Emitter, *args: str) -> list[str]:
        """Write the NumPy expression that rolls the variable named in `args`."""
        (x,) = args
        return [f"np.roll({x}, {self.shift}, {self.axis})"]

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        """Roll the change the other way, since the transpose of a permutation is its inverse."""
        return [roll(change, -self.shift, self.axis)]

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        """Roll along the next axis, since the only source has gained a first axis of rows."""
        (rows,) = args
        return [roll(rows, self.shift, self.axis + 1)]


def roll(x: Tracer, shift: int | Sequence[int], axis: Axes = None) -> Tracer:
    """Move the entries of `x` along an axis. Those that drop off the end come back at the start.

    Args:
        x: An array.
        shift: How many places to move towards the end, or one such number for each axis. A negative
            number moves towards the start.
        axis: An axis or several. By default `x` is flattened, rolled and given its shape again.

    Returns:
        An array of the shape of `x`.

    Raises:
        InputError: If there are several shifts and several axes, and their numbers differ.

    >>> from catlearn import ops
    >>> ops.roll([1, 2, 3, 4], 1).tolist()
    [4, 1, 2, 3]
    """
    if axis is None:
        return roll(x.flatten(), shift, 0).reshape(x.shape)
    shifts = [read_whole_number(each, "A shift", least=-(2**48)) for each in as_sequence(shift)]
    axes = [x.axis(each) for each in as_sequence(axis)]
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InputError(
            f"Give one shift for each of the axes {short_repr(axis)}, not {short_repr(shift)}."
        )
    # As in NumPy, a single shift goes with every axis, and a single axis with every shift.
    for one_shift, one_axis in np.broadcast(shifts, axes):
        box = Roll(x.type, int(one_shift), int(one_axis))
        x = box(x)
    return x
