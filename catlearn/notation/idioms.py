"""Parts of a formula that have customary names: μ, σ and x̂, and the gradients around a softmax."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import prod

from catlearn.notation import tree
from catlearn.notation.algebra import powers_of, softmax_axes, terms_of
from catlearn.notation.scalars import Namer, from_sympy
from catlearn.notation.tree import Node, core_of, unscale, unview


def name_idioms(roots: Sequence[Node], namer: Namer) -> list[Node]:
    """Return trees of the same values, in which those parts are named nodes.

    A centred array becomes σ·x̂ and its variance σ², after which plain cancelling gives the usual
    derivative of a normalisation.
    """
    order = tree.walk(roots)
    divisors = {
        core_of(base)
        for node in order
        if node.op == "multiply"
        for base, exponent in zip(node.args, node.label, strict=True)
        if exponent.denominator == 2
    }
    has_cases = any(node.op == "cases" for node in order)
    means: dict[Node, Node] = {}
    deviations: dict[Node, tuple[Node, Node]] = {}  # σ and the centred array, by their variance
    for node in order:
        if node in divisors and (found := _centred_in(node, namer, needs_margin=has_cases)):
            means.setdefault(found, node)
    variances = {variance: centred for centred, variance in means.items()}

    done: dict[Node, Node] = {}
    for node in order:
        done[node] = new = tree.rebuild(node, [done[arg] for arg in node.args])
        if node in means:
            deviations[node] = _standardise(node, done, means[node])
            done[node] = tree.multiply(*deviations[node][::-1])
        elif node in variances:
            done[node] = tree.product([(core_of(deviations[variances[node]][0]), 2)])
        elif new.op == "multiply":
            done[node] = _name_softmax_gradient(new)
    return [done[root] for root in roots]


def _summed_in_mean(x: Node, namer: Namer) -> Node | None:
    """Return the total that `x` is a mean of, or None."""
    factor, rest = unscale(x)
    totals = [core_of(base) for base, _ in powers_of(rest) if core_of(base).op == "total"]
    if len(totals) != 1:
        return None
    (total,) = totals
    count = from_sympy(prod(total.args[0].shape[-total.label :]), namer=namer)
    own, mean = unscale(tree.product([(total, 1), *((b, -e) for b, e in powers_of(count))]))
    is_mean = factor == own and set(powers_of(core_of(rest))) == set(powers_of(mean))
    return total if is_mean else None


def _centred_in(variance: Node, namer: Namer, *, needs_margin: bool) -> Node | None:
    """Return the centred array of which this is the variance plus a positive number, or None.

    Without that number σ may be 0, so it is needed if the formula can avoid dividing by σ.
    """
    first, *rest = terms_of(variance)
    is_margin = len(rest) == 1 and rest[0].op == "number" and rest[0].label > 0
    if not is_margin and (rest or needs_margin):
        return None
    total = _summed_in_mean(first, namer)
    if total is None or unview(first if first.op != "scale" else first.args[0])[0].shape != (
        variance.shape
    ):
        return None
    squares, axes = unview(total.args[0])
    if squares.op != "multiply" or squares.label != (2,) or len(axes) != len(total.args[0].shape):
        return None
    centred = squares.args[0]
    if centred.op != "add" or len(centred.args) != 2:
        return None
    x, mean = centred.args[0], tree.scale(-1, centred.args[1])
    summed = _summed_in_mean(mean, namer)
    along = [k for k, axis in enumerate(axes) if axis >= len(total.shape)]
    kept = tuple(k for k in tree.every_axis(centred.shape) if k not in along)
    fits = x.shape == centred.shape and unview(unscale(mean)[1])[1] == kept
    is_same_axes = total is tree.total(squares, along) and unscale(first)[1].op != "view"
    return centred if fits and is_same_axes and summed is tree.total(x, along) else None


def _standardise(centred: Node, done: dict[Node, Node], variance: Node) -> tuple[Node, Node]:
    """Return σ along the axes of `centred`, and x̂."""
    shape, kept = centred.shape, tree.used_axes(centred.args[1])
    x, mean = done[centred.args[0]], tree.scale(-1, done[centred.args[1]])
    mu = tree.named("μ", tree.restrict(mean, kept, shape))
    difference = tree.subtract(x, tree.view(mu, kept, shape))
    # The variance is built on a stand-in, so that what lies below it is not walked again.
    stand_in = tree.make("symbol", "", (), shape)
    (formula,) = tree.substitute([variance], {centred: stand_in})
    rebuilt = {stand_in: difference}
    for node in tree.walk([formula]):
        rebuilt.setdefault(node, tree.rebuild(node, [rebuilt[arg] for arg in node.args]))
    root = tree.product([(rebuilt[formula], Fraction(1, 2))])
    sigma = tree.view(tree.named("σ", root), kept, shape)
    along = tuple(axis for axis in tree.every_axis(shape) if axis not in kept)
    return sigma, tree.named("x̂", tree.product([(difference, 1), (sigma, -1)]), along)


def _name_softmax_gradient(x: Node) -> Node:
    """Return P ⊙ (G − Σ P ⊙ G) as ∇S, with G as ∇P, if P is a softmax and G a matrix product."""
    if x.label != (1, 1) or len(x.shape) < 2:
        return x
    weights, difference = sorted(x.args, key=lambda arg: arg.op == "add")
    if weights.op != "call" or weights.label.name != "softmax" or difference.op != "add":
        return x
    change, axes = difference.args[0], softmax_axes(weights)
    kept = tuple(axis for axis in tree.every_axis(x.shape) if axis not in axes)

    def centre(g: Node, order: int = 1) -> Node:
        mean = tree.total(tree.multiply(*(weights, g)[::order]), axes)
        return tree.subtract(g, tree.view(mean, kept, x.shape))

    if (
        change.op != "total"
        or change.shape != x.shape
        or difference not in (centre(change), centre(change, -1))
    ):
        return x
    return tree.named("∇S", tree.multiply(weights, centre(tree.named("∇P", change))))
