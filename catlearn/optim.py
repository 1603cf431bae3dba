"""Optimisers: lenses on the parameter wires, with the defaults of ``torch.optim``.

Each receives a change d, which is −lr·∇ for `sgd`, `momentum` and `nesterov`, and −∇ for the rest.
Any lr may be a schedule.

>>> from catlearn import R
>>> momentum(0.1, 0.9).to_lens(R()).put((1, 10), -2)
(8, 7)
"""

from __future__ import annotations

from typing import Any

import sympy as sp

from catlearn import ops
from catlearn.errors import KindError, read_whole_number, short_repr
from catlearn.lenses.optimiser import Optimizer, descent, frozen
from catlearn.lenses.schedules import Schedule, base_rate, read_hyperparameter, unit_rate
from catlearn.primitives.scalar.symbols import slot

__all__ = [
    "Optimizer",
    "Schedule",
    "adagrad",
    "adam",
    "adamw",
    "cosine",
    "flip",
    "frozen",
    "momentum",
    "nesterov",
    "rmsprop",
    "sgd",
    "step_decay",
    "warmup",
]


def sgd(lr: Any = 0.001, *, weight_decay: Any = 0) -> Optimizer:
    """Plain descent: p + d."""
    return descent(lr, weight_decay)


def momentum(lr: Any = 0.001, gamma: Any = 0.9, *, weight_decay: Any = 0) -> Optimizer:
    """s′ = γs + d, and p + s′."""
    put = _velocity_put(read_hyperparameter(gamma, "gamma"))
    return Optimizer(
        "momentum", put, state={"s": 0}, rate=_read_rate(lr), weight_decay=weight_decay
    )


def nesterov(lr: Any = 0.001, gamma: Any = 0.9, *, weight_decay: Any = 0) -> Optimizer:
    """As `momentum`, but the net sees the look-ahead p + γs, which is PyTorch's parameter."""
    gamma = read_hyperparameter(gamma, "gamma")
    return Optimizer(
        "Nesterov",
        _velocity_put(gamma),
        get=lambda p, s: p + gamma * s,
        state={"s": 0},
        rate=_read_rate(lr),
        weight_decay=weight_decay,
    )


def adagrad(lr: Any = 0.01, *, eps: Any = 1e-10, weight_decay: Any = 0) -> Optimizer:
    """G′ = G + d², and p + lr·d / (eps + √G′)."""
    rate, lr, eps = unit_rate(lr), base_rate(lr), read_hyperparameter(eps, "eps")

    def put(p: Any, G: Any, d: Any) -> Any:
        G = G + d**2
        return p + lr * d / (eps + ops.sqrt(G)), G

    return Optimizer("Adagrad", put, state={"G": 0}, rate=rate, weight_decay=weight_decay)


def rmsprop(
    lr: Any = 0.01, *, alpha: Any = 0.99, eps: Any = 1e-8, weight_decay: Any = 0
) -> Optimizer:
    """v′ = αv + (1 − α)d², and p + lr·d / (eps + √v′)."""
    rate, lr, eps = unit_rate(lr), base_rate(lr), read_hyperparameter(eps, "eps")
    alpha = read_hyperparameter(alpha, "alpha", below_one=True)

    def put(p: Any, v: Any, d: Any) -> Any:
        v = alpha * v + (1 - alpha) * d**2
        return p + lr * d / (eps + ops.sqrt(v)), v

    return Optimizer("RMSprop", put, state={"v": 0}, rate=rate, weight_decay=weight_decay)


def adam(
    lr: Any = 0.001, *, betas: Any = (0.9, 0.999), eps: Any = 1e-8, weight_decay: Any = 0
) -> Optimizer:
    """Running means m of d and v of d², corrected for their start at 0: p + lr·m̂ / (eps + √v̂)."""
    return _adam("Adam", lr, betas, eps, coupled=weight_decay)


def adamw(
    lr: Any = 0.001, *, betas: Any = (0.9, 0.999), eps: Any = 1e-8, weight_decay: Any = 0.01
) -> Optimizer:
    """As `adam`, but the decay shrinks p itself, by lr·weight_decay, and never enters m or v."""
    return _adam(
        "AdamW", lr, betas, eps, decoupled=read_hyperparameter(weight_decay, "weight_decay")
    )


def flip() -> Optimizer:
    """Descent over Z₂: the rate is the identity, and p + d flips the bits that d marks."""
    return Optimizer("flip", lambda p, d: p + d, rate=lambda loss: loss)


def cosine(lr: Any, steps: int) -> Schedule:
    """From lr to 0 in `steps` updates, along half a wave. It then stays at 0.

    >>> [round(cosine(0.1, 4).at(t), 3) for t in range(6)]
    [0.1, 0.085, 0.05, 0.015, 0.0, 0.0]
    """
    steps = read_whole_number(steps, "The number of steps", 1)
    return Schedule(lr, lambda t: (1 + sp.cos(sp.pi * sp.Min(t, steps) / steps)) / 2, "cosine")


def step_decay(lr: Any, every: int, factor: Any = 0.1) -> Schedule:
    """lr, multiplied by `factor` after `every` so many updates."""
    every = read_whole_number(every, "every", 1)
    factor = read_hyperparameter(factor, "The factor", zero=False)
    # The half keeps a rounded quotient on the right side of each whole number.
    return Schedule(lr, lambda t: factor ** sp.floor((t + sp.S.Half) / every), "step decay")


def warmup(schedule: Any, steps: int) -> Schedule:
    """Up to a schedule's first rate, or to a number, in `steps` equal steps. Then it starts.

    >>> [round(warmup(step_decay(0.3, 1), 3).at(t), 3) for t in range(5)]
    [0.1, 0.2, 0.3, 0.3, 0.03]
    """
    steps = read_whole_number(steps, "The number of steps", 1)
    later = schedule._factor if isinstance(schedule, Schedule) else sp.S.One

    def factor(t: sp.Expr) -> sp.Expr:
        return sp.Min((t + 1) / steps, 1) * later.xreplace({slot(0): sp.Max(t - steps, 0)})

    return Schedule(base_rate(schedule), factor, "warm-up")


def _read_rate(lr: Any) -> Any:
    return lr if isinstance(lr, Schedule) else base_rate(lr)


def _adam(
    name: str, lr: Any, betas: Any, eps: Any, *, coupled: Any = 0, decoupled: Any = 0
) -> Optimizer:
    if not isinstance(betas, tuple | list) or len(betas) != 2:
        raise KindError(f"betas is a pair such as (0.9, 0.999), not {short_repr(betas)}.")
    beta1, beta2 = (read_hyperparameter(beta, "Each of betas", below_one=True) for beta in betas)
    rate, lr, eps = unit_rate(lr), base_rate(lr), read_hyperparameter(eps, "eps")

    def put(p: Any, m: Any, v: Any, t: Any, d: Any) -> Any:
        t = t + 1
        m = beta1 * m + (1 - beta1) * d
        v = beta2 * v + (1 - beta2) * d**2
        if decoupled != 0:
            p = (1 - lr * decoupled) * p
        return p + lr / (1 - beta1**t) * m / (eps + ops.sqrt(v / (1 - beta2**t))), m, v, t

    state = {"m": 0, "v": 0}
    return Optimizer(name, put, state=state, counters={"t": 0}, rate=rate, weight_decay=coupled)


def _velocity_put(gamma: Any) -> Any:
    def put(p: Any, s: Any, d: Any) -> Any:
        s = gamma * s + d
        return p + s, s

    return put
