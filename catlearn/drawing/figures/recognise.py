"""Saying what each part is, and tidying the tree into the parts that a reader thinks in."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from catlearn.diagram.wiring import Block
from catlearn.drawing.figures.captions import activation_name, caption_block, family_of
from catlearn.drawing.figures.parts import Leaf, Part, Tree, entering, is_called, made
from catlearn.drawing.figures.repeats import gathered
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.layout import Concatenate
from catlearn.primitives.linear import Constant, Contract, Sum
from catlearn.primitives.reductions import Softmax
from catlearn.primitives.scalar.symbols import slot
from catlearn.primitives.scan import Scan

_FEW = 4  # children, up to which a wrapper that is alone of its class is not worth a box
_MANY = 6  # loose operations, from which a tangle of them is one box
_CONTAINERS = ("Sequential", "ModuleList", "Module")
SIGNS = {"+": slot(0) + slot(1), "−": slot(0) - slot(1), "×": slot(0) * slot(1)}


def describe(tree: Tree) -> None:
    """Give each part its label and family, inner ones first."""
    for part in reversed(list(tree.root.walk())[1:]):
        if part.children:
            _describe_block(tree, part)
        else:
            part.label, part.family = _of_leaf(tree, part.leaves[0])
            part.is_layer = True
        _tell_apart(tree, part)
    _tell_apart(tree, tree.root)


def tidy(tree: Tree, kept: Sequence[str]) -> None:
    """Dissolve the wrappers that only the code needed, and gather what belongs together."""
    for part in reversed(list(tree.root.walk())):
        classes = Counter(child.class_name for child in part.children)
        children = []
        for child in part.children:
            is_lone = classes[child.class_name] == 1 or child.class_name in ("", *_CONTAINERS)
            is_small = len(child.children) <= _FEW and all(x.is_layer for x in child.children)
            is_trifle = (is_small and is_lone and part.repeats == 1) or len(child.children) == 1
            dissolves = is_trifle and not (child.is_layer or child.is_group or child.repeats > 1)
            children += child.children if dissolves and not is_called(child, kept) else [child]
        part.children = children
        _gather_tangles(part)
        if not part.is_layer:
            _gather_feed_forward(tree, part)


def display_name(name: str) -> str:
    """
    >>> tuple(map(display_name, ["embeddings.position_embeddings", "layers.3", "W_q"]))
    ('Position embeddings', 'Layers 3', 'W_q')
    """
    name = re.sub(r"^.*\.(?=\D)", "", name)
    if not re.fullmatch(r"[a-z]{3}[a-z\d_. ]*", name):
        return name
    return re.sub("[_.]", " ", name).capitalize()


def label_title(label: str) -> str:
    """
    >>> label_title("Masked\\nself-attention\\n8 heads")
    'Masked self-attention'
    """
    return re.sub(r"\n(?=[a-z])", " ", label).partition("\n")[0].partition(", ")[0]


def sign_of(leaf: Leaf) -> str:
    if type(leaf.box) is Sum and len(leaf.sources) > 1:
        return "+"
    exprs = leaf.box.exprs if type(leaf.box) is Formula else ()
    return next((sign for sign, expr in SIGNS.items() if exprs == (expr,)), "")


def _of_leaf(tree: Tree, leaf: Leaf) -> tuple[str, str]:
    box = leaf.box
    has_weights = any(tree.fixed.get(wire) for wire in leaf.sources)
    if type(box) is Scan:
        width = "".join(f", {n}" for n in box.targets[0].shape[-1:]) if box.n_state else ""
        return box.name + width + (", reversed" if box.backwards else ""), "recurrent"
    if type(box) is Concatenate:
        return "Concat", ""
    if type(box) is Contract:
        ports = [port for port, wire in enumerate(leaf.sources) if tree.fixed.get(wire)]
        own = set(box.letters[ports[0]]) - set(box.letters[1 - ports[0]]) if ports else set()
        count = math.prod(box.lengths[letter] for letter in own)
        return (f"Linear, {count}", "linear") if own else ("MatMul", "")
    if type(box) is Take and has_weights:
        return "Embedding", "embedding"
    if family_of(box.name) == "activation" and not has_weights:
        return activation_name(box.name), "activation"
    return box.name, ""


def _describe_block(tree: Tree, part: Part) -> None:
    box, layers = part.box, _layers(part)
    if type(box) is Block and not box.label and not box.class_name:
        box = caption_block(box.name, box.inside, "", family_of(box.name), "")
    if type(box) is Block and box.label:
        part.label, part.family, part.is_layer = box.label, box.family, True
    counts = Counter(layer.family or sign_of(layer.leaves[0]) or "other" for layer in layers)
    inputs = [wire for wire in entering(part.visible) if wire not in tree.fixed]
    if part.repeats > 1 or part.is_group:
        part.label, part.family = part.name, "block"
    elif part.family == "attention" or _is_attention(tree, part, counts):
        part.family, part.is_layer = "attention", True
        part.label = _attention_label(part, len(inputs)) if counts["linear"] else "Attention"
    elif part.is_layer:
        return
    elif _is_affine(tree, layers):
        part.label, part.family, part.is_layer = layers[0].label, layers[0].family, True
    elif len(inputs) == 1 and _is_feed_forward(layers) and counts["linear"] in (2, 3):
        _as_feed_forward(part, layers)
    elif len(inputs) == 1 and part.class_name and _is_dressed(layers):
        rest = ", ".join(layer.label for layer in layers[1:])
        part.label, part.family = f"{layers[0].label}\n{rest}", layers[0].family
        part.is_layer = True
    elif len(inputs) == 1 and part.class_name and _is_doubled(layers):
        part.label = f"{len(layers) // 2} × {layers[0].label}\n{layers[1].label}"
        part.family, part.is_layer = "conv", True
    else:
        is_class = part.class_name not in ("", *_CONTAINERS)
        part.label, part.family = part.class_name if is_class else display_name(part.name), "block"
        convolutions = [layer.label for layer in layers if layer.family == "conv"]
        if convolutions and (width := re.search(r", \d+", convolutions[-1])):
            part.label += width[0]
        # Its operations would say less than its name does.
        n_layers = sum(1 for layer in layers if layer.family not in ("", "block"))
        is_call = bool(tree.wiring.output_names) and not part.class_name and not n_layers
        part.is_layer = is_call or (
            is_class and n_layers < _FEW <= counts["other"] + counts["block"] and _is_flat(part)
        )


def _layers(part: Part) -> list[Part]:
    found, pending = [], part.children[::-1]
    while pending:
        child = pending.pop()
        found += [child] if child.is_layer else []
        pending += [] if child.is_layer else child.children[::-1]
    return found


def _is_flat(part: Part) -> bool:
    return not any(child.class_name and child.family == "block" for child in part.children)


def _is_affine(tree: Tree, layers: list[Part]) -> bool:
    """A layer, and then only weights that are added or multiplied."""
    return bool(layers[0].family) and all(
        not layer.children
        and sign_of(leaf := layer.leaves[0])
        and any(wire in tree.fixed for wire in leaf.sources)
        and layers[0].family in ("linear", "norm")
        for layer in layers[1:]
    )


def _is_dressed(layers: list[Part]) -> bool:
    """A convolution or a linear layer with the norm and activation that follow it."""
    first, *rest = (layer.family for layer in layers)
    is_simple = not any("\n" in layer.label for layer in layers)
    return is_simple and first in ("conv", "linear") and rest in (["norm"], ["norm", "activation"])


def _is_doubled(layers: list[Part]) -> bool:
    """Convolutions to one width, each with the same activation."""
    labels, families = [x.label for x in layers], [x.family for x in layers[:2]]
    is_periodic = len(labels) > 2 and labels == labels[:2] * (len(labels) // 2)
    return is_periodic and families == ["conv", "activation"] and "\n" not in labels[0]


def _is_attention(tree: Tree, part: Part, counts: Counter[str]) -> bool:
    """One attention with its projections, and no residual connection around them."""
    cores = [layer.label for layer in _layers(part) if layer.family == "attention"]
    inputs = set(entering(part.visible)) - tree.fixed.keys()
    is_residual = any(sign_of(x) == "+" and inputs.intersection(x.reads) for x in part.visible)
    has_more = counts["activation"] or counts["feed-forward"] or is_residual
    return cores == ["Attention"] and counts["linear"] > 0 and not has_more


def _attention_label(part: Part, inputs: int) -> str:
    boxes = [leaf.box for leaf in part.leaves]
    shape = next((box.sources[0].shape for box in boxes if type(box) is Softmax), ())
    heads = f"\n{shape[-3]} heads" if len(shape) > 2 and shape[-3] != 1 else ""
    if inputs > 1:
        return f"Cross-attention{heads}"
    is_masked = any(type(box) is Constant and _is_causal(box) for box in boxes)
    return ("Masked\nself-attention" if is_masked else "Self-attention") + heads


def _is_causal(box: Constant) -> bool:
    """Whether it is a mask that treats the future in one way, and the present in another."""
    value = box.value
    if value.ndim < 2 or not 1 < value.shape[-1] == value.shape[-2] or value.dtype == object:
        return False
    square = value.reshape(-1, *value.shape[-2:])[0]
    future, present = set(square[np.triu_indices(len(square), 1)]), set(square.diagonal())
    return len(future) == len(present) == 1 and future != present and square[1, 0] in present


def _is_feed_forward(layers: list[Part]) -> bool:
    kinds = [layer.family or sign_of(layer.leaves[0]) for layer in layers]
    is_closed = kinds[0] == kinds[-1] == "linear" and kinds.count("activation") == 1
    return is_closed and set(kinds) <= {"linear", "activation", "×"}


def _as_feed_forward(part: Part, layers: list[Part]) -> None:
    (activation,) = (layer.label for layer in layers if layer.family == "activation")
    gated = "Gated feed-forward" if any(not layer.family for layer in layers) else "Feed-forward"
    part.label = f"{gated}\n{activation}, {layers[0].label.rpartition(', ')[2]}"
    part.family, part.is_layer = "feed-forward", True


def _gather_feed_forward(tree: Tree, part: Part) -> None:
    """Beside attention, two linear layers around an activation are the feed-forward."""
    start = 0
    while any(x.family == "attention" for x in part.children) and start + 3 <= len(part.children):
        run, start = part.children[start : start + 3], start + 1
        if [layer.family for layer in run] == ["linear", "activation", "linear"]:
            leaves = [leaf for layer in run for leaf in layer.visible]
            is_chain = sum(wire not in tree.fixed for wire in entering(leaves)) == 1
            if is_chain and (group := gathered(part, run, "feed-forward")):
                _as_feed_forward(group, run)


def _gather_tangles(part: Part) -> None:
    """Loose operations that touch, with as many layers before each, so none is between."""
    import networkx as nx  # slow to import

    graph: nx.Graph[Part] = nx.Graph()
    makers: dict[int, Part] = {}
    levels: dict[Part, int] = {}
    for child in part.children:
        earlier = {makers[wire] for wire in entering(child.visible) if wire in makers}
        is_loose = child.family in ("", "block") and not any(
            x.family not in ("", "block") for x in child.walk()
        )
        levels[child] = max(map(levels.__getitem__, earlier), default=0) + (0 if is_loose else 1)
        makers.update(dict.fromkeys(made(child.leaves), child))
        if is_loose and not child.class_name and not child.is_group:
            graph.add_node(child)
            graph.add_edges_from(
                (x, child) for x in earlier if x in graph and levels[x] == levels[child]
            )
    for tangle in list(nx.connected_components(graph)):
        members = [child for child in part.children if child in tangle]
        if _MANY <= len(members) < len(part.children) and (group := gathered(part, members, "")):
            names = Counter(sign_of(x.leaves[0]) or x.name for x in members)
            is_unrolled = names["+"] > 2 and names["×"] > 2
            group.label = "Recurrence" if is_unrolled else ", ".join(list(names)[:3]) + ", …"
            group.name, group.family = group.label, "recurrent" if is_unrolled else "tangle"
            group.is_layer = True


def _tell_apart(tree: Tree, parent: Part) -> None:
    """Linear layers on one input are known by their names."""
    siblings: dict[object, list[Part]] = {}
    for child in parent.children:
        if child.family == "linear" and child.children:
            inputs = frozenset(w for w in entering(child.visible) if w not in tree.fixed)
            siblings.setdefault(inputs, []).append(child)
    for alike in siblings.values():
        for part in alike if len({part.name for part in alike}) == len(alike) > 1 else ():
            part.label = f"{part.name}\n{part.label}"
