"""The gallery's pictures from the textbooks: a title, a sentence, and the lines that draw it."""

TEXTBOOK = [
    (
        "Cups and caps",
        "An arrow marks a dual wire. The snake pulls straight, and so does the trace of a swap.",
        """
        X = Ty("X")
        snake, curl = X @ Free.cup(X) >> Free.cap(X) @ X, Free.swap(X, X).trace(X)
        Equation(snake, Free.id(X), curl).draw("snake.svg")
        """,
    ),
    (
        "Transposes and traces",
        "Transposing reverses composition, and the trace is cyclic. Each type has its colour.",
        """
        X, Y = Ty("X"), Ty("Y")
        f, g = Free.box("f", X, Y), Free.box("g", Y, X)
        reverses = Equation((f >> g).transpose(), g.transpose() >> f.transpose())
        cyclic = Equation((f >> g).trace(X), (g >> f).trace(Y))
        Equation(reverses, cyclic, symbol="").draw("traces.svg", wire_colors={Y: "#d55e00"})
        """,
    ),
    (
        "A network with a hole",
        "The trace of ABC is a ring. Its gradient in A is the same ring with A taken out.",
        """
        trace = Para.from_callable(lambda A, B, C: ops.trace(A @ B @ C), R(3, 3) ** 3)
        ring, hole = trace.tensor_network(), trace.gradient(of="A").tensor_network()
        Equation(ring, hole, symbol="↦").draw("hole.svg")
        """,
    ),
    (
        "Daggers",
        "A dagger is the mirror image. The composite of two unitaries is undone by its dagger.",
        """
        X, Y, W = Ty("X", "Y", "W")
        U, V = Free.box("U", X, Y), Free.box("V", Y, W)
        unitary = [Rule("unitary", f >> f.dagger(), Free.id(f.dom)) for f in (U, V)]
        proof = Derivation(U >> V >> (U >> V).dagger()).by(unitary[1]).by(unitary[0])
        proof.draw("unitaries.svg")
        """,
    ),
    (
        "Swaps and braids",
        "Sides that differ only in their swaps are drawn as written. A braid goes over or under.",
        """
        X = Ty("X")
        f, g, swap = Free.box("f", X, X), Free.box("g", X, X), Free.swap(X, X)
        b = Free.box("braid", X @ X, X @ X, shape="over")
        natural = Equation(f @ g >> swap, swap >> g @ f)
        yang_baxter = Equation(b @ X >> X @ b >> b @ X, X @ b >> b @ X >> X @ b)
        Equation(natural, yang_baxter, symbol="").draw("braids.svg", direction="down")
        """,
    ),
    (
        "Graphical linear algebra",
        "A scalar is a triangle. Scalars multiply in series, and add in parallel.",
        """
        from sympy.abc import a, b
        X = Ty("X")
        def k(value):
            return Free.box("k", X, X, args=[value], shape="triangle")
        multiply = Rule("multiply", k(a) >> k(b), k(a * b))
        add = Rule("add", Free.copy(X) >> k(a) @ k(b) >> Free.sum(X), k(a + b))
        Equation(multiply, add, symbol="").draw("scalars.svg")
        """,
    ),
    (
        "The ZX calculus",
        "Phases add when spiders fuse, and three CNOTs are a swap.",
        """
        from sympy.abc import alpha, beta
        X = Ty("X")
        def green(m, n, phase):
            return Free.box("Z", X**m, X**n, args=[phase], shape="circle", color="green")
        copy, xor = Free.spider(X, 1, 2, "green"), Free.spider(X, 2, 1, "red")
        down, up = copy @ X >> X @ xor, X @ copy >> xor @ X
        fusion = Equation(green(2, 1, alpha) >> green(1, 2, beta), green(2, 2, alpha + beta))
        Equation(fusion, Equation(down >> up >> down, Free.swap(X, X)), symbol="").draw("zx.svg")
        """,
    ),
]
