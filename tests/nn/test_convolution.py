import random

import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Para, R
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.numpy_api import convolution as cv
from tests.nn.against_torch import assert_matches, torch

functional = torch.nn.functional


def per_axis(draw, rank, low, high):
    return tuple(draw.randint(low, high) for _ in range(rank))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("transposed", [False, True])
def test_convolutions_match_pytorch(seed, transposed):
    draw = random.Random(seed)
    rank, groups = draw.randint(1, 3), draw.randint(1, 2)
    options = {
        "stride": per_axis(draw, rank, 1, 3),
        "padding": per_axis(draw, rank, 0, 2),
        "dilation": per_axis(draw, rank, 1, 2),
        "groups": groups,
    }
    if transposed:
        options["output_padding"] = tuple(draw.randrange(n) for n in options["stride"])
    x = R(*[2] * draw.randint(0, 1), 2 * groups, *per_axis(draw, rank, 5, 7))
    channels = (2 * groups, 3) if transposed else (3 * groups, 2)
    params = R(*channels, *per_axis(draw, rank, 1, 3)) @ R(3 * groups)
    name = "conv_transpose" if transposed else "conv"
    f = Para.from_callable(lambda W, b, a: getattr(cv, name)(a, W, b, **options), x, params)
    assert_matches(f, lambda W, b, a: getattr(functional, f"{name}{rank}d")(a, W, b, **options))


@pytest.mark.parametrize("seed", range(40))
def test_pooling_matches_pytorch_even_at_ties(seed):
    draw = random.Random(seed)
    rank = draw.randint(1, 3)
    size = per_axis(draw, rank, 1, 4)
    options = {
        "stride": per_axis(draw, rank, 1, 3),
        "padding": tuple(draw.randint(0, k // 2) for k in size),
        "ceil_mode": draw.random() < 0.5,
    }
    x = R(2, *per_axis(draw, rank, 7, 9))
    tied = [np.random.default_rng(seed).integers(-3, 0, x.shape).astype(float)]
    gap, counted = draw.randint(1, 2), draw.random() < 0.5
    largest, mean = (getattr(functional, f"{kind}_pool{rank}d") for kind in ("max", "avg"))
    f = Para.from_callable(lambda a: cv.max_pool(a, size, dilation=gap, **options), x)
    assert_matches(f, lambda a: largest(a, size, dilation=gap, **options), tied)
    f = Para.from_callable(lambda a: cv.avg_pool(a, size, count_padding=counted, **options), x)
    assert_matches(f, lambda a: mean(a, size, count_include_pad=counted, **options))


def small_net():
    def net(W, a):
        return cv.normalise(cv.max_pool(cv.conv(a, W, padding="same"), (2,), padding=1))

    return Para.from_callable(net, R(1, 4), R(2, 1, 3))


def test_second_derivatives_match_pytorch():
    f = Para.from_callable(lambda W, a: cv.conv(a, W, stride=2) ** 2, R(2, 5), R(3, 2, 2))
    backward = Para._from_wiring(f.reverse()._maps()[1].wiring)

    def gradients(W, a, change):
        y = functional.conv1d(a, W, stride=2) ** 2
        return torch.autograd.grad(y, [W, a], change, create_graph=True)

    assert_matches(backward, gradients)


def test_exact_values_and_gradients_agree_with_numeric_ones():
    lens = small_net().reverse()
    point = [[[1, -2, 3]], [[2, 0, -1]]], [[1, 4, -2, 3]]
    change = [[1, 2, 3], [0, -1, 1]]
    floats = tuple(np.array(value, float) for value in point)
    np.testing.assert_allclose(lens.get(point).astype(float), lens.get(floats))
    for exact, numeric in zip(lens.put(point, change), lens.put(floats, change), strict=True):
        np.testing.assert_allclose(exact.astype(float), numeric, atol=1e-12)


def test_a_convolution_of_symbols():
    u, v, a, b, c = sp.symbols("u v a b c", real=True)
    f = Para.from_callable(lambda W, x: cv.conv(x, W), R(1, 3), R(1, 1, 2))
    assert f.implement(([[[u, v]]],), [[a, b, c]]).tolist() == [[u * a + v * b, u * b + v * c]]


@pytest.mark.parametrize("mapped", [(False, True, True), (True, False, True), (True, True, True)])
def test_a_batch_gives_what_each_row_gives(mapped):
    backward = small_net().reverse()._maps()[1].wiring
    draw = np.random.default_rng(0)
    rows = [draw.standard_normal((3, *wire.shape)) for wire in backward.source_types]
    given = [value if flag else value[0] for value, flag in zip(rows, mapped, strict=True)]
    together = Para._from_wiring(
        vectorise_wiring(backward, 3, mapped).with_parameters(())
    ).implement((), given)
    for k in range(3):
        row = [value[k * flag] for value, flag in zip(rows, mapped, strict=True)]
        alone = Para._from_wiring(backward.with_parameters(())).implement((), row)
        for whole, part in zip(together, alone, strict=True):
            np.testing.assert_allclose(whole[k], part, atol=1e-12)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda a: cv.conv(a, np.ones((4, 3, 2, 2))), "takes 3 channels"),
        (lambda a: cv.conv(a[0], np.ones((4, 1, 2, 2))), "channel axis"),
        (lambda a: cv.conv(a, np.ones((4, 2, 6, 6))), "does not fit"),
        (lambda a: cv.conv(a, np.ones((3, 1, 2, 2)), groups=2), "equal groups"),
        (lambda a: cv.conv(a, np.ones((4, 2, 2, 2)), np.ones(3)), "one number a channel"),
        (lambda a: cv.conv(a, np.ones((4, 2, 2, 2)), stride=0), "stride must be at least 1"),
        (lambda a: cv.conv(a, np.ones((4, 2, 2, 2)), padding="full"), '"same" or "valid"'),
        (lambda a: cv.max_pool(a, 2), r"as in \(2, 2\)"),
    ],
)
def test_mistakes_are_explained(use, message):
    with pytest.raises(CatlearnError, match=message):
        Para.from_callable(use, R(2, 5, 5))
