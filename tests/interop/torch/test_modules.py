import copy
import dataclasses
import pickle
import sys

import numpy as np
import pytest

from catlearn import CatlearnError, R, Z, load, losses, optim, prove, save, train
from catlearn.interop import from_torch, to_state_dict
from catlearn.interop.torch.capture import capture
from catlearn.interop.torch.operations import RULES
from catlearn.interop.torch.source import is_user_file, user_lines
from tests.interop.torch.comparing import Function, assert_faithful, torch

nn = torch.nn
X = torch.tensor([[1.0, -2.0, 0.5], [0.3, 4.0, -1.0]])


def normed():
    return nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.ReLU(inplace=True))


def tied():
    module = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3), nn.BatchNorm1d(3))
    module[2].weight = module[0].weight
    module[2].bias.requires_grad_(False)
    return module.eval()


def test_the_module_and_the_example_are_left_unchanged():
    module, example = nn.Sequential(nn.ReLU(inplace=True), normed()), X.clone()
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    _, p = from_torch(module, example)
    p[0][:] = 0
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training and all(each.grad is None for each in module.parameters())
    assert example.equal(X) and not example.requires_grad
    assert torch.get_rng_state().equal(random_state)


def test_buffers_and_frozen_parameters_are_constants_and_shared_weights_one_wire():
    net, _ = assert_faithful(tied().double(), X.double())
    assert net.param_names == ("0.weight", "0.bias", "3.weight", "3.bias")


def test_a_module_called_twice_is_two_blocks_on_one_parameter():
    module = Function(lambda m, x: m.layer(m.layer(x)), layer=nn.Linear(3, 3), idle=nn.Linear(1, 1))
    net, _ = assert_faithful(module.double(), X.double())
    assert [step.box.name for step in net._wiring.steps].count("layer") == 2
    assert net.param_names == ("layer.weight", "layer.bias", "idle.weight", "idle.bias")


def test_batch_norm_follows_the_mode():
    assert_faithful(normed().double().eval(), X.double())
    module = normed().double()
    net, p = from_torch(module, X.double(), state=False)
    np.testing.assert_allclose(net.implement(p, X.double()), module(X.double()).detach())


def test_noise_without_an_identity_for_its_mean_is_refused_in_training_mode():
    module = nn.Sequential(nn.Linear(3, 3), nn.AlphaDropout(0.5)).double()
    with pytest.raises(CatlearnError, match=r"alpha_dropout in the submodule '1'.*\.eval\(\)"):
        from_torch(module, X.double())
    assert_faithful(module.eval(), X.double())


@pytest.mark.filterwarnings("ignore:catlearn lacks")
def test_two_draws_differ():
    net, _ = from_torch(Function(lambda _, x: torch.randn_like(x) - torch.randn_like(x)), X)
    zero, _ = from_torch(Function(lambda _, x: x * 0), X)
    assert prove(net, zero).status == "refuted"


def test_several_inputs_and_structured_outputs():
    @dataclasses.dataclass
    class Result:
        total: object
        more: object

    def forward(_, pair, index, scale, absent):
        return {
            "a": Result(pair[0] + pair[1], [None, pair[0][index] * scale]),
            "b": (index, "text"),
        }

    net, p = from_torch(Function(forward), ([X, X], torch.tensor([1]), 2.0, None))
    assert (net.dom, net.cod) == (R(2, 3) ** 2 @ Z(1), R(2, 3) @ R(1, 3) @ Z(1))
    total, row, index = net.implement(p, (X, 10 * X, [0]))
    np.testing.assert_allclose(total, 11 * X.numpy(), rtol=1e-6)
    assert row.tolist() == (2 * X[:1]).tolist() and index.tolist() == [0]


def test_keywords_are_wires_in_the_order_given():
    net, p = from_torch(Function(lambda _, a, b: a - b.sum()), {"b": X[0], "a": X})
    assert net.implement(p, ([1, 1, 1], [[3] * 3] * 2)).tolist() == [[0] * 3] * 2


def test_scalars_half_precision_and_no_grad():
    module = Function(lambda m, x: m.gain * x, gain=nn.Parameter(torch.tensor(1.5)))
    module.bfloat16()
    with torch.inference_mode():
        net, p = from_torch(module, torch.tensor(1.0).bfloat16())
    assert net.implement(p, np.float32(2)) == 3
    assert to_state_dict(net, (2.5,), module)["gain"].equal(torch.tensor(2.5).bfloat16())


def test_an_unknown_operation_draws_and_is_named_on_evaluation():
    with pytest.warns(UserWarning, match="lacks 1 operation of this network: cummax"):
        net, p = from_torch(Function(lambda m, x: m.fc(x).cummax(0)[0], fc=nn.Linear(3, 3)), X)
    assert ">cummax<" in net.to_svg()
    with pytest.raises(CatlearnError, match="'cummax'"):
        net.implement(p, X)


@pytest.mark.parametrize(
    "function",
    [
        lambda _, x: torch.fft.fft(x).abs(),
        lambda _, x: x.view(torch.int32),
        lambda _, x: x.half().float(),
        lambda _, x: nn.functional.avg_pool2d(x[None], 2, divisor_override=1),
    ],
)
def test_what_a_wire_cannot_follow_is_opaque(function):
    with pytest.warns(UserWarning, match="catlearn lacks"):
        net, p = from_torch(Function(function), X)
    with pytest.raises(CatlearnError, match="no definition"):
        net.implement(p, X)


@pytest.mark.filterwarnings("ignore:catlearn lacks")
def test_opaque_boxes_are_equal_only_if_their_options_are():
    def running(extreme, dim):
        return from_torch(Function(lambda _, x: extreme(x, dim).values), X)[0]

    largest = running(torch.cummax, 1)
    assert largest == running(torch.cummax, 1)
    for other in (running(torch.cummax, 0), running(torch.cummin, 1)):
        verdict = prove(largest, other)
        assert largest != other and verdict.status == "unknown"
        assert "time limit" not in str(verdict)


def test_places_name_the_users_code_and_not_the_importers():
    """PyTorch's stack traces keep any file that ends in torch/__init__.py, as ours does."""
    graph = capture(Function(lambda _, x: x.tanh()), X, RULES, has_state=False)
    (line,) = user_lines(graph.outputs[0])
    assert "comparing.py" in line
    assert is_user_file(__file__)
    assert not is_user_file(from_torch.__code__.co_filename)
    assert not is_user_file(torch.__file__)


def branches(_, x):
    if x.sum() > 0:
        return x
    return -x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (branches, r"test_modules.py, line \d+ \(`if x.sum\(\) > 0:`\) depends on data"),
        (lambda _, x: x[x > 0], "'inner'.*index gives a shape"),
        (lambda _, x: x * x.max().item(), "'inner'.*item.* depends on data"),
        (lambda _, x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), "cond.*depends on data"),
    ],
)
def test_dependence_on_data_is_refused_with_its_place(function, message, capfd):
    with pytest.raises(CatlearnError, match=message):
        from_torch(Function(lambda m, x: m.inner(x), inner=Function(function)), X)
    assert capfd.readouterr().err == ""


def test_training_here_and_writing_back_equals_training_in_pytorch():
    module = tied().double()
    twin, target = copy.deepcopy(module), X.flip(1).double()
    net, p = from_torch(module, X.double())
    xs, ys = [X.double().numpy()], [target.numpy()]
    run = train(net, xs, ys, params=p, loss=losses.quadratic, optimizer=optim.sgd(0.01), epochs=5)
    module.load_state_dict(to_state_dict(net, run.params, module))
    optimizer = torch.optim.SGD(twin.parameters(), 0.01)
    for _ in range(5):
        optimizer.zero_grad()
        ((twin(X.double()) - target).square().sum() / 2).backward()
        optimizer.step()
    torch.testing.assert_close(module.state_dict(), twin.state_dict())


def test_an_imported_net_survives_a_file_and_a_pickle(tmp_path):
    net, p = from_torch(Function(lambda m, x: m.body(x).sort()[0], body=tied()), X)
    save(tmp_path / "net.catlearn", net, p)
    loaded, q = load(tmp_path / "net.catlearn")
    assert loaded == net == pickle.loads(pickle.dumps(net))
    assert list(to_state_dict(loaded, q)) == list(net.param_names)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: from_torch("tanh", X), "torch.nn.Module"),
        (lambda: from_torch(nn.Tanh(), X.numpy()), "torch.tensor"),
        (lambda: from_torch(nn.Tanh(), (X.numpy(),)), "NumPy array"),
        (lambda: from_torch(nn.Linear(4, 2), X), "runs on this example"),
        (lambda: from_torch(nn.LazyLinear(2), X), "Call the module once"),
        (lambda: from_torch(Function(lambda _, x: None), X), "no tensor"),
        (lambda: to_state_dict(*from_torch(nn.Linear(3, 2), X), normed()), "no parameter 'weight'"),
        (
            lambda: to_state_dict(*from_torch(nn.Linear(3, 2), X), nn.Linear(3, 1)),
            r"R\(1, 3\) in the",
        ),
        (lambda: to_state_dict(nn.Linear(3, 2), ()), "takes a net"),
    ],
)
def test_mistakes_are_explained(use, message):
    with pytest.raises(CatlearnError, match=message):
        use()


def test_without_pytorch_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CatlearnError, match="pip install torch"):
        from_torch(None, None)
