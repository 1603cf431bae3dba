"""Two published architectures in plain PyTorch, which the gallery draws."""

import torch
from torch import nn


class Transformer(nn.Module):
    """The base model of Vaswani et al., 2017."""

    def __init__(self, words=37_000, width=512):
        super().__init__()
        self.embedding, self.linear = nn.Embedding(words, width), nn.Linear(width, words)
        self.transformer = nn.Transformer(width, batch_first=True)
        self.transformer.encoder.norm = self.transformer.decoder.norm = None

    def embedded(self, tokens):
        length, width = tokens.shape[1], self.embedding.embedding_dim
        angles = torch.arange(length)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        return self.embedding(tokens) + positions.to(tokens.device)

    def forward(self, source, target):
        mask = nn.Transformer.generate_square_subsequent_mask(target.shape[1], target.device)
        both = self.embedded(source), self.embedded(target)
        return self.linear(self.transformer(*both, tgt_mask=mask, tgt_is_causal=True)).softmax(-1)


def convolutions(before, after):
    return nn.Sequential(
        nn.Conv2d(before, after, 3), nn.ReLU(), nn.Conv2d(after, after, 3), nn.ReLU()
    )


class UNet(nn.Module):
    """The net of Ronneberger, Fischer and Brox, 2015."""

    def __init__(self):
        super().__init__()
        widths = [64, 128, 256, 512, 1024]
        self.down = nn.ModuleList(map(convolutions, [1, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
        self.merge = nn.ModuleList(convolutions(2 * n, n) for n in widths[-2::-1])
        self.pool, self.head = nn.MaxPool2d(2), nn.Conv2d(64, 2, 1)

    def forward(self, image):
        x, kept = image, []
        for block in self.down[:-1]:
            kept.append(block(x))
            x = self.pool(kept[-1])
        x = self.down[-1](x)
        for up, merge, skip in zip(self.up, self.merge, kept[::-1], strict=True):
            x = up(x)
            cut = (skip.shape[-1] - x.shape[-1]) // 2
            x = merge(torch.cat([skip[..., cut:-cut, cut:-cut], x], 1))
        return self.head(x)
