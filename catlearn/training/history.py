"""The loss of each epoch, and its curve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack, final

import numpy as np

from catlearn._pickles import picklable
from catlearn._system import StrPath
from catlearn.data.arrays import Array
from catlearn.drawing.options import DrawOptions
from catlearn.errors import InputError, KindError, short_repr

if TYPE_CHECKING:
    from catlearn.drawing.picture import Drawing


@picklable
@final
class Losses(list[Any]):
    """A list with the mean loss of each epoch. A notebook shows it as a curve."""

    def to_svg(self, *, log: bool | None = None) -> str:
        """Return the curve as a standalone SVG document.

        Args:
            log: Whether the loss axis is logarithmic, as for `draw`.

        Raises:
            InputError: No epoch has a numeric loss, or `log` is set and a loss is not positive.
        """
        return self.draw(log=log)._repr_svg_()

    def draw(
        self,
        path: StrPath | None = None,
        *,
        log: bool | None = None,
        validation: Sequence[Any] = (),
        **options: Unpack[DrawOptions],
    ) -> Drawing:
        """Draw the curve of the loss against the epoch.

        Args:
            path: A file to write it to, in any format of a picture but .dot.
            log: Whether the loss axis is logarithmic. By default it is if the loss spans a factor
                of 100.
            validation: Validation losses, for a second curve.
            **options: Options of a picture, as for a morphism's `draw`.

        Returns:
            The drawing.

        Raises:
            InputError: No epoch has a numeric loss, or `log` is set and a loss is not positive.
        """
        from catlearn.drawing.plots import Chart  # for start-up time

        if log is not None and not isinstance(log, bool):
            raise KindError(f"log must be True or False, not {short_repr(log)}.")
        if (own := self._to_floats()) is None:
            raise InputError("There is no curve to draw: it needs a numeric loss for some epoch.")
        other = Losses(validation)._to_floats()
        curves = {"training": own} if other is None else {"training": own, "validation": other}
        values = np.concatenate([each[np.isfinite(each)] for each in curves.values()])
        if log is None:
            log = bool(0 < 100 * float(values.min()) <= values.max())
        elif log and values.min() <= 0:
            raise InputError(f"A logarithmic axis cannot show the loss {values.min():g}.")
        by_epoch = {name: (np.arange(1, len(each) + 1), each) for name, each in curves.items()}
        return Chart(by_epoch, ("epoch", "mean loss"), log=log).draw(path, **options)

    def _repr_svg_(self) -> str | None:
        return None if self._to_floats() is None else self.to_svg()

    def _repr_html_(self) -> str | None:
        return self._html(())

    def _html(self, validation: Sequence[Any]) -> str | None:
        from catlearn.drawing.formats.svg import as_image  # for start-up time

        if self._to_floats() is None:
            return None
        return as_image(self.draw(validation=validation)._repr_svg_(), "Mean loss by epoch")

    def _to_floats(self) -> Array | None:
        """Return the losses as floats with nan for any infinity, or None if none can be drawn."""
        try:
            values = np.array(self, dtype=float)
        except (TypeError, OverflowError):  # an exact run may have symbols in its losses
            return None
        return np.where(np.isfinite(values), values, np.nan) if np.isfinite(values).any() else None

    def _describe_trend(self) -> str:
        """Return the first loss and the last, as in ``loss 2.5 → 0.01``."""
        ends = Losses(self if len(self) < 2 else [self[0], self[-1]])._to_floats()
        return "symbolic loss" if ends is None else "loss " + " → ".join(f"{x:.4g}" for x in ends)
