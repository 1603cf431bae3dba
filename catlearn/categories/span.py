"""Span: symmetric lenses A <- P × A -> B whose left leg has constant complement (Fong and Johnson).

The left leg is the projection, whose put replaces A and keeps P. The right leg is any lens. Spans
compose by pullback: a point of the composite is a state for each box, such that what one box's
right leg shows is what the next one's left leg shows.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal, final

from catlearn.categories.lens import Lens, check_is_lens
from catlearn.categories.morphism import Morphism, read_point
from catlearn.compile.evaluate import evaluate
from catlearn.data.values import read_values
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import UNIT, Ty, Wires, read_wires
from catlearn.diagram.terms import title_of
from catlearn.diagram.two_way import ExplicitBox, as_two_way
from catlearn.diagram.wiring import Wiring
from catlearn.formulas import Map

# A point of the pullback: for each box, the values of its parameters and then of its inputs.
Point = tuple[tuple[Any, ...], ...]


@final
class Span(Morphism, category="span"):
    """A span of lenses, as a string diagram. Its `params` are the left leg's complement.

    Make one with `from_lens`, or from a learner with `lenses.learn_to_span`. Then ``f >> g`` is the
    pullback, and ``f @ g`` is the two side by side. Its wires cannot be copied or added.

    >>> from catlearn import R
    >>> leg = Lens.from_callable(
    ...     get=lambda p, a: p + a, put=lambda p, a, b: (b - a, a), dom=R() @ R()
    ... )
    >>> shift = Span.from_lens(leg, params=R())
    >>> (shift >> shift).point((1, 2), 10)
    ((1, 10), (2, 11))
    >>> (shift >> shift).put_right((1, 2), 10, 20)
    ((1, 10), (9, 11))
    """

    __slots__ = ()
    _is_two_way = True
    _has_copies = False

    @classmethod
    def from_lens(cls, right: Lens, params: Ty = UNIT) -> Span:
        """Return the span with the given right leg, whose left leg is the projection onto `dom`.

        Args:
            right: A lens ``params @ dom -> cod``, with no one-way wires.
            params: The first input wires of the lens, which become the left leg's complement.

        Raises:
            CompositionError: The inputs of the lens do not start with `params`.
        """
        check_is_lens(right)
        read_wires(right.dom @ right.cod, "The leg of a span")
        return cls._from_wiring(right._with_params(read_wires(params, "params")))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Span:
        """Return a box that stands for any such span, for pictures and general proofs.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            params: The wires of the left leg's complement.
        """
        read_wires(params, "params")
        return cls.from_lens(Lens.box(name, params @ dom, cod), params)

    @property
    def apex(self) -> Ty:
        """The object ``params @ dom``: coordinates on the pullback, which fix each box's state."""
        return self.params @ self.dom

    @property
    def left(self) -> Lens:
        """The left leg, a lens ``apex -> dom``. It obeys all three lens laws."""
        point = _Pullback(self._wiring)
        get = point.finish(point.inputs)
        point.put_left()
        return _lens_of_maps("left", get, point.finish(point.params + point.inputs))

    @property
    def right(self) -> Lens:
        """The right leg, a lens ``apex -> cod``."""
        point = _Pullback(self._wiring)
        get = point.finish(point.outputs)
        point.put_right()
        return _lens_of_maps(title_of(self._wiring), get, point.finish(point.params + point.inputs))

    def point(self, p: Any, a: Any) -> Point:
        """Return the state of each box at the point (p, a) of the apex.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            a: The input: a value for one wire, and otherwise a tuple of them.

        Returns:
            A tuple for each box, with the values of its parameters and then of its inputs.

        Raises:
            InputError: The values do not fit the wires.
        """
        return self._states_after_put(p, a, None, ())

    def put_left(self, p: Any, a: Any, new: Any) -> Point:
        """Return the state of each box after `new` is put on the left, at the point (p, a).

        Args:
            p: The parameters, as for `point`. This put keeps them.
            a: The input, as for `point`.
            new: The values for the wires of `dom`, which replace `a`.

        Returns:
            The states, in the form that `point` gives.

        Raises:
            InputError: The values do not fit the wires.
        """
        return self._states_after_put(p, a, "left", new)

    def put_right(self, p: Any, a: Any, new: Any) -> Point:
        """Return the state of each box after `new` is put on the right, at the point (p, a).

        Args:
            p: The parameters, as for `point`.
            a: The input, as for `point`.
            new: The values for the wires of `cod`. They go back through each box's right leg.

        Returns:
            The states, in the form that `point` gives.

        Raises:
            InputError: The values do not fit the wires.
        """
        return self._states_after_put(p, a, "right", new)

    def _states_after_put(
        self, p: Any, a: Any, side: Literal["left", "right"] | None, new: Any
    ) -> Point:
        """Return the states at (p, a), after `new` is put on `side` unless that is None."""
        wiring, point = self._wiring, _Pullback(self._wiring)
        given = read_point(wiring, p, a)
        if side is not None:
            types = point.put_left() if side == "left" else point.put_right()
            given += read_values(types, new, "new value")
        states = point.finish([wire for state in point.states for wire in state])
        values = iter(evaluate(states, given))
        return tuple(tuple(islice(values, len(state))) for state in point.states)

    def _maps(self) -> list[Map]:
        # The left leg is fixed by the complement, so the right leg is all there is to compare.
        point = _Pullback(self._wiring)
        get = point.finish(point.outputs)
        point.put_right()
        return [
            Map("get", "get", get),
            Map("update", "put_P", point.finish(point.params)),
            Map("request", "put_A", point.finish(point.inputs)),
        ]


@final
class _Pullback:
    """A point of the pullback, as wires of a plain diagram under construction.

    `params`, `inputs`, `outputs` and each box's entry in `states` are lists of wire numbers. Each
    put adds inputs to the plain diagram for the new values, and moves those lists to the new point.
    """

    def __init__(self, wiring: Wiring) -> None:
        self._flat = wiring.flat
        self._builder = Builder(share=True)
        self.params = self._builder.parameters_of(wiring)
        self.put_left()

    def put_left(self) -> Wires:
        """Put new values on the left, and return the types of the inputs added for them."""
        self.inputs = self._builder.inputs(self._flat.input_types)
        self._recompute_states()
        return self._flat.input_types

    def put_right(self) -> Wires:
        """Put new values on the right, and return the types of the inputs added for them."""
        flat = self._flat
        shown = dict(zip(flat.outputs, self._builder.inputs(flat.target_types), strict=True))
        for (box, sources, targets), state in zip(flat.steps[::-1], self.states[::-1], strict=True):
            after = self._builder.inline(
                as_two_way(box).backward, state + [shown[k] for k in targets]
            )
            shown.update(zip(sources, after, strict=True))
        self.params = [shown[k] for k in range(flat.n_params)]
        self.inputs = [shown[k] for k in range(flat.n_params, flat.n_sources)]
        # PutGet fails, so a box need not show what was put to it: recompute the middle values.
        self._recompute_states()
        return flat.target_types

    def _recompute_states(self) -> None:
        """Put what each right leg shows to the next left leg, which keeps its complement."""
        values = self._flat.values(
            self.params + self.inputs,
            lambda box, state: self._builder.inline(as_two_way(box).forward, state),
        )
        self.states = [[values[k] for k in step.sources] for step in self._flat.steps]
        self.outputs = [values[k] for k in self._flat.outputs]

    def finish(self, outputs: Sequence[int]) -> Wiring:
        """Return the plain diagram so far, with these wires as its outputs."""
        return self._builder.finish(outputs)


def _lens_of_maps(name: str, get: Wiring, put: Wiring) -> Lens:
    """Return the lens of one box with these maps, whose parameters become their first inputs."""
    return Lens._from_wiring(
        Wiring.of_box(ExplicitBox(name, get.with_parameters(()), put.with_parameters(())))
    )
