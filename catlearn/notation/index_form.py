"""Turning a tree into the formula for one of its entries, with indices and Σ."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, count, islice
from typing import Any, final

from catlearn.notation import tree
from catlearn.notation.matrix_form import join_factors
from catlearn.notation.tree import Node, Shape, make

Ranges = tuple[tuple[str, Any], ...]  # indices, each with its length, or None if an array shows it
_ENTRYWISE = ("function", "relation", "cases")


def subscripted(array: Node, places: Sequence[Node]) -> Node:
    """Return the entry of an array that is ready to print, at these places."""
    return make("subscript", ("",) * len(places), (array, *places), ()) if places else array


def with_zeros(places: Sequence[Node], shape: Shape) -> list[Node]:
    """Return `places` with a 0 for each axis of `shape` that has length 1."""
    given = iter(places)
    return [tree.ZERO if length == 1 else next(given) for length in shape]


@final
class IndexForm:
    """Writes entries of nodes.

    Args:
        names: What stands for each node that has a name.
        taken: Names that no index may have.
        write_whole: Writes a call, whose arguments are whole arrays.
    """

    def __init__(
        self,
        names: Mapping[Node, Node],
        taken: Collection[str],
        write_whole: Callable[[Node], Node],
    ) -> None:
        self._names, self._taken, self._write_whole = names, taken, write_whole
        # Typeset, the entry x[i] could not be told from an array that is called x_i.
        parts = (name.partition("_") for name in taken)
        self._subscripts = {index for stem, _, index in parts if index and stem in taken}
        self._in_use = 0  # how many indices are in scope
        self._sized: set[Node] = set()  # the indices that run along an axis of some array
        self._bounded: set[Node] = set()  # and those that may run along only part of one

    def line(self, x: Node, *, in_full: bool) -> tuple[list[Node], Node, Ranges]:
        """Return the indices of an entry of `x`, its formula, and the range of each index."""
        self._in_use = 0
        shape = tree.squeezed_shape(x.shape)
        places = self._fresh(len(shape))
        write = self._write_root if in_full and x.op != "given" else self._write
        entry = write(x, with_zeros(places, x.shape))
        return places, entry, self._ranges(places, shape)

    def _fresh(self, number: int) -> list[Node]:
        letters = chain("ijklmpqrstuv", (f"i_{k}" for k in count(1)))
        free = (letter for letter in letters if letter not in self._taken)
        free = (letter for letter in free if letter not in self._subscripts)
        places = [tree.symbol(name) for name in islice(free, self._in_use, self._in_use + number)]
        self._in_use += number
        self._sized -= set(places)
        self._bounded -= set(places)
        return places

    def _ranges(self, places: Sequence[Node], shape: Shape) -> Ranges:
        pairs, clear = (
            zip(places, shape, strict=True),
            self._sized.intersection(places) - self._bounded,
        )
        return tuple((each.label, None if each in clear else n) for each, n in pairs)

    def _write(self, x: Node, places: Sequence[Node]) -> Node:
        return self._write_root(self._names.get(x, x), places if x.shape else ())

    def _write_root(self, x: Node, places: Sequence[Node]) -> Node:
        match x.op:
            case "position":
                return places[0]
            case "named":
                return self._write(x.args[0], places)
            case "view":
                return self._write(x.args[0], [places[axis] for axis in x.label])
            case "squeeze":
                return self._write(x.args[0], with_zeros(places, x.args[0].shape))
            case "reshape" if tree.squeezed_shape(x.shape) == x.args[0].shape:
                kept = [each for each, n in zip(places, x.shape, strict=True) if n != 1]
                return self._write(x.args[0], kept)
            case "scale":
                return tree.scale(x.label, self._write(x.args[0], places))
            case "add":
                terms = [self._write(arg, places) for arg in x.args]
                flat = chain(*(term.args if term.op == "add" else [term] for term in terms))
                return make("add", None, tuple(flat), ())
            case "multiply":
                bases = [self._write(arg, places) for arg in x.args]
                return join_factors(list(zip(bases, x.label, strict=True)))
            case "total":
                return self._write_total(x, places)
            case "pick":
                self._bounded.add(last := self._write(x.args[1], places))
                return self._write(x.args[0], [*places, last])
            case "onehot":
                label = tree.Call("onehot", (("classes", x.shape[-1]),))
                hot = make("call", label, (self._write(x.args[0], places[:-1]),), x.shape[-1:])
                return self._entry(hot, places[-1:])
            case "windows":
                return self._write_windows(x, places)
            case op if op in _ENTRYWISE:
                return make(op, x.label, tuple(self._write(arg, places) for arg in x.args), ())
        return self._entry(self._write_whole(x), places)

    def _entry(self, array: Node, places: Sequence[Node]) -> Node:
        self._sized.update(places)
        return subscripted(array, places)

    def _write_total(self, x: Node, places: Sequence[Node]) -> Node:
        summed = self._fresh(x.label)
        factor, body = tree.unscale(self._write(x.args[0], [*places, *summed]))
        self._in_use -= x.label
        ranges = self._ranges(summed, x.args[0].shape[len(places) :])
        return tree.scale(factor, make("sum", ranges, (body,), ()))

    def _write_windows(self, x: Node, places: Sequence[Node]) -> Node:
        rank = len(x.label)
        lead, offsets, starts = places[: -2 * rank], places[-2 * rank : -rank], places[-rank:]
        moved = [
            tree.add(tree.scale(stride, start), tree.scale(dilation, offset))
            for (dilation, stride), offset, start in zip(x.label, offsets, starts, strict=True)
        ]
        self._bounded.update(moved)
        return self._write(x.args[0], [*lead, *moved])
