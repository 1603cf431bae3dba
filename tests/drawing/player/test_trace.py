"""What a trace records, and its frames."""

import random

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as Q

from catlearn import CatlearnError, L, Learn, Para, R, losses, nn
from tests.support.random_diagrams import F, bare, coordinates, random_diagram, random_values

p, a, b = sp.symbols("p a b", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])


@pytest.mark.parametrize("learner", [F(lin >> lin), F(lin) >> F(lin)])
def test_the_table_of_two_scalar_layers(learner):
    assert [row[1:] for row in learner.trace((2, 3), 1, 5).table()] == [
        (2, Q(17, 10), 3),
        (3, Q(14, 5), 2),
        (1, -5, 6),
        (2, -1, 3),
        (6, 5, 1),
    ]


@pytest.mark.parametrize("route", ["learners", "whole", "layerwise", "nested"])
@pytest.mark.parametrize("seed", range(6))
def test_a_trace_ends_with_the_learners_own_results(route, seed):
    rng = random.Random(seed)
    if route == "learners":
        learner = random_diagram(rng, Learn)
    else:
        f = random_diagram(rng).named("first")
        g = random_diagram(rng, dom=f.cod, layers=3)
        net = f >> g
        scalars = [k for k, wire in enumerate(net.params) if wire == R()]
        net = net.tie(*scalars) if len(scalars) > 1 else net
        learner = {"whole": F(net), "layerwise": F.layerwise(net), "nested": F(f) >> F(g)}[route]
    ps, inputs, targets = (
        random_values(rng, ty) for ty in (learner.params, learner.dom, learner.cod)
    )
    given = ps, bare(inputs), bare(targets)
    trace = learner.trace(*given, depth=seed % 2)
    requests = tuple(row.request for row in trace.table()[: len(ps) + len(inputs)])
    expected = coordinates(learner.update(*given)) + coordinates(learner.request(*given))
    assert coordinates(requests) == expected
    assert "catlearn-trace" in trace.to_html()


def test_under_l_a_trace_passes_gradients():
    table = L(Q(1, 10), losses.cross_entropy)(lin >> lin).trace((2, Q(1, 2)), Q(1, 2), 0).table()
    assert table[0].request == Q(39, 20)


def test_a_learner_without_gradients_shows_none():
    memory = Learn.from_sympy(
        "memory", implement=p, update=b, request=a, params=[p], inputs=[a], targets=[b]
    )
    assert [row.gradient for row in memory.trace((1,), 2, 3).table()] == [None] * 3


def test_frames_reveal_values_in_order(tmp_path):
    trace = F(lin >> lin).trace((2, 3), 1, 5)
    frames = trace.frames()
    assert [frame.to_svg().count('class="note"') for frame in frames] == [3, 4, 5, 6, 8, 10]
    assert "17/10" in frames[-1].to_tikz() and "17/10" not in frames[-2].to_tikz()
    assert "17/10" not in trace.frames(gradients=True)[-1].to_svg()
    frames[2].draw(tmp_path / "slide.pdf", theme="dark")
    assert (tmp_path / "slide.pdf").read_bytes().startswith(b"%PDF")


def test_a_comparison_of_comparisons_is_explained():
    net = nn.conv2d(R(1, 3, 3), 2, 2, "relu", padding="same") >> nn.max_pool(R(2, 3, 3), 2)
    learner = L(0.1)(net)
    trace = learner.trace(net.init(), np.ones(net.dom.shape), np.ones(net.cod.shape), depth=1)
    assert "\\u2265" in trace.to_html() and "Piecewise" not in trace.to_html()


def test_big_arrays_are_summarised():
    net = nn.dense(64, 32, "tanh")
    html = F(net).trace(net.init(), np.ones(64), np.zeros(32)).to_html()
    assert "32\\u00d764" in html and len(html) < 50_000


def test_refusals(tmp_path):
    long = Para.id(R())
    for _ in range(400):
        long >>= lin
    with pytest.raises(CatlearnError, match="named"):
        F(long).trace((1,) * 400, 1, 1)
    with pytest.raises(CatlearnError, match="1 parameter"):
        F(lin).trace((), 1, 1)
    with pytest.raises(CatlearnError, match=r"\.html"):
        F(lin).trace((1,), 1, 1).save(tmp_path / "trace.svg")
