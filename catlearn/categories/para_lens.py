"""ParaLens: a morphism A -> B is a parameter object P with a lens P @ A -> B.

A reparametrisation is a lens Q -> P on the parameter wires. Gradient descent is one.

>>> from catlearn import R
>>> scale = ParaLens.from_callable(
...     "scale", get=lambda p, a: p * a, put=lambda p, a, v: (a * v, p * v), dom=R(), params=R()
... )
>>> scale.put((2,), 3, 1)
((3,), 2)
>>> descent = Lens.from_callable("descent", get=lambda p: p, put=lambda p, d: p + d, dom=R())
>>> scale.reparam(descent).put((2,), 3, 1)
((5,), 2)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, final

from catlearn.build.custom_learners import trace_lens
from catlearn.build.initial_values import draw_parameters
from catlearn.build.reparam import tie_parameters
from catlearn.categories.lens import Lens, Reverse, check_is_lens, choose_name, structural_lens
from catlearn.categories.morphism import Morphism, read_point
from catlearn.compile.evaluate import evaluate
from catlearn.data.values import read_values, unwrap_single
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import UNIT, Ty, backward_types, ty_of
from catlearn.diagram.two_way import backward_map, backward_part, forward_map, regroup_parameters
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import CompositionError, KindError, short_repr
from catlearn.formulas import Map


@final
class ParaLens(Morphism, category="para lens"):
    """A parametric lens, as a string diagram.

    Make one with `from_callable` or `from_lens`, or differentiate a Para f with
    ``lenses.reverse(f)``. Then ``f >> g`` is f and then g, and ``f @ g`` is the two side by side.
    Either has the parameters of f and then those of g.
    """

    __slots__ = ()
    _is_two_way = _has_one_way_wires = True
    _bridges: ClassVar[dict[str, str]] = {
        "para": "Differentiate the Para first, with lenses.reverse(f).",
        "lens": "Use ParaLens.from_lens(lens), or f.reparam(lens).",
    }

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> ParaLens:
        """Return a lens as a parametric lens, with its first input wires as parameters.

        Args:
            lens: A lens ``params @ dom -> cod``.
            params: The wires that become the parameters.

        Raises:
            CompositionError: The inputs of the lens do not start with `params`.
        """
        check_is_lens(lens)
        return cls._from_wiring(lens._with_params(cls._wires(params, "params")))

    def to_lens(self) -> Lens:
        """Return the lens ``params @ dom -> cod``, in which the parameters are the first inputs."""
        return Lens._from_wiring(regroup_parameters(self._wiring, ()))

    @classmethod
    def from_callable(
        cls,
        name: str | None = None,
        *,
        get: Callable[..., Any],
        put: Callable[..., Any],
        dom: Ty,
        cod: Ty | None = None,
        params: Ty = UNIT,
    ) -> ParaLens:
        """Return one box on array wires, found by tracing two Python functions.

        Args:
            name: The name of the box. By default it is that of `get`, or "lens" for a lambda or
                another function without a name.
            get: ``get(*p, *a)`` returns a value for each output wire.
            put: ``put(*p, *a, *changes)`` returns what goes back on the parameter wires and then on
                the input wires, where `changes` are what comes back on the output wires.
            dom: The input wires.
            cod: The output wires. Give it if what comes back differs in type from what `get`
                returns.
            params: The parameter wires, which take the names of the arguments of `get`.

        Raises:
            KindError: A function does not take one argument for each wire.
            CompositionError: What a function returns does not fit the wires.

        >>> from catlearn import R
        >>> shift = ParaLens.from_callable(
        ...     get=lambda p, a: p + a, put=lambda p, a, v: (v, v), dom=R(), params=R()
        ... )
        >>> shift.get((2,), 3), shift.put((2,), 3, 1)
        (5, ((1,), 1))
        """
        name = choose_name(name, get, "lens")
        return cls._from_wiring(trace_lens(name, get, put, params, dom, cod))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> ParaLens:
        """Return a box that stands for any parametric lens, for pictures and general proofs.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            params: The parameter wires.
        """
        sources = ty_of(cls._wires(params, "params") + cls._wires(dom, "dom"))
        return cls.from_lens(Lens.box(name, sources, cod), params)

    @classmethod
    def _of_structure(cls, plain: Wiring) -> ParaLens:
        """Return a plain diagram of copies, sums or splits as a parametric lens."""
        return cls._box_by_box(plain, structural_lens)

    def reparam(self, lens: Lens) -> ParaLens:
        """Return this morphism with a lens, such as an optimiser, on its parameter wires.

        Args:
            lens: A lens ``Q -> P``, where P is ``self.params``. The new parameters are Q.

        Raises:
            KindError: `lens` is not a `Lens`.
            CompositionError: `lens` does not give P.
        """
        if not isinstance(lens, Lens):
            raise KindError(
                f"reparam takes a Lens Q -> P, not {short_repr(lens)}. For a Para g, pass "
                "g.reverse()."
            )
        wiring = self._wiring
        parameters = [Parameter(wire.name or "q") for wire in lens._wiring.input_types]
        if lens.dom[: wiring.n_params] == self.params:
            # Q starts with P, as for an optimiser with a state, so those wires keep their names.
            parameters[: wiring.n_params] = wiring.parameters
        return self._feed_parameters(lens, parameters)

    def tie(self, *params: int | str) -> ParaLens:
        """Return this morphism with several parameter wires shared. What comes back is added.

        Args:
            *params: Two or more parameters, by position or name. The first keeps its place.

        Raises:
            InputError: A name is unknown, or they are not two or more different parameters.
            PositionError: A position is out of range.
            CompositionError: Their types differ.
        """
        wiring = self._wiring
        types = ty_of(wiring.param_types)
        identity = Lens.id(types)._wiring.with_parameters(wiring.parameters)
        sharing = tie_parameters(identity, params)  # copies each shared wire to all its places
        return self._feed_parameters(
            Lens._of_structure(sharing.with_parameters(())), sharing.parameters
        )

    def _feed_parameters(self, lens: Lens, parameters: Sequence[Parameter]) -> ParaLens:
        """Return this morphism with `lens` on its parameters, and `parameters` as the new ones."""
        if lens.cod != self.params:
            raise CompositionError(
                f"reparam needs a lens into the parameters, {self.params}, and this one gives "
                f"{lens.cod}."
            )
        builder, wiring = Builder(), self._wiring
        new = list(map(builder.parameter, lens._wiring.input_types, parameters))
        inputs = builder.inputs(wiring.input_types)
        sources = builder.inline(lens._wiring, new) + inputs
        return self._from_wiring(builder.finish(builder.inline(wiring, sources)))

    def init(self, seed: int = 0) -> tuple[Any, ...]:
        """Return random starting parameters, one for each parameter wire that goes forward.

        Args:
            seed: The same seed gives the same parameters.
        """
        return draw_parameters(forward_map(self._wiring), seed)

    def get(self, p: Any, a: Any) -> Any:
        """Return the output of the forward map.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.

        Returns:
            A value for one output wire, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        forward = forward_map(self._wiring)
        return unwrap_single(evaluate(forward, read_point(forward, p, a)))

    def put(self, p: Any, a: Any, b: Any = ()) -> tuple[tuple[Any, ...], Any]:
        """Return what goes back on the parameter wires and on the input wires when `b` comes back.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.
            b: What comes back on the output wires, in the same form. Leave it out if nothing does.

        Returns:
            A pair: a tuple for the parameter wires, and a value or a tuple for the input wires.

        Raises:
            InputError: The values do not fit the wires.
        """
        wiring = self._wiring
        given = read_point(forward_map(wiring), p, a)
        given += read_values(backward_types(wiring.target_types), b, "change")
        results = evaluate(backward_map(wiring), given)
        n_params = len(backward_types(wiring.param_types))
        return results[:n_params], unwrap_single(results[n_params:])

    def _maps(self) -> list[Map]:
        wiring = self._wiring
        return [
            Map("get", "get", forward_map(wiring)),
            Map("update", "put_P", backward_part(wiring, "update")),
            Map("request", "put_A", backward_part(wiring, "request")),
        ]


def differentiate(plain: Wiring) -> ParaLens:
    """Return the parametric lens of a plain diagram, whose put is its transposed Jacobian."""
    return ParaLens._from_wiring(
        regroup_parameters(Wiring.of_box(Reverse(plain)), plain.parameters)
    )
