"""Optimisers and learning-rate schedules, for ``train(net, ..., optimizer=)``.

An optimiser is a lens on the parameter wires. Its put takes the weights p, its own state and a
change d, and returns the new weights and state. With ∇ the gradient of the loss, d is −lr·∇ for
`sgd`, `momentum` and `nesterov`, and −∇ for the adaptive rules. A prime, as in s′, marks a new
value. The defaults are those of ``torch.optim``.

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
    """Return plain gradient descent: p′ = p − lr·∇.

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        weight_decay: The multiple of the weights that is added to the gradient.

    Returns:
        An `Optimizer` without state, unless a schedule adds a count of updates.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.

    >>> from catlearn import losses, nn, train
    >>> run = train(nn.scale(), [1], [2], params=(0,), loss=losses.quadratic, optimizer=sgd(0.25))
    >>> float(run.params[0])
    0.5
    """
    return descent(lr, weight_decay)


def momentum(lr: Any = 0.001, gamma: Any = 0.9, *, weight_decay: Any = 0) -> Optimizer:
    """Return gradient descent with momentum: s′ = gamma·s − lr·∇, and p′ = p + s′.

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        gamma: The share of the velocity s that is kept at each step.
        weight_decay: The multiple of the weights that is added to the gradient.

    Returns:
        An `Optimizer` whose state is s, which starts at 0.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.
    """
    put = _velocity_put(read_hyperparameter(gamma, "gamma"))
    return Optimizer(
        "momentum", put, state={"s": 0}, rate=_read_rate(lr), weight_decay=weight_decay
    )


def nesterov(lr: Any = 0.001, gamma: Any = 0.9, *, weight_decay: Any = 0) -> Optimizer:
    """Return Nesterov's momentum, which takes the gradient at the look-ahead p + gamma·s.

    The update is that of `momentum`. A run's `params` are p. What PyTorch calls the parameter is
    the look-ahead, which `lenses.System.weights` gives.

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        gamma: The share of the velocity s that is kept at each step.
        weight_decay: The multiple of the weights that is added to the gradient.

    Returns:
        An `Optimizer` whose state is s, which starts at 0.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.
    """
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
    """Return Adagrad: G′ = G + ∇², and p′ = p − lr·∇ / (eps + √G′).

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        eps: A small number that keeps the divisor above zero.
        weight_decay: The multiple of the weights that is added to the gradient.

    Returns:
        An `Optimizer` whose state is G, which starts at 0.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.
    """
    rate, lr, eps = unit_rate(lr), base_rate(lr), read_hyperparameter(eps, "eps")

    def put(p: Any, G: Any, d: Any) -> Any:
        G = G + d**2
        return p + lr * d / (eps + ops.sqrt(G)), G

    return Optimizer("Adagrad", put, state={"G": 0}, rate=rate, weight_decay=weight_decay)


def rmsprop(
    lr: Any = 0.01, *, alpha: Any = 0.99, eps: Any = 1e-8, weight_decay: Any = 0
) -> Optimizer:
    """Return RMSprop: v′ = alpha·v + (1 − alpha)·∇², and p′ = p − lr·∇ / (eps + √v′).

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        alpha: The share of the running mean v that is kept at each step, at least 0 and below 1.
        eps: A small number that keeps the divisor above zero.
        weight_decay: The multiple of the weights that is added to the gradient.

    Returns:
        An `Optimizer` whose state is v, which starts at 0.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.
    """
    rate, lr, eps = unit_rate(lr), base_rate(lr), read_hyperparameter(eps, "eps")
    alpha = read_hyperparameter(alpha, "alpha", below_one=True)

    def put(p: Any, v: Any, d: Any) -> Any:
        v = alpha * v + (1 - alpha) * d**2
        return p + lr * d / (eps + ops.sqrt(v)), v

    return Optimizer("RMSprop", put, state={"v": 0}, rate=rate, weight_decay=weight_decay)


def adam(
    lr: Any = 0.001, *, betas: Any = (0.9, 0.999), eps: Any = 1e-8, weight_decay: Any = 0
) -> Optimizer:
    """Return Adam, which divides the running mean of the gradient by its root mean square.

    With d = −∇, it keeps running means m of d and v of d², and a count t of steps. They start at 0,
    so they are corrected to m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ). Then p′ = p + lr·m̂ / (eps +
    √v̂).

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        betas: The shares of m and of v that are kept at each step, each at least 0 and below 1.
        eps: A small number that keeps the divisor above zero.
        weight_decay: The multiple of the weights that is added to the gradient. Compare `adamw`.

    Returns:
        An `Optimizer` whose state is m, v and t.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.

    >>> from catlearn import R
    >>> adam(0.01).to_lens(R(3)).dom
    R(3) ** 3 @ R()
    """
    return _adam("Adam", lr, betas, eps, coupled=weight_decay)


def adamw(
    lr: Any = 0.001, *, betas: Any = (0.9, 0.999), eps: Any = 1e-8, weight_decay: Any = 0.01
) -> Optimizer:
    """Return AdamW: `adam` with a weight decay that shrinks p itself, and never enters m or v.

    Args:
        lr: The learning rate: a positive number, a symbol or a `Schedule`.
        betas: The shares of m and of v that are kept at each step, each at least 0 and below 1.
        eps: A small number that keeps the divisor above zero.
        weight_decay: Each step first multiplies the weights by ``1 - lr * weight_decay``.

    Returns:
        An `Optimizer` whose state is m, v and t.

    Raises:
        InputError: A setting is out of range, such as a learning rate of 0 or less.
    """
    return _adam(
        "AdamW", lr, betas, eps, decoupled=read_hyperparameter(weight_decay, "weight_decay")
    )


def flip() -> Optimizer:
    """Return gradient descent for Boolean circuits, whose wires are bits (`Z2`).

    The learning rate sends the loss itself back, and p + d flips the bits that the change d marks.
    Use it with `losses.xor`.

    Returns:
        An `Optimizer` without state.
    """
    return Optimizer("flip", lambda p, d: p + d, rate=lambda loss: loss)


def cosine(lr: Any, steps: int) -> Schedule:
    """Return the schedule that falls from `lr` to 0 along half a cosine wave, and then stays at 0.

    Args:
        lr: The first learning rate.
        steps: The number of updates after which the rate is 0. There is one update for each batch.

    Returns:
        A `Schedule`, which an optimiser takes as its `lr`.

    >>> [round(cosine(0.1, 4).at(t), 3) for t in range(6)]
    [0.1, 0.085, 0.05, 0.015, 0.0, 0.0]
    """
    steps = read_whole_number(steps, "The number of steps", 1)
    return Schedule(lr, lambda t: (1 + sp.cos(sp.pi * sp.Min(t, steps) / steps)) / 2, "cosine")


def step_decay(lr: Any, every: int, factor: Any = 0.1) -> Schedule:
    """Return the schedule that multiplies the learning rate by `factor` at regular intervals.

    Args:
        lr: The first learning rate.
        every: The number of updates between two multiplications. There is one update for each
            batch.
        factor: A positive number.

    Returns:
        A `Schedule`, which an optimiser takes as its `lr`.

    >>> [step_decay(1, 2, 0.5).at(t) for t in range(5)]
    [1.0, 1.0, 0.5, 0.5, 0.25]
    """
    every = read_whole_number(every, "every", 1)
    factor = read_hyperparameter(factor, "The factor", zero=False)
    # The half keeps a rounded quotient on the right side of each whole number.
    return Schedule(lr, lambda t: factor ** sp.floor((t + sp.S.Half) / every), "step decay")


def warmup(schedule: Any, steps: int) -> Schedule:
    """Return the schedule that rises in equal steps to the first rate of another, then follows it.

    Args:
        schedule: The `Schedule` that starts after the warm-up, or a constant learning rate.
        steps: The number of updates in the warm-up. The last of them has the full rate.

    Returns:
        A `Schedule`, which an optimiser takes as its `lr`.

    >>> [round(warmup(step_decay(0.3, 1), 3).at(t), 3) for t in range(5)]
    [0.1, 0.2, 0.3, 0.3, 0.03]
    """
    steps = read_whole_number(steps, "The number of steps", 1)
    later = schedule._factor if isinstance(schedule, Schedule) else sp.S.One

    def factor(t: sp.Expr) -> sp.Expr:
        return sp.Min((t + 1) / steps, 1) * later.xreplace({slot(0): sp.Max(t - steps, 0)})

    return Schedule(base_rate(schedule), factor, "warm-up")


def _read_rate(lr: Any) -> Any:
    """Return a schedule unchanged, or a checked constant rate. A function is refused."""
    return lr if isinstance(lr, Schedule) else base_rate(lr)


def _adam(
    name: str, lr: Any, betas: Any, eps: Any, *, coupled: Any = 0, decoupled: Any = 0
) -> Optimizer:
    """Build Adam. A `coupled` decay joins the gradient, and a `decoupled` one shrinks p itself."""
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
    """Return the put that momentum and Nesterov's rule share."""

    def put(p: Any, s: Any, d: Any) -> Any:
        s = gamma * s + d
        return p + s, s

    return put
