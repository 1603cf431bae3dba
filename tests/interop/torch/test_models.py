import pytest

from catlearn import L, losses, prove
from catlearn.interop import from_torch
from tests.interop.torch import models
from tests.interop.torch.comparing import assert_faithful, torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def faithful_in_float32(module, example):
    return assert_faithful(module, example, values=1e-5, gradients=1e-4)


def names(wiring):
    return [step.box.name for step in wiring.steps if step.box.role != "copy"]


def opened(net, *path):
    wiring = net._wiring
    for name in path:
        wiring = next(step.box.inside for step in wiring.steps if step.box.name == name)
    return names(wiring)


def test_an_mlp_matches_and_obeys_the_theorem():
    net, _ = faithful_in_float32(*models.mlp())
    assert opened(net) == ["0: Linear", "1: Tanh", "2: Linear"]
    F = L(0.1, losses.quadratic)
    assert prove(F(net), F.layerwise(net)).status == "proved"


def test_lenet():
    net, _ = faithful_in_float32(*models.lenet())
    assert opened(net)[:4] == ["conv1", "relu", "max_pool2d", "conv2"]


def test_resnet18():
    net, p = faithful_in_float32(*models.resnet18())
    assert sum(weight.size for weight in p) == 11_689_512
    assert opened(net, "resnet") == ["embedder", "encoder", "pooler"]
    unit = opened(net, "resnet", "encoder", "stages.1", "layers.0")
    assert unit == ["layer", "shortcut", "sum", "activation"]


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_gpt2(attention):
    net, _ = faithful_in_float32(*models.gpt2(attn_implementation=attention))
    assert "lm_head.weight" not in net.param_names
    assert opened(net, "transformer") == ["wte", "wpe", "sum", "h.0", "h.1", "ln_f"]
    assert opened(net, "transformer", "h.0") == ["ln_1", "attn", "sum", "ln_2", "mlp", "sum"]
    if attention == "sdpa":
        inside = opened(net, "transformer", "h.0", "attn")
        assert inside == ["c_attn", "split", "attention", "reshape", "c_proj"]


SMALL = {
    "hidden_size": 16,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
}


def test_llama_with_rotary_positions_and_grouped_queries():
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(vocab_size=20, num_key_value_heads=2, **SMALL)
    faithful_in_float32(transformers.LlamaForCausalLM(config).eval(), torch.randint(20, (2, 5)))


def test_bert_keeps_its_attention_mask_as_an_input():
    transformers = pytest.importorskip("transformers")
    module = transformers.BertModel(transformers.BertConfig(vocab_size=20, **SMALL)).eval()
    tokens, mask = torch.randint(1, 20, (2, 4)), torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0]])
    net, p = from_torch(module, {"input_ids": tokens, "attention_mask": torch.ones_like(mask)})
    hidden, _ = net.implement(p, (tokens, mask))
    expected = module(tokens, mask).last_hidden_state
    torch.testing.assert_close(torch.tensor(hidden), expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.nn.LSTM(4, 3, num_layers=2, batch_first=True),
        lambda: torch.nn.GRU(4, 3, bidirectional=True),
        lambda: torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    ],
)
def test_pytorchs_own_sequence_modules(build):
    faithful_in_float32(build().eval(), torch.randn(2, 3, 4))
