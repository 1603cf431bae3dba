"""How a run goes through its data, and on what."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, final

import numpy as np

from catlearn.compile.backends import check_backend
from catlearn.errors import InputError, KindError, read_whole_number, short_repr
from catlearn.training.run import Run


@final
@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `train`, checked."""

    epochs: int = 1
    batch_size: int | None = 1
    shuffle: bool = True
    seed: int = 0
    backend: str = "numpy"
    exact: bool = False
    progress: bool | None = None
    callback: Callable[[Run], object] | None = None
    devices: int | Sequence[Any] | None = None
    reduction: str = "sum"
    interrupt: str = "return"

    def __post_init__(self) -> None:
        read_whole_number(self.epochs, "epochs")
        read_whole_number(self.seed, "The seed")
        if self.batch_size is not None:
            read_whole_number(self.batch_size, "batch_size", 1)
        for name in ("shuffle", "exact", "progress"):
            value = getattr(self, name)
            if not isinstance(value, bool | np.bool_) and (name, value) != ("progress", None):
                raise KindError(f"{name} must be True or False, not {short_repr(value)}.")
        if self.callback is not None and not callable(self.callback):
            raise KindError(
                "callback is a function that takes the run so far, not "
                f"{short_repr(self.callback)}."
            )
        for name, choices in (("reduction", ("sum", "mean")), ("interrupt", ("return", "raise"))):
            if not isinstance(value := getattr(self, name), str) or value not in choices:
                raise InputError(
                    f'{name} is "{choices[0]}" or "{choices[1]}", not {short_repr(value)}.'
                )
        check_backend(self.backend)
        if self.exact and self.backend != "numpy":
            raise InputError("JAX computes with floats only. Leave out backend, or exact=True.")
        if self.devices is not None and self.backend != "jax":
            raise InputError('Only JAX can spread a batch over devices. Add backend="jax".')
