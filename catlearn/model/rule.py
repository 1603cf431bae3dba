"""`inflate`, `update` and `deflate` as an optimiser: a lens whose get deflates and put updates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import matmul
from typing import Any, final

from catlearn.categories.lens import Lens
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, UNIT, Wire, ty_of
from catlearn.diagram.two_way import ExplicitBox
from catlearn.diagram.wiring import Parameter, Wiring, unique_names
from catlearn.errors import InputError
from catlearn.formulas import Formulas, Map
from catlearn.model import trees
from catlearn.model.methods import Method, PytreeType, TracedMethod, over, shape_of
from catlearn.model.trees import Pytree, TreeDef
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import slot

_NUMBER = PytreeType(TreeDef(), (SCALAR,))


@final
class UpdateRule:
    """The three methods, traced on one number. On an array they act on each entry."""

    def __init__(self, update: Method, inflate: Method, deflate: Method) -> None:
        inflated = _traced(inflate, [_NUMBER], None, "")
        self._state = inflated.result
        self._inflate = inflated.wiring
        self._deflate = _traced(
            deflate, [self._state], TreeDef(), "It takes the state off, and leaves the parameter."
        ).wiring
        self._update = _traced(
            update,
            [self._state, _NUMBER],
            self._state.structure,
            "It returns what it was given, with new values. For state, define inflate and deflate.",
        ).wiring
        # The wire that holds the parameter itself, if one does, goes by the parameter's name.
        labels = [trees.label(leaf, "s") for leaf in inflated.leaves]
        self._labels = [None if (k,) == self._deflate.outputs else n for k, n in enumerate(labels)]

    def structure(self, wire: Wire) -> TreeDef:
        """That of the state of a leaf. An integer has no gradient, so it stays as it is."""
        return self._state.structure if wire == SCALAR.with_shape(wire.shape) else TreeDef()

    def names(self, wire: Wire, name: str) -> list[str]:
        if wire.kind != "real":
            return [name]
        return [name if label is None else f"{label}({name})" for label in self._labels]

    def inflation(self, wires: Sequence[Wire]) -> Wiring:
        """From the leaves to their states."""
        return self._on_leaves(self._inflate, wires)

    def deflation(self, wires: Sequence[Wire]) -> Wiring:
        return self._on_leaves(self._deflate, wires)

    def lens(self, wires: Sequence[Wire]) -> Lens:
        def on_leaf(wire: Wire) -> Lens:
            if wire.kind != "real":
                return Lens.from_callable(
                    "keep", get=lambda p: p, put=lambda p, g: p, dom=ty_of([wire])
                )
            maps = over(self._deflate, wire.shape), over(self._update, wire.shape)
            return Lens._from_wiring(Wiring.of_box(ExplicitBox("update", *maps)))

        lenses = {wire: on_leaf(wire) for wire in set(wires)}
        return reduce(matmul, map(lenses.__getitem__, wires), Lens.id(UNIT))

    def formulas(self) -> Formulas:
        builder = Builder(share=True)
        names = unique_names([label or "p" for label in self._labels])
        state = [builder.parameter(SCALAR, Parameter(name)) for name in names]
        # An input is named after the port that reads it.
        named = Formula("g", [slot(0)], (SCALAR,), port_names=("g",))
        gradient = builder.apply(named, builder.inputs([SCALAR]))
        wiring = builder.finish(builder.inline(self._update, [*state, *gradient]))
        return Formulas([Map("update", "U", wiring)])

    @staticmethod
    def _on_leaves(scalar: Wiring, wires: Sequence[Wire]) -> Wiring:
        builder, outputs = Builder(share=True), []
        for wire in wires:
            if wire.kind == "real":
                spread = over(scalar, wire.shape)
                outputs += builder.inline(spread, builder.inputs(spread.source_types))
            else:
                outputs += builder.inputs([wire])
        return builder.finish(outputs)


def unchanged(p: Any) -> Any:
    """`inflate` and `deflate`, in a model without state."""
    return p


def _traced(
    method: Method, arguments: list[PytreeType], wanted: TreeDef | None, advice: str
) -> TracedMethod:
    def check(result: Pytree) -> None:
        if wanted is not None and result.structure != wanted:
            raise InputError(f"it must return a {wanted}, not a {result.structure}. {advice}")
        for leaf in result.leaves:
            if shape := shape_of(leaf.value):
                raise InputError(
                    f"it acts on one entry at a time, so {leaf.place} must be one number, and has "
                    f"the shape {list(shape)}."
                )

    return method.trace(arguments, rule=trees.never, check=check)
