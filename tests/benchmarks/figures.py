"""Llama at 7 billion parameters, from the meta device to a figure, beside torch.export."""

import resource

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from catlearn.interop import from_torch
from tests.benchmarks.training import seconds, table

TOKENS = torch.zeros(1, 16, dtype=torch.long, device="meta")


def llama(layers):
    with torch.device("meta"):
        return LlamaForCausalLM(LlamaConfig(num_hidden_layers=layers, use_cache=False)).eval()


def figure(model):
    return from_torch(model, TOKENS)[0].figure("3.3in", "9in")


def main():
    figure(llama(1))  # loads the code of both
    model = llama(32)
    theirs = seconds(lambda: torch.export.export(model, (TOKENS,), strict=False))
    ours = seconds(lambda: figure(model))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    row = [f"{ours:.1f} s", f"{theirs:.1f} s", f"{ours / theirs:.1f}", f"{peak:.2f} GiB"]
    table(["To a figure", "`torch.export` alone", "Ratio", "Peak memory"], [row])
