"""Counterexamples on Z₂ wires, where two outputs differ if they are different polynomials."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp

from catlearn.compile.exact import exact_values, symbols_for
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.bits import reduce_mod_2
from catlearn.proof.kernel.certificate import variables_of
from catlearn.proof.kernel.claim import flatten_arrays
from catlearn.proof.kernel.interpretation import Goal, Reading
from catlearn.proof.refute.confirmation import Difference, confirm
from catlearn.proof.refute.point_search import suspect_at


def refute_in_bits(
    reading: Reading, goal: Goal, names: Sequence[str]
) -> Difference | tuple[sp.Expr, sp.Expr] | None:
    """Compare one output of the two sides as polynomials modulo 2. `names` name the sources.

    Return a difference at a point, or else the two polynomials if they differ although no point
    tells them apart (as x² and x do). The result is None if neither is found.
    """
    claim, order = reading.claim, reading.order or ()
    sources = list(map(symbols_for, names, claim.source_types))
    variables = dict(zip(flatten_arrays(sources), flatten_arrays(reading.sources), strict=True))
    shapes = (wire.shape for wire in claim.params[1])
    theirs = claim.right_params(_run, sources[: len(claim.params[0])], order, shapes)
    rows = claim.compared(_run, goal.map, sources, theirs, order)
    left, right = next(pair for position, *pair in rows if position == goal.position)
    difference = reduce_mod_2(left - right)
    bits = [
        s for s in difference.free_symbols if s in variables and variables[s].label.kind == "bit"
    ]
    is_in_bits = difference.free_symbols <= set(bits) and difference.is_polynomial(*bits)
    if difference == 0 or not is_in_bits:
        return None
    # As a function x² is x. Setting just the variables of a least monomial makes the sum 1.
    counts = Counter(frozenset(term.free_symbols) for term in sp.Add.make_args(difference))
    monomials = [sorted(map(str, each)) for each, count in counts.items() if count % 2]
    if not monomials:
        return (left, right) if claim.given is None else None
    least = min(monomials, key=lambda each: (len(each), each))
    ones = {variables[s] for s in bits if str(s) in least}
    point = {v: Fraction(v in ones or v.label.kind != "bit") for v in variables_of(reading)}
    return confirm(claim, order, suspect_at(reading, point, 0, goal), by_wire=False)


def _run(wiring: Wiring, sources: Sequence[Array]) -> list[Array]:
    values = exact_values(wiring, sources[: wiring.n_sources])
    return [values[wire] for wire in wiring.flat.outputs]
