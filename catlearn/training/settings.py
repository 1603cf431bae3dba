"""The options that say how a run goes through its data, and on which back end."""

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
        _check_flag(self.shuffle, "shuffle")
        _check_flag(self.exact, "exact")
        if self.progress is not None:
            _check_flag(self.progress, "progress")
        if self.callback is not None and not callable(self.callback):
            raise KindError(
                "callback is a function that takes the run so far, not "
                f"{short_repr(self.callback)}."
            )
        _check_choice(self.reduction, "reduction", "sum", "mean")
        _check_choice(self.interrupt, "interrupt", "return", "raise")
        check_backend(self.backend)
        if self.exact and self.backend != "numpy":
            raise InputError("JAX computes with floats only. Leave out backend, or exact=True.")
        if self.devices is not None and self.backend != "jax":
            raise InputError('Only JAX can spread a batch over devices. Add backend="jax".')


def _check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool | np.bool_):
        raise KindError(f"{name} must be True or False, not {short_repr(value)}.")


def _check_choice(value: object, name: str, one: str, other: str) -> None:
    if not isinstance(value, str) or value not in (one, other):
        raise InputError(f'{name} is "{one}" or "{other}", not {short_repr(value)}.')
