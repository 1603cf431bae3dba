"""`compare` and its command on ONNX files."""

import numpy as np
import pytest

from catlearn import compare
from catlearn.cli import main

onnx = pytest.importorskip("onnx")

from onnx.reference import ReferenceEvaluator  # noqa: E402

W = "float[2, 2] W = {1, 2, 3, 4}"
GRAPHS = {
    "gemm": f"<{W}, float[2] b = {{0, 0}}> {{ y = Gemm(x, W, b) }}",
    "no_bias": f"<{W}> {{ y = Gemm(x, W) }}",
    "transposed": "<float[2, 2] V = {1, 3, 2, 4}> { y = Gemm<transB = 1>(x, V) }",
    "wrong": f"<{W}> {{ y = Gemm<transB = 1>(x, W) }}",
}


@pytest.fixture
def files(tmp_path):
    head = '<ir_version: 10, opset_import: ["" : 18]> g (float[n, 2] x) => (float[n, 2] y) '
    for name, text in GRAPHS.items():
        onnx.save(onnx.parser.parse_model(head + text), tmp_path / f"{name}.onnx")
    return {name: str(tmp_path / f"{name}.onnx") for name in GRAPHS}


def test_an_optimised_file_is_close_and_a_transposed_one_is_proved(files):
    assert compare(files["gemm"], files["no_bias"], timeout=600).status == "close"
    assert compare(files["no_bias"], files["transposed"], timeout=600).status == "proved"


def test_the_command_gives_a_status_a_picture_and_inputs(files, tmp_path, capsys):
    assert main(["compare", files["gemm"], files["no_bias"]]) == 0
    picture, inputs = tmp_path / "where.svg", tmp_path / "found.npz"
    options = ["--dim", "n=5", "-o", str(picture), "--inputs", str(inputs)]
    assert main(["compare", files["no_bias"], files["wrong"], *options]) == 1
    assert "Different" in capsys.readouterr().out and "<svg" in picture.read_text()
    x = np.load(inputs)["arr_0"]
    a, b = (ReferenceEvaluator(files[name]).run(None, {"x": x}) for name in ("no_bias", "wrong"))
    assert x.shape == (5, 2) and not np.allclose(a, b)


def test_the_command_refuses_bad_input(files, tmp_path, capsys):
    pair = files["gemm"], files["wrong"]
    assert main(["compare", pair[0], str(tmp_path / "missing.onnx")]) == 2
    assert main(["compare", *pair, "--dim", "m=2"]) == 2
    assert main(["compare", *pair, "-o", pair[0]]) == 2
    assert main(["compare", *pair, "--timeout", "1e-6"]) == 2
    assert "no open length called 'm'" in capsys.readouterr().err
