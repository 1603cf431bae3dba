"""Layers that act differently in training: noise, dropout and batch normalisation.

`implement` acts as PyTorch's ``eval()``: noise is at its mean, and statistics are the stored ones.

>>> dropout(3, 0.5).implement((), [1, 2, 3])
array([1, 2, 3], dtype=object)
>>> in_training(dropout(3, 0.5)).implement((), ([1, 2, 3], [1, 0, 1]))
array([2, 0, 6], dtype=object)
"""

from __future__ import annotations

import math
import numbers
from typing import TypeVar

from catlearn.build import train_mode
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.objects import R, Ty, Wire
from catlearn.diagram.wiring import Block, Family, Wiring
from catlearn.errors import InputError, KindError, short_repr
from catlearn.nn.initialisers import ONE, ZERO, with_starts
from catlearn.nn.layers import array_shape
from catlearn.primitives import noise as sources
from catlearn.primitives.statistic import batch_normalise
from catlearn.primitives.tracer import Tracer

Net = TypeVar("Net", bound=Morphism)


def noise(x: int | Ty) -> Para:
    """``Ty() -> x``: standard normal noise, which `train` draws afresh for each row and step."""
    wire = Wire("real", array_shape(x, "noise", 0))
    return Para._from_wiring(Wiring.of_box(sources.Noise(wire, "normal")))


def dropout(x: int | Ty, rate: float = 0.5) -> Para:
    """In training, each entry is 0 with the probability `rate`, and the rest grow to make up."""
    shape = array_shape(x, "dropout", 0)
    _check_number(rate, "The rate of a dropout is a probability", 1)
    layer = Para.from_callable(lambda a: sources.dropout(a, rate), R(*shape))
    return _as_labelled_block(layer, "dropout", "dropout", f"Dropout {float(rate):g}")


def batch_norm(x: int | Ty, *, momentum: float = 0.1, eps: float = 1e-5) -> Para:
    """Mean 0 and variance 1 for each channel, the first axis, and then a `gain` and a `shift`.

    `train` takes the statistics across each batch, and moves the parameters `running_mean` and
    `running_var` towards them by `momentum`.
    """
    shape = array_shape(x, "batch_norm")
    _check_number(momentum, "momentum is a share", 1)
    _check_number(eps, "eps is a small number", math.inf)
    per_channel = (shape[0],) + (1,) * (len(shape) - 1)  # a shape that broadcasts over the input

    def layer(
        gain: Tracer, shift: Tracer, running_mean: Tracer, running_var: Tracer, a: Tracer
    ) -> Tracer:
        normalised = batch_normalise(a, 0, running_mean, running_var, momentum, eps)
        return gain.reshape(per_channel) * normalised + shift.reshape(per_channel)

    traced = with_starts(
        Para.from_callable(layer, R(*shape), R(shape[0]) ** 4), ONE, ZERO, ZERO, ONE
    )
    return _as_labelled_block(traced, "batch norm", "norm", "BatchNorm")


def in_training(f: Net) -> Net:
    """`f` as `train` runs it, with one more input for each source of noise, in the order of use.

    A dropout keeps the entries where its input is at least its rate, so a mask of 0s and 1s
    serves. Under `lenses.vectorise`, a batch norm takes its statistics across the rows.
    """
    if not isinstance(f, Morphism):
        raise KindError(f"in_training takes a network or a learner, not {short_repr(f)}.")
    return f._from_wiring(train_mode.to_train_mode(f._wiring).wiring)


def _as_labelled_block(layer: Para, name: str, family: Family, label: str) -> Para:
    block = Block(name, layer._wiring, family=family, label=label)
    return Para._from_wiring(Wiring.of_box(block, layer._wiring.parameters))


def _check_number(value: object, what: str, most: float) -> None:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not 0 <= value <= most or value == math.inf:  # type: ignore[operator]
        limits = "at least 0" if most == math.inf else f"from 0 to {most}"
        raise InputError(f"{what}, {limits}, not {short_repr(value)}.")
