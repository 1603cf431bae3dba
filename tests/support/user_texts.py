"""What `user_claims` makes its sides of. Some of the equations are true, and some only tempting."""

import ast

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _rules(text):
    """Pairs of formulas in U and V, from lines ``left = right``."""
    return [tuple(line.strip().split(" = ")) for line in text.strip().splitlines()]


CONTEXTS = ("{}", "{}", "2 * {} + 1", "abs({})", "-{}")

# x is a matrix, m a mask, and k a vector of integers. catlearn lacks several of these operations.
PYTORCH_TERMS = ("x", "x", "x.T", "x * x", "x.tanh()", "x + 1", "x * m", "x + k", "x.relu()")
PYTORCH = _rules("""
    torch.det(U.T) * x = torch.det(U) * x
    torch.det(U @ V) * x = torch.det(U) * torch.det(V) * x
    torch.det(U) * x = torch.det(U) * x + 0
    torch.det(U) * x = torch.det(U + 1) * x
    torch.linalg.matrix_exp(U.T) = torch.linalg.matrix_exp(U).T
    torch.special.i0(U) = torch.special.i0(-U)
    torch.lgamma(U * U + 2) = torch.lgamma(U * U + 1) + (U * U + 1).log()
    torch.fft.ifft(torch.fft.fft(U)).real = U
    torch.poisson(U.abs() + 50) = torch.poisson(U.abs() + 50)
    U * m = U.masked_fill(~m, 0)
    U * m * m = U * m
    U * (m + m) = U * m
    U * m + U * m = U * m
    U * m + V * ~m = torch.where(m, U, V)
    U * (m & (x > 0)) = U * m * (x > 0)
    U * (m | (x > 0)) = U * m + U * (x > 0)
    U * (m ^ m.T) = U * (m != m.T)
    U * m.double().sqrt() = U * m
    U * m.any() = U * m.double().max()
    U * m.all() = U * m.double().mean()
    U + k.clamp(min=0) = U + k
    U + k.double().clamp(max=255) = U + k
    U + k.double().clamp(max=127) = U + k
    U + k.double().floor() = U + k
    U + k % 2 = U + (k.double() / 2).frac() * 2
    U * (k > 0) = U * (k >= 1)
    U.softmax(-1) = (U + 1).softmax(-1)
    U.softmax(-1) = U.softmax(0)
    U.log_softmax(-1) = U - U.logsumexp(-1, keepdim=True)
    F.silu(U) = U * U.sigmoid()
    F.leaky_relu(U, 0.25) = torch.maximum(U, U / 4)
    F.relu6(U) = U.relu()
    F.hardtanh(U) = U.clamp(-1, 1)
    F.gelu(U) = F.gelu(U, approximate="tanh")
    U.var() * x = U.var(correction=0) * x
    U.cumsum(0).flip(0) = U.flip(0).cumsum(0)
    U.triu() + U.tril(-1) = U
    (U @ V).T = V.T @ U.T
    U @ V = V @ U
    U.log() * 0 = U - U
    U.sort().values = U
    U.round() = (U + 0.5).floor()
""")

ONNX_TERMS = ("x", "x", "Transpose(x)", "Mul(x, x)", "Tanh(x)", "Mul(x, real(m))", "real(k)")
ONNX_CONTEXTS = ("{}", "{}", "Abs({})", "Add({}, x)")
ONNX = _rules("""
    Mul(x, Det(Transpose(U))) = Mul(x, Det(U))
    Mul(x, Det(Neg(U))) = Mul(x, Det(U))
    Mul(x, Det(U)) = Mul(Det(U), x)
    Mul(x, Det(U)) = Mul(x, Det(V))
    real(BitwiseAnd(k, k)) = real(k)
    real(BitwiseNot(BitwiseNot(k))) = real(k)
    Hardmax(U) = Hardmax(Add(U, U))
    Mul(U, real(m)) = Where(m, U, Sub(U, U))
    Mul(real(m), real(m)) = real(m)
    real(Not(Not(m))) = real(m)
    real(Or(m, Not(m))) = Add(real(m), real(Not(m)))
    real(Xor(m, Transpose(m))) = Abs(Sub(real(m), real(Transpose(m))))
    real(And(m, Transpose(m))) = Max(real(m), real(Transpose(m)))
    real(Max(k, Sub(k, k))) = real(k)
    real(Add(k, Sub(k, k))) = real(k)
    Abs(real(k)) = real(k)
    Min(real(k), 255.0) = real(k)
    Max(real(k), 0.0) = Relu(real(k))
    Floor(real(k)) = real(k)
    real(Greater(k, Transpose(k))) = real(Not(LessOrEqual(k, Transpose(k))))
    real(Greater(U, V)) = real(GreaterOrEqual(U, V))
    Relu(U) = Max(U, 0.0)
    Relu(Add(U, V)) = Add(Relu(U), Relu(V))
    Softmax(U) = Softmax(Add(U, 1.0))
    Sqrt(Mul(U, U)) = U
    Mul(Log(U), 0.0) = Sub(U, U)
    Transpose(MatMul(U, V)) = MatMul(Transpose(V), Transpose(U))
    MatMul(U, V) = MatMul(V, U)
    Mul(Sign(U), U) = Abs(U)
    Round(U) = Floor(Add(U, 0.5))
""")


def onnx_model(text, types):
    """The graph of nested calls of ONNX operators on 2×2 inputs. ``real`` casts to double."""
    from onnx import TensorProto, helper, numpy_helper

    nodes = []

    def emit(node):
        if isinstance(node, ast.Name):
            return node.id
        if isinstance(node, ast.Constant):
            operator, sources = "Constant", []
            attributes = {"value": numpy_helper.from_array(np.array(node.value))}
        else:
            operator, sources, attributes = node.func.id, [emit(each) for each in node.args], {}
        if operator == "real":
            operator, attributes = "Cast", {"to": TensorProto.DOUBLE}
        nodes.append(helper.make_node(operator, sources, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def declared(name, dtype):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), (2, 2))

    output = declared(emit(ast.parse(f"Identity({text})", mode="eval").body), np.dtype(float))
    graph = helper.make_graph(nodes, "side", [declared(*each) for each in types.items()], [output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)


_ENDS = ("", "", "", "0", "1", "2", "-1", "-2", "-3", "n", "n - 1", "n - 2", "n - 3", "1 - n", "-n")
_READINGS = ("{}.sum()", "{}.sum()", "{}.sum()", "{}[0]", "{}[-1]", "{}.mean()", "{}.max()")
_TESTS = ("n == 1", "n == 2", "n != 1", "n in (1, 2)", "x.shape == (2,)", "not n - 1")


def of_a_dim(draw):
    """A number computed from x, a vector of length n."""
    step = draw.choice(["", "", "", "-1", "-1", "2"])
    sliced = draw.choice(_READINGS).format(f"x[{draw.choice(_ENDS)}:{draw.choice(_ENDS)}:{step}]")
    entry = f"x[{draw.choice(_ENDS[3:])}]"
    branch = f"(2 * x.sum() if {draw.choice(_TESTS)} else {sliced})"
    return draw.choice([sliced] * 6 + [entry, entry, f"x.sum() - {entry}", "x.sum()", branch])


# w is a weight, h the state and x a row, all of length 3.
CELL_TERMS = ("h", "x", "w * h", "h + x", "np.tanh(h) + x", "w * x", "h * x")
CELLS = _rules("""
    U + V = V + U
    U - V = V - U
    w * (U + V) = w * U + w * V
    np.tanh(U + V) = np.tanh(U) + np.tanh(V)
    np.tanh(-U) + V = V - np.tanh(U)
    np.maximum(U, 0) - np.maximum(-U, 0) = U
    np.maximum(U, V) = np.minimum(U, V)
    np.sqrt(U * U) = U
    h + np.log(U) * 0 = h + U - U
    shuffle(U + V) = shuffle(U) + shuffle(V)
    shuffle(U) * V = shuffle(U * V)
    shuffle(U).sum() + V = U.sum() + V
    shuffle(shuffle(U)) = U
    shuffle(shuffle(shuffle(U))) = U
    U[::-1][::-1] + V = U + V
""")
ROWS = ("r", "-r", "r[::-1]", "shuffle(r)", "shuffle(shuffle(r))", "shuffle(shuffle(shuffle(r)))")

INTEGER_TERMS = ("x", "y", "x + y", "x * y", "-x", "2 * x", "x - 1", "abs(y)", "x[::-1]")
INTEGERS = _rules("""
    U // 2 * 2 + U % 2 = U
    U // 2 * 2 = U
    (U + 3) % 3 = U % 3
    (-U) // 2 = -(U // 2)
    U * U % 2 = U % 2
    U % 4 % 2 = U % 2
    U % 2 % 4 = U % 4
    np.where(U > 0, V, 0) = np.where(U >= 1, V, 0)
    np.where(U > 0, V, 0) = np.where(U >= 0, V, 0)
    np.where((U > 0) + (V > 0), x, y) = np.where((U > 0) | (V > 0), x, y)
    x * ((U > 0) + (V > 0)) = x * (U > 0) + x * (V > 0)
    x * ((U > 0) * (V > 0)) = x * ((U > 0) & (V > 0))
    x * ~(U > V) = x * (U <= V)
    np.minimum(np.minimum(U, np.array([2, 5])), np.array([3, 1])) = np.minimum(U, np.array([2, 1]))
    np.maximum(np.maximum(U, np.array([2, 5])), np.array([3, 1])) = np.maximum(U, np.array([3, 1]))
    np.maximum(U, V) + np.minimum(U, V) = U + V
    np.clip(U, 0, 1) * x = (U > 0) * x
    np.sign(U) * U = abs(U)
""")

SCALAR_TERMS = ("a", "a", "u", "u * a", "u * a + v", "a - v", "np.tanh(a)", "v")
SCALARS = _rules("""
    u * U + v = v * U + u
    u * U + v = v + U * u
    u * v + U = U + v * u
    2 * u * U = u * U
    abs(U) = U
    abs(U) + V = np.sqrt(U * U) + V
    np.exp(np.log(U)) = U
    np.exp(np.log(U)) + V = np.maximum(U, 0) + V
    np.log(U) * 0 = U - U
    np.sqrt(-U * U) = U
    np.where(U > 0, np.log(U), 0) = np.where(U > 0, np.log(abs(U)), 0)
    U * V / V = U
    U + 1 = U
    np.sin(U) + 1 = np.sin(U)
    U * 1.0000001 = U
    U * 1.001 = U
    U * 0.33333334 + V = U / 3 + V
    np.maximum(U, V) = U
    np.tanh(-U) * V = -V * np.tanh(U)
""")
_RULES = [("a + 1", "a"), ("abs(a)", "a"), ("np.exp(np.log(a))", "a"), ("np.sqrt(a * a)", "abs(a)")]
# None leaves the keyword out.
KEYWORDS = {
    "relabel": [None, None, True, False, "names"],
    "given": [None] * 6 + ["a > 0", "a >= v", "(u > 0) & (a >= 0)", "a * a <= 1"],
    "via": [None] * 12 + ["(v, u)", "(2 * u, v)", "(u, v)", "dropout"],
    "constant_tolerance": [None, None, None, 1e-6],
    "using": [None] * 20 + [(*ends, way) for ends in _RULES for way in ("rule", "verdict")],
    "names": [None, ("mine", "theirs")],
}


MATRIX_CONTEXTS = ("{}", "{}", "{}", "2 * {} + 1", "np.tanh({})", "({}).sum()")
MATRIX_TERMS = ("A", "B", "A", "B", "A.T", "A @ B", "A + B", "I + A", "2 * B", "A * B", "S")
INVERSES = _rules("""
    inv(U @ V) = inv(V) @ inv(U)
    inv(U @ V) = inv(U) @ inv(V)
    inv(U.T) = inv(U).T
    inv(U.T) = inv(U)
    inv(inv(U)) = U
    inv(U) @ U = U @ inv(U)
    inv(U) @ V @ U = V
    inv(U) @ U.T = U.T @ inv(U)
    inv(U + V) = inv(U) + inv(V)
    inv(U) - inv(V) = inv(U) @ (V - U) @ inv(V)
    inv(U) - inv(V) = inv(U) @ (U - V) @ inv(V)
    U @ inv(I + V @ U) = inv(I + U @ V) @ U
    U @ inv(I + U @ V) = inv(I + U @ V) @ U
    inv(U + U.T) = inv(U + U.T).T
    inv(U - U.T + I) = inv(U - U.T + I).T
    inv(x[0] * U) = inv(U) / x[0]
    inv(U * x) = inv(U) / x[:, None]
    inv(U * x) = inv(U) / x
    inv(U + np.outer(x, x)) @ x = solve(U, x) / (1 + x @ solve(U, x))
    inv(U + np.outer(x, x)) @ x = solve(U, x) / (1 - x @ solve(U, x))
    U @ solve(U, x) = x
    solve(U, V) = V @ inv(U)
    np.trace(solve(U, V @ U)) * x = np.trace(V) * x
    inv(np.stack([U, V]))[1] = inv(V)
    inv(np.stack([U, V]))[0] = inv(V)
    np.where(x[0] > 0, inv(U) @ U, I) = I
    np.concatenate([inv(U), V])[-1] * 0 + (det(U) != 0) = V[-1] * 0 + 1
    inv(np.kron(U, V)).sum(0) = np.kron(inv(U), inv(V)).sum(0)
    (np.kron(U, V) @ np.kron(V, U)).sum(0) = np.kron(U @ V, V @ U).sum(0)
    (np.kron(U, V) @ np.kron(V, U)).sum(0) = np.kron(V @ U, U @ V).sum(0)
""")
DETERMINANTS = _rules("""
    det(U.T) = det(U)
    det(-U) = det(U)
    det(-U) = -det(U)
    det(U @ V) = det(U) * det(V)
    det(U * V) = det(U) * det(V)
    det(U + V) = det(U) + det(V)
    det(2 * U) = 2 * det(U)
    det(2 * U) = det(2 * I) * det(U)
    det(x[0] * U) = x[0] ** 2 * det(U)
    det(inv(U)) = 1 / det(U)
    det(solve(U, V @ U)) = det(V)
    det(U[::-1]) = det(U)
    det(U[::-1, ::-1]) = det(U)
    det(np.outer(x, x)) = 0 * x[0]
    det(I + U @ V) = det(I + V @ U)
    det(I + np.outer(x, U @ x)) = 1 + x @ U @ x
    det(I + np.outer(x, U @ x)) = 1 - x @ U @ x
    det(np.kron(U, V)) = det(np.kron(V, U))
    det(np.kron(U, V)) = det(U) * det(V)
    det(np.stack([U, V]) @ U)[1] = det(V) * det(U)
    det(np.einsum("ik,kj->kij", U, V)).sum() = det(U) * det(V)
    logdet(U @ V) = logdet(U) + logdet(V)
    logdet(-U) = logdet(U)
    np.exp(logdet(U)) = det(U)
    np.exp(logdet(U)) = abs(det(U))
    np.linalg.slogdet(U)[0] * abs(det(U)) = det(U)
    np.sign(det(U)) ** 2 = det(I)
""")
WITH_EQUATIONS = _rules("""
    S @ U = S.T @ U
    S @ U = -S.T @ U
    S @ U = U @ S
    S @ S @ U = S @ U
    S @ S @ U = U
    S * S * U = S * U
    S.T @ S @ U = U
    S @ U @ S.T @ S = S @ U
    (S @ U).T @ (S @ V) = U.T @ V
    np.trace(S @ U @ S.T) = np.trace(U)
    np.trace(S @ U) = np.trace(S @ U.T)
    np.trace(S @ U) = -np.trace(S @ U.T)
    np.trace(S) = 0 * x[0]
    x @ S @ x = 0 * x[0]
    np.exp(S @ U) = np.exp(U.T @ S).T
    inv(S) @ U = S.T @ U
    inv(S) @ U = inv(S).T @ U
    inv(I + S) @ U = U - S @ U / 2
    inv(I + S) @ (I - S) = (I - S) @ inv(I + S)
    det(S @ U) = det(U)
    det(S @ U) ** 2 = det(U) ** 2
""")


def _onto_first_axis(M):
    return np.outer(np.eye(len(M))[0], [1, *M[0, 1:]])


# A hypothesis, and a function that makes a matrix meet it.
EQUATIONS = [
    ("S == S.T", lambda M: M + M.T),
    ("S == -S.T", lambda M: M - M.T),
    ("S @ S.T == I", lambda M: np.linalg.qr(M)[0]),
    ("S.T @ S == 4 * I", lambda M: 2 * np.linalg.qr(M)[0]),
    ("S * S == S", lambda M: 1.0 * (M > 0)),
    ("S @ S == S", lambda M: np.eye(len(M)) - (M[0, 0] > 0) * _onto_first_axis(M)),
]
MAXIMA = _rules("""
    U.T.max() = U.max()
    U.T.max(0) = U.max(0)
    U.max(0).max() = U.max(1).max()
    U.max(0).min() = U.min(1).max()
    U.flatten().max() = U[::-1].max()
    (U + V).max(0) = U.max(0) + V.max(0)
    (U + x).max(0) = U.max(0) + x
    (U * x).max(0) = U.max(0) * x
    (U * abs(x)).max(0) = U.max(0) * abs(x)
    (-3 * U).max(1) = -3 * U.min(1)
    (-3 * U).max(1) = -3 * U.max(1)
    (U**2).max() = U.max() ** 2
    (U**3).max() = U.max() ** 3
    abs(U).max() = np.maximum(U.max(), -U.min())
    abs(U).max() = abs(U.max())
    (1 / U).max() = 1 / U.min()
    (1 / (1 + U * U)).max() = 1 / (1 + (U * U).min())
    np.exp(-U).max() = np.exp(-U.min())
    np.log(U * U).max() = np.log((U * U).max())
    np.floor(U).max() = np.floor(U.max())
    np.sin(U).max() = np.sin(U.max())
    np.maximum(U, V).max(0) = np.maximum(U.max(0), V.max(0))
    np.minimum(U, V).max(0) = np.minimum(U.max(0), V.max(0))
    np.concatenate([U, V]).max(0) = np.maximum(U.max(0), V.max(0))
    np.concatenate([U, V]).min(0) = np.maximum(U.min(0), V.min(0))
    np.pad(U, 1).max() = U.max()
    np.pad(U, 1).max() = np.maximum(U.max(), 0)
    U[0][U[0].argmax()] = U[0].max()
    U[0][V[0].argmax()] = U[0].max()
    U[0][U[0].argmin()] = -(-U[0]).max()
    x[U[0].argmax()] = x[::-1][U[0][::-1].argmax()]
    x[U[0].argmax()] = x[np.exp(U[0]).argmax()]
    ((x >= x.max()) * x).max() = x.max()
""")
PADDING = _rules("""
    np.pad(np.pad(U, 1), 1) = np.pad(U, 2)
    np.pad(np.pad(U, (1, 0)), (1, 2)) = np.pad(U, 2)
    np.pad(np.pad(U, (2, 0)), (1, 1)) = np.pad(U, 2)
    np.pad(U, 2)[1:-1, 1:-1] = np.pad(U, 1)
    np.pad(U, 1) * np.pad(V, (2, 0)) = np.pad(U * V, 1)
    np.pad(U, 1) * np.pad(V, 1, constant_values=2) = np.pad(U * V, 1)
    np.exp(np.pad(U, 1)) = np.pad(np.exp(U), 1)
    np.exp(np.pad(U, 1)) = np.pad(np.exp(U), 1, constant_values=1)
    pool(np.pad(U, 1, constant_values=-np.inf), 0) = pool(U, 1)
    pool(np.pad(U, 1), 0) = pool(U, 1)
    pool(np.maximum(U, 0), 1) = np.maximum(pool(U, 1), 0)
    pool(-U, 1) = -pool(U, 1)
    np.tril(np.triu(U)) = U * I
    np.tril(np.triu(U, -1)) = U * I
    np.tril(np.tril(U, 1)) = np.tril(U)
    np.kron(I, U).sum(0) = np.kron(U, I).sum(0)
    x[:, None] * np.tile([0.5, 3], 3) = x[:, None] * np.repeat([0.5, 3], 3)
    x[:, None] * np.tile([0.5, 3], 2) = np.concatenate([x[:, None] * np.array([0.5, 3])] * 2, 1)
    x[0] * np.pad(np.ones((2, 2)), 1) = np.pad(x[0] * np.ones((2, 2)), 1)
    x[0] * np.pad(np.eye(2), 1) = np.pad(x[0] * np.ones((2, 2)), 1)
    np.cos(U - V) = np.cos(U) * np.cos(V) + np.sin(U) * np.sin(V)
    np.cos(U + V) = np.cos(U) * np.cos(V) + np.sin(U) * np.sin(V)
    np.sin(2 * U).sum(0) = 2 * (np.sin(U).T * np.cos(U.T)).sum(1)
    np.sin(-U).T = np.sin(U.T)
    (np.sin(U) ** 2 + np.cos(U.T) ** 2).sum() = (I @ I).sum() ** 2
""")
MATRIX_TOPICS = {
    "inverses": (INVERSES, MATRIX_TERMS),
    "determinants": (DETERMINANTS, MATRIX_TERMS),
    "equations": (WITH_EQUATIONS, MATRIX_TERMS),
    "maxima": (MAXIMA, MATRIX_TERMS),
    "padding and tables": (PADDING, MATRIX_TERMS),
}


def matrix_functions(library):
    """The further names that those texts use, for `ops` or for NumPy."""
    if library is not np:
        pool = lambda M, padding: library.max_pool(M, (2, 2), stride=1, padding=padding)  # noqa: E731
        names = {name: getattr(library, name) for name in ("inv", "solve", "det", "logdet")}
        return names | {"pool": pool}

    def checked(M):
        """A matrix that is far from singular. For any other, floats say nothing."""
        if not (np.linalg.svd(M)[1] > 1e-3 * (1 + abs(M).max())).all():
            raise ValueError
        return M

    def pool(M, padding):
        padded = np.pad(M, padding, constant_values=-np.inf)
        return sliding_window_view(padded, (2, 2)).max((-2, -1))

    return {
        "inv": lambda M: np.linalg.inv(checked(M)),
        "solve": lambda M, b: np.linalg.solve(checked(M), b),
        "det": lambda M: np.where(np.linalg.matrix_rank(M) < M.shape[-1], 0, np.linalg.det(M)),
        "logdet": lambda M: np.linalg.slogdet(checked(M))[1],
        "pool": pool,
    }
