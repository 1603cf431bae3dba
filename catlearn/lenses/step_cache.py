"""The one cache of training steps.

Compiled code is kept with the wiring that it was made from, so to reuse a step's wiring is to reuse
its code. The latest steps of a net are kept with the net's own wiring, and are freed with it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable

from catlearn.diagram.wiring import Wiring, memoised

MAX_STEPS_PER_NET = 8


def cached_step(net: Wiring, key: Hashable, build: Callable[[], Wiring]) -> Wiring:
    """Return the step of `net` that is kept under `key`, calling `build` if there is none.

    The key holds all that the step depends on besides the net. Of a user's function it holds the
    traced diagram, since the function may read a global that has changed.
    """
    steps = _steps_of(net)
    step = steps.pop(key, None)  # each use of the dict is atomic, since threads may share the net
    if step is None:
        step = build()
    steps[key] = step
    for stale in list(steps)[:-MAX_STEPS_PER_NET]:
        steps.pop(stale, None)
    return step


@memoised
def _steps_of(net: Wiring) -> dict[Hashable, Wiring]:
    """Return the steps kept for `net`, with the most recently used last."""
    return {}
