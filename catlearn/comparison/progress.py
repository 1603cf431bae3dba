"""A bar that says what a comparison is doing, once it turns out to be long."""

from __future__ import annotations

import time
from typing import Any, Self, final

from catlearn.training.progress import bar_delay, open_bar


@final
class Stages:
    """Shows the present stage and its steps, in a terminal or a notebook, and then goes away."""

    def __init__(self) -> None:
        self._due = time.monotonic() + bar_delay(None)
        self._bar: Any = None
        self._label, self._done = "", 0
        self._total: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def begin(self, label: str, total: int | None = None) -> None:
        """Start a stage of so many steps, if their number is known."""
        self._label, self._total, self._done = label, total, 0
        if self._bar is not None:
            self._bar.total = total
            self._bar.set_description_str(label, refresh=False)
            self._bar.reset()
        self.reach(0)

    def advance(self) -> None:
        self.reach(self._done + 1)

    def reach(self, done: int) -> None:
        """Count the steps up to this one as taken."""
        self._done = done
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif time.monotonic() >= self._due:
            self._bar = open_bar(self._label, total=self._total, initial=done, leave=False)
