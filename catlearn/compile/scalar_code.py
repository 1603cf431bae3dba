"""Python expressions on plain numbers, each computed once and named only if it is needed twice."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.expression import ATOM, OPERATORS, PRODUCT, SIGNED, SUM

_DEEPEST = 30  # Python's compiler recurses over nested expressions


class _Template(NamedTuple):
    text: str
    binding: int = ATOM  # how tightly the result holds together
    needs: tuple[int, ...] = (SUM,) * 3  # and how tightly each operand must


TEMPLATES = {
    **{name: _Template(*operator) for name, operator in OPERATORS.items()},
    **{name: _Template(row.python) for name, row in OPERATIONS.items() if row.python},
    "whole power": _Template(*OPERATORS["power"]),
    "square": _Template("{0} * {0}", PRODUCT, (SIGNED,)),
    "remainder": _Template("{0} % {1}", PRODUCT, (PRODUCT, SIGNED)),
    "real": _Template("float({0})"),
    "position": _Template("range({1})[{0}]"),  # of an index, on an axis of that length
    # Of a sum and its shift.
    "logsumexp": _Template("({1} if {1} in (inf, -inf) else log({0}) + {1})"),
}
FUNCTIONS = {name: value for name, value in vars(math).items() if not name.startswith("_")}


@final
@dataclass(eq=False, slots=True)
class Scalar:
    """A variable or a literal, which is its `text`; or the operation `text` on `operands`."""

    text: str
    operands: tuple[Scalar, ...] = ()
    constant: bool = False


class _Code(NamedTuple):
    text: str
    binding: int = ATOM
    depth: int = 0
    reads: tuple[str, ...] = ()  # the variables among its leaves


@final
class Scalars:
    """A growing list of operations, in which none occurs twice."""

    def __init__(self) -> None:
        self._made: dict[tuple[str, tuple[Scalar, ...]], Scalar] = {}

    def number(self, value: float) -> Scalar:
        return self.apply(repr(value), ())

    def apply(self, name: str, operands: Sequence[Scalar]) -> Scalar:
        if name == "divide" and operands[1].text == "2.0":  # Python multiplies more quickly
            name, operands = "multiply", (self.number(0.5), operands[0])
        key = name, tuple(operands)
        if key not in self._made:
            self._made[key] = Scalar(*key, all(operand.constant for operand in operands))
        return self._made[key]

    def combine(self, name: str, operands: Sequence[Scalar], none: float = 0.0) -> Scalar:
        """Fold `operands` with a binary operation. `none` is the value for no operands."""
        result = operands[0] if len(operands) else self.number(none)
        for operand in operands[1:]:
            result = self.apply(name, (result, operand))
        return result

    def written(
        self, updates: dict[str, Scalar], reports: dict[str, Scalar]
    ) -> tuple[list[str], list[str]]:
        """The lines before a loop and inside it, which pass on `reports` and assign `updates`.

        The keys of `reports` are functions to call, and those of `updates` variables.
        """
        uses = Counter([*updates.values(), *reports.values()])
        for scalar in reversed(self._made.values()):
            if scalar.operands and uses[scalar]:
                for k, operand in enumerate(scalar.operands):
                    uses[operand] += TEMPLATES[scalar.text].text.count(f"{{{k}}}")

        before: list[str] = []
        inside: list[str] = []
        codes: dict[Scalar, _Code] = {}

        def code(scalar: Scalar) -> _Code:
            if scalar.operands:
                return codes[scalar]
            binding = SIGNED if scalar.text.startswith("-") else ATOM
            return _Code(scalar.text, binding, 0, (scalar.text,))

        for scalar in self._made.values():
            if scalar.operands and uses[scalar]:
                made = codes[scalar] = _filled(TEMPLATES[scalar.text], map(code, scalar.operands))
                if uses[scalar] > 1 or made.depth > _DEEPEST or scalar.constant:
                    name = f"v{len(before) + len(inside)}"
                    (before if scalar.constant else inside).append(f"{name} = {made.text}")
                    codes[scalar] = _Code(name)
        inside += [f"{call}({code(scalar).text})" for call, scalar in reports.items()]
        return before, inside + _assigned({name: code(new) for name, new in updates.items()})


def _filled(template: _Template, operands: Iterable[_Code]) -> _Code:
    texts, depth = [], 0
    reads: tuple[str, ...] = ()
    for operand, need in zip(operands, template.needs, strict=False):
        texts.append(operand.text if operand.binding >= need else f"({operand.text})")
        depth, reads = max(depth, operand.depth), reads + operand.reads
    return _Code(template.text.format(*texts), template.binding, depth + 1, reads)


def _assigned(updates: dict[str, _Code]) -> list[str]:
    """Assignments that act as one: a variable keeps its old value while a later line reads it."""
    last_read = {read: k for k, code in enumerate(updates.values()) for read in code.reads}
    lines, late = [], []
    for k, (name, code) in enumerate(updates.items()):
        if last_read.get(name, k) > k:
            lines.append(f"new_{name} = {code.text}")
            late.append(f"{name} = new_{name}")
        else:
            lines.append(f"{name} = {code.text}")
    return lines + late
