"""What the importers have in common: a table of rules, and a way for a rule to decline."""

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
    """For each operation of a library, the function that builds its diagram."""

    def register(self, *names: str) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            self.update(dict.fromkeys(names, function))
            return function

        return decorate


@final
class UnsupportedError(Exception):
    """A valid use of an operation that becomes an opaque box. It names what catlearn lacks."""


def require(condition: Any, lacking: str) -> None:
    if not condition:
        raise UnsupportedError(lacking)


def cast_to(wire: Wire, x: Tracer) -> Tracer:
    """`x` on a wire of that kind."""
    return x.as_real() if wire.kind == "real" else as_integer(x)


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The vertices of a graph that a walk from `starts` finds."""
    found, pending = set(), list(starts)
    while pending:
        if (vertex := pending.pop()) not in found:
            found.add(vertex)
            pending += neighbours(vertex)
    return found
