"""A morphism's maps as formulas for people to read."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, final

import sympy as sp

from catlearn._pickles import picklable
from catlearn.build.source_names import declared_names
from catlearn.compile.exact import check_operations, constants_of, evaluate_exactly, symbols_for
from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Copy
from catlearn.diagram.builder import Builder
from catlearn.diagram.wiring import Wiring, unique_names
from catlearn.errors import MissingAttributeError, pluralise
from catlearn.notation.layers import Layers
from catlearn.notation.matrices import factor_sums
from catlearn.notation.printers import is_longer, to_latex, to_text
from catlearn.primitives.base import as_primitive
from catlearn.primitives.linear import Contract
from catlearn.primitives.stated import strip_stated_reverses

_MOST_LINES = 40
_LONG, _LONG_IF_SHARED = 30, 5  # nodes of an expression, past which it gets a name


@picklable
class Map(NamedTuple):
    method: str  # "implement", "update", ...
    letter: str  # "I", "U", ...
    wiring: Wiring


@picklable
class Assignment(NamedTuple):
    name: sp.Symbol
    value: sp.Expr


@picklable
class Names(NamedTuple):
    """Distinct names for the wires into a morphism's maps, and for nothing else in them."""

    params: tuple[str, ...]
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    taken: frozenset[str]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.params + self.inputs + self.targets


@picklable
@final
class Formulas:
    """The maps of a morphism. Printed or shown in a notebook, it has one symbol for each array.

    `implement`, `update` and `request`, or `get` and `put`, are the maps in coordinates, as sympy
    expressions in the symbols `params`, `inputs` and `targets`.
    """

    def __init__(self, maps: Sequence[Map]) -> None:
        maps = [each._replace(wiring=strip_stated_reverses(each.wiring)) for each in maps]
        self._maps = {each.method: each for each in maps}
        self._widest = maps[-1].wiring
        self._names = source_names(maps)

    @property
    def params(self) -> tuple[Any, ...]:
        """The symbols of the parameters."""
        return tuple(array[()] for array in self._symbols[: len(self._names.params)])

    @property
    def inputs(self) -> Any:
        """The symbols of the input."""
        return _bare(self._symbols[len(self._names.params) :][: len(self._names.inputs)])

    @property
    def targets(self) -> Any:
        """The symbols of the target, or of a lens's change."""
        return _bare(self._symbols[len(self._names.params) + len(self._names.inputs) :])

    @cached_property
    def implement(self) -> Any:
        """I in coordinates."""
        return _bare(self._coordinates("implement"))

    @cached_property
    def update(self) -> tuple[Any, ...]:
        """U in coordinates."""
        return tuple(array[()] for array in self._coordinates("update"))

    @cached_property
    def request(self) -> Any:
        """r in coordinates."""
        return _bare(self._coordinates("request"))

    @cached_property
    def get(self) -> Any:
        """A lens's get in coordinates."""
        return _bare(self._coordinates("get"))

    @cached_property
    def put(self) -> Any:
        """A lens's put in coordinates."""
        return _bare(self._coordinates("put"))

    def to_latex(self) -> str:
        """An ``aligned`` environment."""
        rows = self._lines(
            lambda name, value: f"{to_latex(name)} &= {to_latex(value)}", r"&\text{{{}}}"
        )
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def __repr__(self) -> str:
        return "\n".join(self._lines(lambda name, value: f"{name} = {to_text(value)}", "{}"))

    def _lines(self, equation: Any, remark: str) -> list[str]:
        results, definitions = self._equations
        rows: list[Assignment | str] = [*results, *(["where"] if definitions else []), *definitions]
        if len(rows) > _MOST_LINES:
            rows[_MOST_LINES:] = [f"and {pluralise(len(rows) - _MOST_LINES, 'more line')}"]
        rows = rows or ["no outputs"]
        return [remark.format(row) if isinstance(row, str) else equation(*row) for row in rows]

    @cached_property
    def _equations(self) -> tuple[list[Assignment], list[Assignment]]:
        longest = _LONG if self._widest.output_names else _LONG_IF_SHARED
        return equations(list(self._maps.values()), self._names, longest)

    @cached_property
    def _symbols(self) -> list[Array]:
        check_operations(self._widest)
        return list(map(symbols_for, self._names.sources, self._widest.source_types))

    def _coordinates(self, method: str) -> list[Array]:
        if method not in self._maps:
            raise MissingAttributeError(
                f"These formulas have {', '.join(self._maps)}, and no {method}."
            )
        wiring = self._maps[method].wiring
        return evaluate_exactly(wiring, self._symbols[: wiring.n_sources])


def source_names(maps: Sequence[Map]) -> Names:
    """The paper's p, a and b, or the user's own names, kept clear of each other."""
    forward, widest = maps[0].wiring, maps[-1].wiring
    taken = {symbol.name for each in maps for symbol in constants_of(each.wiring)}
    taken |= {each.letter for each in maps}

    def claim(wanted: Sequence[str]) -> tuple[str, ...]:
        names = []
        for name in unique_names(wanted):
            while name in taken:
                name += "'"
            taken.add(name)
            names.append(name)
        return tuple(names)

    def free(letters: str) -> str:
        stems = {name.partition("_")[0] for name in taken}
        return next((letter for letter in letters if letter not in stems), letters[0])

    params = claim(forward.param_names)
    letter = free("axu")
    own = declared_names(forward)[forward.n_params :]
    if forward.output_names and forward.input_names:  # those of a gradient refer to these
        own = list(forward.input_names)
    inputs = claim([name or letter for name in own])
    letter = free("bytv")
    stated = declared_names(widest)[forward.n_sources :]
    is_clear = all(stated) and len(set(stated)) == len(stated)
    targets = claim(stated if is_clear else [letter] * len(stated))
    return Names(params, inputs, targets, frozenset(taken))


def equations(
    maps: Sequence[Map], names: Names, longest_repeat: int = _LONG_IF_SHARED
) -> tuple[list[Assignment], list[Assignment]]:
    """An equation for each output of each map, and those that name shared or long parts."""
    builder = Builder(share=True)
    sources = builder.inputs(maps[-1].wiring.source_types)
    outputs = [builder.inline(each.wiring, sources[: each.wiring.n_sources]) for each in maps]
    joint = builder.finish([*chain(*outputs)])
    labels = [label for each in maps for label in _output_labels(each, names)]

    copied = {t: s.sources[0] for s in joint.steps if type(s.box) is Copy for t in s.targets}
    shared = set(copied.values())
    ends = zip(joint.outputs, labels, strict=True)
    label_of = {copied.get(wire, wire): label for wire, label in ends}
    layers = Layers[int]()
    for wire in range(joint.n_sources):
        is_input = wire < maps[0].wiring.n_sources
        layers.add(
            wire, "weight" if wire < len(names.params) else "input" if is_input else "target"
        )

    values: list[sp.Expr] = [sp.Symbol(name, real=True) for name in names.sources]
    named: dict[int, tuple[sp.Symbol, sp.Expr]] = {}
    for box, used, targets in joint.steps:
        for wire in targets:
            layers.add(wire, "product" if type(box) is Contract else "other", used)
        if type(box) is Copy:
            values += [values[used[0]]] * len(targets)
            continue
        results = as_primitive(box).notation(*(values[wire] for wire in used))
        for wire, value in zip(targets, map(factor_sums, results), strict=True):
            # Inside a condition, sympy would try to solve for where each case holds.
            has_cases = value.has(sp.Piecewise)
            if has_cases or is_longer(value, longest_repeat if wire in shared else _LONG):
                named[wire] = sp.Dummy(real=True), value
            values.append(named[wire][0] if wire in named else value)

    chosen = layers.names([wire for wire in named if wire not in label_of], names.taken) | label_of
    symbols = {dummy: sp.Symbol(chosen[wire], real=True) for wire, (dummy, _) in named.items()}
    lines = {chosen[wire]: value.xreplace(symbols) for wire, (_, value) in named.items()}
    results = [
        Assignment(sp.Symbol(label), lines.pop(label, values[wire].xreplace(symbols)))
        for label, wire in zip(labels, joint.outputs, strict=True)
    ]
    return results, [Assignment(sp.Symbol(name), value) for name, value in lines.items()]


def _output_labels(each: Map, names: Names) -> tuple[str, ...]:
    if each.method == "update" and len(names.params) > 1:
        return tuple(f"U[{name}]" for name in names.params)
    own = each.wiring.output_names or [""] * len(each.wiring.outputs)
    return unique_names([name if name and name not in names.taken else each.letter for name in own])


def _bare(arrays: Sequence[Array]) -> Any:
    return arrays[0][()] if len(arrays) == 1 else tuple(array[()] for array in arrays)
