"""Plain descent on a net with one tanh layer, written by hand for each contestant.

Each takes the starting parameters, the data and the row numbers of every step, and returns the
final parameters. Each adds up its loss, as a training run does.
"""

from functools import cache
from math import tanh

import numpy as np


def with_torch(params, xs, ys, order, step):
    import torch

    (hidden, inputs), outputs = params[0].shape, len(params[3])
    layers = torch.nn.Linear(inputs, hidden), torch.nn.Tanh(), torch.nn.Linear(hidden, outputs)
    net = torch.nn.Sequential(*layers).double()
    for own, given in zip(net.parameters(), params, strict=True):
        own.data.copy_(torch.from_numpy(given))
    # The squared error is twice the quadratic one, so half the step gives the same updates.
    optimiser, error = (
        torch.optim.SGD(net.parameters(), step / 2),
        torch.nn.MSELoss(reduction="sum"),
    )
    xs, ys, total = torch.from_numpy(xs), torch.from_numpy(ys), 0.0
    for rows in order[:, 0].tolist() if order.shape[1] == 1 else torch.from_numpy(order):
        optimiser.zero_grad()
        loss = error(net(xs[rows]), ys[rows])
        loss.backward()
        optimiser.step()
        total += loss.item()
    return [p.detach().numpy() for p in net.parameters()]


def with_floats(params, xs, ys, order, step):
    """For 2-4-1 only."""
    (w0, w1), (w2, w3), (w4, w5), (w6, w7) = params[0].tolist()
    (b0, b1, b2, b3), ((u0, u1, u2, u3),), (c,) = (p.tolist() for p in params[1:])
    total = 0.0
    columns = np.hstack([xs, ys])[order[:, 0]].T.tolist()
    for x0, x1, y in zip(*columns, strict=True):
        h0 = tanh(w0 * x0 + w1 * x1 + b0)
        h1 = tanh(w2 * x0 + w3 * x1 + b1)
        h2 = tanh(w4 * x0 + w5 * x1 + b2)
        h3 = tanh(w6 * x0 + w7 * x1 + b3)
        miss = u0 * h0 + u1 * h1 + u2 * h2 + u3 * h3 + c - y
        total += miss * miss
        d = step * miss
        d0, d1 = d * u0 * (1.0 - h0 * h0), d * u1 * (1.0 - h1 * h1)
        d2, d3 = d * u2 * (1.0 - h2 * h2), d * u3 * (1.0 - h3 * h3)
        w0, w1, b0 = w0 - d0 * x0, w1 - d0 * x1, b0 - d0
        w2, w3, b1 = w2 - d1 * x0, w3 - d1 * x1, b1 - d1
        w4, w5, b2 = w4 - d2 * x0, w5 - d2 * x1, b2 - d2
        w6, w7, b3 = w6 - d3 * x0, w7 - d3 * x1, b3 - d3
        u0, u1 = u0 - d * h0, u1 - d * h1
        u2, u3, c = u2 - d * h2, u3 - d * h3, c - d
    return [[w0, w1], [w2, w3], [w4, w5], [w6, w7]], [b0, b1, b2, b3], [[u0, u1, u2, u3]], [c]


def with_numpy(params, xs, ys, order, step):
    w, b, u, c = (p.copy() for p in params)
    change, total = np.empty_like(w), 0.0
    if order.shape[1] == 1:
        for row in order[:, 0].tolist():
            x = xs[row]
            h = np.tanh(w.dot(x) + b)
            miss = u.dot(h) + c - ys[row]
            total += miss.dot(miss)
            d = step * miss
            back = d.dot(u) * (1.0 - h * h)
            w -= back[:, None].dot(x[None], change)
            u -= d[:, None].dot(h[None])
            b -= back
            c -= d
        return w, b, u, c
    for rows in order:
        x = xs[rows]
        h = np.tanh(x @ w.T + b)
        miss = h @ u.T + c - ys[rows]
        total += np.vdot(miss, miss)
        d = step * miss
        back = (d @ u) * (1.0 - h * h)
        w -= np.matmul(back.T, x, out=change)
        u -= d.T @ h
        b -= back.sum(0)
        c -= d.sum(0)
    return w, b, u, c


def with_scan(params, xs, ys, order, step):
    from catlearn.compile.jax_code import enable_x64

    with enable_x64():
        rows = order[:, 0] if order.shape[1] == 1 else order
        final, losses = scan(step)(list(params), xs, ys, rows)
        np.asarray(losses).sum()
        return [np.asarray(p) for p in final]


@cache
def scan(step):
    import jax

    def error(params, x, y):
        w, b, u, c = params
        return ((jax.numpy.tanh(x @ w.T + b) @ u.T + c - y) ** 2).sum() / 2

    def steps(params, xs, ys, order):
        def one(params, rows):
            loss, slopes = jax.value_and_grad(error)(params, xs[rows], ys[rows])
            return [p - step * g for p, g in zip(params, slopes, strict=True)], loss

        # As ours is: two steps in a turn if the net is tiny.
        return jax.lax.scan(one, params, order, unroll=2 if params[0].size < 20 else 1)

    return jax.jit(steps)
