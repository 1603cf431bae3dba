"""Direct calls, helpers, and a model's morphisms, picture and formula."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import catlearn
from catlearn import CatlearnError, L, R, losses
from catlearn.model import Tensor, float32, larger, op, tanh
from tests.model.models import XS, YS, AdamLine, Classifier, Line, n, starting_weights

W = np.arange(9.0).reshape(3, 3)


def unannotated(function):
    return type("Fresh", (Line,), {"predict": function})


def test_predict_on_one_example_or_many():
    assert Line.predict(3.0, (2, 1)) == Line().predict(x=3.0, p=(2, 1)) == 7.0
    assert Line.predict(Tensor(XS), (2, 1)).tolist() == [3, 5, 7, 9, 11]
    assert Line.predict(Fraction(1, 3), (2, 1)) == sp.Rational(5, 3)
    p, xs = starting_weights(4), np.random.default_rng(0).normal(size=(2, 4, 4))
    expected = np.tanh(xs @ p.hidden.W.T) @ p.output.W.T
    for index in [(), (0,), (0, 1)]:
        np.testing.assert_allclose(Classifier.predict(xs[index], p), expected[index])


@pytest.mark.parametrize(
    ("function", "p", "examples"),
    [
        (lambda x, p: p @ x, W, np.ones((5, 3)).cumsum(0)),
        (lambda x, p: (p * x).sum(), W[1], W),
        (lambda x, p: (p * x).sum(0), W[1], W),
        (lambda x, p: x[0] * p + x[2], 2.0, W[:2]),
        (lambda x, p: np.stack([p * x, x]), 2.0, W[1]),
        (lambda x, p: p[x], W, np.array([2, 0])),
    ],
)
def test_without_annotations_what_fits_decides(function, p, examples):
    model, expected = unannotated(function), [function(x, p) for x in examples]
    np.testing.assert_allclose(model.predict(examples[0], p), expected[0])
    np.testing.assert_allclose(model.predict(examples, p), expected)


def test_a_square_table_is_never_guessed_at():
    model = unannotated(lambda x, p: (p @ x)[0])
    with pytest.raises(CatlearnError, match=r"Fresh\.predict: .* many=True"):
        model.predict(W, W)
    assert model.predict(W, W, many=False).tolist() == (W @ W)[0].tolist()
    assert model.predict(W, W, many=True).tolist() == (W @ W[0]).tolist()
    model.learn(np.ones((2, 3)), [0, 0], W, 0)
    with pytest.raises(CatlearnError, match="many=True"):
        model.predict(W, W)


@pytest.mark.parametrize("function", [lambda x, p: (x * p).sum(), lambda x, p: p * (x - x.mean())])
def test_a_vector_whose_entries_meet_is_never_guessed_at(function):
    model = unannotated(function)
    with pytest.raises(CatlearnError, match="many=True"):
        model.predict(W[1], 2.0)
    np.testing.assert_allclose(model.predict(W[1], 2.0, many=False), function(W[1], 2.0))


def test_the_other_methods_called_directly():
    assert Line.loss(Tensor(XS), Tensor(YS)) == 95.75
    assert Line.update(1, 50) == sp.Rational(1, 2)
    assert AdamLine.inflate(2.0) == (2, 0, 0) and AdamLine.deflate((2.0, 0, 0)) == 2
    assert Classifier.loss(np.zeros((2, 3)), [0, 2]) == pytest.approx(2 * np.log(3))


@op
def dot(a: Tensor[float32][[n]], b: Tensor[float32][[n]]) -> float32:
    return (a * b).sum(0)


def test_a_helper_is_mapped_over_extra_axes():
    class Layer(Line):
        def predict(x, p):
            return larger(dot(p, x), 0).sum(0)

    assert dot(W, W).tolist() == [5, 50, 149] and dot(W, W).dtype == float32
    assert dot(W[:, None], W).tolist() == (W @ W.T).tolist()
    assert Layer.predict([1.0, -1, 0.5], W - 2) == np.maximum((W - 2) @ [1, -1, 0.5], 0).sum()
    with pytest.raises(CatlearnError, match=r"In dot: .* extra first axes \[3\] and \[2\]"):
        dot(W, W[:2])


def test_a_helper_may_take_lengths():
    @op
    def rows(x, count: int = 1):
        return x.reshape([count, -1]).avg(1).sqrt()

    assert rows(np.full(4, 9.0), 2).tolist() == [3, 3]


def test_a_helper_takes_a_list_of_layers():
    @op
    def chain(x, layers):
        for matrix, bias in layers:
            x = matrix @ x + bias
        return x

    assert chain([1.0, 0, 0], [[W, 1], (W[:1], 2)]).tolist() == [20]


def test_one_model_inside_another():
    class Squashed(Line):
        def predict(x, p):
            return tanh(Line.predict(x, p["line"]))

    assert Squashed.predict(1.0, {"line": (2, -1)}) == pytest.approx(np.tanh(1))


def test_the_para_morphism():
    p, x = starting_weights(), np.arange(4.0)
    net = Classifier.to_para(x, p)
    assert (net.dom, net.cod) == (R(4), R(3))
    assert net.param_names == ("hidden.W", "hidden.b", "output.W", "output.b")
    assert net.implement(Classifier.leaves(p), x).tolist() == Classifier.predict(x, p).tolist()


def test_the_learner_takes_the_step_that_learn_takes():
    learner, state = AdamLine.to_learner(1, 3, (0, 0)), AdamLine.state((0.5, 0.0))
    assert state == (0.5, 0, 0, 0, 0, 0)
    for _ in range(3):
        state = learner.update(state, 2.0, 3.0)
    assert state[::3] == pytest.approx(AdamLine.learn([2], [3], (0.5, 0), 3), rel=1e-12)


def test_a_model_is_proved_to_be_gradient_descent():
    class Halved(Line):
        def loss(ys_pred, ys):
            return Line.loss(ys_pred, ys) / 2

    descent = L(0.01, losses.quadratic)(Line.to_para(0, (0, 0)))
    assert catlearn.prove(Halved.to_learner(0, 0, (0, 0)), descent).status == "proved"
    assert catlearn.prove(Line.to_learner(0, 0, (0, 0)), descent).status == "refuted"


def test_the_step_is_drawn_and_saved(tmp_path):
    AdamLine.draw(XS, YS, (0, 0), tmp_path / "step.svg")
    picture = (tmp_path / "step.svg").read_text(encoding="utf-8")
    assert all(f">{name}<" in picture for name in ("predict", "loss", "update"))
    step = Line.to_step(XS, YS, (0, 0))
    (w, b, _), _ = step.put((0.0, 0.0, YS), XS)
    assert (w, b) == pytest.approx((2.54, 0.71))
    catlearn.save(tmp_path / "step.json", step)
    assert catlearn.load(tmp_path / "step.json")[0] == step


def test_the_update_as_a_formula():
    formulas = Line.formulas()
    (p,), g = formulas.params, formulas.inputs
    assert (p.name, g.name) == ("p", "g") and formulas.update == (p - g / 100,)
    assert "sqrt" in AdamLine.formulas()._repr_latex_()
