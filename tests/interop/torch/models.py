"""Well-known networks with random weights, each with an example input."""

import pytest

torch = pytest.importorskip("torch")
nn = torch.nn


class LeNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(1, 6, 5, padding=2), nn.Conv2d(6, 16, 5)
        self.fc1, self.fc2, self.fc3 = nn.Linear(400, 120), nn.Linear(120, 84), nn.Linear(84, 10)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.conv1(x).relu(), 2)
        x = nn.functional.max_pool2d(self.conv2(x).relu(), 2)
        return self.fc3(self.fc2(self.fc1(x.flatten(1)).relu()).relu())


def mlp():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3)), torch.randn(2, 4)


def lenet():
    return LeNet(), torch.randn(2, 1, 28, 28)


def resnet18(side=64):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    module = transformers.ResNetForImageClassification(config)
    with torch.no_grad():
        module(torch.randn(4, 3, 32, 32))  # so that the running statistics are not just 0 and 1
    return module.eval(), torch.randn(1, 3, side, side)


def gpt2(width=64, tokens=100, length=8, **options):
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(
        n_layer=2,
        n_embd=width,
        n_head=4,
        vocab_size=tokens,
        bos_token_id=0,
        eos_token_id=0,
        **options,
    )
    return transformers.GPT2LMHeadModel(config).eval(), torch.randint(tokens, (1, length))
