"""Seeded array programs, each against a rewritten or mutated copy, and judged by NumPy alone."""

import random
from itertools import product
from types import SimpleNamespace

import numpy as np

from catlearn import Para, R, dims, ops, prove

SHAPES = ["nm", "mn", "nn", "mm", "nm", "nn"]  # of the inputs
SIZES = [(1, 1), (1, 3), (3, 1), (2, 2), (2, 3), (4, 3), (5, 5)]
NUMPY = SimpleNamespace(
    tanh=np.tanh,
    exp=np.exp,
    relu=lambda x: np.maximum(x, 0),
    softmax=lambda x: (e := np.exp(x - x.max(-1, keepdims=True))) / e.sum(-1, keepdims=True),
    concatenate=np.concatenate,
    roll=np.roll,
    diag=np.diag,
    trace=np.trace,
    pad=np.pad,
)
UNARY = {
    "tanh": lambda lib, x: lib.tanh(x),
    "relu": lambda lib, x: lib.relu(x),
    "exp": lambda lib, x: lib.exp(lib.tanh(x)),
    "softmax": lambda lib, x: lib.softmax(x),
    "double": lambda lib, x: 2 * x,
    "negate": lambda lib, x: -x,
    "square": lambda lib, x: x * x,
    "centre rows": lambda lib, x: x - x.mean(1, keepdims=True),
    "centre columns": lambda lib, x: x - x.mean(0),
    "add rows": lambda lib, x: x + x.sum(0),
    "flip rows": lambda lib, x: x[::-1],
    "flip columns": lambda lib, x: x[:, ::-1],
    "roll": lambda lib, x: lib.roll(x, 1, 0),
    "shift": lambda lib, x: lib.pad(x, ((1, 0), (0, 0)))[:-1],
    "first row": lambda lib, x: x * x[0],
    "flatten": lambda lib, x: x.reshape(-1).reshape(x.shape),
    "regroup": lambda lib, x: x.T.reshape(x.shape),
    "stacked": lambda lib, x: lib.concatenate([x, 2 * x], 0)[x.shape[0] :] - x,
    "gram": lambda lib, x: x * lib.trace(x @ x.T),
    "diagonal": lambda lib, x: lib.diag(lib.diag(x @ x.T)) @ x,
}
ENTRYWISE = ["tanh", "relu", "exp", "double", "negate", "square"]
LINEAR = ["double", "negate", "centre rows", "centre columns", "add rows", "flip rows", "roll"]
LINEAR += ["shift", "regroup", "stacked", "flip columns"]
BINARY = {"+": lambda a, b: a + b, "*": lambda a, b: a * b, "@": lambda a, b: a @ b}


def value(tree, lib, inputs):
    op, *args = tree
    if op == "input":
        return inputs[args[0]]
    args = [value(arg, lib, inputs) for arg in args]
    return args[0].T if op == "T" else BINARY[op](*args) if op in BINARY else UNARY[op](lib, *args)


def program(draw, shape, depth):
    if not depth:
        return "input", draw.choice([k for k, own in enumerate(SHAPES) if own == shape])
    op, inner = draw.choice("T++*@@uuu"), draw.choice("nm")
    shapes = {"T": [shape[::-1]], "@": [shape[0] + inner, inner + shape[1]], "u": [shape]}
    parts = [program(draw, s, draw.randrange(depth)) for s in shapes.get(op, [shape, shape])]
    return draw.choice(list(UNARY)) if op == "u" else op, *parts


def laws(tree):
    """Programs that are equal to this one."""
    yield "T", ("T", tree)
    yield "flatten", tree
    yield "stacked", tree
    match tree:
        case "T", ("@", a, b):
            yield "@", ("T", b), ("T", a)
        case "T", ("+" | "*" as op, a, b):
            yield op, ("T", a), ("T", b)
        case "T", (op, a) if op in ENTRYWISE:
            yield op, ("T", a)
        case "@", ("@", a, b), c:
            yield "@", a, ("@", b, c)
        case "@" | "*" as op, a, ("+", b, c):
            yield "+", (op, a, b), (op, a, c)
        case "@", a, b:
            yield "@", ("flip columns", a), ("flip rows", b)
            yield "T", ("@", ("T", b), ("T", a))
        case "+" | "*" as op, a, b:
            yield op, b, a
        case op, ("+", a, b) if op in LINEAR:
            yield "+", (op, a), (op, b)
        case "softmax", a:
            yield "softmax", ("centre rows", a)
        case "relu", a:
            yield "+", a, ("relu", ("negate", a))
        case "flip rows", a:
            yield "T", ("flip columns", ("T", a))


def mistakes(tree):
    """Programs that mostly differ from this one, some only at some sizes."""
    yield from ((op, tree) for op in ("flip rows", "roll", "regroup", "shift", "relu", "double"))
    match tree:
        case "+", a, b:
            yield from [("*", a, b), a]
        case "@", a, b:
            yield "@", ("flip columns", a), b
        case op, a if op in UNARY:
            yield from ((other, a) for other in UNARY)


def changed(draw, tree, options):
    if tree[0] == "input" or draw.random() < 0.4:
        found = list(options(tree))
        return draw.choice(found[3:] or found)
    k = draw.randrange(1, len(tree))
    return *tree[:k], changed(draw, tree[k], options), *tree[k + 1 :]


def differ(sides, inputs):
    left, right = (value(side, NUMPY, inputs) for side in sides)
    return not np.allclose(left, right, 1e-9, 1e-9 * (1 + abs(left).max()))


def outcome(seed, timeout=2):
    """The kind of a claim, and its status or "false verdict"."""
    draw, numbers = random.Random(seed), np.random.default_rng(seed)
    left = right = program(draw, draw.choice(SHAPES), 3)
    for _ in range(draw.randint(1, 3)):
        right = changed(draw, right, laws)
    kind = draw.choice(["rewritten", "mutated"])
    sides = left, changed(draw, right, mistakes) if kind == "mutated" else right
    has_dims = seed % 4 != 0
    lengths = dict(zip("nm", dims("n m") if has_dims else draw.choice(SIZES[3:]), strict=True))
    dom = R(lengths["n"], lengths["m"])
    for rows, columns in SHAPES[1:]:
        dom @= R(lengths[rows], lengths[columns])
    maps = [Para.from_callable(lambda *xs, s=side: value(s, ops, xs), dom) for side in sides]
    verdict = prove(*maps, timeout=timeout)
    is_false = False
    if verdict.status == "refuted":
        point = [np.array(x, dtype=float) for x in verdict.counterexample.inputs]
        ours = [value(side, NUMPY, point)[verdict.counterexample.position[1:]] for side in sides]
        stated = [float(verdict.counterexample.lhs), float(verdict.counterexample.rhs)]
        is_false = kind == "rewritten" or not np.allclose(ours, stated, 1e-3, 1e-9)
    for sizes, _ in product(SIZES if has_dims else [tuple(lengths.values())], range(2)):
        at = dict(zip("nm", sizes, strict=True))
        inputs = [numbers.normal(size=(at[rows], at[columns])) for rows, columns in SHAPES]
        is_false |= bool(verdict) and differ(sides, inputs)
    return kind, "false verdict" if is_false else verdict.status
