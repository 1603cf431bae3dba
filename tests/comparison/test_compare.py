"""`compare` on PyTorch code. Each counterexample is checked by running that code on it."""

import copy
import math
import pickle

import numpy as np
import pytest

import catlearn
from catlearn import CompositionError, InputError, KindError, R, compare

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from tests.comparison import architectures  # noqa: E402

LONG = {"timeout": 600}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_sources_differ(result, reference, candidate):
    assert result.status == "different" and not result and result.verdict is None
    example, outputs = result.counterexample, []
    for source, params in ((reference, example.params), (candidate, example.rhs_params)):
        if params:
            source = copy.deepcopy(source)
            for weight, value in zip(source.parameters(), params, strict=True):
                weight.data = torch.tensor(value, dtype=weight.dtype)
        given = example.inputs
        if isinstance(given, dict):
            outputs.append(source(**given))
        else:
            outputs.append(source(*given) if isinstance(given, tuple) else source(given))
    assert not torch.allclose(*outputs, rtol=1e-5, atol=1e-7, equal_nan=True)


def slow_unless(kinds, quick):
    return [k if k in quick else pytest.param(k, marks=pytest.mark.slow) for k in kinds]


@pytest.mark.parametrize("kind", slow_unless(architectures.MUTATIONS, ["mask"]))
def test_a_mutation_is_found_in_its_block(kind):
    net, other, path, x = architectures.changed(lambda: architectures.gpt(1), kind)
    result = compare(net, other, x, **LONG)
    assert_sources_differ(result, net, other)
    assert all(architectures.is_inside(found, path) for found in result.where)
    assert [row[:2] for row in result.blocks if row.status == "different"] == [result.where]


@pytest.mark.parametrize(
    "kind", slow_unless(list(architectures.REWRITES)[:5], ["fused projections"])
)
def test_a_rewrite_is_proved(kind):
    net, other, _, x = architectures.changed(lambda: architectures.gpt(1), kind)
    result = compare(net, other, x, **LONG)
    assert result.status == "proved" and result and result.where is None
    assert result.verdict.check() and {row.status for row in result.blocks} == {"proved"}


@pytest.mark.slow
def test_a_folded_batch_norm_is_only_tested():
    net, other, path, x = architectures.changed(
        lambda: architectures.resnet(1), "folded batch norm"
    )
    result = compare(net, other, x, **LONG)
    assert result.status == "close" and result and result.verdict is None
    tested = {row.reference for row in result.blocks if row.status == "close"}
    assert tested == {f"{path}.conv2", f"{path}.bn2"}
    assert "not a proof" in str(result) and f"{path}.bn2" in str(result)


def _mean_over_kept(scores, labels):
    return functional.cross_entropy(scores, labels)


def _mean_over_all(scores, labels):
    return functional.cross_entropy(scores, labels, reduction="none").mean()


def _pool(x, mask):
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def _pool_unguarded(x, mask):
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


RARE = {
    "ignored label": (
        _mean_over_kept,
        _mean_over_all,
        lambda: (torch.randn(4, 5), torch.arange(4)),
    ),
    "padded row": (_pool, _pool_unguarded, lambda: (torch.randn(2, 3, 4), torch.ones(2, 3).long())),
    "tie": (
        lambda x: x.gather(1, x.argmax(1, keepdim=True)),
        lambda x: (x * (x == x.amax(1, keepdim=True))).sum(1, keepdim=True),
        lambda: (torch.randn(3, 6),),
    ),
    "large value": (
        lambda x: x.tanh() * x,
        lambda x: x.tanh() * x.clamp(max=5e4),
        lambda: (torch.randn(5),),
    ),
    "one value": (
        lambda x: x * 2,
        lambda x: torch.where(x == 3.25, 0, x * 2),
        lambda: (torch.randn(5),),
    ),
    "no value": (lambda x: x, lambda x: x.log().exp(), lambda: (torch.rand(5) + 1,)),
}


@pytest.mark.parametrize("name", slow_unless(RARE, ["ignored label", "no value"]))
def test_it_finds_what_one_random_input_misses(name):
    f, g, draw = RARE[name]
    example = draw()
    assert torch.allclose(f(*example), g(*example))
    assert_sources_differ(compare(f, g, example, **LONG), f, g)


def test_a_missing_activation_is_blamed_on_the_block_that_lacks_it():
    net = nn.Sequential(nn.Linear(3, 4), architectures.FeedForward(4, nn.ReLU), nn.Linear(4, 2))
    other = copy.deepcopy(net)
    other[1].act = nn.Identity()
    assert compare(net, other, torch.randn(2, 3), **LONG).where == ("1", "1")


class Affine(nn.Module):
    def __init__(self, adds):
        super().__init__()
        self.linear, self.shift, self.adds = nn.Linear(3, 3), nn.Parameter(torch.zeros(3)), adds

    def forward(self, x):
        return self.linear(x) + self.shift if self.adds else self.linear(x)


def test_a_bug_that_the_present_weights_hide_comes_with_other_weights():
    net, other = Affine(True), Affine(False)
    other.load_state_dict(net.state_dict())
    result = compare(net, other, torch.randn(2, 3), **LONG)
    assert result.counterexample.params
    assert_sources_differ(result, net, other)


def test_a_weight_without_a_partner_rules_out_a_proof():
    net, other = nn.Linear(3, 3), nn.Linear(3, 3, bias=False)
    net.bias.data.zero_()
    other.weight.data = net.weight.data.clone()
    result = compare(net, other, torch.randn(2, 3), **LONG)
    assert result.status == "close" and "'bias'" in str(result)


def test_modules_are_left_as_they_were():
    net = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.ReLU(inplace=True))
    net[3].eval()
    other, x = copy.deepcopy(net), torch.randn(5, 3)
    before, generator, given = copy.deepcopy(net.state_dict()), torch.get_rng_state(), x.clone()
    result = compare(net, other, x, gradients=True, **LONG)
    assert result.status == "proved" and "eval()" in str(result)
    assert [part.training for part in net] == [True, True, True, False]
    assert all(torch.equal(value, before[name]) for name, value in net.state_dict().items())
    assert all(weight.grad is None for weight in net.parameters())
    assert torch.equal(generator, torch.get_rng_state()) and torch.equal(x, given)


def _custom_silu(slope):
    class Silu(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return x * x.sigmoid()

        @staticmethod
        def backward(context, change):
            (x,) = context.saved_tensors
            return change * slope(x, x.sigmoid())

    return architectures.Written(lambda _, x: Silu.apply(x))


@pytest.mark.parametrize(
    ("slope", "status"),
    [
        (lambda x, s: s * (1 + x * (1 - s)), "proved"),
        (lambda x, s: s * (1 + x), "different"),
        pytest.param(
            lambda x, s: torch.where(x > 30, 0, s * (1 + x * (1 - s))),
            "different",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_custom_backward_is_checked(slope, status):
    net = nn.Sequential(nn.Linear(3, 4), nn.SiLU(), nn.Linear(4, 2))
    other = nn.Sequential(net[0], _custom_silu(slope), net[2])
    result = compare(net, other, torch.randn(2, 3), gradients=True, **LONG)
    assert result.status == status
    if status == "different":
        assert result.where == ("1", "1") and not result.counterexample.params
        x, change = result.counterexample.inputs, torch.tensor(result.counterexample.targets)
        sent = [torch.autograd.grad(f(x), net[0].weight, change.float())[0] for f in (net, other)]
        assert not torch.allclose(*sent, rtol=1e-4)
        assert compare(net, other, x, **LONG).status == "proved"


def test_on_the_meta_device_weights_pair_by_name():
    with torch.device("meta"):
        net, same, other = (architectures.FeedForward(4, f) for f in (nn.SiLU, nn.SiLU, nn.ReLU))
    same.act = architectures.Written(architectures.BY_HAND[nn.SiLU])
    assert compare(net, same, torch.randn(2, 4), **LONG).status == "proved"
    result = compare(net, other, torch.randn(2, 4), **LONG)
    assert result.where == ("act", "act")
    assert_sources_differ(result, net.to_empty(device="cpu"), other.to_empty(device="cpu"))


def test_code_without_a_diagram_is_only_tested():
    def by_branch(x):
        return x[x > 0].sum()

    assert compare(by_branch, lambda x: x.relu().sum(), torch.randn(4), **LONG).status == "close"
    assert_sources_differ(
        compare(by_branch, torch.sum, torch.rand(4), **LONG), by_branch, torch.sum
    )


def test_other_shapes_differ():
    result = compare(lambda x: x.sum(0), lambda x: x.sum(0, True), torch.randn(2, 3), **LONG)
    assert (result.counterexample.lhs, result.counterexample.rhs) == ((3,), (1, 3))


def test_rtol_decides_which_constants_are_equal():
    f, g, x = lambda x: x * math.pi, lambda x: x * 3.1416, torch.randn(3, dtype=torch.double)
    assert compare(f, g, x, **LONG).status == "proved"
    assert compare(f, g, x, rtol=1e-7, **LONG).status == "different"


def test_time_running_out_is_unknown():
    net, x = architectures.mixer(1)
    result = compare(net, net, x, timeout=1e-6)
    assert result.status == "unknown" and not result and "time limit" in str(result)


def test_the_place_is_shown_and_names_stay_text():
    net = nn.Sequential(nn.Linear(3, 4))
    net.add_module("<b>act", nn.ReLU())
    other = copy.deepcopy(net)
    other.add_module("<b>act", nn.Tanh())
    result = compare(net, other, {"input": torch.randn(2, 3)}, **LONG)
    assert_sources_differ(result, net, other)
    assert "relu" in result.formulas[0] and "tanh" in result.formulas[1]
    page = result._repr_html_()
    assert "<img" in page and "<b>act" not in page
    assert pickle.loads(pickle.dumps(result)).where == ("<b>act", "<b>act")


def test_a_diagram_is_compared_with_a_module():
    module, net = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), catlearn.nn.dense(3, 2, "tanh")
    p = tuple(weight.detach().numpy() for weight in module.parameters())
    assert compare(module, (net, p), **LONG | {"example": torch.randn(3)}).status == "proved"
    assert compare((net, p), (net, (p[0], p[1] + 1)), **LONG).status == "different"


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ((torch.relu, torch.relu), {}, InputError, "give an example"),
        ((3, torch.relu, torch.ones(2)), {}, KindError, "PyTorch module or function"),
        ((torch.relu, torch.relu, [1.0]), {}, KindError, "The example is"),
        ((torch.relu, torch.relu, R(2)), {}, KindError, "from_torch"),
        ((torch.relu, nn.Linear(3, 3), torch.ones(2)), {}, InputError, "candidate cannot be read"),
        ((torch.relu, lambda x: (x, x), torch.ones(2)), {}, CompositionError, "Wrap one"),
        ((torch.relu, torch.relu, torch.ones(2)), {"rtol": -1}, InputError, "rtol"),
        ((torch.relu, torch.relu, torch.ones(2)), {"gradients": 1}, KindError, "gradients"),
        (((catlearn.nn.dense(2, 2), (np.ones(2),)), torch.relu), {}, InputError, "parameters are"),
    ],
)
def test_bad_input_is_refused(arguments, options, error, words):
    with pytest.raises(error, match=words):
        compare(*arguments, **options)
