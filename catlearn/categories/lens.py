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
    """A pair of maps, one forward and one back, as a string diagram."""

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
        """One box on scalar wires. `changes` are the symbols that come back."""
        scope = Declarations(constants, inputs=inputs, changes=changes)
        return cls._from_wiring(custom_learners.sympy_lens(name, scope, get, put))

    @classmethod
    def from_callable(
        cls,
        name: str,
        *,
        get: Callable[..., Any],
        put: Callable[..., Any],
        dom: Ty,
        cod: Ty | None = None,
    ) -> Lens:
        """One box on array wires, found by tracing ``get(*a)`` and ``put(*a, *changes)``.

        Give `cod` if what comes back differs in type from what `get` returns.
        """
        return cls._from_wiring(custom_learners.trace_lens(name, get, put, UNIT, dom, cod))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty) -> Lens:
        """An arbitrary lens, for pictures and general proofs."""
        return cls._from_wiring(custom_learners.arbitrary_lens(name, dom, cod))

    @classmethod
    def _of_structure(cls, plain: Wiring) -> Lens:
        return cls._box_by_box(plain, structural_lens)

    def get(self, a: Any) -> Any:
        """The forward map."""
        ahead = forward_map(self._wiring)
        return unwrap_single(evaluate(ahead, read_values(ahead.input_types, a, "input")))

    def put(self, a: Any, b: Any) -> Any:
        """What goes back when `b` comes back at the input `a`."""
        wiring = self._wiring
        given = read_values(forward_types(wiring.input_types), a, "input")
        given += read_values(backward_types(wiring.target_types), b, "change")
        return unwrap_single(evaluate(backward_map(wiring), given))

    def _with_params(self, params: Wires) -> Wiring:
        """Its wiring, with the first input wires as parameters."""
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
    """For each category's `from_lens`."""
    if not isinstance(value, Lens):
        raise KindError(f"from_lens takes a Lens, not {short_repr(value)}.")
