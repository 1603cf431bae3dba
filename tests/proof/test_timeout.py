"""sympy is made to hang for ever, so these tests end only if the limit holds."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sympy as sp

from catlearn import Para, prove
from catlearn._deadline import OutOfTimeError, run_within

x = sp.Symbol("x", real=True)


def lens_whose_derivative_waits_for(wait):
    class stubborn(sp.Function):
        def fdiff(self, argindex=1):
            wait()
            return sp.S.One

    return Para.from_sympy("stubborn", stubborn(x), inputs=[x]).reverse()


@pytest.mark.parametrize("off_main_thread", [False, True])
def test_a_loop_in_sympy_is_stopped(off_main_thread):
    entered, stopped = threading.Event(), threading.Event()

    def spin():
        try:
            entered.set()
            while True:
                sp.Integer(1) + x
        finally:
            stopped.set()

    lens = lens_whose_derivative_waits_for(spin)
    for timeout in (0.5, 10):  # a busy machine may not reach the loop in the first
        if off_main_thread:
            with ThreadPoolExecutor(1) as pool:
                verdict = pool.submit(prove, lens, lens, timeout=timeout).result()
        else:
            verdict = prove(lens, lens, timeout=timeout)
        assert verdict.status == "unknown"
        assert f"time limit of {timeout} s" in verdict.steps[-1]
        if entered.is_set():
            break
    assert stopped.wait(30)


def test_work_that_is_blocked_is_stopped():
    release = threading.Event()
    lens = lens_whose_derivative_waits_for(release.wait)
    assert prove(lens, lens, timeout=0.2).status == "unknown"
    release.set()


def test_failures_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_within(10, lambda: 1 / 0)
    release = threading.Event()
    with pytest.raises(OutOfTimeError):
        run_within(0.01, release.wait)
    release.set()
