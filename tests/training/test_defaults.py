"""With no options, nothing is lost and nothing is paired wrongly."""

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Para, R, Run, Z, lenses, losses, nn, optim, prove, train
from catlearn.diagram.objects import Wire
from catlearn.primitives.noise import Noise, draw_noise
from catlearn.training.engine import Training

XS = np.random.default_rng(0).normal(size=(7, 2))
SGD = {"loss": losses.quadratic, "optimizer": optim.sgd(0.01)}


def test_update_takes_no_step_on_running_statistics():
    learner = L(0.1)(nn.batch_norm(1))
    p = learner.init()
    np.testing.assert_equal(learner.update(p, [3.0], [-9.0])[2:], p[2:])
    assert prove(learner, L(0.1).layerwise(nn.batch_norm(1)))


def test_weight_decay_leaves_what_no_gradient_reaches():
    net = Para.from_callable(lambda u, v, x: u * x, R(), params=R() ** 2)
    options = {"loss": losses.quadratic, "optimizer": optim.adamw(0.1, weight_decay=0.5)}
    assert train(net, [1.0], [2.0], params=(1.0, 1.0), **options).params[1] == 1


def test_a_dropout_of_rate_one():
    dropout = nn.dropout(2, 1)
    assert dropout.implement((), [1.0, 2.0]).tolist() == [1, 2]
    assert nn.in_training(dropout).implement((), ([1.0, 2.0], [0.5, 1])).tolist() == [0, 0]


def test_a_step_with_noise_needs_a_seed_and_keeps_its_precision():
    system = lenses.System(nn.dense(1, 2) >> nn.dropout(2, 0.5), losses.quadratic, optim.sgd(0.1))
    state = tuple(each.astype(np.float32) for each in system.init())
    with pytest.raises(CatlearnError, match="seed=k"):
        system.step(state, [1.0], [3.0, 3.0])
    assert system.step(state, [1.0], [3.0, 3.0], seed=1)[0][0].dtype == np.float32


def test_uniform_noise_stays_below_one_in_float32():
    noise = [Noise(Wire("real", (2**22,)), "uniform")]
    seed = next(k for k in range(99) if np.float32(draw_noise(noise, 1, k, 0)[0].max()) == 1)
    assert draw_noise(noise, 1, seed, 0, np.float32)[0].max() < 1


def test_resume_refuses_other_names(tmp_path):
    f, g = nn.layer_norm(R(2)) >> nn.batch_norm(2), nn.batch_norm(2) >> nn.layer_norm(R(2))
    train(f, XS, XS, batch_size=4, **SGD).save(tmp_path / "run")
    with pytest.raises(CatlearnError, match="That run's parameters are"):
        train(g, XS, XS, batch_size=4, resume=Run.load(tmp_path / "run"), **SGD)


@pytest.mark.parametrize("batch_size", [1, 2, 3])
@pytest.mark.parametrize("stop", [1, 2, 4, 8])
def test_resume_goes_on_where_an_interrupt_came(stop, batch_size, monkeypatch, tmp_path):
    net, attempt = nn.dense(2, 2) >> nn.dropout(2, 0.3), Training._attempt
    options = SGD | {"batch_size": batch_size, "interrupt": "raise"}
    whole = train(net, XS, XS, epochs=4, **options)

    def interrupted(self, chunk):
        if self._now.position.steps == stop:
            raise KeyboardInterrupt
        return attempt(self, chunk)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr("catlearn.training.batch_runner.BatchRunner.max_steps", 1)
        patch.setattr(Training, "_attempt", interrupted)
        train(net, XS, XS, epochs=4, **options)
    caught.value.run.save(tmp_path / "run")
    run = Run.load(tmp_path / "run")
    resumed = train(net, XS, XS, resume=run, epochs=4 - run.epochs, **options)
    assert resumed.steps == whole.steps and resumed.losses == pytest.approx(whole.losses, rel=1e-12)
    np.testing.assert_allclose(resumed.params[0], whole.params[0], rtol=1e-12)


def test_resume_goes_on_from_a_refused_row_once_it_is_mended():
    learner, ys = L(0.1)(nn.embedding(3, 2)), XS[:4]
    with pytest.raises(CatlearnError) as caught:
        train(learner, [0, 1, 9, 2], ys, epochs=5)
    resumed = train(learner, [0, 1, 1, 2], ys, epochs=5, resume=caught.value.run)
    assert resumed.losses == pytest.approx(train(learner, [0, 1, 1, 2], ys, epochs=5).losses)


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_a_bad_validation_row_keeps_the_run(backend):
    pytest.importorskip(backend)
    with pytest.raises(CatlearnError, match=r"in validation.*index 99") as caught:
        train(
            L(0.1)(nn.embedding(3, 2)), [0, 1], XS[:2], validation=([99], XS[:1]), backend=backend
        )
    assert caught.value.run.epochs == 1


def test_under_jax_an_index_out_of_range_gives_no_answer():
    jax = pytest.importorskip("jax")
    best = Para.from_callable(lambda x: x.argmax(), R(2))
    looked_up = nn.embedding(3, 2) >> best
    in_a_loop = (Z() @ looked_up >> Para.sum(Z())).scan(2)
    p = looked_up.init()
    for call in (
        lambda: looked_up.predict(p, [0, 99], backend="jax"),
        lambda: in_a_loop.predict(p, (np.zeros(1, int), np.array([[0, -4]])), backend="jax"),
        lambda: looked_up.to_jax().implement(p, 3),
        lambda: train(L(0.1)(looked_up >> nn.embedding(2, 2)), [0, 7], XS[:2], backend="jax"),
    ):
        with pytest.raises(CatlearnError, match="outside an axis"):
            call()
    implement = looked_up.to_jax().implement
    assert int(jax.jit(implement)(p, 3)) < 0 <= int(implement(p, -3))


def test_jax_is_asked_for_full_precision():
    jax = pytest.importorskip("jax")
    net = nn.recurrent(nn.rnn_cell(2, 3), 4) >> nn.dense(3, 2)
    p, x = tuple(each.astype(np.float32) for each in net.init()), np.ones((4, 2), np.float32)
    text = jax.jit(jax.grad(lambda p: net.to_jax().implement(p, x).sum())).lower(p).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


@pytest.mark.parametrize(
    "factor",
    [
        lambda t: 1 if t < 10 else 0.1,
        lambda t: 0.1 if t == 0 else 1,
        lambda t: 1 / t if t else 1,
        lambda t: np.exp(-t),
        lambda t: max(0.1, 1 - t / 10),
        lambda t: [1, 0.5][t],
    ],
)
def test_a_schedule_that_is_no_formula_is_refused(factor):
    with pytest.raises(CatlearnError, match=r"sympy\.Piecewise"):
        optim.Schedule(0.1, factor)


def test_a_late_rate():
    assert optim.step_decay(0.1, 1, 0.9999999).at(10**7) == pytest.approx(0.1 * 0.9999999**10**7)


def test_a_fraction_under_a_floor():
    x = sp.Symbol("x", real=True)
    for formula, expected in ((sp.floor(7 * x / 10), 63), (sp.ceiling(1 - 7 * x / 10), -62)):
        assert Para.from_sympy("f", formula, inputs=[x]).implement((), 90.0) == expected
