"""For lessons and homework: checking an answer, and plots that also work in a browser."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from catlearn.categories.rules import Rule, check_parallel
from catlearn.data.arrays import Array
from catlearn.diagram.terms import Diagram
from catlearn.drawing.picture import Drawing
from catlearn.drawing.plots import Chart, Images
from catlearn.errors import InputError, KindError, LimitError, pluralise, short_repr
from catlearn.proof import Counterexample, Derivation, Verdict, prove
from catlearn.proof.answers import with_no_further_conditions
from catlearn.proof.arguments import read_timeout
from catlearn.proof.kernel.claim import Statement
from catlearn.proof.kernel.rewrites import is_same
from catlearn.proof.pieces import allowance_of, check_pieces
from catlearn.proof.rules.lemmas import read_using, verdict_on

__all__ = ["check", "images", "plot"]

_ROUNDING = 1e-12  # a float such as 2 / 3 lies well within this of the number that it stands for
_MOST_PIXELS = 50_000


def check(yours: Any, expected: Any, *, pieces: Any = None, **options: Any) -> Verdict:
    """Mark an answer to an exercise, by proving that it equals the expected one.

    This is `prove` at the same parameters, so their order counts, with the sides called yours and
    expected. The answer must have a value wherever `expected` has one. A float such as ``2 / 3``
    counts as the number that it rounds.

    Args:
        yours: The answer: a morphism, or a `Derivation`.
        expected: The goal: a morphism, or for a derivation the pair of diagrams that it must join.
        pieces: A list of the morphisms that the answer may be built of, or a dict that also says
            how often each may be used at most, with None for any number of times. Identities and
            swaps are always allowed, and no piece has to be used.
        **options: Keywords for `prove`. A derivation takes only `using`, the rules that its steps
            may use in either direction, and `timeout`.

    Returns:
        A `Verdict`, which is true only if the answer is proved right.

    Raises:
        InputError: The answer is not refuted but breaks the terms of `pieces`, or there are no
            `pieces` and the answer is the goal's own diagram.
        CompositionError: The answer has other inputs or outputs than the goal, or is in another
            category. In the message, the answer is on the left.

    >>> from catlearn import Para, R
    >>> twice = Para.from_callable(lambda x: 2 * x, R())
    >>> copy, add = Para.copy(R()), Para.sum(R())
    >>> check(copy >> add, twice, pieces={copy: 1, add: 1}).status
    'proved'
    """
    settings: dict[str, Any] = {"names": ("yours", "expected"), "relabel": False, "timeout": 30}
    settings |= options
    if isinstance(yours, Derivation):
        if pieces is not None or options.keys() - {"using", "timeout"}:
            raise InputError("A derivation is marked by using= alone, with an optional timeout=.")
        return _check_derivation(yours, expected, options.get("using"), settings["timeout"])
    if isinstance(expected, tuple | list):
        raise KindError(
            f"A pair of sides is the goal of a Derivation, and {short_repr(yours)} is none."
        )
    return _check_morphism(yours, expected, pieces, settings)


def _check_morphism(yours: Any, expected: Any, pieces: Any, settings: dict[str, Any]) -> Verdict:
    """Mark an answer that is a morphism. `settings` are the keywords for `prove`."""
    if settings.get("relation", "==") != "==":
        raise InputError("check marks whether an answer equals the goal. For a bound, use prove.")
    allowed = None if pieces is None else allowance_of(pieces)
    if allowed is None and isinstance(yours, Diagram) and yours == expected:
        raise InputError("That is the goal itself. Build it in the way that the exercise asks for.")
    verdict = prove(yours, expected, **settings)
    constants_are_close = any("constant_tolerance" in hint for hint in verdict.advice)
    if constants_are_close and "constant_tolerance" not in settings:
        tolerant = prove(yours, expected, constant_tolerance=_ROUNDING, **settings)
        if tolerant.status == "proved":
            verdict = tolerant
    if allowed is not None and verdict.status != "refuted":
        check_pieces(yours, allowed)
    return with_no_further_conditions(verdict, tuple(settings["names"]), settings["timeout"])


def _check_derivation(yours: Derivation, ends: Any, using: Any, timeout: Any) -> Verdict:
    """Check that `yours` joins the two `ends`, and that each step uses a rule in `using`."""
    if not isinstance(ends, tuple | list) or len(ends) != 2 or using is None:
        raise KindError("To mark a derivation, write check(derivation, (lhs, rhs), using=rules).")
    lhs, rhs = ends
    check_parallel(lhs, rhs, "The goal of a derivation")
    rules = read_using(Statement(lhs, rhs), using, read_timeout(timeout)).subject.rules
    allowed = [*rules, *(rule.reverse() for rule in rules if rule.relation == "==")]

    def refuted(reason: str, *sides: Any) -> Verdict:
        claim = "your derivation joins the two sides"
        return Verdict("refuted", claim, counterexample=Counterexample(reason), sides=sides or None)

    if not _is_same(yours.start, lhs):
        return refuted("It does not start at the left side of the goal.")
    for number, step in enumerate(yours.steps, 1):
        for used in (rule._applied_inside or rule for rule in step.stated_rules):
            if not any(_is_same_rule(used, rule) for rule in allowed):
                why = "is not allowed"
                if any(rule.name == used.name for rule in rules):
                    why = "is another equation than the allowed rule of that name"
                return refuted(f"Step {number} uses the rule {used.name!r}, which {why}.")
    if not _is_same(yours.end, rhs):
        steps = pluralise(len(yours.steps), "step")
        return refuted(f"After {steps} it is not at the right side of the goal.", yours.end, rhs)
    return verdict_on(yours, timeout)


def _is_same_rule(used: Rule, allowed: Rule) -> bool:
    is_implied = allowed.relation in ("==", used.relation) and used._variables <= allowed._variables
    return is_implied and _is_same(used.lhs, allowed.lhs) and _is_same(used.rhs, allowed.rhs)


def _is_same(first: Diagram, second: Diagram) -> bool:
    return type(first) is type(second) and is_same(first._wiring, second._wiring)


def plot(
    curves: Mapping[str, Any],
    x: str = "",
    y: str = "",
    *,
    log: bool = False,
    dots: Collection[str] = (),
) -> Drawing:
    """Draw named curves on one pair of axes, without matplotlib.

    Args:
        curves: For each name in the legend, a pair ``(xs, ys)`` of equally many numbers.
        x: The title of the horizontal axis.
        y: The title of the vertical axis.
        log: Whether the vertical axis is logarithmic.
        dots: The names of the curves whose points are not joined up.

    Returns:
        A drawing, which a notebook shows, and whose ``save(path)`` writes a file.

    Raises:
        KindError: `curves` is not a dict with at least one curve.
        InputError: A curve is not such a pair.
    """
    if not isinstance(curves, Mapping) or not curves:
        raise KindError(
            f'plot takes a dict such as {{"sine": (xs, ys)}}, not {short_repr(curves)}.'
        )
    checked = {}
    for name, curve in curves.items():
        what = f"The curve {short_repr(name)} is a pair (xs, ys) of equally many numbers"
        xs, ys = _read_matrix(curve, what, rows=2)
        checked[str(name)] = xs, ys
    return Chart(checked, (x, y), log=log, dots=dots).draw()


def images(matrices: Sequence[Any], titles: Sequence[Any]) -> Drawing:
    """Draw small matrices side by side as images, on one scale from white to blue.

    Args:
        matrices: The matrices, which may differ in shape.
        titles: The text above each matrix.

    Returns:
        A drawing, which a notebook shows, and whose ``save(path)`` writes a file.

    Raises:
        InputError: An entry is not a finite number, or there is not one title for each matrix.
        LimitError: There are more than 50,000 entries in all.
    """
    arrays = [_read_matrix(each, "Each image is a matrix of numbers") for each in matrices]
    if not arrays or len(arrays) != len(titles) or not all(np.isfinite(a).all() for a in arrays):
        raise InputError("images takes matrices of finite numbers, and a title for each.")
    if sum(array.size for array in arrays) > _MOST_PIXELS:
        raise LimitError(
            f"images draws at most {_MOST_PIXELS:,} entries. Take fewer or smaller ones."
        )
    return Images(arrays, list(map(str, titles))).draw()


def _read_matrix(value: Any, what: str, rows: int | None = None) -> Array:
    """Return `value` as a matrix of floats that is not empty. A refusal begins with `what`."""
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        array = np.zeros(0)  # refused below
    if array.ndim != 2 or not array.size or (rows is not None and len(array) != rows):
        raise InputError(f"{what}, unlike {short_repr(value)}.")
    return array
