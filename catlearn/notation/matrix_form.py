"""Turning a tree into matrix notation, where that says it exactly. A vector is a column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import final

from catlearn.notation import tree
from catlearn.notation.algebra import powers_of
from catlearn.notation.tree import ONE, Axes, Call, Exponent, Node, Shape, make, unscale, unview

Factors = list[tuple[Node, Exponent]]
IDENTITY, ONES = "𝐈", "𝟏"


class NeedsIndicesError(Exception):
    """Matrix notation cannot say a formula, or would leave it ambiguous."""


def factors_of(x: Node, names: Mapping[Node, Node]) -> tuple[Exponent, Factors]:
    """Return the number in front of a product, and its factors down to those that have names."""
    factor, rest = unscale(x)
    if rest is ONE:
        return factor, []
    if unview(rest)[0].op != "multiply" or unview(rest)[0] in names:
        return factor, [(rest, 1)]
    return factor, own_factors(rest, names)


def own_factors(x: Node, names: Mapping[Node, Node]) -> Factors:
    """Return the factors of a product, whether or not it has a name itself."""
    flat: Factors = []
    for base, exponent in powers_of(x):
        inner = unview(base)[0]
        if inner.op == "multiply" and inner not in names and abs(exponent) == 1:
            flat += [(part, power * exponent) for part, power in own_factors(base, names)]
        else:
            flat.append((base, exponent))
    return flat


def join_factors(factors: Factors) -> Node:
    """Return the entrywise product of factors that are ready to print."""
    factor: Exponent = 1
    flat: Factors = []
    for base, exponent in factors:
        if exponent == 1:
            own, base = unscale(base)
            factor *= own
        if base.op == "multiply" and abs(exponent) == 1:
            flat += [(b, e * exponent) for b, e in zip(base.args, base.label, strict=True)]
        elif base.op == "multiply" and base.label == (2,) and base.args[0].op == "norm":
            power = 2 * exponent
            flat.append((base.args[0], int(power) if power.denominator == 1 else power))
        elif base is not ONE:
            flat.append((base, exponent))
    if not flat or (len(flat) == 1 and flat[0][1] == 1):
        return tree.scale(factor, flat[0][0] if flat else ONE)
    bases, exponents = zip(*flat, strict=True)
    return tree.scale(factor, make("multiply", exponents, bases, tree.joint_shape(bases)))


def _ones(length: object) -> Node:
    return make("symbol", ONES, (), (length,))


def _transpose(x: Node) -> Node:
    if x.op == "transpose":
        return x.args[0]
    if x.op == "scale":
        return tree.scale(x.label, _transpose(x.args[0]))
    if not x.shape or (x.op == "symbol" and x.label == IDENTITY):
        return x
    return make("transpose", None, (x,), x.shape[::-1])


def _push_transpose(x: Node) -> Node:
    """Return the transpose of `x`, taken on its innermost parts."""
    if x.op == "chain" and x.shape:
        return make("chain", None, tuple(map(_transpose, x.args[::-1])), x.shape[::-1])
    if x.shape and x.op in ("scale", "add", "multiply", "function", "relation", "cases"):
        return make(x.op, x.label, tuple(map(_push_transpose, x.args)), x.shape[::-1])
    return _transpose(x)


def _count_transposes(x: Node) -> int:
    """Count those that take a sign of their own, which that of an inverse does not."""
    parts = tree.walk([x])
    return sum(part.op == "transpose" and part.args[0].label != Call("inv") for part in parts)


def _shortest_transpose(x: Node) -> Node:
    choices = _transpose(x), _push_transpose(x)
    return min(choices[::-1] if x.op == "chain" else choices, key=_count_transposes)


@final
class MatrixForm:
    """Writes nodes in matrix notation. Its methods raise `NeedsIndicesError` where they cannot.

    Args:
        names: What stands for each node that has a name.
        as_written: Keep the grouping of products and sums, as a proof about it must.
    """

    def __init__(self, names: Mapping[Node, Node], *, as_written: bool = False) -> None:
        self._names, self._as_written = names, as_written

    def line(self, x: Node, shape: Shape, *, in_full: bool, is_sized: bool) -> Node:
        """Return the right side of an equation whose left side has this shape.

        Args:
            x: Its value.
            shape: The shape of the left side, with any axes of length 1.
            in_full: Write out `x` even if it has a name.
            is_sized: The reader knows the shape, so 𝟏 and 𝐈 need no lengths.
        """
        if in_full and x in self._names and x.op != "given":
            written = self._write_root(x)
        else:
            written = self._write_term(x) if is_sized else self.write(x)
        if len(shape) == 2 and shape[0] == 1:
            return _shortest_transpose(written)
        return written

    def write(self, x: Node) -> Node:
        """Return `x`, or its name if it has one."""
        return self._write_root(self._names.get(x, x))

    def _write_root(self, x: Node) -> Node:
        match x.op:
            case "number" | "symbol" | "given":
                return x
            case "named":
                return self.write(x.args[0])
            case "squeeze":
                return self._write_squeeze(x)
            case "view":
                return self._write_view(x)
            case "scale":
                return tree.scale(x.label, self.write(x.args[0]))
            case "add":
                return self._write_sum(x)
            case "multiply":
                return self._write_product(own_factors(x, self._names), x.shape)
            case "total":
                return self._write_total(x)
            case "pick" if not x.shape:
                return make("subscript", ("",), tuple(map(self.write_argument, x.args)), ())
            case "onehot" if len(x.shape) <= 2:
                label = Call("onehot", (("classes", x.shape[-1]),))
                return make("call", label, (self.write_argument(x.args[0]),), x.shape)
            case "relation" if tree.is_identity(x):
                return make("call", Call("eye", (("", x.shape[0]),)), (), x.shape)
            case "position" | "pick" | "onehot" | "windows":
                raise NeedsIndicesError
            case "call" | "subscript" | "reshape":
                return self.write_call(x)
        return x.with_args(map(self.write, x.args))

    def write_call(self, x: Node) -> Node:
        """Return a function of whole arrays."""
        return x.with_args(map(self.write_argument, x.args))

    def write_argument(self, x: Node) -> Node:
        """Return an array that a function takes, to which a column is not the same as a vector."""
        x = self._names.get(x, x)
        return self.write_squeezed(x) if x.op == "squeeze" else self._write_root(x)

    def write_squeezed(self, x: Node) -> Node:
        """Return an array at position 0 of its axes of length 1."""
        places = tuple("0" if length == 1 else ":" for length in x.args[0].shape)
        while places[-1] == ":":
            places = places[:-1]
        return make("subscript", places, (self.write(x.args[0]),), x.shape)

    def _write_squeeze(self, x: Node) -> Node:
        shape = x.args[0].shape
        if len(shape) > 2:
            return self.write_squeezed(x)
        inner = self.write(x.args[0])
        column = make(inner.op, inner.label, inner.args, x.shape)
        return _transpose(column) if shape[0] == 1 else column

    def _write_view(self, x: Node) -> Node:
        if x.label == (1, 0) and len(x.shape) == 2:
            return _transpose(self.write(x.args[0]))
        if x.label == (0, 0) and len(x.shape) == 1:
            return make("call", Call("diag"), (self.write(x.args[0]),), x.shape)
        raise NeedsIndicesError

    def _write_term(self, x: Node) -> Node:
        """Return `x` at a place where its shape is known, so that it may have 𝟏 or 𝐈 in it."""
        if tree.is_zero(x):
            return tree.ZERO
        factor, factors = factors_of(x, self._names)
        arrays = [(base, power) for base, power in factors if tree.used_axes(base)]
        scalars = [(self.write(unview(b)[0]), e) for b, e in factors if not tree.used_axes(b)]
        axes = {axis for base, _ in arrays for axis in tree.used_axes(base)}
        if len(arrays) == 1 and arrays[0][1] == 1 and tree.is_identity(unview(arrays[0][0])[0]):
            if len(axes) != 2 or len(x.shape) != 2:
                raise NeedsIndicesError
            array = make("symbol", IDENTITY, (), x.shape)
        elif len(axes) == len(x.shape) or len(x.shape) > 2:
            return self.write(x)
        else:
            sides = [
                self._write_group(arrays, (axis,), x.shape) if axis in axes else _ones(length)
                for axis, length in enumerate(x.shape)
            ]
            array = sides[0] if len(sides) == 1 else self._outer(sides[0], sides[1], x.shape)
        return tree.scale(factor, join_factors([*scalars, (array, 1)]))

    def _write_sum(self, x: Node) -> Node:
        def is_sized(term: Node) -> bool:
            """Return whether it is a multiple of 𝐈, or a bias that is added to every row."""
            bases = [base for base, _ in factors_of(term, self._names)[1] if base.shape]
            if len(bases) != 1:
                return False
            inner, axes = unview(bases[0])
            is_source = inner.op == "symbol" or (inner.op == "squeeze" and not inner.args[0].args)
            return tree.is_identity(inner) or (is_source and len(axes) < len(x.shape))

        flags = list(map(is_sized, x.args))
        others = [term for term, flag in zip(x.args, flags, strict=True) if not flag]
        if not any(term.shape for term in others):
            flags = [False] * len(flags)
        terms: list[Node] = []
        for term, flag in zip(x.args, flags, strict=True):
            written = self._write_term(term) if flag else self.write(term)
            terms += written.args if written.op == "add" and not self._as_written else [written]
        return make("add", None, tuple(terms), x.shape)

    def _write_group(self, factors: Factors, axes: Axes, shape: Shape) -> Node:
        """Return the product of factors that run along exactly `axes`, in that order."""
        return join_factors([(self.write(tree.restrict(b, axes, shape)), e) for b, e in factors])

    def _write_product(self, factors: Factors, shape: Shape) -> Node:
        groups = _group_by_axes(factors)
        if len(shape) != 2 or set(groups) <= {(), (0, 1)}:
            return join_factors([(self.write(_bare(base)), power) for base, power in factors])
        scalars = [(self.write(_bare(base)), power) for base, power in groups.pop((), [])]
        vectors = [self._write_group(groups[a], a, shape) for a in ((0,), (1,)) if a in groups]
        matrices = groups.get((0, 1), [])
        if not matrices and len(vectors) == 2:
            array = self._outer(vectors[0], vectors[1], shape)
        elif len(vectors) == 1 and [(tree.is_identity(b), e) for b, e in matrices] == [(True, 1)]:
            array = make("call", Call("diag"), (vectors[0],), shape)
        else:
            raise NeedsIndicesError
        return join_factors([*scalars, (array, 1)])

    def _outer(self, column: Node, row: Node, shape: Shape) -> Node:
        return self._chain([column, _shortest_transpose(row)], shape)

    def _chain(self, matrices: Sequence[Node], shape: Shape) -> Node:
        """Return a product of matrices, with the numbers in them taken out in front."""
        scalars: Factors = []
        flat: list[Node] = []
        for matrix in matrices:
            factor, rest = unscale(matrix)
            parts = [*zip(rest.args, rest.label, strict=True)] if rest.op == "multiply" else []
            if any(not base.shape for base, _ in parts):
                scalars += [(base, power) for base, power in parts if not base.shape]
                rest = join_factors([(base, power) for base, power in parts if base.shape])
            scalars.append((tree.number(factor), 1))
            # As written, only a number such as xᵀAy goes without brackets.
            is_flat = rest.op == "chain" and not (self._as_written and shape)
            flat += rest.args if is_flat else [rest]
        return join_factors([*scalars, (make("chain", None, tuple(flat), shape), 1)])

    def _write_total(self, x: Node) -> Node:
        body = x.args[0]
        factor, factors = factors_of(body, self._names)
        groups = _group_by_axes(factors)
        scalars = [(self.write(_bare(base)), power) for base, power in groups.pop((), [])]
        if {axis for axes in groups for axis in axes} != set(tree.every_axis(body.shape)):
            raise NeedsIndicesError
        if x.shape:
            written = self._write_contraction(groups, body.shape, x.shape)
        else:
            written = self._write_scalar(groups, body.shape)
        return tree.scale(factor, join_factors([*scalars, (written, 1)]))

    def _write_contraction(self, groups: dict[Axes, Factors], whole: Shape, shape: Shape) -> Node:
        """Return a matrix times a vector or a matrix."""

        def group(*axes: int) -> Node:
            return self._write_group(groups[tuple(sorted(axes))], axes, whole)

        if len(whole) == 2 and set(groups) <= {(0, 1), (1,)}:
            if (1,) not in groups and [power for _, power in groups[0, 1]] != [1]:
                raise NeedsIndicesError
            return self._chain(
                [group(0, 1), group(1) if (1,) in groups else _ones(whole[1])], shape
            )
        if len(shape) == 2 and len(whole) == 3 and set(groups) - {(2,)} == {(0, 2), (1, 2)}:
            weights = (whole[2],) * 2
            middle = [make("call", Call("diag"), (group(2),), weights)] if (2,) in groups else []
            return self._chain([group(0, 2), *middle, group(2, 1)], shape)
        raise NeedsIndicesError

    def _write_scalar(self, groups: dict[Axes, Factors], whole: Shape) -> Node:
        """Return a sum over all axes: a norm, an inner product, a trace, or Σ."""
        axes = tree.every_axis(whole)
        if set(groups) == {(0,), (0, 1), (1,)}:
            left, middle, right = (self._write_group(groups[a], a, whole) for a in sorted(groups))
            return self._chain([_shortest_transpose(left), middle, right], ())
        if set(groups) != {axes}:
            raise NeedsIndicesError
        factors = groups[axes]
        (first, power), views = factors[0], {unview(base)[1] for base, _ in factors}
        if len(factors) == 1 and power == 1 and views == {(0, 0)}:
            return make("call", Call("tr"), (self.write(first.args[0]),), ())
        if len(factors) == 1 and power == 2:
            norm = make("norm", None, (self.write(first),), ())
            return make("multiply", (2,), (norm,), ())
        if [power for _, power in factors] == [1, 1]:
            second = factors[1][0]
            if len(whole) == 1:
                return self._chain([_shortest_transpose(self.write(first)), self.write(second)], ())
            if views == {(0, 1), (1, 0)}:
                plain, turned = (first, second) if second.op == "view" else (second, first)
                pair = [self.write(plain), self.write(turned.args[0])]
                return make("call", Call("tr"), (self._chain(pair, (whole[0],) * 2),), ())
        return make("sum", (), (self._write_group(factors, axes, whole),), ())


def _bare(x: Node) -> Node:
    """Return a number that fills an array as that number, and anything else as it is."""
    return x.args[0] if x.op == "view" and not x.label else x


def _group_by_axes(factors: Factors) -> dict[Axes, Factors]:
    groups: dict[Axes, Factors] = {}
    for base, power in factors:
        groups.setdefault(tree.used_axes(base), []).append((base, power))
    return groups
