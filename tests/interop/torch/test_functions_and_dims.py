"""Plain functions, examples with dims, and complex numbers, against PyTorch at other sizes."""

import math

import numpy as np
import pytest

from catlearn import CatlearnError, InputError, Para, R, dims, prove

torch = pytest.importorskip("torch")

from catlearn.interop import from_torch  # noqa: E402

n, d = dims("n d")


def causal_attention(x):
    future = torch.ones(x.shape[0], x.shape[0], dtype=torch.bool).triu(1)
    return (x @ x.T / math.sqrt(x.shape[1])).masked_fill(future, -math.inf).softmax(-1) @ x


def rotary(x):
    angles = torch.outer(torch.arange(x.shape[0]).float(), torch.tensor([1.0, 0.25]))
    turns = torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(torch.view_as_complex(x.reshape(-1, 2, 2)) * turns).flatten(1)


def complex_arithmetic(x):
    z = torch.complex(x[:, 0], x[:, 1])
    return torch.view_as_real((z.conj() * 2j + torch.exp(z))[None]) + z.abs().sum()


@pytest.mark.parametrize(
    ("function", "example", "sizes"),
    [
        (causal_attention, R(n, d), {"n": 3, "d": 5}),
        (rotary, R(n, 4), {"n": 7}),
        (complex_arithmetic, R(3, 2), {}),
        (lambda x: (x[1:] - x[:-1]).sum() / x.shape[0], R(n), {"n": 9}),
    ],
)
def test_values_at_sizes_other_than_those_exported(function, example, sizes):
    net, p = from_torch(function, example)
    net = net.at(**sizes) if sizes else net
    x = np.random.default_rng(0).standard_normal(net._wiring.input_types[0].shape, np.float32)
    assert np.allclose(net.implement(p, x), function(torch.tensor(x)), atol=1e-5)


def test_a_branch_on_a_length_is_a_condition():
    net, _ = from_torch(lambda x: 2 * x if x.shape[0] > 5 else x, R(n))
    verdict = prove(net, Para.id(R(n)))
    assert verdict and len(verdict.conditions) == 2 and "5" in " ".join(verdict.conditions)
    with pytest.raises(CatlearnError):
        net.at(n=6)


def test_code_that_fixes_a_length_is_refused():
    with pytest.raises(InputError, match=r"len\(x\)"):
        from_torch(lambda x: x / len(x), R(n))
    assert math.sqrt.__module__ == "math"


def test_a_module_that_a_function_names_keeps_its_weights():
    layer = torch.nn.Linear(3, 2)
    net, _ = from_torch(lambda x: layer(x).relu(), torch.ones(3))
    assert net.param_names == ("layer.weight", "layer.bias")


@pytest.mark.parametrize(
    "code", [lambda x: torch.relu(x), lambda x: x.softmax(-1), torch.nn.ReLU()]
)
def test_from_callable_points_to_from_torch(code):
    with pytest.raises(CatlearnError, match="from_torch"):
        Para.from_callable(code, R(3))
