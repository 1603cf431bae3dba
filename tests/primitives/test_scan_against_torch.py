"""Recurrent layers, noise, batch norm, AdamW and schedules: 50 steps beside PyTorch."""

import copy
import math
import warnings

import numpy as np
import pytest

from catlearn import CatlearnError, L, Para, R, losses, nn, optim, train
from catlearn.build.train_mode import to_train_mode
from catlearn.interop import from_torch, to_state_dict
from catlearn.primitives.noise import draw_noise
from tests.interop.torch.comparing import Function, assert_faithful, torch

N, F, schedulers = torch.nn, torch.nn.functional, torch.optim.lr_scheduler
STEPS = 50


@pytest.fixture(autouse=True)
def _in_doubles():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def fitted(module, xs, ys, optimiser, scheduler=None, before=lambda step: None):
    for step in range(STEPS):
        before(step)
        optimiser.zero_grad()
        ((module(xs) - ys) ** 2 / 2).sum().backward()
        optimiser.step()
        if scheduler:
            scheduler.step()
    return module


def trained(net, p, xs, ys, optimizer, **options):
    options |= {"params": p, "epochs": STEPS, "batch_size": None}
    return train(net, xs.numpy(), ys.numpy(), loss=losses.quadratic, optimizer=optimizer, **options)


def assert_close(ours, theirs):
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x, y.detach().numpy(), 0, 1e-10)


@pytest.mark.parametrize(
    "build",
    [
        lambda: N.RNN(3, 4),
        lambda: N.RNN(3, 4, 2, nonlinearity="relu", bias=False),
        lambda: N.GRU(3, 4, 2, batch_first=True, bidirectional=True),
        lambda: N.LSTM(3, 4, 2, bidirectional=True, proj_size=2),
        lambda: N.LSTM(3, 4, 2, bias=False, dropout=0.5).eval(),
    ],
)
@pytest.mark.parametrize("shape", [(5, 2, 3), (5, 3)])
def test_recurrent_layers_import_as_loops(build, shape):
    net, _ = assert_faithful(build(), (torch.randn(shape),))
    assert net._wiring.size < 400


@pytest.mark.parametrize("kind", [N.GRU, N.LSTM])
@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_recurrent_layers_train_alike(kind, backend):
    pytest.importorskip(backend)
    module = Function(lambda self, x: self.rnn(x)[0], rnn=kind(3, 4, batch_first=True))
    xs, ys = torch.randn(6, 5, 3), torch.randn(6, 5, 4)
    net, p = from_torch(module, xs[0])
    run = trained(net, p, xs, ys, optim.sgd(0.01), backend=backend)
    fitted(module, xs, ys, torch.optim.SGD(module.parameters(), 0.01))
    assert_close(run.params, module.parameters())


def test_the_gru_cell_is_pytorchs():
    theirs, h, x = N.GRUCell(2, 3), torch.randn(3), torch.randn(2)
    W, V, b, c = (each.detach().numpy().reshape(3, 3, -1) for each in theirs.parameters())
    gates = [each for k in (0, 1) for each in (np.hstack([V[k], W[k]]), (b + c)[k].ravel())]
    p = (*gates, W[2], b[2].ravel(), V[2], c[2].ravel())
    assert_close([nn.gru_cell(2, 3).implement(p, (h.numpy(), x.numpy()))], [theirs(x, h)])


RATES = {
    "constant": (0.01, None),
    "cosine": (optim.cosine(0.01, STEPS), lambda o: schedulers.CosineAnnealingLR(o, STEPS)),
    "step decay": (optim.step_decay(0.01, 7, 0.5), lambda o: schedulers.StepLR(o, 7, 0.5)),
    "warm-up": (
        optim.warmup(optim.cosine(0.01, 45), 5),
        lambda o: schedulers.SequentialLR(
            o, [schedulers.LinearLR(o, 1 / 5, 1, 4), schedulers.CosineAnnealingLR(o, 45)], [5]
        ),
    ),
}
OPTIMISERS = {
    "sgd": (optim.sgd, torch.optim.SGD, {}),
    "momentum": (optim.momentum, torch.optim.SGD, {"momentum": 0.9}),
    "adam": (optim.adam, torch.optim.Adam, {}),
    "adamw": (optim.adamw, torch.optim.AdamW, {}),
    "adagrad": (optim.adagrad, torch.optim.Adagrad, {}),
    "rmsprop": (optim.rmsprop, torch.optim.RMSprop, {}),
    "nesterov": (optim.nesterov, torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
}


@pytest.mark.filterwarnings("ignore:The epoch parameter")
@pytest.mark.parametrize(
    ("rate", "name"),
    [*((rate, "adamw") for rate in RATES), *(("warm-up", name) for name in OPTIMISERS)],
)
def test_schedules_and_adamw(rate, name):
    (lr, scheduler), (ours, theirs, options) = RATES[rate], OPTIMISERS[name]
    module, xs, ys = N.Linear(3, 2), torch.randn(6, 3), torch.randn(6, 2)
    p = tuple(each.detach().numpy().copy() for each in module.parameters())
    run = trained(nn.dense(3, 2), p, xs, ys, ours(lr, weight_decay=0.1))
    optimiser = theirs(module.parameters(), 0.01, weight_decay=0.1, **options)
    fitted(module, xs, ys, optimiser, scheduler and scheduler(optimiser))
    ahead = [0.9 * s for s in run.state[2::2]] if name == "nesterov" else [0, 0]
    assert_close(map(np.add, run.params, ahead), module.parameters())


@pytest.mark.parametrize("shape", [(3,), (3, 2, 2)])
@pytest.mark.parametrize("backend", ["numpy", "jax"])
def test_batch_norm(shape, backend):
    pytest.importorskip(backend)
    module = (N.BatchNorm1d if len(shape) == 1 else N.BatchNorm2d)(3, momentum=0.2)
    net = nn.batch_norm(R(*shape), momentum=0.2)
    xs, ys = 3 * torch.randn(6, *shape) + 1, torch.randn(6, *shape)
    run = trained(net, None, xs, ys, optim.adamw(0.01), backend=backend)
    fitted(module, xs, ys, torch.optim.AdamW(module.parameters(), 0.01))
    assert_close(run.params, [*module.parameters(), module.running_mean, module.running_var])
    assert_close([net.implement(run.params, xs[0].numpy())], module.eval()(xs[:1]))


def normed():
    twice = Function(lambda self, x: self.bn(self.bn(x).tanh()), bn=N.BatchNorm1d(4))
    return N.Sequential(N.Linear(3, 4), twice, N.Linear(4, 2))


@pytest.mark.parametrize("training", [True, False])
def test_imported_statistics_move_and_are_written_back(training):
    module, xs, ys = normed().train(training), torch.randn(8, 3), torch.randn(8, 2)
    net, p = from_torch(module, xs[:2], state=True)
    run = trained(net, p, xs.reshape(4, 2, 3), ys.reshape(4, 2, 2), optim.sgd(0.01))
    options = {"params": p, "epochs": STEPS, "batch_size": None}
    by_layers = train(L(0.01).layerwise(net), xs.reshape(4, 2, 3), ys.reshape(4, 2, 2), **options)
    with warnings.catch_warnings(action="error"):
        ours = copy.deepcopy(module)
        ours.load_state_dict(to_state_dict(net, run.params, module))
    fitted(module.train(), xs, ys, torch.optim.SGD(module.parameters(), 0.01))
    expected = [module.state_dict()[name] for name in net.param_names]
    assert_close(run.params, expected)
    assert_close(by_layers.params, expected)
    assert_close([ours.eval()(xs).detach()], [module.eval()(xs)])


def test_what_is_state():
    def names(module, **options):
        return from_torch(module, torch.randn(8, 3), **options)[0].param_names[2:]

    statistics = "running_mean", "running_var"
    assert names(N.BatchNorm1d(3)) == (*statistics, "num_batches_tracked")
    assert names(N.BatchNorm1d(3).eval()) == names(N.BatchNorm1d(3), state=False) == ()
    assert names(N.BatchNorm1d(3).eval(), state=True) == names(N.BatchNorm1d(3), state=True)
    assert names(N.BatchNorm1d(3), state=True) == statistics
    with pytest.raises(CatlearnError, match="momentum"):
        names(N.BatchNorm1d(3, momentum=None))


@pytest.mark.parametrize("imported", [False, True])
def test_dropout_given_the_same_masks(imported):
    first, second, xs, ys = N.Linear(3, 4), N.Linear(4, 2), torch.randn(6, 3), torch.randn(6, 2)
    net, p = from_torch(N.Sequential(first, N.Dropout(0.3), second), xs[0])
    net = net if imported else nn.dense(3, 4) >> nn.dropout(4, 0.3) >> nn.dense(4, 2)
    assert_close([net.implement(p, xs[0].numpy())], [second(first(xs[0]))])
    run = trained(net, p, xs, ys, optim.sgd(0.01), seed=5)
    module = Function(lambda self, x: self.b(self.a(x) * self.mask / 0.7), a=first, b=second)

    def draw(step):
        (uniform,) = draw_noise(to_train_mode(net._wiring).noise, 6, 5, step)
        module.mask = torch.tensor(uniform >= 0.3)

    fitted(module, xs, ys, torch.optim.SGD(module.parameters(), 0.01), before=draw)
    assert_close(run.params, module.parameters())


DRAWS = {
    "dropout": lambda x: F.dropout(x, 0.3),
    "channels": lambda x: F.dropout1d(x[..., None], 0.3)[..., 0],
    "randn_like": lambda x: torch.randn_like(x) + torch.randn(x.shape),
    "rand_like": lambda x: torch.rand_like(x) - torch.rand(x.shape),
    "bernoulli": lambda x: torch.bernoulli(x / 8) + torch.empty_like(x).bernoulli_(0.2),
    "normal": lambda x: torch.normal(x, 3.0) + torch.normal(1.0, x) + torch.normal(x, x),
    "sized normal": lambda x: torch.normal(1.0, 2.0, x.shape),
    "rsample": lambda x: torch.distributions.Normal(x, 0.5, validate_args=False).rsample(),
    "filled": lambda x: torch.empty_like(x).uniform_(1, 4) + torch.empty_like(x).exponential_(2),
    "attention": lambda x: F.scaled_dot_product_attention(*[x.reshape(-1, 1, 2, 1)] * 3, None, 0.4),
}


@pytest.mark.parametrize("name", DRAWS)
def test_random_draws_have_pytorchs_mean_and_spread(name):
    x = torch.full((2, 10_000), 2.0)
    with warnings.catch_warnings(action="error"):
        net, _ = from_torch(Function(lambda _, x: DRAWS[name](x)), x)
    noise = [rows[0] for rows in draw_noise(to_train_mode(net._wiring).noise, 1, 0, 0)]
    ours, theirs = nn.in_training(net).implement((), (x.numpy(), *noise)), DRAWS[name](x).numpy()
    assert abs(ours.mean() - theirs.mean()) < 6 * theirs.std() / math.sqrt(x.numel() / 2)
    assert ours.std() == pytest.approx(theirs.std(), rel=0.03)


@pytest.mark.parametrize(
    "build", [lambda: N.TransformerEncoderLayer(4, 2, 6), lambda: N.LSTM(4, 3, 2, dropout=0.5)]
)
def test_a_net_imported_in_training_mode_evaluates_as_in_eval_mode(build):
    module, x = build(), torch.randn(3, 2, 4)
    net, p = from_torch(module, x)
    net >>= net.cod[0] @ Para.discard(net.cod[1:])
    assert len(nn.in_training(net).dom) > 1
    expected = module.eval()(x)
    assert_close(
        [net.implement(p, x.numpy())], expected[:1] if type(expected) is tuple else [expected]
    )
