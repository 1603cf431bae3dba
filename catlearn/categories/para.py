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

from collections.abc import Callable, Sequence
from typing import Any, final

from catlearn.build import structure
from catlearn.build.from_callable import call_in_trace, trace
from catlearn.build.from_networkx import wiring_of_plain_graph
from catlearn.build.from_sympy import Declarations, Symbols
from catlearn.build.reparam import reparametrise, tie_parameters
from catlearn.build.source_names import find_wires, wire_names
from catlearn.build.tensor_network import tensor_network
from catlearn.build.train_mode import build_loop
from catlearn.categories.free import Free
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
    """A parametrised function, as a string diagram.

    Make one with `from_callable`, `from_sympy` or `catlearn.nn`. Then ``f >> g`` is f and then g,
    and ``f @ g`` is the two side by side. Either has the parameters of f and then those of g.

    >>> scale = Para.from_callable(lambda p, a: p * a, R(), params=R())
    >>> (scale @ scale).implement((2, 3), (10, 100))
    (20, 300)
    """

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
        """Return one box on scalar wires, from sympy formulas.

        Args:
            name: The name of the box.
            outputs: An expression, or a list with one for each output wire.
            params: A symbol for each parameter wire.
            inputs: A symbol for each input wire.
            constants: Other symbols that the formulas may use. They get no wires.

        Raises:
            InputError: A symbol is declared twice, or is used and not declared.

        >>> import sympy as sp
        >>> w, b, x = sp.symbols("w b x", real=True)
        >>> Para.from_sympy("line", w * x + b, params=[w, b], inputs=[x]).implement((2, 1), 3)
        7
        """
        scope = Declarations(constants, params=params, inputs=inputs)
        name = read_text(name, "The name of a box")
        box = scope.formula(name, outputs, f"The formula of {name!r}", ["params", "inputs"])
        return cls._from_wiring(Wiring.of_box(box, scope.parameters))

    @classmethod
    def from_callable(
        cls, fn: Callable[..., Any], dom: Ty, params: Ty = UNIT, name: str | None = None
    ) -> Para:
        """Return the diagram of ``fn(*p, *a)``, found by calling it once on traced wires.

        Args:
            fn: A function with an argument for each parameter wire and then each input wire. It
                returns one output, or a tuple of them. The parameters take its arguments' names.
            dom: The input wires.
            params: The parameter wires.
            name: If given, the diagram is one block of this name.

        Raises:
            KindError: `fn` does not take one argument for each wire, or returns None.

        >>> from catlearn import R, ops
        >>> Para.from_callable(lambda W, x: ops.tanh(W @ x) + x, R(2), params=R(2, 2))
        <Para diagram of matmul, tanh: R(2) -> R(2), params R(2, 2)>
        """
        traced = cls._from_wiring(trace(fn, read_wires(params, "params"), read_wires(dom, "dom")))
        return traced if name is None else traced.named(name)

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Para:
        """Return a box that stands for any parametrised function, for pictures and general proofs.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            params: The parameter wires.
        """
        sources, targets, parameters = structure.signature(name, dom, cod, params)
        return cls._from_wiring(
            Wiring.of_box(Arbitrary(name, sources, targets, len(parameters)), parameters)
        )

    @classmethod
    def from_lens(cls, lens: Lens, params: Ty = UNIT) -> Para:
        """Return one box whose values are the get of `lens`, and whose reverse map is its put.

        `gradient`, `reverse`, L and `train` use the put as it stands, whether or not it is the
        derivative.

        Args:
            lens: A lens ``params @ dom -> cod``, with no one-way wires.
            params: The first input wires of the lens, which become the parameters.

        Raises:
            CompositionError: The inputs of the lens do not start with `params`.

        >>> from catlearn import ops
        >>> rounding = Lens.from_callable(get=ops.floor, put=lambda x, v: v, dom=R())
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
        """Return I(p, a), the output for one input. For many rows, use `predict`.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.

        Returns:
            A value for one output wire, and otherwise a tuple of them.

        Raises:
            InputError: The values do not fit the wires.
        """
        return unwrap_single(evaluate(self._wiring, read_point(self._wiring, p, a)))

    def __call__(self, *inputs: Any) -> Any:
        """Apply this morphism, with new parameters, inside a function that is being traced.

        Args:
            *inputs: A value for each input wire. Its parameters are added to those of the trace.

        Returns:
            A traced value for one output wire, and otherwise a tuple of them.

        Raises:
            KindError: No function is being traced. To evaluate a morphism, use `implement`.
            CompositionError: The inputs do not fit its wires.
        """
        return call_in_trace(self._wiring, repr(title_of(self._wiring)), inputs)

    def tie(self, *params: int | str) -> Para:
        """Return this morphism with several parameter wires shared as one.

        Args:
            *params: Two or more parameters, by position or name. The first keeps its place.

        Raises:
            InputError: A name is unknown, or they are not two or more different parameters.
            PositionError: A position is out of range.
            CompositionError: Their types differ.
        """
        return self._from_wiring(tie_parameters(self._wiring, params))

    def reparam(self, g: Para) -> Para:
        """Return this morphism with its parameters computed by `g` from new ones.

        Args:
            g: A morphism ``Q -> P`` without parameters, where P is ``self.params``. The new
                parameters are Q.

        Raises:
            InputError: `g` has parameters.
            CompositionError: `g` does not give P.

        >>> scale = Para.from_callable(lambda p, a: p * a, R(), params=R())
        >>> scale.reparam(Para.from_callable(lambda q: q**2, R())).implement((3,), 2)
        18
        """
        if not isinstance(g, Para):
            raise KindError(f"reparam takes a Para morphism Q -> P, not {short_repr(g)}.")
        return self._from_wiring(reparametrise(self._wiring, g._wiring))

    def scan(self, steps: Any, state: Ty | None = None, *, reverse: bool = False) -> Para:
        """Return the loop that runs this cell ``S @ A -> S @ B`` repeatedly, feeding S back.

        Args:
            steps: How many times to run it: a whole number, or a dim.
            state: The wires S. By default they are all that the cell gives.
            reverse: Whether to start at the last row.

        Returns:
            A morphism with the cell's parameters, in which A and B have a first axis of `steps`.

        Raises:
            CompositionError: The inputs and the outputs do not both start with `state`.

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
    def _loop_around(cls, loop: Loop, cell: Wiring) -> Wiring:
        assert type(loop) is Scan
        return build_loop(cell, loop.steps, loop.n_state, loop.backwards)

    def reverse(self) -> Lens:
        """Return the lens ``params @ dom -> cod`` whose put is the transposed Jacobian.

        >>> Para.from_callable(lambda a: a**2, R()).reverse().put(3, 1)
        6
        """
        return Lens._from_wiring(Wiring.of_box(Reverse(self._wiring)))

    def gradient(self, of: int | str | Sequence[int | str] | None = None) -> Para:
        """Return the gradient of this morphism, whose output must be one scalar.

        Args:
            of: The wire to differentiate in, or a list of them, by name or by position in
                ``params @ dom``. By default it is all of them.

        Returns:
            A morphism without parameters, from ``params @ dom`` to the wires in `of`.

        Raises:
            InputError: The output is not ``R()``, or a name is unknown.
            PositionError: A position is out of range.

        >>> scale = Para.from_callable(lambda p, a: p * a, R(), params=R())
        >>> scale.gradient().implement((), (2, 3))
        (3, 2)
        >>> scale.gradient(of="p").implement((), (2, 3))
        3
        """
        if self.cod != R():
            raise InputError(
                f"A gradient is of one scalar output, and this morphism gives {self.cod}. Add the "
                "outputs up first, or use f.reverse()."
            )
        names = wire_names(self._wiring)
        return self._from_wiring(gradient(self._wiring, names, find_wires(names, of)))

    def tensor_network(self) -> Free:
        """Return this product of arrays as a diagram of `Free`, with a wire for each axis.

        Each use of a parameter or an input is a box of that name. A vector is a state, and an array
        of more axes has its first axis as the box's input. An axis of length n is the wire
        ``R(n)``, and a constant factor is the box ``scalar``, with its value in `args`.

        Returns:
            A morphism from ``Ty()`` to the axes of the output. Several outputs lie side by side.

        Raises:
            InputError: An output is not one product of arrays, summed over some indices.
            LimitError: The network would have over 20,000 boxes.

        >>> product = Para.from_callable(lambda W, a: a @ W, R(2), params=R(2, 3))
        >>> product.tensor_network()
        <Free a; W: Ty() -> R(3)>
        """
        return Free._from_wiring(tensor_network(self._wiring))

    def _maps(self) -> list[Map]:
        return [Map("implement", "I", self._wiring)]
