"""Positions in the scene, on the gallery and on seeded random diagrams."""

import operator
import random
from dataclasses import replace
from functools import reduce

import pytest

from catlearn import L, Learn, Lens, Para, R, Ty, Z, lenses, losses, nn, ops, optim
from catlearn.drawing.layout.scene_builder import scene_of as scene_with_notes
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Drawing
from tests.drawing.gallery import FIGURES
from tests.drawing.geometry import contains, crossings, faults, scene_of
from tests.support.random_diagrams import random_diagram

X = Ty("X")
DIRECTIONS = pytest.mark.parametrize("direction", ["right", "down"])
AVAILABLE_FIGURES = [figure for figure in FIGURES if not figure.needs]


def across(point, direction):
    return point.imag if direction == "right" else point.real


def kinds(scene):
    return sorted(shape.kind for shape in scene.shapes)


def labels(scene, kind="box"):
    return sorted(shape.label.text for shape in scene.shapes if shape.kind == kind)


def tangle(seed):
    """A random diagram with a block inside and, where it can be, tied parameters."""
    chance = random.Random(seed)
    category = chance.choice([Para, Para, Learn, Lens])
    f = random_diagram(chance, category, layers=4)
    f = f.named("a block") if chance.random() < 0.5 else f
    f >>= random_diagram(chance, category, f.cod, layers=5)
    alike = [k for k, wire in enumerate(f.params) if wire == f.params[-1]]
    return (f.tie(*alike[-3:]) if category is Para and len(alike) > 1 else f), chance


@DIRECTIONS
@pytest.mark.parametrize("figure", AVAILABLE_FIGURES, ids=lambda figure: figure.name)
def test_gallery(figure, direction):
    drawing = figure.drawing()
    style = drawing._style.replace(direction=direction)
    assert faults(Drawing(drawing._subject, style)._laid_out()) == []


@pytest.mark.slow
@pytest.mark.parametrize("figure", [x for x in FIGURES if x.needs], ids=lambda figure: figure.name)
def test_published_architectures_fit_a_column(figure):
    if not figure.is_available:
        pytest.skip(f"needs {figure.needs}")
    scene = figure.drawing()._laid_out()
    inches = 6.9 if figure.name == "baseline" else 3.3  # two models take both columns
    assert faults(scene) == [] and scene.extent.real <= inches * 72 and scene.extent.imag <= 9 * 72


@DIRECTIONS
@pytest.mark.parametrize("seed", range(60))
def test_random_diagrams_in_random_styles(seed, direction):
    f, chance = tangle(seed)
    style = {
        "depth": chance.choice([0, 1, None]),
        "types": chance.random() < 0.3,
        "tidy": chance.random() < 0.8,
        "params": chance.random() < 0.8,
        "wrap": chance.choice([None, None, 300]),
        "opened": not isinstance(f, Para) and chance.choice([False, False, True, "flat"]),
    }
    assert faults(scene_of(f, direction=direction, **style)) == []


def test_the_checker_sees_faults():
    scene = scene_of(Para.box("f", X, X) @ Para.box("g", X, X) @ X)
    f, g = scene.shapes
    lowest = max(scene.strands, key=lambda strand: strand.path[0][0].imag)
    in_the_way = g._replace(centre=complex(g.centre.real, lowest.path[0][0].imag))
    for shapes, complaint in ([f, f], "overlaps"), ([f, in_the_way], "passes through"):
        assert any(complaint in fault for fault in faults(replace(scene, shapes=shapes)))
    assert any("cut off" in fault for fault in faults(replace(scene, extent=scene.extent / 2)))


@DIRECTIONS
@pytest.mark.parametrize("seed", range(25))
def test_ports_and_boundaries_are_in_order(seed, direction):
    f = random_diagram(random.Random(seed), layers=8)
    wiring, scene = f._wiring, scene_of(f, direction=direction, tidy=False)
    strands = {strand.wire[0]: strand for strand in scene.strands if not strand.parameter}
    starting = [range(wiring.n_params, wiring.n_sources)]
    ending = [wiring.outputs]
    for box, sources, targets in wiring.steps:
        if box.role == "box":
            starting.append(targets)
            ending.append(sources)
    for groups, end in (starting, 0), (ending, -1):
        for wires in groups:
            places = [across(strands[w].path[end][end], direction) for w in wires if w in strands]
            assert places == sorted(set(places))


@DIRECTIONS
@pytest.mark.parametrize(
    "f",
    [
        nn.mlp([4, 8, 8, 3], "relu"),
        nn.residual(nn.mlp([4, 8, 4], "relu")),
        nn.attention(R(4, 8), causal=True),
        nn.transformer_block(R(4, 8), 2),
    ],
)
def test_usual_networks_have_no_crossing(f, direction):
    for depth in 0, 1, 2:
        assert crossings(scene_of(f, direction=direction, params=False, depth=depth)) == []


def test_a_chain_is_one_straight_line():
    scene = scene_of(nn.mlp([4, 8, 8, 3], "relu"), params=False, depth=1)
    assert len({point.imag for s in scene.strands for piece in s.path for point in piece}) == 1


@DIRECTIONS
def test_swaps(direction):
    swap = Para.swap(X, X)
    once, twice = (scene_of(f, direction=direction) for f in (swap, swap >> swap))
    (angle,) = crossings(once)
    assert angle > 45 and not once.shapes
    assert [[len(piece) for piece in strand.path] for strand in twice.strands] == [[2], [2]]
    assert crossings(twice) == []


@DIRECTIONS
def test_two_three_one_has_three_crossings(direction):
    def by_hand(*values):
        weights, (x, y) = iter(values[:-2]), values[-2:]
        hidden = [ops.tanh(next(weights) * x + next(weights) * y) for _ in range(3)]
        return reduce(operator.add, (next(weights) * h for h in hidden))

    traced = Para.from_callable(by_hand, R() ** 2, R() ** 9)
    for net in nn.NNet([2, 3, 1]).to_para("tanh"), traced:
        assert len(crossings(scene_of(net, direction=direction, params=False))) == 3


@DIRECTIONS
def test_long_types_on_neighbouring_wires(direction):
    wires = Ty("batch x seq x d_model", "mask_1")
    scene = scene_of(Para.box("f", wires, wires), types=True, direction=direction)
    assert [text.text for text in scene.texts].count("batch x seq x d_model") == 2
    assert faults(scene) == []


def test_four_different_marks():
    marks = set()
    for f in Para.copy(X), Para.discard(X), Para.sum(X), Para.zero(X):
        scene = scene_of(f)
        (dot,) = scene.shapes
        arriving = sum(strand.target == 0 for strand in scene.strands)
        marks.add((dot.fill == dot.edge, arriving, len(scene.strands) - arriving))
    assert marks == {(True, 1, 2), (True, 1, 0), (False, 2, 1), (False, 0, 1)}


@pytest.mark.parametrize("category", [Para, Learn])
@pytest.mark.parametrize("tidy", [True, False])
def test_wires_between_two_dots_part(category, tidy):
    scene = scene_of(category.copy(R(), 3) >> category.sum(R(), 3), tidy=tidy)
    between = [strand for strand in scene.strands if (strand.source, strand.target) == (0, 1)]
    heights = sorted(strand.path[0][-1].imag for strand in between)
    assert len(heights) == 3 and heights[2] - heights[1] >= 10 <= heights[1] - heights[0]


def test_a_hidden_bias_is_still_added():
    assert labels(scene_of(nn.dense(2, 3), depth=1, params=False)) == ["+ b", "matmul"]


def test_blocks_open_by_name():
    net = nn.dense(2, 2) >> nn.dense(2, 2, "tanh").named("block")
    scene = scene_of(net, depth=["block"])
    assert labels(scene) == ["dense", "dense", "tanh"] and labels(scene, "frame") == ["block"]


def test_a_tree_of_copies_is_one_dot():
    tree = Para.copy(X) >> Para.copy(X) @ Para.copy(X, 3)
    assert kinds(scene_of(tree)) == ["copy"] and len(scene_of(tree).strands) == 6
    assert kinds(scene_of(tree, tidy=False)) == ["copy"] * 3
    assert kinds(scene_of(Para.copy(X, 1))) == []


def test_a_tied_weight_is_one_wire_copied():
    tied = (nn.dense(3, 3, "tanh") >> nn.dense(3, 3)).tie(0, 2).with_param_names("W", "b", "c")
    scene = scene_of(tied)
    assert sorted(text.text for text in scene.texts) == ["W", "b", "c"]
    (dot,) = (k for k, shape in enumerate(scene.shapes) if shape.kind == "copy")
    branches = [strand for strand in scene.strands if strand.source == dot]
    assert len({strand.target for strand in branches}) == 2
    for strand in scene.strands:
        if strand.parameter and strand.target != dot:
            assert strand.path[-1][-1].imag == pytest.approx(
                scene.shapes[strand.target].corner.imag
            )
    hidden = scene_of(tied, params=False)
    assert kinds(hidden) == ["box"] * 3 and not hidden.texts


def test_shared_parameters_pass_over_their_boxes():
    scene = scene_of(nn.unroll(nn.rnn_cell(2, 2), 4))
    for strand in scene.strands:
        if strand.parameter:
            heights = [point.imag for piece in strand.path for point in piece]
            assert heights == sorted(heights)


@DIRECTIONS
@pytest.mark.parametrize("opened", [False, True, "flat"])
def test_a_training_system_with_one_way_wires(opened, direction):
    system = lenses.System(
        nn.dense(2, 3), losses.softmax_cross_entropy, optim.adam(0.1), labels=Z()
    )
    scene = scene_of(system, opened=opened, direction=direction, types=True)
    assert faults(scene) == []


def test_a_parameter_that_is_an_output_stays_when_parameters_are_hidden():
    f = Para.from_callable(lambda p, q: (p, ops.exp(q)), Ty(), R() ** 2)
    scene = scene_of(f, params=False)
    assert labels(scene) == ["exp"] and len(scene.strands) == 2


def test_a_weight_is_named_on_its_box():
    scene = scene_of(nn.NNet([2, 1]).to_para())
    assert labels(scene) == ["b", "w_1", "w_2"] and not scene.texts


def test_many_parameters_are_one_wire():
    block = nn.mlp([2] * 6).named("deep")
    assert [text.text for text in scene_of(block).texts] == ["10 arrays"]
    assert tuple(text.text for text in scene_of(block, params="all").texts) == block.param_names


def test_nested_blocks_show_each_operation_once():
    f, g, h = (Para.box(name, X, X) for name in "fgh")
    nested = (f >> (g >> h).named("inner")).named("outer")
    shown = [scene_of(nested, depth=depth) for depth in (0, 1, 2, None)]
    assert [labels(scene) for scene in shown] == [["outer"], ["f", "inner"], *[["f", "g", "h"]] * 2]
    assert [labels(scene, "frame") for scene in shown[:3]] == [[], ["outer"], ["inner", "outer"]]
    _, _, inner, *boxes = shown[2].shapes
    assert all(contains(inner, box) for box in boxes) and len(shown[2].strands) == 4


def test_blocks_nested_deeper_than_the_stack():
    f = Para.box("f", X, X)
    for _ in range(1500):
        f = f.named("around")
    assert kinds(scene_of(f, depth=None)).count("frame") == 1500


@DIRECTIONS
def test_a_lens_has_a_backward_wire_beside_each_forward_one(direction):
    scene = scene_of(Lens.box("f", X, X @ X) >> Lens.box("g", X @ X, X), direction=direction)
    ends = {(s.wire, s.backward): (s.source, s.target) for s in scene.strands if s.arrow}
    assert len(ends) == 8 and faults(scene) == []
    assert all(ends[wire, True] == ends[wire, False][::-1] for wire, _ in ends)


@pytest.mark.parametrize("opened", [True, "flat"])
def test_an_opened_composite_is_the_composition_law(opened):
    A, B, C, P, Q = map(Ty, "ABCPQ")
    scene = scene_of(Learn.box("f", A, B, P) >> Learn.box("g", B, C, Q), opened=opened)
    feeds = [(strand.source, strand.target) for strand in scene.strands]

    def origin(index):
        while index is not None and scene.shapes[index].kind == "copy":
            (index,) = (source for source, target in feeds if target == index)
        return "edge" if index is None else scene.shapes[index].label.text.split(", ")[-1]

    reads = {
        name: sorted(origin(source) for source, target in feeds if target == k)
        for k, shape in enumerate(scene.shapes)
        if shape.label
        for name in shape.label.text.split(", ")
    }
    assert reads == {
        "I_{f}": ["edge", "edge"],
        "I_{g}": ["I_{f}", "edge"],
        "U_{g}": ["I_{f}", "edge", "edge"],
        "r_{g}": ["I_{f}", "edge", "edge"],
        "U_{f}": ["edge", "edge", "r_{g}"],
        "r_{f}": ["edge", "edge", "r_{g}"],
    }


def test_a_learner_of_a_whole_net_opens_into_it():
    learner = L(0.1)(nn.dense(2, 2, "tanh"))
    assert labels(scene_of(learner, depth=1), "frame") == ["L"]
    assert labels(scene_of(learner, depth=1)) == ["dense", "tanh"]


@DIRECTIONS
def test_notes_have_room(direction):
    learner = L(0.1).layerwise(nn.residual(nn.dense(2, 2, "tanh")), depth=0)
    style = Style(direction=direction)
    scene = scene_with_notes(
        learner._wiring, style, two_way=True, notes=lambda w: ("17/10", f"{w}")
    )
    noted = {(text.wire, text.backward) for text in scene.texts if text.role == "note"}
    assert noted == {(strand.wire, strand.backward) for strand in scene.strands}
    assert faults(scene) == []


def test_wrapping_keeps_a_long_picture_narrow():
    deep = reduce(operator.rshift, [nn.residual(nn.dense(2, 2, "relu"))] * 12).named("deep")
    scene = scene_of(deep, depth=1, wrap=500)
    assert scene.extent.real <= 500 and faults(scene) == [] and crossings(scene) == []


@pytest.mark.parametrize(
    "f",
    [
        reduce(operator.rshift, [nn.residual(Para.box("f", X, X))] * 110),
        reduce(operator.matmul, [Para.box("f", X, X)] * 260),
    ],
    ids=["laid out in stretches", "stacked"],
)
def test_large_pictures(f):
    assert faults(scene_of(f)) == []
