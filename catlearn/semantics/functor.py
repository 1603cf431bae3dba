"""Applying a functor into `Tensor` or `Matrix`: reading its images, and evaluating a diagram."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, final

from catlearn.data.arrays import Array
from catlearn.diagram.boxes import Box
from catlearn.diagram.dims import is_fixed
from catlearn.diagram.functors import Images, as_structure, no_image_error
from catlearn.diagram.generators import Dagger, Spider
from catlearn.diagram.objects import Ty, Wire, ty_of, wires_of
from catlearn.diagram.substitution import map_boxes
from catlearn.diagram.terms import Diagram
from catlearn.diagram.wiring import Block
from catlearn.errors import CompositionError, InputError, KindError, short_repr
from catlearn.semantics.base import BaseMatrix, length_of
from catlearn.semantics.entries import conjugate, read_entries, to_bools
from catlearn.semantics.tensor import Tensor

# Of a dot whose image is asked for whole, and not made from other dots. One with no legs would not
# tell the user's function which wire it is on.
_LEGS = range(1, 5)
_SPIDER_HINT = (
    " Only a black spider is a delta. For another colour, give a function such as "
    '"{name}": lambda s: Tensor.spider(2, len(s.dom), len(s.cod), basis=[[1, 1], [1, -1]]).'
)


@final
class MatrixFunctor:
    """The functor into `category` that has these images, which are checked when first used."""

    def __init__(self, images: Images, category: type[BaseMatrix]) -> None:
        self._images, self._category = images, category
        self._dimension = cache(self._read_dimension)

    def __call__(self, f: Ty | Diagram) -> int | BaseMatrix:
        if isinstance(f, Ty):
            return self._category._join(map(self._dimension, wires_of(f)))
        images, source = self._images, type(f)
        wiring = images.unfold(f._wiring, source, self._category._has_structure, _LEGS)
        arrays: dict[Box, Array] = {}

        @cache
        def read_box(box: Box) -> Box:
            array = self._array_of(box, source)
            if array is None:
                return as_structure(box, source) or box
            # A block that has an image must stay closed when the others are opened.
            closed = Box(box.name, box.sources, box.targets) if type(box) is Block else box
            arrays[closed] = array
            return closed

        flat = map_boxes(wiring, read_box, enters=images.should_enter).flat
        value = self._category._of_wiring(flat, self._dimension, arrays)
        if value.array.dtype != bool and self._has_relations():
            # This diagram uses none of the relations, but its sums are theirs all the same.
            for array in arrays.values():
                to_bools(array)
            return self._category(value.array != 0)
        return value

    def _has_relations(self) -> bool:
        """Return whether the table of boxes lists a matrix of bools."""
        table = self._images.boxes
        given = table.values() if isinstance(table, Mapping) else ()
        arrays = (each for each in given if each is not None and not callable(each))
        return any(read_entries(each, "The image of a box").dtype == bool for each in arrays)

    def _read_dimension(self, wire: Wire) -> int:
        def of_base(x: Ty) -> int:
            given = self._images.of_object(x)
            if given is None and wire.kind != "abstract" and is_fixed(wire.size):
                given = length_of(wire)
            if given is None:
                raise InputError(f"The functor has no image for {x}. Add its dimension to objects.")
            return self._category._read_dimension(given, f"The image of {x}, a dimension,")

        dimension = of_base(ty_of([wire.base]))
        self._images.check_dual(wire, dimension)
        return dimension

    def _array_of(self, box: Box, source: type[Diagram]) -> Array | None:
        """Return the matrix of a box, or None if it is structure that keeps its usual meaning."""
        structure = as_structure(box, source)
        is_usual = structure is not None and self._category._has_structure(structure)
        given = self._images.of_box(box, source, has_default=is_usual or type(box) is Dagger)
        if given is not None:
            return self._read_array(box, given)
        if type(box) is Dagger:
            original = self._array_of(box.original, source)
            assert original is not None
            return conjugate(original.T)
        if is_usual and not self._images.lists_family_of(box):
            return None
        error = no_image_error(box)
        if type(box) is Spider and self._category is Tensor and not is_usual:
            raise CompositionError(str(error) + _SPIDER_HINT.format(name=box.name))
        if structure is not None and not is_usual:
            raise CompositionError(
                f"Matrix has no {box.name}: under the direct sum, wires cannot bend or fuse. Use "
                "into=Tensor."
            )
        raise error

    def _read_array(self, box: Box, given: Any) -> Array:
        """Return the image given for `box` as a matrix, or refuse it if it does not fit."""
        what, category = f"The image of {box.caption!r}", self._category
        if isinstance(given, Diagram | BaseMatrix) and type(given) is not category:
            raise KindError(
                f"{what} must be an array or a {category.__name__}, not {short_repr(given)}."
            )
        array = read_entries(given, what)
        ends = [list(map(self._dimension, end)) for end in (box.sources, box.targets)]
        rows, columns = map(category._join, ends)
        shapes: list[tuple[int, ...]] = [(rows, columns)]
        if category is Tensor and not isinstance(given, Tensor):
            shapes.append((*ends[0], *ends[1]))
        is_vector = array.ndim < 2 and array.size == rows * columns and min(rows, columns) < 2
        if array.shape not in shapes and not is_vector:
            hint = " Transpose it." if array.shape == (columns, rows) else ""
            raise CompositionError(
                f"{what} must be {rows} -> {columns}, to fit the images of its wires: a matrix "
                f"with a row for each input. It has the shape {array.shape}.{hint}"
            )
        return array.reshape(rows, columns)
