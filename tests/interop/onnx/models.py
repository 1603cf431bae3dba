"""Small ONNX models, written in the package's text syntax."""

import numpy as np
import pytest

from catlearn.interop import from_onnx
from catlearn.primitives.arbitrary import Arbitrary


def model(text, opset=18, **arrays):
    """The model of a graph's text, with `arrays` as its initializers."""
    onnx = pytest.importorskip("onnx")
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "custom" : 1]>'
    parsed = onnx.parser.parse_model(f"{header}\n{text}")
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in arrays.items()
    )
    return parsed


def imported(folder, proto, dims=None):
    path = folder / "model.onnx"
    path.write_bytes(proto.SerializeToString())
    return from_onnx(path, dims)


def run(net, p, inputs):
    """The outputs, always as a list of arrays."""
    outputs = net.implement(p, inputs[0] if len(inputs) == 1 else tuple(inputs))
    return list(map(np.asarray, [outputs] if len(net.cod) == 1 else outputs))


def run_in_onnxruntime(source, inputs):
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def opaque_boxes(net):
    return [step.box for step in net._wiring.flat.steps if isinstance(step.box, Arbitrary)]


def outline(net, *path):
    """The names of the boxes, other than copies, in the block at `path`."""
    wiring = net._wiring
    for name in path:
        wiring = next(step.box.inside for step in wiring.steps if step.box.name == name)
    return [step.box.name for step in wiring.steps if step.box.role != "copy"]
