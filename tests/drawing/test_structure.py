"""Bends, spiders, triangles, braids, daggers, coloured wires and swaps as written."""

import random
import re
import shutil
import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
import sympy as sp

from catlearn import CatlearnError, Equation, Free, Learn, Lens, Para, R, Rule, Ty, laws, theories
from tests.drawing.geometry import crossings, faults, inside, points, scene_of
from tests.drawing.spider_diagrams import random_planar, random_tangled

X, Y = Ty("X"), Ty("Y")
f, g = Free.box("f", X, Y), Free.box("g", Y, X)
over, under = (Free.box(name, X @ X, X @ X, shape=name) for name in ("over", "under"))
plus, times = (Free.box(name, X @ X, X, dot="white") for name in ("plus", "times"))
alpha = sp.Symbol("alpha")
DIRECTIONS = ["right", "down", "left", "up"]


def scalar(value, name="k"):
    return Free.box(name, X, X, args=[value], shape="triangle")


def phase(value, color="green"):
    return Free.box("Z", X, X, args=[value], shape="circle", color=color)


def texts(diagram, **options):
    return [text.text for text in scene_of(diagram, **options).all_texts]


def ink(svg):
    """The SVG without what a reader cannot see."""
    return re.sub(r' (class|data-[a-z]+|aria-label)="[^"]*"', "", svg)


def ends_reached(scene):
    """Follow each wire from the left edge, across joints and gaps, to its height at the right."""
    strands = sorted(scene.strands, key=lambda s: (s.path[0][0].real, s.path[0][0].imag))
    left, right = strands[0].path[0][0].real, max(s.path[-1][-1].real for s in strands)
    heights = []
    for strand in (s for s in strands if s.path[0][0].real == left):
        while (end := strand.path[-1][-1]).real < right - 0.01:
            strand = min(strands, key=lambda s, end=end: abs(s.path[0][0] - end))
        heights.append(end.imag)
    return [sorted(heights).index(height) for height in heights]


DIFFERENT = [
    *(Free.copy(X), Free.spider(X, 1, 2), Free.spider(X, 1, 2, "white")),
    *(Free.sum(X), Free.spider(X, 2, 1, "white"), Free.spider(X, 2, 1), Free.copy(X.dual)),
    *(Free.spider(X, 1, 2, color) for color in ("red", "green", "Z", "W")),
    *(Free.cup(X), Free.cup(X.dual), Free.cap(X), Free.cap(X.dual), Free.spider(X, 0, 2)),
    *(Free.id(X), Free.id(X.dual), Free.spider(X, 1, 1), Free.spider(X, 0, 0), Free.id(Ty())),
    *(f, f.dagger(), f.transpose(), Free.box("f†", Y, X), Free.box("f", X, Y, args=[1])),
    *(scalar(2), scalar(3), scalar(2).dagger(), phase(alpha), phase(alpha).dagger()),
    *(phase(alpha, "red"), over, under, Free.swap(X, X), plus.dagger()),
]


@pytest.mark.parametrize("theme", ["light", "dark", "print"])
def test_different_diagrams_look_different(theme):
    pictures = [ink(each.to_svg(theme=theme)) for each in DIFFERENT]
    for (one, first), (other, second) in combinations(zip(DIFFERENT, pictures, strict=True), 2):
        assert first != second, (one, other)


@pytest.mark.parametrize(
    ("one", "other", "names"),
    [
        (plus, times, ["plus", "times"]),
        (plus, Free.sum(X), ["plus"]),
        (Free.box("copy", X, X @ X, dot="black"), Free.copy(X), ["copy"]),
        (scalar(2), scalar(2, "c"), ["k(2)", "c(2)"]),
        (over.dagger(), under, ["over†", "under"]),
        (Free.spider(X, 1, 2, "gray"), Free.spider(X, 2, 2, "grey"), ["gray", "grey"]),
        (plus, plus.dagger(), []),
        (over, under, []),
    ],
)
def test_boxes_that_would_look_alike_are_named(one, other, names):
    assert sorted(texts(one @ other)) == sorted(names)
    assert sorted(texts(Equation(one, other, symbol=""))) == sorted(names)
    assert faults(scene_of(one @ other)) == []


def test_the_dots_of_one_theory_need_no_names():
    assert set(texts(theories.bimonoid(X).table())) == {"=", *theories.bimonoid(X).rules}


def test_colors_tell_dots_apart():
    scene = scene_of(plus @ X >> times, colors={"plus": "green", "times": "red"})
    assert [shape.fill for shape in scene.shapes] == ["#008000", "#ff0000"] and not scene.texts
    assert 'fillcolor="#ff0000"' in times.to_dot(colors={"times": "red"})
    both = Para.copy(X) >> Para.sum(X)
    assert scene_of(both, colors={"copy": "red"}).shapes[0].fill == "#ff0000"
    assert both.to_svg(colors={"*": "red"}) == both.to_svg()


def test_labels_keep_args_and_daggers():
    box = Free.box("r", X, Y, args=[-2, 0.5])
    assert texts(box >> box.dagger(), labels={"r": "ρ"}) == ["ρ(−2, 0.5)", "ρ(−2, 0.5)†"]
    assert texts(f.dagger(), labels={"f†": "back"}) == ["back"]
    assert texts(scalar(2) >> phase(sp.pi / 2)) == ["2", r"$\frac{\pi}{2}$"]
    assert texts(scalar(2), shapes={"k": "box"}) == ["k(2)"]


def test_a_dagger_is_the_mirror_image():
    for box in Free.box("h", X @ X, Y), scalar(2), Free.box("s", Ty(), X, shape="triangle"):
        one, other = scene_of(box @ box.dagger(), labels={"h†": "h", "s†": "s"}).shapes
        assert set(one.polygon) != set(other.polygon)
        assert {-corner.conjugate() for corner in one.polygon} == set(other.polygon)


def test_a_trace_is_a_closed_loop_with_an_arrow_back():
    scene = scene_of((f >> g).trace(X))
    assert [shape.label.text for shape in scene.shapes] == ["f", "g"] and not crossings(scene)
    (back,) = (strand for strand in scene.strands if strand.arrow)
    tip, *barbs = back.arrowhead
    assert all(tip.real < barb.real for barb in barbs)
    (into,) = (strand for strand in scene.strands if strand.target == 0)
    (out,) = (strand for strand in scene.strands if strand.source == 1)
    assert out.path[-1][-1] == pytest.approx(back.path[0][0])
    assert back.path[-1][-1] == pytest.approx(into.path[0][0])


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_bends_nest(direction):
    m, wide = Free.box("m", X @ Y @ X, Y @ Y @ X), X @ Y @ X
    for diagram in (
        m.transpose(),
        m.trace(Y @ X),
        m.transpose().transpose(),
        g.transpose() >> f.transpose(),
        wide @ Free.cup(wide) >> Free.cap(wide) @ wide,
        Free.cup(wide) >> Free.cap(wide.dual),
    ):
        scene = scene_of(diagram, direction=direction)
        assert crossings(scene) == [] and faults(scene) == []


@pytest.mark.parametrize(("braid", "broken"), [(over, 1), (under, 0), (over.dagger(), 0)])
def test_one_strand_of_a_braid_has_a_gap(braid, broken):
    scene = scene_of(braid)
    strands = {strand.wire[0]: points(strand) for strand in scene.strands}
    gaps = [abs(strands[k][-1] - strands[3 - k][0]) for k in (0, 1)]
    assert gaps[broken] > 5 and gaps[1 - broken] < 0.01
    assert not scene.shapes and crossings(scene) == []


def test_random_diagrams_are_drawn_cleanly():
    crossed = 0
    for seed in range(30):
        rng = random.Random(seed)
        options = {"direction": rng.choice(DIRECTIONS), "types": seed % 5 == 0}
        planar = scene_of(random_planar(rng), **options)
        crossed += bool(crossings(planar))
        for scene in planar, scene_of(random_tangled(rng), wrap=300, **options):
            assert faults(scene) == [], seed
            for arrow in (np.array(each.arrowhead) for each in scene.strands if each.arrow):
                assert not any(inside(shape, arrow).any() for shape in scene.shapes), seed
    assert crossed <= 1  # the order of a column is a heuristic


def test_swaps_as_written_join_the_same_ends():
    for seed in range(15):
        rng, diagram, places = random.Random(seed), Para.id(X**4), [0, 1, 2, 3]
        for _ in range(3):
            order = rng.sample(range(4), 4)
            diagram >>= Para.permutation(X**4, order)
            places = [order.index(place) for place in places]
        assert ends_reached(scene_of(diagram, swaps=True)) == places


@pytest.mark.parametrize("category", [Free, Para, Lens])
def test_the_naturality_of_the_swap_has_two_sides(category):
    p, q = category.box("p", X, Y), category.box("q", X, X)
    lhs, rhs = p @ q >> category.swap(Y, X), category.swap(X, X) >> q @ p
    assert lhs == rhs
    for picture in Equation(lhs, rhs), Rule("natural", lhs, rhs):
        heights = [(s.label.text, s.centre.imag) for s in scene_of(picture).shapes]
        (_, p_left), (_, q_left), (_, q_right), (_, p_right) = heights
        assert p_left < q_left and q_right < p_right
    assert Equation(lhs, lhs).to_svg() == Equation(lhs, lhs).to_svg(swaps=False)
    assert [shape.address for shape in scene_of(rhs, swaps=True).shapes] == [(0,), (1,)]


def test_a_swap_twice_crosses_only_if_asked():
    twice = Free.swap(X, Y) >> Free.swap(Y, X)
    assert [len(crossings(scene_of(twice, swaps=swaps))) for swaps in (None, True)] == [0, 2]


@pytest.mark.parametrize("category", [Para, Learn])
@pytest.mark.parametrize("depth", [0, None])
def test_the_laws_of_the_symmetry_show_crossings(category, depth):
    picture = laws.picture(laws.symmetry(category.box("f", X, Y), category.box("g", Y, X)))
    assert "permutation" not in texts(picture, depth=depth)
    assert len(crossings(scene_of(picture, depth=depth))) >= 8


def test_wire_colors_reach_every_format(tmp_path):
    drawing = (f >> g).trace(X).draw(wire_colors={X: "red"})
    assert [each.colour == "#ff0000" for each in drawing._laid_out().strands].count(True) == 3
    for suffix in "svg", "tex", "dot", "drawio":
        drawing.save(path := tmp_path / f"loop.{suffix}")
        assert "ff0000" in path.read_text().lower()
    scene = scene_of(Free.cup(X), wire_colors={X.dual: "blue", X: "red"})
    assert {each.arrow: each.colour for each in scene.strands} == {
        True: "#0000ff",
        False: "#ff0000",
    }
    for opened in False, True, "flat":
        lens = Lens.box("f", R(2), R(3))
        assert "#ff0000" in lens.to_svg(opened=opened, wire_colors={R(2): "red"})


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: f.draw(wire_colors={"X": "red"}), r'such as \{Ty\("X"\): "red"\}'),
        (lambda: f.draw(wire_colors={X: '"><script>'}), "is not a colour"),
        (lambda: f.draw(wire_colors={X: 3}), "Each colour in wire_colors"),
        (lambda: f.draw(swaps="yes"), "swaps must be"),
        (lambda: Free.box("f", X, X, color="gren").draw(), "'f' has color='gren'"),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(CatlearnError, match=message):
        draw()


def awkward():
    """Every look, with names and colours that are markup in some format."""
    name = r'<a b="c">&\input{x}%$'
    odd = Free.spider(X, 1, 1, name) >> scalar(sp.Symbol(name)) >> phase(sp.Symbol("}$"))
    return Equation(*DIFFERENT, odd, plus @ times, random_tangled(random.Random(0)), symbol="")


def test_other_programs_read_every_look(tmp_path):
    drawing = awkward().draw(tmp_path / "all.pdf", wrap=600)
    for suffix in "svg", "drawio", "dot", "tex", "html":
        drawing.save(tmp_path / f"all.{suffix}")
    for suffix in "svg", "drawio":
        assert all(each.tag != "a" for each in ElementTree.parse(tmp_path / f"all.{suffix}").iter())
    assert pygraphviz.AGraph(str(tmp_path / "all.dot")).draw(format="plain", prog="dot")
    program = shutil.which("pdflatex") or pytest.skip("needs pdflatex")
    (tmp_path / "page.tex").write_text(
        r"\documentclass{article}\usepackage{tikz}\begin{document}\input{all}\end{document}"
    )
    command = [program, "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300)
    log = (tmp_path / "page.log").read_text(errors="replace")
    assert done.returncode == 0 and "Missing character" not in log, log[-1500:]


def test_a_figure_and_an_outline_keep_the_looks():
    diagram = (f >> f.dagger() >> scalar(2) >> scalar(3) >> Free.spider(X, 1, 1, "red")).trace(X)
    for scene in diagram.figure("5in")._laid_out(), scene_of(diagram, fold=True):
        assert [shape.kind for shape in scene.shapes] == [*["box"] * 2, *["triangle"] * 2, "spider"]
        assert [text.text for text in scene.all_texts] == ["f", "f†", "2", "3"]
