"""Seeded claims made as users make them, each judged by running the user's own function.

A side is Python text. catlearn traces or imports it, and NumPy, PyTorch or ONNX's reference
evaluator runs the same text. So a fault in tracing, in an importer or in a keyword of `prove` shows
as well as one in the kernel.
"""

import random
import re
import tempfile
import warnings
from collections.abc import Callable
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from catlearn import Para, R, Rule, Ty, Z, dims, nn, ops, prove
from tests.support import user_texts as texts
from tests.support.judge import Unconfirmed

_POINTS = 40
_GRID = [0, 0, 1, 1, -1, 2, -2, 0.5, -0.5, 3]
_ORDERS = list(permutations(range(3)))


class UserClaim(NamedTuple):
    kind: str
    text: str
    decide: Callable  # from a time limit to the verdict
    sample: Callable  # from a generator to a point: the parameters, and then the inputs
    run: Callable  # from a point, a verdict and a world to the values of the two sides
    admits: Callable = lambda *point: True  # its types and its hypotheses
    worlds: int = 1  # how many permutations or draws there are to try
    tolerance: float = 0
    rounding: float = 1e-9  # the most by which floating point may part equal sides

    def __str__(self):
        return self.text


def user_claim(seed):
    kind = list(KINDS)[seed % len(KINDS)]
    return KINDS[kind](kind, random.Random(seed))


def fault(claim, verdict):
    """What is false in a proof or a refutation, or None."""
    return (_of_proof if verdict.status == "proved" else _of_refutation)(claim, verdict)


def _of_proof(claim, verdict):
    least = max(map(int, re.findall(r"\bn ≥ (\d+)", " ".join(verdict.conditions))), default=1)
    limits_values = any(re.search("[<>≠≤≥]", each) for each in _derived(verdict))
    draw, compared = np.random.default_rng(0), 0
    for k in range(_POINTS):
        point = claim.sample(draw)
        point = point if k % 4 else [abs(np.asarray(x)) for x in point]  # where logarithms are real
        if not claim.admits(*point) or (least > 1 and len(point[0]) < least):
            continue
        left, right = _values(claim, point, verdict, k % claim.worlds)
        if left is None or right is None:
            if not limits_values:
                return f"it lists no condition, and a side has no value at {point}"
        elif _gap(left, right) > claim.rounding + 100 * claim.tolerance:
            return f"the sides are {left} and {right} at {point}"
        else:
            compared += 1
    if not compared:
        raise Unconfirmed("no point was found that meets the conditions")
    return None


def _derived(verdict):
    return [each for each in verdict.conditions if not re.match(r"n ≥ \d+$", each)]


def _of_refutation(claim, verdict):
    found = verdict.counterexample
    inputs = found.inputs if isinstance(found.inputs, tuple) else (found.inputs,)
    point = [np.array(value, float) for value in (*found.params, *inputs)]
    if not claim.admits(*point):
        return f"its counterexample is outside the inputs' types or the hypotheses: {found}"
    pairs = [_values(claim, point, verdict, world) for world in range(claim.worlds)]
    gaps = [_gap(left, right) for left, right in pairs if left is not None and right is not None]
    if max(gaps, default=0) > max(1e-12, claim.tolerance / 2):
        return None
    if not gaps and claim.kind in texts.MATRIX_TOPICS:
        raise Unconfirmed("a matrix is too nearly singular for floating point")
    if not claim.tolerance and 0 < abs(found.lhs - found.rhs) < 1e-11 * (1 + abs(found.lhs)):
        raise Unconfirmed("the gap is too small for floating point")
    return f"the sides do not differ at its counterexample: {found}"


def _values(claim, point, verdict, world):
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return [_value(side) for side in claim.run(point, verdict, world)]


def _value(side):
    try:
        value = np.asarray(side(), float)
    except (IndexError, ValueError, RuntimeError):
        return None
    return value if np.isfinite(value).all() else None


def _gap(left, right):
    if left.shape != right.shape:
        return np.inf
    return np.max(abs(left - right) / (1 + np.minimum(abs(left), abs(right))), initial=0)


def _reals(draw, *shape):
    return draw.choice(_GRID, shape) if draw.random() < 0.5 else draw.normal(0, 1.5, shape)


def _lie_in(values, low, high):
    return bool(np.all((low <= values) & (values <= high) & (values == np.round(values))))


def _function(arguments, text, **names):
    return eval(f"lambda {arguments}: {text}", {"np": np, **names})


def _pair(draw, rules, terms, contexts=("{}",)):
    """The sides of a rule, or of two, with terms for U and V, inside one context."""
    left, right = draw.choice(rules)
    if draw.random() < 0.15:
        right = draw.choice(rules)[1]
    context, chosen = draw.choice(contexts), {name: f"({draw.choice(terms)})" for name in "UV"}
    sides = [re.sub(r"\b[UV]\b", lambda m: chosen[m[0]], side) for side in (left, right)]
    draw.shuffle(sides)
    return [context.format(f"({side})") for side in sides]


def _of_pytorch(kind, draw):
    import torch

    from catlearn.interop import from_torch

    class Module(torch.nn.Module):
        def __init__(self, text):
            super().__init__()
            self.function = _function("x, m, k", text, torch=torch, F=torch.nn.functional)

        def forward(self, x, m, k):
            return self.function(x, m, k)

    def tensors(x, m, k):
        return torch.tensor(x).double(), torch.tensor(m).bool(), torch.tensor(k).to(whole)

    def sample(draw):
        return _reals(draw, 2, 2), draw.integers(0, 2, (2, 2)), draw.integers(max(low, -3), 4, 2)

    whole = draw.choice([torch.uint8, torch.int8, torch.int32, torch.int64])
    low, high = torch.iinfo(whole).min, torch.iinfo(whole).max
    sides = _pair(draw, texts.PYTORCH, texts.PYTORCH_TERMS, texts.CONTEXTS)
    modules = [Module(side) for side in sides]
    example = tensors(np.array([[2.0, 1], [0.5, 3]]), np.eye(2), np.arange(2))

    def decide(timeout):
        nets = [from_torch(module, example)[0] for module in modules]
        if "poisson" in sides[0]:  # two runs of one net draw apart
            runs = Para.copy(nets[0].dom) >> nets[0] @ nets[0]
            return prove(runs, nets[0] >> Para.copy(nets[0].cod), timeout=timeout)
        return prove(*nets, timeout=timeout)

    def run(point, verdict, world):
        torch.manual_seed(world)
        chosen = modules[:1] * 2 if "poisson" in sides[0] else modules
        return [lambda module=module: module(*tensors(*point)).numpy() for module in chosen]

    def admits(x, m, k):
        return _lie_in(m, 0, 1) and _lie_in(k, low, high)

    return UserClaim(kind, f"{' = '.join(sides)}, k of {whole}", decide, sample, run, admits)


def _of_onnx(kind, draw):
    import onnx
    from onnx.reference import ReferenceEvaluator

    from catlearn.interop import from_onnx

    whole = np.dtype(draw.choice(["uint8", "int8", "uint16", "int32"]))
    low, high = np.iinfo(whole).min, np.iinfo(whole).max
    sides = _pair(draw, texts.ONNX, texts.ONNX_TERMS, texts.ONNX_CONTEXTS)
    types = {"x": np.dtype(float), "m": np.dtype(bool), "k": whole}
    models = [texts.onnx_model(side, types) for side in sides]

    def decide(timeout):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{name}.onnx") for name in ("left", "right")]
            for model, path in zip(models, paths, strict=True):
                onnx.save(model, path)
            return prove(*(from_onnx(path)[0] for path in paths), timeout=timeout)

    def sample(draw):
        k = draw.choice([low, 0, high] if draw.random() < 0.5 else [1, 2, high], (2, 2))
        return _reals(draw, 2, 2), draw.integers(0, 2, (2, 2)), k

    def run(point, verdict, world):
        feed = {name: np.array(v, types[name]) for name, v in zip(types, point, strict=True)}
        return [lambda each=each: ReferenceEvaluator(each).run(None, feed)[0] for each in models]

    def admits(x, m, k):
        return _lie_in(m, 0, 1) and _lie_in(k, low, high)

    return UserClaim(kind, f"{' = '.join(sides)}, k of {whole}", decide, sample, run, admits)


def _of_dims(kind, draw):
    """Most pairs agree on long arrays, so that only the sizes 1 and 2 can tell them apart."""

    def function(text):
        return lambda x: _function("x, n", text)(x, x.shape[0])

    def on_long_arrays(text):
        arrays = (np.sqrt(np.arange(2.0, n)) for n in (9, 10))
        with warnings.catch_warnings(action="ignore"):
            values = [_value(lambda x=x: function(text)(x)) for x in arrays]
        return None if any(v is None for v in values) else tuple(np.round(values, 9))

    while (wanted := on_long_arrays(left := texts.of_a_dim(draw))) is None or not any(wanted):
        pass
    others = [texts.of_a_dim(draw) for _ in range(draw.choice([1, 300, 300, 300]))]
    right = next((t for t in others if t != left and on_long_arrays(t) == wanted), others[0])
    functions = function(left), function(right)

    def decide(timeout):
        return prove(*(Para.from_callable(f, R(dims("n"))) for f in functions), timeout=timeout)

    def sample(draw):
        return [_reals(draw, draw.choice([1, 1, 2, 2, 3, 4, 5, 8]))]

    def run(point, verdict, world):
        return [lambda f=f: f(*point) for f in functions]

    return UserClaim(kind, f"{left} = {right}", decide, sample, run)


def _of_loops(kind, draw):
    sides = _pair(draw, texts.CELLS, texts.CELL_TERMS)
    steps = draw.choice([1, 2, 3, dims("T")])
    backwards = [draw.random() < 0.15 for _ in sides]

    def decide(timeout):
        functions = (_function("w, h, x", side, shuffle=ops.shuffle) for side in sides)
        cells = (Para.from_callable(each, R(3) @ R(3), params=R(3)) for each in functions)
        loops = (c.scan(steps, reverse=back) for c, back in zip(cells, backwards, strict=True))
        return prove(*loops, relabel=False, timeout=timeout)

    def sample(draw):
        length = steps if isinstance(steps, int) else draw.integers(1, 4)
        return _reals(draw, 3), _reals(draw, 3), _reals(draw, length, 3)

    def looped(side, back, order, w, h, rows):
        cell = _function("w, h, x", side, shuffle=lambda v: v[list(order)])
        for row in rows[::-1] if back else rows:
            h = cell(w, h, row)
        return h

    def run(point, verdict, world):
        ways = zip(sides, backwards, strict=True)
        return [lambda way=way: looped(*way, _ORDERS[world], *point) for way in ways]

    text = f"{' = '.join(sides)}, for {steps} steps, backwards: {backwards}"
    return UserClaim(kind, text, decide, sample, run, worlds=len(_ORDERS))


def _of_integers(kind, draw):
    sides = _pair(draw, texts.INTEGERS, texts.INTEGER_TERMS)
    functions = [_function("x, y", side) for side in sides]

    def decide(timeout):
        return prove(*(Para.from_callable(f, Z(2) @ Z(2)) for f in functions), timeout=timeout)

    def run(point, verdict, world):
        return [lambda f=f: f(*(np.array(v, int) for v in point)) for f in functions]

    def admits(*point):
        return _lie_in(np.array(point), -np.inf, np.inf)

    return UserClaim(
        kind, " = ".join(sides), decide, lambda draw: draw.integers(-6, 7, (2, 2)), run, admits
    )


def _of_keywords(kind, draw):
    """Sides in the parameters u and v and the input a, with some keywords of `prove`."""
    sides = _pair(draw, texts.SCALARS, texts.SCALAR_TERMS, texts.CONTEXTS)
    chosen = {key: draw.choice(values) for key, values in texts.KEYWORDS.items()}
    if chosen["via"]:
        chosen["relabel"] = None
    options = {key: value for key, value in chosen.items() if value is not None}
    functions = [_function("u, v, a", side) for side in sides]
    given = _function("u, v, a", chosen["given"] or "True")
    is_dropped = chosen["via"] == "dropout"
    via = _function("u, v", "(u, v)" if is_dropped or not chosen["via"] else chosen["via"])

    def decide(timeout):
        keywords = dict(options)
        if "given" in options:
            keywords["given"] = given
        if "via" in options:
            mapped = Para.from_callable(via, R() @ R())
            keywords["via"] = nn.dropout(R(), 0.5) @ R() if is_dropped else mapped
        if "using" in options:
            *ends, way = options["using"]
            ends = [Para.from_callable(_function("a", end), R()) for end in ends]
            keywords["using"] = [Rule("r", *ends) if way == "rule" else prove(*ends)]
        nets = (Para.from_callable(each, R(), params=R() @ R()) for each in functions)
        return prove(*nets, timeout=timeout, **keywords)

    def run(point, verdict, world):
        u, v, a = map(np.float64, point)
        theirs = (2 * u * world, v) if is_dropped else via(u, v)
        if chosen["relabel"] is True and verdict.permutation == (1, 0):
            theirs = theirs[::-1]
        return lambda: functions[0](u, v, a), lambda: functions[1](*theirs, a)

    return UserClaim(
        kind,
        f"{' = '.join(sides)}, with {options}",
        decide,
        lambda draw: _reals(draw, 3),
        run,
        given,
        worlds=1 + is_dropped,
        tolerance=chosen["constant_tolerance"] or 0,
    )


def _of_loops_in_via(kind, draw):
    """The rows of a weight matrix go through a loop on their way to the right side."""
    row = draw.choice(texts.ROWS)
    side = draw.choice(["W @ a", "W.sum(1) * a.sum()", "(W * W) @ a", "W.sum() * a"])
    function = _function("W, a", side)

    def decide(timeout):
        net = Para.from_callable(function, R(3), params=R(2, 3))
        cell = Para.from_callable(_function("r", row, shuffle=ops.shuffle), R(3))
        return prove(net, net, via=cell.scan(2, state=Ty()), timeout=timeout)

    def run(point, verdict, world):
        W, a = point
        moved = _function("r", row, shuffle=lambda v: v[list(_ORDERS[world])])
        return lambda: function(W, a), lambda: function(np.array([moved(r) for r in W]), a)

    def sample(draw):
        return _reals(draw, 2, 3), _reals(draw, 3)

    return UserClaim(kind, f"{side}, via {row}", decide, sample, run, worlds=len(_ORDERS))


def _of_matrices(kind, draw):
    """Sides in the square matrices A, B and S and the vector x, for all n or at one size.

    S meets a hypothesis that is an equation, if there is one.
    """
    rules, terms = texts.MATRIX_TOPICS[kind]
    sides = _pair(draw, rules, terms, texts.MATRIX_CONTEXTS)
    hypothesis, make = draw.choice(texts.EQUATIONS) if kind == "equations" else ("True", None)
    n = draw.choice([1, 2, 3, 9, dims("n"), dims("n"), dims("n")])

    def function(text, library):
        def run(A, B, S, x):
            names = {"I": library.eye(x.shape[0]), **texts.matrix_functions(library)}
            return _function("A, B, S, x", text, **names)(A, B, S, x)

        return run

    def decide(timeout):
        nets = (Para.from_callable(function(side, ops), R(n, n) ** 3 @ R(n)) for side in sides)
        return prove(*nets, given=make and function(hypothesis, ops), timeout=timeout)

    def sample(draw):
        size = n if isinstance(n, int) else draw.choice([1, 2, 3, 4])
        A, B, S = (_reals(draw, size, size) for _ in range(3))
        return A, B, make(S) if make else S, _reals(draw, size)

    def run(point, verdict, world):
        return [lambda side=side: function(side, np)(*point) for side in sides]

    def admits(*point):
        gap = function(hypothesis.replace("==", "-") if make else "0", np)(*point)
        return bool(np.all(abs(gap) < 1e-12))

    text = f"{' = '.join(sides)}, for n = {n}, given {hypothesis}"
    return UserClaim(kind, text, decide, sample, run, admits, rounding=1e-6)


KINDS = {
    "PyTorch": _of_pytorch,
    "ONNX": _of_onnx,
    "dims": _of_dims,
    "loops": lambda *args: (_of_loops_in_via if args[1].random() < 0.05 else _of_loops)(*args),
    "integers": _of_integers,
    "keywords": _of_keywords,
    **dict.fromkeys(texts.MATRIX_TOPICS, _of_matrices),
}
