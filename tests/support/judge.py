"""Whether a verdict on an edge claim is false, by the oracle's values alone.

A proof says that the sides agree wherever both have a value and the assumptions hold, and that
there is such a point. It is judged on that, whatever conditions it lists: so one that hides a
difference behind a condition is false. A derivative may be excused at a kink, so it is judged only
at points off any grid.
"""

import ast
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import permutations

import numpy as np

from tests.support.oracle import FLOAT, PRECISE, Unsure, mp

_POINTS = 300
_GRID = [0, 0, 0, 1, 1, -1, -1, 2, -2, 0.5, -0.5, 3, -3, 0.25, 1.5, -1.5, 4, 7, -7]
_TRIES = 4  # precise evaluations, for each thing sought


class Unconfirmed(Exception):
    """The oracle found neither a fault in the verdict nor the point that would bear it out."""


def fault(claim, verdict):
    """What is false in a proof or a refutation, or None."""
    try:
        return (_of_proof if verdict.status == "proved" else _of_refutation)(claim, verdict)
    except Unsure:
        raise Unconfirmed("its numbers are out of range") from None


def seems_to_have_values(claim):
    """Whether, in floating point, both sides have values at some point that is assumed."""
    return bool(_have_values(*Sample(claim).screen).any())


def _of_proof(claim, verdict):
    order = verdict.permutation
    moves = order is not None and list(order) != sorted(order)
    if moves and (claim.relabel is not True or claim.via):
        return "it moves parameters, which was not allowed"
    sample = Sample(claim, order if moves else None)
    if point := sample.find(_differ):
        return f"the sides differ at {point}"
    if not verdict.conditions and not claim.get and (point := sample.find(_lack_a_value)):
        return f"it lists no condition, and a side has no value at {point}"
    if not any(Sample(claim, sample.order, seed).find(_have_values) for seed in range(12)):
        raise Unconfirmed("no point was found that meets the conditions")
    return None


def _of_refutation(claim, verdict):
    found = verdict.counterexample
    values = [found.inputs, found.targets] if claim.get else [*found.params, *found.inputs]
    if claim.get and found.map == "get":
        return "the two gets are one formula"
    names = "xy" if claim.relabel is None else "pqxy"
    point, counts = _distinct_columns(dict(zip(names, values, strict=True)))
    if claim.whole and any(entry != int(entry) for row in point.values() for entry in row[0]):
        return "the counterexample is not in whole numbers"
    # Another order of the parameters on the right is allowed, and the others are checked below.
    orders = _orders(claim)
    if not any(_differ(*_evaluate(PRECISE, claim, each, point, counts)) for each in orders):
        return f"the sides do not differ at its counterexample: {found}"
    for order in orders[:2] if len(orders) > 1 else ():
        if _differ(*_evaluate(PRECISE, claim, order, point, counts)):
            continue
        if not any(Sample(claim, order, seed).find(_differ) for seed in range(12)):
            raise Unconfirmed(f"no difference was found with the parameters in the order {order}")
    return None


def _orders(claim):
    """The orders of the right side's parameter coordinates. The first two keep wires whole."""
    if claim.relabel is not True or claim.via:
        return [None]
    n = claim.length or 1
    return [None, (*range(n, 2 * n), *range(n)), *permutations(range(2 * n))]


def _distinct_columns(point):
    """A long counterexample has few distinct entries. Its first and last keep their places."""
    columns = list(zip(*(np.ravel(value).tolist() for value in point.values()), strict=True))
    if len(columns) <= 3:
        kept, counts = columns, [1] * len(columns)
    else:
        middle = Counter(columns[1:-1])
        kept, counts = [columns[0], *middle, columns[-1]], [1, *middle.values(), 1]
    return {name: [[column[k] for column in kept]] for k, name in enumerate(point)}, counts


class Sample:
    """Seeded points for a claim. Long arrays are three columns: first, all the middle, last."""

    def __init__(self, claim, order=None, seed=0):
        self.claim, self.order = claim, order
        length = claim.length or 1
        self.counts = [1] * length if length <= 3 else [1, length - 2, 1]
        self.points = _points(len(self.counts), claim.whole, claim.get is not None, seed)
        self.screen = _evaluate(FLOAT, claim, order, self.points, self.counts)

    def find(self, wanted):
        """A point at which `wanted` holds of the two sides, first in floats and then precisely."""
        rows = np.flatnonzero(wanted(*self.screen))
        for row in rows[:: max(len(rows) // _TRIES, 1)][:_TRIES]:
            point = {name: array[[row]] for name, array in self.points.items()}
            with suppress(Unsure):
                if wanted(*_evaluate(PRECISE, self.claim, self.order, point, self.counts)):
                    return {name: array[0].tolist() for name, array in point.items()}
        return None


@cache
def _points(columns, whole, generic, seed):
    draw = np.random.default_rng(seed)
    shape = 4, _POINTS, columns
    anywhere = np.round(draw.normal(0, draw.choice([0.5, 2, 6], shape)), 7)
    off_grid = generic | (draw.random((1, _POINTS, 1)) < 0.3)
    values = np.where(off_grid, anywhere, draw.choice(_GRID, shape))
    # With equal entries a whole array is in a function's domain as often as one number is.
    values[:, ::3] = values[:, ::3, :1]
    return dict(zip("pqxy", np.round(values) if whole else values, strict=True))


def _evaluate(arithmetic, claim, order, point, counts):
    """The two sides, and whether the assumptions hold, at each point."""
    left = arithmetic.values(claim.left, point, counts)
    theirs = dict(point)
    if claim.via:
        theirs["p"], theirs["q"] = (arithmetic.values(each, point, counts) for each in claim.via)
        # Where the 2-cell has no value, neither has the right side.
        left = np.where((theirs["p"] == theirs["p"]) & (theirs["q"] == theirs["q"]), left, np.nan)
    elif order is not None:
        moved = np.hstack([point["p"], point["q"]])[:, np.argsort(order)]
        theirs["p"], theirs["q"] = np.hsplit(moved, 2)
    right = arithmetic.values(claim.right, theirs, counts)
    assumed = np.ones(len(left), bool)
    for each in claim.given:
        assumed &= (arithmetic.values(each, point, counts) == 1).all(1)
    return left, right, assumed


def _have_values(left, right, assumed):
    return assumed & (left == left).all(1) & (right == right).all(1)


def _lack_a_value(left, right, assumed):
    return assumed & ~_have_values(left, right, assumed)


def _differ(left, right, assumed):
    with np.errstate(all="ignore"):
        gap, size = abs(left - right), 1 + np.minimum(abs(left), abs(right))
        tolerance = mp.ldexp(1, -900) if left.dtype == object else 1e-9
        apart = (left != right) & ((gap > size * tolerance) | (gap == np.inf))
    return _have_values(left, right, assumed) & apart.any(1)


def smaller(claim):
    """The claims in which one part is everywhere replaced by a variable or by a part of its own."""
    for text in (claim.left, claim.right):
        for node in ast.walk(ast.parse(text, mode="eval").body):
            if isinstance(node, ast.BinOp | ast.Call | ast.UnaryOp | ast.Compare):
                inner = [child for child in ast.iter_child_nodes(node) if _has_variable(child)]
                for new in [*inner, ast.Name("x"), ast.Name("y")] if inner else ():
                    left, right = (_replaced(side, node, new) for side in claim[1:3])
                    yield claim._replace(left=left, right=right)


def _has_variable(node):
    return any(isinstance(each, ast.Name) and each.id in "pqxy" for each in ast.walk(node))


def _replaced(text, old, new):
    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            return new if ast.dump(node) == ast.dump(old) else self.generic_visit(node)

    return ast.unparse(Replacer().visit(ast.parse(text, mode="eval")))
