"""Whatever a file holds, loading ends promptly, in little memory, and in a result or a refusal."""

import copy
import json
import pickle
import random
import tracemalloc
import zipfile

import numpy as np
import pytest

from catlearn import CatlearnError, HypothesisError, Para, R, load, save
from catlearn.files import container
from tests.files.samples import samples, scale

SAMPLES = samples()
ODD_VALUES = [None, True, -1, 0, 1, 2, 7, 10**7, 2**47, 10**400, 0.5, 1e999, "", "x", [], {}, [[]]]
REAL = ["real", []]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.json"


@pytest.fixture(autouse=True)
def _bounded_memory():
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 64 * 2**20


def document_of(path, *saved):
    save(path, *saved)
    return json.loads(path.read_text())


def refusal(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    with pytest.raises(CatlearnError) as caught:
        load(path)
    assert str(path) in str(caught.value) and len(str(caught.value)) < 600
    return str(caught.value)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", SAMPLES)
def test_edited_documents(name, path):
    rng, original, refused = random.Random(name), document_of(path, *SAMPLES[name]), 0
    for _ in range(40):
        document = copy.deepcopy(original)
        (holder, key), (other, other_key) = rng.sample(list(places(document)), 2)
        if rng.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice([other[other_key], rng.choice(ODD_VALUES)]))
        path.write_text(json.dumps(document))
        try:
            f, params = load(path)
        except CatlearnError:
            refused += 1
        else:
            save(path, f, params)
            assert load(path)[0] == f
    assert refused > 20


def test_a_damaged_archive_is_refused_or_reads_the_same(tmp_path):
    f, weights = Para.box("f", R(), R(), R(1001)), np.arange(1001, dtype=np.int8)
    save(path := tmp_path / "f.catlearn", f, [weights])
    rng, whole = random.Random(0), path.read_bytes()
    headers = [*range(60), *range(len(whole) - 140, len(whole))]
    for at in [*headers, *headers, *rng.sample(range(len(whole)), 100)]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ rng.randrange(1, 256)]) + whole[at + 1 :])
        try:
            g, (values,) = load(path)
        except CatlearnError:
            continue
        assert g == f and values.tolist() == weights.tolist()


@pytest.mark.parametrize("name", ["f.json", "f.catlearn"])
def test_truncated(name, tmp_path):
    save(path := tmp_path / name, *SAMPLES["arrays"])
    whole = path.read_bytes()
    assert "empty" in refusal(path, b"")
    for length in range(30, len(whole) - 1, 97):
        assert "cut short" in refusal(path, whole[:length])


def test_foreign(path):
    np.savez(path.with_suffix(".npz"), w=np.zeros(3))
    others = [pickle.dumps(scale), b"\x89PNG\r\n", b"a,b\n1,2\n", {"format": "other"}, [1], 3]
    for content in [*others, path.with_suffix(".npz").read_bytes()]:
        assert "not a file that catlearn.save wrote" in refusal(path, content)


def test_missing(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.json")
    assert "not a file" in refusal(tmp_path)


def test_newer(path):
    document = document_of(path, scale)
    assert "version 4" in refusal(path, {**document, "version": 4, "more": []})
    document["parts"][0]["kind"] = "os.system"
    assert "'os.system' is no kind of box" in refusal(path, document)


def test_oversized(path, monkeypatch):
    with path.open("wb") as file:
        file.truncate(container.MAX_TEXT_BYTES + 1)
    assert "JSON may take 134,217,728" in refusal(path)
    assert "nested" in refusal(path, b"[" * 200_000)
    monkeypatch.setattr(container, "MAX_VALUES", 1000)
    assert "at most 1,000 values" in refusal(path, [[]] * 1000)


def test_an_archive_that_would_unpack_to_far_more(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("catlearn.json", b" " * 10**7)
    assert "compressed" in refusal(path)


def test_a_changed_digit_in_base64(path):
    document = document_of(path, Para.box("f", R(), R(), R(2000)), [np.zeros(2000)])
    document["arrays"][0]["base64"] = "B" + document["arrays"][0]["base64"][1:]
    assert "checksum" in refusal(path, document)


def test_a_key_given_twice(path):
    save(path, scale)
    assert "twice" in refusal(path, path.read_bytes().replace(b"{", b'{"version": 1,', 1))


NINE = ["rational", "9", "1"]


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        ([NINE, ["pow", 0, 0], ["pow", 0, 1]], "digits"),
        ([NINE, ["rational", "99999999999", "1"], ["pow", 0, 1]], "digits"),
        ([NINE, *(["pow", k, 0] for k in range(30))], "digits"),
        ([["rational", "0x" + "f" * 100_000, "3"]], "digits"),
        ([["float", "1", 10**12, 53]], "digits"),
        ([NINE, *(["add", k, k] for k in range(100))], "terms"),
        ([NINE, *(["sin", k] for k in range(5000))], "deep"),
        ([NINE, *(["exp", k] for k in range(4)), ["max", 0, 4]], "too long"),
        ([["add", 0, 0]], "earlier expression"),
        ([["true"], ["exp", 0]], "wrong operands"),
        ([["rational", "1", "0"]], "denominator"),
        ([["__import__", "os"]], "no operation"),
        ([["symbol", "x", {"cls": True}]], "no assumption"),
    ],
)
def test_formulas(expressions, message, path):
    assert message in refusal(path, {**document_of(path, scale), "expressions": expressions})


def diagram(steps, outputs):
    return {
        "kind": "diagram",
        "parameters": [],
        "inputs": [REAL],
        "steps": steps,
        "outputs": outputs,
    }


def doubling(levels):
    parts = [diagram([], [0])]
    for k in range(0, 2 * levels, 2):
        parts += [{"kind": "block", "name": "b", "inside": k}]
        parts += [diagram([[k + 1, 0], [k + 1, 1]], [2])]
    return parts


UNKNOWN = {"name": "f", "sources": [REAL], "targets": [REAL], "parameters": 0, "tag": ""}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([{"kind": "copy", "wire": REAL, "count": 10**12}], "more work"),
        ([{"kind": "copy", "wire": REAL, "count": 10**5}] * 100, "more work"),
        ([{"kind": "broadcast", "wire": REAL, "shape": [10**9] * 3}], "entries"),
        ([{"kind": "broadcast", "wire": REAL, "shape": ["print(1)"]}], "whole number"),
        ([{"kind": "reshape", "wire": REAL, "shape": [2]}], "Cannot reshape"),
        (doubling(60), "5,000,000 boxes"),
        (
            [{"kind": "arbitrary", **UNKNOWN}]
            + [{"kind": "arbitrary reverse", "of": k} for k in range(45)],
            "more work",
        ),
        ([{"kind": "block", "name": "b", "inside": 0}], "earlier part"),
        ([diagram([], [0, 0])], "used twice"),
        ([diagram([], [])], "leads nowhere"),
        (
            [{"kind": "sum", "wire": ["real", [2]], "count": 1}, diagram([[0, 0]], [1])],
            "wrong wires",
        ),
        ([diagram([], [0]), {"kind": "reverse", "of": 0}, diagram([[1, 0]], [1])], "not a plain"),
    ],
)
def test_boxes_and_wires(parts, message, path):
    document = {**document_of(path, scale), "parts": parts, "morphism": len(parts) - 1}
    assert message in refusal(path, document)


def test_an_array_that_claims_a_huge_shape(path):
    document = document_of(path, scale, (-0.0,))
    document["arrays"][0]["shape"] = [10**6, 10**6]
    assert "8 bytes are not an array" in refusal(path, document)


def test_a_false_inverse_is_not_believed(path):
    document = document_of(path, *SAMPLES["learner"])
    error = next(part["error"] for part in document["parts"] if part["kind"] == "descent")
    error["inverse"] = document["expressions"].index(["argument", 1])
    path.write_text(json.dumps(document))
    with pytest.raises(HypothesisError):
        load(path)[0].request((1, 1, 1), 1, 1)
    error["arbitrary"] = True
    assert "arbitrary" in refusal(path, document)
