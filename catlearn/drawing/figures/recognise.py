"""The one recogniser: from the wiring of a part to a record of what it is, or to None.

A name never makes a part a layer. At most it chooses between kinds that the wiring allows. A part
that is not recognised keeps its own name.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from catlearn.diagram.dims import Length, is_less
from catlearn.diagram.wiring import Block
from catlearn.drawing.figures import attention, layers
from catlearn.drawing.figures.layers import Layer, steps_of
from catlearn.drawing.figures.norms import read_norm
from catlearn.drawing.figures.operations import (
    box_before,
    computing,
    entries_of,
    is_cast,
    iter_ahead,
    long_axes,
    sign_leaf,
    sign_of,
)
from catlearn.drawing.figures.parts import Leaf, Part, Tree, layers_in, wires_made_by
from catlearn.drawing.figures.probes import POINTS, name_activation, probe, slope_between
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Scatter, Take
from catlearn.primitives.layout import Broadcast, Concatenate, Reshape, Transpose
from catlearn.primitives.linear import Contract, Sum
from catlearn.primitives.noise import Noise
from catlearn.primitives.reductions import (
    LogSoftmax,
    ReduceMax,
    ReduceSum,
    Reduction,
    Softmax,
)
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import StatedReverse
from catlearn.primitives.windows import OverlapAdd, ReduceMaxFirst, Windows

_MOST_STEPS = 24  # in one plain layer, such as a norm that is written out
_MOST_LEAVES = 1_000  # in one layer of any kind
_MOST_PROJECTIONS = 6
_FEW = 4  # a class with fewer layers, and at least this many other operations, stays closed
_RESIZING = re.compile("upsampl|interpolate|resize|pixel_?(un)?shuffle", re.IGNORECASE)
_NAMED_STEPS: dict[type, Layer] = {
    Concatenate: layers.CONCAT,
    Transpose: layers.TRANSPOSE,
    Take: layers.Operation("Gather"),
    Scatter: layers.Operation("Scatter-add"),
    Softmax: layers.Activation("Softmax"),
    LogSoftmax: layers.Activation("LogSoftmax"),
}


def describe(tree: Tree) -> None:
    """Give each part its record, inner ones first."""
    for part in reversed(list(tree.root.walk())[1:]):
        if not part.children:
            part.layer, part.is_layer = _read_leaf(tree, part), True
        elif not part.is_group:
            part.layer = recognise(tree, part)
            part.is_layer = bool(part.layer) or _is_better_closed(tree, part)
        _name_parallel_linears(tree, part)
    _name_parallel_linears(tree, tree.root)


def recognise(tree: Tree, part: Part) -> Layer | None:
    """Return what a block or a group is, given the records of the parts inside it."""
    if len(part.leaves) > _MOST_LEAVES:
        return None
    inner = [x for x in layers_in(part.children) if not isinstance(x.layer, layers.Dropout)]
    whole = read_resize(part) or read_dropout(tree, part) or attention.read_choice(tree, part)
    if whole or not inner:
        return whole
    steps = computing(tree, part.leaves)
    if len(inner) == 1 and inner[0].layer and steps == computing(tree, inner[0].leaves):
        if isinstance(inner[0].layer, layers.Norm):  # whose kind the names further out may settle
            return read_plain_layer(tree, part) or inner[0].layer
        # A name that a user chose says more than a bare operation does.
        is_wrapper = inner[0].family or (tree.wiring.output_names and not part.own_class)
        return inner[0].layer if is_wrapper and not inner[0].is_group else None
    return read_plain_layer(tree, part) or _read_compound(tree, part, inner, steps)


def read_plain_layer(tree: Tree, part: Part) -> Layer | None:
    """Return what `part` is, if it is one layer that holds no others."""
    steps = computing(tree, part.leaves)
    if type(part.box) is Block and part.box.family == "position":  # which was found by its wiring
        return layers.Position("rotary")
    if not 0 < len(steps) <= _MOST_STEPS:
        return None
    return (
        _read_weighted(tree, steps)
        or _read_pool(tree, steps)
        or _read_loops(steps)
        or read_norm(tree, part, steps)
        or _read_activation(tree, part)
        or _read_sinusoids(tree, part, steps)
    )


def _read_leaf(tree: Tree, part: Part) -> Layer | None:
    leaf = part.leaves[0]
    if sign := sign_of(leaf):
        return layers.Arithmetic(sign)
    if type(leaf.box) is Contract:
        return _read_product(tree, leaf) or layers.Operation("MatMul")
    if type(leaf.box) is Formula:
        return _read_activation(tree, part)
    found = _read_weighted(tree, [leaf]) or _read_pool(tree, [leaf]) or _read_loops([leaf])
    return found or _NAMED_STEPS.get(type(leaf.box))


# Layers that hold no others.


def _read_weighted(tree: Tree, steps: Sequence[Leaf]) -> Layer | None:
    """Read a linear layer or a convolution with its bias, or an embedding."""
    steps = [x for x in steps if x.box.targets and x.box.targets[0].kind != "integer"]
    if not steps:
        return None
    first, *rest = steps
    if type(first.box) is Take and tree.fixed.get(first.sources[0]):
        is_lookup = len(first.sources) == len(first.box.whole.shape) == 2
        is_alone = all(type(leaf.box) is StatedReverse for leaf in rest)
        return layers.Embedding(first.box.whole.shape[-1]) if is_lookup and is_alone else None
    if type(first.box) is not Contract or not (layer := _read_product(tree, first)):
        return None
    if isinstance(layer, layers.Convolution) and layer.is_transposed:
        rest = [leaf for leaf in rest if type(leaf.box) is not OverlapAdd]
    return layer if len(rest) < 2 and all(_is_bias(tree, x, layer.width) for x in rest) else None


def _is_bias(tree: Tree, leaf: Leaf, width: Length) -> bool:
    added = [wire for wire in leaf.sources if wire in tree.fixed]
    if sign_of(leaf) != "+" or len(added) != 1 or len(leaf.sources) != 2:
        return False
    lengths = long_axes(tree, added[0])
    return len(lengths) < 2 and math.prod(lengths) == width


def _read_product(tree: Tree, leaf: Leaf) -> layers.Linear | layers.Convolution | None:
    """Read a product of the data with a fixed array."""
    box = leaf.box
    ports = [port for port, wire in enumerate(leaf.sources) if wire in tree.fixed]
    if len(ports) != 1 or not isinstance(box, Contract):
        return None
    (port,) = ports
    own, given, result = (set(box.letters[k]) for k in (port, 1 - port, 2))
    groups, width, fan_in = (
        math.prod(box.lengths[letter] for letter in letters)
        for letters in (own & given & result, own - given, own - result)
    )
    data = leaf.sources[1 - port]
    window = box_before(tree, data, lambda each: type(each) is Reshape)
    if type(window) is Windows and _sums_over_window(box, 1 - port, window):
        channels = window.whole.shape[-len(window.extent) - 1 :][0]
        frame = window.extent, window.stride, window.dilation
        return layers.Convolution(channels, groups * width, *frame, groups, is_transposed=False)
    after = iter_ahead(tree, leaf.targets[0], lambda x: type(x.box) in (Reshape, OverlapAdd))
    if spread := next((x.box for x in after if type(x.box) is OverlapAdd), None):
        channels = spread.whole.shape[-len(spread.extent) - 1 :][0]
        frame = spread.extent, spread.stride, spread.dilation
        return layers.Convolution(groups * fan_in, channels, *frame, groups, is_transposed=True)
    is_linear = tree.fixed[leaf.sources[port]] and groups == 1 and own - result
    return layers.Linear(fan_in, width) if is_linear else None


def _sums_over_window(product: Contract, port: int, window: Windows) -> bool:
    """Whether `product` sums over the offsets in the windows at `port`, and keeps their places."""
    rank, letters = len(window.extent), product.letters[port]
    if product.sources[port].shape[-2 * rank :] != window.targets[0].shape[-2 * rank :]:
        return False
    is_kept = [letter in product.letters[2] for letter in letters[-2 * rank :]]
    return is_kept == [False] * rank + [True] * rank


def _read_pool(tree: Tree, steps: Sequence[Leaf]) -> Layer | None:
    """Read a maximum or a mean, over windows or over whole axes."""
    box, rest = steps[0].box, steps[1:]
    if not isinstance(box, ReduceMax | ReduceMaxFirst | ReduceSum):
        # Max pooling pads with −∞, which it adds to a border of zeros.
        is_padding = len(steps) == 2 and type(rest[0].box) is ReduceMaxFirst
        is_padding = is_padding and sign_of(steps[0]) == "+" and _has_constant(tree, steps[0])
        return _read_pool(tree, rest) if is_padding else None
    is_mean = type(box) is ReduceSum
    if len(rest) != is_mean or (is_mean and not _divides_by_count(tree, rest[0], box)):
        return None
    window, rank = box_before(tree, steps[0].sources[0], is_cast), len(box.wire.shape)
    if type(window) is Windows:
        n_axes = len(window.extent)
        if box.axes != tuple(range(rank - 2 * n_axes, rank - n_axes)):
            return None
        return layers.Pool("Avg" if is_mean else "Max", window.extent, window.stride)
    if 1 < len(box.axes) < rank and box.axes == tuple(range(rank - len(box.axes), rank)):
        return layers.Pool("Avg" if is_mean else "Max")
    return layers.Operation("Mean" if is_mean else "Max")


def _has_constant(tree: Tree, leaf: Leaf) -> bool:
    return any(tree.fixed.get(wire) == frozenset() for wire in leaf.sources)


def _divides_by_count(tree: Tree, leaf: Leaf, total: Reduction) -> bool:
    if type(leaf.box) is not Formula:
        return False
    if sign_of(leaf) == "÷":  # by the number of entries in each window that are no padding
        return _has_constant(tree, leaf) and leaf.sources[0] == tree.varying(leaf.sources)[0]
    count = math.prod(total.wire.shape[axis] for axis in total.axes)
    return len(leaf.sources) == 1 and (leaf.box.exprs[0] * count).is_Symbol


def _read_loops(steps: Sequence[Leaf]) -> Layer | None:
    """Read one loop, or the layers and directions of one recurrent net."""
    loops = [leaf.box for leaf in steps if type(leaf.box) is Scan]
    others = [leaf for leaf in steps if type(leaf.box) not in (Scan, Concatenate)]
    widths = {x.targets[0].shape[-1:] if x.n_state else () for x in loops}
    if others or len({loop.name for loop in loops}) != 1 or len(widths) != 1:
        return None
    (width,), n_reversed = widths.pop() or (None,), sum(loop.backwards for loop in loops)
    if 2 * n_reversed == len(loops) and len(steps) > len(loops):
        return layers.Recurrent(loops[0].name, width, n_reversed, "both")
    if 0 < n_reversed < len(loops):
        return None
    return layers.Recurrent(
        loops[0].name, width, len(loops), "reversed" if n_reversed else "forward"
    )


def _read_activation(tree: Tree, part: Part) -> Layer | None:
    """Read a function of each entry. A module that is an unusual one keeps its class's name."""
    leaves = [leaf for leaf in part.leaves if tree.varying(leaf.targets)]
    if len(entries_of(tree, leaves)) != 1 or not all(map(_is_entrywise, leaves)):
        return None
    operands = [wire for leaf in leaves for wire in leaf.sources if wire in tree.fixed]
    if (values := probe(tree, leaves, weight=0.3)) is None:
        return None
    is_known = not any(tree.fixed[wire] or long_axes(tree, wire) for wire in operands)
    if is_known and (name := name_activation(values)):
        return layers.Activation(name)
    is_curved = np.ptp(values) > 0 and slope_between(POINTS, values) is None
    is_per_channel = all(len(long_axes(tree, wire)) < 2 for wire in operands)
    is_module = part.own_class and all(x.is_layer for x in part.children)
    return layers.Activation(part.own_class) if is_module and is_curved and is_per_channel else None


def _is_entrywise(leaf: Leaf) -> bool:
    return type(leaf.box) in (Formula, Sum) or is_cast(leaf.box)


def _read_sinusoids(tree: Tree, part: Part, steps: Sequence[Leaf]) -> Layer | None:
    """Read the sines and cosines of one wire at fixed frequencies, joined."""
    formulas = [leaf.box.exprs[0] for leaf in steps if type(leaf.box) is Formula]
    waves = sorted(str(each.func) for each in formulas if each.func in (sp.sin, sp.cos))
    if waves != ["cos", "sin"] or type(steps[-1].box) is not Concatenate:
        return None
    has_weights = any(tree.fixed.get(wire) for leaf in steps for wire in leaf.sources)
    is_plain = all(len(tree.varying(leaf.sources)) == 1 for leaf in steps[:-1])
    is_alone = len(steps[-1].sources) == 2 and len(tree.data_inputs(part)) == 1
    ends_in_waves = all(
        type(box := box_before(tree, wire)) is Formula and box.exprs[0].func in (sp.sin, sp.cos)
        for wire in steps[-1].sources
    )
    is_sinusoidal = is_plain and is_alone and ends_in_waves and not has_weights
    return layers.Position("sinusoidal") if is_sinusoidal else None


def read_resize(part: Part) -> Layer | None:
    """Read a block without weights that is named for resizing, and does change a size."""
    box = part.box
    if type(box) is not Block or box.n_params or len(box.sources) != 1 or len(box.targets) != 1:
        return None
    if not _RESIZING.search(box.class_name or box.name):
        return None
    old, new = box.sources[0].shape, box.targets[0].shape
    has_products = any(type(leaf.box) is Contract for leaf in part.leaves)
    if has_products or len(old) != len(new) or len(old) < 2 or old == new:
        return None
    return layers.Resize(grows=is_less(math.prod(old[-2:]), math.prod(new[-2:])))


def read_dropout(tree: Tree, part: Part) -> Layer | None:
    """Read a block that only multiplies its one input by a random mask."""
    if len(part.leaves) > _MOST_STEPS or type(part.box) is not Block:
        return None
    draws = [x.box for x in part.leaves if type(x.box) is Noise and x.box.law != "mode"]
    kinds = Noise, Formula, Reshape, Broadcast
    if len(draws) != 1 or len(entries_of(tree, part.leaves)) != 1:
        return None
    if not all(type(x.box) in kinds or not tree.varying(x.targets) for x in part.leaves):
        return None
    if any(tree.fixed.get(wire) for leaf in part.leaves for wire in leaf.sources):
        return None
    if draws[0].law == "keep":
        steps = [x for x in computing(tree, part.leaves) if getattr(x.box, "tag", "") != "mode"]
        is_only_masked = len(steps) == 1 and sign_of(steps[0]) == "×"
        return layers.Dropout(float(draws[0].rate)) if is_only_masked else None
    is_named = re.search("drop|stochastic", f"{part.name} {part.class_name}", re.IGNORECASE)
    return layers.Dropout(None) if draws[0].law == "uniform" and is_named else None


# Layers that are made of others. `inner` has those others, in order.


def _read_compound(
    tree: Tree, part: Part, inner: list[Part], steps: Sequence[Leaf]
) -> Layer | None:
    return (
        _read_attention(tree, part, inner)
        or _read_experts(tree, part, inner, steps)
        or read_feed_forward(tree, part, inner)
        or _read_squeeze_excite(tree, part, inner)
        or (read_chain(tree, inner) if part.class_name else None)
    )


def _has_residual(tree: Tree, part: Part) -> bool:
    """Whether `part` adds one of its real inputs to something that it computed with weights."""
    inputs = {wire for wire in tree.data_inputs(part) if tree.types[wire].kind != "integer"}
    visible = part.visible
    weighted = [x.position for x in visible if type(x.box) in (Contract, Softmax)]
    late = [leaf for leaf in visible if leaf.position > max(weighted, default=0)]
    return any(sign_of(leaf) == "+" and not inputs.isdisjoint(leaf.reads) for leaf in late)


def _read_attention(tree: Tree, part: Part, inner: list[Part]) -> Layer | None:
    """Read one attention, with its projections if it has any, and no residual connection."""
    known = [step for each in inner for step in steps_of(each.layer) if step]
    projections = [x for x in known if isinstance(x, layers.Linear | layers.Convolution)]
    if len(projections) > _MOST_PROJECTIONS or not all(map(_can_be_in_attention, known)):
        return None
    if not (core := attention.find_core(tree, part.leaves)) or _has_residual(tree, part):
        return None
    last = part.visible[-1].position
    after = [x for x in part.visible if x.position > core.weighing.position]
    if sum(type(leaf.box) is Contract for leaf in after) > 2 or last < core.weighing.position:
        return None
    products = sum(type(x.box) is Contract and x is not core.scores for x in part.visible)
    has_projections = bool(projections) and products > 1
    if part.own_class and not has_projections and any(x.family == "norm" for x in known):
        return None
    found = attention.read_attention(tree, part.leaves, core, has_projections=has_projections)
    for each in part.walk():
        if has_projections and isinstance(each.layer, layers.Attention):
            each.layer = _without_what_is_usual(each.layer)
    return found


def _can_be_in_attention(layer: Layer) -> bool:
    if isinstance(layer, layers.Attention):
        return not layer.has_projections
    if isinstance(layer, layers.Activation):
        return layer.name in ("Softmax", "Tanh", "Sigmoid") or layer.name.startswith("Soft cap")
    return layer.family not in ("embedding", "feed-forward", "recurrent")


def _without_what_is_usual(core: layers.Attention) -> layers.Attention:
    """Return the record of a core without the facts that the title of its frame tells."""
    mask = core.mask if core.mask and core.mask.window else None
    return replace(core, heads=core.heads if core.key_value_heads else None, source=None, mask=mask)


def _read_experts(tree: Tree, part: Part, inner: list[Part], steps: Sequence[Leaf]) -> Layer | None:
    is_larger = any(x.family in ("attention", "norm", "embedding") for x in inner)
    if is_larger or any(isinstance(x.layer, layers.Experts) for x in inner):
        return None
    found = attention.read_experts(tree, part.leaves, steps)
    return found if found and not _has_residual(tree, part) else None


def read_feed_forward(tree: Tree, part: Part, inner: list[Part]) -> Layer | None:
    """Read a linear layer, an activation that may gate a second one, and a last linear layer."""
    *early, last = inner
    kinds = [step for each in early for step in steps_of(each.layer)]
    linears = [x for x in early if isinstance(steps_of(x.layer)[0], layers.Linear)]
    activations = [x for x in kinds if isinstance(x, layers.Activation)]
    n_gates = kinds.count(layers.Arithmetic("×"))
    inputs = tree.data_inputs(part)
    if not isinstance(last.layer, layers.Linear) or len(activations) != 1 or len(inputs) != 1:
        return None
    if len(kinds) != len(linears) + 1 + n_gates or not 0 < len(linears) <= 1 + n_gates <= 2:
        return None
    if any((inputs[0] in tree.data_inputs(x)) != (x in linears) for x in inner):
        return None
    gate = next((sign_leaf(x) for x in early if x.layer == layers.Arithmetic("×")), None)
    if (gate and len(tree.varying(gate.sources)) != 2) or "max" in activations[0].name:
        return None
    return layers.FeedForward(activations[0].name, last.layer.fan_in, is_gated=bool(gate))


def _read_squeeze_excite(tree: Tree, part: Part, inner: list[Part]) -> Layer | None:
    """Read an input that is scaled by two layers on its own mean."""
    kinds = [step for each in inner for step in steps_of(each.layer)]
    if len(kinds) != 6 or kinds[0] != layers.Pool("Avg") or kinds[5] != layers.Arithmetic("×"):
        return None
    squeeze, excite = kinds[1], kinds[3]
    if not isinstance(squeeze, layers.Linear | layers.Convolution):
        return None
    are_activations = all(isinstance(kinds[k], layers.Activation) for k in (2, 4))
    inputs = tree.data_inputs(part)
    scales_input = len(inputs) == 1 and inputs[0] in sign_leaf(inner[-1]).reads
    is_known = are_activations and type(excite) is type(squeeze) and scales_input
    return layers.SqueezeExcite(squeeze.width) if is_known and _is_row(tree, inner[:-1]) else None


def read_chain(tree: Tree, inner: list[Part]) -> Layer | None:
    """Read a convolution with its norm and activation, or a few such that look alike in a row."""
    steps = [step for each in inner for step in steps_of(each.layer) if step]
    if len(steps) < len(inner) or not _is_row(tree, inner):
        return None
    usual = (
        ["conv", "norm", "activation"],
        ["conv", "norm"],
        ["conv", "activation"],
        ["linear", "norm", "activation"],
        ["linear", "norm"],
        ["norm", "activation"],
    )
    looks = [replace(x, fan_in=None) if isinstance(x, layers.Convolution) else x for x in steps]
    for families in usual:
        unit, count = looks[: len(families)], len(looks) // len(families)
        is_usual = [x.family for x in unit] == families and looks == unit * count
        if is_usual and (count == 1 or families[0] == "conv"):
            return layers.Chain(tuple(steps[: len(families)]), count)
    return None


def _is_row(tree: Tree, parts: Sequence[Part]) -> bool:
    """Whether each of `parts` has one input, which the part before it makes."""
    inputs = [tree.data_inputs(part) for part in parts]
    if any(len(wires) != 1 for wires in inputs):
        return False
    pairs = zip(parts, inputs[1:], strict=False)
    return all(wire in wires_made_by(part.leaves) for part, (wire,) in pairs)


# Parts that are not recognised.


def is_known(part: Part) -> bool:
    """Whether `part` is a layer of a known family, and not a mere operation or a block."""
    return part.family not in ("", "block")


def _is_better_closed(tree: Tree, part: Part) -> bool:
    """Whether the operations in `part` would tell a reader less than its name does."""
    if any(child.class_name and not child.is_layer for child in part.children):
        return False
    inner = layers_in(part.children)
    n_known = sum(map(is_known, inner))
    if not part.class_name:  # in an imported model, whose outputs are named, it is a function call
        return bool(tree.wiring.output_names) and not n_known
    n_unknown = sum(not is_known(x) and not isinstance(x.layer, layers.Arithmetic) for x in inner)
    is_scaling = len(inner) == 1 and len(tree.data_inputs(part)) == 1 and not n_known
    has_no_core = not any(x.family in ("attention", "feed-forward") for x in inner)
    return bool(part.own_class) and (is_scaling or (n_known < _FEW <= n_unknown and has_no_core))


def _name_parallel_linears(tree: Tree, parent: Part) -> None:
    """Ask for names on the linear modules that read one input, such as query, key and value."""
    by_inputs: defaultdict[frozenset[int], list[Part]] = defaultdict(list)
    for child in parent.children:
        if child.family == "linear" and child.children:
            by_inputs[frozenset(tree.data_inputs(child))].append(child)
    for parallel in by_inputs.values():
        if 1 < len(parallel) == len({part.name for part in parallel}):
            for part in parallel:
                part.needs_name = True
