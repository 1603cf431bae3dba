"""What becomes of a graph: its parameters, dimensions, blocks and opaque boxes."""

import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

import catlearn
from catlearn import CatlearnError, L, R, Z, losses
from tests.interop.onnx.models import imported, model, opaque_boxes, outline, run

onnx = pytest.importorskip("onnx")

W = np.float32([[1, 2], [3, 4]])
X = np.float32([[1, -1]])
MLP = """g (float[batch, 2] x) => (float[batch, 2] y) {
    h = Gemm<transB = 1>(x, W, b)
    a = Tanh(h)
    y = MatMul(a, V)
}"""


def mlp():
    return model(MLP, W=W, b=np.float32([0.5, 0]), V=W.T)


def named(proto, *names):
    for node, name in zip(proto.graph.node, names, strict=True):
        node.name = name
    return proto


def test_weights_become_named_parameters(tmp_path):
    net, p = imported(tmp_path, mlp())
    assert net.param_names == ("W", "b", "V")
    assert all(array.dtype == np.float32 and array.flags.writeable for array in p)
    np.testing.assert_allclose(net.implement(p, X), np.tanh(X @ W.T + [0.5, 0]) @ W.T, 1e-6)


def test_an_imported_mlp_satisfies_the_theorem(tmp_path):
    net, _ = imported(tmp_path, mlp())
    F = L(sp.Rational(1, 10), losses.quadratic)
    assert catlearn.prove(F(net), F.layerwise(net))


def test_a_weight_used_twice_is_one_parameter_with_both_gradients(tmp_path):
    text = (
        "g (float[1,2] x) => (float[1,2] y) { h = MatMul(x, W) V = Identity(W) y = MatMul(h, V) }"
    )
    net, p = imported(tmp_path, model(text, W=W))
    change = np.float32([[1, 2]])
    gradient, _ = net.reverse().put((*p, X), change)
    np.testing.assert_allclose(gradient, (X @ W).T @ change + X.T @ change @ W.T)


def test_masks_statistics_and_plain_numbers_are_not_parameters(tmp_path):
    text = """g (float[1,2] x) => (float[1,2] y) {
        n = BatchNormalization(x, scale, shift, mean, var)
        m = Add(n, mask)
        y = Mul(m, val_3)
    }"""
    arrays = dict.fromkeys(["scale", "shift", "mean", "var", "unused"], np.float32([1, 2]))
    proto = model(text, mask=np.float32([0, -np.inf]), val_3=np.float32(0.1), **arrays)
    net, _ = imported(tmp_path, proto)
    assert net.param_names == ("scale", "shift")
    assert outline(net)[-1] == "× 0.1"


@pytest.mark.parametrize(
    ("dims", "rows"), [(None, 1), ({"batch": 5}, 5), ({"x": (3, 2)}, 3), ({"batch": 0}, 0)]
)
def test_dims_fix_the_batch(dims, rows, tmp_path):
    net, _ = imported(tmp_path, mlp(), dims)
    assert net.dom == net.cod == R(rows, 2)


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ({"bacth": 2}, r"'bacth'.*\(batch\).*\(x\)"),
        ({"batch": -1}, "at least 0"),
        ({"batch": 2.5}, "whole number"),
        ({"x": (3, 3)}, r"has shape \(3, 2\), not \(3, 3\)"),
        ({"x": (3, 2), "batch": 4}, r"has shape \(4, 2\)"),
        ({"batch": 10**30}, "entries"),
        (8, "dict"),
    ],
)
def test_bad_dims_are_explained(dims, message, tmp_path):
    with pytest.raises(CatlearnError, match=message):
        imported(tmp_path, mlp(), dims)


def test_a_misfit_names_its_node_and_the_open_lengths(tmp_path):
    proto = named(model("g (float[1,n] x) => (float[] y) { y = MatMul(x, W) }", W=W), "/fc/MatMul")
    with pytest.raises(CatlearnError, match=r"'/fc/MatMul'.*inner lengths.*\(n\) are 1.*dims"):
        imported(tmp_path, proto)


def test_arithmetic_on_shapes_leaves_no_boxes(tmp_path):
    text = """g (float[n,3,4] x) => (float[] y) {
        s = Shape(x)
        zero = Constant<value_int = 0>()
        axes = Constant<value_ints = [0]>()
        n = Gather(s, zero)
        twice = Add(n, n)
        rows = Unsqueeze(twice, axes)
        rest = Constant<value_ints = [-1]>()
        shape = Concat<axis = 0>(rows, rest)
        y = Reshape(x, shape)
    }"""
    net, _ = imported(tmp_path, model(text), {"n": 5})
    assert (outline(net), net.cod) == (["reshape"], R(10, 6))


def test_names_become_blocks_and_an_unnamed_node_joins_its_neighbours(tmp_path):
    text = """g (float[2] x) => (float[2] y) {
        a = Sin(x) b = Cos(a) c = Exp(b) d = Add(x, c) y = Tanh(d)
    }"""
    names = "/net/res/f/Sin", "fused_3", "/net/res/g/Exp", "/net/res/Add", "/net/Tanh"
    net, _ = imported(tmp_path, named(model(text), *names))
    assert outline(net) == ["res", "tanh"]
    assert outline(net, "res") == ["f", "cos", "g", "sum"]


def test_nodes_out_of_order_are_sorted(tmp_path):
    net, _ = imported(tmp_path, model("g (float[2] x) => (float[2] y) { y = Cos(a) a = Sin(x) }"))
    assert outline(net) == ["sin", "cos"]


def test_a_function_is_a_block_with_its_attributes(tmp_path):
    text = """g (float[1,2] x) => (float[1,2] y) {
        h = custom.Layer<slope = 0.25>(x, W)
        y = custom.Layer(h, W, b)
    }
    <domain: "custom", opset_import: ["" : 18]>
    Layer <slope: float = 0.5> (a, w, bias) => (out) {
        product = Gemm(a, w, bias)
        out = LeakyRelu<alpha: float = @slope>(product)
    }"""
    net, p = imported(tmp_path, model(text, W=W, b=np.float32([1, 1])))
    assert outline(net) == ["Layer", "Layer"]
    np.testing.assert_allclose(net.implement(p, X), (X @ W / 4 @ W + 1) / 2)


BRANCHING = """g (float[n] x) => (float[] y) {{
    measure = {}(x)
    limit = Constant<{}>()
    big = Greater(measure, limit)
    y = If<then_branch = a () => (float[] r) {{ r = Sin(x) }},
           else_branch = b () => (float[] r) {{ r = Cos(x) }}>(big)
}}"""


@pytest.mark.parametrize(("length", "taken"), [(2, "cos"), (5, "sin")])
def test_a_branch_on_a_shape_is_followed(length, taken, tmp_path):
    net, _ = imported(tmp_path, model(BRANCHING.format("Size", "value_int = 3")), {"n": length})
    assert outline(net) == [taken]


def test_a_branch_on_data_is_refused_with_its_place(tmp_path):
    proto = model(BRANCHING.format("ReduceSum", "value_float = 3.0"))
    with pytest.raises(CatlearnError, match="depends on data at the If node '/gate/If'"):
        imported(tmp_path, named(proto, "", "", "", "/gate/If"))


def test_a_missing_operator_draws_and_is_named_when_evaluated(tmp_path):
    text = "g (float[n,2,2] x) => (float[] y) { d = DFT(x) y = Relu(d) }"
    net, p = imported(tmp_path, model(text), {"n": 3})
    assert (outline(net), net.cod) == (["DFT", "relu"], R(3, 2, 2))
    assert ">DFT<" in net.to_svg()
    with pytest.raises(CatlearnError, match="DFT"):
        net.implement(p, np.ones((3, 2, 2)))


def test_a_shape_that_data_decides_is_never_guessed(tmp_path):
    net, _ = imported(
        tmp_path, model("g (float[4] x) => (int64[2] y) { z = NonZero(x) y = Shape(z) }")
    )
    assert [box.name for box in opaque_boxes(net)] == ["NonZero", "Shape"]
    assert net.cod == Z(2)


@pytest.mark.parametrize(
    ("node", "name"),
    [
        ("Relu<leak = 0.5>(x)", "Relu (leak)"),
        ('Gelu<approximate = "fast">(x)', "Gelu (approximate='fast')"),
        ("custom.Relu(x)", "Relu"),
        ("Cast<to = 17>(x)", "Cast (element type 17)"),
    ],
)
def test_what_is_not_understood_is_opaque(node, name, tmp_path):
    net, _ = imported(tmp_path, model(f"g (float[2] x) => (float[2] y) {{ y = {node} }}", 20))
    assert [box.name for box in opaque_boxes(net)] == [name]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("custom.F<k = 1>(x)", "custom.F<k = 1>(x)", True),
        ("custom.F<k = 1>(x)", "custom.F<k = 2>(x)", False),
        ('custom.F(x, "")', 'custom.F("", x)', False),
        ("custom.DFT(x)", "DFT(x)", False),
        ("RandomNormalLike(x)", "RandomNormalLike(x)", False),
    ],
)
def test_opaque_boxes_are_one_function_only_if_they_must_be(first, second, same, tmp_path):
    text = f"g (float[1,1] x) => (float[1,1] a, float[1,1] b) {{ a = {first} b = {second} }}"
    one, other = opaque_boxes(imported(tmp_path, model(text))[0])
    assert (one.tag == other.tag and not one.is_random) is same


def test_a_loop_is_opaque_and_takes_what_its_body_uses(tmp_path):
    text = """g (float[2] x, float[2] step) => (float[2] y) {
        count = Constant<value_int = 3>()
        y = Loop<body = b (int64 i, bool go, float[2] v) => (bool on, float[2] w) {
            on = Identity(go)
            w = Add(v, step)
        }>(count, "", x)
    }"""
    (loop,) = opaque_boxes(imported(tmp_path, model(text))[0])
    assert [wire.shape for wire in loop.sources] == [(), (2,), (2,)]


@pytest.mark.parametrize("kind", ["FLOAT16", "BFLOAT16", "DOUBLE"])
def test_listed_weights_of_each_float_type_are_read(kind, tmp_path):
    proto = model("g () => (float[] y) { y = Neg(w) }")
    listed = onnx.helper.make_tensor("w", getattr(onnx.TensorProto, kind), [2], [1.5, -0.25])
    proto.graph.initializer.append(listed)
    net, p = imported(tmp_path, proto)
    assert run(net, p, [])[0].tolist() == [-1.5, 0.25]


def test_a_long_chain_imports(tmp_path):
    body = " ".join(f"v{k + 1} = Neg(v{k})" for k in range(3000))
    net, p = imported(tmp_path, model(f"g (float[1,2] v0) => (float[] v3000) {{ {body} }}"))
    np.testing.assert_array_equal(net.implement(p, X), X)


def test_without_the_package_the_message_says_what_to_install():
    hide = "import sys; sys.modules['onnx'] = None"
    code = f"{hide}; from catlearn.interop import from_onnx; from_onnx('model.onnx')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install onnx" in done.stderr
