"""Training through the composed lenses, beside torch.optim."""

import time

import numpy as np
import torch

from catlearn import losses, nn, optim, train

ROWS, BATCH, EPOCHS = 1792, 32, 10
PEERS = {
    "sgd": (optim.sgd(0.001), torch.optim.SGD, {}),
    "momentum": (optim.momentum(0.001, 0.9), torch.optim.SGD, {"momentum": 0.9}),
    "rmsprop": (optim.rmsprop(0.001), torch.optim.RMSprop, {}),
    "adam": (optim.adam(0.001), torch.optim.Adam, {}),
}


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(name, xs, ys):
    optimizer, peer, options = PEERS[name]
    net = nn.dense(64, 32, "tanh") >> nn.dense(32, 10)
    choices = {"loss": losses.softmax_cross_entropy, "optimizer": optimizer, "progress": False}

    def ours():
        return train(net, xs, ys, epochs=EPOCHS, batch_size=BATCH, shuffle=False, **choices).params

    def theirs():
        W1, b1, W2, b2 = params = [torch.tensor(p, requires_grad=True) for p in net.init()]
        step, F = peer(params, lr=0.001, **options), torch.nn.functional
        batches = list(zip(*(torch.tensor(data).split(BATCH) for data in (xs, ys)), strict=True))
        for x, y in batches * EPOCHS:
            step.zero_grad()
            logits = F.linear(torch.tanh(F.linear(x, W1, b1)), W2, b2)
            F.cross_entropy(logits, y, reduction="sum").backward()
            step.step()
        return [p.detach().numpy() for p in params]

    for mine, expected in zip(ours(), theirs(), strict=True):
        np.testing.assert_allclose(mine, expected, atol=1e-8)
    again, peer_time = (min(timed(work) for _ in range(3)) for work in (ours, theirs))
    each = 1e6 / (EPOCHS * ROWS // BATCH)
    print(
        f"| {name} | {again * each:.0f} µs | {peer_time * each:.0f} µs | {peer_time / again:.1f} |"
    )


def main() -> None:
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    xs, ys = random.normal(size=(ROWS, 64)), random.integers(10, size=ROWS)
    print("| Optimiser | catlearn | PyTorch | Times as fast |")
    print("|---|---|---|---|")
    for name in PEERS:
        compare(name, xs, ys)
