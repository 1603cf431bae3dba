"""Comparing an imported net with its module."""

import numpy as np
import pytest

from catlearn.interop import from_torch
from catlearn.interop.torch.tensors import tensors_in
from tests.nn.against_torch import bare, several

torch = pytest.importorskip("torch")


class Function(torch.nn.Module):
    """A module that calls `function` with itself and its inputs."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs, **options):
        return self.function(self, *inputs, **options)


def assert_faithful(module, example, values=1e-10, gradients=1e-9):
    """Each tolerance is relative to the largest entry, where that is above 1."""
    net, p = from_torch(module, example)
    given = [x.clone().requires_grad_(x.is_floating_point()) for x in tensors_in(example)]
    inputs = [x.detach().numpy().copy() for x in given]
    copies = [x.clone() for x in given]
    by_name = isinstance(example, dict)
    result = module(**dict(zip(example, copies, strict=True))) if by_name else module(*copies)
    expected = tensors_in(result)
    outputs = several(net.implement(p, bare(inputs)))
    for k, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
        assert_close(ours, theirs, values, f"output {k}")

    changes = [torch.randn_like(y) if y.is_floating_point() else y * 0 for y in expected]
    total = sum((y * change).sum() for y, change in zip(expected, changes, strict=True))
    sources = [*map(module.get_parameter, net.param_names), *given]
    module.zero_grad()
    total.backward()
    pulled = net.reverse().put(bare([*p, *inputs]), bare([c.numpy() for c in changes]))
    for k, (ours, x) in enumerate(zip(several(pulled), sources, strict=True)):
        assert_close(ours, x * 0 if x.grad is None else x.grad, gradients, f"gradient {k}")
    return net, p


def assert_close(ours, tensor, tolerance, what):
    theirs = tensor.detach().numpy()
    assert np.shape(ours) == theirs.shape, what
    scale = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1)
    np.testing.assert_allclose(ours, theirs, 0, tolerance * scale, equal_nan=False, err_msg=what)
