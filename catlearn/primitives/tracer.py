"""The tracer: an array of unknown entries, which records what is done to it as boxes.

Primitives are written with tracers, and a tracer's arithmetic with primitives. So this module
declares those methods, and `array_api`, which lies above the primitives, defines them.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, final

import sympy as sp

from catlearn._pickles import keep_former_names
from catlearn.diagram.boxes import Box
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Shape, Wire, require_concrete
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, MissingAttributeError, read_whole_number

Function = TypeVar("Function", bound=Callable[..., Any])
Axes = int | Sequence[int] | None

# By name, those of NumPy's functions that take tracers. Each is also a method.
NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {}

USE_OPS = (
    "A traced wire has no value yet, so the functions of math and sympy cannot take it. Use those "
    "of catlearn.ops: ops.exp(x), ops.log(x), ops.sqrt(x), ..."
)


@final
class Tracer:
    """A wire of a diagram under construction. It behaves as a NumPy array of unknown entries."""

    __slots__ = ("builder", "is_boolean", "wire")
    __hash__ = None  # type: ignore[assignment]

    if TYPE_CHECKING:

        def _defined_above(self, *args: Any, **options: Any) -> Tracer: ...
        def apply(self, box: Box, args: Iterable[Tracer]) -> list[Tracer]: ...
        @property
        def T(self) -> Tracer: ...

        constant = zeros_like = as_real = combine = formula = __getitem__ = _defined_above
        reshape = flatten = ravel = transpose = broadcast_to = sum_to = _defined_above
        reduce = sum = max = min = mean = abs = exp = log = sqrt = tanh = _defined_above
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _defined_above
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _defined_above
        __pow__ = __rpow__ = __matmul__ = __rmatmul__ = __neg__ = __abs__ = _defined_above
        __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = __invert__ = _defined_above
        __lshift__ = __rshift__ = _defined_above
        __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _defined_above  # type: ignore[assignment]

    def __init__(self, builder: Builder, wire: int, *, is_boolean: bool = False) -> None:
        self.is_boolean = is_boolean  # to NumPy, as a comparison is. Its wire holds 0s and 1s
        self.builder = builder
        self.wire = wire

    @property
    def type(self) -> Wire:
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
        """The axes meant, counted from 0 and in order."""
        if axis is None:
            return tuple(range(self.ndim))
        return tuple(sorted(map(self.axis, unpack_numbers((axis,)))))

    def axis(self, axis: int, extra: int = 0) -> int:
        rank = self.ndim + extra
        if not -rank <= read_whole_number(axis, "An axis", -(2**31)) < rank:
            raise InputError(f"There is no axis {axis} in {self.type}, which has {self.ndim}.")
        return axis % rank

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return checked_call(function.__name__, traceable(function.__name__), *args, **options)

    if not TYPE_CHECKING:  # so that a type checker still reports a misspelt method

        def __getattr__(self, name: str) -> Any:
            return partial(checked_call, name, traceable(name), self)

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


def method(function: Function) -> Function:
    """Make `function` a method of tracers."""

    @wraps(function)
    def checked(*args: Any, **options: Any) -> Any:
        return checked_call(function.__name__, function, *args, **options)

    setattr(Tracer, function.__name__, checked)
    return function


def numpy_function(function: Function) -> Function:
    """Have NumPy's function of the same name call this one on tracers."""
    NUMPY_FUNCTIONS[function.__name__] = function
    return function


def traceable(name: str) -> Callable[..., Any]:
    if name not in NUMPY_FUNCTIONS:
        raise MissingAttributeError(f"{name} cannot be traced. See catlearn.ops for what can.")
    return NUMPY_FUNCTIONS[name]


def checked_call(name: str, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call our version of one of NumPy's functions, which may take fewer arguments."""
    try:
        return function(*args, **options)
    except TypeError:
        try:
            inspect.signature(function).bind(*args, **options)
        except TypeError as error:
            raise KindError(f"numpy.{name} cannot be traced so: {error}.") from None
        raise


def tracers(builder: Builder, wires: Iterable[int]) -> list[Tracer]:
    return [Tracer(builder, wire) for wire in wires]


def wires_in(builder: Builder, values: Iterable[Tracer]) -> list[int]:
    wires = []
    for value in values:
        if value.builder is not builder:
            raise InputError(
                "A traced value from one function was used in another. Pass it as an argument."
            )
        wires.append(value.wire)
    return wires


def inline(builder: Builder, wiring: Wiring, args: Iterable[Tracer]) -> list[Tracer]:
    """Apply a whole diagram to its parameters and inputs."""
    return tracers(builder, builder.inline(wiring, wires_in(builder, args)))


def finish(builder: Builder, outputs: Iterable[Tracer]) -> Wiring:
    return builder.finish(wires_in(builder, outputs))


def first_tracer(value: Any) -> Tracer | None:
    """A tracer, looking inside lists and tuples."""
    if isinstance(value, list | tuple):
        return next((found for found in map(first_tracer, value) if found is not None), None)
    return value if isinstance(value, Tracer) else None


def unpack_numbers(arguments: tuple[Any, ...]) -> Sequence[Any]:
    """The numbers of ``f(2, 3)`` or of ``f((2, 3))``."""
    if len(arguments) == 1 and isinstance(arguments[0], list | tuple | range):
        return arguments[0]
    return arguments


keep_former_names(__name__)
