"""boxes, paths, part, replace and group."""

import numpy as np
import pytest

from catlearn import CatlearnError, L, Lens, Para, R, Ty, lenses, nn, ops

X = Ty("X")
f, g, h = (Para.box(name, X, X) for name in "fgh")
NET = nn.dense(2, 3, "relu") >> nn.dense(3, 3, "relu").named("hidden") >> nn.dense(3, 1)


def lora(part, rank=2):
    (m,), (n,) = part.dom.shape, part.cod.shape
    low = Para.from_callable(lambda A, B, x: B @ (A @ x), part.dom, R(rank, m) @ R(n, rank))
    return Para.copy(part.dom) >> part @ low >> Para.sum(part.cod)


def test_boxes_are_the_outermost_in_order():
    assert [box.name for box in NET.boxes] == ["dense", "relu", "hidden", "dense"]
    assert NET.boxes[2].param_names == ("W_2", "b_2")
    assert (f @ g >> h @ X).boxes == (f, g, h)


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("relu", ["relu", "hidden.relu"]),
        ("dense", ["dense#1", "hidden.dense", "dense#2"]),
        ("dense#2", ["dense#2"]),
        ("dense.sum", ["dense#1.sum", "hidden.dense.sum", "dense#2.sum"]),
        ("dense#1.*", ["dense#1.matmul", "dense#1.sum"]),
        ("h?dden.[r]*", ["hidden.relu"]),
        (["dense#2", "hidden"], ["hidden", "dense#2"]),
    ],
)
def test_patterns(pattern, paths):
    assert NET.paths(pattern) == paths


def test_a_name_with_brackets_matches_itself():
    assert Para.box("R[f]", X, X).paths("R[f]") == ["R[f]"]


@pytest.mark.parametrize("method", ["paths", "part", "replace", "group"])
def test_a_pattern_that_matches_nothing_is_refused_with_the_nearest(method):
    args = {"replace": ("hiden", f), "group": ("G", ["relu", "hiden"])}.get(method, ("hiden",))
    with pytest.raises(CatlearnError, match="nearest paths are 'hidden'"):
        getattr(NET, method)(*args)


def test_part():
    assert NET.part("hidden") == nn.dense(3, 3, "relu")
    assert NET.part("hidden.dense.sum").param_names == ("b_2",)
    assert NET.part("relu").dom == R(3)
    with pytest.raises(CatlearnError, match=r"'dense#1', 'hidden\.dense', 'dense#2'"):
        NET.part("dense")


def test_replace_is_the_net_written_that_way():
    tanh = NET.replace("relu", lambda part: nn.activation("tanh", part.dom))
    assert tanh == nn.dense(2, 3, "tanh") >> nn.dense(3, 3, "tanh") >> nn.dense(3, 1)
    assert (tanh.param_names, tanh.paths("tanh")) == (NET.param_names, ["tanh", "hidden.tanh"])
    wide = NET.replace("hidden", nn.dense(3, 5) >> nn.dense(5, 3))
    assert wide == nn.dense(2, 3, "relu") >> nn.dense(3, 5) >> nn.dense(5, 3) >> nn.dense(3, 1)
    assert wide.param_names[:2] + wide.param_names[-2:] == ("W_1", "b_1", "W_3", "b_3")
    assert NET.replace("hidden", R(3)).param_names == ("W_1", "b_1", "W_3", "b_3")
    assert NET.replace("*", lambda part: part) == NET


def test_new_parameters_go_where_they_are_written():
    assert NET.replace("hidden.dense", lora).param_names == (
        "W_1", "b_1", "W_2", "b_2", "A", "B", "W_3", "b_3",
    )  # fmt: skip
    scaled = Para.from_callable(lambda s, x: s * x, R(3), R())
    assert NET.replace("relu", scaled).param_names == (
        "W_1", "b_1", "s_1", "W_2", "b_2", "s_2", "W_3", "b_3",
    )  # fmt: skip


@pytest.mark.parametrize("lift", [lambda f: f, L(0.1).layerwise, lenses.reverse.layerwise])
def test_a_tie_shrinks_when_a_part_leaves_it(lift):
    layer = Para.from_callable(lambda W, x: W @ x, R(2), R(2, 2)).named("layer")
    three = lift((layer >> layer >> layer).tie(0, 1, 2))
    assert three.replace("*layer*#2", R(2)) == lift((layer >> layer).tie(0, 1))
    assert three.replace(["*layer*#1", "*layer*#3"], R(2)) == lift(layer)
    assert three.replace("*layer*", R(2)) == lift(Para.id(R(2)))


def test_what_only_prepared_a_lost_parameter_goes_too():
    net = Para.from_callable(lambda W, x: W.T @ ops.tanh(W @ x), R(2), R(2, 2))
    assert net.replace("matmul#2", R(2)).paths() == ["matmul", "tanh"]


def test_replace_checks_types_and_categories():
    with pytest.raises(CatlearnError, match=r"'relu', which is R\(3\) -> R\(3\)"):
        NET.replace("relu", nn.activation("tanh"))
    with pytest.raises(CatlearnError, match="different categories"):
        NET.replace("relu", Lens.id(R(3)))
    with pytest.raises(CatlearnError, match="function from each part"):
        NET.replace("relu", lambda part: None)


def test_group():
    grouped = NET.group("first", ["dense#1", "relu"])
    assert grouped == NET and grouped.param_names == NET.param_names
    assert grouped.part("first") == nn.dense(2, 3, "relu")
    assert NET.group("both", "hidden.*").paths("both") == ["hidden.both"]
    assert (f @ g >> h @ X).group("side", ["f", "g"]).part("side") == f @ g
    with pytest.raises(CatlearnError, match="leaves them and comes back, through 'g'"):
        (f >> g >> h).group("ends", ["f", "h"])
    with pytest.raises(CatlearnError, match="different ones"):
        NET.group("apart", ["dense#1", "hidden.relu"])


def test_gelu_and_lora_on_an_imported_net_match_the_same_edit_in_pytorch():
    torch = pytest.importorskip("torch")
    from catlearn.interop import from_torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.act = torch.nn.Linear(3, 4), torch.nn.ReLU()
            self.body = torch.nn.Sequential(torch.nn.Linear(4, 5), torch.nn.ReLU())
            self.head = torch.nn.Linear(5, 2)

        def forward(self, x):
            return self.head(self.body(self.act(self.first(x))))

    class LoRA(torch.nn.Module):
        def __init__(self, base):
            super().__init__()
            self.base, self.A, self.B = base, torch.randn(2, 4).double(), torch.randn(5, 2).double()

        def forward(self, x):
            return self.base(x) + self.B @ (self.A @ x)

    torch.manual_seed(0)
    module, x = Net().double(), torch.randn(3).double()
    net, params = from_torch(module, x)
    assert {name for name, _ in module.named_modules() if name} <= set(net.paths())
    edited = net.replace("relu", lambda part: nn.activation("gelu", part.dom))
    edited = edited.replace("body.0", lora)
    module.act, module.body[1] = torch.nn.GELU(), torch.nn.GELU()
    module.body[0] = low = LoRA(module.body[0])
    values = dict(zip(net.param_names, params, strict=True)) | {
        "A": low.A.numpy(),
        "B": low.B.numpy(),
    }
    assert [name for name in edited.param_names if name not in "AB"] == list(net.param_names)
    found = edited.implement([values[name] for name in edited.param_names], x.numpy())
    np.testing.assert_allclose(found, module(x).detach().numpy(), rtol=1e-12)
