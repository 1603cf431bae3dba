"""Forms: numbers that are equal for two parts just if they are one function of their weights.

Weights are parameters, frozen or not, and the stored statistics of norms. Any other constant counts
by its value. One without values, as on the meta device, counts as a weight, unless it is an
array that is used twice, or may be a mask.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple, final

from catlearn.drawing.figures.layers import Norm
from catlearn.drawing.figures.operations import iter_ahead
from catlearn.drawing.figures.parts import Leaf, Tree, Weight
from catlearn.primitives.indexing import Take
from catlearn.primitives.linear import Constant


class Form(NamedTuple):
    number: int
    inputs: list[int]  # the varying wires that enter, in the order in which they are first read
    weights: list[Weight]  # likewise


@final
class Forms:
    """The forms of the parts of one tree. Two trees that share `numbers` can be compared."""

    def __init__(self, tree: Tree, numbers: dict[Hashable, int] | None = None) -> None:
        self._tree, self._numbers = tree, {} if numbers is None else numbers
        norms = (part for part in tree.root.walk() if part.layer == Norm("Batch"))
        self._in_norms = {leaf for part in norms for leaf in part.leaves}
        self._uses = Counter(leaf.box for leaf in tree.leaves if leaf.box.role == "weight")
        self._boxes = {leaf: self.number(self._key_of(leaf)) for leaf in tree.leaves}
        self._recipes: dict[int, int] = {}
        for leaf in tree.leaves:
            if leaf.is_hidden or not tree.varying(leaf.targets):
                key = self._boxes[leaf], *map(self.recipe, leaf.sources)
                for port, wire in enumerate(leaf.targets):
                    self._recipes[wire] = self.number((port, *key))

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def recipe(self, wire: int) -> int:
        """Return a number for how fixed and hidden leaves make `wire` from what they are given."""
        tree = self._tree
        if wire in tree.stored:
            return self.number((tree.types[wire], tree.stored[wire].is_frozen))
        return self._recipes[wire] if wire in self._recipes else self.number(tree.types[wire])

    def step(self, wire: int) -> Hashable:
        """Return a key for the one leaf that makes `wire`, with its fixed operands."""
        leaf, fixed = self._tree.producers[wire], self._tree.fixed
        operands = (self.recipe(each) if each in fixed else None for each in leaf.sources)
        return self._boxes[leaf], leaf.targets.index(wire), *operands

    def origins(self, wire: int) -> list[int]:
        """Return the varying wires that stand for `wire` in a picture."""
        return self._tree.varying(self._tree.origins.get(wire, [wire]))

    def of(self, leaves: Sequence[Leaf]) -> Form:
        """Return the form of `leaves`, with the hidden leaves that lead from one to another."""
        tree = self._tree
        made: dict[int, int] = {}
        inputs: dict[int, int] = {}
        weights: dict[Weight, int] = {}

        def describe(wire: int) -> Hashable:
            if wire in made:
                return made[wire]
            if wire in tree.fixed:
                used = sorted(tree.fixed[wire], key=lambda weight: weight.name)
                return self.recipe(wire), *(weights.setdefault(x, len(weights)) for x in used)
            origins = self.origins(wire)
            if made.keys().isdisjoint(origins):
                return "input", inputs.setdefault(wire, len(inputs))
            return "via", self.recipe(wire), *map(describe, origins)

        steps = []
        for leaf in leaves:
            if not leaf.is_hidden or tree.varying(leaf.targets):
                steps.append((self._boxes[leaf], leaf.is_hidden, *map(describe, leaf.sources)))
                for wire in leaf.targets:
                    made[wire] = len(made)
        return Form(self.number(tuple(steps)), list(inputs), list(weights))

    def _key_of(self, leaf: Leaf) -> Hashable:
        """Return the box of `leaf`, or only its type if it holds weights."""
        box = leaf.box
        if leaf.sources:
            return box
        is_statistic = type(box) is Constant and leaf in self._in_norms and box.value.size > 1
        is_own = self._uses[box] == 1 or not any(wire.shape for wire in box.targets)
        is_unknown = box.role == "weight" and is_own and not self._may_be_mask(leaf)
        is_frozen = not self._tree.stored.keys().isdisjoint(leaf.targets)
        return ("stored", box.targets) if is_statistic or is_unknown or is_frozen else box

    def _may_be_mask(self, leaf: Leaf) -> bool:
        """Whether a stored array is square or holds integers, and is not just used as an index."""
        tree, wire = self._tree, leaf.targets[0]
        shape, kind = tree.types[wire].shape, tree.types[wire].kind
        if len(shape) < 2 or (kind == "real" and not shape[-1] == shape[-2] != 1):
            return False
        for step in iter_ahead(tree, wire, lambda x: len(x.sources) == 1):
            (wire,) = step.targets
        return not all(type(x.box) is Take and x.sources[0] != wire for x in tree.consumers[wire])
