"""A step is built once for equal requests, and only a few are kept."""

import gc
import weakref

import pytest

from catlearn import L, losses, nn, optim, train
from catlearn.compile import backends
from catlearn.diagram.wiring import Wiring
from catlearn.lenses.step_cache import MAX_STEPS_PER_NET, cached_step
from tests.model.models import XS, YS, Line

NET = nn.dense(1, 1)
LEARNER = L(0.01)(NET)
WAYS = {
    "learner": lambda: train(LEARNER, XS, YS, batch_size=2, validation=(XS, YS)),
    "optimiser": lambda: train(NET, XS, YS, loss=losses.quadratic, optimizer=optim.adam(0.01)),
    "model": lambda: Line.train(XS, YS, (0, 0), 1, 2),
}


@pytest.mark.parametrize("run", WAYS.values(), ids=WAYS)
def test_a_second_run_compiles_nothing(run, monkeypatch):
    first = run()
    monkeypatch.setattr(backends, "NumPyLoop", None)
    assert run().source == first.source


def test_the_least_recently_used_step_is_freed():
    net = nn.dense(1, 2)._wiring

    def step(key):
        return cached_step(net, key, lambda: Wiring.of_permutation((), ()))

    steps = [weakref.ref(step(key)) for key in range(MAX_STEPS_PER_NET)]
    assert step(0) is steps[0]()
    step("one more")
    gc.collect()
    assert [key for key, each in enumerate(steps) if each() is None] == [1]
