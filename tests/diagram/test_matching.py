"""Matching and rewriting, against brute force and against values."""

import operator
from functools import reduce
from itertools import product
from random import Random

import numpy as np
import pytest

from catlearn import CatlearnError, Free, L, Learn, Lens, Para, R, Rule, lenses, losses, nn
from catlearn.diagram.boxes import Copy
from catlearn.diagram.builder import assemble_wiring
from catlearn.diagram.copies import fuse_copies
from catlearn.diagram.fusion.labelling import form_up_to_copies
from catlearn.diagram.rewriting import iter_occurrences
from catlearn.diagram.wiring import Step
from tests.support.free_diagrams import GENERATORS, X, by_brute_force, diagram, with_blocks

f, m, d, u, e, _, _, s, cup = GENERATORS
g = Free.box("g", X, X)
ASSOC, UNIT = Rule("assoc", m @ X >> m, X @ m >> m), Rule("unit", u @ X >> m, Free.id(X))


def to_one_box(pattern):
    return Rule("mark", pattern, type(pattern).box("mark", pattern.dom, pattern.cod))


def test_the_matcher_agrees_with_brute_force():
    random, convex, crooked = Random(0), 0, 0
    for _ in range(700):
        some = random.sample(GENERATORS, 4)
        host = diagram(random, random.randint(0, 9), random.randint(0, 3), some)
        pattern = diagram(random, random.randint(0, 3), random.randint(0, 2), some)
        expected = by_brute_force(host._wiring, pattern._wiring)
        found = [
            (frozenset(v.position for v in at.vertices), at.sources, sum(at.outputs, ()), True)
            for at in iter_occurrences(host._wiring, pattern._wiring)
        ]
        assert len(found) == len(set(found))
        assert set(found) == {each for each in expected if each[-1]}
        convex, crooked = convex + len(found), crooked + len(expected) - len(found)
    assert convex > 1000 and crooked > 500


def test_a_rewrite_can_be_undone_and_keeps_to_its_place():
    random, count = Random(1), 0
    for _ in range(250):
        some = random.sample(GENERATORS, 4)
        host = with_blocks(diagram(random, 9, 2, some), random)
        rule = to_one_box(diagram(random, random.randint(0, 3), random.randint(0, 2), some))
        for match in host.matches(rule)[:4]:
            assert match.result.rewrite(rule.reverse()) == host
            assert match.result.replace("mark", rule.lhs) == host
            assert host.rewrite(Rule("same", rule.lhs, rule.lhs)) == host
            count += 1
    assert count > 300


def trees(source, leaves, fresh):
    """Every tree of copies from `source` to `leaves`, with its branches in every order."""
    for cuts in product(range(len(leaves)), repeat=len(leaves)):
        count = max(cuts) + 1
        if count < 2 or set(cuts) != set(range(count)):
            continue
        groups = [[w for w, c in zip(leaves, cuts, strict=True) if c == k] for k in range(count)]
        wires = [group[0] if len(group) == 1 else next(fresh) for group in groups]
        below = [
            list(trees(w, group, fresh)) if len(group) > 1 else [[]]
            for w, group in zip(wires, groups, strict=True)
        ]
        top = Step(Copy(R()._content[0], count), (source,), tuple(wires))
        yield from ([top, *(step for part in parts for step in part)] for parts in product(*below))


def regroupings(wiring):
    wiring, fresh = fuse_copies(wiring.flat), iter(range(1000, 10**9))
    options = [
        list(trees(step.sources[0], step.targets, fresh)) if step.box.role == "copy" else [[step]]
        for step in wiring.steps
    ]
    for parts in product(*options):
        steps = [step for part in parts for step in part]
        yield assemble_wiring(dict(enumerate(wiring.source_types)), (), steps, wiring.outputs)


def test_copies_match_as_if_regrouped_in_every_way():
    from catlearn.diagram.hypergraph import Hypergraph, Occurrence

    x, random, count = R(), Random(2), 0
    a, b = Para.box("a", x, x), Para.box("b", x @ x, x)
    some = [Para.copy(x), Para.copy(x), a, b, Para.discard(x)]
    for _ in range(340):
        host = diagram(random, random.randint(2, 5), 1, some, x)
        pattern = diagram(random, random.randint(1, 3), random.randint(1, 2), some, x)
        wiring = pattern._wiring
        is_wide = sum(step.box.role == "copy" for step in host._wiring.steps) > 3
        if is_wide or min(wiring.outputs, default=9) < wiring.n_sources:
            continue
        rule, expected = to_one_box(pattern), set()
        for variant in regroupings(host._wiring):
            for boxes, sources, outputs, is_convex in by_brute_force(variant, wiring):
                if is_convex:
                    graph = Hypergraph(variant)
                    at = tuple(v for v in graph.vertices if v.position in boxes)
                    place = Occurrence(at, sources, tuple((w,) for w in outputs), ())
                    graph.rewrite(place, wiring, rule.rhs._wiring)
                    expected.add(form_up_to_copies(graph.to_wiring()))
        assert {form_up_to_copies(each.result._wiring) for each in host.matches(rule)} == expected
        count += len(expected)
    assert count > 250


def true_rules(x):
    copy, add, neg = Para.copy(x), Para.sum(x), Para.from_callable(lambda a: -a, x)
    tanh, drop, zero = nn.activation("tanh", x), Para.discard(x), Para.zero(x)
    scale = Para.from_callable(lambda w, a: w * a, x, params=x)
    rules = [
        Rule("odd", neg >> tanh, tanh >> neg),
        Rule("natural", tanh >> copy, copy >> tanh @ tanh),
        Rule("bimonoid", add >> copy, copy @ copy >> x @ Para.swap(x, x) @ x >> add @ add),
        Rule("antipode", copy >> neg @ x >> add, drop >> zero),
        Rule("involution", neg >> neg, Para.id(x)),
        Rule("counit", copy >> drop @ x, Para.id(x)),
        Rule("linear", add >> scale, (scale @ scale).tie(0, 1) >> add),
        Rule("apart", neg @ x, neg @ (neg >> neg)),
    ]
    return [copy, copy, add, neg, tanh, drop, zero, scale], rules + [r.reverse() for r in rules]


@pytest.mark.parametrize("category", ["Para", "Learn", "Lens"])
def test_a_true_rule_never_changes_a_value(category):
    x, random = R(2), Random(3)
    generators, rules = true_rules(x)
    lift = {
        "Para": lambda f: f,
        "Learn": L(0.1, losses.quadratic).layerwise,
        "Lens": lenses.reverse.layerwise,
    }[category]
    rules = [Rule(rule.name, lift(rule.lhs), lift(rule.rhs)) for rule in rules]
    used = set()

    def values(f, seed):
        draw = np.random.default_rng(seed).normal
        p, a, b = ([draw(size=2) for _ in side] for side in (f.params, f.dom, f.cod))
        a, b = (each[0] if len(each) == 1 else tuple(each) for each in (a, b))
        if category == "Lens":
            found = [f.get(p, a), *f.put(p, a, b)]
        else:
            found = [f.implement(p, a)]
            found += [f.update(p, a, b), f.request(p, a, b)] if category == "Learn" else []
        return np.concatenate([np.ravel(each) for each in found])

    for seed in range(25):
        host = diagram(random, 10, 2, generators, x)
        host = host.tie(0, 1) if len(host.params) > 1 else host
        host = now = lift(with_blocks(host, random))
        for rule in random.choices(rules, k=25):
            if places := list(
                zip(range(9), iter_occurrences(now._wiring, rule.lhs._wiring), strict=False)
            ):
                now = now.rewrite(rule, at=random.randrange(len(places)))
                used.add(rule.name)
        assert now.param_names == host.param_names
        np.testing.assert_allclose(values(now, seed), values(host, seed), atol=1e-9)
    assert len(used) == 8


def test_simplify_leaves_no_match():
    random = Random(4)
    rules = [
        ASSOC,
        UNIT,
        Rule("frobenius", d @ X >> X @ m, m >> d),
        Rule("apart", f @ e, g @ e),
        Rule("scalar", s @ s, s),
        Rule("past", f @ X @ s, g @ X),
    ]
    for _ in range(150):
        host = with_blocks(diagram(random, 25, 3, [f, m, m, d, d, u, e, s]), random)
        done = host.simplify(rules)
        assert not any(by_brute_force_says_yes(done, rule) for rule in rules)


def by_brute_force_says_yes(host, rule):
    return any(each[-1] for each in by_brute_force(host._wiring, rule.lhs._wiring))


def test_a_match_that_is_not_convex_is_refused_with_the_reason():
    with pytest.raises(CatlearnError, match="leaves that part and comes back"):
        (f >> d >> m >> g).rewrite(to_one_box(f @ g))


def test_refusals_say_why_and_where():
    with pytest.raises(CatlearnError, match="needs 1 box 'u'"):
        m.rewrite(UNIT)
    with pytest.raises(
        CatlearnError, match=r"(?s)not joined.*rule.reverse\(\).*at=0: 'm#1', 'm#2'"
    ):
        (X @ m >> m).rewrite(ASSOC)
    with pytest.raises(CatlearnError, match="no match 3"):
        (m @ X >> m).rewrite(ASSOC, at=3)
    with pytest.raises(CatlearnError, match="that diagram only"):
        (u @ X @ X >> m @ X >> m).rewrite(ASSOC, at=(m @ X >> m).matches(ASSOC)[0])
    with pytest.raises(CatlearnError, match="functor"):
        Para.id(X).matches(UNIT)
    with pytest.raises(CatlearnError, match="same dom and cod"):
        Rule("wrong", m, f)
    with pytest.raises(CatlearnError, match="parameters"):
        Rule("wrong", nn.scale(), Para.id(R()))


@pytest.mark.parametrize(
    "rule", [Rule("comm", m, Free.swap(X, X) >> m), UNIT.reverse(), Rule("grow", m, m >> f)]
)
def test_rules_that_loop_stop_at_the_limit(rule):
    with pytest.raises(CatlearnError, match=f"after 10,010 steps.*{rule.name}"):
        m.simplify([rule])


def test_the_limit_is_exact():
    twice = u @ X >> m >> u @ X >> m
    assert twice.simplify(UNIT, limit=2) == Free.id(X)
    with pytest.raises(CatlearnError, match="after 1 step"):
        twice.simplify(UNIT, limit=1)


def test_blocks_stay_where_they_can():
    host = ((f >> f).named("inner") >> g).named("outer") >> (g >> f).named("other")
    assert host.rewrite(Rule("r", f >> f, g)).paths("outer*") == [
        "outer", "outer.inner", "outer.inner.g", "outer.g",
    ]  # fmt: skip
    across = host.rewrite(Rule("r", g >> g, f))
    assert across.paths() == ["inner", "inner.f#1", "inner.f#2", "f#1", "f#2"]
    block = Rule("r", (f >> f).named("inner"), g.named("new"))
    assert host.rewrite(block).paths("outer.*") == ["outer.new", "outer.new.g", "outer.g"]


def test_parameters_are_wires():
    scale = nn.scale()
    shared = Rule("shared", (scale >> scale).tie(0, 1), Para.box("twice", R(), R(), R()))
    assert not (scale >> scale).matches(shared)
    three = (scale >> scale >> scale).tie(0, 1, 2)
    assert len(three.matches(shared)) == 2
    assert three.rewrite(shared).param_names == three.param_names


def test_parameters_with_the_same_names_are_paired_by_name():
    a, b = (Para.box(name, R(), R(), R()).with_param_names(name) for name in "ab")
    assert (a >> b).rewrite(Rule("commute", a >> b, b >> a)).paths() == ["b", "a"]
    assert (a >> b).rewrite(Rule("commute", a >> b, b >> a)).part("b").param_names == ("b",)


def test_copies_of_different_errors_do_not_mix():
    x = R()
    plain, other = Learn.copy(x), Learn.copy(x, error=losses.cross_entropy)
    rule = to_one_box(Learn.copy(x, 3))
    assert (plain >> plain @ x).matches(rule)
    assert not (plain >> other @ x).matches(rule)
    assert (Lens.copy(x) >> x @ Lens.copy(x)).matches(to_one_box(Lens.copy(x, 3)))


def test_a_box_that_looks_like_a_copy_is_not_one():
    dot = Free.box("dot", X, X @ X, dot="black")
    assert not (dot >> dot @ X).matches(to_one_box(dot >> X @ dot))


def test_nothing_recurses_on_size_or_depth():
    long = reduce(operator.rshift, [u @ X >> m] * 3000)
    assert long.simplify([UNIT]) == Free.id(X)
    assert long.rewrite(Rule("all", reduce(operator.rshift, [u @ X >> m] * 3000), f)) == f
    deep = reduce(lambda inner, _: inner.named("b"), range(3000), u @ X >> m >> f)
    assert deep.simplify([UNIT]) == f
