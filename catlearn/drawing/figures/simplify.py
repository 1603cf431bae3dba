"""Hiding the leaves that a figure leaves out.

A *signal* is a wire that a figure is about. The others carry weights, constants, tokens and masks.
*Plumbing* is a leaf that makes no signal, or only rearranges one.

A hidden leaf's inputs are wired straight to the leaves that used its outputs. So each wire in the
picture is a path in the diagram, and no path is lost.
"""

from __future__ import annotations

import sympy as sp

from catlearn.diagram.order import live_nodes
from catlearn.diagram.wiring import Block
from catlearn.drawing.figures.operations import (
    ancestors,
    box_before,
    is_cast,
    keeps_entries,
    only_moves,
    sign_of,
)
from catlearn.drawing.figures.parts import Leaf, Part, Tree
from catlearn.drawing.figures.recognise import read_dropout, read_resize
from catlearn.primitives.formula import Formula
from catlearn.primitives.layout import Reshape, Transpose
from catlearn.primitives.linear import Constant, Contract


def hide_plumbing(tree: Tree) -> None:
    """Hide reshapes, casts, masks and positions, but no resizing and no mixing of tokens."""
    signal = _find_signals(tree)
    kept = {leaf for part in tree.root.walk() if read_resize(part) for leaf in part.leaves}
    kept |= _find_mixing_transposes(tree) | _find_lone_selections(tree)
    for leaf in tree.leaves:
        is_idle = leaf not in kept and (only_moves(tree, leaf) or _adds_zeros(tree, leaf))
        leaf.is_hidden |= is_idle or signal.isdisjoint(leaf.targets)


def _find_signals(tree: Tree) -> set[int]:
    """Return the wires that are signals.

    Signals start at inputs other than integers, where data meets weights or becomes a wave, and at
    boxes without inputs that are not constants. They pass through every leaf that reads them.
    """
    inputs = range(tree.wiring.n_params, tree.wiring.n_sources)
    found = {wire for wire in inputs if tree.types[wire].kind != "integer"}
    for leaf in tree.leaves:
        if not tree.varying(leaf.targets):
            continue
        meets_weights = any(tree.fixed.get(wire) for wire in leaf.sources)
        is_wave = type(leaf.box) is Formula and leaf.box.exprs[0].func in (sp.sin, sp.cos)
        if meets_weights or is_wave or not leaf.sources or not found.isdisjoint(leaf.sources):
            found.update(leaf.targets)
    others = {wire for wires in tree.results for wire in wires} - found
    for leaf in reversed(tree.leaves):  # what leads to a result is no plumbing either
        if not others.isdisjoint(leaf.targets):
            others.update(tree.varying(leaf.sources))
    return found | others


def _adds_zeros(tree: Tree, leaf: Leaf) -> bool:
    """Whether `leaf` adds an array of zeros to one wire, as `index_add` on new zeros does."""
    fixed = [wire for wire in leaf.sources if wire in tree.fixed]
    if sign_of(leaf) != "+" or len(leaf.sources) != 2 or len(fixed) != 1 or tree.fixed[fixed[0]]:
        return False
    box = box_before(tree, fixed[0])
    return type(box) is Constant and box.value.dtype != object and not box.value.any()


def _find_lone_selections(tree: Tree) -> set[Leaf]:
    """Return the slices and shifts without which a result would be drawn as a copy of an input."""
    found: set[Leaf] = set()
    for result in (wire for wires in tree.results for wire in wires):
        moves = ancestors(tree, [result], lambda leaf: only_moves(tree, leaf))
        if any(source < tree.wiring.n_sources for x in moves for source in tree.varying(x.sources)):
            found.update(x for x in moves if not (keeps_entries(x.box) or x.box.moves_state))
    return found


def _find_mixing_transposes(tree: Tree) -> set[Leaf]:
    """Return the transposes that let a linear layer mix tokens, and those that undo them."""
    found: set[Leaf] = set()
    blocks = (x for x in tree.root.walk() if type(x.box) is Block and x.box.family == "attention")
    attending = {leaf for block in blocks for leaf in block.leaves}  # learned queries are no layer
    waiting = None  # the type that the last such transpose was given
    for leaf in tree.leaves:
        box = leaf.box
        if type(box) is not Transpose or not tree.varying(leaf.targets) or len(box.axes) < 2:
            continue
        swaps_last = box.axes[-2:] == (len(box.axes) - 1, len(box.axes) - 2)
        if swaps_last and box.targets[0] == waiting:
            found.add(leaf)
            waiting = None
        elif swaps_last and _turns_tokens_to_a_linear(tree, leaf, attending):
            found.add(leaf)
            waiting = box.wire
    return found


def _turns_tokens_to_a_linear(tree: Tree, leaf: Leaf, attending: set[Leaf]) -> bool:
    if type(box_before(tree, leaf.sources[0], is_cast)) in (Reshape, Transpose):
        return False  # it is one step of flattening an image, or of splitting heads
    readers = tree.consumers[leaf.targets[0]]
    products = [x for x in readers if type(x.box) is Contract and x not in attending]
    return any(tree.fixed.get(wire) for reader in products for wire in reader.sources)


def hide_dropout(tree: Tree) -> None:
    for part in tree.root.walk():
        if read_dropout(tree, part):
            hide(part)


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
    origins = tree.origins

    def resolve(wires: list[int]) -> list[int]:
        return [origin for wire in wires for origin in origins.get(wire, [wire])]

    for leaf in tree.leaves:
        leaf.reads = resolve(leaf.reads)
        if leaf.is_hidden:
            origins.update((wire, list(dict.fromkeys(leaf.reads))) for wire in leaf.targets)
    tree.results = list(map(resolve, tree.results))
    for part in tree.root.walk():
        part.children = [x for x in part.children if not all(y.is_hidden for y in x.leaves)]
