"""Random starting values for the parameters of a diagram."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from catlearn.data.values import to_user_value
from catlearn.diagram.objects import Wire, check_fixed
from catlearn.diagram.wiring import Start, Wiring
from catlearn.errors import InputError, LimitError, read_whole_number

MAX_WEIGHTS = 1_000_000_000


def draw_parameters(wiring: Wiring, seed: int) -> tuple[Any, ...]:
    """Return a random value for each parameter wire, the same for the same seed."""
    random = np.random.default_rng(read_whole_number(seed, "The seed"))
    check_fixed(wiring.param_types, "Drawing parameters")
    if (count := sum(wire.size for wire in wiring.param_types)) > MAX_WEIGHTS:
        raise LimitError(
            f"init draws at most {MAX_WEIGHTS:,} numbers, and these parameters have "
            f"{count:,}. Check the widths of the layers."
        )
    described = zip(wiring.param_types, wiring.parameters, wiring.param_names, strict=True)
    return tuple(_draw(random, wire, each.start, name) for wire, each, name in described)


def _draw(random: np.random.Generator, wire: Wire, start: Start | None, name: str) -> Any:
    if wire.kind == "abstract":
        raise InputError(
            f"The parameter {name} is on the abstract wire {wire}, so it has no shape."
        )
    if wire.is_whole:
        return to_user_value(np.zeros(wire.shape, np.int64))
    # The default keeps the outputs of W @ a about as large as its inputs.
    start = start or Start("uniform", 1 / math.sqrt(max(math.prod(wire.shape[1:]), 1)))
    if start.noise == "uniform":
        noise = random.uniform(-1, 1, wire.shape)
    else:
        noise = random.standard_normal(wire.shape)
    return to_user_value(np.asarray(start.centre + start.spread * noise))
