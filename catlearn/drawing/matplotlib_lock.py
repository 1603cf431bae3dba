"""matplotlib is not thread safe, and its settings are the user's. All our use of it comes here."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def lock_matplotlib(settings: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Keep other pictures out, and apply `settings`, which matplotlib takes in no argument.

    None stands for the default. Only a setting that differs is touched, and only it is put back:
    `rc_context` would also undo whatever another thread had set meanwhile.
    """
    with _ONE_AT_A_TIME:
        import matplotlib

        now: Any = matplotlib.rcParams
        usual: Any = matplotlib.rcParamsDefault
        wanted = {key: usual[key] if x is None else x for key, x in (settings or {}).items()}
        theirs = {key: now[key] for key, value in wanted.items() if now[key] != value}
        try:
            now.update({key: wanted[key] for key in theirs})
            yield
        finally:
            now.update(theirs)
