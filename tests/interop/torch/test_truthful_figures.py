"""Figures of PyTorch modules are true, by an oracle that reads only the SVG, wiring and hooks."""

import random
import re
import tracemalloc
import warnings
from functools import cache
from importlib import import_module
from itertools import combinations

import numpy as np
import pytest

from catlearn import CatlearnError, Equation
from catlearn.interop import from_torch
from tests.drawing.figure_oracle import find_faults, read_svg
from tests.drawing.test_figures import assert_fits
from tests.interop.torch.comparing import torch

models = import_module("tests.drawing.research_models")  # these two need PyTorch
survey = import_module("tests.drawing.survey")
nn, F = torch.nn, torch.nn.functional
COLUMN = "3.3in", "9in"
IMAGE = torch.ones(1, 8, 12, 12)


class Written(nn.Module):
    """A module with no submodules. `code` takes its input, and its weights in order."""

    def __init__(self, code, *shapes):
        super().__init__()
        self.code = code
        for k, shape in enumerate(shapes):
            self.register_parameter(f"w{k}", nn.Parameter(torch.rand(shape)))

    def forward(self, x):
        return self.code(x, *self.parameters())


def texts(drawing):
    return [shape.text for shape in read_svg(drawing._repr_svg_())[0] if shape.text]


def shown(module, example, **options):
    return texts(from_torch(module.eval(), example)[0].figure("6.9in", **options))


def marked(drawing):
    return [x.paths[0] for x in read_svg(drawing._repr_svg_())[0] if x.is_highlighted]


@cache
def decoder(**options):
    return from_torch(models.Decoder(**options).eval(), models.tokens())[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("functional", ["4×", "RMSNorm", "Squared ReLU", "Masked\nself-attention\n2 heads"]),
        ("alternating", ["3×", "window 2", "tied to embedding"]),
        ("conditioned", ["3×", "Sinusoidal\nembedding"]),
        ("graph", ["3×", "Gather"]),
        ("einops", ["3×", "Transpose|Linear, 16|GELU|Linear, 4|Transpose"]),
        ("resampler", ["3×", "learned queries", "Cross-attention"]),
        ("mixture", ["Gather"]),
        ("looped", ["4×, shared weights", "frozen", "window 3", "top 2 of 8"]),
    ],
)
def test_a_researchers_module(name, expected):
    if name == "einops":
        pytest.importorskip("einops")
    make, example = models.MODELS[name]
    module = make().eval()
    net, _ = from_torch(module, example)
    figure = net.figure(*COLUMN)
    assert_fits(figure, 3.3 * 72, 9 * 72)
    assert [text for text in expected if text not in "|".join(texts(figure))] == []
    for each in figure, net.figure("6.9in", types=True, show="params"):
        assert find_faults(each._repr_svg_(), net, module, example) == []


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(k, marks=pytest.mark.slow) for k in range(4, 30))]
)
def test_a_random_module(seed):
    module, example = models.RandomNet(seed), models.RANDOM_EXAMPLE
    net, _ = from_torch(module, example)
    assert find_faults(net.figure("6.9in")._repr_svg_(), net, module, example) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_sample_of_transformers(seed):
    pytest.importorskip("transformers")
    families = "llama gpt2 gpt_neo gptj opt bloom falcon gemma2 mistral mixtral phi qwen2 olmo2"
    name = random.Random(0).sample(families.split(), 4)[seed]
    module, example = survey.build(f"transformers/{name}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        net, _ = from_torch(module, example)
    svg = net.figure(*COLUMN, show="params")._repr_svg_()
    assert find_faults(svg, net, module, example) == [] and "data-opaque" not in svg


def test_the_oracle_sees_faults():
    module, example = models.Decoder(windows=(2, 6) * 2).eval(), models.tokens()
    net = decoder(windows=(2, 6) * 2)
    svg = net.figure(*COLUMN, show="params")._repr_svg_()
    first_wire = re.search('<path class="wire".*?/>', svg)[0]
    for old, new, fault in [
        (first_wire, "", "missing|lost"),
        ("Linear, 50", "Linear, 51", "gives"),
        ("800 params", "900 params", "parameters"),
        ("2×", "4×", "paths"),
        ("layers.2.attend", "layers.1.attend", "differ"),
    ]:
        faults = find_faults(svg.replace(old, new), net, module, example)
        assert re.search(fault, " ".join(faults)), fault


def test_labels_of_image_layers():
    layers = {
        "Depthwise conv 3×3, 8": nn.Conv2d(8, 8, 3, padding=1, groups=8),
        "Conv 1×3, 8, /1×2\n2 groups, dilation 2": nn.Conv2d(8, 8, (1, 3), (1, 2), 2, 2, 2),
        "MaxPool 3×3, /1": nn.MaxPool2d(3, 1, 1),
        "GroupNorm, 2": nn.GroupNorm(2, 8),
        "AvgPool 2×2": nn.AvgPool2d(2),
        "InstanceNorm": nn.InstanceNorm2d(8),
        "ConvT 2×2, 4, ×2": nn.ConvTranspose2d(8, 4, 2, 2),
        "Upsample": nn.Upsample(scale_factor=2),
        "BatchNorm": nn.BatchNorm2d(4),
        "Global AvgPool": nn.AdaptiveAvgPool2d(1),
    }
    assert shown(nn.Sequential(*layers.values()), IMAGE, depth=0) == list(layers)


def test_a_layer_is_what_it_computes_whatever_it_is_called():
    def layer_norm(x, gain):
        centred = x - x.mean(-1, keepdim=True)
        return centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt() * gain

    def gelu(x):
        return 0.5 * x * (1 + torch.tanh(0.7978845608 * (x + 0.044715 * x**3)))

    def named(name, code, *shapes):
        return type(name, (Written,), {})(code, *shapes)

    module = nn.Sequential(
        named("RMSNorm", layer_norm, 8),
        named("ReLU", gelu),
        named("Conv1D", lambda x, w, b: x @ w + b, (8, 6), 6),
        named("MyNorm", lambda x, w: x * w, 6),
        named("Gate", lambda x: x[..., :3] * x[..., 3:].sigmoid()),
    )
    found = shown(module, torch.ones(2, 5, 8), depth=0)
    assert found == ["LayerNorm", "GELU", "Linear, 6", "MyNorm", "Gate"]


def test_a_product_with_weights_is_no_sum():
    net, _ = from_torch(Written(lambda x, w: x.relu() * w, 8), torch.ones(1, 8))
    assert texts(net.draw(params=False, labels="kind")) == ["ReLU", "× w0"]


def test_a_batch_is_not_taken_for_heads():
    module = Written(lambda x, w: F.scaled_dot_product_attention(*(x @ w).chunk(3, -1)), (8, 24))
    assert shown(module, torch.ones(4, 5, 8)) == ["Linear, 24", "Self-attention"]


def test_hidden_steps_and_masks_keep_layers_apart():
    def shifted(*shifts):
        steps = (Written(lambda x, w, k=k: x + x.roll(k, 1) @ w, (8, 8)) for k in shifts)
        found = shown(nn.Sequential(*steps), torch.ones(1, 5, 8))
        return [text for text in found if re.fullmatch(r"\d+×", text)]

    assert (shifted(1, 1, 1, 1), shifted(1, 2, 1, 2), shifted(1, 2, 3)) == (["4×"], ["2×"], [])
    with torch.device("meta"):  # where a stored mask has no values to compare
        module = models.Decoder(windows=(2, 6, 2, 6))
    assert "4×" not in shown(module, models.tokens())


def test_frozen_weights_are_counted_and_marked():
    module = Written(lambda x, a, b: (x @ a.T).relu() @ b, (100, 101), (100, 2))
    module.w0.requires_grad_(False)
    net, p = from_torch(module, x := torch.rand(1, 101))
    assert np.allclose(net.implement(p, x.numpy()), module(x).detach(), rtol=1e-4)
    found = texts(net.figure("6.9in", show="params"))
    assert found == ["Linear, 100\n10.1 k params, frozen", "ReLU", "Linear, 2\n200 params"]


def test_a_wire_has_the_shape_that_leaves_its_layer():
    module = nn.Sequential(nn.Conv2d(8, 16, 4, 4, bias=False), nn.Flatten(2), nn.Linear(9, 5))
    net, _ = from_torch(module, IMAGE)
    svg = net.figure("6.9in", types=True)._repr_svg_()
    assert r"1{\times}16{\times}3{\times}3" in svg and not find_faults(svg, net, module, IMAGE)


def test_stages_are_a_short_column_with_one_block_beside_it():
    class Residual(nn.Module):
        def __init__(self, given, width):
            super().__init__()
            self.first = nn.Conv2d(given, width, 3, padding=1)
            self.second = nn.Conv2d(width, width, 1)

        def forward(self, x):
            x = self.first(x).relu()
            return x + self.second(x)

    widths = [8, 16, 16, 16, 24, 24, 32, 32, 32, 32]
    module = nn.Sequential(*map(Residual, widths, widths[1:]))
    net, _ = from_torch(module, IMAGE)
    figure = net.figure(*COLUMN)
    assert_fits(figure, 3.3 * 72, 9 * 72)
    stages = [f"Residual, {width}\n{n} blocks" for width, n in [(16, 3), (24, 2), (32, 4)]]
    assert texts(figure)[:5] == ["Residual\n6", *stages, "Conv 3×3, 32\nReLU"]
    assert find_faults(figure._repr_svg_(), net, module, IMAGE) == []


@pytest.mark.parametrize(
    ("change", "where"),
    [
        ({}, []),
        ({"windows": (6, 6, 3, 6)}, ["layers.2.attend"]),
        ({"tied": True}, ["embed", "head"]),
        ({"activation": nn.SiLU}, ["layers.0.mlp"]),
    ],
)
def test_a_baseline_marks_just_what_was_changed(change, where):
    figure = decoder(**change).figure("6.9in", "9in", baseline=decoder())
    assert_fits(figure, 6.9 * 72, 9 * 72)
    assert marked(figure) == where + where
    boxes = [x for x in read_svg(figure._repr_svg_())[0] if x.is_highlighted]
    levels = [(x.low + x.high).imag for x in boxes]
    assert levels[: len(where)] == pytest.approx(levels[len(where) :], abs=0.1)


def test_a_baseline_marks_a_stride_and_an_added_layer():
    def net(*middle):
        layers = nn.Conv2d(8, 4, 3), *middle, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)
        return from_torch(nn.Sequential(*layers), IMAGE)[0]

    plain = net(nn.MaxPool2d(10, 1))
    assert marked(net(nn.MaxPool2d(10, 2)).figure("6.9in", baseline=plain)) == ["1", "1"]
    assert marked(net(nn.MaxPool2d(10, 1), nn.Tanh()).figure("6.9in", baseline=plain)) == ["2"]
    with pytest.raises(CatlearnError, match="first is the morphism"):
        plain.figure("6.9in", baseline=(plain, None))


def test_a_note_is_level_with_its_box(tmp_path):
    figure = decoder().figure(*COLUMN, notes={"layers.2.norm2": "<new> & ours", "head": "$W$"})
    assert_fits(figure, 3.3 * 72, 9 * 72)
    shapes, loose, _ = read_svg(figure._repr_svg_())
    (box,) = (x for x in shapes if "layers.2.norm2" in x.paths)
    (note,) = (x for x in loose if x.text == "<new> & ours")
    assert box.low.imag < note.high.imag < box.high.imag
    compared = decoder(tied=True).figure("6.9in", baseline=decoder(), notes={"head": "tied"})
    for suffix in ".svg", ".tex", ".dot", ".html", ".drawio", ".pdf":
        compared.save(tmp_path / f"figure{suffix}")
    assert "Baseline" in (tmp_path / "figure.tex").read_text(encoding="utf-8")


def test_an_equation_keeps_the_style_of_a_figure():
    found = texts(Equation(decoder(), decoder(tied=True), symbol="vs").figure("6.9in", "9in"))
    assert found.count("4×") == 2 and found.count("LayerNorm") == 4


def test_a_large_mask_on_the_meta_device_is_read_and_never_built():
    def attend(x, w):
        ones = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device)
        return F.scaled_dot_product_attention(*(x @ w).chunk(3, -1), ones.tril().triu(-99))

    module = Written(attend, (8, 24)).to("meta")
    shown(module, torch.ones(1, 300, 8))  # loads all the code
    tracemalloc.start()
    found = shown(module, torch.ones(1, 4096, 8))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert "Masked\nself-attention\nwindow 100" in found and peak < 4096**2 * 2


@pytest.mark.slow
def test_experts_are_not_opaque_on_the_meta_device():
    transformers = pytest.importorskip("transformers")
    config = transformers.MixtralConfig(num_hidden_layers=1, use_cache=False)
    with torch.device("meta"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*custom backward")
        module = transformers.MixtralModel(config).eval()
    figure = from_torch(module, models.tokens())[0].figure(*COLUMN)
    found = " ".join(texts(figure))
    assert "top 2 of 8" in found and "32 heads, 8 key-value" in found
    assert "data-opaque" not in figure._repr_svg_()


def test_what_only_pytorch_can_compute_from_a_frozen_weight_keeps_its_value():
    module = Written(lambda x, w: x @ torch.linalg.matrix_exp(w.T), (3, 3)).requires_grad_(False)
    net, p = from_torch(module, x := torch.rand(1, 3))
    assert np.allclose(net.implement(p, x.numpy()), module(x), rtol=1e-4)


def written(code, *shapes):
    return from_torch(Written(code, *shapes), torch.ones(2, 4, 8))[0]


def experts(x, router, *weights):
    gates = (x @ router).softmax(-1)
    pairs = enumerate(zip(weights[:3], weights[3:], strict=True))
    return sum(gates[..., k : k + 1] * ((x @ up).relu() @ down) for k, (up, down) in pairs)


def test_parallel_branches_are_no_u_and_lose_no_box():
    net = written(experts, (8, 3), *[(8, 12)] * 3, *[(12, 8)] * 3)
    figure = net.figure(*COLUMN)
    assert find_faults(figure._repr_svg_(), net) == []
    assert [texts(figure).count(sign) for sign in "×+"] == [3, 2]
    assert figure._subject.sides is None


def test_a_sign_is_drawn_though_one_of_its_wires_comes_from_the_other_side():
    def code(x, *weights):
        skips = []
        for weight in weights[:3]:
            skips.append(x := (x @ weight).relu())
        for weight in weights[3:]:
            x = (x @ weight).tanh() * skips.pop()
        return x

    net = written(code, *[(8, 8)] * 6)
    figure = net.figure("6.9in")
    assert figure._subject.is_u and texts(figure).count("×") == 3
    assert find_faults(figure._repr_svg_(), net) == []


@pytest.mark.parametrize(
    ("shifts", "frames"), [((1, 1, 1), ["3×"]), ((1, 2, 3), []), ((1, 2), []), ((2, 1, 1), ["2×"])]
)
def test_a_hidden_step_at_the_start_of_the_first_turn_is_compared_too(shifts, frames):
    def code(x, *weights):
        for shift, weight in zip(shifts, weights, strict=True):
            x = x + (x.roll(shift, 1) @ weight).relu()
        return x

    found = texts(written(code, *[(8, 8)] * len(shifts)).figure("6.9in"))
    assert [text for text in found if text.endswith("×")] == frames


def test_a_hidden_step_at_the_end_of_each_turn_does_not_stop_a_fold():
    def code(x, *weights):
        for weight in weights:
            x = (x + (x @ weight).relu()).flip(1)
        return x

    assert "3×" in texts(written(code, *[(8, 8)] * 3).figure("6.9in"))


class GatedMessages(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.message, self.gate = nn.Linear(5, 8), nn.Linear(16, 8), nn.Linear(16, 8)

    def forward(self, x, edges):
        h, starts, ends = self.first(x), edges[0], edges[1]
        for _ in range(3):
            sent = self.message(torch.cat([h[starts], h[ends]], -1)).relu()
            total = torch.zeros_like(h).index_add(0, ends, sent)
            gate = self.gate(torch.cat([h, total], -1)).sigmoid()
            h = gate * h + (1 - gate) * total
        return h


def test_a_loop_of_loose_operations_is_folded_whole_and_its_wires_stay_apart():
    net, _ = from_torch(GatedMessages(), (torch.ones(6, 5), torch.zeros(2, 9, dtype=torch.long)))
    figure = net.figure(*COLUMN)
    assert "3×, shared weights" in texts(figure)
    assert find_faults(figure._repr_svg_(), net) == []
    # The first stretch of each wire that leaves its dot sideways, by the dot.
    wires = [x for x in read_svg(figure._repr_svg_())[2] if abs((x[1] - x[0]).imag) < 0.01]
    bars = [(x[0], sorted((x[0].real, x[1].real))) for x in wires]
    for (dot, (left, right)), (other, (start, end)) in combinations(bars, 2):
        assert dot == other or dot.imag != other.imag or right < start or end < left


def test_a_hidden_split_is_stated():
    def gated(x, weight):
        gate, value = (x @ weight).chunk(2, -1)
        return gate.sigmoid() * value

    assert "Linear, 6\nsplit in 2" in texts(written(gated, (8, 6)).figure("6.9in"))
    whole = written(lambda x, weight: (y := x @ weight).tanh() * y, (8, 6))
    assert "Linear, 6" in texts(whole.figure("6.9in"))


def test_learned_queries_are_no_linear_layer():
    def pool(x, queries, weight):
        return (queries @ (x @ weight).transpose(1, 2)).softmax(-1) @ x

    def route(x, router):
        return (x @ router).softmax(-1) @ x

    found = texts(written(pool, (3, 8), (8, 8)).figure("6.9in"))
    assert found == ["Linear, 8", "Attention\nlearned queries"]
    assert texts(written(route, (8, 4)).figure("6.9in")) == ["Linear, 4", "Softmax", "MatMul"]


def test_a_layer_on_a_first_state_of_zeros_is_no_bias_and_no_tie():
    def code(x, weight, bias):
        state = torch.zeros(2, 8)
        for step in range(2):
            state = (x[:, step] + F.linear(state, weight, bias)).tanh()
        return state

    found = texts(written(code, (8, 8), (8,)).figure("6.9in"))
    assert {"f(w0, w1)", "Linear, 8\nshared weights"} <= set(found)


def test_top_k_says_how_many_it_keeps():
    net = written(lambda x, weight: (x @ weight).topk(2).values, (8, 5))
    assert "Top-k, 2 of 5" in texts(net.figure("6.9in"))


@pytest.mark.parametrize("guard", [lambda x: x + 1e-6, lambda x: x.clamp(min=1e-6)])
def test_a_guard_against_zero_is_no_activation(guard):
    found = texts(written(lambda x, weight: guard(x @ weight), (8, 5)).figure("6.9in"))
    assert len(found) == 2 and "ReLU" not in found[1]


@pytest.mark.parametrize(
    "move", [lambda x: x.roll(1, 1), lambda x: x[:, 1:], lambda x: x.flip(1), lambda x: x[:, 0]]
)
def test_an_output_that_only_moves_an_input_is_not_drawn_as_that_input(move):
    example = (torch.ones(2, 4, 3),)
    net, _ = from_torch(move, example)
    shapes, _, _ = read_svg(net.figure("6.9in")._repr_svg_())
    assert len([shape for shape in shapes if shape.paths]) == 1
