"""Hiding the leaves that a figure leaves out.

A *signal* is a wire that a figure is about. The others carry weights, constants, tokens and masks.
*Plumbing* is a leaf that makes no signal, or only rearranges one.

A hidden leaf's inputs are wired straight to the leaves that used its outputs, so each wire in the
picture is a path in the diagram.
"""

from __future__ import annotations

from catlearn.diagram.boxes import Box
from catlearn.diagram.order import live_nodes
from catlearn.drawing.figures.parts import Leaf, Part, Tree
from catlearn.primitives.arange import Arange, Eye
from catlearn.primitives.base import Primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.integers import Truncate
from catlearn.primitives.linear import Constant, Sum
from catlearn.primitives.noise import Noise
from catlearn.primitives.ranges import InRange
from catlearn.primitives.scalar.symbols import slot


def _find_signals(tree: Tree) -> set[int]:
    """Return the wires that are signals.

    Signals start at inputs other than integers, where data meets weights, and at boxes without
    inputs that are not constants. They pass through every leaf that reads them.
    """
    inputs = range(tree.wiring.n_params, tree.wiring.n_sources)
    found = {wire for wire in inputs if tree.types[wire].kind != "integer"}
    for leaf in tree.leaves:
        meets_weights = any(tree.fixed.get(wire) for wire in leaf.sources)
        is_lookup = meets_weights and not all(wire in tree.fixed for wire in leaf.sources)
        is_source = not leaf.sources and not _is_constant(leaf.box)
        if is_lookup or is_source or not found.isdisjoint(leaf.sources):
            found.update(leaf.targets)
    others = {wire for wires in tree.results for wire in wires} - found
    for leaf in reversed(tree.leaves):  # what leads to a result is no plumbing either
        if not others.isdisjoint(leaf.targets):
            others.update(wire for wire in leaf.sources if wire not in tree.fixed)
    return found | others


def hide_plumbing(tree: Tree) -> None:
    """Hide reshapes, casts, masks and positions, but not the steps of a resizing layer."""
    signal = _find_signals(tree)
    resizes = (part for part in tree.root.walk() if getattr(part.box, "family", "") == "resize")
    kept = {leaf for part in resizes for leaf in part.leaves}
    for leaf in tree.leaves:
        carried = [wire for wire in leaf.sources if wire in signal]
        is_rearranged = (
            len(carried) == 1 and leaf not in kept and _rearranges(leaf, carried[0], tree)
        )
        leaf.is_hidden |= is_rearranged or signal.isdisjoint(leaf.targets)
        if carried:  # a mask joins a signal, whereas a token becomes one
            leaf.reads = [wire for wire in leaf.sources if wire in signal or wire in tree.fixed]


def hide_unused(tree: Tree) -> None:
    """Hide the leaves that lead to no result, unless the diagram has no results."""
    results = [wire for wires in tree.results for wire in wires]
    if results:
        for leaf in set(tree.leaves).difference(live_nodes(tree.leaves, results)):
            leaf.is_hidden = True


def hide(part: Part) -> None:
    for leaf in part.leaves:
        leaf.is_hidden = True


def bypass_hidden(tree: Tree) -> None:
    """Lead each wire past the hidden leaves, and drop the parts that have no others."""
    origins: dict[int, list[int]] = {}

    def resolve(wires: list[int]) -> list[int]:
        return [origin for wire in wires for origin in origins.get(wire, [wire])]

    for leaf in tree.leaves:
        leaf.reads = resolve(leaf.reads)
        if leaf.is_hidden:
            origins.update((wire, list(dict.fromkeys(leaf.reads))) for wire in leaf.targets)
    tree.results = list(map(resolve, tree.results))
    for part in tree.root.walk():
        part.children = [x for x in part.children if not all(y.is_hidden for y in x.leaves)]


def _is_constant(box: Box) -> bool:
    is_mask = type(box) is Noise and box.law == "keep"
    return is_mask or isinstance(box, Constant | Arange | Eye | Sum) or box.role == "weight"


def _rearranges(leaf: Leaf, signal: int, tree: Tree) -> bool:
    """Whether `leaf` only moves, selects or casts the entries of the wire `signal`."""
    box = leaf.box
    if any(tree.fixed.get(wire) for wire in leaf.sources):
        return False
    if type(box) is Formula:
        return box.exprs == (slot(0),)
    is_selection = type(box) is Take and leaf.sources[0] == signal
    moves = isinstance(box, Primitive) and box.movement != "none"
    return moves or is_selection or isinstance(box, Truncate | InRange)
