"""Write a morphism as a diagram of DisCoPy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, final

from catlearn.categories.morphism import Morphism
from catlearn.diagram.boxes import Box, Copy
from catlearn.diagram.generators import Cap, Cup, Dagger, Generator, Spider
from catlearn.diagram.objects import Wire
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import InputError, KindError, LimitError, short_repr
from catlearn.interop.discopy.encoding import (
    NOTE,
    Meaning,
    Origin,
    import_discopy,
    object_name,
)
from catlearn.primitives.arbitrary import Arbitrary

# DisCoPy lists every wire beside every box, and crosses two wires at a time.
MAX_LISTED_WIRES = 2_000_000


def to_discopy(f: Morphism) -> Any:
    """Convert a morphism to a diagram of DisCoPy, with its blocks opened.

    The diagram is in ``discopy.frobenius`` if it has a black spider, else in ``discopy.compact`` if
    it has a dual wire, and else in ``discopy.markov``. A box's own parameters stay inside it. Any
    other, such as a tied one, becomes a box with no inputs.

    Args:
        f: A morphism of any category.

    Returns:
        A diagram that `from_discopy` turns back into `f`.

    Raises:
        InputError: `f` is a lens with one-way wires.
        LimitError: The diagram has too many wires side by side for DisCoPy.
        MissingExtraError: DisCoPy is not installed.
    """
    if not isinstance(f, Morphism):
        raise KindError(f"to_discopy takes a morphism, not {short_repr(f)}.")
    if any(wire.flow != "both" for wire in f._wiring.flat.types):
        raise InputError(
            "A Markov diagram has no one-way wires, and this lens does. Export its two maps, "
            "lenses.get_diagram(f) and lenses.put_diagram(f)."
        )
    return _Exporter(_choose_module(f._wiring.flat), f).diagram()


def _choose_module(flat: Wiring) -> str:
    """Return the name of the plainest module of DisCoPy that has the structure of a diagram."""
    if any(_is_black_spider(step.box) for step in flat.steps):
        return "frobenius"
    return "compact" if any(wire.is_dual for wire in flat.types) else "markov"


def _is_black_spider(box: Box) -> bool:
    return type(box) is Spider and box.color == "black"


@final
class _Exporter:
    """Writes a wiring as DisCoPy's layers, one box at a time.

    `_open` lists, from left to right, the wires that leave the layers so far.
    """

    def __init__(self, kind: str, f: Morphism) -> None:
        self._kind, self._module = kind, import_discopy(kind)
        self._category, self._wiring = type(f), f._wiring.flat
        self._open = list(range(self._wiring.n_params, self._wiring.n_sources))
        self._dom = self._cod = self._type(self._open)
        self._layers: list[Any] = []
        self._n_listed = 0
        # Parameters are introduced in order, which is how `from_discopy` recovers that order.
        self._next_parameter = 0

    def diagram(self) -> Any:
        wiring = self._wiring
        for box, sources, targets in wiring.steps:
            own = self._own_parameters(box, sources)
            self._next_parameter += len(own)
            inputs = sources[len(own) :]
            self._introduce_parameters(inputs)
            made = self._box(box, wiring.parameters[own.start : own.stop], inputs, targets)
            self._place(made, self._gather(inputs), targets)
        self._introduce_parameters(wiring.outputs)
        self._gather(wiring.outputs)
        return self._noted(self._module.Diagram(tuple(self._layers), self._dom, self._cod))

    def _own_parameters(self, box: Box, sources: tuple[int, ...]) -> range:
        """Return the parameter wires that stay inside a box.

        They stay only if they are the next ones in order, and the box reads no other parameter.
        """
        total = self._wiring.n_params
        own = range(self._next_parameter, self._next_parameter + box.n_params)
        are_next = sources[: len(own)] == tuple(own) and own.stop <= total
        reads_others = any(wire < total for wire in sources[len(own) :])
        return own if are_next and not reads_others else range(0)

    def _type(self, wires: Sequence[int]) -> Any:
        return self._module.Ty(*(self._object(self._wiring.types[wire]) for wire in wires))

    def _object(self, wire: Wire) -> Any:
        name = object_name(wire.base)
        if not wire.is_dual:
            return name
        if self._kind == "compact":
            return self._module.Ob(name, 1)
        # There every object is its own dual.
        own_dual = self._module.Ob(name)
        setattr(own_dual, NOTE, "dual")
        return own_dual

    def _noted(self, made: Any, box: Box | None = None) -> Any:
        setattr(made, NOTE, Origin(self._category, box))
        return made

    def _box(
        self, box: Box, own: tuple[Parameter, ...], inputs: Sequence[int], targets: Sequence[int]
    ) -> Any:
        module, dom, cod = self._module, self._type(inputs), self._type(targets)
        if type(box) is Copy and self._kind == "markov":
            return self._noted(module.Copy(dom, len(targets)))
        if type(box) is Spider and _is_black_spider(box):
            return module.Spider(len(dom), len(cod), module.Ty(self._object(box.wire)))
        if isinstance(box, Cup | Cap):  # DisCoPy draws downwards, so its cap is our cup
            return module.Cap(*cod) if type(box) is Cup else module.Cup(*dom)
        if type(box) is Dagger:
            return self._noted(self._ordinary_box(box.original, (), cod, dom).dagger(), box)
        return self._ordinary_box(box, own, dom, cod)

    def _ordinary_box(self, box: Box, own: tuple[Parameter, ...], dom: Any, cod: Any) -> Any:
        """Return a box with no laws, whose `data` has whatever its name and types do not say.

        Sums and coloured spiders are such boxes, since DisCoPy would fuse them with its own dots.
        """
        ends = box.sources, box.targets
        hides_duals = self._kind == "frobenius" and any(w.is_dual for end in ends for w in end)
        if box in (Arbitrary(box.name, *ends), Generator(box.name, *ends)) and not hides_duals:
            return self._noted(self._module.Box(box.name, dom, cod), box)
        return self._module.Box(box.caption, dom, cod, data=Meaning(self._category, box, own))

    def _introduce_parameters(self, wires: Sequence[int]) -> None:
        """Add a box without inputs for each new parameter, up to the last one among `wires`."""
        wiring = self._wiring
        while any(self._next_parameter <= wire < wiring.n_params for wire in wires):
            wire, self._next_parameter = self._next_parameter, self._next_parameter + 1
            meaning = Meaning(self._category, wiring.types[wire], (wiring.parameters[wire],))
            name = wiring.param_names[wire]
            box = self._module.Box(name, self._type([]), self._type([wire]), data=meaning)
            # Beside a wire that it is about to meet, if there is one, so that few wires cross.
            later = wires[wires.index(wire) :] if wire in wires else ()
            places = (self._open.index(each) for each in later if each in self._open)
            self._place(box, next(places, len(self._open)), [wire])

    def _gather(self, wires: Sequence[int]) -> int:
        """Cross wires until these lie side by side and in order, and return where they start."""
        start = min(map(self._open.index, wires), default=len(self._open))
        for place, wire in enumerate(wires, start):
            for at in reversed(range(place, self._open.index(wire))):
                swap = self._noted(self._module.Swap(self._cod[at], self._cod[at + 1]))
                self._place(swap, at, [wire, self._open[at]])
        return start

    def _place(self, box: Any, at: int, targets: Sequence[int]) -> None:
        """Add a layer in which `box` reads the open wires from `at` on, and gives `targets`."""
        self._n_listed += len(self._open) + 10
        if self._n_listed > MAX_LISTED_WIRES:
            raise LimitError(
                f"DisCoPy would list over {MAX_LISTED_WIRES:,} wires for this diagram, counting "
                "each once for every box and swap beside it. Export a part, or use vector wires."
            )
        end = at + len(box.dom)
        layer = self._module.Diagram.layer_factory(self._cod[:at], box, self._cod[end:])
        self._layers.append(layer)
        self._open[at:end], self._cod = targets, layer.cod
