"""The gallery's proofs in pictures: a title, a sentence, and the lines that check and draw it."""

DERIVATIONS = [
    (
        "Eckmann–Hilton",
        "Two products that share a unit and interchange are one product, and it is commutative.",
        """
        X = Ty("X")
        m, n = Free.box("m", X @ X, X), Free.box("n", X @ X, X)
        u, swap = Free.box("u", Ty(), X, dot="white"), Free.swap(X, X)
        left, right = ([Rule("unit", s >> p, Free.id(X)) for p in (m, n)] for s in (u @ X, X @ u))
        interchange = Rule("interchange", n @ n >> m, X @ swap @ X >> m @ m >> n)
        proof = Derivation(m).by(left[1].reverse(), to=(u @ X >> n) @ X >> m)
        proof = proof.by(right[1].reverse(), to=u @ X @ X @ u >> n @ n >> m).by(interchange)
        proof = proof.by(left[0]).by(right[0], to=swap >> n)
        proof.draw("eckmann-hilton.svg")
        """,
    ),
    (
        "The Frobenius law",
        "`prove` finds the chain from the two equal zigzags to the law's other form.",
        """
        X = Ty("X")
        frobenius = theories.frobenius(X)
        m, u, d, e = frobenius.boxes.values()
        prove(d @ X >> X @ m, m >> d, using=frobenius).derivation.draw("frobenius.svg")
        """,
    ),
    (
        "Yanking",
        "A Frobenius algebra has a cup and a cap, and the snake that they make pulls straight.",
        """
        X = Ty("X")
        frobenius = theories.frobenius(X)
        m, u, d, e = frobenius.boxes.values()
        snake = (u >> d) @ X >> X @ (m >> e)
        prove(snake, Free.id(X), using=frobenius).derivation.draw("yanking.svg")
        """,
    ),
    (
        "An antipode is unique",
        "Anything that is an antipode on the left equals the antipode.",
        """
        X = Ty("X")
        hopf = theories.hopf(X)
        (m, u, d, e, s), t = hopf.boxes.values(), Free.box("T", X, X)
        also = Rule("T is one", d >> t @ X >> m, e >> u)
        prove(t, s, using=[hopf, also]).derivation.draw("antipode.svg", labels={"antipode": "S"})
        """,
    ),
    (
        "An antipode reverses products",
        "Under convolution, one side is a left inverse of the product and the other a right "
        "inverse. Each lemma is a derivation that `prove` finds.",
        """
        X = Ty("X")
        hopf, swap = theories.hopf(X), Free.swap(X, X)
        m, u, d, e, s = hopf.boxes.values()
        def star(f, g):
            return d @ d >> X @ swap @ X >> f @ g >> m
        def lemma(name, lhs, rhs):
            return prove(lhs, rhs, using=hopf).derivation.to_rule(name)
        one, f, g = e @ e >> u, m >> s, swap >> s @ s >> m
        proof = Derivation(f).by(lemma("unit", f, star(f, one)))
        proof = proof.by(lemma("right inverse", one, star(m, g)), to=star(f, star(m, g)))
        proof = proof.by(lemma("associativity", proof.end, star(star(f, m), g)))
        proof = proof.by(lemma("left inverse", star(f, m), one)).by(lemma("unit", star(one, g), g))
        proof.draw("antipode-reverses.svg", labels={"antipode": "S"})
        """,
    ),
    (
        "Copy and sum are Hopf, and not Frobenius",
        "A functor gives the generators a meaning, for vectors of every length. Here is the rule "
        "that it fails.",
        """
        from catlearn import Functor, dims
        X, V = Ty("X"), R(dims("n"))
        meaning = {"multiply": Para.sum(V), "unit": Para.sum(V, 0), "comultiply": Para.copy(V)}
        meaning |= {"counit": Para.discard(V), "antipode": Para.from_callable(lambda x: -x, V)}
        F = Functor({X: V}, meaning, into=Para)
        assert F.respects(theories.hopf(X))
        failure = F.respects(theories.frobenius(X))["frobenius"]
        Equation(*failure.sides, symbol="≠").draw("not-frobenius.svg", tidy=False)
        """,
    ),
    (
        "Learners compose associatively",
        "The way back through (f ; g) ; h works out I twice, and that through f ; (g ; h) once. "
        "A box with a prime is a learner's update and request, with its parameter inside.",
        """
        A, B, C, D = Ty("A", "B", "C", "D")
        def learner(name, x, y):
            return Para.box(name, x, y), Para.box(name + "′", x @ y, x)
        def then(f, g):
            x, z = f[0].dom, g[0].cod
            return f[0] >> g[0], Para.copy(x) @ z >> x @ (f[0] @ z >> g[1]) >> f[1]
        f, g, h = learner("I", A, B), learner("J", B, C), learner("K", C, D)
        natural = Rule("copy I", Para.copy(A) >> f[0] @ f[0], f[0] >> Para.copy(B))
        verdict = prove(then(then(f, g), h)[1], then(f, then(g, h))[1], using=natural)
        assert not verdict.conditions
        verdict.derivation.draw("learners-associate.svg")
        """,
    ),
    (
        "Theorem III.2 in pictures",
        "From the request of L(I) ; L(J) to that of L(I ; J). The update is the same picture "
        "with another last box.",
        """
        A, B, C = Ty("A", "B", "C")
        I, J, copy = Para.box("I", A, B), Para.box("J", B, C), Para.copy
        def box(name, x, y):
            return Para.box(name, x @ y, x)
        def request(f, back):
            x, y = f.dom, f.cod
            return copy(x, 3) @ y >> x @ (x @ (f @ y >> box("∂e", y, y)) >> back) >> box("f", x, x)
        dI, dJ, dIJ = box("R[I]", A, B), box("R[J]", B, C), box("R[I;J]", A, C)
        there_and_back = copy(B) @ B >> B @ box("f", B, B) >> box("∂e", B, B)
        inverse = Rule("inverse", there_and_back, Para.discard(B) @ B)
        chain = Rule("chain rule", copy(A) @ C >> A @ (I @ C >> dJ) >> dI, dIJ)
        natural = Rule("copy I", copy(A) >> I @ I, I >> copy(B))
        counit = Rule("discard", copy(B) >> Para.discard(B) @ B, Para.id(B))
        composite = copy(A) @ C >> A @ (I @ C >> request(J, dJ)) >> request(I, dI)
        rules = [inverse, chain, natural, counit]
        prove(composite, request(I >> J, dIJ), using=rules).derivation.draw("composition-law.svg")
        """,
    ),
]
