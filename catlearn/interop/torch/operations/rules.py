"""The table of rules for ATen operations, and what a rule is given.

A rule takes a `Call`, and then the operation's own arguments, with tracers for tensors. It returns
the first so many of the operation's results. It may decline, with `require`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from catlearn.data.arrays import Array
from catlearn.diagram.objects import Shape
from catlearn.interop.shared.rule_table import Function, RuleTable
from catlearn.primitives.noise import Law
from catlearn.primitives.ranges import declare_classes
from catlearn.primitives.tracer import Tracer


class Call(NamedTuple):
    """What a rule may know besides its arguments."""

    origin: str  # the operation that the module called, of which this may be a part
    shape: Shape  # of the first result
    is_whole: bool  # whether that result holds integers or booleans
    is_boolean: bool
    is_double: bool
    holds_booleans: Callable[[Tracer], bool]  # asked of an argument
    known: Callable[[Tracer], Array | None]  # the value of an argument, or None if it varies
    run: Callable[..., Array]  # the operation itself, on NumPy arrays
    block: Callable[..., AbstractContextManager[None]]  # gathers boxes in a block of that name
    noise: Callable[[Law, Any], Tracer]  # of a law and a rate, in the result's shape
    is_state: Callable[[Tracer], bool]  # whether an argument is a running statistic to update
    has_state: bool  # whether a batch norm in training takes its statistics across the batch

    def declare_positions(self, index: Tracer, length: int) -> Tracer:
        """Return `index`, declared to lie in ``range(length)`` unless it is a constant.

        This is for the operations in which PyTorch does not count negative indices from the end.
        """
        return declare_classes(index, length) if self.known(index) is None else index

    def convert_number(self, value: Any) -> Any:
        """Return a number as ATen stores it in the result. A tracer stays as it is."""
        if isinstance(value, Tracer) or not self.is_whole:
            return value
        return int(bool(value)) if self.is_boolean else int(value)


RULES = RuleTable()
# The operations that only move entries about. A run of them is drawn as one block.
MOVES: set[str] = set()


def rule(names: str, *, moves: bool = False) -> Callable[[Function], Function]:
    """Return a decorator that registers the rule of these operations, separated by spaces.

    `moves` says that they only move entries about.
    """
    if moves:
        MOVES.update(names.split())
    return RULES.register(*names.split())


def axes_of(x: Tracer, dim: int | Sequence[int] | None) -> tuple[int, ...]:
    """Return the axes that `dim` names. To ATen none means all, and a scalar has an axis 0."""
    return x.axes(None if dim == [] or not x.ndim else dim)
