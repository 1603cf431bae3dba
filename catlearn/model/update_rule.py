"""`inflate`, `update` and `deflate` as an optimiser: a lens whose get deflates and put updates."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import matmul
from typing import Any, final

from catlearn.categories.lens import Lens
from catlearn.data.trees import TreeDef
from catlearn.diagram.builder import Builder
from catlearn.diagram.objects import SCALAR, UNIT, Wire, ty_of
from catlearn.diagram.two_way import ExplicitBox
from catlearn.diagram.wiring import Parameter, Wiring, unique_names
from catlearn.errors import InputError
from catlearn.formulas import Formulas, Map
from catlearn.model import trees
from catlearn.model.methods import Method, PytreeType, TracedMethod, shape_of, vectorise_over
from catlearn.model.trees import Pytree
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import slot

_NUMBER = PytreeType(TreeDef(), (SCALAR,))


@final
class UpdateRule:
    """`update`, `inflate` and `deflate`, traced on one number and applied to each entry.

    The *state* of a leaf is what `inflate` makes of it. An integer leaf has no gradient, so it is
    its own state and is never updated.
    """

    def __init__(self, update: Method, inflate: Method, deflate: Method) -> None:
        inflated = _trace_on_numbers(inflate, [_NUMBER], None, "")
        self._state = inflated.result
        self._inflate = inflated.wiring
        self._deflate = _trace_on_numbers(
            deflate, [self._state], TreeDef(), "It takes the state off, and leaves the parameter."
        ).wiring
        self._update = _trace_on_numbers(
            update,
            [self._state, _NUMBER],
            self._state.structure,
            "It returns what it was given, with new values. For state, define inflate and deflate.",
        ).wiring
        # A label for each wire of the state, or None for one that is the parameter itself.
        labels = [trees.label_of(leaf, "s") for leaf in inflated.leaves]
        self._labels = [None if (k,) == self._deflate.outputs else n for k, n in enumerate(labels)]

    def state_structure(self, wire: Wire) -> TreeDef:
        """Return the containers of the state of a leaf on `wire`."""
        return self._state.structure if wire.kind == "real" else TreeDef()

    def state_names(self, wire: Wire, name: str) -> list[str]:
        """Return a name for each wire of the state of the leaf called `name`."""
        if wire.kind != "real":
            return [name]
        return [name if label is None else f"{label}({name})" for label in self._labels]

    def inflation(self, wires: Sequence[Wire]) -> Wiring:
        """Return the diagram from leaves on these `wires` to their states."""
        return self._apply_to_leaves(self._inflate, wires)

    def deflation(self, wires: Sequence[Wire]) -> Wiring:
        """Return the diagram from the states back to the leaves on these `wires`."""
        return self._apply_to_leaves(self._deflate, wires)

    def lens(self, wires: Sequence[Wire]) -> Lens:
        """Return the optimiser for leaves on these `wires`: a lens from their states to them."""
        lenses = {wire: self._leaf_lens(wire) for wire in set(wires)}
        return reduce(matmul, (lenses[wire] for wire in wires), Lens.id(UNIT))

    def _leaf_lens(self, wire: Wire) -> Lens:
        if wire.kind != "real":
            return Lens.from_callable(
                "keep", get=lambda p: p, put=lambda p, g: p, dom=ty_of([wire])
            )
        get, put = (
            vectorise_over(self._deflate, wire.shape),
            vectorise_over(self._update, wire.shape),
        )
        return Lens._from_wiring(Wiring.of_box(ExplicitBox("update", get, put)))

    def formulas(self) -> Formulas:
        """Return `update` as formulas in the state of one entry and its gradient g."""
        builder = Builder(share=True)
        names = unique_names([label or "p" for label in self._labels])
        state = [builder.parameter(SCALAR, Parameter(name)) for name in names]
        # An input is named after the port that reads it.
        named = Formula("g", [slot(0)], (SCALAR,), port_names=("g",))
        gradient = builder.apply(named, builder.inputs([SCALAR]))
        wiring = builder.finish(builder.inline(self._update, [*state, *gradient]))
        return Formulas([Map("update", "U", wiring)])

    @staticmethod
    def _apply_to_leaves(scalar: Wiring, wires: Sequence[Wire]) -> Wiring:
        """Return the diagram that applies `scalar` to each entry of each real leaf."""
        builder, outputs = Builder(share=True), []
        for wire in wires:
            if wire.kind == "real":
                on_array = vectorise_over(scalar, wire.shape)
                outputs += builder.inline(on_array, builder.inputs(on_array.source_types))
            else:
                outputs += builder.inputs([wire])
        return builder.finish(outputs)


def identity(p: Any) -> Any:
    """Return `p`. This is both `inflate` and `deflate` in a model without state."""
    return p


def _trace_on_numbers(
    method: Method, arguments: list[PytreeType], wanted: TreeDef | None, advice: str
) -> TracedMethod:
    """Trace `method`, refusing a result that holds arrays or has containers other than `wanted`."""

    def check(result: Pytree) -> None:
        if wanted is not None and result.structure != wanted:
            raise InputError(f"it must return a {wanted}, not a {result.structure}. {advice}")
        for leaf in result.leaves:
            if shape := shape_of(leaf.value):
                raise InputError(
                    f"it acts on one entry at a time, so {leaf.place} must be one number, and has "
                    f"the shape {list(shape)}."
                )

    return method.trace(arguments, is_array=trees.is_array_in_params, check=check)
