"""Models that others made."""

import re
from pathlib import Path

import numpy as np
import pytest

from catlearn.interop import from_onnx
from tests.interop.onnx.models import opaque_boxes, outline, run, run_in_onnxruntime

onnx = pytest.importorskip("onnx")


@pytest.fixture(scope="module")
def minilm():
    hub = pytest.importorskip("huggingface_hub")
    path = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    return path, *from_onnx(path, {"batch_size": 2, "sequence_length": 12})


@pytest.mark.download
def test_minilm_matches_onnxruntime(minilm):
    path, net, p = minilm
    tokens = np.random.default_rng(0).integers(0, 30_000, (2, 12))
    mask = (np.arange(12) < [[12], [8]]).astype(np.int64)
    inputs = [tokens, mask, tokens % 2]
    np.testing.assert_allclose(run(net, p, inputs), run_in_onnxruntime(path, inputs), 0, 1e-4)


@pytest.mark.download
def test_minilm_draws_as_an_overview(minilm):
    _, net, _ = minilm
    assert outline(net)[-2:] == ["embeddings", "encoder"]
    assert outline(net, "encoder", "layer.3") == ["attention", "intermediate", "output"]
    overview = net.to_svg(depth=1)
    assert re.findall(r">(layer\.\d)<", overview) == [f"layer.{k}" for k in range(6)]
    assert overview.count('class="box"') < 20


@pytest.mark.parametrize("name", ["resnet50", "inception_v1", "shufflenet"])
def test_the_architectures_in_the_onnx_package_need_no_opaque_box(name):
    path = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    if not path.exists():
        pytest.skip("this onnx package ships no models")
    net, _ = from_onnx(path)
    assert (net.cod.shape, opaque_boxes(net)) == ((1, 1000), [])
