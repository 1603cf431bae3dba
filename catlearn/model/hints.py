"""What annotations state about a value: its type of number and its shape.

A *hint* is an annotation together with the values of the type variables in it. An annotation that
is not understood states nothing, and is never an error.
"""

from __future__ import annotations

import dataclasses
import sys
import typing
from collections.abc import Hashable, Mapping, Sequence
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, NamedTuple, TypeVar, final, get_args, get_origin

import numpy as np
import sympy as sp

from catlearn.data.learnt import base_type
from catlearn.diagram.objects import Shape
from catlearn.errors import CatlearnError, InputError
from catlearn.model.tensor import NUMBER_TYPES, Tensor, TensorType

# For an annotation that is text, these are known even if they were imported inside a function.
_ALWAYS_KNOWN = {
    **{kind.__name__: kind for kind in (Tensor, *NUMBER_TYPES)},
    **{name: getattr(typing, name) for name in ("Tuple", "List", "Dict")},
}


@final
class Variables(dict[str, Any]):
    """The type variables of one method or container. One that has no value gets a new unknown."""

    def __missing__(self, name: str) -> sp.Dummy:
        self[name] = sp.Dummy(name)
        return self[name]


class Hint(NamedTuple):
    """What is stated about one value. Tensor types around `annotation` are taken into `axes`."""

    annotation: Any
    variables: Variables
    # The lengths stated by the Tensor types around it. None: a Tensor of any shape.
    axes: tuple[sp.Expr, ...] | None = ()

    @property
    def number_type(self) -> Any:
        """The stated type of the entries: one of `NUMBER_TYPES`, or None."""
        annotation = self._of_entries().annotation
        return next((kind for kind in NUMBER_TYPES if annotation is kind), None)

    @property
    def is_whole(self) -> bool:
        """Whether the entries are stated to be integers."""
        return self.number_type is not None and np.dtype(self.number_type).kind == "i"

    @property
    def is_array(self) -> bool:
        """Whether the value is stated to be a Tensor of numbers."""
        return self.axes != () and self._is_number

    @property
    def lengths(self) -> tuple[sp.Expr, ...] | None:
        """The stated shape, which is () for one number, or None if no shape is stated."""
        entries = self._of_entries()
        return entries.axes if entries._is_number else None

    @property
    def _is_number(self) -> bool:
        """Whether `annotation` is a type of number.

        A type variable is one only inside a Tensor. Alone it may stand for a whole array.
        """
        is_variable = isinstance(self.annotation, sp.Dummy) and self.axes != ()
        return is_variable or any(self.annotation is kind for kind in NUMBER_TYPES)

    def _of_entries(self) -> Hint:
        """Return the hint with a tuple of like items read as one more axis, as in a row."""
        items = get_args(self.annotation)
        if get_origin(self.annotation) is not tuple or self.axes is None or not items:
            return self
        axes = (*self.axes, sp.Integer(len(items)))
        alike = {hint_of(item, self.variables).annotation for item in items}
        return hint_of(items[0], self.variables, axes) if len(alike) == 1 else no_hint()

    def of_items(self, container: Any, keys: Sequence[Hashable], place: str) -> list[Hint]:
        """Return the hint for each item of `container`, which messages call `place`."""
        origin, items = get_origin(self.annotation), get_args(self.annotation)
        if self._is_number:
            stated = "an array" if self.is_array else "one number"
            raise InputError(
                f"{place} is stated to be {stated}, not a {base_type(container).__name__}."
            )
        has_fields = dataclasses.is_dataclass(container) or hasattr(container, "_fields")
        if has_fields and origin is not tuple:
            return self._of_fields(type(container), keys)
        if origin is tuple and items and items[-1] is not Ellipsis:
            if len(items) != len(keys):
                raise InputError(
                    f"{place} is stated to have {len(items)} items, and has {len(keys)}."
                )
            return [hint_of(item, self.variables, self.axes) for item in items]
        if items and isinstance(origin, type) and issubclass(origin, Mapping | Sequence):
            item = items[-1 if issubclass(origin, Mapping) else 0]
            return [hint_of(item, self.variables, self.axes)] * len(keys)
        return [no_hint()] * len(keys)

    def _of_fields(self, kind: type, keys: Sequence[Any]) -> list[Hint]:
        """Return the hint for each field of a dataclass or a named tuple, from its class."""
        # By name, since a notebook cell that is run again makes a new class.
        is_stated = getattr(self.annotation, "__name__", None) == kind.__name__
        variables = _bind_parameters(
            kind, get_args(self.annotation) if is_stated else (), self.variables
        )
        stated = {}
        for base in reversed(kind.__mro__):
            scope = getattr(sys.modules.get(base.__module__), "__dict__", {})
            for key, annotation in getattr(base, "__annotations__", {}).items():
                stated[key] = evaluate_annotation(annotation, scope, type_parameters(base))
        return [hint_of(stated.get(key), variables, self.axes) for key in keys]


def no_hint() -> Hint:
    """Return the hint that states nothing."""
    return Hint(None, Variables())


def hint_of(annotation: Any, variables: Variables, axes: tuple[sp.Expr, ...] | None = ()) -> Hint:
    """Return the hint of an annotation, looking through variables, aliases and Tensor types."""
    origin, items = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeVar) or type(annotation) is sp.Symbol:
        value = variables[_name_of(annotation)]
        if isinstance(value, Hint):
            return hint_of(value.annotation, value.variables, axes)
        return hint_of(value, variables, axes)
    if annotation is Tensor:
        return Hint(sp.Dummy(), variables, None)
    if isinstance(annotation, TensorType):
        if axes is None or annotation.lengths is None:
            return hint_of(annotation.element, variables, None)
        lengths = (_resolve_length(length, variables) for length in annotation.lengths)
        return hint_of(annotation.element, variables, (*axes, *lengths))
    if type(origin or annotation).__name__ == "TypeAliasType":
        alias = origin or annotation
        return hint_of(alias.__value__, _bind_parameters(alias, items, variables), axes)
    is_optional = origin in (typing.Union, UnionType) and items[1:] == (NoneType,)
    if origin is typing.Annotated or is_optional:
        return hint_of(items[0], variables, axes)
    return Hint(annotation, variables, axes)


def evaluate_annotation(annotation: Any, scope: dict[str, Any], names: Mapping[str, Any]) -> Any:
    """Return the value of an annotation that Python left as text, or None if it has none.

    `scope` and `names` are its globals and locals. A name that neither defines is a variable.
    """
    if not isinstance(annotation, str):
        return annotation
    holder, names = SimpleNamespace(__annotations__={"it": annotation}), dict(names)
    while True:
        try:
            return typing.get_type_hints(holder, scope, names)["it"]
        except NameError as error:
            if error.name is None or error.name in names:
                return None
            names[error.name] = _ALWAYS_KNOWN.get(error.name) or sp.Symbol(error.name)
        except CatlearnError:
            raise
        except (TypeError, AttributeError, SyntaxError):  # a type that only a checker can see
            return None


def type_parameters(generic: Any) -> dict[str, sp.Symbol]:
    """Return a symbol for each type parameter of a class, function or alias, by name and in order.

    Unlike type variables, symbols can be added and multiplied.
    """
    own = getattr(generic, "__type_params__", ()) or getattr(generic, "__parameters__", ())
    return {each.__name__: sp.Symbol(each.__name__) for each in own}


def check_shape(stated: Hint, shape: Shape, known: dict[sp.Expr, int], place: str) -> None:
    """Refuse a shape other than the stated one, and add the lengths that it fixes to `known`."""
    lengths = stated.lengths
    if lengths is None:
        return
    before = {n: known[n] for length in lengths for n in length.free_symbols if n in known}
    for length, found in zip(lengths, shape, strict=False):
        if length.is_Symbol:
            known.setdefault(length, found)
    values = [sp.S(length.xreplace(known)) for length in lengths]
    pairs = zip(values, shape, strict=False)
    agree = all(value == found or not value.is_number for value, found in pairs)
    if agree and len(lengths) == len(shape):
        return
    wanted = _describe_shape(list(map(_without_dummies, lengths)))
    given = ", ".join(f"{length.name} = {value}" for length, value in before.items())
    if given:
        wanted += f" with {given}"
    raise InputError(f"{place} is stated to be {wanted}, and is {_describe_shape(shape)}.")


def _without_dummies(length: sp.Expr) -> sp.Expr:
    """Return `length` with plain symbols, since sympy prints a dummy with an underscore."""
    return length.xreplace({each: sp.Symbol(each.name) for each in length.free_symbols})


def _describe_shape(lengths: Sequence[Any]) -> str:
    return f"of shape [{', '.join(map(str, lengths))}]" if lengths else "one number"


def _bind_parameters(generic: Any, items: Sequence[Any], outer: Variables) -> Variables:
    """Return the variables of ``generic[items]``, whose `items` may use the `outer` variables."""
    pairs = zip(type_parameters(generic), items, strict=False)
    return Variables({name: Hint(item, outer) for name, item in pairs})


def _name_of(variable: Any) -> str:
    return variable.__name__ if isinstance(variable, TypeVar) else str(variable)


def _resolve_length(length: Any, variables: Variables) -> sp.Expr:
    """Return one length of a Tensor type as a number or a formula in unknowns."""
    if isinstance(length, int | np.integer):
        return sp.Integer(length)
    if isinstance(length, str | TypeVar) or type(length) is sp.Symbol:
        value = variables[_name_of(length)]
        return (
            _resolve_length(value.annotation, value.variables) if isinstance(value, Hint) else value
        )
    if isinstance(length, sp.Expr):
        return length.xreplace(
            {each: _resolve_length(each.name, variables) for each in length.free_symbols}
        )
    return sp.Dummy("any")
