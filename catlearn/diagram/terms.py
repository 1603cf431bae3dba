"""Diagrams as they are written: a tree of ``>>`` and ``@``, lowered to a wiring on first use.

A *leaf* of the tree holds a wiring, and a *composite* holds two diagrams. To *lower* a tree is to
make the one flat wiring that it stands for.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any, ClassVar, NoReturn, Self

from catlearn import _pickles
from catlearn._pickles import keep_former_names
from catlearn._system import pause_gc
from catlearn.diagram.boxes import Box
from catlearn.diagram.equality import canonical_form, parameter_permutation
from catlearn.diagram.objects import (
    MAX_WIRES,
    Ty,
    Wire,
    Wires,
    format_wires,
    read_wires,
    too_wide_error,
    ty_of,
    wires_of,
)
from catlearn.diagram.wiring import Block, Loop, Parameter, Step, Wiring, add_step, check_size
from catlearn.errors import (
    CompositionError,
    InputError,
    KindError,
    pluralise,
    read_text,
    read_whole_number,
    short_repr,
    shorten,
)

# The class of each category, by its name in files. Importing `catlearn.categories` fills this.
CATEGORIES: dict[str, type[Any]] = {}

_new = object.__new__


class Diagram:
    """The syntax that every category shares: a free symmetric monoidal category with parameters.

    ``f >> g`` is f and then g, and ``f @ g`` is the two side by side. An object in the place of
    either stands for its identity. ``f == g`` says whether they are the same string diagram.
    """

    __slots__ = (
        "_cod", "_dom", "_first", "_lowered", "_n_inputs", "_n_outputs", "_n_params", "_second",
        "_serial", "_size",
    )  # fmt: skip
    # None until somebody asks, so that `@` makes one object and joins no boundaries.
    _dom: Ty | None
    _cod: Ty | None
    _n_inputs: int
    _n_outputs: int
    _n_params: int
    _size: int  # the number of steps, counting at least one for each leaf
    _lowered: Wiring | None
    # Set on a composite only.
    _first: Diagram
    _second: Diagram
    _serial: bool  # True for >>, False for @

    # What a category declares of itself.
    _category: ClassVar[str]  # its name in files
    _is_two_way: ClassVar[bool] = False  # whether its boxes have a map back
    _is_learner: ClassVar[bool] = False  # whether those maps are called U and r, and not put
    _has_parameters: ClassVar[bool] = True
    _has_one_way_wires: ClassVar[bool] = False
    _has_duals: ClassVar[bool] = False
    _has_copies: ClassVar[bool] = True  # whether it has `copy` and `sum`
    _has_meaning: ClassVar[bool] = True  # whether its boxes stand for maps
    _bridges: ClassVar[dict[str, str]] = {}  # by category, how to bring the two together

    # NumPy then leaves `array @ f` to us.
    __array_ufunc__ = None

    def __init_subclass__(cls, category: str | None = None) -> None:
        if category is not None:
            cls._category = category
            CATEGORIES[category] = _pickles.picklable(cls)

    def __init__(self, *_: object, **__: object) -> None:
        name = type(self).__name__
        raise KindError(f"Build a {name} with {name}.from_sympy, {name}.box, {name}.id, ...")

    @classmethod
    def _from_wiring(cls, wiring: Wiring) -> Self:
        leaf = _new(cls)
        leaf._become_leaf(wiring)
        return leaf

    def _become_leaf(self, wiring: Wiring) -> None:
        self._dom, self._cod = ty_of(wiring.input_types), ty_of(wiring.target_types)
        self._n_inputs, self._n_outputs = wiring.n_inputs, len(wiring.outputs)
        self._n_params, self._size = wiring.n_params, max(len(wiring.steps), 1)
        self._lowered = wiring

    @property
    def _wiring(self) -> Wiring:
        if self._lowered is None:
            with pause_gc():
                self._lowered = _lower(self)
        return self._lowered

    @property
    def dom(self) -> Ty:
        """The domain: the object of the input wires."""
        if self._dom is None:
            self._dom = _boundary(self, at_start=True)
        return self._dom

    @property
    def cod(self) -> Ty:
        """The codomain: the object of the output wires."""
        if self._cod is None:
            self._cod = _boundary(self, at_start=False)
        return self._cod

    @property
    def params(self) -> Ty:
        """The object of the parameter wires, in the order written."""
        return ty_of(self._wiring.param_types)

    @property
    def param_names(self) -> tuple[str, ...]:
        """A name for each parameter wire. Names that would repeat are numbered."""
        return self._wiring.param_names

    @classmethod
    def _wires(cls, x: object, what: str) -> Wires:
        """Return the wires of `x`, or refuse it as `what` if it is no object of this category."""
        return read_wires(x, what, one_way=cls._has_one_way_wires, duals=cls._has_duals)

    @classmethod
    def id(cls, x: Ty) -> Self:
        """Return the identity on the object `x`.

        Args:
            x: An object, such as ``R(3)`` or ``R() @ R()``.

        Returns:
            The morphism ``x -> x``, which has wires only.

        Raises:
            KindError: `x` is not an object.
            InputError: `x` has one-way wires, and this category has none.
        """
        wires = cls._wires(x, "The argument of id")
        return cls._from_wiring(Wiring.of_permutation(wires, range(len(wires))))

    @classmethod
    def swap(cls, x: Ty, y: Ty) -> Self:
        """Return the crossing ``x @ y -> y @ x``.

        Args:
            x: The object that enters first and leaves last.
            y: The object that enters last and leaves first.

        Returns:
            A morphism that has wires only.

        Raises:
            KindError: `x` or `y` is not an object.
            InputError: One has one-way wires, and this category has none.

        >>> from catlearn import Para, R
        >>> Para.swap(R(2), R(3)).cod
        R(3) @ R(2)
        """
        wires = cls._wires(x, "Each argument of swap") + cls._wires(y, "Each argument of swap")
        order = [*range(len(x), len(wires)), *range(len(x))]
        return cls._from_wiring(Wiring.of_permutation(wires, order))

    @classmethod
    def permutation(cls, x: Ty, order: Iterable[int]) -> Self:
        """Return the morphism that rearranges the wires of `x`: output k is input ``order[k]``.

        Args:
            x: The domain.
            order: The position of each wire of `x`, once, counting from 0.

        Returns:
            A morphism that has wires only.

        Raises:
            KindError: `x` is not an object, or `order` does not list whole numbers.
            InputError: `order` repeats a position, leaves one out or has one that `x` lacks.

        >>> from catlearn import Para, R
        >>> Para.permutation(R(1) @ R(2) @ R(3), [2, 0, 1]).cod
        R(3) @ R(1) @ R(2)
        """
        wires = cls._wires(x, "The first argument of permutation")
        if not isinstance(order, Iterable):
            raise KindError(f"The order must be a list of positions, not {short_repr(order)}.")
        order = [read_whole_number(position, "Each position") for position in order]
        if sorted(order) != list(range(len(wires))):
            raise InputError(
                f"The order must name each of the {pluralise(len(wires), 'wire')} once, counting "
                f"from 0, and {short_repr(order)} does not. To repeat or drop one, use copy or "
                "discard."
            )
        return cls._from_wiring(Wiring.of_permutation(wires, order))

    @classmethod
    def _discard_box(cls, wire: Wire) -> Box:
        """Return the box that ends a wire which an edit leaves unread."""
        if not cls._has_copies:
            raise InputError(f"This would leave a wire unread, and {cls.__name__} has no discard.")
        category: Any = cls
        return category.discard(ty_of([wire]))._wiring.steps[0].box

    @classmethod
    def _loop_around(cls, loop: Loop, cell: Wiring) -> Wiring:
        """Return a loop like `loop` around `cell`, an edited form of the loop's own cell."""
        raise KindError(f"{cls.__name__} has no loops.")

    def named(self, name: str) -> Self:
        """Return this diagram as one named block, which a picture can open with ``depth=``.

        Args:
            name: The label of the block in pictures, and its name in paths.

        Returns:
            An equal morphism, with the same parameters.

        Raises:
            KindError: `name` is not text.
            InputError: `name` is empty.

        >>> from catlearn import nn
        >>> (nn.dense(2, 3) >> nn.dense(3, 1)).named("net").paths()[0]
        'net'
        """
        block = Block(read_text(name, "The name of a block"), self._wiring)
        return self._from_wiring(Wiring.of_box(block, self._wiring.parameters))

    def with_param_names(self, *names: str) -> Self:
        """Return the same diagram with new names for its parameter wires.

        Args:
            *names: One name for each wire of `params`, in order.

        Returns:
            An equal morphism, since equality ignores these names.

        Raises:
            KindError: A name is not text.
            InputError: A name is empty, or there are too few or too many.

        >>> from catlearn import nn
        >>> nn.dense(2, 3).with_param_names("A", "c").param_names
        ('A', 'c')
        """
        if len(names) != self._n_params:
            raise InputError(
                f"Expected {pluralise(self._n_params, 'name')}, one for each parameter wire, "
                f"and got {len(names)}."
            )
        renamed = (
            parameter._replace(name=read_text(name, "Each name"))
            for parameter, name in zip(self._wiring.parameters, names, strict=True)
        )
        return self._from_wiring(self._wiring.with_parameters(renamed))

    def __rshift__(self, other: Self | Ty) -> Self:
        second = self._operand(other, ">>")
        if wires_of(self.cod) != wires_of(second.dom):
            raise _mismatch_error(self, second)
        node = self._join(second, True, self._n_inputs, second._n_outputs)
        node._dom, node._cod = self._dom, second._cod
        return node

    def __matmul__(self, other: Self | Ty) -> Self:
        second = self._operand(other, "@")
        n_inputs, n_outputs = self._n_inputs + second._n_inputs, self._n_outputs + second._n_outputs
        if n_inputs > MAX_WIRES or n_outputs > MAX_WIRES:
            raise too_wide_error(max(n_inputs, n_outputs))
        return self._join(second, False, n_inputs, n_outputs)

    def __rrshift__(self, other: Ty) -> Self:
        return self._operand(other, ">>") >> self

    def __rmatmul__(self, other: Ty) -> Self:
        return self._operand(other, "@") @ self

    def __add__(self, other: object) -> NoReturn:
        raise KindError(
            "Morphisms are joined by >> (one after the other) and @ (side by side), and have no "
            "arithmetic. To add outputs, write copy >> f @ g >> sum."
        )

    __radd__ = __mul__ = __rmul__ = __pow__ = __add__

    def _join(self, second: Self, serial: bool, n_inputs: int, n_outputs: int) -> Self:
        """Return the node for ``self >> second`` if `serial`, and else for ``self @ second``."""
        node = _new(type(self))
        node._first = self
        node._second = second
        node._serial = serial
        node._dom = node._cod = None
        node._n_inputs = n_inputs
        node._n_outputs = n_outputs
        node._n_params = self._n_params + second._n_params
        node._size = self._size + second._size
        node._lowered = None
        return node

    def _operand(self, other: object, operator: str) -> Self:
        """Return the other operand of `operator` as a morphism of this category, or refuse it."""
        if type(other) is type(self):
            return other
        if isinstance(other, Ty):
            return self.id(other)
        if isinstance(other, Diagram):
            self._refuse_category(other, f"joined by {operator}")
        raise KindError(
            f"{operator} joins morphisms and objects, not {short_repr(other)}. To make a morphism "
            "of a Python function, use Para.from_callable."
        )

    def _refuse_category(self, other: Diagram, verb: str) -> NoReturn:
        bridge = self._bridges.get(other._category) or other._bridges.get(self._category)
        raise CompositionError(
            f"A {type(self).__name__} and a {type(other).__name__} cannot be {verb}: they are in "
            f"different categories. {bridge or 'Bring both into one category first.'}"
        )

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self is other or canonical_form(self._wiring) == canonical_form(other._wiring)

    def __hash__(self) -> int:
        return hash(canonical_form(self._wiring))

    def isomorphic(self, other: Diagram) -> bool:
        """Return whether `other` is the same string diagram after permuting parameter wires.

        Args:
            other: A morphism.

        Returns:
            True if it is. A morphism of another category gives False.

        Raises:
            KindError: `other` is not a morphism.
        """
        if not isinstance(other, Diagram):
            raise KindError(
                f"isomorphic compares two morphisms, and {short_repr(other)} is not one."
            )
        same_category = type(other) is type(self)
        return same_category and parameter_permutation(self._wiring, other._wiring) is not None

    def __getstate__(self) -> list[Wiring]:
        # Inner wirings go first, so pickle finds each one in its memo and never descends far.
        return self._wiring.nested()

    def __setstate__(self, wirings: list[Wiring]) -> None:
        self._become_leaf(wirings[-1])

    def __repr__(self) -> str:
        wiring = self._wiring
        params = f", params {format_wires(wiring.param_types)}" if wiring.n_params else ""
        return f"<{type(self).__name__} {title_of(wiring)}: {self.dom} -> {self.cod}{params}>"


def title_of(wiring: Wiring) -> str:
    """Return a short title. It reads as a term only for a plain row or stack of boxes."""
    if not wiring.steps:
        is_identity = not wiring.n_params and wiring.outputs == tuple(range(wiring.n_inputs))
        return "id" if is_identity else "permutation"
    names = [step.box.caption for step in wiring.steps]
    taken = [tuple(w for w in step.sources if w >= wiring.n_params) for step in wiring.steps]
    given = [step.targets for step in wiring.steps]
    inputs = tuple(range(wiring.n_params, wiring.n_sources))
    if [inputs, *given] == [*taken, wiring.outputs]:
        return _abbreviate(names, "; ")
    if tuple(chain(*taken)) == inputs and tuple(chain(*given)) == wiring.outputs:
        return _abbreviate(names, " ⊗ ")
    labelled = [
        step.box.caption for step in wiring.steps if step.box.role in ("box", "weight", "opaque")
    ]
    return f"diagram of {_abbreviate(list(dict.fromkeys(labelled or names)), ', ')}"


def _abbreviate(names: list[str], separator: str) -> str:
    """Join `names`, leaving out the middle of a long list."""
    shown = names if len(names) <= 4 else [*names[:2], "…", names[-1]]
    return separator.join(shorten(name, 36) for name in shown)


def _boundary(diagram: Diagram, *, at_start: bool) -> Ty:
    """Return the domain (`at_start`) or codomain of a tree, without lowering it."""
    wires: list[Wire] = []
    pending = [diagram]
    while pending:
        term = pending.pop()
        if (known := term._dom if at_start else term._cod) is not None:
            wires += wires_of(known)
        elif term._serial:
            pending.append(term._first if at_start else term._second)
        elif term._n_inputs if at_start else term._n_outputs:
            pending += term._second, term._first
    return ty_of(wires)


def _lower(diagram: Diagram) -> Wiring:
    """Return the wiring of a tree, visiting its leaves in the order written.

    The open wires are on two stacks. A leaf takes its inputs from `waiting` and leaves its outputs
    on `done`. Between the halves of a ``>>``, the first half's outputs move back to `waiting`. No
    list of wires is cut or joined.
    """
    check_size(diagram._size)
    n_params, dom = diagram._n_params, wires_of(diagram.dom)
    types: list[Any] = [None] * n_params + list(dom)
    parameters: list[Parameter] = []
    steps: list[Step] = []
    waiting = list(reversed(range(n_params, len(types))))
    done: list[int] = []
    names: dict[int, str] = {}
    pending: list[Diagram | int] = [diagram]  # an int moves that many wires back to `waiting`
    while pending:
        term = pending.pop()
        if isinstance(term, int):
            for _ in range(term):
                waiting.append(done.pop())
        elif (leaf := term._lowered) is None:
            handed_over = term._first._n_outputs if term._serial else 0
            pending += term._second, handed_over, term._first
        else:
            wires: list[int] = []
            if leaf.parameters:
                wires += range(len(parameters), len(parameters) + leaf.n_params)
                types[wires[0] : wires[-1] + 1] = leaf.param_types
                parameters += leaf.parameters
            for _ in range(leaf.n_inputs):
                wires.append(waiting.pop())
            if leaf.input_names:
                names.update(zip(wires[leaf.n_params :], leaf.input_names, strict=True))
            renamed = wires.__getitem__
            for box, used, _targets in leaf.steps:
                wires += add_step(steps, types, box, tuple(map(renamed, used)))
            done += map(renamed, leaf.outputs)
    input_names = tuple(names.get(n_params + k, "") for k in range(len(dom))) if names else ()
    return Wiring(tuple(types), tuple(parameters), len(dom), tuple(steps), tuple(done), input_names)


def _mismatch_error(first: Diagram, second: Diagram) -> CompositionError:
    given, needed = wires_of(first.cod), wires_of(second.dom)
    if len(given) != len(needed):
        return CompositionError(
            f"Cannot compose: the left side gives {pluralise(len(given), 'wire')}, {first.cod}, "
            f"and the right side takes {len(needed)}, {second.dom}. Put an object beside the "
            "narrower side to pass wires through (f @ x), or use copy, discard, split or "
            "concatenate."
        )
    at = next(k for k in range(len(given)) if given[k] != needed[k])
    return CompositionError(
        f"Cannot compose: wire {at + 1} of {len(given)} (index {at}) leaves the left side as "
        f"{given[at]}, and the right side takes {needed[at]} there. Make the two types agree."
    )


keep_former_names(__name__)
