"""For each exercise, answers that a student might give and that must not pass.

The key is the lesson and the exercise. An answer is one replacement in the solution's cell.
"""

WRONG = {
    (1, 1): [
        ("swap @ X >> X @ swap >> swap @ X", "swap @ X >> X @ swap"),
        ("swap @ X >> X @ swap >> swap @ X", 'Para.from_sympy("r", [z, y, x], inputs=[x, y, z])'),
    ],
    (1, 2): [
        (
            "both_twice >> X @ X @ X @ negate >> add @ add >> times",
            "(copy >> times) @ (copy >> times >> negate) >> add",
        ),
        ("X @ X @ X @ negate", "X @ X @ negate @ X"),
    ],
    (1, 3): [
        ("thrifty = f >> Para.copy(B)", "thrifty = Para.copy(A) >> Para.swap(A, A) >> f @ f"),
        ("thrifty = f >> Para.copy(B)", "thrifty = wasteful"),
    ],
    (2, 1): [
        ("(scale >> tanh) @ X >> Para.sum(X)", "scale @ X >> Para.sum(X) >> tanh"),
        (
            "Para.copy(X) >> (scale >> tanh) @ X >> Para.sum(X)",
            "Para.from_sympy('r', sp.tanh(p * a) + a, params=[p], inputs=[a])",
        ),
    ],
    (2, 2): [
        ('"w_1", "w_3").tie("w_2", "w_4")', '"w_1", "w_4").tie("w_2", "w_3")'),
        ('.tie("w_2", "w_4")', ""),
    ],
    (2, 3): [("(Para.copy(A) >> f @ f).tie(0, 1)", "f >> Para.copy(B)"), (".tie(0, 1)", "")],
    (3, 1): [("wish = b", "wish = b - a"), ("wish = b", "wish = sp.sqrt(b**2)")],
    (3, 2): [("p - step *", "p + step *"), ("wish = b - p", "wish = b")],
    (3, 3): [("r(q, middle, c)", "r(q, a, c)"), ("r(q, middle, c)", "r(p, middle, c)")],
    (4, 1): [("(x - y) / step", "(x - y) * step"), ("(x - y) / step", "(y - x) / step")],
    (4, 2): [("step / 5", "step * 5"), ("step / 5", "step / 25")],
    (4, 3): [
        ("F(tanh) @ X", "X @ F(tanh)"),
        ("F(lin) @ F(lin) >> Learn.swap(X, X) >> F(tanh) @ X", "F(branches)"),
    ],
    (5, 1): [("(x**3 - g) / 2", "(x**3 + g) / 2"), ("(x**3 - g) / 2", "x**3 - g")],
    (5, 2): [("x**2 / 2 - x * y", "(x - y) ** 2 / 2"), ("x**2 / 2 - x * y", "x**2 - x * y")],
    (5, 3): [("step / 4", "step / 2"), ("step / 4", "4 * step")],
    (6, 1): [
        ("a + (b1 - a) + (b2 - a) + (b3 - a)", "b1 + b2 + b3"),
        ("a + (b1 - a) + (b2 - a) + (b3 - a)", "b1 + b2 + b3 - a"),
    ],
    (6, 2): [
        ("X @ double @ X", "X @ X @ double"),
        ("double = copy >> add", "double = Para.from_callable(lambda t: 2 * t, X)"),
    ],
    (6, 3): [
        ("X @ copy @ X >> add @ add", "copy @ X @ X >> add @ add"),
        (
            "X @ copy @ X >> add @ add",
            "Para.from_callable(lambda u, v, w: (u + v, 2 * v + w - v), X**3)",
        ),
    ],
    (6, 4): [
        ('twice.tie("w_1", "w_2")', "once"),
        ('twice.tie("w_1", "w_2")', "twice >> Para.swap(X, X)"),
    ],
    (7, 1): [
        ("x + change / 2, y + change / 2", "x + change, y + change"),
        ("b - (x + y)", "x + y - b"),
    ],
    (7, 2): [("[y * v, x * v]", "[x * v, y * v]"), ("[y * v, x * v]", "[y, x]")],
    (7, 3): [("2 * (x * y) * v", "x * y * v"), ("2 * (x * y) * v", "2 * v")],
    (7, 4): [("\nstep = 1", "\nstep = 2"), ("\nstep = 1", "\nstep = sp.Rational(1, 2)")],
    (8, 1): [
        ("p + velocity, velocity", "p - velocity, velocity"),
        ("p + velocity, velocity", "p + velocity, s"),
    ],
    (8, 2): [("p + gamma * s", "p + s"), ("p + gamma * s", "p - gamma * s")],
    (8, 3): [("Rational(1, 20)", "Rational(1, 5)"), ("Rational(1, 20)", "Rational(1, 40)")],
    (8, 4): [
        ("(1 + y) * d, (1 + x) * d", "y * d, x * d"),
        ("(1 + y) * d, (1 + x) * d", "(1 + x) * d, (1 + y) * d"),
    ],
    (9, 1): [("where(x > 0", "where(x >= 0"), ("where(x > 0", "where(x < 0")],
    (9, 2): [("p - 0.1 * g", "p + 0.1 * g"), ("tanh(p[0] * x + p[1])", "tanh(p[1] * x + p[0])")],
    (9, 3): [("= -0.02", "= 0.02"), ("= -0.02", "= -0.8")],
    (10, 1): [
        (
            "self.second(h + torch.tanh(self.first(h)))",
            "self.second(torch.tanh(h + self.first(h)))",
        ),
        (
            "self.second(h + torch.tanh(self.first(h)))",
            "self.first(h + torch.tanh(self.second(h)))",
        ),
    ],
    (10, 2): [
        (
            "nn.residual(Para.copy(V) >> value @ gate >> times)",
            "Para.copy(V) >> nn.residual(value) @ gate >> times",
        ),
        (
            "nn.residual(Para.copy(V) >> value @ gate >> times)",
            "diagram(Gated) >> nn.activation('relu', V)",
        ),
    ],
    (10, 3): [('.tie("b_1", "b_2")', ""), ('two_layers.tie("W_1", "W_2")', "two_layers")],
    (11, 1): [
        ("ops.maximum", "ops.minimum"),
        ("layer: negate}\n# End", "layer: Para.id(R())}\n# End"),
    ],
    (11, 2): [("2 * x * dx", "2 * x"), ("2 * x * dx", "x * dx")],
    (12, 1): [
        ("Derivation(four).by(assoc, at=1).by(assoc)", "Derivation(goal)"),
        (
            "Derivation(four).by(assoc, at=1).by(assoc)",
            'Derivation(four).by(Rule("assoc", four, goal))',
        ),
    ],
    (12, 2): [("a + b + a**2 * b", "a + b + a * b"), ("a + b + a**2 * b", "a + b + 2 * a**2 * b")],
    (13, 1): [("W.T @ d", "W.T @ (d * d)"), ("1 - ops.tanh(W @ x) ** 2", "1 - (W @ x) ** 2")],
    (13, 2): [("v - v.mean()", "v - v.sum()"), ("v - v.mean()", "v - x.mean()")],
    (13, 3): [
        ("a * x + b * x.sum()", "a * x"),
        ("a * x + b * x.sum()", "a * x + b * x"),
        ("a * x + b * x.sum()", "a * x + x.sum()"),
    ],
    (13, 4): [
        ("ops.solve(X.T @ X, X.T @ y)", "X.T @ X @ X.T @ y"),
        ("ops.solve(X.T @ X, X.T @ y)", "ops.solve(X.T @ X, X.T @ y) / 2"),
    ],
    (14, 1): [
        ("ops.tanh(W @ (h + x))", "ops.tanh(W @ x + W @ h)"),
        ("ops.tanh(W @ (h + x))", "ops.tanh(W @ h) + x"),
    ],
    (14, 2): [
        ('activation("relu"', 'activation("sigmoid"'),
        ('activation("relu"', 'activation("gelu"'),
    ],
    (14, 3): [
        ("np.tril(Q @ K.T) @ V", "np.triu(Q @ K.T) @ V"),
        ("np.tril(Q @ K.T) @ V", "np.tril(Q @ K.T, -1) @ V"),
    ],
    (15, 1): [
        ("join @ X >> join >> split", "X @ join"),
        ("join @ X >> join >> split", "Free.spider(X, 3, 2)"),
    ],
    (15, 2): [
        ("(double >> double) @ X", "double @ double"),
        ("copy >> (double >> double) @ X >> add", "times(5)"),
    ],
    (15, 3): [
        ("[upright, upside_down, upright]", "[upright, upright, upside_down]"),
        ("[upright, upside_down, upright]", "[swap]"),
    ],
}
