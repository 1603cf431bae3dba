"""Generated Python. No text of a user's is ever part of it: every name is made up here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, final

import numpy as np

from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring


@final
class Source:
    """What primitives write their code with, and the objects that the code refers to."""

    def __init__(self, compiler: Callable[[Wiring], object], real: str, integer: str) -> None:
        self._compiler = compiler
        self.namespace: dict[str, Any] = {"np": np}
        self.by_call: tuple[str, ...] = ()
        self._real, self._integer = real, integer
        self._numbers = count()
        self._bound: dict[int, str] = {}
        self._assignments: list[tuple[str, str]] = []

    def bind(self, value: object, hint: str) -> str:
        if id(value) not in self._bound:
            name = self._bound[id(value)] = f"{hint}_{len(self._bound)}"
            self.namespace[name] = value
        return self._bound[id(value)]

    def let(self, code: str) -> str:
        self._assignments.append((name := self.fresh(), code))
        return name

    def function(self, wiring: Wiring) -> str:
        return self.bind(self._compiler(wiring), "cell")

    def dtype(self, wire: Wire) -> str:
        return f"np.{self._integer if wire.is_whole else self._real}"

    def fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def assignments(self) -> list[tuple[str, str]]:
        """The name and code of each `let` since the last call."""
        made, self._assignments = self._assignments, []
        return made


def block(header: str, lines: Iterable[str]) -> list[str]:
    return [header, *("    " + line for line in list(lines) or ["pass"])]


def listed(codes: Sequence[str]) -> str:
    return f"[{', '.join(codes)}]"


def execute(lines: Iterable[str], namespace: dict[str, Any]) -> dict[str, Any]:
    """Run generated code, and return `namespace` with what it defined."""
    with np.errstate(all="ignore"):
        exec(compile("\n".join(lines), "<catlearn>", "exec"), namespace)
    return namespace
