"""Exporting a derivation to Lean, over any symmetric monoidal category.

A diagram is written as a *program*: a list of *layers*, each of which applies one box to some of
the open wires. A wire's *name* is a number, whose remainder by the number of types is its *sort*.
`monoidal.lean` has the lemmas about programs.

For each step, independent boxes are exchanged until the rule's left side stands together in its
context, and then the rule is applied there.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple, final

from catlearn.categories.rules import Rule
from catlearn.diagram.boxes import Box
from catlearn.diagram.equality import canonical_form
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Block, Wiring
from catlearn.errors import InputError, LimitError
from catlearn.proof.lean.source import comment, identifier

MAX_BOXES = 60
Names = tuple[int, ...]  # of wires


class _Layer(NamedTuple):
    """One box, the wires that it takes and makes, and the open wires that pass beside it."""

    box: Box
    taken: Names
    made: Names
    beside: Names


class _Program(NamedTuple):
    """A diagram as its source wires, its layers in order, and its output wires."""

    start: Names
    layers: tuple[_Layer, ...]
    end: Names


def derivation_in_lean(start: Any, steps: Sequence[tuple[Rule, Wiring, int]], end: Any) -> str:
    """Return a Lean file that proves `start` equal to `end`, with the rules as hypotheses.

    Each step is a rule, a flat context, and the position of that context's hole.
    """
    rules = list(dict.fromkeys(rule._original or rule for rule, _, _ in steps))
    wirings = [start._wiring, *(context for _, context, _ in steps)]
    wirings += [side._wiring for rule in rules for side in (rule.lhs, rule.rhs)]
    if max(wiring.size for wiring in wirings) > MAX_BOXES:
        raise LimitError(f"A derivation for Lean has at most {MAX_BOXES} boxes in each diagram.")
    writer = _Writer([wire for wiring in wirings for wire in wiring.flat.types])
    hypotheses = []
    for k, rule in enumerate(rules, 1):
        sides = (writer.diagram(writer.program(side._wiring)) for side in (rule.lhs, rule.rhs))
        hypotheses += [comment(rule.name), f"(rule{k} : {' = '.join(sides)})"]
    first = current = writer.program(start._wiring)
    wiring, proof = start._wiring.flat, []
    for rule, context, hole in steps:
        name = f"rule{rules.index(rule._original or rule) + 1}{'.symm' if rule._original else ''}"
        lines, current, wiring = writer.step(current, wiring, rule, name, context, hole)
        proof += [comment(rule.name), *lines]
    if canonical_form(wiring) != canonical_form(end._wiring):
        raise _regrouping_error("The last diagram")
    claim = f": {writer.diagram(first)}\n      = {writer.diagram(current)} := by"
    binders = [
        f"({name} : Box M {writer.sorts(b.sources)} {writer.sorts(b.targets)})"
        for b, name in writer.boxes.items()
    ]
    lemmas = files(__package__).joinpath("monoidal.lean").read_text(encoding="utf-8")
    lines = [
        comment(f"The sorts, from 0: {', '.join(map(repr, writer.wires))}."),
        f"abbrev sort (w : Nat) : Nat := w % {max(len(writer.wires), 1)}\n",
        "theorem derivation",
        *(f"    {line}" for line in (*binders, *hypotheses, claim)),
        *(f"  {line}" for line in (*proof, "rfl")),
    ]
    return lemmas + "\n" + "\n".join(lines) + "\n"


def _regrouping_error(where: str) -> InputError:
    return InputError(
        f"{where} also regroups copies, sums, spiders or bends, which the laws of a symmetric "
        "monoidal category do not give. For Lean, state it in Free with the generators of a "
        "theory, such as a comonoid."
    )


@final
class _Writer:
    """Writes programs and steps as Lean text, and collects the types and boxes that they use."""

    def __init__(self, wires: Iterable[Wire]) -> None:
        self.wires = list(dict.fromkeys(wires))
        self.boxes: dict[Box, str] = {}
        self._numbers = count()

    def sorts(self, wires: Iterable[Wire]) -> list[int]:
        """Return the number of each wire's type."""
        return list(map(self.wires.index, wires))

    def program(self, wiring: Wiring, start: Names | None = None) -> _Program:
        """Return a wiring as a program with fresh names. `start` may name its sources."""
        names = list(self._fresh_names(wiring.source_types) if start is None else start)
        start = live = tuple(names)
        layers = []
        for box, sources, _ in wiring.flat.steps:
            taken, made = tuple(names[wire] for wire in sources), self._fresh_names(box.targets)
            layers.append(_Layer(box, taken, made, _without(live, taken)))
            names, live = [*names, *made], made + layers[-1].beside
        return _Program(start, tuple(layers), tuple(names[wire] for wire in wiring.flat.outputs))

    def diagram(self, program: _Program) -> str:
        """Return the Lean term for the morphism that a program denotes."""
        start, layers, end = program
        return f"run (M := M) sort {list(start)} {self._write_layers(layers)} {list(end)}"

    def step(
        self, current: _Program, wiring: Wiring, rule: Rule, name: str, context: Wiring, hole: int
    ) -> tuple[list[str], _Program, Wiring]:
        """Return the lines that prove one rewrite, and the next diagram as a program and a wiring.

        Args:
            current: The diagram so far, whose layers are the steps of `wiring`.
            wiring: The same diagram, flat.
            rule: The rule to apply.
            name: The rule's hypothesis, as a Lean term.
            context: The diagram around the rule's left side.
            hole: The position of the hole among the steps of `context`.
        """
        before, after = (_fill_hole(context, hole, side._wiring) for side in (rule.lhs, rule.rhs))
        if canonical_form(before) != canonical_form(wiring):
            raise _regrouping_error(f"The step by {rule._title}")
        pairs = canonical_form(before).matching(canonical_form(wiring))
        order = [pairs[k + 1] - 1 for k in range(len(before.steps))]  # step k is node k + 1
        names = [*current.start, *(wire for k in order for wire in current.layers[k].made)]
        # Up to the hole, the context numbers its wires as the whole diagram does.
        taken = tuple(names[wire] for wire in context.steps[hole].sources)
        size, layers = len(rule.lhs._wiring.flat.steps), [current.layers[k] for k in order]
        # The layers become head, old and tail, where old is the rule's left side.
        head = _stack_layers(current.start, layers[:hole])
        outside = _without(head[-1].made + head[-1].beside if head else current.start, taken)
        old = _rename_like(self.program(rule.lhs._wiring, taken), layers[hole : hole + size])
        new = self.program(rule.rhs._wiring, taken)
        renaming = dict(zip(old.end, new.end, strict=True))
        tail = _stack_layers(old.end + outside, layers[hole + size :])
        new_tail = tuple(_rename_layer(layer, renaming) for layer in tail)
        gathered = current._replace(layers=(*head, *_widen(old, outside), *tail))
        result = _Program(
            current.start,
            (*head, *_widen(new, outside), *new_tail),
            _rename_wires(current.end, renaming),
        )
        parts = map(self._write_layers, (head, old.layers, new.layers, tail, new_tail))
        wires = (str(list(each)) for each in (taken, old.end, new.end, outside, result.end))
        lines = [
            f"refine (moves (q := {self._write_layers(gathered.layers)})",
            f"  [{', '.join(_sorting_moves(current.layers, gathered.layers))}] rfl rfl).trans ?_",
            f"refine (rewrite {' '.join(parts)}",
            f"  {' '.join(wires)} {name} rfl rfl rfl).trans ?_",
            f"show {self.diagram(result)} = _",
        ]
        return lines, result, after

    def _fresh_names(self, wires: Iterable[Wire]) -> Names:
        return tuple(next(self._numbers) * len(self.wires) + sort for sort in self.sorts(wires))

    def _write_layers(self, layers: Iterable[_Layer]) -> str:
        """Return layers as a Lean list, giving a name to each box that is new."""
        written = []
        for box, *wires in layers:
            name = self.boxes.setdefault(box, f"{identifier(box.name)}_{len(self.boxes) + 1}")
            written.append(f"⟨{name}, {', '.join(str(list(each)) for each in wires)}⟩")
        return f"[{', '.join(written)}]"


def _sorting_moves(layers: Sequence[_Layer], wanted: Sequence[_Layer]) -> list[str]:
    """Return the Lean moves that reorder `layers` into `wanted`, by insertion sort.

    Before two layers change places, each must list the other's wires first among those beside it.
    """
    layers, moves = list(layers), []

    def set_beside(k: int, wires: Names) -> None:
        if layers[k].beside != wires:
            layers[k] = layers[k]._replace(beside=wires)
            moves.append(".later <| " * k + f".beside {list(wires)}")

    for place, layer in enumerate(wanted):
        without_beside = [each._replace(beside=()) for each in layers]
        found_at = without_beside.index(layer._replace(beside=()), place)
        for k in range(found_at, place, -1):
            first, second = layers[k - 1 : k + 1]
            rest = _without(first.beside, second.taken)
            set_beside(k - 1, second.taken + rest)
            set_beside(k, first.made + rest)
            moves.append(".later <| " * (k - 1) + f".swap {list(rest)}")
            layers[k - 1] = second._replace(beside=first.taken + rest)
            layers[k] = first._replace(beside=second.made + rest)
        set_beside(place, layer.beside)
    return moves


def _fill_hole(context: Wiring, hole: int, part: Wiring) -> Wiring:
    """Return the flat wiring in which `part` takes the place of the hole."""
    steps = list(context.steps)
    steps[hole] = steps[hole]._replace(box=Block("part", part))
    return replace(context, steps=tuple(steps)).flat


def _stack_layers(live: Names, layers: Iterable[_Layer]) -> tuple[_Layer, ...]:
    """Return the layers in this order after the wires `live`, with `beside` worked out anew."""
    found = []
    for layer in layers:
        found.append(layer._replace(beside=_without(live, layer.taken)))
        live = layer.made + found[-1].beside
    return tuple(found)


def _rename_like(program: _Program, layers: Sequence[_Layer]) -> _Program:
    """Return `program` with the names of `layers`, which has the same boxes in order."""
    pairs = zip(program.layers, layers, strict=True)
    names = {a: b for mine, theirs in pairs for a, b in zip(mine.made, theirs.made, strict=True)}
    return _Program(
        program.start, _stack_layers(program.start, layers), _rename_wires(program.end, names)
    )


def _widen(program: _Program, wires: Names) -> list[_Layer]:
    """Return the program's layers with more wires passing beside each."""
    return [layer._replace(beside=layer.beside + wires) for layer in program.layers]


def _rename_layer(layer: _Layer, names: dict[int, int]) -> _Layer:
    box, wires = layer.box, (layer.taken, layer.made, layer.beside)
    return _Layer(box, *(_rename_wires(each, names) for each in wires))


def _rename_wires(wires: Names, names: dict[int, int]) -> Names:
    return tuple(names.get(wire, wire) for wire in wires)


def _without(wires: Names, others: Names) -> Names:
    return tuple(wire for wire in wires if wire not in others)
