"""Seeded claims aimed at the prover's edges. Their truth is left to `tests.support.oracle`.

A side is Python text in the inputs x and y and the parameters p and q, all of one type. It is made
by rewriting parts of the other side by rules of which some are true and some only tempting.
``row(a, b)`` is a constant array whose last entry is b and whose others are a.
"""

import ast
import random
from typing import NamedTuple

import numpy as np

from catlearn import Lens, Para, R, Z, ops, prove
from tests.support.judge import seems_to_have_values
from tests.support.oracle import compiled


def _rules(text):
    """Pairs of formulas in u, v and w, from lines ``left = right``."""
    return [tuple(line.strip().split(" = ")) for line in text.strip().splitlines()]


_RULES = {
    "partial functions": _rules("""
        sqrt(u) ** 2 = u
        sqrt(u ** 2) = u
        sqrt(u ** 2) = abs(u)
        sqrt(u * v) = sqrt(abs(u)) * sqrt(abs(v))
        sqrt(u * v) * sqrt(u / v) = u
        sqrt(-u * u) = u
        sqrt(u) + sqrt(-u) = v
        sqrt(tanh(100 + u * u) - 1) ** 2 = tanh(100 + u * u) - 1
        log(u * u) = 2 * log(abs(u))
        exp(log(u * u) / 2) = u
        exp(log(u * v) - log(v)) = u
        log(u - abs(u)) = v
        log(u / v) = log(abs(u)) - log(abs(v))
        u * v / v = u
        u / (v - v) = w / (v - v)
        1 / (1 / u) = u
        (u ** 2) ** 0.5 = u
        (u ** 2) ** 1.5 = u ** 3
        (u ** 2) ** v = u ** (2 * v)
        u ** v * u = u ** (v + 1)
        u ** v = abs(u) ** v
        arcsin(sin(u)) = u
        arccos(cos(u)) = abs(u)
        arctan(tan(u)) = u
        cos(arcsin(u)) = sqrt(1 - u * u)
        arccosh(cosh(u)) = u
        arccosh(1 + 2 * u ** 4) = 2 * arcsinh(u * u)
        arctanh(tanh(u)) = u
        sqrt(1 - cos(u) ** 2) = sin(u)
        log(sigmoid(u) / (1 - sigmoid(u))) = u
    """),
    "untaken branches": _rules("""
        where(u != 0, u / u, 0) = u - u + 1
        where(u != 0, v * u / u, v) = v
        where(u != 0, v * u / u, w) = v
        where(u > 0, sqrt(u) ** 2, u) = u
        where(u > 0, sqrt(u) ** 2, -u) = u
        where(u > 0, exp(log(u)), -exp(log(-u))) = u
        where(u > 0, log(u), v) = where(u > 0, log(u), w)
        where(u > 0, log(-u), log(u - 1)) = v
        where(u > 0, log(-u), v) = v
        where(u > 0, log(-u), v) = w
        where(u * u < 0, log(-1 - v * v), v) = v
        where(u > v, 1 / (u - v), w) * (u - v) = where(u > v, 1, w * (u - v))
        where(u > 0, 1 / relu(u), 1 / relu(-u)) = 1 / abs(u)
        where(u > 0, sqrt(u), 0) + abs(u) = sqrt(relu(u)) + u
        where(v > 0, u, u) = u
        where(u == v, u, v) = v
        where(u > 1, log(u - 1) - log(u - 1), sign(u)) = sign(u)
    """),
    "ties": _rules("""
        (u > v) = (u >= v)
        (u > v) = 1 - (u <= v)
        step(u) + step(-u) = u - u + 1
        sign(u) * sign(u) * v = v
        sign(u) * abs(u) = u
        sign(u * v) = sign(u) * sign(v)
        sign(relu(u)) = step(u)
        step(u * u) = u - u + 1
        step(u * v) = step(u) * step(v)
        (maximum(u, v) == u) = (u > v)
        (maximum(u, v) == u) + (maximum(u, v) == v) = 1 + (u == v)
        maximum(u, u) = u
        maximum(u, minimum(u, v)) = u
        maximum(u * w, v * w) = maximum(u, v) * w
        maximum(u * u, v * v) = maximum(u, v) ** 2
        relu(u * v) = relu(u) * relu(v) + relu(-u) * relu(-v)
        abs(u + v) = abs(u) + abs(v)
        clip(u, v, w) = maximum(minimum(u, w), v)
        (relu(u) > relu(v)) = (u > v)
        (tanh(u) >= tanh(v)) = (u >= v)
        (1 / u > 1 / v) = (u < v)
        (cosh(u) > 1) = (u == u)
        (sin(u) < 1) = (u == u) * (sin(u) != 1)
    """),
    "floors": _rules("""
        floor(u + 1) = floor(u) + 1
        floor(u + v) = floor(u) + floor(v)
        floor(floor(u)) = floor(u)
        floor(-u) = -ceil(u)
        ceil(u) = floor(u) + 1
        floor(2 * u) = 2 * floor(u)
        floor(u / 7) * u = u - u
        relu(floor(u / 7) * u) = floor(u / 7) * u
        floor(sigmoid(u)) = u - u
        u * floor(v) / floor(v) = u
        sign(floor(u)) = sign(u)
        (floor(u) >= 1) = (u >= 1)
        (floor(u) > 0) = (u > 0)
        u % v = u - v * (u // v)
        (u % 3) % 2 = u % 2
        log(floor(u) - u) = v
    """),
    "integers": _rules("""
        (u > 0) = (u >= 1)
        (u > v) = (u >= v + 1)
        (u // 2) * 2 = u
        (u // 2) * 2 + u % 2 = u
        (u * v) // v = u
        (u // v) * v = u
        u // (v - v) = w // (v - v)
        -(u // 2) = (-u) // 2
        (u * u + u) % 2 = u - u
        floor(u) = u
        floor(u / 2) = u / 2
        abs(u) = u * u
        (u * u >= u) = (u == u)
        u / (2 * v - 1) * (2 * v - 1) = u
        sqrt(-(2 * u - 1) ** 2) = u
        log(u * (1 - u)) = v
        u ** v = abs(u) ** v
        clip(u, -1, 1) = sign(u)
    """),
    "zeros in constants": _rules("""
        u * row(1, 0) = u
        u * row(1, 0) + u * row(0, 1) = u
        sign(u * row(1, 0)) ** 2 = sign(u) ** 2
        u * row(2, 0) / row(2, 0) = u
        where(row(2, 0) > 0, u / row(2, 0), u / 2) = u / 2
        where(row(2, 0) > 0, u / row(2, 0), 0) = u / 2
        log(u * row(1, 0))[0] + sign(u * row(1, 0)) = log(u * row(1, 0))[0] + u / u
        log(u * row(1, 0))[0] + v = log(u)[0] + v
        log(u * row(1, 0))[-1] + v = v
        (u / v)[0] + v / v = (u / v)[0] + 1 + (v - v)
        sqrt(u)[0] + abs(u) = sqrt(u)[0] + u
        u ** row(1, 3) = abs(u) ** row(1, 3)
        u ** row(0, 2) = row(1, 0) + u * u * row(0, 1)
        u ** row(2, 0.5) = abs(u) ** row(2, 0.5)
        relu(u * row(1, -1)) = relu(u) * row(1, -1)
        total(u * row(1, 0)) + u[-1] + v = total(u) + v
        largest(u * row(1, 0)) + v = relu(largest(u)) + v
        total(u == largest(u)) * v = v
        largest(u + v[0]) + v = largest(u) + v[0] + v
    """),
    "infinities": _rules("""
        (u + row(0, -inf) > v + row(0, -inf)) = (u > v)
        (u + row(0, -inf) >= v + row(0, -inf)) = where(row(1, 0), u >= v, 1)
        u + row(0, -inf) - row(0, -inf) = u
        u + row(0, inf) + v = v + row(0, inf) + u
        exp(u + row(0, -inf)) = exp(u) * row(1, 0)
        sign(exp(u + row(0, -inf))) = sign(exp(u))
        (sigmoid(u + row(0, inf)) < 1) = (u == u)
        (tanh(u + row(0, -inf)) > -1) = (u == u)
        u / row(1, inf) * row(1, inf) = u
        (u / row(1, inf) == v / row(1, inf)) = (u == v)
        (u + inf + 1 > u + inf) = (u == u)
        maximum(u, -inf) = u
        minimum(u, row(inf, 0)) = u
        clip(u, -inf, inf) = u
        exp(where(u > 0, u, -inf)) = step(u) * exp(u)
        (where(u > 0, v, inf) + 1 > where(u > 0, v, inf)) = (u == u)
        softmax(u + row(0, -inf)) = softmax(u)
        softmax(u + row(0, -inf) + v[0]) = softmax(u + row(0, -inf))
        step(softmax(u + row(0, -inf))) = (u == u)
    """),
}
# What may surround a rewritten part, and what its u, v and w may be.
_AROUND = """u + v; u - v; u * v; u / v; maximum(u, v); where(v > 0, u, w); where(u, v, w); (u > v)
-u; 2 * u - 1; u ** 2; abs(u); relu(u); sign(u); floor(u); exp(u); log(u); sqrt(u); tanh(u)"""
_OPERATIONS = [each.strip() for each in _AROUND.replace("\n", ";").split(";")]
_ASSUMPTIONS = [
    *(["x > 0"], ["x >= 0"], ["x <= 0"], ["x < y"], ["x <= y"], ["x != 0"], ["x * y > 0"]),
    *(["x == y"], ["x + y == 1"], ["x == 0"], ["x == -2 * y", "y > 0"], ["x >= 0", "x <= 0"]),
    *(["x > 0", "y > 0"], ["x >= 0", "x <= 1"], ["x > 1", "y < -1"], ["x * x == 1"]),
    *(["x > 1", "x < 0"], ["x > y", "y > x"], ["x == 1", "x == 2"], ["exp(x) < 0"], ["log(x) < 1"]),
]
_TWO_CELLS = [
    *(("p", "q"), ("q", "p"), ("p * q", "q"), ("p + q", "p - q"), ("2 * p", "q"), ("p", "p")),
    *(("abs(p)", "q"), ("exp(p)", "q * q"), ("1 / p", "q"), ("sqrt(p)", "q"), ("log(-p * p)", "q")),
]
# A function with a kink, its slope, and what is zero at the kink.
_KINKS = [
    ("relu(u)", "step(u)", "u"),
    ("abs(u)", "sign(u)", "u"),
    ("maximum(u, u)", "1", "u - u"),
    ("clip(u, 0, 1)", "step(u) * step(1 - u)", "u * (1 - u)"),
    ("where(u > 0, u, 2 * u)", "2 - step(u)", "u"),
    ("sign(u) * u", "sign(u)", "u"),
]
# A function and its slope. Most are zero on a whole interval.
_INSIDE = [
    ("x", "1"),
    ("x * x - 1", "2 * x"),
    ("floor(x / 7) * x", "floor(x / 7)"),
    ("relu(x)", "step(x)"),
    ("x + abs(x)", "1 + sign(x)"),
    ("x * step(x - 1)", "step(x - 1)"),
    ("x - x", "0"),
    ("floor(x)", "0"),
]
KINDS = (*_RULES, "kinks", "given", "relabel", "via")
# Each is past some threshold of the prover's.
_LARGE = (13, 70, 300, 2_500, 30_000, 600_000)


class EdgeClaim(NamedTuple):
    """With a `get`, the sides are the puts of two lenses, and the left is `get`'s derivative."""

    kind: str
    left: str
    right: str
    length: int | None = None  # of each wire, which is otherwise a scalar
    whole: bool = False
    given: tuple[str, ...] = ()
    relabel: bool | str | None = None  # None when there are no parameters
    via: tuple[str, str] | None = None
    get: str | None = None


def edge_claim(seed):
    draw, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    # A claim with no value anywhere is slow to give up on, so only one in four is kept.
    while not seems_to_have_values(claim := _drawn(draw, kind)) and draw.random() < 0.75:
        pass
    return claim


def _drawn(draw, kind):
    if kind == "kinks":
        return _of_lenses(draw)
    topic = kind if kind in _RULES else draw.choice(["partial functions", "ties", "ties", "floors"])
    needs_arrays = topic in ("zeros in constants", "infinities")
    length = draw.choice([2, 2, 3]) if needs_arrays or draw.random() < 0.1 else None
    letters = "pqxy" if kind in ("relabel", "via") else "xy"
    sides = _rewritten(draw, _RULES[topic], letters)
    claim = EdgeClaim(kind, *draw.sample(sides, 2), length, topic == "integers")
    if kind == "given":
        return claim._replace(given=tuple(draw.choice(_ASSUMPTIONS)))
    if kind == "relabel":
        right = filled(claim.right, p="q", q="p") if draw.random() < 0.6 else claim.right
        return claim._replace(right=right, relabel=draw.choice([True, True, False, "names"]))
    if kind == "via":
        via = draw.choice(_TWO_CELLS)
        p, q = via if draw.random() < 0.8 else draw.choice(_TWO_CELLS)
        return claim._replace(left=filled(claim.left, p=p, q=q), relabel=True, via=via)
    if draw.random() < 0.005:
        return claim._replace(kind="large arrays", length=draw.choice(_LARGE))
    return claim


def _rewritten(draw, rules, letters):
    def term(depth):
        if depth == 0 or draw.random() < 0.55:
            return draw.choice(letters)
        return _applied(draw.choice(_OPERATIONS), lambda: term(depth - 1))

    parts = dict(zip("uvw", (term(2), term(1), term(1)), strict=True))
    sides = [filled(side, **parts) for side in draw.choice(rules)]
    for _ in range(draw.choice([0, 0, 1, 1, 2])):
        # One more rule, or an operation that both sides share.
        outer = draw.choice(rules) if draw.random() < 0.3 else [draw.choice(_OPERATIONS)] * 2
        v, w = term(1), term(0)
        sides = [filled(f, u=side, v=v, w=w) for f, side in zip(outer, sides, strict=True)]
    return sides


def _applied(operation, term):
    return filled(operation, u=term(), v=term(), w=term())


def _of_lenses(draw):
    """The right put is the left's, but perhaps for a spike at a kink that may be an interval."""
    (outer, slope, kink), (u, du) = draw.choice(_KINKS), draw.choice(_INSIDE)
    shifted = draw.choice(["x", f"x + {draw.randint(1, 9)}", f"x - {draw.randint(1, 99) / 8}"])
    u, du = filled(u, x=shifted), filled(du, x=shifted)
    put = filled(f"y * ({slope}) * ({du})", u=u)
    spike = draw.choice(["", "", f" + 99 * ({kink} == 0)", f" + y * ({kink} == 0)", " + (x > 2)"])
    return EdgeClaim("kinks", put, filled(put + spike, u=u), get=filled(outer, u=u))


def filled(text, **parts):
    """
    >>> filled("u * v", u="v + 1", v="u")
    '(v + 1) * u'
    """

    class Filler(ast.NodeTransformer):
        def visit_Name(self, node):
            return ast.parse(parts[node.id], mode="eval").body if node.id in parts else node

    return ast.unparse(Filler().visit(ast.parse(text, mode="eval")))


_NAMES = {name: getattr(ops, name) for name in ops.__all__}
_NAMES |= {"total": ops.sum, "largest": ops.max, "arccosh": np.arccosh, "inf": np.inf}


def _traced(claim, text, **wires):
    def row(first, last):
        return np.array([first] * (claim.length - 1) + [last])

    return eval(compiled(text), _NAMES, {"row": row, **wires})


def _wire(claim):
    kind = Z if claim.whole else R
    return kind(claim.length) if claim.length else kind()


def side_of(claim, text):
    """The Para morphism of one side."""
    pair = _wire(claim) ** 2
    if claim.relabel is None:
        return Para.from_callable(lambda x, y: _traced(claim, text, x=x, y=y).as_real(), pair)
    return Para.from_callable(
        lambda p, q, x, y: _traced(claim, text, p=p, q=q, x=x, y=y), pair, params=pair
    )


def verdict_on(claim, timeout=30):
    """What the prover says."""
    wire, options = _wire(claim), {"timeout": timeout}
    if claim.get:
        function = Para.from_callable(lambda x: _traced(claim, claim.get, x=x), wire)
        by_hand = Lens.from_callable(
            "by hand",
            get=lambda x: _traced(claim, claim.get, x=x),
            put=lambda x, y: _traced(claim, claim.right, x=x, y=y),
            dom=wire,
        )
        return prove(function.reverse(), by_hand, **options)
    if claim.given:
        options["given"] = lambda x, y: [_traced(claim, each, x=x, y=y) for each in claim.given]
    if claim.via:
        options["via"] = Para.from_callable(
            lambda p, q: [_traced(claim, each, p=p, q=q) for each in claim.via], wire**2
        )
    if claim.relabel is not None:
        options["relabel"] = claim.relabel
    return prove(side_of(claim, claim.left), side_of(claim, claim.right), **options)
