"""Evaluation: the calling convention, and exact against numeric against a naive evaluator."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, L, Learn, Lens, Para, R, Ty, Z, losses, nn, ops
from tests.support.random_diagrams import (
    F,
    as_floats,
    bare,
    coordinates,
    random_diagram,
    random_values,
)

p, q, a, b, eps = sp.symbols("p q a b epsilon", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])


def scalar(expr):
    return Para.from_sympy("f", expr, inputs=[a])


def as_tuple(ty, value):
    return (value,) if len(ty) == 1 else value


def naive(f, ps, inputs, targets=None):
    """The textbook recursion over the term: outputs, or updates and requests if given targets."""
    if not hasattr(f, "_first"):
        if targets is None:
            return as_tuple(f.cod, f.implement(ps, bare(inputs)))
        given = ps, bare(inputs), bare(targets)
        return f.update(*given), as_tuple(f.dom, f.request(*given))
    g, h = f._first, f._second
    mine, theirs = ps[: len(g.params)], ps[len(g.params) :]
    if f._serial:
        middle = naive(g, mine, inputs)
        if targets is None:
            return naive(h, theirs, middle)
        later, wanted = naive(h, theirs, middle, targets)
        earlier, request = naive(g, mine, inputs, wanted)
        return earlier + later, request
    left, right = inputs[: len(g.dom)], inputs[len(g.dom) :]
    if targets is None:
        return naive(g, mine, left) + naive(h, theirs, right)
    one = naive(g, mine, left, targets[: len(g.cod)])
    two = naive(h, theirs, right, targets[len(g.cod) :])
    return one[0] + two[0], one[1] + two[1]


@pytest.mark.parametrize("seed", range(15))
def test_flattening_against_a_naive_evaluator(seed):
    rng = random.Random(seed)
    f = random_diagram(rng, Learn)
    ps, inputs, targets = (random_values(rng, ty) for ty in (f.params, f.dom, f.cod))
    update, request = naive(f, ps, inputs, targets)
    assert coordinates(f.implement(ps, bare(inputs))) == coordinates(naive(f, ps, inputs))
    assert coordinates(f.update(ps, bare(inputs), bare(targets))) == coordinates(update)
    assert coordinates(f.request(ps, bare(inputs), bare(targets))) == coordinates(request)


@pytest.mark.parametrize(
    ("category", "method"),
    [(Para, "implement"), (Learn, "update"), (Learn, "request"), (Lens, "get"), (Lens, "put")],
)
@pytest.mark.parametrize("seed", range(10))
def test_numeric_against_exact(category, method, seed):
    rng = random.Random(seed)
    f = random_diagram(rng, category, smooth=True, layers=8)
    values = [random_values(rng, ty) for ty in (f.params, f.dom, f.cod)]

    def call(ps, inputs, targets):
        args = [ps] * (category is not Lens) + [bare(inputs)]
        args += [bare(targets)] * (method not in ("implement", "get"))
        return np.array(coordinates(getattr(f, method)(*args)), dtype=float)

    np.testing.assert_allclose(call(*map(as_floats, values)), call(*values), atol=1e-12)


def test_what_makes_a_call_exact_or_numeric():
    assert lin.implement((Fraction(1, 3),), 2) == sp.Rational(2, 3)
    assert type(lin.implement((0.5,), 2)) is float
    assert type(lin.implement((np.int64(1),), 2)) is float
    assert lin.implement((0.1,), a) == a / 10
    assert scalar(0.1 * a).implement((), 3) == sp.Rational(3, 10)
    dense = nn.dense(1, 1)
    assert dense.implement(([[1]], [2]), [3]).dtype == object
    single = tuple(value.astype(np.float32) for value in dense.init())
    assert F(dense).update(single, np.float32([3]), np.float32([1]))[0].dtype == np.float32
    assert dense.implement(single, np.float64([3])).dtype == np.float64


def test_integers_are_not_truncated_and_arrays_not_shared():
    weights, bias = np.array([[1, 2]]), np.array([0])
    new = F(nn.dense(2, 1)).update((weights, bias), np.array([1, 1]), np.array([0]))
    np.testing.assert_allclose(new[0], [[0.7, 1.7]])
    assert weights.tolist() == [[1, 2]]
    given = np.ones(2)
    first, second = Para.copy(R(2)).implement((), given)
    assert not np.shares_memory(first, given) and not np.shares_memory(first, second)


@pytest.mark.parametrize(
    ("ps", "value", "message"),
    [
        ((np.ones((3, 2)), np.ones(3)), 1.0, r"input is on the wire R\(2\).*single number"),
        ((np.ones((3, 2)), np.ones(1)), [1, 2], r"parameter b .*R\(3\).*\(1,\)"),
        ((np.ones((3, 2)),), [1, 2], r"2 parameters \(W, b\), and p has 1"),
        (1.0, [1, 2], "p is a tuple"),
        ((np.ones((3, 2)), np.ones(3)), np.ones((5, 2)), r"f\.predict"),
        (([[1, 2], [3], [4, 5]], np.ones(3)), [1, 2], "different lengths"),
        ((np.ones((3, 2)), np.ones(3)), ["1", "2"], "real numbers"),
        ((np.ones((3, 2)), np.ones(3)), [1j, None], "real numbers"),
    ],
)
def test_wrong_values_are_refused_by_wire(ps, value, message):
    with pytest.raises(CatlearnError, match=message):
        nn.dense(2, 3).implement(ps, value)


def test_parameters_by_name():
    assert (lin >> lin).implement({"p_2": 3, "p_1": 2}, 1) == 6


@pytest.mark.parametrize("x", [-800.0, 800.0])
@pytest.mark.parametrize(
    "f",
    [nn.activation("sigmoid"), scalar(1 / (1 + sp.exp(-a))), scalar(sp.exp(a) / (1 + sp.exp(a)))],
)
def test_sigmoid_far_out(f, x):
    assert f.implement((), x) == (x > 0)
    assert f.reverse().put(x, 1.0) == 0


def test_other_functions_far_out():
    assert scalar(sp.log(1 + sp.exp(a))).implement((), 800.0) == 800
    log_cosh = scalar(sp.log(sp.cosh(a)))
    assert log_cosh.implement((), -800.0) == 800 - math.log(2)
    assert log_cosh.reverse().put(-800.0, 1) == -1
    assert ops.softmax(np.array([800.0, -800.0])).tolist() == [1, 0]
    assert L(1, losses.logit_cross_entropy)(lin).update((800.0,), 1, 0) == (799,)


@pytest.mark.parametrize("zero", [0, 0.0])
@pytest.mark.parametrize(
    "f",
    [nn.activation("relu"), nn.activation("step"), scalar(sp.Max(0, a)), scalar(sp.Heaviside(a))],
)
def test_kinks_and_jumps_have_slope_zero(f, zero):
    assert f.reverse().put(zero, 1) == 0


def test_a_constant_gradient_keeps_the_batch():
    add = Para.from_callable(lambda bias, x: x + bias, R(3, 2), params=R(2))
    given = (np.zeros(2), np.zeros((3, 2))), np.ones((3, 2))
    for_bias, for_rows = add.reverse().put(*given)
    assert for_bias.tolist() == [3, 3] and for_rows.tolist() == [[1, 1]] * 3
    total = Para.from_callable(lambda x: (2 * x).sum(), R(3))
    assert total.reverse().put(np.zeros(3), 1.0).tolist() == [2, 2, 2]


def test_undeclared_symbols_are_refused_by_name():
    with pytest.raises(CatlearnError, match="symbol q, which was not declared"):
        Para.from_sympy("f", q * a, inputs=[a])
    with pytest.raises(CatlearnError, match=r"Symbol\('a'\).*other assumptions"):
        Para.from_sympy("f", sp.Symbol("a") + 1, inputs=[a])
    with pytest.raises(CatlearnError, match="declared twice"):
        Para.from_sympy("f", a, params=[a], inputs=[a])
    with pytest.raises(CatlearnError, match="not parsed"):
        Para.from_sympy("f", "__import__('os')", inputs=[a])
    with pytest.raises(CatlearnError, match="implement uses b"):
        Learn.from_sympy("f", implement=b, request=a, inputs=[a], targets=[b])
    with pytest.raises(CatlearnError, match="update needs one expression"):
        Learn.from_sympy("f", implement=a, request=a, params=[p], inputs=[a], targets=[b])


def test_constants_stay_symbolic():
    f = Para.from_sympy("f", eps * a, inputs=[a], constants=[eps])
    assert f.implement((), 2) == 2 * eps
    with pytest.raises(CatlearnError, match="constant epsilon"):
        f.implement((), 2.0)


def test_arbitrary_boxes_have_symbolic_values_only():
    f = Para.box("f", R(), R())
    assert str(f.implement((), a)) == "f(a)"
    assert f.reverse().put(a**2, 1) * 2 * a == f.implement((), a**2).diff(a)
    with pytest.raises(CatlearnError, match="'f' has no definition"):
        f.implement((), 1.0)
    with pytest.raises(CatlearnError, match="abstract"):
        Para.id(Ty("A")).implement((), [1, 2])


@pytest.mark.parametrize(("expr", "x"), [(1 / a, 0), (sp.sqrt(a), -1), (sp.log(a), 0)])
def test_an_exact_value_outside_the_domain_is_refused(expr, x):
    with pytest.raises(CatlearnError, match="'f' has no real value"):
        (scalar(expr) >> Para.from_sympy("g", 1 / (1 + a**4), inputs=[a])).implement((), x)


def test_a_branch_not_taken_may_be_undefined():
    f = Para.from_callable(lambda x: ops.where(x > 0, ops.log(x), 0), R())
    assert f.implement((), -1) == 0 == f.implement((), -1.0)


def test_exploding_exact_values_are_refused():
    with pytest.raises(CatlearnError, match="digits"):
        scalar(a ** (a**a)).implement((), 9)
    with pytest.raises(CatlearnError, match="limited to"):
        Para.from_callable(lambda x: ops.outer(x, x).sum(), R(5000)).implement((), [1] * 5000)


def test_division_by_a_number_is_correctly_rounded():
    assert Para.from_callable(lambda x: (x // 49, x / -49), R()).implement((), 49.0) == (1, -1)


def test_special_functions_and_awkward_names():
    x = sp.Symbol("import os; np", real=True)
    f = Para.from_sympy("); raise SystemExit #", sp.gamma(x), inputs=[x])
    assert f.implement((), 4.5) == pytest.approx(math.gamma(4.5))


def test_a_function_without_a_derivative_is_refused_by_name():
    with pytest.raises(CatlearnError, match="derivative of zeta"):
        scalar(sp.zeta(a)).reverse().put(2.0, 1.0)


def test_integer_wires():
    pick = Para.from_callable(lambda table, i: table[2 * i // 2], Z(), params=R(3))
    assert F(pick).update(([1, 2, 3],), 1, 12)[0].tolist() == [1, 3, 3]
    with pytest.raises(CatlearnError, match="index 3 is outside"):
        pick.implement((np.ones(3),), 3)
    with pytest.raises(CatlearnError, match="integer wire"):
        pick.implement((np.ones(3),), 1.5)


def test_split_and_concatenate_are_inverse():
    first, second = Para.split(1, 2).implement((), [1, 2, 3])
    assert (first.tolist(), second.tolist()) == ([1], [2, 3])
    for category, method in [(Learn, "request"), (Lens, "put")]:
        f = category.split(R() @ R(2)) >> category.concatenate(R() @ R(2))
        args = [()] * (category is Learn)
        assert getattr(f, method)(*args, [1, 2, 3], [4, 5, 6]).tolist() == [4, 5, 6]


def test_init_is_seeded():
    with pytest.raises(CatlearnError, match="at most"):
        nn.dense(10**6, 10**6).init()
    net = nn.dense(3, 2) >> nn.dense(2, 2)
    assert coordinates(net.init(1)) == coordinates(net.init(1)) != coordinates(net.init(2))
    positive = sp.Symbol("s", positive=True)
    f = Para.from_sympy("f", sp.log(positive), params=[positive])
    assert all(f.init(seed)[0] > 0 for seed in range(20))
