"""Free: the symmetric monoidal category in which boxes are equal only if rules say so.

Its boxes stand for nothing, until a `Functor` gives them a meaning.

>>> X = Ty("X")
>>> f, g = Free.box("f", X, X), Free.box("g", X, X)
>>> f @ X >> X @ g == X @ g >> f @ X, f >> g == g >> f
(True, False)

Every wire also has *structure*: copies and sums, spiders, and a dual with a cup and a cap. ``==``
compares pictures, and so tells a snake from a straight wire. `prove` and rewriting do not.

>>> snake = X @ Free.cup(X) >> Free.cap(X) @ X
>>> snake == Free.id(X), snake.normal_form() == Free.id(X)
(False, True)
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NoReturn, final

import sympy as sp

from catlearn._pickles import keep_former_names
from catlearn.build.reparam import reparametrise, tie_parameters
from catlearn.categories.morphism import Morphism
from catlearn.diagram.boxes import Copy, Role
from catlearn.diagram.constructions import dagger, nested_cups, wire_by_wire
from catlearn.diagram.fusion.dots import FREE
from catlearn.diagram.fusion.normal_form import normalise
from catlearn.diagram.generators import Generator, Merge, Outline, Spider, generator_of
from catlearn.diagram.objects import UNIT, Ty, Wires
from catlearn.diagram.wiring import Parameter, Wiring
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    MissingAttributeError,
    read_text,
    read_whole_number,
    short_repr,
)


@final
class Free(Morphism, category="free"):
    """A string diagram with no meaning of its own.

    Make one from `Free.box`, `Free.id`, `Free.swap` and the structure, with ``>>`` and ``@``. It
    can be drawn and rewritten by a `Rule`, but it has no values until a `Functor` takes it to
    another category.
    """

    __slots__ = ()
    _has_meaning = False
    _has_duals = True
    _bridges: ClassVar[dict[str, str]] = dict.fromkeys(
        ["para", "learn", "lens", "para lens", "span"],
        "Give the Free diagram a meaning first, with Functor(objects, boxes, into=...).",
    )

    def __init__(self, *_: object, **__: object) -> None:
        raise KindError(
            "Build a Free diagram with Free.box(name, dom, cod), Free.id, Free.swap, ..."
        )

    @classmethod
    def box(
        cls,
        name: str,
        dom: Ty,
        cod: Ty,
        params: Ty = UNIT,
        *,
        args: Sequence[Any] = (),
        shape: Literal["triangle", "circle", "over", "under"] | None = None,
        color: str | None = None,
        dot: Literal["black", "white"] | None = None,
    ) -> Free:
        """Return a generator. Boxes of one name, type and `args` are the same, however they look.

        Args:
            name: The name of the box.
            dom: The input wires.
            cod: The output wires.
            params: The parameter wires, which ``>>`` and ``@`` collect as they do in `Para`.
            args: Numbers or sympy expressions, such as a scalar or a phase. In a rule, a symbol
                among them matches any value.
            shape: "triangle" or "circle"; or "over" or "under", to draw a box on two wires as the
                crossing of a braid. Those two are different boxes.
            color: The colour to fill it with.
            dot: "black" or "white", to draw it as a dot of that colour.

        Returns:
            A morphism ``dom -> cod`` of one box.

        Raises:
            KindError: `args` is not a list of numbers and sympy expressions.
            InputError: `shape` or `dot` has another value, or does not suit the wires.

        >>> X = Ty("X")
        >>> Free.box("m", X @ X, X, dot="white") == Free.box("m", X @ X, X)
        True
        >>> Free.box("k", X, X, args=[2], shape="triangle")
        <Free k(2): Ty('X') -> Ty('X')>
        """
        sources, targets = cls._wires(dom, "dom"), cls._wires(cod, "cod")
        ports, values = cls._wires(params, "params"), _read_args(args)
        if dot and values and shape is None:  # a dot that shows a phase
            shape = "circle"
        box = Generator(
            read_text(name, "The name of a box"),
            ports + sources,
            targets,
            _read_dot(dot, sources, targets, has_shape=shape is not None),
            n_params=len(ports),
            args=values,
            shape=_read_shape(shape, sources, targets),
            color=(dot if dot and shape else "") if color is None else read_text(color, "color"),
        )
        return cls._from_wiring(Wiring.of_box(box, [Parameter(w.name or "p") for w in ports]))

    @property
    def args(self) -> tuple[sp.Expr, ...]:
        """The `args` with which its one box was made.

        Raises:
            InputError: It is not a single box.
        """
        box = self._wiring.only_box
        if box is None:
            raise AttributeError("args")  # which `__getattr__` words
        generator = generator_of(box)
        return generator.args if generator else ()

    @classmethod
    def copy(cls, x: Ty, n: int = 2) -> Free:
        """Return ``x -> x ** n``, of a commutative comonoid on each wire. No box commutes with it.

        Args:
            x: The object to copy. It may have several wires.
            n: How many copies to make.
        """
        wires, n = cls._wires(x, "The first argument of copy or discard"), read_whole_number(n, "n")
        if n == 1:
            return cls.id(x)
        return cls._from_wiring(wire_by_wire(wires, 1, n, lambda wire: Copy(wire, n)))

    @classmethod
    def sum(cls, x: Ty, n: int = 2) -> Free:
        """Return ``x ** n -> x``, of a commutative monoid on each wire. No law joins it to `copy`.

        Args:
            x: The object of each term. It may have several wires.
            n: How many terms to add.
        """
        wires, n = cls._wires(x, "The first argument of sum or zero"), read_whole_number(n, "n")
        if n == 1:
            return cls.id(x)
        return cls._from_wiring(wire_by_wire(wires, n, 1, lambda wire: Merge(wire, n)))

    @classmethod
    def spider(cls, x: Ty, m: int, n: int, color: str = "black") -> Free:
        """Return the spider ``x ** m -> x ** n``. Spiders of one colour that touch fuse into one.

        Args:
            x: The object of each leg. Each of its wires gets a spider.
            m: The number of legs that come in.
            n: The number of legs that go out.
            color: Each colour is a special commutative Frobenius algebra of its own.

        Raises:
            KindError: `m` or `n` is not a whole number, or `color` is not text.
        """
        wires, color = cls._wires(x, "The first argument of spider"), read_text(color, "color")
        m, n = (read_whole_number(legs, "The number of legs") for legs in (m, n))
        return cls._from_wiring(wire_by_wire(wires, m, n, lambda wire: Spider(wire, m, n, color)))

    @classmethod
    def cup(cls, x: Ty) -> Free:
        """Return the bend ``Ty() -> x.dual @ x``, for any object `x`."""
        return cls._from_wiring(nested_cups(cls._wires(x, "The argument of cup")))

    @classmethod
    def cap(cls, x: Ty) -> Free:
        """Return the bend ``x @ x.dual -> Ty()``, for any object `x`."""
        cls._wires(x, "The argument of cap")
        return cls.cup(x.dual).dagger()

    def trace(self, x: Ty) -> Free:
        """Return this morphism ``a @ x -> b @ x`` with the outputs `x` led back to the inputs.

        Args:
            x: The wires to close into a loop.

        Returns:
            A morphism ``a -> b``, made with a cup and a cap.

        Raises:
            CompositionError: The inputs and the outputs do not both end with `x`.
        """
        count = len(self._wires(x, "The argument of trace"))
        a, b = (end[: max(len(end) - count, 0)] for end in (self.dom, self.cod))
        if a @ x != self.dom or b @ x != self.cod:
            raise CompositionError(
                f"A trace closes the last wires, and {self.dom} -> {self.cod} does not end with "
                f"{x} on both sides. Bring those wires to the end with swap."
            )
        return a @ self.cup(x.dual) >> self @ x.dual >> b @ self.cap(x)

    def transpose(self) -> Free:
        """Return this morphism ``x -> y`` turned by a cup and a cap, as ``y.dual -> x.dual``."""
        x, y = self.dom, self.cod
        return self.cup(x) @ y.dual >> x.dual @ self @ y.dual >> x.dual @ self.cap(y)

    def dagger(self) -> Free:
        """Return the mirror image ``cod -> dom``. Copies become sums, and cups become caps.

        Raises:
            InputError: It has parameters.

        >>> f = Free.box("f", Ty("X"), Ty("Y"))
        >>> f.dagger(), f.dagger().dagger() == f
        (<Free f†: Ty('Y') -> Ty('X')>, True)
        """
        if (
            any(step.box.n_params for part in self._wiring.nested() for step in part.steps)
            or self._n_params
        ):
            raise InputError(
                "A parameter wire only comes in, so a diagram with parameters has no mirror image. "
                "Make them inputs, or give the box args= in their place."
            )
        return self._from_wiring(dagger(self._wiring))

    def normal_form(self) -> Free:
        """Return the diagram with its dots fused, its snakes pulled straight and its blocks open.

        Two diagrams are equal by the structure exactly when their normal forms are ``==``.

        >>> X = Ty("X")
        >>> (Free.spider(X, 2, 3) >> Free.spider(X, 3, 1)).normal_form() == Free.spider(X, 2, 1)
        True
        """
        return self._from_wiring(normalise(self._wiring, FREE))

    def tie(self, *params: int | str) -> Free:
        """Return this morphism with several parameter wires fed by one, through `copy`.

        Args:
            *params: Two or more parameters, by position or name. The first keeps its place.

        Raises:
            InputError: A name is unknown, or they are not two or more different parameters.
            CompositionError: Their types differ.
        """
        return self._from_wiring(tie_parameters(self._wiring, params))

    def reparam(self, g: Free) -> Free:
        """Return this morphism with its parameters made by `g` from new ones.

        Args:
            g: A morphism ``Q -> P`` without parameters, where P is ``self.params``. The new
                parameters are Q.

        Raises:
            InputError: `g` has parameters.
            CompositionError: `g` does not give P.
        """
        if not isinstance(g, Free):
            raise KindError(f"reparam takes a Free morphism Q -> P, not {short_repr(g)}.")
        return self._from_wiring(reparametrise(self._wiring, g._wiring))

    @classmethod
    def _of_structure(cls, plain: Wiring) -> NoReturn:
        raise MissingAttributeError("Free has no split or concatenate. Make a box of that type.")

    def _maps(self) -> NoReturn:
        raise MissingAttributeError(
            "A Free diagram has no values or formulas. Give it a meaning first, with "
            "Functor(objects, boxes, into=Para)."
        )


def _read_args(args: object) -> tuple[sp.Expr, ...]:
    """Return a box's arguments. Text is refused, since sympy would run it."""
    usage = "args is a list of numbers or sympy expressions, as in args=[2]"
    if not isinstance(args, tuple | list):
        raise KindError(f"{usage}, not {short_repr(args)}.")
    for value in args:
        if isinstance(value, bool) or not isinstance(value, numbers.Number | sp.Expr):
            raise KindError(f"{usage}, and {short_repr(value)} is neither.")
    return tuple(args)


def _read_dot(dot: object, sources: Wires, targets: Wires, *, has_shape: bool) -> Role:
    """Return the role of a box that is drawn as this dot, unless a shape takes its place."""
    if dot not in ("black", "white", None):
        raise InputError(
            f'dot is "black", "white" or None, not {short_repr(dot)}. For other colours, add '
            "color=."
        )
    if dot is None or has_shape:
        return "box"
    if len(sources) == len(targets) <= 1:
        raise InputError(
            'A dot must change the number of wires. Draw this one with shape="circle".'
        )
    if dot == "black":
        return "copy" if targets else "discard"
    return "sum" if sources else "zero"


def _read_shape(shape: Any, sources: Wires, targets: Wires) -> Outline:
    if shape not in ("triangle", "circle", "over", "under", None):
        raise InputError(
            f'shape is "triangle", "circle", "over", "under" or None, not {short_repr(shape)}.'
        )
    if shape in ("over", "under") and (len(sources), len(targets)) != (2, 2):
        raise InputError(f"The shape {shape!r} is a crossing, so it needs two wires on each side.")
    return shape or ""


keep_former_names(__name__)
