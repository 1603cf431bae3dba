"""Tensor and Matrix, against dense NumPy, sympy and exact values."""

import operator
import pickle
from fractions import Fraction
from functools import reduce
from random import Random

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Free, Functor, LimitError, Para, R, Rule, Ty
from catlearn.semantics import Matrix, Tensor
from tests.support import structured_diagrams as sd
from tests.support.free_diagrams import with_blocks
from tests.support.structured_diagrams import SIZES, X, Y

f, m, u, k, j, s = sd.BOXES
a, b = sp.symbols("a b", real=True)
H = sp.Matrix([[1, 1], [1, -1]]) / sp.sqrt(2)
DRAWS = {
    "int": lambda r, shape: r.integers(-3, 4, shape),
    "float": lambda r, shape: r.normal(size=shape),
    "complex": lambda r, shape: r.normal(size=shape) + 1j * r.normal(size=shape),
    "bool": lambda r, shape: r.random(shape) < 0.5,
    "fraction": lambda r, shape: r.integers(-3, 4, shape) * Fraction(1, 3),
}


def spiders_in(basis):
    return lambda dot: Tensor.spider(2, len(dot.dom), len(dot.cod), basis=basis)


@pytest.mark.parametrize("kind", DRAWS)
def test_tensor_agrees_with_kronecker_products(kind):
    random, draws = Random(0), np.random.default_rng(0)
    matrices = sd.arrays(lambda shape: DRAWS[kind](draws, shape))
    F = Functor(SIZES, matrices, into=Tensor)
    plain = {name: 1 * each for name, each in matrices.items()}
    for _ in range(15 if kind == "fraction" else 60):
        each = sd.diagram(random, sd.EVERYTHING, random.randint(0, 14), random.randint(0, 2), 3)
        found, expected = F(with_blocks(each, random)).array, sd.by_kronecker(each, plain)
        if kind == "bool":
            assert found.dtype == bool and found.tolist() == (expected > 0).tolist()
        elif kind in ("int", "fraction"):
            assert found.tolist() == expected.tolist()
        else:
            np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("category", [Tensor, Matrix])
@pytest.mark.parametrize("kind", ["int", "complex", "bool"])
def test_the_functor_keeps_composites_products_and_daggers(category, kind):
    random, draws = Random(1), np.random.default_rng(1)
    join = sum if category is Matrix else np.prod
    matrices = sd.arrays(lambda shape: DRAWS[kind](draws, tuple(map(int, shape))), join)
    F = Functor(SIZES, matrices, into=category)
    pieces = sd.EVERYTHING if category is Tensor else sd.BOXES + sd.DAGGERS + sd.COPIES
    for _ in range(15):
        one, two = (sd.diagram(random, pieces, 6, 1, 2) for _ in range(2))
        assert F(one @ two) == F(one) @ F(two)
        assert F(one.dagger() >> two) == F(one).dagger() >> F(two)


def test_matrix_is_the_linear_map_that_para_computes():
    random, draws = Random(2), np.random.default_rng(2)
    A, M = draws.integers(-3, 4, (2, 2)), draws.integers(-3, 4, (4, 2))
    F = Functor({X: 2}, {f: A, m: M}, into=Matrix)
    maps = {
        f: Para.from_callable(lambda x: x @ A, R(2)),
        m: Para.from_callable(lambda x, y: x @ M[:2] + y @ M[2:], R(2) @ R(2)),
    }
    for _ in range(20):
        each = sd.diagram(random, [f, m, *sd.COPIES], 8, 2)
        net = Functor({X: R(2)}, maps, into=Para)(each)
        expected = np.ravel(net.implement((), ([1, 10], [100, 1000])))
        assert ([1, 10, 100, 1000] @ F(each).array).tolist() == expected.tolist()
    assert Functor({}, {}, into=Matrix)(Para.copy(R(2)) >> Para.sum(R(2))) == Matrix(2 * np.eye(2))


def test_objects():
    F, G = (Functor(SIZES, {}, into=each) for each in (Tensor, Matrix))
    assert [F(x) for x in (Ty(), X.dual, X @ Y, R(4, 2))] == [1, 2, 6, 8]
    assert [G(x) for x in (Ty(), X @ Y)] == [0, 5]


def test_traces_and_transposes():
    A, B = np.arange(6).reshape(2, 3), np.arange(6).reshape(3, 2) - 2
    F = Functor({X: 2, Y: 3}, {k: A, j: B}, into=Tensor)
    assert F((k >> j).trace(X)).array == np.trace(A @ B)
    assert F(k.transpose()).array.tolist() == A.T.tolist()
    assert F(Free.id(X @ Y).trace(X @ Y)) == Tensor(6)
    assert F(k @ (k >> j)).trace(2) == Tensor(A * np.trace(A @ B))


def test_wide_and_deep_diagrams_are_contracted_in_a_good_order():
    F = Functor({X: 2}, {f: [[1, 1], [0, 1]], u: [1, 2]}, into=Tensor)
    wide = reduce(operator.matmul, [u] * 200) >> reduce(operator.matmul, [f] * 200)
    assert F(wide >> Free.discard(X**200)).array.item() == 4**200
    assert F(wide >> Free.spider(X, 200, 1)).array.tolist() == [[1, 3**200]]
    assert F(reduce(operator.rshift, [f] * 3000)).array.tolist() == [[1, 3000], [0, 1]]
    with pytest.raises(LimitError, match="close some wires"):
        F(wide)


def test_a_deep_circuit_holds_no_more_than_its_width():
    gate, n = Free.box("gate", X @ X, X @ X), 10
    unitary = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    even = reduce(operator.matmul, [gate] * (n // 2))
    odd = X @ reduce(operator.matmul, [gate] * (n // 2 - 1)) @ X
    state = reduce(operator.rshift, [even, odd] * 30, reduce(operator.matmul, [u] * n))
    F = Functor({X: 2}, {gate: unitary, u: [1, 0]}, into=Tensor)
    assert F(state >> state.dagger()).array.item() == pytest.approx(1)


def test_exact_entries_stay_exact():
    fibonacci = Functor({X: 2}, {f: np.array([[1, 1], [1, 0]], np.int8)}, into=Tensor)
    assert fibonacci(reduce(operator.rshift, [f] * 300)).array[0, 1] == sp.fibonacci(300)
    assert Tensor([[2**63 + 1, -1]]).array[0, 0] == 2**63 + 1
    assert (Tensor(np.array([[-(2**63)]])) >> Tensor(2)).array.item() == -(2**64)
    assert (Matrix([[2**61] * 8]) >> Matrix.sum(1, 8)).array.item() == 2**64
    assert (Tensor(H) >> Tensor(H)).array.tolist() == [[1, 0], [0, 1]]


def test_equality():
    assert Tensor([[0.1 + 0.2]]) == Tensor([[0.3]]) != Tensor([[0.300001]])
    assert Tensor([[1e-30]]) != Tensor([[2e-30]])
    assert Tensor([[0.1, 0.2, -0.3]]) >> Tensor([[1], [1], [1]]) == Tensor(0)
    assert Tensor(sp.cos(a) ** 2 + sp.sin(a) ** 2) == Tensor(1) != Tensor(sp.cos(a))
    assert Tensor(sp.exp(sp.I * sp.pi / 4)) == Tensor((1 + sp.I) / sp.sqrt(2))
    assert Tensor(1 + sp.sqrt(2) / 10**80) != Tensor(1)
    assert Tensor(True) != Tensor(2) and Tensor([1, 2]) != Tensor([[1], [2]])
    assert np.eye(2) == Tensor.id(2) == [[1, 0], [0, 1]] and Tensor(5) == 5 != Tensor(6) != "6"
    assert Tensor(1) != Matrix(1) and pickle.loads(pickle.dumps(Tensor(H))) == Tensor(H)


def test_boxes_with_arguments_and_parameters():
    def phase(angle):
        return Free.box("phase", X, X, args=[angle])

    F = Functor({X: 2}, {"phase": lambda box: sp.diag(1, sp.exp(sp.I * box.args[0]))}, into=Tensor)
    assert F.respects([Rule("add", phase(a) >> phase(b), phase(a + b))])
    assert F(phase(a).dagger()) == F(phase(-a)) != F(phase(a))
    layer, W = Free.box("layer", X, X, params=Y), np.arange(12).reshape(3, 2, 2)
    tied = Functor(SIZES, {"layer": W}, into=Tensor)((layer >> layer).tie(0, 1))
    assert tied.array.tolist() == (W @ W).reshape(6, 2).tolist()


def test_three_cnots_are_a_swap():
    F = Functor({X: 2}, {"red spider": spiders_in(H)}, into=Tensor)
    cnot = Free.spider(X, 1, 2) @ X >> X @ Free.spider(X, 2, 1, "red")
    swap = Free.swap(X, X)
    assert F(cnot >> swap >> cnot >> swap >> cnot) == F(swap) @ Tensor(sp.sqrt(2) / 4)


def test_spiders_of_any_basis_obey_the_laws_on_dual_wires_and_with_many_legs():
    F = Functor({X: 2}, {"red spider": spiders_in([[1, sp.I], [2, 3]]), u: [1, 0]}, into=Tensor)
    for legs in [(1, 2), (2, 0), (0, 0), (3, 2)]:
        turned = Free.spider(X, *legs[::-1], "red").transpose()
        assert F(Free.spider(X.dual, *legs, "red")) == F(turned)
    wide = u >> Free.spider(X, 1, 60, "red") >> Free.spider(X, 60, 1, "red")
    assert F(wide) == F(u)


def test_images_of_the_small_dots_give_the_others():
    xor = [[1, 0], [0, 1], [0, 1], [1, 0]]
    F = Functor({X: 2}, {Free.sum(X): xor, Free.zero(X): [1, 0]}, into=Tensor)
    assert F(Free.sum(X, 4)).array[:, 1].tolist() == [n.bit_count() % 2 for n in range(16)]


def test_a_function_is_asked_only_about_what_has_no_meaning():
    F = Functor(lambda x: 2, lambda box: {"f": [[1, 2j], [3, 4]]}[box.name], into=Tensor)
    assert F((Free.spider(X, 1, 1) >> f.dagger()).trace(X)) == Tensor(5)
    block = (f >> f).named("twice")
    assert Functor({X: 1}, {"twice": 7, "f": 2}, into=Tensor)(block >> f >> block) == Tensor(98)


def image(boxes, diagram, into=Tensor, objects=SIZES):
    return lambda: Functor(objects, boxes, into=into)(diagram)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (image({k: np.ones((3, 2))}, k), "must be 2 -> 3.*Transpose it"),
        (image({f: [1, 2, 3, 4]}, f), "must be 2 -> 2"),
        (image({f: [[1, 2], [3]]}, f), "rows of one length"),
        (image({f: [["a", 1], [1, 1]]}, f), "array of numbers"),
        (image({f: [[np.nan, 1], [1, 1]]}, f), "finite"),
        (image({f: X}, f), "array of numbers"),
        (image({f: Matrix.id(2)}, f), "an array or a Tensor"),
        (image({f: np.eye(2, dtype=bool), u: [2, 1]}, u), "relation"),
        (image({}, f.dagger()), "no image for the box 'f'"),
        (image({}, Free.spider(X, 1, 2, "red")), "Only a black spider"),
        (image({Free.sum(X): np.ones((4, 2))}, Free.zero(X)), "no image for the box 'zero'"),
        (image({}, Free.cup(X), Matrix), "into=Tensor"),
        (image({}, X, objects={}), "Add its dimension"),
        (image({}, X, objects={X: 0}), "at least 1"),
        (image({}, X, objects={X: 2.5}), "whole number"),
        (image({}, Free.cup(X), objects={X: 2, X.dual: 3}), "dual of the image"),
        (lambda: Tensor.id(2) >> Tensor.id(3), "Cannot compose"),
        (lambda: Tensor.id(2) @ Matrix.id(3), "joins a Tensor"),
        (lambda: Tensor(np.ones((2, 2, 2))), "Reshape"),
        (lambda: Tensor.spider(2, 1, 2, [[1, 1], [2, 2]]), "invertible"),
        (lambda: Tensor.id(4).trace(3), "divides"),
        (lambda: Tensor.id(10**6), "entries"),
        (lambda: Matrix.id(10**6), "entries"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(CatlearnError, match=message):
        call()


def test_a_spider_with_no_legs_is_the_dimension_of_its_own_wire():
    x, y = Ty("X", "Y")

    def red(spider):
        size = 2 if (spider.dom @ spider.cod)[:1] == x else 3
        return Tensor.spider(size, len(spider.dom), len(spider.cod))

    functor = Functor({x: 2, y: 3}, {"red spider": red}, into=Tensor)
    sizes = [functor(Free.spider(wire, 0, 0, "red")).array.item() for wire in (x, y, x.dual)]
    assert sizes == [2, 3, 2]
