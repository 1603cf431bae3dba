"""GPT-2 written anew: other names, `Linear` layers, and separate projections for q, k and v."""

import math

import torch
from torch import nn
from torch.nn import functional


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x):
        rows, length, width = x.shape
        q, k, v = (
            layer(x).view(rows, length, self.heads, -1).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
        future = torch.ones(length, length, dtype=torch.bool).triu(1)
        mixed = scores.masked_fill(future, -math.inf).softmax(-1) @ v
        return self.out(mixed.transpose(1, 2).reshape(rows, length, width))


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.norm_a, self.attend = nn.LayerNorm(width), Attention(width, heads)
        self.norm_b, self.up = nn.LayerNorm(width), nn.Linear(width, 4 * width)
        self.act, self.down = nn.GELU("tanh"), nn.Linear(4 * width, width)

    def forward(self, x):
        x = x + self.attend(self.norm_a(x))
        return x + self.down(self.act(self.up(self.norm_b(x))))


class Port(nn.Module):
    """A model with the sizes and the weights of a ``GPT2LMHeadModel``."""

    def __init__(self, original):
        super().__init__()
        config, source = original.config, original.transformer
        self.tokens = nn.Parameter(source.wte.weight.detach().clone())
        self.places = nn.Parameter(source.wpe.weight.detach().clone())
        self.blocks = nn.ModuleList(Block(config.n_embd, config.n_head) for _ in source.h)
        self.final = nn.LayerNorm(config.n_embd)
        self.final.load_state_dict(source.ln_f.state_dict())
        for mine, theirs in zip(self.blocks, source.h, strict=True):
            mine.norm_a.load_state_dict(theirs.ln_1.state_dict())
            mine.norm_b.load_state_dict(theirs.ln_2.state_dict())
            fused, attend = theirs.attn.c_attn, mine.attend
            layers = attend.query, attend.key, attend.value
            copies = [*zip(layers, fused.weight.chunk(3, 1), fused.bias.chunk(3), strict=True)]
            for layer, old in (
                (attend.out, theirs.attn.c_proj),
                (mine.up, theirs.mlp.c_fc),
                (mine.down, theirs.mlp.c_proj),
            ):
                copies.append((layer, old.weight, old.bias))
            for layer, weight, bias in copies:
                layer.load_state_dict({"weight": weight.T, "bias": bias})

    def forward(self, ids):
        x = functional.embedding(ids, self.tokens) + self.places[: ids.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.final(x) @ self.tokens.T
