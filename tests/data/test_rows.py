"""Data as people have it, and what is refused before the first step."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from catlearn import CatlearnError, L, Learn, Para, R, Ty, Z, losses, nn, optim, train
from tests.support.random_diagrams import F

XS, YS = [[0, 1], [2, 3], [1, 1]], [1, 0, 1]
NET = nn.dense(2, 1)
SCALARS = Para.concatenate(R() @ R()) >> NET >> Para.split(R())


@pytest.mark.parametrize("net", [NET, SCALARS])
@pytest.mark.parametrize(
    ("xs", "ys"),
    [
        *((np.array(XS, kind), np.array(YS, kind)) for kind in "bBiQefdgO"),
        (tuple(map(tuple, XS)), [[y] for y in YS]),
        (np.asfortranarray(XS, float), np.array(YS, bool)[:, None]),
        (XS, list(map(Fraction, YS))),
        (list(np.array(XS)), list(map(Decimal, YS))),
        (pd.DataFrame(XS, index=[7, 5, 3]), pd.Series(YS, index=[7, 5, 3])),
        (pd.DataFrame(XS).astype({0: "Int64", 1: "float32"}), pd.DataFrame(YS, dtype="boolean")),
        (pd.Series(XS), pd.Series(YS, dtype="category")),
    ],
)
def test_every_form_gives_the_same_run(net, xs, ys):
    assert train(F(net), xs, ys, epochs=2).losses == train(F(NET), XS, YS, epochs=2).losses


def test_rows_or_arrays_for_several_wires():
    f = Para.from_callable(lambda w, x, i: w[i] * x.sum(), R(2) @ Z(), R(2))
    rows, table = [([1, 2], 0), ([3, 4], 1), ([5, 6], 1)], [[1, 2, 0], [3, 4, 1], [5, 6, 1]]
    arrays = np.array([[1, 2], [3, 4], [5, 6]]), pd.Series([0, 1, 1])
    for xs in (rows, table, arrays, pd.DataFrame(table)):
        assert f.predict(([1, 10],), xs).tolist() == [3, 70, 110]
    with pytest.raises(CatlearnError, match=r"integers, and there is 0\.5 in row 1"):
        f.predict(([1, 10],), [[1, 2, 0], [3, 4, 0.5]])


def test_labels_from_an_iterator():
    options = {"loss": losses.softmax_cross_entropy, "optimizer": optim.sgd(0.1)}
    runs = [train(nn.dense(2, 2), iter(XS), ys, **options) for ys in (iter(YS), np.eye(2)[YS])]
    assert runs[0].losses == pytest.approx(runs[1].losses)


def test_a_label_outside_the_range_of_a_learners_error():
    with pytest.raises(CatlearnError, match="label in row 2"):
        train(L(0.1, losses.cross_entropy)(nn.dense(2, 1, "sigmoid")), XS, [0, 1, 2])


def test_a_learner_without_inputs():
    assert train(F(nn.bias()), None, [3, 3], epochs=200).params == pytest.approx((3,))


FRAME = pd.DataFrame({"age": [1, 2, 3], "size": [1, None, 3]}, index=["ann", "bo", "cy"])


@pytest.mark.parametrize(
    ("xs", "ys", "message"),
    [
        (XS, YS[:2], "xs has 3 rows and ys has 2"),
        ([], [], "xs has no rows"),
        (np.zeros((0, 2)), [], "no rows"),
        (XS, [1, None, 0], "missing in row 1 of ys"),
        ([[0, 1], None, [1, 1]], YS, "missing in row 1 of xs"),
        (np.array([[0, 1], [2, 3], [1, np.nan]]), YS, "missing in row 2 of xs .*column 1"),
        (XS, np.ma.array(YS, mask=[0, 0, 1]), "missing in row 2"),
        (FRAME, YS, "missing in row 1 of xs .*index 'bo', column 'size'"),
        (FRAME.convert_dtypes(), YS, "missing in row 1 of xs"),
        (XS, [1, np.inf, 0], "infinite in row 1"),
        (XS, [1, 10**400, 0], "infinite in row 1"),
        (XS, [1, 0, "1"], "text, '1', in row 2 of ys"),
        (XS, pd.Series(["a", "b", "c"]), "text, 'a', in row 0"),
        (XS, [1, 2j, 0], "2j in row 1 of ys .*not a real number"),
        (XS, np.array(["2020-01-01"] * 3, "M8[ns]"), "row 0 of ys .*not a real number"),
        ([[0, 1], [2], [1, 1]], YS, "row 0 has 2 numbers and row 1 has 1 number"),
        (np.ones((3, 4)), YS, "needs 2 numbers, and it has 4"),
        (np.ones((2, 3)), YS, "transpose"),
        (XS, XS, "Each row of ys .*needs 1 number"),
        ("data.csv", YS, "xs must be a list"),
        ({"a": 1}, YS, "xs must be a list"),
        (XS, 3, "ys must be a list"),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_bad_data_is_refused(xs, ys, message, exact):
    if exact and "infinite" in message and ys[1] == 10**400:
        assert train(F(NET), xs, ys, exact=True).steps == 3
        return
    with pytest.raises(CatlearnError, match=message):
        train(F(NET), xs, ys, exact=exact)


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (F(NET), {"epochs": -1}, "epochs must be at least 0"),
        (F(NET), {"epochs": 2.5}, "epochs must be a whole number"),
        (F(NET), {"batch_size": 0}, "batch_size must be at least 1"),
        (F(NET), {"shuffle": "no"}, "shuffle must be True or False"),
        (F(NET), {"backend": "torch"}, "no back end 'torch'"),
        (F(NET), {"backend": "jax", "exact": True}, "floats only"),
        (F(NET), {"devices": 2}, 'backend="jax"'),
        (F(NET), {"callback": 3}, "callback is a function"),
        (F(NET), {"resume": (1, 2)}, "resume takes a run"),
        (F(NET), {"params": ([[1, 2]],)}, "Expected 2 parameters"),
        (F(NET), {"params": ([[1, np.nan]], [0])}, "starting parameters hold nan"),
        (F(NET), {"loss": losses.quadratic}, "has its own error"),
        (NET, {}, "does not say how to learn"),
        (NET, {"optimizer": optim.sgd(0.1)}, "both a loss and an optimiser"),
        (np.tanh, {}, "takes a learner"),
        (Learn.box("f", R(2), R()), {}, "has no definition"),
        (Learn.id(Ty("A")), {}, "abstract wire"),
    ],
)
def test_bad_options_are_refused(learner, options, message):
    with pytest.raises(CatlearnError, match=message):
        train(learner, XS, YS, **options)
