"""Pictures joined by named equals signs, which line up in columns when there are several rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from catlearn.drawing.picture import NOTEBOOK_WIDTH, Pictured
from catlearn.errors import pluralise

if TYPE_CHECKING:
    import graphviz

    from catlearn.diagram.wiring import Wiring
    from catlearn.drawing.layout.scene import Scene
    from catlearn.drawing.limits import Budget
    from catlearn.drawing.options import Style

MARK = "\0match"  # the name of a block that is drawn as a tint behind its boxes

_TINTS = {"light": "#ffe9a8", "dark": "#4a4020", "print": "#e4e4e4"}
_SIGN_SIZE = 16.0
_ROW_GAP = 8


class Chained(Pictured):
    """Something that is shown as a chain."""

    __slots__ = ()

    def _links(self) -> tuple[Sequence[Any], Sequence[str]]:
        """Its morphisms, which may hold a block called `MARK`, and a name for each sign."""
        raise NotImplementedError

    def _style(self, options: dict[str, Any], usual: Style | None = None) -> Style:
        return super()._style({"wrap": NOTEBOOK_WIDTH} | options, usual)

    def _wirings(self) -> list[Wiring]:
        return [term._wiring for term in self._links()[0]]

    def _scene(self, style: Style, budget: Budget) -> Scene:
        terms, names = self._links()
        signs = [_sign(style.labels.get(name, name), style) for name in names]
        room = style.wrap and max(style.wrap - max((s.extent.real for s in signs), default=0), 100)
        marked = replace(_marking(style, terms), wrap=room)
        scenes = [term._scene(marked, budget) for term in terms]
        return _aligned(scenes, signs, style.wrap or math.inf)

    def _summary(self, style: Style) -> Scene:
        from catlearn.drawing.layout.arrangement import summary_scene

        return summary_scene(
            type(self).__name__, pluralise(len(self._links()[0]), "diagram"), style
        )

    def _add_to_graphviz(self, graph: graphviz.Digraph, style: Style, prefix: str) -> None:
        from catlearn.drawing.equation import Equation

        terms, names = self._links()
        row = Equation(*terms, symbol=[f"= ({name})" for name in names])
        row._add_to_graphviz(graph, _marking(style, terms), prefix)


def _marking(style: Style, terms: Sequence[Any]) -> Style:
    wirings = [term._wiring for term in terms]
    tidy = style.tidy
    if tidy is None:  # where there are only dots, how they branch is the point
        tidy = any(step.box.role == "box" for each in wirings for step in each.flat.steps)
    depth = style.depth
    if isinstance(depth, int):
        depth = frozenset(name for each in wirings for name in _blocks(each, depth))
    return replace(
        style,
        tidy=tidy,
        depth=depth if depth is None else depth | {MARK},
        labels={**style.labels, MARK: ""},
        colors={MARK: style.colors.get("match", _TINTS[style.theme]), **style.colors},
    )


def _blocks(wiring: Wiring, levels: int) -> set[str]:
    """The names of what opens within so many levels, of which a mark is not one."""
    from catlearn.drawing.places import inside_of

    names, pending = set(), [(wiring, levels)]
    for part, left in pending:
        for box in {id(step.box): step.box for step in part.steps}.values():
            if (left or box.name == MARK) and (opened := inside_of(box)):
                names.add(box.name)
                pending.append((opened[1], left if box.name == MARK else left - 1))
    return names


def _sign(name: str, style: Style) -> Scene:
    from catlearn.drawing.layout.scene import SMALL_SIZE, Scene, Text

    theme = style.palette
    sign = Text("=", 0j, _SIGN_SIZE, theme.ink, "sign")
    over = Text(name, 0j, SMALL_SIZE, theme.faint, "note")
    width, axis = max(sign.extent.real, over.extent.real) + 10, over.extent.imag + 12
    texts = [
        over.moved(complex(width / 2, over.extent.imag / 2 + 2)),
        sign.moved(complex(width / 2, axis)),
    ]
    return Scene(complex(width, axis + 12), [], [], texts, theme, style.transparent, axis)


def _aligned(scenes: Sequence[Scene], signs: Sequence[Scene], wrap: float) -> Scene:
    """As many columns as fit. The first term hangs to their left, or else has a row to itself."""
    from catlearn.drawing.layout.scene import collage

    first = scenes[0]
    cells = [cell for pair in zip(signs, scenes[1:], strict=True) for cell in pair]

    def widths(columns: int) -> list[float]:
        return [max(c.extent.real for c in cells[k :: 2 * columns]) for k in range(2 * columns)]

    def fitting(room: float) -> int:
        return max((n for n in range(1, len(signs) + 1) if sum(widths(n)) <= room), default=0)

    hanging, alone = fitting(wrap - first.extent.real), max(fitting(wrap), 1)
    hangs = not signs or (
        hanging > 0 and math.ceil(len(signs) / hanging) <= math.ceil(len(signs) / alone) + 1
    )
    columns = hanging if hangs else alone
    sizes = widths(columns)
    lefts = list(accumulate(sizes, initial=first.extent.real if hangs else 0))
    rows: list[list[tuple[Scene, float]]] = [[(first, 0 if hangs else sizes[0])]]
    if not hangs and sizes[0] + first.extent.real > wrap:
        rows = [[(first, 0)]]
    for k, cell in enumerate(cells):
        column = k % (2 * columns)
        if not column and (k or not hangs):
            rows.append([])
        centring = 0 if column % 2 else (sizes[column] - cell.extent.real) / 2
        rows[-1].append((cell, lefts[column] + centring))
    parts, top = [], 0.0
    for row in rows:
        axis = top + max(cell.axis for cell, _ in row)
        parts += [(cell, complex(left, axis - cell.axis)) for cell, left in row]
        top = axis + max(cell.extent.imag - cell.axis for cell, _ in row) + _ROW_GAP
    return collage(parts, parts[0][1].imag + first.axis if len(rows) == 1 else None)
