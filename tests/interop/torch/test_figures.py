"""Imported models: what their blocks are called, their counts, their figures and the explorer."""

import warnings
from functools import cache

import pytest

from catlearn.drawing.figures.counts import count_flops, count_parameters
from catlearn.drawing.figures.parts import Tree
from catlearn.interop import from_torch
from tests.drawing.test_figures import assert_fits, connections, labels
from tests.interop.torch.comparing import Function, assert_close, torch

transformers = pytest.importorskip("transformers")
TOKENS = torch.arange(3, 9)[None]
SMALL = {"vocab_size": 20, "hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4}


def llama(device="cpu", **options):
    config = transformers.LlamaConfig(num_hidden_layers=3, use_cache=False, **SMALL | options)
    with torch.device(device):
        return transformers.LlamaForCausalLM(config).eval()


@cache
def meta_llama():
    net, p = from_torch(llama("meta", num_key_value_heads=2), TOKENS)
    assert p is None
    return net


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_what_is_written_out_by_hand_is_one_box(attention):
    net, _ = from_torch(llama(attn_implementation=attention), TOKENS)
    scene = net.figure("3.3in", "9in")._laid_out()
    assert {"3×", "Masked self-attention", "RMSNorm", "input_ids"} <= {
        t.text for t in scene.all_texts
    }
    inner = {(a.partition("\n")[0], b) for a, b in connections(scene)}
    assert {("q_proj", "RoPE"), ("RoPE", "Attention"), ("v_proj", "Attention")} <= inner


def test_ports_come_in_the_order_of_the_call():
    net = meta_llama()
    queries, keys, values = net.part("layers.0.self_attn.attention").dom
    assert queries.shape[-2] > keys.shape[1] and keys != values


def test_a_norm_without_a_mean_is_not_called_rms():
    module = Function(lambda _, x: x / x.pow(2).sum(-1, keepdim=True).sqrt())
    assert not [path for path in from_torch(module, torch.ones(3))[0].paths() if "RMS" in path]


def test_counts_are_pytorchs():
    from torch.utils.flop_counter import FlopCounterMode

    vision = transformers.ResNetConfig(depths=[1, 2], hidden_sizes=[8, 16], embedding_size=8)
    for module, example in [
        (llama(attn_implementation="eager", tie_word_embeddings=True), TOKENS),
        (transformers.ResNetForImageClassification(vision), torch.randn(2, 3, 32, 32)),
    ]:
        tree = Tree(from_torch(module, example, state=True)[0]._wiring)
        with FlopCounterMode(display=False) as counter:
            module(example)
        assert count_parameters(tree, tree.root) == sum(x.numel() for x in module.parameters())
        flops = count_flops([leaf.box for leaf in tree.leaves])
        assert flops == pytest.approx(counter.get_total_flops(), rel=1e-3)  # but for its positions


def test_mixtral_evaluates():
    config = transformers.MixtralConfig(
        num_hidden_layers=1, num_key_value_heads=2, num_local_experts=4, use_cache=False, **SMALL
    )
    module = transformers.MixtralForCausalLM(config).eval()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*custom backward")
        net, p = from_torch(module, TOKENS)
    for tokens in TOKENS, TOKENS.flip(1) + 5:
        assert_close(net.implement(p, tokens.numpy()), module(tokens).logits, 1e-5, "logits")


def test_an_encoder_stands_beside_its_decoder():
    module = torch.nn.Transformer(8, 2, 2, 2, 16, batch_first=True)
    figure = from_torch(module, (torch.ones(1, 3, 8), torch.ones(1, 4, 8)))[0].figure(
        "3.3in", "9in"
    )
    assert_fits(figure, 3.3 * 72, 9 * 72)
    left, right = (shape for shape in figure._laid_out().shapes if shape.kind == "frame")
    assert left.corner.real + left.extent.real < right.corner.real
    assert ("LayerNorm", "Cross-attention\n2 heads") in connections(figure._laid_out())


def test_a_unet_is_a_u():
    from docs.examples.architectures import UNet

    with torch.device("meta"):
        figure = from_torch(UNet(), torch.zeros(1, 1, 572, 572))[0].figure("3.3in", "9in")
    assert_fits(figure, 3.3 * 72, 9 * 72)
    scene = figure._laid_out()
    across = [
        s
        for s in scene.strands
        if len(s.path) == 1 and s.path[0][0].imag == pytest.approx(s.path[0][1].imag)
    ]
    assert [scene.shapes[s.target].label.text for s in across].count("Concat") == 4
    assert "MaxPool 2×2" in labels(scene)


def test_a_notebook_shows_a_model_as_a_figure():
    assert "3×" in meta_llama()._repr_svg_()
