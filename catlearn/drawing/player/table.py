"""A learning step as a table with a row for each wire."""

from __future__ import annotations

from html import escape
from typing import Any, NamedTuple, final

from catlearn.diagram.wiring import unique_names
from catlearn.drawing.player.record import Recording
from catlearn.drawing.player.shown import ShownDiagram
from catlearn.drawing.player.tooltips import summarise_value
from catlearn.notation.printers import mark_subscripts


class Row(NamedTuple):
    """What one wire carries in a learning step.

    Attributes:
        wire: The name of a parameter, or "input", "output", or "after" and the name of a box.
        value: What the wire carries forward.
        request: What comes back. On an output it is the target, and on a parameter the update.
        gradient: The gradient of the error, or None if the wire has none, as when no gradient
            learner is at either end.
    """

    wire: str
    value: Any
    request: Any
    gradient: Any


@final
class Table(tuple[Row, ...]):
    """The values of a learning step, as a tuple with one row for each wire.

    Each row is a named tuple with the fields `wire`, `value`, `request` and `gradient`. The table
    prints with long values shortened, but the rows hold them in full. ``pandas.DataFrame(table)``
    makes a data frame of it.
    """

    __slots__ = ()

    def _cells(self) -> list[list[str]]:
        """Return the text of the header and of each row."""
        cells = [list(Row._fields)]
        for wire, *numbers in self:
            cells.append([wire, *("" if x is None else summarise_value(x, 40) for x in numbers)])
        return cells

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        def line(row: list[str], tag: str) -> str:
            cells = (f"<{tag}>{mark_subscripts(escape(cell))}</{tag}>" for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        head, *rows = self._cells()
        body = "".join(line(row, "td") for row in rows)
        return f"<table><thead>{line(head, 'th')}</thead><tbody>{body}</tbody></table>"


def table_of(diagram: ShownDiagram, recording: Recording) -> Table:
    """Return the table of `recording`, with a different name for each wire."""
    names = {wire: diagram.param_names.get(wire, "input") for wire in diagram.sources}
    names |= {wire: f"after {box.name}" for box in diagram.boxes for wire in box.targets}
    names |= {wire: "output" for wire in diagram.outputs if wire not in diagram.sources}
    return Table(
        Row(name, recording.values[wire], recording.requests[wire], recording.gradients.get(wire))
        for wire, name in zip(names, unique_names(list(names.values())), strict=True)
    )
