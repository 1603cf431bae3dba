"""The flat form of a diagram, which every meaning loops over.

Wires are numbered: parameters first, then inputs, then the outputs of each step in turn. Every
wire is used exactly once, by a later step or as an output, so copying and discarding are boxes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, final

from catlearn._pickles import picklable
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.objects import Wire, Wires
from catlearn.errors import LimitError

# Which blocks to open: this many levels, those with these names, or with None all.
Depth = int | frozenset[str] | None


def should_open(depth: Depth, name: str) -> bool:
    """Whether `depth` opens a block of this name."""
    return name in depth if isinstance(depth, frozenset) else depth != 0


def depth_inside(depth: Depth) -> Depth:
    """Return the depth that applies inside an opened block."""
    return depth - 1 if isinstance(depth, int) else depth


MAX_BOXES = 5_000_000

T = TypeVar("T")
Options = ParamSpec("Options")


@picklable
class Start(NamedTuple):
    """How `init` draws a parameter: `centre`, plus noise of the given `spread`."""

    noise: Literal["uniform", "normal"]
    spread: Any  # a float, or a formula in dims
    centre: float = 0.0


@picklable
class Parameter(NamedTuple):
    """What is known of a parameter wire besides its type. Equality of diagrams ignores it."""

    name: str
    start: Start | None = None


@picklable
class Step(NamedTuple):
    """One use of a box, with the numbers of the wires that it reads and of those that it makes."""

    box: Box
    sources: tuple[int, ...]
    targets: tuple[int, ...]


@picklable
@dataclass(frozen=True, eq=False, repr=False)
class Wiring:
    """An immutable diagram, as a list of steps in which each comes after those that feed it.

    Its *sources* are its parameter wires and then its inputs. `types` has the type of every wire,
    by number, and `outputs` the numbers of the wires that leave.
    """

    types: Wires
    parameters: tuple[Parameter, ...]
    n_inputs: int
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    # What the user's function called the inputs: a name or "" for each, or none at all.
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()  # likewise, of an imported network
    class_name: str = ""  # of the module that it was imported from: a caption, which no file keeps
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)  # see `memoised`

    @staticmethod
    def of_box(box: Box, parameters: Iterable[Parameter] = ()) -> Wiring:
        """Return the wiring of one box. `parameters` describes its parameter ports."""
        count = len(box.sources)
        outputs = tuple(range(count, count + len(box.targets)))
        step = Step(box, tuple(range(count)), outputs)
        types = box.sources + box.targets
        return Wiring(types, tuple(parameters), count - box.n_params, (step,), outputs)

    @staticmethod
    def of_permutation(wires: Wires, order: Iterable[int]) -> Wiring:
        """Return the wiring without boxes whose output k is input ``order[k]``."""
        return Wiring(wires, (), len(wires), (), tuple(order))

    @property
    def n_params(self) -> int:
        return len(self.parameters)

    @property
    def n_sources(self) -> int:
        return self.n_params + self.n_inputs

    @property
    def param_types(self) -> Wires:
        return self.types[: self.n_params]

    @property
    def input_types(self) -> Wires:
        return self.types[self.n_params : self.n_sources]

    @property
    def source_types(self) -> Wires:
        return self.types[: self.n_sources]

    @cached_property
    def target_types(self) -> Wires:
        return tuple(map(self.types.__getitem__, self.outputs))

    @cached_property
    def size(self) -> int:
        """The number of boxes once every block is open."""
        return sum(step.box.size for step in self.steps)

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        return unique_names([parameter.name for parameter in self.parameters])

    @property
    def only_box(self) -> Box | None:
        """The box, if the wiring is one box with its ports in order and nothing else."""
        if len(self.steps) != 1:
            return None
        box, sources, targets = self.steps[0]
        in_order = sources == tuple(range(self.n_sources)) and targets == self.outputs
        return box if in_order and box.n_params == self.n_params else None

    def with_parameters(self, parameters: Iterable[Parameter]) -> Wiring:
        """Return the same boxes, with the first ``len(parameters)`` sources as parameters."""
        parameters = tuple(parameters)
        names = (
            (*self.param_names, *self.input_names)[len(parameters) :] if self.input_names else ()
        )
        n_inputs = self.n_sources - len(parameters)
        return replace(self, parameters=parameters, n_inputs=n_inputs, input_names=names)

    def run(self, sources: Sequence[T], apply: Callable[[Box, list[T]], Sequence[T]]) -> list[T]:
        """Return the values of the outputs, where `apply` gives each box its meaning."""
        values = self.values(sources, apply)
        return [values[wire] for wire in self.outputs]

    def values(self, sources: Sequence[T], apply: Callable[[Box, list[T]], Sequence[T]]) -> list[T]:
        """Return the value on every wire. `apply` is called for every box but a `Copy`."""
        values = list(sources)
        for box, wires, targets in self.steps:
            if type(box) is Copy:
                values += [values[wires[0]]] * len(targets)
            else:
                values += apply(box, [values[wire] for wire in wires])
        return values

    @property
    def flat(self) -> Wiring:
        """The wiring with every block open."""
        return self._flattened or self

    @cached_property
    def _flattened(self) -> Wiring | None:
        if not any(type(step.box) is Block for step in self.steps):
            return None
        check_size(self.size)
        return self.opened(None)

    def opened(self, depth: Depth, on_inline: Callable[[int], None] | None = None) -> Wiring:
        """Return the wiring with its blocks open to `depth`.

        ``on_inline(n)`` is called before n boxes are inlined, so the caller can enforce a size
        limit.
        """
        types = list(self.source_types)
        steps: list[Step] = []

        def inline(wiring: Wiring, wires: list[int], levels: Depth) -> Nested[list[int]]:
            if on_inline:
                on_inline(len(wiring.steps))
            for box, sources, _ in wiring.steps:
                used = [wires[source] for source in sources]
                if type(box) is Block and should_open(levels, box.name):
                    wires += yield inline(box.inside, used, depth_inside(levels))
                else:
                    wires += add_step(steps, types, box, tuple(used))
            return [wires[output] for output in wiring.outputs]

        outputs = trampoline(inline(self, list(range(self.n_sources)), depth))
        return replace(self, types=tuple(types), steps=tuple(steps), outputs=tuple(outputs))

    def parameter_side(self) -> list[bool]:
        """Return, for each wire, whether it carries parameters that have yet to reach their box.

        These are the parameter wires themselves, and what ties and reparametrisations make of them.
        """
        side = [True] * self.n_params + [False] * self.n_inputs
        for box, sources, targets in self.steps:
            side += [prepares_parameters(box, [side[wire] for wire in sources])] * len(targets)
        return side

    def nested(self) -> list[Wiring]:
        """Return every wiring inside this one, each after its own parts, and this one last."""
        found: dict[int, Wiring] = {}

        def visit(wiring: Wiring) -> Nested[None]:
            for step in wiring.steps:
                for part in step.box.arguments:
                    if type(part) is Wiring and id(part) not in found:
                        yield visit(part)
            found[id(wiring)] = wiring

        trampoline(visit(self))
        return list(found.values())

    def __reduce__(self) -> tuple[Any, ...]:
        boundary = self.types, self.parameters, self.n_inputs
        names = self.input_names, self.output_names, self.class_name
        return Wiring, (*boundary, self.steps, self.outputs, *names)


# What sort of layer a block is. Plumbing only moves entries about, or makes a mask.
Family = Literal[
    "", "linear", "conv", "pool", "norm", "activation", "attention", "embedding", "position",
    "recurrent", "dropout", "resize", "plumbing",
]  # fmt: skip


@final
class Block(Box, kind="block"):
    """A named diagram shown as one box. Every meaning sees through it.

    An importer adds captions for figures: the class that it came from, such as ``Conv2d``, its
    family, and if it is a single layer, a label with its chief settings, such as ``Conv 3×3, 64``.
    """

    class_name = label = ""  # for pickles that hold none
    family: Family = ""

    def __init__(
        self,
        name: str,
        inside: Wiring,
        *,
        class_name: str = "",
        family: Family = "",
        label: str = "",
    ) -> None:
        super().__init__(name, inside.source_types, inside.target_types, inside.n_params)
        self.inside = inside
        self.size = max(inside.size, 1)
        self.class_name, self.family, self.label = class_name, family, label

    def around(self, inside: Wiring, name: str | None = None) -> Block:
        """Return a block with the captions of this one, around another diagram."""
        name = self.name if name is None else name
        return Block(name, inside, class_name=self.class_name, family=self.family, label=self.label)


class Loop(Box):
    """A box that runs the diagram `cell` many times. Its sources are the cell's, in that order."""

    cell: Wiring


def inside_of(box: Box) -> Wiring | None:
    """Return the diagram that a block or a loop holds, or None for any other box."""
    if type(box) is Block:
        return box.inside
    return box.cell if isinstance(box, Loop) else None


def memoised(
    derive: Callable[Concatenate[Wiring, Options], T],
) -> Callable[Concatenate[Wiring, Options], T]:
    """Compute ``derive(wiring, ...)`` once, and keep it for as long as the wiring lives."""

    @wraps(derive)
    def remembered(wiring: Wiring, /, *args: Options.args, **named: Options.kwargs) -> T:
        key = derive, args, *named.items()
        if key not in wiring._memo:
            wiring._memo[key] = derive(wiring, *args, **named)
        return wiring._memo[key]

    return remembered


def prepares_parameters(box: Box, on_parameter_side: Sequence[bool]) -> bool:
    """Whether `box` only turns parameters into other parameters, as a tie does.

    `on_parameter_side` says for each source of the box whether it carries a parameter.
    """
    return not box.n_params and bool(on_parameter_side) and all(on_parameter_side)


def add_step(
    steps: list[Step], types: list[Wire], box: Box, sources: tuple[int, ...]
) -> tuple[int, ...]:
    """Append a box to a wiring under construction, and return its new wires."""
    first = len(types)
    types += box.targets
    targets = tuple(range(first, len(types)))
    steps.append(Step(box, sources, targets))
    return targets


def check_size(boxes: int) -> None:
    """Refuse a diagram of more than `MAX_BOXES` boxes."""
    if boxes > MAX_BOXES:
        raise LimitError(
            f"A diagram has at most {MAX_BOXES:,} boxes, and this one has more. Use vector wires "
            "and array operations in place of many scalar ones."
        )


def unique_names(names: Sequence[str]) -> tuple[str, ...]:
    """Number the names that occur more than once.

    >>> unique_names(["W", "b", "W", "W_1"])
    ('W_2', 'b', 'W_3', 'W_1')
    """
    counts = Counter(names)
    taken = {name for name, count in counts.items() if count == 1}
    numbers: Counter[str] = Counter()
    result = []
    for name in names:
        unique = name
        while counts[name] > 1 and (unique == name or unique in taken):
            numbers[name] += 1
            unique = f"{name}_{numbers[name]}"
        taken.add(unique)
        result.append(unique)
    return tuple(result)


# The result of a recursive function that is written for `trampoline`.
Nested = Generator[Any, Any, T]


def trampoline(call: Nested[T]) -> T:
    """Run a recursive generator function without Python's stack, and return its result.

    The function writes ``(yield f(x))`` for each recursive call ``f(x)``.
    """
    calls = [call]
    result: Any = None
    while calls:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as finished:
            calls.pop()
            result = finished.value
    return result
