"""Many expressions imported as one net, each on wires of its own, and compared with PyTorch."""

import math
from functools import reduce
from operator import matmul
from unittest.mock import Mock, patch

import numpy as np
import pytest

from catlearn import Para, R, losses, optim, train
from catlearn.interop import from_torch
from catlearn.interop.torch.operations import RULES
from catlearn.interop.torch.tensors import tensors_in
from tests.interop.torch.comparing import Function, torch

F = torch.nn.functional
NAMES = {"torch": torch, "F": F, "aten": torch.ops.aten, "math": math}
NAMES["attend"] = F.scaled_dot_product_attention

# What inputs are drawn from. nan stands for a normal number.
FLOATS = {
    "ordinary": [math.nan],
    "zeros": [0],
    "ones": [1],
    "kinks": [0, 0, 1, -1, 0.5, -0.5, 1.5, 2.5, 2, 3, -3, 6, 20],
    "large": [math.nan, 17.5, -17.5, 90, -90, 800, -800, 1000],
    "infinite": [math.inf, -math.inf, 0, *[math.nan] * 12],
}
SMALL = [-7, -3, -2, -1, 1, 2, 3, 7]
INTEGERS = {
    "zeros": [0],
    "kinks": [0, *SMALL],
    "large": [*SMALL, 2**24 + 1, 2**31, -(2**53) - 1, 2**53, 2**53 + 1, 2**62 + 1],
    "infinite": [-(2**63), 2**63 - 1, -7, 2, 3],
}


def drawn(variable, kind, dtype, shape):
    random = np.random.default_rng([ord(variable), len(kind)])
    if variable in "ab":
        return random.random(shape) < 0.5
    if variable in "ij":
        return random.choice(np.array(INTEGERS.get(kind, SMALL), np.int64), shape)
    chosen = random.choice(FLOATS[kind], shape)
    return np.where(np.isnan(chosen), random.normal(size=shape), chosen).astype(dtype)


class Case:
    def __init__(self, text):
        self.text, self._code = text, compile(text, "<case>", "eval")
        self.variables = [name for name in "xyijab" if name in self._code.co_names]

    def __call__(self, tensors):
        return tensors_in(eval(self._code, NAMES | dict(zip(self.variables, tensors, strict=True))))

    def inputs(self, kind, dtype, shape):
        return [drawn(variable, kind, dtype, shape) for variable in self.variables]

    def in_pytorch(self, inputs):
        """The outputs, a change for each, and the gradients that those give."""
        given = [torch.tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]
        outputs, random = self(given), np.random.default_rng(0)
        changes = [torch.tensor(random.uniform(1, 2, tuple(y.shape))).to(y.dtype) for y in outputs]
        for y, change in zip(outputs, changes, strict=True):
            if y.requires_grad:
                y.backward(change, retain_graph=True)
        gradients = [x * 0 if x.grad is None else x.grad for x in given]
        return [
            [x.detach().numpy(force=True) for x in each] for each in (outputs, changes, gradients)
        ]


def with_numpy(net, inputs, changes):
    """A back end gives the outputs and the gradients."""
    return net.implement((), inputs), net.reverse().put(inputs, changes)


def with_jax(net, inputs, changes):
    """JAX differentiates the exported function itself."""
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        outputs, pull = jax.vjp(lambda *xs: net.to_jax().implement((), xs), *inputs)
        pairs = zip(outputs, changes, strict=True)
        none = jax.dtypes.float0
        given = (c if y.dtype.kind == "f" else np.zeros(y.shape, none) for y, c in pairs)
        pulled = pull(tuple(given))
    return outputs, [np.zeros(x.shape) if x.dtype == none else x for x in pulled]


def in_a_batch(net, inputs, changes):
    if any(np.isinf(x).any() for x in inputs):  # a table of data may not hold infinities
        return with_numpy(net, inputs, changes)
    rows = [np.stack([x, x]) for x in inputs]
    return [y[1] for y in net.predict((), tuple(rows))], net.reverse().put(inputs, changes)


class Imports:
    def __init__(self, texts, shape=(2, 4, 5)):
        self.cases, self._shape = list(map(Case, texts)), shape
        inputs = [case.inputs("ordinary", np.float64, shape) for case in self.cases]
        # With this float beside them, integers meet the precision under test.
        self.example = (torch.zeros(()).double(), *(list(map(torch.tensor, xs)) for xs in inputs))
        self.module = Function(
            lambda _, x, *given: [x, *(f(xs) for f, xs in zip(self.cases, given, strict=True))]
        )
        spies = {name: Mock(wraps=rule) for name, rule in RULES.items()}
        with patch.dict(RULES, spies):
            self.net, _ = from_torch(self.module, self.example)
        self.rules_used = {name for name, spy in spies.items() if spy.called}

    def differences(self, kind, dtype, back_end):
        """For each case that differs: its text, "values" or "gradients", and an example."""
        runs = [self._run(case, kind, dtype) for case in self.cases]
        inputs, changes = ((dtype(0), *(x for run in runs for x in run[k])) for k in (0, 2))
        values, gradients = (iter(each[1:]) for each in back_end(self.net, inputs, changes))
        tolerance = 1e-7 if dtype is np.float64 else 1e-4
        for case, (given, outputs, _, pulled) in zip(self.cases, runs, strict=True):
            for theirs in outputs:
                if example := mismatch(next(values), theirs, ~np.isnan(theirs), tolerance, given):
                    yield case.text, "values", example
            # Where the function has no finite value it has no derivative to agree on.
            is_finite = all(np.isfinite(y).all() for y in outputs)
            for x, theirs in zip(given, pulled, strict=True):
                counts = np.isfinite(theirs) & np.isfinite(x) & (x.dtype.kind == "f")
                if not is_finite:
                    counts &= np.isfinite(outputs[0]) if outputs[0].shape == x.shape else False
                if example := mismatch(next(gradients), theirs, counts, tolerance, given):
                    yield case.text, "gradients", example

    def trained(self, kind, backend, excluded):
        """As `differences`, for the gradients of a training step, where all are finite."""
        runs = [self._run(case, kind, np.float64) for case in self.cases]
        counts = [
            case.text not in excluded and all(np.isfinite(x).all() for x in (*run[1], *run[3]))
            for case, run in zip(self.cases, runs, strict=True)
        ]
        inputs = [np.float64(0), *(x for run in runs for x in run[0])]
        weights = [x for x in inputs if x.dtype.kind == "f"]
        changes = [c if ok else None for run, ok in zip(runs, counts, strict=True) for c in run[2]]

        def total(*wires):
            """The outputs times their changes, as a function of parameters and one idle input."""
            given = iter(wires)
            args = [
                next(given) if x.dtype.kind == "f" else wires[0].constant(x, whole=True)
                for x in inputs
            ]
            pairs = zip(self.net(*args)[1:], changes, strict=True)
            return sum((y * c).sum() for y, c in pairs if c is not None and c.dtype.kind == "f")

        params = reduce(matmul, (R(*w.shape) for w in weights))
        net = Para.from_callable(total, R(), params=params)
        target = net.implement(weights, 0.0) - 1  # so that the loss has slope 1
        options = {"loss": losses.quadratic, "optimizer": optim.sgd(1), "backend": backend}
        stepped = iter(train(net, [0.0], [target], params=weights, **options).params[1:])
        for case, (given, _, _, pulled), ok in zip(self.cases, runs, counts, strict=True):
            for x, theirs in zip(given, pulled, strict=True):
                if x.dtype.kind == "f" and (
                    example := mismatch(x - next(stepped), theirs, ok, 1e-5, given)
                ):
                    yield case.text, "gradients", example

    def _run(self, case, kind, dtype):
        inputs = case.inputs(kind, dtype, self._shape)
        try:
            return inputs, *case.in_pytorch(inputs)
        except RuntimeError:  # as for an integer division by zero
            inputs = case.inputs("ordinary", dtype, self._shape)
            return inputs, *case.in_pytorch(inputs)


def mismatch(ours, theirs, counts, tolerance, inputs):
    ours = np.asarray(ours)
    if ours.shape != theirs.shape:
        return f"shape {ours.shape}, not {theirs.shape}"
    if theirs.dtype.kind == "f":
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1) * tolerance / 100
        with np.errstate(all="ignore"):
            wrong = counts & ~np.isclose(ours, theirs, tolerance, tolerance + scale)
    else:
        wrong = counts & ((ours != theirs) | (ours.dtype.kind == "f"))
    if not wrong.any():
        return None
    at = tuple(np.argwhere(wrong)[0])
    beside = [x[at].item() for x in inputs if x.shape == theirs.shape]
    return f"{ours[at]}, not {theirs[at]}, beside {beside}"
