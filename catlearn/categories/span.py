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

Point = tuple[tuple[Any, ...], ...]


@final
class Span(Morphism, category="span"):
    """A span of lenses, as a string diagram. Its `params` are the left leg's complement."""

    __slots__ = ()
    _is_two_way = True
    _has_copies = False

    @classmethod
    def from_lens(cls, right: Lens, params: Ty = UNIT) -> Span:
        """The span whose right leg is the lens ``params @ dom -> cod``."""
        check_is_lens(right)
        read_wires(right.dom @ right.cod, "The leg of a span")
        return cls._from_wiring(right._with_params(read_wires(params, "params")))

    @classmethod
    def box(cls, name: str, dom: Ty, cod: Ty, params: Ty = UNIT) -> Span:
        """An arbitrary span, for pictures and general proofs."""
        read_wires(params, "params")
        return cls.from_lens(Lens.box(name, params @ dom, cod), params)

    @property
    def apex(self) -> Ty:
        """``params @ dom``: coordinates on the pullback, which fix the state of every box."""
        return self.params @ self.dom

    @property
    def left(self) -> Lens:
        """The lens ``apex -> dom``. It obeys all three lens laws."""
        point = _Pullback(self._wiring)
        get = point.finish(point.inputs)
        point.put_left()
        return _leg("left", get, point.finish(point.params + point.inputs))

    @property
    def right(self) -> Lens:
        """The lens ``apex -> cod``."""
        point = _Pullback(self._wiring)
        get = point.finish(point.outputs)
        point.put_right()
        return _leg(title_of(self._wiring), get, point.finish(point.params + point.inputs))

    def point(self, p: Any, a: Any) -> Point:
        """The state of each box, its parameters and then its inputs, at the point (p, a)."""
        return self._states(p, a, None, ())

    def put_left(self, p: Any, a: Any, new: Any) -> Point:
        """The state of each box after `new` is put on the left."""
        return self._states(p, a, "left", new)

    def put_right(self, p: Any, a: Any, new: Any) -> Point:
        """The state of each box after `new` is put on the right."""
        return self._states(p, a, "right", new)

    def _states(self, p: Any, a: Any, side: Literal["left", "right"] | None, new: Any) -> Point:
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
    """A point of the pullback, as wires of a plain diagram under construction."""

    def __init__(self, wiring: Wiring) -> None:
        self._flat = wiring.flat
        self._builder = Builder(share=True)
        self.params = self._builder.parameters_of(wiring)
        self.put_left()

    def put_left(self) -> Wires:
        """Take new inputs, and return their types."""
        self.inputs = self._builder.inputs(self._flat.input_types)
        self._settle()
        return self._flat.input_types

    def put_right(self) -> Wires:
        """Take new outputs, and return their types."""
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
        self._settle()
        return flat.target_types

    def _settle(self) -> None:
        """Put what each right leg shows to the next left leg, which keeps its complement."""
        values = self._flat.values(
            self.params + self.inputs,
            lambda box, state: self._builder.inline(as_two_way(box).forward, state),
        )
        self.states = [[values[k] for k in step.sources] for step in self._flat.steps]
        self.outputs = [values[k] for k in self._flat.outputs]

    def finish(self, outputs: Sequence[int]) -> Wiring:
        return self._builder.finish(outputs)


def _leg(name: str, get: Wiring, put: Wiring) -> Lens:
    return Lens._from_wiring(
        Wiring.of_box(ExplicitBox(name, get.with_parameters(()), put.with_parameters(())))
    )
