"""A time limit on work in the caller's own thread. Nothing of it outlasts the call.

The clock is read on a timer signal, which costs nothing. Where that is not to be had (off the main
thread, on Windows, in a browser) a trace function reads it, which makes the work slower.
"""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from dis import opname
from itertools import count
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, TypeVar

T = TypeVar("T")

_TICK = 0.02  # seconds between timer signals
_EVENTS_PER_LOOK = 32  # the trace function reads the clock once in this many events
_GRACE = 0.1  # seconds for interrupted work to clean up, before it is interrupted again


class OutOfTimeError(Exception):
    """The work did not finish within its limit."""


class _Interrupt(BaseException):
    """Stops the work. It is no Exception, so no ``except Exception`` in sympy swallows it."""


@dataclass(eq=False)
class _Deadline:
    """One limit in force. `undo` holds what to restore when its `run_within` ends."""

    end: float
    undo: ExitStack
    has_passed: bool = False


_deadlines: ContextVar[tuple[_Deadline, ...]] = ContextVar("deadlines", default=())


def run_within(seconds: float, work: Callable[[], T]) -> T:
    """Return ``work()``, or raise OutOfTimeError after `seconds`. Limits may be nested.

    >>> run_within(10, lambda: 6 * 7)
    42
    """
    outer = _deadlines.get()
    with ExitStack() as undo:
        if not outer:
            _watch_the_clock(undo)
        deadline = _Deadline(time.monotonic() + seconds, undo)
        try:
            try:
                _deadlines.set((*outer, deadline))
                return work()
            finally:
                _deadlines.set(outer)
        except _Interrupt as interrupt:
            _deadlines.set(outer)  # it may have landed in the line above
            if interrupt.args[0] is not deadline:
                raise
    raise OutOfTimeError


def _watch_the_clock(undo: ExitStack) -> None:
    """Start the timer signal, or else the trace function, and have `undo` stop it."""
    if _is_timer_free():
        undo.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, _on_timer))
        undo.callback(signal.setitimer, signal.ITIMER_REAL, 0)
        signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    else:
        undo.callback(sys.settrace, sys.gettrace())
        sys.settrace(_trace_function(undo))


def _is_timer_free() -> bool:
    """Whether this thread can have the timer signal, and nobody else is using it."""
    return (
        sys.platform not in ("win32", "emscripten", "wasi")
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
        and not any(signal.getitimer(signal.ITIMER_REAL))
    )


def _on_timer(*_: Any) -> None:
    if (deadline := _take_overdue()) is not None:
        raise _Interrupt(deadline)


def _trace_function(undo: ExitStack) -> Callable[..., Any]:
    """Return a function for `sys.settrace` that interrupts the work when a deadline passes."""
    events = count()
    has_loop: dict[int, bool] = {}  # by the identity of a function's code

    def on_event(frame: FrameType, event: str, _: Any) -> Any:
        if not next(events) % _EVENTS_PER_LOOK and (deadline := _take_overdue()) is not None:
            # Python removes a trace function that raises, and the work might swallow the interrupt.
            if sys.getprofile() is None:
                undo.callback(sys.setprofile, None)
                sys.setprofile(trace_again)
            raise _Interrupt(deadline)
        if event == "call":
            if (key := id(frame.f_code)) not in has_loop:
                has_loop[key] = _may_loop_for_long(frame.f_code)
            if not has_loop[key]:
                return None
        return on_event

    def trace_again(*_: Any) -> None:
        if _deadlines.get():
            sys.settrace(on_event)

    return on_event


def _may_loop_for_long(code: CodeType) -> bool:
    """Whether to trace each line too. sympy has long loops that call nothing."""
    is_ours = code.co_filename.startswith(str(Path(__file__).parent))
    return not is_ours and any("JUMP_BACKWARD" in opname[op] for op in code.co_code[::2])


def _take_overdue() -> _Deadline | None:
    """Return the outermost deadline that has passed, if any, and put off its next interrupt."""
    now = time.monotonic()
    for deadline in _deadlines.get():
        if now > deadline.end:
            deadline.end = now + _GRACE
            if not deadline.has_passed:
                deadline.has_passed = True
                _hide_dropped_interrupts(deadline.undo)
            return deadline
    return None


def _hide_dropped_interrupts(undo: ExitStack) -> None:
    """Stop Python from printing an interrupt that it drops in a finaliser. It is sent again."""
    report = sys.unraisablehook

    def hook(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is not _Interrupt:
            report(dropped)

    def restore() -> None:
        if sys.unraisablehook is hook:
            sys.unraisablehook = report

    undo.callback(restore)
    sys.unraisablehook = hook
