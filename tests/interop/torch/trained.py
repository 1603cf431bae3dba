"""Modules whose training is more than the derivative of their values, each with a batch for it."""

from tests.interop.torch.comparing import torch

nn, F = torch.nn, torch.nn.functional


class Quantiser(nn.Module):
    """A VQ-VAE's layer: a straight-through estimator, and a codebook of moving averages."""

    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Linear(4, 3), nn.Linear(3, 2)
        self.register_buffer("codes", torch.randn(5, 3))
        self.register_buffer("sums", self.codes.clone())
        self.register_buffer("counts", torch.ones(5))

    def forward(self, x):
        h = self.encode(x)
        nearest = ((h[:, None] - self.codes) ** 2).sum(-1).argmin(1)
        chosen = self.codes[nearest]
        if self.training:
            with torch.no_grad():
                hits = F.one_hot(nearest, 5).to(h.dtype)
                self.counts.mul_(0.9).add_(hits.sum(0), alpha=0.1)
                self.sums.data.mul_(0.9).add_(hits.T @ h, alpha=0.1)
                self.codes = self.sums / self.counts[:, None]
        return self.decode(h + (chosen - h).detach())


class FrozenBackbone(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Tanh())
        self.head = nn.Linear(6, 2)

    def forward(self, x):
        with torch.no_grad():
            features = self.backbone(x)
        return self.head(features)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in "12")
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)

    def forward(self, x):
        h = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)), inplace=True)))
        h += x
        return F.relu(h)


def resnet():
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 2)
    return nn.Sequential(nn.Conv2d(1, 3, 3), nn.BatchNorm2d(3), Block(3), Block(3), *head)


class StochasticDepth(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(2))
        self.head = nn.Linear(4, 2)

    def forward(self, x):
        for layer in self.layers:
            h = layer(x).tanh()
            if self.training:
                h = h / 0.7 * (0.7 + torch.rand(len(x), 1, dtype=x.dtype)).floor()
            x = x + h
        return self.head(x)


class PaddedEmbedding(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(5, 32, padding_idx=1), nn.Linear(32, 2)

    def forward(self, tokens):
        return self.head(self.words(tokens).tanh().mean(1))


class ClippedSign(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.save_for_backward(x)
        ctx.scale = scale
        return x.sign() * scale

    @staticmethod
    def backward(ctx, change):
        (x,) = ctx.saved_tensors
        change = change.clone()
        change[x.abs() > 1] = 0
        return change * ctx.scale, None


binarise = ClippedSign.apply


class Binary(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 6), nn.Linear(6, 2)

    def forward(self, x):
        h = F.linear(x, binarise(self.first.weight, 0.5), self.first.bias)
        return self.second(binarise(h, 1.0))


class Hooked(nn.Module):
    """Its hooks are not linear, and not even odd."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = nn.Linear(4, 5), nn.Linear(5, 5), nn.Linear(5, 2)
        self.first.weight.register_hook(lambda g: g.clamp(-0.02, 0.05))
        self.second.register_full_backward_hook(lambda _, given, __: (given[0].tanh() + 0.01,))

    def forward(self, x):
        h = self.first(x).tanh()
        y = self.third(self.second(h) + h)
        if h.requires_grad:
            h.register_hook(lambda g: g.relu())
            h.register_hook(lambda g: g - 0.1)
        return y


def spectral():
    normed = nn.utils.parametrizations.spectral_norm
    return nn.Sequential(
        normed(nn.Linear(4, 5)), nn.Tanh(), nn.utils.spectral_norm(nn.Linear(5, 2))
    )


class Teacher(nn.Module):
    """A frozen copy follows the weights, and a counter turns it on."""

    def __init__(self):
        super().__init__()
        self.student, self.teacher = nn.Linear(4, 2), nn.Linear(4, 2).requires_grad_(False)
        self.unused = nn.Parameter(torch.ones(2))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x):
        if self.training:
            self.steps += 1
            for own, followed in zip(
                self.teacher.parameters(), self.student.parameters(), strict=True
            ):
                own.data = 0.9 * own.data + 0.1 * followed.data
        return self.student(x) + self.teacher(x) * self.steps.double().tanh()


class NormedRows(nn.Module):
    """One batch norm is used twice, so its statistics move twice in a step."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(4, 3, bias=False), nn.Linear(3, 2)
        self.norm = nn.BatchNorm1d(3)

    def forward(self, x):
        return self.last(self.norm(self.norm(self.first(x)).tanh()))


class Gated(nn.Module):
    """Two layers get no gradient: one is only compared, and one is for eval mode.

    Another gets the gradient 0, so that weight decay does move it.
    """

    def __init__(self):
        super().__init__()
        self.gate, self.usual, self.other, self.muted = (nn.Linear(4, 2) for _ in range(4))

    def forward(self, x):
        chosen = self.usual if self.training else self.other
        return chosen(x) * (self.gate(x) > 0) + 0 * self.muted(x)


def untracked():
    return nn.Sequential(nn.Linear(4, 2), nn.BatchNorm1d(2, track_running_stats=False))


def instance_norm():
    norm = nn.InstanceNorm2d(2, affine=True, track_running_stats=True)
    return nn.Sequential(nn.Conv2d(1, 2, 3), norm, nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def rows():
    return torch.randn(6, 4).double()


def images():
    return torch.randn(6, 1, 5, 5).double()


# Each with whether its buffers depend on the rows, so that it is imported with a whole batch.
MODULES = {
    "VQ layer": (Quantiser, rows, True),
    "frozen backbone": (FrozenBackbone, rows, False),
    "ResNet": (resnet, images, False),
    "stochastic depth": (StochasticDepth, rows, False),
    "padded embedding": (PaddedEmbedding, lambda: torch.randint(5, (6, 4)), False),
    "custom backward": (Binary, rows, False),
    "hooks": (Hooked, rows, False),
    "spectral norm": (spectral, rows, False),
    "moving teacher": (Teacher, rows, False),
    "batch norm of single values": (NormedRows, rows, False),
    "layers without a gradient": (Gated, rows, False),
    "untracked batch norm": (untracked, rows, False),
    "instance norm": (instance_norm, images, True),
}
