"""Pictures joined by named equals signs, which line up in columns when there are several rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import final

import graphviz

from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.diagram_picture import DiagramPicture, differ_only_in_swaps
from catlearn.drawing.equation import Equation
from catlearn.drawing.layout.arrangement import summary_scene
from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Text, collage
from catlearn.drawing.limits import NOTEBOOK_WIDTH, Budget
from catlearn.drawing.options import Style
from catlearn.drawing.picture import Options, Picture
from catlearn.drawing.places import inside_of
from catlearn.errors import pluralise

_TINTS = {"light": "#ffe9a8", "dark": "#4a4020", "print": "#e4e4e4"}
_SIGN_SIZE = 16.0
_ROW_GAP = 8


@final
class ChainPicture(Picture):
    """Diagrams with a name over each sign between them. A block called `mark` is a tint."""

    def __init__(
        self,
        title: str,
        terms: Sequence[Diagram],
        names: Sequence[str],
        mark: str,
        signs: Sequence[str] = (),
    ) -> None:
        self._title, self._names, self._mark = title, names, mark
        self._signs = signs or ["="] * len(names)
        self._terms = [DiagramPicture(term) for term in terms]

    def _style(self, options: Options, usual: Style | None = None) -> Style:
        return super()._style({"wrap": NOTEBOOK_WIDTH, **options}, usual)

    def _free_wirings(self) -> list[Wiring]:
        return [wiring for term in self._terms for wiring in term._free_wirings()]

    def _wirings(self) -> list[Wiring]:
        return [wiring for term in self._terms for wiring in term._wirings()]

    def _scene(self, style: Style, budget: Budget) -> Scene:
        signs = [
            _sign(sign, style.labels.get(name, name), style)
            for sign, name in zip(self._signs, self._names, strict=True)
        ]
        marked = self._showing_marks(style)
        if style.wrap:
            widest = max((sign.extent.real for sign in signs), default=0)
            marked = marked.replace(wrap=max(style.wrap - widest, 100))
        scenes = [term._scene(marked, budget) for term in self._terms]
        return _align(scenes, signs, style.wrap or math.inf)

    def _summary(self, style: Style) -> Scene:
        return summary_scene(self._title, pluralise(len(self._terms), "diagram"), style)

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        row = Equation(
            *self._terms,
            symbol=[
                f"{sign} ({name})" for sign, name in zip(self._signs, self._names, strict=True)
            ],
        )
        row._add_to_graphviz(graph, self._showing_marks(style), prefix)

    def _showing_marks(self, style: Style) -> Style:
        """Return `style` with the marked blocks open, tinted and without a title."""
        wirings, tidy, depth = self._wirings(), style.tidy, style.depth
        if tidy is None:  # where there are only dots, how they branch is the point
            tidy = any(step.box.role == "box" for each in wirings for step in each.flat.steps)
        if style.swaps is None and differ_only_in_swaps(self._terms):
            style = style.replace(swaps=True)
        if isinstance(depth, int):
            depth = frozenset().union(*(self._blocks_within(each, depth) for each in wirings))
        tint = style.colors.get("match", _TINTS[style.theme])
        return style.replace(
            tidy=tidy,
            depth=None if depth is None else depth | {self._mark},
            labels={**style.labels, self._mark: ""},
            colors={self._mark: tint, **style.colors},
        )

    def _blocks_within(self, wiring: Wiring, levels: int) -> set[str]:
        """Return the names of the blocks in the first `levels`. A mark is not a level."""
        names, pending = set(), [(wiring, levels)]
        for part, left in pending:
            for box in {id(step.box): step.box for step in part.steps}.values():
                is_mark = box.name == self._mark
                if (left or is_mark) and (opened := inside_of(box)):
                    names.add(box.name)
                    pending.append((opened[1], left if is_mark else left - 1))
        return names


def _sign(symbol: str, name: str, style: Style) -> Scene:
    """Return a sign, such as =, with `name` over it."""
    theme = style.palette
    sign = Text(symbol, 0j, _SIGN_SIZE, theme.ink, "sign")
    over = Text(name, 0j, SMALL_SIZE, theme.faint, "note")
    width, axis = max(sign.extent.real, over.extent.real) + 10, over.extent.imag + 12
    texts = [
        over.moved(complex(width / 2, over.extent.imag / 2 + 2)),
        sign.moved(complex(width / 2, axis)),
    ]
    return Scene(complex(width, axis + 12), [], [], texts, theme, style.transparent, axis)


def _align(scenes: Sequence[Scene], signs: Sequence[Scene], wrap: float) -> Scene:
    """Set the chain out in as many columns as fit within `wrap`.

    The first term hangs to the left of the columns if that costs at most one more row. Otherwise
    it has a row to itself.
    """
    first = scenes[0]
    cells = [cell for pair in zip(signs, scenes[1:], strict=True) for cell in pair]
    beside = _most_columns(cells, wrap - first.extent.real)
    below = max(_most_columns(cells, wrap), 1)
    hangs = not signs or (
        beside > 0 and math.ceil(len(signs) / beside) <= math.ceil(len(signs) / below) + 1
    )
    widths = _cell_widths(cells, beside if hangs else below)
    lefts = list(accumulate(widths, initial=first.extent.real if hangs else 0))
    is_indented = not hangs and widths[0] + first.extent.real <= wrap
    rows = [[(first, widths[0] if is_indented else 0.0)]]
    for k, cell in enumerate(cells):
        column = k % len(widths)
        if column == 0 and (k > 0 or not hangs):
            rows.append([])
        is_sign = column % 2 == 0
        centring = (widths[column] - cell.extent.real) / 2 if is_sign else 0
        rows[-1].append((cell, lefts[column] + centring))
    return _stack(rows)


def _cell_widths(cells: Sequence[Scene], columns: int) -> list[float]:
    """Return the width of the signs and then of the terms, in each of so many columns."""
    return [max(c.extent.real for c in cells[k :: 2 * columns]) for k in range(2 * columns)]


def _most_columns(cells: Sequence[Scene], room: float) -> int:
    counts = range(1, len(cells) // 2 + 1)
    return max((n for n in counts if sum(_cell_widths(cells, n)) <= room), default=0)


def _stack(rows: Sequence[Sequence[tuple[Scene, float]]]) -> Scene:
    """Join rows of scenes, each given with its left edge, so that a row shares one axis."""
    parts, top = [], 0.0
    for row in rows:
        axis = top + max(cell.axis for cell, _ in row)
        parts += [(cell, complex(left, axis - cell.axis)) for cell, left in row]
        top = axis + max(cell.extent.imag - cell.axis for cell, _ in row) + _ROW_GAP
    first, corner = parts[0]
    return collage(parts, corner.imag + first.axis if len(rows) == 1 else None)
