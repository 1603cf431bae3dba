import numpy as np
import pytest
import sympy as sp

from catlearn import CatlearnError, Para, R, Ty, Z, nn, ops
from catlearn.diagram.wiring import Block


def inside(f):
    (block,) = (step.box for step in f._wiring.steps if isinstance(step.box, Block))
    return [step.box.name for step in block.inside.steps if step.box.role != "copy"]


def test_layers_open_to_their_textbook_parts():
    x = R(4, 6)
    assert inside(nn.attention(x, causal=True)) == ["matmul", "scale", "mask", "softmax", "matmul"]
    assert inside(nn.transformer_block(x, 2)) == [
        *["layer norm", "multi-head attention", "sum"],
        *["layer norm", "feed forward", "sum"],
    ]
    assert {"forget gate", "input gate", "output gate"} < set(inside(nn.lstm_cell(2, 3)))


def test_causal_attention_is_exact_on_symbols():
    a, b, u, v = sp.symbols("a b u v", real=True)
    rows = nn.attention(R(2, 1), causal=True).implement((), ([[1], [1]], [[a], [b]], [[u], [v]]))
    assert rows[0, 0] == u
    assert sp.simplify(rows[1, 0] - (sp.exp(a) * u + sp.exp(b) * v) / (sp.exp(a) + sp.exp(b))) == 0


def test_unrolling_is_tying():
    cell = nn.rnn_cell(2, 3)
    by_hand = (cell @ R(2) >> cell).tie("W_1", "W_2").tie("b_1", "b_2")
    assert nn.unroll(cell, 2) == by_hand


def test_any_morphism_of_the_right_type_is_a_cell():
    horner = Para.from_callable(lambda x, total, digit: total * x + digit, R() @ R(), R())
    assert nn.recurrent(horner, 3).implement((10,), [4, 0, 7]) == 407
    arbitrary = Para.box("f", Ty("S", "A"), Ty("S"), params=Ty("P"))
    assert nn.unroll(arbitrary, 3).dom == Ty("S", "A", "A", "A")


def test_tokens_carry_no_gradient_and_are_checked():
    layer = nn.embedding(3, 2, 2)
    table, tokens = layer.reverse().put((np.ones((3, 2)), [2, 2]), np.ones((2, 2)))
    assert table.tolist() == [[0, 0], [0, 0], [2, 2]]
    assert tokens.tolist() == [0, 0]
    with pytest.raises(CatlearnError, match="index 3 is outside"):
        layer.implement(layer.init(), [0, 3])


@pytest.mark.parametrize(
    ("layer", "variance"),
    [
        (nn.dense(200, 600), 2 / 800),
        (nn.dense(200, 600, "relu"), 2 / 200),
        (nn.dense(200, 600, ops.relu), 2 / 200),
        (nn.dense(200, 600, "relu", init="glorot_normal"), 2 / 800),
        (nn.dense(200, 600, init="lecun"), 1 / 200),
        (nn.dense(200, 600, init=nn.uniform(3)), 3),
        (nn.dense(200, 600, init=lambda fan_in, fan_out: nn.normal(fan_out / fan_in)), 9),
        (nn.conv2d(R(80, 3, 3), 200, 3, "relu", groups=2), 2 / 360),
        (nn.conv2d(R(40, 3, 3), 200, 3), 2 / (9 * 240)),
        (nn.embedding(300, 300), 1),
    ],
)
def test_weights_start_with_the_variance_of_their_rule(layer, variance):
    assert layer.init()[0].var() == pytest.approx(variance, rel=0.03)


def test_biases_and_gains_start_where_they_should():
    assert [p.tolist() for p in nn.layer_norm(2).init()] == [[1, 1], [0, 0]]
    net = nn.recurrent(nn.lstm_cell(1, 2), 3)
    p = dict(zip(net.param_names, net.init(), strict=True))
    assert (p["b_f"].tolist(), p["b_i"].tolist()) == ([1, 1], [0, 0])


def test_a_deep_relu_net_keeps_its_signal():
    net = nn.mlp([200] * 21)
    assert 0.1 < net.implement(net.init(), np.ones(200)).std() < 10


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nn.conv2d(3, 8, 3), r"R\(channels, height, width\), not on R\(3\)"),
        (lambda: nn.conv2d((1, 8, 8), 8, 3), "net.cod"),
        (lambda: nn.conv2d(R(3, 8, 8), 4, 3, groups=2), "3 channels make no 2 equal groups"),
        (lambda: nn.conv2d(R(1, 2, 2), 4, 3), "does not fit"),
        (lambda: nn.max_pool(R(1, 4, 4), (2, 2, 2)), "size is one number or 2"),
        (lambda: nn.max_pool(R(1, 4, 4), 2, padding=2), "only padding"),
        (lambda: nn.dense(Z(3), 2), r"not on Z\(3\)"),
        (lambda: nn.dense(3, 2, init="xavier"), "Choose from glorot"),
        (lambda: nn.dense(3, 2, init=0.1), "nn.uniform"),
        (lambda: nn.normal(-1), "at least 0"),
        (lambda: nn.with_init(nn.dense(3, 2), c=nn.constant(1)), "among W, b"),
        (lambda: nn.mlp([3]), "at least two"),
        (lambda: nn.layer_norm(3, eps=-1), "small number"),
        (lambda: nn.multi_head_attention(R(4, 6), 4), "among 4 heads"),
        (lambda: nn.attention(R(4, 6), R(4, 5)), r"keys R\(n, d\)"),
        (lambda: nn.transformer_block(R(2, 4, 6)), "one sequence"),
        (lambda: nn.unroll(nn.dense(3, 2), 4), "state's wires first"),
        (lambda: nn.unroll(nn.rnn_cell(3, 2), 10**9), "at most"),
        (lambda: nn.recurrent(nn.dense(2, 2), 4), "one input"),
    ],
)
def test_mistakes_are_explained(build, message):
    with pytest.raises(CatlearnError, match=message):
        build()
