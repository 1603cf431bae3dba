"""The table of ATen operations that have a diagram, and what a rule is given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from catlearn.diagram.objects import Shape
from catlearn.interop.importing import Function, RuleTable
from catlearn.primitives.base import Array
from catlearn.primitives.tracer import Tracer


class Call(NamedTuple):
    """What a rule may know besides its arguments."""

    shape: Shape  # of the first result
    is_whole: bool  # whether that result holds integers or booleans
    is_boolean: bool
    holds_booleans: Callable[[Tracer], bool]  # asked of an argument
    known: Callable[[Tracer], Array | None]  # the value of a constant argument
    run: Callable[..., Array]  # the operation itself, on NumPy arrays
    block: Callable[[str], AbstractContextManager[None]]  # gathers boxes in a block of that name


# A rule takes a Call and then the operation's arguments, and gives the first so many results.
RULES = RuleTable()
# Those that only move entries about. A run of them is drawn as one block.
MOVES: set[str] = set()


def rule(names: str, *, moves: bool = False) -> Callable[[Function], Function]:
    if moves:
        MOVES.update(names.split())
    return RULES.register(*names.split())


def axes_of(x: Tracer, dim: int | Sequence[int] | None) -> tuple[int, ...]:
    """To ATen no axes means all of them, and a scalar has an axis 0."""
    return x.axes(None if dim == [] or not x.ndim else dim)
