"""Every kind of generated loop against exact evaluation of the same step."""

from functools import partial
from random import Random

import numpy as np
import pytest
import sympy as sp

from catlearn import Learn, Para, R, Z, nn, ops
from catlearn.compile.exact import evaluate_exactly
from catlearn.compile.jax_loop import JaxLoop
from catlearn.compile.numpy_loop import NumPyLoop
from catlearn.compile.program import evaluate_numerically
from catlearn.compile.scalar_code import TEMPLATES
from catlearn.data.arrays import map_entries
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire
from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.tracer import finish, tracers
from catlearn.training.learners import learner_step
from tests.support.random_diagrams import F, random_diagram

KINDS = ["scalar", "array", "float32", "jax"]


def loop_of(kind, step, n_state):
    dtype = np.dtype(np.float32 if kind == "float32" else np.float64)
    if kind == "jax":
        pytest.importorskip("jax")
        return JaxLoop(step, n_state, dtype, ()), dtype
    return NumPyLoop(step, n_state, dtype, scalar=kind == "scalar"), dtype


def quarters(random, shape, wire):
    return random.integers(0, 2, shape) if wire.is_whole else random.integers(-5, 6, shape) / 4


def exactly(step, sources):
    """sympy's meaning of each box, to 40 digits: on fractions, nested tanhs take it minutes."""

    def number(entry):
        return sp.Float(entry, 40) if isinstance(entry, float) else sp.Integer(entry)

    outputs = evaluate_exactly(step, [map_entries(number, np.asarray(x)) for x in sources])
    return [array.astype(float) for array in outputs]


def check(kind, step, n_state, seed=0, oracle=exactly):
    """Two steps in one call, so that a buffer spoilt by the first shows in the second."""
    random, wires = np.random.default_rng(seed), step.source_types
    rows = wires[n_state].shape[0]
    state = [quarters(random, wire.shape, wire) for wire in wires[:n_state]]
    data = [quarters(random, (2 * rows, *wire.shape[1:]), wire) for wire in wires[n_state:]]
    order = random.permutation(2 * rows).reshape(2, rows)
    expected, reports = state, []
    for batch in order:
        outputs = oracle(step, [*expected, *(array[batch] for array in data)])
        expected, reports = outputs[:n_state], [*reports, outputs[n_state:]]

    loop, dtype = loop_of(kind, step, n_state)
    given = [np.array(x, dtype if np.asarray(x).dtype.kind == "f" else int) for x in state + data]
    for array in given:
        array.flags.writeable = False
    with np.errstate(all="ignore"):
        ended, reported = loop.run(given[:n_state], loop.load(given[n_state:]), order)
    tolerance = 2e-3 if kind == "float32" else 1e-10
    wanted = [*expected, *map(np.stack, zip(*reports, strict=True))]
    for got, want, wire in zip(ended + reported, wanted, step.target_types, strict=True):
        assert got.dtype == (np.int64 if wire.is_whole else dtype) and got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def step_of(function, state, data):
    builder = Builder(share=True)
    wires = [Wire("real", shape) for shape in (*state, *data)]
    return finish(builder, function(*tracers(builder, builder.inputs(wires))))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(16))
def test_random_diagrams(kind, seed):
    random = Random(seed)
    if seed % 4 == 3:
        learner, rows = random_diagram(random, Learn, layers=5), 1
    else:
        net = random_diagram(random, Para, layers=6, smooth=seed % 2 == 0)
        learner, rows = random.choice([F, F.layerwise])(net), random.choice([1, 1, 2, 3])
    check(kind, learner_step(learner._wiring, rows), len(learner.params), seed)


NETS = {
    "unit widths": lambda: nn.dense(1, 3, "relu") >> nn.dense(3, 1) >> nn.dense(1, 1, "sigmoid"),
    "softmax": lambda: nn.dense(2, 3, "softmax") >> nn.dense(3, 2, "log_softmax"),
    "tied": lambda: (nn.dense(2, 2, "square") >> nn.dense(2, 2)).tie(0, 2),
    "layout": lambda: Para.from_callable(
        lambda w, a: ops.pad((w.T @ a.reshape(2, 2))[::-1, 1:], 1).max(0) / 3 + a[:3].mean(),
        R(4),
        R(2, 3),
    ),
    "lookup": lambda: Para.from_callable(lambda w, i: w[i].sum(0) * w[0], Z(2), R(2, 3)),
    "one of many": lambda: Para.from_callable(lambda w, i: (w * w)[i[0] - 2, i], Z(2), R(3, 2)),
    "windows": lambda: Para.from_callable(
        lambda s, w, a: ops.conv(s * a, w, stride=2), R(1, 4, 5), R() @ R(2, 1, 2, 2)
    ),
}


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("name", NETS)
@pytest.mark.parametrize("kind", KINDS)
def test_array_primitives(kind, name, rows):
    net = NETS[name]()
    if kind == "scalar" and name == "windows":
        assert "np.empty" in NumPyLoop(learner_step(F(net)._wiring, rows), *_f64(net)).source
    else:
        check(kind, learner_step(F(net)._wiring, rows), len(net.params))


def _f64(net):
    return len(net.params), np.dtype(np.float64)


@pytest.mark.parametrize("kind", KINDS)
def test_every_scalar_operation_with_numpy_as_the_oracle(kind):
    names = [
        name
        for name in OPERATIONS
        if any("d" in each for each in getattr(getattr(np, name, None), "types", ()))
        and (kind != "scalar" or name in TEMPLATES)  # with any other, the step is on arrays
    ]

    def every(apply, a, b):
        return [apply(name, *(a, b)[: getattr(np, name).nin]) for name in names]

    def on_numbers(step, sources):
        with np.errstate(all="ignore"):
            results = every(lambda name, *xs: getattr(np, name)(*xs), *map(inside, sources))
        return [result.astype(float) for result in results]

    def inside(x):  # off zero, yet on both sides of it
        return x / 2 + 1 / 16

    def on_wires(a, b):
        return every(a.combine, inside(a), inside(b))

    assert len(names) > 40
    check(kind, step_of(on_wires, [], [(1, 3), (1, 3)]), 0, oracle=on_numbers)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rule",
    [
        lambda p, q, s, x: (q, p, s),
        lambda p, q, s, x: (p.T, p + q, p[0, 1]),
        lambda p, q, s, x: (p + x, p * q, s + q.sum(), p, q[0]),
        lambda p, q, s, x: (p + p.T, p @ q, s, (p + p.T).T),
        lambda p, q, s, x: (x + 0 * p, x + 0 * p, x[0, 0], x),
        lambda p, q, s, x: (q * s, (q * s)[::-1], s * s, s),
        lambda p, q, s, x: (p - (q @ q) / 10, q - (q @ q) / 5, s - (q @ q).sum() / 10),
    ],
)
def test_the_state_changes_all_at_once(kind, rule):
    check(kind, step_of(rule, [(2, 2), (2, 2), ()], [(1, 2)]), 3)


MATRIX_OPERATIONS = [
    lambda a, b: a - b / 8,
    lambda a, b: a * ops.tanh(b),
    lambda a, b: a @ b / 4,
    lambda a, b: a.T,
    lambda a, b: a[::-1],
    lambda a, b: a.T.reshape(9)[::-1].reshape(3, 3),
    lambda a, b: a + b[0],
    lambda a, b: a * b[1, 2],
    lambda a, b: a - (b * b).sum() / 16,
    lambda a, b: a.sum(1).broadcast_to((3, 3)),
    lambda a, b: ops.outer(a[0], b[:, 1] @ a) / 4,
    lambda a, b: ops.where(a > b + 1 / 1024, a, b),
    lambda a, b: ops.softmax(a, 0) + ops.softmax(b, 1),
    lambda a, b: ops.sigmoid(a) - ops.relu(b),
    lambda a, b: ops.stack([a, b]).transpose(1, 0, 2)[1:, 0][0] + b,
]


@pytest.mark.parametrize("seed", range(60))
def test_shared_buffers_on_random_programs(seed):
    """Views, reused buffers and updates in place, against code that never writes to an array."""
    random = Random(seed)

    def program(*values):
        values = list(values)
        for _ in range(random.randint(2, 14)):
            values.append(random.choice(MATRIX_OPERATIONS)(*random.choices(values, k=2)))
        return [*random.choices(values[-6:], k=3), random.choice(values)]

    step = step_of(program, [(3, 3)] * 3, [(3, 3)])
    for kind in ("scalar", "array"):
        check(kind, step, 3, seed, oracle=partial(evaluate_numerically, dtype=float))


@pytest.mark.parametrize("kind", ["scalar", "array"])
def test_a_factor_is_not_moved_past_a_floor(kind):
    step = step_of(lambda x: [ops.floor((x * 0 + 1).sum() / 49)], [], [(1, 49)])
    check(kind, step, 0)


@pytest.mark.parametrize("kind", ["array", "jax"])
def test_a_function_that_numpy_lacks(kind):
    p, a = sp.symbols("p a", real=True)
    net = Para.from_sympy("bessel", sp.besselj(0, p * a), params=[p], inputs=[a])
    check(kind, learner_step(F(net)._wiring, 2), 1)


def test_python_errors_fall_back_to_numpy():
    step = step_of(
        lambda s, x: [s + ops.tanh(ops.exp(1000 + x[0])) + ops.arctan(1 / x[0])], [()], [(1,)]
    )
    loop, _ = loop_of("scalar", step, 1)
    with np.errstate(all="ignore"):
        (ended,), _ = loop.run([np.array(0.0)], loop.load([np.zeros(1)]), np.zeros((1, 1), int))
    assert ended == pytest.approx(1 + np.pi / 2)


def test_the_kind_of_code_follows_the_size():
    def source(width):
        net = nn.dense(width, 2 * width, "tanh") >> nn.dense(2 * width, 1)
        return NumPyLoop(learner_step(F(net)._wiring, 1), *_f64(net)).source

    assert "np." not in source(2) and "np.empty" in source(20)
    assert source(2).count("tanh(") == 4 and source(20).count("tanh(") == 1
