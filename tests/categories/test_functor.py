import random

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as Q

from catlearn import CatlearnError, ErrorFunction, L, Learn, Lens, Para, R, Ty, losses, nn, ops
from tests.support.random_diagrams import F, bare, coordinates, random_diagram, random_values

p, q, a, b, x, y = sp.symbols("p q a b x y", real=True)
a1, a2, b1, b2 = sp.symbols("a1 a2 b1 b2", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
neurons = nn.NNet([2, 2, 1], [[(0, 0), (1, 0), (0, 1)], None]).to_para("square")
ROUTES = {"whole": lambda functor, f: functor(f), "layerwise": L.layerwise}
both_routes = pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)

WEIGHTS = (1, -1, Q(1, 2), 2, -1, 1, Q(-1, 2), 1)
UPDATED = (
    *(Q(n, 320) for n in (299, -362, 139, 619, -341)),
    Q(1301, 1280),
    Q(-139, 320),
    Q(341, 320),
)
VALUES = [
    (lin >> lin, losses.quadratic, ((2, 3), 1, 5), (6, (Q(17, 10), Q(14, 5)), -5)),
    (lin >> lin, losses.product, ((2, 3), 1, 5), (6, (Q(1, 2), 2), 30)),
    (
        lin >> lin,
        losses.cross_entropy,
        ((1, Q(9, 5)), Q(1, 2), 0),
        (Q(9, 10), (Q(1, 10), Q(13, 10)), -4),
    ),
    (neurons, losses.quadratic, (WEIGHTS, (1, 2), 1), (Q(9, 16), UPDATED, (Q(-31, 32), Q(85, 32)))),
]


@both_routes
@pytest.mark.parametrize(("f", "error", "given", "expected"), VALUES)
def test_known_values(route, f, error, given, expected):
    learner = route(L(0.1, error), f)
    got = learner.implement(*given[:2]), learner.update(*given), learner.request(*given)
    assert got == expected
    numeric = learner.update(tuple(map(float, given[0])), *given[1:])
    assert numeric == pytest.approx(tuple(map(float, expected[1])))


@both_routes
def test_two_thousand_passes(route):
    learner, ps = route(L(0.05, losses.quadratic), lin >> lin), (0.5, 1.0)
    for value in [-1, 0.5, 2] * 2000:
        ps = learner.update(ps, value, 6 * value)
    assert ps == pytest.approx((2.449319067917585, 2.449660429541837), rel=1e-12)


@both_routes
@pytest.mark.parametrize(
    ("error", "of_sum", "of_copy", "of_discard"),
    [(losses.quadratic, (b - a2, b - a1), b1 + b2 - a, a), (losses.product, (b, b), b1 + b2, 0)],
)
def test_requests_of_the_wires(route, error, of_sum, of_copy, of_discard):
    for name, given, expected in [
        ("sum", ((a1, a2), b), of_sum),
        ("copy", (a, (b1, b2)), of_copy),
        ("discard", (a, ()), of_discard),
    ]:
        assert route(L(1, error), getattr(Para, name)(R())).request((), *given) == expected
        assert getattr(Learn, name)(R(), error=error).request((), *given) == expected


def test_requests_of_the_wires_for_another_error():
    error = ErrorFunction(sp.cosh(x - y), x, y, inverse=lambda x, g: x - sp.asinh(g))
    copied = a - sp.asinh(sp.sinh(a - b1) + sp.sinh(a - b2))
    assert Learn.copy(R(), error=error).request((), a, (b1, b2)) == copied
    assert Learn.sum(R(), error=error).request((), (1.0, 2.0), 5.0) == pytest.approx((3, 4))


def test_identity_swap_and_lens_wires():
    assert Learn.id(R()).request((), a, b) == b
    assert Learn.swap(R(), R()).request((), (a1, a2), (b1, b2)) == (b2, b1)
    assert Lens.copy(R()).put(a, (b1, b2)) == b1 + b2
    assert Lens.sum(R()).put((a1, a2), b) == (b, b)
    assert Lens.discard(R()).put(a, ()) == 0 == Lens.zero(R()).get(())


def test_the_routes_differ_where_cross_entropy_is_singular():
    functor, given = L(Q(1, 10), losses.cross_entropy), ((2, Q(1, 2)), Q(1, 2), 0)
    assert functor(lin >> lin).update(*given)[0] == Q(39, 20)
    with pytest.raises(CatlearnError, match="no real value"):
        (functor(lin) >> functor(lin)).update(*given)


@pytest.mark.parametrize("error", [losses.quadratic, losses.product])
@pytest.mark.parametrize("seed", range(12))
def test_both_routes_against_sympy_diff(error, seed):
    rng = random.Random(seed)
    f = random_diagram(rng).named("block")
    scalars = [k for k, wire in enumerate(f.params) if wire == R()]
    f = f.tie(*scalars) if len(scalars) > 1 and seed % 2 else f
    ps, inputs, targets = (random_values(rng, ty) for ty in (f.params, f.dom, f.cod))
    formulas = f.formulas()
    symbols = coordinates(formulas.params), coordinates(formulas.inputs)
    point = dict(zip(symbols[0] + symbols[1], coordinates(ps + inputs), strict=True))
    pairs = zip(coordinates(formulas.implement), coordinates(targets), strict=True)
    total = sp.Add(*(i * t if error is losses.product else (i - t) ** 2 / 2 for i, t in pairs))
    update = [(s - total.diff(s) / 10).subs(point) for s in symbols[0]]
    request = [total.diff(s) if error is losses.product else s - total.diff(s) for s in symbols[1]]
    functor, given = L(Q(1, 10), error), (ps, bare(inputs), bare(targets))
    for learner in (functor(f), functor.layerwise(f), functor.layerwise(f, depth=0)):
        assert (learner.dom, learner.cod, learner.params) == (f.dom, f.cod, f.params)
        assert coordinates(learner.update(*given)) == update
        assert coordinates(learner.request(*given)) == [r.subs(point) for r in request]


def test_layerwise_is_the_composite_of_the_boxes():
    assert F.layerwise(lin >> lin) == F(lin) >> F(lin) != F(lin >> lin)
    assert F.layerwise(nn.residual(lin)) == Learn.copy(R()) >> F(lin) @ R() >> Learn.sum(R())
    assert F(R(2) @ Ty("A")) == R(2) @ Ty("A")


def test_steps():
    eps = sp.Symbol("epsilon", positive=True)
    assert L(eps, losses.quadratic)(lin).update((2,), 1, 5) == (2 + 3 * eps,)
    for step in (0, -0.1, "0.1", float("nan"), float("inf"), losses.quadratic):
        with pytest.raises(CatlearnError):
            L(step, losses.quadratic)
    with pytest.raises(CatlearnError, match="applies to a Para"):
        F(F(lin))


@both_routes
def test_tied_gradients_add(route):
    tied = (lin >> lin).tie("p_1", "p_2")
    assert tied == (lin >> lin).reparam(Para.copy(R()))
    assert route(F, tied).update((2,), 1, 5) == (Q(12, 5),)


@both_routes
def test_reparametrising_changes_the_step(route):
    doubled = lin.reparam(Para.from_sympy("double", 2 * q, inputs=[q]))
    assert doubled.param_names == ("q",)
    assert route(F, lin).update((2,), 1, 0) == (Q(9, 5),)
    assert route(F, doubled).update((1,), 1, 0) == (Q(3, 5),)


@both_routes
def test_parameters_in_unusual_places(route):
    f = Para.from_callable(lambda w, unused, v: (w, lin(w * w) + v), R(), params=R() @ R())
    assert route(F, f).update((1, 7, 2), 1, (0, 0)) == (Q(-3, 10), 7, Q(17, 10))


def test_tie_keeps_places_and_names():
    chain = lin >> lin >> lin >> lin
    assert chain.tie(2, 0).param_names == ("p_2", "p_3", "p_4")
    assert chain.tie("p_1", "p_2").tie("p_3", "p_4").implement((2, 3), 1) == 36
    for bad in [(0,), (0, 0), (0, 9), (0, "W")]:
        with pytest.raises(CatlearnError):
            chain.tie(*bad)
    with pytest.raises(CatlearnError, match="Cannot tie W"):
        nn.dense(2, 3).tie(0, 1)
    with pytest.raises(CatlearnError, match="without parameters"):
        lin.reparam(lin)


def test_learners_need_not_be_gradient_ones():
    memory = Learn.from_sympy(
        "memory", implement=p, update=b, request=a + 1, params=[p], inputs=[a], targets=[b]
    )
    assert (F(lin) >> memory).update((2, 7), 1, 5) == (Q(21, 10), 5)


def test_learners_and_lenses_there_and_back():
    learner = F(lin) >> F(lin)
    assert learner.to_lens().put((2, 3, 1), 5) == (Q(17, 10), Q(14, 5), -5)
    assert Learn.from_lens(learner.to_lens(), learner.params) == learner


def sigmoid_net(depth):
    net = Para.id(R(8))
    for _ in range(depth):
        net >>= nn.dense(8, 8, "sigmoid")
    return net


def test_gradients_of_a_deep_net_against_pytorch():
    torch = pytest.importorskip("torch")
    net, rng = sigmoid_net(30), np.random.default_rng(0)
    ps, given, target = net.init(), rng.normal(size=8), rng.normal(size=8)
    tensors = [torch.tensor(value, requires_grad=True) for value in ps]
    value = torch.tensor(given)
    for weights, bias in zip(tensors[::2], tensors[1::2], strict=True):
        value = torch.sigmoid(weights @ value + bias)
    ((value - torch.tensor(target)) ** 2 / 2).sum().backward()
    # A step this large leaves nothing of p, so the update shows the gradient at full precision.
    step = 2.0**200
    moved = L(step, losses.quadratic)(net).update(ps, given, target)
    for new, tensor in zip(moved, tensors, strict=True):
        expected = tensor.grad.numpy()
        assert np.linalg.norm(-new / step - expected) <= 1e-12 * np.linalg.norm(expected)
    assert 0 < np.abs(tensors[0].grad.numpy()).max() < 1e-15


def test_passing_targets_loses_what_passing_gradients_keeps():
    net, functor = sigmoid_net(30), L(2.0**200, losses.quadratic)
    given = net.init(), np.ones(8), np.zeros(8)
    assert functor(net).update(*given)[1].all()
    assert not functor.layerwise(net).update(*given)[1].any()


def test_a_mixed_forward_pass_against_pytorch():
    torch = pytest.importorskip("torch")

    def forward(lib, softmax, W, V, x):
        scores = softmax(x @ W @ x.T / 2)
        return (lib.tanh(scores @ x + V[1:].mean(0)) ** 2 * lib.exp(x[::2].sum())).reshape(-1)

    f = Para.from_callable(lambda *v: forward(ops, ops.softmax, *v), R(3, 4), R(4, 4) @ R(5, 4))
    rng = np.random.default_rng(1)
    values, change = (*f.init(), rng.normal(size=(3, 4))), rng.normal(size=12)
    tensors = [torch.tensor(value, requires_grad=True) for value in values]
    forward(torch, lambda s: s.softmax(-1), *tensors).backward(torch.tensor(change))
    for ours, theirs in zip(f.reverse().put(values, change), tensors, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, rtol=1e-12)
