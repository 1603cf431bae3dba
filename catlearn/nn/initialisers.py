"""The distributions from which ``net.init(seed)`` draws a layer's first weights.

A `Start` is one such distribution. An initialiser is what a layer takes as ``init=``: a `Start`, or
a way to choose one from the weight's fan-in (the inputs that each output adds up) and fan-out.

>>> weight_start("he", 6, 100), weight_start(lambda fan_in, fan_out: normal(1 / fan_in), 4, 9)
(Start(noise='uniform', spread=1.0, centre=0.0), Start(noise='normal', spread=0.25, centre=0.0))
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any

import sympy as sp

from catlearn.categories.para import Para
from catlearn.diagram.dims import Dim, is_fixed
from catlearn.diagram.wiring import Start
from catlearn.errors import InputError, KindError, short_repr, shorten

# A rule's name, a distribution, or a function from (fan_in, fan_out) to a distribution.
Initialiser = str | Start | Callable[[int, int], Start] | None

ZERO = Start("uniform", 0.0)
ONE = Start("uniform", 0.0, 1.0)

# The variance of a weight under each rule. Each keeps values or gradients of about the same
# size from layer to layer.
_VARIANCES: dict[str, Callable[[int, int], float]] = {
    "glorot": lambda fan_in, fan_out: 2 / ((fan_in + fan_out) or 1),
    "he": lambda fan_in, fan_out: 2 / (fan_in or 1),
    "lecun": lambda fan_in, fan_out: 1 / (fan_in or 1),
}


def uniform(bound: float, centre: float = 0.0) -> Start:
    """Return the uniform distribution from ``centre - bound`` to ``centre + bound``.

    Pass it to a layer as ``init=``, or to `with_init`.

    Args:
        bound: Half the width of the interval.
        centre: The middle of the interval.

    Returns:
        A distribution, from which ``net.init(seed)`` draws each entry of a parameter.

    Raises:
        InputError: `bound` is negative, or a number is not finite.
    """
    return Start("uniform", _read_spread(bound, "The bound"), _read_finite(centre, "The centre"))


def normal(deviation: float, centre: float = 0.0) -> Start:
    """Return a normal distribution.

    Pass it to a layer as ``init=``, or to `with_init`.

    Args:
        deviation: The standard deviation.
        centre: The mean.

    Returns:
        A distribution, from which ``net.init(seed)`` draws each entry of a parameter.

    Raises:
        InputError: `deviation` is negative, or a number is not finite.
    """
    return Start(
        "normal", _read_spread(deviation, "The deviation"), _read_finite(centre, "The centre")
    )


def constant(value: float) -> Start:
    """Return the distribution that always gives `value`.

    Pass it to a layer as ``init=``, or to `with_init`.

    Args:
        value: The number at which every entry starts.

    Returns:
        A distribution, from which ``net.init(seed)`` draws each entry of a parameter.

    Raises:
        InputError: `value` is not finite.
    """
    return Start("uniform", 0.0, _read_finite(value, "The value"))


def with_init(f: Para, /, **starts: Start) -> Para:
    """Return `f` with new starting distributions for the parameters that are named.

    Args:
        f: A `Para` morphism.
        **starts: For any of ``f.param_names``, a distribution made by `uniform`, `normal` or
            `constant`. The other parameters keep theirs.

    Returns:
        A morphism equal to `f`, whose `init` draws from those distributions.

    Raises:
        InputError: `f` has no parameter of one of the names.
        KindError: `f` is not a `Para` morphism, or a value is not a distribution.

    >>> from catlearn import nn
    >>> with_init(nn.dense(3, 2), b=constant(0.5)).init()[1]
    array([0.5, 0.5])
    """
    if not isinstance(f, Para):
        raise KindError(f"with_init takes a Para morphism, not {short_repr(f)}.")
    for name, start in starts.items():
        if name not in f.param_names:
            raise InputError(
                f"There is no parameter {name!r} among {shorten(', '.join(f.param_names), 120)}."
            )
        _check_distribution(start, f"The start of {name}")
    pairs = zip(f.param_names, f._wiring.parameters, strict=True)
    return with_starts(f, *(starts.get(name, parameter.start) for name, parameter in pairs))


def with_starts(f: Para, *starts: Start | None) -> Para:
    """Return `f` with a starting distribution for each of its parameters, in order."""
    pairs = zip(f._wiring.parameters, starts, strict=True)
    return Para._from_wiring(
        f._wiring.with_parameters(each._replace(start=start) for each, start in pairs)
    )


def weight_start(init: Initialiser, fan_in: int, fan_out: int) -> Start:
    """Return the distribution that `init` gives a weight with this fan-in and fan-out."""
    if init is not None and not isinstance(init, str):
        start = init(fan_in, fan_out) if callable(init) else init
        _check_distribution(start, "init, unless it is a name,")
        return start
    name = "glorot" if init is None else init
    rule = name.removesuffix("_normal")
    if rule not in _VARIANCES:
        raise InputError(
            f"There is no initialiser {init!r}. Choose from "
            f"{', '.join(f'{rule}, {rule}_normal' for rule in _VARIANCES)}, or pass nn.normal(0.1)."
        )
    variance = _VARIANCES[rule](fan_in, fan_out)
    root = math.sqrt if is_fixed(variance) else sp.sqrt
    if name.endswith("_normal"):
        return normal(root(variance))
    return uniform(root(3 * variance))


def _check_distribution(start: object, what: str) -> None:
    if not isinstance(start, Start):
        raise KindError(
            f"{what} must give nn.uniform(...), nn.normal(...) or nn.constant(...), not "
            f"{short_repr(start)}."
        )


def _read_finite(value: float, what: str) -> float:
    if not isinstance(value, numbers.Real):
        raise KindError(f"{what} must be a number, not {short_repr(value)}.")
    if not math.isfinite(value):
        raise InputError(f"{what} must be finite, not {value}.")
    return float(value)


def _read_spread(value: Any, what: str) -> Any:
    """Return a bound or a deviation: a number that is at least 0, or a formula in dims."""
    if isinstance(value, sp.Expr) and value.free_symbols and value.free_symbols == value.atoms(Dim):
        return value
    if _read_finite(value, what) < 0:
        raise InputError(f"{what} must be at least 0, not {value}.")
    return float(value)
