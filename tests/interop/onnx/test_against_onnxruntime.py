"""Attributes and older opsets that the package's own cases leave out."""

import numpy as np
import pytest

from tests.interop.onnx.models import imported, model, opaque_boxes, run, run_in_onnxruntime

onnx = pytest.importorskip("onnx")

pytest.importorskip("onnxruntime")


def agrees(folder, op, opset, x, *stored, outputs=1, **attributes):
    """Compare one node with onnxruntime. False if catlearn makes it opaque."""
    names = ["" if array is None else f"in{k}" for k, array in enumerate(stored)]
    arrays = {name: array for name, array in zip(names, stored, strict=True) if name}
    proto = model("g () => () {}", opset, **arrays)
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    proto.graph.input.append(onnx.helper.make_tensor_value_info("x", kind, x.shape))
    results = [proto.graph.output.add(name=f"y{k}").name for k in range(outputs)]
    proto.graph.node.append(onnx.helper.make_node(op, ["x", *names], results, **attributes))
    net, p = imported(folder, proto)
    if opaque_boxes(net):
        return False
    expected = run_in_onnxruntime(proto.SerializeToString(), [x])
    for ours, theirs in zip(run(net, p, [x]), expected, strict=True):
        assert ours.shape == theirs.shape, attributes
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=f"{attributes} {stored}")
        else:
            np.testing.assert_array_equal(ours, theirs)
    return True


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def ints(*entries):
    return np.array(entries, np.int64)


FIXED = [
    ("Softmax", 11, floats(2, 3, 4), [], {}),
    ("LogSoftmax", 11, floats(2, 3, 4), [], {"axis": 0}),
    ("Hardmax", 11, floats(2, 3, 4), [], {}),
    ("Clip", 9, floats(9), [], {"min": -0.5}),
    ("Clip", 9, floats(9), [], {"min": -np.inf, "max": 0.25}),
    ("Pad", 9, floats(2, 3), [], {"pads": [1, 0, -1, 2], "value": 1.5}),
    ("Pad", 13, floats(2, 3), [ints(1, 0, 0, 2), np.float32(-np.inf)], {}),
    ("Slice", 9, floats(4, 5), [], {"starts": [1, -4], "ends": [100, -1]}),
    ("Slice", 13, floats(5), [ints(-9), ints(-(2**63)), ints(0), ints(-1)], {}),
    ("Squeeze", 11, floats(1, 3, 1), [], {"axes": [-1]}),
    ("Squeeze", 13, floats(1, 3, 1), [], {}),
    ("Unsqueeze", 11, floats(2, 3), [], {"axes": [-1, 0]}),
    ("Split", 11, floats(5, 2), [], {"split": [2, 3], "outputs": 2}),
    ("ReduceSum", 11, floats(2, 3, 4), [], {"axes": [0, -1], "keepdims": 0}),
    ("ReduceProd", 13, floats(7, 3, 5), [], {"axes": [0, 2]}),
    ("ReduceMean", 13, ints(-7, 2), [], {}),
    ("GlobalLpPool", 13, floats(2, 3, 4, 5), [], {"p": 3}),
    ("GroupNormalization", 21, floats(2, 4, 3), [floats(4), floats(4, seed=1)], {"num_groups": 2}),
    ("LRN", 13, floats(1, 5, 2, 2), [], {"size": 3, "alpha": 0.7}),
    ("Upsample", 7, floats(1, 1, 2, 3), [], {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear"}),
    ("Resize", 10, floats(1, 1, 2, 3), [np.float32([1, 1, 2.5, 2])], {}),
    ("Einsum", 12, floats(2, 1, 3), [floats(4, 3), floats(4)], {"equation": "abc,bc,b->a"}),
    ("Einsum", 12, floats(2, 3), [floats(4, 5)], {"equation": "ab,cd->da"}),
    ("OneHot", 11, ints(0, -1, 7), [np.int64(3), np.float32([2, 5])], {"axis": 0}),
    ("CumSum", 14, np.float32([1, 2, np.inf, 3, 4]), [np.int64(0)], {"exclusive": 1}),
    ("Div", 14, ints(-7, 7, 2**62 + 1), [ints(2, -2, 1)], {}),
    ("Div", 14, np.float32([1, -1, 0]), [np.float32(0)], {}),
    ("Mod", 13, ints(-7, 7), [ints(3, -3)], {"fmod": 1}),
    ("Pow", 15, ints(-3, 2_000_001), [np.int64(3)], {}),
    ("Add", 14, np.int32([2**31 - 1, 1]), [np.int32(5)], {}),
    ("Cast", 13, ints(200, -200, 70_000), [], {"to": 3}),
    ("Cast", 13, np.float32([2.9, -2.9, 0]), [], {"to": 7}),
    ("Cast", 13, np.float32([0.1, -2.9, 0]), [], {"to": 9}),
    ("IsNaN", 13, np.float32([np.nan, -np.inf, 0]), [], {}),
    ("Round", 11, np.float32([-2.5, -1.5, 0.5, 1.5, 0.49999997]), [], {}),
]


@pytest.mark.parametrize(
    ("op", "opset", "x", "stored", "attributes"),
    FIXED,
    ids=lambda v: v if isinstance(v, str) else "",
)
def test_older_opsets_and_edges(op, opset, x, stored, attributes, tmp_path):
    assert agrees(tmp_path, op, opset, x, *stored, **attributes)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_random_windows(op, tmp_path):
    random, compared = np.random.default_rng(0), 0
    for _ in range(60):
        rank, groups = random.integers(1, 3, 2).tolist()
        size = random.integers(2, 4, rank).tolist()
        attributes = {"strides": random.integers(1, 3, rank).tolist(), "kernel_shape": size}
        if random.random() < 0.3:
            attributes["auto_pad"] = str(random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
        else:
            attributes["pads"] = random.integers(0, 2, 2 * rank).tolist()
            attributes["dilations"] = random.integers(1, 3, rank).tolist()
            if "Pool" in op:
                attributes["ceil_mode"] = int(random.integers(2))
        stored = []
        if "Conv" in op:
            attributes["group"] = groups
            stored = [floats(4, 4 // groups, *size), floats(4)]
        if op == "AveragePool":
            attributes["count_include_pad"] = int(random.integers(2))
        x = floats(2, 4, *random.integers(5, 9, rank).tolist())
        compared += agrees(tmp_path, op, 19, x, *stored, **attributes)
    assert compared > 50


def test_random_resizes(tmp_path):
    random, compared = np.random.default_rng(0), 0
    grids = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    for _ in range(200):
        attributes = {
            "mode": str(random.choice(["nearest", "linear", "cubic"])),
            "coordinate_transformation_mode": str(random.choice(grids)),
            "nearest_mode": str(random.choice(roundings)),
        }
        x = floats(1, 2, *random.integers(4, 12, 2).tolist())
        if random.random() < 0.5:
            stored = [None, np.float32([1, 1, *random.choice([0.5, 0.6, 1.5, 2, 3], 2)])]
        else:
            stored = [None, None, ints(1, 2, *random.integers(2, 15, 2))]
        compared += agrees(tmp_path, "Resize", 19, x, *stored, **attributes)
    assert compared > 170


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})],
)
def test_recurrent_layers(op, gates, attributes, direction, tmp_path):
    ways, rows = 1 + (direction == "bidirectional"), 4 * gates
    stored = [floats(ways, rows, 3), floats(ways, rows, 4), floats(ways, 2 * rows), None]
    stored.append(floats(ways, 2, 4))
    if op == "LSTM":
        stored += [floats(ways, 2, 4, seed=1), floats(ways, 12)]
    settings = {"outputs": 2 + (op == "LSTM"), "direction": direction, "hidden_size": 4}
    assert agrees(tmp_path, op, 14, floats(5, 2, 3), *stored, **settings, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_top_k_breaks_ties_by_position(tmp_path, dtype):
    x = floats(3, 6, 2).round().astype(dtype)
    assert agrees(tmp_path, "TopK", 11, x, ints(4), outputs=2, axis=1, largest=0)
    assert agrees(tmp_path, "TopK", 9, x.astype(np.float32), outputs=2, axis=-2, k=3)
    assert agrees(tmp_path, "TopK", 11, floats(1025), ints(1), outputs=2)
