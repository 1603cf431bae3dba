"""Proposition II.4 and Theorem III.2 in Lean, for spaces of any dimensions.

The statements and proofs are in `all_dimensions.lean`. The definitions that they speak of are
printed here from the library's own diagrams on abstract wires, so Lean rejects the file if the
library's composition, product or L is wrong.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.resources import files
from string import Template
from typing import Any, TypeAlias

import sympy as sp

from catlearn.categories.functor import descent_of
from catlearn.categories.learn import Learn
from catlearn.categories.morphism import Morphism
from catlearn.categories.para import Para
from catlearn.diagram.boxes import Box
from catlearn.diagram.objects import Ty
from catlearn.diagram.wiring import Wiring
from catlearn.hypothesis.error_function import ErrorFunction
from catlearn.primitives.arbitrary import Arbitrary, ArbitraryReverse
from catlearn.primitives.formula import Formula
from catlearn.primitives.scalar.symbols import Applied, slot

# Lean's product is not strict, so it needs brackets: a letter, a pair, or () for the unit.
Space: TypeAlias = "str | tuple[Space, Space] | tuple[()]"

_STEP = sp.Symbol("ε", positive=True)
_ERROR = ErrorFunction.arbitrary()
_LEAN_NAMES: dict[type[Morphism], str] = {Para: "Para", Learn: "Learner"}

# In the library these are all the identity.
_REBRACKETINGS: dict[str, tuple[Space, Space]] = {
    "assoc": ((("A", "B"), "C"), ("A", ("B", "C"))),
    "leftUnit": (((), "A"), "A"),
    "rightUnit": (("A", ()), "A"),
}


def all_dimensions() -> str:
    """Return the Lean text of the theorems, for a file in which α is a commutative ring."""
    template = Template((files(__package__) / "all_dimensions.lean").read_text(encoding="utf-8"))
    return template.substitute(definitions="\n\n".join(_definitions()))


def _definitions() -> Iterator[str]:
    """Yield the Lean definitions of the operations of Para and Learn, and of L."""
    printer = _DiagramPrinter()
    yield from _operations(printer, Para, "I", "J")
    yield from _operations(printer, Learn, "f", "g")

    def F(f: Para) -> Learn:
        return Learn._from_wiring(descent_of(f._wiring, _STEP, _ERROR))

    first, after = printer.box(Para, "I", "PAB"), printer.box(Para, "J", "QBC")
    beside = printer.box(Para, "J", "QCD")
    one = "(ε : α) (de f : α → α → α) (I : Para α P A B) (dI : Derivative α P A B)"
    two = one + "\n    (J : Para α {0}) (dJ : Derivative α {0})"
    both = "P", "Q"
    yield printer.definition(f"L {one}", F(first), "P", "A", "B")
    yield printer.definition(f"L.ofComp {two.format('Q B C')}", F(first >> after), both, "A", "C")
    yield printer.definition(
        f"L.ofTensor {two.format('Q C D')}", F(first @ beside), both, ("A", "C"), ("B", "D")
    )


def _operations(
    printer: _DiagramPrinter, kind: type[Para | Learn], f: str, g: str
) -> Iterator[str]:
    """Yield one category's composition, product, identity, swap and rebracketings.

    `f` and `g` are the names of the two morphisms that the definitions take.
    """
    name, both = _LEAN_NAMES[kind], ("P", "Q")
    first, after = printer.box(kind, f, "PAB"), printer.box(kind, g, "QBC")
    beside = printer.box(kind, g, "QCD")
    two = f"({f} : {name} α P A B) ({g} : {name} α {{}})"
    yield printer.definition(f"{name}.comp {two.format('Q B C')}", first >> after, both, "A", "C")
    yield printer.definition(
        f"{name}.tensor {two.format('Q C D')}", first @ beside, both, ("A", "C"), ("B", "D")
    )
    yield printer.definition(f"{name}.id (A : Type)", kind.id(Ty("A")), (), "A", "A")
    swap = kind.swap(Ty("A"), Ty("B"))
    yield printer.definition(f"{name}.swap (A B : Type)", swap, (), ("A", "B"), ("B", "A"))
    for label, (dom, cod) in _REBRACKETINGS.items():
        letters = list(_split_point(dom, ""))
        binder, identity = f"({' '.join(letters)} : Type)", kind.id(Ty(*letters))
        yield printer.definition(f"{name}.{label} {binder}", identity, (), dom, cod)
        if kind is Learn:
            yield printer.definition(f"{name}.{label}Inv {binder}", identity, (), cod, dom)


class _DiagramPrinter:
    """Prints diagrams as Lean terms, in which a wire is a function from coordinates to α."""

    def __init__(self) -> None:
        self._variables: dict[Box, str] = {}

    def box(self, kind: type[Para | Learn], name: str, spaces: str) -> Any:
        """Return an arbitrary morphism that prints as `name`.

        `spaces` is three letters: its parameters, its dom and its cod.
        """
        params, dom, cod = map(Ty, spaces)
        morphism = kind.box(name, dom, cod, params)
        for each in morphism._maps():
            (box,) = (step.box for step in each.wiring.steps if type(step.box) is Arbitrary)
            self._variables[box] = name if kind is Para else f"{name}.{each.letter}"
        return morphism

    def definition(self, head: str, f: Morphism, params: Space, dom: Space, cod: Space) -> str:
        """Return the Lean definition of `f` on these spaces. `head` is its name and binders."""
        spaces = " ".join(map(_lean_type, (params, dom, cod)))
        signature = f"def {head} :\n    {_LEAN_NAMES[type(f)]} α {spaces}"
        named = zip((params, dom, cod), "pab", strict=True)
        sources = [wire for space, letter in named for wire in _split_point(space, letter).values()]
        bodies = [
            self._body(each.wiring, sources, space)
            for each, space in zip(f._maps(), (cod, params, dom), strict=False)
        ]
        if type(f) is Para:
            return f"{signature} := fun p a =>{bodies[0]}"
        fields = zip(("I p a", "U p a b", "r p a b"), bodies, strict=True)
        return "\n  ".join([f"{signature} where", *(f"{name} :={body}" for name, body in fields)])

    def _body(self, wiring: Wiring, sources: Sequence[str], space: Space) -> str:
        """Return the Lean term for a map into `space`, with a line for each wire made in it."""
        lines: list[str] = []

        def define(box: Box, wires: list[str]) -> list[str]:
            first = len(lines)
            for term in self._apply(box, wires):
                lines.append(f"let x{len(lines) + 1} := {term}")
            return [f"x{k + 1}" for k in range(first, len(lines))]

        result = _join_point(space, iter(wiring.run(sources[: wiring.n_sources], define)))
        return "\n    ".join(["", *lines, result]) if lines else f" {result}"

    def _apply(self, box: Box, wires: Sequence[str]) -> list[str]:
        """Return a Lean term for each output of `box` on these wires."""
        arguments = " ".join(wires)
        if type(box) is Arbitrary:
            return [f"{self._variables[box]} {arguments}"]
        if type(box) is ArbitraryReverse:
            return [f"d{self._variables[box.original]}.{d} {arguments}" for d in ("dp", "da")]
        assert type(box) is Formula, f"{box} is not part of the definition of L"
        entries = {slot(k): sp.Symbol(f"{wire} i") for k, wire in enumerate(wires)}
        return [f"fun i => {_formula(expr.xreplace(entries))}" for expr in box.exprs]


def _formula(expr: sp.Expr) -> str:
    """Return a scalar formula as Lean text, with the error's maps named de and f."""
    names = {_ERROR._gradient.head: "de", _ERROR._inverse.head: "f"}

    def call(applied: Applied) -> sp.Symbol:
        return sp.Symbol(" ".join([names[applied.head], *map("({})".format, applied.arguments)]))

    return str(expr.replace(lambda part: isinstance(part, Applied), call))


def _lean_type(space: Space) -> str:
    if isinstance(space, str):
        return space
    return f"({' ⊕ '.join(map(_lean_type, space))})" if space else "Empty"


def _split_point(space: Space, point: str) -> dict[str, str]:
    """Return, for each letter of `space`, the Lean term for that part of `point`.

    >>> _split_point((("A", ()), "B"), "a")
    {'A': '(left (left a))', 'B': '(right a)'}
    """
    if isinstance(space, str):
        return {space: point}
    if not space:
        return {}
    return _split_point(space[0], f"(left {point})") | _split_point(space[1], f"(right {point})")


def _join_point(space: Space, wires: Iterator[str]) -> str:
    """Return the Lean term for the point of `space` whose parts are `wires`."""
    if isinstance(space, str):
        return next(wires)
    return (
        f"(join {_join_point(space[0], wires)} {_join_point(space[1], wires)})"
        if space
        else "nothing"
    )
