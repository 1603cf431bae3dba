"""A plain diagram as straight-line array code, which NumPy and JAX both run.

Whatever does not depend on the sources is computed once, ahead of the function. A large array is
released as soon as its last reader has run. No text of a user's is ever part of generated code:
`Source` makes up every name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any, final

import numpy as np
from numpy.typing import DTypeLike

from catlearn._system import pause_gc
from catlearn.compile.pipeline import lower
from catlearn.compile.straight_line import StraightLine, wires_before_jumps
from catlearn.data.arrays import Array
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Step, Wiring, memoised
from catlearn.primitives.base import as_primitive
from catlearn.primitives.guards import add_guards, has_derivatives, needs_guards

_LARGE = 1024  # entries, from which an array is worth releasing


def evaluate_numerically(wiring: Wiring, sources: Sequence[Array], dtype: DTypeLike) -> list[Array]:
    """Return the outputs of a plain diagram. They may be views of the sources or of constants.

    If a derivative gives nan, the diagram is run again with guards (see `add_guards`).
    """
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
    """Return the code for a diagram, whose wires carry the dtypes named `real` and `integer`."""
    with pause_gc():
        return Program(lower(wiring), Source(real, integer, for_jax=for_jax))


@final
class Program:
    """The generated code of one function, ``run(*sources)``, which returns a list of outputs.

    Attributes:
        setup: The lines that compute the constants.
        definition: The lines that define ``run``.
    """

    def __init__(self, line: StraightLine, source: Source) -> None:
        self._types, self._source = line.types, source
        # XLA turns a division into a product with the reciprocal, which rounds differently. On
        # these wires it is written as a call, which `jax_code` keeps exact.
        self._divide_by_call = wires_before_jumps(line) if source.for_jax else set()
        self._names = {wire: f"a{wire}" for wire in range(line.n_sources)}
        header = f"def run({', '.join(self._names.values())}):"
        constant_steps, steps = _split_constant_steps(line)
        read_later = {*line.outputs, *(wire for step in steps for wire in step.sources)}
        self.setup = self._write_steps(constant_steps, read_later)
        body = self._write_steps(steps, set(line.outputs))
        results = list_code([self._names[wire] for wire in line.outputs])
        self.definition = indent_block(header, [*body, f"return {results}"])

    def __call__(self, *sources: Array) -> list[Array]:
        return self.function(*sources)

    @property
    def text(self) -> str:
        """The code as users read it, after that of any loop's cell that it calls."""
        sections = []
        for name, cell in self._source.namespace.items():
            if isinstance(cell, Program):
                maker = indent_block(f"def make_{name}():", [*cell.text.splitlines(), "return run"])
                sections.append([*maker, "", f"{name} = make_{name}()"])
        sections += [self.setup, self.definition]
        return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"

    @cached_property
    def scope(self) -> dict[str, Any]:
        """The helpers and constants that `definition` refers to."""
        return execute(self.setup, self._source.namespace)

    @cached_property
    def function(self) -> Callable[..., list[Array]]:
        """The function ``run``, on NumPy."""
        return execute(self.definition, dict(self.scope))["run"]

    def _write_steps(self, steps: list[Step], kept: set[int]) -> list[str]:
        """Return the code of `steps`. It deletes the large arrays it makes, except those `kept`."""
        source, names = self._source, self._names
        last_read = {wire: k for k, step in enumerate(steps) for wire in step.sources}
        large_results: set[int] = set()
        lines = []
        for k, (box, sources, targets) in enumerate(steps):
            source.by_call = () if self._divide_by_call.isdisjoint(targets) else ("divide",)
            codes = as_primitive(box).code(source, *(names[wire] for wire in sources))
            temporaries = source.take_assignments()
            names.update(zip(targets, map(source.let, codes), strict=True))
            lines += [f"{name} = {code}" for name, code in temporaries + source.take_assignments()]

            large_results.update(wire for wire in targets if self._types[wire].size >= _LARGE)
            if large := sorted(large_results.intersection(sources + targets)):
                dead = [names[w] for w in large if w not in kept and last_read.get(w, k) == k]
                dead += [name for name, _ in temporaries]
                if dead:
                    lines.append(f"del {', '.join(dead)}")
        return lines


def _split_constant_steps(line: StraightLine) -> tuple[list[Step], list[Step]]:
    """Return the steps that depend on no source, and then the others."""
    varying = set(range(line.n_sources))
    constant_steps, other_steps = [], []
    for step in line.steps:
        if varying.isdisjoint(step.sources):
            constant_steps.append(step)
        else:
            other_steps.append(step)
            varying.update(step.targets)
    return constant_steps, other_steps


@final
class Source:
    """The `Emitter` with which primitives write their code. That protocol describes its methods.

    Attributes:
        namespace: The objects that the code refers to, by their names in it.
        for_jax: Whether the code will run under JAX.
    """

    def __init__(self, real: str, integer: str = "int64", *, for_jax: bool = False) -> None:
        self.namespace: dict[str, Any] = {"np": np}
        self.for_jax = for_jax
        self.by_call: tuple[str, ...] = ()
        self._real, self._integer = real, integer
        self._numbers = count()
        self._bound: dict[int, str] = {}
        self._assignments: list[tuple[str, str]] = []

    def bind(self, value: object, hint: str) -> str:
        if id(value) not in self._bound:
            name = self._bound[id(value)] = f"{hint}_{len(self._bound)}"
            self.namespace[name] = value
        return self._bound[id(value)]

    def let(self, code: str) -> str:
        name = self.fresh_name()
        self._assignments.append((name, code))
        return name

    def function(self, wiring: Wiring) -> str:
        program = program_of(wiring, self._real, self._integer, for_jax=self.for_jax)
        return self.bind(program, "cell")

    def dtype(self, wire: Wire) -> str:
        return f"np.{self._integer if wire.is_whole else self._real}"

    def fresh_name(self) -> str:
        return f"v{next(self._numbers)}"

    def take_assignments(self) -> list[tuple[str, str]]:
        """Return the name and code of each `let` since the last call, and forget them."""
        assignments, self._assignments = self._assignments, []
        return assignments


def indent_block(header: str, lines: Iterable[str]) -> list[str]:
    """Return the lines of a compound statement: `header`, and under it `lines` or ``pass``."""
    return [header, *("    " + line for line in list(lines) or ["pass"])]


def list_code(codes: Sequence[str]) -> str:
    """Return the code of a list of these expressions."""
    return f"[{', '.join(codes)}]"


def execute(lines: Iterable[str], namespace: dict[str, Any]) -> dict[str, Any]:
    """Run generated code, and return `namespace` with what it defined."""
    with np.errstate(all="ignore"):
        exec(compile("\n".join(lines), "<catlearn>", "exec"), namespace)
    return namespace
