"""Regrouping the parts of a tree into the units that a reader thinks in.

A *loose* part is one that no module of its own holds: an operation in a model's `forward`. A
*region* is a set of neighbours with one wire in and one part that gives its result. A *tangle* is a
connected set of loose operations that make no known layer. A *stage* is a row of blocks of one
class, which need not be equal.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from catlearn.diagram.order import producer_positions, sort_into_runs
from catlearn.drawing.figures import layers, recognise
from catlearn.drawing.figures.layers import Layer
from catlearn.drawing.figures.operations import ancestors, box_before, sign_of, wire_before
from catlearn.drawing.figures.parts import (
    Part,
    Tree,
    boundary_of,
    is_called,
    join_parts,
    wires_made_by,
)
from catlearn.drawing.figures.recognise import is_known
from catlearn.drawing.figures.repeats import Folder
from catlearn.errors import InputError

_LARGEST_WRAPPER = 4  # children, up to which a block that is alone of its class is dissolved
_LARGEST_REGION = 12
_SMALLEST_TANGLE = 6  # loose operations
_MOST_UNCHAINED = 6  # parts of a whole net, past which convolutions are joined with their norms


def group_matches(tree: Tree, name: str, matches: set[Part]) -> None:
    """Make a group called `name` in each block that has some of `matches` as its children."""
    pending = [tree.root]
    for parent in pending:
        pending += [child for child in parent.children if child not in matches]
        members = [child for child in parent.children if child in matches]
        if not members:
            continue
        group = _join(tree, name, members)
        group.is_group = True
        if not _replace_children(parent, [group]):
            raise InputError(
                f"Cannot draw the group {name!r}: a wire leaves its parts and comes back. Put "
                "what lies between them in the group too."
            )


def _join(tree: Tree, name: str, members: Sequence[Part]) -> Part:
    """Return a part that holds `members`, and the hidden leaves that lie between them."""
    group = join_parts(name, members)
    own, made = set(group.leaves), set(wires_made_by(group.leaves))
    between = ancestors(
        tree,
        [wire for leaf in group.leaves for wire in leaf.sources],
        lambda leaf: leaf.is_hidden and not made.isdisjoint(leaf.reads),
    )
    group.leaves = sorted(own.union(between), key=lambda leaf: leaf.position)
    return group


def _replace_children(parent: Part, groups: Sequence[Part]) -> bool:
    """Put each of `groups` in the place of its members, which are children of `parent`.

    If a wire leaves a group and comes back, change nothing and return False.
    """
    if not groups:
        return True
    holders = {member: group for group in groups for member in group.children}
    owners = [holders.get(child, child) for child in parent.children]
    runs = sort_into_runs(list(map(boundary_of, parent.children)), owners)
    if len(runs) != len(set(owners)):
        return False
    parent.children = [owners[run[0]] for run in runs]
    return True


def tidy(tree: Tree, kept: Sequence[str]) -> None:
    """Dissolve trivial wrappers, and make one part of each loose layer and each tangle.

    A part that one of the patterns in `kept` matches is neither dissolved nor joined to others.
    """
    uses, folder = tree.count_reads(), cache(lambda: Folder(tree))
    class_counts = Counter(part.class_name for part in tree.root.walk())
    for part in reversed(list(tree.root.walk())):
        if not part.children or (part.layer and not can_open_layer(part)):
            continue
        _dissolve_wrappers(part, class_counts, kept)
        _gather_regions(tree, uses, part, kept, _PLAIN_LAYER)
        # Beside attention, two linear layers are a feed-forward. Elsewhere they are just an MLP.
        if not part.is_layer and any(child.family == "attention" for child in part.children):
            _gather_regions(tree, uses, part, kept, _FEED_FORWARD)
        if part is not tree.root or len(part.children) > _MOST_UNCHAINED:
            _gather_regions(tree, uses, part, kept, _CHAIN)
        _gather_tangles(tree, part, kept, folder)


def can_open_layer(part: Part) -> bool:
    """Whether a layer holds others that are worth seeing, where there is room."""
    if not isinstance(part.layer, layers.Attention | layers.FeedForward | layers.Recurrent):
        return False
    inner = (x for x in part.walk() if not x.children)
    return sum(x.family in ("linear", "conv", "recurrent") for x in inner) > 1


def _dissolve_wrappers(parent: Part, class_counts: Counter[str], kept: Sequence[str]) -> None:
    children = []
    for child in parent.children:
        if _is_trivial_wrapper(child, class_counts) and not is_called(child, kept):
            children += child.children
        else:
            children.append(child)
    parent.children = children


def _is_trivial_wrapper(part: Part, class_counts: Counter[str]) -> bool:
    """Whether `part` is not worth a box. `class_counts` counts the parts of the whole tree."""
    if part.is_layer or part.is_group:
        return False
    if len(part.children) == 1:
        return True
    is_one_off = class_counts[part.class_name] == 1 or not part.own_class
    is_small = len(part.children) <= _LARGEST_WRAPPER and all(x.is_layer for x in part.children)
    has_branches = part.own_class and part.children[-1].layer == layers.CONCAT
    return is_one_off and is_small and not has_branches


class _Pattern(NamedTuple):
    """A kind of layer to look for among neighbours."""

    fits: Callable[[Part], bool]  # whether it may hold a part
    most_weighted: int  # how many linear layers or convolutions it may hold
    read: Callable[[Tree, Part], Layer | None]


def _is_loose_step(part: Part) -> bool:
    is_plain = part.family in ("", "block", "linear", "conv", "norm", "activation", "pool")
    return part.is_layer and not part.class_name and is_plain and part.layer != layers.TRANSPOSE


def _is_in_feed_forward(part: Part) -> bool:
    return part.family in ("linear", "activation") or part.layer == layers.Arithmetic("×")


def _read_convolution_chain(tree: Tree, group: Part) -> Layer | None:
    is_convolution = group.children[0].family == "conv"
    return recognise.read_chain(tree, group.children) if is_convolution else None


_PLAIN_LAYER = _Pattern(_is_loose_step, 1, recognise.read_plain_layer)
_FEED_FORWARD = _Pattern(
    _is_in_feed_forward, 3, lambda tree, x: recognise.read_feed_forward(tree, x, x.children)
)
_CHAIN = _Pattern(lambda x: x.family in ("conv", "norm", "activation"), 1, _read_convolution_chain)


def _gather_regions(
    tree: Tree, uses: Counter[int], parent: Part, kept: Sequence[str], pattern: _Pattern
) -> None:
    """Make one layer of each largest region of `parent` that `pattern` recognises."""
    free = {x for x in parent.children if pattern.fits(x) and not is_called(x, kept)}
    order = {child: k for k, child in enumerate(parent.children)}
    makers = {wire: child for child in free for wire in wires_made_by(child.visible)}

    def is_possible(members: list[Part]) -> bool:
        n_weighted = sum(part.family in ("linear", "conv") for part in members)
        return n_weighted <= pattern.most_weighted and free.issuperset(members)

    groups = []
    for last in filter(free.__contains__, reversed(parent.children)):
        regions = takewhile(is_possible, _iter_regions(tree, uses, last, makers, order))
        for members in reversed(list(regions)):
            group = _join(tree, members[0].name, members)
            if layer := pattern.read(tree, group):
                group.layer, group.is_layer = layer, True
                groups.append(group)
                free -= set(members)
                break
    _replace_children(parent, groups)


def _iter_regions(
    tree: Tree, uses: Counter[int], last: Part, makers: dict[int, Part], order: dict[Part, int]
) -> Iterator[list[Part]]:
    """Yield the regions of two or more parts that end with `last`, from the smallest."""
    members, inputs = [last], set(tree.data_inputs(last))
    reads = Counter(wire for leaf in last.visible for wire in leaf.reads)
    inner: list[int] = []
    while len(members) < _LARGEST_REGION and (known := [w for w in inputs if w in makers]):
        part = max((makers[wire] for wire in known), key=order.__getitem__)
        members.append(part)
        reads.update(wire for leaf in part.visible for wire in leaf.reads)
        inner += wires_made_by(part.visible)
        inputs = inputs.union(tree.data_inputs(part)).difference(inner)
        if len(inputs) == 1 and all(uses[wire] == reads[wire] for wire in inner):
            yield members[::-1]


def _gather_tangles(
    tree: Tree, parent: Part, kept: Sequence[str], folder: Callable[[], Folder]
) -> None:
    """Make one layer of each large tangle in `parent`, unless it is the whole of `parent`.

    A tangle is cut where the body of a loop of layers ends, so that the loop can be folded whole.
    """
    if len(parent.children) <= _SMALLEST_TANGLE:
        return
    tangles = [x for x in _find_tangles(parent.children, kept) if len(x) >= _SMALLEST_TANGLE]
    units = folder().find_units(parent.children) if len(tangles) > 1 else []
    turns = {x: k for k, unit in enumerate(units) if any(map(is_known, unit)) for x in unit}
    for members in (list(piece) for tangle in tangles for _, piece in groupby(tangle, turns.get)):
        if not _SMALLEST_TANGLE <= len(members) < len(parent.children):
            continue
        group = _join(tree, "operations", members)
        is_loop = _is_recurrence(tree, group)
        group.layer = layers.Recurrent("Recurrence") if is_loop else layers.Tangle(len(members))
        group.is_layer = True
        _replace_children(parent, [group])


def _is_recurrence(tree: Tree, part: Part) -> bool:
    """Whether `part` computes h ← a·h + b three times or more in a row, on wires of one type."""
    depths: dict[int, int] = {}
    for leaf in part.leaves:
        if sign_of(leaf) != "+":
            continue
        terms = (tree.producers.get(wire_before(tree, wire)) for wire in leaf.sources)
        factors = [wire for term in terms if term and sign_of(term) == "×" for wire in term.sources]
        earlier = [wire for wire in factors if box_before(tree, wire) == leaf.box]
        depth = max((depths.get(wire_before(tree, wire), 0) for wire in earlier), default=0)
        depths[leaf.targets[0]] = depth + 1
    return max(depths.values(), default=0) >= 3


def _find_tangles(parts: list[Part], kept: Sequence[str]) -> list[list[Part]]:
    """Return the connected sets of loose operations that are on one level, each in order.

    A part's level is the greatest number of other parts on a path that ends with it. So nothing
    else lies between two members of a tangle.
    """
    boundaries = list(map(boundary_of, parts))
    producers = producer_positions(boundaries)
    levels: list[int] = []
    leaders: dict[int, int] = {}  # of each loose operation: a later one of its tangle, or itself

    def leader_of(k: int) -> int:
        while leaders[k] != k:
            leaders[k] = leaders[leaders[k]]
            k = leaders[k]
        return k

    for k, (part, boundary) in enumerate(zip(parts, boundaries, strict=True)):
        feeders = {producers[wire] for wire in boundary.sources if wire in producers}
        level = max((levels[feeder] for feeder in feeders), default=0)
        is_loose = not (part.class_name or part.is_group or is_called(part, kept))
        is_loose = is_loose and part.is_layer and not is_known(part)
        levels.append(level if is_loose else level + 1)
        if is_loose:
            leaders[k] = k
            for feeder in feeders & leaders.keys():
                if levels[feeder] == level:
                    leaders[leader_of(feeder)] = k
    tangles = defaultdict(list)
    for k in leaders:
        tangles[leader_of(k)].append(parts[k])
    return list(tangles.values())


def gather_stages(tree: Tree) -> None:
    """Make one part of each row of blocks of one class that give results of one type."""
    for parent in list(tree.root.walk()):
        if parent.is_layer or parent.repeats > 1:
            continue
        rows = [list(row) for key, row in groupby(parent.children, _stage_key)]
        if len(rows) == 1 and parent is not tree.root:
            continue
        children = []
        for row in rows:
            if _stage_key(row[0]) and sum(part.repeats for part in row) > 1 and _is_serial(row):
                children.append(join_parts(row[0].name, row))
                children[-1].is_stage = True
            else:
                children += row
        parent.children = children


def _stage_key(part: Part) -> tuple[object, ...] | None:
    """Return the class and the results of a block, or of all the blocks in a repeat."""
    blocks = [inner for inner in part.walk() if inner.place][:1]
    if part.repeats > 1:
        blocks = [x.children[0] if x.repeats > 1 else x for x in part.children]
    keys = {(x.own_class, x.box and x.box.targets[:1]) for x in blocks}
    is_block = all(x.own_class and not x.is_layer for x in blocks) and not part.is_group
    return keys.pop() if is_block and len(keys) == 1 else None


def _is_serial(row: Sequence[Part]) -> bool:
    """Whether each part of `row` reads the one before it."""
    pairs = pairwise(map(boundary_of, row))
    return all(set(earlier.targets) & set(later.sources) for earlier, later in pairs)
