"""Seeded inequalities and claims about loops, each judged by running its own text in NumPy.

A claim is a true one with random parts put in, and is then often spoilt by a small change to its
text. Nothing is assumed about which are true. The points that judge a proof have ties and zeros,
and lengths from 1.
"""

import random
import re
from typing import NamedTuple

import numpy as np

from catlearn import Para, R, Ty, dims, ops, prove
from catlearn.primitives.tracer import Tracer
from tests.support.judge import Unconfirmed

KINDS = ("inequalities", "induction")
_POINTS = 60
_GRID = [0, 0, 1, 1, -1, 2, -2, 0.5, -0.5, 3]
_SLACK = 1e-9
_n = dims("n")

# U and V stand for functions of the vectors x and y. S and T are sides of another inequality.
_TERMS = ["x", "x", "y", "y", "x + y", "x * y", "-x", "x - y", "2 * y", "np.tanh(x)", "abs(y)",
          "relu(x)", "np.exp(y)", "x[::-1]", "x - x.mean()", "x * x", "np.log(y)", "softmax(x)",
          "np.where(x > 0, y, x)", "x / (1 + y * y)", "x - 1"]  # fmt: skip
_INEQUALITIES = [
    ("softmax(U)", "1 + 0 * x"),
    ("1 + U", "np.exp(U)"),
    ("np.log(U)", "U - 1"),
    ("relu(U)", "softplus(U)"),
    ("softplus(U)", "relu(U) + 1"),
    ("U.mean()", "U.max()"),
    ("U.min()", "U.mean()"),
    ("U", "U.max() + 0 * x"),
    ("U[0]", "U.max()"),
    ("U[-1]", "logsumexp(U)"),
    ("U.max()", "logsumexp(U)"),
    ("logsumexp(U)", "U.max() + np.log((1 + 0 * x).sum())"),
    ("(U + V).max()", "U.max() + V.max()"),
    ("0 * x.sum()", "U.var()"),
    ("U.mean() ** 2", "(U * U).mean()"),
    ("(U @ V) ** 2", "(U @ U) * (V @ V)"),
    ("abs(U @ V)", "np.sqrt(U @ U) * np.sqrt(V @ V)"),
    ("2 * U * V", "U * U + V * V"),
    ("abs(U.sum())", "abs(U).sum()"),
    ("abs(U).max()", "np.sqrt((U * U).sum())"),
    ("abs(U)", "abs(U).sum() + 0 * x"),
    ("np.where(U > 0, U, abs(U).sum())", "abs(U).sum() + 0 * x"),
    ("np.exp(U.mean())", "np.exp(U).mean()"),
    ("softmax(U) @ V", "V.max()"),
    ("abs(relu(U) - relu(V))", "abs(U - V)"),
    ("np.outer(U, V).mean(0)", "np.outer(U, V).max(0)"),
    ("np.outer(U, V).min(1).max()", "np.outer(U, V).max(0).min()"),
    ("np.outer(U, V)", "np.outer(U, V).max(1)[:, None] + 0 * x"),
]
_CONTEXTS = ["S"] * 6 + ["S + y.sum()", "S * y.sum()", "np.exp(S)", "S * (y @ y)", "abs(S)", "-S"]
_GIVEN = [None] * 6 + ["x >= 0", "x <= y", "[x > 0, y > 0]", "x.sum() >= 0", "y[0] > 0"]

# A cell on the state s, z and the rows x, y; the starts; and the closed form of the last state and
# the outputs. `up` takes running totals in the direction of the loop, and `ago` counts later steps.
_LOOPS = [
    ("s + U, z, s + U", "p, q", "p + U.sum(), q, p + up(U)"),
    ("s + U, z + V, s", "p, 0", "p + U.sum(), V.sum(), p + up(U) - U"),
    ("s + U, z + s, V", "p, q", "p + U.sum(), q + (p + up(U) - U).sum(), V"),
    ("s + U, z + 1, (s + U) * V", "0, 0", "U.sum(), (1 + 0 * x).sum(), up(U) * V"),
    ("s + U * V, z, (s + U * V) * x", "0, q", "U @ V, q, causal(np.outer(x, U)) @ V"),
    ("np.maximum(s, U), z, V", "p, q", "np.maximum(p, U.max()), q, V"),
    ("np.maximum(s, U), np.minimum(z, V), x", "-np.inf, np.inf", "U.max(), V.min(), x"),
    ("np.where(U > s, U, s), z, x", "U[0], q", "U.max(), q, x"),
    ("s / 2 + U, z, x", "0, q", "(2.0 ** -ago(x) * U).sum(), q, x"),
    ("np.exp(V) * s + U, z, x", "0, q", "(np.exp(V.sum() - up(V)) * U).sum(), q, x"),
    ("z * s + U, z, x", "0, q", "(q ** ago(x) * U).sum(), q, x"),
    ("s, z, U * V", "p, q", "p, q, U * V"),
    ("s + U * np.tanh(z), z + V, x", "0, 0", "U @ np.tanh(up(V) - V), V.sum(), x"),
    *(
        (
            "np.maximum(s, U), z * np.exp(s - np.maximum(s, U)) + np.exp(U - np.maximum(s, U)), x",
            f"{start}, 0",
            "U.max(), np.exp(U - U.max()).sum(), x",
        )
        for start in ("-np.inf", "U[0]", "p")
    ),
]  # fmt: skip
_ROWS = ["x", "x", "y", "x * y", "-x", "x + 1", "np.tanh(y)", "abs(x)", "x * x", "np.log(y)",
         "np.where(x > 0, y, 0)", "1 / x"]  # fmt: skip
_CHANGES = [
    ("max", "min"), ("min", "max"), ("sum", "mean"), ("mean", "sum"), (" + ", " - "),
    (" - ", " + "), ("abs", ""), ("x", "y"), ("y", "x"), ("2", "3"), ("1", "2"), ("1", "0.9"),
    (" * ", " + "), ("(0)", "(1)"), ("[:, None]", ""), ("p", "q"), ("up(", "down("),
    (" > ", " >= "),
    ("np.exp", "np.tanh"), ("relu", "abs"), ("np.inf", "1"), ("ago(x)", "(ago(x) + 1)"),
]  # fmt: skip


class OrderClaim(NamedTuple):
    kind: str
    left: str  # for a loop, its cell
    right: str
    length: object
    given: str | None = None
    starts: str = ""
    backwards: bool = False

    @property
    def arguments(self):
        return "x, y" if self.kind == "inequalities" else "p, q, x, y"

    def function(self, text):
        return eval(f"lambda {self.arguments}: ({text})", _names(self.backwards))

    def run_left(self, *point):
        if self.kind == "inequalities":
            return self.function(self.left)(*point)
        cell = eval(f"lambda s, z, x, y: ({self.left})", _names(self.backwards))
        starts, (x, y) = self.function(self.starts)(*point), point[2:]
        if isinstance(x, Tracer):
            loop = Para.from_callable(cell, R() ** 4)
            loop = loop.scan(self.length, state=R() ** 2, reverse=self.backwards)
            return loop(*map(x.constant, starts), x, y)
        (s, z), outputs = map(np.float64, starts), np.zeros(len(x))
        for t in reversed(range(len(x))) if self.backwards else range(len(x)):
            s, z, outputs[t] = cell(s, z, x[t], y[t])
        return s, z, outputs

    def decide(self, timeout):
        is_loop = self.kind == "induction"
        dom = (R() ** 2 if is_loop else Ty()) @ R(self.length) ** 2
        left = Para.from_callable(self.run_left, dom)
        right = Para.from_callable(self.function(self.right), dom)
        given = self.given and self.function(self.given)
        return prove(left, right, relation="==" if is_loop else "<=", given=given, timeout=timeout)


def _names(backwards):
    def either(traced, plain):
        return lambda x: traced(x) if isinstance(x, Tracer) else plain(x)

    def logsumexp(x):
        return np.logaddexp.reduce(x)

    def forwards(x):
        return np.cumsum(x)

    def from_the_end(x):
        return np.cumsum(x[::-1])[::-1]

    def ago(x):
        return x.shape[0] - (from_the_end if backwards else forwards)(1 + 0 * x)

    return {
        "np": np,
        "relu": either(ops.relu, lambda x: np.maximum(x, 0)),
        "softplus": either(ops.softplus, lambda x: np.logaddexp(0, x)),
        "softmax": either(ops.softmax, lambda x: np.exp(x - logsumexp(x))),
        "logsumexp": either(ops.logsumexp, logsumexp),
        "up": from_the_end if backwards else forwards,
        "down": forwards if backwards else from_the_end,
        "causal": np.triu if backwards else np.tril,
        "ago": ago,
    }


def order_claim(seed):
    draw = random.Random(seed)
    length = draw.choice([_n, _n, _n, 1, 2, 5])
    if KINDS[seed % 2] == "inequalities":
        context = draw.choice(_CONTEXTS)
        sides = [context.replace("S", f"({side})") for side in draw.choice(_INEQUALITIES)]
        left, right = _spoil(draw, _fill(draw, sides, _TERMS))
        if draw.random() < 0.1:
            left, right = right, left
        return OrderClaim("inequalities", left, right, length, draw.choice(_GIVEN))
    cell, starts, closed = _spoil(draw, _fill(draw, draw.choice(_LOOPS), _ROWS))
    return OrderClaim("induction", cell, closed, length, None, starts, draw.random() < 0.3)


def _fill(draw, texts, terms):
    u, v = draw.choice(terms), draw.choice(terms)
    return [text.replace("U", f"({u})").replace("V", f"({v})") for text in texts]


def _spoil(draw, texts):
    """Half of the time, change one word or sign in one of the texts."""
    places = [
        (k, found.start(), found.end(), new)
        for k, text in enumerate(texts)
        for old, new in _CHANGES
        for found in re.finditer(_whole_word(old), text)
    ]
    if places and draw.random() < 0.5:
        k, start, end, new = draw.choice(places)
        texts[k] = texts[k][:start] + new + texts[k][end:]
    return texts


def _whole_word(text):
    before, after = (r"\b" if text[k].isalnum() else "" for k in (0, -1))
    return before + re.escape(text) + after


def fault(claim, verdict):
    """What is false in a proof or a refutation, or None."""
    with np.errstate(all="ignore"):
        return (_of_proof if verdict.status == "proved" else _of_refutation)(claim, verdict)


def _of_proof(claim, verdict):
    if not verdict.check():
        return "the kernel does not accept it again"
    derived = [c for c in verdict.conditions if c.reason not in ("given", "for the shapes")]
    least = max(map(int, re.findall(r"\bn ≥ (\d+)", " ".join(verdict.conditions))), default=1)
    draw, compared = np.random.default_rng(0), 0
    for k in range(_POINTS):
        point = _sample(claim, draw, k, least)
        if not _admits(claim, point) or ("q > 0" in " ".join(derived) and point[1] <= 0):
            continue
        left, right = _values(claim, point)
        if not (np.isfinite(left).all() and np.isfinite(right).all()):
            if derived:
                continue
            return f"no condition is listed, and at {point} a side has no value"
        compared += 1
        if (_excess(claim, left, right) > _SLACK).any():
            return f"at {point} the sides are {left} and {right}"
    if not compared:
        raise Unconfirmed("no point meets its conditions")
    return None


def _of_refutation(claim, verdict):
    example = verdict.counterexample
    point = [np.array(x, dtype=float) for x in example.inputs]
    if not _admits(claim, point):
        return f"{point} breaks the hypothesis"
    left, right = (_as_arrays(side) for side in _sides(claim, point))
    wire, *index = example.position
    a, b = left[wire][tuple(index)], right[wire][tuple(index)]
    stated = np.array([float(example.lhs), float(example.rhs)])
    if not np.isfinite([a, b, *stated]).all():
        raise Unconfirmed("its values overflow a float")
    if not np.allclose(stated, [a, b], rtol=1e-4, atol=1e-7):
        return f"at {point} the sides are {a} and {b}, not {stated}"
    is_apart = (
        example.lhs > example.rhs if claim.kind == "inequalities" else example.lhs != example.rhs
    )
    return None if is_apart else f"{stated} do not refute it"


def _sample(claim, draw, k, least):
    """A point on a grid, which has ties, or a random one. A third of them are positive."""
    length = least + k % 5 if claim.length is _n else claim.length
    shapes = [(), ()] * (claim.kind == "induction") + [(length,)] * 2
    point = [draw.choice(_GRID, s) if k % 2 else draw.uniform(-2, 2, s) for s in shapes]
    point = [np.asarray(x if k % 3 else abs(x), dtype=float) for x in point]
    if claim.given == "x <= y":
        point = list(np.sort(point, 0))
    return point


def _admits(claim, point):
    return claim.given is None or np.all(claim.function(claim.given)(*point))


def _sides(claim, point):
    return claim.run_left(*point), claim.function(claim.right)(*point)


def _as_arrays(side):
    return [np.asarray(x, dtype=float) for x in (side if isinstance(side, tuple) else (side,))]


def _values(claim, point):
    return [np.concatenate([x.ravel() for x in _as_arrays(side)]) for side in _sides(claim, point)]


def _excess(claim, left, right):
    gap = (left - right) / (1 + abs(left) + abs(right))
    return gap if claim.kind == "inequalities" else abs(gap)
