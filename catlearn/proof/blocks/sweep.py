"""Going forward through the right side of a claim, and proving each wire equal to a partner.

With values for the sources, a wire's partners are the left side's wires that have its value.
Without, they are those that depend on the same sources, and are the last to do so.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple, final

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Copy
from catlearn.diagram.wiring import Step, Wiring
from catlearn.errors import CatlearnError, pluralise
from catlearn.primitives.layout import Broadcast, Reshape, Transpose
from catlearn.primitives.linear import Constant, Contract
from catlearn.primitives.windows import Windows
from catlearn.proof.blocks.netlist import as_numbers, run_box, union
from catlearn.proof.blocks.partners import Layout, ValueIndex
from catlearn.proof.kernel.certificate import check_cut
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.conditions import SHAPES
from catlearn.proof.kernel.overlay import Cut, Overlay
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.prover import Prover
from catlearn.proof.report.claims import format_claim
from catlearn.proof.report.verdict import ProofStep, Verdict

_MOST_PARTNERS = 3  # that are tried for one wire
_MOST_BOXES = 150  # in a lemma
_MOST_FAILURES = 12  # of distinct lemmas in a row, after which a strict sweep proves no more
_SMALL_TABLE = 64  # entries of a constant that is always written out in a lemma
_LEMMA_TIME = 4  # seconds at most
_DEEPER = 4  # boxes, by which a frontier is moved back if its lemma is not proved

_WORD = re.compile(r"\w+")

Outcome = Literal["proved", "close", "different"]


class Join(NamedTuple):
    """A wire of the right side that fell on the left side's, or was replaced by one."""

    step: int  # the number of the right side's box, not counting copies
    cut: Cut
    outcome: Outcome


class _Lemma(NamedTuple):
    number: int
    has_conditions: bool
    is_about_values: bool = False  # whether it has a condition that is not on the sizes


@final
class Lemmas:
    """The lemmas that have been tried, each once, until the time `end`."""

    def __init__(self, end: float) -> None:
        self.end = end
        self.certificates: list[list[Any]] = []
        self.equal_constants: list[tuple[Any, Any]] = []
        self.tried: dict[Hashable, _Lemma | None] = {}

    def prove(self, overlay: Overlay, cut: Cut) -> _Lemma | None:
        if (pattern := overlay.pattern(cut)) not in self.tried:
            self.tried[pattern] = None
            with suppress(RejectedError, CatlearnError):
                self.tried[pattern] = self._search(overlay, cut)
        return self.tried[pattern]

    def _search(self, overlay: Overlay, cut: Cut) -> _Lemma | None:
        claim = overlay.lemma(cut)
        if not any(map(_has_large_table, (claim.lhs._wiring, claim.rhs._wiring))):
            claim = replace(claim, tolerance=overlay.claim.tolerance)
        seconds = min((self.end - time.monotonic()) / 4, _LEMMA_TIME)
        verdict = Prover(claim, is_hint=True)._search(seconds) if seconds > 0.01 else None
        if not verdict or not isinstance(proved := verdict._statement, Statement):
            return None
        lemma = [bool(proved.tolerance), proved.exact_constants, verdict.certificate]
        has_conditions = check_cut(overlay, cut, lemma)
        self.certificates.append(lemma)
        self.equal_constants += proved.equal_constants
        is_about_values = any(each.reason != SHAPES for each in verdict.conditions)
        return _Lemma(len(self.certificates) - 1, has_conditions, is_about_values)


@final
class Sweep:
    """One pass over the right side of a claim.

    Args:
        claim: A claim in `Para`.
        order: How its parameters are matched.
        lemmas: What has been tried, which this adds to.
        point: A value for each source of the left side, if the sides can be run.
        tolerance: The relative distance within which values count as the same.

    Attributes:
        adds_conditions: Whether the proof may need more of the values than the left side does.
        joins: The wires that have partners, in order.
        left_steps: For each wire of the left side in the overlay, the number of its box.
        right_steps: The same for the right side.
    """

    def __init__(
        self,
        claim: Statement,
        order: Order,
        lemmas: Lemmas,
        point: Sequence[Array] | None,
        tolerance: float = 1e-9,
    ) -> None:
        self.overlay = overlay = Overlay(claim, order)
        self._order, self._lemmas = order, lemmas
        self.joins: list[Join] = []
        self.left_steps: dict[int, int] = {}
        self.right_steps: dict[int, int] = {}
        self._cuts: list[list[Any]] = []
        self._failures = 0
        self.adds_conditions = False
        left, right = overlay.sides
        self._inputs = (1 << left.n_sources) - (1 << left.n_params)
        self._supports = {k: 1 << k for k in range(left.n_sources)}
        self._values: dict[int, Array] | None = None
        self._index = ValueIndex(tolerance)
        if point is not None:
            self._values = {k: as_numbers(x, left.types[k]) for k, x in enumerate(point)}
        self._n_known = left.n_sources
        self._catch_up()
        for k, step in enumerate(_boxes_of(left)):
            for wire in step.targets:
                self.left_steps.setdefault(overlay.left[wire], k)
        self._last_left: dict[int, list[int]] = defaultdict(list)
        self._last_right: set[int] = set()
        ends = set(right.outputs if point is not None else ())
        self._ends = {k for k, step in enumerate(_boxes_of(right)) if ends & set(step.targets)}
        if self._values is None:
            self._find_last_wires(left, right)
        else:
            for wire in filter(self._is_worth_a_partner, range(overlay.n_left)):
                self._index.add(wire, self._values[wire])

    def run(
        self,
        *,
        assumes: bool = False,
        unpaired: int = 0,
        parted: Mapping[int, int] | None = None,
        on_step: Callable[[int], None] | None = None,
    ) -> Sweep:
        """Sweep, and return the sweep itself.

        Args:
            assumes: Replace a wire by a partner of its value even if no lemma is proved. Then
                there is no proof, but the blocks after it can be judged by themselves.
            unpaired: As bits, the sources that only one side has. No lemma about them is tried.
            parted: For boxes of the right side whose values are known to differ, the box of the
                left side to go on from.
            on_step: Hears the number of each box of the right side.
        """
        overlay, left_boxes = self.overlay, _boxes_of(self.overlay.sides[0])

        def visit(k: int, wire: int) -> None:
            if on_step:
                on_step(k)
            self._catch_up()
            if wire < overlay.n_left:
                self.joins.append(Join(k, Cut(wire, wire), "proved"))
            elif self.right_steps.setdefault(wire, k) != k:
                return
            elif parted and k in parted:
                cut = Cut(wire, overlay.left[left_boxes[parted[k]].targets[0]])
                self._assume(k, cut, "different")
            else:
                self._join(k, wire, assumes=assumes, unpaired=unpaired)

        overlay.add_right_side(visit)
        return self

    @property
    def is_proof(self) -> bool:
        """Whether the two sides became one, and every cut on the way has its lemma."""
        return self.overlay.is_closed and all(join.outcome == "proved" for join in self.joins)

    def verdict(self, sides: tuple[str, str], seconds: float) -> Verdict | None:
        """Return the proved verdict of a sweep that `is_proof`, or None if no proof can be had.

        What is left of the claim is that a diagram equals itself. Its proof finds the conditions,
        and a point that meets them. The kernel then checks the whole.
        """
        claim = self.overlay.claim
        rest = Prover(self.overlay.remaining_claim(), sides, is_hint=True)._search(
            max(seconds, 0.01)
        )
        if not rest:
            return None
        used = sorted({number for number, *_ in self._cuts} - {-1})
        cuts = [[used.index(n) if n in used else n, *fields] for n, *fields in self._cuts]
        lemmas = [self._lemmas.certificates[number] for number in used]
        cut = {"order": list(self._order), "lemmas": lemmas, "cuts": cuts}
        verdict = Verdict(
            "proved",
            format_claim(claim, sides, "="),
            "a lemma for each pair of blocks",
            self._describe(len(used)),
            rest.conditions,
            sides=(claim.lhs, claim.rhs),
            definitions=_needed_definitions(rest),
            certificate={**rest.certificate, "cut": cut},
            _statement=claim,
        )
        return verdict if verdict.check() else None

    def _describe(self, n_lemmas: int) -> tuple[ProofStep, ...]:
        same = sum(join.cut.wire == join.cut.partner for join in self.joins)
        steps = [ProofStep(f"The sides share {pluralise(same, 'wire')}: same box, same arguments.")]
        if self._cuts:
            count, lemmas = pluralise(len(self._cuts), "more wire"), pluralise(n_lemmas, "lemma")
            steps.append(ProofStep(f"They are shown to share {count}, by {lemmas}."))
        if self._lemmas.equal_constants or any(number == -1 for number, *_ in self._cuts):
            tolerance = self.overlay.claim.tolerance
            steps.append(ProofStep(f"Constants that agree within {tolerance:g} count as equal."))
        return tuple(steps)

    def _catch_up(self) -> None:
        """Find the support and the value of each wire that is new in the overlay."""
        overlay, values = self.overlay, self._values
        while self._n_known < len(overlay.types):
            box, sources, targets = overlay.producers[self._n_known]
            support = union(self._supports[wire] for wire in sources)
            self._supports.update(dict.fromkeys(targets, support))
            if values is not None:
                values.update(zip(targets, run_box(box, [values[w] for w in sources]), strict=True))
            self._n_known += len(targets)

    def _is_worth_a_partner(self, wire: int) -> bool:
        """Leave out what only prepares weights, and views that repeat entries. Both are large."""
        step = self.overlay.producers.get(wire)
        if step is not None and type(step.box) in (Broadcast, Windows):
            return False
        support = self._supports[wire]
        return bool(self.overlay.types[wire].size and (not support or support & self._inputs))

    def _find_last_wires(self, left: Wiring, right: Wiring) -> None:
        """Find the wires that leave, or are next combined with a source that they do not have."""
        own = [self._supports[wire] for wire in self.overlay.left]
        for wire in sorted({self.overlay.left[wire] for wire in _last_wires(left, own)}):
            self._last_left[self._supports[wire]].append(wire)
        sources = [self._supports[wire] for wire in self.overlay.theirs]
        last = _last_wires(right, right.values(sources, lambda b, x: [union(x)] * len(b.targets)))
        boxes = enumerate(_boxes_of(right))
        self._last_right = {k for k, step in boxes if not last.isdisjoint(step.targets)}

    def _partners(self, k: int, wire: int) -> list[Cut]:
        """Return cuts without frontiers for a wire's likeliest partners."""
        types, support = self.overlay.types, self._supports[wire]
        if not self._is_worth_a_partner(wire):
            return []
        if self._values is not None:
            found = list(islice(self._index.find(self._values[wire]), 24))
        elif k in self._last_right:
            found = [
                (w, Layout()) for w in self._last_left[support][::-1] if types[w] == types[wire]
            ]
        else:
            return []
        found = [(w, layout) for w, layout in found if types[w].kind == types[wire].kind]
        found = [each for each in found if self._supports[each[0]] == support] or found
        direct = [(w, layout) for w, layout in found if types[w] == types[wire] and not layout.axes]
        if type(self.overlay.producers[wire].box) in (Reshape, Transpose):
            found = direct
        return [Cut(wire, w, (), *layout) for w, layout in direct or found]

    def _join(self, k: int, wire: int, *, assumes: bool, unpaired: int) -> None:
        """Replace a wire by the first partner that it is proved to equal."""
        overlay, partners = self.overlay, self._partners(k, wire)
        for cut in partners[:_MOST_PARTNERS]:
            if not self._supports[wire] and overlay.are_near_constants(cut):
                return self._accept(k, cut, _Lemma(-1, False))
            for frontier in self._frontiers(cut, unpaired):
                if not assumes and self._failures > _MOST_FAILURES:
                    return None
                known = len(self._lemmas.tried)
                if lemma := self._lemmas.prove(overlay, cut._replace(frontier=frontier)):
                    return self._accept(k, cut._replace(frontier=frontier), lemma)
                self._failures += len(self._lemmas.tried) - known
        if assumes and partners and (k in self._ends or self._is_distinctive(wire)):
            # The last is past any boxes that do nothing at these weights, such as a scale of 1.
            self._assume(k, partners[-1], "close")
        return None

    def _is_distinctive(self, wire: int) -> bool:
        """Return whether a wire's value is unlikely to equal another's by chance."""
        if self._values is None:
            return False
        value = self._values[wire]
        return value.dtype.kind == "f" and bool((value != value.round()).any())

    def _accept(self, k: int, cut: Cut, lemma: _Lemma) -> None:
        self.overlay.cut(cut, has_conditions=lemma.has_conditions)
        self._cuts.append([lemma.number, cut.wire, cut.partner, *map(list, cut[2:])])
        self.joins.append(Join(k, cut, "proved"))
        self._failures = 0
        is_shared = all(wire < self.overlay.n_left for wire in cut.frontier)
        self.adds_conditions |= lemma.is_about_values or not is_shared

    def _assume(self, k: int, cut: Cut, outcome: Outcome) -> None:
        cut = cut._replace(frontier=tuple(sorted(self._shared_wires(cut, set()))))
        self.overlay.cut(cut, has_conditions=False)
        self.joins.append(Join(k, cut, outcome))

    def _frontiers(self, cut: Cut, unpaired: int) -> Iterator[tuple[int, ...]]:
        """Yield frontiers for a cut: the last wires that its two ends share, then earlier ones.

        A lemma may need to know how a shared wire was made, such as that it is the mean of another.
        """
        overlay, opened, tried = self.overlay, set[int](), []
        for level in range(3):
            frontier = tuple(sorted(self._shared_wires(cut, opened)))
            leaves, steps = overlay.cone([cut.wire, cut.partner], frontier)
            if len(steps) > _MOST_BOXES or any(unpaired >> wire & 1 for wire in leaves):
                return
            if frontier not in tried:
                tried.append(frontier)
                yield frontier
            opened |= self._wires_to_open(leaves, related_only=level == 0)

    def _wires_to_open(self, leaves: list[int], *, related_only: bool) -> set[int]:
        """Return the wires behind a frontier that its next lemma should see being made.

        At first these are constants, and the wires on the way from one leaf to another.
        """
        producers, opened = self.overlay.producers, set()
        for leaf in leaves:
            between, layer = set[int](), {leaf}
            for _ in range(2 * _DEEPER if related_only else _DEEPER):
                layer = {
                    w for w in layer if w in producers and type(producers[w].box) is not Contract
                }
                between |= layer
                layer = {source for wire in layer for source in producers[wire].sources}
                if related_only and not layer.isdisjoint(leaves):
                    opened |= between
                layer.difference_update(leaves)
            if not related_only or not self._supports[leaf]:
                opened |= between
        return opened

    def _shared_wires(self, cut: Cut, opened: set[int]) -> set[int]:
        """Return the last wires that both ends of a cut read, going on past those in `opened`."""
        producers, found = self.overlay.producers, set()
        readers = {cut.wire: 1, cut.partner: 2}  # as bits: the ends that read each waiting wire
        for _ in range(4 * _MOST_BOXES):
            if not readers:
                break
            ends = readers.pop(wire := max(readers))
            if wire not in producers:
                continue
            if ends == 3 and wire not in opened and self._can_be_a_variable(wire):
                found.add(wire)
                continue
            for source in producers[wire].sources:
                readers[source] = readers.get(source, 0) | ends
        return found

    def _can_be_a_variable(self, wire: int) -> bool:
        if wire in self.overlay.unbounded:
            return False
        box = self.overlay.producers[wire].box
        if type(box) is Constant:
            return box.value.size > _SMALL_TABLE and bool((box.value != box.value.flat[0]).any())
        return bool(self._supports[wire])


def _needed_definitions(verdict: Verdict) -> tuple[ProofStep, ...]:
    """Return those of a verdict's definitions that its conditions lead to."""
    words = {word for each in verdict.conditions for word in _WORD.findall(each)}
    needed: set[ProofStep] = set()
    while new := {d for d in set(verdict.definitions) - needed if d.partition(" = ")[0] in words}:
        needed |= new
        words.update(word for each in new for word in _WORD.findall(each))
    return tuple(each for each in verdict.definitions if each in needed)


def _boxes_of(flat: Wiring) -> list[Step]:
    return [step for step in flat.steps if type(step.box) is not Copy]


def _last_wires(flat: Wiring, supports: Sequence[int]) -> set[int]:
    """Return the wires that leave or meet a new source, each as its box made it before any copy."""
    original: dict[int, int] = {}
    last: set[int] = set()
    for box, sources, targets in flat.steps:
        sources = tuple(original.get(wire, wire) for wire in sources)
        if type(box) is Copy:
            original.update(dict.fromkeys(targets, sources[0]))
        elif targets:
            last.update(wire for wire in sources if supports[wire] != supports[targets[0]])
    return last.union(original.get(wire, wire) for wire in flat.outputs)


def _has_large_table(wiring: Wiring) -> bool:
    """Return whether a constant has so many entries that matching each by tolerance is slow."""
    boxes = (step.box for step in wiring.steps)
    return any(type(box) is Constant and box.value.size > 64 * _SMALL_TABLE for box in boxes)
