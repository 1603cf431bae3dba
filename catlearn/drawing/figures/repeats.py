"""Finding repeats, each of which is then drawn once.

A *unit* is one or more consecutive parts. A *run* is a sequence of units of one form, where each
feeds only the next, and all read the same wires from the side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple, final

from catlearn.drawing.figures.forms import Form, Forms
from catlearn.drawing.figures.parts import Part, Tree, join_parts, wires_made_by

_LONGEST_PERIOD = 80  # parts in one unit


class _Unit(NamedTuple):
    part: Part
    form: Form
    made: dict[int, int]  # the position of each wire that its visible leaves make


def fold_repeats(tree: Tree) -> None:
    """Replace each run by its first unit, which takes over the readers of the last unit."""
    folder = _Folder(tree)
    for parent in tree.root.walk():
        if len(parent.children) > 1:
            folder.fold_children(parent)

    def resolve(wire: int) -> int:
        while wire in folder.replacements:
            wire = folder.replacements[wire]
        return wire

    for leaf in tree.leaves:
        leaf.reads = list(map(resolve, leaf.reads))
    tree.results = [list(map(resolve, wires)) for wires in tree.results]


@final
class _Folder:
    """Folds runs. `replacements` maps the wires of each last unit to those of the first."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._forms, self._uses = tree, Forms(tree), tree.count_reads()
        self.replacements: dict[int, int] = {}

    def fold_children(self, parent: Part) -> None:
        parts = parent.children
        looks = [self._forms.number(self._look_of(part)) for part in parts]
        folded, start = [], 0
        while start < len(parts):
            run = self._longest_run(parts, looks, start)
            folded.append(self._fold(run) if run else parts[start])
            start += sum(len(unit.part.children) for unit in run) or 1
        parent.children = folded

    def _look_of(self, part: Part) -> Hashable:
        """Return what must agree between the parts in the same place of two units."""
        inner = ((len(x.children), x.layer, x.is_changed, x.holds_change) for x in part.walk())
        return self._forms.of(part.leaves).number, part.is_group and part.name, *inner

    def _longest_run(self, parts: list[Part], looks: list[int], start: int) -> list[_Unit]:
        """Return the run from `parts[start]` that covers most parts, or an empty list."""
        best: list[_Unit] = []
        covered = 0
        for period in range(1, min(_LONGEST_PERIOD, (len(parts) - start) // 2) + 1):
            if looks[start + period] != looks[start]:
                continue
            stop, pattern = start + period, looks[start : start + period]
            while looks[stop : stop + period] == pattern:
                stop += period
            if stop - start > max(covered, period):
                run = self._linked([parts[k : k + period] for k in range(start, stop, period)])
                if len(run) > 1 and len(run) * period > covered:
                    best, covered = run, len(run) * period
        return best

    def _linked(self, candidates: list[list[Part]]) -> list[_Unit]:
        """Return as many of `candidates`, from the first, as make a run."""
        if all(part.leaves[0].box.role in ("sum", "discard") for part in candidates[0]):
            return []
        run, links = [self._unit_of(candidates[0])], []
        for parts in candidates[1:]:
            unit = self._unit_of(parts)
            links.append(self._link(run[-1], unit))
            if links[-1] is None or links[-1] != links[0]:
                break
            run.append(unit)
        return run

    def _unit_of(self, parts: list[Part]) -> _Unit:
        part = join_parts("", parts)
        made = {wire: k for k, wire in enumerate(wires_made_by(part.visible))}
        return _Unit(part, self._forms.of(part.leaves), made)

    def _link(self, earlier: _Unit, later: _Unit) -> Hashable | None:
        """Return how `earlier` feeds `later`, or None if the two cannot be neighbours in a run."""
        forms = self._forms
        if earlier.form.number != later.form.number or self._is_read_elsewhere(earlier, later):
            return None
        carried = []
        for port, (old, new) in enumerate(zip(earlier.form.inputs, later.form.inputs, strict=True)):
            origins = forms.origins(new)
            if not earlier.made.keys().isdisjoint(origins):
                places = tuple(earlier.made.get(wire, ("side", wire)) for wire in origins)
                carried.append((port, forms.recipe(new), places))
            elif (origins, forms.recipe(new)) != (forms.origins(old), forms.recipe(old)):
                return None
        pairs = zip(earlier.form.weights, later.form.weights, strict=True)
        return (tuple(carried), tuple(old == new for old, new in pairs)) if carried else None

    def _is_read_elsewhere(self, earlier: _Unit, later: _Unit) -> bool:
        """Whether anything but the two units reads a wire that `earlier` makes."""
        left = {wire: self._uses[wire] for wire in earlier.made}
        for leaf in earlier.part.visible + later.part.visible:
            for wire in leaf.reads:
                if wire in left:
                    left[wire] -= 1
        return any(left.values())

    def _fold(self, run: list[_Unit]) -> Part:
        first = run[0].part
        self.replacements.update(zip(run[-1].made, run[0].made, strict=True))
        # The readers that the first unit takes over must hold back the runs inside it too.
        inner = Counter(wire for leaf in run[-1].part.visible for wire in leaf.reads)
        for last_wire, first_wire in zip(run[-1].made, run[0].made, strict=True):
            self._uses[first_wire] += self._uses[last_wire] - inner[last_wire]
        known = [list(unit.part.walk()) for unit in run]
        for part, *twins in zip(*known, strict=True):
            part.twins += [each for twin in twins for each in (twin, *twin.twins)]
        first.repeats = len(run)
        return first
