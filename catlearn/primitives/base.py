"""The contract of a primitive: a box of a plain diagram that can be computed and differentiated.

To add one, copy `roll.py`. Subclass `OneOutput`, or `Primitive` for several outputs, and write:

    __init__   the shape rule: check the arguments, and give the types of the wires
    exact      the value on arrays of sympy expressions
    code       the value on floats, as NumPy source code
    pull       the reverse rule (`reverse`, for several outputs)
    batched    the same operation on a batch of examples

The words used in this package:

- A box's *sources* and *targets* are the types of its input and output wires. A *port* is a
  position among its sources.
- A *change* is what reverse differentiation sends back along a wire: a cotangent, such as the
  gradient of a loss. It has the type of its wire.
- A *row* is one example of a batch. A *mapped* argument has an extra first axis, of rows. Any other
  argument is shared by all rows.
- A *trait* is a fact that a primitive declares about itself, for the compiler and the prover.
- An *anchor* is a tracer that is passed to say which diagram a new box belongs to. The scalar
  operations of `numpy_api.ufuncs` also read its type.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.errors import KindError
from catlearn.primitives.tracer import Tracer

# One change for each wire. One that is known to be zero is None, so nothing is computed from it.
Changes = Sequence[Tracer | None]
# What a box stands for. `proof.kernel.gate` says what may be concluded from each.
Meaning = Literal[
    "definite",  # the one function that `exact` and `code` compute
    "any function",  # an arbitrary box, so that a claim is about all that it might be
    "unknown function",  # one function that catlearn lacks, such as an opaque import
    "any permutation",  # of which `exact` and `code` give just one example
    "random",  # a new draw at each use
]


class Emitter(Protocol):
    """The code generator, as `Primitive.code` sees it. NumPy is in scope there as ``np``."""

    by_call: tuple[str, ...]  # operators that must be spelled as NumPy's functions

    def bind(self, value: object, hint: str) -> str:
        """Make a Python object available to the generated code, and return its name there.

        The name is made from `hint`, which must therefore never be a user's text.
        """

    def let(self, code: str) -> str:
        """Assign the expression `code` to a new variable, and return the variable's name."""

    def function(self, wiring: Wiring) -> str:
        """Compile a diagram to a function from its sources to a list of outputs, and name it."""

    def dtype(self, wire: Wire) -> str:
        """Return the code for the NumPy type of the numbers on a wire."""


class Primitive(Box, ABC):
    """A box with a value, a reverse rule and a batch rule. Its constructor is its shape rule.

    The constructor must keep each of its arguments as an attribute of the same name, because
    equality and saved files read them. See `Box`.

    The attributes and properties below are the traits. A box that is not one definite function must
    state its `meaning`. Every other default is true of any box, so leaving that trait out costs
    speed or proving power, and never correctness. A trait that is stated must be true, and
    tests/primitives/test_traits.py checks `linearity`, `movement` and `memory`.
    """

    # "linear": the box is linear in all its `operands` together, as a sum is.
    # "multilinear": it is linear in each operand alone, as a product is.
    linearity: ClassVar[Literal["none", "linear", "multilinear"]] = "none"

    # "selects": each output entry is a copy of an input entry. "pads": it is a copy or a zero.
    # Which entry goes where must depend on the box's fields alone, and `exact` must then work on
    # arrays of any objects.
    movement: ClassVar[Literal["none", "selects", "pads"]] = "none"

    # "view": `code` always returns a view of the box's one source.
    # "new": it always returns a new array, which the compiler may overwrite.
    memory: ClassVar[Literal["unknown", "view", "new"]] = "unknown"

    meaning: Meaning = "definite"

    # Whether the box is continuous on real wires. One that states a `linearity` need not say so.
    is_continuous: ClassVar[bool] = False

    @property
    def is_random(self) -> bool:
        """Whether each use of the box is a new draw."""
        return self.meaning == "random"

    @property
    def reached(self) -> Sequence[int]:
        """The ports to which the reverse rule may send a change."""
        return range(len(self.sources))

    @property
    def operands(self) -> range:
        """The ports whose values the box computes with. Any other ports hold indices."""
        return range(len(self.sources))

    @property
    def takes_bits(self) -> bool:
        """Whether the box has a meaning when its operands are over Z₂."""
        return self.linearity != "none"

    @property
    def multiplications(self) -> int:
        """An estimate of the box's work, beyond reading and writing each entry once."""
        return 0

    @abstractmethod
    def exact(self, *args: Array) -> Sequence[Any]:
        """Return each output's value, given each source as an array of sympy expressions."""

    @abstractmethod
    def code(self, emit: Emitter, *args: str) -> Sequence[str]:
        """Return a NumPy expression for each output, as source code.

        Args:
            emit: The code generator, for helper functions, temporary variables and dtypes.
            *args: The name of the variable that holds each source.
        """

    @abstractmethod
    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        """Trace the reverse rule: the transposed Jacobian times `changes`.

        The rule is written with tracers, so its result is a diagram and can be differentiated
        again.

        Args:
            args: The value of each source.
            results: The value of each output, which the rule may reuse.
            changes: The change of each output. At least one is not None.

        Returns:
            A change for each source, of that source's type, or None where it is zero.
        """

    @abstractmethod
    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        """Trace the batch rule: the box applied to every row at once.

        Args:
            args: The value of each source.
            mapped: For each source, whether it has an extra first axis of rows. At least one has.

        Returns:
            The outputs, each with a first axis of rows.
        """

    def __call__(self, *args: Tracer) -> Tracer:
        """Add this box to the diagram of `args`, and return its one output.

        For a box with no sources or several outputs, use `Tracer.apply`.
        """
        (result,) = args[0].apply(self, args)
        return result


class OneOutput(Primitive):
    """A primitive with one output. It defines `pull`, a simpler form of `reverse`."""

    @abstractmethod
    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        """Trace the reverse rule: pull the output's change back to the sources.

        Args:
            change: The change of the output. It is never None.
            result: The value of the output, which the rule may reuse.
            *args: The value of each source.

        Returns:
            A change for each source, of that source's type, or None where it is zero.
        """

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        (change,) = changes
        assert change is not None
        return self.pull(change, results[0], *args)


class Nullary(OneOutput):
    """A primitive with no sources, such as a constant. It needs only `exact` and `code`."""

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return []

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        raise AssertionError("a box without inputs is the same for every row")


def as_primitive(box: Box) -> Primitive:
    """Return `box`, after checking that it is a primitive. A block or a copy is not one."""
    if not isinstance(box, Primitive):
        raise KindError(f"{box} is not an operation of a plain diagram.")
    return box


def batch_size(args: Sequence[Tracer], mapped: Sequence[bool]) -> int:
    """Return the number of rows of the mapped arguments."""
    return args[list(mapped).index(True)].shape[0]


def all_mapped(args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
    """Return the arguments with a first axis of rows each, by repeating those that are shared."""
    rows = batch_size(args, mapped)
    return [
        arg if is_mapped else arg.broadcast_to((rows, *arg.shape))
        for arg, is_mapped in zip(args, mapped, strict=True)
    ]


def align_rows(args: Sequence[Tracer], mapped: Sequence[bool], rank: int) -> list[Tracer]:
    """Reshape mapped arguments so that their rows broadcast together as single examples would.

    Axes of length 1 are inserted after the axis of rows, until each row has `rank` axes.
    """
    aligned = []
    for arg, is_mapped in zip(args, mapped, strict=True):
        if is_mapped:
            rows, *shape = arg.shape
            arg = arg.reshape(rows, *[1] * (rank - len(shape)), *shape)
        aligned.append(arg)
    return aligned


def fill_with_zeros(changes: Changes, values: Sequence[Tracer]) -> list[Tracer]:
    """Return `changes`, with each None replaced by zeros of the type of the matching value."""
    return [
        value.zeros_like() if change is None else change
        for value, change in zip(values, changes, strict=True)
    ]


def reduce_lanes(combine: Callable[..., Any], array: Array, axes: Sequence[int]) -> Array:
    """Reduce an object array along `axes`, by calling ``combine(*entries)`` on each lane.

    A lane is the entries whose positions differ only along `axes`.
    """
    lanes = np.moveaxis(array, axes, range(-len(axes), 0))
    result = np.empty(lanes.shape[: array.ndim - len(axes)], dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = combine(*lanes[(*index, ...)].flat)
    return result
