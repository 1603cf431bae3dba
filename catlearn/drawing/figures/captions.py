"""The label of a layer, from the name of its class or operation and from its shapes.

A *family* is a kind of layer, such as "conv" or "norm".

>>> family_of("BatchNorm2d"), family_of("max_pool2d"), family_of("MyBlock")
('norm', 'pool', '')
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import Length
from catlearn.diagram.wiring import Block, Family, Wiring
from catlearn.primitives.indexing import Take
from catlearn.primitives.linear import Contract
from catlearn.primitives.scan import Scan
from catlearn.primitives.windows import OverlapAdd, Windows

_ACTIVATIONS = """ReLU ReLU6 LeakyReLU PReLU ELU SELU CELU GELU SiLU Mish Tanh Sigmoid Softmax
    LogSoftmax Softplus Softsign Hardswish Hardsigmoid Hardtanh GLU"""
_SPELLINGS = {name.lower(): name for name in _ACTIVATIONS.split()} | {"swish": "SiLU"}
_NORMS = ("Batch", "Layer", "Group", "Instance", "RMS")
# Each is matched against the end of a name, in lower case and without underscores.
_FAMILIES: dict[Family, str] = {
    "linear": r"linear|^gemm|^addmm|^dense",
    "conv": r"conv(transpose)?(\dd)?|convolution",
    "pool": r"pool(\dd)?",
    "norm": r"norm(\dd|alization)?",
    "attention": r"^attention|^multiheadattention",
    "embedding": r"embedding(bag)?|^gather",
    "recurrent": r"^(rnn|gru|lstm)(cell|tanh|relu)?",
    "dropout": r"dropout(\dd)?|droppath",
    "resize": r"^upsampl.*|^interpolate|^resize|pixelshuffle",
    "activation": rf"({'|'.join(_SPELLINGS)})(activation|tanh)?",
}


def family_of(name: str) -> Family:
    """Return the family that the name of a class or operation suggests, or ""."""
    plain = _normalise_name(name)
    return next((k for k, end in _FAMILIES.items() if re.search(rf"(?:{end})$", plain)), "")


def activation_name(name: str) -> str:
    """Return the usual spelling of the activation that `name` mentions, such as "GELU"."""
    plain = _normalise_name(name).replace("utanh", "u")  # "gelu_tanh" is a GELU, not a Tanh
    return _SPELLINGS[max((each for each in _SPELLINGS if each in plain), key=len)]


def caption_block(name: str, inside: Wiring, class_name: str, family: Family, label: str) -> Block:
    """Return a block of `inside`, with a label and a family if it is a single layer.

    A given `label` is kept. Otherwise the name tells only the kind of layer, and the sizes are read
    from the boxes. If they do not fit `family`, the block gets neither label nor family.
    """
    if family and not label:
        boxes = [step.box for step in inside.flat.steps]
        label = _label_layer(family, _normalise_name(class_name or name), inside, boxes)
        family = "linear" if label.startswith("Linear") else family  # as GPT-2's Conv1D is
    return Block(name, inside, class_name=class_name, family=family if label else "", label=label)


def _label_layer(family: Family, name: str, inside: Wiring, boxes: Sequence[Box]) -> str:
    """Return the label of a layer of `family`, or "" if `boxes` are not those of one such layer."""
    n_products = sum(type(box) is Contract for box in boxes)
    windows = [box for box in boxes if isinstance(box, Windows | OverlapAdd)]
    shape = inside.target_types[0].shape if inside.outputs else ()
    match family:
        case "linear" | "conv" if n_products == 1 and shape:
            return _label_convolution(windows, shape) if windows else f"Linear, {shape[-1]}"
        case "embedding" if not n_products and shape and inside.n_params:
            return f"Embedding, {shape[-1]}" if any(type(box) is Take for box in boxes) else ""
        case "recurrent":
            return _label_recurrent(name, boxes, shape)
        case "attention":
            return "Attention"
        case "resize" if not inside.n_params:
            grows = inside.target_types[0].size > inside.source_types[0].size
            return "Upsample" if grows else "Resize"
        case "pool" if not n_products:
            return _label_pool(name, windows)
        case "norm" if not n_products:
            return _label_norm(name, inside)
        case "activation" if not n_products:
            return activation_name(name)
        case "dropout" if not n_products:
            return "Dropout"
    return ""


def _label_convolution(windows: Sequence[Windows | OverlapAdd], shape: Sequence[Length]) -> str:
    (window,) = windows
    kind = "Conv" if type(window) is Windows else "ConvT"
    channels = shape[-len(window.extent) - 1]
    return f"{kind} {_format_extent(window)}, {channels}{_format_stride(window)}"


def _label_recurrent(name: str, boxes: Sequence[Box], shape: Sequence[Length]) -> str:
    kind = re.sub("cell|tanh|relu", "", name).upper()
    loops = [box for box in boxes if type(box) is Scan]
    if not loops:
        return f"{kind} cell, {shape[-1]}"
    n_directions = len({loop.backwards for loop in loops})
    if n_directions == 2:
        kind = f"Bi{kind}"
    layers = f", {len(loops) // n_directions} layers" if len(loops) > n_directions else ""
    return f"{kind}, {loops[0].targets[0].shape[-1]}{layers}"


def _label_pool(name: str, windows: Sequence[Windows | OverlapAdd]) -> str:
    kind = "MaxPool" if "max" in name else "AvgPool"
    return f"{kind} {_format_extent(windows[0])}" if windows else f"Global {kind}"


def _label_norm(name: str, inside: Wiring) -> str:
    # An RMS norm that was found by its wiring counts for more than the class's name.
    if any(type(box) is Block and box.label == "RMSNorm" for box, _, _ in inside.steps):
        return "RMSNorm"
    return next((f"{kind}Norm" for kind in _NORMS if kind.lower() in name), "Norm")


def _normalise_name(name: str) -> str:
    """Return `name` in lower case, without separators or a final size such as " 3×3"."""
    return re.sub(r" \d+(×\d+)*$|[-_ ]", "", name).lower()


def _format_extent(window: Windows | OverlapAdd) -> str:
    return "×".join(map(str, window.extent))


def _format_stride(window: Windows | OverlapAdd) -> str:
    return f", /{max(window.stride)}" if max(window.stride) > 1 and type(window) is Windows else ""
