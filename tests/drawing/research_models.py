"""Modules as researchers write them, and a maker of random ones. Each comes with an example."""

import random

import torch
import torch.nn.functional as F
from torch import nn

D = 16


def weights(*shape):
    return nn.Parameter(torch.randn(shape) / 4)


def tokens(length=6):
    return torch.arange(length)[None]


class FunctionalGPT(nn.Module):
    """No submodules: each kind of weight is one stacked array, and the layers are a loop."""

    def __init__(self, depth=4):
        super().__init__()
        self.wte, self.qkv, self.out = (
            weights(50, D),
            weights(depth, D, 3 * D),
            weights(depth, D, D),
        )
        self.up, self.down = weights(depth, D, 4 * D), weights(depth, 4 * D, D)

    def forward(self, ids):
        def norm(t):
            return t * torch.rsqrt(t.pow(2).mean(-1, keepdim=True) + 1e-6)

        x = self.wte[ids]
        for i in range(len(self.qkv)):
            q, k, v = (norm(x) @ self.qkv[i]).view(1, 6, 3, 2, D // 2).permute(2, 0, 3, 1, 4)
            scores = (q @ k.mT / 3).masked_fill(torch.ones(6, 6).triu(1).bool(), -torch.inf)
            x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2) @ self.out[i]
            x = x + (norm(x) @ self.up[i]).relu().square() @ self.down[i]
        return norm(x) @ self.wte.T


class Attend(nn.Module):
    def __init__(self, window=None, length=6):
        super().__init__()
        self.qkv, self.out = nn.Linear(D, 3 * D), nn.Linear(D, D)
        mask = torch.ones(length, length).tril().triu(1 - window).bool() if window else None
        self.register_buffer("mask", mask)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, self.mask)
        return self.out(y.transpose(1, 2).flatten(2))


def mlp(activation=nn.GELU, width=D):
    return nn.Sequential(nn.Linear(width, 4 * width), activation(), nn.Linear(4 * width, width))


class Layer(nn.Module):
    def __init__(self, window=6, activation=nn.GELU):
        super().__init__()
        self.norm1, self.attend = nn.LayerNorm(D), Attend(window)
        self.norm2, self.mlp = nn.LayerNorm(D), mlp(activation)

    def forward(self, x):
        x = x + self.attend(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class Decoder(nn.Module):
    """A language model with a window for each layer."""

    def __init__(self, windows=(6, 6, 6, 6), activation=nn.GELU, tied=False):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, D), nn.Linear(D, 50, bias=False)
        self.layers = nn.Sequential(*(Layer(window, activation) for window in windows))
        if tied:
            self.head.weight = self.embed.weight

    def forward(self, ids):
        return {"logits": self.head(self.layers(self.embed(ids)))}


class ModulatedLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attend, self.mlp, self.knobs = Attend(), mlp(), nn.Linear(D, 6 * D)

    def forward(self, x, c):
        knobs = self.knobs(F.silu(c))[:, None].chunk(6, -1)
        for branch, (shift, scale, gate) in (self.attend, knobs[:3]), (self.mlp, knobs[3:]):
            x = x + gate * branch(F.layer_norm(x, [D]) * (1 + scale) + shift)
        return x


class DiffusionTransformer(nn.Module):
    """Conditioned on a time step and a class, by shifts, scales and gates."""

    def __init__(self):
        super().__init__()
        self.patch, self.time, self.label = nn.Conv2d(3, D, 4, 4), mlp(nn.SiLU), nn.Embedding(9, D)
        self.layers, self.head = nn.ModuleList(ModulatedLayer() for _ in range(3)), nn.Linear(D, 48)

    def forward(self, image, step, label):
        angles = step[:, None] * torch.exp(-torch.arange(D // 2.0))
        c = self.time(torch.cat([angles.sin(), angles.cos()], -1)) + self.label(label)
        x = self.patch(image).flatten(2).mT
        for layer in self.layers:
            x = layer(x, c)
        return self.head(x)


class GraphNet(nn.Module):
    """Index inputs: a list of edges, and the graph that each node belongs to."""

    def __init__(self):
        super().__init__()
        self.message = nn.ModuleList(nn.Linear(2 * D, D) for _ in range(3))
        self.read = nn.Linear(D, 1)

    def forward(self, h, edges, graph):
        for message in self.message:
            sent = message(torch.cat([h[edges[0]], h[edges[1]]], -1)).relu()
            h = h + torch.zeros_like(h).index_add(0, edges[1], sent)
        return self.read(torch.zeros(2, D).index_add(0, graph, h))


class EinopsMixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(48, D), nn.Linear(D, 10)
        self.across = nn.ModuleList(mlp(width=4) for _ in range(3))
        self.within = nn.ModuleList(mlp() for _ in range(3))

    def forward(self, image):
        from einops import rearrange, reduce

        x = self.embed(rearrange(image, "b c (h p) (w q) -> b (h w) (p q c)", p=4, q=4))
        for across, within in zip(self.across, self.within, strict=True):
            mixed = across(rearrange(F.layer_norm(x, [D]), "b n d -> b d n"))
            x = x + rearrange(mixed, "b d n -> b n d")
            x = x + within(F.layer_norm(x, [D]))
        return self.head(reduce(x, "b n d -> b d", "mean"))


class Resampler(nn.Module):
    """Learned queries, which read the same features in every layer."""

    def __init__(self):
        super().__init__()
        self.queries, self.project = weights(1, 3, D), nn.Linear(8, D)
        self.cross = nn.ModuleList(nn.MultiheadAttention(D, 2, batch_first=True) for _ in range(4))
        self.mlps = nn.ModuleList(mlp() for _ in range(4))

    def forward(self, features):
        x, memory = self.queries, self.project(features)
        for cross, forward in zip(self.cross, self.mlps, strict=True):
            x = x + cross(x, memory, memory, need_weights=False)[0]
            x = x + forward(x)
        return x


class Mixture(nn.Module):
    """Two of eight experts for each token, picked from stacked weights."""

    def __init__(self):
        super().__init__()
        self.router, self.up, self.down = nn.Linear(D, 8), weights(8, D, 32), weights(8, 32, D)

    def forward(self, x):
        gates, chosen = self.router(x).softmax(-1).topk(2)
        hidden = F.gelu(torch.einsum("btd,btkdh->btkh", x, self.up[chosen]))
        return (gates[..., None] * torch.einsum("btkh,btkhd->btkd", hidden, self.down[chosen])).sum(
            2
        )


class Looped(nn.Module):
    """One layer used four times, after a frozen embedding and before a mixture of experts."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(50, D).requires_grad_(False)
        self.layer, self.experts = Layer(window=3), Mixture()

    def forward(self, ids):
        x = self.embed(ids)
        for _ in range(4):
            x = self.layer(x)
        return x + self.experts(x)


def alternating():
    return Decoder(windows=(2, 6) * 3, tied=True)


IMAGE, EDGES = torch.ones(1, 3, 8, 8), torch.zeros(2, 7, dtype=torch.long)
MODELS = {
    "functional": (FunctionalGPT, (tokens(),)),
    "alternating": (alternating, (tokens(),)),
    "conditioned": (DiffusionTransformer, (IMAGE, torch.tensor([3]), torch.tensor([1]))),
    "graph": (GraphNet, (torch.ones(5, D), EDGES, torch.zeros(5, dtype=torch.long))),
    "einops": (EinopsMixer, (IMAGE,)),
    "resampler": (Resampler, (torch.ones(1, 5, 8),)),
    "mixture": (Mixture, (torch.ones(1, 5, D),)),
    "looped": (Looped, (tokens(),)),
}
_STEPS = [
    lambda x, y, f: f(x),
    lambda x, y, f: x + f(y).relu(),
    lambda x, y, f: x * f(y).sigmoid(),
    lambda x, y, f: F.layer_norm(x, [D]) * (1 + f(y)),
    lambda x, y, f: F.scaled_dot_product_attention(f(x), y, y),
    lambda x, y, f: torch.cat([x.chunk(2, -1)[0], f(y).chunk(2, -1)[1]], -1),
    lambda x, y, f: x.flip(1) - y.mean(1, keepdim=True),
    lambda x, y, f: x[:, y.sum(-1).argsort()[0]],
    lambda x, y, f: x.roll(1, 1),
]


class RandomNet(nn.Module):
    """A few loops of random steps on earlier values, with shared layers and several outputs."""

    def __init__(self, seed):
        super().__init__()
        rng = random.Random(seed)
        self.steps, count = [], 2
        for _ in range(rng.randint(1, 4)):
            reads = [0, 1, count - 1, -1, -2, -3]  # from the start, or back from the latest
            body = [(rng.choice(_STEPS), rng.choice(reads)) for _ in range(rng.randint(1, 4))]
            self.steps += body * rng.randint(1, 3)
            count = 2 + len(self.steps)
        self.layers = nn.ModuleList(nn.Linear(D, D) for _ in self.steps)
        self.layers[-1] = rng.choice(self.layers)
        self.kept = [-1, *rng.sample(range(count), rng.randint(0, 2))]

    def forward(self, first, second):
        values = [first, second]
        for (step, read), layer in zip(self.steps, self.layers, strict=True):
            values.append(step(values[-1], values[max(read, -len(values))], layer))
        return {f"out{k}": values[position] for k, position in enumerate(self.kept)}


RANDOM_EXAMPLE = torch.ones(1, 4, D), torch.ones(1, 4, D)
