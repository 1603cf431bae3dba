"""In a browser a long run returns by itself, and resuming it gives the whole run."""

import re
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from catlearn import InterruptedWarning, L, nn, train
from catlearn.model import Model
from catlearn.training import batch_runner, engine

learner = L(0.01)(nn.dense(2, 3, "tanh") >> nn.dense(3, 1))
xs = np.random.default_rng(0).normal(size=(11, 2))
ys = xs.sum(1)


@pytest.fixture
def run_on(monkeypatch):
    """Sets the platform. Chunks are small, and each look at the clock takes 8 seconds."""

    def choose(platform):
        monkeypatch.setattr(engine, "sys", SimpleNamespace(platform=platform))
        monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=count(step=8).__next__))
        monkeypatch.setattr(batch_runner, "_CHUNK_ROWS", 4)

    return choose


@pytest.mark.parametrize("batch_size", [1, 3, None])
def test_following_the_warning_gives_the_whole_run(run_on, batch_size):
    run_on("linux")
    whole = train(learner, xs, ys, epochs=9, batch_size=batch_size)
    assert whole.status == "finished"

    run_on("emscripten")
    run, epochs = None, 9
    with pytest.warns(InterruptedWarning, match="after 30 seconds") as caught:
        for _ in range(20):
            run = train(learner, xs, ys, epochs=epochs, batch_size=batch_size, resume=run)
            if run.status == "finished":
                break
            epochs = int(re.search(r"resume=run and epochs=(\d+)", str(caught[-1].message))[1])
    assert run.steps == whole.steps and run.losses == whole.losses
    assert all(map(np.array_equal, run.params, whole.params))


def test_the_limit_can_stop_a_loop_around_train(run_on):
    run_on("emscripten")
    with pytest.raises(KeyboardInterrupt, match="after 30 seconds") as caught:
        train(learner, xs, ys, epochs=9, interrupt="raise")
    assert caught.value.run.status == "interrupted" and caught.value.run.steps > 0


def test_a_model_is_told_to_go_on_from_its_parameters(run_on):
    class Line(Model):
        def predict(x, p):
            return p * x

        def loss(ys_pred, ys):
            return ((ys_pred - ys) ** 2).sum(0)

        def update(p, g):
            return p - 0.01 * g

    run_on("emscripten")
    with pytest.warns(InterruptedWarning, match="more epochs from the parameters so far"):
        assert Line.learn([1.0, 2.0], [2.0, 4.0], 0.0, 1000) > 0
