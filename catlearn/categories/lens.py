"""Lens: a morphism (A, A′) -> (B, B′) is get: A -> B with put: A × B′ -> A′.

Two compose to get(a) = get₂(get₁(a)) and put(a, c′) = put₁(a, put₂(get₁(a), c′)): the law of
learners without parameters. No lens law is required. An ordinary object A stands for (A, A).

>>> import sympy as sp
>>> a, v = sp.symbols("a v", real=True)
>>> square = Lens.from_sympy("square", get=a**2, put=2 * a * v, inputs=[a], changes=[v])
>>> (square >> square).put(a, v)
4*a**3*v
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, final

from catlearn.build import custom_learners, structure
from catlearn.build.from_sympy import Declarations, Symbols
from catlearn.categories.morphism import Morphism
from catlearn.compile.evaluate import evaluate
from catlearn.data.values import read_values, unwrap_single
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import (
    UNIT,
    Ty,
    Wires,
    backward_types,
    forward_types,
    ty_of,
)
from catlearn.diagram.two_way import (
    LiftedBox,
    PlainWiring,
    backward_map,
    forward_map,
    regroup_parameters,
)
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, KindError, short_repr
from catlearn.formulas import Map
from catlearn.primitives.autodiff import reverse_derivative


@final
class Reverse(LiftedBox, kind="reverse"):
    """The lens (f, R[f]) of a plain diagram f, whose put is the transposed Jacobian."""

    def __init__(self, original: PlainWiring) -> None:
        super().__init__("{}", original.with_parameters(()), 0)

    @property
    def forward(self) -> Wiring:
        return self.original

    @cached_property
    def backward(self) -> Wiring:
        return reverse_derivative(self.original)


def structural_lens(plain: Wiring) -> Box:
    """Return the lens of one copy, sum or split: its reverse derivative, or one half of that."""
    return Reverse(plain) if plain.types[0].flow == "both" else structure.one_way_lens(plain)


@final
class Lens(Morphism, category="lens"):
    """A pair of maps, `get` forward and `put` back, as a string diagram.

    Make one with `from_callable` or `from_sympy`, or differentiate a Para f with ``f.reverse()``.
    Then ``f >> g`` is f and then g, and ``f @ g`` is the two side by side. A lens has no
    parameters. Its wires may run one way only: see `lenses.pair`.
    """

    __slots__ = ()
    _is_two_way = _has_one_way_wires = True
    _has_parameters = False
    _bridges: ClassVar[dict[str, str]] = {
        "para": "Turn the Para into a lens first, with f.reverse()."
    }

    @classmethod
    def from_sympy(
        cls,
        name: str,
        *,
        get: Any,
        put: Any,
        inputs: Symbols,
        changes: Symbols,
        constants: Symbols = (),
    ) -> Lens:
        """Return one box on scalar wires, from sympy formulas.

        Args:
            name: The name of the box.
            get: An expression in `inputs`, or a list with one for each output wire.
            put: An expression in `inputs` and `changes`, or a list with one for each input wire.
            inputs: A symbol for each input wire.
            changes: A symbol for what comes back on each output wire.
            constants: Other symbols that the formulas may use. They get no wires.

        Raises:
            InputError: A formula uses a symbol that it may not, or a list has the wrong length.
        """
        scope = Declarations(constants, inputs=inputs, changes=changes)
        return cls._from_wiring(custom_learners.sympy_lens(name, scope, get, put))

    @classmethod
    def from_callable(
        cls,
        name: str | None = None,
        *,
        get: Callable[..., Any],
        put: Callable[..., Any],
        dom: Ty,
        cod: Ty | None = None,
    ) -> Lens:
        """Return one box on array wires, found by tracing two Python functions.

        Args:
            name: The name of the box. By default it is that of `get`, or "lens" for a lambda or
                another function without a name.
            get: ``get(*a)`` returns a value for each output wire.
            put: ``put(*a, *changes)`` returns what goes back on each input wire, where `changes`
                are what comes back on the output wires.
            dom: The input wires.
            cod: The output wires. Give it if what comes back differs in type from what `get`
                returns.

        Raises:
            KindError: A function does not take one argument for each wire.
            CompositionError: What a function returns does not fit the wires.

        >>> from catlearn import R, ops
        >>> rounding = Lens.from_callable(get=ops.floor, put=lambda a, change: change, dom=R())
        >>> rounding.name, rounding.get(2.5), rounding.put(2.5, 0.25)
        ('floor', 2.0, 0.25)
        """
        name = choose_name(name, get, "lens")
        return cls._from_wiring(custom_learners.trace_lens(name, get, put, UNIT, dom, cod))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty) -> Lens:
        """Return a box that stands for any lens, for pictures and general proofs.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
        """
        return cls._from_wiring(custom_learners.arbitrary_lens(name, dom, cod))

    @classmethod
    def _of_structure(cls, plain: Wiring) -> Lens:
        """Return a plain diagram of copies, sums or splits as a lens."""
        return cls._box_by_box(plain, structural_lens)

    def get(self, a: Any) -> Any:
        """Return the output of the forward map.

        Args:
            a: The input: a value for one wire, and otherwise a tuple of them.

        Returns:
            A value for one output wire, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        forward = forward_map(self._wiring)
        return unwrap_single(evaluate(forward, read_values(forward.input_types, a, "input")))

    def put(self, a: Any, b: Any) -> Any:
        """Return what goes back on the input wires when `b` comes back at the input `a`.

        Args:
            a: The input: a value for one wire, and otherwise a tuple of them.
            b: What comes back on the output wires, in the same form.

        Returns:
            A value if one wire goes back, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        wiring = self._wiring
        given = read_values(forward_types(wiring.input_types), a, "input")
        given += read_values(backward_types(wiring.target_types), b, "change")
        return unwrap_single(evaluate(backward_map(wiring), given))

    def _with_params(self, params: Wires) -> Wiring:
        """Return its wiring, with the first input wires, which must be `params`, as parameters."""
        wiring = self._wiring
        if wiring.input_types[: len(params)] != params:
            raise CompositionError(
                f"The lens's first input wires become the parameters, and {self.dom} does not "
                f"start with {ty_of(params)}."
            )
        return regroup_parameters(wiring, [Parameter(wire.name or "p") for wire in params])

    def _maps(self) -> list[Map]:
        wiring = self._wiring
        return [Map("get", "get", forward_map(wiring)), Map("put", "put", backward_map(wiring))]


def check_is_lens(value: object) -> None:
    """Refuse an argument of a category's `from_lens` that is not a lens."""
    if not isinstance(value, Lens):
        raise KindError(f"from_lens takes a Lens, not {short_repr(value)}.")


def choose_name(name: str | None, forward: object, fallback: str) -> str:
    """Return `name` if given, or else the name of the function `forward`, or else `fallback`."""
    if name is not None:
        return name
    own = getattr(forward, "__name__", None)
    # The name of a lambda is "<lambda>", which is not an identifier.
    return own if isinstance(own, str) and own.isidentifier() else fallback
