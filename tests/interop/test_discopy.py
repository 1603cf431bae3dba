"""The bridge is checked by DisCoPy's own equality and by its own evaluation."""

import random
import sys

import numpy as np
import pytest

from catlearn import CatlearnError, Free, Learn, Lens, Para, R, Ty, interop, nn, prove
from catlearn.interop.discopy import exporting
from tests.files.samples import samples, scale
from tests.support import structured_diagrams as sd
from tests.support.random_diagrams import random_diagram

markov = pytest.importorskip("discopy.markov")
from discopy import braided, compact, frobenius, monoidal, python, rigid, symmetric, tensor  # noqa: E402
from discopy.quantum import zx  # noqa: E402

x, y = markov.Ty("x"), markov.Ty("y")
f, g = markov.Box("f", x, y), markov.Box("g", y @ x, x)
X, Y = Ty("x"), Ty("y")
MARKOV = markov.Copy(x, 3) >> x @ f @ markov.Discard(x) >> markov.Swap(x, y) >> g


def test_a_markov_diagram():
    expected = (
        Para.copy(X, 3)
        >> X @ Para.box("f", X, Y) @ Para.discard(X)
        >> Para.swap(X, Y)
        >> Para.box("g", Y @ X, X)
    )
    for each in (MARKOV, MARKOV.foliation()):
        assert interop.from_discopy(each, category=Para) == expected
    assert interop.from_discopy(interop.to_discopy(expected)) == expected
    assert interop.to_discopy(expected).to_hypergraph() == MARKOV.to_hypergraph()


def test_every_box_of_a_layer_arrives():
    h, wide = markov.Box("h", x, x), markov.Box("wide", x, y @ y @ y)
    H, WIDE = Free.box("h", X, X), Free.box("wide", X, Y**3)
    assert interop.from_discopy(h) == H
    assert interop.from_discopy((wide @ h @ x @ h).foliation()) == WIDE @ H @ X @ H


def test_layers_that_cannot_be_read_are_refused(monkeypatch):
    h = markov.Box("h", x, x)
    layer = h.inside[0]
    monkeypatch.setattr(type(layer), "boxes", [h])
    monkeypatch.setattr(type(layer), "__iter__", lambda _: iter([x]))
    with pytest.raises(CatlearnError, match="cannot read yet"):
        interop.from_discopy(h)


@pytest.mark.skipif("Permutation" not in vars(markov), reason="newer than DisCoPy 1.2")
def test_a_permutation_is_wiring():
    rotation = markov.Permutation(x @ y @ y, [1, 2, 0])
    assert interop.from_discopy(f @ rotation) == Free.box("f", X, Y) @ Free.swap(X, Y @ Y)


def test_symmetric_and_monoidal_diagrams():
    s, t = symmetric.Ty("x"), symmetric.Ty("y")
    assert interop.from_discopy(symmetric.Diagram.swap(s @ t, s)) == Free.swap(X @ Y, X)
    assert interop.from_discopy(symmetric.Id(s @ t)) == Free.id(X @ Y)
    box = monoidal.Box("f", monoidal.PRO(2), monoidal.PRO(0))
    assert interop.from_discopy(box, category=Lens) == Lens.box("f", Ty("1") ** 2, Ty())


@pytest.mark.parametrize("category", [Para, Lens, Learn])
@pytest.mark.parametrize("seed", range(12))
def test_random_diagrams_come_back(category, seed):
    h = random_diagram(random.Random(seed), category, layers=8)
    exported = interop.to_discopy(h)
    markov.Diagram(exported.inside, exported.dom, exported.cod)  # DisCoPy checks the types
    assert interop.from_discopy(exported, category=category) == h


@pytest.mark.parametrize("name", sorted(samples().keys() - {"lens"}))
def test_every_kind_of_box_comes_back(name):
    h, _ = samples()[name]
    back = interop.from_discopy(interop.to_discopy(h))
    assert back == h and back.param_names == h.param_names


def test_composition_in_discopy_is_composition_here():
    for h in (scale, nn.dense(2, 2, "tanh"), (scale >> scale).tie(0, 1)):
        d = interop.to_discopy(h)
        assert interop.from_discopy(d >> d) == h >> h and interop.from_discopy(d @ d) == h @ h
    assert [box.name for box in interop.to_discopy(scale >> scale).boxes] == ["scale", "scale"]


def test_meanings_agree_with_discopys_functor():
    # DisCoPy 1.2 names a category by its objects and its arrows, and later ones by its arrows.
    is_old = "Category" in vars(markov)
    functor = markov.Functor(
        {x: int, y: int},
        {f: lambda u: u * u, g: lambda u, v: u - 2 * v},
        cod=markov.Category(python.Ty, python.Function) if is_old else python.Function,
    )
    boxes = {
        f: Para.from_callable(lambda u: u * u, R()),
        "g": Para.from_callable(lambda u, v: u - 2 * v, R() @ R()),
    }
    h = interop.from_discopy(MARKOV, objects={x: R(), "y": R()}, boxes=boxes)
    assert h.implement((), 7) == functor(MARKOV)(7) == 35


def test_an_object_may_stand_for_several_wires():
    h = interop.from_discopy(markov.Swap(x, y) >> y @ markov.Copy(x), objects={x: R() @ R(2)})
    assert h == Para.swap(R() @ R(2), Y) >> Y @ Para.copy(R() @ R(2))


def test_copy_then_sum_is_the_identity_on_neither_side():
    doubled = interop.from_discopy(markov.Copy(x) >> markov.Merge(x), objects={x: R()})
    assert doubled.implement((), 3) == 6
    exported = interop.to_discopy(doubled)
    assert exported.to_hypergraph() != markov.Id(exported.dom).to_hypergraph()


def test_boxes_that_differ_stay_different():
    data = [None, 1, 2, "1", np.array([1.0]), np.array([1 + 1e-12])]
    boxes = [markov.Box("h", x, x, data=each) for each in data] + [markov.Box("h", x, x).dagger()]
    assert len(set(map(interop.from_discopy, boxes))) == len(boxes)
    alike = Para.id(Ty("R(3)", "'R(3)") @ R(3))
    assert interop.from_discopy(interop.to_discopy(alike)) == alike


@pytest.mark.parametrize(
    ("diagram", "options", "message"),
    [
        (markov.Box("h", x @ x, x @ x).trace(), {"category": Para}, "Trace"),
        (f + f, {}, "Sum"),
        (frobenius.Cup(frobenius.Ty("x"), frobenius.Ty("x")), {"category": Lens}, "Cup"),
        (frobenius.Spider(2, 2, frobenius.Ty("x")), {"category": Para}, "Spider"),
        (frobenius.Spider(1, 1, frobenius.Ty("x"), "odd"), {}, "phase"),
        (braided.Braid(braided.Ty("x"), braided.Ty("y")), {}, "Braid"),
        (scale, {}, "takes a DisCoPy diagram"),
        (f, {"boxes": {"f": scale}}, "objects="),
        (f, {"boxes": {"ff": scale}}, "'ff' is given a meaning"),
        (f, {"boxes": {"f": scale}, "category": Lens}, "cannot mix Lens and Para"),
        (f, {"objects": {"x": 3}}, "must be an object"),
    ],
)
def test_refusals(diagram, options, message):
    with pytest.raises(CatlearnError, match=message):
        interop.from_discopy(diagram, **options)


def test_refusals_to_export(monkeypatch):
    with pytest.raises(CatlearnError, match="one-way"):
        interop.to_discopy(samples()["lens"][0])
    monkeypatch.setattr(exporting, "MAX_LISTED_WIRES", 1000)
    with pytest.raises(CatlearnError, match="over 1,000 wires"):
        interop.to_discopy(Para.swap(X**20, Y**20))
    monkeypatch.setitem(sys.modules, "discopy.markov", None)
    with pytest.raises(CatlearnError, match="pip install discopy"):
        interop.to_discopy(scale)


def test_without_meanings_a_box_need_not_commute_with_copy():
    h = markov.Box("h", x, x)
    sides = h >> markov.Copy(x), markov.Copy(x) >> h @ h
    assert prove(*map(interop.from_discopy, sides)).status == "refuted"
    exported = interop.to_discopy(Para.box("g", X, X))
    assert type(interop.from_discopy(exported >> exported)) is Para
    assert type(interop.from_discopy(exported >> h)) is Free


def test_all_of_the_structure_comes_back():
    source = random.Random(0)
    a = Free.box("a", sd.X, sd.X.dual, args=[2], shape="triangle")
    more = [a, a.dagger(), Free.spider(sd.X, 1, 2, "red"), Free.box("p", sd.X, sd.X, sd.Y)]
    for pieces in (sd.EVERYTHING + more, sd.BOXES + sd.BENDS + sd.COPIES + more, sd.DAGGERS):
        for _ in range(15):
            h = sd.diagram(source, pieces, 12)
            exported = interop.to_discopy(h)
            type(exported)(exported.inside, exported.dom, exported.cod)  # DisCoPy checks the types
            assert interop.from_discopy(exported) == h
    assert interop.from_discopy(interop.to_discopy(a).dagger()) == a.dagger()
    dot = Free.box("m", X @ X, X, dot="white")
    assert interop.from_discopy(interop.to_discopy(dot)).to_svg() == dot.to_svg()


def test_exported_structure_has_discopys_own_values():
    source, draws = random.Random(1), np.random.default_rng(1)
    matrices = sd.arrays(lambda shape: draws.normal(size=shape) + 1j * draws.normal(size=shape))
    theirs = tensor.Functor(
        lambda ob: sd.SIZES[ob.inside[0].name], lambda box: matrices[box.name], dtype=complex
    )
    spiders = sd.SPIDERS[1:]  # DisCoPy's tensors take a spider without legs for 1
    for _ in range(15):
        h = sd.diagram(source, sd.BOXES + sd.DAGGERS + spiders + sd.BENDS, 8, widest=3)
        h @= Free.spider(sd.X, 1, 1)
        expected = sd.by_kronecker(h, matrices).ravel()
        np.testing.assert_allclose(theirs(interop.to_discopy(h)).array.ravel(), expected, atol=1e-9)


def test_cups_caps_traces_and_rotations():
    s, t = compact.Ty("x"), compact.Ty("y")
    box, F = compact.Box("f", s, t), Free.box("f", X, Y)
    assert interop.from_discopy(compact.Cup(s, s.r)) == Free.cap(X)
    assert interop.from_discopy(compact.Cap(s.r, s)) == Free.cup(X)
    assert interop.from_discopy(box.transpose()) == interop.from_discopy(box.r) == F.transpose()
    assert interop.from_discopy(box.dagger()) == F.dagger()
    assert interop.from_discopy(rigid.Box("f", rigid.Ty("x"), rigid.Ty("y")).l).dom == Y.dual
    h, H = markov.Box("h", x @ y, x @ y), Free.box("h", X @ Y, X @ Y)
    assert interop.from_discopy(h.trace()) == H.trace(Y)
    assert interop.from_discopy(h.trace(2)) == H.trace(Y).trace(X)
    turned = Free.swap(Y, X) >> H >> Free.swap(X, Y)
    assert interop.from_discopy(h.trace(left=True)) == turned.trace(X)
    pair = interop.from_discopy(compact.Cup(s, s.r), objects={s: Ty("A", "B")})
    assert pair == Free.cap(Ty("A", "B"))


def test_spiders_and_their_phases():
    s = frobenius.Ty("x")
    assert interop.from_discopy(frobenius.Spider(2, 3, s)) == Free.spider(X, 2, 3)
    assert interop.from_discopy(frobenius.Cup(s, s)) == Free.spider(X, 2, 0)
    assert interop.to_discopy(Free.spider(X, 2, 3)) == frobenius.Spider(2, 3, s)
    qubit = Ty("1")
    phase = Free.box("green phase", qubit, qubit, args=[0.5])
    expected = phase >> Free.spider(qubit, 1, 2, "green") >> Free.spider(qubit, 2, 1, "red")
    assert interop.from_discopy(zx.Z(1, 2, 0.5) >> zx.X(2, 1)) == expected


def test_dots_that_do_not_fuse_here_do_not_fuse_there():
    black, wire = Free.spider(X, 1, 2), interop.to_discopy(Free.spider(X, 1, 1)).to_hypergraph()
    assert interop.to_discopy(black >> black.dagger()).to_hypergraph() == wire
    for other in (Free.spider(X, 2, 1, "red"), Free.sum(X), Free.copy(X).dagger()):
        assert interop.to_discopy(black >> other).to_hypergraph() != wire
    with pytest.raises(CatlearnError, match="runs the other way"):
        interop.from_discopy(
            interop.to_discopy(black) >> interop.to_discopy(Free.spider(X.dual, 2, 1))
        )
