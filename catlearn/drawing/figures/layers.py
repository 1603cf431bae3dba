"""The records of what a part is. `recognise` makes them, and `labels` writes them out.

A record holds only facts that were read from the wiring. Its *family* chooses its colour.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Shape

Sign = Literal["+", "−", "×", "÷"]
NormKind = Literal["Batch", "Layer", "Group", "Instance", "RMS", "L2", ""]


@dataclass(frozen=True)
class Layer:
    """A part that a reader takes for one thing, whatever it holds."""

    family: ClassVar[str] = ""


@dataclass(frozen=True)
class Arithmetic(Layer):
    sign: Sign


@dataclass(frozen=True)
class Operation(Layer):
    """A single step that has a usual name, such as "Concat"."""

    name: str


CONCAT, TRANSPOSE = Operation("Concat"), Operation("Transpose")


@dataclass(frozen=True)
class Linear(Layer):
    family = "linear"
    fan_in: Length
    width: Length


@dataclass(frozen=True)
class Convolution(Layer):
    family = "conv"
    fan_in: Length
    width: Length
    extent: Shape
    stride: Shape
    dilation: Shape
    groups: Length
    is_transposed: bool


@dataclass(frozen=True)
class Pool(Layer):
    """Pooling over windows, or over the whole image if there is no `extent`."""

    family = "pool"
    kind: Literal["Max", "Avg"]
    extent: Shape = ()
    stride: Shape = ()


@dataclass(frozen=True)
class Norm(Layer):
    family = "norm"
    kind: NormKind
    groups: Length = None


@dataclass(frozen=True)
class Activation(Layer):
    family = "activation"
    name: str


@dataclass(frozen=True)
class Embedding(Layer):
    family = "embedding"
    width: Length


@dataclass(frozen=True)
class Dropout(Layer):
    family = "dropout"
    rate: float | None


@dataclass(frozen=True)
class Resize(Layer):
    family = "resize"
    grows: bool


@dataclass(frozen=True)
class Position(Layer):
    family = "position"
    kind: Literal["rotary", "sinusoidal"]


@dataclass(frozen=True)
class Recurrent(Layer):
    """Loops of one cell, or the steps of a loop that the model's code unrolls."""

    family = "recurrent"
    name: str
    width: Length = None
    n_layers: int = 1
    direction: Literal["forward", "reversed", "both"] = "forward"


@dataclass(frozen=True)
class Mask:
    """Which keys a query sees. With a `window`, it sees only so many of the nearest."""

    is_causal: bool = False
    window: int | None = None


@dataclass(frozen=True)
class Attention(Layer):
    """Attention, alone or with its projections. A field is None where it is not known."""

    family = "attention"
    heads: Length = None
    key_value_heads: Length = None  # if there are fewer
    source: Literal["self", "cross"] | None = None
    mask: Mask | None = None
    has_learned_queries: bool = False
    has_projections: bool = False


@dataclass(frozen=True)
class FeedForward(Layer):
    family = "feed-forward"
    activation: str
    width: Length
    is_gated: bool


@dataclass(frozen=True)
class Experts(Layer):
    family = "feed-forward"
    count: Length
    chosen: Length
    has_dense_part: bool  # whether there are linear layers besides the router and the experts


@dataclass(frozen=True)
class SqueezeExcite(Layer):
    family = "pool"
    width: Length


@dataclass(frozen=True)
class Chain(Layer):
    """A few layers in a row, such as a convolution with its norm, `count` times over."""

    layers: tuple[Layer, ...]
    count: int = 1


@dataclass(frozen=True)
class Tangle(Layer):
    """Connected operations that make no known layer."""

    count: int


def family_of(layer: Layer) -> str:
    return layer.layers[0].family if isinstance(layer, Chain) else layer.family


def steps_of(layer: Layer | None) -> tuple[Layer | None, ...]:
    """Return the layers of a chain in order, or else just `layer`."""
    return layer.layers * layer.count if isinstance(layer, Chain) else (layer,)
