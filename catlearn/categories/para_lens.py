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
from catlearn.categories.lens import Lens, Reverse, check_is_lens, structural_lens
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
    """A parametric lens, as a string diagram."""

    __slots__ = ()
    _is_two_way = _has_one_way_wires = True
    _bridges: ClassVar[dict[str, str]] = {
        "para": "Differentiate the Para first, with lenses.reverse(f).",
        "lens": "Use ParaLens.from_lens(lens), or f.reparam(lens).",
    }

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> ParaLens:
        """A lens ``params @ dom -> cod``, with its first wires as parameters."""
        check_is_lens(lens)
        return cls._from_wiring(lens._with_params(cls._wires(params, "params")))

    def to_lens(self) -> Lens:
        """The lens ``params @ dom -> cod``."""
        return Lens._from_wiring(regroup_parameters(self._wiring, ()))

    @classmethod
    def from_callable(
        cls,
        name: str,
        *,
        get: Callable[..., Any],
        put: Callable[..., Any],
        dom: Ty,
        cod: Ty | None = None,
        params: Ty = UNIT,
    ) -> ParaLens:
        """One box, found by tracing ``get(*p, *a)`` and ``put(*p, *a, *changes)``.

        `put` returns what goes back on the parameter wires, and then on the input wires.
        """
        return cls._from_wiring(trace_lens(name, get, put, params, dom, cod))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> ParaLens:
        """An arbitrary parametric lens, for pictures and general proofs."""
        sources = ty_of(cls._wires(params, "params") + cls._wires(dom, "dom"))
        return cls.from_lens(Lens.box(name, sources, cod), params)

    @classmethod
    def _of_structure(cls, plain: Wiring) -> ParaLens:
        return cls._box_by_box(plain, structural_lens)

    def reparam(self, lens: Lens) -> ParaLens:
        """Put a lens Q -> P on the parameter wires. The new parameters are Q."""
        if not isinstance(lens, Lens):
            raise KindError(
                f"reparam takes a Lens Q -> P, not {short_repr(lens)}. For a Para g, pass "
                "g.reverse()."
            )
        wiring = self._wiring
        kept = lens.dom[: wiring.n_params] == self.params
        fresh = [Parameter(wire.name or "q") for wire in lens._wiring.input_types]
        return self._fed(lens, [*wiring.parameters, *fresh[wiring.n_params :]] if kept else fresh)

    def tie(self, *params: int | str) -> ParaLens:
        """Share parameter wires, given by position or name. What comes back on them is added."""
        wiring = self._wiring
        types = ty_of(wiring.param_types)
        sharing = tie_parameters(Lens.id(types)._wiring.with_parameters(wiring.parameters), params)
        return self._fed(Lens._of_structure(sharing.with_parameters(())), sharing.parameters)

    def _fed(self, lens: Lens, parameters: Sequence[Parameter]) -> ParaLens:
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
        """Random starting parameters, one for each wire that goes forward."""
        return draw_parameters(forward_map(self._wiring), seed)

    def get(self, p: Any, a: Any) -> Any:
        """The forward map."""
        ahead = forward_map(self._wiring)
        return unwrap_single(evaluate(ahead, read_point(ahead, p, a)))

    def put(self, p: Any, a: Any, b: Any = ()) -> tuple[tuple[Any, ...], Any]:
        """What goes back on the parameter wires and on the input wires, when `b` comes back."""
        wiring, ahead = self._wiring, forward_map(self._wiring)
        given = read_point(ahead, p, a) + read_values(
            backward_types(wiring.target_types), b, "change"
        )
        results, count = (
            evaluate(backward_map(wiring), given),
            len(backward_types(wiring.param_types)),
        )
        return results[:count], unwrap_single(results[count:])

    def _maps(self) -> list[Map]:
        wiring = self._wiring
        return [
            Map("get", "get", forward_map(wiring)),
            Map("update", "put_P", backward_part(wiring, "update")),
            Map("request", "put_A", backward_part(wiring, "request")),
        ]


def differentiate(plain: Wiring) -> ParaLens:
    """The parametric lens of a plain diagram, whose put is its transposed Jacobian."""
    return ParaLens._from_wiring(
        regroup_parameters(Wiring.of_box(Reverse(plain)), plain.parameters)
    )
