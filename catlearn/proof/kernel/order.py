"""Inequalities: the equation that one stands for, and the array operations that its proof may add.

The kernel shows only equations, so f ≤ g is read as f = min(f, g). The rules about order are in
`rules`. To use them a proof needs terms that the claim lacks, such as Σᵢ Σⱼ (xᵢ yⱼ − xⱼ yᵢ)². So a
certificate may add sums, maxima and transposes, along axes of the claim's own lengths.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from catlearn.diagram.builder import Builder
from catlearn.diagram.dims import Length
from catlearn.diagram.objects import Shape, Wire, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.primitives.layout import Transpose
from catlearn.primitives.numpy_api.operations import where
from catlearn.primitives.reductions import ReduceMax, ReduceSum
from catlearn.primitives.tracer import finish, inline, tracers
from catlearn.proof.kernel.terms import ArrayOperation, Term, entrywise_subterms

AxisBox = type[ReduceSum] | type[ReduceMax] | type[Transpose]
AXIS_BOXES: dict[str, AxisBox] = {"sum": ReduceSum, "max": ReduceMax, "transpose": Transpose}


def lesser(left: Wiring, right: Wiring, order: Sequence[int]) -> Wiring:
    """Return the entrywise minimum of two maps, which has a value only where both have one.

    It has the parameters of `right`. Parameter k of `left` is parameter ``order[k]`` of those.
    """
    builder = Builder(share=True)
    params = tracers(builder, builder.parameters_of(right))
    inputs = tracers(builder, builder.inputs(right.input_types))
    lows = inline(builder, left, [*(params[k] for k in order), *inputs])
    highs = inline(builder, right, [*params, *inputs])
    return finish(builder, [where(a > b, b, a) for a, b in zip(lows, highs, strict=True)])


def upper_side(left: Term, least: Term) -> Term:
    """Return g, given the terms of f and of min(f, g). If they do not show g, return min(f, g)."""
    if least.op != "switch" or left not in least.args[:2] or least is left:
        return least
    a, b = least.args[:2]
    expected = (left, left, b) if left is a else (a, left, left)
    return (b if left is a else a) if least.args[2:] == expected else least


def apply_along(kind: AxisBox, x: Term, shape: Shape, axes: Sequence[int]) -> Term:
    """Return a sum, a maximum or a transpose of the array x, broadcast to this shape."""
    box = kind(Wire("real", shape), tuple(axes))
    return x.graph.term("box", ArrayOperation(box, 0, bool(box.targets[0].shape), False), [x])


def axes_of_shape(shape: Shape) -> dict[int, Length]:
    """Return each length other than 1 by its position, which is counted from the last axis."""
    return {len(shape) - 1 - k: n for k, n in enumerate(shape) if n != 1}


def own_shape(term: Term, sources: Wires) -> Shape:
    """Return the shape of a variable or of an array operation. Any other term adds no axis."""
    if term.op == "variable" and term.wide:
        return sources[term.label.place[0]].shape
    if term.op == "box":
        return term.label.box.targets[term.label.output].shape
    return term.label.shape if term.op == "tensor" else ()


def broadcasts_to(term: Term, shape: Shape, sources: Wires) -> bool:
    """Return whether every axis along which a term may vary is an axis of this shape."""
    parts = entrywise_subterms([term])
    allowed = axes_of_shape(shape).items()
    return all(axes_of_shape(own_shape(part, sources)).items() <= allowed for part in parts)


def reduces_own_axes(term: Term, sources: Wires) -> bool:
    """Return False for a sum or a maximum of an array that does not have the shape of its wire.

    The rules that these bound their entries would be false of it: two terms cannot bound three.
    """
    if term.op != "box" or not isinstance(term.label.box, ReduceSum | ReduceMax):
        return True
    return broadcasts_to(term.args[0], term.label.box.wire.shape, sources)


def lengths_by_name(wirings: Iterable[Wiring]) -> dict[str, Length]:
    """Return the lengths of the axes in a claim's diagrams, and 1. None of them can be 0."""
    lengths = {n for wiring in wirings for wire in wiring.flat.types for n in wire.shape}
    return {str(n): n for n in {*lengths, 1} - {0}}
