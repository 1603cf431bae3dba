"""Every release reads the files in version2/, so they are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest

from catlearn import Free, L, Para, R, Run, Ty, dims, load, losses, nn, ops, optim, train

FOLDER = Path(__file__).with_name("version2")
n, T = dims("n T")
NET = nn.dense(2, 3) >> nn.batch_norm(3) >> nn.dropout(3, 0.25) >> nn.dense(3, 1)
SAMPLES = {
    "stochastic": L(0.1)(NET @ nn.noise(2)),
    "loop": nn.gru_cell(2, n).scan(T, reverse=True),
    "sizes": Para.from_callable(lambda x: ops.shuffle(ops.roll(x, 1, 0)) @ ops.eye(n), R(n, n)),
    "positions": Para.from_callable(ops.diag, R(n, n)),
    "sorting": Para.from_callable(np.argsort, R(3)),
    "free": Free.box("m", Ty("X") ** 2, Ty("X")).named("block"),
}


def run_of(**options):
    xs = np.arange(12.0).reshape(6, 2) % 5
    optimizer = optim.momentum(optim.cosine(0.01, 9))
    options |= {"loss": losses.quadratic, "optimizer": optimizer, "batch_size": 3, "seed": 4}
    return train(NET, xs, xs[:, :1], validation=(xs, xs[:, 1:]), **options)


@pytest.mark.parametrize("name", SAMPLES)
def test_it_means_what_it_meant(name):
    assert json.loads((FOLDER / f"{name}.json").read_bytes())["version"] == 2
    assert load(FOLDER / f"{name}.json")[0] == SAMPLES[name]


@pytest.mark.parametrize("name", ["run.json", "run.catlearn"])
def test_a_saved_run_resumes(name):
    resumed, whole = run_of(resume=Run.load(FOLDER / name)), run_of(epochs=3)
    assert resumed.validation_losses == pytest.approx(whole.validation_losses, rel=1e-9)
