"""Error functions and losses, for ``L(step, error)`` and ``train(net, ..., loss=)``.

An error function e(x, y) compares one coordinate x of the output with its target y, and is added
over the coordinates. Only its formula is stated here: its derivative, its inverse, and whether it
meets the hypothesis of Theorem III.2 are worked out. A `Loss` compares a whole output with its
label. `train` takes both kinds. `L` takes only the error functions that meet the hypothesis:
quadratic, product, quartic, cosh, logit_cross_entropy, cross_entropy and poisson.

>>> quartic.inverse(0, -32), cross_entropy.hypothesis.exceptions, log_cosh.hypothesis.onto
(2, (0, 1), False)
"""

import math

import sympy as sp

from catlearn.hypothesis.error_function import QUADRATIC, ErrorFunction
from catlearn.lenses.loss import DOT, SOFTMAX_CROSS_ENTROPY, XOR, Loss

__all__ = [
    "Loss",
    "absolute",
    "cosh",
    "cross_entropy",
    "dot",
    "hinge",
    "huber",
    "linex",
    "log_cosh",
    "logit_cross_entropy",
    "poisson",
    "product",
    "quadratic",
    "quartic",
    "softmax_cross_entropy",
    "xor",
]

_x, _y = sp.symbols("x y", real=True)
_d = _x - _y


_FOR_L = "It is an `ErrorFunction` that both ``L(step, error)`` and ``train(..., loss=)`` take."
_NOT_FOR_L = (
    "It is an `ErrorFunction` for ``train(net, ..., loss=)``. `L` refuses it, and its\n"
    "`hypothesis` says why."
)


def _error(
    name: str, expr: sp.Expr, summary: str, use: str, labels: tuple[float, float] | None = None
) -> ErrorFunction:
    """Make a built-in error function.

    `summary` and `use` are the paragraphs of its help. Training refuses labels outside `labels`.
    """
    error = ErrorFunction(expr, _x, _y, name=name)
    error._label_range = labels
    error.__doc__ = f"{summary}\n\n{use}"
    return error


quadratic = QUADRATIC
quadratic.__doc__ = f"Half the squared error, (x − y)² / 2. It is the default of `L`.\n\n{_FOR_L}"
product = _error(
    "product", _x * _y, "The product x·y, whose gradient is the target itself.", _FOR_L
)
quartic = _error("quartic", _d**4, "The fourth power of the difference, (x − y)⁴.", _FOR_L)
cosh = _error("cosh", sp.cosh(_d), "The hyperbolic cosine of the difference, cosh(x − y).", _FOR_L)
logit_cross_entropy = _error(
    "logit cross entropy",
    sp.log(1 + sp.exp(_x)) - _x * _y,
    "Binary cross entropy of a logit x and a target y from 0 to 1: log(1 + eˣ) − x·y.",
    _FOR_L,
    labels=(0, 1),
)
cross_entropy = _error(
    "cross entropy",
    -_y * sp.log(_x) - (1 - _y) * sp.log(1 - _x),
    "Binary cross entropy of probabilities x and y: −y·log x − (1 − y)·log(1 − x).",
    _FOR_L,
    labels=(0, 1),
)
poisson = _error(
    "Poisson",
    _x - _y * sp.log(_x),
    "The Poisson loss of a positive rate x and a count y: x − y·log x.",
    _FOR_L,
    labels=(0, math.inf),
)

log_cosh = _error(
    "log-cosh",
    sp.log(sp.cosh(_d)),
    "A smooth form of the absolute error: log cosh(x − y).",
    _NOT_FOR_L,
)
linex = _error(
    "linex",
    sp.exp(_d) - _d,
    "exp(x − y) − (x − y), which grows exponentially above the target and linearly below it.",
    _NOT_FOR_L,
)
absolute = _error("absolute", abs(_d), "The absolute error, abs(x − y).", _NOT_FOR_L)
huber = _error(
    "Huber",
    sp.Piecewise((_d**2 / 2, abs(_d) <= 1), (abs(_d) - sp.S.Half, True)),
    "The Huber loss: (x − y)² / 2 within 1 of the target, and abs(x − y) − 1/2 beyond.",
    _NOT_FOR_L,
)
hinge = _error(
    "hinge",
    sp.Max(0, 1 - _x * _y),
    "The hinge loss of a score x and a label y of 1 or −1: max(0, 1 − x·y).",
    _NOT_FOR_L,
)

softmax_cross_entropy = SOFTMAX_CROSS_ENTROPY
dot = DOT
xor = XOR
