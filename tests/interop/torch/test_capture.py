"""What export alone would lose or refuse: nested inputs, branches, hooks and precision."""

import collections
import copy
import dataclasses
import types

import numpy as np
import pytest

from catlearn import CatlearnError, R
from catlearn.errors import InputError
from catlearn.interop import from_torch
from catlearn.interop.torch.operations import RULES
from tests.interop.torch.comparing import Function, assert_faithful, torch

nn, F = torch.nn, torch.nn.functional
X = torch.tensor([[1.0, -2.0, 0.5], [0.3, 4.0, -1.0]], dtype=torch.float64)


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    z: object


class Record(dict):
    pass


def cyclic(z):
    holder = types.SimpleNamespace(z=z)
    holder.itself = holder
    return holder


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (Batch, lambda b: b.z),
        (collections.namedtuple("Pair", "z"), lambda b: b.z),
        (cyclic, lambda b: b.z),
        (lambda z: Record(z=z), lambda b: b["z"]),
        (lambda z: collections.UserDict(z=Batch([z])), lambda b: b["z"].z[0]),
        (lambda z: types.MappingProxyType({"z": z}), lambda b: b["z"]),
        (lambda z: collections.deque([1, z]), lambda b: b[1]),
    ],
)
def test_a_tensor_is_an_input_however_it_is_held(make, read):
    example = make(X)
    net, p = from_torch(Function(lambda _, b: read(b) * 2), (example,))
    assert net.dom == R(2, 3) and read(example) is X
    assert net.implement(p, np.ones((2, 3))).tolist() == [[2] * 3] * 2


def with_buffers(function):
    module = Function(function)
    module.register_buffer("keep", torch.tensor([True, False, True]))
    module.register_buffer("n", torch.tensor(2))
    return module


def counting(m, x):
    while m.n < 5:
        m.n += 1
        x = x.sin()
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: x.sin() if m.keep.any() else x.cos(),
        lambda m, x: x.sin() if m.n.item() > 2 else x * float(m.n),
        lambda m, x: x if torch.equal(m.keep, ~m.keep) else sum(x * k for k in range(m.n)),
        lambda m, x: x * 2 if (torch.arange(3) < 3).all() else x,
        lambda m, x: (x[:, m.keep].softmax(1), x[:, : m.n].mean(), x.masked_select(m.keep)),
        lambda m, x: (x.repeat_interleave(m.keep * m.n, 1), x[:, m.keep.nonzero()[:, 0]]),
    ],
)
def test_a_branch_or_a_shape_that_constants_decide_is_followed(function):
    assert_faithful(with_buffers(function), X)


def test_answering_branches_leaves_the_module_as_it_was():
    module, random_state = with_buffers(counting), torch.get_rng_state()
    with pytest.raises(CatlearnError, match="state=False"):
        from_torch(module, X)
    net, p = from_torch(module, X, state=False)
    assert module.n == 2 and torch.get_rng_state().equal(random_state)
    np.testing.assert_allclose(net.implement(p, X), X.sin().sin().sin())


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: x if m.weight.sum() > 0 else -x,
        lambda m, x: x if torch.rand(()) < 2 else -x,
        lambda m, x: x if torch.equal(x, x.abs()) else -x,
        lambda m, x: x * len(x[x > 0]),
        lambda m, x: x[:, : (x[0] > 0).sum()],
        lambda m, x: x.masked_select(x > 0),
        lambda m, x: x.nonzero(),
    ],
)
def test_one_that_data_decides_is_still_refused(function):
    with pytest.raises(CatlearnError, match="depends on data"):
        from_torch(Function(function, weight=nn.Parameter(torch.ones(1))), X)


def test_pytorchs_checks_of_arguments_are_no_control_flow():
    def likelihoods(_, x):
        normal = torch.distributions.Normal(x, x.exp())
        return normal.log_prob(x.flip(0)), torch.distributions.Categorical(logits=x).entropy()

    assert_faithful(Function(likelihoods), X)
    loss = Function(lambda _, x: F.gaussian_nll_loss(x, x.flip(0), x.exp()))
    assert_faithful(loss, X)


def test_a_transformer_takes_a_mask_as_a_constant_or_as_an_input():
    torch.manual_seed(0)
    whole = nn.Transformer(4, 2, 1, 1, 8, batch_first=True).double().eval()
    x, causal = torch.randn(1, 3, 4).double(), whole.generate_square_subsequent_mask(3).double()
    assert_faithful(Function(lambda m, x: m.whole(x, x, tgt_mask=causal), whole=whole), x)
    net, p = from_torch(whole.encoder, (x, causal))
    expected = whole.encoder(x, causal.T).detach()  # the example's mask was causal, and this is not
    np.testing.assert_allclose(net.implement(p, (x, causal.T)), expected, atol=1e-12)


def hooked(register):
    def function(m, x):
        h = m.fc(x).exp()
        register(h)
        return h + 1

    return function


def under(context):
    def function(m, x):
        with context():
            h = m.fc(x)
        return h + x

    return function


def halving_saved_tensors():
    return torch.autograd.graph.saved_tensors_hooks(lambda x: x / 2, lambda x: x)


@pytest.mark.parametrize(
    "function",
    [
        hooked(lambda h: h.register_hook(torch.neg)),
        lambda m, x: m.fc(x).exp().detach_() + x,
        under(torch.inference_mode),
        under(lambda: torch.set_grad_enabled(False)),
        lambda m, x: x @ m.fc.weight.data * x.data + x,
        lambda m, x: x * x.new_tensor(x),
    ],
)
@pytest.mark.filterwarnings("ignore:To copy construct")
def test_hooks_and_modes_give_pytorchs_gradient(function):
    assert_faithful(Function(function, fc=nn.Linear(3, 3).double()), X)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (hooked(lambda h: h.grad_fn.register_hook(lambda g, _: (-g[0],))), "node Exp"),
        (hooked(lambda h: h.grad_fn.register_prehook(lambda g: (-g[0],))), "node Exp"),
        (under(halving_saved_tensors), r"test_capture.*saved_tensors_hooks"),
    ],
)
def test_other_hooks_are_refused(function, message):
    with pytest.raises(CatlearnError, match=message):
        from_torch(Function(function, fc=nn.Linear(3, 3).double()), X)


@pytest.mark.parametrize(
    "attach",
    [
        lambda fc: fc.weight.register_hook(torch.neg),
        lambda fc: fc.register_full_backward_hook(lambda _, g, __: (-g[0],)),
        lambda fc: fc.register_full_backward_hook(lambda _, g, given: None),
        lambda fc: fc.register_full_backward_pre_hook(lambda _, g: (-g[0],)),
    ],
)
def test_hooks_on_the_module_give_pytorchs_gradient(attach):
    module = nn.Sequential(nn.Linear(3, 3)).double()
    with attach(module[0]):
        assert_faithful(module, X)


@pytest.mark.parametrize(
    "attach",
    [
        lambda fc: fc.bias.register_post_accumulate_grad_hook(lambda b: None),
        lambda fc: fc.register_backward_hook(lambda _, g, __: g),
        lambda fc: fc.register_full_backward_hook(lambda _, g, given: (g[0] * given[0],)),
    ],
)
def test_other_hooks_on_the_module_are_refused_until_they_are_removed(attach):
    module = nn.Sequential(nn.Linear(3, 3)).double()
    with attach(module[0]), pytest.raises(CatlearnError, match="hook"):
        from_torch(module, X)
    assert_faithful(copy.deepcopy(module), X)


def test_what_leaves_the_gradient_alone_changes_nothing():
    def function(m, x):
        with torch.no_grad():
            m.fc(x).norm()  # as for a log
            largest = x.argmax(1)
        h = torch.utils.checkpoint.checkpoint(m.fc, x, use_reentrant=False)
        return h[:, largest] + torch.zeros_like(x.detach())[:, :2]

    assert_faithful(Function(function, fc=nn.Linear(3, 3).double()), X)


def in_double(x):
    return ((x.double() + 1e9) - 1e9).float()


def test_float64_on_the_way_widens_the_parameters():
    module = Function(lambda m, x: in_double(m.w * x), w=nn.Parameter(torch.tensor([3.0, 6.0])))
    net, p = from_torch(module, torch.ones(2))
    assert net.implement(p, np.ones(2, np.float32)).tolist() == [3, 6]


def test_a_precision_that_the_net_cannot_follow_is_announced():
    with pytest.warns(UserWarning, match="float64 inputs"):
        from_torch(Function(lambda _, x: in_double(x)), X.float())
    with pytest.warns(UserWarning, match="rounds to floats of 32 bits"):
        from_torch(Function(lambda _, x: x.float() - 1), X)


def test_an_error_in_a_rule_is_not_hidden_in_an_opaque_box(monkeypatch):
    def failing(call, x):
        raise InputError("It went wrong.")

    for rule, message in [(failing, "It went wrong"), (lambda call, x: x.T, r"R\(3, 2\) here")]:
        monkeypatch.setitem(RULES, "tanh", rule)
        with pytest.raises(CatlearnError, match=f"tanh in the submodule '0'.*{message}"):
            from_torch(nn.Sequential(nn.Tanh()), X)
