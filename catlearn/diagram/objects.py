"""Objects: lists of wires, with ``@`` as their monoidal product.

>>> x = R(3) @ R() @ Ty("A")
>>> len(x), x[0], x[1:]
(3, R(3), R() @ Ty('A'))
>>> x @ Ty() == x and R() ** 2 == R() @ R()
True
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple, final

from catlearn._pickles import picklable
from catlearn.diagram.dims import Length, as_length, is_fixed, normalise_length
from catlearn.errors import (
    InputError,
    KindError,
    LimitError,
    PositionError,
    pluralise,
    read_text,
    read_whole_number,
    short_repr,
)

MAX_WIRES = 5_000_000

Shape = tuple[Length, ...]


@picklable
class Wire(NamedTuple):
    """The type of one wire. An abstract wire has a name and, as far as anyone knows, no shape.

    A wire of a lens carries values forward and changes back, unless its `flow` names one way.
    Only `Free` has wires that are dual.
    """

    kind: Literal["real", "integer", "bit", "abstract"]
    shape: Shape = ()
    name: str = ""
    flow: Literal["both", "forward", "backward"] = "both"
    is_dual: bool = False

    @property
    def dual(self) -> Wire:
        """The same wire, running the other way."""
        return self._replace(is_dual=not self.is_dual)

    @property
    def base(self) -> Wire:
        """Of this wire and its dual, the one that is not dual."""
        return self.dual if self.is_dual else self

    @property
    def size(self) -> Length:
        """The number of entries in the array that the wire carries."""
        return normalise_length(math.prod(self.shape))

    @property
    def is_whole(self) -> bool:
        """Whether its entries are held as integers."""
        return self.kind in ("integer", "bit")

    @property
    def plain(self) -> Wire:
        """The same type without a direction: that of the values on the wire."""
        return self if self.flow == "both" else self._replace(flow="both")

    def with_shape(self, shape: Iterable[Length]) -> Wire:
        return self._replace(
            shape=tuple([n if type(n) is int else normalise_length(n) for n in shape])
        )

    def __repr__(self) -> str:
        if self.is_dual:
            return f"{self.dual}.dual"
        if self.flow != "both":
            return f"{self.flow}({self.plain})"
        if self.kind == "abstract":
            return f"Ty({self.name!r})"
        return f"{_LETTERS[self.kind]}({', '.join(map(str, self.shape))})"


_LETTERS = {"real": "R", "integer": "Z", "bit": "Z2"}

Wires = tuple[Wire, ...]
SCALAR = Wire("real")


@picklable
@final
class Ty:
    """An object: a list of wires. ``Ty("A")`` is one abstract wire, and ``Ty()`` is the unit.

    ``x @ y`` puts two objects side by side, and ``x ** n`` repeats one. `len`, indexing, slicing
    and iteration go by wires. For a wire that carries numbers, use `R`, `Z` or `Z2`.

    Args:
        *names: The name of each abstract wire. Such a wire has no shape.

    Raises:
        KindError: A name is not text.
        InputError: A name is empty.

    >>> Ty("A", "B") == Ty("A") @ Ty("B")
    True
    """

    __slots__ = ("_content", "_length", "_right")
    # The wires, or the left factor of a product that nobody has looked inside yet.
    _content: Wires | Ty
    _right: Ty | None
    _length: int

    def __init__(self, *names: str) -> None:
        what = "The name of an abstract wire (for a vector, write R(n))"
        self._content = tuple(Wire("abstract", (), read_text(name, what)) for name in names)
        self._length = len(names)
        self._right = None

    def __matmul__(self, other: Ty) -> Ty:
        if not isinstance(other, Ty):
            if hasattr(type(other), "_wiring"):  # a morphism, whose __rmatmul__ takes over
                return NotImplemented
            raise KindError(
                f"An object goes beside an object or a morphism, not {short_repr(other)}."
            )
        if not other._length:
            return self
        if not self._length:
            return other
        product = object.__new__(Ty)
        product._content = self
        product._right = other
        product._length = self._length + other._length
        if product._length > MAX_WIRES:
            raise too_wide_error(product._length)
        return product

    def __pow__(self, count: int) -> Ty:
        count = read_whole_number(count, "The power of an object")
        if max(self._length, 1) * count > MAX_WIRES:
            raise too_wide_error(self._length * count)
        return ty_of(wires_of(self) * count)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, position: int | slice) -> Ty:
        try:
            taken = wires_of(self)[position]
        except IndexError:
            raise PositionError(
                f"There is no wire {position} in {self}, which has {pluralise(len(self), 'wire')}."
            ) from None
        except TypeError:
            raise KindError(
                f"Wires are taken by position, not by {short_repr(position)}."
            ) from None
        return ty_of([taken] if isinstance(taken, Wire) else taken)

    def __iter__(self) -> Iterator[Ty]:
        return (ty_of([wire]) for wire in wires_of(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ty):
            return NotImplemented
        return self is other or wires_of(self) == wires_of(other)

    def __hash__(self) -> int:
        return hash(wires_of(self))

    def __getstate__(self) -> tuple[None, dict[str, object]]:
        return None, {"_content": wires_of(self), "_length": self._length, "_right": None}

    def __repr__(self) -> str:
        return format_wires(wires_of(self))

    @property
    def dual(self) -> Ty:
        """The dual object, which `Free.cup` and `Free.cap` pair with this one. Only `Free` has it.

        >>> Ty("X", "Y").dual
        Ty('Y').dual @ Ty('X').dual
        """
        return ty_of(wire.dual for wire in reversed(wires_of(self)))

    @property
    def shape(self) -> Shape:
        """The shape of the array on an object of one concrete wire.

        Raises:
            InputError: The object has no wire, several, or an abstract one.
        """
        if len(self) != 1 or wires_of(self)[0].kind == "abstract":
            raise InputError(f"Only one concrete wire has a shape, and this object is {self}.")
        return wires_of(self)[0].shape


UNIT = Ty()


def R(*shape: Length) -> Ty:
    """Return one wire that carries a real scalar ``R()``, vector ``R(3)``, matrix ``R(3, 4)``, ...

    Args:
        *shape: The length of each axis: a whole number, or a polynomial in `dims`.

    Returns:
        An object of one wire.

    Raises:
        KindError: A length is neither a whole number nor a sympy expression.
        InputError: A length is negative, or an expression that is no polynomial in dims.

    >>> R(3, 4).shape, len(R(3) @ R())
    ((3, 4), 2)
    """
    return ty_of([Wire("real", _read_shape(shape))])


def Z(*shape: Length) -> Ty:
    """Return one wire that carries integers, and no gradient.

    Args:
        *shape: The length of each axis: a whole number, or a polynomial in `dims`.

    Returns:
        An object of one wire.

    Raises:
        KindError: A length is neither a whole number nor a sympy expression.
        InputError: A length is negative, or an expression that is no polynomial in dims.
    """
    return ty_of([Wire("integer", _read_shape(shape))])


def Z2(*shape: Length) -> Ty:
    """Return one wire that carries bits. Sums and products are those of the field Z₂: XOR and AND.

    Args:
        *shape: The length of each axis: a whole number, or a polynomial in `dims`.

    Returns:
        An object of one wire.

    Raises:
        KindError: A length is neither a whole number nor a sympy expression.
        InputError: A length is negative, or an expression that is no polynomial in dims.
    """
    return ty_of([Wire("bit", _read_shape(shape))])


def forward(x: Ty) -> Ty:
    """Return the object (x, 1) of lenses: `x` goes forward, and nothing comes back.

    Args:
        x: An object without one-way wires.

    Returns:
        `x` with every wire one-way. Only `Lens` and `ParaLens` take such an object.

    Raises:
        KindError: `x` is not an object.
        InputError: `x` has a one-way wire already.
    """
    return ty_of(w._replace(flow="forward") for w in read_wires(x, "The argument of forward"))


def backward(x: Ty) -> Ty:
    """Return the object (1, x) of lenses: nothing goes forward, and `x` comes back.

    Args:
        x: An object without one-way wires.

    Returns:
        `x` with every wire one-way. Only `Lens` and `ParaLens` take such an object.

    Raises:
        KindError: `x` is not an object.
        InputError: `x` has a one-way wire already.
    """
    return ty_of(w._replace(flow="backward") for w in read_wires(x, "The argument of backward"))


def pair(ahead: Ty, behind: Ty) -> Ty:
    """Return the object (A, A′) of lenses, where `ahead` goes forward and `behind` comes back.

    Args:
        ahead: The object A, of the values that go forward.
        behind: The object A′, of the changes that come back.

    Returns:
        The wires of both, paired by position. Two of one type become a single two-way wire.

    Raises:
        KindError: An argument is not an object.
        InputError: An argument has a one-way wire.

    >>> pair(R(3) @ Z(), R(3)), pair(R(2), R())
    (R(3) @ forward(Z()), forward(R(2)) @ backward(R()))
    """
    wires: list[Wire] = []
    for there, back in zip_longest(wires_of(forward(ahead)), wires_of(backward(behind))):
        if there and back and there.plain == back.plain:
            wires.append(there.plain)
        else:
            wires += (wire for wire in (there, back) if wire is not None)
    return ty_of(wires)


def forward_types(wires: Iterable[Wire]) -> Wires:
    """Return the types that travel forward along `wires`."""
    return tuple(wire.plain for wire in wires if wire.flow != "backward")


def backward_types(wires: Iterable[Wire]) -> Wires:
    """Return the types that travel back along `wires`."""
    return tuple(wire.plain for wire in wires if wire.flow != "forward")


def ty_of(wires: Iterable[Wire]) -> Ty:
    ty = object.__new__(Ty)
    ty._content = tuple(wires)
    ty._length = len(ty._content)
    ty._right = None
    return ty


def wires_of(ty: Ty) -> Wires:
    """Return the wires of an object. A product is flattened on first use, and stays so."""
    if isinstance(ty._content, tuple):
        return ty._content
    wires: list[Wire] = []
    pending = [ty]
    while pending:
        factor = pending.pop()
        # Read in this order, so that another thread may join the same object meanwhile.
        right, content = factor._right, factor._content
        if isinstance(content, tuple):
            wires += content
        elif right is not None:
            pending += right, content
    ty._content = joined = tuple(wires)
    ty._right = None
    return joined


def read_wires(value: object, what: str, *, one_way: bool = False, duals: bool = False) -> Wires:
    """Return the wires of an object that a user passed as `what`, or refuse it.

    One-way wires are refused too, unless `one_way` allows them, as it does for lenses. So
    are dual wires, unless `duals` allows them.
    """
    if not isinstance(value, Ty):
        raise KindError(
            f'{what} must be an object such as R(), R(3) @ R(2) or Ty("A"), not '
            f"{short_repr(value)}."
        )
    wires = wires_of(value)
    if not one_way and any(wire.flow != "both" for wire in wires):
        raise InputError(
            f"{what} must not have one-way wires, and {value} does. They belong to Lens and "
            "ParaLens only."
        )
    if not duals and any(wire.is_dual for wire in wires):
        raise InputError(
            f"{what} must not have dual wires, and {value} does. They belong to Free only."
        )
    return wires


def require_concrete(wire: Wire, operation: str) -> Wire:
    """Return `wire`, or refuse it if it is abstract, since `operation` needs a shape."""
    if wire.kind == "abstract":
        raise InputError(
            f"{operation} needs a shape, and {wire} is abstract. Use a wire such as R(3)."
        )
    return wire


def unfixed_dims_error(dims: Iterable[object], work: str) -> InputError:
    """Return the error that says that `work` needs values for these dims."""
    names = sorted(map(str, dims))
    example = ", ".join(f"{name}=4" for name in names)
    return InputError(
        f"{work} needs fixed sizes, and {' and '.join(names)} {'is' if len(names) == 1 else 'are'} "
        f"not fixed. Use f.at({example}), with the sizes that you want."
    )


def check_fixed(wires: Iterable[Wire], work: str = "Computing") -> None:
    """Refuse wires whose shapes have dims. The message says that `work` needs fixed sizes."""
    lengths = (length for wire in wires for length in wire.shape if not is_fixed(length))
    if dims := {dim for length in lengths for dim in length.free_symbols}:
        raise unfixed_dims_error(dims, work)


def format_wires(wires: Sequence[Wire], most: int = 8) -> str:
    """Return the wires as one would type them, with the middle left out of a long list."""
    runs = []
    for wire, run in groupby(wires):
        count = len(list(run))
        runs += [f"{wire} ** {count}"] if count > 2 else [repr(wire)] * count
    if len(runs) > most:
        runs = [*runs[: most - 2], "…", runs[-1]]
    return " @ ".join(runs) or "Ty()"


def _read_shape(shape: Shape) -> Shape:
    what = "Each dimension of a wire, as in R(3, 4),"
    return tuple(as_length(length, what) for length in shape)


def too_wide_error(length: int) -> LimitError:
    return LimitError(
        f"An object has at most {MAX_WIRES:,} wires, not {length:,}. Put many numbers on one "
        "wire, as R(n) does."
    )
