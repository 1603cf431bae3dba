"""Finding repeats, each of which is then drawn once.

A *unit* is one or more consecutive parts. A *run* is a sequence of units of one form, where each
feeds only the next, and all read the same wires from the side.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple, final

from catlearn.drawing.figures.forms import Form, Forms
from catlearn.drawing.figures.operations import is_cast, wire_before
from catlearn.drawing.figures.parts import Part, Tree, join_parts, wires_made_by
from catlearn.primitives.layout import Reshape

_LONGEST_PERIOD = 80  # parts in one unit


class _Unit(NamedTuple):
    part: Part
    form: Form
    made: dict[int, int]  # the position of each wire that its visible leaves make


def fold_repeats(tree: Tree) -> None:
    """Replace each run by its first unit, which takes over the readers of the last unit."""
    folder = Folder(tree)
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
class Folder:
    """Folds runs. `replacements` maps the wires of each last unit to those of the first."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._forms, self._uses = tree, Forms(tree), tree.count_reads()
        self.replacements: dict[int, int] = {}

    def fold_children(self, parent: Part) -> None:
        runs = self._iter_runs(parent.children)
        parent.children = [self._fold(run) if run else first for first, run in runs]

    def find_units(self, parts: list[Part]) -> list[list[Part]]:
        """Return the parts of each unit of each run among `parts`, and fold nothing."""
        return [unit.part.children for _, run in self._iter_runs(parts) for unit in run]

    def _iter_runs(self, parts: list[Part]) -> Iterator[tuple[Part, list[_Unit]]]:
        """Yield each run with its first part, and each part outside the runs with an empty list."""
        looks = [self._forms.number(self._look_of(part)) for part in parts]
        start = 0
        while start < len(parts):
            run = self._longest_run(parts, looks, start)
            yield parts[start], run
            start += sum(len(unit.part.children) for unit in run) or 1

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
            links.append(self._link(run[0], run[-1], unit))
            if links[-1] is None or links[-1] != links[0]:
                break
            run.append(unit)
        return run

    def _unit_of(self, parts: list[Part]) -> _Unit:
        part = join_parts("", parts)
        made = {wire: k for k, wire in enumerate(wires_made_by(part.visible))}
        return _Unit(part, self._forms.of(part.leaves), made)

    def _link(self, first: _Unit, earlier: _Unit, later: _Unit) -> Hashable | None:
        """Return how `earlier` feeds `later` in the run from `first`, or None if it may not."""
        forms = self._forms
        if earlier.form.number != later.form.number or self._is_read_elsewhere(earlier, later):
            return None
        carried, starts = [], dict[int, tuple[int, int]]()
        for port, (old, new) in enumerate(zip(earlier.form.inputs, later.form.inputs, strict=True)):
            origins = forms.origins(new)
            if not earlier.made.keys().isdisjoint(origins):
                places = tuple(earlier.made.get(wire, ("side", wire)) for wire in origins)
                start = self._before_common_steps(first.form.inputs[port], new, earlier)
                # One wire enters the frame, so all that read it must agree on where a turn starts.
                is_agreed = starts.setdefault(self._exit_before(new, earlier), start) == start
                if not is_agreed or not self._also_follows(start[1], earlier, later):
                    return None
                carried.append((port, forms.recipe(new), places))
            elif (origins, forms.recipe(new)) != (forms.origins(old), forms.recipe(old)):
                return None
        pairs = zip(earlier.form.weights, later.form.weights, strict=True)
        return (tuple(carried), tuple(old == new for old, new in pairs)) if carried else None

    def _before_common_steps(self, old: int, new: int, earlier: _Unit) -> tuple[int, int]:
        """Follow inputs of the first unit and of the one after `earlier` back, while steps agree.

        Such hidden steps are the start of each unit. Reshapes and casts count for nothing.
        """
        tree, last = self._tree, earlier.part.leaves[-1].position
        while True:
            old, new = self._before_reshapes(old), self._before_reshapes(new)
            one, other = tree.producers.get(old), tree.producers.get(new)
            if not (one and other and one.is_hidden and other.is_hidden) or other.position <= last:
                return old, new
            if self._forms.step(old) != self._forms.step(new) or not tree.varying(one.sources):
                return old, new
            old, new = tree.varying(one.sources)[0], tree.varying(other.sources)[0]

    def _exit_before(self, wire: int, unit: _Unit) -> int:
        """Return the wire that leaves `unit`, and that hidden steps then turn into `wire`."""
        tree, last = self._tree, unit.part.leaves[-1].position
        while (leaf := tree.producers.get(wire)) and leaf.is_hidden and leaf.position > last:
            if not (given := tree.varying(leaf.sources)):
                break
            wire = given[0]
        return wire

    def _before_reshapes(self, wire: int) -> int:
        return wire_before(self._tree, wire, lambda box: is_cast(box) or type(box) is Reshape)

    def _also_follows(self, wire: int, earlier: _Unit, later: _Unit) -> bool:
        """Whether the hidden steps that make `wire` after `earlier` come after `later` too."""
        tree, maker = self._tree, self._tree.producers.get(wire)
        if not maker or not maker.is_hidden or maker in earlier.part.leaves:
            return True
        pending, reached = list(later.made), set[int]()
        for each in pending:
            hidden = [leaf for leaf in tree.consumers[each] if leaf.is_hidden]
            found = set(wires_made_by(hidden)) - reached
            reached |= found
            pending += found
        return self._forms.recipe(wire) in map(self._forms.recipe, reached)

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
