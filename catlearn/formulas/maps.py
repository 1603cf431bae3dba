"""The maps of a morphism, and the names of the wires that go into them and come out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from catlearn._pickles import picklable
from catlearn.build.source_names import declared_names
from catlearn.compile.exact import constants_of
from catlearn.diagram.wiring import Wiring, unique_names
from catlearn.notation.layers import Role
from catlearn.notation.names import RESERVED, NameSet
from catlearn.primitives.arbitrary import Arbitrary


@picklable
class Map(NamedTuple):
    """One map of a morphism, as a plain diagram."""

    method: str  # "implement", "update", ...
    letter: str  # "I", "U", ...
    wiring: Wiring


@picklable
class Names(NamedTuple):
    """Distinct names for the wires into a morphism's maps. `taken` has every name in use."""

    params: tuple[str, ...]
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    taken: frozenset[str]

    @property
    def sources(self) -> tuple[str, ...]:
        """The names of all the wires, in order."""
        return self.params + self.inputs + self.targets

    @property
    def roles(self) -> dict[str, Role]:
        """What each wire is to a network, by its name."""
        groups: dict[Role, Sequence[str]] = {
            "weight": self.params,
            "input": self.inputs,
            "target": self.targets,
        }
        return {name: role for role, names in groups.items() for name in names}


def box_names(maps: Sequence[Map]) -> set[str]:
    """Return the names of the arbitrary boxes in these maps."""
    boxes = (step.box for each in maps for step in each.wiring.flat.steps)
    return {box.name for box in boxes if type(box) is Arbitrary}


def source_names(maps: Sequence[Map], given: Sequence[str] = ()) -> Names:
    """Return the paper's p, a and b, or the user's own names, kept clear of each other.

    Args:
        maps: The maps, with the forward one first and the one with most sources last.
        given: A name or "" for each input, to be used before any other.
    """
    forward, widest = maps[0].wiring, maps[-1].wiring
    constants = {symbol.name for each in maps for symbol in constants_of(each.wiring)}
    boxes = box_names(maps)
    taken = NameSet(constants | boxes)
    letters = {each.letter for each in maps}

    def claim(wanted: Sequence[str]) -> tuple[str, ...]:
        names = []
        for name in unique_names(wanted):
            while name in taken or name in letters or name in RESERVED:
                name += "'"
            taken.add(name)
            names.append(name)
        return tuple(names)

    def free(choices: str) -> str:
        stems = {name.partition("_")[0] for name in taken}
        return next((letter for letter in choices if letter not in stems), choices[0])

    params = claim(forward.param_names)
    letter = free("axu")
    own = declared_names(forward)[forward.n_params :]
    if forward.output_names and forward.input_names:  # those of a gradient refer to these
        own = list(forward.input_names)
    elif len(given) == len(own):
        own = [first or second for first, second in zip(given, own, strict=True)]
    inputs = claim([name or letter for name in own])
    letter = free("bytv")
    stated = declared_names(widest)[forward.n_sources :]
    is_clear = all(stated) and len(set(stated)) == len(stated)
    targets = claim(stated if is_clear else [letter] * len(stated))
    return Names(params, inputs, targets, frozenset({*taken, *constants, *boxes, *letters}))


def own_output_names(wiring: Wiring, names: Names) -> list[str]:
    """Return the names that a diagram gives its outputs. A ∇x follows its x to any new name."""
    inputs = zip(wiring.input_names, names.inputs, strict=False)
    renamed = {f"∇{old}": f"∇{new}" for old, new in inputs}
    return [renamed.get(name, name) for name in wiring.output_names]


def output_names(each: Map, names: Names) -> tuple[str, ...]:
    """Return a name for each output of a map, such as I, U[W] or ∇x."""
    if each.method == "update" and len(names.params) > 1:
        return tuple(f"U[{name}]" for name in names.params)
    plain = each.method if each.letter in box_names([each]) and each.method else each.letter
    own = own_output_names(each.wiring, names) or [""] * len(each.wiring.outputs)
    return unique_names([name if name and name not in names.taken else plain for name in own])
