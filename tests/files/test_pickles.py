"""Every release loads the pickles in pickles/, so they are never written again."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.files import pickled
from tests.files.samples import samples
from tests.files.test_version_1 import results

FOLDER = Path(__file__).with_name("pickles")


def released(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", samples())
def test_a_morphism_means_what_it_meant(name):
    f, (sample, _) = released("morphisms")[name], samples()[name]
    assert (type(f), f.dom, f.cod) == (type(sample), sample.dom, sample.cod)
    assert (f.params, f.param_names) == (sample.params, sample.param_names)
    for found, expected in zip(results(f), results(sample), strict=True):
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)
    assert pickle.loads(pickle.dumps(f)) == f and "<svg" in f.to_svg()


@pytest.mark.parametrize("file", ["values", "protocol 2"])
def test_values_are_equal_to_new_ones(file):
    assert released(file) == pickled.values()


def test_results_read_as_they_did():
    for name, (result, text) in released("results").items():
        assert text.splitlines()[0] in repr(result), name
    refuted, _ = released("results")["refuted"]
    point, (left, right) = refuted.counterexample, refuted.sides
    assert left.implement(point.params, point.inputs) == point.lhs != point.rhs
    assert right.implement(point.rhs_params, point.inputs) == point.rhs


@pytest.mark.parametrize("name", pickled.TRAININGS)
def test_a_run_resumes(name):
    training = pickled.TRAININGS[name]
    old, new = training(resume=released("results")[name][0]), training(resume=training())
    assert old.steps == new.steps and len(old.losses) == len(new.losses) > 1
    for found, expected in zip([*old.params, *old.losses], [*new.params, *new.losses], strict=True):
        assert np.allclose(np.array(found, float), np.array(expected, float), rtol=1e-12)
