"""Calling a method or a helper directly: on numbers or tracers, on one example or many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from types import FunctionType
from typing import Any

import numpy as np

from catlearn.categories.para import Para
from catlearn.compile.evaluate import evaluate
from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, KindError, short_repr
from catlearn.model import trees
from catlearn.model.methods import Method, over, shape_of, trace_pytree
from catlearn.model.trees import Leaf, Pytree, TreeDef
from catlearn.model.values import as_stated, read_leaves, remembered
from catlearn.primitives.tracer import Tracer, first_tracer, inline


def op(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper whose annotations are checked, and which is mapped over any extra first axes.

    >>> from catlearn.model import Tensor
    >>> @op
    ... def dot(a: Tensor[float][["n"]], b: Tensor[float][["n"]]):
    ...     return (a * b).sum(0)
    >>> dot([[1, 2], [3, 4]], [1, 10])
    array([21., 43.])
    """
    if not callable(function):
        raise KindError(f"op decorates a function, not {short_repr(function)}.")

    @wraps(function)
    def helper(*args: Any, **options: Any) -> Any:
        return call(Method(function, getattr(function, "__name__", "op")), args, options)

    return helper


def call(method: Method, args: Sequence[Any], options: dict[str, Any]) -> Any:
    given = [method.read(k, arg, trees.lists) for k, arg in enumerate(bind(method, args, options))]
    if anchor_in(given) is not None:
        return call_traced(method, given).build()
    # A Python int that is stated to be one may be a length, so it stays a number.
    leaves = [leaf for tree in given for leaf in tree.leaves if not _is_setting(leaf)]
    with method.blamed():
        values = read_leaves(Pytree(TreeDef(), leaves))

    def on_wires(*wires: Tracer) -> Pytree:
        return call_traced(method, _replaced(given, leaves, wires))

    (wiring, result), _ = values.traced(lambda types: trace_pytree(on_wires, (), types.wires))
    with method.blamed():
        arrays = as_stated(values.arrays, wiring.source_types, method.number_types)
        compiled = remembered(Para._from_wiring(wiring))._wiring
        return result.structure.build(evaluate(compiled, arrays))


def bind(method: Method, args: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """A value for each argument, in order."""
    try:
        bound = method.signature.bind(*args, **options)
    except TypeError as error:
        raise KindError(f"{method.title} takes ({', '.join(method.names)}): {error}.") from None
    bound.apply_defaults()
    return list(bound.arguments.values())


def anchor_in(given: Sequence[Pytree]) -> Tracer | None:
    return first_tracer([tree.values for tree in given])


def call_traced(method: Method, given: Sequence[Pytree]) -> Pytree:
    """Call `method` inside a trace, at each position along the axes that it does not state."""
    anchor = anchor_in(given)
    if anchor is None:
        return method.call([tree.build() for tree in given], trees.lists)
    leaves = [leaf for tree in given for leaf in tree.leaves if _is_array(leaf.value)]
    values = [anchor.constant(leaf.value, whole=leaf.hint.is_whole) for leaf in leaves]
    extra = [_extra_axes(leaf) for leaf in leaves]

    def on_wires(*inner: Tracer) -> Pytree:
        return method.call([tree.build() for tree in _replaced(given, leaves, inner)], trees.lists)

    if not any(extra):
        result = on_wires(*values)
        outputs = result.values
    else:
        lead = _joint(method, extra)
        wires = [x.type.with_shape(x.shape[len(e) :]) for x, e in zip(values, extra, strict=True)]
        one, result = trace_pytree(on_wires, (), tuple(wires))
        wiring = over(one, lead, list(map(bool, extra)))
        spread = zip(values, wiring.source_types, strict=True)
        outputs = inline(anchor.builder, wiring, [x.broadcast_to(wire.shape) for x, wire in spread])
    outputs = [anchor.constant(x) if isinstance(x, list) else x for x in outputs]
    return _replaced([result], result.leaves, outputs)[0]


def _is_setting(leaf: Leaf) -> bool:
    is_length = type(leaf.value) is int and leaf.hint.is_whole
    return is_length or isinstance(leaf.value, bool | str | FunctionType)


def _is_array(value: Any) -> bool:
    return isinstance(value, Tracer | np.ndarray | list | tuple)


def _extra_axes(leaf: Leaf) -> Shape:
    lengths, shape = leaf.hint.lengths, shape_of(leaf.value)
    return () if lengths is None else shape[: max(len(shape) - len(lengths), 0)]


def _joint(method: Method, extra: Sequence[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*extra)
    except ValueError:
        shapes = " and ".join(str(list(shape)) for shape in extra if shape)
        raise InputError(
            f"In {method.title}: the arguments have the extra first axes {shapes}, which differ."
        ) from None


def _replaced(given: Sequence[Pytree], leaves: list[Leaf], values: Sequence[Any]) -> list[Pytree]:
    """The pytrees with new `values` at some of their `leaves`."""
    new = {id(leaf): leaf._replace(value=x) for leaf, x in zip(leaves, values, strict=True)}
    return [tree._replace(leaves=[new.get(id(x), x) for x in tree.leaves]) for tree in given]
