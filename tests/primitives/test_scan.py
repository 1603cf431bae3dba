"""A scan against its unrolling, exact values and PyTorch."""

import pickle

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    Z2,
    CatlearnError,
    L,
    Para,
    R,
    Ty,
    Z,
    dims,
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
from catlearn.build.train_mode import unroll_loops
from catlearn.compile.program import program_of

RANDOM = np.random.default_rng(0)
T = dims("T")


def cell(function, dom, params=Ty()):  # noqa: B008
    return Para.from_callable(function, dom, params)


def nested(W, s, rows):
    return cell(lambda V, h, x: ops.tanh(V @ h + x), R(2) @ R(2), R(2, 2)).scan(3)(W @ s, rows)


LOOPS = {
    "rnn": nn.rnn_cell(2, 3).scan(4),
    "lstm, backwards": nn.lstm_cell(2, 2).scan(3, reverse=True),
    "one step": nn.gru_cell(2, 2).scan(1),
    "two outputs": cell(lambda w, s, a: (s * a + w, s * s, a * w), R() @ R(), R()).scan(3, R()),
    "no state": cell(lambda w, a: ops.sin(w * a), R(2), R(2)).scan(3, Ty()),
    "one box, no state": cell(lambda w, a: w @ a, R(2), R(2, 2)).scan(3, Ty()),
    "no sequence": cell(lambda w, s: (ops.tanh(w * s), s), R(2), R(2)).scan(4, R(2)),
    "swapped state": cell(lambda s, t, a: (t + a, s), R() ** 3).scan(3),
    "state ignored": cell(lambda w, s, a: (a * w, w), R() @ R(), R()).scan(2, R()),
    "tokens": cell(lambda E, s, k: ops.tanh(s + E[k]), R(2) @ Z(), R(3, 2)).scan(4),
    "counter": cell(lambda k, s, a: (k + 1, s + k * a), Z() @ R() @ R()).scan(3),
    "nested": cell(nested, R(2) @ R(3, 2), R(2, 2)).scan(2),
}


def values(types):
    return tuple(
        RANDOM.integers(3, size=w.shape) if w.is_whole else RANDOM.normal(size=w.shape)
        for w in types
    )


def bare(wires):
    return wires[0] if len(wires) == 1 else wires


def assert_same(ours, theirs):
    ours, theirs = (x if isinstance(x, tuple) else (x,) for x in (ours, theirs))
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(np.asarray(x, float), np.asarray(y, float), 1e-11, 1e-12)


def written_out(f):
    return Para._from_wiring(unroll_loops(f._wiring))


@pytest.mark.parametrize("name", LOOPS)
def test_values_derivatives_and_batches_are_those_of_the_unrolling(name):
    f = LOOPS[name]
    for g, h in [
        (f, written_out(f)),
        (lenses.vectorise(f, 2), lenses.vectorise(written_out(f), 2)),
    ]:
        p, a = values(g._wiring.param_types), values(g._wiring.input_types)
        assert_same(g.implement(p, bare(a)), h.implement(p, bare(a)))
        changes = bare(values(g._wiring.target_types))
        assert_same(g.reverse().put(bare(p + a), changes), h.reverse().put(bare(p + a), changes))


@pytest.mark.parametrize("name", ["rnn", "tokens", "counter", "nested", "no sequence"])
def test_jax_agrees(name):
    pytest.importorskip("jax")
    f = LOOPS[name]
    p, a = values(f._wiring.param_types), values(f._wiring.input_types)
    assert_same(f.to_jax().implement(p, bare(a)), written_out(f).implement(p, bare(a)))


def test_exact_values_and_second_derivatives():
    w, a, b, c = sp.symbols("w a b c", real=True)
    horner = cell(lambda w, s, x: w * s + x, R() @ R(), R()).scan(3)
    assert sp.expand(horner.implement((w,), (0, [a, b, c]))) == a * w**2 + b * w + c
    slope = horner.gradient() >> R() @ Para.discard(R() @ R(3))
    assert sp.expand(slope.implement((), (w, 0, [a, b, c]))) == 2 * a * w + b
    assert sp.expand(slope.gradient().implement((), (w, 0, [a, b, c]))[0]) == 2 * a
    backwards = cell(lambda s, x: (s + x, s + x), R() @ R()).scan(3, R(), reverse=True)
    assert list(backwards.implement((), (0, [1, 2, 3]))[1]) == [6, 5, 3]


def test_a_structural_zero_wins_inside_a_loop():
    f = cell(lambda s, a: ops.sqrt(ops.relu(s + a)), R() @ R()).scan(2)
    assert_same(f.reverse().put((-1.0, [0.0, 4.0]), 1.0), (0, [0, 0.25]))


def test_the_code_does_not_grow_with_the_length():
    def lines(steps):
        net = nn.recurrent(nn.lstm_cell(2, 3), steps) >> cell(ops.sum, R(3))
        text = program_of(net.gradient()._wiring, "float64").text
        assert text.count("scan_") == 2  # once forward, once back
        return len(text.splitlines())

    assert lines(10_000) == lines(100_000)


def test_a_scan_is_one_box_that_saves(tmp_path):
    f = nn.lstm_cell(2, 3).scan(T)
    assert len(f.boxes) == 1 and f.param_names == nn.lstm_cell(2, 3).param_names
    assert f.dom == R(3) @ R(3) @ R(T, 2) and f.at(T=4) == nn.lstm_cell(2, 3).scan(4) != f
    for g in (f, *LOOPS.values()):
        save(tmp_path / "f.json", g)
        assert load(tmp_path / "f.json")[0] == g == pickle.loads(pickle.dumps(g))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.dense(2, 3).scan(4), "state="),
        (lambda: nn.rnn_cell(2, 3).scan(0), "at least 1"),
        (lambda: nn.rnn_cell(2, 3).scan(2.5), "whole number"),
        (lambda: nn.rnn_cell(2, 3).scan(3, state=3), "state"),
        (lambda: Para.id(Z2()).scan(3), "nn.unroll"),
        (lambda: nn.batch_norm(3).scan(3), "nn.unroll"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(CatlearnError, match=message):
        build()


def proved(lhs, rhs, **options):
    verdict = prove(lhs, rhs, **options)
    assert verdict.status == "proved" and verdict.check(), verdict
    return verdict


def pair(left, right, steps=T):
    return (cell(f, R(2) @ R(2), R(2, 2) @ R(2, 2)).scan(steps) for f in (left, right))


def test_loops_of_equal_cells_are_equal_for_every_length():
    f, g = pair(
        lambda W, V, h, x: ops.tanh(W @ (h + x) + V @ x),
        lambda W, V, h, x: ops.tanh(W @ h + (W + V) @ x),
    )
    verdict = proved(f, g)
    assert not verdict.conditions and "induction" in repr(verdict)
    proved(L(0.1)(f), L(0.1)(g))
    _, swapped = pair(lambda W, V, h, x: h, lambda V, W, h, x: ops.tanh(W @ h + (W + V) @ x))
    assert proved(f, swapped).relabelled
    assert prove(f, swapped, relabel=False).status == "refuted"


def test_the_functor_law_holds_for_every_length():
    F, f, g = L(0.1), nn.recurrent(nn.gru_cell(2, 3), T), nn.dense(3, 1)
    proved(F(f >> g), F(f) >> F(g))


def test_a_scan_is_its_unrolling():
    rnn = nn.rnn_cell(2, 2)
    rows = cell(lambda h, x: (h, x[0], x[1], x[2]), R(2) @ R(3, 2))
    proved(rnn.scan(3), rows >> nn.unroll(rnn, 3))
    assert prove(rnn.scan(3, reverse=True), rows >> nn.unroll(rnn, 3)).status == "refuted"


def assert_gives_up(lhs, rhs, **options):
    """The search must run to its end, since a time limit would hide a false proof."""
    verdict = prove(lhs, rhs, timeout=60, **options)
    assert verdict.status == "unknown" and "time limit" not in str(verdict), verdict


def test_loops_that_part_late_are_not_proved():
    total = cell(lambda s, a: s + 1, R() @ R()).scan(T)
    once = cell(lambda s, a: s + 1, R() @ R(T))
    assert prove(total, once).counterexample.sizes["T"] > 1
    capped = cell(lambda s, a: ops.minimum(s + 1, 10**6), R() @ R()).scan(T)
    assert_gives_up(total, capped, given=lambda s, a: s == 0)


def test_equal_cells_whose_derivatives_part_at_a_kink_give_different_learners():
    f, g = (
        cell(each, R() @ R()).scan(T)
        for each in (lambda s, a: s + a, lambda s, a: s + ops.relu(a) - ops.relu(-a))
    )
    proved(f, g)
    assert_gives_up(f.reverse(), g.reverse())


def test_the_kernel_checks_the_cells_itself():
    f, g = pair(lambda W, V, h, x: W @ (h + x), lambda W, V, h, x: W @ h + W @ x)
    verdict = proved(f, g)
    how = verdict.certificate["unfolded"]
    ((kept, replaced, order, inner),) = how["cells"]
    for cells in ([], [[kept, replaced, order[::-1], inner]], [[kept, replaced, order, {}]]):
        assert not verdict.check(verdict.certificate | {"unfolded": how | {"cells": cells}})


def test_a_loop_that_may_have_no_value_gives_a_condition():
    f = cell(lambda s, a: ops.log(s + a), R() @ R()).scan(T)
    assert proved(f >> cell(lambda y: y - y, R()), Para.discard(f.dom) >> Para.zero(R())).conditions


@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_training_is_that_of_the_unrolling(backend):
    pytest.importorskip(backend)
    net = nn.recurrent(nn.gru_cell(2, 3), 4, every_step=True) >> nn.dense(R(4, 3), 1)
    xs, ys = RANDOM.normal(size=(7, 4, 2)), RANDOM.normal(size=(7, 4, 1))
    options = {"loss": losses.quadratic, "optimizer": optim.sgd(0.05), "epochs": 3, "batch_size": 3}
    run = train(net, xs, ys, backend=backend, **options)
    assert_same(run.params, train(written_out(net), xs, ys, **options).params)
    assert_same(run.params, train(L(0.05).layerwise(net), xs, ys, epochs=3, batch_size=3).params)
