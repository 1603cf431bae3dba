"""The tracer: a stand-in for an array, which records what is done to it as boxes of a diagram.

To trace a Python function is to call it on tracers. Most methods of `Tracer` are only declared
here. `tracer_methods.py` lists them, attaches them to the class, and explains why.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, final

import sympy as sp

from catlearn._pickles import keep_former_names
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, read_whole_number

# One axis, several, or None for all of them. A negative axis counts from the last.
Axes = int | Sequence[int] | None

USE_OPS = (
    "A traced wire has no value yet, so the functions of math and sympy cannot take it. Use those "
    "of catlearn.ops: ops.exp(x), ops.log(x), ops.sqrt(x), ..."
)


@final
class Tracer:
    """A wire of a diagram under construction. It behaves as a NumPy array of unknown entries.

    Attributes:
        builder: The builder of the diagram.
        wire: The number of the wire in that builder.
        is_boolean: Whether NumPy would hold this value as booleans, as it does a comparison. There
            are no boolean wires, so the wire itself holds 0s and 1s.
    """

    __slots__ = ("builder", "is_boolean", "wire")
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:  # declarations of what `tracer_methods.py` attaches

        def _attached(self, *args: Any, **options: Any) -> Tracer: ...
        def apply(self, box: Box, args: Iterable[Tracer]) -> list[Tracer]: ...
        @property
        def T(self) -> Tracer: ...

        constant = zeros_like = as_real = combine = formula = __getitem__ = _attached
        reshape = flatten = ravel = transpose = broadcast_to = sum_to = _attached
        reduce = sum = max = min = mean = abs = exp = log = sqrt = tanh = _attached
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _attached
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _attached
        __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __neg__ = __abs__ = _attached
        __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __invert__ = _attached
        __lshift__ = __rshift__ = _attached
        __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _attached  # type: ignore[assignment]

    def __init__(self, builder: Builder, wire: int, *, is_boolean: bool = False) -> None:
        self.is_boolean = is_boolean
        self.builder = builder
        self.wire = wire

    @property
    def type(self) -> Wire:
        """The type of the wire: its kind of number, and its shape."""
        return self.builder.types[self.wire]

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.type.size

    def __pos__(self) -> Tracer:
        return self

    def __len__(self) -> int:
        if not require_concrete(self.type, "len").shape:
            raise KindError("A scalar wire has no length and cannot be unpacked.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tracer]:
        return map(self.__getitem__, range(len(self)))

    def axes(self, axis: Axes) -> tuple[int, ...]:
        """Return the given axes counted from 0, in increasing order. None stands for all."""
        if axis is None:
            return tuple(range(self.ndim))
        return tuple(sorted(map(self.axis, as_sequence(axis))))

    def axis(self, axis: int, extra: int = 0) -> int:
        """Check an axis and return it counted from 0, in an array with `extra` more axes."""
        rank = self.ndim + extra
        if not -rank <= read_whole_number(axis, "An axis", -(2**31)) < rank:
            raise InputError(f"There is no axis {axis} in {self.type}, which has {self.ndim}.")
        return axis % rank

    # The methods below refuse what needs a value, and say what to write instead.

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise KindError(
            "A traced wire cannot become a NumPy array or index one. Use ops.stack([...]) to "
            "build an array, and ops.take(array, index) to look something up."
        )

    def __bool__(self) -> NoReturn:
        raise KindError(
            "A traced wire has no value yet, so `if`, `while`, `and`, `or`, max() and min() cannot "
            "test it. Use ops.where(x > 0, a, b), ops.maximum or ops.minimum."
        )

    def __float__(self) -> NoReturn:
        raise KindError(USE_OPS)

    __int__ = __float__

    def _sympy_(self) -> NoReturn:
        # sympy answers this error with NotImplemented, and `symbol * x` then comes back to us.
        raise sp.SympifyError(USE_OPS)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise KindError(
            "A traced wire cannot be changed in place. Build a new value with ops.where, "
            "ops.stack or ops.concatenate."
        )

    def __repr__(self) -> str:
        return f"<traced {self.type}>"


def tracers(builder: Builder, wires: Iterable[int]) -> list[Tracer]:
    """Return a tracer for each of the numbered wires of `builder`."""
    return [Tracer(builder, wire) for wire in wires]


def wires_in(builder: Builder, values: Iterable[Tracer]) -> list[int]:
    """Return the wire number of each tracer, after checking that it belongs to `builder`."""
    wires = []
    for value in values:
        if value.builder is not builder:
            raise InputError(
                "A traced value from one function was used in another. Pass it as an argument."
            )
        wires.append(value.wire)
    return wires


def inline(builder: Builder, wiring: Wiring, args: Iterable[Tracer]) -> list[Tracer]:
    """Add all the boxes of `wiring` to `builder`. `args` are its parameters, then its inputs."""
    return tracers(builder, builder.inline(wiring, wires_in(builder, args)))


def finish(builder: Builder, outputs: Iterable[Tracer]) -> Wiring:
    """Return the diagram that `builder` has recorded, with these outputs."""
    return builder.finish(wires_in(builder, outputs))


def first_tracer(value: Any) -> Tracer | None:
    """Return the first tracer in `value`, looking inside lists and tuples, or None."""
    if isinstance(value, Tracer):
        return value
    if isinstance(value, list | tuple):
        for item in value:
            if (tracer := first_tracer(item)) is not None:
                return tracer
    return None


def as_sequence(numbers: Any) -> Sequence[Any]:
    """Return a list, tuple or range as it is, and anything else as a sequence of one."""
    return numbers if isinstance(numbers, list | tuple | range) else (numbers,)


keep_former_names(__name__)
