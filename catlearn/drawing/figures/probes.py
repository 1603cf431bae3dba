"""Finding out what a few boxes compute, by running them on a few numbers.

An activation or a norm can be written in many ways, and all of them give the same numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp

from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.diagram.dims import Dim
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.figures.operations import keeps_entries, wire_before
from catlearn.drawing.figures.parts import Leaf, Tree
from catlearn.errors import CatlearnError
from catlearn.primitives.formula import Formula
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.reductions import ReduceSum
from catlearn.primitives.scalar.catalogue import numeric_erf, numeric_sigmoid

_ANY_LENGTH = 8  # which stands for each dim
# Each row stands for the entries that a norm takes together. Their means and spreads differ.
POINTS = np.array(
    [
        [-7.3, -4.1, -2.6, -1.7, -0.9, -0.2, 0.4, 5.5],
        [-3.4, -1.2, 0.1, 0.8, 1.3, 2.2, 3.7, 6.6],
        [-300.0, -45.0, -12.0, 2.9, 9.0, 19.0, 60.0, 500.0],
    ]
)


def _softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


def _hard_sigmoid(x: Array) -> Array:
    return np.clip(x / 6 + 0.5, 0, 1)


def _elu(x: Array, alpha: float = 1) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


_ACTIVATIONS: list[tuple[str, Callable[[Array], Array]]] = [
    ("ReLU", lambda x: np.maximum(x, 0)),
    ("ReLU6", lambda x: np.clip(x, 0, 6)),
    ("Squared ReLU", lambda x: np.maximum(x, 0) ** 2),
    ("GELU", lambda x: x * (1 + numeric_erf(x / math.sqrt(2))) / 2),
    ("GELU", lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2),
    ("QuickGELU", lambda x: x * (1 + np.tanh(0.851 * x)) / 2),
    ("SiLU", lambda x: x * numeric_sigmoid(x)),
    ("Mish", lambda x: x * np.tanh(_softplus(x))),
    ("Tanh", np.tanh),
    ("Sigmoid", numeric_sigmoid),
    ("LogSigmoid", lambda x: -_softplus(-x)),
    ("Softplus", _softplus),
    ("Softsign", lambda x: x / (1 + abs(x))),
    ("ELU", _elu),
    ("SELU", lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772)),
    ("Hardswish", lambda x: x * _hard_sigmoid(x)),
    ("Hardsigmoid", _hard_sigmoid),
    ("Hardtanh", lambda x: np.clip(x, -1, 1)),
]
_ACTIVATION_VALUES = [(name, function(POINTS)) for name, function in _ACTIVATIONS]


def apply_formula(box: Formula, args: Sequence[Array]) -> list[Array] | None:
    """Return the values of `box` on arrays of one shape, or None if it has none there."""
    wiring = _on_vectors(box.exprs, len(args), args[0].size)
    try:
        with np.errstate(all="ignore"):
            results = evaluate(wiring, [np.asarray(x, float).ravel() for x in args])
    except CatlearnError:
        return None
    return [np.reshape(result, args[0].shape) for result in results]


@lru_cache(maxsize=2048)
def _on_vectors(exprs: tuple[sp.Expr, ...], count: int, length: int) -> Wiring:
    exprs = tuple(map(_without_dims, exprs))
    return Wiring.of_box(Formula("probe", exprs, (Wire("real", (length,)),) * count))


def probe(tree: Tree, leaves: Sequence[Leaf], *, weight: float = 1) -> Array | None:
    """Return what the last of `leaves` gives if `POINTS` enter them, or None if that is unknown.

    Reshapes change nothing here, a sum is along each row, and every stored array is `weight`.
    """
    values: dict[int, Array] = {}

    def value_of(wire: int) -> Array:
        if wire in tree.fixed:
            return np.full(POINTS.shape, _number_on(tree, wire, weight))
        return values.get(wire, POINTS)

    results = None
    for leaf in leaves:
        if tree.varying(leaf.targets):
            results = _apply(leaf, list(map(value_of, leaf.sources)))
            if results is None:
                return None
            values.update(zip(leaf.targets, results, strict=True))
    return results[0] if results and (abs(results[0]) < 1e100).all() else None


def _number_on(tree: Tree, wire: int, weight: float) -> float:
    """Return the value of a fixed wire if that is one known number, and otherwise `weight`."""
    leaf = tree.producers.get(wire_before(tree, wire))
    if leaf and type(leaf.box) is Constant and leaf.box.value.size == 1 and not tree.fixed[wire]:
        number = sp.sympify(leaf.box.value.item(), strict=True)
        return float(number) if number.is_number and number.is_extended_real else math.nan
    return weight


def _apply(leaf: Leaf, args: list[Array]) -> list[Array] | None:
    box = leaf.box
    if keeps_entries(box):
        return args[:1]
    if type(box) is Formula and args:
        return apply_formula(box, args)
    if type(box) is Sum:
        return [np.sum(args, 0)]
    if type(box) is ReduceSum:
        count = reduced_count(box)
        return [np.broadcast_to(count * args[0].mean(1, keepdims=True), POINTS.shape)]
    return None


def reduced_count(box: ReduceSum) -> float:
    """Return how many entries each sum has."""
    return float(_without_dims(sp.Mul(*(box.wire.shape[axis] for axis in box.axes))))


def _without_dims(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace(dict.fromkeys(expr.atoms(Dim), sp.Integer(_ANY_LENGTH)))


def name_activation(values: Array) -> str | None:
    """Return the usual name of the function that has these `values` at `POINTS`, if it has one."""
    for name, known in _ACTIVATION_VALUES:
        if _agree(values, known):
            return name
    slope, cap = values[0, 0] / POINTS[0, 0], values[2, -1]
    if 1e-4 < slope < 0.99 and _agree(values, np.maximum(POINTS, slope * POINTS)):
        return "LeakyReLU"
    if 1 < cap < 100 and _agree(values, round(cap, 2) * np.tanh(POINTS / round(cap, 2))):
        return f"Soft cap, {round(cap, 2):g}"
    return None


def _agree(first: Array, second: Array) -> bool:
    # A floor of some small ε, in place of 0, makes another function.
    allowed = np.where(second == 0, 1e-14, 1e-5 * (1 + abs(second)))
    return bool((abs(first - second) <= allowed).all())


def slope_between(given: Array, values: Array) -> float | None:
    """Return a if `values` are a · `given` + b, as nearly as a norm's ε allows. Else None."""
    given, values = given - given.mean(), values - values.mean()
    slope = float((given * values).sum() / (given**2).sum())
    return slope if abs(values - slope * given).max() < 1e-3 * abs(values).max() else None
