"""Labelling the parts of a tree, and regrouping them into the units that a reader thinks in.

A *layer* is a part that a reader takes for one thing, whatever it holds. Its *family* is its kind,
such as "conv". A *loose operation* is a part that has no class and holds no layer of a known kind.
A *tangle* is a connected set of loose operations, which is drawn as one box.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from catlearn.diagram.order import producer_positions
from catlearn.diagram.wiring import Block
from catlearn.drawing.figures.captions import activation_name, caption_block, family_of
from catlearn.drawing.figures.parts import (
    Leaf,
    Part,
    Tree,
    boundary_of,
    is_called,
    wires_entering,
)
from catlearn.drawing.figures.repeats import gather_children
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.layout import Concatenate
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import Softmax
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan

_LARGEST_WRAPPER = 4  # children, up to which a block that is alone of its class is dissolved
_FEW = 4  # a class with fewer layers, and at least this many other operations, stays closed
_SMALLEST_TANGLE = 6  # loose operations
_CONTAINERS = ("Sequential", "ModuleList", "Module")
SIGNS = {"+": slot(0) + slot(1), "−": slot(0) - slot(1), "×": slot(0) * slot(1)}


def describe(tree: Tree) -> None:
    """Give each part its label and family, inner ones first."""
    for part in reversed(list(tree.root.walk())[1:]):
        if part.children:
            _describe_block(tree, part)
        else:
            part.label, part.family = _describe_leaf(tree, part.leaves[0])
            part.is_layer = True
        _name_parallel_linears(tree, part)
    _name_parallel_linears(tree, tree.root)


def tidy(tree: Tree, kept: Sequence[str]) -> None:
    """Dissolve trivial wrappers, and make one part of each tangle and each feed-forward.

    A wrapper that one of the patterns in `kept` matches is not dissolved.
    """
    for part in reversed(list(tree.root.walk())):
        class_counts = Counter(child.class_name for child in part.children)
        children = []
        for child in part.children:
            if _is_trivial_wrapper(child, part, class_counts) and not is_called(child, kept):
                children += child.children
            else:
                children.append(child)
        part.children = children
        _gather_tangles(part)
        if not part.is_layer:
            _gather_feed_forward(tree, part)


def _is_trivial_wrapper(part: Part, parent: Part, class_counts: Counter[str]) -> bool:
    """Whether `part` is not worth a box. `class_counts` counts the children of `parent`."""
    if part.is_layer or part.is_group or part.repeats > 1:
        return False
    if len(part.children) == 1:
        return True
    is_one_off = class_counts[part.class_name] == 1 or not _has_own_class(part)
    is_small = len(part.children) <= _LARGEST_WRAPPER and all(x.is_layer for x in part.children)
    return is_one_off and is_small and parent.repeats == 1


def _has_own_class(part: Part) -> bool:
    """Whether `part` was imported from a class other than a generic container."""
    return part.class_name not in ("", *_CONTAINERS)


def display_name(name: str) -> str:
    """Return the end of a dotted name as words, unless it looks like a symbol.

    >>> tuple(map(display_name, ["embeddings.position_embeddings", "layers.3", "W_q"]))
    ('Position embeddings', 'Layers 3', 'W_q')
    """
    name = re.sub(r"^.*\.(?=\D)", "", name)
    if not re.fullmatch(r"[a-z]{3}[a-z\d_. ]*", name):
        return name
    return re.sub("[_.]", " ", name).capitalize()


def label_title(label: str) -> str:
    """Return a label on one line, without its sizes and counts.

    >>> label_title("Masked\\nself-attention\\n8 heads")
    'Masked self-attention'
    """
    return re.sub(r"\n(?=[a-z])", " ", label).partition("\n")[0].partition(", ")[0]


def sign_of(leaf: Leaf) -> str:
    """Return "+", "−" or "×" if `leaf` is that operation, and otherwise ""."""
    if type(leaf.box) is Sum and len(leaf.sources) > 1:
        return "+"
    exprs = leaf.box.exprs if type(leaf.box) is Formula else ()
    return next((sign for sign, expr in SIGNS.items() if exprs == (expr,)), "")


def _describe_leaf(tree: Tree, leaf: Leaf) -> tuple[str, str]:
    """Return the label and the family of `leaf`."""
    box = leaf.box
    has_weights = any(tree.fixed.get(wire) for wire in leaf.sources)
    if type(box) is Scan:
        return _loop_label(box), "recurrent"
    if type(box) is Concatenate:
        return "Concat", ""
    if type(box) is Contract:
        return _describe_product(tree, box, leaf.sources)
    if type(box) is Take and has_weights:
        return "Embedding", "embedding"
    if family_of(box.name) == "activation" and not has_weights:
        return activation_name(box.name), "activation"
    return box.name, ""


def _loop_label(loop: Scan) -> str:
    words = [loop.name]
    if loop.n_state and loop.targets[0].shape:
        words.append(f"{loop.targets[0].shape[-1]}")
    if loop.backwards:
        words.append("reversed")
    return ", ".join(words)


def _describe_product(tree: Tree, box: Contract, sources: list[int]) -> tuple[str, str]:
    """Describe a product as a linear layer if its weights have axes that the other side lacks."""
    port = next((k for k, wire in enumerate(sources) if tree.fixed.get(wire)), None)
    if port is not None and (new_axes := set(box.letters[port]) - set(box.letters[1 - port])):
        return f"Linear, {math.prod(box.lengths[letter] for letter in new_axes)}", "linear"
    return "MatMul", ""


def _describe_block(tree: Tree, part: Part) -> None:
    """Set the label, family and `is_layer` of a part whose children are already described."""
    _adopt_caption(part)
    layers = _layers_in(part)
    counts = Counter(_family_or_sign(layer) or "other" for layer in layers)
    n_inputs = len(_data_inputs(tree, part.visible))
    if part.repeats > 1 or part.is_group:
        part.label, part.family = part.name, "block"
    elif part.family == "attention" or _is_attention(tree, part, counts):
        label = _attention_label(part, n_inputs) if counts["linear"] else "Attention"
        _mark_layer(part, label, "attention")
    elif part.is_layer:
        return
    elif _is_affine(tree, layers):
        _mark_layer(part, layers[0].label, layers[0].family)
    elif n_inputs == 1 and _is_feed_forward(layers) and counts["linear"] in (2, 3):
        _mark_feed_forward(part, layers)
    elif n_inputs == 1 and part.class_name and _is_conv_norm_activation(layers):
        rest = ", ".join(layer.label for layer in layers[1:])
        _mark_layer(part, f"{layers[0].label}\n{rest}", layers[0].family)
    elif n_inputs == 1 and part.class_name and _is_repeated_conv(layers):
        _mark_layer(part, f"{len(layers) // 2} × {layers[0].label}\n{layers[1].label}", "conv")
    else:
        part.label, part.family = _block_label(part, layers), "block"
        part.is_layer = _is_better_closed(tree, part, layers, counts)


def _adopt_caption(part: Part) -> None:
    """Make `part` a layer if its block has a label, or has no class and is named like a layer."""
    box = part.box
    if type(box) is not Block:
        return
    if not box.label and not box.class_name:
        box = caption_block(box.name, box.inside, "", family_of(box.name), "")
    if box.label:
        _mark_layer(part, box.label, box.family)


def _mark_layer(part: Part, label: str, family: str) -> None:
    part.label, part.family, part.is_layer = label, family, True


def _block_label(part: Part, layers: list[Part]) -> str:
    """Return the class or the name of `part`, with the width of its last convolution if any."""
    label = part.class_name if _has_own_class(part) else display_name(part.name)
    convolutions = [layer.label for layer in layers if layer.family == "conv"]
    if convolutions and (width := re.search(r", \d+", convolutions[-1])):
        label += width[0]
    return label


def _is_better_closed(tree: Tree, part: Part, layers: list[Part], counts: Counter[str]) -> bool:
    """Whether the operations in `part` would tell a reader less than its name does."""
    n_known = sum(map(_is_known_kind, layers))
    if not part.class_name:  # in an imported model, whose outputs are named, it is a function call
        return bool(tree.wiring.output_names) and not n_known
    n_unknown = counts["other"] + counts["block"]
    return _has_own_class(part) and n_known < _FEW <= n_unknown and _is_flat(part)


def _is_known_kind(part: Part) -> bool:
    return part.family not in ("", "block")


def _family_or_sign(layer: Part) -> str:
    return layer.family or sign_of(layer.leaves[0])


def _data_inputs(tree: Tree, leaves: Sequence[Leaf]) -> list[int]:
    """Return the wires that enter `leaves`, other than weights and constants."""
    return [wire for wire in wires_entering(leaves) if wire not in tree.fixed]


def _layers_in(part: Part) -> list[Part]:
    """Return the outermost layers within `part`, in order."""
    layers, pending = [], part.children[::-1]
    while pending:
        child = pending.pop()
        if child.is_layer:
            layers.append(child)
        else:
            pending += reversed(child.children)
    return layers


def _is_flat(part: Part) -> bool:
    """Whether no child of `part` is a block that has a class."""
    return not any(child.class_name and child.family == "block" for child in part.children)


def _is_affine(tree: Tree, layers: list[Part]) -> bool:
    """Whether `layers` are one known layer, or a linear layer or a norm with scales and biases."""
    first, *rest = layers
    if not rest:
        return bool(first.family)
    return first.family in ("linear", "norm") and all(_is_scale_or_bias(tree, x) for x in rest)


def _is_scale_or_bias(tree: Tree, layer: Part) -> bool:
    leaf = layer.leaves[0]
    is_arithmetic = not layer.children and bool(sign_of(leaf))
    return is_arithmetic and any(wire in tree.fixed for wire in leaf.sources)


def _is_conv_norm_activation(layers: list[Part]) -> bool:
    """Whether `layers` are a convolution or linear layer, a norm, and perhaps an activation."""
    first, *rest = (layer.family for layer in layers)
    is_simple = not any("\n" in layer.label for layer in layers)
    return is_simple and first in ("conv", "linear") and rest in (["norm"], ["norm", "activation"])


def _is_repeated_conv(layers: list[Part]) -> bool:
    """Whether `layers` repeat one convolution and one activation, as a stage of a U-Net does."""
    labels, families = [x.label for x in layers], [x.family for x in layers[:2]]
    is_periodic = len(labels) > 2 and labels == labels[:2] * (len(labels) // 2)
    return is_periodic and families == ["conv", "activation"] and "\n" not in labels[0]


def _is_attention(tree: Tree, part: Part, counts: Counter[str]) -> bool:
    """Whether `part` is one attention with its projections, and no residual connection.

    `counts` has the number of its layers of each family.
    """
    cores = [layer.label for layer in _layers_in(part) if layer.family == "attention"]
    inputs = set(_data_inputs(tree, part.visible))
    is_residual = any(sign_of(x) == "+" and inputs.intersection(x.reads) for x in part.visible)
    has_more = counts["activation"] or counts["feed-forward"] or is_residual
    return cores == ["Attention"] and counts["linear"] > 0 and not has_more


def _attention_label(part: Part, n_inputs: int) -> str:
    boxes = [leaf.box for leaf in part.leaves]
    shape = next((box.sources[0].shape for box in boxes if type(box) is Softmax), ())
    heads = f"\n{shape[-3]} heads" if len(shape) > 2 and shape[-3] != 1 else ""
    if n_inputs > 1:
        return f"Cross-attention{heads}"
    is_masked = any(type(box) is Constant and _is_causal(box) for box in boxes)
    return ("Masked\nself-attention" if is_masked else "Self-attention") + heads


def _is_causal(box: Constant) -> bool:
    """Whether `box` is a mask with one value for the future, and another for the present."""
    value = box.value
    if value.ndim < 2 or not 1 < value.shape[-1] == value.shape[-2] or value.dtype == object:
        return False
    square = value.reshape(-1, *value.shape[-2:])[0]
    future, present = set(square[np.triu_indices(len(square), 1)]), set(square.diagonal())
    return len(future) == len(present) == 1 and future != present and square[1, 0] in present


def _is_feed_forward(layers: list[Part]) -> bool:
    """Whether `layers` start and end with linear layers, with one activation and perhaps a gate."""
    kinds = [_family_or_sign(layer) for layer in layers]
    is_sandwich = kinds[0] == kinds[-1] == "linear" and kinds.count("activation") == 1
    return is_sandwich and set(kinds) <= {"linear", "activation", "×"}


def _mark_feed_forward(part: Part, layers: list[Part]) -> None:
    (activation,) = (layer.label for layer in layers if layer.family == "activation")
    is_gated = any(not layer.family for layer in layers)  # only the product has no family
    title = "Gated feed-forward" if is_gated else "Feed-forward"
    width = layers[0].label.rpartition(", ")[2]
    _mark_layer(part, f"{title}\n{activation}, {width}", "feed-forward")


def _gather_feed_forward(tree: Tree, part: Part) -> None:
    """If `part` holds attention, join each chain of linear, activation, linear into one layer."""
    if not any(child.family == "attention" for child in part.children):
        return
    start = 0
    while start + 3 <= len(part.children):  # the list shrinks as layers are joined
        run = part.children[start : start + 3]
        start += 1
        if [layer.family for layer in run] == ["linear", "activation", "linear"]:
            leaves = [leaf for layer in run for leaf in layer.visible]
            is_chain = len(_data_inputs(tree, leaves)) == 1
            if is_chain and (group := gather_children(part, run, "feed-forward")):
                _mark_feed_forward(group, run)


def _gather_tangles(part: Part) -> None:
    """Make one layer of each large tangle in `part`, unless it is the whole of `part`."""
    for tangle in _find_tangles(part.children):
        members = [child for child in part.children if child in tangle]
        if not _SMALLEST_TANGLE <= len(members) < len(part.children):
            continue
        group = gather_children(part, members, "")
        if group is None:
            continue
        names = Counter(sign_of(member.leaves[0]) or member.name for member in members)
        if names["+"] > 2 and names["×"] > 2:  # taken for a loop that was unrolled
            _mark_layer(group, "Recurrence", "recurrent")
        else:
            _mark_layer(group, ", ".join(list(names)[:3]) + ", …", "tangle")
        group.name = group.label


def _find_tangles(parts: list[Part]) -> list[set[Part]]:
    """Return the connected sets of loose operations that are on one level.

    A part's level is the greatest number of parts with known layers on a path that ends with it.
    So no known layer lies between two members of a tangle.
    """
    import networkx as nx  # slow to import

    graph: nx.Graph[Part] = nx.Graph()
    boundaries = [boundary_of(part) for part in parts]
    producers = producer_positions(boundaries)
    levels: dict[Part, int] = {}
    for part, boundary in zip(parts, boundaries, strict=True):
        feeders = {parts[producers[wire]] for wire in boundary.sources if wire in producers}
        earlier = [feeder for feeder in feeders if feeder in levels]
        levels[part] = max((levels[feeder] for feeder in earlier), default=0)
        if any(map(_is_known_kind, part.walk())):
            levels[part] += 1
        elif not part.class_name and not part.is_group:
            graph.add_node(part)
            for feeder in earlier:
                if feeder in graph and levels[feeder] == levels[part]:
                    graph.add_edge(feeder, part)
    return list(nx.connected_components(graph))


def _name_parallel_linears(tree: Tree, parent: Part) -> None:
    """Put their names on linear layers that read the same input, such as query, key and value."""
    by_inputs: dict[frozenset[int], list[Part]] = {}
    for child in parent.children:
        if child.family == "linear" and child.children:
            by_inputs.setdefault(frozenset(_data_inputs(tree, child.visible)), []).append(child)
    for parallel in by_inputs.values():
        has_distinct_names = len({part.name for part in parallel}) == len(parallel)
        if len(parallel) > 1 and has_distinct_names:
            for part in parallel:
                part.label = f"{part.name}\n{part.label}"
