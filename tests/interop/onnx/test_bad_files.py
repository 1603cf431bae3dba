"""Damaged, foreign and oversized files, and weights kept outside the model's file."""

import contextlib
import os
import random
import tracemalloc

import numpy as np
import pytest

from catlearn import CatlearnError
from catlearn.interop import from_onnx
from tests.interop.onnx.models import imported, model, outline

onnx = pytest.importorskip("onnx")

WEIGHTS = np.arange(4, dtype=np.float32)


def sample():
    text = """g (float[n,1,4,4] x) => (float[] y) {
        c = Conv<pads = [1, 1, 1, 1], strides = [1, 1]>(x, w)
        p = AveragePool<kernel_shape = [2, 2]>(c)
        s = Shape(p)
        ones = ConstantOfShape(s)
        d = DFT(ones)
        f = Flatten<axis = 2>(p)
        y = Mul(d, f)
    }"""
    return model(text, w=np.ones((1, 1, 2, 2), np.float32)).SerializeToString()


@contextlib.contextmanager
def refused_in_little_memory(message):
    tracemalloc.start()
    try:
        with pytest.raises(CatlearnError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 100 * 2**20
    finally:
        tracemalloc.stop()


def test_damage_only_ever_raises_a_catlearn_error(tmp_path):
    path, whole, rng, refused = tmp_path / "model.onnx", sample(), random.Random(0), 0
    for _ in range(1500):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.choice([1, 1, 1, 0, 4])] = [
                rng.choice([0, 1, 9, rng.randrange(256)])
            ]
        path.write_bytes(data)
        try:
            from_onnx(path)
        except CatlearnError:
            refused += 1
    assert 750 < refused < 1500


def test_a_file_cut_in_its_graph_is_called_short(tmp_path):
    path, whole = tmp_path / "model.onnx", sample()
    for length in range(5, len(whole) - 20):
        path.write_bytes(whole[:length])
        with pytest.raises(CatlearnError, match="cut short"):
            from_onnx(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"PK\x03\x04rest", "from_torch"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"<!doctype html>", "HTML"),
        (b'{"format": "catlearn"}', "another kind"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "another kind"),
        (b"\x08\x01", "no graph"),
    ],
)
def test_a_foreign_file_is_refused_with_the_cause(content, cause, tmp_path):
    (tmp_path / "f.onnx").write_bytes(content)
    with pytest.raises(CatlearnError, match=f"f.onnx is not an ONNX model.*{cause}"):
        from_onnx(tmp_path / "f.onnx")


def test_what_is_not_a_file_is_refused(tmp_path):
    paths = [tmp_path / "absent.onnx", tmp_path, "a\0b", 3]
    if hasattr(os, "mkfifo"):
        paths.append(tmp_path / "pipe")
        os.mkfifo(paths[-1])
    for path in paths:
        with pytest.raises(CatlearnError, match=r"Cannot read|file name"):
            from_onnx(path)


@pytest.mark.parametrize(("opset", "advice"), [(6, "version_converter"), (999, "install -U onnx")])
def test_an_opset_out_of_range_is_refused(opset, advice, tmp_path):
    with pytest.raises(CatlearnError, match=advice):
        imported(tmp_path, model("g (float x) => (float y) { y = Neg(x) }", opset))


@pytest.mark.parametrize(("size", "cause"), [(2**31, "at most"), (2**30, "another kind")])
def test_a_huge_file_is_refused_unread(size, cause, tmp_path):
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(size)
    with refused_in_little_memory(cause):
        from_onnx(tmp_path / "huge.onnx")


def test_a_swarm_of_empty_parts_is_refused_unparsed(tmp_path, monkeypatch):
    monkeypatch.setattr("catlearn.interop.onnx.reader.MAX_FIELDS", 1000)
    (tmp_path / "swarm.onnx").write_bytes(b"\x42\x00" * 2000)
    with pytest.raises(CatlearnError, match="more than 1,000 fields"):
        from_onnx(tmp_path / "swarm.onnx")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Neg(z)", "nothing gives 'z'"),
        ("y = Neg(z) z = Neg(y)", "cycle"),
        ("y = Neg(x) y = Abs(x)", "two values"),
        ("y = Add(x)", "cannot take 1"),
        ("y = Add(x, big)", "cannot hold int64"),
        ("y = Concat(x, x)", "lacks the attribute axis"),
        ("y = Softmax<axis = 0.5>(x)", "wrong type"),
        ("y = Range(one, big, one)", "index tables"),
        ("y = ConstantOfShape(shape)", "entries"),
        ("y = MaxPool<kernel_shape = [1], pads = [0, 9000000000]>(x)", "index tables"),
    ],
)
def test_an_impossible_graph_is_refused(body, cause, tmp_path):
    arrays = {"one": np.int64(1), "big": np.int64(2**40), "shape": np.int64([2**30] * 2)}
    with refused_in_little_memory(cause):
        imported(tmp_path, model(f"g (float[1,1,2] x) => (float[] y) {{ {body} }}", **arrays))


def test_a_large_constant_is_not_worked_out(tmp_path):
    text = "g () => (float[] y) { z = ConstantOfShape(shape) y = Exp(z) }"
    net, _ = imported(tmp_path, model(text, shape=np.int64([2**17, 2**17])))
    assert net.cod.shape == (2**17, 2**17)


def test_an_empty_constant_of_many_rows_is_not_listed(tmp_path):
    text = "g () => (float[] y) { y = ConstantOfShape(shape) }"
    net, _ = imported(tmp_path, model(text, shape=np.int64([2**24, 0])))
    assert outline(net) == ["empty"]


def test_a_tensor_that_claims_more_than_it_holds_is_refused(tmp_path):
    proto = model("g () => (float[] y) { y = Neg(w) }", w=WEIGHTS)
    proto.graph.initializer[0].dims[0] = 2**34
    with refused_in_little_memory("'w' is damaged"):
        imported(tmp_path, proto)


@pytest.mark.parametrize(("last", "cause"), [("Neg", "100,000 nodes"), ("custom.F0", "themselves")])
def test_functions_that_multiply_are_refused_unexpanded(last, cause, tmp_path):
    header = '<domain: "custom", opset_import: ["" : 18, "custom" : 1]>'
    calls = [f"custom.F{k}" for k in range(1, 30)] + [last]
    functions = [
        f"{header} F{k} (a) => (c) {{ b = {call}(a) c = {call}(b) }}"
        for k, call in enumerate(calls)
    ]
    text = "\n".join(["g (float x) => (float y) { y = custom.F0(x) }", *functions])
    with refused_in_little_memory(cause):
        imported(tmp_path, model(text))


@pytest.fixture
def folder(tmp_path):
    """A model's folder. Weights lie in it, and also beside it."""
    inside = tmp_path / "model"
    (inside / "data").mkdir(parents=True)
    (inside / "data" / "w.bin").write_bytes(bytes(8) + WEIGHTS.tobytes())
    (tmp_path / "outside.bin").write_bytes(WEIGHTS.tobytes())
    return inside


def external(count=4, copies=1, **place):
    names = [f"w{k}" for k in range(copies)]
    proto = model(f"g () => (float[] y) {{ y = Sum({', '.join(names)}) }}")
    for name in names:
        tensor = proto.graph.initializer.add(name=name, data_type=1, dims=[count], data_location=1)
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    return proto


def test_external_weights_are_read_from_the_folder(folder):
    _, (weights,) = imported(folder, external(location="data/w.bin", offset=8, length=16))
    np.testing.assert_array_equal(weights, WEIGHTS)


def test_external_weights_written_by_the_package_are_read(folder):
    proto = model("g () => (float[] y) { y = Add(a, b) }", a=WEIGHTS, b=-WEIGHTS)
    onnx.save(proto, folder / "m.onnx", save_as_external_data=True, size_threshold=0)
    np.testing.assert_array_equal(from_onnx(folder / "m.onnx")[1], [WEIGHTS, -WEIGHTS])


@pytest.mark.parametrize(
    "location", ["../outside.bin", "..\\outside.bin", "{}", "link", "up/outside.bin"]
)
def test_external_weights_never_come_from_outside(location, folder):
    outside = folder.parent / "outside.bin"
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(folder.parent)
    with pytest.raises(CatlearnError, match="outside the model's folder"):
        imported(folder, external(location=location.format(outside)))


def test_a_download_cache_of_links_is_one_folder(folder):
    blob = folder.parent / "blob"
    blob.write_bytes(external(location="m.data").SerializeToString())
    (folder / "m.onnx").symlink_to(blob)
    (folder / "m.data").symlink_to(folder.parent / "outside.bin")
    np.testing.assert_array_equal(from_onnx(folder / "m.onnx")[1], [WEIGHTS])


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ({"location": "absent.bin"}, "'absent.bin'.*belongs in"),
        ({"location": "data"}, "not a regular file"),
        ({"location": "data/w.bin", "offset": 12}, "cut short"),
        ({"location": "data/w.bin", "offset": -4}, "damaged"),
        ({"location": "data/w.bin", "length": "many"}, "damaged"),
        ({"location": "data/w.bin", "count": 2**34}, "cut short"),
    ],
)
def test_bad_external_weights_are_refused(place, cause, folder):
    with refused_in_little_memory(cause):
        imported(folder, external(**place))


@pytest.mark.parametrize(
    ("count", "copies", "cause"), [(2**18, 2000, "same stored bytes"), (2**32, 1, "8 GiB")]
)
def test_too_many_external_bytes_are_refused(count, copies, cause, folder):
    with (folder / "big.bin").open("wb") as file:
        file.truncate(4 * count)
    with refused_in_little_memory(cause):
        imported(folder, external(count, copies, location="big.bin"))
