"""`compare`: numbers first, then a proof block by block, then a harder search for a difference."""

from __future__ import annotations

import numbers
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from typing import Any, final

import numpy as np

from catlearn._deadline import OutOfTimeError, run_within
from catlearn.comparison.examples import Example
from catlearn.comparison.judge import Difference, Judge, check_output_counts
from catlearn.comparison.pair import Pair, Point
from catlearn.comparison.probes import Probes
from catlearn.comparison.progress import Stages
from catlearn.comparison.result import Comparison, Status, describe_difference, short_formulas
from catlearn.comparison.rows import BlockPair, ends_of_place, list_rows
from catlearn.comparison.sides import Side, read_side
from catlearn.diagram.paths import format_paths
from catlearn.errors import CatlearnError, InputError, KindError, short_repr
from catlearn.proof.arguments import read_timeout
from catlearn.proof.blocks.divergence import Divergence, find_divergence
from catlearn.proof.blocks.netlist import union
from catlearn.proof.blocks.sweep import Lemmas, Sweep
from catlearn.proof.kernel.rejection import RejectedError
from catlearn.proof.prover import Prover
from catlearn.proof.report.verdict import Verdict

SIDES = "reference", "candidate"
_FEW_BOXES = 120  # of both sides, up to which the claim is also tried whole
_TIME_FOR_WHOLE = 3  # seconds at most
_MOST_SUSPECTS = 3  # tested blocks, towards which weights are scaled
_SAME = 1e-5  # the gap within which two wires are tried as partners


def compare(
    reference: Any,
    candidate: Any,
    example: Any = None,
    *,
    rtol: float = 1e-5,
    gradients: bool = False,
    timeout: float = 60,
) -> Comparison:
    """Say whether two networks are the same, and if not, where they part.

    Weights are paired by name and then by value, also if transposed, split or fused. Modules are
    read as after ``eval()``, and are left as they were.

    >>> from catlearn import nn
    >>> f, g = nn.dense(3, 4, "relu") >> nn.dense(4, 2), nn.dense(3, 4, "tanh") >> nn.dense(4, 2)
    >>> p = f.init(0)
    >>> compare((f, p), (f, p)).status
    'proved'
    >>> result = compare((f, p), (g, p))
    >>> result.status, result.where
    ('different', ('relu', 'tanh'))

    Args:
        reference, candidate: Each is a PyTorch module or function, the path of an ONNX file, or a
            pair ``(net, params)``. On the meta device, weights pair by name.
        example: A tensor or an array, a tuple of arguments or a dict of keyword arguments. The
            result is for inputs of its shapes. It may be left out if a side is a file or a pair.
        rtol: The relative difference up to which outputs, and constants in a proof, count as equal.
        gradients: Compare the reverse maps too, so that a custom ``backward`` is checked.
        timeout: Seconds to work for, once both sides are imported.

    Returns:
        A `Comparison`, which is true if the two are proved equal or are close.

    Raises:
        KindError: A side, the example or an option has the wrong type.
        InputError: A side cannot be read, or does not run on the example.
        CompositionError: The sides give different numbers of tensors.
    """
    limit = read_timeout(timeout)
    _check_options(rtol, gradients)
    sides = [read_side(*each) for each in zip((reference, candidate), SIDES, strict=True)]
    inputs = Example(_draw_example(sides) if example is None else example)
    with ExitStack() as stack:
        stages = stack.enter_context(Stages())
        for side in sides:
            stack.enter_context(side.in_use())
        for side in sides:
            stages.begin(f"importing the {side.role}")
            side.load(inputs)
        comparer = _Comparer(sides, inputs, float(rtol), stages, time.monotonic() + limit)
        with suppress(OutOfTimeError):
            run_within(limit, lambda: comparer.work(gradients=gradients))
    return comparer.result(limit)


def _check_options(rtol: Any, gradients: Any) -> None:
    if isinstance(rtol, bool) or not isinstance(rtol, numbers.Real):
        raise KindError(f"rtol is a number such as 1e-5, not {short_repr(rtol)}.")
    if not 0 <= float(rtol) < 1:
        raise InputError(f"rtol is relative: at least 0 and below 1, not {rtol}.")
    if not isinstance(gradients, bool):
        raise KindError(f"gradients is True or False, not {short_repr(gradients)}.")


def _draw_example(sides: list[Side]) -> Any:
    for side, other in (sides, sides[::-1]):
        if (example := side.draw_example(other)) is not None:
            return example
    raise InputError(
        "PyTorch code does not say what it takes, so give an example: compare(reference, "
        "candidate, torch.randn(2, 8))."
    )


@final
class _Comparer:
    """One comparison. What is known is kept up to date, since time may run out at any moment."""

    def __init__(
        self, sides: list[Side], example: Example, rtol: float, stages: Stages, end: float
    ) -> None:
        self._sides, self._example, self._rtol, self._stages = sides, example, rtol, stages
        self._end, self._lemmas = end, Lemmas(time.monotonic() + 0.6 * (end - time.monotonic()))
        self._status: Status = "unknown"
        self._pair: Pair | None = None
        self._judge: Judge | None = None
        self._difference: Difference | None = None
        self._place: Divergence | None = None
        self._verdict: Verdict | None = None
        self._rows: list[BlockPair] = []
        self._suspects: list[int] = []
        self._hints: list[Point] = []
        self._is_finished = False

    def work(self, *, gradients: bool) -> None:
        self._stages.begin("pairing weights")
        self._pair = pair = Pair(self._sides, self._example, gradients=gradients)
        if pair.nets:
            check_output_counts(
                *(len(side.net.cod) for side in self._sides if side.net is not None)
            )
        if pair.has_values:
            self._test_and_prove(pair)
        else:
            self._prove(pair, None)
            self._status = "proved" if self._verdict else "unknown"
        if self._difference is not None and self._difference.is_in_number:
            self._rows = []
        elif self._difference is not None:
            self._locate(pair, self._difference.point)
        self._is_finished = True

    def _test_and_prove(self, pair: Pair) -> None:
        self._judge, probes = Judge(pair, self._rtol), Probes(pair)
        self._judge.check_example(Point("the example", self._example.arrays))
        self._search(probes.first())
        if self._difference is None:
            self._prove(pair, probes.generic())
        if self._verdict:
            # The proof is about real numbers, where both sides have a value.
            self._search(probes.edges(), counts_overflow=False)
            # It counts near constants as equal, and an input may lie between two thresholds.
            self._search(probes.between_constants(self._rtol), counts_overflow=False)
        elif self._difference is not None:
            self._search(chain(probes.edges(), probes.extremes()))  # for a plainer one
        else:
            self._search_harder(pair, probes)
        if self._difference is None:
            is_all_proved = self._verdict and not any(side.numbers for side in self._sides)
            self._status = "proved" if is_all_proved else "close"

    def _search_harder(self, pair: Pair, probes: Probes) -> None:
        """Go on where blocks are only tested. Other weights than the user's come last."""
        self._search(chain(probes.edges(), probes.extremes()), counts_overflow=False)
        if self._difference is None:
            self._prove_whole(pair)
        if self._difference is None and not self._verdict:
            assert self._judge is not None
            self._search(chain(list(self._judge.overflows), self._hints[:1]))
        if self._difference is None and not self._verdict:
            self._search(chain(probes.other_weights(self._suspects), self._hints[1:]))

    def _search(self, points: Iterable[Point], *, counts_overflow: bool = True) -> None:
        """Run the sources at points, until they differ plainly. Keep the clearest difference."""
        assert self._judge is not None
        self._stages.begin("testing")
        for point in points:
            if self._difference is not None and self._difference.is_plain:
                return
            if time.monotonic() > self._end:
                raise OutOfTimeError
            self._stages.advance()
            found = self._judge.difference_at(point, counts_overflow=counts_overflow)
            if found and found.clarity > (self._difference.clarity if self._difference else 0):
                self._difference, self._status = found, "different"

    def _prove(self, pair: Pair, point: Point | None) -> None:
        """Prove what can be proved. The rest of the blocks are left as tested."""
        if pair.pairing is None:
            return
        can_prove = pair.pairing.is_complete
        if sweep := self._sweep(pair, point, assumes=True):
            self._rows = list_rows(pair.nets, sweep, None)
            self._suspects = _roots_before_tested_blocks(pair, sweep)
            if can_prove and not sweep.is_proof and point is not None and pair.is_runnable:
                # A block that cannot be proved alone may be proved with its neighbours.
                sweep = self._sweep(pair, point, assumes=False)
        if can_prove and sweep and sweep.is_proof:
            self._verdict = sweep.verdict(SIDES, self._end - time.monotonic())
        if not self._verdict and point is None:
            self._prove_whole(pair)
            self._rows = [row for row in self._rows if row.status == "proved"]

    def _sweep(
        self,
        pair: Pair,
        point: Point | None,
        *,
        assumes: bool,
        parted: dict[int, int] | None = None,
    ) -> Sweep | None:
        self._stages.begin("proving", len(pair.nets[1].steps))
        sources = pair.sources_at(point) if point is not None and pair.is_runnable else None
        unpaired = union(1 << k for k, root in enumerate(pair.roots) if len(root.sides) < 2)
        claim = pair.claim(self._rtol)
        try:
            sweep = Sweep(claim, claim.pairing or (), self._lemmas, sources, max(self._rtol, _SAME))
            return sweep.run(
                assumes=assumes, unpaired=unpaired, parted=parted, on_step=self._stages.reach
            )
        except (RejectedError, CatlearnError):  # noise, other types, or an index out of range
            return None

    def _prove_whole(self, pair: Pair) -> None:
        """Give a small claim to the prover whole. An input that refutes it is one to test."""
        if pair.pairing is None or not pair.pairing.is_complete:
            return
        claim = pair.claim(self._rtol)
        is_small = sum(len(net.steps) for net in pair.nets) <= _FEW_BOXES
        if claim.lhs.cod != claim.rhs.cod or not (is_small or "random" in claim.census):
            return
        seconds = min((self._end - time.monotonic()) / 4, _TIME_FOR_WHOLE)
        with suppress(CatlearnError, TypeError, ValueError):  # a counterexample may have symbols
            verdict = Prover(claim, SIDES).verdict(seconds)
            if verdict:
                self._verdict = verdict
            elif verdict.counterexample is not None:
                self._hints += _points_of(pair, verdict, claim.lhs._wiring.n_inputs)

    def _locate(self, pair: Pair, point: Point) -> None:
        """Find where the sides part, and judge the other blocks by themselves."""
        self._rows = []
        if not pair.is_runnable:
            return
        self._stages.begin("finding the place")
        with suppress(CatlearnError):
            self._place = place = find_divergence(pair.nets, [pair.sources_at(point)] * 2)
            self._rows = [BlockPair(*place.paths, "different")]
            parted = ends_of_place(pair.nets, place)
            if sweep := self._sweep(pair, Probes(pair).generic(), assumes=True, parted=parted):
                self._rows = list_rows(pair.nets, sweep, place)

    def result(self, limit: float) -> Comparison:
        pair, status = self._pair, self._status
        result = Comparison(
            status,
            blocks=tuple(self._rows),
            notes=tuple(self._notes(limit)),
            rtol=self._rtol,
            tested=self._judge.tested if self._judge else 0,
            _nets=(self._sides[0].net, self._sides[1].net),
        )
        if status == "proved":
            rows = tuple(row._replace(status="proved") for row in self._rows)
            return replace(
                result, verdict=self._verdict, blocks=rows or (BlockPair("", "", "proved"),)
            )
        if status == "close" and all(row.status == "proved" for row in self._rows):
            return replace(result, blocks=(*self._rows, BlockPair("", "", "close")))
        if pair is None or self._difference is None:
            return result
        blocks = self._place.blocks if self._place else ((), ())
        where = self._place.paths if self._place else ("", "")
        return replace(
            result,
            where=where,
            blocks=result.blocks or (BlockPair(*where, "different"),),
            counterexample=describe_difference(pair, self._difference),
            formulas=short_formulas(result._nets, blocks) if self._place else None,
            _places=(
                blocks[0][-1].path if blocks[0] else "",
                blocks[1][-1].path if blocks[1] else "",
            ),
        )

    def _notes(self, limit: float) -> list[str]:
        notes = list(dict.fromkeys(note for side in self._sides for note in side.notes))
        pair = self._pair
        for k, role in enumerate(SIDES):
            if pair and pair.pairing and (names := pair.pairing.unpaired(k)):
                notes.append(f"Only the {role} has these weights: {format_paths(names, 4)}.")
            if pair and pair.pairing and (names := pair.pairing.fixed(k)):
                notes.append(
                    f"These weights of the {role} are constants on the other side, and count only "
                    f"at their present values: {format_paths(names, 4)}."
                )
            if pair and pair.pairing and (names := pair.pairing.untied(k)):
                notes.append(
                    f"These weights of the {role} are tied on the other side, and count only "
                    f"while they stay equal: {format_paths(names, 4)}."
                )
            if self._sides[k].numbers:
                notes.append(f"The {role} also returns Python numbers, which no proof covers.")
        if self._judge and self._status != "different":
            notes += self._judge.notes.values()
        if not self._is_finished:
            notes.append(f"Stopped at the time limit of {limit:g} s. Pass a larger timeout.")
        elif self._status == "unknown":
            notes.append(
                "No proof was found, and without values for the weights nothing could be tested. "
                "On the meta device, weights pair only by name and shape."
            )
        return notes


def _roots_before_tested_blocks(pair: Pair, sweep: Sweep) -> list[int]:
    """Return sets of roots, as bits: the latest and then all of those before each tested block."""
    supports, mask = pair.nets[1].supports(), (1 << len(pair.roots)) - 1
    tested = [join.step for join in sweep.joins if join.outcome == "close"][:_MOST_SUSPECTS]
    found = []
    for k in tested:
        before = supports[pair.nets[1].steps[k].targets[0]] & mask
        earlier = (supports[step.targets[0]] & mask for step in pair.nets[1].steps[k::-1])
        matrices = union(1 << j for j, root in enumerate(pair.roots) if len(root.wire.shape) > 1)
        older = next((b for b in earlier if b | before == before and (before ^ b) & matrices), 0)
        found += [before ^ older, before]
    return list(dict.fromkeys(found or [mask]))


def _points_of(pair: Pair, refuted: Verdict, n_inputs: int) -> list[Point]:
    """Return the prover's counterexample as points: with the sides' own weights, and with its."""
    example = refuted.counterexample
    assert example is not None
    given = [example.inputs] if n_inputs == 1 else example.inputs
    arrays = [np.asarray(x, float) for x in given[: len(pair.example.arrays)]]
    points = [Point("an input that the prover found", pair.example.round(arrays))]
    if pair.can_vary_weights and not any(root.is_guessed for root in pair.roots):
        roots = [np.asarray(x, np.float32) for x in example.params]
        points.append(Point("an input and weights that the prover found", points[0].inputs, roots))
    return points
