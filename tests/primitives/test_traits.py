"""Every trait that a primitive declares is true, and one that declares none still works."""

import pickle

import numpy as np
import pytest

from catlearn import Z2, CatlearnError, L, Para, R, load, nn, ops, prove, save, train
from catlearn.compile.program import evaluate_numerically
from catlearn.diagram.boxes import KINDS
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.primitives.base import OneOutput, Primitive
from tests.files.samples import samples
from tests.files.test_version_3 import SAMPLES as SINCE_VERSION_3
from tests.primitives.test_primitives import EVERY, prepared


def examples():
    morphisms = [prepared(name)[0] for name in EVERY] + [f for f, _ in samples().values()]
    morphisms += [Para.box("f", R(), R()), nn.rnn_cell(1, 1).scan(2), nn.noise(2), nn.batch_norm(2)]
    morphisms += [SINCE_VERSION_3[name] for name in ("range", "stated", "state", "row")]
    wirings = [each.wiring for f in morphisms for each in f._maps()]
    return {step.box for wiring in wirings for step in wiring.flat.steps}


BOXES = examples()
PRIMITIVES = [kind for kind, cls in KINDS.items() if issubclass(cls, Primitive)]


def value(box, args):
    return evaluate_numerically(
        Wiring.of_box(box, [Parameter("p")] * box.n_params), args, np.float64
    )


@pytest.mark.parametrize("kind", PRIMITIVES)
def test_fields_and_traits(kind):
    boxes, rng = [box for box in BOXES if box.kind == kind], np.random.default_rng(0)
    assert boxes, "add a case to test_primitives.py"
    for box in boxes:
        assert type(box)(**dict(zip(box.fields, box.arguments, strict=True))) == box
        if box.linearity == "none" or any(wire.kind != "real" for wire in box.targets):
            continue
        x, y = (
            [
                np.zeros(w.shape, int) if w.is_whole else rng.normal(size=w.shape)
                for w in box.sources
            ]
            for _ in range(2)
        )
        for ports in [box.operands] if box.linearity == "linear" else [[k] for k in box.operands]:
            other = [y[k] if k in ports else x[k] for k in range(len(x))]
            mixed = [x[k] + 3 * y[k] if k in ports else x[k] for k in range(len(x))]
            for a, b, c in zip(value(box, x), value(box, other), value(box, mixed), strict=True):
                np.testing.assert_allclose(c, a + 3 * b, atol=1e-12)
        given = {entry for array in x for entry in np.ravel(array)}
        for result in value(box, x):
            if box.movement != "none":
                assert set(np.ravel(result)) - given <= ({0} if box.movement == "pads" else set())
            if box.memory != "unknown" and result.ndim and result.size:
                assert np.shares_memory(result, x[0]) == (box.memory == "view")


class BareRoll(OneOutput):
    """No traits, no kind and no word on equality."""

    def __init__(self, wire, shift):
        self.wire, self.shift = wire, shift
        super().__init__("roll", (wire,), (wire,))

    def exact(self, x):
        return [np.roll(x, self.shift, -1)]

    def code(self, emit, x):
        return [f"np.roll({x}, {self.shift}, -1)"]

    def pull(self, change, result, x):
        return [bare_roll(change, -self.shift)]

    def batched(self, args, mapped):
        return [bare_roll(args[0], self.shift)]


def bare_roll(x, shift):
    return BareRoll(x.type, shift)(x)


@pytest.mark.parametrize("roll", [ops.roll, bare_roll])
def test_a_new_primitive_trains_and_proves(roll):
    def net(move):
        return nn.dense(2, 3) >> Para.from_callable(move, R(3)) >> nn.dense(3, 1)

    ours, by_index = net(lambda x: roll(x, 1)), net(lambda x: x[[2, 0, 1]])
    xs, ys = np.arange(8).reshape(4, 2) / 8, np.arange(4)
    for batch_size in (1, 2):
        runs = [train(L(0.1)(f), xs, ys, batch_size=batch_size) for f in (ours, by_index)]
        for found, expected in zip(*(run.params for run in runs), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert prove(ours, by_index) and pickle.loads(pickle.dumps(ours)) == ours
    one, two = (Para.from_callable(lambda x, k=k: roll(x, k), R(3)) for k in (1, 2))
    assert one != two and prove(one, two).status == "refuted"


def test_what_an_undeclared_trait_costs_is_said(tmp_path):
    f = Para.from_callable(lambda x: ops.roll(x, 1), Z2(3))
    save(tmp_path / "f.json", f)
    assert load(tmp_path / "f.json")[0] == f and f.implement((), [1, 0, 0]).tolist() == [0, 1, 0]
    with pytest.raises(CatlearnError, match="no meaning on Z2"):
        Para.from_callable(lambda x: bare_roll(x, 1), Z2(3))
    with pytest.raises(CatlearnError, match="no kind of box"):
        save(tmp_path / "g.json", Para.from_callable(lambda x: bare_roll(x, 1), R(3)))
