"""Learning rates and optimisers as lenses.

A learning rate is a lens from the loss to the unit. It starts the way back by sending a value into
the loss, usually −lr, which this module calls `sent`. What then arrives on a parameter wire is the
change, d = sent·∇. An optimiser is a lens on the parameter wires, from parameters and state to
parameters, whose put applies the change.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import reduce
from typing import Any, NamedTuple, TypeAlias, final

import sympy as sp

from catlearn._pickles import keep_former_names, picklable
from catlearn.build.from_sympy import read_expression
from catlearn.build.state import state_wires
from catlearn.build.train_mode import boxes_in
from catlearn.categories.lens import Lens
from catlearn.diagram.objects import SCALAR, UNIT, R, Ty, Wire, read_wires, ty_of
from catlearn.diagram.wiring import Parameter, Start, Wiring, memoised
from catlearn.errors import InputError, KindError, pluralise, read_text, short_repr, shorten
from catlearn.lenses.schedules import Schedule, base_rate, read_hyperparameter
from catlearn.primitives.autodiff import reached_sources
from catlearn.primitives.formula import elementwise
from catlearn.primitives.stated import StatedReverse
from catlearn.primitives.tracer import Tracer

# What a learning rate sends back: a constant, or a function of the loss.
Rate: TypeAlias = sp.Expr | Callable[[Any], Any]


def learning_rate(rate: Any, loss: Ty | None = None) -> Lens:
    """Return a learning rate as a lens from the loss to the unit, whose put gives −`rate`.

    `train` and `System` take theirs from the optimiser. This one is for composing a system by hand.

    Args:
        rate: A positive number, a symbol, or a function of the loss. Over Z₂ it is the identity,
            ``lambda loss: loss``.
        loss: The wires of the loss. By default they are ``R()``.

    Returns:
        A `Lens` ``loss -> Ty()``.

    Raises:
        KindError: `rate` is a schedule, which needs an optimiser to count its updates.
        InputError: `rate` is a number that is not positive and finite.

    >>> learning_rate(0.1).put(7, ())
    -1/10
    """
    return rate_lens(_read_rate(rate), R() if loss is None else loss)


def rate_lens(sent: Rate, losses: Ty) -> Lens:
    """Return the lens ``losses -> Ty()`` whose put gives `sent` on every wire."""

    def change(loss: Tracer) -> Any:
        if not isinstance(sent, sp.Expr):
            return sent(loss)
        if loss.type.kind == "bit":
            raise InputError("Over Z₂ the learning rate is the identity. Use optim.flip().")
        if loss.type.kind == "abstract":
            return elementwise("rate", sent, [loss])
        return loss.constant(sent).broadcast_to(loss.shape)

    name = shorten(f"rate {sent}", 24).replace("-", "−") if isinstance(sent, sp.Expr) else "rate"
    return Lens.from_callable(
        name, get=lambda *_: (), put=lambda *wires: tuple(map(change, wires)), dom=losses
    )


@picklable
class StateSlot(NamedTuple):
    """One wire of an optimiser's state: a scalar counter, or an array like the parameter."""

    name: str
    start: float
    is_scalar: bool


@final
class Optimizer:
    """An update rule for one parameter wire, which training applies to each wire.

    The functions of `catlearn.optim`, such as `optim.adam`, make the usual ones. Call this class to
    write your own. `put` and `get` are traced, so write them with operators and `catlearn.ops`.

    Args:
        name: What pictures and messages call the optimiser.
        put: ``put(p, *state, *counters, d)`` returns the new ``(p, *state, *counters)``. The change
            d is −`rate` times the gradient.
        get: ``get(p, *state, *counters)`` returns the weights that the net sees. By default it is
            p.
        state: The names of arrays shaped like p, each with the number at which its entries start.
        counters: The names of scalars, each with its starting value.
        rate: A positive number, a symbol, a function of the loss, or a `Schedule`. With a schedule,
            d is made with its `lr`, and its factor scales each move of the weights.
        weight_decay: The multiple of the weights that is added to the gradient.

    Raises:
        KindError: `put` or `get` is not a function, or a starting value is not a number.
        InputError: A setting is out of range, or there is weight decay and `rate` is a function.

    >>> sign = Optimizer("sign", lambda p, d: p + (d > 0) - (d < 0))
    >>> sign.to_lens(R(2)).put([5, 5], [-3, 8])
    array([4, 6], dtype=object)
    """

    def __init__(
        self,
        name: str,
        put: Callable[..., Any],
        *,
        get: Callable[..., Any] | None = None,
        state: Mapping[str, float] | None = None,
        counters: Mapping[str, float] | None = None,
        rate: Any = 1,
        weight_decay: Any = 0,
    ) -> None:
        self._name = read_text(name, "The name of an optimiser")
        for function in (put, get or _first):
            if not callable(function):
                raise KindError(
                    f"An optimiser's get and put are functions, not {short_repr(function)}."
                )
        self._put, self._get = put, get or _first
        self._slots = (
            *_read_slots(state, "state", False),
            *_read_slots(counters, "counters", True),
        )
        if isinstance(rate, Schedule):
            self._put, self._get = _add_schedule(self._put, self._get, rate._factor)
            self._slots += (StateSlot("updates", 0.0, True),)
            rate = base_rate(rate)
        self._sent = _read_rate(rate)
        self._decay = read_hyperparameter(weight_decay, "weight_decay")
        self._sign = 1  # -1 for ascent
        self._has_rate = True  # False if it works with any rate that other optimisers choose
        if self._decay != 0 and not isinstance(self._sent, sp.Expr):
            raise InputError("weight_decay needs a constant rate, and this one is a function.")

    @property
    def name(self) -> str:
        """The name of the optimiser in pictures and messages."""
        return self._name

    @property
    def rate(self) -> Lens:
        """The learning rate that goes with this optimiser, as a lens ``R() -> Ty()``."""
        return rate_lens(self._sent, R())

    def ascent(self) -> Optimizer:
        """Return this optimiser with the gradient's sign changed, so that it raises the loss."""
        other = copy(self)
        other._sign = -self._sign
        return other

    def to_lens(self, params: Ty) -> Lens:
        """Return the optimiser as a lens on the wires `params`, to pass to `ParaLens.reparam`.

        Args:
            params: The parameter wires, such as ``net.params``. An integer wire has no state, and
                never changes.

        Returns:
            A `Lens` ``params @ state -> params``. The state of the first wire comes first, then
            that of the second, and so on.
        """
        wires = read_wires(params, "params")
        return side_by_side([self._on_wire(wire, self._sent) for wire in wires])

    def _idle(self) -> Optimizer:
        """Return an optimiser with the same state wires, which changes nothing."""
        other = copy(self)
        other._put, other._get, other._decay = _unchanged, _first, sp.S.Zero
        return other

    def _on_wire(self, wire: Wire, sent: Rate) -> Lens:
        """Return the lens on one wire, in a system whose learning rate sends back `sent`.

        On the way back, the change is first rescaled to this optimiser's own rate and sign. Weight
        decay is then added, and the rule's put comes last.
        """
        x = ty_of([wire])
        if wire.kind == "integer":
            return Lens.from_callable("fixed", get=_first, put=_first, dom=x)
        state = ty_of(self._slot_type(slot, wire) for slot in self._slots)
        try:
            lens = Lens.from_callable(self.name, get=self._get, put=self._put, dom=x @ state, cod=x)
        except (KindError, InputError) as error:
            names = ", ".join(["p", *(slot.name for slot in self._slots)])
            error.args = (f"The optimiser {self.name!r}, with put({names}, d) on {x}: {error}",)
            raise
        if self._decay != 0:
            lens >>= _adjust_change(
                "weight decay", lambda p, d: d + self._sent * self._decay * p, x
            )
        scale = sp.Integer(self._sign)
        if self._has_rate and sent != self._sent:
            scale = scale * self._sent / sent
        if scale != 1:
            name = "ascent" if scale == -1 else shorten(f"× {scale}", 24)
            lens >>= _adjust_change(name, lambda _, d: scale * d, x)
        return lens

    def _state_of(self, wire: Wire, name: str) -> list[Parameter]:
        """Return the name and starting value of each state wire of the parameter `name`."""
        slots = () if wire.kind == "integer" else self._slots
        return [Parameter(f"{s.name}[{name}]", Start("uniform", 0.0, s.start)) for s in slots]

    @staticmethod
    def _slot_type(slot: StateSlot, wire: Wire) -> Wire:
        # Nothing broadcasts to an abstract wire, so there each coordinate counts for itself.
        return SCALAR if slot.is_scalar and wire.kind != "abstract" else wire

    def __repr__(self) -> str:
        return f"<Optimizer {self.name}{', ascending' if self._sign < 0 else ''}>"


def descent(step: Any, weight_decay: Any = 0) -> Optimizer:
    """Return plain gradient descent, whose put is p + d. It is `optim.sgd`."""
    base_rate(step)  # which refuses a function
    return Optimizer("descent", operator.add, rate=step, weight_decay=weight_decay)


def frozen() -> Optimizer:
    """Return the optimiser that leaves a parameter as it is.

    Use it in a list or a dict that gives each parameter an optimiser of its own, as in ``train(net,
    ..., optimizer={"W": optim.frozen(), "b": optim.sgd(0.1)})``.

    Returns:
        An `Optimizer` without state.
    """
    optimizer = Optimizer("frozen", lambda p, d: p)
    optimizer._has_rate = False  # so that it goes with the others' rate, whatever that is
    return optimizer


AnyOptimizer: TypeAlias = Optimizer | Sequence[Optimizer] | Mapping[str, Optimizer]


class Optimisation(NamedTuple):
    """The optimisers of a whole net.

    Attributes:
        lens: The lens ``params @ state -> params``.
        sent: What the learning rate must send back for that lens.
        state: The name and starting value of each state wire.
    """

    lens: Lens
    sent: Rate
    state: list[Parameter]


def combine_optimisers(
    optimizer: AnyOptimizer, net: Wiring, *, two_way: bool = False
) -> Optimisation:
    """Combine one optimiser, or one for each parameter of `net`, into a lens with a common rate.

    `two_way` says that `net` is the wiring of a `ParaLens`, and not of a `Para` morphism.
    """
    chosen = _choose_optimisers(optimizer, net, two_way)
    sent = _common_rate(chosen, net)
    pairs = list(zip(chosen, net.param_types, strict=True))
    lenses = {(each, wire): each._on_wire(wire, sent) for each, wire in set(pairs)}
    state = []
    for (each, wire), name in zip(pairs, net.param_names, strict=True):
        state += each._state_of(wire, name)
    return Optimisation(side_by_side([lenses[pair] for pair in pairs]), sent, state)


def _choose_optimisers(optimizer: AnyOptimizer, net: Wiring, two_way: bool) -> list[Optimizer]:
    """Return an optimiser for each parameter wire of `net`.

    A wire that holds the net's own state, such as a running mean, is frozen whatever was asked.
    """
    net_state, still = state_wires(net, two_way=two_way), frozen()
    if isinstance(optimizer, Mapping):
        optimizer = {net.param_names[k]: still for k in net_state} | dict(optimizer)
    chosen = _one_per_parameter(optimizer, net.param_names)
    chosen = [still if k in net_state else each for k, each in enumerate(chosen)]
    if two_way:
        return chosen
    # As in PyTorch, not even weight decay moves a parameter that no gradient reaches.
    reached = _reached_sources(net)
    idle = {each: each._idle() for each in set(chosen)}
    return [each if k in reached else idle[each] for k, each in enumerate(chosen)]


def _common_rate(optimisers: Sequence[Optimizer], net: Wiring) -> Rate:
    """Return what the one learning rate that serves all the `optimisers` sends back."""
    rates = {each._sent for each in optimisers if each._has_rate}
    if len(rates) > 1 and not all(isinstance(rate, sp.Expr) for rate in rates):
        raise InputError("Optimisers that share a net must have constant rates, or the same one.")
    # Changes are linear in the rate, so each optimiser can scale a common one to its own.
    sent = rates.pop() if len(rates) == 1 else sp.S.NegativeOne
    if isinstance(sent, sp.Expr) and needs_true_gradient(net):
        return sp.S.One
    return sent


@memoised
def needs_true_gradient(net: Wiring) -> bool:
    """Return whether the gradient must pass back through `net` unscaled by the learning rate.

    That is so if it has a stated reverse map, which may not be linear, as when it clips a gradient.
    """
    return any(type(box) is StatedReverse and box.reached for box in boxes_in(net))


_reached_sources = memoised(reached_sources)


def side_by_side(lenses: Sequence[Lens]) -> Lens:
    """Return the product of lenses ``p @ state -> p``, with every p before all the state."""
    product = reduce(operator.matmul, lenses, Lens.id(UNIT))
    order = []  # for each input wire of the product, its position among the inputs of the result
    next_state = len(lenses)
    for k, lens in enumerate(lenses):
        n_state = len(lens.dom) - 1
        order += [k, *range(next_state, next_state + n_state)]
        next_state += n_state
    placed = sorted(zip(order, product._wiring.input_types, strict=True))
    return Lens.permutation(ty_of(wire for _, wire in placed), order) >> product


def _add_schedule(
    put: Callable[..., Any], get: Callable[..., Any], factor: sp.Expr
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return `put` and `get` with a count of updates, and the weights' move scaled by `factor`.

    The rest of the state stays as at the base rate, which is how PyTorch keeps a velocity.
    """

    def scheduled_put(p: Tracer, *rest: Tracer) -> tuple[Tracer, ...]:
        *state, updates, d = rest
        results = put(p, *state, d)
        new, *kept = results if isinstance(results, tuple | list) else [results]
        scale = elementwise("schedule", factor, [updates])
        if get is _first:
            return p + scale * (new - p), *kept, updates + 1
        return new + (scale - 1) * (get(new, *kept) - get(p, *state)), *kept, updates + 1

    return scheduled_put, lambda *state: get(*state[:-1])


def _read_rate(rate: Any) -> Rate:
    """Check a user's learning rate, and return what it sends back: its negative."""
    if isinstance(rate, Schedule):
        raise KindError(
            "A schedule counts updates, so it goes in an optimiser: optim.sgd(schedule)."
        )
    if callable(rate) and not isinstance(rate, sp.Expr):
        return lambda loss: -rate(loss)
    return -read_hyperparameter(rate, "The learning rate", zero=False)


def _adjust_change(name: str, put: Callable[[Tracer, Tracer], Tracer], x: Ty) -> Lens:
    """Return the lens on `x` whose get is the identity, and whose put alters the change."""
    return Lens.from_callable(name, get=_first, put=put, dom=x)


def _first(p: Tracer, *_: Tracer) -> Tracer:
    return p


def _unchanged(*state_and_change: Tracer) -> tuple[Tracer, ...]:
    return state_and_change[:-1]


def _read_slots(given: Mapping[str, float] | None, what: str, is_scalar: bool) -> list[StateSlot]:
    """Check the argument `what`, a dict of starting values, and return a slot for each name."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(
        read_expression(start, "A starting value").is_number for start in given.values()
    ):
        raise KindError(
            f'{what} maps names to starting numbers, as {{"m": 0}}, not {short_repr(given)}.'
        )
    return [StateSlot(read_text(k, "Each name"), float(v), is_scalar) for k, v in given.items()]


def _one_per_parameter(optimizer: AnyOptimizer, names: Sequence[str]) -> list[Optimizer]:
    """Read an optimiser, a list or a dict of them as a list with one for each of `names`."""
    listed = f"{pluralise(len(names), 'parameter')} ({shorten(', '.join(names), 80)})"
    if isinstance(optimizer, Mapping):
        if set(optimizer) != set(names):
            raise InputError(
                f"Give an optimiser for each of the {listed}, not for "
                f"{short_repr(list(optimizer))}. optim.frozen() leaves a parameter as it is."
            )
        optimizer = [optimizer[name] for name in names]

    given: list[Any] = list(optimizer) if isinstance(optimizer, list | tuple) else [optimizer]
    for each in given:
        if not isinstance(each, Optimizer):
            raise KindError(
                "An optimiser is made by a call such as optim.sgd(0.1) or optim.adam(0.001), "
                f"unlike {short_repr(each)}."
            )
    if isinstance(optimizer, Optimizer):
        return [optimizer] * len(names)
    if len(given) != len(names):
        raise InputError(f"Give one optimiser, or one for each of the {listed}, not {len(given)}.")
    return given


keep_former_names(__name__)
