"""The arguments of `prove`, checked and put together as a `Statement` for the kernel."""

from __future__ import annotations

import numbers
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from catlearn.build.from_callable import trace
from catlearn.build.train_mode import unroll_loops
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import Wire, format_wires
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring
from catlearn.errors import (
    CatlearnError,
    CompositionError,
    InputError,
    KindError,
    pluralise,
    short_repr,
    shorten,
)
from catlearn.proof.kernel.bounds import bounds
from catlearn.proof.kernel.claim import Order, Statement
from catlearn.proof.kernel.gate import check_is_not_random
from catlearn.proof.kernel.ranges import between
from catlearn.proof.kernel.terms import Term
from catlearn.proof.kernel.wires import WireReading


def read_claim(
    lhs: Any,
    rhs: Any,
    relabel: Any = True,
    given: Any = None,
    via: Any = None,
    tolerance: Any = 0,
    relation: Any = "==",
) -> Statement:
    """Check the arguments of `prove`, and return the claim that they state.

    `tolerance` is `constant_tolerance`. The default of `relabel` is True here, unlike in `prove`.
    """
    _check_parallel(lhs, rhs)
    _check_options(relabel, via, tolerance)
    if not isinstance(relation, str) or relation not in ("==", "<="):
        raise InputError(
            f'relation is "==" or "<=", not {short_repr(relation)}. For "at least", swap the sides.'
        )
    if not lhs._has_meaning:
        if given is not None or via is not None or tolerance:
            raise InputError(
                "given, via and constant_tolerance are about values, and boxes of Free have none. "
                "State what you assume as rules, in using=."
            )
        pairing, pinned = _pair_parameters(lhs, rhs, relabel)
        return Statement(
            lhs, rhs, pairing, pinned=pinned, relation="==" if relation == "==" else "<="
        )
    if relation == "<=":
        return _read_inequality(lhs, rhs, relabel, given, via, float(tolerance))
    pairing, pinned = _pair_parameters(lhs, rhs, relabel) if via is None else (None, ())
    hypotheses = None if given is None else _trace_given(given, lhs)
    cell = None if via is None else _read_via(via, lhs, rhs)
    return Statement(lhs, rhs, pairing, hypotheses, cell, float(tolerance), pinned=pinned)


def _read_inequality(
    lhs: Morphism, rhs: Morphism, relabel: Any, given: Any, via: Any, tolerance: float
) -> Statement:
    """Return the claim that one `Para` morphism is at most another, at the same parameters."""
    if not isinstance(lhs, Para) or not isinstance(rhs, Para):
        raise KindError(
            f'relation="<=" compares the outputs of two Para morphisms, and these are of '
            f"{type(lhs).__name__}. Compare the Para morphisms that they were made from."
        )
    if any(wire.kind not in ("real", "integer") for wire in lhs._wiring.target_types):
        raise InputError(
            f'relation="<=" needs outputs on wires of R or Z, and these are {lhs.cod}.'
        )
    if relabel is True or via is not None:
        raise InputError(
            "An inequality is about the same parameters on both sides, so it takes neither via nor "
            "relabel=True. To map one side's parameters to the other's, use reparam."
        )
    lhs, rhs = _with_parameters_of(lhs, rhs), _with_parameters_of(rhs, lhs)
    hypotheses = None if given is None else _trace_given(given, lhs)
    pairing = _pair_in_order(lhs, rhs, relabel)
    return Statement(lhs, rhs, pairing, hypotheses, tolerance=tolerance, relation="<=")


def _with_parameters_of(side: Morphism, other: Morphism) -> Morphism:
    """Give a side without parameters those of the other, unused, so that it can bound a net."""
    wiring = side._wiring
    if wiring.n_params or not other._wiring.n_params:
        return side
    builder = Builder()
    builder.parameters_of(other._wiring)
    whole = builder.finish(builder.inline(wiring, builder.inputs(wiring.input_types)))
    return side._from_wiring(replace(whole, input_names=wiring.input_names))


def _pair_in_order(lhs: Morphism, rhs: Morphism, relabel: bool | str | None) -> Order:
    """Pair the parameters that `relabel` pairs, and the others in the order written."""
    left, right = lhs._wiring.param_types, rhs._wiring.param_types
    pairing, pinned = _pair_parameters(lhs, rhs, relabel)
    if pairing is None and len(left) == len(right):
        places = dict(pinned)
        spare = (k for k in range(len(right)) if k not in places.values())
        pairing = tuple(places[k] if k in places else next(spare) for k in range(len(left)))
    if pairing is None or len(left) != len(right) or left != tuple(right[k] for k in pairing):
        raise CompositionError(
            "An inequality is about the same parameters on both sides, or none on one of them. "
            f"These have {format_wires(left)} and {format_wires(right)}. Make them agree with "
            "reparam."
        )
    return pairing


def read_timeout(timeout: Any) -> float:
    """Check a user's `timeout`, and return it as a float."""
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise KindError(f"timeout is a number of seconds, not {short_repr(timeout)}.")
    if not float(timeout) > 0:
        raise InputError(f"timeout must be more than 0 seconds, not {timeout}.")
    return float(timeout)


def read_side_names(names: Any) -> tuple[str, str]:
    """Check a user's `names` for the two sides, and return them as a tuple."""
    usage = 'names is a pair of different names for the sides, such as ("yours", "expected")'
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        raise KindError(f"{usage}, not {short_repr(names)}.")
    if len(names) != 2 or names[0] == names[1] or not all(name.strip() for name in names):
        raise InputError(f"{usage}, not {short_repr(names)}.")
    return names[0], names[1]


def _check_parallel(lhs: object, rhs: object) -> None:
    """Raise unless the sides are morphisms of one category, with the same dom and cod."""
    if not isinstance(lhs, Diagram) or not isinstance(rhs, Diagram):
        stray = rhs if isinstance(lhs, Diagram) else lhs
        raise KindError(
            f"A proof compares two morphisms, and {short_repr(stray)} is not one. For an object "
            "write Para.id(x), for a function Para.from_callable, for a formula Para.from_sympy, "
            "and for a system its .lens or .to_learner()."
        )
    if type(lhs) is not type(rhs):
        lhs._refuse_category(rhs, "compared")
    for end, left, right in (("inputs", lhs.dom, rhs.dom), ("outputs", lhs.cod, rhs.cod)):
        if left != right:
            raise CompositionError(
                f"Cannot compare: the {end} are {left} on the left and {right} on the right. Only "
                "morphisms with the same dom and cod can be equal."
            )


def _check_options(relabel: Any, via: Any, tolerance: Any) -> None:
    is_by_name = isinstance(relabel, str) and relabel == "names"
    if not isinstance(relabel, bool | None) and not is_by_name:
        raise InputError(f'relabel is None, True, False or "names", not {short_repr(relabel)}.')
    if isinstance(tolerance, bool) or not isinstance(tolerance, numbers.Real):
        raise KindError(
            f"constant_tolerance is a number such as 1e-6, not {short_repr(tolerance)}."
        )
    if not 0 <= float(tolerance) < 1:
        raise InputError(
            f"constant_tolerance is relative: at least 0 and below 1, not {tolerance}."
        )
    if via is not None and is_by_name:
        raise InputError(
            'via already says how the parameters correspond. Leave out relabel="names".'
        )


def _pair_parameters(
    lhs: Morphism, rhs: Morphism, relabel: bool | str | None
) -> tuple[Order | None, tuple[tuple[int, int], ...]]:
    """Return what `relabel` asks for, as the `pairing` and `pinned` of a `Statement`."""
    if relabel is True:
        return None, ()
    if relabel is False:
        return tuple(range(_forward_wiring(lhs).n_params)), ()
    if relabel == "names":
        return _pair_all_by_name(lhs, rhs), ()
    pinned = _pair_shared_names(lhs, rhs)
    if pinned and len(pinned) == lhs._wiring.n_params == rhs._wiring.n_params:
        return tuple(place for _, place in pinned), pinned
    return None, pinned


def _forward_wiring(f: Morphism) -> Wiring:
    return f._maps()[0].wiring if f._has_meaning else f._wiring


def _pair_shared_names(lhs: Morphism, rhs: Morphism) -> tuple[tuple[int, int], ...]:
    """Return the positions, on the left and on the right, of each parameter that the sides share.

    A shared parameter has the same name and type on both. A name that occurs twice in one side, as
    W does in two dense layers, picks out no parameter.
    """

    def named_once(side: Morphism) -> dict[tuple[str, Wire], int]:
        wiring = side._wiring
        names = [parameter.name for parameter in wiring.parameters]
        counts, described = Counter(names), enumerate(zip(names, wiring.param_types, strict=True))
        return {(name, wire): k for k, (name, wire) in described if counts[name] == 1}

    if any(wire.flow != "both" for side in (lhs, rhs) for wire in side._wiring.param_types):
        return ()  # one-way parameter wires are never permuted
    left, right = named_once(lhs), named_once(rhs)
    return tuple((place, right[key]) for key, place in left.items() if key in right)


def _pair_all_by_name(lhs: Morphism, rhs: Morphism) -> Order:
    """Return the position on the right of each left parameter. All names must be paired."""
    left, right = map(_forward_wiring, (lhs, rhs))
    places = {name: k for k, name in enumerate(right.param_names)}
    for side, mine, theirs in (("left", left, right), ("right", right, left)):
        if unpaired := sorted(set(mine.param_names) - set(theirs.param_names)):
            raise InputError(
                f'relabel="names" pairs parameters of the same name, and only the {side} side has '
                f"{shorten(', '.join(unpaired), 200)}. Rename them with with_param_names, or "
                "pass via=."
            )
    for name, wire in zip(left.param_names, left.param_types, strict=True):
        if (other := right.param_types[places[name]]) != wire:
            raise InputError(
                f'relabel="names" pairs parameters of the same name, and {name} is {wire} on the '
                f"left and {other} on the right. To reshape or transpose it, pass via=."
            )
    return tuple(places[name] for name in left.param_names)


def _read_via(via: Any, lhs: Morphism, rhs: Morphism) -> Wiring:
    """Check that `via` maps the left side's parameters to the right's, and return its wiring."""
    usage = (
        "via is a Para morphism without parameters, from the left side's parameters to the right's"
    )
    if not isinstance(via, Para):
        raise KindError(f"{usage}, not {short_repr(via)}. Make one with Para.from_callable.")
    if via._wiring.n_params:
        raise InputError(f"{usage}, and this one has the parameters {via.params}.")
    claim = Statement(lhs, rhs)
    if not claim.updates_match_params:
        raise InputError(
            "via needs parameter wires that run both ways, and these have one-way ones."
        )
    if (via._wiring.input_types, via._wiring.target_types) != claim.params:
        raise CompositionError(
            f"{usage}: {format_wires(claim.params[0])} -> {format_wires(claim.params[1])}. This "
            f"one is {via.dom} -> {via.cod}."
        )
    return via._wiring


def _trace_given(given: Callable[..., Any], lhs: Morphism) -> Wiring:
    """Trace `given`, and return a wiring whose outputs are 1 where it holds and 0 elsewhere."""
    if isinstance(given, Morphism) or not callable(given):
        raise KindError(
            "given is a function that returns a comparison or a list of them, such as "
            f"lambda x: x > 0, not {short_repr(given)}."
        )
    maps = lhs._maps()
    params = maps[0].wiring.param_types
    try:
        wiring = trace(given, params, maps[-1].wiring.source_types[len(params) :])
    except CatlearnError:
        raise
    except Exception as error:
        raise InputError(
            f"The function in given= failed when it was traced, with {type(error).__name__}: "
            f"{error}. Write it with comparisons of its arguments, as in lambda x: x > 0."
        ) from error
    check_is_not_random(wiring, "given")
    if wiring.n_params != maps[0].wiring.n_params:
        raise InputError("given may not call a morphism that has parameters of its own.")
    test = Para._from_wiring(unroll_loops(wiring))
    reading = WireReading(Statement(test, test), tuple(range(wiring.n_params)))
    for goal in reading.goals:
        if goal.wire.kind == "bit" or not _is_zero_or_one(goal.left):
            raise InputError(
                f"given must return comparisons, and its result {goal.position[0] + 1} of "
                f"{pluralise(len(wiring.outputs), 'result')} is not one. Write x > 0 or "
                "x.sum() == 1, say."
            )
    return wiring


def _is_zero_or_one(term: Term) -> bool:
    return term.whole and bounds(term).inside(between(0, 1))
