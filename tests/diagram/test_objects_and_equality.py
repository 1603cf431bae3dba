import pickle
import random

import networkx as nx
import pytest
import sympy as sp

from catlearn import CatlearnError, CompositionError, Learn, Lens, Para, R, Ty, Z, nn
from catlearn.diagram.equality import parameter_permutation
from catlearn.diagram.terms import title_of
from tests.support.random_diagrams import F, random_diagram, random_object

p, q, a = sp.symbols("p q a", real=True)
lin = Para.from_sympy("lin", p * a, params=[p], inputs=[a])
A, B = Ty("A"), Ty("B")
CATEGORIES = [Para, Learn, Lens]


def test_objects_are_a_monoid_of_wires():
    x = R(3) @ (R() @ A) @ Z(2, 2)
    assert len(x) == 4 and list(x) == [R(3), R(), A, Z(2, 2)]
    assert x[-1].shape == (2, 2) and x[1:3] == R() @ A and x**0 == Ty()
    assert len({x, x @ Ty(), pickle.loads(pickle.dumps(x))}) == 1
    assert R() != R(1) != Z(1)


@pytest.mark.parametrize(
    ("attempt", "built_in"),
    [
        (lambda: R(-1), ValueError),
        (lambda: R(2.5), TypeError),
        (lambda: Ty(3), TypeError),
        (lambda: R() ** 10**12, ValueError),
        (lambda: R()[1], IndexError),
        (lambda: R() @ 3, TypeError),
        (lambda: Para.id(3), TypeError),
        (lambda: Para.copy(R(), 10**12), ValueError),
        (lambda: Para.permutation(A @ B, [0, 0]), ValueError),
        (lambda: lin + lin, TypeError),
        (lambda: (lin >> lin).tie([0, 1]), TypeError),
        (lambda: lin >> abs, TypeError),
        (lambda: lin.named(""), ValueError),
        (Para, TypeError),
    ],
)
def test_bad_arguments_are_refused(attempt, built_in):
    with pytest.raises(built_in) as caught:
        attempt()
    assert isinstance(caught.value, CatlearnError)


def test_units_leave_one_element_in_a_set():
    assert len({lin, lin @ Ty(), Ty() @ lin, Para.id(R()) >> lin, lin.named("block")}) == 1


def test_a_mismatch_names_the_wire_and_both_types_briefly():
    wide = R() @ R(2) @ R()
    chain = Para.id(wide)
    for k in range(50):
        chain >>= Para.box(f"f{k}", wide, wide)
    with pytest.raises(CompositionError, match=r"wire 2 of 3.*R\(2\).*R\(5\)") as caught:
        chain >> Para.box("g", R() @ R(5) @ R(), R())
    assert len(str(caught.value)) < 200


def test_categories_do_not_mix():
    with pytest.raises(CompositionError, match=r"L\(step, error\)"):
        lin >> F(lin)
    with pytest.raises(CompositionError, match="reverse"):
        lin @ lin.reverse()
    assert Para.id(A) != Lens.id(A)


def test_boxes_are_equal_by_name_types_and_definition():
    assert lin == Para.from_sympy("lin", q * a, params=[q], inputs=[a])
    assert lin != Para.from_sympy("other", p * a, params=[p], inputs=[a])
    assert lin != Para.from_sympy("lin", p + a, params=[p], inputs=[a])
    assert F(lin.named("block")) == F(lin) != F(lin >> lin)
    assert Learn.copy(R()) == F(Para.copy(R()))


def test_only_the_symmetric_monoidal_axioms_apply():
    assert Para.copy(A) >> Para.swap(A, A) != Para.copy(A)
    assert Para.copy(A) >> A @ Para.discard(A) != Para.id(A)
    assert Para.swap(A, A) != Para.id(A @ A)


def test_parts_that_reach_no_output_count():
    state, effect = Para.box("s", Ty(), A), Para.box("e", A, Ty())
    f, g = Para.box("f", A, A), Para.box("g", A, A)
    loop = state >> f >> g >> effect
    assert f >> effect != g >> effect
    assert loop @ f == f @ loop != f
    assert loop @ loop != loop != state >> g >> f >> effect
    assert loop @ (state >> effect) == (state >> effect) @ loop


def ring(size, shift):
    pairs, joins = Para.id(Ty()), Para.id(Ty())
    for _ in range(size):
        pairs @= Para.box("pair", Ty(), A @ A)
        joins @= Para.box("join", A @ A, Ty())
    order = [(k + shift) % (2 * size) for k in range(2 * size)]
    return pairs >> Para.permutation(A ** (2 * size), order) >> joins


def test_closed_parts_with_symmetries():
    assert ring(6, 1) == ring(6, 3) != ring(3, 1) @ ring(3, 1)
    assert ring(2000, 1) == ring(2000, 5)


def port_graph(f):
    wiring, graph = f._wiring.flat, nx.DiGraph()
    for wire, kind in enumerate(wiring.types):
        start = wire - wiring.n_params if wire < wiring.n_sources else None
        end = wiring.outputs.index(wire) if wire in wiring.outputs else None
        graph.add_node(wire, label=(kind, "param" if wire < wiring.n_params else start, end))
    for k, (box, sources, targets) in enumerate(wiring.steps):
        graph.add_node(("box", k), label=box)
        graph.add_edges_from((wire, ("box", k), {"at": at}) for at, wire in enumerate(sources))
        graph.add_edges_from((("box", k), wire, {"at": at}) for at, wire in enumerate(targets))
    return graph


def test_isomorphic_agrees_with_networkx():
    boxes = [lin, nn.bias(), Para.discard(R())]
    diagrams = [random_diagram(random.Random(s), Para, R(), 3, boxes=boxes) for s in range(70)]
    graphs = list(map(port_graph, diagrams))
    answers = [
        (
            diagrams[i].isomorphic(diagrams[j]),
            nx.is_isomorphic(graphs[i], graphs[j], *[dict.__eq__] * 2),
        )
        for i in range(len(diagrams))
        for j in range(i)
    ]
    assert set(answers) == {(True, True), (False, False)}


def test_interchange_permutes_parameters():
    first, second = (lin @ lin) >> (lin @ lin), (lin >> lin) @ (lin >> lin)
    assert first != second and first.isomorphic(second)
    assert parameter_permutation(first._wiring, second._wiring) == (0, 2, 1, 3)


@pytest.mark.parametrize("category", CATEGORIES)
@pytest.mark.parametrize("seed", range(15))
def test_symmetric_monoidal_laws(category, seed):
    rng = random.Random(seed)
    f, other = random_diagram(rng, category), random_diagram(rng, category)
    g, after = random_diagram(rng, category, f.cod), random_diagram(rng, category, other.cod)
    h = random_diagram(rng, category, g.cod)
    x, y, z = (random_object(rng) for _ in range(3))
    swap = category.swap
    for left, right in [
        ((f >> g) >> h, f >> (g >> h)),
        ((f @ g) @ h, f @ (g @ h)),
        (category.id(f.dom) >> f >> f.cod, f),
        (f @ other, f @ other.dom >> f.cod @ other),
        (swap(x, y) >> swap(y, x), category.id(x @ y)),
        (swap(x, y @ z), swap(x, y) @ z >> y @ swap(x, z)),
        (pickle.loads(pickle.dumps(f)), f),
    ]:
        assert left == right and hash(left) == hash(right)
    assert (f @ other >> g @ after).isomorphic((f >> g) @ (other >> after))
    assert (f @ other >> swap(f.cod, other.cod)).isomorphic(swap(f.dom, other.dom) >> other @ f)


@pytest.mark.parametrize("grow", [lambda f: f >> lin, lambda f: (lin >> f).named("deeper")])
@pytest.mark.slow
def test_five_thousand_boxes(grow):
    def build():
        f = lin
        for _ in range(4999 if grow(lin)._wiring.only_box is None else 1499):
            f = grow(f)
        return f

    f = build()
    count = len(f.params)
    assert len(repr(f)) < 120
    assert f == build() and hash(f) == hash(pickle.loads(pickle.dumps(f)))
    assert f.implement((1,) * count, 3) == 3 == f.implement((1.0,) * count, 3)
    for learner in (F(f), F.layerwise(f)):
        assert learner.update((1.0,) * count, 1, 2) == pytest.approx((1.1,) * count)
        assert pickle.loads(pickle.dumps(learner)) == learner


def test_a_diagram_past_the_limit_is_refused_at_once():
    f = lin
    for _ in range(80):
        f >>= f
    with pytest.raises(CatlearnError, match="5,000,000 boxes"):
        hash(f)


def test_a_title_reads_as_a_term_only_when_it_is_one():
    titles = [lin >> lin, lin @ lin, lin >> Para.copy(R()), nn.residual(lin), lin @ R()]
    assert [title_of(f._wiring) for f in titles] == [
        "lin; lin",
        "lin ⊗ lin",
        "lin; copy",
        "diagram of lin",
        "diagram of lin",
    ]


def test_a_method_of_another_category_says_where_it_is():
    with pytest.raises(CatlearnError, match=r"L\(step, error\)"):
        lin.update((2,), 1, 1)
    assert not hasattr(F(lin), "tie")


def test_a_boundary_past_the_limit_is_refused_at_once():
    f = lin
    with pytest.raises(CatlearnError, match="5,000,000 wires"):
        for _ in range(80):
            f @= f
