"""The cases that the onnx package ships, for every operator that catlearn claims."""

import copy
import re
import warnings
from collections import defaultdict

import numpy as np
import pytest

from catlearn.interop.onnx.operators import SUPPORTED
from catlearn.interop.onnx.reader import OLDEST_OPSET
from tests.interop.onnx.models import imported, opaque_boxes, run

onnx = pytest.importorskip("onnx")

# The inputs, by their names in the specification, that settle a diagram's shape.
STRUCTURAL = {
    *("axes", "axis", "cond", "delta", "depth", "ends", "limit", "pads", "ratio", "repeats"),
    *("scales", "sequence_lens", "shape", "sizes", "split", "start", "starts", "steps"),
    *("training_mode", "K"),
}
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 16}
# Every case that may become an opaque box, besides those of other element types.
LACKING = re.compile(
    "training_dropout|maxpool_with_argmax|constant_pad_negative_pads"
    "|pow_types_int|reduce_max_empty_set_bool|downsample_scales_.*_align_corners|tf_crop_and_resize"
    "|scatter.*_(mean|mul|max|min)|dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)
WITHOUT_CASES = {"GlobalLpPool"}


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases(None)
    by_operator = defaultdict(list)
    for case in collected:
        if "_expanded" not in case.name and not case.model.graph.node[0].domain:
            by_operator[case.model.graph.node[0].op_type].append(case)
    return by_operator


def as_array(value):
    array = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    return np.asarray(array)


def widened(array):
    return array.astype(np.float32) if "float16" in array.dtype.name else array


def has_plain_types(graph):
    return all(i.type.tensor_type.elem_type in PLAIN_TYPES for i in (*graph.input, *graph.output))


def prepared(case, everything_constant):
    """The model with its structural inputs made constants, and the values of the rest."""
    proto = copy.deepcopy(case.model)
    graph, node = proto.graph, copy.deepcopy(proto.graph.node[0])
    proto.opset_import[0].version = max(proto.opset_import[0].version, OLDEST_OPSET)
    formals = onnx.defs.get_schema(node.op_type, proto.opset_import[0].version).inputs
    structural = {n for n, f in zip(node.input, formals, strict=False) if f.name in STRUCTURAL}
    inputs = []
    for info, value in zip(list(graph.input), map(as_array, case.data_sets[0][0]), strict=True):
        if everything_constant or info.name in structural or node.op_type == "ConstantOfShape":
            tensor = onnx.numpy_helper.from_array(value)
            graph.node.insert(0, onnx.helper.make_node("Constant", [], [info.name], value=tensor))
            graph.input.remove(info)
        else:
            inputs.append(widened(value))
    # Without a float among the inputs, evaluation would be exact.
    graph.input.append(onnx.helper.make_tensor_value_info("unused", 1, []))
    return proto, [*inputs, np.float32(0)]


@pytest.mark.parametrize("op", sorted(SUPPORTED))
def test_the_cases_of(op, cases, tmp_path):
    matched = 0
    for number, case in enumerate(c for c in cases[op] if has_plain_types(c.model.graph)):
        for everything_constant in [False, True][: 2 if number < 3 else 1]:
            proto, inputs = prepared(case, everything_constant)
            net, p = imported(tmp_path, proto)
            if opaque_boxes(net):
                assert LACKING.search(case.name), (case.name, opaque_boxes(net))
                continue
            expected = list(map(as_array, case.data_sets[0][1]))
            coarse = any("float16" in array.dtype.name for array in expected)
            tolerance = {"rtol": 2e-2, "atol": 2e-2} if coarse else {"rtol": 5e-4, "atol": 1e-5}
            for ours, theirs in zip(run(net, p, inputs), map(widened, expected), strict=True):
                assert ours.shape == theirs.shape, case.name
                assert (ours.dtype.kind == "f") == (theirs.dtype.kind == "f"), case.name
                if theirs.dtype.kind == "f":
                    np.testing.assert_allclose(ours, theirs, err_msg=case.name, **tolerance)
                else:
                    np.testing.assert_array_equal(ours, theirs, err_msg=case.name)
            matched += 1
    assert matched or (op in WITHOUT_CASES and not cases[op])
