"""Questions about single leaves, and walks past those that compute nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Shape
from catlearn.drawing.figures.layers import Sign
from catlearn.drawing.figures.parts import Leaf, Part, Tree
from catlearn.primitives.base import Primitive
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Slice, Take
from catlearn.primitives.integers import Truncate
from catlearn.primitives.layout import Broadcast, Reshape, Split, Transpose
from catlearn.primitives.linear import Sum
from catlearn.primitives.ranges import InRange
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.stated import NextState, OneRow

_X, _Y = slot(0), slot(1)
_SIGNS: dict[object, Sign] = {(_X + _Y,): "+", (_X - _Y,): "−", (_X * _Y,): "×", (_X / _Y,): "÷"}


def sign_of(leaf: Leaf) -> Sign | None:
    """Return the sign of `leaf`, if it adds, subtracts, multiplies or divides wires."""
    if type(leaf.box) is Sum and len(leaf.sources) > 1:
        return "+"
    return _SIGNS.get(leaf.box.exprs) if type(leaf.box) is Formula else None


def sign_leaf(part: Part) -> Leaf:
    """Return the leaf that does the arithmetic of `part`, or else its first visible one."""
    visible = part.visible
    return next((leaf for leaf in reversed(visible) if sign_of(leaf)), visible[0])


def is_cast(box: Box) -> bool:
    """Whether `box` gives its one source back, perhaps as another type of number."""
    if type(box) is Formula:
        return box.exprs == (_X,)
    return isinstance(box, Truncate | InRange | OneRow)


def keeps_entries(box: Box) -> bool:
    """Whether `box` only casts, reshapes, transposes or repeats its one source."""
    return is_cast(box) or isinstance(box, Reshape | Transpose | Broadcast)


def only_moves(tree: Tree, leaf: Leaf) -> bool:
    """Whether `leaf` only moves, selects or casts the entries of one wire, in a fixed way."""
    box, varying = leaf.box, tree.varying(leaf.sources)
    if type(box) is NextState:
        return True
    if len(varying) != 1 or any(tree.fixed.get(wire) for wire in leaf.sources):
        return False
    if type(box) is Take:
        return varying == leaf.sources[:1]
    return is_cast(box) or (isinstance(box, Primitive) and box.movement != "none")


def computing(tree: Tree, leaves: Sequence[Leaf]) -> list[Leaf]:
    """Return those of `leaves` that do arithmetic on the data."""
    return [x for x in leaves if tree.varying(x.targets) and not only_moves(tree, x)]


def iter_back(tree: Tree, wire: int, passes: Callable[[Box], bool]) -> Iterator[Leaf]:
    """Yield the leaves that lead to `wire`, latest first, for as long as their boxes pass."""
    while (leaf := tree.producers.get(wire)) and leaf.sources and passes(leaf.box):
        yield leaf
        wire = leaf.sources[0]


def wire_before(tree: Tree, wire: int, passes: Callable[[Box], bool] = keeps_entries) -> int:
    """Return the wire that `wire` was made from by boxes that pass."""
    for leaf in iter_back(tree, wire, passes):
        wire = leaf.sources[0]
    return wire


def box_before(tree: Tree, wire: int, passes: Callable[[Box], bool] = keeps_entries) -> Box | None:
    """Return the box that makes `wire`, looking back past boxes that pass."""
    leaf = tree.producers.get(wire_before(tree, wire, passes))
    return leaf and leaf.box


def iter_ahead(tree: Tree, wire: int, passes: Callable[[Leaf], bool]) -> Iterator[Leaf]:
    """Yield the leaves after `wire`, while each is its only reader, has one target and passes."""
    while len(readers := tree.consumers[wire]) == 1:
        if len(readers[0].targets) != 1 or not passes(readers[0]):
            return
        yield readers[0]
        (wire,) = readers[0].targets


def count_pieces(tree: Tree, wire: int) -> int:
    """Return the number of pieces that hidden leaves cut all of `wire` into, or 0 if they don't."""
    pending, sizes = [wire], dict[object, Length]()
    for whole in pending:
        for leaf in (x for x in tree.consumers[whole] if x.is_hidden):
            if type(leaf.box) in (Slice, Split):
                sizes |= {(leaf.box, k): piece.size for k, piece in enumerate(leaf.box.targets)}
            elif keeps_entries(leaf.box):
                pending += leaf.targets
    return len(sizes) if sum(sizes.values()) == tree.types[wire].size else 0


def long_axes(tree: Tree, wire: int) -> Shape:
    """Return the lengths other than 1 that `wire` had before it was broadcast or reshaped."""
    return tuple(n for n in tree.types[wire_before(tree, wire)].shape if n != 1)


def ancestors(tree: Tree, wires: Sequence[int], passes: Callable[[Leaf], bool]) -> list[Leaf]:
    """Return the leaves that lead to `wires` through leaves that pass, nearest first."""
    found: dict[Leaf, None] = {}
    pending = list(wires)
    for wire in pending:
        leaf = tree.producers.get(wire)
        if leaf and leaf not in found and passes(leaf):
            found[leaf] = None
            pending += leaf.sources
    return list(found)


def entries_of(tree: Tree, leaves: Sequence[Leaf]) -> set[int]:
    """Return the varying wires that enter `leaves`, each as it was before any cast."""
    own = {wire for leaf in leaves for wire in leaf.targets}
    entering = {wire for leaf in leaves for wire in tree.varying(leaf.sources)} - own
    return {wire_before(tree, wire, is_cast) for wire in entering}
