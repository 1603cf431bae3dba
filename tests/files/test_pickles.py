"""Every release loads the pickles in pickles/, so they are never written again."""

import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from catlearn import Para, R, load, ops, save
from tests.files import pickled, pickled_later
from tests.files.samples import samples, x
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


def test_what_the_second_release_pickled():
    old, verdicts = released("second release")
    assert (old["net"], old["rule"]) == (pickled_later.NET, pickled_later.UNIT.reverse())
    assert old["slice"].at(n=3).implement((), [1, 2, 3]).tolist() == [2, 3]
    assert len(old["derivation"].by(pickled_later.UNIT).by(old["rule"]).steps) == 3
    resumed, whole = pickled_later.run_of(resume=old["run"]), pickled_later.run_of(epochs=3)
    assert resumed.validation_losses == pytest.approx(whole.validation_losses, rel=1e-9)
    for name, verdict in verdicts.items():
        assert verdict.check() and "Proved" in str(verdict) and verdict.to_html(), name


def test_new_pickles_name_no_internal_module():
    named = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Reader(io.BytesIO(pickle.dumps([samples(), pickled.values(), pickled.results()]))).load()
    assert {module for module in named if module.startswith("catlearn")} == {"catlearn._pickles"}


def test_old_and_new_pickles_load_in_a_fresh_process(tmp_path):
    new = tmp_path / "new.pickle"
    new.write_bytes(pickle.dumps(pickled.results()))
    script = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb'))))"
    for path in [*FOLDER.iterdir(), new]:
        command = [sys.executable, "-c", script, path]
        ran = subprocess.run(command, capture_output=True, text=True, cwd=FOLDER.parents[2])
        assert ran.stdout == f"{len(pickle.loads(path.read_bytes()))}\n", ran.stderr


def test_names_become_tags_and_a_users_own_name_does_not(tmp_path):
    def tags(f):
        steps = (step for each in f._maps() for step in each.wiring.flat.steps)
        return [step.box.tag for step in steps if step.box.kind == "formula"]

    old, new = released("values")["derivatives"], pickled.values()["derivatives"]
    assert tags(old) == tags(new) and "derivative" in tags(old)
    lookalike = Para.from_callable(lambda a: ops.primitive("R[f]", abs(x), x)(a), R())
    for f, version in ((new, 1), (lookalike, 2)):
        save(tmp_path / "f.json", f)
        assert json.loads((tmp_path / "f.json").read_bytes())["version"] == version
        assert tags(load(tmp_path / "f.json")[0]) == tags(f)
    assert tags(lookalike) == [""]
