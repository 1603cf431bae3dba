"""The table of ATen operations that have a diagram, and what a rule is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, final

from catlearn.diagram.objects import Shape
from catlearn.primitives.base import Array
from catlearn.primitives.tracer import Tracer


@final
class Unsupported(Exception):
    """Options that a rule does not cover. The operation becomes an opaque box."""


class Call(NamedTuple):
    """What a rule may know besides its arguments."""

    shape: Shape  # of the first result
    is_whole: bool  # whether that result holds integers or booleans
    is_boolean: bool
    holds_booleans: Callable[[Tracer], bool]  # asked of an argument
    known: Callable[[Tracer], Array | None]  # the value of a constant argument
    run: Callable[..., Array]  # the operation itself, on NumPy arrays
    part: Callable[[str | None], None]  # puts what follows in a block of that name, or in none


# It takes a Call and then the operation's arguments, and gives the first so many results.
Rule = Callable[..., Tracer | Sequence[Tracer]]
R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}
# Those that only move entries about. A run of them is drawn as one block.
MOVES: set[str] = set()


def rule(names: str, *, moves: bool = False) -> Callable[[R], R]:
    def register(function: R) -> R:
        RULES.update(dict.fromkeys(names.split(), function))
        MOVES.update(names.split() if moves else ())
        return function

    return register


def require(condition: Any) -> None:
    if not condition:
        raise Unsupported


def axes_of(x: Tracer, dim: int | Sequence[int] | None) -> tuple[int, ...]:
    """To ATen no axes means all of them, and a scalar has an axis 0."""
    return x.axes(None if dim == [] or not x.ndim else dim)
