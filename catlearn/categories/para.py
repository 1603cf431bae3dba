"""Para: a morphism A -> B is a parameter space P with a differentiable I: P × A -> B.

(P, I) and then (Q, J) is (P × Q, (p, q, a) ↦ J(q, I(p, a))), and side by side they act on pairs.
A diagram of plain boxes is such a map already, with P on its parameter wires.

>>> import sympy as sp
>>> p, a = sp.symbols("p a", real=True)
>>> scale = Para.from_sympy("scale", p * a, params=[p], inputs=[a])
>>> (scale >> scale).implement((2, 3), 7)
42
>>> (scale >> scale).tie(0, 1).implement((p,), a)
a*p**2
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, final

from catlearn.build import structure
from catlearn.build.from_callable import call_in_trace, trace
from catlearn.build.from_networkx import wiring_of_plain_graph
from catlearn.build.from_sympy import Declarations, Symbols
from catlearn.build.reparam import reparametrise, tie_parameters
from catlearn.build.train_mode import build_loop
from catlearn.categories.lens import Lens, Reverse, check_is_lens
from catlearn.categories.morphism import Morphism, read_point
from catlearn.compile.evaluate import evaluate
from catlearn.data.values import unwrap_single
from catlearn.diagram.objects import UNIT, R, Ty, read_wires, ty_of
from catlearn.diagram.terms import title_of
from catlearn.diagram.two_way import backward_map, forward_map
from catlearn.diagram.wiring import Loop, Wiring
from catlearn.errors import CompositionError, InputError, KindError, read_text, short_repr
from catlearn.formulas import Map
from catlearn.primitives.arbitrary import Arbitrary
from catlearn.primitives.autodiff import gradient
from catlearn.primitives.scan import Scan
from catlearn.primitives.stated import StatedReverse


@final
class Para(Morphism, category="para"):
    """A parametrised function, as a string diagram."""

    __slots__ = ()

    @classmethod
    def from_sympy(
        cls,
        name: str,
        outputs: Any,
        *,
        params: Symbols = (),
        inputs: Symbols = (),
        constants: Symbols = (),
    ) -> Para:
        """One box with a scalar wire for each symbol, and for each expression in `outputs`."""
        scope = Declarations(constants, params=params, inputs=inputs)
        name = read_text(name, "The name of a box")
        box = scope.formula(name, outputs, f"The formula of {name!r}", ["params", "inputs"])
        return cls._from_wiring(Wiring.of_box(box, scope.parameters))

    @classmethod
    def from_callable(
        cls, fn: Callable[..., Any], dom: Ty, params: Ty = UNIT, name: str | None = None
    ) -> Para:
        """The diagram of ``fn(*p, *a)``, found by calling it once. With a `name`, it is a block.

        >>> from catlearn import R, ops
        >>> Para.from_callable(lambda W, x: ops.tanh(W @ x) + x, R(2), params=R(2, 2))
        <Para diagram of matmul, tanh: R(2) -> R(2), params R(2, 2)>
        """
        traced = cls._from_wiring(trace(fn, read_wires(params, "params"), read_wires(dom, "dom")))
        return traced if name is None else traced.named(name)

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Para:
        """An arbitrary morphism, for pictures and general proofs."""
        sources, targets, parameters = structure.signature(name, dom, cod, params)
        return cls._from_wiring(
            Wiring.of_box(Arbitrary(name, sources, targets, len(parameters)), parameters)
        )

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> Para:
        """One box whose values are the get of `lens`, and whose reverse map is its put.

        The first input wires of the lens become the `params`. `gradient`, `reverse`, L and `train`
        use the put as it stands, whether or not it is the derivative.

        >>> from catlearn import ops
        >>> rounding = Lens.from_callable("floor", get=ops.floor, put=lambda x, v: v, dom=R())
        >>> Para.from_lens(rounding).gradient().implement((), 2.5)
        1.0
        """
        check_is_lens(lens)
        read_wires(lens.dom @ lens.cod, "A lens that becomes a Para")
        wiring = lens._with_params(read_wires(params, "params"))
        forward = forward_map(wiring)
        box = StatedReverse(title_of(lens._wiring), forward, backward_map(wiring))
        return cls._from_wiring(Wiring.of_box(box, forward.parameters))

    @classmethod
    def _of_structure(cls, plain: Wiring) -> Para:
        return cls._from_wiring(plain)

    @classmethod
    def _from_plain_graph(cls, graph: Any) -> Para:
        return cls._from_wiring(wiring_of_plain_graph(graph))

    def implement(self, p: Any, a: Any) -> Any:
        """I(p, a)."""
        return unwrap_single(evaluate(self._wiring, read_point(self._wiring, p, a)))

    def __call__(self, *inputs: Any) -> Any:
        """Use this morphism, with new parameters, inside a function that is being traced."""
        return call_in_trace(self._wiring, repr(title_of(self._wiring)), inputs)

    def tie(self, *params: int | str) -> Para:
        """Share parameter wires, given by position or name. The first keeps its place."""
        return self._from_wiring(tie_parameters(self._wiring, params))

    def reparam(self, g: Para) -> Para:
        """Feed the parameters from a parameter-free ``g: Q -> P``. The new parameters are Q."""
        if not isinstance(g, Para):
            raise KindError(f"reparam takes a Para morphism Q -> P, not {short_repr(g)}.")
        return self._from_wiring(reparametrise(self._wiring, g._wiring))

    def scan(self, steps: Any, state: Ty | None = None, *, reverse: bool = False) -> Para:
        """For a cell ``S @ A -> S @ B``, the loop that feeds S back. A and B gain a first axis.

        `state` is S, by default all that the cell gives. With `reverse` it starts at the last row.

        >>> total = Para.from_callable(lambda s, a: (s + a, s + a), R() @ R())
        >>> total.scan(3, state=R()).implement((), (0, [1, 2, 3]))
        (6, array([1, 3, 6], dtype=object))
        """
        wires = read_wires(self.cod if state is None else state, "state")
        state = ty_of(wires)
        if self.dom[: len(wires)] != state or self.cod[: len(wires)] != state:
            raise CompositionError(
                f"A cell is state @ inputs -> state @ outputs, and {self.dom} -> {self.cod} does "
                f"not begin with {state} on both sides. Put the state's wires first, and name "
                "them with state=."
            )
        return self._from_wiring(build_loop(self._wiring, steps, len(wires), bool(reverse)))

    @classmethod
    def _looping(cls, loop: Loop, cell: Wiring) -> Wiring:
        assert type(loop) is Scan
        return build_loop(cell, loop.steps, loop.n_state, loop.backwards)

    def reverse(self) -> Lens:
        """The lens ``params @ dom -> cod`` whose put is the transposed Jacobian."""
        return Lens._from_wiring(Wiring.of_box(Reverse(self._wiring)))

    def gradient(self) -> Para:
        """Of one scalar output: ``params @ dom -> params @ dom``, without parameters."""
        if self.cod != R():
            raise InputError(
                f"A gradient is of one scalar output, and this morphism gives {self.cod}. Add the "
                "outputs up first, or use f.reverse()."
            )
        return self._from_wiring(gradient(self._wiring))

    def _maps(self) -> list[Map]:
        return [Map("implement", "I", self._wiring)]
