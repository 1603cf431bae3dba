"""The public functors: `Functor`, a `Composite` of two, and gradient descent, `L`.

These classes check their arguments and call down. `diagram.functors` applies a functor box by box,
and `categories.functor` has the mathematics of L. This module sits above the prover, and not beside
the categories, because `Functor.respects` calls it.
"""

from __future__ import annotations

from typing import Any, final, overload

import sympy as sp

from catlearn._pickles import picklable
from catlearn.build.from_sympy import read_expression
from catlearn.categories.functor import descent_of, layerwise_descent_of
from catlearn.categories.learn import Learn
from catlearn.categories.para import Para
from catlearn.diagram.functors import (
    Images,
    Table,
    apply_into_class,
    apply_to_diagram,
    apply_to_object,
    read_images,
)
from catlearn.diagram.objects import Ty
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Wiring
from catlearn.errors import InputError, KindError, read_whole_number, short_repr
from catlearn.hypothesis.error_function import (
    QUADRATIC,
    ErrorFunction,
    require_admissible,
)
from catlearn.semantics.base import BaseMatrix
from catlearn.semantics.functor import MatrixFunctor


@picklable
class Functor:
    """The functor that sends each wire and each box where `objects` and `boxes` say.

    Within one category, whatever is not mentioned stays as it is. Copies, sums, spiders, duals,
    cups, caps and daggers that are not mentioned go to those of the target, if it has them.

    Args:
        objects: The image of each wire: a dict keyed by the wire or its name, or a function of it.
        boxes: The image of each box: a dict keyed by a morphism of one box or its name, or a
            function of that morphism. A value in the dict may be such a function too. A block
            that the dict does not mention is mapped box by box. A function in place of the dict is
            asked about the structure of `Free` only where the target lacks it.
        into: The target: a category of catlearn's, `semantics.Tensor`, `semantics.Matrix`, or any
            class with `id`, `swap`, ``>>`` and ``@``. By default it is the argument's category.

    Raises:
        KindError: A table is not a dict or a function, a key is not one wire or one box, or
            `into` is not such a class.

    >>> from catlearn import Free, R
    >>> f = Free.box("f", Ty("X"), Ty("X"))
    >>> double = Para.from_callable(lambda a: 2 * a, R())
    >>> F = Functor({"X": R()}, {"f": double}, into=Para)
    >>> F(f >> f).implement((), 3)
    12
    """

    __slots__ = ("_boxes", "_into", "_objects")

    def __init__(self, objects: Table, boxes: Table, *, into: Any = None) -> None:
        self._objects, self._boxes = read_images(objects, boxes)
        if into is not None:
            needed = ("id", "swap", "__rshift__", "__matmul__")
            if not isinstance(into, type) or not set(needed) <= set(dir(into)):
                raise KindError(
                    "into is a category such as Para, or a class with id(x), swap(x, y), >> and @. "
                    f"{short_repr(into)} is not."
                )
        self._into: Any = into

    def __call__(self, f: Any) -> Any:
        """Return the image of an object or a morphism.

        Args:
            f: An object, or a morphism of one of catlearn's categories.

        Raises:
            CompositionError: A box needs an image and has none, or its image does not fit the
                images of its wires.
            KindError: An image is not in the target category.
            InputError: The target is a class of your own, and a wire has no image.
            LimitError: The image, or a step towards it, is too large a matrix.
        """
        if not isinstance(f, Ty | Diagram):
            raise KindError(f"A functor applies to an object or a morphism, not {short_repr(f)}.")
        images = Images(self._objects, self._boxes)
        if self._into is not None and issubclass(self._into, BaseMatrix):
            return MatrixFunctor(images, self._into)(f)
        if self._into is not None and not issubclass(self._into, Diagram):
            return apply_into_class(images, f, self._into)
        if isinstance(f, Ty):
            return apply_to_object(images, f)
        return apply_to_diagram(images, f, self._into)

    def __rshift__(self, other: Functor) -> Functor:
        """Return the functor that applies this one and then the functor `other`."""
        if not isinstance(other, Functor):
            raise KindError(
                f">> joins two functors, and {short_repr(other)} is not one. To apply one, write "
                "F(f)."
            )
        return Composite(self, other)

    def respects(self, rules: Any, **options: Any) -> Any:
        """Return a verdict on whether both sides of each rule go to equal morphisms.

        In a class of your own, equality is that class's ``==``. A family of rules is checked at
        each box or wire that the functor lists, and a rule with symbols also at a few numbers.

        Args:
            rules: A rule, a theory, or a list or dict of those.
            **options: Keywords for `prove`.

        Returns:
            A `Verdict` with a part for each rule.

        Raises:
            KindError: `rules` holds something that is not a rule.
            InputError: There is a family, and the boxes are given by name or by a function.
        """
        from catlearn.proof.entry_point import respects  # the prover is slow to import

        return respects(self, self._tables(), rules, **options)

    def _tables(self) -> Images | None:
        """Return the tables in which the boxes and wires of an argument are looked up, if any."""
        return Images(self._objects, self._boxes)

    def __repr__(self) -> str:
        return f"<Functor into {self._into.__name__}>" if self._into else "<Functor>"


@picklable
@final
class Composite(Functor):
    """The functor that applies `first` and then `second`, which ``first >> second`` makes."""

    __slots__ = ("_first", "_second")

    def __init__(self, first: Functor, second: Functor) -> None:
        self._first, self._second = first, second

    def __call__(self, f: Any) -> Any:
        """Return the image of the object or morphism `f` under both functors in turn."""
        return self._second(self._first(f))

    def _tables(self) -> Images | None:
        return self._first._tables()

    def __repr__(self) -> str:
        return f"{self._first!r} >> {self._second!r}"


@picklable
@final
class L(Functor):
    """Gradient descent with a fixed `step` on the total `error`, as a functor from Para to Learn.

    Args:
        step: The step ε: a positive number, or a sympy symbol.
        error: The error function e(x, y), such as `losses.quadratic`, which is the default.

    Raises:
        InputError: The step is zero or negative.
        KindError: The step is not a number or a symbol. A schedule is for `train`.
        HypothesisError: The error function is outside the hypothesis of Theorem III.2.

    >>> from catlearn import R
    >>> scale = Para.from_callable(lambda p, a: p * a, R(), params=R())
    >>> L(0.1)(scale).update((2,), 1, 5)
    (23/10,)
    """

    __slots__ = ("_error", "_step")

    def __init__(self, step: Any, error: ErrorFunction = QUADRATIC) -> None:
        if isinstance(step, bool | ErrorFunction | Para):
            raise KindError(
                f"Write F = L(step, error), then F(f). The step is not {short_repr(step)}."
            )
        if hasattr(step, "at"):  # a schedule
            raise KindError(
                "The step of L is a constant: a learner has no state in which to count updates. "
                "Write train(net, xs, ys, loss=loss, optimizer=optim.sgd(schedule))."
            )
        self._step = read_expression(step, "The step")
        if self._step.is_positive is False:
            raise InputError(f"The step must be a positive number or a symbol, not {step}.")
        self._error = require_admissible(error)

    @property
    def step(self) -> sp.Expr:
        """The step, as an exact sympy expression: 0.1 is 1/10."""
        return self._step

    @property
    def error(self) -> ErrorFunction:
        """The error function that its learners descend on."""
        return self._error

    @overload
    def __call__(self, f: Ty) -> Ty: ...
    @overload
    def __call__(self, f: Para) -> Learn: ...
    def __call__(self, f: Ty | Para) -> Ty | Learn:
        """Return the learner of the whole of `f`, as one box, from the definition of L.

        Args:
            f: A `Para`, or an object, which is returned unchanged.

        Raises:
            KindError: `f` is neither.
        """
        if isinstance(f, Ty):
            return f
        return Learn._from_wiring(descent_of(_wiring_of_para(f), self.step, self.error))

    def layerwise(self, f: Para, depth: int | None = None) -> Learn:
        """Return the diagram of `f` in Learn, with each box replaced by its own learner.

        Args:
            f: A `Para`.
            depth: How many levels of blocks to open, by default all. A block that stays closed
                becomes a single learner.

        Returns:
            A composite of learners. That it equals ``self(f)`` is Theorem III.2.

        Raises:
            KindError: `f` is not a `Para`.
        """
        depth = None if depth is None else read_whole_number(depth, "depth")
        return Learn._from_wiring(
            layerwise_descent_of(_wiring_of_para(f), self.step, self.error, depth)
        )

    def _tables(self) -> None:
        return None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, L) and (self.step, self.error) == (other.step, other.error)

    def __hash__(self) -> int:
        return hash((self.step, self.error))

    def __repr__(self) -> str:
        return f"L({self.step}, {self.error.name})"


def _wiring_of_para(f: object) -> Wiring:
    if not isinstance(f, Para):
        raise KindError(
            f"L applies to a Para morphism, not {short_repr(f)}. Use Para.from_callable on a "
            "Python function, and .to_para(activation) on an NNet."
        )
    return f._wiring
