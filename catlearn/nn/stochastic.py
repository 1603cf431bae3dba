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
from catlearn.diagram.wiring import Block, Wiring
from catlearn.errors import InputError, KindError, short_repr
from catlearn.nn.initialisers import ONE, ZERO, with_starts
from catlearn.nn.layers import array_shape
from catlearn.primitives import noise as sources
from catlearn.primitives.statistic import batch_normalise
from catlearn.primitives.tracer import Tracer

Net = TypeVar("Net", bound=Morphism)


def noise(x: int | Ty) -> Para:
    """Return a source ``Ty() -> x`` of standard normal noise.

    `train` draws it afresh for each row and step. Outside training it is at its mean, 0.

    Args:
        x: The output wire. A number n stands for ``R(n)``.

    Returns:
        A `Para` morphism without inputs or parameters.
    """
    wire = Wire("real", array_shape(x, "noise", 0))
    return Para._from_wiring(Wiring.of_box(sources.Noise(wire, "normal")))


def dropout(x: int | Ty, rate: float = 0.5) -> Para:
    """Return the layer that zeroes entries at random in training, and is otherwise the identity.

    The entries that are kept are divided by ``1 - rate``, so that the mean stays the same.

    Args:
        x: The input wire. A number n stands for ``R(n)``.
        rate: The probability that an entry is zeroed.

    Returns:
        A `Para` morphism ``x -> x`` without parameters.

    Raises:
        InputError: `rate` is not a number from 0 to 1.
    """
    shape = array_shape(x, "dropout", 0)
    _check_number(rate, "The rate of a dropout is a probability", 1)
    layer = Para.from_callable(lambda a: sources.dropout(a, rate), R(*shape))
    return _as_block(layer, "dropout")


def batch_norm(x: int | Ty, *, momentum: float = 0.1, eps: float = 1e-5) -> Para:
    """Return batch normalisation: mean 0 and variance 1 for each channel, then gain and shift.

    `train` takes the mean and the variance across each batch. Outside training the layer uses their
    running averages.

    Args:
        x: The input wire, whose first axis is the channels. A number n stands for ``R(n)``.
        momentum: The share of the way to a batch's statistics that the running averages move at
            each step.
        eps: A small number that is added to the variance, so that nothing is divided by zero.

    Returns:
        A `Para` morphism ``x -> x``. Its parameters are `gain`, `shift`, `running_mean` and
        `running_var`, each with an entry for every channel.

    Raises:
        InputError: `momentum` is not from 0 to 1, or `eps` is negative or not finite.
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
    return _as_block(traced, "batch norm")


def in_training(f: Net) -> Net:
    """Return `f` as `train` runs it, with one more input for each source of noise.

    A dropout keeps the entries where its new input is at least its rate, so a mask of 0s and 1s
    will do. Under `lenses.vectorise`, a batch norm takes its statistics across the rows.

    Args:
        f: A network or a learner.

    Returns:
        A morphism of the same category. The new inputs follow those of `f`, in the order of use.

    Raises:
        KindError: `f` is not a morphism.

    >>> in_training(dropout(3, 0.5)).dom
    R(3) @ R(3)
    """
    if not isinstance(f, Morphism):
        raise KindError(f"in_training takes a network or a learner, not {short_repr(f)}.")
    return f._from_wiring(train_mode.to_train_mode(f._wiring).wiring)


def _as_block(layer: Para, name: str) -> Para:
    """Return `layer` as one block called `name`, with the same names for its parameters."""
    block = Block(name, layer._wiring)
    return Para._from_wiring(Wiring.of_box(block, layer._wiring.parameters))


def _check_number(value: object, what: str, most: float) -> None:
    """Refuse all but a finite number from 0 to `most`, in a message that begins with `what`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not 0 <= value <= most or value == math.inf:  # type: ignore[operator]
        limits = "at least 0" if most == math.inf else f"from 0 to {most}"
        raise InputError(f"{what}, {limits}, not {short_repr(value)}.")
