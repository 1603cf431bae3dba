"""Published models against ports of them."""

import copy

import pytest

from catlearn import compare, prove

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from catlearn.interop import from_torch  # noqa: E402
from tests.comparison.port import Port  # noqa: E402


@pytest.mark.download
def test_a_port_of_distilgpt2_is_proved():
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", use_cache=False)
    assert compare(model, Port(model), torch.arange(8)[None], timeout=900).status == "proved"


@pytest.mark.slow
def test_a_new_gpt2_is_paired_with_its_port_though_its_biases_are_zero():
    config = transformers.GPT2Config(vocab_size=50, n_embd=8, n_head=2, n_layer=2, use_cache=False)
    model = transformers.GPT2LMHeadModel(config)
    port, ids = Port(model), torch.arange(6)[None]
    assert compare(model, port, ids, timeout=600).status == "proved"
    port.blocks[1].act = torch.nn.ReLU()
    assert compare(model, port, ids, timeout=600).where == (
        "transformer.h.1.mlp.act",
        "blocks.1.act",
    )


@pytest.mark.slow
def test_a_llama_with_one_wrong_scale_is_refuted_there():
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, use_cache=False)
    right = transformers.LlamaForCausalLM(config).eval()
    wrong = copy.deepcopy(right)
    wrong.model.layers[1].self_attn.scaling *= 2
    verdict = prove(*(from_torch(m, torch.arange(4)[None])[0] for m in (right, wrong)), timeout=600)
    assert verdict.status == "refuted" and verdict.where == ("model.layers.1.self_attn",) * 2


class BasicBlock(torch.nn.Module):
    def __init__(self, before, after):
        super().__init__()
        nn, stride = torch.nn, after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        shortcut = nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)
        self.downsample = nn.Sequential(*shortcut[: 2 * (stride - 1)])

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet18():
    """Return a ResNet-18 with timm's names."""
    nn, net = torch.nn, torch.nn.Sequential()
    net.conv1, net.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
    net.act1, net.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    for k, width in enumerate((64, 128, 256, 512), 1):
        blocks = BasicBlock(max(width // 2, 64), width), BasicBlock(width, width)
        net.add_module(f"layer{k}", nn.Sequential(*blocks))
    net.pool, net.flatten, net.fc = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    return net.eval()


@pytest.mark.download
def test_resnet18_is_close_to_its_fused_form():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    net = resnet18()
    net.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    fused = copy.deepcopy(net)
    for path, norm in net.named_modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            conv = path.replace("bn", "conv").replace("downsample.1", "downsample.0")
            fused.set_submodule(
                conv, torch.nn.utils.fuse_conv_bn_eval(net.get_submodule(conv), norm)
            )
            fused.set_submodule(path, torch.nn.Identity())
    result = compare(net, fused, torch.randn(1, 3, 64, 64), timeout=900)
    assert result.status == "close" and result.blocks[-1] == ("fc", "fc", "proved")
