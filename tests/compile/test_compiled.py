"""Prediction on many rows, the generated source, and export to JAX."""

import tracemalloc
from random import Random

import numpy as np
import pytest
import sympy as sp

from catlearn import Z2, CatlearnError, Learn, Lens, Para, R, Z, nn, ops, train
from tests.support.random_diagrams import (
    F,
    as_floats,
    bare,
    coordinates,
    random_diagram,
    random_values,
)


@pytest.fixture(params=["numpy", "jax"])
def backend(request):
    pytest.importorskip(request.param)
    return request.param


def floats(value):
    return np.array(coordinates(value), dtype=float)


@pytest.mark.parametrize("seed", range(8))
def test_predict_agrees_with_exact_evaluation(backend, seed):
    random = Random(seed)
    f = random_diagram(random, random.choice([Para, Learn]), smooth=True)
    p, rows = random_values(random, f.params), [random_values(random, f.dom) for _ in range(3)]
    got = f.predict(p, list(map(bare, rows)), backend=backend)
    for k, row in enumerate(rows):
        mine = tuple(array[k] for array in (got if isinstance(got, tuple) else (got,)))
        np.testing.assert_allclose(floats(mine), floats(f.implement(p, bare(row))), atol=1e-12)


@pytest.mark.parametrize("count", [1, 5, 4096, 9001])
def test_predict_on_any_number_of_rows(count):
    net, xs = nn.dense(3, 2, "tanh"), np.random.default_rng(0).normal(size=(count, 3))
    w, b = net.init()
    np.testing.assert_allclose(net.predict((w, b), xs), np.tanh(xs @ w.T + b), atol=1e-14)


def test_predict_keeps_types_and_returns_arrays_of_its_own(backend):
    xs = np.ones((4, 2), np.float32)
    same = Para.id(R(2)).predict((), xs, backend=backend)
    assert same.dtype == np.float32 and same.flags.writeable and not np.shares_memory(same, xs)
    xor = Para.from_callable(lambda a, b: a + b, Z2() ** 2)
    assert xor.predict((), [[0, 1], [1, 1]], backend=backend).tolist() == [1, 0]


def test_predict_refuses_an_index_out_of_range(backend):
    lookup = Para.from_callable(lambda w, i: w[i], Z(), R(3))
    with pytest.raises(CatlearnError, match="index 3 is outside"):
        lookup.predict(([1, 2, 3],), [0, 3], backend=backend)


def test_intermediate_arrays_are_let_go():
    def chain(x):
        for _ in range(40):
            x = ops.tanh(x)
        return x

    f, x = Para.from_callable(chain, R(100_000)), np.ones(100_000)
    tracemalloc.start()
    f.implement((), x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * x.nbytes


def test_source_has_no_dead_repeated_or_constant_work():
    def wasteful(x):
        ops.sin(x)
        return ops.tanh(x) * ops.tanh(x) + ops.exp(x.constant([1.0, 2.0]))

    ahead, function = Para.from_callable(wasteful, R(2)).to_python().split("def run")
    assert "exp" in ahead and "exp" not in function
    assert function.count("tanh") == 1 and "sin" not in function
    assert "1 - " in F(nn.dense(2, 2, "tanh")).to_python("update").replace("1.0", "1")
    with pytest.raises(CatlearnError, match="Choose from implement"):
        nn.dense(2, 2).to_python("update")


@pytest.mark.parametrize("name", ["np", "tanh", "v0", "s0", "lambda", "x = 1\nraise", "a'); ('"])
def test_no_name_reaches_the_code(name, backend):
    def learner(box, weight):
        p, a = sp.Symbol(weight, real=True), sp.Symbol("input", real=True)
        return F(Para.from_sympy(box, sp.tanh(p * a), params=[p], inputs=[a]).named(box))

    odd, plain = learner(name, name), learner("f", "w")
    runs = [train(f, [1, 2], [0, 1], backend=backend) for f in (odd, plain)]
    assert runs[0].source == runs[1].source and runs[0].params == runs[1].params
    assert odd.to_python("update") == plain.to_python("update")


@pytest.mark.parametrize("seed", range(6))
def test_exported_maps_agree_with_exact_evaluation(seed):
    pytest.importorskip("jax")
    random = Random(seed)
    f = random_diagram(random, [Learn, Lens][seed % 2], layers=4, smooth=True)
    p, a, b = (random_values(random, ty) for ty in (f.params, f.dom, f.cod))
    for name, function in vars(f.to_jax()).items():
        count = 1 if name in ("implement", "get") else 2
        exact = [p] * (seed % 2 == 0) + [bare(a), bare(b)][:count]
        numeric = [as_floats(p)] * (seed % 2 == 0) + [bare(as_floats(x)) for x in (a, b)][:count]
        want = floats(getattr(f, name)(*exact))
        np.testing.assert_allclose(floats(function(*numeric)), want, rtol=1e-12, atol=1e-12)


def test_exported_maps_take_jax_transformations():
    jax = pytest.importorskip("jax")
    net, xs = nn.dense(2, 3, "sigmoid") >> nn.dense(3, 1), np.float32([[1, 2], [3, -200]])
    p, implement = tuple(map(np.float32, net.init())), net.to_jax().implement
    ys = jax.jit(jax.vmap(implement, (None, 0)))(p, xs)
    assert ys.dtype == np.float32
    np.testing.assert_allclose(ys, net.predict(p, xs), rtol=1e-5)
    slopes = jax.grad(lambda p: implement(p, xs[1])[0])(p)
    for got, want in zip(slopes, net.reverse().put((*p, xs[1]), [1.0]), strict=False):
        np.testing.assert_allclose(got, want, atol=1e-6)
    assert implement(net.init(), [1, 2]).dtype == np.float64 and not jax.config.jax_enable_x64
    with pytest.raises(CatlearnError, match=r"jax\.vmap"):
        implement(p, xs)
