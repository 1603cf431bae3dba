"""What comes before the kernel: opaque and random boxes, the types of inputs, and dims."""

import itertools

import numpy as np
import pytest

from catlearn import CatlearnError, InputError, Para, R, Ty, dims, load, nn, ops, prove, save
from tests.support.statuses import final_status

traced = Para.from_callable
n = dims("n")
DOT = traced(lambda w, a: w @ a, R(3), params=R(3))


def imported(function, *example):
    torch = pytest.importorskip("torch")
    from catlearn.interop import from_torch

    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return function(*inputs)

    return from_torch(Module(), tuple(map(torch.tensor, example)))[0]


@pytest.mark.filterwarnings("ignore:catlearn lacks")
def test_an_opaque_operation_is_never_replaced_by_an_example():
    sides = lambda x: x.matrix_exp().sum(), lambda x: x.T.matrix_exp().sum()
    plain, turned = (imported(f, np.eye(2)) for f in sides)
    verdict = prove(plain, turned)
    assert final_status(verdict) == "unknown"
    assert "no values for" in str(verdict) and "using=" in str(verdict)
    assert prove(plain, imported(lambda x: x.T.T.matrix_exp().sum(), np.eye(2)))


def test_a_box_that_stands_for_any_function_is_still_refuted():
    f = Para.box("f", R(), R())
    assert prove(f >> f, f).status == "refuted"


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.filterwarnings("ignore:catlearn lacks")
def test_two_runs_of_a_random_opaque_operation_draw_apart(is_saved, tmp_path):
    torch = pytest.importorskip("torch")
    net = imported(torch.poisson, np.ones(2))
    if is_saved:
        save(tmp_path / "net.json", net)
        net = load(tmp_path / "net.json")[0]
    copy = Para.copy(R(2))
    assert final_status(prove(copy >> net @ net, net >> copy)) == "unknown"
    assert "ξ is the noise" in str(prove(net, net))


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_mask_is_zero_or_one(is_saved, tmp_path):
    sides = [
        imported(function, np.ones(2), [True, False])
        for function in (lambda x, m: x * m * m, lambda x, m: x.masked_fill(~m, 0))
    ]
    if is_saved:
        for k, side in enumerate(sides):
            save(tmp_path / f"{k}.json", side)
        sides = [load(tmp_path / f"{k}.json")[0] for k in range(2)]
    assert prove(*sides)
    other = imported(lambda x, m: x * m + x * m, np.ones(2), [True, False])
    found = prove(sides[0], other).counterexample
    assert set(found.inputs[1].tolist()) <= {0, 1}


def test_a_counterexample_lies_in_a_narrow_type():
    example = np.zeros(1, np.uint8)
    plain = imported(lambda k: k.double(), example)
    assert prove(plain, imported(lambda k: k.double().clamp(0, 255), example))
    found = prove(plain, imported(lambda k: k.double().clamp(0, 254), example)).counterexample
    assert found.inputs.tolist() == [255]


def test_noise_in_via_or_given_is_refused():
    dropout = nn.dropout(3, 0.5)
    with pytest.raises(InputError, match=r"via= .* random"):
        prove(DOT, DOT, via=dropout)
    with pytest.raises(InputError, match=r"given= .* random"):
        prove(DOT, DOT, given=lambda w, a: dropout(a) > 0)


def test_a_shuffle_in_a_loop_is_any_permutation():
    linear = traced(lambda W, a: W @ a, R(3), params=R(2, 3))
    shuffle = traced(ops.shuffle, R(3))
    for cell, status in ((shuffle, "refuted"), (shuffle >> shuffle >> shuffle, "unknown")):
        assert final_status(prove(linear, linear, via=cell.scan(2, state=Ty()))) == status


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.shape[0] == 2 else -x,
        lambda x: x if x.shape != (2,) else -x,
        lambda x: x if x.shape[0] in {1, 2} else -x,
        lambda x: x if x.shape[0] - 1 else -x,
        lambda x: x.squeeze(),
    ],
)
def test_a_test_of_a_dim_is_refused(function):
    with pytest.raises(CatlearnError, match=r"depends on the sizes|axis"):
        traced(function, R(n))


ENDS = [lambda n: None, lambda n: 1, lambda n: -2, lambda n: n - 1, lambda n: n - 2, lambda n: -n]


@pytest.mark.parametrize("step", [1, -1])
def test_a_slice_at_a_size_is_numpys_or_is_refused(step):
    compared = 0
    for start, stop in itertools.product(ENDS, repeat=2):

        def sliced(x, start=start, stop=stop):
            return x[start(x.shape[0]) : stop(x.shape[0]) : step]

        for size in range(1, 6):
            x = np.arange(1.0, size + 1)
            try:
                found = traced(sliced, R(n)).at(n=size).implement((), x)
            except CatlearnError:
                continue
            assert found.tolist() == sliced(x).tolist()
            compared += 1
    assert compared > 60


def test_a_slice_end_that_may_be_negative_is_a_condition():
    verdict = prove(traced(lambda x: x[: n - 2 : -1].sum(), R(n)), traced(lambda x: x[-1], R(n)))
    assert list(verdict.conditions) == ["n ≥ 2"]
