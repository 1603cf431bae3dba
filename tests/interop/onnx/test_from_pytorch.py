"""Models as PyTorch's two exporters write them."""

import warnings

import numpy as np
import pytest

from catlearn import R
from catlearn.interop import from_onnx
from tests.interop.onnx.models import outline

pytest.importorskip("onnx")

torch = pytest.importorskip("torch")
nn = torch.nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.act = nn.ReLU()

    def forward(self, x):
        return x + self.act(self.norm(self.conv(x)))


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(4), nn.Linear(4, 12)

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 2, 2).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return mixed.transpose(1, 2).reshape(batch, length, 4)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(Residual(), Residual())
        self.attention, self.head = Attention(), nn.Linear(4, 3)

    def forward(self, x):
        return self.head(self.attention(self.body(x).flatten(2).transpose(1, 2)).mean(1))


@pytest.fixture(scope="module", params=["torchscript", "torch.export"])
def exported(request, tmp_path_factory):
    torch.manual_seed(0)
    module, path = Net().eval(), tmp_path_factory.mktemp("exported") / "net.onnx"
    for each in module.parameters():
        each.data += 0.1 * torch.randn_like(each)
    if request.param == "torchscript":
        options = {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}}}
    else:
        pytest.importorskip("onnxscript")
        options = {"dynamo": True, "dynamic_shapes": ({0: "batch"},)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        example = (torch.randn(2, 4, 3, 3),)
        torch.onnx.export(module, example, path, input_names=["x"], verbose=False, **options)
    return module, *from_onnx(path, {"batch": 5})


def test_modules_become_blocks(exported):
    _, net, _ = exported
    assert (net.dom, net.cod) == (R(5, 4, 3, 3), R(5, 3))
    assert outline(net) == ["body", "reshape", "transpose", "attention", "ReduceMean", "head"]
    assert outline(net, "body") == ["body.0", "body.1"]
    assert outline(net, "body", "body.1") == ["conv", "act", "sum"]
    assert outline(net, "attention")[:2] == ["norm", "qkv"]


def test_exactly_the_weights_are_parameters(exported):
    _, net, p = exported
    # Both exporters merge each batch normalisation into its convolution.
    assert len(p) == 10
    assert {"attention.norm.weight", "attention.qkv.bias", "head.weight"} < set(net.param_names)


def test_outputs_and_gradients_match(exported):
    module, net, p = exported
    x, change = torch.randn(5, 4, 3, 3, requires_grad=True), torch.randn(5, 3)
    y, given = module(x), x.detach().numpy()
    np.testing.assert_allclose(net.implement(p, given), y.detach(), atol=1e-5)
    ours = dict(
        zip([*net.param_names, "x"], net.reverse().put((*p, given), change.numpy()), strict=True)
    )
    sources = {"x": x} | {
        n: w for n, w in module.named_parameters() if n in ours and "body" not in n
    }
    for name, theirs in zip(
        sources, torch.autograd.grad(y, list(sources.values()), change), strict=True
    ):
        np.testing.assert_allclose(ours[name], theirs, atol=1e-4, err_msg=name)


def test_weights_that_only_start_equal_stay_apart(tmp_path):
    module = nn.Sequential(nn.LayerNorm(3), nn.LayerNorm(3)).eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (torch.ones(1, 3),), tmp_path / "m.onnx", dynamo=False)
    net, _ = from_onnx(tmp_path / "m.onnx")
    assert net.param_names == ("0.weight", "0.bias", "1.weight", "1.bias")
