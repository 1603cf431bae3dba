"""Every release loads the pickles in pickles/, so they are never written again."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from catlearn import ErrorFunction, Para, R, lenses, load, losses, ops, save
from tests.files import pickled, pickled_kinds, pickled_later, uses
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
        # Formulas are printed afresh, and everything else keeps its text.
        assert ("I = pa" if name == "formulas" else text.splitlines()[0]) in repr(result), name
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


KINDS = released("every kind")


def test_every_sample_was_recorded():
    recorded = {name for name in KINDS if not name.startswith("public ")}
    assert recorded == {*pickled_kinds.SAMPLES, *pickled_kinds.IMPORTS}


@pytest.mark.parametrize("name", pickled_kinds.SAMPLES)
def test_each_kind_of_thing_works_like_a_new_one(name, tmp_path, monkeypatch):
    if name == "discopy":
        pytest.importorskip("discopy")
    monkeypatch.chdir(tmp_path)
    old, new = pickle.loads(KINDS[name]), pickled_kinds.SAMPLES[name]()
    assert isinstance(new, type(old))
    getattr(uses, name.split()[0])(old, new)
    assert type(pickle.loads(pickle.dumps(old))) is type(old)


@pytest.mark.parametrize("name", pickled_kinds.TRAININGS)
def test_each_kind_of_run_resumes(name):
    training = pickled_kinds.TRAININGS[name]
    old, new = training(resume=pickle.loads(KINDS[name])), training(resume=training())
    uses.close([old.params, old.state, old.losses], [new.params, new.state, new.losses])


@pytest.mark.parametrize("name", pickled_kinds.IMPORTS)
def test_an_imported_net_works_without_its_framework(name, tmp_path):
    f, (_, known) = pickle.loads(KINDS[name]), pickled_kinds.IMPORTS[name]
    save(tmp_path / "f.json", f)
    assert load(tmp_path / "f.json")[0] == f and "<svg" in f.to_svg(depth=2)
    if known:
        params, inputs, outputs = known
        assert f.implement(params, inputs).tolist() == outputs


@pytest.mark.parametrize("path", [name.split()[1] for name in KINDS if name.startswith("public ")])
def test_a_public_name_is_found_again(path):
    old, new = pickle.loads(KINDS[f"public {path}"]), pickled_kinds.public(path)
    if isinstance(new, lenses.Bridge | losses.Loss | ErrorFunction):  # pickled by value
        assert type(old) is type(new)
        uses.constant(old, new)
    elif getattr(old, "__qualname__", "").startswith("Drawable."):  # morphisms have their own
        assert old.__name__ == new.__name__
    else:
        assert old == new


def test_a_pickled_drawing_method_still_draws_a_morphism():
    to_svg = pickle.loads(KINDS["public Para.to_svg"])
    assert to_svg(Para.copy(R()), types=True) == Para.copy(R()).to_svg(types=True)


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
    for f in (new, lookalike):
        save(tmp_path / "f.json", f)
        assert tags(load(tmp_path / "f.json")[0]) == tags(f)
    assert tags(lookalike) == [""]
