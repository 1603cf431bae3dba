"""The decision on the hypothesis: first look for a proof, and then for a witness against it."""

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
from catlearn.hypothesis.bijections import (
    Bijection,
    as_affine,
    prove_by_decomposition,
    prove_by_slope_bound,
)
from catlearn.hypothesis.curves import simple_element
from catlearn.hypothesis.failures import (
    Failure,
    find_failure_at,
    is_undefined_at,
    set_to_text,
    undefined_set,
    zero_set,
)
from catlearn.hypothesis.inversion import implicit_inverse
from catlearn.hypothesis.pieces import InfinitelyManyZeros, Undecided, X, Y, to_text, with_symbols
from catlearn.hypothesis.sentences import Sentence
from catlearn.primitives.scalar.functions import differentiate_real, stabilise

SECONDS = 20.0  # the time limit of one decision

_SAMPLES = [sp.Rational(x) for x in ("1", "-1", "0", "2", "-2", "1/2", "-1/2", "10", "-10")]
_NUDGE = sp.Rational(1, 97)
# The ways in which sympy gives up.
_SYMPY_GIVING_UP = (
    ArithmeticError,
    NotImplementedError,
    RecursionError,
    TypeError,
    ValueError,
    sp.PoleError,
    sp.polys.polyerrors.BasePolynomialError,
)


@picklable
@final
@dataclass(frozen=True, repr=False)
class Hypothesis:
    """The finding on whether y ↦ ∂e/∂x is a bijection. It is true only when that is proved.

    `ErrorFunction.hypothesis` returns one.

    Attributes:
        status: "proved", "refuted" or "unknown".
        reason: The finding in words.
        steps: The sentences of the argument.
        exceptions: When proved, the x of the domain that are left out. The map is a bijection
            at every other x.
        witness: When refuted, values by name. There is an ``x``, and a number for each symbolic
            constant. ``g`` is a value that is missed, or at which a stated inverse is wrong.
            ``y1`` and ``y2`` are two targets that give one value; if they have no formula,
            ``twice`` is that value. ``y`` is a target at which ∂e/∂x has no real value.
        one_to_one: Whether the map is one-to-one, or None if that was not settled.
        onto: Whether the map is onto, or None if that was not settled.

    >>> from catlearn import losses
    >>> finding = losses.log_cosh.hypothesis
    >>> finding.status, finding.one_to_one, finding.onto
    ('refuted', True, False)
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


# A finding, and the inverse f if it is proved.
Decision = tuple[Hypothesis, sp.Expr | None]


def gradient_of(error: sp.Expr) -> sp.Expr:
    """Return ∂e/∂x, in a form that neither overflows nor cancels near its zero if one is known.

    Args:
        error: The formula of e, with x in slot 0 and y in slot 1.

    >>> gradient_of(sp.log(sp.cosh(X - Y))), gradient_of(X - Y * sp.log(X))
    (tanh(x0 - x1), (x0 - x1)/x0)
    """
    h = differentiate_real(stabilise(error), X).replace(lambda e: e.is_Mul, _rewrite_as_tanh)
    powers = [power.exp for power in h.atoms(sp.Pow)]
    is_small = sp.count_ops(h) < 40 and all(power in (-2, -1, 2) for power in powers)
    if powers and is_small and as_affine(h) is not None and h.is_rational_function(X):
        factored = sp.factor(h)
        return h if factored.is_Add and not h.is_Add else factored
    return h


def _rewrite_as_tanh(product: sp.Expr) -> sp.Expr:
    """Return a product with sinh(u)/cosh(u) replaced by tanh(u), which cannot overflow."""
    for factor in product.args:
        if isinstance(factor, sp.sinh) and 1 / (below := sp.cosh(*factor.args)) in product.args:
            return product * below / factor * sp.tanh(*factor.args)
    return product


def decide(
    h: sp.Expr, domain: sp.Set, stated: sp.Expr | None = None, seconds: float = SECONDS
) -> Decision:
    """Decide whether y ↦ h(x, y) is a bijection of the real line for each x in a domain.

    Args:
        h: The formula of ∂e/∂x, with x in slot 0 and y in slot 1.
        domain: The x to consider, as a sympy interval or a union of them.
        stated: An inverse to check and use, with g in slot 1. By default one is derived.
        seconds: The time after which the finding is "unknown".

    Returns:
        The `Hypothesis`, and the inverse if it is proved, or else None.
    """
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
            if (failure := find_failure_at(example, x)) and find_failure_at(
                example, _point_beside(x, domain)
            ):
                return _refutation(h, failure)
    return _unknown(obstacle)


def _prove(h: sp.Expr, domain: sp.Set, stated: sp.Expr | None) -> Decision:
    """Return a proof, or a refutation that turns up on the way, or raise `Undecided`.

    Finitely many x may be exceptions. Infinitely many refute the hypothesis.
    """
    undefined = undefined_set(h, domain)
    if not _is_finite(undefined):
        x = _pick_undefined_x(h, undefined)
        reason = (
            f"∂e/∂x has no real value at x = {x}, nor anywhere in {set_to_text(undefined)}. Give a "
            "domain that leaves those out."
        )
        return _refutation(h, Failure(reason, {"x": x}))
    found = _prove_bijection(h, domain - undefined, stated)
    try:
        flat = zero_set(found.rates, domain)
    except InfinitelyManyZeros as zeros:
        return _refute_at_zeros(h, zeros.example, f"every zero of {to_text(zeros.expr)}", domain)
    if not _is_finite(flat):
        return _refute_at_zeros(h, simple_element(flat), f"every x in {set_to_text(flat)}", domain)
    exceptions = undefined | flat
    if found.inverse is not None and _spot_check(h, found.inverse, domain - exceptions, tries=1):
        raise Undecided("the inverse derived for it did not pass its check")
    if stated is not None:
        failure = _check_stated_inverse(h, stated, found.inverse, domain - exceptions)
        if failure is not None:
            reason = f"{failure.reason} Correct it, or leave it out to have one derived."
            return _refutation(h, Failure(reason, failure.witness, one_to_one=True, onto=True))
    inverse, last = _choose_inverse(h, stated, found.inverse)
    points = tuple(sorted(exceptions))
    where = "every x" if domain == sp.S.Reals else f"every x in {set_to_text(domain)}"
    if points:
        where += f" but {', '.join(map(str, points))}"
    reason = f"y ↦ ∂e/∂x is a bijection of the real line for {where}."
    steps = (Sentence("∂e/∂x = ", with_symbols(h), "."), *found.steps, last)
    return Hypothesis("proved", reason, steps, points, one_to_one=True, onto=True), inverse


def _choose_inverse(
    h: sp.Expr, stated: sp.Expr | None, derived: sp.Expr | None
) -> tuple[sp.Expr, Sentence]:
    """Return the inverse to use, and a sentence that says where it came from."""
    if stated is not None:
        inverse, how = stated, "given, and checked,"
    elif derived is not None:
        inverse, how = derived, "derived"
    else:
        sentence = Sentence("No formula for f(x, g) was found, so it is computed by bisection.")
        return implicit_inverse(h)(X, Y, evaluate=False), sentence
    return inverse, Sentence(f"The inverse {how} is f(x, g) = ", with_symbols(inverse, "g"), ".")


def _prove_bijection(h: sp.Expr, domain: sp.Set, stated: sp.Expr | None) -> Bijection:
    """Try each method of proof in turn. If all fail, raise the `Undecided` of the first."""
    try:
        return prove_by_decomposition(h)
    except Undecided:
        with suppress(Undecided):
            return prove_by_slope_bound(h, domain)
        if (
            stated is not None
            and stated_inverse.is_left_inverse(h, stated)
            and stated_inverse.is_right_inverse(h, stated, None, domain)
        ):
            step = Sentence("It is one-to-one, since the inverse given undoes it.")
            return Bijection([], None, [step])
        raise


def _check_stated_inverse(
    h: sp.Expr, f: sp.Expr, derived: sp.Expr | None, domain: sp.Set
) -> Failure | None:
    """Return what is wrong with a stated inverse, or None if it is shown to be right.

    If neither can be shown, raise `Undecided`.
    """
    undefined = undefined_set(f, domain)
    if undefined is not sp.S.EmptySet:
        x = _pick_undefined_x(f, undefined)
        return Failure(f"The inverse given has no real value at x = {x}.", {"x": x})
    if f == derived:
        return None
    failure = _spot_check(h, f, domain, tries=4)
    if failure is None and not stated_inverse.is_right_inverse(h, f, derived, domain):
        raise Undecided(
            "the inverse given is right at every point tried, and could not be shown to be right "
            "everywhere; leave it out to have one derived"
        )
    return failure


def _pick_undefined_x(expr: sp.Expr, suspects: sp.Set) -> sp.Expr:
    """Return an x among `suspects` at which `expr` has no value, or raise `Undecided`."""
    if not is_undefined_at(expr, x := simple_element(suspects)):
        raise Undecided(f"{to_text(expr)} may have no value for x in {set_to_text(suspects)}")
    return x


def _spot_check(h: sp.Expr, f: sp.Expr, domain: sp.Set, tries: int) -> Failure | None:
    """Return a point at which `f` fails to invert `h`, among the first `tries` sample x."""
    h, f = _with_numbers(sp.Tuple(h, f))
    return stated_inverse.find_wrong_value(h, f, islice(_samples(domain), tries))


def _refute_at_zeros(h: sp.Expr, x: sp.Expr, where: str, domain: sp.Set) -> Decision:
    """Refute the hypothesis at `x`, one of infinitely many at which a slope in y is zero.

    `where` describes them all, for the message.
    """
    failure = find_failure_at(_with_numbers(h), x) if domain.contains(x) == sp.true else None
    if failure is None:
        raise Undecided(f"nothing is known at {where}")
    return _refutation(h, failure._replace(reason=f"{failure.reason} It is level at {where}."))


def _refutation(h: sp.Expr, failure: Failure) -> Decision:
    numbers = {symbol.name: value for symbol, value in _choose_constants(h).items()}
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


def _choose_constants(expr: sp.Basic) -> dict[sp.Symbol, sp.Expr]:
    """Return a number for each symbolic constant, within its assumptions."""
    numbers = {}
    for symbol in sorted(expr.free_symbols - {X, Y}, key=str):
        allowed = (x for x in _SAMPLES if sp.check_assumptions(x, symbol))
        if (value := next(allowed, None)) is not None:
            numbers[symbol] = value
    return numbers


def _with_numbers(expr: sp.Basic) -> sp.Basic:
    return expr.xreplace(_choose_constants(expr))


def _samples(domain: sp.Set) -> Iterator[sp.Expr]:
    return (
        x
        for x in dict.fromkeys([*_SAMPLES, simple_element(domain)])
        if domain.contains(x) == sp.true
    )


def _point_beside(x: sp.Expr, domain: sp.Set) -> sp.Expr:
    """Return another point of the domain that is close to `x`."""
    return simple_element((domain & sp.Interval(x - _NUDGE, x + _NUDGE)) - sp.FiniteSet(x))


def _is_finite(numbers: sp.Set) -> bool:
    return numbers is sp.S.EmptySet or isinstance(numbers, sp.FiniteSet)
