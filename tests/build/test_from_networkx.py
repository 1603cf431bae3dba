import networkx as nx
import numpy as np
import pytest

from catlearn import CatlearnError, Para, R, nn, train
from tests.support.random_diagrams import F


def graph(edges, **ops):
    result = nx.DiGraph(edges)
    for node, op in ops.items():
        result.add_node(node, **(op if isinstance(op, dict) else {"op": op}))
    return result


def test_copies_and_sums_are_inserted():
    layer = nn.dense(2, 2, "tanh")
    skip = graph([("x", "h"), ("h", "y"), ("x", "y")], x={"type": R(2)}, h=layer, y="output")
    assert Para.from_networkx(skip) == nn.residual(layer)


def test_ports_order_the_arguments():
    edges = [("x", "d", {"target_port": 1}), ("y", "d", {"target_port": 0})]
    assert Para.from_networkx(graph(edges, d="subtract")).implement((), (1, 10)) == 9


def test_neurons_start_at_their_weights_and_train():
    edges = [("x", "n", {"weight": 2}), ("y", "n", {"weight": -1})]
    net = Para.from_networkx(graph(edges, n={"bias": 0.5, "activation": "identity"}))
    assert net.init() == (2, -1, 0.5) and net.implement(net.init(), (3, 1)) == 5.5
    xs = np.random.default_rng(0).normal(size=(40, 2))
    run = train(F(net), xs, xs @ [3, 4] + 1, epochs=20)
    assert run.params == pytest.approx((3, 4, 1))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (graph([("x", "a"), ("a", "b"), ("b", "a")]), "cycle: 'a' -> 'b' -> 'a'"),
        (graph([("x", "m")], m="multiply"), "'m'.*dangling"),
        (graph([("x", "m", {"target_port": 0})], m="multiply"), "'m'.*port 1 is dangling"),
        (graph([("x", "y"), ("x", "t")], t="tanh", y="output"), "'t' is dangling"),
        (graph([], t="tanh"), "'t'.*dangling"),
        (graph([("x", "t")], t="tanhh"), "'t'.*no operation 'tanhh'"),
        (graph([("x", "c"), ("c", "t")], c=Para.copy(R()), t="tanh"), "'t'.*source_port"),
        (graph([("x", "h")], h=nn.dense(2, 2)), r"'h'.*R\(2\)"),
    ],
)
def test_mistakes_are_refused_by_name(bad, message):
    with pytest.raises(CatlearnError, match=message):
        Para.from_networkx(bad)
