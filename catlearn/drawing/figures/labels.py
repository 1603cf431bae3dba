"""The text on a box, written last, from the record of its part. No label is ever read back."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from catlearn.diagram.dims import is_fixed
from catlearn.diagram.objects import Shape
from catlearn.drawing.figures import layers
from catlearn.drawing.figures.layers import Layer, steps_of
from catlearn.drawing.figures.parts import Part, layers_in

_LONGEST_NAME = 16  # letters on one line of a narrow label


class Label(NamedTuple):
    """A `title`, the `sizes` that follow it on its line, and further `lines`."""

    title: str
    sizes: tuple[object, ...] = ()
    lines: tuple[str, ...] = ()
    above: str = ""

    def format(self, *, narrow: bool = False) -> str:
        """Return the text. A `narrow` label has its sizes on a line of their own, if it is long."""
        sizes = ", ".join(map(str, self.sizes))
        head = f"{self.title}, {sizes}" if sizes else self.title
        if narrow and len(head) > 12:
            head = "\n".join(filter(None, (break_name(self.title), sizes)))
        return "\n".join(filter(None, (self.above, head, *self.lines)))


def label_of(part: Part) -> Label:
    """Return the label of a closed part, by its kind."""
    if part.is_group:
        return Label(part.name)
    if part.layer:
        label = label_layer(part.layer)
        return label._replace(above=part.name) if part.needs_name else label
    return _label_block(part) if part.children else Label(part.name)


def title_of(part: Part) -> str:
    """Return the title of the frame round an open part, by its kind."""
    return label_of(part).title.replace("\n", " ")


def label_layer(layer: Layer) -> Label:
    match layer:
        case layers.Arithmetic(sign=name) | layers.Operation(name) | layers.Activation(name):
            return Label(name)
        case layers.Linear(width=width):
            return Label("Linear", (width,))
        case layers.Embedding(width):
            return Label("Embedding", (width,))
        case layers.Convolution():
            return _label_convolution(layer)
        case layers.Pool(kind, ()):
            return Label(f"Global {kind}Pool")
        case layers.Pool(kind, extent, stride):
            # As in PyTorch, windows are side by side unless a stride is given.
            sizes = () if stride == extent else (f"/{_format_per_axis(stride)}",)
            return Label(f"{kind}Pool {_format_extent(extent)}", sizes)
        case layers.Norm(kind, groups):
            return Label("L2 norm" if kind == "L2" else f"{kind}Norm", (groups,) if groups else ())
        case layers.Dropout(rate):
            return Label("Dropout" if rate is None else f"Dropout {rate:g}")
        case layers.Resize(grows):
            return Label("Upsample" if grows else "Resize")
        case layers.Position(kind):
            return Label("RoPE" if kind == "rotary" else "Sinusoidal\nembedding")
        case layers.Recurrent():
            return _label_recurrent(layer)
        case layers.Attention():
            return _label_attention(layer)
        case layers.FeedForward(activation, width, is_gated):
            title = "Gated feed-forward" if is_gated else "Feed-forward"
            return Label(title, lines=(f"{activation}, {width}",))
        case layers.Experts(count, chosen, has_dense_part):
            more = ("and a shared expert",) if has_dense_part else ()
            return Label("Mixture of experts", lines=(f"top {chosen} of {count}", *more))
        case layers.SqueezeExcite(width):
            return Label("Squeeze-excite", (width,))
        case layers.Chain():
            return _label_chain(layer)
        case layers.Tangle(count):
            return Label(f"{count} operations")
    raise TypeError(f"There is no label for {layer!r}.")


def _label_convolution(layer: layers.Convolution) -> Label:
    kind = "ConvT" if layer.is_transposed else "Conv"
    sizes, lines = [layer.width], []
    if set(layer.stride) != {1}:
        sizes.append(f"{'×' if layer.is_transposed else '/'}{_format_per_axis(layer.stride)}")
    if layer.groups == layer.fan_in != 1:
        kind = f"Depthwise {kind.replace('C', 'c')}"
    elif layer.groups != 1:
        lines.append(f"{layer.groups} groups")
    if set(layer.dilation) != {1}:
        lines.append(f"dilation {_format_per_axis(layer.dilation)}")
    details = (", ".join(lines),) if lines else ()
    return Label(f"{kind} {_format_extent(layer.extent)}", tuple(sizes), details)


def _label_recurrent(layer: layers.Recurrent) -> Label:
    sizes = [layer.width] if layer.width else []
    if layer.n_layers > 1:
        sizes.append(f"{layer.n_layers} layers")
    if layer.direction == "reversed":
        sizes.append("reversed")
    return Label(f"Bi{layer.name}" if layer.direction == "both" else layer.name, tuple(sizes))


def _label_attention(layer: layers.Attention) -> Label:
    title = f"{layer.source}-attention" if layer.source else "attention"
    if layer.mask and (layer.mask.is_causal or not layer.mask.window):
        title = f"Masked\n{title}" if layer.source else f"Masked {title}"
    lines = []
    if layer.heads not in (None, 1):
        grouped = f", {layer.key_value_heads} key-value" if layer.key_value_heads else ""
        lines.append(f"{layer.heads} heads{grouped}")
    if layer.mask and layer.mask.window:
        lines.append(f"window {layer.mask.window}")
    if layer.has_learned_queries:
        lines.append("learned queries")
    return Label(title[0].upper() + title[1:], lines=tuple(lines))


def _label_chain(chain: layers.Chain) -> Label:
    first, *rest = map(label_layer, chain.layers)
    others = ", ".join(label.format() for label in rest)
    if chain.layers[0].family == "norm":
        return first._replace(sizes=(*first.sizes, others))
    title = f"{chain.count} × {first.title}" if chain.count > 1 else first.title
    return first._replace(title=title, lines=(*first.lines, others))


def _label_block(part: Part) -> Label:
    """Return the class or the name of a block, with its channels, and the blocks that it holds."""
    kind, count = count_blocks(part)
    title = part.own_class or (kind if count > 1 else "") or display_name(part.name)
    # Under the class of its blocks a count says how many there are. Under its own, what it holds.
    lines = (f"holds {count} blocks" if part.own_class else f"{count} blocks",) if count > 1 else ()
    return Label(title.lstrip("_") or title, _image_sizes(part), lines)


def count_blocks(part: Part) -> tuple[str, int]:
    """Return a class and how many blocks of it `part` holds, if it holds no block of another."""
    counts: Counter[str] = Counter()
    pending = [(child, 1) for child in part.children]
    for inner, times in pending:
        if inner.own_class and not inner.is_layer:
            counts[inner.own_class] += times
        elif not inner.is_layer:
            pending += [(child, times * inner.repeats) for child in inner.children]
        elif inner.family in ("conv", "linear", "attention", "feed-forward") and not part.own_class:
            return "", 0  # it is more than those blocks
    return counts.popitem() if len(counts) == 1 else ("", 0)


def _image_sizes(part: Part) -> tuple[object, ...]:
    """Return the channels of the one image that a block gives, and how much it has shrunk."""
    first = last = part
    while not first.place:
        first = first.children[0]
    while not last.place:
        last = last.children[-1]
    given = [wire.shape for wire in first.place.box.sources[first.place.box.n_params :]]
    made = [wire.shape for wire in last.place.box.targets]
    if len(made) != 1 or not any(_is_image_of(inner, made[0]) for inner in layers_in([part])):
        return ()
    (shape,) = made
    if len(given) == 1 and len(given[0]) == len(shape) and all(map(is_fixed, given[0] + shape)):
        for stride in 2, 4, 8, 16, 32:
            shrunk = tuple(-(-n // stride) for n in given[0][2:])
            if shape[2:] == shrunk != given[0][2:]:
                return shape[1], f"/{stride}"
    return (shape[1],)


def _is_image_of(part: Part, shape: Shape) -> bool:
    """Whether `part` is a convolution or a pooling whose result has the lengths in `shape`."""
    first = steps_of(part.layer)[0]
    if not isinstance(first, layers.Convolution | layers.Pool) or not first.extent:
        return False
    made = part.visible[-1].box.targets[0].shape
    if isinstance(first, layers.Convolution):
        made = part.leaves[-1].box.targets[0].shape
        if made[1:2] != (first.width,):  # the channels have been moved
            return False
    return len(shape) == len(first.extent) + 2 and made[2:] == shape[2:]


def break_name(name: str) -> str:
    r"""Return a long name of a class on two lines, broken before the capital nearest its middle.

    >>> break_name("SwinTransformerBlock"), break_name("BasicBlock")
    ('SwinTransformer\nBlock', 'BasicBlock')
    """
    starts = [found.start() for found in re.finditer(r"(?<=[a-z\d])[A-Z]", name)]
    if len(name) <= _LONGEST_NAME or not name.isalnum() or not starts:
        return name
    cut = min(starts, key=lambda start: abs(2 * start - len(name)))
    return f"{name[:cut]}\n{name[cut:]}"


def display_name(name: str) -> str:
    """Return the end of a dotted name as words, unless it looks like a symbol.

    >>> tuple(map(display_name, ["embeddings.position_embeddings", "layers.3", "W_q"]))
    ('Position embeddings', 'Layers 3', 'W_q')
    """
    name = re.sub(r"^.*\.(?=\D)", "", name)
    if not re.fullmatch(r"[a-z]{3}[a-z\d_. ]*", name):
        return name
    return re.sub("[_.]", " ", name).capitalize()


def _format_extent(extent: Shape) -> str:
    return "×".join(map(str, extent))


def _format_per_axis(numbers: Shape) -> str:
    return str(numbers[0]) if len(set(numbers)) == 1 else _format_extent(numbers)
