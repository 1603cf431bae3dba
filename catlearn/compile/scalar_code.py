"""Python expressions on plain numbers, each computed once and named only if it is needed twice."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

from catlearn.primitives.scalar.catalogue import OPERATIONS
from catlearn.primitives.scalar.expression import ATOM, OPERATORS, PRODUCT, SIGNED, SUM

_MAX_DEPTH = 30  # Python's compiler recurses over nested expressions


class _Template(NamedTuple):
    """The Python code of an operation, with braces for its operands."""

    text: str
    binding: int = ATOM  # the precedence of the result
    needs: tuple[int, ...] = (SUM,) * 3  # for each operand, the least that needs no brackets


TEMPLATES = {
    **{name: _Template(*operator) for name, operator in OPERATORS.items()},
    **{name: _Template(row.python) for name, row in OPERATIONS.items() if row.python},
    "whole power": _Template(*OPERATORS["power"]),
    "square": _Template("{0} * {0}", PRODUCT, (SIGNED,)),
    "remainder": _Template("{0} % {1}", PRODUCT, (PRODUCT, SIGNED)),
    "real": _Template("float({0})"),
    "position": _Template("range({1})[{0}]"),  # of an index, on an axis of that length
    # Its operands are a sum of shifted exponentials, and the shift.
    "logsumexp": _Template("({1} if {1} in (inf, -inf) else log({0}) + {1})"),
}
# The namespace in which the code runs.
FUNCTIONS = {name: value for name, value in vars(math).items() if not name.startswith("_")}


@final
@dataclass(eq=False, slots=True)
class Scalar:
    """A variable or a literal, spelled `text`; or the operation named `text` on `operands`."""

    text: str
    operands: tuple[Scalar, ...] = ()
    constant: bool = False


class _Snippet(NamedTuple):
    """A Python expression, with its precedence and how deeply it is nested."""

    text: str
    binding: int = ATOM
    depth: int = 0
    reads: tuple[str, ...] = ()  # the variables among its leaves


@final
class ScalarCode:
    """A growing list of operations, in which empty occurs twice."""

    def __init__(self) -> None:
        self._scalars: dict[tuple[str, tuple[Scalar, ...]], Scalar] = {}

    def number(self, value: float) -> Scalar:
        return self.apply(repr(value), ())

    def apply(self, name: str, operands: Sequence[Scalar]) -> Scalar:
        """Return the result of the operation `name`, which is a key of `TEMPLATES`."""
        if name == "divide" and operands[1].text == "2.0":  # Python multiplies more quickly
            name, operands = "multiply", (self.number(0.5), operands[0])
        key = name, tuple(operands)
        if key not in self._scalars:
            self._scalars[key] = Scalar(*key, all(operand.constant for operand in operands))
        return self._scalars[key]

    def combine(self, name: str, operands: Sequence[Scalar], empty: float = 0.0) -> Scalar:
        """Fold `operands` with a binary operation. `empty` is the value for no operands."""
        result = operands[0] if len(operands) else self.number(empty)
        for operand in operands[1:]:
            result = self.apply(name, (result, operand))
        return result

    def write_loop(
        self, updates: dict[str, Scalar], reports: dict[str, Scalar]
    ) -> tuple[list[str], list[str]]:
        """Return the lines before a loop and those inside it.

        Each turn passes every value of `reports` to the function that is its key, and then assigns
        every value of `updates` to the variable that is its key.
        """
        uses = self._count_uses([*updates.values(), *reports.values()])
        before: list[str] = []
        inside: list[str] = []
        snippets: dict[Scalar, _Snippet] = {}

        def snippet_of(scalar: Scalar) -> _Snippet:
            if scalar.operands:
                return snippets[scalar]
            binding = SIGNED if scalar.text.startswith("-") else ATOM
            return _Snippet(scalar.text, binding, 0, (scalar.text,))

        for scalar in self._scalars.values():
            if not (scalar.operands and uses[scalar]):
                continue
            snippet = _fill_template(TEMPLATES[scalar.text], map(snippet_of, scalar.operands))
            if uses[scalar] > 1 or snippet.depth > _MAX_DEPTH or scalar.constant:
                name = f"v{len(before) + len(inside)}"
                lines = before if scalar.constant else inside
                lines.append(f"{name} = {snippet.text}")
                snippet = _Snippet(name)
            snippets[scalar] = snippet
        inside += [f"{call}({snippet_of(scalar).text})" for call, scalar in reports.items()]
        inside += _assign_together({name: snippet_of(new) for name, new in updates.items()})
        return before, inside

    def _count_uses(self, results: list[Scalar]) -> Counter[Scalar]:
        """Count how often each scalar occurs in `results` and in the code that they depend on."""
        uses = Counter(results)
        for scalar in reversed(self._scalars.values()):
            if scalar.operands and uses[scalar]:
                for k, operand in enumerate(scalar.operands):
                    uses[operand] += TEMPLATES[scalar.text].text.count(f"{{{k}}}")
        return uses


def _fill_template(template: _Template, operands: Iterable[_Snippet]) -> _Snippet:
    """Put `operands` into a template, in brackets where their precedence is too low."""
    texts, depth = [], 0
    reads: tuple[str, ...] = ()
    for operand, need in zip(operands, template.needs, strict=False):
        texts.append(operand.text if operand.binding >= need else f"({operand.text})")
        depth, reads = max(depth, operand.depth), reads + operand.reads
    return _Snippet(template.text.format(*texts), template.binding, depth + 1, reads)


def _assign_together(updates: dict[str, _Snippet]) -> list[str]:
    """Return assignments that act as one: each reads the old values of all the variables."""
    last_read = {read: k for k, code in enumerate(updates.values()) for read in code.reads}
    lines, late = [], []
    for k, (name, code) in enumerate(updates.items()):
        if last_read.get(name, k) > k:
            lines.append(f"new_{name} = {code.text}")
            late.append(f"{name} = new_{name}")
        else:
            lines.append(f"{name} = {code.text}")
    return lines + late
