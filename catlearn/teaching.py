"""For lessons and homework: checking an answer, and plots that also work in a browser."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from catlearn.diagram.terms import Diagram
from catlearn.drawing.chart import Chart, Images
from catlearn.drawing.picture import Drawing
from catlearn.errors import InputError, KindError, LimitError, brief
from catlearn.primitives.base import Array
from catlearn.proof import Verdict, prove

__all__ = ["check", "images", "plot"]

_MOST_PIXELS = 50_000


def check(
    yours: Any, expected: Any, *, pieces: Iterable[Any] | None = None, **options: Any
) -> Verdict:
    """`prove`, for an exercise: at the same parameters, with the sides called yours and expected.

    It refuses the goal itself, and given `pieces`, an answer with a box that is in none of them.
    The other options are those of `prove`.

    >>> from catlearn import Para, R
    >>> twice = Para.from_callable(lambda x: 2 * x, R())
    >>> check(Para.copy(R()) >> Para.sum(R()), twice).status
    'proved'
    """
    if isinstance(yours, Diagram) and yours == expected:
        raise InputError("That is the goal itself. Build it in the way that the exercise asks for.")
    if pieces is not None and isinstance(yours, Diagram):
        allowed = {step.box for piece in pieces for step in piece._wiring.flat.steps}
        for box, _, _ in yours._wiring.flat.steps:
            if box not in allowed:
                raise InputError(
                    f"Your answer has the box {box.name!r}, which is not one of the pieces that "
                    "this exercise allows."
                )
    usual: dict[str, Any] = {"names": ("yours", "expected"), "relabel": False}
    return prove(yours, expected, **usual | options)


def plot(
    curves: Mapping[str, Any],
    x: str = "",
    y: str = "",
    *,
    log: bool = False,
    dots: Collection[str] = (),
) -> Drawing:
    """Curves by name, each a pair ``(xs, ys)``. Those named in `dots` are not joined up.

    `x` and `y` are the titles of the axes, and `log` makes the second logarithmic.
    """
    if not isinstance(curves, Mapping) or not curves:
        raise KindError(f'plot takes a dict such as {{"sine": (xs, ys)}}, not {brief(curves)}.')
    checked = {}
    for name, curve in curves.items():
        what = f"The curve {brief(name)} is a pair (xs, ys) of equally many numbers"
        xs, ys = _matrix(curve, what, rows=2)
        checked[str(name)] = xs, ys
    return Chart(checked, (x, y), log=log, dots=dots).draw()


def images(matrices: Sequence[Any], titles: Sequence[Any]) -> Drawing:
    """Small matrices side by side, on one scale from white to blue, each under its title."""
    arrays = [_matrix(each, "Each image is a matrix of numbers") for each in matrices]
    if not arrays or len(arrays) != len(titles) or not all(np.isfinite(a).all() for a in arrays):
        raise InputError("images takes matrices of finite numbers, and a title for each.")
    if sum(array.size for array in arrays) > _MOST_PIXELS:
        raise LimitError(
            f"images draws at most {_MOST_PIXELS:,} entries. Take fewer or smaller ones."
        )
    return Images(arrays, list(map(str, titles))).draw()


def _matrix(value: Any, what: str, rows: int | None = None) -> Array:
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        array = np.zeros(0)
    if array.ndim != 2 or not array.size or len(array) != (rows or len(array)):
        raise InputError(f"{what}, unlike {brief(value)}.")
    return array
