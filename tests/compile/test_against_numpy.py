"""Every ufunc of NumPy's and every row of the catalogue, at the edges, on every back end.

The tables are read here, so a new operation is covered unasked. docs/numbers.md lists where the
results differ on purpose.
"""

import math
from itertools import product

import numpy as np
import pytest

from catlearn import CatlearnError, Para, R, Ty, Z, load, save
from catlearn.compile.jax_loop import JaxLoop
from catlearn.compile.numpy_loop import NumPyLoop
from catlearn.compile.pipeline import lower
from catlearn.compile.scalar_loop import count_scalar_operations
from catlearn.diagram.builder import Builder
from catlearn.primitives.numpy_api.numpy_functions import NUMPY_FUNCTIONS
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.tracer import finish, inline, tracers

REALS = [0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 0.3, 8.0, 1e15, -1e300, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, -7, 12, 2**53 + 1, 2**63 - 1, -(2**63)]
CONSTANTS = {float: [0.1, 0.0, -3.0], int: [0, 3]}
UFUNCS = {u.__name__: u for u in vars(np).values() if isinstance(u, np.ufunc)}
ABOUT_STORAGE = {"nextafter", "spacing", "isnat"}
ENTRYWISE = sorted(
    name for name, u in UFUNCS.items() if not u.signature and name not in ABOUT_STORAGE
)
# Integer powers may be fractions here, so they are real.
REAL_ON_INTEGERS = {"power", "reciprocal"}


def dom_of(arrays):
    dom = Ty()
    for array in arrays:
        dom @= (R if array.dtype.kind == "f" else Z)(*array.shape)
    return dom


def as_tuple(value):
    return value if isinstance(value, tuple) else (value,)


def in_a_loop(f, arrays, make):
    """`f` as the report of a training step, on one row."""
    builder = Builder()
    rows = tracers(
        builder, builder.inputs(w.with_shape((1, *w.shape)) for w in f._wiring.types[: len(arrays)])
    )
    step = finish(builder, inline(builder, f._wiring, [x.reshape(x.shape[1:]) for x in rows]))
    loop = make(step)
    with np.errstate(all="ignore"):
        _, reports = loop.run([], loop.load([a[None] for a in arrays]), np.zeros((1, 1), int))
    return [report[0] for report in reports]


def on_each_backend(f, arrays, jax):
    double = np.dtype(float)
    if jax:
        yield in_a_loop(f, arrays, lambda step: JaxLoop(step, 0, double, ()))
        return
    yield as_tuple(f.implement((), arrays[0] if len(arrays) == 1 else arrays))
    yield in_a_loop(f, arrays, lambda step: NumPyLoop(step, 0, double, scalar=False))
    if all(a.dtype == float for a in arrays) and count_scalar_operations(lower(f._wiring)) < np.inf:
        yield in_a_loop(f, arrays, lambda step: NumPyLoop(step, 0, double, scalar=True))


def check(function, arrays, jax=False, rtol=0, atol=1e-300):
    with np.errstate(all="ignore"):
        expected = as_tuple(function(*arrays))
    f = Para.from_callable(function, dom_of(arrays))
    for results in on_each_backend(f, arrays, jax):
        for found, wanted in zip(results, map(np.asarray, expected), strict=True):
            assert np.shape(found) == wanted.shape
            if wanted.dtype.kind == "f" and rtol:
                np.testing.assert_allclose(found, wanted, rtol=rtol, atol=atol)
            else:
                np.testing.assert_array_equal(found, wanted)
                assert wanted.dtype.kind != "i" or np.asarray(found).dtype.kind == "i"
    return f


def grid(kind, arity):
    return list(np.array(list(product(REALS if kind is float else INTEGERS, repeat=arity))).T)


def takes(ufunc, kind):
    try:
        with np.errstate(all="ignore"):
            return np.asarray(ufunc(*[np.ones(1, kind)] * ufunc.nin)).dtype != object
    except TypeError:
        return False


def variants(ufunc, kind):
    """The ufunc on two wires, and with a number on either side, as one function."""

    def function(*xs):
        calls = [xs]
        if ufunc.nin == 2:
            calls += [pair for c in CONSTANTS[kind] for pair in ((xs[0], c), (c, xs[1]))]
        return tuple(y for operands in calls for y in as_tuple(ufunc(*operands)))

    return function


CASES = [
    (name, kind)
    for name, kind in product(ENTRYWISE, (float, int))
    if takes(UFUNCS[name], kind) and not (kind is int and name in REAL_ON_INTEGERS)
]
# IEEE 754 fixes every digit of these. Any other function's last digit depends on the routine, and
# NumPy picks its routines by the processor. A training step moves a product as it does a step size.
EXACT = {
    *("add", "subtract", "divide", "negative", "positive", "absolute", "fabs", "reciprocal"),
    *("sqrt", "square", "floor", "ceil", "trunc", "rint", "sign", "copysign", "heaviside"),
    *("maximum", "minimum", "fmax", "fmin", "fmod", "remainder", "floor_divide", "divmod"),
    *("modf", "frexp", "conjugate"),
}


@pytest.mark.parametrize(("name", "kind"), CASES, ids=lambda x: getattr(x, "__name__", x))
def test_ufuncs(name, kind, tmp_path):
    ufunc = UFUNCS[name]
    arrays = grid(kind, ufunc.nin)
    if name == "ldexp":
        arrays[1] = arrays[1].clip(-50, 50)
    function = ufunc if name == "ldexp" else variants(ufunc, kind)
    f = check(function, arrays, rtol=0 if name in EXACT else 1e-14)
    save(tmp_path / "f.json", f)
    loaded, point = load(tmp_path / "f.json")[0], arrays if len(arrays) > 1 else arrays[0]
    np.testing.assert_equal(loaded.implement((), point), f.implement((), point))
    assert loaded == f


@pytest.mark.parametrize(("name", "kind"), CASES, ids=lambda x: getattr(x, "__name__", x))
def test_ufuncs_under_jax(name, kind):
    pytest.importorskip("jax")
    ufunc = UFUNCS[name]
    arrays = grid(kind, ufunc.nin)
    if name in ("ldexp", "gcd", "lcm"):  # the smallest int64 has no size, and JAX's gcd never ends
        arrays = [array.clip(-50, 50) for array in arrays]
    atol = 1e-16 if name == "logaddexp2" else 1e-300  # XLA's is not exactly 0 at (-1, -1)
    check(ufunc if name == "ldexp" else variants(ufunc, kind), arrays, True, 1e-13, atol)


@pytest.mark.parametrize("name", [n for n, row in OPERATIONS.items() if row.python and n in UFUNCS])
def test_python_floats_agree_or_raise(name):
    row = OPERATIONS[name]
    code = compile(row.python.format("x", "y"), name, "eval")
    for point in product(REALS, repeat=row.arity):
        if (name, *point) == ("power", -np.inf, 0.5):  # NumPy takes a square root there
            continue
        try:
            found = eval(code, vars(math) | dict(zip("xy", point, strict=False)))
        except (ArithmeticError, ValueError):
            continue
        with np.errstate(all="ignore"):
            expected = UFUNCS[name](*point)
        found = bool(found) if row.is_boolean else found
        np.testing.assert_allclose(float(found), float(expected), rtol=1e-15, err_msg=str(point))


@pytest.mark.parametrize("name", [name for name, kind in CASES if kind is float])
def test_gradients_against_pytorch(name):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch, {"power": "pow", "rint": "round"}.get(name, name), None)
    ufunc, points = UFUNCS[name], [0.0, 1.0, -1.0, 0.5, -1.5, 2.5]
    arrays = list(np.array(list(product(points, repeat=ufunc.nin))).T)
    f = Para.from_callable(lambda *xs: as_tuple(ufunc(*xs))[0], dom_of(arrays))
    point = arrays if len(arrays) > 1 else arrays[0]
    ours = np.array(as_tuple(f.reverse().put(point, np.ones(len(arrays[0])))))

    # Wherever finite differences from both sides agree, the derivative exists.
    with np.errstate(all="ignore"):
        value = as_tuple(ufunc(*arrays))[0].astype(float)
        for k, found in enumerate(ours):
            moved = ([a + h * (j == k) for j, a in enumerate(arrays)] for h in (1e-7, -1e-7))
            right, left = ((as_tuple(ufunc(*xs))[0] - value) / 1e-7 for xs in moved)
            exists = (abs(right + left) < 1e-4) & (abs(right) < 1e3)
            assert exists.any()
            np.testing.assert_allclose(found[exists], right[exists], rtol=1e-4, atol=1e-5)
    if name in ("absolute", "maximum", "minimum", "sqrt", "sign", "floor", "arcsin", "remainder"):
        tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
        expected = torch.autograd.grad(theirs(*tensors).sum(), tensors)
        defined = np.isfinite(value)
        np.testing.assert_allclose(ours[:, defined], np.array(expected)[:, defined], rtol=1e-12)


X = np.array([[3.0, -1.0, 3.0], [0.0, np.inf, -2.5]])
K = np.array([[5, 2, 0], [-(2**63), 2**63 - 1, 2**53 + 1]])
FUNCTIONS = {
    "all": lambda x: (x.all(0), (x > -9).all()),
    "amax": np.amax,
    "amin": lambda x: np.amin(x, 1),
    "any": lambda x: np.any(x > 4, axis=1),
    "argmax": lambda x: x.argmax(1),
    "argmin": lambda x: (x.argmin(1), np.argmin(x)),
    "argsort": lambda x: np.argsort(x, 1, kind="stable"),
    "around": lambda x: np.around(x[0] * 7, -1),
    "astype": lambda x: (
        x[0].astype(int),
        (x > 0).astype(int) + (x > 2).astype(int),
        x.astype(bool),
    ),
    "broadcast_to": lambda x: np.broadcast_to(x, (0, 2, 3)),
    "clip": lambda x: (x.clip(0), np.clip(x, None, 2), x.clip(max=1), np.clip(x, 3, 1)),
    "concatenate": lambda x: np.concatenate([x, x[:0], np.array([[1, 2, 3]])]),
    "copy": lambda x: x.copy(),
    "cumsum": lambda x: (x[0].cumsum(), x[:0].cumsum(0)),
    "diagonal": lambda x: x.diagonal(1),
    "dot": lambda x: (np.dot(x[0], x[0]), np.dot(x[:, :0], x[0, :0]), np.dot(x[0], [1, 2, 3])),
    "einsum": lambda x: np.einsum("i,j,i,j->", x[0], x[0], x[0], x[0], optimize=True),
    "expand_dims": lambda x: np.expand_dims(x, 1),
    "flip": np.flip,
    "matvec": lambda x: np.matvec(x[:1], x[0]),
    "max": lambda x: x.max(1),
    "mean": lambda x: x[0].mean(),
    "min": lambda x: (x.min(1), x.min()),
    "moveaxis": lambda x: np.moveaxis(x[None], 0, -1),
    "ndim": lambda x: x * np.ndim(x),
    "norm": lambda x: tuple(np.linalg.norm(x[0], order) for order in (None, 1, 2, np.inf)),
    "ones_like": np.ones_like,
    "outer": lambda x: np.outer(x[0], x[0]),
    "pad": lambda x: (
        *(np.pad(x, (1, 4), mode) for mode in ("constant", "edge", "reflect", "symmetric", "wrap")),
        np.pad(x, 1, constant_values=-2),
    ),
    "prod": lambda x: (x[0].prod(), x[:0].prod(0)),
    "ravel": np.ravel,
    "repeat": lambda x: x.repeat([2, 0, 1], axis=1),
    "reshape": lambda x: np.reshape(x, (3, -1)),
    "roll": lambda x: (np.roll(x, 4), np.roll(x[:0], 1, 0)),
    "rot90": np.rot90,
    "round": lambda x: (x[0] / 4).round(1),
    "shape": lambda x: x * np.shape(x)[0],
    "sinc": lambda x: np.sinc(x[0] / 8),
    "sort": lambda x: (np.sort(x), np.sort(x, 0), np.sort(x, None), np.sort(x[:, :0])),
    "split": lambda x: tuple(np.split(x, [1, 1], 1)),
    "squeeze": lambda x: x[:1].squeeze(),
    "stack": lambda x: np.stack([x, x], 1),
    "std": lambda x: x[0].std(ddof=1),
    "sum": lambda x: (x[0].sum(), x[:0].sum(0)),
    "swapaxes": lambda x: np.swapaxes(x, 0, 1),
    "take": lambda x: np.take(x, [5, 0]),
    "take_along_axis": lambda x: np.take_along_axis(x, np.array([[2], [1]]), 1),
    "tile": lambda x: np.tile(x, 2),
    "transpose": np.transpose,
    "tril": np.tril,
    "triu": lambda x: np.triu(x, 1),
    "var": lambda x: (x[0].var(ddof=1), np.var(x[0], ddof=0)),
    "vecdot": lambda x: np.vecdot(x[:1], x[0]),
    "vecmat": lambda x: np.vecmat(x[0, :1], x[:1]),
    "where": lambda x: np.where(x / 2 > 1, x, -3),
    "zeros_like": np.zeros_like,
    "diag": lambda x: (np.diag(x), np.diag(x[0])),
    "trace": lambda x: np.trace(x[:1]),
}


OF_SQUARE_MATRICES = {
    "det": np.linalg.det,
    "inv": np.linalg.inv,
    "kron": lambda a: np.kron(a, a[:1]),
    "matrix_power": lambda a: (np.linalg.matrix_power(a, 3), np.linalg.matrix_power(a, -2)),
    "slogdet": lambda a: tuple(np.linalg.slogdet(a)),
    "solve": lambda a: np.linalg.solve(a, a.T),
}


def test_every_traceable_function_has_a_case():
    assert NUMPY_FUNCTIONS.keys() <= {*FUNCTIONS, *UFUNCS, *OF_SQUARE_MATRICES}


@pytest.mark.parametrize("jax", [False, True], ids=["numpy", "jax"])
@pytest.mark.parametrize("name", OF_SQUARE_MATRICES)
def test_functions_of_square_matrices(name, jax):
    if jax:
        pytest.importorskip("jax")
    check(OF_SQUARE_MATRICES[name], [np.array([[0.5, 3.0], [2.0, -1.25]])], jax, rtol=1e-12)


@pytest.mark.parametrize("jax", [False, True], ids=["numpy", "jax"])
@pytest.mark.parametrize("name", [n for n in FUNCTIONS if hasattr(np, n) or n == "norm"])
def test_functions(name, jax):
    if jax:
        pytest.importorskip("jax")
    for array in (X, K):
        check(FUNCTIONS[name], [array], jax, rtol=1e-14)


@pytest.mark.parametrize("jax", [False, True], ids=["numpy", "jax"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.floor(x / 0.1),
        lambda x: np.floor(x * 0.1 * 70),
        lambda x: np.rint(x / 0.3) + (x / x[-1] >= 1) + np.floor(x / x[3]),
        lambda x: x // 0.1 + (x % 0.1 > 0.05),
        lambda x: np.floor(np.log10(10 ** np.rint(x))) + np.ceil(np.log2(np.exp2(np.rint(x)))),
        lambda x: (2 * (np.floor(x) % 3)) % 5,
    ],
)
def test_rounding_falls_where_it_does_in_numpy(function, jax):
    if jax:
        pytest.importorskip("jax")
    check(function, [np.arange(1, 200) / 10], jax)


def test_booleans():
    mask = np.array([True, False, True])
    for function in [
        lambda x: (x > 0) + (x > 2),
        lambda x: ~(x > 0).T[::-1] & mask[:, None] ^ True,
        lambda x: ((x > 0) * (x < 5) + mask, (x > 0).sum(), (x > 0).cumsum(1), ~(x > 0).max(0)),
        lambda x: ((x > 0) @ (x > 0).T, ~(x > 0).min(1), ~np.where(mask, x > 0, x < 0)),
        lambda x: x[..., mask],
    ]:
        for array in (X, K):
            f = Para.from_callable(function, dom_of([array]))
            np.testing.assert_equal(as_tuple(f.implement((), array)), as_tuple(function(array)))


def test_the_first_nan_is_the_largest_and_the_smallest():
    check(lambda x: (x.argmax(), x.argmin(), np.sort(x)), [np.array([1, np.nan, 5, np.nan])])


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x, k: x[k != 0], "unknown length"),
        (lambda x, k: x[(k > 0)[::-1]], "unknown length"),
        (lambda x, k: x[x > 0], "unknown length"),
        (lambda x, k: x[[True, False]], r"mask of shape \(2,\)"),
        (lambda x, k: x[None, ..., np.ones(4, bool)], r"mask of shape \(4,\)"),
        (lambda x, k: x << 1, "takes integers"),
        (lambda x, k: x.sum(dtype=float), "dtype"),
        (lambda x, k: x.var(mean=0), "mean"),
        (lambda x, k: np.pad(x, 1, "median"), "reflect"),
        (lambda x, k: np.nextafter(x, 1), "how numbers are stored"),
        (lambda x, k: k + np.full(3, 2**63, np.uint64), "too large"),
        (lambda x, k: k + 2**64, "too large"),
    ],
)
def test_refusals(function, cause):
    with pytest.raises(CatlearnError, match=cause):
        Para.from_callable(function, R(3) @ Z(3))


def test_einsum_takes_the_cheap_order():
    def product_of_three(a, b, c):
        return np.einsum("ij,kl,jk->il", a, b, c)

    f = check(product_of_three, list(np.random.default_rng(0).normal(size=(3, 6, 6))), rtol=1e-11)
    assert max(len(wire.shape) for wire in f._wiring.types) == 2
