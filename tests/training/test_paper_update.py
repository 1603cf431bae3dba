"""`train` moves parameters by the U of the paper, and by nothing else."""

import numpy as np
import pytest

from catlearn import L, nn, train
from catlearn.categories.functor import Descent

XS, YS = np.array([[1.0, -2.0], [0.5, 3.0]]), np.array([[0.25, 1.0], [-1.0, 2.0]])


def net():
    return nn.dense(2, 2, "tanh") >> nn.dense(2, 2)


LEARNERS = {
    "whole": lambda: L(0.1)(net()),
    "layerwise": lambda: L(0.1).layerwise(net()),
    "composed": lambda: L(0.1)(nn.dense(2, 2, "tanh")) >> L(0.2)(nn.dense(2, 2)),
    "tied": lambda: L(0.1)(net().tie(0, 2)),
    "tied, layerwise": lambda: L(0.1).layerwise(net().tie(0, 2)),
}


def trained(learner, rows, **options):
    return train(learner, XS[:rows], YS[:rows], params=learner.init(1), **options).params


@pytest.mark.parametrize("name", LEARNERS)
def test_another_u_changes_update_and_training_alike(name, monkeypatch):
    usual = trained(LEARNERS[name](), 1)
    monkeypatch.setattr(Descent, "U", lambda self, p, gradient: p + gradient / 4)
    learner = LEARNERS[name]()
    changed = trained(learner, 1)
    expected = learner.update(learner.init(1), XS[0], YS[0])
    for before, after, wanted in zip(usual, changed, expected, strict=True):
        assert not np.allclose(before, after)
        assert np.allclose(after, wanted, rtol=1e-12)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_batch_goes_through_u_too(name, monkeypatch):
    monkeypatch.setattr(Descent, "U", lambda self, p, gradient: p / 2)
    learner = LEARNERS[name]()
    for start, end in zip(learner.init(1), trained(learner, 2, batch_size=2), strict=True):
        assert np.allclose(end, start / 2)
