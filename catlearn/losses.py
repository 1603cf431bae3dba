"""Error functions e(x, y) of an output x and a target y, and losses on whole vectors.

Nothing is stated here but each formula. Derivatives, inverses and the hypothesis are worked out.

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


def _error(name: str, expr: sp.Expr, labels: tuple[float, float] | None = None) -> ErrorFunction:
    error = ErrorFunction(expr, _x, _y, name=name)
    error._label_range = labels
    return error


# L accepts these.
quadratic = QUADRATIC
product = _error("product", _x * _y)
quartic = _error("quartic", _d**4)
cosh = _error("cosh", sp.cosh(_d))
logit_cross_entropy = _error("logit cross entropy", sp.log(1 + sp.exp(_x)) - _x * _y, (0, 1))
cross_entropy = _error("cross entropy", -_y * sp.log(_x) - (1 - _y) * sp.log(1 - _x), (0, 1))
poisson = _error("Poisson", _x - _y * sp.log(_x), (0, math.inf))

# L refuses these, and `train(net, ..., loss=)` takes them.
log_cosh = _error("log-cosh", sp.log(sp.cosh(_d)))
linex = _error("linex", sp.exp(_d) - _d)
absolute = _error("absolute", abs(_d))
huber = _error("Huber", sp.Piecewise((_d**2 / 2, abs(_d) <= 1), (abs(_d) - sp.S.Half, True)))
hinge = _error("hinge", sp.Max(0, 1 - _x * _y))
softmax_cross_entropy = SOFTMAX_CROSS_ENTROPY
dot = DOT
xor = XOR
