"""With no options, an imported net trains as its module does, and otherwise is its eval()."""

import random

import numpy as np
import pytest

from catlearn import CatlearnError, L, Para, R, load, losses, optim, prove, save, train
from catlearn.build.train_mode import to_train_mode
from catlearn.interop import from_torch, to_state_dict
from catlearn.primitives.noise import draw_noise
from tests.interop.torch.comparing import torch
from tests.interop.torch.trained import MODULES, Quantiser, StochasticDepth, resnet, rows

nn = torch.nn
STEPS = 20
OPTIMISERS = {
    "AdamW": (
        optim.adamw(0.01, weight_decay=0.1),
        lambda weights: torch.optim.AdamW(weights, 0.01, weight_decay=0.1),
    ),
    "SGD": (optim.sgd(0.01), lambda weights: torch.optim.SGD(weights, 0.01)),
}


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def built(name):
    torch.manual_seed(0)
    make, batch, is_whole = MODULES[name]
    return make().double(), batch, is_whole


def pytorchs_loop(module, optimiser, xs, ys, noise, monkeypatch):
    """Its draws are those that `train` makes for these boxes."""
    for step, (x, y) in enumerate(zip(xs, ys, strict=True)):
        drawn = iter(draw_noise(noise, len(x), 0, step, float))
        given = lambda *shape, drawn=drawn, **_: torch.tensor(next(drawn)).reshape(shape)  # noqa: E731
        monkeypatch.setattr(torch, "rand", given)
        optimiser.zero_grad()
        (((module(x) - y) ** 2).sum() / 2).backward()
        optimiser.step()


@pytest.mark.parametrize("way", ["AdamW", "SGD by L"])
@pytest.mark.parametrize("name", MODULES)
def test_twenty_steps_follow_pytorch(name, way, monkeypatch):
    module, batch, is_whole = built(name)
    xs = torch.stack([batch() for _ in range(STEPS)])
    ys = torch.randn(STEPS, 6, 2).double()
    net, p = from_torch(module, xs[0] if is_whole else xs[0, :1])
    ours, theirs = OPTIMISERS[way.split()[0]]
    data = (xs, ys) if is_whole else (each.flatten(0, 1)[:, None] for each in (xs, ys))
    options = {"params": p, "batch_size": 1 if is_whole else 6, "shuffle": False}
    if way == "AdamW":
        run = train(net, *data, loss=losses.quadratic, optimizer=ours, **options)
    else:
        run = train(L(0.01)(net), *data, **options)
    trained = to_state_dict(net, run.params, module)
    noise = to_train_mode(net._wiring).noise
    pytorchs_loop(module, theirs(module.parameters()), xs, ys, noise, monkeypatch)
    assert run.steps == STEPS
    for key, expected in module.state_dict().items():
        np.testing.assert_allclose(trained[key], expected, atol=1e-8, rtol=0, err_msg=key)


@pytest.mark.parametrize("name", MODULES)
def test_outside_train_it_is_eval_and_survives_a_file(name, tmp_path):
    module, batch, _ = built(name)
    x = batch()
    net, p = from_torch(module, x)
    assert module.training
    save(tmp_path / "net.json", net, p)
    assert load(tmp_path / "net.json")[0] == net
    np.testing.assert_allclose(net.implement(p, x), module.eval()(x).detach(), atol=1e-12)
    assert "<svg" in net.to_svg() + net.figure("6in")._repr_svg_()


def test_a_model_that_only_asks_for_its_dropout_has_no_choice_in_it():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=2, use_cache=False)
    net, _ = from_torch(transformers.GPT2Model(config), torch.zeros(1, 4, dtype=int))
    assert net.paths("mask") and not any("training" in path for path in net.paths())


class Remembering(nn.Module):
    def forward(self, x):
        self.last = x + getattr(self, "last", 0)
        return self.last


def test_attributes_are_left_as_they_were_and_are_no_state():
    module = Remembering()
    from_torch(module, torch.ones(2))
    assert not hasattr(module, "last")
    module(torch.ones(2))
    with pytest.raises(CatlearnError, match="register_buffer"):
        from_torch(module, torch.ones(2))
    assert module.last.tolist() == [1, 1]


def test_a_module_that_logs_its_values_keeps_no_traced_tensors():
    class Logging(nn.Linear):
        def forward(self, x):
            self.seen.append(x)
            self.latest["x"] = x
            return super().forward(x)

    module = Logging(4, 2)
    module.seen, module.latest = seen, latest = [1], {"y": 2}
    from_torch(module, torch.ones(1, 4))
    assert (module.seen, module.latest) == (seen, latest) == ([1], {"y": 2})


def test_update_leaves_state_alone():
    for module, x in ((resnet(), torch.randn(1, 1, 5, 5)), (Quantiser(), rows().float())):
        net, p = from_torch(module, x)
        count = len(list(module.parameters()))
        stepped = L(0.1)(net).update(p, x, np.ones((len(x), 2)))
        assert len(p) > count
        np.testing.assert_equal(stepped[count:], p[count:])


def test_rows_that_each_move_a_buffer_are_not_combined():
    net, p = from_torch(Quantiser().double(), rows()[:1])
    with pytest.raises(CatlearnError, match="whole batch as the example"):
        train(L(0.1)(net), rows()[:, None], np.ones((6, 1, 2)), params=p, batch_size=3)


class Between(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.first, self.last = nn.Linear(4, 3), nn.Linear(3, 2)
        self.function = function
        self.double()

    def forward(self, x):
        return self.last(self.function(self.first(x)))


@pytest.mark.parametrize("example", [rows()[:1], 0 * rows()[:1]])
@pytest.mark.parametrize(
    "mixing",
    [
        lambda h: h - h.mean(0),
        lambda h: h / h.norm(),
        lambda h: (h @ h.T).softmax(1) @ h,
        lambda h: h + h.flip(0),
        lambda h: h + nn.functional.dropout(h.softmax(0), 0.1),
    ],
)
def test_a_module_that_mixes_rows_is_not_trained_a_row_at_a_time(mixing, example):
    torch.manual_seed(0)
    net, p = from_torch(Between(mixing), example)
    data = rows()[:, None], np.ones((6, 1, 2))
    adam = {"loss": losses.quadratic, "optimizer": optim.adam(0.1)}
    for learner, options in [(L(0.1)(net), {}), (net, adam)]:
        with pytest.raises(CatlearnError, match=r"mixes the rows.*whole batch as the example"):
            train(learner, *data, params=p, batch_size=3, **options)
        assert train(learner, *data, params=p, validation=data, **options).steps == 6


@pytest.mark.parametrize(
    "apart",
    [
        lambda h: torch.stack([h]).mean(0),
        lambda h: (h - h.max()).softmax(1),
        lambda h: h + torch.randn_like(h),
        lambda h: h.reshape(1, 3),
    ],
)
def test_rows_that_only_seem_to_meet_are_trained_in_batches(apart):
    net, p = from_torch(Between(apart), rows()[:1])
    assert (
        train(L(0.1)(net), rows()[:, None], np.ones((6, 1, 2)), params=p, batch_size=3).steps == 2
    )


def test_the_first_axis_of_a_recurrent_state_is_not_its_rows():
    net, _ = from_torch(nn.LSTM(4, 5, 2, batch_first=True), torch.zeros(1, 6, 4))
    assert "one row" not in {step.box.name for step in net._wiring.flat.steps}


def test_a_proof_is_about_both_modes():
    module = StochasticDepth()
    training, evaluating = (
        from_torch(module.train(mode), torch.ones(1, 4))[0] for mode in (True, False)
    )
    assert prove(training, training)
    assert prove(training, evaluating).status == "refuted"


def test_the_gradient_of_a_wrong_backward_is_refuted():
    def square(factor):
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x

            @staticmethod
            def backward(ctx, change):
                return factor * ctx.saved_tensors[0] * change

        return from_torch(Calling(lambda x: Square.apply(x).sum()), torch.ones(3))[0]

    plain = Para.from_callable(lambda x: (x * x).sum(), R(3))
    assert "in values alone" in prove(square(3), plain).claim
    assert prove(square(2).gradient(), plain.gradient())
    assert prove(square(3).gradient(), plain.gradient()).status == "refuted"


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, change):
        return -2 * change


class InPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.round_()

    @staticmethod
    def backward(ctx, change):
        return change


class Exponential(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := x.exp())
        return y

    @staticmethod
    def backward(ctx, change):
        return change * ctx.saved_tensors[0]


class Pair(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y):
        order = x.argsort()
        ctx.mark_non_differentiable(order)
        return x + y, order, x - y

    @staticmethod
    def backward(ctx, first, _, second):
        return first * second, 3 * second


def added_to_a_detached(x):
    h = x.sin().detach()
    h += x * x
    return h * x


def changed_after_a_detach(x):
    h = x * 2
    held = h.detach()
    h.mul_(x)
    return held + h


def changed_under_no_grad(x):
    with torch.no_grad():
        h = x.exp()
        h += x
        view = x[0]
    h *= x
    return h + view


def detached_in_place(x):
    h = x.exp()
    h.detach_()
    return h * x


def dirty(x):
    h = 3 * x
    InPlace.apply(h)
    return h * x


def only_watched(x):
    h = x.exp()
    h.register_hook(lambda change: None)
    h.register_hook(lambda change: 2 * change).remove()
    return h


def hooked_then_changed(x):
    h = x * x - 1
    h.register_hook(lambda change: change * x.detach() + 1)
    return h.relu_()


def detached_after_a_change(x):
    h = (x * 2).relu_()
    return h.detach() * x + h.data.sin()


def through_a_constant(x):
    store = torch.zeros_like(x)
    with torch.no_grad():
        store.data[1:] += x[1:].exp()
    return store * x


def clamped_under_no_grad(x):
    h = x * x
    with torch.no_grad():
        h.clamp_(max=1)
        h[0] = 2
    return h * h


FUNCTIONS = [
    Exponential.apply,
    clamped_under_no_grad,
    lambda x: nn.functional.gaussian_nll_loss(x, x.sin(), x.exp(), eps=0.5, reduction="none"),
    lambda x: torch.distributions.Normal(x, x.exp()).log_prob(x.sin()),
    detached_after_a_change,
    through_a_constant,
    lambda x: (x * 2).relu_().detach().clone().add_(x),
    lambda x: x * x.data,
    lambda x: x * torch.detach(x.T if x.ndim > 1 else x),
    lambda x: x * x.detach().clone().requires_grad_(),
    lambda x: x * torch.no_grad()(torch.sin)(x),
    lambda x: x * torch.inference_mode()(torch.sin)(x).clone(),
    lambda x: x * torch.no_grad()(Reversal.apply)(x),
    lambda x: x * Reversal.apply(x),
    lambda x: Reversal.apply(x) * Reversal.apply(x),
    lambda x: sum(Pair.apply(x, x.sin())),
    lambda x: Pair.apply(x, x)[2] + x,
    lambda x: x * torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=True),
    lambda x: x * torch.utils.checkpoint.checkpoint(torch.sin, x, use_reentrant=False),
    added_to_a_detached,
    changed_after_a_detach,
    changed_under_no_grad,
    detached_in_place,
    dirty,
    only_watched,
    hooked_then_changed,
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_gradient_is_pytorchs(function):
    x = torch.tensor([0.3, -1.7, 1.2], dtype=torch.float64, requires_grad=True)
    change = torch.tensor([1.0, -2, 0.5], dtype=torch.float64)
    net, _ = from_torch(Calling(function), x.detach())
    y = function(x.clone())
    np.testing.assert_allclose(net.implement((), x.detach()), y.detach())
    y.backward(change)
    np.testing.assert_allclose(net.reverse().put(x.detach(), change), x.grad)


def through_data(x):
    h = x * 2
    h.data.round_()
    return h


def with_hook(hook):
    def function(x):
        h = x * 2
        h.register_hook(hook)
        return h

    return function


def on_a_node(x):
    h = x * 2
    h.grad_fn.register_hook(lambda given, _: given)
    return h


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (through_data, "a change in place"),
        (with_hook(lambda g: g if g.sum() > 0 else -g), "Cannot trace the hook"),
        (with_hook(lambda g: g + torch.randn_like(g)), "draws noise"),
        (lambda x: nn.utils.rnn.pack_padded_sequence(x[:, None, None], [2]).data, "packed"),
        (lambda x: x * random.random(), "random numbers"),
        (lambda x: torch.autograd.grad(x.exp().sum(), x, create_graph=True)[0], "inside forward"),
        (on_a_node, "autograd's node"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, cause):
    with pytest.raises(CatlearnError, match=cause):
        from_torch(Calling(function), torch.ones(3))
