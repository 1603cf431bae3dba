"""What every primitive provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import sympy as sp

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.errors import KindError
from catlearn.primitives.scalar.symbols import call
from catlearn.primitives.tracer import Tracer

# A change that is known to be zero is None, so that nothing is computed from it.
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
    """What a primitive may ask of the code generator. NumPy is in scope as ``np``."""

    by_call: tuple[str, ...]  # operators that must be spelled as NumPy's functions

    def bind(self, value: object, hint: str) -> str:
        """A name for a Python object. `hint` is never a user's text."""

    def let(self, code: str) -> str:
        """A name for the value of an expression."""

    def function(self, wiring: Wiring) -> str:
        """A name for a diagram compiled as a function, from its sources to a list of outputs."""

    def dtype(self, wire: Wire) -> str:
        """The code for the type of the numbers on a wire."""


class Primitive(Box, ABC):
    """A box with a meaning. Its constructor is its shape rule.

    The attributes below are its traits, which the compiler and the prover read. A box that is not
    one definite function must state its `meaning`. Every other default is true of any box, so
    leaving that trait out costs speed or proving power, and never correctness.
    """

    # "linear" in its `operands` together, as a sum is, or in each alone, as a product is.
    linearity: ClassVar[Literal["none", "linear", "multilinear"]] = "none"
    # Whether each entry that it gives is one that it took, or with "pads" else a zero. Which one
    # depends on its fields alone, so `exact` works on arrays of any objects.
    movement: ClassVar[Literal["none", "selects", "pads"]] = "none"
    # Whether its `code` always gives a "view" of its one source, or always a "new" array.
    memory: ClassVar[Literal["unknown", "view", "new"]] = "unknown"
    meaning: Meaning = "definite"
    is_continuous: ClassVar[bool] = False  # on real wires, which a linear one is unasked

    @property
    def is_random(self) -> bool:
        return self.meaning == "random"

    @property
    def reached(self) -> Sequence[int]:
        """The ports that its reverse rule may send a change to."""
        return range(len(self.sources))

    @property
    def operands(self) -> range:
        """The ports that it computes with. Any others hold indices."""
        return range(len(self.sources))

    @property
    def takes_bits(self) -> bool:
        """Whether it has a meaning when its operands are over Z₂."""
        return self.linearity != "none"

    @property
    def multiplications(self) -> int:
        """The work that it does beyond reading and writing each entry once."""
        return 0

    @abstractmethod
    def exact(self, *args: Array) -> Sequence[Any]:
        """Its outputs, on object arrays of sympy expressions."""

    @abstractmethod
    def code(self, emit: Emitter, *args: str) -> Sequence[str]:
        """A NumPy expression for each output, given the names of the inputs."""

    @abstractmethod
    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        """The transposed Jacobian times `changes`, of which at least one is not None."""

    @abstractmethod
    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        """Its outputs for each row, where the `mapped` arguments have an extra first axis."""

    def notation(self, *args: sp.Expr) -> Sequence[sp.Expr]:
        """Its outputs as a reader would write them, with one symbol for a whole array."""
        if len(self.targets) == 1:
            return [call(self.name, *args)]
        return [call(f"{self.name}_{k + 1}", *args) for k in range(len(self.targets))]

    def __call__(self, *args: Tracer) -> Tracer:
        """Apply a primitive of one output."""
        (result,) = args[0].apply(self, args)
        return result


class OneOutput(Primitive):
    """A primitive with a single output, whose change is therefore never missing."""

    @abstractmethod
    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        """The reverse rule."""

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        (change,) = (change for change in changes if change is not None)
        return self.pull(change, results[0], *args)


class Nullary(OneOutput):
    """A primitive without sources."""

    def pull(self, change: Tracer, result: Tracer, *args: Tracer) -> Changes:
        return []

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> Sequence[Tracer]:
        raise AssertionError("a box without inputs is the same for every row")


def as_primitive(box: Box) -> Primitive:
    """A box of a flat, plain diagram."""
    if not isinstance(box, Primitive):
        raise KindError(f"{box} is not an operation of a plain diagram.")
    return box


def batch_size(args: Sequence[Tracer], mapped: Sequence[bool]) -> int:
    return args[list(mapped).index(True)].shape[0]


def all_mapped(args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
    """The arguments, with those that are the same for every row repeated."""
    rows = batch_size(args, mapped)
    return [
        arg if is_mapped else arg.broadcast_to((rows, *arg.shape))
        for arg, is_mapped in zip(args, mapped, strict=True)
    ]


def aligned(args: Sequence[Tracer], mapped: Sequence[bool], rank: int) -> list[Tracer]:
    """The arguments, so that rows of `rank` axes or fewer broadcast as single examples would."""
    return [
        arg.reshape(arg.shape[0], *[1] * (rank + 1 - arg.ndim), *arg.shape[1:])
        if is_mapped
        else arg
        for arg, is_mapped in zip(args, mapped, strict=True)
    ]


def reduce_lanes(combine: Callable[..., Any], array: Array, axes: Sequence[int]) -> Array:
    """``combine(*entries)`` for each lane of an object array along `axes`."""
    lanes = np.moveaxis(array, axes, range(-len(axes), 0))
    result = np.empty(lanes.shape[: array.ndim - len(axes)], dtype=object)
    for index in np.ndindex(result.shape):
        result[index] = combine(*lanes[(*index, ...)].flat)
    return result
