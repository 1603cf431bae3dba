"""What is printed, read back by the manual's rules, has the morphism's values."""

import random
import re
from functools import reduce
from operator import matmul, rshift

import numpy as np
import pytest

from catlearn import Z2, L, Para, R, Z, dims, losses, nn, ops, prove
from catlearn.compile.evaluate import evaluate
from catlearn.diagram.boxes import KINDS
from catlearn.diagram.objects import Wire
from catlearn.formulas import source_names
from catlearn.primitives.base import Primitive
from catlearn.primitives.shuffle import Shuffle
from catlearn.proof.report.names import Naming
from tests.formulas.programs import random_program
from tests.formulas.textbook import GRADIENTS, gradient_of
from tests.primitives.test_primitives import EVERY, prepared
from tests.support import array_programs
from tests.support.reader import LEFT, Reader, read_formulas

NOTATIONS = ["matrix", "index"]


def shuffled(inverse):
    def apply(x, axis=0):
        return x.take(Shuffle(Wire("real", x.shape), axis, "σ", inverse).example, axis)

    return apply


def random_point(wires, seed):
    rng = np.random.default_rng(seed)
    return [
        rng.uniform(0.1, 0.9, wire.shape) if wire.kind == "real" else rng.integers(0, 2, wire.shape)
        for wire in wires
    ]


def check(f, notation="matrix", seed=0, functions=None):
    formulas = f.formulas(notation)
    maps = list(formulas._maps.values())
    names = source_names(maps, formulas._input_names).sources
    point = random_point(maps[-1].wiring.source_types, seed)
    expected = [y for each in maps for y in evaluate(each.wiring, point[: each.wiring.n_sources])]
    text = formulas.to_text()
    shapes = [np.shape(y) for y in expected]
    try:
        found = read_formulas(text, dict(zip(names, point, strict=True)), shapes, functions)
        for got, wanted in zip(found, expected, strict=True):
            np.testing.assert_allclose(got, np.asarray(wanted, float), rtol=1e-7, atol=1e-9)
    except Exception as error:
        error.add_note(f"{text}\non {maps[-1].wiring.source_types}")
        raise
    assert formulas.to_latex() and formulas.to_html()


@pytest.mark.parametrize("name", EVERY)
def test_every_operation_and_its_reverse_derivative(name):
    functions = {"σ": shuffled(False), "σ⁻¹": shuffled(True)} if name == "shuffle" else None
    for notation in NOTATIONS:
        check(prepared(name)[0].reverse(), notation, functions=functions)


def traced(function, dom):
    return Para.from_callable(function, dom)


NETWORKS = {
    "mlp": lambda: L(0.1, losses.quadratic)(nn.mlp([3, 2, 1], "relu")),
    "layer norm": lambda: nn.layer_norm(R(2, 3)).reverse(),
    "transformer": lambda: nn.transformer_block(R(2, 4), 2, 2, causal=True).reverse(),
    "convolution": lambda: traced(
        lambda x, w: ops.max_pool(ops.conv(x, w, stride=2), (2, 2)), R(1, 5, 5) @ R(2, 1, 2, 2)
    ).reverse(),
    "loop": lambda: (
        Para.from_callable(lambda w, h, x: (ops.tanh(w @ h + x), h), R(2) ** 2, R(2, 2))
        .scan(3, R(2), reverse=True)
        .reverse()
    ),
    "embedding": lambda: traced(lambda E, k: E[k] * k[:, None], R(3, 2) @ Z(4)).reverse(),
    "integers": lambda: traced(lambda j, k: (j + 5) // (k + 2) + (j | k) % 2, Z(2) @ Z()),
    "truncation": lambda: traced(lambda x: (7 * x).astype(int), R(2)),
    "bits": lambda: traced(lambda x, y: x * y + x + x @ y, Z2(3) ** 2),
    "stated": lambda: traced(lambda x: x * ops.stop_gradient(x), R(2)).reverse(),
    "batch norm": lambda: nn.batch_norm(R(2, 3)),
}


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("name", NETWORKS)
def test_networks(name, notation):
    check(NETWORKS[name](), notation)


@pytest.mark.parametrize("name", GRADIENTS)
def test_textbook_gradients(name):
    f = gradient_of(name)
    check(f.at(**{str(dim): 2 + k for k, dim in enumerate(f.dims)}))


def dominant(A):
    """A matrix that is far from singular wherever the entries of A lie between 0 and 1."""
    return A + 3 * np.eye(A.shape[-1])


MATRIX_FUNCTIONS = {
    "inv": lambda A, B: ops.inv(dominant(A)) @ B,
    "inv of a transpose": lambda A, B: ops.inv(dominant(A).T) @ B,
    "entries of inv": lambda A, B: ops.inv(dominant(A)) ** 2 / dominant(A) * B.sum(),
    "inv of a product": lambda A, B: ops.inv(dominant(A) @ dominant(A.T)).T @ B,
    "solve": lambda A, B: ops.solve(dominant(A), B),
    "det": lambda A, B: ops.det(dominant(A)) * B,
    "logdet": lambda A, B: ops.logdet(-dominant(A)) * B,
    "kron": lambda A, B: ops.kron(A, B),
    "kron in a sum": lambda A, B: ops.kron(B, A.T + 1) - 2 * ops.kron(-B, A) ** 2,
    "kron transposed": lambda A, B: ops.kron(ops.kron(B, A).T, B),
}


@pytest.mark.parametrize("shapes", [(1, 1), (1, 1, 2), (2, 2), (3, 3, 1), (2, 2, 2), (3, 3, 2)])
@pytest.mark.parametrize("name", MATRIX_FUNCTIONS)
def test_inverses_determinants_and_kronecker_products(name, shapes):
    size, *right = shapes
    f = traced(MATRIX_FUNCTIONS[name], R(size, size) @ R(*right)).reverse()
    for notation in NOTATIONS:
        check(f, notation)


def check_program(seed):
    f, loss = random_program(seed)
    for each in f, loss.gradient():
        check(each, NOTATIONS[seed % 4 == 3], seed)


@pytest.mark.parametrize("seed", range(120))
def test_random_programs_and_their_gradients(seed):
    check_program(seed)


@pytest.mark.slow
def test_many_more_random_programs():
    for seed in range(120, 600):
        check_program(seed)


def check_lines(verdict, sizes, seed=0):
    """Each equation among the steps holds, and each result has the left side's value."""
    claim = verdict._statement
    naming = Naming(claim)
    wires = [
        wire.with_shape(sizes.get(str(n), n) for n in wire.shape) for wire in claim.source_types
    ]
    point = random_point(wires, seed)
    values = dict(zip(naming.names.sources, point, strict=True)) | sizes
    reader = Reader(values, [line for line in verdict.definitions if line.latex])
    maps = (claim.lhs.at(**sizes) if sizes else claim.lhs)._maps()
    expected = {
        naming.output(k, (position,)): y
        for k, each in enumerate(maps)
        for position, y in enumerate(evaluate(each.wiring, point[: each.wiring.n_sources]))
    }
    count = 0
    for step in (step for step in verdict.steps if step.latex):
        left, right = f" {step}".split(" = ", 1)
        if left and (found := LEFT.fullmatch(left[1:])) and found[1] in expected:
            name, places, _ = found.groups()
        elif left:
            sides = (reader.line(None, side.strip()) for side in (left, right))
            np.testing.assert_allclose(*sides, rtol=1e-7, atol=1e-9, err_msg=str(verdict))
            continue
        got = reader.line(places, right, np.shape(expected[name]))
        np.testing.assert_allclose(got, expected[name], rtol=1e-7, atol=1e-9, err_msg=str(verdict))
        count += 1
    return count


@pytest.mark.parametrize("seed", range(40))
def test_each_line_of_a_proof_about_arrays(seed):
    draw = random.Random(seed)
    left = right = array_programs.program(draw, "nm", 2)
    for _ in range(2):
        right = array_programs.changed(draw, right, array_programs.laws)
    sizes = {"n": 2, "m": 3} if seed % 2 else {}
    lengths = dict(zip("nm", dims("n m") if sizes else (3, 2), strict=True))
    dom = reduce(matmul, (R(*map(lengths.get, shape)) for shape in array_programs.SHAPES))
    sides = (traced(lambda *xs, s=s: array_programs.value(s, ops, xs), dom) for s in (left, right))
    verdict = prove(*sides)
    assert verdict and check_lines(verdict, sizes, seed)


def test_the_difference_that_a_refutation_prints():
    dom, count = reduce(matmul, [R(2, 2)] * len(array_programs.SHAPES)), 0
    for seed in range(25):
        draw = random.Random(seed)
        left = array_programs.program(draw, "nn", 2)
        trees = left, array_programs.changed(draw, left, array_programs.mistakes)
        sides = [traced(lambda *xs, s=s: array_programs.value(s, ops, xs), dom) for s in trees]
        first = prove(*sides).steps[0]
        if found := re.fullmatch(r"left(?:\[(i,j)\])? − right\S* = (.*)", first):
            point = random_point(sides[0]._wiring.source_types, seed)
            reader = Reader({f"a_{k + 1}": x for k, x in enumerate(point)})
            expected = np.subtract(
                *(array_programs.value(s, array_programs.NUMPY, point) for s in trees)
            )
            np.testing.assert_allclose(reader.line(*found.groups(), (2, 2)), expected, atol=1e-12)
            count += 1
    assert count >= 8


@pytest.mark.parametrize("depth", [2, 4])
def test_each_line_of_the_proof_that_L_is_a_functor(depth):
    F, layer = L(0.1, losses.quadratic), nn.dense(2, 2, "sigmoid")
    verdict = prove(F(reduce(rshift, [layer] * depth)), reduce(rshift, [F(layer)] * depth))
    assert verdict and check_lines(verdict, {}) >= 4


def test_each_line_of_a_proof_with_a_mask():
    mask = np.tril(np.ones((3, 3))) > 0
    verdict = prove(
        traced(lambda S: ops.softmax(ops.where(mask, S, -np.inf)), R(3, 3)),
        traced(lambda S: ops.softmax(S + np.where(mask, 0, -np.inf)), R(3, 3)),
    )
    assert verdict and check_lines(verdict, {}) == 2
    assert "S[i,j] if i ≥ j else −∞" in str(verdict)


def test_a_condition_behind_a_mask():
    def masked(S):
        return ops.softmax(ops.where(np.tril(np.ones((3, 3))) > 0, S, -np.inf)) @ S

    sides = lambda S: 1 / masked(S), lambda S: 2 / (2 * masked(S))
    verdict = prove(*(traced(side, R(3, 3)) for side in sides))
    assert verdict and check_lines(verdict, {})
    (point,) = random_point(verdict._statement.source_types, 0)
    reader = Reader({"S": point}, [line for line in verdict.definitions if line.latex])
    divisor = reader.line(None, verdict.conditions[0].removesuffix(" ≠ 0"))
    np.testing.assert_allclose(divisor, masked(point))


def test_the_cases_above_have_every_kind_of_primitive():
    morphisms = [prepared(name)[0].reverse() for name in EVERY] + [f() for f in NETWORKS.values()]
    wirings = [each.wiring for f in morphisms for each in f._maps()]
    seen = {step.box.kind for wiring in wirings for step in wiring.flat.steps}
    kinds = {kind for kind, cls in KINDS.items() if issubclass(cls, Primitive)}
    # These have no values to compare, or only pass a value on. test_formulas.py has them.
    others = {"arbitrary", "arbitrary reverse", "noise", "next state", "one row", "in range"}
    assert kinds - seen <= others
