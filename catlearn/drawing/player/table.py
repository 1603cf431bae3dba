"""A learning step as a table with a row for each wire."""

from __future__ import annotations

from html import escape
from typing import Any, NamedTuple, final

from catlearn.diagram.wiring import unique_names
from catlearn.drawing.player.record import Recording
from catlearn.drawing.player.shown import ShownDiagram
from catlearn.drawing.player.tooltips import summary
from catlearn.notation.printers import mark_subscripts


class Row(NamedTuple):
    """On an output the request is the target, and on a parameter the update."""

    wire: str
    value: Any
    request: Any
    gradient: Any  # None where no gradient learner is at either end


@final
class Table(tuple[Row, ...]):
    """A tuple of rows, which ``pandas.DataFrame`` also takes."""

    __slots__ = ()

    def _cells(self) -> list[list[str]]:
        rows = [[row.wire, *("" if x is None else summary(x, 40) for x in row[1:])] for row in self]
        return [list(Row._fields), *rows]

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
    names = {wire: diagram.param_names.get(wire, "input") for wire in diagram.sources}
    names |= {wire: f"after {box.name}" for box in diagram.boxes for wire in box.targets}
    names |= {wire: "output" for wire in diagram.outputs if wire not in diagram.sources}
    return Table(
        Row(name, recording.values[wire], recording.requests[wire], recording.gradients.get(wire))
        for wire, name in zip(names, unique_names(list(names.values())), strict=True)
    )
