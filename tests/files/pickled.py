"""What users may have pickled besides the morphisms of `samples`."""

import numpy as np
import sympy as sp

from catlearn import ErrorFunction, L, Para, R, Ty, Z, lenses, losses, nn, ops, optim, prove, train
from tests.files.samples import scale, x, y
from tests.model.models import XS, YS, AdamLine

ROWS = np.arange(12).reshape(6, 2) / 10
LABELS = np.arange(6).reshape(6, 1) % 2
NET = nn.dense(2, 3, "tanh") >> nn.dense(3, 1, "sigmoid")

# Each takes the keywords of `train`, so that it can go on from a run.
TRAININGS = {
    "run of a learner": lambda **more: train(L(0.1)(NET), ROWS, LABELS, epochs=3, **more),
    "run of adam": lambda **more: train(
        NET, ROWS, LABELS, loss=losses.cross_entropy, optimizer=optim.adam(0.1), epochs=3, **more
    ),
    "exact run": lambda **more: train(L(0.1)(scale), [1, 2], [3, 5], exact=True, **more),
}


def activations(z):
    return [f(z) for f in (ops.sigmoid, ops.softplus, ops.relu, ops.step, ops.log1p, ops.expm1)]


def values():
    """By name, things that compare equal when they mean the same."""
    named = Para.from_callable(activations, R(2))
    unknown = Para.from_sympy("g", sp.Function("g")(x, x), inputs=[x])
    return {
        "object": R(2, 3) @ Z() @ Ty("A") @ lenses.forward(R()),
        "functor": L(0.1, losses.cross_entropy),
        "error": ErrorFunction((x - y) ** 4, x, y, name="fourth power"),
        "arbitrary error": L(sp.Symbol("eps"), ErrorFunction.arbitrary())(scale),
        "network": NET,
        "activations": named,
        "derivatives": lenses.reverse_derivative(named @ unknown),
        "layerwise": L(0.1).layerwise(NET >> nn.residual(nn.dense(1, 1))),
        "optimiser": optim.adam(0.1).to_lens(R(2)),
        "neurons": nn.NNet([2, 3, 1]),
    }


def results():
    """By name, things that are only read."""
    runs = {name: training() for name, training in TRAININGS.items()}
    for run in runs.values():
        assert run.losses  # which the run then holds as a curve
    root = Para.from_callable(lambda z: ops.sqrt(z) ** 2, R())
    return {
        **runs,
        "run of a model": AdamLine.train(XS, YS, (0.0, 0.0), 3),
        "proved": prove(root, Para.id(R())),
        "refuted": prove(scale >> scale, scale >> scale >> nn.activation("square")),
        "hypothesis": losses.log_cosh.hypothesis,
        "formulas": L(0.1)(scale).formulas(),
    }
