"""Parameters carry the names of the columns that they were learnt from, and nothing else does."""

import collections
import copy
import dataclasses
import pickle
from typing import TypeVar

import numpy as np
import pandas as pd
import pytest

from catlearn import CatlearnError, L, Para, R, Run, nn, train
from catlearn.data.learnt import columns_of, detach_columns
from catlearn.data.trees import leaves_of, map_leaves
from catlearn.model import Model, Tensor

FRAME = pd.DataFrame([[0, 1], [2, 0], [1, 1], [3, 2]], columns=["a", "b"])
SWAPPED, YS = FRAME[["b", "a"]], [1, 0, 2, 3]
DENSE = L(0.01)(nn.dense(2, 1))
SCALARS = L(0.01)(Para.from_callable(lambda u, v, x: u * x[0] + v * x[1], R(2), params=R() ** 2))
T = TypeVar("T")
Pair = collections.namedtuple("Pair", "u v")


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    u: object
    v: object


class Plane(Model):
    def predict(x: Tensor[T][[2]], p):
        return sum((k + 1) * (leaf * x).sum() for k, leaf in enumerate(leaves_of(p)))

    def loss(ys_pred, ys):
        return ((ys_pred - ys) ** 2).sum()

    def update(p, g):
        return p - 0.001 * g


def copy_leaf(x):
    return x.copy() if isinstance(x, np.ndarray | np.generic) else x


def refused():
    return pytest.raises(CatlearnError, match="Column 0 of xs is 'b'")


def repickle(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("learner", "p"), [(DENSE, ([[1, 2]], [0])), (SCALARS, (1, 2))])
def test_a_run_carries_its_columns(learner, p, exact, tmp_path):
    run = train(learner, FRAME, YS, params=p, exact=exact)
    run.save(tmp_path / "run")
    runs = [
        run,
        repickle(run),
        Run.load(tmp_path / "run"),
        train(learner, FRAME.to_numpy(), YS, resume=run, exact=exact),
        train(learner, FRAME.to_numpy(), YS, params=run.params, epochs=0, exact=exact),
    ]
    for params in [each.params for each in runs] + [
        repickle(run.params),
        copy.deepcopy(run.params),
        run.params if exact else map_leaves(copy_leaf, run.params),
    ]:
        with refused():
            learner.predict(params, SWAPPED)
        learner.predict(params, FRAME)
    plain = train(learner, FRAME.to_numpy(), YS, params=p, exact=exact)
    assert repr(plain.params) == repr(run.params)
    learner.predict(plain.params, SWAPPED)


def test_a_pickled_run_with_columns_only_in_its_position_is_checked():
    run = train(DENSE, FRAME, YS)
    run.params = run.state = detach_columns(run.params)
    with refused():
        DENSE.predict(repickle(run).params, SWAPPED)


def test_the_columns_follow_the_arrays_into_other_containers():
    run = train(DENSE, FRAME, YS)
    for p in list(run.params), dict(zip(DENSE.param_names, run.params, strict=True)), run.state:
        with refused():
            DENSE.predict(p, SWAPPED)


def test_a_part_or_a_mix_of_parameters_is_not_checked():
    weight, bias = train(DENSE, FRAME, YS).params
    assert columns_of((weight, bias)) == {"xs": ["a", "b"]}
    for p in (weight,), (weight, np.zeros(1)), (2 * weight, bias), (np.zeros_like(weight), bias):
        assert columns_of(p) is None
    assert type(2 * weight) is np.ndarray and type(weight.sum()) is np.float64


def test_jax_differentiates_by_learnt_parameters():
    jax = pytest.importorskip("jax")
    p, implement = train(DENSE, FRAME, YS).params, DENSE.to_jax().implement
    slopes = jax.grad(lambda p: implement(p, np.float32([2, 3])).sum())(p)
    assert type(slopes) is tuple and slopes[0].tolist() == [[2, 3]]


CONTAINERS = [(1, 2), [1, 2], {"u": 1, "v": 2}, Pair(1, 2), Frozen(1, 2), {"u": [1, (2,)]}, 1]


@pytest.mark.parametrize("leaf", [float, np.float32, lambda n: np.full(2, n)])
@pytest.mark.parametrize("shape", CONTAINERS, ids=str)
def test_a_model_carries_its_columns_in_any_containers(shape, leaf):
    start = map_leaves(leaf, shape)
    p, plain = Plane.learn(FRAME, YS, start, 1), Plane.learn(FRAME.to_numpy(), YS, start, 1)
    assert repr(p) == repr(plain) and isinstance(p, type(plain))
    for params in p, repickle(p), Plane.learn(FRAME.to_numpy(), YS, p, 0):
        with refused():
            Plane.predict(SWAPPED, params)
    with refused():
        Plane.learn(SWAPPED, YS, p, 1)
    np.testing.assert_equal(Plane.predict(FRAME, p), Plane.predict(FRAME, plain))
    Plane.predict(SWAPPED, plain)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("start", [(1, 2), [1, 2], {"u": [1, (2,)]}], ids=str)
def test_a_saved_run_of_a_model_carries_its_columns(start, exact, tmp_path):
    run = Plane.train(FRAME, YS, start, 1, exact=exact)
    run.save(tmp_path / "run")
    for p in run.params, Run.load(tmp_path / "run").params:
        assert p == run.params and isinstance(p, type(start))
        with refused():
            Plane.predict(SWAPPED, p)
    assert type(Plane.learn(FRAME.to_numpy(), YS, run.params, 1, exact=exact)) is type(start)
