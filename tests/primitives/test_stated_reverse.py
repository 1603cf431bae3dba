"""A box whose reverse map is stated: every derivative uses it, and no value notices it."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    CatlearnError,
    L,
    Lens,
    Para,
    R,
    Ty,
    dims,
    lenses,
    losses,
    nn,
    ops,
    optim,
    prove,
    train,
)

STOP = Para.from_callable(ops.stop_gradient, R(2))
CLIP = Para.from_lens(
    Lens.from_callable("clip", get=lambda x: x, put=lambda x, v: ops.clip(v, -1, 2), dom=R(2))
)
X, V = np.array([0.5, -3.0]), np.array([4.0, -4.0])


def test_every_derivative_uses_it():
    f = Para.from_callable(lambda x: (x * ops.stop_gradient(x)).sum(), R(2))
    assert f.implement((), X) == 9.25
    assert f.gradient().implement((), X).tolist() == X.tolist()
    assert CLIP.reverse().put(X, V).tolist() == [2, -1]
    assert CLIP.reverse().put([1, 2], [4, -4]).tolist() == [2, -1]
    assert L(1)(CLIP).request((), X, X - V).tolist() == (X - [2, -1]).tolist()
    assert pickle.loads(pickle.dumps(CLIP)) == CLIP != STOP


def test_two_uses_each_clip_their_own_change():
    twice = Para.from_callable(lambda x: CLIP(x) + CLIP(x), R(2))
    assert twice.reverse().put(X, V).tolist() == [4, -2]
    assert lenses.vectorise(twice, 1).reverse().put(X[None], V[None]).tolist() == [[4, -2]]


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_in_training_it_sees_the_gradient_and_not_the_step(backend):
    pytest.importorskip(backend)
    net = Para.from_callable(lambda b, x: x + b, R(2), params=R(2)) >> CLIP
    xs, ys = np.zeros((2, 2)), np.array([[-4.0, 4], [-0.5, 0.5]])
    options = {"params": ([0.0, 0.0],), "batch_size": 2, "backend": backend}
    for run in (
        train(net, xs, ys, loss=losses.quadratic, optimizer=optim.sgd(0.1), **options),
        train(L(0.1)(net), xs, ys, **options),
    ):
        np.testing.assert_allclose(run.params[0], [-0.25, 0.15])


def test_a_lens_with_parameters_in_a_loop():
    lens = Lens.from_callable(
        "scale", get=lambda w, s: w * s, put=lambda w, s, v: (v, 3 * v), dom=R() ** 2
    )
    loop = Para.from_lens(lens, params=R()).scan(3)
    assert loop.params == R() and loop.implement((2,), 1) == 8
    assert loop.reverse().put((2.0, 1.0), 1.0) == (13, 27)


def test_l_preserves_composition_and_not_equality():
    F, f = L(0.1), nn.dense(2, 2, "tanh")
    assert prove(F(f >> CLIP >> f), F(f) >> F(CLIP) >> F(f))
    assert prove(F(f >> STOP), F.layerwise(f >> STOP))
    same = prove(f >> STOP, f)
    assert same and same.check() and "in values alone" in str(same).splitlines()[0]
    assert prove(F(f >> STOP), F(f)).status == "refuted"


def test_for_every_size_and_on_abstract_wires():
    for wire in (R(dims("n")), Ty("A")):
        stop = Para.from_callable(ops.stop_gradient, wire)
        assert prove(stop, Para.id(wire))
        assert prove(stop.reverse(), Lens.id(wire)).status == "refuted"


def test_on_plain_values():
    assert ops.stop_gradient([1.5, 2]).tolist() == [1.5, 2]
    with pytest.raises(CatlearnError, match="from_callable"):
        ops.stop_gradient(sp.Symbol("x"))
    with pytest.raises(CatlearnError, match="takes a Lens"):
        Para.from_lens(STOP)


@pytest.mark.parametrize("f", [CLIP, (STOP >> CLIP).named("block"), L(0.1)(CLIP)])
def test_pictures_mark_it(f):
    marked = [g for g in ElementTree.fromstring(f.to_svg()).iter() if "data-stated" in g.attrib]
    assert len(marked) == 1 and "triangle" in f.to_svg() and "◂" in f.to_dot()
    assert "stated" not in nn.dense(2, 2).to_svg()
