"""What a figure calls a layer, from the name of its class or operation and the shapes that it has.

>>> family_of("BatchNorm2d"), family_of("max_pool2d"), family_of("MyBlock")
('norm', 'pool', '')
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from catlearn.diagram.boxes import Box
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
    plain = _plain(name)
    return next((k for k, end in _FAMILIES.items() if re.search(rf"(?:{end})$", plain)), "")


def activation_name(name: str) -> str:
    plain = _plain(name)
    return _SPELLINGS[
        max((each for each in _SPELLINGS if each in plain.replace("utanh", "u")), key=len)
    ]


def caption_block(name: str, inside: Wiring, class_name: str, family: Family, label: str) -> Block:
    """A block with a label, if it is one layer. Only the kind of layer is taken from its name."""
    if family and not label:
        boxes = [step.box for step in inside.flat.steps]
        label = _label(family, _plain(class_name or name), inside, boxes)
        family = "linear" if label.startswith("Linear") else family  # as GPT-2's Conv1D is
    return Block(name, inside, class_name=class_name, family=family if label else "", label=label)


def _label(family: Family, name: str, inside: Wiring, boxes: Sequence[Box]) -> str:
    """Empty if the boxes are not those of one such layer."""
    products = [box for box in boxes if type(box) is Contract]
    windows = [box for box in boxes if isinstance(box, Windows | OverlapAdd)]
    result = inside.target_types[0].shape if inside.outputs else ()
    if family in ("linear", "conv") and len(products) == 1 and result:
        if not windows:
            return f"Linear, {result[-1]}"
        (window,) = windows
        kind = "Conv" if type(window) is Windows else "ConvT"
        return f"{kind} {_extent(window)}, {result[-len(window.extent) - 1]}{_stride(window)}"
    if family == "embedding" and any(type(box) is Take for box in boxes) and not products:
        return f"Embedding, {result[-1]}" if result and inside.n_params else ""
    if family == "recurrent":
        loops = [box for box in boxes if type(box) is Scan]
        ways = len({loop.backwards for loop in loops})
        kind = "Bi" * (ways - 1) + re.sub("cell|tanh|relu", "", name).upper()
        if not loops:
            return f"{kind} cell, {result[-1]}"
        layers = f", {len(loops) // ways} layers" if len(loops) > ways else ""
        return f"{kind}, {loops[0].targets[0].shape[-1]}{layers}"
    if family == "attention":
        return "Attention"
    if family == "resize" and not inside.n_params:
        return "Upsample" if inside.target_types[0].size > inside.source_types[0].size else "Resize"
    if products:
        return ""
    if family == "pool":
        kind = "MaxPool" if "max" in name else "AvgPool"
        return f"{kind} {_extent(windows[0])}" if windows else f"Global {kind}"
    if family == "norm":
        inner = (box for box, _, _ in inside.steps if type(box) is Block)
        name = next((box.label.lower() for box in inner if box.label == "RMSNorm"), name)
        return next((f"{kind}Norm" for kind in _NORMS if kind.lower() in name), "Norm")
    if family == "activation":
        return activation_name(name)
    return "Dropout" if family == "dropout" else ""


def _plain(name: str) -> str:
    return re.sub(r" \d+(×\d+)*$|[-_ ]", "", name).lower()


def _extent(window: Windows | OverlapAdd) -> str:
    return "×".join(map(str, window.extent))


def _stride(window: Windows | OverlapAdd) -> str:
    return f", /{max(window.stride)}" if max(window.stride) > 1 and type(window) is Windows else ""
