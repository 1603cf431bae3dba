"""A progress bar that appears once a run turns out to be long."""

from __future__ import annotations

import importlib.util
import math
import sys
import threading
import time
from functools import cache
from typing import Any, Self, final

from catlearn.training.history import Losses
from catlearn.training.run import Position

PATIENCE = 1.0  # seconds


@final
class Progress:
    """A bar for so many `steps`.

    With `wanted` None it shows after `PATIENCE` seconds, and only in a terminal or a notebook.
    """

    def __init__(self, steps: int, wanted: bool | None) -> None:
        self._steps, self._done = steps, 0
        self._bar: Any = None
        self._due = time.monotonic() + bar_delay(wanted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: int, position: Position) -> None:
        """Count so many more `steps` as taken, which brought the run to `position`."""
        self._done += steps
        if time.monotonic() < self._due:
            return
        note = ""
        if position.epochs:
            note = f"epoch {position.epochs:,}, {Losses(position.losses[-1:])._describe_trend()}"
        if self._bar is None:
            self._bar = open_bar("training", total=self._steps, initial=self._done, postfix=note)
        else:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(steps)


def bar_delay(wanted: bool | None) -> float:
    """Return the seconds to wait before the bar shows."""
    if wanted:
        return 0
    if wanted is None and (_in_notebook() or _in_terminal()):
        return PATIENCE
    return math.inf


def open_bar(label: str, **options: Any) -> Any:
    """Return a tqdm bar: a widget in a notebook that has them, and otherwise text."""
    options.update(desc=label, miniters=1, unit=" steps", unit_scale=True)
    if _in_notebook() and importlib.util.find_spec("ipywidgets"):
        from tqdm.notebook import tqdm_notebook

        return _without_side_effects(tqdm_notebook)(**options)
    from tqdm import tqdm

    # A notebook paints standard error red, as if something had gone wrong.
    return _without_side_effects(tqdm)(file=sys.stdout if _in_notebook() else sys.stderr, **options)


@cache
def _without_side_effects(bar: type) -> Any:
    """Return a subclass of a tqdm class that leaves the process as it finds it.

    tqdm would leave a thread running, and its lock would fix multiprocessing's start method.
    """
    own: Any = type(bar.__name__, (bar,), {"monitor_interval": 0})
    own.set_lock(threading.RLock())
    return own


def _in_terminal() -> bool:
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
