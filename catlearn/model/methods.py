"""One of a user's functions, traced to a plain diagram and checked against its annotations."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from types import CellType, FunctionType
from typing import Any, NamedTuple, TypeAlias, final

import numpy as np
import sympy as sp

from catlearn.build.from_callable import trace
from catlearn.categories.para import Para
from catlearn.data.trees import TreeDef
from catlearn.diagram.objects import Shape, Wires
from catlearn.diagram.wiring import Wiring
from catlearn.errors import CatlearnError, InputError, KindError
from catlearn.model import trees
from catlearn.model.hints import (
    Hint,
    Variables,
    check_shape,
    evaluate_annotation,
    hint_of,
    no_hint,
    type_parameters,
)
from catlearn.model.trees import ArrayRule, Leaf, Pytree
from catlearn.primitives.autodiff import vectorise_wiring
from catlearn.primitives.tracer import Tracer, first_tracer

ResultCheck: TypeAlias = Callable[[Pytree], None]


class PytreeType(NamedTuple):
    """The containers of an argument or a result, and a wire for each leaf."""

    structure: TreeDef
    wires: Wires


class TracedMethod(NamedTuple):
    """The diagram of a method, with an output for each leaf of its result."""

    wiring: Wiring
    result: PytreeType
    leaves: list[Leaf]  # of the result


@final
class Method:
    """A user's function, with the hints from its annotations.

    Args:
        function: The function, which takes no `self`.
        title: Its name in messages, such as ``Line.predict``.
        type_arguments: The values given to its class's type parameters, by name.
        classes: Names that annotations in text may use, besides the function's globals.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        title: str,
        type_arguments: Mapping[str, Any] | None = None,
        classes: Mapping[str, Any] | None = None,
    ) -> None:
        self.function, self.title = function, title
        self.signature = inspect.signature(function)
        self.names = list(self.signature.parameters)
        # The types of number that annotations have stated for the values met so far.
        self.number_types: set[Any] = set()
        inner = inspect.unwrap(function)
        given = type_arguments or {}
        self._variables = Variables({name: Hint(x, Variables()) for name, x in given.items()})
        self._generic = {**(classes or {}), **type_parameters(inner)}
        stated = {name: each.annotation for name, each in self.signature.parameters.items()}
        stated["return"] = self.signature.return_annotation
        scope = getattr(inner, "__globals__", {})
        with self.name_in_errors():
            self._hints = {
                name: hint_of(
                    evaluate_annotation(annotation, scope, self._generic), self._variables
                )
                for name, annotation in stated.items()
            }

    @contextmanager
    def name_in_errors(self) -> Iterator[None]:
        """Add the name of this method, once, to any error raised inside the `with` block."""
        try:
            yield
        except CatlearnError as error:
            if not str(error).startswith(f"In {self.title}:"):
                error.args = (f"In {self.title}: {error}",)
            raise
        except Exception as error:
            note = f"This happened while {self.title} was called on traced values."
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
            raise

    def read(
        self, position: int, value: Any, is_array: ArrayRule, place: str | None = None
    ) -> Pytree:
        """Flatten a value for the argument at `position`, with what is stated of each leaf."""
        name = self.names[position]
        with self.name_in_errors():
            tree = trees.flatten(value, self._hints[name], place or name, is_array)
        self.number_types.update(leaf.hint.number_type for leaf in tree.leaves)
        return tree

    def call(
        self, args: Sequence[Any], is_array: ArrayRule, check: ResultCheck | None = None
    ) -> Pytree:
        """Call the function on tracers, and check the shapes of its arguments and its result.

        `check` sees the result before its annotation does, since it can give better advice.
        """
        known: dict[sp.Expr, int] = {}
        with self.name_in_errors():
            given = [
                self.read(k, arg, trees.is_array_in_params).leaves for k, arg in enumerate(args)
            ]
            # Twice, since a length such as n + 1 may come before the one that fixes n.
            for leaf in chain(*given, *given):
                check_shape(leaf.hint, shape_of(leaf.value), known, leaf.place)
            bound = inspect.BoundArguments(
                self.signature, dict(zip(self.names, args, strict=False))
            )
            value = self._with_lengths(known)(*bound.args, **bound.kwargs)
            if value is None:
                raise KindError("it returned None. Is a `return` missing?")
            if check is not None:
                check(trees.flatten(value, no_hint(), "the result", is_array))
            result = trees.flatten(value, self._hints["return"], "the result", is_array)
            for leaf in result.leaves:
                check_shape(leaf.hint, shape_of(leaf.value), known, leaf.place)
        self.number_types.update(leaf.hint.number_type for leaf in result.leaves)
        return result

    def trace(
        self,
        arguments: Sequence[PytreeType],
        params: int | None = None,
        is_array: ArrayRule = trees.is_array_in_results,
        check: ResultCheck | None = None,
    ) -> TracedMethod:
        """Return its diagram, in which the argument at position `params` is on parameter wires."""
        order = sorted(range(len(arguments)), key=lambda position: position != params)
        wires = tuple(wire for position in order for wire in arguments[position].wires)

        def on_wires(*values: Tracer) -> Pytree:
            supply = iter(values)
            built = {position: arguments[position].structure.build(supply) for position in order}
            return self.call([built[k] for k in sorted(built)], is_array, check)

        count = 0 if params is None else len(arguments[params].wires)
        with self.name_in_errors():
            wiring, (structure, leaves) = trace_pytree(on_wires, wires[:count], wires[count:])
            if wiring.n_params != count:
                raise InputError(
                    "it calls a morphism that has parameters of its own. Keep every weight in p."
                )
        return TracedMethod(wiring, PytreeType(structure, wiring.target_types), leaves)

    def _with_lengths(self, known: Mapping[sp.Expr, int]) -> Callable[..., Any]:
        """Return the function, with each type parameter that names a length bound to it."""
        function = self.function
        lengths = {
            name: known[unknown]
            for name, unknown in self._variables.items()
            if isinstance(unknown, sp.Dummy) and unknown in known and name in self._generic
        }
        if not (lengths and isinstance(function, FunctionType) and function.__closure__):
            return function
        cells = zip(function.__code__.co_freevars, function.__closure__, strict=True)
        closure = tuple(CellType(lengths[n]) if n in lengths else cell for n, cell in cells)
        copy = FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__, closure
        )
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy


def trace_pytree(
    function: Callable[..., Pytree], params: Wires, inputs: Wires
) -> tuple[Wiring, Pytree]:
    """Return the diagram of `function`, with an output for each leaf, and the traced result."""
    results = []

    def to_leaves(*wires: Tracer) -> list[Any]:
        results.append(function(*wires))
        return results[0].values

    return trace(to_leaves, params, inputs), results[0]


def intern_wiring(wiring: Wiring) -> Wiring:
    """Return an equal wiring from a recent call, or else `wiring` itself.

    Methods are traced anew at every call, because they may read a global that has changed. Compiled
    code and training steps are kept with a wiring, so this is how a later call finds them.
    """
    return _first_equal(Para._from_wiring(wiring))._wiring


@lru_cache(maxsize=64)
def _first_equal(f: Para) -> Para:
    return f


def shape_of(value: Any) -> Shape:
    """Return the shape of a number, an array or a tracer, or of nested lists of them."""
    if isinstance(value, list | tuple) and first_tracer(value) is not None:
        return (len(value), *shape_of(value[0]))
    return tuple(np.shape(value))


def vectorise_over(wiring: Wiring, lead: Shape, mapped: Sequence[bool] | None = None) -> Wiring:
    """Return the diagram applied at each position of new first axes, of shape `lead`.

    Every source gains those axes, or with `mapped` only the sources that it marks.
    """
    for length in reversed(lead):
        wiring = vectorise_wiring(wiring, length, mapped or [True] * wiring.n_sources)
    return wiring
