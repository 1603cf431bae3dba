"""`Formulas`: what `f.formulas()` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, final, get_args

from catlearn._pickles import picklable
from catlearn.compile.exact import check_operations, evaluate_exactly, symbols_for
from catlearn.data.arrays import Array
from catlearn.errors import InputError, MissingAttributeError, pluralise, short_repr
from catlearn.formulas.equations import Equations
from catlearn.formulas.maps import Map, source_names
from catlearn.notation.page import Notation
from catlearn.notation.styles import HTML, LATEX, TEXT, Text
from catlearn.primitives.stated import strip_stated_reverses

_MOST_LINES = 40  # that are shown unasked

Row = tuple[str, str]  # the left side of a line and the rest, or "" and a remark


@picklable
@final
class Formulas:
    """The maps of a morphism. Printed or shown in a notebook, it has one symbol for each array.

    `implement`, `update` and `request`, or `get` and `put`, are the maps in coordinates, as sympy
    expressions in the symbols `params`, `inputs` and `targets`.

    >>> from catlearn import Para, R, Ty
    >>> wires = R(3) @ R(5, 3) @ R(5)
    >>> f = Para.from_callable(lambda w, X, y: ((X @ w - y) ** 2).sum(), Ty(), params=wires)
    >>> f.gradient(of="w").formulas()
    ∇w = 2Xᵀ(Xw − y)
    """

    _notation: Notation = "matrix"
    _input_names: tuple[str, ...] = ()
    _is_derivative = False  # whether put is the reverse derivative of get

    def __init__(
        self,
        maps: Sequence[Map],
        notation: Notation = "matrix",
        input_names: Sequence[str] = (),
        *,
        is_derivative: bool = False,
    ) -> None:
        if not isinstance(notation, str) or notation not in get_args(Notation):
            raise InputError(f'notation is "matrix" or "index", not {short_repr(notation)}.')
        maps = [each._replace(wiring=strip_stated_reverses(each.wiring)) for each in maps]
        self._maps = {each.method: each for each in maps}
        self._widest = maps[-1].wiring
        self._names = source_names(maps)
        self._notation, self._input_names = notation, tuple(input_names)
        self._is_derivative = is_derivative

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_equations"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).pop("_equations", None)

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

    def to_text(self) -> str:
        """Return every line as text. Printing shows only the first 40."""
        return _as_text(self._rows(TEXT))

    def to_latex(self) -> str:
        """Return every line as amsmath's ``align*``, a block to paste between paragraphs."""
        return _as_latex(self._rows(LATEX), "align*")

    def to_html(self) -> str:
        """Return every line as a fragment of HTML that needs no script, font or network."""
        lines = "<br>".join(left + rest for left, rest in self._rows(HTML))
        return f'<div class="catlearn-formulas">{lines}</div>'

    def _repr_latex_(self) -> str:
        return f"$${_as_latex(self._rows(LATEX, _MOST_LINES), 'aligned')}$$"

    def __repr__(self) -> str:
        return _as_text(self._rows(TEXT, _MOST_LINES))

    def _rows(self, style: Text, most: int | None = None) -> list[Row]:
        """Return the results and then the definitions, or the first `most` of them."""
        page, count = self._equations.page, self._equations.count
        rows = [page.sides(each, style) for each in self._equations.results(most)]
        definitions = page.definitions(slice(None if most is None else most - len(rows)))
        if definitions:
            rows += [("", style.words("where")), *(page.sides(each, style) for each in definitions)]
        if most is not None and (hidden := count + page.count_definitions() - most) > 0:
            rows.append(("", style.words(f"and {pluralise(hidden, 'more line')}")))
        return rows or [("", style.words("no outputs"))]

    @cached_property
    def _equations(self) -> Equations:
        maps = list(self._maps.values())
        names = source_names(maps, self._input_names) if any(self._input_names) else self._names
        if self._is_derivative:
            changes = tuple(f"∇{name}" for name in names.inputs)
            wiring = replace(maps[-1].wiring, input_names=(), output_names=changes)
            maps[-1] = maps[-1]._replace(wiring=wiring)
        return Equations(maps, names, self._notation)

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


def _as_text(rows: Sequence[Row]) -> str:
    return "\n".join(left + rest for left, rest in rows)


def _as_latex(rows: Sequence[Row], environment: str) -> str:
    body = " \\\\\n".join(f"{left} &{rest.lstrip()}".lstrip() for left, rest in rows)
    return f"\\begin{{{environment}}}\n{body}\n\\end{{{environment}}}"


def _bare(arrays: Sequence[Array]) -> Any:
    return arrays[0][()] if len(arrays) == 1 else tuple(array[()] for array in arrays)
