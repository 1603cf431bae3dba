"""`Morphism`: the methods that every category shares beyond its syntax.

Each method only calls the package that does the work. This file is for looking things up.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn, Self, Unpack

from catlearn._system import StrPath
from catlearn.build import port_graph, structure
from catlearn.build.dims import dims_of, fix_dims, read_sizes
from catlearn.build.initial_values import draw_parameters
from catlearn.build.source_names import input_names
from catlearn.categories.matches import Match, iter_matches, match_at
from catlearn.categories.rules import Rule, RuleFamily
from catlearn.categories.simplification import simplify
from catlearn.compile.jax_export import export_to_jax
from catlearn.compile.predict import predict
from catlearn.compile.program import program_of
from catlearn.data.arrays import Array
from catlearn.data.columns import check_row
from catlearn.data.values import read_params, read_values
from catlearn.diagram import edits
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Ty
from catlearn.diagram.paths import Patterns, find_matches
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.terms import Diagram, title_of
from catlearn.diagram.wiring import Wiring
from catlearn.drawing.options import DrawOptions, document_options
from catlearn.errors import (
    InputError,
    KindError,
    MissingAttributeError,
    short_repr,
)
from catlearn.formulas import Formulas, Map
from catlearn.notation.page import Notation

if TYPE_CHECKING:
    import graphviz
    import networkx as nx

    from catlearn.drawing.picture import Drawing, Picture

# What to do instead, for a method that only another category has.
_ADVICE = {
    **dict.fromkeys(
        ["update", "request"],
        "Only learners have it. Make one of a Para f with L(step, error)(f).",
    ),
    "trace": "Only learners have it. Make one of a Para f with L(step, error)(f). The trace that "
    "closes a wire into a loop is in Free.",
    **dict.fromkeys(
        ["spider", "cup", "cap", "transpose", "dagger", "normal_form"], "Only Free has it."
    ),
    **dict.fromkeys(
        ["get", "put"],
        "Only lenses have it. Make one with f.reverse() on a Para, or f.to_lens() on a learner.",
    ),
    **dict.fromkeys(
        ["tie", "reparam"],
        "Para, ParaLens and Free have it, so share parameters before applying L.",
    ),
    "args": "Only a single box of Free has args. Take one from f.boxes.",
    "implement": "Para and Learn have it. The forward map of a lens is get.",
}


class Morphism(Diagram):
    """A string diagram in some category. Morphisms are immutable, hashable and can be pickled."""

    __slots__ = ()

    # What a category defines

    def _maps(self) -> list[Map]:
        """Return its maps as plain diagrams, with the forward one first."""
        raise NotImplementedError

    @classmethod
    def _of_structure(cls, plain: Wiring) -> Self:
        """Return a plain diagram of copies, sums or splits as a morphism of this category."""
        raise MissingAttributeError(f"{cls.__name__} has no copy, sum or split.")

    @classmethod
    def _from_plain_graph(cls, graph: Any) -> Self:
        raise InputError(
            f"{cls.__name__}.from_networkx takes a graph from to_networkx(). Read a plain graph "
            "with Para.from_networkx, and then apply L or .reverse()."
        )

    @classmethod
    def _box_by_box(cls, plain: Wiring, lift: Callable[[Wiring], Box]) -> Self:
        """Return `plain` with each box replaced by what `lift` makes of it."""
        return cls._from_wiring(map_boxes(plain, lambda box: lift(Wiring.of_box(box))))

    if not TYPE_CHECKING:  # so that a type checker still reports a misspelt method

        def __getattr__(self, name: str) -> NoReturn:
            message = f"{type(self).__name__} has no method {name}. {_ADVICE.get(name, '')}"
            raise MissingAttributeError(message.rstrip(), name=name, obj=self)

    # Copies and sums

    @classmethod
    def copy(cls, x: Ty, n: int = 2) -> Self:
        """Return ``x -> x ** n``, which repeats its input. A lens adds what comes back.

        Args:
            x: The object to copy. It may have several wires.
            n: How many copies to make.
        """
        return cls._of_structure(structure.copy(x, n, one_way=cls._has_one_way_wires))

    @classmethod
    def discard(cls, x: Ty) -> Self:
        """Return ``x -> Ty()``, which drops the object `x`. A lens sends zero back."""
        return cls.copy(x, 0)

    @classmethod
    def sum(cls, x: Ty, n: int = 2) -> Self:
        """Return ``x ** n -> x``, which adds its inputs. A lens copies what comes back.

        Args:
            x: The object of each term. It may have several wires.
            n: How many terms to add.
        """
        return cls._of_structure(structure.add(x, n, one_way=cls._has_one_way_wires))

    @classmethod
    def zero(cls, x: Ty) -> Self:
        """Return ``Ty() -> x``, the zero of the object `x`. A lens discards what comes back."""
        return cls.sum(x, 0)

    @classmethod
    def split(cls, *parts: int | Ty) -> Self:
        """Return ``R(m + n) -> R(m) @ R(n)``, written ``split(m, n)`` or ``split(R(m) @ R(n))``.

        Args:
            *parts: The length or the object of each piece. A piece may be ``R()``, so
                ``split(R() ** 3)`` takes a vector to three scalar wires.
        """
        return cls._of_structure(structure.split(parts))

    @classmethod
    def concatenate(cls, *parts: int | Ty) -> Self:
        """Return ``R(m) @ R(n) -> R(m + n)``, the inverse of `split` with the same `parts`."""
        return cls._of_structure(structure.concatenate(parts))

    # Sizes, values and code

    @property
    def dims(self) -> tuple[Any, ...]:
        """The dims that it mentions, in the order of their names."""
        return dims_of(self._wiring)

    def at(self, /, **sizes: Any) -> Self:
        """Return this morphism with some or all of its dims fixed, as in ``f.at(n=4)``.

        Args:
            **sizes: For the name of a dim, a positive whole number or a polynomial in other dims.

        Raises:
            InputError: It has no such dim, or its shapes do not fit at those sizes.

        >>> from catlearn import dims, nn
        >>> n, m = dims("n m")
        >>> nn.dense(n, m, "tanh").at(n=4, m=8) == nn.dense(4, 8, "tanh")
        True
        """
        return self._from_wiring(fix_dims(self._wiring, read_sizes(self._wiring, sizes)))

    def init(self, seed: int = 0) -> tuple[Any, ...]:
        """Return random starting parameters, one for each parameter wire.

        Args:
            seed: The same seed gives the same parameters.
        """
        return draw_parameters(self._wiring, seed)

    def formulas(self, notation: Notation = "matrix") -> Formulas:
        """Return its maps as formulas, which a notebook shows as LaTeX.

        Args:
            notation: "matrix", which has indices only where it would be ambiguous, or "index".

        Raises:
            InputError: There is no such notation.
        """
        maps, kinds = self._maps(), {step.box.kind for step in self._wiring.flat.steps}
        is_derivative = maps[-1].method == "put" and kinds == {"reverse"}
        return Formulas(maps, notation, input_names(self._wiring), is_derivative=is_derivative)

    def predict(self, p: Any, xs: Any, *, backend: str = "numpy") -> Any:
        """Apply the forward map to every row of `xs`.

        Args:
            p: The parameters: a tuple with a value for each wire, or a dict by name.
            xs: The inputs, a row for each example: a list, an array, a tensor or a table.
            backend: "numpy" or "jax".

        Returns:
            An array with a row for each example, or a tuple of them for several output wires.

        >>> from catlearn import nn
        >>> nn.dense(2, 1).predict(([[1, 10]], [0]), [[1, 2], [3, 4]]).tolist()
        [[21.0], [43.0]]
        """
        return predict(self._map(None), p, xs, backend)

    def to_python(self, name: str | None = None) -> str:
        """Return the NumPy code that evaluates one of its maps.

        Args:
            name: The method whose map is wanted, such as "update". By default the forward one.
        """
        return program_of(self._map(name), "float64").text

    def to_jax(self) -> SimpleNamespace:
        """Return its maps as pure JAX functions, with the names and arguments of its methods."""
        return export_to_jax({each.method: each.wiring for each in self._maps()})

    def _map(self, name: str | None) -> Wiring:
        maps = self._maps()
        for each in maps:
            if name is None or (isinstance(name, str) and name == each.method):
                return each.wiring
        known = ", ".join(each.method for each in maps)
        raise InputError(f"There is no map {short_repr(name)}. Choose from {known}.")

    # Parts and rewriting

    @property
    def name(self) -> str:
        """The name of its box, if it has just one, and otherwise a few words for the diagram."""
        steps = self._wiring.steps
        return steps[0].box.name if len(steps) == 1 else title_of(self._wiring)

    @property
    def boxes(self) -> tuple[Self, ...]:
        """Its outermost boxes and blocks in order, each as a morphism of one box."""
        return tuple(map(self._from_wiring, edits.own_boxes(self._wiring)))

    def paths(self, pattern: Patterns = "*") -> list[str]:
        """Return the paths of its boxes and blocks, also inside loops, that a pattern matches.

        A path joins names with dots, and siblings of one name end in #1, #2.

        Args:
            pattern: A shell-style pattern, or a list of them. It matches a path or any tail of one
                that starts after a dot, with or without its number.

        Raises:
            InputError: A pattern matches nothing. The message lists the nearest paths.

        >>> from catlearn import nn
        >>> (nn.dense(2, 3, "relu") >> nn.dense(3, 1)).paths("matmul")
        ['dense#1.matmul', 'dense#2.matmul']
        """
        return [place.path for place in find_matches(self._wiring, pattern)]

    def part(self, pattern: str) -> Self:
        """Return the one box or block that `pattern` matches, as a morphism with its parameters.

        Raises:
            InputError: The pattern matches no part, or more than one.
        """
        return self._from_wiring(edits.find_part(self._wiring, pattern))

    def replace(self, pattern: Patterns, g: Self | Ty | Callable[[Self], Self | Ty]) -> Self:
        """Return this diagram with `g`, or ``g(part)``, in the place of each match.

        Args:
            pattern: The parts to replace, as for `paths`.
            g: A morphism with the part's inputs and outputs, an object for its identity, or a
                function from each part to one of those. A parameter of `g` with the name and type
                of one of the part's is that parameter. Any other is new.

        Raises:
            CompositionError: The wires of `g` are not those of the part.
        """

        def replacement(part: Wiring) -> Wiring:
            is_function = callable(g) and not isinstance(g, Diagram)
            given = g(self._from_wiring(part)) if is_function else g  # type: ignore[operator]
            if not isinstance(given, Diagram | Ty):
                raise KindError(
                    "replace takes a morphism, or a function from each part to a morphism, and got "
                    f"{short_repr(given)}."
                )
            return self._operand(given, "replace")._wiring

        return self._from_wiring(
            edits.replace_parts(
                self._wiring, pattern, replacement, self._discard_box, self._loop_around
            )
        )

    def group(self, name: str, patterns: Patterns) -> Self:
        """Return the same diagram, with the sibling parts that `patterns` match as one block.

        Args:
            name: The name of the new block.
            patterns: The parts to put in it, as for `paths`.

        Raises:
            InputError: The parts are in different blocks, or a wire leaves them and comes back.
        """
        return self._from_wiring(
            edits.group_parts(self._wiring, name, patterns, self._discard_box, self._loop_around)
        )

    def matches(self, rule: Rule | RuleFamily) -> list[Match]:
        """Return each place where the left side of `rule` occurs, up to the monoidal laws."""
        return list(iter_matches(self, rule))

    def rewrite(self, rule: Rule | RuleFamily, at: int | Match = 0) -> Self:
        """Return this diagram rewritten once by a rule.

        Args:
            rule: The rule, whose left side is replaced by its right side.
            at: One of ``matches(rule)``, or its position in that list.

        Raises:
            InputError: The rule applies nowhere. The message says why.
        """
        return match_at(self, rule, at).result

    def simplify(self, rules: Any, *, limit: int | None = None) -> Self:
        """Return this diagram rewritten from left to right until no rule applies.

        Args:
            rules: A rule, a theory, or a list or dict of those.
            limit: The most steps to take: by default 10,000, and 10 more for each box.

        Raises:
            LimitError: A rule still applies after `limit` steps.
        """
        return self._from_wiring(simplify(self, rules, limit))

    # networkx

    def to_networkx(self) -> nx.MultiDiGraph[str]:
        """Return a graph with a node for each box and boundary, and an edge for each wire.

        Every node has a `name` and a `kind`. A "parameter", "input" or "output" has its `index`
        and its `type`, and one port. A "box", "copy", "discard", "sum" or "zero" has `dom` and
        `cod`, with a wire for each port, `n_params` for how many of `dom` are parameter ports,
        and `box`, its definition. An edge has a `source_port`, a `target_port` and a `type`. A
        parameter's `start` says how `init` draws it, and the graph's `category` names the class.

        >>> from catlearn import Para, R
        >>> graph = Para.copy(R(3)).to_networkx()
        >>> graph.edges["box 0", "output 1", 0]
        {'source_port': 1, 'target_port': 0, 'type': R(3)}
        >>> Para.from_networkx(graph) == Para.copy(R(3))
        True
        """
        return port_graph.to_graph(self._wiring, type(self).__name__)

    @classmethod
    def from_networkx(cls, graph: nx.DiGraph[Any]) -> Self:
        """Return the diagram of a networkx graph.

        Args:
            graph: What `to_networkx` gave, edited or not. `Para` also takes a plain `DiGraph` of
                operations or neurons, and puts in the copies and sums.

        Raises:
            InputError: The graph has a cycle, a dangling port or a port with two wires.
        """
        if not port_graph.has_ports(graph):
            return cls._from_plain_graph(graph)
        return cls._from_wiring(port_graph.from_graph(graph, cls.__name__, cls._is_two_way))

    # Pictures

    def _picture(self) -> Picture:
        from catlearn.drawing.diagram_picture import DiagramPicture  # see `drawing.drawable`

        return DiagramPicture(self)

    @document_options
    def draw(self, path: StrPath | None = None, **options: Unpack[DrawOptions]) -> Drawing:
        """Return the string diagram, which a notebook shows, and write it to `path` if given.

        >>> from catlearn import nn
        >>> nn.dense(2, 3, "relu").draw(depth=1, types=True)
        <Drawing: a notebook shows it, and .save("name.svg") writes it>

        Args:
            path: The file to write. Its suffix chooses the format: .svg, .png, .pdf, .tex (TikZ),
                .dot, .html (a page to explore) or .drawio.
            **options: The keywords below. Those that name boxes take patterns, as `paths` does.

        Raises:
            LimitError: The picture would have too many boxes or wires.
        """
        return self._picture()._draw(path, options)

    @document_options
    def figure(
        self,
        width: float | str,
        height: float | str | None = None,
        *,
        baseline: Morphism | None = None,
        **options: Unpack[DrawOptions],
    ) -> Drawing:
        """Return a picture that fits a space on a page, with no text under 7 points.

        It folds repeats, hides plumbing, labels layers by kind, and chooses what to open and which
        way to run.

        Args:
            width: The width in points, or as text such as "3.3in" or "84mm".
            height: The height, likewise. By default it is as high as it needs to be.
            baseline: Another morphism to draw beside this one, with what differs marked.
            **options: The keywords below. Each takes over a choice that the figure would make.

        Raises:
            LimitError: It does not fit. The message gives a size that does.
        """
        return self._picture()._figure(width, height, options, baseline)

    def to_svg(self, **options: Unpack[DrawOptions]) -> str:
        """Return the picture as SVG. The `options` are those of `draw`."""
        return self._picture()._text(".svg", options)

    def to_tikz(self, **options: Unpack[DrawOptions]) -> str:
        """Return the picture as a ``tikzpicture``. The `options` are those of `draw`."""
        return self._picture()._text(".tex", options)

    def to_dot(self, **options: Unpack[DrawOptions]) -> str:
        """Return the source of `to_graphviz`. The `options` are those of `draw`."""
        return self._picture()._text(".dot", options)

    def to_graphviz(self, **options: Unpack[DrawOptions]) -> graphviz.Digraph:
        """Return a graph for Graphviz to draw in its own way. The `options` are those of `draw`."""
        return self._picture()._graphviz(options)

    def _repr_svg_(self) -> str:
        return self._picture()._notebook_svg()

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return self._picture()._notebook_bundle()


def read_point(wiring: Wiring, p: Any, a: Any) -> list[Array]:
    """Return an array for each source of `wiring`, from the arguments of one of its maps."""
    params = read_params(wiring, p)
    check_row(p, a)
    return params + read_values(wiring.input_types, a, "input")
