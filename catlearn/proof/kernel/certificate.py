"""Checking a certificate against a claim. The kernel reads the claim itself, and trusts no step.

A certificate is a dict of plain data:

    claim      a digest of the claim's terms
    reading    "wires" or "coordinates": whether a term stands for a whole wire or for one entry
    order      how the parameters are matched
    terms      further terms, each [operation, label, arguments...], numbered on from the claim's
    lemmas     the inverse rules used, each [error, direction, steps]; one about an error that has
               no formula is assumed, and has no steps
    forward    steps that show the forward maps equal, assuming only that those have values
    backward   steps for the other maps
    bits       for each output over Z₂, hints for algebra modulo 2
    witness    a point that meets the conditions, if there are any; with dims, at some sizes
    unfolded   only with noise, statistics or loops: how the right side's draws are matched;
               whether loops are turned forwards; loops shown equal, each [kept, replaced, order,
               certificate]; loops solved, each [side, place, recurrences with their certificates,
               whether by cumsum]; and whether the rest unroll
    cut        only for a large claim: the "order" of its parameters, "lemmas", each [whether it has
               the tolerance, whether floats may be exact, certificate], and "cuts", each [number of
               its lemma or -1 for near constants, fields of a `Cut`]. The rest proves what is left

`context` defines the steps. In a step, an int is the number of a term. The witness is needed
because conditions that no point meets would prove anything.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from catlearn.errors import CatlearnError
from catlearn.proof.kernel import claim_reductions
from catlearn.proof.kernel.algebra import Algebra, TooLargeError
from catlearn.proof.kernel.arrays.entries import Shapes
from catlearn.proof.kernel.claim import Direction, Statement
from catlearn.proof.kernel.conditions import DECLARED, KINK, SHAPES, Condition, conditions_of
from catlearn.proof.kernel.context import MOST_PRODUCTS, Context, Setting, equal_by
from catlearn.proof.kernel.diagonal_points import DiagonalEvaluation
from catlearn.proof.kernel.functions import FUNCTIONS
from catlearn.proof.kernel.interpretation import CoordinateReading, Goal, Reading
from catlearn.proof.kernel.inverses import has_formula, inverse_rule
from catlearn.proof.kernel.loops import Induction, Recurrence
from catlearn.proof.kernel.order import (
    AXIS_BOXES,
    apply_along,
    broadcasts_to,
    lengths_by_name,
    reduces_own_axes,
)
from catlearn.proof.kernel.overlay import Cut, Overlay
from catlearn.proof.kernel.points import Evaluation, Point, admits
from catlearn.proof.kernel.ranges import NONZERO
from catlearn.proof.kernel.rejection import RejectedError, require
from catlearn.proof.kernel.rules import Lies
from catlearn.proof.kernel.terms import Term, subterms
from catlearn.proof.kernel.wires import WireReading

READINGS: dict[str, type[Reading]] = {"wires": WireReading, "coordinates": CoordinateReading}
# The exceptions that plain data of the wrong form causes. Each is turned into a rejection.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Lemma(NamedTuple):
    """An inverse rule that a proof uses, and whether it was assumed instead of proved."""

    error: int  # its position in `Statement.errors`
    direction: Direction
    is_assumed: bool


class Proof(NamedTuple):
    """What an accepted certificate shows.

    The claim holds at every point that meets `conditions`, given those `lemmas` that are assumed,
    and there is such a point.
    """

    reading: Reading
    conditions: list[Condition]
    lemmas: list[Lemma]


def check(claim: Statement, certificate: Any) -> Proof:
    """Check a certificate and return what it proves, or raise `RejectedError`."""
    try:
        return _check(claim, **certificate)
    except (*MALFORMED, TooLargeError, CatlearnError) as failure:
        raise RejectedError(f"the certificate is malformed: {failure}") from failure


def _reduce_claim(
    claim: Statement, /, noise: Any, cells: Any, unrolls: Any, turns: Any = False, solved: Any = ()
) -> Statement:
    """Return a claim without noise that implies this one. See `claim_reductions` for each step.

    The arguments are the items of the certificate's "unfolded".
    """
    claim = claim_reductions.expose_claim_noise(claim, noise)
    if turns:
        claim = claim_reductions.turn_loops_forwards(claim)
    loops = claim_reductions.loops_of(claim)
    for kept, replaced, order, certificate in cells:
        pair = loops[kept], loops[replaced], tuple(order)
        about = claim_reductions.about_cells(claim, *pair)
        claim = claim_reductions.with_loop(claim, *pair)
        require(is_unconditional(check(about, certificate), claim), "cells are not always equal")
    for record in solved:
        claim = _solve_loop(claim, *record)
    return claim_reductions.unroll_claim(claim) if unrolls else claim


def _solve_loop(claim: Statement, side: int, place: int, wires: Any, by_cumsum: bool) -> Statement:
    """Check the recurrence of each wire of a loop's state, and put in the loop's closed form."""
    induction = Induction(claim, side, place)
    for state, kind, weight, certificates in wires:
        recurrence = Recurrence(state, kind, weight and tuple(map(int, weight)))
        steps = zip(induction.claims_for(recurrence), certificates, strict=True)
        proofs = [check(about, certificate) for about, certificate in steps]
        for proof, certificate in zip(proofs, certificates, strict=True):
            # The conditions of an inner loop's closed form would not be those of the cell.
            require("unfolded" not in certificate or is_unconditional(proof, claim), "inner loops")
            is_everywhere = all(each.reason != KINK for each in proof.conditions)
            require(is_everywhere and not proof.lemmas, "a step is not always as claimed")
            require(set(proof.reading.claim.margins) <= set(claim.margins), "some sizes are lost")
        induction.accept(recurrence, [proof.reading for proof in proofs])
    return induction.closed_form(by_cumsum=bool(by_cumsum))


def is_unconditional(proof: Proof, outer: Statement) -> bool:
    """Return whether a proof assumes nothing but conditions on dims that `outer` has too."""
    if any(lemma.is_assumed for lemma in proof.lemmas):
        return False
    is_about_shapes = all(each.reason == SHAPES for each in proof.conditions)
    return is_about_shapes and set(proof.reading.claim.margins) <= set(outer.margins)


def _cut_claim(claim: Statement, /, order: Any, lemmas: Any, cuts: Any) -> Statement:
    """Check each cut's lemma, once however often it repeats, and return the claim that is left."""
    overlay = Overlay(claim, tuple(order))
    waiting = {}
    for number, wire, partner, *lists in cuts:
        waiting[wire] = number, Cut(wire, partner, *(tuple(map(int, each)) for each in lists))
    has_conditions: dict[Any, bool] = {}

    def visit(_: int, wire: int) -> None:
        if wire not in waiting:
            return
        number, cut = waiting.pop(wire)
        require(0 <= cut.partner < len(overlay.types), "there is no such partner")
        if number == -1:
            require(overlay.are_near_constants(cut), "two constants are not near")
            overlay.cut(cut, has_conditions=False)
            return
        if (pattern := overlay.pattern(cut)) not in has_conditions:
            has_conditions[pattern] = check_cut(overlay, cut, lemmas[number])
        overlay.cut(cut, has_conditions=has_conditions[pattern])

    overlay.add_right_side(visit)
    require(not waiting, "a cut is of no wire of the right side")
    return overlay.remaining_claim()


def check_cut(overlay: Overlay, cut: Cut, lemma: Sequence[Any]) -> bool:
    """Check the lemma of a cut, and return whether it has conditions."""
    is_tolerant, exact_constants, certificate = lemma
    tolerance = overlay.claim.tolerance if is_tolerant else 0
    about = replace(overlay.lemma(cut), tolerance=tolerance, exact_constants=bool(exact_constants))
    proof = check(about, certificate)
    require(not any(each.is_assumed for each in proof.lemmas), "a lemma assumes a rule")
    require(all(each.reason != KINK for each in proof.conditions), "a lemma leaves out a kink")
    return bool(proof.conditions)


def _check(claim: Statement, /, **certificate: Any) -> Proof:
    if "cut" in certificate:
        claim = _cut_claim(claim, **certificate["cut"])
    if "unfolded" in certificate:
        claim = _reduce_claim(claim, **certificate["unfolded"])
    reading = _read_claim(claim, certificate)
    terms = list(reading.graph.terms)
    for op, label, *args in certificate["terms"]:
        terms.append(_build_term(reading, op, _decode(label, terms), _decode(args, terms)))

    context = initial_context(reading)
    lemmas = [
        add_lemma(context.setting, reading, int(error), direction, _decode(steps, terms))
        for error, direction, steps in certificate["lemmas"]
    ]
    _check_goals(reading, context, certificate, terms)

    kinks = [Condition(term, NONZERO, KINK) for term in context.setting.off_kinks]
    conditions = conditions_of(reading.roots(), reading.given) + kinks
    witness = certificate["witness"]
    if conditions:
        require(_is_witness(reading, conditions, kinks, **witness), "the point misses a condition")
    return Proof(reading, conditions, lemmas)


def _read_claim(claim: Statement, certificate: dict[str, Any]) -> Reading:
    """Turn the claim into terms in the way that the certificate asks, if that way is allowed."""
    require("random" not in claim.census, "noise is taken for its mean")
    require((claim.lhs.dom, claim.lhs.cod) == (claim.rhs.dom, claim.rhs.cod), "the types differ")
    order = tuple(certificate["order"])
    kind = READINGS[certificate["reading"]]
    require(claim.has_coordinates or not kind.in_coordinates, "an example is no proof")
    require(claim.allows(order, kind.in_coordinates), "the parameters may not be matched so")
    reading = kind(claim, order)
    require(certificate["claim"] == digest(reading), "it is for another claim")
    return reading


def _check_goals(
    reading: Reading, context: Context, certificate: dict[str, Any], terms: list[Term]
) -> None:
    """Run the steps, and require that they show the two sides of every goal equal.

    The forward maps come first, so that their equality cannot rest on a condition that only a
    backward map needs.
    """
    bit_hints = iter(certificate["bits"])
    plain_goals = goals_without_derivatives(reading)
    for stage in ("forward", "backward"):
        is_forward = stage == "forward"
        context.assume_values(reading.roots(forward_only=is_forward))
        for step in _decode(certificate[stage], terms):
            allow_kinks_after(plain_goals, context, reading)
            context.run([step])
        for goal in reading.goals:
            if (goal.map == 0) == is_forward and not context.same(goal.left, goal.right):
                # Bits are held as integers, so they need only be congruent modulo 2.
                require(goal.wire.kind == "bit", "an output is not shown equal")
                algebra = Algebra(lambda power: power.whole, MOST_PRODUCTS)
                hints = next(bit_hints, "?")  # which is no valid hint, so it is rejected
                require(equal_by(algebra, goal.left, goal.right, hints, modulo_two=True), "bits")


def initial_context(reading: Reading) -> Context:
    """Return the context in which only the claim's hypotheses, `reading.given`, are known."""
    pinned = set(subterms(each.term for each in reading.given))
    context = Context(Setting(set(), pinned, Shapes.of(reading.claim)))
    for each in reading.given:
        context.assume(Lies(each.term, each.range))
    return context


def goals_without_derivatives(reading: Reading) -> list[Goal]:
    """Return the goals that must be shown at every point, kinks included.

    Goals over Z₂ are left out, since bits have no kinks. The list is empty if the claim has no
    kink.
    """
    goals = reading.goals if reading.kinks else ()
    return [goal for goal in goals if goal.wire.kind != "bit" and not reading.is_derivative(goal)]


def allow_kinks_after(goals: list[Goal], context: Context, reading: Reading) -> None:
    """Let the proof leave out kinks, if all these goals have been shown.

    A kink excuses only a derivative, so no other goal may rest on avoiding one. Goals that have
    been shown are removed from the end of `goals`.
    """
    while goals and context.same(goals[-1].left, goals[-1].right):
        goals.pop()
    if not goals:
        context.setting.kinks = reading.kinks


def add_lemma(setting: Setting, reading: Reading, k: int, direction: Any, steps: Any) -> Lemma:
    """Check an inverse rule of the claim's error k, and let later steps use it.

    The rule is proved in a context of its own, from nothing but its premises, so it holds for all
    values of its variables. If the error has no formula, the rule is assumed, and the result says
    so.
    """
    require(direction in reading.claim.rules and k >= 0, "this inverse rule is withheld")
    error, variables = reading.claim.errors[k], reading.lemma_variables
    *premises, conclusion = rule = inverse_rule(error, direction, *variables)
    if has_formula(error):
        context = Context(Setting())
        for premise in premises:
            context.assume(premise)
        context.run(steps)
        require(context.holds(conclusion), "an inverse rule is not shown")
    setting.lemmas[f"{direction} {k}"] = variables, rule
    return Lemma(k, direction, not has_formula(error))


def satisfies_conditions(
    point: Point,
    seed: int,
    reading: Reading,
    conditions: list[Condition],
    *,
    is_diagonal: bool = False,
) -> bool:
    """Return whether the conditions hold at a point, and the derived ones on both sides of it too.

    So derived conditions that pin a real variable to a point, as a² ≤ 0 does, are never met.
    `seed` chooses the polynomials that stand in for arbitrary functions. With `is_diagonal`, each
    matrix is 0 off its diagonal.
    """
    evaluate = (
        partial(DiagonalEvaluation, reading.claim.source_types) if is_diagonal else Evaluation
    )
    at = evaluate(point, seed)
    if not _conditions_hold(at, reading, conditions):
        return False
    derived = [each for each in conditions if each.is_derived]
    parts = at.parts if isinstance(at, DiagonalEvaluation) else [at]
    if any(_may_need_equal_entries(part, each) for part in parts for each in derived):
        return False
    movable = _movable_terms(conditions, derived)
    # Tiny steps, of unrelated lengths so that an equation between two variables is broken too.
    steps = {
        variable: Fraction(k * k % 997 + 1, 2**80)
        for k, variable in enumerate(point)
        if variable in movable and not variable.whole
    }
    if not steps:
        return True
    for sign in (1, -1):
        moved = {**point, **{v: point[v] + sign * step for v, step in steps.items()}}
        if not _conditions_hold(evaluate(moved, seed), reading, derived):
            return False
    return True


def _movable_terms(conditions: list[Condition], derived: list[Condition]) -> set[Term]:
    """Return the terms that the derived conditions mention, but not symbols declared integers."""
    mentioned = []
    for condition in derived:
        mentioned.append(condition.term)
        for guard in condition.guards:
            mentioned += [guard.left, guard.right]
    declared = (c.term for c in conditions if c.reason == DECLARED and c.range.point is not None)
    return set(subterms(mentioned)).difference(subterms(declared))


def _conditions_hold(
    at: Evaluation | DiagonalEvaluation, reading: Reading, conditions: list[Condition]
) -> bool:
    """Return whether the conditions hold at a point.

    One that belongs to a branch may fail, provided that both sides have values all the same.
    """
    if not all(at.lies(each.term, each.range) for each in conditions if each.always):
        return False
    return all(at.lies(each.term, each.range) for each in conditions) or all(
        at(root) is not None for root in reading.roots()
    )


def _may_need_equal_entries(at: Evaluation, condition: Condition) -> bool:
    """Return whether a condition on arrays is met only on the boundary of its range.

    A point gives an array the same number in every entry, which may be the only reason that it is
    met.
    """
    value, allowed = at(condition.term), condition.range
    if value is None or condition.term.whole or value.point not in (allowed.low, allowed.high):
        return False
    return any(not term.is_entrywise for term in subterms([condition.term]))


def _is_witness(
    reading: Reading, conditions: list[Condition], kinks: list[Condition], /, **witness: Any
) -> bool:
    """Return whether the certificate's witness is a point that meets the conditions."""
    if witness["reading"] == "coordinates" and not reading.in_coordinates:
        # Both readings have values at the same points, and in this one the entries may differ.
        require(not kinks, "a kink is a term of the first reading")
        reading = in_coordinates(reading, witness.get("sizes", ()))
        conditions = conditions_of(reading.roots(), reading.given)
    point = dict(zip(variables_of(reading), map(parse_fraction, witness["point"]), strict=True))
    require(all(admits(dim.label, point[dim]) for dim in reading.dims), "no such sizes")
    is_diagonal = witness["reading"] == "diagonals" and not reading.in_coordinates
    seed = int(witness["seed"])
    return satisfies_conditions(point, seed, reading, conditions, is_diagonal=is_diagonal)


def in_coordinates(reading: Reading, sizes: Sequence[int]) -> Reading:
    """Read the same claim by coordinate, in the same order, with these values for its dims."""
    claim = reading.claim
    if values := dict(zip(claim.dims, map(int, sizes), strict=True)):
        margins = [margin.subs(values) for margin in claim.margins]
        require(min(values.values()) > 0 and min(margins, default=0) >= 0, "no such sizes")
        claim = claim.at(values)
    return CoordinateReading(claim, claim.by_coordinate(reading.order or ()))


def variables_of(reading: Reading) -> list[Term]:
    """Return the claim's variables, in the order in which a witness lists their values."""
    terms = reading.graph.terms[: reading.size]
    return [term for term in terms if term.op == "variable" and term not in reading.lemma_variables]


def digest(reading: Reading) -> str:
    """Return a hash of the claim's terms, by which a certificate names its claim.

    Stored certificates are checked again, so what goes into the hash must not change.
    """

    def label(term: Term) -> object:
        if term.op == "box":
            box = term.label.box
            return box.name, box.sources, box.definition, term.label.output
        if term.op == "provided":
            return term.label.reason
        return hexadecimal(term.label) if term.op in ("number", "power") else term.label

    terms = reading.graph.terms[: reading.size]
    outline = [(term.op, label(term), *(arg.index for arg in term.args)) for term in terms]
    ends = [root.index for root in reading.roots()], reading.claim.source_types
    return hashlib.sha256(repr((outline, ends)).encode()).hexdigest()[:32]


def hexadecimal(value: Fraction) -> str:
    """Write a fraction in hexadecimal, in which Python converts integers of any length."""
    return f"{value.numerator:x}/{value.denominator:x}"


def parse_fraction(text: str) -> Fraction:
    """Read a fraction that `hexadecimal` wrote."""
    top, bottom = text.split("/")
    return Fraction(int(top, 16), int(bottom, 16))


def _build_term(reading: Reading, op: str, label: Any, args: list[Any]) -> Term:
    """Build one of the certificate's further terms.

    Plain data cannot name a box or a tensor. The operation "like" takes an earlier term as its
    label, and applies that term's operation to new arguments. The label of "along" names a sum, a
    maximum or a transpose, and then the lengths of its argument's axes and those that it works on.
    """
    graph = reading.graph
    require(all(isinstance(arg, Term) for arg in args), "an argument is not a term")
    match op, len(args):
        case "like", count if count == len(label.args):
            term = label.with_args(args)
            require(reduces_own_axes(term, reading.claim.source_types), "other axes")
            return term
        case "number", 0:
            return graph.number(parse_fraction(label))
        case "power", 1:
            return args[0] ** parse_fraction(label)
        case "function", 1 if label in FUNCTIONS:
            return graph.term("function", label, args)
        case "function", 0 if label == "pi":
            return graph.pi
        case "add", _:
            return graph.add(*args)
        case "multiply", _:
            return graph.multiply(*args)
        case "switch", 5:
            return graph.switch(*args)
        case "along", 1:
            name, shape, axes = label
            lengths = lengths_by_name(reading.claim.wirings)
            shape = tuple(lengths[each] for each in shape)
            require(broadcasts_to(args[0], shape, reading.claim.source_types), "other axes")
            return apply_along(AXIS_BOXES[name], args[0], shape, list(map(int, axes)))
    raise RejectedError(f"there is no such term as {op}")


def _decode(data: Any, terms: list[Term]) -> Any:
    """Replace each int in nested lists by the term of that number. Text stays as it is."""
    if type(data) is int and data >= 0:
        return terms[data]
    if isinstance(data, list | tuple):
        return [_decode(each, terms) for each in data]
    require(isinstance(data, str), "a step holds something other than terms, text and lists")
    return data
