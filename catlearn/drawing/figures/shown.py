"""What is written on the boxes and frames of a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import final

import numpy as np
import sympy as sp

from catlearn.diagram.dims import is_fixed
from catlearn.diagram.objects import Wire
from catlearn.drawing.figures import layers
from catlearn.drawing.figures.counts import format_counts, format_weights, total_size, weights_of
from catlearn.drawing.figures.labels import break_name, display_name, label_of, title_of
from catlearn.drawing.figures.operations import (
    ancestors,
    box_before,
    count_pieces,
    long_axes,
    sign_leaf,
    wire_before,
)
from catlearn.drawing.figures.parts import Part, Weight, is_called, wires_made_by
from catlearn.drawing.figures.view import View
from catlearn.drawing.options import Style
from catlearn.drawing.sheet import Shown
from catlearn.primitives.formula import Formula
from catlearn.primitives.indexing import Take
from catlearn.primitives.linear import Constant
from catlearn.primitives.scan import Scan

_LONGEST_PATH = 18  # letters, in the title of a block that is opened beside a column


@final
class BoxMaker:
    """Makes the `Shown` box for each part of one view."""

    def __init__(self, view: View, style: Style) -> None:
        self._view, self._tree, self._style = view, view.tree, style
        self._users = self._tree.users
        self._is_all_frozen = all(weight.is_frozen for weight in self._users)

    def make(self, part: Part, sources: Sequence[Wire], targets: Sequence[Wire]) -> Shown:
        """Return the box that shows `part`. The caller fills in the inside of a frame."""
        style, tree, is_open = self._style, self._tree, part in self._view.opened
        label = self._frame_title(part) if is_open else self._box_label(part)
        ends = tuple(sources), tuple(targets)
        box = Shown(part.name, *ends, label=label, family=part.family, place=part.place)
        box.address, box.paths = part.address, part.paths
        box.notes = format_counts(tree, part, style.show)
        box.n_params = part.place.box.n_params if part.place else 0
        box.is_learned = any(tree.fixed.get(w) for leaf in part.leaves for w in leaf.sources)
        box.is_marked = part.is_changed
        if not is_open:
            self._finish_closed(box, part)
        return box

    def _finish_closed(self, box: Shown, part: Part) -> None:
        first, highlight = part.leaves[0].box, self._style.highlight
        box.is_stated = not self._tree.stated.isdisjoint(part.leaves)
        for inner in part.walk():
            is_named = highlight and any(is_called(x, highlight) for x in (inner, *inner.twins))
            box.is_marked |= bool(inner.is_changed or inner.holds_change or is_named)
        if not self._tree.opaque.isdisjoint(part.leaves):
            box.role = "opaque"
        elif not part.children:
            box.role = first.role
            box.steps = first.steps if type(first) is Scan else None
        if self._style.labels_by_kind and isinstance(part.layer, layers.Arithmetic):
            self._show_as_sign(box, part.layer.sign, part)

    def _frame_title(self, part: Part) -> str:
        if part.repeats > 1:
            weights = self._counted_weights(part)
            is_shared = weights and all(self._counted_weights(x) == weights for x in part.twins)
            return f"{part.repeats}×, shared weights" if is_shared else f"{part.repeats}×"
        title = title_of(part) if self._style.labels_by_kind else part.name
        if part is self._view.focus and part.place:
            path = part.place.path
            while len(path) > _LONGEST_PATH and "." in path:
                path = path.partition(".")[2]
            return f"{break_name(title) if self._style.narrow else title}\n{path}"
        return title

    def _counted_weights(self, part: Part) -> set[Weight]:
        """Return the weights of `part`, or none if a dim makes their number unknown."""
        weights = weights_of(self._tree, part)
        return weights if is_fixed(total_size(weights)) else set()

    def _box_label(self, part: Part) -> str:
        style = self._style
        if not style.labels_by_kind:
            return part.name
        label, lines = label_of(part), []
        if part.family and (weights := self._counted_weights(part)):
            lines += self._describe_sharing(part, weights)
            is_frozen = all(weight.is_frozen for weight in weights)
            if is_frozen and not self._is_all_frozen and "params" not in style.show:
                lines.append("frozen")
        if (count := self._count_pieces(part)) > 1:
            lines.append(f"split in {count}")
        return label._replace(lines=(*label.lines, *lines)).format(narrow=style.narrow)

    def _count_pieces(self, part: Part) -> int:
        """Return into how many pieces the one result of `part` is cut for several boxes, or 0.

        The cut is hidden, so the wires alone would say that each of those boxes reads it whole.
        """
        readers, made = self._view.readers, wires_made_by(part.visible)
        results = [wire for wire in made if set(readers.get(wire, ())) - {part}]
        if len(results) != 1 or len(set(readers[results[0]])) < 2:
            return 0
        return count_pieces(self._tree, results[0])

    def _describe_sharing(self, part: Part, weights: set[Weight]) -> list[str]:
        """Return a line of text if most of the `weights` of `part` are used outside it too."""
        own = {leaf for each in (part, *part.twins) for leaf in each.leaves}
        shared = [weight for weight in weights if not own.issuperset(self._users[weight])]
        if not shared or 2 * total_size(shared) < total_size(weights):
            return []
        largest = max(shared, key=lambda weight: (weight.size, weight.name))
        first = self._view.makers.get(self._users[largest][0].targets[0])
        if first and first.family not in ("", part.family) and first.layer:
            return [f"tied to {title_of(first).lower()}"]
        return ["shared weights"]

    def _show_as_sign(self, box: Shown, sign: str, part: Part) -> None:
        """Make `box` a circle with `sign` in it, or else a box that names its hidden operand."""
        tree, leaf = self._tree, sign_leaf(part)
        shown = {wire for _, wire in self.tables_of(part)} | self._view.makers.keys()
        hidden = [
            wire
            for wire in leaf.sources
            if wire in tree.fixed
            and wire not in shown
            and shown.isdisjoint(tree.origins.get(wire, ()))
            and not (self._style.params and tree.fixed[wire])
        ]
        if not hidden:
            # The layout may reorder the wires into a sum, as it may those into a product.
            is_unordered = sign in "+×" and tree.varying(leaf.sources) == leaf.sources
            # A sheet leaves out a sum of one wire, and the other may come from another tower.
            is_sum = (is_unordered or sign == "+") and len(box.sources) > 1
            box.role = "sum" if is_sum else "box"
            box.label, box.shape = sign, "circle"
            return
        operand = ", ".join(map(self._name_operand, hidden))
        box.role = "box"
        is_first = sign in "−÷" and leaf.sources[0] in hidden
        box.label = f"{operand} {sign}" if is_first else f"{sign} {operand}"

    def _name_operand(self, wire: int) -> str:
        """Return the name of a fixed wire, as f(name) if it is computed from that weight."""
        tree = self._tree
        names = sorted({weight.name.rpartition(".")[2] for weight in tree.fixed[wire]})
        source = box_before(tree, wire)
        if not names:
            if source and not source.sources and source.name.isidentifier():
                return source.name
            if type(source) is not Constant or source.value.size != 1:
                return "constant"
            return source.name if source.value.dtype == object else f"{source.value.item():.3g}"
        steps = ancestors(tree, [wire], lambda _: True)
        is_computed = any(type(x.box) is Formula or len(x.sources) > 1 for x in steps)
        listed = ", ".join(names[:2]) + (", …" if names[2:] else "")
        return f"f({listed})" if is_computed else listed

    def tables_of(self, part: Part) -> list[tuple[str, int]]:
        """Return the label and wire of each hidden table that `part` adds or joins to a signal.

        These are arrays such as position embeddings, which a figure shows as boxes of their own.
        """
        is_concat = part.layer == layers.CONCAT
        if self._style.params or not self._style.compact or part in self._view.opened:
            return []
        if not is_concat and part.layer != layers.Arithmetic("+"):
            return []
        tree, tables = self._tree, []
        for wire in sign_leaf(part).sources:
            if wire not in tree.fixed or wire in self._view.makers:
                continue
            if len(long_axes(tree, wire)) > 1 or (is_concat and tree.fixed[wire]):
                tables.append((self._table_label(wire), wire))
        return tables

    def make_table(self, label: str, wire: int) -> Shown:
        """Return the box for a table that `tables_of` gave."""
        table = Shown(label, (), (self._tree.types[wire],), label=label, family="position")
        if "params" in self._style.show and (weights := self._tree.fixed[wire]):
            table.notes = [format_weights(weights)]
        return table

    def _table_label(self, wire: int) -> str:
        tree = self._tree
        if len(tree.fixed[wire]) == 1 and self._is_looked_up_by_position(wire):
            name = "position embedding"
        elif len(tree.fixed[wire]) > 1:
            return self._name_operand(wire)
        elif weights := tree.fixed[wire]:
            name = min(weight.name for weight in weights).removesuffix(".weight")
        elif self._is_sinusoidal(wire):
            name = "positional encoding"
        else:
            roots = (x.box.name for x in ancestors(tree, [wire], lambda _: True) if not x.sources)
            name = next((each for each in roots if each.isidentifier()), "constant")
        return display_name(name).replace(" ", "\n", 1)

    def _is_looked_up_by_position(self, wire: int) -> bool:
        """Whether `wire` holds consecutive rows of a table."""
        leaf = self._tree.producers.get(wire_before(self._tree, wire))
        if not leaf or type(leaf.box) is not Take or len(leaf.sources) != 2:
            return False
        index = box_before(self._tree, leaf.sources[1])
        is_row = type(index) is Constant and index.value.ndim > 0 and index.value.shape[-1] > 1
        return type(index) is Constant and is_row and bool((np.diff(index.value) == 1).all())

    def _is_sinusoidal(self, wire: int) -> bool:
        """Whether a constant table is made of sines and cosines, whose angles start from 0."""
        for leaf in ancestors(self._tree, [wire], lambda _: True):
            box = leaf.box
            if type(box) is Formula and box.exprs[0].func is sp.sin:
                return True
            if type(box) is Constant and box.value.dtype != object and box.value.ndim > 1:
                rows = box.value.reshape(-1, box.value.shape[-1]) if box.value.size else np.eye(0)
                if np.abs(rows).max(initial=0) > 2:  # such as a mask, whose squares overflow
                    continue
                # The squares of a sine and a cosine add up to 1.
                squares = 2 * (rows**2).mean(1) if len(rows) > 1 else 0
                if np.allclose(squares, 1, atol=1e-3) and set(rows[0]) == {0, 1}:
                    return True
        return False
