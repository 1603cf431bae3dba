"""Tables of import rules, the way for a rule to decline, and two small helpers of both importers.

A *rule* is a function that builds the diagram of one operation of another library. An operation
whose rule declines, or that has none, becomes an *opaque box*: one that can be drawn and compared,
but not evaluated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, final

from catlearn.diagram.objects import Wire
from catlearn.primitives.integers import as_integer
from catlearn.primitives.tracer import Tracer

Function = TypeVar("Function", bound=Callable[..., Any])
T = TypeVar("T")


@final
class RuleTable(dict[str, Callable[..., Any]]):
    """A dict from the name of each operation of a library to its rule."""

    def register(self, *names: str) -> Callable[[Function], Function]:
        """Return a decorator that makes a function the rule of these operations."""

        def decorate(function: Function) -> Function:
            self.update(dict.fromkeys(names, function))
            return function

        return decorate


@final
class UnsupportedError(Exception):
    """A rule declines a valid use of its operation. The message names what catlearn lacks."""


def require(condition: Any, lacking: str) -> None:
    """Decline the operation unless `condition` holds. `lacking` names what is unsupported."""
    if not condition:
        raise UnsupportedError(lacking)


def cast_to(wire: Wire, x: Tracer) -> Tracer:
    """Return `x` as reals if `wire` is real, and as integers otherwise."""
    return x.as_real() if wire.kind == "real" else as_integer(x)


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """Return the vertices of a graph that can be reached from `starts`, these included."""
    found, pending = set(), list(starts)
    while pending:
        if (vertex := pending.pop()) not in found:
            found.add(vertex)
            pending += neighbours(vertex)
    return found
