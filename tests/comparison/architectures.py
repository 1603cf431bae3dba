"""Five small architectures, each with places at which one thing can be changed.

A *mutation* changes what a network computes, in a known submodule. A *rewrite* does not.
"""

import copy
import math
import random

import torch
from torch import nn
from torch.nn import functional


class Written(nn.Module):
    """An activation or a norm that is written out by hand."""

    def __init__(self, function, layer=None):
        super().__init__()
        self.function = function
        if layer is not None:
            self.gain, self.shift = layer.weight, getattr(layer, "bias", None)
            self.eps = layer.eps

    def forward(self, x):
        return self.function(self, x)


def layer_norm_by_hand(layer, x):
    centred = x - x.mean(-1, keepdim=True)
    spread = torch.sqrt((centred * centred).mean(-1, keepdim=True) + layer.eps)
    return centred / spread * layer.gain + layer.shift


def rms_norm_by_hand(layer, x):
    return layer.gain * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + layer.eps)


BY_HAND = {
    nn.ReLU: lambda _, x: torch.where(x > 0, x, 0.0),
    nn.GELU: lambda _, x: 0.5 * x * (1 + torch.erf(x / math.sqrt(2))),
    nn.SiLU: lambda _, x: x * torch.sigmoid(x),
    nn.Tanh: lambda _, x: 2 * torch.sigmoid(2 * x) - 1,
    nn.LayerNorm: layer_norm_by_hand,
    nn.RMSNorm: rms_norm_by_hand,
}


class Transposed(nn.Module):
    """A linear layer that stores its matrix the other way round, under other names."""

    def __init__(self, linear):
        super().__init__()
        self.kernel, self.offset = nn.Parameter(linear.weight.detach().T.clone()), linear.bias

    def forward(self, x):
        return x @ self.kernel if self.offset is None else x @ self.kernel + self.offset


class Attention(nn.Module):
    def __init__(self, width, causal, bias):
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(width, width, bias) for _ in range(4))
        self.heads, self.scale = 2, (width // 2) ** -0.5
        self.diagonal = 0 if causal else None
        self.qkv, self.is_sdpa = None, False

    def fuse(self):
        parts = self.q, self.k, self.v
        self.qkv = nn.Linear(self.q.in_features, 3 * self.q.in_features, self.q.bias is not None)
        self.qkv.load_state_dict(
            {name: torch.cat([p.state_dict()[name] for p in parts]) for name in self.q.state_dict()}
        )
        del self.q, self.k, self.v

    def forward(self, x):
        rows, length, width = x.shape
        parts = self.qkv(x).chunk(3, -1) if self.qkv else (self.q(x), self.k(x), self.v(x))
        q, k, v = (part.reshape(rows, length, self.heads, -1).transpose(1, 2) for part in parts)
        mask = None
        if self.diagonal is not None:
            mask = torch.ones(length, length, dtype=torch.bool).tril(self.diagonal)
        if self.is_sdpa:
            mixed = functional.scaled_dot_product_attention(q, k, v, mask, scale=self.scale)
        else:
            scores = q @ k.transpose(-1, -2) * self.scale
            mixed = (scores if mask is None else scores.masked_fill(~mask, -math.inf)).softmax(
                -1
            ) @ v
        return self.out(mixed.transpose(1, 2).reshape(rows, length, width))


class FeedForward(nn.Module):
    def __init__(self, width, activation, gated=False):
        super().__init__()
        self.up, self.act = nn.Linear(width, 2 * width, not gated), activation()
        self.gate = nn.Linear(width, 2 * width, False) if gated else None
        self.down = nn.Linear(2 * width, width, not gated)

    def forward(self, x):
        hidden = self.act(self.up(x))
        return self.down(hidden * self.gate(x) if self.gate else hidden)


class Layer(nn.Module):
    """Two residual branches, each with a norm before or after it."""

    def __init__(self, mixer, feed_forward, norm, norm_first=True):
        super().__init__()
        self.norm1, self.mixer, self.norm2, self.ff = norm(), mixer, norm(), feed_forward
        self.norm_first, self.scale = norm_first, 1.0

    def forward(self, x):
        for norm, branch in ((self.norm1, self.mixer), (self.norm2, self.ff)):
            change = branch(norm(x) if self.norm_first else x)
            x = x + (change if self.scale == 1 else self.scale * change)
            x = x if self.norm_first else norm(x)
        return x


class AcrossTokens(nn.Module):
    def __init__(self, tokens):
        super().__init__()
        self.ff = FeedForward(tokens, nn.GELU)

    def forward(self, x):
        return self.ff(x.transpose(1, 2)).transpose(1, 2)


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.act1, self.act2 = nn.ReLU(), nn.ReLU()
        self.norm_first, self.scale = True, 1.0

    def forward(self, x):
        h = self.conv1(x)
        h = self.act1(self.bn1(h)) if self.norm_first else self.bn1(self.act1(h))
        change = self.bn2(self.conv2(h))
        return self.act2(x + (change if self.scale == 1 else self.scale * change))


def _stack(first, layer, last, depth):
    return nn.Sequential(first, *(layer() for _ in range(depth)), *last)


def _layer_norm():
    return nn.LayerNorm(8)


def gpt(depth=2):
    def layer():
        return Layer(Attention(8, True, True), FeedForward(8, nn.GELU), _layer_norm)

    net = _stack(nn.Embedding(20, 8), layer, [_layer_norm(), nn.Linear(8, 20)], depth)
    return net, torch.randint(20, (2, 5))


def llama(depth=2):
    def layer():
        ff = FeedForward(8, nn.SiLU, gated=True)
        return Layer(Attention(8, True, False), ff, lambda: nn.RMSNorm(8, 1e-5))

    net = _stack(nn.Embedding(20, 8), layer, [nn.Linear(8, 20, False)], depth)
    return net, torch.randint(20, (2, 5))


def encoder(depth=2):
    def layer():
        return Layer(Attention(8, False, True), FeedForward(8, nn.ReLU), _layer_norm, False)

    return _stack(nn.Linear(3, 8), layer, [nn.Linear(8, 8), nn.Tanh()], depth), torch.randn(2, 5, 3)


def mixer(depth=2):
    def layer():
        return Layer(AcrossTokens(5), FeedForward(8, nn.GELU), _layer_norm)

    return _stack(nn.Linear(8, 8), layer, [nn.Linear(8, 4)], depth), torch.randn(2, 5, 8)


def resnet(depth=2):
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 4)]
    net = _stack(nn.Conv2d(3, 4, 3), lambda: Residual(4), head, depth)
    for part in net.modules():
        if isinstance(part, nn.BatchNorm2d):
            part.running_mean.normal_(0, 0.2)
            part.running_var.uniform_(0.5, 1.5)
    return net, torch.randn(2, 3, 6, 6)


ARCHITECTURES = gpt, llama, encoder, mixer, resnet
_NORMS = nn.LayerNorm, nn.RMSNorm, nn.BatchNorm2d
_ACTIVATIONS = nn.ReLU, nn.GELU, nn.SiLU, nn.Tanh


def _change_activation(net, path, part):
    nearest = {nn.ReLU: nn.ReLU6(), nn.GELU: nn.GELU("tanh"), nn.SiLU: nn.Mish()}
    net.set_submodule(path, nearest.get(type(part), nn.Hardtanh()))


def _is_square(part):
    return isinstance(part, nn.Linear | nn.Conv2d) and len(set(part.weight.shape[-2:])) == 1


def _transpose_weight(net, path, part):
    part.weight.data = part.weight.data.transpose(-1, -2).contiguous()


def _alter_weight(net, path, part):
    part.weight.data.view(-1)[3] += 0.05


def _setter(name, change):
    return lambda net, path, part: setattr(part, name, change(getattr(part, name)))


def _has(name):
    return lambda part: hasattr(part, name)


def _is(*kinds):
    return lambda part: isinstance(part, kinds)


# For each kind, which submodules it applies to, and how it changes one.
MUTATIONS = {
    "activation": (_is(*_ACTIVATIONS), _change_activation),
    "scale": (_has("scale"), _setter("scale", lambda scale: 1.02 * scale)),
    "epsilon": (_is(*_NORMS), _setter("eps", lambda eps: eps / 10)),
    "mask": (_is(Attention), _setter("diagonal", lambda old: 3 if old is None else 1)),
    "transposed weight": (_is_square, _transpose_weight),
    "altered weight": (_is(nn.Linear, nn.Conv2d), _alter_weight),
    "order of norms": (_has("norm_first"), _setter("norm_first", lambda old: not old)),
}


def _write_by_hand(net, path, part):
    layer = part if isinstance(part, _NORMS) else None
    net.set_submodule(path, Written(BY_HAND[type(part)], layer))


def _fold_batch_norm(net, path, part):
    part.conv2, part.bn2 = nn.utils.fuse_conv_bn_eval(part.conv2, part.bn2), nn.Identity()


def _permute_hidden_units(net, path, part):
    order = torch.arange(part.down.in_features).roll(1)
    for layer in filter(None, (part.up, part.gate)):
        for weight in layer.parameters():
            weight.data = weight.data[order]
    part.down.weight.data = part.down.weight.data[:, order]


REWRITES = {
    "activation by hand": (_is(*_ACTIVATIONS), _write_by_hand),
    "norm by hand": (_is(nn.LayerNorm, nn.RMSNorm), _write_by_hand),
    "fused attention": (_is(Attention), _setter("is_sdpa", lambda _: True)),
    "fused projections": (_is(Attention), lambda net, path, part: part.fuse()),
    "transposed storage": (_is(nn.Linear), lambda net, p, x: net.set_submodule(p, Transposed(x))),
    "folded batch norm": (_is(Residual), _fold_batch_norm),
    "permuted units": (_is(FeedForward), _permute_hidden_units),
}


def changed(architecture, kind, seed=0):
    """Return a network, a copy with one change, the path of that change, and an example.

    The result is None if the architecture has no place for a change of this kind.
    """
    torch.manual_seed(seed)
    net, example = architecture()
    other = copy.deepcopy(net.eval())
    applies, change = (MUTATIONS | REWRITES)[kind]
    places = [(path, part) for path, part in other.named_modules() if applies(part)]
    if not places:
        return None
    path, part = random.Random(seed).choice(places)
    change(other, path, part)
    return net, other.eval(), path, example


def survey(kinds, count):
    """Yield so many seeded cases, each with its name, going through architectures and kinds."""
    seed = 0
    while count:
        architecture, kind = ARCHITECTURES[seed % 5], list(kinds)[seed % len(kinds)]
        if case := changed(architecture, kind, seed):
            count -= 1
            yield f"{architecture.__name__}, {kind}, {seed}", *case
        seed += 1


def is_inside(found, path):
    return found == path or found.startswith(path + ".")
