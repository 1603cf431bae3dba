"""Deciding the hypothesis: first look for a proof, and then for a witness against it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from html import escape
from itertools import islice
from typing import Literal, final

import sympy as sp

from catlearn._deadline import OutOfTimeError, run_within
from catlearn._pickles import picklable
from catlearn.hypothesis import stated_inverse
from catlearn.hypothesis.bijections import Bijection, as_affine, by_decomposition, by_slope_bound
from catlearn.hypothesis.curves import simple_element
from catlearn.hypothesis.failures import (
    Failure,
    failure_at,
    is_undefined_at,
    set_to_text,
    undefined_set,
    zero_set,
)
from catlearn.hypothesis.inversion import implicit_inverse
from catlearn.hypothesis.pieces import InfinitelyManyZeros, Undecided, X, Y, to_text, with_symbols
from catlearn.hypothesis.sentences import Sentence
from catlearn.primitives.scalar.functions import differentiate_real, stabilise

SECONDS = 20.0

_SAMPLES = [sp.Rational(x) for x in ("1", "-1", "0", "2", "-2", "1/2", "-1/2", "10", "-10")]
_NUDGE = sp.Rational(1, 97)
# The ways in which sympy gives up.
_GIVING_UP = (ArithmeticError, NotImplementedError, RecursionError, TypeError, ValueError)
_SYMPY_GIVING_UP = (*_GIVING_UP, sp.PoleError, sp.polys.polyerrors.BasePolynomialError)


@picklable
@final
@dataclass(frozen=True, repr=False)
class Hypothesis:
    """What was found out about y ↦ ∂e/∂x. It is true only when `status` is ``"proved"``.

    When proved, the map is a bijection at each x of the domain but the `exceptions`. When refuted,
    `witness` holds an x, with a value ``g`` that is missed, two targets ``y1`` and ``y2`` that give
    one value, or both; if the targets have no formula, ``twice`` is their value. `one_to_one` and
    `onto` are None where they were not settled.
    """

    status: Literal["proved", "refuted", "unknown"]
    reason: str
    steps: tuple[Sentence, ...] = ()
    exceptions: tuple[sp.Expr, ...] = ()
    witness: dict[str, sp.Expr] = field(default_factory=dict, hash=False)
    one_to_one: bool | None = None
    onto: bool | None = None
    _timed_out: bool = False

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.status}: {self.reason}", *self.steps])

    def _repr_html_(self) -> str:
        steps = "".join(f"<li>{step.html()}</li>" for step in self.steps)
        return f"<p><b>{self.status}</b>: {escape(self.reason)}</p><ol>{steps}</ol>"


Decision = tuple[Hypothesis, sp.Expr | None]


def gradient_of(error: sp.Expr) -> sp.Expr:
    """∂e/∂x, in a form that neither overflows nor cancels near its zero where one is known.

    >>> gradient_of(sp.log(sp.cosh(X - Y))), gradient_of(X - Y * sp.log(X))
    (tanh(x0 - x1), (x0 - x1)/x0)
    """
    h = differentiate_real(stabilise(error), X).replace(lambda e: e.is_Mul, _with_tanh)
    powers = [power.exp for power in h.atoms(sp.Pow)]
    is_small = sp.count_ops(h) < 40 and all(power in (-2, -1, 2) for power in powers)
    if powers and is_small and as_affine(h) is not None and h.is_rational_function(X):
        return min(sp.factor(h), h, key=lambda form: form.is_Add)
    return h


def _with_tanh(product: sp.Expr) -> sp.Expr:
    for factor in product.args:
        if isinstance(factor, sp.sinh) and 1 / (below := sp.cosh(*factor.args)) in product.args:
            return product * below / factor * sp.tanh(*factor.args)
    return product


def decide(
    h: sp.Expr, domain: sp.Set, stated: sp.Expr | None = None, seconds: float = SECONDS
) -> Decision:
    """The finding on the derivative `h`, and if it is proved the inverse, `stated` or derived."""
    try:
        return run_within(seconds, lambda: _decide(h, domain, stated))
    except OutOfTimeError:
        finding, _ = _unknown(f"the search was stopped after {seconds:g} s")
        return replace(finding, _timed_out=True), None


def _decide(h: sp.Expr, domain: sp.Set, stated: sp.Expr | None) -> Decision:
    try:
        return _prove(h, domain, stated)
    except Undecided as question:
        obstacle = str(question)
    except _SYMPY_GIVING_UP:
        obstacle = "sympy could not analyse it"
    # One bad x may be an exception. A second one beside it shows a stretch of them.
    example = _with_numbers(h)
    for x in _samples(domain):
        with suppress(Undecided, *_SYMPY_GIVING_UP):
            if (failure := failure_at(example, x)) and failure_at(example, _beside(x, domain)):
                return _refuted(h, failure)
    return _unknown(obstacle)


def _prove(h: sp.Expr, domain: sp.Set, stated: sp.Expr | None) -> Decision:
    undefined = undefined_set(h, domain)
    if not _is_finite(undefined):
        x = _undefined_x(h, undefined)
        reason = (
            f"∂e/∂x has no real value at x = {x}, nor anywhere in {set_to_text(undefined)}. Give a "
            "domain that leaves those out."
        )
        return _refuted(h, Failure(reason, {"x": x}))
    found = _bijection(h, domain - undefined, stated)
    try:
        level = zero_set(found.rates, domain)
    except InfinitelyManyZeros as zeros:
        return _refuted_on_many(h, zeros.example, f"every zero of {to_text(zeros.expr)}", domain)
    if not _is_finite(level):
        return _refuted_on_many(
            h, simple_element(level), f"every x in {set_to_text(level)}", domain
        )
    exceptions = undefined | level
    if found.inverse is not None and _wrong_value(h, found.inverse, domain - exceptions, 1):
        raise Undecided("the inverse derived for it did not pass its check")
    if stated is not None and (failure := _check(h, stated, found.inverse, domain - exceptions)):
        advice = " Correct it, or leave it out to have one derived."
        return _refuted(h, Failure(failure.reason + advice, failure.witness, True, True))
    inverse = next((f for f in (stated, found.inverse) if f is not None), None)
    if inverse is None:
        last = Sentence("No formula for f(x, g) was found, so it is computed by bisection.")
        inverse = implicit_inverse(h)(X, Y, evaluate=False)
    else:
        how = "derived" if stated is None else "given, and checked,"
        last = Sentence(f"The inverse {how} is f(x, g) = ", with_symbols(inverse, "g"), ".")
    points = tuple(sorted(exceptions))
    where = "every x" if domain == sp.S.Reals else f"every x in {set_to_text(domain)}"
    if points:
        where += f" but {', '.join(map(str, points))}"
    reason = f"y ↦ ∂e/∂x is a bijection of the real line for {where}."
    steps = (Sentence("∂e/∂x = ", with_symbols(h), "."), *found.steps, last)
    return Hypothesis("proved", reason, steps, points, one_to_one=True, onto=True), inverse


def _bijection(h: sp.Expr, domain: sp.Set, stated: sp.Expr | None) -> Bijection:
    try:
        return by_decomposition(h)
    except Undecided:
        with suppress(Undecided):
            return by_slope_bound(h, domain)
        if (
            stated is not None
            and stated_inverse.is_left_inverse(h, stated)
            and stated_inverse.is_right_inverse(h, stated, None, domain)
        ):
            step = Sentence("It is one-to-one, since the inverse given undoes it.")
            return Bijection([], None, [step])
        raise


def _check(h: sp.Expr, f: sp.Expr, derived: sp.Expr | None, domain: sp.Set) -> Failure | None:
    """What is wrong with a stated inverse. It returns None only when `f` is shown to be right."""
    undefined = undefined_set(f, domain)
    if undefined is not sp.S.EmptySet:
        x = _undefined_x(f, undefined)
        return Failure(f"The inverse given has no real value at x = {x}.", {"x": x})
    if f == derived:
        return None
    failure = _wrong_value(h, f, domain, 4)
    if failure is None and not stated_inverse.is_right_inverse(h, f, derived, domain):
        raise Undecided(
            "the inverse given is right at every point tried, and could not be shown to be right "
            "everywhere; leave it out to have one derived"
        )
    return failure


def _undefined_x(expr: sp.Expr, suspects: sp.Set) -> sp.Expr:
    if not is_undefined_at(expr, x := simple_element(suspects)):
        raise Undecided(f"{to_text(expr)} may have no value for x in {set_to_text(suspects)}")
    return x


def _wrong_value(h: sp.Expr, f: sp.Expr, domain: sp.Set, tries: int) -> Failure | None:
    h, f = _with_numbers(sp.Tuple(h, f))
    return stated_inverse.wrong_value(h, f, islice(_samples(domain), tries))


def _refuted_on_many(h: sp.Expr, x: sp.Expr, where: str, domain: sp.Set) -> Decision:
    failure = failure_at(_with_numbers(h), x) if domain.contains(x) == sp.true else None
    if failure is None:
        raise Undecided(f"nothing is known at {where}")
    return _refuted(h, failure._replace(reason=f"{failure.reason} It is level at {where}."))


def _refuted(h: sp.Expr, failure: Failure) -> Decision:
    numbers = {symbol.name: value for symbol, value in _constants(h).items()}
    given = "".join(f"Take {name} = {value}. " for name, value in numbers.items())
    finding = Hypothesis(
        "refuted",
        given + failure.reason,
        (Sentence("∂e/∂x = ", with_symbols(h), "."),),
        witness={**numbers, **failure.witness},
        one_to_one=failure.one_to_one,
        onto=failure.onto,
    )
    return finding, None


def _unknown(obstacle: str) -> Decision:
    reason = f"Could not decide whether y ↦ ∂e/∂x is a bijection with a known inverse: {obstacle}."
    return Hypothesis("unknown", reason), None


def _constants(expr: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
    """A number for each symbolic constant, within its assumptions."""
    numbers = {}
    for symbol in sorted(expr.free_symbols - {X, Y}, key=str):
        allowed = (x for x in _SAMPLES if sp.check_assumptions(x, symbol))
        if (value := next(allowed, None)) is not None:
            numbers[symbol] = value
    return numbers


def _with_numbers(expr: sp.Basic) -> sp.Basic:
    return expr.xreplace(_constants(expr))


def _samples(domain: sp.Set) -> Iterator[sp.Expr]:
    return (
        x
        for x in dict.fromkeys([*_SAMPLES, simple_element(domain)])
        if domain.contains(x) == sp.true
    )


def _beside(x: sp.Expr, domain: sp.Set) -> sp.Expr:
    return simple_element((domain & sp.Interval(x - _NUDGE, x + _NUDGE)) - sp.FiniteSet(x))


def _is_finite(numbers: sp.Set) -> bool:
    return numbers is sp.S.EmptySet or isinstance(numbers, sp.FiniteSet)
