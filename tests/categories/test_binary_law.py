"""The loop behind >> and @ is the paper's composition and product of two learners."""

import pytest

from catlearn import Learn, Ty, prove
from catlearn.categories.learn import IDENTITY, Learner, compose, product
from catlearn.diagram.two_way import backward_part, forward_map
from catlearn.primitives.tracer import inline

A, B, C, D = Ty("A", "B", "C", "D")
f, g = Learn.box("f", A, B, Ty("P")), Learn.box("g", B, C, Ty("Q"))
h = Learn.box("h", C, D, Ty("S"))


def maps(box):
    """An arbitrary learner of one box, as three functions of tracers."""
    wiring = box._wiring
    parts = forward_map(wiring), backward_part(wiring, "update"), backward_part(wiring, "request")
    return Learner(*(lambda *xs, part=part: inline(xs[0].builder, part, xs)[0] for part in parts))


def flat(nest):
    return [x for part in nest for x in flat(part)] if isinstance(nest, tuple) else [nest]


def as_box(learner, like, nest):
    """`learner` as one box. `nest` puts the wires of `like` into its pairs (p, a, b)."""
    none = [None] * len(like.cod)
    return Learn.from_callable(
        "by the binary law",
        implement=lambda *xs: flat(learner.I(*nest(*xs, *none)[:2])),
        update=lambda *xs: flat(learner.U(*nest(*xs))),
        request=lambda *xs: flat(learner.r(*nest(*xs))),
        dom=like.dom,
        params=like.params,
    )


F, G, H = map(maps, (f, g, h))
CASES = {
    "composition": (f >> g, compose(F, G), lambda p, q, a, c: ((p, q), a, c)),
    "product": (f @ h, product(F, H), lambda p, s, a, c, b, d: ((p, s), (a, c), (b, d))),
    "three": (f >> g >> h, compose(F, compose(G, H)), lambda p, q, s, a, d: ((p, (q, s)), a, d)),
    "both": (
        f @ g >> g @ C,
        compose(product(F, G), product(G, IDENTITY)),
        lambda p, q, r, a, b, c, d: (((p, q), (r, ())), (a, b), (c, d)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_loop_is_the_binary_law(name):
    by_loop, by_law, nest = CASES[name]
    assert prove(by_loop, as_box(by_law, by_loop, nest)).status == "proved"


def test_a_wrong_law_is_refuted():
    e = Learn.box("e", B, B, Ty("Q"))
    ignores_requests = maps(e)._replace(r=lambda q, b, c: c)
    wrong = as_box(compose(F, ignores_requests), f >> e, CASES["composition"][2])
    assert prove(f >> e, wrong).status == "refuted"
