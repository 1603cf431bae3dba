"""The arguments of boxes in rules, where a *variable* is a symbol that matches any value."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import filterfalse

import sympy as sp

from catlearn.diagram.boxes import Box
from catlearn.diagram.generators import Dagger, generator_of, normalise_argument
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Wiring, memoised

Variables = frozenset[sp.Symbol]
Values = tuple[tuple[sp.Symbol, sp.Expr], ...]  # sorted by name

_MOST_PAIRS = 50  # of arguments that sympy is asked to tell apart


def args_of(box: Box) -> tuple[sp.Expr, ...]:
    """Return the arguments of a generator or its dagger, normalised. Other boxes have none."""
    generator = generator_of(box)
    return generator.values if generator else ()


@memoised
def symbols_in(wiring: Wiring) -> Variables:
    """Return the symbols in the arguments of a diagram's boxes."""
    args = {arg for step in wiring.flat.steps for arg in args_of(step.box)}
    return frozenset(symbol for arg in args for symbol in arg.free_symbols)


def unify(pairs: Iterable[tuple[Box, Box]], variables: Variables) -> Values | None:
    """Return values of the `variables` that make the first box of each pair the second, or None.

    The boxes of a pair differ at most in their arguments. A variable is found from an argument that
    is linear in it, once the others there are known. None is also returned if some are not found.
    """
    equations = [
        equation
        for mine, theirs in pairs
        if mine.skeleton is not mine
        for equation in zip(args_of(mine), args_of(theirs), strict=True)
    ]
    found: dict[sp.Symbol, sp.Expr] = {}
    while len(found) < len(variables):
        solutions = (_solve(pattern, value, found, variables) for pattern, value in equations)
        if (solution := next(filter(None, solutions), None)) is None:
            return None
        found[solution[0]] = solution[1]
    if any(normalise_argument(pattern.xreplace(found)) != value for pattern, value in equations):
        return None
    if not all(may_stand_for(symbol, value) for symbol, value in found.items()):
        return None
    return tuple(sorted(found.items(), key=lambda pair: pair[0].name))


def may_stand_for(symbol: sp.Symbol, value: sp.Expr) -> bool:
    """Whether `value` is known to be all that is assumed of `symbol`, such as positive."""
    return all(getattr(value, f"is_{fact}") == holds for fact, holds in symbol.assumptions0.items())


def are_told_apart(boxes: Iterable[Box]) -> bool:
    """Whether boxes whose arguments look different are known to be different.

    Polynomials are. But sin(a)**2 + cos(a)**2 is 1, which `normalise_argument` does not see.
    """
    groups = defaultdict(set)
    for box in boxes:
        if generator := generator_of(box):
            for k, arg in enumerate(generator.values):
                groups[generator.skeleton, k].add(arg)
    pairs = {
        frozenset((x, y))
        for group in groups.values()
        for x in filterfalse(_is_polynomial, group)
        for y in group - {x}
    }
    return len(pairs) <= _MOST_PAIRS and all((x - y).equals(0) is False for x, y in pairs)


def _is_polynomial(value: sp.Expr) -> bool:
    """Whether `value` is a sum of rationals times powers of symbols, π and i."""
    factors = (factor for term in sp.Add.make_args(value) for factor in sp.Mul.make_args(term))
    return all(
        factor.is_Rational or ((base.is_Symbol or base in (sp.pi, sp.I)) and power.is_Integer)
        for factor in factors
        for base, power in [factor.as_base_exp()]
    )


def _solve(
    pattern: sp.Expr, value: sp.Expr, found: dict[sp.Symbol, sp.Expr], variables: Variables
) -> tuple[sp.Symbol, sp.Expr] | None:
    """Return the one unknown variable in `pattern` with the value that makes it `value`."""
    unknown = (pattern.free_symbols & variables) - found.keys()
    if len(unknown) != 1:
        return None
    (symbol,) = unknown
    if pattern == symbol:
        return symbol, value
    x = sp.Dummy()  # since the known values may mention a symbol of the same name
    line = pattern.xreplace({**found, symbol: x})
    slope = line.diff(x)
    if slope.has(x) or slope.is_zero is not False:
        return None
    return symbol, normalise_argument((value - line.xreplace({x: sp.S.Zero})) / slope)


def substitute(wiring: Wiring, values: Values) -> Wiring | None:
    """Return `wiring` with these values for its symbols, or None if an argument then has none."""
    table = dict(values)

    def image(box: Box) -> Box:
        generator = generator_of(box)
        if generator is None or not generator.args:
            return box
        args = tuple(normalise_argument(arg.xreplace(table)) for arg in generator.values)
        made = generator if args == generator.values else generator.with_args(args)
        return made if generator is box else Dagger(made)

    result = map_boxes(wiring, image)
    args = (arg for step in result.flat.steps for arg in args_of(step.box))
    return None if any(arg.has(sp.zoo, sp.nan) for arg in args) else result
