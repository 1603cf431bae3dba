"""Noise and statistics in proofs, and runs that repeat, resume, validate and save."""

import json
import math

import numpy as np
import pytest

from catlearn import (
    CatlearnError,
    L,
    Para,
    R,
    Rule,
    Run,
    lenses,
    load,
    losses,
    nn,
    ops,
    optim,
    prove,
    save,
    train,
)

RANDOM = np.random.default_rng(0)
XS, YS = RANDOM.normal(size=(10, 3)), RANDOM.normal(size=(10, 2))
NET = nn.dense(3, 4) >> nn.batch_norm(4) >> nn.dropout(4, 0.25) >> nn.dense(4, 2)
DROP, RELU = nn.dropout(2, 0.5), nn.activation("relu", 2)


def run_of(net=NET, **options):
    optimizer = optim.adamw(optim.warmup(optim.cosine(0.01, 20), 3))
    usual = {"loss": losses.quadratic, "optimizer": optimizer, "batch_size": 4}
    return train(net, XS, YS, **usual | options)


def assert_same(first, second, tolerance=0):
    for x, y in zip(first, second, strict=True):
        np.testing.assert_allclose(x, y, 0, tolerance)


@pytest.mark.parametrize("suffix", ["json", "run"])
def test_a_run_repeats_and_resumes_exactly_through_a_file(tmp_path, suffix):
    held_out = {"validation": (XS[:5], YS[:5])}
    whole = run_of(epochs=5, seed=3, **held_out)
    assert_same(whole.state, run_of(epochs=5, seed=3).state)
    assert not np.array_equal(whole.params[0], run_of(epochs=5, params=NET.init(3)).params[0])
    run_of(epochs=2, seed=3, **held_out).save(tmp_path / f"a.{suffix}")
    resumed = run_of(epochs=3, resume=Run.load(tmp_path / f"a.{suffix}"), **held_out)
    assert_same(resumed.state, whole.state)
    assert (resumed.losses, resumed.validation_losses) == (whole.losses, whole.validation_losses)


def test_jax_draws_the_same_noise():
    pytest.importorskip("jax")
    assert_same(run_of(epochs=2, backend="jax").losses, run_of(epochs=2).losses, 1e-6)


def test_each_use_row_and_step_has_its_own_noise():
    net = (
        Para.discard(R(3))
        >> nn.noise(2) @ nn.noise(2)
        >> Para.from_callable(np.subtract, R(2) ** 2)
    )
    for f in (net, nn.recurrent(R(2) @ (nn.reshape(R(3), 3) >> net) >> Para.sum(R(2)), 1)):
        xs = np.zeros((2000, *f.dom.shape))
        found = train(L(1)(f), xs, np.zeros((2000, 2)), epochs=2, batch_size=500).losses
        assert found == pytest.approx([2, 2], rel=0.1) and found[0] != found[1]
    assert len(nn.in_training(lenses.vectorise(net, 5)).dom) == 3


def test_validation_is_taken_in_evaluation_mode_after_each_epoch():
    seen = []

    def note(run):
        predicted = np.array([NET.implement(run.params, x) for x in XS[:7]])
        seen.append(((predicted - YS[:7]) ** 2 / 2).sum() / 7)

    run = run_of(epochs=3, validation=(XS[:7], YS[:7]), callback=note)
    assert run.validation_losses == pytest.approx(seen, abs=1e-12)
    assert run_of().validation_losses == []
    later = run_of(resume=run_of(), validation=(XS, YS)).validation_losses
    assert math.isnan(later[0]) and later[1] > 0


def test_the_mean_divides_each_batch_by_its_own_size():
    net = nn.dense(3, 2)
    W, b = net.init()
    for rows in (slice(4), slice(4, 8), slice(8, 10)):
        error = XS[rows] @ W.T + b - YS[rows]
        W, b = W - 0.1 * error.T @ XS[rows] / len(error), b - 0.1 * error.mean(0)
    options = {"batch_size": 4, "shuffle": False, "reduction": "mean"}
    assert_same(train(L(0.1)(net), XS, YS, **options).params, (W, b), 1e-12)
    assert_same(run_of(net, optimizer=optim.sgd(0.1), **options).params, (W, b), 1e-12)


def test_an_interrupt_can_stop_the_caller_and_keeps_the_run():
    def press(run):
        if run.epochs == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run_of(epochs=5, callback=press, interrupt="raise")
    assert caught.value.run.status == "interrupted"
    assert_same(caught.value.run.state, run_of(epochs=2).state)


def test_a_system_steps_with_the_noise_of_its_seed():
    system = lenses.System(NET, losses.quadratic, optim.sgd(0.1), batch_size=10)
    run = run_of(optimizer=optim.sgd(0.1), batch_size=10, seed=7, params=NET.init())
    assert_same(system.step(system.init(), XS, YS, seed=7)[0], run.state, 1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run_of(batch_size=1), "batch_size"),
        (lambda: run_of(batch_size=9), "single row"),
        (lambda: run_of(validation=XS), "pair"),
        (lambda: run_of(validation=(XS, YS[:3])), "In validation"),
        (lambda: run_of(reduction="average"), '"sum" or "mean"'),
        (lambda: nn.dropout(3, 1.5), "from 0 to 1"),
        (lambda: nn.dropout(0.5), "wire"),
        (lambda: optim.cosine(0.1, 0), "at least 1"),
        (lambda: L(optim.cosine(0.1, 5)), "optim.sgd"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CatlearnError, match=message):
        call()


def test_files_say_which_reader_they_need_and_refuse_damage(tmp_path):
    save(tmp_path / "net.json", NET)
    assert load(tmp_path / "net.json")[0] == NET
    run_of().save(path := tmp_path / "run.json")
    with pytest.raises(CatlearnError, match=r"Run\.load"):
        load(path)
    with pytest.raises(CatlearnError, match=r"catlearn\.load"):
        Run.load(tmp_path / "net.json")
    document = json.loads(path.read_text())
    for name in document["run"]:
        for wrong in (-1, {"array": 99}, {"tuple": [None]}, 2.5, {"float": 3}):
            path.write_text(json.dumps(document | {"run": document["run"] | {name: wrong}}))
            with pytest.raises(CatlearnError, match="Cannot load"):
                Run.load(path)


def test_an_exact_run_saves(tmp_path):
    run = train(L(0.1)(nn.scale()), [1, 2], [3, 5], params=(1,), exact=True, epochs=2)
    run.save(tmp_path / "run")
    loaded = Run.load(tmp_path / "run")
    assert (loaded.params, loaded.losses) == (run.params, run.losses)


def status(lhs, rhs, **options):
    verdict = prove(lhs, rhs, **options)
    assert verdict.check() == bool(verdict)
    return verdict.status


def test_noise_is_not_taken_for_its_mean():
    assert status(DROP, Para.id(R(2))) == status(DROP, nn.dropout(2, 0.4)) == "refuted"
    assert status(nn.noise(2) >> Para.copy(R(2)), nn.noise(2) @ nn.noise(2)) == "refuted"
    with pytest.raises(CatlearnError, match="The rule 'eval' is false"):
        prove(DROP, Para.id(R(2)), using=[Rule("eval", DROP, Para.id(R(2)))])


def test_what_holds_for_every_draw_is_proved():
    assert status(DROP >> RELU, RELU >> DROP) == "proved"
    assert status(DROP >> RELU, DROP, given=lambda x: x >= 0) == "proved"
    swap = Para.swap(R(2), R(2))
    assert status(DROP @ DROP, swap >> DROP @ DROP >> swap) == "proved"
    F, f, g = L(0.1), nn.dense(2, 2) >> DROP, DROP >> nn.dense(2, 1)
    assert status(F(f >> g), F(f) >> F(g)) == status(F(NET), F.layerwise(NET)) == "proved"


def test_batch_statistics_let_rows_see_each_other():
    apart = Para.from_callable(lambda rows: (rows[0], rows[1]), R(2, 1))
    joined = Para.from_callable(lambda a, b: ops.stack([a, b]), R(1) ** 2)
    for f, expected in [
        (nn.batch_norm(1), "proved"),
        (nn.in_training(nn.batch_norm(1)), "refuted"),
    ]:
        row_by_row = apart >> lenses.batch(f, 2) >> joined
        assert status(lenses.vectorise(f, 2), row_by_row, relabel=False) == expected


def test_the_vae_trains(tmp_path, monkeypatch):
    from docs.examples.vae import main

    monkeypatch.chdir(tmp_path)
    found = main(epochs=5).losses
    assert found[-1] < 28 < found[0]  # guessing a half for each pixel costs 44
