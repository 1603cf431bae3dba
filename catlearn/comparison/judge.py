"""Whether the two sources differ at a point, by more than the tolerance and more than rounding.

The sources run in their own precision, in which equal networks differ a little. So a difference
between them counts only if their diagrams, in float64, have it too. It must also be well above
what running those diagrams in float32 changes, since weights and constants were rounded so.
"""

from __future__ import annotations

from typing import NamedTuple, final

import numpy as np

from catlearn.comparison.pair import Pair, Point
from catlearn.data.arrays import Array
from catlearn.errors import CatlearnError, CompositionError, InputError, pluralise, shorten
from catlearn.proof.blocks.partners import gap_between, gaps_between

_ABOVE_NOISE = 4  # times the effect of rounding
_PLAIN = 1e-3  # a gap that a user's own check is sure to see


class Difference(NamedTuple):
    """An entry in which the sources differ. If their shapes do, `entry` is None."""

    point: Point
    output: int
    entry: tuple[int, ...] | None
    values: tuple[object, object]
    clarity: float  # the relative gap, or the absolute one if that is smaller

    @property
    def is_plain(self) -> bool:
        return self.clarity >= _PLAIN


@final
class Judge:
    """Runs the sources at points.

    Attributes:
        tested: The number of points at which both ran.
        overflows: The points at which one source is not finite, only because of its precision.
        notes: What was seen that is no difference, but is worth knowing.
    """

    def __init__(self, pair: Pair, rtol: float) -> None:
        self._pair, self._rtol = pair, rtol
        self._noise = 0.0  # the widest small gap between the sources that proved to be rounding
        self.tested = 0
        self.overflows: list[Point] = []
        self.notes: dict[str, str] = {}

    def check_example(self, point: Point) -> None:
        """Raise if a source does not run on the example, or the outputs cannot be paired."""
        counts = []
        for k, side in enumerate(self._pair.sides):
            try:
                counts.append(len(side.run(point.inputs, self._pair.weights_at(k, point))))
            except Exception as error:  # the user's own code, or a runtime
                cause = shorten(str(error).strip().partition("\n")[0], 300)
                raise InputError(f"The {side.role} does not run on the example: {cause}") from error
        check_output_counts(*counts)

    def difference_at(self, point: Point, *, counts_overflow: bool = True) -> Difference | None:
        """Return a difference at a point, if there is one.

        With `counts_overflow`, it is one if only one source gives a finite number, even if that is
        due to its precision.
        """
        if (outputs := self._run_sources(point)) is None:
            return None
        self.tested += 1
        for k, (a, b) in enumerate(zip(*outputs, strict=True)):
            if a.shape != b.shape:
                return Difference(point, k, None, (a.shape, b.shape), 1)
        gaps = list(map(_gaps, *outputs))
        widest = max((float(gap.max(initial=0)) for gap in gaps), default=0)
        if widest <= max(self._rtol, 2 * self._noise):
            return None
        is_lost = [np.isfinite(a) != np.isfinite(b) for a, b in zip(*outputs, strict=True)]
        if counts_overflow and any(mask.any() for mask in is_lost):
            return _widest_difference(point, outputs, is_lost)
        real = self._confirm(point, outputs, gaps)
        if any(mask.any() for mask in real):
            return _widest_difference(point, outputs, real)
        if any(mask.any() for mask in is_lost):
            self.overflows.append(point)
            self.notes.setdefault(
                "overflow", f"On {point.description}, only one side overflows or gives nan."
            )
        elif widest < _PLAIN / 10 and not point.is_extreme:
            self._noise = widest
        return None

    def _run_sources(self, point: Point) -> list[list[Array]] | None:
        """Return the outputs of both sources, or None if either refuses the point."""
        outputs, refusing = [], []
        for k, side in enumerate(self._pair.sides):
            try:
                outputs.append(self._pair.run_source(k, point))
            except Exception:  # such as an index that is out of range
                refusing.append(side.role)
        if len(refusing) == 1:
            note = f"On {point.description}, the {refusing[0]} raises an error and the other runs."
            self.notes.setdefault("error", note)
        return None if refusing or len(outputs[0]) != len(outputs[1]) else outputs

    def _confirm(self, point: Point, outputs: list[list[Array]], gaps: list[Array]) -> list[Array]:
        """Return, for each output, the entries whose gap is not due to rounding."""
        pair, rtol = self._pair, self._rtol
        is_half = any(side.is_half for side in pair.sides)
        try:
            if not pair.is_runnable:
                return self._confirm_by_nudging(point, outputs, gaps, 1e-2 if is_half else 2e-7)
            sources = pair.sources_at(point)
            wide = [net.run(sources) for net in pair.nets]
            exact = list(map(_gaps, *wide))
            # An import may miss what its source does, such as rounding to half precision.
            unexplained = np.inf if is_half or point.is_extreme else max(rtol, _PLAIN)
            if not any(
                ((g > rtol) & ((e > rtol) | (g > unexplained))).any()
                for g, e in zip(gaps, exact, strict=True)
            ):
                return [np.zeros(gap.shape, bool) for gap in gaps]
            noises = self._rounding(point, outputs, wide)
        except CatlearnError:  # the diagrams refuse an index that the sources let through
            return self._confirm_by_nudging(point, outputs, gaps, 1e-2 if is_half else 2e-7)
        return [
            (gap > rtol) & (own > max(rtol, _ABOVE_NOISE * noise))
            | (gap > max(unexplained, 1e3 * noise))
            for gap, own, noise in zip(gaps, exact, noises, strict=True)
        ]

    def _rounding(
        self, point: Point, outputs: list[list[Array]], wide: list[list[Array]]
    ) -> list[float]:
        """Return, for each output, how much running the diagrams in float32 changes it."""
        if all(y.dtype == np.float64 for side in outputs for y in side):
            return [1e-15] * len(outputs[0])
        with np.errstate(over="ignore"):
            narrow = [net.run(self._pair.sources_at(point), "float32") for net in self._pair.nets]
        first, second = (map(gap_between, *each) for each in zip(wide, narrow, strict=True))
        return list(map(max, first, second))

    def _confirm_by_nudging(
        self, point: Point, outputs: list[list[Array]], gaps: list[Array], step: float
    ) -> list[Array]:
        """Without diagrams to run, judge rounding by what a change in the last digits does."""
        draw = np.random.default_rng(0)
        nudged = [
            x * (1 + step * draw.choice([-1, 1], x.shape)) if x.dtype.kind == "f" else x
            for x in point.inputs
        ]
        moved = (
            self._run_sources(point._replace(inputs=self._pair.example.round(nudged))) or outputs
        )
        masks = []
        for k, gap in enumerate(gaps):
            pairs = [(old[k], new[k]) for old, new in zip(outputs, moved, strict=True)]
            noise = max(gap_between(a, b) for a, b in pairs)
            floor = 200 * step if outputs[0][k].dtype != np.float64 else 0
            masks.append(
                gap > max(self._rtol, min(floor, 0.1), 30 * noise if point.is_extreme else 0)
            )
        return masks


def check_output_counts(first: int, second: int) -> None:
    if first != second:
        raise CompositionError(
            f"The reference gives {pluralise(first, 'tensor')} and the candidate gives {second}. "
            "Wrap one in a function that returns the same tensors, as in lambda x: model(x)[0]."
        )


def _gaps(a: Array, b: Array) -> Array:
    """Return the gaps between two outputs. Integers have no tolerance."""
    if a.dtype.kind != "f" and b.dtype.kind != "f":
        return np.asarray(a != b, float)
    return gaps_between(a, b)


def _widest_difference(point: Point, outputs: list[list[Array]], masks: list[Array]) -> Difference:
    """Return the clearest of the marked entries, in the first output that has a plain one."""
    found = []
    for k, (a, b, mask) in enumerate(zip(*outputs, masks, strict=True)):
        if mask.any():
            with np.errstate(all="ignore"):
                distances = np.nan_to_num(abs(a.astype(float) - b), nan=1)
            clarity = np.where(mask, np.minimum(_gaps(a, b), np.maximum(distances, 1e-300)), -1)
            index = tuple(map(int, np.unravel_index(clarity.argmax(), a.shape)))
            values = a[index].item(), b[index].item()
            found.append(Difference(point, k, index, values, float(clarity[index])))
    return max(found, key=lambda each: min(each.clarity, _PLAIN))
