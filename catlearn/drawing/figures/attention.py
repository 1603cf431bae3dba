"""Reading attention and mixtures of experts: the two layers in which the data weighs its paths."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from catlearn.diagram.dims import Length, is_fixed, is_less
from catlearn.diagram.objects import Shape
from catlearn.drawing.figures.layers import Attention, Experts, Operation
from catlearn.drawing.figures.masks import read_mask
from catlearn.drawing.figures.operations import (
    ancestors,
    iter_ahead,
    iter_back,
    keeps_entries,
    long_axes,
    only_moves,
)
from catlearn.drawing.figures.parts import Leaf, Part, Tree
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Slice, Take
from catlearn.primitives.layout import Broadcast
from catlearn.primitives.linear import Contract
from catlearn.primitives.reductions import Softmax
from catlearn.primitives.sort import ArgSort

_LONGEST = 16  # boxes between a softmax and the product that it feeds


class Core(NamedTuple):
    """The landmarks of an attention, and the three wires that enter it."""

    scores: Leaf
    softmax: Leaf
    weighing: Leaf
    queries: int
    keys: int
    values: int


def find_core(tree: Tree, leaves: Sequence[Leaf]) -> Core | None:
    """Return the attention among `leaves`, if they have just one softmax and it is that of one."""
    softmaxes = [x for x in leaves if type(x.box) is Softmax and tree.varying(x.targets)]
    if len(softmaxes) != 1:
        return None
    (softmax,), own = softmaxes, set(leaves)
    scores, weighed = _find_scores(tree, softmax, own), _find_weighing(tree, softmax, own)
    if not scores or not weighed or not isinstance(scores.box, Contract):
        return None
    left, right, result = scores.box.letters
    shape = softmax.box.sources[0].shape
    is_along_keys = getattr(softmax.box, "axes", ()) == (len(shape) - 1,)
    if not is_along_keys or not result or scores.box.lengths[result[-1]] != shape[-1]:
        return None
    queries, keys = scores.sources if result[-1] in right else scores.sources[::-1]
    if keys in tree.fixed or (result[-1] in left and result[-1] in right):
        return None  # a classifier or a router
    return Core(scores, softmax, weighed[0], queries, keys, weighed[1])


def _find_scores(tree: Tree, softmax: Leaf, own: set[Leaf]) -> Leaf | None:
    """Return the nearest product before `softmax`. One of data with data is preferred."""
    between = ancestors(
        tree,
        softmax.sources,
        lambda x: x in own and type(x.box) is not Contract and bool(tree.varying(x.targets)),
    )
    makers = (tree.producers.get(w) for x in (softmax, *between) for w in tree.varying(x.sources))
    products = [x for x in makers if x and x in own and type(x.box) is Contract]
    return max(products, key=lambda x: len(tree.varying(x.sources)), default=None)


def _find_weighing(tree: Tree, softmax: Leaf, own: set[Leaf]) -> tuple[Leaf, int] | None:
    """Return the product in which `softmax` weighs values, and the wire of those values."""
    pending = list(softmax.targets)
    for wire in pending:
        for leaf in tree.consumers[wire]:
            if leaf not in own or len(pending) > _LONGEST:
                continue
            if type(leaf.box) is Contract and len(tree.varying(leaf.sources)) == 2:
                return leaf, leaf.sources[1 - leaf.sources.index(wire)]
            if type(leaf.box) is Formula or only_moves(tree, leaf):
                pending += leaf.targets
    return None


def read_attention(
    tree: Tree, leaves: Sequence[Leaf], core: Core, *, has_projections: bool
) -> Attention:
    """Return what is known of the attention `core`, which lies among `leaves`."""
    heads = _count_heads(tree, core)
    return Attention(
        heads=heads,
        key_value_heads=_count_key_value_heads(tree, core, heads),
        source=_find_source(tree, leaves, core),
        mask=read_mask(tree, core.scores, core.softmax),
        has_learned_queries=bool(tree.fixed.get(core.queries)),
        has_projections=has_projections,
    )


def _count_heads(tree: Tree, core: Core) -> Length:
    """Return the number of heads, from how the results of all heads are joined again."""
    scores, result = core.softmax.box.sources[0].shape, core.weighing.box.targets[0].shape
    if len(scores) < 3 or len(result) < 3:
        return None
    joined: Shape = result
    for leaf in iter_ahead(tree, core.weighing.targets[0], lambda x: keeps_entries(x.box)):
        joined = leaf.box.targets[0].shape
    if len(scores) > 3:
        is_joined = any(scores[-3] * width in joined for width in result[-2:])
        return scores[-3] if is_joined or scores[-3] in joined[1:] else None
    # With three axes, the first may be the batch, the heads, or both.
    width, whole = result[-1], joined[-1]
    if not all(map(is_fixed, (width, whole, scores[0]))) or not 0 < width < whole:
        return None
    heads, rest = divmod(whole, width)
    is_by_query = scores[-2] in joined[:-1]
    return heads if is_by_query and not rest and scores[0] % heads == 0 else None


def _count_key_value_heads(tree: Tree, core: Core, heads: Length) -> Length:
    """Return the number of heads that the keys have of their own, if it is less than `heads`."""
    counts = {_count_before_repeats(tree, wire, heads) for wire in (core.keys, core.values)}
    return counts.pop() if len(counts) == 1 else None


def _count_before_repeats(tree: Tree, wire: int, heads: Length) -> Length:
    if not heads or not is_fixed(heads):
        return None
    repeats = 1
    for leaf in iter_back(tree, wire, keeps_entries):
        old, new = leaf.box.sources[0].shape, leaf.box.targets[0].shape
        if type(leaf.box) is Broadcast and len(old) == len(new) > 3:  # the first is the batch
            repeats *= math.prod(n for m, n in zip(old[1:], new[1:], strict=True) if m != n)
    is_grouped = is_fixed(repeats) and repeats > 1 and heads % repeats == 0
    return heads // repeats if is_grouped else None


def _find_source(tree: Tree, leaves: Sequence[Leaf], core: Core) -> Literal["self", "cross"] | None:
    """Tell self-attention from cross-attention, by what the queries and the values come from."""
    own = set(leaves)

    def sources(wire: int, *, anywhere: bool) -> set[int]:
        def passes(leaf: Leaf) -> bool:
            is_own = anywhere or leaf in own or only_moves(tree, leaf)
            return is_own and bool(tree.varying(leaf.targets))

        earlier = ancestors(tree, [wire], passes)
        made = {target for leaf in earlier for target in leaf.targets}
        return set(tree.varying([wire, *(w for leaf in earlier for w in leaf.sources)])) - made

    ends = core.queries, core.keys, core.values
    queries, keys, values = (sources(wire, anywhere=False) for wire in ends)
    if not queries:
        return None
    n_queries, n_keys = (1, 1, *core.softmax.box.sources[0].shape)[-2:]
    if values <= queries or keys == queries:
        # Fewer queries than keys may be a class token, or one part of a wire that reads another.
        return None if is_less(n_queries, n_keys) else "self"
    if not queries.isdisjoint(values):
        return None
    if n_queries != n_keys:
        return "cross"
    # Two wires of one length may be two norms of the same tokens, unless other inputs reach them.
    queries, values = (sources(wire, anywhere=True) for wire in (core.queries, core.values))
    return "cross" if queries != values else None


def read_experts(tree: Tree, leaves: Sequence[Leaf], steps: Sequence[Leaf]) -> Experts | None:
    """Return the mixture that `leaves` are: a router, a choice of the best, and stacked weights.

    `steps` are those of the leaves that compute.
    """
    stacks = {count for leaf in steps if (count := _count_stacked(tree, leaf))}
    if len(stacks) != 1:
        return None
    (count,) = stacks
    own, chosen = set(leaves), None
    for leaf in steps:
        scores = leaf.box.wire if type(leaf.box) is ArgSort else None
        if scores and scores.kind == "real" and scores.shape[-1] == count:
            chosen = _count_kept(tree, leaf, own) or chosen
    if chosen is None:
        return None
    dense = [x for x in steps if type(x.box) is Contract and not _count_stacked(tree, x)]
    n_dense = sum(any(tree.fixed.get(wire) for wire in leaf.sources) for leaf in dense)
    return Experts(count, chosen, has_dense_part=n_dense > 2)


def read_choice(tree: Tree, part: Part) -> Operation | None:
    """Read a call of ``topk``, with how many entries it keeps."""
    if part.class_name or part.name != "topk":
        return None
    orders = [leaf for leaf in part.leaves if type(leaf.box) is ArgSort]
    if len(orders) != 1 or not (kept := _count_kept(tree, orders[0], set(part.leaves))):
        return None
    return Operation(f"Top-k, {kept} of {orders[0].box.sources[0].shape[-1]}")


def _count_stacked(tree: Tree, leaf: Leaf) -> Length:
    """Return the number of matrices of weights that `leaf` picks from, or applies side by side."""
    for port, wire in enumerate(leaf.sources):
        shape = tree.types[wire].shape
        if not tree.fixed.get(wire) or len(shape) != 3 or len(long_axes(tree, wire)) < 2:
            continue
        if type(leaf.box) is Take and port == 0:
            return shape[0]
        if type(leaf.box) is Contract and leaf.box.letters[port][0] in leaf.box.letters[2]:
            return shape[0]
    return None


def _count_kept(tree: Tree, order: Leaf, own: set[Leaf]) -> Length:
    """Return how many of the positions that `order` sorts are kept, if not all are."""
    count = order.box.sources[0].shape[-1]
    for leaf in iter_ahead(tree, order.targets[0], own.__contains__):
        kept = leaf.box.targets[0].shape
        if type(leaf.box) is Slice and kept and kept[-1] != count:
            return kept[-1]
    return None
