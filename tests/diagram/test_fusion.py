"""Diagrams modulo structure, against values in arrays, DisCoPy, networkx and brute force."""

from itertools import permutations, product
from random import Random

import networkx as nx
import numpy as np
import pytest

from catlearn import Derivation, Free, Rule, Ty, prove, theories
from catlearn.categories.matches import iter_fused_matches
from catlearn.categories.rule_sets import structure_of
from catlearn.diagram.fusion.dots import FREE
from catlearn.diagram.fusion.graph import graph_of
from catlearn.diagram.fusion.labelling import FusedForm
from tests.support.free_diagrams import diagram, shuffled, then
from tests.support.networks import network_of_graph, value_of

X, Y = Ty("X", "Y")
f, g, m = Free.box("f", X, X), Free.box("g", X, X), Free.box("m", X @ X, X)
ARITIES = (1, 2), (2, 1), (0, 1), (1, 0), (2, 2), (0, 2), (2, 0)
BLACK, RED = ([Free.spider(X, *legs, color) for legs in ARITIES] for color in ("black", "red"))
BENDS = [Free.cup(X), Free.cap(X), Free.cup(X.dual), Free.cap(X.dual), f.transpose()]
DUALS = [
    Free.spider(X.dual, 1, 2),
    Free.spider(X.dual, 2, 1),
    Free.copy(X.dual),
    Free.box("j", X.dual, X),
]
TREES = [Free.copy(X), Free.copy(X, 3), Free.discard(X), Free.sum(X), Free.zero(X)]
EVERYTHING = [f, g, m, f.dagger(), *BLACK, *RED, *BENDS, *DUALS, *TREES]


def form(h, structure=FREE):
    return FusedForm(graph_of(h._wiring, structure))


def same_value(left, right):
    return np.array_equal(value_of(left), value_of(right))


def narrow(random, boxes, inputs, generators):
    while len((h := diagram(random, boxes, inputs, generators)).cod) > 5:
        pass
    return h


def test_a_normal_form_has_the_same_value_and_is_its_own():
    random = Random(0)
    for _ in range(150):
        h = narrow(random, random.randint(0, 12), random.randint(0, 2), EVERYTHING)
        normal = h.normal_form()
        assert same_value(h, normal) and normal.normal_form() == normal
        bent = h.transpose().transpose()
        assert bent.normal_form() == normal and prove(h, bent).check()
        assert h.dagger().dagger() == h and form(normal.dagger()) == form(h.dagger())


@pytest.mark.parametrize("generators", [[f, *BLACK[:4], *RED[:4]], [f, *TREES], [f, g, *BENDS]])
def test_diagrams_are_equal_exactly_when_their_values_are(generators):
    random, by_form, by_value = Random(1), {}, {}
    for _ in range(350):
        h = narrow(random, random.randint(0, 4), 1, generators)
        value = h.cod, value_of(h).tobytes()
        assert by_form.setdefault(form(h), value) == value
        by_value.setdefault(value, set()).add(form(h))
    assert 20 < len(by_form) < 300
    # Small arrays also obey a few laws by chance, such as that two counits are equal.
    assert sum(len(forms) > 1 for forms in by_value.values()) <= len(by_value) // 10


def test_equality_agrees_with_the_hypergraphs_of_discopy():
    frobenius = pytest.importorskip("discopy.frobenius")
    x = frobenius.Ty("x")

    def hypergraph(h):
        """Number the wires so that those of one spider agree, and hand DisCoPy the rest."""
        wiring, webs = h._wiring, nx.utils.UnionFind()
        boxes = [step for step in wiring.steps if "spider" not in step.box.name]
        for box, sources, targets in wiring.steps:
            if "spider" in box.name:
                webs.union(*sources, *targets)
        roots = sorted({webs[wire] for wire in range(len(wiring.types))})

        def at(wires):
            return tuple(roots.index(webs[wire]) for wire in wires)

        made = tuple(
            frobenius.Box(s.box.name, x ** len(s.sources), x ** len(s.targets)) for s in boxes
        )
        ports = tuple((at(step.sources), at(step.targets)) for step in boxes)
        wires = at(range(wiring.n_inputs)), ports, at(wiring.outputs)
        return frobenius.Hypergraph(
            x ** len(h.dom), x ** len(h.cod), made, wires, len(roots) * (x,)
        )

    random, equal = Random(2), 0
    diagrams = [narrow(random, random.randint(1, 5), 1, [f, m, *BLACK[:4]]) for _ in range(36)]
    graphs = list(map(hypergraph, diagrams))
    for j, k in product(range(len(diagrams)), repeat=2):
        if j < k and diagrams[j].cod == diagrams[k].cod:
            is_equal = graphs[j] == graphs[k]
            assert prove(diagrams[j], diagrams[k]).status == ("proved" if is_equal else "refuted")
            equal += is_equal
    assert equal > 5


def scrambled(graph, random):
    names = random.sample(list(graph), len(graph))
    edges = [(names[u], names[v]) for u, v in graph.edges]
    return nx.DiGraph(random.sample(edges, len(edges)))


def test_regular_graphs_are_told_apart_as_networkx_does():
    random = Random(3)
    graphs = [nx.random_regular_graph(3, 8, seed=k).to_directed() for k in range(14)]
    forms = [form(network_of_graph(each)) for each in graphs]
    for graph, own in zip(graphs, forms, strict=True):
        assert form(network_of_graph(scrambled(graph, random))) == own
        assert [own == each for each in forms] == [nx.is_isomorphic(graph, each) for each in graphs]


def with_hub(*parts):
    graph = nx.disjoint_union_all([nx.cycle_graph(n, nx.DiGraph) for n in parts])
    graph.add_edges_from((sum(parts), k) for k in range(sum(parts)))
    return graph


def bipartite(n, *cycles):
    """The complete bipartite graph, less a cycle through so many nodes of each side for each."""
    graph, start = nx.DiGraph(product(range(n), range(n, 2 * n))), 0
    for length in cycles:
        graph.remove_edges_from(
            (start + k, n + start + (k + j) % length) for k in range(length) for j in (0, 1)
        )
        start += length
    return graph


SHRIKHANDE = nx.DiGraph(
    (4 * i + j, 4 * ((i + s * a) % 4) + (j + s * b) % 4)
    for i, j, (a, b), s in product(range(4), range(4), [(0, 1), (1, 0), (1, 1)], (1, -1))
)
ROOK = nx.DiGraph(
    (u, v) for u, v in permutations(range(16), 2) if u // 4 == v // 4 or u % 4 == v % 4
)


@pytest.mark.parametrize(
    ("graph", "other"),
    [
        (bipartite(12), bipartite(12, 2)),
        (bipartite(12, 12), bipartite(12, 6, 6)),
        (
            nx.cycle_graph(200, nx.DiGraph),
            nx.disjoint_union(*[nx.cycle_graph(100, nx.DiGraph)] * 2),
        ),
        (with_hub(*[3] * 20), with_hub(6, *[3] * 18)),
        (SHRIKHANDE, ROOK),
    ],
)
def test_symmetric_diagrams_are_decided(graph, other):
    h, again = network_of_graph(graph), network_of_graph(scrambled(graph, Random(4)))
    assert prove(h, again).check() and h.normal_form() == again.normal_form()
    assert prove(h, network_of_graph(other)).status == "refuted"


def hypergraph_of(h):
    """The boxes of a diagram of black spiders, and its ends, with a number for each web."""
    wiring, webs = h._wiring, nx.utils.UnionFind()
    for box, sources, targets in wiring.steps:
        if "spider" in box.name:
            webs.union(*sources, *targets)
    boxes = [
        (s.box, [webs[w] for w in s.sources + s.targets])
        for s in wiring.steps
        if "spider" not in s.box.name
    ]
    return boxes, [webs[w] for w in (*range(wiring.n_inputs), *wiring.outputs)]


def places_by_brute_force(host, pattern):
    """The sets of boxes of the host to which those of the pattern can go, by a double pushout."""
    (theirs, outside), (mine, ends) = hypergraph_of(host), hypergraph_of(pattern)
    found = set()
    for image in permutations(range(len(theirs)), len(mine)):
        if any(box != theirs[k][0] for (box, _), k in zip(mine, image, strict=True)):
            continue
        pairs = {
            p
            for (_, webs), k in zip(mine, image, strict=True)
            for p in zip(webs, theirs[k][1], strict=True)
        }
        kept = {
            *outside,
            *(w for k, (_, webs) in enumerate(theirs) if k not in image for w in webs),
        }
        targets = [web for _, web in pairs]
        is_sealed = all(
            own in ends or (web not in kept and targets.count(web) == 1) for own, web in pairs
        )
        if len(dict(pairs)) == len(pairs) and is_sealed:
            found.add(frozenset(image))
    return found


def test_the_matcher_agrees_with_brute_force():
    random, count = Random(5), 0
    for _ in range(400):
        host = narrow(random, random.randint(3, 8), 1, [f, f, g, m, *BLACK[:4]])
        pattern = narrow(random, random.randint(1, 4), 1, [f, f, g, m, *BLACK[:4]]).normal_form()
        boxes, ends = hypergraph_of(pattern)
        is_bent = any(step.box.name in ("cup", "cap") for step in pattern._wiring.steps)
        if is_bent or not set(ends) <= {web for _, webs in boxes for web in webs} or not boxes:
            continue
        rule = Rule("any", pattern, Free.box("hole", pattern.dom, pattern.cod))
        steps = [k for k, step in enumerate(host._wiring.steps) if "spider" not in step.box.name]
        found = set()
        for match in iter_fused_matches(host, rule, FREE, (), conjures=True):
            found.add(
                frozenset(steps.index(n.origin) for n in match._cut.matched if n.origin in steps)
            )
        assert found == places_by_brute_force(host, pattern)
        count += len(found)
    assert count > 80


def theory_generators(theory):
    return [f, *theory.boxes.values()], structure_of(list(theory), [], ordered=True)


@pytest.mark.parametrize(
    ("generators", "setting"),
    [
        (EVERYTHING, (FREE, ())),
        ([f, *BLACK[:4], *RED[:4]], (FREE, ())),
        ([f, *TREES], structure_of([], [], ordered=True)),
        theory_generators(theories.bimonoid(X)),
        theory_generators(theories.frobenius(X, commutative=True)),
    ],
)
def test_a_pattern_is_found_in_any_context_and_every_cut_passes_the_kernel(generators, setting):
    from catlearn.proof.rules.derivation import _check_step
    from catlearn.proof.rules.steps import step_at

    random, (structure, laws), count = Random(6), setting, 0
    for _ in range(20):
        pattern = narrow(random, random.randint(1, 3), random.randint(1, 2), generators)
        host = then(narrow(random, 2, 2, generators) @ pattern.dom, pattern, random)
        host = shuffled(then(host, random.choice(generators), random), random)
        rule = Rule("any", pattern, Free.box("hole", pattern.dom, pattern.cod))
        matches = iter_fused_matches(host, rule, structure, laws, conjures=True)
        found = [match for match, _ in zip(matches, range(8), strict=False)]
        count += bool(found)
        for match in found:
            _check_step(step_at(match))
            assert structure.is_compact or not any(w.is_dual for w in match.result._wiring.types)
    assert count >= 19


def test_rewriting_by_a_rule_that_a_model_respects_keeps_the_value_there():
    random, count = Random(7), 0
    for _ in range(60):
        pattern = narrow(random, random.randint(1, 2), 1, EVERYTHING)
        host = narrow(random, 3, 1, EVERYTHING)
        host = then(then(host @ X, pattern, random), random.choice(EVERYTHING), random)
        if len(host.cod) > 5:
            continue
        # The new box means just what the pattern does.
        rule, meanings = (
            Rule("name", pattern, Free.box("new", X, pattern.cod)),
            {"new": value_of(pattern)},
        )
        for match in host.matches(rule)[-4:]:
            result = Derivation(host).by(rule, match).end
            assert np.array_equal(value_of(result, meanings), value_of(host))
            count += "modulo" in repr(match)
    assert count > 25
