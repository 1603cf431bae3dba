"""Tables from any library, in `train`, `predict` and `Model` alike."""

import collections
import datetime
import itertools
import pickle
import warnings
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from catlearn import CatlearnError, L, Para, R, Z, losses, nn, optim, train
from catlearn.data import entries
from catlearn.model import Model, Tensor, int64

XS, YS = np.array([[0, 1], [2, 0], [1, 1], [3, 2]]), np.array([1, 0, 2, 3])
NET, P = nn.dense(2, 1), (np.array([[1.0, 10.0]]), np.zeros(1))
FRAME, TARGET = pd.DataFrame(XS, columns=["a", "b"]), pd.Series(YS, name="y")


class Plane(Model):
    def predict(x: Tensor[float][[2]], p):
        return (p * x).sum()

    def loss(ys_pred, ys):
        return ((ys_pred - ys) ** 2).sum()

    def update(p, g):
        return p - 0.01 * g


def by_learner(xs, ys, p=P):
    return train(L(0.01)(NET), xs, ys, params=p).params


def by_optimiser(xs, ys, p=P):
    return train(NET, xs, ys, loss=losses.quadratic, optimizer=optim.adam(), params=p).params


def by_model(xs, ys, p=P[0][0]):
    return Plane.learn(xs, ys, p, 1)


WAYS = {
    by_learner: NET.predict,
    by_optimiser: NET.predict,
    by_model: lambda p, xs: Plane.predict(xs, p),
}
every_way = pytest.mark.parametrize("learn", WAYS)


def library(name):
    return pytest.importorskip(name)


def tensor(array):
    return library("torch").tensor(array, dtype=library("torch").float32)


def loader(data, **options):
    return library("torch.utils.data").DataLoader(data, **options)


def dataset(*arrays):
    return library("torch.utils.data").TensorDataset(*map(tensor, arrays))


def quietly(make):
    """PyTorch calls some of its layouts experimental."""

    def made(*given):
        with warnings.catch_warnings(action="ignore"):
            return make(*given)

    return made


def frame(array):
    return pd.DataFrame(array) if array.ndim == 2 else pd.Series(array)


FORMS = {
    "iterator": iter,
    "generator of generators": lambda a: (iter(r) if a.ndim == 2 else r for r in a.tolist()),
    "buffer": memoryview,
    "deque": collections.deque,
    "values of a dict": lambda a: dict(enumerate(a)).values(),
    "masked, with nothing hidden": lambda a: list(np.ma.array(a, mask=False)),
    "big-endian": lambda a: a.astype(">f4"),
    "records": lambda a: frame(a).to_records(index=False) if a.ndim == 2 else a,
    "nullable": lambda a: frame(a).convert_dtypes(),
    "categories": lambda a: frame(a).astype("category"),
    "sparse frame": lambda a: frame(a).astype(pd.SparseDtype(float, 0)),
    "a column of vectors": lambda a: pd.Series(list(a)),
    "rows of a frame": lambda a: frame(a).itertuples(index=False) if a.ndim == 2 else a,
    "scipy": lambda a: library("scipy.sparse").coo_array(a),
    "polars": lambda a: (library("polars").DataFrame if a.ndim == 2 else library("polars").Series)(
        a
    ),
    "arrow": lambda a: library("pyarrow").table(frame(a)) if a.ndim == 2 else a,
    "jax bfloat16": lambda a: library("jax.numpy").array(a, "bfloat16"),
    "jax int4": lambda a: library("jax.numpy").array(a, "int4"),
    "with a gradient": lambda a: tensor(a).requires_grad_(),
    "rows with a gradient": lambda a: list(tensor(a).requires_grad_()),
    "bfloat16": lambda a: tensor(a).bfloat16(),
    "rows of bfloat16": lambda a: list(tensor(a).bfloat16()),
    "float8": lambda a: tensor(a).to(library("torch").float8_e4m3fn),
    "a negated view": lambda a: library("torch").complex(tensor(a), tensor(-a)).conj().imag,
    "sparse": quietly(lambda a: tensor(a).to_sparse()),
    "compressed": quietly(lambda a: tensor(a).to_sparse_csr() if a.ndim == 2 else a),
    "quantised": quietly(
        lambda a: library("torch").quantize_per_tensor(tensor(a), 0.5, 1, library("torch").qint8)
    ),
    "nested": quietly(
        lambda a: library("torch").nested.nested_tensor(list(tensor(a))) if a.ndim == 2 else a
    ),
    "loader": lambda a: loader(tensor(a), batch_size=2),
    "loader with a short batch": lambda a: loader(dataset(a), batch_size=3),
    "loader without batches": lambda a: loader(tensor(a), batch_size=None),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_numbers(form):
    for learn, predict in WAYS.items():
        p = learn(XS, YS)
        np.testing.assert_equal(learn(form(XS), form(YS)), p)
        np.testing.assert_allclose(np.asarray(predict(p, form(XS)), float), predict(p, XS), 1e-6)


REFUSED = {
    "shuffles": lambda: loader(tensor(XS), shuffle=True),
    "shuffles or samples": lambda: loader(tensor(XS), batch_sampler=[[1, 0], [2, 3]]),
    r"loader\.dataset": lambda: loader(dataset(XS, YS), batch_size=2),
    "meta": lambda: tensor(XS).to("meta"),
    "real number": lambda: tensor(XS) * 1j,
    "cannot be read": quietly(
        lambda: library("torch").nested.nested_tensor([tensor([1]), tensor([1, 2])])
    ),
    "missing|None": lambda: list(np.ma.array(XS, mask=XS == 3)),
    "2020": lambda: FRAME.assign(b=pd.Timestamp("2020-01-01").as_unit("ns")),
    "2021": lambda: library("polars").DataFrame({"a": YS, "b": [datetime.date(2021, 1, 1)] * 4}),
    "timedelta": lambda: list(XS.astype("m8[ns]")),
    "endless": lambda: itertools.cycle(XS),
}


@every_way
@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused(learn, message, monkeypatch):
    monkeypatch.setattr(entries, "MAX_ITEMS", 100)
    with pytest.raises(CatlearnError, match=message):
        learn(REFUSED[message](), YS)
    with pytest.raises(CatlearnError, match=message):
        WAYS[learn](learn(XS, YS), REFUSED[message]())


def test_rows_for_several_wires_from_an_iterator_or_from_cells():
    f = Para.from_callable(lambda k, x: k + x.sum(), R() @ R(2))
    for xs in zip(YS, XS, strict=True), pd.DataFrame({"k": YS, "x": list(XS)}):
        assert f.predict((), xs).tolist() == [2, 2, 4, 8]


INDEXES = {
    "range": pd.RangeIndex(4),
    "text": pd.Index(list("wxyz")),
    "repeated": pd.Index([1, 1, 2, 3]),
    "mixed": pd.Index([1, "a", None, (2, 3)]),
    "nan": pd.Index([0.5, np.nan, 2, 3]),
    "nullable": pd.Index([5, pd.NA, 2, 3], "Int64"),
    "dates": pd.date_range("2020", periods=4, tz="UTC"),
    "periods": pd.period_range("2020", periods=4, freq="M"),
    "intervals": pd.interval_range(0, 4),
    "categories": pd.CategoricalIndex(list("wxyz")),
    "levels": pd.MultiIndex.from_product([["a", "b"], [0, 1]]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_the_same_labels_in_another_order(index):
    xs, ys = FRAME.set_axis(index), TARGET.set_axis(index)
    for learn in WAYS:
        with pytest.raises(CatlearnError, match=r"xs and ys have different .*reindex.*to_numpy"):
            learn(xs[::-1], ys)
        np.testing.assert_equal(learn(xs[::-1].to_numpy(), ys), learn(XS[::-1], YS))
    by_learner(xs[::-1], ys[::-1])
    for other in INDEXES.values():
        if other is not index and {"text", "categories"} != {name(index), name(other)}:
            with pytest.raises(CatlearnError, match="different index labels"):
                by_learner(xs, TARGET.set_axis(other))
    with pytest.raises(CatlearnError, match=r"missing in row 1 of xs .*column 'b'"):
        by_learner(xs.assign(b=[1, np.nan, 2, 3]), ys)


def name(index):
    return next(key for key, each in INDEXES.items() if each is index)


def test_rows_that_were_dropped_apart_are_refused():
    with pytest.raises(CatlearnError, match="row 0 is 0 in one and 1 in the other"):
        by_learner(FRAME[:-1], TARGET[1:])
    with pytest.raises(CatlearnError, match="different index labels"):
        by_learner(FRAME.set_axis(pd.Index([[1], [2], [3], [4]], object)), TARGET)
    by_learner(FRAME.set_axis([0.0, 1, 2, 3]), TARGET)


def test_the_tables_of_several_wires_must_pair_up_too():
    f = Para.from_callable(lambda a, b: a - b, R() @ R())
    with pytest.raises(
        CatlearnError, match=r"tables in xs .* row 0 is 0 in one and 3 in the other"
    ):
        f.predict((), (FRAME.a, FRAME.b[::-1]))
    with pytest.raises(CatlearnError, match="'a' in one and 'b' in the other"):
        NET.predict(P, [FRAME.iloc[0], FRAME.iloc[1][::-1]])


@every_way
def test_columns_that_moved_since_training(learn):
    moved, predict = FRAME[["b", "a"]], WAYS[learn]
    p, other = learn(FRAME, TARGET), learn(moved, TARGET)
    message = "Column 0 of xs is 'b', and these parameters were learnt with 'a' there"
    with pytest.raises(CatlearnError, match=message):
        predict(p, moved)
    with pytest.raises(CatlearnError, match=message):
        learn(moved, TARGET, p)
    with pytest.raises(CatlearnError, match=r"reindex\(columns=\['a', 'b'\]\).*to_numpy"):
        predict(p, FRAME.set_axis(["c", "d"], axis=1))
    for params, xs in (p, FRAME), (other, moved), (p, pd.DataFrame(XS)):
        predict(params, xs)


def test_one_row_has_columns_too():
    learner = L(0.01)(nn.dense(2, 1))
    p = train(learner, FRAME, TARGET).params
    assert learner.implement(p, FRAME.iloc[0]) == learner.implement(p, XS[0])
    with pytest.raises(CatlearnError, match="Column 0 of xs is 'b'"):
        learner.implement(p, FRAME.iloc[0][::-1])
    with pytest.raises(CatlearnError, match="Column 0 of xs is 'b'"):
        learner.predict(p, [row[::-1] for _, row in FRAME.iterrows()])


def test_a_run_keeps_its_columns_when_it_is_resumed_or_pickled():
    learner, ys = L(0.01)(nn.dense(2, 2)), FRAME.add_prefix("next ")
    run = train(learner, XS, XS, resume=train(learner, FRAME, ys))
    run = pickle.loads(pickle.dumps(run))
    with pytest.raises(CatlearnError, match="Column 0 of xs"):
        learner.predict(run.params, FRAME[["b", "a"]])
    with pytest.raises(CatlearnError, match="Column 0 of ys is 'next b'"):
        train(learner, FRAME, ys.iloc[:, ::-1], resume=run)


class Named(Plane):
    def predict(x, p):
        return p[0] * x["a"] + p[1] * x["b"]


def test_a_dict_of_columns_is_read_by_name():
    p = Named.learn({"a": FRAME.a, "b": FRAME.b}, TARGET, (1.0, 10.0), 1)
    np.testing.assert_allclose(Named.predict({"b": FRAME.b, "a": FRAME.a}, p), XS @ p)


LONG = [2**53 + 1, 2**62 + 3, 2**63 - 1, -(2**63), -(2**63) + 1]
DIGIT = Para.from_callable(lambda a, n: n % 10, R() @ Z())
BESIDE_A_FLOAT = {
    "list": lambda n: [[0.5, n]],
    "one table": lambda n: np.array([[0.5, n]], object),
    "fraction": lambda n: [[0.5, Fraction(n)]],
    "decimal": lambda n: [[0.5, Decimal(n)]],
    "frame": lambda n: pd.DataFrame({"a": [0.5], "n": [n]}),
    "nullable": lambda n: pd.DataFrame({"a": [0.5], "n": [n]}).convert_dtypes(),
    "unsigned": lambda n: pd.DataFrame({"a": np.uint64([2**64 - 1]), "n": [n]}),
    "category": lambda n: pd.DataFrame({"a": [0.5], "n": pd.Categorical([n])}),
    "records": lambda n: np.array([(0.5, n)], "f4,i8"),
    "polars": lambda n: library("polars").DataFrame({"a": [0.5], "n": [n]}),
    "arrow": lambda n: library("pyarrow").table({"a": [0.5], "n": [n]}),
}


@pytest.mark.parametrize("form", BESIDE_A_FLOAT.values(), ids=BESIDE_A_FLOAT)
def test_an_integer_beside_a_float_keeps_its_digits(form):
    assert [DIGIT.predict((), form(n))[0] for n in LONG] == [n % 10 for n in LONG]


class Digits(Plane):
    def predict(x: int64, p):
        return p * (x % 10)


@pytest.mark.parametrize("n", LONG)
def test_long_integers_reach_a_step(n):
    f = Para.from_callable(lambda w, a, k: w * a * (k % 10), R() @ Z(), R())
    xs = pd.DataFrame({"a": [1.0], "n": [n]})
    assert train(L(1)(f), xs, [1], params=(0,)).params == (n % 10,)
    assert Digits.learn([n, 0.0], [50, 0], 0.0, 1) == pytest.approx(n % 10)
    assert Digits.predict([n, 0.0], 1.0).tolist() == [n % 10, 0]
    assert Tensor([n, 0.0], int64).tolist() == [n, 0]


@pytest.mark.parametrize(
    "value",
    [2**63, -(2**63) - 1, np.uint64(2**63), np.uint64(2**64 - 1), 2.0**63, np.float32(1e30)],
)
def test_what_int64_cannot_hold_is_refused(value):
    for call in (
        lambda: DIGIT.implement((), (0.5, value)),
        lambda: DIGIT.predict((), [[0.5, value]]),
        lambda: DIGIT.predict((), (np.ones(1), np.array([value]))),
        lambda: Digits.learn([value], [0], 0.0, 1),
        lambda: Digits.predict([value], 1.0),
    ):
        with pytest.raises(CatlearnError, match="64-bit integer"):
            call()
    with pytest.raises(CatlearnError, match="does not fit"):
        Tensor([value], int64)


def test_a_real_wire_takes_any_unsigned_integer():
    assert Para.id(R()).predict((), np.uint64([2**64 - 1])).tolist() == [2.0**64]
    assert DIGIT.implement((), (0.5, np.uint64(2**63 - 1))) == 7
