"""A plain diagram as straight-line array code, which NumPy and JAX both run.

Whatever does not depend on the sources is computed once, ahead of the function. A large array is
let go as soon as its last reader has run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, final

import numpy as np
from numpy.typing import DTypeLike

from catlearn._system import pause_gc
from catlearn.compile.graph import Graph, before_a_jump, graph_of
from catlearn.compile.source import Source, block, execute, listed
from catlearn.data.arrays import Array
from catlearn.diagram.wiring import Step, Wiring, memoised
from catlearn.primitives.base import as_primitive
from catlearn.primitives.guards import add_guards, has_derivatives, needs_guards

_LARGE = 1024  # entries


def evaluate_numerically(wiring: Wiring, sources: Sequence[Array], dtype: DTypeLike) -> list[Array]:
    """The outputs of a plain diagram. They may be views of the sources, or of its constants."""
    with np.errstate(all="ignore"):
        outputs = program_of(wiring, np.dtype(dtype).name).function(*sources)
        if has_derivatives(wiring) and has_nan(outputs) and needs_guards(wiring):
            return program_of(add_guards(wiring), np.dtype(dtype).name).function(*sources)
    return outputs


def has_nan(arrays: Sequence[Array]) -> bool:
    return any(np.isnan(array).any() for array in arrays)


@memoised
def program_of(
    wiring: Wiring, real: str, integer: str = "int64", *, for_jax: bool = False
) -> Program:
    """The code for a diagram, whose wires carry the NumPy types named `real` and `integer`."""
    with pause_gc():
        return Program(graph_of(wiring), new_source(real, integer, for_jax), for_jax=for_jax)


def new_source(real: str, integer: str = "int64", for_jax: bool = False) -> Source:
    return Source(partial(program_of, real=real, integer=integer, for_jax=for_jax), real, integer)


@final
class Program:
    """`setup` computes the constants, and `definition` defines ``run(*sources)``."""

    def __init__(self, graph: Graph, source: Source, *, for_jax: bool = False) -> None:
        self._graph, self._source = graph, source
        # XLA turns a division into a product with the reciprocal, which rounds differently.
        self._divide_by_call = before_a_jump(graph) if for_jax else set()
        self._names = {wire: f"a{wire}" for wire in range(graph.n_sources)}
        varying = set(self._names)
        constant_steps, steps = [], []
        for step in graph.steps:
            if varying.isdisjoint(step.sources):
                constant_steps.append(step)
            else:
                steps.append(step)
                varying.update(step.targets)
        header = f"def run({', '.join(self._names.values())}):"
        kept = {*graph.outputs, *(wire for step in steps for wire in step.sources)}
        self.setup = self._lines(constant_steps, kept)
        body = self._lines(steps, set(graph.outputs))
        results = listed([self._names[wire] for wire in graph.outputs])
        self.definition = block(header, [*body, f"return {results}"])

    def __call__(self, *sources: Array) -> list[Array]:
        return self.function(*sources)

    @property
    def text(self) -> str:
        parts = ["\n".join(lines) for lines in (self.setup, self.definition) if lines]
        cells = [
            "\n".join(
                [
                    *block(f"def make_{name}():", [*cell.text.splitlines(), "return run"]),
                    "",
                    f"{name} = make_{name}()",
                ]
            )
            for name, cell in self._source.namespace.items()
            if isinstance(cell, Program)
        ]
        return "\n\n".join(cells + parts) + "\n"

    @cached_property
    def scope(self) -> dict[str, Any]:
        """The helpers and constants that `definition` refers to."""
        return execute(self.setup, self._source.namespace)

    @cached_property
    def function(self) -> Callable[..., list[Array]]:
        return execute(self.definition, dict(self.scope))["run"]

    def _lines(self, steps: list[Step], kept: set[int]) -> list[str]:
        source, names, types = self._source, self._names, self._graph.types
        last_read = {wire: k for k, step in enumerate(steps) for wire in step.sources}
        made: set[int] = set()
        lines = []
        for k, (box, sources, targets) in enumerate(steps):
            source.by_call = () if self._divide_by_call.isdisjoint(targets) else ("divide",)
            codes = as_primitive(box).code(source, *(names[wire] for wire in sources))
            passing = source.assignments()
            names.update(zip(targets, map(source.let, codes), strict=True))
            lines += [f"{name} = {code}" for name, code in passing + source.assignments()]
            made.update(wire for wire in targets if types[wire].size >= _LARGE)
            large = sorted(made.intersection(sources + targets))
            dead = [names[w] for w in large if w not in kept and last_read.get(w, k) == k]
            if large and (dead := dead + [name for name, _ in passing]):
                lines.append(f"del {', '.join(dead)}")
        return lines
