"""Every release reads the files in version1/, so they are never written again."""

import json
from pathlib import Path

import numpy as np
import pytest

from catlearn import load
from catlearn.compile.evaluate import evaluate
from catlearn.diagram.terms import CATEGORIES
from tests.files.samples import samples
from tests.support.random_diagrams import coordinates

FILES = sorted(Path(__file__).with_name("version1").iterdir())
SAMPLES = samples()


def results(f):
    """Every map of `f` at one point: on arrays in floats, and on small wires exactly."""
    found = []
    for each in f._maps():
        wires = each.wiring.source_types
        point = [np.arange(1, wire.size + 1).reshape(wire.shape) for wire in wires]
        if all(wire.size <= 2 for wire in wires):
            point = [array.astype(object) for array in point]
        found += coordinates(evaluate(each.wiring, point))
    return found


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_means_what_it_meant(path):
    (f, params), (sample, given) = load(path), SAMPLES[path.stem]
    assert (type(f), f.dom, f.cod, f.params) == (
        type(sample),
        sample.dom,
        sample.cod,
        sample.params,
    )
    assert f.param_names == sample.param_names and coordinates(params) == coordinates(given)
    for found, expected in zip(results(f), results(sample), strict=True):
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_known_values():
    folder = FILES[0].parent
    tied, _ = load(folder / "tied.json")
    assert tied.implement((2, 3), 5) == 60
    assert "outer" in tied.to_svg(depth=0) and "inner" in tied.to_svg(depth=1)
    weights = load(folder / "arrays.catlearn")[1][0]
    assert weights.dtype == np.float32 and weights[0, 1].tobytes() == bytes.fromhex("2549123e")


def test_there_is_a_file_for_each_category_of_this_version():
    documents = [json.loads(path.read_bytes()) for path in FILES if path.suffix == ".json"]
    assert {each["category"] for each in documents} == set(CATEGORIES) - {"free"}
