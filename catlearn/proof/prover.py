"""`prove`: the order in which the methods are tried, and the verdict that comes of them."""

from __future__ import annotations

import numbers
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, permutations
from typing import Any, final

from catlearn._deadline import OutOfTimeError, within
from catlearn.diagram.objects import describe
from catlearn.diagram.terms import title
from catlearn.errors import CompositionError, InputError, KindError, LimitError, brief, shorten
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.morphism.base import Morphism
from catlearn.proof.attempt import Attempt
from catlearn.proof.refute.uniform import UniformReading, stays_uniform
from catlearn.proof.relabelling import Relabellings
from catlearn.proof.report.verdict import Counterexample, ProofStep, Verdict
from catlearn.proof.search.deciding import QUICK, THOROUGH
from catlearn.proof.search.notes import Direction
from catlearn.proof.search.reading import ArrayReading, CoordinateReading
from catlearn.proof.search.sides import Order, Sides

MAX_OPERATIONS = 1_000_000  # of both sides together, for work in coordinates
_LARGE = 20_000  # operations, past which a quick counterexample is sought first
BOTH_RULES: tuple[Direction, ...] = ("gradient", "inverse")
_TIME_TO_REPORT = 1  # second at least, to write out the residual
_MOST_NAMED = 12  # parameter coordinates, in a relabelling that is spelled out
_MOST_UNDECIDED = 3  # orders of the parameters


def prove(lhs: Morphism, rhs: Morphism, *, timeout: float = 30) -> Verdict:
    """Decide whether two morphisms are equal, up to a permutation of parameter coordinates.

    The verdict is proved only by exact reasoning, and refuted only with a counterexample. If
    neither is found within `timeout` seconds, it is unknown.

    >>> from catlearn import L, losses, nn
    >>> F = L(0.1, losses.quadratic)
    >>> f, g = nn.dense(4, 8, "tanh"), nn.dense(8, 3, "tanh")
    >>> prove(F(f >> g), F(f) >> F(g)).status
    'proved'
    """
    _check_parallel(lhs, rhs)
    return Prover(lhs, rhs).verdict(seconds(timeout))


def seconds(timeout: Any) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise KindError(f"timeout is a number of seconds, not {brief(timeout)}.")
    if not float(timeout) > 0:
        raise InputError(f"timeout must be more than 0 seconds, not {timeout}.")
    return float(timeout)


@final
class Prover:
    """One claim. It may use the inverse `rules` only, and may be kept `in_coordinates`.

    `errors` are those whose maps the sides hold as plain boxes, outside any learner.
    """

    def __init__(
        self,
        lhs: Morphism,
        rhs: Morphism,
        rules: Collection[Direction] = BOTH_RULES,
        *,
        in_coordinates: bool = False,
        errors: Sequence[ErrorFunction] = (),
    ) -> None:
        self._morphisms, self._rules, self._in_coordinates = (lhs, rhs), rules, in_coordinates
        self._errors = errors
        # Kept up to date, so that there is something to report when time runs out.
        self._tried: list[str] = []
        self._furthest: Attempt | None = None

    def verdict(self, timeout: float) -> Verdict:
        verdict, end = None, time.monotonic() + timeout
        try:
            verdict = within(timeout, self._decide)
        except OutOfTimeError:
            self._tried.append(f"Stopped at the time limit of {timeout:g} s.")
        except (RecursionError, LimitError) as failure:
            self._tried.append(f"Stopped at a limit: {failure}")
        if verdict is None:
            verdict = self._unknown(max(end - time.monotonic(), _TIME_TO_REPORT))
        return replace(verdict, claim=_claim(*self._morphisms), sides=self._morphisms)

    def _decide(self) -> Verdict | None:
        sides = Sides(*self._morphisms, self._errors)
        wire_orders = sides.wire_orders()
        if (
            not sides.updates_match_params
            and sides.morphisms[0].params != sides.morphisms[1].params
        ):
            self._tried.append("One-way parameter wires are compared in the order written only.")
            return None
        if sides.dimensions[0] != sides.dimensions[1]:
            return _different_spaces(sides)
        for order in () if self._in_coordinates else wire_orders:
            attempt = Attempt(sides, ArrayReading(sides.errors), order, self._rules, self._tried)
            self._furthest = self._furthest or attempt
            verdict = attempt.by_arithmetic(QUICK)
            # Identities are for the likeliest order only. On scalars they can wait for a search.
            if verdict is None and order == wire_orders[0] and attempt.has_wide_wires:
                verdict = attempt.by_identities(QUICK)
            if verdict is not None:
                return _relabelled(verdict, sides, _runs(sides, order))
        if sides.operations > _LARGE and wire_orders:
            verdict = self._on_uniform_arrays(sides, wire_orders[0])
            if verdict is not None:
                return verdict
        if sides.operations > MAX_OPERATIONS:
            self._tried.append(
                f"Coordinates were not tried: they take {sides.operations:,} operations, and the "
                f"limit is {MAX_OPERATIONS:,}."
            )
            return None
        return self._over_orders(sides, sides.coordinate_order(next(iter(wire_orders), None)))

    def _unknown(self, timeout: float) -> Verdict:
        verdict = Verdict("unknown")
        if self._furthest is not None:
            with suppress(OutOfTimeError, RecursionError):
                verdict = within(timeout, self._furthest.unknown)
        return replace(verdict, steps=tuple(map(ProofStep, dict.fromkeys(self._tried))))

    def _on_uniform_arrays(self, sides: Sides, order: Order) -> Verdict | None:
        if not all(stays_uniform(each.wiring) for maps in sides.maps for each in maps):
            return None
        attempt = Attempt(sides, UniformReading(sides.errors), order, self._rules, self._tried)
        verdict = attempt.by_example(QUICK)
        if verdict is None or not attempt.refutes_every_order:
            self._tried.append("Looked for a counterexample among arrays of equal entries.")
            return None
        return _relabelled(verdict, sides, _runs(sides, order))

    def _in_one_order(self, sides: Sides, order: Order) -> tuple[Attempt, Verdict | None]:
        attempt = Attempt(sides, CoordinateReading(sides.errors), order, self._rules, self._tried)
        if self._furthest is None or self._furthest.difference is not None:
            self._furthest = attempt
        stages: list[Callable[[], Verdict | None]] = [
            lambda: attempt.by_example(QUICK),
            lambda: attempt.by_arithmetic(QUICK),
            lambda: attempt.by_identities(QUICK),
            lambda: attempt.by_example(THOROUGH),
            lambda: attempt.by_arithmetic(THOROUGH),
            lambda: attempt.by_identities(THOROUGH),
        ]
        for stage in stages:
            if (verdict := stage()) is not None:
                return attempt, _relabelled(verdict, sides, [range(k, k + 1) for k in order])
        return attempt, None

    def _over_orders(self, sides: Sides, first: Order) -> Verdict | None:
        attempt, verdict = self._in_one_order(sides, first)
        if verdict is None or verdict or attempt.refutes_every_order:
            return verdict
        self._tried.append(f"In the first order of the parameters: {verdict.counterexample}")
        if not sides.updates_match_params:
            return None
        self._tried.append("Looked through the other orders of the parameters.")
        undecided = 0
        for order in _other_orders(sides, attempt):
            other = verdict if order == first else self._in_one_order(sides, order)[1]
            if other:
                return other
            undecided += other is None
            if undecided == _MOST_UNDECIDED:
                break
        if undecided:
            return None
        ruled_out = ProofStep("Every other order of the parameters has a counterexample too.")
        return replace(verdict, steps=(*verdict.steps, ruled_out))


def _claim(lhs: Morphism, rhs: Morphism) -> str:
    """An equation between the sides' titles, unless those leave something out."""
    left, right = title(lhs._wiring), title(rhs._wiring)
    if left != right and not any(
        sign in left + right for sign in ("diagram of", "permutation", "…")
    ):
        return f"{left} = {right}"
    return f"lhs = rhs, as morphisms {lhs.dom} → {lhs.cod} of {type(lhs).__name__}"


def _other_orders(sides: Sides, attempt: Attempt) -> Iterator[Order]:
    """Every order that a search by values does not rule out."""
    left, right = sides.kinds(0), sides.kinds(1)
    found = attempt.difference
    if found is None or any(output.kind == "bit" for output in attempt.matched.outputs):
        every = permutations(range(len(left)))
        return (order for order in every if [right[k] for k in order] == left)
    apart = sides.read(attempt.matched.reading, None)
    return Relabellings(apart, found.point, found.trial.seed).survivors(left + right)


def _runs(sides: Sides, order: Order) -> list[range]:
    starts = list(accumulate((wire.size for wire in sides.params[1]), initial=0))
    return [range(starts[wire], starts[wire + 1]) for wire in order]


def _relabelled(verdict: Verdict, sides: Sides, runs: list[range]) -> Verdict:
    """`verdict`, with the order of the parameters in which it was reached."""
    starts = [run.start for run in runs if run]
    steps = verdict.steps
    if starts != sorted(starts):
        places = ", ".join(
            str(run.start) if len(run) == 1 else f"{run[0]}…{run[-1]}" for run in runs[:40] if run
        )
        note = f"The left side's parameter coordinates are the right side's {shorten(places, 80)}."
        if sum(map(len, runs)) <= _MOST_NAMED:
            left, right = map(sides.coordinate_names, (0, 1))
            pairs = zip(left, (right[k] for run in runs for k in run), strict=True)
            note = "From left to right, " + ", ".join(f"{a} ↦ {b}" for a, b in pairs) + "."
        steps = (ProofStep(note, "relabelling"), *steps)
    return replace(verdict, steps=steps, _places=tuple(runs))


def _different_spaces(sides: Sides) -> Verdict:
    left, right = (
        f"{describe(wires)}"
        + f", of dimension {sum(count.values()):,}" * all(w.kind != "abstract" for w in wires)
        for wires, count in zip(sides.params, sides.dimensions, strict=True)
    )
    found = Counterexample(
        f"The parameter space on the left is {left}; on the right it is {right}.",
        "params",
        lhs=sides.morphisms[0].params,
        rhs=sides.morphisms[1].params,
    )
    step = ProofStep("No permutation of coordinates takes one space to the other.")
    return Verdict("refuted", method="counting parameters", steps=(step,), counterexample=found)


def _check_parallel(lhs: object, rhs: object) -> None:
    if not isinstance(lhs, Morphism) or not isinstance(rhs, Morphism):
        stray = rhs if isinstance(lhs, Morphism) else lhs
        raise KindError(
            f"prove compares two morphisms, and {brief(stray)} is not one. For an object write "
            "Para.id(x), for a formula Para.from_sympy, and for a system its .lens or "
            ".to_learner()."
        )
    if type(lhs) is not type(rhs):
        lhs._refuse_category(rhs, "compared")
    for end, left, right in (("inputs", lhs.dom, rhs.dom), ("outputs", lhs.cod, rhs.cod)):
        if left != right:
            raise CompositionError(
                f"Cannot compare: the {end} are {left} on the left and {right} on the right. Only "
                "morphisms with the same dom and cod can be equal."
            )
