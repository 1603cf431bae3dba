"""Claims about string diagrams from a graduate course, each with a false twin."""

import operator
from functools import reduce
from typing import Any, NamedTuple

import sympy as sp

from catlearn import Free, Rule, Ty, theories

X, Y, W, S = Ty("X", "Y", "W", "S")
a, b = sp.symbols("a b")
box, swap, spider, copy, discard = Free.box, Free.swap, Free.spider, Free.copy, Free.discard
ID, SWAP = Free.id(X), Free.swap(X, X)


class Claim(NamedTuple):
    lhs: Any
    rhs: Any
    twin: Any  # which is not equal to the left side
    using: Any = ()
    relation: str = "=="


def chain(*parts):
    return reduce(operator.rshift, parts)


def hypergraphs():
    web = spider(X, 2, 3) >> X @ spider(X, 2, 2) >> spider(X, 2, 1) @ X
    yield "connected spiders", Claim(web, spider(X, 2, 2), spider(X, 2, 2, "red"))
    cup, cap = spider(X, 0, 2), spider(X, 2, 0)
    yield "self-dual", Claim(X @ cup >> cap @ X, ID, spider(X, 1, 0) >> spider(X, 0, 1))
    theory = theories.frobenius(X, commutative=True)
    m, _, d, _ = theory.boxes.values()
    zigzags = chain(d @ d @ d @ X, X @ m @ m @ m, SWAP @ X @ X)
    fused = chain(m @ m, m, d, d @ d)
    yield "a theory's spiders", Claim(zigzags, fused, chain(m @ m, m, d, m, d, d @ d), theory)


def resources():
    p, q, r, s, t = (box(name, Ty(), Ty()) for name in "abcde")
    rules = [Rule("first", p @ q, r, relation="<="), Rule("second", r @ s, t, relation="<=")]
    yield "resources", Claim(p @ q @ s, t, t @ p, rules, "<=")


def compact_closed():
    f, g, h = box("f", X, Y), box("g", Y, X), box("h", X, X)
    both = X @ Y
    snake = both @ Free.cup(both) >> Free.cap(both) @ both
    yield "snake", Claim(snake, Free.id(both), Free.id(both) @ ID.trace(X))
    reverse = h.transpose() >> (f >> g).transpose()
    yield "transpose", Claim((f >> g >> h).transpose(), reverse, (h >> f >> g).transpose())
    k = box("k", X, X)
    yield (
        "cyclic trace",
        Claim(
            (f >> g >> h >> k).trace(X), (g >> h >> k >> f).trace(Y), (f >> g >> k >> h).trace(X)
        ),
    )
    yield "yanking", Claim(SWAP.trace(X), ID, (ID @ ID).trace(X))
    unitary = [Rule("unitary", each >> each.dagger(), Free.id(each.dom)) for each in (f, g)]
    yield (
        "unitaries",
        Claim((f >> g) >> (f >> g).dagger(), ID, (f >> g).dagger() >> (f >> g), unitary),
    )
    braid = box("σ", X @ X, X @ X, shape="over")

    def natural(f):
        return f @ X >> X @ braid >> braid @ X, X @ braid >> braid @ X >> X @ f

    left, right = braid @ X, X @ braid
    family = Rule.for_each_box("natural", natural)
    yield (
        "Yang-Baxter",
        Claim(left >> right >> left, right >> left >> right, left >> left >> right, family),
    )


def linear_algebra():
    theory = theories.bimonoid(X, commutative=True)
    add, _, split, _ = theory.boxes.values()
    two = split >> add
    three = split >> two @ X >> add
    yield "2·3·3", Claim(two >> three >> three, three >> three >> two, two >> two >> three, theory)
    yield "2·2·2", Claim(two >> two >> two, split >> (two >> three) @ two >> add, two, theory)

    def k(value):
        return box("k", X, X, args=[value], shape="triangle")

    rules = [
        Rule("multiply", k(a) >> k(b), k(a * b)),
        Rule("add", copy(X) >> k(a) @ k(b) >> Free.sum(X), k(a + b)),
        Rule("one", k(1), ID),
    ]
    yield "(-1)(-1)", Claim(k(-1) >> k(-1), ID, k(-1), rules)
    terms = copy(X, 3) >> (k(2) >> k(a)) @ k(a) @ k(4) >> Free.sum(X, 3)
    yield "scalars", Claim(terms, k(3 * a + 4), k(2 * a + 4), rules)


def hopf_algebras():
    for commutative in (True, False):
        theory = theories.hopf(X, commutative=commutative)
        m, _, _, _, s = theory.boxes.values()
        twin = s @ X >> m if commutative else s @ s >> m
        name = f"antipode, {commutative=}"
        yield name, Claim(m >> s, SWAP >> s @ s >> m, twin, theory)
    yield "antipode twice", Claim(s >> s, ID, s, theories.hopf(X, commutative=True))


def zx_calculus():
    def green(m, n):
        return spider(X, m, n, "green")

    def red(m, n):
        return spider(X, m, n, "red")

    def state(angle):
        return box("Z", Ty(), X, args=[angle], shape="circle", color="green")

    def phase(angle):
        return X @ state(angle) >> green(2, 1)

    adding = Rule("phases", state(a) @ state(b) >> green(2, 1), state(a + b))
    turned = phase(sp.pi / 4) >> green(1, 2) >> phase(a) @ phase(sp.pi / 4)
    yield (
        "phases",
        Claim(turned, phase(a + sp.pi / 2) >> green(1, 2), phase(a) >> green(1, 2), adding),
    )
    bialgebra = Rule(
        "bialgebra",
        red(2, 1) >> green(1, 2),
        green(1, 2) @ green(1, 2) >> X @ SWAP @ X >> red(2, 1) @ red(2, 1),
    )
    hopf = Rule("Hopf", green(1, 2) >> red(2, 1), green(1, 0) >> red(0, 1))
    cnot = green(1, 2) @ X >> X @ red(2, 1)
    yield (
        "three CNOTs",
        Claim(cnot >> SWAP >> cnot >> SWAP >> cnot, SWAP, ID @ ID, [bialgebra, hopf]),
    )
    rules = [
        bialgebra,
        Rule("copy", red(0, 1) >> green(1, 2), red(0, 1) @ red(0, 1)),
        Rule("copy green", green(0, 1) >> red(1, 2), green(0, 1) @ green(0, 1)),
        Rule("cups", green(0, 2), red(0, 2)),
        Rule("caps", green(2, 0), red(2, 0)),
        Rule("scalar", green(0, 1) >> red(1, 0), Free.id(Ty())),
    ]
    yield "Hopf law", Claim(hopf.lhs, hopf.rhs, ID, rules)
    # Where the two colours' cups differ, the antipode is a snake made of both.
    rules = [
        bialgebra,
        Rule("discard red", green(1, 2) >> X @ red(1, 0), red(1, 0) >> red(0, 1)),
        Rule("add green", green(0, 1) @ X >> red(2, 1), green(1, 0) >> green(0, 1)),
        Rule("scalar", green(0, 1) >> red(1, 0), Free.id(Ty())),
    ]
    antipode = X @ green(0, 2) >> red(2, 0) @ X
    with_antipode = green(1, 2) >> antipode @ X >> red(2, 1)
    yield "Hopf law, with an antipode", Claim(with_antipode, hopf.rhs, ID, rules)


def markov_categories():
    f, g, p = box("f", X, Y), box("g", Y, W), box("p", Ty(), X)
    deterministic = [Rule("copies", h >> copy(h.cod), copy(h.dom) >> h @ h) for h in (f, g)]
    both = f >> g
    yield (
        "deterministic",
        Claim(
            both >> copy(W),
            copy(X) >> both @ both,
            copy(X) >> both @ (box("h", X, Y) >> g),
            [theories.markov(), deterministic],
        ),
    )
    yield (
        "marginal",
        Claim(copy(X) >> f @ both >> Y @ discard(W), f, discard(X) >> p >> f, theories.markov()),
    )
    yield (
        "kernel",
        Claim(f >> copy(Y), f >> copy(Y) >> swap(Y, Y), copy(X) >> f @ f, theories.markov()),
    )

    def inverts(prior, h, back):
        return prior >> copy(h.dom) >> h.dom @ h, prior >> h >> copy(h.cod) >> back @ h.cod

    f_back, g_back = box("f_p", Y, X), box("g_q", W, Y)
    rules = [Rule("Bayes", *inverts(p, f, f_back)), Rule("Bayes", *inverts(p >> f, g, g_back))]
    apart = (p @ p) >> X @ both
    yield (
        "Bayesian inverses",
        Claim(*inverts(p, both, g_back >> f_back), apart, [theories.markov(), rules]),
    )


def parameters_and_lenses():
    P, Q = Ty("P", "Q")
    f, g, h = (box(name, X, X, P) for name in "fgh")
    yield "Para is a category", Claim((f >> g) >> (ID >> h), f >> (g >> h), g >> f >> h)
    r, s = box("r", Q, P), box("s", Q, P)
    yield (
        "reparametrising",
        Claim((f >> g).reparam(r @ s), f.reparam(r) >> g.reparam(s), f.reparam(s) >> g.reparam(r)),
    )

    def laws(get, put):
        whole, part = get.dom, get.cod
        return [
            (copy(whole) >> whole @ get >> put, Free.id(whole)),
            (put >> get, discard(whole) @ part),
            (put @ part >> put, whole @ discard(part) @ part >> put),
        ]

    outer, inner = (
        (box("get", S, X), box("put", S @ X, S)),
        (box("get'", X, Y), box("put'", X @ Y, X)),
    )
    rules = [Rule("lawful", *sides) for lens in (outer, inner) for sides in laws(*lens)]
    put = copy(S) @ Y >> S @ (outer[0] @ Y >> inner[1]) >> outer[1]
    get = outer[0] >> inner[0]
    twins = (
        copy(S) >> S @ (discard(S) >> box("y", Ty(), Y)) >> put,
        get @ discard(Y),
        put @ discard(Y),
    )
    for name, sides, twin in zip(
        ("GetPut", "PutGet", "PutPut"), laws(get, put), twins, strict=True
    ):
        yield name, Claim(*sides, twin, [theories.cartesian(), rules])


TOPICS = (
    hypergraphs,
    resources,
    compact_closed,
    linear_algebra,
    hopf_algebras,
    zx_calculus,
    markov_categories,
    parameters_and_lenses,
)
CLAIMS = dict(pair for topic in TOPICS for pair in topic())
