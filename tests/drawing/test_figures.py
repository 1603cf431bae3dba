"""Figures and outlines: they fit, and show only what is there."""

import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from functools import reduce
from itertools import combinations, permutations
from operator import rshift

import networkx as nx
import pytest

from catlearn import CatlearnError, Equation, Free, L, Para, R, Ty, dims, nn, ops, save
from catlearn.cli import main
from catlearn.drawing.layout.mathematics import _COMMANDS, typeset_formula
from tests.drawing.geometry import crossing_places, faults, scene_of

X = Ty("X")
BLOCK = nn.transformer_block(R(5, 8), 2)
DEEP = nn.embedding(20, 8, 5) >> reduce(rshift, [BLOCK] * 6) >> nn.dense(R(5, 8), 20)


def box(name, dom=X, cod=X):
    return Para.box(name, dom, cod)


def labels(scene):
    return [shape.label.text for shape in scene.shapes if shape.label]


def assert_fits(drawing, width, height):
    svg = drawing._repr_svg_()
    _, _, wide, high = map(float, ET.fromstring(svg).get("viewBox").split())
    assert wide <= width and high <= height
    assert min(map(float, re.findall(r'font-size="([\d.]+)"', svg))) >= 7
    assert faults(drawing._laid_out()) == []


def connections(scene):
    """Pairs of labels that a wire joins, through any dots."""
    graph = nx.DiGraph(
        (s.source, s.target) for s in scene.strands if None not in (s.source, s.target)
    )
    for dot in [k for k in graph if not scene.shapes[k].label]:
        graph.add_edges_from([(a, b) for a in graph.pred[dot] for b in graph.succ[dot]])
        graph.remove_node(dot)
    return {tuple(scene.shapes[k].label.text for k in edge) for edge in graph.edges}


@pytest.mark.parametrize("direction", ["right", "down", "left", "up"])
@pytest.mark.parametrize(
    "f", [DEEP, L(0.1)(DEEP), nn.scale() >> nn.scale(), Equation(BLOCK, BLOCK)]
)
def test_a_figure_fits(f, direction):
    assert_fits(f.figure("6.9in", "9in", direction=direction), 6.9 * 72, 9 * 72)


def test_a_figure_folds_opens_one_and_labels_by_kind():
    found = labels(DEEP.figure("84mm", 500)._laid_out())
    assert {"6×", "Embedding, 8", "Linear, 20"} <= set(found) and found.count("LayerNorm") == 2


def test_a_refusal_gives_a_size_that_fits():
    with pytest.raises(CatlearnError, match="7 points") as refusal:
        DEEP.figure(40, 40)
    size = re.search(r'figure\("(.*)in", "(.*)in"\)', str(refusal.value)).groups()
    assert_fits(DEEP.figure(*(f"{side}in" for side in size)), *(72 * float(side) for side in size))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 3.3}, '"3.3in"'),
        ({"width": "3 feet"}, "84mm"),
        ({"hide": ["typo"]}, "Nothing matches"),
        ({"beside": "dense"}, "pair"),
        ({"shapes": {"dense": "star"}}, "white dot"),
        ({"show": ["size"]}, "flops"),
        ({"dims": {"d": 8}}, "768"),
        ({"labels": "class"}, "kind"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(CatlearnError, match=message):
        DEEP.figure(**{"width": 300} | options)


def test_only_a_chain_of_equal_blocks_folds():
    def folds(f):
        return [text for text in labels(scene_of(f, fold=True)) if re.fullmatch(r"\d+×", text)]

    tanh, relu = (nn.dense(2, 2, each).named("layer") for each in ("tanh", "relu"))
    assert folds(tanh >> tanh >> tanh >> relu) == ["3×"]
    assert folds(tanh >> relu >> tanh >> relu) == ["2×"]
    assert folds(tanh >> relu) == folds(tanh @ tanh) == []
    assert folds(tanh >> Para.copy(R(2)) >> tanh @ R(2)) == []  # the first's result is used too
    scaled = [Para.from_callable(lambda x, k=k: k * x, R(2), name="scale") for k in (2, 3)]
    assert folds(scaled[0] >> scaled[1]) == []


def test_hiding_joins_only_boxes_that_a_path_joins():
    pair = (box("p") @ box("q") >> Para.swap(X, X)).named("pair")
    f = box("a") @ box("b") >> pair >> box("c") @ box("d")
    assert connections(scene_of(f, hide="pair")) == {("a", "d"), ("b", "c")}
    g = box("a") @ box("b") >> box("mix", X @ X, X @ X) >> box("c") @ box("d")
    assert connections(scene_of(g, hide="mix")) == {(x, y) for x in "ab" for y in "cd"}


def test_plumbing_is_what_computes_nothing():
    f = Para.from_callable(lambda x: ops.tanh(x.reshape(2, 3).T)[0], R(6))
    assert labels(scene_of(f, hide="plumbing")) == ["tanh"]


def test_groups_highlights_and_patterns():
    f = (box("a") >> box("b")).named("left") >> (box("a") >> box("c")).named("right")
    assert labels(scene_of(f, depth=1, labels={"right.a": "z"})) == [
        "left",
        "a",
        "b",
        "right",
        "z",
        "c",
    ]
    assert labels(scene_of(f, depth=["right.*"])) == ["left", "right", "a", "c"]
    assert labels(scene_of(f, group={"both": ["left", "right"]})) == ["both"]
    for depth, marked in (0, "right"), (1, "c"):
        scene = scene_of(f, depth=depth, highlight="c")
        assert [shape.label.text for shape in scene.shapes if shape.highlighted] == [marked]
    with pytest.raises(CatlearnError, match="comes back"):
        (box("a") >> box("b") >> box("c")).draw(group={"ends": ["a", "c"]})
    with pytest.warns(UserWarning, match="'right'"):
        f.draw(depth=["rihgt"])


def test_counts_and_names_for_lengths():
    f = nn.dense(R(10, 768), 3072).named("up")
    assert labels(scene_of(f, show=["params", "flops"])) == ["up\n2.4 M, 47 MFLOP"]
    assert r"$\mathbb{R}^{10{\times}d}$" in [t.text for t in scene_of(f, dims={768: "d"}).texts]


def test_two_blocks_stand_beside_each_other():
    encoder, decoder = (box("e") >> box("f")).named("encoder"), box("g") @ X >> box("h", X @ X)
    f = encoder @ X >> Para.swap(X, X) >> decoder.named("decoder")
    scene = scene_of(f, beside=("encoder", "decoder"), depth=1, direction="up")
    first, second = (shape for shape in scene.shapes if shape.kind == "frame")
    assert first.corner.real + first.extent.real < second.corner.real
    assert abs(first.centre.imag - second.centre.imag) < first.extent.imag / 2
    assert connections(scene) == {("e", "f"), ("f", "h"), ("g", "h")} and faults(scene) == []


def test_shapes_loops_and_scale():
    f = Free.box("d", X, X @ X) >> Free.box("m", X @ X, X) >> Free.box("s", X, X)
    scene = scene_of(f, shapes={"d": "black dot", "m": "triangle", "s": "circle"}, font="math")
    assert [shape.kind for shape in scene.shapes] == ["circle", "triangle", "circle"]
    assert labels(scene) == ["$m$", "$s$"] and faults(scene) == []
    loop = nn.lstm_cell(2, 3).scan(dims("T"))
    for direction in "right", "up":
        scene = scene_of(loop, direction=direction)
        assert [s.source for s in scene.strands if s.source == s.target] == [0]
        assert "×T" in [text.text for text in scene.texts] and faults(scene) == []
    assert scene_of(loop, scale=2).extent == 2 * scene_of(loop).extent


@pytest.mark.parametrize("order", list(permutations(range(4))))
def test_each_crossing_of_a_permutation_can_be_counted(order):
    places = crossing_places(scene_of(Para.permutation(X**4, order)))
    assert len(places) == sum(a > b for a, b in combinations(order, 2))
    assert all(abs(a - b) > 2 for a, b in combinations(places, 2))


def test_wires_do_not_cross_to_enter_a_frame():
    swap = Para.swap(X, X)
    f = box("a", X, X @ X) >> swap >> (swap >> box("b", X @ X)).named("block")
    assert crossing_places(scene_of(f, depth=1)) == []


def test_the_factors_of_a_product_of_learners_are_level():
    F = L(0.1)
    scene = scene_of(F(nn.dense(2, 2)) @ F(nn.dense(2, 2)), opened=True, labels="kind")
    forward = [shape for shape in scene.shapes if shape.label and shape.label.text == "I"]
    assert len({shape.centre.real for shape in forward}) == 1
    assert sorted(labels(scene)) == ["I", "I", "U", "U", "r", "r"]


@pytest.mark.parametrize("wrap", [200, 330, 500])
def test_the_width_asked_for_is_kept(wrap):
    assert scene_of(nn.mlp([3] * 12).named("mlp"), depth=1, wrap=wrap).extent.real <= wrap


def test_drawio_joins_wires_to_boxes(tmp_path):
    (box("<b>&") >> box("g")).draw(tmp_path / "f.drawio")
    cells = {cell.get("id"): cell for cell in ET.parse(tmp_path / "f.drawio").iter("mxCell")}
    ends = [(cell.get("source"), cell.get("target")) for cell in cells.values() if cell.get("edge")]
    (joined,) = (pair for pair in ends if all(pair))
    assert [cells[end].get("value") for end in joined] == ["<b>&", "g"]
    assert "html=0" in cells[joined[0]].get("style")


def test_the_command_takes_a_size(tmp_path):
    save(tmp_path / "net.json", DEEP)
    out = tmp_path / "net.svg"
    assert main(["draw", str(tmp_path / "net.json"), "-o", str(out), "--width", "2in"]) == 0
    assert float(ET.parse(out).getroot().get("viewBox").split()[2]) <= 144


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("kind", ["article", "beamer"])
def test_what_svg_sets_as_mathematics_latex_sets_too(kind, tmp_path):
    if (
        kind == "beamer"
        and subprocess.run(["kpsewhich", "beamer.cls"], capture_output=True).returncode
    ):
        pytest.skip("needs beamer")
    sources = [rf"a \{name}{{x}}{{y}}" for name in _COMMANDS.split()]
    sources += [r"a \leqslant \varnothing", r"\left( x \middle| y \right)", r"\binom{n}{\binom ab}"]
    sources += ["x^a^b", "x^", r"\frac{a}", "x_1_2", "a & b", r"\sqrt[3]{x}", "x'^2"]
    f = reduce(rshift, (box(f"${source}$") for source in sources if typeset_formula(source)))
    body = f.to_tikz(wrap=300) + DEEP.figure(200, font="document")._text(".tex")
    # Without its last resort, a command that LaTeX lacks is an error and not a word.
    body = re.sub(r"\\providecommand\{\\(\w+)\}\{\\mathrm\{\1\}\}", "", body)
    body = rf"\begin{{frame}}{body}\end{{frame}}" if kind == "beamer" else body
    text = rf"\documentclass{{{kind}}}\usepackage{{tikz}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "a.tex").write_text(text, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-300:]


def test_towers_fall_back_on_one_column(monkeypatch):
    f = box("e").named("encoder") @ X >> box("h", X @ X).named("decoder")
    monkeypatch.setattr("catlearn.drawing.layout.towers.find_detour", lambda *_: None)
    scene = f.figure("3.3in", beside=("encoder", "decoder"), depth=1)._laid_out()
    assert connections(scene) == {("e", "h")} and faults(scene) == []


def test_a_wire_leaves_a_repeat_through_its_frame():
    layer = nn.dense(2, 2, "tanh").named("layer")
    join = Para.from_callable(lambda a, b: a * b, R(2) @ R(2)).named("decoder")
    f = (layer >> layer >> layer).named("encoder") @ R(2) >> join
    scene = scene_of(f, beside=("encoder", "decoder"), depth=1, fold=True)
    (detour,) = (s for s in scene.strands if s.wire is None)
    (frame,) = (x for x in scene.shapes if x.label and x.label.text == "3×")
    assert scene.shapes[detour.source].centre.real > frame.corner.real + frame.extent.real


def test_a_long_chain_is_refused_without_a_layout(monkeypatch):
    f = reduce(rshift, (nn.dense(k, k + 1, "relu") for k in range(1, 400)))
    monkeypatch.setattr("catlearn.drawing.figures.fit.finish_scene", None)
    with pytest.raises(CatlearnError, match="too many for that space"):
        f.figure("3.3in", "9in")
    assert "Too large" in f._repr_svg_()


def test_a_norm_of_any_width_is_recognised():
    n, d = dims("n d")
    f = nn.layer_norm(R(n, d)) >> nn.dense(R(n, d), 4)
    assert labels(f.figure("3.3in")._laid_out()) == ["LayerNorm", "Linear, 4"]
