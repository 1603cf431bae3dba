"""The expression tree that stands between a diagram and everything that is printed of it.

Every node has a shape and a value. Axes of length 1 are left out, so that a column is a vector and
a 1×1 matrix is a number. Only symbols and calls keep them, inside a "squeeze". The arguments of an
entrywise node are numbers or have its shape, so each broadcast is a node of its own.

The functions here build nodes as they are written. `algebra` simplifies them.

>>> A, x = symbol("A", (2, 3)), symbol("x", (3,))
>>> total(multiply(A, view(x, (1,), (2, 3))), (1,)).shape
(2,)
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple, final
from weakref import WeakValueDictionary

Shape = tuple[Any, ...]  # of whole numbers, or of sympy expressions in dims
Axes = tuple[int, ...]
Exponent = int | Fraction

Op = Literal[
    "number",  # label: a Fraction
    "symbol",  # label: its name
    "position",  # the vector 0, 1, 2, ...
    "literal",  # its arguments are its entries, row by row
    "named",  # its argument, kept whole and given a line of its own; label: a Hint
    "view",  # axis k of its argument runs along axis label[k]: a transpose, broadcast or diagonal
    "squeeze",  # its argument without the axes of length 1
    "reshape",  # its argument's entries in the same order
    "scale",  # its argument times the label, a Fraction
    "add",
    "multiply",  # label: an exponent for each argument
    "function",  # entry by entry; label: its name
    "relation",  # 1 where it holds and 0 elsewhere; label: a sign such as "≥", "and" or "or"
    "cases",  # arguments: a relation, the value where it holds, and the value elsewhere
    "total",  # the sum over the last axes of its argument; label: how many
    "onehot",  # 1 at the position that its argument gives along a new last axis, and 0 elsewhere
    "pick",  # its first argument, at the position along the last axis that its second gives
    "windows",  # label: the dilation and the stride along each of the last axes
    "subscript",  # NumPy's indexing; label: a text for each axis, or "" to take the next argument
    "call",  # a function of whole arrays; label: a Call
    "map",  # a function, with its variables and then its results; label: how many variables
    "given",  # an array that has no formula; label: a description, and what tells it from others
    # The rest are made only for printing, by `matrix_form` and `index_form`.
    "transpose",
    "chain",  # a product of matrices
    "norm",
    "sum",  # of all entries, or over indices; label: each index, with its length if that is shown
]


class Call(NamedTuple):
    """The label of a call.

    Attributes:
        name: The function.
        fields: Its settings, each a name with a value.
        output: Which of several results is meant, counting from 1, or 0 if there is one.
    """

    name: str
    fields: tuple[tuple[str, Any], ...] = ()
    output: int = 0


class Hint(NamedTuple):
    """The label of a named node: its letter, and any axes along which it sums to 0."""

    letter: str
    centred: Axes = ()


@final
class Node:
    """An operation `op`, with its `label`, applied to `args`. Build one with `make`.

    Nodes that are written alike are the same object.
    """

    __slots__ = ("__weakref__", "args", "label", "op", "shape")

    def __init__(self, op: Op, label: Any, args: tuple[Node, ...], shape: Shape) -> None:
        self.op, self.label, self.args, self.shape = op, label, args, shape

    def with_args(self, args: Iterable[Node]) -> Node:
        """Return the same operation on other arguments of the same shapes."""
        return make(self.op, self.label, tuple(args), self.shape)


_NODES: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()


def make(op: Op, label: Any, args: tuple[Node, ...], shape: Shape) -> Node:
    """Return the one node with these parts."""
    key = op, label, args, shape
    node = _NODES.get(key)
    if node is None:
        node = _NODES[key] = Node(op, label, args, shape)
    return node


def number(value: Exponent) -> Node:
    """Return an exact number."""
    return make("number", Fraction(value), (), ())


def symbol(name: str, shape: Shape = ()) -> Node:
    """Return the array of this name and shape, without its axes of length 1."""
    return squeeze(make("symbol", name, (), shape))


ZERO, ONE = number(0), number(1)
INFINITY = make("symbol", "∞", (), ())


def squeezed_shape(shape: Shape) -> Shape:
    """Return `shape` without its axes of length 1."""
    return tuple(length for length in shape if length != 1) if 1 in shape else shape


def squeeze(x: Node) -> Node:
    """Return `x` without its axes of length 1."""
    shape = squeezed_shape(x.shape)
    if x.op == "reshape" and x.args[0].shape == shape:
        return x.args[0]
    return x if shape == x.shape else make("squeeze", None, (x,), shape)


def reshape(x: Node, shape: Shape) -> Node:
    """Return the entries of `x` in exactly this shape, with any axes of length 1."""
    while x.shape != shape and x.op in ("squeeze", "reshape"):
        x = x.args[0]
    return x if x.shape == shape else make("reshape", None, (x,), shape)


def every_axis(shape: Shape) -> Axes:
    """Return 0, 1, ..., one for each axis of `shape`."""
    return tuple(range(len(shape)))


def view(x: Node, axes: Axes, shape: Shape) -> Node:
    """Return the array of `shape` along whose axis ``axes[k]`` axis k of `x` runs."""
    if x.shape == shape and axes == every_axis(shape):
        return x
    if x.op == "view":
        return view(x.args[0], tuple(axes[axis] for axis in x.label), shape)
    if x.op == "scale":
        return scale(x.label, view(x.args[0], axes, shape))
    return make("view", axes, (x,), shape)


def fill(x: Node, shape: Shape) -> Node:
    """Return `x`, a number or an array of `shape`, as an array of `shape`."""
    return x if x.shape == shape else view(x, (), shape)


def unview(x: Node) -> tuple[Node, Axes]:
    """Return what `x` is a view of, and along which axes. Any other node is a view of itself."""
    return (x.args[0], x.label) if x.op == "view" else (x, every_axis(x.shape))


def scale(factor: Exponent, x: Node) -> Node:
    """Return `x` times a number."""
    if factor == 1:
        return x
    if x.op == "scale":
        return scale(factor * x.label, x.args[0])
    if x.op == "number":
        return number(factor * x.label)
    if factor == 0 or is_zero(x):
        return fill(ZERO, x.shape)
    return make("scale", Fraction(factor), (x,), x.shape)


def unscale(x: Node) -> tuple[Exponent, Node]:
    """Return the number in front of `x`, and the rest. The rest of a number is `ONE`."""
    factor, rest = (x.label, x.args[0]) if x.op == "scale" else (1, x)
    if rest.op == "view" and not rest.label:
        rest = rest.args[0]
    return (factor * rest.label, ONE) if rest.op == "number" else (factor, rest)


def core_of(x: Node) -> Node:
    """Return `x` without the number in front of it and without a view."""
    while x.op in ("scale", "view"):
        x = x.args[0]
    return x


def is_zero(x: Node) -> bool:
    """Return whether `x` is written as an array of zeros."""
    return x is ZERO or (x.op == "view" and x.args[0] is ZERO)


def used_axes(x: Node) -> Axes:
    """Return the axes along which `x` is not merely repeated, in order."""
    if x.op == "scale":
        x = x.args[0]
    return tuple(sorted(set(x.label))) if x.op == "view" else every_axis(x.shape)


def restrict(x: Node, axes: Sequence[int], shape: Shape) -> Node:
    """Return `x`, an array of `shape` that varies only along `axes`, as an array on those axes."""
    if x.op == "scale":
        return scale(x.label, restrict(x.args[0], axes, shape))
    inner, own = unview(x)
    if not own:
        return inner
    return view(inner, tuple(map(axes.index, own)), tuple(shape[axis] for axis in axes))


def joint_shape(args: Iterable[Node]) -> Shape:
    """Return the shape of an entrywise operation on `args`."""
    return next((arg.shape for arg in args if arg.shape), ())


def entrywise(op: Op, label: Any, args: Sequence[Node]) -> Node:
    """Return an entrywise operation. A broadcast that all `args` share goes outside it."""
    shape = joint_shape(args)
    if not shape or all(arg.op not in ("view", "scale") for arg in args):
        return make(op, label, tuple(args), shape)
    axes = tuple(sorted({axis for arg in args for axis in used_axes(arg)}))
    inner = tuple(restrict(arg, axes, shape) for arg in args)
    return view(make(op, label, inner, tuple(shape[axis] for axis in axes)), axes, shape)


def add(*terms: Node) -> Node:
    """Return the sum of the terms that are not zero."""
    kept = [term for term in terms if not is_zero(term)]
    result = entrywise("add", None, kept) if len(kept) > 1 else kept[0] if kept else ZERO
    return fill(result, joint_shape(terms))


def subtract(left: Node, right: Node) -> Node:
    """Return `left` minus `right`."""
    return add(left, scale(-1, right))


_MOST_BITS = 4096  # of a power of a number that is worked out


def product(powers: Iterable[tuple[Node, Exponent]]) -> Node:
    """Return the entrywise product of bases to their exponents, with the numbers in front."""
    factor: Exponent = 1
    bases, exponents, shape = [], [], tuple[Any, ...]()
    for base, exponent in powers:
        shape = shape or base.shape
        own, rest = unscale(base)
        if own == 1 or can_raise(own, exponent):
            factor, base = factor if own == 1 else factor * Fraction(own) ** int(exponent), rest
        if base is not ONE and exponent != 0:
            bases.append(base)
            exponents.append(exponent)
    if exponents == [1] or not bases:
        return scale(factor, fill(bases[0] if bases else ONE, shape))
    return scale(factor, fill(entrywise("multiply", tuple(exponents), bases), shape))


def can_raise(base: Exponent, exponent: Exponent) -> bool:
    """Return whether this power of a number is a fraction of modest size."""
    bits = max(abs(base.numerator), base.denominator).bit_length()
    is_small = abs(exponent) == 1 or bits * abs(exponent.numerator) <= _MOST_BITS
    return exponent.denominator == 1 and is_small and (base != 0 or exponent >= 0)


def multiply(*factors: Node) -> Node:
    """Return the entrywise product."""
    return product((factor, 1) for factor in factors)


def function(name: str, *args: Node) -> Node:
    """Return a function of numbers, applied entry by entry."""
    return entrywise("function", name, args)


_OPPOSITES = {"<": "≥", "≤": ">", ">": "≤", "≥": "<", "=": "≠", "≠": "="}


def relation(sign: str, *args: Node) -> Node:
    """Return 1 where the relation holds, and 0 elsewhere."""
    if sign in ("=", "≠") and is_zero(args[1]) and unview(args[0])[0].op == "relation":
        return fill(args[0] if sign == "≠" else negate(args[0]), joint_shape(args))
    return entrywise("relation", sign, args)


def negate(condition: Node) -> Node:
    """Return the relation that holds where `condition` does not."""
    inner, axes = unview(condition)
    if inner.op == "relation" and inner.label in _OPPOSITES:
        opposite = make("relation", _OPPOSITES[inner.label], inner.args, inner.shape)
        return view(opposite, axes, condition.shape)
    return entrywise("relation", "=", (condition, ZERO))


def cases(condition: Node, yes: Node, no: Node) -> Node:
    """Return `yes` where the relation `condition` holds, and `no` elsewhere."""
    shape = joint_shape((condition, yes, no))
    if is_zero(yes):
        condition, yes, no = negate(condition), no, yes
    if is_zero(no) and unscale(yes)[1] is ONE:
        return scale(unscale(yes)[0], fill(condition, shape))
    return entrywise("cases", None, (condition, yes, no))


def total(x: Node, axes: Sequence[int]) -> Node:
    """Return the sum of `x` over `axes`."""
    if not axes:
        return x
    order = [*(axis for axis in every_axis(x.shape) if axis not in axes), *axes]
    body = fill(restrict(x, order, x.shape), tuple(x.shape[axis] for axis in order))
    return make("total", len(axes), (body,), body.shape[: -len(axes)])


def position(length: Any) -> Node:
    """Return the vector 0, 1, ..., length − 1."""
    return ZERO if length == 1 else make("position", None, (), (length,))


def compare_positions(sign: str, shape: Shape) -> Node:
    """Return the matrix that is 1 where the row's number and the column's are in this relation."""
    return relation(sign, *(view(position(shape[k]), (k,), shape) for k in (0, 1)))


def is_identity(x: Node) -> bool:
    """Return whether `x` is written as an identity matrix."""
    if x.op != "relation" or x.label != "=" or len(x.shape) != 2 or x.shape[0] != x.shape[1]:
        return False
    return {(unview(arg)[0].op, unview(arg)[1]) for arg in x.args} == {
        ("position", (0,)),
        ("position", (1,)),
    }


def call(label: Call, args: Iterable[Node], shape: Shape = ()) -> Node:
    """Return a function of whole arrays, whose result has this shape."""
    return squeeze(make("call", label, tuple(args), shape))


def named(letter: str, x: Node, centred: Axes = ()) -> Node:
    """Return `x`, to be kept whole and given a name with this letter."""
    return make("named", Hint(letter, centred), (x,), x.shape)


def walk(
    roots: Iterable[Node], parts_of: Callable[[Node], Sequence[Node]] = lambda node: node.args
) -> list[Node]:
    """Return every node under `roots` once, each after its parts."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, is_done = pending.pop()
        if is_done:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(part, False) for part in reversed(parts_of(node)) if part not in seen]
    return order


def substitute(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """Return `roots` with each of these nodes replaced, also inside the replacements."""
    done: dict[Node, Node] = {}

    def parts_of(node: Node) -> Sequence[Node]:
        return (replacements[node],) if node in replacements else node.args

    for node in walk(roots, parts_of):
        parts = [done[part] for part in parts_of(node)]
        done[node] = parts[0] if node in replacements else rebuild(node, parts)
    return [done[root] for root in roots]


def rebuild(node: Node, args: Sequence[Node]) -> Node:
    """Return the operation of `node` on other arguments of the same shapes."""
    if node.args == tuple(args):
        return node
    match node.op:
        case "view":
            return view(args[0], node.label, node.shape)
        case "scale":
            return scale(node.label, args[0])
        case "add":
            return add(*args)
        case "multiply":
            return product(zip(args, node.label, strict=True))
        case "function":
            return function(node.label, *args)
        case "relation":
            return relation(node.label, *args)
        case "cases":
            return cases(*args)
    return node.with_args(args)
