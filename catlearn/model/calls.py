"""Calling a method or a helper directly: on numbers or tracers, on one example or many."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from types import FunctionType
from typing import Any

import numpy as np

from catlearn.compile.evaluate import evaluate
from catlearn.data.trees import TreeDef
from catlearn.diagram.objects import Shape
from catlearn.errors import InputError, KindError, short_repr
from catlearn.model import trees
from catlearn.model.leaves import read_leaves, to_stated_dtype
from catlearn.model.methods import Method, intern_wiring, shape_of, trace_pytree, vectorise_over
from catlearn.model.trees import Leaf, Pytree
from catlearn.primitives.tracer import Tracer, first_tracer, inline


def op(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a helper, so that its annotations are checked and it maps over extra first axes.

    >>> from catlearn.model import Tensor
    >>> @op
    ... def dot(a: Tensor[float][["n"]], b: Tensor[float][["n"]]):
    ...     return (a * b).sum(0)
    >>> dot([[1, 2], [3, 4]], [1, 10])
    array([21., 43.])

    Args:
        function: The helper. It is written for the shapes that its annotations state.

    Returns:
        A function that can be called on values, or on traced values inside a model's methods.

    Raises:
        KindError: `function` cannot be called.
    """
    if not callable(function):
        raise KindError(f"op decorates a function, not {short_repr(function)}.")

    @wraps(function)
    def helper(*args: Any, **options: Any) -> Any:
        return call(Method(function, getattr(function, "__name__", "op")), args, options)

    return helper


def call(method: Method, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Call `method` in the trace that its arguments belong to, or else trace and evaluate it."""
    given = [
        method.read(k, arg, trees.is_array_in_results)
        for k, arg in enumerate(bind(method, args, options))
    ]
    if first_tracer_in(given) is not None:
        return call_traced(method, given).build()
    leaves = [leaf for tree in given for leaf in tree.leaves if not _is_setting(leaf)]
    with method.name_in_errors():
        values = read_leaves(Pytree(TreeDef(), leaves))

    def on_wires(*wires: Tracer) -> Pytree:
        return call_traced(method, _replace_leaves(given, leaves, wires))

    wiring, result = values.trace_with(lambda types: trace_pytree(on_wires, (), types.wires))
    with method.name_in_errors():
        arrays = to_stated_dtype(values.arrays, wiring.source_types, method.number_types)
        return result.structure.build(evaluate(intern_wiring(wiring), arrays))


def bind(method: Method, args: Sequence[Any], options: dict[str, Any]) -> list[Any]:
    """Return a value for each argument of `method`, in order and with the defaults filled in."""
    try:
        bound = method.signature.bind(*args, **options)
    except TypeError as error:
        raise KindError(f"{method.title} takes ({', '.join(method.names)}): {error}.") from None
    bound.apply_defaults()
    return list(bound.arguments.values())


def first_tracer_in(given: Sequence[Pytree]) -> Tracer | None:
    """Return the first tracer among the leaves, or None if they are all plain values."""
    return first_tracer([tree.values for tree in given])


def call_traced(method: Method, given: Sequence[Pytree]) -> Pytree:
    """Call `method` inside a trace, at each position along the axes that it does not state."""
    anchor = first_tracer_in(given)
    if anchor is None:
        return method.call([tree.build() for tree in given], trees.is_array_in_results)
    leaves = [leaf for tree in given for leaf in tree.leaves if _is_array(leaf.value)]
    values = [anchor.constant(leaf.value, whole=leaf.hint.is_whole) for leaf in leaves]
    extra = [_extra_axes(leaf) for leaf in leaves]

    def on_wires(*inner: Tracer) -> Pytree:
        return method.call(
            [tree.build() for tree in _replace_leaves(given, leaves, inner)],
            trees.is_array_in_results,
        )

    if not any(extra):
        result = on_wires(*values)
        outputs = result.values
    else:
        lead = _broadcast_axes(method, extra)
        wires = [x.type.with_shape(x.shape[len(e) :]) for x, e in zip(values, extra, strict=True)]
        one, result = trace_pytree(on_wires, (), tuple(wires))
        wiring = vectorise_over(one, lead, list(map(bool, extra)))
        pairs = zip(values, wiring.source_types, strict=True)
        outputs = inline(anchor.builder, wiring, [x.broadcast_to(wire.shape) for x, wire in pairs])
    outputs = [anchor.constant(x) if isinstance(x, list) else x for x in outputs]
    return _replace_leaves([result], result.leaves, outputs)[0]


def _is_setting(leaf: Leaf) -> bool:
    """Return whether a leaf is passed as it is, untraced. A stated Python int may be a length."""
    is_length = type(leaf.value) is int and leaf.hint.is_whole
    return is_length or isinstance(leaf.value, bool | str | FunctionType)


def _is_array(value: Any) -> bool:
    return isinstance(value, Tracer | np.ndarray | list | tuple)


def _extra_axes(leaf: Leaf) -> Shape:
    """Return the first axes of a leaf, beyond those that its annotation states."""
    lengths, shape = leaf.hint.lengths, shape_of(leaf.value)
    return () if lengths is None else shape[: max(len(shape) - len(lengths), 0)]


def _broadcast_axes(method: Method, extra: Sequence[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*extra)
    except ValueError:
        shapes = " and ".join(str(list(shape)) for shape in extra if shape)
        raise InputError(
            f"In {method.title}: the arguments have the extra first axes {shapes}, which differ."
        ) from None


def _replace_leaves(
    given: Sequence[Pytree], leaves: list[Leaf], values: Sequence[Any]
) -> list[Pytree]:
    """Return the pytrees with new `values` at some of their `leaves`."""
    new = {id(leaf): leaf._replace(value=x) for leaf, x in zip(leaves, values, strict=True)}
    return [tree._replace(leaves=[new.get(id(x), x) for x in tree.leaves]) for tree in given]
