"""Options, limits, notebooks, equations and networkx."""

import base64
import operator
import random
import re
from functools import reduce

import networkx as nx
import pytest

from catlearn import CatlearnError, CompositionError, Equation, L, Learn, Lens, Para, R, Ty, nn
from tests.drawing.geometry import faults, scene_of
from tests.support.random_diagrams import random_diagram

X = Ty("X")
f, g = Para.box("f", X, X), Para.box("g", X, X)


def chain(length):
    return reduce(operator.rshift, [f] * length)


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ({"colours": {}}, "Did you mean colors"),
        ({"direction": "sideways"}, "'left' or 'up'"),
        ({"depth": -1}, "at least 0"),
        ({"depth": True}, "whole number"),
        ({"theme": "blue"}, "'light', 'dark' or 'print'"),
        ({"colors": {"f": '"><script>'}}, "is not a colour"),
        ({"labels": ["f"]}, "is a dict"),
        ({"inputs": ["a", "b"]}, "2 names, and the picture has 1 input"),
        ({"opened": True}, "use depth=1"),
        ({"wrap": float("nan")}, "between"),
        ({"dpi": 0}, "between"),
    ],
)
def test_a_refusal_leaves_the_old_file(style, message, tmp_path):
    (path := tmp_path / "old.svg").write_text("old")
    with pytest.raises(CatlearnError, match=message):
        f.draw(path, **style)
    assert path.read_text() == "old"


def test_bad_paths(tmp_path):
    with pytest.raises(
        CatlearnError, match=r"\.svg, \.png, \.pdf, \.tex, \.dot, \.html or \.drawio"
    ):
        f.draw(tmp_path / "f.jpg")
    with pytest.raises(CatlearnError, match="no folder"):
        f.draw(tmp_path / "missing" / "f.svg")


def test_two_thousand_boxes_are_drawn():
    assert chain(2000).to_svg().count('<g class="box"') == 2000


def test_what_is_too_large_is_refused(tmp_path):
    doubled = opened = f
    for _ in range(60):
        doubled, opened = doubled >> doubled, (opened >> opened).named("twice")
    skips = Para.copy(X, 101) >> X**100 @ chain(601)
    for huge in chain(5001), doubled, opened, skips, Para.id(X**100_000):
        with pytest.raises(CatlearnError, match=r'named\("Block"\)'):
            huge.to_svg(depth=None)
    with pytest.raises(CatlearnError, match="wrap="):
        chain(500).to_tikz()
    with pytest.raises(CatlearnError, match="dpi="):
        chain(500).draw(tmp_path / "long.png", dpi=300)


def test_a_notebook_gets_a_picture_or_a_summary():
    bundle = (f >> g)._repr_mimebundle_()
    (encoded,) = re.findall('base64,(.*?)"', bundle["text/html"])
    assert base64.b64decode(encoded).decode() == bundle["image/svg+xml"] == (f >> g).to_svg()
    doubled = reduce(lambda h, _: h >> h, range(60), f)
    for large in chain(301), doubled, nn.NNet([300, 300]), Equation(f, doubled), Para.id(X**10**6):
        assert "Too large to show unasked" in large._repr_svg_()
    assert "Too large" not in chain(5001).named("long")._repr_svg_()


def test_an_equation_sets_its_sides_on_one_axis():
    scene = scene_of(Equation(f >> g, nn.dense(2, 2), Para.id(X), symbol=["=", "≠"]))
    first, second = (text for text in scene.texts if text.role == "sign")
    assert (first.text, second.text) == ("=", "≠") and faults(scene) == []
    assert [shape.centre.real < first.centre.real for shape in scene.shapes] == [True, True, False]
    assert {shape.centre.imag for shape in scene.shapes} == {first.centre.imag}


@pytest.mark.parametrize(
    ("terms", "symbol"), [((), "="), ((f, "g"), "="), ((f, g), []), ((f, g), 1)]
)
def test_bad_equations(terms, symbol):
    with pytest.raises(CatlearnError):
        Equation(*terms, symbol=symbol)


def test_an_equation_keeps_the_dots_that_it_is_about():
    copy = f >> Para.copy(X)
    left, right = copy >> Para.copy(X) @ X, copy >> X @ Para.copy(X)
    for sides, dots in ((left, right), 4), ((left, left), 2):
        assert sum(shape.is_round for shape in scene_of(Equation(*sides)).shapes) == dots


def test_circles_and_edges():
    scene = scene_of(nn.NNet([2, 3, 1], edges=[[(0, 0), (1, 2)], None]))
    assert [shape.kind for shape in scene.shapes] == ["neuron"] * 6
    joined = {(strand.source, strand.target) for strand in scene.strands}
    assert joined == {(0, 2), (1, 4), (2, 5), (3, 5), (4, 5)}


@pytest.mark.parametrize("category", [Para, Learn, Lens])
def test_round_trip_through_networkx(category):
    for seed in range(20):
        chance = random.Random(seed)
        h = random_diagram(chance, category)
        h = h.named("block") >> category.copy(h.cod) >> category.sum(h.cod)
        graph = h.to_networkx()
        # Neither the names of the nodes nor their order matters.
        shuffled = nx.MultiDiGraph(**graph.graph)
        shuffled.add_nodes_from(chance.sample(list(graph.nodes.data()), len(graph)))
        shuffled.add_edges_from(graph.edges.data())
        back = category.from_networkx(nx.convert_node_labels_to_integers(shuffled))
        assert back == h and back.param_names == h.param_names


def test_round_trip_keeps_how_parameters_start():
    net = nn.dense(2, 2)
    assert str(Para.from_networkx(net.to_networkx()).init(3)) == str(net.init(3))


def test_an_edited_graph_is_another_diagram():
    graph = Para.swap(X, X).to_networkx()
    graph.nodes["output 0"]["index"], graph.nodes["output 1"]["index"] = 1, 0
    assert Para.from_networkx(graph) == Para.id(X @ X)


def close_a_loop(graph):
    graph.remove_nodes_from(["input 0", "output 0"])
    graph.add_edge("box 1", "box 0", source_port=0, target_port=0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (close_a_loop, r"cycle: 'box 0' \(f\) -> 'box 1' \(g\) -> 'box 0'"),
        (lambda G: G.remove_edge("box 0", "box 1"), r"output port 0 of 'box 0' \(f\) is dangling"),
        (lambda G: G.add_edge("input 0", "box 1"), "Two edges use"),
        (lambda G: G.edges["box 0", "box 1", 0].update(target_port=3), "port 3 .* does not exist"),
        (lambda G: G.nodes["input 0"].update(type=R()), r"takes R\(\) .* needs Ty\('X'\)"),
        (lambda G: G.nodes["input 0"].pop("index"), "index"),
        (lambda G: G.add_node("stray"), "'stray' has no box"),
    ],
)
def test_a_bad_graph_is_refused_by_name(spoil, message):
    graph = (f >> g).to_networkx()
    spoil(graph)
    with pytest.raises(CatlearnError, match=message):
        Para.from_networkx(graph)


def test_a_graph_belongs_to_its_category():
    graph = L(0.1)(f).to_networkx()
    with pytest.raises(CompositionError, match=r"Learn\.from_networkx"):
        Para.from_networkx(graph)
    graph.graph.clear()
    with pytest.raises(CompositionError, match="another category"):
        Para.from_networkx(graph)
    with pytest.raises(CatlearnError, match="DiGraph"):
        Para.from_networkx(nx.Graph())
