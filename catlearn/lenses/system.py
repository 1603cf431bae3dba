"""The supervised learning system that `train` runs, as an object to draw, step and prove about.

>>> from catlearn import optim
>>> p = sp.Symbol("p", real=True)
>>> system = System(Para.from_sympy("p", p, params=[p]), QUADRATIC, optim.momentum(0.1, 0.9))
>>> state, loss = system.step(system.init((1,)), (), 0)
>>> state, loss
((9/10, -1/10), 1/2)
>>> system.step(state, (), 0)[0]
(18/25, -9/50)
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack, final

import sympy as sp

from catlearn.build.train_mode import to_train_mode
from catlearn.categories.learn import Learn
from catlearn.categories.lens import Lens
from catlearn.categories.para import Para
from catlearn.categories.para_lens import ParaLens
from catlearn.compile.evaluate import evaluate
from catlearn.data.arrays import Array
from catlearn.data.values import (
    choose_dtype,
    convert_values,
    is_numeric,
    read_params,
    read_values,
    to_user_value,
)
from catlearn.diagram.objects import Ty, read_wires
from catlearn.diagram.two_way import forward_map
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.options import DrawOptions
from catlearn.errors import InputError, read_whole_number
from catlearn.functors import L
from catlearn.hypothesis.error_function import QUADRATIC
from catlearn.lenses.loss import AnyLoss
from catlearn.lenses.optimiser import AnyOptimizer, descent
from catlearn.lenses.step import assemble, check_labels, starting_state, training_step
from catlearn.primitives.noise import draw_noise

if TYPE_CHECKING:
    from catlearn.proof import Verdict

_STEP = sp.Symbol("epsilon", positive=True)


@final
class System:
    """A net, then a loss, then a learning rate, with an optimiser on the parameter wires.

    Its *state* is the net's parameters followed by the optimiser's own.

    Args:
        net: A `Para` or a `ParaLens`.
        loss: What scores its outputs, such as ``losses.quadratic``.
        optimizer: What moves its parameters: one optimiser, or one for each parameter wire.
        batch_size: If given, inputs and labels gain a first axis of this length.
        labels: The object of one example's labels, if it is not the net's `cod`.

    Raises:
        KindError: `net` is a learner, which has its own update, or is no morphism.
    """

    def __init__(
        self,
        net: Para | ParaLens,
        loss: AnyLoss,
        optimizer: AnyOptimizer,
        *,
        batch_size: int | None = None,
        labels: Ty | None = None,
    ) -> None:
        wires = None if labels is None else read_wires(labels, "labels")
        self._parts = assemble(net, loss, optimizer, batch_size, wires)
        self._net, self._loss, self._batch_size = net, loss, batch_size
        wiring, self._noise = to_train_mode(net._wiring)
        self._stepping = self._parts  # the parts in training mode, which `step` runs
        if wiring is not net._wiring:
            self._stepping = assemble(net._from_wiring(wiring), loss, optimizer, batch_size, wires)

    @property
    def lens(self) -> ParaLens:
        """The whole system, ``dom -> Ty()``. Its parameters are the state and then the labels."""
        return self._parts.closed

    @property
    def model(self) -> ParaLens:
        """The net, as a parametric lens."""
        return self._parts.model

    @property
    def loss(self) -> ParaLens:
        """The loss, as a parametric lens."""
        return self._parts.loss

    @property
    def rate(self) -> Lens:
        """The learning rate, as a lens."""
        return self._parts.rate

    @property
    def optimizer(self) -> Lens:
        """The optimisers, as one lens on the parameter wires."""
        return self._parts.optimiser

    @property
    def state_names(self) -> tuple[str, ...]:
        """A name for each wire of the state."""
        return self.lens.param_names[: len(self.optimizer.dom)]

    def init(self, params: Any = None, seed: int = 0) -> tuple[Any, ...]:
        """Return the starting state: the net's parameters, and then the optimiser's state.

        Args:
            params: The net's parameters, by default ``net.init(seed)``.
            seed: The seed of that default.

        Raises:
            InputError: `params` do not fit the net's parameter wires.
        """
        wiring = self._net._wiring
        given = read_params(wiring, self._net.init(seed) if params is None else params)
        state = starting_state(self._step, len(given)).values()
        dtype = choose_dtype(given, wiring.param_types) if is_numeric(given) else None
        return tuple(
            map(to_user_value, convert_values([*given, *state], self._step.param_types, dtype))
        )

    def step(
        self, state: Any, a: Any, b: Any, seed: int | None = None
    ) -> tuple[tuple[Any, ...], Any]:
        """Take one step of learning.

        Args:
            state: The state, from `init` or from the step before.
            a: The input, or a batch of them if the system has a `batch_size`.
            b: Its label, likewise.
            seed: The seed of the noise. A net with noise needs a new one for each step.

        Returns:
            The new state, and the loss before the step.

        Raises:
            InputError: A value does not fit its wire, or the net has noise and there is no `seed`.
        """
        if seed is None and self._noise:
            raise InputError(
                "This net has noise, so each step needs a seed of its own, as in "
                "system.step(state, a, b, seed=k) for step k."
            )
        given = read_params(self._step, state)
        given += read_values(self.model._wiring.input_types, a, "input")
        dtype = choose_dtype(given, self._step.source_types[: len(given)])
        seed = 0 if seed is None else read_whole_number(seed, "The seed")
        drawn = draw_noise(self._noise, self._batch_size or 1, seed, 0, dtype)
        given += drawn if self._batch_size else [rows[0, ...] for rows in drawn]
        labels = read_values(self.loss._wiring.param_types, b, "label")
        self._check_labels(labels)
        *after, loss = evaluate(self._step, given + labels)
        return tuple(after), loss

    def weights(self, state: Any) -> tuple[Any, ...]:
        """Return the parameters that the net sees in a state, which is the optimiser's get.

        They are the first items of the state, unless the optimiser looks ahead as Nesterov's does.

        Args:
            state: The state, from `init` or `step`.
        """
        return evaluate(forward_map(self.optimizer._wiring), read_params(self._step, state))

    def to_learner(self) -> Learn:
        """Return the learner on the state whose update is `step`. It requests a − ∇ₐ(loss).

        Raises:
            CompositionError: The labels are not on the same wires as the net's outputs.
        """
        return self._parts.to_learner()

    def draw(self, path: Any = None, **options: Unpack[DrawOptions]) -> Any:
        """Draw the whole system, `lens`.

        Args:
            path: A file to write the picture to.
            **options: Options of a picture, as for a morphism's `draw`.

        Returns:
            The drawing.
        """
        return self.lens.draw(path, **options)

    def _repr_svg_(self) -> str:
        return self.lens.to_svg()

    def _repr_html_(self) -> str:
        return self.lens._repr_html_()

    @cached_property
    def _step(self) -> Wiring:
        return training_step(
            to_train_mode(self._net._wiring).wiring, self._batch_size, self._stepping
        )

    def _check_labels(self, labels: list[Array]) -> None:
        rows = labels if self._batch_size else [ys[None] for ys in labels]
        wires = zip(self.loss._wiring.param_types, rows, strict=True)
        one_row = tuple(wire.with_shape(ys.shape[1:]) for wire, ys in wires)
        check_labels(self._net._wiring.target_types, self._loss, one_row, rows)

    def __repr__(self) -> str:
        return f"<System {repr(self.lens).removeprefix('<ParaLens ')}"


def verify_descent(net: Para | None = None, step: Any = _STEP, *, timeout: float = 30) -> Verdict:
    """Check that the system with quadratic loss and plain descent is the learner that L gives.

    Args:
        net: The net. By default it is an arbitrary one, in any dimensions.
        step: The step size. By default it is a symbol.
        timeout: The most seconds to spend.

    Returns:
        The verdict of `prove` on the two learners: their outputs, updates and requests.
    """
    from catlearn.proof import prove  # slow to import, and training does not need it

    net = Para.box("I", Ty("A"), Ty("B"), params=Ty("P")) if net is None else net
    learner = L(step, QUADRATIC)(net)
    return prove(System(net, QUADRATIC, descent(step)).to_learner(), learner, timeout=timeout)
