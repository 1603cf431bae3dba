"""Every release reads the files in version3/, so they are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

from catlearn import (
    CatlearnError,
    Free,
    Lens,
    Para,
    R,
    Run,
    Ty,
    Z,
    dims,
    load,
    losses,
    nn,
    ops,
    optim,
    train,
)
from catlearn.diagram.boxes import KINDS
from catlearn.diagram.objects import SCALAR
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.noise import if_training
from catlearn.primitives.ranges import declare_type
from catlearn.primitives.stated import NextState, OneRow

FOLDER = Path(__file__).with_name("version3")
n, X = dims("n"), Ty("X")


def counting(count, x):
    return NextState("next count", count.type, x.type)(count, count + 1, if_training(2 * x, x))


SAMPLES = {
    "range": Para.from_callable(lambda k: declare_type(k, "uint8"), Z(2)),
    "slice": Para.from_callable(lambda x: x[: n - 2 : -1], R(n)),
    "random": Para._from_wiring(
        Wiring.of_box(Arbitrary("poisson", (SCALAR,), (SCALAR,), role="opaque", random=True))
    ),
    "stated": Para.from_lens(
        Lens.from_callable("floor", get=ops.floor, put=lambda x, v: v, dom=R(2))
    ),
    "state": Para.from_callable(counting, R(2), params=Z()),
    "matrices": Para.from_callable(
        lambda A, b: (ops.kron(ops.inv(A), A), ops.solve(A, b), ops.det(A), *np.linalg.slogdet(A)),
        R(n, n) @ R(n),
    ),
    "row": Para.from_callable(lambda x: OneRow(x.type)(x), R(1, 2)),
    "structure": Free.box("k", X, X, args=[sp.I * sp.Symbol("a")], shape="circle", color="red")
    .dagger()
    .transpose()
    @ (Free.copy(X) >> Free.spider(X, 2, 3, "green") >> Free.sum(X, 3))
    @ Free.box("f", X, X, params=Ty("P")),
}


def run_of(tokens=(0, 1, 2, 3, 1, 0), **options):
    options |= {"loss": losses.quadratic, "optimizer": optim.adam(0.1), "batch_size": 2, "seed": 3}
    return train(nn.embedding(4, 2), list(tokens), np.arange(12).reshape(6, 2), **options)


@pytest.mark.parametrize("name", SAMPLES)
def test_it_means_what_it_meant(name):
    assert json.loads((FOLDER / f"{name}.json").read_bytes())["version"] == 3
    loaded = load(FOLDER / f"{name}.json")[0]
    assert loaded == SAMPLES[name]
    assert [step.box.is_random for step in loaded._wiring.steps] == [
        step.box.is_random for step in SAMPLES[name]._wiring.steps
    ]


def test_each_kind_of_box_is_in_a_stored_file_of_some_version():
    documents = (json.loads(path.read_bytes()) for path in FOLDER.parent.glob("version*/*.json"))
    stored = {part["kind"] for each in documents for part in each.get("parts", ())}
    assert stored == {*KINDS, "diagram"}


@pytest.mark.parametrize("name", ["run.json", "run.catlearn"])
def test_a_run_that_was_saved_inside_an_epoch_resumes(name):
    run = Run.load(FOLDER / name)
    assert (run.epochs, run.steps % 3 > 0) == (0, True)
    resumed, whole = run_of(resume=run, epochs=2), run_of(epochs=2)
    assert resumed.steps == 6 and resumed.losses == pytest.approx(whole.losses, rel=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        {"params": 99},
        {"params": 0},
        {"steps": 0},
        {"param_names": {"tuple": []}},
        {"kept_names": {"tuple": list("abcdefgh")}},
        {"validation": {"list": [{"tuple": [10**12, 1]}]}},
        {"unfinished": {"tuple": [6, 2, 3, 0]}},
        {"unfinished": 7},
    ],
)
def test_a_run_whose_fields_disagree_is_refused(change, tmp_path):
    document = json.loads((FOLDER / "run.json").read_bytes())
    document["run"] |= change
    (tmp_path / "run.json").write_text(json.dumps(document))
    with pytest.raises(CatlearnError, match="Cannot load"):
        Run.load(tmp_path / "run.json")
