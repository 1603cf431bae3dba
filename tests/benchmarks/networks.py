"""Convolutional nets and transformers, imported from PyTorch and timed beside it."""

import time

import numpy as np
import torch

from catlearn.interop import from_torch
from catlearn.interop.torch.tensors import tensors_in
from tests.interop.torch import models

CASES = {
    "LeNet, 64 images": lambda: (models.LeNet(), torch.randn(64, 1, 28, 28)),
    "ResNet-18, 224 × 224": lambda: models.resnet18(224),
    "GPT-2, 2 layers of 768, 64 tokens": lambda: models.gpt2(768, 50257, 64),
}


def seconds(function, repeats=3):
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def compare(name, module, x):
    start = time.process_time()
    net, p = from_torch(module, x)
    importing = time.process_time() - start
    lens, inputs = net.reverse(), x.numpy()
    (y,) = tensors_in(module(x))
    change = torch.randn_like(y)

    def forward():
        with torch.no_grad():
            return module(x)

    def gradients():
        return torch.autograd.grad(tensors_in(module(x)), list(module.parameters()), change)

    def put():
        return lens.put((*p, inputs), change.numpy())

    def error(ours, theirs):
        return np.abs(ours - theirs.detach().numpy()).max() / max(theirs.abs().max().item(), 1)

    tasks = [
        (
            "forward",
            lambda: net.implement(p, inputs),
            forward,
            [error(net.implement(p, inputs), y)],
        ),
        ("forward and back", put, gradients, map(error, put(), gradients())),
    ]
    for task, ours, theirs, errors in tasks:
        a, b = seconds(ours), seconds(theirs)
        print(
            f"| {name} | {importing:.1f} s | {task} | {a * 1e3:.0f} ms | {b * 1e3:.0f} ms "
            f"| {a / b:.1f} | {max(errors):.0e} |"
        )


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    from_torch(*models.mlp())  # loads PyTorch's tracer
    print("| Network, float32 | Import | Task | catlearn | PyTorch | Ratio | Relative difference |")
    print("|---|---|---|---|---|---|---|")
    for name, build in CASES.items():
        compare(name, *build())
