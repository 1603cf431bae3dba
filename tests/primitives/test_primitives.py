"""Each operation: its value against NumPy, its reverse rule against sympy, and its batch rule."""

import inspect
import math
import re

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Para, R, Ty, Z, nn, ops
from catlearn.primitives.autodiff import reverse_derivative, vectorise_wiring
from catlearn.primitives.scalar.catalogue import OPERATIONS
from tests.support.random_diagrams import bare, coordinates

UFUNCS = [
    name
    for name in OPERATIONS
    if isinstance(ufunc := getattr(np, name, None), np.ufunc) and any("d" in t for t in ufunc.types)
]
MASK = np.array([True, False, True])

# Functions that NumPy can run too, with the shapes of their arguments.
WITH_NUMPY = {
    **{n: (getattr(np, n), *[(2,)] * OPERATIONS[n].arity) for n in UFUNCS if n != "arccosh"},
    "arccosh": (lambda x: np.arccosh(x + 2), (2,)),
    "broadcast": (lambda x, y: x * y - y / x + x, (2, 1), (3,)),
    "numbers": (lambda x: 2**x - 1 / x + (3 - x) * 0.5 - (-x) ** 3, (2,)),
    "constant": (lambda x: np.arange(6).reshape(2, 3) @ x + [1.5, 2], (3,)),
    "dot": (np.dot, (3,), (3,)),
    "outer": (np.outer, (2,), (3,)),
    "matrix vector": (np.matmul, (2, 3), (3,)),
    "vector matrix": (np.matmul, (2,), (2, 3)),
    "matrices": (np.matmul, (2, 3), (3, 2)),
    "stacks": (np.matmul, (2, 1, 2, 2), (2, 2, 1)),
    "stack by matrix": (np.matmul, (2, 2, 3), (3, 2)),
    "vector by stack": (np.matmul, (2,), (2, 2, 3)),
    "transpose": (lambda x: x.transpose(2, 0, 1).T, (2, 3, 2)),
    "swapaxes": (lambda x: np.swapaxes(x, -1, 0), (2, 3)),
    "reshape": (lambda x: x.reshape(-1, 2), (2, 3)),
    "broadcast_to": (lambda x: np.broadcast_to(x, (2, 2, 3)), (2, 1)),
    "sum": (lambda x: x.sum((0, 2)) + x.sum() + x.sum(-1, keepdims=True), (2, 2, 2)),
    "mean": (lambda x: np.mean(x, 1), (2, 3)),
    "max": (lambda x: x.max(0) + x.min(), (2, 2)),
    "spread": (lambda x: np.var(x, 0) + x.std() + np.linalg.norm(x, axis=1), (2, 2)),
    "logaddexp": (lambda x, y: np.logaddexp(x, y) + np.logaddexp(0, x), (2,), ()),
    "unit axes": (lambda x: np.expand_dims(x, -1).dot(np.ones_like(x)[None]).squeeze(), (2,)),
    "stack": (lambda x, y: np.stack([x, y, x], -1), (2,), (2,)),
    "concatenate": (lambda x, y: np.concatenate([x, y], 1), (2, 1), (2, 2)),
    "split": (lambda x: np.split(x, [1], 1)[1], (2, 3)),
    "pad": (lambda x: np.pad(x, [(1, 0), (0, 2)]), (2, 2)),
    "where": (lambda x, y: np.where((x > y) | ~(y < 0.5), x * x, y), (3,), ()),
    "floor division": (lambda x: 3 // x + x // 0.25, (2,)),
    "roll": (lambda x: np.roll(x, (1, -4), (0, 1)) * np.roll(x, 2), (2, 3)),
    "sort": (lambda x: np.sort(x, 0) * np.argsort(x), (2, 2)),
    "inverse": (lambda x: np.linalg.inv(x + 2 * np.eye(2)), (2, 2, 2)),
    "solve": (lambda a, b: np.linalg.solve(a + 2 * np.eye(2), b), (2, 2), (2,)),
    "solve stacks": (lambda a, b: np.linalg.solve(a + 2 * np.eye(2), b), (2, 2), (2, 2, 1)),
    "determinant": (lambda x: np.linalg.det(x + 2 * np.eye(3)), (3, 3)),
    "log determinant": (lambda x: np.multiply(*np.linalg.slogdet(x - np.eye(2)[::-1])), (2, 2, 2)),
    "matrix power": (lambda x: sum(np.linalg.matrix_power(x, k) for k in (-2, 0, 5)), (1, 1)),
    "kron": (np.kron, (2, 1, 2), (2, 3)),
    "diagonal": (lambda x: np.diag(np.diag(x)) * np.trace(x) + np.tril(x), (2, 2)),
    "pad modes": (lambda x: np.pad(x, 2, "reflect") * np.pad(x, 2, constant_values=3), (3,)),
    "flip": (lambda x: np.flip(x) * np.flip(x, 0), (2, 3)),
    "cumsum": (lambda x: x.cumsum(1) + np.cumsum(x).reshape(2, 5), (2, 5)),
    "prod": (lambda x: x.prod(1, keepdims=True) + np.prod(x) + x[:0].prod(0), (2, 3)),
    "argmax": (lambda x: x[x.argmax(0), 0] * x[:2].ravel()[np.argmin(x[:2])], (3, 2)),
    **{
        f"einsum {equation}": (lambda *xs, text=equation: np.einsum(text, *xs), *shapes)
        for equation, *shapes in [
            ("ij,j", (2, 3), (3,)),
            ("ji", (2, 3)),
            ("ii", (2, 2)),
            ("iji->ji", (2, 3, 2)),
            ("...ij, ...jk -> ...ki", (2, 1, 2), (2, 2)),
            ("ij,ij->j", (1, 2), (3, 2)),
            ("i,ijk,k,l->j", (2,), (2, 2, 2), (2,), (2,)),
        ]
    },
    "clip": (lambda x: np.clip(x, 0.3, 0.6), (4,)),
    **{
        f"index {key}": (lambda x, key=key: x[key], (2, 3, 2))
        for key in [
            1,
            (0, -1, 1),
            np.s_[:, ::-1],
            np.s_[..., None, 0],
            np.s_[1:, -2::-2],
            np.s_[:, 2:1],
            np.s_[[1, 1, 0]],
            np.s_[:, MASK],
            np.s_[[0, 1], :, [1, -1]],
            np.s_[:, [[0], [2]], [1, 0]],
            np.s_[0, :, [1, 0]],
        ]
    },
}
OTHERS = {
    **{
        n: (lambda x, n=n: getattr(ops, n)(x - 0.5), (3,))
        for n in ("relu", "step", "elu", "leaky_relu")
    },
    **{n: (getattr(ops, n), (2,)) for n in ("sigmoid", "softplus", "silu", "gelu", "erf")},
    **{n: (getattr(ops, n), (2, 2)) for n in ("softmax", "log_softmax", "logsumexp")},
    "shuffle": (lambda x: ops.shuffle(x, 1) * x @ ops.eye(3, 2), (2, 3)),
    "one hot": (lambda x: ops.one_hot(x.argmax(1), 3) * x, (2, 3)),
}
EVERY = WITH_NUMPY | OTHERS


STEPS = sp.floor, sp.sign, sp.Heaviside


def prepared(name):
    function, *shapes = EVERY[name]
    dom = Ty()
    for shape in shapes:
        dom @= R(*shape)
    rng = np.random.default_rng(3)
    return Para.from_callable(function, dom), [rng.uniform(0.1, 0.9, s) for s in shapes], rng


def floats(value):
    return np.array(coordinates(value), dtype=float)


@pytest.mark.parametrize("name", WITH_NUMPY)
def test_values_against_numpy(name):
    f, values, _ = prepared(name)
    expected = np.asarray(WITH_NUMPY[name][0](*values), dtype=float)
    np.testing.assert_allclose(f.implement((), bare(values)), expected, rtol=1e-13, strict=True)
    single = f.implement((), bare([value.astype(np.float32) for value in values]))
    assert single.dtype == np.float32


def test_the_other_values():
    x = np.array([-1.5, 0.25])
    normal = np.array([(1 + math.erf(v / math.sqrt(2))) / 2 for v in x])
    for name, expected in {
        "sigmoid": 1 / (1 + np.exp(-x)),
        "softplus": np.log(1 + np.exp(x)),
        "silu": x / (1 + np.exp(-x)),
        "gelu": x * normal,
        "elu": [np.expm1(-1.5), 0.25],
        "leaky_relu": [-0.015, 0.25],
        "softmax": np.exp(x) / np.exp(x).sum(),
        "log_softmax": x - np.log(np.exp(x).sum()),
    }.items():
        np.testing.assert_allclose(getattr(ops, name)(x), expected, rtol=1e-13)


@pytest.mark.parametrize("name", EVERY)
def test_reverse_rule_against_sympy_diff(name):
    f, values, rng = prepared(name)
    formulas, change = f.formulas(), rng.normal(size=f.cod.shape)
    symbols = coordinates(formulas.inputs)
    point = dict(zip(symbols, map(sp.Float, floats(tuple(values))), strict=True))
    outputs = coordinates(formulas.implement)
    np.testing.assert_allclose(
        [float(y.subs(point)) for y in outputs], floats(f.implement((), bare(values))), rtol=1e-12
    )
    # sympy leaves the slope of floor unevaluated, so steps are frozen at the point first.
    pairing = sp.Add(*(y * v for y, v in zip(outputs, change.flat, strict=True))).rewrite(sp.floor)
    pairing = pairing.xreplace({e: e.subs(point) for e in pairing.atoms(*STEPS)})
    expected = [float(pairing.diff(symbol).subs(point)) for symbol in symbols]
    np.testing.assert_allclose(floats(f.reverse().put(bare(values), change)), expected, atol=1e-12)
    exactly = (
        [np.vectorize(lambda v: sp.Rational(str(v)), "O")(v).tolist() for v in (*values, change)]
        if change.size
        else None
    )
    if exactly:
        put = f.reverse().put(bare(exactly[:-1]), exactly[-1])
        np.testing.assert_allclose(floats(put), expected, atol=1e-12)


@pytest.mark.parametrize("name", EVERY)
def test_second_derivatives_against_finite_differences(name):
    f, values, rng = prepared(name)
    back = Para._from_wiring(reverse_derivative(f._wiring))
    point = [*values, rng.normal(size=f.cod.shape)]
    direction = [rng.normal(size=value.shape) for value in point]
    weights = tuple(rng.normal(size=value.shape) for value in values)

    def along(t):
        moved = [value + t * d for value, d in zip(point, direction, strict=True)]
        return floats(back.implement((), moved)) @ floats(weights)

    ours = floats(back.reverse().put(point, bare(weights))) @ floats(tuple(direction))
    assert ours == pytest.approx((along(1e-6) - along(-1e-6)) / 2e-6, rel=1e-5, abs=1e-7)


def check_batching(f, rows, mapped):
    given = [value if flag else value[0] for value, flag in zip(rows, mapped, strict=True)]
    together = Para._from_wiring(vectorise_wiring(f._wiring, 3, mapped)).implement((), bare(given))
    for row in range(3):
        one = [value[row * flag] for value, flag in zip(rows, mapped, strict=True)]
        got = tuple(part[row] for part in (together if len(f.cod) > 1 else [together]))
        np.testing.assert_allclose(floats(got), floats(f.implement((), bare(one))), atol=1e-13)


@pytest.mark.parametrize("name", EVERY)
def test_batch_rules_against_a_loop(name):
    forward, _, rng = prepared(name)
    for f in (forward, Para._from_wiring(reverse_derivative(forward._wiring))):
        rows = [rng.uniform(0.1, 0.9, (3, *wire.shape)) for wire in f.dom]
        for only in (None, *range(len(rows))):
            check_batching(f, rows, [only in (None, k) for k in range(len(rows))])


@pytest.mark.parametrize("mapped", [(True, True, True), (False, True, False), (True, False, True)])
def test_batched_lookups(mapped):
    f = Para.from_callable(lambda table, i: table[np.arange(2), i + 1], R(2, 4) @ Z(2))
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(3, 2, 4)), rng.integers(-3, 3, (3, 2)), rng.normal(size=(3, 2))]
    check_batching(f, rows[:2], mapped[:2])
    check_batching(Para._from_wiring(reverse_derivative(f._wiring)), rows, mapped)


def test_further_positional_arguments_are_axes():
    assert Para.from_callable(lambda x: x.sum(0, 1), R(2, 3, 4)).cod == R(4)
    with pytest.raises(CatlearnError, match="keepdims=True"):
        Para.from_callable(lambda x: x.sum(0, True), R(2, 3))


def test_a_primitive_from_one_formula():
    x = sp.Symbol("x", real=True)
    layer = nn.activation(ops.primitive("cube", x**3, x), 2)
    assert layer.reverse().put([1, 2], [1, 1]).tolist() == [3, 12]
    assert nn.activation(Para.from_sympy("cube", x**3, inputs=[x]), 2) == layer


def roles(f):
    return [step.box.role for step in f._wiring.flat.steps]


def test_reuse_is_a_copy_and_disuse_a_discard():
    def unrolled(w, h, unused):
        for _ in range(2):
            h = ops.tanh(w * h) + h
        return h

    f = Para.from_callable(unrolled, R() @ R(), params=R())
    assert (roles(f).count("copy"), roles(f).count("discard"), f.param_names) == (3, 1, ("w",))
    assert Para.from_callable(lambda x: x + x, Ty("A")) == Para.copy(Ty("A")) >> Para.sum(Ty("A"))


def test_called_morphisms_bring_their_parameters():
    layer = nn.dense(2, 2)
    f = Para.from_callable(lambda gain, x: gain * layer(layer(x)) + nn.bias("c")(), R(2), R())
    assert f.param_names == ("gain", "W_1", "b_1", "W_2", "b_2", "c")
    assert Para.from_callable(lambda x: layer(layer(x)), R(2)) == layer >> layer


def test_sympy_constants_on_the_left():
    c = sp.Symbol("c")
    assert Para.from_callable(lambda x: c * x + sp.sqrt(2) / x, R()).implement(
        (), 1
    ) == c + sp.sqrt(2)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x[0] > 0 else -x, r"ops\.where"),
        (lambda x: max(x[0], x[1]), r"ops\.maximum"),
        (lambda x: math.exp(x[0]), r"ops\.exp"),
        (lambda x: sp.exp(x[0]), r"ops\.exp"),
        (lambda x: np.array([x[0], x[1]]), r"ops\.stack"),
        (lambda x: np.linalg.eigh(x), "cannot be traced"),
        (lambda x: np.median(x), "median"),
        (lambda x: x + np.ones(3), "do not broadcast"),
        (lambda x: np.ones((2, 3)) @ x, "inner lengths"),
        (lambda x: x[2], "index 2 is outside"),
        (lambda x: x[0, 0], "Too many indices"),
        (lambda x: x[x > 0], r"ops\.where"),
        (lambda x: x.reshape(3), "Cannot reshape"),
        (lambda x: x.sum(1), "no axis 1"),
        (lambda x: x + "1", "real numbers"),
        (lambda x: nn.dense(3, 1)(x), r"R\(3\).*R\(2\)"),
        (lambda x: None, "returned None"),
        (lambda w, x: x, "one argument a wire"),
    ],
)
def test_mistakes_in_a_traced_function(function, message):
    with pytest.raises(CatlearnError, match=message):
        Para.from_callable(function, R(2))


def test_a_value_from_another_trace_is_refused():
    leaked = []
    Para.from_callable(lambda x: leaked.append(x) or x, R())
    with pytest.raises(CatlearnError, match="another"):
        Para.from_callable(lambda x: x * leaked[0], R())


@pytest.mark.parametrize(
    ("equation", "words"),
    [
        ("ij,jk", "axis j has length 3"),
        ("ij", "for 1 array, not 2"),
        ("i,jk", "2 letters for array 1"),
        ("...abc,jk", "2 letters for array 1"),
        ("ij,kj->z", "inputs' letters"),
        ("ij,kj->ii", "once each"),
        ("i*,k1", "has letters"),
    ],
)
def test_an_equation_that_does_not_fit_is_refused(equation, words):
    with pytest.raises(CatlearnError, match=words):
        ops.einsum(equation, np.ones((2, 3)), np.ones((2, 3)))


def test_array_functions_on_plain_values_are_exact():
    assert ops.einsum("i,i", [1, 2], [3, sp.Rational(1, 3)]) == sp.Rational(11, 3)
    assert ops.cumsum([1, 2, 3]).tolist() == [1, 3, 6]
    assert (ops.argmax([1, 7, 7]), ops.argmin([4, 1, 1]), ops.prod([2, 3, 7])) == (1, 1, 42)


@pytest.mark.parametrize("name", ops.__all__)
def test_help_names_every_argument(name):
    function = getattr(ops, name)
    documented = re.findall(r"^    \*?(\w+): ", inspect.getdoc(function).split("Returns:")[0], re.M)
    assert documented == list(inspect.signature(function).parameters)


def test_plain_arrays_may_be_passed_by_name():
    assert ops.sum(x=[[1, 2], [3, 4]], axis=0).tolist() == [4, 6]
    assert ops.dot(first=[1, 2], second=[3, 4]) == 11


def test_log_softmax_keeps_its_digits_at_large_inputs():
    logits = np.array([1e6, 1e6 + 1], np.float32)
    expected = -math.log1p(math.e), -math.log1p(1 / math.e)
    np.testing.assert_allclose(ops.log_softmax(logits), expected, rtol=1e-6)


def test_a_learnt_exponent_has_slope_zero_at_a_base_of_zero():
    power = Para.from_callable(lambda a, k: a**k, R() ** 2).reverse()
    assert power.put((0.0, 2.0), 1.0) == (0, 0)
    assert power.put((0, 2), 1) == (0, 0)
