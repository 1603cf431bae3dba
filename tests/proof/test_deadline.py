import contextlib
import gc
import signal
import sys
import threading
import time
import weakref

import pytest

from catlearn import _deadline
from catlearn._deadline import OutOfTimeError, run_within


def spin():
    while True:
        nap()


def nap():
    time.sleep(0.001)


@pytest.fixture(autouse=True, params=["timer", "tracing"])
def clock(request, monkeypatch):
    if request.param == "tracing":
        monkeypatch.setattr(_deadline, "_is_timer_free", lambda: False)


def spin_until_stopped(first):
    """Run `first` and then an endless loop under a time limit. True if the loop was stopped."""
    ended = []

    def work():
        try:
            first()
            spin()
        finally:
            ended.append(True)

    with pytest.raises(OutOfTimeError):
        run_within(0.1, work)
    return ended == [True]


def test_a_loop_that_calls_nothing_is_stopped():
    def count():
        k = 0
        while k >= 0:
            k += 1

    assert spin_until_stopped(count)


def test_work_that_swallows_the_interrupt_is_interrupted_again():
    def swallow():
        with contextlib.suppress(BaseException):
            spin()

    assert spin_until_stopped(swallow)


def in_a_destructor(action):
    class Mortal:
        def __del__(self):
            action()

    Mortal()


def in_a_weak_references_callback(action):
    referent = set()
    reference = weakref.ref(referent, lambda _: action())
    del referent
    assert reference() is None


def in_a_generators_cleanup(action):
    def generate():
        try:
            yield
        finally:
            action()

    next(generate())


def in_a_collectors_callback(action):
    thread = threading.current_thread()

    def callback(phase, info):
        if threading.current_thread() is thread:
            gc.callbacks.remove(callback)
            action()

    gc.callbacks.append(callback)
    gc.collect(0)


@pytest.fixture
def printed(monkeypatch):
    """The exceptions that Python would print as "Exception ignored in"."""
    kinds = []
    monkeypatch.setattr(sys, "unraisablehook", lambda dropped: kinds.append(dropped.exc_type))
    return kinds


@pytest.mark.parametrize(
    "place",
    [
        in_a_destructor,
        in_a_weak_references_callback,
        in_a_generators_cleanup,
        in_a_collectors_callback,
    ],
)
def test_an_interrupt_that_python_drops_is_sent_again_and_never_printed(place, printed):
    assert spin_until_stopped(lambda: place(spin))
    assert printed == []


def test_other_dropped_exceptions_are_still_printed(printed):
    assert spin_until_stopped(lambda: None)
    in_a_destructor(lambda: 1 / 0)
    assert printed == [ZeroDivisionError]


def process_state():
    hooks = sys.unraisablehook, sys.gettrace(), sys.getprofile(), threading.enumerate()
    return *hooks, signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)


def test_nothing_is_left_behind_and_no_thread_is_needed(monkeypatch):
    monkeypatch.delattr(threading.Thread, "start")
    before = process_state()
    assert spin_until_stopped(lambda: in_a_destructor(spin))
    assert run_within(10, lambda: 1) == 1
    assert process_state() == before


def test_a_users_own_alarm_goes_on():
    previous = signal.signal(signal.SIGALRM, handler := lambda *_: None)
    signal.alarm(1000)
    try:
        assert spin_until_stopped(lambda: None)
        assert signal.getsignal(signal.SIGALRM) is handler and signal.alarm(0) > 900
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


def test_each_of_two_nested_limits_stops_its_own_work():
    def inner():
        with pytest.raises(OutOfTimeError):
            run_within(0.05, spin)
        return "went on"

    def outer():
        with contextlib.suppress(OutOfTimeError):
            run_within(1000, spin)

    assert run_within(1000, inner) == "went on"
    with pytest.raises(OutOfTimeError):
        run_within(0.05, outer)


def test_an_exit_inside_the_work_reaches_the_caller():
    with pytest.raises(SystemExit):
        run_within(30, sys.exit)
