"""Boxes of which nothing is known but their types: for pictures and for general proofs."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, final

import numpy as np
import sympy as sp

from catlearn._pickles import released_randomness
from catlearn.data.arrays import Array, map_entries
from catlearn.diagram.boxes import Box, Count, Role
from catlearn.diagram.objects import SCALAR, Wires
from catlearn.errors import InputError
from catlearn.primitives.base import Changes, Emitter, Meaning, Primitive, fill_with_zeros
from catlearn.primitives.scalar.symbols import call, coordinate, slot
from catlearn.primitives.scan import row_by_row
from catlearn.primitives.tracer import Tracer


class _Unknown(Primitive):
    """A box with no formula. On symbols its outputs are unknown functions, and it has no code."""

    @property
    def takes_bits(self) -> bool:
        return True

    def code(self, emit: Emitter, *args: str) -> list[str]:
        raise self._refusal()

    def batched(self, args: Sequence[Tracer], mapped: Sequence[bool]) -> list[Tracer]:
        if self.is_random:
            raise self._refusal()
        return row_by_row(self, args, mapped)

    def reverse(
        self, args: Sequence[Tracer], results: Sequence[Tracer], changes: Changes
    ) -> Changes:
        given = fill_with_zeros(changes, results)
        return results[0].apply(ArbitraryReverse(self), [*args, *given]) if args else []

    def _refusal(self) -> InputError:
        return InputError(
            f"The box {self.name!r} has no definition, so it has no numeric value. Define it with "
            "from_sympy or from_callable, or evaluate on symbols. If it was imported, catlearn "
            "lacks that operation: write that part of the network with others."
        )

    def _uninterpreted(self, args: Sequence[Array]) -> list[Array]:
        """Return, for each entry of each output, an arbitrary function of all the input entries."""
        arguments = [entry for arg in args for entry in arg.flat]
        results = []
        for k, wire in enumerate(self.targets):
            label = self.name if len(self.targets) == 1 else f"{self.name}_{k + 1}"
            results.append(np.empty(wire.shape, dtype=object))
            for index in np.ndindex(wire.shape):
                results[k][index] = call(
                    coordinate(label, index), *arguments, key=repr((self.key, k, index))
                )
        return results

    @property
    def key(self) -> Hashable:
        """Plain data that tells this box from every other."""
        return self.name, self.sources, self.targets, self.n_params, self.definition


@final
class Arbitrary(_Unknown, kind="arbitrary"):
    """Any smooth map. Boxes of one name and type are one map, unless their `tag`s differ.

    With the role "opaque" or "weight" it is instead one imported operation or tensor that catlearn
    has no values for. Such an operation may be `random`.
    """

    def __init__(
        self,
        name: str,
        sources: Wires,
        targets: Wires,
        n_params: Count = 0,
        tag: str = "",
        *,
        role: Role = "box",
        random: bool = False,
    ) -> None:
        self.tag, self.role, self.random = tag, role, random
        if random:
            self.meaning = "random"
        elif role in ("opaque", "weight"):
            self.meaning = "unknown function"
        else:
            self.meaning = "any function"
        super().__init__(name, sources, targets, n_params)

    @property
    def definition(self) -> Hashable:
        return self.tag

    def __setstate__(self, state: dict[str, Any]) -> None:
        known: dict[str, Any] = {"role": "box", "random": released_randomness(state["tag"])} | state
        Arbitrary.__init__(self, **{field: known[field] for field in self.fields})

    def with_seed(self) -> Arbitrary:
        """Return this random box as a function of one more source, which decides its draws."""
        sources = *self.sources, SCALAR
        return Arbitrary(self.name, sources, self.targets, self.n_params, self.tag, role=self.role)

    def exact(self, *args: Array) -> list[Array]:
        return self._uninterpreted(args)


@final
class ArbitraryReverse(_Unknown, kind="arbitrary reverse"):
    """The reverse derivative of an arbitrary map: its inputs and changes in, changes out."""

    @property
    def meaning(self) -> Meaning:  # type: ignore[override]
        return self.original.meaning

    def __init__(self, original: Box) -> None:
        if not isinstance(original, _Unknown):
            raise InputError(f"{original} is not an arbitrary box.")
        self.original = original
        super().__init__(
            f"R[{original.name}]", original.sources + original.targets, original.sources
        )

    @property
    def definition(self) -> Hashable:
        return "reverse", self.original.key

    def exact(self, *args: Array) -> list[Array]:
        if any(wire.kind == "abstract" for wire in self.sources):
            return self._uninterpreted(args)
        # In coordinates sympy differentiates, at placeholders so that the derivatives are partial.
        values: dict[sp.Expr, sp.Expr] = {}

        def placeholder(value: sp.Expr) -> sp.Expr:
            values[symbol := slot(len(values))] = value
            return symbol

        given = [map_entries(placeholder, arg) for arg in args]
        point, changes = given[: len(self.targets)], given[len(self.targets) :]
        results = zip(self.original.exact(*point), changes, strict=True)
        # The reverse derivative is the gradient of Σ output × change.
        pairing = sp.Add(*(term for y, v in results for term in map_entries(sp.Mul, y, v).flat))
        return [map_entries(lambda x: pairing.diff(x).xreplace(values), array) for array in point]
