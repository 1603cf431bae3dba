"""Symbolic lengths. Fixing them afterwards gives what fixed lengths give in the first place."""

import pickle

import numpy as np
import pytest
import sympy as sp

import catlearn
from catlearn import CatlearnError, L, Para, R, Ty, Z, dims, losses, nn, ops, optim, train
from catlearn.build.dims import size_conditions
from tests.support.random_diagrams import bare, coordinates

n, m, k = dims("n m k")

# Each is given three lengths.
LAYERS = {
    "dense": lambda n, m, k: nn.dense(n, m, "tanh"),
    "dense on rows": lambda n, m, k: nn.dense(R(k, n), m, "relu", init="he_normal"),
    "mlp": lambda n, m, k: nn.mlp([n, m + 1, k], "sigmoid"),
    "layer norm": lambda n, m, k: nn.layer_norm(R(n, m)) @ R(k),
    "embedding": lambda n, m, k: nn.embedding(n, m, length=k),
    "attention": lambda n, m, k: nn.attention(R(n, k), R(m, k)),
    "heads": lambda n, m, k: nn.multi_head_attention(R(n, m * k), k, causal=True),
    "transformer": lambda n, m, k: nn.transformer_block(R(n, 2 * m), 2, hidden=k),
    "convolution": lambda n, m, k: nn.conv2d(R(k, n + 2, m + 2), k + 1, 3, padding=1),
    "pool": lambda n, m, k: nn.max_pool(R(k, 2 * n, 2 * m), 2),
    "lstm": lambda n, m, k: nn.lstm_cell(n, m) @ R(k),
    "class loss": lambda n, m, k: losses.softmax_cross_entropy.to_para(R(n, m + k), Z(n)),
}
# Each is given a matrix R(n, m), and is NumPy's too.
CODE = {
    "product": lambda x: x @ x.T @ x,
    "mean": lambda x: x.mean(0) + x.var(1).sum() + x.std(),
    "length as a number": lambda x: x / x.shape[0] + np.sqrt(x.shape[1]) * x - x.size,
    "reshape": lambda x: x.reshape(-1).reshape(x.shape[1], -1),
    "slices": lambda x: x[1:, ::-1] - x[:-1] * x[-1] + x[0, 1],
    "slice at a length": lambda x: np.concatenate([x, x.T @ x])[x.shape[0] :],
    "stack": lambda x: np.stack([x, 2 * x], 1)[:, 1],
    "split": lambda x: np.split(np.concatenate([x, x * x], 1), 2, 1)[1],
    "pad": lambda x: np.pad(x, [(1, 2), (0, 1)], constant_values=2),
    "einsum": lambda x: np.einsum("ij,kj,kl->l", x, x, x),
    "diagonal": lambda x: np.diag(np.diag(x @ x.T)) * np.trace(x.T @ x),
    "triangles": lambda x: np.tril(x, -1) - 2 * np.triu(x),
    "roll": lambda x: np.roll(x, -1, 1) + np.flip(x, 0),
    "cumsum": lambda x: x.cumsum(0),
    "argmax": lambda x: x.argmax(1) * x.max(1),
    "sort": lambda x: np.sort(x, 0),
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape) + np.ones_like(x),
}
SIZES = [(2, 3, 4), (3, 2, 2)]


def sample(wires, rng):
    return [rng.normal(size=x.shape) if x == R(*x.shape) else np.zeros(x.shape, int) for x in wires]


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("sizes", [*SIZES, (1, 1, 1)])
def test_layers(name, sizes):
    general, fixed = LAYERS[name](n, m, k), LAYERS[name](*sizes)
    late = general.at(**{dim.name: sizes["nmk".index(dim.name)] for dim in general.dims})
    assert (late.dims, late.params, late.dom, late.cod) == ((), fixed.params, fixed.dom, fixed.cod)
    p, rng = fixed.init(1), np.random.default_rng(0)
    for ours, expected in zip(late.init(1), p, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-14)
    a = bare(sample(fixed.dom, rng))
    ours, expected = (np.array(coordinates(f.implement(p, a)), float) for f in (late, fixed))
    np.testing.assert_allclose(ours, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("name", ["dense", "mlp", "layer norm", "attention", "convolution"])
def test_fixing_commutes_with_building_and_with_l(name):
    general, fixed = LAYERS[name](n, m, k), LAYERS[name](2, 3, 4)
    sizes = {dim.name: {"n": 2, "m": 3, "k": 4}[dim.name] for dim in general.dims}
    assert general.at(**sizes) == fixed
    F = L(0.1, losses.quadratic)
    assert F(general).at(**sizes) == F(fixed)
    assert general.reverse().at(**sizes) == fixed.reverse()


@pytest.mark.parametrize("name", CODE)
@pytest.mark.parametrize("sizes", SIZES)
def test_traced_code_and_its_gradient(name, sizes):
    x = np.random.default_rng(1).normal(size=sizes[:2])
    f = Para.from_callable(CODE[name], R(n, m))
    at = {"n": sizes[0], "m": sizes[1]}
    np.testing.assert_allclose(f.at(**at).implement((), x), CODE[name](x), rtol=1e-12, atol=1e-14)

    def total(x):
        return np.sin(CODE[name](x)).sum()

    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    expected = np.reshape([(total(x + h) - total(x - h)) / 2e-6 for h in steps], x.shape)
    gradient = Para.from_callable(total, R(n, m)).gradient().at(**at)
    np.testing.assert_allclose(gradient.implement((), x), expected, atol=1e-6)


@pytest.mark.parametrize("name", [*LAYERS, *CODE])
def test_files_pickles_formulas_and_pictures(name, tmp_path):
    f = LAYERS[name](n, m, k) if name in LAYERS else Para.from_callable(CODE[name], R(n, m))
    catlearn.save(tmp_path / "f.catlearn", f)
    assert catlearn.load(tmp_path / "f.catlearn")[0] == f == pickle.loads(pickle.dumps(f))
    assert str(f.reverse().formulas()).startswith("get")
    assert "<svg" in f.to_svg(depth=1)


def test_dims_are_fixed_one_at_a_time_or_by_other_dims():
    f = nn.dense(n, m)
    assert f.dims == (m, n)
    assert f.at(n=4).dims == (m,)
    assert f.at(n=4).at(m=2) == nn.dense(4, 2)
    assert f.at(n=m, m=2 * n) == nn.dense(m, 2 * n)
    assert R((n + 1) * m) == R(m * n + m) and R(n - n + 2) == R(2)


def test_what_shapes_assume():
    def needs(function):
        return list(map(str, size_conditions(Para.from_callable(function, R(n))._wiring)))

    assert needs(lambda x: x[0] + x[-1]) == needs(lambda x: x[1:]) == []
    assert needs(lambda x: x[1]) == needs(lambda x: x[1:].max()) == ["n >= 2"]
    assert needs(lambda x: x[:3]) == ["n >= 3"]
    with pytest.raises(CatlearnError, match="need n >= 2, so there is no diagram at n = 1"):
        Para.from_callable(lambda x: x[1], R(n)).at(n=1)


def test_numeric_work_names_the_dims():
    f, x = nn.dense(n, m), np.ones(2)
    p, xs = (np.ones((2, 2)), x), np.ones((3, 2))
    hidden = Para.from_callable(lambda a: a * n, R(2))
    for attempt in (
        f.init,
        f.to_python,
        lambda: f.implement(p, x),
        lambda: f.predict(p, xs),
        lambda: f.formulas().implement,
        lambda: f.reverse().get((*p, x)),
        lambda: train(L(0.1, losses.quadratic)(f), xs, xs),
        lambda: train(f, xs, xs, loss=losses.quadratic, optimizer=optim.sgd(0.1)),
        lambda: hidden.implement((), x),
        lambda: ops.eye(n),
    ):
        with pytest.raises(CatlearnError, match=r"n (is|are) not fixed. Use f.at\("):
            attempt()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: R(n / 2), "polynomial in dims"),
        (lambda: R(sp.Symbol("n")), 'dims\\("n m"\\)'),
        (lambda: R(-n), "at least 0"),
        (lambda: R((n + m + k) ** 1000), "polynomial"),
        (lambda: dims("n n"), "distinct names"),
        (lambda: nn.dense(n, m).at(q=1), "no dim q here. The dims are: m, n"),
        (lambda: nn.dense(n, m).at(n=0), "at least 1"),
        (lambda: nn.dense(n, m) >> nn.dense(n, m), r"R\(m\)"),
        (lambda: Para.from_callable(lambda x: x + x.T, R(n, m)), "do not broadcast"),
        (lambda: Para.from_callable(lambda x: x[::2], R(n)), "as a multiple"),
        (lambda: Para.from_callable(lambda x: [x[i] for i in range(n)], R(n)), "no value yet"),
        (lambda: Para.from_callable(lambda x: sum(x), R(n)), "dim"),
        (lambda: Para.from_callable(lambda x: x / len(x), R(n)), "dim"),
        (lambda: Para.from_callable(lambda x: x.prod(), R(n)), "n is not fixed"),
        (lambda: nn.dense(n, m).gradient(), "one scalar output"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(CatlearnError, match=message):
        attempt()


def test_eye_one_hot_and_shuffle():
    f = Para.from_callable(lambda c: ops.one_hot(c, m) @ (2 * ops.eye(m)), Z(n)).at(n=2, m=3)
    assert f.implement((), np.array([2, 0])).tolist() == [[0, 0, 2], [2, 0, 0]]
    x = np.arange(5.0)
    moved = ops.shuffle(x)
    assert sorted(moved) == x.tolist() and (moved != x).all()
    assert ops.shuffle(np.outer(x, x), 1)[1].tolist() == moved.tolist()
    assert Para.id(Ty()).dims == ()


def test_training_names_every_dim_that_is_not_fixed():
    n, h = dims("n h")
    with pytest.raises(CatlearnError, match=r"f\.at\(h=4, n=4\)"):
        train(L(1)(nn.dense(n, h) >> nn.dense(h, 1)), [[1.0]], [[1.0]])
