"""What Para, Lens and Learn have in common beyond syntax."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from catlearn.build.dims import dims_of, fix_dims
from catlearn.data.arrays import Array
from catlearn.data.columns import check_row
from catlearn.data.values import read_params, read_values, to_user_value
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import as_length
from catlearn.diagram.objects import Wire, check_fixed
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.wiring import Start, Wiring
from catlearn.errors import InputError, LimitError, MissingAttributeError, read_whole_number
from catlearn.formulas import Formulas
from catlearn.morphism.compiled import Compiled
from catlearn.morphism.drawable import Drawable

MAX_WEIGHTS = 1_000_000_000

_ELSEWHERE = {
    **dict.fromkeys(
        ["update", "request", "trace"],
        "A learner has: for a Para f, apply the functor first, as in L(step, error)(f).",
    ),
    **dict.fromkeys(
        ["get", "put"], "A lens has: use f.reverse() on a Para, or f.to_lens() on a learner."
    ),
    **dict.fromkeys(["tie", "reparam"], "A Para has: share parameters before applying L."),
    "implement": "The forward map of a lens is get.",
}


class Morphism(Drawable, Compiled):
    """A string diagram with a meaning. Morphisms are immutable, hashable and can be pickled."""

    __slots__ = ()

    @classmethod
    def _of_each(cls, plain: Wiring, read: Callable[[Wiring], Box]) -> Self:
        """The same wiring, with each box replaced by its reading in this category."""
        return cls._from_wiring(map_boxes(plain, lambda box: read(Wiring.of_box(box))))

    if not TYPE_CHECKING:  # so that a type checker still reports a misspelt method

        def __getattr__(self, name: str) -> NoReturn:
            missing = f"A {type(self).__name__} has no {name}."
            raise MissingAttributeError(
                f"{missing} {_ELSEWHERE.get(name, '')}".rstrip(), name=name, obj=self
            )

    @property
    def dims(self) -> tuple[Any, ...]:
        """The dims that it mentions, in the order of their names."""
        return dims_of(self._wiring)

    def at(self, /, **sizes: Any) -> Self:
        """This morphism with some or all of its dims fixed, as in ``f.at(n=4)``.

        >>> from catlearn import dims, nn
        >>> n, m = dims("n m")
        >>> nn.dense(n, m, "tanh").at(n=4, m=8) == nn.dense(4, 8, "tanh")
        True
        """
        own = {dim.name: dim for dim in self.dims}
        for name in sizes.keys() - own.keys():
            raise InputError(
                f"There is no dim {name} here. The dims are: {', '.join(own) or 'none'}."
            )
        lengths = {own[name]: as_length(n, f"The dim {name}", 1) for name, n in sizes.items()}
        return self._from_wiring(fix_dims(self._wiring, lengths))

    def formulas(self) -> Formulas:
        """Its maps as sympy expressions, shown as LaTeX in a notebook."""
        return Formulas(self._maps())

    def init(self, seed: int = 0) -> tuple[Any, ...]:
        """Random starting parameters, the same for the same seed."""
        random = np.random.default_rng(read_whole_number(seed, "The seed"))
        wiring = self._wiring
        check_fixed(wiring.param_types, "Drawing parameters")
        if (count := sum(wire.size for wire in wiring.param_types)) > MAX_WEIGHTS:
            raise LimitError(
                f"init draws at most {MAX_WEIGHTS:,} numbers, and these parameters have "
                f"{count:,}. Check the widths of the layers."
            )
        described = zip(wiring.param_types, wiring.parameters, wiring.param_names, strict=True)
        return tuple(_draw(random, wire, each.start, name) for wire, each, name in described)


def read_point(wiring: Wiring, p: Any, a: Any) -> list[Array]:
    """An array for each source, from the arguments of a map."""
    params = read_params(wiring, p)
    check_row(params, a)
    return params + read_values(wiring.input_types, a, "input")


def _draw(random: np.random.Generator, wire: Wire, start: Start | None, name: str) -> Any:
    if wire.kind == "abstract":
        raise InputError(
            f"The parameter {name} is on the abstract wire {wire}, so it has no shape."
        )
    if wire.is_whole:
        return to_user_value(np.zeros(wire.shape, np.int64))
    # Keeps the outputs of W @ a about as large as its inputs.
    start = start or Start("uniform", 1 / math.sqrt(max(math.prod(wire.shape[1:]), 1)))
    if start.noise == "uniform":
        noise = random.uniform(-1, 1, wire.shape)
    else:
        noise = random.standard_normal(wire.shape)
    return to_user_value(np.asarray(start.centre + start.spread * noise))
