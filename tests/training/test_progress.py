"""Runs that end early, the progress bar and the loss curve."""

import _thread
import io
import pickle
import signal
import threading
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Para, R, Z, nn, train
from catlearn.training import DivergenceError, InterruptedWarning, Losses, progress

p, a = sp.symbols("p a", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])


@pytest.fixture(params=["numpy", "jax"])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.mark.parametrize("rows", [1, 7, 1000])
def test_divergence_names_the_step_and_keeps_what_came_before(rows, backend):
    # Each step multiplies p by −4, and its loss is p²/2, where p² = 2¹⁰²⁴ overflows in step 257.
    with pytest.raises(DivergenceError, match=r"at step 257 \(epoch .*the loss") as caught:
        train(L(5)(lin), [1] * rows, [0] * rows, params=(1,), epochs=500, backend=backend)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.step, error.params, error.run.status) == (257, (4.0**256,), "diverged")
    assert len(error.run.losses) == 256 // rows and np.isfinite(error.run.losses).all()


def test_a_parameter_that_leaves_its_domain(backend):
    root = Para.from_sympy("root", sp.sqrt(p) * a, params=[p], inputs=[a])
    with pytest.raises(DivergenceError, match=r"step 2 .*row 1\): a parameter") as caught:
        train(L(4)(root), [1, 1], [0, 0], params=(1,), shuffle=False, backend=backend)
    assert caught.value.params == (-1,)


def test_an_index_out_of_range_is_reported_with_its_row(backend):
    lookup = Para.from_callable(lambda w, i: w[i], Z(), R(3))
    with pytest.raises(IndexError, match=r"row 2\).*index 5 is outside") as caught:
        train(L(1)(lookup), [0, 1, 5], [7, 8, 9], shuffle=False, backend=backend)
    assert caught.value.run.params[0][:2] == pytest.approx([7, 8])


@pytest.fixture
def ctrl_c_works():
    """A process that a shell starts in the background ignores Ctrl-C."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_ctrl_c_returns_a_whole_step(ctrl_c_works):
    learner = L(1e-4)(nn.dense(20, 20, "tanh") >> nn.dense(20, 20))
    xs = np.random.default_rng(0).normal(size=(10, 20))
    timer = threading.Timer(0.02, _thread.interrupt_main)

    def start_timer(run):
        if run.epochs == 1:
            timer.start()

    with pytest.warns(InterruptedWarning, match="interrupted after step") as caught:
        run = train(learner, xs, xs, epochs=10**5, callback=start_timer)
    assert run.status == "interrupted" and caught[0].filename == __file__
    again = train(learner, xs, xs, epochs=run.epochs)
    assert all(map(np.array_equal, run.params, again.params)) and run.losses == again.losses


def test_memory_does_not_grow_with_the_steps():
    def peak(epochs):
        tracemalloc.start()
        train(L(0.1)(lin), np.ones(33_000), np.ones(33_000), epochs=epochs)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(8) < 1.5 * peak(2)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "patience", "wanted", "shown"),
    [
        (Terminal, 0, None, True),
        (Terminal, 60, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 0, None, False),
        (io.StringIO, 60, True, True),
    ],
)
def test_the_bar_shows_on_long_runs_in_a_terminal(monkeypatch, stream, patience, wanted, shown):
    monkeypatch.setattr("sys.stderr", screen := stream())
    monkeypatch.setattr(progress, "PATIENCE", patience)
    train(L(0.1)(lin), [1, 2], [1, 2], epochs=3, progress=wanted)
    text = screen.getvalue()
    assert ("100%" in text and "epoch 3, loss" in text) if shown else text == ""


def curve(losses, **options):
    picture = ElementTree.fromstring(losses.to_svg(**options))
    if dots := picture.findall(".//{*}circle"):
        return np.array([(dot.get("cx"), dot.get("cy")) for dot in dots], dtype=float)
    line = picture.findall("{*}path")[-1].get("d")
    return np.array([point[1:].split(",") for point in line.split()], dtype=float)


def test_the_curve_is_to_scale():
    for losses in (Losses([3, 2, 1]), Losses([1e4, 1, 1e-4])):
        across, down = np.diff(curve(losses), axis=0).T
        assert across[0] == pytest.approx(across[1], abs=0.2) and across[0] > 0
        assert down[0] == pytest.approx(down[1], abs=0.2) and down[0] > 0


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [-3, 2], [1e-320, 1e308], [1, 1 + 1e-15], [0, 1.7e308], [sp.S.Half]]
)
def test_any_losses_stay_inside_the_picture(values):
    points = curve(Losses(values))
    assert (points >= 0).all() and (points <= [330, 200]).all()


def test_a_long_curve_is_thinned_but_keeps_a_spike():
    values = np.ones(100_000)
    values[54_321] = 9
    points = curve(Losses(values))
    assert len(points) < 1500 and len(set(points[:, 1])) == 2


def test_drawing_to_a_file(tmp_path):
    run = train(L(0.1)(lin), [1], [2], epochs=3)
    run.losses.draw(tmp_path / "loss.svg")
    assert (tmp_path / "loss.svg").read_text() == run.losses._repr_svg_()
    assert "3 epochs" in run._repr_html_() and "image/svg" in run._repr_html_()
    with pytest.raises(CatlearnError, match=r"End its name with \.svg"):
        run.losses.draw(tmp_path / "loss.gif")
    with pytest.raises(CatlearnError, match="no curve"):
        Losses().to_svg()
