import numpy as np
import pytest

from catlearn import dims, nn, save
from catlearn.cli import main


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_net(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("net.catlearn", (nn.dense(2, 3, "tanh") >> nn.dense(3, 1)).named("encoder"))


def test_depth_opens_blocks(tmp_path):
    for depth, shown in [("0", False), ("1", True)]:
        assert main(["draw", "net.catlearn", "-o", "net.svg", "--depth", depth]) == 0
        picture = (tmp_path / "net.svg").read_text(encoding="utf-8")
        assert "encoder" in picture and ("tanh" in picture) == shown


def test_a_dim_of_a_saved_morphism(tmp_path):
    save("f.json", nn.dense(dims("n"), 2))
    assert main(["draw", "f.json", "-o", "f.svg", "--dim", "n=37"]) == 0
    assert (tmp_path / "f.svg").read_text(encoding="utf-8") == nn.dense(37, 2).to_svg()


def test_an_onnx_model(tmp_path):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    rows = [make.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ["batch", 2]) for n in "xy"]
    weight = onnx.numpy_helper.from_array(np.eye(2, dtype=np.float32), "W")
    nodes = [make.make_node("MatMul", ["x", "W"], ["h"]), make.make_node("Tanh", ["h"], ["y"])]
    onnx.save(make.make_model(make.make_graph(nodes, "g", rows[:1], rows[1:], [weight])), "m.onnx")
    assert main(["draw", "m.onnx", "-o", "m.svg", "--dim", "batch=37"]) == 0
    picture = (tmp_path / "m.svg").read_text(encoding="utf-8")
    assert "tanh" in picture and "37" in picture


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.catlearn -o a.svg", "absent.catlearn"),
        ("notes.txt -o a.svg", "not a file that catlearn.save wrote"),
        ("net.catlearn -o a.gif", ".svg"),
        ("net.catlearn -o nowhere/a.svg", "no folder"),
        ("net.catlearn -o a.svg --depth -1", "depth"),
        ("net.catlearn -o net.catlearn", "overwrite"),
        ("net.catlearn -o a.svg --dim batch=2", "no dim batch"),
        ("m.onnx -o a.svg --dim batch", "batch=8"),
    ],
)
def test_bad_input_gives_one_line(arguments, message, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("hello")
    assert main(["draw", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "a.svg").exists()
