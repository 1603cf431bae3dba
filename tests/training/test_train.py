"""What `train` computes."""

import json
import os
import pickle
import subprocess
import sys
from fractions import Fraction
from random import Random

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Learn, Para, R, losses, nn, optim, train
from catlearn.training.batches import Batches
from tests.support.random_diagrams import (
    POLYNOMIAL_BOXES,
    F,
    bare,
    coordinates,
    random_diagram,
    random_values,
)

p, a, b = sp.symbols("p a b", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
# Its parameter writes down the inputs that it has seen, as the digits of a number.
diary = Learn.from_sympy(
    "diary", implement=a, update=10 * p + a, request=b, params=[p], inputs=[a], targets=[b]
)
XS = np.random.default_rng(0).normal(size=(11, 3))
YS = np.tanh(XS[:, :2])


@pytest.fixture(params=["numpy", "jax"])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def mlp():
    return nn.dense(3, 5, "tanh") >> nn.dense(5, 2)


def assert_close(got, want, tolerance=1e-12):
    got, want = (np.array(coordinates(tuple(x)), dtype=float) for x in (got, want))
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("learner", [L(0.05)(lin >> lin), L(0.05)(lin) >> L(0.05)(lin)])
def test_two_scalar_layers_after_2000_passes(learner, backend):
    options = {"params": (0.5, 1.0), "epochs": 2000, "shuffle": False, "backend": backend}
    run = train(learner, [-1, 0.5, 2], [-6, 3, 12], **options)
    assert run.params == pytest.approx((2.449319067917585, 2.449660429541837), rel=1e-13)
    assert (run.steps, run.epochs, len(run.losses), run.status) == (6000, 2000, 2000, "finished")


@pytest.mark.parametrize("seed", range(25))
def test_a_step_is_the_learners_own_update(seed):
    """Steps, errors and hand-written learners are mixed, so only some wires may be fused."""
    random = Random(seed)
    functors = [F, L(Fraction(1, 3), losses.product), L(Fraction(1, 7))]
    boxes = [functor(box) for functor in functors for box in POLYNOMIAL_BOXES] + [diary] * 4
    learner = random_diagram(random, Learn, boxes=boxes, layers=7)
    start, x, y = (random_values(random, ty) for ty in (learner.params, learner.dom, learner.cod))
    want = learner.update(start, bare(x), bare(y))
    exact = train(learner, [bare(x)], [bare(y)], params=start, exact=True)
    assert coordinates(exact.params) == coordinates(want)
    assert_close(train(learner, [bare(x)], [bare(y)], params=start).params, want, 1e-10)


@pytest.mark.parametrize("seed", range(15))
def test_gradients_add_over_a_batch(seed):
    random = Random(seed)
    first = random_diagram(random, layers=4)
    twice = (first @ first).tie(0, len(first.params)) if first.params else first
    second = random_diagram(random, dom=twice.cod, layers=3)
    learner = L(Fraction(1, 3), losses.product).layerwise(twice) >> F.layerwise(second)
    start = random_values(random, learner.params)
    xs, ys = ([bare(random_values(random, ty)) for _ in range(3)] for ty in (twice.dom, second.cod))
    alone = [coordinates(learner.update(start, x, y)) for x, y in zip(xs, ys, strict=True)]
    want = [sum(moved) - 2 * old for old, *moved in zip(coordinates(start), *alone, strict=True)]
    run = train(learner, xs, ys, params=start, batch_size=3, exact=True)
    assert coordinates(run.params) == want


def test_fusion_keeps_a_gradient_that_passing_targets_rounds_away():
    learner = L(1)(lin) >> L(1)(lin)
    start = (1.0, 1e-30)
    run = train(L(1)(nn.bias() @ R() >> Para.sum(R())) >> learner, [1], [1], params=(0.0, *start))
    assert run.params[0] == pytest.approx(1e-30, abs=0)


@pytest.mark.parametrize("batch_size", [1, 4, None])
def test_both_forms_follow_pytorch(batch_size, backend):
    torch = pytest.importorskip("torch")
    start, random = mlp().init(3), np.random.default_rng(3)
    w, c, u, d = tensors = [torch.tensor(x, requires_grad=True) for x in start]
    optimiser, means = torch.optim.SGD(tensors, 0.02), []
    for _ in range(3):
        means.append(0)
        for rows in torch.tensor(random.permutation(11)).split(batch_size or 11):
            x, y = torch.tensor(XS)[rows], torch.tensor(YS)[rows]
            loss = ((torch.tanh(x @ w.T + c) @ u.T + d - y) ** 2).sum() / 2
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            means[-1] += loss.item() / 11
    options = {"epochs": 3, "batch_size": batch_size, "seed": 3, "backend": backend}
    for run in (
        train(L(0.02)(mlp()), XS, YS, **options),
        train(mlp(), XS, YS, loss=losses.quadratic, optimizer=optim.sgd(0.02), **options),
    ):
        assert_close(run.params, [x.detach().numpy() for x in tensors])
        assert run.losses == pytest.approx(means, rel=1e-12)


def test_losses_are_in_the_error_of_the_outputs_if_they_share_one():
    product = L(0.1, losses.product)(lin)
    assert train(F(lin) >> product, [1], [5], params=(2, 3)).losses == [30]
    assert train(F(lin) @ product, [[1, 1]], [[5, 5]], params=(2, 3)).losses == [(9 + 4) / 2]


def test_each_epoch_sees_each_row_once_in_a_seeded_order():
    def seen(**options):
        rows = [1, 2, 3, 4, 5]
        return str(int(train(diary, rows, rows, params=(0,), epochs=3, **options).params[0]))

    epochs = [seen()[k : k + 5] for k in (0, 5, 10)]
    assert [sorted(epoch) for epoch in epochs] == [list("12345")] * 3 and len(set(epochs)) == 3
    assert seen() == seen(seed=0) == seen(callback=lambda run: None) != seen(seed=1)
    assert seen(shuffle=False) == "12345" * 3


@pytest.mark.parametrize("most", [1, 2, 5, 1000])
@pytest.mark.parametrize(("rows", "batch_size"), [(12, 1), (12, 4), (13, 4), (3, 2)])
def test_the_order_does_not_depend_on_how_steps_are_cut(rows, batch_size, most):
    schedule = Batches(rows, batch_size, 7, np.random.default_rng(1))
    chunks, random = list(schedule.chunks(most, join_epochs=True)), np.random.default_rng(1)
    order = np.concatenate([chunk.order.ravel() for chunk in chunks])
    assert order.tolist() == np.ravel([random.permutation(rows) for _ in range(7)]).tolist()
    assert sum(chunk.epochs for chunk in chunks) == 7
    assert sum(len(chunk.order) for chunk in chunks) == schedule.steps


def test_a_hand_written_learner_refuses_a_batch():
    with pytest.raises(CatlearnError, match=r"'diary' is hand-written.*batch_size=1"):
        train(F(lin) >> diary, [1, 2], [1, 2], batch_size=2)


def test_a_resumed_run_is_the_longer_run(backend):
    options = {"loss": losses.quadratic, "batch_size": 4, "backend": backend}
    net, adam = mlp(), optim.adam(0.01)
    whole = train(net, XS, YS, optimizer=adam, epochs=5, **options)
    first = train(net, XS, YS, optimizer=adam, epochs=2, **options)
    kept = pickle.loads(pickle.dumps(first))
    rest = train(net, XS, YS, optimizer=adam, epochs=3, resume=kept, **options)
    assert_close(rest.state, whole.state, 0)
    assert (rest.losses, rest.steps, len(kept.losses)) == (whole.losses, whole.steps, 2)
    with pytest.raises(CatlearnError, match=r"pass params=run\.params"):
        train(net, XS, YS, optimizer=optim.sgd(0.1), resume=first, **options)
    with pytest.raises(CatlearnError, match="not both"):
        train(net, XS, YS, optimizer=adam, resume=first, params=first.params, **options)


def test_the_callback_sees_each_epoch_and_can_stop():
    seen = []

    def watch(run):
        seen.append(run)
        return run.epochs == 3

    run = train(F(mlp()), XS, YS, epochs=10, callback=watch)
    assert (run.status, run.epochs, [len(each.losses) for each in seen]) == (
        "stopped",
        3,
        [1, 2, 3],
    )
    assert_close(seen[1].params, train(F(mlp()), XS, YS, epochs=2).params, 0)


def test_precision_follows_the_arrays_which_stay_as_they_were(backend):
    net = nn.dense(3, 40, "tanh") >> nn.dense(40, 2)
    for dtype in (np.float32, np.float64):
        given = [array.astype(dtype) for array in (XS, YS, *net.init())]
        copies = [array.copy() for array in given]
        run = train(L(0.01)(net), *given[:2], params=given[2:], backend=backend)
        assert {x.dtype for x in run.params} == {np.dtype(dtype)}
        assert all(map(np.array_equal, given, copies))
    idle = train(F(net), XS, YS, params=given[2:], epochs=0, backend=backend)
    assert idle.losses == [] and not any(map(np.shares_memory, idle.params, given[2:]))


def test_exact_runs():
    run = train(F(lin >> lin), [1], [5], params=(2, 3), exact=True)
    assert (run.params, run.losses) == ((sp.Rational(17, 10), sp.Rational(14, 5)), [sp.S.Half])
    step = sp.Symbol("epsilon", positive=True)
    (moved,) = train(L(step)(lin), [a], [b], params=(p,), exact=True).params
    assert sp.expand(moved - (p - step * a * (p * a - b))) == 0
    with pytest.raises(CatlearnError, match="epsilon is a symbol"):
        train(L(step)(lin), [1], [1])


@pytest.mark.parametrize(
    ("net", "limit"), [(lin >> lin, "digits"), (lin >> nn.activation(np.sin) >> lin, "operations")]
)
def test_exact_runs_stop_at_a_size(net, limit):
    with pytest.raises(CatlearnError, match=f"step .* past .*{limit}") as caught:
        train(F(net), [1], [5], params=(2, 3), exact=True, epochs=100)
    kept = caught.value.run
    assert 1 < kept.steps < 12 and repr(kept.params) and repr(kept.losses)
    assert_close(kept.params, train(F(net), [1], [5], params=(2, 3), epochs=kept.steps).params)


SHARDED = """
import json, jax, numpy as np
from catlearn import L, nn, train
from catlearn.compile.backends import compile_loop
from catlearn.training.learners import learner_step

learner = L(0.01)(nn.dense(3, 8, "tanh") >> nn.dense(8, 2))
xs = np.random.default_rng(0).normal(size=(39, 3))
options = [{}, {"backend": "jax", "devices": 4}]
one, four = (train(learner, xs, xs[:, :2], epochs=3, batch_size=16, **o).params for o in options)
loop = compile_loop(learner_step(learner._wiring, 16), 4, np.dtype("float32"), "jax", 4)
data = loop.load([np.float32(xs), np.float32(xs[:, :2])])
lowered = loop._loop.steps.lower(list(map(np.float32, one)), data, np.zeros((2, 16), np.int32))
code = lowered.compile().as_text()
gap = max(abs(x - y).max() for x, y in zip(one, four))
print(json.dumps([gap, "all-reduce" in code, "f32[4,8]" in code, jax.config.jax_enable_x64]))
"""


def test_a_batch_sharded_over_four_devices_gives_the_same_result():
    pytest.importorskip("jax")
    devices = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output([sys.executable, "-c", SHARDED], env=devices, timeout=200)
    gap, adds_across_devices, four_rows_each, x64 = json.loads(printed)
    assert gap < 1e-13 and adds_across_devices and four_rows_each and not x64
    with pytest.raises(CatlearnError, match="JAX_NUM_CPU_DEVICES=999"):
        train(F(lin), [1], [1], backend="jax", devices=999)
